"""`LogTable`: the string columns of a log, their conversion, and the inference of their roles."""

import re
from collections import Counter
from collections.abc import Hashable

import numpy as np
import pandas as pd

from graphwalks.core.errors import Remedy, suggest_options
from graphwalks.core.formatting import format_items, format_value
from graphwalks.core.similar_labels import find_similar_labels
from graphwalks.io.label_serialization import (
    infer_label_types,
    is_plain_integer,
    normalize_integer_strings,
)
from graphwalks.io.numbers import is_number, parse_numbers
from graphwalks.io.read_context import ReadContext
from graphwalks.io.tables.cells import build_text_frame, open_log_table
from graphwalks.io.tables.columns import (
    are_dates,
    are_measurements,
    are_numbers,
    are_times,
    get_name_stem,
)
from graphwalks.io.tables.headers import is_footnote, is_total_row, make_header_error

_SAMPLE_ROWS = 200
_MIN_ROWS_FOR_ID = 3  # Two rows often start in different states by coincidence.
_MIN_DISTINCT_FRACTION = 0.9  # Allows for simultaneous events.
_ROLE_NAMES = {
    "id": r"(?:.*[\W_])?(?:id|case:concept:name|"
    r"(?:case|user|customer|client|visitor|session|patient|subject|person)[\W_]?(?:id|no)?)",
    "time": r"(?:.*[\W_])?(?:time|timestamp|date|datetime)",
    "state": r"state|status|activity|event|action|page|stage|concept:name",
}
_MISSING_MARKER = re.compile(r"#?N/?A|NaN|null", re.IGNORECASE)


class LogTable:
    """A table of strings. The first row is assumed to be a header; `parse_states` verifies this."""

    def __init__(
        self, context: ReadContext, text: str, missing: list[str], keys: list[str]
    ) -> None:
        self.context, self._missing = context, missing
        self._table = table = open_log_table(context, text)
        self._keys = {key.casefold() for key in (*keys, "state")}
        self.state_by_text: dict[str, Hashable] = {}
        """Maps each string in the file to its state."""
        labels = [row.cells[0] for row in table.sample]

        def is_footer(cells: list[str], has_blank_separator: bool) -> bool:
            is_total = is_total_row(cells) and labels.count(cells[0]) < 2
            return is_total or (has_blank_separator and is_footnote(cells))

        if table.width > 1:
            table.drop_footer(is_footer)
        elif context.header is None and labels and labels[0] not in keys:
            # A first value that recurs is a state, unless it is a number, which may be a pandas
            # default column name.
            is_repeated = f"\n{labels[0]}\n" in f"{table.get_body()}\n" and not is_number(labels[0])
            context.header = False if is_repeated else None
        self.cells = build_text_frame(table, context.header is not False)
        if self.cells.empty:
            raise context.make_error("there is no data below the header")

    def find_column(self, key: str) -> str | None:
        """Return the column name that matches `key`, ignoring case, or has the number `key`."""
        key, names = str(key), list(self.cells.columns)
        name_by_number = {str(number): name for number, name in enumerate(names, 1)}
        folded = {name.casefold(): name for name in names}
        return key if key in names else folded.get(key.casefold(), name_by_number.get(key))

    def get_column(self, key: str) -> pd.Series:
        """Return the column for `key`; raise if there is none."""
        name = self.find_column(key)
        if name is None:
            cause = f"no column is named {format_value(key)}"
            raise self.context.make_error(
                f"{cause}; there are {format_items(list(self.cells), 20)}"
            )
        return self.cells[name]

    def parse_numbers(self, column: pd.Series) -> np.ndarray:
        def make_error(text: str, reason: str, *remedies: Remedy) -> Exception:
            cause = f"the {column.name} {format_value(text)} {reason}"
            return self.context.make_error(cause, *remedies, line=int((column == text).idxmax()))

        codes, texts = pd.factorize(column)
        for text in filter(_MISSING_MARKER.fullmatch, texts):
            raise make_error(text, "is not a number")
        decimal, delimiter = self.context.decimal, self._table.delimiter
        return parse_numbers(texts.tolist(), decimal, delimiter, make_error)[codes]

    def parse_flags(self, column: pd.Series) -> pd.Series:
        """Parse `column` as Booleans: true for "yes", "true" or a positive number."""
        words = {"": "0", "no": "0", "false": "0", "yes": "1", "true": "1"}
        texts = {text: words.get(text.casefold(), text) for text in column.unique()}
        return pd.Series(self.parse_numbers(column.map(texts)) > 0, column.index)

    def parse_ids(self, column: pd.Series) -> pd.Series:
        """Mask missing ids. Among numeric ids, "NA" is missing rather than one shared id."""
        texts = column.unique().tolist()
        missing_texts = ["", *filter(_MISSING_MARKER.fullmatch, texts)]
        all_numeric = missing_texts[1:] and are_numbers(list(set(texts) - set(missing_texts)))
        return column.mask(column.isin(missing_texts if all_numeric else [""]))

    def parse_times(self, column: pd.Series) -> pd.Series:
        """Parse numeric times as floats. Dates and integers remain strings, to stay exact."""
        first = column.iloc[0]
        if is_number(first) and "/" not in first and not all(map(str.isdecimal, column.tolist())):
            return pd.Series(self.parse_numbers(column), column.index)
        return column.where(column != "")

    def parse_states(
        self, cells: np.ndarray, headings: list[str], padded: bool = False
    ) -> np.ndarray:
        """Convert `cells` to states: integers if all are integers, and None where missing.

        `headings` holds the header cells above them, or the parts of a split header cell.
        """
        codes, distinct = pd.factorize(cells)
        texts = [text.strip() for text in distinct]
        names = list(dict.fromkeys(t for t in texts if t and t not in self._missing))
        if not self._missing:
            self._reject_missing_markers(names, padded)
        normalized = normalize_integer_strings(names)
        if normalized != names:
            self.context.add_note("States such as 1.0 and 1 were taken to be the same")
        self.state_by_text = dict(zip(names, infer_label_types(normalized), strict=True))
        self._note_likely_typos(list(dict.fromkeys(normalized)))
        self._require_header(list(map(str.strip, headings)), names)
        return np.array(list(map(self.state_by_text.get, texts)), object)[codes]

    def _require_header(self, headings: list[str], states: list[str]) -> None:
        """Raise if the assumed header row may be a row of states."""
        if self.context.header is not None:
            return
        ambiguous = [text for text in headings if text in self.state_by_text]
        if self.cells.shape[1] == 1 and headings and not self._is_column_name(headings, states):
            ambiguous = headings
        if ambiguous:
            line = int(self.cells.index[0]) - 1
            raise make_header_error(self._table, "a state or the name of a column", ambiguous, line)

    def _is_column_name(self, headings: list[str], states: list[str]) -> bool:
        """Return whether the only heading is named by an option, or is above numbers or paths."""
        name = headings[0]
        above_paths = not self.cells.iloc[:, 0].isin([*states, *self._missing, ""]).all()
        differs_from_states = are_numbers(states) or above_paths or name.casefold() in self._keys
        return len(headings) == 1 and not is_number(name) and differs_from_states

    def _reject_missing_markers(self, names: list[str], padded: bool) -> None:
        """Raise if a marker such as "NA" is ambiguous: among integer states or in `padded` rows."""
        markers = list(filter(_MISSING_MARKER.fullmatch, names))
        all_numeric = all(map(is_plain_integer, set(names) - set(markers)))
        for name in markers:
            if padded or all_numeric or name.startswith("#"):
                raise self.context.make_error(
                    f"{format_value(name)} may be a state or a blank",
                    suggest_options("if it is a blank, pass {}", missing=name),
                    suggest_options("if it is a state, {}", missing=""),
                )

    def _note_likely_typos(self, names: list[str]) -> None:
        words = [name for name in names if not is_plain_integer(name)]
        if similar := find_similar_labels(names):
            both = " and ".join(map(format_value, similar))
            self.context.add_note(f"{both} look alike, but were kept as different states")
        elif 0 < len(words) < len(names) / 3:
            examples = format_items(words)
            self.context.add_note(f"All states are text: most are integers, but not {examples}")


def find_named_roles(log_table: LogTable) -> dict[str, str]:
    """Return the id, time and state columns, for each role that exactly one column is named for."""
    matches = {}
    for role, pattern in _ROLE_NAMES.items():
        names = [name for name in log_table.cells if re.fullmatch(pattern, name, re.I)]
        matches[role] = [role] if log_table.find_column(role) else names
    return {role: names[0] for role, names in matches.items() if len(names) == 1}


def suggest_state_columns(log_table: LogTable) -> list[Remedy]:
    """Suggest the last columns that could hold the states of a log, with any named id and time."""
    named = find_named_roles(log_table)
    names = [
        name
        for name, column in log_table.cells.iloc[:, ::-1].items()
        if name not in named.values() and column.nunique() > 1
        if not (are_dates(cells := _sample_cells(column)) or are_measurements(cells))
    ]
    states = [named.pop("state")] if "state" in named else names[:2] or [...]
    texts = "say where the states are, with {} for a log", "{}"
    return [
        suggest_options(t, state=state, **named) for t, state in zip(texts, states, strict=False)
    ]


def require_id(log_table: LogTable, state: pd.Series, other_columns: pd.DataFrame) -> None:
    """Raise if an unassigned column may be an id, since omitting it would concatenate sequences."""
    ids = [name for name, column in other_columns.items() if _may_be_id(column, state)]
    if ids:
        raise log_table.context.make_error(
            f"the column {format_value(ids[0])} may say whose event each row is",
            *(suggest_options(id=name) for name in ids[:3]),
            suggest_options("{} if the file is one sequence", id=""),
        )


def require_time(log_table: LogTable, ids: pd.Series | None, other_columns: pd.DataFrame) -> None:
    """Raise if an unassigned column may be a time, without which events would be unsorted."""
    for name, column in other_columns.items():
        if are_dates(_sample_cells(column)) or _may_be_unsorted_time(column, ids):
            raise log_table.context.make_error(
                f"the column {format_value(name)} may say when each event was",
                suggest_options(time=name),
                suggest_options("{} to take the file's order", time=""),
            )


def require_only_states(log_table: LogTable, cells: pd.DataFrame, has_id: bool) -> None:
    """Raise if a column of a wide-format table does not appear to hold states."""
    common_stem, count = Counter(map(get_name_stem, cells.columns)).most_common(1)[0]
    columns = Counter(value for _, column in cells.items() for value in column.unique())
    for name, column in cells.items():
        has_common_stem = count > max(1, cells.shape[1] / 2)
        has_atypical_name = has_common_stem and get_name_stem(name) != common_stem
        values, is_first = column.unique(), not has_id and name == cells.columns[0]
        is_unshared = sum(columns[value] == 1 for value in values) > len(values) / 2
        is_id = is_first and len(cells) >= _MIN_ROWS_FOR_ID and column.is_unique
        is_id_or_time = is_unshared and (is_id or are_times(_sample_cells(column)))
        if is_id_or_time or (has_atypical_name and (is_unshared or is_first)):
            raise log_table.context.make_error(
                f"the column {format_value(name)} does not look like states",
                suggest_options("leave it out with {}", **{"id" if is_first else "skip": name}),
                suggest_options("pass {} if all the others are states", skip=""),
            )


def sort_numbered_columns(log_table: LogTable, cells: pd.DataFrame) -> pd.DataFrame:
    """Sort columns such as t1, t10, t2 by their numeric part."""
    stems = set(map(get_name_stem, cells))
    if len(stems) != 1 or stems.pop().count("#") != 1:
        return cells
    names = sorted(cells, key=lambda name: int("0" + re.sub(r"\D", "", name)[:18]))
    if names != list(cells):
        log_table.context.add_note(f"The columns were put in the order {format_items(names)}")
    return cells[names]


def _sample_cells(column: pd.Series) -> list[str]:
    return list(filter(None, column.iloc[:_SAMPLE_ROWS]))


def _may_be_id(column: pd.Series, state: pd.Series) -> bool:
    """Return whether `column` repeats, varies, and is no measurement, date or alias of `state`."""
    count, cells = column.nunique(), _sample_cells(column)
    if not 1 < count < len(column) or are_measurements(cells) or are_dates(cells):
        return False
    pair_count = len(pd.DataFrame({"id": column, "state": state}).drop_duplicates())
    return not pair_count == count == state.nunique()


def _may_be_unsorted_time(column: pd.Series, ids: pd.Series | None) -> bool:
    """Return whether `column` is a numeric sort key that decreases somewhere within an id."""
    if not are_numbers(cells := _sample_cells(column)):
        return False
    numbers = pd.to_numeric(column.str.replace(",", "."), errors="coerce")
    groups = numbers.groupby(0 * numbers.index if ids is None else ids)
    is_distinct = groups.nunique().sum() >= _MIN_DISTINCT_FRACTION * len(numbers)
    return bool((is_distinct or are_times(cells)) and (groups.diff() < 0).any())
