"""Conversion of matrices and labeled tables to CSR arrays, and validation of row sums."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any, Protocol

import numpy as np
import scipy.sparse as sp

from graphwalks.core.csr import Arcs
from graphwalks.core.errors import InputError, Remedy, RowError, suggest_function, suggest_options
from graphwalks.core.formatting import format_items, format_value
from graphwalks.core.similar_labels import are_labels_similar
from graphwalks.core.states import DISTRIBUTION_SUM_ATOL, States

# Four entries rounded to integer percentages can be off by this much; a larger error is rejected.
_MAX_ROW_SUM_ERROR = 0.02
# Max row sum error relative to the exit probability. The error may lie in the off-diagonal entries,
# in which case the mean holding time has this relative error.
_MAX_EXIT_RELATIVE_ERROR = 1 / 20
# Row sum errors below this are float64 rounding, and are neither reported nor corrected.
_ROW_SUM_ATOL = 1e-12
_MAX_DECIMAL_PLACES = 12  # Rounding to more places is below _ROW_SUM_ATOL.
# A sum exactly at a tolerance, such as 0.98, may exceed it in floating point.
_TOLERANCE_SAFETY_FACTOR = 1 + 1e-9
_MAX_LABELS_COMPARED = 300  # Comparing all pairs takes about a second.
_TRANSPOSE_REMEDY = suggest_options("rows are 'from', so pass {}", transpose=True)


class DataFrameLike(Protocol):
    """The structural type of a pandas DataFrame, which avoids importing pandas."""

    @property
    def index(self) -> Iterable[Hashable]: ...
    @property
    def columns(self) -> Iterable[Hashable]: ...


type Entry = float | Fraction | str
type MatrixLike = (
    np.ndarray
    | sp.sparray
    | sp.spmatrix
    | Sequence[Sequence[Entry]]
    | DataFrameLike
    | Mapping[Any, Mapping[Any, Entry]]
)
"""A dense or sparse matrix, a DataFrame or a dict of dicts."""


def convert_matrix_to_arcs(
    source: MatrixLike, states: Iterable[Hashable] | None, transpose: bool = False
) -> tuple[States, Arcs, dict[str, Any]]:
    """Return the labels, entries and conversion metadata of a matrix or labeled table."""
    if isinstance(source, Mapping) or (hasattr(source, "columns") and hasattr(source, "index")):
        if states is not None:
            raise InputError("must be omitted for a labeled table", argument="states")
        rows, columns, entries = _split_labeled_table(source)
        _reject_margins(rows, columns, entries)
        return (
            _align_labels(columns, rows, entries.T)
            if transpose
            else _align_labels(rows, columns, entries)
        )
    if states is None:  # A polars table has column names, but no row index.
        states = getattr(source, "columns", None)
    matrix = source if isinstance(source, sp.sparray | sp.spmatrix) else _to_float_array(source)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"a chain's matrix must be square, not of shape {matrix.shape}",
            "if some states have no row, pass a DataFrame with row and column labels",
        )
    if matrix.dtype.kind == "c":
        raise InputError("the entries of a chain's matrix must be real, not complex")
    labels = States(range(matrix.shape[0]) if states is None else states)
    if len(labels) != matrix.shape[0]:
        cause = f"has {len(labels)} names for a matrix of {matrix.shape[0]} rows"
        raise InputError(cause, argument="states")
    _require_well_formed(matrix)
    arcs = Arcs.from_sparse(matrix) if sp.issparse(matrix) else Arcs.from_dense(matrix)
    return labels, arcs.transpose() if transpose else arcs, {}


def require_valid_weights(states: States, arcs: Arcs, *generator_remedies: Remedy) -> None:
    """Reject negative or non-finite entries; `generator_remedies` apply to a negative diagonal."""
    data = arcs.data
    if len(data) and not (data.min() >= 0 and data.max() < np.inf):
        entry = int(np.flatnonzero(~((data >= 0) & (data < np.inf)))[0])
        tail, head = arcs.find_row(entry), int(arcs.indices[entry])
        raise RowError(
            f"the entry from {format_value(states[tail])} to {format_value(states[head])} is "
            f"{data[entry]}, but entries must be finite numbers of at least 0",
            *(generator_remedies if tail == head and data[entry] < 0 else ()),
            state=states[tail],
            row=tail,
        )


def rescale_rows(states: States, arcs: Arcs) -> tuple[Arcs, float]:
    """Scale rows of probabilities or percentages to sum to 1; also return the max change."""
    sums = arcs.sum_rows()
    total, relative_errors, invalid_rows = _check_row_sums(arcs, sums)
    if invalid_rows.any():
        row = int(invalid_rows.argmax())
        cause = f"row {format_value(states[row])} sums to {sums[row]:.10g}, not {total}"
        remedies: list[Remedy | str] = [
            "correct it",
            suggest_options("if the entries are counts or weights, pass {}", normalize=True),
        ]
        if is_column_stochastic(arcs):
            cause += (
                f", while the columns do sum to {_infer_row_total(arcs.transpose().sum_rows())}"
            )
            remedies[0] = _TRANSPOSE_REMEDY
        raise RowError(cause, *remedies, state=states[row], row=row)
    max_error = float(relative_errors.max(initial=0))
    is_normalized = max_error < _ROW_SUM_ATOL and total == 1
    return (arcs if is_normalized else arcs.divide_rows(sums)), (
        max_error if max_error > _ROW_SUM_ATOL else 0.0
    )


def is_row_stochastic(arcs: Arcs) -> bool:
    """Return whether the rows sum to 1, or to 100, within the rounding tolerance."""
    return not _check_row_sums(arcs, arcs.sum_rows())[2].any()


def is_column_stochastic(arcs: Arcs) -> bool:
    """Return whether the columns sum to 1, or to 100, within the rounding tolerance."""
    return is_row_stochastic(arcs.transpose())


def extract_generator_rates(states: States, arcs: Arcs) -> Arcs:
    """Return the off-diagonal rates of a generator whose rows sum to 0 or whose diagonal is 0."""
    rows = arcs.get_row_indices()
    on_diagonal = rows == arcs.indices
    rates = arcs.select(~on_diagonal)
    require_valid_weights(states, rates)
    if not on_diagonal.any():
        return rates
    diagonal = np.zeros(arcs.size)
    diagonal[rows[on_diagonal]] = arcs.data[on_diagonal]

    def find_unbalanced_rows(exit_rates: np.ndarray, entry_counts: np.ndarray) -> np.ndarray:
        invalid_rows = ~(np.abs(exit_rates + diagonal) <= DISTRIBUTION_SUM_ATOL * exit_rates)
        if invalid_rows.any():
            tolerance = np.minimum(
                entry_counts * _infer_rounding_error(arcs.data), _MAX_ROW_SUM_ERROR * exit_rates
            )
            invalid_rows &= ~(np.abs(exit_rates + diagonal) <= tolerance * _TOLERANCE_SAFETY_FACTOR)
        return np.flatnonzero(invalid_rows)

    exit_rates = rates.sum_rows()
    invalid_rows = find_unbalanced_rows(exit_rates, arcs.get_degrees())
    if len(invalid_rows):
        entry_rates = np.bincount(rates.indices, rates.data, arcs.size)
        is_transposed = not len(
            find_unbalanced_rows(entry_rates, np.bincount(arcs.indices, minlength=arcs.size))
        )
        row = int(invalid_rows[0])
        raise RowError(
            f"row {format_value(states[row])} of the generator sums to "
            f"{exit_rates[row] + diagonal[row]:.6g}, "
            f"not 0{', while the columns do' if is_transposed else ''}",
            *([_TRANSPOSE_REMEDY] if is_transposed else []),
            state=states[row],
            row=row,
        )
    return rates


def parse_number(value: Any) -> float:
    """Convert a number, or text such as ``0.25`` or ``2/3``, to a float."""
    if isinstance(value, str) and "/" in value:
        numerator, denominator = value.split("/")
        return float(Fraction(float(numerator)) / Fraction(float(denominator)))
    return float(value)


def _check_row_sums(arcs: Arcs, sums: np.ndarray) -> tuple[int, np.ndarray, np.ndarray]:
    """Return the row total (1 or 100), each row's relative error, and the mask of invalid rows."""
    entry_counts, total = arcs.get_degrees(), _infer_row_total(sums)
    relative_errors = np.abs(sums / total - 1) * (entry_counts > 0)
    if not (relative_errors > _ROW_SUM_ATOL).any():
        return total, relative_errors, relative_errors > _ROW_SUM_ATOL
    tolerances = np.full(arcs.size, DISTRIBUTION_SUM_ATOL)
    if relative_errors.max() > DISTRIBUTION_SUM_ATOL:
        tolerances = np.clip(
            entry_counts * _infer_rounding_error(arcs.data) / total,
            DISTRIBUTION_SUM_ATOL,
            _MAX_ROW_SUM_ERROR,
        )
    diagonal = arcs.tocsr().diagonal()
    exit_probabilities = (sums - diagonal) / total
    # A float32 diagonal represents 1 - (exit probability) only to float32 epsilon.
    with np.errstate(over="ignore"):
        min_tolerances = np.where(
            diagonal.astype(np.float32) == diagonal, np.finfo(np.float32).eps, _ROW_SUM_ATOL
        )
    tolerances = np.minimum(
        tolerances, np.maximum(exit_probabilities * _MAX_EXIT_RELATIVE_ERROR, min_tolerances)
    )
    return total, relative_errors, relative_errors > tolerances * _TOLERANCE_SAFETY_FACTOR


def _infer_row_total(sums: np.ndarray) -> int:
    return 100 if 2 * np.count_nonzero(sums > 50) > np.count_nonzero(sums) else 1


def _infer_rounding_error(data: np.ndarray) -> float:
    """Return half a unit in the last decimal place that `data` uses, or 0 if it is not rounded."""
    data = data[np.abs(data) < 1e15]
    for decimals in range(_MAX_DECIMAL_PLACES):
        # The tolerance accepts float32 copies of a rounded table.
        data = data[np.abs(data.round(decimals) - data) > 1e-7 * np.abs(data)]
        if not len(data):
            return 0.5 * 10.0**-decimals
    return 0.0


def _require_well_formed(matrix: Any) -> None:
    """Validate the indices of a compressed matrix, which neither SciPy nor the kernels check."""
    if hasattr(matrix, "check_format"):
        try:
            if (np.diff(matrix.indptr) < 0).any():  # SciPy skips this if the last offset is 0.
                raise ValueError("indptr must be nondecreasing")
            type(matrix)((matrix.data, matrix.indices, matrix.indptr), matrix.shape).check_format()
        except ValueError as error:
            raise InputError(f"the sparse matrix is malformed: {error}") from None


def _to_float_array(source: object) -> np.ndarray:
    if isinstance(source, str | bytes) or not hasattr(source, "__len__"):
        raise InputError(
            "expected a networkx graph, a Chain, a matrix or a DataFrame, not "
            f"{type(source).__name__}",
            suggest_function("read", "to open a file, use graphwalks.{}"),
        )
    try:
        cells = np.asarray(source)
    except ValueError:
        raise InputError("the rows of the matrix differ in length") from None
    if cells.dtype.kind in "biuf":
        return cells.astype(np.float64, copy=False)
    numbers = np.empty(cells.shape)
    for position, cell in np.ndenumerate(cells.astype(object)):
        try:
            numbers[position] = parse_number(cell)
        except TypeError, ValueError, ArithmeticError:
            raise InputError(
                f"the entry at {position} is {format_value(cell)}, not a number"
            ) from None
    return numbers


def _split_labeled_table(table: Any) -> tuple[States, States, sp.coo_array]:
    """Return the row labels, column labels and entries of a DataFrame or a dict of dicts."""
    if not isinstance(table, Mapping):
        return States(table.index), States(table.columns), sp.coo_array(_to_float_array(table))
    if not all(isinstance(row, Mapping) for row in table.values()):
        raise InputError("a chain given as a dict must be {state: {next state: probability}}")
    columns = States(dict.fromkeys(head for row in table.values() for head in row))
    tails = [i for i, row in enumerate(table.values()) for _ in row]
    heads = [columns.index_by_label[head] for row in table.values() for head in row]
    data = _to_float_array([cell for row in table.values() for cell in row.values()])
    if data.ndim != 1:
        raise InputError("a chain given as a dict must hold one number for each pair of states")
    return States(table), columns, sp.coo_array((data, (tails, heads)), (len(table), len(columns)))


def _reject_margins(rows: States, columns: States, entries: sp.coo_array) -> None:
    """Raise `InputError` for the totals that ``pandas.crosstab(margins=True)`` appends."""
    for labels, matrix in ((rows, entries), (columns, entries.T)):
        if len(labels) > 2 and labels[-1] in ("All", "Total"):
            totals = matrix.tocsr()[[-1]].toarray()[0]
            if (labels is rows and labels[-1] not in columns) or np.allclose(
                2 * totals, matrix.sum(axis=0)
            ):
                cause = f"the last row or column, {format_value(labels[-1])}, holds totals"
                raise InputError(cause, "drop it", state=labels[-1])


def _align_labels(
    rows: States, columns: States, entries: sp.coo_array
) -> tuple[States, Arcs, dict[str, Any]]:
    only_rows = [label for label in rows if label not in columns]
    only_columns = [label for label in columns if label not in rows]
    if only_columns and len(only_rows) == len(rows):
        raise InputError(
            f"the rows ({format_items(rows)}) and the columns ({format_items(columns)}) "
            "share no label",
            "give both the same state names, of the same type",
        )
    for row in only_rows[:_MAX_LABELS_COMPARED]:
        for column in only_columns[:_MAX_LABELS_COMPARED]:
            if are_labels_similar(row, column):
                raise InputError(
                    f"the row {format_value(row)} has no column and the column "
                    f"{format_value(column)} has no row",
                    "if they are one state, give them one name",
                    f"if not, add an all-zero row for {format_value(column)}",
                    state=row,
                )
    states = States([*rows, *only_columns], distinct=True)
    heads = states.get_indices(list(columns))[entries.col]
    matrix = sp.coo_array((entries.data, (entries.row, heads)), (len(states), len(states)))
    metadata = {"only_rows": only_rows, "only_columns": only_columns}
    return (
        states,
        Arcs.from_sparse(matrix),
        {key: unmatched for key, unmatched in metadata.items() if unmatched},
    )
