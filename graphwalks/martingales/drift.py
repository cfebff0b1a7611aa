"""Test whether a function of a chain is a martingale."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from graphwalks.analysis.starts import resolve_start
from graphwalks.core.budget import check_budget
from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.errors import suggest_options
from graphwalks.core.formatting import format_value
from graphwalks.core.states import Start, States, Targets
from graphwalks.core.validation import check_count, check_nonnegative, check_positive
from graphwalks.martingales.process import FunctionEvaluator, StateFunction, StoppedChain
from graphwalks.solvers.graph_traversal import find_reachable_states

DEFAULT_EVALUATION_BUDGET = 3e7
"""Maximum number of calls to the user's function; takes tens of seconds."""
STEP_OVERHEAD_EVALUATIONS = (
    100  # Cost of the array operations of one step, in function evaluations.
)

_DEFAULT_STEP_COUNT = 100


@dataclass(frozen=True, repr=False)
class MartingaleCheck:
    """The result of `check_martingale`; truthy if the process is a martingale.

    Attributes
    ----------
    drift
        The nonzero expected changes per step (per unit time in continuous time). The keys are
        states, or ``(state, t)`` for a time-dependent function.
    steps
        The number of steps checked, or None if the result holds at all times.
    """

    drift: dict[Hashable, float]
    steps: int | None

    @property
    def kind(self) -> str:
        """One of "martingale", "submartingale" (drift ≥ 0), "supermartingale" and "neither"."""
        drift_signs = {change > 0 for change in self.drift.values()}
        if len(drift_signs) == 1:
            return "submartingale" if True in drift_signs else "supermartingale"
        return "neither" if drift_signs else "martingale"

    def __bool__(self) -> bool:
        return not self.drift

    def __repr__(self) -> str:
        horizon = "" if self.steps is None else f" over {self.steps:,} steps"
        if self:
            return f"<MartingaleCheck: martingale{horizon}>"
        key, change = max(self.drift.items(), key=lambda item: abs(item[1]))
        return (
            f"<MartingaleCheck: {self.kind}{horizon}; drift at {len(self.drift):,} places, "
            f"most at {format_value(key)}: {change:+.3g}>"
        )


def check_martingale(
    G: ChainLike,
    f: StateFunction,
    *,
    start: Start = None,
    until: Targets = None,
    steps: int | None = None,
    rtol: float = 1e-9,
    budget: float = DEFAULT_EVALUATION_BUDGET,
    weight: Weight = "weight",
) -> MartingaleCheck:
    """Check whether `f` of the chain is a martingale, and report any nonzero drift.

    The process is stopped at absorbing states, so that ``S² − t`` counts as a martingale of
    `gamblers_ruin`.

    Parameters
    ----------
    G
        The graph or chain.
    f
        ``{state: value}``, ``f(state)``, or in discrete time ``f(state, t)``.
    start
        A state or ``{state: probability}``. Only the states and times that are reachable from it
        are checked.
    until
        Additional states at which the process is stopped.
    steps
        The number of steps to check for a time-dependent `f`: by default 100, or the horizon of a
        Doob martingale.
    rtol
        A drift below this fraction of the mean absolute change is treated as 0.
    budget
        The maximum number of evaluations of a time-dependent `f`.
    weight
        An edge attribute name, a function ``(u, v, data)``, or None for weight 1 on every edge.

    Returns
    -------
    MartingaleCheck
        Truthy for a martingale; otherwise its ``drift`` lists the violations.

    Examples
    --------
    >>> G = gw.models.gamblers_ruin(2, 2)
    >>> bool(gw.martingales.check_martingale(G, lambda s, t: s * s - t))
    True
    >>> check = gw.martingales.check_martingale(G, abs)
    >>> check.kind, check.drift
    ('submartingale', {0: 1.0})
    """
    chain = get_snapshot(G, weight)
    rtol, budget = check_nonnegative("rtol", rtol), check_positive("budget", budget)
    steps = getattr(f, "steps", None) if steps is None else check_count("steps", steps)
    values = FunctionEvaluator(chain.labels, f)
    stopped = StoppedChain(chain, chain.labels.get_mask([] if until is None else until))
    support_mask = np.ones(len(chain), np.bool_)
    if start is not None:
        support_mask = resolve_start(chain, start) > 0
    if not values.is_time_dependent:
        support_mask = find_reachable_states(stopped.arcs, support_mask)
        return check_time_independent(
            chain.labels, stopped, values.evaluate(support_mask), support_mask, rtol
        )
    chain.require_discrete("check_martingale with a function of time")
    steps = _DEFAULT_STEP_COUNT if steps is None else steps
    operation_count = min(steps, 1e300) * (len(chain) + STEP_OVERHEAD_EVALUATIONS)
    check_budget(
        operation_count,
        budget,
        "this check",
        ("reduce steps", suggest_options("raise {}", budget=...)),
        "evaluations",
    )
    drift: dict[Hashable, float] = {}
    current_values = values.evaluate(support_mask, 0)
    for t in range(steps):
        next_support_mask = support_mask if start is None else stopped.get_successors(support_mask)
        next_values = values.evaluate(next_support_mask, t + 1)
        drift |= label_drift(
            chain.labels,
            stopped.compute_drift(current_values, next_values, support_mask, rtol).mean,
            t,
        )
        support_mask, current_values = next_support_mask, next_values
    return MartingaleCheck(drift, steps)


def check_time_independent(
    labels: States, stopped: StoppedChain, values: np.ndarray, state_mask: np.ndarray, rtol: float
) -> MartingaleCheck:
    """Check the martingale property of time-independent `values` on `state_mask`."""
    drift = stopped.compute_drift(values, values, state_mask, rtol).mean
    return MartingaleCheck(labels.to_dict(drift[drift != 0], np.flatnonzero(drift)), None)


def label_drift(labels: States, drift: np.ndarray, t: int) -> dict[Hashable, float]:
    """Return ``{(state, t): drift}`` for the states with nonzero `drift`."""
    drift_by_state = labels.to_dict(drift[drift != 0], np.flatnonzero(drift))
    return {(state, t): change for state, change in drift_by_state.items()}
