"""Two chains whose mixing time follows from the coupon collector's problem.

References
----------
.. [1] Mitzenmacher and Upfal, *Probability and Computing* (2005), chapter 11.
"""

import math
from itertools import permutations, product

import networkx as nx
import numpy as np

from graphwalks.core.budget import check_budget
from graphwalks.core.errors import suggest_function
from graphwalks.core.validation import check_count, check_size
from graphwalks.models.common import check_edge_count

_MAX_RUN_LENGTH = 30  # A deck ends in a longer increasing run with probability 1/30!.
_MAX_CARD_STEPS = 1e10  # Cards times steps: a few minutes.


def move_to_top(cards: int) -> nx.DiGraph:
    """Build the random-to-top shuffle, which moves a uniformly chosen card to the top.

    Parameters
    ----------
    cards
        Number of cards.

    Returns
    -------
    networkx.DiGraph
        The chain on the permutations of ``range(cards)``, as tuples with the top card first.

    Raises
    ------
    TooLargeError
        For more than 9 cards.

    Examples
    --------
    >>> list(gw.models.move_to_top(3)[0, 1, 2])
    [(0, 1, 2), (1, 0, 2), (2, 0, 1)]
    """
    n = check_size("cards", cards, 1)
    remedy = suggest_function(
        "move_to_top_distance", "the maximum is 9 cards, but {} needs no graph"
    )
    check_edge_count(n * math.factorial(min(n, 20)), f"{n:,} cards", remedy)
    # Intern the tuples, so that the edges share their node objects.
    decks = {deck: deck for deck in permutations(range(n))}
    G = nx.DiGraph()
    G.add_nodes_from(decks)
    transitions = ((d, decks[(d[i], *d[:i], *d[i + 1 :])]) for d in decks for i in range(n))
    G.add_edges_from(transitions, weight=1 / n)
    return G


def move_to_top_distance(cards: int, steps: int) -> np.ndarray:
    """Compute the exact total variation distance of `move_to_top` from uniform at each step.

    The cards not yet moved are at the bottom in their initial order, below a uniform arrangement
    of the others. The probability of a permutation therefore depends only on the length of its
    final increasing run, and no graph is needed.

    Parameters
    ----------
    cards
        Number of cards.
    steps
        Number of shuffle steps.

    Returns
    -------
    numpy.ndarray
        The distance after 0, 1, ..., `steps` steps.

    Examples
    --------
    >>> (gw.models.move_to_top_distance(3, 3) * 18).round(9).tolist()
    [15.0, 9.0, 3.0, 1.0]
    """
    n, steps = check_size("cards", cards, 1, 10**6), check_size("steps", steps, 0, 10**6)
    check_budget(n * steps, _MAX_CARD_STEPS, "move_to_top_distance", "use fewer cards or steps")
    max_run_length = min(n, _MAX_RUN_LENGTH)
    factorials = np.array([float(math.factorial(r)) for r in range(max_run_length + 1)])
    run_fractions = 1 / factorials - np.r_[1 / factorials[1:], 0]
    unmoved_fractions = np.arange(n + 1) / n
    unmoved_distribution = np.zeros(n + 1)  # Distribution of the number of cards not yet moved.
    unmoved_distribution[n] = 1
    distances = np.empty(steps + 1)
    for t in range(steps + 1):
        # Relative deficit of a permutation's probability from uniform, by run length. This form
        # avoids the cancellation in 1 - x.
        short_run_mass = unmoved_distribution[: max_run_length + 1]
        tail_mass = (
            np.r_[short_run_mass[:0:-1].cumsum()[::-1], 0]
            + unmoved_distribution[max_run_length + 1 :].sum()
        )
        deficit = tail_mass - (short_run_mass * (factorials - 1)).cumsum()
        distances[t] = run_fractions @ np.maximum(deficit, 0)
        decrement_mass = unmoved_distribution[1:] * unmoved_fractions[1:]
        unmoved_distribution *= unmoved_fractions[::-1]
        unmoved_distribution[:-1] += decrement_mass
    return np.minimum(distances, 1)


def lazy_hypercube(dimension: int) -> nx.DiGraph:
    """Build the lazy hypercube walk, which resamples one uniformly chosen bit per step.

    Its total variation distance from stationarity equals that of
    ``ehrenfest(dimension, lazy=True)`` from 0, which has only ``dimension + 1`` states.

    Parameters
    ----------
    dimension
        Number of bits.

    Returns
    -------
    networkx.DiGraph
        The chain on tuples of bits.

    Raises
    ------
    TooLargeError
        For a dimension above 18.

    Examples
    --------
    >>> dict(gw.models.lazy_hypercube(2)[0, 0])
    {(0, 0): {'weight': 0.5}, (0, 1): {'weight': 0.25}, (1, 0): {'weight': 0.25}}
    """
    n = check_count("dimension", dimension, 1)
    check_edge_count((n + 1) << min(n, 30), f"dimension {n:,}", "the maximum is 18; see ehrenfest")
    vertices = list(product((0, 1), repeat=n))
    G = nx.DiGraph()
    G.add_edges_from(zip(vertices, vertices, strict=True), weight=0.5)
    flips = ((vertex, vertices[k ^ 1 << i]) for k, vertex in enumerate(vertices) for i in range(n))
    G.add_edges_from(flips, weight=0.5 / n)
    return G
