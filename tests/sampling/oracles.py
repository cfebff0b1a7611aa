"""Brute-force distributions, and a goodness-of-fit assertion for samples."""

import math
from collections import Counter
from itertools import product
from operator import contains

import networkx as nx
import numpy as np
from scipy.stats import chisquare

MIN_P_VALUE = 1e-4
"""The significance level: a correct sampler fails one assertion with this probability."""

BULL = nx.relabel_nodes(nx.bull_graph(), dict(enumerate(["a", 1, (2, 3), "hub", 4.5])))
PAW = nx.Graph([(0, 1), (1, 2), (2, 0), (2, 3)])
PATH_FOREST = nx.Graph([(0, 5), (5, 2), (1, 4), (3, 7), (6, 8), (8, 9)])
PATH_FOREST.add_node("isolated")


def _enumerate_solutions(G, value_count, is_compatible):
    edges = list(nx.convert_node_labels_to_integers(G).edges)
    rows = product(range(value_count), repeat=len(G))
    return [row for row in rows if all(is_compatible(row[u], row[v]) for u, v in edges)]


def compute_set_weights(G, fugacity=1, size=None):
    fugacities = [fugacity.get(v, 1) if isinstance(fugacity, dict) else fugacity for v in G]
    rows = _enumerate_solutions(G, 2, lambda a, b: not (a and b))
    weights = {
        row: math.prod(map(pow, fugacities, row, strict=True))
        for row in rows
        if size in (None, sum(row))
    }
    return {row: weight for row, weight in weights.items() if weight}


def compute_coloring_weights(G, colors, allowed=None):
    lists = [np.ravel((allowed or {}).get(v, range(colors))).tolist() for v in G]
    rows = _enumerate_solutions(G, colors, lambda a, b: a != b)
    return {row: 1 for row in rows if all(map(contains, lists, row, strict=True))}


def make_random_lists(G, colors, seed):
    """Return random color lists, which are proper subsets for about half of the nodes."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, 2 * colors, len(G))
    return {v: rng.permutation(colors)[:n].tolist() for v, n in zip(G, lengths, strict=True)}


def compute_marginals(weights, value_count):
    """Return the marginal probability of each value (column) at each node (row)."""
    rows, row_weights = np.array(list(weights)), np.array(list(weights.values()), float)
    return np.einsum(
        "r,rnv->nv", row_weights / row_weights.sum(), rows[:, :, None] == np.arange(value_count)
    )


def assert_distribution(rows, weights):
    """Assert that `rows` are in the support of `weights`, and pass a chi-square test."""
    observed = Counter(map(tuple, np.asarray(rows).astype(int).tolist()))
    assert set(observed) <= set(weights)
    expected = np.array(list(weights.values()), float)
    expected *= len(rows) / expected.sum()
    assert expected.min() >= 5, "the chi-square test needs expected counts of at least 5"
    assert chisquare([observed[row] for row in weights], expected).pvalue > MIN_P_VALUE


def make_regular_graph(degree, node_count):
    return nx.random_regular_graph(degree, node_count, seed=0)
