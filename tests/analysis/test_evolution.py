import math

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.stats import binom, poisson

import graphwalks as gw
from graphwalks.analysis.evolution import laws_at
from graphwalks.solvers.evolution import propagator
from tests.analysis import exact
from tests.analysis.exact import assert_close, expect_close, to_value_array
from tests.solvers import families


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_distribution_at_matches_high_precision(seed, continuous):
    weights = exact.sample_stiff_weights(seed, decades=18, ergodic=seed % 3 == 0)
    chain = exact.build_chain(weights, continuous)
    fractional_times = [1e-9, 0.37] if continuous else []
    for time in [0, 1, 7, 1000, 10**9 + 1, 10**18 + 5, *fractional_times]:
        expected = exact.compute_transition_matrix(weights, time, continuous)[0]
        assert_close(to_value_array(gw.distribution_at(chain, 0, time)), expected)


def test_two_state_generator_matches_its_closed_form():
    G = gw.from_generator([[-1, 1], [3, -3]])
    assert gw.distribution_at(G, 0, 1)[0] == expect_close(3 / 4 + math.exp(-4) / 4)


def test_infinite_server_queue_is_poisson_far_into_its_tail():
    G = gw.from_rule(0, lambda k: {k + 1: 2 * (k < 250), max(k - 1, 0): k}, continuous=True)
    distribution = to_value_array(gw.distribution_at(G, 0, 1))
    assert distribution[0] == pytest.approx(0.282454, abs=5e-7)
    assert_close(distribution[:170], poisson.pmf(np.arange(170), 2 * (1 - math.exp(-1))))


def test_pure_birth_chains_match_binomial_and_poisson():
    counts = np.arange(7000)
    steps, rates = (
        exact.build_birth_death_chain(7000, 0.25, 0, continuous) for continuous in (False, True)
    )
    assert_close(to_value_array(gw.distribution_at(steps, 0, 3000)), binom.pmf(counts, 3000, 0.25))
    assert_close(to_value_array(gw.distribution_at(rates, 0, 3000)), poisson.pmf(counts, 750))


def test_transition_whose_two_step_probability_underflows():
    weights = np.array([[1, 1e-200, 0], [1, 0, 1e-200], [0, 0, 1]])
    assert gw.distribution_at(exact.build_chain(weights), 0, 10**140)[2] == expect_close(1e-260)


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("time", [10**6, 10**18])
def test_large_chain_converges_to_stationary(time, continuous):
    assert_close(
        to_value_array(gw.distribution_at(exact.build_lazy_hypercube(13, continuous), 0, time)),
        2.0**-13,
    )


def test_shift_register_converges_without_one_step_contraction():
    states = np.arange(2**13)
    heads = np.concatenate([2 * states, 2 * states + 1]) % 2**13
    shift = gw.Chain(sp.csr_array((np.full(2**14, 0.5), (np.tile(states, 2), heads))))
    assert_close(to_value_array(gw.distribution_at(shift, 5, 10**30)), 2.0**-13)


def test_large_slow_periodic_chains_keep_their_phase():
    size, time = 7001, 10**20 + 3
    assert gw.distribution_at(nx.cycle_graph(size, nx.DiGraph), 2, time)[(time + 2) % size] == 1
    distribution = to_value_array(gw.distribution_at(nx.cycle_graph(7000), 0, time))
    assert_close(distribution, np.arange(7000) % 2 / 3500)


def test_large_gamblers_ruin_converges_to_absorption_probabilities():
    G = nx.path_graph(7001).to_directed()
    G.remove_edges_from([(0, 1), (7000, 6999)])
    distribution = to_value_array(gw.distribution_at(G, 700, 10**15))
    assert_close(distribution, [0.9] + [0] * 6999 + [0.1])


def test_survival_decays_geometrically_with_small_exit_probability():
    exit_probability, size, time = 1e-7, 2**13, 3 * 10**7
    P = sp.block_array(
        [
            [
                exact.build_lazy_hypercube(13).matrix * (1 - exit_probability),
                np.full((size, 1), exit_probability),
            ],
            [None, np.ones((1, 1))],
        ]
    )
    survival = math.exp(time * math.log1p(-exit_probability))
    assert_close(
        to_value_array(gw.distribution_at(P, 0, time)), [survival / size] * size + [1 - survival]
    )


def test_tiny_drift_accumulates_across_times():
    flip, times = 2e-14, np.arange(1, 21) * 600
    chain = gw.Chain(
        sp.kron([[1 - flip, flip], [flip, 1 - flip]], exact.build_lazy_hypercube(12).matrix)
    )
    distributions = laws_at(
        chain, np.repeat([0.9, 0.1], 2**12) / 2**12, times, positions=np.array([-1])
    )
    assert_close(distributions[:, 0] * 2**12, 0.1 - 0.4 * np.expm1(-2 * flip * times))


def test_evicted_matrix_powers_are_recomputed(monkeypatch):
    monkeypatch.setattr(propagator, "_MAX_CACHE_BYTES", 3 * 8 * 8**2)
    courtois = next(case for case in exact.HARD_CHAINS if case["name"] == "courtois")
    assert gw.mixing_time(exact.build_case_graph(courtois)) == 3466


def test_laws_at_preserves_order_of_times():
    weights = np.array(exact.CHAIN_A)
    times = [5, 0, 10**12, 2, 5]
    distributions = laws_at(exact.build_chain(weights), np.array([0.5, 0.5, 0]), times)
    assert_close(
        distributions,
        [exact.compute_transition_matrix(weights, time)[:2].sum(axis=0) / 2 for time in times],
    )


def test_tuple_labels_sinks_and_start_distributions():
    G = nx.DiGraph([("a", (1, 2))])
    assert gw.distribution_at(G, {"a": 0.5, (1, 2): 0.5}, 3) == {"a": 0, (1, 2): 1}
    assert gw.distribution_at(gw.from_generator([[0]]), 0, 2.5) == {0: 1}


def test_distribution_at_enforces_budget():
    with pytest.raises(gw.BudgetError, match="limiting_distribution"):
        gw.distribution_at(nx.cycle_graph(7000), 0, 10**7, budget=1e8)


@pytest.mark.parametrize("time", [-1, 0.5, math.nan, math.inf, "3", None, True, 10**400])
def test_invalid_time_raises(time):
    with pytest.raises(gw.InputError):
        gw.distribution_at(exact.CHAIN_A, 0, time)


@pytest.mark.parametrize("decades", [300, 900])
def test_birth_death_chain_converges_despite_tail_underflow(decades):
    P, distribution = families.build_drifting_line(30_000, decades)
    actual = gw.distribution_at(P, int(distribution.argmin()), 10**18)
    np.testing.assert_allclose(list(actual.values()), distribution, rtol=1e-9, atol=1e-300)
