"""The base class of queues: the measures that follow from the stationary distribution."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import networkx as nx
import numpy as np

from graphwalks.core.errors import InputError
from graphwalks.core.html_repr import make_html_repr
from graphwalks.core.rng import Seed
from graphwalks.core.runner import Workers
from graphwalks.core.validation import MAX_COUNT, check_positive, check_size
from graphwalks.models.birth_death_chains import birth_death
from graphwalks.models.common import MAX_EDGES
from graphwalks.queues.simulation import (
    Customers,
    QueueParameters,
    QueueSimulation,
    simulate_queue,
    trace_queue,
)

MAX_QUEUE_LENGTH = 10_000_000  # A distribution is a dict, of about a gigabyte at this size.
NEGLIGIBLE_PROBABILITY = 1e-16  # A smaller probability does not change a floating-point sum of 1.


@dataclass(frozen=True)
class Queue(ABC):
    """A queue in its steady state, from `mm1`, `mm1k`, `mmc` or `mminf`.

    Numbers and times "in system" include service; times are those of admitted customers.

    Attributes
    ----------
    arrival, service
        The arrival rate, and the service rate of one server.
    servers, capacity
        The number of servers, and the maximum number of customers in the system; None for no limit.
    """

    arrival: float
    service: float
    servers: int | None
    capacity: int | None

    _repr_html_ = make_html_repr(
        *("arrival", "service", "servers", "capacity", "throughput"),
        *("mean_number_in_system", "mean_number_waiting", "mean_time_in_system"),
        *("mean_waiting_time", "wait_probability", "loss_probability"),
    )

    def __post_init__(self) -> None:
        for name in ("arrival", "service"):
            object.__setattr__(self, name, check_positive(name, getattr(self, name)))
        if not 1e-300 < self.arrival / self.service < 1e300:
            raise InputError("arrival / service must lie between 1e-300 and 1e300")

    @property
    @abstractmethod
    def mean_number_waiting(self) -> float:
        """The mean number of customers waiting for service."""

    @property
    @abstractmethod
    def wait_probability(self) -> float:
        """The probability that an admitted customer has to wait: Erlang's C for `mmc`."""

    @property
    @abstractmethod
    def throughput(self) -> float:
        """The rate at which customers are admitted."""

    @abstractmethod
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
        """

    @property
    def loss_probability(self) -> float:
        """The fraction of arrivals that are blocked: Erlang's B if `capacity` equals `servers`."""
        return 0.0 if self.capacity is None else self.probability(self.capacity)

    @property
    def mean_number_in_system(self) -> float:
        """L, the mean number waiting or in service."""
        return self.mean_number_waiting + self.throughput / self.service

    @property
    def mean_waiting_time(self) -> float:
        """The mean time before service begins."""
        return self.mean_number_waiting / self.throughput

    @property
    def mean_time_in_system(self) -> float:
        """W, the mean time from arrival to departure. By Little's law, L = throughput × W."""
        return self.mean_waiting_time + 1 / self.service

    @property
    def utilization(self) -> float:
        """The fraction of time that a server is busy."""
        return self.throughput / self.service / self.servers if self.servers else 0.0

    def probability(self, length: int) -> float:
        """Return the stationary probability that the system has `length` customers.

        Parameters
        ----------
        length
            The number of customers, waiting or in service.

        Returns
        -------
        float
            The long-run fraction of time, and of arrivals, at that length.

        Examples
        --------
        >>> gw.queues.mm1(1, 2).probability(2)
        0.125
        """
        return float(self._compute_probabilities(np.array([check_size("length", length)]))[0])

    def length_distribution(self, up_to: int | None = None) -> dict[int, float]:
        """Return the stationary distribution of the number of customers in the system.

        Parameters
        ----------
        up_to
            The maximum length; by default the capacity, or the length with tail probability 1e-16.

        Returns
        -------
        dict
            ``{length: probability}`` for the lengths from 0 to `up_to`.

        Examples
        --------
        >>> gw.queues.mm1(1, 2).length_distribution(2)
        {0: 0.5, 1: 0.25, 2: 0.125}
        """
        return dict(
            enumerate(
                self._compute_probabilities(
                    np.arange(self._resolve_max_length(up_to, MAX_QUEUE_LENGTH) + 1)
                ).tolist()
            )
        )

    def to_networkx(self, up_to: int | None = None) -> nx.DiGraph:
        """Build the continuous-time birth-death chain of the number in the system.

        Parameters
        ----------
        up_to
            The maximum length, as in `length_distribution`.

        Returns
        -------
        networkx.DiGraph
            The chain on 0..`up_to`. If states are omitted, ``G.graph["truncated"]`` is true, and
            arrivals in the last state are lost.

        Examples
        --------
        >>> dict(gw.queues.mmc(2, 1, 3).to_networkx(10)[5])
        {4: {'weight': 3.0}, 6: {'weight': 2.0}}
        """
        max_length = self._resolve_max_length(up_to, MAX_EDGES // 3)
        busy_servers = np.minimum(np.arange(1, max_length + 1), self.servers or max_length)
        G = birth_death(
            np.full(max_length, self.arrival), busy_servers * self.service, continuous=True
        )
        G.graph["truncated"] = max_length != self.capacity
        return G

    def simulate(
        self,
        customers: int = 1_000_000,
        *,
        rng: Seed = None,
        workers: Workers = None,
        progress: bool | None = None,
    ) -> QueueSimulation:
        """Simulate the queue, and estimate the measures that the closed forms give.

        Successive customers are strongly correlated, so the intervals come from 100 independent
        runs. Each starts from a length drawn from the stationary distribution, so needs no burn-in.

        Parameters
        ----------
        customers
            The total number of arrivals.
        rng
            A seed or `numpy.random.Generator`.
        workers
            A thread count, None for all available cores, or an Executor.
        progress
            Whether to show a progress bar; None shows one in a terminal or notebook.

        Returns
        -------
        QueueSimulation
            An estimate of each measure.

        Examples
        --------
        >>> run = gw.queues.mm1(2, 3).simulate(1_000_000, rng=0)
        >>> round(run.mean_number_in_system.value, 1), round(run.mean_time_in_system.value, 1)
        (2.0, 1.0)
        """
        max_length = check_size(
            "the maximum likely queue length", self._compute_length_cutoff(), 0, MAX_QUEUE_LENGTH
        )
        distribution = self._compute_probabilities(np.arange(max_length + 1))
        return simulate_queue(
            self._get_parameters(), distribution, customers, rng, workers, progress
        )

    def trace(self, customers: int, *, rng: Seed = None) -> Customers:
        """Simulate the queue from an empty system, and record each customer.

        Parameters
        ----------
        customers
            The number of arrivals.
        rng
            A seed or `numpy.random.Generator`.

        Returns
        -------
        Customers
            Each customer's times of arrival, start of service and departure.

        Examples
        --------
        >>> record = gw.queues.mm1(2, 3).trace(100, rng=0)
        >>> int(record.seen[0]), bool((record.start >= record.arrival).all())
        (0, True)
        """
        return trace_queue(self._get_parameters(), customers, rng)

    @abstractmethod
    def _compute_probabilities(self, lengths: np.ndarray) -> np.ndarray:
        """Return the stationary probability of each of `lengths`."""

    @abstractmethod
    def _compute_length_cutoff(self) -> int:
        """Return a length that is exceeded with negligible probability."""

    def _resolve_max_length(self, up_to: int | None, limit: int) -> int:
        if up_to is None:
            return check_size(
                "the default up_to", self.capacity or self._compute_length_cutoff(), 0, limit
            )
        return min(check_size("up_to", up_to, 0, limit), self.capacity or limit)

    def _get_parameters(self) -> QueueParameters:
        limits = (self.servers or MAX_COUNT, self.capacity or MAX_COUNT)
        return QueueParameters(self.arrival, self.service, *limits)
