"""Dominator trees. State u dominates v if every path from the sources to v passes through u.

The tree is computed by the Lengauer-Tarjan algorithm with simple path compression.
"""

import numpy as np

from graphwalks.core.csr import Arcs
from graphwalks.core.jit import inline_kernel, kernel
from graphwalks.solvers.csr_operations import append_state


def compute_immediate_dominators(
    arcs: Arcs, sources: np.ndarray, targets: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the immediate dominator of each state on paths from the mask `sources`.

    Returns the dominators (``arcs.size`` for a state with none) and the mask of the `targets` that
    dominate no other target. Only those can be the last target visited.
    """
    rooted = append_state(arcs, np.zeros(arcs.size), sources.astype(np.float64))
    backward = rooted.transpose()
    preorder, state, parent, semidominator, ancestor, label, dominator, bucket, stack = (
        np.full(rooted.size, -1, np.int32) for _ in range(9)
    )
    leaf_mask = np.append(sources if targets is None else targets, False)
    _run_lengauer_tarjan(
        (rooted.indptr, rooted.indices),
        (backward.indptr, backward.indices),
        (preorder, state, parent, dominator, bucket),
        (semidominator, ancestor, label, stack),
        leaf_mask,
    )
    preorder = preorder[:-1]
    return np.where(preorder < 0, arcs.size, state[dominator[preorder]]), leaf_mask[:-1]


@inline_kernel
def _find_min_semidominator(v: int, forest: tuple[np.ndarray, ...]) -> int:
    """Return the linked ancestor of `v` with the minimum semidominator (EVAL in the paper)."""
    semidominator, ancestor, label, stack = forest
    depth, u = 0, v
    while ancestor[u] >= 0 and ancestor[ancestor[u]] >= 0:
        stack[depth], depth, u = u, depth + 1, ancestor[u]
    for k in range(depth - 1, -1, -1):
        u = stack[k]
        if semidominator[label[ancestor[u]]] < semidominator[label[u]]:
            label[u] = label[ancestor[u]]
        ancestor[u] = ancestor[ancestor[u]]
    return label[v]


@kernel
def _run_lengauer_tarjan(
    forward: tuple[np.ndarray, np.ndarray],
    backward: tuple[np.ndarray, np.ndarray],
    tree: tuple[np.ndarray, ...],
    forest: tuple[np.ndarray, ...],
    leaf_mask: np.ndarray,
) -> None:
    """Build the dominator tree, and clear in `leaf_mask` each state that dominates a target.

    The root is the last state. `preorder` is indexed by state, and the other workspace arrays by
    preorder number.
    """
    indptr, heads = forward
    back_indptr, tails = backward
    preorder, state, parent, dominator, bucket = tree
    semidominator, ancestor, label, cursor = (
        forest  # The stack is free during the depth-first search.
    )
    root = len(leaf_mask) - 1
    preorder[root], state[0], cursor[0], visited_count, v = 0, root, indptr[root], 1, 0
    while v >= 0:
        if cursor[v] == indptr[state[v] + 1]:
            v = parent[v]
            continue
        head = heads[cursor[v]]
        cursor[v] += 1
        if preorder[head] < 0:
            preorder[head] = visited_count
            state[visited_count] = head
            parent[visited_count] = v
            cursor[visited_count] = indptr[head]
            v, visited_count = visited_count, visited_count + 1
    for v in range(visited_count):
        semidominator[v] = label[v] = v
    # While a state is in a bucket, its `dominator` entry links to the next state in that bucket.
    for w in range(visited_count - 1, 0, -1):
        for arc in range(back_indptr[state[w]], back_indptr[state[w] + 1]):
            if preorder[tails[arc]] >= 0:
                semidominator[w] = min(
                    semidominator[w],
                    semidominator[_find_min_semidominator(preorder[tails[arc]], forest)],
                )
        dominator[w], bucket[semidominator[w]], ancestor[w] = bucket[semidominator[w]], w, parent[w]
        v, bucket[parent[w]] = bucket[parent[w]], -1
        while v >= 0:
            u, next_in_bucket = _find_min_semidominator(v, forest), dominator[v]
            dominator[v] = u if semidominator[u] < semidominator[v] else parent[w]
            v = next_in_bucket
    dominates_target = bucket
    for w in range(1, visited_count):
        if dominator[w] != semidominator[w]:
            dominator[w] = dominator[dominator[w]]
    for w in range(visited_count - 1, 0, -1):
        if dominates_target[w] > 0 or leaf_mask[state[w]]:
            dominates_target[dominator[w]] = 1
        leaf_mask[state[w]] &= dominates_target[w] <= 0
