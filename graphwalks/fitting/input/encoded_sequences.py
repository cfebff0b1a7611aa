"""Observed sequences as one array of integer codes."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, count, repeat
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import pandas as pd

from graphwalks.core.errors import InputError, suggest_options
from graphwalks.core.jit import kernel

MISSING_CODE = -1
"""The code of an event whose state is unknown. No transition enters or leaves it."""

_MIN_PRESENCE_MASK_SIZE = 1024  # Minimum size of the presence mask; negligible even for short data.
ALLOW_MISSING_REMEDY = suggest_options(
    "to count no transition across it, pass {}", allow_missing=True
)


class _IdentityCodes(Mapping[Hashable, int]):
    """A mapping of integer states to themselves; a dict would cost as much as the counting."""

    def __init__(self, present: np.ndarray) -> None:
        self.array = np.flatnonzero(present)
        dense = len(self.array) and self.array[-1] == len(self.array) - 1
        self.nodes: Sequence[Hashable] = range(len(self.array)) if dense else self.array.tolist()

    @cached_property
    def _codes(self) -> dict[Hashable, int]:
        return dict(zip(self.nodes, self.array.tolist(), strict=True))

    def __getitem__(self, state: Hashable) -> int:
        return self._codes[state]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.nodes)

    def __len__(self) -> int:
        return len(self.array)


@dataclass(frozen=True)
class EncodedSequences:
    """Concatenated sequences: sequence ``k`` is ``codes[offsets[k] : offsets[k + 1]]``."""

    states: Mapping[Hashable, int]
    """The code of each state, in node order. Codes may have gaps."""
    codes: np.ndarray
    offsets: np.ndarray
    weights: np.ndarray
    subject_indices: np.ndarray
    """The subject index of each sequence; the sequences of one subject are resampled together."""
    holding_times: np.ndarray | None = None
    """In continuous time, the observed holding time of each event."""
    unit: float | str | None = None
    """The time unit of `holding_times`."""
    has_missing: bool = False

    @cached_property
    def nodes(self) -> Sequence[Hashable]:
        """The states in order."""
        return self.states.nodes if isinstance(self.states, _IdentityCodes) else list(self.states)

    @cached_property
    def _state_codes(self) -> np.ndarray:
        if isinstance(self.states, _IdentityCodes):
            return self.states.array
        return np.fromiter(self.states.values(), np.int64, len(self.states))

    @property
    def code_limit(self) -> int:
        """An exclusive upper bound on the codes."""
        return int(self._state_codes.max(initial=0)) + 1

    def repeat_per_event(self, values: np.ndarray) -> np.ndarray:
        """Repeat each sequence's entry of `values` once per event of that sequence."""
        return values.repeat(np.diff(self.offsets))

    def get_successor_mask(self) -> np.ndarray:
        """Return the mask of events that are followed by another in the same sequence."""
        successor_mask = np.ones(len(self.codes), np.bool_)
        successor_mask[self.offsets[self.offsets > 0] - 1] = False
        return successor_mask

    def get_event_mask(self, selected_states: Iterable[Hashable]) -> np.ndarray:
        """Return the mask of events whose state is in `selected_states`."""
        table = np.zeros(self.code_limit + 1, np.bool_)
        table[[self.states[state] for state in selected_states]] = True
        return table[self.codes]

    def build_index_table(self, nodes: Collection[Hashable]) -> np.ndarray:
        """Return a table from code to index in `nodes`; other codes map to `MISSING_CODE`."""
        table = np.full(self.code_limit + 2, MISSING_CODE)
        codes = self._state_codes
        if nodes is not self.nodes:
            codes = np.fromiter(map(self.states.get, nodes, repeat(-2)), np.int64)
        table[codes] = np.arange(len(nodes))
        return table


class Encoding(NamedTuple):
    """The code of each state (sorted if comparable) and of each value, and a missing flag."""

    states: Mapping[Hashable, int]
    codes: np.ndarray
    has_missing: bool


def encode_states(values: Iterable[object]) -> Encoding:
    """Assign an integer code to each distinct value; None, NaN and NA get `MISSING_CODE`."""
    if not isinstance(values, np.ndarray | pd.Series):
        distinct, codes = _encode_objects(values)
    elif (encoding := _try_identity_encoding(values)) is not None:
        return encoding
    else:
        distinct, codes = _encode_array(values)
    missing = pd.isna(np.fromiter((state for state, _ in distinct), object, len(distinct)))
    if missing.any():
        missing_codes = [code for _, code in compress(distinct, missing)]
        codes = np.where(np.isin(codes, missing_codes), MISSING_CODE, codes)
        distinct = list(compress(distinct, ~missing))
    with suppress(TypeError):
        distinct = sorted(distinct, key=itemgetter(0))
    return Encoding(dict(distinct), codes, bool(missing.any()))


def to_kernel_view(codes: np.ndarray) -> np.ndarray:
    """Return a contiguous read-only view, which avoids a copy and a second numba signature."""
    view = np.ascontiguousarray(codes, np.int32 if np.can_cast(codes.dtype, np.int32) else np.int64)
    view = view.view()
    view.flags.writeable = False
    return view


def _try_identity_encoding(values: np.ndarray | pd.Series) -> Encoding | None:
    """Use small nonnegative integers as their own codes; return None for other values."""
    if not (isinstance(values.dtype, np.dtype) and values.dtype.kind in "iu"):
        return None
    codes = to_kernel_view(np.asarray(values))
    present = np.zeros(max(len(codes), _MIN_PRESENCE_MASK_SIZE), np.bool_)
    if not _mark_present(codes, present):
        return None
    return Encoding(_IdentityCodes(present), codes, False)


def _encode_array(values: np.ndarray | pd.Series) -> tuple[list[tuple[Hashable, int]], np.ndarray]:
    if values.dtype == object:
        return _encode_objects(values)
    if values.dtype.kind in "SUV":
        return _encode_objects(values.tolist())
    codes, distinct = pd.factorize(pd.Series(values, copy=False), use_na_sentinel=False)
    return list(zip(distinct.tolist(), count())), codes


def _encode_objects(values: Iterable[object]) -> tuple[list[tuple[Hashable, int]], np.ndarray]:
    codes_by_state: dict[object, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(codes_by_state.__getitem__, values), np.int64)
    except TypeError as error:
        raise InputError(
            f"states must be hashable, as graph nodes are ({error})",
            "pass a list of states or a list of such lists, and write a compound state as a tuple",
        ) from None
    numpy_scalar_types = (np.number, np.str_, np.bool_)
    return [
        (s.item() if isinstance(s, numpy_scalar_types) else s, n) for s, n in codes_by_state.items()
    ], codes


@kernel
def _mark_present(values: np.ndarray, present: np.ndarray) -> bool:
    """Set ``present[value]`` for each value; return False at the first one out of range."""
    size = np.uint64(len(present))
    for event in range(len(values)):
        value = np.uint64(np.int64(values[event]))
        if value >= size:
            return False
        present[value] = True
    return True
