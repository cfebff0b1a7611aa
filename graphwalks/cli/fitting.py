"""The command ``fit``."""

import sys
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import click

import graphwalks as gw
from graphwalks.cli.error_handling import print_notice
from graphwalks.cli.inputs import file_argument, resolve_input, table_options
from graphwalks.cli.message_formatter import FlagFormatter
from graphwalks.cli.options import bundle_options, check_output_path, drop_unset, reject_options
from graphwalks.cli.output import CommandResult, ResultPrinter, ResultTable, table_output_options
from graphwalks.core.formatting import format_count, format_items, format_value
lazy from graphwalks import fitting
lazy from graphwalks.fitting import ChainTest
lazy from graphwalks.fitting.input.types import Options
lazy from graphwalks.fitting.transition_counts import TransitionCounts
lazy from graphwalks.io.tables.sequences import Sequences, read_sequences

_TEST_SEED = 0  # A fixed seed makes p-values reproducible.

_layout_options = bundle_options(
    "layout",
    dict,
    click.option("--id", metavar="COLUMN", help="The subject of each row."),
    click.option("--time", metavar="COLUMN", help="The event time; by default the file order."),
    click.option("--state", metavar="COLUMN", help="The state, in a file with one on each row."),
    click.option("--stop", metavar="COLUMN", help="When each row's spell ended."),
    click.option("--wide", is_flag=True, help="Each row is a sequence, with a state in each cell."),
    click.option("--skip", multiple=True, metavar="COLUMN", help="With --wide, not a state."),
    click.option("--path", metavar="COLUMN", help="Each cell is a sequence, such as a > b > c."),
    click.option(
        "--separator",
        metavar="TEXT",
        help="Between the states of a path; by default >. '' for letters.",
    ),
    click.option("--weight", metavar="COLUMN", help="How often each sequence was seen."),
    click.option(
        "--outcome",
        multiple=True,
        metavar="[NAME=]COLUMN",
        help="How often each sequence ended in NAME, or which events led to it. Repeatable.",
    ),
    click.option("--end-column", metavar="COLUMN", help="The state that each sequence ended in."),
    click.option(
        "--missing",
        multiple=True,
        metavar="TEXT",
        help="Text that means a missing state, such as NA.",
    ),
)
_timing_options = bundle_options(
    "timing",
    drop_unset,
    click.option("--gap", metavar="TIME", help="The session timeout, such as 30min."),
    click.option("--every", metavar="TIME", help="The calendar step, such as year; or row."),
    click.option("--continuous", is_flag=True, default=None, help="Fit rates from the times."),
    click.option(
        "--panel/--no-panel", default=None, help="For rates: panel data, or exact transition times."
    ),
    click.option(
        "--allowed",
        nargs=2,
        multiple=True,
        metavar="FROM TO",
        help="With --panel, a direct transition. Repeatable.",
    ),
    click.option(
        "--exact-arrivals",
        multiple=True,
        metavar="STATE",
        help="With --panel, a state with exact entry times.",
    ),
    click.option(
        "--keep-unidentified",
        is_flag=True,
        help="With --panel, accept rates that are not identifiable.",
    ),
    click.option("--unit", metavar="TIME", help="The time unit of the rates; by default a day."),
    click.option("--until", metavar="TIME", help="When observation stopped."),
    click.option("--time-format", metavar="LAYOUT", help="Such as %d/%m/%Y."),
    click.option("--dayfirst/--monthfirst", default=None, help="How to read 01/02/2024."),
)
_model_options = bundle_options(
    "model",
    drop_unset,
    click.option("--start", metavar="NAME", help="Add this state before every sequence."),
    click.option("--end", metavar="NAME", help="Add this state after every sequence."),
    click.option("--censored", is_flag=True, help="Unfinished sequences are right-censored."),
    click.option("--absorbing", multiple=True, metavar="STATE", help="A state that is never left."),
    click.option("--smoothing", type=float, help="Add this to the count of every transition."),
    click.option("--allow-missing", is_flag=True, help="Count nothing across an empty cell."),
)


class _FitFlagFormatter(FlagFormatter):
    """Formats a list value as a repeated flag, and None as the absence of the flag."""

    def format_option(self, name: str, value: object) -> str | None:
        if value is None:
            return f"no {super().format_option(name, ...)}"
        if isinstance(value, list):
            return " ".join(str(FlagFormatter.format_option(self, name, item)) for item in value)
        return super().format_option(name, value)


@click.command(short_help="Fit a chain to sequences or an event log.")
@file_argument
@_layout_options
@_timing_options
@click.option("--order", type=int, metavar="K", help="The order of the chain.")
@click.option("--max-order", type=int, metavar="K", help="Choose the order, up to K, by BIC.")
@_model_options
@click.option("--intervals", is_flag=True, help="Add a 95% interval to each estimate.")
@click.option("--unseen", is_flag=True, help="With --intervals, list transitions never seen.")
@click.option("--markov-test", is_flag=True, help="Test the Markov property at this order.")
@click.option("--compare", metavar="FILE", help="Test whether this table has the same chain.")
@click.option(
    "-o",
    "--output",
    "destination",
    metavar="FILE",
    help="Save the chain for the other commands; - prints it in place of the table.",
)
@table_output_options
@bundle_options("read_options", drop_unset, *table_options)
def fit(
    file: str,
    layout: dict[str, Any],
    timing: dict[str, Any],
    order: int | None,
    max_order: int | None,
    model: dict[str, Any],
    intervals: bool,
    unseen: bool,
    markov_test: bool,
    compare: str | None,
    destination: str | None,
    output: ResultPrinter,
    read_options: dict[str, Any],
) -> None:
    """Fit a chain to the table in FILE. Name its columns, or number them from 1.

    \b
    Examples:
      graphwalks fit clicks.csv --id user --time when --state page --gap 30min
      graphwalks fit rain.csv --state rain -o chain.csv
      graphwalks fit waves.csv --wide --id person --markov-test
      graphwalks fit ratings.csv --every year --until 2024-12-31 --intervals
      graphwalks fit visits.csv --panel --exact-arrivals dead --unit year
      graphwalks fit journeys.csv --path path --start start --outcome buy --outcome exit
    """
    if max_order is not None:
        reject_options("--max-order", order=order, continuous=timing.get("continuous"))
    if destination == "-":
        reject_options(
            "-o -", json=output.as_json, csv=output.as_csv, intervals=intervals or unseen
        )
    else:
        check_output_path(destination, file, compare)
    formatter = _FitFlagFormatter(click.get_current_context().command)
    time_parsing = {name: timing.pop(name, None) for name in ("time_format", "dayfirst")}
    read_input = partial(
        _read_fit_input, layout | time_parsing | read_options, timing, model, formatter
    )
    sequences, options = read_input(file)
    sentences = sequences.describe(formatter)
    fields: dict[str, Any] = {"read": sentences.copy()}
    unsmoothed_options = options | {"smoothing": 0}
    with _locate_input_errors(sequences, formatter):
        if max_order is not None:
            selection = gw.select_order(sequences.data, max_order, **unsmoothed_options)
            order, fields["bic"] = selection.order, selection.bic
            scores = ", ".join(f"{k}: {score:,.1f}" for k, score in selection.bic.items())
            sentences.append(f"Order {order} has the least BIC ({scores}).")
        chain = _fit_chain(sequences, options, order)
        counts = TransitionCounts.from_fitted(chain, "fit")
        record, terminal_states = counts.attributes["fit"], counts.attributes["seen_only_last"]
        fields |= record | {"states": list(counts.nodes), "seen_only_last": terminal_states}
        sentences += _describe_fit(counts)
        if markov_test:
            test = fitting.markov_test(
                sequences.data, record["order"], rng=_TEST_SEED, **unsmoothed_options
            )
            fields["markov_test"] = _get_test_fields(test)
            sentences.append(_describe_test(f"more memory than order {record['order']}", test))
    if compare is not None:
        other_sequences, other_options = read_input(compare)
        with _locate_input_errors(other_sequences, formatter):
            test = fitting.homogeneity_test(
                chain, _fit_chain(other_sequences, other_options, order), rng=_TEST_SEED
            )
        fields["homogeneity_test"] = _get_test_fields(test)
        sentences.append(_describe_test(f"a different chain in {compare}", test))
    if destination == "-":
        for sentence in sentences:
            print_notice(sentence)
        gw.write(counts.to_graph(counts.attributes), sys.stdout.buffer, format="csv")
        return
    edge_intervals = gw.fit_intervals(chain, unseen=unseen) if intervals or unseen else None
    if destination is not None:
        gw.write(counts.to_graph(counts.attributes), destination)
        print_notice(f"Wrote {destination}.")
    output.print_result(
        CommandResult(
            sentences, fields, _build_edge_table(counts.expand_shared_row(), edge_intervals)
        )
    )


def _read_fit_input(
    read_options: Options, timing: Options, model: Options, formatter: FlagFormatter, file: str
) -> tuple[Sequences, Options]:
    """Read the sequences in `file`; return them with the keyword arguments for the fit."""
    timing, model = map(_drop_unset_flags, (timing, model))
    try:
        sequences = read_sequences(resolve_input(file), **read_options)
        options = sequences.arguments(**model, **timing)
    except gw.InputError as error:
        if error.argument is None:
            raise
        raise click.UsageError(error.message.format_with(formatter)) from None
    if not sequences.is_timed:
        reject_options("data that have no --time", **timing)
    return sequences, options


def _drop_unset_flags(options: Options) -> Options:
    """Drop Click's values for omitted flags: () for a repeatable one, False for a Boolean one."""
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in options.items()
        if value != () and (value is not False or name == "panel")
    }


@contextmanager
def _locate_input_errors(sequences: Sequences, formatter: FlagFormatter) -> Iterator[None]:
    """Add the file and line number to an `InputError` raised for `sequences`."""
    try:
        yield
    except gw.InputError as error:
        raise click.ClickException(
            sequences.context.add_location(error).message.format_with(formatter)
        ) from error


def _fit_chain(sequences: Sequences, options: Options, order: int | None) -> gw.Chain:
    function = gw.fit_events if sequences.are_events else gw.fit
    return function(sequences.data, as_chain=True, **drop_unset(order=order), **options)


def _describe_fit(counts: TransitionCounts) -> list[str]:
    record, terminal_states = counts.attributes["fit"], counts.attributes["seen_only_last"]
    transitions = format_count(
        record["transitions"], "change" if "panel" in record else "transition"
    )
    sentences = [
        f"Fitted {format_count(len(counts.nodes), 'state')} to {transitions} "
        f"in {format_count(record['sequences'], 'sequence')}."
    ]
    if record["unit"] is not None:
        unit = record["unit"]
        sentences.append(f"Rates are per {'unit of time' if unit == 1 else unit}.")
    if "panel" in record:
        sentences.append(f"The visits have the log-likelihood {record['log_likelihood']:,.3f}.")
    if record.get("unidentified"):
        sentences.append(
            f"Not identified, and so arbitrary: {format_items(record['unidentified'], 20)}."
        )
    if record["ignored_exits"]:
        ignored = format_count(record["ignored_exits"], "transition")
        sentences.append(f"Left out {ignored} out of absorbing states.")
    has_smoothed_exits = record["smoothing"] or not record["order"]
    smoothed = [
        state
        for state in terminal_states
        if has_smoothed_exits and state not in record["absorbing"]
    ]
    if smoothed:
        sentences.append(f"Seen only last, and so smoothed: {format_items(smoothed, 20)}.")
    if closed := [
        state for state in terminal_states if not has_smoothed_exits or state in record["absorbing"]
    ]:
        sentences.append(f"Seen only last, and so absorbing: {format_items(closed, 20)}.")
    return sentences


def _get_test_fields(test: ChainTest) -> dict[str, Any]:
    return {"statistic": test.statistic, "pvalue": test.pvalue, "state": test.state}


def _describe_test(alternative: str, test: ChainTest) -> str:
    location = (
        ""
        if test.state in (None, ())
        else f"; the evidence is strongest at {format_value(test.state)}"
    )
    pvalue = f"the p-value {test.pvalue:.2g}" if test.pvalue else "a p-value below 1e-300"
    return f"The test for {alternative} has {pvalue}{location}."


def _build_edge_table(
    counts: TransitionCounts, edge_intervals: dict[tuple[Hashable, Hashable], gw.Interval] | None
) -> ResultTable:
    columns = ["from", "to", "count", "probability" if counts.times is None else "rate"]
    numbers = counts.to_count_list(), counts.compute_estimates().tolist()
    rows = zip(*counts.get_edge_labels(), *numbers, strict=True)
    if edge_intervals is None:
        return ResultTable("edges", columns, rows)
    observed_rows = {row[:2]: row for row in rows}
    interval_rows = (
        (*observed_rows.get(edge, (*edge, 0, 0.0)), *interval)
        for edge, interval in edge_intervals.items()
    )
    return ResultTable("edges", [*columns, "low", "high"], interval_rows)
