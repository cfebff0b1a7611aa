"""The `number_format` option: numbers as decimals, as fractions, or by a format specification."""

from collections.abc import Mapping
from fractions import Fraction

import networkx as nx
import numpy as np

from graphwalks.core.errors import InputError
from graphwalks.core.formatting import format_value

# An arbitrary float is this close to a fraction with such a denominator with probability 1e-6.
_MAX_DENOMINATOR, _FRACTION_RTOL = 10_000, 1e-14


def resolve_number_format(G: object, number_format: str | None, weight: object = "weight") -> str:
    """Validate `number_format`; None selects fractions if `G` has a `Fraction` entry."""
    if number_format is None:
        return "fraction" if _has_fraction(G, weight) else "decimal"
    if number_format not in ("decimal", "fraction"):
        try:
            format(0.5, number_format)
        except TypeError, ValueError:
            raise InputError(
                "must be 'decimal', 'fraction' or a format specification such as '.2f' or '.0%', "
                f"not {format_value(number_format)}",
                argument="number_format",
            ) from None
    return number_format


def apply_number_format(value: float, decimal_text: str, number_format: str) -> str:
    """Format `value`; it stays `decimal_text` if no small fraction equals it."""
    if number_format == "decimal" or not np.isfinite(value):
        return decimal_text
    if number_format != "fraction":
        return format(value, number_format)
    fraction = Fraction(value).limit_denominator(_MAX_DENOMINATOR)
    # A probability of 1 − 1e-20 is stored as 1, but its decimal text shows the difference.
    is_exact = fraction.denominator > 1 and abs(fraction - value) <= _FRACTION_RTOL * abs(value)
    return str(fraction) if is_exact else decimal_text


def _has_fraction(entries: object, weight: object) -> bool:
    if isinstance(entries, nx.Graph):
        return any(type(data.get(weight)) is Fraction for *_, data in entries.edges(data=True))
    if isinstance(entries, Mapping):
        entries = list(entries.values())
    if isinstance(entries, np.ndarray) and entries.dtype == object:
        entries = entries.tolist()
    if isinstance(entries, list | tuple):
        return any(_has_fraction(entry, weight) for entry in entries)
    return isinstance(entries, Fraction)
