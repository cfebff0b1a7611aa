import json
import pickle

import networkx as nx
import numpy as np
import pytest

import graphwalks as gw

FUNNEL = {
    "home": {"cart": 0.5, "exit": 0.5},
    "cart": {"home": 0.5, "buy": 0.25, "exit": 0.25},
    "buy": {"buy": 1},
    "exit": {"exit": 1},
}


def to_flat_text(report):
    return " ".join(str(report).split())


def get_sections(report):
    return {section.key: section for section in report.sections}


def test_small_chain_has_matrix_hitting_times_and_exact_cover_time():
    report = gw.analyze(nx.complete_graph(5), rng=1)
    data, off_diagonal = report.to_dict(), 1 - np.eye(5)
    assert np.allclose(data["matrix"]["rows"], off_diagonal / 4)
    assert np.allclose(data["hitting_times"]["rows"], off_diagonal * 4)
    assert data["kemeny_constant"] == {"kind": "exact", "value": pytest.approx(3.2)}
    assert data["spectral_gap"]["value"] == pytest.approx(0.75)
    assert data["mixing_time"]["value"] == 1 and data["left_out"] == []
    assert data["cover_time"]["kind"] == "exact"
    assert data["cover_time"]["value"] == pytest.approx(25 / 3)
    assert report.sections[0].key == "assumptions" and report.cover_time.trials > 0


@pytest.mark.parametrize(
    "start, expected", [(None, 5), (0, 4), ({0: 0.5, 1: 0.5}, 4.5), ({0, 1}, 14 / 3)]
)
def test_irreducible_chain_accepts_start(start, expected):
    data = gw.analyze(nx.path_graph(3), start=start, rng=1).to_dict()
    assert data["cover_time"]["value"] == pytest.approx(expected)


def test_estimated_cover_time_with_tied_starts():
    report = gw.analyze(nx.complete_graph(20), rng=1)
    cover = report.to_dict()["cover_time"]
    expected = 19 * sum(1 / k for k in range(1, 20))
    assert cover["kind"] == "estimate" and cover["low"] < cover["value"] < cover["high"]
    assert abs(cover["value"] - expected) < 4 * cover["standard_error"]
    assert "The start does not matter" in to_flat_text(report)


def test_periodic_chain_reports_lazy_mixing_time():
    text = to_flat_text(gw.analyze(nx.grid_2d_graph(10, 10), sections="mixing"))
    assert "period 2" in text and "mixing time of the lazy walk is 83 steps" in text


def test_disconnected_graph_is_described_by_its_largest_component():
    report = gw.analyze(nx.disjoint_union(nx.path_graph(2), nx.cycle_graph(5)), rng=1)
    data = report.to_dict()
    assert data["cover_time"]["value"] == "inf" and "stationary" not in data
    assert data["largest_component"]["stationary"][0] == {"state": 2, "probability": 0.2}
    assert "2 disconnected components" in to_flat_text(report)


def test_each_cover_time_names_its_chain():
    G = nx.cycle_graph(5, nx.DiGraph)
    G.add_edge("entry", 0)
    report = gw.analyze(G, rng=1)
    text, sections = to_flat_text(report), get_sections(report)
    assert "cover time of the whole chain from the worst start is infinite" in text
    assert "cover time of the largest component is 4 steps" in text
    assert all("5 of the 6 states" in sections[key].scope for key in ("centrality", "mixing"))


def test_each_closed_class_has_period_and_stationary_distribution():
    G = nx.DiGraph(["sa", "sx", "ab", "bc", "ca", "xx", "xy", "yx"])
    report = gw.analyze(G, rng=1)
    cycle, pair = report.to_dict()["closed_classes"]
    assert (cycle["period"], pair["period"]) == (3, 1)
    assert [row["probability"] for row in cycle["stationary"]] == pytest.approx([1 / 3] * 3)
    assert [row["probability"] for row in pair["stationary"]] == pytest.approx([2 / 3, 1 / 3])
    text = to_flat_text(report)
    assert "period 3" in text and "x 66.7% and y 33.3%" in text and "absorbing" not in text


def test_absorption_from_given_start():
    # From home, the expected visits are 4/3 to home and 2/3 to cart, which goes to buy with
    # probability 1/4.
    report = gw.analyze(FUNNEL, start="home", rng=1)
    data = report.to_dict()
    absorption = data["absorption"]
    exit_class, buy_class = absorption["classes"]
    assert data["shape"] == "absorbing" and absorption["mean_time"] == pytest.approx(2)
    assert [exit_class["probability"], buy_class["probability"]] == pytest.approx([5 / 6, 1 / 6])
    assert [row["mean_time"] for row in absorption["through"]] == pytest.approx([4 / 3, 2 / 3])
    predecessors = {row["state"]: row["probability"] for row in exit_class["reached_from"]}
    assert predecessors == pytest.approx({"home": 0.8, "cart": 0.2})
    # Conditioned on absorption in buy, the time is 2 steps times a geometric number of cycles.
    assert buy_class["mean_time"] == pytest.approx(8 / 3)
    assert "83.3% for exit and 16.7% for buy" in to_flat_text(report)
    assert "component" not in to_flat_text(report) and data["largest_component"]["states"] == 2


def test_absorption_without_start_is_reported_for_each_start():
    report = gw.analyze(FUNNEL, rng=1)
    absorption = report.to_dict()["absorption"]
    assert absorption["mean_time"] is None and absorption["through"] == []
    assert [row["probability"] for row in absorption["classes"]] == [None, None]
    buy_index = [row["name"] for row in absorption["classes"]].index("buy")
    by_start = {row["state"]: row["probabilities"][buy_index] for row in absorption["from_states"]}
    assert by_start == pytest.approx({"home": 1 / 6, "cart": 1 / 3})
    assert "from 16.7% (from home) to 33.3% (from cart)" in to_flat_text(report)


@pytest.mark.parametrize(
    "G, origin, expected",
    [
        (gw.models.gamblers_ruin(3, 7), "model", [0.7, 0.3]),
        (gw.models.pattern_race_chain(["HH", "TH"]), "model", [0.75, 0.25]),
        (nx.DiGraph([("s", "a"), ("s", "b", {"weight": 3})]), "source", [0.75, 0.25]),
    ],
)
def test_default_start_comes_from_the_model(G, origin, expected):
    data = gw.analyze(G, sections="absorption").to_dict()
    assert data["start_origin"] == origin
    assert [row["probability"] for row in data["absorption"]["classes"]] == pytest.approx(expected)


@pytest.mark.parametrize("as_chain", [False, True])
def test_fitted_chain_starts_from_observed_distribution(as_chain):
    sequences = [list(text) for text in ("abW", "abaL", "aL", "bL")]
    G = gw.fit(sequences, absorbing=["W", "L"], as_chain=as_chain)
    report = gw.analyze(G, sections="absorption")
    assert report.start == pytest.approx({"a": 0.75, "b": 0.25})
    # A maximum likelihood fit reproduces the mean length of the sequences.
    assert report.to_dict()["absorption"]["mean_time"] == pytest.approx(7 / 4)
    censored = gw.fit(
        [*sequences, list("ba")], absorbing=["W", "L"], censored=True, as_chain=as_chain
    )
    assert gw.analyze(censored, sections="absorption").start is None


def test_absorbing_start_is_absorbed_at_once():
    absorption = gw.analyze(FUNNEL, start="buy", sections="absorption").to_dict()["absorption"]
    assert (absorption["mean_time"], absorption["classes"][0]["probability"]) == (0, 1)


def test_truncated_chain_omits_values_that_depend_on_the_truncation():
    G = gw.queues.mm1(2, 3).to_networkx()
    report = gw.analyze(G, rng=1)
    assert "truncated" in " ".join(report.sections[0].sentences)
    assert not {"cover", "centrality", "mixing"} & get_sections(report).keys()
    assert report.to_dict()["stationary"][0]["probability"] == pytest.approx(1 / 3)
    assert "truncated" in gw.analyze(G, sections="mixing").sections[1].sentences[0]


def test_directed_network_has_pagerank_and_bow_tie():
    G = nx.cycle_graph(60, nx.DiGraph)
    G.add_edges_from([("in1", "in2"), ("in2", 0), (5, "out"), ("in1", "tendril"), ("x", "y")])
    report = gw.analyze(G, sections=["structure", "pagerank"])
    expected = {"core": 60, "in": 2, "out": 1, "tendrils": 1, "disconnected": 2}
    assert report.to_dict()["bow_tie"] == expected
    (table,) = get_sections(report)["pagerank"].tables
    ranks = {str(v): rank for v, rank in nx.pagerank(G, tol=1e-13, max_iter=500).items()}
    assert dict(table.get_rows()) == pytest.approx(ranks)
    assert "and 56 more rows" in str(report)


def test_cover_time_too_large_to_simulate_is_solved_with_last_state():
    G = nx.path_graph("abc")
    G["b"]["c"]["weight"] = 1e-15
    cover = gw.analyze(G, rng=1).to_dict()["cover_time"]
    assert cover["value"] == pytest.approx(2e15)
    assert cover["last_seen"][0]["state"] == "c"


def test_large_absorbing_network_reports_cover_time():
    G = nx.cycle_graph(60, nx.DiGraph)
    G.add_edges_from((state, "sink") for state in range(60))
    report = gw.analyze(G, rng=1)
    assert "every walk ends in the absorbing state sink" in to_flat_text(report)
    assert "cover" in get_sections(report)
    assert report.to_dict()["largest_component"]["cover_time"]["value"] == pytest.approx(59)


def test_network_reports_groups_and_central_states():
    report = gw.analyze(nx.barbell_graph(8, 0), sections=["groups", "centrality"], rng=1)
    data = report.to_dict()
    assert report.groups == [set(range(8)), set(range(8, 16))]
    # Each side has volume 57 and one edge across the cut.
    assert [group["mean_stay"] for group in data["groups"]] == pytest.approx([57, 57])
    assert {row["state"] for row in data["central"][:2]} == {7, 8}


def test_estimated_ranking_lists_exact_times(monkeypatch):
    G = nx.barabasi_albert_graph(300, 4, seed=0)
    expected, kemeny = gw.mean_hitting_times(G), nx.kemeny_constant(G)
    monkeypatch.setattr("graphwalks.solvers.linear.TransientSystem.can_eliminate", lambda *_: False)
    report = gw.analyze(G, sections="centrality", rng=1)
    data = report.to_dict()
    assert data["ranking"] == data["kemeny_constant"]["kind"] == "estimate"
    assert "estimated ranking" in to_flat_text(report)
    for row in data["central"] + data["remotest"]:
        assert row["mean_hitting_time"] == pytest.approx(expected[row["state"]])
    estimate = data["kemeny_constant"]
    assert abs(estimate["value"] - kemeny) < estimate["high"] - estimate["low"]


def test_random_graph_has_no_groups():
    report = gw.analyze(nx.gnm_random_graph(200, 600, seed=0), sections="groups")
    assert report.groups == [] and "No communities" in str(report)


def test_spectral_gap_budget_scales_with_arc_count(monkeypatch):
    monkeypatch.setattr("graphwalks.report.sections.mixing.QUANTITY_BUDGET", 1e4)
    report = gw.analyze(nx.hypercube_graph(10), sections="mixing")
    data = report.to_dict()
    assert data["spectral_gap"]["value"] == pytest.approx(1 / 10)
    assert data["left_out"][0]["what"] == "the exact mixing time"
    assert "Omitted the exact mixing time" in str(report)


def test_sections_and_title():
    report = gw.analyze(nx.path_graph(3), sections=["absorption", "matrix"], title="A path")
    assert list(get_sections(report)) == ["assumptions", "matrix", "absorption"]
    assert str(report).startswith("A path\n") and "no state is transient" in str(report)
    assert report.cover_time is None and "cover_time" not in report.to_dict()
    for options in ({"sections": ["covers"]}, {"sections": 3}, {"title": 3}):
        with pytest.raises(gw.InputError):
            gw.analyze(nx.path_graph(3), **options)


def test_names_appear_beside_ids_with_control_characters_escaped():
    G = nx.path_graph(["q1", "k9", "z4"])
    nx.set_node_attributes(G, {"q1": "Mill", "k9": "Bridge", "z4": "\x1b[31m"}, "name")
    report = gw.analyze(G, title="\x1b", rng=1)
    assert "Bridge (k9)" in str(report) and "\x1b" not in str(report)
    assert report.to_dict()["stationary"][0]["state"] == "k9"


@pytest.mark.parametrize(
    "G",
    [
        nx.empty_graph(1),
        nx.empty_graph(3),
        nx.DiGraph([(0, 1)]),
        nx.cycle_graph(3, nx.DiGraph),
        nx.Graph([(1, "a"), ("a", (2, 3))], continuous=True),
    ],
)
def test_all_output_formats_handle_degenerate_chains(G):
    report = pickle.loads(pickle.dumps(gw.analyze(G, rng=1)))
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["states"] == len(G)
    assert "Assumptions" in str(report) and "Assumptions" in report._repr_html_()
