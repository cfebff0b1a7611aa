"""GEXF, the format of Gephi. Positions, sizes and colors map to ``viz``, as in networkx."""

from html import escape
from typing import Any
from xml.etree.ElementTree import Element

import networkx as nx
import numpy as np

from graphwalks.io.attribute_merge import restore_containers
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
from graphwalks.io.metadata import extract_comment_metadata
from graphwalks.io.read_context import ReadContext
from graphwalks.io.weights import UNWEIGHTED_REMEDY
from graphwalks.io.write_context import Attributes, WriteContext, is_scalar

_NAMESPACE = "http://www.gexf.net/1.2draft"
_ATTVALUE_TEMPLATE = '<attvalue for="a{}" value="{}"/>'
_VIZ_SCHEMA: dict[str, dict[str, type]] = {
    "position": dict.fromkeys("xyz", float),
    "color": {"r": int, "g": int, "b": int, "a": float},
    "size": {"value": float},
    "thickness": {"value": float},
    "shape": {"value": str},
}


def read_gexf(context: ReadContext) -> nx.Graph:
    document, graph = open_graph(context, "gexf")
    groups = graph.findall(document.qualify_tag("attributes"))
    values_tag = document.qualify_tag("attvalues")
    node_keys, edge_keys = (
        AttributeReader(
            document, (key for group in groups if group.get("class") == kind for key in group)
        )
        for kind in ("node", "edge")
    )
    dynamic_attributes: dict[str, Element] = {}

    def read_attributes(keys: AttributeReader, element: Element) -> dict[str, Any]:
        texts: list[Any] = [("label", element.get("label")), ("weight", element.get("weight"))]
        if not len(element):
            return keys.parse_values(texts)
        values = element.find(values_tag)
        items = () if values is None else values
        raw_values = [(item.get("for", item.get("id", "")), item.get("value")) for item in items]
        if len(last_values := dict(raw_values)) < len(raw_values) and keys is edge_keys:
            changed = (key for key, text in raw_values if text != last_values[key])
            dynamic_attributes.update(
                (keys.declared.get(key, [key])[0], element) for key in changed
            )
        parsed = keys.parse_values(texts + raw_values)
        elements = {
            item.tag.rpartition("}")[2]: item.attrib for item in element if item is not values
        }
        return parsed | {"viz": viz} if elements and (viz := _parse_viz(elements)) else parsed

    # `write` stores its metadata in <keywords>, which Gephi ignores.
    keywords = document.root.iterfind(
        f"{document.qualify_tag('meta')}/{document.qualify_tag('keywords')}"
    )
    extract_comment_metadata(context, (item.text or "" for item in keywords))
    nodes = read_nodes(document, graph, lambda node: read_attributes(node_keys, node))
    for node, attributes in nodes.items() if context.metadata else ():
        if attributes.get("label") == node:
            del attributes["label"]
    # The writer may have derived these from a stored attribute, so they are merged afterward.
    visible_viz = [data.pop("viz", {}) for data in nodes.values()] if context.metadata else []
    edges = [
        make_edge(edge, read_attributes(edge_keys, edge), parse_direction(edge.get("type")))
        for edge in graph.iter(document.qualify_tag("edge"))
    ]
    directed = parse_direction(graph.get("defaultedgetype", "undirected"))
    G = assemble_graph(
        context, nodes, edges, directed=directed, name_keys=("label",), find_line=document.find_line
    )
    for attributes, viz in zip(G.nodes.values(), visible_viz, strict=False):
        _merge_viz(attributes, viz)
    if context.weight_name in dynamic_attributes:
        cause = f"the {context.weight_name} of this edge changes over time"
        raise document.make_error(
            cause,
            dynamic_attributes[context.weight_name],
            "export a single time slice",
            UNWEIGHTED_REMEDY,
        )
    return G


def write_gexf(context: WriteContext) -> str:
    # These names are reserved because networkx passes attributes as keyword arguments.
    node_writer = AttributeWriter(_ATTVALUE_TEMPLATE, "INF", "label", "viz")
    edge_writer = AttributeWriter(_ATTVALUE_TEMPLATE, "INF", "label", "viz", "id", "key")

    def format_element_body(
        writer: AttributeWriter, data: Attributes, name: str | None = None
    ) -> str:
        """Format the part of an element between its id or endpoints and its closing tag."""
        if not data and name is None:
            return ">"
        data, label = dict(data), name
        if type(data.get("label")) is str and is_scalar(data["label"]) and data["label"] != name:
            label = data.pop("label")
        viz_xml = _format_viz(data) if data and name is not None else ""
        items = writer.format_values(context.build_fields(data, writer.convert_field))
        label_xml = "" if label is None else f' label="{escape(label)}"'
        return f"{label_xml}>{items and f'<attvalues>{items}</attvalues>'}{viz_xml}"

    texts = context.format_labels()
    names = list(map(escape, texts))
    nodes = [
        f'<node id="{name}"{format_element_body(node_writer, data, text)}</node>'
        for name, text, data in zip(names, texts, context.node_data, strict=True)
    ]
    edges = [
        f'<edge id="{i}" source="{names[u]}" target="{names[v]}" weight="{weight!r}"'
        f"{format_element_body(edge_writer, data)}</edge>"
        for i, (u, v, weight, data) in enumerate(context.edges)
    ]
    context.store_graph_attributes()
    lines = [
        XML_DECLARATION,
        f'<gexf xmlns="{_NAMESPACE}" xmlns:viz="{_NAMESPACE}/viz" version="1.2">',
    ]
    lines += [f"<meta><keywords>{escape(context.format_metadata_line(), False)}</keywords></meta>"]
    lines += [f'<graph defaultedgetype="{format_direction(context.chain.directed)}" mode="static">']
    for kind, writer in (("node", node_writer), ("edge", edge_writer)):
        if keys := writer.format_declarations('<attribute id="a{}" title="{}" type="{}"/>'):
            lines += [f'<attributes class="{kind}" mode="static">', *keys, "</attributes>"]
    lines += ["<nodes>", *nodes, "</nodes>", "<edges>", *edges, "</edges>"]
    return "\n".join([*lines, "</graph>", "</gexf>", ""])


def _parse_viz(elements: dict[str, Any]) -> dict[str, Any]:
    """Build the ``viz`` dict from XML attributes, skipping malformed elements."""
    viz = {}
    for tag in elements.keys() & _VIZ_SCHEMA.keys():
        try:
            values = {
                k: convert(elements[tag][k])
                for k, convert in _VIZ_SCHEMA[tag].items()
                if k in elements[tag]
            }
        except TypeError, ValueError, OverflowError:
            continue
        viz[tag] = values.get("value", values)
    return dict(sorted(viz.items()))


def _get_viz_elements(data: Attributes) -> dict[str, Any]:
    """Return the XML attributes by tag for a node's ``viz``, or else for its ``pos``."""
    viz, position = data.get("viz"), data.get("pos")
    if viz is None and isinstance(position, tuple | list | np.ndarray) and len(position) in (2, 3):
        viz = {"position": dict(zip("xyz", [*position, 0], strict=False))}
    elements = viz.items() if isinstance(viz, dict) else ()
    return {tag: value if isinstance(value, dict) else {"value": value} for tag, value in elements}


def _derive_viz(data: Attributes) -> dict[str, Any]:
    """Return the ``viz`` that the writer shows for a node with the attributes `data`."""
    viz = _parse_viz(_get_viz_elements(data))
    if "position" in viz:
        # networkx requires x, y and z.
        viz["position"] = dict.fromkeys("xyz", 0.0) | viz["position"]
    return viz


def _merge_viz(data: Attributes, viz: dict[str, Any]) -> None:
    """Update the stored ``viz`` or ``pos`` in `data`, if the visible `viz` has been edited."""
    written_viz = _derive_viz(data)
    if repr(viz) == repr(written_viz):  # Unlike ==, this treats NaN as equal to itself.
        return
    if written_viz and data.get("viz") is None:
        position, stored_position = viz.pop("position", None), data.pop("pos")
        if position is not None:
            coordinates = [position.get(axis, 0.0) for axis in "xyz"[: len(stored_position)]]
            data["pos"] = restore_containers(coordinates, stored_position)
    data.pop("viz", None)
    data |= {"viz": viz} if viz else {}


def _format_viz(data: Attributes) -> str:
    """Format the viz elements, and remove ``viz`` from `data` if they represent it fully."""
    viz = _derive_viz(data)
    if viz and "pos" not in data and viz == data.get("viz"):
        del data["viz"]
    return "".join(
        f"<viz:{tag}" + "".join(f' {k}="{escape(str(v))}"' for k, v in values.items()) + "/>"
        for tag, values in _get_viz_elements({"viz": viz}).items()
    )
