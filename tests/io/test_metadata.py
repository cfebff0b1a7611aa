"""All graph data survives a write and read round trip, or `write` raises an error."""

import datetime
import io
import math
from fractions import Fraction

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import graphwalks as gw
from tests.io.helpers import assert_same_chain, get_arc_weights, get_notes, make_named_file
from tests.io.test_writing import EXTENSIONS, draw_graph, write_to_buffer

KEYS = "type label source target id key name names pos viz dir start data value count graphwalks"
KEYS = st.sampled_from([*KEYS.split(), "Label", "my key", "=x", "é", "", "from", "to", 7, "a\\"])
SCALARS = st.one_of(
    st.sampled_from(
        [math.inf, -math.inf, None, True, 10**30, "7", "inf", "=1+1", "a\\", " a", "\n"]
    ),
    st.sampled_from([0.5, "0.5", Fraction(1, 3), datetime.date(2024, 1, 2), "directed", '"', "{}"]),
    st.integers(-5, 5),
    st.text(max_size=3),
)
VALUES = st.one_of(
    SCALARS,
    st.lists(SCALARS, max_size=2),
    st.tuples(SCALARS, SCALARS),
    st.dictionaries(KEYS, SCALARS, max_size=2),
    st.just({"position": {"x": 1.5, "y": 2.0, "z": 0.0}, "size": 3.0}),
)
ATTRIBUTES = st.dictionaries(KEYS, VALUES, max_size=3)


def get_graph_data(G):
    def make_edge_key(u, v):
        return (u, v) if G.is_directed() else frozenset((u, v))

    edges = {}
    for u, v, data in G.edges(data=True):
        edges.setdefault(make_edge_key(u, v), []).append(data)
    graph = {key: value for key, value in G.graph.items() if key not in ("read", "continuous")}
    return list(G.nodes(data=True)), edges, graph


@pytest.mark.parametrize("extension", EXTENSIONS)
@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(G=draw_graph(), data=st.data())
def test_attributes_round_trip(extension, G, data):
    for attributes in (G.graph, *G.nodes.values(), *(edge[2] for edge in G.edges(data=True))):
        attributes.update(data.draw(ATTRIBUTES))
    actual = gw.read(write_to_buffer(G, extension))
    assert get_graph_data(actual) == get_graph_data(G)
    chain = gw.Chain.read(write_to_buffer(G, extension))
    assert_same_chain(chain, gw.Chain(G))
    assert_same_chain(gw.Chain(chain, weight=None), gw.Chain(G, weight=None))


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_edge_keys_arrays_and_former_weight_round_trip(extension):
    G = nx.MultiDiGraph()
    G.add_edge("a", "b", key="bus", weight=0.5, count=3)
    G.add_node("a", pos=np.array([1.0, 2.0]), time=math.nan)
    actual = gw.read(write_to_buffer(G, extension, weight="count"))
    assert dict(actual["a"]["b"]) == {"bus": {"weight": 3, "count": 3, "former_weight": 0.5}}
    assert actual.nodes["a"].keys() == {"pos", "time"}
    assert actual.nodes["a"]["pos"].tolist() == [1, 2]
    assert math.isnan(actual.nodes["a"]["time"])


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_callable_weight(extension):
    G = nx.path_graph([1, 2, 3])
    actual = gw.read(write_to_buffer(G, extension, weight=lambda u, v, _: v))
    assert get_arc_weights(actual) == {(1, 2): 2, (2, 1): 1, (2, 3): 3, (3, 2): 2}


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_unserializable_attribute_is_rejected(extension):
    G = nx.DiGraph([(1, 2, {"shape": object(), "n": 3})])
    with pytest.raises(gw.InputError, match="'shape'") as caught:
        write_to_buffer(G, extension)
    actual = gw.read(write_to_buffer(G, extension, **caught.value.remedies[-1].options))
    assert actual[1][2] == {"weight": 1, "n": 3}


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_multi_chunk_metadata_round_trips(extension):
    G = nx.empty_graph(f'a "long" name, number {i}' for i in range(1500, 0, -1))
    G.add_edge(*list(G)[:2], weight=2.0)
    assert get_graph_data(gw.read(write_to_buffer(G, extension))) == get_graph_data(G)


def test_metadata_tolerates_sorted_and_filtered_rows():
    G = nx.grid_2d_graph(2, 3)
    table = pd.read_csv(write_to_buffer(G, "csv"))
    filtered = table[table["target"] != "(1, 2)"].sort_values("target", ascending=False)
    G.remove_node((1, 2))
    assert_same_chain(
        gw.Chain.read(make_named_file(filtered.to_csv(index=False), "g.csv")), gw.Chain(G)
    )


def test_a_fitted_chain_keeps_its_intervals():
    G = gw.fit(list("abbabaab"))
    assert gw.fit_intervals(gw.read(write_to_buffer(G, "csv"))) == gw.fit_intervals(G)


def test_tra_label_sidecar(tmp_path):
    model, labels = tmp_path / "m.tra", tmp_path / "m.lab"
    labels.write_text(manual_labels := '0="old"\n0: 0\n')
    gw.write(nx.DiGraph([("a", "b")], labels={"done": ["b"]}), model)
    assert labels.read_text() == "#DECLARATION\ninit done\n#END\n0 init\n1 done\n"
    assert (tmp_path / "m.lab.bak").read_text() == manual_labels
    gw.write(nx.DiGraph([("a", "b")]), model)
    assert ("labels" in gw.read(model).graph, get_notes(gw.read(model))) == (False, "")
    labels.write_text(manual_labels)
    assert gw.read(model).graph["labels"] == {"old": ["a"]}
    assert "The labels are from m.lab" in get_notes(gw.read(model))
    assert gw.read(model, labels=labels).graph["labels"] == {"old": ["a"]}


def test_ncol_metadata_sidecar(tmp_path):
    G, path = nx.DiGraph([("b c", "a", {"weight": 2.0})], continuous=True), tmp_path / "g.ncol"
    G.add_node("lone", club="x")
    gw.write(G, path)
    assert path.read_text() == "b_c a 2.0\n"
    assert get_graph_data(gw.read(path)) == get_graph_data(G)
    assert_same_chain(gw.Chain.read(path), gw.Chain(G))
    path.write_text("a b 1\n")
    with pytest.raises(gw.FileFormatError, match="have changed"):
        gw.read(path)
    with pytest.raises(gw.InputError, match="lossy=True"):
        gw.write(G, io.StringIO(), format="ncol")


def test_newer_metadata_version_is_rejected():
    with pytest.raises(gw.FileFormatError, match="later release"):
        gw.read(make_named_file('# graphwalks 1/1: {"version":3}\na b 1\n', "g.txt"))


def test_gexf_labels_and_positions_round_trip(real_data):
    G = gw.read(real_data / "graphs/US Airports.gexf")
    networkx_node = nx.read_gexf(write_to_buffer(G, "gexf")).nodes["0"]
    assert networkx_node["label"] == "Adams Field Airport"
    assert networkx_node["viz"]["position"] == {"x": 55.805447, "y": -209.34912, "z": 0}
    assert list(gw.read(write_to_buffer(G, "gexf")).nodes(data=True)) == list(G.nodes(data=True))
