"""The command ``plot``."""

from os.path import isfile
from pathlib import Path
from typing import Any
lazy from tempfile import TemporaryDirectory

import click
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

import graphwalks as gw
from graphwalks.cli.error_handling import print_notice
from graphwalks.cli.inputs import GraphFile, find_state, find_states, read_options
from graphwalks.cli.options import (
    check_output_path,
    drop_unset,
    reject_options,
)
from graphwalks.cli.output import describe_input
lazy from graphwalks.core.chain import ChainLike
lazy from graphwalks.core.snapshot import Snapshot
lazy from graphwalks.io.registry import FORMATS
lazy from graphwalks.plot import animate_chain, get_figure_format, save_figure, to_tikz
lazy from graphwalks.plot.figures import AutoSizeAxes, write_output
lazy from graphwalks.report.page import save_diagram_page

_SUFFIXES = (".png", ".svg", ".pdf", ".html", ".htm", ".tex", ".gif")
# The options that the interactive page does not have.
_STATIC_OPTIONS = (
    "number_format",
    "mathtext",
    "min_probability",
    "edge_color",
    "node_labels",
    "edge_labels",
    "legend",
)
_GIF_DPI = 100
_FIGURE_SIZE_INCHES = click.FloatRange(1, 100)


@click.command(short_help="Draw the transition diagram.")
@click.option(
    "-o", "--output", required=True, metavar="FILE", help="PNG, SVG, PDF, HTML, TEX (TikZ) or GIF."
)
@click.option(
    "--size", nargs=2, type=_FIGURE_SIZE_INCHES, metavar="W H", help="In inches; small shows less."
)
@click.option("--layout", metavar="NAME", help="circular, layered, linear, force or groups.")
@click.option("--pos", metavar="X,Y", help="The attribute, or two, with the coordinates.")
@click.option("--number-format", metavar="FORMAT", help="decimal, fraction, or such as .0%.")
@click.option("--mathtext", is_flag=True, default=None, help="Typeset $...$ in names as formulas.")
@click.option(
    "--min-probability", type=float, metavar="P", help="Hide only edges below this; 0 shows all."
)
@click.option("--hide", multiple=True, metavar="STATE", help="Omit these states.")
@click.option("--start", metavar="STATE", help="The start state, which determines the flow.")
@click.option("--steps", type=float, metavar="T", help="For GIF: the final step or time.")
@click.option("--standalone", is_flag=True, help="For TEX: write a complete document.")
@click.option("--width", metavar="WHAT", help="Of edges: probability, flow, or a number of points.")
@click.option("--edge-color", metavar="COLOR", help="One color for all edges.")
@click.option("--color", metavar="NAME", help="Color the states by an attribute, or one color.")
@click.option("--stationary", is_flag=True, help="Color the states by stationary probability.")
@click.option(
    "--target", multiple=True, metavar="STATE", help="Color the states by hitting time to it."
)
@click.option("--groups", type=int, metavar="K", help="Color K metastable sets.")
@click.option("--cmap", metavar="NAME", help="A matplotlib colormap.")
@click.option("--vmin", type=float, metavar="X", help="The minimum of the colorbar.")
@click.option("--vmax", type=float, metavar="X", help="The maximum of the colorbar.")
@click.option("--node-size", metavar="WHAT", help="An attribute, or an area in square points.")
@click.option("--name", multiple=True, metavar="STATE", help="Label only these states.")
@click.option("--name-by", metavar="NAME", help="The attribute that holds the names.")
@click.option("--node-labels/--no-node-labels", default=None, help="By default on small chains.")
@click.option("--edge-labels/--no-edge-labels", default=None, help="By default on small chains.")
@click.option("--legend/--no-legend", default=None, help="By default there is one.")
@read_options
def plot(
    output: str,
    size: tuple[float, float] | None,
    hide: tuple[str, ...],
    start: str | None,
    steps: float | None,
    standalone: bool,
    width: str | None,
    color: str | None,
    stationary: bool,
    target: tuple[str, ...],
    groups: int | None,
    node_size: str | None,
    pos: str | None,
    name: tuple[str, ...],
    name_by: str | None,
    source: GraphFile,
    **plot_options: object,
) -> None:
    """Draw the transition diagram of FILE. For a dense chain, only the backbone is drawn.

    \b
    Examples:
      graphwalks plot weather.csv -o chain.svg
      graphwalks plot clicks.csv -o funnel.pdf --width flow --hide Exit --size 3.4 4
      graphwalks plot weather.csv -o chain.html
      graphwalks plot weather.csv -o chain.tex --number-format fraction
      graphwalks plot weather.csv -o chain.gif --start sun --steps 10
    """
    if stationary:
        reject_options("--stationary", target=target, color=color, groups=groups)
    if target:
        reject_options("--target", color=color, groups=groups)
    if color is not None:
        reject_options("--color", groups=groups)
    if name:
        reject_options("--name", name_by=name_by)
    suffix = Path(output).suffix.lower()
    if suffix not in _SUFFIXES:
        raise click.UsageError(
            f"--output must end in .png, .svg, .pdf, .html, .tex or .gif, not {output!r}"
        )
    output_kind = f"{suffix} output"
    reject_options(
        output_kind, steps=suffix != ".gif" and steps, standalone=suffix != ".tex" and standalone
    )
    if suffix == ".tex":
        reject_options(output_kind, size=size)
    elif suffix == ".gif":
        reject_options(
            output_kind, color=color, stationary=stationary, target=target, groups=groups
        )
        if start is None or steps is None:
            raise click.UsageError(f"{output_kind} needs --start and --steps")
    elif suffix in (".html", ".htm"):
        static_flags = {key: plot_options[key] is not None for key in _STATIC_OPTIONS}
        reject_options(
            output_kind,
            size=size,
            hide=hide,
            width=width,
            node_size=node_size,
            name=name,
            name_by=name_by,
            **static_flags,
        )
    check_output_path(output, source.file)
    chain = source.read()
    options: dict[str, Any] = drop_unset(
        **plot_options,
        hide=find_states(chain, hide) or None,
        start=find_state(chain, start),
        width=_parse_number_or_name(width),
        color="stationary" if stationary else color,
        node_size=_parse_number_or_name(node_size),
        pos=tuple(pos.split(",")) if pos and "," in pos else pos,
        labels=find_states(chain, name) if name else name_by,
    )
    if target:
        times = gw.hitting_times(chain, find_states(chain, target))
        options |= {"color": times, "color_label": "hitting time"}
    if groups is not None:
        options["color"] = gw.metastable_sets(chain, groups)
    for sentence in describe_input(chain):
        print_notice(sentence)
    G = attach_node_attributes(chain, source)
    if suffix in (".html", ".htm"):
        save_diagram_page(G, output, **options)
    elif suffix == ".tex":
        write_output(output, to_tikz(G, standalone=standalone, **options).encode())
    elif steps is not None:
        final_time = int(steps) if steps.is_integer() else steps
        animation = animate_chain(G, steps=final_time, ax=_create_axes(size), **options)
        with TemporaryDirectory() as directory:
            animation.save(gif_path := Path(directory, "chain.gif"), "pillow", dpi=_GIF_DPI)
            write_output(output, gif_path.read_bytes())
    else:
        save_figure(gw.plot_chain(G, ax=_create_axes(size), **options), output)
    print_notice(f"Wrote {output}.")


def _create_axes(size: tuple[float, float] | None) -> Axes:
    """Return axes outside pyplot; without `size`, their figure is sized to the diagram."""
    figure = Figure(size, layout="constrained")
    return figure.add_subplot(axes_class=AutoSizeAxes if size is None else Axes)


def _parse_number_or_name(text: str | None) -> float | str | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text


def attach_node_attributes(chain: Snapshot, source: GraphFile) -> ChainLike:
    """Return `chain` as a graph with the file's node attributes, if its format has any."""
    if not (FORMATS[chain.attributes["read"]["format"]].has_attributes and isfile(source.file)):
        return chain
    G, full_graph = chain.to_networkx(), gw.read(source.file, **source.options)
    G.add_nodes_from((state, full_graph.nodes[state]) for state in chain.labels)
    return G


def check_figure_path(path: str | None, source: GraphFile) -> None:
    if path is not None:
        get_figure_format(path)
        check_output_path(path, source.file)


def save_diagram(
    G: ChainLike, path: str, size: tuple[float, float] | None, options: dict[str, object]
) -> None:
    save_figure(gw.plot_chain(G, ax=_create_axes(size), **options), path)  # type: ignore[arg-type]
    print_notice(f"Wrote {path}.")
