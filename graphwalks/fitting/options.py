"""The model options of a fit, and the mapping from observed states to the chain's nodes."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import pandas as pd

from graphwalks.core.errors import InputError, TooLargeError, suggest_options
from graphwalks.core.formatting import format_value
from graphwalks.core.states import States, Targets
from graphwalks.core.validation import check_count, check_nonnegative
from graphwalks.fitting.input.encoded_sequences import (
    ALLOW_MISSING_REMEDY,
    MISSING_CODE,
    EncodedSequences,
    encode_states,
)
from graphwalks.fitting.input.sequences import MAX_WEIGHT, is_sequence

MAX_ORDER = 20  # Two states then have a million contexts.


@dataclass
class ModelOptions:
    """The structure of the chain to fit; the fields are parameters of `fit`."""

    order: int = 1
    start: Hashable | None = None
    end: Targets = None
    absorbing: Targets = None
    smoothing: float = 0.0
    states: Iterable[Hashable] | None = None
    allow_missing: bool = False
    censored: bool = False

    def __post_init__(self) -> None:
        self.order = check_count("order", self.order)
        if self.order > MAX_ORDER:
            raise TooLargeError(
                f"can be at most {MAX_ORDER}, not {format_value(self.order)}", argument="order"
            )
        # Both are read more than once, and may be iterators.
        self.states = None if self.states is None else list(States(self.states))
        self.absorbing = list(self.absorbing) if is_sequence(self.absorbing) else self.absorbing
        self.smoothing = check_nonnegative("smoothing", self.smoothing)
        check_flag("allow_missing", self.allow_missing)
        check_flag("censored", self.censored)
        if self.censored and self.end is not None:
            raise InputError(
                "a censored sequence has no end state",
                suggest_options("leave out {}", censored=...),
                suggest_options("{}", end=...),
            )
        if self.smoothing > MAX_WEIGHT:
            raise InputError(
                f"can be at most {MAX_WEIGHT:g}, not {self.smoothing:g}", argument="smoothing"
            )
        if is_sequence(self.start) or (self.start is not None and pd.isna(self.start)):
            raise InputError(
                f"must be the name of one new state, not {format_value(self.start)}",
                argument="start",
            )

    @property
    def is_basic(self) -> bool:
        """Whether the model has order 1, no added states and no smoothing, as rates require."""
        return self.start is None and self.end is None and self.order == 1 and not self.smoothing

    def get_absorbing_states(self, sequences: EncodedSequences) -> list[Hashable]:
        """Return the declared absorbing states that occur in `sequences`, in node order."""
        if self.absorbing is None:
            return []
        known_states = States(sequences.states if self.states is None else self.states)
        selected = known_states.take(np.unique(known_states.get_indices(self.absorbing)))
        return [state for state in selected if state in sequences.states]


def check_flag(name: str, value: object) -> None:
    """Raise `InputError` unless `value` is a bool; a string such as "no" would be truthy."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"must be True or False, not {format_value(value)}", argument=name)


@dataclass(frozen=True)
class Observations:
    """Encoded sequences with their start and end states added, and the terminal states."""

    sequences: EncodedSequences
    start: Hashable | None
    absorbing: list[Hashable]
    end_states: list[Hashable]
    declared_states: list[Hashable]
    """States that the user listed, which are nodes even if they never occur."""

    @property
    def terminal_states(self) -> list[Hashable]:
        """The absorbing states and the end states."""
        return list(dict.fromkeys(self.absorbing + self.end_states))

    @property
    def atomic_states(self) -> list[Hashable]:
        """The start and terminal states, which are not expanded into contexts at any order."""
        return self._start_states + self.terminal_states

    @property
    def _start_states(self) -> list[Hashable]:
        return [] if self.start is None else [self.start]

    def get_drawn_indices(self, nodes: Sequence[Hashable]) -> np.ndarray:
        """Return the index in `nodes` of each event that is a random draw at order 0.

        A start event, or one that follows a terminal state, gets `MISSING_CODE`.
        """
        sequences = self.sequences
        deterministic_mask = np.roll(
            sequences.get_successor_mask() & sequences.get_event_mask(self.terminal_states), 1
        )
        deterministic_mask |= sequences.get_event_mask(self._start_states)
        return np.where(
            deterministic_mask, MISSING_CODE, sequences.build_index_table(nodes)[sequences.codes]
        )

    def iter_orders(self, order: int) -> Iterator[EncodedSequences]:
        """Yield the sequences for orders 1 to `order`, with each event encoded as its context."""
        yield (base := self.sequences)
        if order <= 1:
            return
        names = {code: state for state, code in base.states.items()}
        limit, atomic_mask = base.code_limit, base.get_event_mask(self.atomic_states)
        linked_mask = (base.get_successor_mask() & ~base.get_event_mask(self.terminal_states))[:-1]
        extendable_mask = (
            np.append(False, linked_mask) & ~atomic_mask & (base.codes != MISSING_CODE)
        )
        contexts: dict[int, tuple[int, ...]] = {code: (code,) for code in names}
        codes = base.codes.astype(np.int64)
        for _ in range(order - 1):
            events = np.flatnonzero(extendable_mask & (np.roll(codes, 1) != MISSING_CODE))
            context_codes, pairs = pd.factorize(codes[events - 1] * limit + base.codes[events])
            extended_contexts = [
                (*contexts[pair // limit], pair % limit) for pair in pairs.tolist()
            ]
            contexts = {code: (code,) for code in names} | dict(
                zip(count(limit), extended_contexts)
            )
            codes = np.where(atomic_mask, base.codes, MISSING_CODE).astype(np.int64)
            codes[events] = context_codes + limit
            yield replace(base, states=self._label_contexts(contexts, names), codes=codes)

    def _label_contexts(
        self, contexts: dict[int, tuple[int, ...]], names: dict[int, Hashable]
    ) -> dict[Hashable, int]:
        """Return the code of each node label: the start, the sorted contexts, the terminals."""
        rank = dict(zip(names, count()))
        context_codes = [code for code in contexts if code not in names]
        context_codes.sort(key=lambda code: [rank[part] for part in contexts[code]])
        nodes = [(tuple(map(names.__getitem__, contexts[code])), code) for code in context_codes]
        atomic_states = [(state, self.sequences.states[state]) for state in self.atomic_states]
        start_count = int(self.start is not None)
        ordered = atomic_states[:start_count] + nodes + atomic_states[start_count:]
        States(name for name, _ in ordered)  # Raises if an atomic state equals a context tuple.
        return dict(ordered)


def build_observations(sequences: EncodedSequences, model: ModelOptions) -> Observations:
    """Validate `sequences` against `model`, and add the start and end states."""
    _validate_sequences(sequences, model)
    declared_states = list(model.states or ())
    if model.states is not None:
        sequences = replace(sequences, states=_apply_declared_order(sequences, declared_states))
    absorbing = model.get_absorbing_states(sequences)
    end_states: list[Hashable] = []
    if model.end is not None:
        sequences, end_states = _append_end_states(sequences, model.end, absorbing)
    if model.start is not None:
        sequences = _prepend_start_state(sequences, model.start)
    return Observations(sequences, model.start, absorbing, end_states, declared_states)


def _validate_sequences(sequences: EncodedSequences, model: ModelOptions) -> None:
    if not sequences.states:
        raise InputError("the data are empty", "pass at least one sequence of two states")
    if sequences.holding_times is not None and not model.is_basic:
        raise InputError(
            "a continuous-time fit has no order, start, end or smoothing option",
            "leave those out",
            suggest_options("leave out {}", continuous=...),
        )
    if sequences.has_missing and not model.allow_missing:
        event = int(sequences.codes.argmin())
        sequence = int(np.searchsorted(sequences.offsets, event, "right")) - 1
        raise InputError(
            f"state {event - sequences.offsets[sequence]} of sequence {sequence} (counting "
            "from 0) is missing",
            "fill it in",
            ALLOW_MISSING_REMEDY,
        )


def _apply_declared_order(
    sequences: EncodedSequences, declared_states: list[Hashable]
) -> dict[Hashable, int]:
    declared_labels = States(declared_states, distinct=True)
    for state in sequences.states:
        if state not in declared_labels:
            raise InputError(
                f"does not list {format_value(state)}, which occurs in the data",
                argument="states",
                state=state,
            )
    return _assign_codes(sequences, declared_states)


def _assign_codes(sequences: EncodedSequences, states: Iterable[Hashable]) -> dict[Hashable, int]:
    """Return the code of each of `states`, assigning unused codes to new states."""
    unused_codes = count(sequences.code_limit)
    known_states = sequences.states
    return {
        state: known_states[state] if state in known_states else next(unused_codes)
        for state in states
    }


def _prepend_start_state(sequences: EncodedSequences, start: Hashable) -> EncodedSequences:
    if start in sequences.states:
        raise InputError(
            f"is {format_value(start)}, which is already a state",
            "choose another name",
            argument="start",
            state=start,
        )
    added_codes = _assign_codes(sequences, [start])
    return replace(
        sequences,
        states={**added_codes, **sequences.states},
        codes=np.insert(sequences.codes, sequences.offsets[:-1], added_codes[start]),
        offsets=sequences.offsets + np.arange(len(sequences.offsets)),
    )


def _append_end_states(
    sequences: EncodedSequences, end: Targets, absorbing: list[Hashable]
) -> tuple[EncodedSequences, list[Hashable]]:
    """Append the end state to each sequence that does not end in an absorbing state."""
    offsets = sequences.offsets
    outcomes, selected, has_missing = encode_states(
        end if is_sequence(end) else [end] * len(sequences.weights)
    )
    if len(selected) != len(sequences.weights) or has_missing:
        raise InputError(
            f"must be one state, or one for each of the {len(sequences.weights):,} sequences",
            argument="end",
        )
    for state in outcomes:
        if state in sequences.states and state not in absorbing:
            raise InputError(
                f"the end state {format_value(state)} is already a state",
                "choose another name",
                suggest_options("declare it with {}", absorbing=...),
                state=state,
            )
    added_codes = _assign_codes(sequences, outcomes)
    code_table = np.zeros(max(outcomes.values()) + 1, np.int64)
    code_table[list(outcomes.values())] = list(added_codes.values())
    unabsorbed_mask = ~sequences.get_event_mask(absorbing)[offsets[1:] - 1] | (
        np.diff(offsets) == 0
    )
    extended = replace(
        sequences,
        states={**sequences.states, **added_codes},
        codes=np.insert(
            sequences.codes, offsets[1:][unabsorbed_mask], code_table[selected[unabsorbed_mask]]
        ),
        offsets=offsets + np.append(0, unabsorbed_mask.cumsum()),
    )
    return extended, list(outcomes)
