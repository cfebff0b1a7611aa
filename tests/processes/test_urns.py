from fractions import Fraction as F

import numpy as np
import pytest
from scipy import stats

import graphwalks as gw
from graphwalks import processes
from tests.agreement import approx_exact, assert_distribution


def test_urn_reference_values():
    assert processes.urn_distribution(5, 2) == approx_exact({1: 0.36, 2: 0.14, 3: 0.14, 4: 0.36})
    assert processes.urn_distribution(500) == approx_exact(dict.fromkeys(range(1, 500), F(1, 499)))
    polya = stats.betabinom(30, 2, 5).pmf(range(31))
    assert list(processes.urn_distribution(37, 1, (2, 5)).values()) == approx_exact(list(polya))


@pytest.mark.parametrize("power", [-1, 0, 0.5, 2])
def test_urn_recursion_solver_and_simulation_agree(power):
    distribution = processes.urn_distribution(15, power, (2, 1))
    solved = gw.distribution_at(processes.urn_chain(15, power, (2, 1)), (2, 1), 12)
    assert {x: solved[x, 15 - x] for x in distribution} == approx_exact(distribution)
    assert_distribution(
        processes.simulate_urn(15, power, (2, 1), trials=20_000, rng=0), distribution
    )


def test_urn_handles_overflowing_power():
    distribution = processes.urn_distribution(2000, 500)
    assert [distribution[1], distribution[1999]] == approx_exact([0.5, 0.5])
    assert set(processes.simulate_urn(2000, 500, trials=50, rng=0)) == {1, 1999}


def test_urn_path_matches_simulation_for_any_worker_count():
    path = processes.urn_path(300, 2, (3, 2), rng=1)
    assert path[0].tolist() == [3, 2]
    assert set(map(tuple, np.diff(path, axis=0).tolist())) <= {(0, 1), (1, 0)}
    serial, parallel = (processes.simulate_urn(300, 2, (3, 2), rng=1, workers=n) for n in (1, 3))
    assert (serial == parallel).all()
    assert serial[0] == path[-1, 0]
