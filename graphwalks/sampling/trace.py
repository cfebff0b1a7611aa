"""The trajectory of one MCMC run."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import overload

from graphwalks.core.errors import InputError, TooLargeError
from graphwalks.core.validation import check_count

MAX_TRACE_STEPS = 20_000_000
MAX_TRACE_CELLS = 500_000_000
"""A trace at either limit takes several gigabytes as Python objects."""


@dataclass(frozen=True, repr=False)
class Trace[State](Sequence[State]):
    """A sequence of ``steps + 1`` states, the start included. Successive ones are correlated.

    Attributes
    ----------
    states
        The states, as a list.
    accepted
        The number of steps whose proposal was accepted.

    Examples
    --------
    >>> gw.metropolis_hastings("a", lambda state, rng: "b", lambda state: 0, 3).frequencies()
    {'a': 0.25, 'b': 0.75}
    """

    states: list[State]
    accepted: int

    @property
    def acceptance_rate(self) -> float:
        """The fraction of the steps whose proposal was accepted."""
        return self.accepted / max(len(self) - 1, 1)

    def frequencies(self, burn_in: int = 0) -> dict[State, float]:
        """Compute the empirical distribution of the states.

        Parameters
        ----------
        burn_in
            The number of initial states to discard.

        Returns
        -------
        dict
            The fraction of the remaining time spent in each state.
        """
        retained_states = self.states[check_count("burn_in", burn_in) :]
        try:
            return {
                state: count / len(retained_states)
                for state, count in Counter(retained_states).items()
            }
        except TypeError as error:
            raise InputError(
                f"frequencies needs hashable states ({error})", "use .states"
            ) from None

    def __len__(self) -> int:
        return len(self.states)

    @overload
    def __getitem__(self, index: int) -> State: ...
    @overload
    def __getitem__(self, index: slice) -> list[State]: ...
    def __getitem__(self, index: int | slice) -> State | list[State]:
        return self.states[index]

    def __iter__(self) -> Iterator[State]:
        return iter(self.states)

    def __repr__(self) -> str:
        return f"<Trace: {len(self) - 1:,} steps, {self.acceptance_rate:.1%} accepted>"


def check_steps(steps: int, node_count: int = 1) -> int:
    """Validate `steps`, so that a trace of states with `node_count` entries fits in memory."""
    step_count = check_count("steps", steps)
    max_steps = min(MAX_TRACE_STEPS, MAX_TRACE_CELLS // node_count)
    if step_count > max_steps:
        cause = f"this trace holds at most {max_steps:,} steps"
        raise TooLargeError(cause, "run it in segments, each from the last state")
    return step_count
