"""Closed-form layouts of paths, cycles and lattices."""

from collections.abc import Hashable
from numbers import Integral

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import depth_first_order

from graphwalks.plot.diagram.geometry import make_unit_vectors


def find_path_order(node_count: int, pairs: np.ndarray) -> np.ndarray | None:
    """Return the nodes in traversal order if the graph is a single path or cycle, else None."""
    degrees = np.bincount(pairs.ravel(), minlength=node_count)
    if degrees.max() > 2:
        return None
    adjacency = sp.csr_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(node_count, node_count))
    order = depth_first_order(
        adjacency, degrees.argmin(), directed=False, return_predecessors=False
    )
    return order if len(order) == node_count else None


def lay_out_line(order: np.ndarray, spacing: np.ndarray, page_size: np.ndarray) -> np.ndarray:
    """Place the nodes left to right, in serpentine rows if they exceed the page width."""
    column_counts = np.arange(len(order), 0, -1)
    fit_ratios = np.minimum(
        page_size[0] / spacing[0] / (column_counts - 0.2),
        page_size[1] / spacing[1] / -(-len(order) // column_counts),
    )
    column_count = column_counts[0 if fit_ratios[0] >= 1 else fit_ratios.argmax()]
    row, column = np.divmod(np.argsort(order), column_count)
    return np.column_stack([np.where(row % 2, column_count - 1 - column, column), -row]) * spacing


def lay_out_ring(order: np.ndarray) -> np.ndarray:
    """Place the nodes clockwise from the top of a circle, with neighbors at unit distance."""
    return make_unit_vectors(len(order))[np.argsort(order)] / (2 * np.sin(np.pi / len(order)))


def lay_out_lattice(states: list[Hashable], pairs: np.ndarray) -> np.ndarray | None:
    """Return the states as coordinates if they form a 2D integer lattice, else None."""
    if not all(_is_lattice_point(state) for state in states):
        return None
    points = np.array(states, float)
    has_unit_edges = np.abs(points[pairs[:, 0]] - points[pairs[:, 1]]).max(initial=0) == 1
    is_compact = np.prod(np.ptp(points, axis=0) + 1) <= 4 * len(states)
    return points if has_unit_edges and is_compact else None


def _is_lattice_point(state: Hashable) -> bool:
    return (
        isinstance(state, tuple)
        and len(state) == 2
        and all(isinstance(part, Integral) and abs(int(part)) < 2**31 for part in state)
    )
