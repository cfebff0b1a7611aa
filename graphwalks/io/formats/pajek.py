"""Pajek. The networkx reader is not used: it misparses list sections and mixed graphs."""

import re
from collections.abc import Iterator
from functools import cache
from html import unescape
from typing import Any

import networkx as nx

from graphwalks.core.errors import suggest_options
from graphwalks.core.formatting import format_value
from graphwalks.io.formats.graph_builder import Edge, Nodes, assemble_graph
from graphwalks.io.label_serialization import infer_label_types
from graphwalks.io.metadata import extract_comment_metadata
from graphwalks.io.numbers import is_count
from graphwalks.io.read_context import ReadContext
from graphwalks.io.write_context import WriteContext, format_unique_labels, join_lines

# networkx escapes quotes and backslashes. Pajek does not, so a label may also end in a backslash.
_CELL = re.compile(r'"((?:[^"\\]|\\.)*+)"(?!\S)|"([^"]*)"|(\S+)')
_ESCAPE = re.compile(r'\\(["\\])')
_CHARACTER_REFERENCE = re.compile(r"&#[0-9]{1,7};")
_ILLEGAL_IN_LABELS = r'["\\]'
_EDGE_SECTIONS = ("*arcs", "*edges", "*arcslist", "*edgeslist", "*matrix")
_IGNORED_SECTIONS = ("*partition", "*vector", "*permutation", "*cluster", "*hierarchy")

type Line = tuple[int, list[str]]


def read_pajek(context: ReadContext) -> nx.Graph:
    nodes: Nodes = {}
    edges: list[Edge] = []
    ids: dict[str, Any] = {}
    first_mode_count, has_arcs, in_network = 0, False, True
    for (line, (keyword, *arguments)), body in _split_sections(context):
        keyword = keyword.lower()
        if keyword == "*network" or keyword in _IGNORED_SECTIONS:
            in_network = keyword == "*network"
        elif not in_network:
            continue
        elif keyword == "*vertices":
            if nodes:
                raise context.make_error(
                    "a second network begins here",
                    "save each network to a separate file",
                    line=line,
                )
            nodes, first_mode_count = _parse_vertices(context, arguments, body, line)
            ids = {data["label"]: node for node, data in nodes.items() if "label" in data}
        elif keyword not in _EDGE_SECTIONS or not nodes:
            raise context.make_error(
                f"expected *Vertices, *Arcs or *Edges, not {format_value(keyword)}", line=line
            )
        elif keyword == "*matrix":
            edges += _parse_matrix(context, len(nodes), first_mode_count, body, line)
        else:
            has_arcs |= keyword.startswith("*arcs")
            edges += _parse_edges(context, keyword, ids, body)
    directed = any(edge.directed for edge in edges) if edges else has_arcs
    if "states" in context.metadata:
        _match_stored_states(context, [data.get("label") for data in nodes.values()])
    return assemble_graph(
        context, nodes, edges, directed=directed, name_keys=("label",), has_numeric_ids=True
    )


def write_pajek(context: WriteContext) -> str:
    names = context.format_labels(_ILLEGAL_IN_LABELS)
    context.metadata.pop("texts", None)  # Edges refer to states by number.
    rows, _ = context.build_rows([str(number) for number in range(1, len(names) + 1)])
    header_lines = [*context.format_metadata_comments("% "), f"*Vertices {len(names)}"]
    header_lines += [f'{number} "{name}"' for number, name in enumerate(names, 1)]
    return join_lines([*header_lines, "*Arcs" if context.chain.directed else "*Edges"], rows)


def _split_sections(context: ReadContext) -> list[tuple[Line, list[Line]]]:
    """Split the file into sections. Like Pajek, ignore any text before the first keyword."""
    sections: list[tuple[Line, list[Line]]] = []
    preamble = []
    for line, text in enumerate(map(str.strip, context.text.split("\n")), 1):
        if not (sections or text.startswith("*")):
            preamble.append(text)
        elif text and text[0] not in "%#":
            cells = _split_quoted_cells(text) if '"' in text else text.split()
            if text[0] == "*":
                sections.append(((line, cells), []))
            else:
                sections[-1][1].append((line, cells))
    if not sections:
        remedy = suggest_options("for a list of edges, pass {}", format="edgelist")
        raise context.make_error("Pajek needs a line that begins *Vertices", remedy, line=1)
    if skipped_lines := [
        text for text in extract_comment_metadata(context, preamble) if text[:1] not in "%#"
    ]:
        context.add_note(
            f"The text above the network, from {format_value(skipped_lines[0])}, was skipped"
        )
    return sections


def _split_quoted_cells(text: str) -> list[str]:
    return [
        _ESCAPE.sub(r"\1", escaped) or quoted or bare
        for escaped, quoted, bare in _CELL.findall(text)
    ]


def _decode_label(context: ReadContext, cell: str) -> str:
    """Decode character references such as igraph's ``&#34;``, which `write` does not produce."""
    return cell if context.metadata else _CHARACTER_REFERENCE.sub(lambda m: unescape(m[0]), cell)


def _match_stored_states(context: ReadContext, labels: list[str | None]) -> None:
    """Record the label that each stored state was written with, and apply any renaming."""
    states = list(context.metadata["states"])
    if "version" in context.metadata:
        texts = format_unique_labels(states, _ILLEGAL_IN_LABELS)
    else:  # Version 1 labels each vertex with its number.
        texts = [str(number) for number in range(1, len(states) + 1)]
    written_labels, current_labels = set(texts), set(labels)
    has_integer_states = set(map(type, states)) == {int}
    for i, (label, text) in enumerate(zip(labels, texts, strict=False)):
        if label and label not in written_labels and text not in current_labels:
            # The order in which a frozenset prints its members differs between processes.
            if not ("frozenset(" in text and sorted(label) == sorted(text)):
                states[i] = infer_label_types([label])[0] if has_integer_states else label
            texts[i] = label
    context.metadata |= {"states": states, "texts": texts}


def _try_parse_count(cell: str) -> int | None:
    return int(cell) if is_count(cell) else None


def _parse_vertices(
    context: ReadContext, counts: list[str], body: list[Line], section_line: int
) -> tuple[Nodes, int]:
    """Return the nodes and, for a two-mode network, the size of the first mode (else 0)."""
    node_count, first_mode_count = (_try_parse_count(cell) for cell in [*counts, "", ""][:2])
    if node_count is None:
        raise context.make_error("*Vertices must be followed by their number", line=section_line)
    context.validate_node_count(node_count, section_line)
    first_id = 0 if body and body[0][1][0] == "0" else 1
    nodes: Nodes = {node: {} for node in range(first_id, first_id + node_count)}
    for line, (number, *cells) in body:
        data = nodes.get(_try_parse_count(number))
        if data is None or data:
            raise context.make_error(
                f"expected a new vertex from {first_id} to {first_id + node_count - 1}", line=line
            )
        if cells:
            data["label"] = _decode_label(context, cells[0])
        if len(cells) > 2 and None not in (
            position := (_try_parse_float(cells[1]), _try_parse_float(cells[2]))
        ):
            data["x"], data["y"] = position
    return nodes, first_mode_count or 0


def _try_parse_float(cell: str) -> float | None:
    try:
        return float(cell)
    except ValueError:
        return None


def _parse_edges(
    context: ReadContext, keyword: str, ids: dict[str, Any], body: list[Line]
) -> Iterator[Edge]:
    directed = keyword.startswith("*arcs")

    @cache
    def resolve_node(cell: str) -> Any:
        number = _try_parse_count(cell.removeprefix("-"))
        return ids.get(cell, cell) if number is None else number

    for line, (tail, *rest) in body:
        if keyword.endswith("list"):
            yield from (
                Edge(resolve_node(tail), resolve_node(head), {}, directed, line) for head in rest
            )
            continue
        if tail.endswith(":") and rest:  # A relation id in a multirelational network.
            tail, *rest = rest
        if not rest:
            raise context.make_error("an edge needs two endpoints", line=line)
        has_weight = len(rest) > 1 and not rest[1][:1].isalpha() and not rest[1].startswith("[")
        data = {"weight": rest[1]} if has_weight or rest[1:2] in (["nan"], ["inf"]) else {}
        if len(rest) > 2 and "l" in rest[1:-1]:
            data["label"] = rest[rest.index("l", 1) + 1]
        yield Edge(resolve_node(tail), resolve_node(rest[0]), data, directed, line)


def _parse_matrix(
    context: ReadContext,
    node_count: int,
    first_mode_count: int,
    body: list[Line],
    section_line: int,
) -> list[Edge]:
    cells = [(line, cell) for line, row in body for cell in row]
    width = node_count - first_mode_count
    if width < 1 or len(cells) != (first_mode_count or node_count) * width:
        raise context.make_error(
            f"the matrix has {len(cells):,} entries for {node_count:,} vertices", line=section_line
        )
    return [
        Edge(
            i // width + 1,
            i % width + first_mode_count + 1,
            {"weight": cell},
            not first_mode_count,
            line,
        )
        for i, (line, cell) in enumerate(cells)
        if _try_parse_float(cell) != 0
    ]
