"""Expected visits and expected rewards, with an optional horizon and discount.

References
----------
.. [1] Konstantopoulos, *Markov Chains and Random Walks* (2009), section 6.
"""

import math
from collections.abc import Callable, Hashable, Iterable
from itertools import repeat
from typing import Any

import networkx as nx
import numpy as np

from graphwalks.analysis.classes import get_class_structure
from graphwalks.analysis.derived import get_transitions
from graphwalks.analysis.evolution import check_time
from graphwalks.analysis.hitting import find_states_reaching, require_representable
from graphwalks.analysis.starts import resolve_start
from graphwalks.core.budget import DEFAULT_BUDGET, Budget
from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.errors import InputError, TooLargeError, suggest_options
from graphwalks.core.formatting import format_value
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import Start, StateMapping, Targets
from graphwalks.core.validation import check_finite, check_nonnegative, to_float
from graphwalks.solvers.accumulation import Accumulator, add_discount_state
from graphwalks.solvers.csr_operations import add_self_loops
from graphwalks.solvers.evolution import StepCount
from graphwalks.solvers.graph_traversal import find_reachable_states
from graphwalks.solvers.linear import TransientSystem

type Reward = str | StateMapping | Callable[[Any], float] | np.ndarray | float
type IndexedRewards = tuple[np.ndarray, np.ndarray]
"""State indices, possibly repeated, and the reward rate for each."""

# Discount rates in use are below this, and discount factors in use are above it.
_MAX_MISTAKEN_RATE = 0.2


def expected_visits(
    G: ChainLike,
    start: Start,
    *,
    until: Targets = None,
    horizon: float | None = None,
    discount: float = 1,
    discount_rate: float | None = None,
    budget: float = DEFAULT_BUDGET,
    weight: Weight = "weight",
) -> dict[Hashable, float]:
    """Compute the expected number of visits to each state, including the start.

    In continuous time it is the occupation time. With no horizon or discount, it is ``inf`` on each
    reachable closed class that contains no state of `until`.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    start
        A state, or ``{state: probability}``.
    until
        A state or states at which the walk stops. Arrival is not counted, so the visits add up to
        the hitting time.
    horizon, discount, discount_rate, budget
        As for `expected_reward`.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    dict
        The expected visits, keyed by state.

    Examples
    --------
    >>> gw.expected_visits(nx.path_graph(3), 0, until=2)
    {0: 2.0, 1: 2.0, 2: 0.0}
    >>> gw.expected_visits(nx.path_graph(3), 0, horizon=4)
    {0: 1.5, 1: 2.0, 2: 0.5}
    """
    chain = get_snapshot(G, weight)
    start_distribution = resolve_start(chain, start)
    stop_mask = chain.labels.get_mask([] if until is None else until)
    time, discount, horizon_budget = _check_horizon_options(
        chain, horizon, _get_discount_factor(discount, discount_rate), budget
    )
    if time is not None:
        visits = _accumulate_to_horizon(
            chain, stop_mask, start_distribution, time, discount, horizon_budget, backward=False
        )
        return chain.labels.to_dict(visits)
    reachable_mask = find_reachable_states(chain.rates, start_distribution > 0, stop_mask)
    nonstopping_mask = find_nonstopping_states(chain, stop_mask) & (discount == 1)
    system = _build_discounted_system(
        chain, reachable_mask & ~stop_mask & ~nonstopping_mask, discount
    )
    visits = system.solve_transposed(np.append(start_distribution, 0))[: len(chain)]
    require_representable(visits, "a number of visits")
    return chain.labels.to_dict(np.where(reachable_mask & nonstopping_mask, np.inf, visits))


def expected_reward(
    G: ChainLike,
    target: Targets,
    reward: Reward,
    *,
    horizon: float | None = None,
    discount: float = 1,
    discount_rate: float | None = None,
    budget: float = DEFAULT_BUDGET,
    weight: Weight = "weight",
) -> dict[Hashable, float]:
    """Compute the expected total reward until the walk reaches `target` or `horizon`.

    A node's reward accrues for each step taken from it (in continuous time, per unit of time), and
    an edge's for each traversal. With no horizon or discount, the total is infinite if the walk can
    enter a closed class that has a nonzero reward and no target. With rewards of both signs, the
    error is at most 1e-9 of the gains plus the losses.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    target
        A state or a label, or a list, set or array of those; or None.
    reward
        The name of a node or edge attribute; a dict whose keys are nodes, labels or ``(u, v)``
        edges; a function of the node; a NumPy array in the nodes' order; or one number for every
        node. Omitted rewards are 0.
    horizon
        Only the steps 0 to ``horizon - 1`` count, or in continuous time the span up to `horizon`.
    discount
        A reward at time ``t`` is multiplied by ``discount**t``. A factor of 0.2 or less is
        rejected, because it is usually a rate passed by mistake.
    discount_rate
        An alternative to `discount`, which it sets to ``1 / (1 + discount_rate)``: 0.03 for 3% per
        step or unit of time.
    budget
        The maximum number of operations for a finite `horizon`, each about the cost of traversing
        one edge.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    dict
        The expected total, keyed by start.

    Raises
    ------
    InputError
        If both the gains and the losses are infinite, so that the expectation is undefined.
    BudgetError
        If the chain is large, and reaching `horizon` costs more than `budget`.

    Examples
    --------
    >>> G = nx.DiGraph([("a", "b", {"toll": 4}), ("a", "c"), ("b", "c", {"toll": -1})])
    >>> gw.expected_reward(G, "c", "toll")
    {'a': 1.5, 'b': -1.0, 'c': 0.0}
    >>> gw.expected_reward(G, None, {"c": 8}, horizon=3, discount=0.5)
    {'a': 4.0, 'b': 6.0, 'c': 14.0}
    """
    chain = get_snapshot(G, weight)
    stop_mask = (
        np.zeros(len(chain), np.bool_)
        if target is None
        else chain.labels.get_mask(target, "target")
    )
    gains, losses = compute_reward_rates(G, chain, reward, weight)
    time, discount, horizon_budget = _check_horizon_options(
        chain, horizon, _get_discount_factor(discount, discount_rate), budget
    )
    if time is not None:
        totals = _accumulate_to_horizon(
            chain, stop_mask, gains - losses, time, discount, horizon_budget, backward=True
        )
        return chain.labels.to_dict(totals)
    nonstopping_mask = find_nonstopping_states(chain, stop_mask) & (discount == 1)
    infinite_gain_mask, infinite_loss_mask = (
        find_states_reaching(chain, nonstopping_mask & (part > 0), stop_mask)
        for part in (gains, losses)
    )
    if (undefined_mask := infinite_gain_mask & infinite_loss_mask).any():
        state = chain.labels[undefined_mask.argmax()]
        raise InputError(
            f"from {format_value(state)} the walk can miss the target and accumulate infinite "
            "gains and losses",
            "add the reachable closed classes to target",
            suggest_options(horizon=...),
            suggest_options(discount=...),
            state=state,
        )
    system = _build_discounted_system(
        chain, ~(stop_mask | nonstopping_mask | infinite_gain_mask | infinite_loss_mask), discount
    )
    total_gains, total_losses = (
        require_representable(system.solve(np.append(b, 0))[: len(chain)], "a reward")
        for b in (gains, losses)
    )
    return chain.labels.to_dict(
        np.select(
            [infinite_gain_mask, infinite_loss_mask], [np.inf, -np.inf], total_gains - total_losses
        )
    )


def find_nonstopping_states(chain: Snapshot, stop_mask: np.ndarray) -> np.ndarray:
    """Return the mask of the states in closed classes that are disjoint from `stop_mask`."""
    structure = get_class_structure(chain)
    nonstopping_classes = structure.closed.copy()
    nonstopping_classes[structure.membership[stop_mask]] = False
    return nonstopping_classes[structure.membership]


def _check_horizon_options(
    chain: Snapshot, horizon: float | None, discount: float, budget: float
) -> tuple[StepCount | None, float, Budget]:
    """Validate and return the horizon, discount and budget.

    The horizon is None if it is infinite, or if ``discount**horizon`` underflows.
    """
    horizon_budget = Budget(
        budget, "the total over this horizon", suggest_options("shorten {}", horizon=...)
    )
    if horizon is None or (to_float(horizon) == math.inf and not isinstance(horizon, int)):
        return None, discount, horizon_budget
    if isinstance(horizon, int) and to_float(horizon) == math.inf:
        raise TooLargeError(
            "exceeds the range of floating point",
            suggest_options("for no time limit, pass {}", horizon=None),
            argument="horizon",
        )
    time = check_time("horizon", horizon, chain.continuous)
    return time if discount**time else None, discount, horizon_budget


def _get_discount_factor(discount: float, discount_rate: float | None) -> float:
    """Validate the two ways to specify a discount, and return the factor."""
    factor = to_float(discount)
    if discount_rate is not None:
        if factor != 1:
            raise InputError(
                "cannot be combined with discount_rate",
                suggest_options("leave out {}", discount=...),
                argument="discount",
            )
        return 1 / (1 + check_nonnegative("discount_rate", discount_rate))
    if not _MAX_MISTAKEN_RATE < factor <= 1:
        is_rate = 0 <= factor <= _MAX_MISTAKEN_RATE
        rate = factor if is_rate else 0.03
        remedies = [
            suggest_options(
                f"for a rate of {100 * rate:g}%, pass {{}}", discount=1, discount_rate=rate
            )
        ]
        if is_rate and factor:
            remedies.append(
                suggest_options("for this factor, {}", discount=1, discount_rate=1 / factor - 1)
            )
        raise InputError(
            f"must be a factor above {_MAX_MISTAKEN_RATE} and at most 1, "
            f"not {format_value(discount)}",
            *remedies,
            argument="discount",
        )
    return factor


def _build_discounted_system(
    chain: Snapshot, transient_mask: np.ndarray, discount: float
) -> TransientSystem:
    """Build the system on `transient_mask`; a discount appends one absorbing state."""
    if discount == 1:
        return TransientSystem(chain.rates, transient_mask)
    rates = add_discount_state(chain.rates, chain.continuous, discount)
    return TransientSystem(rates, np.append(transient_mask, False))


def _accumulate_to_horizon(
    chain: Snapshot,
    stop_mask: np.ndarray,
    vector: np.ndarray,
    time: StepCount,
    discount: float,
    budget: Budget,
    backward: bool,
) -> np.ndarray:
    """Sum `vector` until `time` or `stop_mask`: rewards if `backward`, else a distribution."""
    transitions = get_transitions(chain)
    if stop_mask.any():
        transitions = transitions.select(~stop_mask[transitions.get_row_indices()])
        if not chain.continuous:
            loops = np.where(stop_mask, 1, chain.matrix.diagonal())
            transitions = add_self_loops(
                transitions.select(transitions.get_row_indices() != transitions.indices), loops
            )
    accumulator = Accumulator(transitions, chain.continuous, budget, discount, backward)
    with np.errstate(over="ignore"):
        totals = accumulator.accumulate(np.where(stop_mask, 0, vector), time)
    return require_representable(np.where(stop_mask, 0, totals), "the total")


def compute_reward_rates(
    G: ChainLike, chain: Snapshot, reward: Reward, weight: Weight
) -> tuple[np.ndarray, np.ndarray]:
    """Return each state's positive and negative reward rates, separately to avoid cancellation."""
    reward_indices = np.arange(len(chain))
    if isinstance(reward, str):
        reward_indices, amounts = _read_attribute_rewards(G, chain, reward, weight)
    elif hasattr(reward, "items"):
        rewards = reward if isinstance(reward, dict) else dict(reward.items())
        reward_indices, amounts = _read_mapping_rewards(chain, rewards)
    elif callable(reward):
        amounts = _check_amounts(chain.labels, list(map(reward, chain.labels)))
    elif isinstance(reward, np.ndarray) and reward.shape == reward_indices.shape:
        amounts = _check_amounts(chain.labels, reward.tolist())
    elif np.isscalar(reward) or hasattr(reward, "as_integer_ratio"):
        amounts = np.full(len(chain), check_finite("reward", reward))
    else:
        raise InputError(
            "must be an attribute name, a dict keyed by nodes or (u, v) edges, a function of the "
            f"node, a number or an array of {len(chain):,}, not a {type(reward).__name__}",
            argument="reward",
        )
    gains, losses = (
        np.bincount(reward_indices, part.clip(0), len(chain)) for part in (amounts, -amounts)
    )
    return gains.astype(np.float64), losses.astype(np.float64)


def _read_attribute_rewards(
    G: ChainLike, chain: Snapshot, name: str, weight: Weight
) -> IndexedRewards:
    if not isinstance(G, nx.Graph):
        raise InputError(
            f"names the attribute {format_value(name)}, but only a graph has attributes",
            "pass a dict",
            argument="reward",
        )
    node_rewards = nx.get_node_attributes(G, name)
    edges = [edge for edge in G.edges(data=True) if name in edge[2]]
    if node_rewards and edges:
        raise InputError(f"both nodes and edges have {format_value(name)}", "pass reward as a dict")
    if node_rewards:
        return _read_mapping_rewards(chain, node_rewards)
    if not edges:
        raise InputError(f"no node or edge has the attribute {format_value(name)}")
    if not G.is_directed():
        edges += [(v, u, data) for u, v, data in edges if u != v]
    tails = chain.labels.get_indices([edge[0] for edge in edges])
    amounts = _check_amounts((edge[:2] for edge in edges), [edge[2][name] for edge in edges])
    if callable(weight):
        if G.is_multigraph():
            cause = "is a function, so the weight of each parallel edge is unknown"
            raise InputError(cause, "key the rewards by (u, v)", argument="weight")
        weights = chain.weights.tocsr()[
            tails, chain.labels.get_indices([edge[1] for edge in edges])
        ]
    else:
        weights = np.array([1.0 if weight is None else float(e[2].get(weight, 1)) for e in edges])
    return tails, amounts * _compute_edge_frequencies(chain, tails, weights)


def _read_mapping_rewards(chain: Snapshot, rewards: dict[Hashable, Any]) -> IndexedRewards:
    labels = chain.labels
    keys = list(rewards)
    amounts = _check_amounts(keys, list(rewards.values()))
    if len(keys) == len(chain) and keys == list(labels):
        return np.arange(len(keys)), amounts
    reward_indices = np.fromiter(
        map(labels.index_by_label.get, keys, repeat(-1)), np.int64, len(keys)
    )
    edges: dict[tuple[int, int], float] = {}
    label_rewards = np.zeros(len(chain))
    for entry in np.flatnonzero(reward_indices < 0).tolist():
        key = keys[entry]
        if isinstance(key, tuple) and len(key) == 2 and key not in labels.groups:
            edges[labels.get_index(key[0]), labels.get_index(key[1])] = amounts[entry]
        else:
            label_rewards += labels.get_mask([key]) * amounts[entry]
    members = np.flatnonzero(label_rewards)
    amounts = np.append(amounts[reward_indices >= 0], label_rewards[members])
    reward_indices = np.append(reward_indices[reward_indices >= 0], members)
    if not edges:
        return reward_indices, amounts
    if not chain.directed:
        edges |= {(v, u): amount for (u, v), amount in edges.items() if (v, u) not in edges}
    tails, heads = np.array(list(edges)).T
    weights = chain.weights.tocsr()[tails, heads]
    if not weights.all():
        u, v = labels[tails[weights.argmin()]], labels[heads[weights.argmin()]]
        raise InputError(
            f"names {format_value((u, v))}, which is not an edge of positive weight",
            argument="reward",
        )
    edge_rewards = np.array(list(edges.values())) * _compute_edge_frequencies(chain, tails, weights)
    return np.concatenate([reward_indices, tails]), np.concatenate([amounts, edge_rewards])


def _compute_edge_frequencies(
    chain: Snapshot, tails: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the traversals of edges with these `weights`, per step or unit time at `tails`."""
    if chain.continuous:
        return weights
    # Dividing by the largest weight first keeps the row sums from overflowing.
    row_maxima = chain.weights.reduce_rows(np.maximum)[tails]
    relative_weights = np.divide(weights, row_maxima, out=np.zeros(len(tails)), where=weights > 0)
    return relative_weights * chain.steps.reduce_rows(np.maximum)[tails]


def _check_amounts(keys: Iterable[Hashable], values: list[Any]) -> np.ndarray:
    if (amounts := _try_parse_amounts(values)) is not None:
        return amounts
    key, value = next(
        p for p in zip(keys, values, strict=True) if _try_parse_amounts([p[1]]) is None
    )
    cause = f"for {format_value(key)} must be a finite number, not {format_value(value)}"
    raise InputError(cause, argument="reward")


def _try_parse_amounts(values: list[Any]) -> np.ndarray | None:
    """Convert numbers or numeric strings to an array; return None unless all are finite."""
    try:
        amounts = np.fromiter(values, np.float64, len(values))
    except TypeError, ValueError, OverflowError:
        return None
    return amounts if np.isfinite(amounts).all() else None
