"""Machine instructions that numba does not offer. Each is defined in LLVM and in plain Python."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from graphwalks.core.jit.compiler import make_intrinsic


def _define_atomic_load(_context: Any, cancel_flag: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, args[0])
        flag = builder.load_atomic(array.data, "monotonic", 8)
        return builder.icmp_signed("!=", flag, flag.type(0))

    return types.boolean(cancel_flag), generate


@make_intrinsic(_define_atomic_load)
def is_cancelled(cancel_flag: np.ndarray) -> bool:
    """Return whether the batch was cancelled, by an atomic load that is never hoisted."""
    return bool(cancel_flag[0])


def _define_prefetch(_context: Any, array: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array_type = signature.args[0]
        indices = [args[1]] + [args[1].type(0)] * (array_type.ndim - 1)
        view = context.make_array(array_type)(context, builder, args[0])
        address = cgutils.get_item_pointer(context, builder, array_type, view, indices)
        int32 = ir.IntType(32)
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
        read, max_locality, data_cache = int32(0), int32(3), int32(1)
        builder.call(
            function, [builder.bitcast(address, cgutils.voidptr_t), read, max_locality, data_cache]
        )
        return context.get_dummy_value()

    return types.void(array, types.uint64), generate


@make_intrinsic(_define_prefetch)
def prefetch(array: np.ndarray, row: np.uint64) -> None:
    """Prefetch ``array[row]`` into the CPU cache."""


def _define_multiply_high(_context: Any, _left: Any, _right: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        int128 = ir.IntType(128)
        product = builder.mul(builder.zext(args[0], int128), builder.zext(args[1], int128))
        return builder.trunc(builder.lshr(product, int128(64)), args[0].type)

    return types.uint64(types.uint64, types.uint64), generate


@make_intrinsic(_define_multiply_high)
def multiply_high(left: np.uint64, right: np.uint64) -> np.uint64:
    """Return the high 64 bits of the 128-bit product of `left` and `right`."""
    return np.uint64(int(left) * int(right) >> 64)


def _define_trailing_zeros(_context: Any, _word: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return types.uint64(types.uint64), generate


@make_intrinsic(_define_trailing_zeros)
def count_trailing_zeros(word: np.uint64) -> np.uint64:
    """Return the index of the lowest set bit of `word`, or 64 if `word` is 0."""
    bits = int(word) | 1 << 64
    return np.uint64((bits & -bits).bit_length() - 1)
