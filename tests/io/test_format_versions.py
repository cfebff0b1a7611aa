"""Files written by each release open with nothing lost."""

from pathlib import Path

import pytest

import graphwalks as gw
from tests.io.helpers import assert_same_chain
from tests.io.released_graphs import VERSION_1_GRAPHS, VERSION_2_GRAPHS

VERSION_1_DIRECTORY = Path(__file__).parent / "format_version_1"
VERSION_2_DIRECTORY = Path(__file__).parent / "format_version_2"
VERSION_1_EXTENSIONS = [
    *("csv", "tsv", "xlsx", "txt", "mtx", "tra", "net", "gml", "graphml", "gexf", "dot", "json")
]
VERSION_2_EXTENSIONS = [*VERSION_1_EXTENSIONS, "ncol"]


@pytest.mark.parametrize("extension", VERSION_1_EXTENSIONS)
@pytest.mark.parametrize("name", VERSION_1_GRAPHS)
def test_version_1_preserves_chain(name, extension):
    path, expected = VERSION_1_DIRECTORY / f"{name}.{extension}", gw.Chain(VERSION_1_GRAPHS[name]())
    assert_same_chain(gw.Chain.read(path), expected)
    assert_same_chain(gw.Chain(gw.read(path)), expected)


@pytest.mark.parametrize("extension", ["gml", "graphml", "gexf", "json"])
def test_version_1_preserves_attributes_and_parallel_edges(extension):
    G, expected = gw.read(VERSION_1_DIRECTORY / f"shop.{extension}"), VERSION_1_GRAPHS["shop"]()
    assert list(G.edges(data=True)) == list(expected.edges(data=True))
    assert dict(G.nodes(data=True)) == dict(expected.nodes(data=True))


@pytest.mark.parametrize("extension", ["tra", "json"])
def test_version_1_preserves_labels(extension):
    assert gw.read(VERSION_1_DIRECTORY / f"shop.{extension}").graph["labels"] == {"done": ["paid"]}


@pytest.mark.parametrize("extension", VERSION_2_EXTENSIONS)
@pytest.mark.parametrize("name", VERSION_2_GRAPHS)
def test_version_2_preserves_graph_and_attributes(name, extension):
    path, expected = VERSION_2_DIRECTORY / f"{name}.{extension}", VERSION_2_GRAPHS[name]()
    assert_same_chain(gw.Chain.read(path), gw.Chain(expected))
    G = gw.read(path)
    assert type(G) is type(expected)
    assert list(G.nodes(data=True)) == list(expected.nodes(data=True))
    assert {key: G.graph[key] for key in expected.graph} == expected.graph
    # `write` stores the default weight explicitly.
    for *_, data in expected.edges(data=True):
        data.setdefault("weight", 1)
    assert G.adj == expected.adj
