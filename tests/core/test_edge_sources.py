"""Edge tables, arrays, symmetric matrices and the graphs of other libraries as chains."""

import igraph
import networkit
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import rustworkx

import graphwalks as gw
from tests.agreement import approx_exact

STAR = {"a": 0.5, "b": 0.45, "c": 0.05}
COLUMNS = {"source": ["a", "a"], "target": ["b", "c"], "weight": [9, 1]}


def assert_same_weights(chain, G):
    """Compare the weighted and the unweighted walk with those on the networkx graph `G`."""
    for weight in ("weight", None):
        actual, expected = gw.Chain(chain, weight=weight), gw.Chain(G, weight=weight)
        assert (actual.states, actual.directed) == (expected.states, expected.directed)
        assert nx.utils.graphs_equal(actual.to_networkx(), expected.to_networkx())


def generate_multigraph(directed):
    rng = np.random.default_rng(0)
    edges = [(int(u), int(v), float(w)) for u, v, w in rng.integers(0, 6, (25, 3))]
    G = nx.empty_graph(6, nx.MultiDiGraph if directed else nx.MultiGraph)
    G.add_weighted_edges_from(edges)
    return G, edges


@pytest.mark.parametrize(
    "edges",
    [
        pd.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS, index=[7, 3]).astype({"source": "category"}),
        pd.DataFrame({"count": [9, 1], "To": ["b", "c"], "From": ["a", "a"], "note": ["x", "y"]}),
        pd.DataFrame([("a", "b", 9), ("a", "c", 1)]),
        [("a", "b", 9), ("a", "c")],
        [("a", "b", {"weight": 9}), ("a", "c", {})],
        [("a", "b", 9), ("b", "a", 9), ("a", "c", 1), ("c", "a", 1)],
    ],
)
def test_edge_containers_give_same_chain(edges):
    chain = gw.Chain.from_edges(edges, directed=False)
    assert gw.stationary_distribution(chain) == approx_exact(STAR)
    assert chain.states == ("a", "b", "c") and not chain.directed


@pytest.mark.parametrize("directed", [False, True])
def test_edge_array_matches_multigraph(directed):
    _, edges = generate_multigraph(directed)
    G = nx.MultiDiGraph() if directed else nx.MultiGraph()
    G.add_weighted_edges_from(edges)
    chain = gw.Chain.from_edges(np.array(edges), directed=directed)
    assert_same_weights(chain, G)
    assert set(map(type, chain.states)) == {int}


def test_labels_keep_their_types():
    labels = [(0, 1), 2**60 + 1, "x", 2.5]
    assert gw.Chain.from_edges([labels[:2], labels[2:]], directed=True).states == tuple(labels)
    table = pd.DataFrame({"from": [2**60 + 1], "to": [3.0]})
    assert gw.Chain.from_edges(table, directed=True).states == (2**60 + 1, 3)


def test_unnamed_numeric_column_raises_with_valid_remedies():
    table = pl.DataFrame({"from": ["a", "a"], "to": ["b", "c"], "trips": [9, 1]})
    with pytest.raises(gw.InputError, match="could be in 'trips'") as caught:
        gw.Chain.from_edges(table, directed=False)
    weighted, unweighted = (
        gw.stationary_distribution(gw.Chain.from_edges(table, directed=False, **remedy.options))
        for remedy in caught.value.remedies
    )
    assert (weighted["b"], unweighted["b"]) == approx_exact([0.45, 0.25])


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        (pd.DataFrame({"from": ["a", None], "to": ["b", "c"]}), "row 1 .* missing endpoint"),
        (pl.DataFrame({"from": [1, None], "to": [2, 3]}), "row 1 .* missing endpoint"),
        (pd.DataFrame({"from": [1, 2], "to": ["2", "x"]}), "both as a number and as text"),
        (pd.DataFrame({"a": [1], "b": [2], "c": [3]}), "source= and target="),
        ([("a", "b", -1)], r"\('a', 'b'\) has weight -1"),
        (np.array([[0, 1, np.nan]]), "has weight nan"),
        (np.ones((2, 5)), "shape"),
        ([], "nonempty"),
        ("edges.csv", "must be a table"),
    ],
)
def test_invalid_edges_raise(edges, message):
    with pytest.raises(gw.InputError, match=message):
        gw.Chain.from_edges(edges, directed=True)


@pytest.mark.parametrize(
    "edges", [pd.DataFrame(COLUMNS), pl.DataFrame(COLUMNS), np.ones((5, 2)), [("a", "b")]]
)
def test_edge_table_passed_as_graph_names_from_edges(edges):
    with pytest.raises(gw.InputError, match=r"Chain\.from_edges"):
        gw.stationary_distribution(edges)


def test_symmetric_matrix_is_undirected_on_request():
    A = nx.to_scipy_sparse_array(nx.karate_club_graph())
    with pytest.raises(gw.InputError) as caught:
        gw.Chain(A)
    options = caught.value.remedies[-1].options
    assert gw.Chain(A, **options).to_networkx().number_of_edges() == 78
    assert gw.from_matrix(A, **options).size("weight") == A.sum() / 2
    with pytest.raises(gw.InputError, match="from 0 to 1 differs"):
        gw.Chain([[0, 1], [2, 0]], directed=False)


@pytest.mark.parametrize("directed", [False, True])
def test_library_graphs_match_networkx(directed):
    G, edges = generate_multigraph(directed)
    by_igraph = igraph.Graph(6, [edge[:2] for edge in edges], directed)
    by_igraph.es["weight"] = [edge[2] for edge in edges]
    by_rustworkx = rustworkx.PyDiGraph() if directed else rustworkx.PyGraph()
    by_rustworkx.add_nodes_from([None] * 6)
    by_rustworkx.add_edges_from(edges)
    by_networkit = networkit.Graph(6, weighted=True, directed=directed)
    for edge in edges:
        by_networkit.addEdge(*edge)
    for graph in (by_igraph, by_rustworkx, by_networkit):
        assert_same_weights(gw.Chain(graph), G)
        assert_same_weights(graph, G)


def test_library_graphs_keep_names_and_ids():
    G = nx.Graph([("a", "b", {"weight": 9}), ("a", "c", {"weight": 1})])
    named = igraph.Graph.TupleList([("a", "b", 9), ("a", "c", 1)], weights=True)
    for graph in (named, *(rustworkx.networkx_converter(G, keep) for keep in (False, True))):
        assert gw.stationary_distribution(graph) == approx_exact(STAR)
    path, with_gap = rustworkx.generators.path_graph(4), networkit.Graph(4)
    with_gap.addEdge(1, 2), with_gap.addEdge(2, 3), with_gap.removeNode(0), path.remove_node(0)
    for graph in (path, with_gap):
        assert gw.hitting_times(graph, 3) == approx_exact({1: 4, 2: 3, 3: 0})
        assert gw.count_independent_sets(graph).value == 5


@pytest.mark.parametrize("convert", [nx.Graph, nx.MultiGraph, igraph.Graph.from_networkx])
@pytest.mark.parametrize("name", ["probability", "count", "Weight"])
def test_weights_under_another_name_raise_with_valid_remedies(convert, name):
    G = convert(nx.Graph([(0, 1, {name: 9}), (0, 2, {name: 1})]))
    with pytest.raises(gw.InputError, match=name) as caught:
        gw.stationary_distribution(G)
    results = [gw.stationary_distribution(G, **fix.options)[1] for fix in caught.value.remedies]
    assert results == approx_exact([0.45, 0.25])


def test_attribute_that_cannot_change_walk_is_ignored():
    G = nx.Graph([(0, 1, {"count": 2, "value": "x", "length": 5}), (0, 2, {"count": 2})])
    assert gw.stationary_distribution(G)[1] == approx_exact(0.25)


@pytest.mark.parametrize(
    "edges",
    [
        {("a", "b"): 9, ("a", "c"): 1},
        pl.DataFrame(COLUMNS).lazy(),
        pd.DataFrame(COLUMNS).groupby(["source", "target"])["weight"].sum(),
        pd.DataFrame({"page": ["b", "c"], "previous_page": ["a", "a"], "count": [9, 1]}),
    ],
)
def test_aggregated_and_lagged_tables(edges):
    chain = gw.Chain.from_edges(edges, directed=True)
    assert gw.distribution_at(chain, "a", 1) == approx_exact({"a": 0, "b": 0.9, "c": 0.1})


def test_rate_column_requires_continuous_option():
    table = pd.DataFrame({"from": [0, 1], "to": [1, 0], "rate": [1, 9]})
    with pytest.raises(gw.InputError, match="continuous-time") as caught:
        gw.Chain.from_edges(table, directed=True)
    chains = [gw.Chain.from_edges(table, directed=True, **r.options) for r in caught.value.remedies]
    assert [gw.stationary_distribution(chain)[0] for chain in chains] == approx_exact([0.9, 0.5])


def test_keys_incomplete_probabilities_and_margins_raise():
    with pytest.raises(gw.InputError, match="keys"):
        gw.Chain.from_edges(nx.MultiDiGraph([(0, 1), (0, 1), (0, 2)]).edges, directed=True)
    with pytest.raises(gw.InputError, match="sum to 1"):
        gw.Chain.from_edges({"from": [0], "to": [1], "probability": [0.3]}, directed=True)
    with pytest.raises(gw.InputError, match="totals"):
        gw.Chain(
            pd.crosstab(pd.Series(list("aab")), pd.Series(list("aba")), margins=True),
            normalize=True,
        )


def test_rustworkx_text_payloads_are_weights():
    graph = rustworkx.PyGraph()
    graph.extend_from_weighted_edge_list([(0, 1, "9"), (0, 2, "1")])
    assert gw.stationary_distribution(graph)[1] == approx_exact(0.45)


def test_library_graph_attributes_survive_write_and_largest_component(tmp_path):
    graph = igraph.Graph([(0, 1), (0, 1), (1, 0)], directed=True)
    graph.vs["name"], graph.vs["pay"], graph.es["cost"] = ["a", "b"], [1, 2], [4, 5, 6]
    gw.write(graph, tmp_path / "graph.json")
    for G in (gw.read(tmp_path / "graph.json"), gw.largest_component(graph)):
        assert dict(G.nodes(data="pay")) == {"a": 1, "b": 2}
        assert [cost for *_, cost in G.edges(data="cost")] == [4, 5, 6]
