"""The rules of table inference: expected graphs, complete remedies and stability under one row."""

import io

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import graphwalks as gw
from graphwalks.io import direction
from graphwalks.io.tables import edge_columns, read_table
from tests.io.helpers import (
    assert_same_chain,
    get_arc_weights,
    get_error_message,
    get_notes,
    get_remedy_options,
    load_case,
    make_named_file,
    read_graph,
    symmetrize,
)

KARATE = nx.Graph(nx.karate_club_graph().edges())


def read_with_first_remedy(content, name="data.csv"):
    return read_graph(content, name, **get_remedy_options(content, name)[0])


def format_rows(rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def get_stationary_vector(G):
    return list(gw.stationary_distribution(G).values())


@st.composite
def draw_table_and_edited_table(draw):
    """Draw an edge list or integer matrix, and a copy with one row repeated or reversed."""
    node_count = draw(st.integers(2, 7))
    make_label = draw(
        st.sampled_from(
            [int, "n{}".format, ["Ann", "Bo", "Cy", "Di", "Ed", "Flo", "Gil"].__getitem__]
        )
    )
    nodes = st.integers(0, node_count - 1).map(make_label)
    pairs = draw(st.lists(st.tuples(nodes, nodes), min_size=2, max_size=12, unique=True))
    kind = draw(st.sampled_from(["plain", "weighted", "both ways", "probabilities"]))
    if kind == "probabilities":
        tails = [u for u, _ in pairs]
        rows = [(u, v, round(1 / tails.count(u), 4)) for u, v in pairs]
    else:
        rows = [(*pair, *([] if kind == "plain" else [draw(st.integers(1, 4))])) for pair in pairs]
    if kind == "both ways":
        rows = list({frozenset(row[:2]): row for row in rows}.values())
        rows += [(v, u, w) for u, v, w in rows if u != v]
    index = draw(st.integers(0, len(rows) - 1))
    row, reverse = rows[index], (rows[index][1], rows[index][0], *rows[index][2:])
    edits = [*rows, row], [*rows, reverse], [*rows[:index], reverse, *rows[index + 1 :]]
    header = draw(st.sampled_from([[], [("source", "target", "weight")[: len(row)]]]))
    return format_rows(header + rows), format_rows(header + draw(st.sampled_from(edits)))


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(draw_table_and_edited_table())
def test_one_repeated_or_reversed_row_never_changes_a_decision(texts):
    decisions = set()
    for text in texts:
        try:
            chain = gw.Chain.read(make_named_file(text, "g.csv"))
        except gw.FileFormatError:
            return
        record = chain.attributes["read"]
        decisions.add((record["format"], chain.directed, record["weight"], frozenset(chain.states)))
    assert len(decisions) == 1


@pytest.mark.parametrize("reversed_count", [1, 2, 5, 12])
def test_few_reversed_rows_raise_direction_error(reversed_count):
    edges = list(KARATE.edges)
    text = format_rows(edges + [(v, u) for u, v in edges[::6][:reversed_count]], " ")
    assert get_remedy_options(text) == [{"directed": True}, {"directed": False}]
    assert get_arc_weights(read_graph(text, directed=False)) == get_arc_weights(KARATE)


def test_strongly_connected_list_with_few_reciprocal_pairs_is_directed():
    G = nx.DiGraph([(i, (i + 1) % 100) for i in range(100)] + [(i + 1, i) for i in range(10)])
    assert get_arc_weights(read_graph(format_rows(G.edges, " "))) == get_arc_weights(G)


@pytest.mark.parametrize("name", ["count", "value", "users", "weight"])
def test_funnel_is_never_undirected_by_default(name):
    text = load_case("funnel_counts.csv")[0].replace("count", name)
    probabilities = gw.hitting_probabilities(read_with_first_remedy(text), "buy")
    assert probabilities["home"] == pytest.approx(0.05)


def test_counts_between_symmetric_columns_are_undirected():
    assert not read_graph("word1,word2,count\nred,wine,3\nred,car,2\n").is_directed()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("delimiter", ",\t;")
def test_pandas_default_header_raises(seed, delimiter):
    G = nx.Graph(nx.gnm_random_graph(12, 30, seed).edges)
    text = pd.DataFrame(G.edges).to_csv(index=False, sep=delimiter)
    assert get_arc_weights(read_with_first_remedy(text)) == get_arc_weights(G)


@pytest.mark.parametrize("name", ["row_numbers.csv", "filtered_row_numbers.csv"])
def test_row_numbers_raise(name):
    expected = nx.Graph(np.loadtxt(load_case(name)[0].split(), int, delimiter=",")[:, 1:].tolist())
    assert get_arc_weights(read_with_first_remedy(*load_case(name))) == get_arc_weights(expected)


def test_shuffled_row_numbers_raise():
    text = pd.DataFrame(KARATE.edges).sample(frac=0.8, random_state=0).to_csv(header=False)
    assert get_remedy_options(text)[0]["columns"] == (2, 3)


def test_savetxt_matrix_keeps_its_first_row():
    assert {"format": "matrix"} in get_remedy_options(*load_case("savetxt_matrix.txt"))
    G = read_graph(*load_case("savetxt_matrix.txt"), format="matrix")
    assert get_arc_weights(G) == symmetrize({(0, 1): 2, (0, 2): 3, (1, 2): 1})


@pytest.mark.parametrize(
    ("row_pattern", "column_pattern"),
    [
        ("{}", "To {}"),
        ("{}", "P(to {})"),
        ("from {}", "to {}"),
        ("{}", "{} (t+1)"),
        ("from_{}", "{}"),
    ],
)
def test_matrix_label_affixes_are_removed(row_pattern, column_pattern):
    states, P = ("well", "very ill", "dead"), [[0.8, 0.15, 0.05], [0.3, 0.5, 0.2], [0, 0, 1]]
    frame = pd.DataFrame(
        P, map(row_pattern.format, states), list(map(column_pattern.format, states))
    )
    chain = gw.Chain(read_graph(frame.to_csv(index_label="From")))
    assert (chain.states, chain.matrix.toarray().tolist()) == (states, P)


@pytest.mark.parametrize("name", ["Sun", "Clear"])
def test_one_renamed_matrix_label_raises(name):
    text = load_case("one_label_differs.csv")[0].replace("Sun,", f"{name},")
    assert get_stationary_vector(read_with_first_remedy(text)) == pytest.approx(
        np.r_[24, 16, 12] / 52
    )


@pytest.mark.parametrize("position", [0, 1, 3])
def test_matrix_remark_column_is_dropped(position):
    frame = pd.read_csv(io.StringIO(load_case("matrix_with_remarks.csv")[0]), index_col=0)
    frame.insert(position, "note", frame.pop("note"))
    G = read_graph(frame.to_csv())
    assert gw.Chain(G).matrix.toarray().tolist() == frame.drop(columns="note").to_numpy().tolist()
    assert "'note' was left out" in get_notes(G)


@pytest.mark.parametrize("words", [("0", "1"), ("FALSE", "TRUE")])
def test_melted_adjacency_matrix_raises(words):
    text = load_case("melted_adjacency.csv")[0]
    text = text.replace(",0", f",{words[0]}").replace(",1", f",{words[1]}")
    assert get_stationary_vector(read_with_first_remedy(text)) == pytest.approx(
        np.r_[1, 2, 2, 1] / 6
    )


@pytest.mark.parametrize(
    "text",
    [
        load_case("oneway_flag.csv")[0],
        "from,to,Two-way\na,b,yes\nb,c,yes\nc,a,no\n",
        "source,target,direction\na,b,both\nb,c,both\nc,a,one-way\n",
        "u,v,oneway\na,b,False\nb,a,False\nb,c,False\nc,b,False\nc,a,True\n",
    ],
)
def test_direction_column_is_applied(text):
    G = read_graph(text)
    assert get_stationary_vector(G) == pytest.approx(np.r_[3, 4, 2] / 9)
    assert "oneway'" not in get_notes(G).partition("weight=")[2]


def test_unknown_direction_value_raises():
    assert get_remedy_options("u,v,oneway\na,b,-1\nb,c,0\n") == [
        {"directed": True},
        {"directed": False},
    ]


def test_osmnx_ids_are_not_offered_as_weights():
    G = read_graph(*load_case("osmnx_edges.csv"))
    assert get_arc_weights(G) == {(101, 102): 1, (102, 101): 1, (102, 103): 1, (103, 101): 2}
    assert "pass weight='length'." in get_notes(G)


@pytest.mark.parametrize(
    ("name", "size"), [("numbered_header.csv", (10, 13)), ("described_edges.csv", (3, 3))]
)
def test_numbered_header_needs_no_option(name, size):
    G = read_graph(*load_case(name))
    assert (len(G), G.number_of_edges(), G.is_directed()) == (*size, False)


def test_named_log_columns_need_no_option():
    log = gw.read_sequences(make_named_file(*load_case("plain_log.csv")))
    counts = {(u, v): count for u, v, count in log.fit().edges(data="count") if count}
    assert counts == {("Triage", "Ward"): 2, ("Triage", "Home"): 1, ("Ward", "Home"): 2}


def test_one_error_names_every_log_option():
    text = load_case("plain_log.csv")[0].replace("Patient,Activity,Timestamp", "Wer,Wo,Wann")
    remedies = get_remedy_options(text, reader=gw.read_sequences)
    assert {"state": "Wo", "id": "Wer", "time": "Wann"} in remedies


def test_one_error_names_every_edge_list_option():
    text = "Hero,Rival\nann,bo\nbo,cy\ncy,\ncy,di\ndi,cy\ndi,ed\n"
    remedies = get_remedy_options(text)
    assert remedies[0] == {"header": True, "skip_incomplete": True, "directed": True}
    assert [len(read_graph(text, **options)) for options in remedies] == [5, 5, 7, 7]


def test_skip_incomplete_keeps_attributes_aligned():
    G = read_with_first_remedy("from,to,name\na,b,x\nb,,y\nb,c,z\n")
    assert list(G.edges(data="name")) == [("a", "b", "x"), ("b", "c", "z")]
    G = read_with_first_remedy(*load_case("empty_endpoints.csv"))
    assert (G.number_of_edges(), "2 rows" in get_notes(G)) == (3, True)


def test_missing_marker_among_numeric_ids_raises():
    text = "source,target\n1,2\n2,NA\n2,3\n"
    nodes = [list(read_graph(text, **options)) for options in get_remedy_options(text)]
    assert nodes == [[1, 2, 3], ["1", "2", "NA", "3"]]


def test_unrelated_matrix_labels_suggest_states():
    G = read_with_first_remedy(",S,R\nSunny,0.7,0.3\nRain,0.2,0.8\n")
    assert get_stationary_vector(G) == pytest.approx([0.4, 0.6])


def test_count_column_is_dropped_if_it_holds_the_row_sums():
    assert list(read_graph(",a,b,N\na,5,3,8\nb,2,9,11\n")) == ["a", "b"]
    assert list(read_graph(",a,b,N\na,5,3,1\nb,2,9,2\n")) == ["a", "b", "N"]


def test_square_table_with_numbered_endpoints_is_edge_list():
    text = "stop1,stop2,line,km,minutes\n" + format_rows((i, i + 1, 1, 3, 4) for i in range(5))
    assert get_arc_weights(read_graph(text)) == get_arc_weights(nx.path_graph(6))


def test_equal_leading_entries_are_not_a_name_pair():
    assert read_graph("0.5,0.5,0\n0,0,1\n1,0,0\n").graph["read"]["format"] == "matrix"


def test_square_table_under_endpoint_names_suggests_matrix():
    assert {"format": "matrix"} in get_remedy_options("start,end,mid\n0,0,5\n8,1,6\n1,0,0\n")


def test_evidence_is_recorded_for_each_decision():
    evidence = read_graph("from,to,count\na,b,3\n").graph["read"]["evidence"]
    assert list(evidence) == ["matrix", "header", "endpoints", "weight", "bipartite", "direction"]
    assert evidence["weight"] == "a column is named 'count'"


@pytest.mark.parametrize(
    "text",
    [
        "# Directed\n5 2 0.5\n2 7 1e-05\n\n7 5 3\n",
        "  1  2\n  2\t3 \n  3  4\n",
        "1 2\n2 3\n3 02\n",
        "1 2\n2 3\n3 +2\n",
        "1;2\n2;3\n3;02\n",
        "1\t2\n2\t99999999999999\n2\t-3\n",
        "1 2\n2 4000000000\n2 3\n",
        "from;to;count;\r\na;b;1,5;\r\nb;é;2;\r\n",
        'from, to, count\n"a, b", c, 1/2\nc , "d", 2\n',
        'from,to,name\na,5" disk,x\n5" disk,b,\nb,c,"y\nz"\n',
        "Source,Target,Type\na,b,Directed\nb,c,Undirected\n",
        "from,to,count,name\na,b,1,x\nb,c,2\n",
    ],
)
def test_polars_and_numpy_parsers_agree(monkeypatch, text):
    expected = gw.Chain.read(make_named_file(text, "g.txt"))
    monkeypatch.setattr(edge_columns, "MIN_CHARACTERS_FOR_POLARS", 0)
    monkeypatch.setattr(edge_columns, "_BLOCK_ROWS", 2)
    monkeypatch.setattr(edge_columns, "_BLOCK_BYTES", 3)
    assert_same_chain(gw.Chain.read(make_named_file(text, "g.txt")), expected)


@pytest.mark.parametrize("row", ["3", "3 4 5 6", "3 4", "3 4 x", "3 4 -1", "3 4 nan"])
def test_polars_parser_locates_errors(monkeypatch, row):
    monkeypatch.setattr(edge_columns, "MIN_CHARACTERS_FOR_POLARS", 0)
    assert "line 301:" in get_error_message("1 2 3\n" * 300 + f"{row}\n")


def write_parquet(frame):
    file = io.BytesIO()
    frame.write_parquet(file)
    return file.getvalue()


def test_parquet_follows_the_table_rules():
    frame = pl.DataFrame({"from": ["#a", "b, c"], "to": ["b, c", "#a"], "count": [1 / 3, 2.0]})
    content = write_parquet(frame.cast({"to": pl.Categorical}))
    assert get_arc_weights(read_graph(content, "g.parquet")) == {
        ("#a", "b, c"): 1 / 3,
        ("b, c", "#a"): 2,
    }
    assert read_table(make_named_file(content, "g.parquet"))["to"].tolist() == ["b, c", "#a"]
    matrix = pl.DataFrame(
        {"a": [0.5, 1], "b": [0.5, 0], "__index_level_0__": ["a", "b"]}, strict=False
    )
    G = read_graph(write_parquet(matrix), "p.parquet")
    assert get_arc_weights(G) == {("a", "a"): 0.5, ("a", "b"): 0.5, ("b", "a"): 1}


def test_inflated_parquet_is_refused():
    frame = pl.select(source=pl.repeat("x" * 10_000, 100_000).cast(pl.Categorical), target=1)
    with pytest.raises(gw.TooLargeError):
        gw.read(make_named_file(write_parquet(frame), "g.parquet"))


def write_csv(G):
    file = io.StringIO()
    gw.write(G, file, format="csv")
    return file.getvalue()


def test_negative_number_is_written_as_number():
    text = write_csv(nx.DiGraph([(-0.5, 1.5), (1.5, -0.5)]))
    assert pd.read_csv(io.StringIO(text))["source"].tolist() == [-0.5, 1.5]
    assert list(read_graph(text, "g.csv")) == [-0.5, 1.5]


def test_edited_cells_override_metadata():
    text = write_csv(nx.DiGraph([((0, 1), "b", {"open": True})]))
    G = read_graph(text.replace(",True", ",False").replace(",Directed", ",Undirected"), "g.csv")
    assert G["b"][0, 1]["open"] is False


@pytest.mark.parametrize(
    ("reversed_count", "expected"), [(0, False), (9, "unclear"), (10, True), (None, False)]
)
def test_first_nodes_decide_direction_like_whole_graph(monkeypatch, reversed_count, expected):
    """Each node of a cycle has arcs to the next two, and each block of 20 nodes is a cycle too."""
    monkeypatch.setattr(direction, "_MIN_SUBGRAPH_NODES", 1)
    arcs = [(i, (i + step) % 100) for i in range(100) for step in (1, 2)]
    arcs += [(i + 19, i) for i in range(0, 100, 20)]
    arcs += [(head, tail) for tail, head in arcs[:reversed_count]]
    file = io.StringIO("".join(f"{tail} {head}\n" for tail, head in arcs))
    if expected == "unclear":
        with pytest.raises(gw.FileFormatError, match="9 of 205 pairs"):
            gw.read(file)
    else:
        assert gw.read(file).is_directed() is expected
