import math
import pickle
from itertools import permutations

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.stats import binom

import graphwalks as gw
from graphwalks.analysis.mixing_bounds import boosted_mixing_time, column_minima
from graphwalks.solvers.evolution import centered
from tests.analysis import exact
from tests.analysis.exact import assert_close, expect_close

MIXING_CASES = [case for case in exact.HARD_CHAINS if "mixing_time" in case["expect"]]


def build_move_to_top_shuffle():
    def move_to_top(deck):
        return {(card, *(other for other in deck if other != card)): 1 for card in deck}

    return gw.from_rule((0, 1, 2), move_to_top)


def build_edge_coloring_chain(color_count):
    def recolor(pair):
        for color in range(color_count):
            for new in ((color, pair[1]), (pair[0], color)):
                yield (new if new[0] != new[1] else pair), 1

    return gw.from_rule((0, 1), recolor)


def build_independent_pair_chain():
    def swap_vertex(pair):
        for retained, _ in permutations(pair):
            for new in range(18):
                yield (
                    (pair if (new - retained) % 18 in (0, 1, 17) else frozenset([retained, new])),
                    1,
                )

    return gw.from_rule(frozenset([0, 2]), swap_vertex)


@pytest.mark.parametrize("case", MIXING_CASES, ids=lambda case: case["name"])
def test_hard_chains(case):
    expected, chain = case["expect"]["mixing_time"], gw.Chain(exact.build_case_graph(case))
    assert gw.mixing_time(chain, expected["epsilon"]) == expected["value"]
    bounds = gw.mixing_time_bounds(chain, expected["epsilon"])
    assert bounds.lower <= expected["value"] <= bounds.upper <= 2 * expected["value"]


@pytest.mark.parametrize(
    ("build", "curve", "time"),
    [
        (lambda: exact.CHAIN_A, [79 / 109, 253 / 545, 806 / 2725], 8),
        (build_move_to_top_shuffle, [5 / 6, 1 / 2, 1 / 6, 1 / 18], 5),
        (lambda: exact.build_lazy_hypercube(3), [7 / 8, 1 / 2, 1 / 3, 2 / 9], 11),
        (lambda: build_edge_coloring_chain(3), [5 / 6, 1 / 2, 4 / 9], 24),
        (lambda: build_edge_coloring_chain(5), [19 / 20], 13),
        (build_independent_pair_chain, [134 / 135], 10),
    ],
)
def test_textbook_chains(build, curve, time):
    assert_close(gw.distance_to_stationarity(build(), len(curve) - 1), curve)
    assert gw.mixing_time(build(), 0.01) == time


def test_lazy_grid_mixing_time_with_dense_and_chunked_starts(monkeypatch):
    G = gw.lazy(nx.grid_2d_graph(10, 10))
    assert gw.mixing_time(G) == 83
    monkeypatch.setattr(centered, "MAX_DENSE_STATES", 10)
    monkeypatch.setattr(centered, "_MAX_BLOCK_ENTRIES", 700)
    assert gw.mixing_time(G) == 83
    before, after = gw.distance_to_stationarity(G, [82, 83])
    assert before > 0.25 >= after


def test_distance_equal_to_epsilon_counts_as_mixed():
    assert gw.mixing_time(np.full((3, 3), 1 / 3), 0.5) == 1
    assert gw.mixing_time(np.full((3, 3), 1 / 3), 2 / 3) == 0
    assert gw.mixing_time(build_move_to_top_shuffle(), 1 / 18) == 3
    assert gw.mixing_time(gw.from_rule(0, lambda x: {2 * x % 8: 1, (2 * x + 1) % 8: 1})) == 3


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_times_distances_and_bounds_match_high_precision(seed, continuous):
    weights = exact.sample_stiff_weights(seed, symmetric=seed % 2)
    chain = exact.build_chain(weights, continuous)
    for epsilon, start in [(0.3, None), (0.05, 1), (1e-20, None)]:
        time = gw.mixing_time(chain, epsilon, start=start)
        tolerance = time * 1e-9 if continuous else time // 10**9
        times = [max(time - max(tolerance, not continuous), 0), time + tolerance]
        distances = [exact.compute_distances(weights, t, continuous) for t in times]
        before, after = (d.max() if start is None else d[start] for d in distances)
        assert after <= epsilon and (before > epsilon or not time)
        assert_close(gw.distance_to_stationarity(chain, times, start=start), [before, after])
        if start is None:
            bounds = gw.mixing_time_bounds(chain, epsilon)
            assert bounds.lower <= time + tolerance and time - tolerance <= bounds.upper < math.inf


def test_distances_are_accurate_below_machine_epsilon():
    G = gw.from_generator([[-1, 1], [3, -3]])
    assert_close(gw.distance_to_stationarity(G, [150, 0.5, 1e30]), 0.75 * np.exp([-600, -2, -1e9]))
    assert gw.mixing_time(G, 1e-100) == expect_close(math.log(0.75e100) / 4)
    rare = gw.from_generator([[0, 1e-30], [1, 0]])
    assert_close(gw.distance_to_stationarity(rare, 1, start=0), [1e-30, 1e-30 / math.e])


def test_single_start_on_large_hypercube():
    def compute_distance(time):
        ones = np.arange(14)
        biased = binom.pmf(ones, 13, -math.expm1(-time / 13) / 2)
        return np.abs(biased - binom.pmf(ones, 13, 0.5)).sum() / 2

    chain = exact.build_lazy_hypercube(13, continuous=True)
    time = gw.mixing_time(chain, start=77)
    assert compute_distance(time) == expect_close(0.25)
    bounds = gw.mixing_time_bounds(chain)
    assert bounds.lower <= time <= bounds.upper < 5 * time


def test_column_minima_and_boosting():
    assert [column_minima(exact.CHAIN_A, power) for power in (1, 2)] == expect_close(
        [1 / 10, 19 / 50]
    )
    assert column_minima(nx.cycle_graph(5)) == 0
    assert boosted_mixing_time(3, 0.25, 0.01) == 21
    assert boosted_mixing_time(3, 0.01, 0.25) == 3
    with pytest.raises(gw.InputError, match="1/2"):
        boosted_mixing_time(3, 0.5, 0.01)


def test_spectral_upper_bound_requires_reversibility():
    bounds = pickle.loads(pickle.dumps(gw.mixing_time_bounds(exact.CHAIN_A, 0.01)))
    assert "spectral" in bounds.lower_bounds and "spectral" not in bounds.upper_bounds
    assert bounds.upper == bounds.upper_bounds[bounds.upper_method] >= 8
    assert bounds.lower == bounds.lower_bounds[bounds.lower_method] <= 8


def test_upper_bound_is_finite_without_one_step_contraction():
    register = gw.from_rule(0, lambda x: {2 * x % 1024: 1, (2 * x + 1) % 1024: 1})
    bounds = gw.mixing_time_bounds(register)
    assert bounds.lower <= gw.mixing_time(register) == 10 <= bounds.upper <= 32


def test_bounds_hold_when_stationary_distribution_underflows():
    chain = exact.build_birth_death_chain(1000, 0.05, 0.45)
    lower, upper = gw.mixing_time_bounds(chain)
    assert 990 < lower <= gw.mixing_time(chain, start=999) <= upper < 10_000


@pytest.mark.parametrize(
    "function", [gw.mixing_time, gw.mixing_time_bounds, lambda G: gw.distance_to_stationarity(G, 3)]
)
def test_nonergodic_or_empty_chain_raises(function):
    with pytest.raises(gw.PeriodicChainError, match=r"period 2.*lazy"):
        function(nx.cycle_graph(4))
    with pytest.raises(gw.ReducibleChainError, match="cannot reach"):
        function(nx.DiGraph([(0, 1)]))
    with pytest.raises(gw.InputError, match="empty"):
        function(nx.Graph())


def test_mixing_functions_enforce_budget():
    slow = exact.build_birth_death_chain(200_000, 0.25, 0.25)
    with pytest.raises(gw.BudgetError, match="mixing_time_bounds"):
        gw.mixing_time(slow)
    with pytest.raises(gw.BudgetError):
        gw.mixing_time(slow, start=0)
    with pytest.raises(gw.TooLargeError):
        gw.distance_to_stationarity(exact.CHAIN_A, 10**12)
    bounds = gw.mixing_time_bounds(slow, budget=1e7)
    assert (bounds.lower_method, bounds.upper, bounds.upper_method) == ("distance", math.inf, None)


@pytest.mark.parametrize("epsilon", [0, 1, -1, math.nan, "0.1", 1e-310])
def test_invalid_epsilon_raises(epsilon):
    with pytest.raises(gw.InputError, match="epsilon"):
        gw.mixing_time(exact.CHAIN_A, epsilon)


def test_shift_register_uses_multistep_singular_value_bound():
    """Each step randomizes one of 10 bits, so the second singular value of one step is 1."""
    states = np.arange(2**10)
    heads = np.concatenate([2 * states, 2 * states + 1]) % 2**10
    bounds = gw.mixing_time_bounds(sp.csr_array((np.full(2**11, 0.5), (np.tile(states, 2), heads))))
    assert bounds.upper_method == "singular value"
    assert 10 <= bounds.upper <= 16
