from fractions import Fraction as F

import numpy as np
import pytest

import graphwalks as gw
from graphwalks import martingales, models
from tests.agreement import approx_exact


def test_azuma_bound_reference_values():
    bound = martingales.azuma_bound(6, [1] * 10)
    assert bound == martingales.azuma_bound(6, 1, 10) == pytest.approx(0.330598, abs=5e-7)
    distribution = gw.distribution_at(models.gamblers_ruin(11, 11), 0, 10)
    assert sum(p for s, p in distribution.items() if abs(s) >= 6) == approx_exact(F(7, 64))
    assert martingales.azuma_bound(1e200, [1e200]) == 1
    assert martingales.azuma_bound(1, []) == martingales.azuma_bound(1e300, 1e-300, 1) == 0


@pytest.mark.parametrize("scale", [1.5, 3])
def test_pattern_count_bound_holds(scale):
    deviation, distribution = scale * 2 * 10, models.pattern_count_distribution("HH", 100)
    bound = martingales.pattern_count_bound("HH", 100, deviation)
    assert bound == approx_exact(2 * np.exp(-(scale**2) / 2))
    assert (
        0 < sum(p for count, p in distribution.items() if abs(count - 99 / 4) >= deviation) < bound
    )
