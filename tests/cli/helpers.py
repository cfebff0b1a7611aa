"""Helpers that run the command in the test process."""

import csv
import io
import json

from click.testing import CliRunner

from graphwalks.cli import main

WEATHER = "from,to,count\nsun,sun,3\nsun,rain,1\nrain,sun,2\nrain,rain,2\n"
CYCLE = "0 1\n1 2\n2 3\n3 4\n4 0\n"
FORK = "from,to,weight\ns,a,1\ns,b,3\nb,c,1\nc,b,1\n"


def run_command(*arguments, input=None):
    return CliRunner().invoke(main, list(map(str, arguments)), input, prog_name="graphwalks")


def run_for_text(*arguments, input=None):
    result = run_command(*arguments, input=input)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def run_for_json(*arguments, input=None):
    """Run the command with --json and parse its output as strict JSON."""

    def reject_constant(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(
        run_for_text(*arguments, "--json", input=input), parse_constant=reject_constant
    )


def run_for_csv(*arguments, input=None):
    return list(
        csv.DictReader(io.StringIO(run_for_text(*arguments, "--csv", input=input), newline=""))
    )


def run_for_error(*arguments, input=None):
    """Run a command that must fail with a handled error, and return its one-line message."""
    result = run_command(*arguments, input=input)
    assert result.exit_code in (1, 2)
    assert result.stdout == ""
    lines = [line for line in result.stderr.splitlines() if not line.startswith("Compiling")]
    assert len(lines) == 1
    assert lines[0].startswith("graphwalks: error: ")
    assert "unexpected" not in lines[0]
    return lines[0]


def get_column(rows, name, key="state"):
    return {row[key]: row[name] for row in rows}
