"""Symbolic factorization: the assembly forest of dense fronts, in postorder."""

from typing import NamedTuple

import numpy as np

from graphwalks.core.csr import Arcs
from graphwalks.core.jit import kernel
from graphwalks.solvers.csr_operations import Arrays, remove_states
from graphwalks.solvers.graph_traversal import compute_hub_threshold
from graphwalks.solvers.linear.elimination.minimum_degree import (
    AssemblyTree,
    order_by_minimum_degree,
)

# Lower degrees cause little fill; higher degrees are slow to order.
_MIN_SUBGRAPH_DEGREE, _MAX_SUBGRAPH_DEGREE = 5, 50
_MIN_SUBGRAPH_STATES = 50_000  # A smaller graph is fully ordered in about a second.


class SymbolicFactorization(NamedTuple):
    """Front ``f`` is ``members[starts[f]:starts[f + 1]]``, its ``pivot_counts[f]`` pivots first."""

    starts: np.ndarray
    members: np.ndarray
    pivot_counts: np.ndarray
    last_child: np.ndarray
    """The last child of each front, or -1."""
    previous_sibling: np.ndarray
    """The previous child of the same parent, or -1."""
    factor_offsets: np.ndarray
    """Offset of each front's factors: the rows of its pivots, then their columns."""
    stack_offsets: np.ndarray
    """Stack offset of each front's update matrix. The last entry is the stack size."""
    class_offsets: np.ndarray
    """Class ``c`` has the fronts ``class_offsets[c]:class_offsets[c + 1]``."""

    def count_multiplications(self) -> float:
        """Count the multiplications in the numeric factorization."""
        sizes = np.diff(self.starts).astype(np.float64)
        return float((sizes**3 - (sizes - self.pivot_counts) ** 3).sum() / 3)

    def get_max_front_size(self) -> int:
        """Return the size of the largest front."""
        return int(np.diff(self.starts).max())

    def count_entries(self) -> int:
        """Count the numbers stored at peak memory use."""
        return (
            int(self.factor_offsets[-1] + self.stack_offsets[-1]) + self.get_max_front_size() ** 2
        )


def plan_fronts(
    arcs: Arcs, membership: np.ndarray, max_multiplications: float, last_count: int = 0
) -> SymbolicFactorization | None:
    """Factorize intraclass `arcs` symbolically; return None if over `max_multiplications`.

    The last `last_count` states are the last pivots of the last front.
    """
    pattern = _symmetrize_pattern(arcs)
    if _is_subgraph_over_limit(pattern, max_multiplications):
        return None
    # Hubs would make the ordering quadratic, and belong last anyway.
    is_hub = pattern.get_degrees() > compute_hub_threshold(arcs.size)
    is_hub[arcs.size - last_count :] = True
    non_hub_pattern = pattern
    if is_hub.any():
        non_hub_pattern = pattern.select(
            ~(is_hub[pattern.get_row_indices()] | is_hub[pattern.indices])
        )
    tree = order_by_minimum_degree(
        non_hub_pattern.indptr, non_hub_pattern.indices, max_multiplications
    )
    if tree is None:
        return None
    hub_counts = np.bincount(membership, is_hub).astype(np.int64)
    if is_hub.any():
        tree = _order_hubs_last(tree, is_hub, membership)
    class_offsets = np.zeros(len(hub_counts) + 1, np.int64)
    front_indices, parents = np.empty((2, arcs.size), np.int32)
    front_count = _number_fronts(tuple(tree), membership, class_offsets, front_indices, parents)
    pivots = tree.pivots[tree.merged[tree.pivots] < 0]
    capacity = arcs.size + (tree.border[pivots] + hub_counts[membership[pivots]]).sum()
    members = np.empty(capacity, np.int32)
    starts, factor_offsets, stack_offsets = np.zeros((3, front_count + 1), np.int64)
    pivot_counts, last_child, previous_sibling = np.full((3, front_count), -1, np.int32)
    plan = SymbolicFactorization(
        starts,
        members,
        pivot_counts,
        last_child,
        previous_sibling,
        factor_offsets,
        stack_offsets,
        class_offsets,
    )
    workspace = np.full((3, arcs.size), -1, np.int32)
    _list_front_members(
        pattern.indptr, pattern.indices, front_indices, parents, tuple(plan), workspace
    )
    return plan


def _symmetrize_pattern(arcs: Arcs) -> Arcs:
    """Return the symmetrized pattern, with sorted rows, whose tie-breaking gives less fill."""
    backward = arcs._replace(data=np.ones(len(arcs.data), np.bool_)).tocsr().T.tocsr()
    symmetric = backward + backward.T.tocsr()
    return Arcs(
        symmetric.indptr.astype(np.int32), symmetric.indices.astype(np.int32), symmetric.data
    )


def _is_subgraph_over_limit(pattern: Arcs, max_multiplications: float) -> bool:
    """Return whether the medium-degree states of a power-law graph alone exceed the limit."""
    degrees = pattern.get_degrees()
    is_high_degree = degrees > _MAX_SUBGRAPH_DEGREE
    remove_mask = is_high_degree | (degrees < _MIN_SUBGRAPH_DEGREE)
    if (
        100 * degrees[is_high_degree].sum() < degrees.sum()
        or pattern.size - remove_mask.sum() < _MIN_SUBGRAPH_STATES
    ):
        return False
    subgraph = remove_states(pattern, remove_mask)
    return order_by_minimum_degree(subgraph.indptr, subgraph.indices, max_multiplications) is None


def _order_hubs_last(
    tree: AssemblyTree, is_hub: np.ndarray, membership: np.ndarray
) -> AssemblyTree:
    """Merge each class's hubs into one supervariable, the parent of its other roots."""
    hubs = np.flatnonzero(is_hub)
    class_pivot = np.full(membership.max() + 1, -1, np.int32)
    class_pivot[membership[hubs]] = hubs
    hub_pivots, others = class_pivot[class_pivot >= 0], tree.pivots[~is_hub[tree.pivots]]
    tree.merged[hubs] = class_pivot[membership[hubs]]
    tree.merged[hub_pivots] = -1
    tree.size[hub_pivots] = np.bincount(membership[hubs])[membership[hub_pivots]]
    roots = others[tree.parent[others] < 0]
    tree.parent[roots] = class_pivot[membership[roots]]
    return tree._replace(pivots=np.concatenate([others, hub_pivots]))


@kernel
def _number_fronts(
    tree: Arrays,
    membership: np.ndarray,
    class_offsets: np.ndarray,
    front_indices: np.ndarray,
    parents: np.ndarray,
) -> int:
    """Amalgamate supervariables with their parents if that adds few zeros; number in postorder."""
    pivots, merged, parent, group_size, border = tree
    for v in range(len(front_indices)):
        front_indices[v] = 0  # At first, the number of fronts in a pivot's subtree.
    for c in pivots:
        p = parent[c]
        zero_count = float(group_size[c]) * (group_size[p] + border[p] - border[c])
        if p >= 0 and zero_count <= 4 + 0.03 * border[c] * border[c]:
            merged[c] = p
            group_size[p] += group_size[c]
        else:
            front_indices[c] += 1
            class_offsets[membership[c] + 1] += 1
        if p >= 0:
            front_indices[p] += front_indices[c]
    for k in range(1, len(class_offsets)):
        class_offsets[k] += class_offsets[k - 1]
    front_count = class_offsets[-1]
    for k in range(len(class_offsets) - 1):
        class_offsets[k] = class_offsets[k + 1]
    # In reverse order, each subtree takes the highest unused numbers below its parent's.
    next_number = group_size
    for k in range(len(pivots) - 1, -1, -1):
        c = pivots[k]
        p, subtree_size = parent[c], front_indices[c]
        if p >= 0:
            next_number[c] = next_number[p]
            next_number[p] -= subtree_size
        else:
            next_number[c] = class_offsets[membership[c]]
            class_offsets[membership[c]] -= subtree_size
        if merged[c] >= 0:
            front_indices[c], parent[c] = front_indices[p], c
        else:
            next_number[c] -= 1
            front_indices[c], parents[next_number[c]] = (
                next_number[c],
                front_indices[p] if p >= 0 else -1,
            )
    for v in range(len(front_indices)):
        pivot = v
        while merged[pivot] >= 0 and parent[pivot] != pivot:
            pivot = merged[pivot]
        u = v
        while u != pivot:
            front_indices[u], parent[u] = front_indices[pivot], u
            u = merged[u]
    return front_count


@kernel
def _list_front_members(
    indptr: np.ndarray,
    indices: np.ndarray,
    front_indices: np.ndarray,
    parents: np.ndarray,
    plan: Arrays,
    workspace: np.ndarray,
) -> None:
    """List each front's pivots, their later neighbors, and its children's border states."""
    (
        starts,
        members,
        pivot_counts,
        last_child,
        previous_sibling,
        factor_offsets,
        stack_offsets,
        _,
    ) = plan
    first_pivot, next_pivot, mark = workspace[0], workspace[1], workspace[2]
    for v in range(len(front_indices) - 1, -1, -1):
        next_pivot[v] = first_pivot[front_indices[v]]
        first_pivot[front_indices[v]] = v
    member_count = stack_size = 0
    for f in range(len(pivot_counts)):
        v = first_pivot[f]
        while v >= 0:
            members[member_count], mark[v] = v, f
            member_count, v = member_count + 1, next_pivot[v]
        pivot_counts[f] = pivot_count = member_count - starts[f]
        c = last_child[f]
        while c >= 0:
            for k in range(starts[c] + pivot_counts[c], starts[c + 1]):
                if mark[members[k]] != f:
                    members[member_count], mark[members[k]] = members[k], f
                    member_count += 1
            stack_size, c = stack_offsets[c], previous_sibling[c]
        for k in range(starts[f], starts[f] + pivot_count):
            for arc in range(indptr[members[k]], indptr[members[k] + 1]):
                v = indices[arc]
                if front_indices[v] > f and mark[v] != f:
                    members[member_count], mark[v] = v, f
                    member_count += 1
        border = member_count - starts[f] - pivot_count
        starts[f + 1], factor_offsets[f + 1] = (
            member_count,
            factor_offsets[f] + pivot_count * (pivot_count + 2 * border),
        )
        stack_offsets[f] = stack_size
        stack_size += border * (border + 1)
        stack_offsets[-1] = max(stack_offsets[-1], stack_size)
        if parents[f] >= 0:
            previous_sibling[f] = last_child[parents[f]]
            last_child[parents[f]] = f
