"""The geometry of a transition diagram, for renderers other than matplotlib."""

from collections.abc import Hashable, Iterable, Set
from typing import NamedTuple

import numpy as np

from graphwalks.core.chain import ChainLike, Weight
from graphwalks.core.errors import TooLargeError
from graphwalks.core.states import Start
from graphwalks.plot.attributes import Positions
from graphwalks.plot.chain_options import ChainOptions, StyledChain
from graphwalks.plot.diagram.backbone import LAYOUT_LIMITS, View
from graphwalks.plot.diagram.dot_layout import lay_out_dots
from graphwalks.plot.diagram.edges import route_edges, route_loops
from graphwalks.plot.diagram.layout import Placement
from graphwalks.plot.diagram.rings import route_chords
from graphwalks.plot.diagram.scene import build_best_scene

# Routing takes a few milliseconds per edge.
_MAX_ROUTED_EDGES = 700

type Edge = tuple[int, int]


class ChainLayout(NamedTuple):
    """The geometry of a diagram. States are identified by index, and the y axis points up.

    If `names` is None, the states are dots, `points` has arbitrary units, and the edges are
    straight. Otherwise all lengths are in points, for 10-point names and 8.5-point edge labels.
    An undirected edge is listed once, with its lower index first.
    """

    points: np.ndarray
    """The center of each state."""
    edges: np.ndarray
    """The ``(tail, head)`` rows of the edges that `plot_chain` draws."""
    names: list[str] | None
    """The name of each state, wrapped into lines."""
    half_sizes: np.ndarray | None
    """Half the width and height of each state's rounded box."""
    routes: dict[Edge, np.ndarray]
    """A polyline from outline to outline for each of `edges` and, up to 700, the hidden edges."""
    labels: dict[Edge, tuple[str, np.ndarray]]
    """The text and center of each edge label."""


def compute_chain_layout(
    G: ChainLike,
    *,
    pos: Positions | None = None,
    layout: str | None = None,
    start: Start = None,
    groups: Iterable[Set[Hashable]] | None = None,
    available_size: Iterable[float] | None = None,
    number_format: str | None = None,
    weight: Weight = "weight",
) -> ChainLayout:
    """Return the layout that `plot_chain` uses on a new figure, without creating a figure.

    `groups` replaces the detected communities of a small-world network. `available_size`, a width
    and height in points, chooses among the layouts but never drops states or labels. Raises
    `TooLargeError` above 20,000 states, unless the states have coordinates.
    """
    options = ChainOptions(
        pos=pos, layout=layout, start=start, number_format=number_format, weight=weight
    )
    builder = StyledChain(G, options).builder
    backbone, chain = builder.backbone, builder.backbone.chain
    if builder.points is None and len(chain) > LAYOUT_LIMITS[0]:
        raise TooLargeError(
            f"a layout has at most {LAYOUT_LIMITS[0]:,} states, not {len(chain):,}",
            "draw a subgraph",
        )
    if groups is not None:
        builder.community_labels = np.zeros(len(chain), int)
        for label, group in enumerate(groups, 1):
            builder.community_labels[chain.labels.get_indices(list(group))] = label
    view = next(builder.iter_views(include_all=True))
    diagram = builder.build_diagram(view)
    edges = np.column_stack([diagram.tails, diagram.heads])
    if diagram.names is None:
        points = lay_out_dots(diagram) if diagram.points is None else diagram.points
        return ChainLayout(points, edges, None, None, {}, {})
    scene = build_best_scene(
        diagram, None if available_size is None else np.fromiter(available_size, float)
    )
    keys: list[Edge] = [(tail, head) for tail, head in edges.tolist()]
    routes: dict[Edge, np.ndarray] = {}
    if len(edges) < len(backbone.tails) <= _MAX_ROUTED_EDGES:
        full = builder.build_diagram(View(view.states, np.arange(len(backbone.tails)), True, False))
        full.half_sizes = diagram.half_sizes
        chords = {} if diagram.cyclic_order is None else route_chords(full, scene.points)
        curves = route_edges(full, Placement(scene.points, chords))
        curves |= {e: loop[0] for e, loop in route_loops(full, scene.points, curves).items()}
        routes = {(int(full.tails[e]), int(full.heads[e])): curve for e, curve in curves.items()}
    routes |= {keys[edge]: curve for edge, curve in scene.curves.items()}
    labels = {
        keys[edge]: (text, scene.label_positions[edge])
        for edge, text in enumerate(diagram.labels or [])
    }
    return ChainLayout(scene.points, edges, diagram.names, diagram.half_sizes, routes, labels)
