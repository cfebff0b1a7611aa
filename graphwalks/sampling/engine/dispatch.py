"""Selection of the sampling method with the strongest guarantee that the budget allows."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from graphwalks.core.csr import Arcs
from graphwalks.core.errors import BudgetError, InputError, Remedy, TooLargeError, suggest_options
from graphwalks.sampling.engine.plans import SamplingContext, SamplingPlan

QUICK_EXACT_STEPS, DEFAULT_EXACT_STEPS, MAX_EXACT_STEPS = 5e6, 4e9, 12e9
"""Budgets for decision diagrams: the cost of an MCMC pilot run; a few seconds and about 1 GB,
before falling back to a heuristic; and three times that, where there is no fallback."""

_GUARANTEES = frozendict({"enumeration": "exact", "cftp": "exact", "bounded": "bounded"})
_AUTO_METHOD_REMEDY = suggest_options("{} selects the strongest feasible guarantee", method="auto")


class ExactPart(Protocol):
    """A subset of the nodes that is sampled exactly."""

    def fill(self, rows: np.ndarray, generator: np.random.Generator) -> None:
        """Sample these nodes in each of `rows`, given the nodes of all later parts."""


class SamplingMethods(Protocol):
    """The Markov chain methods for the nodes that were not solved exactly."""

    nodes: np.ndarray
    """The graph node of each sample column."""

    def plan_exact(self, context: SamplingContext) -> SamplingPlan | None:
        """Plan coupling from the past; return None if it does not coalesce."""

    def plan_bounded(self, context: SamplingContext) -> SamplingPlan:
        """Plan runs as long as a proven mixing time bound; raise `InputError` if none holds."""

    def plan_heuristic(self, context: SamplingContext, method: str) -> SamplingPlan:
        """Plan runs that pass convergence diagnostics, or raise an error with a remedy."""


class TargetDistribution(Protocol):
    """A distribution on the independent sets or colorings of a graph."""

    arcs: Arcs
    dtype: type
    max_cells_for_enumeration: float
    """The maximum of samples times nodes for which a decision diagram is faster than MCMC."""

    def solve(
        self, nodes: np.ndarray, budget: float, *, for_sampling: bool
    ) -> tuple[Sequence[ExactPart], np.ndarray]:
        """Return the parts solved exactly within `budget`, and the unsolved nodes.

        Raises `NoSolutionError` if a part has no solution.
        """

    def get_methods(self, nodes: np.ndarray) -> SamplingMethods: ...


class SamplingScheme(NamedTuple):
    """Exact parts, and a plan for the other `nodes`, if there are any."""

    parts: Sequence[ExactPart]
    nodes: np.ndarray
    plan: SamplingPlan | None

    @property
    def method(self) -> str:
        return "enumeration" if self.plan is None else self.plan.method

    @property
    def guarantee(self) -> str:
        return _GUARANTEES.get(self.method, "heuristic")


def choose_scheme(
    distribution: TargetDistribution, context: SamplingContext, method: str = "auto"
) -> SamplingScheme:
    """Choose the method from separate pilot runs, so that the choice cannot bias the samples."""
    nodes = np.arange(distribution.arcs.size)
    if method == "enumeration":
        parts, nodes = distribution.solve(nodes, MAX_EXACT_STEPS, for_sampling=True)
        require_solved(nodes)
        return SamplingScheme(parts, nodes, None)
    if method != "auto":
        return _make_requested_scheme(distribution.get_methods(nodes), context, method)
    parts, methods = [], None
    for budget in (
        QUICK_EXACT_STEPS
        if context.sample_count * len(nodes) <= distribution.max_cells_for_enumeration
        else 0,
        DEFAULT_EXACT_STEPS,
    ):
        solved_parts, nodes = (
            distribution.solve(nodes, budget, for_sampling=True) if budget else ([], nodes)
        )
        parts = [*parts, *solved_parts]
        if not len(nodes):
            return SamplingScheme(parts, nodes, None)
        if solved_parts or methods is None:
            methods = distribution.get_methods(nodes)
            if plan := find_guaranteed_plan(methods, context):
                return SamplingScheme(parts, methods.nodes, plan)
    assert methods is not None
    return SamplingScheme(parts, methods.nodes, methods.plan_heuristic(context, method))


def draw_samples(
    scheme: SamplingScheme, distribution: TargetDistribution, context: SamplingContext
) -> np.ndarray:
    """Return an array with a row for each sample and a column for each node."""
    rows: np.ndarray = np.empty((context.sample_count, distribution.arcs.size), distribution.dtype)
    if scheme.plan is not None and context.sample_count:
        samples = scheme.plan.draw(context)
        if np.array_equal(scheme.nodes, np.arange(distribution.arcs.size)):
            return samples
        rows[:, scheme.nodes] = samples
    for part in reversed(scheme.parts):
        part.fill(rows, context.generator)
    return rows


def find_guaranteed_plan(methods: SamplingMethods, context: SamplingContext) -> SamplingPlan | None:
    """Return an exact or else a bounded plan that is within the budget, or None."""
    plan = methods.plan_exact(context)
    if plan is not None and plan.is_within_budget(context):
        return plan
    try:
        plan = methods.plan_bounded(context)
    except InputError:
        return None
    return plan if plan.is_within_budget(context) else None


def require_solved(unsolved_nodes: np.ndarray, remedy: Remedy | str = _AUTO_METHOD_REMEDY) -> None:
    """Raise `TooLargeError` unless `unsolved_nodes` is empty."""
    if len(unsolved_nodes):
        raise TooLargeError(
            f"{len(unsolved_nodes):,} nodes are in components of too high treewidth to enumerate",
            remedy,
        )


def _make_requested_scheme(
    methods: SamplingMethods, context: SamplingContext, method: str
) -> SamplingScheme:
    make_plan = {"cftp": methods.plan_exact, "bounded": methods.plan_bounded}.get(method)
    plan = make_plan(context) if make_plan else methods.plan_heuristic(context, method)
    if plan is None:
        raise BudgetError(
            "coupling from the past does not coalesce within its budget", _AUTO_METHOD_REMEDY
        )
    return SamplingScheme([], methods.nodes, plan)
