"""Rules that decide whether a table is a matrix or an edge list."""

import re
from itertools import islice

from graphwalks.core.errors import suggest_options
from graphwalks.io.numbers import is_count, is_fractional, is_number
from graphwalks.io.tables.columns import (
    MAX_HEADERLESS_WIDTH,
    are_dates,
    are_default_names,
    are_times,
    find_named_endpoints,
    get_name_stem,
    is_consecutive_numbering,
    is_id_name,
    is_standard_header,
)
from graphwalks.io.tables.headers import get_columns
from graphwalks.io.tables.layout import ASKED_FOR, Decision, Layout
from graphwalks.io.tables.matrix_labels import (
    Rows,
    are_names,
    detect_label_axes,
    has_matching_labels,
    has_stochastic_row_sums,
    is_binary,
    is_entry,
)
from graphwalks.io.tables.tokenizer import SPACE
from graphwalks.io.weights import is_weight_name

_MAX_SAMPLED_CELLS = 30
_EDGE_LIST_COMMENT = re.compile(
    r"(?!.*matrix)(?:.*(?:directed|\bedges?\b)|%\s*(?:a?sym|bip)\b)", re.I
)


def apply_option(layout: Layout) -> Decision | None:
    context = layout.context
    if context.format != "table":
        return Decision(context.format == "matrix", "the format says so")
    if context.states is not None or context.columns is not None:
        return Decision(context.states is not None, ASKED_FOR)
    return None


def read_declaration(layout: Layout) -> Decision | None:
    mentions_edges = _is_narrow(layout) and _EDGE_LIST_COMMENT.match(
        " ".join(layout.table.comments)
    )
    return (
        Decision(False, "the file says so") if mentions_edges or layout.context.metadata else None
    )


def match_names(layout: Layout) -> Decision | None:
    if len(rows := _get_rows(layout)) < 2:
        return Decision(False, "there is only one row")
    names, is_narrow = rows[0], _is_narrow(layout)
    weighted = not any(map(is_number, names)) and any(map(is_weight_name, names))
    has_default_labels = not (names[0] or layout.context.bipartite) and are_default_names(names[1:])
    is_tall = is_narrow and len(rows) > layout.table.width
    if has_default_labels and is_tall and all(is_count(cells[1]) for cells in rows[1:]):
        return Decision(False, "there are more rows than pandas' default column names")
    if has_matching_labels(rows) and not (weighted and is_standard_header(names)):
        return Decision(True, "the rows and the columns have the same labels")
    endpoints = find_named_endpoints(names, get_columns(layout.table.sample[1:]))
    has_endpoints = endpoints and (is_narrow or endpoints.head == endpoints.tail + 1)
    stems = list(map(get_name_stem, names))
    has_pair = names[2:] and stems[0] == stems[1] and stems.count(stems[0]) == 2
    has_pair = has_pair and not (is_number(names[0]) or any(map(is_fractional, rows[1][:2])))
    has_weight = is_narrow and weighted and names[2:]
    if has_endpoints or has_pair or has_weight or is_standard_header(names):
        return Decision(False, "the columns are named as endpoints or weights")
    return None


def check_entries(layout: Layout) -> Decision | None:
    rows = _get_rows(layout)
    cells = [cell for row in rows[1:_MAX_SAMPLED_CELLS] for cell in row[1:_MAX_SAMPLED_CELLS]]
    mostly_numeric = 10 * sum(map(is_entry, cells)) >= 9 * len(cells)
    if not (mostly_numeric and all(is_entry(row[1]) for row in rows[1:4])):
        return Decision(False, "the cells after the first column hold text")
    if any(is_fractional(row[1]) for row in rows):  # Ids are never fractional, but times can be.
        first_cells = [row[0] for row in rows[1:]]
        has_repeated_ids = len(set(first_cells)) < len(rows) - 1 and all(map(is_count, first_cells))
        if are_dates(first_cells) or (
            has_repeated_ids and _is_narrow(layout) and are_names(rows[0])
        ):
            return Decision(False, "the first column holds dates or repeated ids")
        return Decision(True, "the second column holds fractions")
    if len(rows) > 2 < layout.table.width and has_stochastic_row_sums(rows):
        return Decision(True, "the rows sum to 1 or 100")
    if len(rows) > 3 and layout.table.width > 2 and is_binary(rows):
        return Decision(True, "every cell is 0 or 1")
    return None


def check_dimensions(layout: Layout) -> Decision:
    """Decide for a matrix if a table of integers is square, unless it is small and ambiguous."""
    context, table, rows = layout.context, layout.table, _get_rows(layout)
    width = max(map(len, rows))
    row_count = sum(len(row.cells) > 1 for row in islice(table.iter_rows(), width + 4))
    has_header, has_row_labels = detect_label_axes(rows, row_count, context.header)
    names = [cells[0] for cells in rows[has_header:]]
    row_count, width = row_count - has_header, width - has_row_labels
    is_square = row_count == width
    if has_row_labels and are_dates(names):
        is_square = False
    elif not all(map(is_entry, names)):
        is_biadjacency = has_header and not rows[0][0] and width > 2
        is_square = len(set(names)) == len(names) and (row_count == width > 1 or is_biadjacency)
    elif not _is_narrow(layout):
        is_square = abs(row_count - width) <= 1
    elif is_square:
        has_edge_options = context.bipartite or context.weight not in ("auto", "weight", None)
        is_ragged = len(rows) < len(table.sample) and table.delimiter == SPACE
        has_numeric_header = has_header and all(map(is_number, rows[0])) and not has_row_labels
        is_first_edge = has_numeric_header and not is_consecutive_numbering(rows[0])
        if not (has_edge_options or is_ragged or is_first_edge):
            return _check_small_square(layout, rows, has_header, has_row_labels)
        is_square = False
    return Decision(is_square, f"the numbers {'' if is_square else 'do not '}form a square")


def _check_small_square(
    layout: Layout, rows: Rows, has_header: bool, has_row_labels: bool
) -> Decision:
    block = [cells[has_row_labels:] for cells in rows[has_header:]]
    has_text_header = has_header and not all(map(is_number, rows[0]))
    edges, is_stochastic = rows[has_text_header:], has_stochastic_row_sums(block)
    if layout.context.normalize or (has_text_header and not rows[0][0]):
        return Decision(True, "the numbers form a square")
    if is_stochastic and (has_text_header or "." in block[0][-1] or len(block) > 2):
        return Decision(True, "the rows sum to 1 or 100")
    # Plausible edges are distinct, of positive weight, and enough to connect their nodes.
    arcs = {tuple(cells[:2]) for cells in edges}
    pairs = {frozenset(arc) for arc in arcs if arc[0] != arc[1]}
    is_plausible = len(set().union(*arcs)) <= 1 + len(pairs) and len(arcs) == len(edges)
    is_plausible &= all(is_count(cells[0]) and cells[2:3] != ["0"] for cells in edges)
    has_ids_or_times = any(map(is_id_name, rows[0])) or are_times([cells[-1] for cells in block])
    is_labeled = has_text_header and not (is_plausible or has_ids_or_times)
    if len(rows) > 3 and (is_labeled or is_binary(block)):
        return Decision(True, "the numbers form a square")
    remedy = suggest_options("for a matrix, pass {}", format="matrix")
    is_symmetric = len(block) > 2 and block == list(map(list, zip(*block, strict=False)))
    has_column_names = has_text_header or (has_header and len(block) > 2)
    if (
        is_plausible
        and len(pairs) == len(edges)
        and not (is_stochastic or is_symmetric or has_column_names)
    ):
        return Decision(False, "the small table was taken as edges", (remedy,))
    edge_remedy = suggest_options("for edges, pass {}", format="edgelist")
    cause = f"these {len(edges)} rows may be edges or a matrix"
    raise layout.table.make_ambiguity_error(cause, edge_remedy, remedy)


def _get_rows(layout: Layout) -> Rows:
    return [row.cells for row in layout.table.sample if len(row.cells) > 1]


def _is_narrow(layout: Layout) -> bool:
    return layout.table.width <= MAX_HEADERLESS_WIDTH
