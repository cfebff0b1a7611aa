"""Hitting times and probabilities between all states, and distributions from every start."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import PowerNorm

from graphwalks.analysis.classes import get_class_structure
from graphwalks.analysis.commute import compute_all_hitting_times
from graphwalks.analysis.derived import get_transitions
from graphwalks.analysis.hitting import compute_hitting_probabilities
from graphwalks.analysis.stationary import get_class_distributions
from graphwalks.analysis.transforms import lazy
from graphwalks.core.budget import Budget
from graphwalks.core.chain import get_snapshot
from graphwalks.core.snapshot import Snapshot
from graphwalks.report.page.coloring import COLORMAP, Legend, build_legend, to_color_bytes
from graphwalks.solvers.evolution import Propagator
from graphwalks.solvers.linear import TransientSystem

MAX_PAIRWISE_STATES = 400
PROBABILITY_RESOLUTION = 10_000
"""Distributions are stored in multiples of its reciprocal."""
# An entry takes up to about one byte of the page.
_MAX_DISTRIBUTION_ENTRIES, _MAX_FRAME_COUNT = 3_000_000, 101
# The slider ends when every start is within this total variation distance of its limit.
_LIMIT_DISTANCE, _MIN_STEP_COUNT, _MAX_DOUBLING_COUNT = 0.01, 10, 48
_OPERATION_BUDGET = 2e10
_UNIFORM_COLOR_POSITION = 0.4


class HittingMatrices(NamedTuple):
    """Matrices whose entry ``[i, j]`` is about first reaching state j from state i."""

    probabilities: np.ndarray
    times: np.ndarray
    conditional_times: np.ndarray
    """The mean time given that j is reached; NaN if it cannot be reached."""


class DistributionFrames(NamedTuple):
    times: list[float]
    codes: np.ndarray
    """By frame, start and state: 0 for probability 0, else 1 + the rounded scaled probability."""
    palette: np.ndarray
    """The color of each code."""
    legend: Legend


def compute_hitting_matrices(chain: Snapshot) -> HittingMatrices:
    """Return the hitting probability and the mean hitting times of each pair of states."""
    times = compute_all_hitting_times(chain)
    probabilities, conditional_times = np.ones_like(times), times.copy()
    for target in np.flatnonzero(np.isinf(times).any(axis=0)):
        target_mask = np.arange(len(chain)) == target
        probabilities[:, target] = column = compute_hitting_probabilities(chain, target_mask)
        # E[T; T < inf] solves the hitting time equations with the probabilities as the reward.
        partial_times = TransientSystem(chain.rates, (column > 0) & ~target_mask).solve(column)
        with np.errstate(invalid="ignore"):
            conditional_times[:, target] = partial_times / column
    return HittingMatrices(probabilities, times, conditional_times)


def compute_distribution_frames(
    chain: Snapshot, hitting_probabilities: np.ndarray
) -> DistributionFrames:
    """Return the distribution from every start, at times from 0 until it is near its limit."""
    state_count = len(chain)
    frame_count = min(_MAX_DISTRIBUTION_ENTRIES // state_count**2, _MAX_FRAME_COUNT)
    limits = hitting_probabilities * get_class_distributions(chain)
    times = _choose_times(chain, _find_horizon(chain, limits), frame_count)
    codes = np.empty((len(times), state_count, state_count), np.uint16)
    for frame, matrix in enumerate(_iter_transition_matrices(chain, times)):
        codes[frame] = np.rint(matrix * PROBABILITY_RESOLUTION) + (matrix > 0)
    # One scale for all frames, on which the uniform distribution has a medium color.
    exponent = min(math.log(_UNIFORM_COLOR_POSITION) / -math.log(max(state_count, 2)), 1)
    mappable = ScalarMappable(PowerNorm(exponent, 0, 1), COLORMAP)
    colors = mappable.to_rgba(np.linspace(0, 1, PROBABILITY_RESOLUTION + 1))
    palette = to_color_bytes(np.vstack([np.ones(4), colors]))
    return DistributionFrames(times, codes, palette, build_legend([("0", "#ffffff")], mappable))


def _find_horizon(chain: Snapshot, limits: np.ndarray) -> float:
    """Return a time, within a factor of 2, at which the rows of `limits` are approximated."""
    structure = get_class_structure(chain)
    if not chain.continuous and structure.periods[structure.closed].max() > 1:
        chain = get_snapshot(lazy(chain))  # Unlike the periodic chain, it converges to `limits`.
    unit = 1 / (float(chain.rates.sum_rows().max()) or 1) if chain.continuous else 1
    times = [unit * 2**power for power in range(_MAX_DOUBLING_COUNT)]
    for time, matrix in zip(times, _iter_transition_matrices(chain, times), strict=True):
        if np.abs(matrix - limits).sum(axis=1).max() / 2 <= _LIMIT_DISTANCE:
            return time
    return times[-1]


def _iter_transition_matrices(chain: Snapshot, times: list[float]) -> Iterator[np.ndarray]:
    """Yield the transition matrix over each of the increasing `times`."""
    budget = Budget(_OPERATION_BUDGET, "the distributions")
    propagator = Propagator(get_transitions(chain), chain.continuous, budget)
    for _, block in propagator.evaluate_at_times(np.eye(len(chain)), times):
        yield block.T


def _choose_times(chain: Snapshot, horizon: float, frame_count: int) -> list[float]:
    """Return at most `frame_count` times up to about `horizon`, denser at the start."""
    if chain.continuous:
        first_time = 0.05 / (float(chain.rates.sum_rows().max()) or 1)
        return [0, *dict.fromkeys(_round_times(np.geomspace(first_time, horizon, frame_count - 1)))]
    if horizon < frame_count:
        return list(range(max(int(horizon), _MIN_STEP_COUNT) + 1))
    steps = [0, 1]
    for remaining_count in range(frame_count - 2, 0, -1):
        next_step = steps[-1] * (horizon / steps[-1]) ** (1 / remaining_count)
        steps.append(max(steps[-1] + 1, round(next_step)))
    return list(dict.fromkeys(map(int, _round_times(np.array(steps)))))


def _round_times(times: np.ndarray) -> list[float]:
    return [float(f"{time:.2g}") for time in times.tolist()]
