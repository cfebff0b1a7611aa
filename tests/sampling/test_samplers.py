"""Every sampling method against the enumerated distribution, and method selection."""

import pickle
from itertools import combinations, product

import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from tests.sampling.oracles import (
    BULL,
    PATH_FOREST,
    PAW,
    assert_distribution,
    compute_coloring_weights,
    compute_set_weights,
    make_regular_graph,
)

GUARANTEES = {"enumeration": "exact", "cftp": "exact", "bounded": "bounded", "smc": "heuristic"}


def assert_samples_match(samples, method, weights):
    assert (samples.method, samples.guarantee) == (method, GUARANTEES.get(method, method))
    assert_distribution(samples.array, weights)


@pytest.mark.parametrize("method", ["enumeration", "cftp", "heuristic"])
@pytest.mark.parametrize(
    ("G", "fugacity"),
    [(nx.petersen_graph(), 1), (BULL, 0.3), (BULL, 3.7), (PATH_FOREST, 1), (nx.empty_graph(3), 1)],
)
def test_independent_sets_follow_hard_core_distribution(G, fugacity, method):
    samples = gw.sample_independent_sets(G, 30_000, fugacity=fugacity, method=method, rng=0)
    assert_samples_match(samples, method, compute_set_weights(G, fugacity))


@pytest.mark.parametrize("method", ["enumeration", "cftp", "bounded", "heuristic"])
@pytest.mark.parametrize(("G", "size"), [(PATH_FOREST, 2), (nx.path_graph(11), 2), (BULL, 1)])
def test_fixed_size_sets_are_uniform(G, size, method):
    samples = gw.sample_independent_sets(G, 8000, size=size, method=method, rng=0)
    assert_samples_match(samples, method, compute_set_weights(G, size=size))


@pytest.mark.parametrize("method", ["enumeration", "cftp", "heuristic"])
def test_fixed_size_sets_are_uniform_when_swap_chain_is_reducible(method):
    G = nx.cycle_graph(4)
    samples = gw.sample_independent_sets(G, 4000, size=2, method=method, rng=0)
    assert_samples_match(samples, method, compute_set_weights(G, size=2))


@pytest.mark.parametrize("method", ["enumeration", "cftp", "bounded", "heuristic", "smc"])
@pytest.mark.parametrize(
    ("G", "colors"),
    [(PAW, 7), (nx.cycle_graph(4), 5), (nx.path_graph(2), 3), (nx.path_graph(2), 37)],
)
def test_colorings_are_uniform(G, colors, method):
    samples = gw.sample_colorings(G, colors, 30_000, method=method, rng=0)
    assert_samples_match(samples, method, compute_coloring_weights(G, colors))


@pytest.mark.parametrize(
    ("G", "colors", "method"),
    [
        (nx.petersen_graph(), 3, "enumeration"),
        (nx.complete_graph(4), 4, "enumeration"),
        (PATH_FOREST, 2, "enumeration"),
        (BULL, 4, "heuristic"),
        (nx.star_graph(6), 3, "heuristic"),
    ],
)
def test_colorings_with_few_colors_are_uniform(G, colors, method):
    samples = gw.sample_colorings(G, colors, 20_000, method=method, rng=0)
    assert_samples_match(samples, method, compute_coloring_weights(G, colors))


@pytest.mark.parametrize("method", ["cftp", "heuristic"])
def test_samples_are_independent_of_each_other(method):
    rows = gw.sample_colorings(nx.path_graph(2), 4, 40_000, method=method, rng=0).array
    single_weights = compute_coloring_weights(nx.path_graph(2), 4)
    pairs = {first + second: 1 for first in single_weights for second in single_weights}
    assert_distribution(rows.reshape(-1, 4), pairs)
    assert_distribution(np.hstack([rows[:20_000], rows[20_000:]]), pairs)


NODE_FUGACITIES = {"a": 0.3, 1: 4, "hub": 0, 4.5: 1.7}


@pytest.mark.parametrize("method", ["enumeration", "cftp", "heuristic"])
@pytest.mark.parametrize("size", [None, 1, 2])
def test_samples_with_per_node_fugacities(size, method):
    options = {"fugacity": NODE_FUGACITIES, "size": size, "method": method, "rng": 0}
    assert_samples_match(
        gw.sample_independent_sets(BULL, 20_000, **options),
        method,
        compute_set_weights(BULL, NODE_FUGACITIES, size),
    )


def test_bounded_method_rejects_nonuniform_fugacities():
    with pytest.raises(gw.InputError, match="one fugacity for all"):
        gw.sample_independent_sets(BULL, 1, fugacity=NODE_FUGACITIES, size=1, method="bounded")


def test_high_fugacity_hub_is_sampled_exactly_and_fails_mcmc_diagnostics():
    options = {"fugacity": {0: 1e100}, "max_steps": 1e9, "rng": 0}
    assert gw.sample_independent_sets(nx.star_graph(300), 5, **options) == [{0}] * 5
    with pytest.raises(gw.ConvergenceError):
        gw.sample_independent_sets(nx.star_graph(300), 5, method="heuristic", **options)


@pytest.mark.parametrize("method", ["enumeration", "cftp", "bounded", "heuristic", "smc"])
@pytest.mark.parametrize(
    ("G", "colors", "allowed"),
    [
        (PAW, 9, {0: [0, 1, 2, 3, 4], 1: [2, 3, 4, 5, 8], 2: [0, 2, 3, 4, 5, 6, 7], 3: [1, 2, 7]}),
        (nx.cycle_graph(4), 6, {0: 5, 2: [0, 1, 2, 3, 5]}),
        (nx.path_graph(3), 70, {0: [0, 31, 69], 1: [0, 31, 32, 64, 69], 2: [32, 33, 64]}),
    ],
)
def test_list_colorings_are_uniform(G, colors, allowed, method):
    samples = gw.sample_colorings(G, colors, 20_000, allowed=allowed, method=method, rng=0)
    assert_samples_match(samples, method, compute_coloring_weights(G, colors, allowed))


@pytest.mark.parametrize("method", ["enumeration", "cftp", "smc"])
def test_lists_no_longer_than_the_degree(method):
    allowed = {0: [0, 1], 1: [0, 1, 2, 4], 2: [0, 2, 4], 3: [2, 3]}
    samples = gw.sample_colorings(PAW, 5, 20_000, allowed=allowed, method=method, rng=0)
    assert_samples_match(samples, method, compute_coloring_weights(PAW, 5, allowed))


def test_method_preconditions_use_list_sizes():
    allowed = {0: [0, 1], 1: [0, 1]}
    for method, error in [
        ("bounded", gw.InputError),
        ("heuristic", gw.ReducibleChainError),
        ("cftp", gw.BudgetError),
    ]:
        with pytest.raises(error):
            gw.sample_colorings(nx.path_graph(2), 50, 1, allowed=allowed, method=method, rng=0)


def test_list_coloring_bound_is_at_least_the_mixing_time():
    G, lists = nx.path_graph(3), [[0, 1, 2], [0, 1, 2, 3, 4], [0, 3, 4, 5]]
    states = compute_coloring_weights(G, 6, dict(enumerate(lists)))
    chain = nx.MultiDiGraph()
    for state, node in product(states, G):
        for color in lists[node]:
            proposal = (*state[:node], color, *state[node + 1 :])
            chain.add_edge(
                state, proposal if proposal in states else state, weight=1 / len(lists[node])
            )
    options = {"allowed": dict(enumerate(lists)), "method": "bounded", "epsilon": 1e-3}
    assert gw.sample_colorings(G, 6, 1, **options).steps >= gw.mixing_time(chain, 1e-3)


def test_kempe_swaps_give_correct_hub_distribution():
    leaf_count, colors, count = 40, 12, 4000
    G = nx.complete_bipartite_graph(2, leaf_count)
    rows = gw.sample_colorings(G, colors, count, method="heuristic", rng=0).array
    same, different = (colors - 1) ** leaf_count, (colors - 1) * (colors - 2) ** leaf_count
    assert_distribution((rows[:, :1] == rows[:, 1:2]), {(1,): same, (0,): different})
    assert_distribution(rows[:, :1], {(color,): 1 for color in range(colors)})


def test_enumerated_and_mcmc_components_map_to_correct_columns():
    G = nx.Graph()
    G.add_nodes_from(np.random.default_rng(0).permutation(203).tolist())
    G.add_edges_from([*make_regular_graph(4, 200).edges, (200, 201), (201, 202)])
    columns = [list(G).index(node) for node in (200, 201, 202)]
    sets = gw.sample_independent_sets(G, 2000, rng=0)
    colorings = gw.sample_colorings(G, 6, 2000, rng=0)
    assert_distribution(sets.array[:, columns], compute_set_weights(nx.path_graph(3)))
    assert_distribution(colorings.array[:, columns], compute_coloring_weights(nx.path_graph(3), 6))
    assert all(G.subgraph(members).size() == 0 for members in sets[:20])
    assert all(coloring[u] != coloring[v] for coloring in colorings[:20] for u, v in G.edges)


@pytest.mark.parametrize("degree", [3, 4, 12, 40])
def test_three_times_the_degree_in_colors_is_exact(degree):
    assert (
        gw.sample_colorings(make_regular_graph(degree, 150), 3 * degree + 1, 3, rng=0).guarantee
        == "exact"
    )


def test_twice_the_degree_in_colors_is_bounded():
    samples = gw.sample_colorings(make_regular_graph(12, 150), 25, 3, epsilon=1e-3, rng=0)
    assert (samples.guarantee, samples.epsilon) == ("bounded", 1e-3)
    assert samples.steps >= gw.sampling.coloring_mixing_bound(150, 12, 25, 1e-3)


def test_degeneracy_plus_two_colors_is_heuristic():
    G = nx.barabasi_albert_graph(400, 3, seed=0)
    samples = gw.sample_colorings(G, 5, 3, rng=0)
    assert (samples.guarantee, samples.epsilon) == ("heuristic", None)
    assert 1 <= samples.r_hat <= 1.05 and samples.effective_sample_size > 100


def test_chain_methods_raise_when_reducible():
    with pytest.raises(
        gw.ReducibleChainError, match=r"2 colors exists.*reducible.*3 always suffice"
    ):
        gw.sample_colorings(nx.path_graph(2), 2, 1, method="heuristic")
    with pytest.raises(gw.BudgetError, match="does not coalesce"):
        gw.sample_colorings(nx.path_graph(2), 2, 1, method="cftp")
    with pytest.raises(gw.InputError, match="at least 3 colors"):
        gw.sample_colorings(nx.path_graph(2), 2, 1, method="bounded")


def test_two_phases_with_equal_set_sizes_raise_convergence_error():
    G = nx.bipartite.random_graph(150, 150, 0.2, seed=0)
    with pytest.raises(gw.ConvergenceError, match="lower the fugacity") as caught:
        gw.sample_independent_sets(G, 10, max_steps=1e9, rng=0)
    assert caught.value.residual > 1.05


def test_phases_with_close_marginals_raise_convergence_error():
    # One side or the other is empty, but no node is in the set more than 5% of the time.
    G = np.kron([[0, 1], [1, 0]], np.ones((500, 500)))
    with pytest.raises(gw.ConvergenceError):
        gw.sample_independent_sets(G, 10, fugacity=0.05, method="heuristic", max_steps=1e10, rng=0)


def test_unreachable_size_error_suggests_feasible_size():
    G = make_regular_graph(4, 600)
    with pytest.raises(gw.ReducibleChainError, match="sizes up to 40 always work"):
        gw.sample_independent_sets(G, 1, size=290, rng=0)
    samples = gw.sample_independent_sets(G, 5, size=100, rng=0)
    assert samples.guarantee == "exact"
    assert [len(members) for members in samples] == [100] * 5


def test_infeasible_problem_raises_input_error():
    with pytest.raises(gw.InputError, match="no proper coloring"):
        gw.sample_colorings(nx.cycle_graph(5), 2, 1)
    high_treewidth_graph = nx.compose(make_regular_graph(6, 300), nx.complete_graph(9))
    with pytest.raises(gw.InputError, match="9 of its nodes are all adjacent"):
        gw.sample_colorings(high_treewidth_graph, 8, 1)
    for size in (3, 6):
        with pytest.raises(gw.InputError, match="no independent set"):
            gw.sample_independent_sets(nx.cycle_graph(5), 1, size=size)


def test_insufficient_max_steps_raises_budget_error():
    with pytest.raises(gw.BudgetError, match="max_steps"):
        gw.sample_independent_sets(make_regular_graph(3, 300), 10_000, max_steps=1e4, rng=0)


def test_samples_use_original_node_labels():
    sets = gw.sample_independent_sets(BULL, 50, rng=0)
    colorings = gw.sample_colorings(BULL, 3, 50, rng=0)
    assert sets.nodes == colorings.nodes == tuple(BULL)
    for members, row in zip(sets, sets.array, strict=True):
        assert members == {node for node, is_member in zip(BULL, row, strict=True) if is_member}
        assert not any(BULL.has_edge(*pair) for pair in combinations(members, 2))
    assert list(colorings[-1]) == list(BULL)
    assert colorings[2:4] == [colorings[2], colorings[3]]
    assert sets.marginals()["hub"] == sum("hub" in members for members in sets) / 50
    assert colorings.marginals()["a"][2] == sum(coloring["a"] == 2 for coloring in colorings) / 50
    assert pickle.loads(pickle.dumps(colorings)) == colorings
    assert np.asarray(sets).shape == (50, 5)


def test_path_marginals_at_fugacity_two():
    marginals = gw.sample_independent_sets(nx.path_graph(3), 40_000, fugacity=2, rng=0).marginals()
    assert marginals == pytest.approx({0: 6 / 11, 1: 2 / 11, 2: 6 / 11}, abs=0.01)


@pytest.mark.parametrize("name", ["PowerGrid.gml", "ERDOS971.NET"])
def test_defaults_work_on_real_graphs(real_data, name):
    G = nx.Graph(gw.read(real_data / "graphs" / name))
    colors = max(nx.core_number(G).values()) + 2
    coloring = gw.sample_colorings(G, colors, 2, rng=0)[1]
    members = gw.sample_independent_sets(G, 2, rng=0)[1]
    assert all(coloring[u] != coloring[v] and not {u, v} <= members for u, v in G.edges)
