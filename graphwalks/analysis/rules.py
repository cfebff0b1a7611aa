"""Chains explored from a transition function."""

import math
from array import array
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any

import networkx as nx
import numpy as np
import scipy.sparse as sp

from graphwalks.core.chain import Chain
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import InputError, TooLargeError, suggest_options
from graphwalks.core.formatting import format_value
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import States
from graphwalks.core.validation import check_count

type Rule = Callable[[Any], Mapping[Any, float] | Iterable[tuple[Hashable, float]]]

# The transition limit stops a rule that yields infinitely many, at about 300 MB by default.
_MAX_TRANSITIONS_PER_STATE = 20
_MIN_TRANSITION_LIMIT = 20_000_000


def from_rule(
    start: Hashable, transitions: Rule, *, continuous: bool = False, max_states: int = 1_000_000
) -> nx.DiGraph:
    """Build the chain on all states reachable from `start` under a transition function.

    Parameters
    ----------
    start
        The first state: any hashable value. A tuple is one state.
    transitions
        Called once for each state. It returns ``{next state: weight}``, or an iterable of such
        pairs, in which duplicates are summed. Weights need not sum to 1, and a weight of 0 is
        ignored. A state with no transitions is absorbing.
    continuous
        Interpret the weights as rates.
    max_states
        The maximum number of states to explore.

    Returns
    -------
    networkx.DiGraph
        The weighted graph, with its nodes in breadth-first order.

    Raises
    ------
    TooLargeError
        If the rule reaches more than `max_states` states.

    Examples
    --------
    >>> def bet(purse):
    ...     return {purse - 1: 0.6, purse + 1: 0.4} if 0 < purse < 3 else {}
    >>> list(gw.from_rule(1, bet).edges(data="weight"))
    [(1, 0, 0.6), (1, 2, 0.4), (2, 1, 0.6), (2, 3, 0.4)]
    """
    return explore(start, transitions, continuous=continuous, max_states=max_states).to_networkx()


def explore(
    start: Hashable, transitions: Rule, *, continuous: bool = False, max_states: int = 1_000_000
) -> Chain:
    """Build the chain of `from_rule` as a `Chain`, for models too large for networkx.

    Parameters
    ----------
    start, transitions, continuous, max_states
        As for `from_rule`.

    Returns
    -------
    Chain
        The chain, with its states in breadth-first order.
    """
    max_states = check_count("max_states", max_states, 1)
    max_transitions = max(_MAX_TRANSITIONS_PER_STATE * max_states, _MIN_TRANSITION_LIMIT)
    if not callable(transitions):
        raise InputError(
            f"must be a function of the state, not {format_value(transitions)}",
            argument="transitions",
        )
    states = list(States([start]))
    state_indices = {start: 0}
    indptr, heads, weights = array("q", [0]), array("q"), array("d")
    for state in states:
        for next_state, weight in _iter_transitions(state, transitions(state)):
            head = state_indices.setdefault(next_state, len(states))
            if head == len(states):
                states.append(next_state)
            heads.append(head)
            weights.append(weight)
            if len(states) > max_states or len(heads) > max_transitions:
                limit = (
                    f"{max_states:,} states"
                    if head == max_states
                    else f"{max_transitions:,} transitions"
                )
                raise TooLargeError(
                    f"the rule gives more than {limit}, the last to {format_value(next_state)}",
                    "bound the state space in the rule",
                    suggest_options("raise {}", max_states=...),
                )
        indptr.append(len(heads))
    matrix = sp.csr_array(
        (np.array(weights), np.array(heads), np.array(indptr)), shape=(len(states), len(states))
    )
    labels = States(states, distinct=True)
    return Chain(Snapshot(labels, Arcs.wrap_csr(matrix), continuous=bool(continuous)))


def _iter_transitions(state: Hashable, rule_output: object) -> Iterator[tuple[Hashable, float]]:
    """Validate the rule's output for `state`, and yield its transitions of positive weight."""
    pairs = rule_output.items() if hasattr(rule_output, "items") else rule_output
    if isinstance(pairs, str) or not isinstance(pairs, Iterable):
        raise InputError(
            f"transitions({format_value(state)}) returned {format_value(rule_output)}",
            "return {next state: weight}, or {} for an absorbing state",
            state=state,
        )
    for pair in pairs:
        try:
            next_state, weight = pair
            hash(next_state)
            weight = float(weight)
        except TypeError, ValueError, OverflowError:
            next_state, weight = None, math.nan
        if next_state is None or not 0 <= weight < math.inf:
            raise InputError(
                f"transitions({format_value(state)}) gave {format_value(pair)}",
                "each transition is a hashable state other than None, with a finite weight of "
                "at least 0",
                state=state,
            )
        if weight:
            yield next_state, weight
