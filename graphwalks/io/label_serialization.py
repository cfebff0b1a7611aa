"""Conversion of state labels to and from text and JSON."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphwalks.core.errors import InputError
from graphwalks.core.formatting import format_value

_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
_INTEGRAL_DECIMAL = re.compile(r"(0|-?[1-9][0-9]{0,99})(?:[.,]0+)?")
_NUMPY_SAVETXT_FLOAT = re.compile(r"-?[0-9]\.[0-9]{18}e\+[01][0-9]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_CANONICAL_NUMBER = re.compile(r"-?(?:(?:0|[1-9][0-9]{0,17})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|inf)")
_BOOLEANS = {"True": True, "TRUE": True, "False": False, "FALSE": False}
_PADDING = re.compile(r"[\s\"']")
_FORMULA_PREFIX = re.compile(r"'*[=+\-@\t\r]")


def is_plain_integer(text: str) -> bool:
    """Return whether `text` is a canonical integer: ``7`` or ``-7``, not ``007`` or ``7.0``."""
    return _PLAIN_INTEGER.fullmatch(text) is not None


def infer_label_types(texts: Sequence[str]) -> list[Any]:
    """Convert `texts` to integers if all are canonical integers; otherwise keep the strings."""
    return list(map(int, texts) if all(map(_PLAIN_INTEGER.fullmatch, texts)) else texts)


def normalize_integer_strings(texts: list[str], force: bool = False) -> list[str]:
    """Rewrite float-formatted integers in canonical form, if all `texts` are integral.

    pandas writes ``1`` as ``1.0`` in a column with missing values, and `numpy.savetxt` writes
    ``1.000000000000000000e+00``. Unless `force`, ``1.0`` is rewritten only if some value occurs
    in both forms.
    """
    if all(map(_NUMPY_SAVETXT_FLOAT.fullmatch, texts)):
        numbers = list(map(float, texts))
        return [str(int(x)) for x in numbers] if all(map(float.is_integer, numbers)) else texts
    if all(map(str.isdigit, texts)) or not all(map(_INTEGRAL_DECIMAL.fullmatch, texts)):
        return texts
    integer_texts = [re.split("[.,]", text)[0] for text in texts]
    return integer_texts if force or len(set(integer_texts)) < len(set(texts)) else texts


def escape_spreadsheet_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    is_formula = _FORMULA_PREFIX.match(text) and not _NEGATIVE_NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text


def parse_cell_label(cell: str) -> str:
    """Strip whitespace and the apostrophe added by `escape_spreadsheet_formula` from `cell`."""
    name = unicodedata.normalize("NFC", cell.strip())  # NFC unifies composed and decomposed "é".
    if name[:1] == '"' == name[-1:] and cell[0] != '"':  # csv keeps quotes that follow whitespace.
        return name[1:-1]
    return name[1:] if name[:1] == "'" and name[-1] != "'" and _FORMULA_PREFIX.match(name) else name


def parse_cell_labels(cells: list[str]) -> list[str]:
    """Apply `parse_cell_label` to each cell, with a fast path for unpadded ASCII."""
    joined = "".join(cells)
    return (
        cells
        if joined.isascii() and not _PADDING.search(joined)
        else list(map(parse_cell_label, cells))
    )


def parse_cell_value(cell: str) -> bool | int | float | str:
    """Convert `cell` if it is a canonical number or Boolean; otherwise keep the string."""
    if _CANONICAL_NUMBER.fullmatch(cell):
        return int(cell) if cell.lstrip("-").isdigit() else float(cell)
    return _BOOLEANS.get(cell, cell)


def label_to_json(label: Any) -> Any:
    """Encode `label` as a JSON value: a tuple as a list, a frozenset as ``{"set": [...]}``."""
    if isinstance(label, np.generic):
        label = label.item()
    if isinstance(label, tuple):
        return [label_to_json(part) for part in label]
    if isinstance(label, frozenset):
        return {"set": sorted(map(label_to_json, label), key=repr)}
    if label is None or isinstance(label, str | int):
        return label
    if isinstance(label, float) and np.isfinite(label):
        return label
    raise InputError(
        f"the state {format_value(label)} cannot be written, as names must be text, "
        "finite numbers, or tuples or frozensets of them",
        "relabel the graph first",
        state=label,
    )


def label_from_json(value: Any) -> Any:
    """Decode a label encoded by `label_to_json`."""
    if isinstance(value, list):
        return tuple(map(label_from_json, value))
    if isinstance(value, dict):
        if not isinstance(value.get("set"), list):
            raise InputError(f"{format_value(value)} cannot be the name of a node")
        return frozenset(map(label_from_json, value["set"]))
    return value
