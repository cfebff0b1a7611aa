"""Stochastic local search on assignments. A flip costs O(occurrences of its variable).

Unsatisfied clauses are kept in a worklist with lazy deletion: one that becomes satisfied is removed
only when it is drawn. Redrawing keeps the choice uniform, and the loops over occurrences need no
branches.
"""

from typing import Any, NamedTuple

import numpy as np

from graphwalks.core.jit import inline_kernel, is_cancelled, kernel, prefetch
from graphwalks.core.runner import Runner
from graphwalks.core.splitmix import derive_stream, draw_bits, to_uniform
from graphwalks.sat.formula import PackedFormula

# Rounds run in groups of doubling cost, from a millisecond to seconds, so an early success wastes
# little.
_INITIAL_GROUP_COST = 4e5
_MAX_GROUP_COST = 2e9
_MIN_PREFETCH_CLAUSES = 40_000  # Below this, prefetching costs more than it saves.
_PADDING_SLOTS = 127
_IN_WORKLIST, _TRUE_LITERAL_INCREMENT = 1, 2
"""A clause's state is twice its number of true literals, plus 1 while it is in the worklist."""

_ONE, _HALF_WORD_BITS, _LOW_HALF_MASK = np.uint64(1), np.uint64(32), np.uint64(0xFFFFFFFF)

type _ClauseIndex = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""CSR offsets and literal codes by clause, then CSR offsets and clause indices by literal."""
type _SearchInputs = tuple[_ClauseIndex, np.ndarray, np.ndarray, np.uint64, int, int]


class LocalSearchResult(NamedTuple):
    """The satisfying values, or None, the number of flips made, and the literals logged."""

    values: np.ndarray | None
    flip_count: int
    flip_log: np.ndarray = np.zeros(0, np.uint32)


class LocalSearch:
    """A formula with its occurrence lists, for local search."""

    def __init__(self, formula: PackedFormula, runner: Runner) -> None:
        occurrences = np.bincount(formula.codes, minlength=2 * len(formula.variable_numbers))
        occurrence_offsets = np.concatenate([[0], occurrences.cumsum()])
        occurrence_clauses = (
            np.sort(formula.codes.astype(np.int64) << 32 | formula.get_row_indices()) & 0xFFFFFFFF
        )
        parts = formula.offsets, formula.codes, occurrence_offsets, occurrence_clauses
        self._index = tuple(part.astype(np.uint32) for part in parts)
        self._runner = runner
        variable_counts = occurrences.reshape(-1, 2).sum(axis=1)
        self.flip_cost = 10 + float(variable_counts @ variable_counts / variable_counts.sum())
        """The approximate clauses updated per flip, weighting each variable by its frequency."""

    def search(
        self,
        key: np.uint64,
        round_count: int,
        max_flips: int,
        start: np.ndarray | None,
        break_weights: np.ndarray | None = None,
    ) -> LocalSearchResult:
        """Return the first of `round_count` walks to succeed within `max_flips` flips.

        The first round begins at `start`, if given, and the others at uniform assignments. With
        `break_weights`, a literal is chosen in proportion to ``break_weights[break_count]``, where
        ``break_count`` is the number of clauses that its flip would make unsatisfied.
        """
        start = np.zeros(0, np.uint8) if start is None else start
        shared = (
            self._index,
            start,
            np.zeros(0) if break_weights is None else break_weights,
            key,
            max_flips,
            0,
        )
        cost = max_flips * self.flip_cost + len(self._index[1])
        finished_count, group_cost = 0, _INITIAL_GROUP_COST
        while finished_count < round_count:
            count = min(round_count - finished_count, int(group_cost / cost) + 1)
            for result in self._runner.run(
                _run_batch, shared, count, cost=cost, first=finished_count
            ):
                if result.values is not None:
                    return result
            finished_count = finished_count + count
            group_cost = min(2 * group_cost, _MAX_GROUP_COST)
        return LocalSearchResult(None, round_count * max_flips)

    def record_flips(self, key: np.uint64, max_flips: int, start: np.ndarray) -> np.ndarray:
        """Run one walk from `start`, and return the code of the literal that each flip sets."""
        shared = self._index, start, np.zeros(0), key, max_flips, max_flips
        (result,) = self._runner.run(_run_batch, shared, 1, cost=max_flips * self.flip_cost + 1)
        return result.flip_log[: max_flips if result.values is None else result.flip_count]


def _run_batch(
    shared: _SearchInputs, first: int, stop: int, cancel_flag: np.ndarray
) -> LocalSearchResult:
    index, start, break_weights, key, max_flips, log_size = shared
    offsets, _, occurrence_offsets, _ = index
    values = np.empty(len(occurrence_offsets) // 2, np.uint8)
    states, worklist = np.zeros((2, len(offsets) + _PADDING_SLOTS), np.uint32)
    flip_log = np.zeros(log_size, np.uint32)
    parameters = start, break_weights, key, max_flips
    flip_count = _run_rounds(
        index, parameters, first, stop, (values, states, worklist, flip_log), cancel_flag
    )
    return LocalSearchResult(values if flip_count >= 0 else None, flip_count, flip_log)


@inline_kernel
def _choose_slot(bits: np.uint64, slot_count: np.uint64) -> np.uint64:
    return (bits >> _HALF_WORD_BITS) * slot_count >> _HALF_WORD_BITS


@inline_kernel
def _choose_uniform_literal(index: _ClauseIndex, clause: np.uint64, bits: np.uint64) -> np.uint64:
    offsets, codes, _, _ = index
    width = np.uint64(offsets[clause + _ONE] - offsets[clause])
    return np.uint64(codes[offsets[clause] + ((bits & _LOW_HALF_MASK) * width >> _HALF_WORD_BITS)])


@inline_kernel
def _choose_weighted_literal(
    index: _ClauseIndex,
    states: np.ndarray,
    break_weights: np.ndarray,
    clause: np.uint64,
    bits: np.uint64,
) -> np.uint64:
    offsets, codes, occurrence_offsets, occurrence_clauses = index
    total, chosen = 0.0, np.uint64(0)
    for position in range(offsets[clause], offsets[clause + _ONE]):
        negated, break_count = np.uint64(codes[position]) ^ _ONE, 0
        for entry in range(occurrence_offsets[negated], occurrence_offsets[negated + _ONE]):
            break_count += states[occurrence_clauses[entry]] >> 1 == 1
        weight = break_weights[min(break_count, len(break_weights) - 1)]
        total += weight
        if to_uniform(draw_bits(bits, position)) * total <= weight:
            chosen = negated ^ _ONE
    return chosen


@inline_kernel
def _prefetch_future_draws(
    index: _ClauseIndex,
    states: np.ndarray,
    worklist: np.ndarray,
    slot_count: np.uint64,
    stream: np.uint64,
    draw_index: int,
) -> None:
    """Prefetch for five future draws, one for each of the five dependent loads of a flip."""
    offsets, codes, occurrence_offsets, occurrence_clauses = index
    prefetch(worklist, _choose_slot(draw_bits(stream, draw_index + 10), slot_count))
    clause = np.uint64(worklist[_choose_slot(draw_bits(stream, draw_index + 8), slot_count)])
    prefetch(offsets, clause)
    prefetch(states, clause)
    prefetch(
        codes,
        np.uint64(offsets[worklist[_choose_slot(draw_bits(stream, draw_index + 6), slot_count)]]),
    )
    bits = draw_bits(stream, draw_index + 4)
    prefetch(
        occurrence_offsets,
        _choose_uniform_literal(index, np.uint64(worklist[_choose_slot(bits, slot_count)]), bits),
    )
    bits = draw_bits(stream, draw_index + 2)
    positive = (
        _choose_uniform_literal(index, np.uint64(worklist[_choose_slot(bits, slot_count)]), bits)
        | _ONE
    )
    prefetch(occurrence_clauses, np.uint64(occurrence_offsets[positive - _ONE]))
    prefetch(occurrence_clauses, np.uint64(occurrence_offsets[positive + _ONE]))


@inline_kernel
def _evaluate_clauses(
    index: _ClauseIndex, values: np.ndarray, states: np.ndarray, worklist: np.ndarray
) -> Any:
    """Set the state of every clause, and return the length of the worklist."""
    offsets, codes, _, _ = index
    worklist_size = np.uint64(0)
    for clause in range(len(offsets) - 1):
        true_count = 0
        for entry in range(offsets[clause], offsets[clause + 1]):
            code = np.uint64(codes[entry])
            true_count += values[code >> _ONE] == code & _ONE
        states[clause] = _TRUE_LITERAL_INCREMENT * true_count + (true_count == 0)
        worklist[worklist_size] = clause
        worklist_size += np.uint64(true_count == 0)
    return worklist_size


@inline_kernel
def _apply_flip(
    index: _ClauseIndex,
    states: np.ndarray,
    worklist: np.ndarray,
    worklist_size: np.uint64,
    code: np.uint64,
) -> np.uint64:
    """Update the clauses after the literal `code` becomes true; return the worklist's length."""
    _, _, occurrence_offsets, occurrence_clauses = index
    for entry in range(
        np.uint64(occurrence_offsets[code]), np.uint64(occurrence_offsets[code + _ONE])
    ):
        states[occurrence_clauses[entry]] += _TRUE_LITERAL_INCREMENT
    for entry in range(
        np.uint64(occurrence_offsets[code ^ _ONE]),
        np.uint64(occurrence_offsets[(code ^ _ONE) + _ONE]),
    ):
        clause = occurrence_clauses[entry]
        state = states[clause] - _TRUE_LITERAL_INCREMENT
        states[clause], worklist[worklist_size] = state + (state == 0), clause
        worklist_size += np.uint64(state == 0)
    return worklist_size


@kernel
def _run_rounds(
    index: _ClauseIndex,
    parameters: tuple[np.ndarray, np.ndarray, np.uint64, int],
    first: int,
    stop: int,
    workspace: tuple[np.ndarray, ...],
    cancel_flag: np.ndarray,
) -> int:
    """Return the flips since round 0 at which `values` first satisfies the formula, or -1."""
    start, break_weights, key, max_flips = parameters
    values, states, worklist, flip_log = workspace
    for trial in range(first, stop):
        stream = derive_stream(key, trial)
        for variable in range(len(values)):
            random_bit = draw_bits(stream, variable) >> np.uint64(63)
            values[variable] = start[variable] if trial == 0 and len(start) else random_bit
        worklist_size = _evaluate_clauses(index, values, states, worklist)
        flip_count = 0
        draw_index = len(values)
        while worklist_size and flip_count <= max_flips:
            if is_cancelled(cancel_flag):
                return -1
            slot_count, draw_index = worklist_size, draw_index + 1
            if len(states) > _MIN_PREFETCH_CLAUSES and worklist_size > 8 * _PADDING_SLOTS:
                # Rounded up, it rarely changes, so future slots are predictable.
                slot_count |= np.uint64(_PADDING_SLOTS)
                _prefetch_future_draws(index, states, worklist, slot_count, stream, draw_index)
            bits = draw_bits(stream, draw_index)
            slot = _choose_slot(bits, slot_count)
            if slot >= worklist_size:
                continue
            clause, worklist_size = np.uint64(worklist[slot]), worklist_size - _ONE
            worklist[slot] = worklist[worklist_size]
            states[clause] -= _IN_WORKLIST
            if states[clause]:
                continue
            code = _choose_uniform_literal(index, clause, bits)
            if len(break_weights):
                code = _choose_weighted_literal(index, states, break_weights, clause, bits)
            values[code >> _ONE] = code & _ONE
            if flip_count < len(flip_log):
                flip_log[flip_count] = code
            worklist_size = _apply_flip(index, states, worklist, worklist_size, code)
            flip_count = flip_count + 1
        if flip_count <= max_flips:
            return trial * max_flips + flip_count
    return -1
