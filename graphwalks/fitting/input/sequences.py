"""Conversion of the `sequences` argument of `fit` to `EncodedSequences`."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from os import PathLike
from typing import TypeGuard

import networkx as nx
import numpy as np
import pandas as pd

from graphwalks.core.errors import InputError, suggest_function, suggest_options
from graphwalks.core.formatting import format_value
from graphwalks.fitting.input.encoded_sequences import MISSING_CODE, EncodedSequences, encode_states
from graphwalks.fitting.input.types import Separator, Sequences, Weights

MAX_WEIGHT = 1e100
"""Limit on a sequence weight or pseudocount, so that no total can overflow."""

_SUBJECT_COLUMN_NAMES = (
    "user|customer|client|session|visitor|patient|subject|person|participant|case|firm|issuer"
)
_NON_STATE_COLUMN_PATTERN = re.compile(
    rf"(?i:(.*[ _.])?(id|time|timestamp|date|datetime)|({_SUBJECT_COLUMN_NAMES})(id)?|ts|.*ed_at)"
    r"|.*[a-z](Id|ID)"
)
_UNORDERED_TYPES = (set, frozenset, nx.Graph)
_ARROWS, _DELIMITERS = ("->", "=>", ">", "→", "»"), ",;|/-_ "
_STRING_SAMPLE_SIZE = 1000  # Enough to detect a delimiter; takes about a millisecond.
_DATE_PATTERN = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{2,4}\b|\d\d?:\d\d")
type _Items = Sequence[object] | np.ndarray | pd.Series


def encode_sequences(
    sequences: Sequences, weights: Weights = None, separator: Separator = None
) -> EncodedSequences:
    """Encode one sequence or many."""
    is_split = separator is not None and separator is not False
    values, lengths = _flatten_sequences(
        _split_paths(sequences, separator) if is_split else sequences
    )
    states, codes, has_missing = encode_states(values)
    is_numeric = isinstance(values, np.ndarray | pd.Series) and values.dtype.kind in "biuf"
    if separator is None and not is_numeric and (len(lengths) == 1 or len(codes) == len(lengths)):
        _require_single_states(states)
    if not is_numeric and any(map(is_sequence, states)):
        raise InputError(
            "the data mix states with sequences", "pass one sequence or a list of them"
        )
    offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
    sequence_weights = _check_weights(_align_weights(weights, sequences), len(lengths))
    encoded = EncodedSequences(states, codes, offsets, sequence_weights, np.arange(len(lengths)))
    if has_missing and not is_split and getattr(sequences, "ndim", 1) == 2:
        return _strip_padding(encoded)
    return replace(encoded, has_missing=has_missing)


def is_sequence(item: object) -> TypeGuard[Iterable[Hashable]]:
    """Return whether `item` is a sequence of states rather than a single state."""
    return isinstance(item, Iterable) and not isinstance(item, str | bytes | tuple | frozenset)


def _split_paths(paths: object, separator: object) -> list[list[str | None]]:
    """Split each string in `paths` at `separator`; an empty part is a missing state."""
    if not isinstance(separator, str):
        raise InputError(
            f"must be a string or False, not {format_value(separator)}", argument="separator"
        )
    if isinstance(paths, pd.DataFrame) and paths.shape[1] == 1:
        paths = paths.iloc[:, 0]
    paths = paths.values() if isinstance(paths, Mapping) else paths
    texts = [paths] if isinstance(paths, str) else _to_ordered_items(paths)
    if isinstance(paths, pd.DataFrame) or not all(isinstance(text, str) for text in texts):
        raise InputError("needs one column of strings, with none missing", argument="separator")
    return [[part or None for part in split_path(str(text), separator)] for text in texts]


def split_path(text: str, separator: str) -> list[str]:
    """Split a string such as ``a > b`` into states; an empty `separator` gives characters."""
    if not (separator and text.strip()):
        return list("".join(text.split()))
    return list(map(str.strip, text.split(separator.strip() or None)))


def _require_single_states(states: Iterable[Hashable]) -> None:
    """Raise `InputError` if the states look like delimited sequences.

    That is so if they contain an arrow, or split into varying numbers of recurring parts.
    """
    texts = [state for state in islice(states, _STRING_SAMPLE_SIZE) if isinstance(state, str)]
    joined_text = "".join(texts)
    for delimiter in filter(joined_text.__contains__, (*_ARROWS, *_DELIMITERS)):
        paths = [path for text in texts if all(path := split_path(text, delimiter))]
        tail_parts = {part for path in paths for part in path[:-1]}
        head_parts = {part for path in paths for part in path[1:]}
        has_recurring_parts = len(set(map(len, paths))) > 1 and 2 * len(
            tail_parts & head_parts
        ) >= len(tail_parts | head_parts)
        if tail_parts and (delimiter in _ARROWS or has_recurring_parts):
            example = next(text for text in texts if delimiter in text)
            raise InputError(
                f"{format_value(example)} may be a delimited sequence",
                suggest_options("if so, pass {}", separator=delimiter),
                suggest_options("{} if it is one state", separator=False),
            )


def _flatten_sequences(sequences: object) -> tuple[Iterable[object], Sequence[int] | np.ndarray]:
    """Return the concatenated states, and the length of each sequence."""
    if isinstance(sequences, pd.DataFrame):
        _require_state_columns(sequences)
        sequences = sequences.to_numpy()
    if isinstance(sequences, np.ma.MaskedArray):
        sequences = np.where(sequences.mask, None, sequences.data)  # type: ignore[call-overload]
    if isinstance(sequences, np.ndarray) and sequences.ndim != 1:
        if sequences.ndim != 2:
            raise InputError(f"an array of sequences has 1 or 2 dimensions, not {sequences.ndim}")
        return np.asarray(sequences).ravel(), np.full(len(sequences), sequences.shape[1])
    items = _to_ordered_items(sequences.values() if isinstance(sequences, Mapping) else sequences)
    if not is_sequence(next(iter(items), None)):
        return items, [len(items)]
    parts: list = [part if type(part) is list else _check_inner_sequence(part) for part in items]
    dtypes = {part.dtype if isinstance(part, np.ndarray) else None for part in parts}
    has_common_dtype = len(dtypes) == 1 and None not in dtypes
    return np.concatenate(parts) if has_common_dtype else chain.from_iterable(parts), list(
        map(len, parts)
    )


def _to_ordered_items(items: object) -> _Items:
    """Validate an ordered collection; return a list, array or Series without copying it."""
    if isinstance(items, str | bytes | PathLike):
        raise InputError(
            "a string is a single state, not a sequence",
            "pass list(text) for its letters, text.split() for its words, or the contents "
            "of a file in place of its name",
        )
    if isinstance(items, _UNORDERED_TYPES) or not isinstance(items, Iterable):
        raise InputError(
            f"a sequence must be a list or array of states, not {type(items).__name__}"
        )
    return items if isinstance(items, list | np.ndarray | pd.Series) else list(items)


def _check_inner_sequence(part: object) -> _Items:
    """Validate one element of a collection of sequences."""
    if not is_sequence(part):
        raise InputError(
            f"the data mix sequences with the single state {format_value(part)}",
            "make every sequence a list",
        )
    if isinstance(part, Mapping) or getattr(part, "ndim", 1) != 1:
        raise InputError(
            "each sequence must be a flat list of states",
            suggest_function("fit_events", "for a log use {}"),
        )
    return part.tolist() if isinstance(part, np.ma.MaskedArray) else _to_ordered_items(part)


def _require_state_columns(table: pd.DataFrame) -> None:
    """Raise `InputError` if a column looks like an id, a time or delimited sequences.

    An id or time column is detected by its name, by dates, or by numbers next to string columns.
    """
    first_values = [
        (name, cells.iloc[cells.notna().argmax()]) for name, cells in table.items() if len(cells)
    ]
    has_text = any(isinstance(first, str) for _, first in first_values)
    for column, first in first_values:
        is_id_or_time = _DATE_PATTERN.match(str(first)) or (
            has_text and isinstance(first, np.number) and pd.notna(first)
        )
        if is_id_or_time or _NON_STATE_COLUMN_PATTERN.fullmatch(str(column)):
            raise InputError(
                f"each row of a table is a sequence, but the column {format_value(column)} "
                "does not look like states",
                "drop it",
                "pass the table's values as an array if it does hold states",
                suggest_function("fit_events", "for a table of id, time and state use {}"),
            )
    path_columns = [
        (name, delimiter)
        for name, cells in table.items()
        if (delimiter := _find_repeated_arrow(cells))
    ]
    if len(path_columns) == 1 < table.shape[1]:
        raise InputError(
            f"each row of a table is a sequence, but the column {format_value(path_columns[0][0])} "
            "contains delimited sequences",
            suggest_options("fit that column alone with {}", separator=path_columns[0][1]),
            "pass the table's values as an array if they are states",
        )


def _find_repeated_arrow(cells: pd.Series) -> str | None:
    """Return an arrow that occurs twice in one string; once may be a label like ``age>50``."""
    texts = [cell for cell in cells.iloc[:_STRING_SAMPLE_SIZE] if isinstance(cell, str)]
    arrows = filter("".join(texts).__contains__, _ARROWS)
    return next(
        (delimiter for delimiter in arrows if any(text.count(delimiter) > 1 for text in texts)),
        None,
    )


def _align_weights(weights: Weights, sequences: Sequences) -> Iterable[object] | None:
    """Return `weights` in the order of `sequences`, aligning by key if both have keys."""
    if not isinstance(weights, Mapping | pd.Series):
        return weights
    if isinstance(sequences, Mapping):
        return [weights.get(name, np.nan) for name in sequences]
    names = getattr(sequences, "index", None)
    if isinstance(names, pd.Index) and not names.equals(getattr(weights, "index", None)):
        return list(map(dict(weights.items()).get, names))
    return weights


def _check_weights(weights: Iterable[object] | None, sequence_count: int) -> np.ndarray:
    if weights is None:
        return np.ones(sequence_count)
    try:
        numbers = np.fromiter(weights, np.float64)
    except TypeError, ValueError, OverflowError:
        numbers = None
    if numbers is None or isinstance(weights, Mapping | set | str):
        raise InputError("must be a list of numbers, one for each sequence", argument="weights")
    if len(numbers) != sequence_count:
        raise InputError(
            f"has {len(numbers):,} entries for {sequence_count:,} sequences", argument="weights"
        )
    invalid_indices = np.flatnonzero(~((numbers >= 0) & (numbers <= MAX_WEIGHT)))
    if len(invalid_indices):
        raise InputError(
            f"sequence {invalid_indices[0]} has the weight {numbers[invalid_indices[0]]}",
            f"weights must be numbers from 0 to {MAX_WEIGHT:g}",
        )
    return numbers


def _strip_padding(encoded: EncodedSequences) -> EncodedSequences:
    """Remove the leading and trailing missing values from each row of a table."""
    known_mask = encoded.codes.reshape(len(encoded.weights), -1) != MISSING_CODE
    started_mask = np.logical_or.accumulate(known_mask, axis=1)
    keep_mask = started_mask & np.logical_or.accumulate(known_mask[:, ::-1], axis=1)[:, ::-1]
    offsets = np.concatenate([[0], keep_mask.sum(axis=1).cumsum()])
    codes = encoded.codes[keep_mask.ravel()]
    return replace(
        encoded, codes=codes, offsets=offsets, has_missing=bool((keep_mask > known_mask).any())
    )
