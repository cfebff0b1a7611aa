"""JIT compilation. Only this package imports numba and llvmlite.

Kernels take arrays, scalars and plain tuples only. Each distinct argument type (dtype, layout,
read-only flag) is compiled separately, and a first run compiles every kernel it calls, so keep
types fixed and prefer plain loops to NumPy calls, which compile slowly.

A global name that a kernel uses must not be imported lazily: numba cannot type the proxy.

With ``NUMBA_DISABLE_JIT=1`` everything runs as plain Python, so a debugger can step through it.
"""

from graphwalks.core.jit.compiler import dispatch_by_dtype, inline_kernel, kernel, tiered_kernel
from graphwalks.core.jit.intrinsics import (
    count_trailing_zeros,
    is_cancelled,
    multiply_high,
    prefetch,
)

__all__ = [
    "count_trailing_zeros",
    "dispatch_by_dtype",
    "inline_kernel",
    "is_cancelled",
    "kernel",
    "multiply_high",
    "prefetch",
    "tiered_kernel",
]
