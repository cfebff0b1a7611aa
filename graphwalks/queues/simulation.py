"""Discrete-event simulation of a queue.

Waits and losses occur in bursts. Runs with few bursts underestimate both the mean and its standard
error, so each interval allows for one more burst, of the size that the stationary distribution
implies.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from graphwalks.core.errors import InputError, suggest_options
from graphwalks.core.estimate import Estimate, SkewedEstimate
from graphwalks.core.html_repr import make_html_repr
from graphwalks.core.jit import inline_kernel, is_cancelled, kernel
from graphwalks.core.rng import Seed, draw_key, to_generator
from graphwalks.core.runner import PROGRESS_INDEX, Runner, Workers, run_interruptibly
from graphwalks.core.splitmix import derive_stream, draw_bits, to_exponential
from graphwalks.core.validation import MAX_COUNT, check_size

_RUN_COUNT = 100  # Estimates the standard error to within 7%.
_MIN_ADMITTED_CUSTOMERS = 50  # Mean times over this many customers are approximately normal.
_MAX_CUSTOMERS = 10**10  # Some minutes.
_MAX_TRACED_CUSTOMERS = 10**8  # 3 GB.
_CUSTOMER_COST = 30  # In the runner's operations.

type _LengthFunction = Callable[[np.ndarray], np.ndarray]


class QueueParameters(NamedTuple):
    """A queue's parameters, with `MAX_COUNT` for no limit."""

    arrival: float
    service: float
    servers: int
    capacity: int


class Customers(NamedTuple):
    """One entry per arrival, the first at time 0.

    `start` (of service) and `departure` are NaN for a customer who was blocked.
    """

    arrival: np.ndarray
    start: np.ndarray
    departure: np.ndarray
    seen: np.ndarray
    """The number of customers in the system just before each arrival."""


@dataclass(frozen=True)
class QueueSimulation:
    """The result of `Queue.simulate`. Each `Estimate` corresponds to the `Queue` attribute.

    The number in the system is averaged over time, and the times over customers, so Little's law
    is observed here, not assumed.

    Attributes
    ----------
    mean_seen_by_arrivals
        The mean number in the system at arrival times. It estimates the time average (PASTA).
    length_distribution, arrival_distribution
        The fraction of time, and the fraction of arrivals, at each length.
    """

    customers: int
    mean_number_in_system: Estimate
    mean_number_waiting: Estimate
    mean_seen_by_arrivals: Estimate
    mean_time_in_system: Estimate
    mean_waiting_time: Estimate
    wait_probability: Estimate
    loss_probability: Estimate
    throughput: Estimate
    length_distribution: dict[int, float] = field(repr=False)
    arrival_distribution: dict[int, float] = field(repr=False)

    _repr_html_ = make_html_repr()


class _RunStatistics(NamedTuple):
    lengths: np.ndarray
    time_by_length: np.ndarray
    arrivals_by_length: np.ndarray
    total_wait: float
    total_service: float


def simulate_queue(
    parameters: QueueParameters,
    distribution: np.ndarray,
    customers: int,
    rng: Seed,
    workers: Workers,
    progress: bool | None,
) -> QueueSimulation:
    """Simulate independent runs, whose initial lengths are drawn from `distribution`."""
    customers = check_size("customers", customers, _RUN_COUNT, _MAX_CUSTOMERS)
    expected_admitted = customers * distribution[: parameters.capacity].sum()
    if expected_admitted < _MIN_ADMITTED_CUSTOMERS:
        raise InputError(
            f"only about {expected_admitted:.2g} of {customers:,} customers would be admitted, "
            "too few to measure",
            suggest_options("raise {}", customers=...),
        )
    generator = to_generator(rng)
    initial_lengths = generator.choice(
        len(distribution), _RUN_COUNT, p=distribution / distribution.sum()
    )
    arrival_counts = np.diff(np.arange(_RUN_COUNT + 1) * customers // _RUN_COUNT)
    shared = parameters, draw_key(generator), initial_lengths, arrival_counts
    cost = _CUSTOMER_COST * (arrival_counts[0] + initial_lengths.mean())
    with Runner(workers, progress, label="queue", unit="run") as runner:
        batches = runner.run(_run_batch, shared, _RUN_COUNT, cost=cost)
    return _summarize_runs(
        parameters,
        distribution / distribution.sum(),
        [run for batch in batches for run in batch],
        arrival_counts,
    )


def trace_queue(parameters: QueueParameters, customers: int, rng: Seed) -> Customers:
    """Record one run from an empty system."""
    customers = check_size("customers", customers, 1, _MAX_TRACED_CUSTOMERS)
    record = np.full((4, customers), np.nan)
    arguments = parameters, draw_key(rng), 0, 0, customers, record
    run_interruptibly(_simulate_run, *arguments, cost=_CUSTOMER_COST * customers)
    arrival, start, departure = record[:3] / parameters.arrival
    return Customers(arrival, start, departure, record[3].astype(np.int64))


def _summarize_runs(
    parameters: QueueParameters,
    distribution: np.ndarray,
    runs: list[_RunStatistics],
    arrival_counts: np.ndarray,
) -> QueueSimulation:
    servers = parameters.servers
    capacity = parameters.capacity
    customers = int(arrival_counts.sum())
    interarrival_time = 1 / parameters.arrival
    mean_service_time = parameters.arrival / parameters.service
    lengths = np.arange(len(distribution))

    observed_lengths, time_by_length, arrivals_by_length = map(
        np.concatenate, zip(*(run[:3] for run in runs), strict=True)
    )
    run_indices = np.arange(_RUN_COUNT).repeat([len(run.lengths) for run in runs])

    def sum_by_run(weights: np.ndarray, value: _LengthFunction) -> np.ndarray:
        return np.bincount(run_indices, weights * value(observed_lengths), _RUN_COUNT)

    def normalize_histogram(weights: np.ndarray) -> dict[int, float]:
        totals = np.bincount(observed_lengths - observed_lengths.min(), weights)
        return dict(enumerate((totals / totals.sum()).tolist(), int(observed_lengths.min())))

    def estimate_measure(
        weights: np.ndarray,
        value: _LengthFunction,
        condition: _LengthFunction = np.ones_like,
        *,
        numerators: np.ndarray | None = None,
        unit: float = 1,
        upper_limit: float = math.inf,
    ) -> Estimate:
        """Estimate the mean of `value` given `condition`, weighted by time or by arrivals.

        `numerators`, if given, replaces the per-run totals of `value`.
        """
        denominators = sum_by_run(weights, condition)
        numerators = (
            sum_by_run(weights, lambda n: value(n) * condition(n))
            if numerators is None
            else numerators
        )
        mean, error = _estimate_ratio(numerators, denominators)
        burst = _compute_burst_size(
            distribution,
            value(lengths),
            condition(lengths),
            arrival_counts[0],
            weights is arrivals_by_length,
            upper_limit,
        )
        return SkewedEstimate(
            mean * unit, error * unit, _RUN_COUNT, upper_limit, burst / customers * unit
        )

    def is_admitted(n: np.ndarray) -> np.ndarray:
        return n < capacity

    def compute_mean_wait(n: np.ndarray) -> np.ndarray:
        return np.maximum(n - servers + 1, 0) * (mean_service_time / servers)

    total_wait, total_service = np.array([(run.total_wait, run.total_service) for run in runs]).T
    exact_zero, can_wait = Estimate(0.0, 0.0, _RUN_COUNT), servers < capacity
    rate, error = _estimate_ratio(
        sum_by_run(arrivals_by_length, is_admitted), sum_by_run(time_by_length, np.ones_like)
    )
    return QueueSimulation(
        customers,
        estimate_measure(time_by_length, lambda n: n),
        estimate_measure(time_by_length, lambda n: np.maximum(n - servers, 0))
        if can_wait
        else exact_zero,
        estimate_measure(arrivals_by_length, lambda n: n),
        estimate_measure(
            arrivals_by_length,
            lambda n: compute_mean_wait(n) + mean_service_time,
            is_admitted,
            numerators=total_wait + total_service,
            unit=interarrival_time,
        ),
        estimate_measure(
            arrivals_by_length,
            compute_mean_wait,
            is_admitted,
            numerators=total_wait,
            unit=interarrival_time,
        )
        if can_wait
        else exact_zero,
        estimate_measure(arrivals_by_length, lambda n: n >= servers, is_admitted, upper_limit=1)
        if can_wait
        else exact_zero,
        estimate_measure(arrivals_by_length, lambda n: n == capacity, upper_limit=1)
        if capacity < MAX_COUNT
        else exact_zero,
        Estimate(rate / interarrival_time, error / interarrival_time, _RUN_COUNT),
        normalize_histogram(time_by_length),
        normalize_histogram(arrivals_by_length),
    )


def _estimate_ratio(numerators: np.ndarray, denominators: np.ndarray) -> tuple[float, float]:
    """Return the ratio of the totals over the runs, and its standard error (delta method)."""
    value = numerators.sum() / denominators.sum()
    error = (
        math.hypot(*(numerators - value * denominators))
        / denominators.sum()
        * math.sqrt(_RUN_COUNT / (_RUN_COUNT - 1))
    )
    return float(value), float(error)


def _compute_burst_size(
    distribution: np.ndarray,
    values: np.ndarray,
    condition: np.ndarray,
    run_length: int,
    is_sampled: bool,
    upper_limit: float,
) -> float:
    """Return the contribution of one burst to the sum of `values`: its variance-to-mean ratio.

    The variance is the asymptotic variance of the birth-death process, limited to that of a run of
    `run_length` arrivals that stays at its initial length. If `is_sampled`, the values are observed
    at arrivals, which adds sampling variance. An event outside the support of `distribution` counts
    as 1.
    """
    probability = distribution @ condition
    mean = distribution @ (values * condition) / probability
    if not 0 < mean < upper_limit:
        return 1.0
    # Scale to at most 1, since the values may be near overflow or underflow.
    scale = float(values.max())
    centered = (values - mean) * condition / scale
    mass = distribution * centered
    # The sums below and above each length have opposite signs; the smaller tail avoids
    # cancellation.
    flux = np.where(
        distribution.cumsum()[:-1] < 0.5, mass.cumsum()[:-1], mass[::-1].cumsum()[-2::-1]
    )
    flux = np.abs(flux)
    asymptotic_variance = (
        2
        * flux
        @ np.divide(flux, distribution[:-1], out=np.zeros(len(flux)), where=distribution[:-1] > 0)
    )
    stationary_variance = mass @ centered
    variance = min(asymptotic_variance, run_length * stationary_variance) + (
        stationary_variance if is_sampled else 0
    )
    return (
        float(
            variance / probability / (probability * mean / scale * (1 - mean / upper_limit)) * scale
        )
        or scale
    )


def _run_batch(
    shared: tuple[QueueParameters, np.uint64, np.ndarray, np.ndarray],
    first: int,
    stop: int,
    cancel_flag: np.ndarray,
) -> list[_RunStatistics]:
    parameters, key, initial_lengths, arrival_counts = shared
    runs = []
    for run_index in range(first, stop):
        runs.append(
            _simulate_run(
                parameters,
                key,
                run_index,
                initial_lengths[run_index],
                arrival_counts[run_index],
                np.empty((4, 0)),
                cancel_flag,
            )
        )
        cancel_flag[PROGRESS_INDEX] += 1
    return runs


def _simulate_run(
    parameters: QueueParameters,
    key: np.uint64,
    run_index: int,
    initial_length: int,
    arrival_count: int,
    record: np.ndarray,
    cancel_flag: np.ndarray,
) -> _RunStatistics:
    """Simulate one run, with time in units of the mean interarrival time."""
    heap_capacity = 2 * initial_length + 1024
    while True:  # The random stream is fixed, so a run that overflows its arrays is repeated.
        departure_heap, server_heap, time_by_length, arrivals_by_length = np.zeros(
            (4, heap_capacity)
        )
        load = parameters.arrival / parameters.service
        total_wait, total_service, max_length = _simulate_customers(
            (load, parameters.servers, parameters.capacity),
            (key, run_index, initial_length, arrival_count),
            (departure_heap, server_heap),
            (time_by_length, arrivals_by_length),
            record,
            cancel_flag,
        )
        if max_length < heap_capacity:
            lengths = np.flatnonzero(
                time_by_length[: max_length + 1] + arrivals_by_length[: max_length + 1]
            )
            return _RunStatistics(
                lengths,
                time_by_length[lengths],
                arrivals_by_length[lengths],
                total_wait,
                total_service,
            )
        heap_capacity *= 8


@inline_kernel
def _push_heap(heap: np.ndarray, size: int, time: float) -> None:
    while size and heap[(size - 1) >> 1] > time:
        heap[size] = heap[(size - 1) >> 1]
        size = (size - 1) >> 1
    heap[size] = time


@inline_kernel
def _replace_heap_min(heap: np.ndarray, size: int, time: float) -> None:
    hole, child = 0, 1
    while child < size:
        child += child + 1 < size and heap[child + 1] < heap[child]
        if heap[child] >= time:
            break
        heap[hole] = heap[child]
        hole, child = child, 2 * child + 1
    heap[hole] = time


@kernel
def _simulate_customers(
    queue: tuple[float, int, int],
    run: tuple[np.uint64, int, int, int],
    heaps: tuple[np.ndarray, np.ndarray],
    histograms: tuple[np.ndarray, np.ndarray],
    record: np.ndarray,
    cancel_flag: np.ndarray,
) -> tuple[float, float, int]:
    """Admit `initial_length` customers at time 0, then simulate `arrival_count` arrivals.

    Returns the total waiting time, the total service time and the maximum length. The last equals
    the size of the heaps if they overflowed.
    """
    load, servers, capacity = queue
    key, run_index, initial_length, arrival_count = run
    # Min-heaps: each customer's departure time, and the time at which each used server is idle.
    departure_heap, server_heap = heaps
    time_by_length, arrivals_by_length = histograms
    stream = derive_stream(key, run_index)
    epoch = now = total_wait = total_service = 0.0
    length = used_servers = max_length = 0
    for customer in range(-initial_length, arrival_count):
        if is_cancelled(cancel_flag):
            break
        if length + 1 == len(departure_heap):
            return total_wait, total_service, len(departure_heap)
        length_at_arrival, start, duration = length, np.nan, 0.0
        if length < capacity:
            duration = load * to_exponential(draw_bits(stream, 2 * (customer + initial_length)))
            if used_servers == servers or (used_servers and server_heap[0] <= now):
                start = max(now, server_heap[0])
                _replace_heap_min(server_heap, used_servers, start + duration)
            else:
                start = now
                _push_heap(server_heap, used_servers, start + duration)
                used_servers += 1
            _push_heap(departure_heap, length, start + duration)
            length += 1
            max_length = max(max_length, length)
        if customer < 0:
            continue
        arrivals_by_length[length_at_arrival] += 1
        if length_at_arrival < capacity:
            total_wait += start - now
            total_service += duration
        if record.shape[1]:
            record[0, customer], record[1, customer] = epoch + now, epoch + start
            record[2, customer], record[3, customer] = epoch + (start + duration), length_at_arrival
        arrival = now + to_exponential(draw_bits(stream, 2 * (customer + initial_length) + 1))
        while length and departure_heap[0] <= arrival:
            time_by_length[length] += departure_heap[0] - now
            now = departure_heap[0]
            length -= 1
            _replace_heap_min(departure_heap, length, departure_heap[length])
        time_by_length[length] += arrival - now
        now = arrival
        if not length:  # Reset the clock, so that rounding does not lose a very short service.
            epoch, now, used_servers = epoch + now, 0.0, 0
    return total_wait, total_service, max_length
