"""The group inverse of an irreducible chain's Laplacian; its largest eigenvalues give tiny gaps."""

import numpy as np

from graphwalks.core.budget import Budget
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import ConvergenceError, suggest_function
from graphwalks.solvers.linear import TransientSystem
from graphwalks.solvers.tolerances import SOLVE_RTOL

MIN_STATIONARY_PROBABILITY = 1e-290  # A solve divides by pi, and needs a margin below 1e308.
_EXPECTED_SOLVE_COUNT = 20  # An eigenvalue takes about ten products of two solves each.
_MAX_SIGNED_STEPS = 1e100  # With shorter hitting times, no solve needs extended range.
_MIN_COST_PER_ARC = 500  # Operations in the setup and those solves.


def build_grounded_system(rates: Arcs, ground: int) -> TransientSystem:
    """Build the system of a `GroupInverse`, which stops at the state `ground`."""
    mask = np.arange(rates.size) != ground
    return TransientSystem(rates, mask, solve_count=_EXPECTED_SOLVE_COUNT)


class GroupInverse:
    """The group inverse times `scale`, which keeps its norm near 1, by solves of `system`.

    Vectors are scaled by the square root of `pi`, so a reversible chain's inverse is symmetric.
    """

    def __init__(
        self, rates: Arcs, pi: np.ndarray, system: TransientSystem, budget: Budget
    ) -> None:
        if pi.min() < MIN_STATIONARY_PROBABILITY:
            raise ConvergenceError(
                "the spectral gap is tiny and a stationary probability is below 1e-290, so no "
                "method can compute the gap accurately",
                suggest_function("censor", "drop the rarest states with {}"),
            )
        budget.require(_MIN_COST_PER_ARC * len(rates.data))
        self._pi, self._sqrt_pi = pi, np.sqrt(pi)
        self._system = system
        self.scale = 1 / float(self._system.solve(np.ones(rates.size)).max())
        self._can_subtract = self.scale * _MAX_SIGNED_STEPS > rates.data.max()
        budget.consume(self._system.estimate_cost(1))
        self.cost = self._system.estimate_cost(3) - self._system.estimate_cost(1)

    def multiply_vector(self, vector: np.ndarray) -> np.ndarray:
        """Multiply `vector` by the scaled inverse, in `cost` operations."""
        system, source = self._system, vector / self._sqrt_pi - vector @ self._sqrt_pi
        if self._can_subtract and system.is_factorized:
            # Substitution has the error bound of the difference below, at half the cost.
            solution = system.approximate(source, SOLVE_RTOL)
        else:
            solution = system.solve(np.maximum(source, 0)) - system.solve(np.maximum(-source, 0))
        return self._sqrt_pi * ((solution - self._pi @ solution) * self.scale)
