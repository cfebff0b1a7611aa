import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp

import graphwalks as gw


def test_pagerank_with_mostly_dangling_nodes():
    P = sp.csr_array(([1, 1, 1], ([0, 1, 2], [1, 2, 3])), shape=(300_000, 300_000))
    ranks = gw.pagerank(P)
    assert [ranks[k] / ranks[0] for k in range(5)] == pytest.approx(
        [1, 1.85, 2.5725, 3.186625, 1], rel=1e-12
    )


@pytest.mark.parametrize("alpha", [0, 0.85, 0.999999])
@pytest.mark.parametrize("personalization", [None, {0: 1, 1: 3}])
def test_ranks_are_stationary_for_the_google_matrix(alpha, personalization):
    G = nx.gnm_random_graph(900, 3000, seed=0, directed=True)
    G.add_edge(5, 5, weight=4)
    ranks = np.array(list(gw.pagerank(G, alpha, personalization=personalization).values()))
    assert ranks.sum() == pytest.approx(1)
    np.testing.assert_allclose(ranks @ nx.google_matrix(G, alpha, personalization), ranks, 1e-9)


def test_tiny_ranks_have_small_relative_error():
    ranks = gw.pagerank(nx.cycle_graph(2000, nx.DiGraph), personalization={0: 1})
    assert ranks[1999] == pytest.approx(0.15 * 0.85**1999, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    "options",
    [
        {"alpha": 1},
        {"alpha": -0.1},
        {"personalization": {0: 0}},
        {"personalization": {0: -1}},
        {"personalization": [0]},
    ],
)
def test_invalid_option_error_names_option(options):
    with pytest.raises(gw.InputError, match=next(iter(options))):
        gw.pagerank(nx.path_graph(3), **options)


@pytest.mark.parametrize("alpha", [0, 0.85, 0.999])
@pytest.mark.parametrize("count", [1, 5, 20, 150])
@pytest.mark.parametrize(
    "G",
    [
        nx.gnm_random_graph(900, 5000, seed=0, directed=True),
        nx.gnm_random_graph(900, 1000, seed=0, directed=True),
        nx.grid_2d_graph(25, 25),
        nx.cycle_graph(500, nx.DiGraph).reverse(),
    ],
    ids=["well connected", "dangling nodes", "lattice", "reversed cycle"],
)
def test_personalized_pageranks_match_neumann_series(G, count, alpha):
    seeds = list(G)[::-1][:count]
    table = gw.personalized_pageranks(G, seeds, alpha)
    assert list(table.index) == seeds and list(table.columns) == list(G)
    # The series in alpha, summed by squaring, has no negative term.
    weights = nx.to_numpy_array(G)
    power = alpha * weights / np.maximum(weights.sum(axis=1), 1)[:, None]
    visits = np.eye(len(G))[::-1][:count]
    for _ in range(16 if alpha > 0.9 else 11):
        visits, power = visits + visits @ power, power @ power
    np.testing.assert_allclose(table, visits / visits.sum(axis=1)[:, None], 1e-9, 1e-300)


def test_dangling_distribution_differs_from_personalization():
    G = nx.gnm_random_graph(50, 80, seed=0, directed=True)
    options = {"personalization": {0: 1, 1: 3}, "dangling": {2: 1, 9: 2}}
    ranks = np.array(list(gw.pagerank(G, **options).values()))
    np.testing.assert_allclose(ranks @ nx.google_matrix(G, **options), ranks, 1e-9)
