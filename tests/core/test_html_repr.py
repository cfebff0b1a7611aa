import re
from html import unescape

import networkx as nx
import pytest

import graphwalks as gw

DAYS = list("ssrsrrssrs" * 10)


def parse_table_rows(result):
    return [
        [unescape(cell) for cell in re.findall(r"<t[dh]>(.*?)</t[dh]>", row)]
        for row in re.findall(r"<tr.*?</tr>", result._repr_html_(), re.DOTALL)
    ]


@pytest.mark.parametrize(
    ("make_result", "row"),
    [
        (lambda: gw.classify(nx.cycle_graph(4)), ["irreducible", "True"]),
        (lambda: gw.cover_time(nx.cycle_graph(4, nx.DiGraph), start=0), ["value", "3"]),
        (lambda: gw.first_passage(nx.path_graph(3), 0, 2), ["mean", "4"]),
        (lambda: gw.bottleneck(nx.barbell_graph(4, 0)), ["mass", "0.5"]),
        (lambda: gw.metastable_sets(nx.barbell_graph(3, 0), 2), ["0", "3", "{0, 1, 2}"]),
        (lambda: gw.markov_test(list("abac" * 20), rng=0), ["state", "a"]),
        (
            lambda: gw.bootstrap(list("ab" * 20), gw.transition_matrix, trials=50, rng=0),
            ["a", "0.0", "1.0"],
        ),
        (lambda: gw.bootstrap(DAYS, lambda _: [0.25, 7.0], trials=50, rng=0), ["0.25"]),
    ],
)
def test_html_repr_contains_result_fields(make_result, row):
    assert row in parse_table_rows(make_result())


def test_labels_are_escaped_and_long_tables_truncated():
    G = nx.relabel_nodes(nx.barbell_graph(4, 0), {0: "<script>"})
    for result in gw.classify(G), gw.metastable_sets(G, 2):
        assert "<script" not in result._repr_html_() and "&lt;script" in result._repr_html_()
    assert "(12 of 1,000)" in gw.classify(nx.empty_graph(1000))._repr_html_()
