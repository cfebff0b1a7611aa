import math

import numpy as np
from scipy import stats

import graphwalks as gw


def test_holding_times_are_exponential():
    walk = gw.timed_walk(gw.from_generator([[-1, 1], [3, -3]], "ab"), "a", 20_000, rng=1)
    holding_times = np.diff(walk.times)
    assert walk.states[:3] == ["a", "b", "a"] and walk.at(walk.times[1]) == "b"
    assert stats.kstest(holding_times[0::2], "expon").pvalue > 1e-3
    assert stats.kstest(3 * holding_times[1::2], "expon").pvalue > 1e-3
    # The fraction of time in a two-state chain has variance 2ab / ((a + b)^3 t).
    assert abs(walk.occupancy()["a"] - 0.75) < 4 * math.sqrt(6 / 64 / 20_000)
