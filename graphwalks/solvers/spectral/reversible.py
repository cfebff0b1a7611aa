"""The spectral gap and the slowest mode of an irreducible, reversible chain.

Its Laplacian is similar to a symmetric matrix, whose eigenvalues have an absolute error near 1e-16.
A gap too small for that error is computed from the largest eigenvalue of the group inverse.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.linalg import eigh

from graphwalks.core.blas_threads import limit_blas_threads
from graphwalks.core.budget import Budget
from graphwalks.core.csr import Arcs
from graphwalks.solvers.csr_operations import add_self_loops
from graphwalks.solvers.linear import AGGREGATION_COST, TransientSystem
from graphwalks.solvers.reversal import build_double_cover
from graphwalks.solvers.sliced_ellpack import SlicedEllpack
from graphwalks.solvers.spectral.dense import (
    MAX_FULL_SPECTRUM_STATES,
    compute_gap_by_squaring,
    compute_spectrum,
)
from graphwalks.solvers.spectral.group_inverse import (
    MIN_STATIONARY_PROBABILITY,
    GroupInverse,
    build_grounded_system,
)
from graphwalks.solvers.spectral.lanczos import Lanczos, RitzPair
from graphwalks.solvers.tolerances import EIGENVALUE_RTOL

_MAX_DENSE_STATES = 400  # Up to this size, the full spectrum is faster than Lanczos.
# Relative to the maximum exit rate; rounding is within tolerance above this.
_MIN_RESOLVED_GAP = 1e-5
# Below this, the inverse needs at least 30 times fewer iterations, which justifies a factorization.
_SMALL_GAP = 1e-3
_SMALL_ARC_COUNT = 20_000  # With fewer arcs, even a tiny gap takes under 0.1 s.
_COARSE_RTOL = 1e-3  # Enough to order states for a cut, or to exclude the other extreme eigenvalue.
_CHECK_INTERVAL_STEPS = 10  # A convergence check costs about this many steps.


@limit_blas_threads()
def compute_reversible_gap(
    rates: Arcs, steps: Arcs | None, pi: np.ndarray, budget: Budget
) -> float:
    """Compute the smallest nonzero Laplacian eigenvalue, or with `steps` the absolute gap."""
    laplacian, scale = _build_symmetric_laplacian(rates)
    # With self-loops of at least 1/2, the eigenvalues are farther from -1 than from 1.
    needs_both_extremes = steps is not None and scale > 0.5
    planner = _InversePlanner(rates, pi)
    is_tiny = planner.is_tiny
    if rates.size <= _MAX_DENSE_STATES:
        values = compute_spectrum(laplacian.tocsr().toarray(), True, budget)
        low, high = values[1], (2 / scale - values[-1] if needs_both_extremes else np.inf)
    else:
        upper_bound = 2 / scale if needs_both_extremes else np.inf
        low, high = _compute_extreme_gaps(laplacian, pi, upper_bound, is_tiny, budget)
    if not is_tiny(min(low, high)):
        return float(min(low, high) * scale)
    if rates.size <= (
        _MAX_DENSE_STATES if pi.min() >= MIN_STATIONARY_PROBABILITY else MAX_FULL_SPECTRUM_STATES
    ):
        return compute_gap_by_squaring(rates, steps, None, budget)
    if steps is not None and is_tiny(high):
        planner = _InversePlanner(build_double_cover(steps), np.tile(pi / 2, 2))
    inverse, inverse_scale = planner.build_lanczos(budget)
    return inverse_scale / _find_largest_ritz_pair(inverse, EIGENVALUE_RTOL).value


@limit_blas_threads()
def compute_slowest_mode(rates: Arcs, pi: np.ndarray, budget: Budget) -> np.ndarray:
    """Approximate the right eigenvector of the smallest nonzero Laplacian eigenvalue."""
    laplacian, _ = _build_symmetric_laplacian(rates)
    sqrt_pi, planner = np.sqrt(pi), _InversePlanner(rates, pi)
    if rates.size <= _MAX_DENSE_STATES:
        budget.consume(rates.size**3 / 5)
        values, vectors = eigh(
            laplacian.tocsr().toarray() + np.outer(sqrt_pi, 3 * sqrt_pi), subset_by_index=(0, 0)
        )
        vector = (
            vectors[:, 0] if values[0] > 1e-13 or pi.min() < MIN_STATIONARY_PROBABILITY else None
        )
    else:
        lanczos, order = _build_laplacian_lanczos(laplacian, pi, budget)
        is_tiny = planner.is_tiny if pi.min() >= MIN_STATIONARY_PROBABILITY else lambda _: False
        ritz_pairs = lanczos.iter_extreme_pairs(_CHECK_INTERVAL_STEPS)
        low = next(
            low
            for low, _ in ritz_pairs
            if is_tiny(low.value) or low.error <= _COARSE_RTOL * low.value
        )
        vector = None if is_tiny(low.value) else lanczos.compute_ritz_vector(low)[np.argsort(order)]
    if vector is None:
        inverse, _ = planner.build_lanczos(budget)
        vector = inverse.compute_ritz_vector(_find_largest_ritz_pair(inverse, _COARSE_RTOL))
    return vector / np.maximum(sqrt_pi, 1e-160)


@limit_blas_threads()
def compute_multistep_gap(steps: Arcs, pi: np.ndarray, stride: int, budget: Budget) -> float:
    """Return a lower bound on the singular value gap of ``steps ** stride``; 0 if under 1e-4."""
    sqrt_pi = np.sqrt(pi)
    forward = steps._replace(
        data=steps.data * (sqrt_pi[steps.get_row_indices()] / sqrt_pi[steps.indices])
    )
    factors = [forward.tocsr()] * stride + [forward.transpose().tocsr()] * stride

    def apply_factors(vector: np.ndarray) -> np.ndarray:
        for factor in factors:
            vector = factor @ vector
        return vector

    cost = 2 * stride * (len(steps.data) + 4000)
    for _, (value, error, _) in Lanczos(apply_factors, sqrt_pi, cost, budget).iter_extreme_pairs(2):
        if value > 1 - 1e-4 or error <= 1e-4 * min(1 - value, abs(value) + 1e-9):
            break
    return 0.0 if value > 1 - 1e-4 else 1 - (abs(value) + 10 * error + 1e-14) ** 0.5


class _InversePlanner:
    """Decides whether to use the group inverse, which then reuses the symbolic factorization."""

    def __init__(self, rates: Arcs, pi: np.ndarray) -> None:
        self._rates, self._pi = rates, pi

    def is_tiny(self, value: float) -> bool:
        """Return whether the scaled eigenvalue `value` should come from the group inverse."""
        return value < _MIN_RESOLVED_GAP or (value < _SMALL_GAP and self._is_cheap)

    def build_lanczos(self, budget: Budget) -> tuple[Lanczos, float]:
        """Return the Lanczos iteration for the scaled group inverse, and its scale."""
        inverse = GroupInverse(self._rates, self._pi, self._system, budget)
        lanczos = Lanczos(inverse.multiply_vector, np.sqrt(self._pi), inverse.cost, budget)
        return lanczos, inverse.scale

    @cached_property
    def _system(self) -> TransientSystem:
        return build_grounded_system(self._rates, int(self._pi.argmax()))

    @cached_property
    def _is_cheap(self) -> bool:
        rates = self._rates
        return bool(
            rates.size > _MAX_DENSE_STATES
            and len(rates.data) > _SMALL_ARC_COUNT
            and self._pi.min() >= MIN_STATIONARY_PROBABILITY
            and self._system.can_eliminate(AGGREGATION_COST.estimate(rates), inverts=False)
        )


def _build_symmetric_laplacian(rates: Arcs) -> tuple[Arcs, float]:
    """Return the symmetrized Laplacian divided by the maximum exit rate, and that rate."""
    exit_rates = rates.sum_rows()
    scale = float(exit_rates.max())
    off_diagonal = rates._replace(
        data=np.sqrt(rates.data) * np.sqrt(rates.transpose().data) / -scale
    )
    return add_self_loops(off_diagonal, exit_rates / scale), scale


def _compute_extreme_gaps(
    laplacian: Arcs,
    pi: np.ndarray,
    upper_bound: float,
    is_tiny: Callable[[float], bool],
    budget: Budget,
) -> tuple[float, float]:
    """Compute the smallest eigenvalue, and the distance from the largest to `upper_bound`.

    The smaller of the two has full accuracy, unless `is_tiny` holds for it.
    """
    for low, high in _build_laplacian_lanczos(laplacian, pi, budget)[0].iter_extreme_pairs(
        _CHECK_INTERVAL_STEPS
    ):
        # No eigenvalue exceeds 2, so self-loops alone may exclude the largest one.
        upper_gap = upper_bound - high.value if low.value > upper_bound - 2 else np.inf
        min_gap = min(low.value, upper_gap)
        if is_tiny(upper_gap) or all(
            is_tiny(value)
            or error <= (EIGENVALUE_RTOL if value <= min_gap * 1.01 else _COARSE_RTOL) * value
            for value, error in ((low.value, low.error), (upper_gap, high.error))
        ):
            break
    return low.value, upper_gap


def _build_laplacian_lanczos(
    laplacian: Arcs, pi: np.ndarray, budget: Budget
) -> tuple[Lanczos, np.ndarray]:
    """Return the Lanczos iteration for the Laplacian, and the state order of its vectors."""
    matrix = SlicedEllpack(laplacian)
    null_vector = np.sqrt(pi[matrix.order])
    return Lanczos(matrix.__matmul__, null_vector, len(laplacian.data), budget), matrix.order


def _find_largest_ritz_pair(inverse: Lanczos, tolerance: float) -> RitzPair:
    return next(
        high for _, high in inverse.iter_extreme_pairs(1) if high.error <= tolerance * high.value
    )
