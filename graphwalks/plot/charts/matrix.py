"""A heat map of the transition matrix, ordered by communicating class."""

from collections.abc import Hashable

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle

from graphwalks.analysis.classes import get_class_structure
from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.csr import Arcs
from graphwalks.core.node_names import get_display_names
from graphwalks.core.snapshot import Snapshot
from graphwalks.plot.charts.axes import MAX_LABELED_TICKS, set_state_ticks
from graphwalks.plot.colors import (
    ColormapLike,
    build_sequential_colormap,
    choose_norm,
    get_decade_ticks,
    resolve_colormap,
)
from graphwalks.plot.diagram.builder import format_probabilities
from graphwalks.plot.figures import check_axes, get_or_create_axes, shrink_to_cell
from graphwalks.plot.number_formats import apply_number_format, resolve_number_format
from graphwalks.plot.style import Theme, get_theme
from graphwalks.plot.text import format_number, measure_texts

_MAX_CELLS_PER_SIDE = 300  # With more, a cell is smaller than a pixel.
_MAX_ANNOTATED_STATES = 12  # With more, a cell is smaller than its text.
_MAX_OUTLINE_COUNT = 60  # With more, a block is smaller than its outline.
_MIN_FONT_SIZE = 4.5  # In points.


def plot_matrix(
    G: ChainLike,
    *,
    ax: Axes | None = None,
    cmap: ColormapLike | None = None,
    number_format: str | None = None,
    weight: Weight = "weight",
) -> Axes:
    """Draw the transition matrix, or the rates, with each communicating class outlined.

    Classes are in topological order, so the matrix is block upper triangular, and a class of period
    3 or more is sorted by cyclic subclass. Transient classes have dashed outlines, and zeros are
    blank. Up to 12 states, each cell is annotated with its value; above 300, a cell shows the
    maximum over a block of states.

    Parameters
    ----------
    G
        The graph or chain.
    ax
        The axes to draw on. By default, a new figure is created.
    cmap
        The colormap. By default, shades of the first color of the palette.
    number_format
        As for `plot_chain`.
    weight
        An edge attribute name, a function ``(u, v, data)``, or None for weight 1 on every edge.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> ax = gw.plot_matrix(gw.from_matrix([[1, 0], [0.25, 0.75]], ["done", "busy"]))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['busy', 'done']
    """
    check_axes(ax)
    chain, theme = get_snapshot(G, weight), get_theme(ax)
    colors = build_sequential_colormap(theme, 0.14) if cmap is None else resolve_colormap(cmap)
    number_format = resolve_number_format(G, number_format, weight)
    state_count, names = len(chain), get_display_names(G)
    side_inches = np.clip(
        1.6 + 0.5 * state_count, 3, 6.5 if state_count <= MAX_LABELED_TICKS else 5.5
    )
    ax = get_or_create_axes(ax, (side_inches + 1, side_inches))
    arcs = chain.rates if chain.continuous else chain.steps
    order = _order_states_by_class(chain)
    rank = np.argsort(order)
    rows, columns = rank[arcs.get_row_indices()], rank[arcs.indices]
    block_size = -(-state_count // _MAX_CELLS_PER_SIDE)
    cells = np.zeros((-(-state_count // block_size),) * 2)
    np.maximum.at(cells, (rows // block_size, columns // block_size), arcs.data)
    norm = choose_norm(cells[cells > 0])
    # Use a linear scale if only a few entries are tiny; a log scale would flatten the rest.
    if not isinstance(norm, LogNorm) or np.quantile(cells[cells > 0], 0.25) > cells.max() / 50:
        norm = Normalize(0, cells.max() or 1)
    extent = len(cells) * block_size - 0.5
    image = ax.imshow(
        np.ma.masked_equal(cells, 0),
        cmap=colors,
        norm=norm,
        extent=(-0.5, extent, extent, -0.5),
        origin="upper",
        interpolation="nearest",
    )
    quantity = "transition rate" if chain.continuous else "transition probability"
    title = (
        quantity if block_size == 1 else f"maximum {quantity} per block of {block_size:,} states"
    )
    ax.figure.colorbar(
        image, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label=title, ticks=get_decade_ticks(norm)
    )
    ax.set(
        xlabel="to state",
        ylabel="from state",
        xlim=(-0.5, state_count - 0.5),
        ylim=(state_count - 0.5, -0.5),
    )
    ax.grid(False)
    _outline_classes(ax, chain, theme)
    _label_states(ax, [names.get(state, state) for state in chain.labels.take(order)])
    if state_count <= _MAX_ANNOTATED_STATES:
        _annotate_cells(
            ax, chain, arcs, np.column_stack([columns, rows]), image, theme, number_format
        )
    return ax


def _label_states(ax: Axes, states: list[Hashable]) -> None:
    """Label the rows and columns, and repeat once if the axes shrink to fit the labels."""
    ax.apply_aspect()
    for _ in range(2):
        width = ax.bbox.width
        set_state_ticks(ax.xaxis, states)
        set_state_ticks(ax.yaxis, states)
        shrink_to_cell(ax).apply_aspect()
        if ax.bbox.width == width:
            break


def _order_states_by_class(chain: Snapshot) -> np.ndarray:
    structure = get_class_structure(chain)
    # Skip period 2: sorting a path or grid by phase would destroy its banded structure.
    periods = np.where(structure.periods > 2, structure.periods, 1)[structure.membership]
    class_roots = np.unique(structure.membership, return_index=True)[1][structure.membership]
    return np.lexsort(
        ((structure.depths - structure.depths[class_roots]) % periods, structure.membership)
    )


def _outline_classes(ax: Axes, chain: Snapshot, theme: Theme) -> None:
    structure = get_class_structure(chain)
    sizes = structure.get_sizes()
    starts = sizes.cumsum() - sizes - 0.5
    if len(sizes) == 1:
        return
    ax.set_xlabel(f"{ax.get_xlabel()}\n(outlined: classes; dashed: transient)")
    for class_index in np.argsort(-sizes, kind="stable")[:_MAX_OUTLINE_COUNT]:
        if sizes[class_index] * _MAX_OUTLINE_COUNT >= len(chain):
            outline = Rectangle(
                (starts[class_index],) * 2, sizes[class_index], sizes[class_index], fill=False
            )
            linestyle = "-" if structure.closed[class_index] else (0, (4, 2))
            outline.set(edgecolor=theme.foreground, linewidth=1.1, linestyle=linestyle)
            outline.set(clip_on=False, zorder=3, gid=f"class-{class_index}")
            ax.add_patch(outline)


def _annotate_cells(
    ax: Axes,
    chain: Snapshot,
    arcs: Arcs,
    cell_positions: np.ndarray,
    image: AxesImage,
    theme: Theme,
    number_format: str,
) -> None:
    values = arcs.data.tolist()
    texts = list(map(format_number, values)) if chain.continuous else format_probabilities(arcs)
    texts = [apply_number_format(*item, number_format) for item in zip(values, texts, strict=True)]
    cell_width = ax.bbox.width * 72 / ax.figure.dpi / len(chain)
    font_size = min(
        mpl.rcParams["font.size"],
        0.78 * cell_width / measure_texts([*texts, "0"], 10)[:, 0].max() * 10,
    )
    if font_size < _MIN_FONT_SIZE:
        return
    for (x, y), text, value in zip(cell_positions, texts, values, strict=True):
        color = theme.get_text_color(image.to_rgba(np.array(value)))
        ax.text(x, y, text, ha="center", va="center", fontsize=font_size, color=color, usetex=False)
