import contextlib
import copy
import math
import pickle
import threading
from fractions import Fraction

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import graphwalks as gw
from graphwalks.core.chain import get_snapshot
from graphwalks.core.conversion.graphs import build_graph_from_edges


def to_dense_matrix(source, **options):
    return gw.Chain(source, **options).matrix.toarray()


def build_weighted_graph(graph_class, *edges):
    G = graph_class()
    G.add_weighted_edges_from(edges)
    return G


@pytest.mark.parametrize(
    ("G", "expected"),
    [
        (nx.Graph([(0, 0), (0, 1)]), [[0.5, 0.5], [1, 0]]),
        (nx.DiGraph([(0, 1)]), [[0, 1], [0, 1]]),
        (nx.MultiGraph([(0, 1), (0, 1), (0, 1), (0, 0)]), [[0.25, 0.75], [1, 0]]),
        (
            build_weighted_graph(nx.DiGraph, (0, 0, "1.5"), (0, 1, Fraction(1, 2))),
            [[0.75, 0.25], [0, 1]],
        ),
        (build_weighted_graph(nx.Graph, (0, 1, 0)), [[1, 0], [0, 1]]),
        (build_weighted_graph(nx.DiGraph, (0, 0, 1e308), (0, 1, 1e308)), [[0.5, 0.5], [0, 1]]),
        (nx.DiGraph([(0, 1, {"weight": 3}), (0, 0)]), [[0.25, 0.75], [0, 1]]),
        (nx.path_graph(5).subgraph([1, 2]), [[0, 1], [1, 0]]),
        (nx.MultiDiGraph([(0, 1), (0, 1)]).reverse(copy=False), [[1, 0], [1, 0]]),
        (nx.MultiGraph([(0, 1), (1, 2), (1, 1)]).subgraph([0, 1]), [[0, 1], [0.5, 0.5]]),
    ],
)
@pytest.mark.parametrize("max_cached_arcs", [0, 300_000])
def test_graph_conventions(G, expected, max_cached_arcs, monkeypatch):
    monkeypatch.setattr("graphwalks.core.conversion.graphs._MAX_ARCS_IN_CPU_CACHE", max_cached_arcs)
    before = copy.deepcopy(list(G.edges(data=True)))
    assert to_dense_matrix(G).tolist() == expected
    assert to_dense_matrix(gw.transition_graph(G)).tolist() == expected
    assert to_dense_matrix(gw.Chain(G).to_networkx()).tolist() == expected
    assert list(G.edges(data=True)) == before


@pytest.mark.parametrize("value", [-1, np.nan, np.inf, "far", None, [1], 1j, 10**400])
def test_invalid_weight_error_names_edge(value):
    G = build_weighted_graph(nx.MultiDiGraph, ("a", "b", 5), ("a", "b", value))
    with pytest.raises(gw.InputError, match=r"\('a', 'b'\)"):
        gw.Chain(G)
    assert to_dense_matrix(G, weight=None).tolist() == [[0, 1], [0, 1]]


def test_missing_attribute_error_lists_existing_attributes():
    with pytest.raises(ValueError, match="'length'"):
        gw.Chain(nx.Graph([(0, 1, {"length": 2})]), weight="lenght")


def test_undirected_view_with_asymmetric_weights_is_rejected():
    G = build_weighted_graph(nx.DiGraph, (0, 1, 1), (1, 0, 2))
    with pytest.raises(gw.InputError, match="each direction"):
        gw.Chain(G.to_undirected(as_view=True))


@pytest.mark.parametrize(
    "P",
    [
        [["2/3", "1/3"], ["1/7", "6/7"]],
        [[Fraction(2, 3), Fraction(1, 3)], [Fraction(1, 7), Fraction(6, 7)]],
        sp.coo_matrix([[2 / 3, 1 / 3], [1 / 7, 6 / 7]]),
        np.array([[200 / 3, 100 / 3], [100 / 7, 600 / 7]]),
        pd.DataFrame([[1 / 3, 2 / 3], [6 / 7, 1 / 7]], index=["a", "b"], columns=["b", "a"]),
        {"a": {"b": 1 / 3, "a": 2 / 3}, "b": {"a": "1/7", "b": "6/7"}},
    ],
)
def test_matrix_forms(P):
    assert to_dense_matrix(P) == pytest.approx(
        np.array([[2 / 3, 1 / 3], [1 / 7, 6 / 7]]), rel=1e-15
    )


def test_rounded_table_is_rescaled_and_change_is_recorded():
    G = gw.from_matrix([[0.33, 0.33, 0.33], [0, 0, 0], [0.5, 0.5, 0]])
    assert G[0][1]["weight"] == pytest.approx(1 / 3) and G.out_degree(1) == 0
    assert G.graph["rescaled"] == pytest.approx(0.01)


def test_missing_row_is_absorbing_and_reported():
    chain = gw.Chain(pd.DataFrame([[0.9, 0.1]], index=["A"], columns=["A", "D"]))
    assert chain.matrix.toarray().tolist() == [[0.9, 0.1], [0, 1]]
    assert chain.attributes["only_columns"] == ["D"]


@pytest.mark.parametrize(
    ("P", "message"),
    [
        ([[1, 0.5], [0, 0.5]], "row 0 sums to 1.5.*transpose"),
        ([[0.333, 0.66], [0.5, 0.5]], "row 0 sums to 0.993"),
        ([[0.5, 0.4], [0.7, 0.3]], "normalize=True"),
        ([[50, 50], [0.5, 0.5]], "row 0 sums to 100"),
        ([[-1, 1], [3, -3]], "from_generator"),
        ([[np.nan, 1], [0, 1]], "nan"),
        ([[1, 0], [1]], "length"),
        ([[1, 0]], "square"),
        ([["x", 1], [0, 1]], "not a number"),
        ([[1j, 1], [0, 1]], "not a number"),
        ("graph.txt", "read"),
        (nx.Graph(), "empty"),
        (np.zeros((0, 0)), "empty"),
        (sp.csr_array(([1.0], [7], [0, 1]), shape=(1, 1)), "malformed"),
        (pd.DataFrame(np.eye(2), columns=["0", "1"]), "share no label"),
        (pd.DataFrame(np.eye(2), ["A", "CCC/C"], ["A", "CCC"]), "one name"),
        (pd.DataFrame(np.eye(2), ["A", "A"], ["A", "B"]), "repeated"),
    ],
)
def test_invalid_matrices_are_rejected(P, message):
    with pytest.raises(gw.InputError, match=message):
        gw.Chain(P)


def test_generators():
    Q = [[-1.0, 1], [3, -3]]
    assert gw.Chain(gw.from_generator(Q)).matrix.toarray().tolist() == Q
    assert gw.Chain.from_generator([[0, 1], [3, 0]]).matrix.toarray().tolist() == Q
    with pytest.raises(gw.InputError, match="transpose"):
        gw.from_generator(np.transpose(Q))


def test_chain_copies_its_input_and_can_be_pickled():
    P, names = sp.csr_array([[0.5, 0.5], [1, 0]]), ["a", ("b", 1)]
    chain = gw.Chain(P, states=names)
    P.data[:], P.indices[:], names[0] = 7, 0, "z"
    for variant in (chain, pickle.loads(pickle.dumps(chain)), copy.deepcopy(chain)):
        assert variant.states == ("a", ("b", 1))
        assert variant.matrix.toarray().tolist() == [[0.5, 0.5], [1, 0]]


@pytest.mark.parametrize(
    "edit",
    [
        "chain.continuous = True",
        "del chain._snapshot",
        "chain.__init__(nx.path_graph(5))",
        "chain.matrix.data[0] = 5",
        "chain.matrix.indices[0] = 0",
        "data = chain.matrix.data; data.flags.writeable = True; data[0] = 5",
        "chain.matrix.data.base[0] = 5",
        "chain.matrix.data = np.zeros(2)",
        "chain.matrix.data.dtype = np.int64",
        "chain.matrix.resize((1, 1))",
        "chain.labels.labels = ('b', 'a')",
        "chain.labels.index_by_label['a'] = 1",
        "chain.labels.distribution('a')[:] = 0",
        "chain.attributes['new'] = 1",
        "chain.attributes['notes']['list'].append(2)",
        "chain.attributes['notes']['pair'][0][0] = 9",
        "chain.to_networkx().graph['notes']['list'].clear()",
        "gw.lazy(chain).to_networkx().graph['notes'].clear()",
        "G.graph['notes']['list'].append(2)",
        "G.graph['notes']['pair'][0][0] = 9",
        "G.graph['continuous'] = True",
        "G['a']['b']['weight'] = 0; G.add_edge('a', 'c')",
        "gw.stationary_distribution(chain).clear()",
        "gw.classify(chain).classes.clear()",
    ],
)
def test_chain_is_immutable(edit):
    G = nx.Graph([("a", "b")], notes={"list": [1], "pair": (np.zeros(1), "x")})
    chain = gw.Chain(G)
    with contextlib.suppress(AttributeError, TypeError, ValueError):
        exec(edit, globals(), {"chain": chain, "G": G})
    assert chain.matrix.toarray().tolist() == [[0, 1], [1, 0]] and not chain.continuous
    assert list(chain.labels) == ["a", "b"] and chain.labels.distribution("a").tolist() == [1, 0]
    assert chain.attributes == {"notes": {"list": [1], "pair": ([0], "x")}}
    assert gw.stationary_distribution(chain) == {"a": 0.5, "b": 0.5}
    assert len(gw.classify(chain).classes) == 1


def test_attributes_may_contain_states_cycles_and_uncopyable_objects():
    node, lock, loop = object(), threading.Lock(), []
    loop.append(loop)
    attributes = gw.Chain(
        nx.Graph([(node, 1)], labels={"goal": [node]}, lock=lock, loop=loop)
    ).attributes
    assert attributes["labels"]["goal"] == [node] and attributes["lock"] is lock
    assert attributes["loop"][0] is attributes["loop"] is not loop


def test_chain_exposes_only_documented_attributes():
    names = {name for name in dir(gw.Chain(nx.path_graph(2))) if name[0] != "_"}
    expected = "attributes continuous directed from_edges from_generator labels matrix read states"
    assert names == {*expected.split(), "to_networkx"}


@pytest.mark.parametrize("suffix", ["graphml", "gml"])
def test_chain_preserves_zero_weight_and_parallel_edges(suffix, tmp_path):
    path = build_weighted_graph(nx.Graph, ("a", "b", 0.0), ("b", "c", 1.0))
    multigraph = build_weighted_graph(
        nx.MultiGraph, ("a", "b", 5.0), ("a", "b", 0.0), ("b", "c", 7.0)
    )

    def build_chains(G):
        getattr(nx, f"write_{suffix}")(G, file := tmp_path / f"graph.{suffix}")
        direct_chains = [
            gw.Chain(G),
            gw.Chain(G, weight=None),
            gw.Chain.read(file),
            gw.Chain(gw.Chain(G)),
        ]
        return direct_chains + pickle.loads(pickle.dumps(direct_chains))

    for chain in build_chains(path):
        assert gw.count_independent_sets(chain).value == 5
        assert gw.count_colorings(chain, 3).value == 3 * 2 * 2
    for chain in build_chains(multigraph):
        distribution = gw.stationary_distribution(chain, weight=None)
        assert distribution == pytest.approx({"a": 2 / 6, "b": 3 / 6, "c": 1 / 6})


def test_weight_may_be_a_function():
    G = nx.Graph([(0, 1, {"km": 2}), (1, 2, {"km": 4}), (0, 2, {"km": None})])
    chain = gw.Chain(G, weight=lambda u, v, data: data["km"] and 1 / data["km"])
    assert not chain.directed
    assert to_dense_matrix(chain).tolist() == [[0, 1, 0], [2 / 3, 0, 1 / 3], [0, 1, 0]]


def test_weight_function_is_evaluated_in_both_directions():
    chain = gw.Chain(nx.path_graph([1, 2, 3]), weight=lambda u, v, data: v)
    assert chain.directed and to_dense_matrix(chain)[1].tolist() == [1 / 4, 0, 3 / 4]
    assert gw.count_independent_sets(chain).value == 5


def test_weight_function_asymmetric_only_by_rounding_is_undirected():
    def compute_weight(u, v, _data):
        return math.nextafter(1.0, 2.0) if u < v else 1.0

    chain = gw.Chain(nx.complete_graph(3), weight=compute_weight)
    assert not chain.directed
    assert to_dense_matrix(chain).tolist() == [[0, 0.5, 0.5], [0.5, 0, 0.5], [0.5, 0.5, 0]]


def test_weight_function_receives_parallel_edges_as_in_networkx():
    G = build_weighted_graph(nx.MultiDiGraph, (0, 1, 5), (0, 1, 1), (0, 2, 3))

    def get_min_weight(u, v, parallel_edges):
        return min(data["weight"] for data in parallel_edges.values())

    assert nx.single_source_dijkstra_path_length(G, 0, weight=get_min_weight) == {0: 0, 1: 1, 2: 3}
    assert to_dense_matrix(G, weight=get_min_weight)[0].tolist() == [0, 1 / 4, 3 / 4]


def test_edge_rewards_follow_a_weight_function():
    G = nx.Graph([("a", "b", {"toll": 4}), ("a", "c")])
    rewards = gw.expected_reward(G, ["b", "c"], "toll", weight=lambda u, v, _: 3 if v == "b" else 1)
    assert rewards["a"] == pytest.approx(3)


@pytest.mark.parametrize("value", [-1, np.nan, np.inf, "far", [1]])
def test_invalid_weight_function_value_error_names_edge(value):
    with pytest.raises(gw.InputError, match=r"\(1, 2\)") as caught:
        gw.Chain(nx.path_graph(3), weight=lambda u, v, _: value if v == 2 else None)
    assert caught.value.argument == "weight"


@pytest.mark.parametrize("directed", [False, True])
def test_build_graph_from_edges_matches_add_edges_from(directed):
    labels, endpoints = ["a", (1, frozenset()), 2, "alone"], [(2, 0), (0, 0), (0, 1), (1, 2)]
    data = [{"weight": k} for k in range(len(endpoints))]
    actual = build_graph_from_edges(
        labels, *np.transpose(endpoints), copy.deepcopy(data), directed=directed
    )
    expected = nx.DiGraph() if directed else nx.Graph()
    expected.add_nodes_from(labels)
    expected.add_edges_from(
        (labels[u], labels[v], d) for (u, v), d in zip(endpoints, data, strict=True)
    )
    for G in (actual, expected):
        G[2]["a"]["shared"] = True
        G.remove_edge("a", labels[1])
    assert list(actual.nodes(data=True)) == list(expected.nodes(data=True))
    assert repr(actual.adj) == repr(expected.adj)
    assert repr(getattr(actual, "pred", None)) == repr(getattr(expected, "pred", None))
    assert vars(actual).keys() == vars(expected).keys()


@pytest.mark.parametrize(("name", "hint"), [("sunyn", "'Sunny'"), ("7", "mean 7"), ([7], "single")])
def test_unknown_state_error_has_hint(name, hint):
    with pytest.raises(gw.UnknownStateError, match=hint):
        gw.random_walk(nx.Graph([("Sunny", 7)]), name, 1)


def test_chain_copy_has_separate_cache():
    chain = gw.Chain(nx.path_graph(3))
    get_snapshot(chain).get_cached("key", lambda: "old")
    assert get_snapshot(gw.Chain(chain)).get_cached("key", lambda: "new") == "new"
    assert get_snapshot(chain).get_cached("key", lambda: "new") == "old"
