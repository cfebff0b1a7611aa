"""The distribution of the first passage time to a target."""

import math
from collections.abc import Callable, Sized
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from graphwalks.analysis.classes import get_class_structure
from graphwalks.analysis.derived import get_transitions
from graphwalks.analysis.evolution import MAX_TIME_POINTS, make_propagator
from graphwalks.analysis.hitting import get_target_and_avoid_masks
from graphwalks.analysis.starts import is_state_set, resolve_start
from graphwalks.core.budget import DEFAULT_BUDGET, Budget
from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import ConvergenceError, InputError, TooLargeError, suggest_function
from graphwalks.core.html_repr import make_html_repr
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import Start, States, Targets, is_mapping
from graphwalks.core.validation import check_finite, check_positive, check_probability
from graphwalks.solvers.csr_operations import sum_rates_into
from graphwalks.solvers.evolution import SteadyStatePropagator, StepCount
from graphwalks.solvers.graph_traversal import find_reachable_states
from graphwalks.solvers.linear import TransientSystem
from graphwalks.solvers.tolerances import TIE_RTOL, UNDERFLOW_THRESHOLD

_LOST_INDEX, _ARRIVED_INDEX = -2, -1
"""The two absorbing states that end the reduced chain. Every other state can reach the last."""
# Beyond this, rounding error in the means is indistinguishable from variance.
_MAX_MEAN_JUMPS = 1e12


class FirstPassage:
    """The distribution of the first passage time ``T``, which is ``inf`` if there is no arrival.

    `first_passage` builds it. Each quantity is computed on first use.
    """

    _repr_html_ = make_html_repr("probability", "mean", "std")

    def __init__(self, chain: Snapshot, start_distribution: np.ndarray, budget: float) -> None:
        self._chain = chain
        self._start_distribution = start_distribution
        self._budget = budget
        self._transient_mask = np.arange(len(chain)) < len(chain) + _LOST_INDEX
        self._is_reachable = bool(self._transient_mask.any() or start_distribution[_ARRIVED_INDEX])
        self._is_almost_sure = not (
            start_distribution[_LOST_INDEX]
            or (chain.rates.indices == len(chain) + _LOST_INDEX).any()
        )

    @cached_property
    def probability(self) -> float:
        """The probability of ever arriving."""
        return (
            1.0
            if self._is_almost_sure
            else min(float(self._start_distribution @ self._hitting_probabilities), 1.0)
        )

    def mean(self) -> float:
        """Compute the expected first passage time.

        Returns
        -------
        float
            The mean; ``inf`` unless the arrival probability is 1.
        """
        if not self._is_almost_sure:
            return math.inf
        start_mask = self._start_distribution > 0
        return float(self._start_distribution[start_mask] @ self._mean_times[start_mask])

    def var(self) -> float:
        """Compute the variance of the first passage time.

        Returns
        -------
        float
            The variance; ``inf`` unless the arrival probability is 1.
        """
        return self._variance if self._is_almost_sure else math.inf

    def std(self) -> float:
        """Compute the standard deviation of the first passage time.

        Returns
        -------
        float
            The square root of `var`.
        """
        return math.sqrt(self.var())

    def pmf(self, t: ArrayLike) -> Any:
        """Evaluate the probability mass function, in discrete time.

        Parameters
        ----------
        t
            A step count, or an array of them.

        Returns
        -------
        float or numpy.ndarray
            ``P(T = t)``, in the shape of `t`.
        """
        self._chain.require_discrete("pmf", suggest_function("pdf"), suggest_function("cdf", "{}"))
        step_mass = self._evaluate_at_times(
            t, self._arrival_rates, 0, lambda time: -1 if time % 1 else int(time) - 1
        )
        initial_mass = (np.asarray(t, object) == 0) * self._start_distribution[_ARRIVED_INDEX]
        return step_mass + (initial_mass if np.ndim(step_mass) else float(initial_mass))

    def pdf(self, t: ArrayLike) -> Any:
        """Evaluate the probability density function, in continuous time.

        Parameters
        ----------
        t
            A time, or an array of times.

        Returns
        -------
        float or numpy.ndarray
            The density, in the shape of `t`.
        """
        self._chain.require_continuous("pdf", suggest_function("pmf"))
        return self._evaluate_at_times(t, self._arrival_rates, 0, float)

    def cdf(self, t: ArrayLike) -> Any:
        """Evaluate the cumulative distribution function.

        Parameters
        ----------
        t
            A time, or an array of times.

        Returns
        -------
        float or numpy.ndarray
            ``P(T <= t)``, in the shape of `t`.
        """
        return self._evaluate_at_times(
            t, self._arrived_mask, 0, float if self._chain.continuous else math.floor
        )

    def sf(self, t: ArrayLike) -> Any:
        """Evaluate the survival function, without the cancellation of ``1 - cdf``.

        Parameters
        ----------
        t
            A time, or an array of times.

        Returns
        -------
        float or numpy.ndarray
            ``P(T > t)``, in the shape of `t`.
        """
        return self._evaluate_at_times(
            t, ~self._arrived_mask, 1, float if self._chain.continuous else math.floor
        )

    def ppf(self, q: ArrayLike) -> Any:
        """Evaluate the quantile function.

        Parameters
        ----------
        q
            A probability, or an array of probabilities.

        Returns
        -------
        float or numpy.ndarray
            The minimum ``t`` with ``cdf(t) >= q`` (``inf`` if there is none), in the shape of `q`.
        """
        shape, levels = _flatten_values("q", q)
        levels = [check_probability("q", level) for level in levels]
        propagator = self._make_propagator()
        times = [self._compute_quantile(propagator, level) for level in levels]
        return np.reshape(np.array(times, float), shape) if shape else times[0]

    def given_arrival(self) -> FirstPassage:
        """Condition on reaching the target, by Doob's h-transform.

        Returns
        -------
        FirstPassage
            The distribution of ``T`` given that it is finite.
        """
        if self._is_almost_sure:
            return self
        if not self._is_reachable:
            raise InputError("the target cannot be reached, so there is no arrival to condition on")
        if self.probability < 1e20 * UNDERFLOW_THRESHOLD:
            raise ConvergenceError("arrival is too unlikely (below 1e-280) to condition on")
        hitting_probabilities = np.where(
            self._hitting_probabilities < UNDERFLOW_THRESHOLD, 0, self._hitting_probabilities
        )
        transitions = get_transitions(self._chain)
        transitions = transitions.select(
            (hitting_probabilities[transitions.get_row_indices()] > 0)
            & (hitting_probabilities[transitions.indices] > 0)
        )
        conditioned = transitions._replace(
            data=transitions.data
            * (
                hitting_probabilities[transitions.indices]
                / hitting_probabilities[transitions.get_row_indices()]
            )
        )
        chain = Snapshot(
            self._chain.labels,
            conditioned.select(conditioned.data > 0),
            continuous=self._chain.continuous,
        )
        return _build_first_passage(
            chain,
            self._start_distribution * hitting_probabilities / self.probability,
            self._arrived_mask,
            self._budget,
        )

    def __repr__(self) -> str:
        certainty = (
            "certain" if self._is_almost_sure else "uncertain" if self._is_reachable else "no"
        )
        return f"<FirstPassage: {certainty} arrival, through {self._transient_mask.sum():,} states>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "_system"}

    @cached_property
    def _arrived_mask(self) -> np.ndarray:
        return np.arange(len(self._chain)) == len(self._chain) + _ARRIVED_INDEX

    @cached_property
    def _arrival_rates(self) -> np.ndarray:
        return sum_rates_into(self._chain.rates, self._arrived_mask)

    @cached_property
    def _system(self) -> TransientSystem:
        return TransientSystem(self._chain.rates, self._transient_mask)

    @cached_property
    def _hitting_probabilities(self) -> np.ndarray:
        return self._system.solve(self._arrival_rates) + self._arrived_mask

    @cached_property
    def _mean_times(self) -> np.ndarray:
        return self._system.solve(self._transient_mask.astype(float))

    @cached_property
    def _variance(self) -> float:
        """The variance: from the second moment, or by total variance where that would cancel."""
        mean = self.mean()
        if self._mean_times.max() > 1e150:
            raise ConvergenceError("the variance of this time is beyond floating point")
        source = 2 * self._mean_times - (0 if self._chain.continuous else self._transient_mask)
        variance = float(self._start_distribution @ self._system.solve(source)) - mean**2
        has_many_jumps = mean * self._chain.rates.sum_rows().max() > _MAX_MEAN_JUMPS
        if variance > (1e-4 if has_many_jumps else 1e-2) * mean**2:
            return variance
        if has_many_jumps:
            raise ConvergenceError(
                "the variance is too small relative to the squared mean to resolve"
            )
        start_variance = float(self._start_distribution @ (self._mean_times - mean) ** 2)
        return start_variance + float(
            self._start_distribution @ self._system.solve(self._compute_variance_rates())
        )

    def _compute_variance_rates(self) -> np.ndarray:
        """Return the variance of the remaining mean time that each state adds per unit of time."""
        transitions = get_transitions(self._chain)
        rows, next_means = transitions.get_row_indices(), self._mean_times[transitions.indices]
        if self._chain.continuous:
            centers = self._mean_times
        else:
            centers = transitions._replace(data=transitions.data * next_means).sum_rows()
        return transitions._replace(
            data=transitions.data * (next_means - centers[rows]) ** 2
        ).sum_rows()

    def _make_propagator(self) -> SteadyStatePropagator:
        budget = Budget(
            self._budget, "the distribution of this first passage", suggest_function("mean")
        )
        return make_propagator(self._chain, budget)

    def _evaluate_at_times(
        self,
        t: ArrayLike,
        weights: np.ndarray,
        value_before_start: float,
        to_grid_time: Callable[[Any], StepCount],
    ) -> Any:
        """Return ``distribution @ weights`` at ``to_grid_time(time)`` for each time in `t`.

        Negative times give `value_before_start`.
        """
        shape, times = _flatten_values("t", t)
        values = np.full(len(times), value_before_start, float)
        result_indices, grid_times = [], []
        for result_index, time in enumerate(times):
            if isinstance(time, float) and math.isinf(time):
                values[result_index] = (
                    self._compute_absorption_probabilities()[-2:] @ weights[-2:]
                    if time > 0
                    else value_before_start
                )
            elif check_finite("t", time) >= 0 and to_grid_time(time) >= 0:
                result_indices.append(result_index)
                grid_times.append(to_grid_time(time))
        for index, distribution in self._make_propagator().evaluate_at_times(
            self._start_distribution[:, None], grid_times
        ):
            values[result_indices[index]] = distribution[:, 0] @ weights
        if weights.dtype == np.bool_:
            values = np.minimum(values, 1)
        return values.reshape(shape) if shape else float(values[0])

    def _compute_absorption_probabilities(self) -> np.ndarray:
        """Return the probabilities of never arriving and of arriving, each from its own solve."""
        if self._is_almost_sure:
            return np.array([0.0, 1.0])
        lost_mask = ~self._transient_mask & ~self._arrived_mask
        loss_probabilities = (
            self._system.solve(sum_rates_into(self._chain.rates, lost_mask)) + lost_mask
        )
        return np.array([self._start_distribution @ loss_probabilities, self.probability])

    def _compute_quantile(self, propagator: SteadyStatePropagator, level: float) -> StepCount:
        arrival_probability = self.probability
        if level > arrival_probability * (1 + TIE_RTOL) or (
            level == 1 and not self._is_almost_sure
        ):
            return math.inf
        if level <= self._start_distribution[_ARRIVED_INDEX] or not self._transient_mask.any():
            return 0
        is_upper_endpoint = level == 1 or (
            not self._is_almost_sure and level >= arrival_probability * (1 - TIE_RTOL)
        )
        if is_upper_endpoint:
            return self._compute_max_time()

        def has_reached_level(distribution: np.ndarray) -> bool:
            if level <= arrival_probability / 2:
                return bool(distribution[_ARRIVED_INDEX, 0] >= level * (1 - TIE_RTOL))
            # For a high level, only the remaining mass has enough significant digits.
            return bool(
                distribution[:_LOST_INDEX, 0] @ hitting_probabilities <= remaining_mass + tolerance
            )

        remaining_mass = arrival_probability - level
        # A level near 1 has an absolute representation error of about 1e-16.
        tolerance = min(remaining_mass * TIE_RTOL + 1e-16, remaining_mass * 1e-10)
        hitting_probabilities = (
            np.ones(self._transient_mask.sum())
            if self._is_almost_sure
            else self._hitting_probabilities[:_LOST_INDEX]
        )
        step_count = propagator.find_first_time(
            self._start_distribution[:, None], has_reached_level
        )
        return step_count / propagator.rate if self._chain.continuous else step_count

    def _compute_max_time(self) -> StepCount:
        """Return the length of the longest path to the target; ``inf`` if there is a cycle."""
        structure = get_class_structure(self._chain)
        if structure.periods[structure.membership[self._transient_mask]].any():
            return math.inf
        indptr, indices = (part.tolist() for part in self._chain.rates[:2])
        path_lengths = [-math.inf] * (len(self._chain) - 1) + [0]
        for state in np.argsort(-structure.membership[:_LOST_INDEX]).tolist():
            heads = indices[indptr[state] : indptr[state + 1]]
            path_lengths[state] = 1 + max(path_lengths[head] for head in heads)
        return max(
            path_lengths[state] for state in np.flatnonzero(self._start_distribution).tolist()
        )


def first_passage(
    G: ChainLike,
    start: Start,
    target: Targets,
    *,
    avoid: Targets = None,
    budget: float = DEFAULT_BUDGET,
    weight: Weight = "weight",
) -> FirstPassage:
    """Compute the distribution of the time at which the walk from `start` first enters `target`.

    From a single state in the target it is the first **return** time, whose mean is given by
    `return_times`; a self-loop is a return in discrete time only. From a distribution, any
    probability on the target arrives at time 0.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    start
        A state, or ``{state: probability}``.
    target
        A state or a label, or a list, set or array of those.
    avoid
        States in the same form as `target`. A walk that starts in one, or visits one first, never
        arrives.
    budget
        The maximum number of operations for each later call of `pmf`, `pdf`, `cdf`, `sf` or `ppf`.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    FirstPassage
        With `probability`, `mean()`, `var()`, `std()`, `pmf(t)` or `pdf(t)`, `cdf(t)`, `sf(t)`,
        `ppf(q)` and `given_arrival()`.

    Examples
    --------
    >>> T = gw.first_passage(nx.path_graph(3), 0, 2)
    >>> T.mean(), T.var(), T.pmf(4), T.ppf(0.9)
    (4.0, 8.0, 0.25, 8)
    >>> gw.first_passage(nx.path_graph(3), 1, 1).mean()
    2.0
    >>> gw.first_passage(nx.path_graph(3), 1, 2, avoid=0).probability
    0.5
    """
    chain = get_snapshot(G, weight)
    start_distribution = resolve_start(chain, start)
    target_mask, avoid_mask = get_target_and_avoid_masks(chain, target, avoid)
    is_return = start in chain.labels or not (is_mapping(start) or is_state_set(chain, start))
    return _build_first_passage(
        chain,
        start_distribution,
        target_mask,
        check_positive("budget", budget),
        is_return,
        avoid_mask,
    )


def _build_first_passage(
    chain: Snapshot,
    start_distribution: np.ndarray,
    target_mask: np.ndarray,
    budget: float,
    is_return: bool = False,
    avoid_mask: np.ndarray | None = None,
) -> FirstPassage:
    """Reduce `chain` to the states on a path from the start to the target.

    All other arcs are redirected to the absorbing states `_ARRIVED_INDEX` and `_LOST_INDEX`.
    """
    transitions, arrived_mask = get_transitions(chain), target_mask & (not is_return)
    if avoid_mask is not None and avoid_mask.any():
        transitions = transitions.select(~avoid_mask[transitions.get_row_indices()])
    pre_target_transitions = transitions.select(~target_mask[transitions.indices])
    transient_mask = find_reachable_states(
        pre_target_transitions, (start_distribution > 0) & ~arrived_mask
    )
    transient_mask &= find_reachable_states(
        pre_target_transitions.transpose(), sum_rates_into(transitions, target_mask) > 0
    )
    transient_count = int(transient_mask.sum())
    new_indices = np.where(transient_mask, transient_mask.cumsum() - 1, transient_count)
    kept_transitions = transitions.select(transient_mask[transitions.get_row_indices()])
    heads = np.where(
        target_mask[kept_transitions.indices],
        transient_count + 1,
        new_indices[kept_transitions.indices],
    )
    indptr = np.zeros(transient_count + 3, np.int64)
    indptr[1:-2] = kept_transitions.get_degrees()[transient_mask].cumsum()
    indptr[-2:] = indptr[-3]
    matrix = sp.csr_array(
        (kept_transitions.data.copy(), heads, indptr),
        shape=(transient_count + 2, transient_count + 2),
    )
    absorbing_chain = Snapshot(
        States(range(transient_count + 2)), Arcs.wrap_csr(matrix), continuous=chain.continuous
    )
    new_indices[arrived_mask] = transient_count + 1
    return FirstPassage(
        absorbing_chain, np.bincount(new_indices, start_distribution, transient_count + 2), budget
    )


def _flatten_values(name: str, values: Any) -> tuple[tuple[int, ...], list[Any]]:
    """Return the shape of a scalar or array, and its entries as Python numbers."""
    if (
        isinstance(values, Sized)
        and getattr(values, "ndim", 1) != 0
        and len(values) > MAX_TIME_POINTS
    ):
        raise TooLargeError(f"takes at most {MAX_TIME_POINTS:,} values at once", argument=name)
    array = np.asarray(values, object)
    return array.shape, [x.item() if isinstance(x, np.generic) else x for x in array.flat]
