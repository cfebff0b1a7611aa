"""Bounds on the probability that a random walk misses an existing solution.

Each flip changes a literal of an unsatisfied clause of width at most k, so it reduces the Hamming
distance to any given solution with probability at least 1/k. All bounds here come from the
birth-death chain with exactly that probability (the comparison chain).

References
----------
.. [1] Mitzenmacher and Upfal, *Probability and Computing* (2005), chapter 7.
"""

import math
from fractions import Fraction

import numpy as np

from graphwalks.core.errors import TooLargeError
from graphwalks.core.validation import check_count, check_fraction
from graphwalks.models.sat_chains import sat_walk_time

_SCHOENING_CONSTANT = math.sqrt(3 / math.pi) / 8
# Above this variable count (a tenth of it for width 3 or more), no feasible flip count gives a
# useful bound.
_MAX_BOUNDED_VARIABLES = 2000
_UNBOUNDED_FLIPS = 2**62  # Exceeds any flip limit, and fits in int64.


def schoening_success(variables: int) -> float:
    """Return a lower bound on the success probability of one round of Schöning's algorithm.

    For a satisfiable 3-CNF the textbook bound is ``a (3/4)^n / √n`` with ``a = √(3/π) / 8``.
    `solve` uses a sharper one: the exact probability for the comparison chain.

    Parameters
    ----------
    variables
        The number of variables, n.

    Returns
    -------
    float
        The lower bound.

    Examples
    --------
    >>> round(gw.sat.schoening_success(10), 8)
    0.00217525
    """
    variables = min(check_count("variables", variables, 1), _UNBOUNDED_FLIPS)
    return _SCHOENING_CONSTANT * 0.75**variables / math.sqrt(variables)


def schoening_rounds(variables: int, delta: float) -> int:
    """Return the rounds of Schöning's algorithm that limit its failure probability to `delta`.

    Parameters
    ----------
    variables
        The number of variables of a satisfiable 3-CNF; at most 100,000.
    delta
        The maximum failure probability.

    Returns
    -------
    int
        The number of rounds.

    Examples
    --------
    >>> gw.sat.schoening_rounds(10, 0.01)
    2118
    """
    variables = check_count("variables", variables, 1)
    if variables > 100_000:
        raise TooLargeError(
            f"is {variables:,}",
            "the limit is 100,000, as rounds grow like (4/3)^n",
            argument="variables",
        )
    factor = -math.log(check_fraction("delta", delta)) * math.sqrt(variables) / _SCHOENING_CONSTANT
    return math.ceil(Fraction(factor) * Fraction(4, 3) ** variables)


def compute_round_success(variable_count: int, width: int) -> float:
    """Return the probability that the comparison chain hits 0 in 3n steps from a uniform start."""
    if variable_count > (_MAX_BOUNDED_VARIABLES if width == 2 else _MAX_BOUNDED_VARIABLES // 10):
        return 0.0
    down_probability, up_probability = 1 / width, (width - 1) / width
    hit_probabilities = np.zeros(
        variable_count + 1
    )  # Indexed by the Hamming distance to the solution.
    hit_probabilities[0] = 1
    for _ in range(3 * variable_count):
        hit_probabilities[1:-1], hit_probabilities[-1] = (
            down_probability * hit_probabilities[:-2] + up_probability * hit_probabilities[2:],
            hit_probabilities[-2],
        )
    start_distribution = [
        math.comb(variable_count, j) / 2**variable_count for j in range(variable_count + 1)
    ]
    return min(float(hit_probabilities @ start_distribution), 0.5)


def compute_halving_flips(variable_count: int, width: int) -> int:
    """Return the flips that halve the failure probability of the walk, by Markov's inequality."""
    if width > 2 and variable_count > 64:
        return _UNBOUNDED_FLIPS
    return min(2 * sat_walk_time(variable_count, width=width), _UNBOUNDED_FLIPS)
