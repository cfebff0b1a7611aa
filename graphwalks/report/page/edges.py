"""The edges of the page, in the order in which its control reveals them."""

from typing import NamedTuple

import numpy as np

from graphwalks.core.formatting import format_count, format_percent
from graphwalks.plot.diagram.backbone import Backbone
from graphwalks.report.page.payload import DISPLAY_BITS, round_significands

MAX_STORED_EDGES = 300_000
"""An edge takes up to 15 bytes of the page."""
# More edges hide the nodes, and take a browser over a second to draw.
_MAX_INITIAL_EDGES = 60_000
_MAX_LEVEL_COUNT = 100


class RankedEdges(NamedTuple):
    """The edges of the static diagram and then the others, each part by decreasing flow."""

    indices: np.ndarray
    """The index of each edge in the arrays of the `Backbone`."""
    tails: np.ndarray
    heads: np.ndarray
    widths: np.ndarray
    """The probability, or the rate or weight relative to the maximum."""
    forward_values: np.ndarray
    """The transition probability or rate from tail to head."""
    backward_values: np.ndarray | None
    """The same from head to tail, if the chain is undirected."""
    levels: list[tuple[int, str]]
    """The edge count and the description of each position of the control."""
    initial_level: int

    @property
    def initial_count(self) -> int:
        return self.levels[self.initial_level][0]

    def to_payload(self) -> dict[str, object]:
        return {
            "tails": self.tails.astype(np.uint16),
            "heads": self.heads.astype(np.uint16),
            "widths": np.rint(255 * self.widths).astype(np.uint8),
            "forwardValues": self.forward_values,
            "backwardValues": self.backward_values,
            "levels": self.levels,
        }


def rank_edges(backbone: Backbone, drawn_edges: np.ndarray, points: np.ndarray) -> RankedEdges:
    """Rank the edges of `backbone`. `drawn_edges` holds the endpoints of those shown initially."""
    chain, tails, heads = backbone.chain, backbone.tails, backbone.heads
    drawn_mask = np.isin(tails * np.int64(len(chain)) + heads, drawn_edges @ (len(chain), 1))
    # Among edges of equal flow, the short ones show the structure best.
    lengths = np.hypot(*(points[tails] - points[heads]).T)
    order = np.lexsort((lengths, -backbone.flows, ~drawn_mask))[:MAX_STORED_EDGES]
    initial_count = min(int(drawn_mask.sum()), _MAX_INITIAL_EDGES)
    level_fractions = np.linspace(0, 1, _MAX_LEVEL_COUNT + 1) ** 2
    counts = np.union1d(np.rint(level_fractions * len(order)), initial_count)
    if len(order) <= 2 * _MAX_LEVEL_COUNT:
        counts = np.arange(len(order) + 1)
    flow_fractions = np.append(0, backbone.flows[order].cumsum())
    levels = [
        (count, _describe_level(count, flow_fractions[count], backbone))
        for count in counts.astype(int).tolist()
    ]
    widths = backbone.arcs.data[order]
    if chain.continuous or not chain.directed:
        is_uniform = (widths == widths[:1]).all()
        widths = np.full(len(order), 0.3) if is_uniform else widths / widths.max()
    matrix = (chain.rates if chain.continuous else chain.steps).tocsr()
    tails, heads = tails[order], heads[order]

    def get_values(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        values = matrix[rows, columns] if len(rows) else np.zeros(0)
        return round_significands(values, DISPLAY_BITS)

    return RankedEdges(
        order,
        tails,
        heads,
        widths,
        get_values(tails, heads),
        None if chain.directed else get_values(heads, tails),
        levels,
        int(np.searchsorted(counts, initial_count)),
    )


def _describe_level(count: int, flow_fraction: float, backbone: Backbone) -> str:
    total = format_count(len(backbone.tails), "edge")
    if count == len(backbone.tails):
        return f"all {total}" if count > 1 else total
    return f"{count:,} of {total}, {format_percent(flow_fraction)} of the flow{backbone.flow_note}"
