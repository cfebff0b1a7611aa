"""Delimited text, workbooks and Parquet: read as edges or a matrix, written as an edge list."""

import dataclasses
import io
import re
import zlib
from collections.abc import Callable, Iterator
from itertools import chain, zip_longest
from typing import Any

import networkx as nx
import numpy as np
lazy from openpyxl import Workbook
lazy from openpyxl.cell import WriteOnlyCell

from graphwalks.core.errors import InputError, TooLargeError
from graphwalks.io.direction import make_declared_hint
from graphwalks.io.edge_arrays import EdgeArrays, build_edge_arrays
from graphwalks.io.formats.networkx_text import read_adjacency_list, read_edges_with_dicts
from graphwalks.io.label_serialization import (
    escape_spreadsheet_formula,
    parse_cell_label,
    parse_cell_value,
)
from graphwalks.io.metadata import METADATA_KEY, extract_comment_metadata, restore_state_order
from graphwalks.io.read_context import ReadContext, is_true
from graphwalks.io.source import load_source
from graphwalks.io.tables.delimited import (
    is_parquet,
    load_table_text,
    open_table,
    select_table_lines,
)
from graphwalks.io.tables.edge_list import build_edge_list
from graphwalks.io.tables.headers import drop_titles, is_footnote, is_total_row
from graphwalks.io.tables.inference import apply_rules, read_with_complete_remedies
from graphwalks.io.tables.layout import Layout
from graphwalks.io.tables.matrix import read_matrix
from graphwalks.io.tables.tokenizer import SPACE
from graphwalks.io.write_context import LOSSY_REMEDY, WriteContext, is_scalar, join_lines

MAX_SHEET_ROWS = 1_048_576
MAX_CELL_LENGTH = 32_767

_NESTED_LISTS = re.compile(r"\s*\[\s*\[\s*[-.0-9]")  # A matrix as Python prints it.
_DICT_EDGE_LIST = re.compile(r"(?:\s|#[^\n]*+)*+[^\n{]+[\s,;|]\{(?:['\"][^\n]*)?\} *(?:\n|$)")
_NEEDS_QUOTES = re.compile(r'[\s",;|{#%]|^//')
_ILLEGAL_IN_CELLS = rf'^\s+(?=")|(?<={METADATA_KEY}) '
_ILLEGAL_IN_TOKENS = r'[\s#"]|^%|^/(?=/)|^\{'
_RESERVED_COLUMNS = ("source", "target", "weight", "type", "continuous", "names", METADATA_KEY)


def read_graph_table(context: ReadContext) -> EdgeArrays | nx.Graph:
    """Read an edge list or a matrix; if it is ambiguous, the error names every option needed."""
    text, initial_format = load_table_text(context), context.format
    initial_context = dataclasses.replace(context)

    def read(options: dict[str, Any]) -> EdgeArrays | nx.Graph:
        if not options:
            return _read_table_text(context, text)
        fields = {name: value for name, value in options.items() if name != "format"}
        trial_context = dataclasses.replace(initial_context, **fields)
        trial_context.format = options.get("format", initial_format)
        if trial_context.format == "adjlist":
            return read_adjacency_list(trial_context)
        return _read_table_text(trial_context, text)

    return read_with_complete_remedies(read, len(text))


def read_parquet(context: ReadContext) -> EdgeArrays | nx.Graph:
    if not is_parquet(context):
        raise context.make_error("this is not a complete Parquet file")
    context.header = True if context.header is None else context.header
    return read_graph_table(context)


def _read_table_text(context: ReadContext, text: str) -> EdgeArrays | nx.Graph:
    text = select_table_lines(context, text)
    if context.metadata:
        context.convert_field = _convert_field
    if not context.source.is_workbook:
        if text.startswith(f"# {METADATA_KEY}") or _load_sidecar_metadata(context, text):
            context.format, context.delimiter = "edgelist", context.delimiter or SPACE
        elif not context.metadata and _DICT_EDGE_LIST.match(text[:100_000]):
            context.format = "edgelist"
            return read_edges_with_dicts(context, text)
        elif _NESTED_LISTS.match(text):
            rows = text.replace("\n", SPACE).replace(",", SPACE).replace("[", "")
            text, context.header = rows.replace("]", "\n"), bool(context.header)
            # More rows than columns, as in a list of edges.
            is_tall = len(text.split()) < (rows.count("]") - 1) ** 2
            if context.format == "table" and (context.bipartite or not is_tall):
                context.format = "matrix"
    table = open_table(context, text)
    layout = Layout(context, table, [*table.comments, *drop_titles(table)])
    if context.metadata.get("isolated") and len(table.sample) <= (table.delimiter != SPACE):
        context.format, empty = "edgelist", np.empty(0, np.int32)
        hint = make_declared_hint(is_true(context.metadata.get("directed")))
        return build_edge_arrays(
            context, restore_state_order(context, []), empty, empty, None, hint
        )
    if not table.sample:
        raise context.make_error("there is no data")
    if table.delimiter != SPACE and table.width > 1:
        table.drop_footer(lambda row, _: is_footnote(row) or (is_total_row(row) and not row[1]))
    apply_rules(layout)
    context.format = "matrix" if layout["matrix"] else "edgelist"
    return read_matrix(table) if layout["matrix"] else build_edge_list(layout)


def write_csv(context: WriteContext, delimiter: str = ",") -> str:
    return "\n".join(
        [
            *map(
                delimiter.join, _build_table_rows(context, escape_spreadsheet_formula, _quote_cell)
            ),
            "",
        ]
    )


def write_tsv(context: WriteContext) -> str:
    return write_csv(context, "\t")


def write_workbook(context: WriteContext) -> bytes:
    # String cells are never evaluated as formulas.
    rows = list(_build_table_rows(context, _escape_leading_apostrophe, str))
    if len(rows) > MAX_SHEET_ROWS:
        raise TooLargeError(f"a sheet holds {MAX_SHEET_ROWS:,} rows", "write a .csv file instead")
    if max(map(len, chain.from_iterable(rows))) > MAX_CELL_LENGTH:
        raise TooLargeError(f"a cell holds {MAX_CELL_LENGTH:,} characters", "shorten the names")
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("chain")
    for row_index, row in enumerate(rows):
        cells = [WriteOnlyCell(sheet, text or None) for text in row]
        for column, (cell, text) in enumerate(zip(cells, row, strict=True)):
            # Passing the number as a string keeps all 17 digits; openpyxl rounds floats to 16.
            numeric = (
                row_index and column > 1 and text[-1:].isdigit() and parse_cell_value(text) != text
            )
            cell.data_type = "n" if numeric or not text else "s"
        sheet.append(cells)
    file = io.BytesIO()
    workbook.save(file)
    return file.getvalue()


def write_edge_list(context: WriteContext) -> str:
    """Write the SNAP edge list format, which networkx, pandas and NumPy can read."""
    rows = _build_space_delimited_rows(context)
    direction = "Directed" if context.chain.directed else "Undirected"
    return join_lines(
        [*context.format_metadata_comments("# "), f"# {direction} graph", "# source target weight"],
        rows,
    )


def write_ncol(context: WriteContext) -> str:
    """Write igraph's NCOL format. It has no comments, so the metadata goes in a sidecar file."""
    if not (context.on_disk or context.lossy):
        cause = "an NCOL file holds only edges, and needs a sidecar file for its metadata"
        raise InputError(cause, "write to a path", LOSSY_REMEDY)
    text = join_lines([], _build_space_delimited_rows(context))
    context.sidecar = (
        METADATA_KEY,
        join_lines([_format_checksum(text), *context.format_metadata_comments("# ")], []),
    )
    return text


def _load_sidecar_metadata(context: ReadContext, text: str) -> bool:
    sidecar_path = (
        context.source.find_sidecar(METADATA_KEY) if context.source.extension == "ncol" else None
    )
    if sidecar_path is None:
        return False
    checksum, *comments = load_source(sidecar_path).decode_text().split("\n")
    if checksum != _format_checksum(text):
        raise context.make_error(
            f"the edges have changed since {sidecar_path.name} was written",
            "delete that file, and say whether the graph is directed",
        )
    extract_comment_metadata(context, comments)
    return True


def _format_checksum(text: str) -> str:
    return f"# CRC-32 of the edges: {zlib.crc32(text.encode()):08x}"


def _build_space_delimited_rows(context: WriteContext) -> Iterator[tuple[str, str, str]]:
    rows, _ = context.build_rows(
        context.format_labels(_ILLEGAL_IN_TOKENS, _escape_leading_apostrophe, parse_cell_label)
    )
    context.store_state_order()
    context.metadata["directed"] = context.chain.directed
    return rows


def _build_table_rows(
    context: WriteContext, escape: Callable[[str], str], quote: Callable[[str], str]
) -> Iterator[tuple[str, ...]]:
    """Return rows with Gephi's columns, one column per edge attribute and any metadata column."""
    names = list(map(quote, context.format_labels(_ILLEGAL_IN_CELLS, escape, parse_cell_label)))
    edges, attributes = context.build_rows(names, _convert_field)
    context.store_state_order()
    constant_columns = {"type": "Directed" if context.chain.directed else "Undirected"}
    constant_columns |= {"continuous": "true"} if context.chain.continuous else {}
    keys = list(dict.fromkeys(chain.from_iterable(attributes)))
    constant_cells = tuple(constant_columns.values())
    header = ("source", "target", "weight", *constant_columns, *map(quote, keys))
    rows = (edge + constant_cells for edge in edges)
    if keys:
        cells = (tuple(quote(str(data.get(key, ""))) for key in keys) for data in attributes)
        rows = (row + attribute_cells for row, attribute_cells in zip(rows, cells, strict=True))
    if not context.metadata:
        return chain([header], rows)
    context.metadata["directed"] = context.chain.directed
    chunks = map(quote, context.format_metadata_comments("", MAX_CELL_LENGTH - 100))
    blank = ("",) * len(header)
    rows_with_metadata = (
        (*(row or blank), chunk or "") for row, chunk in zip_longest(rows, chunks)
    )
    return chain([(*header, METADATA_KEY)], rows_with_metadata)


def _convert_field(key: str, value: object) -> object:
    """Return `value` as it would be parsed from a cell, or None if a cell cannot safely hold it."""
    if not (is_scalar(key) and is_scalar(value)) or key.casefold() in _RESERVED_COLUMNS:
        return None
    for text in (key, value) if isinstance(value, str) else (key,):
        changed = parse_cell_label(text) != text or escape_spreadsheet_formula(text) != text
        if changed or METADATA_KEY in text or len(text) > MAX_CELL_LENGTH:
            return None
    parsed = parse_cell_value(str(value))
    return value if type(parsed) is type(value) and parsed == value else parsed


def _escape_leading_apostrophe(name: str) -> str:
    """Escape only a leading apostrophe that `read` would strip, for formats without formulas."""
    return escape_spreadsheet_formula(name) if name[0] == "'" else name


def _quote_cell(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
