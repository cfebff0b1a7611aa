"""Subtraction-free Gaussian elimination: the Grassmann–Taksar–Heyman (GTH) algorithm.

`solver` is the entry point. A small system is one `dense` front. A sparse system gets a
`minimum_degree` ordering, a `symbolic` factorization and a `multifrontal` numeric factorization.
The factors also solve for `blocks` of vectors, and give the effective `resistances` of all edges.

References
----------
Grassmann, Taksar and Heyman, Regenerative analysis and steady state distributions for Markov
chains, Operations Research 33 (1985).
Amestoy, Davis and Duff, An approximate minimum degree ordering algorithm, SIMAX 17 (1996).
Liu, The multifrontal method for sparse matrix solution, SIAM Review 34 (1992).
Campbell and Davis, Computing the sparse inverse subset, Univ. of Florida TR 95-021 (1995).
"""

from graphwalks.solvers.linear.elimination.boundary import BoundaryElimination
from graphwalks.solvers.linear.elimination.dense import DenseFactor
from graphwalks.solvers.linear.elimination.solver import (
    MAX_HITTING_TIME,
    MAX_WORK,
    MULTIPLICATIONS_PER_OPERATION,
    Elimination,
    build_grounded_elimination,
    compute_log_stationary,
    is_dense,
    is_dense_size,
    solve_stationary_by_elimination,
)

__all__ = [
    "MAX_HITTING_TIME",
    "MAX_WORK",
    "MULTIPLICATIONS_PER_OPERATION",
    "BoundaryElimination",
    "DenseFactor",
    "Elimination",
    "build_grounded_elimination",
    "compute_log_stationary",
    "is_dense",
    "is_dense_size",
    "solve_stationary_by_elimination",
]
