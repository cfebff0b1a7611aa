"""The networkx backend: graphwalks algorithms behind networkx's signatures and conventions.

networkx imports this module at the first call that selects it; `graphwalks.backend_info` lists its
functions. Input that graphwalks rejects but networkx may accept, such as a negative weight, raises
`NotImplementedError`, so that networkx can fall back to its own implementation. Parameters and
return values are those of the networkx functions.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import wraps
from random import Random
from typing import Any

import networkx as nx
import numpy as np

import graphwalks as gw
from graphwalks.analysis.commute import compute_all_hitting_times
from graphwalks.analysis.networks import electrical
from graphwalks.analysis.networks.edges import Edge
from graphwalks.core.conversion.graphs import Weight, convert_graph_to_arcs
from graphwalks.core.snapshot import Snapshot

type PerNode = dict[Hashable, float]
type Attribute = Hashable | None

_MIN_BATCH_STEPS = 2**16
# These networkx tests depend on the exact random draws of networkx's own implementation.
_SEEDED_TESTS = (
    "test_random_spanning_tree_multiplicative",
    "test_generate_random_paths_with_isolated_nodes",
    "test_generate_random_paths_unweighted",
    "test_generate_random_paths_weighted",
    "test_panther_",
    "test_asadpour_",
    "test_directed_tsp_impossible",
)


def convert_from_nx(G: nx.Graph, **_: object) -> nx.Graph:
    """Return `G` unconverted, since networkx's cached conversion would miss weight changes."""
    return G


def convert_to_nx[Result](result: Result, **_: object) -> Result:
    """Return `result` unchanged, since it already has networkx's types."""
    return result


def on_start_tests(items: list[Any]) -> None:
    """Mark the seed-dependent tests as expected failures; networkx calls this hook."""
    for item in items:
        if item.name.startswith(_SEEDED_TESTS):
            item.add_marker("xfail")


def _adapt_to_networkx[Result](function: Callable[..., Result]) -> Callable[..., Result]:
    """Clear networkx's conversion cache, and translate errors into `NotImplementedError`."""

    @wraps(function)
    def wrapper(G: nx.Graph, *args: object, **options: object) -> Result:
        # The cache entry is a reference cycle, and makes the next call warn of a stale copy.
        (getattr(G, "__networkx_cache__", None) or {}).get("backends", {}).pop("graphwalks", None)
        try:
            return function(G, *args, **options)
        except gw.TooLargeError:  # networkx cannot handle this size either.
            raise
        except (gw.InputError, gw.BudgetError) as error:
            raise NotImplementedError(str(error)) from error

    return wrapper


@_adapt_to_networkx
def pagerank(
    G: nx.Graph,
    alpha: float = 0.85,
    personalization: Mapping[Hashable, float] | None = None,
    max_iter: int = 100,
    tol: float = 1e-6,
    nstart: object = None,
    weight: Attribute = "weight",
    dangling: Mapping[Hashable, float] | None = None,
) -> PerNode:
    """Compute PageRank to convergence in every entry; `tol` and `nstart` are ignored."""
    if not len(G):
        return {}
    if max_iter < 1:
        raise nx.PowerIterationFailedConvergence(max_iter)
    teleport_weights, dangling_weights = (
        None
        if weights is None
        else {node: node_weight for node, node_weight in weights.items() if node in G}
        for weights in (personalization, dangling)
    )
    if teleport_weights is not None and not any(teleport_weights.values()):
        raise ZeroDivisionError("the personalization gives no node any weight")
    return gw.pagerank(
        _convert_graph(G, weight),
        alpha,
        personalization=teleport_weights,
        dangling=dangling_weights,
    )


@_adapt_to_networkx
def kemeny_constant(G: nx.Graph, *, weight: Attribute = None) -> float:
    """Compute Kemeny's constant with `graphwalks.kemeny_constant`."""
    _require_nodes(G)
    try:
        return gw.kemeny_constant(_convert_graph(G, weight))
    except gw.TooLargeError:
        raise
    except gw.InputError as error:
        raise nx.NetworkXError(str(error)) from error


@_adapt_to_networkx
def resistance_distance(
    G: nx.Graph,
    nodeA: Hashable = None,
    nodeB: Hashable = None,
    weight: Attribute = None,
    invert_weight: bool = True,
) -> float | PerNode | dict[Hashable, PerNode]:
    """Compute effective resistance between two nodes, from one node to all, or for all pairs."""
    _require_nodes(G)
    if not nx.is_connected(G):
        raise nx.NetworkXError("Graph G must be strongly connected.")
    for letter, node in (("A", nodeA), ("B", nodeB)):
        if node is not None and node not in G:
            raise nx.NetworkXError(f"Node {letter} is not in graph G.")
    chain = _convert_to_conductance_chain(G, weight, invert_weight)
    if nodeA is not None and nodeB is not None:
        return gw.effective_resistance(chain, nodeA, nodeB)
    if nodeA is not None or nodeB is not None:
        return electrical.compute_resistances_from(chain, nodeB if nodeA is None else nodeA)
    times = compute_all_hitting_times(chain) / len(G)
    return dict(zip(G, map(chain.labels.to_dict, times + times.T), strict=True))


@_adapt_to_networkx
def effective_graph_resistance(
    G: nx.Graph, weight: Attribute = None, invert_weight: bool = True
) -> float:
    """Compute the Kirchhoff index: the sum of effective resistances over all pairs."""
    _require_nodes(G)
    if not nx.is_connected(G):
        return math.inf
    return len(G) * gw.kemeny_constant(_convert_to_conductance_chain(G, weight, invert_weight))


@_adapt_to_networkx
def current_flow_closeness_centrality(
    G: nx.Graph, weight: Attribute = None, dtype: type = float, solver: str = "lu"
) -> PerNode:
    """Compute the reciprocal of each node's total effective resistance to the other nodes."""
    if len(G) <= 1:
        return dict.fromkeys(G, 1.0)
    _require_connected(G)
    times = gw.mean_hitting_times(_convert_to_conductance_chain(G, weight, False))
    mean = math.fsum(times.values()) / len(G)
    return {node: 1 / (time + mean) for node, time in times.items()}


@_adapt_to_networkx
def current_flow_betweenness_centrality(
    G: nx.Graph,
    normalized: bool = True,
    weight: Attribute = None,
    dtype: type = float,
    solver: str = "full",
) -> PerNode:
    """Compute current-flow betweenness with `graphwalks.random_walk_betweenness`."""
    _require_connected(G)
    return gw.random_walk_betweenness(_convert_graph(G, weight), normalized=normalized)


@_adapt_to_networkx
def edge_current_flow_betweenness_centrality(
    G: nx.Graph,
    normalized: bool = True,
    weight: Attribute = None,
    dtype: type = float,
    solver: str = "full",
) -> dict[Edge, float]:
    """Compute the current-flow betweenness of each edge, keyed as in ``G.edges()``."""
    _require_connected(G)
    sums = gw.random_walk_edge_betweenness(_convert_graph(G, weight), normalized=False)
    divisor = (len(G) - 1) * (len(G) - 2) if normalized else 2
    return {edge: sums.get(edge, 0.0) / divisor for edge in G.edges()}


@_adapt_to_networkx
def number_of_spanning_trees(
    G: nx.Graph, *, root: Hashable = None, weight: Attribute = None
) -> float:
    """Compute the total weight of spanning trees, or of arborescences from `root` if directed."""
    if not len(G):
        raise nx.NetworkXPointlessConcept("Graph G must contain at least one node.")
    if not G.is_directed():
        root = next(iter(G))
    elif root is None:
        raise nx.NetworkXError("Input `root` must be provided when G is directed")
    elif root not in G:
        raise nx.NetworkXError("The node root is not in the graph G.")
    return electrical.compute_arborescence_weight(_convert_graph(G, weight), root)


@_adapt_to_networkx
def random_spanning_tree(
    G: nx.Graph, weight: Attribute = None, *, multiplicative: bool = True, seed: Random
) -> nx.Graph:
    """Sample a spanning tree; as in networkx, it has no edge attributes."""
    if not multiplicative:
        raise NotImplementedError("trees are drawn only in proportion to the product of weights")
    if len(G) < 2:
        return nx.empty_graph(G.nodes)
    (tree,) = gw.random_spanning_trees(
        _convert_graph(G, weight), 1, rng=_draw_integer_seed(seed), progress=False
    )
    T = tree.to_networkx()
    for *_, data in T.edges(data=True):
        data.clear()
    return T


@_adapt_to_networkx
def generate_random_paths(
    G: nx.Graph,
    sample_size: int,
    path_length: int = 5,
    index_map: dict[Hashable, set[int]] | None = None,
    weight: Attribute = "weight",
    seed: np.random.RandomState | np.random.Generator | None = None,
    *,
    source: Hashable = None,
) -> Iterator[list[Hashable]]:
    """Generate random walks from `source`, or from uniformly random nodes, a batch at a time."""
    chain, rng = _convert_graph(G, weight), np.random.default_rng(seed and _draw_integer_seed(seed))

    # Each call of random_walks takes O(nodes) besides its steps.
    batch_size = max(_MIN_BATCH_STEPS, len(G)) // (max(path_length, 0) + 1) + 1

    def simulate_batches() -> Iterator[list[Hashable]]:
        for first_index in range(0, sample_size, batch_size):
            walk_count = min(batch_size, sample_size - first_index)
            starts = [source] * walk_count
            if source is None:
                starts = chain.labels.take(rng.integers(len(G), size=walk_count))
            yield from gw.random_walks(
                chain, starts, path_length, dead_ends="stop", rng=rng, progress=False
            ).tolist()

    def generate_paths() -> Iterator[list[Hashable]]:
        if source is not None and source not in G:
            raise nx.NodeNotFound(f"Initial node {source} not in G")
        for path_index, path in enumerate(simulate_batches()):
            if path[-1] is None:
                raise ValueError(
                    "a walk reached a node with no outgoing edge, whose probabilities contain NaN"
                )
            if index_map is not None:
                for node in path:
                    index_map.setdefault(node, set()).add(path_index)
            yield path

    return generate_paths()


def _convert_graph(G: nx.Graph, weight: Weight, continuous: bool = False) -> Snapshot:
    """Convert `G` as networkx does: ignore ``G.graph``, and treat a missing `weight` as 1."""
    is_attribute_name = not (weight is None or weight == "weight" or callable(weight))
    if is_attribute_name and not any(weight in data for *_, data in G.edges(data=True)):
        weight = None
    return Snapshot(*convert_graph_to_arcs(G, weight), G.is_directed(), continuous)


def _convert_to_conductance_chain(G: nx.Graph, weight: Attribute, invert: bool) -> Snapshot:
    """Use conductances as rates, so that commute time is resistance times the node count."""

    def compute_conductance(_u: Hashable, _v: Hashable, data: dict) -> float:
        parallel_edges = data.values() if G.is_multigraph() else [data]
        return sum(1 / edge[weight] for edge in parallel_edges)

    return _convert_graph(G, compute_conductance if invert and weight is not None else weight, True)


def _draw_integer_seed(seed: Random | np.random.RandomState | np.random.Generator) -> int:
    return int(seed.random() * 2**53)


def _require_nodes(G: nx.Graph) -> None:
    if not len(G):
        raise nx.NetworkXError("Graph G must contain at least one node.")


def _require_connected(G: nx.Graph) -> None:
    if not nx.is_connected(G):
        raise nx.NetworkXError("Graph not connected.")
