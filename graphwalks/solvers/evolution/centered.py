"""Propagation of deviations from the stationary distribution, accurate as they decay."""

import math
from collections.abc import Iterator

import numpy as np

from graphwalks.core.budget import Budget
from graphwalks.core.csr import Arcs
from graphwalks.solvers.evolution.propagator import MAX_DENSE_STATES, Propagator, StepCount
from graphwalks.solvers.tolerances import TIE_RTOL

_MIN_DECAY_FACTOR = 1e-3  # Per span, so that a span loses at most 3 of 16 digits.
_LEADING_BITS = 4  # After this many powers of two, most start states have mixed and are dropped.
_MAX_BLOCK_ENTRIES = 2**22  # Per block of start states, so that it fits in the CPU cache.


class CenteredPropagator(Propagator):
    """Propagator for columns that sum to 0, each a distribution minus `pi`.

    Subtracting `pi` at the end would leave only rounding error below 1e-16. Instead, time advances
    in spans that reduce the block by a factor of at most 1000, and the rounding error along `pi` is
    removed after each. Total variation distances below `floor` need not be accurate.
    """

    def __init__(
        self, transitions: Arcs, continuous: bool, pi: np.ndarray, budget: Budget, floor: float = 0
    ) -> None:
        super().__init__(transitions, continuous, budget, entrywise=False)
        self.pi = pi
        self._floor = floor
        self._span: StepCount = math.inf if floor >= _MIN_DECAY_FACTOR else 1

    def center_columns(self, block: np.ndarray) -> np.ndarray:
        """Subtract from each column the multiple of `pi` that makes it sum to 0."""
        return block - self.pi[:, None] * block.sum(axis=0)

    def center_distribution(self, distribution: np.ndarray) -> np.ndarray:
        """Return ``distribution - pi`` as a column. A second pass recovers a tiny ``1 - pi``."""
        return self.center_columns(self.center_columns(distribution[:, None]))

    def center_point_masses(self) -> Iterator[np.ndarray]:
        """Yield each point mass minus `pi`, in blocks of columns that fit in memory."""
        width = (
            self.size if self.size <= MAX_DENSE_STATES else max(_MAX_BLOCK_ENTRIES // self.size, 1)
        )
        for first in range(0, self.size, width):
            column_count = min(width, self.size - first)
            yield self.center_columns(self.center_columns(np.eye(self.size, column_count, -first)))

    def advance(
        self, block: np.ndarray, step_count: StepCount, current_step: StepCount = 0
    ) -> np.ndarray:
        """Propagate the columns of `block` by `step_count` steps."""
        if self._span == math.inf:
            return super().advance(block, step_count)
        distance = compute_total_variation(block).max()
        while step_count:
            if distance < 1e-305:
                return np.zeros_like(block)
            span = min(step_count, self._span)
            next_block = self.center_columns(super().advance(block, span))
            next_distance = compute_total_variation(next_block).max()
            if max(next_distance, self._floor) < _MIN_DECAY_FACTOR * distance and span > 1:
                self._span = 1 << max(int(span).bit_length() - 2, 0)
                continue
            if next_distance > 0.3 * distance and span == self._span:
                self._span *= 4
            block, distance, step_count = next_block, next_distance, step_count - span
        return block

    def find_mixing_time(self, column: np.ndarray, epsilon: float, width: int = 0) -> StepCount:
        """Find the fewest steps after which `column` has total variation at most `epsilon`.

        Ties are resolved within `TIE_RTOL`. Raises `BudgetError` as soon as the remaining steps, or
        the steps so far for `width` columns, would exceed the budget.
        """

        def check_budget(previous: np.ndarray, current: np.ndarray, span: StepCount) -> None:
            # The total variation between successive distributions never increases.
            excess = compute_total_variation(current)[0] - epsilon
            distance_per_span = compute_total_variation(current - previous)[0]
            min_span_count = int(excess / max(distance_per_span, 1e-15 * excess))
            self.budget.require(
                self.estimate_cost(1 << max(min((span * min_span_count).bit_length(), 999) - 1, 0))
            )
            if width:
                self.budget.require(self.estimate_cost(8 * span, width))

        return self.find_first_time(
            column,
            lambda deviation: compute_total_variation(deviation)[0] <= epsilon * (1 + TIE_RTOL),
            check_budget,
        )

    def find_worst_mixing_time(self, epsilon: float) -> StepCount:
        """Find the maximum mixing time over all start states.

        One start state gives a lower bound, and the search continues only for those unmixed by
        then.
        """
        self.budget.require(self.estimate_cost(1, self.size))
        rarest_start = np.eye(1, self.size, int(self.pi.argmin()))[0]
        step_count = self.find_mixing_time(
            self.center_distribution(rarest_start), epsilon, self.size
        )
        self.budget.require(self.estimate_cost(_split_step_count(step_count)[0], self.size))
        initial_cost, processed_count = self.budget.spent, 0
        for block in self.center_point_masses():
            if processed_count:
                self.budget.require(
                    (self.budget.spent - initial_cost)
                    / processed_count
                    * (self.size - processed_count)
                )
            extra_steps, processed_count = step_count, processed_count + block.shape[1]
            while (block := self._advance_unmixed_columns(block, extra_steps, epsilon)).size:
                extra_steps = self.find_mixing_time(
                    block[:, [compute_total_variation(block).argmax()]], epsilon
                )
                step_count += extra_steps
        return step_count

    def _advance_unmixed_columns(
        self, block: np.ndarray, step_count: StepCount, epsilon: float
    ) -> np.ndarray:
        """Propagate `block`, dropping each column once its total variation is within `epsilon`."""
        for span in _split_step_count(step_count):
            block = self.advance(block, span)
            unmixed_mask = compute_total_variation(block) > epsilon * (1 + 2 * TIE_RTOL)
            if not unmixed_mask.all():
                block = block.compress(unmixed_mask, axis=1)
            if not block.size:
                break
        return block


def compute_total_variation(block: np.ndarray) -> np.ndarray:
    """Compute the total variation norm of each column."""
    return np.abs(block).sum(axis=0) / 2


def _split_step_count(step_count: StepCount) -> list[StepCount]:
    """Split `step_count` into its leading powers of two, one product each, and a remainder."""
    spans: list[StepCount] = []
    while step_count >= 2 and len(spans) < _LEADING_BITS:
        spans.append(1 << int(step_count).bit_length() - 1)
        step_count -= spans[-1]
    return [*spans, step_count]
