"""The transitions that a fitted model allows but that do not occur in the data."""

from collections.abc import Hashable

import numpy as np

from graphwalks.core.errors import suggest_options
from graphwalks.fitting.transition_counts import (
    TransitionCounts,
    check_added_edge_count,
    get_context,
)


def add_unobserved_edges(
    count_table: TransitionCounts, max_edges: int | None = None
) -> TransitionCounts:
    """Add the unobserved edges with a count of 0, unless the total would exceed `max_edges`.

    They lead from any state with an observed exit to any state but the start. Above order 1 they
    lead only to observed contexts.
    """
    metadata, node_count = count_table.attributes.get("fit", {}), len(count_table.nodes)
    order, start = metadata.get("order", 1), metadata.get("start")
    exit_mask = count_table.get_exit_mask() & (count_table.compute_row_totals() > 0)
    # A context may be followed by a context that overlaps it, or by an atomic state.
    nodes_by_prefix: dict[tuple[Hashable, ...] | None, list[int]] = {None: []}
    atomic_states = [start, metadata.get("end"), *metadata.get("absorbing", ())]
    contexts = [get_context(node, order, atomic_states) for node in count_table.nodes]
    for index, (node, context) in enumerate(zip(count_table.nodes, contexts, strict=True)):
        if node != start:
            nodes_by_prefix.setdefault(context[:-1] or None, []).append(index)
    tails = np.flatnonzero(exit_mask).tolist()
    successors = [
        nodes_by_prefix.get(contexts[tail][1 - order :], []) if order > 1 else [] for tail in tails
    ]
    edge_count = sum(map(len, successors)) + len(tails) * len(nodes_by_prefix[None])
    if max_edges is not None and edge_count > max_edges:
        return count_table
    check_added_edge_count(
        edge_count,
        "listing the unobserved transitions",
        suggest_options("leave out {}", unseen=...),
    )
    keys = [count_table.get_edge_keys(count_table.tails, count_table.heads)]
    for tail, heads in zip(tails, successors, strict=True):
        row = np.array(heads + nodes_by_prefix[None], np.int64)
        keys.append(tail * node_count + (row if count_table.times is None else row[row != tail]))
    return count_table.reindex_edges(np.unique(np.concatenate(keys)))
