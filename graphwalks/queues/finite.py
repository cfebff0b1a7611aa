"""M/M/c/K: a Poisson head up to the number of servers, and a geometric tail beyond it.

References
----------
.. [1] Mitzenmacher and Upfal, *Probability and Computing* (2005), chapter 8.
"""

import math
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import pdtr

from graphwalks.core.errors import InputError
from graphwalks.core.validation import check_nonnegative, check_size
from graphwalks.models.common import solve_detailed_balance, use_extended_precision
from graphwalks.queues.base import MAX_QUEUE_LENGTH, NEGLIGIBLE_PROBABILITY, Queue


class UnstableQueueError(InputError):
    """Customers arrive at least as fast as they can be served, so there is no steady state."""


class _SteadyState(NamedTuple):
    head: np.ndarray
    """The probabilities of the lengths at which a server is idle."""
    peak: float
    """The largest probability of the tail: its first if the load is at most 1, else its last."""
    log_load: float
    admit_probability: float
    delay_probability: float
    """The fraction of all arrivals that are admitted and then wait."""
    mean_waiting: float


class FiniteServerQueue(Queue):
    """A `Queue` with finitely many servers, from `mm1`, `mm1k` or `mmc`."""

    servers: int

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(
            self, "servers", check_size("servers", self.servers, 1, MAX_QUEUE_LENGTH)
        )
        if self.capacity is not None:
            object.__setattr__(
                self, "capacity", check_size("capacity", self.capacity, self.servers)
            )
        # Allow for rounding, as in 0.3 < 3 * 0.1.
        elif self.arrival >= self.servers * self.service * (1 - 2**-52):
            raise UnstableQueueError(
                f"the queue is unstable: the arrival rate {self.arrival:g} is not below servers "
                f"× service = {self.servers * self.service:g}, so it grows without bound",
                "add servers",
                "set a capacity",
            )

    @property
    def mean_number_waiting(self) -> float:
        """The mean number of customers waiting for service."""
        return self._steady_state.mean_waiting

    @property
    def wait_probability(self) -> float:
        """The probability that an admitted customer has to wait: Erlang's C for `mmc`."""
        return self._steady_state.delay_probability / self._steady_state.admit_probability

    @property
    def throughput(self) -> float:
        """The rate at which customers are admitted."""
        return self.arrival * self._steady_state.admit_probability

    def wait_tail(self, t: float) -> float:
        """Return the tail probability of the waiting time.

        Parameters
        ----------
        t
            A nonnegative time.

        Returns
        -------
        float
            The probability that an admitted customer waits longer than `t` for service to begin.

        Examples
        --------
        >>> round(gw.queues.mmc(2, 1, 3).wait_tail(1), 4)
        0.1635
        """
        expected_departures = self.servers * self.service * check_nonnegative("t", t)
        if self.capacity is None:
            return self.wait_probability * math.exp(
                expected_departures * math.expm1(self._steady_state.log_load)
            )
        buffer_size = check_size(
            "capacity - servers", self.capacity - self.servers, 0, MAX_QUEUE_LENGTH
        )
        queue_positions = np.arange(buffer_size)
        return (
            float(
                self._compute_probabilities(self.servers + queue_positions)
                @ pdtr(queue_positions, expected_departures)
            )
            / self._steady_state.admit_probability
        )

    @cached_property
    def _steady_state(self) -> _SteadyState:
        servers = self.servers
        offered_loads = np.full(servers, self.arrival / self.service)
        head = solve_detailed_balance(offered_loads, np.arange(1.0, servers + 1))
        with use_extended_precision():
            load = Decimal(self.arrival) / (servers * Decimal(self.service))
            buffer_size = None if self.capacity is None else self.capacity - servers
            first_weight, open_weight, last_weight, moment = _sum_geometric_tail(load, buffer_size)
            idle, busy = Decimal(head[:-1].sum()) * first_weight, Decimal(head[-1])
            total = idle + busy * (open_weight + last_weight)
            weights = (
                first_weight,
                busy,
                idle + busy * open_weight,
                busy * open_weight,
                busy * moment,
            )
            scale, peak, admitted, delayed, waiting = (float(weight / total) for weight in weights)
            log_load = math.log1p(load - 1) if 2 * load > 1 else math.log(load)
        return _SteadyState(head[:-1] * scale, peak, log_load, admitted, delayed, waiting)

    def _compute_probabilities(self, lengths: np.ndarray) -> np.ndarray:
        head, peak, log_load, *_ = self._steady_state
        max_length = self.capacity or int(lengths.max(initial=0))
        peak_distances = np.abs(lengths - (max_length if log_load > 0 else self.servers))
        tail = np.where(lengths <= max_length, peak * np.exp(-abs(log_load) * peak_distances), 0.0)
        return np.where(lengths < len(head), head[np.minimum(lengths, len(head) - 1)], tail)

    def _compute_length_cutoff(self) -> int:
        log_load = self._steady_state.log_load
        cutoff = (
            self.servers + math.log(NEGLIGIBLE_PROBABILITY) / log_load if log_load < 0 else math.inf
        )
        return math.ceil(min(cutoff, self.capacity or math.inf))


def mm1(arrival: float, service: float) -> FiniteServerQueue:
    """Build an M/M/1 queue. Its length is geometric, with mean ``λ / (μ − λ)``.

    Parameters
    ----------
    arrival, service
        The arrival rate λ and the service rate μ.

    Returns
    -------
    FiniteServerQueue
        The queue, with one server and unlimited capacity.

    Raises
    ------
    UnstableQueueError
        Unless `arrival` is below `service`.

    Examples
    --------
    >>> queue = gw.queues.mm1(2, 3)
    >>> round(queue.mean_number_in_system, 9), round(queue.mean_time_in_system, 9)
    (2.0, 1.0)
    """
    return FiniteServerQueue(arrival, service, 1, None)


def mm1k(arrival: float, service: float, capacity: int) -> FiniteServerQueue:
    """Build an M/M/1/K queue, in which an arrival at a full system is lost.

    Parameters
    ----------
    arrival, service
        The arrival rate and the service rate.
    capacity
        The maximum number of customers, including the one in service.

    Returns
    -------
    FiniteServerQueue
        The queue, with one server.

    Examples
    --------
    >>> round(1 / gw.queues.mm1k(1, 2, 3).loss_probability, 9)
    15.0
    """
    return FiniteServerQueue(arrival, service, 1, check_size("capacity", capacity, 1))


def mmc(
    arrival: float, service: float, servers: int, capacity: int | None = None
) -> FiniteServerQueue:
    """Build an M/M/c or M/M/c/K queue: several servers that share one waiting line.

    Parameters
    ----------
    arrival, service
        The arrival rate, and the service rate of one server.
    servers
        The number of servers.
    capacity
        The maximum number of customers, including those in service; None for no limit.

    Returns
    -------
    FiniteServerQueue
        The queue.

    Raises
    ------
    UnstableQueueError
        If there is no `capacity`, and `arrival` is not below `servers` × `service`.

    Examples
    --------
    >>> round(gw.queues.mmc(2, 1, 3).wait_probability, 4)
    0.4444
    """
    return FiniteServerQueue(arrival, service, servers, capacity)


def _sum_geometric_tail(
    load: Decimal, buffer_size: int | None
) -> tuple[Decimal, Decimal, Decimal, Decimal]:
    """Summarize the weights ``load**j`` for j = 0..`buffer_size`, scaled to a maximum of 1.

    Returns the first weight, the sum of all but the last, the last, and the sum of j times weight
    j.
    """
    one = Decimal(1)
    if buffer_size is None:
        return one, 1 / (1 - load), Decimal(0), load / (1 - load) ** 2
    if load == 1:
        return one, Decimal(buffer_size), one, Decimal(buffer_size * (buffer_size + 1) // 2)
    ratio = min(load, 1 / load)
    min_weight = ratio**buffer_size
    partial_sum = (1 - min_weight) / (1 - ratio)
    moment = ratio * (partial_sum - buffer_size * min_weight) / (1 - ratio)
    if load < 1:
        return one, partial_sum, min_weight, moment
    return min_weight, ratio * partial_sum, one, buffer_size * (partial_sum + min_weight) - moment
