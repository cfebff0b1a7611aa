"""Propagate one distribution over long horizons by steady-state detection or projection.

Every entry has relative accuracy. A cumulative reward can therefore be computed as the mass of an
extra absorbing state, entered at the reward rates times a negligibly small factor.
"""

import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import numpy as np

from graphwalks.core.budget import Budget
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import ConvergenceError, TooLargeError
from graphwalks.solvers.csr_operations import compute_inflow
from graphwalks.solvers.evolution.krylov import (
    INTERMEDIATE_RTOL,
    MAX_KRYLOV_DIMENSION,
    KrylovProjection,
    ShiftInvertOperator,
)
from graphwalks.solvers.evolution.propagator import Propagator, StepCount
from graphwalks.solvers.graph_traversal import ClassStructure, find_reachable_states
from graphwalks.solvers.linear import TransientSystem, is_balanced
from graphwalks.solvers.reversal import build_double_cover, has_reversal
from graphwalks.solvers.tolerances import (
    PROJECTION_RTOL,
    RTOL,
    STEADY_STATE_RTOL,
    UNDERFLOW_THRESHOLD,
)

_MAX_DIRECT_COST = 3e7  # Operations: tens of milliseconds, which no shortcut improves on.
_MIN_COST_FOR_BOUND = 1e9  # Bounding the convergence time takes up to three solves.
# In continuous time, each window has the extra cost of a Poisson tail.
_FIRST_WINDOW_STEPS, _FIRST_POISSON_WINDOW_STEPS = 16, 256
_MAX_ERROR_DIVISOR = 100  # An extrapolation may always use 1/100 of the remaining error budget.
_PROJECTION_COST_PER_ARC = 1500  # Lower bound: 15 fast solves.
_MAX_SPAN_ATTEMPTS = 10  # Two usually suffice, but a traveling front can need ever shorter spans.
# Against exact distributions, a span's error estimate is 20 to 100 times too large.
_ERROR_OVERESTIMATE_FACTOR = 10
# Past projections are cached because a quantile search revisits them.
_MAX_CACHED_BASIS_ENTRIES = 5e7
_UNDERFLOW_EXPONENT = 750  # exp(-750) is 0 in floating point.


class SteadyStatePropagator(Propagator):
    """Propagator for one trajectory: each call must pass the distribution at `current_step`.

    `get_structure` and `get_class_distributions`, which returns the stationary distribution of each
    closed class, are called only if needed.
    """

    def __init__(
        self,
        transitions: Arcs,
        continuous: bool,
        budget: Budget,
        get_structure: Callable[[], ClassStructure],
        get_class_distributions: Callable[[], np.ndarray],
    ) -> None:
        super().__init__(transitions, continuous, budget)
        self._get_structure, self._get_class_distributions = get_structure, get_class_distributions
        self._error_budget, self._extrapolation_count = PROJECTION_RTOL, 0
        self._projections: deque[KrylovProjection] = deque(
            maxlen=int(_MAX_CACHED_BASIS_ENTRIES / MAX_KRYLOV_DIMENSION / self.size) + 1
        )
        self._min_projection_cost = _MAX_DIRECT_COST / 3 + _PROJECTION_COST_PER_ARC * len(
            self.steps.data
        )
        self._projection_cost = self._min_projection_cost
        self._next_attempt_step: StepCount = 0

    def advance(
        self, block: np.ndarray, step_count: StepCount, current_step: StepCount = 0
    ) -> np.ndarray:
        """Propagate the single column of `block` by `step_count` steps."""
        if (
            self._projections
            or self.budget.spent + self.estimate_cost(step_count) > _MAX_DIRECT_COST
        ):
            distribution, step_count = self._skip_ahead(
                block[:, 0], current_step, current_step + step_count
            )
            block = distribution[:, None]
        block = super().advance(block, step_count)
        return block / block.sum()

    def _skip_ahead(
        self, distribution: np.ndarray, current_step: StepCount, end_step: StepCount
    ) -> tuple[np.ndarray, StepCount]:
        """Advance by projection or doubling windows; return the distribution and steps left."""
        # Capped, so that an infeasible computation raises BudgetError early.
        cost_limit = min(self.estimate_cost(end_step - current_step), self.budget.remaining / 4) / 4
        window = self._first_window
        is_long = (
            end_step - current_step > 16 * window
            and self.estimate_cost(end_step - current_step) > _MAX_DIRECT_COST
        )
        while current_step < end_step:
            cached = next(
                (p for p in reversed(self._projections) if p.start <= current_step < p.stop), None
            )
            if cached and cached.stop <= end_step:
                distribution, current_step = cached.final_distribution, cached.stop
            elif cached and (projected := cached.evaluate_distribution(end_step)) is not None:
                return projected, 0
            elif self._try_projection(
                distribution, current_step, end_step, is_restart=cached is not None
            ):
                continue
            elif (
                is_long
                and 4 * window < end_step - current_step
                and self.estimate_cost(window) < cost_limit
            ):
                cost_limit = cost_limit - self.estimate_cost(window)
                current_step = current_step + window
                distribution, remaining_steps = self._advance_window(
                    distribution, window, end_step - current_step
                )
                if remaining_steps is not None:
                    return distribution, remaining_steps
                window *= 2
            else:
                break
        if self._is_convergence_guaranteed(distribution, end_step - current_step):
            return self._compute_limit(distribution, end_step - current_step), 0
        return distribution, end_step - current_step

    def _try_projection(
        self,
        distribution: np.ndarray,
        current_step: StepCount,
        end_step: StepCount,
        is_restart: bool,
    ) -> bool:
        """Try to add a projection from `current_step`, if predicted cheaper than stepping."""
        last = self._projections[-1] if self._projections else None
        span = last.next_span if last and last.stop == current_step else 3 * current_step
        span = min(span, end_step - current_step if is_restart else math.inf, 1e300)
        # Include the cost already spent, since many short calls add up.
        cost_limit = max(self.estimate_cost(end_step - current_step) / 3, self.budget.spent * 3)
        if (
            current_step < self._next_attempt_step
            or min(self.estimate_cost(span), cost_limit) < self._projection_cost
        ):
            return False
        self._next_attempt_step = 1.5 * current_step
        if (
            self._is_periodic
            or self._error_budget < INTERMEDIATE_RTOL
            or not distribution @ self._rates.get_degrees()
        ):
            return False
        for _ in range(_MAX_SPAN_ATTEMPTS):
            initial_cost, span_factor = self.budget.spent, 1 / 8
            with suppress(ConvergenceError, TooLargeError):
                resolvent = ShiftInvertOperator(
                    self._rates, distribution, span, self.continuous, self.budget
                )
                if resolvent.span_factor > 0.8:
                    self._projections.append(
                        projection := KrylovProjection(resolvent, distribution, current_step)
                    )
                    self._projection_cost = max(
                        self._min_projection_cost, self.budget.spent - initial_cost
                    )
                    self._error_budget -= (
                        projection.error + (INTERMEDIATE_RTOL if is_restart else 0)
                    ) / _ERROR_OVERESTIMATE_FACTOR
                    self._next_attempt_step = 0
                    return True
                span_factor = resolvent.span_factor
            self._projection_cost = max(self._projection_cost, self.budget.spent - initial_cost)
            span = min(span * span_factor, max(span**0.5 * current_step**0.5, 3 * current_step))
            if self.estimate_cost(span) < self._projection_cost:
                break
        return False

    def _advance_window(
        self, distribution: np.ndarray, window: int, step_count: StepCount
    ) -> tuple[np.ndarray, StepCount | None]:
        """Advance by `window` steps, then try to extrapolate over `step_count` more.

        Returns the distribution and the steps left after extrapolation, or None if there was none.
        """
        absorbing_mask = self._rates.get_degrees() == 0
        absorbed, before = distribution * absorbing_mask, distribution * ~absorbing_mask
        after = super().advance(before[:, None], window)[:, 0]
        distribution = absorbed + after
        spread = _compute_ratio_spread(before[~absorbing_mask], after[~absorbing_mask])
        if spread <= STEADY_STATE_RTOL:
            tail, lifetime = _extrapolate_geometric_tail(
                after, absorbing_mask, float(step_count // window)
            )
            if self._try_consume_error(spread * lifetime):
                return absorbed + tail, step_count % window
            if self._has_converged(distribution):
                return self._compute_limit(distribution, step_count), 0
        if 1000 <= window < step_count / 1e4 and self._is_convergence_guaranteed(
            distribution, step_count
        ):
            return self._compute_limit(distribution, step_count), 0
        return distribution, None

    def _try_consume_error(self, error: float) -> bool:
        """Deduct `error` from the error budget if it is a small enough fraction of it."""
        if error > self._error_budget / min(2 + 2 * self._extrapolation_count, _MAX_ERROR_DIVISOR):
            return False
        self._error_budget = self._error_budget - error
        self._extrapolation_count = self._extrapolation_count + 1
        return True

    def _has_converged(self, distribution: np.ndarray) -> bool:
        """Return whether the ratios to the limit, whose range never widens, are all near 1."""
        if (
            distribution[self._transient_mask].max(initial=0) > UNDERFLOW_THRESHOLD
            or self._cyclic_class_distributions is None
        ):
            return False
        limit = self._compute_limit(distribution * ~self._transient_mask, 0)
        return bool(
            (np.abs(distribution - limit) <= STEADY_STATE_RTOL * limit + UNDERFLOW_THRESHOLD).all()
        )

    def _is_convergence_guaranteed(self, distribution: np.ndarray, step_count: StepCount) -> bool:
        """Return whether an upper bound on the convergence time is at most `step_count`."""
        if self.estimate_cost(step_count) < _MIN_COST_FOR_BOUND:
            return False
        if not distribution[self._transient_mask].any():
            return bool(step_count >= self._mixing_time_bound)
        structure = self._get_structure()
        aperiodic = structure.periods[structure.closed].max() == 1
        return bool(
            aperiodic and step_count >= self._absorption_time_bound + self._mixing_time_bound
        )

    def _compute_limit(self, distribution: np.ndarray, step_count: StepCount) -> np.ndarray:
        """Compute the limiting distribution, with cyclic classes rotated by `step_count`."""
        structure, rates = self._get_structure(), self._rates
        if distribution[self._transient_mask].max(initial=0) > UNDERFLOW_THRESHOLD:
            distribution = distribution + compute_inflow(
                rates, self._transient_system.solve_transposed(distribution)
            )
        distinct_periods, period_indices = np.unique(
            np.maximum(structure.periods, 1), return_inverse=True
        )
        shifts = np.array([int(step_count) % period for period in distinct_periods.tolist()])[
            period_indices
        ]
        class_masses = np.bincount(
            self._compute_cyclic_classes(shifts[structure.membership]),
            distribution * ~self._transient_mask,
        )
        return class_masses[self._compute_cyclic_classes(0)] * self._cyclic_class_distributions

    def _compute_cyclic_classes(self, shift: np.ndarray | int) -> np.ndarray:
        """Compute the index of each state's cyclic class after `shift` steps."""
        structure = self._get_structure()
        periods = np.maximum(structure.periods, 1).astype(np.int64)
        class_offsets, membership = periods.cumsum() - periods, structure.membership
        return class_offsets[membership] + (structure.depths + shift) % periods[membership]

    @cached_property
    def _rates(self) -> Arcs:
        """Off-diagonal transition probabilities per step."""
        return self.steps.select(self.steps.get_row_indices() != self.steps.indices)

    @cached_property
    def _is_periodic(self) -> bool:
        return bool(self._get_structure().periods.max() > 1)

    @cached_property
    def _first_window(self) -> int:
        periods = np.flatnonzero(np.bincount(self._get_structure().periods)[1:]) + 1
        return math.lcm(
            _FIRST_POISSON_WINDOW_STEPS if self.continuous else _FIRST_WINDOW_STEPS,
            *periods.tolist(),
        )

    @cached_property
    def _transient_mask(self) -> np.ndarray:
        structure = self._get_structure()
        return ~structure.closed[structure.membership]

    @cached_property
    def _transient_system(self) -> TransientSystem:
        return TransientSystem(self._rates, self._transient_mask)

    @cached_property
    def _cyclic_class_distributions(self) -> np.ndarray | None:
        """Limiting probability of each state within its cyclic class; None if the solve fails."""
        structure = self._get_structure()
        try:
            return self._get_class_distributions() * structure.periods[structure.membership]
        except ConvergenceError, TooLargeError:
            return None

    @cached_property
    def _absorption_time_bound(self) -> float:
        """Steps after which the transient mass underflows.

        By Markov's inequality, it falls by a factor of e within e times the maximum mean absorption
        time.
        """
        try:
            max_mean_time = self._transient_system.solve(np.ones(self.size)).max()
        except ConvergenceError, TooLargeError:
            return math.inf
        return _UNDERFLOW_EXPONENT * (math.e * float(max_mean_time) + 1)

    @cached_property
    def _mixing_time_bound(self) -> float:
        """Steps after which every closed class has converged to 1e-12 in every entry.

        Errors contract by the second singular value at each step. The relaxation time of the double
        cover, which gives that value, is at most its maximum mean hitting time.
        """
        if self._cyclic_class_distributions is None:
            return math.inf
        recurrent = np.flatnonzero(~self._transient_mask)
        steps = self.steps.restrict(recurrent)
        probabilities = self._cyclic_class_distributions[recurrent]
        reversible = is_balanced(self._rates, RTOL)
        if not (reversible or has_reversal(steps, probabilities)):
            return math.inf
        cover = build_double_cover(steps, None if reversible else probabilities)
        by_probability = np.argsort(-probabilities)
        root_mask = np.zeros(cover.size, np.bool_)
        cyclic_classes = self._compute_cyclic_classes(0)[recurrent][by_probability]
        root_mask[by_probability[np.unique(cyclic_classes, return_index=True)[1]]] = True
        if not find_reachable_states(cover, root_mask).all():
            return math.inf
        try:
            max_hitting_time = TransientSystem(cover, ~root_mask).solve(np.ones(cover.size)).max()
        except ConvergenceError, TooLargeError:
            return math.inf
        # Across one edge of a reversible chain, the probability ratio is at least the smallest
        # float.
        log_range = (
            -math.log(probabilities.min())
            if probabilities.all()
            else _UNDERFLOW_EXPONENT * len(probabilities)
        )
        return float(max_hitting_time) * (28 + log_range)


def _compute_ratio_spread(before: np.ndarray, after: np.ndarray) -> float:
    """Compute the relative range of the ratios ``before / after``."""
    representable_mask = after > UNDERFLOW_THRESHOLD
    if not representable_mask.any():
        return 0.0
    with np.errstate(over="ignore"):
        ratios = before[representable_mask] / after[representable_mask]
        median_ratio = np.median(ratios)
        if (
            not 0 < median_ratio < math.inf
            or (before[~representable_mask] > 2 * UNDERFLOW_THRESHOLD * median_ratio).any()
        ):
            return math.inf
        return float(np.ptp(ratios) / median_ratio) + 1e-15


def _extrapolate_geometric_tail(
    after: np.ndarray, absorbing_mask: np.ndarray, window_count: float
) -> tuple[np.ndarray, float]:
    """Return the distribution `window_count` windows later, and the windows until full absorption.

    If the last window scaled all non-absorbed entries by one factor, so does every later window, to
    within the same spread (Collatz–Wielandt bounds).
    """
    absorbed, nonabsorbed = float(after[absorbing_mask].sum()), float(after[~absorbing_mask].sum())
    if nonabsorbed <= UNDERFLOW_THRESHOLD or not absorbed:
        return after, window_count
    decay = math.log1p(absorbed / nonabsorbed)
    growth = 1 - math.expm1(-decay * window_count) * nonabsorbed / absorbed
    tail = after * np.where(absorbing_mask, growth, math.exp(-decay * window_count))
    return tail, min(window_count, _UNDERFLOW_EXPONENT / decay)
