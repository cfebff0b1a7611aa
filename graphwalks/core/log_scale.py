"""Numbers stored as logarithms because they may overflow a float."""

import math
import sys

_LOG_FLOAT_MAX = math.log(sys.float_info.max)


def from_log(log_value: float) -> float:
    """Return ``exp(log_value)``, or ``inf`` on overflow."""
    return math.exp(log_value) if log_value < _LOG_FLOAT_MAX else math.inf


def format_from_log(log_value: float, digits: int) -> str:
    """Format ``exp(log_value)`` with `digits` significant digits, even if it overflows a float."""
    if not _LOG_FLOAT_MAX <= log_value < math.inf:
        return f"{from_log(log_value):,.{digits}g}"
    exponent, fractional_part = divmod(log_value / math.log(10), 1)
    mantissa, carry = f"{10**fractional_part:.{digits - 1}e}".split("e")
    return f"{float(mantissa):.{digits}g}e+{int(exponent) + int(carry)}"
