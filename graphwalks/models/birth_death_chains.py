"""Birth-death chains and their standard special cases."""

from collections.abc import Hashable, Iterable
from decimal import Decimal
from typing import Any

import networkx as nx
import numpy as np

from graphwalks.core.errors import (
    InputError,
    ReducibleChainError,
    suggest_function,
    suggest_options,
)
from graphwalks.core.states import Start, States
from graphwalks.core.validation import check_positive, check_probability, check_size
from graphwalks.models.common import (
    MAX_EDGES,
    build_birth_death_graph,
    check_edge_count,
    solve_detailed_balance,
    use_extended_precision,
)

# Rounding error allowed in a sum of probabilities that is 1 in exact arithmetic.
_ROW_SUM_ATOL = 4 * np.finfo(float).eps


def birth_death(
    up: Iterable[float], down: Iterable[float], *, continuous: bool = False
) -> nx.DiGraph:
    """Build the birth-death chain on 0..n; the remaining probability goes to self-loops.

    Parameters
    ----------
    up, down
        n probabilities each: ``up[i]`` is from i to i + 1, and ``down[i]`` from i + 1 back to i.
    continuous
        If True, `up` and `down` are rates.

    Returns
    -------
    networkx.DiGraph
        The chain, with probabilities or rates as ``weight``.

    Examples
    --------
    >>> dict(gw.models.birth_death([0.5, 0.25], [0.25, 1])[1])
    {0: {'weight': 0.25}, 1: {'weight': 0.5}, 2: {'weight': 0.25}}
    """
    up_weights, down_weights = _check_up_and_down(up, down)
    states = range(len(up_weights) + 1)
    check_edge_count(3 * len(up_weights), f"up, with {len(up_weights):,} entries,")
    if continuous:
        G = build_birth_death_graph(states, up_weights, down_weights, np.zeros(len(states)))
        G.graph["continuous"] = True
        return G
    loop_weights = 1 - np.r_[up_weights, 0] - np.r_[0, down_weights]
    if loop_weights.min() < -_ROW_SUM_ATOL:
        raise InputError(
            f"up and down out of state {loop_weights.argmin()} sum to "
            f"{1 - loop_weights.min():.16g}, more than 1",
            suggest_options("for rates, pass {}", continuous=True),
            state=int(loop_weights.argmin()),
        )
    # 1 - 0.7 - 0.3 rounds to a nonzero value, and a self-loop of 1e-17 would change the period.
    return build_birth_death_graph(
        states, up_weights, down_weights, np.where(loop_weights > _ROW_SUM_ATOL, loop_weights, 0)
    )


def birth_death_stationary(up: Iterable[float], down: Iterable[float]) -> dict[int, float]:
    """Compute the stationary distribution of `birth_death` by detailed balance.

    Parameters
    ----------
    up, down
        Positive probabilities or rates, as for `birth_death`.

    Returns
    -------
    dict
        Stationary probability, keyed by state.

    Examples
    --------
    >>> gw.models.birth_death_stationary([1, 1], [2, 0.5])
    {0: 0.4, 1: 0.2, 2: 0.4}
    """
    up_weights, down_weights = _check_up_and_down(up, down)
    for name, values in (("up", up_weights), ("down", down_weights)):
        if not values.all():
            raise ReducibleChainError(
                f"{name}[{values.argmin()}] is 0, so the chain is reducible",
                suggest_function("stationary_distributions", "use {} on the graph"),
            )
    return dict(enumerate(solve_detailed_balance(up_weights, down_weights).tolist()))


def birth_death_class(up: float, down: float) -> str:
    """Classify the birth-death chain on 0, 1, 2, ... as recurrent or transient.

    Parameters
    ----------
    up, down
        The constant probability or rate of an increment, and of a decrement.

    Returns
    -------
    str
        ``"positive recurrent"``, with ``π_i = (1 − ρ) ρ^i`` for ``ρ = up / down``;
        ``"null recurrent"`` at ρ = 1; or ``"transient"``.

    Examples
    --------
    >>> gw.models.birth_death_class(0.25, 0.25)
    'null recurrent'
    """
    up, down = check_positive("up", up), check_positive("down", down)
    return "positive recurrent" if up < down else "null recurrent" if up == down else "transient"


def discrete_queue(arrival: float, service: float, capacity: int) -> nx.DiGraph:
    """Build the queue-length chain with at most one arrival or departure per step.

    Parameters
    ----------
    arrival, service
        Probability per step of an arrival, and of a departure. Their sum is at most 1.
    capacity
        Maximum queue length.

    Returns
    -------
    networkx.DiGraph
        The chain on 0..`capacity`.

    Examples
    --------
    >>> dict(gw.models.discrete_queue(0.25, 0.5, 3)[3])
    {2: {'weight': 0.5}, 3: {'weight': 0.5}}
    """
    return birth_death(*_build_queue_probabilities(arrival, service, capacity))


def discrete_queue_stationary(arrival: float, service: float, capacity: int) -> dict[int, float]:
    """Compute the stationary distribution of `discrete_queue`.

    Parameters
    ----------
    arrival, service, capacity
        As for `discrete_queue`.

    Returns
    -------
    dict
        Probability of each queue length i, proportional to ``(arrival / service)^i``.

    Examples
    --------
    >>> gw.models.discrete_queue_stationary(0.125, 0.5, 1)
    {0: 0.8, 1: 0.2}
    """
    return birth_death_stationary(*_build_queue_probabilities(arrival, service, capacity))


def ehrenfest(balls: int, *, lazy: bool = False) -> nx.DiGraph:
    """Build the Ehrenfest chain: at each step a uniformly chosen ball changes urn.

    The stationary distribution is Binomial(`balls`, 1/2). The period is 2 unless `lazy` is True.

    Parameters
    ----------
    balls
        Total number of balls in the two urns.
    lazy
        If True, the ball changes urn with probability 1/2, which gives the Hamming weight of the
        state of `lazy_hypercube`.

    Returns
    -------
    networkx.DiGraph
        The chain on the number of balls in the first urn.

    Examples
    --------
    >>> dict(gw.models.ehrenfest(4)[1])
    {0: {'weight': 0.25}, 2: {'weight': 0.75}}
    """
    balls = check_size("balls", balls, 1, MAX_EDGES // 3)
    down = np.arange(1, balls + 1) / (2 * balls if lazy else balls)
    return build_birth_death_graph(
        range(balls + 1), down[::-1], down, np.full(balls + 1, 0.5 if lazy else 0)
    )


def null_recurrent_chain(size: int) -> nx.DiGraph:
    """Build a finite truncation of a null recurrent chain.

    From i it goes to i + 1 with probability i / (i + 1), and otherwise to 1; from `size`, always
    to 1. So the first return is at t < `size` with probability 1 / (t (t + 1)), as in the
    unbounded chain, and the mean return time, 1 + 1/2 + ... + 1/`size`, grows without bound.

    Parameters
    ----------
    size
        Number of states.

    Returns
    -------
    networkx.DiGraph
        The chain on 1..`size`.

    Examples
    --------
    >>> dict(gw.models.null_recurrent_chain(10)[3])
    {4: {'weight': 0.75}, 1: {'weight': 0.25}}
    """
    size = check_size("size", size, 1, MAX_EDGES // 2)
    G = nx.DiGraph(truncated=True)
    G.add_weighted_edges_from((i, i + 1, i / (i + 1)) for i in range(1, size))
    G.add_weighted_edges_from((i, 1, 1 / (i + 1)) for i in range(1, size))
    G.add_edge(size, 1, weight=1.0)
    return G


def two_state(p: float, q: float, states: Iterable[Hashable] = (0, 1)) -> nx.DiGraph:
    """Build the two-state chain.

    Parameters
    ----------
    p, q
        Probability of leaving the first state, and of leaving the second.
    states
        Labels of the two states.

    Returns
    -------
    networkx.DiGraph
        The chain, with probabilities as ``weight``.

    Examples
    --------
    >>> dict(gw.models.two_state(0.25, 0.5, ["sun", "rain"])["sun"])
    {'sun': {'weight': 0.75}, 'rain': {'weight': 0.25}}
    """
    p, q = check_probability("p", p), check_probability("q", q)
    G = build_birth_death_graph(range(2), np.array([p]), np.array([q]), np.array([1 - p, 1 - q]))
    return nx.relabel_nodes(G, dict(enumerate(_check_two_states(states))))


def two_state_distribution(
    p: float,
    q: float,
    states: Iterable[Hashable] = (0, 1),
    *,
    t: int | None = None,
    start: Start = None,
) -> dict[Hashable, float]:
    """Compute the distribution of `two_state` after `t` steps.

    Parameters
    ----------
    p, q, states
        As for `two_state`.
    t
        Number of steps. None gives the stationary distribution ``(q, p) / (p + q)``.
    start
        A state or ``{state: probability}``; by default the first state.

    Returns
    -------
    dict
        Probability, keyed by state.

    Examples
    --------
    >>> gw.models.two_state_distribution(0.25, 0.5, t=2)
    {0: 0.6875, 1: 0.3125}
    """
    p, q, labels = check_probability("p", p), check_probability("q", q), _check_two_states(states)
    start_distribution = labels.to_distribution(labels[0] if start is None else start)
    t = None if t is None else check_size("t", t)
    if p + q == 0 and t is None:
        raise ReducibleChainError("with p = q = 0, every distribution is stationary")
    if p + q == 0 or t == 0:
        return labels.to_dict(start_distribution)
    with use_extended_precision() as context:
        context.prec = 1200  # Enough digits to represent 1 - p - q exactly for any float.
        total = Decimal(p) + Decimal(q)
        decay = Decimal(0) if t is None else (1 - total) ** t
        return {
            state: float(Decimal(inflow) / total * (1 - decay) + Decimal(initial) * decay)
            for state, inflow, initial in zip(labels, (q, p), start_distribution, strict=True)
        }


def _check_two_states(states: Iterable[Hashable]) -> States:
    labels = States(states)
    if len(labels) != 2:
        raise InputError(f"must be two names, not {len(labels)}", argument="states")
    return labels


def _check_up_and_down(up: Iterable[float], down: Iterable[float]) -> tuple[np.ndarray, np.ndarray]:
    up_weights, down_weights = _check_weights("up", up), _check_weights("down", down)
    if len(up_weights) != len(down_weights):
        raise InputError(
            f"has {len(up_weights)} entries and down {len(down_weights)}",
            "each needs one per pair of adjacent states, up[i] from i to i + 1 and down[i] back",
            argument="up",
        )
    return up_weights, down_weights


def _check_weights(name: str, values: Any) -> np.ndarray:
    try:
        array = np.array(values if isinstance(values, np.ndarray) else list(values), np.float64)
    except TypeError, ValueError, OverflowError:
        array = np.zeros(())
    if array.ndim != 1 or isinstance(values, str | dict | set):
        raise InputError(
            "must be a list of numbers, one per pair of adjacent states", argument=name
        )
    for index in np.flatnonzero(~((array >= 0) & (array < np.inf)))[:1]:
        check_positive(f"{name}[{index}]", float(array[index]), zero=True)
    return array


def _build_queue_probabilities(
    arrival: float, service: float, capacity: int
) -> tuple[np.ndarray, np.ndarray]:
    arrival = check_probability("arrival", arrival, zero=False)
    service = check_probability("service", service, zero=False)
    if arrival + service > 1 + _ROW_SUM_ATOL:
        raise InputError(f"arrival + service must be at most 1, not {arrival + service:.16g}")
    capacity = check_size("capacity", capacity, 1, MAX_EDGES // 3)
    return np.full(capacity, arrival), np.full(capacity, service)
