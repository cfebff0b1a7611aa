"""JSON that lists each node's neighbors: a dict of dicts or of lists, or adjacency lists."""

from collections import Counter
from typing import Any

import networkx as nx

from graphwalks.core.conversion.matrices import convert_matrix_to_arcs
from graphwalks.core.errors import Message, suggest_options
from graphwalks.core.formatting import format_items, format_value
from graphwalks.core.states import States
from graphwalks.io.edge_arrays import EdgeArrays
from graphwalks.io.formats.arrays import interpret_matrix
from graphwalks.io.formats.graph_builder import Edge, Nodes, assemble_graph
from graphwalks.io.label_serialization import infer_label_types
from graphwalks.io.read_context import ReadContext


def is_adjacency_mapping(document: Any) -> bool:
    """Return whether `document` maps every key to a dict or list, and is not node-link data."""
    return (
        isinstance(document, dict)
        and set(map(type, document.values())) in ({dict}, {list})
        and not any(isinstance(document.get(key), list) for key in ("nodes", "edges", "links"))
    )


def could_be_columns(rows: dict[str, Any]) -> bool:
    """Return whether the values have equal lengths and no key is also a neighbor."""
    lengths = set(map(len, rows.values()))
    return (
        len(rows) > 1
        and len(lengths) == 1
        and 0 not in lengths
        and not any(str(head) in rows for row in rows.values() for head in row)
    )


def convert_adjacency_mapping(context: ReadContext, rows: dict[str, Any]) -> EdgeArrays | nx.Graph:
    """Convert ``{u: {v: number}}``, ``{u: {v: attributes}}`` or ``{u: [v]}``."""
    values = [value for row in rows.values() if isinstance(row, dict) for value in row.values()]
    is_split_frame = {"columns", "data"} <= rows.keys() <= {"columns", "index", "data"}
    if is_split_frame or any(isinstance(value, str) and value.isalpha() for value in values):
        cause = "an entry is not a number or a dict of attributes"
        raise context.make_error(cause, "if this is a table, save it as CSV")
    if values and not all(isinstance(value, dict) for value in values):
        return _convert_matrix(context, rows)
    if context.directed is None and not values and could_be_columns(rows):
        raise context.make_error(
            f"the keys {format_items(rows)} may be nodes or the columns of a table",
            suggest_options("if each node lists its successors, pass {}", directed=True),
            'if they are columns, name the endpoints "source" and "target"',
        )
    # A multigraph has one more level, {key: attributes}.
    is_multigraph = all(
        value and all(isinstance(item, dict) for item in value.values()) for value in values
    )
    edges = []
    for tail, row in rows.items():
        for head in row:
            if type(head) not in (str, int):
                raise context.make_error(
                    f"{format_value(head)}, a neighbor of {format_value(tail)}, is not a node id"
                )
            value = row[head] if isinstance(row, dict) else {}
            parallel_edges = value.values() if value and is_multigraph else [value]
            edges += [Edge(tail, str(head), data, None) for data in parallel_edges]
    nodes: Nodes = {node: {} for node in [*rows, *(edge.head for edge in edges)]}
    return assemble_adjacency(context, nodes, edges, directed=None)


def assemble_adjacency(
    context: ReadContext, nodes: Nodes, edges: list[Edge], directed: bool | None, **options: Any
) -> nx.Graph:
    """Build the graph of adjacency lists, in which an undirected edge appears at both endpoints."""
    arcs = Counter((edge.tail, edge.head, repr(edge.data)) for edge in edges)
    is_symmetric = all(arcs[v, u, data] == count for (u, v, data), count in arcs.items())
    if is_symmetric and not (directed if context.directed is None else context.directed):
        index = dict(zip(nodes, range(len(nodes)), strict=True))
        edges = [edge for edge in edges if index.get(edge.tail, 0) <= index.get(edge.head, 0)]
    elif directed is False and context.directed is None:
        raise context.make_error(
            "the graph is declared undirected, but its adjacency lists are not symmetric",
            suggest_options(directed=True),
            suggest_options(directed=False),
        )
    reason = f"the adjacency lists are {'' if is_symmetric else 'not '}symmetric"
    G = assemble_graph(context, nodes, edges, directed=directed or not is_symmetric, **options)
    if directed is None and context.directed is None:
        context.direction_reason = Message(reason)
    return G


def _convert_matrix(context: ReadContext, rows: dict[str, dict[str, Any]]) -> EdgeArrays:
    # pandas writes a missing entry as null.
    rows = {u: {v: x for v, x in row.items() if x is not None} for u, row in rows.items()}
    labels, arcs, _ = convert_matrix_to_arcs(rows, None, context.transpose)
    if not context.transpose and arcs.find_asymmetric_pair():
        context.add_note(
            "The outer keys were taken as the source states",
            suggest_options("if they are columns, as in pandas' to_json, pass {}", transpose=True),
        )
    return interpret_matrix(context, States(infer_label_types(labels.labels)), arcs)
