"""Rigorous bounds on the mixing time, for chains too large for its exact value.

References
----------
.. [1] Levin and Peres, *Markov Chains and Mixing Times* (2017).
.. [2] Fill, "Eigenvalue bounds on convergence to stationarity for nonreversible Markov chains",
   Ann. Appl. Probab. 1 (1991).
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
from scipy.sparse.csgraph import dijkstra

from graphwalks.analysis.bottleneck import get_bottleneck_cut
from graphwalks.analysis.derived import get_rates, get_transitions
from graphwalks.analysis.mixing import check_epsilon, compute_distance_bound, require_ergodic
from graphwalks.analysis.spectrum import get_spectral_gap
from graphwalks.analysis.stationary import get_stationary_vector, has_detailed_balance
from graphwalks.core.budget import DEFAULT_BUDGET, Budget
from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import BudgetError, ConvergenceError, InputError, TooLargeError
from graphwalks.core.named_bounds import NamedBounds
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.validation import check_count, check_positive
from graphwalks.solvers.evolution import MAX_DENSE_STATES, Propagator, compute_total_variation
from graphwalks.solvers.graph_traversal import compute_hop_distances, find_reachable_states
from graphwalks.solvers.reversal import build_double_cover, has_reversal, reverse_transitions
from graphwalks.solvers.spectral import compute_multistep_gap, compute_reversible_gap
from graphwalks.solvers.tolerances import RTOL, TIE_RTOL, UNDERFLOW_THRESHOLD

type _MethodBounds = Iterator[tuple[str, float, float]]
"""The name of a method with its lower and upper bound, of which one may be trivial."""

_BOUND_MARGIN = 2 * RTOL  # Each bound is widened by more than the error in its inputs.
_MAX_SQUARING_OPERATIONS = 1e9  # About one second.
_MAX_FULL_SQUARING_STATES = 200  # Squaring always fits that limit, and beats the multistep bound.
_MAX_SQUARING_STATES = 600  # With more states, too few squarings fit to give a useful bound.
_STRIDES = (4, 16, 64)  # A shift register on n states contracts only after log2(n) steps.


class MixingBounds(NamedBounds):
    """A ``(lower, upper)`` pair of mixing time bounds, with the method that gave each."""


def mixing_time_bounds(
    G: ChainLike,
    epsilon: float = 0.25,
    *,
    budget: float = DEFAULT_BUDGET,
    weight: Weight = "weight",
) -> MixingBounds:
    """Bound the worst-case `mixing_time` with every method that is valid for `G`.

    Lower bounds come from the ``spectral`` gap, a ``bottleneck`` and the graph ``distance``. Upper
    bounds come from the ``spectral`` gap of a reversible chain, the second ``singular value`` of
    any other, and ``column minima``. A small chain is also squared repeatedly, which gives
    ``powers`` on both sides and ``boosting``.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    epsilon
        The total variation threshold, strictly between 0 and 1.
    budget
        The maximum number of operations, each about the cost of traversing one edge. A method that
        exceeds it, or cannot verify its result, is skipped; `upper` may then be ``inf``.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    MixingBounds
        The tightest ``(lower, upper)``, with the bounds of each method.

    Raises
    ------
    PeriodicChainError, ReducibleChainError
        If the chain is not ergodic.

    Examples
    --------
    >>> bounds = gw.mixing_time_bounds(gw.lazy(nx.grid_2d_graph(10, 10)))
    >>> bounds.lower <= 83 <= bounds.upper
    True
    >>> sorted(bounds.lower_bounds)
    ['bottleneck', 'distance', 'powers', 'spectral']
    """
    chain = get_snapshot(G, weight)
    epsilon = check_epsilon(epsilon)
    total_budget = Budget(budget, "bounding the mixing time")
    require_ergodic(chain, "mixing_time_bounds")
    total_budget.require(20 * len(get_rates(chain).data))
    if 1 - get_stationary_vector(chain).min() <= epsilon * (1 + TIE_RTOL):
        return MixingBounds.select_tightest({}, {"distance": 0})
    lower_bounds: dict[str, float] = {}
    upper_bounds: dict[str, float] = {}
    for method in _BOUND_METHODS:
        skip_failure = suppress(BudgetError, ConvergenceError, TooLargeError)
        with (
            skip_failure,
            total_budget.limit_to(
                total_budget.remaining * (1 if method is _BOUND_METHODS[-1] else 0.7)
            ) as method_budget,
        ):
            for name, lower, upper in method(chain, epsilon, method_budget):
                if 0 < lower < math.inf:
                    lower_bounds[name] = max(_round_bound(chain, lower), lower_bounds.get(name, 0))
                if upper < math.inf:
                    upper_bounds[name] = min(
                        _round_bound(chain, upper), upper_bounds.get(name, math.inf)
                    )
    return MixingBounds.select_tightest(lower_bounds, upper_bounds)


def boosted_mixing_time(time: float, distance: float, epsilon: float) -> float:
    """Bound the mixing time for any `epsilon`, given the worst-case `distance` at one `time`.

    By submultiplicativity, each further interval of length `time` multiplies the distance by at
    most ``2 * distance``.

    Parameters
    ----------
    time
        A nonnegative time.
    distance
        An upper bound, below 1/2, on the total variation from stationarity at `time` from every
        start.
    epsilon
        The total variation threshold, strictly between 0 and 1.

    Returns
    -------
    float
        An upper bound on the mixing time: an integer multiple of `time`.

    Examples
    --------
    >>> from graphwalks.analysis.mixing_bounds import boosted_mixing_time
    >>> boosted_mixing_time(3, 0.25, 0.01)
    21
    """
    check_positive("time", time, zero=True)
    epsilon = check_epsilon(epsilon)
    if check_positive("distance", distance, zero=True) >= 0.5:
        raise InputError(f"must be below 1/2 for boosting, not {distance!r}", argument="distance")
    return time * _count_contractions(math.log(2 * distance) if distance else -math.inf, epsilon)


def column_minima(G: ChainLike, power: int = 1, *, weight: Weight = "weight") -> float:
    """Compute the sum ``s`` of the column minima of ``P ** power`` (Doeblin's coefficient).

    From any start, the distance to stationarity after ``t`` steps is at most ``(1 - s) ** (t //
    power)``.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    power
        The number of steps, at least 1.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    float
        The sum, from 0 to 1.

    Examples
    --------
    >>> from graphwalks.analysis.mixing_bounds import column_minima
    >>> column_minima([[0.75, 0.25], [0.5, 0.5]])
    0.75
    """
    chain = get_snapshot(G, weight)
    chain.require_discrete("column_minima")
    if check_count("power", power, 1) == 1:
        return _sum_column_minima(chain.steps)
    if len(chain) > MAX_DENSE_STATES:
        raise TooLargeError(f"a power above 1 needs a chain of at most {MAX_DENSE_STATES:,} states")
    propagator = Propagator(chain.steps, False, Budget(DEFAULT_BUDGET, "this power"))
    distributions = propagator.advance(np.eye(len(chain)), propagator.to_step_count(int(power)))
    return min(float(distributions.min(axis=1).sum()), 1.0)


def _iter_distance_bounds(chain: Snapshot, epsilon: float, _budget: Budget) -> _MethodBounds:
    """Yield lower bounds from holding times, or from graph distances in discrete time."""
    pi = get_stationary_vector(chain)
    if chain.continuous:
        holding_bounds = -np.log((epsilon + pi) * (1 + _BOUND_MARGIN)) / chain.rates.sum_rows()
        yield "distance", float(holding_bounds.max()), math.inf
        return
    states = np.arange(len(chain))
    farthest = compute_hop_distances(chain.rates, states == pi.argmax()).argmax()
    for start in (farthest, pi.argmin()):
        yield (
            "distance",
            compute_distance_bound(chain, states == start, epsilon) * (1 - _BOUND_MARGIN),
            math.inf,
        )


def _iter_column_minima_bounds(chain: Snapshot, epsilon: float, _budget: Budget) -> _MethodBounds:
    """Yield the Doeblin upper bound of one step."""
    if not chain.continuous:
        yield "column minima", 0, _compute_coupling_time(_sum_column_minima(chain.steps), epsilon)


def _iter_power_bounds(chain: Snapshot, epsilon: float, budget: Budget) -> _MethodBounds:
    """Yield bounds from ``P ** (2 ** k)`` for k = 0, 1, 2, ... until the chain has mixed."""
    if len(chain) > _MAX_SQUARING_STATES:
        return
    pi = get_stationary_vector(chain)[:, None]
    with budget.limit_to(_MAX_SQUARING_OPERATIONS) as squaring_budget:
        propagator = Propagator(get_transitions(chain), chain.continuous, squaring_budget)
        for level in range(1000):
            distributions, time = propagator.get_power(level), 2**level
            if chain.continuous:
                time /= propagator.rate
            distance = float(compute_total_variation(distributions - pi).max())
            yield (
                "column minima",
                0,
                time * _compute_coupling_time(float(distributions.min(axis=1).sum()), epsilon),
            )
            if distance + _BOUND_MARGIN < 0.5:
                yield "boosting", 0, boosted_mixing_time(time, distance + _BOUND_MARGIN, epsilon)
            if distance - _BOUND_MARGIN > epsilon:
                yield "powers", time + (not chain.continuous), math.inf
            if distance + _BOUND_MARGIN <= epsilon:
                yield "powers", 0, time
            if distance + _BOUND_MARGIN <= max(epsilon, 10 * _BOUND_MARGIN):
                return


def _iter_spectral_bounds(chain: Snapshot, epsilon: float, budget: Budget) -> _MethodBounds:
    """Yield spectral gap bounds: an eigenvalue of modulus m gives a distance >= ``m ** t / 2``."""
    gap = get_spectral_gap(chain, True, budget)
    lower = -math.log(2 * epsilon) / _compute_decay_rate(chain, gap * (1 + _BOUND_MARGIN))
    upper = (
        _compute_contraction_time(chain, gap, epsilon) if has_detailed_balance(chain) else math.inf
    )
    yield "spectral", lower, upper


def _iter_singular_value_bounds(chain: Snapshot, epsilon: float, budget: Budget) -> _MethodBounds:
    """Yield Fill's upper bound for a nonreversible chain, from the second singular value."""
    transitions, pi = get_transitions(chain), get_stationary_vector(chain)
    if has_detailed_balance(chain) or not has_reversal(transitions, pi):
        return
    if chain.continuous:
        rates = Arcs.wrap_csr(
            (transitions.tocsr() + reverse_transitions(transitions, pi).tocsr()) / 2
        )
    else:
        rates, pi = build_double_cover(transitions, pi), np.tile(pi / 2, 2)
        if not find_reachable_states(rates, np.arange(rates.size) == 0).all():
            return
    gap = compute_reversible_gap(rates, None, pi, budget)
    yield "singular value", 0, _compute_contraction_time(chain, gap, epsilon)


def _iter_multistep_bounds(chain: Snapshot, epsilon: float, budget: Budget) -> _MethodBounds:
    """Yield upper bounds from the second singular value of ``P ** stride``.

    That of ``P`` itself can be 1, as when a state has a single predecessor.
    """
    pi = get_stationary_vector(chain)
    if chain.continuous or len(chain) <= _MAX_FULL_SQUARING_STATES or has_detailed_balance(chain):
        return
    if not has_reversal(chain.steps, pi):
        return
    best_time = math.inf
    for stride in _STRIDES:
        gap = compute_multistep_gap(chain.steps, pi, stride, budget)
        if gap:
            time = stride * math.ceil(_compute_contraction_time(chain, gap, epsilon))
            yield "singular value", 0, time
            if gap > 0.9 or time > best_time / 2:
                return
            best_time = time


def _iter_bottleneck_bounds(chain: Snapshot, epsilon: float, budget: Budget) -> _MethodBounds:
    """Yield a lower bound: the probability of exiting a cut is at most time * conductance."""
    cut = get_bottleneck_cut(chain, budget)
    yield (
        "bottleneck",
        (1 - cut.mass - epsilon - _BOUND_MARGIN) / cut.conductance * (1 - _BOUND_MARGIN),
        math.inf,
    )


_BOUND_METHODS: tuple[Callable[[Snapshot, float, Budget], _MethodBounds], ...] = (
    _iter_distance_bounds,
    _iter_column_minima_bounds,
    _iter_singular_value_bounds,
    _iter_spectral_bounds,
    _iter_bottleneck_bounds,
    _iter_power_bounds,
    _iter_multistep_bounds,
)


def _compute_contraction_time(chain: Snapshot, gap: float, epsilon: float) -> float:
    """Return the time at which the bound ``(1 - gap) ** t / (2 sqrt(min pi))`` is `epsilon`."""
    log_ratio = -math.log(2 * epsilon) - _compute_log_min_stationary(chain) / 2
    return (
        max(log_ratio, 0)
        / _compute_decay_rate(chain, gap * (1 - _BOUND_MARGIN))
        * (1 + _BOUND_MARGIN)
    )


def _compute_log_min_stationary(chain: Snapshot) -> float:
    """Return the logarithm of ``min(pi)``, or a lower bound on it if that underflows.

    It underflows here only for reversible chains, where rate ratios along paths determine ``pi``.
    """
    pi, rates = get_stationary_vector(chain), chain.rates
    if pi.min() >= UNDERFLOW_THRESHOLD:
        return math.log(pi.min())
    log_ratios = np.maximum(np.log(rates.transpose().data) - np.log(rates.data), _BOUND_MARGIN)
    log_drops = dijkstra(rates._replace(data=log_ratios).tocsr(), indices=pi.argmax())
    return math.log(pi.max()) - float(log_drops.max())


def _compute_decay_rate(chain: Snapshot, gap: float) -> float:
    return gap if chain.continuous else -math.log1p(-gap) if gap < 1 else math.inf


def _compute_coupling_time(overlap: float, epsilon: float) -> float:
    return _count_contractions(math.log1p(-overlap * (1 - _BOUND_MARGIN)), epsilon)


def _count_contractions(log_factor: float, epsilon: float) -> float:
    """Return the minimum ``n >= 1`` with ``exp(n * log_factor) <= epsilon``."""
    if log_factor > -1e-300:
        return math.inf
    return max(math.ceil(math.log(epsilon) / log_factor * (1 - 1e-15)), 1)


def _round_bound(chain: Snapshot, bound: float) -> float:
    return float(bound) if chain.continuous else math.ceil(bound)


def _sum_column_minima(steps: Arcs) -> float:
    full_columns = steps.select((np.bincount(steps.indices) == steps.size)[steps.indices])
    return min(float(full_columns.data.reshape(steps.size, -1).min(axis=0).sum()), 1.0)
