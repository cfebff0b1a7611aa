"""The (ε, δ)-approximation of the mean of a user-supplied sampler."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from graphwalks.core.errors import InputError, suggest_options
from graphwalks.core.estimate import Estimate, SkewedEstimate
from graphwalks.core.formatting import format_value
from graphwalks.core.rng import Seed, to_generator
from graphwalks.core.validation import check_nonnegative, check_positive, check_probability
from graphwalks.montecarlo.sample_sizes import LOOSER_TOLERANCE_REMEDIES, plan_trials

_BATCH_SIZE = 1 << 16
_REJECTION_EXPONENT = 30  # mean_at_least is rejected at a p-value below exp(-30).


def estimate_mean(
    sampler: Callable[..., ArrayLike],
    *,
    epsilon: float = 0.1,
    delta: float = 0.05,
    mean_at_least: float = 0.0,
    upper: float = 1.0,
    vectorized: bool = False,
    budget: float | None = None,
    rng: Seed = None,
) -> Estimate:
    """Estimate the mean of `sampler` within a factor 1 ± `epsilon`, with probability 1 − `delta`.

    Parameters
    ----------
    sampler
        ``sampler(rng)`` draws one value from 0 to `upper`, using the Generator that it is given.
    epsilon, delta
        The relative error allowed, and the probability of exceeding it.
    mean_at_least
        A known lower bound on the mean, which fixes the `sample_size`. Without one, or where it
        is very loose, a separate pilot run estimates one.
    upper
        An upper bound on the values.
    vectorized
        Call ``sampler(rng, size)`` for an array of values at a time.
    budget
        The maximum number of samples: by default 1e7, or 1e9 if `vectorized`.
    rng
        A seed or a Generator.

    Returns
    -------
    Estimate
        The sample mean, with its standard error and confidence interval.

    Raises
    ------
    InputError
        If a value is out of range, or the samples contradict `mean_at_least`.
    BudgetError
        If the mean is 0, or too small to measure within the budget.

    Examples
    --------
    >>> estimate = gw.montecarlo.estimate_mean(lambda rng: rng.random() ** 2, epsilon=0.05, rng=0)
    >>> abs(estimate.value - 1 / 3) < 0.05 / 3
    True
    """
    if not callable(sampler):
        raise InputError(
            f"must be a function of a Generator, not {format_value(sampler)}", argument="sampler"
        )
    upper = check_positive("upper", upper)
    min_mean = check_nonnegative("mean_at_least", mean_at_least) / upper
    check_probability("mean_at_least / upper", min_mean)
    max_samples = (
        (1e9 if vectorized else 1e7) if budget is None else check_positive("budget", budget)
    )
    generator = to_generator(rng)

    def iter_batches(count: int) -> Iterator[np.ndarray]:
        for drawn_count in range(0, count, _BATCH_SIZE):
            size = min(_BATCH_SIZE, count - drawn_count)
            raw_values = (
                sampler(generator, size) if vectorized else [*map(sampler, [generator] * size)]
            )
            yield _check_samples(raw_values, size, upper) / upper

    def sum_samples(_first: int, count: int) -> float:
        return float(sum(batch.sum() for batch in iter_batches(count)))

    remedies = *LOOSER_TOLERANCE_REMEDIES, "check that the sampler is not always 0"
    trial_count = len(plan_trials(sum_samples, epsilon, delta, min_mean, max_samples, remedies))
    mean, variance = _pool_moments(iter_batches(trial_count))
    if (
        mean < min_mean
        and trial_count * (min_mean - mean) ** 2 / (2 * min_mean) > _REJECTION_EXPONENT
    ):
        raise InputError(
            f"is {mean_at_least:g}, but {trial_count:,} samples average {mean * upper:.3g}",
            "lower it",
            suggest_options("if the values can be larger, raise {}", upper=...),
            argument="mean_at_least",
        )
    standard_error = math.sqrt(variance / max(trial_count - 1, 1))
    # The interval allows for an unobserved rare value at 0 or at `upper`.
    return SkewedEstimate(
        mean * upper, standard_error * upper, trial_count, upper, upper / (trial_count + 1)
    )


def _check_samples(raw_values: object, size: int, upper: float) -> np.ndarray:
    try:
        values = np.asarray(raw_values, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"the sampler must return numbers: {error}") from None
    if values.shape != (size,):
        raise InputError(
            f"the sampler returned shape {values.shape} for {size:,} samples",
            "return one number per sample",
        )
    out_of_range_mask = ~((values >= 0) & (values <= upper))
    if out_of_range_mask.any():
        raise InputError(
            f"the sampler returned {values[out_of_range_mask][0]:g}, but the guarantee needs "
            f"values from 0 to {upper:g}",
            "shift the values",
            suggest_options("raise {}", upper=...),
        )
    return values


def _pool_moments(batches: Iterator[np.ndarray]) -> tuple[float, float]:
    sizes, means, variances = np.array(
        [(len(batch), batch.mean(), batch.var()) for batch in batches]
    ).T
    mean = np.average(means, weights=sizes)
    return float(mean), float(np.average(variances + (means - mean) ** 2, weights=sizes))
