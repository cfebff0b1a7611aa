"""Numeric edge labels are read as probabilities or raise an error; they are never ignored."""

import json

import pytest

from tests.io.helpers import get_arc_weights, get_error_message, get_remedy_options, read_graph

PAIRS = [("a", "a"), ("a", "b"), ("b", "a")]
CHAIN = dict(zip(PAIRS, [0.9, 0.1, 1], strict=True))


def format_dot(labels, extra_attributes=""):
    edges = (
        f'{u} -> {v} [label="{x}" {extra_attributes}]'
        for (u, v), x in zip(PAIRS, labels, strict=True)
    )
    return f"digraph {{ {' '.join(edges)} }}"


def format_edges(template, labels):
    return "".join(template.format(*pair, x) for pair, x in zip(PAIRS, labels, strict=True))


def format_gml(labels):
    edges = format_edges('edge [ source "{}" target "{}" LabelGraphics [ text "{}" ] ]', labels)
    return f'graph [ directed 1 node [ id "a" ] node [ id "b" ] {edges} ]'


def format_gexf(labels):
    edges = format_edges('<edge source="{}" target="{}" label="{}"/>', labels)
    nodes = '<node id="a"/><node id="b"/>'
    return f'<gexf><graph defaultedgetype="directed">{nodes}{edges}</graph></gexf>'


def format_pajek(labels):
    return f"*Vertices 2\n1 a\n2 b\n*Arcs\n{format_edges('{} {} l {}@', labels)}".replace("@", "\n")


def format_vis_json(labels):
    edges = [{"from": u, "to": v, "label": x} for (u, v), x in zip(PAIRS, labels, strict=True)]
    return json.dumps({"edges": edges})


@pytest.mark.parametrize("write", [format_dot, format_gml, format_gexf, format_vis_json])
@pytest.mark.parametrize(
    "labels",
    [
        ("0.9", ".1", "1"),
        ("90%", "10 %", "100%"),
        ("90", "10", "100"),
        ("9/10", "1e-1", ""),
        ("p=0,9", "go (0,1)", "back"),
        (r"stay\n0.9", "s2: 0.1", "1.0"),
    ],
)
def test_probability_labels_become_weights(write, labels):
    assert get_arc_weights(read_graph(write(labels))) == pytest.approx(CHAIN)


def test_pajek_and_html_labels():
    assert get_arc_weights(read_graph(format_pajek(["0.9", "0.1", "1"]))) == CHAIN
    text = 'digraph { a -> a [label=<<font point-size="9">0.9</font>>] a -> b [label=1e-01] b -> a}'
    assert get_arc_weights(read_graph(text)) == CHAIN


def test_rounded_labels_are_rescaled_as_a_matrix_is():
    G = read_graph("digraph { a -> {a b c} [label=.33] }")
    assert list(get_arc_weights(G).values()) == pytest.approx([1 / 3] * 3)
    assert G.graph["read"]["rescaled"] == pytest.approx(0.01)


@pytest.mark.parametrize("write", [format_dot, format_gml, format_gexf, format_vis_json])
def test_non_probability_labels_are_ambiguous(write):
    text, numbers = write(["3", "λ=2.5", "7"]), dict(zip(PAIRS, [3, 2.5, 7], strict=True))
    weights, rates, unweighted = (
        read_graph(text, **options) for options in get_remedy_options(text)
    )
    assert (get_arc_weights(weights), get_arc_weights(rates), rates.graph["continuous"]) == (
        numbers,
        numbers,
        True,
    )
    assert get_arc_weights(unweighted) == dict.fromkeys(PAIRS, 1)


@pytest.mark.parametrize(
    "labels", [("0.9", "", "1"), ("0.9", "1-p", "1"), ("0.9 | 3", "0.1 | 4", "1 | 0")]
)
def test_each_edge_needs_one_number(labels):
    assert get_remedy_options(format_dot(labels)) == [{"weight": None}]
    assert "weights must be" in get_error_message(format_dot(labels), weight="label")


def test_labels_with_weight_attribute():
    disagreeing = format_dot(["0.9", "0.1", "1"], "weight=2")
    by_label, by_weight = (
        get_arc_weights(read_graph(disagreeing, **remedy))
        for remedy in get_remedy_options(disagreeing)
    )
    assert (by_label, by_weight) == (CHAIN, dict.fromkeys(PAIRS, 2))
    agreeing = "digraph { a -> a [label=0.67 weight=2] a -> b [label=0.33 weight=1] }"
    assert get_arc_weights(read_graph(agreeing)) == {("a", "a"): 2, ("a", "b"): 1}


def test_text_labels_are_not_weights():
    assert get_arc_weights(read_graph(format_dot(["e1", "Route 66", "back"]))) == dict.fromkeys(
        PAIRS, 1
    )
