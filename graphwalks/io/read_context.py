"""`ReadContext`: the options and accumulated state of one call to `read`."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from graphwalks.core.errors import (
    FileFormatError,
    GraphwalksError,
    InputError,
    Message,
    Remedy,
    TooLargeError,
)
from graphwalks.core.formatting import format_value
from graphwalks.core.states import States
from graphwalks.io.attribute_merge import FieldConverter
from graphwalks.io.source import File, Source

MAX_IMPLIED_ITEMS = 2_000_000
"""Limit on the implicit nodes, edges and attributes of a file, plus one per byte of content."""
_BOOLEAN_OPTIONS = (
    "directed",
    "transpose",
    "normalize",
    "continuous",
    "bipartite",
    "header",
    "skip_incomplete",
)


@dataclass
class ReadContext:
    """The options of `read`, followed by the fields that a format's reader fills in."""

    source: Source
    directed: bool | None = None
    weight: str | int | None = "auto"
    transpose: bool = False
    normalize: bool = False
    continuous: bool | None = None
    bipartite: bool | None = None
    header: bool | None = None
    columns: Sequence[str | int] | None = None
    delimiter: str | None = None
    decimal: str | None = None
    lines: Sequence[int] | None = None
    states: Sequence[Hashable] | None = None
    sheet: str | None = None
    labels: File | None = None
    encoding: str = "utf-8"
    skip_incomplete: bool | None = None

    format: str = field(init=False, default="")
    direction_reason: Message = field(init=False, default=Message(""))
    weight_name: str | None = field(init=False, default=None)
    notes: list[Message] = field(init=False, default_factory=list)
    evidence: dict[str, str] = field(init=False, default_factory=dict)
    """The evidence for each decision about a table."""
    attributes: dict[str, Any] = field(init=False, default_factory=dict)
    """Graph attributes, copied to ``G.graph``."""
    metadata: dict[str, Any] = field(init=False, default_factory=dict)
    """Metadata stored in the file by `write`; see `graphwalks.io.metadata`."""
    convert_field: FieldConverter | None = field(init=False, default=None)
    """The writer's converter of attributes to visible fields; see `merge_attributes`."""
    _implied_count: int = field(init=False, default=0)

    def __post_init__(self) -> None:
        for name in _BOOLEAN_OPTIONS:
            value = getattr(self, name)
            self._validate_option(name, isinstance(value, int) and value in (0, 1), "True or False")
        self._validate_option("weight", type(self.weight) in (str, int), "a name, a number or None")
        self._validate_option("decimal", self.decimal in (".", ","), "a point or a comma")
        delimiter = self.delimiter
        is_one_character = (
            isinstance(delimiter, str) and len(delimiter) == 1 and delimiter not in '"\r\n\0'
        )
        self._validate_option("delimiter", is_one_character, "one character")
        self._validate_option("columns", _is_pair(self.columns), "a pair of names or numbers")
        lines = self.lines or ()
        is_integer_pair = _is_pair(lines) and set(map(type, lines)) == {int}
        self._validate_option(
            "lines",
            is_integer_pair and 1 <= lines[0] <= lines[1],
            "a pair (first, last) with 1 <= first <= last",
        )
        if self.states is not None:
            self.states = States(self.states).labels

    @cached_property
    def text(self) -> str:
        return self.source.decode_text(self.encoding)

    def add_note(self, cause: str, *remedies: Remedy | str) -> None:
        """Record an inference for the user, with the `remedies` that override it."""
        self.notes.append(Message(cause, *remedies))

    def make_error(
        self, cause: str, *remedies: Remedy | str, line: int | None = None
    ) -> FileFormatError:
        return self.source.make_error(cause, *remedies, line=line)

    def add_location(
        self, error: GraphwalksError, *remedies: Remedy | str, line: int | None = None
    ) -> GraphwalksError:
        """Return `error` as a `FileFormatError` with the file name, `line` and extra `remedies`."""
        if error.argument or isinstance(error, FileFormatError | TooLargeError):
            return error
        adjusted_remedies = [
            Remedy(remedy.text, {"transpose": not self.transpose})
            if "transpose" in remedy.options
            else remedy
            for remedy in error.remedies
        ]
        located_error = self.make_error(
            error.message.cause, *adjusted_remedies, *remedies, line=line or error.line
        )
        located_error.state = error.state
        return located_error

    def get_line_number(self, offset: int) -> int:
        """Return the one-based line number of the character at `offset` in the text."""
        return self.text.count("\n", 0, offset) + 1

    def validate_node_count(self, count: int, line: int | None = None) -> int:
        """Check a declared node count before allocating memory for it, and return it."""
        if count < 1:
            raise self.make_error("there are no nodes", line=line)
        self.count_implied_items(count, "nodes", line)
        return count

    def count_implied_items(self, count: int, description: str, line: int | None = None) -> None:
        """Count items that the file declares without listing, and enforce the memory limit."""
        self._implied_count += count
        limit = MAX_IMPLIED_ITEMS + len(self.source.content)
        if self._implied_count > limit:
            items = f"{self._implied_count:,} {description}"
            cause = f"{items} exceed the limit of {limit:,} for a file this size"
            raise TooLargeError(f"{self.source.format_location(line)}: {cause}", line=line)

    def is_continuous(self) -> bool:
        """Return whether the weights are rates, from the `continuous` option or else the file."""
        if self.continuous is not None:
            return bool(self.continuous)
        return is_true(self.attributes.get("continuous", self.metadata.get("continuous")))

    def _validate_option(self, name: str, valid: bool, expected: str) -> None:
        if not valid and (value := getattr(self, name)) is not None:
            raise InputError(f"must be {expected}, not {format_value(value)}", argument=name)


def is_true(value: object) -> bool:
    """Return whether `value` is a textual form of true: 1, 1.0, true or yes."""
    return str(value).strip().casefold() in ("1", "1.0", "true", "yes")


def _is_pair(value: object) -> bool:
    return isinstance(value, list | tuple) and len(value) == 2
