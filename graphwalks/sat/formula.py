"""Formulas as lists of clauses, and in the packed array form that kernels take."""

import os
from collections.abc import Collection, Iterable, Mapping
from itertools import chain
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from graphwalks.core.errors import InputError, TooLargeError, suggest_function
from graphwalks.core.formatting import format_value
from graphwalks.core.validation import check_count

type Clauses = Iterable[Collection[int]]

MAX_VARIABLES = 10_000_000  # An assignment is a dict, of about a gigabyte.
_ROW_NOUNS = frozendict(cnf="clause", dnf="term")


class Formula(list[list[int]]):
    """A list of clauses or terms with the fields of its DIMACS header.

    Attributes
    ----------
    variables
        The number of variables, including any that never occur.
    kind
        ``"cnf"`` or ``"dnf"``.

    Examples
    --------
    >>> formula = gw.sat.Formula([[1, -2]], variables=3, kind="dnf")
    >>> formula, formula.variables
    ([[1, -2]], 3)
    """

    def __init__(self, clauses: Iterable[list[int]], variables: int, kind: str = "cnf") -> None:
        super().__init__(clauses)
        self.variables = variables
        self.kind = kind


class PackedFormula(NamedTuple):
    """A formula without repeated literals, and without the rows that contain both x and ¬x.

    The variables that occur are renumbered from 0. Variable ``v`` has the code ``2v + 1``, and
    its negation ``2v``.
    """

    offsets: np.ndarray
    """Row ``i`` is ``codes[offsets[i]:offsets[i + 1]]``."""
    codes: np.ndarray
    variable_numbers: np.ndarray
    """The user's number for each variable that occurs."""
    variables: int

    def get_widths(self) -> np.ndarray:
        """Return the number of literals in each row."""
        return np.diff(self.offsets)

    def get_row_indices(self) -> np.ndarray:
        """Return the row index of each literal."""
        return np.arange(len(self.offsets) - 1, dtype=np.uint32).repeat(self.get_widths())

    def decode_literals(self, codes: np.ndarray) -> list[int]:
        """Convert `codes` to the user's signed variable numbers."""
        return (self.variable_numbers[codes >> 1] * np.where(codes & 1, 1, -1)).tolist()

    def encode_assignment(self, assignment: Mapping[int, bool], argument_name: str) -> np.ndarray:
        """Validate `assignment`, and return the value, 0 or 1, of each variable that occurs."""
        if not isinstance(assignment, Mapping):
            raise InputError(
                f"must map variables to True or False, not {format_value(assignment)}",
                argument=argument_name,
            )
        values = list(map(assignment.get, self.variable_numbers.tolist()))
        for variable, value in zip(self.variable_numbers, values, strict=True):
            if not isinstance(value, Integral | np.bool_) or value not in (0, 1):
                raise InputError(
                    f"for {variable} must be True or False, not {format_value(value)}",
                    argument=argument_name,
                )
        return np.array(values, np.uint8)

    def count_true_literals(self, values: np.ndarray) -> np.ndarray:
        """Count the true literals in each row."""
        true_mask = values[self.codes >> 1] == (self.codes & 1)
        return np.bincount(self.get_row_indices()[true_mask], minlength=len(self.offsets) - 1)


def satisfies(clauses: Clauses, assignment: Mapping[int, bool]) -> bool:
    """Test whether an assignment satisfies a formula.

    Parameters
    ----------
    clauses
        A CNF as lists of signed variable numbers, or a `Formula` of either kind.
    assignment
        ``{variable: bool}`` for every variable that occurs.

    Returns
    -------
    bool
        Whether the formula is true under `assignment`.

    Examples
    --------
    >>> gw.sat.satisfies([[1, -2], [2]], {1: True, 2: True})
    True
    """
    kind = getattr(clauses, "kind", "cnf")
    formula = pack_formula(clauses, None, kind)
    counts = formula.count_true_literals(formula.encode_assignment(assignment, "assignment"))
    return bool(counts.all() if kind == "cnf" else (counts == formula.get_widths()).any())


def pack_formula(clauses: Clauses, variables: int | None, kind: str) -> PackedFormula:
    """Validate and normalize a formula; `kind` is ``"cnf"`` or ``"dnf"``."""
    if getattr(clauses, "kind", kind) != kind:
        raise InputError(
            f"this formula is not a {kind.upper()}",
            suggest_function("count_dnf" if kind == "cnf" else "solve"),
        )
    widths, literals = _flatten_clauses(clauses, _ROW_NOUNS[kind])
    if kind == "cnf" and not widths.all():
        raise InputError(
            f"clause {widths.argmin() + 1} is an empty clause, which is unsatisfiable", "remove it"
        )
    max_variable = int(np.abs(literals).max(initial=0))
    if variables is None:
        variables = max(getattr(clauses, "variables", 0), max_variable)
    variables = check_count("variables", variables, max_variable)
    if variables > MAX_VARIABLES:
        raise TooLargeError(
            f"is {variables:,}, above the limit of {MAX_VARIABLES:,}", argument="variables"
        )
    return _normalize_formula(widths, literals, variables)


def _flatten_clauses(clauses: Any, row_noun: str) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(clauses, str | bytes | os.PathLike) or not isinstance(clauses, Iterable):
        raise InputError(
            f"a formula is a list of {row_noun}s such as [[1, -2], [2, 3]], "
            f"not {format_value(clauses)}",
            suggest_function("read_dimacs", "{} reads one from a file"),
        )
    rows = clauses.tolist() if isinstance(clauses, np.ndarray) and clauses.ndim else list(clauses)
    try:
        widths = np.fromiter(map(len, rows), np.int64, len(rows))
        flat_literals = list(chain.from_iterable(rows))
        if all(map(_is_integer_type, set(map(type, flat_literals)))):
            literals = np.fromiter(flat_literals, np.int64, len(flat_literals))
            if literals.all() and (np.abs(literals.astype(float)) <= MAX_VARIABLES).all():
                return widths, literals
    except TypeError, OverflowError:
        pass
    row_number, row = next((k, row) for k, row in enumerate(rows, 1) if not _is_clause(row))
    raise InputError(
        f"{row_noun} {row_number} is {format_value(row)}, but must be a list of signed variable "
        f"numbers from 1 to {MAX_VARIABLES:,}, such as [1, -2]"
    )


def _is_integer_type(value_type: type) -> bool:
    return issubclass(value_type, Integral) and value_type is not bool


def _is_clause(row: Any) -> bool:
    return isinstance(row, Collection) and all(
        _is_integer_type(type(literal)) and 0 < abs(int(literal)) <= MAX_VARIABLES
        for literal in row
    )


def _normalize_formula(
    widths: np.ndarray, literals: np.ndarray, variable_count: int
) -> PackedFormula:
    rows = np.arange(len(widths)).repeat(widths)
    keys = np.sort(rows << 32 | np.abs(literals) << 1 | (literals > 0), kind="stable")
    keys = keys[np.diff(keys, prepend=-1) != 0]
    keep_mask = np.ones(len(widths), np.bool_)
    keep_mask[keys[np.diff(keys >> 1, prepend=-1) == 0] >> 32] = False
    keys = keys[keep_mask[keys >> 32]]
    offsets = np.zeros(keep_mask.sum() + 1, np.int64)
    np.cumsum(np.bincount(keys >> 32, minlength=len(widths))[keep_mask], out=offsets[1:])
    numbers = (keys & 0xFFFFFFFF) >> 1
    occurs = np.bincount(numbers) > 0
    codes = (occurs.cumsum() - 1)[numbers] << 1 | keys & 1
    return PackedFormula(offsets, codes.astype(np.uint32), np.flatnonzero(occurs), variable_count)
