"""The likelihood of transition rates given pairs of visits, and its maximization.

By uniformization, a transition probability over a time span is a Poisson mixture of the powers of
a stochastic matrix. All pairs share the powers, so a pair costs a few dozen terms regardless of the
number of states. Every term is nonnegative, so tiny probabilities keep their relative accuracy and
the generator need not be diagonalizable.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy from scipy.optimize import minimize

from graphwalks.core.errors import ConvergenceError, TooLargeError, suggest_options
from graphwalks.core.jit import kernel
from graphwalks.fitting.panel.visits import VisitPairs

_MAX_POWER_ENTRIES = 5_000_000  # The array of matrix powers and its adjoint then take 80 MB.
_MAX_EXPECTED_JUMPS = (
    100_000  # Expected jumps in the longest span; an evaluation then takes about 20 ms.
)
_SATURATION_JUMPS = 20  # After this many jumps, the dependence on the start is about exp(-20).
_RATE_BOUND_FACTOR = (
    50  # Rates may exceed saturation by this factor, so that two can keep their ratio.
)
_SERIES_RTOL = 1e-16  # A relatively smaller term does not change a float64 sum.
_MIN_PROBABILITY = 1e-300  # Keeps the logarithm finite when a line search tries an extreme rate.
# One unit in the optimizer's coordinates is one complete-data standard error. A gradient of g
# leaves the rates about g units, and the log-likelihood about g squared, from the maximum.
_GRADIENT_ATOL, _LOOSE_GRADIENT_ATOL = 1e-6, 1e-2
_ZERO_RATE_THRESHOLD = 1e-3  # A smaller coordinate means under 1e-6 expected jumps in all the data.
_MAX_ITERATIONS, _LBFGS_HISTORY_SIZE = 3000, 30


@dataclass(frozen=True)
class PanelLikelihood:
    """The likelihood of pairs of visits, as a function of the rates on the given edges."""

    visits: VisitPairs
    tails: np.ndarray
    heads: np.ndarray
    exact_mask: np.ndarray
    """For each state, whether its entry time is observed exactly."""

    @cached_property
    def exposures(self) -> np.ndarray:
        """For each edge, the total time after visits to its tail, and at least the mean span."""
        visits = self.visits
        times = np.bincount(visits.tails, visits.spans * visits.counts, len(self.exact_mask))
        return np.maximum(times, times.sum() / visits.counts.sum())[self.tails]

    @cached_property
    def saturation_rate(self) -> float:
        """A rate that is indistinguishable from infinity over 99% of the spans."""
        spans, counts = (part[self.visits.spans > 0] for part in self.visits[2:])
        order = np.argsort(spans)
        short_span = spans[order[np.searchsorted(counts[order].cumsum(), counts.sum() / 100)]]
        return min(
            _SATURATION_JUMPS / short_span, self._max_exit_rate / np.bincount(self.tails).max() / 2
        )

    @cached_property
    def rate_upper_bounds(self) -> np.ndarray:
        """The optimizer's upper bound on the rate of each edge."""
        max_edge_rates = self._max_exit_rate / np.bincount(self.tails)[self.tails]
        return np.minimum(_RATE_BOUND_FACTOR * self.saturation_rate, max_edge_rates)

    @cached_property
    def _max_span(self) -> float:
        return float(self.visits.spans.max(initial=0)) or 1

    @cached_property
    def _max_exit_rate(self) -> float:
        return (
            min(_MAX_EXPECTED_JUMPS, _MAX_POWER_ENTRIES / len(self.exact_mask) ** 2)
            / self._max_span
        )

    def log_likelihood(self, rates: np.ndarray) -> float:
        """Return the log-likelihood, or ``-inf`` if a visit pair has probability 0."""
        if np.bincount(self.tails, rates).max(initial=0) > 2 * self._max_exit_rate:
            raise TooLargeError(
                "the rates are too large for the longest time between visits", "merge states"
            )
        score, _, impossible = self._evaluate(rates)
        return -math.inf if impossible else score

    def compute_gradient(self, rates: np.ndarray) -> np.ndarray:
        """Return the gradient of the log-likelihood with respect to `rates`."""
        return self._evaluate(rates)[1]

    def maximize(
        self, initial_rates: np.ndarray, fixed_edge: int | None = None
    ) -> tuple[np.ndarray, float]:
        """Return the maximum-likelihood rates and the log-likelihood, keeping `fixed_edge` fixed.

        The optimizer's coordinates are twice the square root of each expected jump count. This
        variance-stabilizing transform equalizes the curvature and makes a rate of 0 an interior
        point.
        """
        scale = 2 * np.sqrt(self.exposures)
        upper_bounds = scale * np.sqrt(self.rate_upper_bounds)
        lower_bounds = -upper_bounds
        # A rate of 0 is a stationary point, so each free rate starts slightly above it.
        coordinates = np.minimum(np.maximum(scale * np.sqrt(initial_rates), 0.1), upper_bounds)
        if fixed_edge is not None:
            coordinates[fixed_edge] = lower_bounds[fixed_edge] = upper_bounds[fixed_edge] = scale[
                fixed_edge
            ] * math.sqrt(initial_rates[fixed_edge])

        def compute_loss(coordinates: np.ndarray) -> tuple[float, np.ndarray]:
            score, gradient, _ = self._evaluate((coordinates / scale) ** 2)
            return -score, -2 * gradient * coordinates / scale**2

        gradient_atol = _GRADIENT_ATOL if fixed_edge is None else _LOOSE_GRADIENT_ATOL
        options = {
            "ftol": 0,
            "gtol": gradient_atol,
            "maxiter": _MAX_ITERATIONS,
            "maxcor": _LBFGS_HISTORY_SIZE,
        }
        bounds = np.column_stack([lower_bounds, upper_bounds])
        result = minimize(
            compute_loss, coordinates, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
        coordinates = np.abs(result.x)
        if (
            fixed_edge is None
            and np.abs(result.jac[coordinates < upper_bounds]).max(initial=0) > _LOOSE_GRADIENT_ATOL
        ):
            raise ConvergenceError(
                "the likelihood of the visits could not be maximized to the gradient tolerance",
                suggest_options("list fewer transitions with {}", allowed=...),
                "merge rare states",
            )
        return np.where(coordinates < _ZERO_RATE_THRESHOLD, 0, (coordinates / scale) ** 2), -float(
            result.fun
        )

    def _evaluate(self, rates: np.ndarray) -> tuple[float, np.ndarray, bool]:
        """Return the log-likelihood, its gradient, and whether some pair has probability 0."""
        state_count = len(self.exact_mask)
        exit_rates = np.bincount(self.tails, rates, state_count)
        uniform_rate = max(exit_rates.max(), 1 / self._max_span)
        expected_jumps = uniform_rate * self._max_span
        # Ten standard deviations plus the longest path length give a truncation error below 1e-16.
        powers = np.zeros(
            (
                int(expected_jumps + 10 * math.sqrt(expected_jumps)) + state_count + 20,
                state_count,
                state_count,
            )
        )
        # An exact arrival is a final jump from any state, so its column starts from the entry
        # rates.
        arrival_mask = self.exact_mask[self.heads]
        powers[0] = np.diag(~self.exact_mask)
        powers[0, self.tails[arrival_mask], self.heads[arrival_mask]] = (
            rates[arrival_mask] / uniform_rate
        )
        adjoint, gradient = np.zeros_like(powers), np.zeros(len(rates))
        uniformized = (self.tails, self.heads, rates / uniform_rate, 1 - exit_rates / uniform_rate)
        _compute_matrix_powers(uniformized, powers)
        score, impossible = _sum_poisson_mixtures(tuple(self.visits), uniform_rate, powers, adjoint)
        _backpropagate_powers(uniformized, powers, adjoint, gradient)
        gradient[arrival_mask] += adjoint[0, self.tails[arrival_mask], self.heads[arrival_mask]]
        return (
            score + self._exact_arrival_count * math.log(uniform_rate),
            gradient / uniform_rate,
            impossible,
        )

    @cached_property
    def _exact_arrival_count(self) -> float:
        return float(self.visits.counts[self.exact_mask[self.visits.heads]].sum())


@kernel
def _compute_matrix_powers(uniformized: tuple[np.ndarray, ...], powers: np.ndarray) -> None:
    """Set ``powers[k] = P @ powers[k - 1]`` for the uniformized transition matrix P."""
    tails, heads, edge_probabilities, loop_probabilities = uniformized
    state_count = len(loop_probabilities)
    for k in range(1, len(powers)):
        for i in range(state_count):
            for j in range(state_count):
                powers[k, i, j] = loop_probabilities[i] * powers[k - 1, i, j]
        for edge in range(len(edge_probabilities)):
            for j in range(state_count):
                powers[k, tails[edge], j] += (
                    edge_probabilities[edge] * powers[k - 1, heads[edge], j]
                )


@kernel
def _sum_poisson_mixtures(
    visits: tuple[np.ndarray, ...],
    uniform_rate: float,
    powers: np.ndarray,
    adjoint: np.ndarray,
) -> tuple[float, bool]:
    """Return the log-likelihood and whether some pair has probability 0.

    The derivatives with respect to `powers` are added to `adjoint`.
    """
    tails, heads, spans, counts = visits
    poisson = np.empty(len(powers))
    total, impossible = 0.0, False
    for pair in range(len(spans)):
        i, j, mean = tails[pair], heads[pair], uniform_rate * spans[pair]
        low = high = int(mean)
        poisson[low] = math.exp(
            low * math.log(mean) - math.lgamma(low + 1) - mean if low else -mean
        )
        probability = poisson[low] * powers[low, i, j]
        while high + 1 < len(powers) and poisson[high] > _SERIES_RTOL * probability:
            high += 1
            poisson[high] = poisson[high - 1] * (mean / high)
            probability += poisson[high] * powers[high, i, j]
        while low > 0 and poisson[low] > _SERIES_RTOL * probability:
            poisson[low - 1] = poisson[low] * (low / mean)
            low -= 1
            probability += poisson[low] * powers[low, i, j]
        total += counts[pair] * math.log(max(probability, _MIN_PROBABILITY))
        if probability < _MIN_PROBABILITY:
            impossible = True
            continue
        sensitivity = counts[pair] / probability
        for k in range(low, high + 1):
            adjoint[k, i, j] += sensitivity * poisson[k]
    return total, impossible


@kernel
def _backpropagate_powers(
    uniformized: tuple[np.ndarray, ...],
    powers: np.ndarray,
    adjoint: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Accumulate `gradient` by reverse-mode differentiation of `_compute_matrix_powers`.

    Increasing an edge's probability decreases that of its tail's self-loop by the same amount.
    """
    tails, heads, edge_probabilities, loop_probabilities = uniformized
    state_count = len(loop_probabilities)
    for k in range(len(powers) - 1, 0, -1):
        for i in range(state_count):
            for j in range(state_count):
                adjoint[k - 1, i, j] += loop_probabilities[i] * adjoint[k, i, j]
        for edge in range(len(edge_probabilities)):
            tail, head, derivative = tails[edge], heads[edge], 0.0
            for j in range(state_count):
                adjoint[k - 1, head, j] += edge_probabilities[edge] * adjoint[k, tail, j]
                derivative += adjoint[k, tail, j] * (
                    powers[k - 1, head, j] - powers[k - 1, tail, j]
                )
            gradient[edge] += derivative
