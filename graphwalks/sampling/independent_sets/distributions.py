"""The hard-core distribution, and its conditional distribution given the set size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from graphwalks.core.csr import Arcs
from graphwalks.core.errors import InputError, suggest_options
from graphwalks.core.states import PerState, States, is_mapping
from graphwalks.core.validation import check_count, check_nonnegative, check_positive
from graphwalks.sampling.engine import QUICK_EXACT_STEPS, ExactPart
from graphwalks.sampling.exact import (
    ColoringProblem,
    DecisionDiagram,
    build_chain_diagram,
    solve_components,
)
from graphwalks.sampling.independent_sets.fixed_size import FixedSizeMethods, SizeRejectionSampler
from graphwalks.sampling.independent_sets.hard_core import HardCoreMethods
from graphwalks.sampling.results import NoSolutionError

MAX_FUGACITY = 1e100  # Its square still fits a float.


@dataclass
class HardCoreDistribution:
    """The hard-core model: a set's weight is the product of its members' fugacities."""

    arcs: Arcs
    fugacities: np.ndarray
    dtype: type = np.bool_
    max_cells_for_enumeration: float = 2e5

    @property
    def problem(self) -> ColoringProblem:
        return ColoringProblem(
            np.zeros(1, np.int64), self.fugacities[:, None] > 0, self.fugacities, True
        )

    def solve(
        self, nodes: np.ndarray, budget: float, *, for_sampling: bool
    ) -> tuple[list[DecisionDiagram], np.ndarray]:
        return solve_components(self.arcs, nodes, self.problem, budget, for_sampling=for_sampling)

    def get_methods(self, nodes: np.ndarray) -> HardCoreMethods:
        return HardCoreMethods(nodes, self.arcs.restrict(nodes), self.fugacities[nodes])


@dataclass
class FixedSizeDistribution:
    """The hard-core model conditioned on the set size.

    The constraint couples the components, so either all nodes are solved exactly or none is.
    """

    arcs: Arcs
    fugacities: np.ndarray
    size: int
    dtype: type = np.bool_
    max_cells_for_enumeration: float = math.inf

    @property
    def problem(self) -> ColoringProblem:
        return HardCoreDistribution(self.arcs, self.fugacities).problem._replace(size=self.size)

    def solve(
        self, nodes: np.ndarray, budget: float, *, for_sampling: bool
    ) -> tuple[Sequence[ExactPart], np.ndarray]:
        if diagram := build_chain_diagram(self.arcs, self.problem, budget):
            self.require_solvable([diagram])
            return [diagram], nodes[:0]
        if budget > QUICK_EXACT_STEPS:
            distribution = HardCoreDistribution(self.arcs, self.fugacities)
            diagrams, unsolved_nodes = distribution.solve(nodes, budget, for_sampling=for_sampling)
            if not len(unsolved_nodes):
                sampler = SizeRejectionSampler(diagrams, self.size)
                if sampler.is_too_large():
                    raise self.make_no_solution_error()
                if part := sampler.tune_fugacities(np.random.default_rng(0)):
                    return [part], unsolved_nodes
        return [], nodes

    def get_methods(self, nodes: np.ndarray) -> FixedSizeMethods:
        return FixedSizeMethods(nodes, self.arcs, self.fugacities, self.size)

    def require_solvable(self, diagrams: list[DecisionDiagram]) -> None:
        if any(diagram.find_obstruction() is not None for diagram in diagrams):
            raise self.make_no_solution_error()

    def make_no_solution_error(self) -> NoSolutionError:
        qualifier = "" if self.fugacities.all() else " among the nodes whose fugacity is above 0"
        cause = f"the graph has no independent set of that size{qualifier}"
        return NoSolutionError(cause, suggest_options("lower {}", size=...))


def check_fugacity(name: str, value: object) -> float:
    """Validate that `value` is a number from 0 to `MAX_FUGACITY`."""
    if (number := check_nonnegative(name, value)) > MAX_FUGACITY:
        raise InputError(f"must be at most {MAX_FUGACITY:g}, not {number:g}", argument=name)
    return number


def make_hard_core_distribution(
    labels: States, arcs: Arcs, fugacity: PerState
) -> HardCoreDistribution:
    """Validate `fugacity` and build its distribution. Unlisted nodes have fugacity 1."""
    if not (is_mapping(fugacity) or callable(fugacity) or np.iterable(fugacity)):
        check_positive("fugacity", fugacity)
    fugacities = labels.to_vector(fugacity, "fugacity", check_fugacity, missing=1.0)
    if not fugacities.all():  # A node with fugacity 0 constrains no neighbor.
        arcs = arcs.select(
            (fugacities[arcs.get_row_indices()] > 0) & (fugacities[arcs.indices] > 0)
        )
    return HardCoreDistribution(arcs, fugacities)


def condition_on_size(distribution: HardCoreDistribution, size: int) -> FixedSizeDistribution:
    """Validate `size`, and condition `distribution` on it."""
    conditioned = FixedSizeDistribution(
        distribution.arcs, distribution.fugacities, check_count("size", size)
    )
    if conditioned.size > np.count_nonzero(distribution.fugacities):
        raise conditioned.make_no_solution_error()
    return conditioned
