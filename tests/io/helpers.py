"""Helpers that read in-memory files and compare chains."""

import io
from pathlib import Path

import pytest

import graphwalks as gw
from graphwalks.core.chain import get_snapshot

TABLE_CASES = Path(__file__).parent / "tables" / "cases"


def load_case(name):
    return (TABLE_CASES / name).read_text(), name


def make_named_file(content, name):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    file.name = name
    return file


def assert_same_chain(actual, expected):
    assert list(map(repr, actual.states)) == list(map(repr, expected.states))
    assert (actual.directed, actual.continuous) == (expected.directed, expected.continuous)
    for actual_array, expected_array in zip(
        get_snapshot(actual).weights, get_snapshot(expected).weights, strict=True
    ):
        assert actual_array.tolist() == expected_array.tolist()


def read_graph(content, name="data.txt", **options):
    """Read a graph, and assert that `Chain.read` returns the same chain."""
    G = gw.read(make_named_file(content, name), **options)
    assert_same_chain(gw.Chain(G), gw.Chain.read(make_named_file(content, name), **options))
    return G


def get_arc_weights(G):
    """Return ``{(u, v): weight}``, with each undirected edge in both directions."""
    chain = gw.Chain(G)
    entries = get_snapshot(chain).weights.tocsr().todok().items()
    return {(chain.states[i], chain.states[j]): weight for (i, j), weight in entries}


def symmetrize(edges):
    return edges | {(v, u): weight for (u, v), weight in edges.items()}


def get_notes(G):
    return " ".join(G.graph["read"]["notes"])


def get_error_message(content, name="data.txt", **options):
    """Return the message of the `FileFormatError`, asserting that it starts with `name`."""
    with pytest.raises(gw.FileFormatError) as caught:
        gw.read(make_named_file(content, name), **options)
    assert str(caught.value).startswith(name)
    return str(caught.value)


def get_remedy_options(content, name="data.txt", reader=gw.read, **options):
    """Return the options of each suggested remedy that has no placeholder value."""
    with pytest.raises(gw.FileFormatError) as caught:
        reader(make_named_file(content, name), **options)
    suggestions = (dict(remedy.options) for remedy in caught.value.remedies)
    return [
        suggestion for suggestion in suggestions if suggestion and ... not in suggestion.values()
    ]
