"""The commands ``cover`` and ``walk``."""

import math
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from heapq import nlargest
from itertools import islice
from operator import itemgetter
from typing import Any

import click
lazy import numpy as np

import graphwalks as gw
from graphwalks.cli.error_handling import print_notice
from graphwalks.cli.inputs import (
    GraphFile,
    find_state,
    find_states,
    read_options,
    resolve_input,
    restrict_to_largest_component,
)
from graphwalks.cli.options import (
    bundle_options,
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
    describe_input,
    get_estimate_fields,
    output_options,
)
from graphwalks.core.formatting import escape_label, format_count, format_number
lazy from graphwalks.core.chain import get_snapshot
lazy from graphwalks.core.snapshot import Snapshot
lazy from graphwalks.core.states import States
lazy from graphwalks.walks.cover import CoverTime
lazy from graphwalks.walks.strategies import Strategy

_DEFAULT_STEPS = 20
_MAX_LAST_VISITED_LISTED = 3
_MAX_OUTPUT_ROWS = 10_000_000

# Steps simulated per chunk of a corpus, which keeps memory use under 100 MB.
_CORPUS_CHUNK_STEPS = 2_000_000
_CORPUS_STEPS, _CORPUS_WALKS = 80, 10  # As in the node2vec paper.


# Keyed by option name. The lambdas keep the import of the strategies lazy.
_STRATEGY_FACTORIES: dict[str, Callable[[Any], Strategy]] = {
    "non_backtracking": lambda _: gw.NonBacktracking(),
    "node2vec": lambda parameters: gw.Node2Vec(*parameters),
    "restart": lambda probability: gw.Restart(probability),
    "teleport": lambda probability: gw.Teleport(probability),
}


def _build_strategy(**flags: Any) -> Strategy | None:
    selected = {
        name: value for name, value in flags.items() if value is not None and value is not False
    }
    if not selected:
        return None
    name, value = selected.popitem()
    reject_options(f"--{name.replace('_', '-')}", **selected)
    return _STRATEGY_FACTORIES[name](value)


strategy_options = bundle_options(
    "strategy",
    _build_strategy,
    click.option("--non-backtracking", is_flag=True, help="Never return to the previous state."),
    click.option("--node2vec", type=(float, float), metavar="P Q", help="The node2vec walk."),
    click.option("--restart", type=float, metavar="P", help="The probability of a restart."),
    click.option("--teleport", type=float, metavar="P", help="The probability of a uniform jump."),
)


@click.command(short_help="Cover time: how long the walk takes to visit every state.")
@click.option(
    "--start",
    multiple=True,
    metavar="STATE",
    help="By default the worst. Repeat it for one start per walker.",
)
@click.option(
    "--start-probability",
    "--start-chance",
    "start_probabilities",
    type=(str, float),
    multiple=True,
    metavar="STATE P",
    help="Draw each walker's start; repeat it for each state.",
)
@click.option("--uniform-start", is_flag=True, help="Draw each walker's start uniformly.")
@click.option(
    "--target",
    "targets",
    multiple=True,
    metavar="STATE",
    help="Visit only these; with --edges, each is FROM,TO.",
)
@click.option(
    "--group",
    "groups",
    type=(str, str),
    multiple=True,
    metavar="NAME STATES",
    help="A target that is visited when any of its comma-separated states is.",
)
@click.option("--edges", is_flag=True, help="Traverse every edge instead.")
@click.option("--parallel-edges", is_flag=True, help="Traverse each parallel edge separately.")
@click.option("--cost", metavar="NAME", help="Add up this edge attribute in place of steps.")
@click.option("--rtol", type=float, help="The interval's relative half-width; by default 0.01.")
@click.option("--trials", type=int, metavar="N", help="Simulate exactly this many walks instead.")
@click.option("--fraction", type=float, help="Stop at this fraction of the targets.")
@click.option("--walkers", type=int, metavar="N", help="The number of independent walkers.")
@click.option(
    "--quantile", "quantiles", type=float, multiple=True, metavar="Q", help="Also this quantile."
)
@click.option(
    "--coverage",
    "times",
    multiple=True,
    metavar="TIMES",
    help="Instead, the mean number of states visited by these comma-separated times.",
)
@click.option(
    "--meet",
    multiple=True,
    metavar="STATE",
    help="Instead, the meeting time of walkers from these states; repeat it for each.",
)
@click.option("--exact", is_flag=True, help="Solve exactly, on a small graph.")
@click.option("--bounds", is_flag=True, help="Only rigorous bounds, with no simulation.")
@strategy_options
@max_steps_option
@seed_option
@output_options
@runner_options
@read_options
def cover(
    seed: int | None,
    output: ResultPrinter,
    runner_settings: dict[str, Any],
    source: GraphFile,
    **options: Any,
) -> None:
    """Estimate the cover time of the walk on FILE, with its 95% confidence interval.

    \b
    Examples:
      graphwalks cover streets.graphml --largest-component --cost length --quantile 0.9
      graphwalks cover edges.csv --uniform-start --walkers 10 --coverage 10,100,1000
    """
    _check_cover_options(options)
    if options["cost"] is not None or options["parallel_edges"]:
        G, chain = _read_with_attributes(source)
    else:
        G = chain = source.read()
    start = _parse_start(chain, options)
    settings = {"rng": seed} | runner_settings

    def select_options(*names: str) -> dict[str, Any]:
        return settings | drop_unset(**{name: options[name] for name in (*names, "max_steps")})

    if options["bounds"]:
        lower, upper = gw.cover_time_bounds(chain)
        interval_text = f"between {format_number(lower)} and {format_number(upper)}"
        summary = f"Cover time from the worst start: {interval_text}"
        result = CommandResult([summary], {"lower": lower, "upper": upper})
    elif options["exact"]:
        value = gw.exact_cover_time(chain, start)
        start_text = "the worst start" if start is None else start
        summary = f"Cover time from {start_text}: {format_number(value, 10)}, exact"
        result = CommandResult([summary], {"value": value, "start": start})
    elif options["meet"]:
        starts = [find_state(chain, name) for name in options["meet"]]
        estimate = gw.estimate_meeting_time(chain, starts, **select_options("rtol"))
        text = estimate.describe()
        if estimate.value == math.inf:
            text = "inf, because the walkers may never all meet"
        summary = f"Meeting time of {len(starts):,} walkers: {text}"
        result = CommandResult([summary], get_estimate_fields(estimate))
    elif options["times"]:
        times = [_parse_time(text) for texts in options["times"] for text in texts.split(",")]
        coverage_options = select_options("walkers", "strategy", "trials")
        coverage = gw.estimate_coverage(chain, start, times, **coverage_options)
        table = ResultTable(
            "coverage", ["time", *coverage], coverage.itertuples(name=None), truncate=False
        )
        result = CommandResult(["Mean number of states visited, with its 95% interval:"], {}, table)
    else:
        cover_time = gw.cover_time(
            G,
            start,
            targets=_parse_targets(G, chain, options),
            edges=options["edges"] or options["parallel_edges"],
            **select_options("cost", "strategy", "rtol", "trials", "fraction", "walkers"),
        )
        result = _build_cover_result(cover_time, options["quantiles"])
    output.print_result(result, chain)


@click.command(short_help="Simulate random walks.")
@click.option("--start", metavar="STATE", help="By default the first state; for a corpus, each.")
@click.option(
    "--steps",
    type=int,
    metavar="N",
    help=f"By default {_DEFAULT_STEPS}; for a corpus, {_CORPUS_STEPS}.",
)
@click.option(
    "--walks",
    type=click.IntRange(1),
    metavar="N",
    help=f"From each start; by default 1, or for a corpus {_CORPUS_WALKS}.",
)
@click.option("--duration", type=float, metavar="TIME", help="For one walk in continuous time.")
@click.option("--corpus", is_flag=True, help="Print a line of names for each walk, for word2vec.")
@click.option(
    "--dead-ends",
    type=click.Choice(["stay", "stop", "restart"]),
    help="By default a walk stays at one; in a corpus, it stops.",
)
@strategy_options
@seed_option
@output_options
@runner_options
@read_options
def walk(
    start: str | None,
    steps: int | None,
    walks: int | None,
    duration: float | None,
    corpus: bool,
    seed: int | None,
    output: ResultPrinter,
    runner_settings: dict[str, Any],
    source: GraphFile,
    **walk_options: Any,
) -> None:
    """Simulate random walks on FILE, and print a row for each step, or a corpus.

    \b
    Examples:
      graphwalks walk weather.csv --start sun --steps 1000 --seed 1 --csv
      graphwalks walk edges.csv --corpus --node2vec 1 0.5 > corpus.txt
    """
    if duration is not None:
        reject_options(
            "--duration",
            steps=steps,
            walks=(walks or 1) > 1,
            corpus=corpus,
            dead_ends=walk_options["dead_ends"],
        )
        if walk_options["strategy"]:
            raise click.UsageError("--duration is for continuous time, which has no strategies")
    if corpus:
        reject_options("--corpus", json=output.as_json, csv=output.as_csv)
    chain = source.read()
    start_state = chain.labels[0] if start is None else find_state(chain, start)
    if chain.continuous != (duration is not None):
        kind, flag = ("continuous", "duration") if chain.continuous else ("discrete", "steps")
        raise click.UsageError(f"this chain is in {kind} time, so a walk's length is its --{flag}")
    options = drop_unset(**walk_options) | runner_settings
    if corpus:
        starts = range(len(chain)) if start is None else [chain.labels.get_index(start_state)]
        steps = _CORPUS_STEPS if steps is None else steps
        _print_corpus(chain, starts, steps, walks or _CORPUS_WALKS, seed, options)
        return
    if duration is not None:
        path = gw.timed_walk(chain, start_state, duration, rng=seed)
        jumps = zip(map(float, path.times), path.states, strict=True)
        rows = ResultTable("steps", ["time", "state"], jumps, truncate=False)
    else:
        steps = _DEFAULT_STEPS if steps is None else steps
        rows = _simulate_step_table(chain, start_state, steps, walks or 1, seed, options)
    heading = f"{format_count(walks or 1, 'walk')} from {start_state}:"
    output.print_result(CommandResult([heading], {"start": start_state}, rows), chain)


def _print_corpus(
    chain: Snapshot,
    starts: Sequence[int],
    step_count: int,
    round_count: int,
    seed: int | None,
    options: dict[str, Any],
) -> None:
    """Print one line per walk, shuffling the starts in each round as word2vec expects."""
    # word2vec splits lines at whitespace, so a token must contain none.
    tokens = [escape_label("_".join(str(state).split())) or "_" for state in chain.labels]
    if len(set(tokens)) < len(tokens):
        token = Counter(tokens).most_common(1)[0][0]
        raise click.ClickException(f"two states would both be {token} in a corpus; rename one")
    for sentence in describe_input(chain):
        print_notice(sentence)
    token_chain = Snapshot(States(tokens, distinct=True), chain.weights, chain.directed)
    generator = np.random.default_rng(seed)
    chunk_size = max(_CORPUS_CHUNK_STEPS // max(step_count, 1), 1)
    order = (tokens[k] for _ in range(round_count) for k in generator.permutation(starts).tolist())
    options = {"dead_ends": "stop"} | options | {"progress": False}
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    while chunk_starts := list(islice(order, chunk_size)):
        paths = gw.random_walks(
            token_chain, chunk_starts, step_count, rng=generator, **options
        ).tolist()
        sys.stdout.writelines(" ".join(filter(None, path)) + "\n" for path in paths)


def _check_cover_options(options: dict[str, Any]) -> None:
    """Raise `UsageError` for any option that another would ignore."""
    names = {"targets": "target", "groups": "group", "quantiles": "quantile", "times": "coverage"}
    names["start_probabilities"] = "start_probability"
    flags = {names.get(name, name): value for name, value in options.items()}
    starts = "start", "start_probability", "uniform_start"
    supported_flags = {
        "bounds": (),
        "exact": ("start",),
        "meet": ("rtol", "max_steps"),
        "coverage": (*starts, "walkers", "strategy", "trials", "max_steps"),
    }
    conflicts = {
        mode: [name for name in flags if name not in (mode, *supported)]
        for mode, supported in supported_flags.items()
    }
    conflicts |= {"start_probability": ["start"], "uniform_start": [*starts[:2]]}
    conflicts |= {"trials": ["rtol"], "parallel_edges": ["target", "group"]}
    conflicts |= {"group": ["target", "edges"]}
    for flag, others in conflicts.items():
        if flags[flag]:
            reject_options(f"--{flag.replace('_', '-')}", **{name: flags[name] for name in others})
    if flags["exact"] and len(flags["start"]) > 1:
        raise click.UsageError("--exact takes one --start")
    if len(flags["meet"]) == 1:
        raise click.UsageError("--meet needs at least two walkers; repeat it for each")
    if flags["coverage"] and not any(flags[name] for name in starts):
        raise click.UsageError("--coverage needs --start, --start-probability or --uniform-start")


def _read_with_attributes(source: GraphFile) -> tuple[Any, Snapshot]:
    """Return the networkx graph, which has edge attributes and keys, and its snapshot."""
    G = gw.read(resolve_input(source.file), **source.options)
    chain = get_snapshot(G)
    if not source.largest_component:
        return G, chain
    return gw.largest_component(G), restrict_to_largest_component(chain)


def _parse_start(chain: Snapshot, options: dict[str, Any]) -> Any:
    if options["uniform_start"]:
        return dict.fromkeys(chain.labels, 1 / len(chain))
    distribution: dict[Hashable, float] = defaultdict(float)
    for name, probability in options["start_probabilities"]:
        distribution[find_state(chain, name)] += probability
    starts = [find_state(chain, name) for name in options["start"]]
    return starts[0] if len(starts) == 1 else starts or distribution or None


def _parse_time(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise click.UsageError(f"--coverage takes numbers, not {text!r}") from None


def _parse_targets(G: Any, chain: Snapshot, options: dict[str, Any]) -> Any:
    if options["parallel_edges"] and G.is_multigraph():
        return [edge[:3] for edge in G.edges(keys=True, data="weight", default=1) if edge[3]]
    if options["edges"]:
        return [_parse_edge(chain, text) for text in options["targets"]] or None
    groups: dict[str, list[Any]] = defaultdict(list)
    for name, members in options["groups"]:
        groups[name] += find_states(chain, [members])
    return groups or (find_states(chain, options["targets"]) if options["targets"] else None)


def _parse_edge(chain: Snapshot, text: str) -> tuple[Hashable, Hashable]:
    endpoints = find_states(chain, [text])
    if not 1 <= len(endpoints) <= 2 or "," not in text:
        raise click.UsageError(f"with --edges, --target names an edge as FROM,TO, not {text!r}")
    return endpoints[0], endpoints[-1]


def _build_cover_result(estimate: CoverTime, quantiles: Sequence[float]) -> CommandResult:
    has_random_start = isinstance(estimate.start, dict)
    names = "start_method", "method", "fraction", "walkers", "cost", "reason"
    fields = get_estimate_fields(estimate) | {"start": None if has_random_start else estimate.start}
    fields |= {name: getattr(estimate, name) for name in names} | {
        "tied_starts": len(estimate.tied)
    }
    if estimate.reason:
        advice = "Try --largest-component or --fraction."
        return CommandResult([f"Cover time: inf, because {estimate.reason}. {advice}"], fields)
    target_kind = "targets" if estimate.targets else "edges" if estimate.edges else "states"
    if estimate.fraction < 1:
        scope_text = f" for {100 * estimate.fraction:g}% of the {target_kind}"
    else:
        scope_text = "" if target_kind == "states" else f" of the {target_kind}"
    walkers_text = f" with {estimate.walkers:,} walkers" if estimate.walkers > 1 else ""
    cost_text = f", in {estimate.cost}" if estimate.cost else ""
    has_unique_start = not (isinstance(estimate.start, dict | list) or estimate.tied)
    start = (
        f"{estimate.start} ({estimate.start_method})"
        if has_unique_start
        else estimate.describe_start()
    )
    sentences = [
        f"Cover time{scope_text}{walkers_text}{cost_text}: {estimate.describe()}",
        f"Start: {start}",
        f"Method: {estimate.method}",
    ]
    for q in quantiles:
        quantile = estimate.estimate_quantile(q)
        sentences.append(f"{100 * q:.10g}% quantile: {quantile.describe()}")
        low, high = quantile.confidence_interval()
        fields |= {
            f"quantile_{q}": quantile.value,
            f"quantile_{q}_low": low,
            f"quantile_{q}_high": high,
        }
    with suppress(gw.BudgetError):
        last_visited = nlargest(
            _MAX_LAST_VISITED_LISTED, estimate.last_seen.items(), key=itemgetter(1)
        )
        last_visited_texts = [
            f"{name} ({probability:.0%})"
            for name, probability in last_visited
            if probability >= 0.01
        ]
        if last_visited_texts:
            sentences.append(f"Visited last: {', '.join(last_visited_texts)}")
    return CommandResult(sentences, fields)


def _simulate_step_table(
    chain: Snapshot,
    start_state: Any,
    step_count: int,
    walk_count: int,
    seed: int | None,
    options: dict[str, Any],
) -> ResultTable:
    if walk_count * max(step_count + 1, 1) > _MAX_OUTPUT_ROWS:
        raise click.UsageError(f"at most {_MAX_OUTPUT_ROWS:,} steps can be printed in all")
    paths = gw.random_walks(chain, [start_state] * walk_count, step_count, rng=seed, **options)
    rows = (
        (index, step, state)
        for index, path in enumerate(paths)
        for step, state in enumerate(path.tolist())
        if state is not None
    )
    return ResultTable("steps", ["walk", "step", "state"], rows, truncate=False)
