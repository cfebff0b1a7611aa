"""Interpretation of a dense or sparse array as a matrix or an edge list, for any array format."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from graphwalks.core.conversion.matrices import convert_matrix_to_arcs, is_row_stochastic
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import suggest_function, suggest_options
from graphwalks.core.formatting import format_items, format_value
from graphwalks.core.states import States
from graphwalks.io.direction import DirectionHint
from graphwalks.io.edge_arrays import EdgeArrays, build_bipartite_edge_arrays, build_edge_arrays
from graphwalks.io.matrix_entries import BIPARTITE_REMEDY, interpret_matrix_entries
from graphwalks.io.read_context import ReadContext
from graphwalks.io.source import wrap_parser_errors
from graphwalks.io.weights import check_weights, choose_weight, is_generator, select_entry_weights

type Array = np.ndarray | sp.sparray
type Vectors = Mapping[str, np.ndarray]

ARRAY_OPTIONS: tuple[str, ...] = ("states", "columns", "bipartite")
_EDGE_ROWS_REMEDY = suggest_options("if each row is an edge, pass {}", columns=(1, 2))
_STATE_VARIABLES = ("states", "labels", "names", "nodes")


def convert_variables(context: ReadContext, variables: Mapping[str, Any]) -> EdgeArrays:
    """Convert the only matrix among the named `variables` of a file, or the `member` option."""
    name = context.source.member
    if name is None:
        names = [key for key, value in variables.items() if _is_numeric_matrix(value)]
        if len(names) != 1:
            cause = f"the file holds {len(names) or 'no'} matrices: its variables are "
            raise context.make_error(
                cause + (format_items(variables, 10) or "none"),
                *(suggest_options(member=key) for key in names[:5]),
            )
        name = names[0]
    elif name not in variables:
        raise context.make_error(
            f"no variable is named {format_value(name)}; there are {format_items(variables, 10)}"
        )
    array = variables[name]
    context.add_note(f"The variable {format_value(name)} was read")
    for key in _STATE_VARIABLES if context.states is None and _is_square(array) else ():
        states = np.ravel(variables.get(key, ())).tolist()
        # Integers named "labels" are usually the classes of the nodes.
        has_integer_ids = key in ("states", "nodes") and context.columns is None
        if set(map(type, states)) <= ({str, int} if has_integer_ids else {str}) and (
            len(set(states)) == len(states) == array.shape[0] > 0
        ):
            context.states = states
            context.add_note(f"The state names are from {format_value(key)}")
            break
    vectors = {key: value.ravel() for key, value in variables.items() if _is_numeric_vector(value)}
    return convert_array(context, array, vectors=vectors)


def convert_array(
    context: ReadContext,
    array: Array,
    *,
    is_adjacency: bool = False,
    vectors: Vectors = frozendict(),
) -> EdgeArrays:
    """Convert a square matrix, a biadjacency matrix, or an array with one edge per row or column.

    If `is_adjacency`, the format declares the entries to be weights, whose rows may have any sum.
    The file's other `vectors` may hold the weights of an edge list.
    """
    if array.ndim != 2 or array.dtype.kind not in "biuf":
        raise context.make_error(
            f"expected a 2-D array of real numbers, not {array.dtype.name} of shape {array.shape}",
            *([suggest_function("fit", "for a sequence, use {}")] if array.ndim == 1 else []),
        )
    if sp.issparse(array):
        _check_sparse_indices(context, array)
    else:
        context.source.check_inflated_size(array.size * np.dtype(np.float64).itemsize)
    if context.columns is not None:
        return _convert_edge_array(context, array, vectors)
    if context.bipartite:
        return _convert_biadjacency_matrix(context, array)
    row_count, column_count = array.shape
    if row_count == column_count:
        context.validate_node_count(row_count)
        labels, arcs, _ = convert_matrix_to_arcs(array, context.states, context.transpose)
        could_be_edges = (
            row_count in (2, 3) and not sp.issparse(array) and _are_integers(array[:, :2])
        )
        if could_be_edges and not (is_generator(arcs) or is_row_stochastic(arcs)):
            context.add_note("The array was taken as a matrix", _EDGE_ROWS_REMEDY)
        return interpret_matrix(context, labels, arcs, is_adjacency=is_adjacency)
    if not (sp.issparse(array) or is_adjacency):
        if array.shape == (2, 3) and _are_integers(array):
            raise context.make_error(
                "a 2 by 3 array may hold two weighted edges or three unweighted ones",
                _EDGE_ROWS_REMEDY,
                "if each column is an edge, save the transpose",
                BIPARTITE_REMEDY,
            )
        # PyTorch Geometric's edge_index has one edge per column.
        edges = array.T if row_count == 2 and column_count > 3 else array
        if edges.shape[1] in (2, 3) and _are_integers(edges[:, :2]):
            cause = f"The {row_count:,} by {column_count:,} array was taken as an edge list"
            context.add_note(cause, BIPARTITE_REMEDY)
            return _convert_edge_array(context, edges, vectors)
    cause = f"a graph's matrix is square, not {row_count:,} by {column_count:,}"
    is_wide = row_count in (2, 3) and not sp.issparse(array)
    remedies = ["if each column is an edge, save the transpose"] if is_wide else []
    raise context.make_error(cause, *remedies, BIPARTITE_REMEDY)


def interpret_matrix(
    context: ReadContext, labels: States, arcs: Arcs, *, is_adjacency: bool = False
) -> EdgeArrays:
    """Interpret the entries as the weights of a graph if they are an adjacency matrix.

    That is so if `is_adjacency`, or if they are symmetric with a zero diagonal. Probabilities,
    generators and all other matrices follow the rules for a matrix in a table.
    """
    is_symmetric = not arcs.find_asymmetric_pair()
    is_adjacency |= is_symmetric and not arcs.tocsr().diagonal().any()
    is_chain = context.weight is not None and (is_generator(arcs) or is_row_stochastic(arcs))
    if is_chain or not is_adjacency:
        return interpret_matrix_entries(context, labels, arcs)
    hint = DirectionHint(
        not is_symmetric, f"the matrix is {'' if is_symmetric else 'not '}symmetric"
    )
    if is_symmetric:
        arcs = arcs.select(arcs.get_row_indices() <= arcs.indices)
    entries = arcs.get_row_indices(), arcs.indices, _select_weights(context, arcs.data)
    return build_edge_arrays(context, labels.labels, *entries, hint, symmetric=is_symmetric)


def _check_sparse_indices(context: ReadContext, matrix: Any) -> None:
    """Check the index arrays of a compressed matrix, which SciPy's kernels would trust."""
    if hasattr(matrix, "check_format"):
        with wrap_parser_errors(context.source.name, "sparse matrix"):
            matrix.check_format()
            if (matrix.indptr[1:] < matrix.indptr[:-1]).any():  # Unchecked if the last is 0.
                raise ValueError("indptr decreases")


def _convert_biadjacency_matrix(context: ReadContext, array: Array) -> EdgeArrays:
    left, right = (range(context.validate_node_count(size)) for size in array.shape)
    entries = sp.coo_array(array.astype(np.float64))
    entries.eliminate_zeros()
    weights = _select_weights(context, entries.data)
    return build_bipartite_edge_arrays(context, (left, right), entries.row, entries.col, weights)


def _convert_edge_array(context: ReadContext, array: Array, vectors: Vectors) -> EdgeArrays:
    """Convert an array whose rows are edges; `columns` and `weight` count columns from 1."""
    numbers, columns = range(1, array.shape[1] + 1), context.columns or (1, 2)
    if sp.issparse(array) or not (
        len(set(columns).intersection(numbers)) == 2
        and _are_integers(endpoints := array[:, [int(number) - 1 for number in columns]])
    ):
        raise context.make_error(
            f"columns {format_items(columns)} of the array do not hold integer node ids"
        )
    if context.states is not None:
        raise context.make_error("states names the rows of a matrix, but this is an edge list")
    other_columns = {number: array[:, number - 1] for number in numbers if number not in columns}
    weights = _select_edge_weights(
        context,
        other_columns,
        {name: vector for name, vector in vectors.items() if len(vector) == len(array)},
    )
    if context.bipartite:
        (left, tails), (right, heads) = map(_index_node_ids, endpoints.T)
        return build_bipartite_edge_arrays(context, (left, right), tails, heads, weights)
    labels, indices = _index_node_ids(endpoints)
    tails, heads = indices.T[::-1] if context.transpose else indices.T
    return build_edge_arrays(context, labels, tails, heads, weights, None)


def _select_edge_weights(
    context: ReadContext, columns: Mapping[int, np.ndarray], vectors: Vectors
) -> np.ndarray | None:
    """Return the weights among the numbered `columns` of an array and the named `vectors`."""
    if context.weight is None:
        return None
    if context.weight in columns or (len(columns) == 1 and context.weight in ("auto", "weight")):
        number = context.weight if isinstance(context.weight, int) else min(columns)
        context.weight_name, weights = f"column {number}", columns[number]
    elif name := choose_weight(context, vectors):
        context.weight_name, weights = name, vectors[name]
    elif candidates := [*columns, *vectors]:
        raise context.make_error(
            f"any of {format_items(candidates)} could be the weight",
            *(suggest_options(weight=candidate) for candidate in [*candidates[:5], None]),
        )
    else:
        return None
    return check_weights(context, weights.astype(np.float64), lambda _: None)


def _index_node_ids(ids: np.ndarray) -> tuple[Sequence[Hashable], np.ndarray]:
    labels, indices = np.unique(ids, return_inverse=True)
    return list(map(int, labels.tolist())), indices


def _select_weights(context: ReadContext, entries: np.ndarray) -> np.ndarray | None:
    return (
        check_weights(context, entries, lambda _: None) if select_entry_weights(context) else None
    )


def _are_integers(array: np.ndarray) -> bool:
    return bool(array.size and array.dtype.kind != "b" and (array % 1 == 0).all())


def _is_square(array: Any) -> bool:
    return np.ndim(array) == 2 and array.shape[0] == array.shape[1]


def _is_numeric_matrix(value: Any) -> bool:
    """Return whether `value` is a numeric matrix. MATLAB stores scalars and vectors as 2-D too."""
    return np.ndim(value) == 2 and min(value.shape) > 1 and value.dtype.kind in "biufc"


def _is_numeric_vector(value: Any) -> bool:
    is_dense = isinstance(value, np.ndarray)
    return is_dense and value.dtype.kind in "biuf" and value.squeeze().ndim == 1
