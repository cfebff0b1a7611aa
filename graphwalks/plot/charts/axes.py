"""Helpers shared by the charts: state axes, time axes and legends."""

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

from graphwalks.analysis.classes import get_class_structure
from graphwalks.analysis.evolution import check_time, check_times
from graphwalks.core.errors import InputError
from graphwalks.core.named_bounds import NamedBounds
from graphwalks.core.snapshot import Snapshot
from graphwalks.plot.style import Theme
from graphwalks.plot.text import (
    format_number,
    format_states,
    get_literal_text_properties,
    measure_texts,
)

type Times = float | Iterable[float] | None
type LegendItem = tuple[Artist | tuple[Artist, ...], str]
"""An artist, or a tuple of overlaid artists, and its legend label."""
type LegendLocation = Literal["best", "upper right", "lower right", "lower left", "beside", "above"]

# More tick labels would need a font size below 6 points to fit on a page.
MAX_LABELED_TICKS = 40
_MAX_TICK_LABEL_LENGTH = 24


class Series(NamedTuple):
    """A plotted series: its legend handle and label, and artists removed when axes are shared."""

    handle: Artist
    name: str
    detail_artists: Sequence[Artist] = ()
    rows: Sequence[Hashable] = ()
    """The state of each row, to which later series on the same axes are aligned."""


def get_series(ax: Axes) -> list[Series]:
    """Return the series drawn on `ax` since it was last cleared."""
    children = set(ax.get_children())
    return [series for series in getattr(ax, "_graphwalks_series", ()) if series.handle in children]


def add_series(
    ax: Axes,
    series: Sequence[Series],
    standalone_entries: Sequence[LegendItem] | None,
    location: LegendLocation,
    title: str = "",
) -> None:
    """Record `series` on `ax` and rebuild the legend.

    The first chart on the axes uses the detailed legend `standalone_entries`. Once the axes are
    shared, detail artists are removed and each series has one color and one legend entry.
    """
    previous_series = get_series(ax)
    all_series = [*previous_series, *series]
    for item in series:
        item.handle.set_label(item.name)
    if previous_series or standalone_entries is None:
        for artist in (artist for item in all_series for artist in item.detail_artists):
            artist.remove()
        all_series = [item._replace(detail_artists=()) for item in all_series]
        standalone_entries = [(item.handle, item.name) for item in all_series]
    vars(ax)["_graphwalks_series"] = all_series
    series_handles = {item.handle for item in all_series}
    user_entries = [
        pair
        for pair in zip(*ax.get_legend_handles_labels(), strict=True)
        if pair[0] not in series_handles
    ]
    if standalone_entries:
        add_legend(ax, [*standalone_entries, *user_entries], location, title)


def format_series_label(label: object, default: str, statistic: str = "") -> str:
    """Join `label`, or `default` if it is None, with the summary `statistic` of the series."""
    return ": ".join(filter(None, [default if label is None else str(label), statistic]))


def set_state_ticks(axis: Axis, states: Sequence[Hashable]) -> None:
    """Label the ticks 0, 1, 2, ... with `states`, or an evenly spaced subset if there are many."""
    ax = axis.axes
    ticks = np.arange(len(states))
    if len(states) > MAX_LABELED_TICKS:
        ticks = np.array(
            MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]).tick_values(0, len(states) - 1), int
        )
        ticks = ticks[(ticks >= 0) & (ticks < len(states))]
    names = format_states([states[tick] for tick in ticks.tolist()], _MAX_TICK_LABEL_LENGTH)
    axis.set_ticks(ticks, names, **get_literal_text_properties())
    axis.minorticks_off()
    labels = axis.get_ticklabels()
    if not labels:
        return
    font_size = float(labels[0].get_fontsize())
    tick_spacing = np.array(ax.bbox.size) * 72 / ax.figure.dpi / len(ticks)
    is_horizontal = axis is ax.xaxis
    is_rotated = (
        is_horizontal and measure_texts(names, font_size)[:, 0].max() > 0.85 * tick_spacing[0]
    )
    for label in labels:
        if is_rotated:
            label.set_rotation(90)
        if is_rotated or not is_horizontal:
            label.set_fontsize(min(font_size, 0.8 * tick_spacing[0 if is_horizontal else 1]))


def build_time_grid(steps: Times, chain: Snapshot, max_count: int) -> np.ndarray:
    """Return the sorted `steps`, or for a final time about `max_count` evenly spaced times."""
    if isinstance(steps, Iterable) and not isinstance(steps, str):
        times = sorted(check_times("each of steps", steps, chain.continuous))
        if not times:
            raise InputError(
                "is empty", "pass the final time, or a list of times", argument="steps"
            )
        return np.array(times, float)
    final_time = check_time("steps", steps, chain.continuous)
    if chain.continuous:
        return np.linspace(0, final_time, max_count)
    # The stride is coprime to the period, so that subsampling does not hide the oscillation.
    stride = max(-(-int(final_time) // max_count), 1)
    structure = get_class_structure(chain)
    while math.gcd(stride, int(structure.periods[structure.closed].max())) > 1:
        stride += 1
    return np.array([*range(0, int(final_time), stride), final_time], float)


def label_time_axis(ax: Axes, continuous: bool) -> None:
    """Label the x axis as continuous time or as integer steps."""
    ax.set_xlabel("time" if continuous else "step")
    if not continuous:
        set_integer_ticks(ax.xaxis)


def set_integer_ticks(axis: Axis) -> None:
    """Restrict the major ticks of `axis` to round integers."""
    axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def mark_bounds(
    ax: Axes, bounds: Iterable[float], final_time: float, theme: Theme
) -> list[tuple[Artist, str]]:
    """Draw bounds on the time axis, and return their legend entries.

    `bounds` is a ``(lower, upper)`` pair, or `NamedBounds` to draw the bound of every method.
    """
    if isinstance(bounds, NamedBounds):
        bounds_by_side = [bounds.lower_bounds, bounds.upper_bounds]
    else:
        bounds_by_side = [{"": bound} for bound in bounds]
    entries: list[tuple[Artist, str]] = []
    x_max = max(final_time, ax.get_xlim()[1] / 1.02 if get_series(ax) else 0)
    for side, side_bounds, linestyle in zip(
        ("lower", "upper"), bounds_by_side, (":", "--"), strict=True
    ):
        finite_methods = [method for method, bound in side_bounds.items() if 0 < bound < math.inf]
        for index, method in enumerate(sorted(finite_methods, key=side_bounds.__getitem__), 1):
            bound = side_bounds[method]
            # Extending the axis to a loose bound would compress the data.
            is_visible = bound <= 1.6 * final_time
            if is_visible:
                x_max = max(x_max, bound)
            color = theme.get_color(index) if method else theme.get_gray(0.7)
            line = ax.axvline(bound, color=color, linestyle=linestyle, linewidth=1.3)
            text = f"{side} bound {format_number(bound)}" + (f" ({method})" if method else "")
            entries.append((line, text if is_visible else f"{text}, off scale"))
    ax.set_xlim(0, 1.02 * x_max or 1)
    return entries


def add_legend(
    ax: Axes, entries: Sequence[LegendItem], location: LegendLocation, title: str = ""
) -> None:
    """Add a legend whose labels are shown verbatim, even with ``$`` or a leading underscore."""
    handles, names = zip(*entries, strict=True)
    outside_options = {
        "beside": {"loc": "center left", "bbox_to_anchor": (1, 0.5), "frameon": False},
        "above": {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "frameon": False, "ncols": 2},
    }
    options = outside_options.get(location, {"loc": location, "framealpha": 0.95})
    options |= {"fontsize": "small", "title": title or None, "title_fontsize": "small"}
    legend = ax.legend(handles, [" "] * len(handles), **options)  # type: ignore[call-overload]
    legend.get_title().set(**get_literal_text_properties())
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **get_literal_text_properties())
