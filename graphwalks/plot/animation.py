"""An animation of the distribution of a walk, on its transition diagram."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from graphwalks.analysis.evolution import laws_at
from graphwalks.analysis.starts import resolve_start
from graphwalks.core.chain import ChainLike
from graphwalks.core.errors import InputError, TooLargeError
from graphwalks.core.states import Start
from graphwalks.core.validation import check_positive
from graphwalks.plot.chain_options import ChainOptions, StyledChain
from graphwalks.plot.charts.axes import Times, build_time_grid
from graphwalks.plot.colors import build_sequential_colormap, resolve_colormap
from graphwalks.plot.diagram.artists import set_node_fills
from graphwalks.plot.diagram.model import Diagram
from graphwalks.plot.diagram.node_style import NodeStyle
from graphwalks.plot.diagram.render import render_diagram
from graphwalks.plot.figures import AutoSizeAxes, check_axes
from graphwalks.plot.style import get_theme
from graphwalks.plot.text import format_number

# Each frame takes a fraction of a second to render; the table of probabilities is at most 400 MB.
_MAX_FRAME_COUNT, _CONTINUOUS_FRAME_COUNT, _MAX_TABLE_ENTRIES = 200, 41, 50_000_000
_TITLE_HEIGHT_INCHES = 0.3


class ChainAnimation(FuncAnimation):
    """An animation that a notebook displays with playback controls.

    Attributes
    ----------
    figure
        The figure that is animated.
    """

    figure: Figure

    def _repr_html_(self) -> str:
        return self.to_jshtml()


def animate_chain(
    G: ChainLike,
    start: Start,
    steps: Times,
    *,
    ax: Axes | None = None,
    interval: float = 400,
    **options: Any,
) -> ChainAnimation:
    """Animate the distribution of a walk, as the colors of the states in `plot_chain`.

    All frames share one color scale. It is a square root scale, so that small probabilities remain
    visible.

    Parameters
    ----------
    G
        The graph or chain.
    start
        A start state or ``{state: probability}``.
    steps
        The final time, or a list of times. Above 200 steps, the frames are evenly spaced.
    ax
        The axes to draw on. By default, a new figure is created.
    interval
        The duration of each frame, in milliseconds.
    **options
        Keyword arguments of `plot_chain`, except ``color``.

    Returns
    -------
    matplotlib.animation.FuncAnimation
        The animation: display it in a notebook, or call ``save("chain.gif")``.

    Examples
    --------
    >>> from graphwalks.plot import animate_chain
    >>> animation = animate_chain(nx.cycle_graph(5), 0, 1)
    >>> "<script" in animation.to_jshtml()
    True
    """
    check_axes(ax)
    interval = check_positive("interval", interval)
    if options.pop("color", None) is not None:
        raise InputError("cannot be set, since it shows the probability", argument="color")
    # One color for all states selects the legend and the views of a diagram colored by value.
    chain_options = ChainOptions(start=start, color="#ffffff", **options)
    styled_chain, theme = StyledChain(G, chain_options), get_theme(ax)
    chain = styled_chain.chain
    times = build_time_grid(
        steps, chain, _CONTINUOUS_FRAME_COUNT if chain.continuous else _MAX_FRAME_COUNT
    )
    if len(times) * len(chain) > _MAX_TABLE_ENTRIES:
        raise TooLargeError(
            f"{len(times):,} frames of {len(chain):,} states are too many", "pass fewer steps"
        )
    distributions = laws_at(chain, resolve_start(chain, start), times.tolist())
    vmin = chain_options.vmin or 0
    # The point mass of the first frame would make all later frames pale.
    later_maximum = distributions[min(1, len(times) - 1) :].max()
    vmax = later_maximum if chain_options.vmax is None else chain_options.vmax
    check_positive("vmax - vmin", vmax - vmin)
    cmap = chain_options.cmap
    colormap = build_sequential_colormap(theme, 0) if cmap is None else resolve_colormap(cmap)
    colormap = colormap.copy()
    colormap.colorbar_extend = "max" if distributions.max() > vmax else False  # type: ignore[assignment]
    mappable = ScalarMappable(PowerNorm(0.5, vmin, vmax, clip=True), colormap)

    def iter_diagrams() -> Iterator[tuple[Diagram, NodeStyle]]:
        for diagram, style in styled_chain.iter_diagrams(theme):
            style.colorbars.insert(0, (mappable, chain_options.color_label or "probability"))
            style.outlines = np.tile(
                theme.get_gray(0.85 if diagram.names else 0.5), (len(diagram), 1)
            )
            yield diagram, style

    if ax is not None:
        ax.set_title(" ")  # Reserve its height.
    drawing = render_diagram(iter_diagrams(), theme, ax, chain_options.legend)
    figure = drawing.ax.get_figure(root=True)
    assert isinstance(figure, Figure)
    if ax is None or isinstance(ax, AutoSizeAxes):
        figure.set_figheight(figure.get_figheight() + _TITLE_HEIGHT_INCHES)
    state_indices = chain.labels.get_indices(drawing.diagram.states)

    def draw_frame(frame: int) -> list[Artist]:
        fills = mappable.to_rgba(distributions[frame, state_indices])[:, :3]
        set_node_fills(drawing.artists, fills, theme)
        time = (
            f"time {format_number(times[frame])}"
            if chain.continuous
            else f"step {times[frame]:,.0f}"
        )
        return [*drawing.artists, drawing.ax.set_title(time)]

    draw_frame(0)
    animation = ChainAnimation(figure, draw_frame, len(times), interval=interval)
    animation.figure = figure
    return animation
