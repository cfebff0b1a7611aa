"""DIMACS graphs: coloring and clique instances, shortest-path networks and the PACE variant."""

import re

import numpy as np

from graphwalks.core.errors import suggest_options
from graphwalks.io.direction import make_declared_hint
from graphwalks.io.edge_arrays import EdgeArrays, build_edge_arrays, convert_ids_to_indices
from graphwalks.io.read_context import ReadContext
from graphwalks.io.tables.delimited import DelimitedTable
from graphwalks.io.tables.tokenizer import SPACE
from graphwalks.io.weights import check_weights, choose_weight

_PROBLEM_LINE = re.compile(
    r"^[ \t]*p[ \t]+(\w+)[ \t]+([0-9]{1,18})[ \t]+([0-9]{1,18})\b", re.M | re.I
)
# Comment, problem, solution, node value and node coordinate lines.
_NON_EDGE_LINE = re.compile(r"\n[ \t]*+(?:c|[pnvdxs][ \t])[^\n]*+", re.I)
_ARC_ATTRIBUTE_BY_PROBLEM = {"sp": "length", "max": "capacity"}


def read_dimacs(context: ReadContext) -> EdgeArrays:
    problem = _PROBLEM_LINE.search(context.text)
    if problem is None:
        remedy = suggest_options("name another format with {}", format=...)
        raise context.make_error("DIMACS needs a line such as 'p edge 25 320'", remedy)
    problem_type, line = problem[1].lower(), context.get_line_number(problem.start())
    if problem_type in ("cnf", "dnf", "wcnf"):
        raise context.make_error("this is a formula, not a graph", line=line)
    node_count, edge_count = context.validate_node_count(int(problem[2]), line), int(problem[3])
    text = _NON_EDGE_LINE.sub("\n", "\n" + context.text)
    text, arc_count = re.subn(r"\n[ \t]*+[aA][ \t]", "\n", text)
    table = DelimitedTable(context, re.sub(r"\n[ \t]*+[eE][ \t]", "\n", text)[1:], SPACE)
    columns = table.load_numbers((2, 3), "an edge such as 'e 1 2'")
    tails, heads = (
        convert_ids_to_indices(context, ids, 1, node_count, table.find_row_line)
        for ids in columns[:2]
    )
    _check_edge_count(context, edge_count, tails, heads, arc_count > 0, line)
    names = [_ARC_ATTRIBUTE_BY_PROBLEM.get(problem_type, "weight")] if len(columns) > 2 else []
    context.weight_name = choose_weight(context, names)
    if names and context.weight == "auto" and not context.weight_name:
        context.add_note(
            f"The arcs have a {names[0]}",
            suggest_options("to weigh by it, pass {}", weight=names[0]),
        )
    weights = (
        check_weights(context, columns[2], table.find_row_line) if context.weight_name else None
    )
    return build_edge_arrays(
        context, range(1, node_count + 1), tails, heads, weights, make_declared_hint(arc_count > 0)
    )


def _check_edge_count(
    context: ReadContext,
    declared_count: int,
    tails: np.ndarray,
    heads: np.ndarray,
    directed: bool,
    line: int,
) -> None:
    """Require `declared_count` edge lines, or that many undirected edges listed both ways."""
    if len(tails) == declared_count:
        return
    cause = f"{declared_count:,} edges are declared, but {len(tails):,} follow"
    if not directed:
        arcs = tails.astype(np.int64) << 32 | heads
        reverse_arcs = np.sort(heads.astype(np.int64) << 32 | tails)
        if np.array_equal(np.sort(arcs), reverse_arcs) and np.sum(tails <= heads) == declared_count:
            return
        # A count of both directions cannot be distinguished from a file truncated at its middle.
        if (
            2 * len(tails) == declared_count
            and not np.isin(arcs[tails != heads], reverse_arcs).any()
        ):
            if context.directed is None or context.directed:
                remedy = suggest_options(
                    "if the count includes both directions of each edge, pass {}", directed=False
                )
                raise context.make_error(
                    f"{cause}, so the file may be truncated", remedy, line=line
                )
            context.add_note("The declared edge count was taken to include both directions")
            return
    raise context.make_error(cause, line=line)
