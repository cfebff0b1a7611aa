"""Potential differences along arcs, computed with adaptive precision to avoid cancellation.

Hitting times of 1e12 may differ by 1 between neighbors. A formula that needs such differences is
written once, and `evaluate_with_adaptive_precision` runs it with iterative refinement or decimal
arithmetic until its error bound meets `RTOL`.

References
----------
Higham, Accuracy and Stability of Numerical Algorithms (2002), chapter 12.
"""

import heapq
from collections.abc import Callable
from contextlib import suppress
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from graphwalks.core.budget import Budget
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import BudgetError, ConvergenceError
from graphwalks.solvers.linear import TransientSystem, build_grounded_elimination
from graphwalks.solvers.tolerances import RTOL, SOLVE_RTOL

_MAX_DIRECT_DECIMAL_STATES = (
    30  # Up to this size, decimal arithmetic takes milliseconds and resolves every entry.
)
# Above this, floats lose the smallest entries, so decimals are preferred.
_STIFF_WEIGHT_RATIO = 1e6
# One usually suffices; each gains 16 digits minus log10 of a hitting time.
_REFINEMENT_COUNTS = (1, 8)
_CORRECTION_RTOL = 1e-4  # For a single correction, which is already 1e-10 of the solution.
_EXPECTED_SOLVE_COUNT = 6  # A solution and its adjoint, each with a two-part correction.
_DECIMAL_DIGITS = (100, 400, 1600)  # The last covers the product of two ratios of floats.
_MAX_DECIMAL_MULTIPLICATIONS = 3e7  # Multiplications: about ten seconds.
# Relative to the scale, since an exact 0 never gains relative accuracy.
_DECIMAL_ZERO_RTOL = Decimal("1e-70")
_CHUNK_COLUMNS = 64  # Right-hand sides per solve.


class Potential(NamedTuple):
    """A solution and its difference along each arc, each with an error bound."""

    values: np.ndarray
    value_errors: np.ndarray
    differences: np.ndarray
    errors: np.ndarray


class LaplacianSystem:
    """The system ``sum(weights[u, v] * (x[u] - x[v])) = b[u]`` on the mask `inside`, in floats.

    `precision` is the number of iterative refinement steps.
    """

    error: Any = SOLVE_RTOL
    """Relative error in each entry of a solve."""
    rounding_error: Any = 2e-15
    """Relative error of a few operations, or of an entry of the inverse."""

    def __init__(self, arcs: Arcs, precision: int, inside: np.ndarray) -> None:
        self.tails, self.heads, self.transient_mask = arcs.get_row_indices(), arcs.indices, inside
        self.weights, self._precision = self.to_working_precision(arcs.data), precision
        self._prepare_solver(arcs.select(self.tails != self.heads))

    def to_working_precision(self, values: np.ndarray) -> np.ndarray:
        """Convert `values` to the number type of this system."""
        return values.astype(np.float64, copy=False)

    def sum_by_state(self, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Sum per-arc `values` grouped by `states`, the arcs' tails or heads."""
        totals = self.to_working_precision(np.zeros(len(self.transient_mask)))
        np.add.at(totals, states, values)
        return totals

    def solve(self, b: np.ndarray, tolerance: float = SOLVE_RTOL) -> np.ndarray:
        """Solve the system for a nonnegative `b`."""
        return self._system.solve(b, tolerance)

    def solve_transposed(self, b: np.ndarray) -> np.ndarray:
        """Solve the transposed system for a nonnegative `b`."""
        return self._system.solve_transposed(b)

    def compute_inverse(self) -> np.ndarray:
        """Compute the dense inverse. Exactly one state must be outside the mask `inside`."""
        system = build_grounded_elimination(self._rates, int(self.transient_mask.argmin()))
        size = len(self.transient_mask)
        inverse = np.empty((size, size))
        for first in range(0, size, _CHUNK_COLUMNS):
            unit_vectors = (
                np.eye(size, min(_CHUNK_COLUMNS, size - first), -first)
                * self.transient_mask[:, None]
            )
            inverse[:, first : first + _CHUNK_COLUMNS] = system.solve_block(unit_vectors)
        return inverse

    def solve_potential(self, b: np.ndarray, outside: np.ndarray | None = None) -> Potential:
        """Solve with boundary value 1 on the mask `outside`, refining from the differences."""
        values = self.to_working_precision(
            np.zeros(len(b)) if outside is None else outside.astype(float)
        )
        differences = values[self.heads] - values[self.tails]
        for error in self._tolerances:
            residual = b + self.sum_by_state(self.tails, self.weights * differences)
            positive_part, negative_part = (
                self.solve(np.maximum(s * residual, 0), error) for s in (1, -1)
            )
            correction = positive_part - negative_part
            values = values + correction
            differences = differences + (correction[self.heads] - correction[self.tails])
        error_bounds = error * (positive_part + negative_part) + self.rounding_error**2 * abs(
            values
        )
        errors = (
            error_bounds[self.tails]
            + error_bounds[self.heads]
            + self.rounding_error * abs(differences)
        )
        return Potential(
            values, error_bounds + self.rounding_error * abs(values), differences, errors
        )

    def _prepare_solver(self, rates: Arcs) -> None:
        self._rates = rates
        self._system = TransientSystem(
            rates, self.transient_mask, solve_count=_EXPECTED_SOLVE_COUNT
        )
        self._tolerances = [SOLVE_RTOL] + [
            _CORRECTION_RTOL if self._precision == 1 else SOLVE_RTOL
        ] * self._precision


class _DecimalLaplacianSystem(LaplacianSystem):
    """The system solved by GTH elimination in Markowitz order, with `precision` decimal digits."""

    def to_working_precision(self, values: np.ndarray) -> np.ndarray:
        return np.array(list(map(Decimal, values.tolist())), object)

    def solve(self, b: np.ndarray, tolerance: float = SOLVE_RTOL) -> np.ndarray:
        return self._substitute(b, False)

    def solve_transposed(self, b: np.ndarray) -> np.ndarray:
        return self._substitute(b, True)

    def _substitute(self, b: np.ndarray, transposed: bool) -> np.ndarray:
        x = [
            row * Decimal(is_inside)
            for row, is_inside in zip(b, self.transient_mask.tolist(), strict=True)
        ]
        for u, pivot, outgoing, incoming in self._pivot_steps:
            x[u] = x[u] / pivot
            for v, weight in (outgoing if transposed else incoming).items():
                x[v] = x[v] + weight * x[u]
        for u, pivot, outgoing, incoming in reversed(self._pivot_steps):
            for v, weight in (incoming if transposed else outgoing).items():
                x[u] = x[u] + weight / pivot * x[v]
        return np.array(x, object)

    def compute_inverse(self) -> np.ndarray:
        entry_count = sum(
            len(pivot_step[2]) + len(pivot_step[3]) for pivot_step in self._pivot_steps
        ) + 2 * len(self.tails)
        self._budget.consume(entry_count * len(self.transient_mask))
        return self.solve(np.eye(len(self.transient_mask), dtype=object))

    def _prepare_solver(self, rates: Arcs) -> None:
        self.error = self.rounding_error = Decimal(10) ** (10 - self._precision)
        self._tolerances, self._budget = [self.error], Budget(_MAX_DECIMAL_MULTIPLICATIONS)
        self._budget.consume(30 * len(rates.data))
        rows: list[dict[int, Decimal]] = [{} for _ in self.transient_mask]
        columns: list[set[int]] = [set() for _ in self.transient_mask]
        exit_rates = [Decimal(0)] * rates.size
        for u, v, weight in zip(
            *(a.tolist() for a in (rates.get_row_indices(), *rates[1:])), strict=True
        ):
            if not self.transient_mask[v]:
                exit_rates[u] += Decimal(weight)
            elif self.transient_mask[u]:
                rows[u][v] = Decimal(weight)
                columns[v].add(u)
        self._pivot_steps: list[tuple[int, Decimal, dict[int, Decimal], dict[int, Decimal]]] = []
        heap = [(0, u) for u in np.flatnonzero(self.transient_mask).tolist()]
        while heap:
            queued_cost, u = heapq.heappop(heap)
            if (cost := len(rows[u]) * len(columns[u])) > queued_cost:
                heapq.heappush(heap, (cost, u))
                continue
            self._budget.consume(cost)
            pivot = sum(rows[u].values(), exit_rates[u])
            incoming = {v: rows[v].pop(u) for v in columns[u]}
            for v, weight in incoming.items():
                multiplier, row = weight / pivot, rows[v]
                exit_rates[v] += multiplier * exit_rates[u]
                for w, outgoing_weight in rows[u].items():
                    if w != v:
                        row[w] = row.get(w, 0) + multiplier * outgoing_weight
                        columns[w].add(v)
            for w in rows[u]:
                columns[w].remove(u)
            self._pivot_steps.append((u, pivot, rows[u], incoming))


type Arithmetic = Callable[[np.ndarray], LaplacianSystem]
"""Factory of the system for the states in a mask."""
type Formula = Callable[[Arithmetic], tuple[np.ndarray, np.ndarray, Any]]
"""Function that returns values, error bounds, and the scale for the absolute tolerance."""


def evaluate_with_adaptive_precision(
    formula: Formula, weights: Arcs, quantity_name: str
) -> np.ndarray:
    """Evaluate `formula` to `RTOL` relative to each value or to the formula's scale.

    `quantity_name` is used in the `ConvergenceError` raised if no precision suffices.
    """
    is_stiff = weights.data.max(initial=0) > _STIFF_WEIGHT_RATIO * weights.data.min(initial=np.inf)
    float_attempts = [
        (LaplacianSystem, refinement_count) for refinement_count in _REFINEMENT_COUNTS
    ]
    decimal_attempts = [(_DecimalLaplacianSystem, digits) for digits in _DECIMAL_DIGITS]
    is_small = weights.size <= _MAX_DIRECT_DECIMAL_STATES * (10 if is_stiff else 1)
    for attempts in (
        (decimal_attempts, float_attempts) if is_small else (float_attempts, decimal_attempts)
    ):
        with suppress(BudgetError), np.errstate(all="ignore"):
            for system_class, precision in attempts:
                with localcontext(Context(precision, Emin=MIN_EMIN, Emax=MAX_EMAX)):
                    values, errors, scale = formula(partial(system_class, weights, precision))
                    scale = scale if system_class is LaplacianSystem else scale * _DECIMAL_ZERO_RTOL
                    if (errors * round(2 / RTOL) <= np.maximum(abs(values), scale)).all():
                        result = np.where(abs(values) <= errors, 0, values).astype(np.float64)
                        if np.isfinite(result).all():
                            return result
    raise ConvergenceError(
        f"{quantity_name} is beyond floating point range or precision, and the chain is "
        "too large for more digits",
        "lump the chain",
        "drop its rarest transitions",
    )
