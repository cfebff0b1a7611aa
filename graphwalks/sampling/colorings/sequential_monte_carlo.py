"""Count and sample colorings by sequential Monte Carlo, which needs no irreducible chain.

Particles color one node at a time, and are weighted by their number of available colors. They are
resampled when the effective sample size drops, and periodically rejuvenated by MCMC on the colored
subgraph. Rejuvenation only reduces the variance: the estimate is unbiased for any schedule that is
fixed in advance. A schedule that depended on the weights would bias it.

The particles of a run, weighted by the run's estimate, are uniform in expectation. So each run
contributes samples in proportion to its estimate, and few enough to be nearly independent.

References
----------
Naesseth, Lindsten and Schön, Sequential Monte Carlo for graphical models, arXiv:1402.0330.
"""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from graphwalks.core.errors import ConvergenceError, TooLargeError
from graphwalks.core.jit import kernel
from graphwalks.core.rng import draw_key
from graphwalks.core.runner import CANCEL_INDEX, run_interruptibly
from graphwalks.sampling.colorings.glauber import KempeDynamics
from graphwalks.sampling.colorings.heat_bath import run_heat_bath_sweep
from graphwalks.sampling.colorings.palette import ColorChain, ColorGraph, Palette, is_color_allowed
from graphwalks.sampling.colorings.search import find_coloring
from graphwalks.sampling.engine import (
    CountEstimator,
    LogMean,
    SamplingContext,
    SamplingPlan,
    compute_r_hat,
    estimate_log_mean,
    select_monitored_nodes,
    tune_resolution,
)
from graphwalks.sampling.graph import Arrays

# Enough lanes to estimate a mean, and enough sweeps for an atypical start to relax.
_PHASE_TEST_LANES, _PHASE_TEST_SWEEPS = 32, 32
_PHASE_TEST_Z_SCORE = 4  # Sampling noise exceeds this with probability below 1e-4.


def has_missed_phase(
    palette: Palette, particle_colorings: np.ndarray, generator: np.random.Generator
) -> bool:
    """Test whether a greedy coloring has higher local entropy than the particles (columns).

    Independent runs can agree and all be biased. Where many low-degree nodes are adjacent to a few
    hubs, most colorings use few colors on the hubs; but particles color the hubs before the weights
    favor that, and resampling may drop all such particles. A greedy coloring lies in that phase,
    so it is relaxed by MCMC, lowest degree first, and compared with the particles. A node's local
    entropy is the logarithm of its number of available colors, its contribution to the log count.
    """
    if (start := find_coloring(palette)) is None:
        return False
    order = np.argsort(palette.arcs.get_degrees(), kind="stable")
    chain = KempeDynamics(palette.restrict(order))
    state = start[order, None].repeat(_PHASE_TEST_LANES, 1).astype(np.int32)
    windows = np.empty((2, _PHASE_TEST_LANES), np.uint32)
    cost = _PHASE_TEST_SWEEPS * chain.estimate_cost(_PHASE_TEST_LANES)
    run_interruptibly(run_heat_bath_sweep, chain.graph, state, windows, draw_key(generator), cost=0)
    run_interruptibly(chain.advance, state, draw_key(generator), _PHASE_TEST_SWEEPS, cost=cost)
    greedy_entropies, particle_entropies = (
        _compute_local_entropies(chain.graph, colorings)
        for colorings in (state, particle_colorings[order])
    )
    # Sum only over nodes that differ significantly, so that noise from a large graph does not mask
    # them.
    standard_errors = np.sqrt(
        greedy_entropies.var(axis=1) / _PHASE_TEST_LANES
        + particle_entropies.var(axis=1) / particle_entropies.shape[1]
    )
    differing_mask = (
        abs(greedy_entropies.mean(axis=1) - particle_entropies.mean(axis=1))
        > _PHASE_TEST_Z_SCORE * standard_errors + 1e-9
    )
    greedy_totals = greedy_entropies[differing_mask].sum(axis=0)
    particle_totals = particle_entropies[differing_mask].sum(axis=0)
    return bool(
        greedy_totals.mean()
        > particle_totals.mean() + _PHASE_TEST_Z_SCORE * particle_totals.std() + 1e-9
    )


def _compute_local_entropies(graph: ColorGraph, state: np.ndarray) -> np.ndarray:
    available_counts = np.empty(state.shape, np.int32)
    _, _, (color_count, *_) = graph
    color_stamps = np.zeros(color_count, np.int64)
    _count_available_colors(graph, (state.astype(np.int32), available_counts, color_stamps))
    return np.log(available_counts)


@kernel
def _count_available_colors(graph: ColorGraph, workspace: Arrays) -> None:
    (indptr, indices, lists), (state, available_counts, color_stamps), stamp = graph, workspace, 0
    _, list_sizes, _, _, _ = lists
    for node in range(len(state)):
        for lane in range(state.shape[1]):
            stamp, available_counts[node, lane] = stamp + 1, list_sizes[node]
            for neighbor in indices[indptr[node] : indptr[node + 1]]:
                neighbor_color = state[neighbor, lane]
                available_counts[node, lane] -= color_stamps[
                    neighbor_color
                ] != stamp and is_color_allowed(lists, node, neighbor_color)
                color_stamps[neighbor_color] = stamp


MAX_PARTICLE_CELLS = 2**26  # About 1 GB per thread, including the Kempe workspace.
_MIN_PARTICLES = 32  # Fewer would not fill the vector registers.
_MAX_NODE_VARIANCE = 0.4  # Resampling makes larger predicted variances overestimates.
_PARTICLES_PER_VARIANCE = 7.5  # On sparse graphs, this usually passes the first pilot run.
_MIN_STAGES, _MAX_STAGES = 8, 256
"""A sweep with Kempe swaps follows each stage. More frequent MCMC costs more than it saves."""
# These decorrelate particles with a common ancestor, unless the chain is frozen.
_FINAL_SWEEPS = 16
_MAX_VARIANCE_INFLATION = 0.25  # Relative variance increase from correlation within a run.
_MIN_SAMPLING_PARTICLES = 256  # Fewer cannot show that the within-run correlation is small.
_STORED_PARTICLES_PER_RUN = 4  # About 100 over the pilot run, for `has_missed_phase`.
_MIN_RUNS = 4  # Even a single sample is then drawn from several runs, weighted by estimate.


@dataclass(frozen=True)
class SequentialMonteCarlo(ColorChain):
    """A particle sampler that colors the nodes in index order."""

    def estimate_count(
        self, delta: float, context: SamplingContext, *, is_rapidly_mixing: bool
    ) -> LogMean:
        """Estimate the count. Unless `is_rapidly_mixing`, test the pilot run for a missed phase."""
        # The resolution is the particle count, and a rare event is the loss of one particle.
        estimator = CountEstimator(
            self._count_block,
            1,
            self._min_particle_count,
            self._estimate_counting_cost,
            _get_particle_fraction,
            is_rapidly_mixing,
        )
        tuning_result = (
            tune_resolution(estimator, context)
            if is_rapidly_mixing
            else self._run_pilot(estimator, 0, context)
        )
        return estimate_log_mean(estimator, tuning_result, delta, context)

    def plan_sampling(self, context: SamplingContext) -> SamplingPlan:
        """Tune the particle count as for counting, and measure the within-run correlation."""
        min_particles = max(self._min_particle_count, _MIN_SAMPLING_PARTICLES)
        estimator = CountEstimator(
            self._count_block,
            1,
            min_particles,
            self._estimate_sampling_cost,
            _get_particle_fraction,
            is_rapidly_mixing=False,
        )
        particle_count, pilot = self._run_pilot(estimator, _FINAL_SWEEPS, context)
        moments = pilot[
            pilot[:, 0] > -math.inf, 1 + _STORED_PARTICLES_PER_RUN * self.updates_per_sweep :
        ]
        means, variances = np.split(moments.T, 2)
        diagnostics = compute_r_hat(means, variances, particle_count)
        # At the worst node, the correlation between two particles of one run.
        correlation = len(means.T) / diagnostics.effective_sample_size
        samples_per_run = min(
            max(_MAX_VARIANCE_INFLATION / correlation, 1), max(context.sample_count, 1) / _MIN_RUNS
        )
        block = partial(
            self._sample_block,
            particle_count,
            math.log(samples_per_run) - LogMean.from_logs(pilot[:, 0]).log_value,
        )
        details = diagnostics._replace(
            effective_sample_size=context.sample_count / (1 + samples_per_run * correlation)
        )._asdict()
        updates = self.updates_per_sweep * (
            1 + _FINAL_SWEEPS + len(self._get_stage_ends(particle_count)) // 2
        )
        return SamplingPlan(
            "smc",
            block,
            samples_per_run,
            self._estimate_sampling_cost(particle_count),
            updates,
            details,
        )

    def _run_pilot(
        self, estimator: CountEstimator, sweep_count: int, context: SamplingContext
    ) -> tuple[int, np.ndarray]:
        particle_count, pilot = tune_resolution(
            estimator._replace(run_block=partial(self._run_pilot_block, sweep_count)), context
        )
        stored_particles = pilot[
            pilot[:, 0] > -math.inf, 1 : 1 + _STORED_PARTICLES_PER_RUN * self.updates_per_sweep
        ]
        if has_missed_phase(
            self.palette, stored_particles.reshape(-1, self.updates_per_sweep).T, context.generator
        ):
            raise ConvergenceError("all sequential Monte Carlo runs miss a phase")
        return particle_count, pilot

    def _run_particles(
        self, particle_count: int, generator: np.random.Generator, cancel_flag: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Return the logarithm of one unbiased estimate, and the particles (invalid if it is 0)."""
        state = np.zeros((self.updates_per_sweep, particle_count), np.int32)
        log_count, colored_count = float(np.log(self.palette.sizes).sum()), 0
        chain = KempeDynamics(self.palette)
        for stage_end in self._get_stage_ends(particle_count):
            while colored_count < stage_end:
                weights = np.ones(particle_count)
                colored_count = chain.extend(
                    state, (draw_key(generator), colored_count, stage_end), weights, 0, cancel_flag
                )
                if cancel_flag[CANCEL_INDEX] or not weights.any():
                    return -math.inf, state
                log_count += math.log(weights.mean())
                _resample(state[:colored_count], weights, generator.random())
            if colored_count < self.updates_per_sweep:
                chain.advance(state[:colored_count], draw_key(generator), 1, cancel_flag)
        return log_count, state

    def _count_block(
        self, particle_count: int, stream: np.uint64, cancel_flag: np.ndarray
    ) -> np.ndarray:
        return np.array(
            [[self._run_particles(particle_count, np.random.default_rng(stream), cancel_flag)[0]]]
        )

    def _run_pilot_block(
        self, sweep_count: int, particle_count: int, key: np.uint64, cancel_flag: np.ndarray
    ) -> np.ndarray:
        """Return one row: the log estimate, a few particles, and the moments of the observables."""
        generator, chain = np.random.default_rng(key), KempeDynamics(self.palette)
        log_count, state = self._run_particles(particle_count, generator, cancel_flag)
        final_sweeps = sweep_count if log_count > -math.inf else 0
        chain.advance(state, draw_key(generator), final_sweeps, cancel_flag)
        row = [
            np.array([log_count]),
            state[:, generator.choice(particle_count, _STORED_PARTICLES_PER_RUN)].T.ravel(),
        ]
        if sweep_count:
            observables = chain.compute_observables(
                state, select_monitored_nodes(self.palette.arcs.get_degrees()), cancel_flag
            )
            row += [observables.mean(axis=1), observables.var(axis=1, ddof=1)]
        return np.hstack(row)[None]

    def _sample_block(
        self, particle_count: int, log_scale: float, stream: np.uint64, cancel_flag: np.ndarray
    ) -> np.ndarray:
        generator = np.random.default_rng(stream)
        log_count, state = self._run_particles(particle_count, generator, cancel_flag)
        count = int(math.exp(log_count + log_scale) + generator.random())
        chosen = state.take(np.resize(generator.permutation(particle_count), count), axis=1)
        KempeDynamics(self.palette).advance(chosen, draw_key(generator), _FINAL_SWEEPS, cancel_flag)
        return self.extract_samples(chosen)

    @cached_property
    def _min_particle_count(self) -> int:
        arcs, color_count = self.palette.arcs, max(self.palette.color_count, 2)
        earlier_degrees = arcs.select(arcs.indices < arcs.get_row_indices()).get_degrees()
        sizes = self.palette.sizes
        # The relative variance of each node's weight, assuming that its earlier neighbors are
        # independent.
        first_moments = sizes * (1 - 1 / color_count) ** earlier_degrees
        second_moments = (
            sizes * (sizes - 1.0) * (1 - 2 / color_count) ** earlier_degrees + first_moments
        )
        variances = np.clip(
            second_moments / np.maximum(first_moments**2, 1e-300) - 1, 0, _MAX_NODE_VARIANCE
        )
        predicted_count = int(_PARTICLES_PER_VARIANCE * variances.sum())
        return _MIN_PARTICLES * (1 + predicted_count // _MIN_PARTICLES)

    def _get_stage_ends(self, particle_count: int) -> list[int]:
        """Return the node index at which each stage ends.

        Needing more particles than predicted indicates hubs, which need more Kempe swaps.
        """
        stage_count = min(
            _MIN_STAGES * max(particle_count // self._min_particle_count, 1), _MAX_STAGES
        )
        return sorted(
            {
                math.ceil(self.updates_per_sweep * stage / stage_count)
                for stage in range(1, stage_count + 1)
            }
        )

    def _estimate_counting_cost(self, particle_count: int) -> float:
        if particle_count * self.updates_per_sweep > MAX_PARTICLE_CELLS:
            raise TooLargeError(
                f"counting these colorings needs about {particle_count:,} particles of "
                f"{self.updates_per_sweep:,} nodes, which exceeds the limit of "
                f"{MAX_PARTICLE_CELLS:,} entries",
                "use more colors, which need fewer particles",
            )
        mcmc_cost = len(self._get_stage_ends(particle_count)) * KempeDynamics(
            self.palette
        ).estimate_cost(particle_count)
        return mcmc_cost + 20 * particle_count * self.updates_per_sweep

    def _estimate_sampling_cost(self, particle_count: int) -> float:
        return self._estimate_counting_cost(particle_count) + _FINAL_SWEEPS * KempeDynamics(
            self.palette
        ).estimate_cost(particle_count)


def _get_particle_fraction(particle_count: int) -> float:
    return 1 / particle_count


def _resample(state: np.ndarray, weights: np.ndarray, offset: float) -> None:
    """Resample the columns of `state` in place, by systematic resampling with `weights`."""
    cumulative_weights = weights.cumsum()
    grid_points = (np.arange(len(weights)) + offset) * (cumulative_weights[-1] / len(weights))
    parents = np.searchsorted(
        cumulative_weights[: cumulative_weights.argmax()], grid_points, "right"
    )
    # A particle that survives keeps its column, so that only the others are written.
    dropped_columns = np.flatnonzero(np.bincount(parents, minlength=len(weights)) == 0)
    _copy_columns(state, parents[1:][parents[1:] == parents[:-1]], dropped_columns)


@kernel
def _copy_columns(state: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> None:
    for node in range(len(state)):
        for index in range(len(sources)):
            state[node, np.uint64(targets[index])] = state[node, np.uint64(sources[index])]
