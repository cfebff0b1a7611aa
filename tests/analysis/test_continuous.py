"""Jump chains, uniformization, `to_continuous` and `to_discrete`."""

import math

import numpy as np
import pytest
from scipy.linalg import expm, logm

import graphwalks as gw
from tests.analysis import exact
from tests.analysis.exact import assert_close, expect_close, to_value_array

# P[0, 2] = 0 although P[0, 1] and P[1, 2] are positive, so no generator gives this matrix.
NONEMBEDDABLE_MATRIX = np.array([[0.96, 0.04, 0], [0.05, 0.85, 0.1], [0, 0, 1]])


def to_dense(G):
    return gw.Chain(G).matrix.toarray()


def test_two_state_generator_matches_closed_form():
    G = gw.to_continuous([[0.9, 0.1], [0.3, 0.7]], 12)
    total = -math.log(0.6) / 12
    assert dict(G.edges) == {
        (0, 1): expect_close({"weight": total / 4}),
        (1, 0): expect_close({"weight": total * 0.75}),
    }
    assert G.graph == {"continuous": True, "embedding_error": 0}


@pytest.mark.parametrize("seed", range(20))
def test_embedding_round_trip_preserves_zero_and_tiny_rates(seed):
    rates = exact.sample_stiff_weights(seed, decades=4, ergodic=seed % 2)
    np.fill_diagonal(rates, 0)
    rates[:, -1] *= 1e-18
    table = exact.compute_transition_matrix(rates, 0.5, continuous=True).astype(float)
    assert_close(to_dense(gw.to_continuous(table, 0.5)), exact.compute_generator(rates))
    assert_close(to_dense(gw.to_discrete(gw.from_generator(rates), 0.5)), table)
    for step in (1 / 12, 0.3, 2.5, 3):
        expected = exact.compute_transition_matrix(rates, step / 2, continuous=True)
        assert_close(to_dense(gw.to_discrete(table, step)), expected)


def test_exact_matrix_root_of_nonembeddable_matrix():
    monthly = gw.to_discrete(np.linalg.matrix_power(NONEMBEDDABLE_MATRIX, 12), 1 / 12)
    assert_close(to_dense(monthly), NONEMBEDDABLE_MATRIX)
    assert monthly.graph["embedding_error"] == 0


@pytest.mark.parametrize("substep_count", [None, 4])
def test_nearest_embedding_is_local_minimum(substep_count):
    table = np.array([[0.88, 0.12, 0], [0.05, 0.85, 0.1], [0, 0, 1]])
    G = (
        gw.to_continuous(table)
        if substep_count is None
        else gw.to_discrete(table, 1 / substep_count)
    )

    def compute_residual(matrix):
        return (
            expm(matrix) if substep_count is None else np.linalg.matrix_power(matrix, substep_count)
        ) - table

    actual = to_dense(G)
    assert G.graph["embedding_error"] == expect_close(np.abs(compute_residual(actual)).max())
    assert gw.classify(G).absorbing == {2}
    for u, v in [(0, 1), (0, 2), (1, 0), (1, 2)]:
        for change in (1e-5, -1e-5)[: 1 + (actual[u, v] > 0)]:
            perturbed = actual.copy()
            perturbed[u, [u, v]] += -change, change
            assert np.linalg.norm(compute_residual(perturbed)) > np.linalg.norm(
                compute_residual(actual)
            )


def test_embedding_preserves_tiny_exit_probability():
    table = [[1 - 1e-9, 1e-9, 0, 0], [0.1, 0.89, 0, 0.01], [0.05, 0.05, 0.9, 0], [0, 0, 0, 1]]
    exit_probability = expm(to_dense(gw.to_continuous(table)))[0, 1:].sum()
    assert exit_probability == pytest.approx(1e-9, rel=0.01)


@pytest.mark.parametrize(
    "convert", [gw.to_continuous, lambda G, **o: gw.to_discrete(G, 1 / 3, **o)]
)
def test_embedding_error_above_tolerance_raises_with_valid_remedy(convert):
    table = [[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]]
    with pytest.raises(gw.InputError, match="misses a probability by") as error_info:
        convert(table)
    assert convert(table, **error_info.value.remedies[-1].options).graph["embedding_error"] > 0.01
    for without_logarithm in ([[0.1, 0.9], [0.9, 0.1]], [[0.5, 0.5], [0.5, 0.5]]):
        with pytest.raises(gw.InputError, match="within a step"):
            convert(without_logarithm)


def test_conversion_preserves_input_type_and_node_attributes():
    assert isinstance(gw.to_continuous(gw.Chain(NONEMBEDDABLE_MATRIX)), gw.Chain)
    G = gw.from_matrix(NONEMBEDDABLE_MATRIX, "abc")
    G.nodes["a"]["cost"] = 5
    weekly = gw.to_discrete(G, 7 / 365)
    assert weekly.nodes["a"] == {"cost": 5} and "continuous" not in weekly.graph
    assert weekly.graph["embedding_error"] == gw.to_continuous(G).graph["embedding_error"] > 0


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("JLT.csv", {}),
        ("sp_1981-2016.csv", {"lines": (3, 9), "states": range(9)}),
        ("sp 2017.csv", {"lines": (1, 17), "normalize": True}),
    ],
)
def test_rating_matrix_embedding_error_is_below_clipped_logarithm(real_data, name, options):
    path = real_data / "chains" / name
    if name == "sp 2017.csv":
        notches = [line.split(",")[0] for line in path.read_text().splitlines()[:17]]
        options = options | {"states": [*notches, "D"]}
    G = gw.read(path, **options)
    table, rates = to_dense(G), gw.to_continuous(G)
    clipped = logm(table).clip(0)
    clipped -= np.diag(clipped.sum(axis=1))
    error = np.abs(expm(to_dense(rates)) - table).max()
    assert rates.graph["embedding_error"] == expect_close(error)
    assert 0 < error < np.abs(expm(clipped) - table).max()
    assert gw.to_discrete(G, 1 / 12).graph["embedding_error"] < error
    assert gw.classify(rates).absorbing == gw.classify(G).absorbing


def test_jump_chain_round_trip():
    G = gw.from_jump_chain(exact.CHAIN_A, (1, 2, 3))
    expected = np.array([120, 95, 42]) / 257
    assert_close(to_value_array(gw.stationary_distribution(G)), expected)
    assert gw.holding_rates(G) == expect_close({0: 1, 1: 1.8, 2: 3})
    assert_close(to_dense(gw.from_jump_chain(gw.jump_chain(G), gw.holding_rates(G))), to_dense(G))
    steps = gw.uniformize(G)
    assert_close(to_dense(steps), np.eye(3) + to_dense(G) / 3, floor=1e-15)
    assert steps.graph == {"uniformization_rate": 3}


def test_discrete_chain_or_invalid_rate_raises():
    for function in (gw.jump_chain, gw.holding_rates, gw.uniformize):
        with pytest.raises(gw.InputError, match="continuous-time"):
            function(exact.CHAIN_A)
    with pytest.raises(gw.InputError, match="at least 3"):
        gw.uniformize(gw.from_generator([[-1, 1], [3, -3]]), 2)
    for rates in ([1, 2], {0: 1}, -1, [1, 2, math.inf], "abc"):
        with pytest.raises(gw.InputError, match="rate"):
            gw.from_jump_chain(exact.CHAIN_A, rates)
