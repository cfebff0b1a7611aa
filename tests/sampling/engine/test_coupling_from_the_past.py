"""Coupling from the past: epoch doubling, bounding chain updates and Bernoulli draws."""

from functools import partial

import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from graphwalks.core.runner import make_cancel_flag
from graphwalks.sampling.colorings import make_coloring_distribution
from graphwalks.sampling.colorings.bounding_chain import BoundingChain
from graphwalks.sampling.colorings.palette import Palette
from graphwalks.sampling.engine import open_sampling_context
from graphwalks.sampling.engine.coupling_from_the_past import couple_from_the_past
from graphwalks.sampling.engine.diagnostics import compute_r_hat
from graphwalks.sampling.graph import to_simple_graph
from graphwalks.sampling.independent_sets.hard_core import HardCoreDynamics
from tests.sampling.oracles import (
    PAW,
    assert_distribution,
    compute_coloring_weights,
    compute_set_weights,
    make_regular_graph,
)


def make_dynamics(model, G, parameter):
    arcs = to_simple_graph(G)[1]
    if model is HardCoreDynamics:
        return HardCoreDynamics(arcs, np.full(len(G), float(parameter)))
    return model(Palette(arcs, parameter))


def run_cftp(chain, lane_count, sweep_count, block_count):
    block = partial(couple_from_the_past, chain, lane_count, sweep_count)
    with open_sampling_context(1, 0.1, 1, 0, 1, False) as context:
        return context.run_blocks(block, block_count, 1)


def to_bounding_state(chain, rows):
    """Return the bounding state in which each lane is decided, with one coloring of `rows`."""
    state = np.zeros_like(chain.make_initial_bounds(len(rows)))
    for lane, row in enumerate(rows.astype(int)):
        state[np.arange(len(row)), row // 32, lane] = 2 ** (row % 32)
        state[:, -1, lane] = row
    return state


def test_sets_are_exact_when_first_epoch_is_too_short():
    rows = run_cftp(make_dynamics(HardCoreDynamics, PAW, 2.5), 64, 1, 300)
    assert_distribution(rows, compute_set_weights(PAW, 2.5))


def test_colorings_are_exact_when_the_first_epoch_often_fails():
    G = nx.path_graph(3)
    # With one lane, keeping only the runs that coalesce early would show as bias.
    assert_distribution(
        run_cftp(make_dynamics(BoundingChain, G, 4), 1, 3, 6000), compute_coloring_weights(G, 4)
    )


@pytest.mark.parametrize(("degree", "colors"), [(3, 4), (4, 11), (12, 37), (5, 100)])
def test_bounding_lists_contain_every_trajectory(degree, colors):
    G = make_regular_graph(degree, 20)
    chain = make_dynamics(BoundingChain, G, colors)
    start = gw.sampling.ColoringSteps(G, 2 * colors).make_state()
    trajectory, bounds = (
        to_bounding_state(chain, np.tile(start, (50, 1))),
        chain.make_initial_bounds(50),
    )
    for sweep in range(8):
        assert (
            chain.advance_bounds(
                trajectory, np.uint64(7), range(sweep, sweep + 1), make_cancel_flag()
            )
            == 0
        )
        chain.advance_bounds(bounds, np.uint64(7), range(sweep, sweep + 1), make_cancel_flag())
        assert not (trajectory[:, :-1] & ~bounds[:, :-1]).any()
        assert (trajectory == to_bounding_state(chain, chain.extract_samples(trajectory))).all()


@pytest.mark.parametrize("sweep", [0, 1], ids=["compress", "huber"])
@pytest.mark.parametrize("neighbor_colors", [(0, 1, 2), (1, 1, 5), (4, 5, 6), (6, 6, 6)])
def test_both_updates_are_uniform_on_available_colors(sweep, neighbor_colors):
    chain = make_dynamics(BoundingChain, nx.star_graph(3), 7)
    state = to_bounding_state(chain, np.tile((3, *neighbor_colors), (4000, 1)))
    chain.advance_bounds(state, np.uint64(1), range(sweep, sweep + 1), make_cancel_flag())
    assert_distribution(
        chain.extract_samples(state)[:, :1],
        {(color,): 1 for color in range(7) if color not in neighbor_colors},
    )


@pytest.mark.parametrize("fugacity", [1e-3, 1 / 3, 1, 1e3])
def test_bernoulli_draws_match_fugacity(fugacity):
    G = nx.empty_graph(1000)
    rows = gw.sample_independent_sets(G, 64, fugacity=fugacity, method="cftp", rng=0).array
    assert_distribution(rows.reshape(-1, 1), {(0,): 1, (1,): fugacity})


def test_bernoulli_draws_use_bits_beyond_batched_prefix():
    probability = 3 / 1024 + 1 / 4096
    options = {"fugacity": probability / (1 - probability), "method": "cftp", "rng": 0}
    rows = gw.sample_independent_sets(nx.empty_graph(2000), 2000, **options).array
    assert abs(rows.mean() - probability) < 4 * (probability / rows.size) ** 0.5


def test_list_colorings_are_exact_when_the_first_epoch_often_fails():
    allowed = {0: [0, 1], 1: [0, 1, 2, 4], 2: [0, 2, 4], 3: [2, 3]}
    chain = BoundingChain(make_coloring_distribution(*to_simple_graph(PAW), 5, allowed).palette)
    assert_distribution(run_cftp(chain, 1, 3, 4000), compute_coloring_weights(PAW, 5, allowed))


def test_noncoalescing_run_raises_budget_error():
    with pytest.raises(gw.BudgetError, match="would bias the rest"):
        run_cftp(
            make_dynamics(HardCoreDynamics, nx.complete_bipartite_graph(40, 40), 1.0), 64, 1, 1
        )


def test_r_hat_matches_its_definition():
    means, variances = np.array([[0.0, 2.0], [5.0, 5.0]]), np.array([[1.0, 3.0], [0.0, 0.0]])
    # The between-chain and within-chain variances are both 2, so the pooled one is 0.9 * 2 + 2.
    assert compute_r_hat(means, variances, 10) == pytest.approx((1.9**0.5, 2 * 1.9))
    assert compute_r_hat(means, 0 * variances, 10).r_hat == np.inf
