"""Conversion between state labels and matrix indices."""

import difflib
from collections import Counter
from collections.abc import (
    Callable,
    Collection,
    Hashable,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
    Set,
)
from functools import cached_property
from itertools import chain, islice
from typing import Any, Protocol, TypeGuard, cast

import numpy as np

from graphwalks.core.errors import InputError, UnknownStateError
from graphwalks.core.formatting import format_items, format_value
from graphwalks.core.validation import check_finite, check_nonnegative, to_float

DISTRIBUTION_SUM_ATOL = 1e-5
"""Tolerance on the sum of a distribution; it admits six printed digits and float32 values."""
# difflib takes about a second to compare this many labels.
_MAX_LABELS_COMPARED, _MAX_COMPARED_LENGTH = 50_000, 200
_GROUP_TYPES = (list, tuple, set, frozenset)


class StateMapping(Protocol):
    """``{state: number}``, as a dict or a pandas Series."""

    def items(self) -> Iterable[tuple[Hashable, Any]]: ...


type Targets = Hashable | Iterable[Hashable]
"""A state or the name of a group of states, or a list, set or array of those."""
type Start = Hashable | StateMapping | Set[Hashable]
"""A state, ``{state: probability}``, or a set of states."""
type PerState = StateMapping | Callable[[Any], float] | Iterable[float] | float
"""A number for each state, in a form that `States.to_vector` takes."""


class States:
    """Distinct labels in a fixed order. A `range` is stored without being expanded."""

    groups: Mapping[Hashable, Collection[Hashable]] = frozendict()
    """Named sets of states: a model's labels, or the contexts that end in one observed state."""

    def __init__(self, labels: Iterable[Hashable], *, distinct: bool = False) -> None:
        if hasattr(labels, "tolist"):
            labels = labels.tolist()
        if not isinstance(labels, Iterable):
            raise InputError(
                f"must be a list of names, not {format_value(labels)}", argument="states"
            )
        self.labels: Sequence[Any] = labels if isinstance(labels, range) else tuple(labels)
        if not (distinct or isinstance(labels, range)):
            self._require_distinct()

    def __len__(self) -> int:
        return len(self.labels)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.labels)

    def __getitem__(self, index: Any) -> Any:
        return self.labels[index]

    def __contains__(self, state: object) -> bool:
        return self._find_index(state) is not None

    def __getstate__(self) -> dict[str, Any]:
        return {"labels": self.labels}

    @cached_property
    def index_by_label(self) -> dict[Hashable, int]:
        """The index of each label."""
        return dict(zip(self.labels, range(len(self)), strict=True))

    @cached_property
    def are_indices(self) -> bool:
        """Whether the labels are the Python integers 0, 1, 2, ..."""
        if isinstance(self.labels, range):
            return self.labels == range(len(self))
        return set(map(type, self.labels)) == {int} and self.labels == tuple(range(len(self)))

    @cached_property
    def array(self) -> np.ndarray:
        """The labels as int64 where all are plain integers that fit, else as objects."""
        if self.are_indices:
            return np.arange(len(self))
        fits_int64 = set(map(type, self.labels)) == {int} and max(map(abs, self.labels)) < 2**63
        return np.fromiter(self.labels, np.int64 if fits_int64 else object, len(self))

    def attach_groups(self, groups: object) -> States:
        """Return these states with the valid groups from an unvalidated ``G.graph["labels"]``."""
        pairs = groups.items() if isinstance(groups, dict) else ()
        valid_groups = {name: member for name, member in pairs if isinstance(member, _GROUP_TYPES)}
        if not (valid_groups or self.groups):
            return self
        grouped_states = States(())
        grouped_states.__dict__ = self.__dict__ | {"groups": valid_groups}
        return grouped_states

    def get_group_members(self, name: object) -> list[int]:
        """Return the indices of the state or group `name`; a state takes precedence."""
        if (index := self._find_index(name)) is not None:
            return [index]
        if self._is_group(name):
            return [
                index for index in map(self._find_index, self.groups[name]) if index is not None
            ]
        cause = f"{format_value(name)} is not a state of the chain"
        raise UnknownStateError(cause, self._suggest_state(name), state=name)

    def get_index(self, state: object) -> int:
        """Return the index of `state`, which may also be the name of a singleton group."""
        if (index := self._find_index(state)) is not None:
            return index
        if len(members := self.get_group_members(state)) != 1:
            choices = format_items(map(self.__getitem__, members))
            remedies = [f"choose among {choices}"] if members else []
            raise UnknownStateError(
                f"{format_value(state)} stands for {len(members):,} states, "
                "but a single state is required",
                *remedies,
                state=state,
            )
        return members[0]

    def get_indices(self, states: Targets, *, groups: bool = False) -> np.ndarray:
        """Return the indices of a state or a collection of states, in order and with duplicates.

        Strings and tuples are always single states, and so is a frozenset that is a state. If
        `groups` is true, a group name expands to its members.
        """
        if isinstance(states, np.ndarray):
            if self.are_indices and states.ndim == 1 and states.dtype.kind in "iu":
                for extreme in (states.min(), states.max()) if len(states) else ():
                    self.get_index(int(extreme))
                return states.astype(np.int64)
            states = states.tolist()
        is_single_state = isinstance(states, str | bytes | tuple) or states in self
        is_collection = isinstance(states, Iterable) and not (
            is_single_state or self._is_group(states)
        )
        names = cast(Iterable[object], states if is_collection else [states])
        if groups and self.groups:
            return np.fromiter(chain.from_iterable(map(self.get_group_members, names)), np.int64)
        return np.fromiter(map(self.get_index, names), np.int64)

    def get_mask(self, states: Targets, name: str | None = None) -> np.ndarray:
        """Return the mask of these states and groups; if `name` is given, it must be nonempty."""
        indices = self.get_indices(states, groups=True)
        if name is not None and not len(indices):
            cause = f"is {format_value(states)}, which labels no state"
            raise InputError(
                cause if self._is_group(states) else "is empty",
                "name at least one state",
                argument=name,
            )
        mask = np.zeros(len(self), np.bool_)
        mask[indices] = True
        return mask

    def to_vector(
        self,
        raw_values: PerState,
        name: str,
        check: Callable[[str, object], float] = check_finite,
        *,
        missing: float | None = None,
    ) -> np.ndarray:
        """Convert the argument `name`, which assigns a number to each state, to a vector.

        Parameters
        ----------
        raw_values
            ``{state: number}`` or a Series, a function of the state, numbers in the order of the
            states, or one number for all.
        check
            A range check from `graphwalks.core.validation`, applied to the numbers.
        missing
            The value of a state that a mapping omits; by default an omission is an error.
        """
        indices = np.arange(len(self))
        raw_values = raw_values.tolist() if isinstance(raw_values, np.ndarray) else raw_values
        if is_mapping(raw_values):
            pairs = list(raw_values.items())
            indices = np.fromiter((self.get_index(state) for state, _ in pairs), np.int64)
            cells = [cell for _, cell in pairs]
        elif callable(raw_values):
            cells = list(map(raw_values, self))
        elif isinstance(raw_values, str | set | frozenset) or not isinstance(raw_values, Iterable):
            return np.full(len(self), check(name, raw_values))
        elif len(cells := list(raw_values)) != len(self):
            raise InputError(f"has {len(cells):,} values for {len(self):,} states", argument=name)
        numbers = np.fromiter(map(to_float, cells), np.float64, len(cells))
        # Each check tests a range, so the min and max suffice; argmin and argmax both find NaN.
        for entry in (numbers.argmin(), numbers.argmax()) if cells else ():
            state = self[indices[entry]]
            try:
                check(name, cells[entry])
            except InputError as error:
                cause = f"for {format_value(state)} {error.message.cause}"
                raise InputError(cause, argument=name, state=state) from None
        counts = np.bincount(indices, minlength=len(self))
        invalid_mask = counts != 1 if missing is None else counts > 1
        if invalid_mask.any():
            state, count = self[invalid_mask.argmax()], counts[invalid_mask.argmax()]
            cause = f"has {'several values' if count else 'no value'} for {format_value(state)}"
            raise InputError(cause, argument=name, state=state)
        vector = np.full(len(self), missing or 0.0)
        vector[indices] = numbers
        return vector

    def to_distribution(self, start: Start, name: str = "start") -> np.ndarray:
        """Convert one state or ``{state: probability}`` to a probability vector."""
        if start in self or not is_mapping(start):
            distribution = np.zeros(len(self))
            distribution[self.get_index(start)] = 1
            return distribution
        distribution = self.to_vector(start, name, check_nonnegative, missing=0)
        total = distribution.sum()
        if abs(total - 1) > DISTRIBUTION_SUM_ATOL:
            raise InputError(f"has probabilities that sum to {total:.6g}, not 1", argument=name)
        return distribution / total

    def take(self, indices: np.ndarray) -> list[Any]:
        """Return the labels at `indices`."""
        if isinstance(self.labels, range) and self.are_indices:
            return indices.tolist()
        if len(indices) > len(self):
            return self.array[indices].tolist()
        return list(map(self.labels.__getitem__, indices.tolist()))

    def to_dict(self, values: np.ndarray, indices: np.ndarray | None = None) -> dict[Any, Any]:
        """Return ``{state: value}`` for all states, or for those at `indices`."""
        keys = self.labels if indices is None else self.take(indices)
        return dict(zip(keys, values.tolist(), strict=True))

    def _find_index(self, state: object) -> int | None:
        if isinstance(self.labels, range) and isinstance(state, int | np.integer):
            return self.labels.index(int(state)) if int(state) in self.labels else None
        try:
            return self.index_by_label.get(state)
        except TypeError:
            return None

    def _is_group(self, name: object) -> bool:
        try:
            return name in self.groups
        except TypeError:
            return False

    def _suggest_state(self, state: object) -> str:
        if isinstance(state, list | set | np.ndarray) or is_mapping(state):
            return "a single state is needed here"
        if isinstance(state, tuple) and state and all(member in self for member in state):
            return "a tuple is one state, so pass several as a list"
        known = islice(chain(self.groups, self.labels), _MAX_LABELS_COMPARED)
        names = {str(label).casefold(): label for label in known}
        nearest = difflib.get_close_matches(str(state)[:_MAX_COMPARED_LENGTH].casefold(), names, 1)
        if nearest:
            return f"did you mean {format_value(names[nearest[0]])}?"
        group_hint = f" and the labels {format_items(self.groups)}" if self.groups else ""
        return f"the states are {format_items(self.labels)}{group_hint}"

    def _require_distinct(self) -> None:
        try:
            repeated = len(self.index_by_label) < len(self)
        except TypeError as error:
            raise InputError(f"states must be hashable, as graph nodes are ({error})") from None
        if repeated:
            state = Counter(self.labels).most_common(1)[0][0]
            raise InputError(f"the state {format_value(state)} is repeated", state=state)
        if None in self.index_by_label:
            raise InputError("None cannot be a state, because it cannot be a graph node")


class Labels(Sequence[Hashable]):
    """The states of a `Chain` as a read-only lookup."""

    __slots__ = ("_states",)

    def __init__(self, states: States) -> None:
        self._states = states

    def __len__(self) -> int:
        return len(self._states)

    def __getitem__(self, index: Any) -> Any:
        return self._states[index]

    def __contains__(self, state: object) -> bool:
        return state in self._states

    def index(self, state: Hashable) -> int:  # type: ignore[override]
        """Look up the matrix index of a state.

        Parameters
        ----------
        state
            A state label.

        Returns
        -------
        int
            Its row and column in `Chain.matrix`.
        """
        return self._states.get_index(state)

    def distribution(self, start: Start) -> np.ndarray:
        """Convert a start specification to a probability vector.

        Parameters
        ----------
        start
            A state, or ``{state: probability}``.

        Returns
        -------
        numpy.ndarray
            The probabilities, in the order of `Chain.states`.
        """
        return self._states.to_distribution(start)


def is_mapping(raw_values: object) -> TypeGuard[StateMapping]:
    """Return whether `raw_values` is a `Mapping` or a pandas Series."""
    return isinstance(raw_values, Mapping) or hasattr(raw_values, "to_dict")
