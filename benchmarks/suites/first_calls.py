"""The first call in a new process with an empty kernel cache. Time these by the wall clock."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import DATA_DIRECTORY, Case, Comparison
from benchmarks.release import RELEASE_NAME, extract_release

_REPOSITORY = Path(__file__).resolve().parents[2]
_PRELUDE = "import networkx as nx, graphwalks as gw; G = nx.karate_club_graph(); "
_CALLS = {
    "sample_independent_sets, karate club": "gw.sample_independent_sets(G, 100, rng=0)",
    "sample_independent_sets, 4-regular, 1,000 nodes": (
        "gw.sample_independent_sets(nx.random_regular_graph(4, 1000, 1), 100, rng=0)"
    ),
    "sample_colorings, karate club": "gw.sample_colorings(G, 6, 100, rng=0)",
    "hitting_times, karate club": "gw.hitting_times(G, 0)",
    "cover_time, karate club": "gw.cover_time(G, rng=0)",
    "analyze, karate club": "gw.analyze(G, rng=0)",
}


def run_with_empty_cache(package_parent: Path, *arguments: str) -> None:
    with tempfile.TemporaryDirectory() as directory:
        environment = os.environ | {"NUMBA_CACHE_DIR": directory, "PYTHONPATH": str(package_parent)}
        command = [sys.executable, *arguments]
        subprocess.run(command, cwd=directory, env=environment, check=True, capture_output=True)


def compare_first_call(*arguments: str) -> Comparison:
    release = partial(run_with_empty_cache, extract_release(), *arguments)
    return Comparison(
        partial(run_with_empty_cache, _REPOSITORY, *arguments), {RELEASE_NAME: release}
    )


def iter_cases() -> Iterator[Case]:
    for name, call in _CALLS.items():
        yield Case(f"first {name}", partial(compare_first_call, "-c", _PRELUDE + call))
    if (path := DATA_DIRECTORY / "graphs" / "PowerGrid.gml").exists():
        arguments = "-m", "graphwalks", "analyze", str(path), "--seed", "0"
        yield Case("first graphwalks analyze, power grid", partial(compare_first_call, *arguments))
