"""The gambler's ruin and Parrondo's games.

References
----------
.. [1] Mitzenmacher and Upfal, *Probability and Computing* (2005), chapter 7.
"""

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from numbers import Real

import networkx as nx
import numpy as np

from graphwalks.core.errors import InputError
from graphwalks.core.formatting import format_value
from graphwalks.core.validation import check_choice, check_probability, check_size
from graphwalks.models.common import (
    build_birth_death_graph,
    check_edge_count,
    set_initial_state,
    use_extended_precision,
)


def gamblers_ruin(a: int, b: int, p: float = 0.5) -> nx.DiGraph:
    """Build the gambler's ruin chain: a ±1 random walk absorbed at −a and b.

    Parameters
    ----------
    a, b
        The loss and the profit at which the game ends.
    p
        Probability of winning a round.

    Returns
    -------
    networkx.DiGraph
        The chain on the profits −a..b. ``G.graph["labels"]["init"]`` holds its start, 0.

    Examples
    --------
    >>> G = gw.models.gamblers_ruin(2, 3)
    >>> list(G), round(gw.hitting_times(G, [-2, 3])[0], 9)
    ([-2, -1, 0, 1, 2, 3], 6.0)
    """
    return _build_ruin_graph(
        check_size("a", a, 1), check_size("b", b, 1), [check_probability("p", p)]
    )


def ruin_probability(a: int, b: int, p: float = 0.5, *, start: int = 0) -> float:
    """Compute the probability that `gamblers_ruin` is absorbed at −a.

    From 0 it is ``b / (a + b)`` for a fair game, and otherwise ``(1 − r^b) / (r^−a − r^b)`` with
    ``r = (1 − p) / p``. The result has full float precision even for `p` close to 1/2.

    Parameters
    ----------
    a, b, p
        As for `gamblers_ruin`.
    start
        Initial profit.

    Returns
    -------
    float
        The ruin probability. That of absorption at b, from 0, is ``ruin_probability(b, a, 1 - p)``.

    Examples
    --------
    >>> gw.models.ruin_probability(2, 3)
    0.6
    """
    return _solve_ruin(a, b, p, start)[0]


def ruin_duration(a: int, b: int, p: float = 0.5, *, start: int = 0) -> float:
    """Compute the mean absorption time of `gamblers_ruin`.

    Parameters
    ----------
    a, b, p
        As for `gamblers_ruin`.
    start
        Initial profit.

    Returns
    -------
    float
        Mean number of rounds: ``a * b`` for a fair game from 0, and by Wald's identity if biased.

    Examples
    --------
    >>> gw.models.ruin_duration(2, 3)
    6.0
    """
    return _solve_ruin(a, b, p, start)[1]


def parrondo(game: str, alpha: float = 0.49, beta: float = 0.09, gamma: float = 0.74) -> nx.DiGraph:
    """Build the chain of the profit modulo 3 in one of Parrondo's games.

    Parameters
    ----------
    game
        ``"A"`` wins with probability `alpha`. ``"B"`` wins with `beta` when the profit is a
        multiple of 3, and otherwise with `gamma`. ``"C"`` tosses a fair coin for A or B each round.
    alpha, beta, gamma
        The win probabilities.

    Returns
    -------
    networkx.DiGraph
        The chain on 0, 1, 2. Each edge has a ``profit`` attribute of ±1.

    Examples
    --------
    >>> gw.models.parrondo("B")[0][1]
    {'weight': 0.09, 'profit': 1}
    """
    G = nx.DiGraph()
    G.add_nodes_from(range(3))
    for state, p_win in enumerate(_compute_win_probabilities(game, alpha, beta, gamma)):
        for profit, probability in ((1, p_win), (-1, 1 - p_win)):
            if probability:
                G.add_edge(state, (state + profit) % 3, weight=float(probability), profit=profit)
    return G


def parrondo_drift(
    game: str, alpha: float = 0.49, beta: float = 0.09, gamma: float = 0.74
) -> float:
    """Compute the long-run mean profit per round of one of Parrondo's games.

    Parameters
    ----------
    game, alpha, beta, gamma
        As for `parrondo`.

    Returns
    -------
    float
        The drift. The fraction of rounds won is ``(1 + drift) / 2``.

    Examples
    --------
    >>> [round(gw.models.parrondo_drift(game), 4) for game in "ABC"]
    [-0.02, -0.0174, 0.006]
    """
    p_at_zero, p_elsewhere, _ = _compute_win_probabilities(game, alpha, beta, gamma)
    weights = (
        1 - p_elsewhere + p_elsewhere**2,
        1 - p_elsewhere + p_at_zero * p_elsewhere,
        1 - p_at_zero + p_at_zero * p_elsewhere,
    )
    return float(2 * (p_elsewhere - (p_elsewhere - p_at_zero) * weights[0] / sum(weights)) - 1)


def parrondo_ruin(
    game: str, alpha: float = 0.49, beta: float = 0.09, gamma: float = 0.74, *, limit: int = 3
) -> nx.DiGraph:
    """Build the chain of the profit in one of Parrondo's games, with absorbing barriers.

    Parameters
    ----------
    game, alpha, beta, gamma
        As for `parrondo`.
    limit
        The loss or profit at which the game ends.

    Returns
    -------
    networkx.DiGraph
        The chain on the profits from ``-limit`` to ``limit``.

    Examples
    --------
    >>> round(gw.hitting_probabilities(gw.models.parrondo_ruin("B"), -3)[0], 4)
    0.5552
    """
    limit = check_size("limit", limit, 1)
    return _build_ruin_graph(
        limit, limit, list(map(float, _compute_win_probabilities(game, alpha, beta, gamma)))
    )


def parrondo_ruin_probability(
    game: str, alpha: float = 0.49, beta: float = 0.09, gamma: float = 0.74
) -> float:
    """Compute the probability that the profit hits −3 before 3 in one of Parrondo's games.

    Parameters
    ----------
    game, alpha, beta, gamma
        As for `parrondo`.

    Returns
    -------
    float
        The ruin probability, which is below 1/2 if the drift is positive.

    Examples
    --------
    >>> round(gw.models.parrondo_ruin_probability("B"), 4)
    0.5552
    """
    p_at_zero, p_elsewhere, _ = _compute_win_probabilities(game, alpha, beta, gamma)
    up_weight, down_weight = p_at_zero * p_elsewhere**2, (1 - p_at_zero) * (1 - p_elsewhere) ** 2
    return float(down_weight / (down_weight + up_weight)) if down_weight else 0.0


def _build_ruin_graph(a: int, b: int, win_probabilities: Sequence[float]) -> nx.DiGraph:
    """Build a ruin chain whose win probability is periodic in the profit, from index 0 at 0."""
    check_edge_count(
        2 * (a + b), f"a profit from {-a:,} to {b:,}", "the closed forms need no graph"
    )
    p_win = np.array(win_probabilities)[np.arange(1 - a, b) % len(win_probabilities)]
    loop_weights = np.r_[1, np.zeros(len(p_win)), 1]
    G = build_birth_death_graph(
        range(-a, b + 1), np.r_[0, p_win], np.r_[1 - p_win, 0], loop_weights
    )
    return set_initial_state(G, 0)


def _solve_ruin(a: int, b: int, p: float, start: int) -> tuple[float, float]:
    """Return the ruin probability and the mean absorption time from `start`."""
    a, b, p = check_size("a", a, 1), check_size("b", b, 1), check_probability("p", p)
    if not (isinstance(start, Real) and -a <= start <= b and start % 1 == 0):
        raise InputError(
            f"must be an integer from {-a} to {b}, not {format_value(start)}", argument="start"
        )
    lower_distance, upper_distance = a + int(start), b - int(start)
    if p == 0.5 or not lower_distance * upper_distance:
        return upper_distance / (lower_distance + upper_distance), float(
            lower_distance * upper_distance
        )
    with use_extended_precision():
        p_win = Decimal(p)
        # Orient the walk along its drift, so that ratio < 1 and no power overflows.
        upstream_distance, downstream_distance = (
            (lower_distance, upper_distance) if p > 0.5 else (upper_distance, lower_distance)
        )
        ratio = min(p_win, 1 - p_win) / max(p_win, 1 - p_win)
        normalizer = 1 - ratio ** (upstream_distance + downstream_distance)
        p_upstream = ratio**upstream_distance * (1 - ratio**downstream_distance) / normalizer
        p_downstream = (1 - ratio**upstream_distance) / normalizer
        duration = (downstream_distance * p_downstream - upstream_distance * p_upstream) / abs(
            2 * p_win - 1
        )
    return float(p_upstream if p > 0.5 else p_downstream), float(duration)


def _compute_win_probabilities(
    game: str, alpha: float, beta: float, gamma: float
) -> list[Fraction]:
    """Return the win probability by profit modulo 3, exactly: a drift near 0 would cancel."""
    check_choice("game", game, ("A", "B", "C"))
    parameters = {"alpha": alpha, "beta": beta, "gamma": gamma}
    p_game_a, p_at_zero, p_elsewhere = (
        Fraction(check_probability(*item)) for item in parameters.items()
    )
    game_b_fraction = Fraction("ACB".index(game), 2)
    return [
        p_game_a + game_b_fraction * (probability - p_game_a)
        for probability in (p_at_zero, p_elsewhere, p_elsewhere)
    ]
