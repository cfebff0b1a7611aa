from collections import Counter
from itertools import product

import numpy as np
import pytest

import graphwalks as gw
from graphwalks import sat
from tests.agreement import approx_exact, assert_mean
from tests.sat.formulas import enumerate_assignments, evaluate_literals, make_random_formula

UNSATISFIABLE_3CNF = [list(clause) for clause in product((1, -1), (2, -2), (3, -3))]


def is_satisfied(clauses, assignment):
    return all(map(any, evaluate_literals(clauses, assignment)))


def build_walk_chain(clauses):
    """Build the Markov chain of the random walk on assignments."""

    def get_transitions(bits):
        rows = evaluate_literals(clauses, dict(enumerate(bits, 1)))
        weights = Counter()
        for clause in (set(c) for c, row in zip(clauses, rows, strict=True) if not any(row)):
            for x in clause:
                weights[(*bits[: abs(x) - 1], x > 0, *bits[abs(x) :])] += 1 / len(clause)
        return weights

    return gw.from_rule((False,) * max(map(abs, np.concatenate(clauses))), get_transitions)


@pytest.mark.parametrize(("start", "expected_flips"), [((False, False), 4), ((True, False), 3)])
def test_two_sat_flips_match_hitting_time(start, expected_flips):
    clauses, rng = [[1, 2], [1, -2], [-1, 2]], np.random.default_rng(0)
    assert gw.hitting_times(build_walk_chain(clauses), (True, True))[start] == approx_exact(
        expected_flips
    )
    options = {"method": "walk", "start": dict(enumerate(start, 1)), "rng": rng}
    assert_mean([sat.solve(clauses, **options).flips for _ in range(1500)], expected_flips)


def test_the_walk_draws_clauses_and_literals_uniformly():
    clauses = [*UNSATISFIABLE_3CNF[:7], [1, 4], [1, 4], [1, 4], [-4, 2, 2], [4, 5], [-5, 3], [1]]
    G, rng = build_walk_chain(clauses), np.random.default_rng(0)
    expected_flips = gw.hitting_times(G, list(gw.classify(G).absorbing))[(False,) * 5]
    options = {"method": "walk", "start": dict.fromkeys(range(1, 6), False), "rng": rng}
    assert_mean([sat.solve(clauses, **options).flips for _ in range(2000)], expected_flips)


@pytest.mark.parametrize("method", ["auto", "walk", "schoening", "greedy"])
@pytest.mark.parametrize("widths", [(1, 2, 2, 2), (3,), (2, 3, 5)])
def test_small_formulas_match_brute_force(method, widths):
    rng = np.random.default_rng(1)
    for _ in range(30):
        clauses = make_random_formula(rng, 6, rng.integers(1, 12 * max(widths) - 10), widths)
        result = sat.solve(clauses, 6, method=method, max_flips=20_000, rng=rng)
        assert bool(result) == any(
            is_satisfied(clauses, assignment) for assignment in enumerate_assignments(6)
        )
        if result:
            assert is_satisfied(clauses, result.assignment)
            assert sat.satisfies(clauses, result.assignment)
        assert (result.status == "unsatisfiable") == bool(result.proof)


def test_formula_is_checked_before_first_and_after_last_flip():
    options = {"method": "walk", "start": {1: False, 2: False}}
    assert sat.solve([[-1], [-2]], max_flips=0, **options)
    assert sat.solve([[1], [2]], max_flips=2, **options).flips == 2
    assert sat.solve([[1], [2]], max_flips=2, **options)
    assert not sat.solve([[1], [2]], max_flips=1, **options)


def test_trivial_formulas():
    assert sat.solve([]).assignment == {}
    assert sat.solve([[1, -1]], 2, method="walk").assignment.keys() == {1, 2}
    assert sat.solve(np.array([[3, 3]])).assignment[3] is True
    assert not sat.satisfies([[1], [2]], {1: True, 2: False})


def test_failed_search_reports_failure_probability():
    clauses = [[1, 2], [1, -2], [-1, 2], [-1, -2]]
    completed = sat.solve(clauses, method="walk", delta=2**-10, rng=0)
    assert (completed.status, completed.flips, completed.failure_probability) == (
        "not found",
        80,
        2**-10,
    )
    assert sat.solve(clauses, method="walk", max_flips=31).failure_probability == 2**-3
    assert sat.solve(UNSATISFIABLE_3CNF, method="walk", delta=0.25).flips == 2 * 2 * 19
    assert sat.solve(UNSATISFIABLE_3CNF, method="greedy", max_flips=999).failure_probability == 1
    assert sat.solve(UNSATISFIABLE_3CNF, method="schoening", max_flips=8).failure_probability == 1
    result = sat.solve(UNSATISFIABLE_3CNF, delta=1e-9, rng=0)
    assert (result.status, result.assignment) == ("not found", None)
    assert 0 < result.failure_probability <= 1e-9


def test_schoening_miss_rate_is_within_failure_probability():
    # There is one solution, and every flip reduces the distance to it with probability 1/3.
    clauses = [[a, -b, -c] for a, b, c in product(range(1, 9), repeat=3) if a != b < c != a]
    clauses += [[1, 2, 3], [1, 2, -3], [1, -2, 3], [-1, 2, 3]]
    rng = np.random.default_rng(0)
    results = [sat.solve(clauses, method="schoening", max_flips=48, rng=rng) for _ in range(400)]
    missed = [result for result in results if not result]
    assert 0 < len(missed) / 400 <= missed[0].failure_probability < 1


def test_thousands_of_variables():
    clauses = make_random_formula(np.random.default_rng(0), 5000, 19_000, (3,))
    assert is_satisfied(clauses, sat.solve(clauses, rng=0).assignment)
    for method in ("walk", "schoening"):
        assert sat.solve(clauses, method=method, max_flips=30_000, rng=0).failure_probability == 1


def test_prefetching_preserves_flip_distribution():
    # Each independent copy takes 4 flips on average, in any order.
    clauses = [c for x in range(1, 30_000, 2) for c in ([x, x + 1], [x, -x - 1], [-x, x + 1])]
    start = dict.fromkeys(range(1, 30_001), False)
    flips = [sat.solve(clauses, method="walk", start=start, rng=seed).flips for seed in range(8)]
    assert_mean(flips, 4 * 15_000)


def test_restarts_are_the_same_for_any_workers():
    clauses = make_random_formula(np.random.default_rng(0), 70, 245, (3,))
    serial, parallel = (sat.solve(clauses, method="schoening", rng=1, workers=n) for n in (1, 3))
    assert serial
    assert serial == parallel
