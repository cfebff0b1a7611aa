"""JSON in the networkx, rustworkx, d3, Cytoscape, graphology and JSON Graph Format dialects."""

import json
import math
import re
from collections import Counter
from itertools import chain
from typing import Any

import networkx as nx
import numpy as np

from graphwalks.core.formatting import format_value
from graphwalks.io.direction import DIRECTION_KEYWORDS
from graphwalks.io.edge_arrays import EdgeArrays
from graphwalks.io.formats.adjacency_json import (
    assemble_adjacency,
    convert_adjacency_mapping,
    could_be_columns,
    is_adjacency_mapping,
)
from graphwalks.io.formats.graph_builder import Edge, Nodes, assemble_graph
from graphwalks.io.label_serialization import label_from_json, label_to_json
from graphwalks.io.read_context import ReadContext, is_true
from graphwalks.io.write_context import WriteContext

_ENDPOINT_KEYS = (("source", "target"), ("from", "to"), ("v", "w"))
_SETTINGS_KEYS = ("graph", "data", "options", "attributes", "metadata", "meta")
_DIRECTION_KEYS = ("type", "edgedefault", "defaultedgetype")
_INFINITY = re.compile(r'("(?:[^"\\]++|\\.)*+")|Infinity')


def read_json(context: ReadContext) -> EdgeArrays | nx.Graph:
    try:
        return _build_graph(
            context, json.loads(context.text, object_pairs_hook=_reject_duplicate_keys)
        )
    except json.JSONDecodeError as error:
        remedies = ["if it is JSON Lines, save it as CSV"] if error.msg == "Extra data" else []
        cause = f"the JSON is malformed: {error.msg}"
        raise context.make_error(cause, *remedies, line=error.lineno) from None
    except RecursionError:
        raise context.make_error("the JSON is nested too deeply") from None
    except ValueError as error:
        if type(error) is not ValueError:
            raise
        raise context.make_error(f"the JSON is malformed: {error}") from None


def write_node_link(context: WriteContext) -> str:
    def build_fields(data: dict[Any, Any], *reserved: str) -> dict[str, Any]:
        return context.build_fields(
            data, lambda key, value: None if key in reserved else _convert_field(key, value)
        )

    names = list(map(label_to_json, context.states))
    nodes = [
        {"id": name} | build_fields(data, "id")
        for name, data in zip(names, context.node_data, strict=True)
    ]
    edges = [
        {"source": names[u], "target": names[v], "weight": weight}
        | build_fields(data, "source", "target", "key")
        for u, v, weight, data in context.edges
    ]
    graph_flags = {"directed": context.chain.directed, "multigraph": context.is_multigraph}
    text = json.dumps(
        graph_flags
        | {"graph": context.build_graph_fields(_convert_field), "nodes": nodes, "edges": edges}
    )
    # JSON has no infinity literal, but 1e999 overflows to infinity in Python and JavaScript.
    return (_INFINITY.sub(lambda m: m[1] or "1e999", text) if "Infinity" in text else text) + "\n"


def _convert_field(key: str, value: Any) -> Any:
    if isinstance(value, float):
        return None if math.isnan(value) else value
    if isinstance(value, str | int):
        return value
    try:
        converted = json.loads(
            json.dumps(value.tolist() if isinstance(value, np.ndarray) else value, allow_nan=False)
        )
    except TypeError, ValueError, RecursionError:
        return None
    return value if type(value) is type(converted) and value == converted else converted


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key {format_value(key)} is repeated in one object")
    return result


def _build_graph(context: ReadContext, root: Any) -> EdgeArrays | nx.Graph:
    document, directed = _unwrap_document(
        _partition_elements(root) if isinstance(root, list) else root
    )
    items, links = document.get("nodes", []), document.get("edges", document.get("links"))
    has_adjacency_lists = links is None and isinstance(document.get("adjacency"), list)
    if has_adjacency_lists:
        links = _convert_adjacency_lists(context, items, document["adjacency"])
    if not isinstance(links, list) and is_adjacency_mapping(root):
        has_endpoint_keys = any(root.keys() >= set(keys) for keys in _ENDPOINT_KEYS)
        if not (has_endpoint_keys and could_be_columns(root)):
            return convert_adjacency_mapping(context, root)
        document, items, links = {}, [], _convert_columns(root)
    if isinstance(items, dict):
        items = [_coerce_dict(data) | {"id": node} for node, data in items.items()]
    if not (isinstance(links, list) and isinstance(items, list)):
        raise context.make_error(
            'expected one graph: lists of "nodes" and of "edges" or "links", or an object that '
            "maps each node to its neighbors"
        )
    has_typed_ids = "multigraph" in document
    # networkx never nests attributes. rustworkx, which writes "attrs", nests them in "data".
    is_flat = has_typed_ids and "attrs" not in document
    nodes, has_positional_ids = _parse_nodes(context, items, is_flat)
    edges = [_parse_edge(context, link, i, is_flat) for i, link in enumerate(links)]
    if "nodes" not in document:
        nodes = {endpoint: {} for edge in edges for endpoint in edge[:2]}
    edges = _resolve_endpoints(edges, nodes, has_positional_ids)
    for edge in edges if document.get("multigraph") else ():
        edge.data.pop("key", None)
    context.attributes |= _parse_graph_attributes(document.get("graph", document.get("attrs")))
    if isinstance(labels := context.attributes.get("labels"), dict):
        for name, states in labels.items():
            labels[name] = list(label_from_json(states)) if isinstance(states, list) else states
    if directed is None and links and "from" in links[0] and "source" not in links[0]:
        directed = True
    has_typed_ids |= not all(isinstance(node, str | int) for node in nodes)
    assemble = assemble_adjacency if has_adjacency_lists else assemble_graph
    keys = ("name", "label") if has_positional_ids else ()
    return assemble(
        context, nodes, edges, directed=directed, name_keys=keys, has_typed_ids=has_typed_ids
    )


def _convert_adjacency_lists(context: ReadContext, nodes: Any, rows: list[Any]) -> list[Any]:
    """Convert the lists of `networkx.adjacency_data` to node-link edges."""
    if not (
        isinstance(nodes, list)
        and len(nodes) == len(rows)
        and all(isinstance(row, list) for row in rows)
        and all("id" in _coerce_dict(item) for item in chain(nodes, *rows))
    ):
        raise context.make_error('"adjacency" must hold a list of {"id": ...} for each node')
    return [
        {key: value for key, value in item.items() if key != "id"}
        | {"source": node["id"], "target": item["id"]}
        for node, row in zip(nodes, rows, strict=True)
        for item in row
    ]


def _convert_columns(columns: dict[str, Any]) -> list[dict[str, Any]]:
    """Convert an edge table, as ``{column: [cell]}`` or ``{column: {row: cell}}``, to edges."""
    rows: dict[Any, dict[str, Any]] = {}
    for name, cells in columns.items():
        for row, cell in cells.items() if isinstance(cells, dict) else enumerate(cells):
            rows.setdefault(row, {})[name] = cell
    return list(rows.values())


def _parse_graph_attributes(value: Any) -> dict[str, Any]:
    """Return the attributes in an object, or in `networkx.adjacency_data`'s list of pairs."""
    if not isinstance(value, list):
        return _coerce_dict(value)
    return {str(pair[0]): pair[1] for pair in value if isinstance(pair, list) and len(pair) == 2}


def _coerce_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _partition_elements(items: list[Any]) -> dict[str, Any]:
    """Partition a top-level list into edges and, in the Cytoscape dialect, nodes."""
    is_node = [
        "id" in (data := _coerce_dict(_coerce_dict(item).get("data"))) and "source" not in data
        for item in items
    ]
    nodes = [item for item, node in zip(items, is_node, strict=True) if node]
    edges = [item for item, node in zip(items, is_node, strict=True) if not node]
    return {"edges": edges} | ({"nodes": nodes} if nodes else {})


def _unwrap_document(document: Any) -> tuple[dict[str, Any], bool | None]:
    """Return the object holding the nodes and edges, and the direction it or a parent declares."""
    document = _coerce_dict(document)
    parts = [document, *(_coerce_dict(document.get(key)) for key in _SETTINGS_KEYS)]
    directed = next(
        (direction for direction in map(_parse_direction, parts) if direction is not None), None
    )
    if document.keys() & {"nodes", "edges", "links"}:
        return document, directed
    elements, graphs = document.get("elements"), document.get("graphs")
    inner = _partition_elements(elements) if isinstance(elements, list) else elements
    wrapped = graphs[0] if isinstance(graphs, list) and len(graphs) == 1 else document.get("graph")
    if not isinstance(inner := inner or wrapped, dict):
        return document, directed
    # The JSON Graph Format, which wraps "edges" in "graph" or "graphs", is directed by default.
    default = True if inner is wrapped and "edges" in inner else None
    inner, inner_direction = _unwrap_document(inner)
    return inner, next(
        (direction for direction in (inner_direction, directed) if direction is not None), default
    )


def _parse_direction(item: dict[str, Any]) -> bool | None:
    for key, value in item.items():
        word = key.casefold().replace("_", "").removeprefix("is")
        if word in ("directed", "undirected") and value is not None:
            return is_true(value) == (word == "directed")
        if word == "arrows" and value in ("to", {"to": True}):
            return True
        if word in _DIRECTION_KEYS and (kind := str(value).casefold()) in (
            *DIRECTION_KEYWORDS,
            "mixed",
        ):
            return DIRECTION_KEYWORDS.get(kind, True)
    return None


def _flatten_attributes(item: dict[str, Any]) -> dict[str, Any]:
    """Merge the nested attribute object, which most dialects use, into `item`."""
    nested = [
        key
        for key in ("attributes", "data", "metadata", "properties", "value")
        if isinstance(item.get(key), dict)
    ]
    if item.get("data", ...) is None:  # rustworkx's placeholder for no attributes.
        item = {key: value for key, value in item.items() if key != "data"}
    if not nested:
        return item
    return item[nested[0]] | {key: value for key, value in item.items() if key != nested[0]}


def _parse_nodes(context: ReadContext, items: list[Any], is_flat: bool) -> tuple[Nodes, bool]:
    """Return the nodes, and whether they lack ids and are identified by list index."""
    node_data = [
        (item if is_flat else _flatten_attributes(item)) if isinstance(item, dict) else {"id": item}
        for item in items
    ]
    key = next((key for key in ("id", "key", "v") if all(key in data for data in node_data)), None)
    if key is None:
        return dict(enumerate(node_data)), True
    nodes: Nodes = {}
    for data in node_data:
        node = label_from_json(data.pop(key))
        if nodes.setdefault(node, data) is not data:
            raise context.make_error(f"the node id {format_value(node)} is repeated")
    return nodes, False


def _parse_edge(context: ReadContext, link: Any, index: int, is_flat: bool) -> Edge:
    data = dict(_coerce_dict(link) if is_flat else _flatten_attributes(_coerce_dict(link)))
    keys = next((pair for pair in _ENDPOINT_KEYS if all(key in data for key in pair)), None)
    if keys is None:
        raise context.make_error(f'edge {index + 1} needs a "source" and a "target"')
    tail, head = (_parse_endpoint(data.pop(key)) for key in keys)
    return Edge(tail, head, data, None if is_flat else _parse_direction(data))


def _parse_endpoint(value: Any) -> Any:
    """Return the node id of an endpoint, which a d3 simulation replaces with the node object."""
    if isinstance(value, dict) and "set" not in value:
        value = value.get("id", value.get("index", value.get("name")))
    return label_from_json(value)


def _resolve_endpoints(edges: list[Edge], nodes: Nodes, has_positional_ids: bool) -> list[Edge]:
    """Map endpoints given as indices, names or differently typed ids to node ids."""
    endpoints = {endpoint for edge in edges for endpoint in edge[:2]}
    if endpoints <= nodes.keys():
        return edges
    by_name = {str(data.get("name")): node for node, data in nodes.items()}
    by_text = {str(node): node for node in nodes}
    by_position = {str(i): node for i, node in enumerate(nodes)}
    has_string_ids = not has_positional_ids and all(isinstance(node, str) for node in nodes)
    lookups = [by_text, by_name] if len(by_name) == len(nodes) else [by_text]
    lookups += (
        [by_position]
        if has_string_ids and all(type(endpoint) is int for endpoint in endpoints)
        else []
    )
    for lookup in lookups:
        if all(str(endpoint) in lookup for endpoint in endpoints):
            return [
                edge._replace(tail=lookup[str(edge.tail)], head=lookup[str(edge.head)])
                for edge in edges
            ]
    return edges
