"""MATLAB's .mat files of versions 5 to 7, including those of the SuiteSparse Matrix Collection.

SciPy parses the file. Its elements are checked first, because SciPy inflates without a limit,
allocates whatever shape is declared, and crashes on an element of an unexpected type.
"""

import io
import math
import struct
import warnings
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
lazy from scipy.io import loadmat

from graphwalks.io.edge_arrays import EdgeArrays
from graphwalks.io.formats.arrays import convert_array, convert_variables
from graphwalks.io.read_context import ReadContext
from graphwalks.io.source import wrap_parser_errors

type Element = tuple[int, memoryview]
"""A type code and a payload."""

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_DATA_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CHAR_CLASS, _SPARSE_CLASS, _OPAQUE_CLASS = 4, 5, 17
_NUMERIC_CLASSES = range(5, 16)
_COMPLEX_FLAG = 0x800
_MAX_DIMENSION_COUNT = 32


def read_matlab(context: ReadContext) -> EdgeArrays:
    content = context.source.get_bytes()
    with wrap_parser_errors(context.source.name, "MATLAB file"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # SciPy warns of each MATLAB object that it cannot parse.
        byte_order = {b"IM": "<", b"MI": ">"}[content[_HEADER_BYTES - 2 : _HEADER_BYTES]]
        _check_elements(context, memoryview(content)[_HEADER_BYTES:], byte_order)
        loaded = loadmat(io.BytesIO(content), spmatrix=False)
    variables = dict(_flatten_variables(loaded))
    if "Problem.A" in variables and context.source.member in (None, "Problem.A"):
        return convert_array(context, variables["Problem.A"], is_adjacency=True)
    return convert_variables(context, variables)


def _flatten_variables(variables: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each array by its name, a struct's fields as ``name.field``, and text as 1-D arrays."""
    for name, value in variables.items():
        if name.startswith("__") or not hasattr(value, "dtype"):
            continue
        if value.dtype.names and value.size == 1:
            fields = dict(zip(value.dtype.names, value.item(), strict=True))
            yield from _flatten_variables(fields, f"{prefix}{name}.")
        elif value.dtype.kind in "OU" and all(map(_is_text, value.flat)):
            # A cell array of strings, or a character matrix padded with spaces.
            yield prefix + name, np.array([item.item().rstrip(" ") for item in value.flat])
        else:
            yield prefix + name, value


def _is_text(item: Any) -> bool:
    return isinstance(item, np.ndarray | np.str_) and item.dtype.kind == "U" and item.size == 1


def _check_elements(context: ReadContext, buffer: memoryview, byte_order: str) -> None:
    """Check the type code and size of every element, and the total size after inflation."""
    pending, inflated_size = list(_split_elements(buffer, byte_order)), 0
    while pending:
        type_code, payload = pending.pop()
        if type_code == _COMPRESSED:
            max_length = context.source.max_bytes - inflated_size + 1
            payload = memoryview(zlib.decompressobj().decompress(payload, max_length))
            inflated_size += len(payload)
            context.source.check_inflated_size(inflated_size)
        elif type_code in _DATA_TYPES:
            continue
        elif type_code != _MATRIX:
            raise ValueError(f"unknown element type {type_code}")
        children = list(_split_elements(payload, byte_order))
        if type_code == _MATRIX and children:
            _check_array(context, children, len(payload), byte_order)
        pending += children


def _check_array(
    context: ReadContext, children: list[Element], byte_count: int, byte_order: str
) -> None:
    """Check the elements of one array: its flags, shape, name and data."""
    flags, _ = struct.unpack(f"{byte_order}II", children[0][1])
    array_class, is_complex = flags & 0xFF, bool(flags & _COMPLEX_FLAG)
    if array_class == _CHAR_CLASS or array_class in _NUMERIC_CLASSES:
        has_imaginary_part = is_complex and array_class != _CHAR_CLASS
        expected_count = (6 if array_class == _SPARSE_CLASS else 4) + has_imaginary_part
        if len(children) != expected_count or any(code not in _DATA_TYPES for code, _ in children):
            raise ValueError("an array does not have the elements of its class")
    if array_class == _OPAQUE_CLASS:  # It has no shape.
        return
    shape = np.frombuffer(children[1][1], f"{byte_order}u4").tolist()
    if not 2 <= len(shape) <= _MAX_DIMENSION_COUNT:
        raise ValueError(f"an array has {len(shape)} dimensions")
    # Every entry that is stored takes at least one byte.
    if array_class != _SPARSE_CLASS and math.prod(shape) > byte_count:
        context.count_implied_items(math.prod(shape), "entries")


def _split_elements(buffer: memoryview, byte_order: str) -> Iterator[Element]:
    offset = 0
    while offset < len(buffer):
        type_code, size = struct.unpack_from(f"{byte_order}II", buffer, offset)
        start, end = offset + 8, offset + 8 + size + (0 if type_code == _COMPRESSED else -size % 8)
        if type_code >> 16:  # The small format packs the size, type and payload into 8 bytes.
            size, type_code, start, end = type_code >> 16, type_code & 0xFFFF, offset + 4, start
        if start + size > min(end, len(buffer)):
            raise ValueError("it is truncated")
        yield type_code, buffer[start : start + size]
        offset = end
