"""Hitting times, hitting and absorption probabilities, and removal effects.

References
----------
.. [1] Konstantopoulos, *Markov Chains and Random Walks* (2009), section 6.
"""

from collections.abc import Hashable

import numpy as np
import scipy.sparse as sp

from graphwalks.analysis.classes import get_class_structure
from graphwalks.analysis.starts import resolve_start
from graphwalks.analysis.stationary import get_closed_class_spans
from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.errors import ConvergenceError, InputError, TooLargeError, suggest_function
from graphwalks.core.formatting import format_value
from graphwalks.core.jit import kernel
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import Start, Targets
from graphwalks.solvers.csr_operations import sum_rates_into
from graphwalks.solvers.graph_traversal import find_reachable_states
from graphwalks.solvers.linear import TransientSystem

MAX_ABSORPTION_ENTRIES = 30_000_000  # As dicts of floats, about 2 GB.
_MULTIPLE_CLASSES, _UNASSIGNED = -1, -2
# Removal effects are divided by the hitting probability, which must be well above underflow.
_MIN_HITTING_PROBABILITY = 1e-290


def hitting_times(
    G: ChainLike, target: Targets, *, weight: Weight = "weight"
) -> dict[Hashable, float]:
    """Compute the expected time to reach `target` from each state.

    The unit is steps, or elapsed time in continuous time.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    target
        A state, or a list, set or array of states. A name in ``G.graph["labels"]`` stands for its
        states: a PRISM label, or an observed state in a fit of higher order.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    dict
        The time, keyed by start: 0 on the target, and ``inf`` where the hitting probability is
        below 1.

    Raises
    ------
    ConvergenceError
        If a finite time exceeds 1e308, or the solver cannot verify the accuracy of every entry.

    Examples
    --------
    >>> times = gw.hitting_times(nx.path_graph(4), 3)
    >>> [round(time, 9) for time in times.values()]
    [9.0, 8.0, 5.0, 0.0]
    """
    chain = get_snapshot(G, weight)
    return chain.labels.to_dict(
        compute_hitting_times(chain, chain.labels.get_mask(target, "target"))
    )


def hitting_probabilities(
    G: ChainLike, target: Targets, *, avoid: Targets = None, weight: Weight = "weight"
) -> dict[Hashable, float]:
    """Compute the probability of reaching `target` before `avoid`, from each state.

    Zeros and ones are found by graph search, so they are exact.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    target, avoid
        Each a state or a label, or a list, set or array of those. They must not overlap.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    dict
        The probability (the committor), keyed by start.

    Examples
    --------
    >>> gw.hitting_probabilities(nx.path_graph(3), 2, avoid=0)
    {0: 0.0, 1: 0.5, 2: 1.0}
    """
    chain = get_snapshot(G, weight)
    return chain.labels.to_dict(
        compute_hitting_probabilities(chain, *get_target_and_avoid_masks(chain, target, avoid))
    )


def absorption_probabilities(
    G: ChainLike, *, weight: Weight = "weight"
) -> dict[frozenset[Hashable], dict[Hashable, float]]:
    """Compute the probability of absorption in each closed class, from each state.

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
        ``{frozenset of the class's states: {start: probability}}``.

    Raises
    ------
    TooLargeError
        If states times closed classes exceeds 30 million.

    Examples
    --------
    >>> G = nx.DiGraph([("s", "a"), ("s", "b", {"weight": 3})])
    >>> gw.absorption_probabilities(G)[frozenset({"b"})]
    {'s': 0.75, 'a': 0.0, 'b': 1.0}
    """
    chain = get_snapshot(G, weight)
    structure = get_class_structure(chain)
    closed_count = int(structure.closed.sum())
    if closed_count > 1 and closed_count * len(chain) > MAX_ABSORPTION_ENTRIES:
        raise TooLargeError(
            f"{closed_count:,} closed classes times {len(chain):,} states exceeds the limit of "
            f"{MAX_ABSORPTION_ENTRIES:,} probabilities",
            suggest_function("limiting_distribution", "for one start use {}"),
            suggest_function("hitting_probabilities", "for one class use {}"),
        )
    order, spans = get_closed_class_spans(chain)
    absorbing_classes = find_certain_absorbing_classes(chain)
    closed_classes = np.flatnonzero(structure.closed)
    certain_indices = np.flatnonzero(absorbing_classes >= 0)
    columns = np.searchsorted(closed_classes, absorbing_classes[certain_indices])
    indicators = sp.csr_array(
        (np.ones(len(columns)), (certain_indices, columns)), shape=(len(chain), closed_count)
    )
    probabilities = TransientSystem(chain.rates, absorbing_classes < 0).solve(
        (chain.rates.tocsr() @ indicators).toarray()
    )
    probabilities[certain_indices, columns] = 1
    return {
        frozenset(chain.labels.take(order[span])): chain.labels.to_dict(_clip_probabilities(column))
        for span, column in zip(spans, probabilities.T, strict=True)
    }


def get_target_and_avoid_masks(
    chain: Snapshot, target: Targets, avoid: Targets
) -> tuple[np.ndarray, np.ndarray]:
    """Return the masks of `target` and `avoid`, raising `InputError` if they overlap."""
    target_mask = chain.labels.get_mask(target, "target")
    is_avoid_empty = avoid is None or (
        isinstance(avoid, tuple) and not avoid and () not in chain.labels
    )
    avoid_mask = chain.labels.get_mask([] if is_avoid_empty else avoid)
    if (overlap := target_mask & avoid_mask).any():
        state = chain.labels[overlap.argmax()]
        raise InputError(
            f"contains {format_value(state)}, which is also a target",
            "remove it from target or avoid",
            argument="avoid",
            state=state,
        )
    return target_mask, avoid_mask


def compute_hitting_times(chain: Snapshot, target_mask: np.ndarray) -> np.ndarray:
    """Return the expected hitting time of `target_mask` from each state."""
    almost_sure_mask = _classify_reachability(chain, target_mask, target_mask)[1]
    times = TransientSystem(chain.rates, almost_sure_mask & ~target_mask).solve(np.ones(len(chain)))
    return np.where(almost_sure_mask, require_representable(times, "a hitting time"), np.inf)


def compute_hitting_probabilities(
    chain: Snapshot, target_mask: np.ndarray, avoid_mask: np.ndarray | None = None
) -> np.ndarray:
    """Return the probability of reaching `target_mask` before `avoid_mask` from each state."""
    stop_mask = target_mask if avoid_mask is None else target_mask | avoid_mask
    reachable_mask, almost_sure_mask = _classify_reachability(chain, target_mask, stop_mask)
    probabilities = TransientSystem(chain.rates, reachable_mask & ~almost_sure_mask).solve(
        sum_rates_into(chain.rates, almost_sure_mask)
    )
    return _clip_probabilities(probabilities + almost_sure_mask)


def find_states_reaching(
    chain: Snapshot, target_mask: np.ndarray, stop_mask: np.ndarray
) -> np.ndarray:
    """Return the mask of states with a path to `target_mask` that exits no state of `stop_mask`."""
    if not target_mask.any():
        return target_mask
    reversed_rates = chain.rates
    if chain.directed:
        reversed_rates = chain.get_cached("backward", lambda: chain.rates.transpose())
    return find_reachable_states(reversed_rates, target_mask, stop_mask & ~target_mask) & (
        target_mask | ~stop_mask
    )


def find_certain_absorbing_classes(chain: Snapshot) -> np.ndarray:
    """Return the closed class that absorbs each state almost surely, or -1 if there is none."""
    structure = get_class_structure(chain)
    membership = structure.membership
    absorbing_classes = np.where(structure.closed, np.arange(len(structure.closed)), _UNASSIGNED)
    if structure.closed.sum() == 1:
        return np.full(len(chain), absorbing_classes.max())
    _propagate_absorbing_classes(
        chain.rates.indptr,
        chain.rates.indices,
        structure.group_by_class()[0],
        membership,
        absorbing_classes,
    )
    return absorbing_classes[membership]


def require_representable(values: np.ndarray, quantity_name: str) -> np.ndarray:
    """Return `values`, raising `ConvergenceError` if a finite quantity overflowed to ``inf``."""
    if not np.isfinite(values).all():
        raise ConvergenceError(
            f"{quantity_name} is finite but beyond floating point",
            "choose a likelier target",
            "in continuous time a larger unit of time",
        )
    return values


def _classify_reachability(
    chain: Snapshot, target_mask: np.ndarray, stop_mask: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of the states whose hitting probability is positive, and exactly 1."""
    # An undirected chain needs no transpose, so its search is cheaper than finding the classes.
    needs_classes = chain.directed and (stop_mask == target_mask).all()
    if needs_classes and len(get_class_structure(chain).closed) == 1:
        all_states = np.ones(len(chain), np.bool_)
        return all_states, all_states
    reachable_mask = find_states_reaching(chain, target_mask, stop_mask)
    # In a finite chain the probability is 1 iff no state of probability 0 is reachable.
    return reachable_mask, ~find_states_reaching(chain, ~reachable_mask, stop_mask)


def _clip_probabilities(probabilities: np.ndarray) -> np.ndarray:
    """Clip `probabilities` to 1, which a sum can exceed by rounding error."""
    return np.minimum(probabilities, 1.0)


@kernel
def _propagate_absorbing_classes(
    indptr: np.ndarray,
    indices: np.ndarray,
    order: np.ndarray,
    membership: np.ndarray,
    absorbing_classes: np.ndarray,
) -> None:
    """Fill `absorbing_classes` in place, by one pass in reverse topological order."""
    for position in range(len(order) - 1, -1, -1):
        u = order[position]
        tail_class = membership[u]
        for arc in range(indptr[u], indptr[u + 1]):
            head_outcome = absorbing_classes[membership[indices[arc]]]
            if head_outcome != absorbing_classes[tail_class]:
                absorbing_classes[tail_class] = (
                    head_outcome
                    if absorbing_classes[tail_class] == _UNASSIGNED
                    else _MULTIPLE_CLASSES
                )


def removal_effects(
    G: ChainLike, start: Start, target: Targets, *, weight: Weight = "weight"
) -> dict[Hashable, float]:
    """Compute the fraction of the hitting probability of `target` lost by removing each state.

    A walk that enters the removed state never arrives, so the effect is the fraction of arriving
    walks that visit it. One factorization gives all effects exactly.

    For a fit of higher order the effects are those of the observed states, at one solve each:
    removing one removes every context that ends in it.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    start
        A state, ``{state: probability}``, or a set: the stationary distribution conditioned on it.
    target
        A state or a label, or a list, set or array of those.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    dict
        The effect, keyed by state. The targets, and `start` if it is a single state, are omitted.

    Raises
    ------
    InputError
        If the target cannot be reached from the start.
    TooLargeError
        If the chain is too large and too well connected to factorize.

    Examples
    --------
    >>> G = gw.fit([["start", "A", "buy"], ["start", "A", "B", "buy"], ["start", "B", "exit"]])
    >>> {state: round(x, 9) for state, x in gw.removal_effects(G, "start", "buy").items()}
    {'A': 0.75, 'B': 0.5, 'exit': 0.0}
    """
    chain = get_snapshot(G, weight)
    start_distribution = resolve_start(chain, start)
    target_mask = chain.labels.get_mask(target, "target")
    on_path_mask = find_reachable_states(
        chain.rates, start_distribution > 0, target_mask
    ) & find_states_reaching(chain, target_mask, target_mask)
    if not on_path_mask.any():
        raise InputError("the target cannot be reached from the start, so no effect is defined")
    transient_mask = on_path_mask & ~target_mask
    probabilities = compute_hitting_probabilities(chain, target_mask)
    if start_distribution @ probabilities < _MIN_HITTING_PROBABILITY:
        raise ConvergenceError("the probability of reaching the target is beyond floating point")
    relative_probabilities = probabilities / (start_distribution @ probabilities)
    fit_metadata = chain.attributes.get("fit")
    if chain.labels.groups and isinstance(fit_metadata, dict) and fit_metadata.get("order", 1) > 1:
        return _compute_observed_state_effects(
            chain, start_distribution, target_mask, transient_mask, relative_probabilities
        )
    system = TransientSystem(chain.rates, transient_mask)
    self_visits = require_representable(system.compute_inverse_diagonal(), "a number of visits")
    # Expected visits from the start = visit probability * expected visits from the state itself.
    visit_probabilities = np.divide(
        system.solve_transposed(start_distribution),
        self_visits,
        out=np.zeros(len(chain)),
        where=transient_mask,
    )
    reported_indices = np.flatnonzero(~target_mask & (start_distribution < 1))
    return chain.labels.to_dict(
        np.minimum(visit_probabilities * relative_probabilities, 1.0)[reported_indices],
        reported_indices,
    )


def _compute_observed_state_effects(
    chain: Snapshot,
    start_distribution: np.ndarray,
    target_mask: np.ndarray,
    transient_mask: np.ndarray,
    relative_probabilities: np.ndarray,
) -> dict[Hashable, float]:
    """Return the removal effect of each observed state, as a sum with no cancellation."""
    labels, rates = chain.labels, chain.rates.tocsr()
    ungrouped = labels.take(np.flatnonzero(~labels.get_mask(list(labels.groups))))
    effects = {}
    for name in [*labels.groups, *ungrouped]:
        removed_mask = labels.get_mask([name]) & ~target_mask
        if removed_mask.any() and start_distribution[~removed_mask].any():
            lost_fractions = np.where(removed_mask, relative_probabilities, 0)
            if (removed_mask & transient_mask).any():
                lost_fractions += TransientSystem(
                    chain.rates, transient_mask & ~removed_mask
                ).solve(rates @ lost_fractions)
            effects[name] = min(float(start_distribution @ lost_fractions), 1.0)
    return effects
