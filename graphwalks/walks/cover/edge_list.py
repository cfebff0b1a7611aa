"""The arcs of a graph, with the keys and costs that a `Snapshot` does not hold."""

import math
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from graphwalks.core.chain import ChainLike, Weight
from graphwalks.core.errors import InputError
from graphwalks.core.formatting import format_items, format_value
from graphwalks.core.snapshot import Snapshot

type Cost = Hashable | Callable[[Any, Any, Any], float] | None
"""The name of an edge attribute, or a function ``(u, v, data)`` of one edge."""


class EdgeList(NamedTuple):
    """The arcs that a walk can take, sorted by tail and head. An undirected edge has two."""

    tails: np.ndarray
    heads: np.ndarray
    rates: np.ndarray
    """Transition probabilities, or rates in continuous time."""
    costs: np.ndarray | None = None
    keys: list[Hashable] | None = None
    """The key of each arc, if parallel edges are separate."""


def build_edge_list(chain: Snapshot) -> EdgeList:
    """Return the arcs of `chain`, in which parallel edges are merged."""
    arcs = chain.rates if chain.continuous else chain.steps
    if not chain.continuous:  # A dead end has a self-loop in `steps`, but no edge.
        arcs = arcs.select((chain.weights.get_degrees() > 0).repeat(arcs.get_degrees()))
    return EdgeList(arcs.get_row_indices(), arcs.indices, arcs.data)


def read_edge_list(G: ChainLike, chain: Snapshot, weight: Weight, cost: Cost) -> EdgeList:
    """Return the arcs of `G`, whose snapshot is `chain`, with parallel edges and their costs."""
    merged = build_edge_list(chain)
    tails, heads = chain.labels.take(merged.tails), chain.labels.take(merged.heads)
    if not isinstance(G, nx.Graph):
        if not (callable(cost) or cost == "weight"):
            cause = f"is {format_value(cost)}, but only a networkx graph has edge attributes"
            raise InputError(cause, "pass the graph, or a function (u, v, data)", argument="cost")
        weights = chain.weights.tocsr()[merged.tails, merged.heads].tolist()
        arcs = zip(tails, heads, ({"weight": value} for value in weights), strict=True)
        return merged._replace(costs=np.array([_read_cost(cost, *arc) for arc in arcs]))
    arc_indices, fractions, keys, costs = [], [], [], []
    for index, (u, v) in enumerate(zip(tails, heads, strict=True)):
        for key, data, fraction in _iterate_parallel_edges(G, u, v, weight):
            arc_indices.append(index)
            fractions.append(fraction)
            keys.append(key)
            costs.append(0.0 if cost is None else _read_cost(cost, u, v, data))
    return EdgeList(
        merged.tails[arc_indices],
        merged.heads[arc_indices],
        merged.rates[arc_indices] * fractions,
        None if cost is None else np.array(costs),
        keys if G.is_multigraph() else None,
    )


def _iterate_parallel_edges(
    G: nx.Graph, u: Hashable, v: Hashable, weight: Weight
) -> Iterator[tuple[Hashable, dict, float]]:
    """Yield the key, attributes and fraction of the weight of each edge from `u` to `v`."""
    if not G.is_multigraph():
        yield None, G[u][v], 1.0
        return
    edges = G[u][v].items()
    if callable(weight):  # As in networkx, a weight function takes {key: attributes}.
        weights = [float(weight(u, v, {key: data}) or 0) for key, data in edges]
    else:
        weights = [1.0 if weight is None else float(data.get(weight, 1)) for _, data in edges]
    total = sum(weights)
    for (key, data), value in zip(edges, weights, strict=True):
        if value > 0:
            yield key, data, value / total


def _read_cost(cost: Cost, u: Hashable, v: Hashable, data: dict) -> float:
    if not (callable(cost) or (isinstance(cost, Hashable) and cost in data)):
        raise InputError(
            f"is {format_value(cost)}, but the edge {format_value((u, v))} has "
            + (f"only the attributes {format_items(data)}" if data else "no attributes"),
            "set it on every edge, or pass a function (u, v, data)",
            argument="cost",
        )
    raw_value = cost(u, v, data) if callable(cost) else data[cost]
    with suppress(TypeError, ValueError, OverflowError):
        if 0 <= float(raw_value) < math.inf:
            return float(raw_value)
    raise InputError(
        f"is {format_value(raw_value)} on the edge {format_value((u, v))}, but must be a finite "
        "number of at least 0",
        argument="cost",
    )
