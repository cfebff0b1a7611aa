import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from tests.analysis import exact
from tests.analysis.exact import assert_close, to_value_array


@exact.use_high_precision
def compute_perron_vector(weights, continuous):
    transitions = (
        exact.compute_generator(weights) / 16 if continuous else exact.compute_step_matrix(weights)
    )
    _, power = exact.compute_dominant_power(
        (transitions + exact.make_identity(len(weights)))[:-1, :-1]
    )
    return power[0] / power[0].sum()


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_small_chains_match_high_precision(seed, continuous):
    weights = np.pad(exact.sample_stiff_weights(seed), (0, 1))
    weights[:2, -1] = 10 ** np.random.default_rng(seed).uniform(-12, 0, 2)
    distribution = gw.quasi_stationary_distribution(exact.build_chain(weights, continuous))
    assert_close(to_value_array(distribution), compute_perron_vector(weights, continuous))


@pytest.mark.parametrize(("size", "up"), [(3, 0.5), (300, 0.5), (300, 0.1), (1000, 0.9)])
def test_gamblers_ruin_matches_tilted_sine(size, up):
    G = gw.from_rule(1, lambda k: {k + 1: up, k - 1: 1 - up} if 0 < k <= size else {})
    distribution = gw.quasi_stationary_distribution(G)
    k = np.array(list(distribution))
    tilt = np.log(up / (1 - up)) * k / 2
    expected = np.exp(tilt - tilt.max()) * np.sin(np.pi * k / (size + 1))
    assert sorted(distribution) == list(range(1, size + 1))
    assert_close(to_value_array(distribution), expected / expected.sum(), floor=1e-280)


def test_underflowing_absorption_rate_gives_stationary_distribution():
    G = gw.from_rule(1, lambda k: {min(k + 1, 500): 9, k - 1: 1} if k else {})
    distribution = gw.quasi_stationary_distribution(G)
    assert_close([distribution[500 - k] for k in range(250)], 8 / 9 * 9.0 ** -np.arange(250))


def test_several_transient_classes_require_within():
    G = nx.DiGraph([("a", "b"), ("b", "c"), ("c", "b"), ("c", "end")])
    with pytest.raises(gw.ReducibleChainError, match="within="):
        gw.quasi_stationary_distribution(G)
    distribution = gw.quasi_stationary_distribution(G, within=["b", "c"])
    assert distribution == exact.expect_close({"b": 1 / (1 + 2**0.5), "c": 2**0.5 / (1 + 2**0.5)})
    with pytest.raises(gw.InputError, match="no transient"):
        gw.quasi_stationary_distribution(nx.path_graph(3))


def test_ill_conditioned_distribution_raises():
    rates = np.zeros((5, 5))
    rates[[0, 1, 2, 3], [1, 0, 3, 2]] = rates[[0, 2], 4] = 1
    rates[1, 2], rates[3, 0] = 1e-14, 3e-14
    with pytest.raises(gw.ConvergenceError):
        gw.quasi_stationary_distribution(exact.build_chain(rates, True))
