"""Commute time, effective resistance, Kemeny's constant and all-pairs hitting times.

References
----------
.. [1] Aldous and Fill, *Reversible Markov Chains and Random Walks on Graphs* (2002), chapter 2.
"""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import SupportsInt

import numpy as np

from graphwalks.analysis.classes import get_class_structure, require_irreducible
from graphwalks.analysis.hitting import (
    compute_hitting_times,
    find_certain_absorbing_classes,
    require_representable,
)
from graphwalks.analysis.stationary import get_closed_class_spans, get_stationary_vector
from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import (
    ConvergenceError,
    InputError,
    Remedy,
    TooLargeError,
    suggest_function,
)
from graphwalks.core.snapshot import Snapshot
from graphwalks.solvers.csr_operations import compute_inflow
from graphwalks.solvers.linear import MAX_HITTING_TIME, TransientSystem, compute_pairwise_times
from graphwalks.solvers.tolerances import SOLVE_RTOL, UNDERFLOW_THRESHOLD

MAX_PAIRWISE_STATES = 10_000  # The result takes 0.8 GB, and the time is cubic.
# This multiple of the elimination's rounding error is well below RTOL.
_MAX_CANCELLATION_RATIO = 300


@dataclass(frozen=True, eq=False)
class HittingTimeMatrix:
    """The result of `hitting_time_matrix`.

    Attributes
    ----------
    states
        The order of the rows and columns.
    matrix
        ``matrix[i, j]`` is the expected time from ``states[i]`` to ``states[j]``.
    """

    states: tuple[Hashable, ...]
    matrix: np.ndarray

    def __repr__(self) -> str:
        return f"<HittingTimeMatrix: {len(self.states):,} states>"


def commute_time(G: ChainLike, u: Hashable, v: Hashable, *, weight: Weight = "weight") -> float:
    """Compute the expected time to go from `u` to `v` and back.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    u, v
        Two states.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    float
        The sum of the two hitting times; ``inf`` unless both are almost surely finite.

    Examples
    --------
    >>> round(gw.commute_time(nx.path_graph(4), 0, 3), 9)
    18.0
    """
    chain = get_snapshot(G, weight)
    u_index, v_index = chain.labels.get_index(u), chain.labels.get_index(v)
    if u_index == v_index:
        return 0.0
    structure = get_class_structure(chain)
    class_index = structure.membership[u_index]
    if structure.membership[v_index] != class_index or not structure.closed[class_index]:
        return np.inf
    class_mask, ones = structure.membership == class_index, np.ones(len(chain))
    one_way_times = [
        float(TransientSystem(chain.rates, _exclude_index(class_mask, target)).solve(ones)[source])
        for source, target in ((u_index, v_index), (v_index, u_index))
    ]
    return float(require_representable(np.array(sum(one_way_times)), "the commute time"))


def effective_resistance(
    G: ChainLike, u: Hashable, v: Hashable, *, weight: Weight = "weight"
) -> float:
    """Compute the effective resistance between `u` and `v`, with the weights as conductances.

    `networkx.resistance_distance` treats weights as resistances unless it is given
    ``invert_weight=False``.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    u, v
        Two states.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    float
        The resistance; ``inf`` if `u` and `v` are in different components.

    Raises
    ------
    InputError
        If some edge has a different weight in each direction.

    Examples
    --------
    >>> round(gw.effective_resistance(nx.cycle_graph(4), 0, 1), 9)
    0.75
    """
    chain = get_snapshot(G, weight)
    u_index, v_index = chain.labels.get_index(u), chain.labels.get_index(v)
    conductances = get_conductances(
        chain, suggest_function("commute_time", "use {} for a directed chain")
    )
    membership = get_class_structure(chain).membership
    if u_index == v_index or membership[u_index] != membership[v_index]:
        return 0.0 if u_index == v_index else np.inf
    system = TransientSystem(
        conductances, _exclude_index(membership == membership[u_index], v_index)
    )
    voltages = system.solve_transposed(chain.labels.get_mask([u]).astype(np.float64))
    return float(require_representable(voltages[u_index], "the resistance"))


def kemeny_constant(G: ChainLike, *, weight: Weight = "weight") -> float:
    """Compute the expected time to reach a state drawn from the stationary distribution.

    It is the same from every start. The time from a state to itself counts as 0, as in networkx;
    some authors add 1. Directed graphs and continuous time are supported.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    float
        Kemeny's constant.

    Raises
    ------
    ReducibleChainError
        If some state cannot reach another.
    TooLargeError
        If the chain is too large and too well connected to factorize.

    Examples
    --------
    >>> round(gw.kemeny_constant(nx.complete_graph(5)), 9)
    3.2
    """
    chain = get_snapshot(G, weight)
    require_irreducible(chain, "kemeny_constant")
    return chain.get_cached("kemeny", lambda: _compute_kemeny_constant(chain))


def mean_hitting_times(G: ChainLike, *, weight: Weight = "weight") -> dict[Hashable, float]:
    """Compute the expected time to reach each state from a stationary start.

    The reciprocal is the random-walk centrality, so the state with the minimum time is the most
    central. The stationary mean of the times is `kemeny_constant`, which has about the same cost.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    dict
        The mean hitting time, keyed by target state.

    Raises
    ------
    ReducibleChainError
        If some state cannot reach another.
    TooLargeError
        If the chain is too well connected to factorize; see `estimate_mean_hitting_times`.

    Examples
    --------
    >>> [round(time, 9) for time in gw.mean_hitting_times(nx.path_graph(3)).values()]
    [2.5, 0.5, 2.5]
    """
    chain = get_snapshot(G, weight)
    require_irreducible(chain, "mean_hitting_times")
    with override_too_large_remedy(suggest_function("estimate_mean_hitting_times")):
        return chain.labels.to_dict(get_mean_hitting_times(chain))


def hitting_time_matrix(G: ChainLike, *, weight: Weight = "weight") -> HittingTimeMatrix:
    """Compute the expected hitting time from every state to every other.

    The running time is cubic in the number of states.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    HittingTimeMatrix
        ``.states`` and ``.matrix``. The diagonal is 0, and an entry is ``inf`` where the hitting
        probability is below 1.

    Raises
    ------
    TooLargeError
        If there are more than 10,000 states.

    Examples
    --------
    >>> result = gw.hitting_time_matrix(nx.path_graph("abc"))
    >>> result.states, result.matrix.tolist()
    (('a', 'b', 'c'), [[0.0, 1.0, 4.0], [3.0, 0.0, 3.0], [4.0, 1.0, 0.0]])
    """
    chain = get_snapshot(G, weight)
    return HittingTimeMatrix(chain.states, compute_all_hitting_times(chain))


def get_grounded_system(chain: Snapshot, root: SupportsInt | None = None) -> TransientSystem:
    """Return the system of an irreducible chain absorbed at `root`, by default its mode.

    The chain caches the latest one, so that its factors and hierarchies serve later calls.
    """
    root = int(get_stationary_vector(chain).argmax() if root is None else root)
    systems: dict[int, TransientSystem] = chain.get_cached("grounded system", dict)
    if (system := systems.get(root)) is None:
        systems.clear()
        system = systems[root] = TransientSystem(chain.rates, np.arange(len(chain)) != root)
    return system


def get_mean_hitting_times(chain: Snapshot) -> np.ndarray:
    """Return the `mean_hitting_times` of an irreducible chain, as a cached array."""
    return chain.get_cached("mean hitting times", lambda: _compute_mean_hitting_times(chain))


def compute_mean_hitting_times_at(chain: Snapshot, indices: np.ndarray) -> np.ndarray:
    """Compute the `mean_hitting_times` of a few states by one block solve, with no factorization.

    The error is at most `RTOL` times the commute time between the state and the chain's mode, or
    for the mode itself its return time.
    """
    pi, system = get_stationary_vector(chain), get_grounded_system(chain)
    times_to_root, columns = system.solve(np.ones(len(chain))), np.arange(len(indices))
    # A uniform source, subtracted below, spares the solver from resolving tiny entries.
    offsets = 1 / (pi[indices] * chain.rates.sum_rows()[indices] * times_to_root.max())
    sources = np.tile(offsets, (len(chain), 1))
    sources[indices, columns] += 1 / pi[indices]
    solutions = require_representable(system.solve(sources), "a hitting time")
    centered_times = times_to_root[indices] - pi @ times_to_root
    return solutions[indices, columns] - pi @ solutions - (1 + offsets) * centered_times


def get_conductances(chain: Snapshot, *remedies: Remedy) -> Arcs:
    """Return the weights without self-loops, raising `InputError` unless they are symmetric."""
    conductances = chain.weights.select(chain.weights.get_row_indices() != chain.weights.indices)
    if chain.directed and conductances.find_asymmetric_pair():
        raise InputError(
            "resistances and currents need an undirected graph, or the same weight both ways "
            "along each edge",
            *remedies,
            suggest_function("networkx.to_undirected", "drop the directions with {}"),
        )
    return conductances


@contextmanager
def override_too_large_remedy(remedy: Remedy | str) -> Iterator[None]:
    """Re-raise a solver's `TooLargeError` with `remedy` as its only remedy."""
    try:
        yield
    except TooLargeError as error:
        raise TooLargeError(error.message.cause, remedy) from None


def compute_all_hitting_times(chain: Snapshot) -> np.ndarray:
    """Return a new array whose entry ``[i, j]`` is the expected hitting time of j from i."""
    state_count = len(chain)
    if state_count > MAX_PAIRWISE_STATES:
        raise TooLargeError(
            f"all pairs of {state_count:,} states need {8e-9 * state_count**2:,.1f} GB, and the "
            f"limit is {MAX_PAIRWISE_STATES:,} states",
            suggest_function("hitting_times", "use {} for one target"),
            suggest_function("commute_time", "use {} for one pair"),
            suggest_function("kemeny_constant", "use {} for the average"),
        )
    structure = get_class_structure(chain)
    if len(structure.closed) == 1:
        return _compute_class_hitting_times(chain, np.arange(state_count))
    times = np.full((state_count, state_count), np.inf)
    transient_mask = ~structure.closed[structure.membership]
    for target in np.flatnonzero(transient_mask):
        times[:, target] = compute_hitting_times(chain, np.arange(state_count) == target)
    order, spans = get_closed_class_spans(chain)
    absorbing_classes = np.where(transient_mask, find_certain_absorbing_classes(chain), -1)
    for span in spans:
        _fill_class_columns(
            times, chain, order[span], absorbing_classes == structure.membership[order[span.start]]
        )
    return times


def _fill_class_columns(
    times: np.ndarray, chain: Snapshot, members: np.ndarray, upstream_mask: np.ndarray
) -> None:
    """Fill the columns of `times` for the closed class `members`.

    `upstream_mask` marks the transient states that are absorbed in this class almost surely.
    """
    times[np.ix_(members, members)] = internal_times = _compute_class_hitting_times(chain, members)
    if upstream_mask.any():
        system = TransientSystem(chain.rates, upstream_mask)
        entry_rates = chain.rates.tocsr()[:, members]
        for target, remaining_times in zip(members, internal_times.T, strict=True):
            column = system.solve(1 + entry_rates @ remaining_times)[upstream_mask]
            times[upstream_mask, target] = require_representable(column, "a hitting time")


def _compute_class_hitting_times(chain: Snapshot, members: np.ndarray) -> np.ndarray:
    if len(members) == 1:
        return np.zeros((1, 1))
    rates = chain.rates.restrict(members)
    exit_rates = rates.sum_rows()
    with np.errstate(all="ignore"):
        times = compute_pairwise_times(
            rates.divide_rows(exit_rates).tocsr().toarray(), 1 / exit_rates
        )
        # An underflowed pivot gives a time above this limit, but not always inf.
        times[times > MAX_HITTING_TIME / exit_rates.max()] = np.inf
    return require_representable(times, "a hitting time")


def _compute_kemeny_constant(chain: Snapshot) -> float:
    """Compute Kemeny's constant from the fundamental matrix of the chain stopped at a root.

    Diagonal entry j is ``pi[j]`` times the commute time between j and the root, so the constant is
    the trace minus the mean hitting time of the root. For a root drawn from ``pi`` that time equals
    the constant on average, so few retries are needed when the subtraction cancels too many digits.
    """
    pi, rng = get_stationary_vector(chain), np.random.default_rng(0)
    for root in [pi.argmax(), *rng.choice(len(chain), 5, p=pi)]:
        is_root = np.arange(len(chain)) == root
        system = get_grounded_system(chain, root)
        with np.errstate(over="ignore"):
            trace = require_representable(
                system.compute_inverse_diagonal().sum(), "Kemeny's constant"
            )
        # The factorization gives `pi` more accurately than an iterative solver.
        masses = system.solve_transposed(compute_inflow(chain.rates, is_root)) + is_root
        constant = float(trace - system.solve_transposed(masses / masses.sum()).sum())
        if trace <= _MAX_CANCELLATION_RATIO * constant:
            return constant
    raise ConvergenceError(
        "Kemeny's constant was lost to rounding", suggest_function("hitting_time_matrix")
    )


def _compute_mean_hitting_times(chain: Snapshot) -> np.ndarray:
    """Compute the mean hitting times from the fundamental matrix of the chain stopped at a root.

    No term exceeds four times the larger of the mean hitting times of the state and of the root. If
    too many digits cancel, the state with the minimum time is therefore a safe root for the retry.
    """
    root = get_stationary_vector(chain).argmax()
    for _ in range(3):
        is_root = np.arange(len(chain)) == root
        system = get_grounded_system(chain, root)
        with np.errstate(all="ignore"):
            occupation_times = system.compute_inverse_diagonal()
            masses = system.solve_transposed(compute_inflow(chain.rates, is_root)) + is_root
            pi, times_to_root = masses / masses.sum(), system.solve(np.ones(len(chain)))
            positive_terms = (pi * times_to_root).sum() + occupation_times / np.where(
                pi > UNDERFLOW_THRESHOLD, pi, 0
            )
            times = positive_terms - times_to_root - system.solve_transposed(pi) / pi
        if (
            positive_terms
            <= _MAX_CANCELLATION_RATIO * require_representable(times, "a hitting time")
        ).all():
            return times
        root = (times + SOLVE_RTOL * positive_terms).argmin()
    raise ConvergenceError(
        "a mean hitting time was lost to rounding", suggest_function("hitting_times")
    )


def _exclude_index(mask: np.ndarray, index: int) -> np.ndarray:
    return mask & (np.arange(len(mask)) != index)
