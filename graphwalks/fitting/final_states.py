"""Checks on why sequences end: in an outcome, by loss, or because observation stopped.

The conditions depend on which states start, end and continue sequences, and not on how often, so a
sample and the full data set raise the same errors.
"""

from collections.abc import Hashable
from itertools import count

import numpy as np
import pandas as pd

from graphwalks.core.errors import InputError, Remedy, suggest_options
from graphwalks.core.formatting import format_items, format_value
from graphwalks.fitting.input.encoded_sequences import MISSING_CODE, EncodedSequences
from graphwalks.fitting.options import Observations
from graphwalks.fitting.transition_counts import TransitionCounts, get_multiplicities

_CENSORED_REMEDY = suggest_options("if they are right-censored, pass {}", censored=True)


class FinalStates:
    """The final states of the sequences, classified by the first-order transition counts."""

    def __init__(self, observations: Observations, count_table: TransitionCounts) -> None:
        self._sequences = sequences = observations.sequences
        self._has_declared_outcome = bool(observations.absorbing)
        self._labels = count_table.labels
        added_count = 0 if observations.start is None else 1
        observed_mask = (np.diff(sequences.offsets) > added_count) & (sequences.weights > 0)
        multiplicities = get_multiplicities(sequences.weights[observed_mask])
        index_table = sequences.build_index_table(count_table.nodes)

        def count_states_at(events: np.ndarray) -> np.ndarray:
            indices = index_table[sequences.codes[events[observed_mask]]]
            known_mask = indices != MISSING_CODE
            return np.bincount(indices[known_mask], multiplicities[known_mask], len(self._labels))

        self._start_counts = count_states_at(sequences.offsets[:-1] + added_count)
        self._end_counts = count_states_at(sequences.offsets[1:] - 1)
        exit_mask = count_table.get_exit_mask()
        self._unfinished_count = self._end_counts[exit_mask].sum()
        self._declared_mask = self._labels.get_mask(observations.absorbing)
        is_entered = np.bincount(count_table.heads, minlength=len(exit_mask)) > 0
        self._outcome_mask = ~exit_mask & (
            (self._end_counts > 0) | self._declared_mask & is_entered
        )

    def get_absorbing_outcomes(self) -> list[Hashable]:
        """Return the states that end sequences and are never left.

        A state that ends a single sequence is omitted if that sequence may have been censored.
        """
        is_complete = self._end_counts.sum() > 1 and not self._unfinished_count
        return self._take(self._outcome_mask & ((self._end_counts > 1) | is_complete))

    def check_censoring(self, is_event_log: bool) -> None:
        """Raise `InputError` if sequences that end outside an outcome may be lost or censored.

        If they are treated as censored, no walk of the fitted chain is ever lost.
        """
        if self._end_counts.sum() < 2 or not self._unfinished_count:
            return
        # A log has to stop during some id's sequence, so one such sequence shows nothing.
        if is_event_log and self._unfinished_count == 1 and not self._has_declared_outcome:
            return
        if outcomes := self._take(self._outcome_mask):
            if not self._is_fixed_window(outcomes):
                raise InputError(
                    f"some sequences are absorbed in {format_items(outcomes)}, but others stop in "
                    f"a transient state ({self._unfinished_count:,.0f} of them)",
                    self._suggest_end_state(absorbing=outcomes),
                    _CENSORED_REMEDY,
                )
            return
        # Windows cut from ongoing walks start and end in the same states. Journeys do not.
        end_only_states = self._take((self._end_counts > 0) & (self._start_counts == 0))
        if end_only_states and _has_proper_prefix(self._sequences):
            raise InputError(
                f"some sequences stop where others continue, and {format_items(end_only_states)} "
                "can end a sequence but never starts one; with no end state, the fitted walk "
                "would never stop",
                self._suggest_end_state(),
                _CENSORED_REMEDY,
            )

    def _suggest_end_state(self, **options: object) -> Remedy | str:
        if self._sequences.holding_times is not None:
            return "if they were lost, append a final event for that outcome"
        names = (f"lost{number or ''}" for number in count())
        end = next(name for name in names if name not in self._sequences.states)
        return suggest_options("if they were lost, pass {}", end=end, **options)

    def _is_fixed_window(self, outcomes: list[Hashable]) -> bool:
        """Return whether the sequences have equal lengths and repeat an outcome, as waves do."""
        sequences, codes = self._sequences, self._sequences.codes
        if np.ptp(np.diff(sequences.offsets)):
            return False
        outcome_mask = sequences.get_successor_mask() & sequences.get_event_mask(outcomes)
        return bool((codes[1:] == codes[:-1])[outcome_mask[:-1]].any())

    def _take(self, mask: np.ndarray) -> list[Hashable]:
        return self._labels.take(np.flatnonzero(mask))


def check_single_sequence_end(
    observations: Observations, count_table: TransitionCounts, order: int
) -> None:
    """Raise `InputError` if the only sequence revisits states and then stops in a new one.

    Those last observations alone would make every other state transient.
    """
    sequences = observations.sequences
    if len(sequences.weights) > 1:
        return
    exit_mask = count_table.get_exit_mask()
    entered = np.unique(count_table.heads[~exit_mask[count_table.heads]])
    sinks = [s for s in count_table.labels.take(entered) if s not in observations.terminal_states]
    # A path with no revisit has fewer edges than nodes.
    if not sinks or exit_mask[count_table.tails].sum() < exit_mask.sum() + len(entered):
        return
    if order == 1:
        model_remedy = suggest_options("if it is never left, pass {}", absorbing=sinks)
    else:
        model_remedy = suggest_options("lower {}", order=...)
    raise InputError(
        f"no transition out of {format_value(sinks[-1])} is observed, so the fitted chain would "
        "be absorbed there",
        model_remedy,
        *(
            [suggest_options("give it exits with {}", smoothing=0.5)]
            if sequences.holding_times is None
            else []
        ),
        "drop the last observation",
        state=sinks[-1],
    )


def _has_proper_prefix(sequences: EncodedSequences) -> bool:
    """Return whether some sequence is a proper prefix of another, by 64-bit prefix hashes."""
    starts, lengths = sequences.offsets[:-1], np.diff(sequences.offsets)
    if not np.ptp(lengths):
        return False
    indices = np.arange(len(sequences.codes)) - sequences.repeat_per_event(starts)
    event_hashes = pd.util.hash_array(indices * (sequences.code_limit + 1) + sequences.codes + 2)
    totals = np.append(np.uint64(0), event_hashes).cumsum()
    prefix_hashes = totals[1:] - sequences.repeat_per_event(totals[starts])
    successor_mask = sequences.get_successor_mask()
    return bool(pd.Index(prefix_hashes[successor_mask]).isin(prefix_hashes[~successor_mask]).any())
