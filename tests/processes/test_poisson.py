import math
from fractions import Fraction as F

import numpy as np
import pytest
from scipy import stats

from graphwalks import processes
from tests.agreement import SIGNIFICANCE_LEVEL, approx_exact, assert_distribution, assert_mean


def assert_poisson(times, rate):
    assert (
        stats.kstest(np.diff(times, prepend=0), stats.expon(scale=1 / rate).cdf).pvalue
        > SIGNIFICANCE_LEVEL
    )


def test_counts_are_poisson_and_interarrival_times_exponential():
    rng = np.random.default_rng(0)
    distribution = {k: math.exp(-2) * 2**k / math.factorial(k) for k in range(30)}
    assert distribution[3] == pytest.approx(0.180447, abs=5e-7)
    assert_distribution(
        [len(processes.poisson_process(4, 0.5, rng=rng)) for _ in range(4000)], distribution
    )
    assert_poisson(processes.poisson_process(3, 5000, rng=rng), 3)
    assert len(processes.poisson_process(0, 5)) == len(processes.poisson_process(5, 0)) == 0


def test_merging_adds_rates():
    parts = [processes.poisson_process(rate, 3000, rng=rate) for rate in (1, 2, 3)]
    times, sources = processes.merge(*parts)
    assert_poisson(times, 6)
    assert_distribution(sources, {0: F(1, 6), 1: F(1, 3), 2: F(1, 2)})
    assert (times[sources == 1] == parts[1]).all()
    assert len(processes.merge().times) == 0


def test_splitting_gives_independent_processes():
    times = processes.poisson_process(5, 4000, rng=0)
    selected, rest = processes.split(times, 0.2, rng=1)
    assert_poisson(selected, 1)
    assert_poisson(rest, 4)
    counts = [np.bincount(part.astype(int), minlength=4000) for part in (selected, rest)]
    assert stats.pearsonr(*counts).pvalue > SIGNIFICANCE_LEVEL
    assert list(map(len, processes.split([1, 2], [0, 1, 0]))) == [0, 2, 0]


def test_conditioned_event_times_are_uniform_order_statistics():
    rng = np.random.default_rng(0)
    second_event_times = [processes.poisson_given_count(4, 10, rng=rng)[1] for _ in range(3000)]
    assert (
        stats.kstest(second_event_times, processes.uniform_order_statistic(4, 2, 0, 10).cdf).pvalue
        > SIGNIFICANCE_LEVEL
    )
    assert_mean(second_event_times, 4)
    assert processes.uniform_order_statistic(4, 2).mean() == approx_exact(F(2, 5))
    uniform = processes.uniform_order_statistic(1, 1, 2, 8)
    assert [uniform.mean(), uniform.var()] == approx_exact([5, 3])
