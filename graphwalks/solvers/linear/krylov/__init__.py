"""Preconditioned Krylov iteration on blocks of vectors, with an error bound on every entry.

`solver` is the entry point. It refines and verifies the results of an `iteration`, conjugate
gradients or BiCGSTAB, whose preconditioner is a multigrid `hierarchy`. The kernels are in `lanes`.
"""

from graphwalks.solvers.linear.krylov.lanes import LANE_COUNT
from graphwalks.solvers.linear.krylov.solver import KrylovSolver

__all__ = ["LANE_COUNT", "KrylovSolver"]
