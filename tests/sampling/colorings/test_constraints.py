"""The forms of ``allowed``, and the errors that name a node."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import graphwalks as gw
from graphwalks.sampling import NoSolutionError
from tests.sampling.oracles import make_regular_graph

PATH = nx.path_graph("abcd")
CALLS = [
    lambda G, colors, **options: gw.sample_colorings(G, colors, 1, **options),
    gw.count_colorings,
    gw.sampling.coloring_marginals,
]


@pytest.mark.parametrize(
    "colors", [[0, 1], (1, 0, 1), {0, 1}, range(2), np.array([0, 1]), [0.0, 1.0], iter([0, 1])]
)
def test_allowed_accepts_any_collection(colors):
    assert gw.count_colorings(PATH, 3, allowed={"a": colors}).value == 2 * 2**3


@pytest.mark.parametrize("allowed", [{"a": 2}, {"a": np.int8(2)}, pd.Series({"a": 2.0})])
def test_scalar_color_pins_node(allowed):
    assert gw.count_colorings(gw.Chain(PATH), 3, allowed=allowed).value == 2**3
    assert {coloring["a"] for coloring in gw.sample_colorings(PATH, 3, 20, allowed=allowed)} == {2}


def test_trivial_constraints_do_not_change_count():
    for allowed in ({}, {"a": range(3)}):
        assert gw.count_colorings(PATH, 3, allowed=allowed).value == 3 * 2**3


@pytest.mark.parametrize("method", ["auto", "cftp", "bounded", "heuristic", "smc"])
def test_pin_propagation_determines_unique_coloring(method):
    samples = gw.sample_colorings(PATH, 2, 2, allowed={"b": 0}, method=method)
    assert samples == [{"a": 1, "b": 0, "c": 1, "d": 0}] * 2


@pytest.mark.parametrize(
    "invalid_color",
    [3, -1, 0.5, True, "1", None, [[0]], {0: 1}, np.nan, 10**400, range(10**18), [0, "red"]],
)
def test_invalid_color_error_names_node(invalid_color):
    with pytest.raises(gw.InputError, match=r"'c'.*colors are 0 to 2") as caught:
        gw.count_colorings(PATH, 3, allowed={"a": 0, "c": invalid_color})
    assert (caught.value.state, caught.value.argument) == ("c", "allowed")


def test_malformed_allowed_raises():
    with pytest.raises(gw.UnknownStateError):
        gw.count_colorings(PATH, 3, allowed={"e": 0})
    with pytest.raises(gw.InputError, match="node: colors"):
        gw.count_colorings(PATH, 3, allowed=[0, 1])
    with pytest.raises(gw.InputError, match="twice"):
        gw.count_colorings(PATH, 3, allowed=pd.Series([0, 1], ["a", "a"]))
    with pytest.raises(gw.TooLargeError):
        gw.count_colorings(nx.path_graph(1000), 10**6, allowed={0: 0})


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("allowed", "expected_nodes"),
    [({"c": []}, "c"), ({"a": 0, "b": 0}, "ab"), ({"a": 0, "d": 0}, "abcd")],
)
def test_infeasible_constraint_error_names_node(call, allowed, expected_nodes):
    with pytest.raises(NoSolutionError) as caught:
        call(PATH, 2, allowed=allowed)
    assert caught.value.state in expected_nodes and repr(caught.value.state) in str(caught.value)


@pytest.mark.parametrize("call", CALLS)
def test_error_names_node_of_infeasible_subgraph(call):
    G = nx.cycle_graph(40)
    nx.add_cycle(G, [0, *"abcd"])
    with pytest.raises(NoSolutionError) as caught:
        call(G, 5, allowed={node: [1, 2] for node in [0, *"abcd"]})
    assert caught.value.state in [0, *"abcd"]


def test_uncolorable_clique_is_detected_at_high_treewidth():
    G = nx.compose(make_regular_graph(6, 300), nx.complete_graph(5))
    with pytest.raises(NoSolutionError, match="5 of its nodes are all adjacent") as caught:
        gw.sample_colorings(G, 20, 1, allowed=dict.fromkeys(range(5), range(4)))
    assert caught.value.state < 5


def test_cftp_handles_pins_and_short_lists_at_high_treewidth():
    G = make_regular_graph(4, 300)
    allowed = {v: [v % 13, (v + 5) % 13, (v + 7) % 13] for v in range(1, 300, 10)} | {0: 12}
    samples = gw.sample_colorings(G, 13, 50, allowed=allowed, rng=0)
    assert samples.method == "cftp"
    assert all(coloring[u] != coloring[v] for coloring in samples for u, v in G.edges)
    assert all(coloring[v] in np.ravel(allowed[v]) for coloring in samples for v in allowed)
