import networkx as nx

import graphwalks as gw
from graphwalks.cli import report as report_command
from graphwalks.report.sections import SECTION_TYPES
from tests.cli.helpers import WEATHER, run_command, run_for_json, run_for_text


def test_only_skip_and_title():
    options = "--only", "matrix,mixing", "--only", "cover", "--skip", "mixing"
    text = run_for_text("analyze", "-", *options, "--title", "Weather", input=WEATHER)
    headings = [line.partition(":")[0] for line in text.splitlines() if line[:1].strip()]
    assert headings == ["Weather", "Assumptions", "Transition matrix", "Cover time"]
    data = run_for_json("analyze", "-", "--skip", "cover", input=WEATHER)
    assert "mixing_time" in data and "cover_time" not in data


def test_every_section_is_a_choice():
    assert ["assumptions", *report_command._SECTION_KEYS] == list(SECTION_TYPES)
    result = run_command("analyze", "-", "--only", "covers", input=WEATHER)
    assert result.exit_code == 2 and "'cover'" in result.stderr


def test_finished_sections_are_printed_before_an_interrupt(monkeypatch):
    def interrupt(*args, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr("graphwalks.report.sections.cover.cover_time", interrupt)
    result = run_command("analyze", "-", input=WEATHER)
    assert result.exit_code == 130 and "The mixing time is" in result.stdout


def test_initial_state_of_a_model_survives_a_file(tmp_path):
    gw.write(nx.DiGraph(gw.models.gamblers_ruin(3, 7)), tmp_path / "ruin.csv")
    assert "70% for -3 and 30% for 7" in run_for_text("analyze", tmp_path / "ruin.csv")
