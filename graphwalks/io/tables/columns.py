"""Predicates that classify a column by its values, and recognition of standard column names."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, combinations, permutations
from typing import NamedTuple

from graphwalks.io.numbers import is_count, is_fractional, is_number
from graphwalks.io.weights import is_count_name

MAX_COMPARED_COLUMNS = 50
"""Pairwise column comparisons are limited to this many leftmost columns."""

MAX_HEADERLESS_WIDTH = 4
"""The maximum width of an edge list without a header: two endpoints, a weight and a timestamp."""


def _split_pairs(text: str) -> list[tuple[str, ...]]:
    return [tuple(pair.split("/")) for pair in text.split()]


DIRECTED_NAME_PAIRS = _split_pairs(
    "from/to origin/destination origin/dest orig/dest start/end current/next state/next "
    "previous/current prev/curr prev/next before/after pickup/dropoff departure/arrival "
    "previous/state prev/state referrer/page referer/page referrer/url"
)
# SNAP uses FromNodeId and ToNodeId for undirected graphs too.
_NAME_PAIRS = DIRECTED_NAME_PAIRS + _split_pairs(
    "fromnodeid/tonodeid fromnode/tonode srcnid/dstnid source/target source/destination "
    "source/dest src/dst src/dest src/tgt src/trg sender/receiver sender/recipient tail/head "
    "parent/child ego/alter u/v i/j node1/node2 v1/v2"
)
_STANDARD_NAME_PAIRS = _split_pairs("from/to origin/destination source/target")
_TIME_OFFSETS = dict.fromkeys(("prev", "previous", "prior", "last", "lag", "lagged", "old"), -1)
_TIME_OFFSETS |= dict.fromkeys(("next", "lead", "new"), 1) | {"current": 0}
_INDEX_NAME = re.compile(r"|#|rownames|index|unnamed: 0", re.I)
_ATTRIBUTE_WORD = re.compile(
    r"length|len|dist(?:ance)?|km|miles?|met(?:er|re)s|cost|price|duration|minutes|seconds|width|"
    r"time(?:stamp)?|date|year|(?:max)?speed|lanes|lat(?:itude)?|lon(?:gitude)?|lng|reversed|"
    r"label|line|route|zone|colou?r|layer|class|category|group|type|code"
)
_DATE = re.compile(
    r"\d{4}[-/.]\d\d?[-/.]\d\d?(?!\d)|\d\d?[-/.]\d\d?[-/.]\d{4}\b|\d\d?/\d\d?/\d\d\b|\d\d?:\d\d\b"
    r"|(?:\d\d?[- ])?[A-Z][a-z]{2,8}\.?[- ](?:\d\d?, )?(?:19|20)\d\d\b|\d{4}(?:-?Q\d|-[01]\d)$"
)
_UNIX_TIME_RANGES = (3e8, 4e9), (3e11, 4e12)  # Seconds or milliseconds, from 1979.


class EndpointColumns(NamedTuple):
    """The tail and head column indices, and whether their names imply a directed graph."""

    tail: int
    head: int
    implies_direction: bool = False


def are_dates(cells: Sequence[str]) -> bool:
    return 3 * sum(_DATE.match(cell) is not None for cell in cells) > 2 * len(cells)


def are_unix_times(minimum: float, maximum: float) -> bool:
    return any(lower <= minimum and maximum <= upper for lower, upper in _UNIX_TIME_RANGES)


def are_times(cells: Sequence[str]) -> bool:
    """Return whether `cells` are dates, or integers in the range of years or Unix timestamps."""
    if not (cells and all(map(is_count, cells))):
        return are_dates(cells)
    minimum, maximum = min(map(int, cells)), max(map(int, cells))
    return 1900 <= minimum <= maximum <= 2100 or are_unix_times(minimum, maximum)


def are_numbers(cells: Sequence[str]) -> bool:
    return bool(cells) and all(map(is_number, cells))


def are_measurements(cells: Sequence[str]) -> bool:
    """Return whether `cells` are numeric with some fractional value, and hence not ids."""
    return are_numbers(cells) and any(map(is_fractional, cells))


def is_consecutive_numbering(cells: Sequence[str], prefix: str = "") -> bool:
    return any(
        all(cell == f"{prefix}{i}" for i, cell in enumerate(cells, first)) for first in (0, 1)
    )


def are_default_names(names: Sequence[str]) -> bool:
    """Return whether `names` are the default column names of R or pandas."""
    prefixes = ("", "V", "X") if names and names[0] != "1" else ()
    return any(is_consecutive_numbering(names, prefix) for prefix in prefixes)


def get_name_stem(name: str) -> str:
    """Replace the index in `name` with "#", so that node1 matches node2, and gene_a gene_b."""
    return re.sub(r"\d+|(?<=[ _.])[a-zA-Z]$|(?<=[a-z])[A-Z]$", "#", name).casefold()


def is_id_name(name: str) -> bool:
    return not {"id", "key", "osmid"}.isdisjoint(_split_words(name)[-1:])


def is_index_name(name: str) -> bool:
    return _INDEX_NAME.fullmatch(name) is not None


def is_attribute_name(name: str) -> bool:
    """Return whether `name` denotes a cost, time, position or category, not a step's weight."""
    return not is_count_name(name) and any(map(_ATTRIBUTE_WORD.fullmatch, _split_words(name)))


def are_symmetric_names(names: Sequence[str]) -> bool:
    """Return whether two endpoint names imply no order: u and v, or word1 and word2."""
    return bool(names) and (len(set(map(get_name_stem, names))) == 1 or max(map(len, names)) == 1)


def is_standard_header(cells: Sequence[str]) -> bool:
    """Return whether `cells` include a standard pair of names, such as "source" and "target"."""
    names = {cell.casefold() for cell in cells}
    return any(map(names.issuperset, _STANDARD_NAME_PAIRS))


def find_named_endpoints(
    header: Sequence[str], columns: Sequence[Sequence[str]] = ()
) -> EndpointColumns | None:
    """Return the two columns whose names denote edge endpoints, or None.

    Exact matches take precedence, leftmost first. A nonstandard or partial match, such as
    start_station, is rejected if the values are measurements or times, as under start_year.
    """
    header = header[:MAX_COMPARED_COLUMNS]
    names = [re.sub(r"[\W_]", "", name.casefold()) for name in header]
    exact_matches = sorted(
        EndpointColumns(names.index(tail), names.index(head), (tail, head) in DIRECTED_NAME_PAIRS)
        for tail, head in _NAME_PAIRS
        if tail in names and head in names
    )
    for endpoints in exact_matches:
        if is_standard_header([names[i] for i in endpoints[:2]]):
            return endpoints
    # A shifted pair after two other columns may be an attribute, as in a, b, old_rank, new_rank.
    shifted_pairs = (pair for pair in _iter_shifted_columns(header[:4]) if min(pair[:2]) < 2)
    for endpoints in chain(exact_matches, _iter_partial_name_matches(header), shifted_pairs):
        sides = [columns[i] for i in endpoints[:2] if i < len(columns)]
        are_not_ids = are_dates if endpoints[:2] == (0, 1) else are_times
        if not (are_not_ids(list(chain(*sides))) or any(map(are_measurements, sides))):
            return endpoints
    return None


def find_related_columns(names: list[str], columns: list[list[str]]) -> list[tuple[int, int]]:
    """Return the pairs of columns that share a string value or a name stem."""
    values = {
        i: {get_name_stem(name)} | (set() if are_numbers(cells) else set(cells))
        for i, (name, cells) in enumerate(zip(names[:MAX_COMPARED_COLUMNS], columns, strict=False))
        if not (are_times(cells) or are_measurements(cells))
    }
    return [(i, j) for i, j in combinations(values, 2) if values[i] & values[j]]


def _iter_partial_name_matches(header: Sequence[str]) -> Iterator[EndpointColumns]:
    columns = [(i, words) for i, words in enumerate(map(_split_words, header)) if len(words) <= 3]
    for first, second in _NAME_PAIRS:
        tails = [i for i, words in columns if first in words and second not in words]
        heads = [i for i, words in columns if second in words]
        for tail, head in zip(tails, heads, strict=False):
            yield EndpointColumns(tail, head, (first, second) in DIRECTED_NAME_PAIRS)


def _iter_shifted_columns(header: Sequence[str]) -> Iterator[EndpointColumns]:
    """Yield pairs such as prev_page and page, or old_status and new_status, the earlier first."""
    words = list(map(_split_words, header))
    stems = [[word for word in name if word not in _TIME_OFFSETS] for name in words]
    offsets = [sum(_TIME_OFFSETS.get(word, 0) for word in name) for name in words]
    for tail, head in permutations(range(len(header)), 2):
        if stems[tail] and stems[tail] == stems[head] and offsets[tail] < offsets[head]:
            yield EndpointColumns(tail, head, True)


def _split_words(name: str) -> list[str]:
    """Split `name` into lowercase words, including at camel-case boundaries as in CustomerId."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
