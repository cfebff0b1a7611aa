"""GraphML, including labels stored in yEd graphics elements."""

import re
from html import escape
from typing import Any
from xml.etree.ElementTree import Element

import networkx as nx

from graphwalks.io.formats.graph_builder import assemble_graph
from graphwalks.io.formats.xml_graphs import (
    XML_DECLARATION,
    AttributeReader,
    AttributeWriter,
    format_direction,
    make_edge,
    open_graph,
    parse_direction,
    read_nodes,
)
from graphwalks.io.read_context import ReadContext
from graphwalks.io.write_context import Attributes, WriteContext

_DOMAINS = ("node", "edge", "graph")


def read_graphml(context: ReadContext) -> nx.Graph:
    document, graph = open_graph(context, "graphml")
    if (hyperedge := next(graph.iter(document.qualify_tag("hyperedge")), None)) is not None:
        raise document.make_error("a hyperedge cannot be part of a chain", hyperedge)
    key_elements = document.root.findall(document.qualify_tag("key"))
    node_keys, edge_keys, graph_keys = (
        AttributeReader(
            document, (key for key in key_elements if key.get("for", "all") in (domain, "all"))
        )
        for domain in _DOMAINS
    )
    may_have_graphics = any(key.get("yfiles.type") for key in key_elements) or not key_elements

    def read_attributes(keys: AttributeReader, element: Element) -> dict[str, Any]:
        values = keys.parse_values(
            [(item.get("key"), item.text) for item in element if not len(item)]
        )
        return (
            _read_yed_label(element) | values
            if may_have_graphics and keys is not graph_keys
            else values
        )

    nodes = read_nodes(document, graph, lambda node: read_attributes(node_keys, node))
    default = parse_direction(graph.get("edgedefault"))
    # A nested graph can override the default direction.
    edges = [
        make_edge(
            edge,
            read_attributes(edge_keys, edge),
            parse_direction(edge.get("directed"), subgraph_default),
        )
        for subgraph in graph.iter(document.qualify_tag("graph"))
        for subgraph_default in [parse_direction(subgraph.get("edgedefault"), default)]
        for edge in subgraph.findall(document.qualify_tag("edge"))
    ]
    context.attributes |= read_attributes(graph_keys, graph)
    # igraph and yEd generate the ids n0, n1, ... and store the labels in an attribute.
    has_generated_ids = all(re.fullmatch(r"n\d+(?:::n\d+)*", str(node)) for node in nodes)
    keys = ("name", "label") if has_generated_ids else ()
    return assemble_graph(
        context, nodes, edges, directed=default, name_keys=keys, find_line=document.find_line
    )


def write_graphml(context: WriteContext) -> str:
    # GraphML uses Java's types, and hence Java's literal for infinity.
    writers = {
        domain: AttributeWriter(f'<data key="{domain[0]}{{}}">{{}}</data>', "Infinity")
        for domain in _DOMAINS
    }

    def format_data(domain: str, data: Attributes) -> str:
        return (
            writers[domain].format_values(context.build_fields(data, writers[domain].convert_field))
            if data
            else ""
        )

    names = list(map(escape, context.format_labels()))
    body = [
        f'<node id="{name}">{format_data("node", data)}</node>'
        for name, data in zip(names, context.node_data, strict=True)
    ]
    body += [
        f'<edge source="{names[u]}" target="{names[v]}"><data key="weight">{weight!r}</data>'
        f"{format_data('edge', data)}</edge>"
        for u, v, weight, data in context.edges
    ]
    body.insert(
        0,
        writers["graph"].format_values(context.build_graph_fields(writers["graph"].convert_field)),
    )
    lines = [XML_DECLARATION, '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">']
    lines += ['<key id="weight" for="edge" attr.name="weight" attr.type="double"/>']
    for domain, writer in writers.items():
        key = f'<key id="{domain[0]}{{}}" for="{domain}" attr.name="{{}}" attr.type="{{}}"/>'
        lines += writer.format_declarations(key)
    lines += [f'<graph edgedefault="{format_direction(context.chain.directed)}">']
    return "\n".join([*lines, *body, "</graph>", "</graphml>", ""])


def _read_yed_label(element: Element) -> dict[str, Any]:
    graphics = (part for item in element if len(item) and item.get("key") for part in item.iter())
    labels = (part.text or "" for part in graphics if part.tag.endswith(("NodeLabel", "EdgeLabel")))
    texts = list(filter(None, map(str.strip, labels)))
    # A node is named by its first label. An edge's labels are joined, since one may hold an action
    # and another a probability.
    return {"label": " ".join(texts if "source" in element.attrib else texts[:1])} if texts else {}
