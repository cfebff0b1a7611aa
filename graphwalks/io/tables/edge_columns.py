"""Parsing of the endpoint, weight and flag columns of an edge list into arrays."""

import io
import re
from collections.abc import Collection
from functools import reduce
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np
lazy import pandas as pd
lazy import polars as pl

from graphwalks.core.errors import Remedy, suggest_function, suggest_options
from graphwalks.core.formatting import format_count, format_items, format_value
from graphwalks.io.label_serialization import (
    infer_label_types,
    normalize_integer_strings,
    parse_cell_labels,
)
from graphwalks.io.numbers import BOOLEAN_VALUES, is_number, parse_numbers
from graphwalks.io.tables.columns import EndpointColumns, are_numbers
from graphwalks.io.tables.delimited import DelimitedTable, StringEncoder
from graphwalks.io.tables.tokenizer import SPACE, Row
from graphwalks.io.weights import UNWEIGHTED_REMEDY, check_weights

type Column = tuple[list[str] | None, np.ndarray]
"""Distinct strings and each row's index into them, or None and each row's number."""

MIN_CHARACTERS_FOR_POLARS = 2**23  # Below this, NumPy's parser is faster than importing polars.

_MISSING_MARKERS = frozenset(("NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "None"))
_SHORT_INTEGER = re.compile(r"[0-9]{1,9}")
_BLOCK_BYTES, _BLOCK_ROWS = 2**17, 2**15
_SKIP_REMEDY = suggest_options("to skip such rows, pass {}", skip_incomplete=True)


class EdgeColumns(NamedTuple):
    """Node labels in order of first appearance, and the edges as node indices."""

    labels: list[Any]
    tails: np.ndarray
    heads: np.ndarray
    weights: np.ndarray | None
    flags: dict[int, Any]
    """The `Column` of strings for each requested flag column."""


def load_edges(
    table: DelimitedTable,
    width: int,
    endpoints: EndpointColumns,
    weight: int | None,
    flags: list[int],
) -> EdgeColumns:
    """Parse the `endpoints`, `weight` and `flags` columns of a table with `width` columns."""
    required = [*endpoints[:2], *([] if weight is None else [weight])]
    is_large = len(table.content) >= MIN_CHARACTERS_FOR_POLARS
    sample = (row.cells + [""] * width for row in table.sample)
    ids = [cells[i] for cells in sample for i in required[:2]]
    has_integer_ids = all(map(_SHORT_INTEGER.fullmatch, ids)) and not _has_padded_integer(table)
    columns = is_large and _parse_with_polars(table, width, required, flags, has_integer_ids)
    columns = columns or _parse_with_numpy(table, width, required + flags, has_integer_ids)
    if not columns or any(
        "" in map(str.strip, texts or ()) for texts, _ in columns[1 : len(required)]
    ):
        columns = _parse_rows(table, width, required, flags)
    markers = _find_missing_markers(table, columns[0][0] or [])
    if markers and not table.context.metadata and table.context.skip_incomplete is not False:
        columns = _parse_rows(table, width, required, flags, markers)
    weights = None if weight is None else _parse_weights(table, *columns[2])
    nodes = _number_nodes(table, *columns[0], columns[1][1])
    return EdgeColumns(*nodes, weights, dict(zip(flags, columns[len(required) :], strict=True)))


def _find_missing_markers(table: DelimitedTable, texts: list[str]) -> Collection[str]:
    """Return the markers such as NA that are unlike the other labels, being numbers or quoted."""
    markers = _MISSING_MARKERS.intersection(texts)
    labels = [text for text in texts if text not in markers] if markers else []
    if are_numbers(labels) or not markers:
        return markers
    body, word = table.get_body(), next(filter(str.isalnum, labels), None)
    return {m for m in markers if m[0] == "#" or (f'"{word}"' in body and f'"{m}"' not in body)}


def _parse_with_numpy(
    table: DelimitedTable, width: int, indices: list[int], has_integer_ids: bool
) -> list[Column] | None:
    encoders = dict(zip(indices, _make_encoders(len(indices)), strict=True))
    converters = {i: encoders[i].__getitem__ if i in encoders else len for i in range(width)}
    for i in indices[:2] if has_integer_ids else ():
        del converters[i]
    codes = table.load_array(np.int32, converters)
    if codes is None or len(codes) != width:
        return _parse_with_numpy(table, width, indices, False) if has_integer_ids else None
    return [(list(encoders[i]) or None, codes[i]) for i in indices]


def _make_encoders(column_count: int) -> list[StringEncoder]:
    """Return an encoder for each column, of which the two endpoints share one."""
    return [StringEncoder()] * 2 + [StringEncoder() for _ in range(column_count - 2)]


def _parse_with_polars(
    table: DelimitedTable, width: int, required: list[int], flags: list[int], has_integer_ids: bool
) -> list[Column] | None:
    """Parse a table in bulk; return None if a row is irregular or a `required` cell is empty."""
    if (separator := table.find_plain_separator()) is None:
        return None
    content, names = table.content, list(map(str, required + flags))
    first_line = next(islice(io.BytesIO(content), table.first_line - 1, None))
    raw_width = max(width, first_line.count(separator.encode()) + 1) * (table.delimiter != SPACE)
    schema: dict[str, Any] = dict.fromkeys(map(str, range(raw_width or width)), pl.String)
    schema |= dict.fromkeys(names[:2] if has_integer_ids else (), pl.UInt32)
    if required[2:] and table.delimiter != ";" and table.context.decimal != ",":
        schema[names[2]] = pl.Float64
    options: Any = {"separator": separator, "quote_char": '"' if table.has_quotes else None}
    try:
        frame = pl.read_csv(
            content, has_header=False, skip_lines=table.first_line - 1, schema=schema, **options
        )
    except pl.exceptions.PolarsError:
        return None
    if frame[names[0]].has_nulls():
        frame = frame.filter(pl.any_horizontal(pl.all().is_not_null()))  # Drop blank lines.
    null_counts = frame.null_count().row(0)
    complete_columns = range(width) if table.delimiter == SPACE else required
    if any(null_counts[i] for i in complete_columns) or set(null_counts[width:]) - {len(frame)}:
        return None
    texts, ids = _encode_series(pl.concat(frame[names[:2]].get_columns()))
    others = [_encode_series(frame[name]) for name in names[2:]]
    return [(texts, ids[: len(frame)]), (texts, ids[len(frame) :]), *others]


def _has_padded_integer(table: DelimitedTable) -> bool:
    """Return whether a cell starts like 007, +7 or -0, a name that would be parsed as a number."""
    content, delimiter = table.content, table.delimiter.encode()[-1]
    for start in range(0, len(content), _BLOCK_BYTES):
        block = memoryview(content)[max(start - 1, 0) : start + _BLOCK_BYTES + 1]
        signs = [c for c in b"+-" if content.find(c, start, start + _BLOCK_BYTES) >= 0]
        codes = np.frombuffer(block if start else b"\n" + block, np.uint8)
        mask = codes[:-2] <= ord(",")  # Spaces, quotes and line ends precede it in ASCII.
        if delimiter > ord(","):
            mask |= codes[:-2] == delimiter
        mask &= reduce(np.logical_or, (codes[1:-1] == code for code in (ord("0"), *signs)))
        mask &= codes[2:] >= ord("0")
        if mask.any() and (mask & (codes[2:] <= ord("9"))).any():
            return True
    return False


def _encode_series(series: Any) -> Column:
    if series.dtype != pl.String:
        return None, series.to_numpy()
    # Factorizing 64-bit hashes is three times as fast as factorizing the strings.
    series = series.fill_null("")
    for seed in count():
        codes, hashes = pd.factorize(series.hash(seed).to_numpy())
        rows = np.empty(len(hashes), np.int64)
        rows[codes] = np.arange(len(codes))
        if (values := series.gather(rows)).gather(codes).equals(series):
            break
    return values.to_list(), codes


def _parse_rows(
    table: DelimitedTable,
    width: int,
    required: list[int],
    flags: list[int],
    markers: Collection[str] = (),
) -> list[Column]:
    """Parse a table row by row, which allows for short rows and locates errors.

    An endpoint in `markers` is missing.
    """
    context, indices = table.context, required + flags
    encoders = _make_encoders(len(indices))
    # With whitespace delimiters, a missing cell is ambiguous unless it is an ignored weight.
    ignores_weights = table.delimiter == SPACE and context.weight is None and width < 4
    min_width = 0 if table.delimiter != SPACE else 2 if ignores_weights else width
    rows, skipped_lines = [], set()
    for row in table.iter_rows():
        if not min_width <= len(row.cells) <= (3 if ignores_weights else width):
            raise _make_width_error(table, row, width)
        cells = row.cells + [""] * (width - len(row.cells))
        is_marked = cells[required[0]] in markers or cells[required[1]] in markers
        if all(map(cells.__getitem__, required)) and not is_marked:
            rows.append([encoder[cells[i]] for encoder, i in zip(encoders, indices, strict=True)])
        elif context.skip_incomplete:
            skipped_lines.add(row.line)
        elif is_marked:
            keep_remedy = suggest_options("if it is a node, {}", skip_incomplete=False)
            cause = f"{format_items(markers)} may be a missing endpoint"
            raise context.make_error(cause, _SKIP_REMEDY, keep_remedy, line=row.line)
        elif cells[required[0]] and cells[required[1]]:
            remedies = "correct it", _SKIP_REMEDY, UNWEIGHTED_REMEDY
            raise context.make_error("the weight is empty", *remedies, line=row.line)
        else:
            cause = "an edge needs two endpoints, and one is empty"
            remedy = "fill it in, with the label above if this is a pivot table"
            raise context.make_error(cause, remedy, _SKIP_REMEDY, line=row.line)
    if not rows:
        raise context.make_error("no row is a complete edge")
    if skipped_lines:
        table.skipped_lines = skipped_lines
        context.add_note(
            f"Incomplete rows were skipped ({format_count(len(skipped_lines), 'row')})"
        )
    return list(zip(map(list, encoders), np.array(rows, np.int32).T, strict=True))


def _make_width_error(table: DelimitedTable, row: Row, width: int) -> Exception:
    """Return the error for a row of the wrong width, with the remedies that fit the sample."""
    rows = [row.cells for row in (*table.sample, row)]
    all_numeric = all(is_number(cell) for cells in rows for cell in cells[2:])
    remedies = []
    has_unique_tails = len({cells[0] for cells in rows[:-1]}) == len(table.sample)
    if has_unique_tails and (not all_numeric or all("".join(cells).isdigit() for cells in rows)):
        remedies.append(suggest_options("for lists of neighbors, pass {}", format="adjlist"))
    if table.delimiter != SPACE:
        remedies.append(suggest_options("select the lines of the table with {}", lines=...))
    elif all_numeric and set(map(len, rows)) == {2, 3}:
        line = row.line if len(row.cells) == 2 else table.first_line
        cause = "this edge has no weight, and others have"
        return table.context.make_error(cause, "add it", UNWEIGHTED_REMEDY, *remedies, line=line)
    else:
        remedies.append(suggest_options("for names with spaces, set {}", delimiter=...))
    fit_remedy = suggest_function("fit", "for sequences of states, use {}")
    return table.make_width_error(row, width, *remedies, fit_remedy)


def _number_nodes(
    table: DelimitedTable, texts: list[str] | None, tails: np.ndarray, heads: np.ndarray
) -> tuple[list[Any], np.ndarray, np.ndarray]:
    """Return the labels in order of first appearance, and the endpoints as indices."""
    values: list[Any] | None = None
    if texts is not None:
        values = parse_cell_labels(texts)
        values = values if "states" in table.context.metadata else normalize_integer_strings(values)
        if values != texts:
            merged = StringEncoder()
            codes = np.fromiter(map(merged.__getitem__, values), np.int32, len(values))
            values, tails, heads = list(merged), codes[tails], codes[heads]
    if (id_count := int(max(tails.max(), heads.max())) + 1) > 8 * len(tails):  # Sparse integers.
        distinct, (tails, heads) = np.unique((tails, heads), return_inverse=True)
        values, id_count = distinct.tolist(), len(distinct)
    indices = np.full(id_count, -1, np.int32)
    endpoints, new_ids, node_count = np.empty((2, len(tails)), np.int32), [], 0
    # Blocks stay in the cache, and only the ids that no earlier block has are ranked.
    for block in (slice(i, i + _BLOCK_ROWS) for i in range(0, len(tails), _BLOCK_ROWS)):
        ids = np.stack((tails[block], heads[block]), axis=1, dtype=np.intp).ravel()
        found = indices.take(ids, mode="clip")
        unseen = ids[positions := np.flatnonzero(found < 0)]
        ranks = np.arange(-len(unseen) - 1, -1, dtype=np.int32)
        np.minimum.at(indices, unseen, ranks)
        new_ids.append(unseen[indices[unseen] == ranks])
        indices[new_ids[-1]] = np.arange(node_count, node_count := node_count + len(new_ids[-1]))
        found[positions] = indices[unseen]
        endpoints[0, block], endpoints[1, block] = found[0::2], found[1::2]
    labels = np.concatenate(new_ids).tolist()
    labels = labels if values is None else [values[i] for i in labels]
    return labels if texts is None else infer_label_types(labels), endpoints[0], endpoints[1]


def _parse_weights(table: DelimitedTable, texts: list[str] | None, values: Any) -> np.ndarray:
    context = table.context

    def make_error(cell: str, reason: str, *remedies: Remedy) -> Exception:
        code = [text.strip() for text in texts or ()].index(cell)
        line = table.find_row_line(int((values == code).argmax()))
        cause = f"the weight {format_value(cell)} {reason}"
        return context.make_error(cause, *remedies or ("correct it", UNWEIGHTED_REMEDY), line=line)

    if texts is None:
        weights = values
    elif all(text.strip().casefold() in BOOLEAN_VALUES for text in texts):
        weights = np.array([BOOLEAN_VALUES[t.strip().casefold()] for t in texts], float)[values]
    else:
        weights = parse_numbers(texts, context.decimal, table.delimiter, make_error)[values]
    return check_weights(context, weights, table.find_row_line)
