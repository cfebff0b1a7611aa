"""The networkx backend, through networkx's own dispatch and with networkx's own tests."""

import configparser
import os
import random
import subprocess
import sys
from itertools import islice
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

from graphwalks import backend
from graphwalks.backend_info import get_backend_info
from tests.agreement import approx_exact, assert_distribution

ROOT = Path(__file__).resolve().parents[1]
MODULES = [
    "centrality.tests.test_current_flow_betweenness_centrality",
    "centrality.tests.test_current_flow_closeness",
    "link_analysis.tests.test_pagerank",
    "tests.test_distance_measures",
    "tests.test_similarity",
    "tree.tests.test_mst",
]
KEYWORD_FILTER = (
    "(flow or pagerank or Resistance or Kemeny or SpanningTrees or random_) and not Approx"
)


@pytest.fixture
def run_python(tmp_path):
    """Return a function that runs Python with the entry points of setup.cfg registered."""
    settings, dist_info_directory = configparser.ConfigParser(), tmp_path / "graphwalks-0.dist-info"
    settings.read(ROOT / "setup.cfg")
    dist_info_directory.mkdir()
    (dist_info_directory / "METADATA").write_text("Name: graphwalks\nVersion: 0\n")
    groups = settings["options.entry_points"].items()
    entry_points = "".join(f"[{group}]{entries}\n" for group, entries in groups)
    (dist_info_directory / "entry_points.txt").write_text(entry_points)

    def run(*arguments, **variables):
        path = {"PYTHONPATH": os.pathsep.join(map(str, [tmp_path, ROOT]))}
        options = {"env": os.environ | path | variables, "cwd": tmp_path, "text": True}
        completed = subprocess.run([sys.executable, *arguments], capture_output=True, **options)
        assert completed.returncode == 0, completed.stdout + completed.stderr
        return completed.stdout

    return run


def test_networkx_passes_its_own_tests(run_python):
    modules = [f"networkx.algorithms.{name}" for name in MODULES]
    variables = {"NETWORKX_TEST_BACKEND": "graphwalks", "NETWORKX_FALLBACK_TO_NX": "1"}
    flags = ["-q", "-p", "no:cacheprovider", "-k", KEYWORD_FILTER, "-c", os.devnull]
    flags += [
        "--confcutdir",
        Path(nx.__file__).parent,
    ]  # Ignore this project's conftest.py if networkx is installed inside the checkout.
    assert " passed" in run_python("-m", "pytest", *flags, "--pyargs", *modules, **variables)


def test_backend_loads_on_demand_and_reads_updated_weights(run_python):
    code = """
import sys, networkx as nx
print({"graphwalks.backend", "graphwalks.core", "numba", "numpy"} & set(sys.modules))
assert "graphwalks" in nx.pagerank.backends and "graphwalks" in nx.pagerank.__doc__
G = nx.path_graph(2)
for ohms in (2, 4):
    G[0][1]["weight"] = ohms
    print(nx.resistance_distance(G, 0, 1, "weight", backend="graphwalks"))
"""
    assert run_python("-W", "error", "-c", code).split() == ["set()", "2.0", "4.0"]


def flatten_result(result):
    if not isinstance(result, dict):
        return {None: result}
    if isinstance(next(iter(result.values())), dict):
        return {(u, v): value for u, row in result.items() for v, value in row.items()}
    return {frozenset(key) if isinstance(key, tuple) else key: result[key] for key in result}


@pytest.mark.parametrize("weight", [None, "weight"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("pagerank", {"tol": 1e-15, "max_iter": 999, "personalization": {0: 1, "absent": 2}}),
        ("kemeny_constant", {}),
        ("resistance_distance", {}),
        ("resistance_distance", {"nodeB": 0, "invert_weight": False}),
        ("effective_graph_resistance", {}),
        ("current_flow_closeness_centrality", {}),
        ("current_flow_betweenness_centrality", {"normalized": False}),
        ("edge_current_flow_betweenness_centrality", {}),
        ("number_of_spanning_trees", {}),
    ],
)
def test_results_match_networkx(name, options, weight):
    G = nx.Graph(nx.karate_club_graph(), continuous=True)
    if "betweenness" not in name:  # networkx counts a current through a self-loop.
        G.add_edge(3, 3, weight=2)
    expected = flatten_result(getattr(nx, name)(G, weight=weight, **options))
    actual = flatten_result(getattr(backend, name)(G, weight=weight, **options))
    assert actual == pytest.approx(expected, rel=1e-9, abs=1e-11)


def test_missing_attribute_is_unit_weight_and_negative_weight_is_not_implemented():
    assert backend.kemeny_constant(nx.complete_graph(5), weight="absent") == approx_exact(3.2)
    with pytest.raises(NotImplementedError, match="at least 0"):
        backend.pagerank(nx.Graph([(0, 1, {"weight": -1})]))


def test_random_trees_and_paths_match_exact_distributions():
    G, seed = nx.Graph([(0, 1, {"w": 1}), (0, 2, {"w": 2}), (1, 2, {"w": 3})]), random.Random(0)
    trees = [backend.random_spanning_tree(G, "w", seed=seed) for _ in range(500)]
    centers = [max(tree, key=tree.degree) for tree in trees]
    assert_distribution(centers, {0: 2 / 11, 1: 3 / 11, 2: 6 / 11})
    assert not any(data for *_, data in trees[0].edges(data=True))
    paths = backend.generate_random_paths(G, 2000, 1, None, "w", np.random.default_rng(0))
    expected = {1: 1 / 9, 2: 2 / 9, 10: 1 / 12, 12: 3 / 12, 20: 2 / 15, 21: 3 / 15}
    assert_distribution([10 * u + v for u, v in paths], expected)


def test_random_paths_are_streamed():
    index_map, path_count = {}, 30_000  # Several batches.
    paths = backend.generate_random_paths(nx.cycle_graph(5, nx.DiGraph), 10**15, 5, index_map)
    for path in islice(paths, path_count):
        assert path == [(path[0] + step) % 5 for step in range(6)]
    assert index_map == {node: set(range(path_count)) for node in range(5)}


def test_backend_info_lists_every_function():
    implemented = {name for name in vars(backend) if hasattr(getattr(nx, name, None), "backends")}
    assert get_backend_info()["functions"].keys() == implemented
