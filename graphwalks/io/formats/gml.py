"""GML. networkx's reader is not used: it rejects duplicate edges, missing labels and Unicode."""

import html
import re
from collections.abc import Iterator
from typing import Any

import networkx as nx

from graphwalks.core.formatting import format_value
from graphwalks.io.attribute_merge import FieldConverter
from graphwalks.io.formats.graph_builder import Edge, Nodes, assemble_graph
from graphwalks.io.read_context import ReadContext, is_true
from graphwalks.io.write_context import WriteContext, is_scalar

_TOKEN = re.compile(
    r"""(?:\s|\#[^\n]*+)*+
    (?: (\]) | ([^\s\[\]"]++) \s*+ (?: (\[) | "([^"]*+)" | ([^\s\[\]"]++) ) | (\S) | \Z )""",
    re.VERBOSE,
)
_ENTITY = re.compile(r"&#?\w{1,32};")
_MAX_NESTING_DEPTH = 100
_KEY = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_KEYWORDS = ("graph", "node", "edge", "id", "label", "source", "target", "directed")
_CAPITALIZED_KEYWORDS = {
    change_case(key) for key in _KEYWORDS for change_case in (str.upper, str.title)
}
_STRUCTURAL_KEYS = ("node", "edge", "directed", "undirected", "multigraph")


class _Block(dict[str, list[Any]]):
    """A bracketed GML list, mapping each key to all of its values."""

    line = 0

    def to_dict(self) -> dict[str, Any]:
        return {
            key: _unwrap_block(values[0]) if len(values) == 1 else list(map(_unwrap_block, values))
            for key, values in self.items()
        }


def read_gml(context: ReadContext) -> nx.Graph:
    graphs = _parse_blocks(context).get("graph", [])
    if len(graphs) != 1 or not isinstance(graphs[0], _Block):
        raise context.make_error(f"GML needs one 'graph [ ... ]', and this has {len(graphs)}")
    graph = graphs[0]
    nodes: Nodes = {}
    for (node,), data, line in _pop_elements(context, graph, "node", ("id",)):
        if nodes.setdefault(node, data) is not data:
            raise context.make_error(f"the node id {format_value(node)} is repeated", line=line)
    edges = [
        Edge(tail, head, data, is_true(data.pop("directed")) if "directed" in data else None, line)
        for (tail, head), data, line in _pop_elements(context, graph, "edge", ("source", "target"))
    ]
    attributes = graph.to_dict()
    directed = is_true(attributes.pop("directed", 0))
    context.attributes |= {k: value for k, value in attributes.items() if k not in _STRUCTURAL_KEYS}
    for graphics, data in ((edge.data.get("LabelGraphics"), edge.data) for edge in edges):
        if isinstance(graphics, dict) and "text" in graphics:  # yEd's edge label.
            data.setdefault("label", graphics["text"])
    context.convert_field = _make_converter(*_KEYWORDS, *_STRUCTURAL_KEYS, "key")
    return assemble_graph(
        context, nodes, edges, directed=directed, name_keys=("label", "name"), has_numeric_ids=True
    )


def write_gml(context: WriteContext) -> str:
    def format_pairs(fields: dict[str, Any]) -> str:
        return "".join([f" {key} {_format_value(value)}" for key, value in fields.items()])

    convert_node_field = _make_converter("id", "label")
    convert_edge_field = _make_converter("source", "target", "directed", "key")
    lines = [
        f"  node [ id {node} label {_format_value(name)}"
        f"{format_pairs(context.build_fields(data, convert_node_field))} ]"
        for node, (name, data) in enumerate(
            zip(context.format_labels(), context.node_data, strict=True)
        )
    ]
    lines += [
        f"  edge [ source {u} target {v} weight {_format_real(weight)}"
        f"{format_pairs(context.build_fields(data, convert_edge_field)) if data else ''} ]"
        for u, v, weight, data in context.edges
    ]
    graph_flags = {
        "directed": int(context.chain.directed),
        "multigraph": int(context.is_multigraph),
    }
    header = format_pairs(
        graph_flags | context.build_graph_fields(_make_converter(*_STRUCTURAL_KEYS))
    )
    return "\n".join(["graph [", f" {header}", *lines, "]", ""])


def _make_converter(*reserved: str) -> FieldConverter:
    def convert_field(key: str, value: Any) -> Any:
        is_reserved = key in reserved or key in _CAPITALIZED_KEYWORDS
        if is_reserved or not (_KEY.fullmatch(key) and is_scalar(value)):
            return None
        return int(value) if type(value) is bool else value

    return convert_field


def _format_value(value: object) -> str:
    if isinstance(value, str):
        # The entities that igraph decodes.
        text = value.replace("&", "&amp;").replace('"', "&quot;")
        return '"' + text.encode("ascii", "xmlcharrefreplace").decode() + '"'
    return _format_real(value) if isinstance(value, float) else str(value)


def _format_real(value: float) -> str:
    """Format a real with the decimal point that GML requires, or as INF or NAN."""
    text = repr(value)
    special_values = {"inf": "+INF", "-inf": "-INF", "nan": "NAN"}
    return text if "." in text else special_values.get(text) or text.replace("e", ".0e")


def _pop_elements(
    context: ReadContext, graph: _Block, kind: str, keys: tuple[str, ...]
) -> Iterator[tuple[list[Any], dict[str, Any], int]]:
    """Remove the node or edge blocks from `graph`, and yield their ids, attributes and line."""
    for block in graph.pop(kind, []):
        if not isinstance(block, _Block):
            raise context.make_error(f"'{kind}' must be followed by '[', not {format_value(block)}")
        data = block.to_dict()
        # An isolated node may omit its id; its label is used instead.
        ids = [data.pop(key, data.get("label") if key == "id" else None) for key in keys]
        if not all(isinstance(value, int | float | str) for value in ids):
            raise context.make_error(
                f"this {kind} needs one {' and one '.join(keys)}", line=block.line
            )
        yield list(map(_normalize_id, ids)), data, block.line


def _normalize_id(value: Any) -> Any:
    """Convert a quoted numeric id to a number, since some writers quote ids inconsistently."""
    return (
        value
        if not isinstance(value, str) or str(_parse_scalar(value)) != value
        else _parse_scalar(value)
    )


def _parse_blocks(context: ReadContext) -> _Block:
    text, stack = context.text, [_Block()]
    line, counted_to = 1, 0
    for match in _TOKEN.finditer(text):
        close_bracket, key, open_bracket, quoted, unquoted, unexpected = match.groups()
        if unquoted is not None:
            stack[-1].setdefault(key.lower() if key in _CAPITALIZED_KEYWORDS else key, []).append(
                _parse_scalar(unquoted)
            )
        elif quoted is not None:
            value = _ENTITY.sub(lambda entity: html.unescape(entity[0]), quoted)
            stack[-1].setdefault(key.lower() if key in _CAPITALIZED_KEYWORDS else key, []).append(
                value
            )
        elif open_bracket and len(stack) < _MAX_NESTING_DEPTH:
            line += text.count("\n", counted_to, match.end())
            counted_to = match.end()
            block = _Block()
            block.line = line
            stack[-1].setdefault(key.lower() if key in _CAPITALIZED_KEYWORDS else key, []).append(
                block
            )
            stack.append(block)
        elif close_bracket and len(stack) > 1:
            stack.pop()
        elif close_bracket or open_bracket or unexpected:
            excerpt = text[match.end() - 1 :][:20].split("\n")[0]
            raise context.make_error(
                f"{excerpt!r} is not valid GML here", line=context.get_line_number(match.end())
            )
    if len(stack) > 1:
        raise context.make_error(
            "this '[' is never closed, so the file may be truncated", line=stack[-1].line
        )
    return stack[0]


def _parse_scalar(text: str) -> Any:
    try:
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    except ValueError:
        return text


def _unwrap_block(value: Any) -> Any:
    return value.to_dict() if isinstance(value, _Block) else value
