"""Printing of a command's result as text, JSON or CSV."""

import csv
import json
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from types import SimpleNamespace
from typing import Any

import click

from graphwalks.cli.error_handling import print_notice
from graphwalks.cli.options import bundle_options, reject_options
from graphwalks.core.formatting import escape_label, format_table, to_jsonable
lazy from graphwalks.core.estimate import Estimate
lazy from graphwalks.core.snapshot import Snapshot
lazy from graphwalks.io.label_serialization import escape_spreadsheet_formula
lazy from graphwalks.io.record import describe_reading

_DEFAULT_MAX_ROWS = 100
_MAX_CELL_ITEMS = 8

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")


@dataclass
class ResultTable:
    """A table. In JSON it is a list of objects under the key `name`."""

    name: str
    columns: Sequence[str]
    rows: Iterable[Sequence[object]]
    truncate: bool = True
    """Whether text output is limited to the first rows, and to the first items of a list cell."""


@dataclass
class CommandResult:
    """A command's result: `sentences` for text output, `fields` for JSON and CSV, and a table."""

    sentences: list[str]
    fields: dict[str, Any] = field(default_factory=dict)
    table: ResultTable | None = None


@dataclass
class ResultPrinter:
    """Prints a `CommandResult` in the format that ``--json``, ``--csv`` and ``--top`` select."""

    as_json: bool
    as_csv: bool
    top: int | None = None

    def __post_init__(self) -> None:
        if self.as_json:
            reject_options("--json", csv=self.as_csv)

    def print_result(self, result: CommandResult, chain: Snapshot | None = None) -> None:
        """Print `result` and, if `chain` is given, the record of how its file was read."""
        if self.as_json:
            record = {} if chain is None else {"read": chain.attributes["read"]}
            write_json(record | result.fields | self._to_records(result.table))
            return
        input_sentences = [] if chain is None else describe_input(chain)
        if self.as_csv:
            for sentence in input_sentences + result.sentences:
                print_notice(sentence)
            self._write_csv(
                result.table or ResultTable("", list(result.fields), [[*result.fields.values()]])
            )
            return
        blocks = [
            "\n".join(map(escape_label, part))
            for part in (input_sentences, result.sentences)
            if part
        ]
        write_text(
            "\n\n".join(blocks + ([self._format_aligned(result.table)] if result.table else []))
        )

    def _to_records(self, table: ResultTable | None) -> dict[str, Any]:
        if table is None:
            return {}
        selected_rows = islice(table.rows, self.top or None)
        return {table.name: [dict(zip(table.columns, row, strict=True)) for row in selected_rows]}

    def _format_aligned(self, table: ResultTable) -> str:
        max_rows = _DEFAULT_MAX_ROWS if self.top is None and table.truncate else self.top or None
        max_items = _MAX_CELL_ITEMS if table.truncate and self.top != 0 else None
        remaining = iter(table.rows)
        displayed_rows = [
            [_format_display_cell(cell, max_items) for cell in row]
            for row in islice(remaining, max_rows)
        ]
        hidden_count = sum(1 for _ in remaining)
        truncation_note = (
            f"\n... and {hidden_count:,} more; --top 0 shows all" if hidden_count else ""
        )
        return format_table(table.columns, displayed_rows) + truncation_note

    def _write_csv(self, table: ResultTable) -> None:
        to_text = escape_label if sys.stdout.isatty() else str

        def format_cell(value: object) -> object:
            if value is None or isinstance(value, int | float):
                return value
            if isinstance(value, list):
                value = json.dumps(to_jsonable(value), ensure_ascii=False)
            return escape_spreadsheet_formula(to_text(value))

        _configure_stdout(encoding="utf-8")
        # csv.writer quotes only the characters of its own line terminator, so keep the default CRLF
        # and convert it to LF on output.
        writer = csv.writer(SimpleNamespace(write=lambda line: sys.stdout.write(line[:-2] + "\n")))
        writer.writerow(map(format_cell, table.columns))
        writer.writerows(map(format_cell, row) for row in islice(table.rows, self.top or None))


def describe_input(chain: Snapshot) -> list[str]:
    """Return sentences that describe how the file of `chain` was read."""
    return describe_reading(chain.attributes["read"])


def get_estimate_fields(estimate: Estimate) -> dict[str, Any]:
    """Return the output fields of `estimate`, including its 95% confidence interval."""
    low, high = estimate.confidence_interval()
    return {
        "value": estimate.value,
        "low": low,
        "high": high,
        "standard_error": estimate.standard_error,
        "trials": estimate.trials,
    }


def replace_float_overflow(fields: dict[str, Any]) -> dict[str, Any]:
    """Replace values above the float maximum with None, since few JSON parsers accept them."""
    return {
        name: None if isinstance(value, int | float) and value > sys.float_info.max else value
        for name, value in fields.items()
    }


def write_text(text: str) -> None:
    """Print `text`, whose control characters must already be escaped."""
    _configure_stdout()
    sys.stdout.write(text + "\n")


def write_json(data: object) -> None:
    """Print strict JSON on one line."""
    write_text(json.dumps(to_jsonable(data), allow_nan=False))


def _configure_stdout(**settings: Any) -> None:
    sys.stdout.reconfigure(errors="backslashreplace", **settings)  # type: ignore[union-attr]


def _format_display_cell(cell: object, max_items: int | None) -> object:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, list):
        text = ", ".join(map(str, cell[:max_items]))
        return f"{text}, ..." if max_items is not None and len(cell) > max_items else text
    return "-" if cell is None else cell


_FORMAT_OPTIONS = (json_option, click.option("--csv", "as_csv", is_flag=True, help="Print CSV."))
_TOP_OPTION = click.option(
    "--top",
    type=click.IntRange(0),
    metavar="N",
    callback=lambda _, __, count: count and min(count, sys.maxsize),
    help=(
        f"Only the first N rows; 0 for all. By default {_DEFAULT_MAX_ROWS}, but all in "
        "JSON and CSV."
    ),
)

output_options = bundle_options("output", ResultPrinter, *_FORMAT_OPTIONS)
table_output_options = bundle_options("output", ResultPrinter, *_FORMAT_OPTIONS, _TOP_OPTION)
