"""Bound the mean remaining time of a walk that is still running when every sampled walk has ended.

N trials easily miss an event of probability 1/N, so the standard error is at least this bound over
N. It comes from renewal. From any state, the walk reaches a fixed state ``s`` within the maximum
hitting time of ``s``, which is one linear solve and includes every metastable state, however rarely
it is entered. From ``s`` it finishes within a typical time, or else repeats the argument.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy from scipy.sparse.csgraph import dijkstra

from graphwalks.analysis.classes import get_class_structure
from graphwalks.analysis.stationary import get_class_distributions
from graphwalks.solvers.csr_operations import append_state, compute_inflow, sum_rates_into
from graphwalks.solvers.graph_traversal import compute_hop_distances, find_reachable_states
from graphwalks.solvers.linear import TransientSystem
from graphwalks.walks.cover.problem import CoverProblem, resize_states
from graphwalks.walks.dominators import compute_immediate_dominators

# A bound needs only its leading digits.
_SOLVE_RTOL = 1e-3
# A random set with one target in this many times the required count is rarely hit before the end.
_RANDOM_SET_SPARSITY = 8
# Each round sets aside the states within this factor of the maximum hitting time.
_LEVEL_RATIO, _MAX_LEVELS = 4, 24
# The part of the mean that those states may contribute, relative to the allowed standard error.
_MAX_NEGLECTED_FRACTION = 0.01
_MAX_RESTART_STATES = 256

type TrialRunner = Callable[[np.ndarray, np.ndarray, int], float]
"""Takes starts, a target mask and a required count; returns the largest mean time, or inf."""


@dataclass
class TailBound:
    """Bounds on the remaining time, beyond that of one typical trial, for the sample `times`."""

    problem: CoverProblem
    distribution: np.ndarray
    required_count: int
    walkers: int
    times: np.ndarray
    max_error: float
    generator: np.random.Generator
    run_trials: TrialRunner

    def compute(self, acceptable: float) -> float:
        """Return the first bound of at most `acceptable`, or else the smallest one."""
        best, problem = math.inf, self.problem
        for bound in self._generate_bounds(acceptable):
            if (best := min(best, bound)) <= acceptable:
                break
        # Holding times include a rare expensive edge only in the mean.
        return best + (0 if problem.entry_costs is None else float(problem.entry_costs.max()))

    def _generate_bounds(self, acceptable: float) -> Iterator[float]:
        problem, starts = self.problem, np.flatnonzero(self.distribution)
        chain, parameters = problem.chain, problem.strategy_parameters
        if parameters is not None and parameters.restarts:
            if len(starts) > 1:  # Each start has its own chain, so the rarest ones are simulated.
                rarest = starts[np.argsort(self.distribution[starts])[:_MAX_RESTART_STATES]]
                excess = self._measure_excess(rarest, problem.targets, self.required_count)
                yield 1 / parameters.jump_probability + excess
                return
            yield 1 / parameters.jump_probability
        is_plain = not (chain.directed or chain.continuous or parameters)
        if is_plain and len(starts) == 1 and problem.is_irreducible:
            # Commute times add along a path, and across an edge are at most total over edge weight.
            radius = compute_hop_distances(chain.weights, self.distribution > 0).max()
            with np.errstate(over="ignore"):
                yield float(radius * chain.weights.data.sum() / chain.weights.data.min())
        previous_states = np.array([-1])
        for scores in self._generate_renewal_scores():
            states = self._select_renewal_states(scores)
            if not np.array_equal(states, previous_states):
                hitting_time = self._bound_hitting_time(states, acceptable)
                yield hitting_time + max(map(self._measure_renewal_excess, states), default=0)
            previous_states = states

    @cached_property
    def _first_order(self) -> CoverProblem:
        return self.problem.to_first_order(int(self.distribution.argmax()))

    @cached_property
    def _starts(self) -> np.ndarray:
        return resize_states(self.distribution, len(self._first_order.chain))

    @cached_property
    def _finished_mask(self) -> np.ndarray:
        """States at which the walk has finished: surely, or for the random set, probably."""
        problem, sources = self._first_order, self._starts > 0
        rates, targets = problem.chain.rates, problem.targets
        if problem.target_index is not None:
            finished_mask = targets & (self.required_count == 1)
        elif targets.all():
            finished_mask = compute_hop_distances(rates, sources) >= self.required_count - 1
        else:
            path_costs = rates._replace(data=targets[rates.indices] + 1e-12).tocsr()
            counts = dijkstra(path_costs, indices=np.flatnonzero(sources), min_only=True)
            finished_mask = counts + targets[sources].all() >= self.required_count
        if _RANDOM_SET_SPARSITY * self.required_count < problem.target_count:
            draws = self.generator.random(len(targets))[problem.representatives]
            finished_mask |= targets & (draws * _RANDOM_SET_SPARSITY * self.required_count < 1)
        return finished_mask

    @cached_property
    def _reachable_mask(self) -> np.ndarray:
        rates = self._first_order.chain.rates
        return find_reachable_states(rates, self._starts > 0, self._finished_mask)

    def _generate_renewal_scores(self) -> Iterator[np.ndarray]:
        """Yield scores that prefer a start, and then scores that prefer often visited states."""
        chain = self._first_order.chain
        inflow = compute_inflow(chain.steps, np.ones(len(chain)))
        if self.walkers > 1:
            # Of the starts that some walker is likely to have, the hardest to return to.
            is_likely = self._starts >= min(self._starts.max(), 0.1 / self.walkers)
            yield np.where(is_likely, 2 * len(chain) - inflow, inflow)
        else:
            yield self._starts / self._starts.max() * 2 * len(chain) + inflow
        exit_rates = chain.rates.sum_rows()
        yield get_class_distributions(chain) * np.where(exit_rates > 0, exit_rates, 1)

    def _select_renewal_states(self, scores: np.ndarray) -> np.ndarray:
        """Return the state with the highest score in each closed class that the walk can reach."""
        structure = get_class_structure(self._first_order.chain)
        candidate_mask = self._reachable_mask & structure.closed[structure.membership]
        candidates = np.flatnonzero(
            (candidate_mask & ~self._finished_mask)[: len(self.distribution)]
        )
        candidates = candidates[np.argsort(-scores[candidates], kind="stable")]
        return candidates[np.unique(structure.membership[candidates], return_index=True)[1]]

    def _bound_hitting_time(self, states: np.ndarray, acceptable: float) -> float:
        """Return the maximum hitting time of `states`, over the states that affect the mean."""
        rates, parameters = self._first_order.chain.rates, self.problem.strategy_parameters
        transient_mask = self._reachable_mask & ~self._finished_mask
        transient_mask[states] = False
        # A second-order walk that is too large to lift is compared with the unbiased one.
        factor = 1 / min(filter(None, parameters[:3])) if parameters else 1
        for _ in range(_MAX_LEVELS):
            system = TransientSystem(rates, transient_mask, _SOLVE_RTOL)
            hitting_times = system.solve(np.ones(rates.size))
            max_time = float(hitting_times.max())
            if not 0 < max_time < math.inf:
                return max_time
            # Walkers share the waiting time that is common to most states, but not the excess.
            median = float(np.median(hitting_times[transient_mask]))
            bound = factor * (max_time - median + median / self.walkers)
            slow_mask = hitting_times > max_time / _LEVEL_RATIO
            if bound <= acceptable or factor > 1:
                break
            contribution = max_time * self._compute_entry_probability(slow_mask) ** self.walkers
            if contribution > _MAX_NEGLECTED_FRACTION * self.max_error:
                break
            transient_mask &= ~slow_mask
        return bound

    def _compute_entry_probability(self, slow_mask: np.ndarray) -> float:
        """Return the probability that one walker enters `slow_mask` during a long trial."""
        rates = self._first_order.chain.rates
        horizon = 2 * float(self.times.max()) or float(1 / rates.sum_rows().max())
        killed = append_state(rates, np.full(rates.size, 1 / horizon))
        transient_mask = np.append(self._reachable_mask & ~self._finished_mask & ~slow_mask, False)
        entry_rates = sum_rates_into(killed, np.append(slow_mask, False))
        probabilities = TransientSystem(killed, transient_mask, _SOLVE_RTOL).solve(entry_rates)
        return min(float(self._starts @ (probabilities[:-1] + slow_mask)), 1.0)

    def _measure_renewal_excess(self, state: int) -> float:
        """Return how much longer than a typical trial the walk takes to finish from `state`."""
        problem = self._first_order
        if self._starts[state] == 1 or (self.walkers > 1 and self._starts[state] > 0):
            return 0.0
        membership = get_class_structure(problem.chain).membership
        # On its way to `state`, the walk has visited every state that dominates it.
        visited_mask, dominator = np.zeros(len(membership), np.bool_), state
        while dominator < len(membership):
            visited_mask[dominator], dominator = True, self._dominators[dominator]
        visited = np.unique(problem.representatives[visited_mask & problem.targets])
        in_class = problem.representatives[problem.targets & (membership == membership[state])]
        pending = np.setdiff1d(in_class, visited)
        required_count = min(self.required_count - len(visited), len(pending))
        if required_count <= 0:
            return 0.0
        target_mask = resize_states(problem.select_targets(pending).targets, len(self.distribution))
        return self._measure_excess(np.array([state]), target_mask, required_count)

    @cached_property
    def _dominators(self) -> np.ndarray:
        return compute_immediate_dominators(self._first_order.chain.rates, self._starts > 0)[0]

    def _measure_excess(self, starts: np.ndarray, targets: np.ndarray, count: int) -> float:
        return max(self.run_trials(starts, targets, count) - float(self.times.mean()), 0.0)
