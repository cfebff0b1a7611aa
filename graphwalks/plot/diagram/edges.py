"""Edge routing: the curve of each edge between the outlines of its two nodes."""

from collections import defaultdict

import numpy as np

from graphwalks.plot.diagram.detours import avoid_nodes
from graphwalks.plot.diagram.geometry import (
    build_parabolas,
    compute_box_distance,
    compute_node_distance,
    compute_norms,
    compute_outline_radius,
    make_unit_vectors,
    trim_polyline,
)
from graphwalks.plot.diagram.layout import Placement
from graphwalks.plot.diagram.model import DENSE_EDGE_COUNT, Diagram

_RELATIVE_BENDS = np.array(
    [0, *(s * b for b in (0.04, 0.08, 0.12, 0.17, 0.23, 0.3) for s in (1, -1))]
)
# Each is about the size of one character.
_NODE_CLEARANCE_POINTS, _ARROWHEAD_SPACING_POINTS, _LOOP_RADIUS_POINTS = 7.0, 8.0, 9.5
_LOOP_DIRECTIONS = make_unit_vectors(24)


def route_edges(
    diagram: Diagram, placement: Placement, detour: bool = True
) -> dict[int, np.ndarray]:
    """Return each non-loop edge as its route in `placement`, or the flattest arc that avoids nodes.

    With `detour`, an edge that would still touch an unrelated node is routed around it.
    """
    points, half_sizes = placement.points, diagram.half_sizes
    endpoints = np.column_stack([diagram.tails, diagram.heads])
    edge_by_endpoints = {(u, v): edge for edge, (u, v) in enumerate(endpoints.tolist()) if u != v}
    curves: dict[int, np.ndarray] = {}
    used_ports: dict[int, list[np.ndarray]] = defaultdict(list)

    def add_curve(edge: int, route: np.ndarray) -> None:
        if detour:
            other_mask = np.isin(np.arange(len(points)), endpoints[edge], invert=True)
            route = avoid_nodes(route, points[other_mask], half_sizes[other_mask])
        curves[edge] = trim_polyline(route, points[endpoints[edge]], half_sizes[endpoints[edge]])
        used_ports[endpoints[edge, 0]].append(curves[edge][0])
        used_ports[endpoints[edge, 1]].append(curves[edge][-1])

    for edge, route in placement.routes.items():
        add_curve(edge, np.vstack([points[endpoints[edge, 0]], route, points[endpoints[edge, 1]]]))
    ring_bends = _compute_ring_bends(diagram, points)
    for edge in np.argsort(
        compute_norms(points[endpoints[:, 0]] - points[endpoints[:, 1]]), kind="stable"
    ):
        u, v = endpoints[edge]
        if u == v or edge in curves:
            continue
        reverse_edge = edge_by_endpoints.get((v, u))
        routes = _choose_arcs(
            diagram, points, (u, v), reverse_edge is not None, ring_bends[edge], used_ports
        )
        add_curve(int(edge), routes[0])
        if reverse_edge is not None:
            add_curve(reverse_edge, routes[1][::-1])
    return curves


def route_loops(
    diagram: Diagram, points: np.ndarray, curves: dict[int, np.ndarray]
) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """Return the curve and label position of each self-loop, on its node's least crowded side."""
    obstacle_points = np.vstack([np.empty((0, 2)), *curves.values()])
    directions = _LOOP_DIRECTIONS
    unit_circle = make_unit_vectors(48)
    loops = {}
    for edge in np.flatnonzero(diagram.tails == diagram.heads).tolist():
        node, label_half_size = diagram.tails[edge], diagram.label_half_sizes[edge]
        half_size = diagram.half_sizes[node]
        radii = compute_outline_radius(half_size, directions)
        centers = points[node] + directions * (radii + 0.7 * _LOOP_RADIUS_POINTS)[:, None]
        label_positions = (
            centers
            + directions * (_LOOP_RADIUS_POINTS + 2 + np.abs(directions) @ label_half_size)[:, None]
        )
        nearby_points = obstacle_points[
            compute_norms(obstacle_points - points[node]) < half_size[0] + 70
        ][:, None]
        curve_gaps = np.minimum(
            compute_norms(nearby_points - centers) - _LOOP_RADIUS_POINTS,
            compute_box_distance(nearby_points, label_positions, label_half_size),
        )
        other_node_mask = np.arange(len(points)) != node
        node_gaps = np.minimum(
            compute_node_distance(
                centers, points[other_node_mask, None], diagram.half_sizes[other_node_mask, None]
            )
            - _LOOP_RADIUS_POINTS,
            compute_box_distance(
                label_positions,
                points[other_node_mask, None],
                diagram.half_sizes[other_node_mask, None] + label_half_size,
            ),
        )
        proximity_cost = np.exp(-np.maximum(curve_gaps, -2) / 4).sum(axis=0)
        proximity_cost += 40 * np.exp(-np.maximum(node_gaps, -8) / 4).sum(axis=0)
        best = np.argmin(proximity_cost + _compute_loop_direction_costs(diagram, points, node))
        x, y = directions[best]
        circle = centers[best] - _LOOP_RADIUS_POINTS * np.vstack([unit_circle, unit_circle[:1]]) @ [
            [y, -x],
            [x, y],
        ]
        curve = trim_polyline(circle, points[[node, node]], diagram.half_sizes[[node, node]])
        loops[edge] = curve, label_positions[best]
        obstacle_points = np.vstack(
            [obstacle_points, curve, label_positions[best] + unit_circle[::3] * label_half_size]
        )
    return loops


def _compute_loop_direction_costs(diagram: Diagram, points: np.ndarray, node: int) -> np.ndarray:
    """Return a small cost per direction that favors pointing away from neighbors, or else up."""
    offsets = points[node] - points[diagram.pairs[(diagram.pairs == node).any(axis=1)].ravel()]
    outward = (offsets / np.maximum(compute_norms(offsets), 1e-9)[:, None]).sum(axis=0)
    if np.ptp(points[:, 1]) < 1 or compute_norms(outward) < 0.1:
        outward = np.array([0.0, 1.0])
    diagonal_mask = np.abs(_LOOP_DIRECTIONS).min(axis=1) > 1e-9
    return (
        2 * compute_norms(_LOOP_DIRECTIONS - outward / compute_norms(outward)) + 1.5 * diagonal_mask
    )


def _compute_ring_bends(diagram: Diagram, points: np.ndarray) -> np.ndarray:
    """Return the bend that makes each edge of a ring follow its circle; 0 for other edges."""
    ring_bends = np.zeros(len(diagram.tails))
    for nodes in diagram.get_group_members().values() if diagram.directed else ():
        center = points[nodes].mean(axis=0)
        radii = compute_norms(points[nodes] - center)
        is_cycle = np.isin(diagram.pairs, nodes).all(axis=1).sum() == len(nodes)
        if is_cycle and np.ptp(radii) < 1e-6 * radii.max():
            edge_mask = np.isin(diagram.tails, nodes) & np.isin(diagram.heads, nodes)
            u, v = (
                points[endpoints[edge_mask]] - center
                for endpoints in (diagram.tails, diagram.heads)
            )
            clockwise = np.sign(u[:, 1] * v[:, 0] - u[:, 0] * v[:, 1])
            ring_bends[edge_mask] = clockwise * np.tan(np.pi / 2 / len(nodes)) / 2
    return ring_bends


def _compute_two_way_offset(
    diagram: Diagram, points: np.ndarray, endpoints: tuple[int, int]
) -> float:
    """Return the sagitta of two opposite arcs, reduced if another edge leaves at a small angle."""
    angle = np.pi
    for node, other in (endpoints, endpoints[::-1]):
        neighbors = diagram.pairs[(diagram.pairs == node).any(axis=1)].ravel()
        directions = (
            points[neighbors[(neighbors != node) & (neighbors != other)]] - points[node]
        ) @ (1, 1j)
        chord_conjugate = (points[other] - points[node]) @ (1, -1j)
        angle = np.abs(np.angle(directions * chord_conjugate)).min(initial=angle)
    chord = points[endpoints[0]] - points[endpoints[1]]
    length = float(compute_norms(chord))
    # Labels are wider than tall, so vertical pairs need more separation for a label to cover only
    # one arc.
    min_offset = 7 + 4 * abs(chord[1]) / max(length, 1)
    # Between adjacent wide nodes in a row, a more curved arc would only touch their top edges.
    width, height = diagram.half_sizes[list(endpoints)].max(axis=0)
    if width > 1.8 * height and abs(chord[1]) < height and length < 4 * width:
        return max(min_offset, 0.6 * height)
    return min(10 + 0.025 * length, max(0.14 * length, 10), max(length * angle / 13, min_offset))


def _choose_arcs(
    diagram: Diagram,
    points: np.ndarray,
    endpoints: tuple[int, int],
    two_way: bool,
    ring_bend: float,
    used_ports: dict[int, list[np.ndarray]],
) -> np.ndarray:
    """Return the lowest-cost arc, or two arcs if `two_way`, all starting at ``endpoints[0]``."""
    start, end = points[list(endpoints)]
    length = float(compute_norms(end - start))
    offsets = (
        _compute_two_way_offset(diagram, points, endpoints) * np.array([1, -1])
        if two_way
        else [ring_bend * length]
    )
    # With many edges no arc avoids every node, and large bends only add crossings.
    bends = _RELATIVE_BENDS if len(diagram.tails) <= DENSE_EDGE_COUNT else _RELATIVE_BENDS[:3]
    sagittas = bends[:, None] * length + offsets
    sample_count = int(np.clip(length / 8, 12, 60))
    candidates = build_parabolas(start, end, sagittas.ravel(), sample_count).reshape(
        *sagittas.shape, sample_count, 2
    )
    low, high = candidates.min(axis=(0, 1, 2)), candidates.max(axis=(0, 1, 2))
    nearby_mask = (
        compute_box_distance(points, (low + high) / 2, (high - low) / 2 + diagram.half_sizes)
        < _NODE_CLEARANCE_POINTS
    )
    nearby_mask[list(endpoints)] = False
    gaps = compute_node_distance(
        candidates[..., None, :], points[nearby_mask], diagram.half_sizes[nearby_mask]
    ).min(axis=(1, 2))
    cost = 20 * np.abs(bends) + 150 * bends**2
    cost += (np.maximum(_NODE_CLEARANCE_POINTS - gaps, 0) + 8 * (gaps < 1)).sum(axis=1)
    for node, sample_index in zip(endpoints, (1, -2), strict=True):
        if diagram.directed and used_ports[node] and not two_way:
            directions = candidates[:, :, sample_index] - points[node]
            directions /= np.maximum(compute_norms(directions), 1e-9)[..., None]
            radii = compute_outline_radius(diagram.half_sizes[node], directions)
            ports = points[node] + directions * radii[..., None]
            spacing = compute_norms(ports[:, :, None] - np.array(used_ports[node]))
            cost += 1.2 * np.maximum(_ARROWHEAD_SPACING_POINTS - spacing.min(axis=2), 0).sum(axis=1)
    return build_parabolas(start, end, sagittas[cost.argmin()], 64)
