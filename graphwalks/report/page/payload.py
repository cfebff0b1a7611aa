"""Encoding of the page's data. ``assets/payload.js`` is the decoder."""

import base64
import gzip
import json

import numpy as np

DISPLAY_BITS = 28
"""The precision of a value that is only displayed, to four digits."""
_MIN_FRACTION_BITS, _FLOAT_BITS = 12, 53


def encode_payload(data: object) -> str:
    """Return `data`, which may contain arrays, as gzip-compressed Base64.

    The content is one line of JSON followed by the bytes of the arrays. Each array is stored once,
    as byte planes, which compress better than interleaved bytes. Base64 cannot close a ``script``
    element, whatever the state names are.
    """
    buffer, offsets = bytearray(), dict[bytes, int]()

    def encode_array(array: np.ndarray) -> dict[str, object]:
        items = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).ravel()
        planes = items.view(np.uint8).reshape(-1, items.itemsize).T.tobytes()
        if planes not in offsets:
            offsets[planes] = len(buffer)
            buffer.extend(planes)
        return {"dtype": array.dtype.name, "offset": offsets[planes], "length": array.size}

    header = json.dumps(data, default=encode_array, allow_nan=False, separators=(",", ":"))
    return base64.b64encode(gzip.compress(header.encode() + b"\n" + buffer, 6, mtime=0)).decode()


def round_significands(values: np.ndarray, bit_count: int) -> np.ndarray:
    """Round `values` to `bit_count` bits, so that they compress.

    The page displays every digit of an integer part and of a value near 1, so those are preserved.
    """
    significands, exponents = np.frexp(values)
    bit_counts = np.clip(exponents + _MIN_FRACTION_BITS, bit_count, _FLOAT_BITS)
    rounded = np.ldexp(np.rint(np.ldexp(significands, bit_counts)), exponents - bit_counts)
    return np.where(np.abs(values - 1) < 1e-3, values, rounded)
