"""Glauber dynamics and Kempe swaps.

A state may cover only a prefix of the nodes; the dynamics then run on the induced subgraph.

References
----------
Mohar and Salas, A new Kempe invariant and the (non)-ergodicity of the Wang–Swendsen–Kotecký
algorithm, arXiv:0901.1010.
"""

import numpy as np

from graphwalks.core.jit import count_trailing_zeros, inline_kernel, is_cancelled, kernel
from graphwalks.core.rng import draw_key
from graphwalks.core.runner import CANCEL_INDEX, run_interruptibly
from graphwalks.core.splitmix import (
    GOLDEN_GAMMA,
    derive_stream,
    draw_bits,
    scramble,
    to_bounded_integer,
)
from graphwalks.sampling.colorings.heat_bath import WINDOW_SIZE, run_heat_bath_sweep
from graphwalks.sampling.colorings.palette import (
    ColorChain,
    ColorGraph,
    get_list_color,
    is_color_allowed,
)
from graphwalks.sampling.graph import Arrays, StepRange


class GlauberDynamics(ColorChain):
    """Glauber dynamics: propose a uniform color from a uniform node's list; accept if proper.

    All lanes update the same node, with independent colors. The mixing time bound still holds,
    since its coupling also shares the node, and the uniform distribution is stationary for every
    sequence of nodes.
    """

    def estimate_cost(self, lane_count: int) -> float:
        return (4 * self.updates_per_sweep + len(self.palette.arcs.indices)) * (2 + lane_count / 20)

    def advance(
        self, state: np.ndarray, key: np.uint64, sweep_count: int, cancel_flag: np.ndarray
    ) -> None:
        """Advance the chain on the first ``len(state)`` nodes."""
        proposals = np.empty(state.shape[1], np.int32)
        _run_glauber_steps(
            self.graph, state, proposals, (key, 0, sweep_count * len(state)), cancel_flag
        )

    def extend(
        self,
        state: np.ndarray,
        step_range: StepRange,
        weights: np.ndarray,
        greedy_lane_count: int,
        cancel_flag: np.ndarray,
    ) -> int:
        """Assign available colors to the nodes in `step_range`; return the next uncolored node.

        The first `greedy_lane_count` lanes take the first available color after a per-lane offset,
        and the others a uniform one. Nonempty `weights` are multiplied by the fraction of colors
        available, and the loop stops early when they need resampling. If `weights` is empty, every
        node must have an available color.
        """
        workspace = state, np.zeros(self.palette.color_count, np.int64)
        return _extend_colorings(
            self.graph, workspace, weights, greedy_lane_count, step_range, cancel_flag
        )

    def make_dispersed_starts(self, lane_count: int, generator: np.random.Generator) -> np.ndarray:
        """Return greedy colorings in half of the lanes, and random sequential ones in the rest."""
        state = np.empty((self.updates_per_sweep, lane_count), np.int32)
        step_range = draw_key(generator), 0, len(state)
        run_interruptibly(
            self.extend,
            state,
            step_range,
            np.empty(0),
            lane_count // 2,
            cost=10 * self.estimate_cost(lane_count),
        )
        return state


class KempeDynamics(GlauberDynamics):
    """Alternating heat-bath sweeps and Kempe swaps.

    The neighbors of a hub use every other color, so single-site updates never recolor it. A Kempe
    swap exchanges two colors on a connected component of their induced subgraph, which recolors
    the hub together with the neighbors that block it.
    """

    def estimate_cost(self, lane_count: int) -> float:
        swaps = (
            6 * self.updates_per_sweep
            + len(self.palette.arcs.indices) / 6
            + 3 * self.palette.color_count
        )
        return 2 * super().estimate_cost(lane_count) + lane_count * swaps

    def advance(
        self, state: np.ndarray, key: np.uint64, sweep_count: int, cancel_flag: np.ndarray
    ) -> None:
        lane_count = state.shape[1]
        partners = np.empty((lane_count, self.palette.color_count), np.int32)
        color_permutation = np.empty(self.palette.color_count, np.int32)
        workspace = partners, color_permutation, *np.empty((2, *state.shape), np.int32)
        windows = np.empty((2, lane_count), np.uint32)
        for kempe_key, heat_bath_key in np.random.default_rng(key).integers(
            2**64, None, (sweep_count, 2), np.uint64
        ):
            if not cancel_flag[CANCEL_INDEX]:
                _swap_kempe_components(self.graph, state, workspace, kempe_key, cancel_flag)
                run_heat_bath_sweep(self.graph, state, windows, heat_bath_key, cancel_flag)
                if self.palette.allowed is not None and self.palette.color_count > WINDOW_SIZE:
                    # The colors of a list may not fit in one window.
                    super().advance(state, ~heat_bath_key, 1, cancel_flag)

    def compute_observables(
        self, state: np.ndarray, nodes: np.ndarray, cancel_flag: np.ndarray
    ) -> np.ndarray:
        """Count each node's 2-step walks to its own color, which is invariant under relabeling.

        Lists break the symmetry between colors, so with lists each node's color is included too.
        """
        repeat_counts = np.zeros(state.shape, np.int32)
        counts = np.zeros((self.palette.color_count, state.shape[1]), np.int32)
        _count_repeats(self.graph, (state, repeat_counts, counts), cancel_flag)
        return (
            repeat_counts[nodes]
            if self.palette.allowed is None
            else np.vstack([repeat_counts[nodes], state[nodes]])
        )


@kernel
def _run_glauber_steps(
    graph: ColorGraph,
    state: np.ndarray,
    proposals: np.ndarray,
    step_range: StepRange,
    cancel_flag: np.ndarray,
) -> None:
    indptr, indices, lists = graph
    counter, first, stop = step_range
    active_count, lane_count = state.shape
    color_count, list_sizes, _, _, _ = lists
    for _step in range(first, stop):
        if is_cancelled(cancel_flag):
            return
        node = to_bounded_integer(scramble(counter), active_count)
        size = list_sizes[node]
        for lane in range(lane_count):
            proposals[lane] = to_bounded_integer(draw_bits(counter, lane), size)
        for lane in range(lane_count if size < color_count else 0):
            proposals[lane] = get_list_color(lists, node, proposals[lane])
        counter += np.uint64(lane_count + 1) * GOLDEN_GAMMA
        for arc in range(indptr[node], indptr[node + np.uint64(1)]):
            neighbor = np.uint32(indices[arc])
            if neighbor >= active_count:
                break
            for lane in range(lane_count):
                proposals[lane] |= -np.int32(proposals[lane] == state[neighbor, lane])
        for lane in range(lane_count):
            current, proposal = state[node, lane], proposals[lane]
            state[node, lane] = current if proposal < 0 else proposal


@inline_kernel
def _find_root(parents: np.ndarray, node: int, lane: np.int64) -> int:
    while parents[node, lane] != node:
        parents[node, lane] = parents[parents[node, lane], lane]
        node = parents[node, lane]
    return node


@kernel
def _swap_kempe_components(
    graph: ColorGraph,
    state: np.ndarray,
    workspace: Arrays,
    stream: np.uint64,
    cancel_flag: np.ndarray,
) -> None:
    """Pair the colors at random; swap each Kempe component with probability 1/2, if allowed."""
    (indptr, indices, lists), (partners, color_permutation, parents, swapped) = graph, workspace
    color_count, list_sizes, _, _, _ = lists
    active_count, lane_count = state.shape
    for lane in range(lane_count):
        shuffle_stream = derive_stream(stream, lane)
        for color in range(len(color_permutation)):
            position = to_bounded_integer(draw_bits(shuffle_stream, color), color + 1)
            color_permutation[color] = color_permutation[position]
            color_permutation[position] = color
        for position in range(len(color_permutation)):
            partners[lane, color_permutation[position]] = color_permutation[
                min(position ^ 1, len(color_permutation) - 1)
            ]
    for node in range(active_count):
        if is_cancelled(cancel_flag):
            return
        for lane in range(lane_count):
            parents[node, lane] = node
            swapped[node, lane] = partners[lane, np.uint32(state[node, lane])]
        for arc in range(indptr[node], indptr[node + 1]):
            neighbor = indices[arc]
            if neighbor > node:
                break
            for first_lane in range(0, lane_count, 64):
                neighbor_colors = state[neighbor, first_lane : first_lane + 64]
                partner_colors = swapped[node, first_lane : first_lane + 64]
                match_bits = np.uint64(0)
                for lane in range(len(neighbor_colors)):
                    match_bits |= np.uint64(
                        neighbor_colors[lane] == partner_colors[lane]
                    ) << np.uint64(lane)
                while match_bits:
                    matching_lane = first_lane + np.int64(count_trailing_zeros(match_bits))
                    match_bits &= match_bits - np.uint64(1)
                    node_root = _find_root(parents, node, matching_lane)
                    neighbor_root = _find_root(parents, neighbor, matching_lane)
                    parents[max(node_root, neighbor_root), matching_lane] = min(
                        node_root, neighbor_root
                    )
    # A component is not swapped if any node's list lacks the partner color; its root records this.
    for node in range(active_count):
        for lane in range(lane_count if list_sizes[node] < color_count else 0):
            if not is_color_allowed(lists, node, swapped[node, lane]):
                root = _find_root(parents, node, np.int64(lane))
                swapped[root, lane] = state[root, lane]
    # A parent precedes its children, so one pass replaces each parent by its root's random bit.
    for node in range(active_count):
        for lane in range(lane_count):
            parent = np.uint32(parents[node, lane])
            random_bit = np.int32(draw_bits(~stream, node * lane_count + lane) >> np.uint64(63))
            parents[node, lane] = random_bit & np.int32(swapped[node, lane] != state[node, lane])
            should_swap = parents[parent, lane]
            parents[node, lane] = should_swap
            state[node, lane] += should_swap * (swapped[node, lane] - state[node, lane])


@kernel
def _extend_colorings(
    graph: ColorGraph,
    workspace: Arrays,
    weights: np.ndarray,
    greedy_lane_count: int,
    step_range: StepRange,
    cancel_flag: np.ndarray,
) -> int:
    indptr, indices, lists = graph
    state, color_stamps = workspace
    counter, first, stop = step_range
    _, list_sizes, _, _, _ = lists
    stamp, offset_stream = 0, ~counter
    for node in range(first, stop):
        if is_cancelled(cancel_flag):
            break
        size, total, sum_of_squares = np.int64(list_sizes[node]), 0.0, 0.0
        low = high = np.int64(indptr[node])
        while high < indptr[node + 1] and indices[high] < node:
            high += 1
        for lane in range(state.shape[1]):
            stamp, available_count = stamp + 1, size
            for arc in range(low, high):
                neighbor_color = np.uint32(state[np.uint32(indices[arc]), lane])
                available_count -= (color_stamps[neighbor_color] != stamp) & is_color_allowed(
                    lists, node, neighbor_color
                )
                color_stamps[neighbor_color] = stamp
            index = (
                np.int64(to_bounded_integer(draw_bits(offset_stream, lane), size))
                if lane < greedy_lane_count
                else 0
            )
            while True:
                counter += GOLDEN_GAMMA
                index = (
                    (index + 1) % size
                    if lane < greedy_lane_count
                    else np.int64(to_bounded_integer(scramble(counter), size))
                )
                color = get_list_color(lists, node, index)
                if color_stamps[color] != stamp or not available_count:
                    break
            state[node, lane] = color
            if len(weights):
                weights[lane] *= available_count / size
                total += weights[lane]
                sum_of_squares += weights[lane] ** 2
        # Stop if the effective sample size is below 2/3 of the particles, or the weights may
        # underflow.
        if len(weights) and (len(weights) * sum_of_squares > 1.5 * total**2 or total < 1e-100):
            return node + 1
    return stop


@kernel
def _count_repeats(graph: ColorGraph, workspace: Arrays, cancel_flag: np.ndarray) -> None:
    (indptr, indices, _), (state, repeat_counts, counts) = graph, workspace
    for center in range(len(state)):
        if is_cancelled(cancel_flag):
            return
        neighbors = indices[indptr[center] : indptr[center + 1]]
        # Three passes: count the neighbors' colors, add to each neighbor the count of its color,
        # and reset the counts.
        for increment in (1, 0, -1):
            for node in neighbors:
                current, total = state[node], repeat_counts[node]
                for lane in range(len(current)):
                    if increment:
                        counts[np.uint32(current[lane]), lane] += increment
                    else:
                        total[lane] += counts[np.uint32(current[lane]), lane]
