import math
from collections import Counter
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from scipy.stats import chisquare

import graphwalks as gw


@pytest.mark.parametrize("weight", ["weight", None])
def test_tree_probability_is_proportional_to_weight_product(weight):
    G = nx.Graph(["ab", "bc", "ca", "cd", "de", "ef", "fd", "bg", "gc", "aa"])
    nx.set_edge_attributes(G, {edge: 1 + k / 3 for k, edge in enumerate(G.edges)}, "weight")
    products = {
        frozenset(map(frozenset, edges)): math.prod(G.edges[e].get(weight, 1) for e in edges)
        for edges in combinations(G.edges, len(G) - 1)
        if len(T := nx.Graph(edges)) == len(G) and nx.is_tree(T)
    }
    trees = gw.random_spanning_trees(G, 5000, weight=weight, rng=1)
    tree_counts = Counter(frozenset(map(frozenset, tree.edges)) for tree in trees)
    expected = np.array(list(products.values())) / sum(products.values()) * 5000
    assert set(tree_counts) <= set(products)
    assert chisquare([tree_counts[tree] for tree in products], expected).pvalue > 1e-4
    assert list(trees[0]) == list(G) and not trees[0].is_directed()


def test_long_path_and_low_weight_bridge_fit_max_steps():
    G = nx.barbell_graph(5, 100_000)
    G[4][5]["weight"] = 1e-30
    (tree,) = gw.random_spanning_trees(gw.Chain(G), rng=1, max_steps=10**6)
    assert isinstance(tree, gw.Chain) and nx.is_tree(tree.to_networkx())


def test_workers_do_not_change_the_trees():
    G = nx.grid_2d_graph(30, 30)
    serial, parallel = (
        gw.random_spanning_trees(G, 40, rng=1, workers=workers) for workers in (1, 2)
    )
    assert [list(tree.edges) for tree in serial] == [list(tree.edges) for tree in parallel]


def test_errors_and_single_node_graph():
    with pytest.raises(gw.ReducibleChainError):
        gw.random_spanning_trees(nx.empty_graph(2))
    with pytest.raises(gw.InputError, match="undirected"):
        gw.random_spanning_trees(nx.cycle_graph(3, nx.DiGraph))
    G = nx.cycle_graph(6)
    G[0][1]["weight"] = G[3][4]["weight"] = 1e-30
    with pytest.raises(gw.BudgetError, match="max_steps"):
        gw.random_spanning_trees(G, max_steps=10**5)
    assert [list(tree) for tree in gw.random_spanning_trees(nx.empty_graph(1))] == [[0]]
