"""Conversion of an xlsx worksheet or a Parquet table to CSV text, with one line per row."""

import csv
import datetime
import io
import re
import warnings
import zipfile
from typing import Any

lazy import openpyxl
lazy import polars as pl
lazy from openpyxl.utils import range_boundaries

from graphwalks.core.errors import TooLargeError, suggest_options
from graphwalks.core.formatting import format_items, format_value
from graphwalks.io.source import Source, wrap_parser_errors
from graphwalks.io.xml_tree import require_no_entities

MAX_CELLS = 50_000_000
_ROW_COST_IN_CELLS = 20  # Reading an empty row takes about as long as 20 cells.
_MERGED_RANGE = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_FORMULA = re.compile(rb"<c ([^>]*+)><f\b[^>]*+>(?:[^<]*+</f>)?(?:<v>([^<]*+))?")


def convert_workbook_to_csv(source: Source, sheet: str | None) -> str:
    assert isinstance(source.content, bytes)
    with wrap_parser_errors(source.name, "xlsx workbook"), warnings.catch_warnings():
        # openpyxl warns of every feature that it does not read, such as conditional formats.
        warnings.filterwarnings("ignore", module="openpyxl")
        _reject_entities(source)
        workbook = openpyxl.load_workbook(
            io.BytesIO(source.content), read_only=True, data_only=True
        )
        names = [worksheet.title for worksheet in workbook.worksheets]
        if sheet is not None and sheet not in names:
            available = format_items(names, 20)
            raise source.make_error(
                f"there is no sheet {format_value(sheet)}; there are {available}"
            )
        visible = [name for name in names if workbook[name].sheet_state == "visible"]
        selected = visible if sheet is None else [sheet]
        tables = {name: _read_sheet_rows(source, workbook[name]) for name in selected}
    sheets = [name for name, rows in tables.items() if any(map(any, rows))]
    sheets = [s for s in sheets if sum(sum(map(bool, row)) > 1 for row in tables[s]) > 1] or sheets
    if len(sheets) > 1:
        choices = (suggest_options(sheet=name) for name in sheets[:3])
        raise source.make_error(f"the sheets {format_items(sheets)} hold tables", *choices)
    text = io.StringIO()
    minimal_writer = csv.writer(text, lineterminator="\n")
    quoting_writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL)
    for row in tables[sheets[0]] if sheets else []:
        resembles_comment = any(row[1:]) and row[0].startswith(("#", "%", "//"))
        (quoting_writer if resembles_comment else minimal_writer).writerow(row)
    return text.getvalue()


def convert_parquet_to_csv(source: Source) -> str:
    assert isinstance(source.content, bytes)
    with wrap_parser_errors(source.name, "Parquet table"):
        scan = pl.scan_parquet(source.content)
        schema = scan.collect_schema()
        names = [
            name for name, dtype in schema.items() if not (dtype.is_nested() or dtype == pl.Binary)
        ]
        source.check_inflated_size(8 * len(names) * scan.select(pl.len()).collect().item())
        # pandas stores an unnamed index as the last column.
        index = [name for name in names if name == "__index_level_0__"]
        frame = scan.select(*index, pl.col(names).exclude(index)).collect()
        frame = frame.cast({pl.Categorical: pl.String, pl.Duration: pl.Int64}).fill_nan(None)
        # A dictionary-encoded string is stored once, but written in every row.
        strings = frame.select(pl.col(pl.String).str.len_bytes().cast(pl.Int64).sum())
        source.check_inflated_size(sum(map(sum, strings.rows())))
        return frame.rename(dict.fromkeys(index, "")).write_csv(quote_style="non_numeric")


def _reject_entities(source: Source) -> None:
    with zipfile.ZipFile(io.BytesIO(source.content)) as archive:  # type: ignore[arg-type]
        for name in archive.namelist():
            with archive.open(name) as part:
                require_no_entities(source, part)


def _read_sheet_rows(source: Source, sheet: Any) -> list[list[str]]:
    sheet.reset_dimensions()  # The declared size is often wrong and would pad the rows.
    rows, cell_count = [], 0
    for row in sheet.iter_rows(values_only=True):
        cell_count += len(row) + _ROW_COST_IN_CELLS
        if cell_count > MAX_CELLS:
            raise TooLargeError(f"{source.name}: a sheet may span at most {MAX_CELLS:,} cells")
        rows.append(list(map(_format_cell, row)))
    # openpyxl's read-only mode, needed to bound memory, exposes neither uncached formulas nor
    # merged ranges.
    with sheet._get_source() as part:
        xml = part.read()
    _require_cached_values(source, sheet.title, xml)
    _fill_merged_cells(rows, xml)
    return rows


def _require_cached_values(source: Source, title: str, xml: bytes) -> None:
    """Raise if formulas lack cached values; libraries write none, or 0, until recalculation."""
    values = [value for cell, value in _FORMULA.findall(xml) if value or b't="str"' not in cell]
    if b"" in values or set(values) == {b"0"}:
        cause = f"the formulas in the sheet {format_value(title)} have no saved values"
        raise source.make_error(cause, "open and save it in a spreadsheet", "save the sheet as CSV")


def _fill_merged_cells(rows: list[list[str]], xml: bytes) -> None:
    """Copy the value of each vertically merged cell to all rows that it spans."""
    # Overlapping merged ranges could otherwise take quadratic time.
    budget = sum(map(len, rows)) + _ROW_COST_IN_CELLS * len(rows)
    for cell_range in _MERGED_RANGE.findall(xml):
        column, top, _, bottom = range_boundaries(cell_range.decode())
        spanned = [row for row in rows[top - 1 : bottom] if len(row) >= column]
        if (budget := budget - min(bottom - top, len(rows))) < 0:
            raise ValueError("merged cells overlap")
        for row in filter(any, spanned[1:]):
            row[column - 1] = spanned[0][column - 1]


def _format_cell(value: Any) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return "" if value is None else str(value)
