"""Concentration inequalities for martingales with bounded increments.

References
----------
.. [1] Mitzenmacher and Upfal, *Probability and Computing* (2005), chapter 12.
"""

import math
from collections.abc import Iterable

from graphwalks.core.errors import InputError
from graphwalks.core.validation import check_nonnegative, check_size
from graphwalks.models.pattern_automaton import Pattern, to_pattern


def azuma_bound(
    deviation: float, increments: float | Iterable[float], steps: int | None = None
) -> float:
    """Return the Azuma-Hoeffding bound on ``Pr(|Z_t − Z_0| ≥ deviation)``.

    Parameters
    ----------
    deviation
        The distance from the initial value.
    increments
        A bound ``c`` on the absolute value of each increment, or one bound for all of them.
    steps
        The number of increments; required if and only if `increments` is a single number.

    Returns
    -------
    float
        ``min(2 exp(−deviation² / (2 Σc²)), 1)``.

    Examples
    --------
    >>> round(gw.martingales.azuma_bound(6, 1, steps=10), 6)
    0.330598
    """
    deviation = check_nonnegative("deviation", deviation)
    if isinstance(increments, Iterable) == (steps is not None):
        raise InputError(
            "must be a list of bounds, or one bound together with steps", argument="increments"
        )
    if isinstance(increments, Iterable):
        increment_norm = math.hypot(*(check_nonnegative("each increment", c) for c in increments))
    else:
        increment_norm = check_nonnegative("increments", increments)
        increment_norm *= math.sqrt(check_size("steps", steps))
    if not increment_norm:
        return float(deviation == 0)
    normalized_deviation = deviation / increment_norm
    return min(2 * math.exp(-normalized_deviation * normalized_deviation / 2), 1.0)


def pattern_count_bound(word: Pattern, length: int, deviation: float) -> float:
    """Bound the probability that the number of occurrences of `word` deviates from its mean.

    One letter changes the count by at most the length of `word`, so `azuma_bound` applies to the
    Doob martingale that reveals one letter at a time. The bound holds for any independent letters.

    Parameters
    ----------
    word
        The pattern to count.
    length
        The number of letters in the random text.
    deviation
        The distance from the expected count.

    Returns
    -------
    float
        An upper bound on ``Pr(|count − E[count]| ≥ deviation)``.

    Examples
    --------
    >>> round(gw.martingales.pattern_count_bound("HH", 10_000, 600), 4)
    0.0222
    """
    return azuma_bound(deviation, len(to_pattern(word)), check_size("length", length))
