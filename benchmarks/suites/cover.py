"""The time to a 1% interval for a cover time, beside plain trials and release 0.2.0."""

from collections.abc import Callable, Iterator
from functools import partial

import networkx as nx
import numpy as np
import scipy.sparse as sp

import graphwalks as gw
from benchmarks import cover_graphs as graphs
from benchmarks import network_workloads as workloads
from benchmarks.harness import DATA_DIRECTORY, Call, Case, Comparison
from benchmarks.release import RELEASE_NAME, prepare_in_release

PLAIN_STEPS, MIN_PLAIN_TRIALS = 1e9, 64
ALLOWED_STEPS = 5e9


def read_component(name: str, **options) -> gw.Chain:
    return gw.largest_component(gw.Chain.read(DATA_DIRECTORY / "graphs" / name, **options))


def to_undirected(matrix: sp.csr_array) -> nx.Graph:
    return nx.from_scipy_sparse_array(matrix)


def estimate_cover_time(chain: gw.Chain, worst: bool = False, **options) -> gw.CoverTime:
    start = None if worst else chain.states[0]
    return gw.cover_time(gw.Chain(chain), start, rng=1, workers=1, **options)


def compare_plain_trials(build: Callable) -> Comparison:
    """Run fewer plain trials than needed, and extrapolate their time to the same interval width."""
    chain = gw.Chain(build())
    mean = estimate_cover_time(chain).value
    trials = int(np.clip(PLAIN_STEPS / mean, MIN_PLAIN_TRIALS, 100_000))
    times = estimate_cover_time(chain, trials=trials).times
    needed = (1.96 * times.std(ddof=1) / mean / 0.01) ** 2
    trials = min(trials, round(needed))
    scale = needed / trials * (mean / times.mean() if trials < needed else 1)
    plain = partial(estimate_cover_time, chain, trials=trials)
    return Comparison(
        partial(estimate_cover_time, chain), {"plain trials": plain}, {"plain trials": scale}
    )


def compare_plain_steps(build: Callable) -> Comparison:
    """Compare with `ALLOWED_STEPS` steps on a small grid, for graphs too slow to simulate."""
    grid = gw.Chain(nx.grid_2d_graph(64, 64))
    plain = partial(estimate_cover_time, grid, trials=1000)
    name = f"{ALLOWED_STEPS:.0e} plain steps"
    scale = {name: ALLOWED_STEPS / plain().steps}
    return Comparison(partial(estimate_cover_time, gw.Chain(build())), {name: plain}, scale)


def compare_worst_start(build: Callable) -> Comparison:
    chain = gw.Chain(build())
    return Comparison(
        partial(estimate_cover_time, chain, True),
        {"a given start": partial(estimate_cover_time, chain)},
    )


def time_worst_start(build: Callable) -> Comparison:
    return Comparison(partial(estimate_cover_time, gw.Chain(build()), True))


def prepare_cover_time(matrix: sp.csr_array, directed: bool) -> Call:
    chain = gw.Chain(matrix, normalize=True) if directed else gw.Chain(to_undirected(matrix))
    return partial(estimate_cover_time, chain)


def compare_release(build: Callable[[], sp.csr_array], directed: bool) -> Comparison:
    matrix = workloads.extract_largest_component(build())
    release_call = prepare_in_release(prepare_cover_time, matrix, directed)
    return Comparison(prepare_cover_time(matrix, directed), {RELEASE_NAME: release_call})


def time_web_graph(node_count: int) -> Comparison:
    matrix = workloads.extract_largest_component(workloads.generate_web_graph(node_count, 0))
    return Comparison(partial(estimate_cover_time, gw.Chain(matrix, normalize=True), True))


FILES = {
    "food web": (partial(read_component, "foodweb-baydry.konect"), 200),
    "airports": (partial(read_component, "flights-airport.csv", weight="count"), 200),
    "political blogs": (partial(read_component, "polblogs.gml"), 200),
    "wiki-Vote": (partial(read_component, "wiki-Vote.txt"), 20),
    "e-mail": (partial(read_component, "email-Eu-core.txt", directed=True), 20),
    "facebook": (partial(read_component, "facebook_combined.txt"), 8),
    "PGP": (partial(read_component, "PGPgiantcompo.graph"), 8),
    "power grid": (partial(read_component, "PowerGrid.gml"), 8),
    "wing": (partial(read_component, "wing.graph"), 4),
}
GENERATED = {
    "lollipop, 600 nodes": (partial(nx.lollipop_graph, 400, 200), 200),
    "path, 5,000 nodes": (partial(nx.path_graph, 5000), 200),
    "roads, 300 x 300": (lambda: to_undirected(graphs.build_roads(300)), 8),
    "power law, 200,000 nodes": (lambda: to_undirected(graphs.build_power_law(200_000)), 8),
    "grid, 300 x 300": (lambda: to_undirected(graphs.build_grid(300)), 4),
    "karate club": (nx.karate_club_graph, 0.8),
    "clique, 500 nodes": (partial(nx.complete_graph, 500), 0.8),
    "3-regular, 5,000 nodes": (partial(nx.random_regular_graph, 3, 5000, 1), 0.8),
}
TOO_SLOW_TO_SIMULATE = {
    "lollipop, 3,000 nodes": partial(nx.lollipop_graph, 2000, 1000),
    "path, 10,000 nodes": partial(nx.path_graph, 10_000),
    "cycle, 10,000 nodes": partial(nx.cycle_graph, 10_000),
    "winning streak of 200": lambda: graphs.build_winning_streak(200)[0],
    "star, weights over 9 decades": lambda: graphs.build_weighted_star(10_000, 9)[0],
    "directed power law, 100,000 nodes": lambda: gw.Chain(
        graphs.build_power_law(100_000, directed=True), normalize=True
    ),
}
# The builder of the adjacency matrix, whether it is directed, and the target ratio.
RELEASE_CASES = {
    "grid roads, 100,000 nodes": (partial(graphs.build_roads, 330), False, 4),
    "grid roads, a million nodes": (partial(graphs.build_roads, 1000), False, 4),
    "planar roads, 100,000 nodes": (partial(workloads.generate_road_graph, 10**5, 0), False, 4),
    "planar roads, a million nodes": (partial(workloads.generate_road_graph, 10**6, 0), False, 4),
    "power law, 100,000 nodes": (partial(graphs.build_power_law, 10**5), False, 3),
    "power law, 200,000 nodes": (partial(graphs.build_power_law, 200_000), False, 3),
    "power law, a million nodes": (partial(graphs.build_power_law, 10**6), False, 3),
    "grid, 230 x 230": (partial(graphs.build_grid, 230), False, 2.5),
    "grid, 500 x 500": (partial(graphs.build_grid, 500), False, 2.5),
    "mesh, 50,000 nodes": (partial(workloads.generate_mesh_graph, 50_000, 0), False, 2.5),
    "web, 100,000 nodes": (partial(workloads.generate_web_graph, 10**5, 0), True, 5),
    "kNN, 100,000 nodes": (partial(workloads.generate_knn_graph, 10**5, 0), True, 5),
    "grid roads, 10,000 nodes": (partial(graphs.build_roads, 100), False, 0.9),
    "grid, 50 x 50": (partial(graphs.build_grid, 50), False, 0.9),
    "power law, 10,000 nodes": (partial(graphs.build_power_law, 10_000), False, 0.9),
}


def iter_cases() -> Iterator[Case]:
    for name, (build, directed, target) in RELEASE_CASES.items():
        yield Case(
            f"cover_time, release, {name}", partial(compare_release, build, directed), target
        )
    yield Case("cover_time, web, a million nodes", partial(time_web_graph, 10**6))
    for name, (build, target) in ((FILES if DATA_DIRECTORY.is_dir() else {}) | GENERATED).items():
        yield Case(f"cover_time, {name}", partial(compare_plain_trials, build), target)
        yield Case(f"cover_time, worst start, {name}", partial(compare_worst_start, build), 0.5)
    for name, build in TOO_SLOW_TO_SIMULATE.items():
        yield Case(f"cover_time, {name}", partial(compare_plain_steps, build), 1)
    million = {
        "power law": partial(graphs.build_power_law, 10**6),
        "roads": partial(graphs.build_roads, 1000),
    }
    for name, matrix in million.items():
        build = partial(lambda matrix: to_undirected(matrix()), matrix)
        yield Case(f"cover_time, {name}, a million nodes", partial(time_worst_start, build))
