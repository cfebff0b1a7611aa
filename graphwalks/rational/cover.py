"""The cover time as a fraction, from one linear system per reachable set of visited states."""

import math
from collections.abc import Hashable
from fractions import Fraction

from flint import fmpq

from graphwalks.analysis.classes import get_class_structure
from graphwalks.core.chain import ChainLike, Weight
from graphwalks.core.errors import TooLargeError, suggest_function
from graphwalks.rational.arithmetic import MAX_DIGITS, Rows, solve_transient_system, to_fractions
from graphwalks.rational.weights import build_exact_chain
from graphwalks.walks.cover import exact_cover_time

_MAX_MATRIX_CELLS = 1e7  # Summed over all visited sets: any graph of 16 nodes, in seconds.
_MAX_TOTAL_DIGITS = 3e8  # Summed over all solutions: about a minute.

type VisitedSet = frozenset[int]


def cover_time(
    G: ChainLike, start: Hashable = None, *, weight: Weight = "weight"
) -> Fraction | float:
    """Compute the expected time to visit every state, in exact arithmetic.

    It solves one linear system per reachable set of visited states.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    start
        A state; by default the worst-case start.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    fractions.Fraction or float
        The cover time; ``inf`` unless the walk covers the graph almost surely.

    Examples
    --------
    >>> gw.rational.cover_time(nx.complete_graph(4))
    Fraction(11, 2)
    """
    chain, rows, denominators = build_exact_chain(G, weight)
    starts = range(len(chain)) if start is None else [chain.labels.get_index(start)]
    if get_class_structure(chain).membership.any() and exact_cover_time(chain, start) == math.inf:
        return math.inf
    levels = _enumerate_visited_sets(rows, {frozenset([state]) for state in starts})
    times = {visited: dict.fromkeys(visited, fmpq()) for visited in levels.pop()}
    total_digit_count = 0.0
    for level in reversed(levels):
        next_level_times, times = times, {}
        for visited in level:
            visited_indices = list(visited)
            frontier_times = {
                j: next_level_times[visited | {j}][j] for j in _find_frontier(rows, visited)
            }
            costs = [
                sum(
                    (rows[i][j] * frontier_times[j] for j in rows[i].keys() - visited),
                    fmpq(denominators[i]),
                )
                for i in visited_indices
            ]
            times[visited] = dict(
                zip(
                    visited_indices,
                    solve_transient_system(rows, visited_indices, [costs]).entries(),
                    strict=True,
                )
            )
            digit_count = times[visited][visited_indices[0]].height_bits() * math.log10(2)
            total_digit_count += digit_count * len(visited)
            if digit_count > MAX_DIGITS or total_digit_count > _MAX_TOTAL_DIGITS:
                raise _make_too_large_error(
                    f"at {digit_count:,.0f} digits, the numbers of this cover time are too long"
                )
    return to_fractions([max(times[frozenset([state])][state] for state in starts)])[0]


def _find_frontier(rows: Rows, visited: VisitedSet) -> set[int]:
    return set().union(*map(rows.__getitem__, visited)) - visited


def _enumerate_visited_sets(rows: Rows, level: set[VisitedSet]) -> list[set[VisitedSet]]:
    """Return the reachable visited sets by size, starting from the singletons in `level`."""
    levels, cell_count = [level], 0
    for size in range(2, len(rows) + 1):
        next_level: set[VisitedSet] = set()
        for visited in levels[-1]:
            next_level.update(visited | {state} for state in _find_frontier(rows, visited))
            if cell_count + len(next_level) * size**2 > _MAX_MATRIX_CELLS:
                raise _make_too_large_error(
                    f"a walk on these {len(rows):,} states has too many visited sets"
                )
        cell_count += len(next_level) * size**2
        levels.append(next_level)
    return levels


def _make_too_large_error(cause: str) -> TooLargeError:
    return TooLargeError(
        f"{cause} for exact fractions",
        suggest_function("exact_cover_time", "for 9 digits use {}"),
        suggest_function("cover_time", "for an estimate use graphwalks.{}"),
    )
