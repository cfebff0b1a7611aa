"""Compare each estimator in isolation with the exact cover time."""

import math

import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from graphwalks.core.chain import get_snapshot
from graphwalks.core.runner import Runner
from graphwalks.walks.cover.estimators.base import SimulationContext
from graphwalks.walks.cover.estimators.direct_simulation import DirectSimulation
from graphwalks.walks.cover.estimators.exact import ExactEstimator
from graphwalks.walks.cover.estimators.excursions import ExcursionEstimator, TargetSubset
from graphwalks.walks.cover.estimators.first_visits import FirstVisitEstimator
from graphwalks.walks.cover.problem import CoverProblem, make_point_mass
from graphwalks.walks.cover.reductions.censoring import CensoredChain, CensoredEstimator
from graphwalks.walks.cover.reductions.hub_hitting_times import HubHittingTimes
from graphwalks.walks.cover.reductions.target_pruning import prune_targets
from graphwalks.walks.cover.worst_start import estimate_from_worst_start
from tests.walks.cover import graphs
from tests.walks.cover.oracle import solve_cover_time

ESTIMATORS = {
    "direct_simulation": lambda problem, hub_times, context: DirectSimulation(problem, context),
    "first_visits": lambda problem, hub_times, context: FirstVisitEstimator(
        problem, hub_times, context, 1e9
    ),
    "excursions": lambda problem, hub_times, context: ExcursionEstimator(
        problem, hub_times, context, math.inf
    ),
    "subset": lambda problem, hub_times, context: ExcursionEstimator(
        problem, hub_times, context, math.inf, lambda _: build_subset(problem, hub_times, context)
    ),
}


def build_subset(problem, hub_times, context):
    indices = np.sort(np.argsort(hub_times.commute_times)[-4:])
    subproblem = problem.select_targets(indices)
    censored = CensoredChain(subproblem, subproblem.targets, problem.targets, True)
    exact = ExactEstimator(censored.problem.chain.rates)
    return TargetSubset(indices, CensoredEstimator(censored, exact, context))


def build_problem(G, exact=True):
    chain = get_snapshot(G)
    hub_times = HubHittingTimes(chain)
    if exact:
        hub_times.try_elimination(1e9)
    return CoverProblem(chain, np.ones(len(chain), bool)), hub_times


def make_context(seed, rtol):
    return SimulationContext(rtol, np.random.default_rng(seed), Runner(1, False), 1, 1e12)


def make_exact_case(G, start):
    return G, start, solve_cover_time(G).means[list(G).index(start)]


def assert_95_percent_coverage(z_scores):
    assert np.mean(np.abs(z_scores) < 1.97) >= 0.95 - 3 * math.sqrt(0.95 * 0.05 / len(z_scores))


@pytest.mark.parametrize(
    ("name", "case", "exact"),
    [
        ("first_visits", lambda: make_exact_case(graphs.make_stiff_chain(13, 2, 12), 3), True),
        (
            "first_visits",
            lambda: make_exact_case(graphs.make_rare_skip_graph(10), 0),
            True,
        ),
        ("excursions", lambda: graphs.make_weighted_star_case(200, 2), True),
        ("excursions", lambda: graphs.make_weighted_star_case(200, 0.5), False),
        ("excursions", lambda: make_exact_case(graphs.make_stiff_chain(14, 5, 2), 3), True),
        ("subset", lambda: make_exact_case(graphs.make_stiff_chain(14, 5, 2), 3), True),
    ],
)
def test_interval_has_95_percent_coverage(name, case, exact):
    (G, start, expected), run_count = case(), 200
    problem, hub_times = build_problem(G, exact)
    distribution, z_scores = problem.chain.labels.to_distribution(start), []
    for seed in range(run_count):
        result = ESTIMATORS[name](problem, hub_times, make_context(seed, 0.04)).estimate(
            distribution, 0
        )
        assert 1.96 * result.standard_error <= 0.04 * result.value
        z_scores.append((result.value - expected) / result.standard_error)
    assert_95_percent_coverage(z_scores)
    assert abs(np.mean(z_scores)) < 4 / math.sqrt(run_count)


@pytest.mark.parametrize("name", ["first_visits", "excursions"])
def test_worst_start_interval_has_95_percent_coverage(name):
    G = graphs.make_stiff_chain(12, 2, 2)
    G.add_weighted_edges_from([(0, 12, 0.02), (12, 1, 0.02), (12, 12, 1)])
    (problem, hub_times), expected, z_scores = build_problem(G), solve_cover_time(G).means.max(), []
    for seed in range(60):
        context = make_context(seed, 0.04)
        estimator = ESTIMATORS[name](problem, hub_times, context)
        result = estimate_from_worst_start(estimator, context, len(G), len(G))[0]
        assert 1.96 * result.standard_error <= 0.04 * result.value
        z_scores.append((result.value - expected) / result.standard_error)
    assert_95_percent_coverage(z_scores)


@pytest.mark.parametrize("start", [0, 11])
def test_excursions_order_the_targets_of_one_segment(start):
    # One excursion visits the whole remote triangle, in an order that its direction biases.
    G = nx.complete_graph(9, nx.DiGraph)
    G.add_weighted_edges_from([(0, 9, 0.3), (0, 10, 0.1), (11, 1, 1)])
    nx.add_cycle(G, [9, 10, 11], weight=3)
    expected = solve_cover_time(G).last_seen[start]
    estimator = ESTIMATORS["excursions"](*build_problem(G), make_context(1, 0.01))
    result = estimator.estimate(make_point_mass(12, start), 0)
    assert result.last_probabilities == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize("seed", range(6))
def test_censoring_by_factorization_preserves_cover_time(seed):
    G = graphs.make_stiff_chain(60, seed, 12)
    problem = build_problem(G)[0].select_targets(np.arange(5, 60, 11))
    censored = CensoredChain(problem, problem.targets, np.ones(60, bool), True)
    exact = ExactEstimator(censored.problem.chain.rates)
    estimator = CensoredEstimator(censored, exact, make_context(0, 0.01))
    expected = solve_cover_time(G, targets=range(5, 60, 11)).means
    assert estimator.estimate(make_point_mass(60, 0), 0).value == pytest.approx(expected[0], 1e-9)
    profile = estimator.compute_profiles()[0]
    assert profile - profile[0] == pytest.approx(expected - expected[0], abs=1e-9 * expected.max())


@pytest.mark.parametrize("name", ["direct_simulation", "first_visits", "excursions"])
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_profile_matches_exact_differences(name, seed):
    G = graphs.make_stiff_chain(12, seed, 2)
    G.add_weighted_edges_from([(0, 12, 0.02), (12, 1, 0.02), (12, 12, 1)])
    exact = np.array([gw.exact_cover_time(G, start) for start in G])
    profile = ESTIMATORS[name](*build_problem(G), make_context(seed, 0.01)).compute_profiles()[0]
    deficits = exact.max() - exact
    assert profile.max() - profile == pytest.approx(deficits, rel=0.1, abs=0.005 * exact.max())
    assert deficits.max() > 0.1 * exact.max()


@pytest.mark.parametrize("name", ["direct_simulation", "first_visits"])
def test_last_visited_state_is_uniform_on_cycle(name):
    result = ESTIMATORS[name](*build_problem(nx.cycle_graph(11)), make_context(1, 0.01)).estimate(
        make_point_mass(11, 0), 0
    )
    assert result.last_probabilities[0] == 0
    assert np.abs(result.last_probabilities[1:] - 0.1).max() < 4 * math.sqrt(0.09 / result.trials)


def test_pools_are_averaged_above_memory_limit(monkeypatch):
    monkeypatch.setattr("graphwalks.walks.cover.estimators.excursions._MAX_POOL_SEGMENTS", 500)
    G, start, expected = graphs.make_weighted_star_case(200, 1)
    result = ESTIMATORS["excursions"](*build_problem(G), make_context(1, 0.005)).estimate(
        make_point_mass(201, start), 0
    )
    assert abs(result.value - expected) < 4 * result.standard_error < 0.011 * expected


@pytest.mark.parametrize("seed", range(20))
def test_pruning_bias_is_within_bound(seed):
    G = graphs.make_stiff_chain(10, seed, 8)
    problem, hub_times = build_problem(G, exact=seed % 2)
    pruned, bias_bound = prune_targets(problem, hub_times, make_point_mass(10, seed % 10), 0.5)
    # This `rtol` forces the exact solver.
    pruned_result = gw.cover_time(G, seed % 10, targets=np.flatnonzero(pruned.targets), rtol=1e-6)
    expected = gw.exact_cover_time(G, seed % 10)
    assert -1e-9 * expected <= expected - pruned_result.value <= bias_bound + 1e-9 * expected
