"""The layout of a diagram whose nodes are dots, by connected component."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_tree, connected_components, dijkstra

from graphwalks.plot.diagram import shapes
from graphwalks.plot.diagram.communities import MINOR_COMPONENT_FRACTION, arrange_disks, fill_disk
from graphwalks.plot.diagram.geometry import (
    align_horizontally,
    compute_norms,
)
from graphwalks.plot.diagram.graphviz import build_request, run_graphviz
from graphwalks.plot.diagram.layout import get_line_order
from graphwalks.plot.diagram.model import Diagram

_MAX_STRESS_LAYOUT_NODES = 400
# More edges slow down sfdp without changing the layout visibly.
_MAX_LAYOUT_EDGES = 60_000
# The strip of minor components gets this fraction of the area per node that the others get.
_MINOR_AREA_FRACTION = 0.25
_COMPONENT_GAP = 1.2
_LINE_PAGE_SIZE = np.array([40, 30])


def lay_out_dots(diagram: Diagram) -> np.ndarray:
    """Return the positions of the dots; minor components go in a strip below the others."""
    node_count, pairs = len(diagram), diagram.pairs
    if diagram.cyclic_order is not None and node_count > 1:
        return shapes.lay_out_ring(diagram.cyclic_order)
    if diagram.layout == "linear":
        return shapes.lay_out_line(get_line_order(diagram), np.ones(2), np.full(2, 1.0))
    adjacency = csr_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(node_count, node_count))
    component_ids = connected_components(adjacency, directed=False)[1]
    if diagram.layout == "layered":
        return _lay_out_distance_layers(adjacency, component_ids)
    communities = diagram.communities
    if communities is None:
        lattice_points = shapes.lay_out_lattice(diagram.states, pairs)
        if lattice_points is not None:
            return lattice_points
        sizes = np.bincount(component_ids)
        major_mask = sizes[component_ids] >= MINOR_COMPONENT_FRACTION * sizes.max()
        part_keys = np.where(major_mask, component_ids, node_count + component_ids)
    else:
        major_mask = communities >= 0
        part_keys = np.where(major_mask, communities, node_count + component_ids)
    part_ids = np.unique(part_keys, return_inverse=True)[1]
    members, layouts = _lay_out_parts(part_ids, pairs)
    major_count = part_ids[major_mask].max() + 1
    major_layouts, minor_layouts = layouts[:major_count], layouts[major_count:]
    if diagram.community_flows is None:
        major_points = np.vstack(_pack_components(major_layouts))
    else:
        radii = np.sqrt([len(nodes) for nodes in members[:major_count]])
        centers = arrange_disks(radii, diagram.community_flows)
        major_points = np.vstack(
            [center + fill_disk(part) for center, part in zip(centers, major_layouts, strict=True)]
        )
    points = np.empty((node_count, 2))
    points[np.concatenate(members)] = np.vstack(
        [major_points, *_pack_below(minor_layouts, major_points)]
    )
    return points


def _lay_out_distance_layers(adjacency: csr_array, component_ids: np.ndarray) -> np.ndarray:
    """Place the nodes in columns by hop distance from the first node of their component."""
    roots = np.unique(component_ids, return_index=True)[1]
    distances, parents, _ = dijkstra(
        adjacency, False, roots, return_predecessors=True, unweighted=True, min_only=True
    )
    depths, heights = distances.astype(int), np.zeros(len(distances))
    for nodes in _split_by_part(np.arange(len(depths)), depths, depths.max() + 1):
        order = np.argsort(heights[parents[nodes].clip(0)], kind="stable")
        heights[nodes[order]] = (np.arange(len(nodes)) + 0.5) / len(nodes)
    return np.column_stack([1.3 * depths / max(depths.max(), 1), -heights])


def _lay_out_parts(
    part_ids: np.ndarray, pairs: np.ndarray
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return the nodes of each part, and the layout of the subgraph that they induce."""
    part_count = part_ids.max() + 1
    members = _split_by_part(np.arange(len(part_ids)), part_ids, part_count)
    pairs = pairs[part_ids[pairs[:, 0]] == part_ids[pairs[:, 1]]]
    pairs_by_part = _split_by_part(pairs, part_ids[pairs[:, 0]], part_count)
    local_pairs = list(map(np.searchsorted, members, pairs_by_part, strict=True))
    return members, _lay_out_components([len(nodes) for nodes in members], local_pairs)


def _split_by_part(items: np.ndarray, part_ids: np.ndarray, part_count: int) -> list[np.ndarray]:
    offsets = np.bincount(part_ids, minlength=part_count).cumsum()[:-1]
    return np.split(items[np.argsort(part_ids, kind="stable")], offsets)


def _pack_below(layouts: list[np.ndarray], major_points: np.ndarray) -> list[np.ndarray]:
    """Shrink and pack `layouts` into a strip as wide as `major_points`, below them."""
    if not layouts:
        return []
    width, height = np.maximum(np.ptp(major_points, axis=0), 1)
    area = width * height * _MINOR_AREA_FRACTION * sum(map(len, layouts)) / len(major_points)
    natural_area = sum((np.ptp(layout, axis=0) + _COMPONENT_GAP).prod() for layout in layouts)
    scale = np.sqrt(area / natural_area)
    corner = major_points.min(axis=0) - (0, 0.04 * max(width, height))
    return [corner + scale * layout for layout in _pack_components(layouts, width / scale)]


def _lay_out_components(sizes: list[int], pairs: list[np.ndarray]) -> list[np.ndarray]:
    """Return a layout per component, with about unit area per node; identical ones are reused."""
    keys = [
        (node_count, component_pairs.tobytes())
        for node_count, component_pairs in zip(sizes, pairs, strict=True)
    ]
    layouts, requests = {}, {}
    for key, component_pairs in dict(zip(keys, pairs, strict=True)).items():
        node_count = key[0]
        order = shapes.find_path_order(node_count, component_pairs)
        if order is not None:
            line = shapes.lay_out_line(order, np.ones(2), _LINE_PAGE_SIZE)
            layouts[key] = (
                shapes.lay_out_ring(order) if len(component_pairs) == node_count else line
            )
            continue
        nodes = list(map(str, range(node_count)))
        # Stress minimization gives better layouts, but its cost is quadratic in the node count.
        if (
            node_count <= _MAX_STRESS_LAYOUT_NODES
            and sum(sizes) * node_count <= 4 * _MAX_STRESS_LAYOUT_NODES**2
        ):
            requests[key] = build_request(
                "neato",
                nodes + _format_stress_edges(node_count, component_pairs),
                mode="sgd",
                start=1,
                splines="none",
            )
        else:
            requests[key] = build_request(
                "sfdp",
                nodes + _format_layout_edges(node_count, component_pairs),
                quadtree="fast",
                overlap="true",
                splines="none",
            )
    for key, layout in zip(requests, run_graphviz(list(requests.values())), strict=True):
        # Compress the outermost 10% radially, so that a few long paths do not set the scale.
        points = layout.points - np.median(layout.points, axis=0)
        radii = np.maximum(
            compute_norms(points) / (1.2 * np.quantile(compute_norms(points), 0.9)), 1
        )
        points = align_horizontally(points * ((1 + 0.4 * np.log(radii)) / radii)[:, None])
        layouts[key] = points * 1.3 * np.sqrt(len(points)) / (np.ptp(points[:, 0]) or 1)
    return [layouts[key] for key in keys]


def _format_stress_edges(node_count: int, pairs: np.ndarray) -> list[str]:
    """Format edges that are longer between hubs with few common neighbors, to separate clusters."""
    adjacency = np.eye(node_count)
    adjacency[tuple(pairs.T)] = adjacency[tuple(pairs.T[::-1])] = 1
    common_neighbors = (adjacency @ adjacency)[tuple(pairs.T)]
    min_degrees = adjacency.sum(axis=1)[pairs].min(axis=1)
    edge_lengths = 0.2 + np.sqrt(min_degrees) * (1.6 - common_neighbors / min_degrees) ** 1.5 / 2
    return [
        f"{u}->{v} [len={length:.2f}]" for (u, v), length in zip(pairs, edge_lengths, strict=True)
    ]


def _format_layout_edges(node_count: int, pairs: np.ndarray) -> list[str]:
    """Format all edges or, above `_MAX_LAYOUT_EDGES`, a spanning tree and a strided sample."""
    if len(pairs) > _MAX_LAYOUT_EDGES:
        adjacency = csr_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(node_count, node_count))
        tree = np.column_stack(breadth_first_tree(adjacency, 0, directed=False).nonzero())
        pairs = np.vstack([tree, pairs[:: len(pairs) // _MAX_LAYOUT_EDGES + 1]])
    return [f"{u}->{v}" for u, v in pairs.tolist()]


def _pack_components(
    component_layouts: list[np.ndarray], width: float | None = None
) -> list[np.ndarray]:
    """Translate the layouts into rows by shelf packing, tallest first."""
    extents = (
        np.array([np.ptp(component_layout, axis=0) for component_layout in component_layouts])
        + _COMPONENT_GAP
    )
    if width is None:
        width = max(extents[:, 0].max(), np.sqrt(1.6 * extents.prod(axis=1).sum()))
    packed = list(component_layouts)
    left = top = row_height = 0.0
    for index in np.argsort(-extents[:, 1], kind="stable"):
        if left + extents[index, 0] > width:
            left, top, row_height = 0.0, top - row_height, 0.0
        component_layout = component_layouts[index]
        packed[index] = component_layout - (
            component_layout[:, 0].min() - left,
            component_layout[:, 1].max() - top,
        )
        left, row_height = left + extents[index, 0], max(row_height, extents[index, 1])
    return packed
