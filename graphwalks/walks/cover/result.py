"""The result type of `cover_time`."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy.stats import binom

from graphwalks.core.errors import InputError, TooLargeError
from graphwalks.core.estimate import Estimate, Interval, compute_student_quantile
from graphwalks.core.formatting import format_to_precision, format_value
from graphwalks.core.html_repr import make_html_repr
from graphwalks.core.rng import to_generator
from graphwalks.core.runner import Runner
from graphwalks.core.validation import check_fraction
from graphwalks.walks.cover.estimators.base import NORMAL_LIMIT_TRIALS, SimulationContext
from graphwalks.walks.cover.estimators.direct_simulation import (
    MAX_TRIALS,
    PILOT_TRIALS,
    DirectSimulation,
)
from graphwalks.walks.cover.option_dispatch import OptionDispatch
from graphwalks.walks.cover.problem import CoverQuery, resize_states
from graphwalks.walks.cover.problem_builder import TargetLabels

# Walks simulated for `times`: enough for a 99% quantile, and more while they take under a second.
_MIN_SAMPLED_WALKS, _MAX_SAMPLED_WALKS, _CHEAP_SAMPLING_STEPS = 1000, 10_000, 3e8
# The expected number of walks on each side of a quantile, for both ends of its interval to exist.
_MIN_TAIL_WALKS = 10
# A few hundred trials suffice for `last_seen`.
_LAST_SEEN_RTOL = 0.02


@dataclass
class CoverSamples:
    """The sampled times and last-visited distribution, or the inputs to compute them lazily."""

    query: CoverQuery
    target_labels: TargetLabels
    distribution: np.ndarray
    seed: int
    max_steps: float
    times: np.ndarray | None
    last_probabilities: np.ndarray | None

    def sample_times(self, trial_count: int | None = None) -> np.ndarray:
        """Simulate `trial_count` walks; by default, as many as are cheap or the minimum."""
        with Runner(label="cover time") as runner:
            context = SimulationContext(0.01, to_generator(self.seed), runner, None, self.max_steps)
            simulation = DirectSimulation(self.query.problem, context, self.query, PILOT_TRIALS)
            starts = simulation.build_starts(self.distribution)
            times = simulation.run(starts, PILOT_TRIALS).times
            if trial_count is None:
                cheap_count = _CHEAP_SAMPLING_STEPS / simulation.mean_steps
                # `max_steps` is a safety limit, so the trials may use only a tenth of it.
                max_count = min(self.max_steps / 10 / simulation.mean_steps, _MAX_SAMPLED_WALKS)
                trial_count = int(min(max(cheap_count, _MIN_SAMPLED_WALKS), max_count))
            if trial_count <= PILOT_TRIALS:
                return times
            return np.append(times, simulation.run(starts, trial_count - PILOT_TRIALS).times)

    def compute_last_seen(self) -> dict[Hashable, float]:
        problem, probabilities = self.query.problem, self.last_probabilities
        if probabilities is None:
            with Runner(label="last seen") as runner:
                context = SimulationContext(
                    _LAST_SEEN_RTOL, to_generator(self.seed), runner, None, self.max_steps
                )
                dispatch = OptionDispatch(self.query, context, allow_clustering=False)
                probabilities = dispatch.estimate(self.distribution).estimate.last_probabilities
            assert probabilities is not None
        if not probabilities.any():
            return {}
        size, (labels, states) = len(problem.chain), self.target_labels
        totals = np.bincount(problem.representatives, resize_states(probabilities, size), size)
        return dict(zip(labels, totals[states].tolist(), strict=True))


@dataclass(frozen=True, repr=False)
class QuantileEstimate(Estimate):
    """An `Estimate` of a quantile, whose interval is a pair of order statistics.

    Attributes
    ----------
    q
        The probability of a value of at most the quantile.
    """

    q: float
    _sorted_samples: np.ndarray = field(compare=False)

    def confidence_interval(self, confidence_level: float = 0.95) -> Interval:
        """Compute a confidence interval that holds for any distribution of nonnegative values.

        Parameters
        ----------
        confidence_level
            The minimum coverage probability.

        Returns
        -------
        Interval
            ``(low, high)``.
        """
        level = check_fraction("confidence_level", confidence_level)
        if not self.trials:
            return Interval(self.value, self.value)
        return _compute_quantile_interval(self._sorted_samples, self.q, level)


def _compute_quantile_interval(sorted_samples: np.ndarray, q: float, level: float) -> Interval:
    # The number of samples below the quantile is binomial.
    low_rank, high_rank = map(int, binom.interval(level, len(sorted_samples), q))
    padded = np.concatenate([[0], sorted_samples, [math.inf]])
    return Interval(float(padded[low_rank]), float(padded[high_rank + 1]))


@dataclass(frozen=True, repr=False)
class CoverTime(Estimate):
    """An `Estimate` of the mean cover time.

    Attributes
    ----------
    start
        The start node, or the distribution or list of starts that was given.
    start_method
        How `start` was chosen, such as ``"given"`` or ``"worst of all starts"``.
    tied
        If the worst start is tied with others within the error, all of them; otherwise empty.
    method
        The estimator, such as ``"whole walks"`` or ``"reshuffled excursions"``.
    fraction, walkers, edges
        The arguments of `cover_time`.
    targets
        The number of nodes, edges or groups to visit; None for all.
    cost
        The name of the cost that the value adds up; None if it is a time.
    reason
        Why the value is infinite, if it is.
    steps
        The total cost in steps of an unbiased walk, including the search for the start.
    """

    start: Any = field(hash=False)
    start_method: str
    tied: tuple[Hashable, ...]
    method: str
    fraction: float
    walkers: int
    edges: bool
    targets: int | None
    cost: str | None
    reason: str | None
    steps: int
    _details: CoverSamples = field(compare=False)

    _repr_html_ = make_html_repr(
        "value",
        "confidence_interval",
        "standard_error",
        "trials",
        "describe_start",
        "method",
        "reason",
    )

    @property
    def continuous(self) -> bool:
        """Whether the value is a time, and not a number of steps."""
        return self._details.query.node_chain.continuous

    @cached_property
    def times(self) -> np.ndarray:
        """The cover times of individual walks, for quantiles; empty if the value is 0 or ``inf``.

        Unless `method` is ``"whole walks"``, 1,000 or more are simulated on first access, or as
        many as a tenth of ``max_steps`` allows. `BudgetError` is raised if fewer than 64 fit in
        ``max_steps``.
        """
        details = self._details
        times = details.sample_times() if details.times is None else details.times
        times.flags.writeable = False
        return times

    @cached_property
    def last_seen(self) -> dict[Hashable, float]:
        """For each target node, edge or group, the probability that it is visited last."""
        return self._details.compute_last_seen()

    def estimate_quantile(self, q: float) -> QuantileEstimate:
        """Estimate the time within which a fraction `q` of the walks cover.

        It uses `times`, or simulates more walks if fewer than ten would lie beyond the quantile.

        Parameters
        ----------
        q
            A probability, strictly between 0 and 1.

        Returns
        -------
        Estimate
            The quantile, with a distribution-free confidence interval.

        Raises
        ------
        InputError
            If the mean cover time is infinite.
        BudgetError
            If the walks need more than ``max_steps``.

        Examples
        --------
        >>> gw.cover_time(nx.complete_graph(3), 0, rng=1).estimate_quantile(0.9).value
        5.0
        """
        q = check_fraction("q", q)
        if self.reason:
            raise InputError(f"a walk may never cover: {self.reason}")
        if not self.value:
            return QuantileEstimate(0.0, 0.0, 0, q, np.zeros(0))
        if (min_count := round(_MIN_TAIL_WALKS / min(q, 1 - q), 6)) > MAX_TRIALS:
            cause = f"of {q} needs more than the limit of {MAX_TRIALS:,} trials"
            raise TooLargeError(cause, argument="q")
        times = self.times
        times = (
            times if len(times) >= min_count else self._details.sample_times(math.ceil(min_count))
        )
        times = np.sort(times)
        low, high = _compute_quantile_interval(times, q, 0.95)
        error = (high - low) / 2 / compute_student_quantile(len(times), 0.05)
        value = float(np.quantile(times, q, method="inverted_cdf"))
        return QuantileEstimate(value, error, len(times), q, times)

    def confidence_interval(self, confidence_level: float = 0.95) -> Interval:
        """Compute a confidence interval for the expected cover time.

        Parameters
        ----------
        confidence_level
            The coverage probability.

        Returns
        -------
        Interval
            ``(low, high)``.
        """
        significance = 1 - check_fraction("confidence_level", confidence_level)
        # With no trials the error is a deterministic bound, so the normal quantile applies.
        margin = (
            compute_student_quantile(self.trials or NORMAL_LIMIT_TRIALS, significance)
            * self.standard_error
        )
        return Interval(max(self.value - margin, 0.0), self.value + margin)

    def describe(self) -> str:
        """Format the value and its 95% interval, rounded to the interval's precision.

        Returns
        -------
        str
            One line of text.
        """
        if self.trials or not self.standard_error:
            return super().describe()
        low, high = self.confidence_interval()
        value, *limits = (format_to_precision(x, (high - low) / 2) for x in (self.value, low, high))
        return f"{value}, between {limits[0]} and {limits[1]}"

    def describe_start(self) -> str:
        """Describe the start, or the number of starts tied for worst.

        Returns
        -------
        str
            One line of text.
        """
        if self.tied:
            return f"any of {len(self.tied):,} starts that tie for worst"
        if isinstance(self.start, dict):
            return "a start drawn at random" if self.walkers == 1 else "independent random starts"
        if isinstance(self.start, list):
            return f"{len(self.start):,} listed starts"
        return format_value(self.start) + (
            "" if self.start_method == "given" else f", the {self.start_method}"
        )

    def __repr__(self) -> str:
        if math.isinf(self.value):
            return f"CoverTime(inf: {self.reason})"
        return f"CoverTime({self.describe()}; from {self.describe_start()}; by {self.method})"
