"""The legend, caption and colorbars of a diagram."""

import textwrap
from typing import NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.lines import Line2D
from matplotlib.offsetbox import DrawingArea
from matplotlib.patches import Circle
from matplotlib.ticker import NullFormatter

from graphwalks.core.formatting import format_count
from graphwalks.plot.colors import get_decade_ticks
from graphwalks.plot.diagram.dot_artists import choose_markers
from graphwalks.plot.diagram.model import Diagram, NodeKind
from graphwalks.plot.diagram.node_style import LegendEntry, NodeStyle
from graphwalks.plot.style import Theme
from graphwalks.plot.text import LINE_HEIGHT, get_literal_text_properties, measure_texts

_MAX_CLASS_ENTRIES = 6  # With more classes, the palette repeats.


class LegendLayout(NamedTuple):
    """The legend and caption, arranged for a given width. Lengths are in points."""

    legend_entries: list[LegendEntry]
    column_count: int
    caption: str
    has_all_notes: bool
    font_size: float
    legend_height: float
    reserved_size: np.ndarray
    """The width of the colorbars, and the height of the legend and caption."""
    available_size: np.ndarray
    """The width and height that remain for the diagram."""


def arrange_legend(
    diagram: Diagram, style: NodeStyle, legend: bool, available_size: np.ndarray
) -> LegendLayout:
    """Arrange the legend and caption; to fit, drop all notes but the first, then the legend."""
    entries = list_legend_entries(diagram, style) if legend else []
    width, notes = max(available_size[0] - 30 * len(style.colorbars), 1), diagram.notes
    font_size = mpl.rcParams["font.size"] * float(np.clip(0.45 + width / 1_000, 0.62, 0.85))
    font_size = 0.85 * mpl.rcParams["font.size"] if np.isinf(available_size[1]) else font_size
    widths = measure_texts([entry.text for entry in entries], font_size)[:, 0] + 3.2 * font_size
    row_count = 1
    while row_count < len(entries) and _compute_legend_width(widths, row_count) > width:
        row_count += 1
    for note_count, show_legend in (len(notes), True), (1, True), (1, False):
        caption = " ".join(notes[:note_count])
        # Wrap to lines of equal length, with slack for the ragged right margin.
        line_count = measure_texts([caption], font_size)[0, 0] / width
        line_count = (
            1 if line_count < 0.9 else np.ceil(line_count / max(0.97 - 4 * font_size / width, 0.3))
        )
        caption = textwrap.fill(caption, int(len(caption) / line_count) + 6)
        legend_height = (row_count * 1.75 + 0.4) * font_size if entries and show_legend else 0.0
        caption_height = len(caption.splitlines()) * LINE_HEIGHT * font_size + 4 if caption else 0.0
        height = legend_height + caption_height
        if height < (0.16 if note_count > 1 else 0.3) * available_size[1]:
            break
    reserved_size = np.array([7 * font_size * len(style.colorbars), height])
    remaining_size = np.maximum(available_size - reserved_size, available_size / 3)
    column_count = -(-len(entries) // row_count)
    return LegendLayout(
        entries if show_legend else [],
        column_count,
        caption,
        note_count >= len(notes),
        font_size,
        legend_height,
        reserved_size,
        remaining_size,
    )


def list_legend_entries(diagram: Diagram, style: NodeStyle) -> list[LegendEntry]:
    """Return the entries for the largest classes, followed by those of `style`."""
    class_entries = _build_class_entries(diagram, style)
    listed_kinds = set() if diagram.names else {entry.kind for entry in class_entries}
    return class_entries + [
        entry._replace(text=f"other {entry.text}") if entry.kind in listed_kinds else entry
        for entry in style.legend_entries
    ]


def _build_class_entries(diagram: Diagram, style: NodeStyle) -> list[LegendEntry]:
    """Return legend entries for the largest classes, if the classes have no titled boxes."""
    sizes = np.bincount(diagram.groups)
    unboxed_groups = (
        [] if diagram.has_boxes else [g for g in diagram.titles if g in style.group_colors]
    )
    # A class that is the only one of its kind is already described by the entry for that kind.
    needs_class_entries = len(style.group_colors) > 1 or (
        not diagram.names and len(sizes) > len(style.legend_entries)
    )
    if not needs_class_entries:
        return []
    entries = []
    for group in sorted(
        sorted(unboxed_groups, key=lambda group: -sizes[group])[:_MAX_CLASS_ENTRIES]
    ):
        node = int(np.argmax(diagram.groups == group))
        text = f"{format_count(sizes[group], 'state')}: {diagram.titles[group]}".replace("\n", " ")
        entries.append(
            LegendEntry(text, style.fills[node], style.outlines[node], diagram.kinds[node])
        )
    return entries


def _compute_legend_width(widths: np.ndarray, row_count: int) -> float:
    return sum(column.max() for column in np.array_split(widths, -(-len(widths) // row_count)))


def add_legend_and_caption(
    ax: Axes, legend_layout: LegendLayout, theme: Theme, diagram: Diagram
) -> None:
    """Add the legend below the axes, and the caption below it as the x label."""
    font_size = legend_layout.font_size
    ax.set_xlabel(
        legend_layout.caption,
        labelpad=legend_layout.legend_height + 2,
        loc="center",
        **get_literal_text_properties(),
    )
    ax.xaxis.label.set(fontsize=font_size, color=theme.get_gray(0.75))
    if not legend_layout.legend_entries:
        return
    markers = None if diagram.names else choose_markers(diagram)
    handles = [
        _build_marker_handle(e, markers, font_size) if markers else _Swatch(e)
        for e in legend_layout.legend_entries
    ]
    legend = ax.legend(  # type: ignore[call-overload]
        handles,
        [" "] * len(legend_layout.legend_entries),
        handler_map={_Swatch: _Swatch},
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=legend_layout.column_count,
        fontsize=font_size,
        frameon=False,
        borderpad=0,
        borderaxespad=0.5,
        labelspacing=0.55,
        handlelength=1.3,
        handletextpad=0.5,
        columnspacing=1.3,
    )
    for text, entry in zip(legend.get_texts(), legend_layout.legend_entries, strict=True):
        text.set(text=entry.text, color=theme.foreground, **get_literal_text_properties())


def _build_marker_handle(
    entry: LegendEntry, markers: dict[NodeKind, str], font_size: float
) -> Line2D:
    shape = "o" if entry.kind is None else markers[entry.kind]
    marker = Line2D([], [], linestyle="", marker=shape, markersize=0.8 * font_size)
    marker.set(markerfacecolor=entry.fill, markeredgecolor=entry.outline)
    return marker


class _Swatch:
    """A legend handle drawn as a small node; it is also its own legend handler."""

    def __init__(self, entry: LegendEntry) -> None:
        self.entry = entry

    @staticmethod
    def legend_artist(
        legend: object, handle: _Swatch, font_size: float, box: DrawingArea
    ) -> Circle:
        _, fill, outline, kind = handle.entry
        linestyle = (0, (2.2, 1.4)) if kind == NodeKind.TRANSIENT else "-"
        for radius in (0.65, 0.42) if kind == NodeKind.ABSORBING else (0.62,):
            circle = Circle((box.width / 2, box.height / 2), radius * font_size, linewidth=0.9)
            circle.set(facecolor=fill, edgecolor=outline, linestyle=linestyle)
            box.add_artist(circle)
        return circle


def add_colorbars(ax: Axes, style: NodeStyle, height: float, font_size: float) -> None:
    """Add the colorbars beside a diagram that is `height` points tall."""
    length = min(height, 220)
    for mappable, label in style.colorbars:
        ticks, shrink = get_decade_ticks(mappable.norm), 0.9 * length / height
        colorbar = ax.figure.colorbar(
            mappable, ax=ax, ticks=ticks, shrink=shrink, fraction=0.08, pad=0.02, panchor=False
        )
        colorbar.set_label(label, fontsize=font_size, **get_literal_text_properties())
        colorbar.ax.tick_params(which="both", labelsize=font_size)
        colorbar.ax.yaxis.get_offset_text().set_fontsize(font_size)
        colorbar.outline.set_linewidth(0.5)
        low, high = colorbar.ax.get_ylim()
        if isinstance(mappable.norm, LogNorm) and high / 30 > low:
            colorbar.ax.yaxis.set_minor_formatter(NullFormatter())
