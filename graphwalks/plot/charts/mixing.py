"""The total variation distance from the stationary distribution as a function of time."""

import math
from collections.abc import Iterable, Sequence
from typing import TypeGuard

import numpy as np
from matplotlib.axes import Axes

from graphwalks.analysis.mixing import check_epsilon, distance_to_stationarity, mixing_time
from graphwalks.analysis.mixing_bounds import mixing_time_bounds
from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.errors import InputError, suggest_function, suggest_options
from graphwalks.core.named_bounds import NamedBounds
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import Start
from graphwalks.plot.charts.axes import (
    Series,
    Times,
    add_series,
    build_time_grid,
    format_series_label,
    get_series,
    label_time_axis,
    mark_bounds,
)
from graphwalks.plot.figures import check_axes, get_or_create_axes, shrink_to_cell
from graphwalks.plot.style import get_theme
from graphwalks.plot.text import format_number, format_states

_MAX_MARKED_STEPS = 40  # More markers would overlap.
_MAX_POINT_COUNT = 200  # Enough for a smooth curve.
_MIN_POINT_COUNT = 24  # Enough to show the shape of the curve.
_MAX_OPERATION_COUNT = 2e10  # About a second of matrix products.
_INPUT_REMEDY = suggest_function("distance_to_stationarity", "pass a chain, or the result of {}")
_DEFAULT_MIXING_TIME_MULTIPLE = 3  # After this many mixing times, the distance is below 1/16.


def plot_mixing(
    G: ChainLike,
    steps: Times = None,
    *,
    ax: Axes | None = None,
    label: str | None = None,
    start: Start = None,
    epsilon: float = 0.25,
    bounds: bool | NamedBounds = True,
    log: bool = False,
    weight: Weight = "weight",
) -> Axes:
    """Draw the total variation distance from stationarity over time, and the mixing time.

    Parameters
    ----------
    G
        An ergodic chain; or the result of `distance_to_stationarity`, with its `steps`.
    steps
        The final time, or a list of times. By default three times the mixing time.
    ax
        The axes to draw on. By default, a new figure is created.
    label
        The legend label. Each call on the same axes uses the next color of the palette.
    start
        A state or ``{state: probability}``. By default the worst-case start at each time.
    epsilon
        The distance threshold that defines the mixing time.
    bounds
        Whether to mark `mixing_time_bounds`. The lower bound holds only for the worst-case start,
        so it is omitted if `start` is given. Pass the result of `mixing_time_bounds` to mark the
        bound of every method by name.
    log
        Whether the distance has a logarithmic axis.
    weight
        An edge attribute name, a function ``(u, v, data)``, or None for weight 1 on every edge.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> ax = gw.plot_mixing(gw.from_matrix([[0.75, 0.25], [0.25, 0.75]]), 3)
    >>> ax.lines[0].get_ydata().tolist()
    [0.5, 0.25, 0.125, 0.0625]
    """
    check_axes(ax)
    epsilon = check_epsilon(epsilon)
    if _is_distance_sequence(G):
        times, distances = _parse_distances(G, steps)
        return _draw_distances(
            ax, times, distances, bool((times % 1).any()), epsilon, log, label, "distance"
        )
    chain = get_snapshot(G, weight)
    mixing_time_value = None
    if steps is None:
        mixing_time_value = mixing_time(chain, epsilon, start=start)
        steps = (
            (_DEFAULT_MIXING_TIME_MULTIPLE * mixing_time_value or 1)
            if chain.continuous
            else max(_DEFAULT_MIXING_TIME_MULTIPLE * mixing_time_value, 5)
        )
    times = build_time_grid(steps, chain, _choose_point_count(chain, start))
    distances = distance_to_stationarity(chain, times, start=start)
    if mixing_time_value is None and distances.min() <= epsilon:
        mixing_time_value = mixing_time(chain, epsilon, start=start)
    time_bounds = (0.0, math.inf)
    if isinstance(bounds, NamedBounds):
        time_bounds = bounds
    elif bounds and label is None and not (ax and get_series(ax)):
        proven_bounds = mixing_time_bounds(chain, epsilon)
        time_bounds = (proven_bounds.lower if start is None else 0.0, proven_bounds.upper)
    return _draw_distances(
        ax,
        times,
        distances,
        chain.continuous,
        epsilon,
        log,
        label,
        _format_start(start),
        mixing_time_value,
        time_bounds,
    )


def _is_distance_sequence(G: object) -> TypeGuard[Sequence[float]]:
    if isinstance(G, list | tuple):
        return all(map(np.isscalar, G))
    return isinstance(G, np.ndarray) and G.ndim == 1


def _parse_distances(curve: Sequence[float], steps: Times) -> tuple[np.ndarray, np.ndarray]:
    """Validate user-supplied distances; return the times and distances, sorted by time."""
    try:
        distances = np.array(curve, float)
        times = np.array(steps if isinstance(steps, Iterable) else range(len(curve)), float)
    except TypeError, ValueError:
        raise InputError(
            "the distances and their times must be lists of numbers", _INPUT_REMEDY
        ) from None
    if not len(distances) or times.shape != distances.shape or not np.isfinite(times).all():
        raise InputError(
            f"{len(distances):,} distances need as many finite times, at least one",
            suggest_options("list them in {}", steps=...),
        )
    if not ((distances >= 0) & (distances <= 1)).all():
        raise InputError("a total variation distance must be from 0 to 1", _INPUT_REMEDY)
    order = times.argsort()
    return times[order], distances[order]


def _choose_point_count(chain: Snapshot, start: Start) -> int:
    """Return the number of times to plot; for the worst-case start each costs a matrix product."""
    if start is not None:
        return _MAX_POINT_COUNT
    return int(np.clip(_MAX_OPERATION_COUNT / len(chain) ** 3, _MIN_POINT_COUNT, _MAX_POINT_COUNT))


def _format_start(start: Start) -> str:
    if start is None:
        return "from the worst start"
    return (
        "from the given distribution"
        if hasattr(start, "items")
        else f"from {format_states([start], 24)[0]}"
    )


def _draw_distances(
    ax: Axes | None,
    times: np.ndarray,
    distances: np.ndarray,
    continuous: bool,
    epsilon: float,
    log: bool,
    label: str | None,
    default_label: str,
    mixing_time_value: float | None = None,
    time_bounds: tuple[float, float] = (0.0, math.inf),
) -> Axes:
    ax = get_or_create_axes(ax, (6.4, 3.8))
    theme = get_theme(ax)
    marker = "o" if len(times) <= _MAX_MARKED_STEPS else ""
    color = theme.get_color(len(get_series(ax)))
    (curve,) = ax.plot(times, distances, color=color, marker=marker, ms=3.5, zorder=3)
    threshold_line = ax.axhline(epsilon, color=theme.get_gray(0.4), linewidth=0.8)
    entries = [(curve, default_label), (threshold_line, f"ε = {epsilon:g}")]
    statistic = (
        "" if mixing_time_value is None else f"mixing time {format_number(mixing_time_value)}"
    )
    if mixing_time_value is not None:
        entries.append((ax.axvline(mixing_time_value, color=color, linewidth=0.9), statistic))
    bound_entries = mark_bounds(ax, time_bounds, float(times[-1]), theme)
    label_time_axis(ax, continuous)
    ax.set_ylabel("total variation distance")
    if log and distances.any():
        ax.set_yscale("log", nonpositive="mask")
    else:
        ax.set_ylim(0, 1.03)
    series = Series(
        curve,
        format_series_label(label, default_label, statistic),
        [line for line, _ in bound_entries],
    )
    standalone_entries = [*entries, *bound_entries] if label is None else None
    add_series(ax, [series], standalone_entries, "lower left" if log else "upper right")
    return shrink_to_cell(ax)
