"""Results for cases/hard_chains.json, with a relative tolerance of 1e-9 in every entry."""

import pytest

import graphwalks as gw
from tests.analysis.exact import HARD_CHAINS, build_case_graph


def parametrize_cases(key):
    cases = [case for case in HARD_CHAINS if key in case["expect"]]
    pairs = [
        pytest.param(build_case_graph(case), case["expect"][key], id=case["name"]) for case in cases
    ]
    return pytest.mark.parametrize(("G", "expected"), pairs)


def expect_pairs(pairs):
    return pytest.approx({state: float(value) for state, value in pairs}, rel=1e-9, abs=0)


@parametrize_cases("stationary")
def test_stationary_distribution(G, expected):
    assert gw.stationary_distribution(G) == expect_pairs(expected)


@parametrize_cases("hitting_times")
def test_hitting_times(G, expected):
    assert gw.hitting_times(G, expected["target"]) == expect_pairs(expected["values"])


@parametrize_cases("hitting_times")
def test_hitting_time_matrix(G, expected):
    result = gw.hitting_time_matrix(G)
    column = result.matrix[:, result.states.index(expected["target"])]
    assert dict(zip(result.states, column, strict=True)) == expect_pairs(expected["values"])


@parametrize_cases("hitting_probabilities")
def test_hitting_probabilities(G, expected):
    assert gw.hitting_probabilities(G, expected["target"]) == expect_pairs(expected["values"])


@parametrize_cases("kemeny")
def test_kemeny_constant(G, expected):
    assert gw.kemeny_constant(G) == pytest.approx(expected, rel=1e-9, abs=0)


@parametrize_cases("closed_classes")
def test_closed_class_distributions_and_absorption_probabilities(G, expected):
    classes = set(map(frozenset, expected))
    assert set(map(frozenset, gw.stationary_distributions(G))) == classes
    absorption = gw.absorption_probabilities(G)
    assert set(absorption) == classes
    for members, probabilities in absorption.items():
        assert probabilities == expect_pairs(gw.hitting_probabilities(G, list(members)).items())
