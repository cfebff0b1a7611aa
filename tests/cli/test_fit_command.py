"""``graphwalks fit`` on each layout of table."""

import re

import pytest

import graphwalks as gw
from tests.cli.helpers import get_column, run_for_csv, run_for_error, run_for_json, run_for_text

LOG = "User;When;Page\n1;13.01.2024;b\n2;01.02.2024;a\n1;12.01.2024;a\n2;05.02.2024;c\n"
COLUMNS = ("--id", "user", "--time", "when", "--state", 3)
JOURNEYS = "path,buy,exit\nA,1,0\nA > B,1,0\nB,0,1\n"


def fit_transition_counts(content, *options):
    edges = run_for_json("fit", "-", *options, input=content)["edges"]
    return {(edge["from"], edge["to"]): edge["count"] for edge in edges}


@pytest.mark.parametrize(
    "content, options",
    [
        (LOG, COLUMNS),
        ("id,time,state\n1,10,b\n1,9,a\n01,1,a\n01,2,c\n", []),
        ("id;time;state\n1;10,5;b\n1;9,5;a\n2;1;a\n2;2;c\n", []),
        ("u,s\nx,a\ny,a\nx,b\ny,c\n", ["--id", "u", "--state", "s"]),
        ("id,time,s\n1,2,a\n1,1,b\n2,2,a\n2,1,c\n", ["--id=id", "--time=", "--state=s"]),
        ("who,t1,t2,t3\np,a,b,\nq,,a,c\n", ["--wide", "--id", "who"]),
        ("t1,t2,t3\na,b,NA\na,c,NA\n", ["--wide", "--missing", "NA"]),
        ("a,b\na,c\n", ["--wide", "--no-header"]),
        ("path\na > b\na > c\n", []),
        ("n,path\n1,a->b\n1,a -> c\n0,z\n", ["--path", "path", "--weight", "n"]),
        ("n,path\n1,a|b\n1,a|c\n", ["--path", "path", "--separator", "|"]),
        ("path,result\na,b\na,c\n", ["--path=path", "--separator=>", "--end-column=result"]),
        ("path,n\na > b,1\na > c,1\nTotal,2\n", ["--path=path", "--weight=n"]),
        ("t1,b,c\na,1,1\n", ["--wide", "--outcome", "b", "--outcome", "c"]),
    ],
)
def test_every_layout_gives_the_same_chain(content, options):
    assert fit_transition_counts(content, *options) == {("a", "b"): 1, ("a", "c"): 1}


def test_states_are_integers_only_if_all_are():
    assert fit_transition_counts("s\n1\n2\n1\n", "--absorbing", 2) == {(1, 2): 1}
    assert fit_transition_counts("state\n007\n7\nNA\n") == {("007", "7"): 1, ("7", "NA"): 1}
    assert fit_transition_counts("t1,t2\n1,1.0\n1,2.0\n2,\n", "--wide", "--censored") == {
        (1, 1): 1,
        (1, 2): 1,
    }


def test_terminal_states_are_reported():
    assert "Seen only last, and so absorbing: 'b', 'c'" in run_for_text(
        "fit", "-", *COLUMNS, input=LOG
    )


def test_similar_labels_are_reported():
    assert "'home' and 'Home' look alike" in run_for_text(
        "fit", "-", input="state\nhome\ncart\nHome\n"
    )
    assert "but not 'n.a.'" in run_for_text("fit", "-", input="state\n1\n2\nn.a.\n3\n")


@pytest.mark.parametrize(
    "content, options",
    [
        ("id,time,state\n2,1,a\n2,2,c\n#1,1,a\n# a remark\n#1,2,b\n", ""),
        ("#id,time,state\n%1,1,a\n%1,2,b\n2,1,a\n2,2,c\n", ""),
        ("#1 1 a\n#1 2 b\n2 1 a\n2 2 c\n", "--no-header --id 1 --time 2 --state 3"),
        ("state\n\na\nb\n\na\nc\n\n", "--allow-missing"),
        ("state,,\na,,\nb,,\n,,\na,,\nc,,\n", "--allow-missing"),
        ("state\na\nb\n#N/A\na\nc\n", "--missing #N/A --allow-missing"),
        ('"","x"\n"1","a"\n"2","b"\n"3",""\n"4","a"\n"5","c"\n', "--state x --allow-missing"),
        ("path\na > b\n\na > c\n", ""),
        ("a b\na c\nc\n", "--wide --no-header"),
    ],
)
def test_comments_and_blank_rows_preserve_transition_counts(content, options):
    assert fit_transition_counts(content, *options.split()) == {("a", "b"): 1, ("a", "c"): 1}


def test_single_column_input():
    assert fit_transition_counts("#a\nb\n%c\n", "--no-header") == {("#a", "b"): 1, ("b", "%c"): 1}
    assert fit_transition_counts("state\r\r\na\r\r\nb\r\r\na\r\r\nb\r\r\n") == {
        ("a", "b"): 2,
        ("b", "a"): 1,
    }
    assert fit_transition_counts("region\nNA\nEU\n", "--header") == {("NA", "EU"): 1}
    assert ("s", "e") not in fit_transition_counts(
        "path\na > b\n\nb\n", "--start", "s", "--end", "e"
    )


@pytest.mark.parametrize(
    "content, options, remedy",
    [
        ("state\na\nb\n\na\nc\n", "", "line 4"),
        ("0\n1\n2\n1\n", "", "--no-header"),
        ("s\n1\nNA\n2\n", "", "--missing"),
        ("patient,s\n1,a\n1,b\n2,c\n", "--state s", "--id patient"),
        ("event_time,s\n2024-01-02,a\n2024-01-01,b\n", "--state s", "--time event_time"),
        ("day,s\n3,a\n1,b\n2,c\n", "--state s", "--time day"),
    ],
)
def test_ambiguous_sequence_error_suggests_flag(content, options, remedy):
    assert remedy in run_for_error("fit", "-", *options.split(), input=content)


def test_fitted_rates_can_be_piped_to_hitting():
    options = ("fit", "-", *COLUMNS, "--continuous", "--unit", "week")
    assert [float(row["rate"]) for row in run_for_csv(*options, input=LOG)] == pytest.approx(
        [1.4, 1.4]
    )
    chain = run_for_text(*options, "-o", "-", input=LOG)
    rows = run_for_json("hitting", "-", "--target", "b,c", "--start", "a", input=chain)["states"]
    assert rows[0]["time"] == pytest.approx(2.5 / 7)


def test_removal_effects_of_fitted_paths(tmp_path):
    saved = tmp_path / "chain.gml"
    outcomes = ("--outcome", "sale=buy", "--outcome", "exit")
    run_for_text(
        "fit", "-", "--path", "path", "--start", "start", *outcomes, "-o", saved, input=JOURNEYS
    )
    assert gw.read(saved)["start"]["A"]["count"] == 2
    result = run_for_json(
        "hitting", saved, "--start", "start", "--target", "sale", "--removal-effects"
    )
    assert result["probability"] == pytest.approx(2 / 3)
    effects = get_column(result["states"], "removal_effect")
    assert (effects["A"], effects["B"]) == pytest.approx((0.75, 0.5))


def test_order_by_bic_and_intervals():
    result = run_for_json("fit", "-", "--max-order", 3, "--intervals", input="\n".join("aab" * 40))
    assert result["order"] == 2
    first = result["edges"][0]
    assert (first["from"], first["count"], first["high"]) == (["a", "a"], 40, 1)
    assert first["low"] == pytest.approx(0.025 ** (1 / 40))


@pytest.mark.parametrize(
    "content, options, message",
    [
        (LOG, [], "--state Page and --id User and --time When"),
        (LOG, ["--state", "pgae"], "no column is named 'pgae'"),
        (LOG.replace("13.", "11."), COLUMNS, "--dayfirst, or --monthfirst, or --time-format"),
        (LOG + "3;;a\n", COLUMNS, "is missing"),
        (LOG + "3;01.01.2024;\n", COLUMNS, "--allow-missing"),
        (LOG, [*COLUMNS, "--absorbing", "bb"], "did you mean 'b'"),
        (LOG, [*COLUMNS, "--weight", "user"], "--weight does not go with an event"),
        (LOG, ["--state=page", "--id=user", "--time=", "--continuous"], "no --time"),
        (LOG, ["--state", "page"], "pass --id User"),
        ("date,s\n2,a\n1,b\n", ["--state", "s"], "pass --time date"),
        ("start\nb\na\nb\n", [], "--no-header"),
        ("a,b\na,c\n", ["--wide"], "--no-header"),
        ("a > b\na > c\n", [], "--no-header"),
        ("id,t1,t2\n1,1,2\n", ["--wide"], "--id"),
        ("name,t1,t2\np,a,b\nq,a,b\nr,b,a\n", ["--wide"], "'name' does not look like states"),
        ("t1,t2,t3\na,b,NA\n", ["--wide"], "--missing NA"),
        ("path,n\na|b,1\n", ["--path", "path"], "--separator"),
        ("path,n\na>b,many\n", ["--path", "path", "--weight", "n"], "the n 'many' is not a number"),
        ("path;n\na>b;1.234\n", ["--path", "path", "--weight", "n"], "--decimal"),
        ("id,time,state\n", [], "below the header"),
        ("", [], "no "),
    ],
)
def test_ambiguous_or_invalid_table_is_rejected(content, options, message):
    assert message in run_for_error("fit", "-", *options, input=content)


def test_fit_on_real_data_files(real_data):
    def fit_file(name, *options):
        return run_for_json("fit", real_data / "chains" / name, *options)

    rain = fit_file("rain.csv", "--state", "rain")
    assert [edge["count"] for edge in rain["edges"]] == [362, 126, 60, 136, 90, 68, 50, 79, 124]
    assert fit_file("holson.csv", "--wide", "--id", "id")["transitions"] == 1000 * 10
    log = fit_file("rating_data_raw.csv", "--id=CustomerId", "--time=Date", "--state=Rating")
    assert (log["sequences"], log["transitions"]) == (1829, 4000 - 1829)
    outcomes = ("--outcome=buy=total_conversions", "--outcome=total_null")
    edges = fit_file("channel_paths.csv", "--path=path", *outcomes)["edges"]
    assert sum(edge["count"] for edge in edges if edge["to"] == "buy") == 19_785


UNTERMINATED_PATHS = "path,n\nhome > cart,50\nhome > cart > home,30\nhome > buy,9\nhome > gift,11\n"
PAIRS = ["aa"] * 70 + ["ab"] * 30 + ["bb"] * 70 + ["ba"] * 30
PANEL_LOG = "id,time,state\n" + "".join(f"{n},0,{a}\n{n},1,{b}\n" for n, (a, b) in enumerate(PAIRS))
LOG_WITH_MISSING_YEARS = "id,time,state\n1,2010,a\n1,2011,a\n1,2012,b\n1,2016,a\n"
TRANSITION_LOG = "id,time,state\n1,2020-01-01,a\n1,2021-05-01,b\n2,2020-02-01,b\n2,2020-09-01,a\n"


@pytest.mark.parametrize(
    "content, options, remedy_count",
    [
        (UNTERMINATED_PATHS, "--path path --weight n", 2),
        (PANEL_LOG, "--continuous", 3),
        (LOG_WITH_MISSING_YEARS, "", 3),
        (TRANSITION_LOG, "--continuous", 2),
    ],
)
def test_suggested_flags_resolve_ambiguity_error(content, options, remedy_count):
    suggestions = (
        run_for_error("fit", "-", *options.split(), input=content).split("; ")[1].split(", or ")
    )
    assert len(suggestions) == remedy_count
    for suggestion in suggestions:
        flags = " ".join(re.findall(r"--[a-z-]+(?: (?!and|if)[\w.][\w.-]*)?", suggestion))
        assert fit_transition_counts(content, *options.split(), *flags.split())


def test_row_order_is_not_treated_as_timestamps():
    content = "u,s\nx,a\nx,b\nx,a\ny,a\ny,b\nx,b\n"
    assert fit_transition_counts(content, "--id", "u", "--state", "s", "--censored") == {
        ("a", "b"): 3,
        ("b", "a"): 1,
    }


def test_spells_with_yearly_steps():
    content = "bond,rating,from,to\n1,1,2000,2003\n1,2,2004,\n2,2,2001,2003\n"
    options = "--id bond --state rating --time from --stop to --every year --until 2005"
    assert fit_transition_counts(content, *options.split()) == {(1, 1): 3, (1, 2): 1, (2, 2): 3}


def test_panel_rates_with_exact_arrival():
    content = "id,time,state\n1,0,1\n1,3,1\n1,4,2\n2,0,1\n2,6,1\n"
    options = "--panel --allowed 1 2 --exact-arrivals 2 --intervals"
    (edge,) = run_for_json("fit", "-", *options.split(), input=content)["edges"]
    assert edge["low"] < edge["rate"] == pytest.approx(1 / 10) and edge["high"] > 0.4


def test_unseen_intervals_with_markov_and_homogeneity_tests(tmp_path):
    other_path = tmp_path / "other.csv"
    other_path.write_text("\n".join("s" + "abb" * 40))
    options = ("--state", "s", "--unseen", "--markov-test", "--compare", other_path)
    result = run_for_json("fit", "-", *options, input="\n".join("s" + "aab" * 40))
    assert result["markov_test"]["state"] == "a"
    assert max(result[name]["pvalue"] for name in ("markov_test", "homogeneity_test")) < 1e-3
    last = result["edges"][-1]
    assert (last["from"], last["to"], last["count"]) == ("b", "b", 0)
    assert last["high"] == pytest.approx(1 - 0.025 ** (1 / 39))


def test_na_id_is_missing_only_in_numeric_column():
    log = "id,time,state\n{0},1,a\n{0},2,b\nNA,1,b\nNA,2,a\n"
    assert "line 4: the id is missing" in run_for_error("fit", "-", input=log.format(7))
    assert run_for_json("fit", "-", input=log.format("ZA"))["sequences"] == 2
