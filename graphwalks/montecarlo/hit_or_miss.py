"""The hit-or-miss estimate of the size of a set, from the fraction of samples that lie in it."""

import math
import sys
from dataclasses import dataclass
from typing import Self

lazy from scipy.special import betaincinv

from graphwalks.core.estimate import Estimate, Interval
from graphwalks.core.log_scale import format_from_log
from graphwalks.core.validation import check_fraction

_MAX_FLOAT_EXPONENT = 1023


@dataclass(frozen=True, repr=False)
class HitEstimate(Estimate):
    """An `Estimate` of the form ``total * hits / trials``.

    Where `total` exceeds the range of a float, about 1e308, the value, its error and its interval
    are Python integers, and ``float`` of an estimate beyond that range is ``inf``.

    Attributes
    ----------
    hits
        The number of samples that lay in the set.
    total
        The size of the space that was sampled.

    Examples
    --------
    >>> estimate = gw.montecarlo.HitEstimate.from_hits(250, 1000, total=2**4000)
    >>> estimate.value == 2**3998, round(estimate.log_value, 3)
    (True, 2771.202)
    """

    hits: int
    total: int

    @classmethod
    def from_hits(cls, hits: int, trials: int, total: int) -> Self:
        """Build the estimate from hit counts.

        Parameters
        ----------
        hits, trials
            The number of samples in the set, and the number drawn.
        total
            The size of the sample space. If `trials` is 0, this is the exact value.

        Returns
        -------
        HitEstimate
            The estimate ``total * hits / trials``.
        """
        if not trials:
            return cls(_scale_total(total, 1, 1), 0.0, 0, 0, total)
        # Assume at least one hit and one miss, so that the standard error is never 0.
        fraction_error = math.sqrt(max(hits, 1) * max(trials - hits, 1) / trials**3)
        error = _scale_total(total, *fraction_error.as_integer_ratio())
        return cls(_scale_total(total, hits, trials), error, trials, hits, total)

    @property
    def log_value(self) -> float:
        """The natural logarithm of the value."""
        return _log_or_negative_infinity(self.value)

    @property
    def relative_error(self) -> float:
        """The standard error divided by the value."""
        if not self.trials:
            return 0.0
        return self.standard_error / self.value if self.value else math.inf

    def __float__(self) -> float:
        return float(self.value) if self.value <= sys.float_info.max else math.inf

    def log_confidence_interval(self, confidence_level: float = 0.95) -> Interval:
        """Compute a confidence interval for `log_value`.

        Parameters
        ----------
        confidence_level
            The coverage probability.

        Returns
        -------
        Interval
            The logarithms of the limits of `confidence_interval`.
        """
        return Interval(*map(_log_or_negative_infinity, self.confidence_interval(confidence_level)))

    def confidence_interval(self, confidence_level: float = 0.95) -> Interval:
        """Compute the Clopper–Pearson interval, which is valid for any number of hits.

        Parameters
        ----------
        confidence_level
            The coverage probability.

        Returns
        -------
        Interval
            The ``(low, high)`` limits.
        """
        tail_probability = (1 - check_fraction("confidence_level", confidence_level)) / 2
        if not self.trials:
            return Interval(self.value, self.value)
        misses = self.trials - self.hits
        low = betaincinv(self.hits, misses + 1, tail_probability) if self.hits else 0
        high = betaincinv(self.hits + 1, misses, 1 - tail_probability) if misses else 1
        return Interval(
            *(_scale_total(self.total, *float(limit).as_integer_ratio()) for limit in (low, high))
        )

    def describe(self) -> str:
        """Describe the estimate.

        Returns
        -------
        str
            The value and its 95% confidence interval.
        """
        if self.total.bit_length() <= _MAX_FLOAT_EXPONENT:
            return super().describe()
        value, low, high = (
            format_from_log(log_value, 4)
            for log_value in (self.log_value, *self.log_confidence_interval())
        )
        if not self.trials:
            return f"{value}, exact"
        return f"{value}, 95% interval {low} to {high}, {self.trials:,} trials"


def _scale_total(total: int, numerator: int, denominator: int) -> float:
    if total.bit_length() > _MAX_FLOAT_EXPONENT:
        return total * numerator // denominator
    return total * numerator / denominator


def _log_or_negative_infinity(number: float) -> float:
    return math.log(number) if number else -math.inf
