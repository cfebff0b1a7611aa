"""Hit-or-miss Monte Carlo estimates of π and of the volume of the unit ball."""

import math

import numpy as np

from graphwalks.core.budget import check_budget
from graphwalks.core.errors import TooLargeError, suggest_function
from graphwalks.core.formatting import format_value
from graphwalks.core.jit import is_cancelled, kernel
from graphwalks.core.rng import Seed, draw_key
from graphwalks.core.runner import Runner, Workers
from graphwalks.core.splitmix import derive_stream, draw_bits, to_uniform
from graphwalks.core.validation import check_count, check_positive
from graphwalks.montecarlo.hit_or_miss import HitEstimate
from graphwalks.montecarlo.sample_sizes import LOOSER_TOLERANCE_REMEDIES, sample_size

_UNDERFLOW_DIMENSION = 500  # A dimension by which the volume has underflowed.
_MAX_DIMENSION = 200  # The hit probability is then 1e-169.
_POINTS_PER_BLOCK = 256


def ball_volume(dimension: int) -> float:
    """Compute the volume of the unit ball, ``π^(d/2) / Γ(1 + d/2)``.

    Parameters
    ----------
    dimension
        The dimension ``d``.

    Returns
    -------
    float
        The volume, which underflows to 0 above ``d = 452``.

    Examples
    --------
    >>> round(gw.montecarlo.ball_volume(10), 6)
    2.550164
    """
    dimension = min(check_count("dimension", dimension), _UNDERFLOW_DIMENSION)
    factors = (math.tau / d for d in range(2 + dimension % 2, dimension + 1, 2))
    return math.prod(factors, start=1.0 + dimension % 2)


def estimate_ball_volume(
    dimension: int,
    *,
    epsilon: float = 0.1,
    delta: float = 0.05,
    trials: int | None = None,
    budget: float = 1e10,
    rng: Seed = None,
    workers: Workers = None,
    progress: bool | None = None,
) -> HitEstimate:
    """Estimate the volume of the unit ball from the fraction of uniform points of the cube in it.

    That fraction decays superexponentially in `dimension`, and the sample size grows accordingly.

    Parameters
    ----------
    dimension
        The dimension of the ball.
    epsilon, delta
        The estimate is within a factor 1 ± `epsilon` with probability 1 − `delta`.
    trials
        The number of sample points, which overrides `epsilon` and `delta`.
    budget
        The maximum number of sample points; more raise `BudgetError` before any is drawn.
    rng, workers, progress
        A seed; a thread count or an Executor, which does not affect the result; a progress bar.

    Returns
    -------
    HitEstimate
        The estimated volume, with its hit count and confidence interval.

    Examples
    --------
    >>> estimate = gw.montecarlo.estimate_ball_volume(10, rng=0)
    >>> estimate.trials, round(estimate.value)
    (444373, 3)
    """
    dimension = check_count("dimension", dimension, 1)
    if dimension > _MAX_DIMENSION:
        raise TooLargeError(
            f"no sample point would hit the ball in dimension {format_value(dimension)}",
            suggest_function("ball_volume"),
        )
    if trials is None:
        trials = sample_size(epsilon, delta, ball_volume(dimension) / 2**dimension)
    trials = check_count("trials", trials, 1)
    budget = min(check_positive("budget", budget), 2**62)
    remedies = *LOOSER_TOLERANCE_REMEDIES, suggest_function("ball_volume")
    check_budget(
        min(trials, 1e300), budget, f"the ball of dimension {dimension}", remedies, "points"
    )
    with Runner(workers, progress, label="ball", unit="sample") as runner:
        hits = runner.run(_run_trials, (draw_key(rng), dimension), trials, cost=2 * dimension)
    return HitEstimate.from_hits(sum(hits), trials, 2**dimension)


def estimate_pi(
    *,
    epsilon: float = 0.1,
    delta: float = 0.05,
    trials: int | None = None,
    budget: float = 1e10,
    rng: Seed = None,
    workers: Workers = None,
    progress: bool | None = None,
) -> HitEstimate:
    """Estimate π as the area of the unit disk.

    Parameters
    ----------
    epsilon, delta, trials, budget, rng, workers, progress
        As in `estimate_ball_volume`.

    Returns
    -------
    HitEstimate
        The estimate of π, with its hit count and confidence interval.

    Examples
    --------
    >>> round(gw.montecarlo.estimate_pi(epsilon=0.001, rng=0).value, 2)
    3.14
    """
    return estimate_ball_volume(
        2,
        epsilon=epsilon,
        delta=delta,
        trials=trials,
        budget=budget,
        rng=rng,
        workers=workers,
        progress=progress,
    )


def _run_trials(
    shared: tuple[np.uint64, int], start: int, stop: int, cancel_flag: np.ndarray
) -> int:
    return _count_hits(*shared, start, stop, np.zeros(_POINTS_PER_BLOCK), cancel_flag)


@kernel
def _count_hits(
    key: np.uint64,
    dimension: int,
    start: int,
    stop: int,
    squared_norms: np.ndarray,
    cancel_flag: np.ndarray,
) -> int:
    """Count the sample points ``start .. stop - 1`` that lie in the unit ball.

    Points are processed in blocks, so that the loops vectorize. By symmetry, one orthant suffices.
    """
    hit_count = 0
    for block_start in range(start, stop, _POINTS_PER_BLOCK):
        if is_cancelled(cancel_flag):
            break
        for axis in range(dimension):
            stream = derive_stream(key, axis)
            for point in range(_POINTS_PER_BLOCK):
                squared_norms[point] += to_uniform(draw_bits(stream, block_start + point)) ** 2
        for point in range(_POINTS_PER_BLOCK):
            hit_count += (squared_norms[point] <= 1) & (block_start + point < stop)
            squared_norms[point] = 0
    return hit_count
