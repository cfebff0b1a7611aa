"""Reduce edge targets, groups, costs and second-order walks to covering the states of a chain.

The nodes are always the first states. One state per arc follows them if the walk is lifted to arcs
or its edges are subdivided, and then one state for each further group that a state belongs to.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import scipy.sparse as sp

from graphwalks.core.chain import ChainLike, Weight
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import InputError, TooLargeError, suggest_options
from graphwalks.core.formatting import format_value
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import States
from graphwalks.walks.cover.edge_list import Cost, EdgeList, build_edge_list, read_edge_list
from graphwalks.walks.cover.problem import AUXILIARY_RATE_FACTOR, CoverProblem, resize_states
from graphwalks.walks.strategies import Strategy, StrategyParameters, build_strategy_parameters

# Pairs of consecutive arcs in the chain of a second-order walk: about a second and 400 MB.
_MAX_ARC_PAIRS = 5_000_000
_MAX_RATE = 1e280


class TargetLabels(NamedTuple):
    """The label of each target, and the state that represents it."""

    labels: Sequence[Hashable]
    states: np.ndarray


class _TargetSets(NamedTuple):
    """Targets as sets of nodes or arcs: `members[k]` belongs to target `target_indices[k]`."""

    labels: Sequence[Hashable]
    target_indices: np.ndarray
    members: np.ndarray


def build_problem(
    G: ChainLike,
    chain: Snapshot,
    *,
    targets: Any = None,
    edges: bool = False,
    strategy: Strategy | None = None,
    cost: Cost = None,
    weight: Weight = "weight",
) -> tuple[CoverProblem, TargetLabels]:
    """Build the problem for the arguments of `cover_time`; `chain` is the snapshot of `G`."""
    if strategy is not None:
        chain.require_discrete("strategy")
    parameters = build_strategy_parameters(chain, strategy)
    is_second_order = parameters is not None and parameters.is_second_order
    arc_options = {"edges": ...} if edges else {} if cost is None else {"cost": ...}
    if arc_options and parameters is not None and not is_second_order:
        remedy = suggest_options("leave out {}", **arc_options)
        raise InputError("jumps without crossing an edge", remedy, argument="strategy")
    edge_groups = _list_edge_groups(targets) if edges and targets is not None else None
    has_keys = any(len(edge) == 3 for _, group in edge_groups or () for edge in group)
    edge_list = None
    if cost is not None or (has_keys and isinstance(G, nx.MultiGraph)):
        edge_list = read_edge_list(G, chain, weight, cost)
    elif edges or is_second_order:
        edge_list = build_edge_list(chain)
    if edge_list is not None and arc_options and not len(edge_list.tails):
        raise InputError("needs a graph with an edge", argument=next(iter(arc_options)))

    node_count = len(chain)
    if edge_list is not None and is_second_order:
        pair_count = np.bincount(edge_list.tails, minlength=node_count)[edge_list.heads].sum()
        if pair_count > _MAX_ARC_PAIRS and arc_options:
            raise TooLargeError(
                f"a second-order walk on this graph has {pair_count:,} pairs of consecutive edges, "
                f"past the limit of {_MAX_ARC_PAIRS:,}",
                suggest_options("leave out {}", **arc_options),
            )
        edge_list = edge_list if pair_count <= _MAX_ARC_PAIRS else None
    if edge_list is None:
        problem = CoverProblem(chain, np.zeros(0, np.bool_), strategy_parameters=parameters)
        return _assign_targets(problem, _find_node_sets(chain, targets))
    if parameters is not None:
        problem = _lift_to_arcs(node_count, edge_list, parameters)
    else:
        problem = _subdivide_edges(chain, edge_list, keep_node_chain=not edges)
    if edges:
        sets = _find_arc_sets(chain, edge_list, edge_groups)
        return _assign_targets(problem, sets._replace(members=node_count + sets.members))
    sets = _find_node_sets(chain, targets)
    if parameters is not None:  # An arc state visits its head.
        state_nodes = np.append(np.arange(node_count), edge_list.heads)
        pairs, members = _join_sorted(sets.members, np.sort(state_nodes))
        members = np.argsort(state_nodes, kind="stable")[members]
        sets = _TargetSets(sets.labels, sets.target_indices[pairs], members)
    return _assign_targets(problem, sets)


def _find_node_sets(chain: Snapshot, targets: Any) -> _TargetSets:
    if targets is None:
        return _TargetSets(chain.labels.labels, np.arange(len(chain)), np.arange(len(chain)))
    if not (isinstance(targets, dict) and targets):
        members = np.flatnonzero(chain.labels.get_mask(targets, "targets"))
        return _TargetSets(chain.labels.take(members), np.arange(len(members)), members)
    groups = [np.unique(chain.labels.get_indices(nodes, groups=True)) for nodes in targets.values()]
    return _concatenate_groups(list(targets), groups)


def _concatenate_groups(labels: list[Hashable], groups: list[np.ndarray]) -> _TargetSets:
    sizes = list(map(len, groups))
    if 0 in sizes:
        cause = f"has the empty group {format_value(labels[sizes.index(0)])}"
        raise InputError(cause, "give each group at least one member", argument="targets")
    return _TargetSets(labels, np.arange(len(groups)).repeat(sizes), np.concatenate(groups))


def _list_edge_groups(targets: Any) -> list[tuple[Hashable, list[tuple]]]:
    """Return each target's label and edges; the label is None unless `targets` names groups."""

    def check_edges(raw_edges: Any) -> list[tuple]:
        checked = list(raw_edges) if isinstance(raw_edges, Iterable) else [raw_edges]
        for edge in checked:
            if not (isinstance(edge, tuple | list) and len(edge) in (2, 3)):
                raise _make_edge_error(edge)
        return list(map(tuple, checked))

    groups: list[tuple[Hashable, list[tuple]]]
    if isinstance(targets, dict):
        groups = [(name, check_edges(group)) for name, group in targets.items()]
    else:
        groups = [(None, [edge]) for edge in check_edges(targets)]
    if not groups:
        raise InputError("is empty", "name at least one edge", argument="targets")
    return groups


def _make_edge_error(edge: object) -> InputError:
    return InputError(
        "must list edges as (from, to), or in a multigraph (from, to, key), with edges=True; "
        f"{format_value(edge)} is not an edge of positive weight",
        argument="targets",
    )


class _EdgeLabels(Sequence[Hashable]):
    """Edge labels, built on access, since a large graph has millions."""

    def __init__(self, labels: States, edge_codes: np.ndarray) -> None:
        self._labels, self._edge_codes = labels, edge_codes

    def __len__(self) -> int:
        return len(self._edge_codes)

    def __getitem__(self, index: Any) -> Any:
        tail, head = divmod(int(self._edge_codes[index]), len(self._labels))
        return self._labels[tail], self._labels[head]


def _find_arc_sets(
    chain: Snapshot, edge_list: EdgeList, groups: list[tuple[Hashable, list[tuple]]] | None
) -> _TargetSets:
    tails, heads = edge_list.tails.astype(np.int64), edge_list.heads.astype(np.int64)
    if not chain.directed:
        tails, heads = np.minimum(tails, heads), np.maximum(tails, heads)
    codes = tails * len(chain) + heads
    if groups is None:
        edge_codes, edge_indices = np.unique(codes, return_inverse=True)
        labels = _EdgeLabels(chain.labels, edge_codes)
        return _TargetSets(labels, edge_indices, np.arange(len(codes)))
    order = np.argsort(codes, kind="stable")
    sorted_codes, keys = codes[order], edge_list.keys

    def find_arcs(edge: tuple) -> tuple[tuple, np.ndarray]:
        """Return the canonical form of `edge`, and its arcs."""
        endpoints = list(map(chain.labels.get_index, edge[:2]))
        tail, head = endpoints if chain.directed else sorted(endpoints)
        code = tail * len(chain) + head
        arcs = order[slice(*np.searchsorted(sorted_codes, [code, code + 1]))]
        if len(edge) == 3:
            arcs = arcs[[keys is not None and keys[arc] == edge[2] for arc in arcs]]
        if not len(arcs):
            raise _make_edge_error(edge)
        return (chain.labels[tail], chain.labels[head], *edge[2:]), arcs

    arcs_by_label: dict[Hashable, np.ndarray] = {}
    for name, group in groups:
        matches = dict(map(find_arcs, group))
        arcs = np.unique(np.concatenate([order[:0], *matches.values()]))
        arcs_by_label[next(iter(matches), None) if name is None else name] = arcs
    return _concatenate_groups(list(arcs_by_label), list(arcs_by_label.values()))


def _join_sorted(values: np.ndarray, sorted_values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return all index pairs ``(i, j)`` with ``values[i] == sorted_values[j]``, in order."""
    first = np.searchsorted(sorted_values, values)
    counts = np.searchsorted(sorted_values, values, "right") - first
    offsets = (first - counts.cumsum() + counts).repeat(counts)
    return np.arange(len(values)).repeat(counts), np.arange(len(offsets)) + offsets


def _build_arcs(size: int, tails: np.ndarray, heads: np.ndarray, rates: np.ndarray) -> Arcs:
    return Arcs.wrap_csr(sp.csr_array((rates, (tails, heads)), shape=(size, size)))


def _build_continuous_chain(rates: Arcs) -> Snapshot:
    return Snapshot(States(range(rates.size)), rates, continuous=True)


def _scale_to_costs(size: int, tails: np.ndarray, rates: np.ndarray, costs: Any) -> np.ndarray:
    """Scale `rates` so that each state's mean holding time is the mean cost of its next step."""
    if not costs.any():
        raise InputError("is 0 on every edge", argument="cost")
    totals = np.bincount(tails, rates, size)[tails]
    mean_costs = np.bincount(tails, rates / totals * costs, size)[tails]
    min_cost = max(mean_costs[mean_costs > 0].min() / AUXILIARY_RATE_FACTOR, 1 / _MAX_RATE)
    return rates / totals / np.maximum(mean_costs, min_cost)


def _subdivide_edges(chain: Snapshot, edge_list: EdgeList, keep_node_chain: bool) -> CoverProblem:
    """Put a state with negligible holding time on each arc."""
    tails, heads, rates, costs, _ = edge_list
    node_count, arc_states = len(chain), len(chain) + np.arange(len(tails))
    if costs is not None:
        rates = _scale_to_costs(node_count, tails, rates, costs)
    exit_rate = min(AUXILIARY_RATE_FACTOR * float(np.bincount(tails, rates).max()), _MAX_RATE)
    subdivided = _build_arcs(
        node_count + len(tails),
        np.append(tails, arc_states),
        np.append(arc_states, heads),
        np.append(rates, np.full(len(tails), exit_rate)),
    )
    node_chain = None
    if keep_node_chain:
        node_chain = _build_continuous_chain(_build_arcs(node_count, tails, heads, rates))
    return CoverProblem(
        _build_continuous_chain(subdivided),
        np.zeros(0, np.bool_),
        is_subdivided=costs is None and not chain.continuous,
        entry_costs=None if costs is None else np.append(np.zeros(node_count), costs),
        node_chain=node_chain,
    )


def _lift_to_arcs(
    node_count: int, edge_list: EdgeList, parameters: StrategyParameters
) -> CoverProblem:
    """Build the first-order chain on arcs. The node states serve only as starts."""
    tails, heads, rates, costs, _ = edge_list
    previous_arcs, next_arcs = _join_sorted(heads, tails)
    previous_nodes, next_nodes = tails[previous_arcs], heads[next_arcs]
    biases = np.full(len(next_arcs), parameters.accept_distant)
    if parameters.accept_neighbor != parameters.accept_distant and len(next_arcs):
        adjacency = _build_arcs(node_count, tails, heads, rates).tocsr()
        biases[adjacency[previous_nodes, next_nodes] > 0] = parameters.accept_neighbor
    biases[previous_nodes == next_nodes] = parameters.accept_return
    # A non-backtracking walk does backtrack if it has no other successor.
    bias_totals = np.bincount(previous_arcs, biases, len(tails))[previous_arcs]
    biases = np.divide(biases, bias_totals, out=np.ones(len(biases)), where=bias_totals > 0)
    size = node_count + len(tails)
    lifted_tails = np.append(tails, node_count + previous_arcs)
    lifted_heads = node_count + np.append(np.arange(len(tails)), next_arcs)
    weights = np.append(rates, rates[next_arcs] * biases)
    entry_costs = None if costs is None else np.append(np.zeros(node_count), costs)
    if entry_costs is not None:
        weights = _scale_to_costs(size, lifted_tails, weights, entry_costs[lifted_heads])
    lifted = _build_arcs(size, lifted_tails, lifted_heads, weights)
    chain = Snapshot(States(range(size)), lifted, continuous=costs is not None)
    return CoverProblem(chain, np.zeros(0, np.bool_), entry_costs=entry_costs)


def _assign_targets(problem: CoverProblem, sets: _TargetSets) -> tuple[CoverProblem, TargetLabels]:
    labels, target_indices, members = sets
    if np.bincount(members).max() > 1:
        problem, members = _split_shared_states(problem, members)
    size = len(problem.chain)
    target_mask, target_index = np.zeros(size, np.bool_), None
    target_mask[members] = True
    representatives = np.full(len(labels), size)
    np.minimum.at(representatives, target_indices, members)
    if len(members) > len(labels):
        target_index = np.arange(size, dtype=np.uint32)
        target_index[members] = representatives[target_indices]
    problem = replace(problem, targets=target_mask, target_index=target_index)
    return problem, TargetLabels(labels, representatives)


def _split_shared_states(
    problem: CoverProblem, members: np.ndarray
) -> tuple[CoverProblem, np.ndarray]:
    """Replace each state that occurs repeatedly in `members` by an instantaneous path of states.

    Returns the problem, and distinct states for `members`.
    """
    if problem.strategy_parameters is not None:
        remedy = suggest_options("leave out {}", strategy=...)
        raise InputError(
            "has groups that overlap", "make them disjoint", remedy, argument="targets"
        )
    chain, size = problem.chain, len(problem.chain)
    order = np.argsort(members, kind="stable")
    originals = members[order]
    is_copy = np.append(False, originals[1:] == originals[:-1])
    states = np.where(is_copy, size - 1 + is_copy.cumsum(), originals)
    copies, exits = states[is_copy], np.arange(size)
    np.maximum.at(exits, originals, states)
    arcs = chain.weights if chain.continuous else chain.steps
    if chain.continuous and problem.entry_costs is None:
        arcs = chain.rates
    fast_rate = min(AUXILIARY_RATE_FACTOR * float(arcs.sum_rows().max() or 1), _MAX_RATE)
    split = _build_arcs(
        size + len(copies),
        np.append(exits[arcs.get_row_indices()], states[np.flatnonzero(is_copy) - 1]),
        np.append(arcs.indices, copies),
        np.append(arcs.data, np.full(len(copies), fast_rate)),
    )
    entry_costs = problem.entry_costs
    if problem.is_subdivided:  # Each step enters one arc state, which is left at the fastest rate.
        entry_costs = 1.0 * (arcs.sum_rows() > AUXILIARY_RATE_FACTOR / 2)
    elif not chain.continuous:
        entry_costs = np.ones(size)
    problem = CoverProblem(
        _build_continuous_chain(split),
        problem.targets,
        entry_costs=None if entry_costs is None else resize_states(entry_costs, split.size),
    )
    return problem, states[np.argsort(order)]
