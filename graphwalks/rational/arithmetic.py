"""Exact linear solves with FLINT, and the limits on their size."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from numbers import Rational
from typing import NamedTuple, cast

from flint import fmpq, fmpq_mat, fmpz_mat

from graphwalks.core.errors import TooLargeError

# The limits per number and per result. Either takes tens of seconds.
MAX_DIGITS, _MAX_TOTAL_DIGITS = 100_000, 2e7
FLOATING_POINT_REMEDY = "use the floating-point function, which is accurate to 9 digits"

type Rows = Sequence[dict[int, int]]
"""For each state, the integer weight of its transition to each other state."""


@Rational.register
class _LowestTerms(NamedTuple):
    """A reduced fraction. `Fraction` copies a `Rational` without computing a costly gcd."""

    numerator: int
    denominator: int


def to_fractions(numbers: Iterable[fmpq]) -> list[Fraction]:
    """Convert FLINT rationals to `Fraction` objects."""
    return [Fraction(cast(Rational, _LowestTerms(int(x.p), int(x.q)))) for x in numbers]


def check_digit_count(digit_count: float, number_count: int = 1) -> None:
    """Raise `TooLargeError` if `number_count` numbers of `digit_count` digits exceed the limits."""
    if digit_count > MAX_DIGITS or digit_count * number_count > _MAX_TOTAL_DIGITS:
        raise TooLargeError(
            f"the result may need {number_count:,} fractions of {digit_count:,.3g} digits, and the "
            "limits are "
            f"{MAX_DIGITS:,} digits in one and {_MAX_TOTAL_DIGITS:,.0f} in all",
            FLOATING_POINT_REMEDY,
        )


def solve_transient_system(
    rows: Rows,
    transient_indices: Sequence[int],
    right_hand_sides: Sequence[Sequence[int | fmpq]],
    transpose: bool = False,
) -> fmpq_mat:
    """Solve ``x[i] * sum(rows[i]) - rows[i] @ x = b[i]`` for i in `transient_indices`.

    The result has one column per right-hand side ``b``. With `transpose`, it solves the transposed
    system. `ZeroDivisionError` means that some state cannot exit `transient_indices`.
    """
    size = len(transient_indices)
    row_indices = {state: row_index for row_index, state in enumerate(transient_indices)}
    row_sums = [sum(rows[state].values()) for state in transient_indices]
    # The determinant is at most the product of the diagonal.
    check_digit_count(
        sum(math.log10(total or 1) for total in row_sums), size * len(right_hand_sides)
    )
    matrix = fmpz_mat(size, size)
    for row_index, state in enumerate(transient_indices):
        matrix[row_index, row_index] = row_sums[row_index]
        for head in rows[state].keys() & row_indices.keys():
            matrix[row_index, row_indices[head]] = -rows[state][head]
    columns = fmpq_mat(
        len(right_hand_sides), size, [x for column in right_hand_sides for x in column]
    ).transpose()
    return fmpq_mat(matrix.transpose() if transpose else matrix).solve(columns)
