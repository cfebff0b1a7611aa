"""The heat-bath update for colorings, which proposes only available colors."""

import numpy as np

from graphwalks.core.jit import inline_kernel, is_cancelled, kernel
from graphwalks.core.splitmix import GOLDEN_GAMMA, draw_bits, to_bounded_integer
from graphwalks.sampling.colorings.palette import ColorGraph, count_set_bits

_u32 = np.uint32
WINDOW_SIZE = 32


@inline_kernel
def _choose_set_bit(bits: np.uint32, random_bits: np.uint64) -> np.uint32:
    """Return the index of a uniformly random set bit, by branch-free bisection."""
    rank, bit_index = _u32(to_bounded_integer(random_bits, count_set_bits(bits))), _u32(0)
    for width in (16, 8, 4, 2, 1):
        lower_count = count_set_bits(_u32(_u32(bits >> bit_index) & _u32((1 << width) - 1)))
        is_in_upper_half = rank >= lower_count
        rank = _u32(rank - (lower_count if is_in_upper_half else _u32(0)))
        bit_index = _u32(bit_index + (_u32(width) if is_in_upper_half else _u32(0)))
    return bit_index


@kernel
def run_heat_bath_sweep(
    graph: ColorGraph,
    state: np.ndarray,
    windows: np.ndarray,
    counter: np.uint64,
    cancel_flag: np.ndarray,
) -> None:
    """Resample each node in order, uniformly from the available colors in a window.

    The window is up to 32 cyclically consecutive colors, so it fits in one word. It is uniform
    among the windows that contain the node's color, which makes the update symmetric.
    """
    (indptr, indices, (color_count, sizes, _, _, bits)), active_count = graph, len(state)
    window_starts, available_bits = windows[0], windows[1]
    lane_count, width, size = len(window_starts), min(color_count, WINDOW_SIZE), _u32(color_count)
    for node in range(active_count):
        if is_cancelled(cancel_flag):
            return
        node_colors = state[node]
        for lane in range(lane_count):
            # Reduce modulo the color count: of two unsigned values that differ by it, the smaller
            # is in range.
            color = _u32(
                _u32(node_colors[lane]) - _u32(to_bounded_integer(draw_bits(counter, lane), width))
            )
            window_starts[lane] = min(color, _u32(color + size))
            available_bits[lane] = (1 << width) - 1
        for lane in range(lane_count if sizes[node] < color_count else 0):
            word = window_starts[lane] >> _u32(5)
            word_pair = np.uint64(bits[node, word]) | np.uint64(bits[node, word + 1]) << np.uint64(
                32
            )
            available_bits[lane] &= _u32(
                word_pair >> np.uint64(window_starts[lane] & 31) & np.uint64(2**32 - 1)
            )
        counter += np.uint64(lane_count) * GOLDEN_GAMMA
        for arc in range(indptr[node], indptr[node + 1]):
            if indices[arc] >= active_count:
                break
            neighbor_colors = state[_u32(indices[arc])]
            for lane in range(lane_count):
                bit_index = _u32(_u32(neighbor_colors[lane]) - window_starts[lane])
                bit_index = min(bit_index, _u32(bit_index + size))
                bit = _u32(_u32(1) << _u32(bit_index & _u32(31)))
                available_bits[lane] &= ~(bit if bit_index < _u32(WINDOW_SIZE) else _u32(0))
        for lane in range(lane_count):
            color = _u32(
                window_starts[lane]
                + _choose_set_bit(available_bits[lane], draw_bits(counter, lane))
            )
            node_colors[lane] = min(color, _u32(color - size))
        counter += np.uint64(lane_count) * GOLDEN_GAMMA
