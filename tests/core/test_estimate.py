import math

import pytest
from scipy import stats

from graphwalks.core.estimate import Estimate, SkewedEstimate


@pytest.mark.parametrize("count", [1, 5, 40])
def test_event_count_has_exact_poisson_interval(count):
    low, high = SkewedEstimate(count, math.sqrt(count), 10**12, math.inf, 1).confidence_interval()
    tails = stats.poisson.sf(count - 1, low), stats.poisson.cdf(count, high)
    assert tails == pytest.approx((0.025, 0.025))


@pytest.mark.parametrize("value", [0.2, 0.9])
def test_skewed_interval_converges_to_student_interval(value):
    skewed = SkewedEstimate(value, 1e-5, 100, 1, 1e-10).confidence_interval(0.9)
    assert skewed == pytest.approx(Estimate(value, 1e-5, 100).confidence_interval(0.9), abs=1e-8)


def test_interval_uses_students_t():
    interval = Estimate(3.0, 0.5, 8).confidence_interval(0.9)
    assert interval == pytest.approx(stats.t.interval(0.9, 7, 3.0, 0.5))
