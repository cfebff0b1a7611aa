"""Detection of the labels of a matrix, and the matching of its row labels to its column labels."""

import re
from itertools import takewhile, zip_longest

from graphwalks.io.numbers import is_count, is_fractional, is_number
from graphwalks.io.tables.columns import DIRECTED_NAME_PAIRS, is_consecutive_numbering
from graphwalks.io.tables.headers import is_total_label

ZERO_PLACEHOLDERS = frozenset(("", "-", "–", "—", ".", "·"))
"""Cell values that denote 0."""
type Rows = list[list[str]]

_TOKEN = re.compile(r"[A-Z]?[a-z]+|[^\W_]+|.", re.S)


def is_entry(cell: str) -> bool:
    return cell in ZERO_PLACEHOLDERS or is_number(cell)


def are_names(cells: list[str]) -> bool:
    """Return whether `cells` are labels, as opposed to numeric entries with a few typos."""
    text_count = sum(not is_entry(cell) for cell in cells)
    return text_count > 0 and (2 * text_count > len(cells) or not any(map(is_fractional, cells)))


def has_stochastic_row_sums(rows: Rows) -> bool:
    try:
        sums = {round(sum(float(cell or 0) for cell in cells), 2) for cells in rows}
    except ValueError:
        return False
    return sums - {0} in ({1}, {100})


def is_binary(rows: Rows) -> bool:
    return all(re.fullmatch(r"[01](?:\.0*(?:e\+00)?)?", cell) for cells in rows for cell in cells)


def detect_label_axes(rows: Rows, row_count: int, header: bool | None) -> tuple[bool, bool]:
    """Return whether the first row holds column labels and the first column holds row labels."""
    first_row, labels_match = rows[0], has_matching_labels(rows)
    has_header = labels_match or _has_header(rows, row_count) if header is None else bool(header)
    names = [cells[0] for cells in rows[has_header:]]
    width = max(map(len, rows[has_header:]), default=0)
    if are_names(names) or (has_header and (labels_match or not first_row[0])):
        return has_header, True
    if len(set(names)) < len(names) or not all(map(is_count, names)):
        return has_header, False
    if has_header:
        has_corner = not is_number(first_row[0]) and all(map(is_number, first_row[1:]))
        return True, has_corner or width > len(first_row)
    return False, width == row_count + 1 > 2 and is_consecutive_numbering(names)


def has_matching_labels(rows: Rows) -> bool:
    """Return whether the first row and first column hold mostly the same labels around numbers."""
    if len(rows) - 1 > 2 * len(rows[0]):
        return False
    remarks = find_remark_columns(rows) if len(rows[0]) > 3 else []
    first_row, *body = ([c for i, c in enumerate(row) if i not in remarks] for row in rows)
    if not any(is_number(cell) for row in body[:5] for cell in row[1:2]):
        return False
    names = [cells[0].casefold().removesuffix(".0") for cells in body]
    # An unlabeled symmetric matrix also has equal first row and column, so if the corner cell is
    # numeric, require stochastic row sums.
    if is_number(first_row[0]) and len(body[0]) <= len(first_row):
        labels_equal = first_row[1:] == names and len(set(first_row)) == len(first_row) > 2
        block = [cells[1:] for cells in body]
        return labels_equal and has_stochastic_row_sums(block) and not is_binary(block)
    row_names, column_names = strip_affixes([cells[0] for cells in body], first_row[1:])
    columns = {cell.casefold().removesuffix(".0") for cell in (first_row[0], *column_names) if cell}
    shared_count = len(columns & {name.casefold().removesuffix(".0") for name in row_names})
    mostly_shared = 2 * shared_count > min(len(first_row) - 1, len(set(names)))
    return (
        mostly_shared
        and shared_count >= min(len(body), 2)
        and len(set(names[:3])) == len(names[:3])
    )


def find_remark_columns(rows: Rows) -> list[int]:
    """Return the indices of columns that hold only text, under a name that labels no row."""
    row_labels = {cells[0] for cells in rows[1:]}
    labels = row_labels.union(rows[0]) - {""}
    columns = enumerate(zip_longest(*rows, fillvalue=""))
    return [
        i
        for i, (name, *cells) in columns
        if i and name and name not in row_labels and not any(map(is_number, (name, *cells)))
        if labels.isdisjoint(cells) and not ZERO_PLACEHOLDERS.issuperset(cells)
    ]


def strip_affixes(rows: list[str], columns: list[str]) -> tuple[list[str], list[str]]:
    """Remove a common prefix or suffix, as in "To well", if only that makes the labels match."""
    (row_affix, row_names), (column_affix, column_names) = map(_split_affix, (rows, columns))
    # Columns such as "from well" would need transposing, and those such as t1 are not states.
    is_numbered = column_affix != "to" and any(map(is_count, column_names))
    is_transposed = (column_affix, "to") in DIRECTED_NAME_PAIRS
    if set(rows).isdisjoint(columns) and not (is_numbered or is_transposed):
        candidates = [(rows, column_names), (row_names, columns)]
        if (row_affix, column_affix) in DIRECTED_NAME_PAIRS:
            candidates.append((row_names, column_names))
        for first, second in candidates:
            shared = set(map(str.casefold, first)) & set(map(str.casefold, second))
            if 2 * len(shared) > min(len(first), len(second)):
                return first, second
    return rows, columns


def _split_affix(names: list[str]) -> tuple[str, list[str]]:
    """Return the first word of the common prefix or suffix, and the `names` without both."""
    tokens = {name: _TOKEN.findall(name) for name in names if not is_total_label(name)}
    prefix = _find_common_prefix([parts[:-1] for parts in tokens.values()])
    suffix = _find_common_prefix([parts[: len(prefix) : -1] for parts in tokens.values()])
    cores = {
        name: "".join(parts[len(prefix) : len(parts) - len(suffix)])
        for name, parts in tokens.items()
    }
    word = next(filter(str.isalpha, (*prefix, *suffix)), "")
    return word.casefold(), [cores.get(name, name) for name in names]


def _find_common_prefix(sequences: Rows) -> list[str]:
    columns = map(set, zip(*sequences, strict=False))
    return [column.pop() for column in takewhile(lambda column: len(column) == 1, columns)]


def _has_header(rows: Rows, row_count: int) -> bool:
    first_row = rows[0]
    if are_names(first_row[1:]):
        return not (len(first_row) == 3 and is_number(first_row[2]))  # Not a weighted edge.
    if len(rows) < 2 or len(set(first_row[1:])) < len(first_row) - 1:
        return False
    if not is_entry(first_row[0]):
        return is_number(rows[1][0]) and not any(map(is_fractional, first_row))
    has_extra_row = all(map(is_count, first_row)) and row_count == len(first_row) + 1
    return has_extra_row and first_row not in rows[1:] and not has_stochastic_row_sums(rows)
