"""MCMC convergence diagnostics: run chains from overdispersed starts until R-hat is near 1.

References
----------
Gelman and Rubin, Inference from iterative simulation using multiple sequences (1992).
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from graphwalks.core.budget import check_budget
from graphwalks.core.errors import ConvergenceError
from graphwalks.core.rng import draw_key
from graphwalks.core.runner import run_interruptibly
from graphwalks.sampling.engine.plans import (
    MAX_STEPS_REMEDY,
    ForwardDynamics,
    SamplingContext,
    SamplingPlan,
    make_forward_plan,
)

R_HAT_LIMIT = 1.05  # The usual limit: between-chain variance is 10% of within-chain variance.
MAX_MONITORED_NODES = 16_384  # Keeps monitoring cheaper than the sweeps.
MAX_BURN_IN_SWEEPS = 2**16  # Every sample repeats the burn-in, so more is impractical.
# To fail early, the pilot run gets the extended budget only once R-hat is at most EXTENSION_R_HAT.
PILOT_BUDGET_FRACTION, EXTENDED_BUDGET_FRACTION, EXTENSION_R_HAT = 0.01, 0.1, 1.3
_DRAWS_PER_HALF = 16  # With fewer draws, sampling noise alone would exceed R_HAT_LIMIT.
_CONTRAST_COUNT = 3  # Three contrasts distinguish up to four modes.


class ObservableDynamics(ForwardDynamics, Protocol):
    """Irreducible dynamics that provide overdispersed starts and observables."""

    def make_dispersed_starts(self, lane_count: int, generator: np.random.Generator) -> np.ndarray:
        """Return a block of overdispersed initial states."""

    def compute_observables(
        self, state: np.ndarray, nodes: np.ndarray, cancel_flag: np.ndarray
    ) -> np.ndarray:
        """Return the observables of `nodes` as rows, with a column for each lane."""


class ConvergenceDiagnostics(NamedTuple):
    """R-hat and the effective sample size of the worst observable."""

    r_hat: float
    effective_sample_size: float


def make_heuristic_plan(
    chain: ObservableDynamics,
    degrees: np.ndarray,
    lane_counts: tuple[int, int],
    context: SamplingContext,
    remedy: str,
) -> SamplingPlan:
    """Plan runs whose burn-in is the number of sweeps that the pilot chains took to converge.

    `lane_counts` holds the number of chains in the pilot run and in a block of samples. Raises
    `ConvergenceError` with `remedy` if R-hat stays above `R_HAT_LIMIT`.
    """
    cost, generator = chain.estimate_cost(lane_counts[0]), context.generator
    check_budget(
        3 * _DRAWS_PER_HALF * cost,
        context.max_steps,
        "checking that the chains mix",
        MAX_STEPS_REMEDY,
    )
    pilot = _PilotRun(
        chain,
        chain.make_dispersed_starts(lane_counts[0], generator),
        select_monitored_nodes(degrees),
        cost,
        generator,
    )
    latest_moments = pilot.collect_moments(1, None)
    burn_in, thinning, observable_count = _DRAWS_PER_HALF, 1, len(latest_moments[0])
    while True:
        contrasts = _compute_contrasts(*(moment[:observable_count] for moment in latest_moments))
        halves = (
            pilot.collect_moments(thinning, contrasts),
            (latest_moments := pilot.collect_moments(thinning, contrasts)),
        )
        means, variances = map(np.hstack, zip(*halves, strict=True))
        diagnostics = compute_r_hat(means, variances, _DRAWS_PER_HALF)
        if diagnostics.r_hat <= R_HAT_LIMIT:
            start = chain.make_dispersed_starts(lane_counts[1], generator)
            return make_forward_plan(
                "heuristic", chain, start, lane_counts[1], burn_in, **diagnostics._asdict()
            )
        burn_in, thinning = burn_in + 2 * _DRAWS_PER_HALF * thinning, 2 * thinning
        budget_fraction = (
            EXTENDED_BUDGET_FRACTION
            if diagnostics.r_hat <= EXTENSION_R_HAT
            else PILOT_BUDGET_FRACTION
        )
        if 2 * burn_in > min(MAX_BURN_IN_SWEEPS, budget_fraction * context.max_steps / cost):
            raise ConvergenceError(
                f"{lane_counts[0]} chains from overdispersed starts have not converged after "
                f"{burn_in:,} sweeps (R-hat {diagnostics.r_hat:.3g}, above {R_HAT_LIMIT}), so "
                "their samples would depend on the start",
                *([remedy, MAX_STEPS_REMEDY] if 2 * burn_in <= MAX_BURN_IN_SWEEPS else [remedy]),
                residual=diagnostics.r_hat,
            )


def compute_r_hat(
    means: np.ndarray, variances: np.ndarray, draw_count: int
) -> ConvergenceDiagnostics:
    """Compute the Gelman–Rubin R-hat from the moments of each observable (row) in each chain."""
    between_variance, within_variance = means.var(axis=1, ddof=1), variances.mean(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        # An observable that is constant over all draws and chains gets ratio 0.
        ratio = float(np.where(between_variance > 0, between_variance / within_variance, 0).max())
    pooled_ratio = (draw_count - 1) / draw_count + ratio
    effective_draws = (
        draw_count if ratio == 0 else min(1 + (draw_count - 1) / draw_count / ratio, draw_count)
    )
    return ConvergenceDiagnostics(
        max(pooled_ratio, 1) ** 0.5, means.shape[1] * float(effective_draws)
    )


@dataclass(frozen=True)
class _PilotRun:
    chain: ObservableDynamics
    state: np.ndarray
    nodes: np.ndarray
    sweep_cost: float
    generator: np.random.Generator

    def collect_moments(
        self, thinning: int, contrasts: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Run half a chain; return the per-lane mean and variance of observables and contrasts."""
        total = sum_of_squares = np.zeros(())
        for _ in range(_DRAWS_PER_HALF):
            stream = draw_key(self.generator)
            run_interruptibly(
                self.chain.advance, self.state, stream, thinning, cost=self.sweep_cost * thinning
            )
            observables = run_interruptibly(
                self.chain.compute_observables, self.state, self.nodes, cost=self.sweep_cost
            )
            observables = (
                observables.astype(float)
                if contrasts is None
                else np.vstack([observables, contrasts @ observables])
            )
            total, sum_of_squares = total + observables, sum_of_squares + observables * observables
        return total / _DRAWS_PER_HALF, np.maximum(
            sum_of_squares - total * total / _DRAWS_PER_HALF, 0
        ) / (_DRAWS_PER_HALF - 1)


def _compute_contrasts(means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Return the linear combinations of observables with the largest between-chain variance.

    Chains in different modes may differ only slightly at each node; the leading principal
    components accumulate those differences. To avoid selection bias, the contrasts are tested on
    later draws than those they are computed from.
    """
    centered = means - means.mean(axis=1, keepdims=True)
    deviations = np.sqrt(
        variances.mean(axis=1, keepdims=True) + centered.var(axis=1, keepdims=True)
    )
    scale = np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > 0)
    standardized = centered * scale
    leading_eigenvectors = np.linalg.eigh(standardized.T @ standardized)[1][:, -_CONTRAST_COUNT:]
    weights = (standardized @ leading_eigenvectors * scale).T
    # Integer weights make the sums exact, and so independent of summation order.
    return np.rint(100 * weights / np.maximum(abs(weights).max(axis=1, keepdims=True), 1e-300))


def select_monitored_nodes(degrees: np.ndarray) -> np.ndarray:
    """Return all nodes or, in a large graph, the hubs and an evenly spaced subset."""
    if len(degrees) <= MAX_MONITORED_NODES:
        return np.arange(len(degrees))
    half_count = MAX_MONITORED_NODES // 2
    evenly_spaced = np.linspace(0, len(degrees) - 1, half_count).astype(np.int64)
    return np.union1d(np.argpartition(degrees, -half_count)[-half_count:], evenly_spaced)
