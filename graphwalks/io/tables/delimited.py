"""`DelimitedTable`: row and column access to delimited text, with comments removed."""

import csv
import io
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain, count, islice
from statistics import mode
from typing import Any

import numpy as np

from graphwalks.core.errors import FileFormatError, Remedy, suggest_options
from graphwalks.core.formatting import format_count, format_value
from graphwalks.io.metadata import extract_cell_metadata, extract_comment_metadata
from graphwalks.io.numbers import is_count
from graphwalks.io.read_context import ReadContext
from graphwalks.io.tables.tokenizer import (
    SAMPLE_CHARACTERS,
    SPACE,
    Row,
    count_title_rows,
    extract_comments,
    find_delimiter,
    sample_rows,
    strip_trailing_comments,
    tokenize_lines,
)
from graphwalks.io.tables.workbook import convert_parquet_to_csv, convert_workbook_to_csv

MAX_NON_DATA_ROWS = 30  # More title or footer rows than this are treated as malformed data.
_BLOCK = re.compile(r".{1,16384}+[^\n]*+\n?", re.S)
_EXCEL_SEP_DIRECTIVE = re.compile(r'"?sep=([^"\n])"?[,;\t]*(?=\n)', re.I)
_NON_TABLE_SIGNATURES = {
    r"version https://git-lfs": ("a Git LFS pointer, not the data", "run 'git lfs pull'"),
    r"(?:<\?xml[^>]*>\s*(?:<!--.*?-->\s*)*+)?<log\b": ("an XES log", "export it as CSV"),
    r"<\?xml|<!doctype|<html": ("XML or HTML, not a table", "export it as CSV"),
    r'(?:\[\s*)?\{\s*"\w[^"\n]*"\s*:': ("JSON, not a table", "export it as CSV"),
}
_FLOAT = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf|nan)", re.I | re.A)
_ODD_QUOTES = re.compile(r'^(?:[^"\n]*+"[^"\n]*+")*+[^"\n]*+"[^"\n]*+$', re.M)


class StringEncoder(defaultdict[str, int]):
    """Assigns consecutive integer codes to strings in order of first appearance."""

    def __init__(self) -> None:
        super().__init__(count().__next__)


class DelimitedTable:
    """The rows of a CSV, a TSV or space-separated text.

    Attributes
    ----------
    comments
        The comment lines above the data, excluding metadata.
    sample
        The first nonblank rows that have not been dropped.
    first_line
        The line number of the first of these rows.
    width
        The most common number of cells per row.
    skipped_lines
        The lines of rows that `iter_rows` leaves out.
    """

    def __init__(
        self, context: ReadContext, text: str, delimiter: str | None = None, is_log: bool = False
    ) -> None:
        self.context = context
        delimiter = delimiter or context.delimiter
        if directive := _EXCEL_SEP_DIRECTIVE.match(text):
            delimiter, text = delimiter or directive[1], text[directive.end() :]
        comments, text, skipped_count = extract_comments(text, is_log)
        self.comments = extract_comment_metadata(context, comments)
        if skipped_count:
            skipped = format_count(skipped_count, "line")
            context.add_note(f"Comments among the data were skipped ({skipped})")
        self.delimiter = delimiter or find_delimiter(text[:SAMPLE_CHARACTERS])
        self._text = strip_trailing_comments(text) if self.delimiter == SPACE else text
        self._start, self.first_line, self.skipped_lines = 0, 1, set[int]()
        self.has_quotes = '"' in self._text
        self._has_odd_quotes = self.has_quotes and _ODD_QUOTES.search(self._text) is not None
        if self._has_odd_quotes:
            deque(self.iter_rows(strict=True), 0)  # Detect an unclosed quote, which merges lines.
        self.drop_rows(0, allow_empty=True)
        self._drop_empty_left_columns()

    def iter_rows(self, strict: bool = False) -> Iterator[Row]:
        """Yield the nonblank rows."""
        rows = tokenize_lines(self._iter_lines(), self.delimiter, self.first_line, strict)
        try:
            yield from (row for row in rows if row.line not in self.skipped_lines)
        except csv.Error as error:
            cause = f"a quote may be unclosed ({error.args[0]})"
            raise self.context.make_error(cause, line=error.args[1]) from None

    def drop_rows(self, row_count: int, allow_empty: bool = False) -> None:
        """Drop the first `row_count` rows, such as titles or a header, and resample."""
        next_row = next(islice(self.iter_rows(), row_count, None), None)
        if next_row is not None:
            self._start += sum(
                map(len, islice(self._iter_lines(), next_row.line - self.first_line))
            )
            self.first_line = next_row.line
        elif allow_empty:
            self._start = len(self._text)
        else:
            raise self.make_ambiguity_error("there is no data below the header")
        self.sample: list[Row] = sample_rows(self.iter_rows())
        rows = self.sample[count_title_rows(self.sample) :]
        self.width = mode([len(row.cells) for row in reversed(rows)] or [0])

    def drop_footer(self, is_footer: Callable[[list[str], bool], bool]) -> None:
        """Drop trailing rows while ``is_footer(cells, follows_blank_line)`` is true."""
        dropped, start = None, self._find_last_line_start(len(self._text))
        for _ in range(MAX_NON_DATA_ROWS):
            line = self._text[start:].partition("\n")[0]
            previous_start = self._find_last_line_start(start)
            if start <= self._start or line.count('"') % 2:
                break
            row = next(tokenize_lines([line], self.delimiter), None)
            if not (
                row and is_footer(row.cells, self._text.count("\n", previous_start, start) > 1)
            ):
                break
            dropped, self._text, start = row.cells[0], self._text[:start], previous_start
        if dropped is not None:
            line_number = self.first_line + self._text.count("\n", self._start)
            where = f"from {format_value(dropped)} on line {line_number}"
            self.context.add_note(f"The totals or remarks below the table, {where}, were left out")
            self.drop_rows(0)

    def pop_size_line(self, lengths: tuple[int, ...], description: str) -> tuple[list[int], int]:
        """Remove the first row, which must hold integer counts; return them and its line number."""
        line, cells = self.sample[0] if self.sample else (1, [])
        if len(cells) not in lengths or not all(map(is_count, cells)):
            remedy = suggest_options("name another format with {}", format=...)
            raise self.context.make_error(
                f"expected the numbers of {description}", remedy, line=line
            )
        self.drop_rows(1, allow_empty=True)
        return list(map(int, cells)), line

    def find_row_line(self, row: int) -> int | None:
        return next((match.line for match in islice(self.iter_rows(), row, None)), None)

    def get_body(self) -> str:
        return self._text[self._start :]

    def has_later_cell(self, text: str) -> bool:
        """Return whether `text` is a cell, or the last word of one, below the first row."""
        boundary, cell = re.escape(self.delimiter), re.escape(text)
        pattern = rf'(?m){cell}(?<![^\s"{boundary}]{cell})"?[ \t]*(?:[\t{boundary}]|$)'
        return re.compile(pattern).search(self._text, self._get_second_line_start()) is not None

    def find_repeated_first_row(self) -> int | None:
        """Return the line on which the first line occurs again, as in concatenated files."""
        end = self._get_second_line_start()
        offset = self._text.find(f"\n{self._text[self._start : end]}", end - 1)
        return None if offset < 0 else self._text.count("\n", 0, offset) + 2

    @cached_property
    def content(self) -> bytes:
        """All lines as UTF-8. The first access must follow the removal of any footer."""
        text, content = self._text, self.context.source.content
        # Encoding copies the text, which takes a tenth of the time of reading a long edge list.
        is_unchanged = text is vars(self.context).get("text") and len(text) == len(content)
        if is_unchanged and isinstance(content, bytes) and text.isascii():
            return content
        return text.encode(errors="replace")

    def find_plain_separator(self) -> str | None:
        """Return the one byte that separates all cells of `content`, or None if there is none."""
        candidates = "\t " + '"' * self.has_quotes if self.delimiter == SPACE else self.delimiter
        found = "".join(c for c in candidates if self._text.find(c, self._start) >= 0)
        is_plain = len(found) == 1 and found.isascii() and not self._has_odd_quotes
        return found if is_plain else None

    def load_array(self, dtype: type, converters: Any = None) -> np.ndarray | None:
        """Parse the rows with NumPy into an array of columns; return None if one is irregular."""
        delimiter = None if self.delimiter == SPACE else self.delimiter
        options: Any = {"comments": None, "delimiter": delimiter, "quotechar": '"', "ndmin": 2}
        try:
            return np.loadtxt(self._iter_lines(), dtype, converters=converters, **options).T.copy()
        except ValueError:
            return None

    def load_numbers(self, widths: tuple[int, ...], description: str) -> np.ndarray:
        """Parse an all-numeric table whose width is in `widths` into an array of columns."""
        if not self.sample:
            return np.empty((widths[0], 0))
        width = len(self.sample[0].cells)
        if width in widths and (columns := self.load_array(np.float64)) is not None:
            return columns
        for line, cells in self.iter_rows():
            if len(cells) != width or width not in widths or not all(map(_FLOAT.fullmatch, cells)):
                cause = f"expected {description}, not {format_value(' '.join(cells))}"
                raise self.context.make_error(cause, line=line)
        raise self.context.make_error(f"expected {description} on every line")

    def make_width_error(self, row: Row, width: int, *remedies: Remedy | str) -> FileFormatError:
        cause = f"this row has {format_count(len(row.cells), 'cell')}, and others have {width}"
        return self.context.make_error(cause, *remedies, line=row.line)

    def make_ambiguity_error(self, cause: str, *remedies: Remedy | str) -> FileFormatError:
        """Return an error about the table's layout, located at its first line."""
        return self.context.make_error(cause, *remedies, line=self.first_line)

    def _get_second_line_start(self) -> int:
        return self._text.find("\n", self._start) + 1 or len(self._text)

    def _find_last_line_start(self, end: int) -> int:
        """Return the offset of the last nonblank line before the offset `end`."""
        while end > self._start:
            start = self._text.rfind("\n", 0, end - 1) + 1
            if self._text[start:end].strip(f' \t\n"{self.delimiter}'):
                return start
            end = start
        return self._start

    def _iter_lines(self) -> Iterator[str]:
        """Iterate in blocks of complete lines, to bound memory and allow `KeyboardInterrupt`."""
        blocks = _BLOCK.finditer(self._text, self._start)
        return chain.from_iterable(io.StringIO(block[0]) for block in blocks)

    def _drop_empty_left_columns(self) -> None:
        """Remove the empty columns to the left of a table."""
        rows = self.sample[count_title_rows(self.sample) :]
        margins = (next(i for i, cell in enumerate(cells) if cell) for _, cells in rows)
        if margin := min(margins, default=0):
            blank = f'(?: *(?:"")?{re.escape(self.delimiter)}){{{margin}}}'
            self._text, self._start = re.sub(f"(?m)^{blank}", "", self.get_body()), 0
            self.drop_rows(0)


def load_table_text(context: ReadContext) -> str:
    """Return the text of the file, or its worksheet or Parquet table as CSV."""
    if context.source.is_workbook:
        return convert_workbook_to_csv(context.source, context.sheet)
    if is_parquet(context):
        return convert_parquet_to_csv(context.source)
    text = context.text
    for signature, (description, remedy) in _NON_TABLE_SIGNATURES.items():
        if re.match(rf"\s*(?:{signature})", text[:SAMPLE_CHARACTERS], re.I | re.S):
            raise context.make_error(f"this is {description}", remedy)
    # A block copied from Markdown keeps its fences.
    return re.sub(r"(?m)^```\w*$", "", text) if text.startswith("```") else text


def select_table_lines(context: ReadContext, text: str) -> str:
    """Return `text` without its metadata column, restricted to the `lines` option."""
    text = extract_cell_metadata(context, text)
    if context.lines is None:
        return text
    first, last = context.lines
    selected_lines = text.split("\n", min(last, len(text)))[first - 1 : last]
    return "\n" * (first - 1) + "\n".join(selected_lines) if selected_lines else ""


def is_parquet(context: ReadContext) -> bool:
    content = context.source.content
    return isinstance(content, bytes) and content[:4] == b"PAR1" == content[-4:]


def open_table(context: ReadContext, text: str, is_log: bool = False) -> DelimitedTable:
    delimiter = "," if context.source.is_workbook or is_parquet(context) else None
    table = DelimitedTable(context, text, delimiter, is_log)
    if not (table.sample or context.metadata):
        raise context.make_error("there is no data")
    return table
