"""The content of the page, without a browser."""

import math
import re

import matplotlib as mpl
import networkx as nx
import numpy as np
import pytest
import scipy.linalg

import graphwalks as gw
from graphwalks.core.chain import get_snapshot
from graphwalks.report.page import pairwise, save_diagram_page, sources, tables


def test_report_is_self_contained_escaped_and_reproducible(tmp_path):
    report = gw.analyze(nx.cycle_graph(["</script>", "<img src=x>", "$a$"]), rng=1)
    html = report.to_html()
    assert html.count("</script>") == html.count("<script") == 2
    assert "<img" not in html and "&lt;img src=x&gt;" in html
    assert not re.search(r'(src|href)="(?!#|data:)', html)
    ids = re.findall(r' id="([^"]*)"', html)
    assert len(ids) == len(set(ids))
    with mpl.style.context("dark_background"):
        report.save(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == html


def test_save_rejects_other_suffix_and_missing_directory(tmp_path):
    report = gw.analyze(nx.path_graph(2), sections=[])
    for save in (report.save, lambda path: save_diagram_page(nx.path_graph(2), path)):
        with pytest.raises(gw.InputError, match=r"end the name in \.html"):
            save(tmp_path / "page.pdf")
        with pytest.raises(gw.InputError, match="cannot write"):
            save(tmp_path / "missing" / "page.html")


@pytest.mark.parametrize(
    "G",
    [
        nx.empty_graph(1),
        nx.empty_graph(3, nx.DiGraph),
        nx.empty_graph(130),
        nx.cycle_graph(3, nx.DiGraph),
        nx.MultiGraph([(1, "1"), (1, "1"), (1, 1)]),
        nx.DiGraph([(0, 1, {"weight": 1e-200}), (1, 0, {"weight": 1e200})], continuous=True),
    ],
    ids=["one state", "no edges", "isolated dots", "periodic", "equal names", "extreme rates"],
)
def test_diagram_page_lists_every_state_of_degenerate_chain(G, tmp_path):
    save_diagram_page(G, tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text(encoding="utf-8").count("<tr><td") == len(G)


def test_hitting_matrices_match_gamblers_ruin():
    G = nx.empty_graph(7, nx.DiGraph)
    G.add_edges_from((k, k + step) for k in range(1, 6) for step in (-1, 1))
    matrices, k = pairwise.compute_hitting_matrices(get_snapshot(G)), np.arange(1, 7)
    assert matrices.probabilities[1:, 6] == pytest.approx(k / 6)
    assert matrices.conditional_times[1:, 6] == pytest.approx((36 - k**2) / 3)
    assert matrices.times[:, 6].tolist() == [math.inf] * 6 + [0]
    assert np.isnan(matrices.conditional_times[0, 6])


@pytest.mark.parametrize("is_continuous", [False, True])
def test_distribution_frames_match_dense_oracle_and_reach_limit(is_continuous):
    # The third state is entered rarely, so early frames look converged but are not.
    P = np.array([[0.5, 0.5, 0], [0.5, 0.5 - 1e-5, 1e-5], [0, 1e-5, 1 - 1e-5]])
    Q = P - np.eye(3)
    chain = get_snapshot(gw.from_generator(Q) if is_continuous else gw.from_matrix(P))
    frames = pairwise.compute_distribution_frames(chain, np.ones((3, 3)))
    expected = np.array(
        [
            scipy.linalg.expm(Q * time) if is_continuous else np.linalg.matrix_power(P, time)
            for time in frames.times
        ]
    )
    assert np.array_equal(frames.codes[0], 10_001 * np.eye(3))
    assert (frames.codes.clip(1) - 1) / 10_000 == pytest.approx(expected, abs=0.51e-4)
    assert expected[-1] == pytest.approx(np.full((3, 3), 1 / 3), abs=0.011)


def test_large_graph_is_drawn_as_its_groups(monkeypatch):
    monkeypatch.setattr(sources, "MAX_DRAWN_STATES", 30)
    report = gw.analyze(nx.ring_of_cliques(4, 10), sections=["stationary", "groups"])
    source = sources.build_explorer_input(report)
    assert source.is_quotient
    assert nx.is_isomorphic(source.chain.to_networkx(), nx.cycle_graph(4))
    columns = dict(source.columns)
    assert columns["States"].tolist() == [10] * 4
    assert columns["Stationary probability"] == pytest.approx([1 / 4] * 4)


def test_diagram_shows_display_names_with_ids():
    G = nx.path_graph(["q1", "k9"])
    nx.set_node_attributes(G, {"q1": "Mill", "k9": "Bridge"}, "name")
    source = sources.build_explorer_input(gw.analyze(G, sections=[]))
    assert source.names == source.layouts[0].names == ["Mill (q1)", "Bridge (k9)"]


def test_stationary_probability_of_disconnected_graph_is_marked_as_per_class():
    report = gw.analyze(nx.Graph([(0, 1), (2, 3)]), sections=["stationary"])
    columns = dict(sources.build_explorer_input(report).columns)
    assert columns["Stationary probability (within its class)"].tolist() == [0.5] * 4


def test_map_scales_longitude_by_cosine_of_latitude():
    G = nx.grid_2d_graph(8, 8)
    for (column, row), attributes in G.nodes.items():
        attributes.update(lon=column / 1000, lat=60 + (row - 3.5) / 1000)
    points = sources.build_explorer_input(gw.analyze(G, sections=[])).layouts[0].points
    width, height = np.ptp(points, axis=0)
    assert width / height == pytest.approx(0.5)


def test_table_states_its_row_limit():
    table = tables.build_table("Values", ["Value"], [np.arange(20_001)])
    assert table.row_count == 20_000
    assert table.note == "The page holds the first 20,000 of 20,001 rows."
