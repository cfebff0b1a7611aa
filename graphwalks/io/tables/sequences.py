"""`read_sequences`: conversion of event logs and sequence tables to arguments for fitting."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields
from itertools import chain, islice
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from graphwalks.core.errors import InputError, MessageFormatter, Remedy, suggest_options
from graphwalks.core.formatting import format_items, format_value
from graphwalks.fitting import fit, fit_events
from graphwalks.fitting.input.sequences import is_sequence, split_path
from graphwalks.fitting.input.timestamps import parse_times
from graphwalks.fitting.input.types import Options
from graphwalks.io.read_context import ReadContext
from graphwalks.io.source import File, Source, load_source
from graphwalks.io.tables.delimited import load_table_text
from graphwalks.io.tables.inference import read_with_complete_remedies
from graphwalks.io.tables.log_table import (
    LogTable,
    find_named_roles,
    require_id,
    require_only_states,
    require_time,
    sort_numbered_columns,
    suggest_state_columns,
)

_ROLES = ("id", "time", "stop", "state", "path", "weight")
_LIST_OPTIONS = ("skip", "outcome", "missing")


@dataclass
class Sequences:
    """The result of `read_sequences`: data and options for fitting a chain.

    Attributes
    ----------
    data, options
        The first argument of `fit_events` if `are_events`, else of `fit`, and the options that the
        file supplies. `bootstrap` and `select_order` accept them too.
    """

    data: Any
    options: Options
    context: ReadContext
    is_timed: bool
    _title: str
    _states: dict[str, Hashable]

    @property
    def are_events(self) -> bool:
        return "state" in self.options

    def describe(self, formatter: MessageFormatter | None = None) -> list[str]:
        """Describe how the file was read.

        Parameters
        ----------
        formatter
            Formats the option names in notes. By default they appear as Python keywords.

        Returns
        -------
        list of str
            One sentence for the layout, and one per inference.
        """
        notes = (note.format_with(formatter or MessageFormatter()) for note in self.context.notes)
        return [self._title, *(f"{note}." for note in notes)]

    def arguments(self, **model: Any) -> Options:
        """Merge `options` with model options.

        Parameters
        ----------
        **model
            Options of `fit` or `fit_events`. States may be given as their text in the file.

        Returns
        -------
        dict
            Keyword arguments for the fit.
        """
        if "end" in model and "end" in self.options:
            raise _make_conflict_error("end", "outcomes that the file gives")
        model |= {key: self._resolve_state(model[key]) for key in ("start", "end") if key in model}
        for key in ("absorbing", "exact_arrivals"):
            if (value := model.get(key)) is not None:
                states = map(self._resolve_state, value if is_sequence(value) else [value])
                model[key] = [*self.options.get(key, []), *states]
        if isinstance(model.get("allowed"), list):
            model["allowed"] = [tuple(map(self._resolve_state, pair)) for pair in model["allowed"]]
        return self.options | model

    def fit(self, **model: Any) -> nx.DiGraph:
        """Fit a chain to the data.

        Parameters
        ----------
        **model
            Options of `fit_events` if `are_events`, and otherwise of `fit`.

        Returns
        -------
        networkx.DiGraph
            The fitted chain.
        """
        return (fit_events if self.are_events else fit)(self.data, **self.arguments(**model))

    def _resolve_state(self, name: Any) -> Any:
        return self._states.get(name, name) if isinstance(name, str) else name


def read_sequences(
    file: File,
    *,
    id: str | None = None,
    time: str | None = None,
    state: str | None = None,
    stop: str | None = None,
    wide: bool = False,
    skip: str | Sequence[str] = (),
    path: str | None = None,
    separator: str | None = None,
    weight: str | None = None,
    outcome: str | Sequence[str] = (),
    end_column: str | None = None,
    missing: str | Sequence[str] = (),
    time_format: str | None = None,
    dayfirst: bool | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8",
) -> Sequences:
    """Read a log of events, or a table of sequences, as ``graphwalks fit`` does.

    Columns are named in any letter case, or numbered from 1.

    Parameters
    ----------
    file
        A path or an open file.
    id, time, state
        The columns of a log with an event on each row. ``""`` means that there is no id, or that
        the rows are in chronological order.
    stop
        The column of a log with the end time of each row's holding interval.
    wide, skip
        Each row is a sequence (wide format), excluding the `id` and `skip` columns.
    path, separator
        Each cell of this column is a sequence, such as ``a > b``. ``""`` separates letters.
    weight
        The column with the frequency of each sequence.
    outcome
        Columns, as ``"column"`` or ``"state=column"``, that count how often each sequence ended in
        that state. In a log they mark the events that led to it.
    end_column
        The column that names the state in which each sequence ended.
    missing
        Strings that denote a missing state.
    time_format, dayfirst
        As for `fit_events`.
    header, delimiter, decimal, sheet, encoding
        As for `read`.

    Returns
    -------
    Sequences
        The parsed data and options. Its ``fit`` method fits a chain to them.

    Raises
    ------
    FileFormatError
        If the table is malformed or ambiguous, or an unassigned column may be an id or a time.

    Examples
    --------
    >>> import io
    >>> table = io.StringIO("loan,history\\n1,OOLO\\n2,OLLD\\n")
    >>> G = read_sequences(table, path="history", separator="").fit(censored=True)
    >>> G["O"]["L"]["count"]
    2
    """
    options = locals().copy()
    source = load_source(file)
    text = load_table_text(ReadContext(source, sheet=sheet, encoding=encoding))
    return read_with_complete_remedies(
        lambda extra: _read(source, text, options | extra), len(text)
    )


def _read(source: Source, text: str, raw_options: dict[str, Any]) -> Sequences:
    values: Any = raw_options | {key: _to_strings(raw_options[key]) for key in _LIST_OPTIONS}
    layout = _SequenceLayout(*(values[field.name] for field in fields(_SequenceLayout)))
    context = ReadContext(
        source, **{key: values[key] for key in ("header", "delimiter", "decimal")}
    )
    keys = [str(key) for key in (layout.state, layout.path) if key]
    log_table = LogTable(context, text, values["missing"], keys)
    layout.resolve(log_table)
    time_options = {k: values[k] for k in ("time_format", "dayfirst") if values[k] is not None}
    if (time_options or layout.stop) and not layout.time:
        raise _make_conflict_error(next(iter(time_options), "stop"), "data that have no times")
    if layout.state is not None:
        data, options = layout.build_events(log_table, layout.state, time_options)
    else:
        path = layout.path
        rows = layout.build_paths(log_table, path) if path else layout.build_wide_rows(log_table)
        data, options = layout.apply_weights(log_table, rows)
        options["separator"] = False  # The cells are already split into states.
    title = f"Read {context.source.name} as {layout.describe(log_table)}."
    return Sequences(data, options, context, bool(layout.time), title, log_table.state_by_text)


@dataclass
class _SequenceLayout:
    """The assignment of columns to roles."""

    id: str | None
    time: str | None
    state: str | None
    stop: str | None
    path: str | None
    weight: str | None
    end_column: str | None
    wide: bool
    separator: str | None
    skip: list[str]
    outcome: list[str]

    def resolve(self, log_table: LogTable) -> None:
        """Infer the layout if it is unambiguous, and reject options that conflict with it."""
        has_one_column = log_table.cells.shape[1] == 1
        if self.state is None and not (self.path or self.wide):
            named = find_named_roles(log_table)
            named |= {
                role: key for role in ("id", "time") if (key := getattr(self, role)) is not None
            }
            if len(named) == 3:
                self.id, self.time, self.state = named["id"], named["time"], named["state"]
            elif has_one_column:
                has_paths = log_table.cells.iloc[:, 0].str.contains(".>.").any()
                has_paths |= self.separator is not None
                self.path, self.state = ("1", None) if has_paths else (None, "1")
            else:
                raise log_table.context.make_error(
                    f"the columns are {format_items(log_table.cells.columns, 20)}",
                    *suggest_state_columns(log_table),
                    suggest_options("for a sequence in each cell, {}", path=...),
                    suggest_options("for one across each row, {}", wide=True),
                )
        if self.wide and has_one_column and not (self.state or self.path):
            self.wide, self.path, self.separator = False, "1", " "  # Space-separated states.
        if self.state is not None:
            self._reject_options(
                "an event on each row", "wide", "skip", "path", "separator", "weight"
            )
        elif self.path:
            self._reject_options("a sequence in each cell", "wide", "skip", "id", "time")
        else:
            self._reject_options("a sequence across each row", "separator", "time")
        if self.outcome:
            self._reject_options("columns of outcomes", "weight", "end_column")

    def describe(self, log_table: LogTable) -> str:
        columns = {
            role: log_table.find_column(key) for role in _ROLES if (key := getattr(self, role))
        }
        named = [f"{role} {format_value(name)}" for role, name in columns.items()]
        kind = "a sequence on each row" if self.state is None else "events"
        if self.state is not None and not self.time:
            kind += ", in file order"
        return f"{kind} ({', '.join(named)})" if named else kind

    def build_events(
        self, log_table: LogTable, key: str, time_options: Options
    ) -> tuple[pd.DataFrame, Options]:
        column, ids = log_table.get_column(key), log_table.get_column(self.id) if self.id else None
        other_columns = self._get_unassigned_columns(log_table)
        if self.id is None:
            require_id(log_table, column, other_columns)
        if self.time is None:
            require_time(log_table, ids, other_columns)
        states = log_table.parse_states(column.to_numpy(), [str(column.name)])
        events = pd.DataFrame({"state": states, "time": np.arange(len(column))}, column.index)
        options: Options = {"id": "id" if self.id else None, "time": "time", "state": "state"}
        options |= ({} if self.time else {"every": "row"}) | ({"stop": "stop"} if self.stop else {})
        events["id"] = 0 if ids is None else log_table.parse_ids(ids)
        for role, name in (("time", self.time), ("stop", self.stop)):
            if name:
                times = log_table.get_column(name)
                times = times[times != ""] if role == "stop" else times
                is_raw = "time_format" in time_options or times.empty
                events[role] = times if is_raw else log_table.parse_times(times)
        if self.outcome or self.end_column:
            events, options["absorbing"] = self._append_outcomes(log_table, events, time_options)
        return events, options | time_options

    def build_wide_rows(self, log_table: LogTable) -> np.ndarray:
        frame = self._get_unassigned_columns(log_table)
        if self.id != "" and not self.skip and frame.shape[1] > 1:
            require_only_states(log_table, frame, bool(self.id))
        frame = sort_numbered_columns(log_table, frame)
        states = log_table.parse_states(frame.to_numpy().ravel(), list(frame.columns), padded=True)
        return states.reshape(frame.shape)

    def build_paths(self, log_table: LogTable, key: str) -> list[list[Hashable]]:
        log_table.cells = log_table.cells[(log_table.cells != "").any(axis=1)]
        column = log_table.get_column(key)
        texts, separator = column.tolist(), self.separator
        if separator is None:
            separator = "->" if any("->" in text for text in texts) else ">"
            if not any(separator in text for text in texts):
                cause = f"no cell of {format_value(column.name)} holds a '>'"
                raise log_table.context.make_error(cause, _suggest_separator(texts))

        parts, name = [split_path(text, separator) for text in texts], str(column.name)
        is_path = separator or set(name) <= set("".join(texts))
        headings = split_path(name, separator) if is_path else [name]
        cells = np.array(list(chain.from_iterable(parts)), object)
        states = iter(log_table.parse_states(cells, headings).tolist())
        return [list(islice(states, len(part))) for part in parts]

    def apply_weights(self, log_table: LogTable, data: Any) -> tuple[Any, Options]:
        """Return the data and weight options; sequences are repeated once per outcome column."""
        get_state = log_table.state_by_text.get
        if outcomes := self._parse_outcomes(log_table):
            repeated = np.concatenate([data] * len(outcomes)) if self.wide else data * len(outcomes)
            end_states = [get_state(name, name) for name, _ in outcomes for _ in range(len(data))]
            counts = [log_table.parse_numbers(log_table.get_column(key)) for _, key in outcomes]
            return repeated, {"end": end_states, "weights": np.concatenate(counts)}
        options: Options = {}
        if self.weight is not None:
            options["weights"] = log_table.parse_numbers(log_table.get_column(self.weight))
        if self.end_column is not None:
            names = log_table.get_column(self.end_column)
            options["end"] = [get_state(name, name or None) for name in names]
        return data, options

    def _append_outcomes(
        self, log_table: LogTable, events: pd.DataFrame, time_options: Options
    ) -> tuple[pd.DataFrame, list[Hashable]]:
        """Insert an outcome after each flagged event; return the events and outcome states."""
        end_states = pd.Series("", events.index, object)
        if self.end_column:
            end_states = log_table.get_column(self.end_column)
        for end_state, key in self._parse_outcomes(log_table):
            flags = log_table.parse_flags(log_table.get_column(key))
            end_states = end_states.mask(flags, end_state)
        time_format, dayfirst = time_options.get("time_format"), time_options.get("dayfirst")
        times = parse_times(events["time"], time_format, dayfirst)
        # If the flag is constant within every id, it applies to the whole sequence, and the outcome
        # follows the last event.
        if (end_states.groupby(events["id"]).nunique() == 1).all():
            ids = events["id"].iloc[np.argsort(times, kind="stable")]
            end_states = end_states.where(~ids.duplicated(keep="last"), "")
        states = [log_table.state_by_text.get(name, name) for name in end_states if name]
        # An outcome ties with its event, and ties are ambiguous in a log that is newest first.
        is_increase = pd.Series(times, events.index).rank().groupby(events["id"]).diff() >= 0
        events = pd.concat([events, events[end_states != ""].assign(state=states)])
        return events.sort_index(ascending=bool(is_increase.any()), kind="stable"), list(
            dict.fromkeys(states)
        )

    def _parse_outcomes(self, log_table: LogTable) -> list[tuple[str, str]]:
        """Parse each ``STATE=COLUMN``, or a ``COLUMN`` that is also the state, into a pair."""
        splits = ((text, text.partition("=")[::2]) for text in self.outcome)
        return [pair if pair[1] and not log_table.find_column(t) else (t, t) for t, pair in splits]

    def _get_unassigned_columns(self, log_table: LogTable) -> pd.DataFrame:
        keys = [self.id, self.time, self.state, self.stop, self.weight, self.end_column]
        keys += self.skip + [key for _, key in self._parse_outcomes(log_table)]
        return log_table.cells.drop(columns=[log_table.get_column(key).name for key in keys if key])

    def _reject_options(self, layout: str, *options: str) -> None:
        for option in options:
            if getattr(self, option) not in (None, False, []):
                raise _make_conflict_error(option, layout)


def _make_conflict_error(option: str, description: str) -> InputError:
    return InputError(f"does not go with {description}", argument=option)


def _to_strings(value: str | Sequence[str]) -> list[str]:
    return list(map(str, [value] if isinstance(value, str | int) else value))


def _suggest_separator(texts: list[str]) -> Remedy:
    start = "".join(texts[:200])
    symbol_counts = Counter(re.findall(r"[^\w\s]", start) or re.findall(" ", start))
    if not symbol_counts:
        return suggest_options("if each letter is a state, pass {}", separator="")
    separator = symbol_counts.most_common(1)[0][0]
    return suggest_options("if that separates the states, pass {}", separator=separator)
