import math
from fractions import Fraction as F

import numpy as np
import pytest

import graphwalks as gw
from graphwalks import models
from tests.agreement import approx_exact, assert_distribution, assert_mean


def test_discrete_queue_by_closed_form_solver_and_simulation():
    distribution = {k: F(2 ** (3 - k), 15) for k in range(4)}
    G = models.discrete_queue(1 / 4, 1 / 2, 3)
    assert models.discrete_queue_stationary(1 / 4, 1 / 2, 3) == approx_exact(distribution)
    assert gw.stationary_distribution(G) == approx_exact(distribution)
    assert_distribution(gw.random_walks(G, [0] * 4000, 100, rng=0)[:, -1], distribution)


@pytest.mark.parametrize("continuous", [False, True])
def test_birth_death_stationary_matches_solver(continuous):
    up, down = np.random.default_rng(0).uniform(0.01, 0.5, (2, 60))
    G = models.birth_death(up, down, continuous=continuous)
    assert G.graph.get("continuous", False) is continuous
    assert models.birth_death_stationary(up, down) == approx_exact(gw.stationary_distribution(G))


def test_birth_death_stationary_with_underflowing_middle_states():
    distribution = models.birth_death_stationary([1e-200] * 5 + [1] * 5, [1] * 5 + [1e-200] * 5)
    assert (distribution[0], distribution[1], distribution[5], distribution[10]) == approx_exact(
        [0.5, 0.5e-200, 0, 0.5]
    )


def test_long_queue_stationary_keeps_relative_accuracy():
    distribution = models.discrete_queue_stationary(0.75, 0.25, 100_000)
    assert [distribution[100_000], distribution[99_500], distribution[0]] == approx_exact(
        [F(2, 3), F(2, 3**501), 0]
    )


def test_rounding_error_adds_no_self_loop():
    G = models.birth_death([1, 0.7], [0.3, 1])
    assert gw.classify(G).classes[0].period == 2
    assert list(models.birth_death([], []).edges) == [(0, 0)]


def test_class_of_the_unbounded_chain():
    classes = [models.birth_death_class(up, 0.3) for up in (0.2, 0.3, 0.4)]
    assert classes == ["positive recurrent", "null recurrent", "transient"]
    distribution = models.discrete_queue_stationary(0.2, 0.3, 200)
    assert [distribution[i] for i in range(5)] == approx_exact(
        [F(1, 3) * F(2, 3) ** i for i in range(5)]
    )


def test_null_recurrent_chain_return_time_distribution():
    G = models.null_recurrent_chain(50)
    after_one_step = gw.first_passage(G, 2, 1)
    assert G[1][1]["weight"] == 1 / 2
    for t in (2, 3, 10, 49):
        assert G[1][2]["weight"] * after_one_step.pmf(t - 1) == approx_exact(F(1, t * (t + 1)))
        assert G[1][2]["weight"] * (1 - after_one_step.cdf(t - 1)) == approx_exact(F(1, t + 1))
    assert gw.return_times(G)[1] == approx_exact(sum(F(1, k) for k in range(1, 51)))


def test_two_state_distribution_matches_solver():
    G, distribution = models.two_state(1 / 4, 1 / 2, "ab"), {"a": F(2, 3), "b": F(1, 3)}
    assert models.two_state_distribution(1 / 4, 1 / 2, "ab") == approx_exact(distribution)
    assert gw.stationary_distribution(G) == approx_exact(distribution)
    for t in (0, 1, 7):
        closed_form = models.two_state_distribution(1 / 4, 1 / 2, "ab", t=t, start="b")
        assert closed_form == approx_exact(gw.distribution_at(G, "b", t))


def test_two_state_distribution_with_extreme_parameters():
    assert models.two_state_distribution(1e-300, 1e-300, t=3)[1] == approx_exact(3e-300)
    assert models.two_state_distribution(1, 1, t=10**17 + 1) == {0: 0, 1: 1}
    assert models.two_state_distribution(0, 0, t=5) == {0: 1, 1: 0}
    assert models.two_state(0.25, 0.5, (1, 0))[1][0]["weight"] == 0.25


@pytest.mark.parametrize("lazy", [False, True])
def test_ehrenfest_is_binomial(lazy):
    G = models.ehrenfest(60, lazy=lazy)
    assert gw.stationary_distribution(G) == approx_exact({k: F(math.comb(60, k), 2**60) for k in G})
    assert gw.classify(G).ergodic is lazy


def test_sat_comparison_chain_hitting_times():
    assert [models.sat_walk_time(3, j, width=3) for j in range(4)] == [19, 18, 13, 0]
    n = 40
    for width, G, times in [
        (2, models.two_sat_chain(n), [n * n - j * j for j in range(n + 1)]),
        (3, models.three_sat_chain(n), [2**42 - 2 ** (j + 2) - 3 * (n - j) for j in range(n + 1)]),
    ]:
        assert [models.sat_walk_time(n, j, width=width) for j in G] == times
        assert list(gw.hitting_times(G, n).values()) == approx_exact(times)
    walks = gw.random_walks(models.three_sat_chain(3), [0] * 2000, 500, rng=0)
    assert_mean((walks < 3).sum(axis=1), 19)
    assert models.sat_walk_time(3000, width=3) == 2**3002 - 4 - 9000


@pytest.mark.parametrize("width", [4, 7])
def test_wider_clauses_match_the_solver(width):
    G = models.birth_death([1] + [1 / width] * 8, [1 - 1 / width] * 8 + [0])
    assert {j: models.sat_walk_time(9, j, width=width) for j in G} == approx_exact(
        gw.hitting_times(G, 9)
    )
