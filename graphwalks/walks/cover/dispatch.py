"""Choose the estimator. Each one meets `rtol` or raises, so the choice affects only the run time.

`_ESTIMATOR_BUILDERS` lists them in the order in which they are tried. A reduction is an estimator
too: it censors the chain, and dispatches the smaller problem.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from graphwalks.analysis.stationary import get_stationary_vector
from graphwalks.core.errors import BudgetError, TooLargeError
from graphwalks.core.snapshot import Snapshot
from graphwalks.solvers.graph_traversal import find_reachable_states
from graphwalks.walks.cover.costs import (
    MAX_DENSE_STATES,
    MULTIPLICATIONS_PER_STEP,
    REPLAY_STEPS_PER_TRIAL,
    CostModel,
    predict_setup_steps,
)
from graphwalks.walks.cover.estimators.base import (
    Estimator,
    EstimatorResult,
    FallbackError,
    SimulationContext,
)
from graphwalks.walks.cover.estimators.direct_simulation import CostLimit, DirectSimulation
from graphwalks.walks.cover.estimators.exact import ExactEstimator
from graphwalks.walks.cover.estimators.excursions import ExcursionEstimator, TargetSubset
from graphwalks.walks.cover.estimators.first_visits import FirstVisitEstimator
from graphwalks.walks.cover.problem import CoverProblem, make_point_mass
from graphwalks.walks.cover.reductions.censoring import (
    CLUSTERED_TARGETS,
    PRUNED_TARGETS,
    CensoredChain,
    CensoredEstimator,
)
from graphwalks.walks.cover.reductions.hub_hitting_times import HubHittingTimes
from graphwalks.walks.cover.reductions.target_pruning import (
    can_cluster_targets,
    cluster_targets,
    drop_dominating_targets,
    predict_remote_targets,
    prune_targets,
)
from graphwalks.walks.cover.reductions.target_subset import sample_late_targets
from graphwalks.walks.cover.worst_start import (
    StartSelection,
    estimate_from_worst_start,
    select_cycle_start,
)

# Up to this many targets, the exact solver costs a tenth of the setup.
_MAX_EXACT_TARGETS = 10
# A factorization may cost this fraction of the cheapest method without one, within these limits.
_FACTORIZATION_FRACTION = 0.2
_MIN_FACTORIZATION_STEPS, _MIN_STEPS_PER_ARC, _MAX_FACTORIZATION_STEPS = 1e6, 10, 3e9
# Clustering the targets loses `last_seen`, so it is used only above this cost (about ten seconds).
_MIN_CLUSTERING_STEPS = 3e9
# A trap holds a walk for more than this many cover times.
_MIN_TRAP_RATIO = 3
# The control subset has this many targets per cube root of the steps of one walk, which balances
# the cost of its dense chain against the steps that it saves.
_SUBSET_SIZE_FACTOR = 4


def estimate_cover_time(
    problem: CoverProblem,
    distribution: np.ndarray | None,
    context: SimulationContext,
    node_count: int,
    *,
    allow_clustering: bool = True,
) -> tuple[EstimatorResult, StartSelection | None]:
    """Estimate the cover time with the first estimator that meets `rtol` within the budget.

    The start is drawn from `distribution`, or if that is None, it is the worst of the first
    `node_count` states.
    """
    selection = None
    if distribution is None and _is_directed_cycle(problem):
        selection = select_cycle_start(problem, node_count)
        distribution = make_point_mass(len(problem.chain), selection.start)
    dispatcher = _Dispatcher(_Task(problem, distribution, context, allow_clustering))
    if distribution is None:
        return estimate_from_worst_start(dispatcher, context, len(problem.chain), node_count)
    return dispatcher.estimate(distribution, 0.0), selection


def _is_directed_cycle(problem: CoverProblem) -> bool:
    return bool((problem.chain.rates.get_degrees() == 1).all()) and problem.is_irreducible


@dataclass
class _Task:
    """A problem, and the analysis that the estimators share, computed on first use."""

    original: CoverProblem
    distribution: np.ndarray | None
    """The start distribution; None if every state may be the start."""
    context: SimulationContext
    allow_clustering: bool = False
    is_censored: bool = False
    """Whether this is the result of a reduction, whose targets are not reduced further."""

    @cached_property
    def problem(self) -> CoverProblem:
        """The problem without dominating targets, and with frequent self-loops as holding times."""
        problem, chain = self.original, self.original.chain
        if not self.is_censored:
            problem = drop_dominating_targets(problem, self.distribution)
        if (
            problem.target_count > _MAX_EXACT_TARGETS
            and problem.is_irreducible
            and not chain.continuous
            and get_stationary_vector(chain) @ chain.rates.sum_rows() < 0.5
        ):
            chain = Snapshot(chain.labels, chain.rates, continuous=True)
            return CoverProblem(chain, problem.targets, problem.target_index)
        return problem

    @cached_property
    def hub_times(self) -> HubHittingTimes:
        """The hub hitting times, exact if a factorization is cheap relative to the alternatives."""
        hub_times, targets = self._compute_hub_times(None), self.problem.targets
        if not self.original.targets[hub_times.hub] and hub_times.is_hub_remote(targets):
            return self._compute_hub_times(targets)
        return hub_times

    def _compute_hub_times(self, hub_mask: np.ndarray | None) -> HubHittingTimes:
        problem, rtol = self.problem, self.context.rtol
        hub_times = HubHittingTimes(problem.chain, hub_mask)
        costs = CostModel(problem, hub_times, rtol)
        remote_mask = predict_remote_targets(problem, hub_times, rtol)
        steps = min(costs.excursion_steps, costs.predict_solve_steps(int(remote_mask.sum())))
        min_steps = max(
            _MIN_FACTORIZATION_STEPS, _MIN_STEPS_PER_ARC * len(problem.chain.rates.data)
        )
        steps = np.clip(_FACTORIZATION_FRACTION * steps, min_steps, _MAX_FACTORIZATION_STEPS)
        hub_times.try_elimination(MULTIPLICATIONS_PER_STEP * steps)
        return hub_times

    @cached_property
    def costs(self) -> CostModel:
        return CostModel(self.problem, self.hub_times, self.context.rtol)

    @cached_property
    def pruning(self) -> tuple[CoverProblem, float]:
        """The problem on the remote targets, if censoring to them may pay, and the bias bound."""
        problem, rtol = self.problem, self.context.rtol
        if self.is_censored or not self.is_censoring_cheaper(
            predict_remote_targets(problem, self.hub_times, rtol)
        ):
            return problem, 0.0
        return prune_targets(problem, self.hub_times, self.distribution, rtol)

    @cached_property
    def first_visits(self) -> FirstVisitEstimator | None:
        """The first-visit estimator, if one of its trials is cheaper than a walk."""
        max_steps = self.costs.cover_steps + 10 * REPLAY_STEPS_PER_TRIAL
        with suppress(FallbackError):
            return FirstVisitEstimator(self.problem, self.hub_times, self.context, max_steps)
        return None

    def is_censoring_cheaper(self, keep_mask: np.ndarray) -> bool:
        return self.costs.predict_censored_steps(keep_mask) < self.costs.excursion_steps

    def censor(
        self,
        problem: CoverProblem,
        keep_mask: np.ndarray,
        bias_bound: float = 0.0,
        reduction: str = "",
        *,
        is_final: bool = True,
    ) -> Estimator:
        """Return an estimator that dispatches `problem` on the chain censored to `keep_mask`.

        Unless `is_final`, its targets may be reduced further.
        """
        count, distribution = int(keep_mask.sum()), self.distribution
        should_factorize = (
            count > _MAX_EXACT_TARGETS
            and problem.is_irreducible
            and self.costs.predict_factorization_steps(count)
            < self.costs.predict_solve_steps(count)
        )
        sources = np.ones(len(keep_mask), np.bool_) if distribution is None else distribution > 0
        try:
            censored = CensoredChain(problem, keep_mask, sources, should_factorize)
        except TooLargeError:
            raise FallbackError from None
        task = _Task(censored.problem, None, self.context, is_censored=True)
        if not (is_final or self.is_censored):
            entry = None if distribution is None else censored.compute_entry(distribution)[0]
            task = replace(self, original=censored.problem, distribution=entry)
        return CensoredEstimator(censored, _Dispatcher(task), self.context, bias_bound, reduction)


class _Dispatcher:
    """The estimator that delegates to the first of `_ESTIMATOR_BUILDERS` that has not failed."""

    def __init__(self, task: _Task) -> None:
        self._task, self._builders = task, list(_ESTIMATOR_BUILDERS)
        self._estimator: Estimator | None = None

    def estimate(self, distribution: np.ndarray, elapsed: float) -> EstimatorResult:
        result = self._call_with_fallback(lambda inner: inner.estimate(distribution, elapsed))
        estimator, chain = self._estimator, self._task.original.chain
        has_times = isinstance(estimator, DirectSimulation) and estimator.problem.chain is chain
        return result if has_times else result._replace(times=None)

    def compute_profiles(self) -> np.ndarray:
        return self._call_with_fallback(lambda inner: inner.compute_profiles())

    def _call_with_fallback[Result](self, call: Callable[[Estimator], Result]) -> Result:
        last_error = None
        while self._builders:
            try:
                self._estimator = self._estimator or self._builders[0](self._task)
                return call(self._estimator)
            except BudgetError as error:
                last_error = error
            except FallbackError:
                pass
            self._builders, self._estimator = self._builders[1:], None
        raise last_error or self._task.context.make_budget_error("no estimator fits in max_steps")


def _require(condition: object) -> None:
    if not condition:
        raise FallbackError


def _build_short_simulation(task: _Task) -> Estimator:
    """Simulate directly, while that is cheaper than the setup of any other estimator."""
    problem, setup_steps = task.original, predict_setup_steps(task.original)
    cost_limit = (
        CostLimit(setup_steps / 10, 0)
        if problem.target_count <= _MAX_EXACT_TARGETS
        else CostLimit(setup_steps, REPLAY_STEPS_PER_TRIAL)
    )
    min_steps = max(problem.target_count * math.log(problem.target_count), len(problem.chain))
    _require(not task.is_censored and min_steps <= cost_limit.compute_steps_per_trial(1000))
    _require(problem.is_irreducible and not _is_directed_cycle(problem))
    return DirectSimulation(problem, task.context, cost_limit=cost_limit)


def _build_exact(task: _Task) -> Estimator:
    problem = task.problem
    _require(len(problem.chain) == problem.target_count <= _MAX_EXACT_TARGETS)
    _require(task.is_censored)
    return ExactEstimator(problem.chain.rates)


def _build_on_few_targets(task: _Task) -> Estimator:
    problem = task.problem
    _require(problem.target_count <= _MAX_EXACT_TARGETS)
    _require(not (task.is_censored and problem.targets.all()))
    return task.censor(problem, problem.targets)


def _build_on_closed_class(task: _Task) -> Estimator:
    """Covering has probability 1, so the targets that dominate no other lie in one closed class."""
    problem = task.problem
    _require(not problem.is_irreducible)
    keep_mask = find_reachable_states(problem.chain.rates, problem.targets)
    _require(not keep_mask.all())
    return task.censor(problem, keep_mask, is_final=False)


def _build_on_clusters(task: _Task) -> Estimator:
    _require(task.allow_clustering and task.problem.is_irreducible)
    _require(task.problem.target_index is None)
    _require(task.costs.excursion_steps > _MIN_CLUSTERING_STEPS)
    (pruned, pruning_bias), hub_times, rtol = task.pruning, task.hub_times, task.context.rtol
    _require(pruned.target_count > _MAX_EXACT_TARGETS)
    _require(can_cluster_targets(pruned, hub_times, rtol))
    clustered, cluster_bias = cluster_targets(pruned, hub_times, rtol)
    bias_bound = pruning_bias + cluster_bias
    _require(clustered.target_count < pruned.target_count)
    _require(bias_bound < rtol * hub_times.commute_times.max())
    return task.censor(clustered, clustered.targets, bias_bound, CLUSTERED_TARGETS)


def _build_on_remote_targets(task: _Task) -> Estimator:
    _require(task.problem.is_irreducible)
    pruned, bias_bound = task.pruning
    keep_mask = pruned.targets.copy()
    if pruned.target_count > _MAX_EXACT_TARGETS:
        _require(task.is_censoring_cheaper(keep_mask))
        # Keeping the hub makes the censored chain sparser.
        keep_mask[task.hub_times.hub] = True
    _require(not keep_mask.all())
    return task.censor(pruned, keep_mask, bias_bound, PRUNED_TARGETS if bias_bound else "")


def _build_without_traps(task: _Task) -> Estimator:
    """Censor away the non-targets from which the hub takes several cover times to reach."""
    _require(task.problem.is_irreducible and not task.original.targets.all())
    min_time = _MIN_TRAP_RATIO * task.costs.cover_time
    trap_mask = ~task.problem.targets & (task.hub_times.times_to_hub > min_time)
    _require(trap_mask.any())
    return task.censor(task.problem, ~trap_mask, is_final=False)


def _build_excursions(task: _Task) -> Estimator:
    _require(task.problem.is_irreducible)
    cost_limit = task.first_visits.cost if task.first_visits else math.inf
    replay_steps = REPLAY_STEPS_PER_TRIAL * task.context.predict_trial_count(0.5)
    _require(task.first_visits is None or task.costs.excursion_steps + replay_steps < cost_limit)
    build_subset = partial(_build_target_subset, task)
    return ExcursionEstimator(task.problem, task.hub_times, task.context, cost_limit, build_subset)


def _build_target_subset(task: _Task, cost_limit: float) -> TargetSubset | None:
    """Return the control variate of the excursion estimator, if it fits in `cost_limit`."""
    problem, costs = task.problem, task.costs
    count = int(min(_SUBSET_SIZE_FACTOR * costs.cover_steps ** (1 / 3), MAX_DENSE_STATES))
    count = min(count, problem.target_count)
    if (
        task.is_censored
        or problem.target_index is not None
        or 4 * count > len(problem.chain)
        or predict_setup_steps(problem) + costs.predict_factorization_steps(count) > cost_limit
    ):
        return None
    indices = sample_late_targets(problem, task.hub_times, count, task.context.generator)
    subproblem = problem.select_targets(indices)
    with suppress(FallbackError):
        return TargetSubset(indices, task.censor(subproblem, subproblem.targets))
    return None


def _build_first_visits(task: _Task) -> Estimator:
    if not task.problem.is_irreducible or task.first_visits is None:
        raise FallbackError
    return task.first_visits


def _build_direct_simulation(task: _Task) -> Estimator:
    problem, context = task.problem, task.context
    if problem.is_irreducible:
        # The predicted steps may be ten times too high, and hundreds of trials are needed.
        context.require_steps(task.costs.cover_steps / 10 * context.predict_trial_count(0.1))
    return DirectSimulation(problem, context)


_ESTIMATOR_BUILDERS: tuple[Callable[[_Task], Estimator], ...] = (
    _build_short_simulation,
    _build_exact,
    _build_on_few_targets,
    _build_on_closed_class,
    _build_without_traps,
    _build_on_clusters,
    _build_on_remote_targets,
    _build_excursions,
    _build_first_visits,
    _build_direct_simulation,
)
