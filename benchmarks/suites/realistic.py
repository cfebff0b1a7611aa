"""Solvers on web, social, kNN, road and mesh graphs, beside SciPy, igraph and release 0.2.0.

A peer counts only if every entry is within 1e-9 of our verified result. An iterative peer is
stopped at the first iteration at which that holds, which no user could know in advance. Our times
include the conversion of the weights to probabilities and of the result to a dict.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import networkx as nx
import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import bicgstab, cg, eigs, eigsh, splu

import graphwalks as gw
from benchmarks import network_workloads
from benchmarks.harness import Call, Case, Comparison
from benchmarks.release import RELEASE_NAME, prepare_in_release

_SEED, _SINK_COUNT, _RTOL, _MAX_ITERATIONS = 7, 8, 1e-9, 3000
_DIRECTED_KINDS, _UNDIRECTED_KINDS = ("web", "knn"), ("social", "road", "mesh")

type Iteration = Callable[[int, Callable[[np.ndarray], None] | None], np.ndarray]
"""Runs for a given number of iterations, and passes each iterate to a callback, if any."""


def iter_cases() -> Iterator[Case]:
    all_kinds = _DIRECTED_KINDS + _UNDIRECTED_KINDS
    for name, compare, kinds in [
        ("hitting_times", _compare_hitting_times, all_kinds),
        ("absorption_probabilities", _compare_absorption, all_kinds),
        ("stationary_distribution", _compare_stationary, _DIRECTED_KINDS),
        ("pagerank", _compare_pagerank, all_kinds),
        ("spectral_gap", _compare_gap, all_kinds),
    ]:
        for kind in kinds:
            for size in (20_000, 100_000, *([1_000_000] if kind in ("web", "social") else [])):
                yield Case(f"{name}: {kind}, {size:,}", partial(compare, kind, size), 1)
    for name, kinds in [("mean_hitting_times", all_kinds), ("edge_resistances", _UNDIRECTED_KINDS)]:
        for kind in kinds:
            for size in (20_000, 100_000):
                compare_release = partial(_compare_with_release, f"estimate_{name}", kind, size)
                yield Case(f"estimate_{name}: {kind}, {size:,}", compare_release, 8)
        for kind, size in [("road", 100_000), ("mesh", 20_000)]:
            compare_exact = partial(_compare_with_exact, name, kind, size)
            yield Case(f"estimate_{name} beside exact: {kind}, {size:,}", compare_exact, 1)


@cache
def _generate_graph(kind: str, size: int) -> sp.csr_array:
    return getattr(network_workloads, f"generate_{kind}_graph")(size, _SEED)


def _get_connected_graph(kind: str, size: int) -> sp.csr_array:
    return network_workloads.extract_largest_component(_generate_graph(kind, size))


def _bind_chain(function: Callable[..., Any], chain: gw.Chain, *args: Any, **options: Any) -> Call:
    """Bind `function` to a copy of `chain` for each call, so that no cached result is reused."""
    return lambda: function(gw.Chain(chain), *args, **options)


def _build_chain(adjacency: sp.csr_array, kind: str) -> gw.Chain:
    return gw.Chain(adjacency, normalize=True, directed=kind in _DIRECTED_KINDS)


def _to_array(values: dict[Any, float]) -> np.ndarray:
    return np.fromiter(values.values(), float)


def _normalize_rows(adjacency: sp.csr_array) -> sp.csr_array:
    return sp.diags_array(1 / np.maximum(adjacency.sum(axis=1), 1e-300)) @ adjacency


def _is_accurate(actual: Any, expected: Any) -> bool:
    return bool(np.allclose(actual, expected, rtol=_RTOL, atol=0))


def _keep_accurate(peers: dict[str, Call], expected: Any) -> dict[str, Call]:
    return {name: call for name, call in peers.items() if _is_accurate(call(), expected)}


def _stop_when_accurate(name: str, iterate: Iteration, expected: np.ndarray) -> dict[str, Call]:
    """Return the peer that runs `iterate` until it is accurate, or no peer if it never is."""
    history: list[bool] = []

    def record_accuracy(x: np.ndarray) -> None:
        history.append(_is_accurate(x, expected))
        if history[-1]:
            raise StopIteration

    with suppress(StopIteration), np.errstate(all="ignore"):
        iterate(_MAX_ITERATIONS, record_accuracy)
    return {name: partial(iterate, len(history), None)} if any(history) else {}


def _build_linear_peers(
    adjacency: sp.csr_array, kind: str, mask: np.ndarray, b: np.ndarray, expected: np.ndarray
) -> dict[str, Call]:
    """Return the peers that solve the weighted Laplacian on `mask` for each column of `b`."""

    def build_matrix() -> sp.csr_array:
        return (sp.diags_array(adjacency.sum(axis=1)) - adjacency).tocsr()[mask][:, mask]

    def factorize() -> np.ndarray:
        options = {"SymmetricMode": True}
        return splu(build_matrix().tocsc(), "MMD_AT_PLUS_A", 0, options=options).solve(b)

    method = bicgstab if kind in _DIRECTED_KINDS else cg

    def iterate(count: int, callback: Any, columns: slice = slice(None)) -> np.ndarray:
        matrix = build_matrix()
        options = {"rtol": 0, "maxiter": count, "M": sp.diags_array(1 / matrix.diagonal())}
        return np.array([method(matrix, c, callback=callback, **options)[0] for c in b.T[columns]])

    if kind == "road":  # Iteration needs thousands of steps here, and factorization has no fill.
        return _keep_accurate({"splu": factorize}, expected)
    # The first column sets the iteration count, so the other columns may be less accurate.
    peers = _stop_when_accurate(method.__name__, partial(iterate, columns=slice(1)), expected[:, 0])
    return {name: partial(call, columns=slice(None)) for name, call in peers.items()}


def _compare_hitting_times(kind: str, size: int) -> Comparison:
    adjacency = _get_connected_graph(kind, size)
    ours = _bind_chain(gw.hitting_times, _build_chain(adjacency, kind), 0)
    mask = np.arange(adjacency.shape[0]) > 0
    b, expected = adjacency.sum(axis=1)[mask, None], _to_array(ours())[mask, None]
    return Comparison(ours, _build_linear_peers(adjacency, kind, mask, b, expected))


def _compare_absorption(kind: str, size: int) -> Comparison:
    adjacency = _get_connected_graph(kind, size)
    mask = np.ones(adjacency.shape[0], bool)
    mask[np.random.default_rng(_SEED).choice(len(mask), _SINK_COUNT, replace=False)] = False
    absorbing = sp.diags_array(mask.astype(float)) @ adjacency
    ours = _bind_chain(gw.absorption_probabilities, gw.Chain(absorbing, normalize=True))
    result, sinks = ours(), np.flatnonzero(~mask)
    expected = np.column_stack([_to_array(result[frozenset([sink])]) for sink in sinks])[mask]
    b = adjacency[mask][:, sinks].toarray()
    return Comparison(ours, _build_linear_peers(adjacency, kind, mask, b, expected))


def _iterate_power(adjacency: sp.csr_array, alpha: float, count: int, callback: Any) -> np.ndarray:
    transposed, x = _normalize_rows(adjacency).T, np.full(adjacency.shape[0], 1.0)
    x /= len(x)
    for _ in range(count):
        x = transposed @ x
        if alpha < 1:
            x *= alpha
            x += (1 - x.sum()) / len(x)
        if callback:
            callback(x)
    return x


def _compare_stationary(kind: str, size: int) -> Comparison:
    adjacency = _get_connected_graph(kind, size)
    ours = _bind_chain(gw.stationary_distribution, _build_chain(adjacency, kind))
    expected = _to_array(ours())

    def run_arpack() -> np.ndarray:
        vector = eigs(_normalize_rows(adjacency).T, 1, v0=np.ones(len(expected)))[1].real.ravel()
        return vector / vector.sum()

    peers = _stop_when_accurate("power iteration", partial(_iterate_power, adjacency, 1), expected)
    return Comparison(ours, peers | _keep_accurate({"eigs": run_arpack}, expected))


def _compare_pagerank(kind: str, size: int) -> Comparison:
    adjacency = _generate_graph(kind, size)
    ours = _bind_chain(gw.pagerank, _build_chain(adjacency, kind))
    expected, iterate = _to_array(ours()), partial(_iterate_power, adjacency, 0.85)
    peers = _stop_when_accurate("power iteration", iterate, expected)
    if find_spec("igraph"):
        import igraph

        arcs = adjacency.tocoo()
        graph = igraph.Graph(arcs.shape[0], np.column_stack(arcs.coords), directed=True)
        weights = arcs.data.tolist() if np.ptp(arcs.data) else None
        peers |= _keep_accurate({"igraph": partial(graph.pagerank, weights=weights)}, expected)
    return Comparison(ours, peers)


def _compare_gap(kind: str, size: int) -> Comparison:
    adjacency = _get_connected_graph(kind, size)
    ours = _bind_chain(gw.spectral_gap, _build_chain(adjacency, kind))
    start = np.random.default_rng(_SEED).random(adjacency.shape[0])

    def run_arpack(tolerance: float) -> float:
        options = {"v0": start, "tol": tolerance, "return_eigenvectors": False}
        if kind in _DIRECTED_KINDS:
            return 1 - np.abs(eigs(_normalize_rows(adjacency), 2, **options)).min()
        scales = sp.diags_array(adjacency.sum(axis=1) ** -0.5)
        # Shift-invert finds only the eigenvalues near 1, and omits the check of those near -1.
        shift = 1 + 1e-7 if kind == "road" else None
        return 1 - np.abs(eigsh(scales @ adjacency @ scales, 2, sigma=shift, **options)).min()

    expected = ours()
    calls = (partial(run_arpack, tolerance) for tolerance in (1e-6, 1e-9, 1e-12, 0))
    peer = next((call for call in calls if _is_accurate(call(), expected)), None)
    return Comparison(ours, {"ARPACK": peer} if peer else {})


def _prepare_estimate(name: str, kind: str, size: int) -> Call:
    """Build the call from a networkx graph, the only undirected input of the release."""
    graph_type = nx.DiGraph if kind in _DIRECTED_KINDS else nx.Graph
    graph = nx.from_scipy_sparse_array(_get_connected_graph(kind, size), create_using=graph_type)
    return _bind_chain(getattr(gw, name), gw.Chain(graph), rng=0)


def _compare_with_release(*arguments: Any) -> Comparison:
    release = prepare_in_release(_prepare_estimate, *arguments)
    return Comparison(_prepare_estimate(*arguments), {RELEASE_NAME: release})


def _compare_with_exact(name: str, kind: str, size: int) -> Comparison:
    chain = _build_chain(_get_connected_graph(kind, size), kind)
    ours = _bind_chain(getattr(gw, f"estimate_{name}"), chain, rng=0)
    return Comparison(ours, {name: _bind_chain(getattr(gw, name), chain)})
