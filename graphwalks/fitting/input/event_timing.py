"""Checks that raise `InputError` when the times of an event log fit several models."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphwalks.core.errors import InputError, Remedy, suggest_options
from graphwalks.core.formatting import format_count
from graphwalks.fitting.input.calendar import DAY, DAYS_PER_MONTH
from graphwalks.fitting.input.encoded_sequences import EncodedSequences
from graphwalks.fitting.input.timestamps import to_python_time
from graphwalks.fitting.options import ModelOptions

# Calendar months, and the intervals between scheduled visits, differ by less than this ratio.
_EQUAL_STEP_RATIO = 1.25
_IRREGULAR_STEP_RATIO = 1.5  # Halfway from one step to two.
# Fraction of equal time deltas that indicates a schedule; at random times it is 8%. The threshold
# is lower if most rows repeat the previous state.
_MIN_REGULAR_FRACTION, _MIN_REGULAR_FRACTION_WITH_REPEATS = 0.5, 0.25
_MAX_HOLIDAY_DAYS = 5  # From Thursday to the Tuesday after Easter.
_MIN_PANEL_ROWS = 100  # Fewer rows seldom identify the rates, so panel=True is not suggested.
_DELTA_SAMPLE_SIZE = 10_000  # Estimates a fraction to within 1%.


@dataclass(frozen=True)
class SortedEvents:
    """The rows of an event log, sorted by id and time."""

    sequences: EncodedSequences
    times: np.ndarray

    @cached_property
    def _time_deltas(self) -> np.ndarray:
        """The time to the next row of the same sequence, or 0; in days if the times are dates."""
        deltas = np.diff(self.times) / (DAY if self.times.dtype.kind in "mM" else 1)
        return deltas * self.sequences.get_successor_mask()[:-1]

    @cached_property
    def _repeat_fraction(self) -> float:
        """The fraction of rows that repeat the previous row's state at a later time."""
        codes, later_mask = self.sequences.codes, self._time_deltas > 0
        repeat_count = int(np.count_nonzero((codes[1:] == codes[:-1]) & later_mask))
        return repeat_count / max(int(later_mask.sum()), 1)

    @cached_property
    def _schedule_step(self) -> float:
        """The typical time delta if the rows follow a regular schedule, otherwise 0."""
        deltas = self._time_deltas[self._time_deltas > 0]
        deltas = np.sort(deltas[:: len(deltas) // _DELTA_SAMPLE_SIZE + 1])
        window_ends = np.searchsorted(deltas, deltas * _EQUAL_STEP_RATIO)
        similar_counts = window_ends - np.arange(len(deltas))
        min_fraction = (
            _MIN_REGULAR_FRACTION_WITH_REPEATS
            if self._repeat_fraction > 0.5
            else _MIN_REGULAR_FRACTION
        )
        if similar_counts.max(initial=0) < max(2, min_fraction * len(deltas)):
            return 0
        modal_deltas = deltas[similar_counts.argmax() :][: similar_counts.max()]
        median = float(modal_deltas[len(modal_deltas) // 2])
        # Round the period of an approximate schedule to two significant digits.
        return median if np.allclose(modal_deltas, median) else float(f"{median:.2g}")

    @property
    def are_snapshots(self) -> bool:
        """Whether the rows are evidently periodic observations of the state, not transitions."""
        max_step = self._schedule_step * _IRREGULAR_STEP_RATIO
        has_row_at_every_step = self._time_deltas.max(initial=0) <= max_step
        return self._repeat_fraction > 0.5 or (self._repeat_fraction > 0 and has_row_at_every_step)

    def check_wraparound(
        self, period: np.timedelta64, cause: str, remedies: list[Remedy | str]
    ) -> None:
        """Raise `InputError` if a sequence would be shorter with its times wrapped at `period`."""
        offsets, deltas = self.sequences.offsets, self._time_deltas
        spans = (self.times[offsets[1:] - 1] - self.times[offsets[:-1]]) / DAY
        if (deltas > self.sequences.repeat_per_event(period / DAY - spans)[:-1]).any():
            raise InputError(cause, *remedies)

    def check_tie_order(self, table_rows: np.ndarray) -> None:
        """Raise `InputError` if the table is newest first, so that ties may be reversed too."""
        successor_mask, codes = self.sequences.get_successor_mask()[:-1], self.sequences.codes
        tie_mask = successor_mask & (self.times[1:] == self.times[:-1])
        if not (tie_mask & (codes[1:] != codes[:-1])).any():
            return
        later_mask = successor_mask & ~tie_mask
        if later_mask.any() and (np.diff(table_rows)[later_mask] < 0).all():
            raise InputError(
                "the rows are newest first, so the order of events at the same time is ambiguous",
                "reverse the rows if those are newest first too",
                "sort the rows by time with a stable sort if they are not",
            )

    def check_skipped_steps(self, time_format: str | None, model: ModelOptions) -> None:
        """Raise `InputError` if the rows follow a schedule but some time delta is not one step."""
        step, deltas = self._schedule_step, self._time_deltas
        if not step:
            return
        max_delta = float(f"{step * _IRREGULAR_STEP_RATIO:.3g}")
        is_daily = self.times.dtype.kind == "M" and round(step) == 1
        if is_daily and np.is_busday(self.times.astype("M8[D]")).all():
            max_delta = _MAX_HOLIDAY_DAYS
        long_mask = deltas > max_delta
        # The last row of a sequence may be early, for example at a death.
        short_mask = (
            (deltas > 0)
            & (deltas < step / _IRREGULAR_STEP_RATIO)
            & self.sequences.get_successor_mask()[1:]
        )
        if not (long_mask.any() or short_mask.any()):
            return
        row = int((long_mask if long_mask.any() else short_mask).argmax())
        from_time, to_time = map(to_python_time, self.times[row : row + 2])
        format_options = {"time_format": time_format} if time_format else {}
        gap_options = {"gap": self._format_duration(max_delta), "censored": True}
        has_rates = model.is_basic and len(deltas) >= _MIN_PANEL_ROWS
        remedies = []
        if long_mask.any():
            remedies.append(
                suggest_options(
                    "to count no transition across it, pass {}", **gap_options, **format_options
                )
            )
        every = self._format_duration(step)
        remedies.append(
            suggest_options(
                "if a state lasts until the next row, {}", every=every, **format_options
            )
        )
        if has_rates:
            remedies.append(
                suggest_options("for rates from panel data, {}", panel=True, **format_options)
            )
        remedies.append(
            suggest_options("if each row is one step whatever its time, {}", every="row")
        )
        raise InputError(
            f"most rows are {every} apart, so the interval from {from_time} to {to_time} may not "
            "be one step",
            *remedies,
        )

    def check_panel_ambiguity(self, has_until: bool, has_end: bool, absorbing: np.ndarray) -> None:
        """Raise `InputError` if the rows may be panel observations rather than exact transitions.

        A change observed at a visit occurred before it, possibly after unobserved transitions.
        """
        # Only a log of changes has an end of observation, so `until` resolves occasional repeats.
        if self.are_snapshots or (self._repeat_fraction and not has_until):
            panel_options = {"panel": True, "until": None} if has_until else {"panel": True}
            exact_template = "if each change has its own row at its exact time, {}"
            exact_remedies = [suggest_options(exact_template, panel=False)]
            if not has_end and self._has_unknown_holding_times(absorbing):
                exact_remedies = self._suggest_observation_ends(exact_template, panel=False)
            raise InputError(
                f"rows repeat the previous state ({100 * self._repeat_fraction:.2g}% of them), so "
                "they may be visits and not changes",
                suggest_options(
                    "if the state was only observed at these times, pass {}", **panel_options
                ),
                *exact_remedies,
            )

    def check_observation_end(self, absorbing: np.ndarray) -> None:
        """Raise `InputError` if the end of observation is needed but unknown.

        Omitting the censored last holding times would bias the exit rates upward.
        """
        if self._has_unknown_holding_times(absorbing):
            raise InputError(
                "the log does not say how long each id stayed in its last state, and omitting "
                "that time biases the transition estimates upward",
                *self._suggest_observation_ends("pass {}"),
            )

    def _has_unknown_holding_times(self, absorbing: np.ndarray) -> bool:
        """Return whether one of several ids ends in a state that other rows leave."""
        codes, offsets = self.sequences.codes + 1, self.sequences.offsets
        size = self.sequences.code_limit + 1
        transition_mask = (self.sequences.get_successor_mask() & ~absorbing & (codes > 0))[:-1]
        exit_counts = np.bincount(
            codes[:-1][transition_mask & (codes[1:] != codes[:-1])], minlength=size
        )
        censored_counts = np.bincount(codes[offsets[1:] - 1], minlength=size)
        return len(offsets) > 2 and bool(censored_counts[exit_counts > 0].any())

    def _suggest_observation_ends(self, template: str, **options: object) -> list[Remedy]:
        latest = to_python_time(self.times.max())
        return [
            suggest_options(f"{template} (or a later end of observation)", **options, until=latest),
            suggest_options(
                "{} if each id was followed only to its last row", **options, censored=True
            ),
        ]

    def _format_duration(self, delta: float) -> str | float:
        """Format a time delta as a value for `gap` or `every`."""
        if self.times.dtype.kind not in "mM":
            return int(delta) if delta.is_integer() else float(f"{delta:.12g}")
        months = round(delta / DAYS_PER_MONTH)
        if months and abs(delta / DAYS_PER_MONTH / months - 1) < 0.1:  # February is 8% short.
            return (
                format_count(months // 12, "year")
                if months % 12 == 0
                else format_count(months, "month")
            )
        if delta >= 1 and (delta > 2 or float(delta).is_integer()):
            return format_count(round(delta), "day").replace(",", "")
        return f"{delta * 24:g}h" if delta * 24 >= 1 else f"{delta * 86_400:g}s"
