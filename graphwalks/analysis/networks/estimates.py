"""Estimates from solves with random currents, for graphs too well connected to factorize.

References
----------
.. [1] Spielman and Srivastava, "Graph sparsification by effective resistances", STOC 2008.
.. [2] Sidén, Lindgren, Bolin and Villani, "Efficient covariance approximations for large sparse
   precision matrices", J. Comput. Graph. Statist. 27 (2018).
.. [3] Li, Hastie and Church, "Nonlinear estimators and tail bounds for dimension reduction in l1
   using Cauchy random projections", JMLR 8 (2007).
"""

import dataclasses
import math
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from graphwalks.analysis.classes import get_class_structure, require_irreducible
from graphwalks.analysis.commute import get_grounded_system, get_mean_hitting_times
from graphwalks.analysis.hitting import require_representable
from graphwalks.analysis.networks.edges import Edge, pad_self_loops, to_edge_dict
from graphwalks.analysis.networks.electrical import (
    count_other_pairs,
    get_arc_resistances,
    get_connected_conductances,
    get_resistance_planner,
    normalize_conductances,
)
from graphwalks.analysis.stationary import get_stationary_vector, has_detailed_balance
from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.conversion.graphs import suppress_garbage_collection
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import ConvergenceError
from graphwalks.core.estimate import (
    Estimate,
    Interval,
    compute_student_quantile,
    estimate_sample_mean,
)
from graphwalks.core.rng import Seed, to_generator
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.validation import check_fraction, check_size
from graphwalks.solvers.linear import LANE_COUNT, TransientSystem
from graphwalks.solvers.network.random_currents import (
    Functionals,
    SampledVariances,
    estimate_sampling_cost,
    sample_variances,
)
from graphwalks.solvers.tolerances import RTOL, SOLVE_RTOL, UNDERFLOW_THRESHOLD

_MIN_TRIALS = 20  # With fewer, the logarithm of an estimate is not yet normal.
_MAX_TRIALS = 10**6  # Hours on any graph that cannot be factorized.


@dataclass(frozen=True, repr=False)
class ScaleEstimate(Estimate):
    """An `Estimate` that is a deterministic part plus a nearly log-normal random part.

    Attributes
    ----------
    known
        The deterministic part.
    slack
        An allowance for the solver's error.
    """

    known: float
    slack: float

    def confidence_interval(self, confidence_level: float = 0.95) -> Interval:
        """Compute a confidence interval on the logarithmic scale of the random part.

        Parameters
        ----------
        confidence_level
            The coverage probability, strictly between 0 and 1.

        Returns
        -------
        Interval
            ``(low, high)``, widened by `slack`.
        """
        significance = 1 - check_fraction("confidence_level", confidence_level)
        random_part = self.value - self.known
        log_half_width = (
            compute_student_quantile(self.trials, significance) * self.standard_error / random_part
            if random_part
            else 0
        )
        low, high = (self.known + random_part * math.exp(sign * log_half_width) for sign in (-1, 1))
        return Interval(max(low - self.slack, 0.0), high + self.slack)


@dataclass(frozen=True)
class HittingTimeEstimates:
    """Estimates of every mean hitting time as arrays, and of Kemeny's constant."""

    fields: _EstimateFields
    kemeny: Estimate

    @property
    def values(self) -> np.ndarray:
        """The estimated mean hitting time of each state."""
        return self.fields.values

    @property
    def is_exact(self) -> bool:
        """Whether the values come from a factorization instead of sampling."""
        return self.fields.trial_count == 0


class _EstimateFields(NamedTuple):
    """The fields of many `ScaleEstimate` objects."""

    values: np.ndarray
    standard_errors: np.ndarray
    trial_count: int
    known_parts: np.ndarray
    slacks: np.ndarray

    @classmethod
    def from_exact(cls, values: np.ndarray) -> _EstimateFields:
        return cls(values, np.zeros(len(values)), 0, values, RTOL * values)

    @classmethod
    def from_variances(
        cls, known_parts: np.ndarray, variances: SampledVariances, scale: float = 1.0
    ) -> _EstimateFields:
        trial_count = len(variances.weighted_sums)
        values = known_parts + variances.random_parts
        slacks = variances.solver_errors + SOLVE_RTOL * known_parts
        _require_small_solver_errors(slacks, values, trial_count)
        standard_errors = variances.random_parts * (2 / trial_count) ** 0.5
        arrays = np.array([values, standard_errors, known_parts, slacks]) / scale
        return cls(arrays[0], arrays[1], trial_count, arrays[2], arrays[3])

    def build_estimates(self) -> np.ndarray:
        arrays = self.values, self.standard_errors, self.known_parts, self.slacks
        values, standard_errors, known_parts, slacks = (array.tolist() for array in arrays)
        columns = values, standard_errors, [self.trial_count] * len(values), known_parts, slacks
        # Setting one field at a time is several times faster than a frozen class's constructor.
        with suppress_garbage_collection():
            estimates = [object.__new__(ScaleEstimate) for _ in values]
            for field, column in zip(dataclasses.fields(ScaleEstimate), columns, strict=True):
                names = repeat(field.name, len(values))
                deque(map(object.__setattr__, estimates, names, column, strict=True), 0)
            return np.fromiter(estimates, object, len(values))


def estimate_edge_resistances(
    G: ChainLike, *, trials: int = 100, rng: Seed = None, weight: Weight = "weight"
) -> dict[Edge, Estimate]:
    """Estimate `edge_resistances` with confidence intervals, for a graph of any size.

    Where `edge_resistances` is faster than sampling, the results are exact and have no trials.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    trials
        The number of samples, each costing one solve. The relative standard error is at most
        ``sqrt(2 / trials)``, and several times less in a well-connected graph.
    rng
        A seed or a `numpy.random.Generator`.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    dict
        An `Estimate`, keyed by ``(u, v)``.

    Examples
    --------
    >>> resistances = gw.estimate_edge_resistances(nx.cycle_graph(4), rng=0)
    >>> low, high = resistances[0, 1].confidence_interval()
    >>> low < 0.75 < high
    True
    """
    chain = get_snapshot(G, weight)
    conductances, max_weight = normalize_conductances(chain)
    trials, rng = _check_trials(trials), to_generator(rng)
    # A directed graph has a key for each arc, and an undirected graph one for each edge.
    arc_mask = (conductances.get_row_indices() < conductances.indices) | chain.directed
    cost = estimate_sampling_cost(conductances, trials)
    if get_resistance_planner(chain).find_cheaper_elimination(cost, inverts=True):
        fields = _EstimateFields.from_exact(get_arc_resistances(chain)[arc_mask])
    else:
        edges = conductances.select(arc_mask)
        strengths, membership = conductances.sum_rows(), get_class_structure(chain).membership
        functionals = _build_edge_functionals(edges, strengths)
        system = _ground_components(conductances, membership)
        variances = sample_variances(
            conductances, system, np.ones(len(chain)), functionals, trials, rng
        )
        fields = _EstimateFields.from_variances(functionals.known_parts, variances, max_weight)
    estimates = np.empty(len(arc_mask), object)
    with suppress_garbage_collection():
        estimates[arc_mask] = fields.build_estimates()
        return to_edge_dict(chain, pad_self_loops(chain, estimates, Estimate(0.0, 0.0, 0)))


def estimate_mean_hitting_times(
    G: ChainLike, *, trials: int = 100, rng: Seed = None, weight: Weight = "weight"
) -> dict[Hashable, Estimate]:
    """Estimate `mean_hitting_times` with confidence intervals, for a chain of any size.

    Where `mean_hitting_times` is faster than sampling, the results are exact and have no trials.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    trials
        The number of samples, each costing one solve. The relative standard error is at most
        ``sqrt(2 / trials)``, and several times less in a well-connected reversible chain.
    rng
        A seed or a `numpy.random.Generator`.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    dict
        An `Estimate`, keyed by state.

    Examples
    --------
    >>> low, high = gw.estimate_mean_hitting_times(nx.path_graph(3), rng=0)[0].confidence_interval()
    >>> low < 2.5 < high
    True
    """
    chain = get_snapshot(G, weight)
    require_irreducible(chain, "estimate_mean_hitting_times")
    estimates = estimate_stationary_hitting_times(chain, _check_trials(trials), to_generator(rng))
    return chain.labels.to_dict(estimates.fields.build_estimates())


def estimate_random_walk_betweenness(
    G: ChainLike, *, trials: int = 100, rng: Seed = None, weight: Weight = "weight"
) -> dict[Hashable, Estimate]:
    """Estimate the normalized `random_walk_betweenness`, for a graph of any size.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    trials
        The number of samples, each costing one solve. The standard error is at most ``1.6 /
        sqrt(trials)`` of the value plus ``1 / n``.
    rng
        A seed or a `numpy.random.Generator`.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    dict
        An `Estimate`, keyed by node.

    Examples
    --------
    >>> hub = gw.estimate_random_walk_betweenness(nx.star_graph(50), rng=0)[0]
    >>> hub.confidence_interval().low < 1 < hub.confidence_interval().high
    True
    """
    chain = get_snapshot(G, weight)
    conductances = get_connected_conductances(chain, "estimate_random_walk_betweenness")
    trials, rng, node_count = _check_trials(trials), to_generator(rng), len(chain)
    tails, heads = conductances.get_row_indices(), conductances.indices
    system = _ground_components(conductances, get_class_structure(chain).membership)
    log_voltage_sums, log_error_sums = np.zeros((2, len(tails)))
    for start in range(0, trials, LANE_COUNT - 1):  # A signed solve adds one column.
        # Pair the nodes along a random cycle, so that each is a terminal. A sum of Cauchy variables
        # is Cauchy with the sum of their scales: here, the absolute currents of the pairs.
        block = np.empty((min(LANE_COUNT - 1, trials - start), node_count))
        for b in block:
            currents = rng.standard_cauchy(node_count)
            b[rng.permutation(node_count)] = currents - np.roll(currents, 1)
        norms = np.abs(block).sum(axis=1) + UNDERFLOW_THRESHOLD
        voltages, errors = system.solve_signed(block.T / norms)
        errors = require_representable(errors[tails] + errors[heads], "a voltage")
        for x, norm in zip(voltages.T, norms, strict=True):
            x, error_bounds = x * norm, errors * norm + UNDERFLOW_THRESHOLD
            log_voltage_sums += np.log(np.maximum(np.abs(x[tails] - x[heads]), error_bounds))
            log_error_sums += np.log(error_bounds)
    scale = (
        (node_count - 1)
        / 4
        / count_other_pairs(node_count)
        * math.cos(math.pi / 2 / trials) ** trials
    )
    total, solver_error = (
        conductances._replace(data=conductances.data * np.exp(log_sums / trials)).sum_rows() * scale
        for log_sums in (log_voltage_sums, log_error_sums)
    )
    # `total` includes 1/2 for each pair in which the node is a terminal. One cycle represents all
    # pairs with a relative error of about 1 / node_count.
    terminal_term = (node_count - 1) / 2 / count_other_pairs(node_count)
    is_inner = conductances.get_degrees() > 1
    total = np.maximum(total, terminal_term)
    known_part = np.full(node_count, -terminal_term)
    standard_error = total * (math.pi / 2 / trials**0.5 + 1 / node_count)
    value, standard_error, known_part, solver_error = (
        np.array([total - terminal_term, standard_error, known_part, solver_error]) * is_inner
    )
    _require_small_solver_errors(solver_error, total, trials)
    fields = _EstimateFields(value, standard_error, trials, known_part, solver_error)
    return chain.labels.to_dict(fields.build_estimates())


def estimate_stationary_hitting_times(
    chain: Snapshot, trial_count: int, rng: np.random.Generator
) -> HittingTimeEstimates:
    """Estimate the mean hitting times of an irreducible chain; exactly, if that is faster."""
    pi, system = get_stationary_vector(chain), get_grounded_system(chain)
    if system.can_eliminate(estimate_sampling_cost(chain.rates, trial_count)):
        times = get_mean_hitting_times(chain)
        return HittingTimeEstimates(
            _EstimateFields.from_exact(times), Estimate(float(pi @ times), 0.0, 0)
        )
    flows = chain.rates._replace(data=chain.rates.data * pi[chain.rates.get_row_indices()])
    with np.errstate(all="ignore"):
        require_representable(1 / flows.data, "the time between uses of an edge")
    # Each time is the variance of a centered voltage. The contribution of the node's own current is
    # known in closed form.
    local_coefficients = (1 - pi) / flows.sum_rows() * has_detailed_balance(chain)
    known_parts = local_coefficients * (1 - pi)
    functionals = Functionals(
        lambda voltages, currents: (
            voltages - pi @ voltages - local_coefficients[:, None] * currents
        ),
        lambda errors: errors + pi @ errors,
        known_parts,
        pi,
    )
    variances = sample_variances(flows, system, pi, functionals, trial_count, rng)
    fields = _EstimateFields.from_variances(known_parts, variances)
    kemeny = ScaleEstimate(
        float(pi @ fields.values),
        estimate_sample_mean(variances.weighted_sums).standard_error,
        trial_count,
        float(pi @ known_parts),
        float(pi @ fields.slacks),
    )
    return HittingTimeEstimates(fields, kemeny)


def _check_trials(trials: object) -> int:
    return check_size("trials", trials, _MIN_TRIALS, _MAX_TRIALS)


def _ground_components(conductances: Arcs, membership: np.ndarray) -> TransientSystem:
    """Build the system in which each component is grounded at its node of maximum strength."""
    order = np.argsort(-conductances.sum_rows())
    ungrounded_mask = np.ones(conductances.size, np.bool_)
    ungrounded_mask[order[np.unique(membership[order], return_index=True)[1]]] = False
    return TransientSystem(conductances, ungrounded_mask)


def _build_edge_functionals(edges: Arcs, strengths: np.ndarray) -> Functionals:
    """Build the voltage across each edge, minus the part due to the currents at its endpoints."""
    tails, heads = edges.get_row_indices(), edges.indices
    # With all other voltages fixed, an edge is in parallel with the series combination of the other
    # edges at its two endpoints.
    tail_conductances, head_conductances = (
        np.maximum(strengths[endpoints] - edges.data, UNDERFLOW_THRESHOLD)
        for endpoints in (tails, heads)
    )
    head_fractions = head_conductances / (tail_conductances + head_conductances)
    known_parts = 1 / (edges.data + tail_conductances * head_fractions)
    ones, size = np.ones(len(tails)), edges.size
    entries = [ones, -ones, -known_parts * head_fractions, known_parts * (1 - head_fractions)]
    matrix = sp.csr_array(
        (
            np.column_stack(entries).ravel(),
            np.column_stack([tails, heads, tails + size, heads + size]).ravel(),
            np.arange(0, 4 * len(tails) + 1, 4),
        ),
        shape=(len(tails), 2 * size),
    )
    return Functionals(
        lambda voltages, currents: matrix @ np.vstack([voltages, currents]),
        lambda errors: errors[tails] + errors[heads],
        known_parts,
        edges.data,
    )


def _require_small_solver_errors(
    solver_errors: np.ndarray, magnitudes: np.ndarray, trial_count: int
) -> None:
    if not (solver_errors <= magnitudes / trial_count**0.5).all():
        raise ConvergenceError(
            "the weights differ so widely that the solver's error would exceed the sampling error",
            "remove the edges of smallest weight",
        )
