"""Matrix Market, and variants without a banner line.

`scipy.io.mmread` is not used: it rejects these variants and parses ``0,5`` as 0.
"""

import re

import numpy as np

from graphwalks.core.errors import suggest_options
from graphwalks.core.states import States
from graphwalks.io.direction import DirectionHint, EdgePairs
from graphwalks.io.edge_arrays import (
    EdgeArrays,
    build_bipartite_edge_arrays,
    build_edge_arrays,
    convert_ids_to_indices,
)
from graphwalks.io.matrix_entries import BIPARTITE_REMEDY
from graphwalks.io.metadata import resolve_numbered_states
from graphwalks.io.numbers import is_count
from graphwalks.io.read_context import ReadContext
from graphwalks.io.tables.delimited import DelimitedTable
from graphwalks.io.tables.tokenizer import SPACE
from graphwalks.io.weights import (
    UNWEIGHTED_REMEDY,
    check_weights,
    convert_generator_to_rates,
    reject_column_stochastic,
    select_entry_weights,
)
from graphwalks.io.write_context import WriteContext, join_lines

type Entries = tuple[tuple[int, int], int, np.ndarray, np.ndarray, np.ndarray | None]
"""The shape, the index base (0 or 1), and the row indices, column indices and values."""

_BANNER = re.compile(r"%+\s*MatrixMarket\b(.*)", re.I)
_SUPPORTED_QUALIFIERS = {
    "matrix",
    "graph",
    "coordinate",
    "array",
    "real",
    "double",
    "integer",
    "pattern",
}
_SUPPORTED_QUALIFIERS |= {"unsigned-integer", "general", "symmetric", "skew-symmetric"}


def read_matrix_market(context: ReadContext) -> EdgeArrays:
    table = DelimitedTable(context, context.text, SPACE)
    banner = next(filter(None, map(_BANNER.match, table.comments)), None)
    qualifiers = set(banner[1].lower().split()) if banner else set()
    if qualifiers - _SUPPORTED_QUALIFIERS:
        raise context.make_error(
            f"a {min(qualifiers - _SUPPORTED_QUALIFIERS)!r} matrix cannot be read as a graph",
            line=1,
        )
    symmetric = bool(qualifiers & {"symmetric", "skew-symmetric"})
    shape, first_id, tails, heads, values = (
        _read_array_entries(table, qualifiers)
        if "array" in qualifiers
        else _read_coordinate_entries(table, bool(banner))
    )
    weights = values if select_entry_weights(context, values is not None) else None
    if values is not None and weights is None:
        tails, heads = tails[values != 0], heads[values != 0]
    if "skew-symmetric" in qualifiers and weights is not None:
        raise context.make_error(
            "a skew-symmetric matrix has negative entries", UNWEIGHTED_REMEDY, line=1
        )
    if context.bipartite:
        if symmetric:
            raise context.make_error("a symmetric matrix cannot be read as a biadjacency matrix")
        left, right = (range(first_id, first_id + size) for size in shape)
        weights = None if weights is None else check_weights(context, weights, table.find_row_line)
        return build_bipartite_edge_arrays(context, (left, right), tails, heads, weights)
    labels = States(resolve_numbered_states(context, first_id, shape[0]), distinct=True)
    if context.transpose:
        tails, heads = heads, tails
    if weights is not None and (weights[tails == heads] < 0).any():
        pairs = EdgePairs(len(labels), tails, heads, weights)
        arcs = convert_generator_to_rates(
            context, labels, pairs.add_transpose() if symmetric else pairs.arcs
        )
        arcs = arcs.select(arcs.get_row_indices() >= arcs.indices) if symmetric else arcs
        tails, heads, weights = arcs.get_row_indices(), arcs.indices, arcs.data
    elif weights is not None:
        check_weights(context, weights, table.find_row_line)
    hint = (
        DirectionHint(not symmetric, f"the matrix is {'symmetric' if symmetric else 'general'}")
        if banner
        else None
    )
    # An .smat file lists both triangles, so a missing transposed entry implies a directed graph.
    if (
        context.source.extension == "smat"
        and EdgePairs(len(labels), tails, heads, np.ones(len(tails))).one_way_count
    ):
        hint = hint or DirectionHint(True, "the matrix is not symmetric")
    edge_arrays = build_edge_arrays(
        context, labels.labels, tails, heads, weights, hint, symmetric=symmetric
    )
    if weights is not None and not (
        context.metadata or context.transpose or context.is_continuous()
    ):
        reject_column_stochastic(context, labels, edge_arrays.arcs)
    if weights is None and len(labels) > 1 and edge_arrays.arcs.tocsr().diagonal().all():
        context.add_note("The whole diagonal is stored, so every node has a self-loop")
    return edge_arrays


def write_matrix_market(context: WriteContext) -> str:
    state_count, directed = len(context.states), context.chain.directed
    # The symmetric format stores the lower triangle.
    rows = [
        (u, v, w) if directed else (v, u, w)
        for u, v, w in context.build_rows(context.format_state_numbers(1))[0]
    ]
    banner = f"%%MatrixMarket matrix coordinate real {'general' if directed else 'symmetric'}"
    return join_lines(
        [
            banner,
            *context.format_metadata_comments("% "),
            f"{state_count} {state_count} {len(rows)}",
        ],
        rows,
    )


def _read_coordinate_entries(table: DelimitedTable, has_banner: bool) -> Entries:
    context = table.context
    has_size_line = has_banner and not (table.sample and len(table.sample[0].cells) == 2)
    comment_cells = (
        table.comments[-1].lstrip("%# ").split() if table.comments and not has_size_line else []
    )
    if len(comment_cells) == 3 and all(map(is_count, comment_cells)):
        sizes, line = list(map(int, comment_cells)), None
    else:
        sizes, line = table.pop_size_line(
            (3,) if has_banner else (2, 3), "rows, columns and entries"
        )
    shape = _validate_shape(context, sizes[0], sizes[-2], line)
    numbers = table.load_numbers((2, 3), "a row, a column and perhaps a value")
    if numbers.shape[1] != sizes[-1]:
        remedies = (
            []
            if has_banner
            else [suggest_options("if this line is an edge, pass {}", format="edgelist")]
        )
        cause = f"{sizes[-1]:,} entries are declared, but {numbers.shape[1]:,} follow"
        raise context.make_error(cause, *remedies, line=line)
    zero_based = context.source.extension == "smat" or (numbers[:2] == 0).any()
    first_id = 0 if zero_based and not has_banner else 1
    tails, heads = (
        convert_ids_to_indices(context, numbers[i], first_id, shape[i], table.find_row_line)
        for i in (0, 1)
    )
    return shape, first_id, tails, heads, numbers[2] if len(numbers) > 2 else None


def _read_array_entries(table: DelimitedTable, qualifiers: set[str]) -> Entries:
    """Read the dense format: column-major values, only the lower triangle if symmetric."""
    sizes, line = table.pop_size_line((2,), "rows and columns")
    row_count, column_count = _validate_shape(table.context, sizes[0], sizes[1], line)
    values = table.load_numbers((1,), "one value")[0]
    skew, is_general = "skew-symmetric" in qualifiers, "general" in qualifiers
    expected = (
        row_count * column_count
        if is_general
        else row_count * (row_count + 1) // 2 - skew * row_count
    )
    if len(values) != expected or not (is_general or row_count == column_count):
        raise table.context.make_error(
            f"{expected:,} values are needed, not {len(values):,}", line=line
        )
    heads, tails = (
        np.divmod(np.arange(expected), row_count)
        if is_general
        else np.triu_indices(row_count, skew)
    )
    return (row_count, column_count), 1, tails, heads, values


def _validate_shape(
    context: ReadContext, row_count: int, column_count: int, line: int | None
) -> tuple[int, int]:
    if context.bipartite:
        return context.validate_node_count(row_count, line), context.validate_node_count(
            column_count, line
        )
    if row_count != column_count:
        cause = f"a graph's matrix is square, not {row_count:,} by {column_count:,}"
        raise context.make_error(cause, BIPARTITE_REMEDY, line=line)
    return context.validate_node_count(row_count, line), column_count
