"""Tests of each command on chains with known results."""

import gzip
import inspect
import math
from itertools import pairwise

import networkx as nx
import pytest

import graphwalks as gw
from graphwalks.cli import main
from tests.cli.helpers import (
    CYCLE,
    FORK,
    WEATHER,
    get_column,
    run_command,
    run_for_csv,
    run_for_error,
    run_for_json,
    run_for_text,
)

RATES = "from,to,rate\nup,down,1\ndown,up,3\n"


def format_edge_list(G):
    return "\n".join(nx.generate_edgelist(nx.convert_node_labels_to_integers(G), data=False))


def test_analyze_prints_report_and_writes_files(tmp_path):
    source, figure_path, html_path = (
        tmp_path / name for name in ("w.csv", "chain.png", "report.html")
    )
    source.write_text(WEATHER)
    output = run_for_text(
        "analyze", source, "--seed", 1, "--plot", figure_path, "--html", html_path
    )
    report = gw.analyze(gw.Chain.read(source), rng=1)
    assert output.strip() == str(report).strip()
    assert "w.csv" in output
    assert figure_path.read_bytes().startswith(b"\x89PNG")
    assert "rain" in html_path.read_text()
    assert run_for_json("analyze", source, "--seed", 1) == report.to_dict()


@pytest.mark.parametrize(
    "name, signature, options",
    [
        ("c.svg", b"<svg", ["--stationary"]),
        ("c.pdf", b"%PDF", ["--target=sun"]),
        ("c.png", b"PNG", ["--groups=2", "--width=flow", "--size", "3", "2", "--name=sun"]),
    ],
)
def test_plot_writes_each_format(tmp_path, name, signature, options):
    run_for_text("plot", "-", "-o", tmp_path / name, *options, input=WEATHER)
    assert signature in (tmp_path / name).read_bytes()[:400]


def test_classify():
    result = run_for_json("classify", "-", input=FORK)
    assert [(c["states"], c["recurrent"], c["period"]) for c in result["classes"]] == [
        (["b", "c"], True, 2),
        (["a"], True, 1),
        (["s"], False, None),
    ]
    assert (result["irreducible"], result["read"]["dead_ends"]) == (False, 1)
    assert "irreducible, with period 1" in run_for_text("classify", "-", input=CYCLE)


def test_stationary_as_text_json_and_csv():
    expected = pytest.approx({"sun": 2 / 3, "rain": 1 / 3})
    assert (
        get_column(run_for_json("stationary", "-", input=WEATHER)["states"], "probability")
        == expected
    )
    rows = run_for_csv("stationary", "-", input=WEATHER)
    assert {row["state"]: float(row["probability"]) for row in rows} == expected
    output = run_for_text("stationary", "-", "--top", 1, input=WEATHER)
    assert "0.666667" in output and "1 more" in output and "as an edge list" in output
    assert "as an edge list" in run_command("stationary", "-", "--csv", input=WEATHER).stderr


def test_stationary_with_several_closed_classes():
    result = run_for_json("stationary", "-", input=FORK)
    assert result["distributions"] == 2
    assert get_column(result["states"], "probability") == {"a": 1, "b": 0.5, "c": 0.5}
    from_s = run_for_json("stationary", "-", "--start", "s", input=FORK)["states"]
    assert get_column(from_s, "probability") == pytest.approx(
        {"s": 0, "a": 0.25, "b": 0.375, "c": 0.375}
    )
    largest = run_for_json("stationary", "-", "--largest-component", input=FORK)
    assert get_column(largest["states"], "probability") == {"b": 0.5, "c": 0.5}
    assert "2 of 4 states" in largest["read"]["notes"][-1]


def test_hitting_parses_integer_labels_and_outputs_inf():
    rows = run_for_json("hitting", "-", "--target", 0, input=CYCLE)["states"]
    assert get_column(rows, "time") == pytest.approx({k: k * (5 - k) for k in range(5)})
    assert run_for_json("hitting", "-", "--target", "a", "--start", "s", input=FORK)["states"] == [
        {"state": "s", "probability": 0.25, "time": "inf"}
    ]
    assert (
        get_column(run_for_csv("hitting", "-", "--target", "a", input=FORK), "time")["b"] == "inf"
    )


def test_hitting_options():
    def get_first_row(*options):
        return run_for_json("hitting", "-", "--start", 1, *options, input=CYCLE)["states"][0]

    assert get_first_row("--target", 0, "--avoid", 4)["probability"] == pytest.approx(0.75)
    assert (
        get_first_row("--target", "0,3")["time"]
        == get_first_row("--target=0", "--target=3")["time"]
        == 2
    )
    assert get_first_row("--target", 0, "--within", 3)["within"] == pytest.approx(1 / 2 + 1 / 8)


def test_prism_labels_are_targets_and_starts(real_data):
    die = real_data / "chains" / "die.tra"
    row = run_for_json("hitting", die, "--target", "done", "--start", "init")["states"][0]
    assert row["time"] == pytest.approx(11 / 3)
    assert "did you mean 'three'" in run_for_error("hitting", die, "--target", "thre")
    assert "names 6 states" in run_for_error("walk", die, "--start", "done")


def test_tuple_labels_match_their_string_form(tmp_path):
    gw.write(nx.grid_2d_graph(2, 2), tmp_path / "grid.json")
    rows = run_for_json("hitting", tmp_path / "grid.json", "--target=(0,0)", "--start=(1, 1)")[
        "states"
    ]
    assert rows == [{"state": [1, 1], "probability": 1, "time": pytest.approx(4)}]


def test_mixing():
    grid = format_edge_list(nx.grid_2d_graph(10, 10))
    assert run_for_json("mixing", "-", "--lazy", input=grid)["mixing_time"] == 83
    assert "--lazy" in run_for_error("mixing", "-", input=grid)
    for options in (["--bounds"], ["--budget", 100]):
        bounded = run_for_json("mixing", "-", "--lazy", *options, input=grid)
        assert bounded["mixing_time"] is None
        assert bounded["lower"] <= 83 <= bounded["upper"]
    assert run_for_json("mixing", "-", input=WEATHER)["spectral_gap"] == pytest.approx(0.75)


def test_cover():
    estimate = run_for_json("cover", "-", "--seed", 0, "--workers", 1, input=CYCLE)
    assert abs(estimate["value"] - 10) < 4 * estimate["standard_error"]
    assert estimate == run_for_json("cover", "-", "--seed", 0, "--workers", 2, input=CYCLE)
    assert float(run_for_csv("cover", "-", "--exact", input=CYCLE)[0]["value"]) == pytest.approx(10)
    bounds = run_for_json("cover", "-", "--bounds", input=CYCLE)
    assert bounds["lower"] <= 10 <= bounds["upper"]
    assert "tie for worst" in run_for_text("cover", "-", input=CYCLE)
    precise_arguments = ["cover", "-", "--rtol", 1e-6]
    assert run_for_json(*precise_arguments, "--start", 0, "--target", 2, input=CYCLE)[
        "value"
    ] == pytest.approx(6)
    assert run_for_json(
        *precise_arguments, "--edges", "--target", "0,1", "--start", 3, "--rtol", 0.01, input=CYCLE
    )["value"] == pytest.approx(9, rel=0.03)
    start_options = ["--start-chance", 0, 0.5, "--start-chance", 2, 0.5]
    assert run_for_json(*precise_arguments, *start_options, "--target", 2, input=CYCLE)[
        "value"
    ] == pytest.approx(3)
    assert run_for_json("cover", "-", input=FORK)["value"] == "inf"
    assert "--largest-component" in run_for_text("cover", "-", input=FORK)
    assert (
        run_for_json("cover", "-", "--fraction", 0.4, "--max-steps", "1e9", input=CYCLE)["value"]
        == 1
    )


def test_progress_goes_to_standard_error():
    result = run_command("cover", "-", "--trials", 100, "--progress", "--json", input=CYCLE)
    assert "trial" in result.stderr
    assert result.stdout.startswith("{")


def test_walk():
    arguments = ("walk", "-", "--start", 3, "--steps", 150, "--walks", 2, "--seed", 5)
    rows = run_for_json(*arguments, input=CYCLE)["steps"]
    for walk_index in (0, 1):
        path = [row["state"] for row in rows if row["walk"] == walk_index]
        assert (len(path), path[0]) == (151, 3)
        assert {(a - b) % 5 for a, b in pairwise(path)} == {1, 4}
    assert run_for_text(*arguments, input=CYCLE).split()[-3:] == [
        "1",
        "150",
        str(rows[-1]["state"]),
    ]


def test_walk_in_continuous_time():
    rows = run_for_json("walk", "-", "--continuous", "--duration", 20, "--seed", 0, input=RATES)[
        "steps"
    ]
    assert len(rows) > 2
    assert all(a["time"] < b["time"] < 20 and a["state"] != b["state"] for a, b in pairwise(rows))
    assert "--duration" in run_for_error("walk", "-", "--continuous", input=RATES)


def test_sample():
    sets = run_for_json("sample", "-", "-n", 30, "--size", 2, "--seed", 0, input=CYCLE)
    assert (sets["guarantee"], len(sets["samples"])) == ("exact", 30)
    assert all(abs(u - v) in (2, 3) for u, v in (each["nodes"] for each in sets["samples"]))
    colors = get_column(
        run_for_json("sample", "-", "--colors", 3, input=CYCLE)["samples"], "color", "node"
    )
    assert all(colors[k] != colors[(k + 1) % 5] for k in range(5))
    marginals = run_for_csv("sample", "-", "-n", 4000, "--marginals", "--seed", 0, input=CYCLE)
    assert [float(row["share"]) for row in marginals] == pytest.approx([3 / 11] * 5, abs=0.03)


def test_count():
    assert run_for_json("count", "-", input=CYCLE)["value"] == 11
    assert "30, exact" in run_for_text("count", "-", "--colors", 3, input=CYCLE)
    assert run_for_json("count", "-", "--fugacity", 2, input=CYCLE)["value"] == pytest.approx(31)
    huge = run_for_json("count", "-", "--colors", 11, input=format_edge_list(nx.path_graph(5000)))
    assert huge["log_value"] == pytest.approx(math.log(11) + 4999 * math.log(10))


def test_count_keeps_zero_weight_edges_and_errors_name_flags():
    assert run_for_json("count", "-", input="u,v,weight\na,b,0\nb,c,1\n")["value"] == 5
    assert "--undirected" in run_for_error("count", "-", input=WEATHER)
    assert "--drop-loops" in run_for_error("count", "-", "--undirected", input=WEATHER)
    assert run_for_json("count", "-", "--undirected", "--drop-loops", input=WEATHER)["value"] == 3


def test_sat():
    formula = "p cnf 3 3\n1 2 3 0\n-1 0\n-2 0\n"
    assert "v -1 -2 3 0" in run_for_text("sat", "-", input=gzip.compress(formula.encode()))
    assignment = run_for_json("sat", "-", input=formula)["assignment"]
    assert get_column(assignment, "value", "variable") == {1: False, 2: False, 3: True}
    assert run_for_json("sat", "-", input="p cnf 1 2\n1 0\n-1 0\n")["status"] == "unsatisfiable"
    unsatisfiable_formula = formula.replace("3 3", "3 4") + "-3 0\n"
    assert (
        run_for_json("sat", "-", "--max-flips", "1e4", input=unsatisfiable_formula)["status"]
        == "not found"
    )
    count = run_for_json("sat", "-", "--seed", 0, input="p dnf 4 2\n1 0\n2 0\n")
    assert count["value"] == pytest.approx(12, rel=0.1)


def test_every_option_of_read_has_a_flag():
    flags = {parameter.name for parameter in main.commands["analyze"].params}
    assert set(inspect.signature(gw.read).parameters) - flags == {"path"}


@pytest.mark.parametrize(
    "content, options",
    [
        ("0.75,0.5\n0.25,0.5\n", ["--transpose"]),
        ("3\t1\n2\t2\n", ["--normalize", "--format=matrix", "--delimiter=tab", "--states=0,1"]),
        ("n,p,q\n1,0,1\n2,1,0\n", ["--columns", 2, "q", "--weight=1", "--continuous"]),
        ("1,0\n0,1\n\n0.75,0.25\n0.5,0.5\n", ["--lines", 4, 5]),
        (WEATHER.replace("sun", "0").replace("rain", "1").encode("utf-16"), ["--encoding=utf-16"]),
    ],
)
def test_read_options_are_forwarded(content, options):
    rows = run_for_json("stationary", "-", *options, input=content)["states"]
    assert get_column(rows, "probability") == pytest.approx({0: 2 / 3, 1: 1 / 3})


@pytest.mark.parametrize("time_options", [[], ["--continuous"]])
def test_within_probability_is_one_for_start_in_target(time_options):
    options = "--target", "sun", "--start", "sun", "--start", "rain", *time_options
    rows = run_for_json("hitting", "-", *options, "--within", 2, input=WEATHER)["states"]
    assert get_column(rows, "within") == pytest.approx(
        {"sun": 1, "rain": 1 - math.exp(-4) if time_options else 0.75}
    )
    assert "--within must" in run_for_error("hitting", "-", *options, "--within", -1, input=WEATHER)
