import csv
import datetime
import io
import os

import networkx as nx
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import graphwalks as gw
from tests.io.helpers import assert_same_chain, make_named_file

EXTENSIONS = [
    "csv",
    "tsv",
    "xlsx",
    "txt",
    "mtx",
    "tra",
    "net",
    "gml",
    "graphml",
    "gexf",
    "dot",
    "json",
]
SPECIAL_LABELS = [
    "=1+1",
    "'=x",
    "-",
    "@a",
    "007",
    "7",
    "NA",
    "source",
    "target",
    "a,b",
    "a;b",
    "a b",
    "#a",
]
SPECIAL_LABELS += [
    "_x0041_",
    "_x005F_",
    "x #y",
    "Total",
    "0.5",
    "a > b",
    "2024-01-01",
    "n0",
    "&amp;",
    "{}",
    "-->",
    "é",
    "\\",
    '"',
]
NAMES = st.one_of(
    st.lists(st.sampled_from(SPECIAL_LABELS), min_size=1, max_size=5, unique=True),
    st.lists(st.text(max_size=3), min_size=1, max_size=4, unique=True),
    st.lists(st.integers(-3, 6), min_size=1, max_size=5, unique=True),
    st.lists(
        st.sampled_from([0, "0", 1.5, (0, "a"), ((), None), frozenset({1, 2}), 10**30]),
        min_size=1,
        unique=True,
    ),
)
WEIGHTS = st.floats(1e-150, 1e150) | st.sampled_from([0, 1, 0.1 + 0.2, 0.5, 100, 1.5e9])


@st.composite
def draw_graph(draw):
    graph_class = draw(st.sampled_from([nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph]))
    G = graph_class(continuous=draw(st.booleans()))
    names = draw(NAMES)
    G.add_nodes_from(names)
    endpoints = st.sampled_from(names)
    G.add_weighted_edges_from(draw(st.lists(st.tuples(endpoints, endpoints, WEIGHTS), max_size=8)))
    return G


def write_to_buffer(G, extension, **options):
    file = make_named_file(b"", f"chain.{extension}")
    gw.write(G, file, **options)
    file.seek(0)
    return file


@pytest.mark.parametrize("extension", EXTENSIONS)
@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(G=draw_graph())
def test_chain_round_trips_exactly(extension, G):
    file = write_to_buffer(G, extension)
    assert_same_chain(gw.Chain.read(file), gw.Chain(G))
    file.seek(0)
    assert_same_chain(gw.Chain(gw.read(file)), gw.Chain(G))


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_special_labels_round_trip(extension):
    for names in (SPECIAL_LABELS, ["'=x", "=x"], ["source", "target", "weight"], ["a", "7", "8"]):
        G = nx.path_graph(names)
        assert_same_chain(gw.Chain.read(write_to_buffer(G, extension)), gw.Chain(G))


@pytest.mark.parametrize("extension", ["gml", "graphml", "gexf", "json"])
def test_attributes_are_kept(extension):
    G = nx.DiGraph([("a", "b", {"length": 2.5, "count": 3})])
    G.nodes["a"]["club"] = "x"
    actual = gw.read(write_to_buffer(G, extension, weight="length"))
    assert actual["a"]["b"] == {"length": 2.5, "count": 3, "weight": 2.5}
    assert actual.nodes["a"]["club"] == "x"


@pytest.mark.parametrize("extension", ["tra", "json"])
def test_labels_of_states_are_kept(extension):
    G = nx.DiGraph([((0, 0), (0, 1))], labels={"done": [(0, 1)]})
    assert gw.read(write_to_buffer(G, extension)).graph["labels"] == {"done": [(0, 1)]}


def test_spreadsheet_formulas_are_escaped():
    G = nx.DiGraph([("=1+1", "@x"), ("+a", "-b")])
    rows = list(csv.reader(io.TextIOWrapper(write_to_buffer(G, "csv"))))
    assert [row[:2] for row in rows[1:]] == [["'=1+1", "'@x"], ["'+a", "'-b"]]
    cell = openpyxl.load_workbook(write_to_buffer(G, "xlsx")).active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


@pytest.mark.parametrize("name", ["c.csv.gz", "c.GML.bz2", "c.mtx.xz", "c.json.zst"])
def test_compressed_paths_and_chains(tmp_path, name):
    chain = gw.Chain.from_generator([[-1, 1], [3, -3]], ["up", "down"])
    gw.write(chain, tmp_path / name)
    assert_same_chain(gw.Chain.read(tmp_path / name), chain)


def test_failed_write_preserves_existing_file(tmp_path, monkeypatch):
    path = tmp_path / "g.csv"
    path.write_text("before")
    for G in (
        nx.Graph(),
        nx.path_graph([datetime.date(2024, 1, 1)]),
        nx.Graph([(1, 2, {"weight": -1})]),
    ):
        with pytest.raises(gw.InputError):
            gw.write(G, path)

    def raise_disk_full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", raise_disk_full)
    with pytest.raises(gw.InputError, match="No space"):
        gw.write(nx.path_graph(3), path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "before")


@pytest.mark.parametrize("name", ["g.graph", "g", "missing/g.csv"])
def test_invalid_destinations_are_rejected(tmp_path, name):
    with pytest.raises(gw.InputError):
        gw.write(nx.path_graph(3), tmp_path / name)
