"""Derived chains: lazy, time-reversed, censored, lumped, or restricted to a component.

References
----------
.. [1] Konstantopoulos, *Markov Chains and Random Walks* (2009), sections 22 and 23.
"""

from collections.abc import Hashable, Iterable
from typing import Any, overload

import networkx as nx
import numpy as np
import scipy.sparse as sp

from graphwalks.analysis.classes import get_class_structure, require_irreducible
from graphwalks.analysis.derived import filter_attributes, get_transitions, wrap_derived_chain
from graphwalks.analysis.stationary import get_stationary_vector, has_detailed_balance
from graphwalks.core.chain import Chain, ChainLike, GraphLike, Weight, get_snapshot
from graphwalks.core.conversion.other_libraries import convert_to_networkx
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import (
    ConvergenceError,
    InputError,
    ReducibleChainError,
    suggest_function,
    suggest_options,
)
from graphwalks.core.formatting import format_value
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import StateMapping, States, Targets, is_mapping
from graphwalks.core.validation import check_probability
from graphwalks.solvers.graph_traversal import find_reachable_states
from graphwalks.solvers.linear import compute_stochastic_complement
from graphwalks.solvers.reversal import MIN_FLOW, has_reversal, reverse_transitions

type Partition = Iterable[Targets] | StateMapping

# Equal to the accuracy of exact results, so that a computed chain can be lumped.
_LUMPING_RTOL = 1e-9


@overload
def lazy(G: Chain | Snapshot, hold: float = ..., *, weight: Weight = ...) -> Chain: ...
@overload
def lazy(G: GraphLike, hold: float = ..., *, weight: Weight = ...) -> nx.DiGraph: ...
def lazy(G: ChainLike, hold: float = 0.5, *, weight: Weight = "weight") -> Chain | nx.DiGraph:
    """Build the lazy chain ``hold * I + (1 - hold) * P``.

    It has the same stationary distributions, and is aperiodic if `hold` is positive.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    hold
        The probability of remaining in the current state: at least 0 and below 1.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    Chain or networkx.DiGraph
        The chain with probabilities as weights; a `Chain` if `G` is one.

    Examples
    --------
    >>> list(gw.lazy(nx.path_graph(2)).edges(data="weight"))
    [(0, 0, 0.5), (0, 1, 0.5), (1, 0, 0.5), (1, 1, 0.5)]
    """
    chain = get_snapshot(G, weight)
    chain.require_discrete("lazy", "a continuous-time chain is never periodic")
    hold = check_probability("hold", hold, one=False)
    steps = chain.steps.tocsr() * (1 - hold) + sp.eye_array(len(chain), format="csr") * hold
    return wrap_derived_chain(G, Snapshot(chain.labels, Arcs.wrap_csr(steps)))


@overload
def reverse(G: Chain | Snapshot, *, weight: Weight = ...) -> Chain: ...
@overload
def reverse(G: GraphLike, *, weight: Weight = ...) -> nx.DiGraph: ...
def reverse(G: ChainLike, *, weight: Weight = "weight") -> Chain | nx.DiGraph:
    """Build the time reversal ``P*[i, j] = pi[j] P[j, i] / pi[i]``, or its analog for rates.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    Chain or networkx.DiGraph
        The reversed chain; a `Chain` if `G` is one.

    Raises
    ------
    ReducibleChainError
        If the chain is neither irreducible nor its own reversal.
    ConvergenceError
        If a stationary flow is below 1e-300, and the chain is not its own reversal.

    Examples
    --------
    >>> sorted(gw.reverse(nx.cycle_graph(3, nx.DiGraph)).edges)
    [(0, 2), (1, 0), (2, 1)]
    """
    chain = get_snapshot(G, weight)
    transitions = get_transitions(chain)
    if not has_detailed_balance(chain):
        require_irreducible(chain, "reverse")
        pi = get_stationary_vector(chain)
        if not has_reversal(transitions, pi):
            state = chain.labels[pi.argmin()]
            raise ConvergenceError(
                f"the stationary flow near {format_value(state)} is below {MIN_FLOW}, too "
                "small to reverse",
                suggest_function("censor", "first {} the rarest states"),
            )
        transitions = reverse_transitions(transitions, pi)
    return wrap_derived_chain(G, Snapshot(chain.labels, transitions, continuous=chain.continuous))


@overload
def censor(G: Chain | Snapshot, keep: Targets, *, weight: Weight = ...) -> Chain: ...
@overload
def censor(G: GraphLike, keep: Targets, *, weight: Weight = ...) -> nx.DiGraph: ...
def censor(G: ChainLike, keep: Targets, *, weight: Weight = "weight") -> Chain | nx.DiGraph:
    """Build the censored chain (stochastic complement): the walk observed only in `keep`.

    Time outside `keep` is not counted. The stationary distribution is that of `G`, restricted to
    `keep` and normalized.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    keep
        A state or a label, or a list, set or array of those.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    Chain or networkx.DiGraph
        The chain on `keep`; a `Chain` if `G` is one.

    Raises
    ------
    ReducibleChainError
        If the walk can leave `keep` and never come back.
    TooLargeError
        If the result would have more than 20 million transitions.

    Examples
    --------
    >>> list(gw.censor(nx.path_graph(3), [0, 2]).edges(data="weight"))
    [(0, 0, 0.5), (0, 2, 0.5), (2, 0, 0.5), (2, 2, 0.5)]
    """
    chain = get_snapshot(G, weight)
    keep_mask = chain.labels.get_mask(keep, "keep")
    censored_mask = find_reachable_states(chain.rates, keep_mask) & ~keep_mask
    nonreturning_mask = censored_mask & ~find_reachable_states(chain.rates.transpose(), keep_mask)
    if nonreturning_mask.any():
        state = chain.labels[nonreturning_mask.argmax()]
        raise ReducibleChainError(
            f"the walk can go from the kept states to {format_value(state)} and never come back",
            "keep a state of each closed class that it can reach",
            state=state,
        )
    labels = States(chain.labels.take(np.flatnonzero(keep_mask)), distinct=True)
    matrix = compute_stochastic_complement(
        get_transitions(chain), chain.rates, keep_mask, censored_mask
    )
    return wrap_derived_chain(G, _build_similar_chain(chain, labels, matrix))


@overload
def lump(
    G: Chain | Snapshot, partition: Partition, *, average: bool = ..., weight: Weight = ...
) -> Chain: ...
@overload
def lump(
    G: GraphLike, partition: Partition, *, average: bool = ..., weight: Weight = ...
) -> nx.DiGraph: ...
def lump(
    G: ChainLike, partition: Partition, *, average: bool = False, weight: Weight = "weight"
) -> Chain | nx.DiGraph:
    """Build the lumped chain, whose states are the blocks of `partition`.

    The chain must be strongly lumpable: all states of a block must have the same transition
    probability (or rate) to each other block, within a relative tolerance of 1e-9.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    partition
        A list of blocks, whose nodes are then frozensets; ``{name: block}``; or ``{state: name}``.
        Each state is in exactly one block.
    average
        Accept any partition of an irreducible chain, and weight the states of a block by their
        stationary probabilities. Only the stationary masses and flows are then preserved.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    Chain or networkx.DiGraph
        The chain on the blocks; a `Chain` if `G` is one.

    Raises
    ------
    InputError
        If the chain is not lumpable; the message names two states that differ.

    Examples
    --------
    >>> G = gw.lump(nx.star_graph(3), {"hub": [0], "leaves": [1, 2, 3]})
    >>> list(G.edges(data="weight"))
    [('hub', 'leaves', 1.0), ('leaves', 'hub', 1.0)]
    """
    chain = get_snapshot(G, weight)
    names, blocks = _parse_partition(chain.labels, partition)
    states, shape = np.arange(len(chain)), (len(chain), len(names))
    block_transitions = get_transitions(chain).tocsr() @ sp.csr_array(
        (np.ones(len(chain)), (states, blocks)), shape
    )
    if average:
        block_weights = _compute_block_weights(chain, names, blocks)
        matrix = sp.csr_array((block_weights, (blocks, states)), shape[::-1]) @ block_transitions
    else:
        first_indices = np.unique(blocks, return_index=True)[1]
        _require_lumpable(chain, names, blocks, first_indices, block_transitions)
        matrix = block_transitions[first_indices]
    return wrap_derived_chain(G, _build_similar_chain(chain, names, matrix), merged=True)


def _build_similar_chain(chain: Snapshot, labels: States, matrix: sp.csr_array) -> Snapshot:
    """Build a normalized chain from `matrix`, in continuous time if `chain` is."""
    unnormalized = Snapshot(labels, Arcs.wrap_csr(matrix), continuous=chain.continuous)
    return Snapshot(labels, get_transitions(unnormalized), continuous=chain.continuous)


def _parse_partition(labels: States, partition: Partition) -> tuple[States, np.ndarray]:
    """Return the names of the blocks, and the block index of each state."""
    if is_mapping(partition):
        named_blocks = dict(partition.items())
        if not all(map(_is_block, named_blocks.values())):
            named_blocks = _group_states_by_name(named_blocks)
        members = [labels.get_indices(block) for block in named_blocks.values()]
        names: Iterable[Hashable] = named_blocks
    elif isinstance(partition, Iterable) and not isinstance(partition, str):
        members = [labels.get_indices(block) for block in partition]
        names = [frozenset(labels.take(indices)) for indices in members]
    else:
        raise InputError(
            f"must be a list of blocks or a mapping, not {format_value(partition)}",
            argument="partition",
        )
    if not (members and all(map(len, members))):
        raise InputError(
            "needs at least one block, and no block may be empty", argument="partition"
        )
    member_indices = np.concatenate(members)
    counts = np.bincount(member_indices, minlength=len(labels))
    if (counts != 1).any():
        state = (counts != 1).argmax()
        raise InputError(
            f"each state must be in exactly one block, but {format_value(labels[state])} is in "
            f"{counts[state]}",
            state=labels[state],
        )
    blocks = np.empty(len(labels), np.int64)
    blocks[member_indices] = np.arange(len(members)).repeat(list(map(len, members)))
    return States(names), blocks


def _is_block(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | tuple)


def _group_states_by_name(block_names: dict[Hashable, Any]) -> dict[Hashable, list[Hashable]]:
    blocks: dict[Hashable, list[Hashable]] = {}
    for state, name in block_names.items():
        if not isinstance(name, Hashable):
            raise InputError(
                "must be {name: list of states} or {state: name}, not both", argument="partition"
            )
        blocks.setdefault(name, []).append(state)
    return blocks


def _compute_block_weights(chain: Snapshot, names: States, blocks: np.ndarray) -> np.ndarray:
    require_irreducible(chain, "averaging over blocks")
    pi = get_stationary_vector(chain)
    totals = np.bincount(blocks, pi)
    if totals.min() < MIN_FLOW:
        raise ConvergenceError(
            f"the block {format_value(names[totals.argmin()])} is too rare to average over",
            "merge it",
        )
    return pi / totals[blocks]


def _require_lumpable(
    chain: Snapshot,
    names: States,
    blocks: np.ndarray,
    first_indices: np.ndarray,
    block_transitions: sp.csr_array,
) -> None:
    """Raise `InputError` unless all states of a block have equal transitions to other blocks."""
    arcs = block_transitions.tocoo()
    crossing_mask = arcs.col != blocks[arcs.row]
    crossing = sp.csr_array(
        (arcs.data[crossing_mask], (arcs.row[crossing_mask], arcs.col[crossing_mask])),
        block_transitions.shape,
    )
    representatives, degrees = first_indices[blocks], np.diff(crossing.indptr)
    # Report a degree mismatch first: copying a long representative row for every state would take
    # quadratic time.
    degree_mismatches = np.flatnonzero(degrees != degrees[representatives])
    candidates = degree_mismatches[:1] if len(degree_mismatches) else np.arange(len(chain))
    candidate_rows = crossing[candidates]
    representative_rows = crossing[representatives[candidates]]
    rows, columns = (
        abs(candidate_rows - representative_rows) > _LUMPING_RTOL * representative_rows
    ).nonzero()
    if len(rows):
        state, block = candidates[rows[0]], columns[0]
        raise InputError(
            f"the chain is not lumpable: {format_value(chain.labels[representatives[state]])} and "
            f"{format_value(chain.labels[state])} share a block but move to "
            f"{format_value(names[block])} with "
            f"{'rates' if chain.continuous else 'probabilities'} "
            f"{crossing[representatives[state], block]:.12g} "
            f"and {crossing[state, block]:.12g}",
            "split the block",
            suggest_options(average=True),
            state=chain.labels[state],
        )


@overload
def largest_component(G: Chain | Snapshot, *, weight: Weight = ...) -> Chain: ...
@overload
def largest_component(G: GraphLike, *, weight: Weight = ...) -> nx.Graph: ...
def largest_component(G: ChainLike, *, weight: Weight = "weight") -> Chain | nx.Graph:
    """Extract the largest strongly connected component, without the edges that leave it.

    Edges of weight 0 are ignored. Ties go to a closed component, and then to the one with the first
    node.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    Chain or networkx.Graph
        For a graph, a copy of the same class with all its data; a `Chain` if `G` is one.

    Examples
    --------
    >>> list(gw.largest_component(nx.DiGraph([(0, 1), (1, 2), (2, 1), (2, 3)])).edges)
    [(1, 2), (2, 1)]
    """
    G = convert_to_networkx(G)
    chain = get_snapshot(G, weight)
    structure = get_class_structure(chain)
    scores = (2 * structure.get_sizes() + structure.closed)[structure.membership]
    component_mask = structure.membership == structure.membership[scores.argmax()]
    component = chain.restrict(np.flatnonzero(component_mask))
    if component is not chain:
        component.attributes = filter_attributes(chain.attributes, chain.labels, component.labels)
    if not isinstance(G, nx.Graph):
        return Chain(component) if isinstance(G, Chain | Snapshot) else component.to_networkx()
    # A subgraph view would list a small component in the order of a set.
    subgraph = G.copy()
    subgraph.remove_nodes_from(chain.labels.take(np.flatnonzero(~component_mask)))
    subgraph.graph = component.copy_graph_attributes()
    return subgraph
