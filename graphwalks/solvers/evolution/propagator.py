"""Propagate distributions by sparse steps or repeated squaring, whichever is cheaper.

Time is a step count: in continuous time, the mean number of events of the uniformizing Poisson
process. All operations are subtraction-free, so small entries keep their relative accuracy.
"""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np

from graphwalks.core.blas_threads import limit_blas_threads
from graphwalks.core.budget import Budget
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import InputError, TooLargeError
from graphwalks.solvers.csr_operations import add_self_loops
from graphwalks.solvers.sliced_ellpack import SlicedEllpack
from graphwalks.solvers.tolerances import UNDERFLOW_THRESHOLD

type StepCount = Any
"""An int of any size, or in continuous time a float."""

MAX_DENSE_STATES = 6000  # Limit for repeated squaring: four powers fill _STORED_BYTES.

_ALWAYS_DENSE_STATES = 64  # Up to this size, a dense product is faster than a sparse one.
_MAX_CACHE_BYTES = 1.2e9  # Memory limit of the cache of matrix powers.
_CALL_COST = 4000  # Overhead of one NumPy call, in operations.
_CHUNK_COLUMNS = 64  # More columns would not stay in the CPU cache between steps.
_CHUNK_MULTIPLICATIONS = 3e9  # Per BLAS call, which Ctrl-C cannot interrupt.
_FLUSH_INTERVAL_STEPS = 64  # Subnormal numbers are slow, so they are flushed to 0.
# Entries are stored scaled up, since one far below 1e-308 can matter after 1e100 steps.
_POWER_SCALE, _STEP_SCALE = 2.0**500, 2.0**200
_SPANS_BEFORE_DOUBLING = 8  # A search then overshoots its result by at most 1/8.
_TIME_RTOL = 2.0**-38  # About 4e-12, negligible in the error budget.


class Propagator:
    """Transition operator of a chain, applied to blocks whose columns are distributions.

    Parameters
    ----------
    transitions
        Transition probabilities including self-loops, or off-diagonal rates if `continuous`.
    budget
        Budget to which operations are charged.
    entrywise
        Whether tiny entries need relative accuracy. If False, entries may be negative.
    """

    def __init__(
        self, transitions: Arcs, continuous: bool, budget: Budget, entrywise: bool = True
    ) -> None:
        self.size = transitions.size
        self.continuous = continuous
        self.budget = budget
        self.rate: StepCount = 1
        self.steps = transitions
        if continuous:  # A rate above every exit rate adds self-loops, so the chain is aperiodic.
            self.rate = float(transitions.sum_rows().max()) * (1 + 1 / 32) or 1.0
            self.steps = uniformize_rates(transitions, self.rate)
        self._entrywise = entrywise
        self._order, self._forward_matrix = _build_forward_matrix(self.steps)
        self._powers: dict[int, np.ndarray] = {}
        self._converged_level = sys.maxsize
        self._stepping_credit = 0.0

    def to_step_count(self, time: StepCount) -> StepCount:
        """Convert a duration in the chain's time unit to a step count."""
        if time > sys.float_info.max / max(self.rate, 1):
            raise TooLargeError("a time may span at most 1e308 steps or jumps")
        return time * self.rate

    def advance(
        self, block: np.ndarray, step_count: StepCount, current_step: StepCount = 0
    ) -> np.ndarray:
        """Propagate the columns of `block` by `step_count`. Only subclasses use `current_step`."""
        if not step_count:
            return block
        width = block.shape[1]
        stepping_cost = self.estimate_stepping_cost(step_count, width)
        # Past stepping cost is credited to squaring, so that many short calls also switch to it.
        if stepping_cost <= self._estimate_squaring_cost(step_count, width, self._stepping_credit):
            self._stepping_credit += stepping_cost
            return self._advance_by_stepping(block, step_count)
        self._stepping_credit = 0.0
        integer_steps, level = int(step_count), 0
        while self.estimate_stepping_cost(2 << level, width) < self._estimate_product_cost(width):
            level += 1
        block = self._advance_by_stepping(block, step_count % (1 << level))
        for bit in range(level, integer_steps.bit_length()):
            if integer_steps >> bit & 1:
                block = self._multiply_power(self._get_scaled_power(bit), block)
        return block

    def evaluate_at_times(
        self, block: np.ndarray, times: list[StepCount]
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Yield the index of each time and `block` at that time, in increasing order of time."""
        current_time = 0
        for position in sorted(range(len(times)), key=times.__getitem__):
            block = self.advance(
                block,
                self.to_step_count(times[position] - current_time),
                self.to_step_count(current_time),
            )
            current_time = times[position]
            yield position, block

    def find_first_time(
        self,
        distribution: np.ndarray,
        predicate: Callable[[np.ndarray], bool],
        callback: Callable[[np.ndarray, np.ndarray, StepCount], None] | None = None,
    ) -> StepCount:
        """Find the fewest steps after which `predicate`, which must be monotone in time, holds.

        Whenever the span doubles, `callback` receives two successive distributions and the step
        count between them. It may raise to abort the search.
        """
        if predicate(distribution):
            return 0
        elapsed: StepCount = 0
        span: StepCount = 1
        while not predicate(candidate := self.advance(distribution, span, elapsed)):
            previous, distribution, elapsed = distribution, candidate, elapsed + span
            if elapsed >= _SPANS_BEFORE_DOUBLING * span:
                if callback is not None:
                    callback(previous, distribution, span)
                span *= 2
            if elapsed > 1e307:
                raise TooLargeError("the result exceeds 1e307 steps or jumps")
        while span > (max(elapsed * _TIME_RTOL, 1e-307) if self.continuous else 1):
            span = span / 2 if self.continuous else span // 2
            if not predicate(candidate := self.advance(distribution, span, elapsed)):
                distribution, elapsed = candidate, elapsed + span
        return elapsed + span

    def get_power(self, level: int) -> np.ndarray:
        """Return the transposed transition matrix over ``2**level`` steps."""
        return self._get_scaled_power(level) / _POWER_SCALE

    def estimate_cost(self, step_count: StepCount, width: int = 1) -> float:
        """Estimate the operation count of `advance` for `width` columns."""
        return min(
            self.estimate_stepping_cost(step_count, width),
            self._estimate_squaring_cost(step_count, width),
        )

    def estimate_stepping_cost(self, step_count: StepCount, width: int = 1) -> float:
        """Estimate the operation count of advancing one step at a time."""
        steps = float(step_count)
        if self.continuous and step_count:
            steps = 1.3 * steps + (20 if self._entrywise else 10) * (math.sqrt(steps) + 2)
        if isinstance(self._forward_matrix, np.ndarray):
            return steps * self._estimate_product_cost(width)
        pass_count = 1 + width if width > 1 else 1  # A single vector has a faster layout.
        return steps * (_CALL_COST + (len(self.steps.data) + self.size) * pass_count / 2)

    def _estimate_squaring_cost(
        self, step_count: StepCount, width: int, credit: float = 0
    ) -> float:
        if self.size > MAX_DENSE_STATES or step_count < 2:
            return math.inf
        top_level = min(int(step_count).bit_length() - 1, self._converged_level)
        cached_level = self._find_cached_level(top_level)
        setup_cost = self.estimate_stepping_cost(1, self.size) if cached_level < 0 else 0.0
        squaring_cost = 3 * _CALL_COST + self._estimate_product_cost(self.size) + 4 * self.size**2
        for level in range(max(cached_level, 0), top_level):
            setup_cost += min(squaring_cost, self.estimate_stepping_cost(1 << level, self.size))
        product_count = min(int(step_count).bit_count(), max(top_level - 3, 1))
        return max(setup_cost - credit, 0) + product_count * self._estimate_product_cost(width)

    def _estimate_product_cost(self, width: int) -> float:
        return _CALL_COST / 2 + self.size**2 * (width + 5) / 25

    @limit_blas_threads()
    def _advance_by_stepping(self, block: np.ndarray, step_count: StepCount) -> np.ndarray:
        if not step_count:
            return block
        width = block.shape[1]
        cost = self.estimate_stepping_cost(step_count, width)
        self.budget.require(cost)
        self.budget.consume(cost)
        apply_steps = self._apply_uniformization if self.continuous else self._apply_steps
        chunk_width = _CHUNK_COLUMNS * (4 if isinstance(self._forward_matrix, np.ndarray) else 1)
        result = np.empty(block.shape)
        for first in range(0, width, chunk_width):
            chunk = self._order, slice(first, first + chunk_width)
            result[chunk] = apply_steps(block[chunk] * _STEP_SCALE, step_count) / _STEP_SCALE
        return result

    def _apply_steps(self, block: np.ndarray, count: int) -> np.ndarray:
        for step in range(1, count + 1):
            block = self._forward_matrix @ block
            if step % _FLUSH_INTERVAL_STEPS == 0:
                block[np.abs(block) < UNDERFLOW_THRESHOLD] = 0
        return block

    def _apply_uniformization(self, block: np.ndarray, mean: float) -> np.ndarray:
        """Sum the uniformization series until a term is negligible in every entry."""
        first, weights = compute_poisson_probabilities(mean, 5e-324 if self._entrywise else 1e-22)
        block = self._apply_steps(block, first)
        total, term = weights[0] * block, np.empty_like(block)
        for count, weight in enumerate(weights[1:].tolist(), first + 1):
            block = self._forward_matrix @ block
            total += np.multiply(block, weight, term)
            if count % 8 == 0 and weight < 1e-15 and (np.abs(term) <= 1e-15 * np.abs(total)).all():
                break
        return total

    def _find_cached_level(self, level: int) -> int:
        return max(
            (cached_level for cached_level in self._powers if cached_level <= level), default=-1
        )

    def _get_scaled_power(self, level: int) -> np.ndarray:
        """Return the cached power for ``2**level`` steps, times `_POWER_SCALE`."""
        cached_level = self._find_cached_level(level)
        if cached_level < 0:
            cached_level = 0
            self._cache_power(0, self._advance_by_stepping(np.eye(self.size) * _POWER_SCALE, 1))
        matrix = self._powers[cached_level] = self._powers.pop(cached_level)
        while cached_level < min(level, self._converged_level):
            previous, cached_level = matrix, cached_level + 1
            stepping_cost = self.estimate_stepping_cost(1 << cached_level - 1, self.size)
            if stepping_cost < self._estimate_product_cost(self.size):
                matrix = self._advance_by_stepping(previous, 1 << cached_level - 1)
            else:
                matrix = self._multiply_power(previous, previous)
            self._cache_power(cached_level, matrix)
            if cached_level % 4 == 0 and (np.abs(matrix - previous) <= 1e-13 * matrix).all():
                self._converged_level = cached_level
        return matrix

    def _cache_power(self, level: int, matrix: np.ndarray) -> None:
        """Renormalize `matrix`, since squaring doubles the error in its sums, and cache it."""
        self.budget.consume(3 * _CALL_COST + 4 * matrix.size)
        matrix *= _POWER_SCALE / matrix.sum(axis=0)
        matrix[matrix < UNDERFLOW_THRESHOLD] = 0
        while (len(self._powers) + 1) * matrix.nbytes > _MAX_CACHE_BYTES:
            del self._powers[next(iter(self._powers))]
        self._powers[level] = matrix

    def _multiply_power(self, power: np.ndarray, block: np.ndarray) -> np.ndarray:
        """Compute ``power @ block`` in chunks of rows, so that Ctrl-C can interrupt it."""
        self.budget.consume(self._estimate_product_cost(block.shape[1]))
        result = np.empty(block.shape)
        chunk_rows = int(_CHUNK_MULTIPLICATIONS / block.size) + 1
        # A full chunk is long enough to benefit from BLAS threads, even under load.
        with nullcontext() if chunk_rows < self.size else limit_blas_threads():
            for first in range(0, self.size, chunk_rows):
                np.matmul(
                    power[first : first + chunk_rows], block, result[first : first + chunk_rows]
                )
        result /= _POWER_SCALE
        return result


def uniformize_rates(rates: Arcs, uniform_rate: float) -> Arcs:
    """Return ``I + Q / uniform_rate``, where `uniform_rate` is at least every exit rate."""
    transitions = rates._replace(data=rates.data / uniform_rate)
    diagonal = (uniform_rate - rates.sum_rows()) / uniform_rate
    if not transitions.data.all():
        raise InputError(
            "the ratio of the largest to the smallest rate is beyond floating point range",
            "remove the smallest rates",
        )
    # A smaller self-loop probability is rounding error.
    return add_self_loops(transitions, np.where(diagonal > 1e-15, diagonal, 0))


def compute_poisson_probabilities(mean: float, cutoff: float) -> tuple[int, np.ndarray]:
    """Compute the Poisson probabilities that are at least `cutoff`, by recurrence from the mode.

    Parameters
    ----------
    mean
        Mean of the distribution.
    cutoff
        Smallest probability to keep; 5e-324 keeps all that do not underflow.

    Returns
    -------
    first_count
        Smallest count whose probability is at least `cutoff`.
    probabilities
        Probabilities of ``first_count``, ``first_count + 1``, and so on.
    """
    mode = int(mean)
    tail_exponent = -math.log(cutoff)
    # Bernstein's inequality
    half_width = int(math.sqrt(2 * tail_exponent * mean) + tail_exponent * 2 / 3) + 1
    upper_ratios = np.cumprod(mean / np.arange(mode + 1, mode + half_width + 1))
    lower_ratios = np.cumprod(np.arange(mode, max(mode - half_width, 0), -1) / mean)
    probabilities = np.concatenate([lower_ratios[::-1], [1], upper_ratios])
    probabilities /= probabilities.sum()
    keep_indices = np.flatnonzero(probabilities >= cutoff)
    first, last = int(keep_indices[0]), int(keep_indices[-1])
    return mode - len(lower_ratios) + first, probabilities[first : last + 1]


def _build_forward_matrix(steps: Arcs) -> tuple[np.ndarray | slice, np.ndarray | SlicedEllpack]:
    """Return a state order and the transposed transition matrix in that order."""
    size = steps.size
    if size <= _ALWAYS_DENSE_STATES or len(steps.data) > size**2 / 4:
        forward = np.zeros((size, size))
        forward[steps.indices, steps.get_row_indices()] = steps.data
        return slice(None), forward
    sliced = SlicedEllpack(steps.transpose())
    return sliced.order, sliced
