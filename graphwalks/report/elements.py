"""The sections and tables of a report, and the formatting of its quantities."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any, Literal, TypedDict

import numpy as np

from graphwalks.core.errors import BudgetError, ConvergenceError, TooLargeError
from graphwalks.core.estimate import Estimate
from graphwalks.core.formatting import format_number, format_to_precision

RANKING_LENGTH = 10
"""The number of entries in a ranking of `Report.to_dict`, and of rows in a long text table."""
MAX_LISTED_ITEMS = 3
"""The number of items that one sentence names."""
# A table of at most this many rows, such as a rating scale by notch, is printed whole.
_MAX_UNTRUNCATED_ROWS = 30
# Exact values within this relative tolerance are tied.
_TIE_RTOL = 1e-8

type Column = Sequence[Any] | np.ndarray


class Quantity(TypedDict, total=False):
    """An exact `value`, an estimate from `low` to `high`, or bounds from `lower` to `upper`."""

    kind: Literal["exact", "estimate", "bound"]
    value: float
    low: float
    high: float
    lower: float
    upper: float


@dataclass(frozen=True, eq=False)
class Table:
    """A table with every row, the most important first. A NaN cell is not applicable."""

    caption: str
    headers: list[str]
    columns: list[Column]
    state_indices: np.ndarray | None = None
    """If each row is a state, its index in the report's chain."""
    is_matrix: bool = False
    is_printed: bool = True

    @classmethod
    def from_columns(cls, caption: str, columns: dict[str, Column]) -> Table:
        return cls(caption, list(columns), list(columns.values()))

    @property
    def row_count(self) -> int:
        return len(self.columns[0])

    @property
    def text_row_limit(self) -> int:
        """The number of rows in the text output."""
        if not self.is_printed:
            return 0
        return self.row_count if self.row_count <= _MAX_UNTRUNCATED_ROWS else RANKING_LENGTH

    def get_rows(self, limit: int | None = None) -> list[tuple[Any, ...]]:
        """Return the first `limit` rows, or all, as plain Python values."""
        columns = (column[:limit] for column in self.columns)
        return list(
            zip(*(c.tolist() if isinstance(c, np.ndarray) else c for c in columns), strict=True)
        )


@dataclass(frozen=True, eq=False)
class Section:
    """One section of a report. All of its text is raw, and must be escaped for display."""

    key: str
    title: str
    description: str
    """A few plain words on the `title`."""
    scope: str = ""
    """A sentence that names the chain that the section is about, unless it is the whole chain."""
    sentences: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    omissions: dict[str, str] = field(default_factory=dict)
    """The reason for each quantity that was not computed."""

    @contextmanager
    def omit_on_failure(self, quantity_name: str) -> Iterator[None]:
        """Record `quantity_name` as omitted on a budget, size or convergence error."""
        try:
            yield
        except BudgetError, TooLargeError:
            self.omissions[quantity_name] = "it would take too long for a summary"
        except ConvergenceError as error:
            self.omissions[quantity_name] = error.message.cause


def to_quantity(value: float | Estimate) -> Quantity:
    """Convert an exact value, or an estimate with its 95% interval."""
    if not (isinstance(value, Estimate) and value.standard_error):
        return {"kind": "exact", "value": float(value)}
    low, high = value.confidence_interval()
    return {"kind": "estimate", "value": value.value, "low": low, "high": high}


def rank_descending(values: np.ndarray) -> np.ndarray:
    """Return the indices of `values` from the largest; values equal up to rounding keep order."""
    mantissas, exponents = np.frexp(values)
    return np.argsort(-np.ldexp(mantissas.round(11), exponents), kind="stable")


def count_ties(values: np.ndarray, value: float) -> int:
    """Return the number of exact `values` that equal `value` up to the solvers' tolerance."""
    return int(np.isclose(values, value, rtol=_TIE_RTOL, atol=0).sum())


def format_duration(duration: float | Quantity, unit: str) -> str:
    """Format `duration` with its pluralized `unit`, and an estimate with its interval."""
    if isinstance(duration, dict) and duration["kind"] == "estimate":
        value, low, high = _format_estimate_parts(duration)
        return f"about {value} {unit}s (95% interval {low} to {high})"
    text = format_quantity(duration) if isinstance(duration, dict) else format_number(duration, 3)
    return f"{text} {unit}{'' if text == '1' else 's'}"


def format_quantity(quantity: Quantity) -> str:
    """Format an exact value, an estimate with its interval, or bounds rounded outward."""
    if quantity["kind"] == "exact":
        return format_number(quantity["value"], 6)
    if quantity["kind"] == "estimate":
        return "{} (95% interval {} to {})".format(*_format_estimate_parts(quantity))
    lower, upper = (
        format_number(float(Context(4, rounding).create_decimal(repr(float(bound)))))
        for bound, rounding in (
            (quantity["lower"], ROUND_FLOOR),
            (quantity["upper"], ROUND_CEILING),
        )
    )
    return f"at least {lower}" if upper == "inf" else f"between {lower} and {upper}"


def _format_estimate_parts(quantity: Quantity) -> list[str]:
    """Format the value and the interval endpoints, rounded to the precision of the interval."""
    margin = quantity["high"] - quantity["value"]
    return [
        format_to_precision(x, margin)
        for x in (quantity["value"], quantity["low"], quantity["high"])
    ]
