import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from graphwalks.walks.cover import simulate_coverage_times
from tests.walks.cover import graphs, oracle
from tests.walks.cover.graphs import compute_harmonic_number, make_random_chain


def assert_within_error(estimate, expected):
    assert abs(estimate.value - expected) <= 4 * estimate.standard_error + 1e-9 * expected


@pytest.mark.parametrize(
    ("G", "start", "expected"),
    [
        (nx.cycle_graph(5), 0, 10),
        (nx.cycle_graph(40), 3, 780),
        (nx.complete_graph(4), 0, 5.5),
        (nx.complete_graph(100), 0, 99 * compute_harmonic_number(99)),
        (nx.star_graph(12), 0, 24 * compute_harmonic_number(12) - 1),
        (nx.star_graph(12), 1, 24 * compute_harmonic_number(11)),
        *[(nx.path_graph(6), s, 25 + s * (5 - s)) for s in range(6)],
    ],
)
def test_closed_forms(G, start, expected):
    result = gw.cover_time(G, start, rng=1)
    assert_within_error(result, expected)
    assert result.confidence_interval().high <= 1.01 * result.value
    assert (result.start, result.start_method) == (start, "given")
    assert result.times.mean() == result.value and len(result.times) == result.trials


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("continuous", [False, True])
def test_estimate_matches_exact_value_on_weighted_graphs(directed, continuous):
    G = make_random_chain(9, 4, directed)
    G.graph["continuous"] = continuous
    assert_within_error(gw.cover_time(G, 2, rng=2), gw.exact_cover_time(G, 2))
    assert_within_error(gw.cover_time(G, rng=2), gw.exact_cover_time(G))


@pytest.mark.parametrize(("start", "rtol"), [(0, 0.3), (0, 0.03), (None, 0.05)])
def test_interval_has_95_percent_coverage(start, rtol):
    chain = gw.Chain(nx.lollipop_graph(4, 3))
    expected, run_count = gw.exact_cover_time(chain, start), 400
    intervals = [
        gw.cover_time(chain, start, rtol=rtol, rng=seed, workers=1).confidence_interval()
        for seed in range(run_count)
    ]
    coverage = np.mean([low <= expected <= high for low, high in intervals])
    assert abs(coverage - 0.95) <= 3 * math.sqrt(0.95 * 0.05 / run_count)


def test_start_selection_is_unbiased_on_symmetric_graph():
    values = [gw.cover_time(nx.cycle_graph(30), trials=20, rng=seed).value for seed in range(200)]
    assert abs(np.mean(values) - 435) <= 4 * np.std(values) / math.sqrt(200)


@pytest.mark.parametrize(
    ("make_case", "size", "method"),
    [
        (graphs.make_path_case, 10_000, "linear solves"),
        (graphs.make_cycle_case, 10_000, "orders of discovery"),
        (graphs.make_winning_streak_case, 200, "linear solves"),
        (graphs.make_metastable_case, 600, "linear solves"),
        (graphs.make_metastable_case, 50_000, "linear solves"),
        (partial(graphs.make_weighted_star_case, decades=9), 10_000, "reshuffled excursions, on"),
        (partial(graphs.make_weighted_star_case, decades=1), 3000, "reshuffled excursions"),
    ],
)
def test_closed_forms_beyond_direct_simulation(make_case, size, method):
    G, start, expected = make_case(size)
    result = gw.cover_time(G, start, rng=1)
    assert_within_error(result, expected)
    assert result.method.startswith(method) and result.steps < 5e9
    assert result.confidence_interval().high <= 1.01 * result.value


def test_lollipop_cover_time_equals_endpoint_hitting_time():
    clique_size, path_length = 400, 200
    # From the junction, each edge of the path takes twice the number of edges before it, plus one.
    hitting_time = (
        clique_size
        - 1
        + sum(
            clique_size * (clique_size - 1) + 2 * edge_index + 1
            for edge_index in range(path_length)
        )
    )
    result = gw.cover_time(nx.lollipop_graph(clique_size, path_length), rng=1)
    assert_within_error(result, hitting_time)
    assert 0 < result.standard_error < 1e-3 * hitting_time and result.last_seen[
        599
    ] == pytest.approx(1)
    assert set(range(clique_size)) <= set(result.tied) and 500 not in result.tied


@pytest.mark.parametrize("seed", range(24))
def test_stiff_chains_agree_with_the_exact_value(seed):
    chain = gw.Chain(graphs.make_stiff_chain(8 + seed % 7, seed, [6, 20, 60][seed // 8]))
    assert_within_error(gw.cover_time(chain, 1, rng=seed), gw.exact_cover_time(chain, 1))
    assert_within_error(gw.cover_time(chain, rng=seed), gw.exact_cover_time(chain))


@pytest.mark.parametrize(
    "G",
    [
        nx.convert_node_labels_to_integers(nx.hexagonal_lattice_graph(20, 20)),
        nx.barabasi_albert_graph(2500, 1, seed=1),
        nx.balanced_tree(3, 5),
        nx.connected_caveman_graph(15, 12),
    ],
)
def test_default_agrees_with_direct_simulation(G):
    default, simulated = gw.cover_time(G, 7, rng=1), gw.cover_time(G, 7, trials=3000, rng=2)
    assert simulated.method == "whole walks" != default.method
    assert abs(default.value - simulated.value) < 4 * math.hypot(
        default.standard_error, simulated.standard_error
    )
    most_probable = sorted(simulated.last_seen, key=simulated.last_seen.get)[-len(G) // 20 :]
    probabilities = [
        sum(map(result.last_seen.get, most_probable[::2])) for result in (default, simulated)
    ]
    assert (
        sum(default.last_seen.values()) == pytest.approx(1)
        and probabilities[0] > probabilities[1] / 4
    )


def test_clusters_joined_by_low_weight_bridges():
    # Three large expanders in series. The time to cross a bridge is the total degree before it
    # divided by its weight.
    G = nx.disjoint_union_all(nx.random_regular_graph(6, 3000, seed) for seed in range(3))
    G.add_weighted_edges_from([(0, 3000, 1e-12), (3001, 6000, 1e-12)])
    result = gw.cover_time(G, 5, rng=1)
    assert_within_error(result, (18_000 + 36_000) * 1e12)
    assert result.standard_error > 0


def test_the_worst_start_of_a_long_path_is_in_the_middle():
    result = gw.cover_time(nx.path_graph(241), rng=1)
    assert (result.start, result.start_method, result.tied) == (120, "worst of all starts", ())
    assert result.value == pytest.approx(240**2 + 120**2, rel=1e-9) and not result.standard_error
    assert result.last_seen == pytest.approx({k: 0.5 if k in (0, 240) else 0 for k in range(241)})


def test_interval_covers_barbell_worst_start():
    chain = gw.Chain(nx.barbell_graph(7, 120))
    expected = gw.exact_cover_time(chain)
    results = [gw.cover_time(chain, rtol=0.05, rng=seed) for seed in range(30)]
    assert sum(result.confidence_interval().high < expected for result in results) <= 3


@pytest.mark.parametrize("options", [{}, {"fraction": 0.8}])
def test_tied_starts_are_reported(options):
    result = gw.cover_time(nx.petersen_graph(), rng=1, **options)
    assert len(result.tied) > 5 and result.start in result.tied
    assert "tie" in result.start_method and "tie for worst" in repr(result)


@pytest.mark.parametrize(
    "G", [make_random_chain(40, 1), nx.cycle_graph(400), nx.balanced_tree(2, 9)], ids=len
)
def test_result_is_independent_of_workers(G):
    expected = gw.cover_time(G, rtol=0.03, rng=7, workers=1)
    with ThreadPoolExecutor(3) as executor:
        for workers in (2, 5, executor):
            result = gw.cover_time(G, rtol=0.03, rng=7, workers=workers)
            assert result == expected and result.last_seen == expected.last_seen
    assert pickle.loads(pickle.dumps(expected)) == expected


def test_times_are_sampled_lazily():
    result = pickle.loads(pickle.dumps(gw.cover_time(nx.cycle_graph(300), 0, rng=1)))
    times = result.times
    assert result.method != "whole walks" and len(times) >= 1000 and times.dtype.kind == "i"
    assert abs(times.mean() - 300 * 299 / 2) < 4 * times.std() / math.sqrt(len(times))
    with pytest.raises(gw.BudgetError, match="too long"):
        gw.cover_time(graphs.make_winning_streak_case(60)[0], 0).times  # noqa: B018


@pytest.mark.parametrize("size", [12, 600])
@pytest.mark.parametrize("trials", [None, 50])
def test_target_subset_counts_all_steps(size, trials):
    # Hit one of the targets, each 2 steps from 0, and then the other one.
    result = gw.cover_time(nx.cycle_graph(size), 0, targets=[2, size - 2], trials=trials, rng=1)
    assert_within_error(result, 4 + 4 * (size - 4))
    assert set(result.last_seen) == {2, size - 2}


def test_many_targets_of_a_clique():
    G = nx.complete_graph(700)
    assert_within_error(
        gw.cover_time(G, 699, targets=range(40), rng=1), 699 * compute_harmonic_number(40)
    )
    assert_within_error(
        gw.cover_time(G, targets=range(40), fraction=0.1, trials=200, rng=1),
        699 * (compute_harmonic_number(40) - compute_harmonic_number(36)),
    )
    assert gw.cover_time(G, 3, targets=3).value == 0


def test_target_subset_in_reducible_chain():
    G = nx.DiGraph([(0, 1), (1, 0), (1, 2), (2, 3), (2, 4), (4, 5), (5, 4)])
    assert gw.cover_time(G, 0, targets=[1, 2]).value == pytest.approx(4)
    assert gw.cover_time(G, 0, targets=[1, 3]).value == math.inf
    assert gw.cover_time(G, targets=[4, 5]).value == math.inf
    G.add_edge(3, 4)
    result = gw.cover_time(G, targets=[4, 5])
    assert (result.value, result.start) == (pytest.approx(4 + 1.5 + 1), 0)


@pytest.mark.parametrize("trials", [None, 500])
@pytest.mark.parametrize(
    ("G", "expected"),
    [
        (nx.cycle_graph(6), 21),
        (nx.cycle_graph(300), 300 * 301 / 2),
        (nx.star_graph(9), 18 * compute_harmonic_number(9) - 1),
        (nx.cycle_graph(7, nx.DiGraph), 7),
        (nx.DiGraph([(0, 0), (0, 1), (1, 0)]), 0.5 * 4 + 0.5 * 5),
        (nx.DiGraph([(0, 1, {"weight": 2}), (1, 0, {"weight": 5})], continuous=True), 0.7),
    ],
)
def test_edge_cover_time(G, expected, trials):
    result = gw.cover_time(G, 0, edges=True, trials=trials, rng=1)
    assert_within_error(result, expected)
    assert set(map(frozenset, result.last_seen)) == set(map(frozenset, G.edges))
    assert abs(result.times.mean() - expected) <= 4 * result.times.std() / math.sqrt(500)


def test_low_weight_edge_is_traversed_at_stationary_rate():
    G = nx.complete_graph(30)
    G[3][4]["weight"] = 1e-20
    result = gw.cover_time(G, edges=True, rng=1)
    assert_within_error(result, 434 * 1e20)
    assert result.last_seen[3, 4] == pytest.approx(1)
    assert_within_error(gw.cover_time(nx.path_graph(5), 0, edges=True, targets=[(3, 2)], rng=1), 9)


@pytest.mark.parametrize(("size", "trials"), [(7, None), (7, 4000), (901, None)])
def test_a_start_drawn_from_a_distribution(size, trials):
    start = {0: 0.25, size // 2: 0.75}
    result = gw.cover_time(nx.path_graph(size), start, trials=trials, rng=1)
    assert_within_error(result, (size - 1) ** 2 + 0.75 * (size // 2) ** 2)
    assert result.start == start


def test_partial_cover_of_a_cycle_and_a_clique():
    assert_within_error(gw.cover_time(nx.cycle_graph(10), 0, fraction=0.7, rng=1), 21)
    expected = 19 * (compute_harmonic_number(19) - compute_harmonic_number(10))
    assert_within_error(gw.cover_time(nx.complete_graph(20), 0, fraction=0.5, rng=1), expected)


def test_walkers_share_visited_set():
    # Three walkers start at the hub; each step from it picks one of two leaves.
    assert_within_error(
        gw.cover_time(nx.star_graph(2), 0, walkers=3, rng=1), 1 + 2 * (1 / 4) / (7 / 8)
    )


@pytest.mark.parametrize(
    ("edges", "start", "fraction", "value"),
    [
        ([(0, 1), (1, 2)], 0, 1, 2),
        ([(0, 1), (1, 2)], 1, 1, math.inf),
        ([(0, 1), (1, 2)], None, 1, math.inf),
        ([(0, 1), (1, 2), (0, 2)], 0, 1, math.inf),
        ([(0, 1), (1, 2), (0, 2)], 0, 0.6, 1),
        ([(0, 1), (1, 0), (2, 3), (3, 2)], None, 0.5, 1),
        ([(0, 1), (1, 0), (2, 3), (3, 2)], 0, 0.75, math.inf),
        ([(0, 0)], None, 1, 0),
    ],
)
def test_finiteness_follows_from_graph_structure(edges, start, fraction, value):
    assert gw.cover_time(nx.DiGraph(edges), start, fraction=fraction, rng=1).value == value


def test_a_transient_class_that_must_be_crossed_is_covered():
    G = nx.DiGraph([(0, 1), (1, 0), (1, 2)])
    assert gw.exact_cover_time(G, 0) == 4 and gw.exact_cover_time(G, 1) == math.inf
    assert_within_error(gw.cover_time(G, 0, rng=1), 4)


def make_reverse_drift_path(size):
    G = nx.DiGraph()
    nx.add_path(G, range(size), weight=1)
    nx.add_path(G, range(size)[::-1], weight=9)
    return G


def make_low_weight_barbell():
    G = nx.barbell_graph(20, 0)
    G[19][20]["weight"] = 1e-15
    return G


@pytest.mark.parametrize(
    ("G", "options"),
    [
        (make_reverse_drift_path(60), {"trials": 100}),
        (make_low_weight_barbell(), {"trials": 100}),
        (make_low_weight_barbell(), {"walkers": 2}),
    ],
)
def test_infeasible_direct_simulation_raises(G, options):
    with pytest.raises(gw.BudgetError, match="too long to simulate"):
        gw.cover_time(G, 0, rng=1, **options)


def test_partial_cover_against_drift_equals_hitting_time():
    G = make_reverse_drift_path(60)
    assert_within_error(gw.cover_time(G, 0, fraction=0.95, rng=1), gw.hitting_times(G, 56)[0])


def test_long_low_variance_cover_time_is_feasible():
    G = nx.cycle_graph(1000, nx.DiGraph)
    G.add_weighted_edges_from((node, node, 4199) for node in G)
    assert_within_error(gw.cover_time(G, 0, trials=40, rng=1, max_steps=10**9), 999 * 4200)


def test_small_max_steps_raises():
    with pytest.raises(gw.BudgetError, match="max_steps"):
        gw.cover_time(nx.cycle_graph(50), 0, max_steps=10**4, rng=1)


@pytest.mark.parametrize("trials", [None, 1000])
def test_mean_includes_rare_metastable_state(trials):
    G, start, expected = graphs.make_metastable_case(50)
    result = gw.cover_time(G, start, trials=trials, rng=1)
    assert result.value == pytest.approx(expected, rel=1e-9)
    assert not trials or len(result.times) == trials


@pytest.mark.parametrize("trials", [None, 100])
@pytest.mark.parametrize("clique_size", [12, 150])
def test_mean_includes_rarely_skipped_state(clique_size, trials):
    # After a skip, each step leaves the clique with probability 1e-9 / (clique_size - 1).
    expected = (
        4 + (clique_size - 1) * compute_harmonic_number(clique_size - 1) + 2 * (clique_size - 1)
    )
    assert_within_error(
        gw.cover_time(graphs.make_rare_skip_graph(clique_size), 0, trials=trials, rng=1), expected
    )


def test_interval_includes_rare_return_to_lollipop_endpoint():
    G = nx.lollipop_graph(60, 80)
    expected = gw.hitting_times(G, 139)[138]
    for seed in range(10):
        assert gw.cover_time(G, 138, trials=8, rng=seed).confidence_interval(0.999).high > expected


@pytest.mark.parametrize("trials", [None, 100])
def test_partial_cover_includes_rare_metastable_state(trials):
    G = graphs.make_metastable_case(50)[0]
    # Each detour costs 1e8 + 7 steps, and visits one of the 26 required states.
    expected = 25 + 1e-4 * (1e8 + 7) - 1e-4 / (1 + 1e-4)
    result = gw.cover_time(G, 0, fraction=0.5, trials=trials, rng=1)
    assert result.value == pytest.approx(expected, rel=1e-9)


def test_an_interval_has_width_0_only_if_the_value_is_exact():
    G = nx.cycle_graph(40, nx.DiGraph)
    assert gw.cover_time(G, 0, rng=1).confidence_interval() == (39, 39)
    G.add_edge(3, 5, weight=1e-7)
    for options in ({}, {"trials": 100}, {"fraction": 0.99}):
        low, high = gw.cover_time(G, 0, rng=1, **options).confidence_interval()
        assert low * (1 - 1e-12) <= gw.exact_cover_time(G, 0) <= high * (1 + 1e-12)


def test_coverage_times_match_first_visit_times():
    curve = simulate_coverage_times(nx.cycle_graph(8), 0, trials=4000, rng=1)
    expected = [k * (k + 1) / 2 for k in range(8)]
    assert (abs(curve.mean(axis=0) - expected) <= 4 * curve.std(axis=0) / math.sqrt(4000)).all()


@pytest.mark.parametrize(
    "options",
    [
        {"start": 9},
        {"rtol": 0},
        {"targets": []},
        {"targets": [(0, 2)], "edges": True},
        {"start": {0: 0.5}},
        {"trials": 0},
        {"trials": 2.5},
        {"trials": 10**10},
        {"fraction": 0},
        {"fraction": 1.5},
        {"walkers": 0},
        {"workers": 0},
        {"rng": "seed"},
        {"max_steps": -1},
    ],
)
def test_invalid_argument_is_named_in_error(options):
    with pytest.raises(gw.InputError, match=r"9 is not|" + next(iter(options))):
        gw.cover_time(nx.cycle_graph(5), **{"start": 0, **options})


def make_drift_path(size, forward):
    G = nx.DiGraph()
    nx.add_path(G, range(size), weight=forward)
    nx.add_path(G, reversed(range(size)), weight=1 - forward)
    return G


def test_drift_does_not_inflate_tail_bound():
    G = make_drift_path(40, 0.9)
    # From an endpoint, visiting 20 states is hitting the 20th.
    result = gw.cover_time(G, 0, fraction=0.5, trials=4000, rng=1)
    assert_within_error(result, gw.hitting_times(G, 19)[0])
    assert result.method == "whole walks" and result.standard_error < 0.005 * result.value

    # Two walkers have not finished while neither has reached the far end.
    transitions = nx.to_numpy_array(G)
    transitions = (transitions / transitions.sum(axis=1, keepdims=True))[:-1, :-1]
    expected = sum(np.linalg.matrix_power(transitions, t)[0].sum() ** 2 for t in range(300))
    assert_within_error(gw.cover_time(G, 0, walkers=2, trials=4000, rng=1), expected)

    # From the middle, ten states take at least 9 steps, and at most the hitting time of state 29.
    assert 9 < gw.cover_time(G, 20, fraction=0.25, rng=1).value < gw.hitting_times(G, 29)[20]


@pytest.mark.parametrize("start", ["entry", {"remote": 1 - 1e-6, 0: 1e-6}])
def test_mean_dominated_by_improbable_start(start):
    G = nx.complete_graph(12, nx.DiGraph)
    G.add_weighted_edges_from([(0, "remote", 1e-6), ("remote", 1, 1)])
    if start == "entry":
        G.add_weighted_edges_from([("entry", "remote", 1), ("entry", 0, 1e-6)])
    distribution = {start: 1} if start == "entry" else start
    expected = sum(
        probability * gw.exact_cover_time(G, node) for node, probability in distribution.items()
    )
    assert_within_error(gw.cover_time(G, start, rng=1), expected)


def test_direct_simulation_with_rare_skip_before_closed_class():
    G = nx.complete_graph(12, nx.DiGraph)
    G.add_weighted_edges_from([(0, "remote", 1e-6), ("remote", 1, 1)])
    G.add_weighted_edges_from([("entry", "remote", 1), ("entry", 0, 1e-6)])
    assert_within_error(
        gw.cover_time(G, "entry", trials=300, rng=1), gw.exact_cover_time(G, "entry")
    )
    numbered = nx.convert_node_labels_to_integers(G.subgraph([*range(5), "remote", "entry"]))
    expected = oracle.solve_cover_time(numbered, strategy=("NonBacktracking",)).means[6]
    assert_within_error(gw.cover_time(numbered, 6, strategy=gw.NonBacktracking(), rng=1), expected)


def test_drift_after_transient_start_does_not_inflate_tail_bound():
    G = make_drift_path(40, 0.9)
    G.add_edge("entry", 0)
    assert_within_error(
        gw.cover_time(G, "entry", fraction=0.5, rng=1), gw.hitting_times(G, 19)["entry"]
    )


def test_restart_with_mean_dominated_by_improbable_start():
    G = nx.complete_graph(6, nx.DiGraph)
    G.add_weighted_edges_from([(0, 6, 1e-9), (6, 1, 1)])
    means = oracle.solve_cover_time(G, strategy=("Restart", 0.2)).means
    result = gw.cover_time(G, {6: 1 - 1e-7, 0: 1e-7}, strategy=gw.Restart(0.2), rng=1)
    assert_within_error(result, (1 - 1e-7) * means[6] + 1e-7 * means[0])
