"""Diagrams of small-world networks, which a force-directed layout would draw as one dense mass.

Each community is a disk, and bands show the flow between disks. A network without communities is
reduced to a spanning tree instead.
"""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components, dijkstra, minimum_spanning_tree

from graphwalks.analysis.networks.communities import find_communities, partition_by_modularity
from graphwalks.plot.diagram.backbone import Backbone
from graphwalks.plot.diagram.geometry import align_horizontally, compute_norms, make_unit_vectors

MINOR_COMPONENT_FRACTION = 0.05
"""A component is minor if its size is below this fraction of the largest."""
# A smaller network is readable even if dense.
_MIN_SMALL_WORLD_STATES = 200
# The mean hop distance over the square root of the state count. It is 2/3 in a square lattice,
# 0.27 in the US power grid, and below 0.1 in social networks.
_MAX_DISTANCE_RATIO = 0.2
_SOURCE_COUNT = 8
# Arranging the disks takes quadratic time: about a second for this many.
_MAX_DISK_COUNT, _MAX_ANCHOR_COUNT = 300, 20
_DISK_MARGIN_POINTS = 2.5
# The gap between disks relative to the square root of the mean community size.
_RELATIVE_GAP = 0.5


def is_small_world(backbone: Backbone, states: np.ndarray) -> bool:
    """Return whether the hop distances in the largest component are too short for a plane."""
    if len(states) < _MIN_SMALL_WORLD_STATES:
        return False
    adjacency = backbone.chain.weights.restrict(states).tocsr()
    components = connected_components(adjacency, directed=False)[1]
    members = np.flatnonzero(components == np.bincount(components).argmax())
    sources = members[np.linspace(0, len(members) - 1, _SOURCE_COUNT).astype(int)]
    distances = dijkstra(adjacency, directed=False, indices=sources, unweighted=True)[:, members]
    return len(members) >= _MIN_SMALL_WORLD_STATES and bool(
        distances.mean() < _MAX_DISTANCE_RATIO * np.sqrt(len(members))
    )


def assign_communities(
    backbone: Backbone, states: np.ndarray, labels: np.ndarray | None, *, required: bool
) -> np.ndarray | None:
    """Return the community of each of `states`, numbered by decreasing size.

    States in minor components, or in communities too small to get a disk, have -1. Without `labels`
    for the chain's states, the communities are detected; if they are not significant, the result is
    None unless `required`.
    """
    chain = backbone.chain.restrict(states)
    labels = find_communities(chain) if labels is None else labels[states]
    if labels is None and not required:
        return None
    if labels is None or len(np.unique(labels)) > _MAX_DISK_COUNT:
        labels = partition_by_modularity(chain)
    components = connected_components(chain.weights.tocsr(), directed=False)[1]
    sizes = np.bincount(components)
    major_mask = sizes[components] >= MINOR_COMPONENT_FRACTION * sizes.max()
    _, codes, counts = np.unique(labels[major_mask], return_inverse=True, return_counts=True)
    communities = np.full(len(states), -1)
    communities[major_mask] = np.argsort(np.argsort(-counts, kind="stable"))[codes]
    return np.where(communities < _MAX_DISK_COUNT, communities, -1)


def select_spanning_tree(backbone: Backbone, edges: np.ndarray) -> np.ndarray:
    """Return the maximum spanning forest of `edges` by flow, with ties resolved toward hubs."""
    tails, heads = backbone.tails[edges], backbone.heads[edges]
    order = np.lexsort((-backbone.visits[tails] * backbone.visits[heads], -backbone.flows[edges]))
    shape = (len(backbone.chain),) * 2
    ranks = sp.csr_array((np.argsort(order) + 1.0, (tails, heads)), shape=shape)
    return np.sort(edges[order[minimum_spanning_tree(ranks).data.astype(int) - 1]])


def compute_community_flows(
    backbone: Backbone, states: np.ndarray, communities: np.ndarray
) -> np.ndarray:
    """Return the symmetric matrix of the total flow between distinct communities."""
    edges, count = backbone.get_induced_edges(states), communities.max() + 1
    u, v = communities[np.searchsorted(states, [backbone.tails[edges], backbone.heads[edges]])]
    between_mask = (u != v) & (np.minimum(u, v) >= 0)
    keys = (u * count + v)[between_mask]
    flows = np.bincount(keys, backbone.flows[edges][between_mask], count**2).reshape(count, count)
    return flows + flows.T


def fill_disk(points: np.ndarray) -> np.ndarray:
    """Move `points` radially, so that they fill a disk with one unit of radius² per point."""
    offsets = points - np.median(points, axis=0)
    angles = np.arctan2(offsets[:, 1], offsets[:, 0])
    radial_ranks = np.argsort(np.argsort(compute_norms(offsets), kind="stable"))
    even_angles = 2 * np.pi * np.argsort(np.argsort(angles, kind="stable")) / len(points)
    radii = np.sqrt(radial_ranks + 0.5 * (len(points) > 1))
    return radii[:, None] * np.column_stack([np.cos(even_angles), np.sin(even_angles)])


def compute_disks(communities: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the center and radius of a circle around each community of `points`, in points."""
    groups = [points[communities == community] for community in range(communities.max() + 1)]
    centers = np.array([(group.min(axis=0) + group.max(axis=0)) / 2 for group in groups])
    radii = [compute_norms(g - center).max() for g, center in zip(groups, centers, strict=True)]
    return centers, np.array(radii) + _DISK_MARGIN_POINTS


def arrange_disks(radii: np.ndarray, flows: np.ndarray) -> np.ndarray:
    """Return centers for disks of decreasing `radii`, each added near those it shares flow with."""
    gap = _RELATIVE_GAP * np.sqrt(np.mean(radii**2))
    centers, directions = np.zeros((len(radii), 2)), make_unit_vectors(36)
    for disk in range(1, len(radii)):
        placed, separations = centers[:disk], radii[:disk] + radii[disk] + gap
        centroid = np.average(placed, axis=0, weights=radii[:disk] ** 2)
        # The outermost disks always have a free side.
        anchors = np.union1d(
            np.argsort(-flows[disk, :disk])[:_MAX_ANCHOR_COUNT],
            np.argsort(-compute_norms(placed - centroid) - separations)[:_MAX_ANCHOR_COUNT],
        )
        candidates = (
            placed[anchors, None] + separations[anchors, None, None] * directions
        ).reshape(-1, 2)
        distances = compute_norms(candidates[:, None] - placed)
        costs = distances @ flows[disk, :disk] / (flows[disk, :disk].sum() or 1)
        costs += compute_norms((candidates - centroid) * (0.9, 1.1))
        overlap_mask = (distances < separations * (1 - 1e-9)).any(axis=1)
        centers[disk] = candidates[np.argmin(np.where(overlap_mask, np.inf, costs))]
    outlines = centers[:, None] + radii[:, None, None] * directions
    return align_horizontally(outlines.reshape(-1, 2)).reshape(outlines.shape).mean(axis=1)
