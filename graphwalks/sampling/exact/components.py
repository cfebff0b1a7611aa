"""Selection of the components that can be solved exactly, and of an elimination order for each.

Identical components are grouped, so that each is solved once.
"""

from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

import numpy as np

from graphwalks.core.budget import Budget
from graphwalks.core.csr import Arcs
from graphwalks.sampling.exact.construction import build_layers
from graphwalks.sampling.exact.decision_diagram import DecisionDiagram
from graphwalks.sampling.exact.elimination_orders import (
    compute_min_fill_order,
    compute_min_front_order,
)
from graphwalks.sampling.exact.problem import ColoringProblem
from graphwalks.sampling.exact.pseudo_tree import PseudoTree, build_pseudo_tree
from graphwalks.solvers.graph_traversal import find_class_structure


def _group_identical_components(
    arcs: Arcs, problem: ColoringProblem, component: np.ndarray, nodes: np.ndarray
) -> list[np.ndarray]:
    """Group the components among `nodes` by multiplicity, smallest groups first.

    A group has one row of nodes for each copy. Its rows have the same edges, lists and weights,
    column by column. A group with one row is sorted.
    """
    if not component.any():
        return [nodes[None]] if len(nodes) else []
    degrees, label = arcs.get_degrees(), component[nodes]
    arc_counts = np.bincount(component, degrees).astype(np.int64)
    shapes = (arc_counts * (arcs.size + 1) + np.bincount(component))[label]
    order = np.lexsort((label, shapes))
    nodes, shapes = nodes[order], shapes[order]
    ordered, bounds = arcs.restrict(nodes), np.flatnonzero(np.diff(shapes, prepend=0, append=0))
    groups = defaultdict[int, list[np.ndarray]](list)
    for start, stop in pairwise(bounds.tolist()):
        same_shape_nodes = nodes[start:stop].reshape(-1, shapes[start] % (arcs.size + 1))
        if len(same_shape_nodes) == 1:
            groups[1].append(same_shape_nodes)
            continue
        heads = ordered.indices[ordered.indptr[start] : ordered.indptr[stop]]
        columns = (
            degrees[same_shape_nodes],
            (heads - start) % same_shape_nodes.shape[1],
            problem.allowed[same_shape_nodes],
            problem.weights[same_shape_nodes],
        )
        keys = np.hstack(
            [array.reshape(len(same_shape_nodes), -1).view(np.uint8) for array in columns]
        )
        row_keys = np.ascontiguousarray(keys).view(f"V{keys.shape[1]}").ravel()
        _, key_indices, counts = np.unique(row_keys, return_inverse=True, return_counts=True)
        ranked = np.argsort(key_indices, kind="stable")
        for count in np.unique(counts).tolist():
            rows = ranked[counts[key_indices[ranked]] == count].reshape(-1, count)
            groups[count].append(same_shape_nodes[rows.T].reshape(count, -1))
    merged_groups = [np.hstack(parts) for parts in groups.values()]
    return sorted(
        (array if len(array) > 1 else np.sort(array) for array in merged_groups),
        key=lambda array: array.shape[1],
    )


_STEPS_PER_NODE, _STEPS_PER_ARC = 1000, 200  # Measured cost of ordering a sparse graph.
_MIN_NODES_FOR_GROUPING = 100  # In smaller graphs, grouping costs more than solving each component.
_CHEAP_COMPONENT_STEPS = 3e5  # The cost of searching for a better order of one component.
_OVERESTIMATE_FACTOR = 10  # State merging usually makes the predicted cost this much too high.
_MAX_ORDER_IMPROVEMENT = 10  # The factor by which the best of many orders may beat the first.
# Beyond these limits, a better order rarely saves the cost of the search.
_ORDERING_COST_FRACTION, _MAX_ORDERS = 0.1, 64
_MAX_SPECULATIVE_STEPS = 5e8  # Half a second, for builds that are not predicted to fit the budget.


def solve_components(
    arcs: Arcs, nodes: np.ndarray, problem: ColoringProblem, budget: float, *, for_sampling: bool
) -> tuple[list[DecisionDiagram], np.ndarray]:
    """Return diagrams for the components of `nodes` that fit `budget`, and the unsolved nodes.

    Setup costs that are linear in the component sizes are not charged to `budget`.
    """
    graph, solver = arcs.restrict(nodes), _ComponentSolver(budget, for_sampling)
    groups = [np.arange(graph.size)[None]]
    if (
        graph.size > _MIN_NODES_FOR_GROUPING
        or _estimate_setup_cost(graph.size, len(graph.indices)) > budget
    ):
        component = find_class_structure(graph).membership
        costs = _estimate_setup_cost(
            np.bincount(component), np.bincount(component, graph.get_degrees())
        )
        candidate_nodes = np.flatnonzero(costs[component] <= budget)
        groups = _group_identical_components(
            graph, problem.restrict(nodes), component, candidate_nodes
        )
    diagrams, solved_mask = [], np.zeros(arcs.size, np.bool_)
    for group in groups:
        part = graph if group.shape[1] == graph.size else graph.restrict(group[0])
        copies = nodes[group]
        for diagram in solver.solve(part, problem.restrict(copies[0])):
            diagrams.append(_relabel_diagram(diagram, copies))
            solved_mask[diagrams[-1].nodes] = True
    return diagrams, nodes[~solved_mask[nodes]]


def build_chain_diagram(
    arcs: Arcs, problem: ColoringProblem, budget: float
) -> DecisionDiagram | None:
    """Build one diagram on a chain pseudo-tree, or return None if it exceeds `budget`.

    A size constraint and the enumeration of all solutions both need a tree without branches.
    """
    if _estimate_setup_cost(arcs.size, len(arcs.indices)) > budget:
        return None
    tree = build_pseudo_tree(arcs, compute_min_front_order(arcs), is_chain=True)
    return _build_diagram(tree, problem, Budget(min(budget, _MAX_SPECULATIVE_STEPS)), None, True)


class _ComponentSolver:
    """Builds one shared diagram for cheap components, and one for each of the others."""

    def __init__(self, budget: float, for_sampling: bool) -> None:
        self.predicted_budget = Budget(budget)
        self.speculative_budget = Budget(min(budget, _MAX_SPECULATIVE_STEPS))
        self.for_sampling = for_sampling

    def solve(self, arcs: Arcs, problem: ColoringProblem) -> list[DecisionDiagram]:
        cost_limit = self.predicted_budget.budget + _estimate_setup_cost(
            arcs.size, len(arcs.indices)
        )
        order, steps = compute_min_fill_order(arcs, 0)
        tree = build_pseudo_tree(arcs, order)
        predicted_costs = tree.predict_costs(problem)
        roots = np.flatnonzero(
            np.append(0, np.maximum.accumulate(tree.subtree_ends)[:-1]) == range(arcs.size)
        )
        sizes, costs = tree.subtree_ends[roots] - roots, np.add.reduceat(predicted_costs, roots)
        ranked = np.argsort(costs)
        cheap_mask = np.empty(len(roots), np.bool_)
        cheap_mask[ranked] = costs[ranked].cumsum() <= cost_limit
        cheap_mask &= costs <= _CHEAP_COMPONENT_STEPS + _STEPS_PER_NODE * sizes
        diagrams = []
        if cheap_mask.any():
            keep_mask = cheap_mask.repeat(sizes)
            part = tree if cheap_mask.all() else tree.select_trees(keep_mask)
            if diagram := _build_diagram(
                part, problem, Budget(cost_limit), predicted_costs[keep_mask], self.for_sampling
            ):
                diagrams.append(diagram)
            else:
                cheap_mask[:] = False
        for root in roots[ranked[~cheap_mask[ranked]]]:
            members = tree.nodes[root : tree.subtree_ends[root]]
            nodes, ordering_cost = np.sort(members), steps * len(members) / arcs.size
            initial_order = np.searchsorted(nodes, members)
            if diagram := self._solve_with_best_order(
                _extract_component(arcs, nodes),
                problem.restrict(nodes),
                initial_order,
                ordering_cost,
            ):
                diagrams.append(_relabel_diagram(diagram, nodes[None]))
        return diagrams

    def _solve_with_best_order(
        self, arcs: Arcs, problem: ColoringProblem, initial_order: np.ndarray, steps: float
    ) -> DecisionDiagram | None:
        """Search orders for a fraction of the predicted cost, and build the best if it fits."""
        if not self.predicted_budget.try_consume(_CHEAP_COMPONENT_STEPS):
            return None
        trees = [
            build_pseudo_tree(arcs, order)
            for order in (compute_min_front_order(arcs), initial_order)
        ]
        cost_predictions = [tree.predict_costs(problem) for tree in trees]
        best_costs, tree = min(
            zip(cost_predictions, trees, strict=True), key=lambda pair: pair[0].sum()
        )
        max_predicted_cost = _OVERESTIMATE_FACTOR * self.predicted_budget.remaining
        search_cost = 0.0
        for attempt in range(1, _MAX_ORDERS):
            search_cost += steps + _CHEAP_COMPONENT_STEPS / 3
            search_limit = _ORDERING_COST_FRACTION * min(
                best_costs.sum(), self.predicted_budget.remaining
            )
            if (
                search_cost > search_limit
                or best_costs.sum() > _MAX_ORDER_IMPROVEMENT * max_predicted_cost
            ):
                break
            order, steps = compute_min_fill_order(arcs, attempt)
            candidate_tree = build_pseudo_tree(arcs, order)
            if (predicted_costs := candidate_tree.predict_costs(problem)).sum() < best_costs.sum():
                best_costs, tree = predicted_costs, candidate_tree
        if best_costs.sum() <= max_predicted_cost and (
            diagram := _build_diagram(
                tree, problem, self.predicted_budget, best_costs, self.for_sampling
            )
        ):
            return diagram
        # Try anyway: if neighborhoods repeat, as in a dense graph, nearly all states merge.
        return _build_diagram(trees[0], problem, self.speculative_budget, None, self.for_sampling)


def _build_diagram(
    tree: PseudoTree,
    problem: ColoringProblem,
    budget: Budget,
    predicted_costs: np.ndarray | None,
    for_sampling: bool,
) -> DecisionDiagram | None:
    preorder_problem = problem.restrict(tree.nodes)
    layers = build_layers(
        tree, preorder_problem, budget, predicted_costs, for_sampling=for_sampling
    )
    return layers and DecisionDiagram(tree.nodes[None], tree.subtree_ends, preorder_problem, layers)


def _relabel_diagram(diagram: DecisionDiagram, copies: np.ndarray) -> DecisionDiagram:
    return replace(diagram, nodes=copies[:, diagram.nodes[0]])


def _extract_component(arcs: Arcs, nodes: np.ndarray) -> Arcs:
    """Compute `Arcs.restrict` for the sorted `nodes` of one component, in time linear in it."""
    if len(nodes) == arcs.size:
        return arcs
    starts, degrees = arcs.indptr[nodes], arcs.indptr[nodes + 1] - arcs.indptr[nodes]
    indptr = np.append(0, degrees.cumsum()).astype(np.int32)
    heads = arcs.indices[np.arange(indptr[-1]) + (starts - indptr[:-1]).repeat(degrees)]
    return Arcs(indptr, np.searchsorted(nodes, heads).astype(np.int32), np.ones(len(heads)))


def _estimate_setup_cost(node_count: np.ndarray | int, arc_count: np.ndarray | int) -> np.ndarray:
    return np.add(_STEPS_PER_NODE * node_count, _STEPS_PER_ARC * arc_count)
