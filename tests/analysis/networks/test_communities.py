import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from graphwalks.analysis.networks.communities import find_communities, partition_by_modularity
from graphwalks.core.chain import get_snapshot


def to_sets(G, labels):
    return {frozenset(v for v, label in zip(G, labels, strict=True) if label == k) for k in labels}


def add_random_weights(G, seed):
    weights = np.random.default_rng(seed).lognormal(0, 1.5, G.number_of_edges())
    nx.set_edge_attributes(G, dict(zip(G.edges, weights, strict=True)), "weight")
    return G


@pytest.mark.parametrize(
    "generate",
    [
        lambda seed: nx.gnm_random_graph(200, 600, seed),
        lambda seed: nx.gnm_random_graph(14, 26, seed),
        lambda seed: nx.gnm_random_graph(100, 400, seed, directed=True),
        lambda seed: nx.random_regular_graph(3, 60, seed),
        lambda seed: nx.barabasi_albert_graph(100, 1 + seed % 3, seed),
        lambda seed: add_random_weights(nx.gnm_random_graph(40, 120, seed), seed),
    ],
)
def test_at_most_one_in_twenty_random_graphs_has_communities(generate):
    results = [find_communities(get_snapshot(generate(seed))) for seed in range(20)]
    assert sum(labels is not None for labels in results) <= 1


def test_lattices_have_no_communities():
    lattices = [
        *(nx.cycle_graph(size) for size in (4, 6, 12, 200)),
        *(nx.hypercube_graph(dimension) for dimension in (3, 6, 10)),
        *(nx.grid_2d_graph(size, size, wraps) for size in (4, 6, 9, 30) for wraps in (False, True)),
        *(nx.grid_graph([size] * 3) for size in (3, 4, 8)),
        nx.triangular_lattice_graph(10, 10),
        nx.hexagonal_lattice_graph(6, 6),
        *(nx.grid_2d_graph(3, size, wraps) for size in range(8, 15) for wraps in (False, True)),
        nx.triangular_lattice_graph(4, 8),
        nx.grid_graph([3, 4, 4]),
        nx.ladder_graph(10),
        nx.circulant_graph(100, range(1, 6)),
        nx.complete_graph(20),
        nx.empty_graph(3),
        gw.queues.mm1(2, 3).to_networkx(),
    ]
    assert [G for G in lattices if find_communities(get_snapshot(G)) is not None] == []


@pytest.mark.parametrize(
    "G",
    [
        nx.planted_partition_graph(16, 32, 0.5, 0.005, seed=0),
        # Plain modularity merges these blocks.
        nx.planted_partition_graph(100, 20, 0.6, 0.001, seed=0),
        nx.stochastic_block_model(
            [120, 80, 60, 40],
            0.002 + np.diag([0.038, 0.058, 0.078, 0.118]),
            directed=True,
            seed=3,
        ),
    ],
)
def test_planted_blocks_are_recovered(G):
    assert to_sets(G, find_communities(get_snapshot(G))) == set(
        map(frozenset, G.graph["partition"])
    )


def test_board_game_ring_has_no_communities():
    G = nx.MultiDiGraph()
    for square, first, second in np.ndindex(40, 6, 6):
        destination = (square + first + second + 2) % 40
        G.add_edge(square, 10 if destination == 30 else destination)
    assert find_communities(get_snapshot(gw.largest_component(G))) is None


def test_communities_defined_only_by_weights():
    G = nx.complete_graph(30)
    nx.set_edge_attributes(G, {(u, v): 20 for u, v in G.edges if u // 10 == v // 10}, "weight")
    assert find_communities(get_snapshot(G)).tolist() == [v // 10 for v in G]


def test_pendant_path_is_not_a_community():
    G = nx.barbell_graph(10, 0)
    nx.add_path(G, [0, *range(20, 28)])
    assert find_communities(get_snapshot(G)).tolist() == [0] * 10 + [1] * 10 + [0] * 8


def test_partition_is_as_good_as_networkx_louvain_and_deterministic():
    G = nx.les_miserables_graph()
    labels = partition_by_modularity(get_snapshot(G))
    reference = nx.community.modularity(G, nx.community.louvain_communities(G, seed=0))
    assert nx.community.modularity(G, to_sets(G, labels)) > 0.99 * reference
    assert np.array_equal(labels, partition_by_modularity(get_snapshot(G.copy())))
    assert (np.diff(np.bincount(labels)) <= 0).all()


def test_partition_without_edges_has_singletons():
    assert partition_by_modularity(get_snapshot(nx.empty_graph(3))).tolist() == [0, 1, 2]
