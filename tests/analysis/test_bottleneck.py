from itertools import combinations

import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from tests.analysis import exact
from tests.analysis.exact import expect_close


@pytest.mark.parametrize("seed", range(10))
def test_bottleneck_conductance_is_exact_and_satisfies_cheeger_bound(seed):
    weights = exact.sample_stiff_weights(seed, decades=20, symmetric=seed % 2)
    pi = exact.compute_limit_matrix(weights)[0].astype(float)
    flows = pi[:, None] * exact.compute_step_matrix(weights).astype(float)

    def compute_conductance(states):
        state_mask = np.isin(np.arange(len(pi)), list(states))
        return flows[state_mask][:, ~state_mask].sum() / min(
            pi[state_mask].sum(), pi[~state_mask].sum()
        )

    cut = gw.bottleneck(exact.build_chain(weights))
    assert (cut.conductance, cut.mass) == expect_close(
        (compute_conductance(cut.states), pi[list(cut.states)].sum())
    )
    subsets = (subset for k in range(1, len(pi)) for subset in combinations(range(len(pi)), k))
    assert cut.mass <= 0.5 + 1e-15 and cut.conductance**2 / 4 <= min(
        map(compute_conductance, subsets)
    )


@pytest.mark.parametrize("bridge", [1, 1e-20])
def test_bottleneck_finds_bridge_between_hypercubes(bridge):
    G = nx.disjoint_union(nx.hypercube_graph(8), nx.hypercube_graph(9))
    G.add_edge(0, 300, weight=bridge)
    cut = gw.bottleneck(G)
    assert (cut.states, cut.conductance) == (
        set(range(256)),
        expect_close(bridge / (2048 + bridge)),
    )
