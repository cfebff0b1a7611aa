"""The transition diagram of a chain."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from graphwalks.analysis.classes import get_class_structure
from graphwalks.core.chain import ChainLike, Weight
from graphwalks.core.states import Start, Targets
from graphwalks.plot.attributes import EdgeValues, Positions, StateValues
from graphwalks.plot.chain_options import ChainOptions, EdgeWidth, StateLabels, StyledChain
from graphwalks.plot.colors import ColormapLike
from graphwalks.plot.condensation import build_condensation
from graphwalks.plot.diagram.backbone import LAYOUT_LIMITS, is_within_limits
from graphwalks.plot.diagram.render import render_diagram
from graphwalks.plot.figures import AutoSizeAxes, check_axes
from graphwalks.plot.style import get_theme


def plot_chain(
    G: ChainLike,
    *,
    ax: Axes | None = None,
    layout: str | None = None,
    number_format: str | None = None,
    mathtext: bool = False,
    min_probability: float | None = None,
    hide: Targets = (),
    start: Start = None,
    color: StateValues | None = None,
    color_label: str | None = None,
    cmap: ColormapLike | None = None,
    vmin: float | None = None,
    vmax: float | None = None,
    node_size: StateValues | float | None = None,
    labels: StateLabels | None = None,
    node_labels: bool | None = None,
    width: EdgeWidth | None = None,
    edge_color: EdgeValues | None = None,
    edge_cmap: ColormapLike | None = None,
    edge_vmin: float | None = None,
    edge_vmax: float | None = None,
    edge_labels: EdgeValues | bool | None = None,
    pos: Positions | None = None,
    legend: bool = True,
    weight: Weight = "weight",
) -> Axes:
    """Draw the transition diagram.

    Edge labels are the transition probabilities of the full chain, even if edges are hidden. A
    dense chain is reduced to its backbone: the edges with the largest probability flow, and the
    heaviest incoming and outgoing edge of each state. The caption gives the fraction of the flow
    that is hidden. A large chain is drawn as dots, with its hubs and small closed classes labeled,
    and a small-world network by its communities.

    Per-state and per-edge values may be a dict, a list in the order of ``G.nodes`` or ``G.edges``,
    or the name of an attribute.

    Parameters
    ----------
    G
        The graph or chain.
    ax
        The axes to draw on; detail is reduced to fit them. By default, a new figure sized to the
        diagram.
    layout
        ``"circular"``, ``"layered"``, ``"linear"``, ``"force"``, or ``"groups"`` for one disk per
        community. By default it is chosen from the structure of the chain.
    number_format
        ``"decimal"``, ``"fraction"``, or a format specification such as ``".0%"``. By default
        fractions are shown if `G` has `Fraction` entries.
    mathtext
        Whether ``$...$`` in names and labels is a formula. By default all text is literal.
    min_probability
        Show exactly the edges of at least this probability, instead of the backbone; 0 shows all.
    hide
        States and ``(u, v)`` edges to omit.
    start
        The start state or distribution, which determines the flow in a reducible chain. By default
        the observed starts of a fitted chain, or the only state without incoming edges, or else the
        transient states.
    color
        Per-state values, ``"stationary"``, one color, a set to highlight, or a list of sets.
        Numbers are mapped to a colorbar and colors are used unchanged. Other values, and
        consecutive integers from 0 or 1, are categories.
    color_label, cmap, vmin, vmax
        The title, colormap and limits of the colorbar.
    node_size
        An area in square points, or a list of areas. Values from a dict or an attribute are
        rescaled.
    labels
        Display names for the states, or a list of the only states to label. By default, the node
        attribute ``name`` or ``label``, or else the states themselves.
    node_labels, edge_labels
        True or False to show or hide the labels regardless of size. `edge_labels` also accepts
        per-edge labels.
    width
        ``"probability"``, ``"flow"``, a width in points, or values for the edges. By default the
        probability, or the numbers in `edge_color`.
    edge_color, edge_cmap, edge_vmin, edge_vmax
        As `color`, `cmap`, `vmin` and `vmax`, for edges. Numbers in `edge_color` or `width` also
        label the edges and rank them for the backbone.
    pos
        ``{state: (x, y)}``, or one or two attribute names; used as data coordinates. By default,
        the coordinates stored on the nodes of a large graph. Longitude is drawn to scale.
    legend
        Whether to add the legend.
    weight
        An edge attribute name, a function ``(u, v, data)``, or None for weight 1 on every edge.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> G = gw.from_matrix([[0.9, 0.1], [0.5, 0.5]], ["sun", "rain"])
    >>> [text.get_text() for text in gw.plot_chain(G).texts]
    ['sun', 'rain', '0.9', '0.1', '0.5', '0.5']
    >>> gw.plot_chain(G, min_probability=0.2).get_xlabel().replace("\\n", " ")
    'Hidden: 1 of 4 edges, 8.3% of the flow. Edge width shows probability, and shade flow.'
    """
    check_axes(ax)
    options = ChainOptions(
        layout=layout,
        number_format=number_format,
        mathtext=mathtext,
        min_probability=min_probability,
        hide=hide,
        start=start,
        color=color,
        color_label=color_label,
        cmap=cmap,
        vmin=vmin,
        vmax=vmax,
        node_size=node_size,
        labels=labels,
        node_labels=node_labels,
        width=width,
        edge_color=edge_color,
        edge_cmap=edge_cmap,
        edge_vmin=edge_vmin,
        edge_vmax=edge_vmax,
        edge_labels=edge_labels,
        pos=pos,
        legend=legend,
        weight=weight,
    )
    styled_chain, theme = StyledChain(G, options), get_theme(ax)
    if _should_draw_condensation(styled_chain):
        diagram, style = build_condensation(
            styled_chain.chain, theme, styled_chain.builder.display_names
        )
        diagram.notes.insert(0, "Too large to draw state by state: each node is a class.")
        return render_diagram([(diagram, style)], theme, ax, legend).ax
    return render_diagram(styled_chain.iter_diagrams(theme), theme, ax, legend).ax


def chain_figure(G: ChainLike, **options: object) -> Figure:
    """Draw `plot_chain` on a new figure, sized to the diagram and not managed by pyplot.

    Parameters
    ----------
    G
        The graph or chain.
    **options
        Keyword arguments of `plot_chain`, except ``ax``.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure.

    Examples
    --------
    >>> from graphwalks.plot import chain_figure
    >>> len(chain_figure(nx.cycle_graph(5), legend=False).axes)
    1
    """
    figure = Figure(layout="constrained")
    plot_chain(G, ax=figure.add_subplot(axes_class=AutoSizeAxes), **options)  # type: ignore[arg-type]
    return figure


def _should_draw_condensation(styled_chain: StyledChain) -> bool:
    """Return whether an unstyled chain exceeds the layout limits, with no class of 90% of it."""
    chain, options, builder = styled_chain.chain, styled_chain.options, styled_chain.builder
    styles = options.color, options.node_size, options.labels, options.edge_color, options.layout
    if (
        any(item is not None for item in (*styles, builder.points, builder.edge_values))
        or options.node_labels
        or builder.edge_labels
        or is_within_limits(LAYOUT_LIMITS, len(chain), len(builder.backbone.tails))
    ):
        return False
    return bool(get_class_structure(chain).get_sizes().max() < 0.9 * len(chain))
