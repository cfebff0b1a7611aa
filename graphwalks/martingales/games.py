"""Simulation of fair games under a betting strategy that depends on the history."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from graphwalks.core.budget import check_budget
from graphwalks.core.errors import InputError
from graphwalks.core.estimate import Estimate, Interval
from graphwalks.core.formatting import format_value
from graphwalks.core.rng import Seed, to_generator
from graphwalks.core.validation import check_finite, check_fraction, check_size

_MAX_BET_COUNT = 100_000_000  # The array of paths then takes 800 MB.


@dataclass(slots=True)
class History:
    """The past rounds of a game, as passed to a strategy, which must not modify them.

    Attributes
    ----------
    outcomes, stakes
        For each past round, whether the bet won, and the amount staked.
    winnings
        The net gain so far.
    """

    outcomes: list[bool] = field(default_factory=list)
    stakes: list[float] = field(default_factory=list)
    winnings: float = 0.0


@dataclass(frozen=True, repr=False, eq=False)
class Games(Estimate):
    """An `Estimate` of the mean final winnings, whose true value is 0 for every strategy.

    Attributes
    ----------
    paths
        The winnings of each trial after 0, 1, ..., `rounds` rounds.
    rounds_played
        The number of rounds that each trial played before it stopped.
    swing
        The change in the mean if the largest single bet had the opposite outcome.
    """

    paths: np.ndarray
    rounds_played: np.ndarray
    swing: float

    def confidence_interval(self, confidence_level: float = 0.95) -> Interval:
        """Return Student's t interval with a continuity correction of ``swing / 2``.

        The correction is needed at long odds, where the number of wins is a small integer.

        Parameters
        ----------
        confidence_level
            The coverage probability of the interval.

        Returns
        -------
        Interval
            ``(low, high)``.
        """
        low, high = super().confidence_interval(confidence_level)
        return Interval(low - self.swing / 2, high + self.swing / 2)


def fair_games(
    strategy: Callable[[History], float | None],
    rounds: int,
    *,
    p: float = 0.5,
    trials: int = 1000,
    rng: Seed = None,
) -> Games:
    """Simulate independent games of fair bets, with stakes that depend on the history.

    A bet wins ``stake × (1 − p) / p`` with probability `p`, and otherwise loses the stake. The
    standard error is computed from the stakes instead of the sample variance, so it remains valid
    when a large loss is too rare to occur in the sample.

    Parameters
    ----------
    strategy
        Maps the `History` to the next stake (negative to take the opposite side), or to None to
        stop.
    rounds
        The maximum number of bets per game.
    p
        The probability of winning a bet.
    trials
        The number of games.
    rng
        A seed or a NumPy random generator.

    Returns
    -------
    Games
        The estimate of the mean final winnings, with the path of each game.

    Examples
    --------
    Doubling until the first win nearly always gains 1, and pays for it in one rare loss:

    >>> def doubling(past):
    ...     return None if any(past.outcomes) else 2 ** len(past.outcomes)
    >>> games = gw.martingales.fair_games(doubling, 5, rng=0)
    >>> sorted(set(games.paths[:, -1].tolist()))
    [-31.0, 1.0]
    """
    if not callable(strategy):
        raise InputError(
            f"must be a function of the history, not {format_value(strategy)}", argument="strategy"
        )
    rounds, trials = check_size("rounds", rounds), check_size("trials", trials, 1)
    p = check_fraction("p", p)
    check_budget(trials * (rounds + 1), _MAX_BET_COUNT, "fair_games", "reduce trials", "bets")
    generator, odds = to_generator(rng), (1 - p) / p
    paths = np.zeros((trials, rounds + 1))
    rounds_played = np.zeros(trials, np.int64)
    stake_norm = 0.0
    max_stake = 0.0
    for trial in range(trials):
        history, path = _play_game(strategy, (generator.random(rounds) < p).tolist(), odds)
        rounds_played[trial], stake_norm = len(path), math.hypot(stake_norm, *history.stakes)
        max_stake = max(max_stake, max(map(abs, history.stakes), default=0))
        paths[trial, 1 : len(path) + 1] = path
        paths[trial, len(path) + 1 :] = history.winnings
    standard_error = check_finite("the total of the stakes", stake_norm * math.sqrt(odds)) / trials
    return Games(
        float((paths[:, -1] / trials).sum()),
        standard_error,
        trials,
        paths,
        rounds_played,
        max_stake / p / trials,
    )


def _play_game(
    strategy: Callable[[History], float | None], outcomes: list[bool], odds: float
) -> tuple[History, list[float]]:
    """Play one game; return its history and the cumulative winnings after each round."""
    history, path = History(), []
    for won in outcomes:
        stake = strategy(history)
        if stake is None:
            break
        stake = check_finite("the strategy's stake", stake)
        history.winnings += stake * odds if won else -stake
        history.outcomes.append(won)
        history.stakes.append(stake)
        path.append(history.winnings)
    check_finite("the winnings", history.winnings)
    return history, path
