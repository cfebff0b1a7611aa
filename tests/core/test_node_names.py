import io

import networkx as nx
import pytest

import graphwalks as gw
from graphwalks.core.chain import get_snapshot
from graphwalks.core.node_names import get_display_names

NAMES = {"q1x7f": "Mill", "k9m2p": "Bridge", "z4t8w": "Tower"}


def build_named_path(names, key="name"):
    G = nx.path_graph(names)
    nx.set_node_attributes(G, {node: name for node, name in names.items() if name}, key)
    return G


@pytest.mark.parametrize("key", ["name", "label"])
def test_names_come_from_node_attribute(key):
    assert get_display_names(build_named_path(NAMES, key)) == NAMES


def test_missing_and_repeated_names_show_the_id():
    G = build_named_path({1: "Salem", 2: "Salem", 3: "Troy", 4: "York", 5: None})
    assert get_display_names(G) == {1: "Salem (1)", 2: "Salem (2)", 3: "Troy", 4: "York", 5: "5"}


@pytest.mark.parametrize(
    "names",
    [{1: None, 2: None}, {1: "1", 2: "2"}, {1: "a", 2: "a", 3: "b", 4: "b"}, {1: 7, 2: 8}],
    ids=["absent", "equal to ids", "categories", "numbers"],
)
def test_other_attributes_are_not_names(names):
    assert get_display_names(build_named_path(names, "label")) == {}


def test_matrix_has_no_names():
    assert get_display_names([[0, 1], [1, 0]]) == {}


@pytest.mark.parametrize("format_name", ["graphml", "json", "gml", "dot", "csv", "mtx"])
def test_chain_keeps_names_through_read_and_write(format_name):
    source = build_named_path(NAMES)
    for _ in range(2):
        file = io.StringIO()
        gw.write(source, file, format=format_name)
        source = gw.Chain.read(io.StringIO(file.getvalue()))
        assert source.states == tuple(NAMES)
        for G in (source, get_snapshot(source), source.to_networkx()):
            assert get_display_names(G) == NAMES
