"""The kernel of direct simulation: walks advance in lock step until each has covered."""

import math
from typing import Any, NamedTuple

import numpy as np

from graphwalks.core.errors import BudgetError, suggest_options
from graphwalks.core.jit import is_cancelled, kernel, prefetch
from graphwalks.core.runner import PROGRESS_INDEX
from graphwalks.core.splitmix import (
    GOLDEN_GAMMA,
    derive_stream,
    scramble,
    to_exponential,
    to_uniform,
)
from graphwalks.walks.step import (
    LANE_COUNT,
    ROUNDS_PER_CANCEL_CHECK,
    StepTable,
    choose_slot,
    resolve_slot,
)
from graphwalks.walks.strategies import (
    NO_STATE,
    StrategyParameters,
    allocate_strategy_workspace,
    apply_strategy,
)

# Entries of the matrix of first-visit times that are held at once: 32 MB.
_MAX_CURVE_ENTRIES = 1 << 22


class Starts(NamedTuple):
    """The starts of all walkers.

    Walker ``w`` of trial ``k`` starts from ``states[k % rows, w % columns]``. If `cumulative` is
    not empty, it draws a row with those cumulative probabilities instead.
    """

    states: np.ndarray
    cumulative: np.ndarray = np.zeros(0)


class TrialSpec(NamedTuple):
    """Inputs of a batch."""

    table: StepTable
    holding_times: np.ndarray | None
    entry_costs: np.ndarray | None
    target_index: np.ndarray | None
    strategy_parameters: StrategyParameters | None
    initial_visited: np.ndarray
    """A word for each state: 0 for a target, and all ones for any other."""
    starts: Starts
    required_count: int
    walkers: int
    stream_key: np.uint64
    max_steps: int
    record_curve: bool = False
    horizon: float = math.inf
    """With `record_curve`, the time after which a trial stops."""


class TrialBatch(NamedTuple):
    """The time and last target of each trial; or the unvisited mask of one over `max_steps`."""

    times: np.ndarray
    """One per trial; with `record_curve`, one row of first-visit times per trial."""
    last_visited: np.ndarray
    steps: int
    unvisited: np.ndarray | None = None
    start: int = 0


def build_initial_visited(targets: np.ndarray) -> np.ndarray:
    """Return `TrialSpec.initial_visited` for the mask `targets`."""
    return (~targets).astype(np.uint32) * ~np.uint32(0)


def simulate_batch(spec: TrialSpec, first: int, stop: int, cancel_flag: np.ndarray) -> TrialBatch:
    trial_count = stop - first
    steps, last_visited = np.zeros((2, trial_count), np.int64)
    counts_steps = spec.holding_times is None and spec.entry_costs is None
    clocks = None if counts_steps else np.zeros(trial_count)
    curve = np.full((trial_count, spec.required_count), np.inf) if spec.record_curve else None
    visited = spec.initial_visited.copy()
    start_states, current_states, previous_states = np.empty(
        (3, spec.walkers, LANE_COUNT), np.uint32
    )
    lane_bits = np.left_shift(np.uint32(1), np.arange(LANE_COUNT, dtype=np.uint32))
    remaining_counts, next_states = np.zeros((2, LANE_COUNT), np.uint32)
    trial_indices, start_rounds = np.full((2, LANE_COUNT), -1, np.int64)
    streams, bits, chosen_slots = np.zeros((3, LANE_COUNT), np.uint64)
    lane = _run_cover_trials(
        table=tuple(spec.table),
        holding_times=spec.holding_times,
        entry_costs=spec.entry_costs,
        target_index=spec.target_index,
        strategy_parameters=spec.strategy_parameters and tuple(spec.strategy_parameters),
        parameters=(
            spec.initial_visited,
            *spec.starts,
            spec.required_count,
            spec.stream_key,
            first,
            spec.max_steps,
            spec.horizon,
        ),
        lane_walkers=(start_states, previous_states, current_states, next_states),
        lane_trials=(lane_bits, remaining_counts, trial_indices, start_rounds),
        workspace=(visited, streams, bits, chosen_slots, allocate_strategy_workspace(LANE_COUNT)),
        outputs=(steps, last_visited),
        clocks=clocks,
        curve=curve,
        cancel_flag=cancel_flag,
    )
    if lane >= 0:
        start = start_states[0, lane]
        return TrialBatch(steps, last_visited, 0, visited & lane_bits[lane] == 0, int(start))
    # The walkers of a trial step in turn, so one unit of time is one step by each.
    times = -(-steps // spec.walkers) if clocks is None else clocks
    return TrialBatch(times if curve is None else curve, last_visited, int(steps.sum()))


def count_visited_batch(
    inputs: tuple[TrialSpec, np.ndarray], first: int, stop: int, cancel_flag: np.ndarray
) -> np.ndarray:
    """Return one row per trial, with the number of targets visited by each of the given times."""
    spec, times = inputs
    chunk_size, rows = max(_MAX_CURVE_ENTRIES // spec.required_count, LANE_COUNT), []
    for chunk_start in range(first, stop, chunk_size):
        batch = simulate_batch(spec, chunk_start, min(chunk_start + chunk_size, stop), cancel_flag)
        if batch.unvisited is not None:
            raise BudgetError(
                f"a walk made over {spec.max_steps:.2g} steps before time {spec.horizon:g}",
                suggest_options("raise {}", max_steps=...),
                suggest_options("lower {}", trials=...),
            )
        rows += [np.searchsorted(row, times, "right") for row in batch.times]
    return np.array(rows)


@kernel
def _run_cover_trials(
    table: tuple[np.ndarray, ...],
    holding_times: np.ndarray | None,
    entry_costs: np.ndarray | None,
    target_index: np.ndarray | None,
    strategy_parameters: StrategyParameters | None,
    parameters: tuple[np.ndarray, np.ndarray, np.ndarray, int, np.uint64, int, int, float],
    lane_walkers: tuple[np.ndarray, ...],
    lane_trials: tuple[np.ndarray, ...],
    workspace: tuple,
    outputs: tuple[np.ndarray, np.ndarray],
    clocks: Any,
    curve: Any,
    cancel_flag: np.ndarray,
) -> int:
    """Run every trial; return -1, or the lane of the first trial to exceed `max_steps`.

    Each lane has one bit in each word of `visited`. numba prunes the branches on arguments that are
    None, so the optional arguments cost nothing when unused. For that they must not be in a tuple.
    """
    offsets, slots = table
    initial_visited, starts, cumulative, required_count, key, first, max_steps, horizon = parameters
    start_states, previous_states, current_states, next_states = lane_walkers
    lane_bits, remaining_counts, trial_indices, start_rounds = lane_trials
    visited, streams, bits, chosen_slots, strategy_workspace = workspace
    steps, last_visited = outputs
    walker_count = len(current_states)
    active_count = min(LANE_COUNT, len(steps))
    started_count = round_index = walker_index = 0
    while True:
        oldest, lane = 0, 0
        while lane < active_count:
            if remaining_counts[lane] == 0:
                has_trial = trial_indices[lane] >= 0
                if has_trial:
                    steps[trial_indices[lane]] = round_index - start_rounds[lane]
                    if round_index > start_rounds[lane]:
                        last_visited[trial_indices[lane]] = current_states[walker_index, lane]
                    cancel_flag[PROGRESS_INDEX] += 1
                if started_count == len(steps):
                    active_count -= 1
                    lane_bits[lane] = lane_bits[active_count]
                    remaining_counts[lane] = remaining_counts[active_count]
                    trial_indices[lane] = trial_indices[active_count]
                    start_rounds[lane] = start_rounds[active_count]
                    streams[lane] = streams[active_count]
                    for walker in range(walker_count):
                        start_states[walker, lane] = start_states[walker, active_count]
                        current_states[walker, lane] = current_states[walker, active_count]
                        previous_states[walker, lane] = previous_states[walker, active_count]
                    continue
                if has_trial:
                    other_lanes = np.uint32(~lane_bits[lane])
                    for state in range(len(visited)):
                        visited[state] &= other_lanes | initial_visited[state]
                stream, visited_count = derive_stream(key, first + started_count), 0
                for walker in range(walker_count):
                    row = (first + started_count) % len(starts)
                    if len(cumulative):
                        stream += GOLDEN_GAMMA
                        row = np.searchsorted(cumulative, to_uniform(scramble(stream)))
                    start = starts[row, walker % starts.shape[1]]
                    # Walker 0 steps first, so that a trial does not depend on its batch.
                    slot_index = (walker_index + 1 + walker) % walker_count
                    start_states[slot_index, lane] = current_states[slot_index, lane] = start
                    previous_states[slot_index, lane] = NO_STATE
                    target = start if target_index is None else target_index[start]
                    if visited_count < required_count and visited[target] & lane_bits[lane] == 0:
                        visited[target] |= lane_bits[lane]
                        last_visited[started_count] = start
                        if curve is not None:
                            curve[started_count, visited_count] = 0
                        visited_count += 1
                remaining_counts[lane], streams[lane] = required_count - visited_count, stream
                trial_indices[lane], start_rounds[lane] = started_count, round_index
                started_count += 1
                continue
            if trial_indices[lane] < trial_indices[oldest]:
                oldest = lane
            lane += 1
        if active_count == 0 or is_cancelled(cancel_flag):
            return -1
        if round_index - start_rounds[oldest] >= max_steps:
            return oldest

        check_round = min(round_index + ROUNDS_PER_CANCEL_CHECK, start_rounds[oldest] + max_steps)
        finished = False
        while not finished and round_index < check_round:
            round_index += 1
            walker_index = walker_index + 1 if walker_index + 1 < walker_count else 0
            current = current_states[walker_index]
            if holding_times is not None:
                for lane in range(active_count):
                    streams[lane] += GOLDEN_GAMMA
                    holding_time = holding_times[current[lane]] * to_exponential(
                        scramble(streams[lane])
                    )
                    clocks[trial_indices[lane]] += holding_time
            if curve is not None:
                for lane in range(active_count):
                    time = (
                        (round_index - start_rounds[lane] + walker_count - 1) // walker_count
                        if clocks is None
                        else clocks[trial_indices[lane]]
                    )
                    curve[trial_indices[lane], required_count - remaining_counts[lane]] = time
            # The excursion sampler has these loops too: a shared function is a third slower.
            for lane in range(active_count):
                streams[lane] += GOLDEN_GAMMA
                bits[lane] = scramble(streams[lane])
            for lane in range(active_count):
                slot, residual_bits = choose_slot(offsets, current[lane], bits[lane])
                chosen_slots[lane] = slot
                if slots.ndim == 2:
                    bits[lane] = residual_bits
                prefetch(slots, slot)
            if strategy_parameters is not None:
                for lane in range(active_count):
                    next_states[lane] = resolve_slot(slots, chosen_slots[lane], bits[lane])
                apply_strategy(
                    strategy_parameters,
                    offsets,
                    slots,
                    (
                        start_states[walker_index],
                        previous_states[walker_index],
                        current,
                        next_states,
                    ),
                    streams,
                    strategy_workspace,
                    active_count,
                )
                for lane in range(active_count):
                    previous_states[walker_index, lane] = current[lane]
            for lane in range(active_count):
                next_state = (
                    resolve_slot(slots, chosen_slots[lane], bits[lane])
                    if strategy_parameters is None
                    else next_states[lane]
                )
                current[lane] = next_state
                target = next_state if target_index is None else target_index[next_state]
                word, lane_bit = visited[target], lane_bits[lane]
                visited[target] = word | lane_bit
                remaining_counts[lane] -= np.uint32(word & lane_bit == 0)
            if entry_costs is not None:
                for lane in range(active_count):
                    clocks[trial_indices[lane]] += entry_costs[current[lane]]
            if curve is not None:
                for lane in range(active_count):
                    if (
                        round_index - start_rounds[lane] > horizon * walker_count
                        if clocks is None
                        else clocks[trial_indices[lane]] > horizon
                    ):
                        remaining_counts[lane] = 0
            for lane in range(active_count):
                finished |= remaining_counts[lane] == 0
