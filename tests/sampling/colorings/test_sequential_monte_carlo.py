"""Sequential Monte Carlo near the chromatic number, where MCMC may be reducible."""

import math
import pickle

import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from graphwalks.core.runner import make_cancel_flag
from graphwalks.sampling import TooFewColorsError
from graphwalks.sampling.colorings import compute_degeneracy_order, make_coloring_distribution
from graphwalks.sampling.colorings.sequential_monte_carlo import SequentialMonteCarlo
from graphwalks.sampling.graph import to_simple_graph
from tests.sampling.oracles import assert_distribution, compute_coloring_weights, make_regular_graph

# Its 3-colorings form two Kempe equivalence classes.
PRISM = nx.circular_ladder_graph(3)


def is_proper(G, coloring):
    return all(coloring[u] != coloring[v] for u, v in G.edges)


@pytest.mark.parametrize(
    ("G", "colors", "allowed"),
    [
        (PRISM, 3, None),
        (PRISM, 4, {0: [0, 1], 1: [0, 1, 2], 3: [1, 2], 4: [0, 2], 5: [0, 3]}),
        (nx.complete_graph(4), 4, None),
        (nx.petersen_graph(), 3, None),
        (nx.cycle_graph(8), 2, None),
    ],
)
def test_smc_is_uniform_and_heuristic_when_chain_is_reducible(G, colors, allowed):
    samples = gw.sample_colorings(G, colors, 6000, allowed=allowed, method="smc", rng=0)
    assert (samples.guarantee, samples.method, samples.epsilon) == ("heuristic", "smc", None)
    assert (
        3000 < samples.effective_sample_size < 6000
        and "effective sample size" in samples.describe()
    )
    assert_distribution(samples.array, compute_coloring_weights(G, colors, allowed))


@pytest.mark.parametrize(
    ("G", "colors", "expected"),
    [
        # Three hubs have one, two or three colors, and each leaf any other.
        (nx.complete_bipartite_graph(3, 30), 5, 5 * 4**30 + 3 * 20 * 3**30 + 60 * 2**30),
        (nx.petersen_graph(), 3, 120),
    ],
    ids=["high weight variance", "zero weights"],
)
def test_estimate_is_unbiased_with_few_particles(G, colors, expected):
    palette = make_coloring_distribution(*to_simple_graph(G), colors).palette
    count_block = SequentialMonteCarlo(
        palette.restrict(compute_degeneracy_order(palette.arcs)[0])
    )._count_block
    log_estimates = np.array(
        [count_block(16, np.uint64(seed), make_cancel_flag())[0, 0] for seed in range(1000)]
    )
    ratios = np.exp(log_estimates - math.log(expected))
    assert abs(ratios.mean() - 1) < 4 * ratios.std() / math.sqrt(len(ratios))


@pytest.mark.parametrize(
    ("G", "colors", "expected"),
    [(nx.petersen_graph(), 3, 120), (nx.grid_2d_graph(5, 5), 3, 580986)],
)
def test_error_rate_and_coverage_over_many_seeds(G, colors, expected):
    chain, run_count, options = gw.Chain(G), 50, {"method": "annealing", "delta": 0.1, "workers": 1}
    counts = [gw.count_colorings(chain, colors, rng=seed, **options) for seed in range(run_count)]
    max_failures = 0.1 * run_count + 3 * math.sqrt(run_count * 0.1 * 0.9)
    assert {count.guarantee for count in counts} == {"heuristic"}
    assert sum(abs(count.value / expected - 1) > 0.1 for count in counts) <= max_failures
    intervals = [count.confidence_interval(0.9) for count in counts]
    assert sum(not low <= expected <= high for low, high in intervals) <= max_failures


def test_auto_uses_smc_at_high_treewidth_with_few_colors():
    G = make_regular_graph(4, 150)
    samples = gw.sample_colorings(G, 4, 10, rng=0)
    assert samples.method == "smc" and all(is_proper(G, coloring) for coloring in samples)
    # By symmetry, a pin keeps one coloring in four.
    unconstrained, pinned = (gw.count_colorings(G, 4, allowed=pins, rng=0) for pins in ({}, {0: 0}))
    assert unconstrained.log_value - pinned.log_value == pytest.approx(math.log(4), abs=0.2)


def test_missed_phase_raises_with_proper_coloring():
    # Nearly all colorings use one color on the 30-node side; the particles use two or three.
    G = nx.complete_bipartite_graph(30, 90)
    with pytest.raises(TooFewColorsError, match="5 colors exists") as caught:
        gw.count_colorings(G, 5, method="annealing", rng=0)
    assert is_proper(G, pickle.loads(pickle.dumps(caught.value)).last)
    with pytest.raises(gw.ReducibleChainError):
        gw.sample_colorings(G, 5, 1, method="smc", rng=0)


def test_particle_memory_limit_raises_with_proper_coloring():
    G = nx.grid_2d_graph(120, 120)
    with pytest.raises(TooFewColorsError, match=r"3 colors exists.*exceeds the limit") as caught:
        gw.count_colorings(G, 3, rng=0)
    assert is_proper(G, caught.value.last)


def test_failed_search_is_not_reported_as_infeasibility():
    with pytest.raises(gw.ConvergenceError, match=r"found no proper coloring.*may be") as caught:
        gw.count_colorings(make_regular_graph(18, 300), 5, max_steps=1e10, rng=0)
    assert caught.value.last is None


@pytest.mark.parametrize(("name", "colors"), [("football.gml", 9), ("PowerGrid.gml", 6)])
def test_real_graphs_at_chromatic_number(real_data, name, colors):
    G = gw.read(real_data / "graphs" / name)
    assert gw.count_colorings(G, colors, epsilon=0.5, rng=0).guarantee == "heuristic"
    assert gw.count_colorings(G, colors - 1).value == 0
