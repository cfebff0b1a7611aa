"""A graph with per-node color lists, in the array layout that the kernels use."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphwalks.core.csr import Arcs
from graphwalks.core.jit import inline_kernel
from graphwalks.sampling.exact import get_color_dtype

type ColorLists = tuple[int, np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""The color count, the list sizes, and three arrays that are empty if no node has a list: the list
offsets, the concatenated lists, and the lists as bit sets. The bit sets wrap around after the last
color, so that any 32 cyclically consecutive bits can be read at once."""
type ColorGraph = tuple[np.ndarray, np.ndarray, ColorLists]


@dataclass(frozen=True)
class Palette:
    """A list-coloring instance: a graph and the colors allowed at each node."""

    arcs: Arcs
    color_count: int
    allowed: np.ndarray | None = None
    """By node and color, whether the node may take it; None if every node may take any."""

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of colors that each node may take."""
        if self.allowed is None:
            return np.full(self.arcs.size, self.color_count, np.int32)
        return self.allowed.sum(axis=1, dtype=np.int32)

    @property
    def forbidden_counts(self) -> np.ndarray:
        """The number of colors missing from each list; 0 for pinned nodes, which are isolated."""
        return np.where(self.sizes > 1, self.color_count - self.sizes, 0)

    @cached_property
    def lists(self) -> ColorLists:
        allowed_mask = (
            np.empty((0, self.color_count), np.bool_) if self.allowed is None else self.allowed
        )
        wrapped_colors = (
            np.arange(32 * (self.color_count // 32 + 2) if len(allowed_mask) else 32)
            % self.color_count
        )
        bits = np.packbits(allowed_mask.take(wrapped_colors, axis=1), axis=1, bitorder="little")
        sizes = self.sizes[: len(allowed_mask)]
        list_colors = np.broadcast_to(
            np.arange(self.color_count, dtype=np.int32), allowed_mask.shape
        )[allowed_mask]
        words = np.ascontiguousarray(bits.view("<u4"), np.uint32)
        return self.color_count, self.sizes, sizes.cumsum() - sizes, list_colors, words

    def restrict(self, nodes: np.ndarray) -> Palette:
        """Return the palette of the subgraph induced by `nodes`, renumbered in that order."""
        allowed = None if self.allowed is None else self.allowed[nodes]
        has_lists = allowed is not None and not allowed.all()
        return Palette(self.arcs.restrict(nodes), self.color_count, allowed if has_lists else None)


@dataclass(frozen=True)
class ColorChain:
    """Base class of the chains on colorings. A state has shape ``(node_count, lane_count)``."""

    palette: Palette

    @property
    def updates_per_sweep(self) -> int:
        return self.palette.arcs.size

    @property
    def graph(self) -> ColorGraph:
        return self.palette.arcs.indptr, self.palette.arcs.indices, self.palette.lists

    def extract_samples(self, state: np.ndarray) -> np.ndarray:
        return state.T.astype(get_color_dtype(self.palette.color_count), order="C")


@inline_kernel
def get_list_color(lists: ColorLists, node: int, index: int) -> np.int64:
    """Return the color at `index` in the list of `node`."""
    color_count, sizes, list_offsets, list_colors, _ = lists
    return np.int64(
        index if sizes[node] == color_count else list_colors[list_offsets[node] + index]
    )


@inline_kernel
def is_color_allowed(lists: ColorLists, node: int, color: int) -> bool:
    color_count, sizes, _, _, bits = lists
    return sizes[node] == color_count or bool(bits[node, color >> 5] >> (color & 31) & 1)


@inline_kernel
def count_set_bits(bits: np.uint32) -> np.uint32:
    """Compute the population count with operations that vectorize."""
    u32 = np.uint32
    pair_counts = u32(bits - (bits >> u32(1) & u32(0x55555555)))
    nibble_counts = u32((pair_counts & u32(0x33333333)) + (pair_counts >> u32(2) & u32(0x33333333)))
    byte_counts = u32((nibble_counts + (nibble_counts >> u32(4))) & u32(0x0F0F0F0F))
    return u32(u32(byte_counts * u32(0x01010101)) >> u32(24))
