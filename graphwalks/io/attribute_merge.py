"""Merging of the attributes in the metadata with the visible fields, which take precedence.

`write` stores an attribute in the metadata if the format shows it with another type (3 as ``"3"``
in DOT, a tuple as a list in JSON) or cannot show it. The file may have been edited since.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from itertools import zip_longest
from typing import Any

import numpy as np

type FieldConverter = Callable[[str, Any], Any]
"""Maps ``(key, value)`` to `value` if natively supported, else to an approximation or None."""

METADATA_KEY = "graphwalks"

_BOOLEAN_BY_TEXT = {"true": True, "1": True, "false": False, "0": False}


def merge_attributes(
    fields: dict[Any, Any], stored: dict[Any, Any], convert_field: FieldConverter | None = None
) -> None:
    """Update the visible `fields` with the `stored` attributes.

    A visible field keeps its value and gets the stored type. A stored attribute with no field is
    restored, unless the writer's `convert_field` shows that its field was written and then deleted.
    """
    for key, value in stored.items():
        if key in fields:
            fields[key] = _restore_type(fields[key], value)
            continue
        can_be_field = type(key) is str and key != METADATA_KEY
        field = convert_field(key, value) if convert_field and can_be_field else None
        if field is None or field is value:
            fields[key] = value


def restore_containers(value: Any, original: Any) -> Any:
    """Return the JSON `value` with the tuples, arrays and dict keys of `original`."""
    with suppress(TypeError):
        if _convert_to_json(original) == value:
            return original
    if isinstance(value, list) and isinstance(original, np.ndarray):
        with suppress(ValueError):  # A ragged list stays a list.
            return np.array(value)
    if isinstance(value, list) and isinstance(original, tuple | list):
        pairs = zip_longest(value, original[: len(value)])
        return type(original)(restore_containers(*pair) for pair in pairs)
    if isinstance(value, dict) and isinstance(original, dict):
        keys = {json.dumps(key): key for key in original if isinstance(key, int | float | None)}
        items = ((keys.get(text, text), item) for text, item in value.items())
        return {key: restore_containers(item, original.get(key)) for key, item in items}
    return value


def _convert_to_json(value: Any) -> Any:
    return json.loads(json.dumps(value, default=np.ndarray.tolist))


def _restore_type(value: Any, original: Any) -> Any:
    """Return `value` with the type of `original`, or unchanged if that type cannot hold it."""
    if isinstance(value, list | dict):
        return restore_containers(value, original)
    if isinstance(original, bool):
        return _BOOLEAN_BY_TEXT.get(str(value).casefold(), value)
    if isinstance(original, int | float) and isinstance(value, str):
        for parse in (type(original), float):
            with suppress(ValueError):
                return parse(value)
    if isinstance(original, str) and type(value) in (int, float):
        # A cell such as "1.50" is parsed as a number.
        with suppress(ValueError):
            if type(value)(original) == value:
                return original
        return str(value)
    return value
