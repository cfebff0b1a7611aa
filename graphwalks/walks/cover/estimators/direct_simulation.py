"""Direct simulation. Every trial runs to completion, since dropping slow ones biases the mean."""

import math
from typing import NamedTuple

import numpy as np
lazy from scipy.sparse.csgraph import dijkstra

from graphwalks.analysis.hitting import compute_hitting_times
from graphwalks.core.errors import ConvergenceError, TooLargeError, suggest_options
from graphwalks.core.snapshot import Snapshot
from graphwalks.walks.cover.estimators.base import (
    EstimatorResult,
    FallbackError,
    SimulationContext,
    compute_error_and_trial_count,
)
from graphwalks.walks.cover.estimators.simulation_kernel import (
    Starts,
    TrialBatch,
    TrialSpec,
    build_initial_visited,
    simulate_batch,
)
from graphwalks.walks.cover.estimators.tail_bound import TailBound
from graphwalks.walks.cover.problem import CoverProblem, CoverQuery, resize_states
from graphwalks.walks.cover.reductions.hub_hitting_times import HubHittingTimes
from graphwalks.walks.cover.worst_start import (
    compute_sampled_profiles,
    reverse_problem,
    sample_stationary_starts,
)
from graphwalks.walks.step import LANE_COUNT, get_step_table

MAX_TRIALS = 100_000_000
PILOT_TRIALS = 64
# More trials improve the quantiles, so up to this many run while their total steps stay below this.
_CHEAP_TRIALS, _CHEAP_STEPS = 1000, 1e6
# If a pilot trial exceeds this many steps, a solve checks whether it can finish within the budget.
_SLOW_TRIAL_STEPS, _SLOW_TRIAL_STEPS_PER_ARC = 4_000_000, 1000
# An exponential time exceeds 300 means with probability 1e-130, so such a trial indicates a rarely
# entered metastable state. The step limit is never below the second value.
_MAX_TRIAL_TO_MEAN_RATIO, _MIN_STEP_LIMIT = 300, 500_000_000
# The same ratio where another estimator can take over, and for trials from a renewal state.
_FALLBACK_TRIAL_TO_MEAN_RATIO = 30
_RENEWAL_TRIALS = 8


class CostLimit(NamedTuple):
    """The cost in steps of the next estimator: a fixed part, and a part per trial."""

    fixed: float
    per_trial: float

    def compute_steps_per_trial(self, trial_count: float) -> float:
        """Return the maximum steps per trial at which `trial_count` trials are cheaper."""
        return self.fixed / trial_count + self.per_trial


class DirectSimulation:
    """The direct-simulation estimator, for a problem that is covered with probability 1.

    With `trials` it runs exactly that many. With `cost_limit` it raises `FallbackError` if it would
    exceed that cost, or if rare long walks may dominate the mean.
    """

    def __init__(
        self,
        problem: CoverProblem,
        context: SimulationContext,
        query: CoverQuery | None = None,
        trials: int | None = None,
        cost_limit: CostLimit | None = None,
    ) -> None:
        self._is_default_query = query is None
        query = query or CoverQuery(problem.chain, problem, problem.target_count)
        self.problem, self.context, self.trials = problem, context, trials
        self.required_count, self.walkers = query.required_count, query.walkers
        self._walker_starts = query.walker_starts
        self.is_tail_dominated = False
        """Whether the last estimate's error was dominated by the tail bound."""
        self._cost_limit = cost_limit
        self._trial_count = self._step_count = 0

    @property
    def mean_steps(self) -> float:
        """The mean steps per trial: as measured, or a lower estimate before any has run."""
        return (
            max(self._step_count / self._trial_count, 1)
            if self._trial_count
            else self.required_count
        )

    def estimate(self, distribution: np.ndarray, elapsed: float) -> EstimatorResult:
        context, trials = self.context, self.trials
        context.require_steps((trials or 0) * (self.required_count - 1))
        pilot_trials = trials if trials and trials <= 4 * PILOT_TRIALS else PILOT_TRIALS
        starts = self.build_starts(distribution)
        times, last_visited, *_ = self.run(starts, pilot_trials)
        mean_time = elapsed + float(times.mean())
        tail_bound = self._bound_tail(distribution, times, mean_time)
        may_be_exact = self._is_default_query and not np.ptp(times)
        if self._cost_limit and (may_be_exact or not tail_bound <= 10 * mean_time):
            raise FallbackError
        while True:
            # With a drift, a walk that rarely misses a target then needs a whole second pass.
            is_light_tailed = np.ptp(times) and not self.problem.chain.directed
            effective_tail_bound = (
                tail_bound if is_light_tailed else max(tail_bound, float(times.mean()))
            )
            min_trials = min(_CHEAP_TRIALS, _CHEAP_STEPS / self.mean_steps)
            error, required_trials = compute_error_and_trial_count(
                context, times, elapsed, effective_tail_bound, math.inf if trials else min_trials
            )
            extra_trials = (trials or required_trials) - len(times)
            if extra_trials <= 0:
                break
            if (
                not trials
                and tail_bound > 10 * mean_time
                and required_trials > min(context.remaining_steps / self.mean_steps, 1e7)
            ):
                raise context.make_convergence_error(mean_time)
            self._require_trials(extra_trials, self.mean_steps)
            # The variance from few trials is imprecise, so a large trial count is reached in two
            # rounds.
            extra_trials = (
                extra_trials // 2
                if not trials
                and extra_trials > 16 * len(times)
                and required_trials > 2 * min_trials
                else extra_trials
            )
            if required_trials > MAX_TRIALS and not trials:
                cause = f"of {context.rtol} needs more than the limit of {MAX_TRIALS:,} trials"
                raise TooLargeError(cause, suggest_options("raise {}", rtol=...), argument="rtol")
            batch = self.run(starts, extra_trials)
            times = np.append(times, batch.times)
            last_visited = np.append(last_visited, batch.last_visited)
        self.is_tail_dominated = not np.ptp(times) or (
            tail_bound > times.mean() and tail_bound / len(times) >= error / 2
        )
        last_probabilities = np.bincount(last_visited, minlength=len(distribution)) / len(
            last_visited
        )
        return EstimatorResult(
            elapsed + float(times.mean()),
            error,
            len(times),
            "whole walks",
            last_probabilities,
            times,
        )

    def compute_profiles(self) -> np.ndarray:
        """Compute the profile from time-reversed walks, fewer than the estimate needs."""
        context, trials, hub_times = self.context, self.trials, HubHittingTimes(self.problem.chain)
        reverse_simulation = DirectSimulation(
            reverse_problem(self.problem), context, trials=trials, cost_limit=self._cost_limit
        )
        pilot_trials = min(trials or PILOT_TRIALS, PILOT_TRIALS)
        times, last_visited, *_ = reverse_simulation.run(
            sample_stationary_starts(hub_times, context, pilot_trials), pilot_trials
        )
        mean = float(times.mean()) or 1
        # Starts can differ by as much as a hitting time, even if the variance per start is low.
        variation = max(
            float((times / mean).std()), min(hub_times.times_to_hub.max() / mean, 1) * 0.7
        )
        required_trials = trials or context.predict_trial_count(variation)
        if (extra_trials := math.ceil(required_trials / 2.5) - pilot_trials) > 0:
            self._require_trials(3 * extra_trials, reverse_simulation.mean_steps)
            extra_trials = min(extra_trials, MAX_TRIALS)
            last_visited = np.append(
                last_visited,
                reverse_simulation.run(
                    sample_stationary_starts(hub_times, context, extra_trials), extra_trials
                ).last_visited,
            )
        return compute_sampled_profiles(hub_times, last_visited)

    def run(
        self, starts: Starts | np.ndarray, trial_count: int, *, record_curve: bool = False
    ) -> TrialBatch:
        """Run `trial_count` new trials; with an array, they cycle through those `starts`."""
        context, arc_count = self.context, len(self.problem.chain.weights.data)
        context.require_steps(trial_count * self.mean_steps if self._trial_count else 0)
        starts = starts if isinstance(starts, Starts) else Starts(starts[:, None])
        spec = self.build_spec(starts)._replace(record_curve=record_curve)
        if self._trial_count:
            max_steps = min(
                context.remaining_steps,
                max(_MAX_TRIAL_TO_MEAN_RATIO * self.mean_steps, _MIN_STEP_LIMIT),
            )
            pilot_max_steps = max_steps = (
                min(max_steps, _FALLBACK_TRIAL_TO_MEAN_RATIO * self.mean_steps)
                if self._cost_limit
                else max_steps
            )
        else:
            max_steps = min(context.remaining_steps, 4 * context.remaining_steps / trial_count)
            max_steps = (
                min(max_steps, 3 * self._cost_limit.compute_steps_per_trial(_CHEAP_TRIALS))
                if self._cost_limit
                else max_steps
            )
            pilot_max_steps = min(
                max_steps,
                max(_SLOW_TRIAL_STEPS, _SLOW_TRIAL_STEPS_PER_ARC * arc_count * self.walkers),
            )
        batch = self._run_round(spec, trial_count, pilot_max_steps)
        if batch.unvisited is not None and pilot_max_steps < max_steps:
            # The most concentrated cover times, of large regular graphs, have a coefficient of
            # variation near 0.1.
            self._check_feasibility(
                batch, max(self.trials or context.predict_trial_count(0.1), trial_count)
            )
            if self.problem.strategy_parameters is not None:
                # The solve used a first-order approximation of the strategy, so run one trial
                # first.
                batch = self._run_round(
                    spec,
                    1,
                    max_steps := min(
                        max_steps, context.remaining_steps / context.predict_trial_count(0.1)
                    ),
                )
            if batch.unvisited is None or self.problem.strategy_parameters is None:
                batch = self._run_round(spec, trial_count, max_steps)
        if batch.unvisited is not None and self._cost_limit:
            raise FallbackError
        if batch.unvisited is not None:
            raise context.make_budget_error(
                f"a walk had not covered the graph after {max_steps:.2g} steps"
            )
        self._trial_count = self._trial_count + trial_count
        self._step_count = self._step_count + batch.steps
        return batch

    def _require_trials(self, trial_count: int, steps: float) -> None:
        self.context.require_steps(
            trial_count * steps,
            trial_count * self._cost_limit.compute_steps_per_trial(trial_count)
            if self._cost_limit
            else math.inf,
        )

    def build_starts(self, distribution: np.ndarray) -> Starts:
        """Return the listed starts, or else let each walker draw its own from `distribution`."""
        if self._walker_starts is not None:
            return Starts(self._walker_starts[None])
        support = np.flatnonzero(distribution)
        if len(support) == 1:
            return Starts(support[:, None])
        cumulative = distribution[support].cumsum()
        return Starts(support[:, None], cumulative / cumulative[-1])

    def build_spec(self, starts: Starts) -> TrialSpec:
        """Return the kernel's inputs, with a new random stream and no step limit yet."""
        problem, chain = self.problem, self.problem.chain
        has_holding_times = problem.entry_costs is None and not problem.is_subdivided
        if problem.entry_costs is not None:  # A self-loop has a cost, so it must be simulated.
            chain = chain.get_cached("with loops", lambda: Snapshot(chain.labels, chain.weights))
        return TrialSpec(
            table=get_step_table(chain),
            holding_times=problem.holding_times if has_holding_times else None,
            entry_costs=problem.entry_costs,
            target_index=problem.target_index,
            strategy_parameters=problem.strategy_parameters,
            initial_visited=build_initial_visited(problem.targets),
            starts=starts._replace(states=np.ascontiguousarray(starts.states, np.int64)),
            required_count=self.required_count,
            walkers=self.walkers,
            stream_key=self.context.draw_key(),
            max_steps=0,
        )

    def _run_round(self, spec: TrialSpec, trial_count: int, max_steps: float) -> TrialBatch:
        spec = spec._replace(max_steps=int(min(max(max_steps, 1), 2**62)))
        # The pilot run may not terminate, so unless its step limit is low, its cost is set high
        # enough to run it on an interruptible thread.
        cost = (
            2 * self.mean_steps
            if self._trial_count
            else max(min(max_steps / 8, 1e7 / trial_count), self.required_count)
        )
        # Lanes idle at the end of a batch, so each batch should refill them many times.
        grain = min(16 * LANE_COUNT, max(trial_count // 8, min(LANE_COUNT, trial_count // 2), 1))
        batches = self.context.runner.run(simulate_batch, spec, trial_count, cost=cost, grain=grain)
        if unfinished := [batch for batch in batches if batch.unvisited is not None]:
            return unfinished[0]
        times, last_visited, steps, *_ = zip(*batches, strict=True)
        self.context.record_steps(sum(steps))
        all_times = np.concatenate(times)
        all_times = (all_times + 1) // 2 if self.problem.is_subdivided else all_times
        return TrialBatch(all_times, np.concatenate(last_visited), sum(steps))

    def _bound_tail(self, distribution: np.ndarray, times: np.ndarray, mean_time: float) -> float:
        """Return a `TailBound`, refined only until it is smaller than the sampling error."""
        max_error = self.context.compute_max_error(mean_time)
        variation = float((times / (mean_time or 1)).std())
        if self.trials:
            acceptable = mean_time * max(variation * math.sqrt(self.trials), 1)
        else:
            cheap_trials = min(_CHEAP_TRIALS, _CHEAP_STEPS / self.mean_steps)
            trial_count = max(self.context.predict_trial_count(variation), cheap_trials, len(times))
            acceptable = min(max_error * trial_count, 10 * mean_time)
        return TailBound(
            self.problem,
            distribution,
            self.required_count,
            self.walkers,
            times,
            max_error,
            self.context.generator,
            self._run_renewal_trials,
        ).compute(acceptable)

    def _run_renewal_trials(self, starts: np.ndarray, targets: np.ndarray, count: int) -> float:
        """Return the largest mean time to visit `count` of `targets` from one of `starts`."""
        spec = self.build_spec(Starts(starts.astype(np.int64)[:, None]))._replace(
            initial_visited=build_initial_visited(targets), required_count=count
        )
        max_steps = _FALLBACK_TRIAL_TO_MEAN_RATIO * self.mean_steps
        max_steps = max_steps if self._cost_limit else max(max_steps, _SLOW_TRIAL_STEPS)
        repeat_count = max(min(_RENEWAL_TRIALS, self._trial_count) // len(starts), 1)
        batch = self._run_round(spec, repeat_count * len(starts), max_steps)
        if batch.unvisited is not None:
            return math.inf
        return float(batch.times.reshape(repeat_count, -1).mean(axis=0).max())

    def _check_feasibility(self, unfinished: TrialBatch, trial_count: float) -> None:
        """Raise `BudgetError` if the hitting time of unvisited targets exceeds the budget."""
        assert unfinished.unvisited is not None
        problem = self.problem.to_first_order(unfinished.start)
        if self._walker_starts is not None and not problem.is_irreducible:
            return  # The targets may be reachable only by another walker.
        steps = problem.chain.steps
        unvisited = resize_states(unfinished.unvisited, len(problem.chain))
        # The added 1 makes a long path expensive even if each of its steps has probability 1.
        path_costs = dijkstra(
            steps._replace(data=1 - np.log(steps.data)).tocsr(), indices=unfinished.start
        )
        path_costs[~(unvisited & problem.distinct_targets)] = -1
        # By the pigeonhole principle, the walk must visit a target in any set of this size.
        farthest_targets = np.argsort(-path_costs, kind="stable")[
            : problem.target_count - self.required_count + 1
        ]
        jump_chain = Snapshot(problem.chain.labels, steps)
        try:
            min_steps = compute_hitting_times(
                jump_chain, problem.select_targets(farthest_targets).targets
            )[unfinished.start]
        except ConvergenceError:
            min_steps = math.inf
        if min_steps * trial_count > self.context.remaining_steps:
            raise self.context.make_budget_error(
                f"{trial_count:,.0f} walks take {min_steps:.2g} steps or more each"
            )
