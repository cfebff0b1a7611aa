"""Argument validation. Each check returns a built-in value or raises an error naming `name`."""

import math
from decimal import Decimal
from numbers import Integral, Real
from typing import SupportsInt, cast

from graphwalks.core.errors import InputError, TooLargeError
from graphwalks.core.formatting import format_value

# Kernels count in int64, whose maximum is 9.2e18.
MAX_COUNT = 10**18


def check_count(name: str, value: object, minimum: int = 0) -> int:
    """Require an integer of at least `minimum`. ``1e6`` is accepted; ``True`` is not."""
    is_integer = isinstance(value, Integral) or to_float(value).is_integer()
    if not (is_integer and to_float(value) >= minimum):
        raise _make_value_error(name, f"an integer of at least {minimum}", value)
    return int(cast(SupportsInt, value))


def check_size(name: str, value: object, minimum: int = 0, maximum: int = MAX_COUNT) -> int:
    """Require an integer from `minimum` to `maximum`."""
    count = check_count(name, value, minimum)
    if count > maximum:
        size = f"{count:,}" if count < 10**30 else "astronomical"
        raise TooLargeError(f"is {size}, past the limit of {maximum:,}", argument=name)
    return count


def check_finite(name: str, value: object) -> float:
    """Require a finite number."""
    number = to_float(value)
    if not math.isfinite(number):
        raise _make_value_error(name, "a finite number", value)
    return number


def check_positive(name: str, value: object, *, zero: bool = False) -> float:
    """Require a finite number above 0, or with `zero` at least 0."""
    number = to_float(value)
    if not (0 < number < math.inf or (zero and number == 0)):
        bound = "of at least 0" if zero else "above 0"
        raise _make_value_error(name, f"a finite number {bound}", value)
    return number


def check_nonnegative(name: str, value: object) -> float:
    """Require a finite number of at least 0."""
    return check_positive(name, value, zero=True)


def check_probability(name: str, value: object, *, zero: bool = True, one: bool = True) -> float:
    """Require a number from 0 to 1; `zero` and `one` allow the respective endpoint."""
    number = to_float(value)
    if not (0 < number < 1 or (zero and number == 0) or (one and number == 1)):
        interval = f"{'[' if zero else '('}0, 1{']' if one else ')'}"
        raise _make_value_error(name, f"a number in {interval}", value)
    return number


def check_fraction(name: str, value: object) -> float:
    """Require a number strictly between 0 and 1, such as a tolerance or a significance level."""
    return check_probability(name, value, zero=False, one=False)


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> str:
    """Require one of the strings in `choices`."""
    if not (isinstance(value, str) and value in choices):
        raise _make_value_error(name, f"one of {', '.join(map(repr, choices))}", value)
    return value


def to_float(value: object) -> float:
    """Convert a real number to a float, and anything else to NaN, which fails every comparison."""
    if isinstance(value, bool) or not isinstance(value, Real | Decimal):
        return math.nan
    try:
        return float(value)
    except OverflowError:
        return -math.inf if value < 0 else math.inf


def _make_value_error(name: str, expected: str, value: object) -> InputError:
    return InputError(f"must be {expected}, not {format_value(value)}", argument=name)
