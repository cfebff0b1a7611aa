"""Cumulative rewards and occupation times over a finite horizon, with discounting.

Summing a distribution propagated forward gives the expected time in each state. Summing a reward
vector propagated backward gives the expected total reward from each start state. Both are
subtraction-free, so small entries keep their relative accuracy.

References
----------
Stewart, Probability, Markov Chains, Queues, and Simulation (2009).
"""

import math
from contextlib import suppress

import numpy as np
import scipy.sparse as sp
from scipy.linalg.blas import daxpy
from scipy.special import gammainc

from graphwalks.core.budget import Budget
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import BudgetError, ConvergenceError, TooLargeError
from graphwalks.solvers.csr_operations import append_state
from graphwalks.solvers.evolution import (
    Propagator,
    SteadyStatePropagator,
    StepCount,
    uniformize_rates,
)
from graphwalks.solvers.graph_traversal import ClassStructure, find_class_structure
from graphwalks.solvers.linear import TransientSystem

_TRUNCATION_RTOL = 1e-12  # Maximum fraction of a total in the truncated terms.
_CHECK_INTERVAL_STEPS = 32  # A truncation check costs about one step.
_NEGLIGIBLE_STOP_PROBABILITY = 1e-16  # Over the whole horizon; below rounding error.
# Within either limit, direct summation is faster than setting up the augmented chain.
_MAX_DIRECT_COST, _MAX_DIRECT_STEPS = 1e8, 2000


class Accumulator(Propagator):
    """Propagator that sums a vector over time, with weight ``discount**t`` at time ``t``.

    Parameters
    ----------
    transitions
        Transition probabilities including self-loops, or off-diagonal rates if `continuous`.
    backward
        Whether the vector holds rewards instead of a distribution.
    """

    def __init__(
        self, transitions: Arcs, continuous: bool, budget: Budget, discount: float, backward: bool
    ) -> None:
        rate = float(transitions.sum_rows().max()) * (1 + 1 / 32) or 1.0 if continuous else 1
        steps = uniformize_rates(transitions, rate) if continuous else transitions
        super().__init__(steps.transpose() if backward else steps, False, budget)
        self.continuous, self.rate = continuous, rate
        self._transitions, self._discount, self._backward = transitions, discount, backward

    def accumulate(self, vector: np.ndarray, horizon: StepCount) -> np.ndarray:
        """Return the discounted sum of `vector`, of any sign, from time 0 to `horizon`."""
        step_count, max_magnitude = self.to_step_count(horizon), np.abs(vector).max()
        if not (step_count and max_magnitude):
            return np.zeros(self.size)
        vector, stepping_cost = vector / max_magnitude, self.estimate_stepping_cost(step_count)
        cost = min(stepping_cost, 2 * self._estimate_squaring_cost(step_count, 1))
        if cost > max(_MAX_DIRECT_COST, self.estimate_stepping_cost(_MAX_DIRECT_STEPS)):
            has_fallback = cost < self.budget.remaining
            recoverable_errors = (
                (BudgetError, ConvergenceError, TooLargeError) if has_fallback else ()
            )
            cost_limit = min(cost, self.budget.remaining - cost) if has_fallback else math.inf
            with suppress(*recoverable_errors), self.budget.limit_to(cost_limit + 1) as budget:
                positive_total, negative_total = (
                    self._sum_by_augmented_chain(x.clip(0), horizon, budget)
                    for x in (vector, -vector)
                )
                return (positive_total - negative_total) * max_magnitude
        compute_sum = self._sum_by_stepping if cost == stepping_cost else self._sum_by_doubling
        return compute_sum(vector, step_count) * max_magnitude

    def _sum_by_stepping(self, vector: np.ndarray, step_count: StepCount) -> np.ndarray:
        """Sum term by term. The weights are log-concave, so truncation is safe."""
        if not step_count:
            return np.zeros(self.size)
        self.budget.require(self.estimate_stepping_cost(step_count))
        self.budget.consume(self.estimate_stepping_cost(step_count))
        weights = self._compute_step_weights(step_count)
        term = vector[self._order]
        total = weights[0] * term
        for count, weight in enumerate(weights[1:], 1):
            term = self._forward_matrix @ term
            total = daxpy(term, total, self.size, weight)
            if count % _CHECK_INTERVAL_STEPS == 0:
                magnitudes = np.abs(term)
                if (magnitudes * (weight * len(weights)) <= _TRUNCATION_RTOL * np.abs(total)).all():
                    break
                term[magnitudes < 1e-308] = 0  # Subnormal numbers are slow.
        term[self._order] = total
        return term

    def _compute_step_weights(self, step_count: StepCount) -> np.ndarray:
        """Compute the discounted time within the horizon spent after each number of steps."""
        if not self.continuous:
            return self._discount ** np.arange(step_count, dtype=np.float64)
        discount_rate = -math.log(self._discount) / self.rate
        mean = step_count * (1 + discount_rate)
        # Later weights underflow.
        counts = np.arange(int(step_count + 39 * math.sqrt(step_count)) + 200)
        step_weights = gammainc(counts + 1, mean) * np.exp(
            -math.log1p(discount_rate) * (counts + 1)
        )
        return step_weights / self.rate

    def _sum_by_doubling(self, vector: np.ndarray, step_count: StepCount) -> np.ndarray:
        """Sum by doubling the horizon: ``S(2t) = S(t) + discount**t * P**t @ S(t)``."""
        total = self._sum_by_stepping(vector, step_count % 1)
        span_total = self._sum_by_stepping(vector, 1)
        totals = np.column_stack([total, span_total])
        for bit in range(int(step_count).bit_length()):
            propagated = self._multiply_power(
                self._get_scaled_power(bit), totals
            ) * self._discount ** (2**bit / self.rate)
            if int(step_count) >> bit & 1:
                totals[:, 0] = totals[:, 1] + propagated[:, 0]
            totals[:, 1] += propagated[:, 1]
        return totals[:, 0]

    def _cache_power(self, level: int, matrix: np.ndarray) -> None:
        super()._cache_power(level, matrix.T if self._backward else matrix)
        self._powers[level] = matrix

    def _sum_by_augmented_chain(
        self, vector: np.ndarray, horizon: StepCount, budget: Budget
    ) -> np.ndarray:
        """Compute the sum as a transient distribution, using `SteadyStatePropagator`.

        Each state exits at the discount rate to its own absorbing counter state. Rewards, weighted
        by the expected visits before an exit, form a distribution of the time-reversed chain.
        """
        if not vector.any():
            return vector
        size, transitions = self.size, self._transitions
        discounted_chain = add_discount_state(
            transitions, self.continuous, self._discount, _NEGLIGIBLE_STOP_PROBABILITY / horizon
        )
        visits, exit_rates = np.ones(size), discounted_chain.data[discounted_chain.indices == size]
        inner_transitions = discounted_chain.tocsr()[:size, :size]
        if self._backward:
            rates = discounted_chain.select(
                discounted_chain.get_row_indices() != discounted_chain.indices
            )
            system = TransientSystem(rates, np.arange(size + 1) < size)
            visits = system.solve_transposed(np.ones(size + 1))[:size]
            flows = inner_transitions.T * visits
            visits = visits if self.continuous else 1 + flows.sum(axis=1)
            inner_transitions, exit_rates = flows / visits[:, None], 1 / visits
        loops = sp.eye_array(size) * (0 if self.continuous else 1)
        augmented_matrix = sp.block_array(
            [[inner_transitions, sp.diags_array(exit_rates)], [None, loops]]
        )
        arcs, is_counter = Arcs.from_sparse(augmented_matrix), np.arange(2 * size) >= size
        structure = find_class_structure(arcs)
        if self.continuous:
            structure = ClassStructure(
                *structure[:2], np.ones_like(structure.periods), structure.depths
            )
        propagator = SteadyStatePropagator(
            arcs, self.continuous, budget, lambda: structure, lambda: is_counter.astype(np.float64)
        )
        mass = vector @ visits
        distribution = np.append(vector * visits / mass, np.zeros(size))
        counter_masses = propagator.advance(
            distribution[:, None], propagator.to_step_count(horizon)
        )[size:, 0]
        return counter_masses * mass / (exit_rates * visits)


def add_discount_state(
    transitions: Arcs, continuous: bool, discount: float, min_rate: float = 0
) -> Arcs:
    """Append an absorbing state, entered at the discount rate or `min_rate` if larger."""
    stop_rate = max(-math.log(discount) if continuous else 1 - discount, min_rate)
    inner_transitions = (
        transitions if continuous else transitions._replace(data=transitions.data * discount)
    )
    return append_state(
        inner_transitions.select(inner_transitions.data > 0),
        np.full(transitions.size, stop_rate),
        np.zeros(transitions.size),
    )
