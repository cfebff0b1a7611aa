"""Matrices of probabilities, percentages, counts or rates, with or without labels."""

import re
from collections import Counter
from collections.abc import Hashable
from itertools import product
from typing import Any

import numpy as np
import scipy.sparse as sp

from graphwalks.core.conversion.matrices import convert_matrix_to_arcs
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import InputError, Remedy, suggest_function, suggest_options
from graphwalks.core.formatting import format_items, format_value
from graphwalks.core.states import States
from graphwalks.io.edge_arrays import EdgeArrays, build_bipartite_edge_arrays
from graphwalks.io.label_serialization import (
    infer_label_types,
    normalize_integer_strings,
    parse_cell_label,
)
from graphwalks.io.matrix_entries import BIPARTITE_REMEDY, interpret_matrix_entries
from graphwalks.io.numbers import parse_numbers
from graphwalks.io.read_context import ReadContext
from graphwalks.io.tables.columns import are_default_names
from graphwalks.io.tables.delimited import DelimitedTable
from graphwalks.io.tables.headers import is_total_label
from graphwalks.io.tables.matrix_labels import (
    ZERO_PLACEHOLDERS,
    detect_label_axes,
    find_remark_columns,
    is_entry,
    strip_affixes,
)
from graphwalks.io.tables.tokenizer import Row
from graphwalks.io.weights import check_weights, select_entry_weights

_LINES_REMEDY = suggest_options("if the file holds several tables, choose one with {}", lines=...)
_TRANSPOSED_CORNER = re.compile(r"(?:to|target|dest\w*|next) *\\ *\w+", re.I)
_MAX_UNMATCHED_LABELS = 100


def read_matrix(table: DelimitedTable) -> EdgeArrays:
    context, first_cells = table.context, table.sample[0].cells

    def is_prose(cells: list[str], has_blank_separator: bool = False) -> bool:
        return not any(cell and is_entry(cell) for cell in cells) and cells[0] not in first_cells

    table.drop_footer(is_prose)
    rows = list(table.iter_rows())
    second_cells = rows[1].cells if rows[1:] else first_cells
    # Drop a second row that holds pandas' index name or underlines the header.
    is_underline = not second_cells[0] and ZERO_PLACEHOLDERS.issuperset(second_cells)
    is_index_name = len(second_cells) == 1 and is_prose(second_cells)
    if is_index_name or (is_underline and not is_entry(first_cells[-1])):
        del rows[1]
    cells = [row.cells for row in rows]
    has_header, has_row_labels = detect_label_axes(cells, len(rows), context.header)
    if has_header and (remarks := find_remark_columns(cells)):
        names = format_items([cells[0][i] for i in remarks])
        context.add_note(f"The text under {names} was left out")
        rows = [Row(n, [c for i, c in enumerate(row) if i not in remarks]) for n, row in rows]
    header = rows.pop(0).cells if has_header else None
    if not rows:
        raise context.make_error("the matrix has no rows of numbers")
    if header and _TRANSPOSED_CORNER.fullmatch(header[0]) and not context.transpose:
        cause = f"the corner cell {format_value(header[0])} says that the columns are the sources"
        raise table.make_ambiguity_error(cause, suggest_options(transpose=True), "correct it")
    entries = _parse_entries(table, rows, has_row_labels)
    row_names = [parse_cell_label(row.cells[0]) for row in rows] if has_row_labels else None
    column_names = _get_column_names(context, header, rows, has_row_labels)
    _require_one_table(context, row_names, rows)
    entries.resize((len(rows), max(entries.shape[1], len(column_names or ()))))
    entries, row_names, column_names = _drop_totals(context, entries, row_names, column_names)
    if context.bipartite:
        coo = entries.tocoo()
        weights = check_weights(context, coo.data, lambda i: rows[coo.row[i]].line)
        weights = weights if select_entry_weights(context) else (weights > 0).astype(float)
        left = infer_label_types(row_names) if row_names else range(coo.shape[0])
        right = infer_label_types(column_names) if column_names else range(coo.shape[1])
        return build_bipartite_edge_arrays(context, (left, right), coo.row, coo.col, weights)
    if row_names and column_names and not _are_placeholders(row_names, column_names):
        labels, arcs = _align_labels(context, entries, row_names, column_names)
    else:
        labels, arcs = _label_by_position(context, entries, rows, row_names or column_names)
    lines = [] if context.transpose else [row.line for row in rows[: entries.shape[0]]]
    return interpret_matrix_entries(context, labels, arcs, lines)


def _parse_entries(table: DelimitedTable, rows: list[Row], has_row_labels: bool) -> sp.csr_array:
    context, skipped = table.context, ZERO_PLACEHOLDERS | {"0", "0.0"}
    texts, columns, row_offsets = list[str](), list[int](), [0]
    for index, row in enumerate(rows):
        cells = row.cells[has_row_labels:]
        if cells[index : index + 1] in (["NA"], ["NaN"], ["nan"]):  # An undefined diagonal.
            cells[index] = ""
        nonzero_columns = [i for i, cell in enumerate(cells) if cell not in skipped]
        columns += nonzero_columns
        texts += map(cells.__getitem__, nonzero_columns)
        row_offsets.append(len(texts))

    def make_error(cell: str, reason: str, *remedies: Remedy) -> Exception:
        row = next(row for row in rows if cell in row.cells[has_row_labels:])
        if not any(text and is_entry(text) for text in row.cells):
            remedies += (_LINES_REMEDY,)
        return context.make_error(f"{format_value(cell)} {reason}", *remedies, line=row.line)

    values = parse_numbers(texts, context.decimal, table.delimiter, make_error)
    column_count = max(len(row.cells) for row in rows) - has_row_labels
    return sp.csr_array((values, columns, row_offsets), shape=(len(rows), max(column_count, 1)))


def _get_column_names(
    context: ReadContext, header: list[str] | None, rows: list[Row], has_row_labels: bool
) -> list[str] | None:
    line, cells = max(rows, key=lambda row: len(row.cells))
    column_count = max(len(cells) - has_row_labels, 1)
    if context.states is not None:
        names = list(map(str, States(context.states)))
    elif header is None:
        return None
    else:
        lacks_corner_cell = not has_row_labels or (header[0] and len(header) == column_count)
        names = list(map(parse_cell_label, header if lacks_corner_cell else header[1:]))
    if len(names) < column_count:
        cause = f"this row has {column_count} entries for {len(names)} column names"
        raise context.make_error(cause, line=line)
    name, count = Counter(names).most_common(1)[0]
    if "" in names or count > 1:
        repeated = f"the column {format_value(name)} is repeated"
        cause = "a column has no name" if "" in names else repeated
        raise context.make_error(cause, _LINES_REMEDY, line=rows[0].line - 1)
    return names


def _require_one_table(context: ReadContext, names: list[str] | None, rows: list[Row]) -> None:
    lines: dict[str, int] = {}
    for name, (line, _) in zip(names or (), rows, strict=False):
        if not name:
            raise context.make_error("this row has no name", _LINES_REMEDY, line=line)
        if name in lines:
            cause = f"the row {format_value(name)} is on line {lines[name]} too, as in two tables"
            remedy = suggest_options("choose one, as with {}", lines=(1, max(lines.values())))
            raise context.make_error(cause, remedy, line=line)
        lines[name] = line


def _drop_totals(
    context: ReadContext, entries: sp.csr_array, rows: list[str] | None, columns: list[str] | None
) -> tuple[sp.csr_array, list[str] | None, list[str] | None]:
    """Drop a last row or column of totals, which would otherwise become a state."""

    def drop_last_total(matrix: Any, names: list[str] | None, axis_name: str) -> tuple[Any, Any]:
        if not (names and names[1:] and (is_total_label(names[-1]) or names[-1] in ("n", "N"))):
            return matrix, names
        sums, last = matrix[:-1].sum(axis=0), matrix[-1:].toarray()[0]
        # "All" or "N" may be a state, so require it to match the sums, within 2% for rounding.
        # A normalized crosstab has a margin on one axis only, which is a mean instead.
        may_be_state = names[-1].casefold() in ("all", "n")
        may_be_state &= not (is_single_margin and names[-1] == "All")
        if may_be_state and not np.allclose(sums, last, rtol=0.02, atol=0):
            return matrix, names
        context.add_note(f"The {axis_name} of totals, {format_value(names[-1])}, was left out")
        return matrix[:-1], names[:-1]

    is_single_margin = rows and columns and [*rows, *columns].count("All") == 1
    entries, rows = drop_last_total(entries, rows, "row")
    if columns and len(columns) == entries.shape[1]:
        transposed, columns = drop_last_total(entries.T.tocsr(), columns, "column")
        entries = transposed.T.tocsr()
    return entries, rows, columns


def _are_placeholders(rows: list[str], columns: list[str]) -> bool:
    """Return whether the `columns` have default names, such as V1, which match none of the rows."""
    return are_default_names(columns) and set(rows).isdisjoint(columns)


def _label_by_position(
    context: ReadContext, entries: sp.csr_array, rows: list[Row], names: list[str] | None
) -> tuple[States, Arcs]:
    row_count, column_count = entries.shape
    omits_last_rows = context.states is not None and row_count < column_count == len(names or ())
    has_short_rows = any(len(row.cells) < len(rows[0].cells) for row in rows)
    omits_last_columns = has_short_rows and column_count < row_count < 2 * column_count
    size = max(row_count, column_count)
    is_complete = row_count == column_count or omits_last_rows or omits_last_columns
    if not is_complete or (names and len(names) != size):
        text = "if the last states have no row, name all the columns with {}"
        remedies = [suggest_options(text, states=...)]
        if row_count > column_count:
            edge_remedy = suggest_options("for edges, pass {}", format="edgelist")
            fit_remedy = suggest_function("fit", "for sequences, use {}")
            remedies = [_LINES_REMEDY, edge_remedy, fit_remedy]
        cause = f"the matrix has {row_count:,} rows and {column_count:,} columns"
        raise context.make_error(cause, *remedies, BIPARTITE_REMEDY, line=rows[0].line)
    entries.resize((size, size))
    labels = States(range(size) if names is None else _convert_labels(context, names))
    return labels, Arcs.from_sparse(entries.T if context.transpose else entries)


def _align_labels(
    context: ReadContext, entries: sp.csr_array, row_names: list[str], column_names: list[str]
) -> tuple[States, Arcs]:
    row_count = len(row_names)
    row_names, matched_names = strip_affixes(row_names, column_names)
    matched_names = _match_letter_case(row_names, matched_names)
    if matched_names != column_names:
        context.add_note(f"The columns were taken as the states {format_items(matched_names)}")
    all_labels = _convert_labels(context, [*row_names, *matched_names])
    tails, heads, cells = all_labels[:row_count], all_labels[row_count:], entries.tocoo()
    if context.transpose:
        tails, heads, cells = heads, tails, cells.T
    # Reuse the label alignment of convert_matrix_to_arcs, on a matrix without entries for speed.
    empty: dict[Hashable, dict] = {tail: {} for tail in tails}
    empty[tails[0]] = dict.fromkeys(heads, 0)
    try:
        labels, _, notes = convert_matrix_to_arcs(empty, None)
    except InputError as error:
        remedies = [BIPARTITE_REMEDY] if set(tails).isdisjoint(heads) else []
        if set(tails) != set(heads) and len(tails) == len(heads) and context.states is None:
            text = "if the columns are in the order of the rows, pass {}"
            remedies.insert(0, suggest_options(text, states=all_labels[:row_count]))
        raise context.add_location(error, *remedies) from None
    if context.states is None:
        _reject_renamed_state(context, all_labels[:row_count], all_labels[row_count:])
    coordinates = cells.row, labels.get_indices(heads)[cells.col]
    arcs = Arcs.from_sparse(sp.coo_array((cells.data, coordinates), (len(labels), len(labels))))
    context.attributes |= notes
    for key, side in (("only_rows", "row but no column"), ("only_columns", "column but no row")):
        if key in notes:
            context.add_note(f"There is a {side} for {format_items(notes[key])}")
    return labels, arcs


def _reject_renamed_state(context: ReadContext, rows: list[Any], columns: list[Any]) -> None:
    """Raise if a row without a column may be the same state as a column without a row."""
    row_set, column_set = set(rows), set(columns)
    only_rows = [row for row in rows if row not in column_set][:_MAX_UNMATCHED_LABELS]
    only_columns = [column for column in columns if column not in row_set][:_MAX_UNMATCHED_LABELS]
    is_aligned = all(a == b for a, b in zip(rows, columns, strict=False) if a in column_set)
    for row, column in product(only_rows, only_columns):
        is_abbreviation = str(column).startswith(str(row)) or str(row).startswith(str(column))
        has_same_index = is_aligned and rows.index(row) == columns.index(column)
        if has_same_index or (is_abbreviation and isinstance(row, str)):
            renamed = [row if name == column else name for name in columns]
            raise context.make_error(
                f"the row {format_value(row)} has no column, and {format_value(column)} no row",
                suggest_options("if they are one state, pass {}", states=renamed),
                suggest_options("if they are two, {}", states=columns),
            )


def _match_letter_case(rows: list[str], columns: list[str]) -> list[str]:
    """Match an all-uppercase or all-lowercase header to the letter case of the row labels."""
    for fold_case in (str.upper, str.lower):
        name_by_folded = {fold_case(name): name for name in rows}
        restored = [name_by_folded.get(name, name) for name in columns]
        is_uniform = list(map(fold_case, columns)) == columns and len(name_by_folded) == len(rows)
        if is_uniform and sum(map(str.__ne__, restored, columns, strict=True)) > 1:
            return restored
    return columns


def _convert_labels(context: ReadContext, names: list[str]) -> list[Hashable]:
    state_by_text = {str(state): state for state in context.states or ()}
    if state_by_text:
        return [state_by_text.get(name, name) for name in names]
    return infer_label_types(normalize_integer_strings(names, force=True))
