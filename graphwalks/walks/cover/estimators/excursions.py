"""The excursion estimator: one long walk, split at returns to a hub and replayed in random orders.

The segments are i.i.d., so every permutation of them is an equally likely walk, and the mean over
permutations is an unbiased U-statistic. A replay needs only each segment's visited set, as a
bitset, and costs a small fraction of a simulation. The variance is estimated by the infinitesimal
jackknife, and most of it is removed by control variates: the mean segment length is known, and so
are the probability that a segment visits each remote target, and the cover time of a small subset
of the targets.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from graphwalks.core.jit import kernel
from graphwalks.walks.cover.estimators.base import (
    PERTURBED_PROFILE_COUNT,
    Estimator,
    EstimatorResult,
    FallbackError,
    SimulationContext,
)
from graphwalks.walks.cover.estimators.excursion_replay import (
    Replays,
    ReplaySpec,
    predict_replay_steps,
    run_replays,
)
from graphwalks.walks.cover.estimators.excursion_sampler import (
    ExcursionSampler,
    Segments,
    get_bits,
    pack_mask,
)
from graphwalks.walks.cover.problem import CoverProblem, make_point_mass
from graphwalks.walks.cover.reductions.hub_hitting_times import (
    HubHittingTimes,
    estimate_collection_time,
)
from graphwalks.walks.step import LANE_COUNT

# Segments per cover time. More reduce the variance little and cost memory and replays; below the
# minimum there is no gain over direct simulation.
_SEGMENTS_PER_COVER, _MIN_SEGMENTS_PER_COVER = 12, 5
# A pilot pool with too many segments per cover time is discarded, above a limit that depends on
# whether it took more than this many steps.
_CHEAP_PILOT_STEPS, _MAX_SEGMENTS_PER_COVER = 1e6, frozendict({False: 24, True: 64})
_PILOT_SEGMENTS, _MAX_PILOT_SEGMENTS = 96, 192
_PILOT_REPLAYS, _INITIAL_REPLAYS = 128, 2000
_MIN_INITIAL_SEGMENTS, _POOL_SEGMENTS_PER_INITIAL = 32, 8
# The minimum size of a pool in cover times. Each of its halves must also visit every target.
_MIN_POOL_COVERS = 6
_MAX_POOL_BYTES, _MAX_POOL_SEGMENTS = 4e8, 200_000
# The variance estimate of a small pool is imprecise and mostly of second order, so the pool's
# growth factor is limited.
_MAX_GROWTH_FACTOR, _SMALL_POOL_IN_COVERS = 4, 40
# The fraction of the allowed variance that is allotted to the replays.
_REPLAY_VARIANCE_FRACTION = 0.15
# The fraction of the allowed error that is allotted to the subset's cover time, and its limit.
_SUBSET_ERROR_FRACTION, _MAX_SUBSET_ERROR_FRACTION = 0.65, 0.85
# The subset's coefficient is near 1. A fit outside this range is noise.
_SUBSET_SLOPE_RANGE = 0.5, 1.5
# A bias below this fraction of the allowed error is not worth a solve.
_NEGLIGIBLE_FRACTION = 0.1
# The control variates weight each target by its probability of being unvisited at these fractions
# of the cover time.
_CONTROL_TIMES = np.array([0.35, 0.5, 0.7, 1.0, 1.4, 2.0])
_MAX_CONTROL_TARGETS = 20_000
# For one target, the second-order variance is 2 / cover_count times the first-order variance; the
# factor is larger for many.
_SECOND_ORDER_FACTOR = 3
# The jackknife variance has a relative error of about 20%, and the stopping rule selects low
# values.
_VARIANCE_SAFETY_FACTOR = 1.15


class TargetSubset(NamedTuple):
    """A few of the targets, and an independent estimator of their cover time."""

    indices: np.ndarray
    estimator: Estimator


class _PoolEstimate(NamedTuple):
    """The estimate from one pool, in units of the mean segment length.

    With a subset, `value` lacks the term `subset_slope` times the subset's cover time.
    """

    value: float
    subset_slope: float
    pool_variance: float
    initial_variance: float
    replay_variance: float
    """The variance of a single replay."""
    max_saving: float
    """The largest decrease in the mean of the replays that start with one segment of the pool."""
    replays: Replays

    @property
    def variance(self) -> float:
        replay_count = len(self.replays.times)
        return self.pool_variance + self.initial_variance + self.replay_variance / replay_count


class ExcursionEstimator:
    """The excursion estimator. It raises `FallbackError` if its cost would exceed `cost_limit`.

    ``build_subset(cost_limit)`` returns a control variate, or None if that costs more steps.
    """

    def __init__(
        self,
        problem: CoverProblem,
        hub_times: HubHittingTimes,
        context: SimulationContext,
        cost_limit: float,
        build_subset: Callable[[float], TargetSubset | None] = lambda _: None,
    ) -> None:
        self._problem = problem
        self._hub_times = hub_times
        self._context = context
        self._cost_limit = cost_limit
        self._build_subset = build_subset
        self._subset: TargetSubset | None = None
        self._pool: Segments
        self._segments_per_cover: float
        self._target_bits = pack_mask(problem.distinct_targets)
        # A segment has two bitsets; a third is allowed for the order of visits.
        self._max_segments = int(
            min(_MAX_POOL_BYTES / (3 * self._target_bits.nbytes), _MAX_POOL_SEGMENTS)
        )
        self._sample_pilot_pool()
        if self._segments_per_cover < _MIN_SEGMENTS_PER_COVER:
            raise FallbackError
        self._grow_pool(_MIN_POOL_COVERS * self._segments_per_cover / len(self._pool))
        while (self._target_bits & ~self._find_well_sampled_states()).any():
            self._grow_pool(1.5)
        self._control_targets, self._control_weights, self._control_means = (
            self._build_control_variates()
        )

    def estimate(self, distribution: np.ndarray, elapsed: float) -> EstimatorResult:
        context, sampler = self._context, self._sampler
        initial_segments = None
        if distribution[self._hub_times.hub] < 1:
            count = max(len(self._pool) // _POOL_SEGMENTS_PER_INITIAL, _MIN_INITIAL_SEGMENTS)
            initial_segments = sampler.sample_initial_segments(
                distribution, count, self._cost_limit
            )
        result, initial_segments, subset_time, (max_variance, variance_floor) = self._converge_pool(
            distribution, initial_segments, elapsed
        )
        # If one pool reaches the memory limit, average further pools of the same size.
        pools = [result]
        while (
            variance := max(np.mean([pool.variance for pool in pools]), variance_floor) / len(pools)
        ) > max_variance:
            context.require_steps(
                (variance / max_variance - 1) * len(pools) * self._pool.steps, self._cost_limit
            )
            self._pool = sampler.sample_segments(len(self._pool), self._cost_limit)
            initial_segments = initial_segments and sampler.sample_initial_segments(
                distribution, len(initial_segments), self._cost_limit
            )
            pools.append(
                self._evaluate_pool(distribution, initial_segments, len(result.replays.times))
            )
        value, slope = np.mean([(pool.value, pool.subset_slope) for pool in pools], axis=0)
        last_probabilities = np.mean([pool.replays.last_probabilities for pool in pools], axis=0)
        return EstimatorResult(
            elapsed + sampler.mean_length * float(value + slope * subset_time[0]),
            sampler.mean_length * math.hypot(math.sqrt(variance), slope * subset_time[1]),
            sum(len(pool.replays.times) for pool in pools),
            "reshuffled excursions",
            last_probabilities[: len(distribution)],
        )

    def compute_profiles(self) -> np.ndarray:
        """Compute the profile from the pool, since time reversal preserves visited sets.

        Each perturbed row uses a random half of the pool, which deviates by one standard error.
        """
        hub_times, context = self._hub_times, self._context
        size, generator = len(hub_times.stationary), context.generator
        with context.scale_rtol(math.sqrt(3)):
            result = self._converge_pool(make_point_mass(size, hub_times.hub), None, 0)[0]
        pool, replay_count = self._pool, max(len(result.replays.times), _INITIAL_REPLAYS)
        # Backwards from a uniform time, a segment is a stationary walk that ends at the hub.
        weights = pool.spans * (pool.checkpoint_times < pool.lengths)
        chosen = generator.choice(
            len(pool), min(len(pool), replay_count), p=weights / weights.sum()
        )
        spec = ReplaySpec(
            pool,
            Segments.from_visited(pool.partial_visited[chosen]),
            self._target_bits,
            context.draw_key(),
            is_reversed=True,
        )
        source = run_replays(spec, replay_count, context).last_probabilities
        profile, sources = hub_times.solve_poisson_equation(source[None, :size]), []
        # No start's profile exceeds its hitting time of the hub, which bounds the regret.
        max_regret = (hub_times.times_to_hub.max() - profile.max()) / self._sampler.mean_length
        if max_regret < _NEGLIGIBLE_FRACTION * context.compute_max_error(self._segments_per_cover):
            return profile
        for _ in range(PERTURBED_PROFILE_COUNT // 2):
            for half in np.array_split(generator.permutation(len(pool)), 2):
                spec = spec._replace(stream_key=context.draw_key(), pool_indices=half)
                sources.append(run_replays(spec, replay_count // 4, context).last_probabilities)
        return np.vstack([profile, hub_times.solve_poisson_equation(np.array(sources)[:, :size])])

    def _sample_pilot_pool(self) -> None:
        """Choose the number of excursions per segment, and sample a pool that covers."""
        hub_times, context = self._hub_times, self._context
        return_count = (
            hub_times.predict_cover_time(self._problem.targets)
            * hub_times.visit_rates[hub_times.hub]
            / _SEGMENTS_PER_COVER
        )
        while True:
            self._sampler = sampler = ExcursionSampler(
                self._problem, hub_times, context, max(round(return_count), 1)
            )
            context.require_steps(sampler.steps_per_segment * _PILOT_SEGMENTS, self._cost_limit)
            self._pool = sampler.sample_segments(_PILOT_SEGMENTS, self._cost_limit)
            if not self._is_covered():
                self._grow_pool(_MAX_PILOT_SEGMENTS / _PILOT_SEGMENTS)
            if not self._is_covered():
                return_count = 8 * sampler.return_count
                continue
            spec = ReplaySpec(self._pool, None, self._target_bits, context.draw_key())
            count = run_replays(spec, _PILOT_REPLAYS, context).segments_per_cover
            self._segments_per_cover = count
            is_expensive = self._pool.steps > _CHEAP_PILOT_STEPS
            if count <= _MAX_SEGMENTS_PER_COVER[is_expensive] and (
                count >= _MIN_SEGMENTS_PER_COVER + 1 or sampler.return_count == 1
            ):
                return
            return_count = sampler.return_count * count / _SEGMENTS_PER_COVER

    def _converge_pool(
        self, distribution: np.ndarray, initial_segments: Segments | None, elapsed: float
    ) -> tuple[_PoolEstimate, Segments | None, tuple[float, float], tuple[float, float]]:
        """Add segments and replays until `rtol` is met, or the pool reaches the memory limit.

        Returns the estimate; the initial segments; the subset's cover time and its standard error;
        and the allowed variance and the variance floor of the estimate.
        """
        context, sampler, replay_count = self._context, self._sampler, _INITIAL_REPLAYS
        subset_time, offset = (0.0, 0.0), elapsed / sampler.mean_length
        while True:
            result = self._evaluate_pool(distribution, initial_segments, replay_count)
            slope = result.subset_slope
            max_error = context.compute_max_error(offset + result.value + slope * subset_time[0])
            if self._subset is not None and not (
                subset_time[0] and slope * subset_time[1] < _MAX_SUBSET_ERROR_FRACTION * max_error
            ):
                with context.scale_rtol(_SUBSET_ERROR_FRACTION / max(slope, 1)):
                    known = self._subset.estimator.estimate(distribution, elapsed)
                subset_time = (
                    known.value / sampler.mean_length - offset,
                    known.standard_error / sampler.mean_length,
                )
                max_error = context.compute_max_error(
                    offset + result.value + slope * subset_time[0]
                )
            max_variance = max(max_error**2 - (slope * subset_time[1]) ** 2, max_error**2 / 10)
            variance_floors = self._compute_variance_floors(result, initial_segments, max_error)
            # The subset saves most of the steps that the variance would otherwise require.
            missing_steps = self._pool.steps * (result.pool_variance / max_variance - 1)
            if missing_steps > 0 and self._subset is None:
                self._subset = self._build_subset(missing_steps / 2)
                if self._subset is not None:
                    continue
            growth_factors = self._compute_growth_factors(
                result, initial_segments, max_variance, variance_floors
            )
            # The noise of the jackknife is about twice the replay variance times this factor.
            noise_factor = result.replays.segments_per_cover / math.sqrt(
                len(self._pool) * growth_factors[0]
            )
            expected_variance = max(result.variance / growth_factors[0] ** 1.5, max_variance)
            required_replays = math.ceil(
                max(1 / _REPLAY_VARIANCE_FRACTION, 12 * noise_factor)
                * result.replay_variance
                / expected_variance
            )
            is_pool_full = len(self._pool) >= self._max_segments
            if is_pool_full:
                growth_factors = 1, growth_factors[1]
            replay_count = len(result.replays.times)
            if (
                growth_factors == (1, 1)
                and replay_count >= 0.7 * required_replays
                and (result.variance <= max_variance or is_pool_full)
            ):
                return result, initial_segments, subset_time, (max_variance, max(variance_floors))
            self._grow_pool(growth_factors[0])
            if initial_segments is not None and growth_factors[1] > 1:
                extra_count = math.ceil(len(initial_segments) * (growth_factors[1] - 1))
                if len(initial_segments) + extra_count > self._max_segments:
                    raise context.make_budget_error(
                        "the time to first reach the hub has too high a variance for "
                        f"rtol={context.rtol:.3g}"
                    )
                initial_segments += sampler.sample_initial_segments(
                    distribution, extra_count, self._cost_limit
                )
            replay_count = max(
                required_replays,
                math.ceil(1.3 * replay_count) if growth_factors == (1, 1) else _INITIAL_REPLAYS,
            )

    def _is_covered(self) -> bool:
        return not (self._target_bits & ~np.bitwise_or.reduce(self._pool.visited)).any()

    def _find_well_sampled_states(self) -> np.ndarray:
        """Return the bitset of the states that each half of the pool visits."""
        visited = self._pool.visited
        return np.bitwise_or.reduce(visited[::2]) & np.bitwise_or.reduce(visited[1::2])

    def _grow_pool(self, factor: float) -> None:
        size = len(self._pool)
        extra_count = min(math.ceil(size * factor), max(self._max_segments, size + 1)) - size
        if extra_count > 0:
            # Fewer segments would leave most lanes idle, and take nearly as long.
            extra_count = max(extra_count, LANE_COUNT)
            self._pool += self._sampler.sample_segments(extra_count, self._cost_limit)

    def _compute_variance_floors(
        self, result: _PoolEstimate, initial_segments: Segments | None, max_error: float
    ) -> tuple[float, float]:
        """Return the squared errors from events too rare for the pool and the initial segments.

        N segments easily miss an event of probability 1/N, which adds at most the maximum hitting
        time of the hub. That takes a solve. But the stationary distribution gives the fraction of
        time in the states that the pool lacks, and if it is negligible, every trap was sampled.
        """
        hub_times, pool, segments_per_cover = self._hub_times, self._pool, self._segments_per_cover
        target_index, states = self._problem.target_index, np.arange(len(hub_times.stationary))
        is_sampled = get_bits(self._find_well_sampled_states(), states)
        if target_index is not None:
            is_sampled &= np.bincount(target_index, minlength=len(states)) == 1
        pool_error = segments_per_cover * float(hub_times.stationary[~is_sampled].sum())
        tail_bound = float(pool.lengths.max())
        # A start can lead to a trap whose stationary mass is negligible.
        if (
            hub_times.is_exact
            or pool_error > _NEGLIGIBLE_FRACTION * max_error
            or (initial_segments is not None and not is_sampled.all())
        ):
            tail_bound = float(hub_times.times_to_hub.max()) / self._sampler.mean_length
            pool_error = tail_bound * segments_per_cover / len(pool)
        if initial_segments is None:
            return pool_error**2, 0.0
        # A rare initial segment may also miss targets that the others visit, or visit more.
        missed_time = max(segments_per_cover - result.replays.segments_per_cover, 0)
        saved_time = min(2 * result.max_saving, result.replays.segments_per_cover)
        initial_error = max(tail_bound + missed_time, saved_time) / len(initial_segments)
        return pool_error**2, initial_error**2

    def _compute_growth_factors(
        self,
        result: _PoolEstimate,
        initial_segments: Segments | None,
        max_variance: float,
        variance_floors: tuple[float, float],
    ) -> tuple[float, float]:
        """Return the cheapest growth factors of the pool and of the initial segments."""
        variances = np.array([result.pool_variance, result.initial_variance])
        replay_steps = predict_replay_steps(len(self._target_bits))
        costs = np.array(
            [
                self._pool.steps,
                initial_segments.steps + 10 * replay_steps * len(initial_segments)
                if initial_segments
                else 1,
            ]
        )
        growth_factors = np.ones(2)
        sampling_variance = (1 - _REPLAY_VARIANCE_FRACTION) * max_variance
        if variances.sum() > sampling_variance:
            growth_factors = (
                np.sqrt(variances / costs)
                * np.sqrt(variances * costs).sum()
                / (0.95 * sampling_variance)
            )
            if len(self._pool) < _SMALL_POOL_IN_COVERS * self._segments_per_cover:
                growth_factors = np.minimum(growth_factors**0.75, _MAX_GROWTH_FACTOR)
            elif growth_factors[0] > _MAX_GROWTH_FACTOR:
                growth_factors[0] = max(growth_factors[0] ** 0.75, _MAX_GROWTH_FACTOR)
            growth_factors[variances.argmax()] = max(growth_factors[variances.argmax()], 1.2)
        floor_growths = np.sqrt(np.array(variance_floors) / max_variance)
        growth_factors = np.maximum(
            growth_factors, np.where(floor_growths > 1, 1.3 * floor_growths, 1)
        )
        self._context.require_steps(float((growth_factors - 1) @ costs), self._cost_limit)
        return float(growth_factors[0]), float(growth_factors[1])

    def _build_control_variates(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the rarest states, their control weights, and the expected sums per segment."""
        problem, hub_times = self._problem, self._hub_times
        size = len(problem.chain)
        # A group's probability of a visit is unknown, so the states outside groups represent it.
        is_singleton = np.bincount(problem.representatives, minlength=size) == 1
        candidate_mask = problem.targets if is_singleton.all() else is_singleton
        control_targets = np.flatnonzero(candidate_mask & (np.arange(size) != hub_times.hub))
        if not hub_times.is_exact or not len(control_targets):
            return control_targets[:0], np.zeros((0, 0)), np.zeros(0)
        commute_times = hub_times.commute_times[control_targets]
        # An excursion visits a state with probability (mean return time of the hub) / (commute
        # time).
        probabilities = 1 / (hub_times.visit_rates[hub_times.hub] * commute_times)
        rates = -self._sampler.return_count * np.log1p(-np.minimum(probabilities, 1 - 1e-9))
        rarest = np.argsort(rates, kind="stable")[:_MAX_CONTROL_TARGETS]
        exponents = (rates[rarest] - rates.min()) * estimate_collection_time(1 / rates)
        # Beyond this exponent, even the slowest-decaying weights are below 1% of the largest.
        rarest, exponents = rarest[exponents < 13], exponents[exponents < 13]
        weights = np.exp(-np.outer(exponents, _CONTROL_TIMES))
        return control_targets[rarest], weights, -np.expm1(-rates[rarest]) @ weights

    def _evaluate_pool(
        self, distribution: np.ndarray, initial_segments: Segments | None, replay_count: int
    ) -> _PoolEstimate:
        pool, context, subset = self._pool, self._context, self._subset
        context.require_steps(
            replay_count * predict_replay_steps(len(self._target_bits)), self._cost_limit
        )
        spec = ReplaySpec(pool, initial_segments, self._target_bits, context.draw_key())
        runs = [run_replays(spec, replay_count, context)]
        if subset is not None:
            subset_spec = ReplaySpec(
                pool.select_states(subset.indices),
                initial_segments and initial_segments.select_states(subset.indices),
                pack_mask(np.ones(len(subset.indices), np.bool_)),
                spec.stream_key,
            )
            runs.append(run_replays(subset_spec, replay_count, context))
        segments_per_cover = runs[0].segments_per_cover
        if initial_segments is None:
            self._segments_per_cover = segments_per_cover
        # Axes: all targets or the subset; half of the replays; segment. Replays sample without
        # replacement, which shrinks each influence.
        influences = np.array([run.influences for run in runs])
        influences /= 1 - segments_per_cover / len(pool)
        influences -= influences.mean(axis=2, keepdims=True)
        residuals, leverages = _regress_on_controls(self._compute_controls(), influences)
        coefficients = np.ones(1) if subset is None else np.array([1, -_fit_slope(residuals)])

        all_times = np.array([run.times for run in runs])
        values, replay_variance = all_times.mean(axis=1), float((coefficients @ all_times).var())
        initial_variance = 0.0
        if initial_segments is not None:
            values, initial_variance = self._average_initial_segments(
                distribution, initial_segments, all_times, coefficients
            )
            initial_variance = max(initial_variance - replay_variance / all_times.shape[1], 0)
        for index, value in enumerate(values):
            # The cover time is inversely proportional to the visit probabilities. A linear
            # correction would underestimate it by `_SECOND_ORDER_FACTOR` times the explained
            # variance over the value, of which the division restores one.
            shift = float(leverages @ influences[index].mean(axis=0))
            values[index] = value - shift
            if value > 2 * abs(shift):
                explained = _compute_explained_variance(influences[index], residuals[index])
                values[index] = (
                    value / (1 + shift / value) + (_SECOND_ORDER_FACTOR - 1) * explained / value
                )

        net_influences = np.tensordot(coefficients, influences, 1)
        net_residuals = np.tensordot(coefficients, residuals, 1)
        explained = _compute_explained_variance(net_influences, net_residuals)
        second_order_variance = explained * _SECOND_ORDER_FACTOR * segments_per_cover / len(pool)
        # The factor in the correction above depends on the targets, so it is uncertain.
        second_order_variance += (2 * explained / values[0]) ** 2 if explained else 0
        fit_variance = float(leverages**2 @ net_residuals.mean(axis=0) ** 2)
        if subset is not None:
            # The fitted slope leaves a bias, of the order of the variance that the subset removes.
            fit_variance += (_compute_variance(influences[1]) / values[0]) ** 2
        residual_variance = _VARIANCE_SAFETY_FACTOR * _compute_variance(net_residuals)
        max_saving = -net_influences.mean(axis=0).min() * len(pool) / max(segments_per_cover, 1)
        return _PoolEstimate(
            float(coefficients @ values),
            -float(coefficients[1:].sum()),
            residual_variance + second_order_variance + fit_variance,
            initial_variance,
            replay_variance,
            float(max_saving),
            runs[0],
        )

    def _compute_controls(self) -> np.ndarray:
        """Return one row of control variates per segment. Their true means are 0."""
        pool = self._pool
        sums = np.zeros((len(pool), len(self._control_means)))
        _sum_control_weights(pool.visited, self._control_targets, self._control_weights, sums)
        # A late checkpoint lowers a segment's contribution, more so if it often ends a replay.
        checkpoint_offsets = (pool.checkpoint_times - pool.spans / 2) * np.minimum(pool.lengths, 2)
        return np.column_stack([pool.lengths - 1, checkpoint_offsets, sums - self._control_means])

    def _average_initial_segments(
        self,
        distribution: np.ndarray,
        initial_segments: Segments,
        times: np.ndarray,
        coefficients: np.ndarray,
    ) -> tuple[np.ndarray, float]:
        """Average each row of `times` over the initial segments, with their length as a control.

        Also returns the variance of the combination of the averages with `coefficients`.
        """
        hub_times, count = self._hub_times, len(initial_segments)
        indices = np.arange(times.shape[1]) % count
        terms = (
            np.array([np.bincount(indices, row) for row in times]) / np.bincount(indices) / count
        )
        lengths = np.zeros((count, 0))
        if hub_times.is_exact and not distribution[hub_times.hub]:
            mean_length = distribution @ hub_times.times_to_hub / self._sampler.mean_length
            lengths = initial_segments.lengths[:, None] - mean_length
        centered = terms - terms.mean(axis=1, keepdims=True)
        residuals, leverages = _regress_on_controls(lengths, centered)
        variance = float((1 + leverages**2) @ (coefficients @ residuals) ** 2)
        return terms.sum(axis=1) - centered @ leverages, variance * count / (count - 2)


def _compute_variance(halves: np.ndarray) -> float:
    """Return the inner product of two rows of influences, whose noise is independent."""
    return max(float(halves[0] @ halves[1]), 0)


def _compute_explained_variance(influences: np.ndarray, residuals: np.ndarray) -> float:
    return max(_compute_variance(influences) - _compute_variance(residuals), 0)


def _fit_slope(residuals: np.ndarray) -> float:
    """Regress the influences for all targets on those for the subset, across the two halves."""
    covariance = float((residuals[0] * residuals[1, ::-1]).sum()) / 2
    variance = _compute_variance(residuals[1])
    return float(np.clip(covariance / variance, *_SUBSET_SLOPE_RANGE)) if variance else 1.0


def _regress_on_controls(
    controls: np.ndarray, influences: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Regress the last axis of the centered `influences` on `controls`, whose true means are 0.

    Returns the residuals, and leverages whose product with the influences is the error that the
    sample means of the controls explain.
    """
    means, scales = controls.mean(axis=0), controls.std(axis=0)
    varying_mask = scales > 1e-9 * np.abs(controls).max(axis=0, initial=0)
    if not varying_mask.any():
        return influences, np.zeros(len(controls))
    standardized = (controls - means)[:, varying_mask] / scales[varying_mask]
    # Nearly collinear controls would only fit noise.
    inverse = np.linalg.pinv(standardized, rcond=3e-3)
    leverages = len(controls) * (means[varying_mask] / scales[varying_mask]) @ inverse
    return influences - influences @ inverse.T @ standardized.T, leverages


@kernel
def _sum_control_weights(
    visited: np.ndarray, control_targets: np.ndarray, weights: np.ndarray, sums: np.ndarray
) -> None:
    for segment in range(len(visited)):
        for k in range(len(control_targets)):
            if visited[segment, control_targets[k] >> 6] >> np.uint64(
                control_targets[k] & 63
            ) & np.uint64(1):
                for j in range(weights.shape[1]):
                    sums[segment, j] += weights[k, j]
