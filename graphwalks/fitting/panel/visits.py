"""Pairs of consecutive visits, and the transitions allowed between them."""

from collections.abc import Collection, Hashable, Iterable
from typing import NamedTuple

import networkx as nx
import numpy as np
import pandas as pd

from graphwalks.core.errors import InputError, TooLargeError, suggest_options
from graphwalks.core.formatting import format_value
from graphwalks.core.states import Targets
from graphwalks.fitting.input.types import Transitions
from graphwalks.fitting.options import Observations
from graphwalks.fitting.transition_counts import TransitionCounts

MAX_STATES = 50  # A fit then has up to 2,450 rates, far more than visits can determine.
# Replacing spans within 5% of each other by their mean changes standard errors by about 0.01%.
_LOG_SPAN_BIN_WIDTH = 0.05


class VisitPairs(NamedTuple):
    """Counts of consecutive visit pairs by first state, second state and time span.

    The field names are the keys of ``G.graph["visits"]``.
    """

    tails: np.ndarray
    heads: np.ndarray
    spans: np.ndarray
    counts: np.ndarray

    @classmethod
    def from_observations(
        cls, observations: Observations, nodes: Collection[Hashable], exact_mask: np.ndarray
    ) -> tuple[VisitPairs, np.ndarray]:
        """Return a pair for each non-terminal event with a successor, and those event indices."""
        if len(nodes) > MAX_STATES:
            raise TooLargeError(
                f"rates from visits take at most {MAX_STATES} states, not {len(nodes):,}",
                "merge rare states",
            )
        sequences = observations.sequences
        assert sequences.holding_times is not None
        states = sequences.build_index_table(nodes)[sequences.codes]
        pair_mask = (
            sequences.get_successor_mask()
            & ~sequences.get_event_mask(observations.absorbing)
            & ~exact_mask[states]
        )
        events = np.flatnonzero(
            pair_mask & ((sequences.holding_times > 0) | (states != np.roll(states, -1)))
        )
        spans = sequences.holding_times[events]
        return cls(states[events], states[events + 1], spans, np.ones(len(events))), events

    def merge_pairs(self, *, bin_spans: bool = False) -> tuple[VisitPairs, np.ndarray]:
        """Merge pairs of equal span, or equal span bin; also return each pair's merged index."""
        with np.errstate(divide="ignore"):
            span_keys = (
                np.floor(np.log(self.spans) / _LOG_SPAN_BIN_WIDTH) if bin_spans else self.spans
            )
        pairs = self.tails * MAX_STATES + self.heads
        keys = pairs * len(pairs) + pd.factorize(span_keys)[0]
        _, first, merged_indices = np.unique(keys, return_index=True, return_inverse=True)
        counts = np.bincount(merged_indices, self.counts)
        spans = np.bincount(merged_indices, self.counts * self.spans) / counts
        return VisitPairs(self.tails[first], self.heads[first], spans, counts), merged_indices

    def require_possible(self, count_table: TransitionCounts, exact_mask: np.ndarray) -> None:
        """Raise `InputError` if a pair has probability 0 for all rates on the allowed edges."""
        adjacency = np.eye(len(exact_mask), dtype=bool)
        adjacency[count_table.tails, count_table.heads] = True
        reachable = np.linalg.matrix_power(adjacency, len(exact_mask))
        endpoints = self.tails, self.heads
        possible = np.where(
            self.spans > 0, reachable[endpoints], adjacency[endpoints] & exact_mask[self.heads]
        )
        if possible.all():
            return
        pair = int(possible.argmin())
        tail, head = (count_table.nodes[states[pair]] for states in endpoints)
        description = f"{format_value(tail)} is followed by {format_value(head)}"
        if self.spans[pair]:
            remedies = "add the transition", "correct those rows"
            raise InputError(
                f"has no path for an observed pair: {description}",
                *remedies,
                argument="allowed",
                state=tail,
            )
        raise InputError(
            f"{description} at the same time for one id",
            "keep one of the rows",
            "use a finer time resolution",
        )


def get_exact_arrival_mask(arrivals: Targets, count_table: TransitionCounts) -> np.ndarray:
    """Return the mask of states with exactly observed entry times, which must have no exit."""
    labels = count_table.labels
    exact_mask = labels.get_mask(arrivals)
    if (invalid_mask := exact_mask & count_table.get_exit_mask()).any():
        state = labels[invalid_mask.argmax()]
        raise InputError(
            f"contains {format_value(state)}, which has outgoing transitions",
            suggest_options("to ignore those exits, pass {}", absorbing=state),
            argument="exact_arrivals",
            state=state,
        )
    return exact_mask


def get_allowed_edge_keys(
    allowed: Transitions, count_table: TransitionCounts, terminal_mask: np.ndarray
) -> np.ndarray:
    """Return the allowed edge keys, without self-loops or edges out of `terminal_mask`."""
    labels = count_table.labels
    raw_edges: object = nx.DiGraph(allowed).edges if isinstance(allowed, nx.Graph) else allowed
    if isinstance(raw_edges, dict):
        raw_edges = [
            (tail, labels[k])
            for tail, heads in raw_edges.items()
            for k in labels.get_indices(heads)
        ]
    pairs = list(raw_edges) if isinstance(raw_edges, Iterable) else []
    if not pairs or not all(isinstance(p, tuple | list) and len(p) == 2 for p in pairs):
        raise InputError(
            "must be (from, to) pairs, a dict of lists or a graph, with at least one transition",
            argument="allowed",
        )
    tails, heads = (labels.get_indices([pair[end] for pair in pairs]) for end in (0, 1))
    return np.unique((tails * len(labels) + heads)[(tails != heads) & ~terminal_mask[tails]])
