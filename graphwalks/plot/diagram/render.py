"""Rendering of a diagram on axes, with its legend, colorbars and caption."""

from collections.abc import Iterable
from typing import NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from graphwalks.plot.diagram.artists import add_scaled_artists, build_scene_artists
from graphwalks.plot.diagram.communities import compute_disks
from graphwalks.plot.diagram.dot_artists import build_dot_artists
from graphwalks.plot.diagram.dot_layout import lay_out_dots
from graphwalks.plot.diagram.legend import add_colorbars, add_legend_and_caption, arrange_legend
from graphwalks.plot.diagram.model import MIN_LEGIBLE_SCALE, NAME_FONT_SIZE, Diagram
from graphwalks.plot.diagram.node_style import NodeStyle
from graphwalks.plot.diagram.scene import Scene, build_best_scene
from graphwalks.plot.figures import (
    AutoSizeAxes,
    get_available_size,
    get_or_create_axes,
    reserve_space_below,
    shrink_to_cell,
)
from graphwalks.plot.style import Theme

# In points. The minimum sizes fit one legend row, and the ticks of a colorbar.
_MIN_FRAME_SIZE, _MIN_FRAME_SIZE_WITH_COLORBAR = (230.0, 50.0), (230.0, 120.0)
_DOT_FRAME_SIZE = np.array([600.0, 520.0])
# Limits the size of node names relative to the other text in the figure.
_MAX_MAGNIFICATION = 1.3


class Drawing(NamedTuple):
    """The axes, the diagram that was chosen for them, and its artists."""

    ax: Axes
    diagram: Diagram
    artists: list[Artist]


def render_diagram(
    candidates: Iterable[tuple[Diagram, NodeStyle]], theme: Theme, ax: Axes | None, legend: bool
) -> Drawing:
    """Draw the first of `candidates` that is legible on `ax`, or else the last.

    If `ax` is None or an `AutoSizeAxes`, the figure is sized to fit the first candidate.
    """
    axes_size = None if ax is None or isinstance(ax, AutoSizeAxes) else get_available_size(ax)
    font_scale = mpl.rcParams["font.size"] / NAME_FONT_SIZE
    diagram, style, scene = _choose_diagram(candidates, axes_size, legend)
    legend_layout = None if axes_size is None else arrange_legend(diagram, style, legend, axes_size)
    if scene is None:
        points = lay_out_dots(diagram) if diagram.points is None else diagram.points
        frame_size = (
            legend_layout.available_size
            if legend_layout
            else _DOT_FRAME_SIZE * np.clip(np.sqrt(len(points) / 100), 0.5, 1)
        )
        scale = 1 / float(
            (np.ptp(points, axis=0) / np.maximum(frame_size - 20, frame_size / 2)).max() or 1
        )
        corners = points * scale
        if diagram.communities is not None:
            centers, radii = compute_disks(diagram.communities, corners)
            corners = np.vstack([corners, centers - radii[:, None], centers + radii[:, None]])
        bounds = np.array([corners.min(axis=0) - 10, corners.max(axis=0) + 10])
    else:
        bounds, scale, diagram.has_boxes = scene.bounds, scene.scale, bool(scene.boxes)
    frame_size = bounds[1] - bounds[0]
    if axes_size is None:
        frame_size = np.maximum(
            frame_size, _MIN_FRAME_SIZE_WITH_COLORBAR if style.colorbars else _MIN_FRAME_SIZE
        )
        legend_layout = arrange_legend(
            diagram, style, legend, np.array([frame_size[0] * font_scale, np.inf])
        )
        available_size = frame_size * font_scale
        figure_inches = (available_size + legend_layout.reserved_size + 8) / 72
        ax = get_or_create_axes(ax, figure_inches)
        ax.figure.set_size_inches(figure_inches)  # type: ignore[union-attr]
    else:
        assert ax is not None
        legend_layout = arrange_legend(diagram, style, legend, axes_size)
        available_size = legend_layout.available_size
        reserve_space_below(ax, legend_layout.reserved_size[1])
        frame_size = available_size / min(
            (available_size / frame_size).min(), font_scale * _MAX_MAGNIFICATION
        )
    limits = (bounds.mean(axis=0) + np.outer((-0.5, 0.5), frame_size)) / scale
    ax.set(xlim=limits[:, 0], ylim=limits[:, 1], xticks=[], yticks=[], aspect="equal")
    # Anchor at the bottom, so that a layout engine reserves the space that the legend needs.
    ax.set_anchor("S")
    ax.minorticks_off()
    ax.spines[:].set_visible(False)
    add_legend_and_caption(ax, legend_layout, theme, diagram)
    add_colorbars(ax, style, available_size[1], legend_layout.font_size)
    shrink_to_cell(ax)
    if not legend_layout.has_all_notes and style.edge_rgb is None:
        # The caption has no space to explain the shades.
        diagram.intensities = np.full(len(diagram.tails), 0.5)
    if scene is None:
        artists = build_dot_artists(ax, diagram, points, scale, style, theme)
    else:
        artists = build_scene_artists(diagram, scene, style, theme)
    add_scaled_artists(ax, artists, scale, diagram.x_scale)
    return Drawing(ax, diagram, artists)


def _choose_diagram(
    candidates: Iterable[tuple[Diagram, NodeStyle]], axes_size: np.ndarray | None, legend: bool
) -> tuple[Diagram, NodeStyle, Scene | None]:
    """Return the first candidate that fits `axes_size`, with its scene (None for dots)."""
    max_area = np.inf
    candidate_list = [next(iter(candidates))] if axes_size is None else list(candidates)
    # Always try the last candidate with edge labels and the last with names, even if earlier ones
    # did not fit.
    last_per_level = {
        (bool(item.labels), bool(item.names)): item for item, _ in candidate_list
    }.values()
    for diagram, style in candidate_list:
        available_size = (
            None
            if axes_size is None
            else arrange_legend(diagram, style, legend, axes_size).available_size
        )
        scene = None
        if diagram.names is None:
            return diagram, style, None
        max_area = np.inf if any(diagram is item for item in last_per_level) else max_area
        # Layout is expensive, so skip candidates whose minimum area cannot fit.
        if available_size is None or diagram.min_layout_area < min(
            max_area, 0.85 * available_size.prod() / MIN_LEGIBLE_SCALE**2
        ):
            scene = build_best_scene(diagram, available_size)
            fit_ratio = (
                1
                if available_size is None
                else (available_size / np.ptp(scene.bounds, axis=0)).min() / MIN_LEGIBLE_SCALE
            )
            if fit_ratio >= 1:
                break
            max_area = np.inf if scene.boxes else diagram.min_layout_area * min(fit_ratio, 0.9)
    return diagram, style, scene or build_best_scene(diagram, available_size)
