import networkx as nx
import numpy as np
import pytest

from graphwalks.core.chain import get_snapshot
from graphwalks.walks.dominators import compute_immediate_dominators


@pytest.mark.parametrize("seed", range(30))
def test_dominators_agree_with_networkx(seed):
    G = nx.gnm_random_graph(40, 45 + 2 * seed, seed, directed=True)
    nx.add_path(G, np.random.default_rng(seed).permutation(40).tolist())
    G.add_edges_from((state, 0) for state in G)
    start = max(G, key=lambda state: len(nx.descendants(G, state)))
    parents = {
        state: dominator
        for state, dominator in nx.immediate_dominators(G, start).items()
        if state != dominator
    }
    dominators, leaf_mask = compute_immediate_dominators(
        get_snapshot(G).rates, np.arange(40) == start, np.ones(40, bool)
    )
    assert all(dominators[state] == dominator for state, dominator in parents.items())
    assert set(np.flatnonzero(~leaf_mask)) == set(parents.values())
