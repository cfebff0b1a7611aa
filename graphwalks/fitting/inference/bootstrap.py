"""Bayesian bootstrap confidence intervals for any statistic of a fitted chain.

References
----------
.. [1] Owen (2025), "Better bootstrap t confidence intervals for the mean", arXiv:2508.10083, on
   the Bayesian bootstrap and on percentile intervals in small samples.
.. [2] Fay and Feuer (1997), "Confidence intervals for directly standardized rates: a method based
   on the gamma distribution", Statistics in Medicine 16, 791-801, on allowing for one more event.
"""

import math
from collections.abc import Callable, Hashable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, NamedTuple, overload

import networkx as nx
import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import ndtr

from graphwalks.core.chain import Chain
from graphwalks.core.errors import InputError, TooLargeError, suggest_options
from graphwalks.core.estimate import Estimate, Interval, compute_student_quantile
from graphwalks.core.formatting import format_value
from graphwalks.core.html_repr import make_html_repr
from graphwalks.core.rng import Seed, draw_key, make_trial_generator
from graphwalks.core.runner import CANCEL_INDEX, PROGRESS_INDEX, Runner, Workers
from graphwalks.core.validation import check_count, check_fraction
from graphwalks.fitting.inference.unobserved_transitions import add_unobserved_edges
from graphwalks.fitting.input.encoded_sequences import MISSING_CODE
from graphwalks.fitting.input.types import Data, Options
from graphwalks.fitting.panel import PanelLikelihood
from graphwalks.fitting.pipeline import FitPipeline, load_panel
from graphwalks.fitting.transition_counts import TransitionCounts, get_multiplicities

type Table = np.ndarray | pd.Series | pd.DataFrame

EXTRA_EVENTS = -math.log(0.025)
"""The upper end, 3.7, of the 95% Poisson interval for an observed count of 0."""

MAX_RESAMPLES = 1_000_000
MAX_REPLICATE_VALUES = 100_000_000  # 800 MB of replicates.
_MIN_RESAMPLES = 20  # With fewer, even the range of the replicates covers less than 90%.
_MIN_EFFECTIVE_SUBJECTS = 30  # With fewer, the standard error has a relative error above 1/8.
_MIN_PERTURBATION_LIMIT = 500  # Covers every transition of a credit rating scale with notches.
# Estimated time to build a graph and evaluate the statistic on it.
_NANOSECONDS_PER_EDGE, _NANOSECONDS_PER_CALL = 1000, 1e5

type StatisticOutput = float | Estimate | Mapping[Any, float | Estimate] | Table | list[float]
# The statistic takes a graph or a Chain, depending on data and as_chain.
type Statistic = Callable[[Any], StatisticOutput]


class Resamples(NamedTuple):
    """A statistic and its bootstrap replicates, with one column per scalar component."""

    values: np.ndarray
    replicates: np.ndarray
    extremes: np.ndarray
    """The minimum and maximum after adding `EXTRA_EVENTS` to the count of any one transition."""
    effective_size: float
    """The effective number of sequences that were reweighted; ``inf`` for transitions."""

    def select_column(self, index: int) -> Resamples:
        """Return the resamples of the component at `index`."""
        values, replicates, extremes = (part[..., [index]] for part in self[:3])
        return Resamples(values, replicates, extremes, self.effective_size)

    def compute_standard_errors(self) -> np.ndarray:
        """Return the standard deviation of the replicates in each column."""
        replicates = self.replicates
        scale = np.abs(replicates).max(axis=0)  # Rescale, so that squaring cannot overflow.
        with np.errstate(invalid="ignore"):
            deviations = np.where(
                scale == np.inf, np.inf, (replicates / scale).std(0, ddof=1) * scale
            )
        return np.where((replicates == replicates[0]).all(axis=0), 0.0, deviations)

    def compute_interval(self, confidence_level: float) -> tuple[np.ndarray, np.ndarray]:
        """Return percentile intervals, widened for few sequences and for rare transitions.

        The percentile offset and the effect of the extra events are added in quadrature. For any
        count, including 0, that is within a few percent of the exact Poisson interval.
        """
        tail = (1 - check_fraction("confidence_level", confidence_level)) / 2
        perturbation_scale = math.log(tail) / -EXTRA_EVENTS
        if (n := self.effective_size) < math.inf:
            # Reweighting n sequences gives (n - 1) / (n + 1) of the variance, itself estimated.
            tail = ndtr(
                -compute_student_quantile(round(n), 2 * tail) * math.sqrt((n + 1) / (n - 1))
            )
        ordered = np.sort(self.replicates, axis=0)
        tail_index = max(round(tail * (len(ordered) + 1)) - 1, 0)
        minima, maxima = self.extremes
        low = _compute_lower_endpoints(
            self.values, ordered[tail_index], minima, perturbation_scale, 0
        )
        high = 0.0 - _compute_lower_endpoints(
            -self.values, -ordered[-1 - tail_index], -maxima, perturbation_scale, -1
        )
        return low, high


@dataclass(frozen=True, repr=False)
class BootstrapEstimate(Estimate):
    """An `Estimate` whose confidence interval is computed from bootstrap replicates.

    Attributes
    ----------
    replicates
        The statistic on each resample.
    resampled
        What was resampled: ``"sequences"`` or ``"transitions"``.
    """

    replicates: np.ndarray = field(compare=False)
    resampled: str
    _resamples: Resamples = field(compare=False)

    def confidence_interval(self, confidence_level: float = 0.95) -> Interval:
        """Return the bootstrap confidence interval.

        Parameters
        ----------
        confidence_level
            Nominal coverage probability.

        Returns
        -------
        Interval
            ``(low, high)``.
        """
        return Interval(*(end.item() for end in self._resamples.compute_interval(confidence_level)))


@dataclass(frozen=True, eq=False)
class BootstrapBand:
    """An array- or table-valued statistic with pointwise bootstrap uncertainty.

    Attributes
    ----------
    value, standard_error
        With the shape and labels that the statistic returned.
    replicates
        An array whose first axis runs over the `trials` resamples.
    resampled
        What was resampled: ``"sequences"`` or ``"transitions"``.
    """

    value: Table
    standard_error: Table = field(repr=False)
    trials: int
    replicates: np.ndarray = field(repr=False)
    resampled: str
    _resamples: Resamples = field(repr=False)

    _repr_html_ = make_html_repr(
        "trials", "resampled", "value", "confidence_interval", "standard_error"
    )

    def confidence_interval(self, confidence_level: float = 0.95) -> tuple[Table, Table]:
        """Return pointwise, not simultaneous, bootstrap confidence intervals.

        Parameters
        ----------
        confidence_level
            Nominal coverage probability for each entry.

        Returns
        -------
        tuple
            ``(low, high)``, each with the shape and labels of `value`.
        """
        low, high = self._resamples.compute_interval(confidence_level)
        return _reshape_like(self.value, low), _reshape_like(self.value, high)


@overload
def bootstrap(
    data: Data, statistic: Callable[[Any], float | Estimate], **options: Any
) -> BootstrapEstimate: ...
@overload
def bootstrap(
    data: Data, statistic: Callable[[Any], Mapping[Any, float | Estimate]], **options: Any
) -> dict[Hashable, BootstrapEstimate]: ...
@overload
def bootstrap(
    data: Data, statistic: Callable[[Any], Table | list[float]], **options: Any
) -> BootstrapBand: ...
def bootstrap(
    data: Data | nx.DiGraph | Chain,
    statistic: Statistic,
    *,
    trials: int = 1000,
    resample: str | None = None,
    unseen: bool = True,
    rng: Seed = None,
    workers: Workers = 1,
    progress: bool | None = None,
    **options: Any,
) -> BootstrapEstimate | dict[Hashable, BootstrapEstimate] | BootstrapBand:
    """Estimate a statistic of a fitted chain, with a bootstrap confidence interval.

    The chain is refitted on randomly reweighted data (the Bayesian bootstrap). All weights are
    positive, so every resample has the same states and edges as the original fit. Resampling
    understates the uncertainty of rare transitions, so the statistic is also evaluated with each
    count perturbed upward, and each endpoint is widened for the perturbation of largest effect.

    Parameters
    ----------
    data
        Sequences as for `fit`, a table as for `fit_events`, or what either returned.
    statistic
        A function from a fitted graph to a number, a dict of numbers, an array, a Series or a
        DataFrame. It is given a `Chain`, which is faster, if `data` is one or with ``as_chain``.
    trials
        The number of resamples.
    resample
        ``"sequences"`` reweights entire sequences (in a log, ids), and is valid without the Markov
        property. ``"transitions"`` assumes that property, and needs only one sequence. The default
        is ``"sequences"`` if the effective number of sequences is at least 30.
    unseen
        Whether unobserved transitions are possible. False narrows the interval.
    rng, workers, progress
        The seed; threads or an Executor, by default one thread because `statistic` need not be
        thread-safe; and whether to show a progress bar.
    **options
        Those of `fit`, or with `id`, `time` and `state` those of `fit_events`.

    Returns
    -------
    BootstrapEstimate, dict or BootstrapBand
        The statistic of the original fit, with its interval: an estimate for a number, a dict of
        estimates for a dict, and a band for an array or table.

    Examples
    --------
    >>> def conversion(G):
    ...     return G["ad"]["buy"]["weight"]
    >>> result = gw.bootstrap([["ad", "buy"], ["ad", "exit"]], conversion, weights=[30, 70], rng=1)
    >>> low, high = result.confidence_interval()
    >>> result.value, low < 0.25, high > 0.35
    (0.3, True, True)
    """
    if not callable(statistic):
        raise InputError(
            f"must be a function of the fitted graph, not {format_value(statistic)}",
            argument="statistic",
        )
    trials = check_count("trials", trials, _MIN_RESAMPLES)
    if trials > MAX_RESAMPLES:
        raise TooLargeError(f"can be at most {MAX_RESAMPLES:,}, not {trials:,}", argument="trials")
    G, resampler = _build_resampler(data, resample, options)
    output = statistic(G)
    output = np.array(output, object) if isinstance(output, list | tuple) else output
    values = _flatten_output(output, output)
    if trials * len(values) > MAX_REPLICATE_VALUES:
        raise TooLargeError(
            f"{trials:,} resamples of {len(values):,} numbers exceed the limit "
            f"of {MAX_REPLICATE_VALUES:,}",
            suggest_options("lower {}", trials=...),
        )
    perturbations = _Perturbations.from_resampler(
        resampler, unseen, max(trials, _MIN_PERTURBATION_LIMIT)
    )
    cost = _NANOSECONDS_PER_CALL + _NANOSECONDS_PER_EDGE * len(resampler.count_table.counts)
    with Runner(workers, progress, label="bootstrap", unit="resample") as runner:
        shared = (resampler, statistic, output, draw_key(rng))
        replicates = np.concatenate(runner.run(_compute_replicates, shared, trials, cost=cost))
        extremes_by_chunk = runner.run(
            _evaluate_perturbations,
            (resampler, statistic, output, perturbations),
            len(perturbations.edges),
            cost=cost,
        )
    extremes = np.array(
        [np.min(extremes_by_chunk, axis=(0, 1)), np.max(extremes_by_chunk, axis=(0, 1))]
    )
    effective_size = (
        math.inf if resampler.subjects is None else resampler.subjects.compute_effective_size()
    )
    return _build_result(output, Resamples(values, replicates, extremes, effective_size))


@dataclass(frozen=True)
class _SubjectCounts:
    """Each subject's contribution to the counts and times (one column each), and its weight."""

    counts: sp.csr_array
    times: sp.csr_array | None
    weights: np.ndarray

    @classmethod
    def from_fit(cls, fitted: FitPipeline) -> _SubjectCounts:
        node_sequences, count_table = fitted.node_sequences, fitted.count_table
        subject_count = int(node_sequences.subject_indices[-1]) + 1
        weights = np.zeros(subject_count)
        weights[node_sequences.subject_indices] = node_sequences.weights
        event_subjects = node_sequences.repeat_per_event(node_sequences.subject_indices)
        nodes = node_sequences.build_index_table(count_table.nodes)[node_sequences.codes]

        def sum_by_subject(
            rows: np.ndarray, row_count: int, amounts: np.ndarray | None = None
        ) -> sp.csr_array:
            keep_mask = rows != MISSING_CODE
            added = np.ones(keep_mask.sum()) if amounts is None else amounts[keep_mask]
            return sp.csr_array(
                (added, (rows[keep_mask], event_subjects[keep_mask])),
                shape=(row_count, subject_count),
            )

        if fitted.panel is not None:
            return cls(
                sum_by_subject(fitted.pair_indices, len(fitted.panel.visits.counts)), None, weights
            )
        endpoints = (
            nodes,
            np.where(node_sequences.get_successor_mask(), np.roll(nodes, -1), MISSING_CODE),
        )
        if count_table.shared_row_nodes is not None:
            endpoints = (
                count_table.tails[:1],
                fitted.observations.get_drawn_indices(count_table.nodes),
            )
        times = (
            None
            if node_sequences.holding_times is None
            else sum_by_subject(nodes, len(count_table.nodes), node_sequences.holding_times)
        )
        return cls(
            sum_by_subject(count_table.find_edge_indices(*endpoints), len(count_table.counts)),
            times,
            weights,
        )

    def compute_effective_size(self) -> float:
        """Return Kish's effective sample size, weighting subjects by their transition counts."""
        multiplicities = get_multiplicities(self.weights)
        sizes = self.counts.sum(axis=0) * self.weights / np.maximum(multiplicities, 1)
        sizes /= sizes.max()
        return float((multiplicities @ sizes) ** 2 / (multiplicities @ sizes**2))


@dataclass(frozen=True)
class _Resampler:
    """A resampler of subjects if `subjects` is set, otherwise of transitions or visit pairs."""

    count_table: TransitionCounts
    panel: PanelLikelihood | None
    as_chain: bool
    subjects: _SubjectCounts | None = None

    def draw(self, generator: np.random.Generator) -> TransitionCounts:
        count_table = self.count_table
        panel = self.panel
        subjects = self.subjects
        times = self.count_table.times
        if subjects is None:
            counts = generator.standard_gamma((panel.visits if panel else count_table).counts)
        else:
            multiplicities = get_multiplicities(subjects.weights)
            weights = (
                generator.standard_gamma(multiplicities)
                * subjects.weights
                / np.maximum(multiplicities, 1)
            )
            counts = subjects.counts @ weights
            times = times if subjects.times is None else subjects.times @ weights
        if panel is None or count_table.rates is None:
            return replace(count_table, counts=counts, times=times)
        panel = replace(panel, visits=panel.visits._replace(counts=counts))
        return replace(count_table, rates=panel.maximize(count_table.rates)[0])

    def build_chain(self, count_table: TransitionCounts) -> nx.DiGraph | Chain:
        if self.as_chain:
            return count_table.to_chain(count_table.attributes, self.count_table.labels)
        return count_table.to_graph(count_table.attributes)


@dataclass(frozen=True)
class _Perturbations:
    """The edges whose counts are increased by `increment`, one edge at a time."""

    count_table: TransitionCounts
    edges: np.ndarray
    increment: float

    @classmethod
    def from_resampler(cls, resampler: _Resampler, unseen: bool, max_count: int) -> _Perturbations:
        """Select every edge if there are at most `max_count`, otherwise the rarest observed."""
        count_table, weight = resampler.count_table, 1.0
        if unseen and count_table.rates is None:
            count_table = add_unobserved_edges(count_table, max_count)
        if resampler.subjects is not None:
            weight = (
                resampler.subjects.weights.sum()
                / get_multiplicities(resampler.subjects.weights).sum()
            )
        return cls(
            count_table,
            np.argsort(count_table.counts, kind="stable")[:max_count],
            EXTRA_EVENTS * weight,
        )

    def perturb_edge(self, resampler: _Resampler, edge: int) -> TransitionCounts:
        """Return the counts, or panel rates, with `increment` events added to `edge`."""
        count_table = self.count_table
        increments = np.zeros(len(count_table.counts))
        increments[edge] = self.increment
        if resampler.panel is not None and count_table.rates is not None:
            return replace(
                count_table, rates=count_table.rates + increments / resampler.panel.exposures
            )
        keep_mask = (count_table.counts + increments > 0) | (count_table.smoothing > 0)
        counts = (count_table.counts + increments)[keep_mask]
        return replace(
            count_table,
            tails=count_table.tails[keep_mask],
            heads=count_table.heads[keep_mask],
            counts=counts,
        )


def _build_resampler(
    data: Data | nx.DiGraph | Chain, resample: str | None, options: Options
) -> tuple[nx.DiGraph | Chain, _Resampler]:
    """Return the fitted chain and a resampler for it."""
    if resample not in (None, "sequences", "transitions"):
        raise InputError(
            f"must be 'sequences', 'transitions' or None, not {format_value(resample)}",
            argument="resample",
        )
    if isinstance(data, nx.Graph | Chain):
        if options.keys() - {"as_chain"} or resample == "sequences":
            raise InputError("a fitted graph stores only counts", "pass the raw data instead")
        count_table = TransitionCounts.from_fitted(data, "bootstrap")
        panel = None if count_table.rates is None else load_panel(count_table)
        resampler = _Resampler(count_table, panel, options.get("as_chain", isinstance(data, Chain)))
        G = (
            data.copy()
            if isinstance(data, nx.Graph) and not resampler.as_chain
            else resampler.build_chain(count_table)
        )
    else:
        fitted = FitPipeline(data, options)
        count_table = replace(fitted.count_table, attributes=fitted.attributes)
        G, resampler = fitted.build_result(), _Resampler(count_table, fitted.panel, fitted.as_chain)
        if resample != "transitions":
            subjects = _SubjectCounts.from_fit(fitted)
            effective_size = subjects.compute_effective_size()
            if resample == "sequences" and effective_size <= 1:
                raise InputError(
                    "one sequence cannot be resampled", suggest_options(resample="transitions")
                )
            if resample == "sequences" or round(effective_size) >= _MIN_EFFECTIVE_SUBJECTS:
                return G, replace(resampler, subjects=subjects)
    count_table.require_frequencies(
        suggest_options("pass the sequences with {}", resample="sequences")
    )
    return G, resampler


def _compute_replicates(
    shared: tuple[_Resampler, Statistic, StatisticOutput, np.uint64],
    start: int,
    stop: int,
    control: np.ndarray,
) -> np.ndarray:
    """Evaluate the statistic on resamples `start` to `stop`."""
    resampler, statistic, output, key = shared
    values = np.empty((stop - start, len(_flatten_output(output, output))))
    for trial in range(start, stop):
        if control[CANCEL_INDEX]:
            break
        G = resampler.build_chain(resampler.draw(make_trial_generator(key, trial)))
        values[trial - start] = _flatten_output(statistic(G), output)
        control[PROGRESS_INDEX] += 1
    return values


def _evaluate_perturbations(
    shared: tuple[_Resampler, Statistic, StatisticOutput, _Perturbations],
    start: int,
    stop: int,
    control: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the minimum and maximum of the statistic over perturbations `start` to `stop`."""
    resampler, statistic, output, perturbations = shared
    minima = maxima = _flatten_output(output, output)
    for edge in perturbations.edges[start:stop]:
        if control[CANCEL_INDEX]:
            break
        G = resampler.build_chain(perturbations.perturb_edge(resampler, edge))
        # If the statistic raises on an unobserved edge, that transition is treated as impossible.
        is_observed = perturbations.count_table.counts[edge] != 0
        with nullcontext() if is_observed else suppress(Exception):
            values = _flatten_output(statistic(G), output)
            minima, maxima = np.minimum(minima, values), np.maximum(maxima, values)
        control[PROGRESS_INDEX] += 1
    return minima, maxima


def _flatten_output(output: StatisticOutput, template: StatisticOutput) -> np.ndarray:
    """Flatten a statistic's `output` to floats, in the key or label order of `template`."""
    cells: object = [output]
    matches_template = True
    if isinstance(template, Mapping):
        matches_template = isinstance(output, Mapping) and output.keys() == template.keys()
        cells = (
            [output[key] for key in template]
            if isinstance(output, Mapping) and matches_template
            else []
        )
    elif isinstance(template, np.ndarray):
        matches_template = np.asarray(output).shape == template.shape
        cells = np.asarray(output).ravel()
    elif isinstance(template, pd.Series | pd.DataFrame):
        matches_template = isinstance(output, type(template)) and output.shape == template.shape
        if matches_template and isinstance(output, pd.Series | pd.DataFrame):
            is_aligned = all(map(pd.Index.equals, output.axes, template.axes, strict=True))
            cells = (output if is_aligned else output.reindex_like(template)).to_numpy().ravel()
    if not matches_template:
        raise InputError(
            "must return the same keys or shape on every resample", argument="statistic"
        )
    with suppress(TypeError, ValueError):
        numbers = np.array(cells)
        is_real = numbers.dtype.kind in "biuf" or all(
            isinstance(x, Real | Estimate) for x in numbers
        )
        if is_real and numbers.ndim == 1 and not np.isnan(numbers := numbers.astype(float)).any():
            return numbers
    raise InputError(
        f"must return a number, or a dict, array or table of them, not {format_value(output)}",
        argument="statistic",
    )


def _build_result(
    output: StatisticOutput, resamples: Resamples
) -> BootstrapEstimate | dict[Hashable, BootstrapEstimate] | BootstrapBand:
    trials, errors = len(resamples.replicates), resamples.compute_standard_errors()
    resampled = "transitions" if resamples.effective_size == math.inf else "sequences"
    if isinstance(output, np.ndarray | pd.Series | pd.DataFrame) and output.ndim:
        value, error = (_reshape_like(output, part) for part in (resamples.values, errors))
        replicates = resamples.replicates.reshape(trials, *output.shape)
        return BootstrapBand(value, error, trials, replicates, resampled, resamples)
    columns = map(resamples.select_column, range(len(errors)))
    estimates = [
        BootstrapEstimate(
            component.values.item(), error, trials, component.replicates[:, 0], resampled, component
        )
        for component, error in zip(columns, errors.tolist(), strict=True)
    ]
    return (
        dict(zip(output, estimates, strict=True)) if isinstance(output, Mapping) else estimates[0]
    )


def _reshape_like(template: Table, numbers: np.ndarray) -> Table:
    """Reshape the flat array `numbers` to the shape and labels of `template`."""
    array = numbers.reshape(template.shape)
    if isinstance(template, pd.DataFrame):
        return pd.DataFrame(array, template.index, template.columns)
    return (
        pd.Series(array, template.index, name=template.name)
        if isinstance(template, pd.Series)
        else array
    )


def _compute_lower_endpoints(
    values: np.ndarray,
    quantiles: np.ndarray,
    extremes: np.ndarray,
    perturbation_scale: float,
    floor: float,
) -> np.ndarray:
    """Subtract the offsets to `quantiles` and to `extremes`, added in quadrature, from `values`.

    If neither is below `floor`, they are added on a log scale relative to it. A positive statistic
    then stays positive and, with signs reversed, a probability stays below 1.
    """
    with np.errstate(all="ignore"):
        quantiles, extremes = np.minimum(quantiles, values), np.minimum(extremes, values)
        quantile_offset = values - quantiles
        extreme_offset = values - extremes
        margin = values - floor
        linear_offset = np.hypot(quantile_offset, perturbation_scale * extreme_offset)
        log_offset = np.hypot(
            np.log1p(-quantile_offset / margin),
            perturbation_scale * np.log1p(-extreme_offset / margin),
        )
        bounded = (np.minimum(quantiles, extremes) >= floor) & (margin > 0)
        endpoints = values - np.where(bounded, -margin * np.expm1(-log_offset), linear_offset)
    return np.where(np.isfinite(values), endpoints, np.minimum(quantiles, extremes))
