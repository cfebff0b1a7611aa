"""Conversion of igraph, rustworkx and NetworKit graphs, none of which is imported here."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from numbers import Number
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from graphwalks.core.conversion.edge_tables import build_snapshot_from_edges
from graphwalks.core.conversion.graphs import Weight, parse_weights, select_weight_attribute
from graphwalks.core.errors import InputError
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import States


class _GraphContent(NamedTuple):
    node_ids: Sequence[int]
    """Increasing, with gaps where nodes were removed."""
    names: Sequence[Any]
    edges: Sequence[tuple[int, int]]
    edge_attributes: Mapping[Hashable, Sequence[Any]]
    """One value per edge, or None where the edge lacks the attribute."""
    directed: bool
    attributes: Mapping[str, Any] = frozendict()
    node_attributes: Mapping[Hashable, Sequence[Any]] = frozendict()

    def get_labels(self) -> States:
        """Return the node names if they are distinct, and otherwise the ids."""
        try:
            return States(self.names or self.node_ids)
        except InputError:
            return States(self.node_ids, distinct=True)

    def get_endpoints(self) -> np.ndarray:
        return np.searchsorted(self.node_ids, np.array(self.edges, np.int64).reshape(-1, 2))


def is_library_graph(source: object) -> bool:
    """Return whether `source` is an igraph, rustworkx or NetworKit graph."""
    return _find_reader(source) is not None


def convert_library_graph(source: object, weight: Weight) -> Snapshot:
    """Convert a graph to arrays, with the edge attribute `weight`."""
    read_content = _find_reader(source)
    assert read_content is not None
    content = read_content(source)
    raw_weights = None
    if values := select_weight_attribute(content.edge_attributes, weight):
        raw_weights = [1 if value is None else value for value in values]
    labels, endpoints = content.get_labels(), content.get_endpoints()
    return build_snapshot_from_edges(
        labels, endpoints, raw_weights, content.directed, attributes=content.attributes
    )


def convert_to_networkx(source: Any) -> Any:
    """Copy another library's graph to networkx with all attributes; return other input as it is."""
    if (read_content := _find_reader(source)) is None:
        return source
    content = read_content(source)
    labels, endpoints = content.get_labels(), content.get_endpoints()

    def get_row(columns: Mapping[Hashable, Sequence[Any]], index: int) -> dict[Hashable, Any]:
        return {key: values[index] for key, values in columns.items() if values[index] is not None}

    G = nx.MultiDiGraph() if content.directed else nx.MultiGraph()
    G.graph.update(content.attributes)
    G.add_nodes_from((node, get_row(content.node_attributes, k)) for k, node in enumerate(labels))
    G.add_edges_from(
        (labels[u], labels[v], get_row(content.edge_attributes, k))
        for k, (u, v) in enumerate(endpoints.tolist())
    )
    simple_graph = nx.DiGraph(G) if content.directed else nx.Graph(G)
    return simple_graph if simple_graph.number_of_edges() == len(endpoints) else G


def _find_reader(source: object) -> Callable[[Any], _GraphContent] | None:
    for graph_class in type(source).__mro__:
        if reader := _READERS.get((graph_class.__module__.partition(".")[0], graph_class.__name__)):
            return reader
    return None


def _read_igraph(graph: Any) -> _GraphContent:
    return _GraphContent(
        range(graph.vcount()),
        graph.vs["name"] if "name" in graph.vertex_attributes() else (),
        graph.get_edgelist(),
        {name: graph.es[name] for name in graph.edge_attributes()},
        graph.is_directed(),
        {name: graph[name] for name in graph.attributes()},
        {name: graph.vs[name] for name in graph.vertex_attributes()},
    )


def _read_rustworkx(graph: Any) -> _GraphContent:
    # rustworkx's own converter from networkx stores the node under this key.
    names = [
        payload.get("__networkx_node__", payload.get("name")) if type(payload) is dict else payload
        for payload in graph.nodes()
    ]
    edges = graph.weighted_edge_list()
    payloads = [_to_edge_attributes(payload) for _, _, payload in edges]
    return _GraphContent(
        list(graph.node_indices()),
        names,
        [(tail, head) for tail, head, _ in edges],
        _to_columns(payloads),
        hasattr(graph, "in_degree"),
        graph.attrs if isinstance(graph.attrs, dict) else {},
        _to_columns([payload if type(payload) is dict else {} for payload in graph.nodes()]),
    )


def _to_columns(rows: Sequence[Mapping[Hashable, Any]]) -> dict[Hashable, list[Any]]:
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def _to_edge_attributes(payload: object) -> Mapping[Hashable, Any]:
    """Interpret a rustworkx edge payload: a weight, a dict of attributes, or an object."""
    if isinstance(payload, Mapping):
        return payload
    if isinstance(payload, str):  # `read_edge_list` leaves the weights as text.
        return {"label" if parse_weights([payload]) is None else "weight": payload}
    if hasattr(payload, "_asdict"):
        return payload._asdict()
    # A sequence is rejected as a weight, since it may contain one.
    is_weight = isinstance(payload, Number | Sequence)
    return {"weight": payload} if is_weight else getattr(payload, "__dict__", {})


def _read_networkit(graph: Any) -> _GraphContent:
    edges = list(graph.iterEdgesWeights())
    return _GraphContent(
        list(graph.iterNodes()),
        (),
        [(tail, head) for tail, head, _ in edges],
        {"weight": [weight for _, _, weight in edges]},
        graph.isDirected(),
    )


_READERS = {
    ("igraph", "Graph"): _read_igraph,
    ("rustworkx", "PyGraph"): _read_rustworkx,
    ("rustworkx", "PyDiGraph"): _read_rustworkx,
    ("networkit", "Graph"): _read_networkit,
}
