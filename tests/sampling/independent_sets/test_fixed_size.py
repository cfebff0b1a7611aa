"""Rejection sampling of fixed-size sets from unconstrained decision diagrams."""

import numpy as np
import pytest

from graphwalks.sampling.graph import to_simple_graph
from graphwalks.sampling.independent_sets import make_hard_core_distribution
from graphwalks.sampling.independent_sets.fixed_size import SizeRejectionSampler
from tests.sampling.oracles import PATH_FOREST, assert_distribution, compute_set_weights

FUGACITY = {0: 2, 1: 0.5, 6: 0, "isolated": 3}


def make_rejection_sampler(size):
    distribution = make_hard_core_distribution(*to_simple_graph(PATH_FOREST), FUGACITY)
    return SizeRejectionSampler(
        distribution.solve(np.arange(len(PATH_FOREST)), 1e9, for_sampling=True)[0], size
    )


@pytest.mark.parametrize("size", [1, 3, 6])
def test_rejection_sampler_matches_conditional_distribution(size):
    rows, generator = np.empty((8000, len(PATH_FOREST)), np.bool_), np.random.default_rng(0)
    assert not make_rejection_sampler(size).is_too_large()
    make_rejection_sampler(size).tune_fugacities(generator).fill(rows, generator)
    assert_distribution(rows, compute_set_weights(PATH_FOREST, FUGACITY, size))


def test_size_above_independence_number_is_detected():
    assert (
        not compute_set_weights(PATH_FOREST, FUGACITY, 7)
        and make_rejection_sampler(7).is_too_large()
    )
