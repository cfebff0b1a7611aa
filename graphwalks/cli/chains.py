"""The commands with exact results: ``classify``, ``stationary``, ``hitting`` and ``mixing``."""

import sys
from collections.abc import Hashable, Sequence
from operator import itemgetter
from types import ModuleType

import click

import graphwalks as gw
from graphwalks.cli.inputs import GraphFile, find_state, find_states, read_options
from graphwalks.cli.message_formatter import FlagFormatter
from graphwalks.cli.options import drop_unset, reject_options
from graphwalks.cli.output import (
    CommandResult,
    ResultPrinter,
    ResultTable,
    output_options,
    table_output_options,
)
from graphwalks.core.formatting import format_count, format_number, format_value
from graphwalks.core.validation import check_nonnegative
lazy from graphwalks import rational
lazy from graphwalks.core.chain import get_snapshot
lazy from graphwalks.core.snapshot import Snapshot

_MAX_FIRST_PASSAGE_STARTS = 200  # --within solves one first passage problem per start.


@click.command(short_help="List the communicating classes and their periods.")
@table_output_options
@read_options
def classify(output: ResultPrinter, source: GraphFile) -> None:
    """List the communicating classes of FILE: closed ones first, and the larger before the smaller.

    Classes are numbered so that the walk only ever moves to a higher number.

    \b
    Example:
      graphwalks classify ratings.csv
    """
    chain = source.read()
    result = gw.classify(chain)
    rows = [
        (
            index,
            state_class.recurrent,
            state_class.period,
            len(state_class),
            sorted(state_class.states, key=chain.labels.get_index),
        )
        for index, state_class in enumerate(result.classes)
    ]
    rows.sort(key=itemgetter(1, 3), reverse=True)
    closed_count = sum(row[1] for row in rows)
    summary = (
        f"The chain is irreducible, with period {rows[0][2]}."
        if result.irreducible
        else f"There are {len(rows):,} classes, {closed_count:,} closed; "
        f"{format_count(len(result.absorbing), 'absorbing state')} and "
        f"{len(result.transient):,} transient."
    )
    fields = {"irreducible": result.irreducible, "ergodic": result.ergodic}
    columns = ["class", "recurrent", "period", "size", "states"]
    output.print_result(
        CommandResult([summary], fields, ResultTable("classes", columns, rows)), chain
    )


@click.command(short_help="The long-run share of time in each state.")
@click.option("--start", metavar="STATE", help="The limiting distribution from this state.")
@table_output_options
@read_options
def stationary(start: str | None, output: ResultPrinter, source: GraphFile) -> None:
    """Compute the stationary distribution of FILE, largest probability first.

    With several closed classes and no --start, the distribution of each class is printed.

    \b
    Example:
      graphwalks stationary edges.csv --top 10
    """
    chain = source.read()
    start_state = find_state(chain, start)
    if start_state is None:
        distributions = gw.stationary_distributions(chain)
        summary = "The stationary distribution is unique."
    else:
        distributions = [gw.limiting_distribution(chain, start_state)]
        summary = f"The limiting distribution from {start_state}:"
    if len(distributions) == 1:
        rows = ResultTable(
            "states",
            ["state", "probability"],
            _sort_by_value(dict.fromkeys(chain.labels, 0.0) | distributions[0]),
        )
    else:
        summary = (
            f"The limit depends on the start: each of {len(distributions):,} closed "
            "classes has a distribution of its own. Choose with --start or --largest-component."
        )
        class_indices = [
            index
            for index, state_class in enumerate(gw.classify(chain).classes)
            if state_class.recurrent
        ]
        classes = sorted(
            zip(class_indices, distributions, strict=True), key=lambda pair: -len(pair[1])
        )
        class_rows = (
            (*entry, index)
            for index, distribution in classes
            for entry in _sort_by_value(distribution)
        )
        rows = ResultTable("states", ["state", "probability", "class"], class_rows)
    output.print_result(
        CommandResult([summary], {"start": start_state, "distributions": len(distributions)}, rows),
        chain,
    )


@click.command(short_help="How likely, how soon and at what cost a target is reached.")
@click.option(
    "--target",
    multiple=True,
    metavar="STATE",
    help="A state or a PRISM label. Repeat it to reach any of several.",
)
@click.option("--start", multiple=True, metavar="STATE", help="Show only these starts.")
@click.option(
    "--avoid", multiple=True, metavar="STATE", help="The committor: arrive before these states."
)
@click.option(
    "--within", type=float, metavar="TIME", help="The probability of arrival by this time."
)
@click.option("--fractions", is_flag=True, help="Exact fractions, for a small chain.")
@click.option("--removal-effects", is_flag=True, help="Removal effects, from one --start.")
@click.option(
    "--reward",
    multiple=True,
    metavar="STATE=AMOUNT",
    help="The reward of a state or label per step or unit of time. Repeatable.",
)
@click.option("--visits", is_flag=True, help="Expected visits to each state, from one --start.")
@click.option("--horizon", type=float, metavar="TIME", help="The time at which totals stop.")
@click.option("--discount", type=float, metavar="FACTOR", help="The discount factor, such as 0.97.")
@click.option(
    "--discount-rate", type=float, metavar="RATE", help="The discount rate, such as 0.03."
)
@table_output_options
@read_options
def hitting(
    target: tuple[str, ...],
    start: tuple[str, ...],
    avoid: tuple[str, ...],
    within: float | None,
    fractions: bool,
    removal_effects: bool,
    reward: tuple[str, ...],
    visits: bool,
    horizon: float | None,
    discount: float | None,
    discount_rate: float | None,
    output: ResultPrinter,
    source: GraphFile,
) -> None:
    """Compute the hitting probability and mean hitting time of a target from each state of FILE.

    The time is inf wherever the probability is below 1. --reward and --visits give totals instead,
    until the target or the horizon, and need no target.

    \b
    Examples:
      graphwalks hitting die.tra --target done --start init --fractions
      graphwalks hitting ratings.csv --target D --within 10
      graphwalks hitting health.csv --reward sick=4000 --horizon 30 --discount 0.97
    """
    modes = {"reward": reward, "visits": visits, "removal_effects": removal_effects}
    selected_mode = next((name for name, value in modes.items() if value), None)
    if selected_mode:
        del modes[selected_mode]
        flag = f"--{selected_mode.replace('_', '-')}"
        reject_options(flag, **modes, avoid=avoid, within=within, fractions=fractions)
    if fractions:
        reject_options("--fractions", within=within)
    time_options = drop_unset(horizon=horizon, discount=discount, discount_rate=discount_rate)
    if not (reward or visits) and (time_options or not target):
        raise click.UsageError(
            "--horizon and --discount need --reward or --visits; for the hitting probability by a "
            "time, pass --within"
            if time_options
            else "pass --target, or for a total --reward or --visits"
        )
    if not start and (removal_effects or visits):
        raise click.UsageError("--visits and --removal-effects need a --start")
    chain = source.read()
    if within is not None and not start and len(chain) > _MAX_FIRST_PASSAGE_STARTS:
        raise click.UsageError(
            f"with more than {_MAX_FIRST_PASSAGE_STARTS} states, --within needs a --start"
        )
    targets = find_states(chain, target)
    starts = find_states(chain, start) if start else chain.states
    if (removal_effects or visits) and len(starts) != 1:
        raise click.UsageError(f"{flag} needs a single --start")
    if removal_effects:
        result = _compute_removal_result(chain, starts[0], targets)
    elif reward or visits:
        result = _compute_totals_result(
            chain, starts, targets if target else None, reward, time_options
        )
    else:
        result = _compute_hitting_result(
            chain, starts, targets, find_states(chain, avoid), within, fractions
        )
    result.fields["target"] = targets
    output.print_result(result, chain)


@click.command(short_help="How soon the walk forgets its start.")
@click.option("--epsilon", default=0.25, show_default=True, help="The total variation distance.")
@click.option("--start", metavar="STATE", help="By default the worst.")
@click.option("--lazy", is_flag=True, help="Use the lazy chain, which is aperiodic.")
@click.option("--bounds", is_flag=True, help="Only proven bounds, which are quicker.")
@click.option("--budget", type=float, metavar="N", help="The maximum number of operations.")
@output_options
@read_options
def mixing(
    epsilon: float,
    start: str | None,
    lazy: bool,
    bounds: bool,
    budget: float | None,
    output: ResultPrinter,
    source: GraphFile,
) -> None:
    """Compute the mixing time and the spectral gap of the walk on FILE.

    If the exact time exceeds the budget, proven bounds are printed instead.

    \b
    Example:
      graphwalks mixing grid.gml --lazy --epsilon 0.01
    """
    if bounds:
        reject_options("--bounds", start=start, budget=budget)
    input_chain = source.read()
    chain = get_snapshot(gw.lazy(input_chain)) if lazy else input_chain
    start_state = find_state(input_chain, start)
    result = CommandResult(
        [], {"epsilon": epsilon, "start": start_state, "lazy": lazy, "mixing_time": None}
    )
    if not bounds:
        try:
            time = gw.mixing_time(chain, epsilon, start=start_state, **drop_unset(budget=budget))
            result.fields |= {"mixing_time": time, "lower": time, "upper": time}
        except gw.BudgetError, gw.TooLargeError:
            if start_state is not None:
                raise
            result.sentences.append("The exact time is past the budget; one --start is cheaper.")
    if result.fields["mixing_time"] is None:
        result.fields |= gw.mixing_time_bounds(chain, epsilon)._asdict()
    lower, upper = (format_number(result.fields[bound], 6) for bound in ("lower", "upper"))
    result.sentences.append(
        f"Mixing time{' of the lazy walk' if lazy else ''} to within {epsilon:g}, from "
        f"{'the worst start' if start_state is None else start_state}: "
        + (f"between {lower} and {upper}" if result.fields["mixing_time"] is None else lower)
    )
    _add_spectrum(result, chain)
    output.print_result(result, input_chain)


def _sort_by_value(values: dict[Hashable, float]) -> list[tuple[Hashable, float]]:
    return sorted(values.items(), key=itemgetter(1), reverse=True)


def _compute_hitting_result(
    chain: Snapshot,
    starts: Sequence[Hashable],
    targets: list[Hashable],
    avoided: list[Hashable],
    within: float | None,
    fractions: bool,
) -> CommandResult:
    solver_module: ModuleType = gw
    if fractions:
        solver_module = rational
    columns = {"probability": solver_module.hitting_probabilities(chain, targets, avoid=avoided)}
    if avoided:
        summary = "The probability of reaching the target before an avoided state:"
    else:
        summary = "The probability of reaching the target, and the expected time:"
        columns["time"] = solver_module.hitting_times(chain, targets)
    if fractions:
        sys.set_int_max_str_digits(0)
        columns = {name: {s: str(values[s]) for s in starts} for name, values in columns.items()}
    if within is not None:
        check_nonnegative("within", within)
        summary = f"{summary[:-1]}; 'within' is the probability by time {within:g}:"
        columns["within"] = {
            # The hitting time from a target state is 0; first_passage would give its return time.
            s: 1.0
            if s in targets
            else gw.first_passage(chain, s, targets, avoid=avoided).cdf(within)
            for s in starts
        }
    rows = zip(starts, *(map(values.get, starts) for values in columns.values()), strict=True)
    fields = {"avoid": avoided, "within": within}
    return CommandResult([summary], fields, ResultTable("states", ["state", *columns], rows))


def _compute_totals_result(
    chain: Snapshot,
    starts: Sequence[Hashable],
    targets: list[Hashable] | None,
    reward_specs: tuple[str, ...],
    time_options: dict[str, float],
) -> CommandResult:
    """Compute the expected reward from each start or, without `reward_specs`, expected visits."""
    fields: dict[str, object] = {"horizon": None, "discount": 1, **time_options}
    if reward_specs:
        totals = gw.expected_reward(
            chain, targets, _parse_rewards(chain, reward_specs), **time_options
        )
        summary = "The expected total reward from each state"
        rows = ResultTable(
            "states", ["state", "reward"], ((state, totals[state]) for state in starts)
        )
    else:
        totals = gw.expected_visits(chain, starts[0], until=targets, **time_options)
        summary = f"The expected {'time in' if chain.continuous else 'visits to'} each state"
        summary, fields["start"] = f"{summary}, from {starts[0]}", starts[0]
        rows = ResultTable("states", ["state", "visits"], _sort_by_value(totals))
    if targets:
        summary += ", until the target"
    terms = " and ".join(
        f"a {name.replace('_', ' ')} of {value:.10g}" for name, value in time_options.items()
    )
    if terms:
        summary += f", with {terms}"
    return CommandResult([f"{summary}:"], fields, rows)


def _parse_rewards(chain: Snapshot, reward_specs: tuple[str, ...]) -> dict[Hashable, float]:
    rewards: dict[Hashable, float] = {}
    for reward_spec in reward_specs:
        names, separator, text = reward_spec.rpartition("=")
        try:
            amount = float(text if separator else "")
        except ValueError:
            cause = (
                f"--reward takes STATE=AMOUNT, as in sick=0.6, and not {format_value(reward_spec)}"
            )
            raise click.UsageError(cause) from None
        for state in find_states(chain, [names]):
            rewards[state] = rewards.get(state, 0) + amount
    return rewards


def _compute_removal_result(
    chain: Snapshot, start: Hashable, targets: list[Hashable]
) -> CommandResult:
    effects = gw.removal_effects(chain, start, targets)
    probability = gw.hitting_probabilities(chain, targets)[start]
    summary = (
        f"From {start} the target is reached with probability {format_number(probability, 6)}. "
        "The fraction of that which is lost without each state:"
    )
    rows = ResultTable("states", ["state", "removal_effect"], _sort_by_value(effects))
    return CommandResult([summary], {"start": start, "probability": probability}, rows)


def _add_spectrum(result: CommandResult, chain: Snapshot) -> None:
    """Add the spectral gap and relaxation time to `result`, or the reason that they failed."""
    gap = time = None
    try:
        gap, time = gw.spectral_gap(chain), gw.relaxation_time(chain)
        result.sentences += [
            f"Spectral gap: {format_number(gap, 6)}",
            f"Relaxation time: {format_number(time, 6)}",
        ]
    except (gw.BudgetError, gw.TooLargeError, gw.ConvergenceError) as error:
        reason = error.message.format_with(FlagFormatter(mixing))
        result.sentences.append(f"The spectral gap is left out: {reason}")
    result.fields |= {"spectral_gap": gap, "relaxation_time": time}
