"""Result types of sampling and counting."""

import math
import operator
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import overload

import numpy as np
from numpy.typing import DTypeLike

from graphwalks.core.errors import InputError, TooLargeError, suggest_options
from graphwalks.core.estimate import Estimate, Interval, compute_student_quantile
from graphwalks.core.log_scale import format_from_log, from_log
from graphwalks.core.states import States
from graphwalks.core.validation import check_fraction

MAX_NODE_COLOR_PAIRS = 100_000_000  # At this size, marginals take 3 GB as Python floats.
_GUARANTEE_LABELS = frozendict(
    {"proven": "proven", "normal": "normal approximation", "heuristic": "heuristic"}
)

type Sample = set[Hashable] | dict[Hashable, int]


class NoSolutionError(InputError):
    """The graph provably has no coloring or independent set that meets the constraints."""


def check_marginals_size(node_count: int, color_count: int) -> None:
    """Raise `TooLargeError` if ``node_count * color_count`` marginals would not fit in memory."""
    if node_count * color_count > MAX_NODE_COLOR_PAIRS:
        raise TooLargeError(f"marginals are limited to {MAX_NODE_COLOR_PAIRS:,} nodes times colors")


@dataclass(frozen=True, eq=False, repr=False)
class Samples(Sequence[Sample]):
    """A sequence of independent sets or ``{node: color}`` dicts, with its accuracy guarantee.

    Attributes
    ----------
    array
        A row for each sample and a column for each of `nodes`: membership, or the color.
    guarantee
        ``"exact"``; ``"bounded"``, each within `epsilon` in total variation distance by a proven
        bound; or ``"heuristic"``, from an asymptotically exact method that passed its diagnostics.
    method
        The method with the weakest guarantee among those used: ``"enumeration"``, ``"cftp"``,
        ``"bounded"``, ``"heuristic"`` (MCMC) or ``"smc"`` (sequential Monte Carlo).
    colors
        The number of colors; None for sets.
    steps
        The single-site updates planned for each sample; 0 if everything was enumerated.
    epsilon
        The proven total variation distance from the target: 0 if exact, None if heuristic.
    r_hat, effective_sample_size
        If heuristic, the diagnostics at the worst node of the pilot run. Each MCMC sample is the
        final state of an independent run, and the effective sample size is the pilot's. Samples
        from ``"smc"`` share runs, and the effective sample size is that of the samples themselves.

    Examples
    --------
    >>> samples = gw.sample_independent_sets(nx.path_graph(3), 4, size=2)
    >>> samples
    <Samples: 4 independent sets, exact (enumeration)>
    >>> samples[0], samples.marginals()
    ({0, 2}, {0: 1.0, 1: 0.0, 2: 1.0})
    """

    _labels: States
    array: np.ndarray
    guarantee: str
    method: str
    colors: int | None = None
    steps: int = 0
    epsilon: float | None = None
    r_hat: float | None = None
    effective_sample_size: float | None = None

    @property
    def nodes(self) -> tuple[Hashable, ...]:
        """The node of each column of `array`, in the graph's order."""
        return tuple(self._labels)

    def marginals(self) -> dict[Hashable, float] | dict[Hashable, list[float]]:
        """Estimate the per-node marginals by their sample frequencies.

        Returns
        -------
        dict
            By node, the fraction of sets that contain it, or a list with the frequency of each
            color.
        """
        sample_count, node_count = self.array.shape
        if not sample_count:
            raise InputError("there are no samples to take marginals of", "draw at least one")
        if self.colors is None:
            return self._labels.to_dict(self.array.sum(axis=0) / sample_count)
        check_marginals_size(node_count, self.colors)
        color_counts = [np.bincount(column, minlength=self.colors) for column in self.array.T]
        return self._labels.to_dict(np.array(color_counts) / sample_count)

    def describe(self) -> str:
        """Describe the guarantee.

        Returns
        -------
        str
            The guarantee, with its method or diagnostics.
        """
        if self.guarantee == "bounded":
            return f"bounded (within {self.epsilon:g} in total variation)"
        if self.method == "smc":
            size_text = f", effective sample size {self.effective_sample_size:,.0f}"
            return f"heuristic (sequential Monte Carlo{size_text if len(self) > 1 else ''})"
        if self.guarantee == "heuristic":
            return (
                f"heuristic (pilot R-hat {self.r_hat:.3f}, "
                f"effective sample size {self.effective_sample_size:,.0f})"
            )
        return f"exact ({'coupling from the past' if self.method == 'cftp' else self.method})"

    def __len__(self) -> int:
        return len(self.array)

    @overload
    def __getitem__(self, index: int) -> Sample: ...
    @overload
    def __getitem__(self, index: slice) -> list[Sample]: ...
    def __getitem__(self, index: int | slice) -> Sample | list[Sample]:
        if isinstance(index, slice):
            return [self[position] for position in range(len(self))[index]]
        row = self.array[operator.index(index)]
        if self.colors is None:
            return set(self._labels.take(row.nonzero()[0]))
        return self._labels.to_dict(row)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Samples | list):
            return NotImplemented
        return len(self) == len(other) and all(map(operator.eq, self, other, strict=True))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.array, dtype, copy=copy)

    def __repr__(self) -> str:
        kind = "independent set" if self.colors is None else "coloring"
        return f"<Samples: {len(self):,} {kind}{'' if len(self) == 1 else 's'}, {self.describe()}>"


@dataclass(frozen=True, repr=False)
class Count(Estimate):
    """An exact or estimated number of independent sets or colorings, also held in log scale.

    Attributes
    ----------
    value
        The count: an `int` if it is exact with integer weights, and ``inf`` above 1.8e308.
    log_value
        Its natural logarithm, which is always finite unless the count is 0.
    relative_error
        The standard error divided by the value.
    guarantee
        The basis of the interval: ``"exact"``; ``"proven"``; ``"normal"``, a normal approximation
        with a chain that is known to mix; or ``"heuristic"``, the same with only diagnostics.
    method
        ``"enumeration"``, ``"annealing"`` or ``"edges"``.
    epsilon, delta
        The relative error is at most `epsilon` with probability ``1 - delta``.

    Examples
    --------
    >>> gw.count_independent_sets(nx.petersen_graph())
    Count(76, exact)
    >>> gw.count_colorings(nx.empty_graph(500), 10)
    Count(1e+500, exact)
    """

    log_value: float
    relative_error: float
    guarantee: str
    method: str
    epsilon: float = 0.0
    delta: float = 0.0

    def log_confidence_interval(self, confidence_level: float = 0.95) -> Interval:
        """Compute a confidence interval for `log_value`.

        Parameters
        ----------
        confidence_level
            The coverage probability; at most ``1 - delta`` if the guarantee is ``"proven"``.

        Returns
        -------
        Interval
            The ``(low, high)`` limits of the logarithm of the count.
        """
        level = check_fraction("confidence_level", confidence_level)
        margin = compute_student_quantile(self.trials, 1 - level) * self.relative_error
        if self.guarantee == "proven":
            if level > 1 - self.delta + 1e-12:
                cause = f"the interval is proven up to a confidence of {1 - self.delta:g}"
                raise InputError(cause, suggest_options("count again with a smaller {}", delta=...))
            margin = self.epsilon
        upper = -math.log1p(-margin) if margin < 1 else math.inf
        return Interval(self.log_value - math.log1p(margin), self.log_value + upper)

    def confidence_interval(self, confidence_level: float = 0.95) -> Interval:
        """Compute a confidence interval for the count.

        Parameters
        ----------
        confidence_level
            The coverage probability.

        Returns
        -------
        Interval
            The ``(low, high)`` limits, which are equal if the count is exact.
        """
        log_interval = self.log_confidence_interval(confidence_level)
        if self.guarantee == "exact":
            return Interval(self.value, self.value)
        return Interval(*map(from_log, log_interval))

    def describe(self) -> str:
        """Describe the count.

        Returns
        -------
        str
            The value, its confidence interval and its guarantee.
        """
        if self.guarantee == "exact":
            is_printable_integer = isinstance(self.value, int) and self.value < 10**24
            text = f"{self.value:,}" if is_printable_integer else format_from_log(self.log_value, 9)
            return f"{text}, exact"
        level = 1 - max(self.delta, 1e-9) if self.guarantee == "proven" else 0.95
        digits = min(max(2 - math.floor(math.log10(self.epsilon)), 3), 9)
        low, high = (
            format_from_log(limit, digits) for limit in self.log_confidence_interval(level)
        )
        return (
            f"{format_from_log(self.log_value, digits)}, {100 * level:.10g}% interval {low} to "
            f"{high}, {_GUARANTEE_LABELS[self.guarantee]}, {self.trials:,} trials"
        )
