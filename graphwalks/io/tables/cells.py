"""Conversion of a table to a DataFrame of strings, for event logs and sequences."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from graphwalks.core.errors import TooLargeError, suggest_options
from graphwalks.io.label_serialization import parse_cell_label, parse_cell_labels
from graphwalks.io.read_context import ReadContext
from graphwalks.io.tables.delimited import (
    DelimitedTable,
    StringEncoder,
    open_table,
    select_table_lines,
)
from graphwalks.io.tables.headers import drop_titles, find_commented_header, pop_header
from graphwalks.io.tables.tokenizer import SPACE
from graphwalks.io.tables.workbook import MAX_CELLS

_EMPTY_LAST_CELLS = re.compile(r"(?<![,;])[,;]++ *+$", re.M)
_NO_DELIMITER = "\x1f"


def open_log_table(context: ReadContext, text: str) -> DelimitedTable:
    """Open a log. Whitespace delimits columns only if all rows have the same token count."""
    text = select_table_lines(context, text)
    table = open_table(context, text, is_log=True)
    if table.delimiter != SPACE or context.delimiter:
        return table
    rows = [row.cells for row in table.sample]
    # Rows before the last blank line among the first five may be titles.
    lines = [row.line for row in table.sample[:5]]
    gaps = (i for i in range(1, len(lines)) if lines[i] > lines[i - 1] + 1)
    is_rectangular = {len(cells) for cells in rows[max(gaps, default=0) :]} == {table.width} != {1}
    has_path_separator = any(cell in (">", "->") for cells in rows for cell in cells)
    is_csv = context.source.extension == "csv" or all(row[-1][-1] in ",;" for row in rows)
    if is_rectangular and not (has_path_separator or is_csv):
        return table
    context.notes.clear()
    return DelimitedTable(context, _EMPTY_LAST_CELLS.sub("", text), _NO_DELIMITER, is_log=True)


def build_text_frame(table: DelimitedTable, header: bool) -> pd.DataFrame:
    if not table.sample:
        raise table.context.make_error("there is no data")
    names: list[str] = []
    if header:
        drop_titles(table)
        names = find_commented_header(table) or pop_header(table)
        names[0] = names[0].lstrip("#%") or names[0]
    lines, cells = _load_cells(table, len(names))
    nonempty_mask = cells != ""
    if names and nonempty_mask[:, len(names) :].any():
        long_rows = (row for row in table.iter_rows() if len(row.cells) > len(names))
        remedy = suggest_options("if there is no header, pass {}", header=False)
        raise table.make_width_error(next(long_rows, table.sample[0]), len(names), remedy)
    names += [""] * (cells.shape[1] - len(names))
    rows = nonempty_mask.any(axis=1)
    columns = np.flatnonzero(nonempty_mask.any(axis=0) | (np.array(names) != ""))
    names, counts = [parse_cell_label(names[i]) or str(i + 1) for i in columns], Counter[str]()
    for i, name in enumerate(names):
        counts[name] += 1
        names[i] += f" ({counts[name]})" * (counts[name] > 1)
    frame = pd.DataFrame(cells[rows][:, columns], pd.Index(lines[rows], name="line"), names, object)
    return _restore_blank_cells(frame) if len(columns) == 1 and len(frame) else frame


def _restore_blank_cells(column: pd.DataFrame) -> pd.DataFrame:
    """Reinsert the empty cells of a single-column table, which are saved as blank lines."""
    lines = column.index.to_numpy()
    # Doubled line endings make every second line blank.
    step = 2 if len(lines) > 3 and not (np.diff(lines) % 2).any() else 1
    return column.reindex(pd.RangeIndex(lines[0], lines[-1] + 1, step, name="line"), fill_value="")


def _load_cells(table: DelimitedTable, header_width: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's line number, and the cells padded to the widest row or the header."""
    lines = table.first_line + np.arange(table.get_body().rstrip("\n").count("\n") + 1)
    _check_cell_limit(table, len(lines), max(header_width, len(table.sample[0].cells)))
    encoder = StringEncoder()
    codes = table.load_array(np.int32, encoder.__getitem__)
    if codes is not None and codes.shape == (max(header_width, table.width), len(lines)):
        codes = codes.T
    else:  # Ragged rows, blank lines or multiline cells.
        numbers, rows = zip(*table.iter_rows(), strict=True)
        lines, width = np.array(numbers), max(map(len, rows))
        _check_cell_limit(table, len(rows), max(header_width, width))
        codes = np.array([[encoder[c] for c in row + [""] * (width - len(row))] for row in rows])
    cells = np.array(parse_cell_labels(list(encoder)), object)[codes]
    padding = (0, 0), (0, max(header_width - cells.shape[1], 0))
    return lines, np.pad(cells, padding, constant_values="")


def _check_cell_limit(table: DelimitedTable, row_count: int, width: int) -> None:
    if row_count * width > MAX_CELLS + len(table.get_body()):
        cause = f"padding {row_count:,} rows to {width:,} cells exceeds the limit of {MAX_CELLS:,}"
        raise TooLargeError(f"{table.context.source.name}: {cause}", "write one event to a row")
