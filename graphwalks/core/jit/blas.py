"""SciPy's BLAS for kernels, on row-major blocks of flat float64 arrays.

`numpy.dot` in a kernel takes only contiguous operands and cannot accumulate into its output, and
calling a ctypes function would make the kernel uncacheable.
"""

import ctypes
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.extending import get_cython_function_address

from graphwalks.core.jit.compiler import inline_kernel, make_intrinsic

_N, _L, _R, _U = map(ord, "NLRU")


def _bind_routine(name: str) -> Any:
    """Bind the BLAS routine `name` as an intrinsic that takes its arguments as one tuple.

    A `Block` expands to a pointer and a leading dimension; scalars are passed by reference.
    """
    symbol = f"graphwalks_{name}"
    address = get_cython_function_address("scipy.linalg.cython_blas", name)
    binding.add_symbol(symbol, address)

    def emit_pointers(context: Any, builder: Any, numba_type: Any, value: Any) -> list[Any]:
        if isinstance(value.type, ir.LiteralStructType):
            array, offset, stride = cgutils.unpack_tuple(builder, value)
            data = context.make_array(numba_type[0])(context, builder, array).data
            return [
                builder.gep(data, [offset]),
                *emit_pointers(context, builder, numba_type[2], stride),
            ]
        if numba_type in types.signed_domain:
            value = context.cast(builder, value, numba_type, types.int32)
        return [cgutils.alloca_once_value(builder, value)]

    def infer_signature(_context: Any, arguments: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            values = cgutils.unpack_tuple(builder, args[0])
            pointers = [
                builder.bitcast(pointer, cgutils.voidptr_t)
                for numba_type, value in zip(arguments, values, strict=True)
                for pointer in emit_pointers(context, builder, numba_type, value)
            ]
            function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
            builder.call(
                cgutils.get_or_insert_function(builder.module, function_type, symbol), pointers
            )
            return context.get_dummy_value()

        return types.void(arguments), generate

    @make_intrinsic(infer_signature)
    def call(arguments: tuple[Any, ...]) -> None:
        boxes = [box for value in arguments for box in _box_argument(value)]
        ctypes.CFUNCTYPE(None)(address)(*(ctypes.c_void_p(box.ctypes.data) for box in boxes))

    return call


def _box_argument(value: Any) -> list[np.ndarray]:
    if isinstance(value, tuple):
        array, offset, stride = value
        return [array[offset:], *_box_argument(stride)]
    return [np.array(value, np.int32 if np.asarray(value).dtype.kind == "i" else None)]


_gemm, _trsm = _bind_routine("dgemm"), _bind_routine("dtrsm")

type Block = tuple[np.ndarray, int, int]
"""An array, the offset of the block's first entry, and its row stride."""


# BLAS is column-major, so it sees each block transposed: sides and triangles are swapped below.
@inline_kernel
def subtract_product(
    c: Block, a: Block, b: Block, row_count: int, inner_count: int, column_count: int
) -> None:
    """Compute ``c -= a @ b`` in place."""
    if row_count and inner_count and column_count:
        no_transpose = np.uint8(_N)
        _gemm(
            (no_transpose, no_transpose, column_count, row_count, inner_count, -1.0, b, a, 1.0, c)
        )


@inline_kernel
def solve_triangular(
    b: Block, lu: Block, row_count: int, column_count: int, left: bool, lower: bool
) -> None:
    """Multiply `b` in place, on the left or right, by the inverse of a triangle of `lu`.

    The lower triangle includes the diagonal; the upper triangle has an implicit unit diagonal.
    """
    if row_count and column_count:
        side, triangle = np.uint8(_R if left else _L), np.uint8(_U if lower else _L)
        diagonal_kind = np.uint8(_N if lower else _U)
        _trsm((side, triangle, np.uint8(_N), diagonal_kind, column_count, row_count, 1.0, lu, b))
