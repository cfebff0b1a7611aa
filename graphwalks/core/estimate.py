"""Monte Carlo estimates and their confidence intervals."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
lazy from scipy.special import gammainccinv, gammaincinv, ndtri, stdtrit

from graphwalks.core.formatting import format_to_precision
from graphwalks.core.html_repr import make_html_repr
from graphwalks.core.validation import check_fraction


class Interval(NamedTuple):
    """A confidence interval."""

    low: float
    high: float


class Bounds(NamedTuple):
    """Proven bounds on a quantity."""

    lower: float
    upper: float


@dataclass(frozen=True, repr=False)
class Estimate:
    """A Monte Carlo estimate from independent trials, with its standard error.

    Attributes
    ----------
    value
        The estimate.
    standard_error
        The standard deviation of the estimate; 0 if the value is exact.
    trials
        The number of trials; 0 if the value was computed without simulation.

    Examples
    --------
    >>> gw.Estimate(10.02, 0.05, 10_000)
    Estimate(10.020, 95% interval 9.922 to 10.118, 10,000 trials)
    """

    value: float
    standard_error: float
    trials: int

    _repr_html_ = make_html_repr("value", "confidence_interval", "standard_error", "trials")

    def confidence_interval(self, confidence_level: float = 0.95) -> Interval:
        """Compute the Student's t confidence interval.

        Parameters
        ----------
        confidence_level
            The coverage probability, strictly between 0 and 1.

        Returns
        -------
        Interval
            The endpoints ``(low, high)``.
        """
        level = check_fraction("confidence_level", confidence_level)
        if self.standard_error == 0:
            return Interval(self.value, self.value)
        margin = compute_student_quantile(self.trials, 1 - level) * self.standard_error
        return Interval(self.value - margin, self.value + margin)

    def __float__(self) -> float:
        return float(self.value)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.describe()})"

    def describe(self) -> str:
        """Format the estimate for display.

        Returns
        -------
        str
            The value and its 95% interval, rounded to the precision of the interval.
        """
        if self.trials == 0:
            return f"{self.value:,.12g}, exact"
        low, high = self.confidence_interval()
        value, lower, upper = (
            format_to_precision(number, (high - low) / 2) for number in (self.value, low, high)
        )
        return f"{value}, 95% interval {lower} to {upper}, {self.trials:,} trials"


@dataclass(frozen=True, repr=False)
class SkewedEstimate(Estimate):
    """An `Estimate` of a mean in ``[0, most]`` to which unobserved rare events may contribute.

    Attributes
    ----------
    most
        The largest possible value, such as 1 for a probability; or ``inf``.
    unseen
        The increase that one more rare event would cause in a `value` of 0.

    References
    ----------
    .. [1] Fay and Feuer (1997), "Confidence intervals for directly standardized rates: a method
       based on the gamma distribution", Statistics in Medicine 16, 791-801.
    """

    most: float
    unseen: float

    def __post_init__(self) -> None:
        if not self.standard_error:  # Zero sample variance does not make the value exact.
            object.__setattr__(self, "standard_error", self.unseen)

    def confidence_interval(self, confidence_level: float = 0.95) -> Interval:
        """Compute a gamma confidence interval that allows for one more rare event at each end.

        For a count of independent events this is the exact Poisson interval. With many events it
        converges to the Student's t interval.

        Parameters
        ----------
        confidence_level
            The coverage probability, strictly between 0 and 1.

        Returns
        -------
        Interval
            The endpoints ``(low, high)``.
        """
        tail = (1 - check_fraction("confidence_level", confidence_level)) / 2
        error = self.standard_error * compute_student_quantile(self.trials, 2 * tail) / -ndtri(tail)
        # The nearer of the limits 0 and `most` causes the skew, so measure from that limit.
        limit_distance = min(self.value, self.most - self.value)
        inward_shift = self.unseen * (limit_distance / self.most)
        endpoints = []
        for quantile, shift in (
            (gammaincinv, -inward_shift),
            (gammainccinv, self.unseen - inward_shift),
        ):
            mean, deviation = max(limit_distance + shift, 0), math.hypot(error, shift)
            shape = (mean / deviation) ** 2
            endpoints.append(
                min(float(mean * (quantile(shape, tail) / shape)), self.most) if shape else 0.0
            )
        low, high = min(endpoints[0], limit_distance), max(endpoints[1], limit_distance)
        return (
            Interval(low, high)
            if limit_distance == self.value
            else Interval(self.most - high, self.most - low)
        )


def compute_student_quantile(trial_count: int, significance_level: float) -> float:
    """Return the two-sided Student's t critical value for a mean of `trial_count` samples."""
    # In the extreme tail stdtrit overflows with either sign, and at 0 it may return NaN.
    return abs(float(stdtrit(max(trial_count - 1, 1), max(significance_level / 2, math.ulp(0)))))


def estimate_sample_mean(samples: np.ndarray) -> Estimate:
    """Estimate the mean of independent `samples`; the standard error of one sample is inf."""
    sample_count = len(samples)
    scale = np.abs(samples).max() or 1  # Scaling prevents overflow in the squares.
    error = (
        scale * (samples / scale).std(ddof=1) / math.sqrt(sample_count)
        if sample_count > 1
        else math.inf
    )
    return Estimate(float(samples.mean()), float(error), sample_count)
