"""Formatting of labels, numbers and tables for messages, terminals and JSON.

This module uses only the standard library, because the command imports it at startup.
"""

import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

# Control characters, surrogates, line separators and bidirectional controls are escaped. Joiners
# are not, because Persian, Indic scripts and emoji need them.
_UNSAFE_CATEGORIES = frozenset({"Cc", "Cs", "Zl", "Zp"})
_BIDI_CONTROL_CLASSES = frozenset({"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"})
# The width of a terminal line, in characters.
_MAX_VALUE_LENGTH = 80


def format_value(value: object) -> str:
    """Return ``repr(value)`` as one line, truncated to `_MAX_VALUE_LENGTH` characters."""
    try:
        text = repr(value)
    except ValueError:  # An integer exceeds sys.get_int_max_str_digits().
        text = f"a huge {type(value).__name__}"
    return truncate_text(" ".join(map(str.strip, text.splitlines())), _MAX_VALUE_LENGTH)


def truncate_text(text: str, max_length: int) -> str:
    """Replace the middle of `text` with an ellipsis if it is longer than `max_length`."""
    return (
        text
        if len(text) <= max_length
        else f"{text[: max_length // 2]} ... {text[-(max_length // 3) :]}"
    )


def format_count(count: int, noun: str) -> str:
    """Format `count` with a pluralized `noun`: "1 state", "2,000 states", "3 classes"."""
    plural = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{'' if count == 1 else plural}"


def format_items(items: Iterable[object], max_count: int = 5) -> str:
    """Join the reprs of the first `max_count` items, with an ellipsis if there are more."""
    texts = [format_value(item) for item in islice(items, max_count + 1)]
    return ", ".join([*texts[:max_count], "..."] if len(texts) > max_count else texts)


def format_to_precision(number: float, margin: float) -> str:
    """Format `number` rounded at the second significant digit of `margin`."""
    if not (0 < margin < math.inf and math.isfinite(number)):
        return f"{number:,.12g}"
    decimals = 1 - math.floor(math.log10(margin))
    if number == 0 or 1e-4 <= abs(number) < 1e12:
        return f"{round(number, decimals):,.{max(decimals, 0)}f}"
    digits = math.floor(math.log10(abs(number))) + decimals
    return f"{number:.{min(max(digits, 1), 16)}e}"


def format_percent(fraction: float) -> str:
    """Format `fraction` as a percentage with three digits; "100%" only within 1e-12 of 1."""
    text = format_number(100 * fraction, 3)
    return "nearly 100%" if text == "100" and fraction < 1 - 1e-12 else f"{text}%"


def format_labels(first_labels: Sequence[object], total_count: int) -> str:
    """Join the escaped `first_labels`, with an ellipsis if `total_count` is larger."""
    texts = [escape_label(label) for label in first_labels]
    return ", ".join([*texts, "..."] if total_count > len(texts) else texts)


def join_with_and(parts: Sequence[str]) -> str:
    """Join `parts` as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def escape_label(label: object) -> str:
    """Return ``str(label)`` as one line, with terminal control characters escaped."""
    text = str(label)
    if text.isprintable():
        return text
    return "".join(
        ascii(character)[1:-1] if _is_unsafe(character) else character for character in text
    )


def format_number(value: float, digits: int = 4) -> str:
    """Round to `digits` significant digits, but keep integer parts and never round up to 1."""
    if not math.isfinite(value):
        return str(value)
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:,.0f}"
    while digits < 12 and value < 1 and f"{value:.{digits}g}" == "1":
        digits += 1
    return f"{value:.{digits}g}"


def to_jsonable(value: object) -> object:
    """Convert `value` for strict JSON: infinity becomes ``"inf"``; tuples and sets become lists."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(float(value))
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {str(key): to_jsonable(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return [to_jsonable(item) for item in sorted(value, key=repr)]
    if isinstance(value, list | tuple):
        return [to_jsonable(item) for item in value]
    return to_jsonable(value.tolist()) if hasattr(value, "tolist") else str(value)


def format_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Format a table with aligned columns. Floats are rounded and right-aligned."""
    body = [list(row) for row in rows]
    right_aligned = [any(isinstance(row[k], float) for row in body) for k in range(len(headers))]
    all_rows: list[Sequence[object]] = [headers, *body]
    cells = [
        [format_number(cell, 6) if isinstance(cell, float) else escape_label(cell) for cell in row]
        for row in all_rows
    ]
    widths = [max(_measure_display_width(row[k]) for row in cells) for k in range(len(headers))]
    lines = []
    for row in cells:
        paddings = [
            " " * (width - _measure_display_width(cell))
            for cell, width in zip(row, widths, strict=True)
        ]
        padded = zip(row, paddings, right_aligned, strict=True)
        lines.append(
            "  ".join(
                padding + cell if is_right_aligned else cell + padding
                for cell, padding, is_right_aligned in padded
            )
        )
    return "\n".join(line.rstrip() for line in lines)


def _is_unsafe(character: str) -> bool:
    return (
        unicodedata.category(character) in _UNSAFE_CATEGORIES
        or unicodedata.bidirectional(character) in _BIDI_CONTROL_CLASSES
    )


def _measure_display_width(text: str) -> int:
    """Return the number of terminal columns that `text` occupies."""
    if text.isascii():
        return len(text)
    spacing_characters = (
        character for character in text if unicodedata.category(character) not in ("Mn", "Cf")
    )
    return sum(
        1 + (unicodedata.east_asian_width(character) in "WF") for character in spacing_characters
    )
