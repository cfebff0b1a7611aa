"""METIS: a header with counts, then one line of neighbors per node."""

from itertools import chain

import numpy as np

from graphwalks.core.errors import suggest_options
from graphwalks.io.direction import DirectionHint, EdgePairs
from graphwalks.io.edge_arrays import EdgeArrays, build_edge_arrays, convert_ids_to_indices
from graphwalks.io.numbers import is_count
from graphwalks.io.read_context import ReadContext
from graphwalks.io.weights import check_weights, select_entry_weights

_OTHER_FORMAT_REMEDIES = (
    suggest_options("if this is not a METIS file, pass {}", format="edgelist"),
    suggest_options("{}", format="adjlist"),
)


def read_metis(context: ReadContext) -> EdgeArrays:
    numbered = enumerate(context.text.split("\n"), 1)
    lines = [(line, text) for line, text in numbered if not text.lstrip().startswith("%")]
    start = next((i for i, (_, text) in enumerate(lines) if text.strip()), 0)
    header_line, header = lines[start] if lines else (1, "")
    node_count, edge_count, node_field_count, weighted = _parse_header(
        context, header.split(), header_line
    )
    lines = lines[start + 1 :]
    extra_line = next((line for line, text in lines[node_count:] if text.strip()), None)
    if extra_line:
        raise context.make_error(
            f"there are more lines than the {node_count:,} nodes",
            *_OTHER_FORMAT_REMEDIES,
            line=extra_line,
        )
    rows = [text.split()[node_field_count:] for _, text in lines[:node_count]]
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    if weighted and (lengths % 2).any():
        raise context.make_error(
            "a neighbor has no weight", line=lines[int((lengths % 2).argmax())][0]
        )
    tails = np.arange(len(rows)).repeat(lengths // (1 + weighted))
    values = _parse_row_numbers(context, rows, lines)

    def find_line(entry: int) -> int:
        return lines[tails[entry]][0]

    heads = convert_ids_to_indices(context, values[:: 1 + weighted], 1, node_count, find_line)
    weights = None
    if select_entry_weights(context, weighted):
        weights = check_weights(context, values[1::2], find_line)
    loop_count = int(np.count_nonzero(tails == heads))
    if edge_count not in (len(tails), len(tails) / 2, (len(tails) + loop_count) / 2):
        raise context.make_error(
            f"{edge_count:,} edges are declared, but {len(tails):,} neighbors follow",
            *_OTHER_FORMAT_REMEDIES,
            line=header_line,
        )
    arcs = EdgePairs(
        node_count, tails, heads, np.ones(len(tails)) if weights is None else weights
    ).arcs
    if context.directed is None and (pair := arcs.find_asymmetric_pair()):
        cause = f"nodes {pair[0] + 1} and {pair[1] + 1} have asymmetric adjacency entries"
        choices = suggest_options(directed=True), suggest_options("{}", directed=False)
        raise context.make_error(cause, "correct them", *choices, line=lines[pair[0]][0])
    hint = DirectionHint(False, "METIS graphs are")
    return build_edge_arrays(context, range(1, node_count + 1), tails, heads, weights, hint)


def _parse_header(context: ReadContext, cells: list[str], line: int) -> tuple[int, int, int, bool]:
    """Return the node count, edge count, node fields per line and whether edges are weighted."""
    all_integers = all(map(is_count, cells))
    format_code = cells[2].zfill(3) if len(cells) > 2 else "000"
    if not (
        all_integers
        and 2 <= len(cells) <= 4
        and len(format_code) == 3
        and set(format_code) <= {"0", "1"}
    ):
        raise context.make_error(
            "expected the numbers of nodes and edges", *_OTHER_FORMAT_REMEDIES, line=line
        )
    node_weight_count = int(format_code[1]) * (max(int(cells[3]), 1) if len(cells) == 4 else 1)
    node_count = context.validate_node_count(int(cells[0]), line)
    return node_count, int(cells[1]), int(format_code[0]) + node_weight_count, format_code[2] == "1"


def _parse_row_numbers(
    context: ReadContext, rows: list[list[str]], lines: list[tuple[int, str]]
) -> np.ndarray:
    values: list[float] = []
    try:
        values.extend(map(float, chain.from_iterable(rows)))
    except ValueError:
        row = int(np.searchsorted(np.cumsum(list(map(len, rows))), len(values), "right"))
        raise context.make_error(
            "expected only numbers", *_OTHER_FORMAT_REMEDIES, line=lines[row][0]
        ) from None
    return np.array(values, np.float64)
