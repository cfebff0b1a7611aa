"""Conversion between networkx graphs and CSR arrays, and copying of graph attributes."""

import gc
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy, deepcopy
from itertools import accumulate, chain, compress, repeat
from operator import itemgetter, methodcaller
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from graphwalks.core.csr import Arcs
from graphwalks.core.errors import InputError, suggest_options
from graphwalks.core.formatting import format_items, format_value
from graphwalks.core.states import States

type WeightFunction = Callable[[Any, Any, Any], float | None]
type Weight = str | Hashable | WeightFunction | None
"""The name of an edge attribute, a function ``(u, v, data)``, or None for 1 on every edge."""

# At about this arc count the edge attribute dicts no longer fit in the CPU cache.
_MAX_ARCS_IN_CPU_CACHE = 300_000
# A mathematically symmetric weight function may differ by a few ulps when u and v are swapped.
_SYMMETRY_RTOL = 1e-14
_WEIGHT_NAMES = frozenset(
    {
        "weight",
        "weights",
        "probability",
        "prob",
        "rate",
        "count",
        "counts",
        "freq",
        "frequency",
        "value",
    }
)
_get_values = methodcaller("values")


class EdgeCounts(NamedTuple):
    """The number of edges between each pair of nodes, regardless of their weights."""

    counts: Arcs
    """The column indices within a row need not be sorted."""
    directed: bool


class GraphArcs(Arcs):
    """Weights plus `edges`, for a graph with zero-weight or parallel edges that CSR omits."""

    edges: EdgeCounts


def convert_graph_to_arcs(G: nx.Graph, weight: Weight) -> tuple[States, Arcs]:
    """Return the nodes and weights of `G`; an undirected edge gives two arcs, a self-loop one.

    Only a callable `weight` can give the two arcs of an undirected edge different weights.
    """
    states = States(tuple(G), distinct=True)
    node_count = len(states)
    rows = list(map(itemgetter(1), G.adjacency()))
    if set(map(type, rows)) != {dict} or tuple(G.adj) != states.labels:
        # A graph view reapplies its filter on every pass, and its adjacency need not be in node
        # order.
        adjacency = dict(G.adjacency())
        rows = [dict(adjacency[node].items()) for node in states]
    indptr = np.fromiter(accumulate(map(len, rows), initial=0), np.int32, node_count + 1)
    arc_count = int(indptr[-1])
    heads: Iterator[Any] = chain.from_iterable(rows)
    if not states.are_indices:
        heads = map(states.index_by_label.__getitem__, heads)
    indices = np.fromiter(heads, np.int32, arc_count)
    multiplicities = np.ones(arc_count)
    if G.is_multigraph():
        multiplicities = np.fromiter(map(len, _iter_edge_data(rows)), np.float64, arc_count)
    pattern = Arcs(indptr, indices, multiplicities)
    if weight is None:
        arcs = _attach_weights(pattern, multiplicities.copy())
    elif callable(weight):
        arcs = _attach_weights(pattern, _evaluate_weight_function(states, rows, pattern, weight))
        arcs = arcs if G.is_directed() else _symmetrize_if_close(arcs)
    elif G.is_directed() or nx.is_frozen(G) or arc_count < _MAX_ARCS_IN_CPU_CACHE:
        arcs = _attach_weights(pattern, _read_weight_attribute(G, rows, weight, multiplicities))
    else:
        # Cache misses dominate at this size, so read only the upper triangle and mirror it.
        upper_mask = pattern.get_row_indices() <= indices
        upper = pattern.select(upper_mask)
        matrix = _attach_weights(
            upper, _read_weight_attribute(G, rows, weight, upper.data, upper_mask.tobytes())
        ).tocsr()
        arcs = Arcs.wrap_csr(matrix.maximum(matrix.T))
    if not G.is_directed() and nx.is_frozen(G) and not callable(weight):
        _require_symmetric(states, arcs)
    if len(arcs.data) < arc_count or G.is_multigraph() or callable(weight):
        arcs = GraphArcs(*arcs)
        arcs.edges = EdgeCounts(pattern, G.is_directed())
    return states, arcs


@contextmanager
def suppress_garbage_collection() -> Iterator[None]:
    """Disable the cyclic garbage collector, which bulk allocation would trigger repeatedly."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def build_graph_from_arcs(
    labels: Sequence[Hashable], arcs: Arcs, *, directed: bool = True
) -> nx.Graph:
    """Build a graph with the nodes `labels`, in order, and ``arcs.data`` as ``weight``."""
    if not directed:
        arcs = arcs.select(arcs.get_row_indices() <= arcs.indices)
    attributes = [{"weight": weight} for weight in arcs.data.tolist()]
    return build_graph_from_edges(
        labels, arcs.get_row_indices(), arcs.indices, attributes, directed=directed
    )


def build_graph_from_edges(
    labels: Sequence[Hashable],
    tails: np.ndarray,
    heads: np.ndarray,
    attributes: list[dict[str, Any]],
    *,
    directed: bool = True,
) -> nx.Graph:
    """Build a graph from distinct edges given by node index, without copying `attributes`.

    The adjacency is filled as by `add_edges_from`, but without its checks and copies.
    """
    G = nx.DiGraph() if directed else nx.Graph()
    nodes = list(labels)
    # Bare tuples would be mistaken for (node, attributes) where they end in a mapping.
    G.add_nodes_from(zip(nodes, repeat({})))
    successors = list(G._adj.values())
    predecessors = list(G._pred.values()) if directed else successors
    for tail, head, data in zip(tails.tolist(), heads.tolist(), attributes, strict=True):
        successors[tail][nodes[head]] = predecessors[head][nodes[tail]] = data
    return G


def _attach_weights(pattern: Arcs, weights: np.ndarray) -> Arcs:
    """Return canonical CSR with `weights`; `pattern` is copied since sorting works in place."""
    return Arcs.wrap_csr(Arcs(pattern.indptr.copy(), pattern.indices.copy(), weights).tocsr())


def _iter_edge_data(
    rows: list[dict], get_values: Callable[[Any], Any] = dict.values
) -> Iterator[Any]:
    """Iterate over the attribute dict of each arc; in a multigraph, ``{key: data}``."""
    return chain.from_iterable(map(get_values, rows))


def _evaluate_weight_function(
    states: States, rows: list[dict], pattern: Arcs, weight: WeightFunction
) -> np.ndarray:
    """Evaluate `weight` on each arc, treating None as 0."""
    tails = chain.from_iterable(map(repeat, states, map(len, rows), strict=True))
    raw_weights = list(
        map(weight, tails, chain.from_iterable(rows), _iter_edge_data(rows), strict=True)
    )
    data = parse_weights(0 if value is None else value for value in raw_weights)
    if data is None:
        arc = next(
            k
            for k, value in enumerate(raw_weights)
            if not (value is None or _is_valid_weight(value))
        )
        u, v = states[pattern.find_row(arc)], states[pattern.indices[arc]]
        raise InputError(
            f"gives {format_value(raw_weights[arc])} for the edge {format_value((u, v))}",
            "return a finite number of at least 0, or None to hide the edge",
            argument="weight",
            state=u,
        )
    return data


def _symmetrize_if_close(arcs: Arcs) -> Arcs:
    """Make the weights exactly symmetric if they are symmetric within `_SYMMETRY_RTOL`."""
    transposed = arcs.transpose()
    has_same_pattern = all(map(np.array_equal, arcs[:2], transposed[:2], strict=True))
    if has_same_pattern and np.allclose(arcs.data, transposed.data, rtol=_SYMMETRY_RTOL, atol=0):
        return arcs._replace(data=np.maximum(arcs.data, transposed.data))
    return arcs


def _read_weight_attribute(
    G: nx.Graph,
    rows: list[dict],
    weight: Hashable,
    multiplicities: np.ndarray,
    arc_mask: bytes | None = None,
) -> np.ndarray:
    """Read `weight` for each arc (in `arc_mask`, if given), summed over parallel edges."""
    edges = _iter_edge_data(rows) if arc_mask is None else compress(_iter_edge_data(rows), arc_mask)
    if G.is_multigraph():
        edges = chain.from_iterable(map(_get_values, edges))
    if not isinstance(weight, str) or weight != "weight":
        _require_attribute(G, weight)
    get_attribute = dict.get if G.edge_attr_dict_factory is dict else Mapping.get
    data = parse_weights(map(get_attribute, edges, repeat(weight), repeat(1.0)))
    if data is None:
        u, v, value = next(e for e in G.edges(data=weight, default=1) if not _is_valid_weight(e[2]))
        raise InputError(
            f"the edge {format_value((u, v))} has {weight} {format_value(value)}, but weights "
            "must be finite numbers of at least 0",
            suggest_options("to ignore them, pass {}", weight=None),
            state=u,
        )
    if len(data) > len(multiplicities):
        with np.errstate(over="ignore"):
            return np.add.reduceat(
                data, (multiplicities.cumsum() - multiplicities).astype(np.int64)
            )
    return data


def parse_weights(values: Iterable[object]) -> np.ndarray | None:
    """Return `values` as floats, or None unless all are finite and nonnegative."""
    try:
        is_numeric_array = isinstance(values, np.ndarray) and values.dtype.kind in "biuf"
        data = np.array(values, np.float64) if is_numeric_array else np.fromiter(values, np.float64)
    except TypeError, ValueError, OverflowError:
        return None
    return data if data.min(initial=0) >= 0 and data.max(initial=0) < np.inf else None


def _is_valid_weight(value: object) -> bool:
    return parse_weights([value]) is not None


def is_weight_name(name: Hashable) -> bool:
    """Return whether an attribute or column called `name` conventionally holds edge weights."""
    return isinstance(name, str) and name.casefold() in _WEIGHT_NAMES


def check_unused_weights(G: nx.Graph) -> None:
    """Raise `InputError` if no edge has ``weight``, but another attribute appears to hold it."""
    edges = list(_iter_edge_data(list(map(itemgetter(1), G.adjacency())), _get_values))
    if G.is_multigraph():
        edges = list(chain.from_iterable(map(_get_values, edges)))
    names = dict.fromkeys(filter(is_weight_name, set().union(*filter(None, edges))))
    if names and "weight" not in names:
        values = {name: [data.get(name) for data in edges] for name in sorted(names)}
        select_weight_attribute(values, "weight")


def select_weight_attribute(
    attributes: Mapping[Hashable, Sequence[Any]], weight: Hashable
) -> Sequence[Any] | None:
    """Return the values of the edge attribute `weight`, or None if the edges are unweighted."""
    if weight is None or weight in attributes:
        return attributes.get(weight)
    if weight != "weight":
        hint = f"the edges have {format_items(attributes, 20) or 'none'}"
        raise InputError(f"no edge has the attribute {format_value(weight)}", hint)
    candidates = [
        name
        for name, values in attributes.items()
        if is_weight_name(name)
        and (numbers := parse_weights(1 if v is None else v for v in values)) is not None
        and (numbers != numbers[:1]).any()
    ]
    if candidates:
        raise InputError(
            f"no edge has the attribute 'weight', but the edges have {format_items(candidates)}",
            *(suggest_options(weight=name) for name in candidates),
            suggest_options("for unit weights, pass {}", weight=None),
        )
    return None


def _require_attribute(G: nx.Graph, weight: Hashable) -> None:
    if not isinstance(weight, Hashable):
        cause = (
            f"must be the name of an edge attribute, a function or None, not {format_value(weight)}"
        )
        raise InputError(cause, argument="weight")
    seen_attributes: dict[Hashable, Any] = {}
    for _, _, attributes in G.edges(data=True):
        if weight in attributes:
            return
        seen_attributes.update(attributes)
    if G.number_of_edges():
        hint = (
            f"the edges have {format_items(seen_attributes, 20)}"
            if seen_attributes
            else "the edges have none"
        )
        raise InputError(f"no edge has the attribute {format_value(weight)}", hint)


def _require_symmetric(states: States, arcs: Arcs) -> None:
    """Reject asymmetric weights, which an undirected view of a directed graph can have."""
    if pair := arcs.find_asymmetric_pair():
        raise InputError(
            "this undirected view gives the edge "
            f"{format_value((states[pair[0]], states[pair[1]]))} a "
            "different weight in each direction",
            "pass the directed graph or an undirected copy",
        )


def copy_containers[Value](value: Value) -> Value:
    """Recursively copy the containers in `value`.

    Unlike `copy.deepcopy`, hashable objects are shared. One may be a state label that compares by
    identity, or an object that cannot be copied, such as an open file.
    """
    copies: dict[int, Any] = {}

    def copy_item(item: Any) -> Any:
        if id(item) in copies:
            return copies[id(item)]
        if type(item) is tuple:
            return tuple(map(copy_item, item))
        if isinstance(item, Hashable):
            return item
        if not isinstance(item, dict | list | set):
            try:
                return deepcopy(item)
            except TypeError:  # A view, such as dict keys, cannot be copied and owns no data.
                return item
        duplicate = copies[id(item)] = copy(item)
        if isinstance(duplicate, dict):
            dict.update(duplicate, zip(item, map(copy_item, duplicate.values()), strict=True))
        elif isinstance(duplicate, list):
            duplicate[:] = map(copy_item, item)
        return duplicate

    return copy_item(value)
