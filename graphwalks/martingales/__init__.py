"""Martingales of a Markov chain: checks, constructions, optional stopping and tail bounds."""

from graphwalks.martingales.concentration import azuma_bound, pattern_count_bound
from graphwalks.martingales.drift import MartingaleCheck, check_martingale
from graphwalks.martingales.games import Games, History, fair_games
from graphwalks.martingales.standard import (
    DoobMartingale,
    WalkMartingales,
    doob_martingale,
    walk_martingales,
)
from graphwalks.martingales.stopping import OptionalStopping, optional_stopping

__all__ = [
    "DoobMartingale",
    "Games",
    "History",
    "MartingaleCheck",
    "OptionalStopping",
    "WalkMartingales",
    "azuma_bound",
    "check_martingale",
    "doob_martingale",
    "fair_games",
    "optional_stopping",
    "pattern_count_bound",
    "walk_martingales",
]
