"""M/M/∞: every customer is served immediately.

References
----------
.. [1] Mitzenmacher and Upfal, *Probability and Computing* (2005), chapter 8.
"""

import math
from functools import cached_property

import numpy as np

from graphwalks.core.validation import check_nonnegative, check_size
from graphwalks.models.common import solve_detailed_balance
from graphwalks.queues.base import MAX_QUEUE_LENGTH, Queue
from graphwalks.solvers.evolution import compute_poisson_probabilities

_MAX_INITIAL_CUSTOMERS = (
    1_000_000  # The distribution is a convolution, whose cost grows with `start`.
)


class InfiniteServerQueue(Queue):
    """The `Queue` from `mminf`, which also has a transient distribution."""

    @property
    def mean_number_waiting(self) -> float:
        """Always 0, since no customer waits."""
        return 0.0

    @property
    def wait_probability(self) -> float:
        """Always 0, since no customer waits."""
        return 0.0

    @property
    def throughput(self) -> float:
        """The arrival rate, since no customer is blocked."""
        return self.arrival

    def wait_tail(self, t: float) -> float:
        """Return the tail probability of the waiting time.

        Parameters
        ----------
        t
            A nonnegative time.

        Returns
        -------
        float
            Always 0, since no customer waits.
        """
        check_nonnegative("t", t)
        return 0.0

    def mean_at(self, t: float, start: int = 0) -> float:
        """Return the mean number of customers at time `t`.

        Parameters
        ----------
        t
            A nonnegative time.
        start
            The number of customers at time 0.

        Returns
        -------
        float
            The transient mean.

        Examples
        --------
        >>> round(gw.queues.mminf(2, 1).mean_at(1), 6)
        1.264241
        """
        scaled_time = self.service * check_nonnegative("t", t)
        mean_arrivals = self.arrival / self.service * -math.expm1(-scaled_time)
        return mean_arrivals + check_size("start", start) * math.exp(-scaled_time)

    def distribution_at(self, t: float, start: int = 0) -> dict[int, float]:
        """Return the distribution of the number of customers at time `t`.

        New arrivals still in service are Poisson with mean ``ρ (1 − exp(−μt))``, and each initial
        customer remains with probability ``exp(−μt)``.

        Parameters
        ----------
        t
            A nonnegative time.
        start
            The number of customers at time 0.

        Returns
        -------
        dict
            ``{length: probability}``, truncated at a tail probability of 1e-16.

        Examples
        --------
        >>> round(gw.queues.mminf(2, 1).distribution_at(1)[0], 6)
        0.282454
        """
        mean, start = self.mean_at(t), check_size("start", start, 0, _MAX_INITIAL_CUSTOMERS)
        survival_probability = math.exp(-self.service * float(t))
        departure_probability = -math.expm1(-self.service * float(t))
        counts = np.arange(1.0, start + 1)
        if survival_probability and departure_probability:
            survivors = solve_detailed_balance(
                counts[::-1] * survival_probability, counts * departure_probability
            )
        else:
            survivors = np.bincount([start if survival_probability else 0]).astype(float)
        distributions = (
            survivors,
            _compute_poisson_probabilities(mean)[: _compute_poisson_cutoff(mean) + 1],
        )
        leading_zero_count = sum(
            int(np.flatnonzero(distribution)[0]) for distribution in distributions
        )
        convolution = np.convolve(np.trim_zeros(distributions[0]), np.trim_zeros(distributions[1]))
        return dict(enumerate([0.0] * leading_zero_count + convolution.tolist()))

    @cached_property
    def _steady_state(self) -> np.ndarray:
        return np.r_[_compute_poisson_probabilities(self.arrival / self.service), 0]

    def _compute_probabilities(self, lengths: np.ndarray) -> np.ndarray:
        return self._steady_state[np.minimum(lengths, len(self._steady_state) - 1)]

    def _compute_length_cutoff(self) -> int:
        return _compute_poisson_cutoff(self.arrival / self.service)


def mminf(arrival: float, service: float) -> InfiniteServerQueue:
    """Build an M/M/∞ queue. Its length is Poisson with mean ``λ / μ``.

    Parameters
    ----------
    arrival, service
        The arrival rate λ, and the service rate μ of one server.

    Returns
    -------
    InfiniteServerQueue
        The queue, with a server for every customer.

    Examples
    --------
    >>> gw.queues.mminf(6, 2).mean_number_in_system
    3.0
    """
    return InfiniteServerQueue(arrival, service, None, None)


def _compute_poisson_cutoff(mean: float, exponent: float = 37) -> int:
    """Return a count exceeded with probability below ``exp(-exponent)`` (Bernstein's bound)."""
    return math.ceil(mean + math.sqrt(2 * mean * exponent) + 2 * exponent / 3) if mean else 0


def _compute_poisson_probabilities(mean: float) -> np.ndarray:
    """Return all Poisson probabilities above 1e-324. SciPy loses digits for a large `mean`."""
    check_size(
        "the maximum likely queue length", _compute_poisson_cutoff(mean, 750), 0, MAX_QUEUE_LENGTH
    )
    first_count, probabilities = compute_poisson_probabilities(mean, 5e-324)
    return np.append(np.zeros(first_count), probabilities)
