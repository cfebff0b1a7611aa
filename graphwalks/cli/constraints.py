"""Parsing of per-node allowed colors and fugacities from flags and files."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import click

from graphwalks.cli.inputs import find_states
from graphwalks.cli.options import bundle_options, reject_options
from graphwalks.core.errors import UnknownStateError
from graphwalks.core.formatting import format_value
lazy from graphwalks.core.snapshot import Snapshot
lazy from graphwalks.io.label_serialization import parse_cell_label
lazy from graphwalks.io.numbers import parse_numbers
lazy from graphwalks.io.tables import read_table

# pandas may write an integer column as floats, such as 2.0.
_COLOR_RANGE_PATTERN = re.compile(r"([0-9]{1,9})(?:\.0+)?(?:[-–]([0-9]{1,9}))?")

type NodeAssignment = tuple[str, list[Hashable], str]
"""The source location (a flag, or a file and line), the nodes, and the unparsed value."""


@dataclass
class Constraints:
    """The flags that define the distribution to sample from or count."""

    colors: int | None
    allow: tuple[str, ...]
    forbid: tuple[str, ...]
    allowed: str | None
    fugacity: tuple[str, ...]
    fugacities: str | None

    def __post_init__(self) -> None:
        if self.colors is not None:
            reject_options("--colors", fugacity=self.fugacity, fugacities=self.fugacities)
        elif self.allow or self.forbid or self.allowed:
            raise click.UsageError("--allow, --forbid and --allowed need --colors")

    def get_allowed_colors(
        self, chain: Snapshot, color_count: int
    ) -> dict[Hashable, set[int]] | None:
        """Return each constrained node's allowed colors minus its forbidden ones, or None."""
        allowed_colors: dict[Hashable, set[int]] = {}
        entries = (
            *_parse_flag_assignments(chain, "--allow", self.allow),
            *_read_table_assignments(chain, self.allowed, "colors"),
        )
        for location, nodes, text in entries:
            for node in nodes:
                allowed_colors.setdefault(node, set()).update(
                    _parse_colors(location, text, color_count)
                )
        for location, nodes, text in _parse_flag_assignments(chain, "--forbid", self.forbid):
            for node in nodes:
                allowed_colors[node] = allowed_colors.get(
                    node, set(range(color_count))
                ) - _parse_colors(location, text, color_count)
        return allowed_colors or None

    def get_fugacities(self, chain: Snapshot) -> float | dict[Hashable, float]:
        """Return one fugacity for all nodes, or a dict if any node has its own."""
        default_entries: list[NodeAssignment] = [
            ("--fugacity", [], text) for text in self.fugacity if "=" not in text
        ]
        if default_entries[1:]:
            raise click.UsageError("--fugacity gives all nodes a value twice")
        node_entries = list(
            _parse_flag_assignments(
                chain, "--fugacity", [text for text in self.fugacity if "=" in text]
            )
        )
        node_entries += _read_table_assignments(chain, self.fugacities, "fugacity")
        default_fugacity = _parse_fugacities(default_entries)[0] if default_entries else 1.0
        node_fugacities = dict[Hashable, float]()
        for (location, nodes, _), number in zip(
            node_entries, _parse_fugacities(node_entries), strict=True
        ):
            for node in nodes:
                if node_fugacities.setdefault(node, number) != number:
                    raise click.UsageError(f"{location}: {format_value(node)} has two fugacities")
        return (
            dict.fromkeys(chain.labels, default_fugacity) | node_fugacities
            if node_fugacities
            else default_fugacity
        )


def _parse_flag_assignments(
    chain: Snapshot, flag: str, texts: tuple[str, ...] | list[str]
) -> Iterator[NodeAssignment]:
    for text in texts:
        names, separator, value = text.rpartition("=")
        if not separator:
            raise click.UsageError(
                f"{flag} takes NODE=COLORS, as in a=0,2-4, not {format_value(text)}"
            )
        yield flag, find_states(chain, [names]), value


def _read_table_assignments(
    chain: Snapshot, file: str | None, value_name: str
) -> Iterator[NodeAssignment]:
    """Yield the rows of `file`, skipping a first row that has no known node and no number."""
    if file is None:
        return
    table = read_table(file, header=False)
    if len(table.columns) != 2:
        raise click.ClickException(
            f"{file} needs two columns, the node and its {value_name}, with a comma or a "
            f"tab between them; it has {len(table.columns)}"
        )
    for line, name, value in table.itertuples():
        try:
            yield f"{file}, line {line}", find_states(chain, [parse_cell_label(name)]), value
        except UnknownStateError as error:
            if line != table.index[0] or re.match(r"[-+.,]?[0-9]", value):
                cause = f"{file}, line {line}: {format_value(name)} is not a node of the graph"
                raise UnknownStateError(cause, *error.remedies, state=name, line=line) from None


def _parse_colors(location: str, text: str, color_count: int) -> set[int]:
    parsed_colors: set[int] = set()
    for part in re.split(r"[\s,;]+", text.strip("[]{}() ")):
        match = _COLOR_RANGE_PATTERN.fullmatch(part)
        low, high = (int(match[1]), int(match[2] or match[1])) if match else (1, 0)
        if not low <= high < color_count:
            raise click.ClickException(
                f"{location}: {format_value(text)} is not a list of colors from 0 to "
                f"{color_count - 1}, such as 0,2-4"
            )
        parsed_colors.update(range(low, high + 1))
    return parsed_colors


def _parse_fugacities(entries: list[NodeAssignment]) -> list[float]:
    texts = [text for _, _, text in entries]

    def make_error(text: str, reason: str, *_: object) -> Exception:
        return click.ClickException(
            f"{entries[texts.index(text)][0]}: {format_value(text)} {reason}"
        )

    return parse_numbers(texts, None, "", make_error).tolist() if texts else []


constraint_options = bundle_options(
    "constraints",
    Constraints,
    click.option(
        "--colors",
        type=int,
        metavar="K",
        help="Proper colorings with the colors 0 to K - 1, in place of sets.",
    ),
    click.option(
        "--allow",
        multiple=True,
        metavar="NODE=COLORS",
        help="Only these colors, such as 0,2-4; one pins the node. Repeat it for each.",
    ),
    click.option("--forbid", multiple=True, metavar="NODE=COLORS", help="Any color but these."),
    click.option("--allowed", metavar="FILE", help="A table of nodes and their allowed colors."),
    click.option(
        "--fugacity",
        multiple=True,
        metavar="[NODE=]VALUE",
        help="The weight of a member of a set, by default 1; 0 keeps a node out.",
    ),
    click.option("--fugacities", metavar="FILE", help="A table of nodes and their fugacities."),
)
