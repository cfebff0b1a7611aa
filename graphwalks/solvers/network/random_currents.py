"""Variances of linear functions of the voltages that random currents cause.

Iterative solves stop at a loose tolerance, since the sampling error is far larger. A small residual
does not bound their error, so the first few samples, the *probes*, are solved with an error bound.
They select the tolerance for the other samples, and measure the error that it leaves.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from graphwalks.core.blas_threads import limit_blas_threads
from graphwalks.core.csr import Arcs
from graphwalks.solvers.linear import KRYLOV_COST, LANE_COUNT, TransientSystem

_INITIAL_REDUCTION, _MIN_REDUCTION = 1e-3, 1e-12  # Of the residual.
_PROBE_COUNT = LANE_COUNT - 1  # A signed solve adds one column.
_PROBE_MARGIN = 2  # The probes underestimate an error by more than this with probability 3%.
_MAX_ERROR_FRACTION = 0.3  # Of the maximum standard error, for the solver error of the worst entry.
_SOLVES_PER_TRIAL, _SOLVES_FOR_PROBES = 0.06, 2  # In units of `KRYLOV_COST`.
_EXACTNESS_ALLOWANCE = 4e8  # Extra operations, under a second, that an exact result is worth.


class Functionals(NamedTuple):
    """Linear functions of the voltages and currents, with the known part of each variance."""

    evaluate: Callable[[np.ndarray, np.ndarray], np.ndarray]
    """Maps blocks of voltages and currents to a block with one row per function."""
    bound_errors: Callable[[np.ndarray], np.ndarray]
    """Maps a bound on the error of each voltage to one on the error of each function."""
    known_parts: np.ndarray
    weights: np.ndarray
    """For the weighted sum of the variances."""


class SampledVariances(NamedTuple):
    """The result of `sample_variances`."""

    random_parts: np.ndarray
    """The mean square of each function."""
    solver_errors: np.ndarray
    """The allowance for the solver's error in `random_parts`."""
    weighted_sums: np.ndarray
    """The weighted sum of the squares in each trial."""


def estimate_sampling_cost(flows: Arcs, trial_count: int) -> float:
    """Estimate the operations up to which an exact result is preferred to `sample_variances`."""
    solve_count = _SOLVES_FOR_PROBES + _SOLVES_PER_TRIAL * trial_count
    return solve_count * KRYLOV_COST.estimate(flows) + _EXACTNESS_ALLOWANCE


@limit_blas_threads()
@np.errstate(all="ignore")
def sample_variances(
    flows: Arcs,
    system: TransientSystem,
    row_scales: np.ndarray,
    functionals: Functionals,
    trial_count: int,
    rng: np.random.Generator,
) -> SampledVariances:
    """Sample currents whose covariance is the symmetric part of the Laplacian of `flows`.

    The rates of the grounded `system` must be `flows` with each row divided by `row_scales`.
    """
    incidence, scales = _build_incidence_matrix(flows), row_scales[:, None]
    currents = incidence @ rng.standard_normal((incidence.shape[1], _PROBE_COUNT))
    voltages, voltage_errors = system.solve_signed(currents / scales)
    probes = functionals.evaluate(voltages, currents)
    error_bounds = functionals.bound_errors(voltage_errors)
    probe_variances = _average_squares(probes)
    max_errors = (
        _MAX_ERROR_FRACTION * (2 / trial_count) ** 0.5 * (functionals.known_parts + probe_variances)
    )
    reduction = _INITIAL_REDUCTION
    while True:
        approximations = system.approximate(currents / scales, reduction)
        deviations = functionals.evaluate(approximations, currents) - probes
        probe_errors = np.sqrt(_average_squares(deviations))
        # A tighter tolerance would not reduce the error of the probes themselves.
        reducible_errors = _PROBE_MARGIN * np.maximum(probe_errors - error_bounds, 0)
        excess = (_bound_square_errors(probe_variances, reducible_errors) / max_errors).max()
        if not excess > 1 or reduction <= _MIN_REDUCTION:
            break
        reduction = max(reduction / min(3 * excess, 1000), _MIN_REDUCTION)
    square_sums, weighted_sums = _PROBE_COUNT * probe_variances, [functionals.weights @ probes**2]
    for start in range(_PROBE_COUNT, trial_count, LANE_COUNT):
        width = min(LANE_COUNT, trial_count - start)
        currents = incidence @ rng.standard_normal((incidence.shape[1], width))
        values = functionals.evaluate(system.approximate(currents / scales, reduction), currents)
        squares = np.square(values, out=values)
        square_sums += squares @ np.ones(width)
        weighted_sums.append(functionals.weights @ squares)
    random_parts = square_sums / trial_count
    errors = _bound_square_errors(random_parts, _PROBE_MARGIN * (probe_errors + error_bounds))
    return SampledVariances(random_parts, errors, np.concatenate(weighted_sums))


def _average_squares(block: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", block, block) / block.shape[1]


def _build_incidence_matrix(flows: Arcs) -> sp.csc_array:
    """Build the matrix B with a column per edge, such that ``B @ B.T`` is the covariance."""
    matrix = flows.tocsr()
    edges = sp.triu(matrix + matrix.T, 1, "coo")
    entries = np.sqrt(edges.data / 2)[:, None] * [1, -1]
    offsets = np.arange(0, entries.size + 1, 2)
    return sp.csc_array(
        (entries.ravel(), np.column_stack(edges.coords).ravel(), offsets), (flows.size, edges.nnz)
    )


def _bound_square_errors(mean_squares: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Bound the change in a mean square, from the root mean square of the `errors` of its terms."""
    return (2 * np.sqrt(mean_squares) + errors) * errors
