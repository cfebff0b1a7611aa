"""The interface of cover-time estimators: their context, result and stopping rule."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from graphwalks.core.budget import Budget
from graphwalks.core.errors import (
    BudgetError,
    ConvergenceError,
    Remedy,
    suggest_function,
    suggest_options,
)
from graphwalks.core.estimate import compute_student_quantile
from graphwalks.core.rng import draw_key
from graphwalks.core.runner import Runner, Workers

DEFAULT_MAX_STEPS = 200_000_000_000
NORMAL_LIMIT_TRIALS = 10**9
"""A trial count at which Student's quantile is the normal quantile, to nine digits."""
PERTURBED_PROFILE_COUNT = 8
BOUND_Z_SCORE = 1.95
"""A bound divided by this is a standard error whose 95% interval contains the whole bound."""
# Student's 95% quantile at some hundreds of trials, with a margin for the bias of target pruning.
_HALF_WIDTH_Z_SCORE = 1.98
# A cover time is skewed like a Gumbel variate, so a small sample with a low mean also has a low
# variance, and often no visible skew. The error of N trials is raised by this number over N.
_SKEW_TRIAL_COUNT = 12


class FallbackError(Exception):
    """The estimator does not apply, or a later one is cheaper. It never leaves the dispatch."""


class EstimatorResult(NamedTuple):
    """A mean cover time and, if known, the probability that each state is visited last."""

    value: float
    standard_error: float
    trials: int
    method: str
    last_probabilities: np.ndarray | None
    times: np.ndarray | None = None
    """The cover time of each trial; only for direct simulation of the original chain."""


class Estimator(Protocol):
    """A cover-time estimator. Any method may raise `FallbackError` or `BudgetError`."""

    def estimate(self, distribution: np.ndarray, elapsed: float) -> EstimatorResult:
        """Estimate `elapsed` plus the cover time from a start drawn from `distribution`."""

    def compute_profiles(self) -> np.ndarray:
        """Return the cover time from each start, up to a constant, as the first row.

        Each further row is perturbed by one standard error. A smaller `rtol` refines the rows.
        """


@dataclass
class SimulationContext:
    """The tolerance and resources of one call. Costs are in steps of an unbiased walk."""

    rtol: float
    generator: np.random.Generator
    runner: Runner
    workers: Workers
    max_steps: float
    remedies: tuple[Remedy, ...] = ()
    """Suggestions for error messages, in addition to raising `max_steps`."""
    _budget: Budget = field(init=False)

    def __post_init__(self) -> None:
        self._budget = Budget(min(self.max_steps, 1e300))  # An int may exceed the float range.

    @property
    def step_count(self) -> int:
        return int(self._budget.spent)

    @property
    def remaining_steps(self) -> float:
        return self._budget.remaining

    def record_steps(self, step_count: int) -> None:
        """Count steps that have already run, even if they exceed the budget."""
        self._budget.spent += step_count

    @contextmanager
    def scale_rtol(self, factor: float) -> Iterator[None]:
        """Multiply `rtol` by `factor` within the block."""
        rtol = self.rtol
        self.rtol *= factor
        try:
            yield
        finally:
            self.rtol = rtol

    def draw_key(self) -> np.uint64:
        return draw_key(self.generator)

    def sample_starts(self, distribution: np.ndarray, count: int) -> np.ndarray:
        """Draw the starts of `count` trials; trial ``k`` uses ``starts[k % len(starts)]``."""
        support = np.flatnonzero(distribution)
        if len(support) == 1:
            return support
        return self.generator.choice(support, count, p=distribution[support] / distribution.sum())

    def compute_max_error(self, value: float) -> float:
        """Return the standard error at which the 95% interval is within `rtol` of `value`."""
        return self.rtol * value / _HALF_WIDTH_Z_SCORE

    def meets_rtol(self, value: float, error: float) -> bool:
        """Return whether the normal 95% interval of a standard `error` is within `rtol`."""
        return compute_student_quantile(NORMAL_LIMIT_TRIALS, 0.05) * error <= self.rtol * value

    def predict_trial_count(self, variation: float) -> float:
        """Return the trial count needed for `rtol`, given the coefficient of variation."""
        return min(variation / self.compute_max_error(1), 1e100) ** 2

    def require_steps(self, cost: float, cost_limit: float = math.inf) -> None:
        """Raise `FallbackError` above `cost_limit`, and `BudgetError` above the budget."""
        if cost > cost_limit:
            raise FallbackError
        if not cost <= self.remaining_steps:
            raise self.make_budget_error(f"it needs about {self.step_count + cost:.2g} steps")

    def make_budget_error(self, reason: str) -> BudgetError:
        return BudgetError(
            f"covering takes too long to simulate: {reason}, "
            f"and the limit is {self.max_steps:.2g} steps",
            *self.remedies,
            suggest_options("raise {}", max_steps=...),
            suggest_function("cover_time_bounds"),
        )

    def make_convergence_error(self, typical_time: float) -> ConvergenceError:
        return ConvergenceError(
            f"walks take about {typical_time:.4g}, but some states have much larger hitting "
            "times, so the mean may be dominated by walks too rare to simulate",
            *self.remedies,
            suggest_function("cover_time_bounds"),
        )


def compute_error_and_trial_count(
    context: SimulationContext,
    times: np.ndarray,
    elapsed: float,
    tail_bound: float,
    min_trials: float,
) -> tuple[float, int]:
    """Return the standard error of the mean of `times`, and the total trial count required.

    N trials easily miss an event of probability 1/N. Such an event adds at most `tail_bound` to a
    trial, so the error is at least ``tail_bound / N``.
    """
    trial_count, mean_time = len(times), elapsed + float(times.mean())
    # Squares overflow long before the times do.
    deviations = (times - times.mean()) / (mean_time or 1)
    variation = float(deviations.std(ddof=1)) if trial_count > 1 else math.inf
    error = (
        max(variation * mean_time / math.sqrt(trial_count), tail_bound / trial_count)
        if mean_time
        else 0.0
    )
    if math.isfinite(min_trials):
        error *= 1 + _SKEW_TRIAL_COUNT / trial_count
    required_trials = max(min_trials, trial_count)
    if variation * math.sqrt(trial_count) > 1e-9 and trial_count > 1:
        # Cochran's rule, doubled. A single outlier gives a squared skewness near N, hence the
        # limit.
        skewness_trials = min(
            50 * (np.mean(deviations**2 * deviations) / variation**3) ** 2, 4 * trial_count
        )
        if skewness_trials > required_trials and 4 * error < context.compute_max_error(mean_time):
            # The outliers are small relative to `rtol`, so widen the interval instead of adding
            # trials.
            error *= 2
        else:
            required_trials = max(required_trials, skewness_trials)
    if error * (1 + 1 / trial_count) > context.compute_max_error(mean_time):
        required_trials = max(
            required_trials + 1,
            2 * _SKEW_TRIAL_COUNT
            + 1.02
            * max(
                context.predict_trial_count(variation),
                tail_bound / context.compute_max_error(mean_time),
            ),
        )
    return error, math.ceil(min(required_trials, 1e18))
