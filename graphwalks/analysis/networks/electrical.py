"""An undirected graph as a network of conductances.

References
----------
.. [1] Newman, "A measure of betweenness centrality based on random walks", Social Networks 27
   (2005).
"""

from collections.abc import Hashable

import numpy as np

from graphwalks.analysis.classes import get_class_structure, require_irreducible
from graphwalks.analysis.commute import get_conductances, override_too_large_remedy
from graphwalks.analysis.hitting import require_representable
from graphwalks.analysis.networks.edges import Edge, pad_self_loops, to_edge_dict
from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import ConvergenceError, suggest_function
from graphwalks.core.snapshot import Snapshot
from graphwalks.solvers.graph_traversal import find_reachable_states
from graphwalks.solvers.linear import (
    MAX_WORK,
    EliminationPlanner,
    TransientSystem,
    build_grounded_elimination,
)
from graphwalks.solvers.network.currents import sum_pair_currents

_MIN_WEIGHT_RATIO = 1e-250  # Relative to the maximum; it keeps every exit time below 1e290 steps.


def edge_resistances(G: ChainLike, *, weight: Weight = "weight") -> dict[Edge, float]:
    """Compute the effective resistance across each edge, with the weights as conductances.

    Multiplied by the edge's weight, it is the probability that a random spanning tree contains the
    edge: 1 for a bridge, and near 0 if there are many alternative paths. The cost is about that of
    `kemeny_constant`.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    dict
        The resistance, keyed by ``(u, v)``.

    Raises
    ------
    InputError
        If some edge has a different weight in each direction.
    TooLargeError
        If the graph is too well connected to factorize; see `estimate_edge_resistances`.

    Examples
    --------
    >>> {e: round(r, 3) for e, r in gw.edge_resistances(nx.lollipop_graph(3, 1)).items()}
    {(0, 1): 0.667, (0, 2): 0.667, (1, 2): 0.667, (2, 3): 1.0}
    """
    chain = get_snapshot(G, weight)
    return to_edge_dict(chain, pad_self_loops(chain, get_arc_resistances(chain)))


def random_walk_betweenness(
    G: ChainLike, *, normalized: bool = True, weight: Weight = "weight"
) -> dict[Hashable, float]:
    """Compute the net flow through each node of random walks between pairs of other nodes.

    This is networkx's current-flow betweenness, with the weights as conductances. The time is
    proportional to edges times nodes.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    normalized
        Return the mean over the pairs of other nodes instead of the sum.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    dict
        The betweenness, keyed by node.

    Raises
    ------
    InputError
        If the graph is not connected, or some edge has a different weight in each direction.
    TooLargeError
        If it is too large; see `estimate_random_walk_betweenness`.

    Examples
    --------
    >>> {node: round(b, 3) for node, b in gw.random_walk_betweenness(nx.path_graph(4)).items()}
    {0: 0.0, 1: 0.667, 2: 0.667, 3: 0.0}
    """
    chain = get_snapshot(G, weight)
    conductances = get_connected_conductances(chain, "random_walk_betweenness")
    with override_too_large_remedy(suggest_function("estimate_random_walk_betweenness")):
        # The incident edges count the current twice: entering and leaving.
        throughput = (
            conductances._replace(data=sum_pair_currents(conductances, True)).sum_rows() / 2
        )
    return chain.labels.to_dict(throughput / (count_other_pairs(len(chain)) if normalized else 1))


def random_walk_edge_betweenness(
    G: ChainLike, *, normalized: bool = True, weight: Weight = "weight"
) -> dict[Edge, float]:
    """Compute the net flow across each edge of random walks between all pairs of nodes.

    It is `random_walk_betweenness` for edges. networkx returns half this sum, and normalizes by
    dividing the sum by ``(n - 1) * (n - 2)``.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    normalized
        Return the mean over the pairs instead of the sum.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    dict
        The betweenness, keyed by ``(u, v)``.

    Examples
    --------
    >>> {e: round(b, 3) for e, b in gw.random_walk_edge_betweenness(nx.path_graph(4)).items()}
    {(0, 1): 0.5, (1, 2): 0.667, (2, 3): 0.5}
    """
    chain = get_snapshot(G, weight)
    conductances = get_connected_conductances(chain, "random_walk_edge_betweenness")
    with override_too_large_remedy("rank the edges by an estimate of their resistance"):
        current_sums = pad_self_loops(chain, sum_pair_currents(conductances, False))
    return to_edge_dict(
        chain, current_sums / (count_other_pairs(len(chain) + 1) if normalized else 1)
    )


def get_resistance_planner(chain: Snapshot) -> EliminationPlanner:
    """Return the cached planner for the factorization in `get_arc_resistances`."""

    def build_planner() -> EliminationPlanner:
        conductances = normalize_conductances(chain)[0]
        isolated = (conductances.get_degrees() == 0).astype(np.float64)
        return EliminationPlanner(conductances, isolated, get_class_structure(chain).membership)

    return chain.get_cached("resistance planner", build_planner)


def get_arc_resistances(chain: Snapshot) -> np.ndarray:
    """Return the effective resistance of each arc but the self-loops, as a cached array."""

    def compute_resistances() -> np.ndarray:
        with (
            override_too_large_remedy(suggest_function("estimate_edge_resistances")),
            np.errstate(over="ignore"),
        ):
            elimination = get_resistance_planner(chain).require_elimination(MAX_WORK)
            resistances = elimination.compute_resistances() / normalize_conductances(chain)[1]
        return require_representable(resistances, "a resistance")

    return chain.get_cached("arc resistances", compute_resistances)


def compute_resistances_from(chain: Snapshot, node: Hashable) -> dict[Hashable, float]:
    """Return the effective resistance between `node` and every node."""
    require_irreducible(chain, "resistance")
    voltages = TransientSystem(
        get_conductances(chain), ~chain.labels.get_mask([node])
    ).compute_inverse_diagonal()
    return chain.labels.to_dict(require_representable(voltages, "a resistance"))


def compute_arborescence_weight(chain: Snapshot, root: Hashable) -> float:
    """Return the total weight of the spanning arborescences rooted at `root`."""
    arcs = chain.weights.select(chain.weights.get_row_indices() != chain.weights.indices)
    if not find_reachable_states(arcs, chain.labels.get_mask([root])).all():
        return 0.0
    return build_grounded_elimination(
        arcs.transpose(), chain.labels.get_index(root)
    ).compute_determinant()


def normalize_conductances(chain: Snapshot) -> tuple[Arcs, float]:
    """Return the conductances divided by their maximum, and that maximum."""
    conductances = get_conductances(chain)
    max_weight = float(conductances.data.max(initial=0)) or 1.0
    conductances = conductances._replace(data=conductances.data / max_weight)
    if conductances.data.min(initial=1) < _MIN_WEIGHT_RATIO:
        raise ConvergenceError(
            f"the weights differ by a factor of over {1 / _MIN_WEIGHT_RATIO:.0e}",
            "remove the edges of smallest weight",
        )
    return conductances, max_weight


def get_connected_conductances(chain: Snapshot, function_name: str) -> Arcs:
    """Return the normalized conductances, raising an error unless the graph is connected."""
    conductances = normalize_conductances(chain)[0]
    require_irreducible(chain, function_name)
    return conductances


def count_other_pairs(node_count: int) -> float:
    """Return the number of pairs among ``node_count - 1`` nodes, or 1 if there are none."""
    return max((node_count - 1) * (node_count - 2) / 2, 1)
