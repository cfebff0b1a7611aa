"""Sample sizes, hit-or-miss estimates and the (ε, δ)-approximation of a mean."""

import math

import numpy as np
import pytest

import graphwalks as gw
from graphwalks import montecarlo
from tests.agreement import approx_exact, assert_coverage, assert_covers


def test_sample_sizes():
    assert montecarlo.sample_size(0.1, 0.05, 1 / 2) == 2214
    assert montecarlo.estimate_pi(epsilon=0.1, delta=0.05, rng=0).trials == 1410
    assert montecarlo.sample_size(1e-200, 1e-300, 1e-200) // 10**600 == 2074
    assert montecarlo.additive_sample_size(0.1, 0.05, width=2) == math.ceil(200 * math.log(40))


def test_ball_volume():
    assert montecarlo.ball_volume(10) == pytest.approx(2.550164, abs=5e-7)
    assert montecarlo.ball_volume(10) / 2**10 == pytest.approx(0.0024904, abs=5e-8)
    for d in (0, 1, 2, 3, 51, 300):
        assert montecarlo.ball_volume(d) == approx_exact(math.pi ** (d / 2) / math.gamma(1 + d / 2))
    assert montecarlo.ball_volume(10**30) == 0


def test_ball_prefactor_is_not_one_over_root_two_pi():
    prefactor = montecarlo.ball_volume(100) / (math.tau * math.e / 100) ** 50
    assert prefactor == pytest.approx(1 / math.sqrt(100 * math.pi), rel=0.002)
    assert 1 / math.sqrt(math.tau) / prefactor == pytest.approx(7.08, abs=0.005)


@pytest.mark.parametrize("dimension", [1, 2, 3, 10])
def test_ball_volume_estimate_is_independent_of_worker_count(dimension):
    serial, parallel = (
        montecarlo.estimate_ball_volume(dimension, trials=500_000, rng=0, workers=n) for n in (1, 3)
    )
    assert serial == parallel
    assert_covers(serial, montecarlo.ball_volume(dimension))


def test_zero_hits_give_positive_upper_limit():
    estimate = montecarlo.estimate_ball_volume(30, trials=1000, rng=0)
    assert estimate.value == 0 < estimate.standard_error
    assert estimate.confidence_interval().high == approx_exact(
        2**30 * (1 - 0.025 ** (1 / 1000)), 1e-9
    )


@pytest.mark.parametrize("mean_at_least", [0, 1e-9, 0.02])
def test_relative_error_guarantee_over_many_seeds(mean_at_least):
    def sample_bernoulli(rng, size):
        return rng.random(size) < 0.02

    options = {"epsilon": 0.3, "delta": 0.1, "mean_at_least": mean_at_least, "vectorized": True}
    values = [
        montecarlo.estimate_mean(sample_bernoulli, rng=seed, **options).value for seed in range(200)
    ]
    assert np.mean(np.abs(np.array(values) / 0.02 - 1) > 0.3) <= 0.1


def test_estimate_mean_with_custom_upper_bound():
    estimate = montecarlo.estimate_mean(
        lambda rng: rng.uniform(0, 6), upper=6, mean_at_least=3, rng=0
    )
    assert estimate.trials == 2214
    assert estimate.standard_error == pytest.approx(math.sqrt(3 / 2214), rel=0.05)
    assert_covers(estimate, 3)


def test_estimate_mean_raises_for_rare_large_values():
    def sample_rare_large_value(rng):
        return 1e6 if rng.random() < 1e-6 else 0

    samples = montecarlo.sample_size(0.1, 0.05, 1)
    assert samples == 1107
    assert (1 - 1e-6) ** samples == pytest.approx(0.9989, abs=5e-5)
    with pytest.raises(gw.InputError, match=r"mean_at_least is 1, but .* raise upper"):
        montecarlo.estimate_mean(sample_rare_large_value, mean_at_least=1, rng=0)
    with pytest.raises(gw.BudgetError, match="a mean this small"):
        montecarlo.estimate_mean(sample_rare_large_value, upper=1e6, budget=10_000, rng=0)


@pytest.mark.parametrize(
    ("typical_value", "rare_value", "rare_probability", "epsilon"),
    [(0.5, 1, 2e-4, 0.1), (0.1, 0, 1e-4, 0.1), (1e-6, 1, 0.001, 1), (1 - 1e-6, 0, 0.001, 0.1)],
)
def test_mean_interval_covers_with_rare_extreme_value(
    typical_value, rare_value, rare_probability, epsilon
):
    def sampler(rng, size):
        return np.where(
            rng.random(size) < rare_probability,
            rare_value,
            typical_value + rng.uniform(-1e-7, 1e-7, size),
        )

    mean = rare_probability * rare_value + (1 - rare_probability) * typical_value
    options = {"epsilon": epsilon, "delta": 0.5, "mean_at_least": mean, "vectorized": True}
    estimates = [montecarlo.estimate_mean(sampler, rng=seed, **options) for seed in range(500)]
    assert_coverage(estimates, mean, max_value=1)
