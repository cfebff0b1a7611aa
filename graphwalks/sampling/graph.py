"""Conversion of the input to the simple undirected graph used by the samplers."""

import networkx as nx
import numpy as np

from graphwalks.core.chain import ChainLike, get_snapshot, is_matrix
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import InputError, suggest_function
from graphwalks.core.formatting import format_value
from graphwalks.core.states import States

# Kernels take their arguments in plain tuples.
type Adjacency = tuple[np.ndarray, np.ndarray]
type Arrays = tuple[np.ndarray, ...]
type StepRange = tuple[np.uint64, int, int]
"""A random stream, and the start and stop indices of the steps to draw from it."""


def to_simple_graph(G: ChainLike, *, drop_loops: bool = False) -> tuple[States, Arcs]:
    """Return the labels and arcs of `G`, ignoring weights. A matrix must be symmetric."""
    chain = get_snapshot(G, None)
    arcs = chain.weights
    if chain.directed and (not is_matrix(G) or arcs.find_asymmetric_pair()):
        graph = "G" if isinstance(G, nx.Graph) else "gw.Chain(G, weight=None).to_networkx()"
        remedy = suggest_function(f"{graph}.to_undirected()", "pass {} to make every arc an edge")
        raise InputError("an undirected graph is required, but the graph is directed", remedy)
    loop_mask = arcs.get_row_indices() == arcs.indices
    if loop_mask.any() and not drop_loops:
        node = chain.labels[arcs.indices[loop_mask.argmax()]]
        cause = f"the node {format_value(node)} has a self-loop, so it is adjacent to itself"
        remedy = suggest_function(
            "G.remove_edges_from(list(nx.selfloop_edges(G)))", "drop loops with {}"
        )
        raise InputError(cause, remedy, state=node)
    return chain.labels, arcs.select(~loop_mask)


def build_neighbor_lists(arcs: Arcs) -> list[list[int]]:
    """Return the adjacency lists as Python lists, which Python loops index faster than arrays."""
    heads, row_offsets = arcs.indices.tolist(), arcs.indptr.tolist()
    return [heads[row_offsets[node] : row_offsets[node + 1]] for node in range(arcs.size)]


def get_max_degree(arcs: Arcs) -> int:
    """Return the maximum degree."""
    return int(np.max(arcs.get_degrees()))
