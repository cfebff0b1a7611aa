"""The self-reducibility FPRAS: add one edge at a time, and estimate each ratio of counts."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from graphwalks.core.budget import check_budget
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import ReducibleChainError, suggest_options
from graphwalks.core.estimate import compute_student_quantile
from graphwalks.core.states import States
from graphwalks.sampling.bounds import edge_product_samples
from graphwalks.sampling.colorings import ColoringDistribution, compute_degeneracy_order
from graphwalks.sampling.engine import LogMean, SamplingContext, choose_scheme, draw_samples
from graphwalks.sampling.independent_sets import HardCoreDistribution

_CHUNK_CELLS = 2**26  # Samples are only counted, so they are drawn in chunks.
_CELL_COST, _STAGE_COST = 20, 1e7  # Steps per node of a sample, and to choose a sampler.
_MIN_SAMPLES = 1000  # Makes an estimated ratio of 0 negligibly unlikely.
_UNOBSERVED_VIOLATION_COUNT = 2  # Keeps the standard error positive if no violation is observed.
_AUTO_METHOD_REMEDY = suggest_options("use {}, which is much faster", method="auto")


def estimate_edge_product(
    distribution: HardCoreDistribution | ColoringDistribution,
    delta: float,
    proven: bool,
    context: SamplingContext,
) -> tuple[LogMean, str]:
    """Return the estimate of the count, and its guarantee."""
    edge_count = len(distribution.arcs.indices) // 2
    distribution, log_value, min_ratio = _prepare_distribution(distribution)
    sample_count = _compute_sample_size(edge_count, min_ratio, context.epsilon, delta, proven)
    total_cost = edge_count * (_STAGE_COST + sample_count * distribution.arcs.size * _CELL_COST)
    check_budget(total_cost, context.max_steps, "the product over edges", _AUTO_METHOD_REMEDY)
    stage_context = replace(
        context,
        sample_count=math.ceil(sample_count),
        epsilon=min(context.epsilon / (6 * edge_count), 1e-6),
    )
    variance, is_heuristic = (_UNOBSERVED_VIOLATION_COUNT / stage_context.sample_count) ** 2, False
    for previous_arcs, edge in _iter_stages(distribution.arcs):
        ratio, guarantee = _estimate_edge_ratio(
            replace(distribution, arcs=previous_arcs), edge, stage_context
        )
        is_heuristic |= guarantee == "heuristic"
        log_value += math.log(ratio)
        variance += (1 - ratio) / (ratio * stage_context.sample_count)
    mean = LogMean(log_value, math.sqrt(variance), edge_count * stage_context.sample_count)
    return mean, "heuristic" if is_heuristic else "proven" if proven else "normal"


def _prepare_distribution(
    distribution: HardCoreDistribution | ColoringDistribution,
) -> tuple[HardCoreDistribution | ColoringDistribution, float, float]:
    """Return the reordered distribution, its edgeless log weight, and a lower bound on ratios."""
    if isinstance(distribution, HardCoreDistribution):
        vacancy_probability = 1 / (1 + distribution.fugacities.max())
        return (
            distribution,
            float(np.log1p(distribution.fugacities).sum()),
            vacancy_probability * (2 - vacancy_probability),
        )
    order, degeneracy = compute_degeneracy_order(
        distribution.arcs, distribution.color_count - distribution.palette.sizes
    )
    if distribution.color_count <= degeneracy:
        raise ReducibleChainError(
            "with no more colors than the degeneracy, an edge's ratio could be 0",
            _AUTO_METHOD_REMEDY,
        )
    palette = distribution.palette.restrict(order)
    labels = States(distribution.labels.take(order), distinct=True)
    ordered = ColoringDistribution(labels, palette.arcs, distribution.color_count, palette.allowed)
    # The later endpoint of a new edge has at least `color_count - degeneracy + 1` available colors.
    return (
        ordered,
        float(np.log(palette.sizes).sum()),
        1 - 1 / (distribution.color_count - degeneracy + 1),
    )


def _compute_sample_size(
    edge_count: int, min_ratio: float, epsilon: float, delta: float, proven: bool
) -> float:
    if proven:
        # The theorem is for ratios of at least a half.
        return edge_product_samples(edge_count, epsilon, delta) * max(0.5 / min_ratio, 1)
    quantile = compute_student_quantile(_MIN_SAMPLES, delta) / math.log1p(epsilon)
    return max(
        quantile * quantile * edge_count * (1 - min_ratio) / min_ratio, _MIN_SAMPLES / min_ratio
    )


def _iter_stages(arcs: Arcs) -> Iterator[tuple[Arcs, tuple[int, int]]]:
    """Yield ``(arcs of the preceding edges, edge)`` for each edge."""
    lower = arcs.select(arcs.get_row_indices() > arcs.indices)
    tails, heads = lower.get_row_indices(), lower.indices
    for count in range(len(tails)):
        entries = np.ones(count), (tails[:count], heads[:count])
        lower_triangle = sp.csr_array(entries, shape=(arcs.size, arcs.size))
        yield Arcs.from_sparse(lower_triangle + lower_triangle.T), (tails[count], heads[count])


def _estimate_edge_ratio(
    distribution: HardCoreDistribution | ColoringDistribution,
    edge: tuple[int, int],
    context: SamplingContext,
) -> tuple[float, str]:
    """Return the fraction of samples that remain valid with `edge`, and their guarantee."""
    scheme = choose_scheme(distribution, context)
    chunk_size, violation_count = max(_CHUNK_CELLS // distribution.arcs.size, 1), 0
    for start in range(0, context.sample_count, chunk_size):
        rows = draw_samples(
            scheme,
            distribution,
            replace(context, sample_count=min(chunk_size, context.sample_count - start)),
        )
        u, v = rows[:, edge].T
        violation_count += int(
            np.count_nonzero(u == v if isinstance(distribution, ColoringDistribution) else u & v)
        )
    return 1 - violation_count / context.sample_count, scheme.guarantee
