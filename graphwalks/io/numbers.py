"""Parsing of formatted numbers: percentages, fractions, decimal commas and digit grouping."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from graphwalks.core.conversion.matrices import parse_number
from graphwalks.core.errors import suggest_options

type CellErrorFactory = Callable[..., Exception]
"""A function ``(cell, reason, *remedies)`` that returns the exception for an invalid cell."""

BOOLEAN_VALUES = dict.fromkeys(("1", "1.0", "true", "yes", "y"), True)
BOOLEAN_VALUES |= dict.fromkeys(("0", "0.0", "false", "no", "n"), False)
"""The casefolded string forms of a Boolean."""

_DIGITS = r"[-+−]?(?:[0-9](?:[0-9.,'’]|\s(?=[0-9]{3}))*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?"
_NUMBER = re.compile(rf"{_DIGITS}(?:\s*/\s*{_DIGITS}|\s*%)?")
_AMBIGUOUS_SEPARATOR = re.compile(r"[-+−]?[1-9][0-9]{0,2}([.,])[0-9]{3}\s*%?")
_SPACING = re.compile(r"[\s'’]")
_GROUPED_DIGITS = {
    decimal_mark: re.compile(
        rf"[-+]?[1-9][0-9]{{0,2}}(?:[{group_separator}][0-9]{{2,3}})*[{group_separator}][0-9]{{3}}{suffix}"
    )
    for decimal_mark, group_separator, suffix in (
        (".", ",", r"(?:\.[0-9]*)?%?"),
        (",", ".", r"(?:,[0-9]*)?%?"),
    )
}


def is_number(cell: str) -> bool:
    """Return whether `cell` is a number with either a decimal point or a decimal comma."""
    if cell.isdigit():
        return cell.isascii()
    if _NUMBER.fullmatch(cell) is None:
        return False
    return _try_parse_number(cell, ".") is not None or _try_parse_number(cell, ",") is not None


def is_count(cell: str) -> bool:
    """Return whether `cell` is a nonnegative integer that fits in int64."""
    return cell.isascii() and cell.isdigit() and len(cell) < 19


def is_fractional(cell: str) -> bool:
    """Return whether `cell` is a non-integer, fraction or percentage, and hence not an id."""
    if cell.isdigit() or not is_number(cell):
        return False
    value = _try_parse_number(cell, ".")
    value = _try_parse_number(cell, ",") if value is None else value
    return cell[-1] == "%" or "/" in cell or not (value is None or value.is_integer())


def parse_numbers(
    cells: Sequence[str],
    decimal: str | None,
    delimiter: str,
    make_error: CellErrorFactory,
) -> np.ndarray:
    """Parse `cells` as floats with a common decimal mark, inferred if `decimal` is None."""
    if decimal == "." or (decimal is None and delimiter != ";"):
        with suppress(ValueError):
            return np.fromiter(map(float, cells), np.float64, len(cells))
    texts = [cell.strip() for cell in cells]
    decimal_mark = decimal or _infer_decimal_mark(texts, delimiter, make_error)
    values = [
        _try_parse_number(text, decimal_mark) if _NUMBER.fullmatch(text) else None for text in texts
    ]
    if None in values:
        text = texts[values.index(None)]
        detail = f" where the decimal mark is {decimal_mark!r}" if is_number(text) else ""
        raise make_error(text, f"is not a number{detail}")
    return np.array(values, np.float64)


def _infer_decimal_mark(texts: list[str], delimiter: str, make_error: CellErrorFactory) -> str:
    ambiguous_text = None
    for text in texts:
        if match := _AMBIGUOUS_SEPARATOR.fullmatch(text):
            # A point may be a thousands separator only in semicolon-delimited files, whose locales
            # use decimal commas.
            if match[1] == "," or delimiter == ";":
                ambiguous_text = ambiguous_text or text
        elif ("," in text or "." in text) and is_number(text):
            return "," if _try_parse_number(text, ".") is None else "."
    if ambiguous_text:
        remedies = suggest_options(decimal="."), suggest_options("{}", decimal=",")
        raise make_error(ambiguous_text, "may have decimals or thousands", *remedies)
    return "."


def _try_parse_number(text: str, decimal_mark: str) -> float | None:
    text = _SPACING.sub("", text).replace("−", "-")
    group_separator = "," if decimal_mark == "." else "."
    if group_separator in text:
        if not _GROUPED_DIGITS[decimal_mark].fullmatch(text):
            return None
        text = text.replace(group_separator, "")
    text = text.replace(",", ".")
    try:
        if text.endswith("%"):
            digits, _, exponent = text[:-1].lower().partition("e")
            return float(f"{digits}e{int(exponent or 0) - 2}")
        return parse_number(text)
    except ValueError, ArithmeticError:
        return None
