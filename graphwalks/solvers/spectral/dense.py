"""The spectral gap of a small chain from its full spectrum, accurate even for tiny gaps."""

import math
from collections.abc import Callable

import numpy as np

from graphwalks.core.budget import Budget
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import ConvergenceError, suggest_function
from graphwalks.core.runner import run_interruptibly
from graphwalks.solvers.evolution import Propagator
from graphwalks.solvers.tolerances import EIGENVALUE_RTOL, UNDERFLOW_THRESHOLD

MAX_FULL_SPECTRUM_STATES = 2000  # A larger full spectrum takes over ten seconds.
AGREEMENT_RTOL = 0.6 * EIGENVALUE_RTOL  # Margin for correlated errors in two runs.
_RELATIVE_PERTURBATION = 4e-15  # A few rounding errors, to measure the result's sensitivity.
_MIN_RESOLVED_GAP = 1e-4  # LAPACK's error of about 1e-14 is within tolerance for a gap this large.
_GAP_ATOL = 1e-13  # A computed gap below this may be arbitrarily smaller.
_SYMMETRIC_COST_FACTOR, _GENERAL_COST_FACTOR = 0.1, 0.5  # LAPACK's operations divided by n**3.


def compute_dense_gap(rates: Arcs, steps: Arcs | None, pi: np.ndarray, budget: Budget) -> float:
    """Compute the spectral gap of the Laplacian, or the absolute gap if `steps` is given.

    Eigenvalues of a highly nonnormal matrix can be silently inaccurate, so two runs must agree.
    """
    exit_rates = rates.sum_rows()
    scale = float(exit_rates.max())
    laplacian = (np.diag(exit_rates) - rates.tocsr().toarray()) / scale
    for scaling in (compute_balancing_scales(pi), np.ones(rates.size)):
        gaps = []
        for eigenvalues in compute_spectrum_twice(laplacian, scaling, budget):
            eigenvalues = np.delete(eigenvalues, np.abs(eigenvalues).argmin())
            gaps.append(float(compute_mode_gaps(eigenvalues, 0 if steps is None else scale).min()))
        if max(gaps) < _MIN_RESOLVED_GAP:
            return compute_gap_by_squaring(rates, steps, scaling, budget)
        if are_gaps_close(*gaps):
            return gaps[0] * scale
    raise make_sensitivity_error(*gaps)


def compute_gap_by_squaring(
    rates: Arcs, steps: Arcs | None, scaling: np.ndarray | None, budget: Budget
) -> float:
    """Square the transition matrix, which preserves small entries, until its gap is resolvable.

    `scaling` is None for a reversible chain.
    """
    propagator = Propagator(rates if steps is None else steps, steps is None, budget)
    level = 0
    while (gaps := _compute_power_gaps(propagator.get_power(level), scaling, budget))[0] < 1e-2:
        level += int(math.log2(0.5 / max(*gaps, _GAP_ATOL)))
        if level > 1000:
            raise ConvergenceError("the gap is below 1e-300, beyond floating point")
    if not are_gaps_close(*gaps) or gaps[0] > 0.999:
        raise make_sensitivity_error(*gaps)
    decay = -math.log1p(-gaps[0]) / 2.0**level
    return decay * propagator.rate if steps is None else -math.expm1(-decay)


def compute_mode_gaps(eigenvalues: np.ndarray, step: float) -> np.ndarray:
    """Compute ``(1 - abs(1 - step * value)) / step`` stably, or the real parts if `step` is 0."""
    return (2 * eigenvalues.real - step * abs(eigenvalues) ** 2) / (1 + abs(1 - step * eigenvalues))


def compute_balancing_scales(pi: np.ndarray) -> np.ndarray:
    """Compute the diagonal similarity that symmetrizes a reversible chain and balances others."""
    return np.sqrt(np.maximum(pi, UNDERFLOW_THRESHOLD))


def compute_spectrum_twice(
    matrix: np.ndarray, scaling: np.ndarray, budget: Budget
) -> list[np.ndarray]:
    """Compute the eigenvalues of `matrix` and of a transposed, permuted and perturbed copy."""
    budget.require(2 * _GENERAL_COST_FACTOR * len(matrix) ** 3)
    balanced = matrix * (scaling[:, None] / scaling)
    perturbation = 1 + _RELATIVE_PERTURBATION * np.random.default_rng(0).uniform(
        -1, 1, matrix.shape
    )
    return [
        compute_spectrum(variant, False, budget)
        for variant in (balanced, (balanced * perturbation).T[::-1, ::-1])
    ]


def compute_spectrum(matrix: np.ndarray, symmetric: bool, budget: Budget) -> np.ndarray:
    """Compute all eigenvalues, ascending if `symmetric`, in a thread so that Ctrl-C works."""
    routine: Callable[[np.ndarray], np.ndarray] = np.linalg.eigvals
    if symmetric:
        routine = np.linalg.eigvalsh
    cost = (_SYMMETRIC_COST_FACTOR if symmetric else _GENERAL_COST_FACTOR) * len(matrix) ** 3
    budget.consume(cost)
    return run_interruptibly(lambda _cancel_flag: routine(matrix), cost=cost)


def are_gaps_close(first: float, second: float) -> bool:
    """Return whether the gaps from two independent runs agree to `AGREEMENT_RTOL`."""
    return abs(first - second) <= AGREEMENT_RTOL * min(first, second)


def make_sensitivity_error(first: float, second: float) -> ConvergenceError:
    """Build the error for two runs whose gaps disagree."""
    return ConvergenceError(
        "the spectral gap is ill-conditioned: rounding alone changes it by a relative error "
        "above 1e-9",
        suggest_function("mixing_time", "use {}, which does not depend on eigenvalues"),
        residual=abs(first - second),
    )


def _compute_power_gaps(
    power: np.ndarray, scaling: np.ndarray | None, budget: Budget
) -> list[float]:
    """Compute two estimates of the absolute gap of the transposed transition matrix `power`."""
    if scaling is None:
        root = np.sqrt(power)
        spectra = [compute_spectrum(root * root.T, True, budget)] * 2
    else:
        spectra = compute_spectrum_twice(power.T, scaling, budget)
    return [1 - float(np.sort(np.abs(eigenvalues))[-2]) for eigenvalues in spectra]
