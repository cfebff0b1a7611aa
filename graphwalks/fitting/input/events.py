"""Conversion of a table of id, time and state to `EncodedSequences`."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from graphwalks.core.errors import InputError, TooLargeError, suggest_options
from graphwalks.core.formatting import format_items, format_value
from graphwalks.core.states import Targets
from graphwalks.fitting.input import calendar
from graphwalks.fitting.input.encoded_sequences import (
    ALLOW_MISSING_REMEDY,
    MISSING_CODE,
    EncodedSequences,
    encode_states,
)
from graphwalks.fitting.input.event_timing import SortedEvents
from graphwalks.fitting.input.sequences import is_sequence
from graphwalks.fitting.input.timestamps import (
    detect_packed_date_format,
    find_time_cycle,
    format_row_label,
    parse_times,
    strip_time_zones,
    to_python_time,
)
from graphwalks.fitting.input.types import Data, Duration, TimePoint, Transitions
from graphwalks.fitting.options import ModelOptions, check_flag

MAX_STEPS = 100_000_000  # About 3 GB while the rows are expanded into steps.
_MIN_COMPLETE_STEP_FRACTION = (
    0.85  # From 31 January to the last Friday of February is 0.854 of a mean month.
)


@dataclass
class EventLogOptions:
    """The options for reading an event table; the fields are parameters of `fit_events`."""

    id: Hashable | None = None
    time: Hashable = None
    state: Hashable = None
    gap: Duration = None
    every: Duration = None
    continuous: bool = False
    panel: bool | None = None
    unit: Duration = None
    until: TimePoint = None
    stop: Hashable | None = None
    time_format: str | None = None
    dayfirst: bool | None = None
    allowed: Transitions = None
    exact_arrivals: Targets = ()
    keep_unidentified: bool = False

    def __post_init__(self) -> None:
        for name in ("dayfirst", "panel", "keep_unidentified"):
            if getattr(self, name) is not None:
                check_flag(name, getattr(self, name))
        self.continuous = bool(self.continuous or self.panel)
        self._has_calendar_steps = self.every is not None and str(self.every) != "row"
        if self.continuous:
            self._reject_options("rates have no steps", "every")
        elif self.unit is not None:
            raise InputError(
                "applies only to rates", suggest_options(continuous=True), argument="unit"
            )
        elif not self._has_calendar_steps and (self.until is not None or self.stop is not None):
            raise InputError(
                "applies only to rates and calendar steps",
                suggest_options(continuous=True),
                suggest_options("{}", every=...),
                argument="stop" if self.until is None else "until",
            )
        arrivals = () if self.exact_arrivals is None else self.exact_arrivals
        self.exact_arrivals = (
            list(arrivals) if is_sequence(arrivals) or type(arrivals) is tuple else arrivals
        )
        if not self.panel and (self.allowed is not None or self.exact_arrivals != []):
            argument = "exact_arrivals" if self.allowed is None else "allowed"
            raise InputError(
                "applies only to visits", suggest_options(panel=True), argument=argument
            )
        if self.panel:
            self._reject_options("the state after the last visit is unobserved", "until", "stop")
        if self._has_calendar_steps:
            self._reject_options("at calendar steps a state lasts until the next row", "gap")
        if self.gap is not None:
            self._reject_options(
                "with a gap, each sequence ends at its last event", "until", "stop"
            )

    @property
    def implies_censoring(self) -> bool:
        """Whether the options imply that sequences end because observation does."""
        return (
            self._has_calendar_steps or bool(self.panel) or (self.continuous and self.gap is None)
        )

    def encode_table(
        self, table: Data, model: ModelOptions, *, check_ambiguity: bool = True
    ) -> EncodedSequences:
        """Encode one sequence per session of each id, in time order; ties keep table order."""
        if is_sequence(model.end):
            raise InputError(
                "must be one state", "add an id's own outcome as its last event", argument="end"
            )
        table = _as_table(table)
        column = _get_column(table, "state", self.state, reject_missing=not model.allow_missing)
        states, codes, has_missing = encode_states(column)
        times, stops = self._read_times(table, local=self._has_calendar_steps)
        ids = np.zeros(len(column), np.int64)
        if self.id is not None:
            ids = encode_states(_get_column(table, "id", self.id)).codes
        order = _argsort_by_id_and_time(ids, times)
        # The visits before and after a missing state still form a pair.
        if self.panel and has_missing:
            order = order[codes[order] != MISSING_CODE]
        ids, times, stops = ids[order], times[order], None if stops is None else stops[order]
        breaks = ids[1:] != ids[:-1]
        if self.gap is not None:
            local = (
                self._read_times(table, local=True)[0][order]
                if self._has_time_zone(table)
                else times
            )
            breaks |= calendar.find_gaps(self.gap, times, local)
        sequences = _split_rows(states, codes[order], ids, breaks)
        SortedEvents(sequences, times).check_tie_order(order)
        if self.time_format is None and times.dtype.kind == "M":
            first_time = _get_column(table, "time", self.time, reject_missing=False).iloc[0]
            if cycle := find_time_cycle(first_time):
                subjects = _split_rows(states, codes[order], ids, ids[1:] != ids[:-1])
                SortedEvents(subjects, times).check_wraparound(*cycle)
        if check_ambiguity and not self.panel and (self.every is None or self._has_calendar_steps):
            self._check_ambiguity(SortedEvents(sequences, times), model)
        if self._has_calendar_steps:
            return self._expand_to_steps(sequences, times, stops, model)
        return self._add_holding_times(sequences, times, stops) if self.continuous else sequences

    def _check_ambiguity(self, rows: SortedEvents, model: ModelOptions) -> None:
        """Raise `InputError` if the rows are ambiguous under the given options."""
        if not (self.continuous or self._has_calendar_steps):
            # Sequences with a start or end state advance by event, not by calendar time.
            if self.gap is None and model.start is None and model.end is None:
                time_format = detect_packed_date_format(rows.times)
                if time_format:
                    dates = parse_times(pd.Series(rows.times.astype(np.int64)), time_format, None)
                    rows = replace(rows, times=dates)
                rows.check_skipped_steps(time_format, model)
            return
        has_end = model.censored or any(x is not None for x in (self.until, self.stop, self.gap))
        absorbing = rows.sequences.get_event_mask(model.get_absorbing_states(rows.sequences))
        if self.continuous and self.panel is None and self.stop is None:
            rows.check_panel_ambiguity(self.until is not None, has_end, absorbing)
        if not (has_end or (self._has_calendar_steps and rows.are_snapshots)):
            rows.check_observation_end(absorbing)

    def _read_times(self, table: pd.DataFrame, local: bool) -> tuple[np.ndarray, np.ndarray | None]:
        """Return each row's time and, if `until` or `stop` is set, when its observation ends."""
        if isinstance(self.until, str) and self.until in table.columns:
            remedy = suggest_options(
                "for the end of each row, pass {}", stop=self.until, until=None
            )
            raise InputError("must be a single time, not a column name", remedy, argument="until")
        column = _get_column(table, "time", self.time)
        row_count, has_stop = len(column), np.zeros(len(column), np.bool_)
        # Parse both columns together, so that they share a day and month order.
        if self.stop is not None:
            stop_times = _get_column(table, "stop", self.stop, reject_missing=False)
            has_stop = stop_times.notna().to_numpy(copy=True)
            column = pd.concat([column, stop_times[has_stop]]) if has_stop.any() else column
        times, stop_times = np.split(
            self._parse_column(column, self.time_format, local), [row_count]
        )
        uses_durations = self.continuous or self._has_calendar_steps or self.gap is not None
        if uses_durations and (time_format := detect_packed_date_format(times)):
            raise InputError(
                f"times such as {times[0]} look like dates",
                suggest_options(time_format=time_format),
                "subtract the first time if they are plain numbers",
            )
        if self.until is None and self.stop is None:
            return times, None
        if (reversed_mask := stop_times < times[has_stop]).any():
            row = format_row_label(column, row_count + int(reversed_mask.argmax()))
            raise InputError(f"{row}: the spell stops before it begins")
        finite_stop_mask = ~calendar.find_sentinel_stops(stop_times, times)
        has_stop[has_stop] = finite_stop_mask
        if self.until is None and not has_stop.all():
            raise InputError(
                f"{format_row_label(column, int(has_stop.argmin()))}: the spell is still open",
                suggest_options("give the end of observation with {}", until=...),
            )
        if self.until is None:
            return times, stop_times
        stops = np.full(row_count, self._parse_until(times, local))
        stops = stops.astype(np.result_type(stops, stop_times))
        stops[has_stop] = np.minimum(stops[has_stop], stop_times[finite_stop_mask])
        return times, stops

    def _parse_column(self, column: pd.Series, time_format: str | None, local: bool) -> np.ndarray:
        if local:
            column = strip_time_zones(column)
            time_format = time_format and time_format.replace("%z", "").strip()
        return parse_times(column, time_format, self.dayfirst, ranks=not self.continuous)

    def _has_time_zone(self, table: pd.DataFrame) -> bool:
        first_time = _get_column(table.iloc[:1], "time", self.time)
        return strip_time_zones(first_time) is not first_time

    def _parse_until(self, times: np.ndarray, local: bool) -> np.generic:
        """Parse `until`, and check that it is no earlier than the last of `times`."""
        column = pd.Series([self.until], pd.Index(["until="], name="the option"), object)
        try:
            until_time = self._parse_column(column, self.time_format, local)[0]
        except InputError:
            until_time = self._parse_column(column, None, local)[0]
        kinds = {until_time.dtype.kind, times.dtype.kind}
        if (len(kinds) > 1 and kinds & set("mM")) or not until_time >= times.max():
            raise InputError(
                f"must be a time no earlier than the last event, {to_python_time(times.max())}, "
                f"not {format_value(self.until)}",
                "for a shorter window, drop the later rows",
                argument="until",
            )
        return until_time

    def _expand_to_steps(
        self,
        sequences: EncodedSequences,
        times: np.ndarray,
        stops: np.ndarray | None,
        model: ModelOptions,
    ) -> EncodedSequences:
        """Repeat each row once per calendar step at which its state is occupied."""
        first_steps, last_steps = calendar.compute_step_indices(
            self.every, times, times if stops is None else stops
        )
        successor_mask = sequences.get_successor_mask()
        before_next = np.where(successor_mask, np.roll(first_steps, -1) - 1, np.inf)
        if stops is None:
            final_step = first_steps.max() - self._is_last_step_incomplete(
                sequences, times, first_steps == first_steps.max()
            )
            last_steps = np.where(successor_mask, final_step, np.minimum(first_steps, final_step))
        else:
            # Extend a final state, such as a credit default, to the next step; otherwise the
            # transition into it would not be counted.
            codes = sequences.codes
            exited_codes = codes[successor_mask & (codes != np.roll(codes, -1))]
            terminal_mask = ~np.isin(codes, exited_codes) | sequences.get_event_mask(
                model.get_absorbing_states(sequences)
            )
            closing_mask = ~successor_mask & (terminal_mask | (stops == times))
            last_steps = np.where(
                closing_mask,
                np.maximum(last_steps, np.minimum(first_steps, last_steps.max())),
                last_steps,
            )
        lengths = np.maximum(np.minimum(last_steps, before_next) - first_steps + 1, 0)
        if not lengths.sum() <= MAX_STEPS:
            raise TooLargeError(
                f"makes {lengths.sum():.3g} steps, above the limit of {MAX_STEPS:,}",
                "use a longer step",
                suggest_options("fit rates with {}", continuous=True),
                argument="every",
            )
        rows = np.flatnonzero(lengths)
        if not len(rows):
            raise InputError("is so long that no id is observed at a step", argument="every")
        ids, first_steps, lengths = (
            part[rows]
            for part in (
                sequences.repeat_per_event(sequences.subject_indices),
                first_steps,
                lengths,
            )
        )
        breaks = (ids[1:] != ids[:-1]) | (first_steps[1:] != (first_steps + lengths)[:-1])
        spells = _split_rows(sequences.states, sequences.codes[rows], ids, breaks)
        repeats = lengths.astype(np.int64)
        offsets = np.append(0, repeats.cumsum())[spells.offsets]
        return replace(spells, codes=spells.codes.repeat(repeats), offsets=offsets)

    def _is_last_step_incomplete(
        self, sequences: EncodedSequences, times: np.ndarray, in_last_step: np.ndarray
    ) -> bool:
        """Return whether the last step is incomplete, as for monthly rows that end in June."""
        penultimate_mask = (
            sequences.get_successor_mask() & ~in_last_step & np.roll(in_last_step, -1)
        )
        spans = (
            sequences.repeat_per_event(times[sequences.offsets[1:] - 1])[penultimate_mask]
            - times[penultimate_mask]
        )
        step = calendar.parse_duration("every", self.every, times)
        return bool(
            penultimate_mask.any() and np.median(spans / step) < _MIN_COMPLETE_STEP_FRACTION
        )

    def _add_holding_times(
        self, sequences: EncodedSequences, times: np.ndarray, stops: np.ndarray | None
    ) -> EncodedSequences:
        """Add holding times, up to the next event or the stop time, in the unit of the rates."""
        is_datetime = times.dtype.kind in "mM"
        unit_option = ("day" if is_datetime else 1) if self.unit is None else self.unit
        unit = calendar.parse_duration("unit", unit_option, times)
        successor_mask, next_times = sequences.get_successor_mask(), np.roll(times, -1)
        if stops is not None and self.stop is not None:
            stops = _to_exclusive_stops(stops, next_times, successor_mask)
            successor_mask &= next_times <= stops
            ids = sequences.repeat_per_event(sequences.subject_indices)
            sequences = _split_rows(sequences.states, sequences.codes, ids, ~successor_mask[:-1])
        holding_times = (
            np.where(successor_mask, next_times, times if stops is None else stops) - times
        ) / unit
        # A holding time that ends in a missing state may include a jump, so it is excluded.
        holding_times[successor_mask & (np.roll(sequences.codes, -1) == MISSING_CODE)] = 0
        return replace(
            sequences,
            holding_times=holding_times,
            unit=unit if isinstance(unit, float) else str(unit_option),
        )

    def _reject_options(self, reason: str, *options: str) -> None:
        """Raise `InputError` with `reason` if any of `options` is set."""
        for name in options:
            if getattr(self, name) is not None:
                raise InputError(reason, suggest_options("leave out {}", **{name: ...}))


def _split_rows(
    states: Mapping[Hashable, int], codes: np.ndarray, ids: np.ndarray, breaks: np.ndarray
) -> EncodedSequences:
    """Split the rows into sequences where `breaks` is True, which includes each change of id."""
    split_indices = np.flatnonzero(breaks) + 1
    subject_indices = np.append(0, (ids[split_indices] != ids[split_indices - 1]).cumsum())
    offsets = np.concatenate([[0], split_indices, [len(codes)]])
    return EncodedSequences(states, codes, offsets, np.ones(len(subject_indices)), subject_indices)


def _to_exclusive_stops(
    stops: np.ndarray, next_times: np.ndarray, successor_mask: np.ndarray
) -> np.ndarray:
    """Convert inclusive stop times to exclusive, as when 2000-2003 is followed by 2004."""
    increments = [1] if stops.dtype.kind not in "mM" else [calendar.DAY, np.timedelta64(1, "s")]
    match_counts = [
        np.count_nonzero((next_times == stops + increment) & successor_mask)
        for increment in [0, *increments]
    ]
    return stops + [0, *increments][int(np.argmax(match_counts))]


def _as_table(table: Data) -> pd.DataFrame:
    try:
        frame = table if isinstance(table, pd.DataFrame) else pd.DataFrame(table)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"an event table must be a DataFrame, a dict of columns or a list of rows ({error})",
            "load a file with pandas.read_csv first",
        ) from None
    if frame.empty:
        raise InputError("the event table has no rows")
    return frame


def _get_column(
    table: pd.DataFrame, role: str, name: Hashable, reject_missing: bool = True
) -> pd.Series:
    if isinstance(name, Hashable) and name is not None and name in table.index.names:
        table = table if name in table else table.reset_index(name)
    if not isinstance(name, Hashable) or table.columns.tolist().count(name) != 1:
        raise InputError(
            f"must name exactly one of the columns {format_items(table.columns, 20)}, "
            f"not {format_value(name)}",
            argument=role,
        )
    column = table[name]
    if reject_missing and (missing_mask := column.isna()).any():
        raise InputError(
            f"{format_row_label(column, int(missing_mask.argmax()))}: the {role} is missing",
            "fill it in or drop the row",
            *([ALLOW_MISSING_REMEDY] if role == "state" else []),
        )
    return column


def _argsort_by_id_and_time(ids: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the permutation that sorts the rows stably by id, then by time."""
    ticks = times.view(np.int64) if times.dtype.kind in "mM" else times
    return np.lexsort((ticks, ids))
