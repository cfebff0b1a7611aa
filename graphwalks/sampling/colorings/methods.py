"""The sampling and counting methods for colorings, and the conditions under which each applies."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from graphwalks.core.errors import ConvergenceError, InputError, TooLargeError, suggest_options
from graphwalks.core.formatting import format_value
from graphwalks.sampling import engine
from graphwalks.sampling.bounds import contraction_bound
from graphwalks.sampling.colorings.bounding_chain import MAX_CFTP_COLORS, BoundingChain
from graphwalks.sampling.colorings.degeneracy import compute_degeneracy_order
from graphwalks.sampling.colorings.errors import ColoringErrorFactory, TooFewColorsError
from graphwalks.sampling.colorings.glauber import GlauberDynamics, KempeDynamics
from graphwalks.sampling.colorings.palette import Palette
from graphwalks.sampling.colorings.search import compute_max_cardinality_order, find_coloring
from graphwalks.sampling.colorings.sequential_monte_carlo import SequentialMonteCarlo
from graphwalks.sampling.engine import (
    MAX_STEPS_REMEDY,
    BlockFunction,
    LogMean,
    SamplingContext,
    SamplingPlan,
)

_MAX_LANES, _MIN_PILOT_LANES = 64, 16  # Enough lanes to vectorize, and enough chains for R-hat.
_BLOCK_CELLS = 2**22  # A block takes 16 MB, unless one lane needs more.
_MAX_LIST_CELLS = 2**28  # 1 GB for one lane of the bounding chain.


class ColoringMethods:
    """The methods for an induced subgraph, whose nodes are renumbered in degeneracy order."""

    def __init__(
        self, nodes: np.ndarray, palette: Palette, error_factory: ColoringErrorFactory
    ) -> None:
        order, self.degeneracy = compute_degeneracy_order(palette.arcs, palette.forbidden_counts)
        self.nodes = nodes[order]
        self.palette = palette.restrict(order)
        self.error_factory = error_factory
        self.color_count, self.degrees = palette.color_count, self.palette.arcs.get_degrees()
        error_factory.check_clique_bound()

    def plan_exact(self, context: SamplingContext) -> SamplingPlan | None:
        chain, sizes = BoundingChain(self.palette), self.palette.sizes
        cell_count = chain.updates_per_sweep * chain.words_per_node
        short_list_mask = sizes <= self.degrees
        # With too few colors, the bounding lists of a hub or of the innermost core never shrink.
        has_too_few_colors = self.palette.allowed is None and self.color_count < 2 * self.degeneracy
        if has_too_few_colors or (sizes[short_list_mask] == self.color_count).any():
            return None
        if self.color_count > MAX_CFTP_COLORS or cell_count > _MAX_LIST_CELLS:
            return None
        plan = engine.make_cftp_plan(
            chain, _choose_lane_count(context.sample_count, cell_count // 4), context
        )
        # The bounding chain can coalesce even if no proper coloring exists.
        return (
            None if plan and short_list_mask.any() and find_coloring(self.palette) is None else plan
        )

    def plan_bounded(self, context: SamplingContext) -> SamplingPlan:
        """Plan Glauber dynamics by path coupling, weighting each disagreement by its list size.

        Per step, a disagreement at a node of degree d and list size s is removed with probability
        (s - d) / (n s), and spreads to a neighbor u with probability 1 / (n s(u)), for n nodes. So
        the distance contracts at rate (s - 2 d) / (n s). Without lists, this is the textbook bound.
        """
        sizes = self.palette.sizes
        lane_count = self._get_lane_count(context.sample_count)
        chain = GlauberDynamics(self.palette)
        margins = 1 - 2 * self.degrees / sizes
        if margins[node := int(margins.argmin())] <= 0:
            state, degree = self.error_factory.labels[self.nodes[node]], self.degrees[node]
            cause = f"the bound needs at least {2 * degree + 1:,} colors at {format_value(state)}"
            raise InputError(f"{cause}, of degree {degree:,}, not {sizes[node]:,}", state=state)
        weights = sizes[sizes > 1] if sizes.max() > 1 else sizes
        diameter = math.ceil(weights.sum() / weights.min())
        steps = contraction_bound(diameter, margins.min() / len(sizes), context.epsilon)
        start = chain.make_dispersed_starts(lane_count, context.generator)
        sweep_count = math.ceil(steps / len(sizes))
        return engine.make_forward_plan(
            "bounded", chain, start, lane_count, sweep_count, epsilon=context.epsilon
        )

    def plan_heuristic(self, context: SamplingContext, method: str) -> SamplingPlan:
        """Plan MCMC if the chain is irreducible and converges, and else sequential Monte Carlo."""
        irreducible = self.color_count >= self.degeneracy + 2 or not self.degrees.any()
        if method == "heuristic" and not irreducible:
            remedy = suggest_options("{} needs no irreducible chain", method="smc")
            raise self.error_factory.make_too_few_colors_error(
                "the chain on the colorings may be reducible", self._suggest_more_colors(), remedy
            )
        if method == "heuristic":
            return self._plan_mcmc(context)
        if method == "auto" and irreducible:
            with suppress(ConvergenceError):
                return self._plan_mcmc(context)
        try:
            order = compute_max_cardinality_order(self.palette)
            plan = SequentialMonteCarlo(self.palette.restrict(order)).plan_sampling(context)
            return replace(
                plan,
                sample_block=partial(_permute_block_columns, plan.sample_block, np.argsort(order)),
            )
        except (ConvergenceError, TooLargeError) as error:
            raise self._make_convergence_error(error) from None

    def estimate_count(self, delta: float, context: SamplingContext) -> tuple[LogMean, str]:
        """Return a sequential Monte Carlo estimate of the count, and its guarantee."""
        is_rapidly_mixing = engine.find_guaranteed_plan(self, context) is not None
        sampler = SequentialMonteCarlo(
            self.palette.restrict(compute_max_cardinality_order(self.palette))
        )
        try:
            return sampler.estimate_count(
                delta, context, is_rapidly_mixing=is_rapidly_mixing
            ), "normal" if is_rapidly_mixing else "heuristic"
        except ConvergenceError as error:
            raise error if is_rapidly_mixing else self._make_convergence_error(error) from None
        except TooLargeError as error:
            reported_error = (
                error
                if is_rapidly_mixing
                else self.error_factory.make_too_few_colors_error(
                    error.message.cause, *error.remedies
                )
            )
            raise reported_error from None

    def _plan_mcmc(self, context: SamplingContext) -> SamplingPlan:
        lane_counts = (
            max(self._get_lane_count(_MAX_LANES), _MIN_PILOT_LANES),
            self._get_lane_count(context.sample_count),
        )
        return engine.make_heuristic_plan(
            KempeDynamics(self.palette),
            self.degrees,
            lane_counts,
            context,
            self._suggest_more_colors(),
        )

    def _make_convergence_error(self, error: ConvergenceError | TooLargeError) -> TooFewColorsError:
        reason = "no sampling method passes its convergence diagnostics"
        budget_remedies = [MAX_STEPS_REMEDY] if MAX_STEPS_REMEDY in error.remedies else []
        return self.error_factory.make_too_few_colors_error(
            reason, self._suggest_more_colors(), *budget_remedies
        )

    def _suggest_more_colors(self) -> str:
        if self.palette.allowed is not None:
            return "allow more colors (more than twice each node's degree always suffice)"
        sufficient_count = 2 * int(self.degrees.max()) + 1
        doubled_count = 2 * self.color_count
        hint = f"{doubled_count:,} often suffice, and " if doubled_count < sufficient_count else ""
        return f"use more colors ({hint}{sufficient_count:,} always suffice)"

    def _get_lane_count(self, sample_count: int) -> int:
        return _choose_lane_count(sample_count, max(len(self.nodes), self.color_count))


def _permute_block_columns(
    block: BlockFunction, columns: np.ndarray, key: np.uint64, cancel_flag: np.ndarray
) -> np.ndarray:
    return block(key, cancel_flag)[:, columns]


def _choose_lane_count(sample_count: int, cell_count: int) -> int:
    """Return the number of chains in a block, if each needs `cell_count` array entries."""
    return max(min(sample_count, _MAX_LANES, _BLOCK_CELLS // max(cell_count, 1)), 1)
