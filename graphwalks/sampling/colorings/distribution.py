"""The uniform distribution on proper colorings."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from graphwalks.core.csr import Arcs
from graphwalks.core.states import States
from graphwalks.core.validation import check_size
from graphwalks.sampling.colorings.constraints import AllowedColors, build_constrained_palette
from graphwalks.sampling.colorings.errors import ColoringErrorFactory
from graphwalks.sampling.colorings.methods import ColoringMethods
from graphwalks.sampling.colorings.palette import Palette
from graphwalks.sampling.colorings.simplicial import SimplicialPart, eliminate_simplicial_nodes
from graphwalks.sampling.exact import (
    ColoringProblem,
    DecisionDiagram,
    get_color_dtype,
    solve_components,
)

MAX_COLORS = 1_000_000  # The chains keep a few words for each color.


@dataclass
class ColoringDistribution:
    """Uniform proper colorings in which each node has one of its `allowed` colors."""

    labels: States
    arcs: Arcs
    color_count: int
    allowed: np.ndarray | None = None
    max_cells_for_enumeration: float = math.inf

    def __post_init__(self) -> None:
        self.dtype = get_color_dtype(self.color_count)
        self.palette = Palette(self.arcs, self.color_count, self.allowed)
        self._error_factory = ColoringErrorFactory(self.labels, self.palette)

    @property
    def problem(self) -> ColoringProblem:
        weights = np.ones(self.arcs.size)
        if self.allowed is None:
            return ColoringProblem(
                np.zeros(self.color_count, np.int64), weights[:, None] > 0, weights
            )
        columns, class_by_column = np.packbits(self.allowed, axis=0).T, dict[bytes, int]()
        color_classes = np.array(
            [
                class_by_column.setdefault(column.tobytes(), len(class_by_column))
                for column in columns
            ]
        )
        return ColoringProblem(
            color_classes, self.allowed[:, np.unique(color_classes, return_index=True)[1]], weights
        )

    def solve(
        self, nodes: np.ndarray, budget: float, *, for_sampling: bool
    ) -> tuple[list[SimplicialPart | DecisionDiagram], np.ndarray]:
        parts: list[SimplicialPart | DecisionDiagram] = []
        if simplicial_part := eliminate_simplicial_nodes(self.palette, nodes):
            parts, nodes = [simplicial_part], simplicial_part.core
        if len(nodes) and (not simplicial_part or simplicial_part.find_obstruction() is None):
            self._error_factory.check_clique_bound()
            diagrams, nodes = solve_components(
                self.arcs, nodes, self.problem, budget, for_sampling=for_sampling
            )
            parts += diagrams
        self.require_solvable(parts)
        return parts, nodes

    def require_solvable(self, parts: Iterable[SimplicialPart | DecisionDiagram]) -> None:
        for part in parts:
            if (node := part.find_obstruction()) is not None:
                raise self._error_factory.make_no_solution_error(node)

    def get_methods(self, nodes: np.ndarray) -> ColoringMethods:
        return ColoringMethods(nodes, self.palette.restrict(nodes), self._error_factory)


def make_coloring_distribution(
    labels: States, arcs: Arcs, color_count: int, allowed: AllowedColors | None = None
) -> ColoringDistribution:
    """Validate `color_count` and `allowed`, and build their distribution."""
    color_count = check_size("colors", color_count, 1, MAX_COLORS)
    if allowed is None:
        return ColoringDistribution(labels, arcs, color_count)
    palette = build_constrained_palette(labels, arcs, color_count, allowed)
    return ColoringDistribution(labels, palette.arcs, color_count, palette.allowed)
