"""The ``graphwalks`` command. Numerical libraries are imported lazily to keep startup fast."""

import click

from graphwalks.cli.chains import classify, hitting, mixing, stationary
from graphwalks.cli.error_handling import ErrorHandlingGroup
from graphwalks.cli.fitting import fit
from graphwalks.cli.formulas import sat
from graphwalks.cli.networks import groups, rank
from graphwalks.cli.plotting import plot
from graphwalks.cli.report import analyze
from graphwalks.cli.sampling import count, sample
from graphwalks.cli.walks import cover, walk

__all__ = ["main"]


@click.group(
    cls=ErrorHandlingGroup,
    commands=[
        *(analyze, plot),
        *(classify, stationary, hitting, mixing, cover, walk),
        *(rank, groups),
        *(fit, sample, count, sat),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="graphwalks")
def main() -> None:
    """Markov chains and random walks, from the files you have.

    Each command reads a FILE, or standard input for -, and has its own --help.

    \b
    Example:
      graphwalks analyze edges.csv --plot chain.png
    """
