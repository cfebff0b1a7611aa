"""Undirected s–t connectivity by a random walk, in constant working memory.

References
----------
.. [1] Mitzenmacher and Upfal, *Probability and Computing* (2005), chapter 7.
"""

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np

from graphwalks.core.chain import ChainLike, get_snapshot, is_matrix
from graphwalks.core.errors import InputError, suggest_function
from graphwalks.core.formatting import format_value
from graphwalks.core.rng import Seed, draw_key, to_generator
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.validation import check_count, check_fraction
from graphwalks.walks.paths import simulate_path
from graphwalks.walks.step import get_step_table

type NeighborFunction = Callable[[Any], Iterable[Hashable]]

# Default step limits, some seconds each: for the compiled walk, and for a neighbor function.
MAX_STEPS, MAX_IMPLICIT_STEPS = 1_000_000_000, 5_000_000
# The block size doubles, so that a near target costs few steps and a distant one few calls.
_INITIAL_BLOCK_STEPS, _MAX_BLOCK_STEPS = 256, 1 << 15
_DIRECTED_GRAPH_MESSAGE = (
    "reachable needs an undirected graph: a walk on a directed one can be trapped in a closed "
    "class, or need exponential time, so failing to reach t would prove nothing"
)
_DIRECTED_GRAPH_REMEDY = suggest_function("hitting_probabilities", "use networkx.has_path or {}")


@dataclass(frozen=True)
class Reachability:
    """The result of `reachable`; true if the walk reached the target.

    Attributes
    ----------
    found
        Whether the walk reached the target. There are no false positives.
    steps
        The number of steps taken.
    miss_probability
        An upper bound on the probability that a walk of this length misses a reachable target. It
        is 0 if the result is certain, and 1 if no bound could be proven.
    """

    found: bool
    steps: int
    miss_probability: float

    def __bool__(self) -> bool:
        return self.found


def reachable(
    G: ChainLike | NeighborFunction,
    s: Hashable,
    t: Hashable,
    *,
    delta: float = 1e-6,
    rng: Seed = None,
    max_steps: int | None = None,
    nodes: int | None = None,
    max_degree: int | None = None,
) -> Reachability:
    """Test whether `t` is connected to `s` by a random walk, in constant working memory.

    Edge weights are ignored.

    Parameters
    ----------
    G
        An undirected graph, or a function that returns the neighbors of a node in one.
    s, t
        The source node and the target node.
    delta
        The maximum probability of a false negative, if `max_steps` allows. The result states the
        bound achieved.
    rng
        A seed or `numpy.random.Generator`.
    max_steps
        The step limit: by default a billion steps on a graph and five million on a function.
    nodes, max_degree
        For a function, upper bounds on the size of the graph. Without `nodes`, a negative result
        proves nothing and its miss probability is 1.

    Returns
    -------
    Reachability
        True if the walk reached `t`.

    Raises
    ------
    InputError
        If the graph is directed.

    Examples
    --------
    >>> bool(gw.reachable(nx.path_graph(10), 0, 9, rng=1))
    True
    >>> result = gw.reachable(lambda v: [(v + 2) % 8, (v - 2) % 8], 0, 3, nodes=8, rng=1)
    >>> bool(result), result.miss_probability <= 1e-6
    (False, True)
    """
    delta, generator = check_fraction("delta", delta), to_generator(rng)
    if callable(G):
        node_count = math.inf if nodes is None else min(check_count("nodes", nodes, 1), 1e100)
        degree = (
            node_count
            if max_degree is None
            else min(check_count("max_degree", max_degree, 1), node_count)
        )
        arc_count = node_count * degree
        step_limit = MAX_IMPLICIT_STEPS
        is_isolated = not _list_neighbors(G, s)
    else:
        if nodes is not None or max_degree is not None:
            raise InputError(
                "applies only to a neighbor function, not to a graph",
                argument="max_degree" if nodes is None else "nodes",
            )
        chain = _build_unweighted_chain(G)
        s, t = endpoints = chain.labels.get_index(s), chain.labels.get_index(t)
        node_count, arc_count, step_limit = len(chain), len(chain.weights.data), MAX_STEPS
        is_isolated = not chain.rates.get_degrees()[list(endpoints)].all()
    step_limit = step_limit if max_steps is None else check_count("max_steps", max_steps)
    if s == t or is_isolated:
        return Reachability(bool(s == t), 0, 0.0)
    max_hitting_time = arc_count * max(node_count - 1, 1)
    steps = min(step_limit, _compute_required_steps(max_hitting_time, delta))
    if callable(G):
        hitting_step = _search_implicit_graph(G, s, t, int(steps), degree, generator)
    else:
        hitting_step = _search_chain(chain, *endpoints, int(steps), generator)
    if hitting_step is not None:
        return Reachability(True, hitting_step, 0.0)
    return Reachability(False, int(steps), _bound_miss_probability(max_hitting_time, int(steps)))


def _compute_required_steps(max_hitting_time: float, delta: float) -> float:
    """Return the steps after which the miss probability is at most `delta`.

    By Markov's inequality, ``e * max_hitting_time`` steps miss with probability at most 1/e.
    """
    if max_hitting_time == math.inf:
        return math.inf
    return math.ceil(-math.log(delta)) * math.ceil(math.e * max_hitting_time)


def _bound_miss_probability(max_hitting_time: float, steps: int) -> float:
    """Bound the miss probability by Markov's inequality, with the best split of `steps`."""
    optimal_count = int(steps / (math.e * max_hitting_time))
    block_counts = [
        block_count
        for block_count in (optimal_count - 1, optimal_count, optimal_count + 1)
        if 1 <= block_count <= steps
    ]
    return min(
        [1.0]
        + [
            min(max_hitting_time / (steps // block_count), 1) ** block_count
            for block_count in block_counts
        ]
    )


def _build_unweighted_chain(G: ChainLike) -> Snapshot:
    chain = get_snapshot(G, None)
    if chain.directed and (not is_matrix(G) or chain.weights.find_asymmetric_pair()):
        graph = "G" if isinstance(G, nx.Graph) else "gw.Chain(G, weight=None).to_networkx()"
        remedy = f"to ignore directions pass {graph}.to_undirected()"
        raise InputError(_DIRECTED_GRAPH_MESSAGE, _DIRECTED_GRAPH_REMEDY, remedy)
    ones = chain.weights._replace(data=np.ones(len(chain.weights.data)))
    return Snapshot(chain.labels, ones, directed=False)


def _search_chain(
    chain: Snapshot, current: int, target: int, steps: int, generator: np.random.Generator
) -> int | None:
    table, step_count, block_steps = get_step_table(chain), 0, _INITIAL_BLOCK_STEPS
    while step_count < steps:
        path = simulate_path(
            table, current, min(block_steps, steps - step_count), draw_key(generator)
        )
        at_target = path == target
        if at_target.any():
            return step_count + int(at_target.argmax())
        current = path[-1]
        step_count = step_count + len(path) - 1
        block_steps = min(2 * block_steps, _MAX_BLOCK_STEPS)
    return None


def _search_implicit_graph(
    get_neighbors: NeighborFunction,
    current: Hashable,
    target: Hashable,
    steps: int,
    max_degree: float,
    generator: np.random.Generator,
) -> int | None:
    neighbors = _list_neighbors(get_neighbors, current)
    for step_count in range(0, steps, _INITIAL_BLOCK_STEPS):
        draws = generator.random(min(_INITIAL_BLOCK_STEPS, steps - step_count)).tolist()
        for step, draw in enumerate(draws, step_count + 1):
            if len(neighbors) > max_degree:
                raise InputError(
                    f"{format_value(current)} has {len(neighbors)} neighbors, "
                    "more than max_degree or nodes allows",
                    state=current,
                )
            previous, current = current, neighbors[int(draw * len(neighbors))]
            if current == target:
                return step
            neighbors = _list_neighbors(get_neighbors, current)
            if previous not in neighbors:
                raise InputError(
                    f"{format_value(current)} is a neighbor of {format_value(previous)} but not "
                    f"conversely, and {_DIRECTED_GRAPH_MESSAGE}",
                    _DIRECTED_GRAPH_REMEDY,
                    state=current,
                )
    return None


def _list_neighbors(get_neighbors: NeighborFunction, node: Hashable) -> list[Hashable]:
    neighbors = get_neighbors(node)
    if not isinstance(neighbors, Iterable):
        raise InputError(
            f"the neighbor function returned {format_value(neighbors)} for {format_value(node)}, "
            "not a list of nodes",
            state=node,
        )
    return list(dict.fromkeys(neighbors))
