"""Extreme eigenvalues of a symmetric operator, by Lanczos iteration without reorthogonalization.

SciPy's `eigsh` reorthogonalizes against its whole basis and restarts, which on a sparse graph costs
many times the products themselves. The extreme eigenvalues need neither.
"""

from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh_tridiagonal

from graphwalks.core.budget import Budget
from graphwalks.core.jit import kernel

_BREAKDOWN_RTOL = 1e-15  # A smaller residual is rounding error: the Krylov space is invariant.


class RitzPair(NamedTuple):
    """Estimate of an extreme eigenpair; the value lies inside the spectrum's range."""

    value: float
    error: float
    """Upper bound on the distance to the nearest eigenvalue."""
    coordinates: np.ndarray
    """Coordinates of the Ritz vector in the Lanczos basis."""


class Lanczos:
    """Lanczos iteration for `apply_operator` on the complement of the unit vector `null_vector`."""

    def __init__(
        self,
        apply_operator: Callable[[np.ndarray], np.ndarray],
        null_vector: np.ndarray,
        cost: float,
        budget: Budget,
    ) -> None:
        self._apply_operator = apply_operator
        self._null_vector = null_vector
        self._cost = cost + 3 * len(null_vector) + 10_000
        self._budget = budget

    def iter_extreme_pairs(self, min_check_interval: int) -> Iterator[tuple[RitzPair, RitzPair]]:
        """Yield successive estimates of the lowest and the highest eigenpair."""
        self._budget.require(10 * min_check_interval * self._cost)
        diagonal, off_diagonal = [], []
        next_check, scale = min_check_interval, 0.0
        for size, (_, alpha, beta) in enumerate(self._iter_recurrence(), 1):
            diagonal.append(alpha)
            off_diagonal.append(beta)
            scale = max(scale, abs(alpha))
            if size >= next_check or beta <= _BREAKDOWN_RTOL * scale:
                next_check = size + max(min_check_interval, size // 16)
                matrix = np.array(diagonal), np.array(off_diagonal)
                yield _compute_ritz_pair(*matrix, 0), _compute_ritz_pair(*matrix, size - 1)

    def compute_ritz_vector(self, ritz: RitzPair) -> np.ndarray:
        """Compute the Ritz vector by repeating the recurrence, since the basis is not stored."""
        total = np.zeros(len(self._null_vector))
        for coordinate, (basis, _, _) in zip(
            ritz.coordinates, self._iter_recurrence(), strict=False
        ):
            total += coordinate * basis
        return total

    def _iter_recurrence(self) -> Iterator[tuple[np.ndarray, float, float]]:
        null_vector = self._null_vector
        current = np.random.default_rng(0).standard_normal(len(null_vector))
        current -= null_vector * (null_vector @ current)
        current /= np.linalg.norm(current)
        previous, beta = current, 0.0
        for _ in count():
            self._budget.consume(self._cost)
            next_vector = self._apply_operator(current)
            alpha, beta = _orthogonalize_vector(next_vector, current, previous, beta, null_vector)
            yield current, alpha, beta
            next_vector *= 1 / beta
            previous, current = current, next_vector


@kernel
def _orthogonalize_vector(
    next_vector: np.ndarray,
    current: np.ndarray,
    previous: np.ndarray,
    beta: float,
    null_vector: np.ndarray,
) -> tuple[float, float]:
    """Apply one step of the recurrence to `next_vector` in place; return alpha and beta.

    BLAS would start its threads for each of these short loops, which costs more than the loops.
    """
    alpha = null_component = squared_norm = 0.0
    for k in range(len(null_vector)):
        next_vector[k] -= beta * previous[k]
        alpha += current[k] * next_vector[k]
    for k in range(len(null_vector)):
        next_vector[k] -= alpha * current[k]
        null_component += null_vector[k] * next_vector[k]
    for k in range(len(null_vector)):
        next_vector[k] -= null_component * null_vector[k]
        squared_norm += next_vector[k] * next_vector[k]
    return alpha, squared_norm**0.5


def _compute_ritz_pair(diagonal: np.ndarray, off_diagonal: np.ndarray, index: int) -> RitzPair:
    """Compute Ritz pair `index`. A duplicate Ritz value from rounding implies convergence."""
    first, last = max(index - 1, 0), min(index + 1, len(diagonal) - 1)
    values, vectors = eigh_tridiagonal(
        diagonal, off_diagonal[:-1], select="i", select_range=(first, last), tol=1e-300
    )
    coordinates = vectors[:, index - first]
    error = abs(off_diagonal[-1] * coordinates[-1])
    if last > first:
        error = min(error, 100 * (values[-1] - values[0]) + 1e-15 * np.abs(diagonal).max())
    return RitzPair(float(values[index - first]), float(error), coordinates)
