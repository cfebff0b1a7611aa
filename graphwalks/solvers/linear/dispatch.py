"""Method selection and problem formulation for one large communicating class."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial

import numpy as np

from graphwalks.core.csr import Arcs
from graphwalks.core.errors import ConvergenceError, TooLargeError
from graphwalks.solvers.csr_operations import append_state, fill_last_row, permute_states
from graphwalks.solvers.graph_traversal import order_breadth_first
from graphwalks.solvers.linear.cost_model import (
    AGGREGATION_COST,
    BLOCK_COLUMN_FRACTION,
    GAUSS_SEIDEL_COST,
    KRYLOV_COST,
    KRYLOV_PRODUCT_COST,
    EliminationPlanner,
    is_stiff,
)
from graphwalks.solvers.linear.detailed_balance import solve_stationary_by_balance
from graphwalks.solvers.linear.elimination import MAX_WORK, solve_stationary_by_elimination
from graphwalks.solvers.linear.extended_range import OUT_OF_RANGE_MESSAGE
from graphwalks.solvers.linear.gauss_seidel import solve_stationary_by_gauss_seidel
from graphwalks.solvers.linear.krylov import KrylovSolver
from graphwalks.solvers.linear.multilevel import solve_stationary_by_aggregation
from graphwalks.solvers.tolerances import SOLVE_RTOL

type IterativeSolver = Callable[[Arcs, float, np.ndarray | None], np.ndarray]
"""Computes a stationary measure from rates, a tolerance and an optional initial guess."""
type Method = IterativeSolver | float
"""An iterative solver, or elimination with this limit on multiplications."""


class MethodSelector:
    """Tries the subtraction-free methods in order, and keeps the first that succeeds."""

    def __init__(self, arcs: Arcs, planner: EliminationPlanner, solve_count: int = 1) -> None:
        self._size, self._methods = arcs.size, _iter_methods(arcs, planner, solve_count)
        self.method: Method | None = next(self._methods)

    def solve_with_fallback(
        self,
        iterate: Callable[[IterativeSolver], np.ndarray],
        eliminate: Callable[[float], np.ndarray],
    ) -> np.ndarray:
        """Return the result of the first method that meets its tolerance."""
        residual = None
        while (method := self.method) is not None:
            try:
                return iterate(method) if callable(method) else eliminate(method)
            except (ConvergenceError, TooLargeError) as error:
                residual = getattr(error, "residual", None) or residual
            self.method = next(self._methods, None)
        raise ConvergenceError(
            f"no method reached the tolerance on a class of {self._size:,} states: the iterative "
            "solvers did not converge, and the class is too large for elimination",
            "lump the chain",
            "drop its rarest transitions",
            residual=residual,
        )


def _iter_methods(arcs: Arcs, planner: EliminationPlanner, solve_count: int) -> Iterator[Method]:
    """Yield the methods in the order in which to try them."""
    yield solve_stationary_by_gauss_seidel
    if limit := planner.choose_limit(solve_count * AGGREGATION_COST.estimate(arcs)):
        yield limit
    yield solve_stationary_by_aggregation
    yield MAX_WORK


def solve_large_stationary(rates: Arcs) -> np.ndarray:
    """Compute a stationary measure of a large irreducible chain."""

    def eliminate(max_multiplications: float) -> np.ndarray:
        order, measure = order_breadth_first(rates)[0], np.empty(rates.size)
        measure[order] = solve_stationary_by_elimination(
            permute_states(rates, order), max_multiplications
        )
        return measure

    planner = EliminationPlanner(rates, np.zeros(rates.size))
    return MethodSelector(rates, planner).solve_with_fallback(
        lambda solver: solver(rates, SOLVE_RTOL, None), eliminate
    )


class LargeClassSolver:
    """Solver for the transient system of one large class with the given `exit_rates`.

    It uses elimination where the cost model prefers that, and otherwise Krylov iteration. That
    fails if the entries of the solution differ widely, and the subtraction-free iterations take
    over. They compute only stationary measures. Expected visits are the stationary measure of the
    chain that restarts on exit. Expected total rewards are expected visits of the time-reversed
    chain, divided by the measure used to reverse it.
    """

    def __init__(
        self, arcs: Arcs, exit_rates: np.ndarray, tolerance: float, solve_count: int
    ) -> None:
        self._arcs, self._exit_rates, self._tolerance = arcs, exit_rates, tolerance
        self.planner = EliminationPlanner(arcs, exit_rates)
        self._selector = MethodSelector(arcs, self.planner, solve_count)
        self._reversal: tuple[Arcs, np.ndarray, np.ndarray] | None = None
        self._expected_solve_count = solve_count
        # The iterative solves so far, in single vectors at full accuracy, and their operations.
        self._solve_count = self._spent_cost = 0.0
        # Whether Krylov iteration failed depends on the direction, and on zeros in the source.
        self._krylov_failures: set[tuple[bool, bool]] = set()

    def solve(self, b: np.ndarray, transposed: bool, tolerance: float | None = None) -> np.ndarray:
        """Solve for each column, with ``inf`` on overflow."""
        maxima = np.array([column.max() for column in b.T])
        if not (is_regular := (maxima > 0) & (maxima < np.inf)).all():
            x = np.tile(maxima, (len(b), 1))
            if is_regular.any():
                x[:, is_regular] = self.solve(b[:, is_regular], transposed, tolerance)
            return x
        tolerance = tolerance or self._tolerance
        solve_count = _count_single_solves(b, tolerance)
        if elimination := self.planner.find_cheaper_elimination(self._predict_cost(solve_count)):
            with suppress(ConvergenceError):
                return elimination.solve(b, transposed)
        is_single_solve = b.shape[1] == self._expected_solve_count == 1 and not self._solve_count
        self._solve_count += solve_count
        # For a sparse source, Krylov iteration first needs a solve for its error bound, and then
        # more digits than usual. That pays off only over several solves.
        if is_single_solve and transposed and not b.all():
            if is_stiff(self._arcs):
                return self._solve_subtraction_free(b[:, 0], True)[:, None]
            with suppress(ConvergenceError):
                visits = self._solve_expected_visits(b[:, 0], solve_stationary_by_gauss_seidel)
                self._spent_cost += GAUSS_SEIDEL_COST.estimate(self._arcs)
                return visits[:, None]
        if (problem_kind := (transposed, bool(b.all()))) not in self._krylov_failures:
            try:
                return self._run_krylov(lambda solver: solver.solve(b, transposed, tolerance))
            except ConvergenceError:
                self._krylov_failures.add(problem_kind)
        return np.column_stack([self._solve_subtraction_free(column, transposed) for column in b.T])

    def approximate(self, b: np.ndarray, reduction: float) -> np.ndarray:
        """Solve for signed columns until the residual falls by `reduction`, with no error bound."""
        solve_count = _count_single_solves(b, reduction)
        if elimination := self.planner.find_cheaper_elimination(self._predict_cost(solve_count)):
            return elimination.approximate(b, reduction)
        self._solve_count += solve_count
        if (False, True) not in self._krylov_failures:
            try:
                return self._run_krylov(lambda solver: solver.approximate(b, reduction))
            except ConvergenceError:
                self._krylov_failures.add((False, True))
        offset = np.abs(b).max(axis=1, keepdims=True)
        return self.solve(b + offset, False) - self.solve(offset, False)

    def estimate_cost(self, solve_count: int) -> float:
        """Estimate the operations in `solve_count` solves by the current method."""
        if elimination := self.planner.get_factorized():
            return elimination.estimate_cost(solve_count)
        return solve_count * self._estimate_solve_cost()

    def compute_inverse_diagonal(self, max_multiplications: float) -> np.ndarray:
        """Compute the diagonal of the inverse, which requires elimination."""
        elimination = self.planner.require_elimination(max_multiplications)
        return elimination.compute_inverse_diagonal(max_multiplications)

    def _estimate_solve_cost(self) -> float:
        """Estimate the operations in one iterative solve, from the earlier solves if any."""
        if self._spent_cost:
            return self._spent_cost / self._solve_count
        # If every state has a high exit probability, iteration converges at least at that rate.
        min_exit_probability = (self._exit_rates / (self._arcs.sum_rows() + self._exit_rates)).min()
        product_count = -math.log(self._tolerance) / max(float(min_exit_probability), 1e-9) / 4
        return min(
            KRYLOV_COST.estimate(self._arcs),
            product_count * KRYLOV_PRODUCT_COST.estimate(self._arcs),
        )

    def _predict_cost(self, solve_count: float) -> float:
        """Predict the operations that iteration would need, for as many solves again as so far."""
        total_count = max(self._solve_count + solve_count, self._expected_solve_count)
        return total_count * self._estimate_solve_cost()

    def _run_krylov(self, run: Callable[[KrylovSolver], np.ndarray]) -> np.ndarray:
        with np.errstate(all="ignore"):
            solver = self._krylov_solver
            solver.expected_solve_count = max(self._solve_count, self._expected_solve_count)
            previous_count = solver.product_count
            x = run(solver)
        product_count = solver.product_count - previous_count
        self._spent_cost += product_count * KRYLOV_PRODUCT_COST.estimate(self._arcs)
        return x

    def _solve_subtraction_free(self, b: np.ndarray, transposed: bool) -> np.ndarray:
        x = self._selector.solve_with_fallback(
            partial(self._solve_expected_visits if transposed else self._solve_expected_rewards, b),
            lambda limit: self.planner.require_elimination(limit).solve(b, transposed),
        )
        uses_gauss_seidel = self._selector.method is solve_stationary_by_gauss_seidel
        cost = GAUSS_SEIDEL_COST if uses_gauss_seidel else AGGREGATION_COST
        self._spent_cost += cost.estimate(self._arcs)
        return x

    @cached_property
    def _arcs_with_exit_state(self) -> Arcs:
        return append_state(self._arcs, self._exit_rates)

    @cached_property
    def _reversible_measure(self) -> np.ndarray | None:
        """Measure that satisfies detailed balance, or None if none has a range below 1e100."""
        arcs = self._arcs
        if (np.bincount(arcs.indices, minlength=arcs.size) != arcs.get_degrees()).any():
            return None
        reciprocals = solve_stationary_by_balance(arcs.transpose())  # Transposing sorts the rows.
        return 1 / reciprocals if reciprocals is not None and reciprocals.min() > 1e-100 else None

    @cached_property
    def _krylov_solver(self) -> KrylovSolver:
        return KrylovSolver(self._arcs, self._exit_rates)

    def _solve_expected_visits(self, b: np.ndarray, solver: IterativeSolver) -> np.ndarray:
        """Solve the transposed system as a stationary problem with restarts from `b`."""
        restart_rates = b / b.max()
        guess = (
            np.append(restart_rates, restart_rates @ self._exit_rates / restart_rates.sum())
            if restart_rates.all()
            else None
        )
        restarted = fill_last_row(self._arcs_with_exit_state, restart_rates)
        return _convert_to_visits(solver(restarted, self._tolerance, guess), b.max())

    def _solve_expected_rewards(self, b: np.ndarray, solver: IterativeSolver) -> np.ndarray:
        """Solve the system as an expected-visits problem of the time-reversed chain."""
        with np.errstate(all="ignore"):
            if self._reversal is None:
                weights, exit_rates = self._find_excessive_measure(solver)
                self._reversal = (
                    self._arcs.divide_rows(1 / weights).transpose(),
                    weights,
                    exit_rates,
                )
            backward, weights, exit_rates = self._reversal
            restart_rates = weights / weights.max() * (b / b.max())
            in_range = 1e-290 < backward.data.min() <= backward.data.max() < 1e290
            if not (in_range and restart_rates[b > 0].min() > 1e-290):
                raise ConvergenceError(OUT_OF_RANGE_MESSAGE)
            # Expected rewards vary little between neighbors, even where the weights vary widely.
            guess = np.append(np.ones(len(b)), exit_rates.sum() / restart_rates.sum())
            measure = solver(
                append_state(backward, exit_rates, restart_rates), self._tolerance, guess
            )
            return _convert_to_visits(measure, weights.max() * b.max())

    def _find_excessive_measure(self, solver: IterativeSolver) -> tuple[np.ndarray, np.ndarray]:
        """Find a measure under which each state's outflow is at least its inflow, and the excess.

        The expected visits from a uniform start always qualify; a reversible measure avoids that
        solve.
        """
        if self._reversible_measure is not None:
            return self._reversible_measure, self._exit_rates * self._reversible_measure
        ones = np.ones(self._arcs.size)
        return self._solve_expected_visits(ones, solver), ones


def _count_single_solves(b: np.ndarray, tolerance: float) -> float:
    """Count the solves, of one vector to full accuracy, that cost as much as the block `b`."""
    digit_fraction = math.log(tolerance / 100) / math.log(SOLVE_RTOL / 100)
    return max(b.shape[1] * BLOCK_COLUMN_FRACTION, 1) * digit_fraction


def _convert_to_visits(measure: np.ndarray, scale: float) -> np.ndarray:
    """Return `scale` times the expected visits, from a measure whose last state is the restart."""
    with np.errstate(all="ignore"):
        (scale_mantissa, scale_exponent) = np.frexp(scale)
        (restart_mantissa, restart_exponent) = np.frexp(measure[-1])
        visits = np.ldexp(
            measure[:-1] * (scale_mantissa / restart_mantissa), scale_exponent - restart_exponent
        )
    # Entries of the measure below 1e-130 are unreliable, so they must give visits below 1e-310.
    is_reliable = measure.min() > 1e-130 or measure[-1] > max(1e-130, float(scale) * 1e180)
    if not (is_reliable and visits.max() < np.inf):
        raise ConvergenceError(OUT_OF_RANGE_MESSAGE)
    return visits
