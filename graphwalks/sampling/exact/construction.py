"""Build the AND/OR decision diagram of a graph, from the roots of its pseudo-tree down.

Each node has a layer of *states*. A state encodes the constraints that the ancestors' colors put on
the node's subtree: for each active color, a *slot* with the bit mask of the nodes that it blocks.
Slots are sorted, so assignments that are equivalent up to a color permutation share a state.
A *move* is an assignment to the node, and leads to one state of each child.

A layer has no more states than its separator has solutions, and on dense graphs far fewer.

References
----------
Mateescu, Dechter and Marinescu, AND/OR multi-valued decision diagrams (AOMDDs) for graphical
models, Journal of Artificial Intelligence Research 33 (2008).
"""

from typing import NamedTuple

import numpy as np

from graphwalks.core.budget import Budget
from graphwalks.core.jit import inline_kernel, is_cancelled, prefetch, tiered_kernel
from graphwalks.core.runner import run_interruptibly
from graphwalks.core.splitmix import GOLDEN_GAMMA
from graphwalks.sampling.exact.problem import ColoringProblem
from graphwalks.sampling.exact.pseudo_tree import STEPS_PER_MOVE, STEPS_PER_WORD, PseudoTree
from graphwalks.sampling.graph import Adjacency, Arrays

STATE_OFFSET, STATE_COUNT, MOVE_OFFSET, MOVE_COUNT, HEAD_OFFSET, ORIGIN_OFFSET, SLOT_COUNT = range(
    7
)
"""The columns of the layer table: the offset and size of a node's segment in each array."""
NO_COLOR = -1
"""The color class of the move that leaves a node uncolored."""
INFEASIBLE = -1
"""The head of a move that is known to lead to no solution."""
EMPTY_SLOT, NEW_SLOT = -1, -2
"""The origin of a slot that is unused, and of one whose color the move activated."""

_u64 = np.uint64
_ZERO, _ONE = _u64(0), _u64(1)
_PREFETCH_DISTANCE = 16  # Rows between prefetching a bucket and reading it: one memory latency.
_MAX_LAYER_WORDS = 2**26  # The states of one layer, before they are merged, take 0.5 GB at most.
# A build is aborted once it has spent 10% of its budget and is projected to need over 125%.
_MIN_ABORT_FRACTION, _MAX_OVERRUN_FACTOR = 0.1, 1.25

type IntTuple = tuple[int, ...]
type StateFormat = tuple[int, int, int, int]
"""The header words, the slot count, the words per slot, and the bit mask of the color class."""


class DiagramLayers(NamedTuple):
    """The concatenated arrays of all layers. States and moves are numbered within their layer."""

    table: np.ndarray
    """One row per preorder position, with the columns `STATE_OFFSET` to `SLOT_COUNT`."""
    move_offsets: np.ndarray
    """CSR-style offsets: the index of each state's first move, then the layer's move count."""
    moves: np.ndarray
    """Pairs: the color class, and the slot or the negated number of its inactive colors."""
    heads: np.ndarray
    """For each of the parent's moves, the state that it leads to."""
    origins: np.ndarray
    """For each of the parent's moves and each slot, the parent's slot with the same color."""


def build_layers(
    tree: PseudoTree,
    problem: ColoringProblem,
    budget: Budget,
    predicted_costs: np.ndarray | None,
    *,
    for_sampling: bool,
) -> DiagramLayers | None:
    """Build the layers, or return None as soon as they are projected to exceed `budget`.

    `problem` is indexed by preorder position. If `predicted_costs` is None, each descendant of a
    layer is assumed to cost as much as that layer. Origins are stored only if `for_sampling`.
    """
    class_sizes = np.bincount(problem.color_classes)
    table = np.zeros((len(tree.subtree_ends), 7), np.int64)
    class_mask = (1 << (len(class_sizes) - 1).bit_length()) - 1
    options = problem.optional, problem.size, class_mask, for_sampling and not problem.optional
    progress = (
        np.empty(0) if predicted_costs is None else predicted_costs.cumsum() / predicted_costs.sum()
    )
    steps = min(budget.remaining, 0 if predicted_costs is None else predicted_costs.sum())
    # Arrays allocated by NumPy are faster to fill than a kernel's, and need no resizing if the
    # prediction holds.
    move_capacity = int(steps / STEPS_PER_MOVE)
    buffers = (
        *(
            np.empty(n, np.int32)
            for n in (move_capacity, 2 * move_capacity, move_capacity, move_capacity)
        ),
        np.empty(move_capacity, _u64),
    )
    arrays = tree.subtree_ends, np.ascontiguousarray(problem.allowed), class_sizes, progress, table
    arguments = tree.graph, arrays, buffers, options, budget.remaining
    spent, *layers = run_interruptibly(
        _build_layer_arrays, *arguments, cost=budget.remaining if predicted_costs is None else steps
    )
    budget.try_consume(min(abs(spent), budget.remaining))
    return None if spent < 0 else DiagramLayers(table, *layers)


@inline_kernel
def _ensure_capacity(array: np.ndarray, used_count: int, extra_count: int) -> np.ndarray:
    """Return `array`, or a larger copy of its used prefix, with `extra_count` free entries."""
    if used_count + extra_count <= len(array):
        return array
    resized = np.empty(2 * used_count + extra_count + len(array) // 2, array.dtype)
    for index in range(used_count):
        resized[index] = array[index]
    return resized


@inline_kernel
def _list_moves(
    rows: np.ndarray, state_format: StateFormat, node_info: tuple[int, bool, int], workspace: Arrays
) -> int:
    """Write the moves of each state of one node, and return their number."""
    header_words, slot_count, word_count, class_mask = state_format
    bit_index, optional, descendant_count = node_info
    allowed, class_sizes, unused_counts, move_offsets, moves = workspace
    move_count = 0
    own_word = max(bit_index, 0) >> 6
    bit = _ZERO if bit_index < 0 else _ONE << _u64(bit_index & 63)
    for state in range(len(rows)):
        move_offsets[state], required_count = (
            move_count,
            np.int64(rows[state, 0]) if header_words else -1,
        )
        if optional and required_count <= descendant_count:
            moves[2 * move_count] = NO_COLOR
            moves[2 * move_count + 1] = -1
            move_count = move_count + 1
        if required_count == 0:
            continue
        for color_class in range(len(class_sizes)):
            unused_counts[color_class] = class_sizes[color_class]
        for slot in range(slot_count):
            offset, occupied_bits = header_words + slot * word_count, _ZERO
            for word in range(word_count):
                occupied_bits |= rows[state, offset + word]
            if occupied_bits:
                color_class = int(np.int64(rows[state, offset] & _u64(class_mask)))
                unused_counts[color_class] -= 1
                if allowed[color_class] and not rows[state, offset + own_word] & bit:
                    moves[2 * move_count] = color_class
                    moves[2 * move_count + 1] = slot
                    move_count = move_count + 1
        for color_class in range(len(class_sizes)):
            if allowed[color_class] and unused_counts[color_class]:
                moves[2 * move_count], moves[2 * move_count + 1], move_count = (
                    color_class,
                    -unused_counts[color_class],
                    move_count + 1,
                )
    move_offsets[len(rows)] = move_count
    return move_count


@inline_kernel
def _compute_child_layout(
    indices: np.ndarray, span: IntTuple, bit_indices: np.ndarray, used: np.ndarray
) -> np.ndarray:
    """Return, per word of a child's masks, the parent's word, retained bits and neighbor bits.

    A node keeps its bit from when it is first blocked. The last child, which is the largest,
    inherits the bits that its siblings leave in `used`, so only the smaller subtrees are scanned.
    """
    arc, stop, child, end, is_last_child, class_mask = span
    layout = np.empty((3, len(used) + (stop - arc) // 64 + 2), np.uint64)
    layout[:], word_count = 0, 1
    if is_last_child:
        for word in range(len(used)):
            layout[0, word], layout[1, word] = word, used[word]
            word_count = word + 1 if used[word] else word_count
    else:
        word_map, word_count = np.empty(len(used), np.int64), min(class_mask, 1)
        word_map[:], word_map[0] = -1, word_count - 1
        for node in range(child, end):
            if bit_indices[node] >= 0:
                word, bit = bit_indices[node] >> 6, _ONE << _u64(bit_indices[node] & 63)
                if word_map[word] < 0:
                    word_map[word] = word_count
                    layout[0, word_count] = word
                    word_count = word_count + 1
                layout[1, word_map[word]] |= bit
                used[word] &= ~bit
                bit_indices[node] = 64 * word_map[word] + (bit_indices[node] & 63)
    layout[1, 0] |= _u64(class_mask)
    free_bit = 0
    for node in indices[arc:stop]:
        while bit_indices[node] < 0:
            if not ~(layout[1, free_bit >> 6] | layout[2, free_bit >> 6]):
                free_bit |= 63
            elif (
                not (layout[1, free_bit >> 6] | layout[2, free_bit >> 6]) >> _u64(free_bit & 63)
                & _ONE
            ):
                bit_indices[node] = free_bit
            free_bit += 1
        layout[2, bit_indices[node] >> 6] |= _ONE << _u64(bit_indices[node] & 63)
        word_count = max(word_count, (bit_indices[node] >> 6) + 1)
    trimmed = np.empty((3, max(word_count, 1)), np.uint64)
    for row in range(3):
        for word in range(max(word_count, 1)):
            trimmed[row, word] = layout[row, word]
    return trimmed


@inline_kernel
def _compute_child_states(
    rows: np.ndarray,
    state_format: StateFormat,
    limits: IntTuple,
    child_arrays: Arrays,
    workspace: Arrays,
) -> int:
    """Write the child's state after each move, and its hash to `heads`.

    Returns the maximum number of slots that any of these states uses.
    """
    header_words, slot_count, parent_word_count, class_mask = state_format
    max_slots, color_count, subtree_size = limits
    (layout, child_rows), (move_offsets, moves, heads, origins, sources) = child_arrays, workspace
    word_count, max_used_slots = layout.shape[1], 0
    for state in range(len(rows)):
        for move in range(move_offsets[state], move_offsets[state + 1]):
            color_class, chosen_slot = moves[2 * move], moves[2 * move + 1]
            is_new_color, used_slots = color_class != NO_COLOR and chosen_slot < 0, 0
            for slot in range(slot_count + is_new_color):
                # Build the slot in the scratch words at the end of the row, then insertion-sort it.
                scratch_offset = header_words + max_slots * word_count
                is_chosen = (slot == chosen_slot) | (slot == slot_count)
                occupied_bits = _ZERO
                for word in range(word_count):
                    mask = layout[2, word] if is_chosen else _ZERO
                    if slot < slot_count:
                        mask |= (
                            rows[state, header_words + slot * parent_word_count + layout[0, word]]
                            & layout[1, word]
                        )
                    occupied_bits |= mask if word else mask & ~_u64(class_mask)
                    child_rows[move, scratch_offset + word] = mask
                if not occupied_bits:
                    continue
                child_rows[move, scratch_offset] |= _u64(color_class if slot == slot_count else 0)
                position = used_slots
                while position:
                    offset, word = header_words + (position - 1) * word_count, 0
                    while (
                        word < word_count - 1
                        and child_rows[move, offset + word]
                        == child_rows[move, scratch_offset + word]
                    ):
                        word += 1
                    if child_rows[move, offset + word] >= child_rows[move, scratch_offset + word]:
                        break
                    for word in range(word_count):
                        child_rows[move, offset + word_count + word] = child_rows[
                            move, offset + word
                        ]
                    sources[position], position = sources[position - 1], position - 1
                for word in range(word_count):
                    child_rows[move, header_words + position * word_count + word] = child_rows[
                        move, scratch_offset + word
                    ]
                sources[position] = slot if slot < slot_count else NEW_SLOT
                used_slots = used_slots + 1
            # The move is infeasible if too few unblocked nodes remain for the size constraint, or a
            # node has no available color.
            is_infeasible = False
            if header_words:
                required_count = np.int64(rows[state, 0]) - (color_class != NO_COLOR)
                unblocked_count = subtree_size
                used_slots = used_slots if required_count > 0 else 0
                for word in range(used_slots * word_count):
                    mask = child_rows[move, header_words + word]
                    while mask:
                        mask, unblocked_count = mask & (mask - _ONE), unblocked_count - 1
                child_rows[move, 0] = required_count
                is_infeasible = required_count > unblocked_count
            elif used_slots == color_count:
                for word in range(word_count):
                    blocked_by_all = ~_u64(0 if word else class_mask)
                    for slot in range(used_slots):
                        blocked_by_all &= child_rows[move, slot * word_count + word]
                    is_infeasible |= blocked_by_all != 0
            digest = _ZERO
            for word in range(header_words + max_slots * word_count):
                if word >= header_words + used_slots * word_count:
                    child_rows[move, word] = 0
                digest = (digest ^ (digest >> _u64(32)) ^ child_rows[move, word]) * GOLDEN_GAMMA
            digest = (digest ^ (digest >> _u64(32))) * GOLDEN_GAMMA
            heads[move] = INFEASIBLE if is_infeasible else np.int64(digest >> _u64(33))
            max_used_slots = max(max_used_slots, used_slots)
            for slot in range(max_slots if len(origins) else 0):
                origins[move * max_slots + slot] = (
                    sources[slot] if slot < used_slots else EMPTY_SLOT
                )
    return max_used_slots


@inline_kernel
def _deduplicate_states(
    child_rows: np.ndarray, width: int, heads: np.ndarray, table: np.ndarray
) -> np.ndarray:
    """Return the distinct states, and replace the hashes in `heads` by state indices."""
    state_count, bucket_count = 0, 2 * len(child_rows) + 1
    for bucket in range(bucket_count):
        table[bucket] = -1
    for move in range(len(child_rows)):
        if move + _PREFETCH_DISTANCE < len(child_rows):
            prefetch(
                table, _u64(np.int64(max(heads[move + _PREFETCH_DISTANCE], 0)) * bucket_count >> 31)
            )
        if heads[move] == INFEASIBLE:
            continue
        bucket = int(np.int64(heads[move]) * bucket_count >> 31)
        while table[bucket] >= 0:
            differs = _ZERO
            for word in range(width):
                differs |= child_rows[table[bucket], word] ^ child_rows[move, word]
            if not differs:
                break
            bucket = bucket + 1 if bucket + 1 < bucket_count else 0
        if table[bucket] < 0:
            for word in range(width):
                child_rows[state_count, word] = child_rows[move, word]
            table[bucket], state_count = state_count, state_count + 1
        heads[move] = table[bucket]
    distinct = np.empty((state_count, width), np.uint64)
    for state in range(state_count):
        for word in range(width):
            distinct[state, word] = child_rows[state, word]
    return distinct


def _estimate_build_operations(
    _graph: Adjacency, arrays: Arrays, buffers: Arrays, _options: object, budget: float, _: object
) -> float:
    """Estimate from the predicted move count, which sizes `buffers`.

    A build with no prediction is speculative, and is usually aborted within its first layers.
    """
    has_prediction = len(arrays[3]) > 0
    return STEPS_PER_MOVE * len(buffers[0]) if has_prediction else _MIN_ABORT_FRACTION * budget


@tiered_kernel(_estimate_build_operations)
def _build_layer_arrays(
    graph: Adjacency,
    arrays: Arrays,
    buffers: Arrays,
    options: tuple[bool, int, int, bool],
    budget: float,
    cancel_flag: np.ndarray,
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the steps spent, negated if the build was aborted, and the `DiagramLayers` arrays."""
    (indptr, indices), (subtree_ends, allowed, class_sizes, progress, table) = graph, arrays
    (optional, size, class_mask, keeps_origins), node_count = options, len(subtree_ends)
    (move_offsets, moves, heads, buckets, scratch), origins = buffers, np.empty(0, np.int16)
    bit_indices, sources = np.empty(node_count, np.int64), np.empty(node_count + 1, np.int64)
    unused_counts = np.empty(len(class_sizes), np.int64)
    header_words = int(size >= 0)
    color_count = 0
    for move_count in class_sizes:
        color_count += move_count
    # For each pending node: its states, and the bits that its masks use.
    root = np.empty((1, header_words), np.uint64), np.empty(1, np.uint64)
    bit_indices[:], root[0][:], root[1][0] = -1, max(size, 0), 0
    pending = [root] * node_count
    state_offset = move_offset = head_offset = origin_offset = 0
    spent = 1.0
    for node in range(node_count):
        (rows, used), pending[node] = pending[node], root
        state_format = (
            header_words,
            (rows.shape[1] - header_words) // len(used),
            len(used),
            class_mask,
        )
        max_move_count = len(rows) * (state_format[1] + len(class_sizes) + optional)
        descendant_count = subtree_ends[node] - node - 1
        if len(progress):
            exceeds_budget = spent > budget * max(
                _MIN_ABORT_FRACTION, _MAX_OVERRUN_FACTOR * progress[node]
            )
        else:
            exceeds_budget = spent + STEPS_PER_MOVE * len(rows) * descendant_count > budget
        if exceeds_budget or max_move_count > _MAX_LAYER_WORDS or is_cancelled(cancel_flag):
            return -spent, move_offsets, moves, heads, origins
        move_offsets = _ensure_capacity(move_offsets, state_offset, len(rows) + 1)
        moves = _ensure_capacity(moves, 2 * move_offset, 2 * max_move_count)
        layer_moves = move_offsets[state_offset:], moves[2 * move_offset :]
        node_info = bit_indices[node], optional, descendant_count
        move_count = _list_moves(
            rows,
            state_format,
            node_info,
            (allowed[node], class_sizes, unused_counts, layer_moves[0], layer_moves[1]),
        )
        layer = table[node]
        layer[STATE_OFFSET] = state_offset
        layer[STATE_COUNT] = len(rows)
        layer[MOVE_OFFSET] = move_offset
        layer[MOVE_COUNT] = move_count
        state_offset = state_offset + len(rows) + 1
        move_offset = move_offset + move_count
        spent = spent + 5 * move_count
        if bit_indices[node] >= 0:
            used[bit_indices[node] >> 6] &= ~(_ONE << _u64(bit_indices[node] & 63))
        child, arc = node + 1, np.int64(indptr[node])
        while child < subtree_ends[node]:
            while arc < indptr[node + 1] and indices[arc] < child:
                arc += 1
            stop, end = arc, subtree_ends[child]
            while stop < indptr[node + 1] and indices[stop] < end:
                stop += 1
            span = arc, stop, child, end, int(end == subtree_ends[node]), class_mask
            layout = _compute_child_layout(indices, span, bit_indices, used)
            max_slots = min(state_format[1] + 1, color_count)
            word_count = layout.shape[1]
            origin_count = move_count * max_slots if keeps_origins else 0
            width = header_words + (max_slots + 1) * word_count
            is_pendant = optional and not header_words and not layout[1, 0] and word_count == 1
            move_cost = (
                5
                if is_pendant
                else STEPS_PER_MOVE + STEPS_PER_WORD * max_slots + 2 * max_slots * word_count
            )
            spent += move_count * move_cost + len(used)
            if spent > budget or move_count * width > _MAX_LAYER_WORDS:
                return -spent, move_offsets, moves, heads, origins
            heads = _ensure_capacity(heads, head_offset, move_count)
            origins = _ensure_capacity(origins, origin_offset, origin_count)
            child_heads = heads[head_offset:]
            # Only this node constrains the subtree, so there are exactly two states.
            if is_pendant:
                states = np.empty((2, 1), np.uint64)
                states[0, 0], states[1, 0] = 0, layout[2, 0]
                for move in range(move_count):
                    child_heads[move] = layer_moves[1][2 * move] != NO_COLOR
            else:
                scratch = _ensure_capacity(scratch, 0, move_count * width)
                buckets = _ensure_capacity(buckets, 0, 2 * move_count + 1)
                child_rows = scratch[: move_count * width].reshape(move_count, width)
                workspace = (
                    layer_moves[0],
                    layer_moves[1],
                    child_heads,
                    origins[origin_offset : origin_offset + origin_count],
                    sources,
                )
                limits = max_slots, -1 if optional else color_count, end - child
                slot_count = _compute_child_states(
                    rows, state_format, limits, (layout, child_rows), workspace
                )
                states = _deduplicate_states(
                    child_rows, header_words + slot_count * word_count, child_heads, buckets
                )
            for word in range(word_count):
                layout[1, word] |= layout[2, word]
            pending[child] = states, layout[1]
            table[child, HEAD_OFFSET] = head_offset
            table[child, ORIGIN_OFFSET] = origin_offset
            table[child, SLOT_COUNT] = max_slots
            head_offset = head_offset + move_count
            origin_offset = origin_offset + origin_count
            child = end
    return spent, move_offsets, moves, heads, origins
