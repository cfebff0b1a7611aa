"""nauty's graph6 and sparse6 formats, parsed by networkx. Each line holds one undirected graph."""

import re

import networkx as nx
from networkx.readwrite.graph6 import data_to_n

from graphwalks.core.errors import suggest_options
from graphwalks.io.formats.graph_builder import Edge, assemble_graph
from graphwalks.io.read_context import ReadContext
from graphwalks.io.source import wrap_parser_errors

_GRAPH_LINE = re.compile(r"(?:>>(?:graph|sparse)6<<)?(:?)([?-~]+)")
_MAX_SIZE_PREFIX_LENGTH = 8


def read_graph6(context: ReadContext) -> nx.Graph:
    numbered_lines = list(enumerate(map(str.strip, context.text.split("\n")), 1))
    first, last = context.lines or (1, len(numbered_lines))
    graph_lines = [(line, text) for line, text in numbered_lines[first - 1 : last] if text]
    if not graph_lines:
        raise context.make_error("there is no graph")
    line, text = graph_lines[0]
    if not (match := _GRAPH_LINE.fullmatch(text)):
        raise context.make_error("expected a graph in graph6 or sparse6 notation", line=line)
    if len(graph_lines) > 1:
        remedy = suggest_options("choose one, as in {}", lines=(line, line))
        raise context.make_error(f"there are {len(graph_lines):,} graphs, one per line", remedy)
    sparse_prefix, data = match[1].encode(), match[2].encode()
    with wrap_parser_errors(context.source.name, "graph6 or sparse6 graph"):
        node_count, _ = data_to_n([byte - ord("?") for byte in data[:_MAX_SIZE_PREFIX_LENGTH]])
        context.validate_node_count(node_count, line)
        G = (nx.from_sparse6_bytes if sparse_prefix else nx.from_graph6_bytes)(sparse_prefix + data)
    edges = [Edge(u, v, {}, None, line) for u, v in G.edges()]
    return assemble_graph(context, {node: {} for node in G}, edges, directed=False)
