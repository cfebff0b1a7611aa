"""Counts against published values and closed forms, and the coverage of their intervals."""

import math
import pickle
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from tests.sampling.oracles import (
    BULL,
    PATH_FOREST,
    compute_coloring_weights,
    compute_set_weights,
    make_regular_graph,
)

# OEIS A006506, A027624, A078099 (times 3) and A296913.
GRID_SETS = [2, 7, 63, 1234, 55447, 5598861, 1280128950, 660647962955, 770548397261707]
GRID_SETS += [2030049051145980050]
CUBE_SETS = [2, 3, 7, 35, 743, 254475, 19768832143]
GRID_COLORINGS = {(1, 1): 1, (2, 2): 6, (3, 3): 82, (4, 4): 2604, (5, 5): 193662}
GRID_COLORINGS |= {(3, 4): 374, (4, 5): 18150, (5, 6): 2068146}
PETERSEN = {3: 120, 4: 12960, 5: 332880, 6: 3868080, 7: 27767880, 8: 144278400}
GRID, PETERSEN_GRAPH = gw.Chain(nx.grid_2d_graph(8, 8)), gw.Chain(nx.petersen_graph())


def assert_close(count, expected_log):
    assert abs(math.expm1(count.log_value - expected_log)) <= count.epsilon


def test_small_cases_equal_the_published_integers():
    for side, expected in enumerate(GRID_SETS, 1):
        assert gw.count_independent_sets(nx.grid_2d_graph(side, side)).value == expected
    for dimension in range(1, 7):
        count = gw.count_independent_sets(nx.hypercube_graph(dimension))
        assert count.value == CUBE_SETS[dimension]
    for shape, count_per_color in GRID_COLORINGS.items():
        assert gw.count_colorings(nx.grid_2d_graph(*shape), 3).value == 3 * count_per_color
    for colors, expected in PETERSEN.items():
        assert gw.count_colorings(nx.petersen_graph(), colors).value == expected


def test_textbook_counts():
    assert gw.count_independent_sets(nx.path_graph(4)).value == 8
    assert gw.count_independent_sets(nx.petersen_graph()).value == 76
    G, counts = nx.empty_graph(5), []
    for node in range(6):
        counts.append(gw.count_independent_sets(G).value)
        G.add_edge(node % 5, (node + 1) % 5)
    assert counts == [32, 24, 20, 16, 13, 11]
    assert gw.count_independent_sets(nx.path_graph(3), fugacity=2).value == 11


@pytest.mark.parametrize("seed", range(12))
def test_exact_counts_match_brute_force(seed):
    G = nx.gnp_random_graph(7, 0.1 + seed / 15, seed=seed)
    assert gw.count_colorings(G, 3).value == len(compute_coloring_weights(G, 3))
    weight = sum(compute_set_weights(G, Fraction(3, 8)).values())
    assert gw.count_independent_sets(G, fugacity=3 / 8).value == pytest.approx(weight, rel=1e-12)


def test_exact_count_has_zero_standard_error():
    count = gw.count_independent_sets(PATH_FOREST)
    assert count.confidence_interval() == (450, 450)
    assert (count.guarantee, count.standard_error, count.trials) == ("exact", 0, 0)
    assert isinstance(count, gw.Estimate) and pickle.loads(pickle.dumps(count)) == count
    assert gw.count_colorings(nx.complete_graph(5), 4).log_value == -math.inf


def test_counts_beyond_float_range():
    count = gw.count_colorings(nx.cycle_graph(1000), 6)
    assert (count.value, count.guarantee) == (math.inf, "exact")
    assert count.log_value == pytest.approx(1000 * math.log(5), rel=1e-12)
    count = gw.count_colorings(nx.cycle_graph(1000), 6, method="annealing", rng=0)
    assert_close(count, 1000 * math.log(5))
    assert "e+698" in repr(count)
    # The Lucas numbers count the independent sets of a cycle.
    count = gw.count_independent_sets(nx.cycle_graph(3000), method="annealing", delta=1e-4, rng=0)
    assert_close(count, 3000 * math.log((1 + 5**0.5) / 2))
    low, high = count.log_confidence_interval()
    assert low < count.log_value < high < low + 0.2


def test_estimates_match_the_published_values():
    options = {"epsilon": 0.03, "delta": 1e-4, "method": "annealing", "rng": 0}
    count = gw.count_independent_sets(nx.grid_2d_graph(10, 10), **options)
    assert_close(count, math.log(GRID_SETS[-1]))
    assert count.guarantee == "normal"
    assert_close(
        gw.count_independent_sets(nx.hypercube_graph(6), **options), math.log(CUBE_SETS[6])
    )
    count = gw.count_colorings(nx.petersen_graph(), 5, **options)
    assert_close(count, math.log(PETERSEN[5]))
    assert count.guarantee == "heuristic"


@pytest.mark.parametrize("fugacity", [0.05, 2.5, 40])
@pytest.mark.parametrize("method", ["annealing", "edges"])
def test_partition_function(fugacity, method):
    count = gw.count_independent_sets(BULL, fugacity=fugacity, delta=1e-4, method=method, rng=0)
    assert_close(count, math.log(sum(compute_set_weights(BULL, fugacity).values())))


def test_count_colorings_with_correlated_hubs():
    leaf_count, colors = 300, 8
    expected = (
        colors * (colors - 1) ** leaf_count + colors * (colors - 1) * (colors - 2) ** leaf_count
    )
    G = nx.complete_bipartite_graph(2, leaf_count)
    count = gw.count_colorings(G, colors, method="annealing", delta=1e-4, rng=0)
    assert_close(count, math.log(expected))


def test_exact_components_multiply_the_estimate():
    G = make_regular_graph(4, 120)
    component_count = gw.count_independent_sets(G, epsilon=0.02, delta=1e-4, rng=0)
    union_count = gw.count_independent_sets(nx.disjoint_union(G, PATH_FOREST), delta=1e-4, rng=1)
    assert union_count.log_value - component_count.log_value == pytest.approx(
        math.log(450), abs=0.12
    )


@pytest.mark.parametrize(
    ("count_solutions", "expected", "run_count"),
    [
        (lambda **k: gw.count_independent_sets(GRID, method="annealing", **k), GRID_SETS[7], 200),
        (
            lambda **k: gw.count_colorings(PETERSEN_GRAPH, 8, method="annealing", **k),
            PETERSEN[8],
            40,
        ),
        (lambda **k: gw.count_independent_sets(nx.cycle_graph(5), method="edges", **k), 11, 60),
    ],
    ids=["sets", "colorings", "edges"],
)
def test_error_rate_and_coverage_over_many_seeds(count_solutions, expected, run_count):
    counts = [
        count_solutions(epsilon=0.05, delta=0.1, rng=seed, workers=1) for seed in range(run_count)
    ]
    margin = 3 * math.sqrt(run_count * 0.1 * 0.9)
    assert (
        sum(abs(estimate.value / expected - 1) > 0.05 for estimate in counts)
        <= 0.1 * run_count + margin
    )
    intervals = [estimate.confidence_interval(0.9) for estimate in counts]
    assert sum(not low <= expected <= high for low, high in intervals) <= 0.1 * run_count + margin


def test_proven_edge_product_uses_fpras_sample_size():
    assert gw.sampling.edge_product_samples(2, 0.5, 0.1) == 76493
    options = {"epsilon": 0.5, "delta": 0.1, "method": "edges", "proven": True, "rng": 0}
    count = gw.count_independent_sets(nx.path_graph(3), **options)
    assert (count.guarantee, count.trials) == ("proven", 2 * 76493)
    assert count.confidence_interval(0.9) == pytest.approx((count.value / 1.5, count.value / 0.5))
    assert_close(count, math.log(5))
    assert_close(gw.count_colorings(nx.path_graph(3), 2, **options), math.log(2))
    with pytest.raises(gw.InputError, match="smaller delta"):
        count.confidence_interval(0.99)
    with pytest.raises(gw.BudgetError, match="method='auto'"):
        gw.count_independent_sets(make_regular_graph(4, 60), **options | {"epsilon": 0.1})


def test_edgeless_first_stage_is_not_periodic():
    count = gw.count_independent_sets(nx.path_graph(2), method="edges", delta=1e-4, rng=0)
    assert_close(count, math.log(3))
    assert gw.count_independent_sets(nx.empty_graph(7), method="edges").value == 128


def test_count_raises_on_nonconvergence_budget_and_treewidth():
    with pytest.raises(gw.ConvergenceError):
        G = nx.bipartite.random_graph(150, 150, 0.2, seed=0)
        gw.count_independent_sets(G, max_steps=1e9, rng=0)
    with pytest.raises(gw.BudgetError, match="raise epsilon"):
        gw.count_independent_sets(make_regular_graph(4, 300), epsilon=1e-9, rng=0)
    with pytest.raises(gw.TooLargeError):
        gw.count_independent_sets(make_regular_graph(4, 300), method="enumeration")


def test_count_independent_sets_with_dominating_hub():
    count = gw.count_independent_sets(nx.star_graph(20_000), method="annealing", delta=1e-4, rng=0)
    assert_close(count, 20_000 * math.log(2))


@pytest.mark.parametrize("method", ["annealing", "edges"])
def test_estimates_with_a_fugacity_for_each_node(method):
    fugacity = {"a": 0, 1: 0.2, "hub": 30, 4.5: 3}
    count = gw.count_independent_sets(BULL, fugacity=fugacity, delta=1e-4, method=method, rng=0)
    assert_close(count, math.log(sum(compute_set_weights(BULL, fugacity).values())))


def test_annealing_with_more_sweeps_than_byte_counter_holds():
    G = nx.grid_2d_graph(8, 150)
    fugacity = np.exp(np.random.default_rng(0).normal(0, 1, len(G)))
    count = gw.count_independent_sets(G, fugacity=fugacity, method="annealing", delta=1e-4, rng=0)
    assert_close(count, gw.count_independent_sets(G, fugacity=fugacity).log_value)


@pytest.mark.parametrize("method", ["annealing", "edges"])
def test_estimates_with_lists(method):
    allowed = {"a": 0, 1: [0, 1, 2, 4], "hub": [1, 3]}
    count = gw.count_colorings(BULL, 5, allowed=allowed, delta=1e-4, method=method, rng=0)
    assert_close(count, math.log(len(compute_coloring_weights(BULL, 5, allowed))))


@pytest.mark.parametrize(
    ("method", "fugacity"), [("annealing", 1e-5), ("annealing", 0.01), ("edges", 0.02)]
)
def test_interval_coverage_with_unobserved_conflicts(method, fugacity):
    G, run_count = gw.Chain(nx.cycle_graph(5)), 100
    expected = 1 + 5 * fugacity + 5 * fugacity**2
    intervals = [
        gw.count_independent_sets(
            G, fugacity=fugacity, method=method, rng=seed
        ).confidence_interval()
        for seed in range(run_count)
    ]
    assert all(low < high for low, high in intervals)
    assert sum(not low <= expected <= high for low, high in intervals) <= 5 + 3 * math.sqrt(4.75)
