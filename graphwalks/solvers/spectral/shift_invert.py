"""The spectral gap of a chain with strong drift, such as a long queue, by shift-invert Arnoldi.

Its eigenvalues are ill-conditioned until the matrix is balanced, by factors that may exceed the
floating-point range. They then cluster at the edge of a band, where only a nearby shift resolves
them. Each shift excludes part of the region of slower modes, until all of it is excluded.
"""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from graphwalks.core.budget import Budget
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import ConvergenceError
from graphwalks.solvers.linear import compute_log_stationary
from graphwalks.solvers.spectral.arnoldi import FilterPolynomial, iter_filter_polynomials
from graphwalks.solvers.spectral.dense import (
    AGREEMENT_RTOL,
    are_gaps_close,
    compute_mode_gaps,
    make_sensitivity_error,
)

_MAX_MULTIPLICATIONS = 2e9  # Per factorization, which Ctrl-C cannot interrupt.
_MAX_SHIFTS = 30  # Reaching the edge of a band takes about four.
_ARNOLDI_STEPS = 30  # Per shift; locates the band edge to well within the next shift's distance.
_SHIFT_CONTRACTION = 0.02  # Ratio of successive distances from the shift to the eigenvalue.
# Relative to the maximum exit rate; rounding is within tolerance above this.
_MIN_RESOLVED_GAP = 1e-5


def compute_shift_invert_gap(rates: Arcs, absolute: bool, budget: Budget) -> float:
    """Compute the minimum real part of a nonzero Laplacian eigenvalue, or the `absolute` gap."""
    exit_rates = rates.sum_rows()
    scale = float(exit_rates.max())
    log_scales = compute_log_stationary(rates, _MAX_MULTIPLICATIONS) / 2
    balanced = rates._replace(
        data=np.exp(
            np.log(rates.data) + (log_scales[rates.get_row_indices()] - log_scales[rates.indices])
        )
    )
    laplacian = (sp.diags_array(exit_rates) - balanced.tocsr()).tocsc() / scale
    null_vector, step = np.exp(log_scales - log_scales.max()), scale if absolute else 0.0
    search = _ShiftSearch(laplacian, null_vector / np.linalg.norm(null_vector), step, budget)
    slowest, shift = search.find_slowest_eigenvalue()
    # A second run, on the transpose and with another seed, measures the rounding error.
    second_estimate = _ShiftSearch(
        laplacian.T.tocsc(), search.null_vector, step, budget
    ).find_nearest_eigenvalue(shift, _MAX_SHIFTS)[0]
    gaps = compute_mode_gaps(np.array([slowest, second_estimate]), step)
    if not are_gaps_close(*gaps):
        raise make_sensitivity_error(*gaps)
    return float(gaps[0]) * scale


class _ShiftSearch:
    """Shift search for a Laplacian with exit rates up to 1 and one left and right null vector."""

    def __init__(
        self, laplacian: sp.csc_array, null_vector: np.ndarray, step: float, budget: Budget
    ) -> None:
        self._laplacian = laplacian
        self.null_vector = null_vector
        self._step = step
        self._budget = budget
        self._polynomials: list[tuple[complex, FilterPolynomial]] = []

    def find_slowest_eigenvalue(self) -> tuple[complex, complex]:
        """Find the slowest nonzero eigenvalue, and a shift that resolves it."""
        shift, best, gap = complex(-_MIN_RESOLVED_GAP), (0j, 0j), np.inf
        for seed in range(_MAX_SHIFTS):
            value, has_converged = self.find_nearest_eigenvalue(shift, seed)
            mode_gap = float(compute_mode_gaps(np.array([value]), self._step)[0])
            if mode_gap < gap * (1 - AGREEMENT_RTOL / 2) and not has_converged:
                shift = value + _SHIFT_CONTRACTION * (shift - value)
                continue
            if mode_gap < gap:
                best, gap = (value, shift), mode_gap
            if gap < _MIN_RESOLVED_GAP:
                break
            if not len(candidates := self._find_unexcluded_points(gap * (1 - AGREEMENT_RTOL))):
                return best
            shift = complex(candidates[len(candidates) // 2])
        raise ConvergenceError("shift-and-invert iteration did not isolate the slowest mode")

    def find_nearest_eigenvalue(self, shift: complex, seed: int) -> tuple[complex, bool]:
        """Estimate the eigenvalue nearest to `shift`; also return whether it has converged."""
        size, null_vector = len(self.null_vector), self.null_vector
        shift = shift if abs(shift.imag) > 1e-9 * abs(shift.real) else shift.real
        matrix = self._laplacian - shift * sp.eye_array(size, format="csc")
        try:
            factors = splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0.01)
        except RuntimeError:
            raise ConvergenceError("the shifted Laplacian is singular") from None
        self._budget.consume(100 * factors.nnz)

        def apply_inverse(vector: np.ndarray) -> np.ndarray:
            solved = factors.solve(vector - null_vector * (null_vector @ vector))
            return solved - null_vector * (null_vector @ solved)

        for polynomial in iter_filter_polynomials(
            apply_inverse, size, seed, _ARNOLDI_STEPS, self._budget, 5 * factors.nnz
        ):
            value = shift + 1 / polynomial.ritz_values[np.abs(polynomial.ritz_values).argmax()]
        margin = AGREEMENT_RTOL / 2 * abs(compute_mode_gaps(np.array([value]), self._step)[0])
        circle = value + margin * np.exp(2j * np.pi * np.arange(8) / 8)
        self._polynomials.append((shift, polynomial))
        return complex(value), bool(polynomial.find_excluded(1 / (circle - shift)).all())

    def _find_unexcluded_points(self, gap: float) -> np.ndarray:
        """Find the Ritz values slower than `gap`, and points on that boundary, not yet excluded."""
        ritz_values = np.concatenate(
            [
                shift + 1 / polynomial.ritz_values[polynomial.ritz_values != 0]
                for shift, polynomial in self._polynomials
            ]
        )
        frequencies = np.concatenate([np.geomspace(gap / 100, 1, 500), np.linspace(0, 1, 500)])
        boundary: np.ndarray
        if self._step:
            angles = np.append(np.pi * frequencies, np.angle(1 - self._step * ritz_values))
            boundary = (1 - (1 - self._step * gap) * np.exp(-1j * np.abs(angles))) / self._step
        else:
            boundary = gap + 1j * np.append(frequencies, np.abs(ritz_values.imag))
        points = np.append(boundary, ritz_values[compute_mode_gaps(ritz_values, self._step) < gap])
        points = points[np.abs(points - 1) <= 1 + 1e-9]  # Gershgorin's disk
        for shift, polynomial in self._polynomials:
            for reflect in (np.asarray, np.conj):
                with np.errstate(all="ignore"):
                    points = points[
                        ~polynomial.find_excluded(
                            1 / (reflect(points) - shift), 1e-14 * polynomial.radius
                        )
                    ]
        return points[np.argsort(np.abs(points))]
