import pytest

from graphwalks import queues
from tests.agreement import assert_coverage


@pytest.mark.parametrize(
    ("queue", "customers"),
    [
        (queues.mmc(75, 1, 100), 2000),
        (queues.mmc(75, 1, 100), 100_000),
        (queues.mm1k(0.9, 1, 60), 2000),
        (queues.mm1k(0.9, 1, 60), 100_000),
        (queues.mm1k(2, 1, 10), 1000),
        (queues.mm1(0.001, 1), 1000),
    ],
)
def test_intervals_cover_rare_and_nearly_certain_events(queue, customers):
    runs = [queue.simulate(customers, rng=seed, workers=1) for seed in range(120)]
    probability_names = (
        ["wait_probability", "loss_probability"] if queue.capacity else ["wait_probability"]
    )
    for name in probability_names:
        assert_coverage([getattr(run, name) for run in runs], getattr(queue, name), max_value=1)
    for name in ("mean_waiting_time", "mean_number_waiting"):
        assert_coverage([getattr(run, name) for run in runs], getattr(queue, name), max_value=1e9)


def test_interval_has_zero_width_only_for_impossible_events():
    run = queues.mmc(1, 1, 500, 500).simulate(1000, rng=0)
    assert run.mean_waiting_time.confidence_interval() == (0, 0)
    low, high = run.loss_probability.confidence_interval()
    assert low == 0 < high < 0.01


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_intervals_scale_with_the_unit_of_time(unit):
    unscaled, scaled = (queues.mm1(k, 2 * k).simulate(1000, rng=0) for k in (1, unit))
    limits = [limit * unit for limit in scaled.mean_waiting_time.confidence_interval()]
    assert limits == pytest.approx(unscaled.mean_waiting_time.confidence_interval())
