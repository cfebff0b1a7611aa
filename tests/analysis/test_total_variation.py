import math

import numpy as np
import pytest

import graphwalks as gw
from tests.analysis.exact import assert_close, expect_close


def test_textbook_coupling():
    p, q = [1 / 2, 1 / 2, 0], [1 / 4, 1 / 4, 1 / 2]
    assert gw.total_variation(p, q) == 0.5
    assert_close(gw.maximal_coupling(p, q), np.array([[1, 0, 1], [0, 1, 1], [0, 0, 0]]) / 4)
    assert_close(gw.maximal_coupling(p, p), np.diag(p))


@pytest.mark.parametrize("seed", range(5))
def test_coupling_has_given_marginals_and_attains_total_variation(seed):
    p, q = np.random.default_rng(seed).dirichlet(np.ones(6), 2)
    joint = gw.maximal_coupling(p, q)
    assert_close([joint.sum(axis=1), joint.sum(axis=0)], [p, q])
    assert 1 - joint.trace() == expect_close(gw.total_variation(p, q))


def test_mappings_align_by_outcome():
    assert gw.total_variation({"a": 0.75, 1: 0.25}, {1: 0.25, "a": 0.75}) == 0
    assert gw.total_variation({"a": 1, "b": 1e-30}, {"a": 1, "c": 1e-30}) == 1e-30
    assert gw.maximal_coupling({"a": 1}, {(1, 2): 1}) == {("a", (1, 2)): 1}


@pytest.mark.parametrize(
    "p", [[], [1], [0.5, 0.6], [-1, 2], [math.nan, 1], [[0.5, 0.5]], {0: 1}, "ab", None, [1j, 1]]
)
def test_invalid_distribution_raises(p):
    with pytest.raises(gw.InputError):
        gw.total_variation(p, [0.5, 0.5])


def test_oversized_coupling_raises():
    uniform = np.full(10**5, 1e-5)
    with pytest.raises(gw.TooLargeError):
        gw.maximal_coupling(uniform, uniform)
