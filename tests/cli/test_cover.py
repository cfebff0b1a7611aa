"""The flags of ``graphwalks cover`` that change the question."""

import networkx as nx
import pytest

from tests.cli.helpers import run_command, run_for_csv, run_for_json, run_for_text

PATH = "source,target,minutes\na,b,2\nb,c,2\n"
READ_FLAGS = "-", "--undirected", "--unweighted", "--seed", 1


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--start", "a", "--cost", "minutes"], 8),
        (["--start", "a", "--start", "c"], 1),
        (["--uniform-start"], 13 / 3),
        (["--start", "b", "--group", "ends", "a,c", "--group", "middle", "b"], 1),
        (["--meet", "a", "--meet", "c"], 1),
    ],
)
def test_value_on_path(flags, expected):
    result = run_for_json("cover", *READ_FLAGS, *flags, input=PATH)
    assert abs(result["value"] - expected) <= 4 * result["standard_error"] + 1e-9


def test_parallel_edges(tmp_path):
    nx.write_graphml(nx.MultiGraph([(0, 1)] * 3), path := tmp_path / "edges.graphml")
    assert run_for_json("cover", path, "--parallel-edges")["value"] == pytest.approx(5.5)
    assert run_for_json("cover", path, "--edges")["value"] == pytest.approx(1)


def test_quantile():
    # From an endpoint, the cover time is twice a geometric variable.
    arguments = "cover", *READ_FLAGS, "--start", "a", "--quantile", 0.8
    assert run_for_json(*arguments, input=PATH)["quantile_0.8"] == 6
    assert "80% quantile: 6" in run_for_text(*arguments, input=PATH)


def test_coverage():
    rows = run_for_csv("cover", *READ_FLAGS, "--start", "a", "--coverage", "0,1,2", input=PATH)
    assert [row["time"] for row in rows] == ["0", "1", "2"]
    assert [float(row["value"]) for row in rows] == pytest.approx([1, 2, 2.5], abs=0.07)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--meet", "a"], "two walkers"),
        (["--meet", "a", "--meet", "b", "--fraction", 0.5], "--fraction does not go with --meet"),
        (["--coverage", 3], "needs --start"),
        (["--coverage", "soon", "--start", "a"], "takes numbers"),
        (["--cost", "hours"], "minutes"),
    ],
)
def test_invalid_flags(flags, message):
    result = run_command("cover", *READ_FLAGS, *flags, input=PATH)
    assert result.exit_code and message in result.stderr
