"""Heat-bath Glauber dynamics for the hard-core model, with 64 chains bit-packed per word.

References
----------
Neal, Annealed importance sampling, Statistics and Computing 11 (2001).
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphwalks.core.csr import Arcs
from graphwalks.core.errors import InputError, suggest_options
from graphwalks.core.jit import inline_kernel, is_cancelled, kernel, prefetch
from graphwalks.core.splitmix import GOLDEN_GAMMA, derive_stream, draw_bits, scramble
from graphwalks.sampling.engine import (
    CountEstimator,
    LogMean,
    SamplingContext,
    SamplingPlan,
    estimate_log_mean,
    find_guaranteed_plan,
    make_cftp_plan,
    make_heuristic_plan,
    tune_resolution,
)
from graphwalks.sampling.graph import Adjacency, Arrays, StepRange

LANE_COUNT = 64
_NODES_IN_CACHE, _PREFETCH_DISTANCE = 200_000, 64  # Above 3 MB of state, neighbors are prefetched.
_NO_LANES, _ALL_LANES, _ONE = np.uint64(0), np.uint64(2**64 - 1), np.uint64(1)
_BYTE_LOW_BITS = np.uint64(0x0101010101010101)
_THRESHOLD_BITS = 62  # Fixed-point bits of a probability: more than a float has, within an int64.
# The leading bits decide all 64 Bernoulli draws of most nodes, and are drawn a chunk at a time.
_BATCHED_BITS, _CHUNK_SIZE = 9, 512
_MIN_ANNEALING_SWEEPS = 8  # With fewer, the importance weights are skewed even on small graphs.
_MAX_BYTE_COUNT = 255  # Each lane's count is kept in a byte.

type Comparison = tuple[np.uint64, np.uint64]
"""Bit masks of the lanes whose uniform variate is below the threshold, and tied with it so far."""


@dataclass(frozen=True)
class HardCoreDynamics:
    """Systematic-scan Glauber dynamics for the hard-core model, and its bounding chain.

    A state has two words per node: the lower and upper bounds on its membership in each lane. They
    are equal in a forward simulation.
    """

    arcs: Arcs
    fugacities: np.ndarray

    @property
    def updates_per_sweep(self) -> int:
        return self.arcs.size

    def estimate_cost(self, lane_count: int = LANE_COUNT) -> float:
        return 8 * self.updates_per_sweep + len(self.arcs.indices)

    def make_initial_bounds(self, lane_count: int = LANE_COUNT) -> np.ndarray:
        state = np.zeros((self.updates_per_sweep, 2), np.uint64)
        state[:, 1] = _ALL_LANES
        return state

    def advance_bounds(
        self, state: np.ndarray, key: np.uint64, sweep_range: range, cancel_flag: np.ndarray
    ) -> int:
        _run_sweeps(
            self.arcs[:2],
            *self._thresholds,
            state,
            (key, sweep_range.start, sweep_range.stop),
            cancel_flag,
        )
        return int(np.bitwise_count(state[:, 0] ^ state[:, 1]).sum())

    def advance(
        self, state: np.ndarray, key: np.uint64, sweep_count: int, cancel_flag: np.ndarray
    ) -> None:
        _run_sweeps(self.arcs[:2], *self._thresholds, state, (key, 0, sweep_count), cancel_flag)

    def extract_samples(self, state: np.ndarray) -> np.ndarray:
        rows = np.empty((LANE_COUNT, len(state)), np.bool_)
        _unpack_lanes(state[:, 0].copy(), rows)
        return rows

    def compute_observables(
        self, state: np.ndarray, nodes: np.ndarray, cancel_flag: np.ndarray
    ) -> np.ndarray:
        return self.extract_samples(state[nodes]).T

    def make_dispersed_starts(self, lane_count: int, generator: np.random.Generator) -> np.ndarray:
        """Return maximal independent sets, built greedily from rotations of eight random orders.

        Odd lanes start with the nodes of highest fugacity, which the chain may never add or remove.
        """
        words, fugacity_range = np.zeros(self.updates_per_sweep, np.uint64), np.ptp(self.fugacities)
        for lane in range(LANE_COUNT):
            if lane % 8 == 0:
                order = generator.permutation(self.updates_per_sweep)
            rotated_order = np.roll(order, lane % 8 * len(order) // 8)
            if lane % 2 and fugacity_range:
                rotated_order = rotated_order[
                    np.argsort(-self.fugacities[rotated_order], kind="stable")
                ]
            add_nodes_greedily(self.arcs[:2], words, rotated_order, _ONE << np.uint64(lane))
        return np.column_stack([words, words])

    def anneal(self, sweep_count: int, stream: np.uint64, cancel_flag: np.ndarray) -> np.ndarray:
        """Return the logarithms of 64 independent, unbiased estimates of the partition function.

        This is annealed importance sampling from the empty set. A node's fugacity is raised just
        before its update, which multiplies the weight by the growth factor of ``1 + fugacity`` if
        the node is unblocked, and by 1 otherwise. That factor is constant for each node, so it
        suffices to count the sweeps in which the node is unblocked.
        """
        log_increments, log_weights = np.log1p(self.fugacities) / sweep_count, np.zeros(LANE_COUNT)
        words = np.zeros(self.updates_per_sweep, np.uint64)
        counts = np.zeros((8, self.updates_per_sweep), np.uint64)
        workspace = (
            words,
            counts,
            np.ones(self.updates_per_sweep),
            np.exp(-log_increments),
            np.empty(self.updates_per_sweep, np.int64),
        )
        for first in range(0, sweep_count, _MAX_BYTE_COUNT):
            step_range = stream, first, min(first + _MAX_BYTE_COUNT, sweep_count)
            _run_annealing_sweeps(self.arcs[:2], workspace, step_range, cancel_flag)
            log_weights += np.einsum(
                "n,bnk->bk", log_increments, counts.view(np.uint8).reshape(8, -1, 8)
            ).ravel()
            counts[:] = 0
        return log_weights[:, None]

    @cached_property
    def _thresholds(self) -> tuple[np.ndarray, int]:
        """The fixed-point insertion probabilities, and how many leading bits to draw in batch."""
        scaled = np.ldexp(self.fugacities / (1 + self.fugacities), _THRESHOLD_BITS).astype(np.int64)
        thresholds = np.minimum(scaled, 2**_THRESHOLD_BITS - 1)
        used_bits = int(np.bitwise_or.reduce(thresholds)) | 1 << _THRESHOLD_BITS - 1
        return thresholds, min(
            _THRESHOLD_BITS + 1 - (used_bits & -used_bits).bit_length(), _BATCHED_BITS
        )


class HardCoreMethods:
    """The sampling and counting methods for the hard-core model on an induced subgraph."""

    def __init__(self, nodes: np.ndarray, arcs: Arcs, fugacities: np.ndarray) -> None:
        self.nodes, self.chain = nodes, HardCoreDynamics(arcs, fugacities)

    def plan_exact(self, context: SamplingContext) -> SamplingPlan | None:
        return make_cftp_plan(self.chain, LANE_COUNT, context)

    def plan_bounded(self, context: SamplingContext) -> SamplingPlan:
        remedy = suggest_options("{} is exact wherever a coupling bound would hold", method="cftp")
        raise InputError("the bounded method is for sets of a fixed size", remedy)

    def plan_heuristic(self, context: SamplingContext, method: str = "heuristic") -> SamplingPlan:
        degrees = self.chain.arcs.get_degrees()
        remedy = f"lower the fugacity (below {1 / max(degrees.max(), 1):.3g}, sampling is exact)"
        return make_heuristic_plan(self.chain, degrees, (LANE_COUNT, LANE_COUNT), context, remedy)

    def estimate_count(self, delta: float, context: SamplingContext) -> tuple[LogMean, str]:
        """Return an annealing estimate and its guarantee, after a pilot run has checked mixing."""
        chain = self.chain
        plan = find_guaranteed_plan(self, context) or self.plan_heuristic(context)
        # An inserted node blocks its neighbors for one sweep.
        neighbor_log_weights = (
            chain.arcs._replace(data=np.log1p(chain.fugacities)[chain.arcs.indices])
        ).sum_rows()
        estimator = CountEstimator(
            chain.anneal,
            LANE_COUNT,
            _MIN_ANNEALING_SWEEPS,
            estimate_cost=lambda sweep_count: sweep_count * chain.estimate_cost(),
            rare_event_effect=lambda sweep_count: (
                -math.expm1(-neighbor_log_weights.max() / sweep_count)
            ),
        )
        return estimate_log_mean(
            estimator, tune_resolution(estimator, context), delta, context
        ), "normal" if plan.method == "cftp" else "heuristic"


@inline_kernel
def _compare_digit(
    threshold: int, digit: int, bits: np.uint64, comparisons: Comparison
) -> Comparison:
    """Compare one binary digit of 64 uniform variates with `threshold`.

    The random `bits` mark the lanes whose variate differs from `threshold` in this digit.
    """
    below_mask, tied = comparisons
    digit_mask = np.uint64(-(threshold >> _THRESHOLD_BITS - 1 - digit & 1))
    return below_mask | tied & bits & digit_mask, tied & ~bits


@inline_kernel
def _compare_leading_digits(
    thresholds: np.ndarray, digit_count: int, key: np.uint64, first: int, comparisons: np.ndarray
) -> None:
    """Compare the first `digit_count` digits for a chunk of nodes. The loops vectorize."""
    count = len(thresholds)
    for index in range(count):
        comparisons[0, index], comparisons[1, index] = _NO_LANES, _ALL_LANES
    for digit in range(digit_count):
        # Equivalent to `draw_bits`, without its multiplication per draw, which vectorizes poorly.
        counter = key + np.uint64((digit << 32) + first) * GOLDEN_GAMMA
        for index in range(count):
            counter += GOLDEN_GAMMA
            bits, comparison = scramble(counter), (comparisons[0, index], comparisons[1, index])
            comparisons[0, index], comparisons[1, index] = _compare_digit(
                thresholds[index], digit, bits, comparison
            )


@inline_kernel
def _finish_comparison(
    threshold: int, digit: int, key: np.uint64, node: int, comparisons: Comparison
) -> np.uint64:
    """Compare further digits while any lane is tied; return the lanes below `threshold`."""
    while threshold << digit + 64 - _THRESHOLD_BITS and comparisons[1]:
        comparisons = _compare_digit(
            threshold, digit, draw_bits(key, (digit << 32) + node), comparisons
        )
        digit = digit + 1
    return comparisons[0]


@kernel
def _run_sweeps(
    graph: Adjacency,
    thresholds: np.ndarray,
    digit_count: int,
    state: np.ndarray,
    step_range: StepRange,
    cancel_flag: np.ndarray,
) -> None:
    indptr, indices = graph
    stream, first, stop = step_range
    comparisons = np.empty((2, _CHUNK_SIZE), np.uint64)
    prefetch_limit = len(indices) - _PREFETCH_DISTANCE if len(state) > _NODES_IN_CACHE else 0
    for sweep in range(first, stop):
        if is_cancelled(cancel_flag):
            return
        key = derive_stream(stream, sweep)
        for start in range(0, len(state), _CHUNK_SIZE):
            chunk_thresholds = thresholds[start : start + _CHUNK_SIZE]
            _compare_leading_digits(chunk_thresholds, digit_count, key, start, comparisons)
            for index in range(len(chunk_thresholds)):
                node = np.uint32(start + index)
                neighbor_lower = _NO_LANES
                neighbor_upper = _NO_LANES
                for arc in range(np.uint32(indptr[node]), np.uint32(indptr[node + np.uint32(1)])):
                    if arc < prefetch_limit:
                        prefetch(state, np.uint64(indices[np.uint32(arc + _PREFETCH_DISTANCE)]))
                    neighbor = np.uint32(indices[arc])
                    neighbor_lower |= state[neighbor, 0]
                    neighbor_upper |= state[neighbor, 1]
                comparison = comparisons[0, index], comparisons[1, index] & ~neighbor_lower
                insert_bits = _finish_comparison(
                    chunk_thresholds[index], digit_count, key, start + index, comparison
                )
                state[node, 0] = insert_bits & ~neighbor_upper
                state[node, 1] = insert_bits & ~neighbor_lower


@kernel
def _run_annealing_sweeps(
    graph: Adjacency, workspace: Arrays, step_range: StepRange, cancel_flag: np.ndarray
) -> None:
    """Run annealing sweeps, adding to `counts` the sweeps in which each node is unblocked.

    `vacancy_probabilities` holds the current ``1 / (1 + fugacity)``.
    """
    indptr, indices = graph
    words, counts, vacancy_probabilities, decay_factors, thresholds = workspace
    (stream, first, stop), comparisons = step_range, np.empty((2, _CHUNK_SIZE), np.uint64)
    for sweep in range(first, stop):
        if is_cancelled(cancel_flag):
            return
        key = derive_stream(stream, sweep)
        for index in range(len(words)):
            vacancy_probabilities[index] *= decay_factors[index]
            thresholds[index] = min(
                np.int64((1 - vacancy_probabilities[index]) * 2.0**_THRESHOLD_BITS),
                2**_THRESHOLD_BITS - 1,
            )
        for start in range(0, len(words), _CHUNK_SIZE):
            chunk_thresholds = thresholds[start : start + _CHUNK_SIZE]
            _compare_leading_digits(chunk_thresholds, _BATCHED_BITS, key, start, comparisons)
            for index in range(len(chunk_thresholds)):
                node, unblocked = np.uint32(start + index), _ALL_LANES
                for arc in range(np.uint32(indptr[node]), np.uint32(indptr[node + np.uint32(1)])):
                    unblocked &= ~words[np.uint32(indices[arc])]
                comparison = comparisons[0, index], comparisons[1, index] & unblocked
                words[node] = unblocked & _finish_comparison(
                    chunk_thresholds[index], _BATCHED_BITS, key, start + index, comparison
                )
                comparisons[0, index] = unblocked
            for bit in range(8):
                packed_counts = counts[bit, start : start + _CHUNK_SIZE]
                for index in range(len(packed_counts)):
                    packed_counts[index] += comparisons[0, index] >> np.uint64(bit) & _BYTE_LOW_BITS


@kernel
def add_nodes_greedily(
    graph: Adjacency, words: np.ndarray, order: np.ndarray, lane_mask: np.uint64
) -> None:
    """In the lanes of `lane_mask`, add each node of `order` that has no neighbor in the set."""
    indptr, indices = graph
    for node in order:
        blocked = _NO_LANES
        for arc in range(indptr[node], indptr[node + 1]):
            blocked |= words[indices[arc]]
        words[node] |= lane_mask & ~blocked


@kernel
def _unpack_lanes(words: np.ndarray, rows: np.ndarray) -> None:
    for lane in range(LANE_COUNT):
        row, bit = rows[lane], _ONE << np.uint64(lane)
        for node in range(len(words)):
            row[node] = (words[node] & bit) != 0
