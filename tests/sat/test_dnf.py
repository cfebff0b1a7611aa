import math

import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from graphwalks import sat
from tests.agreement import SIGNIFICANCE_LEVEL, assert_covers, assert_mean
from tests.sat.formulas import enumerate_assignments, evaluate_literals, make_random_formula


def test_dnf_reference_values():
    estimate = sat.count_dnf([[1, 2], [2, 3], [-1, 4]], 4, epsilon=0.1, delta=0.05, rng=0)
    assert isinstance(estimate, gw.Estimate)
    assert (estimate.total, estimate.trials) == (12, 3320)
    assert_covers(estimate, 9)


@pytest.mark.parametrize(
    ("terms", "expected_count"),
    [([[1, -1]], 0), ([], 0), ([[1, 1]], 2), ([[1], []], 4), ([[1, -1], [2]], 2)],
)
def test_dnf_terms_are_normalized(terms, expected_count):
    estimate = sat.count_dnf(terms, 2)
    assert (estimate.value, estimate.trials) == (expected_count, 0)


@pytest.mark.parametrize("method", ["karp-luby", "naive"])
def test_dnf_counts_match_brute_force(method):
    rng = np.random.default_rng(3)
    for size in (4, 10, 30, 70):
        terms = make_random_formula(rng, 9, size, (3, 4, 5, 7))
        expected_count = sum(
            any(map(all, evaluate_literals(terms, assignment)))
            for assignment in enumerate_assignments(9)
        )
        serial, parallel = (
            sat.count_dnf(terms, 9, method=method, trials=200_001, rng=0, workers=n) for n in (1, 3)
        )
        assert serial == parallel
        assert_covers(serial, expected_count)


def test_dnf_guarantee_holds_with_a_pilot():
    terms = [[2 * k + 1, 2 * k + 2] for k in range(200)]
    expected_count = 4**200 - 3**200
    errors = [
        sat.count_dnf(terms, epsilon=0.15, rng=seed).value / expected_count - 1
        for seed in range(25)
    ]
    assert np.mean(np.abs(errors) > 0.15) <= 0.05
    assert_mean(errors, 0)


def test_dnf_count_beyond_float_range():
    terms = [list(range(10 * k + 1, 10 * k + 11)) for k in range(400)]
    expected_count = (1024**400 - 1023**400) << 1000
    estimate = sat.count_dnf(terms, 5000, epsilon=0.05, rng=0)
    assert estimate.trials < 3 * 400 * math.log(40) / 0.05**2 / 100
    assert estimate.value / expected_count == pytest.approx(1, abs=0.05)
    assert estimate.log_value == pytest.approx(math.log(expected_count), abs=0.05)
    low, high = estimate.confidence_interval(1 - SIGNIFICANCE_LEVEL)
    assert low <= expected_count <= high
    assert "e+1504" in repr(estimate)


def test_naive_counting_fails_where_solutions_are_rare():
    terms = [list(range(1, 1501)), list(range(-1500, 0)), list(range(2, 1501))]
    assert sat.count_dnf(terms, rng=0).value == pytest.approx(3, rel=0.1)
    assert sat.count_dnf(terms, method="naive", trials=1000, rng=0).value == 0
    with pytest.raises(gw.BudgetError, match="karp-luby"):
        sat.count_dnf(terms, method="naive", budget=1e5)


def test_overflowing_dnf_count_matches_count_colorings_interface():
    estimate = gw.sat.count_dnf([[1, 2], [2, 3]], 20_000, rng=0)
    assert float(estimate) == float(gw.count_colorings(nx.empty_graph(500), 10)) == math.inf
    low, high = estimate.log_confidence_interval(0.9999)
    assert low < math.log(3 << 19_997) < high and 0 < estimate.relative_error < 0.05
    assert "e+6020, 95% interval" in repr(estimate)
