"""The command ``sat``."""

import io
from typing import Any

import click

import graphwalks as gw
from graphwalks.cli.inputs import encoding_option, file_argument, resolve_input
from graphwalks.cli.options import drop_unset, reject_options, runner_options, seed_option
from graphwalks.cli.output import (
    CommandResult,
    ResultPrinter,
    ResultTable,
    get_estimate_fields,
    output_options,
    replace_float_overflow,
)
lazy from graphwalks.io.source import load_source


@click.command(short_help="Solve a CNF by a random walk, or count a DNF's solutions.")
@file_argument
@click.option(
    "--method",
    metavar="NAME",
    help="For a CNF: implications, walk, schoening or greedy. For a DNF: karp-luby or naive.",
)
@click.option("--delta", type=float, help="The failure probability.")
@click.option("--max-flips", type=float, metavar="N", help="For a CNF: the budget, such as 1e9.")
@click.option("--epsilon", type=float, help="For a DNF: the relative error; by default 0.1.")
@click.option("--trials", type=int, metavar="N", help="For a DNF: this many samples instead.")
@click.option("--budget", type=float, metavar="N", help="For a DNF: the maximum sample size.")
@seed_option
@output_options
@runner_options
@encoding_option
def sat(
    file: str,
    method: str | None,
    delta: float | None,
    max_flips: float | None,
    seed: int | None,
    output: ResultPrinter,
    runner_settings: dict[str, Any],
    encoding: str | None,
    **count_options: Any,
) -> None:
    """Look for a solution of the DIMACS CNF in FILE, or count the solutions of a DNF.

    "Not found" comes with the probability that a solution was missed, and "unsatisfiable" only
    with a proof. Neither is an error, so the exit status is 0.

    \b
    Example:
      graphwalks sat formula.cnf --seed 1
    """
    formula = gw.sat.read_dimacs(_open_decoded(file, encoding))
    options = drop_unset(method=method, delta=delta, rng=seed) | runner_settings
    if formula.kind == "dnf":
        reject_options("a DNF", max_flips=max_flips)
        estimate = gw.sat.count_dnf(formula, **drop_unset(**count_options), **options)
        fields = replace_float_overflow(get_estimate_fields(estimate)) | {
            "log_value": estimate.log_value
        }
        output.print_result(
            CommandResult([f"Satisfying assignments: {estimate.describe()}"], fields)
        )
    else:
        reject_options("a CNF", **count_options)
        output.print_result(
            _build_solution_result(
                gw.sat.solve(formula, **drop_unset(max_flips=max_flips), **options), output
            )
        )


def _open_decoded(file: str, encoding: str | None) -> io.StringIO:
    """Open `file` as text, with the same decompression and decoding as for graph files."""
    source = load_source(resolve_input(file))
    text = io.StringIO(source.decode_text(**drop_unset(encoding=encoding)))
    text.name = source.name
    return text


def _build_solution_result(solution: gw.sat.Solution, output: ResultPrinter) -> CommandResult:
    names = ("status", "method", "flips", "failure_probability", "proof")
    result = CommandResult([solution.describe()], {name: getattr(solution, name) for name in names})
    values = (solution.assignment or {}).items()
    if output.as_json or output.as_csv:
        result.table = ResultTable("assignment", ["variable", "value"], values)
    elif solution:
        literals = [variable if value else -variable for variable, value in values]
        result.sentences.append(" ".join(map(str, ["v", *literals, 0])))
    elif solution.proof:
        result.sentences.append(" => ".join(map(str, solution.proof)))
    return result
