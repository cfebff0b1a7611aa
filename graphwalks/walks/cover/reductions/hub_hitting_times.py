"""Mean hitting times between a hub and every other state."""

from contextlib import suppress
from functools import cached_property

import numpy as np
lazy from scipy.sparse.csgraph import dijkstra

from graphwalks.analysis.hitting import require_representable
from graphwalks.analysis.stationary import get_stationary_vector
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import ConvergenceError, TooLargeError
from graphwalks.core.snapshot import Snapshot
from graphwalks.solvers.graph_traversal import compute_hop_distances
from graphwalks.solvers.linear import TransientSystem
from graphwalks.walks.cover.problem import make_point_mass

# Error of a difference of solved times relative to the larger one, from the solver's tolerance.
_SOLVE_RTOL = 2e-9
# A new hub costs a second elimination, so its hitting time must be smaller by this factor.
_HUB_IMPROVEMENT_FACTOR = 0.75
# On a lattice of a million states, the path bound overestimates the cover time by about half this
# factor. A higher ratio indicates a bottleneck.
_BOTTLENECK_RATIO = 300
# Above this state count even a rejected elimination is slow, so its cost is predicted first.
_MAX_UNSCREENED_STATES = 50_000


class HubHittingTimes:
    """Hitting times between a frequently visited `hub` and all states of an irreducible chain.

    The hub is one of `hub_mask`; by default, any state.
    """

    def __init__(self, chain: Snapshot, hub_mask: np.ndarray | None = None) -> None:
        self._hub_mask = np.ones(len(chain), np.bool_) if hub_mask is None else hub_mask
        self.chain, self.stationary = chain, get_stationary_vector(chain)
        self.visit_rates = (
            self.stationary * chain.rates.sum_rows() if chain.continuous else self.stationary
        )
        """The stationary number of visits to each state per unit of time."""
        if not self.visit_rates.min() > 1e-300:
            raise ConvergenceError("the cover time is finite but beyond floating point")
        self.is_exact = False
        self._set_hub(int((self.visit_rates * self._hub_mask).argmax()))

    def try_elimination(self, max_operations: float) -> None:
        """Make `commute_times` exact and recenter the hub, if `max_operations` allows."""
        if len(self.chain) > _MAX_UNSCREENED_STATES:
            # A breadth-first level is a separator, and about that many states form the dense front.
            levels = compute_hop_distances(self.chain.rates, np.arange(len(self.chain)) == self.hub)
            if float(np.bincount(levels).max()) ** 3 > max_operations:
                return
        with suppress(TooLargeError):
            self._factorize(max_operations)
            # Hitting time of each state from stationarity: the time via the hub, minus a correction
            # for walks that arrive before the hub.
            occupation_times = self.system.solve_transposed(self.stationary)
            stationary_hitting_times = (
                occupation_times.sum()
                + self.times_from_hub
                - occupation_times / self.stationary
                + _SOLVE_RTOL * self.commute_times
            )
            center = int(np.where(self._hub_mask, stationary_hitting_times, np.inf).argmin())
            if (
                stationary_hitting_times[center]
                < _HUB_IMPROVEMENT_FACTOR * stationary_hitting_times[self.hub]
            ):
                self._set_hub(center)
                self._factorize(max_operations)

    @cached_property
    def system(self) -> TransientSystem:
        """The linear system of the walk absorbed at the hub."""
        # It is not shared: a factorization left by another call would change a seeded result.
        return TransientSystem(self.chain.rates, np.arange(len(self.chain)) != self.hub)

    @cached_property
    def times_to_hub(self) -> np.ndarray:
        """The mean hitting time of the hub from each state."""
        return require_representable(
            self.system.solve(np.ones(len(self.stationary))), "the cover time"
        )

    @cached_property
    def commute_times(self) -> np.ndarray:
        """The commute time between the hub and each state; an upper bound unless `is_exact`."""
        return self._compute_path_bounds(self.hub)

    @property
    def times_from_hub(self) -> np.ndarray:
        """An upper bound on the mean time from the hub to each state."""
        if not self.is_exact:
            return self.commute_times
        return np.maximum(self.commute_times * (1 + _SOLVE_RTOL) - self.times_to_hub, 0)

    def compute_hitting_times_to(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a row of mean hitting times to each of `states`, and their error bounds."""
        # A uniform source, subtracted afterwards, spares the solver from resolving tiny entries.
        background = 1 / float(self.times_to_hub.max())
        rows, total_rates = np.arange(len(states)), self.chain.rates.sum_rows()[states]
        sources = np.full((len(self.stationary), len(states)), background)
        sources[states, rows] += total_rates
        occupations = self.system.solve(sources).T - background * self.times_to_hub
        with np.errstate(over="ignore"):
            occupations *= ((states != self.hub) / (self.stationary[states] * total_rates))[:, None]
        commute_times = require_representable(occupations[rows, states], "the cover time")[:, None]
        times = self.times_to_hub + (commute_times - self.times_to_hub[states, None]) - occupations
        return times, 2 * _SOLVE_RTOL * (self.times_to_hub + commute_times)

    def compute_hitting_times_at(self, state: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the mean hitting times to and from `state`, and their error. Needs `is_exact`."""
        source = make_point_mass(len(self.stationary), state)
        times_from = (
            self.times_to_hub[state]
            + self.times_from_hub
            - self.system.solve_transposed(source) / self.stationary
        )
        return (
            self.compute_hitting_times_to(np.array([state]))[0][0],
            times_from,
            2 * _SOLVE_RTOL * (self.commute_times + self.commute_times[state]),
        )

    def bound_commute_times(self, state: int) -> np.ndarray:
        """Return an upper bound on the commute time between `state` and each state."""
        if not self.is_exact:
            return self._compute_path_bounds(state)
        times_to, times_from, error = self.compute_hitting_times_at(state)
        return times_to + times_from + 2 * error

    def is_hub_remote(self, targets: np.ndarray) -> bool:
        """Return whether walks from `targets` may well cover them before they reach the hub."""
        return bool(
            self.times_to_hub[targets].max()
            > estimate_collection_time(1 / self.visit_rates[targets])
        )

    def predict_cover_time(self, targets: np.ndarray) -> float:
        """Predict the cover time for cost estimates, treating the hitting times as independent."""
        mean_times = self.times_from_hub if self.is_exact else 1 / self.visit_rates
        prediction = estimate_collection_time(
            np.maximum(mean_times, 1 / self.visit_rates[self.hub])[targets]
        )
        farthest = int(np.where(targets, self.commute_times, 0).argmax())
        if self.is_exact or self.commute_times[farthest] < _BOTTLENECK_RATIO * prediction:
            return prediction
        # The stationary distribution does not reveal a low-weight bridge or a long path.
        max_hitting_time = self.chain.get_cached(
            ("max hitting time", farthest),
            lambda: self.compute_hitting_times_to(np.array([farthest]))[0].max(),
        )
        return max(prediction, float(max_hitting_time))

    def solve_poisson_equation(self, last_probabilities: np.ndarray) -> np.ndarray:
        """Return the cover time from each start minus that from the hub, for each row.

        Starting one step later saves that step, unless the start itself is then the last target
        visited. So the cover times solve Poisson's equation, with the source `last_probabilities`:
        the probability that each target is the last one visited by the time-reversed stationary
        walk.
        """
        sources = last_probabilities / last_probabilities.sum(axis=1, keepdims=True)
        return self.times_to_hub - self.system.solve((sources / self.stationary).T).T

    def _set_hub(self, hub: int) -> None:
        self.hub, self.is_exact = hub, False
        for name in ("system", "times_to_hub", "commute_times"):
            self.__dict__.pop(name, None)

    def _factorize(self, max_operations: float) -> None:
        with np.errstate(over="ignore"):
            commute_times = self.system.compute_inverse_diagonal(max_operations) / self.stationary
        self.commute_times = require_representable(commute_times, "the cover time")
        self.is_exact = True

    def _compute_path_bounds(self, state: int) -> np.ndarray:
        lengths = compute_arc_commute_bounds(self.chain)
        if lengths.data.min() == lengths.data.max():
            return (
                compute_hop_distances(lengths, np.arange(lengths.size) == state) * lengths.data[0]
            )
        # Undirected arcs come in equal pairs already, so SciPy need not transpose them.
        return dijkstra(lengths.tocsr(), not self.chain.directed, state)


def compute_arc_commute_bounds(chain: Snapshot) -> Arcs:
    """Return the reciprocal of the stationary flow along each arc.

    That is the mean time between traversals of the arc, which bounds the commute time of its
    endpoints in any irreducible chain; if undirected, it is total weight over edge weight. Commute
    time obeys the triangle inequality, so these lengths add along paths.
    """
    with np.errstate(divide="ignore", over="ignore"):
        if chain.directed or chain.continuous:
            flows = (
                get_stationary_vector(chain).repeat(chain.rates.get_degrees()) * chain.rates.data
            )
            return chain.rates._replace(data=1 / flows)
        return chain.weights._replace(data=chain.weights.data.sum() / chain.weights.data)


def estimate_collection_time(mean_times: np.ndarray) -> float:
    """Return the time at which one of independent exponential events is expected to remain.

    The events have the means `mean_times`, and the result is at least their maximum.
    """
    max_mean = float(mean_times.max())
    # Only the order of magnitude matters, so the means are binned on a log scale.
    counts = np.bincount(
        np.rint(8 * np.log(np.maximum(max_mean / mean_times, 1)).clip(0, 9)).astype(int)
    )
    times = np.geomspace(1, 25, 60)
    remaining_counts = np.exp(-np.outer(times, np.exp(np.arange(len(counts)) / 8))) @ counts
    return max_mean * float(times[(remaining_counts <= 1).argmax()])


def bound_expected_excess(max_mean: np.ndarray, time: float) -> np.ndarray:
    """Return an upper bound on ``E[max(T - time, 0)]`` for each hitting time T.

    If the mean from every start is at most `max_mean`, then by Kac's moment formula the moment
    generating function of T is at most that of an exponential, and Chernoff's bound applies.
    """
    with np.errstate(all="ignore"):
        ratios = time / max_mean
        bound = np.where(ratios > 1, time * np.exp(-ratios) / (1 - 1 / ratios), np.inf)
    return np.minimum(bound, max_mean)
