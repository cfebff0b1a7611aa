"""Values on arcs, keyed by the user's edges."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from graphwalks.core.conversion.graphs import suppress_garbage_collection
from graphwalks.core.snapshot import Snapshot

type Edge = tuple[Hashable, Hashable]


def to_edge_dict(
    chain: Snapshot, values: np.ndarray, keep_mask: np.ndarray | None = None
) -> dict[Edge, Any]:
    """Map per-arc `values` to ``{(u, v): value}``, for `keep_mask` or else once per edge."""
    tails, heads = chain.weights.get_row_indices(), chain.weights.indices
    if keep_mask is None:
        keep_mask = (tails <= heads) | chain.directed
    labels = np.fromiter(chain.labels, object, len(chain))
    with suppress_garbage_collection():
        edges = zip(
            labels[tails[keep_mask]].tolist(), labels[heads[keep_mask]].tolist(), strict=True
        )
        return dict(zip(edges, values[keep_mask].tolist(), strict=True))


def pad_self_loops(chain: Snapshot, values: np.ndarray, zero: object = 0.0) -> np.ndarray:
    """Extend `values`, given for the arcs that are not self-loops, with `zero` for each loop."""
    padded = np.full(len(chain.weights.data), zero, values.dtype)
    padded[chain.weights.get_row_indices() != chain.weights.indices] = values
    return padded
