"""A bounding chain for colorings: each node keeps a list of the colors that it might have.

Both updates resample a node uniformly from its available colors, so both preserve the uniform
distribution.

- In Huber's update, the node takes the first available color of a random sequence, so its list is
  the prefix of the sequence up to the first color that is available in every bounded state.
- From full lists, that update contracts only with about Δ² colors. So each epoch begins with the
  compress update of Bhandari and Chakraborty, which leaves a node of degree ``d`` its first ``d``
  colors and one more. The lists of neighbors then overlap, and about 3Δ colors suffice.

A node with no more allowed colors than its degree skips the compress update, and its list may
grow to every color that no decided neighbor has.

References
----------
Huber, Exact sampling and approximate counting techniques, STOC 1998.
Bhandari and Chakraborty, Improved bounds for perfect sampling of k-colorings in graphs, STOC 2020.
"""

import numpy as np

from graphwalks.core.jit import inline_kernel, is_cancelled, kernel
from graphwalks.core.splitmix import (
    GOLDEN_GAMMA,
    derive_stream,
    draw_bits,
    scramble,
    to_bounded_integer,
    to_uniform,
)
from graphwalks.sampling.colorings.palette import (
    ColorChain,
    ColorGraph,
    count_set_bits,
    get_list_color,
    is_color_allowed,
)
from graphwalks.sampling.graph import Arrays, StepRange

MAX_CFTP_COLORS = 8192  # Colors are drawn from 16 bits; at most 1/8 of the draws are then rejected.

_u32 = np.uint32
_WORD_BITS, _ONE, _ALL_BITS = _u32(32), _u32(1), _u32(2**32 - 1)
_UNDECIDED = _ALL_BITS


class BoundingChain(ColorChain):
    """The bounding chain, for a graph that has a proper coloring.

    ``state[node, :, lane]`` is the list as words of 32 bits, then the color if it is decided.
    """

    @property
    def words_per_node(self) -> int:
        """The number of 32-bit words of one node in one lane."""
        return (self.palette.color_count + 31) // 32 + 1

    def estimate_cost(self, lane_count: int) -> float:
        return (
            (10 * self.updates_per_sweep + len(self.palette.arcs.indices))
            * self.words_per_node
            * (1 + lane_count / 16)
        )

    def make_initial_bounds(self, lane_count: int) -> np.ndarray:
        state = np.full((self.updates_per_sweep, self.words_per_node, lane_count), _ALL_BITS)
        if self.palette.allowed is not None:
            state[:, :-1] = self.palette.lists[-1][:, : self.words_per_node - 1, None]
        state[:, -2] &= _make_prefix_word(self.palette.color_count, self.words_per_node - 2)
        return state

    def advance_bounds(
        self, state: np.ndarray, key: np.uint64, sweep_range: range, cancel_flag: np.ndarray
    ) -> int:
        if sweep_range.start == 0:
            arrays = (state, np.zeros(self.palette.color_count, np.int64))
            is_decided = state[:, -1].max() != _UNDECIDED
            _run_compress_sweep(self.graph, arrays, bool(is_decided), ~key, cancel_flag)
        lane_count = state.shape[2]
        random_bits = np.empty((lane_count + 3) // 4, np.uint64)
        masks = np.empty((2, self.words_per_node - 1, lane_count), _u32)
        scratch = np.empty((3, lane_count), _u32)
        workspace = *masks, *scratch, random_bits, random_bits.view(np.uint16)
        _run_huber_sweeps(
            self.graph,
            state,
            workspace,
            (key, max(sweep_range.start, 1), sweep_range.stop),
            cancel_flag,
        )
        return int(np.count_nonzero(state[:, -1] == _UNDECIDED))

    def extract_samples(self, state: np.ndarray) -> np.ndarray:
        return super().extract_samples(state[:, -1])


@inline_kernel
def _make_prefix_word(count: int, word: int) -> np.uint32:
    """Return word number `word` of the bit set ``{0, ..., count - 1}``."""
    return _u32((1 << min(max(count - 32 * word, 0), 32)) - 1)


@kernel
def _run_compress_sweep(
    graph: ColorGraph,
    workspace: Arrays,
    is_decided: bool,
    stream: np.uint64,
    cancel_flag: np.ndarray,
) -> None:
    """Apply the compress update to each node.

    One color beyond the first ``degree`` is proposed, and accepted with the probability that makes
    its overall probability ``1 / available_count``. On rejection, the node takes a uniform
    available color among the first ``degree``.
    """
    (indptr, indices, lists), (state, color_stamps) = graph, workspace
    (node_count, depth, lane_count), (color_count, sizes, _, _, allowed_bits) = state.shape, lists
    for node in range(node_count):
        if is_cancelled(cancel_flag):
            return
        degree, size = np.int64(indptr[node + 1] - indptr[node]), np.int64(sizes[node])
        if size <= degree:
            continue
        first_excluded_color = 0 if is_decided else get_list_color(lists, node, degree)
        for word in range(depth - 1):
            prefix_bits = _make_prefix_word(first_excluded_color, word) & (
                _ALL_BITS if size == color_count else allowed_bits[node, word]
            )
            for lane in range(lane_count):
                state[node, word, lane] = prefix_bits
        for lane in range(lane_count):
            stamp = node * lane_count + lane + 1
            counter = draw_bits(stream, stamp)
            color = get_list_color(
                lists, node, degree + np.int64(to_bounded_integer(scramble(counter), size - degree))
            )
            if is_decided:
                available_count = size
                for arc in range(indptr[node], indptr[node + 1]):
                    neighbor_color = state[indices[arc], depth - 1, lane]
                    available_count -= (color_stamps[neighbor_color] != stamp) & is_color_allowed(
                        lists, node, neighbor_color
                    )
                    color_stamps[neighbor_color] = stamp
                counter += GOLDEN_GAMMA
                rejected = to_uniform(scramble(counter)) * available_count >= size - degree
                while rejected or color_stamps[color] == stamp:
                    counter += GOLDEN_GAMMA
                    index, rejected = np.int64(to_bounded_integer(scramble(counter), degree)), False
                    color = get_list_color(lists, node, index)
            state[node, color >> 5, lane] |= _u32(1 << (color & 31))
            state[node, depth - 1, lane] = _u32(color) if is_decided or not degree else _UNDECIDED


@kernel
def _run_huber_sweeps(
    graph: ColorGraph,
    state: np.ndarray,
    workspace: Arrays,
    step_range: StepRange,
    cancel_flag: np.ndarray,
) -> None:
    """Apply Huber's update in all lanes. The inner loops are branch-free, so they vectorize.

    `possible_colors` holds the colors that a neighbor may have, and `excluded` those of decided
    neighbors and those already listed. Each undecided neighbor blocks one color, so a list longer
    than their number contains an available color: `capacity` is how much the list may still grow.
    """
    indptr, indices, (color_count, sizes, list_offsets, list_colors, allowed_bits) = graph
    stream, first, stop = step_range
    (
        possible_colors,
        excluded,
        capacity,
        proposals,
        packed_count_and_sum,
        random_bits,
        random_uint16,
    ) = workspace
    word_count, lane_count = possible_colors.shape
    # Lemire's method on 16 bits: rejecting low products makes the color exactly uniform.
    default_threshold = 65536 % color_count
    for sweep in range(first, stop):
        key = derive_stream(stream, sweep)
        for node in range(len(state)):
            if is_cancelled(cancel_flag):
                return
            node_state, size = state[node], _u32(sizes[node])
            rejection_threshold = _u32(
                default_threshold if size == color_count else 65536 % np.int64(size)
            )
            for lane in range(lane_count):
                capacity[lane], packed_count_and_sum[lane] = 1, 0
            for word in range(word_count):
                for lane in range(lane_count):
                    possible_colors[word, lane] = excluded[word, lane] = node_state[word, lane] = 0
            for arc in range(indptr[node], indptr[node + 1]):
                neighbor_state = state[_u32(indices[arc])]
                for lane in range(lane_count):
                    capacity[lane] += _u32(neighbor_state[word_count, lane] == _UNDECIDED)
                for word in range(word_count):
                    for lane in range(lane_count):
                        neighbor_list = neighbor_state[word, lane]
                        possible_colors[word, lane] |= neighbor_list
                        excluded[word, lane] |= _keep_if(
                            neighbor_list, neighbor_state[word_count, lane] != _UNDECIDED
                        )
            if size <= indptr[node + 1] - indptr[node]:
                _limit_capacity(capacity, excluded, allowed_bits[node], size)
            # Each update has its own stream, because its number of draws depends on the lists.
            counter, any_capacity = draw_bits(key, node), _ONE
            while any_capacity:
                for index in range(len(random_bits)):
                    random_bits[index] = draw_bits(counter, index)
                counter += np.uint64(len(random_bits)) * GOLDEN_GAMMA
                for lane in range(lane_count):
                    product = _u32(_u32(random_uint16[lane]) * size)
                    skipped = (_u32(product & 0xFFFF) < rejection_threshold) | (capacity[lane] == 0)
                    proposals[lane] = _u32(product >> 16) | _keep_if(_ALL_BITS, skipped)
                for lane in range(lane_count if size < color_count else 0):
                    color = _u32(
                        list_colors[
                            np.uint64(list_offsets[node] + min(proposals[lane], size - _ONE))
                        ]
                    )
                    proposals[lane] = color | _keep_if(_ALL_BITS, proposals[lane] == _ALL_BITS)
                for word in range(word_count):
                    any_capacity = _u32(0)
                    for lane in range(lane_count):
                        bit_index = _u32(proposals[lane] - _u32(32 * word))
                        bit = _keep_if(_u32(_ONE << _u32(bit_index & 31)), bit_index < _WORD_BITS)
                        new_bit = _u32(bit & ~excluded[word, lane])
                        excluded[word, lane] |= new_bit
                        remaining = _u32(capacity[lane] - _u32(new_bit != 0))
                        capacity[lane] = remaining = _keep_if(
                            remaining, _u32(new_bit & ~possible_colors[word, lane]) == 0
                        )
                        any_capacity = _u32(any_capacity | remaining)
                        node_state[word, lane] |= new_bit
                        packed_count_and_sum[lane] += _keep_if(
                            _u32(proposals[lane] + 65536), new_bit != 0
                        )
            # The high 16 bits hold the number of listed colors, and the low 16 bits their sum.
            for lane in range(lane_count):
                node_state[word_count, lane] = _u32(packed_count_and_sum[lane] - 65536) | _keep_if(
                    _ALL_BITS, packed_count_and_sum[lane] >= 131072
                )


@inline_kernel
def _limit_capacity(
    capacity: np.ndarray, excluded: np.ndarray, allowed_bits: np.ndarray, size: np.uint32
) -> None:
    """Cap `capacity` at the `size` colors in `allowed_bits`, minus those that are `excluded`."""
    for lane in range(len(capacity)):
        remaining = _u32(size)
        for word in range(len(excluded)):
            remaining -= count_set_bits(excluded[word, lane] & allowed_bits[word])
        capacity[lane] = min(capacity[lane], remaining)


@inline_kernel
def _keep_if(value: np.uint32, condition: bool) -> np.uint32:
    """Return `value` if `condition` is true and 0 otherwise, without branching."""
    return _u32(value & _u32(-np.int32(condition)))
