"""Exact and approximate counting of independent sets and proper colorings."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from graphwalks.core.chain import ChainLike
from graphwalks.core.errors import InputError, suggest_options
from graphwalks.core.log_scale import from_log
from graphwalks.core.rng import Seed
from graphwalks.core.runner import Workers
from graphwalks.core.states import PerState
from graphwalks.core.validation import check_choice, check_fraction
from graphwalks.sampling.colorings import (
    AllowedColors,
    ColoringDistribution,
    make_coloring_distribution,
)
from graphwalks.sampling.engine import (
    DEFAULT_EXACT_STEPS,
    MAX_EXACT_STEPS,
    MAX_STEPS,
    LogMean,
    SamplingContext,
    open_sampling_context,
    require_solved,
)
from graphwalks.sampling.graph import to_simple_graph
from graphwalks.sampling.independent_sets import HardCoreDistribution, make_hard_core_distribution
from graphwalks.sampling.results import Count, NoSolutionError
from graphwalks.sampling.textbook.edge_product import estimate_edge_product

METHODS = ("auto", "enumeration", "annealing", "edges")


class _Countable(Protocol):
    def compute_log_weight(self) -> float: ...
    def count(self) -> int: ...


def count_independent_sets(
    G: ChainLike,
    *,
    fugacity: PerState = 1.0,
    epsilon: float = 0.1,
    delta: float = 0.05,
    method: str = "auto",
    proven: bool = False,
    max_steps: float = MAX_STEPS,
    rng: Seed = None,
    workers: Workers = None,
    progress: bool | None = None,
) -> Count:
    """Count the independent sets to relative error `epsilon`, with probability ``1 - delta``.

    The empty set is included. Components of small treewidth are counted exactly, and the rest by
    annealed importance sampling, whose cost is quadratic in the graph size and in ``1 / epsilon``.

    Parameters
    ----------
    G
        An undirected graph with no self-loops. Every edge counts, whatever its weight.
    fugacity
        Weight each set by ``fugacity ** len(set)``, which gives the partition function of the
        hard-core model. With ``{node: fugacity}``, the weight is the product over the set's
        members; unlisted nodes have fugacity 1.
    epsilon, delta
        The relative error allowed, and the probability of exceeding it.
    method
        ``"auto"``, ``"enumeration"``, ``"annealing"`` or ``"edges"``, the classical reduction
        from counting to sampling, which estimates one ratio for each added edge.
    proven
        With ``method="edges"``, use the FPRAS sample size, `edge_product_samples`.
    max_steps
        The budget, in elementary steps of roughly a nanosecond.
    rng, workers, progress
        A seed; a thread count or an Executor, which does not affect the result; a progress bar.

    Returns
    -------
    Count
        An `Estimate` with ``log_value``, and a ``guarantee`` that gives the basis of its interval.

    Raises
    ------
    ConvergenceError
        If chains from overdispersed starts fail the R-hat test, so the count might miss a mode.
    BudgetError
        If this accuracy needs more than `max_steps`.

    Examples
    --------
    >>> gw.count_independent_sets(nx.grid_2d_graph(5, 5))
    Count(55,447, exact)
    >>> count = gw.count_independent_sets(nx.random_regular_graph(4, 200, seed=0), rng=0)
    >>> count.guarantee, round(count.log_value / 200, 1)
    ('normal', 0.4)
    """
    with open_sampling_context(1, epsilon, max_steps, rng, workers, progress) as context:
        return _count_solutions(
            make_hard_core_distribution(*to_simple_graph(G), fugacity),
            method,
            proven,
            delta,
            context,
        )


def count_colorings(
    G: ChainLike,
    colors: int,
    *,
    allowed: AllowedColors | None = None,
    epsilon: float = 0.1,
    delta: float = 0.05,
    method: str = "auto",
    proven: bool = False,
    max_steps: float = MAX_STEPS,
    rng: Seed = None,
    workers: Workers = None,
    progress: bool | None = None,
) -> Count:
    """Count the proper colorings to relative error `epsilon`, with probability ``1 - delta``.

    This is the chromatic polynomial at `colors`. Components of small treewidth are counted
    exactly, and the rest by sequential Monte Carlo.

    Parameters
    ----------
    G
        An undirected graph with no self-loops. Edge weights are ignored.
    colors
        The number of colors.
    allowed
        ``{node: colors}``. A single color pins the node; unlisted nodes may take any color.
    epsilon, delta, method, proven, max_steps, rng, workers, progress
        As in `count_independent_sets`.

    Returns
    -------
    Count
        An `Estimate` with ``log_value``, and a ``guarantee`` that gives the basis of its interval.

    Raises
    ------
    NoSolutionError
        If no coloring satisfies `allowed`; it names a node. With no constraints, the count is 0.
    TooFewColorsError
        If the estimates do not converge. Its ``last`` is a coloring, if one was found.
    BudgetError
        If this accuracy needs more than `max_steps`.

    Examples
    --------
    >>> gw.count_colorings(nx.petersen_graph(), 3)
    Count(120, exact)
    >>> gw.count_colorings(nx.cycle_graph(5), 2)
    Count(0, exact)
    """
    with open_sampling_context(1, epsilon, max_steps, rng, workers, progress) as context:
        distribution = make_coloring_distribution(*to_simple_graph(G), colors, allowed)
        try:
            return _count_solutions(distribution, method, proven, delta, context)
        except NoSolutionError:
            if allowed is not None and len(allowed):
                raise
    return Count(0, 0.0, 0, -math.inf, 0.0, "exact", "enumeration")


def _count_solutions(
    distribution: HardCoreDistribution | ColoringDistribution,
    method: str,
    proven: bool,
    delta: float,
    context: SamplingContext,
) -> Count:
    method, delta = check_choice("method", method, METHODS), check_fraction("delta", delta)
    if proven and method != "edges":
        raise InputError(
            "applies only to the product over edges",
            suggest_options(method="edges"),
            argument="proven",
        )
    if method == "edges" and len(distribution.arcs.indices):
        mean, guarantee = estimate_edge_product(distribution, delta, proven, context)
        return _make_estimated_count(mean, guarantee, method, delta, context)
    nodes, parts = np.arange(distribution.arcs.size), list[_Countable]()
    if method != "annealing":
        solved_parts, nodes = distribution.solve(
            nodes, DEFAULT_EXACT_STEPS if method == "auto" else MAX_EXACT_STEPS, for_sampling=False
        )
        parts += solved_parts
    if method == "enumeration":
        require_solved(nodes)
    log_value = math.fsum(part.compute_log_weight() for part in parts)
    if not len(nodes):
        return _make_exact_count(
            parts, log_value, integer_weights=not np.any(distribution.problem.weights % 1)
        )
    mean, guarantee = distribution.get_methods(nodes).estimate_count(delta, context)
    mean = mean._replace(log_value=mean.log_value + log_value)
    return _make_estimated_count(mean, guarantee, "annealing", delta, context)


def _make_exact_count(
    parts: Sequence[_Countable], log_value: float, *, integer_weights: bool
) -> Count:
    value = from_log(log_value)
    if integer_weights and value < 1e308:
        value = math.prod(part.count() for part in parts)
        log_value = math.log(value)
    return Count(value, 0.0, 0, log_value, 0.0, "exact", "enumeration")


def _make_estimated_count(
    mean: LogMean, guarantee: str, method: str, delta: float, context: SamplingContext
) -> Count:
    log_value, relative_error, trial_count = mean
    value = from_log(log_value)
    standard_error = from_log(log_value + math.log(relative_error)) if relative_error else 0.0
    return Count(
        value,
        standard_error,
        trial_count,
        log_value,
        relative_error,
        guarantee,
        method,
        context.epsilon,
        delta,
    )
