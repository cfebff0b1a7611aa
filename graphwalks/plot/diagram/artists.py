"""The matplotlib artists of a scene."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import Collection, PathCollection
from matplotlib.patches import FancyArrowPatch, Patch, Polygon
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Affine2D

from graphwalks.plot.diagram.geometry import (
    compute_box_distance,
    compute_norms,
    get_corner_radius,
    make_unit_vectors,
)
from graphwalks.plot.diagram.model import (
    DENSE_EDGE_COUNT,
    LABEL_FONT_SIZE,
    NAME_FONT_SIZE,
    RING_GAP_POINTS,
    Diagram,
    NodeKind,
)
from graphwalks.plot.diagram.node_style import NodeStyle
from graphwalks.plot.diagram.scene import Scene
from graphwalks.plot.style import Theme
from graphwalks.plot.text import get_literal_text_properties


class ArtistScaler(Artist):
    """An invisible artist that rescales fonts and line widths when the axes are resized.

    matplotlib sizes these in points, so labels would otherwise collide in a smaller subplot. It is
    drawn first and applies a relative factor, which preserves sizes that the user sets.
    """

    zorder = -np.inf

    def __init__(self, artists: list[Artist], scale: float) -> None:
        super().__init__()
        self._artists, self._scale = artists, scale
        self.set_in_layout(False)

    def draw(self, renderer: object) -> None:
        self.apply()

    def apply(self) -> None:
        """Rescale the artists to the current size of the axes."""
        assert self.axes is not None
        pixels_per_unit = self.axes.bbox.width / abs(self.axes.viewLim.width)
        scale = pixels_per_unit * 72 / self.axes.figure.dpi
        factor = scale / self._scale
        if not factor > 0 or abs(factor - 1) < 1e-6:
            return
        self._scale = scale
        for artist in self._artists:
            if isinstance(artist, Text):
                artist.set_fontsize(max(float(artist.get_fontsize()) * factor, 1))
            if isinstance(artist, Patch):
                artist.set_linewidth(artist.get_linewidth() * factor)
            if isinstance(artist, FancyArrowPatch):
                artist.set_mutation_scale(artist.get_mutation_scale() * factor)
            # Rescaling the many thin lines of a collection is slow, so skip invisible changes.
            if isinstance(artist, Collection) and abs(factor - 1) > 0.05:
                artist.set_linewidth(np.asarray(artist.get_linewidth()) * factor)
            if hasattr(artist, "set_sizes"):
                artist.set_sizes(artist.get_sizes() * factor**2)  # type: ignore[attr-defined]


def build_scene_artists(
    diagram: Diagram, scene: Scene, style: NodeStyle, theme: Theme
) -> list[Artist]:
    """Return the artists of the boxes, edges, nodes and labels, with gids like ``"edge-3"``."""
    return [
        *_build_box_artists(diagram, scene, style, theme),
        *_build_edge_artists(diagram, scene, style, theme),
        *_build_node_artists(diagram, scene, style, theme),
        *_build_edge_label_artists(diagram, scene, style, theme),
    ]


def add_scaled_artists(ax: Axes, artists: list[Artist], scale: float, x_scale: float) -> None:
    """Add `artists`, which are sized for `scale` points per unit, and keep them scaled.

    Their x coordinates are `x_scale` times the data coordinates.
    """
    transform = Affine2D().scale(1 / x_scale, 1) + ax.transData
    ax.set(xlim=np.divide(ax.get_xlim(), x_scale), aspect=1 / x_scale)
    for artist in artists:
        if x_scale != 1 and isinstance(artist, PathCollection):
            artist.set_offset_transform(transform)
        elif x_scale != 1:
            artist.set_transform(transform)
        artist.set_in_layout(False)
        ax.add_artist(artist)
    scaler = ArtistScaler(artists, scale * x_scale)
    ax.add_artist(scaler)
    ax.apply_aspect()
    scaler.apply()


def set_node_fills(artists: list[Artist], fills: np.ndarray, theme: Theme) -> None:
    """Recolor the nodes among `artists`, and keep the names inside them legible."""
    has_dots = any(isinstance(artist, PathCollection) for artist in artists)
    for artist in artists:
        kind, _, index = (artist.get_gid() or "").partition("-")
        if isinstance(artist, PathCollection):
            artist.set(facecolor=fills[vars(artist)["nodes"]])
        elif kind == "state":
            artist.set(facecolor=fills[int(index)])
        elif kind == "name" and not has_dots:
            artist.set(color=theme.get_text_color(fills[int(index)]))


def compute_edge_colors(diagram: Diagram, style: NodeStyle, theme: Theme) -> np.ndarray:
    """Return the color of each edge; the default gray is lighter where edges are numerous."""
    is_dense = len(diagram.tails) > DENSE_EDGE_COUNT
    min_gray_level = 0.55 if diagram.labels else 0.33 if is_dense else 0.45
    return style.get_edge_colors(min_gray_level + 0.35 * diagram.intensities, theme)


def get_label_background(
    position: np.ndarray, scene: Scene, style: NodeStyle, theme: Theme
) -> np.ndarray:
    """Return the color behind `position`: that of a class box, or of the axes."""
    for group, box in scene.boxes.items():
        if compute_box_distance(position, box.center, box.half_size) < 0:
            return style.get_box_colors(group, theme)[1]
    return theme.background


def _build_box_artists(
    diagram: Diagram, scene: Scene, style: NodeStyle, theme: Theme
) -> list[Artist]:
    artists: list[Artist] = []
    for group, (center, half_size, title_position) in scene.boxes.items():
        border, background = style.get_box_colors(group, theme)
        is_transient = diagram.kinds[np.argmax(diagram.groups == group)] == NodeKind.TRANSIENT
        outline = _build_rounded_box(center, half_size, 8, scene.scale)
        outline.set(facecolor=background, edgecolor=border, linewidth=0.8, zorder=1)
        outline.set(linestyle=(0, (5, 3)) if is_transient else "-", gid=f"class-{group}")
        text_color = 0.5 * border + 0.5 * theme.foreground
        text = build_text(
            title_position / scene.scale,
            diagram.titles[group],
            LABEL_FONT_SIZE,
            text_color,
            background,
        )
        text.set_gid(f"class-title-{group}")
        artists += [outline, text]
    return artists


def _build_edge_artists(
    diagram: Diagram, scene: Scene, style: NodeStyle, theme: Theme
) -> list[Artist]:
    artists: list[Artist] = []
    widths = diagram.widths
    colors = compute_edge_colors(diagram, style, theme)
    for edge in np.argsort(diagram.intensities, kind="stable").tolist():
        head_length = 4.2 + 0.9 * widths[edge]
        curve = scene.curves[edge]
        # The arrowhead is aligned with the last segment, so make that segment at least as long.
        shaft = curve[:-1]
        if diagram.directed:
            outside_head_indices = np.flatnonzero(
                compute_norms(shaft - curve[-1]) > head_length + 1.3 * widths[edge]
            )
            shaft = shaft[: outside_head_indices[-1] + 1 if len(outside_head_indices) else 1]
        shaft = shaft[np.unique(np.linspace(0, len(shaft) - 1, 48).astype(int))]
        arrow = FancyArrowPatch(
            path=Path(np.vstack([shaft, curve[-1]]) / scene.scale),
            arrowstyle="-|>,head_length=1,head_width=0.36" if diagram.directed else "-",
            mutation_scale=head_length,
            linewidth=widths[edge],
            color=colors[edge],
            joinstyle="miter",
            capstyle="butt",
            zorder=2,
            gid=f"edge-{edge}",
        )
        artists.append(arrow)
    return artists


def _build_node_artists(
    diagram: Diagram, scene: Scene, style: NodeStyle, theme: Theme
) -> list[Artist]:
    artists: list[Artist] = []
    for node, name in enumerate(diagram.names or []):
        center, half_size, kind = scene.points[node], diagram.half_sizes[node], diagram.kinds[node]
        radius = float(get_corner_radius(half_size))
        insets = [0, RING_GAP_POINTS] if kind == NodeKind.ABSORBING else [0]
        for inset in insets:
            shape = _build_rounded_box(center, half_size - inset, radius - inset, scene.scale)
            shape.set(
                facecolor=style.fills[node] if inset == insets[-1] else theme.background,
                edgecolor=style.outlines[node],
                linewidth=1.4 if kind == NodeKind.RECURRENT else 1.1,
                linestyle=(0, (3, 1.8)) if kind == NodeKind.TRANSIENT else "-",
                zorder=3,
                gid=f"ring-{node}" if inset else f"state-{node}",
            )
            artists.append(shape)
        text = build_text(
            center / scene.scale, name, NAME_FONT_SIZE, theme.get_text_color(style.fills[node])
        )
        text.set_parse_math(diagram.mathtext)
        text.set(gid=f"name-{node}", va="center" if "\n" in name else "center_baseline")
        artists.append(text)
    return artists


def _build_edge_label_artists(
    diagram: Diagram, scene: Scene, style: NodeStyle, theme: Theme
) -> list[Artist]:
    artists: list[Artist] = []
    for edge, label in enumerate(diagram.labels or []):
        position = scene.label_positions[edge]
        background = get_label_background(position, scene, style, theme)
        text_color = theme.get_gray(0.9 + 0.4 * min(diagram.intensities[edge], 0))
        text = build_text(position / scene.scale, label, LABEL_FONT_SIZE, text_color, background)
        text.set(gid=f"label-{edge}", parse_math=diagram.mathtext)
        artists.append(text)
    return artists


def _build_rounded_box(
    center: np.ndarray, half_size: np.ndarray, radius: float, scale: float
) -> Polygon:
    """Return a rounded box as a polygon; matplotlib's rounded corners are not circular arcs."""
    directions = make_unit_vectors(160)[1::2]
    return Polygon(
        (center + np.sign(directions) * (half_size - radius) + radius * directions) / scale
    )


def build_text(
    position: np.ndarray,
    content: str,
    font_size: float,
    color: np.ndarray,
    background: np.ndarray | None = None,
) -> Text:
    """Return centered text, on an opaque patch if `background` is given."""
    text = Text(
        position[0],
        position[1],
        content,
        fontsize=font_size,
        ha="center",
        va="center",
        **get_literal_text_properties(),
    )
    text.set(color=color, zorder=4, multialignment="center")
    if background is not None and content:
        text.set_bbox({"boxstyle": "round,pad=0.12,rounding_size=0.3", "fc": background, "lw": 0})
    return text
