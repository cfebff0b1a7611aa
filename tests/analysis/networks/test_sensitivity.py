import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from graphwalks.solvers.network import adaptive_precision
from tests.agreement import approx_exact
from tests.analysis.exact import build_birth_death_chain
from tests.analysis.networks import oracles


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("quantity", oracles.QUANTITIES)
def test_derivatives_match_high_precision_finite_differences(
    quantity, directed, continuous, monkeypatch
):
    options = oracles.QUANTITIES[quantity][0]
    for seed in range(8):
        G = oracles.sample_stiff_graph(seed, 3 + seed % 4, 3 * seed, directed, continuous)
        value, expected = oracles.compute_finite_differences(G, quantity)
        actual = gw.sensitivity(G, quantity, **options)
        assert actual == pytest.approx(expected, rel=1e-9, abs=1e-70)
        with monkeypatch.context() as patch:  # Force the float64 path of larger graphs.
            patch.setattr(adaptive_precision, "_MAX_DIRECT_DECIMAL_STATES", 0)
            actual = gw.sensitivity(G, quantity, **options)
        totals = nx.to_numpy_array(G).sum(axis=1)
        for (u, v), derivative in expected.items():
            scale = value / min(totals[u], totals[u if directed else v])
            assert actual[u, v] == pytest.approx(derivative, rel=1e-9, abs=1e-9 * scale + 1e-70)


@pytest.mark.parametrize("tiny_weight", [1, 1e-6, 1e-13, 1e-40])
def test_derivatives_on_long_path_with_tiny_weights(tiny_weight):
    """Edge k adds ``2 * sum(weights[:k]) / weights[k] + 1`` to the end-to-end hitting time."""
    weights = np.where(np.arange(2000) % 700 == 350, tiny_weight, 1.0)
    G = nx.Graph((k, k + 1, {"weight": w}) for k, w in enumerate(weights))
    downstream_resistance = np.append((1 / weights)[::-1].cumsum()[-2::-1], 0)
    expected = 2 * downstream_resistance - 2 * np.append(0, weights.cumsum()[:-1]) / weights**2
    actual = gw.sensitivity(G, "hitting_time", start=0, target=2000)
    np.testing.assert_allclose(list(actual.values()), expected, rtol=1e-9)


@pytest.mark.parametrize("quantity", oracles.QUANTITIES)
@pytest.mark.parametrize("directed", [False, True])
def test_derivative_matches_central_difference_on_large_graph(quantity, directed):
    G = oracles.sample_stiff_graph(1, 900, 1, directed)
    G.add_edges_from(nx.gnm_random_graph(900, 3000, 0, directed).edges, weight=0.5)
    compute_quantity = {
        "hitting_time": lambda: gw.hitting_times(G, 1)[0],
        "hitting_probability": lambda: gw.hitting_probabilities(G, 1, avoid=2)[0],
        "stationary": lambda: sum(map(gw.stationary_distribution(G).get, [1, 2])),
        "kemeny": lambda: gw.kemeny_constant(G),
    }[quantity]
    actual = gw.sensitivity(G, quantity, **oracles.QUANTITIES[quantity][0])
    edge, values = max(actual, key=lambda edge: abs(actual[edge])), []
    weight = G.edges[edge]["weight"]
    for change in (1e-3, -1e-3):
        G.edges[edge]["weight"] = weight * (1 + change)
        values.append(compute_quantity())
    assert actual[edge] == approx_exact((values[0] - values[1]) / (2e-3 * weight), 1e-4)


def test_irrelevant_edges_have_zero_derivative():
    G = nx.DiGraph([("s", "t"), ("s", "a"), ("a", "s"), ("t", "sink"), ("b", "s"), ("b", "sink")])
    expected = dict.fromkeys(G.edges, 0) | {("s", "t"): -2, ("s", "a"): 2}
    assert gw.sensitivity(G, "hitting_time", start="s", target="t") == approx_exact(expected)
    expected = dict.fromkeys(G.edges, 0) | {("b", "s"): 1 / 8, ("b", "sink"): -1 / 8}
    actual = gw.sensitivity(G, "hitting_probability", start={"b": 0.5, "s": 0.5}, target="t")
    assert actual == approx_exact(expected)
    assert not any(gw.sensitivity(G, "stationary", target="s").values())


def test_precision_limit_and_overflow_raise(monkeypatch):
    monkeypatch.setattr(adaptive_precision, "_MAX_DECIMAL_MULTIPLICATIONS", 100)
    with pytest.raises(gw.ConvergenceError, match="too large for more digits"):
        gw.sensitivity(
            nx.Graph(oracles.sample_stiff_graph(0, 50, 90)), "hitting_time", start=0, target=1
        )
    monkeypatch.undo()
    with pytest.raises(gw.ConvergenceError, match="beyond floating point"):
        gw.sensitivity(build_birth_death_chain(400, 0.05, 0.9), "hitting_time", start=0, target=399)


@pytest.mark.parametrize(
    ("quantity", "options", "message"),
    [
        ("speed", {}, "must be one of"),
        ("hitting_time", {"target": 1}, "needs a start"),
        ("stationary", {}, "needs a target"),
        ("kemeny", {"target": 1}, "target does not apply"),
        ("hitting_time", {"start": 0, "target": 1, "avoid": 2}, "avoid does not apply"),
        ("hitting_time", {"start": 0, "target": 1}, "infinite"),
        ("kemeny", {}, "irreducible"),
        ("stationary", {"target": 1}, "not unique"),
    ],
)
def test_invalid_arguments_and_undefined_quantities_raise(quantity, options, message):
    with pytest.raises(gw.InputError, match=message):
        gw.sensitivity(nx.DiGraph([(0, 1), (0, 2)]), quantity, **options)
