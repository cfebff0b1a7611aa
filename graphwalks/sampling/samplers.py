"""Random independent sets and colorings, with a stated guarantee."""

import numpy as np

from graphwalks.core.chain import ChainLike
from graphwalks.core.errors import TooLargeError
from graphwalks.core.rng import Seed
from graphwalks.core.runner import Workers
from graphwalks.core.states import PerState, States
from graphwalks.core.validation import check_choice
from graphwalks.sampling.colorings import (
    AllowedColors,
    ColoringDistribution,
    make_coloring_distribution,
)
from graphwalks.sampling.engine import (
    MAX_STEPS,
    SamplingContext,
    TargetDistribution,
    choose_scheme,
    draw_samples,
    open_sampling_context,
)
from graphwalks.sampling.graph import to_simple_graph
from graphwalks.sampling.independent_sets import condition_on_size, make_hard_core_distribution
from graphwalks.sampling.results import Samples

METHODS = ("auto", "enumeration", "cftp", "bounded", "heuristic")
MAX_SAMPLE_BYTES = 2 * 10**9  # Concatenating the blocks temporarily doubles the memory.


def sample_independent_sets(
    G: ChainLike,
    count: int,
    *,
    fugacity: PerState = 1.0,
    size: int | None = None,
    epsilon: float = 1e-6,
    method: str = "auto",
    max_steps: float = MAX_STEPS,
    rng: Seed = None,
    workers: Workers = None,
    progress: bool | None = None,
) -> Samples:
    """Sample independent sets from the hard-core model, with weight ``fugacity ** len(set)``.

    There is no burn-in to choose. The result's ``guarantee`` is the strongest that the budget
    allows: ``"exact"``, ``"bounded"`` or ``"heuristic"``.

    Parameters
    ----------
    G
        An undirected graph with no self-loops. Every edge counts, whatever its weight.
    count
        The number of samples.
    fugacity
        The weight of each member; 1 makes all independent sets equally likely. With
        ``{node: fugacity}``, a set's weight is the product over its members: 0 excludes a node,
        and unlisted nodes have fugacity 1.
    size
        Draw only among the sets with exactly this many members.
    epsilon
        The maximum total variation distance of a bounded sample from the target distribution.
    method
        ``"auto"``, ``"enumeration"``, ``"cftp"``, ``"bounded"`` or ``"heuristic"``.
    max_steps
        The budget, in elementary steps of roughly a nanosecond.
    rng, workers, progress
        A seed; a thread count or an Executor, which does not affect the result; a progress bar.

    Returns
    -------
    Samples
        A sequence of sets of nodes, with ``guarantee``, ``array`` and ``marginals()``.

    Raises
    ------
    InputError
        For a directed graph or a self-loop, or if no set has this `size`.
    ReducibleChainError, ConvergenceError
        If the chain may be reducible, or fails the R-hat test. The message suggests a remedy.
    BudgetError
        If the samples cannot all be finished within `max_steps`.

    Examples
    --------
    >>> samples = gw.sample_independent_sets(nx.cycle_graph(6), 1000, size=3, rng=0)
    >>> samples.guarantee, sorted({tuple(sorted(members)) for members in samples})
    ('exact', [(0, 2, 4), (1, 3, 5)])
    """
    labels, arcs = to_simple_graph(G)
    with open_sampling_context(count, epsilon, max_steps, rng, workers, progress) as context:
        distribution = make_hard_core_distribution(labels, arcs, fugacity)
        method = check_choice("method", method, METHODS)
        return _draw_samples(
            distribution if size is None else condition_on_size(distribution, size),
            labels,
            method,
            context,
        )


def sample_colorings(
    G: ChainLike,
    colors: int,
    count: int,
    *,
    allowed: AllowedColors | None = None,
    epsilon: float = 1e-6,
    method: str = "auto",
    max_steps: float = MAX_STEPS,
    rng: Seed = None,
    workers: Workers = None,
    progress: bool | None = None,
) -> Samples:
    """Draw uniform proper colorings with the colors 0 to ``colors - 1``.

    With maximum degree Δ, the samples are exact on graphs of small treewidth and from about 3Δ
    colors, bounded from 2Δ + 1 colors (Glauber dynamics), and otherwise heuristic.

    Parameters
    ----------
    G
        An undirected graph with no self-loops. Edge weights are ignored.
    colors
        The number of colors.
    count
        The number of samples.
    allowed
        ``{node: colors}``. A single color pins the node; unlisted nodes may take any color.
    method
        As in `sample_independent_sets`, or ``"smc"``: sequential Monte Carlo, which needs no
        irreducible chain.
    epsilon, max_steps, rng, workers, progress
        As in `sample_independent_sets`.

    Returns
    -------
    Samples
        A sequence of ``{node: color}``, with ``guarantee``, ``array`` and ``marginals()``.

    Raises
    ------
    InputError
        For a directed graph or a self-loop. A `NoSolutionError` names a node around which there
        is no proper coloring.
    TooFewColorsError
        If no method passes its diagnostics. Its ``last`` is a coloring, if one was found.
    BudgetError
        If the samples cannot all be finished within `max_steps`.

    Examples
    --------
    >>> G = nx.petersen_graph()
    >>> samples = gw.sample_colorings(G, 3, 100, rng=0)
    >>> samples.guarantee, all(c[u] != c[v] for c in samples for u, v in G.edges)
    ('exact', True)
    >>> gw.sample_colorings(nx.path_graph(3), 3, 1, allowed={0: 2, 1: [1, 2], 2: {0, 1}})[0]
    {0: 2, 1: 1, 2: 0}
    """
    labels, arcs = to_simple_graph(G)
    with open_sampling_context(count, epsilon, max_steps, rng, workers, progress) as context:
        method = check_choice("method", method, (*METHODS, "smc"))
        return _draw_samples(
            make_coloring_distribution(labels, arcs, colors, allowed), labels, method, context
        )


def _draw_samples(
    distribution: TargetDistribution, labels: States, method: str, context: SamplingContext
) -> Samples:
    max_sample_count = MAX_SAMPLE_BYTES // (len(labels) * np.dtype(distribution.dtype).itemsize)
    if context.sample_count > max_sample_count:
        cause = (
            f"at most {max_sample_count:,} samples of this graph "
            f"fit in {MAX_SAMPLE_BYTES / 1e9:g} GB"
        )
        raise TooLargeError(cause, "draw them in several batches, each with its own seed")
    scheme = choose_scheme(distribution, context, method)
    steps, details = (
        (scheme.plan.updates_per_sample, scheme.plan.details) if scheme.plan else (0, {})
    )
    details = {"epsilon": 0.0} if scheme.guarantee == "exact" else details
    rows = draw_samples(scheme, distribution, context)
    colors = distribution.color_count if isinstance(distribution, ColoringDistribution) else None
    return Samples(labels, rows, scheme.guarantee, scheme.method, colors, steps, **details)
