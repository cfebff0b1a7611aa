"""Corrupted files yield a graph or raise `GraphwalksError`, never another exception."""

import io

import networkx as nx
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import graphwalks as gw
from graphwalks.io.record import describe_reading
from graphwalks.io.tables import read_table
from graphwalks.io.tables.sequences import read_sequences
from tests.io.helpers import assert_same_chain, make_named_file, read_graph


def write_sample(extension):
    file = io.BytesIO()
    G = nx.DiGraph([("a", (1, 2), {"weight": 0.5}), ((1, 2), "a"), ("a", "a", {"n": [1]})])
    G.add_node("lone", pos=(0.5, 1.0))
    gw.write(G, file, format=extension)
    return file.getvalue()


SAMPLES = {
    "snap.txt": b"# Directed graph\n# From To\n1 2\n2 3\n3 1\n3 4\n",
    "out.konect": b"% bip posweighted\n% 3 2 2\n1 1 2 10\n1 2 3 11\n2 2 1 12\n",
    "dicts.txt": b"a b {'weight': 2}\nb c {}\n",
    "gephi.csv": b"Title\nSource;Target;Type;Weight;x\na;b;Directed;1,5;q\nb;c;Undirected;2;r\n",
    "labelled.csv": b",A,B,Total\nA,50%,50%,1\nB,1/4,0.75,1\n",
    "bare.csv": b"0.5,0.5,0\n0,0,1\n1,0,0\n",
    "g.adjlist": b"a b c\nb c\nd\n",
    "array.mtx": b"%%MatrixMarket matrix array real symmetric\n2 2\n1\n2\n3\n",
    "labels.gv": b'digraph { a -> a [label="0.5:x"]; a -> b [label=.5, weight=2]; b -> a }',
    "g.smat": b"2 2 2\n0 1 1\n1 0 1\n",
    "g.graph": b"3 2 11\n1 2 5\n1 1 5 3 2\n1 2 2\n",
    "g.col": b"c x\np edge 3 2\ne 1 2\ne 2 3\n",
    "storm.tra": b"dtmc\n0 1 0.5\n0 0 0.5\n1 1 1\n",
    "lists.net": b'*Vertices 3\n1 "a" 0 0\n*Arcslist\n1 2 3\n*Matrix\n0 1 0\n0 0 1\n1 0 0\n',
    "nested.dot": b"strict digraph g { subgraph s { a:p -> {b, c} [label=<x>] } s=1 }",
    "d3.json": b'{"nodes":[{"name":"a"},{"name":"b"}],"links":[{"source":0,"target":1,"value":1}]}',
} | {
    f"ours.{extension}": write_sample(extension)
    for extension in ["csv", "txt", "mtx", "tra", "net", "gml", "graphml", "gexf", "dot", "json"]
}
INSERTIONS = [
    b"",
    b"\n",
    b" ",
    b"\xff",
    b"9" * 30,
    b"1e999",
    b"1e308",
    b"nan",
    b"null",
    b"[]",
    b"{}",
]
INSERTIONS += [character.encode() for character in "\t,;|\"'#%-+./\\:=*<>[]{}012a²٣\x0c\x1f\u2028"]
EDITS = st.lists(
    st.tuples(
        st.floats(0, 1), st.sampled_from([0, 0, 1, 1, 2, 5, 20, 999]), st.sampled_from(INSERTIONS)
    ),
    min_size=1,
    max_size=4,
)
OPTIONS = st.dictionaries(
    st.sampled_from(["directed", "transpose", "normalize", "continuous", "header"]),
    st.booleans(),
    max_size=2,
) | st.sampled_from(
    [
        {},
        {"weight": None},
        {"weight": 3},
        {"format": "matrix"},
        {"format": "edgelist"},
        {"columns": (2, 1)},
        {"lines": (2, 3)},
        {"states": ["A", "B", 2]},
        {"delimiter": " "},
        {"decimal": ","},
        {"bipartite": True},
    ]
)


def apply_edits(data, edits):
    for relative_offset, deleted_count, insertion in edits:
        offset = int(relative_offset * len(data))
        data = data[:offset] + insertion + data[offset + deleted_count :]
    return data


def try_read(reader, *arguments, **options):
    """Return the result of `reader`, or None if it rejects the file."""
    try:
        return reader(*arguments, **options)
    except gw.GraphwalksError:
        return None


def check_table_readers(data, name, header):
    table = try_read(read_table, make_named_file(data, name), header=header)
    if table is not None:
        assert all(isinstance(cell, str) for cell in table.to_numpy().flat)
    for layout in ({"wide": True}, {"state": "2", "outcome": "3"}, {"path": "1"}):
        sequences = try_read(read_sequences, make_named_file(data, name), **layout)
        if sequences is not None:
            assert sequences.describe()


@pytest.mark.parametrize("name", SAMPLES)
def test_corrupted_files_parse_or_raise_package_error(name):
    parsed_count = 0

    @settings(max_examples=60, derandomize=True, deadline=None, database=None)
    @given(edits=EDITS, options=OPTIONS)
    @example(edits=[(1.0, 0, b"\n")], options={})  # A trailing newline is valid in every format.
    def check_corrupted_file(edits, options):
        nonlocal parsed_count
        data = apply_edits(SAMPLES[name], edits)
        G = try_read(gw.read, make_named_file(data, name), **options)
        if G is not None:
            parsed_count += 1
            assert_same_chain(gw.Chain(G), gw.Chain.read(make_named_file(data, name), **options))
            assert describe_reading(G.graph["read"])
        if name.endswith(("csv", "txt")):
            check_table_readers(data, name, options.get("header", True))

    check_corrupted_file()
    assert parsed_count > 0


@pytest.mark.parametrize("name", SAMPLES)
def test_uncorrupted_samples_parse(name):
    assert len(read_graph(SAMPLES[name], name)) > 1
