"""The final geometry of a diagram with named nodes: nodes, edges, labels and boxes."""

from typing import NamedTuple

import numpy as np

from graphwalks.plot.diagram.edges import route_edges, route_loops
from graphwalks.plot.diagram.geometry import compute_node_distance, compute_norms, count_crossings
from graphwalks.plot.diagram.labels import ClassBox, LabelPlacer
from graphwalks.plot.diagram.layout import Placement, compute_required_scale, generate_placements
from graphwalks.plot.diagram.model import DENSE_EDGE_COUNT, MIN_LEGIBLE_SCALE, Diagram

_PAGE_ASPECT = 1.4
# A poster and a page. A diagram exceeds the page size only to resolve label collisions.
_MAX_SIDE_POINTS, _PAGE_SIDE_POINTS = 2_000.0, 800.0
# Each step is visible, and all steps together scale by about 3.7.
_GROWTH_FACTOR, _MAX_GROWTH_STEPS = 1.14, 10
_SMALL_DIAGRAM_EDGE_COUNT = 30


class Scene(NamedTuple):
    """Node centers, curves and label centers by edge, and boxes by group, all in points."""

    points: np.ndarray
    curves: dict[int, np.ndarray]
    label_positions: np.ndarray
    boxes: dict[int, ClassBox]
    bounds: np.ndarray
    """The lower left and upper right corners of the diagram."""
    scale: float
    """The number of points per unit of the placement."""


def build_best_scene(diagram: Diagram, available_size: np.ndarray | None) -> Scene:
    """Return the lowest-cost scene for `available_size`, or for a page if it is None."""
    if diagram.points is not None:
        return _build_scene_at(diagram, diagram.points)
    aspect = _PAGE_ASPECT if available_size is None else available_size[0] / available_size[1]
    placements = generate_placements(diagram, available_size)
    if len(diagram.tails) > DENSE_EDGE_COUNT:
        placements = [min(placements, key=lambda item: _compute_frame_height(item.points, aspect))]
    if len(placements) > 1:
        costs = np.array(
            [_compute_layout_cost(diagram, placement, aspect) for placement in placements]
        )
        # Prefer placements that fit: the cost of the others is doubled.
        max_height = np.inf if available_size is None else available_size[1] / MIN_LEGIBLE_SCALE
        fit_mask = np.array(
            [
                _compute_frame_height(placement.points, aspect) <= max_height
                for placement in placements
            ]
        )
        placements = [placements[k] for k in np.argsort(costs * (2 - fit_mask), kind="stable")]
    scenes: list[Scene] = []
    for placement in placements:
        fit_ratio = (
            np.inf
            if available_size is None
            else available_size[1]
            / MIN_LEGIBLE_SCALE
            / _compute_frame_height(placement.points, aspect)
        )
        if fit_ratio < 1 and scenes and not diagram.title_half_sizes:
            continue
        scenes.append(scene := _expand_until_clear(diagram, placement, 1.0, 0.92 * fit_ratio))
        scene_fits = (
            available_size is None
            or (np.ptp(scene.bounds, axis=0) * MIN_LEGIBLE_SCALE <= available_size).all()
        )
        if scene_fits and len(scene.boxes) == len(diagram.title_half_sizes):
            return scene
    return max(scenes, key=lambda scene: len(scene.boxes))


def _build_scene_at(diagram: Diagram, points: np.ndarray) -> Scene:
    """Return the scene with nodes at `points`, which may be in any unit."""
    extent = float(np.ptp(points, axis=0).max()) or 1.0
    scale = max(compute_required_scale(diagram, points) * 1.1, 45 * np.sqrt(len(points)) / extent)
    scale = max(
        min(scale, _PAGE_SIDE_POINTS / extent),
        compute_required_scale(diagram, points, compact=True),
    )
    return _expand_until_clear(
        diagram, Placement(points, {}), min(scale, _MAX_SIDE_POINTS / extent)
    )


def _compute_layout_cost(diagram: Diagram, placement: Placement, aspect: float) -> float:
    """Return a cost that grows with crossings, edge-node overlaps, size and total edge length."""
    curves = route_edges(diagram, placement, detour=False)
    if not curves:
        return 0.0
    coarse_curves = np.array(
        [c[np.linspace(0, len(c) - 1, 5).astype(int)] for c in curves.values()]
    )
    crossing_count = count_crossings(
        coarse_curves[:, :-1].reshape(-1, 2), coarse_curves[:, 1:].reshape(-1, 2)
    )
    node_overlap_count = sum(
        int(
            (
                compute_node_distance(curve[::3, None], placement.points, diagram.half_sizes) < -1
            ).any()
        )
        for curve in curves.values()
    )
    frame_height = _compute_frame_height(np.vstack([placement.points, *coarse_curves]), aspect)
    total_length = compute_norms(np.diff(coarse_curves, axis=1)).sum()
    # A layered layout stretches a class and obscures its cycles, so it is penalized.
    is_layered = bool(placement.routes) and np.bincount(diagram.groups).max() > 2
    return (
        (1.4 if is_layered else 1)
        * (crossing_count + 8 * node_overlap_count + len(curves) / 2)
        * frame_height
        * np.sqrt(total_length)
    )


def _compute_frame_height(points: np.ndarray, aspect: float) -> float:
    """Return the height of the smallest frame of ratio `aspect` that holds nodes at `points`."""
    width, height = np.ptp(points, axis=0) + 60
    return float(max(width / aspect, height))


def _expand_until_clear(
    diagram: Diagram, placement: Placement, scale: float, max_optional_scale: float = np.inf
) -> Scene:
    """Scale `placement` up until no labels collide, and return its scene.

    Scaling that only reduces crowding is limited to `max_optional_scale`.
    """
    extent = np.ptp(placement.points, axis=0).max()
    scene_without_boxes = None
    max_steps = _MAX_GROWTH_STEPS if len(diagram.tails) <= DENSE_EDGE_COUNT else 2
    # First try enlarging a small diagram slightly, so that labels fit beside the edges.
    attempt_count = 3 if len(diagram.tails) <= _SMALL_DIAGRAM_EDGE_COUNT else 0
    for factor in _GROWTH_FACTOR ** np.arange(attempt_count):
        if scale * factor > max(max_optional_scale, 1):
            break
        placer = _route_and_label(diagram, placement.rescale(scale * factor))
        if not placer.inline and len(placer.boxes) == len(diagram.title_half_sizes):
            return _assemble_scene(placer, scale * factor)
    for step in range(max_steps + 1):
        placer = _route_and_label(diagram, placement.rescale(scale))
        tolerated_fraction = 0.06 * (step + 1) if diagram.flows is None else 0.2
        is_crowded = (
            placer.conflict_count > len(diagram.tails) * tolerated_fraction
            and scale * _GROWTH_FACTOR < max_optional_scale
        )
        if not (placer.collision_count or (is_crowded and extent * scale < _PAGE_SIDE_POINTS)):
            if len(placer.boxes) == len(diagram.title_half_sizes):
                return _assemble_scene(placer, scale)
            scene_without_boxes = scene_without_boxes or _assemble_scene(placer, scale)
        if (
            (scene_without_boxes and step >= 4)
            or step == max_steps
            or extent * scale > 2 * _MAX_SIDE_POINTS
        ):
            break
        scale *= _GROWTH_FACTOR
    return scene_without_boxes or _assemble_scene(placer, scale)


def _route_and_label(diagram: Diagram, placement: Placement) -> LabelPlacer:
    """Route the edges and place the labels: beside the edges, or inline if they conflict."""
    curves = route_edges(diagram, placement)
    loops = route_loops(diagram, placement.points, curves)
    movable_edges = list(curves) if diagram.labels else []
    same_group_mask = diagram.groups[diagram.tails] == diagram.groups[diagram.heads]
    curves |= {edge: curve for edge, (curve, _) in loops.items()}
    for inline in (False, True):
        placer = LabelPlacer(diagram, placement.points, curves, inline)
        for edge, (_, position) in loops.items() if diagram.labels else ():
            placer.set_label_position(edge, position)
        placer.place_labels([edge for edge in movable_edges if same_group_mask[edge]])
        placer.place_class_boxes()
        placer.place_labels([edge for edge in movable_edges if not same_group_mask[edge]])
        if not placer.conflict_count:
            break
    return placer


def _assemble_scene(placer: LabelPlacer, scale: float) -> Scene:
    diagram, points, label_positions = placer.diagram, placer.points, placer.label_positions
    placed_mask = np.isfinite(label_positions[:, 0])
    boxes = placer.boxes.values()
    centers = np.vstack([points, label_positions[placed_mask], *(box.center for box in boxes)])
    half_sizes = np.vstack(
        [
            diagram.half_sizes,
            diagram.label_half_sizes[placed_mask],
            *(box.half_size for box in boxes),
        ]
    )
    content = np.vstack([centers - half_sizes, centers + half_sizes, *placer.curves.values()])
    bounds = np.array([content.min(axis=0) - 6, content.max(axis=0) + 6])
    return Scene(points, placer.curves, label_positions, placer.boxes, bounds, scale)
