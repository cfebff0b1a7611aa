"""Hypothesis tests for the Markov order and for homogeneity between groups."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import graphwalks as gw
from graphwalks.fitting import homogeneity_test, markov_test


def simulate_paths(generator, P, sequence_count, length):
    paths = [generator.integers(len(P), size=sequence_count)]
    for _ in range(length - 1):
        paths.append(
            (generator.random((sequence_count, 1)) > np.cumsum(P, 1)[paths[-1]]).sum(axis=1)
        )
    return np.transpose(paths)


@pytest.mark.parametrize("state_count, sequence_count, length", [(3, 1, 60), (10, 20, 8)])
def test_p_values_are_uniform_with_sparse_counts(state_count, sequence_count, length):
    generator = np.random.default_rng(0)
    P = generator.dirichlet(np.full(state_count, 3 / state_count), state_count)
    samples = [simulate_paths(generator, P, sequence_count, length) for _ in range(201)]
    markov_pvalues = [markov_test(sample, trials=99, rng=generator).pvalue for sample in samples]
    sample_pairs = zip(samples[::2], samples[1::2], strict=False)
    homogeneity_pvalues = [
        homogeneity_test(*pair, trials=99, rng=generator).pvalue for pair in sample_pairs
    ]
    for pvalues in (markov_pvalues, homogeneity_pvalues):
        assert stats.kstest(pvalues, "uniform").pvalue > 1e-3


def test_markov_test_identifies_state_with_second_order_dependence():
    generator, path = np.random.default_rng(0), [0, 1]
    for draw, state in zip(generator.random(8000), generator.integers(20, size=8000), strict=True):
        path.append(path[-2] if path[-1] == 7 and draw < 0.4 else int(state))
    result = markov_test(path, trials=199, rng=0)
    assert result.state == 7 and result.pvalue < 1e-3
    assert [state for state, pvalue in result.pvalues.items() if pvalue < 0.01] == [7]


def test_order_zero_is_the_likelihood_ratio_test_of_independence():
    path = np.random.default_rng(0).integers(3, size=3000)
    expected = stats.chi2_contingency(pd.crosstab(path[:-1], path[1:]), lambda_="log-likelihood")
    result = markov_test(path, 0, rng=0)
    assert result.statistic == pytest.approx(expected.statistic)
    assert result.pvalue == pytest.approx(expected.pvalue, abs=0.04)


def test_second_order_chain_is_not_rejected_at_order_two():
    path = list("aab" * 50)
    assert markov_test(path, rng=0).pvalue < 1e-6
    assert (markov_test(path, 2).pvalue, markov_test(path, 2).state) == (1, None)


def test_homogeneity_test_matches_fisher_mid_p_value():
    first, second = (gw.fit([list("ab"), list("ac")], weights=w) for w in ([7, 3], [2, 8]))
    probabilities = stats.hypergeom(20, 9, 10).pmf(range(10))
    result = homogeneity_test(first, second, trials=20_000, rng=0)
    assert result.pvalue == pytest.approx(2 * probabilities[8:].sum() + probabilities[7], abs=0.005)


def test_homogeneity_test_identifies_state_from_logs_and_fits():
    generator, P = np.random.default_rng(0), np.full((8, 8), 1 / 8)
    first, second = (
        simulate_paths(generator, M, 100, 20) for M in (P, np.r_[P[:7], [np.arange(8) / 28]])
    )
    logs = (
        [(n, t, state) for n, path in enumerate(paths) for t, state in enumerate(path)]
        for paths in (first, second)
    )
    result = homogeneity_test(*logs, id=0, time=1, state=2, rng=0)
    assert result.state == 7 and result.pvalue < 1e-3
    assert result == homogeneity_test(gw.fit(first), gw.fit(second, as_chain=True), rng=0)
    assert all(a <= b for a, b in pairwise(result.pvalues.values()))


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: markov_test([list("abab")], weights=[0.5]), "not integers"),
        (lambda: markov_test(list("ab")), "too short"),
        (lambda: markov_test(gw.fit(list("abab"))), "only counts"),
        (lambda: markov_test(list("abab"), smoothing=1), "leave out smoothing="),
        (lambda: homogeneity_test(list("abab"), list("cdcd")), "nothing to compare"),
    ],
)
def test_invalid_input_raises_input_error(call, message):
    with pytest.raises(gw.InputError, match=message):
        call()
