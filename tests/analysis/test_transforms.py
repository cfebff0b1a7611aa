import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from tests.analysis import exact
from tests.analysis.exact import assert_close, expect_close, to_value_array


def to_dense(G):
    return gw.Chain(G).matrix.toarray()


def test_lazy_preserves_node_attributes_and_input_graph():
    G = nx.DiGraph([("a", "b")])
    G.nodes["a"]["pos"] = (0, 1)
    lazy_graph = gw.lazy(G, 0.25)
    assert_close(to_dense(lazy_graph), [[0.25, 0.75], [0, 1]])
    assert lazy_graph.nodes["a"] == {"pos": (0, 1)} and list(G.edges) == [("a", "b")]
    with pytest.raises(gw.InputError, match="discrete"):
        gw.lazy(gw.from_generator([[0]]))


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_reverse_and_censor_match_high_precision(seed, continuous):
    weights = exact.sample_stiff_weights(seed, decades=20)
    chain, pi = (
        exact.build_chain(weights, continuous),
        exact.compute_limit_matrix(weights, continuous)[0],
    )
    transitions = (exact.compute_generator if continuous else exact.compute_step_matrix)(weights)
    assert_close(to_dense(gw.reverse(chain)), transitions.T * pi / pi[:, None])
    assert_close(
        to_dense(gw.censor(chain, [0, 1])),
        compute_stochastic_complement(transitions, continuous),
        floor=1e-100,
    )


@exact.use_high_precision
def compute_stochastic_complement(transitions, continuous):
    while len(transitions) > 2:
        exit_rate = (not continuous) - transitions[-1, -1]
        transitions = (
            transitions[:-1, :-1] + np.outer(transitions[:-1, -1], transitions[-1, :-1]) / exit_rate
        )
    return transitions


def test_reverse_of_reversible_chain_is_unchanged_despite_underflow():
    chain = exact.build_birth_death_chain(400, 0.1, 0.9)
    assert_close(to_dense(gw.reverse(chain)), to_dense(chain))
    with pytest.raises(gw.ReducibleChainError):
        gw.reverse(nx.DiGraph([(0, 1)]))


def test_censor_long_cycle():
    G = gw.censor(nx.cycle_graph(4000), np.arange(0, 4000, 4))
    assert G.number_of_edges() == 3000
    assert {v: data["weight"] for v, data in G[0].items()} == expect_close(
        {0: 0.75, 4: 1 / 8, 3996: 1 / 8}
    )
    with pytest.raises(gw.ReducibleChainError, match="never come back"):
        gw.censor(nx.DiGraph([(0, 1)]), 0)


def test_hypercube_lumps_to_ehrenfest_urn():
    cube = nx.hypercube_graph(3)
    urn = np.array([[0, 3, 0, 0], [1, 0, 2, 0], [0, 2, 0, 1], [0, 0, 3, 0]]) / 3
    blocks = [frozenset(v for v in cube if sum(v) == k) for k in range(4)]
    for partition in (blocks, dict(enumerate(blocks)), {v: sum(v) for v in cube}):
        assert_close(to_dense(gw.lump(cube, partition)), urn)
    assert list(gw.lump(cube, blocks)) == blocks


def test_lump_ignores_rates_within_block():
    G = gw.from_generator([[0, 7, 2], [1, 0, 2], [3, 1, 0]])
    assert_close(to_dense(gw.lump(G, [[0, 1], [2]])), [[-2, 2], [4, -4]])


def test_nonlumpable_partition_requires_average():
    with pytest.raises(gw.InputError, match="0 and 1 share a block"):
        gw.lump(exact.CHAIN_A, [[0, 1], [2]])
    with pytest.raises(gw.InputError, match="0 and 1 share a block"):
        gw.lump(nx.path_graph(3), [[0, 1], [2]])
    G = gw.lump(exact.CHAIN_A, [[0, 1], [2]], average=True)
    assert_close(to_value_array(gw.stationary_distribution(G)), [155 / 218, 63 / 218])


@pytest.mark.parametrize("partition", [[[0, 1]], [[0, 1], [1, 2]], [[0, 1, 2], []], [], 3, [[9]]])
def test_invalid_partition_raises(partition):
    with pytest.raises(gw.InputError):
        gw.lump(exact.CHAIN_A, partition)
