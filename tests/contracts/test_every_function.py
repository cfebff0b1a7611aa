"""Each public function returns a result or raises a clear error on degenerate or invalid input."""

import contextlib
import copy
import math

import matplotlib.pyplot as plt
import networkx as nx
import pytest

import graphwalks as gw
from tests.contracts.calls import (
    CONTINUOUS_ONLY,
    FUNCTIONS,
    are_close,
    call_function,
    get_parameter_names,
    make_arguments,
)

STATE_PARAMETERS = {
    "start",
    "starts",
    "s",
    "t",
    "u",
    "v",
    "target",
    "keep",
    "states",
    "seeds",
    "source",
}
NUMERIC_PARAMETERS = {
    *("steps", "t", "duration", "count", "colors", "epsilon", "delta", "rtol", "trials", "alpha"),
    *("fraction", "walkers", "fugacity", "size", "hold", "base", "budget", "workers", "rng"),
    *("horizon", "discount", "step", "tolerance", "times", "k"),
}
MIXED_LABEL_GRAPH = nx.Graph([(1, "a"), ("a", (2, 3)), ((2, 3), 1), (1, 2.5)])

# The documented preconditions. A function that is not listed must return a result.
MIXING = {"distance_to_stationarity", "mixing_time", "mixing_time_bounds", "plot_mixing"}
IRREDUCIBLE = MIXING | {"kemeny_constant", "random_spanning_trees", "sensitivity"}
IRREDUCIBLE |= {name for name in FUNCTIONS if "betweenness" in name or "mean_hitting" in name}
TWO_STATES = {"bottleneck", "metastable_sets", "reactive_flux"}
IRREDUCIBLE |= TWO_STATES
UNIQUE_STATIONARY = {"stationary_distribution", "cut_flow", "entropy_rate", "plot_distribution"}
LOOPLESS = {name for name in FUNCTIONS if "coloring" in name or "independent_set" in name}
UNDIRECTED = LOOPLESS | {"metropolis", "reachable"}
DISCRETE_ONLY = {"column_minima", "entropy_rate", "from_jump_chain", "lazy", "pagerank"}
DISCRETE_ONLY |= {"random_walk", "random_walks", "to_continuous", "personalized_pageranks"}
TRANSIENT = {"quasi_stationary_distribution"}
DEGENERATE_GRAPHS = {
    "one node": (nx.empty_graph(1), CONTINUOUS_ONLY | TRANSIENT | TWO_STATES),
    "no edges": (
        nx.empty_graph(2),
        CONTINUOUS_ONLY
        | TRANSIENT
        | IRREDUCIBLE
        | UNIQUE_STATIONARY
        | {"metropolis", "plot_cover_time", "removal_effects", "fundamental_matrix"},
    ),
    "a dead end": (
        nx.DiGraph([(0, 1)]),
        CONTINUOUS_ONLY
        | IRREDUCIBLE
        | UNDIRECTED
        | {"censor", "reverse", "effective_resistance", "plot_cover_time", "to_continuous"}
        | {"edge_resistances", "estimate_edge_resistances"},
    ),
    "a loop and parallel edges": (
        nx.MultiGraph([(0, 0), (0, 1), (0, 1)]),
        CONTINUOUS_ONLY | TRANSIENT | LOOPLESS | {"to_continuous"},
    ),
    "one node in continuous time": (
        nx.DiGraph({0: []}, continuous=True),
        DISCRETE_ONLY | TRANSIENT | UNDIRECTED | TWO_STATES,
    ),
}


def contains_nan(data):
    if isinstance(data, list):
        return any(map(contains_nan, data))
    return isinstance(data, float) and math.isnan(data)


def build_valid_graph(name):
    if name == "to_continuous":
        return nx.DiGraph([(1, 1), (1, "a"), (1, (2, 3))])
    if name in CONTINUOUS_ONLY:
        return nx.Graph(MIXED_LABEL_GRAPH, continuous=True)
    return nx.DiGraph([(1, "a"), ("a", 1), (1, (2, 3))]) if name in TRANSIENT else MIXED_LABEL_GRAPH


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize("kind", DEGENERATE_GRAPHS)
def test_degenerate_graph_raises_only_where_precondition_fails(kind):
    G, expected = DEGENERATE_GRAPHS[kind]
    outcomes = {name: call_function(name, G, **make_arguments(name, G)) for name in FUNCTIONS}
    errors = {name: result for name, result in outcomes.items() if isinstance(result, type)}
    assert errors.keys() == expected
    assert all(issubclass(error, gw.InputError) for error in errors.values())
    assert [name for name, result in outcomes.items() if contains_nan(result)] == []


@pytest.mark.parametrize("name", FUNCTIONS)
def test_result_is_invariant_to_splitting_edges(name):
    G = build_valid_graph(name)
    before, options = copy.deepcopy(G), make_arguments(name, G)
    expected = call_function(name, G, **options)
    assert not isinstance(expected, type) and nx.utils.graphs_equal(G, before)
    split = nx.MultiDiGraph(**G.graph) if G.is_directed() else nx.MultiGraph(**G.graph)
    split.add_nodes_from(G)
    for part in ("0.25", 0.75, 0):
        split.add_edges_from(reversed(list(G.edges)), weight=part)
    assert are_close(call_function(name, split, **options), expected)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_non_graph_input_raises(name):
    for invalid_graph in (None, "graph.txt", 3, nx.Graph()):
        with pytest.raises(gw.InputError):
            getattr(gw, name)(invalid_graph, **make_arguments(name, MIXED_LABEL_GRAPH))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_invalid_arguments_raise(name):
    function, G = getattr(gw, name), build_valid_graph(name)
    valid_arguments, names = make_arguments(name, G), set(get_parameter_names(name))
    states = names & STATE_PARAMETERS - ({"t"} if name != "reachable" else set())
    cases = [(key, "unknown") for key in states]
    cases += [
        (key, invalid_value)
        for key in names & NUMERIC_PARAMETERS - states
        for invalid_value in (-1, math.nan, "many")
    ]
    accepted = []
    for key, invalid_value in cases:
        with contextlib.suppress(gw.InputError):
            function(G, **valid_arguments | {key: invalid_value})
            accepted.append((key, invalid_value))
    assert accepted == []


@pytest.mark.parametrize("name", FUNCTIONS)
def test_error_message_truncates_large_argument(name):
    function, G = getattr(gw, name), build_valid_graph(name)
    distribution = {f"state {k}": 1 / 5000 for k in range(5000)}
    for key in set(get_parameter_names(name)) & (
        STATE_PARAMETERS | NUMERIC_PARAMETERS | {"weight"}
    ):
        for large in (distribution, [distribution], "x" * 50_000):
            with pytest.raises(gw.InputError) as caught:
                function(G, **make_arguments(name, G) | {key: large})
            assert len(str(caught.value)) < 300, key
