"""Evolution in time, first passage, mixing, spectra, and building and transforming chains."""

from collections.abc import Callable, Iterator
from functools import cache, partial, reduce
from typing import Any

import networkx as nx
import numpy as np
import scipy.sparse as sp
from deeptime.markov.tools import analysis as deeptime
from scipy.sparse.linalg import eigs, eigsh, expm_multiply

import graphwalks as gw
from benchmarks.harness import DATA_DIRECTORY, Case, Comparison, keep_if_installed
from benchmarks.workloads import build_queueing_ring
from graphwalks.core.chain import get_snapshot

SMALL = np.array([[0, 0.9, 0.1], [0.3, 0.1, 0.6], [0.5, 0.5, 0]])
RATES = SMALL - np.eye(3)
LUMPABLE = np.array([[0.2, 0.4, 0.4], [0.3, 0.1, 0.6], [0.3, 0.5, 0.2]])
ABSORBING = np.array([[0.2, 0.7, 0.1], [0.3, 0.1, 0.6], [0, 0, 1]])


@cache
def build_social_graph(size: int) -> nx.Graph:
    return nx.powerlaw_cluster_graph(size, 3, 0.3, seed=1)


@cache
def build_social_chain(size: int) -> gw.Chain:
    return gw.Chain(build_social_graph(size))


@cache
def build_continuous_chain(size: int) -> gw.Chain:
    return gw.Chain.from_generator(get_snapshot(build_social_chain(size)).weights.tocsr())


@cache
def build_ring(customers: int) -> sp.csr_array:
    return build_queueing_ring(3, customers)[0]


def make_point_mass(size: int) -> np.ndarray:
    return np.eye(1, size)[0]


def evolve_by_loop(P: sp.csr_array, steps: int) -> dict:
    """Evolve a point mass by repeated sparse products, as a user would."""
    forward, distribution = P.T.tocsr(), make_point_mass(P.shape[0])
    for _ in range(steps):
        distribution = forward @ distribution
    return dict(enumerate(distribution.tolist()))


def find_mixing_time_by_loop(P: np.ndarray, pi: np.ndarray) -> int:
    power, steps = np.eye(len(P)), 0
    while np.abs(power - pi).sum(axis=1).max() > 0.5:
        power, steps = power @ P, steps + 1
    return steps


def find_passage_quantile_by_loop(P: sp.csr_array, target: int, level: float) -> int:
    forward, distribution, steps = P.T.tocsr(), make_point_mass(P.shape[0]), 0
    arrived = 0.0
    while arrived < level:
        distribution, steps = forward @ distribution, steps + 1
        arrived += distribution[target]
        distribution[target] = 0
    return steps


def compute_gap_by_eigsh(chain: gw.Chain) -> float:
    weights = get_snapshot(chain).weights.tocsr()
    scale = sp.diags_array(weights.sum(axis=1) ** -0.5)
    return 1 - np.abs(eigsh(scale @ weights @ scale, 2, tol=1e-10, return_eigenvectors=False)).min()


def compare_continuous_ring() -> Comparison:
    Q, tenth = (build_ring(size) - sp.eye_array(build_ring(size).shape[0]) for size in (299, 94))
    forward, start = (Q.T * 2000).tocsr(), make_point_mass(Q.shape[0])
    return Comparison(
        lambda: gw.distribution_at(gw.Chain.from_generator(Q), 0, 2000),
        {"SciPy expm_multiply": lambda: expm_multiply(forward, start)},
        tenth=lambda: gw.distribution_at(gw.Chain.from_generator(tenth), 0, 2000),
    )


def compare_discrete_ring() -> Comparison:
    P = build_ring(299)
    return Comparison(
        lambda: gw.distribution_at(P, 0, 2000),
        {"SciPy loop": lambda: evolve_by_loop(P, 2000)},
        tenth=partial(gw.distribution_at, build_ring(94), 0, 2000),
    )


def compare_long_horizon() -> Comparison:
    chain = build_social_chain(20_000)
    return Comparison(
        lambda: gw.distribution_at(gw.Chain(chain), 0, 10**6),
        {"SciPy loop": lambda: evolve_by_loop(chain.matrix, 1000)},
        {"SciPy loop": 1000},
    )


def compare_worst_start() -> Comparison:
    chain = gw.Chain(gw.lazy(nx.grid_2d_graph(20, 20)))
    P, pi = chain.matrix.toarray(), np.array(list(gw.stationary_distribution(chain).values()))
    return Comparison(
        lambda: gw.mixing_time(gw.Chain(chain)),
        {"NumPy loop": lambda: find_mixing_time_by_loop(P, pi)},
    )


def compare_passage_median() -> Comparison:
    chain = build_social_chain(20_000)
    return Comparison(
        lambda: gw.first_passage(gw.Chain(chain), 0, 19_999).ppf(0.5),
        {"SciPy loop": lambda: find_passage_quantile_by_loop(chain.matrix, 19_999, 0.5)},
    )


def compare_undirected_gap(load: Callable[[], gw.Chain]) -> Comparison:
    chain = load()
    return Comparison(
        lambda: gw.spectral_gap(gw.Chain(chain)),
        {"SciPy eigsh": lambda: compute_gap_by_eigsh(chain)},
    )


def compare_directed_gap() -> Comparison:
    P = build_ring(140)
    return Comparison(
        lambda: gw.spectral_gap(P),
        {
            "SciPy eigs": lambda: eigs(P, 2, tol=1e-13, return_eigenvectors=False),
            "deeptime": lambda: deeptime.eigenvalues(sp.csr_matrix(P), 2),
        },
    )


def build_product_chain(*parts: np.ndarray | sp.sparray) -> gw.Chain:
    return gw.Chain.from_generator(reduce(sp.kronsum, map(sp.csr_array, parts)))


def compare_stiff_chain(call: Callable[[gw.Chain], object]) -> Comparison:
    """Use nine units that fail rarely and are detected in a minute. No peer reaches a year."""
    units = [[[0, 1e-4 * (1 + i / 10), 0], [0, 0, 60], [1 / (8 + 4 * i), 0, 0]] for i in range(9)]
    chain, name = build_product_chain(*np.array(units)), "500 stationary solves"
    peer = {name: lambda: gw.stationary_distribution(gw.Chain(chain))}
    return Comparison(lambda: call(gw.Chain(chain)), peer, {name: 500})


def time_queue_gap() -> Comparison:
    queue = sp.diags_array([np.ones(2999), np.full(2999, 0.5)], offsets=[-1, 1])
    chain = build_product_chain(queue, np.roll(np.eye(3), 1, 1))
    return Comparison(lambda: gw.spectral_gap(gw.Chain(chain)))


def iter_small_cases() -> Iterator[Case]:
    def build_pydtmc_chain(P: np.ndarray) -> Any:
        import pydtmc

        return pydtmc.MarkovChain(P)

    continuous_chain = gw.Chain.from_generator(RATES)
    comparisons = {
        "distribution_at": (
            lambda: gw.distribution_at(SMALL, 0, 50),
            lambda: build_pydtmc_chain(SMALL).propagate(50, 0),
        ),
        "mixing_time": (
            lambda: gw.mixing_time(SMALL),
            lambda: build_pydtmc_chain(SMALL).mixing_time(0.25),
        ),
        "spectral_gap": (
            lambda: gw.spectral_gap(SMALL),
            lambda: build_pydtmc_chain(SMALL).absolute_spectral_gap,
        ),
        "relaxation_time": (
            lambda: gw.relaxation_time(SMALL),
            lambda: build_pydtmc_chain(SMALL).relaxation_rate,
        ),
        "bottleneck": (
            lambda: gw.bottleneck(SMALL),
            lambda: build_pydtmc_chain(SMALL).global_conductance,
        ),
        "first_passage pmf": (
            lambda: gw.first_passage(SMALL, 0, 2).pmf(range(1, 21)),
            lambda: build_pydtmc_chain(SMALL).first_passage_probabilities(20, 0, 2),
        ),
        "quasi_stationary_distribution": (
            lambda: gw.quasi_stationary_distribution(ABSORBING),
            lambda: build_pydtmc_chain(ABSORBING).quasi_stationary_distribution,
        ),
        "lazy": (lambda: gw.lazy(SMALL), lambda: build_pydtmc_chain(SMALL).to_lazy_chain()),
        "reverse": (lambda: gw.reverse(SMALL), lambda: build_pydtmc_chain(SMALL).time_reversal()),
        "censor": (
            lambda: gw.censor(SMALL, [0, 1]),
            lambda: build_pydtmc_chain(SMALL).censor([0, 1]),
        ),
        "lump": (
            lambda: gw.lump(LUMPABLE, [[0], [1, 2]]),
            lambda: build_pydtmc_chain(LUMPABLE).lump([[0], [1, 2]]),
        ),
    }
    for name, (ours, peer) in comparisons.items():
        yield Case(
            f"{name}, 3 states",
            partial(Comparison, ours, keep_if_installed("pydtmc", {"PyDTMC": peer})),
        )
    without_peer = {
        "distribution_at, continuous": lambda: gw.distribution_at(
            gw.Chain(continuous_chain), 0, 2.5
        ),
        "distance_to_stationarity": lambda: gw.distance_to_stationarity(SMALL, 20),
        "mixing_time_bounds": lambda: gw.mixing_time_bounds(SMALL),
        "total_variation": lambda: gw.total_variation(SMALL[0], SMALL[1]),
        "maximal_coupling": lambda: gw.maximal_coupling(SMALL[0], SMALL[1]),
        "from_rule": lambda: gw.from_rule(0, lambda k: {(k + 1) % 3: 1}),
        "jump_chain": lambda: gw.jump_chain(gw.Chain(continuous_chain)),
        "holding_rates": lambda: gw.holding_rates(gw.Chain(continuous_chain)),
        "uniformize": lambda: gw.uniformize(gw.Chain(continuous_chain)),
        "from_jump_chain": lambda: gw.from_jump_chain(SMALL, 2),
    }
    for name, ours in without_peer.items():
        yield Case(f"{name}, 3 states", partial(Comparison, ours))


def compare_sizes(call: Callable, build: Callable, size: int) -> Comparison:
    def run(source: object) -> object:
        return call(gw.Chain(source) if isinstance(source, gw.Chain) else source)

    return Comparison(partial(run, build(size)), tenth=partial(run, build(size // 10)))


def compute_passage_moments(G: object) -> tuple[float, float]:
    passage = gw.first_passage(G, 0, len(G) - 1)
    return passage.mean(), passage.var()


def iter_large_cases() -> Iterator[Case]:
    discrete = {
        "distribution_at": lambda G: gw.distribution_at(G, 0, 100),
        "distance_to_stationarity": lambda G: gw.distance_to_stationarity(G, 100, start=0),
        "mixing_time from one start": lambda G: gw.mixing_time(G, start=0),
        "mixing_time_bounds": gw.mixing_time_bounds,
        "relaxation_time": gw.relaxation_time,
        "bottleneck": gw.bottleneck,
        "first_passage moments": compute_passage_moments,
        "quasi_stationary_distribution": lambda G: gw.quasi_stationary_distribution(
            G, within=np.arange(len(G) - 1)
        ),
        "lazy": gw.lazy,
        "reverse": gw.reverse,
        "censor": lambda G: gw.censor(G, np.arange(len(G) * 9 // 10)),
        "lump": lambda G: gw.lump(G, np.arange(len(G)).reshape(10, -1), average=True),
        "from_jump_chain": lambda G: gw.from_jump_chain(G, 2),
    }
    for name, call in discrete.items():
        for kind, build in (("graph", build_social_graph), ("Chain", build_social_chain)):
            title = f"{name}, {kind} of 30,000 nodes"
            yield Case(title, partial(compare_sizes, call, build, 30_000))
    for call in (gw.jump_chain, gw.holding_rates, gw.uniformize):
        title = f"{call.__name__}, Chain of 30,000 nodes"
        yield Case(title, partial(compare_sizes, call, build_continuous_chain, 30_000))
    sized = {
        "from_rule, 100,000 states": (
            lambda size: gw.from_rule(0, lambda k: {(k + 1) % size: 1, k // 2: 2}),
            100_000,
        ),
        "total_variation, 1,000,000 outcomes": (
            lambda size: gw.total_variation(np.full(size, 1 / size), make_point_mass(size)),
            1_000_000,
        ),
        "maximal_coupling, 3,000 outcomes": (
            lambda size: gw.maximal_coupling(np.full(size, 1 / size), make_point_mass(size)),
            3000,
        ),
    }
    for name, (call, size) in sized.items():
        yield Case(name, partial(compare_sizes, call, int, size))


def iter_cases() -> Iterator[Case]:
    yield Case("distribution_at, continuous, 45,000 states, t = 2,000", compare_continuous_ring)
    yield Case("distribution_at, 45,000 states, 2,000 steps", compare_discrete_ring)
    yield Case("distribution_at, 20,000 nodes, a million steps", compare_long_horizon)
    yield Case("mixing_time, worst start, lazy 20 x 20 grid", compare_worst_start)
    yield Case("first_passage median, 20,000 nodes", compare_passage_median)
    yield Case("spectral_gap, directed, 10,000 states", compare_directed_gap)
    yield Case("spectral_gap, a queue of 3,000 beside a cycle", time_queue_gap)
    for name, call in {
        "distribution_at": lambda G: gw.distribution_at(G, 0, 8760),
        "first_passage cdf": lambda G: gw.first_passage(G, 0, 3**9 - 1).cdf(8760),
        "first_passage median": lambda G: gw.first_passage(G, 0, 3**9 - 1).ppf(0.5),
    }.items():
        yield Case(f"{name}, stiff, 19,683 states", partial(compare_stiff_chain, call), 1)
    power_law = partial(build_social_chain, 30_000)
    yield Case("spectral_gap, power law, 30,000 nodes", partial(compare_undirected_gap, power_law))
    for name in ("PowerGrid.gml", "wing.graph") if DATA_DIRECTORY.is_dir() else ():
        load = partial(gw.Chain.read, DATA_DIRECTORY / "graphs" / name)
        yield Case(f"spectral_gap, {name}", partial(compare_undirected_gap, load))
    yield from iter_small_cases()
    yield from iter_large_cases()
