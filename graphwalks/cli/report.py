"""The command ``analyze``."""

import sys
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any

import click

from graphwalks.cli.error_handling import print_notice
from graphwalks.cli.inputs import GraphFile, find_state, read_options
from graphwalks.cli.options import (
    check_output_path,
    runner_options,
    seed_option,
)
from graphwalks.cli.output import json_option, write_json, write_text
from graphwalks.cli.plotting import attach_node_attributes, check_figure_path, save_diagram
from graphwalks.core.formatting import escape_label
lazy from graphwalks.report.builder import ReportBuilder
lazy from graphwalks.report.text import format_section

# The keys of `graphwalks.report.sections`, which the command must not import for --help.
_SECTION_KEYS = (
    "structure",
    "matrix",
    "absorption",
    "stationary",
    "pagerank",
    "groups",
    "hitting",
    "centrality",
    "mixing",
    "cover",
)


def _parse_section_keys(
    context: click.Context, parameter: click.Parameter, values: tuple[str, ...]
) -> list[str]:
    choice = click.Choice(_SECTION_KEYS)
    keys = (key.strip() for value in values for key in value.split(","))
    return [choice.convert(key, parameter, context) for key in keys]


_section_option = partial(
    click.option, multiple=True, metavar="SECTIONS", callback=_parse_section_keys
)


@click.command(short_help="Summarize a graph or chain: start here.")
@click.option("--plot", "figure_path", metavar="FILE", help="Also draw the chain: PNG, SVG or PDF.")
@click.option("--html", metavar="FILE", help="Also write the report as one self-contained page.")
@click.option("--start", metavar="STATE", help="The start, for absorption and the cover time.")
@_section_option("--only", help=f"Only these, separated by commas: {', '.join(_SECTION_KEYS)}.")
@_section_option("--skip", help="Leave out these sections.")
@click.option("--title", metavar="TEXT", help="The heading of the report.")
@seed_option
@json_option
@runner_options
@read_options
def analyze(
    figure_path: str | None,
    html: str | None,
    start: str | None,
    only: list[str],
    skip: list[str],
    title: str | None,
    seed: int | None,
    as_json: bool,
    runner_settings: dict[str, Any],
    source: GraphFile,
) -> None:
    """Summarize the random walk on FILE. Each section is printed as soon as it is computed.

    \b
    Examples:
      graphwalks analyze edges.csv --html report.html --seed 1
      graphwalks analyze links.csv --only structure,pagerank
    """
    check_figure_path(figure_path, source)
    check_output_path(html, source.file, figure_path)
    chain = source.read()
    writes_files = figure_path is not None or html is not None
    G = attach_node_attributes(chain, source) if writes_files else chain
    start_state = find_state(chain, start)
    builder = ReportBuilder(
        G,
        start=start_state,
        sections=only or None,
        skip=skip,
        title=title,
        rng=seed,
        **runner_settings,
    )

    def print_block(text: str) -> None:
        # A closed pipe must not prevent the files from being written.
        with suppress(BrokenPipeError) if writes_files else nullcontext():
            if not as_json:
                write_text(text)
                sys.stdout.flush()

    print_block(escape_label(builder.title))
    sections = []
    for section in builder.iter_sections():
        sections.append(section)
        print_block("\n" + format_section(section))
    report = builder.build_report(sections)
    if figure_path is not None:
        save_diagram(G, figure_path, None, {"start": start_state})
    if html is not None:
        report.save(html)
        print_notice(f"Wrote {html}.")
    if as_json:
        write_json(report.to_dict())
