"""Construction of the graph of an edge list from the decisions of the rules."""

import re
from collections.abc import Hashable, Iterator

import numpy as np

from graphwalks.core.errors import suggest_options
from graphwalks.core.formatting import format_items, format_value
from graphwalks.core.similar_labels import find_similar_labels
from graphwalks.io.direction import DIRECTION_KEYWORDS, DirectionHint
from graphwalks.io.edge_arrays import EdgeArrays, build_bipartite_edge_arrays, build_edge_arrays
from graphwalks.io.label_serialization import infer_label_types, parse_cell_value
from graphwalks.io.metadata import METADATA_KEY, resolve_named_states, restore_state_order
from graphwalks.io.numbers import is_number
from graphwalks.io.read_context import is_true
from graphwalks.io.tables.columns import are_symmetric_names
from graphwalks.io.tables.edge_columns import EdgeColumns
from graphwalks.io.tables.layout import Layout
from graphwalks.io.tables.tokenizer import SPACE
from graphwalks.io.weights import interpret_weights_by_name

_SIZE_COMMENT = re.compile(
    r"#\s*Nodes:\s*\d+\s+Edges:\s*(\d{1,18})\b|%\s*(\d{1,18})\s+\d+\s+\d+\s*$", re.I
)


def build_edge_list(layout: Layout) -> EdgeArrays:
    context, edges, weight = layout.context, _apply_metadata(layout), layout["weight"]
    if weight is not None:
        key = layout.get_column_key(weight)
        context.weight_name = key if isinstance(key, str) else f"column {key}"
    _add_notes(layout)
    direction = layout.decisions.get("direction")
    hint = direction and DirectionHint(bool(np.any(direction.value)), direction.evidence)
    structure, weighting = layout.konect_header
    if layout["bipartite"]:
        graph, edges = _build_bipartite(layout, edges, hint, konect=structure == "bip")
    if context.transpose:
        edges = edges._replace(tails=edges.heads, heads=edges.tails)
    if not layout["bipartite"]:
        arcs = edges.tails, edges.heads, edges.weights
        if hint and hint.directed and not np.all(layout["direction"]) and context.directed != 0:
            context.add_note("Each undirected edge became two arcs")
            arcs = _add_reverse_arcs(edges, ~layout["direction"])
        has_repeated_events = weighting.startswith(("multi", "positive")) or layout.width > 3
        graph = build_edge_arrays(
            context,
            edges.labels,
            *arcs,
            hint,
            parallel=structure == "sym" and has_repeated_events,
            is_ordered=not are_symmetric_names(layout.endpoint_names),
        )

    def find_line(state: int) -> int | None:
        return layout.table.find_row_line(int((edges.tails == state).argmax()))

    graph.arcs = interpret_weights_by_name(
        context, context.weight_name, graph.labels, graph.arcs, graph.directed, find_line
    )
    graph.iter_edge_attributes = lambda: _iter_edge_attributes(layout, edges, graph)
    return graph


def _add_notes(layout: Layout) -> None:
    """Note a wrong edge count, a comment that may be an edge, and labels that may be one node."""
    context, table, edges = layout.context, layout.table, layout.edges
    for match in filter(None, map(_SIZE_COMMENT.match, layout.comments)):
        if (row_count := len(edges.tails)) not in (count := int(match[1] or match[2]), 2 * count):
            context.add_note(f"The header counts {count:,} edges, but the file lists {row_count:,}")
    if context.metadata or not isinstance(edges.labels[0], str):
        return
    comment = table.comments[-1] if table.comments and not layout.header else ""
    cells = comment.split(None if table.delimiter == SPACE else table.delimiter)
    has_names = not any(map(is_number, table.sample[0].cells[:2]))
    if re.match(r"[#%]\w", comment) and len(cells) == table.width and has_names:
        remedy = "if it is an edge, put its first name in quotes"
        context.add_note(f"The line {format_value(comment)} was taken as a comment", remedy)
    # ASCII labels can be similar only by letter case or a decimal point.
    joined = "\0".join(edges.labels).lower()
    is_plain = joined.isascii() and "." not in joined
    may_be_similar = not is_plain or len(set(joined.split("\0"))) < len(edges.labels)
    if may_be_similar and (similar := find_similar_labels(edges.labels)):
        context.add_note(f"Names spelled alike are separate nodes, such as {format_items(similar)}")


def _apply_metadata(layout: Layout) -> EdgeColumns:
    """Apply the time type, labels and state order that `write` stored in columns or metadata."""
    context, edges = layout.context, layout.edges
    if flags := {is_true(text) for text in layout.get_flag("continuous")[0] if text}:
        if len(flags) > 1 and context.continuous is None:
            remedies = (suggest_options(continuous=flag) for flag in (True, False))
            raise context.make_error("the column 'continuous' is both true and false", *remedies)
        context.attributes["continuous"] = all(flags)
    if layout.get_flag("names")[0] == ["json"]:
        context.metadata["names"] = "json"
    if "states" not in context.metadata and context.metadata.get("names") != "json":
        return edges
    file_states = resolve_named_states(context, edges.labels).labels
    states = restore_state_order(context, file_states)
    indices = np.fromiter(map(states.index_by_label.get, file_states), np.int32)
    return EdgeColumns(list(states), indices[edges.tails], indices[edges.heads], *edges[3:])


def _add_reverse_arcs(
    edges: EdgeColumns, two_way_mask: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Add the reverse of each two-way row, unless it is listed too, as OSMnx does."""
    tails, heads, weights = edges.tails, edges.heads, edges.weights
    keys, reverse_keys = tails.astype(np.int64) << 32 | heads, heads.astype(np.int64) << 32 | tails
    mask = two_way_mask & ~np.isin(reverse_keys, keys[two_way_mask])
    weights = None if weights is None else np.r_[weights, weights[mask]]
    return np.r_[tails, heads[mask]], np.r_[heads, tails[mask]], weights


def _build_bipartite(
    layout: Layout, edges: EdgeColumns, hint: DirectionHint | None, konect: bool
) -> tuple[EdgeArrays, EdgeColumns]:
    (left, tails), (right, heads) = (np.unique(side, return_inverse=True) for side in edges[1:3])
    first, second = (infer_label_types([str(edges.labels[i]) for i in s]) for s in (left, right))
    names = layout.endpoint_names
    prefixes = [f"{name}:" for name in names] if len(set(names)) == 2 and not konect else "LR"
    graph = build_bipartite_edge_arrays(
        layout.context, (first, second), tails, heads, edges.weights, hint, prefixes, konect
    )
    return graph, edges._replace(tails=tails, heads=heads + len(left))


def _iter_edge_attributes(
    layout: Layout, edges: EdgeColumns, graph: EdgeArrays
) -> Iterator[tuple[Hashable, Hashable, dict[str, object]]]:
    """Yield each edge with its other named columns; yield nothing if any edge is duplicated."""
    is_gephi_type = set(layout.get_flag("type")[0]) <= {"", *DIRECTION_KEYWORDS}
    flags = ["continuous", "names", *(["type"] if is_gephi_type else [])]
    skipped = {*layout["endpoints"][:2], *map(layout.flag_columns.get, flags)}
    names = {i: name for i, name in enumerate(layout.header) if i not in skipped}
    names = {i: name for i, name in names.items() if name not in ("", "weight", METADATA_KEY)}
    if not names:
        return
    if len(np.unique(edges.tails.astype(np.int64) << 32 | edges.heads)) < len(edges.tails):
        omitted = format_items(names.values())
        layout.context.add_note(f"As edges repeat, the graph leaves out {omitted}")
        return
    tails, heads = graph.labels.take(edges.tails), graph.labels.take(edges.heads)
    rows = zip(tails, heads, layout.table.iter_rows(), strict=False)
    for row, (tail, head, (_, cells)) in enumerate(rows):
        present = (i for i in names if i < len(cells) and cells[i])
        data: dict[str, object] = {names[i]: parse_cell_value(cells[i]) for i in present}
        if layout["weight"] in names and edges.weights is not None:
            data[names[layout["weight"]]] = float(edges.weights[row])
        yield tail, head, data
