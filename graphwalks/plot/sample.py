"""An independent set or a coloring, drawn on its graph."""

from collections.abc import Hashable, Mapping, Set

import numpy as np
from matplotlib.axes import Axes

from graphwalks.core.chain import ChainLike, get_snapshot
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import InputError
from graphwalks.core.formatting import format_count
from graphwalks.core.node_names import get_display_names
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import StateMapping
from graphwalks.plot.attributes import Positions, compute_longitude_scale, resolve_positions
from graphwalks.plot.colors import ColorScale, map_categories
from graphwalks.plot.diagram.backbone import Backbone
from graphwalks.plot.diagram.builder import DiagramBuilder
from graphwalks.plot.diagram.model import Diagram
from graphwalks.plot.diagram.node_style import LegendEntry, NodeStyle, build_value_style
from graphwalks.plot.diagram.render import render_diagram
from graphwalks.plot.figures import check_axes
from graphwalks.plot.style import Theme, get_theme


def plot_sample(
    G: ChainLike,
    sample: Set[Hashable] | StateMapping,
    *,
    ax: Axes | None = None,
    pos: Positions | None = None,
    node_labels: bool | None = None,
    legend: bool = True,
) -> Axes:
    """Draw a node set or a coloring on the underlying simple undirected graph of `G`.

    The caption reports any edges within the set, or between nodes of the same color.

    Parameters
    ----------
    G
        The graph; directions, weights and self-loops are ignored.
    sample
        A set of nodes, or ``{node: color}``.
    ax
        The axes to draw on. By default, a new figure is created.
    pos, node_labels
        As for `plot_chain`.
    legend
        Whether to add a legend.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> ax = gw.plot_sample(nx.cycle_graph(5), {0, 2})
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['in the set (2)', 'not in the set (3)']
    """
    check_axes(ax)
    chain, theme = _to_simple_undirected(G), get_theme(ax)
    is_coloring = isinstance(sample, Mapping)
    values = _parse_sample(chain, sample)
    points = None if pos is None else resolve_positions(G, chain, pos, np.arange(len(chain)))
    builder = DiagramBuilder(
        Backbone(chain),
        node_labels=node_labels,
        points=points,
        prune=False,
        has_gray_edges=False,
        display_names=get_display_names(G),
    )
    if points is not None:
        builder.x_scale = compute_longitude_scale(G, pos, points)

    def style_diagram(diagram: Diagram) -> tuple[Diagram, NodeStyle]:
        diagram.kinds, diagram.titles = np.zeros_like(diagram.kinds), {}
        node_values = [values.get(state) for state in diagram.states]
        if is_coloring:
            colors = map_categories(node_values, theme, ColorScale(label="color"))
            style = build_value_style(diagram, theme, colors, "")
        else:
            style = _build_set_style(theme, node_values, len(values), len(chain))
        if conflict_count := _count_conflicts(chain, values):
            violation = "Not a proper coloring" if is_coloring else "Not an independent set"
            location = "within a color" if is_coloring else "within the set"
            diagram.notes.insert(
                0, f"{violation}: {format_count(conflict_count, 'edge')} {location}."
            )
        return diagram, style

    return render_diagram(
        map(style_diagram, map(builder.build_diagram, builder.iter_views())), theme, ax, legend
    ).ax


def _to_simple_undirected(G: ChainLike) -> Snapshot:
    chain = get_snapshot(G, None)
    adjacency = chain.weights.select(
        chain.weights.get_row_indices() != chain.weights.indices
    ).tocsr()
    return Snapshot(chain.labels, Arcs.from_sparse(adjacency + adjacency.T > 0), directed=False)


def _parse_sample(chain: Snapshot, sample: object) -> dict[Hashable, object]:
    """Return ``{node: color}`` for a coloring, or ``{node: True}`` for a set."""
    if isinstance(sample, Mapping):
        values = dict(sample)
    elif isinstance(sample, Set | list | np.ndarray) and not any(
        isinstance(item, Set | Mapping) and item not in chain.labels for item in sample
    ):
        values = dict.fromkeys(chain.labels.take(chain.labels.get_indices(list(sample))), True)
    else:
        raise InputError(
            "must be one set of nodes or one dict of node: color, such as samples[0], not "
            f"this {type(sample).__name__}",
            argument="sample",
        )
    chain.labels.get_indices(list(values))
    return values


def _build_set_style(
    theme: Theme, node_values: list[object], member_count: int, node_count: int
) -> NodeStyle:
    member_mask = np.array([value is not None for value in node_values])[:, None]
    inside = LegendEntry(f"in the set ({member_count:,})", theme.get_color(0), theme.get_color(0))
    outside = LegendEntry(
        f"not in the set ({node_count - member_count:,})", theme.background, theme.get_gray(0.5)
    )
    fills = np.where(member_mask, inside.fill, outside.fill)
    return NodeStyle(
        fills, np.where(member_mask, inside.outline, outside.outline), [inside, outside]
    )


def _count_conflicts(chain: Snapshot, values: dict[Hashable, object]) -> int:
    """Return the number of edges whose endpoints have the same value other than None."""
    codes: dict[object, int] = {None: 0}
    colors = np.array([codes.setdefault(values.get(node), len(codes)) for node in chain.labels])
    tail_colors = colors[chain.weights.get_row_indices()]
    head_colors = colors[chain.weights.indices]
    return int(((tail_colors == head_colors) & (tail_colors > 0)).sum()) // 2
