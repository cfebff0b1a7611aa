"""`analyze` on realistic graphs, against release 0.2.0.

This module is also imported by the release's process, so it uses only public names at import.
"""

from collections.abc import Iterator
from functools import partial
from importlib import import_module

import networkx as nx

import graphwalks as gw
from benchmarks import network_workloads
from benchmarks.harness import Call, Case, Comparison
from benchmarks.release import RELEASE_NAME, prepare_in_release

_GRAPH_KINDS = ("web", "social", "knn", "road", "mesh")
_DIRECTED_KINDS = ("web", "knn")
_SEED = 7


def iter_cases() -> Iterator[Case]:
    for kind in _GRAPH_KINDS:
        for node_count in (20_000, 100_000):
            name = f"analyze, {kind} {node_count:,}"
            yield Case(name, partial(_compare_with_release, kind, node_count), 5)
        yield Case(f"analyze, growth to {kind} 1,000,000", partial(_measure_growth, kind))
    yield Case("groups, social 100,000", _compare_groups, 10)


def _compare_with_release(kind: str, node_count: int) -> Comparison:
    release_call = prepare_in_release(_prepare_analyze, kind, node_count)
    return Comparison(_prepare_analyze(kind, node_count), {RELEASE_NAME: release_call})


def _measure_growth(kind: str) -> Comparison:
    """The target is at most 15 times the time on a tenth of the nodes, and under 4 GB."""
    return Comparison(_prepare_analyze(kind, 10**6), tenth=_prepare_analyze(kind, 10**5))


def _compare_groups() -> Comparison:
    chain = _build_chain("social", 100_000)
    return Comparison(
        lambda: gw.analyze(gw.Chain(chain), sections="groups"),
        {RELEASE_NAME: prepare_in_release(_prepare_release_groups)},
    )


def _build_chain(kind: str, node_count: int) -> gw.Chain:
    matrix = getattr(network_workloads, f"generate_{kind}_graph")(node_count, _SEED)
    graph_class = nx.DiGraph if kind in _DIRECTED_KINDS else nx.Graph
    return gw.Chain(nx.from_scipy_sparse_array(matrix, create_using=graph_class))


def _prepare_analyze(kind: str, node_count: int) -> Call:
    chain = _build_chain(kind, node_count)
    # A copy of a chain shares no cached solution.
    return lambda: gw.analyze(gw.Chain(chain), rng=1, workers=1, progress=False)


def _prepare_release_groups() -> Call:
    """Call the release's private function, because its `analyze` cannot select a section."""
    find_groups = import_module("graphwalks.analysis.summary").groups
    get_snapshot = import_module("graphwalks.core.chain").snapshot_of
    chain = _build_chain("social", 100_000)
    return lambda: find_groups(get_snapshot(gw.Chain(chain)), 2e9)
