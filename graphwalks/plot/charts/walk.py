"""The trajectory of one walk."""

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from numbers import Integral
from typing import cast

import numpy as np
from matplotlib.axes import Axes

from graphwalks.core.errors import InputError
from graphwalks.core.states import States
from graphwalks.plot.charts.axes import (
    MAX_LABELED_TICKS,
    Series,
    add_series,
    format_series_label,
    get_series,
    label_time_axis,
    set_integer_ticks,
    set_state_ticks,
)
from graphwalks.plot.figures import check_axes, get_or_create_axes, shrink_to_cell
from graphwalks.plot.style import get_theme
lazy from graphwalks.processes.poisson import CountingFunction
lazy from graphwalks.walks.timed import TimedWalk

_MAX_MARKED_STEPS = 100  # With more, markers overlap.
_MAX_CONNECTED_STEPS = 1_000  # With more, line segments merge.
_MAX_POINT_COUNT = 200_000  # With more, rendering takes seconds.


def plot_walk(
    walk: Iterable[Hashable] | TimedWalk | CountingFunction,
    *,
    ax: Axes | None = None,
    label: str | None = None,
    states: Iterable[Hashable] | None = None,
) -> Axes:
    """Draw the state of a walk as a function of time.

    Parameters
    ----------
    walk
        A list of states, as from `random_walk`, or the result of `timed_walk`,
        `sat.trace_agreement`, `sampling.trace_coupling_distance` or `processes.count_events`.
    ax
        The axes to draw on. By default, a new figure is created.
    label
        The legend label. Each call on the same axes uses the next color of the palette.
    states
        The order of the rows from the bottom; a graph supplies its nodes. By default, numeric
        states are plotted at their value, and other states in order of first visit.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> ax = gw.plot_walk(["dry", "dry", "wet", "dry"])
    >>> ax.lines[0].get_ydata().tolist(), ax.get_xlabel()
    ([0, 0, 1, 0], 'step')
    """
    timed_walk = (
        cast(TimedWalk, walk) if hasattr(walk, "times") and hasattr(walk, "states") else None
    )
    path = _parse_walk(timed_walk.states if timed_walk else walk)
    check_axes(ax)
    previous_series = get_series(ax) if ax else []
    y_values, rows = _compute_y_values(
        path, states, previous_series[-1].rows if previous_series else ()
    )
    times = np.arange(len(path))
    if timed_walk:
        times = np.append(timed_walk.times, timed_walk.duration)
        y_values = np.append(y_values, y_values[-1])
    ax = get_or_create_axes(
        ax, (7, 3 if rows is None else float(np.clip(1.6 + 0.2 * len(rows), 2.2, 5)))
    )
    color = get_theme(ax).get_color(len(previous_series))
    stride = -(-len(times) // _MAX_POINT_COUNT)
    times, y_values = times[::stride], y_values[::stride]
    # Line segments between many distant rows would cover the axes, so draw points only.
    if (
        len(times) > _MAX_CONNECTED_STEPS
        and np.abs(np.diff(y_values)).mean() > np.ptp(y_values) / 20
    ):
        marker_size = float(np.clip(150 / np.sqrt(len(times)), 0.6, 3))
        (line,) = ax.plot(
            times, y_values, ".", color=color, markersize=marker_size, mew=0, rasterized=True
        )
    else:
        marker = "o" if len(times) <= _MAX_MARKED_STEPS and not timed_walk else ""
        drawstyle = "steps-post" if timed_walk else "default"
        (line,) = ax.plot(
            times, y_values, color=color, marker=marker, ms=3.5, lw=1.1, drawstyle=drawstyle
        )
    label_time_axis(ax, bool(timed_walk))
    ax.margins(x=0.01)
    if stride > 1:
        ax.set_xlabel(f"{ax.get_xlabel()} (one point in {stride:,} is drawn)")
    _label_rows(ax, rows, integer_states=all(isinstance(state, Integral) for state in path[:1_000]))
    is_ordered_by_visit = rows is not None and states is None and len(rows) > MAX_LABELED_TICKS
    default_label = "state, in order of first visit" if is_ordered_by_visit else "state"
    ax.set_ylabel(getattr(walk, "quantity", default_label))
    series = Series(
        line, format_series_label(label, f"walk {len(previous_series) + 1}"), rows=rows or ()
    )
    add_series(ax, [series], [] if label is None else None, "beside")
    return shrink_to_cell(ax)


def _parse_walk(walk: object) -> list[Hashable]:
    is_graph = hasattr(walk, "adj") or hasattr(walk, "matrix")
    if is_graph or isinstance(walk, str | Mapping | Set) or not isinstance(walk, Iterable):
        raise InputError(
            "must be a list of states, as from random_walk(G, start, steps), or the result "
            f"of timed_walk, not {type(walk).__name__}",
            argument="walk",
        )
    path = walk.tolist() if hasattr(walk, "tolist") else list(walk)
    if not path:
        raise InputError("the walk is empty", "pass at least the start state")
    return path


def _compute_y_values(
    path: list[Hashable], states: Iterable[Hashable] | None, previous_rows: Sequence[Hashable]
) -> tuple[np.ndarray, list[Hashable] | None]:
    """Return the y value of each step, and the state of each row (None for a numeric axis)."""
    try:
        distinct_states = list(dict.fromkeys([*previous_rows, *path]))
    except TypeError:
        raise InputError(
            "must be one walk of hashable states", "draw each on its own", argument="walk"
        ) from None
    if states is None and all(_is_plottable_number(state) for state in distinct_states):
        return np.array(path, float), None
    rows = States(distinct_states if states is None else getattr(states, "states", states))
    return rows.get_indices(path), list(rows)


def _is_plottable_number(state: Hashable) -> bool:
    real = isinstance(state, int | float | np.integer | np.floating) and not isinstance(state, bool)
    return real and bool(abs(cast(float, state)) < 1e300)


def _label_rows(ax: Axes, rows: list[Hashable] | None, *, integer_states: bool) -> None:
    if rows is not None:
        ax.set_ylim(-0.5, len(rows) - 0.5)
        set_state_ticks(ax.yaxis, rows)
    elif integer_states:
        set_integer_ticks(ax.yaxis)
