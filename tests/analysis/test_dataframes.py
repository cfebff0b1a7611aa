"""The functions that return labeled DataFrames."""

import math
import subprocess
import sys
import tracemalloc

import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from tests.analysis import exact
from tests.analysis.exact import assert_close, build_chain, expect_close

RUIN = gw.from_rule(2, lambda k: {k - 1: 1, k + 1: 1} if 0 < k < 4 else {})


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_transition_matrix_matches_high_precision(seed, continuous):
    weights = exact.sample_stiff_weights(seed, decades=25, ergodic=seed % 2)
    time = [0, 1, 5, 1000, 10**14 + 1][seed % 5] * (0.7 if continuous else 1)
    table = gw.transition_matrix(build_chain(weights, continuous), time)
    assert_close(table, exact.compute_transition_matrix(weights, time, continuous))


def test_canonical_order_has_the_closed_classes_last():
    G = nx.DiGraph([("end", "end"), ("x", "y"), ("b", "end"), ("b", "x"), ("a", "b"), ("y", "x")])
    table = gw.transition_matrix(G, canonical=True)
    assert list(table.index) == list(table.columns)
    assert list(table.index) in (["a", "b", "end", "x", "y"], ["a", "b", "x", "y", "end"])
    assert table.loc[list(G), list(G)].equals(gw.transition_matrix(G))


@pytest.mark.parametrize("nodes", [[1, 2.5, 3], [(0, 0), (0, 1), (1, 1)], ["a", 1, (2, 3)]])
def test_transition_matrix_preserves_labels_and_is_valid_input(nodes):
    table = gw.transition_matrix(nx.path_graph(nodes))
    assert [(type(node), node) for node in table.index] == [(type(node), node) for node in nodes]
    assert table.at[nodes[1], nodes[2]] == 0.5
    assert gw.stationary_distribution(table) == dict(zip(nodes, [0.25, 0.5, 0.25], strict=True))


def test_fundamental_matrix_of_gamblers_ruin():
    table = gw.fundamental_matrix(RUIN).loc[[1, 2, 3], [1, 2, 3]]
    assert_close(table, [[1.5, 1, 0.5], [1, 2, 1], [0.5, 1, 1.5]])


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_fundamental_matrix_matches_high_precision(seed, continuous):
    weights = exact.sample_stiff_weights(seed, decades=3 * seed)
    transitions = (
        exact.compute_generator(weights) if continuous else exact.compute_step_matrix(weights)
    )
    system = exact.use_high_precision(
        lambda: exact.make_identity(len(transitions)) * (not continuous) - transitions
    )()[1:, 1:]
    columns = [exact.solve_system(system, unit) for unit in exact.make_identity(len(system))]
    table = gw.fundamental_matrix(build_chain(weights, continuous), until=0)
    assert_close(table, np.column_stack(columns))


@pytest.mark.parametrize("continuous", [False, True])
def test_fundamental_matrix_of_irreducible_chain(continuous):
    chain = build_chain(np.array(exact.CHAIN_A), continuous)
    transitions = chain.matrix.toarray() - np.eye(3) * (not continuous)
    pi = np.array([30 / 109, 95 / 218, 63 / 218])
    assert_close(gw.fundamental_matrix(chain), np.linalg.inv(pi - transitions))


def test_fundamental_matrix_of_long_path():
    size = 700
    table = gw.fundamental_matrix(nx.path_graph(size + 1), until=[0, size])
    i, j = np.meshgrid(table.index, table.columns)
    assert_close(table, 2 * np.minimum(i, j) * (size - np.maximum(i, j)) / size)


def test_distributions_at_preserves_order_of_times():
    machine = gw.from_generator([[-1, 1], [3, -3]], ["up", "down"])
    table = gw.distributions_at(machine, "up", [2, 0, 0.5], states="down")
    assert list(table.index) == [2, 0, 0.5] and list(table.columns) == ["down"]
    assert list(table["down"]) == expect_close([-math.expm1(-4 * t) / 4 for t in (2, 0, 0.5)])
    assert gw.distributions_at(machine, "up", []).shape == (0, 2)


@pytest.mark.parametrize(
    "call",
    [
        gw.transition_matrix,
        lambda chain: gw.fundamental_matrix(chain, until=0),
        lambda chain: gw.distributions_at(chain, 0, range(6000)),
        lambda chain: gw.to_discrete(chain, 2),
        gw.to_continuous,
    ],
)
def test_oversized_table_raises_before_allocation(call):
    chain = exact.build_birth_death_chain(20_000, 0.3, 0.3)
    gw.classify(chain)
    tracemalloc.start()
    with pytest.raises(gw.TooLargeError):
        call(chain)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e7


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gw.transition_matrix(RUIN, 1 / 12), "to_discrete"),
        (lambda: gw.fundamental_matrix(nx.Graph([(0, 1), (2, 3)])), "until="),
        (lambda: gw.distributions_at(RUIN, 2, 5), "list of times"),
    ],
)
def test_error_messages_suggest_remedies(call, message):
    with pytest.raises(gw.InputError, match=message):
        call()


def test_pandas_is_imported_lazily():
    code = "import sys, graphwalks as gw; gw.transition_matrix, gw.to_discrete([[1]], 2); "
    subprocess.run([sys.executable, "-c", code + "assert 'pandas' not in sys.modules"], check=True)
