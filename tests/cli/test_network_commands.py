import pytest

from tests.agreement import approx_exact
from tests.cli.helpers import (
    CYCLE,
    get_column,
    run_for_csv,
    run_for_error,
    run_for_json,
    run_for_text,
)

PATH = "a b\nb c\nc d\n"
TRIANGLES = "a b\nb c\nc a\nc d\nd e\ne f\nf d\n"


def test_default_measure_is_pagerank_with_personalization():
    rows = run_for_json("rank", "-", "--alpha", 0.5, "--near", "a", input="a b\nb c\n")["states"]
    assert get_column(rows, "pagerank") == approx_exact(
        {"a": 7 / 12, "b": 4 / 12, "c": 1 / 12}, 1e-9
    )
    assert [row["state"] for row in rows] == ["a", "b", "c"]


def test_nodes_are_ranked_most_central_first():
    rows = run_for_json("rank", "-", "--by", "hitting", input=PATH)["states"]
    assert [row["time"] for row in rows] == approx_exact([11 / 6, 11 / 6, 35 / 6, 35 / 6])
    rows = run_for_json("rank", "-", "--by", "betweenness", input=PATH)["states"]
    assert [row["betweenness"] for row in rows] == approx_exact([2 / 3, 2 / 3, 0, 0])


@pytest.mark.parametrize(("by", "value"), [("resistance", 1), ("edge-betweenness", 9 / 15)])
def test_bridge_is_ranked_first(by, value):
    endpoints, first = (
        ("c", "d"),
        [*run_for_csv("rank", "-", "--by", by, input=TRIANGLES)[0].values()],
    )
    assert tuple(first[:2]) == endpoints and float(first[2]) == approx_exact(value)


def test_estimate_has_interval_and_is_suggested_for_large_graph(monkeypatch):
    arguments = "rank", "-", "--by", "resistance"
    rows = run_for_json(*arguments, "--estimate", "--seed", 1, "--trials", 400, input=CYCLE)[
        "edges"
    ]
    assert all(0.7 < row["low"] < row["resistance"] < row["high"] < 0.9 for row in rows)
    monkeypatch.setattr("graphwalks.solvers.linear.elimination.solver.MAX_BYTES", 10)
    assert run_for_error(*arguments, input=CYCLE).endswith("use --estimate")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("rank --by hitting --alpha 0.5", "--alpha does not go"),
        ("rank --estimate", "--estimate does not go"),
        ("rank --seed 1", "need --estimate"),
        ("rank --alpha 2", "--alpha must"),
        ("rank --by resistance --directed", "with --undirected"),
        ("rank --by hitting --directed", "--largest-component"),
        ("groups -k 9", "-k must be at most 4"),
    ],
)
def test_errors_name_the_flag(arguments, message):
    name, *options = arguments.split()
    assert message in run_for_error(name, "-", *options, input=PATH)


def test_groups_output_probabilities_holding_times_and_members():
    rows = run_for_json("groups", "-", input=TRIANGLES)["groups"]
    assert [sorted(row["states"]) for row in rows] == [["a", "b", "c"], ["d", "e", "f"]]
    assert [rows[0]["share"], rows[0]["stay"], rows[0]["states"][-1]] == [
        approx_exact(0.5),
        approx_exact(7),
        "c",
    ]
    rows = run_for_json("groups", "-", "--members", input=TRIANGLES)["states"]
    assert get_column(rows, "group") == dict(zip("abcdef", [0, 0, 0, 1, 1, 1], strict=True))
    assert "inf" in run_for_text("groups", "-", "-k", 1, input=PATH)
