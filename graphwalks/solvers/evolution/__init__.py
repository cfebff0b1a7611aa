"""Transient analysis: the distribution of a chain at a given time.

`propagator` uses stepping, uniformization or repeated squaring. `steady_state` stops early once a
distribution has converged, and `krylov` covers long time spans of a stiff chain by projection.
`centered` propagates deviations from the stationary distribution, for mixing times.

References
----------
Stewart, Probability, Markov Chains, Queues, and Simulation (2009).
Botchev, An accurate restarting for shift-and-invert Krylov subspaces..., arXiv:1912.02643.
"""

from graphwalks.solvers.evolution.centered import CenteredPropagator, compute_total_variation
from graphwalks.solvers.evolution.propagator import (
    MAX_DENSE_STATES,
    Propagator,
    StepCount,
    compute_poisson_probabilities,
    uniformize_rates,
)
from graphwalks.solvers.evolution.steady_state import SteadyStatePropagator

__all__ = [
    "MAX_DENSE_STATES",
    "CenteredPropagator",
    "Propagator",
    "SteadyStatePropagator",
    "StepCount",
    "compute_poisson_probabilities",
    "compute_total_variation",
    "uniformize_rates",
]
