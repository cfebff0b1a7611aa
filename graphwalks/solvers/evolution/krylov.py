"""Shift-and-invert Krylov projection for transient distributions of stiff chains.

The resolvent ``R = (I - shift Q)^-1`` gives the distribution after an exponential time of mean
`shift`. It maps fast modes close to 0, so Arnoldi's method on R only has to resolve the slow modes,
at a cost independent of the largest rate.

The method is not subtraction-free. It therefore scales each entry by its expected magnitude, and
accepts a time only if the estimated relative error of every entry is within tolerance.
"""

import math

import numpy as np
from scipy.linalg import expm, schur, solve_sylvester

from graphwalks.core.blas_threads import limit_blas_threads
from graphwalks.core.budget import Budget
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import ConvergenceError
from graphwalks.solvers.csr_operations import append_state, select_few_arcs, sum_rates_into
from graphwalks.solvers.evolution.propagator import StepCount
from graphwalks.solvers.linear import TransientSystem
from graphwalks.solvers.tolerances import PROJECTION_RTOL, UNDERFLOW_THRESHOLD

_SHIFTS_PER_SPAN = 12  # Approximately minimizes the number of solves.
MAX_KRYLOV_DIMENSION = 30  # Beyond this, restarting from a later time is more efficient.
INTERMEDIATE_RTOL = PROJECTION_RTOL / 10  # Inside a span, where errors rarely propagate.
_SPAN_END_RTOL = PROJECTION_RTOL / 20  # A long decay takes hundreds of spans.
_RESOLVENT_RTOL = 2e-13  # About the tightest that an iterative solver can verify.
_TYPICAL_SOLVE_ERROR = 3e-15  # Relative error of a solve at that tolerance.
_MAX_GROWTH, _MIN_GROWTH = 30, 0.65  # Per shift; either loses about 3 digits per span.
# A mode that R damps this much costs the matrix exponential 3 digits.
_STIFF_EIGENVALUE_RATIO = 1e-3
_SCALE = 2.0**200  # Keeps entries near UNDERFLOW_THRESHOLD from being subnormal.


class ShiftInvertOperator:
    """The resolvent ``R`` on the non-absorbing states, for `rates` per step.

    Attributes
    ----------
    weights
        Approximate magnitude of each entry of `distribution` during a span.
    span_factor
        Factor by which `span` must be reduced for `distribution`, or 1 if it is acceptable.
    """

    @limit_blas_threads()
    def __init__(
        self, rates: Arcs, distribution: np.ndarray, span: float, continuous: bool, budget: Budget
    ) -> None:
        shift = span / _SHIFTS_PER_SPAN if continuous else int(span / _SHIFTS_PER_SPAN) + 1
        self.shift: StepCount = shift
        self.continuous, self.nonabsorbing_mask = continuous, rates.get_degrees() > 0
        self.absorption_rates = (
            select_few_arcs(rates, ~self.nonabsorbing_mask[rates.indices]).tocsr().T
        )
        self._mass_weights = sum_rates_into(rates, ~self.nonabsorbing_mask) * float(shift) + 1
        killed_rates = append_state(rates, self.nonabsorbing_mask / float(shift))
        self._system = TransientSystem(
            killed_rates, np.append(self.nonabsorbing_mask, False), _RESOLVENT_RTOL
        )
        self._budget, self._solve_count, self._charged_cost = budget, 0, 0.0
        x = (
            distribution * _SCALE + UNDERFLOW_THRESHOLD * _SCALE / 100 / len(distribution)
        ) * self.nonabsorbing_mask
        image = self(x)
        # Uniform decay loses no digits, and entries below the underflow threshold are exempt.
        representable_mask = np.maximum(x, image) > UNDERFLOW_THRESHOLD * _SCALE
        growth = np.divide(
            image * (x.sum() / image.sum()), x, np.ones(len(x)), where=representable_mask
        )
        max_growth, min_growth = max(growth.max(), _MAX_GROWTH), min(growth.min(), _MIN_GROWTH)
        self.span_factor = min(
            math.log(_MAX_GROWTH, max_growth), (1 / _MIN_GROWTH - 1) / (1 / min_growth - 1)
        )
        self.weights = x * growth.clip(_MIN_GROWTH / 2, 1e9) ** np.where(growth > 1, 2, 5)

    def __call__(self, distribution: np.ndarray) -> np.ndarray:
        image = self._system.solve_transposed(np.append(distribution, 0))[:-1]
        self._solve_count += 1
        cost = max(self._system.estimate_cost(self._solve_count), self._charged_cost)
        self._budget.consume(cost - self._charged_cost)
        self._charged_cost = cost
        # The dominant error of a solve is in its sum, which conservation of mass gives exactly.
        image /= image.max()
        return image * (distribution.sum() / (image * self._mass_weights).sum())


class KrylovProjection:
    """Approximation of the trajectory of `distribution` from time `start`.

    Raises `ConvergenceError` if no span meets the tolerance.

    Attributes
    ----------
    stop, final_distribution, error
        The last verified time, the distribution at that time, and its relative error.
    next_span
        The span to try from `stop`.
    """

    @limit_blas_threads()
    def __init__(
        self, resolvent: ShiftInvertOperator, distribution: np.ndarray, start: StepCount
    ) -> None:
        self.start, self._continuous, self._shift = start, resolvent.continuous, resolvent.shift
        self._absorbed = distribution * ~resolvent.nonabsorbing_mask
        self._absorption_rates = resolvent.absorption_rates
        self._weights = resolvent.weights
        self._run_arnoldi(resolvent, distribution * resolvent.nonabsorbing_mask * _SCALE)
        for span in [self._shift * _SHIFTS_PER_SPAN * 2 ** (k / 2) for k in range(8, -9, -1)]:
            span = span if self._continuous else int(span)
            self.final_distribution, truncation_error, rounding_error = self._evaluate_with_errors(
                span
            )
            self.stop, self.error = start + span, truncation_error + rounding_error
            if self.error <= _SPAN_END_RTOL and self.stop > start:
                # A smaller Krylov dimension means a smoother trajectory, so try a longer span.
                unused_dimensions = (
                    MAX_KRYLOV_DIMENSION - self._dimension
                    if span > self._shift * _SHIFTS_PER_SPAN / 2
                    else 0
                )
                self.next_span = span * max(2 ** (unused_dimensions / 5), 1.5)
                # The distribution is an eigenvector; a longer shift verifies that.
                if self._dimension == 1:
                    self.next_span = min(float(span), 1e150) ** 2
                return
        raise ConvergenceError("the distribution changes too fast for Krylov projection")

    @limit_blas_threads()
    def evaluate_distribution(self, time: StepCount) -> np.ndarray | None:
        """Return the distribution at `time`, or None if its error exceeds `INTERMEDIATE_RTOL`."""
        distribution, truncation_error, rounding_error = self._evaluate_with_errors(
            time - self.start
        )
        return distribution if truncation_error + rounding_error <= INTERMEDIATE_RTOL else None

    def _run_arnoldi(self, resolvent: ShiftInvertOperator, x: np.ndarray) -> None:
        """Extend the Krylov basis from `x` until the error estimates are within tolerance."""
        weights, divisors = self._weights, self._weights + ~resolvent.nonabsorbing_mask
        basis = np.empty((MAX_KRYLOV_DIMENSION, len(x)))
        self._hessenberg = np.zeros((MAX_KRYLOV_DIMENSION,) * 2)
        self._basis_max_norms = np.zeros(MAX_KRYLOV_DIMENSION)
        self._initial_norm = np.linalg.norm(x / divisors)
        vector, reference = x / divisors / self._initial_norm, resolvent(weights)
        for k in range(MAX_KRYLOV_DIMENSION):
            self._dimension, self._basis = k + 1, basis[: k + 1]
            basis[k], self._basis_max_norms[k] = vector, np.abs(vector).max()
            offset = 1.5 * self._basis_max_norms[k]  # The right-hand side must be nonnegative.
            vector = (resolvent((vector + offset) * weights) - offset * reference) / divisors
            for _ in range(2):
                overlaps = self._basis @ vector
                vector -= overlaps @ self._basis
                self._hessenberg[: k + 1, k] += overlaps
            self._residual = (
                np.abs(vector).max() / self._basis_max_norms[k] / self._hessenberg.max()
            )
            errors = (
                self._evaluate_with_errors(self._shift * shift_count)[1:]
                for shift_count in (_SHIFTS_PER_SPAN, 1)
            )
            limits = _SPAN_END_RTOL / 2, INTERMEDIATE_RTOL / 2
            if (
                all(
                    truncation_error <= max(limit, rounding_error) < 1
                    for (truncation_error, rounding_error), limit in zip(
                        errors, limits, strict=True
                    )
                )
                or self._residual < _TYPICAL_SOLVE_ERROR
            ):
                break
            if self._dimension < MAX_KRYLOV_DIMENSION:
                self._hessenberg[k + 1, k] = np.linalg.norm(vector)
                vector /= self._hessenberg[k + 1, k]
        self._basis = self._basis.copy()

    def _evaluate_with_errors(self, step_count: StepCount) -> tuple[np.ndarray, float, float]:
        """Return the distribution and its maximum relative truncation and rounding errors.

        They are estimated by comparison with a lower dimension and with a perturbed projection.
        """
        dimension = self._dimension
        hessenberg = self._hessenberg[: self._dimension, : self._dimension]
        signs = np.random.default_rng(0).choice([-1, 1], hessenberg.shape)
        with np.errstate(all="ignore"):
            coefficients, stiff_part = self._compute_coefficients(hessenberg, step_count)
            perturbed = self._compute_coefficients(
                hessenberg + _TYPICAL_SOLVE_ERROR * hessenberg.max() * signs, step_count
            )[0]
            distribution = (
                self._assemble_distribution(coefficients @ self._basis) + self._absorbed * _SCALE
            )
            magnitudes = np.abs(distribution) + UNDERFLOW_THRESHOLD * _SCALE

            def compute_max_relative_error(errors: np.ndarray) -> float:
                max_error = (np.abs(self._assemble_distribution(errors)) / magnitudes).max()
                return float(max_error) if max_error >= 0 else np.inf

            amplification = compute_max_relative_error(
                np.hypot.reduce(
                    coefficients * self._basis_max_norms[:dimension], axis=1, keepdims=True
                )
            )
            rounding_error = _TYPICAL_SOLVE_ERROR * amplification + compute_max_relative_error(
                (coefficients - perturbed) @ self._basis
            )
            # The Arnoldi residual acts as a source term; this bound is useful once it is small.
            truncation_error = (
                self._residual * (1 + step_count / self._shift) * max(amplification, 1)
            )
            if dimension > 2:
                lower_order = self._compute_coefficients(hessenberg[:-2, :-2], step_count)[0]
                change = coefficients @ self._basis - lower_order @ self._basis[:-2]
                truncation_error = min(truncation_error, compute_max_relative_error(change))
            if stiff_part.any():
                truncation_error += compute_max_relative_error(
                    np.outer([1, _STIFF_EIGENVALUE_RATIO], stiff_part @ self._basis)
                )
            distribution /= distribution.sum()
        return (
            np.where(distribution > UNDERFLOW_THRESHOLD * 1e-12, distribution, 0),
            truncation_error,
            rounding_error,
        )

    def _assemble_distribution(self, rows: np.ndarray) -> np.ndarray:
        """Add the non-absorbed mass and the absorbed mass given by its time integral."""
        nonabsorbed, occupancy = rows * self._weights
        return nonabsorbed + self._absorption_rates @ occupancy * float(self._shift)

    def _compute_coefficients(
        self, hessenberg: np.ndarray, step_count: StepCount
    ) -> tuple[np.ndarray, np.ndarray]:
        """Compute basis coefficients of the distribution and its integral, and the omitted part.

        The integral is in units of the shift. The omitted part lies along very fast modes, which
        hold only rounding error but would force many squarings in the matrix exponential.
        """
        stiff_threshold = _STIFF_EIGENVALUE_RATIO * hessenberg.max()
        start = self._initial_norm * np.eye(1, len(hessenberg))[0]
        try:
            schur_form, vectors, slow_count = schur(
                hessenberg, sort=lambda x, y: math.hypot(x, y) > stiff_threshold
            )
            slow_block = schur_form[:slow_count, :slow_count]
            slow_part = vectors[:, :slow_count].T @ start
            if slow_count < len(schur_form):
                coupling = solve_sylvester(
                    slow_block,
                    -schur_form[slow_count:, slow_count:],
                    schur_form[:slow_count, slow_count:],
                )
                slow_part += coupling @ (vectors[:, slow_count:].T @ start)
            generator = np.zeros((slow_count + 1, slow_count + 1))
            generator[:slow_count, :slow_count] = np.eye(slow_count) - np.linalg.inv(slow_block)
            generator[:slow_count, slow_count] = slow_part / self._initial_norm
        except np.linalg.LinAlgError:
            return np.full((2, len(start)), np.nan), start
        if self._continuous:
            exponential = expm(generator * (step_count / self._shift))
        else:
            step = generator / float(self._shift)
            (shift_count, remainder) = divmod(step_count, self._shift)
            exponential = np.linalg.matrix_power(
                _compute_near_identity_power(step, self._shift), shift_count
            ) @ _compute_near_identity_power(step, remainder)
        rows = np.stack(
            [
                exponential[:slow_count, :slow_count] @ slow_part,
                exponential[:slow_count, slow_count] * self._initial_norm,
            ]
        )
        basis = vectors[:, :slow_count]
        has_stiff_modes = slow_count < len(schur_form)
        stiff_part = start - basis @ slow_part if has_stiff_modes else np.zeros_like(start)
        return rows @ basis.T, stiff_part


def _compute_near_identity_power(change: np.ndarray, exponent: int) -> np.ndarray:
    """Compute ``(I + change) ** exponent``, adding the identity last to keep small entries."""
    total = np.zeros_like(change)
    for bit in range(exponent.bit_length()):
        if exponent >> bit & 1:
            total += change + total @ change
        change = 2 * change + change @ change
    return total + np.eye(len(change))
