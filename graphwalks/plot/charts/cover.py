"""Charts of the cover time: its histogram, and the fraction of states visited over time."""

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import StepPatch
from matplotlib.ticker import PercentFormatter
lazy import pandas as pd

from graphwalks.analysis.classes import get_class_structure
from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.errors import InputError, suggest_function
from graphwalks.core.estimate import Bounds
from graphwalks.core.formatting import format_count, format_to_precision, format_value
from graphwalks.core.named_bounds import NamedBounds
from graphwalks.core.rng import Seed
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.validation import check_choice
from graphwalks.plot.charts.axes import (
    LegendItem,
    Series,
    add_series,
    format_series_label,
    get_series,
    label_time_axis,
    mark_bounds,
)
from graphwalks.plot.figures import check_axes, get_or_create_axes, shrink_to_cell
from graphwalks.plot.style import get_theme
from graphwalks.plot.text import format_number, format_states, get_literal_text_properties
from graphwalks.walks.cover import CoverTime, cover_time, cover_time_bounds, simulate_coverage_times

_MAX_BIN_COUNT, _MAX_LEVEL_COUNT = 50, 1_000  # The resolution of a chart a few inches wide.
_MARGIN = 0.05  # Between the data and the frame, as a fraction of the range.
_MAX_CURVE_TRIALS = 200  # Leaves ten trials on each side of the 90% band.
_MAX_CURVE_ENTRIES = 10_000_000  # 80 MB of times.
_MAX_MARKED_POINTS = 20
_HISTOGRAM_KEY = "_graphwalks_histogram"


class _Histogram(NamedTuple):
    """The sample behind a drawn histogram, kept for rebinning, and the texts that describe it."""

    times: np.ndarray
    is_integer: bool
    unit: str
    goal: str
    details: str


def plot_cover_time(
    G: ChainLike | CoverTime | pd.DataFrame,
    start: Hashable | Mapping[Hashable, float] = None,
    *,
    ax: Axes | None = None,
    label: str | None = None,
    kind: str = "histogram",
    bounds: tuple[float, float] | None = None,
    trials: int | None = None,
    rng: Seed = None,
    weight: Weight = "weight",
) -> Axes:
    """Draw a histogram of simulated cover times, or the fraction of states visited over time.

    Parameters
    ----------
    G
        A chain; a result of `cover_time`, for its histogram; or a result of `estimate_coverage`,
        for its curve and confidence band.
    start
        A state or ``{state: probability}``; None for the worst-case start.
    ax
        The axes to draw on. By default, a new figure is created.
    label
        The legend label. Each call on the same axes uses the next color of the palette, and all
        histograms there share their bins.
    kind
        ``"histogram"`` marks the mean, its 95% confidence interval and the bounds. ``"curve"``
        shows the median and the central 90% of the walks.
    bounds
        A ``(lower, upper)`` pair to mark, or the result of `cover_time_bounds` to mark each bound
        by name. For a chain, the default is the tightest pair; its lower bound holds only for the
        worst-case start, so it is omitted if `start` is given.
    trials
        The number of walks; by default 1,000 or more in a histogram, and up to 200 in a curve.
    rng
        A seed or a NumPy random generator.
    weight
        An edge attribute name, a function ``(u, v, data)``, or None for weight 1 on every edge.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Raises
    ------
    InputError
        If the cover time is infinite.

    Examples
    --------
    >>> gw.plot_cover_time(nx.petersen_graph(), rng=1).get_xlabel()
    'steps to visit every state'
    >>> gw.plot_cover_time(nx.petersen_graph(), kind="curve", rng=1).get_ylabel()
    'fraction of states visited'
    """
    check_axes(ax)
    check_choice("kind", kind, ("histogram", "curve"))
    marked_bounds = None if bounds is None else _parse_bounds(bounds)
    if isinstance(G, pd.DataFrame) and list(G.columns) == ["value", "low", "high"] != list(G.index):
        if start is not None or trials is not None or bounds is not None:
            raise InputError(
                "start, trials and bounds do not apply to a result of estimate_coverage"
            )
        return _draw_coverage(ax, G, label)
    if isinstance(G, CoverTime):
        if kind == "curve" or start is not None or trials is not None:
            raise InputError(
                "kind='curve', start and trials require a new simulation",
                "pass the graph instead of the result",
            )
        return _draw_histogram(ax, G, marked_bounds, label)
    chain = get_snapshot(G, weight)
    if kind == "curve":
        if trials is None:
            trials = int(np.clip(_MAX_CURVE_ENTRIES // len(chain), 10, _MAX_CURVE_TRIALS))
        return _draw_curve(
            ax, simulate_coverage_times(chain, start, trials=trials, rng=rng), chain, label
        )
    result = cover_time(chain, start, trials=trials, rng=rng)
    is_standalone = label is None and not (ax and get_series(ax))
    if marked_bounds is None and is_standalone and len(get_class_structure(chain).closed) == 1:
        marked_bounds = Bounds(*cover_time_bounds(chain))
        marked_bounds = marked_bounds if start is None else marked_bounds._replace(lower=0.0)
    return _draw_histogram(ax, result, marked_bounds, label)


def _parse_bounds(bounds: Iterable[float]) -> Bounds:
    if isinstance(bounds, NamedBounds):
        return bounds
    try:
        return Bounds(*map(float, bounds))
    except TypeError, ValueError:
        raise InputError(
            f"must be a pair (lower, upper), not {format_value(bounds)}", argument="bounds"
        ) from None


def _draw_histogram(
    ax: Axes | None, result: CoverTime, bounds: Bounds | None, label: str | None
) -> Axes:
    if math.isinf(result.value):
        raise InputError(
            f"the cover time is infinite: {result.reason}", suggest_function("largest_component")
        )
    ax = get_or_create_axes(ax, (6.4, 3.8))
    theme, previous_series = get_theme(ax), get_series(ax)
    times = result.times if len(result.times) else np.array([result.value])
    color = theme.get_color(len(previous_series))
    bars = ax.stairs([0], [0, 1], fill=True, color=color, alpha=0.45)
    vars(bars)[_HISTOGRAM_KEY] = histogram = _describe_histogram(result, times)
    patches = [item.handle for item in previous_series if isinstance(item.handle, StepPatch)]
    patches = [patch for patch in patches if _HISTOGRAM_KEY in vars(patch)]
    final_time = _bin_histograms(ax, [*patches, bars])
    low, high = result.confidence_interval()
    band = ax.axvspan(low, high, color=color, alpha=0.35, linewidth=0)
    mean_line = ax.axvline(result.value, color=0.7 * color + 0.3 * theme.foreground, linewidth=1.2)
    mean_text, low_text, high_text = (
        format_to_precision(x, (high - low) / 2) for x in (result.value, low, high)
    )
    sample_label = f"{format_count(len(times), 'walk')} from {_format_start(result)}"
    bound_entries = mark_bounds(ax, bounds or (0, math.inf), final_time, theme)
    ax.set_xlim(_add_margins(final_time, ax.get_xlim()[1]))
    entries: list[LegendItem] = [
        (bars, sample_label),
        ((band, mean_line), f"mean {mean_text} (95%: {low_text} to {high_text})"),
        *bound_entries,
    ]
    series = Series(
        bars,
        format_series_label(label, f"{sample_label}{histogram.details}", f"mean {mean_text}"),
        [line for line, _ in bound_entries],
    )
    add_series(ax, [series], entries if label is None else None, "upper right")
    return shrink_to_cell(ax)


def _describe_histogram(result: CoverTime, times: np.ndarray) -> _Histogram:
    noun = "target" if result.targets else "edge" if result.edges else "state"
    goal = f"every {noun}" if result.fraction == 1 else f"{100 * result.fraction:g}% of the {noun}s"
    walkers_text = f" with {result.walkers:,} walkers" if result.walkers > 1 else ""
    unit = result.cost or ("time" if result.continuous else "steps")
    is_default = (goal, walkers_text) == ("every state", "")
    details = "" if is_default else f", {goal}{walkers_text}"
    is_integer = not (result.continuous or result.cost)
    return _Histogram(times, is_integer, unit, f"to visit {goal}{walkers_text}", details)


def _bin_histograms(ax: Axes, patches: list[StepPatch]) -> float:
    """Give `patches` common bins and axis labels that hold for all; return the last bin edge."""
    histograms: list[_Histogram] = [vars(patch)[_HISTOGRAM_KEY] for patch in patches]
    all_times = np.concatenate([histogram.times for histogram in histograms])
    bin_edges = _compute_bin_edges(all_times, not all(item.is_integer for item in histograms))
    # Samples of different sizes are comparable only as fractions.
    is_normalized, max_height = len({len(item.times) for item in histograms}) > 1, 0.0
    for patch, histogram in zip(patches, histograms, strict=True):
        counts = np.histogram(histogram.times, bin_edges)[0]
        heights = counts / counts.sum() if is_normalized else counts
        patch.set_data(heights, bin_edges)
        max_height = max(max_height, float(heights.max()))
    units = " or ".join(dict.fromkeys(histogram.unit for histogram in histograms))
    goals = {histogram.goal for histogram in histograms}
    goal = goals.pop() if len(goals) == 1 else "to finish"
    ax.set_xlabel(f"{units} {goal}", **get_literal_text_properties())
    ax.set(ylabel="fraction of walks" if is_normalized else "walks", ylim=(0, 1.15 * max_height))
    return float(bin_edges[-1])


def _add_margins(final_time: float, previous_limit: float) -> tuple[float, float]:
    """Return limits of the time axis that keep the data off the frame."""
    limit = max((1 + _MARGIN) * final_time, previous_limit) or 1
    return -_MARGIN / 2 * limit, limit


def _draw_coverage(ax: Axes | None, coverage: pd.DataFrame, label: str | None) -> Axes:
    ax = get_or_create_axes(ax, (6.4, 3.8))
    previous_series, coverage = get_series(ax), coverage.sort_index()
    color = get_theme(ax).get_color(len(previous_series))
    x_max, y_max = (ax.get_xlim()[1], ax.get_ylim()[1]) if previous_series else (0, 0)
    times = coverage.index.to_numpy(float)
    band = ax.fill_between(
        times, coverage["low"], coverage["high"], color=color, alpha=0.2, linewidth=0
    )
    marker = "o" if len(times) <= _MAX_MARKED_POINTS else ""
    (line,) = ax.plot(times, coverage["value"], color=color, marker=marker, markersize=3)
    label_time_axis(ax, coverage.attrs.get("continuous", False))
    ax.set(
        ylabel="states visited",
        xlim=_add_margins(times[-1], x_max),
        ylim=(0, max((1 + _MARGIN) * coverage["high"].max(), y_max)),
    )
    walkers_text = format_count(coverage.attrs.get("walkers", 1), "walker")
    entries: list[LegendItem] = [(line, f"mean with {walkers_text}"), (band, "95% interval")]
    series = Series(line, format_series_label(label, walkers_text))
    add_series(ax, [series], entries if label is None else None, "lower right")
    return shrink_to_cell(ax)


def _format_start(result: CoverTime) -> str:
    if isinstance(result.start, dict | list):
        return "random starts" if isinstance(result.start, dict) else "listed starts"
    return "a worst start" if result.tied else format_states([result.start], 24)[0]


def _compute_bin_edges(times: np.ndarray, continuous: bool) -> np.ndarray:
    """Return bin edges; in discrete time, each bin spans equally many attainable values."""
    low, high = float(times.min()), float(times.max())
    bin_count = int(np.clip(np.sqrt(len(times)), 5, _MAX_BIN_COUNT))
    if continuous and high > low:
        return np.linspace(low, high, bin_count + 1)
    lattice_spacing = int(np.gcd.reduce((times - low).astype(np.int64))) or 1
    width = lattice_spacing * max(math.ceil((high - low) / lattice_spacing / bin_count), 1)
    if width > lattice_spacing and width // lattice_spacing % 2:
        width += lattice_spacing
    return (
        low
        - lattice_spacing / 2
        + width * np.arange((high - low + lattice_spacing / 2) // width + 2)
    )


def _draw_curve(ax: Axes | None, times: np.ndarray, chain: Snapshot, label: str | None) -> Axes:
    ax = get_or_create_axes(ax, (6.4, 3.8))
    theme = get_theme(ax)
    state_count = len(chain)
    # The last few states account for most of the cover time, so sample them most densely.
    final_levels = state_count - np.geomspace(1, state_count, _MAX_LEVEL_COUNT)
    levels = np.unique(
        np.append(final_levels, np.linspace(0, state_count - 1, _MAX_LEVEL_COUNT))
        .round()
        .astype(int)
    )
    lower_quantile, median, upper_quantile = np.quantile(
        times[:, levels], (0.05, 0.5, 0.95), axis=0
    )
    fractions = (levels + 1) / state_count
    previous_series = get_series(ax)
    color, x_max = theme.get_color(len(previous_series)), ax.get_xlim()[1] if previous_series else 0
    band = ax.fill_betweenx(
        fractions, lower_quantile, upper_quantile, color=color, alpha=0.2, linewidth=0
    )
    (line,) = ax.plot(median, fractions, color=color)
    mean = float(times[:, -1].mean())
    mean_line = ax.axvline(mean, color=color, linestyle="--", linewidth=1.2)
    label_time_axis(ax, chain.continuous)
    ax.set(
        ylabel="fraction of states visited",
        ylim=(0, 1 + _MARGIN),
        xlim=_add_margins(max(upper_quantile[-1], mean), x_max),
    )
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    names = [
        f"median of {len(times):,} walks",
        "middle 90%",
        f"mean cover time ≈ {format_number(mean)}",
    ]
    entries = list(zip((line, band, mean_line), names, strict=True))
    series = Series(
        line,
        format_series_label(
            label, format_count(state_count, "state"), f"mean ≈ {format_number(mean)}"
        ),
    )
    add_series(ax, [series], entries if label is None else None, "lower right")
    return shrink_to_cell(ax)
