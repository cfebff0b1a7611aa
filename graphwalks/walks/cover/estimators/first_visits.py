"""The first-visit estimator: sample only the order of first visits, and skip the steps between.

Each state is eliminated when it is first visited, by state reduction on the front of unvisited
neighbors. That gives the exact distribution of the next new state and the exact mean time until
it. The method suits graphs of low pathwidth, whose front stays small, and small stiff chains.
"""

import math
from typing import NamedTuple

import numpy as np

from graphwalks.core.csr import Arcs
from graphwalks.core.jit import is_cancelled, kernel
from graphwalks.core.runner import PROGRESS_INDEX, run_interruptibly
from graphwalks.core.splitmix import GOLDEN_GAMMA, derive_stream, scramble, to_uniform
from graphwalks.solvers.linear import compute_pairwise_times
from graphwalks.walks.cover.estimators.base import (
    EstimatorResult,
    FallbackError,
    SimulationContext,
    compute_error_and_trial_count,
)
from graphwalks.walks.cover.problem import CoverProblem
from graphwalks.walks.cover.reductions.hub_hitting_times import HubHittingTimes
from graphwalks.walks.cover.worst_start import (
    compute_sampled_profiles,
    reverse_problem,
    sample_stationary_starts,
)

# A front of this many states takes 128 MB.
_MAX_FRONT_SIZE = 4000
# Multiplications that take as long as one step; and the fixed cost of a first visit, in
# multiplications.
_OPERATIONS_PER_STEP, _OPERATIONS_PER_VISIT = 6, 100
_PILOT_TRIALS, _TYPICAL_VARIATION = 32, 0.2
# More trials improve `last_seen`, so up to this many run while their total steps stay below this.
_CHEAP_TRIALS, _CHEAP_STEPS = 4000, 1e7
# The profile takes as many trials as a mean with this coefficient of variation.
_PROFILE_VARIATION = 0.1
# A trial is charged at least this many steps, which bounds the memory of the results.
_MIN_STEPS_PER_TRIAL = 2000
# Up to this ratio of tail bound to cover time, more trials are cheaper than importance sampling.
_MAX_UNTILTED_TAIL_RATIO = 3
# All-pairs hitting times on this many states take a few seconds.
_MAX_TILTED_STATES = 3000


class _JumpTables(NamedTuple):
    """A jump chain in both directions, with its mean holding times and its targets."""

    indptr: np.ndarray
    neighbors: np.ndarray
    probabilities: np.ndarray
    """Real part: the jump to the neighbor. Imaginary part: the jump from the neighbor."""
    holding_times: np.ndarray
    target_index: np.ndarray
    target_mask: np.ndarray


class _Tilt(NamedTuple):
    """Importance sampling data: all-pairs hitting times, and each row's descending order."""

    times: np.ndarray
    order: np.ndarray
    typical_time: float
    """The cover time of a walk with no rare transition."""


_NO_TILT = _Tilt(np.zeros((0, 0)), np.zeros((0, 0), np.int32), 0.0)


class FirstVisitEstimator:
    """The first-visit estimator. It raises `FallbackError` if a trial exceeds `max_trial_steps`."""

    def __init__(
        self,
        problem: CoverProblem,
        hub_times: HubHittingTimes,
        context: SimulationContext,
        max_trial_steps: float,
    ) -> None:
        self._problem, self._hub_times, self._context = problem, hub_times, context
        self._tables = _build_jump_tables(problem)
        shared = self._tables, _NO_TILT, np.array([hub_times.hub]), context.draw_key()
        max_operations = (
            min(max_trial_steps, context.remaining_steps / _PILOT_TRIALS) * _OPERATIONS_PER_STEP
        )
        *_, operation_count = run_interruptibly(
            _run_batch, (*shared, max_operations), 0, 1, cost=max_operations / _OPERATIONS_PER_STEP
        )
        if operation_count < 0:
            raise FallbackError
        self._steps_per_trial = operation_count / _OPERATIONS_PER_STEP
        self.cost = self._steps_per_trial * max(
            context.predict_trial_count(_TYPICAL_VARIATION), _PILOT_TRIALS
        )

    def estimate(self, distribution: np.ndarray, elapsed: float) -> EstimatorResult:
        context, hub_times = self._context, self._hub_times
        tail_bound = (
            hub_times.times_to_hub.max() + hub_times.times_from_hub[self._problem.targets].max()
        )
        tilt, min_trials = _NO_TILT, min(_CHEAP_TRIALS, _CHEAP_STEPS / self._steps_per_trial)
        times, last_visited, weights = self._sample_trials(tilt, distribution, _PILOT_TRIALS)
        if (
            tail_bound > _MAX_UNTILTED_TAIL_RATIO * (elapsed + times.mean())
            and len(distribution) <= _MAX_TILTED_STATES
        ):
            # The median is 0 if most starts are in the only target.
            typical_time = float(np.median(times) or self._tables.holding_times.min())
            tilt = _build_tilt(self._tables, typical_time)
            times, last_visited, weights = self._sample_trials(tilt, distribution, _PILOT_TRIALS)
        while True:
            mean_time = elapsed + float(times.mean())
            # With importance sampling, a rare trial contributes at most about one cover time.
            effective_tail_bound = (
                min(tail_bound, mean_time) if tilt is not _NO_TILT else tail_bound
            )
            error, required_trials = compute_error_and_trial_count(
                context, times, elapsed, effective_tail_bound, min_trials
            )
            if required_trials <= len(times):
                break
            if (
                effective_tail_bound > _MAX_UNTILTED_TAIL_RATIO * mean_time
                and required_trials * self._steps_per_trial > context.remaining_steps
            ):
                raise context.make_convergence_error(mean_time)
            # The variance from few trials is imprecise, so a large trial count is reached in two
            # rounds.
            required_trials = (
                required_trials // 2
                if required_trials > max(16 * len(times), 2 * min_trials)
                else required_trials
            )
            trial_count = required_trials - len(times)
            context.require_steps(trial_count * max(self._steps_per_trial, _MIN_STEPS_PER_TRIAL))
            batch = self._sample_trials(tilt, distribution, trial_count)
            times, last_visited, weights = map(
                np.append, (times, last_visited, weights), batch, strict=True
            )
        last_weights = np.bincount(last_visited, weights, len(distribution))
        return EstimatorResult(
            mean_time, error, len(times), "orders of discovery", last_weights / last_weights.sum()
        )

    def compute_profiles(self) -> np.ndarray:
        problem, context = self._problem, self._context
        reverse = reverse_problem(problem)
        tables = self._tables if reverse is problem else _build_jump_tables(reverse)
        trial_count = max(
            context.predict_trial_count(_PROFILE_VARIATION),
            min(_CHEAP_TRIALS, _CHEAP_STEPS / self._steps_per_trial) / 2,
            32,
        )
        context.require_steps(trial_count * max(self._steps_per_trial, _MIN_STEPS_PER_TRIAL))
        starts = sample_stationary_starts(self._hub_times, context, math.ceil(trial_count))
        last_visited = self._run_trials(tables, _NO_TILT, starts, len(starts))[1]
        return compute_sampled_profiles(self._hub_times, last_visited)

    def _sample_trials(
        self, tilt: _Tilt, distribution: np.ndarray, trial_count: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Run trials from `distribution`, with importance sampling of the starts if tilted."""
        start_ratios = np.ones(len(distribution))
        if tilt is not _NO_TILT:
            start_ratios = tilt.times.max(
                axis=1, where=self._tables.target_mask, initial=tilt.typical_time
            )
            start_ratios /= distribution @ start_ratios
        starts = self._context.sample_starts(distribution * start_ratios, trial_count)
        times, last_visited, weights = self._run_trials(self._tables, tilt, starts, trial_count)
        return times / start_ratios[starts], last_visited, weights / start_ratios[starts]

    def _run_trials(
        self, tables: _JumpTables, tilt: _Tilt, starts: np.ndarray, trial_count: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each trial's time, last target and likelihood ratio."""
        context = self._context
        context.require_steps(trial_count * self._steps_per_trial)
        shared = (
            tables,
            tilt,
            starts,
            context.draw_key(),
            context.remaining_steps * _OPERATIONS_PER_STEP,
        )
        times, last_visited, weights, operation_counts = zip(
            *context.runner.run(_run_batch, shared, trial_count, cost=self._steps_per_trial),
            strict=True,
        )
        if min(operation_counts) < 0:
            raise FallbackError
        context.record_steps(sum(operation_counts) // _OPERATIONS_PER_STEP)
        return np.concatenate(times), np.concatenate(last_visited), np.concatenate(weights)


def _build_jump_tables(problem: CoverProblem) -> _JumpTables:
    rates = problem.chain.rates
    exit_rates = rates.sum_rows()
    jumps = rates.divide_rows(exit_rates).tocsr()
    bidirectional = Arcs.wrap_csr(jumps + 1j * jumps.T)
    target_index = (
        np.arange(rates.size, dtype=np.uint32)
        if problem.target_index is None
        else problem.target_index
    )
    return _JumpTables(*bidirectional, 1 / exit_rates, target_index, problem.distinct_targets)


def _build_tilt(tables: _JumpTables, typical_time: float) -> _Tilt:
    times = compute_pairwise_times(
        Arcs(tables.indptr, tables.neighbors, tables.probabilities.real).tocsr().toarray(),
        tables.holding_times,
    )
    # A group is visited no later than its nearest member.
    np.minimum.at(times.T, tables.target_index, times.T.copy())
    return _Tilt(times, np.argsort(-times, axis=1).astype(np.int32), typical_time)


def _run_batch(
    shared: tuple[_JumpTables, _Tilt, np.ndarray, np.uint64, float],
    first: int,
    stop: int,
    cancel_flag: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    tables, tilt, starts, key, max_operations = shared
    size, trial_count = len(tables.holding_times), stop - first
    max_front_size = min(size, _MAX_FRONT_SIZE)
    results = np.zeros(trial_count), np.zeros(trial_count, np.int64), np.zeros(trial_count)
    front, front_states = np.empty((max_front_size, max_front_size)), np.empty(size, np.int64)
    pivot_row = np.empty(max_front_size)
    proposal = np.empty(max_front_size)
    delays = np.empty(max_front_size)
    front_indices = np.empty(size, np.int64)  # Index in the front, or _UNREACHED or _ELIMINATED.
    is_pending = np.empty(size, np.int64)  # 1 for a target that has not been visited.
    cursors = np.empty(size, np.int64)  # Position of the first such target in `tilt.order`.
    operation_count = _sample_first_visits(
        tuple(tables),
        tuple(tilt),
        (starts, key, first, max_operations),
        (front, front_states, pivot_row, proposal, delays),
        (front_indices, is_pending, cursors),
        results,
        cancel_flag,
    )
    return *results, operation_count


_UNREACHED, _ELIMINATED = -1, -2


@kernel
def _sample_first_visits(
    tables: tuple[np.ndarray, ...],
    tilt: tuple,
    parameters: tuple[np.ndarray, np.uint64, int, float],
    front_workspace: tuple[np.ndarray, ...],
    state_workspace: tuple[np.ndarray, ...],
    outputs: tuple[np.ndarray, ...],
    cancel_flag: np.ndarray,
) -> int:
    """Run every trial; return the operation count, or -1 if the front or a trial is too large.

    ``front[i, j]`` is the probability of going from i to j through visited states, and
    ``delays[i]`` the mean time spent in them. If `tilt` is not empty, next states with a large
    remaining hitting time are oversampled and reweighted by the likelihood ratio, so that rare long
    walks are sampled.
    """
    indptr, neighbors, probabilities, holding_times, target_index, target_mask = tables
    hitting_times, order, typical_time = tilt
    starts, key, first, max_operations = parameters
    front, front_states, pivot_row, proposal, delays = front_workspace
    front_indices, is_pending, cursors = state_workspace
    times, last_visited, weights = outputs
    max_front_size, is_tilted = len(front), len(hitting_times) > 0
    total_operations = 0
    for trial in range(len(times)):
        remaining_count = 0
        for state in range(len(holding_times)):
            front_indices[state] = _UNREACHED
            is_pending[state] = target_mask[state]
            cursors[state] = 0
            remaining_count += target_mask[state]
        current, stream = starts[(first + trial) % len(starts)], derive_stream(key, first + trial)
        front_indices[current], front_states[0], front[0, 0], delays[0] = 0, current, 0, 0
        front_size, operation_count, clock, weight = 1, len(holding_times), 0.0, 1.0
        while True:
            remaining_count -= is_pending[target_index[current]]
            is_pending[target_index[current]] = 0
            if remaining_count == 0:
                break
            pivot_index = front_indices[current]
            for arc in range(indptr[current], indptr[current + 1]):
                neighbor = neighbors[arc]
                if front_indices[neighbor] == _UNREACHED:
                    if front_size == max_front_size:
                        return -1
                    front_indices[neighbor] = front_size
                    front_states[front_size] = neighbor
                    delays[front_size] = 0
                    for j in range(front_size + 1):
                        front[front_size, j] = front[j, front_size] = 0
                    front_size += 1
                if front_indices[neighbor] >= 0:
                    front[pivot_index, front_indices[neighbor]] += probabilities[arc].real
                    front[front_indices[neighbor], pivot_index] += probabilities[arc].imag

            # Swap the last front state into this position, after saving the pivot row.
            front_size, pivot = front_size - 1, 0.0
            delay = delays[pivot_index] + holding_times[current]
            for j in range(front_size + 1):
                pivot_row[j], front[pivot_index, j] = front[pivot_index, j], front[front_size, j]
            pivot_row[pivot_index] = pivot_row[front_size]
            delays[pivot_index] = delays[front_size]
            front_states[pivot_index] = front_states[front_size]
            front_indices[front_states[pivot_index]] = pivot_index
            front_indices[current] = _ELIMINATED
            for j in range(front_size):
                pivot += pivot_row[j]
            for j in range(front_size):
                pivot_row[j] /= pivot
            delay /= pivot
            for i in range(front_size):
                probability, front[i, pivot_index] = front[i, pivot_index], front[i, front_size]
                if probability != 0:
                    delays[i] += probability * delay
                    for j in range(front_size):
                        front[i, j] += probability * pivot_row[j]
                    operation_count += front_size
            operation_count += _OPERATIONS_PER_VISIT + 20 * front_size
            clock += delay
            times[trial] += weight * delay

            total = 0.0
            for j in range(front_size):
                proposal[j] = pivot_row[j]
                if is_tilted and pivot_row[j] > 0:
                    state = front_states[j]
                    while not is_pending[order[state, cursors[state]]]:
                        cursors[state] += 1
                    remaining_time = hitting_times[state, order[state, cursors[state]]]
                    proposal[j] *= max(clock + remaining_time, typical_time) / max(
                        clock, typical_time
                    )
                total += proposal[j]
            stream += GOLDEN_GAMMA
            threshold, chosen = total * to_uniform(scramble(stream)), 0
            for j in range(front_size):
                if proposal[j] > 0:
                    chosen, threshold = j, threshold - proposal[j]
                    if threshold < 0:
                        break
            current = front_states[chosen]
            weight = weight * (pivot_row[chosen] / proposal[chosen]) * total
            if operation_count > max_operations or is_cancelled(cancel_flag):
                return -1
        last_visited[trial], weights[trial] = current, weight
        total_operations += operation_count
        cancel_flag[PROGRESS_INDEX] += 1
    return total_operations
