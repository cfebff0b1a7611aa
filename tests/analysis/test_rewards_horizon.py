"""Visits and rewards over a horizon and with a discount, against 120 digits and closed forms."""

import math
from decimal import Decimal
from functools import reduce

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp

import graphwalks as gw
from tests.analysis import exact
from tests.analysis.exact import assert_close, build_chain, expect_close, to_value_array

MACHINE = gw.Chain.from_generator([[-1, 1], [3, -3]], ["up", "down"])
COHORT = gw.from_matrix([[0.9, 0.08, 0.02], [0, 0.7, 0.3], [0, 0, 1]], ["well", "sick", "dead"])


@exact.use_high_precision
def compute_occupancy(weights, horizon, discount, continuous, stop_states=()):
    """Return the discounted time in j from i, as the top right block of a matrix power."""
    size = len(weights)
    identity, zero = exact.make_identity(size), exact.to_decimals(np.zeros((size, size)))
    running_projector = exact.to_decimals(np.diag(~np.isin(range(size), stop_states)))
    if not continuous:
        transitions = running_projector @ exact.compute_step_matrix(weights) * Decimal(discount)
        power = np.linalg.matrix_power(
            np.block([[transitions, running_projector], [zero, identity]]), horizon
        )
        return power[:size, size:].astype(float)
    transitions = (
        running_projector @ exact.compute_generator(weights) + identity * Decimal(discount).ln()
    )
    halvings = 12 + int(horizon * (weights.sum() + 2)).bit_length()
    scaled_generator = (
        np.block([[transitions, running_projector], [zero, zero]]) * Decimal(horizon) / 2**halvings
    )
    total = term = exact.make_identity(2 * size)
    for order in range(1, 25):
        term = term @ scaled_generator / order
        total = total + term
    return np.linalg.matrix_power(total, 2**halvings)[:size, size:].astype(float)


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("seed", range(30))
def test_visits_and_rewards_match_high_precision_on_stiff_chains(seed, continuous):
    weights = exact.sample_stiff_weights(seed, decades=20, ergodic=seed % 2)
    horizon = [1, 7, 130, 10**6 + 1, 10**15][seed % 5] * (0.37 if continuous else 1)
    discount = [1, 0.9, 1 - 1e-9][seed % 3]
    stop_states = [1] if seed % 4 == 0 else []
    chain, expected = (
        build_chain(weights, continuous),
        compute_occupancy(weights, horizon, discount, continuous, stop_states),
    )
    options = {"horizon": horizon, "discount": discount}
    for state in range(len(weights)):
        visits = gw.expected_visits(chain, state, until=stop_states, **options)
        assert_close(to_value_array(visits), expected[state])
        rewards = gw.expected_reward(chain, stop_states or None, {state: 3}, **options)
        assert_close(to_value_array(rewards), 3 * expected[:, state])


def test_first_step_is_undiscounted_and_horizon_is_exclusive():
    totals = gw.expected_reward(COHORT, None, {"sick": 100}, horizon=2, discount=0.5)
    assert totals == expect_close({"well": 0.08 * 50, "sick": 100 + 0.7 * 50, "dead": 0})
    assert gw.expected_reward(COHORT, None, 1, horizon=0) == dict.fromkeys(COHORT, 0)
    assert gw.expected_visits(COHORT, "well", discount_rate=9, horizon=1)["well"] == 1


def test_discount_makes_infinite_horizon_reward_finite():
    assert gw.expected_reward(COHORT, None, 1)["well"] == math.inf
    assert gw.expected_reward(COHORT, None, 1, discount=0.8) == expect_close(
        dict.fromkeys(COHORT, 5)
    )
    sick = 1 / (1 - 0.7 * 0.8)
    assert gw.expected_visits(COHORT, "sick", discount=0.8, horizon=math.inf) == expect_close(
        {"well": 0, "sick": sick, "dead": 5 - sick}
    )
    rate = math.log(2)
    uptime = gw.expected_reward(MACHINE, None, {"up": 1}, discount=0.5)["up"]
    assert uptime == expect_close(0.75 / rate + 0.25 / (4 + rate))


def test_edge_rewards_accrue_per_traversal():
    deaths = {("well", "dead"): 1, ("sick", "dead"): 1}
    assert gw.expected_reward(COHORT, None, deaths, horizon=2)["well"] == expect_close(
        0.02 * 1.9 + 0.024
    )
    failures = gw.expected_reward(MACHINE, None, {("up", "down"): 1}, horizon=2)["up"]
    assert failures == expect_close(1.5 + (1 - math.exp(-8)) / 16)


def test_rewards_of_both_signs_from_a_function():
    totals = gw.expected_reward(nx.path_graph(5), None, lambda node: node - 2, horizon=3)
    assert totals == expect_close({0: -4, 1: -2.5, 2: 0, 3: 2.5, 4: 4}, floor=1e-15)


def test_label_reward_applies_to_each_labeled_state():
    G = nx.DiGraph(COHORT, labels={"alive": ["well", "sick"], "gone": ["dead"]})
    assert gw.expected_reward(G, "gone", {"alive": 2, "sick": 1}, horizon=1) == expect_close(
        {"well": 2, "sick": 3, "dead": 0}
    )
    assert gw.expected_visits(G, "sick", until="gone", horizon=2)["sick"] == expect_close(1.7)


def build_repairable_system(rates):
    """Build a chain of independent repairable units; bit k of a state is 1 if unit k is down."""
    generators = [
        sp.csr_array([[-failure_rate, failure_rate], [repair_rate, -repair_rate]])
        for failure_rate, repair_rate in rates
    ]
    return gw.Chain.from_generator(reduce(sp.kronsum, generators))


@pytest.mark.parametrize(("horizon", "discount"), [(0.01, 1), (20, 1), (20, 0.9)])
def test_interval_availability_of_large_stiff_system(horizon, discount):
    rates = [(1e-4 * (1 + i / 10), 60 / 2**i) for i in range(13)]
    plant, options = build_repairable_system(rates), {"horizon": horizon, "discount": discount}
    is_down = np.arange(len(plant)) >> 12
    failure_rate, repair_rate = rates[-1]
    expected = compute_occupancy(
        np.array([[0, failure_rate], [repair_rate, 0]]), horizon, discount, True
    )
    downtime = gw.expected_reward(plant, None, dict(enumerate(is_down)), **options)
    assert_close(to_value_array(downtime), expected[is_down, 1])
    visits = to_value_array(gw.expected_visits(plant, 0, **options))
    assert_close(np.bincount(is_down, visits), expected[0])


@pytest.mark.parametrize("horizon", [40, 10**9 + 1])
def test_large_periodic_chain_matches_lumped_chain(horizon):
    cube = nx.empty_graph(2**13)
    cube.add_edges_from((u, u ^ 1 << bit) for u in range(2**13) for bit in range(13))
    ones = np.bitwise_count(np.arange(len(cube))).astype(int)
    urn = np.diag(np.arange(13.0, 0, -1), 1) + np.diag(np.arange(1.0, 14), -1)
    chain, expected = gw.Chain(cube), compute_occupancy(urn, horizon, 1, False)
    visits = to_value_array(gw.expected_visits(chain, 0, horizon=horizon))
    assert_close(np.bincount(ones, visits), expected[0])
    rewards = gw.expected_reward(chain, None, {0: 1, len(cube) - 1: -0.5}, horizon=horizon)
    assert_close(to_value_array(rewards), expected[ones, 0] - expected[ones, 13] / 2, floor=1e-14)


def test_long_horizon_exceeds_budget():
    with pytest.raises(gw.BudgetError, match="horizon="):
        gw.expected_visits(
            exact.build_birth_death_chain(7000, 0.3, 0.3), 0, horizon=10**6, budget=1e6
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"discount": 1.03}, "discount_rate=0.03"),
        ({"discount": "3%"}, "discount must be a factor"),
        ({"horizon": 2.5}, "horizon must be an integer"),
        ({"horizon": -1}, "horizon must be"),
    ],
)
def test_invalid_horizon_or_discount_raises(options, message):
    with pytest.raises(gw.InputError, match=message):
        gw.expected_reward(COHORT, None, 1, **options)


def test_total_reward_overflow_raises():
    with pytest.raises(gw.ConvergenceError, match="beyond floating point"):
        gw.expected_reward(COHORT, None, 1e308, horizon=10)


def test_rate_passed_as_discount_raises_with_valid_remedies():
    G = nx.DiGraph([(0, 0)])
    with pytest.raises(gw.InputError, match="discount_rate") as caught:
        gw.expected_reward(G, None, 1, discount=0.03)
    totals = [gw.expected_reward(G, None, 1, **fix.options)[0] for fix in caught.value.remedies]
    assert totals == pytest.approx([1.03 / 0.03, 1 / 0.97], rel=1e-9)
    assert gw.expected_visits(G, 0, discount_rate=1) == {0: 2}
    with pytest.raises(gw.InputError, match="combined"):
        gw.expected_visits(G, 0, discount=0.9, discount_rate=0.1)


def test_horizon_beyond_float_range_raises():
    with pytest.raises(gw.TooLargeError, match="horizon"):
        gw.expected_reward(nx.path_graph(2), None, 1, horizon=10**400)
