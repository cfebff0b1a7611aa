"""The Perron eigenpair of a transient class: its decay rate and quasi-stationary distribution."""

from typing import NamedTuple

import numpy as np

from graphwalks.core.blas_threads import limit_blas_threads
from graphwalks.core.budget import Budget
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import ConvergenceError
from graphwalks.solvers.csr_operations import append_state
from graphwalks.solvers.linear import TransientSystem, solve_stationary
from graphwalks.solvers.tolerances import EIGENVALUE_RTOL

_MAX_NODA_ITERATIONS = 10_000  # Far from convergence, an iteration may gain only a factor of e.
# Restarts converge immediately for small exit rates, and otherwise very slowly.
_MAX_RESTARTS = 20
# From 1e-6, quadratic convergence takes two; more indicate rounding error.
_MAX_STALLED_ITERATIONS = 8
_COST_PER_ARC, _COST_PER_SOLVE = 2000, 3e5  # Typical operations in a solve.
_MIN_OCCUPATION = 1e-290  # Occupation fractions are divisors, and need a margin below 1e308.
_SHIFT_MARGIN = 1e-6  # Fraction of the minimum exit rate left after a shift, to stay nonsingular.
_WEIGHT_RTOL = 1e-15  # Rounding error in a weight.


class PerronPair(NamedTuple):
    """The Perron eigenpair of an irreducible transient class."""

    decay: float
    """The asymptotic exit rate."""
    distribution: np.ndarray
    uncertainty: float
    """Maximum relative error that rounding can cause in an entry of `distribution`."""


@limit_blas_threads()
def compute_perron_pair(rates: Arcs, exit_rates: np.ndarray, budget: Budget) -> PerronPair:
    """Solve ``x @ (diag(row_sums + exit_rates) - rates) = decay * x`` for irreducible `rates`."""
    if rates.size == 1:
        return PerronPair(float(exit_rates[0]), np.ones(1), 0.0)
    budget.consume(2 * _estimate_solve_cost(rates))
    source = np.full(rates.size, 1 / rates.size)
    visits = _compute_occupation(rates, exit_rates, source)
    flux = float(visits @ exit_rates)
    if min(visits.min(), flux) < _MIN_OCCUPATION:
        return _run_inverse_iteration(rates, exit_rates, visits, budget)
    # Scaled by the visits, the left eigenvector is a right one of the time-reversed chain.
    reversed_rates = _apply_diagonal_similarity(rates.transpose(), visits)
    decay, distribution, uncertainty = _run_noda_iteration(
        reversed_rates, flux * source / visits, np.log(visits), budget
    )
    # Each iteration adds rounding error to the scaled rates, so refine on the original ones.
    budget.consume(2 * _estimate_solve_cost(rates))
    refined = _compute_occupation(rates, exit_rates, distribution)
    twice_refined = _compute_occupation(rates, exit_rates, refined)
    refinement_change = float(
        (np.abs(twice_refined - refined) / (twice_refined + _MIN_OCCUPATION * 1e10)).max()
    )
    return PerronPair(decay, twice_refined, max(uncertainty, refinement_change))


def _run_noda_iteration(
    rates: Arcs, exit_rates: np.ndarray, logarithms: np.ndarray, budget: Budget
) -> PerronPair:
    """Run Noda's iteration, applying each iterate as a diagonal similarity to avoid overflow.

    The decay rate lies between the minimum and maximum exit rate. Subtracting the minimum shifts
    the spectrum, and a solve then narrows their range, with superlinear convergence.
    """
    shift, change, stall_count = 0.0, np.inf, 0
    for _ in range(_MAX_NODA_ITERATIONS):
        budget.consume(_estimate_solve_cost(rates))
        # A shift below the rounding error would only amplify that error.
        step = max(min(exit_rates.min() * (1 - _SHIFT_MARGIN), exit_rates.min() - 1e-13 * shift), 0)
        shift, exit_rates = shift + step, exit_rates - step
        exit_times = _compute_exit_times(rates, exit_rates)
        rates = _apply_diagonal_similarity(rates, exit_times)
        exit_rates = 1 / exit_times
        logarithms = logarithms + np.log(exit_times)
        logarithms -= logarithms.max()
        change = float(exit_times.max() / exit_times.min() - 1)
        if change <= EIGENVALUE_RTOL and exit_rates.max() <= 10 * _SHIFT_MARGIN * shift:
            decay = float(shift + exit_rates.mean())
            distribution = np.exp(logarithms)
            return PerronPair(
                decay, distribution / distribution.sum(), _estimate_sensitivity(rates, decay)
            )
        stall_count += change < 1e-6
        if stall_count > _MAX_STALLED_ITERATIONS:
            break
    raise ConvergenceError("the quasi-stationary distribution did not converge", residual=change)


def _estimate_sensitivity(rates: Arcs, decay: float) -> float:
    """Estimate the relative change of the eigenvector under rounding errors in the exit rates."""
    noise = np.random.default_rng(0).uniform(0.01, 1, rates.size)
    exit_times = _compute_exit_times(rates, noise * (_WEIGHT_RTOL * decay))
    return float(exit_times.max() / exit_times.min() - 1)


def _run_inverse_iteration(
    rates: Arcs, exit_rates: np.ndarray, distribution: np.ndarray, budget: Budget
) -> PerronPair:
    """Run unshifted inverse iteration from two start vectors, for occupations that underflow."""
    second_distribution = np.random.default_rng(0).uniform(0.01, 1, rates.size) * np.linspace(
        1, 9, rates.size
    )
    for _ in range(_MAX_RESTARTS):
        budget.consume(2 * _estimate_solve_cost(rates))
        distribution = _compute_occupation(rates, exit_rates, distribution)
        second_distribution = _compute_occupation(rates, exit_rates, second_distribution)
        if (
            np.abs(distribution - second_distribution)
            <= EIGENVALUE_RTOL / 2 * distribution + 1e-305
        ).all():
            return PerronPair(float(distribution @ exit_rates), distribution, 0.0)
    raise ConvergenceError("the quasi-stationary distribution did not converge")


def _compute_occupation(rates: Arcs, exit_rates: np.ndarray, source: np.ndarray) -> np.ndarray:
    """Compute the fraction of time in each state, with a restart from `source` on exit."""
    restart_rate = float((rates.sum_rows() + exit_rates).max())
    fractions = solve_stationary(
        append_state(rates, exit_rates, source * (restart_rate / source.sum()))
    )[:-1]
    return fractions / fractions.sum()


def _compute_exit_times(rates: Arcs, exit_rates: np.ndarray) -> np.ndarray:
    """Compute the mean exit time from each state."""
    transient_mask = np.arange(rates.size + 1) < rates.size
    system = TransientSystem(append_state(rates, exit_rates), transient_mask)
    scale = float(exit_rates.min())
    return system.solve(transient_mask * scale)[:-1] / scale


def _estimate_solve_cost(rates: Arcs) -> float:
    return _COST_PER_SOLVE + _COST_PER_ARC * len(rates.data)


def _apply_diagonal_similarity(rates: Arcs, scales: np.ndarray) -> Arcs:
    return rates._replace(
        data=rates.data * (scales[rates.indices] / scales[rates.get_row_indices()])
    )
