"""Censoring: the walk observed only on a subset of states (the stochastic complement).

Each holding time includes the mean time spent outside the subset, so the censored walk visits the
subset in the same order, and at the same mean times, as the original walk.
"""

import math

import numpy as np

from graphwalks.analysis.hitting import require_representable
from graphwalks.core.csr import Arcs
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import States
from graphwalks.solvers.csr_operations import compute_inflow
from graphwalks.solvers.graph_traversal import find_reachable_states
from graphwalks.solvers.linear import (
    BoundaryElimination,
    TransientSystem,
    compute_stochastic_complement,
)
from graphwalks.walks.cover.estimators.base import (
    BOUND_Z_SCORE,
    Estimator,
    EstimatorResult,
    FallbackError,
    SimulationContext,
)
from graphwalks.walks.cover.problem import CoverProblem

PRUNED_TARGETS, CLUSTERED_TARGETS = "remotest targets", "far-apart targets"
"""Names of the target reductions in `method`: pruning, and one representative per cluster."""
# Up to this many kept states, one block solve on the system of the entry times is cheapest.
_MAX_BLOCK_COLUMNS = 32


class CensoredChain:
    """The chain censored to `keep_mask`, which `sources` must reach with probability 1.

    It takes one solve per kept state, or with `should_factorize`, one factorization in all.
    """

    def __init__(
        self,
        problem: CoverProblem,
        keep_mask: np.ndarray,
        sources: np.ndarray,
        should_factorize: bool = False,
    ) -> None:
        self._rates = rates = problem.chain.rates
        self._keep_mask, self._kept_indices = keep_mask, np.flatnonzero(keep_mask)
        self._system: BoundaryElimination | TransientSystem
        if should_factorize:
            self._system = BoundaryElimination(rates, keep_mask)
            censored_rates = Arcs.from_dense(self._system.compute_complement())
        else:
            eliminated_mask = find_reachable_states(rates, keep_mask) & ~keep_mask
            eliminated_mask &= len(self._kept_indices) > 1
            entry_mask = find_reachable_states(rates, sources, keep_mask) & ~keep_mask
            self._system = TransientSystem(rates, eliminated_mask | entry_mask)
            censored_rates = self._solve_complement(eliminated_mask)
        self._entry_times = self._system.solve(np.ones(rates.size))
        require_representable(self._entry_times, "the cover time")
        time_scales = 1 + (rates.tocsr() @ self._entry_times)[keep_mask]
        censored_rates = censored_rates.divide_rows(time_scales)
        censored_rates = censored_rates.select(censored_rates.data > 0)
        chain = Snapshot(States(range(censored_rates.size)), censored_rates, continuous=True)
        target_index = problem.target_index
        if target_index is not None:
            target_index = np.searchsorted(self._kept_indices, target_index[keep_mask]).astype(
                np.uint32
            )
        self.problem = CoverProblem(chain, problem.targets[keep_mask], target_index)

    def _solve_complement(self, eliminated_mask: np.ndarray) -> Arcs:
        """Compute the off-diagonal rates between the kept states, by one solve for each."""
        rates, kept = self._rates, self._kept_indices
        if 1 < len(kept) <= _MAX_BLOCK_COLUMNS:
            matrix = rates.tocsr()
            inflows = matrix[:, kept].toarray()
            complement = inflows[kept] + matrix[kept] @ self._system.solve(inflows)
            np.fill_diagonal(complement, 0)
            return Arcs.from_dense(complement)
        arcs = Arcs.from_sparse(
            compute_stochastic_complement(rates, rates, self._keep_mask, eliminated_mask)
        )
        return arcs.select(arcs.get_row_indices() != arcs.indices)

    def compute_entry(self, distribution: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the distribution of the first kept state visited, and the mean time until then."""
        if len(self._kept_indices) == 1:
            return np.ones(1), float(distribution @ self._entry_times)
        entry_distribution = (
            distribution + compute_inflow(self._rates, self._system.solve_transposed(distribution))
        )[self._keep_mask]
        return entry_distribution / entry_distribution.sum(), float(
            distribution @ self._entry_times
        )

    def extend_profiles(self, profiles: np.ndarray) -> np.ndarray:
        """Extend each cover-time profile from the kept states to all states, up to a constant."""
        times = self.scatter(profiles - profiles.min(axis=1, keepdims=True))
        return times + self._entry_times + self._system.solve(self._rates.tocsr() @ times.T).T

    def scatter(self, values: np.ndarray) -> np.ndarray:
        """Scatter the last axis of `values` from the kept states to all states."""
        scattered = np.zeros((*values.shape[:-1], len(self._keep_mask)))
        scattered[..., self._keep_mask] = values
        return scattered


class CensoredEstimator:
    """Adapts an estimator on the censored chain to the original chain.

    The estimate may be too low by up to `bias_bound`.
    """

    def __init__(
        self,
        censoring: CensoredChain,
        inner: Estimator,
        context: SimulationContext,
        bias_bound: float = 0.0,
        reduction: str = "",
    ) -> None:
        self._censoring = censoring
        self._inner = inner
        self._context = context
        self._bias_bound = bias_bound
        self._reduction = reduction

    def estimate(self, distribution: np.ndarray, elapsed: float) -> EstimatorResult:
        entry_distribution, entry_time = self._censoring.compute_entry(distribution)
        result = self._inner.estimate(entry_distribution, elapsed + entry_time)
        method = result.method
        if self._reduction:
            method += f", on {self._censoring.problem.target_count:,} {self._reduction}"
        last_probabilities = (
            None
            if result.last_probabilities is None or self._reduction == CLUSTERED_TARGETS
            else self._censoring.scatter(result.last_probabilities)
        )
        error = math.hypot(result.standard_error, self._bias_bound / BOUND_Z_SCORE)
        if self._bias_bound and not self._context.meets_rtol(result.value, error):
            raise FallbackError
        return EstimatorResult(result.value, error, result.trials, method, last_probabilities)

    def compute_profiles(self) -> np.ndarray:
        return self._censoring.extend_profiles(self._inner.compute_profiles())
