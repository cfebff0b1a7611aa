"""The leading eigenvalues of each communicating class, to plotting accuracy."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import ArpackError, LinearOperator, eigs, eigsh, expm_multiply

from graphwalks.core.blas_threads import limit_blas_threads
from graphwalks.core.budget import Budget
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import ConvergenceError, TooLargeError, suggest_function
from graphwalks.solvers.graph_traversal import ClassStructure
from graphwalks.solvers.linear import is_balanced, solve_stationary
from graphwalks.solvers.spectral.arnoldi import iter_filter_polynomials, limit_arnoldi_steps
from graphwalks.solvers.spectral.dense import (
    MAX_FULL_SPECTRUM_STATES,
    compute_balancing_scales,
    compute_spectrum,
    compute_spectrum_twice,
)
from graphwalks.solvers.tolerances import RTOL

# Far below plot resolution, and attainable for an ill-conditioned spectrum.
_EIGENVALUE_ATOL = 1e-6
_MAX_EIGENVALUE_COUNT = 200  # ARPACK stores twice as many vectors.
_CLASS_COST = 5e5  # The fixed cost of a class, in operations.
_MIN_BASIS_SIZE = 24  # With fewer vectors, ARPACK's restarts cost more than they save.
_MAX_POWER = 1000  # Bounds the cost when the eigenvalues nearly coincide.
_EXTRA_ARNOLDI_STEPS = 100  # In addition to two per eigenvalue, to exclude the others.
# The power damps the last eigenvalue by exp(-x); ring and disk spectra need different x.
_DECAY_EXPONENTS = (3, 12)


@limit_blas_threads()
def compute_leading_eigenvalues(
    rates: Arcs,
    diagonal: np.ndarray,
    classes: ClassStructure,
    count: int,
    continuous: bool,
    budget: Budget,
) -> np.ndarray:
    """Compute up to `count` leading eigenvalues of `rates` plus `diagonal`, omitting none."""
    (order, bounds), sizes = classes.group_by_class(), classes.get_sizes()
    if count > _MAX_EIGENVALUE_COUNT and sizes.max() > MAX_FULL_SPECTRUM_STATES:
        raise TooLargeError(
            f"a class of more than {MAX_FULL_SPECTRUM_STATES:,} states gives at most "
            f"{_MAX_EIGENVALUE_COUNT} eigenvalues, not {count:,}"
        )
    class_values, threshold = [diagonal[sizes[classes.membership] == 1].astype(complex)], -np.inf
    budget.require(np.count_nonzero(sizes > 1) * _CLASS_COST)
    by_class = rates.tocsr()[order][:, order]
    for class_index in np.flatnonzero(sizes > 1):
        span = slice(bounds[class_index], bounds[class_index + 1])
        class_block = Arcs.wrap_csr(by_class[span, span]), diagonal[order[span]]
        values, class_threshold = _compute_class_eigenvalues(
            *class_block, count, continuous, budget
        )
        class_values.append(values)
        threshold = max(threshold, class_threshold)
    values = np.concatenate(class_values)
    if not len(verified := values[compute_dominance(values, continuous) > threshold]):
        raise ConvergenceError(
            "the leading eigenvalues of this large chain, which is not reversible, are too close "
            "to resolve",
            suggest_function("spectral_gap"),
        )
    return sort_eigenvalues(verified, continuous)[:count]


def _compute_class_eigenvalues(
    rates: Arcs, diagonal: np.ndarray, count: int, continuous: bool, budget: Budget
) -> tuple[np.ndarray, float]:
    """Compute one class's leading eigenvalues, and the dominance above which none is missing."""
    scale = float(np.abs(diagonal).max()) if continuous else 1.0
    symmetric = is_balanced(rates, RTOL)
    if symmetric:
        data = np.sqrt(rates.data) * np.sqrt(rates.transpose().data)
    else:
        scaling = compute_balancing_scales(solve_stationary(rates))
        data = rates.data * (scaling[rates.get_row_indices()] / scaling[rates.indices])
    matrix = (rates._replace(data=data).tocsr() + sp.diags_array(diagonal)) / scale
    runs = _compute_spectra(matrix, symmetric, count, continuous, budget)
    values = sort_eigenvalues(runs[0], continuous)[:count]
    if symmetric:
        return values * scale, -np.inf
    unverified_mask = np.array(
        [np.abs(runs[1] - value).min() > _EIGENVALUE_ATOL for value in values]
    )
    threshold = compute_dominance(values[unverified_mask], continuous).max(initial=-np.inf)
    if len(runs[0]) < rates.size:
        sorted_values = sort_eigenvalues(runs[0], continuous)
        thresholds = (
            _find_completeness_threshold(matrix, sorted_values, decay_exponent, continuous, budget)
            for decay_exponent in _DECAY_EXPONENTS
        )
        threshold = max(threshold, min(thresholds))
    return values[~unverified_mask] * scale, float(threshold) * scale


def compute_dominance(values: np.ndarray, continuous: bool) -> np.ndarray:
    """Compute the sort key of each eigenvalue: its modulus, or for a generator its real part."""
    return values.real if continuous else np.abs(values)


def sort_eigenvalues(values: np.ndarray, continuous: bool) -> np.ndarray:
    """Sort by decreasing dominance, then by decreasing real and imaginary part."""
    dominance = compute_dominance(values, continuous)
    dominance = (dominance / (np.abs(dominance).max(initial=0) or 1)).round(12)
    return values[np.lexsort((-values.imag, -values.real, -dominance))]


def _find_completeness_threshold(
    matrix: sp.csr_array, values: np.ndarray, decay_exponent: int, continuous: bool, budget: Budget
) -> float:
    """Find the dominance above which a filter polynomial shows that `values` omits no eigenvalue.

    The polynomial is built for a power of the matrix, whose eigenvalues are better separated.
    """
    logarithms = values if continuous else np.log(values + 1e-300)
    max_exponent, size = logarithms[0].real, matrix.shape[0]
    power = int(
        np.clip(decay_exponent / max(max_exponent - logarithms[-1].real, 1e-9), 1, _MAX_POWER)
    )
    images = np.exp(power * (logarithms - max_exponent))
    normalized = (
        matrix - max_exponent * sp.eye_array(size) if continuous else matrix / np.exp(max_exponent)
    )

    def apply_power(vector: np.ndarray) -> np.ndarray:
        if continuous:
            return expm_multiply(power * normalized, vector)
        for _ in range(power):
            vector = normalized @ vector
        return vector

    steps = limit_arnoldi_steps(size, _EXTRA_ARNOLDI_STEPS + 2 * len(values))
    *_, polynomial = iter_filter_polynomials(
        apply_power, size, 0, steps, budget, power * matrix.nnz * (5 if continuous else 1)
    )
    distances = np.abs(polynomial.ritz_values[:, None] - np.append(images, images.conj())).min(
        axis=1
    )
    unit_circle = np.exp(
        1j * np.append(np.angle(polynomial.ritz_values), np.linspace(0, np.pi, 1000))
    )
    for last in range(len(values) - 1, -1, -1):
        radius = np.abs(images[last]) * (1 - _EIGENVALUE_ATOL * power)
        outer_mask = np.abs(polynomial.ritz_values) > radius
        is_known = distances[outer_mask] < _EIGENVALUE_ATOL * power * np.abs(
            polynomial.ritz_values[outer_mask]
        )
        if is_known.all() and polynomial.find_excluded(radius * unit_circle).all():
            return float(compute_dominance(values, continuous)[last]) - _EIGENVALUE_ATOL
    return np.inf


def _compute_spectra(
    matrix: sp.csr_array, symmetric: bool, count: int, continuous: bool, budget: Budget
) -> list[np.ndarray]:
    """Compute the leading eigenvalues once if `symmetric`, or else in two independent runs."""
    size = matrix.shape[0]
    if size <= MAX_FULL_SPECTRUM_STATES:
        if not symmetric:
            return compute_spectrum_twice(matrix.toarray(), np.ones(size), budget)
        return [compute_spectrum(matrix.toarray(), True, budget)]
    # The shift keeps a generator's eigenvalues off 0, where a relative tolerance cannot be met.
    shift = 2.0 if continuous else 0.0
    routine, largest = (eigsh, "LA") if symmetric else (eigs, "LR")
    options = {"k": count + 4, "which": largest if continuous else "LM", "tol": 1e-9}
    shifted = matrix + shift * sp.eye_array(size)
    starts = np.random.default_rng(0).standard_normal((1 if symmetric else 2, size))
    return [_run_arpack(routine, shifted, start, budget, **options) - shift for start in starts]


def _run_arpack(
    routine: Callable[..., np.ndarray],
    matrix: sp.csr_array,
    start: np.ndarray,
    budget: Budget,
    **options: Any,
) -> np.ndarray:
    """Run `eigs` or `eigsh`, charging each matrix-vector product to `budget`."""
    size = len(start)
    basis_size = min(max(2 * options["k"] + 1, _MIN_BASIS_SIZE), size)
    cost = matrix.nnz + basis_size * size / 2 + 20_000
    budget.require(basis_size * cost)

    def multiply_vector(vector: np.ndarray) -> np.ndarray:
        budget.consume(cost)
        return matrix @ vector

    operator = LinearOperator((size, size), multiply_vector, dtype=np.float64)
    try:
        return routine(
            operator, v0=start, ncv=basis_size, maxiter=10**8, return_eigenvectors=False, **options
        )
    except ArpackError as error:
        raise ConvergenceError(f"the eigenvalues did not converge: {error}") from None
