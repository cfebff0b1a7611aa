"""Placement of edge labels and class boxes, after the edges are routed."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from graphwalks.plot.diagram.geometry import (
    compute_box_distance,
    compute_norms,
    resample_polyline,
    rotate_left,
)
from graphwalks.plot.diagram.model import Diagram

_CANDIDATE_FRACTIONS = 0.5 + np.array(
    [0, *(sign * k * 0.04 for k in range(1, 10) for sign in (-1, 1))]
)
_SHORT_EDGE_SAMPLES, _LONG_EDGE_SAMPLES = 18, 110  # Curve samples are 2 points apart.
# One collision outweighs any realistic number of contacts with edges.
_COLLISION_COST, _CONTACT_COST = 1_000.0, 10.0
# Edges beyond the search radius do not make a label ambiguous.
_SEARCH_RADIUS_POINTS, _BOX_MARGIN_POINTS, _ARROWHEAD_HALF_SIZE_POINTS = 6.0, 8.0, 3.5
_BORDER_ID = -1
_TITLE_OVERHANG_POINTS = np.array([6, 12, 18, 24])


class ClassBox(NamedTuple):
    """The box around a communicating class, and the center of its title."""

    center: np.ndarray
    half_size: np.ndarray
    title_position: np.ndarray


class LabelPlacer:
    """Greedy placement of each label along its edge, minimizing overlap and ambiguity.

    Labels are beside their edges, or on them if `inline`, which is clearer in dense diagrams.
    """

    def __init__(
        self, diagram: Diagram, points: np.ndarray, curves: dict[int, np.ndarray], inline: bool
    ) -> None:
        self.diagram, self.points, self.curves, self.inline = diagram, points, curves, inline
        self.label_positions = np.full((len(curves), 2), np.inf)
        self.costs = np.zeros(len(curves))
        self.boxes: dict[int, ClassBox] = {}
        self._curve_points = np.vstack([np.empty((0, 2)), *curves.values()])
        self._curve_ids = np.repeat(list(curves), [len(curve) for curve in curves.values()])
        self._tree = KDTree(self._curve_points, balanced_tree=False)
        arrowheads = [curve[-3] for curve in curves.values() if diagram.directed]
        self._obstacle_centers = np.vstack([points, *arrowheads])
        self._obstacle_half_sizes = np.vstack(
            [diagram.half_sizes, np.full((len(arrowheads), 2), _ARROWHEAD_HALF_SIZE_POINTS)]
        )

    @property
    def collision_count(self) -> int:
        """The number of labels that overlap a node, an arrowhead or other text."""
        return int((self.costs >= _COLLISION_COST).sum())

    @property
    def conflict_count(self) -> int:
        """The number of labels that collide or touch another edge."""
        return int((self.costs >= _CONTACT_COST).sum())

    def set_label_position(self, edge: int, position: np.ndarray) -> None:
        """Place the label of a self-loop at its fixed `position`."""
        self.label_positions[edge] = position
        (self.costs[edge],) = self._compute_collision_costs(
            edge, position[None]
        ) + self._compute_proximity_costs(edge, position[None])

    def place_labels(self, edges: list[int]) -> None:
        """Place the labels of `edges` in two greedy passes, shortest edge first."""
        candidates = {edge: self._get_candidates(edge) for edge in edges}
        proximity_costs = {
            edge: self._compute_proximity_costs(edge, candidates[edge][0]) for edge in edges
        }
        for edge in 2 * sorted(edges, key=lambda edge: len(self.curves[edge])):
            positions, preference = candidates[edge]
            costs = self._compute_collision_costs(edge, positions) + proximity_costs[edge]
            best = np.argmin(costs + preference)
            self.label_positions[edge], self.costs[edge] = positions[best], costs[best]

    def place_class_boxes(self) -> None:
        """Add a box around each titled group, unless one would overlap another node or box."""
        members = self.diagram.get_group_members()
        boxes = {
            group: self._build_class_box(group, members[group])
            for group in self.diagram.title_half_sizes
        }
        for group, (center, half_size, _) in boxes.items():
            nonmember_mask = self.diagram.groups != group
            centers = [
                self.points[nonmember_mask],
                *(b.center for g, b in boxes.items() if g != group),
            ]
            half_sizes = [
                self.diagram.half_sizes[nonmember_mask],
                *(b.half_size for g, b in boxes.items() if g != group),
            ]
            if (
                compute_box_distance(np.vstack(centers), center, half_size + np.vstack(half_sizes))
                < 6
            ).any():
                return
        self.boxes = boxes
        for group, (center, half_size, title_position) in boxes.items():
            border = resample_polyline(
                center + half_size * [(1, 1), (1, -1), (-1, -1), (-1, 1), (1, 1)]
            )
            self._curve_points = np.vstack([self._curve_points, border])
            self._curve_ids = np.concatenate([self._curve_ids, np.full(len(border), _BORDER_ID)])
            self._obstacle_centers = np.vstack([self._obstacle_centers, title_position])
            self._obstacle_half_sizes = np.vstack(
                [self._obstacle_half_sizes, self.diagram.title_half_sizes[group]]
            )
        self._tree = KDTree(self._curve_points, balanced_tree=False) if boxes else self._tree

    def _get_candidates(self, edge: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the candidate positions for the label of `edge`, and the base cost of each."""
        curve = self.curves[edge]
        sample_positions = _CANDIDATE_FRACTIONS * (len(curve) - 1)
        index = sample_positions.astype(int)
        tangents = curve[index + 1] - curve[index]
        positions = curve[index] + (sample_positions - index)[:, None] * tangents
        # On a long edge, put the probability near the tail, to whose row it belongs.
        is_long = len(curve) > _LONG_EDGE_SAMPLES and self.diagram.flows is not None
        preference = 6 * np.abs(_CANDIDATE_FRACTIONS - (0.2 if is_long else 0.5))
        # An inline label would hide a short edge, and an inline "1" blends into a thick one.
        if (
            self.inline
            and len(curve) > _SHORT_EDGE_SAMPLES
            and (self.diagram.labels or [])[edge] != "1"
        ):
            return positions, preference
        normals = rotate_left(tangents) / np.maximum(compute_norms(tangents), 1e-9)[:, None]
        bulge = float((positions[0] - (curve[0] + curve[-1]) / 2) @ normals[0])
        outer_sign = np.sign(bulge) if abs(bulge) > 1 else np.sign(normals[0] @ (0.1, 1)) or 1
        distance = np.abs(normals) @ self.diagram.label_half_sizes[edge]
        distance += max(1.8, 1 + 0.6 * self.diagram.widths[edge])
        inner_side_cost = 4 if abs(bulge) > 4 else 1
        shifts = outer_sign * normals * distance[:, None]
        sides = [(shifts, 0), (-shifts, inner_side_cost)]
        if self.inline:
            sides.append((0, 6))
        return (
            np.vstack([positions + shift for shift, _ in sides]),
            np.concatenate([preference + cost for _, cost in sides]),
        )

    def _compute_collision_costs(self, edge: int, positions: np.ndarray) -> np.ndarray:
        """Return the cost of overlap with nodes, arrowheads and text at each of `positions`."""
        other_edge_mask = np.arange(len(self.label_positions)) != edge
        centers = np.vstack([self._obstacle_centers, self.label_positions[other_edge_mask]])
        half_sizes = np.vstack(
            [self._obstacle_half_sizes, self.diagram.label_half_sizes[other_edge_mask]]
        )
        gaps = compute_box_distance(
            positions[:, None], centers, half_sizes + self.diagram.label_half_sizes[edge]
        )
        return _COLLISION_COST * (gaps.min(axis=1) < 0.5) + 0.4 * np.clip(
            8 - gaps.min(axis=1), 0, 12
        )

    def _compute_proximity_costs(self, edge: int, positions: np.ndarray) -> np.ndarray:
        """Return the cost of proximity to other edges and box borders at each of `positions`."""
        half_size = self.diagram.label_half_sizes[edge]
        close_pairs = KDTree(positions).sparse_distance_matrix(
            self._tree, half_size.max() + _SEARCH_RADIUS_POINTS, p=np.inf, output_type="ndarray"
        )
        candidate_indices, curve_ids = close_pairs["i"], self._curve_ids[close_pairs["j"]]
        gaps = compute_box_distance(
            self._curve_points[close_pairs["j"]], positions[candidate_indices], half_size
        )
        other_edge_mask = (curve_ids != edge) & (curve_ids != _BORDER_ID)
        min_gaps = np.full(len(positions), _SEARCH_RADIUS_POINTS)
        np.minimum.at(min_gaps, candidate_indices[other_edge_mask], gaps[other_edge_mask])
        covered_counts = np.bincount(
            candidate_indices, other_edge_mask & (gaps < 0), len(positions)
        )
        on_border = (
            np.bincount(candidate_indices, (curve_ids == _BORDER_ID) & (gaps < 1), len(positions))
            > 0
        )
        contact_mask = min_gaps < (0 if self.inline else 3)
        return (
            _CONTACT_COST * contact_mask
            + covered_counts
            + 4 * on_border
            + 0.3 * (_SEARCH_RADIUS_POINTS - min_gaps.clip(0))
        )

    def _build_class_box(self, group: int, nodes: np.ndarray) -> ClassBox:
        diagram = self.diagram
        internal_edges = np.flatnonzero(
            np.isin(diagram.tails, nodes) & np.isin(diagram.heads, nodes)
        )
        labeled_edges = internal_edges[np.isfinite(self.label_positions[internal_edges, 0])]
        centers = np.vstack([self.points[nodes], self.label_positions[labeled_edges]])
        half_sizes = np.vstack([diagram.half_sizes[nodes], diagram.label_half_sizes[labeled_edges]])
        content = np.vstack(
            [
                centers - half_sizes,
                centers + half_sizes,
                *(self.curves[e] for e in internal_edges.tolist()),
            ]
        )
        low = content.min(axis=0) - _BOX_MARGIN_POINTS
        high = content.max(axis=0) + _BOX_MARGIN_POINTS
        title_half_size = diagram.title_half_sizes[group]
        slack = max((high[0] - low[0]) / 2 - title_half_size[0] - _BOX_MARGIN_POINTS, 0)
        shifts = np.append(
            np.linspace(-slack, slack, 15), np.outer(slack + _TITLE_OVERHANG_POINTS, (-1, 1))
        )
        # Choose a title position that no edge crosses: above, below, or overhanging the side.
        y_candidates = high[1] + title_half_size[1] - 4, low[1] - title_half_size[1] + 4
        positions = np.array(
            [((low[0] + high[0]) / 2 + x, y) for y in y_candidates for x in shifts]
        )
        crossed_mask = (
            compute_box_distance(self._curve_points, positions[:, None], title_half_size) < 2
        ).any(axis=1)
        position = positions[
            np.argmin(100 * crossed_mask + np.tile(np.abs(shifts) - slack, 2).clip(0))
        ]
        margin = np.add(title_half_size, (_BOX_MARGIN_POINTS, 4))
        low, high = np.minimum(low, position - margin), np.maximum(high, position + margin)
        return ClassBox((low + high) / 2, (high - low) / 2, position)
