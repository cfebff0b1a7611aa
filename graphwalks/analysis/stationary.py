"""Stationary distributions, and the quantities derived from them.

References
----------
.. [1] Konstantopoulos, *Markov Chains and Random Walks* (2009), sections 14 to 17 and 22.
"""

import math
from collections.abc import Hashable

import numpy as np

from graphwalks.analysis.classes import get_class_structure
from graphwalks.analysis.starts import resolve_start
from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.errors import (
    ConvergenceError,
    InputError,
    ReducibleChainError,
    suggest_function,
)
from graphwalks.core.formatting import format_value
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import Start, Targets
from graphwalks.core.validation import check_positive
from graphwalks.solvers.csr_operations import compute_inflow
from graphwalks.solvers.graph_traversal import find_reachable_states
from graphwalks.solvers.linear import (
    TransientSystem,
    is_balanced,
    solve_stationary,
    solve_stationary_by_balance,
)

# Equal to the accuracy of exact results, so that a computed reversal passes the check.
_BALANCE_RTOL = 1e-9
# A larger class is solved separately, with a method chosen for it.
_MAX_BATCHED_CLASS_SIZE = 1000
_MAX_UNSCALED_WEIGHT = 1e290  # A row has under 1e10 entries, so its sum stays below 1e308.


def stationary_distribution(G: ChainLike, *, weight: Weight = "weight") -> dict[Hashable, float]:
    """Compute the unique stationary distribution.

    It is the long-run fraction of time in each state, also for periodic chains, and exactly 0 on
    transient states. Each entry above 1e-300 has a relative error of at most 1e-9.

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
        The probability of each state.

    Raises
    ------
    ReducibleChainError
        If there are several closed classes, so that the distribution is not unique.
    ConvergenceError
        If the solver cannot verify the accuracy of every entry.

    Examples
    --------
    >>> gw.stationary_distribution(nx.path_graph(3))
    {0: 0.25, 1: 0.5, 2: 0.25}
    """
    chain = get_snapshot(G, weight)
    return chain.labels.to_dict(get_stationary_vector(chain))


def stationary_distributions(
    G: ChainLike, *, weight: Weight = "weight"
) -> list[dict[Hashable, float]]:
    """Compute the stationary distribution of each closed class.

    Every stationary distribution is a mixture of these.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    list of dict
        One distribution per closed class, on the states of that class, in the order of `classify`.

    Examples
    --------
    >>> gw.stationary_distributions(nx.DiGraph([(0, 1), (0, 2), (2, 3), (3, 2)]))
    [{1: 1.0}, {2: 0.5, 3: 0.5}]
    """
    chain = get_snapshot(G, weight)
    order, spans = get_closed_class_spans(chain)
    labels, probabilities = chain.labels.take(order), get_class_distributions(chain)[order].tolist()
    return [dict(zip(labels[span], probabilities[span], strict=True)) for span in spans]


def limiting_distribution(
    G: ChainLike, start: Start, *, weight: Weight = "weight"
) -> dict[Hashable, float]:
    """Compute the expected long-run fraction of time in each state (the Cesàro limit).

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    start
        A state, ``{state: probability}``, or a set: the stationary distribution conditioned on it.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    dict
        The fraction, keyed by state. It exists for every chain.

    Examples
    --------
    >>> G = nx.DiGraph([("s", "a"), ("s", "b", {"weight": 3}), ("b", "c"), ("c", "b")])
    >>> gw.limiting_distribution(G, "s")
    {'s': 0.0, 'a': 0.25, 'b': 0.375, 'c': 0.375}
    """
    chain = get_snapshot(G, weight)
    class_probabilities = _compute_class_absorption(chain, resolve_start(chain, start))
    return chain.labels.to_dict(
        get_class_distributions(chain) * class_probabilities[get_class_structure(chain).membership]
    )


def return_times(G: ChainLike, *, weight: Weight = "weight") -> dict[Hashable, float]:
    """Compute the mean return time of each state, by Kac's formula.

    In discrete time a self-loop is a return. In continuous time it is measured from one entry to
    the next.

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
        The time, keyed by state; ``inf`` where the return probability is below 1, or the stationary
        probability underflows.

    Examples
    --------
    >>> gw.return_times(nx.path_graph(3))
    {0: 4.0, 1: 2.0, 2: 4.0}
    """
    chain = get_snapshot(G, weight)
    entry_rates = get_class_distributions(chain) * (
        chain.rates.sum_rows() if chain.continuous else 1
    )
    with np.errstate(divide="ignore", over="ignore"):
        return chain.labels.to_dict(1 / entry_rates)


def entropy_rate(G: ChainLike, *, base: float = math.e, weight: Weight = "weight") -> float:
    """Compute the entropy rate of the stationary walk: ``-sum(pi[i] P[i, j] log P[i, j])``.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    base
        The base of the logarithm: nats by default, and 2 for bits.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    float
        The entropy per step.

    Examples
    --------
    >>> gw.entropy_rate(nx.cycle_graph(5), base=2)
    1.0
    """
    chain = get_snapshot(G, weight)
    chain.require_discrete("entropy_rate")
    if check_positive("base", base) <= 1:
        raise InputError(f"must be above 1, not {base!r}", argument="base")
    steps = chain.steps
    information = -np.log(steps.data)
    # log(p) is inaccurate for p near 1, so use log1p of the sum of the row's other entries.
    near_one_mask = steps.data > 0.75
    information[near_one_mask] = -np.log1p(
        -steps.select(~near_one_mask).sum_rows()[steps.get_row_indices()[near_one_mask]]
    )
    row_entropies = steps._replace(data=steps.data * information).sum_rows()
    return float(get_stationary_vector(chain) @ row_entropies) / math.log(base)


def is_reversible(G: ChainLike, *, weight: Weight = "weight") -> bool:
    """Test whether the chain satisfies detailed balance for some positive measure.

    Flows are compared with a relative tolerance of 1e-9, in linear time. Every undirected graph is
    reversible, and no chain with a transient state is.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    bool
        True if the chain is reversible.

    Examples
    --------
    >>> gw.is_reversible(nx.cycle_graph(3)), gw.is_reversible(nx.cycle_graph(3, nx.DiGraph))
    (True, False)
    """
    return has_detailed_balance(get_snapshot(G, weight))


def cut_flow(G: ChainLike, states: Targets, *, weight: Weight = "weight") -> float:
    """Compute the stationary probability flow out of `states`.

    It equals the inflow. For the operational states of a system, it is the failure frequency.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    states
        A state or a label, or a list, set or array of those.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    float
        The expected number of exits per step, or per unit of time.

    Examples
    --------
    >>> gw.cut_flow(nx.path_graph(3), [0])
    0.25
    """
    chain = get_snapshot(G, weight)
    state_mask = chain.labels.get_mask(states)
    return float(
        compute_inflow(chain.rates, get_stationary_vector(chain) * state_mask)[~state_mask].sum()
    )


def get_stationary_vector(chain: Snapshot) -> np.ndarray:
    """Return the unique stationary distribution. The array is cached: do not modify it."""
    if (distribution := _get_detailed_balance_solution(chain)) is not None:
        return distribution
    structure = get_class_structure(chain)
    closed = np.flatnonzero(structure.closed)
    if len(closed) > 1:
        first, second = (
            chain.labels[structure.get_members(class_index)[0]] for class_index in closed[:2]
        )
        raise ReducibleChainError(
            f"the stationary distribution is not unique: the chain has {len(closed):,} closed "
            f"classes, such as those of {format_value(first)} and {format_value(second)}",
            suggest_function("stationary_distributions", "for one per class use {}"),
            suggest_function("limiting_distribution", "for a given start use {}"),
            state=first,
        )
    return get_class_distributions(chain)


def get_class_distributions(chain: Snapshot) -> np.ndarray:
    """Return the stationary distributions of all closed classes in one cached vector."""
    return chain.get_cached("class distributions", lambda: _compute_class_distributions(chain))


def has_detailed_balance(chain: Snapshot) -> bool:
    """Return whether detailed balance holds for a measure that is positive on every state."""
    return not chain.directed or chain.get_cached(
        "reversible", lambda: is_balanced(chain.rates, _BALANCE_RTOL)
    )


def get_closed_class_spans(chain: Snapshot) -> tuple[np.ndarray, list[slice]]:
    """Return the state indices sorted by class, and the slice of each closed class in them."""
    structure = get_class_structure(chain)
    order, offsets = structure.group_by_class()
    starts, stops = offsets[:-1][structure.closed], offsets[1:][structure.closed]
    return order, list(map(slice, starts.tolist(), stops.tolist(), strict=True))


def _get_detailed_balance_solution(chain: Snapshot) -> np.ndarray | None:
    """Return the distribution given by detailed balance, or None; one implies irreducibility."""
    if not chain.directed:
        return None
    return chain.get_cached(
        "detailed balance solution", lambda: solve_stationary_by_balance(chain.rates)
    )


def _compute_class_distributions(chain: Snapshot) -> np.ndarray:
    if (distribution := _get_detailed_balance_solution(chain)) is not None:
        return distribution
    structure = get_class_structure(chain)
    if not chain.directed:
        mass = np.ones(len(chain)) if chain.continuous else _compute_strengths(chain)
    elif len(structure.closed) == 1:
        return solve_stationary(chain.rates)
    else:
        mass = _compute_closed_class_masses(chain)
    totals = np.bincount(structure.membership, mass)[structure.membership]
    return np.divide(mass, totals, out=np.zeros(len(chain)), where=totals > 0)


def _compute_strengths(chain: Snapshot) -> np.ndarray:
    """Return the row sums, scaled per component to avoid overflow; 1 for an isolated node."""
    weights, membership = chain.weights, get_class_structure(chain).membership
    if len(weights.data) and weights.data.max() > _MAX_UNSCALED_WEIGHT:
        max_weights = np.zeros(len(chain))
        np.maximum.at(max_weights, membership, weights.reduce_rows(np.maximum))
        weights = weights.divide_rows(max_weights[membership])
    return weights.sum_rows() + (weights.get_degrees() == 0)


def _compute_closed_class_masses(chain: Snapshot) -> np.ndarray:
    """Return an unnormalized stationary measure on each closed class.

    Small classes share one solve, for the expected visits between returns to a root in each.
    """
    structure = get_class_structure(chain)
    membership, sizes = structure.membership, structure.get_sizes()
    order, offsets = structure.group_by_class()
    batched_classes = structure.closed & (sizes <= _MAX_BATCHED_CLASS_SIZE)
    mass = np.zeros(len(chain))
    mass[order[offsets[:-1][batched_classes]]] = 1
    system = TransientSystem(chain.rates, batched_classes[membership] & (mass == 0))
    mass += system.solve_transposed(compute_inflow(chain.rates, mass))
    # A root may be so rare that the rest of its class overflows.
    separate_classes = structure.closed & ~(
        batched_classes & (np.bincount(membership, mass) < np.inf)
    )
    for class_index in np.flatnonzero(separate_classes):
        members = order[offsets[class_index] : offsets[class_index + 1]]
        mass[members] = solve_stationary(chain.rates.restrict(members))
    return mass


def _compute_class_absorption(chain: Snapshot, start_distribution: np.ndarray) -> np.ndarray:
    """Return the probability of absorption in each class."""
    structure = get_class_structure(chain)
    recurrent_mask = structure.closed[structure.membership]
    reachable_mask = find_reachable_states(chain.rates, start_distribution > 0)
    reachable_classes = np.bincount(structure.membership, reachable_mask & recurrent_mask) > 0
    if reachable_classes.sum() == 1:
        return reachable_classes.astype(np.float64)
    visits = TransientSystem(chain.rates, reachable_mask & ~recurrent_mask).solve_transposed(
        start_distribution
    )
    entry_probabilities = np.where(
        recurrent_mask, start_distribution + compute_inflow(chain.rates, visits), 0
    )
    if not entry_probabilities.sum() < np.inf:
        raise ConvergenceError(
            "an occupation time is beyond floating point", suggest_function("hitting_probabilities")
        )
    return np.bincount(structure.membership, entry_probabilities) / entry_probabilities.sum()
