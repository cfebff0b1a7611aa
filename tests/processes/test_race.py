from fractions import Fraction as F

from scipy import stats

import graphwalks as gw
from graphwalks import processes
from tests.agreement import SIGNIFICANCE_LEVEL, approx_exact, assert_distribution


def test_race_closed_form_solver_and_simulation_agree():
    race, winners = processes.exponential_race([1, 2, 3]), {0: F(1, 6), 1: F(1, 3), 2: F(1, 2)}
    assert race.winners == approx_exact(winners)
    assert [race.mean_time, race.time.var()] == approx_exact([F(1, 6), F(1, 36)])
    G = gw.from_rule("go", lambda state: race.rates if state == "go" else {}, continuous=True)
    assert gw.hitting_times(G, [0, 1, 2])["go"] == approx_exact(F(1, 6))
    assert gw.hitting_probabilities(G, 1)["go"] == approx_exact(F(1, 3))
    sampled_winners, times = race.sample(20_000, rng=0)
    assert_distribution(sampled_winners, winners)
    assert stats.kstest(times[sampled_winners == 0], race.time.cdf).pvalue > SIGNIFICANCE_LEVEL
    assert set(processes.exponential_race({"off": 0, "on": 1}).sample(9, rng=0)[0]) == {"on"}
