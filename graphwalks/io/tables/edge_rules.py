"""Rules that decide the endpoints, weight, node sets and declared direction of an edge list."""

import re
from itertools import pairwise

import numpy as np

from graphwalks.core.errors import Remedy, suggest_function, suggest_options
from graphwalks.core.formatting import format_items, format_value
from graphwalks.io.direction import DIRECTION_KEYWORDS, DIRECTION_REMEDIES, parse_direction_comments
from graphwalks.io.numbers import BOOLEAN_VALUES, is_count, is_number
from graphwalks.io.read_context import is_true
from graphwalks.io.tables.columns import (
    MAX_HEADERLESS_WIDTH,
    EndpointColumns,
    are_dates,
    are_default_names,
    are_measurements,
    are_numbers,
    are_times,
    are_unix_times,
    find_related_columns,
    get_name_stem,
    is_attribute_name,
    is_id_name,
    is_index_name,
)
from graphwalks.io.tables.layout import ASKED_FOR, ONE_WAY_FLAGS, TWO_WAY_FLAGS, Decision, Layout
from graphwalks.io.weights import UNWEIGHTED_REMEDY, choose_weight

_FIT_EVENTS_REMEDY = suggest_function("fit_events", "if it is a log of events, use {}")
_FIT_REMEDY = suggest_function("fit", "if it holds sequences, use {}")
_TRANSPOSE_REMEDY = Remedy("if each column is an edge, save the transpose")
_COLUMNS_REMEDY = suggest_options("name the endpoint columns with {}", columns=...)
# Punctuation remaining on the tail or head after splitting rows such as (1, 2), 1: 2 or 1,2;
_PUNCTUATED_ENDPOINTS = re.compile(r"[(\[][^)\]]*|.+:"), re.compile(r".+[;,]")
_MAX_SUGGESTIONS = 4
_MIN_CONSECUTIVE_IDS = 10  # With fewer ids, consecutive numbering is likely to be coincidental.
_DIRECTION_WORDS = DIRECTION_KEYWORDS | dict.fromkeys(ONE_WAY_FLAGS, True)
_DIRECTION_WORDS |= dict.fromkeys((*TWO_WAY_FLAGS, "both"), False)
_MIN_INDEX_ROWS = 10  # Fewer rows are often in increasing order by coincidence.


def apply_endpoint_option(layout: Layout) -> Decision | None:
    if layout.width < 2:
        remedy = suggest_options("specify the delimiter with {}", delimiter=...)
        raise layout.table.make_ambiguity_error("there is only one column", _FIT_REMEDY, remedy)
    if layout.context.columns is None:
        return None
    tail, head = (_resolve_column(layout, key, "columns") for key in layout.context.columns)
    if tail == head:
        raise layout.context.make_error("one column cannot be both endpoints of the edges")
    named = layout.named_endpoints
    return Decision(
        named if named and named[:2] == (tail, head) else EndpointColumns(tail, head), ASKED_FOR
    )


def match_endpoint_names(layout: Layout) -> Decision | None:
    """Recognize a pair such as from and to, or the only pair such as node1 and node2."""
    if endpoints := layout.named_endpoints:
        return Decision(endpoints, f"the columns are named {layout.format_columns(*endpoints[:2])}")
    stems = list(map(get_name_stem, layout.header))
    if stems[2:] and stems.count(stems[1]) == 2 and stems[1] == stems[2] != "#":
        tails, heads = layout.columns[1:3]
        first_values = set(layout.columns[0])
        is_other_column = first_values.isdisjoint(tails) or len(first_values) == len(tails)
        if is_other_column and not set(tails).isdisjoint(heads):
            return _decide_endpoints(layout, 1, 2)
    return None


def reject_index_column(layout: Layout) -> None:
    """Raise if column 3 may be an endpoint, as column 1 or 2 is an index or a connector."""
    first, second, third, fourth = [*layout.columns, [], []][:4]
    if not third or layout.context.weight not in ("auto", "weight", None):
        return
    if layout.width > 4 or (fourth and not are_numbers(fourth)):
        return
    if layout.header and (is_index_name(layout.header[0]) or not are_numbers(first)):
        return
    for number, nodes, other in ((1, first, second), (2, second, first)):
        if all(map(is_count, nodes + third)):
            is_connector = len(set(other)) == 1 < len(other) and not is_count(other[0])
            is_endpoint = is_connector or (number == 2 and _may_be_row_index(layout))
        else:
            shares_nodes = not (set(nodes).isdisjoint(third) or are_numbers(third))
            is_endpoint = shares_nodes and set(nodes).isdisjoint(other)
        if is_endpoint:
            options: dict[str, object] = {"weight": 4} if fourth and not layout.header else {}
            options |= {"directed": True} if set(other) <= {">", "->", "-->", "→"} else {}
            default_remedy = suggest_options("if the first two are, {}", columns=(1, 2))
            raise layout.table.make_ambiguity_error(
                "the third column may be an endpoint",
                suggest_options("if it is, pass {}", columns=(number, 3), **options),
                default_remedy if are_numbers(third) else _FIT_REMEDY,
            )


def check_first_columns(layout: Layout) -> Decision:
    """Take the first two columns after any index, unless they hold something other than nodes."""
    context, names, make_error = layout.context, layout.header, layout.table.make_ambiguity_error
    first = int(len(names) > 2 and is_index_name(names[0]))
    if first and len(names) == 3:  # A stacked or melted matrix has its row labels in the index.
        labels, _, values = layout.columns
        is_repeated = len(set(labels)) < len(labels) and not are_numbers(labels)
        first = int(not (are_measurements(values) or (is_repeated and are_numbers(values))))
    tails, heads, third = [*layout.columns[first:], []][:3]
    for pattern, cells in zip(_PUNCTUATED_ENDPOINTS, (tails, heads), strict=True):
        if cells and not context.metadata and all(map(pattern.fullmatch, cells)):
            cause = f"every name in a column has punctuation, as {format_value(cells[0])} does"
            raise make_error(cause, "remove it from the file")
    if context.format == "edgelist":
        return _decide_endpoints(layout, first, first + 1)
    if any(" > " in cell or cell in (">", "->") or cell.count(">") > 1 for cell in tails + heads):
        raise make_error("states are joined by '>', so these are not edges", _FIT_REMEDY)
    stems = list(map(get_name_stem, names))
    if names and stems.count(stems[first + 1]) > 2 + are_numbers(third) * (stems[0] == stems[1]):
        raise make_error("the columns are numbered like time steps", _FIT_REMEDY, _COLUMNS_REMEDY)
    if are_dates(tails) or are_dates(heads) or are_measurements(tails + heads):
        if len(pairs := find_related_columns(names, layout.columns)) == 1:
            return _decide_endpoints(layout, *pairs[0])
        raise make_error(
            "the first columns hold dates or amounts, not nodes",
            *_suggest_column_pairs(layout, pairs) or [_COLUMNS_REMEDY],
            _FIT_EVENTS_REMEDY,
            "if it is a matrix, put its labels in the first column",
        )
    is_rectangular = {len(row.cells) for row in layout.table.sample} == {layout.width}
    if is_rectangular and third and not names and context.weight == "auto":
        text = "if the first two are the endpoints, pass {}"
        if not any(map(is_number, third)):
            remedy = suggest_options(text, weight=None)
            raise make_error("the third column holds no weights", remedy, _FIT_REMEDY)
        if layout.width > MAX_HEADERLESS_WIDTH:
            cause = f"there are {layout.width} columns and no header"
            is_wide = len(tails) in (2, 3)
            remedy = suggest_options(text, columns=(1, 2))
            raise make_error(cause, _TRANSPOSE_REMEDY if is_wide else remedy, _FIT_REMEDY)
    return _decide_endpoints(layout, first, first + 1)


def apply_weight_option(layout: Layout) -> Decision | None:
    key = layout.context.weight
    if key in ("auto", "weight"):
        return None
    column = None if key is None else _resolve_column(layout, key, "weight")
    if column in layout["endpoints"][:2]:
        raise layout.context.make_error(f"the weight, {format_value(key)}, is an endpoint column")
    return Decision(column, ASKED_FOR)


def read_weight_declaration(layout: Layout) -> Decision | None:
    weighting = layout.konect_header[1]
    if weighting == "dynamic" and layout.context.weight == "auto":
        cause = "the lines of this KONECT file add and remove edges"
        raise layout.table.make_ambiguity_error(cause, UNWEIGHTED_REMEDY)
    return Decision(None, "the header says so") if weighting == "unweighted" else None


def match_weight_name(layout: Layout) -> Decision | None:
    columns = {layout.header[i]: i for i in reversed(layout.other_columns) if layout.header}
    name = choose_weight(layout.context, reversed(columns))
    return Decision(columns[name], f"a column is named {format_value(name)}") if name else None


def check_unused_columns(layout: Layout) -> Decision:
    """Take an unnamed third column; raise if a named one is unused and could be the weight."""
    names, columns, make_error = layout.header, layout.columns, layout.table.make_ambiguity_error
    third = 2 + (names[:1] == [""] and 0 in layout.other_columns)  # Skip an unnamed index column.
    if (
        not names
        or names == ["", "", "0"]
        or are_numbers(names)
        or are_default_names(names[third - 2 :])
    ):
        if third not in layout.other_columns or (names and not are_numbers(columns[third])):
            return Decision(None, "there is no third column")
        if layout.context.weight == "auto" and _are_timestamps(columns[third]):
            remedy = suggest_options("if they are weights, {}", weight=third + 1)
            raise make_error("the third column looks like times", UNWEIGHTED_REMEDY, remedy)
        if layout.width > third + 1:
            layout.context.add_note("The columns after the third were ignored")
        return Decision(third, "the third column has no name")
    unused = [i for i in layout.other_columns if i not in layout.flag_columns.values()]
    has_index = columns[0][2:] and all(map(is_count, columns[0])) and _is_increasing(columns[0])
    numeric = [i for i in unused if _may_be_weight(names[i], columns[i]) and (i or not has_index)]
    candidates = [i for i in numeric if not is_attribute_name(names[i])]
    remedies = [
        suggest_options("{}" if rank else "to weight the edges, pass {}", weight=names[i])
        for rank, i in enumerate((candidates or numeric)[:_MAX_SUGGESTIONS])
    ]
    if candidates and layout.context.weight == "auto":
        cause = f"the weights may be in {format_items([names[i] for i in candidates])}"
        remedies.append(UNWEIGHTED_REMEDY)
        if len(layout.table.sample) == layout.width:
            remedies.append(suggest_options("for a matrix, pass {}", format="matrix"))
        raise make_error(cause, *remedies)
    return Decision(None, "no column was taken as the weight", tuple(remedies))


def apply_bipartite_option(layout: Layout) -> Decision | None:
    is_bipartite = layout.context.bipartite
    return None if is_bipartite is None else Decision(bool(is_bipartite), ASKED_FOR)


def match_node_names(layout: Layout) -> Decision | None:
    if structure := layout.konect_header[0]:
        return Decision(structure == "bip", "the header says so")
    stems = list(map(get_name_stem, layout.endpoint_names))
    if layout["endpoints"] == layout.named_endpoints or (stems and stems[0] == stems[1]):
        return Decision(False, "the endpoint columns are named as a pair")
    return None


def check_shared_ids(layout: Layout) -> Decision:
    """Decide for one node set, or raise. Shared names imply one; shared integers do not."""
    context, edges, names = layout.context, layout.edges, layout.endpoint_names
    has_integer_ids, weighted = isinstance(edges.labels[0], int), edges.weights is not None
    if context.format == "edgelist" and not (names and has_integer_ids):
        return Decision(False, "the format has one kind of node")
    if not names and has_integer_ids and _span_all_ids(layout):
        return Decision(False, "the ids of the two columns are not numbered independently")
    masks = np.zeros((2, len(edges.labels)), bool)
    masks[0, edges.tails] = masks[1, edges.heads] = True
    shared_count = int(np.count_nonzero(masks.all(axis=0)))
    has_loops = has_integer_ids and bool((edges.tails == edges.heads).any())
    if not names:
        rows = [tuple(row.cells) for row in layout.table.sample]
        is_log = not (shared_count or are_numbers(rows[0][-1:])) and 1 < len(set(rows)) < len(rows)
        is_ambiguous = is_log or (has_loops and _are_numbered_independently(edges.labels, masks))
        is_ambiguous = is_ambiguous and not layout.table.comments
    elif shared_count and has_integer_ids:
        # In a unipartite graph, self-loops are rare and most nodes occur in both columns.
        is_ambiguous = has_loops or any(map(is_id_name, names)) or 3 * shared_count < masks.shape[1]
        is_ambiguous = is_ambiguous and not (weighted and masks.all())
    else:
        is_ambiguous = not shared_count
    columns = f"the columns {layout.format_columns(*layout['endpoints'][:2])}"
    remedy = suggest_options("if they are two kinds of node, pass {}", bipartite=True)
    # Disjoint ids give the same walk either way, so they matter only as a sign of other endpoints
    # or of an event log.
    is_edge_list = not shared_count and (weighted or context.format == "edgelist")
    pairs = find_related_columns(layout.header, layout.columns) if is_ambiguous else []
    is_edge_list &= not any(len({*pair} & {*layout["endpoints"][:2]}) == 1 for pair in pairs)
    if is_ambiguous and context.columns is None and not is_edge_list:
        raise layout.table.make_ambiguity_error(
            f"{columns} {'may hold different kinds of id' if shared_count else 'share no name'}",
            *_suggest_column_pairs(layout, [p for p in pairs if p != layout["endpoints"][:2]]),
            remedy,
            suggest_options("if they are one kind, {}", bipartite=False),
            _FIT_EVENTS_REMEDY,
        )
    remedies = (remedy,) if is_ambiguous or (names and has_integer_ids) else ()
    return Decision(False, f"{columns} were taken as one kind of node", remedies)


def read_direction_column(layout: Layout) -> Decision | None:
    """Return the mask of one-way rows, from Gephi's Type column or a flag such as oneway."""
    for name, column in layout.flag_columns.items():
        texts, codes = layout.get_flag(name)
        if name in (*ONE_WAY_FLAGS, *TWO_WAY_FLAGS):
            flags = (BOOLEAN_VALUES.get(text or "0") for text in texts)
            values = [flag if flag is None else flag == (name in ONE_WAY_FLAGS) for flag in flags]
        elif name in ("type", "direction"):
            # An empty cell, as in an appended row, takes the value that all others have.
            default = max(texts) if len(set(texts)) == 2 else ""
            values = [_DIRECTION_WORDS.get(re.sub(r"[\W_]", "", t or default)) for t in texts]
        else:
            continue
        subject = f"the column {layout.format_columns(column)}"
        if texts and None not in values:
            return Decision(np.array(values)[codes], f"{subject} says so")
        is_declaration = set(values) != {None} or name not in ("type", "direction")
        is_declaration |= name == "direction" and not "".join(texts).isalpha()
        if texts and is_declaration and layout.context.directed is None:
            cause = f"{subject} may give each row's direction, but not all its values are known"
            raise layout.table.make_ambiguity_error(cause, *DIRECTION_REMEDIES)
    return None


def read_direction_declaration(layout: Layout) -> Decision | None:
    if hint := parse_direction_comments(layout.context, layout.comments):
        return Decision(hint.directed, hint.reason)
    declared = layout.context.metadata.get("directed")
    return None if declared is None else Decision(is_true(declared), "the file says so")


def match_direction_names(layout: Layout) -> Decision | None:
    if "osmid" in layout.header:
        return Decision(True, "OSMnx lists a two-way street in both directions")
    tail, head, implies_direction = layout["endpoints"]
    evidence = f"the columns are named {layout.format_columns(tail, head)}"
    return Decision(True, evidence) if implies_direction else None


def _span_all_ids(layout: Layout) -> bool:
    """Return whether the sample rules out `_are_numbered_independently`, which reads every row."""
    columns = [layout.columns[i] for i in layout["endpoints"][:2]]
    maxima = (max(map(int, filter(is_count, cells)), default=0) for cells in columns)
    is_numeric = is_number(layout.table.sample[0].cells[-1])
    return is_numeric and min(maxima) >= 0.9 * len(layout.edges.labels)


def _are_numbered_independently(labels: list[int], masks: np.ndarray) -> bool:
    """Return whether each side's ids are consecutive from 0 or 1, with clearly different counts."""
    min_count, max_count = sorted(masks.sum(axis=1))
    ids = ([labels[i] for i in np.flatnonzero(mask)] for mask in masks)
    complete = (min(side) in (0, 1) and max(side) - min(side) < len(side) for side in ids)
    return _MIN_CONSECUTIVE_IDS <= min_count < 0.9 * max_count and all(complete)


def _suggest_column_pairs(layout: Layout, pairs: list[tuple[int, int]]) -> list[Remedy]:
    keys = (tuple(map(layout.get_column_key, pair)) for pair in pairs[:2])
    return [suggest_options("if they are the endpoints, pass {}", columns=key) for key in keys]


def _decide_endpoints(layout: Layout, tail: int, head: int) -> Decision:
    remedies = (suggest_options("{} names others", columns=...),) if layout.header[2:] else ()
    evidence = f"the endpoints are the columns {layout.format_columns(tail, head)}"
    return Decision(EndpointColumns(tail, head), evidence, remedies)


def _resolve_column(layout: Layout, key: object, option: str) -> int:
    header, names = layout.header, [name.casefold() for name in layout.header]
    if isinstance(key, str) and key.casefold() in names:
        return header.index(key) if key in header else names.index(key.casefold())
    if is_count(str(key)) and 1 <= int(str(key)) <= layout.width:
        return int(str(key)) - 1
    available = format_items(header, 20) if header else f"numbered 1 to {layout.width}"
    cause = f"there is no column {format_value(key)}, as they are {available}"
    raise layout.context.make_error(cause, Remedy("correct {}", {option: ...}))


def _may_be_row_index(layout: Layout) -> bool:
    """Return whether column 1 identifies the rows, while columns 2 and 3 could hold the nodes."""
    rows = dict.fromkeys(tuple(row.cells[:3]) for row in layout.table.sample if row.cells[2:])
    if len(rows) < 3 or not all(is_count(cells[0]) for cells in rows):
        return False
    first, second, third = map(set, zip(*rows, strict=True))
    shared_count = len(second & third)
    # In a weighted path or cycle too, no node is the tail of two rows.
    is_path = len(second) == len(rows) and len(first & second) > shared_count
    if len(first) < len(rows) or (is_path and any(cells[0] != cells[1] for cells in rows)):
        return False
    if _is_increasing([cells[0] for cells in rows]):
        return shared_count > 0 or len(rows) >= _MIN_INDEX_ROWS
    return 2 * shared_count >= len(third)


def _is_increasing(counts: list[str]) -> bool:
    return all(first < second for first, second in pairwise(map(int, counts)))


def _may_be_weight(name: str, cells: list[str]) -> bool:
    """Return whether a column is Boolean, or nonnegative and neither an id nor a time."""
    if cells and all(cell.casefold() in BOOLEAN_VALUES for cell in cells):
        return not (is_id_name(name) or is_index_name(name))
    numbers = list(filter(is_number, cells))  # A few may be missing, as "NA".
    if 2 * len(numbers) <= len(cells) or any(cell[0] in "-−" for cell in numbers):
        return False
    return not (is_id_name(name) or is_index_name(name) or are_times(numbers))


def _are_timestamps(cells: list[str]) -> bool:
    """Return whether `cells` are Unix timestamps or a long nondecreasing run of large integers."""
    integers = [cell.partition(".")[0] for cell in cells]
    if not (cells and all(map(is_count, integers))):
        return False
    values = list(map(int, integers))
    is_increasing = (
        len(values) > 100 and values == sorted(values) and values[-1] > max(values[0], 1e5)
    )
    return is_increasing or are_unix_times(min(values), max(values))
