"""The flags of ``sample`` and ``count`` that constrain single nodes."""

import pytest

from tests.cli.helpers import CYCLE, get_column, run_for_error, run_for_json, run_for_text

PATH = "from,to,weight\na,b,1\nb,c,1\n"


def run_on_path_graph(*arguments, run=run_for_json):
    command, *rest = arguments
    return run(command, "-", "--undirected", *rest, input=PATH)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--allow a=0", 9),
        ("--allow a=0,2-3", 27),
        ("--allow a=0 --allow a=1", 18),
        ("--allow a,c=0", 3),
        ("--forbid b=0", 27),
        ("--allow a=0-2 --forbid a=1", 18),
    ],
)
def test_count_with_allowed_and_forbidden_colors(flags, expected):
    assert run_on_path_graph("count", "--colors", 4, *flags.split())["value"] == expected


@pytest.mark.parametrize(
    "table",
    [
        "a,0\nc,1 2\n",
        'exam,slots\na,0\nc,"1,2"\n',
        "\ufeffexam;slots\r\na;0\r\nc;1, 2\r\n\r\n",
        "node\tcolour\na\t0.0\nc\t1.0\nc\t2.0\n",
        'node,colours\na,[0]\nc,"[1, 2]"\n',
        "a,0\nc,1-2",
    ],
)
def test_allowed_colors_file_dialects(table, tmp_path):
    (file := tmp_path / "allowed.csv").write_bytes(table.encode())
    assert run_on_path_graph("count", "--colors", 4, "--allowed", file)["value"] == 2 * 2


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("aa,0\nc,1\n", "line 1: 'aa' is not a node"),
        ("node,colours\na,0\nc,\n", "line 3: '' is not a list"),
        ("a,red\nc,1\n", "line 1: 'red' is not a list"),
        ("a,0,1\nc,1,2\n", "two columns"),
    ],
)
def test_invalid_row_in_allowed_colors_file_is_reported(table, message, tmp_path):
    (file := tmp_path / "allowed.csv").write_text(table)
    assert message in run_on_path_graph(
        "count", "--colors", 4, "--allowed", file, run=run_for_error
    )


def test_fugacities(tmp_path):
    assert run_on_path_graph("count", "--fugacity", "b=4")["value"] == 8
    assert run_on_path_graph("count", "--fugacity", 2, "--fugacity", "b=0")["value"] == 9
    (file := tmp_path / "weights.csv").write_text("node;weight\na;0,5\nb;2\n")
    assert run_on_path_graph("count", "--fugacities", file)["value"] == pytest.approx(5)
    sets = run_on_path_graph("sample", "-n", 40, "--fugacity", "a,c=0", "--seed", 0)["samples"]
    assert {tuple(sample["nodes"]) for sample in sets} == {(), ("b",)}


def test_sample_respects_allowed_colors():
    rows = run_on_path_graph("sample", "--colors", 2, "--allow", "b=1")["samples"]
    assert get_column(rows, "color", "node") == {"a": 0, "b": 1, "c": 0}


def test_marginals_are_exact_in_count_and_estimated_in_sample():
    exact = run_for_json("count", "-", "--marginals", input=CYCLE)["marginals"]
    assert [row["share"] for row in exact] == pytest.approx([3 / 11] * 5, rel=1e-12)
    rows = run_on_path_graph("count", "--colors", 3, "--allow", "a=0", "--marginals")["marginals"]
    assert [row["share"] for row in rows] == [1, 0, 0, 0, 0.5, 0.5, 0.5, 0.25, 0.25]
    assert "1,000 independent sets" in run_for_text("sample", "-", "--marginals", input=CYCLE)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("count --allow a=0", "need --colors"),
        ("count --colors 3 --fugacity a=2", "--fugacity does not go with --colors"),
        ("count --colors 3 --allow a", "NODE=COLORS"),
        ("count --colors 3 --allow a=3", "from 0 to 2"),
        ("count --colors 3 --allow a=0-999999999", "from 0 to 2"),
        ("count --colors 3 --allow z=0", "'z' is not a state"),
        ("sample --colors 3 --allow a,b=0", "no color, since its neighbor"),
        ("sample --colors 3 --forbid c=0-2", "leave 'c' no color"),
        ("count --fugacity a=-1", "--fugacity for 'a' must be"),
        ("count --fugacity a=x", "'x' is not a number"),
        ("count --fugacity a=1 --fugacity a=2", "two fugacities"),
        ("count --marginals --epsilon 0.1", "--epsilon does not go with --marginals"),
    ],
)
def test_invalid_constraints_are_rejected(arguments, message):
    assert message in run_on_path_graph(*arguments.split(), run=run_for_error)


def test_suggested_method_for_nonergodic_glauber_dynamics_succeeds():
    flags = "sample", "--colors", 2, "--method"
    assert "--method smc" in run_on_path_graph(*flags, "heuristic", run=run_for_error)
    assert run_on_path_graph(*flags, "smc")["guarantee"] == "heuristic"
