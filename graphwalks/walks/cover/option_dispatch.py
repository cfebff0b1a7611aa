"""Choose among exact solution, direct simulation and reduction to `dispatch`, for any options.

`dispatch` handles one first-order walker that visits every target. Every other query is solved
exactly if that is cheap, and otherwise simulated. If the simulation is expensive, as on a stiff
chain, a reduction or the exact solver takes over before it gets the whole budget.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from graphwalks.analysis.classes import get_class_structure
from graphwalks.core.errors import BudgetError, ConvergenceError, TooLargeError
from graphwalks.core.estimate import estimate_sample_mean
from graphwalks.solvers.graph_traversal import find_reachable_states
from graphwalks.walks.cover.dispatch import estimate_cover_time
from graphwalks.walks.cover.estimators.base import EstimatorResult, FallbackError, SimulationContext
from graphwalks.walks.cover.estimators.direct_simulation import CostLimit, DirectSimulation
from graphwalks.walks.cover.estimators.exact import MAX_OPERATIONS, MAX_STATES
from graphwalks.walks.cover.estimators.joint_chain import solve_query_exactly
from graphwalks.walks.cover.estimators.survival import integrate_survival
from graphwalks.walks.cover.finiteness import count_targets_by_class
from graphwalks.walks.cover.problem import CoverProblem, CoverQuery, make_point_mass, resize_states
from graphwalks.walks.cover.race import (
    MAX_EXHAUSTIVE_STARTS,
    RACE_RTOL_FRACTION,
    StartEstimator,
    compare_estimates,
    race_starts,
    select_candidate_starts,
)
from graphwalks.walks.cover.reductions.censoring import CensoredChain
from graphwalks.walks.cover.worst_start import select_worst_start

ALL_STARTS_METHOD = "worst of all starts"
# An exact solution of this many operations takes a few hundredths of a second.
_CHEAP_EXACT_OPERATIONS = 3e7
# Beyond this many targets, only a chain with few visited sets, such as a path, can be solved.
_MAX_DENSE_EXACT_TARGETS, _SPARSE_EXACT_OPERATIONS = 24, 1e9
# The steps that a simulation may take while another method remains: about a second.
_PROVISIONAL_STEPS = 3e8
# The censored chain is dense, and each of its states costs a solve of this many steps per arc.
_MAX_CENSORED_STATES, _SOLVE_STEPS_PER_ARC = 3000, 30
# Above this node count and below this trial count, the solves that rank the starts cost more than
# the trials, which could not distinguish the starts anyway.
_LARGE_NODE_COUNT, _MIN_TRIALS_TO_RANK_STARTS = 50_000, 16

type _Method = Callable[[OptionDispatch, np.ndarray], QueryResult]


class QueryResult(NamedTuple):
    """An estimate; and for the worst start, that start, its ties and how it was chosen."""

    estimate: EstimatorResult
    start: int = 0
    tied: np.ndarray = np.zeros(0, np.int64)
    start_method: str = ALL_STARTS_METHOD


@dataclass(frozen=True)
class OptionDispatch:
    """Estimates `query`, which must be covered with probability 1.

    A `distribution` of None stands for the worst start.
    """

    query: CoverQuery
    context: SimulationContext
    allow_clustering: bool = True
    """Whether to allow the methods that do not give the last-visited distribution."""

    def estimate(self, distribution: np.ndarray | None) -> QueryResult:
        """Return the result of the first method that meets `rtol` within the budget."""
        *methods, last_method = self._generate_methods(distribution)
        for method in methods:
            with suppress(FallbackError, BudgetError, ConvergenceError, TooLargeError):
                return method(distribution)
        return last_method(distribution)

    def run_trials(self, distribution: np.ndarray | None, trials: int) -> QueryResult:
        """Simulate exactly `trials` walks, and correct their mean if it lacks rare long walks."""
        query, context = self.query, self.context
        simulation = DirectSimulation(query.problem, context, query, trials)
        result = self._simulate(distribution, simulation)
        if not simulation.is_tail_dominated:
            return result
        simulated = result.estimate
        assert simulated.times is not None
        sample = estimate_sample_mean(simulated.times)
        context.rtol = float(np.clip(sample.standard_error / (sample.value or 1), 0.01, 0.1))
        if distribution is None:
            distribution = make_point_mass(len(query.problem.chain), result.start)
        try:
            reference = self.estimate(distribution).estimate
        except BudgetError, ConvergenceError:
            if trials == 1 or simulated.standard_error < simulated.value:
                return result
            raise context.make_convergence_error(sample.value) from None
        if (
            abs(reference.value - sample.value) + reference.standard_error
            < 2 * sample.standard_error
        ):
            return result._replace(
                estimate=simulated._replace(standard_error=sample.standard_error)
            )
        method = f"{reference.method}, as {trials:,} whole walks could miss rare long ones"
        reference = reference._replace(trials=trials, method=method, times=simulated.times)
        return result._replace(estimate=reference)

    def _generate_methods(
        self, distribution: np.ndarray | None
    ) -> Iterator[Callable[[np.ndarray | None], QueryResult]]:
        query, problem = self.query, self.query.problem
        parameters, size = problem.strategy_parameters, len(problem.chain)
        solve_cheaply = partial(self._solve_exactly, _CHEAP_EXACT_OPERATIONS)
        if parameters is not None and parameters.is_second_order:
            yield self._simulate
            return
        if problem.restarts and (distribution is None or distribution.max() < 1):
            # Each start defines a different chain.
            combine = self._compare_starts if distribution is None else self._average_starts
            if distribution is None or query.walkers == 1:
                yield partial(combine, estimate_from=self._solve_cheaply_from)
                if not (distribution is None and query.is_full_cover):
                    yield partial(self._simulate_provisionally, _PROVISIONAL_STEPS)
                yield combine
            yield self._simulate
            return
        if query.is_full_cover and (
            problem.target_index is None or self._to_first_order(distribution).is_irreducible
        ):
            if problem.target_index is not None or size > len(query.node_chain):
                yield solve_cheaply
            yield self._dispatch
            return
        yield solve_cheaply
        reduction, reduction_steps = self._select_reduction()
        if reduction or size <= MAX_STATES:
            yield partial(self._simulate_provisionally, max(reduction_steps, _PROVISIONAL_STEPS))
        if problem.target_count <= _MAX_DENSE_EXACT_TARGETS:
            yield partial(self._solve_exactly, MAX_OPERATIONS)
        else:
            yield partial(self._solve_exactly, _SPARSE_EXACT_OPERATIONS)
        if query.walkers > 1 and self.allow_clustering:
            yield self._integrate_survival
        if reduction and distribution is None:
            estimate_from = partial(self._estimate_from, method=reduction)
            yield partial(self._compare_starts, estimate_from=estimate_from)
        elif reduction:
            yield partial(reduction, self)
        yield self._simulate

    def _select_reduction(self) -> tuple[_Method | None, float]:
        """Return the reduction that may apply, if any, and its setup cost in steps."""
        query, problem = self.query, self.query.problem
        if query.is_full_cover:
            return OptionDispatch._dispatch_on_closed_class, 0
        chain, kept_count = problem.chain, int(problem.targets.sum())
        has_loops = len(chain.weights.data) > len(chain.rates.data)
        if query.walkers == 1 and (has_loops or kept_count < len(chain)):
            solve_count = min(kept_count, len(chain) - kept_count)
            if kept_count <= _MAX_CENSORED_STATES or not solve_count:
                return OptionDispatch._censor, _SOLVE_STEPS_PER_ARC * solve_count * len(
                    chain.rates.data
                )
        return None, 0

    def _to_first_order(self, distribution: np.ndarray | None) -> CoverProblem:
        start = 0 if distribution is None else int(distribution.argmax())
        return self.query.problem.to_first_order(start)

    def _solve_exactly(self, max_operations: float, distribution: np.ndarray | None) -> QueryResult:
        max_operations = min(max_operations, self.context.remaining_steps)
        return QueryResult(*solve_query_exactly(self.query, distribution, max_operations))

    def _integrate_survival(self, distribution: np.ndarray | None) -> QueryResult:
        return QueryResult(*integrate_survival(self.query, distribution, self.context.rtol))

    def _dispatch(
        self, distribution: np.ndarray | None, problem: CoverProblem | None = None
    ) -> QueryResult:
        problem = problem or self._to_first_order(distribution)
        result, selection = estimate_cover_time(
            problem,
            None if distribution is None else resize_states(distribution, len(problem.chain)),
            self.context,
            len(self.query.node_chain),
            allow_clustering=self.allow_clustering,
        )
        result = result if problem is self.query.problem else result._replace(times=None)
        if selection is None:
            return QueryResult(result)
        return QueryResult(result, selection.start, selection.find_ties(result))

    def _dispatch_on_closed_class(self, distribution: np.ndarray) -> QueryResult:
        """Dispatch if, after the start, the walk visits targets only in one closed class."""
        if distribution.max() < 1:
            return self._average_starts(distribution)
        problem, start = self._to_first_order(distribution), int(distribution.argmax())
        groups, structure = problem.representatives, get_class_structure(problem.chain)
        reachable_mask = find_reachable_states(problem.chain.rates, np.arange(len(groups)) == start)
        target_mask = problem.targets & reachable_mask & (groups != groups[start])
        members = np.flatnonzero(target_mask)
        classes = np.unique(structure.membership[members])
        if len(classes) > 1 or not structure.closed[classes].all():
            raise FallbackError
        _, first, inverse = np.unique(groups[members], return_index=True, return_inverse=True)
        target_index = np.arange(len(groups), dtype=np.uint32)
        target_index[members] = members[first][inverse]
        return self._dispatch(distribution, CoverProblem(problem.chain, target_mask, target_index))

    def _censor(self, distribution: np.ndarray) -> QueryResult:
        """Replace each detour outside the targets, and each self-loop, by its mean duration."""
        problem = self._to_first_order(distribution)
        if not count_targets_by_class(problem)[get_class_structure(problem.chain).closed].all():
            raise FallbackError
        distribution = resize_states(distribution, len(problem.chain))
        censored = CensoredChain(problem, problem.targets, distribution > 0)
        entry_distribution, entry_time = censored.compute_entry(distribution)
        query = CoverQuery(censored.problem.chain, censored.problem, self.query.required_count)
        result = OptionDispatch(query, self.context).estimate(entry_distribution).estimate
        assert result.last_probabilities is not None
        return QueryResult(
            result._replace(
                value=result.value + entry_time,
                method=f"{result.method}, on the chain censored to the targets",
                last_probabilities=censored.scatter(result.last_probabilities),
                times=None,
            )
        )

    def _estimate_from(
        self, start: int, rtol: float, method: _Method | None = None
    ) -> EstimatorResult:
        distribution = make_point_mass(len(self.query.problem.chain), start)
        with _derive_context(self.context, rtol=rtol) as context:
            # `_average_starts`, which is for one walker, needs the last-visited distributions.
            allow_clustering = self.allow_clustering and self.query.walkers > 1
            dispatch = OptionDispatch(self.query, context, allow_clustering)
            return (method or OptionDispatch.estimate)(dispatch, distribution).estimate

    def _solve_cheaply_from(self, start: int, _rtol: float) -> EstimatorResult:
        size = len(self.query.problem.chain)
        max_operations = _CHEAP_EXACT_OPERATIONS / size
        return self._solve_exactly(max_operations, make_point_mass(size, start)).estimate

    def _average_starts(
        self, distribution: np.ndarray | None, estimate_from: StartEstimator | None = None
    ) -> QueryResult:
        """Estimate each start separately, so that none is too improbable to be sampled."""
        assert distribution is not None
        starts = np.flatnonzero(distribution)
        if len(starts) > MAX_EXHAUSTIVE_STARTS:
            raise FallbackError
        estimate_from = estimate_from or self._estimate_from
        results = [estimate_from(start, self.context.rtol) for start in starts.tolist()]
        weights, size = distribution[starts], len(distribution)
        last_probabilities = [
            resize_states(result.last_probabilities, size)
            for result in results
            if result.last_probabilities is not None
        ]
        return QueryResult(
            EstimatorResult(
                float(weights @ [result.value for result in results]),
                math.hypot(*weights * [result.standard_error for result in results]),
                sum(result.trials for result in results),
                "one estimate per start",
                weights @ np.array(last_probabilities),
            )
        )

    def _compare_starts(
        self, _: np.ndarray | None, estimate_from: StartEstimator | None = None
    ) -> QueryResult:
        candidates = select_candidate_starts(self.query, self.context.generator)
        estimate_from = estimate_from or self._estimate_from
        result, tied, count = compare_estimates(estimate_from, candidates, self.context.rtol)
        return QueryResult(result, int(tied[0]), tied, self._describe_start_method(count))

    def _describe_start_method(self, candidate_count: int) -> str:
        is_subset = candidate_count < len(self.query.node_chain)
        return f"worst of {candidate_count} candidate starts" if is_subset else ALL_STARTS_METHOD

    def _simulate_provisionally(
        self, max_steps: float, distribution: np.ndarray | None
    ) -> QueryResult:
        race_factor = 4 if distribution is None else 1
        with _derive_context(self.context, max_steps=race_factor * max_steps) as context:
            query, cost_limit = self.query, CostLimit(context.max_steps, 0)
            simulation = DirectSimulation(query.problem, context, query, cost_limit=cost_limit)
            return replace(self, context=context)._simulate(distribution, simulation)

    def _simulate(
        self, distribution: np.ndarray | None, simulation: DirectSimulation | None = None
    ) -> QueryResult:
        query, problem, context = self.query, self.query.problem, self.context
        simulation = simulation or DirectSimulation(problem, context, query)
        if distribution is not None:
            return QueryResult(simulation.estimate(distribution, 0.0))
        node_chain, trials, size = query.node_chain, simulation.trials, len(problem.chain)
        if trials and trials < _MIN_TRIALS_TO_RANK_STARTS and len(node_chain) > _LARGE_NODE_COUNT:
            start = int(node_chain.weights.sum_rows().argmax())
            result = simulation.estimate(make_point_mass(size, start), 0.0)
            return QueryResult(result, start, start_method="best-connected start")
        if query.is_full_cover and problem.is_irreducible and problem.strategy_parameters is None:
            selection = select_worst_start(simulation, len(node_chain))
            result = simulation.estimate(make_point_mass(size, selection.start), 0.0)
            error = math.hypot(result.standard_error, selection.regret)
            result = result._replace(standard_error=error)
            return QueryResult(result, selection.start, selection.find_ties(result))
        race = race_starts(simulation, select_candidate_starts(query, context.generator))
        # The selection error takes up part of the tolerance.
        rtol = context.rtol * (RACE_RTOL_FRACTION if race.error else 1)
        with _derive_context(context, rtol=rtol) as simulation.context:
            result = simulation.estimate(make_point_mass(size, race.start), 0.0)
        selection_error = race.error * result.value
        return QueryResult(
            result._replace(standard_error=math.hypot(result.standard_error, selection_error)),
            race.start,
            race.tied,
            self._describe_start_method(race.candidate_count),
        )


@contextmanager
def _derive_context(
    context: SimulationContext, rtol: float | None = None, max_steps: float = math.inf
) -> Iterator[SimulationContext]:
    """Yield a context with another `rtol` or a smaller budget; its steps count toward `context`."""
    is_limited = max_steps < context.remaining_steps
    spent_steps = 0 if is_limited else context.step_count
    derived = replace(
        context, rtol=rtol or context.rtol, max_steps=max_steps if is_limited else context.max_steps
    )
    derived.record_steps(spent_steps)
    try:
        yield derived
    finally:
        context.record_steps(derived.step_count - spent_steps)
