"""Comment removal, tokenization of lines into cells, and delimiter detection."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from graphwalks.io.numbers import is_number

SPACE = " "
"""As a delimiter: any run of spaces and tabs."""

SAMPLE_CHARACTERS = 200_000
_ANY_COMMENT = r"[ \t]*+(?:[#%]|// )[^\n]*+"
_NON_HASHTAG_COMMENT = r"[ \t]*+[#%](?![^\W\d])[^\n]*+"
_UNDELIMITED_COMMENT = rf"(?![ \t]*+[#%]\w[^\n]*[,;\t|]){_ANY_COMMENT}"
_LOG_PREAMBLE_COMMENT = (
    r"[ \t]*+(?:// |[#%](?![\w,;\t|])|[#%][^\W\d]++:? (?![^\n]*[,;\t|>]))[^\n]*+"
)
_LOG_BODY_COMMENT = r"[ \t]*+[#%]++ [^\n]*+"
_HASHTAG = re.compile(r'[^\s#][,;\t |]"?#[^\W\d]')
_TRAILING_COMMENT = re.compile(r'#(?<=[ \t]#) [^\n"]*+$', re.M)
_SAMPLE_ROWS = 200
_SAMPLE_CELLS = 20_000
_DECIMAL_AT_END = re.compile(r"[^\s,]+ +[^\s,]+ +[0-9]+,[0-9]+")


class Row(NamedTuple):
    line: int
    cells: list[str]
    """Stripped of whitespace, with trailing empty cells removed."""


def extract_comments(text: str, is_log: bool) -> tuple[list[str], str, int]:
    """Return the leading comments, the text without comments, and the count of later comments.

    Comments become blank lines, to preserve line numbers.
    A label may start with ``#``. If hashtags also occur mid-line, ``#`` followed by a letter is
    data. If the labels are not numeric, such a line is also data when it contains a delimiter.
    In a log, where dropping a row creates a false transition, a later comment needs a space.
    """
    head = text[:SAMPLE_CHARACTERS]
    if "#" in head:
        head = re.sub(f"(?m)^{_NON_HASHTAG_COMMENT}", "", head)
    has_hashtags = "#" in head and _HASHTAG.search(head)
    pattern = _NON_HASHTAG_COMMENT if has_hashtags else _ANY_COMMENT
    match = re.match(rf"(?:(?:{_LOG_PREAMBLE_COMMENT if is_log else pattern}|[ \t]*+)\n)*+", text)
    preamble = match[0] if match else ""
    comments = list(filter(None, map(str.strip, preamble.split("\n"))))
    body = text.replace(preamble, "\n" * preamble.count("\n"), 1) if comments else text
    if "#" not in body and "%" not in body:
        return comments, body, 0
    last_row = re.sub(f"(?m)^{pattern}", "", head.rpartition("\n")[0]).rstrip().rpartition("\n")[2]
    if not (has_hashtags or last_row.lstrip(' \t"')[:1].isdigit()):
        pattern = _UNDELIMITED_COMMENT
    return comments, *re.subn(f"(?m)^{_LOG_BODY_COMMENT if is_log else pattern}", "", body)


def strip_trailing_comments(text: str) -> str:
    return _TRAILING_COMMENT.sub("", text) if "#" in text else text


def tokenize_lines(
    lines: Iterable[str], delimiter: str, first_line: int = 1, strict: bool = False
) -> Iterator[Row]:
    """Yield the nonblank rows of `lines`. A `csv.Error` has the line as its second argument."""
    if delimiter == SPACE:
        lines = (
            line.replace("\t", SPACE).strip() if '"' in line else SPACE.join(line.split())
            for line in lines
        )
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = first_line
    try:
        for cells in reader:
            cells = list(map(str.strip, cells))
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield Row(line, cells)
            line = first_line + reader.line_num
    except csv.Error as error:
        raise csv.Error(str(error), line) from None


def sample_rows(rows: Iterator[Row]) -> list[Row]:
    """Return the first rows, limited by both row count and cell count."""
    sampled, cell_count = [], 0
    for row in islice(rows, _SAMPLE_ROWS):
        sampled.append(row)
        cell_count += len(row.cells)
        if cell_count > _SAMPLE_CELLS and len(sampled) > 10:
            break
    return sampled


def count_title_rows(rows: list[Row]) -> int:
    """Count the leading single-cell rows; return 0 if there are too many to be titles."""
    title_count = next((i for i, row in enumerate(rows) if len(row.cells) > 1), 0)
    return title_count if title_count <= min(max(2 * (len(rows) - title_count), 1), 29) else 0


def find_delimiter(head: str) -> str:
    """Return the delimiter that splits the largest fraction of rows in `head`, or else `SPACE`."""
    lines = strip_trailing_comments(head[:10_000]).lstrip("\n").split("\n")[:-1]
    token_counts = {len(line.split()) for line in lines} - {0}
    # If whitespace splits all rows equally, another delimiter must occur in every row.
    is_rectangular = len(token_counts) == 1 and token_counts != {1} and len(lines) > 2
    best_delimiter, best_fraction = SPACE, 0.0
    for delimiter in (candidate for candidate in "\t;|," if candidate in head):
        try:
            rows = sample_rows(tokenize_lines(io.StringIO(head), delimiter))
        except csv.Error:
            continue
        split_rows = [row.cells for row in rows if len(row.cells) > 1]
        title_count = count_title_rows(rows)
        min_count = len(rows) if is_rectangular else (len(rows) - title_count) / 2
        if split_rows and len(split_rows) >= min_count:
            # An apparent title may be a header that uses another delimiter.
            last_title = rows[title_count - 1].cells[0] if title_count else ""
            is_header = re.search(r"\w[\t;|,]\S", last_title) is not None
            fraction = len(split_rows) / (len(rows) - title_count + is_header)
            if fraction > best_fraction and not _is_space_delimited(split_rows, delimiter):
                best_delimiter, best_fraction = delimiter, fraction
    return best_delimiter


def _is_space_delimited(rows: list[list[str]], delimiter: str) -> bool:
    """Return whether `delimiter` is only tab padding or a decimal comma in space-delimited rows."""
    if delimiter not in "\t,":
        return False
    rows_with_spaces = [cells for cells in rows if SPACE in "".join(cells[:4])]
    if 2 * sum(any(map(_is_spaced_numbers, cells[:4])) for cells in rows_with_spaces) > len(rows):
        return True
    if delimiter == ",":
        return all(_DECIMAL_AT_END.fullmatch(",".join(cells)) for cells in rows)
    padded = any("" in cells[1:] for cells in rows) and all(cells[0] for cells in rows)
    has_equal_widths = len({sum(map(bool, cells)) for cells in rows}) == 1
    return padded and has_equal_widths and SPACE not in "".join(map("".join, rows))


def _is_spaced_numbers(cell: str) -> bool:
    """Return whether `cell` holds several numbers, like ``1 2`` but not the grouped ``1 234``."""
    return SPACE in cell and all(map(is_number, cell.split())) and not is_number(cell)
