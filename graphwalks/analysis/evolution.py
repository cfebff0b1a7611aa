"""The distribution of the walk at given times, and validation of time arguments."""

from collections.abc import Hashable, Iterable
from functools import partial

import numpy as np

from graphwalks.analysis.classes import get_class_structure
from graphwalks.analysis.derived import get_transitions
from graphwalks.analysis.starts import resolve_start
from graphwalks.analysis.stationary import get_class_distributions
from graphwalks.core.budget import DEFAULT_BUDGET, Budget
from graphwalks.core.chain import Chain, ChainLike, Weight, get_snapshot
from graphwalks.core.errors import TooLargeError, suggest_function
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import Start
from graphwalks.core.validation import check_count, check_positive
from graphwalks.solvers.evolution import SteadyStatePropagator, StepCount

MAX_TIME_POINTS = 10**7  # Each costs microseconds in Python, so these take about a minute.
_MAX_RESULT_ENTRIES = 2 * 10**8  # 1.6 GB.
_LONG_RUN_REMEDY = suggest_function("limiting_distribution", "use {} for the long run")


def check_time(name: str, value: object, continuous: bool) -> StepCount:
    """Validate a nonnegative time, which must be an integer in discrete time."""
    return check_positive(name, value, zero=True) if continuous else check_count(name, value)


def check_times(name: str, values: Iterable[object], continuous: bool) -> list[StepCount]:
    """Validate each of `values` with `check_time`."""
    times = []
    for value in values.tolist() if isinstance(values, np.ndarray) else values:
        times.append(check_time(name, value, continuous))
        if len(times) > MAX_TIME_POINTS:
            raise TooLargeError(f"at most {MAX_TIME_POINTS:,} times can be evaluated at once")
    return times


def distribution_at(
    G: ChainLike,
    start: Start,
    t: float,
    *,
    budget: float = DEFAULT_BUDGET,
    weight: Weight = "weight",
) -> dict[Hashable, float]:
    """Compute the distribution of the walk at time `t`, for any chain.

    Each entry above 1e-300 has a relative error of at most 1e-9. Large times use repeated squaring
    on small chains, and a proof of convergence on large ones.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    start
        A state, or ``{state: probability}``.
    t
        An integer number of steps, or any nonnegative time in continuous time.
    budget
        The maximum number of operations, each about the cost of traversing one edge.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    dict
        The probability of each state.

    Raises
    ------
    BudgetError
        If the chain is large, and `t` is too large to step through but too small for convergence.

    Examples
    --------
    >>> gw.distribution_at(nx.path_graph(3), 0, 10**18)
    {0: 0.5, 1: 0.0, 2: 0.5}
    >>> machine = gw.from_generator([[-1, 1], [3, -3]], ["up", "down"])
    >>> round(gw.distribution_at(machine, "up", 1.0)["up"], 6)
    0.754579
    """
    chain = get_snapshot(G, weight)
    start_distribution = resolve_start(chain, start)
    time = check_time("t", t, chain.continuous)
    return chain.labels.to_dict(laws_at(chain, start_distribution, [time], budget=budget)[0])


def laws_at(
    chain: Chain | Snapshot,
    law: np.ndarray,
    times: Iterable[float],
    *,
    positions: np.ndarray | None = None,
    budget: float = DEFAULT_BUDGET,
) -> np.ndarray:
    """Compute the distribution at each of `times` as an array, in a single pass.

    Parameters
    ----------
    chain
        The chain.
    law
        The start distribution, as a vector in the order of the states.
    times
        Nonnegative times in any order; integers in discrete time.
    positions
        The indices of the states to return; by default all.
    budget
        The maximum number of operations, each about the cost of traversing one edge.

    Returns
    -------
    numpy.ndarray
        One row per time and one column per state.

    Examples
    --------
    >>> chain = gw.Chain(nx.path_graph(3))
    >>> laws_at(chain, chain.labels.distribution(0), range(3)).tolist()
    [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.5, 0.0, 0.5]]
    """
    chain = get_snapshot(chain)
    times = check_times("each time", times, chain.continuous)
    column_count = len(chain) if positions is None else len(positions)
    if len(times) > 1 and len(times) * column_count > _MAX_RESULT_ENTRIES:
        raise TooLargeError(
            f"{len(times):,} distributions of {column_count:,} states exceed the limit of "
            f"{_MAX_RESULT_ENTRIES:,} entries",
            "pass fewer times",
        )
    distributions = np.empty((len(times), column_count))
    propagator = make_propagator(
        chain, Budget(budget, "the distribution at this time", _LONG_RUN_REMEDY)
    )
    for row, block in propagator.evaluate_at_times(law[:, None], times):
        distributions[row] = block[:, 0] if positions is None else block[positions, 0]
    return distributions


def make_propagator(chain: Snapshot, budget: Budget) -> SteadyStatePropagator:
    """Build a propagator that shares the cached classes and stationary distributions of `chain`."""
    steady_state_getters = (
        partial(get_class_structure, chain),
        partial(get_class_distributions, chain),
    )
    return SteadyStatePropagator(
        get_transitions(chain), chain.continuous, budget, *steady_state_getters
    )
