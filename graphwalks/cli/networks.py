"""The network analysis commands: ``rank`` and ``groups``."""

from collections.abc import Callable, Hashable
from operator import itemgetter
from typing import Any, NamedTuple

import click

import graphwalks as gw
from graphwalks.cli.inputs import GraphFile, find_states, read_options
from graphwalks.cli.options import drop_unset, reject_options, seed_option
from graphwalks.cli.output import CommandResult, ResultPrinter, ResultTable, table_output_options
lazy from graphwalks.core.snapshot import Snapshot


class _Measure(NamedTuple):
    """A choice of ``rank --by``. Its functions are fetched on use, to keep their imports lazy."""

    column: str
    description: str
    get_function: Callable[[], Callable[..., Any]]
    get_estimator: Callable[[], Callable[..., Any]] | None = None
    ranks_edges: bool = False


_MEASURES = {
    "pagerank": _Measure("pagerank", "PageRank, highest first", lambda: gw.pagerank),
    "hitting": _Measure(
        "time",
        "The mean hitting time of each state from the stationary distribution, lowest first",
        lambda: gw.mean_hitting_times,
        lambda: gw.estimate_mean_hitting_times,
    ),
    "betweenness": _Measure(
        "betweenness",
        "The random walk (current-flow) betweenness of each state, highest first",
        lambda: gw.random_walk_betweenness,
        lambda: gw.estimate_random_walk_betweenness,
    ),
    "edge-betweenness": _Measure(
        "betweenness",
        "The random walk (current-flow) betweenness of each edge, highest first",
        lambda: gw.random_walk_edge_betweenness,
        ranks_edges=True,
    ),
    "resistance": _Measure(
        "resistance",
        "The effective resistance across each edge, with weights as conductances, highest first",
        lambda: gw.edge_resistances,
        lambda: gw.estimate_edge_resistances,
        ranks_edges=True,
    ),
}


@click.command(short_help="Rank the nodes or the edges.")
@click.option(
    "--by", type=click.Choice(list(_MEASURES)), default="pagerank", help="By default pagerank."
)
@click.option("--alpha", type=float, metavar="P", help="PageRank's damping factor.")
@click.option("--near", multiple=True, metavar="STATE", help="Teleport only to these states.")
@click.option("--estimate", is_flag=True, help="Estimate, if the graph is too large to solve.")
@click.option("--trials", type=int, metavar="N", help="Of the estimate; by default 100.")
@seed_option
@table_output_options
@read_options
def rank(
    by: str,
    alpha: float | None,
    near: tuple[str, ...],
    estimate: bool,
    trials: int | None,
    seed: int | None,
    output: ResultPrinter,
    source: GraphFile,
) -> None:
    """Rank the nodes of FILE by PageRank, hitting time or betweenness, or rank its edges.

    Betweenness and resistance need an undirected graph. A resistance of one over the weight marks
    a bridge.

    \b
    Examples:
      graphwalks rank links.csv --near home --top 10
      graphwalks rank grid.gml --by edge-betweenness
    """
    if by != "pagerank":
        reject_options(f"--by {by}", alpha=alpha, near=near)
    measure = _MEASURES[by]
    get_function = measure.get_estimator if estimate else measure.get_function
    if get_function is None:
        raise click.UsageError(f"--estimate does not go with --by {by}")
    if not estimate and drop_unset(trials=trials, seed=seed):
        raise click.UsageError("--trials and --seed need --estimate")
    chain = source.read()
    teleport_states = find_states(chain, near)
    options = drop_unset(alpha=alpha, trials=trials, rng=seed)
    if near:
        options["personalization"] = dict.fromkeys(teleport_states, 1)
    values = get_function()(chain, **options)
    ranked = sorted(values.items(), key=lambda entry: float(entry[1]), reverse=by != "hitting")
    ranks_edges = measure.ranks_edges
    rows = ((*(key if ranks_edges else [key]), *_to_cells(value)) for key, value in ranked)
    columns = [*(["from", "to"] if ranks_edges else ["state"]), measure.column]
    if estimate:
        columns += ["low", "high"]
    summary = measure.description + ("; estimated, with 95% intervals:" if estimate else ":")
    fields = {"by": by, "near": teleport_states, "estimate": estimate}
    output.print_result(
        CommandResult(
            [summary], fields, ResultTable("edges" if ranks_edges else "states", columns, rows)
        ),
        chain,
    )


@click.command(short_help="Split the states into metastable sets.")
@click.option("-k", "k", default=2, show_default=True, metavar="N", help="The number of groups.")
@click.option("--members", is_flag=True, help="A row for each state, with its membership.")
@click.option("--budget", type=float, metavar="N", help="The maximum number of operations.")
@table_output_options
@read_options
def groups(
    k: int, members: bool, budget: float | None, output: ResultPrinter, source: GraphFile
) -> None:
    """Split the states of FILE into metastable sets, by PCCA+.

    Each group has its stationary probability, its mean holding time, and its states in order of
    membership. Memberships far below 1 show that another -k may suit the chain better.

    \b
    Examples:
      graphwalks groups friends.txt -k 4
      graphwalks groups friends.txt -k 4 --members --csv
    """
    chain = source.read()
    result = gw.metastable_sets(chain, k, **drop_unset(budget=budget))
    memberships = result.memberships.to_numpy()
    states = list(
        zip(chain.labels, memberships.argmax(1).tolist(), memberships.max(1).tolist(), strict=True)
    )
    states.sort(key=itemgetter(2), reverse=True)
    states.sort(key=itemgetter(1))
    if members:
        summary = "The group of each state, and its membership of that group:"
        rows = ResultTable("states", ["state", "group", "membership"], states)
    else:
        summary = (
            "The groups, with their stationary probability (share) and mean holding time (stay):"
        )
        columns = ["group", "size", "share", "stay", "membership", "states"]
        rows = ResultTable("groups", columns, _build_group_rows(result.chain, states))
    output.print_result(CommandResult([summary], {"k": k}, rows), chain)


def _to_cells(value: float | gw.Estimate) -> tuple[float, ...]:
    return (value,) if isinstance(value, float) else (value.value, *value.confidence_interval())


def _build_group_rows(
    coarse_chain: gw.Chain | Snapshot, states: list[tuple[Hashable, int, float]]
) -> list[Any]:
    rows = []
    for group, probability in gw.stationary_distribution(coarse_chain).items():
        names, _, memberships = zip(*(row for row in states if row[1] == group), strict=True)
        exit_flow = gw.cut_flow(coarse_chain, group)
        holding_time = probability / exit_flow if exit_flow else float("inf")
        mean_membership = sum(memberships) / len(names)
        rows.append((group, len(names), probability, holding_time, mean_membership, list(names)))
    return rows
