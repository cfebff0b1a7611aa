"""Parsing of durations and regular time steps, with calendar months and years."""

import re
from contextlib import suppress
from datetime import timedelta

import numpy as np
import pandas as pd

from graphwalks.core.errors import InputError
from graphwalks.core.formatting import format_value
from graphwalks.core.validation import check_positive
from graphwalks.fitting.input.types import Duration

DAY, MONTH = np.timedelta64(1, "D"), np.timedelta64(1, "M")
DAYS_PER_MONTH = 365.25 / 12
_STEP_RTOL = 1e-9
"""Tolerance relative to a step: far above the rounding error of a time such as 2020 + 7/12."""

_MONTHS_PER_UNIT = {"year": 12, "quarter": 3, "month": 1}
_DURATION_PATTERN = re.compile(r"(\d+\.?\d*)? *([a-zA-Z]+?)s?")
_EPOCH_MONDAY = np.datetime64("1970-01-05")
_DECIMAL_YEAR_RESOLUTION = 0.01  # Two decimals are the minimum that distinguishes months.
_MIN_YEAR, _MAX_YEAR = 1500, 2200  # A count of days or steps is unlikely to stay in this range.


def parse_duration(name: str, value: Duration, times: np.ndarray) -> float | np.timedelta64:
    """Parse the option `name` as a positive duration, typed like a difference of `times`."""
    months = _parse_months(value)
    if times.dtype.kind not in "mM":
        if months and are_years(times):
            return months / 12
        with suppress(ValueError):
            value = float(value) if isinstance(value, str) else value
        if isinstance(value, str | timedelta | np.timedelta64):
            cause = f"must be a number, as the times are plain numbers, not {format_value(value)}"
            raise InputError(cause, "give it in the unit of the times", argument=name)
        return check_positive(name, value)
    match = _DURATION_PATTERN.fullmatch(value) if isinstance(value, str) else None
    raw_value = value
    with suppress(ValueError, OverflowError):
        if match and (months or match[2].lower() == "week"):
            value = timedelta(months * DAYS_PER_MONTH or 7 * float(match[1] or 1))
        elif match and not match[1]:
            value = f"1{value}"
        has_unit = isinstance(value, str) and re.search("[a-zA-Z:]", value)
        if has_unit or isinstance(value, timedelta | np.timedelta64):
            duration = pd.Timedelta(value)
            if duration > pd.Timedelta(0):
                return duration.to_timedelta64()
    raise InputError(
        "must be a positive duration with its unit, such as '30min', '2 days' or "
        f"'year', not {format_value(raw_value)}",
        argument=name,
    )


def are_years(times: np.ndarray) -> bool:
    """Return whether `times` are numbers in the range of calendar years, such as 2024."""
    return times.dtype.kind in "iuf" and _MIN_YEAR <= times.min() <= times.max() <= _MAX_YEAR


def find_sentinel_stops(stops: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the mask of `stops` in a sentinel year such as 9999, which marks an open spell."""
    if stops.dtype.kind == "M":
        return stops.astype("M8[Y]") > np.datetime64(str(_MAX_YEAR))
    return stops > _MAX_YEAR if are_years(times) else np.zeros(len(stops), np.bool_)


def find_gaps(gap: Duration, times: np.ndarray, local_times: np.ndarray) -> np.ndarray:
    """Return the mask of consecutive `times` more than `gap` apart.

    Days and months are measured on `local_times`, which has no time zone offsets.
    """
    length = parse_duration("gap", gap, times)
    if isinstance(length, float):
        snapped_times = _snap_to_months(times) if _are_months(gap, times) else times
        return np.diff(snapped_times) > length * (1 + _STEP_RTOL)
    if months := _parse_calendar_months(gap, times):
        days, month = local_times.astype("M8[D]"), local_times.astype("M8[M]")
        same_day = (month + months * MONTH).astype("M8[D]") + (days - month.astype("M8[D]"))
        month_end = (month + (months + 1) * MONTH).astype("M8[D]") - DAY
        from_month_end = (days + DAY).astype("M8[M]") != month
        return days[1:] > np.where(from_month_end, month_end, np.minimum(same_day, month_end))[:-1]
    gap_mask = np.diff(times) > length
    return gap_mask if length % DAY else gap_mask & (np.diff(local_times) > length)


def compute_step_indices(
    every: Duration, times: np.ndarray, stops: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the first step index at or after each time, and the last at or before each stop.

    The indices are floats. For dates a step is the end of a calendar period, or its start if every
    time is the start of a period.
    """
    length = parse_duration("every", every, times)
    if times.dtype.kind != "M":
        if _are_months(every, times):
            times, stops = _snap_to_months(times), _snap_to_months(stops)
        elapsed_steps = (times - times.min()) / length
        in_phase = np.abs(elapsed_steps - elapsed_steps.round()).max() < _STEP_RTOL
        origin = times.min() if in_phase else times.min() * 0
        first_steps, last_steps = (times - origin) / length, (stops - origin) / length
        return np.ceil(first_steps - _STEP_RTOL), np.floor(last_steps + _STEP_RTOL)
    months = _parse_calendar_months(every, times)

    def get_period_indices(dates: np.ndarray) -> np.ndarray:
        if months:
            return (dates.astype("M8[M]").astype(np.int64) // months).astype(float)
        return ((dates - _EPOCH_MONDAY) // length).astype(float)

    first_steps = get_period_indices(times)
    resolution = np.array(1, (times[0] - times[0]).dtype)  # The resolution of the dates.
    if (get_period_indices(times - resolution) < first_steps).all():
        return first_steps, get_period_indices(stops)
    # A stop on the last day of a period completes it.
    return first_steps, get_period_indices(
        stops if length < DAY else stops.astype("M8[D]") + DAY
    ) - 1


def _are_months(step: Duration, times: np.ndarray) -> bool:
    """Return whether `step` is in months and `times` are rounded months, such as 2020.08."""
    if not (_parse_months(step) and times.dtype.kind == "f"):
        return False
    return bool((np.round(times * 12) / 12 == _snap_to_months(times)).all())


def _snap_to_months(years: np.ndarray) -> np.ndarray:
    """Replace each decimal year that is a rounded month with the exact multiple of 1/12."""
    months = np.round(years * 12) / 12
    return np.where(
        np.isclose(years, months, rtol=0, atol=_DECIMAL_YEAR_RESOLUTION / 2), months, years
    )


def _parse_months(value: Duration) -> float:
    """Return `value` in months if its unit is months, quarters or years, otherwise 0."""
    match = _DURATION_PATTERN.fullmatch(value) if isinstance(value, str) else None
    return float(match[1] or 1) * _MONTHS_PER_UNIT.get(match[2].lower(), 0) if match else 0


def _parse_calendar_months(value: Duration, times: np.ndarray) -> int:
    months = float(_parse_months(value))
    return int(months) if months.is_integer() and times.dtype.kind == "M" else 0
