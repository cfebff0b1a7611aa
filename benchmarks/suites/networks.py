"""Network measures: rankings, resistances, sensitivities and metastable sets.

A `Chain` is copied for each call, so that no cached solution is reused. Where the peer is one of
our own functions, the target is the fraction of its speed that must be reached.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import networkx as nx
import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu

import graphwalks as gw
from benchmarks import workloads
from benchmarks.harness import DATA_DIRECTORY, Call, Case, Comparison

GraphFactory = Callable[[], nx.Graph]
CallFactory = Callable[..., Call]


def iter_cases() -> Iterator[Case]:
    small: dict[str, GraphFactory] = {
        "Barabási–Albert, 2,000": partial(nx.barabasi_albert_graph, 2000, 3, 0),
        "45 x 45 grid": partial(nx.grid_2d_graph, 45, 45),
    }
    factorizable: dict[str, GraphFactory] = {
        "Barabási–Albert, 5,000": partial(nx.barabasi_albert_graph, 5000, 5, 0),
        "300 x 300 grid": partial(nx.grid_2d_graph, 300, 300),
    }
    if DATA_DIRECTORY.is_dir():
        directory = DATA_DIRECTORY / "graphs"
        factorizable["power grid"] = partial(nx.read_gml, directory / "PowerGrid.gml", label="id")
        factorizable["facebook"] = partial(nx.read_edgelist, directory / "facebook_combined.txt")
    large = {"Barabási–Albert, 100,000": partial(nx.barabasi_albert_graph, 100_000, 4, 0)}
    for name, build, graphs, target in [
        ("random_walk_betweenness", _compare_betweenness, small, 30),
        (
            "mean_hitting_times beside networkx",
            partial(_compare_closeness, gw.mean_hitting_times),
            small,
            50,
        ),
        (
            "edge_resistances beside networkx",
            partial(_compare_closeness, gw.edge_resistances),
            small,
            50,
        ),
        (
            "mean_hitting_times",
            partial(_compare_kemeny, gw.mean_hitting_times),
            factorizable,
            1 / 5,
        ),
        ("edge_resistances", partial(_compare_kemeny, gw.edge_resistances), factorizable, 1 / 5),
        ("pagerank", _compare_pagerank, factorizable | large, 1),
        ("personalized_pageranks", _compare_personalized, factorizable | large, 2),
        ("sensitivity", _compare_sensitivity, factorizable | large, 1 / 4),
        ("likeliest_paths", _compare_paths, small, 2),
        (
            "metastable_sets",
            _compare_pcca,
            small | {"4 clusters, 2,000": _build_planted_partition},
            20,
        ),
    ]:
        for label, make in graphs.items():
            for form in ("graph", "Chain"):
                yield Case(
                    f"{name}: {label}, {form}",
                    partial(_build_comparison, build, make, form),
                    target,
                )
    yield Case("metastable_sets: 20 directed clusters, 100,000", _time_large_metastable)
    for name in ("edge_resistances", "mean_hitting_times", "random_walk_betweenness"):
        yield Case(f"estimate_{name}: Barabási–Albert, 100,000", partial(_time_estimate, name))


def _build_comparison(
    build: Callable[[nx.Graph, CallFactory, bool], Comparison], make: GraphFactory, form: str
) -> Comparison:
    G = nx.convert_node_labels_to_integers(make())
    chain = gw.Chain(G)

    def make_call(function: Callable[..., object], *args: Any, **options: Any) -> Call:
        return lambda: function(G if form == "graph" else gw.Chain(chain), *args, **options)

    return build(G, make_call, form == "graph")


def _compare_betweenness(G: nx.Graph, make_call: CallFactory, _: bool) -> Comparison:
    peer = {"networkx": partial(nx.current_flow_betweenness_centrality, G)}
    return Comparison(make_call(gw.random_walk_betweenness), peer)


def _compare_closeness(
    function: Callable[..., object], G: nx.Graph, make_call: CallFactory, _: bool
) -> Comparison:
    peer = {"networkx closeness": partial(nx.current_flow_closeness_centrality, G)}
    return Comparison(make_call(function), peer)


def _compare_kemeny(
    function: Callable[..., object], G: nx.Graph, make_call: CallFactory, _: bool
) -> Comparison:
    return Comparison(make_call(function), {"our kemeny_constant": make_call(gw.kemeny_constant)})


def _make_converter(convert: Call, is_timed: bool) -> Callable[[], Any]:
    """Return a call that converts the graph only if `is_timed`, as our call does."""
    ready = convert()
    return convert if is_timed else lambda: ready


def _make_igraph_converter(G: nx.Graph, is_timed: bool) -> Callable[[], Any]:
    import igraph

    return _make_converter(lambda: igraph.Graph(len(G), list(G.edges)), is_timed)


def _compare_pagerank(G: nx.Graph, make_call: CallFactory, from_graph: bool) -> Comparison:
    graph = _make_igraph_converter(G, from_graph)
    return Comparison(make_call(gw.pagerank), {"igraph": lambda: graph().pagerank()})


def _compare_personalized(G: nx.Graph, make_call: CallFactory, from_graph: bool) -> Comparison:
    seeds, graph = (
        np.linspace(0, len(G) - 1, 100, dtype=int).tolist(),
        _make_igraph_converter(G, False)(),
    )
    adjacency = _make_converter(partial(nx.to_scipy_sparse_array, G), from_graph)

    def solve_by_splu() -> np.ndarray:
        A, starts = adjacency(), np.zeros((len(G), 100), order="F")
        starts[seeds, range(100)] = 0.15
        system = sp.csc_array(sp.eye_array(len(G)) - 0.85 * (A / A.sum(axis=0)))
        return splu(system, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}).solve(starts)

    peers: dict[str, Call] = {
        "igraph": lambda: [graph.personalized_pagerank(reset_vertices=s) for s in seeds[::10]]
    }
    if len(G) < 100_000:
        peers["SciPy splu"] = solve_by_splu
    return Comparison(make_call(gw.personalized_pageranks, seeds), peers, {"igraph": 10})


def _compare_sensitivity(G: nx.Graph, make_call: CallFactory, _: bool) -> Comparison:
    call = make_call(gw.sensitivity, "hitting_time", start=len(G) // 3, target=len(G) - 1)
    return Comparison(call, {"our hitting_times": make_call(gw.hitting_times, len(G) - 1)})


def _compare_paths(G: nx.Graph, make_call: CallFactory, _: bool) -> Comparison:
    lengths = sp.csr_array(gw.Chain(G).matrix, copy=True)
    lengths.data = -np.log(lengths.data)
    peer = {"SciPy yen": partial(sp.csgraph.yen, lengths, len(G) // 3, len(G) - 1, 20)}
    return Comparison(make_call(gw.likeliest_paths, len(G) // 3, len(G) - 1, 20), peer)


def _build_planted_partition() -> nx.Graph:
    return nx.planted_partition_graph(4, 500, 0.03, 0.0002, seed=0)


def _compare_pcca(G: nx.Graph, make_call: CallFactory, _: bool) -> Comparison:
    from deeptime.markov import pcca

    peer = {"deeptime": partial(pcca, gw.Chain(G).matrix.toarray(), 4)}
    return Comparison(make_call(gw.metastable_sets, 4), peer)


def _time_large_metastable() -> Comparison:
    return Comparison(partial(gw.metastable_sets, workloads.build_metastable(100_000)[0], 20))


def _time_estimate(name: str) -> Comparison:
    chain = gw.Chain(nx.barabasi_albert_graph(100_000, 4, 0))
    return Comparison(partial(getattr(gw, f"estimate_{name}"), chain, trials=20, rng=0))
