"""The cost model of the dispatch.

Costs are counted in steps, never in seconds, so a seed selects the same estimator on any machine.
"""

import math
from functools import cached_property

import numpy as np

from graphwalks.walks.cover.problem import CoverProblem
from graphwalks.walks.cover.reductions.hub_hitting_times import HubHittingTimes

MULTIPLICATIONS_PER_STEP = 100
"""BLAS multiplications that take as long as one step."""
REPLAY_STEPS_PER_TRIAL = 2000
"""The cost of the excursion replays that replace one directly simulated walk."""
MAX_DENSE_STATES = 2048
"""The largest censored chain that is computed by one factorization."""
# The setup of any estimator other than direct simulation: fixed, and per arc.
_SETUP_STEPS, _SETUP_STEPS_PER_ARC = 3e7, 100
# At rtol=0.01 the excursion estimator simulates about this many cover times; the number grows
# nearly as 1 / rtol**2.
_EXCURSION_COVER_COUNT = 150
# A linear solve: per arc, keyed by whether it is direct or iterative, plus a fixed overhead. With
# dense factors it is about one step per eight entries.
_SOLVE_STEPS_PER_ARC, _SOLVE_OVERHEAD_STEPS = frozendict({True: 30, False: 100}), 30_000
# A factorization with the kept states last, per arc; and the dense chain's setup, per entry.
_FACTORIZATION_STEPS_PER_ARC, _DENSE_STEPS_PER_ENTRY = 200, 100
# `BoundaryElimination` is accurate up to this hitting time, in steps.
_MAX_FACTORIZED_STEPS = 1e100


def predict_setup_steps(problem: CoverProblem) -> float:
    """Predict the setup cost of any estimator other than direct simulation."""
    return _SETUP_STEPS + _SETUP_STEPS_PER_ARC * len(problem.chain.weights.data)


class CostModel:
    """Predicted costs for an irreducible problem, given the current accuracy of `hub_times`."""

    def __init__(self, problem: CoverProblem, hub_times: HubHittingTimes, rtol: float) -> None:
        self._problem, self._hub_times, self._rtol = problem, hub_times, rtol
        self._step_rate = float(hub_times.visit_rates.sum())
        self._cover_count = _EXCURSION_COVER_COUNT * min(0.01 / rtol, 1e50) ** 1.5

    @cached_property
    def cover_time(self) -> float:
        """The predicted cover time."""
        return self._hub_times.predict_cover_time(self._problem.targets)

    @property
    def cover_steps(self) -> float:
        """The steps of one walk."""
        return self.cover_time * self._step_rate

    @cached_property
    def excursion_steps(self) -> float:
        """The steps of the excursion estimator, whose pool must be long enough to sample traps."""
        cover_count = self._cover_count
        if self._hub_times.is_exact:
            tail_ratio = float(self._hub_times.times_to_hub.max()) / self.cover_time
            cover_count = max(cover_count, 2 * tail_ratio / self._rtol)
        return self.cover_steps * cover_count

    def predict_solve_steps(self, kept_count: int) -> float:
        """Predict the cost of censoring to `kept_count` states, with one solve for each."""
        chain = self._problem.chain
        sparse_steps = _SOLVE_STEPS_PER_ARC[self._hub_times.is_exact] * len(chain.rates.data)
        return (min(sparse_steps, len(chain) ** 2 / 8) + _SOLVE_OVERHEAD_STEPS) * (kept_count + 3)

    def predict_factorization_steps(self, kept_count: int) -> float:
        """Predict the cost of censoring by one factorization; ``inf`` if that is not possible."""
        hub_times, arc_count = self._hub_times, len(self._problem.chain.rates.data)
        if (
            not hub_times.is_exact
            or kept_count > MAX_DENSE_STATES
            or hub_times.commute_times.max() > _MAX_FACTORIZED_STEPS / self._step_rate
        ):
            return math.inf
        return _FACTORIZATION_STEPS_PER_ARC * arc_count + _DENSE_STEPS_PER_ENTRY * kept_count**2

    def predict_censored_steps(self, keep_mask: np.ndarray) -> float:
        """Predict the cost of censoring to `keep_mask` and of sampling the censored chain."""
        count, step_rate = int(keep_mask.sum()), float(self._hub_times.visit_rates[keep_mask].sum())
        # The factor 2 allows for the visits to the hub, which may be kept too.
        sampling_steps = 2 * step_rate * self.cover_time * self._cover_count
        return (
            min(self.predict_solve_steps(count), self.predict_factorization_steps(count))
            + sampling_steps
        )
