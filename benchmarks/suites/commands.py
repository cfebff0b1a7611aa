"""Start-up, and each subcommand as a process of its own. Time these by the wall clock."""

import subprocess
import sys
import tempfile
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path

import networkx as nx
import numpy as np

from benchmarks.harness import Call, Case, Comparison

SMALL, LARGE = 60, 50_000
# For each command: the kind of file, and its arguments.
COMMANDS = {
    "analyze": ("graph", "--seed 0"),
    "plot": ("graph", "-o chain.png"),
    "classify": ("graph", ""),
    "stationary": ("graph", "--csv"),
    "hitting": ("graph", "--target 0 --json"),
    "mixing": ("graph", "--start 0"),
    "cover": ("graph", "--start 0 --trials 100 --seed 0"),
    "walk": ("graph", "--steps 100000 --seed 0 --csv"),
    "fit": ("log", "--id id --time time --state state"),
    "sample": ("graph", "-n 10 --seed 0 --json"),
    "count": ("graph", "--fugacity 0.01 --seed 0"),
    "sat": ("formula", "--seed 0"),
}


def iter_cases() -> Iterable[Case]:
    return [
        Case("import graphwalks", compare_import, target=1 / 1.5),
        Case(
            "graphwalks --help", lambda: Comparison(make_python_call("-m", "graphwalks", "--help"))
        ),
        Case("graphwalks analyze, warm, against its imports", compare_warm_analyze, target=1 / 2),
        *(
            Case(f"graphwalks {name}, size {size:,}", partial(compare_subcommand, name, size))
            for name in COMMANDS
            for size in (SMALL, LARGE)
        ),
    ]


@cache
def get_temporary_directory() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory()


def make_python_call(*arguments: str) -> Call:
    command = [sys.executable, *arguments]
    return partial(
        subprocess.run, command, cwd=get_temporary_directory().name, check=True, capture_output=True
    )


@cache
def write_input_file(kind: str, size: int) -> str:
    """A 4-regular graph on `size` nodes, a log of `size` ids or a 3-CNF in `size` variables."""
    generator = np.random.default_rng(0)
    if kind == "graph":
        lines = list(nx.generate_edgelist(nx.random_regular_graph(4, size, 0), data=False))
    elif kind == "log":
        rows = generator.integers([size, 10**9, 20], size=(10 * size, 3)).tolist()
        lines = ["id,time,state", *(f"{who},{when},page {page}" for who, when, page in rows)]
    else:
        literals = generator.integers(1, size + 1, (3 * size, 3))
        literals *= generator.choice([-1, 1], literals.shape)
        lines = [f"p cnf {size} {3 * size}", *(f"{a} {b} {c} 0" for a, b, c in literals.tolist())]
    path = Path(get_temporary_directory().name, f"{kind}{size}.txt")
    path.write_text("\n".join(lines) + "\n")
    return path.name


def make_command_call(name: str, size: int) -> Call:
    kind, arguments = COMMANDS[name]
    return make_python_call(
        "-m", "graphwalks", name, write_input_file(kind, size), *arguments.split()
    )


def compare_subcommand(name: str, size: int) -> Comparison:
    return Comparison(
        make_command_call(name, size),
        tenth=make_command_call(name, size // 10) if size == LARGE else None,
    )


def compare_import() -> Comparison:
    peer = make_python_call("-c", "import networkx, scipy.sparse.linalg")
    return Comparison(make_python_call("-c", "import graphwalks"), {"networkx and SciPy": peer})


def compare_warm_analyze() -> Comparison:
    ours = make_command_call("analyze", SMALL)
    ours()  # Compile, if this is the first run.
    peer = make_python_call(
        "-c", "import click, networkx, numba, scipy.sparse.linalg, scipy.special"
    )
    return Comparison(ours, {"importing its libraries": peer})
