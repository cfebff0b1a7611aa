import math
from fractions import Fraction as F

import networkx as nx
import pytest

import graphwalks as gw
from graphwalks import models
from graphwalks.martingales import check_martingale, optional_stopping
from tests.agreement import approx_exact

GEOMETRIC_CHAIN = nx.DiGraph([("losing", "losing"), ("losing", "won")])


def get_position(state):
    return state


def test_drift_and_optional_stopping_in_continuous_time():
    G = models.birth_death([0, 2, 2], [3, 3, 0], continuous=True)
    assert check_martingale(G, get_position).drift == approx_exact({1: -1, 2: -1})
    result = optional_stopping(G, lambda s: 1.5**s, 1)
    assert result.applies
    assert result.final == approx_exact(1.5)
    assert not result.conditions["bounded time"]


def test_theorem_does_not_apply_if_stopping_time_can_be_infinite():
    for depth in (9, 999):
        result = optional_stopping(models.gamblers_ruin(depth, 1), get_position, 0, 1)
        assert result.martingale
        assert not result.applies
        assert (result.initial, result.final, result.mean_time) == (0, 1, math.inf)
        assert result.stop_probability == approx_exact(F(depth, depth + 1))


def test_theorem_applies_with_step_limit():
    result = optional_stopping(models.gamblers_ruin(50, 1), get_position, 0, 1, steps=3)
    assert result.applies
    assert result.conditions["bounded time"]
    assert (result.final, result.mean_time) == (0, 2)


def test_doubling_has_finite_mean_time_but_violates_all_conditions():
    result = optional_stopping(
        GEOMETRIC_CHAIN, lambda s, t: 1 if s == "won" else 1 - 2.0**t, "losing"
    )
    assert result.martingale
    assert not any(result.conditions.values())
    assert [result.initial, result.final, result.mean_time] == approx_exact([0, 1, 2])


def test_st_petersburg_expectation_diverges():
    with pytest.raises(gw.ConvergenceError, match="does not converge"):
        optional_stopping(GEOMETRIC_CHAIN, lambda s, t: 2.0**t, "losing")


def test_conditions_are_reported_separately():
    G = models.gamblers_ruin(3, 3)
    time_dependent = optional_stopping(G, lambda s, t: s * s - t, 0).conditions
    assert [name for name in time_dependent if time_dependent[name]] == [
        "bounded increments",
        "vanishing remainder",
    ]
    urn = optional_stopping(gw.processes.urn_chain(12), lambda s: s[0] / sum(s), (2, 1))
    assert urn.applies
    assert all(urn.conditions.values())
    assert urn.final == approx_exact(F(2, 3))


def test_expectations_are_computed_for_nonzero_drift():
    G = models.gamblers_ruin(2, 3, 2 / 3)
    time_independent, time_dependent = (
        optional_stopping(G, f, 0) for f in (get_position, lambda s, t: t)
    )
    assert not time_independent.applies
    assert [time_independent.final, time_dependent.final] == approx_exact([F(58, 31), F(174, 31)])
    assert math.isnan(optional_stopping(G, get_position, -2, 3).final)
    # Given that it wins, a fair walk on -a..b takes (b² + 2ab) / 3 steps.
    conditional = optional_stopping(models.gamblers_ruin(2, 3), lambda s, t: t, 0, 3)
    assert [conditional.final, conditional.stop_probability] == approx_exact([7, F(2, 5)])
