import pytest

from graphwalks import martingales
from tests.agreement import assert_coverage, assert_covers


def double_until_win(history):
    return None if any(history.outcomes) else 2 ** len(history.outcomes)


@pytest.mark.parametrize("p", [0.5, 0.1])
def test_adaptive_strategy_has_zero_mean_winnings(p):
    def raise_stake_after_loss(history):
        return None if history.winnings >= 3 else min(1 + abs(history.winnings), 4)

    games = martingales.fair_games(raise_stake_after_loss, 20, p=p, trials=3000, rng=0)
    assert_covers(games, 0)
    assert games.standard_error == pytest.approx(games.paths[:, -1].std() / 3000**0.5, rel=0.1)
    assert (games.paths[games.rounds_played < 20, -1] >= 3).all()


def test_doubling_interval_covers_zero_without_observed_loss():
    games = martingales.fair_games(double_until_win, 40, trials=1000, rng=0)
    assert games.value == pytest.approx(1)
    assert_covers(games, 0)


@pytest.mark.parametrize("p", [0.008, 0.992])
def test_interval_coverage_at_long_odds(p):
    games = [martingales.fair_games(lambda _: 1, 1, p=p, trials=20, rng=k) for k in range(500)]
    assert_coverage(games, 0)
