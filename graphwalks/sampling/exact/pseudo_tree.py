"""The tree decomposition induced by a node order, and the predicted cost of its diagram.

In a pseudo-tree every edge of the graph joins a node to an ancestor, so given the colors of a node
and its ancestors, the subtrees of its children are independent. A node's *separator* is the set of
its ancestors with a neighbor in its subtree; with the node, that is its bag in the decomposition.
"""

import math
from typing import NamedTuple

import numpy as np

from graphwalks.core.csr import Arcs
from graphwalks.core.jit import inline_kernel, tiered_kernel
from graphwalks.sampling.exact.problem import ColoringProblem
from graphwalks.sampling.graph import Adjacency, Arrays

STEPS_PER_MOVE, STEPS_PER_WORD = 25, 10
"""The cost of following a move to one child, and of each word of the resulting state."""
# Prediction is quadratic in the separator size, and larger separators are intractable anyway.
_MAX_SEPARATOR_SIZE = 160
_MAX_PREDICTED_STEPS = 1e14  # Far above any diagram budget, so prediction stops here.
_PENDANT_COST_FRACTION = 0.15  # The part of a move's cost that is spent listing and summing it.

type ColorModel = tuple[int, bool]


class PseudoTree(NamedTuple):
    """A forest in preorder, with each node's largest child last."""

    nodes: np.ndarray
    """The graph's node at each preorder position."""
    subtree_ends: np.ndarray
    """The subtree at position ``i`` spans the positions ``i .. subtree_ends[i] - 1``."""
    graph: Adjacency
    """The graph, renumbered by preorder position."""

    def select_trees(self, keep_mask: np.ndarray) -> PseudoTree:
        """Return the subforest at `keep_mask`, which must select whole trees."""
        (indptr, indices), positions = self.graph, np.append(0, keep_mask.cumsum())
        starts = np.append(0, np.diff(indptr)[keep_mask].cumsum()).astype(np.int32)
        heads = positions[indices[keep_mask[indices]]].astype(np.int32)
        return PseudoTree(
            self.nodes[keep_mask], positions[self.subtree_ends[keep_mask]], (starts, heads)
        )

    def predict_costs(self, problem: ColoringProblem) -> np.ndarray:
        """Predict the steps of each layer, assuming that no separator solutions are merged."""
        class_sizes = np.bincount(problem.color_classes)
        allowed_fractions = (problem.allowed @ class_sizes)[self.nodes] / len(problem.color_classes)
        *other_colors, symmetric_colors = sorted(class_sizes.tolist())
        color_model = (
            sum(other_colors),
            symmetric_colors,
            math.fsum(math.lgamma(n + 1) for n in other_colors),
            problem.optional,
        )
        layer_costs, availability, occupancy, edge_costs = np.zeros((4, len(allowed_fractions)))
        separator_rows = np.zeros(len(allowed_fractions), np.int64)
        workspace = (
            allowed_fractions,
            layer_costs,
            availability,
            occupancy,
            edge_costs,
            separator_rows,
            separator_rows - 1,
            np.empty((32, _MAX_SEPARATOR_SIZE + 1), np.int64),
        )
        _predict_layer_costs(self.graph, self.subtree_ends, color_model, workspace)
        return layer_costs


def build_pseudo_tree(arcs: Arcs, order: np.ndarray, *, is_chain: bool = False) -> PseudoTree:
    """Build the pseudo-tree of `order`; if `is_chain`, a single path through all components."""
    workspace, graph = np.full((8, arcs.size + 1), -1), (arcs.indptr.copy(), arcs.indices.copy())
    _build_elimination_tree(arcs[:2], np.ascontiguousarray(order), is_chain, workspace, graph)
    return PseudoTree(workspace[0, :-1], workspace[1, :-1], graph)


@tiered_kernel(lambda graph, *_: 10 * (len(graph[0]) + len(graph[1])))
def _build_elimination_tree(
    graph: Adjacency,
    order: np.ndarray,
    is_chain: bool,
    workspace: np.ndarray,
    renumbered: Adjacency,
) -> None:
    """Build the tree by union-find: in reverse order, each node links its neighbors' trees."""
    (indptr, indices), (starts, heads), size = graph, renumbered, len(order)
    nodes = workspace[0]
    subtree_ends = workspace[1]
    union_find_parent = workspace[2]
    parent = workspace[3]
    sizes = workspace[4]
    largest_child = workspace[5]
    positions = workspace[6]
    next_position = workspace[7]
    for index in range(size - 1, -1, -1):
        node = order[index]
        union_find_parent[node], parent[node], sizes[node] = node, size, 1
        for arc in range(indptr[node] - (is_chain and index + 1 < size), indptr[node + 1]):
            neighbor = order[index + 1] if arc < indptr[node] else indices[arc]
            if union_find_parent[neighbor] < 0:
                continue
            while union_find_parent[neighbor] != neighbor:
                union_find_parent[neighbor] = union_find_parent[union_find_parent[neighbor]]
                neighbor = union_find_parent[neighbor]
            if neighbor != node:
                union_find_parent[neighbor] = parent[neighbor] = node
                sizes[node] += sizes[neighbor]
                if largest_child[node] < 0 or sizes[neighbor] > sizes[largest_child[node]]:
                    largest_child[node] = neighbor
    next_position[size] = 0
    for node in order:
        if largest_child[parent[node]] == node:
            position = subtree_ends[positions[parent[node]]] - sizes[node]
        else:
            position = next_position[parent[node]]
            next_position[parent[node]] += sizes[node]
        nodes[position], subtree_ends[position] = node, position + sizes[node]
        positions[node], next_position[node] = position, position + 1
    for position in range(size):
        next_position[position] = starts[position]
        starts[position + 1] = (
            starts[position] + indptr[nodes[position] + 1] - indptr[nodes[position]]
        )
    for position in range(size):
        for arc in range(indptr[nodes[position]], indptr[nodes[position] + 1]):
            neighbor = positions[indices[arc]]
            heads[next_position[neighbor]] = position
            next_position[neighbor] += 1


@inline_kernel
def _get_degree(indptr: np.ndarray, node: int) -> int:
    return indptr[node + 1] - indptr[node]


@inline_kernel
def _estimate_log_solutions(
    graph: Adjacency, separator: np.ndarray, model: ColorModel, workspace: Arrays
) -> float:
    """Estimate the log solution count of `separator` by a mean-field approximation.

    It is exact on a clique, and most accurate if hubs come last. Only the few arcs to ancestors
    are read, so each node both reads and updates the availability along them.
    """
    indptr, indices = graph
    color_count, optional = model
    allowed_fractions, availability, occupancy = workspace
    product = 1.0
    for node in separator:
        availability[node] = 1
    for node in separator:
        end = indptr[node]
        while end < indptr[node + 1] and indices[end] < node:
            availability[node], end = availability[node] * (1 - occupancy[indices[end]]), end + 1
        choices = optional + color_count * availability[node]
        product *= max(choices * allowed_fractions[node], 1.0)
        # The probability that the node has a given color; below 1, so that no neighbor becomes
        # infeasible.
        occupancy[node] = availability[node] / choices if optional else 1 / max(choices, 1.1)
        for arc in range(indptr[node], end):
            availability[indices[arc]] *= 1 - occupancy[node]
    for node in separator:
        occupancy[node] = 0
    return math.log(product)


@tiered_kernel(lambda graph, *_: 50 * (len(graph[0]) + len(graph[1])))
def _predict_layer_costs(
    graph: Adjacency,
    subtree_ends: np.ndarray,
    color_model: tuple[int, int, float, bool],
    workspace: Arrays,
) -> None:
    """Write the predicted steps of each layer to `layer_costs`.

    Color symmetry divides the solutions with ``j`` colors by ``j!``; the largest term over ``j``
    approximates the sum. A row of `separators` holds a size and then the nodes, sorted by degree.
    The largest child overwrites its parent's row, so the row count is logarithmic.
    """
    indptr, indices = graph
    other_colors, symmetric_colors, log_symmetries, optional = color_model
    (
        allowed_fractions,
        layer_costs,
        availability,
        occupancy,
        edge_costs,
        separator_rows,
        parents,
        separators,
    ) = workspace
    node = root = 0
    while node < len(subtree_ends):
        parent, width = parents[node], 0
        row = separators[separator_rows[node]]
        if parent < 0:
            root = node
        else:
            parent_row = separators[separator_rows[parent]]
            for index in range(parent_row[0] + 1):
                ancestor = parent_row[index + 1] if index < parent_row[0] else parent
                low, high = np.int64(indptr[ancestor]), np.int64(indptr[ancestor + 1])
                while low < high:
                    middle = (low + high) // 2
                    low, high = (middle + 1, high) if indices[middle] < node else (low, middle)
                if low < indptr[ancestor + 1] and indices[low] < subtree_ends[node]:
                    position = width = width + 1
                    while position > 1 and _get_degree(indptr, row[position - 1]) > _get_degree(
                        indptr, ancestor
                    ):
                        row[position], position = row[position - 1], position - 1
                    row[position] = ancestor
            # A subtree whose separator is only its parent needs no deduplication.
            layer_costs[parent] += edge_costs[parent] * (
                _PENDANT_COST_FRACTION if optional and width == 1 else 1
            )
        row[0], child = width, node + 1
        while child < subtree_ends[node]:
            parents[child], separator_rows[child] = (
                node,
                separator_rows[node] + (subtree_ends[child] < subtree_ends[node]),
            )
            child = subtree_ends[child]
        max_log_states = 0.0
        for used_colors in range(min(symmetric_colors, width), 0, -1):
            model = other_colors + used_colors, optional
            log_states = _estimate_log_solutions(
                graph, row[1 : width + 1], model, (allowed_fractions, availability, occupancy)
            )
            log_states -= log_symmetries + math.lgamma(used_colors + 1)
            if log_states < max_log_states and max_log_states > 0:
                break
            max_log_states = max(max_log_states, log_states)
        slot_count = min(other_colors + symmetric_colors, width + 1)
        move_count = math.exp(max_log_states) * (
            1 + max(slot_count, other_colors * allowed_fractions[node]) / 2
        )
        edge_costs[node] = move_count * (STEPS_PER_MOVE + STEPS_PER_WORD * slot_count)
        layer_costs[node], node = _PENDANT_COST_FRACTION * edge_costs[node], node + 1
        if width == _MAX_SEPARATOR_SIZE or edge_costs[node - 1] > _MAX_PREDICTED_STEPS:
            layer_costs[node - 1], node = np.inf, subtree_ends[root]
