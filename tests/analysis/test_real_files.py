import numpy as np
import pytest
from scipy.linalg import expm

import graphwalks as gw
from tests.analysis.exact import expect_close, to_value_array


def test_stiff_workstation_cluster_matches_dense_exponential(real_data):
    chain = gw.Chain.read(real_data / "chains" / "cluster.sm.tra")
    distribution = to_value_array(gw.distribution_at(chain, chain.states[0], 30))
    assert distribution == pytest.approx(expm(chain.matrix.toarray() * 30)[0], abs=1e-11)
    assert gw.distribution_at(chain, chain.states[0], 1e12) == expect_close(
        gw.stationary_distribution(chain)
    )


@pytest.mark.parametrize("name", ["asoiaf-all-edges.csv", "polblogs.gml"])
def test_gaps_of_real_graphs_agree_with_dense_eigenvalues(real_data, name):
    G = gw.read(real_data / "graphs" / name)
    chain = gw.Chain(G.subgraph(max(gw.classify(G).classes, key=len).states))
    moduli = np.sort(np.abs(np.linalg.eigvals(chain.matrix.toarray())))
    assert gw.spectral_gap(chain) == expect_close(1 - moduli[-2])
    lower, upper = gw.mixing_time_bounds(chain)
    assert lower <= gw.mixing_time(chain) <= upper < np.inf
