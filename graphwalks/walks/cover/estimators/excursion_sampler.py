"""Sample walk segments that end at a hub, each stored as its length and its visited set.

A segment consists of a fixed number of excursions from the hub. An initial segment runs from the
start to the first visit of the hub.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from graphwalks.core.jit import inline_kernel, is_cancelled, kernel, prefetch
from graphwalks.core.runner import PROGRESS_INDEX
from graphwalks.core.splitmix import GOLDEN_GAMMA, derive_stream, scramble, to_uniform
from graphwalks.walks.cover.estimators.base import FallbackError, SimulationContext
from graphwalks.walks.cover.problem import CoverProblem
from graphwalks.walks.cover.reductions.hub_hitting_times import HubHittingTimes
from graphwalks.walks.step import (
    LANE_COUNT,
    ROUNDS_PER_CANCEL_CHECK,
    StepTable,
    choose_slot,
    get_step_table,
    resolve_slot,
)

# A segment's first checkpoint is within this fraction of the mean length. Most segments then take
# two checkpoints.
_MIN_SPAN = 0.5
# One segment in this many records the order of its visits, up to this many bytes per call.
_ORDERED_PERIOD, _MAX_ORDER_BYTES = 24, 2**26
_MAX_STEP_INDEX = 2**32 - 1


def pack_mask(mask: np.ndarray) -> np.ndarray:
    """Pack each row of `mask` into words: state ``k`` is bit ``k % 64`` of word ``k // 64``."""
    size = mask.shape[-1]
    packed = np.zeros((*mask.shape[:-1], 8 * math.ceil(size / 64)), np.uint8)
    packed[..., : math.ceil(size / 8)] = np.packbits(mask, axis=-1, bitorder="little")
    return packed.view("<u8")


def get_bits(words: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return the mask of the states `indices` from the output of `pack_mask`."""
    return words.view(np.uint8).take(indices >> 3, -1) & (1 << (indices & 7)).astype(np.uint8) > 0


@dataclass
class Segments:
    """One row per segment. Times are in units of the mean length of a segment from the hub."""

    visited: np.ndarray
    partial_visited: np.ndarray
    """The visited set at a uniform checkpoint within the span; all states if it had ended."""
    lengths: np.ndarray
    checkpoint_times: np.ndarray
    """The time of that checkpoint."""
    order_rows: np.ndarray
    """Each segment's row of `visit_steps`, or -1 if it has none."""
    visit_steps: np.ndarray
    """Indexed by row and state: the step of the first visit, and that of the last."""
    steps: int

    @classmethod
    def from_visited(cls, visited: np.ndarray) -> Segments:
        """Return segments of length 0 with the given visited sets."""
        zeros = np.zeros(len(visited))
        no_steps = np.zeros((0, 0, 2), np.uint32)
        return cls(visited, visited, zeros, zeros, np.full(len(visited), -1), no_steps, 0)

    def select_states(self, indices: np.ndarray) -> Segments:
        """Return the segments with only the states `indices`, renumbered, and no visit order."""
        visited, partial_visited = (
            pack_mask(get_bits(sets, indices)) for sets in (self.visited, self.partial_visited)
        )
        return replace(
            Segments.from_visited(visited),
            partial_visited=partial_visited,
            lengths=self.lengths,
            checkpoint_times=self.checkpoint_times,
        )

    @property
    def spans(self) -> np.ndarray:
        return np.maximum(self.lengths, _MIN_SPAN)

    def get_arrays(self) -> tuple[np.ndarray, ...]:
        """Return the arrays that the replay kernel takes."""
        return (
            self.visited,
            self.partial_visited,
            self.lengths,
            self.spans,
            self.order_rows,
            self.visit_steps,
        )

    def __len__(self) -> int:
        return len(self.lengths)

    def __add__(self, other: Segments) -> Segments:
        return _concatenate_segments([self, other])


class _SegmentSpec(NamedTuple):
    """Inputs of a batch of segments.

    Segment ``k`` runs from ``starts[k % len(starts)]`` until it has entered `hub` `return_count`
    times.
    """

    table: StepTable
    holding_times: np.ndarray | None
    target_index: np.ndarray | None
    starts: np.ndarray
    hub: int
    return_count: int
    mean_length: float
    stream_key: np.uint64
    max_steps: int
    ordered_count: int


class ExcursionSampler:
    """Samples segments of `return_count` excursions from the hub, and initial segments."""

    def __init__(
        self,
        problem: CoverProblem,
        hub_times: HubHittingTimes,
        context: SimulationContext,
        return_count: int,
    ) -> None:
        self._problem = problem
        self._hub = hub_times.hub
        self._context = context
        self.return_count = return_count
        self.mean_length = return_count / float(hub_times.visit_rates[hub_times.hub])
        self.steps_per_segment = self.mean_length * float(hub_times.visit_rates.sum())

    def sample_segments(self, count: int, cost_limit: float) -> Segments:
        self._context.require_steps(count * self.steps_per_segment, cost_limit)
        return self._sample(np.array([self._hub]), self.return_count, count, cost_limit)

    def sample_initial_segments(
        self, distribution: np.ndarray, count: int, cost_limit: float
    ) -> Segments:
        return self._sample(self._context.sample_starts(distribution, count), 1, count, cost_limit)

    def _sample(
        self, starts: np.ndarray, return_count: int, count: int, cost_limit: float
    ) -> Segments:
        problem, context = self._problem, self._context
        max_steps = int(min(cost_limit, context.remaining_steps, 2**62) / min(count, LANE_COUNT))
        chain_arrays = get_step_table(problem.chain), problem.holding_times, problem.target_index
        spec = _SegmentSpec(
            *chain_arrays,
            starts,
            self._hub,
            return_count,
            self.mean_length,
            context.draw_key(),
            max_steps,
            math.ceil(min(count / _ORDERED_PERIOD, _MAX_ORDER_BYTES / 8 / len(problem.chain))),
        )
        batches = context.runner.run(
            _sample_batch, spec, count, cost=2 * self.steps_per_segment, grain=LANE_COUNT // 2
        )
        if any(batch.steps < 0 for batch in batches):
            if cost_limit < context.remaining_steps:
                raise FallbackError
            raise context.make_budget_error(
                f"a walk had not returned to the hub after {max_steps:.2g} steps"
            )
        segments = _concatenate_segments(batches)
        context.record_steps(segments.steps)
        return segments


def _concatenate_segments(parts: list[Segments]) -> Segments:
    if len(parts) == 1:
        return parts[0]
    is_ordered = np.concatenate([part.order_rows >= 0 for part in parts])
    return Segments(
        np.concatenate([part.visited for part in parts]),
        np.concatenate([part.partial_visited for part in parts]),
        np.concatenate([part.lengths for part in parts]),
        np.concatenate([part.checkpoint_times for part in parts]),
        np.where(is_ordered, is_ordered.cumsum() - 1, -1),
        np.concatenate([part.visit_steps for part in parts]),
        sum(part.steps for part in parts),
    )


def _sample_batch(spec: _SegmentSpec, first: int, stop: int, cancel_flag: np.ndarray) -> Segments:
    count, size = stop - first, len(spec.table.offsets) - 1
    shape = count, math.ceil(size / 64)
    visited, partial_visited = np.zeros(shape, np.uint64), np.full(shape, ~np.uint64(0))
    lengths, checkpoint_times = np.zeros((2, count))
    visit_steps = np.zeros((min(max(spec.ordered_count - first, 0), count), size, 2), np.uint32)
    lanes = (
        np.zeros(LANE_COUNT, np.uint32),
        *np.zeros((3, LANE_COUNT), np.int64),
        *np.zeros((2, LANE_COUNT)),
        *np.zeros((5, LANE_COUNT), np.uint64),
    )
    parameters = (
        spec.hub,
        spec.return_count,
        _MIN_SPAN * spec.mean_length,
        spec.stream_key,
        first,
        spec.max_steps,
    )
    steps = _simulate_segments(
        tuple(spec.table),
        spec.holding_times,
        spec.target_index,
        spec.starts,
        parameters,
        lanes,
        (visited.reshape(-1), partial_visited.reshape(-1), lengths, checkpoint_times, visit_steps),
        cancel_flag,
    )
    return Segments(
        visited,
        partial_visited,
        lengths / spec.mean_length,
        checkpoint_times / spec.mean_length,
        np.where(np.arange(count) < len(visit_steps), np.arange(count), -1),
        visit_steps,
        steps,
    )


@inline_kernel
def _locate_bit(
    target_index: np.ndarray | None, state: np.uint32, row_offset: np.uint64
) -> tuple[np.uint64, np.uint64]:
    """Return the word index and the bit of the target of `state`."""
    target = np.uint64(state if target_index is None else target_index[state])
    return row_offset + (target >> np.uint64(6)), np.uint64(1) << (target & np.uint64(63))


@inline_kernel
def _record_visit(
    visit_steps: np.ndarray, target_index: np.ndarray | None, row: int, state: np.uint32, step: int
) -> None:
    """Record a visit at `step`, which is positive."""
    target = state if target_index is None else target_index[state]
    index, step_index = np.uint64(row), np.uint32(min(step, _MAX_STEP_INDEX))
    first_step = visit_steps[index, target, 0]
    visit_steps[index, target, 0] = first_step + step_index * np.uint32(first_step == 0)
    visit_steps[index, target, 1] = step_index


@kernel
def _simulate_segments(
    table: tuple[np.ndarray, ...],
    holding_times: np.ndarray | None,
    target_index: np.ndarray | None,
    starts: np.ndarray,
    parameters: tuple[int, int, float, np.uint64, int, int],
    lanes: tuple[np.ndarray, ...],
    outputs: tuple[np.ndarray, ...],
    cancel_flag: np.ndarray,
) -> int:
    """Simulate the segments in lock step; return the total steps, or -1 if one exceeds the limit.

    A lane's clock is the time at which it leaves its current state. The checkpoint is a reservoir
    sample: after one at time t, the next is at t / U for a uniform variate U.
    """
    offsets, slots = table
    visited, partial_visited, lengths, checkpoint_times, visit_steps = outputs
    hub, return_count, first_span, key, first, max_steps = parameters
    (
        current_states,
        remaining_returns,
        lane_segments,
        start_rounds,
        clocks,
        next_checkpoints,
        streams,
        bits,
        chosen_slots,
        word_indices,
        row_offsets,
    ) = lanes
    word_count, ordered_count = len(visited) // len(lengths), len(visit_steps)
    active_count = min(LANE_COUNT, len(lengths))
    started_count = round_index = steps = 0
    while True:
        lane, round_count, has_ordered_lane = 0, ROUNDS_PER_CANCEL_CHECK, False
        while lane < active_count:
            if remaining_returns[lane] == 0:
                if round_index > 0:
                    lengths[lane_segments[lane]] = clocks[lane]
                    steps += round_index - start_rounds[lane]
                    cancel_flag[PROGRESS_INDEX] += 1
                    if holding_times is None:
                        lengths[lane_segments[lane]] -= 1
                if started_count == len(lengths):
                    active_count -= 1
                    current_states[lane] = current_states[active_count]
                    remaining_returns[lane] = remaining_returns[active_count]
                    row_offsets[lane] = row_offsets[active_count]
                    lane_segments[lane] = lane_segments[active_count]
                    start_rounds[lane] = start_rounds[active_count]
                    clocks[lane] = clocks[active_count]
                    next_checkpoints[lane] = next_checkpoints[active_count]
                    streams[lane] = streams[active_count]
                    continue
                start = current_states[lane] = np.uint32(
                    starts[(first + started_count) % len(starts)]
                )
                remaining_returns[lane] = return_count
                lane_segments[lane] = started_count
                start_rounds[lane] = round_index
                row_offsets[lane] = started_count * word_count
                streams[lane] = derive_stream(key, first + started_count)
                clocks[lane] = 1 if holding_times is None else holding_times[start]
                next_checkpoints[lane] = checkpoint_times[started_count] = first_span * to_uniform(
                    scramble(streams[lane])
                )
                word_index, bit = _locate_bit(target_index, start, row_offsets[lane])
                visited[word_index] |= bit
                if started_count < ordered_count:
                    _record_visit(visit_steps, target_index, started_count, start, 1)
                started_count += 1
            while clocks[lane] > next_checkpoints[lane]:
                for word in range(word_count):
                    partial_visited[row_offsets[lane] + np.uint64(word)] = visited[
                        row_offsets[lane] + np.uint64(word)
                    ]
                checkpoint_times[lane_segments[lane]] = next_checkpoints[lane]
                streams[lane] += GOLDEN_GAMMA
                next_checkpoints[lane] = max(next_checkpoints[lane], first_span) / (
                    1 - to_uniform(scramble(streams[lane]))
                )
            if round_index - start_rounds[lane] > max_steps:
                return -1
            if holding_times is None:
                round_count = int(min(next_checkpoints[lane] - clocks[lane] + 1, round_count))
            has_ordered_lane |= lane_segments[lane] < ordered_count
            lane += 1
        if active_count == 0 or is_cancelled(cancel_flag):
            return steps

        first_round, has_event = round_index, False
        while not has_event and round_index < first_round + round_count:
            round_index += 1
            for lane in range(active_count):
                streams[lane] += GOLDEN_GAMMA
                bits[lane] = scramble(streams[lane])
            for lane in range(active_count):
                slot, residual_bits = choose_slot(offsets, current_states[lane], bits[lane])
                chosen_slots[lane] = slot
                if slots.ndim == 2:
                    bits[lane] = residual_bits
                prefetch(slots, slot)
            for lane in range(active_count):
                state = current_states[lane] = resolve_slot(slots, chosen_slots[lane], bits[lane])
                prefetch(offsets, np.uint64(state))
                word_indices[lane], bits[lane] = _locate_bit(target_index, state, row_offsets[lane])
                prefetch(visited, word_indices[lane])
            # A separate loop, so that no load above waits for a store whose address is unknown.
            for lane in range(active_count):
                visited[word_indices[lane]] |= bits[lane]
                if current_states[lane] == hub:
                    remaining_returns[lane] -= 1
                    if remaining_returns[lane] == 0:
                        has_event = True
                        continue
                if holding_times is not None:
                    clocks[lane] += holding_times[current_states[lane]]
                    has_event |= clocks[lane] > next_checkpoints[lane]
            if has_ordered_lane:
                for lane in range(active_count):
                    if lane_segments[lane] < ordered_count:
                        step = round_index - start_rounds[lane] + 1
                        _record_visit(
                            visit_steps,
                            target_index,
                            lane_segments[lane],
                            current_states[lane],
                            step,
                        )
        if holding_times is None:
            for lane in range(active_count):
                clocks[lane] += round_index - first_round
