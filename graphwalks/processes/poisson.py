"""Poisson processes as sorted arrays of event times.

References
----------
.. [1] Mitzenmacher and Upfal, *Probability and Computing* (2005), chapter 8.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import ClassVar, NamedTuple

import numpy as np
lazy from scipy.stats import beta
lazy from scipy.stats.distributions import rv_frozen

from graphwalks.core.errors import InputError, TooLargeError
from graphwalks.core.formatting import format_count, format_value
from graphwalks.core.rng import Seed, to_generator
from graphwalks.core.states import States
from graphwalks.core.validation import (
    check_finite,
    check_nonnegative,
    check_positive,
    check_probability,
    check_size,
)

MAX_SAMPLE_COUNT = 100_000_000  # 800 MB.


class Merged(NamedTuple):
    """The sorted times of all events, and the index of the source process of each."""

    times: np.ndarray
    sources: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class CountingFunction:
    """The number of events by each time: it becomes ``states[k]`` at ``times[k]``."""

    states: range
    times: np.ndarray
    duration: float
    quantity: ClassVar[str] = "number of events"

    def __call__(self, t: float) -> int:
        """Return the number of events at or before time `t`."""
        return int(np.searchsorted(self.times[1:], check_finite("t", t), "right"))

    def __repr__(self) -> str:
        events = format_count(self.states[-1], "event")
        return f"<CountingFunction: {events} in time {self.duration:g}>"


def poisson_process(rate: float, duration: float, *, rng: Seed = None) -> np.ndarray:
    """Sample a homogeneous Poisson process on [0, `duration`].

    Parameters
    ----------
    rate
        The expected number of events per unit time.
    duration
        The length of the time interval.
    rng
        A seed or a NumPy random generator.

    Returns
    -------
    numpy.ndarray
        The sorted event times.

    Examples
    --------
    >>> round(len(gw.processes.poisson_process(2, 50_000, rng=0)), -4)
    100000
    """
    mean = check_nonnegative("rate", rate) * check_nonnegative("duration", duration)
    if mean > MAX_SAMPLE_COUNT / 2:
        raise TooLargeError(
            f"rate × duration is {mean:.3g}, above the limit of {MAX_SAMPLE_COUNT // 2:,}"
        )
    generator = to_generator(rng)
    return poisson_given_count(generator.poisson(mean), duration, rng=generator)


def poisson_given_count(count: int, duration: float = 1.0, *, rng: Seed = None) -> np.ndarray:
    """Sample a Poisson process conditioned on its number of events.

    The event times are uniform order statistics for any rate. They are drawn in linear time, as
    exponential spacings rescaled to sum to `duration`.

    Parameters
    ----------
    count
        The number of events.
    duration
        The length of the time interval.
    rng
        A seed or a NumPy random generator.

    Returns
    -------
    numpy.ndarray
        The sorted event times.

    Examples
    --------
    >>> times = gw.processes.poisson_given_count(5, 10, rng=0)
    >>> len(times), bool(0 < times[0] < times[1] < times[-1] < 10)
    (5, True)
    """
    count = check_size("count", count, 0, MAX_SAMPLE_COUNT)
    duration = check_positive("duration", duration, zero=not count)
    times = to_generator(rng).standard_exponential(count + 1)
    np.cumsum(times, out=times)
    times /= times[-1]
    times *= duration
    return times[:-1]


def count_events(times: Iterable[float], duration: float | None = None) -> CountingFunction:
    """Return the counting function N(t) of a point process, which `plot_walk` draws.

    Parameters
    ----------
    times
        The nonnegative event times, as from `poisson_process`.
    duration
        The end of the observation, after which events are dropped; by default the last event.

    Returns
    -------
    CountingFunction
        Calling it with `t` gives the number of events at or before `t`.

    Examples
    --------
    >>> counting_function = gw.processes.count_events([0.5, 2, 3.5], 5)
    >>> counting_function(2), counting_function
    (2, <CountingFunction: 3 events in time 5>)
    """
    events = np.sort(_to_event_times("times", times))
    if len(events) and events[0] < 0:
        raise InputError(f"must be nonnegative, not {events[0]:g}", argument="times")
    duration = float(
        events.max(initial=0) if duration is None else check_nonnegative("duration", duration)
    )
    jump_times = np.append(0.0, events[events <= duration])
    return CountingFunction(range(len(jump_times)), jump_times, duration)


def merge(*processes: Iterable[float]) -> Merged:
    """Superpose point processes.

    The superposition of independent Poisson processes is a Poisson process whose rate is the sum of
    their rates.

    Parameters
    ----------
    *processes
        The event times of each process.

    Returns
    -------
    Merged
        The sorted ``times``, and in ``sources`` the index of the process of each event.

    Examples
    --------
    >>> times, sources = gw.processes.merge([1, 4], [2])
    >>> times.tolist(), sources.tolist()
    ([1.0, 2.0, 4.0], [0, 1, 0])
    """
    parts = [_to_event_times(f"process {index}", times) for index, times in enumerate(processes)]
    times = np.concatenate([np.zeros(0), *parts])
    order = np.argsort(times, kind="stable")
    return Merged(times[order], np.arange(len(parts)).repeat(list(map(len, parts)))[order])


def split(
    times: Iterable[float], probabilities: float | Iterable[float], *, rng: Seed = None
) -> list[np.ndarray]:
    """Assign each event to a part independently at random (thinning).

    The parts of a Poisson process are independent Poisson processes.

    Parameters
    ----------
    times
        The event times.
    probabilities
        The probability of each part, summing to 1; a single p means ``[p, 1 − p]``.
    rng
        A seed or a NumPy random generator.

    Returns
    -------
    list of numpy.ndarray
        The event times of each part.

    Examples
    --------
    >>> selected, rest = gw.processes.split(range(100_000), 0.3, rng=0)
    >>> round(len(selected), -3), len(selected) + len(rest)
    (30000, 100000)
    """
    events = _to_event_times("times", times)
    if isinstance(probabilities, Real) or not isinstance(probabilities, Iterable):
        first_probability = check_probability("probabilities", probabilities)
        probabilities = [first_probability, 1 - first_probability]
    if isinstance(probabilities, dict | set | str):
        raise InputError(
            f"must be a number or a list, not {format_value(probabilities)}",
            argument="probabilities",
        )
    probability_by_part = dict(enumerate(probabilities))
    distribution = States(range(len(probability_by_part))).to_distribution(
        probability_by_part, "probabilities"
    )
    part_indices = to_generator(rng).choice(len(distribution), len(events), p=distribution)
    # Small integer types use radix sort, in linear time.
    part_indices = part_indices.astype(np.min_scalar_type(len(distribution)))
    offsets = np.bincount(part_indices, minlength=len(distribution)).cumsum()[:-1]
    return np.split(events[np.argsort(part_indices, kind="stable")], offsets)


def uniform_order_statistic(n: int, k: int, low: float = 0.0, high: float = 1.0) -> rv_frozen:
    """Return the distribution of the `k`-th smallest of `n` independent uniform variables.

    It is also the distribution of the `k`-th event of `poisson_given_count`, which samples all `n`
    jointly.

    Parameters
    ----------
    n
        The number of variables.
    k
        The rank, from 1 to `n`.
    low, high
        The endpoints of the uniform distribution.

    Returns
    -------
    scipy.stats.distributions.rv_frozen
        Beta(k, n + 1 − k), rescaled to [`low`, `high`].

    Examples
    --------
    >>> float(gw.processes.uniform_order_statistic(4, 2).mean())
    0.4
    """
    n, k = check_size("n", n, 1), check_size("k", k, 1)
    if k > n:
        raise InputError(f"must be at most n, {n}, not {k}", argument="k")
    width = check_positive("high - low", check_finite("high", high) - check_finite("low", low))
    return beta(float(k), float(n + 1 - k), float(low), width)


def _to_event_times(name: str, times: Iterable[float]) -> np.ndarray:
    try:
        array = np.asarray(times if isinstance(times, np.ndarray) else list(times), np.float64)
    except TypeError, ValueError, OverflowError:
        array = np.zeros(())
    if array.ndim != 1 or isinstance(times, str) or not np.isfinite(array).all():
        raise InputError("must be a list of finite event times", argument=name)
    return array
