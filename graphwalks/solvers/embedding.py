"""The embedding problem: find a generator or a stochastic root of a transition matrix.

The principal logarithm or root is the solution if it has no negative rate. Otherwise it is the
initial point of a least-squares search over valid generators.

References
----------
Kreinin and Sidelnikova, Regularization algorithms for transition matrices, Algo Res. Q. 4 (2001).
Hughes and Werner, Choosing Markovian credit migration matrices by nonlinear..., Risks 4 (2016).
"""

from functools import cache

import numpy as np
from scipy.linalg import expm
from scipy.sparse.csgraph import shortest_path
from scipy.special import roots_sh_legendre
lazy from scipy.optimize import Bounds, minimize

from graphwalks.core.errors import InputError

# An eigenvalue of this size, and the rate derived from it, has 8 significant digits.
_MIN_EIGENVALUE = 1e-8
_MAX_QUADRATURE_NODES = 4096  # Four times the number needed at _MIN_EIGENVALUE.
_LOGARITHM_ATOL = 1e-14  # Rounding error, before amplification by a small eigenvalue.
_ENTRY_RTOL = 1e-6  # Upper bound on the rounding error accumulated along long paths.
_MAX_ITERATIONS = 200  # Nearly embeddable matrices need a few dozen.
_GRADIENT_ATOL = 1e-8  # The residuals converge to about the same tolerance.
_RARE_EXIT_PROBABILITY = 0.1  # Below this, a row's residuals are scaled by its exit probability.
_get_quadrature_rule = cache(roots_sh_legendre)


def solve_embedding(P: np.ndarray, substep_count: int | None) -> tuple[np.ndarray, float, float]:
    """Find rates whose transition matrix over one time unit is `P`.

    Parameters
    ----------
    P
        Dense transition matrix.
    substep_count
        Number of equal steps per time unit, or None for continuous time.

    Returns
    -------
    rates
        Off-diagonal rates.
    max_residual, max_scaled_residual
        Largest error in an entry of `P`: absolute, and relative to the scale of its row.
    """
    rates, rounding_error = _compute_logarithm(P)
    if substep_count is not None:
        rates = substep_count * expm(_build_generator(rates) / substep_count)
    np.fill_diagonal(rates, 0)
    if rates.min() >= -rounding_error and rates.sum(axis=1).max() <= (substep_count or np.inf):
        # Keep a rate below the rounding error if P is not reproduced without it.
        reconstructed = _compute_transition_matrix(
            _build_generator(rates * (rates > rounding_error)), substep_count
        )
        is_needed = np.minimum(P - reconstructed, rates) > _ENTRY_RTOL * P
        return np.where((rates > rounding_error) | (is_needed & (P > 0)), rates, 0), 0.0, 0.0
    exit_probabilities = -_build_generator(P).diagonal()[:, None]
    scales = np.where(
        exit_probabilities > 0, np.minimum(exit_probabilities / _RARE_EXIT_PROBABILITY, 1), 1
    )
    rates = _fit_rates(P, rates, substep_count, scales)
    if substep_count is not None:
        rates /= np.maximum(rates.sum(axis=1, keepdims=True) / substep_count, 1)
    residuals = np.abs(_compute_residuals(_build_generator(rates), substep_count, P))
    return rates, float(residuals.max()), float((residuals / scales).max())


def _compute_logarithm(P: np.ndarray) -> tuple[np.ndarray, float]:
    """Compute the off-diagonal part of the principal logarithm, and its rounding error.

    The logarithm is the integral of ``A (I + s A)^-1`` from 0 to 1, for ``A = P - I``. SciPy's
    `logm` uses a Schur decomposition, whose rounding error would exceed a rate of 1e-15.
    """
    eigenvalues = np.linalg.eigvals(P)
    min_distance = float(
        np.where(eigenvalues.real < 0, np.abs(eigenvalues.imag), np.abs(eigenvalues)).min()
    )
    if min_distance > _MIN_EIGENVALUE:
        # Scaling P changes only the diagonal of the logarithm, and centers the spectrum on 1.
        identity, previous_total, node_count = np.eye(len(P)), np.inf, 6
        shifted = P / np.abs(eigenvalues).min() ** 0.5 - identity
        while node_count < _MAX_QUADRATURE_NODES:
            terms = zip(*_get_quadrature_rule(node_count), strict=True)
            total = sum(w * np.linalg.solve(identity + s * shifted, shifted) for s, w in terms)
            if np.abs(total - previous_total).max() < 1e-8:  # Doubling the nodes squares the error.
                return np.asarray(total), _LOGARITHM_ATOL / min_distance
            previous_total, node_count = total, 2 * node_count
    raise InputError(
        "the transition matrix does not determine the transitions within a step, because it has "
        "an eigenvalue that is negative or about 0",
        "use a transition matrix for a shorter step",
    )


def _build_generator(rates: np.ndarray) -> np.ndarray:
    """Build the generator with the off-diagonal entries of `rates`."""
    generator = rates.copy()
    np.fill_diagonal(generator, 0)
    np.fill_diagonal(generator, -generator.sum(axis=1))
    return generator


def _compute_transition_matrix(generator: np.ndarray, substep_count: int | None) -> np.ndarray:
    """Compute the transition matrix over one time unit, in substeps or in continuous time."""
    if substep_count is None:
        return expm(generator)
    return np.linalg.matrix_power(np.eye(len(generator)) + generator / substep_count, substep_count)


def _compute_residuals(
    generator: np.ndarray, substep_count: int | None, P: np.ndarray
) -> np.ndarray:
    """Compute the errors in `P`; the diagonal comes from row sums, to avoid cancellation."""
    return _build_generator(_compute_transition_matrix(generator, substep_count) - P)


def _fit_rates(
    P: np.ndarray, rates: np.ndarray, substep_count: int | None, scales: np.ndarray
) -> np.ndarray:
    """Find nonnegative rates that minimize the sum of squared residuals divided by `scales`.

    A rate is allowed only where `P` has a path, so closed classes stay closed.
    """
    size = len(P)
    free_mask = np.isfinite(shortest_path(P > 0, unweighted=True)) & ~np.eye(size, dtype=np.bool_)
    block = np.zeros((2 * size, 2 * size))

    def unpack_rates(x: np.ndarray) -> np.ndarray:
        matrix = np.zeros(P.shape)
        matrix[free_mask] = x
        return matrix * scales

    def compute_loss_and_gradient(x: np.ndarray) -> tuple[float, np.ndarray]:
        generator = _build_generator(unpack_rates(x))
        residuals = _compute_residuals(generator, substep_count, P) / scales
        # The upper right block of a function of this matrix is its Fréchet derivative.
        block[:size, :size] = block[size:, size:] = generator.T
        block[:size, size:] = residuals * (scales.min() / scales)
        gradient = _compute_transition_matrix(block, substep_count)[:size, size:] * (
            scales / scales.min()
        )
        return (residuals**2).sum() / 2, (gradient - gradient.diagonal()[:, None])[free_mask]

    options = {"maxiter": _MAX_ITERATIONS, "ftol": 0, "gtol": _GRADIENT_ATOL}
    start = (rates.clip(0) / scales)[free_mask]
    result = minimize(
        compute_loss_and_gradient,
        start,
        method="L-BFGS-B",
        jac=True,
        bounds=Bounds(0),
        options=options,
    )
    return unpack_rates(result.x)
