"""Evaluation of a user-supplied function of state and time on a stopped chain."""

import inspect
from collections.abc import Callable, Mapping
from itertools import repeat
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from graphwalks.core.errors import InputError
from graphwalks.core.formatting import format_value
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import States

type StateFunction = Mapping[Any, float] | Callable[..., float]

_MAX_MAGNITUDE = 1e300  # Keeps sums of values from overflowing.
_EVALUATION_RTOL = 1e-13  # Allows several hundred rounding errors in the user's function.


class FunctionEvaluator:
    """Evaluator of ``{state: value}``, ``f(state)`` or ``f(state, t)`` on sets of states."""

    def __init__(self, labels: States, function: StateFunction, name: str = "f") -> None:
        if not (callable(function) or hasattr(function, "keys")):
            raise InputError(
                f"must be a dict or a function of the state, not {format_value(function)}",
                argument=name,
            )
        self.is_time_dependent = callable(function) and _has_time_parameter(function)
        self._labels, self._name = labels, name
        self._function: Callable[..., Any] = function if callable(function) else dict(function).get

    def evaluate(self, state_mask: np.ndarray, t: int = 0) -> np.ndarray:
        """Return the value at time `t` of each state in `state_mask`, and 0 for the others."""
        states = self._labels.take(np.flatnonzero(state_mask))
        values = np.zeros(len(state_mask))
        try:
            if self.is_time_dependent:
                raw_values = list(map(self._function, states, repeat(t), strict=False))
            else:
                raw_values = list(map(self._function, states))
            all_numeric = all(
                issubclass(value_type, Real | np.bool_) for value_type in set(map(type, raw_values))
            )
            values[state_mask] = (
                raw_values if all_numeric else list(map(_to_float_or_nan, raw_values))
            )
        except OverflowError:
            raise InputError("overflows a float", "rescale it", argument=self._name) from None
        invalid_indices = np.flatnonzero(~(np.abs(values[state_mask]) <= _MAX_MAGNITUDE))
        if len(invalid_indices):
            index = invalid_indices[0]
            time_text = f", t = {t}" if self.is_time_dependent else ""
            raise InputError(
                f"gives {format_value(raw_values[index])} at {format_value(states[index])}"
                f"{time_text}, but must give a number within ±1e300",
                argument=self._name,
                state=states[index],
            )
        return values


class Drift(NamedTuple):
    """Per state, the expected change (0 if within tolerance) and expected absolute change."""

    mean: np.ndarray
    mean_absolute_change: np.ndarray


class StoppedChain:
    """A chain stopped at the states in `stop_mask` and at its absorbing states."""

    def __init__(self, chain: Snapshot, stop_mask: np.ndarray) -> None:
        self.active_mask = ~stop_mask & (chain.rates.get_degrees() > 0)
        arcs = chain.rates if chain.continuous else chain.steps
        self.arcs = arcs.select(self.active_mask[arcs.get_row_indices()])
        self._tails = self.arcs.get_row_indices()
        self._transposed_matrix = self.arcs.tocsr().T

    def propagate(self, distribution: np.ndarray) -> np.ndarray:
        """Advance the mass on active states by one step; drop the mass on stopped states."""
        return self._transposed_matrix @ distribution

    def get_successors(self, state_mask: np.ndarray) -> np.ndarray:
        """Return the mask of the states reachable from `state_mask` in one transition."""
        return self.propagate(state_mask.astype(float)) > 0

    def compute_drift(
        self,
        current_values: np.ndarray,
        next_values: np.ndarray,
        state_mask: np.ndarray,
        rtol: float,
    ) -> Drift:
        """Return the one-step drift from `current_values` to `next_values` on `state_mask`."""
        tail_values, head_values = current_values[self._tails], next_values[self.arcs.indices]
        mean, mean_absolute_change, magnitude = (
            np.bincount(self._tails, self.arcs.data * terms, len(current_values)) * state_mask
            for terms in (
                head_values - tail_values,
                np.abs(head_values - tail_values),
                np.abs(head_values) + np.abs(tail_values),
            )
        )
        tolerance = rtol * mean_absolute_change + _EVALUATION_RTOL * magnitude + 1 / _MAX_MAGNITUDE
        return Drift(np.where(np.abs(mean) > tolerance, mean, 0), mean_absolute_change)


def _has_time_parameter(function: Callable[..., float]) -> bool:
    """Return whether the second positional parameter of `function` is the time.

    A parameter with a default, as in ``lambda s, r=r``, counts only if it is named ``t`` or
    ``time``.
    """
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except TypeError, ValueError:  # Built-ins such as float.
        return False
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return any(p.default is p.empty or p.name in ("t", "time") for p in positional[1:2])


def _to_float_or_nan(value: Any) -> float:
    try:
        return np.nan if isinstance(value, str | bytes) else float(value)
    except TypeError, ValueError:
        return np.nan
