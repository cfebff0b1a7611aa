"""Rules that decide whether the first row of an edge list is a header."""

import re
from itertools import islice, takewhile

from graphwalks.core.errors import suggest_options
from graphwalks.core.formatting import format_items
from graphwalks.io.numbers import is_count, is_number
from graphwalks.io.tables.columns import (
    are_default_names,
    find_named_endpoints,
    get_name_stem,
    is_standard_header,
)
from graphwalks.io.tables.headers import get_columns, has_header_cell, make_header_error
from graphwalks.io.tables.layout import ASKED_FOR, Decision, Layout
from graphwalks.io.tables.tokenizer import SPACE
from graphwalks.io.weights import is_weight_name

_LONG_LIST_ROWS = 100


def apply_option(layout: Layout) -> Decision | None:
    context = layout.context
    if context.header is not None:
        return Decision(bool(context.header), ASKED_FOR)
    requested_names = {*(context.columns or ()), context.weight} - {"auto"}
    if any(
        name in requested_names and not is_number(name) for name in layout.table.sample[0].cells
    ):
        return Decision(True, "an option names a column")
    return None


def read_declaration(layout: Layout) -> Decision | None:
    context = layout.context
    if context.metadata or context.source.extension == "ncol":
        has_header = bool(context.metadata) and layout.table.delimiter != SPACE
        return Decision(has_header, "the format says so")
    return None


def skip_size_lines(layout: Layout) -> None:
    """Drop leading lines that hold the node and edge counts. A header may still follow them."""
    table = layout.table
    size_rows = list(takewhile(lambda row: len(row.cells) != table.width, table.sample[:2]))
    has_other_width, size_rows = bool(size_rows), size_rows or table.sample[:1]
    counts = [cell for row in size_rows for cell in row.cells]
    if len(counts) > 3 or len(set(counts[:-1])) > 1 or not all(map(is_count, counts)):
        return
    node_count, edge_count = int(counts[0]), int(counts[-1])
    ids = (cell for row in table.sample[1:] for cell in row.cells[:2])
    ids_in_range = all(is_count(cell) and int(cell) <= node_count for cell in ids)
    if not (has_other_width or (edge_count > 2 and ids_in_range)):
        return
    if not (len(counts) == 1 < table.width and ids_in_range):
        row_count = sum(1 for _ in islice(table.iter_rows(), len(size_rows), edge_count + 4))
        if abs(row_count - edge_count) > (not has_other_width) or not edge_count:
            return
        # In a long list other than a path, an edge is unlikely to equal both counts by coincidence.
        is_certain = row_count == edge_count > max(node_count, _LONG_LIST_ROWS)
        if not (has_other_width or is_certain):
            alternatives = "an edge, or counts of nodes and edges"
            raise make_header_error(table, alternatives, counts, size_rows[0].line)
    layout.context.add_note(f"The counts above the edges, {' '.join(counts)}, were skipped")
    table.drop_rows(len(size_rows))


def match_default_names(layout: Layout) -> Decision | None:
    """Recognize what pandas writes for an unnamed index and unnamed columns."""
    table, (line, names) = layout.table, layout.table.sample[0]
    if not names[0] and names[2:]:
        return Decision(True, "the first cell is empty, as above an index")
    if names[0] != "0" or not (are_default_names(names) and table.sample[1:]) or table.comments:
        return None
    if not any(is_number(cell) for row in table.sample[1:] for cell in row.cells[:2]):
        return _decide_by_convention(names, True)
    if table.delimiter == SPACE or layout.context.source.extension in ("edges", "edgelist", "el"):
        return None
    raise make_header_error(table, "an edge, or the header that pandas writes", names, line)


def match_names(layout: Layout) -> Decision | None:
    """Recognize endpoint names, a numbered pair of names, or text above numbers or dates."""
    table, (line, names) = layout.table, layout.table.sample[0]
    columns = get_columns([row for row in table.sample if row.cells != names])
    named_endpoints = find_named_endpoints(names)
    endpoints = (named_endpoints or (0, 1))[:2]
    nodes = {cell for i, cells in enumerate(columns) if i in endpoints for cell in cells}
    endpoint_names = [name for i, name in enumerate(names) if i in endpoints]
    if any(map(is_number, names)) and not is_standard_header(names):
        return Decision(False, "the first row holds a number")
    has_attribute_names = has_header_cell(names[2:], columns[2:])
    if not has_attribute_names:
        # If other nodes are single letters, "u" and "v" may be nodes too.
        resembles_nodes = len(names) == 2 and _resemble_nodes(names, nodes or {"u"})
        has_known_names = (named_endpoints and not resembles_nodes) or (
            nodes
            and (_is_name_pair(names, nodes) or (names[2:] and _is_name_pair(names[1:], nodes)))
        )
        has_header = has_known_names or has_header_cell(names, columns)
        if not (has_header and nodes.isdisjoint(endpoint_names)):
            return None
    if repeated_line := table.find_repeated_first_row():
        remedy = suggest_options("if both lines are edges, pass {}", header=False)
        raise layout.context.make_error(
            "the header is repeated", "remove it", remedy, line=repeated_line
        )
    if is_standard_header(names):
        return Decision(True, "the first row names the endpoints")
    is_known = names[2:] and (named_endpoints or any(map(is_weight_name, names)))
    if not is_known and any(map(table.has_later_cell, filter(None, endpoint_names))):
        raise make_header_error(table, "a header, or an edge between such nodes", names, line)
    return _decide_by_convention(names, True)


def check_recurrence(layout: Layout) -> Decision:
    """Use the fact that node labels usually recur, and column names do not."""
    table, (line, names) = layout.table, layout.table.sample[0]
    if len(set(names[:2])) < 2 or not table.sample[1:] or any(map(table.has_later_cell, names[:2])):
        return Decision(False, "the first row is like the others")
    nodes = {cell for row in table.sample[1:] for cell in row.cells}
    if find_named_endpoints(names) or not _resemble_nodes(names, nodes):
        alternatives = "an edge or a header, as neither name occurs in another row"
        raise make_header_error(table, alternatives, names, line)
    return _decide_by_convention(names, False)


def _decide_by_convention(names: list[str], has_header: bool) -> Decision:
    role, remedy = ("a header", "{} keeps it") if has_header else ("an edge", "{} skips it")
    evidence = f"the first row, {format_items(names)}, was taken as {role}"
    return Decision(has_header, evidence, (suggest_options(remedy, header=not has_header),))


def _is_name_pair(names: list[str], nodes: set[str]) -> bool:
    """Return whether `names` begin like station1 and station2, unlike any of the `nodes`."""
    stem = get_name_stem(names[0])
    suffixes = "".join(sorted(name[-1:].casefold() for name in names[:2]))
    if suffixes not in ("01", "12", "ab", "xy") or names[0][:-1] != names[1][:-1]:
        return False
    # An uppercase name with a digit, such as BRCA1, is more likely a code than a column name.
    is_code = names[0].isupper() and any(node[-1].isdigit() for node in nodes)
    return stem[-1] == "#" and not is_code and stem not in map(get_name_stem, nodes)


def _resemble_nodes(names: list[str], nodes: set[str]) -> bool:
    """Return whether each name is like a node: x1 like x22, or one character like another."""
    patterns = [
        {re.sub(r"\d+", "0", text) if len(text) > 1 else "" for text in texts}
        for texts in (names, nodes)
    ]
    return patterns[0] <= patterns[1]
