"""The styled transition diagram as DOT text."""

import numpy as np
from matplotlib.colors import to_hex

from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.errors import TooLargeError, suggest_function
from graphwalks.core.node_names import get_display_names
from graphwalks.plot.attributes import StateValues
from graphwalks.plot.chain_options import build_chain_style, resolve_state_colors
from graphwalks.plot.colors import ColormapLike, ColorScale
from graphwalks.plot.diagram.backbone import LAYOUT_LIMITS, Backbone, View
from graphwalks.plot.diagram.builder import DiagramBuilder
from graphwalks.plot.diagram.model import LABEL_FONT_SIZE, NAME_FONT_SIZE, Diagram, NodeKind
from graphwalks.plot.diagram.node_style import NodeStyle
from graphwalks.plot.number_formats import resolve_number_format
from graphwalks.plot.style import Theme, get_theme
from graphwalks.plot.text import format_states

_MAX_ITEM_COUNT = LAYOUT_LIMITS[1]
_FONT_NAME = "Helvetica"


def to_dot(
    G: ChainLike,
    *,
    color: StateValues | None = None,
    cmap: ColormapLike | None = None,
    number_format: str | None = None,
    weight: Weight = "weight",
) -> str:
    """Return the diagram of `plot_chain` in Graphviz's DOT language, with all labels.

    The labels are rounded for display; use `write` to save the chain itself.

    Parameters
    ----------
    G
        The graph or chain.
    color, cmap, number_format
        As for `plot_chain`.
    weight
        An edge attribute name, a function ``(u, v, data)``, or None for weight 1 on every edge.

    Returns
    -------
    str
        The DOT source, with nodes numbered in the order of the states.

    Raises
    ------
    TooLargeError
        If the chain has more than 200,000 states or edges.

    Examples
    --------
    >>> print(gw.to_dot(nx.DiGraph([("a", "b")])))
    digraph {
    ...
      0 -> 1 [label="1", penwidth="2.10"];
    }
    """
    chain, theme = get_snapshot(G, weight), get_theme(None)
    backbone = Backbone(chain)
    if max(len(chain), len(backbone.tails)) > _MAX_ITEM_COUNT:
        raise TooLargeError(
            f"to_dot supports at most {_MAX_ITEM_COUNT:,} states and as many edges",
            suggest_function("write", "for the data use {}"),
        )
    full_view = View(
        np.arange(len(chain)), np.arange(len(backbone.tails)), False, not backbone.is_unweighted
    )
    number_format = resolve_number_format(G, number_format, weight)
    diagram = DiagramBuilder(backbone, number_format=number_format).build_diagram(full_view)
    names = get_display_names(G)
    diagram.names = format_states([names.get(state, state) for state in diagram.states], None)
    style = build_chain_style(
        chain, diagram, theme, resolve_state_colors(G, chain, color)[0], ColorScale(cmap)
    )
    caption = "Edge labels are rates (continuous time)." if chain.continuous else ""
    lines = [
        *_format_defaults(theme, caption),
        *_format_nodes(diagram, style, theme),
        *_format_edges(diagram),
    ]
    header = "digraph {" if chain.directed else "graph {"
    return "\n".join([header, *(f"  {line}" for line in lines), "}\n"])


def _format_defaults(theme: Theme, caption: str) -> list[str]:
    font = {
        "fontname": _FONT_NAME,
        "fontsize": LABEL_FONT_SIZE,
        "fontcolor": to_hex(tuple(theme.foreground)),
    }
    return [
        _format_statement("graph", rankdir="LR", bgcolor=theme.background, label=caption, **font),
        _format_statement(
            "node", width=0.4, height=0.4, margin=0.04, **font | {"fontsize": NAME_FONT_SIZE}
        ),
        _format_statement("edge", color=theme.get_gray(0.7), arrowsize=0.6, **font),
    ]


def _format_nodes(diagram: Diagram, style: NodeStyle, theme: Theme) -> list[str]:
    assert diagram.names is not None
    lines = []
    for group, nodes in diagram.get_group_members().items():
        is_transient = diagram.kinds[nodes[0]] == NodeKind.TRANSIENT
        outline_style = "filled,dashed" if is_transient else "filled"
        statements = [
            _format_statement(
                str(node),
                label=diagram.names[node],
                style=outline_style,
                peripheries=1 + int(diagram.kinds[node] == NodeKind.ABSORBING),
                fillcolor=style.fills[node],
                color=style.outlines[node],
                fontcolor=theme.get_text_color(style.fills[node]),
            )
            for node in nodes
        ]
        if group in diagram.titles:
            border_color, background = style.get_box_colors(group, theme)
            title = diagram.titles[group].replace("\n", " ")
            cluster_attributes = _format_statement(
                "graph",
                label=title,
                style=f"rounded,{outline_style}",
                color=border_color,
                fillcolor=background,
            )
            statements = [
                f"subgraph cluster_{group} {{",
                *(f"  {x}" for x in [cluster_attributes, *statements]),
                "}",
            ]
        lines += statements
    return lines


def _format_edges(diagram: Diagram) -> list[str]:
    edge_operator = "->" if diagram.directed else "--"
    labels = diagram.labels or [""] * len(diagram.tails)
    return [
        _format_statement(f"{tail} {edge_operator} {head}", label=label, penwidth=f"{width:.2f}")
        for tail, head, label, width in zip(
            diagram.tails, diagram.heads, labels, diagram.widths, strict=True
        )
    ]


def _format_statement(subject: str, **values: object) -> str:
    return f"{subject} [{', '.join(f'{name}={_quote_value(v)}' for name, v in values.items())}];"


def _quote_value(value: object) -> str:
    """Quote `value`, escaping the backslashes and HTML entities that Graphviz would interpret."""
    text = to_hex(tuple(value)) if isinstance(value, np.ndarray) else str(value)
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'
