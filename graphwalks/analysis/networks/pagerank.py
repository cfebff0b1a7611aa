"""PageRank, with a small relative error in every entry.

References
----------
.. [1] Konstantopoulos, *Markov Chains and Random Walks* (2009), section 25.
"""

from collections.abc import Hashable

import numpy as np
lazy import pandas as pd

from graphwalks.analysis.dataframes import make_table_axis
from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.errors import InputError, TooLargeError
from graphwalks.core.formatting import format_value
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import StateMapping, Targets, is_mapping
from graphwalks.core.validation import check_nonnegative, check_probability
from graphwalks.solvers.graph_traversal import order_breadth_first
from graphwalks.solvers.linear import Resolvent

MAX_RANK_ENTRIES = 25 * 10**7  # In one table: 2 GB.
# The maximum factorization cost, in multiplications per arc and seed, that beats iteration. A
# small-world graph needs few sweeps and is slow to order; a mesh needs hundreds of sweeps.
_SMALL_WORLD_COST_PER_ARC, _MESH_COST_PER_ARC = 30, 1500
_MIN_SEEDS_TO_FACTORIZE = 8  # With fewer, iteration finishes before the ordering would.


def pagerank(
    G: ChainLike,
    alpha: float = 0.85,
    *,
    personalization: StateMapping | None = None,
    dangling: StateMapping | None = None,
    weight: Weight = "weight",
) -> dict[Hashable, float]:
    """Compute PageRank with the damping factor `alpha`.

    The walk follows an edge with probability `alpha`. Otherwise, and always from a dangling node,
    it teleports to a random state. This is networkx's definition, with a relative error of at most
    1e-9 in every entry.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    alpha
        The probability of following an edge: at least 0 and below 1.
    personalization
        The teleport distribution as ``{state: weight}``, with 0 for omitted states; by default
        uniform.
    dangling
        The distribution, in the same form, that a dangling node follows with probability `alpha`;
        by default `personalization`.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    dict
        The stationary probability of each state.

    Examples
    --------
    >>> ranks = gw.pagerank(nx.DiGraph([("a", "b")]), alpha=0.5)
    >>> {state: round(rank, 9) for state, rank in ranks.items()}
    {'a': 0.4, 'b': 0.6}
    """
    chain = get_snapshot(G, weight)
    chain.require_discrete("pagerank")
    alpha = check_probability("alpha", alpha, one=False)
    teleport_vectors = [_parse_teleport_weights(chain, personalization, "personalization")]
    if dangling is not None:
        teleport_vectors.append(_parse_teleport_weights(chain, dangling, "dangling"))
    visits = _build_resolvent(chain, alpha, 1).solve(np.column_stack(teleport_vectors), True)
    ranks = visits / visits.sum(axis=0)
    if dangling is not None:
        # Mix the two solutions by the rates of restarts from teleports and from dangling nodes.
        dangling_mass = ranks[chain.weights.get_degrees() == 0, 0].sum()
        ranks[:, 0] = (1 - alpha) * ranks[:, 0] + alpha * dangling_mass * ranks[:, 1]
    return chain.labels.to_dict(ranks[:, 0] / ranks[:, 0].sum())


def personalized_pageranks(
    G: ChainLike, seeds: Targets, alpha: float = 0.85, *, weight: Weight = "weight"
) -> pd.DataFrame:
    """Compute, for each seed, the `pagerank` of the walk that always teleports to that seed.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    seeds
        A state, or a list or array of states.
    alpha
        The probability of following an edge: at least 0 and below 1.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    pandas.DataFrame
        One row per seed and one column per state.

    Raises
    ------
    TooLargeError
        If seeds times states exceeds 250 million.

    Examples
    --------
    >>> gw.personalized_pageranks(nx.path_graph("abc"), ["a", "b"], 0.5).round(3)
    state      a      b      c
    seed
    a      0.583  0.333  0.083
    b      0.167  0.667  0.167
    """

    chain = get_snapshot(G, weight)
    chain.require_discrete("personalized_pageranks")
    alpha = check_probability("alpha", alpha, one=False)
    seed_indices = chain.labels.get_indices(seeds)
    if len(seed_indices) * len(chain) > MAX_RANK_ENTRIES:
        raise TooLargeError(
            f"{len(seed_indices):,} seeds times {len(chain):,} states exceeds the limit of "
            f"{MAX_RANK_ENTRIES:,}",
            "pass fewer seeds at a time",
        )
    ranks = np.zeros((len(chain), len(seed_indices)))
    ranks[seed_indices, np.arange(len(seed_indices))] = 1
    if len(seed_indices):
        ranks = _build_resolvent(chain, alpha, len(seed_indices)).solve(ranks, True)
        ranks /= ranks.sum(axis=0)
    states = make_table_axis(chain.labels.labels, "state")
    return pd.DataFrame(ranks.T, states[seed_indices].rename("seed"), states, copy=False)


def _build_resolvent(chain: Snapshot, alpha: float, solve_count: int) -> Resolvent:
    """Build the system for the visits between teleports, to which the ranks are proportional."""
    teleport_probabilities = np.where(chain.weights.get_degrees() > 0, 1 - alpha, 1.0)
    damped_rates = chain.rates._replace(data=alpha * chain.rates.data)
    max_factorization_cost = 0
    if solve_count >= _MIN_SEEDS_TO_FACTORIZE:
        is_mesh = 10 * order_breadth_first(damped_rates, False)[1] < len(chain)
        max_factorization_cost = (
            (_MESH_COST_PER_ARC if is_mesh else _SMALL_WORLD_COST_PER_ARC)
            * solve_count
            * len(damped_rates.data)
        )
    return Resolvent(
        damped_rates.select(damped_rates.data > 0), teleport_probabilities, max_factorization_cost
    )


def _parse_teleport_weights(chain: Snapshot, weights: StateMapping | None, name: str) -> np.ndarray:
    if weights is None:
        return np.ones(len(chain))
    if not is_mapping(weights):
        raise InputError(f"must be {{state: weight}}, not {format_value(weights)}", argument=name)
    teleport_vector = chain.labels.to_vector(weights, name, check_nonnegative, missing=0)
    if not teleport_vector.any():
        raise InputError("must give some state a weight above 0", argument=name)
    return teleport_vector / teleport_vector.max()
