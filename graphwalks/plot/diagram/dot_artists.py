"""The matplotlib collections of a diagram whose nodes are dots."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection, PolyCollection
from matplotlib.markers import MarkerStyle
from matplotlib.patches import Circle
from matplotlib.patheffects import withStroke
from matplotlib.transforms import IdentityTransform
from scipy.spatial import KDTree

from graphwalks.plot.diagram.artists import build_text
from graphwalks.plot.diagram.communities import compute_disks
from graphwalks.plot.diagram.detours import avoid_nodes
from graphwalks.plot.diagram.geometry import (
    compute_box_distance,
    compute_norms,
    make_unit_vectors,
    rotate_left,
)
from graphwalks.plot.diagram.model import Diagram, NodeKind
from graphwalks.plot.diagram.node_style import NodeStyle
from graphwalks.plot.style import Theme
from graphwalks.plot.text import measure_texts

# More arrowheads overlap and become unreadable.
_MAX_ARROWHEAD_COUNT = 1_500
# An SVG or PDF file with more elements is slow to open, so they are rasterized.
_MAX_VECTOR_ELEMENTS = 20_000
# The fractions of the plot area that edges and callouts may cover.
_MAX_EDGE_AREA_FRACTION, _MAX_TEXT_AREA_FRACTION = 0.16, 0.1
# Per this length of the longer axis, one callout may cover less important dots.
_POINTS_PER_PRIORITY_CALLOUT = 25
# Bands below this fraction of the widest would be hairlines; beyond this count they overlap.
_MIN_BAND_FRACTION, _MAX_BAND_COUNT = 0.02, 60


def build_dot_artists(
    ax: Axes, diagram: Diagram, points: np.ndarray, scale: float, style: NodeStyle, theme: Theme
) -> list[Artist]:
    """Return the collections and callouts, sized for `scale` points per data unit."""
    edges = np.argsort(diagram.intensities, kind="stable")
    edges = edges[diagram.tails[edges] != diagram.heads[edges]]
    if diagram.has_bands and diagram.communities is not None:
        communities = diagram.communities
        edges = edges[communities[diagram.tails[edges]] == communities[diagram.heads[edges]]]
    starts, ends = points[diagram.tails[edges]], points[diagram.heads[edges]]
    edge_lengths = compute_norms(ends - starts) * scale
    mean_side = np.sqrt(ax.viewLim.width * ax.viewLim.height) * scale
    neighbor_distance = np.median(KDTree(points).query(points, [2])[0]) * scale
    radius = float(
        np.clip(
            min(0.17 * mean_side / np.sqrt(len(points)), max(0.4 * neighbor_distance, 1.6)), 0.3, 5
        )
    )
    radii = np.full(len(diagram), radius)
    if diagram.areas is not None:
        radii = np.sqrt(diagram.areas) / 2
    elif diagram.importance is not None:
        max_radius = min(
            max(mean_side / 50, radius), 0.85 * radius / np.sqrt(diagram.importance.mean())
        )
        radii = np.hypot(0.5 * radii, max_radius * np.sqrt(diagram.importance))
    widths = diagram.widths[edges] * np.clip(
        radius / 4, 0.4 if style.edge_rgb is None else 0.9, 0.9
    )
    # Opacity decreases with the total edge area, so that the dots remain visible.
    core_area = np.ptp(np.quantile(points, (0.1, 0.9), axis=0), axis=0).prod() * scale**2
    opacity = float(
        np.clip(
            _MAX_EDGE_AREA_FRACTION * (core_area or mean_side**2) / (edge_lengths @ widths + 1),
            0.02,
            0.7,
        )
    )
    colors = style.get_edge_colors(0.6 + 0.35 * diagram.intensities, theme)[edges]
    lines = LineCollection(np.stack([starts, ends], axis=1), linewidths=widths)  # type: ignore[arg-type]
    lines.set(color=colors, zorder=2, gid="edges")
    lines.set_alpha(
        opacity if style.edge_rgb is None else np.maximum(diagram.intensities[edges], opacity)
    )
    artists: list[Artist] = [lines]
    # Omit the arrowheads of edges that exist in both directions.
    endpoints = np.column_stack([diagram.tails[edges], diagram.heads[edges]])
    arrow_mask = (
        ~np.isin(endpoints @ (len(diagram), 1), endpoints @ (1, len(diagram))) & diagram.directed
    )
    if 0 < arrow_mask.sum() <= _MAX_ARROWHEAD_COUNT:
        directions = ((ends - starts) / np.maximum(edge_lengths, 1e-300)[:, None])[arrow_mask]
        tips = ends[arrow_mask] - directions * radii[endpoints[arrow_mask, 1], None]
        directions *= np.clip(radius, 2, 3.5) + widths[arrow_mask, None]
        base_corners = [
            tips - 1.2 * directions + half_width * rotate_left(directions)
            for half_width in (0.38, -0.38)
        ]
        arrowheads = PolyCollection(
            list(np.stack([tips, *base_corners], axis=1)), facecolors=colors[arrow_mask]
        )
        arrowheads.set(linewidth=0, alpha=max(opacity, 0.5), zorder=2, gid="arrowheads")
        artists.append(arrowheads)
    solid_mask = (style.fills == style.outlines).all(axis=1, keepdims=True) & (radii[:, None] > 2)
    order = np.argsort(
        radii if style.normalized_values is None else style.normalized_values, kind="stable"
    )
    for kind in (NodeKind.TRANSIENT, NodeKind.RECURRENT, NodeKind.ABSORBING):
        nodes = order[diagram.kinds[order] == kind]
        marker = MarkerStyle(choose_markers(diagram)[kind])
        dots = PathCollection(
            [marker.get_path().transformed(marker.get_transform())],
            sizes=(2 * radii[nodes]) ** 2,
            offsets=points[nodes],
            offset_transform=ax.transData,
            transform=IdentityTransform(),
            facecolors=style.fills[nodes],
            edgecolors=np.where(solid_mask[nodes], theme.background, style.outlines[nodes]),
            linewidths=radius / 7,
        )
        dots.set(zorder=3, gid=f"states-{kind.name.lower()}")
        vars(dots)["nodes"] = nodes
        if len(nodes):
            artists.append(dots)
    for artist in artists:
        artist.set_rasterized(len(diagram) + len(starts) > _MAX_VECTOR_ELEMENTS)
    artists += _build_community_artists(diagram, points * scale, scale, theme)
    return artists + _build_callouts(ax, diagram, points * scale, radii, scale, theme)


def choose_markers(diagram: Diagram) -> dict[NodeKind, str]:
    """Return the marker of each kind: square if absorbing, round for the most common other kind."""
    counts = np.bincount(diagram.kinds, minlength=len(NodeKind))
    symbols = "oD" if counts[NodeKind.TRANSIENT] > counts[NodeKind.RECURRENT] else "^o"
    return {NodeKind.TRANSIENT: symbols[0], NodeKind.RECURRENT: symbols[1], NodeKind.ABSORBING: "s"}


def _build_community_artists(
    diagram: Diagram, points: np.ndarray, scale: float, theme: Theme
) -> list[Artist]:
    """Return a disk per community, and bands for the largest flows between communities."""
    if diagram.communities is None or diagram.community_flows is None:
        return []
    centers, radii = compute_disks(diagram.communities, points)
    artists: list[Artist] = []
    for community, (center, radius) in enumerate(zip(centers, radii, strict=True)):
        disk = Circle(center / scale, radius / scale, linewidth=0.5, gid=f"community-{community}")
        disk.set(facecolor=theme.background, edgecolor=theme.get_gray(0.3), zorder=1.5)
        artists.append(disk)
    flows = np.triu(diagram.community_flows)
    if not (diagram.has_bands and flows.any()):
        return artists
    pairs = np.argwhere(flows >= _MIN_BAND_FRACTION * flows.max())
    pairs = pairs[np.argsort(-flows[tuple(pairs.T)], kind="stable")[:_MAX_BAND_COUNT]]
    max_width = min(np.ptp(points, axis=0).max() / 40, radii[pairs[0]].min())
    widths, routes = max_width * flows[tuple(pairs.T)] / flows.max(), []
    for pair in pairs:
        other_mask = np.isin(np.arange(len(radii)), pair, invert=True)
        half_sizes = radii[other_mask, None] * (1, 1)
        routes.append(avoid_nodes(centers[pair], centers[other_mask], half_sizes) / scale)
    bands = LineCollection(routes, linewidths=widths, colors=[theme.get_gray(0.45)])
    bands.set(alpha=0.6, zorder=1, gid="bands")
    return [*artists, bands]


def _build_callouts(
    ax: Axes, diagram: Diagram, points: np.ndarray, radii: np.ndarray, scale: float, theme: Theme
) -> list[Artist]:
    """Place each callout on the least crowded side of its dot; skip those that would overlap."""
    view_bounds = ax.viewLim.get_points() * scale
    font_size = float(np.clip(5.5 + np.ptp(view_bounds, axis=0).max() / 200, 6.5, 8.5))
    priority_nodes = list(diagram.callouts)[
        : int(np.ptp(view_bounds, axis=0).max() / _POINTS_PER_PRIORITY_CALLOUT)
    ]
    centers, half_sizes = points[priority_nodes], radii[priority_nodes, None] * (0.8, 0.8)
    directions, texts, text_area = make_unit_vectors(8), [], 0.0
    for node, name in diagram.callouts.items():
        half_size = measure_texts([name], font_size, diagram.mathtext)[0] / 2 + (1, 0)
        positions = (
            points[node]
            + directions * (radii[node] + 0.5)
            + np.sign(directions.round(9)) * half_size
        )
        nearby_nodes = np.flatnonzero(
            compute_box_distance(points, points[node], 2 * half_size + 30) < 0
        )
        overlap_costs = (
            compute_box_distance(positions[:, None], points[nearby_nodes], half_size)
            < 0.6 * radii[nearby_nodes]
        ) @ radii[nearby_nodes]
        gaps = compute_box_distance(positions[:, None], centers, half_sizes + half_size)
        feasible_mask = gaps.min(axis=1, initial=1) > 0
        feasible_mask &= (
            (positions - half_size >= view_bounds[0]) & (positions + half_size <= view_bounds[1])
        ).all(axis=1)
        feasible_mask &= (overlap_costs == 0) | (
            node in priority_nodes and diagram.importance is not None
        )
        if (
            feasible_mask.any()
            and text_area < _MAX_TEXT_AREA_FRACTION * np.ptp(view_bounds, axis=0).prod()
        ):
            position = positions[
                np.argmin(np.where(feasible_mask, overlap_costs + 0.1 * (np.arange(8) % 2), np.inf))
            ]
            centers = np.vstack([centers, position])
            half_sizes = np.vstack([half_sizes, half_size + 1])
            text_area += 4 * half_size.prod()
            text = build_text(position / scale, name, font_size, theme.foreground)
            text.set(path_effects=[withStroke(linewidth=2.6, foreground=theme.background)])
            text.set(gid=f"name-{node}", parse_math=diagram.mathtext)
            texts.append(text)
    return list(texts)
