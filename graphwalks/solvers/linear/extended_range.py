"""Extended-range floats, and kernel arithmetic that accepts them or plain floats.

An extended-range number is stored as a complex128 with value ``real * 2 ** (500 * imag)``.
"""

from typing import Any

import numpy as np

from graphwalks.core.jit import dispatch_by_dtype, inline_kernel

_LEVEL_BITS = 500  # The product of two mantissas, even shifted by one level, is still a float.
_LEVEL_FACTOR, _INVERSE_LEVEL_FACTOR = 2.0**_LEVEL_BITS, 2.0**-_LEVEL_BITS
_MAX_MANTISSA, _MIN_MANTISSA = 2.0 ** (_LEVEL_BITS // 2), 2.0 ** -(_LEVEL_BITS // 2)
_SATURATING_EXPONENT = 2200  # An exponent that overflows or underflows any mantissa.

MIN_PIVOT = 1e-305  # Its reciprocal is still a float.
OUT_OF_RANGE_MESSAGE = "the entries of the result span more than the floating-point range"


def to_extended(values: np.ndarray) -> np.ndarray:
    """Convert an array of floats to extended range."""
    levels = (np.frexp(values)[1] + _LEVEL_BITS // 2) // _LEVEL_BITS
    extended = np.ldexp(values, -_LEVEL_BITS * levels).astype(np.complex128)
    extended.imag = levels
    return extended


def from_extended(extended: np.ndarray, *, relative: bool = False) -> np.ndarray:
    """Convert to floats, possibly 0 or inf; if `relative`, scale the largest to about 1."""
    mantissas, exponents = np.frexp(extended.real)
    exponents = exponents + _LEVEL_BITS * extended.imag
    if relative:
        exponents -= exponents[mantissas != 0].max()
    with np.errstate(over="ignore"):
        return np.ldexp(
            mantissas, exponents.clip(-_SATURATING_EXPONENT, _SATURATING_EXPONENT).astype(np.int32)
        )


def log_extended(extended: np.ndarray) -> np.ndarray:
    """Compute the natural logarithms of extended-range numbers, as floats."""
    return np.log(extended.real) + extended.imag * np.log(_LEVEL_FACTOR)


def divide_and_rescale(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    """Divide elementwise without overflow, scaling the largest quotient to about 1e200."""
    (numerator_mantissas, numerator_exponents) = np.frexp(numerators)
    (denominator_mantissas, denominator_exponents) = np.frexp(denominators)
    exponents = numerator_exponents - denominator_exponents
    return np.ldexp(
        numerator_mantissas / denominator_mantissas,
        exponents - exponents[numerator_mantissas != 0].max() + 664,
    )


@inline_kernel
def _normalize_mantissa(mantissa: float, level: float) -> complex:
    if abs(mantissa) > _MAX_MANTISSA:
        return complex(mantissa * _INVERSE_LEVEL_FACTOR, level + 1)
    if abs(mantissa) < _MIN_MANTISSA:
        return complex(mantissa * _LEVEL_FACTOR, level - 1)
    return complex(mantissa, level)


@inline_kernel
def to_extended_scalar(value: float) -> complex:
    """Convert one float to extended range."""
    normalized = _normalize_mantissa(value, 0.0)
    return _normalize_mantissa(normalized.real, normalized.imag)


def _add_extended(a: complex, b: complex) -> complex:
    if b.real == 0:
        return a
    if a.real == 0:
        return b
    if a.imag < b.imag:
        a, b = b, a
    level_difference = a.imag - b.imag
    return _normalize_mantissa(
        a.real
        + b.real
        * (
            1.0
            if level_difference == 0
            else _INVERSE_LEVEL_FACTOR
            if level_difference == 1
            else 0.0
        ),
        a.imag,
    )


add = dispatch_by_dtype(lambda a, b: a + b, _add_extended)
multiply = dispatch_by_dtype(
    lambda a, b: a * b, lambda a, b: _normalize_mantissa(a.real * b.real, a.imag + b.imag)
)
divide = dispatch_by_dtype(
    lambda a, b: a / b, lambda a, b: _normalize_mantissa(a.real / b.real, a.imag - b.imag)
)
negate = dispatch_by_dtype(lambda a: -a, lambda a: complex(-a.real, a.imag))
# Clamp a float pivot that underflowed, so that the failure appears as a huge time and not as NaN.
clamp_pivot = dispatch_by_dtype(lambda a: a if a > MIN_PIVOT else MIN_PIVOT, lambda a: a)


@inline_kernel
def add_multiple(
    out: np.ndarray,
    out_offset: int,
    source: np.ndarray,
    source_offset: int,
    count: int,
    factor: Any,
) -> None:
    """Add `factor` times `count` entries of `source` to `out`; unsigned indices allow SIMD."""
    for j in range(count):
        index = np.uint64(out_offset + j)
        out[index] = add(out[index], multiply(factor, source[np.uint64(source_offset + j)]))
