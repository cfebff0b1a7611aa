"""Every option of `cover_time`, against the oracle and closed forms."""

import math
import pickle
from itertools import product

import networkx as nx
import numpy as np
import pytest
from scipy.stats import binom

import graphwalks as gw
from graphwalks.walks.cover.estimators.base import FallbackError
from tests.walks.cover import oracle
from tests.walks.cover.graphs import compute_harmonic_number, make_random_chain, make_stiff_chain
from tests.walks.cover.test_api import assert_within_error

OPTIONS = [
    {"fraction": 0.7},
    {"walkers": 2},
    {"walkers": 2, "fraction": 0.8, "targets": [1, 2, 3, 5, 6]},
    {"targets": [2, 4, 5, 6], "fraction": 0.75},
    {"strategy": ("NonBacktracking",)},
    {"strategy": ("Node2Vec", 0.05, 3)},
    {"strategy": ("Node2Vec", 4, 0.5), "fraction": 0.8},
    {"strategy": ("Restart", 0.1)},
    {"strategy": ("Restart", 0.1), "walkers": 2},
    {"strategy": ("Teleport", 1e-3), "fraction": 0.8},
    {"strategy": ("Teleport", 0.1), "walkers": 2},
    {"edges": True, "targets": [(0, 1), (2, 3), (4, 5)], "strategy": ("Node2Vec", 2, 1)},
    {"edges": True, "targets": [(0, 1), (2, 3), (4, 5)], "fraction": 0.6},
]


def make_discrete_chain(size, seed, decades):
    G = make_stiff_chain(size, seed, decades)
    G.graph["continuous"] = False
    return G


def run_cover_time(G, start, strategy=None, **options):
    strategy = strategy and getattr(gw, strategy[0])(*strategy[1:])
    return gw.cover_time(G, start, strategy=strategy, workers=1, **options)


@pytest.fixture
def without_exact_solver(monkeypatch):
    def raise_fallback(*_):
        raise FallbackError

    monkeypatch.setattr(
        "graphwalks.walks.cover.option_dispatch.solve_query_exactly", raise_fallback
    )


def assert_95_percent_coverage(results, expected_values):
    """Fail with probability 0.001 if each interval has a coverage of 95%."""
    intervals = [result.confidence_interval() for result in results]
    miss_count = sum(
        not low * (1 - 1e-9) <= expected <= high * (1 + 1e-9)
        for (low, high), expected in zip(intervals, expected_values, strict=True)
    )
    assert miss_count <= binom.ppf(0.999, len(results), 0.05)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_stiff_chains_match_oracle(options):
    for seed, decades in enumerate([6, 20, 40]):
        G = make_discrete_chain(7, seed, decades)
        solution = oracle.solve_cover_time(G, **options)
        result = run_cover_time(G, 1, rng=seed, **options)
        assert_within_error(result, solution.means[1])
        assert_within_error(run_cover_time(G, None, rng=seed, **options), solution.means.max())
        if "walkers" not in options and not result.standard_error:
            expected = dict(zip(solution.targets, solution.last_seen[1], strict=True))
            assert result.last_seen == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_simulated_intervals_have_95_percent_coverage(options, without_exact_solver):
    results, expected_values = [], []
    for seed in range(5):
        G = make_discrete_chain(7, seed, 2.5)
        expected_values += oracle.solve_cover_time(G, **options).means[:3].tolist()
        results += [run_cover_time(G, k, rtol=0.1, rng=3 * seed + k, **options) for k in range(3)]
    assert_95_percent_coverage(results, expected_values)


@pytest.mark.parametrize("options", [OPTIONS[0], OPTIONS[1], OPTIONS[4]], ids=str)
def test_raced_intervals_have_95_percent_coverage(options, without_exact_solver):
    G = make_random_chain(7, 1)
    results = [run_cover_time(G, None, rtol=0.05, rng=seed, **options) for seed in range(40)]
    assert_95_percent_coverage(results, [oracle.solve_cover_time(G, **options).means.max()] * 40)
    assert all(result.confidence_interval().high <= 1.05 * result.value for result in results)


@pytest.mark.parametrize("options", [OPTIONS[1], OPTIONS[2], OPTIONS[8], OPTIONS[10]], ids=str)
def test_survival_function_brackets_oracle(options, without_exact_solver, monkeypatch):
    monkeypatch.setattr("graphwalks.walks.cover.option_dispatch._PROVISIONAL_STEPS", 1)
    for seed, start in enumerate([1, None, 2]):
        G = make_discrete_chain(7, seed, 20)
        means = oracle.solve_cover_time(G, **options).means
        result = run_cover_time(G, start, **options)
        low, high = result.confidence_interval()
        assert (
            low <= (means.max() if start is None else means[start]) <= high <= 1.01 * result.value
        )
        assert result.method == "survival function"


def test_many_walkers_wait_for_two_rare_edges():
    G = nx.complete_graph(14)
    G.add_weighted_edges_from([(0, 14, 1e-15), (1, 15, 1e-15)])
    # The maximum of two exponential times, each at 40 times the stationary flow of its edge.
    low, high = gw.cover_time(G, 5, walkers=40).confidence_interval()
    assert low < 1.5 * 14 * 13 / (40 * 1e-15) < high


def make_trap_graph(size, entry_weight, loop_weight):
    G = nx.Graph((u, v) for u in range(size) for v in range(u, size))
    G.add_weighted_edges_from([(0, "trap", entry_weight), ("trap", "trap", loop_weight)])
    return G


@pytest.mark.parametrize("trials", [None, 1000])
@pytest.mark.parametrize("fraction", [1, 0.9])
def test_mean_includes_rare_trap_outside_the_targets(fraction, trials):
    steps = 300 * (
        compute_harmonic_number(299) - compute_harmonic_number(round(300 - 300 * fraction))
    )
    # The walk leaves node 0 at the start and after one step in 300, each time after some detours.
    departures = 1 + steps / 300
    expected = steps + departures * (0.01 + 9000.01) / 300
    G = make_trap_graph(300, 0.01, 9000)
    result = gw.cover_time(G, 0, targets=range(300), fraction=fraction, trials=trials, rng=1)
    assert_within_error(result, expected)


def test_trap_too_rare_for_all_walkers_is_neglected():
    G = make_trap_graph(60, 1e-6, 1e9)
    plain = gw.cover_time(G.subgraph(range(60)), 0, walkers=3, rng=1)
    result = gw.cover_time(G, 0, targets=range(60), walkers=3, rng=2)
    assert abs(result.value - plain.value) < 4 * math.hypot(
        result.standard_error, plain.standard_error
    )


def test_race_finds_one_slightly_slower_start():
    G = nx.DiGraph(product(range(190), repeat=2))
    G.add_weighted_edges_from([("slow", "slow", 4), ("slow", 1, 1)])
    transitions = nx.to_numpy_array(G)
    transitions = (transitions / transitions.sum(axis=1, keepdims=True))[1:, 1:]
    survival, expected = np.ones(190), 0
    for _ in range(3000):
        expected, survival = expected + survival[-1] ** 2, transitions @ survival
    result = gw.cover_time(G, targets=0, walkers=2, rtol=0.03, rng=10)
    assert result.start == "slow" and expected == pytest.approx(100.20, abs=0.005)
    assert_within_error(result, expected)


@pytest.mark.parametrize("trials", [None, 500])
@pytest.mark.parametrize("is_exact", [True, False])
def test_mean_includes_trap_on_arcs(is_exact, trials, request):
    if not is_exact:
        request.getfixturevalue("without_exact_solver")
    G = nx.empty_graph(7, nx.DiGraph)
    G.add_edges_from((u, (u + k) % 7) for u in range(7) for k in (2, 3))
    G.add_weighted_edges_from([(0, 1, 1e-7), (1, 0, 1e-7)])
    strategy = "Node2Vec", 1e-14, 1
    expected = oracle.solve_cover_time(G, strategy=strategy).means[0]
    assert_within_error(run_cover_time(G, 0, strategy, trials=trials, rng=1), expected)


def test_walkers_draw_independent_starts():
    uniform = dict.fromkeys(range(200), 1 / 200)
    result = gw.cover_time(nx.cycle_graph(200), uniform, walkers=50, rtol=0.03, rng=1)
    # The reference is an independent simulation, with a 95% half-width of 0.6.
    assert abs(result.value - 126.8) < 4 * math.hypot(result.standard_error, 0.3)
    assert result.describe_start() == "independent random starts"


@pytest.mark.parametrize("trials", [None, 4000])
def test_listed_and_drawn_starts_match_survival_function(trials):
    G = make_random_chain(8, 2)
    transitions = oracle.build_jump_chain(G)[0][1:, 1:]
    survival = np.array([np.linalg.matrix_power(transitions, t).sum(axis=1) for t in range(400)])
    listed = gw.cover_time(G, [2, 5, 5], targets=0, trials=trials, rng=1)
    assert_within_error(listed, survival[:, [1, 4, 4]].prod(axis=1).sum())
    assert (listed.start, listed.walkers) == ([2, 5, 5], 3)
    drawn = gw.cover_time(G, {0: 0.2, 2: 0.3, 5: 0.5}, targets=0, walkers=2, trials=trials, rng=1)
    assert_within_error(drawn, ((survival[:, [1, 4]] @ [0.3, 0.5]) ** 2).sum())


def test_listed_starts_cover_several_components():
    G = nx.Graph([(0, 1), (2, 3), (3, 4)])
    # The walker from 3 visits both ends after 1 + 2 * 2 steps on average.
    assert_within_error(gw.cover_time(G, [0, 3], rng=1), 5)
    assert_within_error(gw.cover_time(G, [0, 3], trials=2000, rng=1), 5)
    assert "only 3 of the 5" in gw.cover_time(G, [2, 3]).reason
    assert gw.cover_time(G, {0: 0.5, 3: 0.5}, walkers=9).value == math.inf
    assert gw.cover_time(G, list(G)).value == 0


@pytest.mark.parametrize("start", [[0, 9, 20], {0: 0.5, 9: 0.5}], ids=["listed", "drawn"])
def test_walker_starts_are_independent_of_workers(start):
    first, second = (
        gw.cover_time(nx.cycle_graph(60), start, walkers=3, trials=3000, rng=1, workers=workers)
        for workers in (1, 3)
    )
    assert np.array_equal(first.times, second.times)


def test_set_start_is_the_conditioned_stationary_distribution():
    result = gw.cover_time(nx.path_graph(4), {0, 1}, rng=1)
    assert result.start == pytest.approx({0: 1 / 3, 1: 2 / 3})
    assert_within_error(result, 9 / 3 + 2 * 11 / 3)


def test_teleport_always_jumps_from_a_dead_end():
    G = nx.DiGraph([(0, 1), (1, 0), (1, 2)])
    walk = gw.random_walk(G, 0, 200_000, strategy=gw.Teleport(0.15), rng=1)
    assert walk.count(2) / len(walk) == pytest.approx(nx.pagerank(G)[2], abs=0.005)
    for probability, trials in product((0, 0.15), (None, 4000)):
        google = nx.DiGraph(nx.google_matrix(G, 1 - probability))
        result = gw.cover_time(G, 2, strategy=gw.Teleport(probability), trials=trials, rng=1)
        assert_within_error(result, oracle.solve_cover_time(google).means[2])


def solve_by_enumeration(G, start, groups, cost=None, non_backtracking=False):
    """Return the mean cost from the explicit chain on (previous, current, visited groups).

    `groups` holds sets of nodes or of ``(u, v, key)``, and `G` is a `MultiDiGraph`.
    """

    def visit(visited, *items):
        return visited | {k for k, group in enumerate(groups) if group & set(items)}

    states, rows = [(None, start, visit(frozenset(), start))], []
    for previous, current, visited in states:
        edges = list(G.out_edges(current, keys=True, data=True))
        edges = [edge for edge in edges if not non_backtracking or edge[1] != previous] or edges
        total = sum(data.get("weight", 1) for *_, data in edges)
        rows.append([])
        for u, v, key, data in edges:
            state = (u if non_backtracking else None), v, visit(visited, v, (u, v, key))
            if len(state[2]) < len(groups) and state not in states:
                states.append(state)
            rows[-1].append((state, data.get("weight", 1) / total, data[cost] if cost else 1))
    matrix, costs = np.eye(len(states)), np.zeros(len(states))
    for index, row in enumerate(rows):
        for state, probability, edge_cost in row:
            costs[index] += probability * edge_cost
            if state in states:
                matrix[index, states.index(state)] -= probability
    return np.linalg.solve(matrix, costs)[0]


def make_multigraph():
    G = nx.MultiDiGraph(make_random_chain(5, 3))
    G.add_weighted_edges_from([(0, 1, 0.5), (1, 0, 2), (2, 3, 1), (0, 0, 1)])
    for index, (*_, data) in enumerate(G.edges(data=True)):
        data["length"] = index * 7 % 11
    return G


@pytest.mark.parametrize("trials", [None, 3000])
@pytest.mark.parametrize("cost", [None, "length"])
@pytest.mark.parametrize("strategy", [None, gw.NonBacktracking()], ids=["unbiased", "second-order"])
@pytest.mark.parametrize(
    "groups",
    [
        [{0}, {1}, {2}, {3}, {4}],
        [{1, 2}, {3, 4}],
        [{0, 3}, {1, 3}, {3, 4}, {2}],
        [{(0, 1, 0)}, {(0, 1, 1)}, {(0, 0, 1)}],
        [{(0, 1, 0), (2, 3, 1)}, {(2, 3, 0), (2, 3, 1)}],
    ],
    ids=["nodes", "groups", "overlapping groups", "parallel edges", "overlapping edges"],
)
def test_groups_and_costs_match_explicit_chain(groups, strategy, cost, trials):
    G, targets = make_multigraph(), dict(zip("abcde", groups, strict=False))
    edges = isinstance(next(iter(groups[0])), tuple)
    options = {"edges": edges, "cost": cost, "strategy": strategy, "trials": trials}
    result = gw.cover_time(G, 0, targets=targets, rng=1, **options)
    expected = solve_by_enumeration(G, 0, groups, cost, strategy is not None)
    assert_within_error(result, expected)
    assert abs(result.times.mean() - expected) < 4 * result.times.std() / math.sqrt(
        len(result.times)
    )
    assert list(result.last_seen) == list(targets)
    assert sum(result.last_seen.values()) == pytest.approx(1)


def test_cost_scales_cover_time_on_large_graph():
    G = nx.cycle_graph(400)
    nx.set_edge_attributes(G, 2.5, "length")
    result = gw.cover_time(G, cost="length", rng=1)
    assert_within_error(result, 2.5 * 400 * 399 / 2)
    assert result.cost == "length" and pickle.loads(pickle.dumps(result)) == result
    chain = gw.Chain(nx.path_graph(4))
    assert_within_error(gw.cover_time(chain, 0, cost=lambda u, v, data: 2, rng=1), 18)


def test_times_are_sums_of_edge_costs():
    G = nx.DiGraph([(0, 0, {"length": 0.25}), (0, 1, {"length": 10})])
    times = gw.cover_time(G, 0, cost="length", rng=1).times
    assert set(times % 0.25) == {0} and times.min() == 10 and abs(times.mean() - 10.25) < 0.05


def test_each_parallel_edge_is_a_target():
    G = nx.MultiGraph([(0, 1)] * 30)
    result = gw.cover_time(G, 0, edges=True, targets=G.edges, rng=1)
    assert_within_error(result, 30 * compute_harmonic_number(30))
    assert set(result.last_seen) == set(G.edges)
    assert gw.cover_time(G, 0, edges=True).value == pytest.approx(1)


def test_groups_on_large_graph():
    groups = {k: range(10 * k, 10 * k + 10) for k in range(40)}
    G = nx.Graph((u, v) for u in range(400) for v in range(u, 400))
    assert_within_error(gw.cover_time(G, targets=groups, rng=1), 40 * compute_harmonic_number(39))


def test_group_is_visited_on_every_branch():
    G = nx.DiGraph([(0, 1), (0, 2), (1, 3), (2, 4)])
    assert gw.cover_time(G, 0, targets={"middle": [1, 2], "end": [3, 4]}).value == 2
    assert gw.cover_time(G, 0, targets={"a": [1, 2, 3], "b": [3]}).value == math.inf
    assert (
        gw.cover_time(G, 0, targets={"a": [1, 3], "b": [2], "c": [4]}, fraction=0.6).value
        == math.inf
    )


def test_quantile_intervals_cover_exponential_quantile():
    G = gw.from_generator([[-2, 2], [1, -1]])
    estimates = [gw.cover_time(G, 0, trials=300, rng=k).estimate_quantile(0.9) for k in range(40)]
    assert_95_percent_coverage(estimates, [math.log(10) / 2] * 40)
    low, high = gw.cover_time(G, 0, trials=10, rng=1).estimate_quantile(0.999).confidence_interval()
    assert low < math.log(1000) / 2 < high < 1.5 * low


def test_quantile_of_degenerate_cover_times():
    assert gw.cover_time(nx.empty_graph(1)).estimate_quantile(0.5).confidence_interval() == (0, 0)
    with pytest.raises(gw.InputError, match="never cover"):
        gw.cover_time(nx.empty_graph(2)).estimate_quantile(0.5)


@pytest.mark.parametrize(("start", "walkers"), [(0, 1), (0, 3), ([0, 1], 2)])
def test_coverage_of_complete_graph(start, walkers):
    G, times = nx.Graph((u, v) for u in range(50) for v in range(u, 50)), [30, 0, 1, 200]
    coverage = gw.estimate_coverage(G, start, times, walkers=walkers, trials=4000, rng=1)
    unvisited_count = 48 if isinstance(start, list) else 49
    expected = 50 - unvisited_count * (49 / 50) ** (walkers * np.array(times))
    assert list(coverage.index) == times and list(coverage) == ["value", "low", "high"]
    assert (abs(coverage["value"] - expected) <= coverage["high"] - coverage["low"]).all()
    assert (coverage["high"] - coverage["low"] < 0.02 * expected).all()


def test_coverage_of_reducible_and_continuous_chains():
    fork = nx.DiGraph([(0, 1), (0, 2), (2, 3)])
    assert gw.estimate_coverage(fork, 0, [50], rng=1)["value"].item() == pytest.approx(
        2.5, abs=0.07
    )
    with pytest.raises(gw.BudgetError, match="lower times"):
        gw.estimate_coverage(fork, 0, [10**15])
    cycle = gw.estimate_coverage(nx.cycle_graph(9), 0, range(12), strategy=gw.NonBacktracking())
    assert cycle["value"].tolist() == [min(t + 1, 9) for t in range(12)]
    G = nx.path_graph(500, nx.DiGraph)
    G.graph["continuous"] = True
    coverage = gw.estimate_coverage(G, 0, [0, 2.5, 40], rng=1)
    assert (abs(coverage["value"] - [1, 3.5, 41]) <= coverage["high"] - coverage["low"]).all()


def test_partial_cover_over_budget_suggests_rtol():
    with pytest.raises(gw.BudgetError, match="raise rtol=") as error:
        gw.cover_time(nx.grid_2d_graph(20, 20), (0, 0), fraction=0.5, max_steps=10**6, rng=1)
    assert "leave out" not in str(error.value)
    gw.cover_time(nx.grid_2d_graph(20, 20), (0, 0), fraction=0.5, max_steps=10**6, rng=1, rtol=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_steps": 10**400}, "max_steps"),
        ({"start": [0, 1], "walkers": 3}, "one node per walker"),
        ({"start": []}, "start"),
        ({"cost": "lenght"}, "has no attributes"),
        ({"cost": lambda u, v, data: -1}, "at least 0"),
        ({"cost": lambda u, v, data: 0}, "0 on every edge"),
        ({"cost": lambda u, v, data: 1, "walkers": 2}, "walkers must be 1"),
        ({"cost": lambda u, v, data: 1, "strategy": gw.Teleport(0.1)}, "leave out cost"),
        ({"targets": {"a": []}}, "empty group"),
        ({"targets": {"a": [0, 1], "b": [1]}, "walkers": 2}, "overlap"),
        ({"targets": [(0, 1, 0)], "edges": True}, "not an edge"),
    ],
)
def test_invalid_option_raises(options, message):
    with pytest.raises(gw.InputError, match=message):
        gw.cover_time(nx.cycle_graph(5), **{"start": 0, **options})


def test_edge_cover_of_barbell_agrees_with_direct_simulation():
    G = nx.barbell_graph(12, 9)
    result = gw.cover_time(G, 0, edges=True, rng=1, max_steps=10**9)
    simulated = gw.cover_time(G, 0, edges=True, trials=20_000, rng=2)
    assert result.method == "reshuffled excursions"
    assert abs(result.value - simulated.value) < 4 * math.hypot(
        result.standard_error, simulated.standard_error
    )
