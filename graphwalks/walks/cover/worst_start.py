"""Select the worst start from a profile: the cover time from every start, up to a constant.

The profile solves a Poisson equation whose source term is estimated by simulation
(`HubHittingTimes.solve_poisson_equation`). The start is selected first and its cover time
estimated afterwards, so that taking a maximum adds no bias.
"""

import math
from typing import NamedTuple

import numpy as np

from graphwalks.analysis.stationary import get_stationary_vector, has_detailed_balance
from graphwalks.core.snapshot import Snapshot
from graphwalks.solvers.graph_traversal import compute_hop_distances
from graphwalks.walks.cover.estimators.base import (
    PERTURBED_PROFILE_COUNT,
    Estimator,
    EstimatorResult,
    SimulationContext,
)
from graphwalks.walks.cover.problem import CoverProblem, make_point_mass
from graphwalks.walks.cover.reductions.hub_hitting_times import HubHittingTimes

# The 95% normal quantile, rounded. More digits would change which starts are reported as tied.
_TIE_Z_SCORE = 1.96
# The regret only ever lowers the result, so it counts for more than a symmetric error.
_REGRET_FACTOR = 1.5
# The fractions of the allowed error that the choice of the start is given at first, and at most.
_INITIAL_REGRET_FRACTION, _MAX_REGRET_FRACTION = 0.25, 0.7


class StartSelection(NamedTuple):
    """A start, the deficit of each start's cover time relative to it, and the standard errors."""

    start: int
    deficits: np.ndarray
    errors: np.ndarray
    regret: float = 0.0
    """The standard error that allows for another start having a higher cover time."""

    def find_ties(self, result: EstimatorResult) -> np.ndarray:
        """Return the starts whose cover times are statistically tied with that of `start`."""
        # The 95% margin of a difference of two estimates, or the solver's tolerance for an exact
        # value.
        margin = max(_TIE_Z_SCORE * math.sqrt(2) * result.standard_error, 1e-9 * result.value)
        return np.flatnonzero(self.deficits <= margin + 3 * self.errors)


def select_worst_start(estimator: Estimator, node_count: int) -> StartSelection:
    """Select the worst of the first `node_count` states."""
    profiles = estimator.compute_profiles()[:, :node_count]
    start = int(profiles[0].argmax())
    deficits = profiles[:, [start]] - profiles
    if len(profiles) == 1:
        return StartSelection(start, deficits[0], np.zeros(node_count))
    # Squares overflow long before the times do.
    scale = float(np.ptp(deficits)) or 1
    errors = np.sqrt((((deficits[1:] - deficits[0]) / scale) ** 2).mean(axis=0))
    regret = math.sqrt(((deficits[1:].min(axis=1) / scale) ** 2).mean())
    return StartSelection(start, deficits[0], errors * scale, _REGRET_FACTOR * regret * scale)


def estimate_from_worst_start(
    estimator: Estimator, context: SimulationContext, size: int, node_count: int
) -> tuple[EstimatorResult, StartSelection]:
    """Estimate the cover time from the worst of the first `node_count` of `size` states.

    The standard error includes the regret of the selection, which is refined until both fit `rtol`.
    """
    selection, selection_factor = select_worst_start(estimator, node_count), 1.0
    regret_fraction = _INITIAL_REGRET_FRACTION if selection.regret else 0.0
    while True:
        with context.scale_rtol(math.sqrt(1 - regret_fraction**2)):
            result = estimator.estimate(make_point_mass(size, selection.start), 0.0)
        error = math.hypot(result.standard_error, selection.regret)
        max_error = context.compute_max_error(result.value)
        if error <= max_error or selection.regret <= regret_fraction * max_error:
            return result._replace(standard_error=error), selection
        while selection.regret > _MAX_REGRET_FRACTION * max_error:
            selection_factor *= np.clip(0.5 * max_error / selection.regret, 0.25, 0.7)
            with context.scale_rtol(selection_factor):
                selection = select_worst_start(estimator, node_count)
        regret_fraction = 1.05 * selection.regret / max_error


def select_cycle_start(problem: CoverProblem, node_count: int) -> StartSelection:
    """Select the worst start on a directed cycle.

    A walk traverses the whole cycle, except for the part from its last target back to its start.
    """
    rates, size = problem.chain.rates, len(problem.chain)
    order = np.argsort(compute_hop_distances(rates, np.arange(size) == problem.targets.argmax()))
    arrival_times = np.append(0, (1 / rates.data[order]).cumsum())
    last_targets = np.maximum.accumulate(np.where(problem.targets[order], np.arange(size), 0))
    gaps = np.empty(size)
    gaps[np.roll(order, -1)] = arrival_times[1:] - arrival_times[last_targets]
    start = int(gaps[:node_count].argmin())
    return StartSelection(start, gaps[:node_count] - gaps[start], np.zeros(node_count))


def reverse_problem(problem: CoverProblem) -> CoverProblem:
    """Return the problem with the same targets on the time-reversed chain."""
    chain = problem.chain
    if has_detailed_balance(chain):
        return problem
    distribution = get_stationary_vector(chain)
    transitions = chain.rates if chain.continuous else chain.steps
    reverse_arcs = transitions.transpose()
    reverse_arcs = reverse_arcs._replace(
        data=reverse_arcs.data
        * (distribution[reverse_arcs.indices] / distribution[reverse_arcs.get_row_indices()])
    )
    reverse_chain = Snapshot(
        chain.labels, reverse_arcs.select(reverse_arcs.data > 0), continuous=chain.continuous
    )
    return CoverProblem(reverse_chain, problem.targets, problem.target_index, problem.is_subdivided)


def sample_stationary_starts(
    hub_times: HubHittingTimes, context: SimulationContext, count: int
) -> np.ndarray:
    """Draw a systematic sample of stationary starts, stratified by hitting time to the hub."""
    order = np.argsort(hub_times.times_to_hub, kind="stable")
    quantiles = (np.arange(count) + context.generator.random()) / count
    return order[
        np.searchsorted(hub_times.stationary[order].cumsum(), quantiles).clip(0, len(order) - 1)
    ]


def compute_sampled_profiles(hub_times: HubHittingTimes, last_visited: np.ndarray) -> np.ndarray:
    """Compute the profile from a sample of the reversed walk's last-visited targets.

    Further rows are perturbed by the sampling error of the first.
    """
    size = len(hub_times.stationary)
    frequencies = np.bincount(last_visited, minlength=size) / len(last_visited)
    sources = [frequencies]
    for offset in range(PERTURBED_PROFILE_COUNT):
        subsample = last_visited[offset::PERTURBED_PROFILE_COUNT]
        deviation = np.bincount(subsample, minlength=size) / max(len(subsample), 1) - frequencies
        sources.append(frequencies + deviation / math.sqrt(PERTURBED_PROFILE_COUNT - 1))
    return hub_times.solve_poisson_equation(np.array(sources))
