from fractions import Fraction as F

import numpy as np
import pytest

import graphwalks as gw
from graphwalks import models
from tests.agreement import approx_exact, assert_distribution, assert_mean


def solve_ruin_exactly(a, b, p):
    p = F(p)
    if p == F(1, 2):
        return F(b, a + b), a * b
    r = (1 - p) / p
    ruin = (1 - r**b) / (r**-a - r**b)
    return ruin, (b * (1 - ruin) - a * ruin) / (2 * p - 1)


@pytest.mark.parametrize(
    ("p", "ruin", "duration"),
    [(1 / 2, F(3, 5), 6), (2 / 3, F(7, 31), F(174, 31)), (1 / 3, F(28, 31), F(141, 31))],
)
def test_ruin_by_closed_form_solver_and_simulation(p, ruin, duration):
    assert models.ruin_probability(2, 3, p) == approx_exact(ruin)
    assert models.ruin_duration(2, 3, p) == approx_exact(duration)
    G = models.gamblers_ruin(2, 3, p)
    assert list(G) == [-2, -1, 0, 1, 2, 3]
    assert gw.hitting_probabilities(G, -2)[0] == approx_exact(ruin)
    assert gw.hitting_times(G, [-2, 3])[0] == approx_exact(duration)
    walks = gw.random_walks(G, [0] * 4000, 150, rng=0)
    assert_distribution(walks[:, -1], {-2: ruin, 3: 1 - ruin})
    assert_mean(((walks > -2) & (walks < 3)).sum(axis=1), duration)


@pytest.mark.parametrize("p", [0.5 + 2**-53, 0.5 - 2**-54, 0.5 + 1e-9, 0.49, 0.9, 1e-9, 1 - 1e-12])
@pytest.mark.parametrize(("a", "b"), [(1, 1), (2, 3), (1, 400), (400, 1), (300, 500)])
def test_ruin_closed_forms_have_full_precision(a, b, p):
    ruin, duration = solve_ruin_exactly(a, b, p)
    assert models.ruin_probability(a, b, p) == approx_exact(ruin, 1e-15)
    assert models.ruin_duration(a, b, p) == approx_exact(duration, 1e-15)


def test_ruin_closed_forms_with_large_barriers():
    assert models.ruin_probability(3, 10**18, 0.75) == approx_exact(F(1, 27))
    assert models.ruin_duration(10**18, 10**18, 0.25) == approx_exact(2e18)
    assert models.ruin_duration(10**9, 10**9) == 1e18
    assert models.ruin_probability(10**18, 5, 5e-324) == 1


@pytest.mark.parametrize("p", [0, 0.3, 0.5, 1])
def test_ruin_from_every_start(p):
    G = models.gamblers_ruin(3, 4, p)
    assert {j: models.ruin_probability(3, 4, p, start=j) for j in G} == approx_exact(
        gw.hitting_probabilities(G, -3)
    )
    assert {j: models.ruin_duration(3, 4, p, start=j) for j in G} == approx_exact(
        gw.hitting_times(G, [-3, 4])
    )


def test_fair_game_win_probability_is_linear_in_start():
    win_probabilities = gw.hitting_probabilities(models.gamblers_ruin(2, 3), 3)
    assert win_probabilities == approx_exact({j: F(2 + j, 5) for j in range(-2, 4)})


@pytest.mark.parametrize(
    ("game", "ruin", "stationary_at_zero", "win_fraction"),
    [
        ("A", F(51**3, 51**3 + 49**3), F(1, 3), F(49, 100)),
        ("B", F(15379, 27700), F(673, 1759), F(86421, 175900)),
        ("C", F(420959, 420959 + 438741), F(30529, 88597), F(4456523, 8859700)),
    ],
)
def test_parrondo_by_closed_form_solver_and_simulation(
    game, ruin, stationary_at_zero, win_fraction
):
    assert models.parrondo_ruin_probability(game) == approx_exact(ruin)
    assert gw.hitting_probabilities(models.parrondo_ruin(game), -3)[0] == approx_exact(ruin)
    assert models.parrondo_drift(game) == approx_exact(2 * win_fraction - 1)
    G = models.parrondo(game)
    distribution = gw.stationary_distribution(G)
    assert distribution[0] == approx_exact(stationary_at_zero)
    drift = sum(
        distribution[u] * edge["weight"] * edge["profit"] for u, _, edge in G.edges(data=True)
    )
    assert drift == approx_exact(2 * win_fraction - 1)
    walks = gw.random_walks(G, [0] * 200, 5100, rng=0)[:, 100:]
    assert_mean((np.diff(walks) % 3 == 1).mean(axis=1), win_fraction)


def test_parrondo_games_a_and_b_have_negative_drift_and_c_positive():
    assert models.parrondo_drift("B") < 0 < 2 * F(157, 300) - 1
    assert models.parrondo_drift("A") < 0 < models.parrondo_drift("C")


@pytest.mark.parametrize(("beta", "gamma"), [(0, 1), (1, 0), (0, 0), (1, 1)])
def test_parrondo_with_deterministic_outcomes(beta, gamma):
    G = models.parrondo_ruin("B", 0.5, beta, gamma)
    expected = gw.hitting_probabilities(G, -3)[0]
    assert models.parrondo_ruin_probability("B", 0.5, beta, gamma) == expected
