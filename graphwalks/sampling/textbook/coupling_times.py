"""Monte Carlo estimation of the meeting time of a coupling."""

import copy
import math
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from itertools import islice, starmap
from numbers import Real
from typing import Any

import numpy as np

from graphwalks.core.errors import BudgetError, InputError, suggest_options
from graphwalks.core.estimate import Estimate, Interval, SkewedEstimate, estimate_sample_mean
from graphwalks.core.formatting import format_value
from graphwalks.core.rng import Seed, draw_key, make_trial_generator, to_generator
from graphwalks.core.runner import CANCEL_INDEX, PROGRESS_INDEX, Runner, Workers
from graphwalks.core.sample_paths import SamplePath
from graphwalks.core.validation import check_count, check_fraction, check_size
from graphwalks.sampling.textbook.couplings import Coupling, Pair

MAX_TRIALS = 10_000_000  # Steps run in Python, so these take minutes at the least.
_MAX_TRACE_STEPS = 10_000_000  # The result is a list, of about 300 MB.
_TRIAL_COST = 1e6  # Several hundred Python-level steps.
# The variance estimate needs about five effective trials, unless the kurtosis is at most twice that
# of a geometric distribution.
_MIN_EFFECTIVE_TRIALS, _MAX_KURTOSIS = 5, 18

type CouplingStep[State] = Callable[[State, State, np.random.Generator], Pair[State]]


@dataclass(frozen=True, repr=False)
class CouplingTime(SkewedEstimate):
    """The mean number of steps until two coupled copies meet.

    Meeting times are skewed, so the interval allows for one more trial as long as the longest.

    Attributes
    ----------
    times
        The meeting time of each trial.
    too_short
        Whether the trials cannot bound the mean from above, so that its interval ends at ``inf``:
        a few outliers dominate the variance, or a randomized coupling had sample variance 0.

    Examples
    --------
    >>> gw.coupling_time(lambda x, y, rng: (x // 2, y // 2), 0, 7).mixing_bound()
    3
    """

    times: np.ndarray = field(compare=False)
    too_short: bool

    def confidence_interval(self, confidence_level: float = 0.95) -> Interval:
        """Compute a confidence interval for the mean meeting time.

        Parameters
        ----------
        confidence_level
            The coverage probability.

        Returns
        -------
        Interval
            The ``(low, high)`` limits; ``high`` is ``inf`` if `too_short`.
        """
        estimate_class = SkewedEstimate if 0 < self.standard_error < math.inf else Estimate
        low, high = estimate_class.confidence_interval(self, confidence_level)
        return Interval(max(low, 0.0), math.inf if self.too_short else high)

    def describe(self) -> str:
        """Describe the estimate.

        Returns
        -------
        str
            The mean and its 95% confidence interval.
        """
        if self.too_short:
            return f"{self.value:,.4g}, from too few trials ({self.trials:,}) for an interval"
        return super().describe()

    def mixing_bound(self, epsilon: float = 0.25) -> int:
        """Estimate a mixing time bound as the ``1 - epsilon`` quantile of the meeting times.

        By the coupling lemma, the true quantile bounds the mixing time if the starts are the worst
        pair. The empirical quantile is an estimate, not a proven bound.

        Parameters
        ----------
        epsilon
            The target total variation distance.

        Returns
        -------
        int
            The minimum time by which all but a fraction `epsilon` of the trials had met.
        """
        exceeding_count = math.floor(check_fraction("epsilon", epsilon) * self.trials)
        if not exceeding_count:
            cause = (
                f"{self.trials:,} trials are too few to estimate a tail probability of {epsilon:g}"
            )
            raise InputError(cause, f"run at least {1 / epsilon:.3g}")
        return int(np.sort(self.times)[-1 - exceeding_count])


def coupling_time[State](
    coupling: CouplingStep[State],
    x: State | None = None,
    y: State | None = None,
    *,
    trials: int = 1000,
    max_steps: int = 1_000_000,
    rng: Seed = None,
    workers: Workers = 1,
    progress: bool | None = None,
) -> CouplingTime:
    """Estimate the mean meeting time of two coupled copies of a chain.

    Parameters
    ----------
    coupling
        A function ``step(x, y, rng)`` that returns the next pair, or a built-in one:
        ``gw.sampling.coloring_coupling``, ``fixed_size_coupling``, ``shuffle_coupling`` or
        ``hypercube_coupling``.
    x, y
        The initial states. A built-in coupling defaults to its ``starts``.
    trials
        The number of independent runs.
    max_steps
        The maximum number of steps in each trial.
    rng, progress
        A seed; whether to show a progress bar.
    workers
        Steps run in Python, so only an Executor of processes is faster than one thread.

    Returns
    -------
    CouplingTime
        An `Estimate` of the mean, with ``times`` and ``mixing_bound(epsilon)``.

    Raises
    ------
    BudgetError
        If a trial has not met after `max_steps`.

    Examples
    --------
    >>> cube = gw.sampling.hypercube_coupling(3)
    >>> result = gw.coupling_time(cube, trials=2000, rng=0)
    >>> abs(result.value - 5.5) < 0.2, result.mixing_bound(0.25), cube.bound(0.25)
    (True, 7, 8)
    """
    trials = check_size("trials", trials, 1, MAX_TRIALS)
    budget = check_count("max_steps", max_steps, 1)
    shared = coupling, _resolve_starts(coupling, x, y), budget, draw_key(rng)
    with Runner(workers, progress, label="Coupling") as runner:
        batches = runner.run(_simulate_meeting_times, shared, trials, cost=_TRIAL_COST)
    times = np.concatenate([batch for batch, _ in batches])
    mean, rare_event_shift = estimate_sample_mean(times), float(times.max()) / trials
    too_short = _is_variance_unreliable(times) if np.ptp(times) else batches[0][1]
    return CouplingTime(
        mean.value, mean.standard_error, trials, math.inf, rare_event_shift, times, too_short
    )


def trace_coupling_distance[State](
    coupling: CouplingStep[State],
    x: State | None = None,
    y: State | None = None,
    *,
    distance: Callable[[State, State], float] | None = None,
    max_steps: int = 100_000,
    rng: Seed = None,
) -> SamplePath:
    """Run a coupling once, and return the distance between its copies until they meet.

    Parameters
    ----------
    coupling, x, y
        As for `coupling_time`.
    distance
        A function of two states. By default, the Hamming distance of sequences, arrays or dicts,
        the size of the larger difference of sets, or the absolute difference of numbers.
    max_steps
        The number of steps after which the path is truncated.
    rng
        A seed or `numpy.random.Generator`.

    Returns
    -------
    SamplePath
        A list of the distances before the first step and after each, for `plot_walk`.

    Examples
    --------
    >>> trace_coupling_distance(lambda x, y, rng: (x // 2, y // 2), 0, 7)
    [7.0, 3.0, 1.0, 0.0]
    """
    if not (distance is None or callable(distance)):
        raise InputError("must be a function distance(x, y)", argument="distance")
    max_steps = check_size("max_steps", max_steps, 0, _MAX_TRACE_STEPS)
    pairs = _iter_pairs(coupling, _resolve_starts(coupling, x, y), to_generator(rng))
    distances = starmap(distance or _compute_default_distance, islice(pairs, max_steps + 1))
    return SamplePath(distances, "distance between the copies")


def _is_variance_unreliable(times: np.ndarray) -> bool:
    squared_deviations = (times - times.mean()) ** 2
    effective_trials = squared_deviations.sum() ** 2 / (squared_deviations**2).sum()
    return bool(effective_trials < min(_MIN_EFFECTIVE_TRIALS, len(times) / _MAX_KURTOSIS))


def _resolve_starts[State](
    coupling: CouplingStep[State], x: State | None, y: State | None
) -> Pair[State]:
    if not callable(coupling):
        raise InputError("must be a function step(x, y, rng)", argument="coupling")
    if isinstance(coupling, Coupling):
        start_pairs = zip((x, y), coupling.starts, strict=True)
        x, y = (
            default if start is None else coupling.state(start) for start, default in start_pairs
        )
    if x is None or y is None:
        raise InputError("a user-defined coupling needs both starts, x and y")
    return x, y


def _simulate_meeting_times[State](
    shared: tuple[CouplingStep[State], Pair[State], int, np.uint64],
    start: int,
    stop: int,
    cancel_flag: np.ndarray,
) -> tuple[np.ndarray, bool]:
    """Return the meeting times, and whether trial 0 drew any random number."""
    step, starts, budget, key = shared
    times, is_randomized = np.zeros(stop - start, np.int64), False
    for trial in range(start, stop):
        generator = make_trial_generator(key, trial)
        for time, _ in enumerate(_iter_pairs(step, starts, generator)):
            if cancel_flag[CANCEL_INDEX]:
                return times, is_randomized
            if time > budget:
                raise BudgetError(
                    f"the copies had not met after {budget:,} steps, and discarding that trial "
                    "would bias the rest (the chain may be reducible or periodic)",
                    suggest_options("raise {}", max_steps=...),
                )
        times[trial - start] = time
        if trial == 0:
            is_randomized = (
                generator.bit_generator.state != make_trial_generator(key, 0).bit_generator.state
            )
        cancel_flag[PROGRESS_INDEX] += 1
    return times, is_randomized


def _iter_pairs[State](
    step: CouplingStep[State], starts: Pair[State], generator: np.random.Generator
) -> Iterator[Pair[State]]:
    """Yield `starts` and the pair after each step, until the copies meet."""
    # A user's step may change its states in place.
    x, y = starts if isinstance(step, Coupling) else map(copy.deepcopy, starts)
    yield x, y
    while not _are_equal(x, y):
        pair = step(x, y, generator)
        try:
            x, y = pair
        except TypeError, ValueError:
            raise InputError(
                f"the coupling returned {format_value(pair)}, not a pair (x, y)"
            ) from None
        yield x, y


def _compute_default_distance(x: Any, y: Any) -> float:
    match x, y:
        case Real(), Real():
            return float(abs(x - y))
        case Set(), Set():
            return max(len(x - y), len(y - x))
        case Mapping(), Mapping() if x.keys() == y.keys():
            return sum(not _are_equal(x[key], y[key]) for key in x)
        case Sequence() | np.ndarray(), Sequence() | np.ndarray() if len(x) == len(y):
            if isinstance(x, np.ndarray):
                return int((x != y).sum())
            return sum(not _are_equal(a, b) for a, b in zip(x, y, strict=True))
    raise InputError(
        f"there is no default distance between {format_value(x)} and {format_value(y)}",
        suggest_options("pass a function of two states as {}", distance=...),
    )


def _are_equal(x: object, y: object) -> bool:
    comparison = x == y
    return comparison if type(comparison) is bool else bool(np.all(comparison))
