"""``f(Chain(G))`` equals ``f(G)`` for every public function."""

import pickle

import networkx as nx
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import graphwalks as gw
from tests.contracts.calls import (
    CONTINUOUS_ONLY,
    FUNCTIONS,
    are_close,
    call_function,
    get_parameter_names,
    make_arguments,
)

NODES = ["a", 1, (2, 3), 2.5]
GRAPH_CLASSES = [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph]
EDGE_VALUES = st.sampled_from([0, 0.5, 1, 3])


def double_weight_into_a(u, v, data):
    return 2 if v == "a" else 1


def hide_self_loops(u, v, data):
    return None if u == v else len(data)


def build_graph(graph_class, edges, continuous=False):
    G = graph_class(name="example", continuous=continuous)
    G.add_edges_from((u, v, {"weight": w, "cost": c}) for u, v, w, c in edges)
    return G


endpoints = st.sampled_from(NODES)
graphs = st.builds(
    build_graph,
    st.sampled_from(GRAPH_CLASSES),
    st.lists(st.tuples(endpoints, endpoints, EDGE_VALUES, EDGE_VALUES), min_size=1, max_size=8),
    st.booleans(),
)
weights = st.sampled_from(["weight", "cost", None, double_weight_into_a, hide_self_loops])
TRIANGLE = [("a", 1, 0, 1), (1, 2.5, 1, 0), (1, 2.5, 3, 1), (2.5, "a", 1, 3)]


@pytest.mark.parametrize("name", sorted(set(FUNCTIONS) - {"largest_component"}))
def test_chain_and_graph_give_same_result(name):
    is_slow = name.startswith("plot") or name in ("analyze", "animate_chain", "to_tikz")

    @settings(max_examples=2 if is_slow else 25, deadline=None, derandomize=True)
    @given(graphs, weights)
    @example(build_graph(nx.MultiGraph, TRIANGLE, name in CONTINUOUS_ONLY), None)
    @example(
        build_graph(nx.Graph, [*TRIANGLE, (1, (2, 3), 0, 0)], name in CONTINUOUS_ONLY), "weight"
    )
    def check_equivalence(G, weight):
        options = make_arguments(name, G)
        weight_option = {"weight": weight} if "weight" in get_parameter_names(name) else {}
        expected = call_function(name, G, **options, **weight_option)
        chain = pickle.loads(pickle.dumps(gw.Chain(G, weight=weight)))
        assert are_close(call_function(name, chain, **options), expected)
        if weight_option and weight is None:
            assert are_close(
                call_function(
                    name, gw.Chain(G, weight=double_weight_into_a), **options, **weight_option
                ),
                expected,
            )
        elif weight_option and weight != "weight":
            with pytest.raises(gw.InputError) as caught:
                getattr(gw, name)(chain, **options, **weight_option)
            assert caught.value.argument == "weight"

    check_equivalence()


@settings(max_examples=50, deadline=None, derandomize=True)
@given(graphs, weights)
def test_largest_component_preserves_raw_edge_attributes(G, weight):
    component = gw.largest_component(G, weight=weight)
    chain = gw.largest_component(gw.Chain(G, weight=weight))
    assert chain.states == tuple(component)
    if component.number_of_edges():
        assert (chain.matrix != gw.Chain(component, weight=weight).matrix).nnz == 0
    assert are_close(
        call_function("lazy", chain, weight=None), call_function("lazy", component, weight=None)
    )
