"""Geometry of rounded boxes and polylines. A box is given by its center and half size."""

import numpy as np

_MAX_CORNER_RADIUS_POINTS = 19.0  # A larger radius would clip the corners of a multiline name.
_SAMPLE_SPACING_POINTS = 2.0  # Below the clearances that curves are tested for.
_MAX_SAMPLE_COUNT = 800


def compute_norms(vectors: np.ndarray) -> np.ndarray:
    """Return the Euclidean norm of each 2D vector along the last axis."""
    return np.hypot(vectors[..., 0], vectors[..., 1])


def rotate_left(vectors: np.ndarray) -> np.ndarray:
    """Rotate each vector by 90 degrees counterclockwise."""
    return vectors[..., ::-1] * (-1, 1)


def make_unit_vectors(count: int) -> np.ndarray:
    """Return `count` evenly spaced unit vectors, clockwise from the top."""
    angles = 2 * np.pi * np.arange(count) / count
    return np.column_stack([np.sin(angles), np.cos(angles)])


def get_corner_radius(half_size: np.ndarray) -> np.ndarray:
    """Return the corner radius of a node; a square node becomes a circle. Broadcasts."""
    return np.minimum(
        half_size[..., 1],
        np.where(half_size[..., 0] == half_size[..., 1], np.inf, _MAX_CORNER_RADIUS_POINTS),
    )


def compute_node_distance(
    points: np.ndarray, center: np.ndarray, half_size: np.ndarray
) -> np.ndarray:
    """Return the signed distance from `points` to a node's outline, negative inside. Broadcasts."""
    radius = get_corner_radius(half_size)
    offsets = np.abs(points - center) - half_size + radius[..., None]
    interior_distance = np.minimum(np.maximum(offsets[..., 0], offsets[..., 1]), 0)
    return compute_norms(np.maximum(offsets, 0)) + interior_distance - radius


def compute_box_distance(
    points: np.ndarray, center: np.ndarray, half_size: np.ndarray
) -> np.ndarray:
    """Return the signed Chebyshev distance from `points` to a box, negative inside. Broadcasts."""
    x_distance = np.abs(points[..., 0] - center[..., 0]) - half_size[..., 0]
    return np.maximum(x_distance, np.abs(points[..., 1] - center[..., 1]) - half_size[..., 1])


def compute_outline_radius(half_size: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Return the center-to-outline distance of a node along unit `directions`. Broadcasts."""
    distance = compute_norms(half_size) + np.zeros(directions.shape[:-1])
    for _ in range(12):
        distance = distance - compute_node_distance(
            distance[..., None] * directions, np.zeros(2), half_size
        )
    return distance


def resample_polyline(line: np.ndarray, spacing: float = _SAMPLE_SPACING_POINTS) -> np.ndarray:
    """Resample `line` at uniform arc length."""
    arc_lengths = np.concatenate([[0], compute_norms(np.diff(line, axis=0)).cumsum()])
    sample_lengths = np.linspace(
        0,
        arc_lengths[-1],
        int(np.clip(arc_lengths[-1] / spacing, 8, _MAX_SAMPLE_COUNT)),
    )
    return np.column_stack([np.interp(sample_lengths, arc_lengths, axis) for axis in line.T])


def build_parabolas(
    start: np.ndarray, end: np.ndarray, sagittas: np.ndarray, sample_count: int
) -> np.ndarray:
    """Return one parabola per sagitta, the leftward offset of its midpoint from the chord."""
    t = np.linspace(0, 1, sample_count)[:, None]
    normal = rotate_left(end - start) / max(float(compute_norms(end - start)), 1e-9)
    return start + t * (end - start) + sagittas[:, None, None] * (4 * t * (1 - t) * normal)


def trim_polyline(line: np.ndarray, centers: np.ndarray, half_sizes: np.ndarray) -> np.ndarray:
    """Return the part of `line` between the outlines of its start and end nodes."""
    line = resample_polyline(line)
    for center, half_size in zip(centers, half_sizes, strict=True):
        gaps = compute_node_distance(line, center, half_size)
        first_outside = int(np.argmax(gaps > 0))
        if first_outside:
            fraction = gaps[first_outside] / (gaps[first_outside] - gaps[first_outside - 1])
            line = np.vstack(
                [
                    line[first_outside]
                    + fraction * (line[first_outside - 1] - line[first_outside]),
                    line[first_outside:],
                ]
            )
        line = line[::-1]
    return resample_polyline(line)


def count_crossings(starts: np.ndarray, ends: np.ndarray) -> int:
    """Return the number of pairs of segments that cross, excluding contact at an endpoint."""
    normals = rotate_left(ends - starts)
    offsets = (normals * starts).sum(axis=1)[:, None]
    straddles = (normals @ starts.T - offsets) * (normals @ ends.T - offsets) < -1e-3
    return int((straddles & straddles.T).sum()) // 2


def align_horizontally(points: np.ndarray) -> np.ndarray:
    """Center and rotate `points` to minimize their bounding box, preferring a wide one."""
    angles = np.radians(np.arange(0, 180, 1.0))
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    extents = np.array([np.ptp(points @ direction) for direction in directions])
    best_direction = directions[np.argmin(extents + 1.1 * np.roll(extents, 90))]
    rotated = points @ np.column_stack([best_direction, rotate_left(best_direction)])
    return rotated - (rotated.min(axis=0) + rotated.max(axis=0)) / 2
