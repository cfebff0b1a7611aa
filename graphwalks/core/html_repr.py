"""HTML tables that display result objects in a notebook."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import fields, is_dataclass
from heapq import nlargest
from html import escape
from itertools import islice
from numbers import Real

import numpy as np

from graphwalks.core.errors import GraphwalksError
from graphwalks.core.formatting import truncate_text

# The rows fit on one screen, and a cell on one line.
_MAX_ROWS, _MAX_CELL_ITEMS, _MAX_CELL_LENGTH = 12, 8, 120


def make_html_repr(*names: str) -> Callable[[object], str]:
    """Build a ``_repr_html_`` method that shows the attributes `names`, by default all fields.

    Scalars share one table; each dict, list of records and DataFrame gets a separate one. Methods
    are called. An attribute that is None or raises `GraphwalksError` is omitted.

    Examples
    --------
    >>> from graphwalks.core.html_repr import make_html_repr
    >>> class Result:
    ...     value = 2.5
    ...     _repr_html_ = make_html_repr("value")
    >>> "<td>value</td><td>2.5</td>" in Result()._repr_html_()
    True
    """

    def _repr_html_(result: object) -> str:
        scalar_rows, blocks = [], []
        for name in names or _get_public_fields(result):
            try:
                value = getattr(result, name)
                value = value() if callable(value) else value
            except GraphwalksError:
                continue
            title = name.removeprefix("describe_").replace("_", " ")
            title = "95% interval" if name == "confidence_interval" else title
            if block := _render_collection(title, value):
                blocks.append(block)
            elif value is not None:
                scalar_rows.append((title, value))
        scalar_table = _render_table(type(result).__name__, (), scalar_rows, len(scalar_rows))
        # These CSS classes stop MathJax from parsing labels that contain dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{scalar_table}{"".join(blocks)}</div>'

    return _repr_html_


def _get_public_fields(record: object) -> Sequence[str]:
    names = [f.name for f in fields(record)] if is_dataclass(record) else []
    return [name for name in getattr(record, "_fields", names) if not name.startswith("_")]


def _render_collection(title: str, value: object) -> str:
    """Render a collection as an HTML table; return an empty string for a scalar."""
    if isinstance(value, tuple) and len(value) == 2 and np.ndim(value[0]):
        return _render_collection(f"{title}, low", value[0]) + _render_collection(
            f"{title}, high", value[1]
        )
    if isinstance(value, np.ndarray) and value.ndim in (1, 2):
        matrix = np.c_[value]
        return _render_table(title, (), matrix[:, :_MAX_ROWS], len(matrix))
    value = value.to_frame("") if hasattr(value, "to_frame") else value
    if hasattr(value, "to_html"):
        return f"<p><b>{title}</b></p>{value.to_html(max_rows=_MAX_ROWS, max_cols=_MAX_ROWS)}"
    if isinstance(value, Mapping) and value:
        rows: Iterable[tuple[object, object]] = value.items()
        numbers = [item for item in value.values() if isinstance(item, Real)]
        # Values in ascending order, such as p-values, already have the most relevant first.
        if _MAX_ROWS < len(value) == len(numbers) and numbers != sorted(numbers):
            rows = nlargest(_MAX_ROWS, value.items(), key=lambda row: row[1])
            title += ", largest first"
        return _render_table(title, (), rows, len(value))
    if isinstance(value, list) and value and (columns := _get_public_fields(value[0])):
        records = ([getattr(record, name) for name in columns] for record in value)
        return _render_table(title, columns, records, len(value))
    if isinstance(value, list) and value and isinstance(value[0], Set | Mapping):
        sets = ((index, len(item), item) for index, item in enumerate(value))
        return _render_table(title, ("", "size", "members"), sets, len(value))
    return ""


def _render_table(
    title: str, headers: Sequence[str], rows: Iterable[Iterable[object]], row_count: int
) -> str:
    lines = ["".join(f"<th>{escape(name.replace('_', ' '))}</th>" for name in headers)]
    for row in islice(rows, _MAX_ROWS):
        lines.append("".join(f"<td>{escape(_format_cell(cell))}</td>" for cell in row))
    truncation_note = f" ({_MAX_ROWS} of {row_count:,})" if row_count > _MAX_ROWS else ""
    body = "".join(f"<tr>{line}</tr>" for line in lines if line)
    heading = f"<p><b>{escape(title)}</b>{truncation_note}</p>"
    return f"{heading}<table>{body}</table>" if body else heading


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e5 <= abs(value) < 1e12 else f"{value:,.6g}"
    if hasattr(value, "describe") and hasattr(value, "standard_error"):
        return str(value.describe())
    if isinstance(value, Set | list | tuple | np.ndarray):
        texts = [_format_cell(item) for item in islice(value, _MAX_CELL_ITEMS)]
        rest = [f"… ({len(value):,} in all)"] if len(value) > _MAX_CELL_ITEMS else []
        items = ", ".join([*(sorted(texts) if isinstance(value, Set) else texts), *rest])
        return f"{{{items}}}" if isinstance(value, Set) else f"({items})"
    return truncate_text(str(value), _MAX_CELL_LENGTH)
