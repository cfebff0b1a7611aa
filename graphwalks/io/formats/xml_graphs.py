"""Shared code for GraphML and GEXF.

The networkx readers are not used: they ignore default values and reject mixed graphs.
"""

from collections.abc import Callable, Iterable
from html import escape
from typing import Any
from xml.etree.ElementTree import Element

from graphwalks.io.direction import DIRECTION_KEYWORDS
from graphwalks.io.formats.graph_builder import Edge, Nodes
from graphwalks.io.read_context import ReadContext, is_true
from graphwalks.io.write_context import is_scalar
from graphwalks.io.xml_tree import XmlDocument

XML_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'

_TYPE_PARSERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("int", "integer", "long"), int),
    **dict.fromkeys(("float", "double"), float),
    "boolean": is_true,
}
_DIRECTIONS = DIRECTION_KEYWORDS | {"true": True, "1": True, "false": False, "0": False}
_TYPE_NAMES = {bool: "boolean", int: "long", float: "double", str: "string"}


class AttributeReader:
    """Parses node or edge attributes according to their declared names, types and defaults."""

    def __init__(self, document: XmlDocument, keys: Iterable[Element]) -> None:
        self.declared: dict[Any, tuple[str, Callable[[str], Any]]] = {}
        self._defaults: dict[str, Any] = {}
        self._context, defaults = document.context, []
        for key in keys:
            parse = _TYPE_PARSERS.get(key.get("attr.type", key.get("type", "")), str)
            name = key.get("attr.name", key.get("title", key.get("id", "")))
            self.declared[key.get("id")] = name, parse
            defaults.append((key.get("id"), key.findtext(document.qualify_tag("default"))))
        self._defaults = self.parse_values(defaults)

    def parse_values(self, texts: Iterable[tuple[Any, str | None]]) -> dict[str, Any]:
        values = self._defaults.copy()
        if values:
            self._context.count_implied_items(len(values), "default values")
        for key, text in texts:
            if text and key is not None:
                name, parse = self.declared.get(key) or (key, str)
                try:
                    values[name] = parse(text)
                except ValueError:
                    values[name] = text
        return values


class AttributeWriter:
    """Formats node or edge attributes and their declarations. The first value sets the type.

    `template` is the format string of a value element, with fields for the attribute id and text.
    """

    def __init__(self, template: str, infinity: str, *reserved: str) -> None:
        self._format_element = template.format
        self._types: dict[str, type] = {}
        self._ids: dict[str, int] = {}
        self._literals = {"inf": infinity, "-inf": f"-{infinity}", "nan": "NaN"}
        self._literals |= {"True": "true", "False": "false"}
        self._reserved = reserved

    def format_values(self, fields: dict[str, Any]) -> str:
        elements = []
        for key, value in fields.items():
            self._types.setdefault(key, type(value))
            text = escape(value) if type(value) is str else self._literals.get(str(value), value)
            elements.append(self._format_element(self._ids.setdefault(key, len(self._ids)), text))
        return "".join(elements)

    def format_declarations(self, template: str) -> list[str]:
        """Format `template` with the id, name and type of each attribute that was written."""
        return [
            template.format(i, escape(k), _TYPE_NAMES[self._types[k]]) for k, i in self._ids.items()
        ]

    def convert_field(self, key: str, value: Any) -> Any:
        if not (is_scalar(value) and is_scalar(key)) or key in self._reserved:
            return None
        value_types = {self._types.setdefault(key, type(value)), type(value)}
        if value_types == {int, float}:
            self._types[key] = float
            return value if float(value) == value or type(value) is float else None
        return value if len(value_types) == 1 else None


def format_direction(directed: bool) -> str:
    return "directed" if directed else "undirected"


def parse_direction(keyword: str | None, default: bool | None = None) -> bool | None:
    return _DIRECTIONS.get(keyword.lower(), default) if keyword else default


def open_graph(context: ReadContext, tag: str) -> tuple[XmlDocument, Element]:
    document = XmlDocument(context)
    graphs = document.root.findall(document.qualify_tag("graph"))
    if document.root.tag != document.qualify_tag(tag) or len(graphs) != 1:
        element = graphs[-1] if graphs else document.root
        raise document.make_error(f"expected <{tag}> with exactly one <graph>", element)
    return document, graphs[0]


def read_nodes(
    document: XmlDocument, graph: Element, read_attributes: Callable[[Element], dict]
) -> Nodes:
    nodes: Nodes = {}
    for element in graph.iter(document.qualify_tag("node")):
        node = element.get("id")
        if node is None or node in nodes:
            raise document.make_error("each node needs a unique id", element)
        nodes[node] = read_attributes(element)
    return nodes


def make_edge(element: Element, data: dict[str, Any], directed: bool | None) -> Edge:
    return Edge(element.get("source"), element.get("target"), data, directed, element)
