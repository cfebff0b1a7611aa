"""Two-dimensional results, as pandas DataFrames labeled with the user's states.

References
----------
.. [1] Konstantopoulos, *Markov Chains and Random Walks* (2009), sections 5 and 6.
"""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np
lazy import pandas as pd

from graphwalks.analysis.classes import get_class_structure
from graphwalks.analysis.commute import compute_all_hitting_times
from graphwalks.analysis.derived import get_transitions
from graphwalks.analysis.evolution import check_time, check_times, laws_at
from graphwalks.analysis.hitting import require_representable
from graphwalks.analysis.rewards import find_nonstopping_states
from graphwalks.analysis.starts import resolve_start
from graphwalks.analysis.stationary import get_stationary_vector
from graphwalks.core.budget import DEFAULT_BUDGET, Budget
from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.errors import (
    InputError,
    Remedy,
    TooLargeError,
    suggest_function,
    suggest_options,
)
from graphwalks.core.formatting import format_value
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import Start, Targets
from graphwalks.solvers.csr_operations import to_dense
from graphwalks.solvers.evolution import Propagator, StepCount
from graphwalks.solvers.inverse import compute_fundamental_matrix

MAX_TABLE_CELLS = 10**8  # 0.8 GB, and up to three times that with temporary arrays.
_SINGLE_START_REMEDY = suggest_function("distribution_at", "for one start use {}")


def transition_matrix(
    G: ChainLike,
    t: float = 1,
    *,
    canonical: bool = False,
    budget: float = DEFAULT_BUDGET,
    weight: Weight = "weight",
) -> pd.DataFrame:
    """Compute the matrix of transition probabilities over the time `t`.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    t
        An integer number of steps, or any nonnegative time in continuous time. For a fractional
        step, see `to_discrete`.
    canonical
        Put the transient states first and the closed classes last, each class together, so that the
        table is block triangular. By default the states keep their order.
    budget
        The maximum number of operations, each about the cost of traversing one edge.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    pandas.DataFrame
        The probability of being in each state (column) at time `t`, from each start (row).

    Raises
    ------
    TooLargeError
        If there are more than 10,000 states.

    Examples
    --------
    >>> gw.transition_matrix(nx.path_graph("abc"), 2)
    to      a    b    c
    from
    a     0.5  0.0  0.5
    b     0.0  1.0  0.0
    c     0.5  0.0  0.5
    """
    chain = get_snapshot(G, weight)
    if not chain.continuous and isinstance(t, float) and 0 < t % 1 < 1:
        raise InputError(
            f"must be an integer number of steps, not {t!r}",
            suggest_function("to_discrete", "for part of a step use {}"),
            argument="t",
        )
    time = check_time("t", t, chain.continuous)
    _check_table_size(len(chain), len(chain), _SINGLE_START_REMEDY)
    matrix, states = compute_transition_matrix(chain, time, budget), chain.labels.labels
    if canonical:
        structure = get_class_structure(chain)
        order = np.lexsort((structure.membership, structure.closed[structure.membership]))
        matrix, states = matrix[np.ix_(order, order)], chain.labels.take(order)
    return _make_square_table(matrix, states)


def fundamental_matrix(
    G: ChainLike, *, until: Targets = None, weight: Weight = "weight"
) -> pd.DataFrame:
    """Compute the fundamental matrix ``(I - Q)^-1`` of the transient states.

    The start counts as a visit, and in continuous time the entries are occupation times. Each row
    sums to the mean absorption time.

    For an irreducible chain without `until`, it is Kemeny and Snell's ``(I - P + Π)^-1``, where
    each row of ``Π`` is the stationary distribution; in continuous time the negated generator
    replaces ``I - P``. Those entries have both signs, and their error is at most 1e-9 of the
    column's maximum.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    until
        A state or states at which the walk stops, as if they were absorbing.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    pandas.DataFrame
        The expected number of visits to each state (column) from each start (row).

    Raises
    ------
    InputError
        If no state is transient, and there are several closed classes.
    TooLargeError
        If there are more than 10,000 transient states.

    Examples
    --------
    >>> gw.fundamental_matrix(nx.path_graph("abc"), until="c")
    to      a    b
    from
    a     2.0  2.0
    b     1.0  2.0
    """
    chain = get_snapshot(G, weight)
    stop_mask = chain.labels.get_mask([] if until is None else until)
    if not (stop_mask.any() or get_class_structure(chain).membership.any()):
        times, pi = compute_all_hitting_times(chain), get_stationary_vector(chain)
        return _make_square_table((1 + pi @ times - times) * pi, chain.labels.labels)
    transient_mask = ~(stop_mask | find_nonstopping_states(chain, stop_mask))
    positions = np.flatnonzero(transient_mask)
    if not len(positions):
        raise InputError(
            "no state is transient, so the walk is never absorbed",
            suggest_options("pass a reachable stopping state as {}", until=...),
            suggest_function("largest_component", "take one class with {}"),
        )
    transient_count = len(positions)
    _check_table_size(
        transient_count,
        transient_count,
        suggest_function("expected_visits", "for one start use {}"),
    )
    visits = require_representable(
        compute_fundamental_matrix(chain.rates, transient_mask), "a number of visits"
    )
    return _make_square_table(visits, chain.labels.take(positions))


def distributions_at(
    G: ChainLike,
    start: Start,
    times: Iterable[float],
    *,
    states: Targets = None,
    budget: float = DEFAULT_BUDGET,
    weight: Weight = "weight",
) -> pd.DataFrame:
    """Compute the distribution of the walk at several times, in a single pass.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    start
        A state, or ``{state: probability}``.
    times
        Integer numbers of steps, or any nonnegative times in continuous time, in any order.
    states
        The columns to keep; by default all.
    budget
        The maximum number of operations, each about the cost of traversing one edge.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    pandas.DataFrame
        The probability of being in each state (column) at each time (row).

    Raises
    ------
    TooLargeError
        If the table would have more than 100 million cells.

    Examples
    --------
    >>> gw.distributions_at(nx.path_graph("abc"), "a", range(3))
    state    a    b    c
    time
    0      1.0  0.0  0.0
    1      0.0  1.0  0.0
    2      0.5  0.0  0.5
    """

    chain = get_snapshot(G, weight)
    start_distribution = resolve_start(chain, start)
    if isinstance(times, str) or not isinstance(times, Iterable) or getattr(times, "ndim", 1) != 1:
        raise InputError(
            f"must be a list of times, not {format_value(times)}",
            suggest_function("distribution_at", "for one time use {}"),
            argument="times",
        )
    positions = None if states is None else chain.labels.get_indices(states, groups=True)
    columns = chain.labels.labels if positions is None else chain.labels.take(positions)
    checked_times = check_times("each time", times, chain.continuous)
    remedies = (
        suggest_options("keep fewer columns with {}", states=...),
        Remedy("pass fewer times"),
    )
    _check_table_size(len(checked_times), len(columns), *remedies)
    distributions = laws_at(
        chain, start_distribution, checked_times, positions=positions, budget=budget
    )
    return pd.DataFrame(
        distributions,
        make_table_axis(checked_times, "time"),
        make_table_axis(columns, "state"),
        copy=False,
    )


def compute_transition_matrix(
    chain: Snapshot, time: StepCount, max_operations: float
) -> np.ndarray:
    """Return the dense transition matrix over `time`."""
    budget = Budget(max_operations, "the transition matrix at this time", _SINGLE_START_REMEDY)
    if time == 1 and not chain.continuous:
        return to_dense(chain.steps)
    propagator = Propagator(get_transitions(chain), chain.continuous, budget)
    distributions = propagator.advance(np.eye(len(chain)), propagator.to_step_count(time))
    distributions /= distributions.sum(axis=0)
    return distributions.T


def _check_table_size(row_count: int, column_count: int, *remedies: Remedy) -> None:
    if row_count * column_count > MAX_TABLE_CELLS:
        raise TooLargeError(
            f"a table of {row_count:,} by {column_count:,} needs "
            f"{8e-9 * row_count * column_count:,.1f} GB, and the "
            f"limit is {MAX_TABLE_CELLS:,} cells",
            *remedies,
        )


def _make_square_table(matrix: np.ndarray, states: Sequence[Hashable]) -> pd.DataFrame:

    rows = make_table_axis(states, "from")
    return pd.DataFrame(matrix, rows, rows.rename("to"), copy=False)


def make_table_axis(labels: Sequence[Hashable], name: str) -> pd.Index:
    """Build a pandas index that preserves `labels` exactly.

    By default pandas would split tuples into levels, and convert ``[1, 2.5]`` to floats.
    """

    label_types = {int} if isinstance(labels, range) else set(map(type, labels))
    dtype = None if len(label_types) == 1 else object
    return pd.Index(labels, dtype, name=name, tupleize_cols=False)
