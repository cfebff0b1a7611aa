"""Assertions that a number, an estimate or a sample agrees with its expected value."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats

SIGNIFICANCE_LEVEL = 1e-4
"""The probability that one statistical check fails although the code is correct."""


def approx_exact(expected, rel=1e-12):
    """Return a matcher with relative tolerance `rel`, however small the value."""
    if isinstance(expected, dict):
        expected = {key: float(value) for key, value in expected.items()}
    elif isinstance(expected, list | tuple):
        expected = [float(value) for value in expected]
    elif not isinstance(expected, np.ndarray):
        expected = float(expected)
    return pytest.approx(expected, rel=rel, abs=1e-300)


def assert_covers(estimate, expected_value):
    low, high = estimate.confidence_interval(1 - SIGNIFICANCE_LEVEL)
    assert low <= expected_value <= high


def assert_mean(samples, expected_value):
    assert stats.ttest_1samp(samples, float(expected_value)).pvalue > SIGNIFICANCE_LEVEL


def assert_distribution(samples, distribution):
    """Run a chi-square test, pooling the cells with an expected count under 5."""
    counts = Counter(np.asarray(samples).tolist())
    assert all(distribution.get(value) for value in counts)
    observed = np.array([counts[value] for value in distribution])
    expected = np.array([float(p) for p in distribution.values()]) * len(samples)
    rare = expected < 5
    if expected[rare].sum():
        observed, expected = (np.r_[row[~rare], row[rare].sum()] for row in (observed, expected))
    else:
        observed, expected = observed[~rare], expected[~rare]
    assert stats.chisquare(observed, expected).pvalue > SIGNIFICANCE_LEVEL


def assert_coverage(estimates, expected_value, max_value=np.inf):
    """Assert 95% coverage by a binomial test, and that intervals are nondegenerate and in range."""
    low, high = np.transpose([estimate.confidence_interval() for estimate in estimates])
    covered = int(((low <= expected_value) & (expected_value <= high)).sum())
    assert stats.binom.cdf(covered, len(low), 0.95) > SIGNIFICANCE_LEVEL, f"{covered} of {len(low)}"
    assert (low < high).all() and (
        max_value == np.inf or (low.min() >= 0 and high.max() <= max_value)
    )
