"""The charts of each section of a report."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from graphwalks import plot
from graphwalks.analysis.classes import get_class_structure
from graphwalks.analysis.transforms import lazy
from graphwalks.core.errors import GraphwalksError
from graphwalks.core.formatting import escape_label
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import Start
from graphwalks.report.page.charts import Chart, render_inline_svg, suppress_glyph_warnings
from graphwalks.report.page.coloring import Legend
from graphwalks.report.page.quantities import attach_state_names
from graphwalks.report.report import Report

_CHART_SIZE_INCHES, _BAR_HEIGHT_INCHES = (5.0, 3.4), 0.18
_MAX_BAR_CHART_STATES, _MAX_MIXING_CURVE_STATES = 50, 500
# The histogram simulates 1,000 walks, which take a second or two at this length.
_MAX_HISTOGRAM_WALK_STEPS = 3e5
# Limited by the number of distinct colors, and by the space on one screen.
_MAX_CHART_LINES, _MAX_CHARTS = 7, 4
# With a geometric tail, twice the 90% quantile is the 99% quantile.
_HORIZON_FACTOR, _MIN_STEP_COUNT = 2, 10


class _ChartSpec(NamedTuple):
    caption: str
    draw: Callable[..., object]
    """Draws on its keyword argument ``ax``."""
    line_names: Sequence[str] = ()
    """If given, the legend is HTML, in which long names wrap instead of being shortened."""


def build_section_charts(report: Report, section_key: str) -> list[Chart]:
    """Return the charts of one section, without those that exceed a budget."""
    charts: list[Chart] = []
    for spec in _CHART_SPECS[section_key](report) if section_key in _CHART_SPECS else ():
        with suppress(GraphwalksError), suppress_glyph_warnings():
            charts.append(_render_chart(spec, f"{section_key}-{len(charts)}-"))
    return charts


def _render_chart(spec: _ChartSpec, id_prefix: str) -> Chart:
    figure = Figure(_CHART_SIZE_INCHES, layout="constrained")
    ax = figure.subplots()
    spec.draw(ax=ax)
    entries = [
        (escape_label(name), to_hex(line.get_color()))
        for name, line in zip(spec.line_names, ax.lines, strict=False)
    ]
    if entries and (legend := ax.get_legend()):
        legend.remove()
    svg = render_inline_svg(figure, id_prefix)
    return Chart(escape_label(spec.caption), svg, Legend(entries, [], []))


def _iter_absorption_charts(report: Report) -> Iterator[_ChartSpec]:
    chain, summary = report.chain, report.data.get("absorption")
    if summary is None or "horizon" not in summary:
        return
    horizon = _HORIZON_FACTOR * summary["horizon"]
    horizon = horizon if chain.continuous else max(int(horizon), _MIN_STEP_COUNT)
    structure = get_class_structure(chain)
    states_by_class = {
        record["name"]: chain.labels.take(
            structure.get_members(
                structure.membership[chain.labels.get_index(record["first_states"][0])]
            )
        )
        for record in summary["classes"][:_MAX_CHART_LINES]
    }

    def draw(start: Start | Sequence[Start], class_names: list[str], ax: Axes) -> None:
        states = {name: states_by_class[name] for name in class_names}
        plot.plot_distribution(chain, start, horizon, states=states, ax=ax)
        ax.set_ylabel("probability of absorption")

    class_names = list(states_by_class)
    if report.start_distribution is not None:
        indices = np.flatnonzero(report.start_distribution)
        start = chain.labels.to_dict(report.start_distribution[indices], indices)
        name = report.state_names[indices[0]] if len(indices) == 1 else "the start distribution"
        caption = f"Absorption over time, from {name} (exact)."
        yield _ChartSpec(caption, partial(draw, start, class_names), class_names)
        return
    rows = summary["from_states"]
    indices = np.unique(np.linspace(0, len(rows) - 1, _MAX_CHART_LINES).round().astype(int))
    starts = [rows[index]["state"] for index in indices]
    line_names = [f"from {report.state_names[chain.labels.get_index(state)]}" for state in starts]
    for name in class_names[:_MAX_CHARTS]:
        caption = f"Absorption in {name} over time (exact)."
        yield _ChartSpec(caption, partial(draw, starts, [name]), line_names)


def _iter_stationary_charts(report: Report) -> Iterator[_ChartSpec]:
    core = report.core
    is_network = report.data["shape"] != "absorbing"
    if is_network and "stationary" in report.core_data and 1 < len(core) <= _MAX_BAR_CHART_STATES:
        scope = "" if len(core) == len(report.chain) else " of the largest component"
        core = attach_state_names(core, report.state_names[report.core_indices])
        yield _ChartSpec(f"The stationary distribution{scope} (exact).", partial(_draw_bars, core))


def _draw_bars(chain: Snapshot, ax: Axes) -> None:
    """Draw the stationary distribution, on a figure with one line of height for each name."""
    if not all(isinstance(state, int) for state in chain.labels):
        height = max(_CHART_SIZE_INCHES[1], _BAR_HEIGHT_INCHES * len(chain))
        cast(Figure, ax.figure).set_figheight(height)
    plot.plot_distribution(chain, ax=ax)


def _iter_mixing_charts(report: Report) -> Iterator[_ChartSpec]:
    core, data = report.core, report.core_data
    if data.get("mixing_time", {}).get("kind") == "exact" and len(core) <= _MAX_MIXING_CURVE_STATES:
        name, chain = ("lazy walk", lazy(core)) if data["lazy"] else ("walk", core)
        caption = f"The total variation distance of the {name} from stationarity (exact)."
        yield _ChartSpec(caption, partial(plot.plot_mixing, chain, bounds=False))


def _iter_cover_charts(report: Report) -> Iterator[_ChartSpec]:
    core, cover = report.core, report.cover_time
    max_exit_rate = core.rates.sum_rows().max() if core.continuous else 1
    if (
        cover is not None
        and cover.trials
        and cover.value * max_exit_rate <= _MAX_HISTOGRAM_WALK_STEPS
    ):
        caption = "The distribution of the cover time (estimate)."
        yield _ChartSpec(caption, partial(plot.plot_cover_time, cover))


_CHART_SPECS = frozendict[str, Callable[[Report], Iterator[_ChartSpec]]](
    absorption=_iter_absorption_charts,
    stationary=_iter_stationary_charts,
    mixing=_iter_mixing_charts,
    cover=_iter_cover_charts,
)
