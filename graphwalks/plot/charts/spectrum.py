"""The eigenvalues of a chain in the complex plane."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Circle, Wedge

from graphwalks.analysis.spectrum import leading_eigenvalues, spectral_gap
from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.errors import BudgetError, ConvergenceError, InputError
from graphwalks.core.formatting import format_count
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.validation import check_count
from graphwalks.plot.charts.axes import (
    Series,
    add_series,
    format_series_label,
    get_series,
    set_integer_ticks,
)
from graphwalks.plot.figures import check_axes, get_or_create_axes, shrink_to_cell
from graphwalks.plot.style import Theme, get_theme
from graphwalks.plot.text import format_number

_MAX_FULL_SPECTRUM_STATES = 1_000  # A dense eigendecomposition of this size takes about a second.
_DEFAULT_EIGENVALUE_COUNT = 12
# The accuracy of `leading_eigenvalues`, below which an imaginary part is not resolved.
_EIGENVALUE_TOLERANCE = 1e-6


def plot_spectrum(
    G: ChainLike,
    count: int | None = None,
    *,
    ax: Axes | None = None,
    label: str | None = None,
    weight: Weight = "weight",
) -> Axes:
    """Draw the eigenvalues of the transition matrix in the unit disk, or of the generator.

    The spectral gap is shaded. If all eigenvalues are real, as for a reversible chain, they are
    plotted against their rank, so that multiplicities are visible. Ill-conditioned eigenvalues are
    omitted, and the legend gives the number drawn.

    Parameters
    ----------
    G
        A chain; or a list of the eigenvalues of a transition matrix.
    count
        The number of leading eigenvalues to draw. By default all of them for up to 1,000 states,
        and 12 otherwise.
    ax
        The axes to draw on. By default, a new figure is created.
    label
        The legend label. Each call on the same axes uses the next color of the palette.
    weight
        An edge attribute name, a function ``(u, v, data)``, or None for weight 1 on every edge.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> ax = gw.plot_spectrum(nx.complete_graph(3))
    >>> ax.lines[0].get_ydata().round(6).tolist()
    [1.0, -0.5, -0.5]
    """
    check_axes(ax)
    count = None if count is None else check_count("count", count, 1)
    if isinstance(G, list | tuple | np.ndarray) and all(map(np.isscalar, G)):
        eigenvalues, state_count, continuous = _parse_eigenvalues(G)[:count], len(G), False
        gap = max(round(1 - abs(eigenvalues[1]), 12), 0) if len(eigenvalues) > 1 else None
    else:
        chain = get_snapshot(G, weight)
        state_count, continuous = len(chain), chain.continuous
        eigenvalues = leading_eigenvalues(
            chain,
            count
            or (
                state_count
                if state_count <= _MAX_FULL_SPECTRUM_STATES
                else _DEFAULT_EIGENVALUE_COUNT
            ),
        )
        gap = _try_spectral_gap(chain)
    name = format_count(state_count, "eigenvalue")
    if len(eigenvalues) < state_count:
        name = f"slowest {len(eigenvalues):,} of {name}"
    scale = float(np.abs(eigenvalues).max(initial=0)) if continuous else 1.0
    is_real = bool((np.abs(eigenvalues.imag) <= _EIGENVALUE_TOLERANCE * scale).all())
    ax = get_or_create_axes(ax, (6, 3.6) if is_real or continuous else (4.6, 4.9))
    theme = get_theme(ax)
    previous_series = get_series(ax)
    # Spectra on the same axes must use the same chart type.
    is_real = is_real and not (previous_series and ax.get_xlabel() == "real part")
    if previous_series and not is_real and ax.get_xlabel() == "rank":
        raise InputError(
            "complex eigenvalues cannot be added to a chart of eigenvalue against rank",
            "draw them first",
        )
    x, y = (
        (np.arange(1, len(eigenvalues) + 1), np.sort(eigenvalues.real)[::-1])
        if is_real
        else (eigenvalues.real, eigenvalues.imag)
    )
    (markers,) = ax.plot(x, y, "o", color=theme.get_color(len(previous_series)), mew=0, zorder=3)
    markers.set_markersize(float(np.clip(45 / np.sqrt(len(eigenvalues) + 1), 2, 6)))
    bands = (
        _set_up_rank_axes(ax, y, gap or 0, continuous)
        if is_real
        else _set_up_complex_plane(ax, gap or 0, continuous, theme)
    )
    for band in bands:
        band.set(color=theme.get_color(1), alpha=0.3, linewidth=0)
    statistic = "" if gap is None else f"spectral gap {format_number(gap)}"
    entries = [(markers, name), (bands[0], statistic)] if statistic else [(markers, name)]
    standalone_entries = entries if label is None else None
    add_series(
        ax,
        [Series(markers, format_series_label(label, name, statistic), bands)],
        standalone_entries,
        "above",
    )
    return shrink_to_cell(ax)


def _try_spectral_gap(chain: Snapshot) -> float | None:
    """Return the spectral gap, or None if it is undefined or cannot be computed."""
    try:
        return spectral_gap(chain) if len(chain) > 1 else None
    except BudgetError, ConvergenceError:
        return None


def _parse_eigenvalues(numbers: Sequence[complex] | np.ndarray) -> np.ndarray:
    """Validate user-supplied eigenvalues, and sort them by decreasing modulus."""
    try:
        values = np.array(numbers, complex)
    except TypeError, ValueError:
        values = np.array([np.nan])
    if not (len(values) and (np.abs(values) <= 1 + _EIGENVALUE_TOLERANCE).all()):
        raise InputError(
            "the eigenvalues of a transition matrix are numbers of modulus at most 1",
            "for rates, pass the chain itself",
        )
    return values[np.argsort(-np.abs(values), kind="stable")]


def _set_up_rank_axes(
    ax: Axes, eigenvalues: np.ndarray, gap: float, continuous: bool
) -> list[Artist]:
    """Label the axes, and return the bands that mark the spectral gap."""
    leading_eigenvalue = 0 if continuous else 1
    bands: list[Artist] = [ax.axhspan(leading_eigenvalue - gap, leading_eigenvalue)]
    if not continuous and eigenvalues.min(initial=0) < 0:
        bands.append(ax.axhspan(-1, gap - 1))
    ax.use_sticky_edges = False
    ax.set(xlabel="rank", ylabel="eigenvalue of the generator" if continuous else "eigenvalue")
    set_integer_ticks(ax.xaxis)
    return bands


def _set_up_complex_plane(ax: Axes, gap: float, continuous: bool, theme: Theme) -> list[Artist]:
    """Label the axes, and return the band or annulus that marks the spectral gap."""
    for draw_axis_line in (ax.axhline, ax.axvline):
        draw_axis_line(0, color=theme.get_gray(0.25), linewidth=0.6, zorder=1)
    ax.set(xlabel="real part", ylabel="imaginary part")
    if continuous:
        ax.use_sticky_edges = False
        return [ax.axvspan(-gap, 0)]
    ax.add_patch(Circle((0, 0), 1, fill=False, edgecolor=theme.get_gray(0.6), linewidth=0.9))
    ticks = (-1, -0.5, 0, 0.5, 1)
    ax.set(xlim=(-1.1, 1.1), ylim=(-1.1, 1.1), xticks=ticks, yticks=ticks, aspect="equal")
    return [ax.add_patch(Wedge((0, 0), 1, 0, 360, width=gap))]
