"""Reduce the targets to those that determine the cover time, with a rigorous bound on the bias."""

import math

import numpy as np

from graphwalks.analysis.hitting import compute_hitting_times
from graphwalks.solvers.graph_traversal import compute_hop_distances
from graphwalks.walks.cover.problem import CoverProblem
from graphwalks.walks.cover.reductions.hub_hitting_times import (
    HubHittingTimes,
    bound_expected_excess,
)
from graphwalks.walks.dominators import compute_immediate_dominators

# The fraction of the interval's half-width that the dropped targets may contribute.
_BIAS_FRACTION = 1 / 20
# The number of most remote targets to compare. Each costs one column of a block solve.
_CANDIDATE_COUNT = 8
_MAX_CLUSTERS = 64
# Quadrature grid, as fractions of the maximum hitting time.
_TIME_GRID = np.geomspace(1e-9, 1, 400)


def drop_dominating_targets(problem: CoverProblem, distribution: np.ndarray | None) -> CoverProblem:
    """Drop the targets that are on every path to another target, and so are never last."""
    chain = problem.chain
    if problem.target_index is not None or (
        distribution is None and (chain.directed or not problem.is_irreducible)
    ):
        return problem
    if distribution is not None:
        return problem.select_targets(
            compute_immediate_dominators(chain.rates, distribution > 0, problem.targets)[1]
        )
    # In an undirected graph, a walk that visits two targets visits every cut vertex between them.
    farthest = np.where(
        problem.targets, compute_hop_distances(chain.rates, np.arange(len(chain)) == 0), -1
    ).argmax()
    root_mask = np.arange(len(chain)) == farthest
    return problem.select_targets(
        root_mask | compute_immediate_dominators(chain.rates, root_mask, problem.targets)[1]
    )


def predict_remote_targets(
    problem: CoverProblem, hub_times: HubHittingTimes, rtol: float
) -> np.ndarray:
    """Predict, without a solve, the mask of the targets that `prune_targets` keeps."""
    times_from_hub = np.where(problem.targets, hub_times.times_from_hub, 0)
    largest_times = -np.sort(-times_from_hub[times_from_hub >= times_from_hub.max() / 100])[
        :_CANDIDATE_COUNT
    ]
    time, _ = _find_shortfall_threshold(
        largest_times, np.zeros(len(largest_times)), _BIAS_FRACTION * rtol * largest_times[0]
    )
    return times_from_hub > time / 5


def prune_targets(
    problem: CoverProblem, hub_times: HubHittingTimes, distribution: np.ndarray | None, rtol: float
) -> tuple[CoverProblem, float]:
    """Drop the targets that are visited long before the most remote ones; also bound the bias.

    For any time t, the bias is at most the expected excess of the dropped targets' hitting times
    over t, plus the expected shortfall of the remote targets' cover time below t. If `distribution`
    is None, the start is the worst one, which is near none of the remote targets.
    """
    indices = np.flatnonzero(problem.distinct_targets)
    times_from_hub = hub_times.times_from_hub.copy()
    if problem.target_index is not None:
        np.minimum.at(times_from_hub, problem.target_index, hub_times.times_from_hub)
    indices = indices[np.argsort(times_from_hub[indices], kind="stable")]
    candidates = indices[: -_CANDIDATE_COUNT - 1 : -1]
    max_times, gaps, lower_bound = _compute_hitting_gaps(
        problem, hub_times, candidates, distribution
    )
    selected: list[int] = []
    time = shortfall = 0.0
    for candidate in range(len(candidates)):
        trial_set = [*selected, candidate]
        max_gaps = gaps[np.ix_([*trial_set, -1], trial_set)].max(axis=0)
        trial_time, trial_shortfall = _find_shortfall_threshold(
            max_times[trial_set], max_gaps, _BIAS_FRACTION * rtol * lower_bound / 2
        )
        if trial_time > time:
            selected, time, shortfall = trial_set, trial_time, trial_shortfall
    excesses = bound_expected_excess(
        times_from_hub[indices] + hub_times.times_to_hub.max(), time
    ).cumsum()
    dropped_count = int(np.searchsorted(excesses, _BIAS_FRACTION * rtol * lower_bound / 2))
    if not (dropped_count and selected):
        return problem, 0.0
    kept_indices = np.append(indices[dropped_count:], candidates[selected])
    return problem.select_targets(kept_indices), shortfall + float(excesses[dropped_count - 1])


def _compute_hitting_gaps(
    problem: CoverProblem,
    hub_times: HubHittingTimes,
    candidates: np.ndarray,
    distribution: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Compute the hitting-time statistics of the `candidates`.

    Returns each candidate's maximum hitting time; the relative gap below that maximum from each
    other candidate (one row each) and from the start (last row); and the largest hitting time from
    the start, which is a lower bound on the cover time.
    """
    max_times = np.zeros(len(candidates))
    gaps = np.zeros((len(candidates) + 1, len(candidates)))
    lower_bound = 0.0
    if problem.target_index is None:
        all_times, errors = hub_times.compute_hitting_times_to(candidates)
    else:
        masks = (problem.select_targets(candidate).targets for candidate in candidates)
        all_times = np.array([compute_hitting_times(problem.chain, mask) for mask in masks])
        errors = np.zeros((len(candidates), 1))
    members = [np.flatnonzero(problem.select_targets(other).targets) for other in candidates]
    for k, (times, error) in enumerate(zip(all_times, errors, strict=True)):
        max_times[k], min_times = (times + error).max(), np.maximum(times - error, 0)
        from_start = float(min_times.max() if distribution is None else distribution @ min_times)
        from_candidates = [min_times[indices].min() for indices in members]
        gaps[:, k] = 1 - np.append(from_candidates, from_start) / max_times[k]
        gaps[k, k], lower_bound = 0, max(lower_bound, from_start)
    return max_times, gaps, lower_bound


def _find_shortfall_threshold(
    max_times: np.ndarray, gaps: np.ndarray, tolerance: float
) -> tuple[float, float]:
    """Return the largest t with ``E[max(t - C, 0)] <= tolerance``, and that expectation.

    C is the cover time of the given targets. A target with mean hitting time h from the current
    state, and at most H from any state, is visited within t with probability at most
    ``(H - h + t) / H``. A union bound over the orders of k targets gives the product below.
    """
    times = _TIME_GRID * max_times.max()
    probabilities = np.prod(len(gaps) * gaps + times[:, None] / max_times, axis=1).clip(0, 1)
    shortfalls = (probabilities * np.diff(times, prepend=0)).cumsum()
    index = int(np.searchsorted(shortfalls, tolerance)) - 1
    return (float(times[index]), float(shortfalls[index])) if index >= 0 else (0.0, 0.0)


def can_cluster_targets(problem: CoverProblem, hub_times: HubHittingTimes, rtol: float) -> bool:
    """Return whether most targets are visited often enough to form tight clusters."""
    return_times = np.sort(1 / hub_times.visit_rates[problem.targets])
    return bool(
        return_times[-min(_MAX_CLUSTERS, len(return_times))]
        < _BIAS_FRACTION * rtol * hub_times.commute_times.max()
    )


def cluster_targets(
    problem: CoverProblem, hub_times: HubHittingTimes, rtol: float
) -> tuple[CoverProblem, float]:
    """Keep one representative per cluster of targets (greedy k-center); also bound the bias.

    Matthews' bound limits the time to cover a cluster after its representative is visited.
    """
    indices = np.flatnonzero(problem.targets)
    min_distances, clusters = np.full(len(indices), np.inf), np.zeros(len(indices), np.int64)
    representatives = [int(hub_times.commute_times[indices].argmax())]
    diameter = 0.0
    bias_bound = math.inf
    while True:
        commute_times = hub_times.bound_commute_times(indices[representatives[-1]])[indices]
        commute_times[representatives[-1]], diameter = 0, diameter or commute_times.max()
        clusters[commute_times < min_distances] = len(representatives) - 1
        min_distances = np.minimum(min_distances, commute_times)
        radii = np.zeros(len(representatives))
        np.maximum.at(radii, clusters, min_distances)
        bias_bound = float(
            2 * radii @ (1 + np.log(np.bincount(clusters, minlength=len(representatives)).clip(1)))
        )
        if bias_bound <= _BIAS_FRACTION * rtol * diameter or len(representatives) == _MAX_CLUSTERS:
            return problem.select_targets(indices[representatives]), bias_bound
        representatives.append(int(min_distances.argmax()))
