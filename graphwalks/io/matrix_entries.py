"""Interpretation of a matrix's entries as probabilities, counts or rates, for every format."""

from collections.abc import Sequence

import numpy as np

from graphwalks.core.conversion.matrices import is_row_stochastic
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import suggest_options
from graphwalks.core.states import States
from graphwalks.io.direction import DirectionHint
from graphwalks.io.edge_arrays import EdgeArrays, build_edge_arrays
from graphwalks.io.read_context import ReadContext
from graphwalks.io.weights import (
    convert_generator_to_rates,
    is_generator,
    reject_column_stochastic,
    select_entry_weights,
    validate_probabilities,
)

BIPARTITE_REMEDY = suggest_options(
    "if rows and columns are two kinds of node, pass {}", bipartite=True
)


def interpret_matrix_entries(
    context: ReadContext, labels: States, arcs: Arcs, lines: Sequence[int] = ()
) -> EdgeArrays:
    """Interpret the entries as rates, probabilities or counts. `lines` locates each row."""

    def find_line(row: int) -> int | None:
        return lines[row] if row < len(lines) else None

    hint = DirectionHint(True, "it is a matrix")
    if not select_entry_weights(context):
        arcs = arcs._replace(data=np.ones(len(arcs.data)))
    elif context.is_continuous() or is_generator(arcs):
        arcs = convert_generator_to_rates(context, labels, arcs, find_line)
    elif not context.normalize and (is_row_stochastic(arcs) or not _are_counts(arcs)):
        arcs = validate_probabilities(context, labels, arcs, find_line)
    else:
        reject_column_stochastic(context, labels, arcs, find_line)
        context.add_note("The entries were taken as counts or weights, whatever their sums")
        if not arcs.tocsr().diagonal().any() and not arcs.find_asymmetric_pair():
            hint = DirectionHint(False, "the matrix is symmetric")
    return build_edge_arrays(
        context, labels.labels, arcs.get_row_indices(), arcs.indices, arcs.data, hint
    )


def _are_counts(arcs: Arcs) -> bool:
    """Return whether the entries are nonnegative integers and not incomplete percentages."""
    sums = arcs.sum_rows()[arcs.get_degrees() > 0]
    # Credit rating matrices without "not rated" sum to as low as 85.
    percent_row_count = int(np.count_nonzero((sums >= 75) & (sums <= 110)))
    are_integers = bool((arcs.data == np.floor(np.abs(arcs.data))).all())
    return are_integers and 4 * percent_row_count < 3 * len(sums)
