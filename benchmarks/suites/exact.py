"""Exact results: stationary distributions, hitting times, Kemeny's constant and PageRank."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any

import networkx as nx
import numpy as np
import scipy.sparse as sp
import scipy.sparse.linalg as sla
from threadpoolctl import threadpool_limits

import graphwalks as gw
from benchmarks import workloads
from benchmarks.harness import DATA_DIRECTORY, Case, Comparison, keep_if_installed

WEATHER = np.array([[0, 0.9, 0.1], [0.3, 0.1, 0.6], [0.5, 0.5, 0]])


def iter_cases() -> Iterator[Case]:
    yield from _iter_stationary_cases()
    yield Case(
        "hitting_times: 500 x 500 grid", partial(_compare_hitting_times, _build_grid, 250_000)
    )
    yield Case(
        "hitting_times: Barabási–Albert, 5,000",
        partial(_compare_hitting_times, _build_social_graph, 5000),
        50,
    )
    yield Case("hitting_times: 300 x 300 grid, against one thread", _compare_blas_threads, 1 / 1.1)
    yield Case("hitting_times: anisotropic 46³ torus", _compare_torus, 0.5)
    yield Case("hitting_times: power law, 200,000, to a leaf", _compare_power_law)
    yield Case(
        "kemeny_constant: Barabási–Albert, 5,000",
        lambda: _compare_kemeny(_build_social_graph(5000)),
        10,
    )
    if DATA_DIRECTORY.is_dir():
        grid = partial(nx.read_gml, DATA_DIRECTORY / "graphs" / "PowerGrid.gml", label="id")
        yield Case("kemeny_constant: power grid", lambda: _compare_kemeny(grid()), 50)
    yield Case("pagerank: random digraph, 100,000, graph", _compare_pagerank)
    yield Case("effective_resistance: Barabási–Albert, 2,000, graph", _compare_resistance)
    yield Case("hitting_time_matrix: dense, 1,000", _compare_all_pairs)
    for name, call in CALLS.items():
        yield Case(f"{name}: karate club, graph", partial(_time_small, call))
        if name != "hitting_time_matrix":
            yield Case(f"{name}: 40,000 states, Chain", partial(_time_large, name, call))


CALLS: dict[str, Callable[[Any], object]] = {
    "stationary_distribution": gw.stationary_distribution,
    "stationary_distributions": gw.stationary_distributions,
    "limiting_distribution": lambda G: gw.limiting_distribution(G, 0),
    "return_times": gw.return_times,
    "entropy_rate": gw.entropy_rate,
    "is_reversible": gw.is_reversible,
    "cut_flow": lambda G: gw.cut_flow(G, [0, 1]),
    "hitting_times": lambda G: gw.hitting_times(G, 0),
    "hitting_probabilities": lambda G: gw.hitting_probabilities(G, 0, avoid=1),
    "absorption_probabilities": gw.absorption_probabilities,
    "expected_visits": lambda G: gw.expected_visits(G, 0, until=1),
    "expected_reward": lambda G: gw.expected_reward(G, 0, {1: 2, 2: -1}),
    "removal_effects": lambda G: gw.removal_effects(G, 0, 1),
    "commute_time": lambda G: gw.commute_time(G, 0, 1),
    "effective_resistance": lambda G: gw.effective_resistance(G, 0, 1),
    "kemeny_constant": gw.kemeny_constant,
    "hitting_time_matrix": gw.hitting_time_matrix,
    "pagerank": gw.pagerank,
}


def _iter_stationary_cases() -> Iterator[Case]:
    def make_ring_builder(stations: int) -> Callable[[int], workloads.Workload]:
        return partial(workloads.build_queueing_ring, stations)

    for name, make, size, tenth, peer, target in [
        ("expander, 200,000", workloads.build_expander, 200_000, 20_000, _solve_by_eigs, 2),
        ("queueing ring, 3 x 700", make_ring_builder(3), 700, 220, _solve_by_splu, 2),
        ("queueing ring, 4 x 80", make_ring_builder(4), 80, 36, _solve_by_pyamg, 2),
        (
            "drifting line, 1,000,000",
            workloads.build_drifting_line,
            10**6,
            10**5,
            _solve_by_splu,
            1,
        ),
        ("near permutation, 40,000", workloads.build_near_permutation, 40_000, 4000, None, 2),
        ("expander, 2,000,000", workloads.build_expander, 2 * 10**6, 2 * 10**5, None, 2),
    ]:
        yield Case(f"stationary: {name}", partial(_compare_sparse, make, size, tenth, peer), target)
    yield Case("stationary: metastable, 100,000", _compare_metastable, 1 / 3)
    yield Case("stationary: dense, 2,000", _compare_dense, 4)
    yield Case("stationary: 3 states", _compare_three_states, 1)


def _compare_sparse(
    make: Callable[[int], workloads.Workload], size: int, tenth: int, peer: Any
) -> Comparison:
    (P, expected), small = make(size), make(tenth)[0]
    _check_distribution(gw.stationary_distribution(P), expected)
    peers = {peer.__doc__: partial(peer, P)} if peer else {}
    solve = gw.stationary_distribution
    return Comparison(partial(solve, P), peers, tenth=partial(solve, small))


def _compare_metastable() -> Comparison:
    """Compare with the peer's time on an expander, since no peer solves this chain."""
    comparison = _compare_sparse(workloads.build_metastable, 100_000, 10_000, None)
    comparison.peers = {
        "SciPy eigs on the expander": partial(_solve_by_eigs, workloads.build_expander(200_000)[0])
    }
    return comparison


def _compare_dense() -> Comparison:
    import quantecon

    P = _generate_matrix(2000)
    peer = {"QuantEcon": lambda: quantecon.MarkovChain(P).stationary_distributions}
    return Comparison(partial(gw.stationary_distribution, P), peer)


def _compare_three_states() -> Comparison:
    peer = {"PyDTMC": lambda: import_module("pydtmc").MarkovChain(WEATHER).pi}
    return Comparison(
        partial(gw.stationary_distribution, WEATHER), keep_if_installed("pydtmc", peer)
    )


def _compare_hitting_times(make: Callable[[int], nx.Graph], size: int) -> Comparison:
    from deeptime.markov.tools.analysis import mfpt

    P, small = (gw.Chain(make(n)).matrix.copy() for n in (size, size // 10))
    peer = {"deeptime": partial(mfpt, sp.csr_matrix(P), 0)}
    return Comparison(
        partial(gw.hitting_times, P, 0), peer, tenth=partial(gw.hitting_times, small, 0)
    )


def _compare_blas_threads() -> Comparison:
    """Compare default BLAS threads with one; meaningful only with --default-threads."""
    call = partial(gw.hitting_times, gw.Chain(_build_grid(90_000)), 0)
    return Comparison(call, {"one BLAS thread": threadpool_limits.wrap(limits=1)(call)})


def _compare_torus(side: int = 46) -> Comparison:
    """One random direction at each state is 1,000 times likelier than the others."""
    states = np.arange(side**3).reshape(side, side, side)
    heads = np.stack([np.roll(states, k, axis).ravel() for axis in range(3) for k in (1, -1)], 1)
    likely = np.arange(6) == np.random.default_rng(0).integers(6, size=(side**3, 1))
    weights = np.where(likely, 1, 1e-3).ravel() / 1.005
    P = sp.csr_array((weights, (states.ravel().repeat(6), heads.ravel())))
    peer = {"its stationary distribution": partial(gw.stationary_distribution, P)}
    return Comparison(partial(gw.hitting_times, P, 0), peer)


def _compare_power_law(size: int = 200_000) -> Comparison:
    """The peer gives no guarantee for any entry."""
    rng = np.random.default_rng(0)
    popular = (size * rng.random((2, 2 * size)) ** 3.5).astype(int)
    parents = (np.arange(size) * rng.random(size) ** 3.5).astype(int)
    endpoints = np.hstack([popular, [np.arange(size), parents]])
    A = sp.csr_array((np.ones(3 * size), tuple(endpoints)), shape=(size, size))
    A = A + A.T
    chain = gw.Chain(A, normalize=True)

    def solve_by_cg() -> dict[int, float]:
        degrees = A.sum(axis=1)[:-1]
        L, jacobi = sp.diags_array(degrees) - A[:-1, :-1], sp.diags_array(1 / degrees)
        return dict(enumerate(sla.cg(L, degrees, rtol=1e-12, M=jacobi)[0].tolist()))

    return Comparison(
        lambda: gw.hitting_times(gw.Chain(chain), size - 1), {"SciPy cg": solve_by_cg}
    )


def _compare_kemeny(G: nx.Graph) -> Comparison:
    return Comparison(partial(gw.kemeny_constant, G), {"networkx": partial(nx.kemeny_constant, G)})


def _compare_pagerank() -> Comparison:
    import igraph

    G, small = (nx.gnm_random_graph(n, 6 * n, seed=0, directed=True) for n in (100_000, 10_000))
    peers = {
        "networkx": partial(nx.pagerank, G, tol=1e-15, max_iter=1000),
        "igraph": lambda: igraph.Graph(len(G), list(G.edges), directed=True).pagerank(),
    }
    return Comparison(partial(gw.pagerank, G), peers, tenth=partial(gw.pagerank, small))


def _compare_resistance() -> Comparison:
    G = _build_social_graph(2000)
    peer = {"networkx": partial(nx.resistance_distance, G, 0, 1)}
    return Comparison(partial(gw.effective_resistance, G, 0, 1), peer)


def _compare_all_pairs() -> Comparison:
    P = _generate_matrix(1000)
    peer = {"PyDTMC": lambda: import_module("pydtmc").MarkovChain(P).first_passage_times_to("mean")}
    return Comparison(partial(gw.hitting_time_matrix, P), keep_if_installed("pydtmc", peer))


def _time_small(call: Callable[[Any], object]) -> Comparison:
    return Comparison(partial(call, nx.karate_club_graph()))


def _time_large(name: str, call: Callable[[Any], object]) -> Comparison:
    def make(size: int) -> gw.Chain:
        if name == "effective_resistance":
            return gw.Chain(_build_grid(size))
        P = workloads.build_queueing_ring(3, int((2 * size) ** 0.5))[0]
        if name == "absorption_probabilities":
            P = sp.diags_array((np.arange(P.shape[0]) >= 10).astype(float)) @ P
        return gw.Chain(P)

    chain, small = make(40_000), make(4000)
    return Comparison(lambda: call(gw.Chain(chain)), tenth=lambda: call(gw.Chain(small)))


def _solve_by_eigs(P: sp.csr_array) -> np.ndarray:
    """SciPy eigs"""
    return sla.eigs(P.T, k=1, which="LM")[1]


def _solve_by_splu(P: sp.csr_array) -> np.ndarray:
    """SciPy splu, tuned"""
    A, b = _build_grounded_system(P)
    tuning = {"diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}
    return sla.splu(A.tocsc(), permc_spec="MMD_AT_PLUS_A", **tuning).solve(b)


def _solve_by_pyamg(P: sp.csr_array) -> np.ndarray:
    """PyAMG"""
    import pyamg

    A, b = _build_grounded_system(P)
    return pyamg.ruge_stuben_solver(A.tocsr()).solve(b, tol=1e-12, accel="bicgstab", maxiter=500)


def _build_grounded_system(P: sp.csr_array) -> tuple[sp.sparray, np.ndarray]:
    """Return the balance equations with the first state's mass fixed at 1."""
    A = (sp.eye_array(P.shape[0], format="csr") - P)[1:, 1:]
    return A.T, P[[0]].toarray()[0, 1:]


def _check_distribution(result: dict[int, float], expected: np.ndarray) -> None:
    np.testing.assert_allclose(list(result.values()), expected, rtol=1e-9)


def _build_grid(size: int) -> nx.Graph:
    return nx.convert_node_labels_to_integers(nx.grid_2d_graph(int(size**0.5), int(size**0.5)))


def _build_social_graph(size: int) -> nx.Graph:
    return nx.barabasi_albert_graph(size, 3, seed=0)


def _generate_matrix(size: int) -> np.ndarray:
    weights = np.random.default_rng(0).random((size, size))
    return weights / weights.sum(axis=1, keepdims=True)
