"""Exact counts, marginals and samples for graphs of small treewidth.

The entry point is `solve_components`. It tries several `elimination_orders`, selects the
`pseudo_tree` of minimum predicted cost, and builds a `DecisionDiagram` of all solutions of a
`ColoringProblem`.
"""

from graphwalks.sampling.exact.components import build_chain_diagram, solve_components
from graphwalks.sampling.exact.decision_diagram import DecisionDiagram
from graphwalks.sampling.exact.problem import ColoringProblem, get_color_dtype

__all__ = [
    "ColoringProblem",
    "DecisionDiagram",
    "build_chain_diagram",
    "get_color_dtype",
    "solve_components",
]
