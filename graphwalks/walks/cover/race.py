"""Select the worst start among candidates, for queries that have no cover-time profile."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from graphwalks.analysis.hitting import compute_hitting_times
from graphwalks.core.errors import ConvergenceError
from graphwalks.core.snapshot import Snapshot
from graphwalks.solvers.graph_traversal import compute_hop_distances
from graphwalks.walks.cover.estimators.base import EstimatorResult
from graphwalks.walks.cover.estimators.direct_simulation import PILOT_TRIALS, DirectSimulation
from graphwalks.walks.cover.problem import CoverQuery

MAX_EXHAUSTIVE_STARTS = 200
RACE_RTOL_FRACTION = 0.59
"""The part of `rtol` left for the final estimate, which adds in quadrature to the race's error."""
_CANDIDATE_COUNT, _MIN_TRIALS_PER_START = 16, 8
# A race may take this many steps, about a second, or this many times those of one estimate.
_CHEAP_RACE_STEPS, _RACE_COST_RATIO = 5e8, 4
# Only the bound of the true worst start must hold, but it is examined in every round.
_BOUND_Z_SCORE, _TIE_Z_SCORE = 2.5, 2
# Estimates at these coarse tolerances first eliminate the starts with much lower cover times.
_COARSE_RTOLS = 0.15, 0.04

type StartEstimator = Callable[[int, float], EstimatorResult]
"""Estimates the cover time from a start, to a relative tolerance."""


class RaceResult(NamedTuple):
    """The selected start, its ties, and the relative standard error due to the selection."""

    start: int
    tied: np.ndarray
    error: float
    candidate_count: int
    """The number of starts that `error` accounts for."""


def select_candidate_starts(query: CoverQuery, generator: np.random.Generator) -> np.ndarray:
    """Return every state of a small chain, or heuristic candidates for the worst start.

    The cover time tends to be highest from inside a metastable region or from the center, since a
    peripheral start has already visited one remote state. For partial cover the peripheral states
    are worst, so they are included too.
    """
    chain, state_count = query.node_chain, len(query.node_chain)
    if state_count <= MAX_EXHAUSTIVE_STARTS:
        return np.arange(state_count)
    steps = chain.steps
    inflow = np.bincount(steps.indices, steps.data, state_count)
    hub = int(chain.weights.get_degrees().argmax())

    def compute_distances(origin: int) -> np.ndarray:
        return compute_hop_distances(steps, np.arange(state_count) == origin)

    endpoint = int(compute_distances(hub).argmax())
    endpoint_distances = compute_distances(endpoint)
    opposite_endpoint = int(endpoint_distances.argmax())
    center = int(np.maximum(endpoint_distances, compute_distances(opposite_endpoint)).argmin())
    # A peripheral dense region is slow to leave, and a start next to its endpoint must still visit
    # that endpoint.
    endpoint_neighbor = int(steps.indices[steps.indptr[opposite_endpoint]])
    candidates = [
        hub,
        center,
        endpoint,
        opposite_endpoint,
        endpoint_neighbor,
        int(inflow.argmax()),
        int(inflow.argmin()),
    ]
    candidates.append(int(chain.weights.sum_rows().argmax()))
    for target_mask in (query.problem.targets[:state_count], np.arange(state_count) == hub):
        with suppress(ConvergenceError):
            if target_mask.any() and not target_mask.all():
                times = compute_hitting_times(chain, target_mask)
                candidates.append(int(np.nan_to_num(times, posinf=0).argmax()))
    candidates += _find_farthest_sources(chain, [endpoint, opposite_endpoint, int(inflow.argmin())])
    candidates += generator.choice(state_count, _CANDIDATE_COUNT, replace=False).tolist()
    return np.array(list(dict.fromkeys(candidates))[:_CANDIDATE_COUNT])


def race_starts(simulation: DirectSimulation, starts: np.ndarray) -> RaceResult:
    """Sample each start until its upper confidence bound is within `rtol` of the leader's mean.

    If that is too expensive, the starts with the lowest means stop being candidates. The final
    estimate must use new trials, to avoid selection bias.
    """
    context, initial_steps = simulation.context, simulation.context.step_count
    indices = np.tile(np.arange(len(starts)), _MIN_TRIALS_PER_START)
    times = simulation.run(starts[indices], min(PILOT_TRIALS, len(indices))).times
    if len(times) < len(indices):
        remaining_starts = starts[indices[len(times) :]]
        times = np.append(times, simulation.run(remaining_starts, len(remaining_starts)).times)
    scale, moments = float(times.max()) or 1, np.zeros((3, len(starts)))
    candidate_mask = np.ones(len(starts), np.bool_)
    while True:
        moments += [np.bincount(indices, (times / scale) ** k, len(starts)) for k in range(3)]
        counts, means = moments[0], moments[1] / moments[0]
        variances = np.maximum(moments[2] - counts * means**2, 0) / (counts - 1)
        leader = int(np.where(candidate_mask, means, -1).argmax())
        # A few skewed trials underestimate the variance when they underestimate the mean.
        variation = math.sqrt(counts @ variances / (counts @ means**2 or 1))
        deviations = np.maximum(np.sqrt(variances), variation * means[leader])
        margins = _BOUND_Z_SCORE * deviations / np.sqrt(counts)
        final_trials = simulation.trials or context.predict_trial_count(variation)
        rtol = 2 * variation / math.sqrt(final_trials) if simulation.trials else context.rtol
        other_mask = candidate_mask & (np.arange(len(starts)) != leader)
        other_bound = (means + margins)[other_mask].max(initial=0)
        threshold = (1 + max(rtol, 1e-9)) * means[leader]
        active = np.flatnonzero(candidate_mask & (means + margins > threshold))
        if not len(active) or other_bound <= means[leader] - margins[leader]:
            break
        required_counts = (_BOUND_Z_SCORE * deviations / (threshold - means).clip(1e-12)) ** 2
        new_counts = np.ceil((required_counts - counts).clip(counts / 4, counts)).astype(np.int64)
        final_steps = final_trials * simulation.mean_steps
        context.require_steps(final_steps)
        budget = max(
            min(_CHEAP_RACE_STEPS, context.remaining_steps / 2), _RACE_COST_RATIO * final_steps
        )
        round_trials = (budget - context.step_count + initial_steps) / simulation.mean_steps / 2
        active = active[np.argsort(-means[active], kind="stable")]
        kept_count = max(int(np.searchsorted(new_counts[active].cumsum(), round_trials)), 2)
        candidate_mask[active[kept_count:]] = False
        indices = active[:kept_count].repeat(new_counts[active[:kept_count]])
        times = simulation.run(starts[indices], len(indices)).times
    tie_margins = _TIE_Z_SCORE / _BOUND_Z_SCORE * np.hypot(margins, margins[leader])
    tie_margins = np.minimum(tie_margins, _TIE_Z_SCORE * rtol * means[leader]) + 1e-12
    return RaceResult(
        int(starts[leader]),
        starts[means[leader] - means <= tie_margins],
        max(other_bound / (means[leader] or 1) - 1, 0) / _BOUND_Z_SCORE,
        int(candidate_mask.sum()),
    )


def compare_estimates(
    estimate_from: StartEstimator, starts: np.ndarray, rtol: float
) -> tuple[EstimatorResult, np.ndarray, int]:
    """Return the estimate for the worst of `starts`, that start and its ties, and a count.

    The count is that of the starts that the standard error accounts for.
    """
    candidate_count = len(starts)
    results: dict[int, EstimatorResult] = {}
    for round_rtol in (*(coarse for coarse in _COARSE_RTOLS if coarse > rtol), rtol):
        if len(starts) == 1:
            break
        for start in starts.tolist():
            if start not in results or results[start].standard_error:
                results[start] = estimate_from(start, round_rtol)
        values, errors = np.array([results[start][:2] for start in starts.tolist()]).T
        order = np.argsort(-values, kind="stable")
        margins = _BOUND_Z_SCORE * np.hypot(errors, errors[order[0]]) + 1e-9 * values.max()
        starts = starts[order[(values + margins >= values.max())[order]]]
        if errors.any() and round_rtol > rtol and len(starts) > _CANDIDATE_COUNT:
            candidate_count -= len(starts) - _CANDIDATE_COUNT
            starts = starts[:_CANDIDATE_COUNT]
    if len(starts) == 1 or not errors.any():
        return estimate_from(int(starts[0]), rtol), starts, candidate_count
    # The start is the worst only to within the errors of the comparison.
    result = estimate_from(int(starts[0]), RACE_RTOL_FRACTION * rtol)
    selection_error = min(errors.max(), rtol * result.value / _BOUND_Z_SCORE)
    error = math.hypot(result.standard_error, selection_error)
    return result._replace(standard_error=error), starts, candidate_count


def _find_farthest_sources(chain: Snapshot, remote_states: list[int]) -> list[int]:
    """Return the state with the longest directed path to each of `remote_states`."""
    if not chain.directed:
        return []
    reverse_arcs = chain.steps.transpose()
    states = np.arange(len(chain))
    return [
        int(compute_hop_distances(reverse_arcs, states == state).argmax())
        for state in remote_states
    ]
