import math
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from graphwalks.solvers.network import adaptive_precision
from tests.agreement import approx_exact
from tests.analysis.networks import oracles


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("directed", [False, True])
def test_reactive_flux_matches_high_precision(directed, continuous, monkeypatch):
    for seed in range(20):
        G = oracles.sample_stiff_graph(seed, 2 + seed % 9, 1 + seed, directed, continuous)
        gross, net = oracles.compute_reactive_flux(G, 0, 1)
        assert gw.reactive_flux(G, 0, 1, net=False) == approx_exact(gross, 1e-9)
        assert gw.reactive_flux(G, 0, 1) == approx_exact(net, 1e-9)
        with monkeypatch.context() as patch:  # Force the float64 path of larger graphs.
            patch.setattr(adaptive_precision, "_MAX_DIRECT_DECIMAL_STATES", 0)
            assert gw.reactive_flux(G, 0, 1, net=False) == approx_exact(gross, 1e-9)
            actual = gw.reactive_flux(G, 0, 1)
        rate = sum(value for (u, _), value in gross.items() if u == 0)
        for arc in actual.keys() | net.keys():
            scale = rate if gw.is_reversible(G) else gross[arc]
            assert actual.get(arc, 0) == pytest.approx(net.get(arc, 0), rel=1e-9, abs=1e-9 * scale)


@pytest.mark.parametrize("tiny_weight", [1, 1e-9, 1e-30])
def test_reactive_flux_is_constant_along_path_with_bottlenecks(tiny_weight):
    weights = np.where(np.arange(1000) % 400 == 300, tiny_weight, 1.0)
    G = nx.Graph((k, k + 1, {"weight": w}) for k, w in enumerate(weights))
    nx.add_cycle(G, [500, "side", "loop"])
    rate = 1 / (2 * weights.sum() + 6) / (1 / weights).sum()
    expected = {(k, k + 1): rate for k in range(1000)}
    assert gw.reactive_flux(G, 0, 1000) == approx_exact(expected, 1e-9)


def test_overlapping_source_and_target_raise():
    with pytest.raises(gw.InputError, match="also a target"):
        gw.reactive_flux(nx.path_graph(3), [0, 1], [1, 2])


@pytest.mark.parametrize("seed", range(40))
def test_likeliest_paths_match_exhaustive_enumeration(seed):
    G = oracles.sample_stiff_graph(seed, 8, seed % 3, directed=seed % 2 == 0)
    targets = [1, 2] if seed % 5 == 0 else [1]
    P = gw.Chain(G).matrix.toarray()
    probabilities = {
        tuple(path): math.prod(P[arc] for arc in pairwise(path))
        for path in nx.all_simple_paths(G, 0, targets)
        if not set(path[:-1]) & set(targets)
    }
    for k in (3, 10_000):
        routes = gw.likeliest_paths(G, 0, targets, k)
        assert [p for _, p in routes] == approx_exact(
            sorted(probabilities.values(), reverse=True)[:k]
        )
        assert [p for _, p in routes] == approx_exact(
            [probabilities[tuple(path)] for path, _ in routes]
        )
        assert len({tuple(path) for path, _ in routes}) == len(routes)


def test_likeliest_paths_with_deterministic_trivial_or_unreachable_target():
    G = nx.path_graph(4, nx.DiGraph)
    assert gw.likeliest_paths(G, 0, 3, 2) == [([0, 1, 2, 3], 1)]
    assert gw.likeliest_paths(G, 1, 1, 2) == [([1], 1)]
    assert gw.likeliest_paths(G, 2, 0, 2) == []


def test_large_k_exceeds_budget():
    with pytest.raises(gw.BudgetError, match="lower k="):
        gw.likeliest_paths(nx.complete_graph(30), 0, 1, 10**9, budget=1e6)
