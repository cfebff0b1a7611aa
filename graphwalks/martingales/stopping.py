"""The optional stopping theorem, with its conditions checked and both sides computed.

References
----------
.. [1] Mitzenmacher and Upfal, *Probability and Computing* (2005), chapter 12.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from graphwalks.analysis.hitting import hitting_times
from graphwalks.analysis.starts import resolve_start
from graphwalks.analysis.stationary import limiting_distribution
from graphwalks.core.budget import check_budget
from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.errors import BudgetError, ConvergenceError, InputError, suggest_options
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import Start, Targets
from graphwalks.core.validation import check_count, check_nonnegative, check_positive
from graphwalks.martingales.drift import (
    DEFAULT_EVALUATION_BUDGET,
    STEP_OVERHEAD_EVALUATIONS,
    MartingaleCheck,
    check_time_independent,
    label_drift,
)
from graphwalks.martingales.process import FunctionEvaluator, StateFunction, StoppedChain
from graphwalks.solvers.graph_traversal import find_class_structure, find_reachable_states

_CONDITION_NAMES = ("bounded time", "bounded values", "bounded increments", "vanishing remainder")
_NEGLIGIBLE_FRACTION = 1e-14  # A relative probability mass at the level of rounding error.
_TAIL_MASS_FRACTION, _CUTOFF_MASS_FRACTION = 1e-80, 1e-100
"""Surviving mass at which the sum for E[Z_T] should have converged, and at which it is cut off."""
_BUDGET_REMEDIES = (
    suggest_options("stop sooner with {}", steps=...),
    suggest_options("raise {}", budget=...),
)


@dataclass(frozen=True)
class OptionalStopping:
    """The result of `optional_stopping`.

    Attributes
    ----------
    initial, final
        E[Z_0], and E[Z_T] given that T is finite (NaN if it never is).
    stop_probability, mean_time
        Pr(T < ∞) and E[T].
    martingale
        Whether Z is a martingale up to T, with any nonzero drift.
    conditions
        Which sufficient conditions of the theorem hold: "bounded time"; T almost surely finite and
        "bounded values"; E[T] finite and "bounded increments"; T almost surely finite and a
        "vanishing remainder" ``E[|Z_t|; T > t]``. For a time-dependent function with T unbounded,
        the last three are evaluated over the computed steps, after which the probability of not
        having stopped is at most 1e-14.
    """

    initial: float
    final: float
    stop_probability: float
    mean_time: float
    martingale: MartingaleCheck
    conditions: dict[str, bool]

    @property
    def applies(self) -> bool:
        """Whether the theorem guarantees that `final` equals `initial`."""
        return bool(self.martingale) and any(self.conditions.values())


class _StoppingOutcome(NamedTuple):
    """``Pr(T < ∞)``, ``E[Z_T; T < ∞]`` and the checks made while computing them."""

    probability: float
    partial_expectation: float
    check: MartingaleCheck
    mean_time: float = math.nan
    regularity_conditions: tuple[bool, ...] = (True, True, True)
    """Whether the last three conditions hold, assuming that T is almost surely finite."""


def optional_stopping(
    G: ChainLike,
    f: StateFunction,
    start: Start,
    target: Targets = None,
    *,
    steps: int | None = None,
    rtol: float = 1e-9,
    budget: float = DEFAULT_EVALUATION_BUDGET,
    weight: Weight = "weight",
) -> OptionalStopping:
    """Compare E[Z_T] with E[Z_0], where Z is `f` of the chain and T the hitting time of `target`.

    Parameters
    ----------
    G
        The graph or chain.
    f
        ``{state: value}``, ``f(state)``, or in discrete time ``f(state, t)``.
    start
        A state or ``{state: probability}``.
    target
        The states at which to stop; by default the absorbing ones.
    steps
        An upper limit on T.
    rtol
        A drift below this fraction of the mean absolute change is treated as 0.
    budget
        The maximum number of evaluations of `f`.
    weight
        An edge attribute name, a function ``(u, v, data)``, or None for weight 1 on every edge.

    Returns
    -------
    OptionalStopping
        Both expectations, and which conditions of the theorem hold.

    Examples
    --------
    A symmetric walk stopped at +1 gains 1 if it stops, but it may never stop:

    >>> G = gw.models.gamblers_ruin(9, 1)
    >>> result = gw.martingales.optional_stopping(G, lambda s: s, 0, 1)
    >>> result.applies, result.initial, result.final, round(result.stop_probability, 9)
    (False, 0.0, 1.0, 0.9)
    >>> gw.martingales.optional_stopping(G, lambda s: s, 0, [-9, 1]).applies
    True
    """
    chain = get_snapshot(G, weight)
    rtol, budget = check_nonnegative("rtol", rtol), check_positive("budget", budget)
    steps = getattr(f, "steps", None) if steps is None else check_count("steps", steps)
    evaluator = FunctionEvaluator(chain.labels, f)
    distribution = resolve_start(chain, start)
    if evaluator.is_time_dependent or steps is not None:
        chain.require_discrete("optional_stopping with steps or a function of time")
    target_mask = (
        chain.rates.get_degrees() == 0
        if target is None
        else chain.labels.get_mask(target, "target")
    )
    if steps is None and not target_mask.any():
        raise InputError(
            "no state is absorbing, so the stopping time is infinite",
            suggest_options(target=...),
            suggest_options("{}", steps=...),
        )
    stopped = StoppedChain(chain, target_mask)
    if steps is not None:
        outcome = _propagate_until_stopped(
            chain, stopped, evaluator, distribution, ~stopped.active_mask, steps, rtol, budget
        )
        is_finite, is_bounded, mean_time = True, True, outcome.mean_time
    else:
        times = np.array(
            list(hitting_times(chain, chain.labels.take(np.flatnonzero(target_mask))).values())
        )
        mean_time = float(distribution[distribution > 0] @ times[distribution > 0])
        is_finite = mean_time < math.inf
        is_bounded = is_finite and _is_stopping_time_bounded(chain, stopped, distribution)
        if evaluator.is_time_dependent:
            min_operation_count = (
                mean_time * STEP_OVERHEAD_EVALUATIONS * (1 if is_bounded else 10)
                if is_finite
                else 0
            )
            check_budget(
                min_operation_count,
                budget,
                "propagating the distribution",
                _BUDGET_REMEDIES,
                "evaluations",
            )
            outcome = _propagate_until_stopped(
                chain, stopped, evaluator, distribution, target_mask, None, rtol, budget
            )
        else:
            outcome = _solve_time_independent(
                chain, stopped, evaluator, distribution, target_mask, rtol
            )
    conditions = (
        is_bounded,
        *(is_bounded or (is_finite and condition) for condition in outcome.regularity_conditions),
    )
    return OptionalStopping(
        float(distribution @ evaluator.evaluate(distribution > 0)),
        outcome.partial_expectation / outcome.probability if outcome.probability else math.nan,
        1.0 if is_finite else outcome.probability,
        mean_time,
        outcome.check,
        dict(zip(_CONDITION_NAMES, map(bool, conditions), strict=True)),
    )


def _is_stopping_time_bounded(
    chain: Snapshot, stopped: StoppedChain, distribution: np.ndarray
) -> bool:
    """Return whether T is bounded: no reachable active state lies on a cycle.

    In continuous time, holding times are unbounded, so no reachable state may be active.
    """
    reachable_mask = find_reachable_states(stopped.arcs, distribution > 0) & stopped.active_mask
    structure = find_class_structure(stopped.arcs)
    return not (
        reachable_mask
        if chain.continuous
        else structure.periods[structure.membership[reachable_mask]]
    ).any()


def _solve_time_independent(
    chain: Snapshot,
    stopped: StoppedChain,
    evaluator: FunctionEvaluator,
    distribution: np.ndarray,
    target_mask: np.ndarray,
    rtol: float,
) -> _StoppingOutcome:
    """Compute the outcome for a time-independent function from the distribution of X_T."""
    labels, reachable_mask = chain.labels, find_reachable_states(stopped.arcs, distribution > 0)
    absorbing_chain = Snapshot(labels, stopped.arcs, continuous=chain.continuous)
    limit = limiting_distribution(
        absorbing_chain,
        labels.to_dict(distribution[distribution > 0], np.flatnonzero(distribution)),
    )
    target_probabilities = np.array(
        [limit.get(state, 0.0) for state in labels.take(np.flatnonzero(target_mask))]
    )
    values = evaluator.evaluate(reachable_mask)
    check = check_time_independent(labels, stopped, values, reachable_mask, rtol)
    return _StoppingOutcome(
        float(target_probabilities.sum()), float(target_probabilities @ values[target_mask]), check
    )


def _propagate_until_stopped(
    chain: Snapshot,
    stopped: StoppedChain,
    evaluator: FunctionEvaluator,
    distribution: np.ndarray,
    target_mask: np.ndarray,
    steps: int | None,
    rtol: float,
    budget: float,
) -> _StoppingOutcome:
    """Propagate `distribution` for `steps` steps, or until the surviving mass is negligible."""
    continue_mask = ~target_mask
    if steps is None:
        continue_mask &= find_reachable_states(stopped.arcs.transpose(), target_mask)
    support_mask, t, operation_count = distribution > 0, 0, 0.0
    current_values = evaluator.evaluate(support_mask)
    probability = partial_expectation = mean_time = tail_contribution = 0.0
    scale = float(distribution @ np.abs(current_values))
    drift: dict[Any, float] = {}
    step_maxima = []
    while True:
        stopping_mass = distribution * (target_mask | (t == steps))
        contribution = float(stopping_mass @ np.abs(current_values))
        probability += stopping_mass.sum()
        partial_expectation += stopping_mass @ current_values
        scale += contribution
        distribution, support_mask = distribution * continue_mask, support_mask & continue_mask
        surviving_mass = distribution.sum()
        remainder_vanishes = distribution @ np.abs(current_values) <= _NEGLIGIBLE_FRACTION * scale
        if surviving_mass < _TAIL_MASS_FRACTION * probability:
            tail_contribution += contribution
        if steps is None:
            cutoff = _NEGLIGIBLE_FRACTION if remainder_vanishes else _CUTOFF_MASS_FRACTION
        else:
            cutoff = _CUTOFF_MASS_FRACTION if remainder_vanishes else 0.0
        if t == steps or surviving_mass <= cutoff * probability:
            break
        operation_count += (
            support_mask.sum() + STEP_OVERHEAD_EVALUATIONS + len(stopped.arcs.data) / 20
        )
        if operation_count > budget:
            raise BudgetError(f"the walk has not stopped after {t:,} steps", *_BUDGET_REMEDIES)
        next_support_mask = stopped.get_successors(support_mask)
        next_values = evaluator.evaluate(next_support_mask, t + 1)
        change = stopped.compute_drift(current_values, next_values, support_mask, rtol)
        drift |= label_drift(chain.labels, change.mean, t)
        step_maxima.append((np.abs(next_values).max(), change.mean_absolute_change.max()))
        distribution = stopped.propagate(distribution)
        support_mask = next_support_mask
        current_values = next_values
        t += 1
        mean_time += surviving_mass
    if steps is None and not remainder_vanishes and tail_contribution > rtol * scale:
        raise ConvergenceError(
            "f grows so fast that E[Z_T] does not converge", suggest_options(steps=...)
        )
    if not evaluator.is_time_dependent:
        drift = {state: change for (state, _), change in drift.items()}
    regularity_conditions = (
        *_has_stopped_growing(np.reshape(step_maxima, (-1, 2)), rtol),
        remainder_vanishes,
    )
    check = MartingaleCheck(drift, t)
    return _StoppingOutcome(
        float(probability),
        float(partial_expectation),
        check,
        float(mean_time),
        regularity_conditions,
    )


def _has_stopped_growing(step_maxima: np.ndarray, rtol: float) -> np.ndarray:
    """Return whether the maximum of each column is attained, within `rtol`, in its first half."""
    first_half_max, second_half_max = (
        half.max(axis=0, initial=0) for half in np.array_split(step_maxima, 2)
    )
    return second_half_max <= first_half_max * (1 + rtol)
