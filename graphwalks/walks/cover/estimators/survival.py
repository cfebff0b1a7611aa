"""The cover time of any number of walkers on a small stiff chain, from its survival function.

Independent walkers all avoid a set of targets with the product of their own probabilities, which
repeated squaring gives at any time without subtraction. Inclusion-exclusion over the few remote
targets then gives the probability that covering has not finished. Its sum is the mean.
"""

import math
from itertools import combinations

import numpy as np

from graphwalks.walks.cover.estimators.base import BOUND_Z_SCORE, EstimatorResult, FallbackError
from graphwalks.walks.cover.problem import CoverQuery

_MAX_REMOTE_TARGETS = 12
# Entries of all the matrices together, each of which is used some thousands of times.
_MAX_MATRIX_ENTRIES = 2e6
_MAX_POINTS_PER_OCTAVE, _COARSE_POINTS_PER_OCTAVE = 10_000, 4
# The parts of the tolerance for the omitted targets, and for the first grid interval.
_PRUNING_FRACTION, _STRIDE_FRACTION = 0.1, 0.01
_NEGLIGIBLE_PROBABILITY, _MAX_TIME = 1e-200, 1e180


def integrate_survival(
    query: CoverQuery, distribution: np.ndarray | None, rtol: float
) -> tuple[EstimatorResult, int, np.ndarray]:
    """Return the cover time; and if `distribution` is None, the worst start and its ties.

    With restarts, `distribution` must be a point mass. Raises `FallbackError` if the chain is too
    large, or if too many targets matter.
    """
    problem, size = query.problem, len(query.problem.chain)
    if problem.target_count * size**2 > _MAX_MATRIX_ENTRIES or rtol * _MAX_POINTS_PER_OCTAVE < 1:
        raise FallbackError
    transitions = problem.build_transition_matrix(distribution).toarray()
    if query.walker_starts is not None:
        states, counts = np.unique(query.walker_starts, return_counts=True)
        starts, exponents = np.eye(size)[states], counts[:, None].astype(np.float64)
    else:
        starts = np.eye(len(query.node_chain), size) if distribution is None else distribution[None]
        exponents = query.walkers * np.eye(len(starts))
    target_masks = problem.representatives == np.flatnonzero(problem.distinct_targets)[:, None]

    def sum_survival(
        masks: np.ndarray, weights: np.ndarray, min_stride: float, point_count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        return _sum_survival(
            transitions, starts, exponents, masks, weights, min_stride, point_count
        )

    identity = np.eye(len(target_masks))
    hitting_bounds = sum_survival(target_masks, identity, 1, _COARSE_POINTS_PER_OCTAVE)[1].max(
        axis=1
    )
    order = np.argsort(-hitting_bounds, kind="stable")
    # The walkers have not finished while at least this many targets are unvisited.
    min_unvisited = problem.target_count - query.required_count + 1
    time_scale = hitting_bounds[order[min_unvisited - 1]]
    bias_bounds = np.append(hitting_bounds[order[::-1]].cumsum()[::-1], 0)
    remote_count = int((bias_bounds <= _PRUNING_FRACTION * rtol * time_scale).argmax())
    if (
        not min_unvisited <= remote_count <= _MAX_REMOTE_TARGETS
        or 2**remote_count * size**2 > _MAX_MATRIX_ENTRIES
    ):
        raise FallbackError
    subsets = [
        list(subset)
        for count in range(min_unvisited, remote_count + 1)
        for subset in combinations(order[:remote_count], count)
    ]
    weights = [
        (-1) ** (count - min_unvisited) * math.comb(count - 1, min_unvisited - 1)
        for count in map(len, subsets)
    ]
    (lower,), (upper,) = sum_survival(
        np.array([target_masks[subset].any(axis=0) for subset in subsets]),
        np.array([weights], float),
        _STRIDE_FRACTION * rtol * time_scale,
        math.ceil(1 / rtol),
    )
    values = (lower + upper) / 2
    start = int(values.argmax())
    margin = float((upper - lower).max() / 2 + bias_bounds[remote_count])
    if not margin < 0.99 * rtol * values[start]:
        raise FallbackError
    value, error = float(values[start]), margin / BOUND_Z_SCORE
    if problem.is_subdivided:  # The last of the steps is one jump, the others two.
        value, error = (value + 1) / 2, error / 2
    tied = np.flatnonzero(values >= values[start] - margin)
    return EstimatorResult(value, error, 0, "survival function", None), start, tied


def _sum_survival(
    transitions: np.ndarray,
    starts: np.ndarray,
    exponents: np.ndarray,
    masks: np.ndarray,
    weights: np.ndarray,
    min_stride: float,
    point_count: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return lower and upper Riemann sums, over all times, of nonincreasing functions.

    Entry ``[i, j]`` is for the combination ``weights[i]`` of the probabilities that all walkers
    avoid each of `masks`, with ``exponents[r, j]`` walkers drawn from ``starts[r]``. The grid's
    stride doubles every `point_count` points.
    """
    size = len(transitions)
    matrices = np.zeros((len(masks), size + 1, size + 1))  # The last state absorbs each mask.
    matrices[:, :size, :size] = transitions * ~masks[:, None]
    matrices[:, :size, size], matrices[:, size, size] = masks @ transitions.T, 1
    vectors = np.pad(starts * ~masks[:, None], ((0, 0), (0, 0), (0, 1)))

    def compute_survival() -> np.ndarray:
        probabilities = vectors[..., :size].sum(axis=2).clip(1e-300, 1)
        return np.exp(np.log(probabilities) @ exponents)

    stride, time, survival = 1.0, 0.0, compute_survival()
    lower, upper = np.zeros((2, len(weights), exponents.shape[1]))
    while len(matrices) and time < _MAX_TIME:
        while stride > min_stride / 2 and time < 2 * point_count * stride:
            previous = weights @ survival
            vectors, time = vectors @ matrices, time + stride
            survival = compute_survival()
            upper += stride * previous
            lower += previous + (stride - 1) * (weights @ survival)
        is_active = survival.max(axis=1) > _NEGLIGIBLE_PROBABILITY
        matrices, vectors, survival = matrices[is_active], vectors[is_active], survival[is_active]
        weights, stride = weights[:, is_active], 2 * stride
        matrices = matrices @ matrices
        matrices /= matrices.sum(axis=2, keepdims=True)
    return lower, np.where(weights @ survival > _NEGLIGIBLE_PROBABILITY, math.inf, upper)
