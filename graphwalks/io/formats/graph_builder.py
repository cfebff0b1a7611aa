"""Construction of a networkx graph from parsed nodes and edges, for formats with attributes."""

import math
from collections.abc import Callable, Hashable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from graphwalks.core.conversion.graphs import build_graph_from_edges
from graphwalks.core.conversion.matrices import parse_number
from graphwalks.core.formatting import format_count, format_value
from graphwalks.core.states import States
from graphwalks.io import metadata
from graphwalks.io.direction import EdgePairs, make_declared_hint
from graphwalks.io.formats.edge_labels import (
    LABEL_KEYS,
    parse_label_weights,
    should_use_label_weights,
)
from graphwalks.io.label_serialization import infer_label_types
from graphwalks.io.read_context import ReadContext
from graphwalks.io.weights import UNWEIGHTED_REMEDY, choose_weight, interpret_weights_by_name

type Nodes = dict[Hashable, dict[str, Any]]
type _EdgeErrorFactory = Callable[..., Exception]


class Edge(NamedTuple):
    """An edge between two node ids. `directed` is None if the file does not declare it."""

    tail: Hashable
    head: Hashable
    data: dict[str, Any]
    directed: bool | None
    location: Any = None
    """The line number, or an object that the format's `find_line` maps to one."""


def assemble_graph(
    context: ReadContext,
    nodes: Nodes,
    edges: list[Edge],
    *,
    directed: bool | None,
    name_keys: Sequence[str] = (),
    has_typed_ids: bool = False,
    has_numeric_ids: bool = False,
    find_line: Callable[[Any], int | None] = lambda line: line,
) -> nx.Graph:
    """Build the graph, resolving node labels, edge weights and direction.

    `directed` is the file's default direction. Nodes are labeled by the first attribute in
    `name_keys` whose values are unique. If `has_typed_ids`, string ids are not converted to int.
    If `has_numeric_ids`, the format numbers its nodes, so `write` too uses a name attribute.
    """
    if not nodes:
        raise context.make_error("there are no nodes")

    def make_error(cause: str, edge: Edge, *remedies: Any) -> Exception:
        return context.make_error(cause, *remedies, line=find_line(edge.location))

    metadata.extract_attribute_metadata(context)
    if context.metadata and not has_numeric_ids:
        name_keys = ()
    names = _resolve_node_labels(context, nodes, name_keys, has_typed_ids)
    if context.transpose:
        edges = [edge._replace(tail=edge.head, head=edge.tail) for edge in edges]
    node_index = dict(zip(nodes, range(len(nodes)), strict=True))
    endpoints = _index_endpoints(node_index, edges, make_error)
    keys = dict.fromkeys(chain.from_iterable(edge.data for edge in edges))
    for data in chain(
        nodes.values(), (edge.data for edge in edges if metadata.METADATA_KEY in keys)
    ):
        if metadata.METADATA_KEY in data:
            metadata.unpack_attributes(context, data)
    weights, from_labels = _set_weights(context, edges, keys, endpoints, make_error)
    pairs = EdgePairs(len(nodes), endpoints[0], endpoints[1], weights)
    oriented_edges, directed = _resolve_direction(context, edges, directed, endpoints, pairs)
    if oriented_edges is not edges:
        endpoints = _index_endpoints(node_index, oriented_edges, make_error)
        weights = np.array([edge.data.get("weight", 1.0) for edge in oriented_edges])
        pairs = EdgePairs(len(nodes), endpoints[0], endpoints[1], weights)
    weight_name = "probability" if from_labels else context.weight_name
    if (
        interpret_weights_by_name(context, weight_name, names, pairs.arcs, directed)
        is not pairs.arcs
    ):
        sums = pairs.arcs.sum_rows()[endpoints[0]]
        for edge, weight in zip(
            oriented_edges, (weights / np.where(sums, sums, 1)).tolist(), strict=True
        ):
            edge.data["weight"] = weight
    G = _build_graph(
        context, list(names), endpoints, [edge.data for edge in oriented_edges], directed
    )
    G.add_nodes_from(zip(names, nodes.values(), strict=True))
    return G


def _resolve_node_labels(
    context: ReadContext, nodes: Nodes, keys: Sequence[str], has_typed_ids: bool
) -> States:
    names: list[Any] = list(nodes)
    for key in keys:
        candidates = [data.get(key) for data in nodes.values()]
        valid_names = [
            name for name in candidates if isinstance(name, str | int | float) and name != ""
        ]
        if len(set(map(str, valid_names))) == len(set(valid_names)) == len(nodes):
            for node, data in nodes.items():
                if str(data.pop(key)) != str(node) and not context.metadata:
                    data.setdefault("id", node)
            names = candidates
            break
        if valid_names:
            context.add_note(f"Nodes go by their ids, as some lack a {key} of their own")
    return metadata.resolve_named_states(
        context, names if has_typed_ids else infer_label_types(list(map(str, names)))
    )


def _index_endpoints(
    node_index: dict[Hashable, int], edges: list[Edge], make_error: _EdgeErrorFactory
) -> np.ndarray:
    """Return the tail and head indices as an array of shape ``(2, len(edges))``."""
    try:
        tails = [node_index[edge.tail] for edge in edges]
        return np.array([tails, [node_index[edge.head] for edge in edges]], np.int32)
    except KeyError as error:
        endpoint = error.args[0]
        edge = next(edge for edge in edges if endpoint is edge.tail or endpoint is edge.head)
        raise make_error(
            f"an edge ends at {format_value(endpoint)}, which is not a node", edge
        ) from None


def _set_weights(
    context: ReadContext,
    edges: list[Edge],
    keys: dict[str, None],
    endpoints: np.ndarray,
    make_error: _EdgeErrorFactory,
) -> tuple[np.ndarray, bool]:
    """Set each edge's ``weight``; return the weights and whether they were inferred from labels."""

    def get_values(key: str | None) -> list[Any]:
        return [edge.data.get(key) for edge in edges] if key else [None] * len(edges)

    name, from_labels = choose_weight(context, keys), False
    weights = _parse_weights(get_values(None if name in LABEL_KEYS else name))
    for key in LABEL_KEYS if context.weight == "auto" and not context.metadata else ():
        if key in keys and should_use_label_weights(
            context, key, get_values(key), endpoints, name, weights
        ):
            name, from_labels = key, True
            break
    if name in LABEL_KEYS:
        weights = np.nan_to_num(parse_label_weights(get_values(name), endpoints[0]), nan=-1)
    context.weight_name, missing_mask = name, np.isnan(weights)
    if (invalid_mask := (weights < 0) | (weights == np.inf)).any():
        edge = edges[invalid_mask.argmax()]
        cause = (
            f"the edge ({format_value(edge.tail)}, {format_value(edge.head)}) has {name} "
            f"{format_value(edge.data.get(str(name)))}, "
            "but weights must be finite numbers of at least 0"
        )
        raise make_error(cause, edge, "correct it", UNWEIGHTED_REMEDY)
    for edge, weight in zip(edges, weights.tolist(), strict=True):
        if weight >= 0:
            edge.data["weight"] = weight
        else:
            edge.data.pop("weight", None)
    if name and missing_mask.any():
        context.add_note(
            f"The {name} is missing on {format_count(missing_mask.sum(), 'edge')}, and taken as 1"
        )
    return np.where(missing_mask, 1.0, weights), from_labels


def _parse_weights(values: list[Any]) -> np.ndarray:
    """Parse `values` as floats, with NaN for a missing value and -1 for a non-numeric one."""

    def parse_weight(value: Any) -> float:
        try:
            return math.nan if value is None else -1 if math.isnan(x := parse_number(value)) else x
        except TypeError, ValueError, ArithmeticError:
            return -1

    return np.array(
        [v if type(v) is float and v >= 0 else parse_weight(v) for v in values], np.float64
    )


def _resolve_direction(
    context: ReadContext,
    edges: list[Edge],
    default: bool | None,
    endpoints: np.ndarray,
    pairs: EdgePairs,
) -> tuple[list[Edge], bool]:
    directions = {
        default if direction is None else direction
        for direction in {edge.directed for edge in edges} or {None}
    }
    hint = None if directions == {None} else make_declared_hint(True in directions)
    if pairs.resolve_direction(context, hint, context.weight_name is not None):
        return (
            _add_reverse_arcs(context, edges, default) if {True, False} <= directions else edges
        ), True
    # In a file declared undirected, reciprocal edges are parallel edges and are both kept.
    if directions != {False} and pairs.two_way_count and not pairs.has_unequal_weights:
        context.add_note("An edge listed both ways counts once")
        arc_set = {edge[:2] for edge in edges if edge.data.get("weight", 1)}
        flagged_edges = zip(edges, endpoints[0] <= endpoints[1], strict=True)
        edges = [
            edge
            for edge, is_canonical in flagged_edges
            if is_canonical or (edge.head, edge.tail) not in arc_set
        ]
    return edges, False


def _add_reverse_arcs(context: ReadContext, edges: list[Edge], default: bool | None) -> list[Edge]:
    reverse_arcs = [
        edge._replace(tail=edge.head, head=edge.tail, data=dict(edge.data))
        for edge in edges
        if (default if edge.directed is None else edge.directed) is False and edge.tail != edge.head
    ]
    context.add_note(f"Each undirected edge became two arcs ({len(reverse_arcs):,} in all)")
    return edges + reverse_arcs


def _build_graph(
    context: ReadContext, names: list[Any], endpoints: np.ndarray, data: list[dict], directed: bool
) -> nx.Graph:
    """Build a multigraph if there are parallel edges or stored edge keys, else a simple graph."""
    sources, targets = endpoints if directed else np.sort(endpoints, axis=0)
    repeat_count = int(
        np.count_nonzero(np.diff(np.sort(sources.astype(np.int64) << 32 | targets)) == 0)
    )
    if not (repeat_count or any(None in attributes for attributes in data)):
        return build_graph_from_edges(names, endpoints[0], endpoints[1], data, directed=directed)
    if repeat_count:
        context.add_note(
            f"Parallel edges add their weights ({format_count(repeat_count, 'repeat')})"
        )
    G = nx.MultiDiGraph() if directed else nx.MultiGraph()
    G.add_nodes_from((name, {}) for name in names)
    for tail, head, attributes in zip(*endpoints.tolist(), data, strict=True):
        metadata.add_edge(G, names[tail], names[head], attributes)
    return G
