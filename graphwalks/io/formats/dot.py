"""The DOT format, parsed by Graphviz.

The text is validated first, because Graphviz ignores all graphs after the first and does not
limit the number of edges generated between two subgraphs.
"""

import os
import re
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import networkx as nx
lazy from pygraphviz import AGraph, DotError
lazy from pygraphviz import graphviz as gv

from graphwalks.core.formatting import truncate_text
from graphwalks.io.formats.graph_builder import Edge, Nodes, assemble_graph
from graphwalks.io.read_context import ReadContext
from graphwalks.io.write_context import WriteContext, is_scalar

_LITERAL_OR_COMMENT = re.compile(
    r"""("(?:[^"\\]++|\\.)*+"?)  # A string,
    | (<(?:[^<>]++|<[^<>]*+>)*+>)  # HTML,
    | (//[^\n]*+ | \#[^\n]*+ | /\*.*?(?:\*/|\Z))  # a comment, or a word that begins like a number.
    | (?<![\w.]) (?!\d*+\.?\d*+(?![\w.])) ([\d.][\w.]*+(?:(?<=[eE])[-+]\d++)?)""",
    re.VERBOSE | re.DOTALL,
)
_STRUCTURE_TOKEN = re.compile(
    r"(?i:subgraph\s+([\w.]+)\s*|subgraph\s*)?(\{)|(\})|(-[->])|[\w.]++(?:\s*[,:]\s*[\w.]++)*+"
)
_MAX_STRING_LENGTH = 4000  # In characters; the Graphviz lexer's buffer is 16,384 bytes.
_STRING_CHUNK = re.compile(rf"(?:[^\\]|\\.){{{_MAX_STRING_LENGTH}}}", re.DOTALL)
_PLAIN_KEY = re.compile(r"(?!(?:node|edge|strict|(?:di|sub)?graph)$)[a-z_]+")
_MAX_NESTING_DEPTH = 100
_RESERVED_KEYS = ("key", "dir", "charset", "tailport", "headport")
_PARSER_LOCK = threading.Lock()


def read_dot(context: ReadContext) -> nx.Graph:
    context.convert_field = _convert_field
    graph = _parse_with_graphviz(context, _preprocess_text(context))
    nodes, edges = _extract_nodes_and_edges(context, graph.handle)
    # igraph writes numeric ids and stores the labels in a "name" attribute.
    keys = ("name",) if context.text.startswith("/* Created by igraph") else ()
    return assemble_graph(context, nodes, edges, directed=bool(graph.directed), name_keys=keys)


def write_dot(context: WriteContext) -> str:
    def format_attributes(fields: dict[str, Any]) -> str:
        # DOT cannot escape backslashes, so rewrite escaped backslashes and quotes in the JSON
        # metadata as Unicode escapes.
        texts = {key: str(v).replace("\\\\", "\\u005c") for key, v in fields.items()}
        texts = {key: text.replace('\\"', "\\u0022") for key, text in texts.items()}
        return " ".join(f"{_format_key(key)}={_quote(text)}" for key, text in texts.items())

    names = list(map(_quote, context.format_labels(r"\\|^%")))
    graph_type, arrow = ("digraph", "->") if context.chain.directed else ("graph", "--")
    lines = [
        f"{name} [{format_attributes(context.build_fields(data, _convert_field))}]"
        if data
        else name
        for name, data in zip(names, context.node_data, strict=True)
    ]
    lines += [
        f"{names[u]} {arrow} {names[v]} "
        f"[{format_attributes({'weight': weight} | context.build_fields(data, _convert_field))}]"
        for u, v, weight, data in context.edges
    ]
    lines.insert(0, f"graph [{format_attributes(context.build_graph_fields(_convert_field))}]")
    return f"{graph_type} {{\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _convert_field(key: str, value: object) -> object:
    """Convert an attribute to a string, or to None if it is reserved or contains a backslash."""
    is_representable = is_scalar(value) and is_scalar(key) and "\\" not in f"{key}{value}"
    return str(value) if is_representable and key not in _RESERVED_KEYS else None


def _format_key(key: str) -> str:
    return key if _PLAIN_KEY.fullmatch(key) else _quote(key)


def _quote(text: str) -> str:
    return _split_long_string('"' + text.replace('"', '\\"') + '"')


def _split_long_string(quoted: str) -> str:
    return (
        quoted
        if len(quoted) < _MAX_STRING_LENGTH
        else '"' + _STRING_CHUNK.sub(r'\g<0>" + "', quoted[1:-1]) + '"'
    )


def _preprocess_text(context: ReadContext) -> str:
    """Validate the text, split long strings and quote tokens such as 1e-05 that Graphviz splits."""
    needs_fix = False

    def mask_token(match: re.Match[str]) -> str:
        nonlocal needs_fix
        needs_fix |= match.lastindex == 4 or len(match[0]) > _MAX_STRING_LENGTH
        return ("" if match[3] else f" s{hash(match[0]) % 10**9} ") + "\n" * match[0].count("\n")

    _check_implied_size(context, _LITERAL_OR_COMMENT.sub(mask_token, context.text))

    def fix_token(match: re.Match[str]) -> str:
        return (
            f'"{match[4]}"' if match[4] else _split_long_string(match[1]) if match[1] else match[0]
        )

    return _LITERAL_OR_COMMENT.sub(fix_token, context.text) if needs_fix else context.text


def _check_implied_size(context: ReadContext, masked_text: str) -> None:
    """Check an upper bound on the edge count. `masked_text` has no strings or comments."""
    key_count = len(set(re.findall(r"(?<!\w)(\w++)\s*+=", masked_text)))
    masked_text = re.sub(r"\[[^][]*+\]", lambda match: "\n" * match[0].count("\n"), masked_text)
    stack: list[tuple[int, int, str]] = []
    subgraph_sizes = Counter[str]()
    member_count = 0
    tail_count = 0
    group_size = 0
    edge_count = 0
    closed = False
    for match in _STRUCTURE_TOKEN.finditer(masked_text):
        subgraph_name, open_brace, close_brace, arrow = match.groups()
        if closed or len(stack) > _MAX_NESTING_DEPTH:
            cause = "text follows the graph" if closed else "the subgraphs are nested too deeply"
            raise context.make_error(cause, line=masked_text.count("\n", 0, match.start()) + 1)
        if open_brace:
            stack.append((member_count, tail_count, subgraph_name))
            member_count, tail_count = subgraph_sizes[subgraph_name] if subgraph_name else 0, 0
        elif arrow:
            tail_count = group_size
        else:
            group_size = member_count if close_brace else 1 + match[0].count(",")
            if close_brace and stack:
                member_count, tail_count, subgraph_name = stack.pop()
                subgraph_sizes[subgraph_name], closed = group_size, not stack
            member_count = member_count + group_size
            edge_count = edge_count + tail_count * group_size
            tail_count = 0
    # Graphviz allocates every attribute on every edge, at about a quarter of the memory of a Python
    # attribute.
    context.count_implied_items(
        edge_count + max(edge_count, member_count) * key_count // 4, "edges and attributes"
    )


def _parse_with_graphviz(context: ReadContext, text: str) -> Any:
    """Parse `text`, capturing file descriptor 2 because Graphviz prints its errors there."""
    with _PARSER_LOCK, tempfile.TemporaryFile() as error_log:
        saved_stderr = os.dup(2)
        try:
            os.dup2(error_log.fileno(), 2)
            return AGraph().from_string(text)
        except DotError:
            error_log.seek(0)
            diagnostics = truncate_text(
                " ".join(error_log.read().decode(errors="replace").split()), 200
            )
            raise context.make_error(
                f"this is not valid DOT ({diagnostics or 'there is no graph'})"
            ) from None
        finally:
            os.dup2(saved_stderr, 2)
            os.close(saved_stderr)


def _extract_nodes_and_edges(context: ReadContext, graph: object) -> tuple[Nodes, list[Edge]]:
    """Extract nodes and edges through the cgraph binding, which is faster than `AGraph` methods."""

    def iterate(
        get_first: Callable[..., Any], get_next: Callable[..., Any], *arguments: Any
    ) -> Iterator[Any]:
        with suppress(StopIteration):
            item = get_first(graph, *arguments)
            while item is not None:
                yield item
                item = get_next(graph, item)

    def make_attribute_reader(object_type: int) -> Callable[[object], dict[str, Any]]:
        symbols = iterate(
            gv.agnxtattr, lambda _, last: gv.agnxtattr(graph, object_type, last), object_type, None
        )
        keys = [(gv.agattrname(symbol).decode(), symbol) for symbol in symbols]
        unset = (b"", None, rb"\N")
        return lambda item: {
            k: v.decode() for k, s in keys if (v := gv.agxget(item, s)) not in unset
        }

    def get_node_name(node: object) -> str:
        if (text := gv.agnameof(node)) is None:
            raise context.make_error(
                "Graphviz cannot read a node name that is empty or begins with %", "rename it"
            )
        return text.decode()

    read_graph_attributes, read_node_attributes, read_edge_attributes = map(
        make_attribute_reader, range(3)
    )
    context.attributes |= {k: v for k, v in read_graph_attributes(graph).items() if k != "charset"}
    nodes: Nodes = {}
    edges = []
    for node in iterate(gv.agfstnode, gv.agnxtnode):
        nodes[tail := get_node_name(node)] = read_node_attributes(node)
        for edge in iterate(gv.agfstout, gv.agnxtout, node):
            edges.append(
                _make_oriented_edge(
                    tail, get_node_name(gv.aghead(edge)), read_edge_attributes(edge)
                )
            )
    return nodes, edges


def _make_oriented_edge(tail: str, head: str, data: dict[str, Any]) -> Edge:
    """Return the edge, oriented according to its ``dir`` attribute."""
    arrows = data.get("dir")
    endpoints = (head, tail) if arrows == "back" else (tail, head)
    return Edge(*endpoints, data, None if arrows is None else arrows in ("forward", "back"))
