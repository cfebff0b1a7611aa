"""NumPy's .npy and .npz files, and SciPy's sparse .npz files. Nothing is unpickled."""

import io
import math
from typing import IO
lazy import zipfile

import numpy as np
import scipy.sparse as sp
from numpy.lib import format as npy_format

from graphwalks.core.formatting import format_items
from graphwalks.io.edge_arrays import EdgeArrays
from graphwalks.io.formats.arrays import convert_array, convert_variables
from graphwalks.io.read_context import ReadContext
from graphwalks.io.source import wrap_parser_errors


def read_npy(context: ReadContext) -> EdgeArrays:
    content = context.source.get_bytes()
    with wrap_parser_errors(context.source.name, "NumPy array"):
        if _check_header(context, io.BytesIO(content)).hasobject:
            raise context.make_error(
                "the array holds pickled Python objects, which are never loaded",
                "save an array of numbers, or a sparse matrix with scipy.sparse.save_npz",
            )
        array = np.load(io.BytesIO(content), allow_pickle=False)
    return convert_array(context, array)


def read_npz(context: ReadContext) -> EdgeArrays:
    file = io.BytesIO(context.source.get_bytes())
    with wrap_parser_errors(context.source.name, "NumPy archive"):
        with zipfile.ZipFile(file) as archive:
            dtypes = {
                name.removesuffix(".npy"): _check_header(context, archive.open(name))
                for name in archive.namelist()
            }
        file.seek(0)
        if {"format", "shape", "data"} <= dtypes.keys():
            return convert_array(context, sp.load_npz(file))
        with np.load(file, allow_pickle=False) as arrays:
            variables = {name: arrays[name] for name in dtypes if not dtypes[name].hasobject}
    if pickled_names := [name for name in dtypes if name not in variables]:
        cause = f"pickled Python objects ({format_items(pickled_names)}) are never loaded"
        if not variables or context.source.member in pickled_names:
            raise context.make_error(cause, "save a sparse matrix with scipy.sparse.save_npz")
        context.add_note(f"The {cause}")
    return convert_variables(context, variables)


def _check_header(context: ReadContext, file: IO[bytes]) -> np.dtype:
    """Check the size that a .npy header declares, which NumPy would allocate; return the dtype."""
    # Version 3 differs from version 2 only in the encoding of field names.
    is_version_1 = npy_format.read_magic(file) == (1, 0)
    shape, _, dtype = (
        npy_format.read_array_header_1_0 if is_version_1 else npy_format.read_array_header_2_0
    )(file)
    context.source.check_inflated_size(math.prod(shape) * max(dtype.itemsize, 1))
    return dtype
