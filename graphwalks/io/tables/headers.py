"""Detection of non-data rows: titles, headers, totals and footnotes."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from graphwalks.core.errors import suggest_options
from graphwalks.core.formatting import format_count, format_items, format_value
from graphwalks.io.numbers import is_number
from graphwalks.io.tables.columns import (
    are_dates,
    are_numbers,
    find_named_endpoints,
    get_name_stem,
    is_standard_header,
)
from graphwalks.io.tables.delimited import MAX_NON_DATA_ROWS, DelimitedTable
from graphwalks.io.tables.tokenizer import SPACE, Row

_TOTAL = re.compile(r"(?:grand |row |col(?:umn)? )?(?:totals?|sums?|all)(?: rows?)?:?", re.I)
_MAX_NAME_LENGTH = 20  # In whitespace-delimited text, a longer single token is a title.


def get_columns(rows: Sequence[Row]) -> list[list[str]]:
    """Return the nonempty cells of each column."""
    return [list(filter(None, cells)) for cells in zip_longest(*(row.cells for row in rows))]


def has_header_cell(cells: Sequence[str], columns: Sequence[Sequence[str]]) -> bool:
    """Return whether some cell is text above a column of numbers or dates, indicating a header."""
    return any(
        (are_numbers(below) or are_dates(below)) and not (is_number(cell) or are_dates([cell]))
        for cell, below in zip(cells, columns, strict=False)
        if cell
    )


def drop_titles(table: DelimitedTable) -> list[str]:
    """Drop and return the title lines above the table."""
    rows = range(min(len(table.sample) - 1, MAX_NON_DATA_ROWS))
    count = next((i for i in rows if not _is_title(table, i)), len(rows) % MAX_NON_DATA_ROWS)
    titles = [SPACE.join(row.cells) for row in table.sample[:count]]
    if titles:
        size = format_count(count, "line")
        table.context.add_note(f"The title, {format_value(titles[0])}, was skipped ({size})")
        table.drop_rows(count)
    return titles


def pop_header(table: DelimitedTable) -> list[str]:
    """Drop the first row and any underline row of dashes, and return the column names."""
    names, *below = (row.cells for row in table.sample[:3])
    table.drop_rows(1 + (len(below) > 1 and not "".join(below[0]).strip("-=:+")))
    first_cells = [row.cells[0] for row in table.sample]
    # R's write.table omits the header cell of the row-name column.
    omits_index_name = table.width == len(names) + 1 and len(set(first_cells)) == len(first_cells)
    if omits_index_name and all(len(row.cells) == table.width for row in table.sample):
        return ["", *names]
    return names


def find_commented_header(table: DelimitedTable) -> list[str] | None:
    """Return the column names in the last leading comment, such as ``# id,time,state``, or None."""
    text = table.comments[-1].lstrip("#%/") if table.comments else ""
    delimited = table.delimiter != SPACE and table.delimiter in text
    cells = [cell.strip(' \t"') for cell in text.split(table.delimiter if delimited else None)]
    if len(cells) != table.width or table.width < 2 or any(map(is_number, cells)):
        return None
    endpoints = find_named_endpoints(cells)
    has_endpoints = endpoints and (delimited or endpoints[:2] == (0, 1))
    if has_endpoints or get_name_stem(cells[0]) == get_name_stem(cells[1]):
        return cells
    above_data = any(cell[:1].isdigit() for cell in table.sample[0].cells)
    return cells if delimited and above_data and f"{table.delimiter} " not in text else None


def make_header_error(table: DelimitedTable, roles: str, cells: list[str], line: int) -> Exception:
    return table.context.make_error(
        f"{format_items(cells)} may be {roles}",
        suggest_options("if the line is a header, pass {}", header=True),
        suggest_options("if it is data, {}", header=False),
        line=line,
    )


def is_total_label(name: str) -> bool:
    return _TOTAL.fullmatch(name) is not None


def is_total_row(cells: list[str]) -> bool:
    return is_total_label(cells[0]) and are_numbers(list(filter(None, cells[1:])))


def is_footnote(cells: list[str]) -> bool:
    """Return whether the row is a single cell of prose, as opposed to a truncated data row."""
    return len(cells) == 1 and (":" in cells[0] or cells[0].count(" ") > 2)


def _is_title(table: DelimitedTable, i: int) -> bool:
    (line, cells), later_rows, width = table.sample[i], table.sample[i + 1 :], table.width
    is_spaced, cell_count = table.delimiter == SPACE, sum(map(bool, cells))
    has_blank_separator = later_rows[0].line > line + 1
    if width < 2:
        is_double_spaced = later_rows[-1].line >= later_rows[0].line + 2 * len(later_rows) - 2
        return has_blank_separator and SPACE in cells[0] and not is_double_spaced
    # R and pandas leave the index column unnamed, and R may omit its header cell.
    matches_width = len(cells) in (width - 1, width) or (len(cells) > width and not is_spaced)
    if is_number(cells[0]) and (is_spaced or cell_count > 1):
        return False
    if cell_count == 1 and not is_spaced:
        return len(cells) != width
    may_be_row = matches_width and cell_count > 1
    if may_be_row and (find_named_endpoints(cells) or any(map(is_number, cells[2:]))):
        return False
    is_above_ids = is_spaced and all(map(is_number, later_rows[-1].cells[:2]))
    is_long = len(cells[0]) > _MAX_NAME_LENGTH * cell_count
    if not may_be_row and (is_above_ids or is_long or (has_blank_separator and len(cells) < width)):
        return True
    return any(_is_better_header(table, i, j) for j in range(i + 1, min(i + 6, len(table.sample))))


def _is_better_header(table: DelimitedTable, i: int, j: int) -> bool:
    """Return whether sample row `j` is more likely than row `i` to be the header."""
    (first_line, first_cells), ((line, cells), *data) = table.sample[i], table.sample[j:]
    if len(cells) < table.width or "" in cells[1:] or any(map(is_number, cells)):
        return False
    if any(cell and cell in row.cells for row in table.sample[j:] for cell in first_cells[:2]):
        return False
    if is_standard_header(cells):  # Nodes named "source" and "target" would recur in the data.
        return not any(cell in row.cells for row in data for cell in cells[:2] if cell)
    has_more_cells = sum(map(bool, cells)) > sum(map(bool, first_cells))
    has_blank_separator = line - first_line > j - i
    return has_more_cells + has_blank_separator + has_header_cell(cells, get_columns(data)) > 1
