"""The interactive diagram of a chain, without the rest of a report."""

from os import PathLike

import numpy as np

from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.errors import TooLargeError
from graphwalks.core.formatting import escape_label
from graphwalks.core.states import Start
from graphwalks.plot.attributes import (
    Positions,
    StateValues,
    compute_longitude_scale,
    resolve_positions,
)
from graphwalks.plot.chain_options import resolve_state_colors
from graphwalks.plot.colors import ColormapLike, ColorScale
from graphwalks.report.builder import analyze
from graphwalks.report.page.coloring import build_value_coloring
from graphwalks.report.page.document import (
    Page,
    PageSection,
    check_page_path,
    render_page,
    use_default_style,
    write_page,
)
from graphwalks.report.page.explorer import build_explorer
from graphwalks.report.page.sources import MAX_DRAWN_STATES, build_explorer_input
from graphwalks.report.page.tables import Column, build_table

# The sections that give each state a quantity, and take about as long as the layout.
_SECTION_KEYS = ("absorption", "stationary", "groups")


def save_diagram_page(
    G: ChainLike,
    path: str | PathLike[str],
    *,
    title: str | None = None,
    start: Start = None,
    pos: Positions | None = None,
    layout: str | None = None,
    color: StateValues | None = None,
    color_label: str | None = None,
    cmap: ColormapLike | None = None,
    vmin: float | None = None,
    vmax: float | None = None,
    weight: Weight = "weight",
) -> None:
    """Write the interactive transition diagram, with a table of the states, as one HTML file.

    Parameters
    ----------
    G
        The graph or chain. Above 20,000 states, the diagram shows its groups.
    path
        The output file, with the suffix ``.html`` or ``.htm``.
    title
        The heading; by default it names the graph or its file.
    start, pos, layout, color, color_label, cmap, vmin, vmax, weight
        As in `plot_chain`. `color` becomes the first choice of the color control.

    Raises
    ------
    InputError
        For another suffix, or a path that cannot be written.
    TooLargeError
        If `pos`, `layout` or `color` is given for more than 20,000 states.

    Examples
    --------
    >>> import tempfile
    >>> from graphwalks.report.page import save_diagram_page
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     save_diagram_page(nx.cycle_graph(5), f"{directory}/chain.html")
    """
    check_page_path(path)
    chain = get_snapshot(G, weight)
    if len(chain) > MAX_DRAWN_STATES and any(item is not None for item in (pos, layout, color)):
        raise TooLargeError(
            f"above {MAX_DRAWN_STATES:,} states the page shows groups, and not each state",
            "omit pos, layout and color",
            "draw a subgraph",
        )
    if pos is not None:
        points = resolve_positions(G, chain, pos, np.arange(len(chain)))
        pos = chain.labels.to_dict(points * (compute_longitude_scale(G, pos, points), 1))
    values_by_state, header = resolve_state_colors(G, chain, color)
    report = analyze(
        G, start=start, sections=_SECTION_KEYS, title=title, weight=weight, progress=False
    )
    with use_default_style():
        source = build_explorer_input(report, pos=pos, layout=layout)
        if values_by_state is not None:
            values = [values_by_state.get(state) for state in chain.labels]
            source.first_coloring = build_value_coloring(values, ColorScale(cmap, vmin, vmax))
            source.columns.insert(0, Column.from_cells(color_label or header or "Color", values))
        explorer = build_explorer(source)
    noun = explorer.node_noun.capitalize()
    headers, columns = zip((noun, source.names), *source.columns, strict=True)
    table = build_table(f"{noun} quantities", headers, columns, np.arange(len(source.names)))
    section = PageSection("states", f"{noun}s", tables=[table])
    sentences = report.sections[0].sentences + [
        f"Omitted {omission['what']}: {omission['why']}." for omission in report.data["left_out"]
    ]
    page = Page(escape_label(report.title), explorer, [section], list(map(escape_label, sentences)))
    write_page(path, render_page(page))
