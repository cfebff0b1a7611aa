"""Stiff chains at long horizons, compared with products of small chains in high precision."""

import math
from functools import reduce

import numpy as np
import pytest
import scipy.sparse as sp

import graphwalks as gw
from graphwalks.analysis.evolution import laws_at
from tests.analysis import exact
from tests.analysis.exact import assert_close, expect_close, to_value_array
from tests.solvers.families import build_kronecker_sum

HOURS_PER_YEAR = 8760
BUDGET = 2e10
"""Stepping through a year of the nine units would take thirty times as much."""
REPAIRABLE_UNITS = [
    np.array([[0, 1e-4 * (1 + i / 10), 0], [0, 0, 60], [1 / (8 + 4 * i), 0, 0]]) for i in range(9)
]
ABSORBING_UNIT = np.array([[0, 0.02, 0], [0, 0, 1e-4], [0, 0, 0]])
FAST_SWITCHING_UNIT = np.array([[0, 100, 0], [50, 0, 1e-3], [0.01, 0, 0]])


def build_product_chain(units):
    return gw.Chain.from_generator(build_kronecker_sum(*units))


def compute_product_distribution(units, time):
    return reduce(
        np.kron,
        [exact.compute_transition_matrix(unit, time, True)[0].astype(float) for unit in units],
    )


def test_stiff_product_chain_distribution_at_long_horizon():
    distribution = to_value_array(
        gw.distribution_at(build_product_chain(REPAIRABLE_UNITS), 0, HOURS_PER_YEAR, budget=BUDGET)
    )
    assert distribution[0] == pytest.approx(0.96794, abs=5e-6)
    assert_close(distribution, compute_product_distribution(REPAIRABLE_UNITS, HOURS_PER_YEAR))


@pytest.mark.parametrize(
    "extra_unit", [ABSORBING_UNIT, FAST_SWITCHING_UNIT], ids=["absorbing", "fast switching"]
)
def test_entrywise_accuracy_before_steady_state(extra_unit, monkeypatch):
    monkeypatch.setattr("graphwalks.solvers.evolution.propagator.MAX_DENSE_STATES", 0)
    units, times = [*REPAIRABLE_UNITS[:6], extra_unit], [3, 20, 21, 150, 999.5, HOURS_PER_YEAR]
    distributions = laws_at(
        build_product_chain(units), np.eye(1, 3**7)[0], times, budget=BUDGET / 10
    )
    assert_close(distributions, [compute_product_distribution(units, time) for time in times])


def test_first_passage_distribution_and_quantiles():
    """The first unit's first repair does not depend on the others."""
    T = gw.first_passage(
        build_product_chain(REPAIRABLE_UNITS), 0, list(range(2 * 3**8, 3**9)), budget=BUDGET
    )
    times = np.array([50, HOURS_PER_YEAR, 600 * 1e4])
    survival = np.exp(-1e-4 * times) / (1 - 1e-4 / 60)
    assert_close(T.sf(times), survival)
    assert_close(
        [T.cdf(HOURS_PER_YEAR), T.pdf(HOURS_PER_YEAR)], [1 - survival[1], 1e-4 * survival[1]]
    )
    assert T.ppf(0.5) == expect_close(1e4 * math.log(2 / (1 - 1e-4 / 60)))


def test_stiff_discrete_chain_distribution():
    """The factors step simultaneously, so the distribution is a product."""
    factors = [
        np.array([[1 - up, up], [down, 1 - down]]) for up, down in [(1e-7, 3e-7), (0.5, 0.3)]
    ]
    P = sp.kron(
        sp.kron(sp.csr_array(factors[0]), factors[1]), exact.build_lazy_hypercube(11).matrix
    )
    slow_probability = 0.75 + 0.25 * math.exp(10**7 * math.log1p(-4e-7))
    distribution = (
        np.kron([slow_probability, 1 - slow_probability], [3 / 8, 5 / 8]).repeat(2**11) / 2**11
    )
    assert_close(to_value_array(gw.distribution_at(P, 0, 10**7, budget=BUDGET)), distribution)


def test_cumulative_reward_as_absorbing_state_mass():
    """The reward is the uptime of the first unit, in hours."""
    Q, factor = build_kronecker_sum(*REPAIRABLE_UNITS[:8]), 2.0**-200
    reward = (np.arange(3**8) < 3**7) * factor
    augmented = sp.block_array([[Q, reward[:, None]], [None, np.zeros((1, 1))]])
    actual = gw.distribution_at(
        gw.Chain.from_generator(augmented), 0, HOURS_PER_YEAR, budget=BUDGET
    )[3**8]
    single_unit = np.pad(REPAIRABLE_UNITS[0], (0, 1))
    single_unit[0, 3] = factor
    assert actual == expect_close(
        float(exact.compute_transition_matrix(single_unit, HOURS_PER_YEAR, True)[0, 3])
    )
    assert actual / factor == pytest.approx(HOURS_PER_YEAR / (1 + 1e-4 * (8 + 1 / 60)), rel=1e-5)
