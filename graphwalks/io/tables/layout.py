"""`Layout`: the decisions made about a table so far, from which the rules work."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from graphwalks.core.errors import Remedy
from graphwalks.core.formatting import format_value
from graphwalks.io.read_context import ReadContext
from graphwalks.io.tables.columns import EndpointColumns, find_named_endpoints
from graphwalks.io.tables.delimited import DelimitedTable
from graphwalks.io.tables.edge_columns import EdgeColumns, load_edges
from graphwalks.io.tables.headers import find_commented_header, get_columns, pop_header
from graphwalks.io.tables.tokenizer import SPACE

ASKED_FOR = "that was asked for"
ONE_WAY_FLAGS = ("oneway", "isoneway", "directed", "isdirected")
TWO_WAY_FLAGS = ("twoway", "bothways", "bidirectional", "undirected", "mutual", "symmetric")
_KONECT_HEADER = re.compile(r"%\s*(sym|asym|bip)\s+(\w+)", re.I)
_FLAG_NAMES = ("type", "direction", "continuous", "names", *ONE_WAY_FLAGS, *TWO_WAY_FLAGS)


class Decision(NamedTuple):
    """The result of a rule. With `remedies` it rests on a convention, and is stated in a note."""

    value: Any
    evidence: str
    remedies: tuple[Remedy, ...] = ()


@dataclass
class Layout:
    """A table and its `decisions` by topic. Each property needs the decisions that it reads."""

    context: ReadContext
    table: DelimitedTable
    comments: list[str]
    """The comments and titles above the table."""
    decisions: dict[str, Decision] = field(default_factory=dict)

    def __getitem__(self, topic: str) -> Any:
        return self.decisions[topic].value

    @cached_property
    def konect_header(self) -> tuple[str, str]:
        """The structure and weighting that a KONECT file declares, or empty strings."""
        match = next(filter(None, map(_KONECT_HEADER.match, self.comments)), None)
        return (match[1].lower(), match[2].lower()) if match else ("", "")

    @cached_property
    def header(self) -> list[str]:
        """The column names, or an empty list. The first access removes them from the table."""
        if self["header"]:
            return pop_header(self.table)
        return (self.context.header is None and find_commented_header(self.table)) or []

    @cached_property
    def width(self) -> int:
        if self.header:
            return len(self.header)
        # The tokenizer drops trailing empty cells.
        min_width = 0 if self.table.delimiter == SPACE else self.table.width
        return max(len(self.table.sample[0].cells), min_width)

    @cached_property
    def columns(self) -> list[list[str]]:
        """The nonempty cells of each column in the sample."""
        padding: list[list[str]] = [[]] * self.width  # Removes the header first.
        return (get_columns(self.table.sample) + padding)[: self.width]

    @cached_property
    def named_endpoints(self) -> EndpointColumns | None:
        return find_named_endpoints(self.header, self.columns)

    @cached_property
    def other_columns(self) -> list[int]:
        return [i for i in range(self.width) if i not in self["endpoints"][:2]]

    @cached_property
    def flag_columns(self) -> dict[str, int]:
        """The indices of the columns that may declare direction, time or label encoding."""
        keys = ("".join(filter(str.isalnum, name.casefold())) for name in self.header)
        names = {key: i for i, key in enumerate(keys) if i in self.other_columns}
        return {name: names[name] for name in _FLAG_NAMES if name in names}

    @cached_property
    def endpoint_names(self) -> list[str]:
        return [self.header[i] for i in self["endpoints"][:2]] if self.header else []

    @cached_property
    def edges(self) -> EdgeColumns:
        flags = [i for i in self.flag_columns.values() if i != self["weight"]]
        return load_edges(self.table, self.width, self["endpoints"], self["weight"], flags)

    def get_flag(self, name: str) -> tuple[list[str], Any]:
        """Return the distinct values of a flag column, casefolded, and each row's index in them."""
        texts, codes = self.edges.flags.get(self.flag_columns.get(name, -1), ([], None))
        return [text.strip().casefold() for text in texts], codes

    def get_column_key(self, index: int) -> str | int:
        """Return the name, or else the number, by which an option refers to a column."""
        return self.header[index] if self.header and self.header[index] else index + 1

    def format_columns(self, *indices: int) -> str:
        return " and ".join(format_value(self.get_column_key(i)) for i in indices)
