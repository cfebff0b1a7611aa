"""Tables that the page can sort, filter and download."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from graphwalks.core.formatting import escape_label, format_number
from graphwalks.plot.colors import is_number, to_float_array
from graphwalks.report.page.payload import round_significands

MAX_TABLE_ROWS = 20_000
MAX_STATIC_ROWS = 400
"""The number of rows that are visible without JavaScript."""
_SIGNIFICAND_BITS = 40  # Twelve digits; exact values are accurate to nine.

type Cells = Sequence[Any] | np.ndarray


class Column(NamedTuple):
    """A header, and either a float array (NaN where there is no value) or texts."""

    header: str
    values: np.ndarray | list[str]

    @classmethod
    def from_cells(cls, header: object, cells: Cells) -> Column:
        """Convert numbers or raw text, with None or NaN for no value."""
        values = cells.tolist() if isinstance(cells, np.ndarray) else cells
        if all(value is None or is_number(value) for value in values):
            return cls(escape_label(header), to_float_array(values))
        texts = [
            format_cell_number(value) if isinstance(value, float) else escape_label(value)
            for value in ("" if value is None else value for value in values)
        ]
        return cls(escape_label(header), texts)

    @property
    def kind(self) -> Literal["number", "text"]:
        return "number" if isinstance(self.values, np.ndarray) else "text"

    def format_cell(self, row: int) -> str:
        value = self.values[row]
        return value if isinstance(value, str) else format_cell_number(float(value))

    def to_payload(self) -> dict[str, object]:
        values = self.values
        if isinstance(values, np.ndarray):
            values = round_significands(values, _SIGNIFICAND_BITS)
        return {"header": self.header, "values": values}


class PageTable(NamedTuple):
    caption: str
    columns: list[Column]
    state_indices: np.ndarray | None
    """If the first column holds the names of the diagram's states, their indices."""
    is_matrix: bool
    note: str

    @property
    def row_count(self) -> int:
        return len(self.columns[0].values)

    @property
    def name_length(self) -> int:
        """The length of the longest text in the first column."""
        return max(len(self.columns[0].format_cell(row)) for row in range(self.row_count))

    def iter_static_rows(self) -> Iterator[list[tuple[str, str]]]:
        """Yield the ``(kind, text)`` cells of the rows that are visible without JavaScript."""
        for row in range(min(self.row_count, MAX_STATIC_ROWS)):
            yield [(column.kind, column.format_cell(row)) for column in self.columns]

    def to_payload(self, has_diagram: bool) -> dict[str, object]:
        """Return the table's data. With a diagram, the state names are not repeated."""
        columns = [column.to_payload() for column in self.columns]
        if self.state_indices is None or not has_diagram:
            return {"caption": self.caption, "columns": columns}
        del columns[0]["values"]
        states = self.state_indices.astype(np.uint16)
        return {"caption": self.caption, "columns": columns, "states": states}


def build_table(
    caption: str,
    headers: Sequence[object],
    columns: Sequence[Cells],
    state_indices: np.ndarray | None = None,
    is_matrix: bool = False,
) -> PageTable:
    """Return a table of the first `MAX_TABLE_ROWS` rows of `columns`, whose text is raw."""
    row_count, note = len(columns[0]), ""
    if row_count > MAX_TABLE_ROWS:
        note = f"The page holds the first {MAX_TABLE_ROWS:,} of {row_count:,} rows."
    page_columns = [
        Column.from_cells(header, cells[:MAX_TABLE_ROWS])
        for header, cells in zip(headers, columns, strict=True)
    ]
    return PageTable(escape_label(caption), page_columns, state_indices, is_matrix, note)


def format_cell_number(value: float) -> str:
    """Format `value` as ``formatNumber`` in ``assets/format.js`` does."""
    return "" if np.isnan(value) else format_number(value).replace("inf", "∞")
