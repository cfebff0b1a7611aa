"""Replay a pool of segments in random orders, each time until no target remains unvisited."""

import math
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from graphwalks.core.jit import count_trailing_zeros, inline_kernel, is_cancelled, kernel
from graphwalks.core.runner import Runner
from graphwalks.core.splitmix import GOLDEN_GAMMA, derive_stream, scramble, to_bounded_integer
from graphwalks.walks.cover.estimators.base import SimulationContext
from graphwalks.walks.cover.estimators.excursion_sampler import Segments

type Arrays = tuple[np.ndarray, ...]

# The batch count is independent of `workers`, so that the floating-point sums are reproducible.
_BATCH_COUNT = 8
# The cost of a replay in steps: fixed, and per word of a visited set.
_REPLAY_STEPS, _REPLAY_STEPS_PER_WORD = 150, 3
# How a replay's last target is known. It is the only target of the final segment; or the order of
# visits in that initial or pool segment was recorded; or it is an arbitrary one of several.
_UNIQUE, _ORDERED_INITIAL, _ORDERED_POOL, _UNORDERED = range(4)


class ReplaySpec(NamedTuple):
    """Replay ``k`` starts with initial segment ``k % len(initial_segments)``.

    Two specs with the same `stream_key` and pool size replay the segments in the same orders.
    """

    pool: Segments
    initial_segments: Segments | None
    target_bits: np.ndarray
    stream_key: np.uint64
    is_reversed: bool = False
    """Whether each segment is traversed backwards. It affects only the last target."""
    pool_indices: np.ndarray | None = None
    """The segments to use; by default, all."""


class Replays(NamedTuple):
    """The results of replays. Times are in units of the mean segment length."""

    times: np.ndarray
    segments_per_cover: float
    influences: np.ndarray
    """Each segment's influence on the mean, from each half of the replays."""
    last_probabilities: np.ndarray
    """For each bit of a visited set, the probability that its target is visited last."""


def predict_replay_steps(word_count: int) -> float:
    """Predict the cost in steps of one replay on visited sets of `word_count` words."""
    return _REPLAY_STEPS + _REPLAY_STEPS_PER_WORD * word_count


def run_replays(spec: ReplaySpec, replay_count: int, context: SimulationContext) -> Replays:
    """Run at least `replay_count` replays, and at least two per initial segment."""
    pool, word_count = spec.pool, len(spec.target_bits)
    initial = spec.initial_segments or Segments.from_visited(np.zeros((1, word_count), np.uint64))
    batch_size = math.ceil(max(replay_count, 2 * len(initial)) / _BATCH_COUNT)
    cost = batch_size * predict_replay_steps(word_count)
    context.require_steps(cost * _BATCH_COUNT)
    # Sending the pool to an Executor would cost more than the replays.
    workers = None if isinstance(context.workers, Executor) else context.workers
    with Runner(workers, False) as runner:
        shared = spec._replace(initial_segments=initial), batch_size
        parts = runner.run(_replay_batches, shared, _BATCH_COUNT, cost=cost)
    times, last_targets, last_kinds, sums = map(
        np.array, zip(*(batch for part in parts for batch in part), strict=True)
    )
    influences = np.empty((2, len(pool)))
    for half in range(2):
        use_counts, time_sums = sums[half::2].sum(axis=0)
        influences[half] = (time_sums - use_counts * times[half::2].mean()) / (times.size / 2)
    weights = _compute_last_weights(last_kinds.ravel(), initial, pool)
    last_weights = np.bincount(last_targets.ravel(), weights, 64 * word_count)
    return Replays(
        times.ravel(), float(sums[:, 0].sum() / times.size), influences, last_weights / times.size
    )


def _compute_last_weights(kinds: np.ndarray, initial: Segments, pool: Segments) -> np.ndarray:
    """Weight the replays so that those with a recorded order also stand for those without one.

    The segments that record their order are a fixed subset of i.i.d. segments, so they are a
    random sample.
    """
    counts, weights = np.bincount(kinds, minlength=4), np.zeros(4)
    weights[_ORDERED_INITIAL] = len(initial) / max(len(initial.visit_steps), 1)
    weights[_ORDERED_POOL] = len(pool) / max(len(pool.visit_steps), 1)
    if not counts @ weights:
        return np.ones(len(kinds))
    weights *= (len(kinds) - counts[_UNIQUE]) / (counts @ weights)
    weights[_UNIQUE] = 1
    return weights[kinds]


def _replay_batches(
    shared: tuple[ReplaySpec, int], first: int, stop: int, cancel_flag: np.ndarray
) -> list[Arrays]:
    spec, batch_size = shared
    assert spec.initial_segments is not None
    size, word_count = spec.pool.visited.shape
    arrays = spec.pool.get_arrays(), spec.initial_segments.get_arrays()
    batches: list[Arrays] = []
    for batch in range(first, stop):
        outputs = np.zeros(batch_size), *np.zeros((2, batch_size), np.int64), np.zeros((2, size))
        workspace = (
            np.arange(size) if spec.pool_indices is None else spec.pool_indices.copy(),
            np.empty(size, np.int64),
            np.empty(word_count, np.uint64),
            np.empty(word_count, np.uint32),
        )
        parameters = spec.target_bits, spec.stream_key, batch * batch_size, int(spec.is_reversed)
        _replay_segments(*arrays, parameters, workspace, outputs, cancel_flag)
        batches.append(outputs)
    return batches


@inline_kernel
def _compact_unvisited(
    unvisited: np.ndarray, word_indices: np.ndarray, word_count: int, row: np.ndarray
) -> int:
    """Clear the targets in `row`, move the nonzero words to the front, and return their count."""
    nonzero_count = 0
    for word in range(word_count):
        word_index = word_indices[word]
        unvisited[np.uint64(nonzero_count)] = bits = unvisited[word] & ~row[word_index]
        word_indices[np.uint64(nonzero_count)] = word_index
        nonzero_count += bits != 0
    return nonzero_count


@kernel
def _replay_segments(
    pool: Arrays,
    initial_segments: Arrays,
    parameters: tuple[np.ndarray, np.uint64, int, int],
    workspace: Arrays,
    outputs: Arrays,
    cancel_flag: np.ndarray,
) -> None:
    """Run replays: the next initial segment, then random segments until no target remains.

    `unvisited` holds only the nonzero words, and `word_indices` their original indices. `sums`
    accumulates, per segment, the count and the total time of the replays that used it.
    """
    target_bits, key, first, direction = parameters
    permutation, swaps, unvisited, word_indices = workspace
    times, last_targets, last_kinds, sums = outputs
    for replay in range(len(times)):
        stream = derive_stream(key, first + replay)
        word_count, used_count, time = len(target_bits), 0, 0.0
        for word in range(word_count):
            unvisited[word], word_indices[word] = target_bits[word], word
        visited, partial_visited, lengths, spans, order_rows, visit_steps = initial_segments
        segment = (first + replay) % len(lengths)
        while True:
            nonzero_count, row = 0, visited[segment]
            # Write only if a target remains, so the last segment leaves `unvisited` unchanged.
            while (
                nonzero_count < word_count
                and not unvisited[nonzero_count] & ~row[word_indices[nonzero_count]]
            ):
                nonzero_count += 1
            if nonzero_count == word_count:
                nonzero_count = 0
            elif word_count == len(target_bits):
                nonzero_count = 0
                for word in range(word_count):
                    unvisited[word] &= ~row[word]
                    nonzero_count += unvisited[word] != 0
                # Uncompacted rows are faster until most words are zero.
                nonzero_count = (
                    word_count
                    if 4 * nonzero_count > word_count
                    else _compact_unvisited(unvisited, word_indices, word_count, row)
                )
            else:
                nonzero_count = _compact_unvisited(unvisited, word_indices, word_count, row)
            if nonzero_count == 0 or used_count == len(permutation):
                break
            time, word_count, stream = time + lengths[segment], nonzero_count, stream + GOLDEN_GAMMA
            other = used_count + np.int64(
                to_bounded_integer(scramble(stream), len(permutation) - used_count)
            )
            permutation[used_count], permutation[other] = (
                permutation[other],
                permutation[used_count],
            )
            visited, partial_visited, lengths, spans, order_rows, visit_steps = pool
            segment, swaps[used_count] = permutation[used_count], other
            used_count += 1
        # The checkpoint is uniform in the span, so this is an unbiased estimate of the time within
        # the last segment.
        late_bits = np.uint64(0)
        for word in range(word_count):
            late_bits |= unvisited[word] & ~partial_visited[segment, word_indices[word]]
        time += spans[segment] if late_bits else 0
        times[replay] = time
        # Undoing the swaps makes each order depend only on its own stream.
        for k in range(used_count - 1, -1, -1):
            sums[0, permutation[k]] += 1
            sums[1, permutation[k]] += time
            permutation[k], permutation[swaps[k]] = permutation[swaps[k]], permutation[k]
        # The last target has the latest first visit, or if reversed, the earliest last visit.
        order_row, candidate_count, max_rank = order_rows[segment], 0, 0
        for word in range(word_count):
            bits = unvisited[word]
            while bits and (order_row >= 0 or candidate_count < 2):
                target = 64 * np.int64(word_indices[word]) + np.int64(count_trailing_zeros(bits))
                rank = 0
                if order_row >= 0:
                    rank = int(visit_steps[order_row, target, direction]) * (1 - 2 * direction)
                if candidate_count == 0 or rank > max_rank:
                    last_targets[replay], max_rank = target, rank
                candidate_count += 1
                bits &= bits - np.uint64(1)
        if candidate_count > 1:
            ordered_kind = _ORDERED_POOL if used_count else _ORDERED_INITIAL
            last_kinds[replay] = ordered_kind if order_row >= 0 else _UNORDERED
        if is_cancelled(cancel_flag):
            return
