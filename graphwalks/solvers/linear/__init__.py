"""Linear problems: stationary distributions, and linear systems on transient states.

Every result has a relative error of at most 1e-9 in each entry, or `ConvergenceError` is raised.
`system` is the entry point. It tries `detailed_balance`, and for a large class `dispatch` chooses
by the `cost_model` among `krylov`, `gauss_seidel`, `multilevel` aggregation and `elimination`.

References
----------
Hestenes and Stiefel, Methods of conjugate gradients..., J. Res. NBS 49 (1952).
Meyer, Stochastic complementation, uncoupling Markov chains..., SIAM Review 31 (1989).
Stewart, Probability, Markov Chains, Queues, and Simulation (2009).
"""

from graphwalks.solvers.linear.all_pairs import compute_pairwise_times
from graphwalks.solvers.linear.cost_model import (
    AGGREGATION_COST,
    KRYLOV_COST,
    EliminationPlanner,
)
from graphwalks.solvers.linear.detailed_balance import is_balanced, solve_stationary_by_balance
from graphwalks.solvers.linear.elimination import (
    MAX_HITTING_TIME,
    MAX_WORK,
    BoundaryElimination,
    Elimination,
    build_grounded_elimination,
    compute_log_stationary,
)
from graphwalks.solvers.linear.krylov import LANE_COUNT
from graphwalks.solvers.linear.resolvent import Resolvent
from graphwalks.solvers.linear.stochastic_complement import compute_stochastic_complement
from graphwalks.solvers.linear.system import TransientSystem, solve_stationary

__all__ = [
    "AGGREGATION_COST",
    "KRYLOV_COST",
    "LANE_COUNT",
    "MAX_HITTING_TIME",
    "MAX_WORK",
    "BoundaryElimination",
    "Elimination",
    "EliminationPlanner",
    "Resolvent",
    "TransientSystem",
    "build_grounded_elimination",
    "compute_log_stationary",
    "compute_pairwise_times",
    "compute_stochastic_complement",
    "is_balanced",
    "solve_stationary",
    "solve_stationary_by_balance",
]
