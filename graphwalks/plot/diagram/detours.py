"""Rerouting of an edge that would pass behind a node, where it would read as two other edges."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from graphwalks.plot.diagram.geometry import (
    compute_box_distance,
    compute_node_distance,
    compute_norms,
    resample_polyline,
    rotate_left,
)

# In points. Layouts leave at least 6 between nodes, so an edge with this margin fits between them.
_MIN_GAP, _PREFERRED_GAP = 1.5, 8.0
_OFFSET_SPACING, _STATION_SPACING = 2.0, 6.0
# Per station, the offset changes by less than the size of a node, so it cannot jump over one.
_OFFSET_STEPS = np.arange(-7, 8)
_COLLISION_COST = 1e4


def avoid_nodes(line: np.ndarray, centers: np.ndarray, half_sizes: np.ndarray) -> np.ndarray:
    """Return `line` if it clears the given nodes, or else the cheapest sideways displacement.

    The displacement at evenly spaced stations is found by dynamic programming, and smoothed as much
    as the nodes allow. The endpoints do not move.
    """
    samples = resample_polyline(line)
    if _compute_gaps(samples, centers, half_sizes).min() >= _MIN_GAP:
        return line
    stations = resample_polyline(line, _STATION_SPACING)
    tangents = np.gradient(stations, axis=0)
    normals = rotate_left(tangents) / np.maximum(compute_norms(tangents), 1e-9)[:, None]
    offset_count = int(min(2 * half_sizes.max() + 20, 200) / _OFFSET_SPACING)
    offsets = _OFFSET_SPACING * np.arange(-offset_count, offset_count + 1)
    candidates = stations[:, None] + offsets[:, None] * normals[:, None]
    gaps = _compute_gaps(candidates, centers, half_sizes)
    costs = _COLLISION_COST * (gaps < _MIN_GAP + 0.5) + np.maximum(_PREFERRED_GAP - gaps, 0) ** 2
    route = candidates[np.arange(len(stations)), _find_cheapest_offsets(costs)]
    route = resample_polyline(route)
    for sigma in (16, 8, 4, 2, 1):
        # Odd reflection at both ends keeps the endpoints fixed.
        padded = np.pad(route, ((4 * sigma,) * 2, (0, 0)), "reflect", reflect_type="odd")
        smooth = gaussian_filter1d(padded, sigma, axis=0)[4 * sigma : -4 * sigma]
        min_gap = _PREFERRED_GAP / 2 if sigma > 4 else _MIN_GAP
        if _compute_gaps(smooth, centers, half_sizes).min() >= min_gap:
            return smooth
    return route


def _compute_gaps(points: np.ndarray, centers: np.ndarray, half_sizes: np.ndarray) -> np.ndarray:
    """Return the distance from each of `points` to the nearest node, up to `_PREFERRED_GAP`."""
    low, high = points.reshape(-1, 2).min(axis=0), points.reshape(-1, 2).max(axis=0)
    nearby_mask = (
        compute_box_distance(centers, (low + high) / 2, (high - low) / 2 + half_sizes)
        < _PREFERRED_GAP
    )
    distances = compute_node_distance(
        points[..., None, :], centers[nearby_mask], half_sizes[nearby_mask]
    )
    return distances.min(axis=-1, initial=_PREFERRED_GAP)


def _find_cheapest_offsets(costs: np.ndarray) -> np.ndarray:
    """Return a column per row of `costs`, from the middle column back to it (Viterbi)."""
    columns = np.arange(costs.shape[1])
    sources = np.clip(columns[:, None] + _OFFSET_STEPS, 0, columns[-1])
    totals = np.where(columns == len(columns) // 2, 0, np.inf)
    predecessors = []
    for row in costs[1:]:
        candidates = totals[sources] + 2 * _OFFSET_STEPS**2
        predecessors.append(sources[columns, candidates.argmin(axis=1)])
        totals = candidates.min(axis=1) + row
    path = [len(columns) // 2]
    for row in reversed(predecessors):
        path.append(row[path[-1]])
    return np.array(path[::-1])
