"""Files as networkx, pandas, NumPy, R and igraph write them."""

import io
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from graphwalks.io.tables import edge_columns
from tests.io.helpers import get_arc_weights, get_error_message, read_graph, symmetrize


def write_to_bytes(write, *arguments, **options):
    file = io.BytesIO()
    write(*arguments, file, **options)
    return file.getvalue()


def savetxt(rows, file):
    np.savetxt(file, rows)


@pytest.mark.parametrize("name", ["transition_probability", "Probability (%)", "EdgeWeight"])
def test_qualified_weight_name_is_recognized(name):
    G = read_graph(f"from,to,{name}\na,b,75\na,c,25\n")
    assert G["a"]["b"]["weight"] == 3 * G["a"]["c"]["weight"]


def test_unrelated_compound_name_is_not_weight():
    assert "weight=None" in get_error_message("from,to,lane_count,p_value\na,b,3,0.5\n")
    assert get_arc_weights(read_graph("from,to,count,edge_weight\na,b,3,5\n")) == {("a", "b"): 3}


def test_likely_weight_column_raises_ambiguity_error():
    text = "from,to,n\na,b,3\n"
    assert "weight='n'" in get_error_message(text)
    assert get_arc_weights(read_graph(text, weight="n")) == {("a", "b"): 3}
    assert get_arc_weights(read_graph(text, weight=None)) == {("a", "b"): 1}


def test_non_gephi_type_column_is_attribute():
    assert read_graph("from,to,type\na,b,road\n")["a"]["b"] == {"type": "road"}


def test_exact_endpoint_names_take_precedence():
    assert set(read_graph("source,target,valid_from,valid_to\na,b,2001,2002\n")) == {"a", "b"}


def test_float_formatted_integer_labels():
    triangle = symmetrize({(1, 2): 1, (2, 3): 1, (3, 1): 1})
    assert get_arc_weights(read_graph("source,target\n1,2.0\n2,3.0\n3,1.0\n")) == triangle
    assert get_arc_weights(read_graph(write_to_bytes(savetxt, list(triangle)))) == triangle
    assert list(read_graph(write_to_bytes(gw.write, nx.Graph([("1", "1.0")]), format="csv"))) == [
        "1",
        "1.0",
    ]


@pytest.mark.parametrize(
    "text",
    [
        write_to_bytes(savetxt, 1 - np.eye(3)),
        "5 3 2\n1 7 4\n2 2 9\n",
        "0 1 2\n1 0 3\n2 3 0\n",
        "-1,1\n2,-2\n",
        "70,70\n96,64\n",
        "0,5,95\n1,0,100\n",
        "1,2\n91,49\n8,152\n",
    ],
)
def test_small_square_table_is_ambiguous(text):
    assert "format='matrix'" in get_error_message(text)


@pytest.mark.parametrize("min_characters", [0, 10**6])
@pytest.mark.parametrize("make_label", [int, "a_long_name_{}".format])
def test_sparse_ids_preserve_node_and_edge_order(monkeypatch, min_characters, make_label):
    monkeypatch.setattr(edge_columns, "MIN_CHARACTERS_FOR_POLARS", min_characters)
    ids = list(map(make_label, np.random.default_rng(0).integers(-(2**62), 2**62, 3000).tolist()))
    G = read_graph("".join(f"{u} {v}\n" for u, v in pairwise(ids)))
    assert list(G) == ids
    assert list(G.edges) == list(pairwise(ids))


def test_title_with_number_is_skipped():
    assert get_arc_weights(read_graph("Table 1: moves in 2024\n\nfrom to\nD G\n")) == {
        ("D", "G"): 1
    }


def test_weighted_first_row_is_not_header():
    G = read_graph("a,b,6\nc,007,3\nb,007,6\n")
    assert get_arc_weights(G) == symmetrize({("a", "b"): 6, ("c", "007"): 3, ("b", "007"): 6})


def test_an_adjacency_frame_without_its_index():
    G = read_graph("0,1,2\n0.0,1.0,1.0\n1.0,0.0,1.0\n1.0,1.0,0.0\n")
    assert get_arc_weights(G) == get_arc_weights(nx.complete_graph(3))


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_names_with_spaces_before_a_dict(delimiter):
    G = nx.Graph([("New York", "Los Angeles", {"weight": 2})])
    assert get_arc_weights(
        read_graph(write_to_bytes(nx.write_edgelist, G, delimiter=delimiter))
    ) == get_arc_weights(G)


def test_igraph_dot_name_attribute():
    text = "/* Created by igraph 1.0.0 */\ngraph {\n0 [name=a];\n1 [name=b];\n1 -- 0;\n}\n"
    assert list(read_graph(text)) == ["a", "b"]


def test_matrix_market_with_its_sizes_commented_out():
    text = "%%MatrixMarket matrix coordinate pattern symmetric\n% 3 3 2\n2 1\n3 2\n"
    assert get_arc_weights(read_graph(text)) == symmetrize({(1, 2): 1, (2, 3): 1})


def test_unsupported_formats_are_rejected():
    assert "not read" in get_error_message(
        write_to_bytes(nx.write_multiline_adjlist, nx.path_graph(3)), "g.adjlist"
    )
    assert "not read" in get_error_message("# a\nb 2\nc 1\n# b\nc 4\n", "g.lgl")
    assert "not read" in get_error_message("2 3\n0 0.5:0 0.5:1\n1 1:1\n", "m.tra")
