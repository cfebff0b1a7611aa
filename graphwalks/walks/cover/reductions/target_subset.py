"""Select a few targets whose cover time is strongly correlated with that of all targets."""

import numpy as np

from graphwalks.walks.cover.problem import CoverProblem
from graphwalks.walks.cover.reductions.hub_hitting_times import (
    HubHittingTimes,
    estimate_collection_time,
)

# Targets are weighted by their probability of being unvisited at this fraction of the time at which
# one is expected to remain.
_TIME_FRACTION = 0.7


def sample_late_targets(
    problem: CoverProblem, hub_times: HubHittingTimes, count: int, generator: np.random.Generator
) -> np.ndarray:
    """Draw the indices of `count` targets, each weighted by its probability of a late first visit.

    On a road map these are the most remote ones. On a lattice, where those are adjacent and so
    redundant, the randomness spreads them out.
    """
    indices = np.flatnonzero(problem.targets)
    mean_times = np.maximum(hub_times.times_from_hub, 1 / hub_times.visit_rates)[indices]
    log_weights = -_TIME_FRACTION * estimate_collection_time(mean_times) / mean_times
    # The largest keys are a weighted sample without replacement.
    keys = log_weights + generator.gumbel(size=len(indices))
    return np.sort(indices[np.argsort(-keys, kind="stable")[:count]])
