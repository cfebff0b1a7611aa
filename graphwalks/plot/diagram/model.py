"""The content of a node-link diagram, independent of its layout."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

import numpy as np

from graphwalks.plot.text import measure_texts

# Lengths are in points at a font size of 10; the finished diagram is scaled uniformly.
NAME_FONT_SIZE = 10.0
LABEL_FONT_SIZE = 8.5
RING_GAP_POINTS = 2.6
MIN_LEGIBLE_SCALE = 0.64
"""The scale at which edge labels are 5.5 points, the minimum that journals accept."""
# With more edges no layout is readable, so the layout search is shortened.
DENSE_EDGE_COUNT = 250
LAYOUTS = ("circular", "layered", "linear", "force", "groups")
_MAX_CIRCLE_RADIUS_POINTS = 19.0
_MAX_WIDE_MARGIN_NODES = 50


class NodeKind(IntEnum):
    """The classification of a node, drawn as a solid, dashed or double outline."""

    RECURRENT = 0
    TRANSIENT = 1
    ABSORBING = 2


@dataclass
class Diagram:
    """Nodes and edges, identified by index. An undirected edge is listed once."""

    states: list[Hashable]
    names: list[str] | None
    """None draws the nodes as dots."""
    kinds: np.ndarray
    groups: np.ndarray
    """The group of each node. Groups are laid out together and are in topological order."""
    tails: np.ndarray
    heads: np.ndarray
    widths: np.ndarray
    intensities: np.ndarray
    """The color intensity of each edge, at most 1."""
    directed: bool
    labels: list[str] | None = None
    titles: dict[int, str] = field(default_factory=dict)
    """The title of each group that gets a box."""
    notes: list[str] = field(default_factory=list)
    has_boxes: bool = False
    """Whether the class boxes fit in the chosen layout."""
    areas: np.ndarray | None = None
    points: np.ndarray | None = None
    flows: np.ndarray | None = None
    """If given, the layout follows the heaviest edges, and groups get no boxes."""
    linear_order: np.ndarray | None = None
    """Nodes to lay out along a line, in this order."""
    cyclic_order: np.ndarray | None = None
    """If given, the nodes form a ring in this order."""
    communities: np.ndarray | None = None
    """If given, the community of each node, or -1; each community is laid out separately."""
    community_flows: np.ndarray | None = None
    """The symmetric matrix of the flow between communities."""
    has_bands: bool = False
    """Whether bands replace the edges between communities."""
    layout: str | None = None
    """One of `LAYOUTS`, or None to choose."""
    x_scale: float = 1.0
    """The factor that was applied to the user's x coordinates to give `points`."""
    mathtext: bool = False
    importance: np.ndarray | None = None
    """The importance of each dot, at most 1, shown as its size."""
    callouts: dict[int, str] = field(default_factory=dict)
    """Labels to draw beside dots where they fit, in decreasing priority."""

    def __len__(self) -> int:
        return len(self.states)

    @cached_property
    def half_sizes(self) -> np.ndarray:
        """Half the width and height of each named node, which is a circle if its name fits."""
        text_half_sizes = measure_texts(self.names or [], NAME_FONT_SIZE, self.mathtext) / 2
        margin = (5.5, 6.5) if len(self) <= _MAX_WIDE_MARGIN_NODES else (3.5, 3.0)
        half_sizes = text_half_sizes * (1.04, 1) + margin
        if half_sizes.max() <= _MAX_CIRCLE_RADIUS_POINTS:
            # In a small, dense chain the outline must be long enough for all arrowheads.
            is_small_digraph = self.directed and len(self) <= 14
            max_in_degree = np.bincount(self.heads).max(initial=0) if is_small_digraph else 0
            half_sizes[:] = max(
                half_sizes.max(), min(2.3 * max_in_degree, _MAX_CIRCLE_RADIUS_POINTS)
            )
        else:
            half_sizes[:, 0] += 2
        if self.areas is not None:
            half_sizes = np.maximum(text_half_sizes + 2, np.sqrt(self.areas)[:, None] / 2)
        half_sizes[:, 0] = half_sizes.max(axis=1)
        return half_sizes + RING_GAP_POINTS * (self.kinds == NodeKind.ABSORBING)[:, None]

    @cached_property
    def label_half_sizes(self) -> np.ndarray:
        """Half the width and height of each edge's label, with a margin; 0 without labels."""
        if self.labels is None:
            return np.zeros((len(self.tails), 2))
        return measure_texts(self.labels, LABEL_FONT_SIZE, self.mathtext) / 2 * (1.05, 1) + (
            1.2,
            0.4,
        )

    @cached_property
    def title_half_sizes(self) -> dict[int, np.ndarray]:
        """Half the width and height of each box's title."""
        half_sizes = measure_texts(list(self.titles.values()), LABEL_FONT_SIZE) / 2 * (1.05, 1)
        return dict(zip(self.titles, half_sizes, strict=True)) if self.flows is None else {}

    @cached_property
    def pairs(self) -> np.ndarray:
        """The distinct pairs of adjacent nodes, lower index first, excluding self-loops."""
        low, high = np.minimum(self.tails, self.heads), np.maximum(self.tails, self.heads)
        keys = np.unique((low.astype(np.int64) * len(self) + high)[low != high])
        return np.column_stack(np.divmod(keys, len(self)))

    @property
    def min_layout_area(self) -> float:
        """The approximate minimum area of a layout with named nodes, in square points."""
        gap, area_per_edge = (24, 900) if self.labels else (12, 100)
        return float(
            (2 * self.half_sizes + gap).prod(axis=1).sum() + area_per_edge * len(self.tails)
        )

    def get_group_members(self) -> dict[int, np.ndarray]:
        """Return the node indices of each group, in group order."""
        order = np.argsort(self.groups, kind="stable")
        groups, starts = np.unique(self.groups[order], return_index=True)
        return dict(zip(groups.tolist(), np.split(order, starts[1:]), strict=True))
