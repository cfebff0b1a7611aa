"""Parsing of a time column into numbers or datetimes; an ambiguous date raises an error."""

import datetime
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from operator import add

import numpy as np
import pandas as pd

from graphwalks.core.errors import InputError, Remedy, suggest_options
from graphwalks.core.formatting import format_value

type ErrorFactory = Callable[..., InputError]
"""Builds the error from a row index, the problem with its value, and any remedies."""

MAX_TIME = 1e100
"""Limit on the magnitude of a time, so that no total can overflow."""

_NUMERIC_DATE_PATTERN = (
    r"^(?P<before>\D*)(?P<a>\d\d?)(?P<mark>[-/. ]|\. )(?P<b>\d\d?)(?P=mark)"
    r"(?P<c>\d{4}|\d\d)(?P<after>\D*)$"
)
_YEAR_FIRST_PATTERN = r"\D*\d{4}(?:[-/.](?:0?[1-9]|1[0-2])(?:[-/.]\d\d?)?|\d{4}(?:T\d+Z?)?)[ ,T]*$"
_NAMED_MONTH_PATTERN = r"(?=.*[A-Za-z]{3})(?:.*\d{4}|\D*\d+\D+\d\d\D*$)"
_TIME_OF_DAY_PATTERN = (
    r"\s*\d\d?:\d\d(?P<seconds>:\d\d(?P<fraction>\.\d+)?)?(?:(?P<space> )?(?P<half>[AaPp][Mm]))?\s*"
)
_ELAPSED_TIME_PATTERN = r"^\s*(\d{1,6}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?\s*$"
_QUARTER_PATTERN = r"^(\d{4})[- ]?Q([1-4])$"
_RELATIVE_TIMES = ("now", "today")
_DIGITS = "0123456789"
_PUNCTUATION_TABLE = str.maketrans("-", "+", _DIGITS + ".")
_ZONE_SUFFIXES = ("Z", "+", "-", "UTC", "GMT")
_PARSE_ERROR_PARTS = (
    "cannot be read as a date or a number",
    "correct it",
    suggest_options("pass {} with its layout, such as '%d/%m/%Y %H:%M'", time_format=...),
)
_TWO_DIGIT_YEAR_PIVOT = 68  # As in POSIX.
_ZONE_PATTERN = r"(:\d\d(?:\.\d+)?) ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)\s*$"
_PACKED_DATE_RANGES = {"%Y%m%d": (19000101, 21001231), "%Y%m": (190001, 210012)}


def parse_times(
    column: pd.Series, time_format: str | None, dayfirst: bool | None, ranks: bool = False
) -> np.ndarray:
    """Parse `column` into numbers, timedeltas or NumPy datetimes (in UTC if zone-aware).

    With `ranks`, ordered categories that do not parse as increasing times give their codes.
    """
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind in "mM":
        return column.to_numpy(f"{column.dtype.kind}8[{column.dt.unit}]")
    if isinstance(column.dtype, pd.CategoricalDtype):
        if column.cat.ordered and ranks:
            with suppress(InputError):
                times = parse_times(column.cat.categories.to_series(), time_format, dayfirst)
                if (times[1:] > times[:-1]).all():
                    return times[column.cat.codes]
            return column.cat.codes.to_numpy(np.int64)
        return parse_times(column.astype(column.cat.categories.dtype), time_format, dayfirst)
    if column.dtype.kind in "iuf" and time_format is None:
        return _to_finite_array(column, partial(_make_time_error, column))
    if pd.api.types.infer_dtype(column) == "timedelta":
        return pd.to_timedelta(column).to_numpy()
    texts, make_error = column.astype(str), partial(_make_time_error, column)
    if time_format is not None:
        return _to_dates(texts.str.strip(), time_format, make_error)
    try:
        numbers = pd.to_numeric(texts.to_numpy(object))
    except ValueError:
        elapsed_times = _try_parse_elapsed_times(texts)
        return _parse_dates(texts, dayfirst, make_error) if elapsed_times is None else elapsed_times
    return _to_finite_array(pd.Series(numbers), make_error)


def strip_time_zones(column: pd.Series) -> pd.Series:
    """Return `column` in local time; conversion to UTC could move an event to another day."""
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return column.dt.tz_localize(None)
    if column.dtype.kind not in "iufmM" and re.search(_ZONE_PATTERN, str(column.iloc[0])):
        return column.astype(str).str.replace(_ZONE_PATTERN, r"\1", regex=True)
    return column


def detect_packed_date_format(times: np.ndarray) -> str | None:
    """Return the date format of numbers such as 20240131 or 202401, or None.

    Such numbers sort like dates, but their differences are not durations.
    """
    for date_format, (min_value, max_value) in _PACKED_DATE_RANGES.items():
        if times.dtype.kind in "iuf" and min_value <= times.min() <= times.max() <= max_value:
            digits = np.unique(times).astype(np.int64).astype(str)
            if pd.to_datetime(digits, format=date_format, errors="coerce").notna().all():
                return date_format
    return None


def find_time_cycle(time: object) -> tuple[np.timedelta64, str, list[Remedy | str]] | None:
    """Return the period at which text like `time` wraps around, with an error's cause and remedies.

    A time of day wraps at midnight, and a two-digit year after a century.
    """
    text = time.isoformat() if isinstance(time, datetime.time) else time
    if not isinstance(text, str):
        return None
    if match := re.fullmatch(_TIME_OF_DAY_PATTERN, text):
        parts = {"seconds": ":%S", "fraction": ".%f", "space": " ", "half": "%p"}
        suffix = "".join(code for name, code in parts.items() if match[name])
        time_format = ("%I:%M" if match["half"] else "%H:%M") + suffix
        return (
            np.timedelta64(1, "D"),
            "the times have no date, and the events of an id may run past midnight",
            [
                "add the dates",
                "write later times as 24:05, 25:10",
                suggest_options("if they all fall in one day, pass {}", time_format=time_format),
            ],
        )
    if re.search(r"\d{4}", text.partition(":")[0]):
        return None
    return (
        np.timedelta64(36_525, "D"),
        "the years have two digits, and the events of an id may straddle the change of century",
        [
            "write the years with four digits",
            suggest_options("to read them as 1969 to 2068, pass {} with %y", time_format=...),
        ],
    )


def to_python_time(time: np.generic) -> str | float:
    """Convert `time` to a Python string or number that `until` accepts."""
    if isinstance(time, np.datetime64):
        return str(np.datetime_as_string(time, "auto"))
    return str(pd.Timedelta(time)) if isinstance(time, np.timedelta64) else time.item()


def format_row_label(column: pd.Series, row_index: int) -> str:
    """Format a row's index label, as ``row 3``, or ``line 5`` if the index is named "line"."""
    return f"{column.index.name or 'row'} {column.index[row_index]}"


def _make_time_error(
    column: pd.Series, row_index: int, problem: str, *remedies: Remedy | str
) -> InputError:
    text = str(column.iloc[row_index])
    return InputError(
        f"{format_row_label(column, row_index)}: the time {format_value(text)} {problem}", *remedies
    )


def _map_errors_to_rows(make_error: ErrorFactory, codes: np.ndarray) -> ErrorFactory:
    """Wrap `make_error` to take the code of a distinct value and report its first row."""
    return lambda number, *problem: make_error(int(np.argmax(codes == number)), *problem)


def _to_finite_array(numbers: pd.Series, make_error: ErrorFactory) -> np.ndarray:
    # Integers too long for NumPy arrive as objects; as text, the longest become inf.
    values = (numbers.astype(str) if numbers.dtype == object else numbers).to_numpy(np.float64)
    valid_mask = np.abs(values) <= MAX_TIME
    if not valid_mask.all():
        raise make_error(int(valid_mask.argmin()), f"is not finite, or exceeds {MAX_TIME:g}")
    # Integers stay exact, as nanoseconds need, unless their differences could wrap around.
    fits_int64 = (
        numbers.dtype.kind in "iu" and int(numbers.max()) - min(int(numbers.min()), 0) < 2**63
    )
    return numbers.to_numpy(np.int64) if fits_int64 else values


def _try_parse_elapsed_times(texts: pd.Series) -> np.ndarray | None:
    """Parse clock times whose hours continue past 24, as in GTFS timetables, into timedeltas."""
    if not re.match(_ELAPSED_TIME_PATTERN, texts.iloc[0]):
        return None
    hours, minutes, seconds = texts.str.extract(_ELAPSED_TIME_PATTERN).to_numpy(np.float64).T
    if np.isnan(hours).any() or hours.max() < 24:
        return None
    if 0 < np.isnan(seconds).sum() < len(seconds):
        raise InputError(
            f"the time {format_value(texts.iloc[np.isnan(seconds).argmax()])} could be hours and "
            "minutes or minutes and seconds, since other times have three parts",
            "write all of them as h:mm:ss",
        )
    return pd.to_timedelta(3600 * hours + 60 * minutes + np.nan_to_num(seconds), "s").to_numpy()


def _parse_dates(texts: pd.Series, dayfirst: bool | None, make_error: ErrorFactory) -> np.ndarray:
    """Parse ISO 8601 strings directly, and other dates after rewriting them year first."""
    # Strings with identical punctuation either all have a time zone or all have none.
    punctuation = "\n".join([*texts.tolist(), ""]).translate(_PUNCTUATION_TABLE)
    if punctuation == punctuation[: punctuation.find("\n") + 1] * len(texts):
        with suppress(ValueError):
            dates = pd.to_datetime(texts, format="ISO8601", cache=False, utc=True)
            if not (dates.hasnans or texts.isin(_RELATIVE_TIMES).any()):
                return parse_times(dates, None, None)
    texts = _disambiguate_dates(texts, dayfirst, make_error)
    try:
        return _to_dates(texts, "ISO8601", make_error)
    except InputError:
        return _to_dates(texts, "mixed", make_error)


def _disambiguate_dates(
    texts: pd.Series, dayfirst: bool | None, make_error: ErrorFactory
) -> pd.Series:
    """Rewrite the date part of each string unambiguously, parsing each distinct date once."""
    stripped = list(map(str.strip, texts.tolist()))
    days = [text.partition(":")[0].rstrip(_DIGITS) if ":" in text else text for text in stripped]
    times_of_day = list(map(str.removeprefix, stripped, days, strict=True))
    has_zone = [
        time_of_day.rstrip(_DIGITS + ":").endswith(_ZONE_SUFFIXES) for time_of_day in times_of_day
    ]
    if any(has_zone) and not all(has_zone):
        raise make_error(has_zone.index(False), "has no time zone, while other times have one")
    codes, distinct = pd.factorize(np.array(days, object))
    days = _normalize_dates(pd.Series(distinct), dayfirst, _map_errors_to_rows(make_error, codes))[
        codes
    ]
    return pd.Series(list(map(add, days, times_of_day, strict=True)), dtype=object)


def _normalize_dates(
    days: pd.Series, dayfirst: bool | None, make_error: ErrorFactory
) -> np.ndarray:
    """Normalize date strings so that pandas infers no field order and fills in no field."""
    if days.tolist() == [""]:
        return np.array(["1970-01-01 "], object)
    days = days.str.replace(
        _QUARTER_PATTERN, lambda q: f"{q[1]}-{3 * int(q[2]) - 2:02}", regex=True
    )
    days = _rewrite_year_first(days, dayfirst, make_error)
    unambiguous_mask = days.str.match(_YEAR_FIRST_PATTERN) | days.str.match(_NAMED_MONTH_PATTERN)
    if not unambiguous_mask.all():
        raise make_error(int(unambiguous_mask.argmin()), *_PARSE_ERROR_PARTS)
    return days.to_numpy(object)


def _to_dates(texts: pd.Series, time_format: str, make_error: ErrorFactory) -> np.ndarray:
    try:
        dates = pd.to_datetime(texts, format=time_format, errors="coerce", utc=True)
    except (ValueError, TypeError, re.error) as error:
        raise InputError(
            f"{format_value(time_format)} cannot be used: {error}", argument="time_format"
        ) from None
    if dates.isna().any():
        mismatch = (
            f"does not match the format {format_value(time_format)}",
            suggest_options("correct {}", time_format=...),
        )
        raise make_error(
            int(dates.isna().argmax()), *(mismatch if "%" in time_format else _PARSE_ERROR_PARTS)
        )
    return dates.dt.tz_localize(None).to_numpy()


def _rewrite_year_first(
    texts: pd.Series, dayfirst: bool | None, make_error: ErrorFactory
) -> pd.Series:
    """Rewrite dates such as 31/12/2024 as 2024-12-31, in the one order that fits them all."""
    parts = texts.str.extract(_NUMERIC_DATE_PATTERN).dropna()
    if parts.empty:
        return texts
    orders = {None: ["cba", "cab"], True: ["cba"], False: ["cab"]}[dayfirst]
    if dayfirst is None and (parts["c"].str.len() == 2).all():
        orders = [*orders, "abc"]
    candidates = [_build_dates(*(parts[field] for field in order)) for order in orders]
    valid = [dates for dates in candidates if dates.notna().all()]
    if not valid:
        best = min(candidates, key=lambda dates: dates.isna().sum())
        raise make_error(
            best.isna().idxmax(), "is not a date, with day and month in the order of the others"
        )
    for other in valid[1:]:
        if (other != valid[0]).any():
            number = (other != valid[0]).idxmax()
            raise make_error(
                number,
                f"could be {valid[0][number]:%d %B %Y} or {other[number]:%d %B %Y}",
                suggest_options("specify the order with {}", dayfirst=True),
                suggest_options("{}", dayfirst=False),
                suggest_options("{}", time_format=...),
            )
    days = np.datetime_as_string(valid[0].to_numpy(), "D").astype(object)
    rewritten = parts["before"] + days + parts["after"]
    return rewritten.reindex(texts.index).fillna(texts)


def _build_dates(years: pd.Series, months: pd.Series, days: pd.Series) -> pd.Series:
    """Build dates, with NaT where invalid. Two-digit years map to 1969-2068, as for ``%y``."""
    year = years.astype(int)
    year += np.where(year > 99, 0, np.where(year > _TWO_DIGIT_YEAR_PIVOT, 1900, 2000))
    fields = {"year": year, "month": months.astype(int), "day": days.astype(int)}
    return pd.to_datetime(pd.DataFrame(fields), errors="coerce")
