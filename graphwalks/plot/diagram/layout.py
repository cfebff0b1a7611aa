"""Candidate layouts for diagrams with named nodes. Lengths are in points."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import networkx as nx
import numpy as np

from graphwalks.core.errors import suggest_options
from graphwalks.plot.diagram import shapes
from graphwalks.plot.diagram.geometry import (
    align_horizontally,
    compute_norms,
    compute_outline_radius,
    count_crossings,
    make_unit_vectors,
)
from graphwalks.plot.diagram.graphviz import (
    GraphvizLayout,
    LayoutError,
    LayoutRequest,
    build_request,
    format_node,
    format_placeholder_label,
    run_graphviz,
)
from graphwalks.plot.diagram.model import MIN_LEGIBLE_SCALE, Diagram, NodeKind
from graphwalks.plot.diagram.rings import lay_out_node_ring, route_chords

# Above these limits, dot takes longer than the rest of the drawing.
_MAX_LAYERED_EDGES = 200
_MAX_UNREDUCED_GROUP_EDGES = 80
_DOT_TIMEOUT_SECONDS = 10.0
# More nodes in a ring, or more absorbing states in one rank, make the edges too long.
_MAX_RING_NODES, _MAX_SINK_RANK_NODES = 14, 4
_STRESS_RESTART_COUNT = 4  # Stress has local minima; more restarts rarely improve the result.
# In points and square points; tuned by visual inspection.
_LOOP_MARGIN_POINTS = 26.0
_AREA_PER_LABELED_EDGE = 2_800.0
_AREA_PER_UNLABELED_EDGE = 1_000.0
_PAGE_SIDE_POINTS = 800.0


class Placement(NamedTuple):
    """The node centers, and center-to-center routes for the edges that have one."""

    points: np.ndarray
    routes: dict[int, np.ndarray]

    def rescale(self, factor: float) -> Placement:
        """Return a copy with all coordinates multiplied by `factor`."""
        routes = {edge: route * factor for edge, route in self.routes.items()}
        return Placement(self.points * factor, routes)


class _Subgraph(NamedTuple):
    """A group of nodes, and its adjacent pairs as indices into `nodes`."""

    nodes: np.ndarray
    pairs: np.ndarray


def generate_placements(diagram: Diagram, available_size: np.ndarray | None) -> list[Placement]:
    """Return candidate placements for `available_size`, or for a page if it is None."""
    full_graph = _Subgraph(np.arange(len(diagram)), diagram.pairs)
    if diagram.layout == "layered":
        if placements := _lay_out_layers(diagram):
            return placements
        raise LayoutError("Graphviz found no layered layout", suggest_options(layout="force"))
    if diagram.layout == "linear":
        spacing, page_size = _get_spacing_and_page_size(diagram, available_size)
        return [Placement(shapes.lay_out_line(get_line_order(diagram), spacing, page_size), {})]
    if diagram.communities is not None:
        diagram = replace(diagram, groups=diagram.communities + 1, titles={})
    elif diagram.layout != "circular":
        regular_layout = _lay_out_regular_shape(diagram, full_graph, available_size)
        if regular_layout is not None:
            return [Placement(regular_layout, {})]
    if diagram.cyclic_order is not None:
        return [_lay_out_cyclic_order(diagram, diagram.cyclic_order)]
    if diagram.layout == "force":
        return [Placement(_lay_out_groups(diagram, [full_graph])[0], {})]
    if diagram.linear_order is not None:
        return _lay_out_linear_order(diagram, diagram.linear_order, available_size)
    if diagram.flows is not None:
        is_sparse = len(diagram.tails) <= _MAX_LAYERED_EDGES / 2
        placements = _lay_out_layers(diagram) if is_sparse else []
        if available_size is not None and len(diagram.pairs) < 1.3 * len(diagram):
            order = np.array([*nx.dfs_postorder_nodes(_orient_edges(diagram))])[::-1]
            # Absorbing states come last, in decreasing order of their last predecessor's rank.
            ranks, last_predecessor_ranks = np.argsort(order), np.zeros(len(order), int)
            np.maximum.at(last_predecessor_ranks, diagram.heads, ranks[diagram.tails])
            absorbing_mask = diagram.kinds == NodeKind.ABSORBING
            keys = np.where(absorbing_mask, 2 * len(order) - last_predecessor_ranks, ranks)
            order = np.argsort(keys, kind="stable")
            spacing, page_size = _get_spacing_and_page_size(diagram, available_size)
            placements.append(Placement(shapes.lay_out_line(order, spacing, page_size), {}))
        if len(placements) < 2 or not (diagram.kinds == NodeKind.ABSORBING).any():
            placements.append(Placement(_lay_out_groups(diagram, [full_graph])[0], {}))
        return placements
    subgraphs = [
        _extract_subgraph(diagram, nodes) for nodes in diagram.get_group_members().values()
    ]
    placements = _arrange_groups(diagram, subgraphs, _lay_out_groups(diagram, subgraphs))
    has_class_order = diagram.directed and len(subgraphs) > 1 and diagram.layout is None
    if has_class_order and len(diagram.tails) <= _MAX_LAYERED_EDGES:
        placements += _lay_out_layers(diagram)
    return placements


def get_line_order(diagram: Diagram) -> np.ndarray:
    """Return the nodes along the path that the diagram follows, or else in their existing order."""
    if diagram.linear_order is not None:
        unordered_nodes = np.setdiff1d(np.arange(len(diagram)), diagram.linear_order)
        return np.append(diagram.linear_order, unordered_nodes)
    path_order = shapes.find_path_order(len(diagram), diagram.pairs)
    return np.arange(len(diagram)) if path_order is None else path_order


def compute_required_scale(
    diagram: Diagram,
    points: np.ndarray,
    subgraph: _Subgraph | None = None,
    *,
    compact: bool = False,
) -> float:
    """Return the factor by which to scale `points` so that nodes and edges do not overlap.

    Unless `compact`, each edge is also long enough for its label.
    """
    nodes, pairs = subgraph or (np.arange(len(diagram)), diagram.pairs)
    offsets = points[:, None] - points
    distances = compute_norms(offsets)
    distinct_mask = distances > 0
    if not distinct_mask.any():
        return 1.0
    radii = compute_outline_radius(
        diagram.half_sizes[nodes, None], offsets / np.where(distinct_mask, distances, 1)[..., None]
    )
    gaps = np.full(distances.shape, 6.0)
    groups = diagram.groups[nodes][pairs]
    directions = (
        np.abs(offsets[tuple(pairs.T)]) / np.maximum(distances[tuple(pairs.T)], 1e-300)[:, None]
    )
    min_visible_lengths = compute_norms(
        directions * _get_min_edge_lengths(diagram)
    ) + 10 * np.not_equal(*groups.T)
    gaps[tuple(pairs.T)] = 12 if compact else min_visible_lengths
    return float(((radii + radii.T + gaps)[distinct_mask] / distances[distinct_mask]).max())


def _get_min_edge_lengths(diagram: Diagram) -> np.ndarray:
    """Return the minimum length of a horizontal and of a vertical edge."""
    if diagram.labels:
        return np.array([max(30.0, 2 * np.quantile(diagram.label_half_sizes[:, 0], 0.9) + 8), 30.0])
    return np.full(2, 22.0 if diagram.directed or len(diagram) <= 20 else 12.0)


def _extract_subgraph(diagram: Diagram, nodes: np.ndarray) -> _Subgraph:
    pair_mask = np.isin(diagram.pairs, nodes).all(axis=1)
    return _Subgraph(nodes, np.searchsorted(nodes, diagram.pairs[pair_mask]))


def _lay_out_regular_shape(
    diagram: Diagram, subgraph: _Subgraph, available_size: np.ndarray | None = None
) -> np.ndarray | None:
    """Return the layout of a path, cycle or lattice, or None for any other subgraph."""
    node_count = len(subgraph.nodes)
    order = shapes.find_path_order(node_count, subgraph.pairs)
    is_ring = len(subgraph.pairs) == node_count
    if order is None or (is_ring and np.ptp(diagram.groups[subgraph.nodes])):
        points = shapes.lay_out_lattice(
            [diagram.states[node] for node in subgraph.nodes], subgraph.pairs
        )
    elif is_ring:
        forward_mask = (diagram.tails == subgraph.nodes[order[0]]) & (
            diagram.heads == subgraph.nodes[order[1]]
        )
        points = shapes.lay_out_ring(order if forward_mask.any() else np.roll(order[::-1], 1))
    else:
        end_groups = diagram.groups[subgraph.nodes[order[[0, -1]]]]
        is_reversed = (
            end_groups[0] > end_groups[1]
            and diagram.kinds[subgraph.nodes[order[-1]]] == NodeKind.TRANSIENT
        )
        points = shapes.lay_out_line(
            order[::-1] if is_reversed else order,
            *_get_spacing_and_page_size(diagram, available_size),
        )
        if available_size is not None and np.ptp(points[:, 1]):
            return points
    if points is None:
        return None
    # The edge labels of a triangle or square need extra space in its interior.
    expansion = 1.3 if is_ring and node_count <= 4 and diagram.labels else 1.0
    expansion *= 1.3 if len(diagram) <= 4 else 1
    return points * compute_required_scale(diagram, points, subgraph) * expansion


def _get_spacing_and_page_size(
    diagram: Diagram, available_size: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the horizontal and vertical node spacing, and the size of the area to fill."""
    spacing = 2 * diagram.half_sizes.max(axis=0) + _get_min_edge_lengths(diagram)
    if (diagram.tails == diagram.heads).any():
        spacing[1] += 18
    return spacing, np.array(
        [2.5 * _PAGE_SIDE_POINTS, 1.5 * _PAGE_SIDE_POINTS]
    ) if available_size is None else available_size / MIN_LEGIBLE_SCALE


def _lay_out_cyclic_order(diagram: Diagram, order: np.ndarray) -> Placement:
    """Place the nodes on a ring, with space for an edge between neighbors only if one is common."""
    ranks = np.argsort(order)[diagram.pairs]
    neighbor_count = np.isin(np.ptp(ranks, axis=1), (1, len(order) - 1)).sum()
    gap = _get_min_edge_lengths(diagram)[0] if 2 * neighbor_count > len(order) else 12.0
    points = lay_out_node_ring(diagram, order, gap)
    points *= max(compute_required_scale(diagram, points, compact=True), 1)
    return Placement(points, route_chords(diagram, points))


def _lay_out_linear_order(
    diagram: Diagram, order: np.ndarray, available_size: np.ndarray | None
) -> list[Placement]:
    """Place the nodes of `order` in a row, a zigzag, or an arc centered on the other nodes."""
    unordered_nodes = np.setdiff1d(np.arange(len(diagram)), order)
    spacing, page_size = _get_spacing_and_page_size(diagram, available_size)
    points = np.zeros((len(diagram), 2))
    points[unordered_nodes, 1] = -0.9 * np.arange(len(unordered_nodes))
    ranks = np.arange(len(order))
    transition_count = (diagram.tails != diagram.heads).sum()
    placements = []
    if not len(unordered_nodes):
        # In a row, edges that skip a node overlap; in a zigzag they are straight.
        if len(order) * spacing[0] < min(
            page_size[0], _PAGE_SIDE_POINTS
        ) and transition_count < 2.3 * len(order):
            points[order, 0] = 1.25 * spacing[0] * ranks
            return [Placement(points, {})]
        points[order] = np.column_stack([0.7 * ranks, -(ranks % 2)]) * spacing[0]
        placements = [Placement(points * max(compute_required_scale(diagram, points), 1), {})]
        if available_size is None and np.ptp(placements[0].points) > _PAGE_SIDE_POINTS:
            return [
                Placement(
                    shapes.lay_out_line(
                        order, spacing * (1.1, 1.3), _PAGE_SIDE_POINTS * np.array([0.75, 0.5])
                    ),
                    {},
                )
            ]
        if available_size is None:
            return placements
    span = np.radians(180 if available_size is None and len(order) <= 10 else 315)
    angles = np.linspace(-span / 2, span / 2, len(order))
    radius = max((len(order) - 1) / span, 1.5 if len(unordered_nodes) else 0)
    points[order] = radius * np.column_stack([np.sin(angles), np.cos(angles)])
    arc_scale = max(compute_required_scale(diagram, points), spacing[0])
    return [*placements, Placement(points * arc_scale, {})]


def _lay_out_groups(diagram: Diagram, subgraphs: list[_Subgraph]) -> list[np.ndarray]:
    """Return the best layout of each subgraph on its own, centered at the origin."""
    regular_layouts = [_lay_out_regular_shape(diagram, subgraph) for subgraph in subgraphs]
    requests = [
        _build_stress_request(diagram, subgraph, seed)
        for subgraph, points in zip(subgraphs, regular_layouts, strict=True)
        if points is None
        for seed in range(_STRESS_RESTART_COUNT)
    ]
    layouts = iter(run_graphviz(requests))
    group_layouts = []
    for subgraph, points in zip(subgraphs, regular_layouts, strict=True):
        if points is None:
            candidates = [
                align_horizontally(next(layouts).points) for _ in range(_STRESS_RESTART_COUNT)
            ]
            points = _choose_group_layout(diagram, subgraph, candidates)
        group_layouts.append(points - (points.min(axis=0) + points.max(axis=0)) / 2)
    return group_layouts


def _build_stress_request(diagram: Diagram, subgraph: _Subgraph, seed: int) -> LayoutRequest:
    radii = diagram.half_sizes[subgraph.nodes].max(axis=1)
    gap = _get_min_edge_lengths(diagram)[0]
    mean_degree = 2 * len(subgraph.pairs) / len(subgraph.nodes)
    edge_lengths = radii[subgraph.pairs].sum(axis=1) + max(gap, 24) * (
        0.75 + min(mean_degree, 10) / 5
    )
    nodes = [
        format_node(node, (radius + max(0.4 * gap, 7),) * 2) for node, radius in enumerate(radii)
    ]
    edges = [
        f"{u} -> {v} [len={length / 72:.3f}]"
        for (u, v), length in zip(subgraph.pairs, edge_lengths, strict=True)
    ]
    # Overlap removal is axis-aligned, which would distort a small symmetric layout.
    overlap = "vpsc" if len(subgraph.nodes) > 8 else "true"
    return build_request(
        "neato", nodes + edges, mode="sgd", start=seed + 1, overlap=overlap, sep="+0"
    )


def _choose_group_layout(
    diagram: Diagram, subgraph: _Subgraph, candidates: list[np.ndarray]
) -> np.ndarray:
    """Return the lowest-cost layout among the stress `candidates` and, for few nodes, rings."""
    node_count = len(subgraph.nodes)
    candidates = [_scale_to_edge_density(diagram, subgraph, points, 1) for points in candidates]
    if node_count <= _MAX_RING_NODES and diagram.layout != "force":
        orders = [
            np.arange(node_count),
            *(np.argsort(np.arctan2(*points.T)) for points in candidates),
        ]
        rings = [shapes.lay_out_ring(np.roll(order, -order.argmin())) for order in orders]
        rings = [_scale_to_edge_density(diagram, subgraph, points, 0) for points in rings]
        if len(subgraph.pairs) > 0.35 * node_count * (node_count - 1):
            return rings[0]
        candidates = rings + candidates

    def compute_crossing_cost(points: np.ndarray) -> float:
        crossings = count_crossings(*points[subgraph.pairs.T])
        return round((crossings + 1 + len(subgraph.pairs) / 4) * np.ptp(points, axis=0).sum(), 3)

    return min(candidates, key=compute_crossing_cost)


def _scale_to_edge_density(
    diagram: Diagram, subgraph: _Subgraph, points: np.ndarray, min_scale: float
) -> np.ndarray:
    """Scale `points` by at least `min_scale`, so that all groups have the same area per edge."""
    edge_mask = np.isin(diagram.tails, subgraph.nodes) & np.isin(diagram.heads, subgraph.nodes)
    edge_count = (edge_mask & (diagram.tails != diagram.heads)).sum()
    # In a small diagram the edge labels concentrate in the center, and space is available.
    if len(diagram) <= 7:
        edge_count += 10
    if diagram.labels:
        area_per_edge = _AREA_PER_LABELED_EDGE
    else:
        area_per_edge = _AREA_PER_UNLABELED_EDGE if len(points) <= _MAX_RING_NODES else 0.0
    density_scale = np.sqrt(area_per_edge * edge_count / (np.ptp(points, axis=0) + 1).prod())
    return points * max(compute_required_scale(diagram, points, subgraph), density_scale, min_scale)


def _arrange_groups(
    diagram: Diagram, subgraphs: list[_Subgraph], group_layouts: list[np.ndarray]
) -> list[Placement]:
    """Combine the group layouts, positioned by dot in the order of the condensation."""
    if len(subgraphs) == 1:
        return [Placement(group_layouts[0], {})]
    group_by_node = np.unique(diagram.groups, return_inverse=True)[1]
    group_edges = np.column_stack([group_by_node[diagram.tails], group_by_node[diagram.heads]])
    group_edges = np.unique(group_edges[group_edges[:, 0] != group_edges[:, 1]], axis=0)
    half_sizes = np.array(
        [
            _compute_group_half_size(diagram, *item)
            for item in zip(subgraphs, group_layouts, strict=True)
        ]
    )
    gap = 0.8 * _get_min_edge_lengths(diagram)[0] + 6
    arrangements = _lay_out_group_boxes(half_sizes, group_edges, gap)
    # For a long sequence of classes, both dot layouts exceed the page size.
    if all(np.ptp(centers, axis=0).max() > _PAGE_SIDE_POINTS for centers in arrangements):
        spacing = 2 * half_sizes.max(axis=0) + gap
        arrangements.append(
            shapes.lay_out_line(
                np.arange(len(subgraphs)), spacing, _PAGE_SIDE_POINTS * np.array([0.8, 0.6])
            )
        )
    placements = []
    for centers in arrangements:
        points = centers[group_by_node]
        for subgraph, group_layout in 2 * list(zip(subgraphs, group_layouts, strict=True)):
            _orient_group(
                diagram, points, subgraph, group_layout, centers[group_by_node[subgraph.nodes[0]]]
            )
        placements.append(Placement(points, {}))
    return placements


def _lay_out_group_boxes(
    half_sizes: np.ndarray, group_edges: np.ndarray, gap: float
) -> list[np.ndarray]:
    """Return the box centers of dot's horizontal and vertical layouts; empty if dot fails."""
    group_graph = nx.DiGraph(group_edges.tolist())
    # Edges that span many ranks make dot slow, and transitive edges do not affect the order.
    if len(group_edges) > _MAX_UNREDUCED_GROUP_EDGES and nx.is_directed_acyclic_graph(group_graph):
        group_graph = nx.transitive_reduction(group_graph)
    statements = [
        *map(format_node, range(len(half_sizes)), half_sizes, strict=True),
        *(f"{u} -> {v}" for u, v in sorted(group_graph.edges)),
    ]
    settings = {"ranksep": gap / 72, "nodesep": 0.25, "pack": 8, "splines": "none"}
    return [layout.points for layout in _run_dot_in_both_directions(statements, settings)]


def _run_dot_in_both_directions(
    statements: list[str], settings: Mapping[str, object]
) -> list[GraphvizLayout]:
    requests = [
        build_request("dot", statements, rankdir=direction, nslimit=20, **settings)
        for direction in ("LR", "TB")
    ]
    try:
        return run_graphviz(requests, _DOT_TIMEOUT_SECONDS)
    except LayoutError:  # dot fails on some graphs; the callers always have another candidate.
        return []


def _compute_group_half_size(
    diagram: Diagram, subgraph: _Subgraph, group_layout: np.ndarray
) -> np.ndarray:
    loop_mask = np.isin(subgraph.nodes, diagram.tails[diagram.tails == diagram.heads])
    loop_margin = (
        _LOOP_MARGIN_POINTS
        * (0.6 if diagram.labels is None else 1)
        * (0.5 if len(group_layout) == 1 else 1)
    )
    half_size = (
        np.abs(group_layout) + diagram.half_sizes[subgraph.nodes] + loop_margin * loop_mask[:, None]
    ).max(axis=0)
    title_half_size = diagram.title_half_sizes.get(int(diagram.groups[subgraph.nodes[0]]))
    return (
        half_size
        if title_half_size is None
        else np.maximum(np.add(half_size, (14, 24)), title_half_size + 8)
    )


def _orient_group(
    diagram: Diagram,
    points: np.ndarray,
    subgraph: _Subgraph,
    group_layout: np.ndarray,
    center: np.ndarray,
) -> None:
    """Place a group at `center` in `points`, rotated or reflected to minimize edge length."""
    rotations = [group_layout]
    centroid = group_layout.mean(axis=0)
    radii = compute_norms(group_layout - centroid)
    if np.ptp(radii) < 1e-6 * radii.max() and len(group_layout) <= 2 * _MAX_RING_NODES:
        directions = make_unit_vectors(len(group_layout))
        rotations = [
            centroid + (group_layout - centroid) @ [[y, -x], [x, y]] for x, y in directions
        ]
        rotations = [
            group_layout,
            *(
                rotation
                for rotation in rotations[1:]
                if compute_required_scale(diagram, rotation, subgraph) <= 1
            ),
        ]

    def compute_total_length(candidate: np.ndarray) -> float:
        points[subgraph.nodes] = center + candidate
        return round(compute_norms(np.subtract(*points[diagram.pairs.T])).sum(), 3)

    candidates = [
        rotation * mirror
        for mirror in ((1, 1), (-1, 1), (1, -1), (-1, -1))
        for rotation in rotations
    ]
    points[subgraph.nodes] = center + min(candidates, key=compute_total_length)


def _orient_edges(diagram: Diagram) -> nx.DiGraph:
    """Return the edges by decreasing flow; with flows, reverse those that would close a cycle."""
    oriented = nx.empty_graph(len(diagram), nx.DiGraph)
    flows = np.zeros(len(diagram.tails)) if diagram.flows is None else diagram.flows
    for u, v in np.column_stack([diagram.tails, diagram.heads])[np.argsort(-flows)].tolist():
        closes_cycle = diagram.flows is not None and nx.has_path(oriented, v, u)
        oriented.add_edge(*((v, u) if closes_cycle else (u, v)))
    return oriented


def _lay_out_layers(diagram: Diagram) -> list[Placement]:
    """Return dot's layered layouts of the full diagram, with splines and space for labels."""
    statements = []
    for group, nodes in diagram.get_group_members().items():
        boxes = [format_node(node, diagram.half_sizes[node]) for node in nodes]
        if group in diagram.title_half_sizes:
            title = format_placeholder_label(diagram.title_half_sizes[group])
            boxes = [f"subgraph cluster{group} {{ margin=12 {title}", *boxes, "}"]
        statements += boxes
    endpoints = list(zip(diagram.tails.tolist(), diagram.heads.tolist(), strict=True))
    flows = np.zeros(len(endpoints)) if diagram.flows is None else diagram.flows
    oriented = _orient_edges(diagram)
    reversed_edges = {edge for edge, (u, v) in enumerate(endpoints) if not oriented.has_edge(u, v)}
    for edge in np.argsort(-flows, kind="stable").tolist():
        u, v = endpoints[edge][:: -1 if edge in reversed_edges else 1]
        label = format_placeholder_label(diagram.label_half_sizes[edge]) if diagram.labels else ""
        weight = 1 + int(8 * flows[edge] / (flows.max() or 1))
        statements.append(f"{u} -> {v} [id={edge} weight={weight} {label}]")
    absorbing_nodes = np.flatnonzero(diagram.kinds == NodeKind.ABSORBING)
    if diagram.flows is not None and len(absorbing_nodes) <= _MAX_SINK_RANK_NODES:
        statements.append(f"{{ rank=sink {' '.join(map(str, absorbing_nodes))} }}")
    settings = {
        "ranksep": 0.26 if diagram.labels else 0.45,
        "nodesep": 0.25 if diagram.flows is None else 0.14,
        "splines": "true",
    }
    curved_pairs = {(u, v) for u, v in endpoints if u == v or diagram.flows is None}
    placements = []
    for points, splines in _run_dot_in_both_directions(statements, settings | {"pack": 12}):
        # Drop the splines of opposite edges and self-loops; symmetric arcs and circles are clearer.
        routes = {e: line for e, line in splines.items() if endpoints[e][::-1] not in curved_pairs}
        routes |= {edge: routes[edge][::-1] for edge in reversed_edges & routes.keys()}
        placements.append(Placement(points, routes))
    return placements
