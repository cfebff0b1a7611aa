"""Sampling and counting, beside ApproxMC, Ganak and the loops that a user would write."""

from collections.abc import Callable, Iterable
from functools import cache, partial

import networkx as nx
import numba
import numpy as np
import scipy.sparse as sp

import graphwalks as gw
from benchmarks.harness import DATA_DIRECTORY, Case, Comparison, keep_if_installed

LOOP_UPDATES = 5_000_000
# The public graphs whose independent sets Ganak counts within a minute.
GANAK_GRAPHS = [
    *("unix.dot", "queen5_5.col", "myciel5.col", "GD97_b.mtx", "out.contiguous-usa"),
    *("dolphins.gml", "miserables.json", "piedmont.graphml", "ca-netscience.mtx", "football.gml"),
    *("foodweb-baydry.konect", "out.arenas-jazz", "US Airports.gexf", "flights-airport.csv"),
    *("USAir97.net", "bfmaier_anonymized_fb_network.gml", "asoiaf-all-edges.csv"),
]


def iter_cases() -> Iterable[Case]:
    """The speed targets first, then every function on a small and a large input."""
    cases = [
        Case("count_independent_sets, 4-regular, 60 nodes", partial(compare_counting, 60), 100),
        Case(
            "count_independent_sets, 1,000 nodes (peer: 60)", partial(compare_counting, 1000), 0.5
        ),
        Case("hard-core updates, exact, fugacity 1", partial(compare_hard_core_updates, 1.0), 20),
        Case("hard-core updates, exact, fugacity 0.7", partial(compare_hard_core_updates, 0.7), 20),
        Case(
            "coloring updates, exact, 13 colors", partial(compare_coloring_updates, 13, "auto"), 3
        ),
        Case("coloring updates, exact, 9 colors", partial(compare_coloring_updates, 9, "auto"), 3),
        Case(
            "coloring updates, bounded, 9 colors",
            partial(compare_coloring_updates, 9, "bounded"),
            3,
        ),
        Case(
            "sets with a fugacity for each node",
            partial(compare_node_fugacities, make_set_sampler(20_000)),
            0.5,
        ),
        Case(
            "sets of one size with a fugacity for each node",
            partial(compare_node_fugacities, make_set_sampler(500, size=150)),
            0.5,
        ),
        Case("colorings with lists, exact", partial(compare_list_colorings, 13, "cftp"), 0.5),
        Case("colorings with lists, bounded", partial(compare_list_colorings, 13, "bounded"), 0.5),
        Case(
            "colorings with lists, heuristic", partial(compare_list_colorings, 9, "heuristic"), 0.5
        ),
        Case("exact count of sets, tree of 100,000 nodes", partial(time_on_trees, count_sets)),
        Case(
            "exact count with lists, tree of 100,000 nodes",
            partial(time_on_trees, count_list_colorings),
        ),
        Case(
            "exact marginals, tree of 100,000 nodes",
            partial(time_on_trees, gw.sampling.independent_set_marginals),
        ),
        Case(
            "one independent set, 1,000,000 nodes",
            partial(compare_sizes, make_set_sampler(1), 10**6),
        ),
        Case(
            "one coloring, 1,000,000 nodes",
            partial(compare_sizes, make_coloring_sampler(13, 1), 10**6),
        ),
        Case("100 sets of size 1,000, 20,000 nodes", time_fixed_size),
        Case("count_independent_sets, 5,000 nodes", partial(compare_sizes, count_sets, 5000)),
        Case(
            "count_colorings, 9 colors, 2,000 nodes",
            partial(compare_sizes, make_coloring_counter(9), 2000),
        ),
        Case("count_colorings, Petersen graph", time_petersen_count),
        Case(
            "1,000 independent sets, karate club", partial(time_on_karate, make_set_sampler(1000))
        ),
        Case(
            "1,000 colorings, karate club", partial(time_on_karate, make_coloring_sampler(6, 1000))
        ),
        Case("independent_set_chain, 76 states", partial(time_set_chain, nx.petersen_graph)),
        Case(
            "independent_set_chain, 15,127 states",
            partial(time_set_chain, lambda: nx.cycle_graph(20)),
        ),
        Case("coloring_chain, 120 states", partial(time_coloring_chain, 3)),
        Case("coloring_chain, 12,960 states", partial(time_coloring_chain, 4)),
        Case("metropolis, karate club", partial(time_on_karate, build_uniform_metropolis)),
        Case("metropolis, 50,000 nodes", partial(compare_sizes, build_uniform_metropolis, 50_000)),
        Case(
            "metropolis by neighbors, 50,000 nodes",
            partial(compare_sizes, build_neighbor_metropolis, 50_000),
        ),
        Case("metropolis_hastings, 100,000 steps", time_metropolis_hastings),
        Case("coupling_time, 52 cards, 1,000 trials", time_shuffle_coupling),
    ]
    if DATA_DIRECTORY.is_dir():
        cases += [
            Case(
                "100 independent sets, hep-th",
                partial(time_on_file, make_set_sampler(100), "hep-th.graph"),
            ),
            Case(
                "100 colorings, power grid",
                partial(time_on_file, make_coloring_sampler(7, 100), "PowerGrid.gml"),
            ),
            Case(
                "exact count of sets, power grid",
                partial(time_on_file, count_sets, "PowerGrid.gml"),
            ),
            Case(
                "exact count of 5-colorings, dolphins",
                partial(time_on_file, make_coloring_counter(5), "dolphins.gml"),
            ),
            Case(
                "count of 9-colorings, football",
                partial(time_on_file, make_coloring_counter(9), "football.gml"),
            ),
            Case(
                "100 9-colorings, football",
                partial(time_on_file, make_coloring_sampler(9, 100), "football.gml"),
            ),
            Case(
                "count of 6-colorings, power grid",
                partial(time_on_file, make_coloring_counter(6), "PowerGrid.gml"),
            ),
            Case(
                "count of 3-colorings, Minnesota",
                partial(time_on_file, make_coloring_counter(3), "minnesota.smat"),
            ),
            *(
                Case(f"exact count of sets, {name}", partial(compare_ganak, name), 10)
                for name in GANAK_GRAPHS
            ),
        ]
    return cases


def make_set_sampler(count: int, **options: float) -> Callable:
    return partial(gw.sample_independent_sets, count=count, rng=0, workers=1, **options)


def make_coloring_sampler(colors: int, count: int, **options: str) -> Callable:
    return partial(gw.sample_colorings, colors=colors, count=count, rng=0, workers=1, **options)


def count_sets(G: object) -> object:
    return gw.count_independent_sets(G, rng=0, workers=1)


def make_coloring_counter(colors: int) -> Callable:
    return partial(gw.count_colorings, colors=colors, rng=0, workers=1)


def build_uniform_metropolis(G: object) -> object:
    return gw.metropolis(G, lambda node: 1)


def build_neighbor_metropolis(G: object) -> object:
    return gw.metropolis(G, 1, proposal="neighbors")


def count_list_colorings(G: nx.Graph) -> object:
    return gw.count_colorings(G, 5, allowed={v: [v % 5, (v + 1) % 5, (v + 3) % 5] for v in G})


@cache
def build_regular_graph(nodes: int) -> nx.Graph:
    return nx.random_regular_graph(4, nodes, seed=0)


def build_two_cycle_matrix(nodes: int) -> sp.csr_array:
    """The matrix of a random graph of degree 4, built without networkx."""
    rng = np.random.default_rng(0)
    tours = np.array([rng.permutation(nodes), rng.permutation(nodes)])
    entries = np.ones(2 * nodes), (tours.ravel(), np.roll(tours, 1, axis=1).ravel())
    half = sp.csr_array(entries, shape=(nodes, nodes))
    return half + half.T


def compare_counting(nodes: int) -> Comparison:
    G = build_regular_graph(nodes)
    return Comparison(
        lambda: count_sets(G), keep_if_installed("pyapproxmc", {"ApproxMC": run_approxmc})
    )


def run_approxmc() -> object:
    import pyapproxmc

    counter = pyapproxmc.Counter(seed=1, epsilon=0.1, delta=0.05)
    for u, v in build_regular_graph(60).edges:
        counter.add_clause([-u - 1, -v - 1])
    return counter.count()


def compare_ganak(name: str) -> Comparison:
    G = nx.convert_node_labels_to_integers(
        nx.Graph(gw.read(DATA_DIRECTORY / "graphs" / name).to_undirected())
    )
    G.remove_edges_from(list(nx.selfloop_edges(G)))

    def run_ganak() -> int:
        import pyganak

        counter = pyganak.Counter()
        counter.new_vars(len(G))
        counter.add_clauses([[-u - 1, -v - 1] for u, v in G.edges])
        return counter.count()

    return Comparison(partial(count_sets, G), keep_if_installed("pyganak", {"Ganak": run_ganak}))


def compare_node_fugacities(sample: Callable) -> Comparison:
    G = build_regular_graph(1000)
    fugacity = dict(
        zip(G, np.random.default_rng(0).uniform(0.5, 1.5, len(G)).tolist(), strict=True)
    )
    return Comparison(partial(sample, G, fugacity=fugacity), {"no weights": partial(sample, G)})


def compare_list_colorings(colors: int, method: str) -> Comparison:
    """Every node is forbidden one color, and one node in fifty is pinned."""
    G, sample = build_regular_graph(1000), make_coloring_sampler(colors, 2000, method=method)
    proper, rng = gw.sample_colorings(G, colors, 1, rng=0)[0], np.random.default_rng(0)
    allowed = {v: set(range(colors)) - {int(rng.integers(colors))} for v in G}
    allowed |= {v: {proper[v]} for v in range(0, len(G), 50)}
    return Comparison(partial(sample, G, allowed=allowed), {"no lists": partial(sample, G)})


def time_on_trees(call: Callable) -> Comparison:
    large, small = (nx.random_labeled_tree(nodes, seed=0) for nodes in (100_000, 10_000))
    return Comparison(partial(call, large), tenth=partial(call, small))


def compare_updates(
    sample: Callable, loop: Callable, start: np.ndarray, model_parameter: float
) -> Comparison:
    """The loop's time is scaled to as many updates as the samples take, pilots left out."""
    G = build_regular_graph(1000)
    matrix, samples = nx.to_scipy_sparse_array(G), sample(G)
    peer = partial(loop, matrix.indptr, matrix.indices, start, model_parameter, LOOP_UPDATES)
    scale = {"numba loop": samples.steps * len(samples) / LOOP_UPDATES}
    return Comparison(lambda: sample(G), {"numba loop": peer}, scale)


def compare_hard_core_updates(fugacity: float) -> Comparison:
    start, probability = np.zeros(1000, np.bool_), fugacity / (1 + fugacity)
    return compare_updates(
        make_set_sampler(20_000, fugacity=fugacity), run_hard_core_loop, start, probability
    )


def compare_coloring_updates(colors: int, method: str) -> Comparison:
    start = gw.sample_colorings(build_regular_graph(1000), colors, 1, rng=0).array[0]
    return compare_updates(
        make_coloring_sampler(colors, 2000, method=method), run_coloring_loop, start, colors
    )


@numba.njit
def run_hard_core_loop(indptr, indices, occupied, probability, steps):
    for _ in range(steps):
        node = np.random.randint(len(occupied))  # noqa: NPY002
        is_occupied = np.random.random() < probability  # noqa: NPY002
        if is_occupied:
            for arc in range(indptr[node], indptr[node + 1]):
                if occupied[indices[arc]]:
                    is_occupied = False
                    break
        occupied[node] = is_occupied


@numba.njit
def run_coloring_loop(indptr, indices, coloring, colors, steps):
    for _ in range(steps):
        node, color = np.random.randint(len(coloring)), np.random.randint(colors)  # noqa: NPY002
        for arc in range(indptr[node], indptr[node + 1]):
            if coloring[indices[arc]] == color:
                break
        else:
            coloring[node] = color


def compare_sizes(call: Callable, nodes: int) -> Comparison:
    return Comparison(
        partial(call, build_two_cycle_matrix(nodes)),
        tenth=partial(call, build_two_cycle_matrix(nodes // 10)),
    )


def time_fixed_size() -> Comparison:
    large, small = (gw.Chain(build_regular_graph(nodes)) for nodes in (20_000, 2000))
    return Comparison(
        partial(make_set_sampler(100, size=1000), large),
        tenth=partial(make_set_sampler(100, size=100), small),
    )


def time_on_karate(call: Callable) -> Comparison:
    return Comparison(partial(call, nx.karate_club_graph()))


def time_on_file(call: Callable, name: str) -> Comparison:
    return Comparison(partial(call, gw.read(DATA_DIRECTORY / "graphs" / name)))


def time_petersen_count() -> Comparison:
    G = nx.petersen_graph()
    return Comparison(partial(make_coloring_counter(5), G))


def time_set_chain(graph: Callable[[], nx.Graph]) -> Comparison:
    return Comparison(partial(gw.independent_set_chain, graph()))


def time_coloring_chain(colors: int) -> Comparison:
    return Comparison(partial(gw.coloring_chain, nx.petersen_graph(), colors))


def time_metropolis_hastings() -> Comparison:
    def propose(x: float, rng: np.random.Generator) -> float:
        return x + 4 * rng.random() - 2

    return Comparison(
        lambda: gw.metropolis_hastings(0.0, propose, lambda x: -x * x / 2, 10**5, rng=0)
    )


def time_shuffle_coupling() -> Comparison:
    return Comparison(partial(gw.coupling_time, gw.sampling.shuffle_coupling(52), rng=0))
