"""Multilevel aggregation (Horton and Leutenegger), for large chains that mix slowly.

`solver` is the entry point. It eliminates states of `low_degree`, then repeats a multigrid `cycle`
with Anderson acceleration over the coarse chains that `aggregation` builds.

References
----------
Horton, On the multi-level solution algorithm for Markov chains, Copper Mountain (1996).
Notay, An aggregation-based algebraic multigrid method, ETNA 37 (2010).
Walker and Ni, Anderson acceleration for fixed-point iterations, SINUM 49 (2011).
"""

from graphwalks.solvers.linear.multilevel.aggregation import aggregate_states
from graphwalks.solvers.linear.multilevel.solver import solve_stationary_by_aggregation

__all__ = ["aggregate_states", "solve_stationary_by_aggregation"]
