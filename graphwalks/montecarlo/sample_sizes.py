"""Sample sizes for (ε, δ)-approximations, from Chernoff and Hoeffding bounds.

References
----------
.. [1] Mitzenmacher and Upfal, *Probability and Computing* (2005), chapter 10.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction

from graphwalks.core.budget import check_budget
from graphwalks.core.errors import Remedy, suggest_options
from graphwalks.core.validation import check_fraction, check_positive, check_probability

type SampleSum = Callable[[int, int], float]
"""``sum_samples(first, count)`` sums `count` new values in [0, 1]; both are multiples of 64."""

LOOSER_TOLERANCE_REMEDIES = (
    suggest_options("raise {}", epsilon=...),
    suggest_options("{}", budget=...),
)

_MIN_TRIALS_FOR_PILOT = 100_000  # Below this, a tighter bound on the mean would save little time.
_FIRST_PILOT_SIZE = 256
# Pilot sizes double, so no budget allows more; a union bound splits delta among them.
_MAX_PILOT_COUNT = 64


def sample_size(epsilon: float, delta: float, mean: float) -> int:
    """Compute the sample size for relative error `epsilon` with probability ``1 - delta``.

    This is the Chernoff bound ``3 ln(2/δ) / (ε² μ)``, rounded up. It holds for independent values
    **in [0, 1]** only.

    Parameters
    ----------
    epsilon
        The relative error, at most 1.
    delta
        The probability of exceeding that error.
    mean
        The mean of one value, or any positive lower bound on it.

    Returns
    -------
    int
        The number of samples to average.

    Examples
    --------
    >>> gw.montecarlo.sample_size(0.1, 0.05, 0.5)
    2214
    """
    relative_error = Fraction(check_probability("epsilon", epsilon, zero=False))
    mean_lower_bound = Fraction(check_probability("mean", mean, zero=False))
    return math.ceil(3 * _compute_tail_exponent(delta) / (relative_error**2 * mean_lower_bound))


def additive_sample_size(epsilon: float, delta: float, *, width: float = 1.0) -> int:
    """Compute the sample size for absolute error `epsilon` with probability ``1 - delta``.

    This is Hoeffding's ``width² ln(2/δ) / (2ε²)``, for independent values that lie in an interval
    of that `width`. It needs no knowledge of the mean.

    Parameters
    ----------
    epsilon, delta
        The absolute error allowed, and the probability of exceeding it.
    width
        The length of an interval that contains every value.

    Returns
    -------
    int
        The number of samples to average.

    Examples
    --------
    >>> gw.montecarlo.additive_sample_size(0.03, 0.05)
    2050
    """
    ratio = Fraction(check_positive("width", width)) / Fraction(check_positive("epsilon", epsilon))
    return math.ceil(ratio**2 * _compute_tail_exponent(delta) / 2)


def plan_trials(
    sum_samples: SampleSum,
    epsilon: float,
    delta: float,
    min_mean: float,
    budget: float,
    remedies: Sequence[Remedy | str],
) -> range:
    """Return the trial indices for an (ε, δ)-approximation of a mean of at least `min_mean`.

    If `min_mean` is 0 or implies many trials, pilot runs of doubling size use half of `delta` to
    find a tighter lower bound. The returned trials exclude the pilots, so their mean is unbiased.
    """
    min_trial_count = sample_size(epsilon, delta, 1)
    check_budget(min(min_trial_count, 1e300), budget, "this accuracy", remedies, "samples")
    pilot_count, trial_count = 0, sample_size(epsilon, delta, min_mean) if min_mean else math.inf
    if trial_count > max(_MIN_TRIALS_FOR_PILOT, 4 * min_trial_count):
        exponent = math.log(2 * _MAX_PILOT_COUNT) - math.log(delta)
        total = 0.0
        # At this total, the lower bound is about two thirds of the mean.
        while total < 20 * exponent:
            batch_size = max(pilot_count, _FIRST_PILOT_SIZE)
            check_budget(
                pilot_count + batch_size,
                budget,
                "estimating a mean this small",
                remedies,
                "samples",
            )
            total += sum_samples(pilot_count, batch_size)
            pilot_count += batch_size
        # Bernstein: a sum exceeds its mean m by sqrt(2 m x) + 2x/3 with probability below exp(-x).
        mean_lower_bound = (
            total - math.sqrt(2 * total * exponent) - 2 * exponent / 3
        ) / pilot_count
        trial_count = sample_size(epsilon, delta / 2, max(mean_lower_bound, min_mean))
    check_budget(pilot_count + trial_count, budget, "this accuracy", remedies, "samples")
    return range(pilot_count, pilot_count + int(trial_count))


def _compute_tail_exponent(delta: float) -> Fraction:
    return Fraction(math.log(2) - math.log(check_fraction("delta", delta)))
