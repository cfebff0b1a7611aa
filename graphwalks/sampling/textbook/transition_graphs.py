"""Explicit transition graphs of the single-site chains, for small state spaces."""

from collections.abc import Iterator

import networkx as nx
import numpy as np
import scipy.sparse as sp

from graphwalks.core.chain import ChainLike
from graphwalks.core.conversion.graphs import build_graph_from_arcs
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import TooLargeError, suggest_options
from graphwalks.core.log_scale import format_from_log
from graphwalks.core.validation import check_count
from graphwalks.sampling.colorings import ColoringDistribution, make_coloring_distribution
from graphwalks.sampling.engine import DEFAULT_EXACT_STEPS
from graphwalks.sampling.exact import build_chain_diagram
from graphwalks.sampling.graph import to_simple_graph
from graphwalks.sampling.independent_sets import (
    FixedSizeDistribution,
    HardCoreDistribution,
    condition_on_size,
    make_hard_core_distribution,
)
from graphwalks.sampling.textbook.single_site import Acceptance, compute_flip_probabilities

MAX_STATES, _PROPOSALS_PER_STATE = 100_000, 50  # As a networkx graph, up to 2 GB.
_REMEDIES = "take a smaller graph", suggest_options("raise {}", max_states=...), "sample instead"

type Proposals = Iterator[tuple[np.ndarray, np.ndarray | float, np.ndarray | float]]
"""For each equally likely move: its increment to each state's hash, and its acceptance and
rejection probabilities if the resulting state is valid."""


def independent_set_chain(
    G: ChainLike,
    *,
    fugacity: float = 1.0,
    size: int | None = None,
    rule: str = "heat-bath",
    max_states: int = MAX_STATES,
) -> nx.DiGraph:
    """Build the transition graph of the Glauber dynamics for the hard-core model.

    Its stationary distribution is proportional to ``fugacity ** len(set)``.

    Parameters
    ----------
    G
        An undirected graph with no self-loops.
    fugacity
        The weight of each member.
    size
        Use the swap chain on sets of this size: a uniform member is replaced by a uniform node if
        the set stays independent. This chain is symmetric, but may be reducible.
    rule
        The update of a uniform node with no neighbor in the set. ``"heat-bath"``, as in the
        sampler: it is occupied with probability ``fugacity / (1 + fugacity)``. ``"metropolis"``:
        it is inserted with probability ``min(1, fugacity)`` or removed with probability
        ``min(1, 1 / fugacity)``, which is periodic on an edgeless graph at fugacity 1.
    max_states
        The maximum number of states.

    Returns
    -------
    networkx.DiGraph
        The transition probabilities between independent sets, which are frozensets.

    Raises
    ------
    TooLargeError
        For more than `max_states` states, or 50 times as many proposals.

    Examples
    --------
    >>> chain = gw.independent_set_chain(nx.path_graph(3), fugacity=2)
    >>> len(chain), round(11 * gw.stationary_distribution(chain)[frozenset({0, 2})], 9)
    (5, 4.0)
    """
    labels, arcs = to_simple_graph(G)
    probabilities, keys = compute_flip_probabilities(fugacity, rule), _make_hash_keys(arcs.size)
    distribution = make_hard_core_distribution(labels, arcs, 1.0)
    sets = distribution if size is None else condition_on_size(distribution, size)
    rows = _enumerate_states(sets, max(size or 1, 1) * arcs.size, max_states)
    proposals = (
        _propose_flips(rows, keys, *probabilities)
        if size is None
        else _propose_swaps(rows, keys, int(size))
    )
    states = [frozenset(labels.take(row.nonzero()[0])) for row in rows]
    return build_graph_from_arcs(states, _build_transitions(rows, keys, proposals))


def coloring_chain(G: ChainLike, colors: int, *, max_states: int = MAX_STATES) -> nx.DiGraph:
    """Build the transition graph of the Glauber dynamics on proper colorings.

    Each step proposes a uniform color for a uniform node, and accepts if the coloring stays proper.
    The chain is symmetric, and irreducible if `colors` is at least the degeneracy plus 2.

    Parameters
    ----------
    G
        An undirected graph with no self-loops.
    colors
        The number of colors.
    max_states
        The maximum number of states.

    Returns
    -------
    networkx.DiGraph
        The transition probabilities between colorings, which are tuples in the node order of
        `G`.

    Raises
    ------
    TooLargeError
        For more than `max_states` states, or 50 times as many proposals.

    Examples
    --------
    >>> chain = gw.coloring_chain(nx.path_graph(2), 3)
    >>> len(chain), gw.mixing_time(chain, 0.01)
    (6, 24)
    """
    distribution = make_coloring_distribution(*to_simple_graph(G), colors)
    rows = _enumerate_states(
        distribution, distribution.arcs.size * distribution.color_count, max_states
    )
    keys = _make_hash_keys(distribution.arcs.size)
    transitions = _build_transitions(
        rows, keys, _propose_recolorings(rows, keys, distribution.color_count)
    )
    return build_graph_from_arcs(list(map(tuple, rows.tolist())), transitions)


def _enumerate_states(
    distribution: HardCoreDistribution | FixedSizeDistribution | ColoringDistribution,
    move_count: int,
    max_states: int,
) -> np.ndarray:
    """Return all states as rows in lexicographic order, after checking their count."""
    state_limit = min(check_count("max_states", max_states, 1), 2**31 - 1)
    diagram = build_chain_diagram(distribution.arcs, distribution.problem, DEFAULT_EXACT_STEPS)
    if diagram is None:
        raise TooLargeError("the graph is too large to list the chain's states", "sample instead")
    if not isinstance(distribution, HardCoreDistribution):
        distribution.require_solvable([diagram])
    if diagram.compute_log_weight() > np.log(state_limit + 0.5):
        total = format_from_log(diagram.compute_log_weight(), 7)
        raise TooLargeError(
            f"the chain has {total} states, which exceeds max_states = {state_limit:,}", *_REMEDIES
        )
    if diagram.count() * move_count > _PROPOSALS_PER_STATE * max(state_limit, MAX_STATES):
        cause = (
            f"the chain has {diagram.count():,} states with {move_count:,} moves each, "
            "too many to enumerate"
        )
        raise TooLargeError(cause, *_REMEDIES)
    rows = diagram.enumerate_solutions()
    return rows[np.lexsort(rows.T[::-1])]


def _make_hash_keys(size: int) -> np.ndarray:
    """Return odd multipliers for a linear 64-bit hash, so that a move is one wrapping addition."""
    return np.random.default_rng(0).integers(-(2**63), 2**63, size) | 1


def _build_transitions(rows: np.ndarray, keys: np.ndarray, proposals: Proposals) -> Arcs:
    """Build the transition matrix. A move to a state that is not in `rows` is a rejection."""
    state_count, hashes = len(rows), np.einsum("ij,j->i", rows, keys)
    order = np.argsort(hashes)
    sorted_hashes, state_indices = hashes[order], np.arange(state_count)
    holding_weights, entries = np.zeros(state_count), []
    for hash_delta, accepted, rejected in proposals:
        target_hashes = hashes + hash_delta
        positions = np.searchsorted(sorted_hashes, target_hashes) % state_count
        moved_mask = (sorted_hashes[positions] == target_hashes) & (hash_delta != 0)
        holding_weights += rejected + np.where(moved_mask, 0, accepted)
        entries.append(
            (
                np.broadcast_to(accepted, state_count)[moved_mask],
                state_indices[moved_mask],
                order[positions[moved_mask]],
            )
        )
    entries.append(
        (holding_weights if entries else holding_weights + 1, state_indices, state_indices)
    )
    probabilities, tails, heads = map(np.concatenate, zip(*entries, strict=True))
    arcs = Arcs.wrap_csr(
        sp.csr_array((probabilities, (tails, heads)), shape=(state_count, state_count))
    )
    return arcs.divide_rows(arcs.sum_rows())


def _propose_flips(
    rows: np.ndarray, keys: np.ndarray, insertion: Acceptance, removal: Acceptance
) -> Proposals:
    for member_mask, key in zip(rows.T, keys, strict=True):
        accepted, rejected = (
            np.where(member_mask, *pair) for pair in zip(removal, insertion, strict=True)
        )
        yield np.where(member_mask, -key, key), accepted, rejected


def _propose_swaps(rows: np.ndarray, keys: np.ndarray, size: int) -> Proposals:
    for members in rows.nonzero()[1].reshape(len(rows), size).T:
        for key in keys:
            yield key - keys[members], 1.0, 0.0


def _propose_recolorings(rows: np.ndarray, keys: np.ndarray, color_count: int) -> Proposals:
    for current_colors, key in zip(rows.T, keys, strict=True):
        for color in range(color_count):
            yield (color - current_colors.astype(np.int64)) * key, 1.0, 0.0
