from itertools import permutations

import networkx as nx
import numpy as np
import pytest
import scipy.linalg

import graphwalks as gw
from graphwalks.solvers.network import pcca
from graphwalks.solvers.spectral import subspace
from tests.agreement import approx_exact
from tests.analysis.exact import CHAIN_A
from tests.solvers import families


@pytest.mark.parametrize("coupling", [1e-2, 1e-9, 1e-60])
@pytest.mark.parametrize(("size", "count"), [(60, 3), (1200, 12), (6000, 3)])
def test_recovers_planted_sets_of_directed_chain(size, count, coupling):
    P, pi = families.build_metastable_chain(size, np.random.default_rng(0), count, coupling)
    result = gw.metastable_sets(P, count)
    assert sorted(map(sorted, result.sets)) == np.arange(size).reshape(count, -1).tolist()
    assert result.memberships.max(axis=1).min() > 1 - 10 * coupling - 1e-7
    masses = [pi[list(states)].sum() for states in result.sets]
    assert list(gw.stationary_distribution(result.chain).values()) == approx_exact(masses, 1e-8)
    assert masses == sorted(masses, reverse=True)


@pytest.mark.parametrize("factorized", [True, False])
def test_sets_split_at_weakest_edges_first(factorized, monkeypatch):
    if not factorized:
        monkeypatch.setattr(subspace, "_FACTORIZATION_COST_PER_ARC", 0)
        monkeypatch.setattr(subspace, "MAX_WORK", 0)
    G = nx.disjoint_union_all([nx.complete_graph(5)] * 4)
    for u, v, data in G.edges(data=True):
        data["weight"] = 1e-30 if min(u, v) >= 15 else 1  # The last set also has a tiny mass.
    G.add_weighted_edges_from([(4, 5, 1e-8), (9, 10, 1e-80), (14, 15, 1e-70)])
    for k, cuts in ((2, [10]), (3, [10, 15]), (4, [5, 10, 15])):
        expected = [part.tolist() for part in np.split(np.arange(20), cuts)]
        assert sorted(map(sorted, gw.metastable_sets(G, k).sets)) == expected


@pytest.mark.parametrize("k", [2, 3, 5])
@pytest.mark.parametrize("factorized", [True, False])
@pytest.mark.parametrize("directed", [False, True])
def test_memberships_are_probabilities_that_span_the_slowest_modes(
    directed, factorized, k, monkeypatch
):
    if not factorized:
        monkeypatch.setattr(subspace, "_FACTORIZATION_COST_PER_ARC", 0)
    G = nx.les_miserables_graph()
    if directed:
        G = nx.DiGraph(G)
        for index, (*_, data) in enumerate(G.edges(data=True)):
            data["weight"] *= 1 + index % 3 / 10
    result = gw.metastable_sets(G, k)
    memberships = result.memberships.to_numpy()
    assert list(result.memberships.index) == list(G) and memberships.min() >= 0
    np.testing.assert_allclose(memberships.sum(axis=1), 1, 1e-12)
    values, vectors = np.linalg.eig(gw.Chain(G).matrix.toarray())
    slowest = vectors[:, np.argsort(np.abs(1 - values))[:k]]
    assert scipy.linalg.subspace_angles(memberships, slowest).max() < 1e-7
    assignments = result.memberships.idxmax(axis=1)
    assert result.sets == [set(assignments.index[assignments == index]) for index in range(k)]


def test_path_memberships_match_cosine_mode():
    memberships = gw.metastable_sets(nx.path_graph(3000), 2).memberships[0]
    np.testing.assert_allclose(
        memberships, (1 + np.cos(np.linspace(0, np.pi, 3000))) / 2, atol=1e-7
    )


def test_memberships_recover_simplex_of_truncated_triangle():
    """The vertices are not among the points, so the inner simplex is a poor initial guess."""
    corners = permutations([0.9, 0.1, 0.0])
    memberships = np.array([*corners, [0.4, 0.3, 0.3]])
    actual = pcca.compute_memberships(
        memberships[:, 1:] - memberships[:, 1:].mean(axis=0), np.full(7, 1 / 7)
    )
    assert sorted(actual.T.round(6).tolist()) == sorted(memberships.T.tolist())


def test_extreme_k_and_degenerate_eigenvalues():
    assert gw.metastable_sets(CHAIN_A, 1).sets == [{0, 1, 2}]
    assert gw.metastable_sets(CHAIN_A, 3).sets == [{1}, {2}, {0}]
    for G in (nx.grid_2d_graph(30, 30), nx.complete_graph(40), nx.hypercube_graph(5)):
        first, second = gw.metastable_sets(G, 2).sets
        assert first and second and first | second == set(G)


def test_k_that_splits_conjugate_pair_raises():
    G = nx.cycle_graph(30, nx.DiGraph)
    with pytest.raises(gw.InputError) as error_info:
        gw.metastable_sets(G, 2)
    assert len(gw.metastable_sets(G, **error_info.value.remedies[0].options).sets) == 3


@pytest.mark.parametrize("k", [0, 4, 1.5, "two"])
def test_invalid_k_raises(k):
    with pytest.raises(gw.InputError, match="k must"):
        gw.metastable_sets(CHAIN_A, k)
