"""Graphs whose cover time is hard to simulate.

The first group returns ``(G, start, mean)`` with the mean in closed form. The second returns a
sparse adjacency matrix of one strongly connected component, for timing.
"""

import networkx as nx
import numpy as np
import scipy.sparse as sp
from scipy.integrate import quad
from scipy.sparse.csgraph import connected_components

type GraphWithCoverTime = tuple[nx.Graph, int, float]


def build_winning_streak(n: int) -> GraphWithCoverTime:
    """Build the chain that moves up by one or back to 0, each with probability 1/2."""
    G = nx.DiGraph((k, to) for k in range(n) for to in (0, min(k + 1, n - 1)))
    return G, 0, 2.0**n - 2


def build_weighted_star(leaves: int, decades: float, seed: int = 0) -> GraphWithCoverTime:
    """Build a coupon collector whose probabilities span `decades` powers of ten."""
    weights = 10 ** np.random.default_rng(seed).uniform(-decades, 0, leaves)
    G = nx.Graph((0, leaf + 1, {"weight": w}) for leaf, w in enumerate(weights))
    rates = weights / weights.min()
    draws = quad(lambda t: 1 - np.prod(-np.expm1(-rates * t)), 0, 60, limit=500)[0]
    return G, 0, 2 * draws * weights.sum() / weights.min() - 1


def build_grid(side: int) -> sp.csr_array:
    """Build a square lattice, where no state is much harder to reach than the others."""
    path = sp.diags_array([np.ones(side - 1)] * 2, offsets=[1, -1])
    return sp.csr_array(sp.kronsum(path, path))


def build_roads(side: int, seed: int = 0) -> sp.csr_array:
    """Build a grid that keeps 62% of its edges, so it has dead ends and detours."""
    arcs = sp.triu(build_grid(side), format="coo")
    arcs.data *= np.random.default_rng(seed).random(arcs.nnz) < 0.62
    return _extract_largest_component(arcs + arcs.T)


def build_power_law(n: int, seed: int = 0, *, directed: bool = False) -> sp.csr_array:
    """Build a Chung-Lu graph. If `directed`, some hitting times are about 1e15 steps."""
    rng = np.random.default_rng(seed)
    popularity = np.arange(1, n + 1) ** (-1 / 1.4)
    tails, heads = rng.choice(n, (2, n * (6 if directed else 3)), p=popularity / popularity.sum())
    if directed:
        heads = rng.permutation(n)[heads]
    arcs = sp.csr_array(((tails != heads).astype(float), (tails, heads)), shape=(n, n))
    return _extract_largest_component((arcs if directed else arcs + arcs.T).sign())


def _extract_largest_component(arcs: sp.sparray) -> sp.csr_array:
    arcs = sp.csr_array(arcs)
    arcs.eliminate_zeros()
    labels = connected_components(arcs, connection="strong")[1]
    keep = np.flatnonzero(labels == np.bincount(labels).argmax())
    return sp.csr_array(arcs[keep][:, keep])
