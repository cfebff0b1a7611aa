"""Exact mixing times and total variation distances from stationarity.

References
----------
.. [1] Levin and Peres, *Markov Chains and Mixing Times* (2017), chapter 4.
"""

import math
from collections.abc import Iterable

import numpy as np

from graphwalks.analysis.classes import get_class_structure, require_irreducible
from graphwalks.analysis.derived import get_transitions
from graphwalks.analysis.evolution import MAX_TIME_POINTS, check_times
from graphwalks.analysis.starts import resolve_start
from graphwalks.analysis.stationary import get_stationary_vector, has_detailed_balance
from graphwalks.core.budget import DEFAULT_BUDGET, Budget
from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.errors import (
    InputError,
    PeriodicChainError,
    TooLargeError,
    suggest_function,
    suggest_options,
)
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import Start
from graphwalks.core.validation import check_count, check_fraction
from graphwalks.solvers.evolution import CenteredPropagator, compute_total_variation
from graphwalks.solvers.graph_traversal import compute_hop_distances
from graphwalks.solvers.tolerances import UNDERFLOW_THRESHOLD

_MIN_EPSILON = 1e-290  # Smaller distances lose relative accuracy to underflow.
_MAX_UNCHECKED_STATES = 1000  # Squaring takes seconds at this size, so no cost estimate is needed.
_MAX_PREDICTED_STEPS = 2**16  # Later steps may cost nothing, once every distance has underflowed.


def mixing_time(
    G: ChainLike,
    epsilon: float = 0.25,
    *,
    start: Start | None = None,
    budget: float = DEFAULT_BUDGET,
    weight: Weight = "weight",
) -> float:
    """Compute the first time at which the total variation from stationarity is at most `epsilon`.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    epsilon
        The distance threshold, strictly between 0 and 1.
    start
        A state, or ``{state: probability}``, on a chain of any size. By default the worst-case
        start, which is practical up to several thousand states.
    budget
        The maximum number of operations, each about the cost of traversing one edge.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    int or float
        A number of steps, or in continuous time a time.

    Raises
    ------
    PeriodicChainError, ReducibleChainError
        If the chain is not ergodic.
    BudgetError
        If the cost exceeds `budget`; `mixing_time_bounds` may still succeed.

    Examples
    --------
    >>> gw.mixing_time(gw.lazy(nx.grid_2d_graph(10, 10)))
    83
    """
    chain = get_snapshot(G, weight)
    epsilon = check_epsilon(epsilon)
    start_distribution = None if start is None else resolve_start(chain, start)
    remedies = [suggest_options(start=...)] if start is None else []
    remedies.append(suggest_function("mixing_time_bounds"))
    propagator = _make_centered_propagator(
        chain,
        "mixing_time",
        Budget(budget, "the mixing time", *remedies),
        start_distribution,
        epsilon,
    )
    if start_distribution is None:
        step_count = propagator.find_worst_mixing_time(epsilon)
    else:
        if len(chain) > _MAX_UNCHECKED_STATES and not chain.continuous:
            propagator.budget.require(
                propagator.estimate_cost(
                    compute_distance_bound(chain, start_distribution > 0, epsilon)
                )
            )
        step_count = propagator.find_mixing_time(
            propagator.center_distribution(start_distribution), epsilon
        )
    return step_count / propagator.rate if chain.continuous else step_count


def distance_to_stationarity(
    G: ChainLike,
    steps: int | Iterable[float],
    *,
    start: Start | None = None,
    budget: float = DEFAULT_BUDGET,
    weight: Weight = "weight",
) -> np.ndarray:
    """Compute the total variation distance from the stationary distribution over time.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    steps
        An integer, for the times ``0, 1, ..., steps``; or the times themselves in any order, which
        may be fractional in continuous time.
    start
        A state, or ``{state: probability}``. By default the worst start at each time.
    budget
        The maximum number of operations, each about the cost of traversing one edge.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    numpy.ndarray
        The distance at each time.

    Raises
    ------
    PeriodicChainError, ReducibleChainError
        If the chain is not ergodic.
    BudgetError
        If the cost exceeds `budget`.

    Examples
    --------
    >>> G = gw.from_matrix([[0.75, 0.25], [0.25, 0.75]])
    >>> gw.distance_to_stationarity(G, 3).tolist()
    [0.5, 0.25, 0.125, 0.0625]
    >>> float(f"{gw.distance_to_stationarity(G, [100])[0]:.6g}")
    3.9443e-31
    """
    chain = get_snapshot(G, weight)
    times = _parse_times(steps, chain.continuous)
    start_distribution = None if start is None else resolve_start(chain, start)
    remedies = [suggest_options(start=...)] if start is None else []
    operation_budget = Budget(budget, "this curve", *remedies, "pass fewer times")
    propagator = _make_centered_propagator(
        chain, "distance_to_stationarity", operation_budget, start_distribution
    )
    operation_budget.require(
        len(set(times))
        * propagator.estimate_cost(1, len(chain) if start_distribution is None else 1)
    )
    if start_distribution is None:
        max_step_count = propagator.to_step_count(max(times, default=0))
        operation_budget.require(
            propagator.estimate_cost(min(max_step_count, _MAX_PREDICTED_STEPS), len(chain))
        )
    distances = np.zeros(len(times))
    blocks = (
        propagator.center_point_masses()
        if start_distribution is None
        else [propagator.center_distribution(start_distribution)]
    )
    for block in blocks:
        for index, deviations in propagator.evaluate_at_times(block, times):
            distances[index] = max(distances[index], compute_total_variation(deviations).max())
    return np.minimum(distances, 1)


def require_ergodic(chain: Snapshot, function_name: str) -> None:
    """Raise `ReducibleChainError` or `PeriodicChainError` unless `chain` is ergodic."""
    require_irreducible(chain, function_name)
    period = int(get_class_structure(chain).periods[0])
    if period > 1:
        raise PeriodicChainError(
            f"needs an aperiodic chain, but this one has period {period}, so its distribution "
            "does not converge",
            suggest_function("lazy", "use {}, which keeps the stationary distribution"),
            argument=function_name,
        )


def check_epsilon(epsilon: float) -> float:
    """Validate a total variation threshold in ``[_MIN_EPSILON, 1)``."""
    epsilon = check_fraction("epsilon", epsilon)
    if epsilon < _MIN_EPSILON:
        raise InputError(f"must be at least {_MIN_EPSILON}, not {epsilon}", argument="epsilon")
    return epsilon


def compute_distance_bound(chain: Snapshot, source_mask: np.ndarray, epsilon: float) -> float:
    """Return a lower bound on the mixing time from `source_mask`, based on graph distance.

    The walk needs d steps to reach the stationary mass at distance d, and nearly ``d ** 2`` if the
    chain is reversible (the Carne-Varopoulos bound).
    """
    pi = get_stationary_vector(chain)
    mass_by_distance = np.bincount(compute_hop_distances(chain.rates, source_mask), pi)
    tail_masses = mass_by_distance[::-1].cumsum()[::-1]
    tail_masses = tail_masses[tail_masses > epsilon * (1 + 1e-6)]
    steps = max(len(tail_masses) - 1, 0)
    min_source_mass = float(pi[source_mask].min())
    if steps and min_source_mass > UNDERFLOW_THRESHOLD and has_detailed_balance(chain):
        logarithms = (
            np.log(2 / (tail_masses - epsilon))
            + (np.log(tail_masses) - math.log(min_source_mass)) / 2
        )
        return max(steps, float((np.arange(len(tail_masses)) ** 2.0 / (2 * logarithms)).max()))
    return steps


def _make_centered_propagator(
    chain: Snapshot,
    function_name: str,
    budget: Budget,
    start_distribution: np.ndarray | None,
    floor: float = 0,
) -> CenteredPropagator:
    require_ergodic(chain, function_name)
    # Check the budget before solving for the stationary distribution.
    if start_distribution is None:
        budget.require(len(chain) * min(len(chain.weights.data) / 2, len(chain) ** 2 / 25))
    return CenteredPropagator(
        get_transitions(chain), chain.continuous, get_stationary_vector(chain), budget, floor
    )


def _parse_times(steps: int | Iterable[float], continuous: bool) -> list[float]:
    is_scalar = isinstance(steps, str) or getattr(steps, "ndim", None) == 0
    if isinstance(steps, Iterable) and not is_scalar:
        return check_times("each time", steps, continuous)
    final_step = check_count("steps (or pass a list of times)", steps)
    if final_step >= MAX_TIME_POINTS:
        raise TooLargeError(
            f"a curve has at most {MAX_TIME_POINTS:,} points", "list the times to show"
        )
    return list(range(final_step + 1))
