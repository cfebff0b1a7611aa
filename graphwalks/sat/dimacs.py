"""The DIMACS format for CNF and DNF."""

import os
import re
from itertools import islice, pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np

from graphwalks.core.errors import FileFormatError, InputError, TooLargeError
from graphwalks.core.formatting import format_value
from graphwalks.sat.formula import MAX_VARIABLES, Formula

MAX_CHARACTERS = 200_000_000  # The clauses are Python lists, of a few gigabytes.

_COMMENT = re.compile(r"^[ \t]*[cC#].*", re.MULTILINE)
_END_MARKER = re.compile(r"^[ \t]*%", re.MULTILINE)
_HEADER = re.compile(r"p\s+(cnf|dnf)\s+(\d{1,18})\s+(\d{1,18})\s*", re.IGNORECASE | re.ASCII)
_NUMBERS = re.compile(r"(?:\s*+[-+]?\d{1,18}+(?!\S))*+\s*+", re.ASCII)
_FIRST_LINE = re.compile(r"\S.*")
_TOKEN = re.compile(r"\S+", re.ASCII)


def read_dimacs(source: str | os.PathLike[str] | IO[Any]) -> Formula:
    """Read a ``p cnf`` or ``p dnf`` file as a list of clauses, each a list of signed integers.

    A clause ends at a 0, so it may span lines or share one; the last may omit its 0. Lines that
    begin with ``c`` or ``#`` are comments, and one that begins with ``%`` ends the formula, as
    in SATLIB.

    Parameters
    ----------
    source
        A path or an open file, such as one from `gzip.open`.

    Returns
    -------
    Formula
        A list, with the header's ``variables`` and ``kind``.

    Raises
    ------
    FileFormatError
        Naming the line, if the file is malformed or disagrees with its header.

    Examples
    --------
    >>> import io
    >>> gw.sat.read_dimacs(io.StringIO("p cnf 3 2\\n1 -2 0\\n2 3 0\\n"))
    [[1, -2], [2, 3]]
    """
    name = str(
        source if isinstance(source, str | os.PathLike) else getattr(source, "name", "input")
    )
    text = _COMMENT.sub("", _read_text(source, name).replace("\r\n", "\n").replace("\r", "\n"))
    text = _END_MARKER.split(text, maxsplit=1)[0]

    def make_error(position: int, message: str) -> FileFormatError:
        line = text.count("\n", 0, position) + 1
        return FileFormatError(f"{name}, line {line}: {message}", line=line)

    first_line = _FIRST_LINE.search(text)
    if first_line is None:
        raise FileFormatError(
            f"{name} contains no formula", "it needs a line 'p cnf VARIABLES CLAUSES'"
        )
    header = _HEADER.fullmatch(first_line[0])
    if header is None:
        expected = "expected 'p cnf VARIABLES CLAUSES' or 'p dnf VARIABLES TERMS'"
        raise make_error(first_line.start(), f"{expected}, not {first_line[0][:40]!r}")
    variable_count, declared_count = int(header[2]), int(header[3])
    if variable_count > MAX_VARIABLES:
        raise TooLargeError(
            f"{name} has {variable_count:,} variables", f"the limit is {MAX_VARIABLES:,}"
        )

    valid_prefix = _NUMBERS.match(text, first_line.end())
    invalid_token = valid_prefix and _TOKEN.match(text, valid_prefix.end())
    if invalid_token:
        raise make_error(
            invalid_token.start(), f"{invalid_token[0][:40]!r} is not a signed variable number"
        )
    body = text[first_line.end() :].strip()
    numbers = np.fromstring(body, np.int64, sep=" ") if body else np.zeros(0, np.int64)
    out_of_range = np.flatnonzero(np.abs(numbers) > variable_count)
    if len(out_of_range):
        token = next(islice(_TOKEN.finditer(text, first_line.end()), out_of_range[0], None))
        raise make_error(
            token.start(), f"{token[0]} exceeds the header's {variable_count:,} variables"
        )

    clauses = _split_clauses(numbers)
    if len(clauses) == declared_count + 1 and not clauses[-1]:
        clauses.pop()  # SATLIB's trailing 0, in a copy without the preceding %.
    if len(clauses) != declared_count:
        raise make_error(
            first_line.start(),
            f"the header declares {declared_count:,} clauses, but {len(clauses):,} follow; "
            "each ends with 0, so the file is truncated, a 0 is missing, or the header is wrong",
        )
    return Formula(clauses, variable_count, header[1].lower())


def _read_text(source: Any, name: str) -> str:
    if not (isinstance(source, str | os.PathLike) or hasattr(source, "read")):
        raise InputError(
            f"must be a path or an open file, not {format_value(source)}", argument="source"
        )
    try:
        if hasattr(source, "read"):
            content = source.read(MAX_CHARACTERS + 1)
        else:
            with Path(source).open("rb") as file:
                content = file.read(MAX_CHARACTERS + 1)
    except (OSError, EOFError, ValueError) as error:
        raise InputError(
            f"cannot read {name}: {getattr(error, 'strerror', None) or error}"
        ) from None
    if len(content) > MAX_CHARACTERS:
        raise TooLargeError(f"{name} exceeds the limit of {MAX_CHARACTERS:,} characters")
    # Only comments may contain non-ASCII characters, so their encoding does not matter.
    text = content if isinstance(content, str) else content.decode(errors="replace")
    if "\0" in text:
        raise FileFormatError(f"{name} is not plain text", "decompress it, or save it as UTF-8")
    return text.removeprefix("\ufeff")


def _split_clauses(numbers: np.ndarray) -> list[list[int]]:
    terminators = np.flatnonzero(numbers == 0).tolist()
    if len(numbers) and numbers[-1]:
        terminators.append(len(numbers))
    literals = numbers.tolist()
    return [literals[previous_end + 1 : end] for previous_end, end in pairwise([-1, *terminators])]
