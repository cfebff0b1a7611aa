"""The SVG shapes of the diagram. The y axis points down."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from graphwalks.plot.chain_layout import ChainLayout
from graphwalks.plot.diagram.backbone import Backbone
from graphwalks.plot.diagram.builder import format_edge_weights
from graphwalks.plot.diagram.geometry import get_corner_radius
from graphwalks.plot.diagram.model import NodeKind
from graphwalks.report.page.edges import RankedEdges

# Dots are scaled to this extent, so that integer coordinates are precise enough without zoom.
_DOT_EXTENT = 2_000
_MAX_DOT_RADIUS, _MAX_HUB_RADIUS = 15.0, 32.0
_MAX_STATIC_EDGES, _STATIC_LABEL_COUNT = 25_000, 8
_MARGIN_POINTS = 14
_FLIP_Y = np.array([1, -1])


class NodeShape(NamedTuple):
    x: float
    y: float
    half_width: float
    half_height: float
    corner_radius: float
    kind: str
    lines: list[str]
    fill: str
    has_dark_fill: bool


class EdgeShape(NamedTuple):
    rank: int
    path: str
    arrowhead: str
    width: float
    label: str
    label_position: list[float]
    is_label_placed: bool
    """If False, the label is shown only while its tail is selected."""


class DotShapes(NamedTuple):
    """The diagram of a large chain without JavaScript."""

    edge_path: str
    edge_opacity: float
    dot_paths: list[tuple[str, int, str]]
    """The color, the diameter and the path of each set of equal dots."""
    labels: list[tuple[int, int, str]]


class Drawing(NamedTuple):
    points: np.ndarray
    half_sizes: np.ndarray
    bounds: list[float]
    """The left, top, width and height."""
    nodes: list[NodeShape]
    edges: list[EdgeShape]
    dots: DotShapes | None

    def to_payload(self) -> dict[str, object]:
        return {
            "points": self.points.astype(np.float32),
            "halfSizes": self.half_sizes.astype(np.float32),
            "bounds": self.bounds,
        }


def draw_named_nodes(
    layout: ChainLayout,
    backbone: Backbone,
    edges: RankedEdges,
    kinds: np.ndarray,
    colors: np.ndarray,
) -> Drawing:
    """Return the shapes of a layout with names, outlined by `kinds` and filled with `colors`."""
    assert layout.names is not None and layout.half_sizes is not None
    chain, points, half_sizes = backbone.chain, layout.points * _FLIP_Y, layout.half_sizes
    geometry = np.column_stack([points, half_sizes, get_corner_radius(half_sizes)]).round(1)
    nodes = [
        NodeShape._make(
            [
                *row,
                NodeKind(kind).name.lower(),
                name.split("\n"),
                f"#{color.tobytes().hex()}",
                bool(color @ (0.299, 0.587, 0.114) < 125),
            ]
        )
        for row, kind, name, color in zip(
            geometry.tolist(), kinds.tolist(), layout.names, colors, strict=True
        )
    ]
    texts = format_edge_weights(chain, backbone.arcs, edges.indices)
    shapes, extreme_points = [], [points - half_sizes, points + half_sizes]
    for rank, endpoints in enumerate(zip(edges.tails.tolist(), edges.heads.tolist(), strict=True)):
        if endpoints not in layout.routes:
            continue
        route, width = layout.routes[endpoints] * _FLIP_Y, 0.7 + 1.7 * edges.widths[rank]
        default_label = "" if backbone.is_unweighted else texts[rank]
        label, center = layout.labels.get(endpoints, (default_label, None))
        position = route[2 * len(route) // 3] if center is None else center * _FLIP_Y
        path, arrowhead = _format_route(route, 5.5 + 1.2 * width if chain.directed else 0)
        shapes.append(
            EdgeShape(
                rank,
                path,
                arrowhead,
                round(width, 2),
                label,
                position.round(1).tolist(),
                center is not None,
            )
        )
        extreme_points += [route, position + np.outer((-1, 1), (2.6 * len(label), 5))]
    bounds = _compute_bounds(np.vstack(extreme_points), _MARGIN_POINTS)
    return Drawing(points, half_sizes, bounds, nodes, shapes, None)


def draw_dots(
    layout: ChainLayout,
    visits: np.ndarray,
    edges: RankedEdges,
    colors: np.ndarray,
    names: list[str],
) -> Drawing:
    """Return the shapes of a layout without names. The area of a dot grows with `visits`."""
    points = layout.points * _FLIP_Y
    points = (points - points.min(axis=0)) * (_DOT_EXTENT / (np.ptp(points, axis=0).max() or 1))
    radii = _compute_dot_radii(points, visits)
    bounds = _compute_bounds(points, 2 * _MAX_HUB_RADIUS)
    coordinates = [f"{x} {y}" for x, y in np.rint(points).astype(int).tolist()]
    edge_count = min(edges.initial_count, _MAX_STATIC_EDGES)
    tails, heads = edges.tails[:edge_count], edges.heads[:edge_count]
    total_length = np.hypot(*(points[tails] - points[heads]).T).sum()
    dot_paths: dict[tuple[str, int], list[str]] = {}
    for state in np.argsort(radii, kind="stable").tolist():
        key = f"#{colors[state].tobytes().hex()}", round(2 * radii[state])
        dot_paths.setdefault(key, []).append(f"M{coordinates[state]}h0")
    dots = DotShapes(
        "".join(
            f"M{coordinates[tail]} {coordinates[head]}"
            for tail, head in zip(tails.tolist(), heads.tolist(), strict=True)
        ),
        round(float(np.clip(100 * _DOT_EXTENT / (total_length + 1), 0.2, 0.7)), 2),
        [(color, diameter, "".join(parts)) for (color, diameter), parts in dot_paths.items()],
        _select_hub_labels(points, radii, names),
    )
    return Drawing(points, np.column_stack([radii, radii]), bounds, [], [], dots)


def _compute_dot_radii(points: np.ndarray, visits: np.ndarray) -> np.ndarray:
    spacing = np.median(KDTree(points).query(points, [2])[0])
    radius = min(0.14 * _DOT_EXTENT / np.sqrt(len(points)), max(0.45 * spacing, 5), _MAX_DOT_RADIUS)
    relative_visits = visits / visits.mean() if visits.any() else np.ones(len(points))
    area_scale = min(0.6 * radius**2, _MAX_HUB_RADIUS**2 / relative_visits.max())
    return np.sqrt(0.4 * radius**2 + area_scale * relative_visits)


def _select_hub_labels(
    points: np.ndarray, radii: np.ndarray, names: list[str]
) -> list[tuple[int, int, str]]:
    """Return the positions and names of the largest dots, omitting those that would overlap."""
    labels: list[tuple[int, int, str]] = []
    for state in np.argsort(-radii, kind="stable")[:_STATIC_LABEL_COUNT]:
        x, y = round(points[state, 0]), round(points[state, 1] - radii[state] - 10)
        if all(abs(x - u) > _DOT_EXTENT / 4 or abs(y - v) > _DOT_EXTENT / 30 for u, v, _ in labels):
            labels.append((x, y, names[state]))
    return labels


def _compute_bounds(points: np.ndarray, margin: float) -> list[float]:
    corner, size = points.min(axis=0) - margin, np.ptp(points, axis=0) + 2 * margin
    return np.append(corner, size).round(1).tolist()


def _format_route(route: np.ndarray, head_length: float) -> tuple[str, str]:
    """Return the paths of the shaft and of an arrowhead of `head_length`, which may be 0."""
    tip, arrowhead = route[-1], ""
    if head_length:
        shaft_indices = np.flatnonzero(np.hypot(*(route - tip).T) > head_length)
        route = route[: shaft_indices[-1] + 1 if len(shaft_indices) else 1]
        axis = (tip - route[-1]) * head_length / (np.hypot(*(tip - route[-1])) or 1)
        base, normal = tip - axis, 0.38 * axis[::-1] * _FLIP_Y
        arrowhead = _format_polyline(np.array([tip, base + normal, base - normal])) + "z"
        route = np.vstack([route, base + 0.1 * axis])
    # Keep a point whenever the route has turned by another 6 degrees, and at least every 16th.
    angles = np.unwrap(np.arctan2(*np.diff(route, axis=0).T))
    turn_counts = np.abs(np.diff(angles)).cumsum() // 0.1 + np.arange(len(route) - 2) // 16
    keep_mask = np.ones(len(route), bool)
    keep_mask[1:-1] = np.diff(turn_counts, prepend=0) > 0
    return _format_polyline(route[keep_mask]), arrowhead


def _format_polyline(points: np.ndarray) -> str:
    return "M" + " ".join(f"{x:.1f} {y:.1f}" for x, y in points.tolist())
