"""The commands ``sample`` and ``count``, on independent sets and colorings."""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any

import click

import graphwalks as gw
from graphwalks.cli.constraints import Constraints, constraint_options
from graphwalks.cli.inputs import GraphFile, add_read_notes, structure_options
from graphwalks.cli.options import (
    combine_options,
    drop_unset,
    max_steps_option,
    reject_options,
    runner_options,
    seed_option,
)
from graphwalks.cli.output import (
    CommandResult,
    ResultPrinter,
    ResultTable,
    output_options,
    replace_float_overflow,
)
from graphwalks.core.errors import InputError, suggest_options
from graphwalks.core.formatting import format_count, format_value
lazy from graphwalks.core.snapshot import Snapshot
lazy from graphwalks.sampling import Count, Samples

_MARGINAL_SAMPLE_COUNT = 1000  # Gives each marginal a 95% margin of about 0.03.

# Each command supplies its own help text for these three options.
_marginals_option = partial(click.option, "--marginals", is_flag=True)
_epsilon_option = partial(click.option, "--epsilon", type=float)
_method_option = partial(click.option, "--method", metavar="NAME")
_common_options = combine_options(
    max_steps_option,
    seed_option,
    output_options,
    runner_options,
    click.option("--drop-loops", is_flag=True, help="Ignore self-loops."),
    structure_options,
)


@click.command(short_help="Draw random independent sets or colorings.")
@click.option("-n", "--count", type=int, help="How many; by default 1, or 1,000 for --marginals.")
@constraint_options
@click.option("--size", type=int, metavar="N", help="Only sets with N members.")
@_marginals_option(help="Print each node's frequencies instead.")
@_epsilon_option(help="The total variation distance of a bounded sample.")
@_method_option(help="Force enumeration, cftp, bounded, heuristic or smc.")
@_common_options
def sample(
    count: int | None,
    constraints: Constraints,
    marginals: bool,
    seed: int | None,
    output: ResultPrinter,
    runner_settings: dict[str, Any],
    drop_loops: bool,
    source: GraphFile,
    **options: Any,
) -> None:
    """Sample independent sets or colorings of the graph in FILE, and state the guarantee.

    \b
    Examples:
      graphwalks sample friends.gml -n 10 --seed 1
      graphwalks sample clashes.csv --colors 6 --allow maths=0 --forbid art=4-5 --csv
    """
    if (colors := constraints.colors) is not None:
        reject_options("--colors", size=options["size"])
    if count is None:
        count = _MARGINAL_SAMPLE_COUNT if marginals else 1
    chain = _read_structure(source, drop_loops)
    options = drop_unset(**options, rng=seed) | runner_settings
    if colors is None:
        fugacity = constraints.get_fugacities(chain)
        samples = gw.sample_independent_sets(chain, count, fugacity=fugacity, **options)
    else:
        allowed = constraints.get_allowed_colors(chain, colors)
        samples = gw.sample_colorings(chain, colors, count, allowed=allowed, **options)
    kind = "independent set" if colors is None else "coloring"
    names = ("guarantee", "method", "colors", "epsilon", "r_hat", "effective_sample_size")
    result = CommandResult(
        [f"{format_count(count, kind)}; the guarantee is {samples.describe()}."],
        {name: getattr(samples, name) for name in names},
        _build_marginal_table(samples.marginals(), colors)
        if marginals
        else _build_sample_table(samples, chain),
    )
    output.print_result(result, chain)


@click.command(short_help="Count independent sets or colorings.")
@constraint_options
@_marginals_option(help="Print the exact marginals instead.")
@_epsilon_option(help="The relative error allowed; by default 0.1.")
@click.option("--delta", type=float, help="The failure probability; by default 0.05.")
@_method_option(help="Force enumeration, annealing or edges.")
@click.option("--proven", is_flag=True, help="With --method edges, the proven sample size.")
@_common_options
def count(
    constraints: Constraints,
    marginals: bool,
    seed: int | None,
    output: ResultPrinter,
    runner_settings: dict[str, Any],
    drop_loops: bool,
    source: GraphFile,
    **options: Any,
) -> None:
    """Count the independent sets or colorings of the graph in FILE, exactly if treewidth is low.

    \b
    Examples:
      graphwalks count friends.gml --epsilon 0.05 --seed 1
      graphwalks count masts.csv --colors 8 --allowed channels.csv --marginals
    """
    if marginals:
        reject_options("--marginals", **options)
    chain = _read_structure(source, drop_loops)
    settings = drop_unset(**options, rng=seed) | runner_settings
    if marginals:
        output.print_result(_compute_exact_marginals(chain, constraints), chain)
        return
    if (colors := constraints.colors) is None:
        fugacity = constraints.get_fugacities(chain)
        result = gw.count_independent_sets(chain, fugacity=fugacity, **settings)
        fugacity_note = "" if isinstance(fugacity, dict) else f" at {fugacity:g}"
        kind = "Independent sets" if fugacity == 1 else f"Partition function{fugacity_note}"
    else:
        allowed = constraints.get_allowed_colors(chain, colors)
        result = gw.count_colorings(chain, colors, allowed=allowed, **settings)
        kind = f"Colorings with {format_count(colors, 'color')}"
        if allowed:
            kind += ", as allowed"
    output.print_result(
        CommandResult([f"{kind}: {result.describe()}"], _get_count_fields(result)), chain
    )


def _compute_exact_marginals(chain: Snapshot, constraints: Constraints) -> CommandResult:
    if (colors := constraints.colors) is None:
        sentence = "The exact fraction of the independent sets that hold each node:"
        sets = gw.sampling.independent_set_marginals(
            chain, fugacity=constraints.get_fugacities(chain)
        )
        return CommandResult([sentence], {"guarantee": "exact"}, _build_marginal_table(sets, None))
    sentence = "The exact fraction of the colorings that give each node each color:"
    probabilities = gw.sampling.coloring_marginals(
        chain, colors, allowed=constraints.get_allowed_colors(chain, colors)
    )
    return CommandResult(
        [sentence], {"guarantee": "exact"}, _build_marginal_table(probabilities, colors)
    )


def _read_structure(source: GraphFile, drop_loops: bool) -> Snapshot:
    """Read the graph without weights, because an edge of weight 0 is still a constraint."""
    chain = source.read(weight=None)
    if chain.directed:
        remedy = suggest_options("pass {} to make every arc an edge", directed=False)
        raise InputError(
            "this command needs an undirected graph, but the input is directed", remedy
        )
    arcs = chain.weights
    non_loop_mask = arcs.get_row_indices() != arcs.indices
    if non_loop_mask.all():
        return chain
    if not drop_loops:
        node = format_value(chain.labels[arcs.indices[non_loop_mask.argmin()]])
        cause = f"the node {node} has a self-loop, so it conflicts with itself"
        raise InputError(cause, suggest_options(drop_loops=True))
    loopless_chain = Snapshot(chain.labels, arcs.select(non_loop_mask), directed=chain.directed)
    return add_read_notes(
        chain, loopless_chain, f"Dropped {format_count(int((~non_loop_mask).sum()), 'self-loop')}."
    )


def _build_sample_table(samples: Samples, chain: Snapshot) -> ResultTable:
    if samples.colors is None:
        sets = (chain.labels.take(row.nonzero()[0]) for row in samples.array)
        set_rows = ((index, len(nodes), nodes) for index, nodes in enumerate(sets))
        return ResultTable("samples", ["sample", "size", "nodes"], set_rows, truncate=False)
    colorings = enumerate(map(chain.labels.to_dict, samples.array))
    rows = ((index, *entry) for index, coloring in colorings for entry in coloring.items())
    return ResultTable("samples", ["sample", "node", "color"], rows, truncate=False)


def _build_marginal_table(marginals: Mapping[Hashable, Any], colors: int | None) -> ResultTable:
    probabilities = marginals.items()
    if colors is None:
        return ResultTable("marginals", ["node", "share"], probabilities, truncate=False)
    rows = ((node, *entry) for node, by_color in probabilities for entry in enumerate(by_color))
    return ResultTable("marginals", ["node", "color", "share"], rows, truncate=False)


def _get_count_fields(result: Count) -> dict[str, object]:
    """Return the output fields of `result`; a count that overflows a float has only its log."""
    level = 1 - max(result.delta, 1e-9) if result.guarantee == "proven" else 0.95
    low, high = result.confidence_interval(level)
    log_low, log_high = result.log_confidence_interval(level)
    names = ("guarantee", "method", "epsilon", "delta", "trials")
    return {
        **replace_float_overflow({"value": result.value, "low": low, "high": high}),
        "log_value": result.log_value,
        "log_low": log_low,
        "log_high": log_high,
        "confidence_level": level,
    } | {name: getattr(result, name) for name in names}
