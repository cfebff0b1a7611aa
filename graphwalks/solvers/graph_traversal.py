"""Communicating classes, periods and reachability, by graph search in linear time.

References
----------
Tarjan, Depth-first search and linear graph algorithms, SIAM J. Comput. 1 (1972).
"""

from typing import NamedTuple

import numpy as np

from graphwalks.core.csr import Arcs
from graphwalks.core.jit import kernel, prefetch

_PREFETCH_DEPTH = 12  # Stack or queue entries; about the number of concurrent memory reads.


class ClassStructure(NamedTuple):
    """Communicating classes in topological order: no arc leads to an earlier class."""

    membership: np.ndarray
    """The class of each state."""
    closed: np.ndarray
    """Whether no arc leaves each class."""
    periods: np.ndarray
    """The period of each class: 1 for an absorbing state, 0 for a state on no cycle."""
    depths: np.ndarray
    """Depth-first search depths; modulo the period, the cyclic class up to a shift per class."""

    def get_members(self, class_index: int) -> np.ndarray:
        """Return the sorted states of one class."""
        return np.flatnonzero(self.membership == class_index)

    def group_by_class(self) -> tuple[np.ndarray, np.ndarray]:
        """Group the states by class: class ``c`` is ``order[bounds[c]:bounds[c + 1]]``."""
        bounds = np.zeros(len(self.closed) + 1, np.int64)
        np.cumsum(self.get_sizes(), out=bounds[1:])
        return np.argsort(self.membership, kind="stable"), bounds

    def get_sizes(self) -> np.ndarray:
        """Return the number of states in each class."""
        return np.bincount(self.membership)


def find_class_structure(arcs: Arcs) -> ClassStructure:
    """Find the strongly connected components of `arcs` and their periods."""
    workspace = np.zeros((8, arcs.size), np.int32)
    class_count = _find_strong_components(arcs.indptr, arcs.indices, workspace)
    labels, has_exit, periods, depths = workspace[:4]
    # Tarjan's algorithm emits components in reverse topological order.
    closed = has_exit[:class_count][::-1] == 0
    periods = np.maximum(periods[:class_count][::-1], closed)
    return ClassStructure(class_count - labels, closed, periods, depths.copy())


def find_reachable_states(
    arcs: Arcs, sources: np.ndarray, blocked: np.ndarray | None = None
) -> np.ndarray:
    """Return the mask of states reachable from `sources` without leaving a `blocked` state."""
    return compute_hop_distances(arcs, sources, blocked) >= 0


def compute_hop_distances(
    arcs: Arcs, sources: np.ndarray, blocked: np.ndarray | None = None
) -> np.ndarray:
    """Compute hop distances from the mask `sources`, or -1; `blocked` states are not expanded."""
    blocked = np.zeros(arcs.size, np.bool_) if blocked is None else blocked
    distances = sources.astype(np.int32) - np.int32(1)
    _search_breadth_first(
        arcs.indptr, arcs.indices, blocked, False, distances, np.empty_like(distances)
    )
    return distances


def order_breadth_first(
    arcs: Arcs, skip_hubs: bool = True, keep_mask: np.ndarray | None = None
) -> tuple[np.ndarray, int]:
    """Return a breadth-first order, for memory locality, and the size of its widest level.

    With `keep_mask`, it is the order of the subgraph on those states.
    """
    blocked = arcs.get_degrees() > (compute_hub_threshold(arcs.size) if skip_hubs else arcs.size)
    distances = np.full(arcs.size, -1, np.int32)
    if keep_mask is not None:
        distances[~keep_mask] = 1  # Neither a source nor unvisited.
    order = np.empty(np.count_nonzero(distances < 0), np.int32)
    _search_breadth_first(arcs.indptr, arcs.indices, blocked, True, distances, order)
    return order, int(np.bincount(distances[order]).max())


def compute_hub_threshold(size: int) -> int:
    """Compute the degree above which a state is a hub, which orderings ignore."""
    return int(10 * size**0.5)


@kernel
def _find_strong_components(indptr: np.ndarray, indices: np.ndarray, workspace: np.ndarray) -> int:
    """Run Tarjan's algorithm iteratively, numbering the components from 1 in ``workspace[0]``.

    Unlike SciPy's routine, it also gives depths, exits and a topological order. The tree path
    between two states of a class stays inside it, so the period is the gcd of ``depth[u] + 1 -
    depth[v]`` over its arcs. The search is bound by memory latency, so `lowlinks` and `cursor` are
    indexed by depth and the other arrays are prefetched.
    """
    labels, has_exit, periods, depths = workspace[0], workspace[1], workspace[2], workspace[3]
    lowlinks, cursor, path, stack = workspace[4], workspace[5], workspace[6], workspace[7]
    class_count = 0
    # Roots are visited last to first, so that unrelated classes end up in node order.
    for root in range(len(labels) - 1, -1, -1):
        if labels[root]:
            continue
        depth, stack_size, v = -1, 0, root
        while v >= 0 or depth >= 0:
            if v >= 0:
                stack[stack_size] = v
                depth, stack_size = depth + 1, stack_size + 1
                path[depth], cursor[depth], lowlinks[depth] = v, indptr[v], stack_size
                labels[v], depths[v] = -stack_size, depth
                for arc in range(indptr[v], indptr[v + 1]):
                    prefetch(labels, np.uint64(indices[arc]))
                    prefetch(indptr, np.uint64(indices[arc]))
            u, v = path[depth], -1
            arc, lowlink = cursor[depth], lowlinks[depth]
            while arc < indptr[u + 1] and v < 0:
                label = labels[indices[arc]]
                if label == 0:
                    v = indices[arc]
                elif label < 0:
                    lowlink = min(lowlink, -label)
                arc += 1
            cursor[depth], lowlinks[depth] = arc, lowlink
            if v >= 0:
                continue
            if lowlink == -labels[u]:
                class_count += 1
                while stack_size >= lowlink:
                    stack_size -= 1
                    labels[stack[stack_size]] = class_count
            depth -= 1
            if depth >= 0:
                lowlinks[depth] = min(lowlinks[depth], lowlink)
                prefetch_level = max(depth - _PREFETCH_DEPTH, 0)
                prefetch(indices, np.uint64(cursor[prefetch_level] - 1))
                prefetch(indptr, np.uint64(path[prefetch_level]))
                prefetch(labels, np.uint64(path[prefetch_level]))
    for u in range(len(labels)):
        class_index = labels[u] - 1
        period = periods[class_index]
        if class_count == 1 and period == 1:
            break
        for arc in range(indptr[u], indptr[u + 1]):
            v = indices[arc]
            if labels[v] != labels[u]:
                has_exit[class_index] = 1
            elif period != 1:
                depth_difference = abs(depths[u] + 1 - depths[v])
                while depth_difference:
                    period, depth_difference = depth_difference, period % depth_difference
        periods[class_index] = period
    return class_count


@kernel
def _search_breadth_first(
    indptr: np.ndarray,
    indices: np.ndarray,
    blocked: np.ndarray,
    visit_all: bool,
    distances: np.ndarray,
    queue: np.ndarray,
) -> None:
    """Search from the states at distance 0; if `visit_all`, restart at unreached states."""
    head = tail = next_unvisited = 0
    for u in range(len(distances)):
        if distances[u] == 0:
            queue[tail] = u
            tail += 1
    while tail < len(queue) and (visit_all or head < tail):
        if head == tail:
            while distances[next_unvisited] >= 0:
                next_unvisited += 1
            distances[next_unvisited] = distances[queue[tail - 1]] + 1 if tail else 0
            queue[tail] = next_unvisited
            tail += 1
        u = queue[head]
        head += 1
        prefetch(indptr, np.uint64(queue[min(head + 2 * _PREFETCH_DEPTH, tail - 1)]))
        prefetch(indices, np.uint64(indptr[queue[min(head + _PREFETCH_DEPTH, tail - 1)]]))
        if blocked[u]:
            continue
        for arc in range(indptr[u], indptr[u + 1]):
            v = indices[arc]
            if distances[v] < 0:
                distances[v] = distances[u] + 1
                queue[tail] = v
                tail += 1
