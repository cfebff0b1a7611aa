from fractions import Fraction

import networkx as nx
import pytest

import graphwalks as gw
from tests.plot.helpers import find_layout_defects, get_caption, get_texts

MATRIX = [[2 / 3, 1 / 3], [0.123456789, 0.876543211]]


@pytest.mark.parametrize(
    ("number_format", "expected"),
    [("fraction", ["2/3", "1/3", "0.123", "0.877"]), (".0%", ["67%", "33%", "12%", "88%"])],
)
def test_number_format(number_format, expected):
    assert get_texts(gw.plot_chain(MATRIX, number_format=number_format), "label") == expected
    ax = gw.plot_matrix(MATRIX, number_format=number_format)
    assert [text.get_text() for text in ax.texts] == expected
    assert f'label="{expected[0]}"' in gw.to_dot(MATRIX, number_format=number_format)


def test_fraction_entries_are_shown_as_fractions():
    G = {"a": {"a": Fraction(2, 3), "b": Fraction(1, 3)}, "b": {"a": 1}}
    assert get_texts(gw.plot_chain(G), "label") == ["2/3", "1/3", "1"]


def test_mathtext_is_typeset_and_measured():
    G = nx.DiGraph([(r"$\alpha_0 + \beta_0 + \gamma_0$", "b")])
    ax = gw.plot_chain(G, mathtext=True, edge_labels=[r"$\frac{\lambda}{\mu}$"])
    assert find_layout_defects(ax) == [] and all(text.get_parse_math() for text in ax.texts)
    with pytest.raises(gw.InputError, match="not valid mathtext"):
        gw.plot_chain(nx.path_graph([r"$\input{x}$", "b"]), mathtext=True)


def test_display_names_replace_opaque_ids():
    G, names = nx.path_graph(["q1", "k9"]), ["Mill", "Bridge"]
    nx.set_node_attributes(G, dict(zip(G, names, strict=True)), "name")
    assert get_texts(gw.plot_chain(G), "name") == names and "Bridge" in gw.to_dot(G)
    assert get_texts(gw.plot_condensation(G), "name")[0].startswith("Mill, Bridge")
    for plot in (gw.plot_matrix, gw.plot_distribution):
        assert [label.get_text() for label in plot(G).get_yticklabels()] == names


def test_caption_explains_given_sizes_and_widths():
    ax = gw.plot_chain(nx.path_graph(3), node_size={0: 1, 1: 2, 2: 3}, width=[1, 2])
    assert "Node area shows" in get_caption(ax) and "Edge width and shade" in get_caption(ax)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layout": "spiral"}, "circular"),
        ({"layout": "force", "pos": {0: (0, 0), 1: (1, 1)}}, "only one"),
        ({"number_format": "fractions"}, "'fraction'"),
    ],
)
def test_invalid_option_raises(options, message):
    with pytest.raises(gw.InputError, match=message):
        gw.plot_chain(nx.path_graph(2), **options)
