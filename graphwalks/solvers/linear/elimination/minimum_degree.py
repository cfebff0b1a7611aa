"""Approximate minimum degree (AMD), a fill-reducing elimination ordering.

SciPy has such an ordering only inside SuperLU, which always factorizes and cannot be interrupted.
In the quotient graph, an eliminated state becomes an *element* that represents the clique on its
neighbors. States with the same neighbors are merged into a supervariable and eliminated together.
"""

from typing import NamedTuple

import numpy as np

from graphwalks.core.jit import inline_kernel, is_cancelled, kernel
from graphwalks.core.runner import run_interruptibly
from graphwalks.solvers.csr_operations import Arrays

_SCANS_PER_ARC = 50  # Adjacency entries that any ordering may scan; a mesh needs fewer.
# Multiplications per further scanned entry, so that an ordering slowed by hubs stops at the limit.
_SCAN_COST = 200


class AssemblyTree(NamedTuple):
    """Supervariables, each identified by one of its states, the pivot, and their parents."""

    pivots: np.ndarray
    """In order of elimination."""
    merged: np.ndarray
    """For a non-pivot, a state of its supervariable that is closer to the pivot; else -1."""
    parent: np.ndarray
    """The later pivot whose element absorbs this pivot's element, or -1."""
    size: np.ndarray
    """The number of states in a pivot's supervariable."""
    border: np.ndarray
    """The external degree of a pivot when it is eliminated."""


def order_by_minimum_degree(
    indptr: np.ndarray, indices: np.ndarray, max_multiplications: float
) -> AssemblyTree | None:
    """Order a symmetric loop-free pattern; return None if it needs over `max_multiplications`."""
    size = len(indptr) - 1
    tree, degree_lists = np.full((5, size), -1, np.int32), np.full((3, size + 1), -1, np.int32)
    workspace, pool = np.zeros((11, size), np.int32), np.empty(2 * (len(indices) + size), np.int32)
    arguments = (
        (indptr, indices.copy()),
        tree,
        (degree_lists, workspace, pool),
        float(max_multiplications),
    )
    pivot_count = run_interruptibly(_compute_ordering, *arguments, cost=100.0 * len(indices))
    return None if pivot_count < 0 else AssemblyTree(tree[0, :pivot_count], *tree[1:])


@inline_kernel
def _insert_in_degree_list(degree_lists: np.ndarray, v: int, degree: int) -> None:
    """Insert `v`. The rows of `degree_lists` are the heads by degree, next and previous states."""
    next_state = degree_lists[0, degree]
    degree_lists[0, degree], degree_lists[1, v], degree_lists[2, v] = v, next_state, -1
    if next_state >= 0:
        degree_lists[2, next_state] = v


@inline_kernel
def _remove_from_degree_list(degree_lists: np.ndarray, v: int, degree: int) -> None:
    next_state, previous_state = degree_lists[1, v], degree_lists[2, v]
    if next_state >= 0:
        degree_lists[2, next_state] = previous_state
    if previous_state >= 0:
        degree_lists[1, previous_state] = next_state
    else:
        degree_lists[0, degree] = next_state


@kernel
def _compute_ordering(
    pattern: Arrays,
    tree: np.ndarray,
    buffers: Arrays,
    max_multiplications: float,
    cancel_flag: np.ndarray,
) -> int:
    """Run AMD; return the number of pivots, or -1 if over the limit or canceled.

    A state's `adjacency` list holds its elements, then its neighbors; an element's states are in
    `pool`. This is one function because passing so many arrays would cost more than the operations.
    """
    start, adjacency = pattern
    degree_lists, workspace, pool = buffers
    pivots, merged, parent, group_size, border = tree[0], tree[1], tree[2], tree[3], tree[4]
    length = workspace[0]
    element_count = workspace[1]
    weight = workspace[2]
    degree = workspace[3]
    mark = workspace[4]
    external_size = workspace[5]
    hash_key = workspace[6]
    bucket = workspace[7]
    next_in_bucket = workspace[8]
    adjacency_mark = workspace[9]
    element_mark = workspace[10]
    size = remaining = len(pivots)
    pool_offsets = np.empty(size, np.int64)
    for v in range(size):
        length[v] = degree[v] = start[v + 1] - start[v]
        weight[v], bucket[v], adjacency_mark[v] = 1, -1, -1
        _insert_in_degree_list(degree_lists, v, degree[v])
    pivot_count = min_degree = pool_end = 0
    multiplications, scanned_count = 0.0, 0
    max_scanned_count = _SCANS_PER_ARC * len(adjacency) + max_multiplications / _SCAN_COST
    while remaining:
        while degree_lists[0, min_degree] < 0:
            min_degree += 1
        p = degree_lists[0, min_degree]
        _remove_from_degree_list(degree_lists, p, min_degree)
        if pool_end + remaining > len(pool):  # Garbage-collect the absorbed elements.
            pool_end = 0
            for k in range(pivot_count):
                e = pivots[k]
                if parent[e] < 0:
                    for j in range(length[e]):
                        pool[pool_end + j] = pool[pool_offsets[e] + j]
                    pool_offsets[e] = pool_end
                    pool_end += length[e]
        pivots[pivot_count] = p
        pivot_count += 1

        # The new element: the pivot's neighbors, and the states of the elements it absorbs.
        group_size[p], weight[p], first, clique_size = weight[p], 0, pool_end, 0
        for k in range(element_count[p] + 1):
            source, low, high = adjacency, np.int64(start[p] + k), np.int64(start[p] + length[p])
            if k < element_count[p]:
                e = adjacency[start[p] + k]
                source, low, high, parent[e] = pool, pool_offsets[e], pool_offsets[e] + length[e], p
            for j in range(low, high):
                v = source[j]
                if weight[v] and mark[v] != pivot_count:
                    mark[v], pool[pool_end] = pivot_count, v
                    pool_end += 1
                    clique_size += weight[v]
                    _remove_from_degree_list(degree_lists, v, degree[v])

        # Compute the size of each adjacent element outside the new element.
        for k in range(first, pool_end):
            v = pool[k]
            for j in range(start[v], start[v] + element_count[v]):
                e = adjacency[j]
                if element_mark[e] != pivot_count:
                    element_mark[e], external_size[e] = pivot_count, border[e]
                external_size[e] -= weight[v]

        # Prune the adjacency lists. A state with no external neighbor is eliminated with the pivot.
        for k in range(first, pool_end):
            v = pool[k]
            scanned_count += length[v]
            write_index, external_degree, hash_sum = np.int64(start[v]), 0, 0
            for j in range(start[v], start[v] + element_count[v]):
                e = adjacency[j]
                if parent[e] < 0 and external_size[e]:
                    adjacency[write_index] = e
                    write_index = write_index + 1
                    external_degree = external_degree + external_size[e]
                    hash_sum = hash_sum + e
                elif parent[e] < 0:
                    parent[e] = p
            elements_end = write_index
            for j in range(start[v] + element_count[v], start[v] + length[v]):
                u = adjacency[j]
                if weight[u] and mark[u] != pivot_count:
                    adjacency[write_index] = u
                    write_index = write_index + 1
                    external_degree = external_degree + weight[u]
                    hash_sum = hash_sum + u
            if external_degree == 0:
                group_size[p] += weight[v]
                clique_size -= weight[v]
                merged[v], weight[v] = p, 0
                continue
            # A slot is free: the pivot or one of its elements was removed.
            adjacency[write_index] = adjacency[elements_end]
            adjacency[elements_end] = p
            element_count[v], length[v] = elements_end + 1 - start[v], write_index + 1 - start[v]
            degree[v], hash_key[v] = min(degree[v], external_degree), hash_sum % size
            next_in_bucket[v] = bucket[hash_key[v]]
            bucket[hash_key[v]] = v

        # Merge indistinguishable states into supervariables.
        for k in range(first, pool_end):
            if weight[pool[k]] == 0:
                continue
            v = bucket[hash_key[pool[k]]]
            bucket[hash_key[pool[k]]] = -1
            while v >= 0 and next_in_bucket[v] >= 0:
                if weight[v]:
                    for j in range(start[v], start[v] + length[v]):
                        adjacency_mark[adjacency[j]] = v
                    u = next_in_bucket[v]
                    while u >= 0:
                        is_identical = weight[u] > 0 and length[u] == length[v]
                        for j in range(start[u], start[u] + (length[u] if is_identical else 0)):
                            is_identical &= adjacency_mark[adjacency[j]] == v
                        if is_identical:
                            weight[v] += weight[u]
                            merged[u], weight[u] = v, 0
                        u = next_in_bucket[u]
                    for j in range(start[v], start[v] + length[v]):
                        adjacency_mark[adjacency[j]] = -1
                v = next_in_bucket[v]

        remaining -= group_size[p]
        last, pool_end = pool_end, first
        for k in range(first, last):
            v = pool[k]
            if weight[v]:
                pool[pool_end] = v
                pool_end += 1
                degree[v] = min(degree[v] + clique_size, remaining) - weight[v]
                min_degree = min(min_degree, degree[v])
                _insert_in_degree_list(degree_lists, v, degree[v])
        pool_offsets[p], length[p], border[p] = first, pool_end - first, clique_size
        front_size, border_size = float(clique_size + group_size[p]), float(clique_size)
        multiplications += (
            front_size * front_size * front_size - border_size * border_size * border_size
        ) / 3
        if (
            multiplications + border_size * border_size * border_size / 3 > max_multiplications
            or scanned_count > max_scanned_count
            or is_cancelled(cancel_flag)
        ):
            return -1
    return pivot_count
