"""Averaging of unbiased estimates of a count, to a requested relative error.

The *resolution* of an estimator is its number of annealing sweeps or of particles.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from graphwalks.core.budget import check_budget
from graphwalks.core.errors import ConvergenceError, suggest_options
from graphwalks.core.estimate import compute_student_quantile
from graphwalks.sampling.engine.plans import MAX_STEPS_REMEDY, SamplingContext

_BUDGET_REMEDIES = (
    suggest_options(
        "raise {}, since the cost is inversely proportional to its square", epsilon=...
    ),
    MAX_STEPS_REMEDY,
)
# Above this, the estimates are too skewed for a normal approximation of their mean.
_MAX_LOG_VARIANCE = 0.3
# A larger relative variance indicates a heavy tail that the pilot run missed.
_MAX_RELATIVE_VARIANCE = 1.5
_PILOT_TRIALS, _MIN_TRIALS = 24, 48  # These estimate the standard deviation to about 15% and 10%.
# Eight trials suffice to detect a variance of 4 times the limit.
_PROBE_TRIALS, _HIGH_VARIANCE_RATIO = 8, 4
# Without a mixing guarantee, tuning gets these fractions of the budget, so that it fails within a
# minute.
_HIGH_VARIANCE_BUDGET_FRACTION, _LOW_VARIANCE_BUDGET_FRACTION = 0.05, 0.25
_TRIAL_SAFETY_FACTOR = 1.5  # Inflates the trial count, since the pilot variance is noisy.
_UNOBSERVED_EVENT_COUNT = 2
"""Rare events added to the standard error. At 95% confidence this covers about 4 events, the
Poisson upper limit when none is observed."""


class CountEstimator(NamedTuple):
    """A source of independent, unbiased estimates, whose variance falls with the resolution."""

    run_block: Callable[[int, np.uint64, np.ndarray], np.ndarray]
    """Maps ``(resolution, stream, cancel_flag)`` to one row per trial, whose first column is the
    logarithm of the estimate."""
    trials_per_block: int
    min_resolution: int
    estimate_cost: Callable[[int], float]
    """The elementary steps of a block at a given resolution."""
    rare_event_effect: Callable[[int], float]
    """The relative change in an estimate that one rare event may cause at a given resolution."""
    is_rapidly_mixing: bool = True
    """Whether the variance is known to be inversely proportional to the resolution."""


class LogMean(NamedTuple):
    """An estimate in log space."""

    log_value: float
    relative_error: float
    trials: int

    @classmethod
    def from_logs(
        cls, log_estimates: np.ndarray, rare_event_effect: float | None = None
    ) -> LogMean:
        """Average the estimates whose logarithms are `log_estimates`.

        With `rare_event_effect`, the error also covers unobserved outcomes: rare events, since a
        sample variance of 0 does not imply a true variance of 0, or a repeat of the largest
        estimate, since the distribution is skewed.
        """
        log_mean = float(logsumexp(log_estimates)) - math.log(len(log_estimates))
        ratios = np.exp(log_estimates - log_mean)
        sampling_error = float(ratios.std(ddof=1)) / math.sqrt(len(log_estimates))
        rare_event_error = (
            0
            if rare_event_effect is None
            else max(_UNOBSERVED_EVENT_COUNT * rare_event_effect, ratios.max() - 1)
            / len(log_estimates)
        )
        rounding_error = 16 * math.ulp(max(abs(log_mean), 1))
        return cls(
            log_mean,
            math.hypot(sampling_error, rare_event_error, rounding_error),
            len(log_estimates),
        )


def tune_resolution(estimator: CountEstimator, context: SamplingContext) -> tuple[int, np.ndarray]:
    """Raise the resolution until the variance is acceptable; return it and its pilot trials."""
    resolution = predicted_resolution = estimator.min_resolution
    budget_fraction, is_rapidly_mixing = math.inf, estimator.is_rapidly_mixing
    while True:
        total_cost = math.ceil(_MIN_TRIALS / estimator.trials_per_block) * estimator.estimate_cost(
            predicted_resolution
        )
        if total_cost > budget_fraction * context.max_steps:
            raise ConvergenceError("the variance of the estimates stays too high", MAX_STEPS_REMEDY)
        check_budget(total_cost, context.max_steps, "counting to any accuracy", MAX_STEPS_REMEDY)
        pilot = _run_trials(estimator, resolution, _PROBE_TRIALS, context)
        if (
            len(pilot) < _PILOT_TRIALS
            and _compute_variance_ratio(pilot[:, 0]) <= _HIGH_VARIANCE_RATIO
        ):
            pilot = np.vstack(
                [pilot, _run_trials(estimator, resolution, _PILOT_TRIALS - len(pilot), context)]
            )
        if (variance_ratio := _compute_variance_ratio(pilot[:, 0])) <= 1:
            return resolution, pilot
        previous_resolution = resolution
        resolution = math.ceil(
            resolution * min(max(1.5 * variance_ratio, 2), 8 if is_rapidly_mixing else 3)
        )
        predicted_resolution = (
            math.ceil(previous_resolution * variance_ratio)
            if is_rapidly_mixing and variance_ratio < math.inf
            else resolution
        )
        budget_fraction = (
            math.inf
            if is_rapidly_mixing
            else _HIGH_VARIANCE_BUDGET_FRACTION
            if variance_ratio > _HIGH_VARIANCE_RATIO
            else _LOW_VARIANCE_BUDGET_FRACTION
        )


def estimate_log_mean(
    estimator: CountEstimator,
    tuning_result: tuple[int, np.ndarray],
    delta: float,
    context: SamplingContext,
) -> LogMean:
    """Choose the trial count from the pilot in `tuning_result`, then average new trials."""
    (resolution, pilot), log_estimates = tuning_result, np.empty(0)
    required_trials = _compute_required_trials(
        LogMean.from_logs(pilot[:, 0]), delta, context.epsilon
    )
    while True:
        total_cost = (
            required_trials / estimator.trials_per_block * estimator.estimate_cost(resolution)
        )
        check_budget(total_cost, context.max_steps, "counting", _BUDGET_REMEDIES)
        log_estimates = np.append(
            log_estimates,
            _run_trials(estimator, resolution, required_trials - len(log_estimates), context)[:, 0],
        )
        mean = LogMean.from_logs(log_estimates, estimator.rare_event_effect(resolution))
        if len(log_estimates) * mean.relative_error**2 > _MAX_RELATIVE_VARIANCE:
            refined_estimator = estimator._replace(min_resolution=2 * resolution)
            return estimate_log_mean(
                refined_estimator, tune_resolution(refined_estimator, context), delta, context
            )
        if compute_student_quantile(mean.trials, delta) * mean.relative_error <= context.epsilon:
            return mean
        updated_trials = _compute_required_trials(
            LogMean.from_logs(log_estimates), delta, context.epsilon
        )
        required_trials = max(updated_trials, 1.25 * len(log_estimates))


def _compute_variance_ratio(log_estimates: np.ndarray) -> float:
    """Return the upper semivariance of `log_estimates` relative to the variance limit.

    The lower tail is ignored, because underestimates have little effect on the mean.
    """
    # Over a quarter of the estimates are 0.
    if 4 * np.count_nonzero(log_estimates == -math.inf) > len(log_estimates):
        return math.inf
    return (
        2
        * float(np.mean(np.maximum(log_estimates - np.median(log_estimates), 0) ** 2))
        / _MAX_LOG_VARIANCE
    )


def _run_trials(
    estimator: CountEstimator, resolution: int, trial_count: float, context: SamplingContext
) -> np.ndarray:
    block_count = math.ceil(trial_count / estimator.trials_per_block)
    return context.run_blocks(
        partial(estimator.run_block, resolution), block_count, estimator.estimate_cost(resolution)
    )


def _compute_required_trials(mean: LogMean, delta: float, epsilon: float) -> float:
    quantile = compute_student_quantile(max(mean.trials, _MIN_TRIALS), delta)
    ratio = quantile * mean.relative_error / epsilon
    return max(_TRIAL_SAFETY_FACTOR * mean.trials * ratio * ratio, _MIN_TRIALS)
