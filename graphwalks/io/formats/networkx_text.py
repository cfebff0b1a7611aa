"""The networkx text formats: adjacency lists, and edge lists with attribute dicts."""

import ast
import re
from typing import Any

import networkx as nx
import numpy as np

from graphwalks.core.formatting import format_value
from graphwalks.io.direction import parse_direction_comments
from graphwalks.io.edge_arrays import EdgeArrays, build_edge_arrays
from graphwalks.io.formats.graph_builder import Edge, assemble_graph
from graphwalks.io.label_serialization import infer_label_types
from graphwalks.io.read_context import ReadContext
from graphwalks.io.tables.delimited import DelimitedTable, StringEncoder
from graphwalks.io.tables.tokenizer import SPACE
from graphwalks.io.weights import choose_weight

_NUMPY_SCALAR = re.compile(r"\bnp\.\w+\(([^()]*)\)")
_ENDPOINT = re.compile(r"\([^()]*\)|[^\s,;]+")


def read_adjacency_list(context: ReadContext) -> EdgeArrays:
    """Read lines that each hold a node followed by its neighbors."""
    text = re.sub(r"(?m)^([^\s:]+):(?=\s|$)", r"\1", context.text)
    table = DelimitedTable(context, text, context.delimiter or (None if "," in text else SPACE))
    index, tails, heads = StringEncoder(), [], []
    for line, cells in table.iter_rows():
        if cells[-1].endswith("}"):
            raise context.make_error(
                "a multiline adjacency list is not read",
                "save the graph as an edge list",
                line=line,
            )
        tail, *neighbors = (index[cell] for cell in cells if cell)
        tails += [tail] * len(neighbors)
        heads += neighbors
    if not index:
        raise context.make_error("there are no nodes")
    choose_weight(context, ())
    endpoints = np.array(tails, np.int32), np.array(heads, np.int32)
    hint = parse_direction_comments(context, table.comments)
    return build_edge_arrays(context, infer_label_types(list(index)), *endpoints, None, hint)


def read_edges_with_dicts(context: ReadContext, content: str) -> nx.Graph:
    """Read lines such as ``a b {'weight': 3}``, the default of `networkx.write_edgelist`."""
    edges: list[Edge] = []
    comments = []
    for line, text in enumerate(content.split("\n"), 1):
        if text.lstrip()[:1] in ("", "#"):
            comments += [text] if not edges else []
            continue
        names, brace, rest = text.partition("{")
        delimiter = context.delimiter or (names[-1:] if names[-1:] in (*",;\t|",) else SPACE)
        endpoints = names.split(delimiter)[:-1]
        if delimiter == SPACE or len(endpoints) != 2:  # Tuple labels contain commas and spaces.
            endpoints = _ENDPOINT.findall(names)
        data = _parse_dict(brace + rest) if brace else {}
        if len(endpoints) != 2 or data is None:
            raise context.make_error(
                f"expected two names and a dict, not {format_value(text)}", line=line
            )
        edges.append(Edge(endpoints[0], endpoints[1], data, None, line))
    hint = parse_direction_comments(context, comments)
    nodes: dict[Any, dict[str, Any]] = {endpoint: {} for edge in edges for endpoint in edge[:2]}
    return assemble_graph(context, nodes, edges, directed=hint.directed if hint else None)


def _parse_dict(text: str) -> dict[str, Any] | None:
    if text.strip() == "{}":
        return {}
    try:
        data = ast.literal_eval(_NUMPY_SCALAR.sub(r"\1", text))
    except ValueError, TypeError, SyntaxError, MemoryError, RecursionError:
        return None
    return {str(key): value for key, value in data.items()} if isinstance(data, dict) else None
