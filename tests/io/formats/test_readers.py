import io
import json

import networkx as nx
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from pygraphviz import AGraph

import graphwalks as gw
from graphwalks.core.chain import get_snapshot
from tests.io.helpers import (
    get_arc_weights,
    get_error_message,
    get_remedy_options,
    make_named_file,
    read_graph,
    symmetrize,
)

BANNER = "%%MatrixMarket matrix coordinate"


@pytest.mark.parametrize("graph_class", [nx.Graph, nx.DiGraph, nx.MultiDiGraph])
@pytest.mark.parametrize(
    "lines",
    [
        nx.generate_gml,
        nx.generate_graphml,
        nx.generate_gexf,
        nx.generate_pajek,
        lambda G: [json.dumps(nx.node_link_data(G, edges="edges"))],
        lambda G: [json.dumps(nx.node_link_data(G, edges="links"))],
        lambda G: [nx.nx_agraph.to_agraph(G).string()],
    ],
)
def test_networkx_output_is_detected_by_signature(graph_class, lines):
    G = graph_class()
    G.add_weighted_edges_from([("a b", "é", 2.5), ("é", "c", 1e-9), ("c", "c", 3), ("é", "c", 4)])
    G.add_node("alone")
    actual = read_graph("\n".join(lines(G)), "<stdin>")
    assert (type(actual), set(actual), get_arc_weights(actual)) == (
        graph_class,
        set(G),
        get_arc_weights(G),
    )


def test_gml():
    G = read_graph(
        'Creator "igraph"\ngraph [ directed 1 # a remark\n node [ id 0 name "Zo&#235; & co" ]\n'
        'node [ id 1 name "x" graphics [ w 2 ] ] edge [ source 0 target "1" value 2 ]\n'
        "edge [ source 0 target 1 value 3 ] ]",
        "g.gml",
    )
    assert get_arc_weights(G) == {("Zoë & co", "x"): 5}
    assert G.nodes["x"] == {"id": 1, "graphics": {"w": 2}}
    assert list(read_graph('graph [ node [ id 4 label "a" ] node [ id 5 label "a" ] ]')) == [4, 5]


def test_invalid_reserved_attributes_and_unsupported_options():
    text = 'graph [ labels "none" rescaled "yes" title "T" node [ id 1 ] ]'
    assert set(read_graph(text).graph) == {"title", "read"}
    assert "leave out lines=" in get_error_message(text, lines=(1, 2))


def test_graphml_defaults_mixed_edges_and_text_numbers():
    text = """<graphml><key id="w" for="edge" attr.name="weight" attr.type="double">
    <default>4</default></key><key id="l" for="edge" attr.name="length" attr.type="string"/>
    <key id="n" for="node" attr.name="name" attr.type="string"/><graph edgedefault="directed">
    <node id="n0"><data key="n">a</data></node><node id="n1"><data key="n">b</data></node>
    <edge source="n0" target="n1"><data key="l">12.5</data></edge>
    <edge source="n0" target="n1" directed="false"><data key="w">1</data></edge>
    </graph></graphml>"""
    assert get_arc_weights(read_graph(text)) == {("a", "b"): 5, ("b", "a"): 1}
    assert get_arc_weights(read_graph(text, weight="length")) == {("a", "b"): 13.5, ("b", "a"): 1}
    assert get_arc_weights(read_graph(text, weight=None)) == {("a", "b"): 2, ("b", "a"): 1}


def test_xml_encoding_declaration():
    text = '<?xml version="1.0" encoding="%s"?><graphml><graph><node id="é"/></graph></graphml>'
    for encoding in ("ISO-8859-1", "UTF-16"):
        assert list(read_graph((text % encoding).encode(encoding), "g.graphml")) == ["é"]


@pytest.mark.parametrize("entity", ['"aaaa"', 'SYSTEM "other.txt"'])
def test_xml_entities_are_rejected(entity):
    text = f'<!DOCTYPE g [<!ENTITY e {entity}>]><gexf><graph><node id="1">&e;</node></graph></gexf>'
    assert "entity 'e'" in get_error_message(text, "g.gexf")


def test_pajek():
    lists = read_graph(
        '*Vertices 4\n1 "a b"\n2 c\n3 "d" 0.1 0.2\n4 "e"\n*Arcslist\n1 2 3\n*Edges\n2 3 5'
    )
    assert get_arc_weights(lists) == {
        ("a b", "c"): 1,
        ("a b", "d"): 1,
        ("c", "d"): 5,
        ("d", "c"): 5,
    }
    assert get_arc_weights(read_graph("*Vertices 2\n*Matrix\n0 2\n3 0\n")) == {(1, 2): 2, (2, 1): 3}
    assert get_arc_weights(read_graph("*Vertices 3 1\n*Matrix\n2 0\n")) == symmetrize({(1, 2): 2})
    project = '*Network n\n*Vertices 2\n*Arcs :1 "r"\n1 2 c Red\n*Partition p\n*Vertices 2\n1\n2\n'
    assert get_arc_weights(read_graph(project)) == {(1, 2): 1}


@pytest.mark.parametrize(
    "text",
    [
        'digraph { a -> b -> c [weight=2]; edge [weight="0.5"]; c:p:n -> {a; d} }',
        'strict Graph "x" { a -- b [weight=1]; b -- a [weight=4]; z; rankdir=LR }',
        "digraph { subgraph s { edge [weight=3]; a -> b } b -> c /* x -> y */ // p -> q\n}",
        'digraph { "q\\"r" -> "s" + "t" [label=<<b>x</b>>]; a, b -> é; -1.5 -> a }',
    ],
)
def test_dot_agrees_with_graphviz(text):
    graphviz_graph = AGraph(string=text)
    expected = nx.MultiDiGraph() if graphviz_graph.directed else nx.MultiGraph()
    expected.add_weighted_edges_from(
        (*edge, edge.attr["weight"] or 1) for edge in graphviz_graph.edges()
    )
    assert get_arc_weights(read_graph(text)) == get_arc_weights(expected)


def test_dot_diagrams_of_chains():
    G = read_graph(
        'digraph { a -> a [label=0.25]; a -> b [label="3/4"]; a -> b [label=1, dir=back] }'
    )
    assert get_arc_weights(G) == {("a", "a"): 0.25, ("a", "b"): 0.75, ("b", "a"): 1}
    assert "weight='label'" in get_error_message("digraph { a -> b [label=2024] }")


@pytest.mark.parametrize(
    "document",
    [
        {
            "nodes": [{"name": "a"}, {"name": "b"}],
            "links": [{"source": 0, "target": 1, "value": 2}],
        },
        {"nodes": [{"id": "a"}, {"id": "b"}], "links": [{"source": 0, "target": 1, "value": 2}]},
        {
            "nodes": [{"name": "a"}, {"name": "b"}],
            "links": [{"source": "a", "target": "b", "value": 2}],
        },
        {
            "nodes": ["a", "b"],
            "edges": [{"source": {"id": "a"}, "target": {"id": "b"}, "weight": "2"}],
        },
        {
            "elements": {
                "nodes": [{"data": {"id": "a"}}, {"data": {"id": "b"}}],
                "edges": [{"data": {"source": "a", "target": "b", "weight": 2}}],
            }
        },
        [{"source": "a", "target": "b", "value": 2}],
    ],
)
def test_json_dialects(document):
    assert get_arc_weights(read_graph(json.dumps(document), "g.json")) == symmetrize(
        {("a", "b"): 2}
    )


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize(
    "matrix", [[[0, 2, 0], [2, 1, 5], [0, 5, 0]], [[0, 2, 0], [0, 0, 3], [7, 1, 0]]]
)
def test_scipy_matrix_market_output(matrix, dense):
    file = io.BytesIO()
    scipy.io.mmwrite(file, np.array(matrix) if dense else sp.coo_array(matrix))
    G = read_graph(file.getvalue(), "m.mtx")
    assert get_snapshot(G).weights.tocsr().toarray().tolist() == matrix
    assert G.is_directed() == (matrix != np.transpose(matrix).tolist())
    assert get_arc_weights(read_graph(file.getvalue(), "m.mtx", directed=True)) == get_arc_weights(
        G
    )


def test_matrix_market():
    columns = f"{BANNER} real general\n2 2 3\n1 1 .25\n2 1 .75\n1 2 1\n"
    assert "transpose=True" in get_error_message(columns, "m.mtx")
    assert get_arc_weights(read_graph(columns, "m.mtx", transpose=True)) == {
        (1, 1): 0.25,
        (1, 2): 0.75,
        (2, 1): 1,
    }
    assert read_graph(f"{BANNER} real general\n2 2 2\n1 1 -2\n1 2 2\n").graph["continuous"]
    assert get_arc_weights(
        read_graph(f"{BANNER[1:]} pattern symmetric \n3 3 1\n2 1\n")
    ) == symmetrize({(1, 2): 1})
    assert get_arc_weights(read_graph("3 3 2\n0 1 2\n1 2 3\n", "m.smat")) == {(0, 1): 2, (1, 2): 3}


def test_metis_and_dimacs():
    G = read_graph("% c\n3 1 011 2\n7 7 3 5\n8 8\n9 9 1 5\n", "g.graph")
    assert (list(G), get_arc_weights(G)) == ([1, 2, 3], symmetrize({(1, 3): 5}))
    roads = "c roads\np sp 3 2\na 1 2 70\na 2 3 9\n"
    assert get_arc_weights(read_graph(roads)) == {(1, 2): 1, (2, 3): 1}
    assert get_arc_weights(read_graph(roads, weight="length")) == {(1, 2): 70, (2, 3): 9}


def test_prism_and_storm(tmp_path):
    model = tmp_path / "m.tra"
    model.write_text("3 3\n0 1 1/4 send\n0 2 0.75\n1 1 1 [wait]\n")
    (tmp_path / "m.lab").write_text('0="init" 1="deadlock" 2="done"\n0: 0\n1: 2\n2: 2\n')
    G = gw.read(model)
    assert get_arc_weights(G) == {(0, 1): 0.25, (0, 2): 0.75, (1, 1): 1}
    assert G.graph["labels"] == {"init": [0], "deadlock": [], "done": [1, 2]}
    storm = make_named_file("#DECLARATION\ninit up\n#END\n0 init up\n", "other.lab")
    assert gw.read(model, labels=storm).graph["labels"] == {"init": [0], "up": [0]}
    assert read_graph("ctmc\n0 1 4\n1 0 2\n").graph["continuous"]
    assert "continuous=True" in get_error_message("2 2\n0 1 4\n1 0 2\n", "m.tra")
    assert read_graph("2 2\n0 1 4\n1 0 2\n", "m.tra", continuous=True).graph["continuous"]


@pytest.mark.parametrize(
    ("name", "text", "fragment"),
    [
        (
            "g.gml",
            "graph [\nnode [ id 1 ]\nedge [ source 1 target 2 ] ]",
            "line 3: an edge ends at 2",
        ),
        ("g.gml", "graph [\nnode [ id 1 ]\nnode [", "line 3"),
        ("g.gml", "graph [ node [ id 1 ]\nedge [ source 1 target 1 value -2 ] ]", "line 2"),
        ("g.graphml", "<graphml>\n<graph>\n</graphml>", "line 3"),
        ("g.graphml", "<graphml><graph/>\n<graph/></graphml>", "line 2"),
        ("g.net", "*Vertices 2\n*Arcs\n1 3\n", "line 3"),
        ("g.dot", "digraph {\na -> ;\n}", "line 2"),
        ("g.dot", "digraph {a}\ndigraph {b}", "line 2"),
        ("g.json", '{"nodes": [],\n"links": [}', "line 2"),
        ("g.json", '{"links": [], "links": []}', "repeated"),
        ("g.json", "[" * 100_000, "nested"),
        ("m.mtx", f"{BANNER} real general\n2 2 2\n1 2 1\n", "line 2: 2 entries"),
        ("m.mtx", f"{BANNER} real general\n2 2 1\n1 3 1\n", "line 3"),
        ("m.mtx", f"{BANNER} real general\n2 2 1\n1 2 0,5\n", "line 3"),
        ("m.mtx", f"{BANNER} real symmetric\n2 2 1\n2 1 -1\n", "weight=None"),
        ("m.mtx", f"{BANNER} real general\n2 3 1\n1 2 1\n", "square"),
        ("g.graph", "3 1\n2\n3\n\n", "line 2"),
        ("g.graph", "1 2\n2 3\n3 4\n", "format='edgelist'"),
        ("g.col", "p edge 3 3\ne 1 2\n", "line 1"),
        ("m.tra", "dtmc\n0 1 1\n1 0 0.5\n", "line 3"),
        ("m.tra", "2 2 2\n0 0 1 1\n1 0 1 1\n", "MDP"),
        ("m.lab", "0: 1\n", ".tra"),
    ],
    ids=lambda value: value[:20],
)
def test_malformed_files_are_rejected(name, text, fragment):
    assert fragment in get_error_message(text, name)


NODES, LINK = [{"id": "a"}, {"id": "b"}], {"source": "a", "target": "b"}
ELEMENTS = {"nodes": [{"data": node} for node in NODES], "edges": [{"data": LINK}]}


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize(
    "dialect",
    [
        lambda directed: nx.cytoscape_data((nx.DiGraph if directed else nx.Graph)([("a", "b")])),
        lambda directed: {"data": {"directed": directed}, "elements": ELEMENTS},
        lambda directed: {"directed": directed, "elements": ELEMENTS["nodes"] + ELEMENTS["edges"]},
        lambda directed: {
            "elements": {**ELEMENTS, "edges": [{"data": LINK | {"directed": directed}}]}
        },
        lambda directed: {
            "graph": {"directed": directed, "nodes": {"a": {}, "b": {}}, "edges": [LINK]}
        },
        lambda directed: {"graphs": [{"directed": directed, "nodes": NODES, "edges": [LINK]}]},
        lambda directed: {"directed": directed, "graph": {"nodes": NODES, "edges": [LINK]}},
        lambda directed: {"graph": {"directed": str(directed)}, "nodes": NODES, "links": [LINK]},
        lambda directed: {
            "options": {"type": "directed" if directed else "undirected"},
            "edges": [LINK],
        },
        lambda directed: {
            "options": {"type": "mixed"},
            "edges": [LINK | {"undirected": not directed}],
        },
        lambda directed: {"options": {"directed": directed}, "edges": [{"v": "a", "w": "b"}]},
        lambda directed: [LINK | {"Type": "Directed" if directed else "Undirected"}],
        lambda directed: {"isDirected": directed, "edges": [{"from": "a", "to": "b"}]},
    ],
)
def test_json_keeps_a_declared_direction(dialect, directed):
    G = read_graph(json.dumps(dialect(directed)), "g.json")
    assert (G.is_directed(), list(G.edges)) == (directed, [("a", "b")])


def test_opposite_arcs_read_as_undirected_count_once():
    text = "digraph { a -> b [weight=2]; b -> a [weight=2] }"
    assert get_arc_weights(read_graph(text, directed=False)) == symmetrize({("a", "b"): 2})


def test_dot_defaults_can_be_cleared():
    text = 'digraph { edge [weight=5]; a -> b; edge [weight=""]; a -> c; a -> d [weight=""] }'
    assert get_arc_weights(read_graph(text)) == {("a", "b"): 5, ("a", "c"): 1, ("a", "d"): 1}


def test_graphviz_prints_nothing(capfd):
    get_error_message("digraph { a -> }")
    assert list(read_graph("digraph { 2b -> 1.2.3 }")) == ["2b", "1.2.3"]
    assert capfd.readouterr() == ("", "")


def test_a_rectangular_matrix_is_bipartite():
    text = f"{BANNER} real general\n2 3 2\n1 1 4\n2 3 5\n"
    G = read_graph(text, **get_remedy_options(text)[0])
    assert get_arc_weights(G) == symmetrize({("L1", "R1"): 4, ("L2", "R3"): 5})
    assert [side for _, side in G.nodes(data="bipartite")] == [0, 0, 1, 1, 1]
