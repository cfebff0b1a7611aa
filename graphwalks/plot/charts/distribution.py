"""Charts of a distribution over the states, fixed or as a function of time."""

from collections.abc import Hashable, Iterable, Mapping, Set
from numbers import Integral
from typing import Any, TypeGuard, cast

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
lazy from pandas import DataFrame

from graphwalks.analysis.classes import get_class_structure
from graphwalks.analysis.evolution import laws_at
from graphwalks.analysis.starts import resolve_start
from graphwalks.analysis.stationary import stationary_distribution
from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.errors import InputError, suggest_options
from graphwalks.core.formatting import format_value
from graphwalks.core.node_names import get_display_names
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import Start, StateMapping, States, Targets, is_mapping
from graphwalks.core.validation import check_positive
from graphwalks.plot.charts.axes import (
    MAX_LABELED_TICKS,
    Series,
    Times,
    add_series,
    build_time_grid,
    format_series_label,
    get_series,
    label_time_axis,
    set_integer_ticks,
    set_state_ticks,
)
from graphwalks.plot.figures import check_axes, get_or_create_axes, shrink_to_cell
from graphwalks.plot.style import get_theme
from graphwalks.plot.text import (
    format_number,
    format_probability,
    format_states,
    get_literal_text_properties,
)

_MAX_TRUNCATED_BARS = 25  # Bars shown when the states are truncated to the most probable.
_TRUNCATION_THRESHOLD = 15  # Up to this many states are never truncated.
_MIN_ROW_HEIGHT_POINTS = 6.5
_MAX_STAIR_COUNT = 2_000  # Exceeds the resolution of a screen.
# More lines are indistinguishable, and more markers overlap.
_MAX_LINE_COUNT, _MAX_MARKED_STEPS = 10, 30
_LOG_SCALE_MIN_DECADES = (
    4  # On a linear axis, a bar this many decades shorter than another is invisible.
)
_MAX_TABLE_ENTRIES = 20_000_000  # 160 MB of probabilities.
_MAX_DEFAULT_STEPS = 256
_MAX_NAME_LENGTH = 24
_LINE_STYLES = ("-", "--", "-.", ":")

type DisplayNames = Mapping[Hashable, str]
type StateGroups = dict[str, np.ndarray]
"""The label of each bar or line, mapped to the indices of the states that it sums."""


def plot_distribution(
    G: ChainLike | StateMapping,
    start: Start | Iterable[Start] = None,
    steps: Times = None,
    *,
    ax: Axes | None = None,
    label: str | None = None,
    states: Targets | StateMapping = None,
    log: bool | None = None,
    weight: Weight = "weight",
) -> Axes:
    """Draw a distribution as bars or, given `start`, the state probabilities over time.

    Parameters
    ----------
    G
        A ``{state: probability}``; a chain, for its stationary distribution; or the table of
        `distributions_at`.
    start
        A start state or ``{state: probability}``; or a list of them, with one line for each.
    steps
        The final time, or a list of times. By default, until the distribution has nearly converged,
        for at most 256 steps.
    ax
        The axes to draw on. By default, a new figure is created.
    label
        The legend label. Each call on the same axes uses the next color of the palette.
    states
        The states to show: a list, in which each set is summed, or ``{name: states}``. By default
        all states, or the most probable if there are many, or the absorbing states if there are
        several starts.
    log
        Whether the probability axis is logarithmic. By default it is if the bars of labeled states
        span more than four orders of magnitude.
    weight
        An edge attribute name, a function ``(u, v, data)``, or None for weight 1 on every edge.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> G = gw.from_matrix([[0.9, 0.1], [0.5, 0.5]], ["sun", "rain"])
    >>> gw.plot_distribution(G).get_xlabel()
    'stationary probability'
    >>> ax = gw.plot_distribution(G, ["sun", "rain"], 1, states="sun")
    >>> [line.get_ydata().tolist() for line in ax.lines]
    [[1.0, 0.9], [0.0, 0.5]]
    """
    check_axes(ax)
    if _is_distribution(G) or _is_time_table(G):
        if start is not None or steps is not None:
            raise InputError(
                "start and steps apply only to a chain", "pass the graph instead of a result"
            )
        if _is_time_table(G):
            times, distributions = np.array(G.index, float), G.to_numpy(float)
            lines = _select_lines(States(G.columns), distributions[None], states, {})
            return _draw_time_series(
                ax, times, *lines, [""], bool((times % 1).any()), bool(log), label
            )
        return _draw_distribution(ax, dict(G.items()), states, log, "probability", label)
    chain, display_names = get_snapshot(G, weight), get_display_names(G)
    if start is not None:
        return _evolve_and_draw(ax, chain, start, steps, states, bool(log), label, display_names)
    if steps is not None:
        raise InputError("a distribution over time needs a start", suggest_options(start=...))
    return _draw_distribution(
        ax,
        stationary_distribution(chain),
        states,
        log,
        "stationary probability",
        label,
        display_names,
    )


def _is_time_table(G: object) -> TypeGuard[DataFrame]:
    """Return whether `G` is a DataFrame indexed by time, as opposed to a transition table."""
    return hasattr(G, "columns") and getattr(getattr(G, "index", None), "name", None) == "time"


def _is_distribution(G: object) -> TypeGuard[StateMapping]:
    """Return whether `G` is a dict or Series of numbers, as opposed to a transition table."""
    if not hasattr(G, "items") or hasattr(G, "columns"):
        return False
    return not any(isinstance(value, Mapping) for _, value in G.items())


def _draw_distribution(
    ax: Axes | None,
    distribution: Mapping[Hashable, object],
    selection: Targets | StateMapping,
    log: bool | None,
    title: str,
    label: str | None,
    display_names: DisplayNames = frozendict(),
) -> Axes:
    """Draw one distribution, as labeled bars or along a numeric state axis."""
    if not distribution:
        raise InputError("the distribution is empty", "pass at least one state")
    labels, values = States(distribution, distinct=True), _validate_masses(distribution)
    previous_series = get_series(ax) if ax else []
    previous_rows = list(previous_series[-1].rows) if previous_series else []
    if (
        selection is None
        and not (previous_rows or display_names)
        and (previous_series or _has_numeric_state_axis(labels, values))
    ):
        return _draw_on_numeric_axis(ax, labels, values, bool(log), title, label)
    if selection is not None:
        state_groups = _parse_state_groups(labels, selection, display_names)
    else:
        max_row_count = (
            MAX_LABELED_TICKS
            if ax is None
            else int(_get_height_points(ax) / _MIN_ROW_HEIGHT_POINTS)
        )
        visible_indices = np.arange(len(distribution))
        if len(visible_indices) > min(max(max_row_count, _TRUNCATION_THRESHOLD), MAX_LABELED_TICKS):
            visible_indices = np.argsort(-values, kind="stable")[
                : np.clip(max_row_count, 5, _MAX_TRUNCATED_BARS)
            ]
            mass_text = (
                f" ({100 * values[visible_indices].sum() / (values.sum() or 1):.3g}% of the mass)"
            )
            title += (
                f"\nmost probable {len(visible_indices)} of {len(distribution):,} states{mass_text}"
            )
            if previous_rows:  # Show only the states of the previous series.
                names = _format_names(labels, display_names)
                visible_indices = np.flatnonzero([name in previous_rows for name in names])
                title = title.partition("\n")[0]
        state_groups = _make_singleton_groups(labels, visible_indices, display_names)
    return _draw_bars(ax, values, state_groups, previous_rows, log, title, label)


def _draw_bars(
    ax: Axes | None,
    values: np.ndarray,
    state_groups: StateGroups,
    previous_rows: list[Hashable],
    log: bool | None,
    title: str,
    label: str | None,
) -> Axes:
    """Draw one horizontal bar per state group, aligned with `previous_rows`."""
    rows = list(dict.fromkeys([*previous_rows, *state_groups]))
    ax = get_or_create_axes(ax, (6, float(np.clip(0.9 + 0.22 * len(rows), 1.8, 10))))
    previous_series = get_series(ax)
    lengths = np.array([values[indices].sum() for indices in state_groups.values()])
    positive = lengths[lengths > 0]
    if log is None:
        spans_decades = len(positive) > 0 and np.ptp(np.log10(positive)) > _LOG_SCALE_MIN_DECADES
        log = ax.get_xscale() == "log" if previous_series else spans_decades
    log, color = bool(log and len(positive)), get_theme(ax).get_color(len(previous_series))
    row_indices = [rows.index(name) for name in state_groups] or [0]
    bars = ax.barh(row_indices, lengths if len(lengths) else 0, 0.7, color=color, log=log)
    # Divide the height of each row among all series on the axes.
    groups = ax.containers[-len(previous_series) - 1 :]
    for index, group in enumerate(groups):
        for bar in group:
            row, height = round(bar.get_y() + bar.get_height() / 2), 0.7 / len(groups)
            bar.set(y=row - 0.35 + index * height, height=height)
    ax.autoscale(axis="x")
    ax.margins(x=max(0.14, 42 * ax.figure.dpi / 72 / ax.bbox.width))
    left, right = ax.get_xlim()
    if log:
        ax.set_xticks([tick for tick in ax.get_xticks() if left < tick <= max(1, lengths.max())])
    else:
        ax.locator_params(axis="x", nbins=4)
    ax.set_xlim(left if log else 0, right)
    font_size = min(0.83 * mpl.rcParams["font.size"], 0.75 * _get_height_points(ax) / len(rows))
    texts = [
        ax.annotate(
            _format_mass(values, indices),
            (max(length, left), row),
            xytext=(3, 0),
            textcoords="offset points",
            annotation_clip=False,
            va="center",
            size=font_size,
        )
        for row, length, indices in zip(row_indices, lengths, state_groups.values(), strict=False)
        if len(rows) <= MAX_LABELED_TICKS
    ]
    ax.set(xlabel=title, ylabel="state", ylim=(len(rows) - 0.4, -0.6))
    set_state_ticks(ax.yaxis, rows)
    series = Series(
        bars[0], format_series_label(label, f"distribution {len(previous_series) + 1}"), texts, rows
    )
    add_series(ax, [series], [] if label is None else [(bars[0], label)], "best")
    return shrink_to_cell(ax)


def _get_height_points(ax: Axes) -> float:
    return ax.bbox.height * 72 / ax.figure.dpi


def _validate_masses(distribution: Mapping[Hashable, object]) -> np.ndarray:
    if set(map(type, distribution.values())) == {float}:
        values = np.fromiter(distribution.values(), float)
        if (values >= 0).all() and values.max() < np.inf:
            return values
    masses = (
        check_positive(f"the mass of {format_value(s)}", p, zero=True)
        for s, p in distribution.items()
    )
    return np.fromiter(masses, float)


def _format_mass(values: np.ndarray, indices: np.ndarray) -> str:
    """Format the total mass of the states at `indices`."""
    value = float(values[indices].sum())
    if value > 0.75 and abs(values.sum() - 1) < 1e-6:
        return format_probability(value, np.delete(values, indices).sum())
    return format_number(value)


def _format_names(states: Iterable[Hashable], display_names: DisplayNames) -> list[str]:
    return format_states([display_names.get(state, state) for state in states], _MAX_NAME_LENGTH)


def _make_singleton_groups(
    labels: States, indices: np.ndarray, display_names: DisplayNames
) -> StateGroups:
    names = _format_names(labels.take(indices), display_names)
    return dict(zip(names, indices[:, None], strict=True))


def _parse_state_groups(
    labels: States, selection: Targets | StateMapping, display_names: DisplayNames
) -> StateGroups:
    """Parse the `states` argument of `plot_distribution`."""
    is_single = (
        selection in labels
        or isinstance(selection, str | tuple)
        or not isinstance(selection, Iterable)
    )
    if is_mapping(selection):
        names = [name for name, _ in selection.items()]
        parts = [part for _, part in selection.items()]
    else:
        parts = [selection] if is_single else list(selection)  # type: ignore[arg-type]
        names = [frozenset(part) if isinstance(part, Set | list) else part for part in parts]
        names = [display_names.get(name, name) if name in labels else name for name in names]
    group_indices = [np.flatnonzero(labels.get_mask(part, "states")) for part in parts or [[]]]
    return dict(zip(format_states(names, _MAX_NAME_LENGTH), group_indices, strict=True))


def _has_numeric_state_axis(labels: States, values: np.ndarray) -> bool:
    """Return whether the states are many consecutive integers with a smooth distribution.

    That holds for counts, such as queue lengths, but not for arbitrary node numbers.
    """
    if len(labels) <= 12 or not all(issubclass(t, Integral) for t in set(map(type, labels))):
        return False
    if max(labels) - min(labels) != len(labels) - 1 or abs(max(labels)) >= 2**53:
        return False
    masses = values[np.argsort(labels.labels)]
    differences = np.diff(masses[masses > 0])
    signs = np.sign(differences[np.abs(differences) > 1e-9 * masses.max()])
    # An i.i.d. sequence has a turning point at 2/3 of its positions.
    return bool(np.count_nonzero(np.diff(signs)) <= max(len(signs) / 4, 2))


def _draw_on_numeric_axis(
    ax: Axes | None, labels: States, values: np.ndarray, log: bool, title: str, label: str | None
) -> Axes:
    if labels.array.dtype == object and not all(isinstance(state, Integral) for state in labels):
        raise InputError(
            "non-integer states cannot be added to a numeric state axis", "draw on other axes"
        )
    ax, coordinates = get_or_create_axes(ax, (6.4, 3.4)), np.array(labels.labels)
    previous_series = get_series(ax)
    color = get_theme(ax).get_color(len(previous_series))
    alpha = 0.6 if previous_series or label else 1
    handle: Artist
    if len(coordinates) <= 2 * MAX_LABELED_TICKS or np.ptp(coordinates) >= len(coordinates):
        handle = ax.bar(coordinates, values, color=color, alpha=alpha)[0]
    else:
        # Downsample by the maximum of each block, to preserve peaks.
        block_size = -(-len(coordinates) // _MAX_STAIR_COUNT)
        block_starts = np.arange(0, len(coordinates), block_size)
        peaks = np.maximum.reduceat(values[np.argsort(coordinates)], block_starts)
        bin_edges = coordinates.min() - 0.5 + np.append(block_starts, len(coordinates))
        handle = ax.stairs(peaks, bin_edges, fill=True, color=color, alpha=alpha, linewidth=0.5)
        if block_size > 1:
            title += f"\n(largest of each {block_size:,} states)"
    if log and values.any():
        ax.set_yscale("log")
    ax.margins(x=0.01)
    ax.set(xlabel="state", ylabel=title)
    set_integer_ticks(ax.xaxis)
    series = Series(handle, format_series_label(label, f"distribution {len(previous_series) + 1}"))
    add_series(ax, [series], [] if label is None else None, "upper right")
    return shrink_to_cell(ax)


def _evolve_and_draw(
    ax: Axes | None,
    chain: Snapshot,
    start: Start | Iterable[Start],
    steps: Times,
    selection: Targets | StateMapping,
    log: bool,
    label: str | None,
    display_names: DisplayNames,
) -> Axes:
    """Compute the distribution over time from each start, and draw it."""
    is_single = start in chain.labels or isinstance(start, str | tuple) or is_mapping(start)
    starts = cast(
        list[Start], [start] if is_single or not isinstance(start, Iterable) else [*start]
    )
    if not starts:
        raise InputError("is empty", "name at least one state", argument="start")
    distributions = [resolve_start(chain, origin) for origin in starts]
    if selection is None and len(starts) > 1:
        selection = chain.labels.take(np.flatnonzero(chain.rates.get_degrees() == 0))
        if not 0 < len(selection) <= len(_LINE_STYLES):
            raise InputError(
                "states is required when there are several starts",
                suggest_options(states=...),
            )
    if selection is not None:
        _parse_state_groups(chain.labels, selection, {})  # Validate before computing.
    max_time_count = int(np.clip(_MAX_TABLE_ENTRIES // (len(chain) * len(distributions)), 8, 300))
    final_time = (
        max(_estimate_convergence_time(chain, distribution) for distribution in distributions)
        if steps is None
        else steps
    )
    times = build_time_grid(final_time, chain, max_time_count)
    distribution_table = np.array(
        [laws_at(chain, distribution, times.tolist()) for distribution in distributions]
    )
    start_labels: list[Any] = [
        f"start {k}" if is_mapping(origin) else origin for k, origin in enumerate(starts, 1)
    ]
    names = _format_names(start_labels, display_names)
    lines = _select_lines(chain.labels, distribution_table, selection, display_names)
    return _draw_time_series(ax, times, *lines, names, chain.continuous, log, label)


def _select_lines(
    labels: States,
    distribution_table: np.ndarray,
    selection: Targets | StateMapping,
    display_names: DisplayNames,
) -> tuple[dict[str, np.ndarray], str]:
    """Return the lines, indexed by (start, time), and a legend title if states are omitted.

    `distribution_table` is indexed by (start, time, state).
    """
    legend_title = ""
    if selection is None:
        scores = distribution_table.max(axis=(0, 1)) + distribution_table.mean(axis=(0, 1))
        state_groups = _make_singleton_groups(
            labels, np.sort(np.argsort(-scores)[:_MAX_LINE_COUNT]), display_names
        )
        if len(state_groups) < len(labels):
            legend_title = f"most probable {len(state_groups)} of\n{len(labels):,} states"
    else:
        state_groups = _parse_state_groups(labels, selection, display_names)
    return {
        name: distribution_table[..., indices].sum(axis=2) for name, indices in state_groups.items()
    }, legend_title


def _draw_time_series(
    ax: Axes | None,
    times: np.ndarray,
    lines: dict[str, np.ndarray],
    legend_title: str,
    starts: list[str],
    continuous: bool,
    log: bool,
    label: str | None,
) -> Axes:
    ax = get_or_create_axes(ax, (6.8, 3.6))
    theme, series_offset, has_several_starts = get_theme(ax), len(get_series(ax)), len(starts) > 1
    show_markers = not continuous and len(times) <= _MAX_MARKED_STEPS + 1
    series = []
    for group_index, (name, rows) in enumerate(lines.items()):
        for row, start in enumerate(starts):
            color_index = series_offset + (row if has_several_starts else group_index)
            dash_offset = group_index if has_several_starts else 0
            linestyle = _LINE_STYLES[
                (dash_offset + color_index // len(theme.palette)) % len(_LINE_STYLES)
            ]
            (line,) = ax.plot(
                times, rows[row], color=theme.get_color(color_index), linestyle=linestyle
            )
            line.set(marker="osD^v<>p"[color_index % 8] if show_markers else "", markersize=3.5)
            # The part of the label that all lines share goes in the axis label.
            parts = [name] if len(lines) > 1 or not (has_several_starts or label) else []
            if has_several_starts:
                parts.append(f"from {start}")
            series.append(Series(line, format_series_label(label, "", " ".join(parts))))
    label_time_axis(ax, continuous)
    title_suffix = (
        f" of {next(iter(lines))}" if len(lines) == 1 and (has_several_starts or label) else ""
    )
    title = f"probability{title_suffix}"
    ax.set_ylabel(
        title if not series_offset or ax.get_ylabel() == title else "probability",
        **get_literal_text_properties(),
    )
    if log and any(rows.any() for rows in lines.values()):
        ax.set_yscale("log")
    ax.margins(x=0.01)
    add_series(ax, series, None, "beside", legend_title)
    return shrink_to_cell(ax)


def _estimate_convergence_time(chain: Snapshot, distribution: np.ndarray) -> float:
    """Return the first of a doubling sequence of times after which the L1 change is small."""
    structure = get_class_structure(chain)
    time_unit = float(structure.periods[structure.closed].max())
    if chain.continuous:
        exit_rates = chain.rates.sum_rows()
        time_unit = 1 / float(np.median(exit_rates[exit_rates > 0])) if exit_rates.any() else 1.0
    times = [
        time_unit * 2**k
        for k in range(2, 9)
        if chain.continuous or time_unit * 2**k <= _MAX_DEFAULT_STEPS
    ]
    if not times:
        return _MAX_DEFAULT_STEPS
    l1_changes = np.abs(np.diff(laws_at(chain, distribution, times), axis=0)).sum(axis=1)
    return times[int(np.argmax(np.append(l1_changes, 0) < 0.02))]
