"""Validation of the ``allowed`` argument, and constraint propagation from pinned nodes."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import chain

import numpy as np

from graphwalks.core.csr import Arcs
from graphwalks.core.errors import InputError, TooLargeError
from graphwalks.core.formatting import format_value
from graphwalks.core.jit import kernel
from graphwalks.core.states import States, is_mapping
from graphwalks.core.validation import to_float
from graphwalks.sampling.colorings.palette import Palette
from graphwalks.sampling.graph import Adjacency, Arrays
from graphwalks.sampling.results import MAX_NODE_COLOR_PAIRS, NoSolutionError

type AllowedColors = Mapping[Hashable, int | Iterable[int]]


def build_constrained_palette(
    labels: States, arcs: Arcs, color_count: int, allowed: AllowedColors
) -> Palette:
    """Build an equivalent palette, with each pinned color removed from the neighbors' lists.

    An edge whose endpoints then share no color is dropped, so pinned nodes become isolated.
    """
    allowed_mask = _build_allowed_mask(labels, color_count, allowed)
    sizes, keep_mask = allowed_mask.sum(axis=1), np.zeros(len(arcs.indices), np.bool_)
    node, pinned_node = _propagate_pins(
        arcs[:2], (allowed_mask, sizes, np.empty_like(sizes), keep_mask)
    )
    if node >= 0:
        cause = f"the constraints leave {format_value(labels[node])} no color"
        if pinned_node >= 0:
            neighbor, color = format_value(labels[pinned_node]), allowed_mask[pinned_node].argmax()
            cause += f", since its neighbor {neighbor} must take {color}"
        raise NoSolutionError(cause, "allow it another", state=labels[node])
    return Palette(
        arcs.select(keep_mask), color_count, None if allowed_mask.all() else allowed_mask
    )


def _build_allowed_mask(labels: States, color_count: int, allowed: AllowedColors) -> np.ndarray:
    if not is_mapping(allowed):
        raise InputError(
            f"must be {{node: colors}}, not {format_value(allowed)}", argument="allowed"
        )
    if len(labels) * color_count > MAX_NODE_COLOR_PAIRS:
        raise TooLargeError(
            f"is limited to {MAX_NODE_COLOR_PAIRS:,} nodes times colors", argument="allowed"
        )
    pairs = list(allowed.items())
    nodes = np.fromiter((labels.get_index(node) for node, _ in pairs), np.int64, len(pairs))
    if len(np.unique(nodes)) < len(nodes):
        node = labels[np.bincount(nodes).argmax()]
        raise InputError(f"lists {format_value(node)} twice", argument="allowed", state=node)
    lists = [_to_color_list(raw_value, color_count) for _, raw_value in pairs]
    entries = list(chain.from_iterable(lists))
    entry_nodes = nodes.repeat(list(map(len, lists)) or 0)
    all_valid_ints = set(map(type, entries)) <= {int} and all(
        map(range(color_count).__contains__, set(entries))
    )
    color_values = np.fromiter(
        entries if all_valid_ints else map(to_float, entries), np.float64, len(entries)
    )
    invalid_mask = ~(
        (color_values >= 0)
        & (color_values < color_count)
        & (color_values == np.floor(color_values))
    )
    if invalid_mask.any():
        node = labels[entry_nodes[invalid_mask.argmax()]]
        color = format_value(entries[invalid_mask.argmax()])
        cause = (
            f"gives {format_value(node)} the color {color}, "
            f"but the colors are 0 to {color_count - 1}"
        )
        raise InputError(cause, argument="allowed", state=node)
    allowed_mask = np.ones((len(labels), color_count), np.bool_)
    allowed_mask[nodes] = False
    allowed_mask[entry_nodes, color_values.astype(np.int64)] = True
    return allowed_mask


def _to_color_list(raw_value: object, color_count: int) -> list[object]:
    if isinstance(raw_value, range):  # One extra element suffices to fail validation.
        raw_value = raw_value[: color_count + 1]
    # A mapping is rejected, since iterating over it would silently drop its values.
    is_collection = isinstance(raw_value, Iterable) and not isinstance(
        raw_value, str | bytes | Mapping
    )
    return list(raw_value) if is_collection and np.iterable(raw_value) else [raw_value]


@kernel
def _propagate_pins(graph: Adjacency, workspace: Arrays) -> tuple[int | np.int64, int]:
    """Propagate pinned colors, and set `keep_mask` on arcs whose endpoints share a color.

    Returns a node whose list became empty and the pinned neighbor that emptied it, each -1 if none.
    """
    indptr, indices = graph
    allowed_mask, sizes, pinned_stack, keep_mask = workspace
    stack_size = 0
    for node in range(len(sizes)):
        if sizes[node] == 0:
            return node, -1
        pinned_stack[stack_size], stack_size = node, stack_size + (sizes[node] == 1)
    while stack_size:
        stack_size -= 1
        pinned_node, color = pinned_stack[stack_size], 0
        while not allowed_mask[pinned_node, color]:
            color += 1
        for node in indices[indptr[pinned_node] : indptr[pinned_node + 1]]:
            if allowed_mask[node, color]:
                allowed_mask[node, color], sizes[node] = False, sizes[node] - 1
                if sizes[node] == 0:
                    return np.int64(node), pinned_node
                pinned_stack[stack_size], stack_size = node, stack_size + (sizes[node] == 1)
    for node in range(len(sizes)):
        for arc in range(indptr[node], indptr[node + 1]):
            for color in range(allowed_mask.shape[1]):
                if allowed_mask[node, color] and allowed_mask[indices[arc], color]:
                    keep_mask[arc] = True
                    break
    return -1, -1
