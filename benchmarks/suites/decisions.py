"""Finite-horizon rewards, t-step matrices, changes of time step, and exact fractions."""

from collections.abc import Callable, Iterator
from functools import cache, partial, reduce
from importlib import import_module
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import scipy.sparse as sp
import sympy
from quantecon.markov import DiscreteDP, backward_induction
from scipy.integrate import solve_ivp
from scipy.linalg import expm, fractional_matrix_power, logm
from scipy.sparse.linalg import expm_multiply

import graphwalks as gw
from benchmarks.harness import Case, Comparison, keep_if_installed
from benchmarks.workloads import build_expander, build_queueing_ring
from graphwalks import rational


def make_pydtmc_peer(P: np.ndarray, query: Callable[[Any], object]) -> dict:
    peer = {"PyDTMC": lambda: query(import_module("pydtmc").MarkovChain(P))}
    return keep_if_installed("pydtmc", peer)


@cache
def build_rating_matrix(size: int) -> np.ndarray:
    """Build a yearly matrix in integer basis points, near-diagonal; the last state absorbs."""
    gaps = np.abs(np.subtract.outer(range(size), range(size)))
    table = (np.random.default_rng(0).uniform(0.5, 1, gaps.shape) * 0.3**gaps / 4).round(4)
    table[-1] = 0
    np.fill_diagonal(table, 0)
    return (table + np.diag(1 - table.sum(axis=1))).round(4)


@cache
def build_rating_generator(size: int) -> np.ndarray:
    return build_rating_matrix(size) - np.eye(size)


@cache
def build_plant_generator(units: int) -> sp.csr_array:
    """Build independent units that cycle through up, failed and in repair; rates are per hour."""
    cycles = [
        np.diag([1e-4 * (1 + i / 10), 60, 1 / (8 + 4 * i)]) @ (np.roll(np.eye(3), 1, 1) - np.eye(3))
        for i in range(units)
    ]
    return sp.csr_array(reduce(sp.kronsum, map(sp.csr_array, cycles)))


def to_dataframe(matrix: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(matrix, range(len(matrix)), range(matrix.shape[1]))


def compare_rewards(
    P: np.ndarray | sp.csr_array, horizon: int | None, discount: float
) -> Comparison:
    size = P.shape[0]
    rewards, states = np.random.default_rng(0).random(size), np.arange(size)
    by_state = dict(enumerate(rewards.tolist()))

    def run_quantecon() -> dict:
        problem = DiscreteDP(rewards, P, discount, states, 0 * states)
        if horizon is None:
            return dict(enumerate(problem.evaluate_policy(0 * states).tolist()))
        return dict(enumerate(backward_induction(problem, horizon)[0][0].tolist()))

    def run_loop() -> dict:
        totals = rewards
        for _ in range(horizon - 1):
            totals = rewards + discount * (P @ totals)
        return dict(enumerate(totals.tolist()))

    peers = {"QuantEcon": run_quantecon} | ({"SciPy loop": run_loop} if horizon else {})
    if size < 100:
        peers |= make_pydtmc_peer(
            P, lambda chain: chain.expected_rewards(horizon - 1, rewards, discount)
        )
    return Comparison(
        lambda: gw.expected_reward(P, None, by_state, horizon=horizon, discount=discount), peers
    )


def compare_uptime(units: int, hours: float, time_fraction: float = 1) -> Comparison:
    """Compare the hours with all units up. Stepping peers run `time_fraction` of the horizon."""
    Q = build_plant_generator(units)
    up = np.eye(Q.shape[0], 1)
    block = sp.block_array([[Q, up], [None, sp.csr_array((1, 1))]], format="csc")
    last = np.eye(1, block.shape[0], Q.shape[0])[0]
    peers = {"SciPy expm_multiply": lambda: expm_multiply(block * (hours * time_fraction), last)}
    if units < 7:
        peers["SciPy expm"] = lambda: expm(block.toarray() * hours)
        peers["SciPy BDF"] = lambda: solve_ivp(
            lambda _, y: block @ y, (0, hours), last, "BDF", [hours], jac=block, rtol=1e-9
        )
    return Comparison(
        lambda: gw.expected_reward(gw.Chain.from_generator(Q), None, {0: 1}, horizon=hours),
        peers,
        {"SciPy expm_multiply": 1 / time_fraction},
    )


def compare_matrix_power(size: int, steps: int) -> Comparison:
    P = build_rating_matrix(size)
    peers = {"NumPy": lambda: to_dataframe(np.linalg.matrix_power(P, steps))}
    peers |= make_pydtmc_peer(P, lambda chain: to_dataframe(chain.to_nth_order(steps).p))
    return Comparison(partial(gw.transition_matrix, P, steps), peers)


def compare_matrix_exponential(size: int) -> Comparison:
    Q = build_rating_generator(size)
    return Comparison(
        lambda: gw.transition_matrix(gw.Chain.from_generator(Q), 5),
        {"SciPy expm": lambda: to_dataframe(expm(Q * 5))},
    )


def compare_fundamental_matrix(size: int) -> Comparison:
    P = build_rating_matrix(size)
    peers = {"NumPy": lambda: to_dataframe(np.linalg.inv(np.eye(size - 1) - P[:-1, :-1]))}
    peers |= make_pydtmc_peer(P, lambda chain: to_dataframe(chain.mean_number_visits()))
    return Comparison(partial(gw.fundamental_matrix, P), peers)


def compare_discrete_evolution() -> Comparison:
    P = build_rating_matrix(18)
    peers = make_pydtmc_peer(
        P, lambda chain: to_dataframe(np.array(chain.propagate(120, np.eye(18)[0], False)))
    )
    return Comparison(partial(gw.distributions_at, P, 0, range(121)), peers)


def compare_continuous_evolution() -> Comparison:
    Q = build_rating_generator(18)
    return Comparison(
        lambda: gw.distributions_at(gw.Chain.from_generator(Q), 0, np.linspace(0, 10, 121)),
        {"SciPy": lambda: to_dataframe(expm_multiply(Q.T, np.eye(18)[0], 0, 10, 121))},
    )


def compare_matrix_logarithm(P: np.ndarray) -> Comparison:
    """Compare with SciPy's logarithm, which does not project onto valid generators."""
    return Comparison(lambda: gw.to_continuous(gw.Chain(P)), {"SciPy logm": lambda: logm(P)})


def compare_matrix_root(P: np.ndarray) -> Comparison:
    return Comparison(
        lambda: gw.to_discrete(gw.Chain(P), 1 / 12),
        {"SciPy": lambda: fractional_matrix_power(P, 1 / 12)},
    )


def compare_rational(G: nx.Graph, steps: int | None = None) -> Comparison:
    def build_matrix() -> sympy.Matrix:
        rows = nx.to_numpy_array(G, dtype=int).tolist()
        return sympy.Matrix([[sympy.Rational(w, sum(row)) for w in row] for row in rows])

    def solve_hitting_times() -> sympy.Matrix:
        return (sympy.eye(len(G) - 1) - build_matrix()[1:, 1:]).solve(sympy.ones(len(G) - 1, 1))

    first = next(iter(G))
    if steps is None:
        return Comparison(partial(rational.hitting_times, G, first), {"SymPy": solve_hitting_times})
    return Comparison(
        partial(rational.distribution_at, G, first, steps),
        {"SymPy": lambda: (build_matrix() ** steps)[0, :]},
    )


def iter_cases() -> Iterator[Case]:
    large = cache(lambda: build_queueing_ring(3, 446)[0])
    yield Case(
        "reward, 8 states, 40 steps", lambda: compare_rewards(build_rating_matrix(8), 40, 1.0)
    )
    yield Case(
        "reward, 18 states, 1,200 steps",
        lambda: compare_rewards(build_rating_matrix(18), 1200, 0.997),
    )
    yield Case("reward, 100,000 states, 40 steps", lambda: compare_rewards(large(), 40, 0.97))
    yield Case("reward, 100,000 states, 1,000 steps", lambda: compare_rewards(large(), 1000, 0.999))
    yield Case(
        "reward, 100,000 states, discount only", lambda: compare_rewards(large(), None, 0.97)
    )
    yield Case(
        "reward, expander of 10,000, 10,000 steps",
        lambda: compare_rewards(build_expander(10**4)[0], 10**4, 1),
    )
    for units, time_fraction in ((3, 0.01), (6, 0.01), (9, 0.001)):
        yield Case(
            f"a year's uptime, {3**units:,} states",
            partial(compare_uptime, units, 8760, time_fraction),
        )
    for size in (8, 500):
        yield Case(
            f"transition_matrix, {size} states, 30 steps", partial(compare_matrix_power, size, 30)
        )
        yield Case(
            f"transition_matrix, {size} states, rates", partial(compare_matrix_exponential, size)
        )
        yield Case(f"fundamental_matrix, {size} states", partial(compare_fundamental_matrix, size))
    yield Case("distributions_at, 18 states, 120 steps", compare_discrete_evolution)
    yield Case("distributions_at, 18 states, 120 times", compare_continuous_evolution)
    for size in (8, 200):
        yield Case(
            f"to_continuous, {size}, exact",
            lambda n=size: compare_matrix_logarithm(expm(build_rating_generator(n))),
        )
        yield Case(
            f"to_discrete, {size}, exact",
            lambda n=size: compare_matrix_root(expm(build_rating_generator(n))),
        )
    yield Case(
        "to_continuous, 18, nearest", lambda: compare_matrix_logarithm(build_rating_matrix(18))
    )
    yield Case("to_discrete, 18, nearest", lambda: compare_matrix_root(build_rating_matrix(18)))
    yield Case("rational hitting times, 4 states", lambda: compare_rational(nx.path_graph(4)))
    yield Case("rational hitting times, karate", lambda: compare_rational(nx.karate_club_graph()))
    yield Case(
        "rational hitting times, 10 x 10", lambda: compare_rational(nx.grid_2d_graph(10, 10))
    )
    yield Case(
        "rational distribution, karate, 20 steps",
        lambda: compare_rational(nx.karate_club_graph(), 20),
    )
