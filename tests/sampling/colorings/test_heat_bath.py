"""The heat-bath update alone, with fewer and more colors than its window holds."""

import networkx as nx
import numpy as np
import pytest

from graphwalks.core.runner import make_cancel_flag
from graphwalks.sampling.colorings.heat_bath import run_heat_bath_sweep
from graphwalks.sampling.colorings.palette import ColorChain, Palette
from graphwalks.sampling.graph import to_simple_graph
from tests.sampling.oracles import PAW, assert_distribution, compute_coloring_weights


@pytest.mark.parametrize(
    ("G", "colors"), [(PAW, 4), *((nx.path_graph(2), colors) for colors in (32, 33, 50))]
)
def test_heat_bath_converges_to_uniform_distribution(G, colors):
    arcs, lane_count = to_simple_graph(G)[1], 30_000
    state = np.repeat(np.arange(len(G), dtype=np.int32)[:, None], lane_count, axis=1)
    windows = np.empty((2, lane_count), np.uint32)
    for key in np.random.default_rng(0).integers(2**64, size=50, dtype=np.uint64):
        run_heat_bath_sweep(
            ColorChain(Palette(arcs, colors)).graph, state, windows, key, make_cancel_flag()
        )
    assert_distribution(state.T, compute_coloring_weights(G, colors))
