"""Conversion of edge arrays to CSR form without networkx, for formats that can be large."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import networkx as nx
import numpy as np

from graphwalks.core.conversion.graphs import build_graph_from_edges, suppress_garbage_collection
from graphwalks.core.csr import Arcs
from graphwalks.core.formatting import format_count, format_value
from graphwalks.core.states import States
from graphwalks.io.direction import DirectionHint, EdgePairs
from graphwalks.io.read_context import ReadContext
from graphwalks.io.weights import LineFinder


@dataclass
class EdgeArrays:
    """A parsed graph in CSR form. Other edge attributes are parsed only by `to_graph`."""

    labels: States
    arcs: Arcs
    directed: bool
    iter_edge_attributes: (
        Callable[[], Iterator[tuple[Hashable, Hashable, dict[str, object]]]] | None
    ) = None
    left_node_count: int = 0
    """In a bipartite graph, the size of the left node set, whose nodes precede the others."""

    @suppress_garbage_collection()
    def to_graph(self, weighted: bool) -> nx.Graph:
        arcs = (
            self.arcs
            if self.directed
            else self.arcs.select(self.arcs.get_row_indices() <= self.arcs.indices)
        )
        weighted = weighted or bool((arcs.data != 1).any())
        weights = [{"weight": weight} if weighted else {} for weight in arcs.data.tolist()]
        G = build_graph_from_edges(
            self.labels.labels,
            arcs.get_row_indices(),
            arcs.indices,
            weights,
            directed=self.directed,
        )
        for tail, head, attributes in (
            self.iter_edge_attributes() if self.iter_edge_attributes else ()
        ):
            G.get_edge_data(tail, head, {}).update(attributes)
        for i, node in enumerate(G if self.left_node_count else ()):
            G.nodes[node]["bipartite"] = int(i >= self.left_node_count)
        return G


def build_edge_arrays(
    context: ReadContext,
    labels: Iterable[Hashable],
    tails: np.ndarray,
    heads: np.ndarray,
    weights: np.ndarray | None,
    hint: DirectionHint | None,
    *,
    parallel: bool = False,
    symmetric: bool = False,
    is_ordered: bool = True,
) -> EdgeArrays:
    """Infer the direction of edges given as node indices, and sum duplicate edges.

    If `parallel`, reciprocal undirected edges are distinct and their weights are summed. If
    `symmetric`, each edge represents both arcs even when ``directed=True`` is requested.
    `is_ordered` is passed to `EdgePairs.resolve_direction`.
    """
    states = States(labels, distinct=True)
    pairs = EdgePairs(len(states), tails, heads, weights)
    if pairs.repeat_count:
        repeats = format_count(pairs.repeat_count, "repeat")
        context.add_note(f"An edge listed again adds to its weight ({repeats})")
    if context.is_continuous():
        hint = hint or DirectionHint(True, "the weights are rates")
    directed = pairs.resolve_direction(context, hint, weights is not None, is_ordered)
    keep_direction = directed and not symmetric
    return EdgeArrays(
        states,
        pairs.arcs if keep_direction else pairs.to_undirected_arcs(context, parallel),
        directed,
    )


def build_bipartite_edge_arrays(
    context: ReadContext,
    sides: tuple[Sequence[Hashable], Sequence[Hashable]],
    tails: np.ndarray,
    heads: np.ndarray,
    weights: np.ndarray | None,
    hint: DirectionHint | None = None,
    prefixes: Sequence[str] = ("L", "R"),
    always_prefix: bool = False,
) -> EdgeArrays:
    """Build a bipartite graph. Labels get `prefixes` if the `sides` overlap or `always_prefix`."""
    left, right = sides
    if always_prefix or not set(map(str, left)).isdisjoint(map(str, right)):
        left, right = (
            [f"{prefix}{name}" for name in side]
            for prefix, side in zip(prefixes, sides, strict=True)
        )
        examples = f"{format_value(left[0])} and {format_value(right[0])}"
        context.add_note(f"The two kinds of id are kept apart, as in {examples}")
    tails, heads = (heads + len(left), tails) if context.transpose else (tails, heads + len(left))
    hint = hint or DirectionHint(False, "the graph is bipartite")
    edge_arrays = build_edge_arrays(
        context, States([*left, *right]).labels, tails, heads, weights, hint
    )
    edge_arrays.left_node_count = len(left)
    return edge_arrays


def convert_ids_to_indices(
    context: ReadContext, ids: np.ndarray, first_id: int, node_count: int, find_line: LineFinder
) -> np.ndarray:
    """Convert node ids that start at `first_id` to zero-based indices, checking their range."""
    invalid_mask = ~((ids >= first_id) & (ids < first_id + node_count) & (ids == np.floor(ids)))
    if invalid_mask.any():
        row = int(invalid_mask.argmax())
        cause = f"{ids[row]:.15g} is not one of the nodes {first_id} to {first_id + node_count - 1}"
        raise context.make_error(cause, line=find_line(row))
    return (ids - first_id).astype(np.int32)
