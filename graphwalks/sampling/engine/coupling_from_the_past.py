"""Coupling from the past: exact samples from a bounding chain.

References
----------
Propp and Wilson, Exact sampling with coupled Markov chains (1996).
"""

import math
from functools import partial
from typing import Protocol

import numpy as np

from graphwalks.core.errors import BudgetError, suggest_options
from graphwalks.core.rng import draw_key
from graphwalks.core.runner import CANCEL_INDEX, run_interruptibly
from graphwalks.sampling.engine.plans import (
    SamplingContext,
    SamplingPlan,
    SweepDynamics,
    derive_key,
)

# The pilot run takes about two seconds at most, but has enough sweeps for a million nodes to
# coalesce.
_PILOT_STEPS, _MIN_PILOT_SWEEPS, _MAX_PILOT_SWEEPS = 2e9, 256, 4096
_EPOCH_SAFETY_FACTOR = 1.2  # Most blocks then coalesce in the first epoch and need no replay.
# Coalescence times have geometric tails, so needing 1,024 times the pilot's sweeps means that the
# pilot was unrepresentative.
_MAX_DOUBLINGS = 10
_MIN_STEPS_BEFORE_ABORT = 2e6  # Below this cost, a stalled pilot run continues.


class BoundingDynamics(SweepDynamics, Protocol):
    """A bounding chain: its state contains the state of the chain from every start."""

    def make_initial_bounds(self, lane_count: int) -> np.ndarray:
        """Return the trivial bounds, which contain every state."""

    def advance_bounds(
        self, state: np.ndarray, key: np.uint64, sweep_range: range, cancel_flag: np.ndarray
    ) -> int:
        """Apply the sweeps in `sweep_range` of stream `key`; return the undecided site count."""


def make_cftp_plan(
    chain: BoundingDynamics, lane_count: int, context: SamplingContext
) -> SamplingPlan | None:
    """Size the first epoch by a discarded pilot run; return None if it does not coalesce."""
    cost, key = chain.estimate_cost(lane_count), draw_key(context.generator)
    max_sweeps = int(min(max(_PILOT_STEPS / cost, _MIN_PILOT_SWEEPS), _MAX_PILOT_SWEEPS))
    coalescence_sweeps = run_interruptibly(
        _measure_coalescence_time, chain, lane_count, key, max_sweeps, cost=cost * 200
    )
    if coalescence_sweeps is None:
        return None
    sweep_count = math.ceil(coalescence_sweeps * _EPOCH_SAFETY_FACTOR) + 1
    block = partial(couple_from_the_past, chain, lane_count, sweep_count)
    return SamplingPlan(
        "cftp", block, lane_count, sweep_count * cost, sweep_count * chain.updates_per_sweep
    )


def couple_from_the_past(
    chain: BoundingDynamics,
    lane_count: int,
    sweep_count: int,
    stream: np.uint64,
    cancel_flag: np.ndarray,
) -> np.ndarray:
    """Double the start time, reusing the later epochs' randomness, until time 0 has coalesced."""
    epochs = [(stream, sweep_count)]
    for depth in range(_MAX_DOUBLINGS + 1):
        state = chain.make_initial_bounds(lane_count)
        for key, epoch_length in reversed(epochs):
            undecided_count = chain.advance_bounds(state, key, range(epoch_length), cancel_flag)
        if not undecided_count or cancel_flag[CANCEL_INDEX]:
            return chain.extract_samples(state)
        epochs.append((derive_key(~stream, depth), sweep_count << depth))
    raise BudgetError(
        f"a run had not coalesced after {sweep_count << _MAX_DOUBLINGS:,} sweeps, far more than "
        "the pilot run needed, and discarding it would bias the rest",
        suggest_options("try {}", method="heuristic"),
    )


def _measure_coalescence_time(
    chain: BoundingDynamics,
    lane_count: int,
    key: np.uint64,
    max_sweeps: int,
    cancel_flag: np.ndarray,
) -> int | None:
    """Return the number of sweeps until every lane coalesces, or None if the run is aborted."""
    state, completed_sweeps = chain.make_initial_bounds(lane_count), 0
    checkpoint, previous_undecided_count = 8, math.inf
    while completed_sweeps < max_sweeps and not cancel_flag[CANCEL_INDEX]:
        first_sweep = completed_sweeps
        completed_sweeps = completed_sweeps + 1 + completed_sweeps // 8
        undecided_count = chain.advance_bounds(
            state, key, range(first_sweep, completed_sweeps), cancel_flag
        )
        if not undecided_count:
            return completed_sweeps
        if completed_sweeps >= checkpoint:
            # Stalled: doubling the sweeps decided under 10% of the undecided sites, and more than 4
            # per lane remain.
            is_stalled = undecided_count > max(0.9 * previous_undecided_count, 4 * lane_count)
            if (
                is_stalled
                and completed_sweeps * chain.estimate_cost(lane_count) > _MIN_STEPS_BEFORE_ABORT
            ):
                break
            checkpoint, previous_undecided_count = 2 * completed_sweeps, undecided_count
    return None
