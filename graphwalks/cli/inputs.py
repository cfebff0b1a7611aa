"""Reading of a command's input graph, and lookup of states named on the command line."""

import copy
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import click

import graphwalks as gw
from graphwalks.cli.message_formatter import FlagFormatter
from graphwalks.cli.options import bundle_options, drop_unset, reject_options
from graphwalks.core.formatting import format_count, format_value
lazy from graphwalks.core.chain import get_snapshot
lazy from graphwalks.core.snapshot import Snapshot
lazy from graphwalks.core.states import States
lazy from graphwalks.io.label_serialization import infer_label_types
lazy from graphwalks.io.reading import read_chain_with_formatter

file_argument = click.argument("file")
encoding_option = click.option(
    "--encoding", metavar="NAME", help="The text encoding; by default UTF-8."
)
table_options = (
    click.option(
        "--header/--no-header", default=None, help="Whether the first row names the columns."
    ),
    click.option(
        "--delimiter",
        metavar="CHAR",
        callback=lambda _, __, text: "\t" if text in ("tab", r"\t") else text,
        help="The cell delimiter: a character, or tab.",
    ),
    click.option("--decimal", metavar="MARK", help="The decimal mark: . or ,"),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    encoding_option,
)


def resolve_input(file: str) -> Any:
    """Return `file`, or binary standard input if it is ``-``."""
    if file != "-":
        return file
    if sys.stdin is None:
        raise click.ClickException("standard input is closed")
    return sys.stdin.buffer


def parse_column_key(text: str) -> str | int:
    """Parse `text` as a column number if it is decimal; otherwise it is a column name."""
    return int(text) if text.isdecimal() and len(text) < 10 else text


@dataclass
class GraphFile:
    """An input file and its read options."""

    file: str
    options: dict[str, Any]
    largest_component: bool

    @classmethod
    def from_flags(
        cls,
        file: str,
        largest_component: bool,
        columns: tuple[str, str] | None,
        states: str | None,
        weight: str | None = None,
        unweighted: bool = False,
        **flags: Any,
    ) -> GraphFile:
        options = drop_unset(**flags, columns=columns and tuple(map(parse_column_key, columns)))
        if states is not None:
            options["states"] = infer_label_types([name.strip() for name in states.split(",")])
        if unweighted:
            reject_options("--unweighted", weight=weight)
            options["weight"] = None
        elif weight is not None:
            options["weight"] = parse_column_key(weight)
        return cls(file, options, largest_component)

    def read(self, **options: Any) -> Snapshot:
        """Read the chain; its ``"read"`` attribute records how the file was parsed."""
        formatter = FlagFormatter(click.get_current_context().command)
        chain = read_chain_with_formatter(
            resolve_input(self.file), self.options | options, formatter
        )
        return restrict_to_largest_component(chain) if self.largest_component else chain


def find_states(chain: Snapshot, names: Iterable[str]) -> list[Any]:
    """Resolve `names` to distinct states; each is a state, a PRISM label or a comma list."""
    return list(
        dict.fromkeys(state for name in names for state in _resolve_state_name(chain, name))
    )


def find_state(chain: Snapshot, name: str | None) -> Any:
    """Resolve `name` to exactly one state, or to None if `name` is None."""
    if name is None:
        return None
    states = _resolve_state_name(chain, name)
    if len(states) != 1:
        raise click.UsageError(
            f"{format_value(name)} names {len(states):,} states, but one is required"
        )
    return states[0]


def _resolve_state_name(chain: Snapshot, name: str) -> list[Any]:
    states = _match_states(chain, name)
    if states is not None:
        return states
    parts = {part.strip(): _match_states(chain, part.strip()) for part in name.split(",")}
    if None not in parts.values():
        return [state for matches in parts.values() for state in matches or ()]
    if any(parts.values()):
        name = next(part for part, matches in parts.items() if matches is None)
    # This lookup fails, and its error suggests the nearest name.
    names = States([*_get_state_groups(chain), *chain.labels], distinct=True)
    return [names.get_index(name)]


def _match_states(chain: Snapshot, name: str) -> list[Any] | None:
    for state in (name, *infer_label_types([name])):
        if state in chain.labels:
            return [state]
    if name in _get_state_groups(chain):
        return [state for state in _get_state_groups(chain)[name] if state in chain.labels]
    # Tuple and float labels are matched by their string form, ignoring spaces.
    compact_name = name.replace(" ", "")
    candidates = (state for state in chain.labels if not isinstance(state, str | int))
    return [state for state in candidates if str(state).replace(" ", "") == compact_name] or None


def _get_state_groups(chain: Snapshot) -> dict[str, Any]:
    labels = chain.attributes.get("labels")
    return labels if isinstance(labels, dict) else {}


def restrict_to_largest_component(chain: Snapshot) -> Snapshot:
    component = get_snapshot(gw.largest_component(chain))
    if component is chain:
        return chain
    note = (
        f"Only the largest strongly connected component is used, with its exits removed: "
        f"{len(component):,} of {format_count(len(chain), 'state')}."
    )
    return add_read_notes(chain, component, note)


def add_read_notes(chain: Snapshot, derived_chain: Snapshot, *notes: str) -> Snapshot:
    """Copy `derived_chain` with the attributes of `chain`, adding `notes` to the read record."""
    record, derived_chain = chain.attributes["read"], copy.copy(derived_chain)
    derived_chain.attributes = chain.attributes | {
        "read": record | {"notes": [*record["notes"], *notes]}
    }
    return derived_chain


_STRUCTURE_OPTIONS = (
    file_argument,
    click.option("--format", metavar="NAME", help="By default, from the content or extension."),
    click.option("--directed/--undirected", default=None, help="Override the file's direction."),
    click.option(
        "--columns", nargs=2, metavar="FROM TO", help="The endpoint columns, by name or number."
    ),
    click.option(
        "--bipartite/--no-bipartite",
        default=None,
        help="Whether the endpoints are different kinds of id.",
    ),
    *table_options,
    click.option(
        "--lines", nargs=2, type=int, metavar="FIRST LAST", help="The line range of the table."
    ),
    click.option("--states", metavar="A,B,...", help="Names for the columns of a matrix."),
    click.option(
        "--skip-incomplete/--no-skip-incomplete",
        default=None,
        help="Skip the rows that lack an endpoint or a weight.",
    ),
    click.option("--member", metavar="NAME", help="The file to take from an archive."),
    click.option(
        "--largest-component",
        is_flag=True,
        help="Use only the largest strongly connected component.",
    ),
)
_WEIGHT_OPTIONS = (
    click.option("--weight", metavar="NAME", help="The column or attribute of the weights."),
    click.option("--unweighted", is_flag=True, help="Read no weights."),
    click.option("--transpose/--no-transpose", help="Reverse every edge: columns are 'from'."),
    click.option("--normalize", is_flag=True, help="Take rows of any sum as weights."),
    click.option("--continuous/--discrete", default=None, help="Whether the weights are rates."),
    click.option("--labels", metavar="FILE", help="The .lab file of a PRISM or Storm model."),
)

structure_options = bundle_options("source", GraphFile.from_flags, *_STRUCTURE_OPTIONS)
read_options = bundle_options("source", GraphFile.from_flags, *_STRUCTURE_OPTIONS, *_WEIGHT_OPTIONS)
