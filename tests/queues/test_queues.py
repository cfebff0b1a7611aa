import math
from fractions import Fraction as F

import numpy as np
import pytest
from scipy import stats

import graphwalks as gw
from graphwalks import queues
from tests.agreement import SIGNIFICANCE_LEVEL, approx_exact, assert_covers, assert_mean

MEASURES = [
    "mean_number_in_system",
    "mean_number_waiting",
    "mean_time_in_system",
    "mean_waiting_time",
    "wait_probability",
    "loss_probability",
    "throughput",
]
QUEUES = [
    queues.mm1(2, 3),
    queues.mm1k(1, 2, 3),
    queues.mm1k(3, 2, 8),
    queues.mm1k(1, 1, 5),
    queues.mmc(2, 1, 3),
    queues.mmc(45, 1, 50),
    queues.mmc(5, 1, 4, 4),
    queues.mmc(5, 1, 4, 9),
    queues.mminf(7, 2),
]


def compute_exact_measures(arrival, service, servers, capacity):
    weights = [F(1)]
    for k in range(1, capacity + 1):
        weights.append(weights[-1] * F(arrival) / F(service) / min(k, servers))
    total = sum(weights)
    distribution = [weight / total for weight in weights]
    mean_length = sum(k * weight for k, weight in enumerate(weights)) / total
    mean_waiting = sum(k * weight for k, weight in enumerate(weights[servers:])) / total
    throughput = F(arrival) * (1 - distribution[-1])
    wait_probability = sum(weights[servers:-1]) / sum(weights[:-1])
    return distribution, [
        mean_length,
        mean_waiting,
        mean_length / throughput,
        mean_waiting / throughput,
        wait_probability,
        distribution[-1],
        throughput,
    ]


def test_reference_values():
    single_server, finite_capacity, three_servers = (
        queues.mm1(2, 3),
        queues.mm1k(1, 2, 3),
        queues.mmc(2, 1, 3),
    )
    assert [single_server.mean_number_in_system, single_server.mean_time_in_system] == approx_exact(
        [2, 1]
    )
    assert finite_capacity.loss_probability == approx_exact(F(1, 15))
    assert finite_capacity.mean_number_in_system == approx_exact(F(11, 15))
    assert finite_capacity.mean_time_in_system == approx_exact(F(11, 14))
    assert [three_servers.wait_probability, three_servers.mean_number_in_system] == approx_exact(
        [F(4, 9), F(26, 9)]
    )
    assert three_servers.utilization == approx_exact(F(2, 3))
    assert queues.mminf(2, 1).mean_at(1) == pytest.approx(1.264241, abs=5e-7)
    assert queues.mminf(2, 1).distribution_at(1)[0] == pytest.approx(0.282454, abs=5e-7)


@pytest.mark.parametrize("load", [2**-60, 0.25, 1 - 2**-50, 1, 1 + 2**-50, 4, 2**60])
@pytest.mark.parametrize(("servers", "capacity"), [(1, 1), (1, 60), (4, 4), (32, 70)])
def test_closed_forms_match_exact_sums(load, servers, capacity):
    distribution, measures = compute_exact_measures(load * servers, 1, servers, capacity)
    queue = queues.mmc(load * servers, 1, servers, capacity)
    assert list(queue.length_distribution().values()) == approx_exact(distribution)
    assert [getattr(queue, name) for name in MEASURES] == approx_exact(measures)
    assert queue.probability(capacity + 1) == 0


def test_extreme_capacities_and_loads():
    assert queues.mm1k(1, 2, 10**18).mean_number_in_system == approx_exact(1)
    assert queues.mm1k(1, 1, 10**15).mean_number_in_system == approx_exact(5e14)
    overloaded = queues.mm1k(4, 1, 10**18)
    assert [overloaded.loss_probability, overloaded.probability(10**18 - 1)] == approx_exact(
        [0.75, 3 / 16]
    )
    assert queues.mm1(1 - 2**-40, 1).mean_number_in_system == approx_exact(2**40 - 1)
    assert queues.mm1(1, 2).probability(1000) == approx_exact(F(1, 2**1001))


def test_many_servers_follow_erlangs_recursion():
    servers, load, blocking_probability = 200_000, 199_500, 1.0
    for k in range(1, servers + 1):
        blocking_probability = load * blocking_probability / (k + load * blocking_probability)
    assert queues.mmc(load, 1, servers, servers).loss_probability == approx_exact(
        blocking_probability, 1e-11
    )
    wait_probability = (
        servers * blocking_probability / (servers - load * (1 - blocking_probability))
    )
    assert queues.mmc(load, 1, servers).wait_probability == approx_exact(wait_probability, 1e-11)


def test_large_poisson_mode_matches_stirling():
    mean = 10**6
    mode = (1 - 1 / (12 * mean)) / math.sqrt(math.tau * mean)
    assert queues.mminf(mean, 1).probability(mean) == approx_exact(mode)


@pytest.mark.parametrize("queue", QUEUES, ids=repr)
def test_closed_form_solver_and_simulation_agree(queue):
    distribution, G = queue.length_distribution(), queue.to_networkx()
    assert G.graph == {"continuous": True, "truncated": queue.capacity is None}
    assert gw.stationary_distribution(G) == approx_exact(distribution)
    assert sum(k * p for k, p in distribution.items()) == approx_exact(queue.mean_number_in_system)
    run = queue.simulate(500_000, rng=0)
    for name in MEASURES:
        assert_covers(getattr(run, name), getattr(queue, name))
    assert_covers(run.mean_seen_by_arrivals, queue.mean_number_in_system)
    expected_length = run.throughput.value * run.mean_time_in_system.value
    assert run.mean_number_in_system.value == pytest.approx(expected_length, rel=0.01)
    for measured in (run.length_distribution, run.arrival_distribution):
        assert gw.total_variation(measured, distribution) < 0.03


@pytest.mark.parametrize("queue", QUEUES, ids=repr)
def test_trace_from_empty_is_consistent_and_waits_as_predicted(queue):
    arrival, start, departure, seen = queue.trace(200_000, rng=0)
    admitted = ~np.isnan(start)
    assert (admitted == (seen < (queue.capacity or math.inf))).all()
    assert (np.diff(start[admitted]) >= 0).all()
    departure_counts = np.searchsorted(np.sort(departure[admitted]), arrival)
    assert (seen == admitted.cumsum() - admitted - departure_counts).all()
    long_wait_mask = (start - arrival)[admitted] > 0.4
    if queue.wait_tail(0.4):
        assert_mean(
            [batch.mean() for batch in np.array_split(long_wait_mask, 25)], queue.wait_tail(0.4)
        )
    else:
        assert not long_wait_mask.any()
    assert queue.wait_tail(0) == approx_exact(queue.wait_probability)


def test_interval_coverage_in_heavy_traffic():
    queue = queues.mm1(0.95, 1)
    intervals = [
        queue.simulate(20_000, rng=seed, workers=1).mean_time_in_system.confidence_interval()
        for seed in range(150)
    ]
    covered = sum(low <= 20 <= high for low, high in intervals)
    assert stats.binomtest(covered, 150, 0.95).pvalue > SIGNIFICANCE_LEVEL


def test_interval_covers_unobserved_loss_probability():
    assert_covers(queues.mm1k(1, 2, 30).simulate(1000, rng=0).loss_probability, 2**-31)


def test_simulation_at_extreme_loads():
    assert_covers(queues.mm1(1e-200, 1).simulate(1000, rng=0).mean_number_in_system, 1e-200)
    with pytest.raises(gw.InputError, match="too few to measure"):
        queues.mm1k(1e6, 1, 5).simulate(1000)


def test_trace_grows_heaps_on_overflow():
    record = queues.mm1k(10, 1, 20_000).trace(30_000, rng=0)
    assert record.seen.max() == 20_000
    assert (np.isnan(record.start) == (record.seen == 20_000)).all()


def test_simulation_is_the_same_for_any_workers():
    first, second = (QUEUES[4].simulate(100_001, rng=3, workers=count) for count in (1, 3))
    assert first == second
    assert first.customers == 100_001


@pytest.mark.parametrize(("t", "start"), [(0, 0), (0, 4), (1, 0), (0.3, 6), (900, 2)])
def test_transient_distribution_matches_solver(t, start):
    queue = queues.mminf(2, 1)
    distribution, expected = (
        queue.distribution_at(t, start),
        gw.distribution_at(queue.to_networkx(60), start, t),
    )
    assert [distribution.get(k, 0) for k in range(15)] == approx_exact(
        [expected[k] for k in range(15)], 1e-9
    )
    assert sum(k * p for k, p in distribution.items()) == approx_exact(queue.mean_at(t, start))


@pytest.mark.parametrize("arguments", [(3, 2, 1), (2, 2, 1), (6, 2, 3), (0.3, 0.1, 3)])
def test_unstable_queue_raises(arguments):
    with pytest.raises(queues.UnstableQueueError, match="unstable"):
        queues.mmc(*arguments)
