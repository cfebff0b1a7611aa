"""Comparison chains for random-walk SAT: the number of variables that agree with a solution."""

import networkx as nx
import numpy as np

from graphwalks.core.errors import InputError, TooLargeError, suggest_function
from graphwalks.core.validation import check_count
from graphwalks.models.common import build_birth_death_graph, check_edge_count

_MAX_RESULT_BITS = 10_000_000  # Such an integer is over a megabyte.


def two_sat_chain(variables: int) -> nx.DiGraph:
    """Build the comparison chain of the 2-SAT walk, a symmetric random walk.

    Parameters
    ----------
    variables
        Number of variables, n.

    Returns
    -------
    networkx.DiGraph
        The chain on 0..n, reflected at 0 and absorbed at n.

    Examples
    --------
    >>> round(gw.hitting_times(gw.models.two_sat_chain(10), 10)[0], 9)
    100.0
    """
    return _build_comparison_chain(variables, 2)


def three_sat_chain(variables: int) -> nx.DiGraph:
    """Build the comparison chain of the 3-SAT walk, which increments with probability 1/3.

    Parameters
    ----------
    variables
        Number of variables, n.

    Returns
    -------
    networkx.DiGraph
        The chain on 0..n, reflected at 0 and absorbed at n.

    Examples
    --------
    >>> round(gw.hitting_times(gw.models.three_sat_chain(3), 3)[0], 9)
    19.0
    """
    return _build_comparison_chain(variables, 3)


def sat_walk_time(variables: int, agreeing: int = 0, *, width: int = 2) -> int:
    """Compute the exact mean absorption time of a SAT comparison chain.

    It bounds the mean number of flips of the walk on any satisfiable formula with at most `width`
    literals per clause: ``n² − j²`` for 2, and ``2^(n+2) − 2^(j+2) − 3(n − j)`` for 3.

    Parameters
    ----------
    variables
        Number of variables, n.
    agreeing
        Number of variables, j, that initially agree with the solution.
    width
        Maximum number of literals per clause.

    Returns
    -------
    int
        Mean hitting time of n from j.

    Examples
    --------
    >>> [gw.models.sat_walk_time(3, j, width=3) for j in range(4)]
    [19, 18, 13, 0]
    """
    n, j = check_count("variables", variables, 1), check_count("agreeing", agreeing)
    k = check_count("width", width, 2)
    if j > n:
        raise InputError(f"must be at most variables, {n}, not {j}", argument="agreeing")
    if k == 2:
        return n * n - j * j
    if n * (k - 2).bit_length() > _MAX_RESULT_BITS:
        raise TooLargeError(
            f"with {n:,} variables the time has more than {_MAX_RESULT_BITS:,} bits"
        )
    geometric_sum = ((k - 1) ** n - (k - 1) ** j) // (k - 2)
    return (2 * (k - 1) * geometric_sum - k * (n - j)) // (k - 2)


def _build_comparison_chain(variables: int, width: int) -> nx.DiGraph:
    n = check_count("variables", variables, 1)
    check_edge_count(
        2 * n, f"{n:,} variables", suggest_function("sat_walk_time", "{} needs no graph")
    )
    up, down, loop_weights = np.full(n, 1 / width), np.full(n, (width - 1) / width), np.zeros(n + 1)
    up[0], down[-1], loop_weights[-1] = 1, 0, 1
    return build_birth_death_graph(range(n + 1), up, down, loop_weights)
