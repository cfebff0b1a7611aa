"""The minimum of independent exponential random variables (competing exponential clocks)."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy.stats import expon
lazy from scipy.stats.distributions import rv_frozen

from graphwalks.core.errors import InputError
from graphwalks.core.formatting import format_value
from graphwalks.core.rng import Seed, to_generator
from graphwalks.core.states import States, is_mapping
from graphwalks.core.validation import check_nonnegative, check_positive, check_size
from graphwalks.processes.poisson import MAX_SAMPLE_COUNT


@dataclass(frozen=True)
class ExponentialRace:
    """The result of `exponential_race`. The winner and the winning time are independent.

    Attributes
    ----------
    rates
        ``{clock: rate}``.
    rate
        Their sum, which is the rate of the winning time.
    """

    rates: dict[Hashable, float]
    rate: float

    @property
    def winners(self) -> dict[Hashable, float]:
        """The probability that each clock has the minimum time."""
        return {clock: rate / self.rate for clock, rate in self.rates.items()}

    @property
    def mean_time(self) -> float:
        """The mean of the minimum time."""
        return 1 / self.rate

    @property
    def time(self) -> rv_frozen:
        """The distribution of the minimum time, as a frozen SciPy distribution."""
        return expon(scale=self.mean_time)

    def sample(self, count: int, *, rng: Seed = None) -> tuple[np.ndarray, np.ndarray]:
        """Simulate independent races by drawing the time of every clock.

        Parameters
        ----------
        count
            The number of races.
        rng
            A seed or a NumPy random generator.

        Returns
        -------
        winners, times
            Arrays of the winning clock and the winning time of each race.

        Examples
        --------
        >>> race = gw.processes.exponential_race({"bus": 1, "tram": 3})
        >>> winners, times = race.sample(100_000, rng=0)
        >>> round(float((winners == "tram").mean()), 2), round(float(times.mean()), 2)
        (0.75, 0.25)
        """
        count = check_size("count", count, 0, min(MAX_SAMPLE_COUNT, 10**10 // len(self.rates)))
        generator = to_generator(rng)
        winners, min_times = np.zeros(count, np.int64), np.full(count, np.inf)
        for index, rate in enumerate(self.rates.values()):
            if rate:
                clock_times = generator.exponential(1 / rate, count)
                np.putmask(winners, clock_times < min_times, index)
                np.minimum(min_times, clock_times, out=min_times)
        return States(self.rates).array[winners], min_times


def exponential_race(rates: Mapping[Any, float] | Iterable[float]) -> ExponentialRace:
    """Describe the minimum of independent exponential clocks.

    The minimum is exponential with the sum of the rates, and each clock attains it with probability
    proportional to its rate.

    Parameters
    ----------
    rates
        ``{clock: rate}``, or a list of rates.

    Returns
    -------
    ExponentialRace
        The distributions of the winner and of the winning time.

    Examples
    --------
    >>> race = gw.processes.exponential_race({"bus": 1, "tram": 3})
    >>> race.winners, race.mean_time
    ({'bus': 0.25, 'tram': 0.75}, 0.25)
    """
    if not isinstance(rates, Iterable):
        raise InputError(
            f"must be a list or a dict of rates, not {format_value(rates)}", argument="rates"
        )
    raw_rates = dict(rates.items() if is_mapping(rates) else enumerate(rates))
    clocks = States(raw_rates, distinct=True)
    valid_rates = clocks.to_dict(clocks.to_vector(raw_rates, "rates", check_nonnegative))
    check_positive("the sum of the rates", sum(valid_rates.values()))
    return ExponentialRace(valid_rates, math.fsum(valid_rates.values()))
