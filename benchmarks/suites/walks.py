"""Conversion, classes, walks, cover times and reachability."""

from collections.abc import Iterator
from functools import cache, partial
from importlib.util import find_spec
from itertools import product

import igraph
import networkx as nx
import numba
import numpy as np
import quantecon
import scipy.sparse as sp

import graphwalks as gw
from benchmarks.harness import DATA_DIRECTORY, Call, Case, Comparison
from benchmarks.release import RELEASE_NAME, prepare_in_release
from graphwalks.core.chain import get_snapshot

PEER_STEPS = 2_000_000
GRAPHS = {
    "karate club": nx.karate_club_graph,
    "64 x 64 grid": partial(nx.grid_2d_graph, 64, 64),
    "power law, 10,000 nodes": partial(nx.barabasi_albert_graph, 10_000, 5, 1),
    "power law, 300,000 nodes": partial(nx.barabasi_albert_graph, 300_000, 5, 1),
}
TRIALS = dict(zip(GRAPHS, [200_000, 512, 512, 32], strict=True))
SMALL, GRID, MEDIUM, LARGE = GRAPHS
COVER_OPTIONS = {
    "fraction": {"fraction": 0.9},
    "100 walkers": {"walkers": 100},
    "non-backtracking": {"strategy": gw.NonBacktracking()},
}


@cache
def build_graph(name: str) -> nx.Graph:
    G = nx.convert_node_labels_to_integers(GRAPHS[name]())
    weights = np.random.default_rng(1).uniform(0.5, 2, G.number_of_edges()).tolist()
    nx.set_edge_attributes(G, dict(zip(G.edges, weights, strict=True)), "weight")
    return G


@cache
def build_chain(name: str, weighted: bool = False) -> gw.Chain:
    return gw.Chain(build_graph(name), weight="weight" if weighted else None)


@numba.njit
def simulate_cover_by_loop(indptr, indices, trials):
    """The loop that a user would write: one walker, and numba's own generator."""
    steps = 0
    for _ in range(trials):
        visited = np.zeros(len(indptr) - 1, np.bool_)
        current, missing, visited[0] = 0, len(visited) - 1, True
        while missing:
            degree = indptr[current + 1] - indptr[current]
            current = indices[indptr[current] + int(np.random.random() * degree)]  # noqa: NPY002
            steps += 1
            if not visited[current]:
                visited[current] = True
                missing -= 1
    return steps


def make_peer_walks(chain: gw.Chain, weighted: bool, walks: int = 1) -> dict:
    """Each peer takes `PEER_STEPS` steps on a structure that it has already built."""
    P, steps = sp.csr_matrix(chain.matrix, copy=True), PEER_STEPS // walks
    markov = quantecon.MarkovChain(P)
    arcs = P.tocoo()
    igraph_graph = igraph.Graph(len(chain), np.c_[arcs.row, arcs.col], directed=True)
    weights = arcs.data.tolist() if weighted else None
    peers = {"QuantEcon": lambda: markov.simulate_indices(steps, np.zeros(walks, int))}
    if walks == 1:
        peers["igraph"] = lambda: igraph_graph.random_walk(0, steps, weights=weights)
    return peers


def estimate_cover_time(chain: gw.Chain, trials: int, workers: int = 1) -> gw.Estimate:
    return gw.cover_time(gw.Chain(chain), 0, trials=trials, rng=1, workers=workers)


def compare_cover_with_peers(name: str, weighted: bool) -> Comparison:
    chain = build_chain(name, weighted)
    ours, peers = (
        partial(estimate_cover_time, chain, TRIALS[name]),
        make_peer_walks(chain, weighted),
    )
    return Comparison(ours, peers, dict.fromkeys(peers, ours().times.sum() / PEER_STEPS))


def compare_cover_with_loop(name: str) -> Comparison:
    chain, trials = build_chain(name), max(TRIALS[name] // 8, 1)
    loop = partial(
        simulate_cover_by_loop,
        get_snapshot(chain).weights.indptr,
        get_snapshot(chain).weights.indices,
        trials,
    )
    ours = partial(estimate_cover_time, chain, TRIALS[name])
    return Comparison(ours, {"numba loop": loop}, {"numba loop": TRIALS[name] / trials})


def compare_two_threads(name: str) -> Comparison:
    run = partial(estimate_cover_time, build_chain(name), 4 * TRIALS[name])
    return Comparison(partial(run, 2), {"one thread": run})


def compare_conversion(name: str) -> Comparison:
    G = build_graph(name)
    return Comparison(partial(gw.Chain, G), {"networkx": partial(nx.to_scipy_sparse_array, G)})


def compare_classification(size: int) -> Comparison:
    G = nx.gnm_random_graph(size, 2 * size, 1, directed=True)
    return Comparison(lambda: gw.classify(G).classes, {"networkx": partial(nx.condensation, G)})


def compare_one_walk(name: str) -> Comparison:
    chain = build_chain(name, True)
    return Comparison(partial(gw.random_walk, chain, 0, PEER_STEPS), make_peer_walks(chain, True))


def compare_many_walks(name: str) -> Comparison:
    chain, starts = build_chain(name, True), np.zeros(2000, int)
    ours = partial(gw.random_walks, chain, starts, PEER_STEPS // 2000, workers=1)
    return Comparison(ours, make_peer_walks(chain, True, 2000))


def compare_node2vec(name: str, weighted: bool, p: float, q: float) -> Comparison:
    """Compare with the peer's compiled walk alone, without its mapping to node labels."""
    chain = build_chain(name, weighted)
    P, starts = chain.matrix.copy(), np.random.default_rng(1).integers(len(chain), size=20_000)
    ours = partial(gw.random_walks, chain, starts, 80, strategy=gw.Node2Vec(p, q), workers=1)
    if not find_spec("fastnode2vec"):
        return Comparison(ours)
    from fastnode2vec import graph as peer

    arrays = (P.indptr, P.indices)
    if weighted:
        arrays += (peer._csr_row_cumsum(P.indptr, P.data),)
    walk = peer._random_walk_weighted if weighted else peer._random_walk
    return Comparison(
        ours,
        {"fastnode2vec": lambda: [walk(*arrays, 81, p, q, start) for start in starts]},
    )


def compare_spanning_tree(side: int) -> Comparison:
    G = nx.grid_2d_graph(side, side)
    peer = partial(nx.random_spanning_tree, G, seed=1)
    return Comparison(partial(gw.random_spanning_trees, G, rng=1), {"networkx": peer})


def compare_sizes(function, build, size: int, *args, **options) -> Comparison:
    """Time a function that has no peer, on a fresh Chain of `size` and of a tenth of it."""
    large, small = gw.Chain(build(size)), gw.Chain(build(max(size // 10, 3)))
    return Comparison(
        lambda: function(gw.Chain(large), *args, **options),
        tenth=(lambda: function(gw.Chain(small), *args, **options)) if size >= 10_000 else None,
    )


def build_power_law(size: int) -> nx.Graph:
    return nx.barabasi_albert_graph(size, 2, 1)


def build_continuous_ring(size: int) -> nx.Graph:
    return nx.Graph(nx.cycle_graph(size), continuous=True)


def build_two_rings(size: int) -> nx.Graph:
    return nx.disjoint_union(nx.cycle_graph(size // 2), nx.cycle_graph(size // 2))


def prepare_cover_option(name: str, options: dict) -> Call:
    chain = build_chain(name)
    return lambda: gw.cover_time(gw.Chain(chain), 0, rng=1, workers=1, **options)


def compare_cover_option_with_release(name: str, options: dict) -> Comparison:
    release = prepare_in_release(prepare_cover_option, name, options)
    return Comparison(prepare_cover_option(name, options), {RELEASE_NAME: release})


def iter_cases() -> Iterator[Case]:
    for name in GRAPHS:
        yield Case(f"cover_time steps, {name}", partial(compare_cover_with_peers, name, False), 10)
        yield Case(
            f"cover_time steps, {name}, beside a loop", partial(compare_cover_with_loop, name), 2.5
        )
        yield Case(
            f"cover_time steps, {name}, weighted", partial(compare_cover_with_peers, name, True), 6
        )
    for name in (SMALL, GRID, LARGE):
        yield Case(f"cover_time on two threads, {name}", partial(compare_two_threads, name), 1.7)
        yield Case(f"Chain from networkx, {name}", partial(compare_conversion, name), 2.5)
        yield Case(f"random_walk, {name}", partial(compare_one_walk, name))
        yield Case(f"random_walks, {name}", partial(compare_many_walks, name), 10)
    for name, (title, options) in product((GRID, MEDIUM), COVER_OPTIONS.items()):
        compare = partial(compare_cover_option_with_release, name, options)
        yield Case(f"cover_time option, {title}, {name}", compare)
    for name, weighted, parameters in product((GRID, LARGE), (False, True), [(1, 0.5), (0.25, 4)]):
        title = f"node2vec, p and q {parameters}, {name}" + (", weighted" if weighted else "")
        yield Case(title, partial(compare_node2vec, name, weighted, *parameters), 3)
    yield Case("random_spanning_trees, 10 x 10 grid", partial(compare_spanning_tree, 10), 1000)
    for size in (30, 200_000):
        yield Case(f"classify, directed, {size:,} nodes", partial(compare_classification, size))
    for title, *arguments in [
        ("cover_time, worst start, 30 nodes", gw.cover_time, build_power_law, 30),
        ("cover_time, worst start, 20,000 nodes", gw.cover_time, build_power_law, 20_000),
        ("cover_time_bounds, 30 nodes", gw.cover_time_bounds, build_power_law, 30),
        ("cover_time_bounds, 300,000 nodes", gw.cover_time_bounds, build_power_law, 300_000),
        ("exact_cover_time, clique of 16", gw.exact_cover_time, nx.complete_graph, 16),
        ("exact_cover_time, cycle of 300", gw.exact_cover_time, nx.cycle_graph, 300),
        (
            "random_spanning_trees, a million nodes",
            gw.random_spanning_trees,
            build_power_law,
            10**6,
        ),
        ("reachable, a no on 500 nodes", gw.reachable, build_two_rings, 500, 0, 499),
        ("timed_walk, 2 million jumps", gw.timed_walk, build_continuous_ring, 1000, 0, 1e6),
        ("transition_graph, 100,000 nodes", gw.transition_graph, build_power_law, 100_000),
    ]:
        yield Case(title, partial(compare_sizes, *arguments))
    for size in (30, 100_000):
        yield Case(
            f"analyze, {size:,} nodes",
            partial(compare_sizes, gw.analyze, build_power_law, size, rng=1),
        )
    for file in ("facebook_combined.txt", "wiki-Vote.txt", "PowerGrid.gml"):
        path = DATA_DIRECTORY / "graphs" / file
        if path.exists():
            ours = partial(lambda path: gw.analyze(gw.Chain.read(path), rng=1), path)
            yield Case(f"analyze, {file}", partial(Comparison, ours))
