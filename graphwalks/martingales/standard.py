"""Standard martingales: the Doob martingale and those of the ±1 random walk."""

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from graphwalks.analysis.hitting import absorption_probabilities
from graphwalks.core.budget import check_budget
from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.errors import InputError, suggest_options
from graphwalks.core.formatting import format_items
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import States
from graphwalks.core.validation import check_count, check_fraction, check_size
from graphwalks.martingales.process import FunctionEvaluator, StateFunction

_MAX_TABLE_ENTRIES = 100_000_000  # 800 MB.
_MAX_STEP_COUNT = 1_000_000  # Each step is one Python loop iteration; the total is a few seconds.
_MAX_OPERATION_COUNT = 2e10  # Edge count times step count; takes about a minute.


class DoobMartingale:
    """The result of `doob_martingale`. Call it as ``Z(state, t)``.

    Attributes
    ----------
    steps
        The horizon, or None if the value is taken at absorption.
    """

    def __init__(self, labels: States, table: np.ndarray, steps: int | None) -> None:
        self._labels, self._table, self.steps = labels, table, steps

    def __call__(self, state: Hashable, t: int = 0) -> float:
        return float(self._get_row(t)[self._labels.get_index(state)])

    def __repr__(self) -> str:
        when = "absorption" if self.steps is None else f"step {self.steps:,}"
        return f"<DoobMartingale: {len(self._labels):,} states, value at {when}>"

    def at(self, t: int = 0) -> dict[Hashable, float]:
        """Return the value of the martingale at every state at time `t`.

        Parameters
        ----------
        t
            The time, from 0 to `steps`.

        Returns
        -------
        dict
            ``{state: Z(state, t)}``.
        """
        return self._labels.to_dict(self._get_row(t))

    def along(self, walk: Iterable[Hashable]) -> list[float]:
        """Evaluate the martingale along a walk.

        Parameters
        ----------
        walk
            The states at times 0, 1, 2, and so on.

        Returns
        -------
        list
            ``Z(walk[t], t)`` for each time ``t``.
        """
        return [self(state, t) for t, state in enumerate(walk)]

    def _get_row(self, t: int) -> np.ndarray:
        if self.steps is None:
            check_count("t", t)
            return self._table[0]
        return self._table[check_size("t", t, 0, self.steps)]


class WalkMartingales(NamedTuple):
    """With m = 2p − 1: ``S − tm``, ``(S − tm)² − t(1 − m²)`` and ``((1 − p) / p)^S``."""

    linear: Callable[[float, int], float]
    quadratic: Callable[[float, int], float]
    exponential: Callable[[float], float]


def doob_martingale(
    G: ChainLike, value: StateFunction, steps: int | None = None, *, weight: Weight = "weight"
) -> DoobMartingale:
    """Construct the Doob martingale ``Z(x, t) = E[value(X_steps) | X_t = x]``.

    Parameters
    ----------
    G
        The graph or chain.
    value
        ``{state: value}`` or a function of the state.
    steps
        The time at which `value` is evaluated. By default it is evaluated at absorption, and must
        be defined only on the closed classes.
    weight
        An edge attribute name, a function ``(u, v, data)``, or None for weight 1 on every edge.

    Returns
    -------
    DoobMartingale
        A callable ``Z(state, t)``.

    Examples
    --------
    >>> Z = gw.martingales.doob_martingale(gw.models.gamblers_ruin(2, 2), lambda s: s == 2, 4)
    >>> Z.along([0, 1, 0, 1, 2])
    [0.375, 0.625, 0.25, 0.5, 1.0]
    """
    chain = get_snapshot(G, weight)
    evaluator = FunctionEvaluator(chain.labels, value, "value")
    if steps is None:
        return DoobMartingale(
            chain.labels, _compute_expected_terminal_values(chain, evaluator)[None], None
        )
    chain.require_discrete("doob_martingale with steps")
    steps = check_size("steps", steps, 0, min(_MAX_STEP_COUNT, _MAX_TABLE_ENTRIES // len(chain)))
    check_budget(
        steps * len(chain.steps.data), _MAX_OPERATION_COUNT, "doob_martingale", "reduce steps"
    )
    table, matrix = np.empty((steps + 1, len(chain))), chain.matrix
    table[steps] = evaluator.evaluate(np.ones(len(chain), np.bool_), steps)
    for t in range(steps, 0, -1):
        table[t - 1] = matrix @ table[t]
    return DoobMartingale(chain.labels, table, steps)


def walk_martingales(p: float = 0.5) -> WalkMartingales:
    """Return the linear, quadratic and exponential martingales of the ±1 random walk.

    Stopped at the boundaries of `gamblers_ruin`, they give its ruin probability and duration.

    Parameters
    ----------
    p
        The probability of a step of +1.

    Returns
    -------
    WalkMartingales
        The functions ``linear(S, t)``, ``quadratic(S, t)`` and ``exponential(S)``.

    Examples
    --------
    >>> G = gw.models.gamblers_ruin(3, 3, 0.6)
    >>> [gw.martingales.check_martingale(G, f).kind for f in gw.martingales.walk_martingales(0.6)]
    ['martingale', 'martingale', 'martingale']
    """
    p = check_fraction("p", p)
    return WalkMartingales(
        partial(_evaluate_linear, p),
        partial(_evaluate_quadratic, p),
        partial(_evaluate_exponential, p),
    )


def _evaluate_linear(p: float, position: float, t: int) -> float:
    return position - t * (2 * p - 1)


def _evaluate_quadratic(p: float, position: float, t: int) -> float:
    return _evaluate_linear(p, position, t) ** 2 - t * 4 * p * (1 - p)


def _evaluate_exponential(p: float, position: float) -> float:
    return ((1 - p) / p) ** position


def _compute_expected_terminal_values(chain: Snapshot, evaluator: FunctionEvaluator) -> np.ndarray:
    """Return the expected value at absorption from each state."""
    if evaluator.is_time_dependent:
        raise InputError(
            "value depends on the time, so it needs a finite horizon", suggest_options(steps=...)
        )
    absorption = absorption_probabilities(chain)
    terminal_values = evaluator.evaluate(
        chain.labels.get_mask([state for closed_class in absorption for state in closed_class])
    )
    expected_values = np.zeros(len(chain))
    for closed_class, probabilities in absorption.items():
        distinct_values = np.unique(terminal_values[chain.labels.get_indices(list(closed_class))])
        if len(distinct_values) > 1:
            raise InputError(
                f"value is not constant on the closed class {format_items(closed_class)}",
                suggest_options(steps=...),
            )
        expected_values += distinct_values[0] * np.fromiter(
            probabilities.values(), float, len(chain)
        )
    return expected_values
