"""Unrestarted Arnoldi iteration, with exclusion regions for the eigenvalues.

SciPy's `eigs` restarts. Among eigenvalues of nearly equal modulus, as on a ring with drift, it can
then filter out the largest and report another as converged.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from graphwalks.core.budget import Budget

_MAX_BASIS_BYTES = 1.2e9  # Memory limit of the Krylov basis.
_MIN_BASIS_SIZE = 24  # Overrides the memory limit, since fewer vectors resolve no eigenvalue.
_MIN_START_COMPONENT = 1e-3  # A random start vector has a smaller component with probability 1e-3.


class FilterPolynomial(NamedTuple):
    """The Arnoldi polynomial, which maps the random start vector to a unit vector.

    It cannot be large at an eigenvalue, since that eigenvector's component would then exceed 1.
    """

    ritz_values: np.ndarray
    """Its roots, the Ritz values, which estimate the outer eigenvalues."""
    threshold: float
    """A point is excluded if the sum of its log distances to the roots exceeds this."""

    @property
    def radius(self) -> float:
        """The largest modulus among the Ritz values."""
        return float(np.abs(self.ritz_values).max())

    def find_excluded(self, points: np.ndarray, root_error: float = 0) -> np.ndarray:
        """Return the mask of `points` that are not eigenvalues, for roots within `root_error`."""
        distances = np.maximum(np.abs(points[:, None] - self.ritz_values) - root_error, 1e-320)
        return np.log(distances).sum(axis=1) > self.threshold


def limit_arnoldi_steps(size: int, requested_steps: int) -> int:
    """Return `requested_steps`, reduced to fit the basis in memory."""
    return min(requested_steps, max(int(_MAX_BASIS_BYTES / (8 * size)), _MIN_BASIS_SIZE))


def iter_filter_polynomials(
    apply_operator: Callable[[np.ndarray], np.ndarray],
    size: int,
    seed: int,
    max_steps: int,
    budget: Budget,
    cost: float = 0,
) -> Iterator[FilterPolynomial]:
    """Yield polynomials of increasing degree, charging `cost` for each call of `apply_operator`."""
    # Entries of variance 1 give each eigenvector a component of about 1. The start vector is left
    # out of the basis, since its null-space part would only add rounding error; this adds a root at
    # 0.
    budget.consume(cost)
    vector, threshold = apply_operator(np.random.default_rng(seed).standard_normal(size)), 0.0
    basis = np.empty((max_steps + 1, size), vector.dtype)
    hessenberg = np.zeros((max_steps + 1, max_steps), vector.dtype)
    for step in range(max_steps + 1):
        budget.consume(cost + step * size + 20_000)
        for _ in range(2):
            overlaps = (basis[:step] @ vector.conj()).conj()
            vector -= overlaps @ basis[:step]
            hessenberg[:step, step - 1] += overlaps
        max_magnitude = float(np.abs(vector).max())
        norm = max_magnitude and max_magnitude * float(np.linalg.norm(vector / max_magnitude))
        threshold += math.log(norm) if norm else -math.inf
        if not norm or step == max_steps or (step and step % (1 + step // 10) == 0):
            ritz_values = np.append(np.linalg.eigvals(hessenberg[:step, :step]), 0j)
            yield FilterPolynomial(ritz_values, threshold - math.log(_MIN_START_COMPONENT))
        if not norm or step == max_steps:
            return
        basis[step] = vector / norm
        if step:
            hessenberg[step, step - 1] = norm
        vector = apply_operator(basis[step])
