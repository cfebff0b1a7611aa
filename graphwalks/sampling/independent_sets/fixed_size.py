"""Sampling of independent sets of a fixed size.

Given the size, the hard-core distribution is invariant under scaling all fugacities. So the
exact and heuristic methods tune the scale until the mean size is the target, sample without the
constraint, and reject other sizes. Unlike the bounded method's swap chain, this is never reducible.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
lazy from scipy.optimize import brentq

from graphwalks.core.csr import Arcs
from graphwalks.core.errors import ConvergenceError, InputError, ReducibleChainError
from graphwalks.core.jit import is_cancelled, kernel
from graphwalks.core.rng import draw_key
from graphwalks.core.runner import run_interruptibly
from graphwalks.core.splitmix import GOLDEN_GAMMA, scramble, to_bounded_integer
from graphwalks.sampling.bounds import compute_max_contracting_size, fixed_size_mixing_bound
from graphwalks.sampling.engine import (
    BlockFunction,
    SamplingContext,
    SamplingPlan,
    make_forward_plan,
)
from graphwalks.sampling.exact import DecisionDiagram
from graphwalks.sampling.graph import Adjacency, Arrays, StepRange, get_max_degree
from graphwalks.sampling.independent_sets.hard_core import (
    LANE_COUNT,
    HardCoreDynamics,
    HardCoreMethods,
    add_nodes_greedily,
)

# Tuning affects only the acceptance rate, so it is approximate and takes under a second.
_TUNING_ROUNDS, _TUNING_SWEEPS, _TUNING_STEPS = 60, 6, 1e7
_MAX_TUNED_FUGACITY = 1e3  # Above this, members are rarely removed and the chain does not mix.
_MAX_PILOT_BLOCKS = 256  # A size absent from 16,000 samples is too rare for rejection sampling.
_MAX_LOG_FUGACITY = 690  # Fugacities stay below 1e300.


@dataclass(frozen=True)
class SizeRejectionSampler:
    """An exact rejection sampler for one size, on diagrams of the unconstrained model."""

    diagrams: list[DecisionDiagram]
    size: int

    def is_too_large(self) -> bool:
        """Test whether `size` exceeds the independence number.

        At a very large fugacity, the partition function is then below the weight of one such set.
        """
        reweighted_diagrams = (
            diagram.replace_weights(np.full(len(diagram.subtree_ends), math.exp(_MAX_LOG_FUGACITY)))
            for diagram in self.diagrams
        )
        return sum(
            diagram.compute_log_weight() for diagram in reweighted_diagrams
        ) < _MAX_LOG_FUGACITY * (self.size - 0.5)

    def tune_fugacities(self, generator: np.random.Generator) -> SizeRejectionSampler | None:
        """Rescale the fugacities to mean size `size`; return None if no pilot sample has it."""

        def compute_size_error(log_factor: float) -> float:
            probabilities = np.zeros((self._node_count, 1))
            for diagram in self._scale_fugacities(log_factor).diagrams:
                diagram.add_marginals(probabilities)
            # Within 0.25 of the mean, even the maximum size has a high enough probability.
            return size_error if abs(size_error := probabilities.sum() - self.size) > 0.25 else 0

        max_log_fugacity = math.log(
            max(diagram.problem.weights.max() for diagram in self.diagrams) or 1
        )
        low = -max_log_fugacity - math.log(8 * self._node_count)
        high = _MAX_LOG_FUGACITY - max(max_log_fugacity, 0)
        if compute_size_error(high) < 0:
            return None
        part = self._scale_fugacities(brentq(compute_size_error, low, high))
        has_sample = any(len(part._draw_block(generator)) for _ in range(_MAX_PILOT_BLOCKS))
        return part if has_sample else None

    def fill(self, rows: np.ndarray, generator: np.random.Generator) -> None:
        while len(rows):
            accepted_rows = self._draw_block(generator)[: len(rows)]
            rows[: len(accepted_rows)], rows = accepted_rows, rows[len(accepted_rows) :]

    @property
    def _node_count(self) -> int:
        return sum(diagram.nodes.size for diagram in self.diagrams)

    def _scale_fugacities(self, log_factor: float) -> SizeRejectionSampler:
        scaled_diagrams = [
            diagram.replace_weights(diagram.problem.weights * math.exp(log_factor))
            for diagram in self.diagrams
        ]
        return SizeRejectionSampler(scaled_diagrams, self.size)

    def _draw_block(self, generator: np.random.Generator) -> np.ndarray:
        rows = np.empty((LANE_COUNT, self._node_count), np.bool_)
        for diagram in self.diagrams:
            diagram.fill(rows, generator)
        return rows[_count_members(rows) == self.size]


@dataclass
class FixedSizeMethods:
    """The Markov chain methods for independent sets of a fixed size."""

    nodes: np.ndarray
    arcs: Arcs
    fugacities: np.ndarray
    size: int

    def plan_exact(self, context: SamplingContext) -> SamplingPlan | None:
        methods = self._tune_fugacities(context)
        plan = None if methods is None else methods.plan_exact(context)
        return None if plan is None else self._condition_on_size(plan, context)

    def plan_bounded(self, context: SamplingContext) -> SamplingPlan:
        if np.ptp(self.fugacities):
            raise InputError("the bound for a fixed size needs one fugacity for all nodes")
        arcs, lane_count = self.arcs, max(min(context.sample_count, LANE_COUNT), 1)
        steps = fixed_size_mixing_bound(arcs.size, get_max_degree(arcs), self.size, context.epsilon)
        start = np.tile(self._greedy_set[: self.size], (lane_count, 1))
        return make_forward_plan(
            "bounded", SwapDynamics(arcs), start, lane_count, steps, epsilon=context.epsilon
        )

    def plan_heuristic(self, context: SamplingContext, method: str) -> SamplingPlan:
        methods = self._tune_fugacities(context)
        try:
            plan = (
                None
                if methods is None
                else self._condition_on_size(methods.plan_heuristic(context), context)
            )
        except ConvergenceError as error:
            raise ConvergenceError(
                f"chains from overdispersed starts have not converged for size {self.size:,} "
                f"(R-hat {error.residual:.3g}), so the samples may not be uniform",
                self._suggest_size(),
                residual=error.residual,
            ) from None
        if plan is None:
            raise ReducibleChainError(
                f"independent sets of size {self.size:,} are too rare to sample uniformly, if "
                f"there are any (a greedy search finds size {len(self._greedy_set):,}), and "
                "the swap chain may be reducible",
                self._suggest_size(),
            )
        return plan

    @cached_property
    def _greedy_set(self) -> np.ndarray:
        """A maximal independent set, built greedily in order of increasing degree."""
        words = np.zeros(self.arcs.size, np.uint64)
        order = np.argsort(self.arcs.get_degrees(), kind="stable")
        add_nodes_greedily(self.arcs[:2], words, order[self.fugacities[order] > 0], np.uint64(1))
        return np.flatnonzero(words)

    def _tune_fugacities(self, context: SamplingContext) -> HardCoreMethods | None:
        """Return the methods at fugacities whose mean size is near `size`; None on divergence."""
        fugacities = self.fugacities / self.fugacities.sum() * max(self.size, 0.01)
        state = np.zeros((self.arcs.size, 2), np.uint64)
        for _ in range(_TUNING_ROUNDS):
            chain = HardCoreDynamics(self.arcs, fugacities)
            # A member is removed about once in `fugacity` sweeps, so dense sets need more sweeps.
            sweep_count = min(
                _TUNING_SWEEPS * fugacities.max() ** 2, _TUNING_STEPS / chain.estimate_cost()
            )
            arguments = draw_key(context.generator), max(int(sweep_count), _TUNING_SWEEPS)
            run_interruptibly(
                chain.advance, state, *arguments, cost=arguments[1] * chain.estimate_cost()
            )
            sizes = _count_members(chain.extract_samples(state))
            mean, deviation = sizes.mean(), sizes.std()
            if abs(mean - self.size) <= max(deviation / 3, 0.2):
                return HardCoreMethods(self.nodes, self.arcs, fugacities)
            # Newton step: the variance of the size is the derivative of its mean in the log
            # fugacity.
            step = min(max((self.size - mean) / max(deviation**2, 0.1), -1), 1)
            fugacities = fugacities * math.exp(0.8 * step)
            if fugacities[fugacities > 0].min() > _MAX_TUNED_FUGACITY:
                break
        return None

    def _condition_on_size(
        self, plan: SamplingPlan, context: SamplingContext
    ) -> SamplingPlan | None:
        """Add rejection by size to `plan`; return None if a pilot run accepts no sample."""
        block = partial(_filter_block_by_size, plan.sample_block, self.size)
        accepted_count = 0
        block_count = 0
        while accepted_count < 4 and block_count < _MAX_PILOT_BLOCKS:
            accepted_count += len(
                run_interruptibly(block, draw_key(context.generator), cost=plan.block_cost)
            )
            block_count += 1
        return (
            replace(plan, sample_block=block, samples_per_block=accepted_count / block_count)
            if accepted_count
            else None
        )

    def _suggest_size(self) -> str:
        if np.ptp(self.fugacities):
            return "use a smaller size"
        max_proven_size = compute_max_contracting_size(self.arcs.size, get_max_degree(self.arcs))
        return f"sizes up to {max_proven_size:,} always work, and larger ones often do"


def _count_members(rows: np.ndarray) -> np.ndarray:
    return np.bitwise_count(np.packbits(rows, axis=1)).sum(axis=1)


def _filter_block_by_size(
    block: BlockFunction, size: int, stream: np.uint64, cancel_flag: np.ndarray
) -> np.ndarray:
    rows = block(stream, cancel_flag)
    return rows[_count_members(rows) == size]


@dataclass(frozen=True)
class SwapDynamics:
    """Replace a uniform member by a uniform node, if the set stays independent.

    A state has one row per lane, which lists the members.
    """

    arcs: Arcs
    updates_per_sweep = 1

    def estimate_cost(self, lane_count: int) -> float:
        return lane_count * (10 + 2 * len(self.arcs.indices) / self.arcs.size)

    def advance(
        self, state: np.ndarray, key: np.uint64, sweep_count: int, cancel_flag: np.ndarray
    ) -> None:
        _run_swap_steps(
            self.arcs[:2], (state, self.extract_samples(state)), (key, 0, sweep_count), cancel_flag
        )

    def extract_samples(self, state: np.ndarray) -> np.ndarray:
        rows = np.zeros((len(state), self.arcs.size), np.bool_)
        np.put_along_axis(rows, state, True, 1)
        return rows


@kernel
def _run_swap_steps(
    graph: Adjacency, workspace: Arrays, step_range: StepRange, cancel_flag: np.ndarray
) -> None:
    (indptr, indices), (state, rows), (counter, first, stop) = graph, workspace, step_range
    for lane in range(len(state)):
        members, member_mask = state[lane], rows[lane]
        for _ in range(first, stop):
            if is_cancelled(cancel_flag):
                return
            slot = to_bounded_integer(scramble(counter + GOLDEN_GAMMA), len(members))
            counter += GOLDEN_GAMMA + GOLDEN_GAMMA
            target = np.int64(to_bounded_integer(scramble(counter), len(member_mask)))
            member_mask[members[slot]] = False
            blocked = member_mask[target]
            for arc in range(indptr[target], indptr[target + 1]):
                blocked |= member_mask[indices[arc]]
            if not blocked:
                members[slot] = target
            member_mask[members[slot]] = True
