"""Sampling plans, which are fixed before any sample is drawn, and their execution.

Chains advance in blocks of lanes, one chain per lane. The random stream of a block depends only
on its index, so the samples do not depend on how blocks are distributed among workers.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

import numpy as np

from graphwalks.core.budget import Budget
from graphwalks.core.errors import BudgetError, suggest_options
from graphwalks.core.rng import Seed, draw_key, to_generator
from graphwalks.core.runner import CANCEL_INDEX, PROGRESS_INDEX, Runner, Workers
from graphwalks.core.validation import check_count, check_fraction, check_positive
lazy from graphwalks.core.splitmix import derive_stream

MAX_STEPS = 1e12
"""The default budget, in steps of about a nanosecond: a quarter of an hour on one thread."""
MAX_STEPS_REMEDY = suggest_options("raise {}", max_steps=...)

type BlockFunction = Callable[[np.uint64, np.ndarray], np.ndarray]
"""Maps ``(stream, cancel_flag)`` to the result rows of one block."""


@dataclass(frozen=True)
class SamplingContext:
    """The validated arguments, random generator and runner of one sampling or counting call."""

    sample_count: int
    epsilon: float
    max_steps: float
    generator: np.random.Generator
    runner: Runner

    def run_blocks(self, block: BlockFunction, block_count: int, cost: float) -> np.ndarray:
        """Run `block_count` blocks on new streams, and concatenate their results in order."""
        batches = self.runner.run(
            _run_block_range, (block, draw_key(self.generator)), block_count, cost=cost
        )
        return np.concatenate([result for batch in batches for result in batch])


@contextmanager
def open_sampling_context(
    count: int, epsilon: float, max_steps: float, rng: Seed, workers: Workers, progress: bool | None
) -> Iterator[SamplingContext]:
    """Validate the arguments common to sampling and counting, and yield their context."""
    validated = check_count("count", count), check_fraction("epsilon", epsilon)
    with Runner(workers, progress, label="Sampling", unit="block") as runner:
        yield SamplingContext(
            *validated, check_positive("max_steps", max_steps), to_generator(rng), runner
        )


class SweepDynamics(Protocol):
    """Dynamics that advance a block of lanes by complete sweeps."""

    @property
    def updates_per_sweep(self) -> int:
        """The single-site updates of one lane in one sweep."""

    def estimate_cost(self, lane_count: int) -> float:
        """Estimate the elementary steps of one sweep; the constants are fitted to timings."""

    def extract_samples(self, state: np.ndarray) -> np.ndarray:
        """Return the lanes of `state` as rows."""


class ForwardDynamics(SweepDynamics, Protocol):
    """Dynamics that are simulated forward from a given state."""

    def advance(
        self, state: np.ndarray, key: np.uint64, sweep_count: int, cancel_flag: np.ndarray
    ) -> None:
        """Update `state` in place."""


@dataclass(frozen=True)
class SamplingPlan:
    """A sampling procedure and its cost, fixed before the first sample is drawn."""

    method: str
    sample_block: BlockFunction
    samples_per_block: float
    """An expected value, if some samples are rejected."""
    block_cost: float
    updates_per_sample: int
    details: dict[str, float] = field(default_factory=dict)

    def is_within_budget(self, context: SamplingContext) -> bool:
        return (
            math.ceil(context.sample_count / self.samples_per_block) * self.block_cost
            <= context.max_steps
        )

    def draw(self, context: SamplingContext) -> np.ndarray:
        """Return the first samples in block order. Every block that starts runs to completion."""
        batches: list[np.ndarray] = []
        budget = Budget(context.max_steps)
        while (missing_count := context.sample_count - sum(map(len, batches))) > 0:
            block_count = math.ceil(missing_count / self.samples_per_block)
            cost = block_count * self.block_cost
            # Budget.consume would suggest raising `budget`, but the parameter here is `max_steps`.
            if not budget.try_consume(cost):
                raise BudgetError(
                    f"drawing these samples needs about {budget.spent + cost:.2g} steps, which "
                    f"exceeds the budget of {budget.budget:.2g}",
                    "request fewer samples",
                    MAX_STEPS_REMEDY,
                )
            batches.append(context.run_blocks(self.sample_block, block_count, self.block_cost))
        return (np.concatenate(batches) if batches[1:] else batches[0])[: context.sample_count]


def make_forward_plan(
    method: str,
    chain: ForwardDynamics,
    start: np.ndarray,
    lane_count: int,
    sweep_count: int,
    **details: float,
) -> SamplingPlan:
    """Plan each sample as the final state of its own run of `sweep_count` sweeps from `start`."""
    block = partial(_run_forward, chain, start, sweep_count)
    return SamplingPlan(
        method,
        block,
        lane_count,
        sweep_count * chain.estimate_cost(lane_count),
        sweep_count * chain.updates_per_sweep,
        details,
    )


def derive_key(key: np.uint64, stream_index: int) -> np.uint64:
    """Return the key of substream `stream_index` of `key`."""
    with np.errstate(over="ignore"):
        return derive_stream(key, stream_index)


def _run_block_range(
    shared: tuple[BlockFunction, np.uint64], start: int, stop: int, cancel_flag: np.ndarray
) -> list[np.ndarray]:
    (block, key), results = shared, []
    for stream_index in range(start, stop):
        if not cancel_flag[CANCEL_INDEX]:
            results.append(block(derive_key(key, stream_index), cancel_flag))
            cancel_flag[PROGRESS_INDEX] += 1
    return results


def _run_forward(
    chain: ForwardDynamics,
    start: np.ndarray,
    sweep_count: int,
    key: np.uint64,
    cancel_flag: np.ndarray,
) -> np.ndarray:
    state = start.copy()
    chain.advance(state, key, sweep_count, cancel_flag)
    return chain.extract_samples(state)
