"""Eigenvalues: spectral gaps, leading eigenvalues, Perron vectors and Cheeger's sweep cut.

A `reversible` chain uses `lanczos`, and a `nonreversible` one `arnoldi`, or `shift_invert` under a
strong drift. `dense` computes the full spectrum of a small chain. Tiny gaps come from the
`group_inverse`.

References
----------
Saad, Numerical Methods for Large Eigenvalue Problems (2011).
Levin and Peres, Markov Chains and Mixing Times (2017).
Fill, Eigenvalue bounds on convergence to stationarity..., Ann. Appl. Probab. 1 (1991).
A positivity preserving inexact Noda iteration..., Numer. Math., doi:10.1007/s00211-014-0677-2.
"""

from graphwalks.solvers.spectral.leading import compute_leading_eigenvalues
from graphwalks.solvers.spectral.nonreversible import compute_nonreversible_gap
from graphwalks.solvers.spectral.perron import compute_perron_pair
from graphwalks.solvers.spectral.reversible import (
    compute_multistep_gap,
    compute_reversible_gap,
    compute_slowest_mode,
)
from graphwalks.solvers.spectral.subspace import compute_slow_subspace
from graphwalks.solvers.spectral.sweep_cut import Cut, find_best_sweep_cut

__all__ = [
    "Cut",
    "compute_leading_eigenvalues",
    "compute_multistep_gap",
    "compute_nonreversible_gap",
    "compute_perron_pair",
    "compute_reversible_gap",
    "compute_slow_subspace",
    "compute_slowest_mode",
    "find_best_sweep_cut",
]
