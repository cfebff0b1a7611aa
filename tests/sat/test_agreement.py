import numpy as np
import pytest

import graphwalks as gw


def test_unit_clauses_gain_one_variable_per_flip():
    clauses, start = [[1], [-2], [4]], {1: False, 2: True, 4: False}
    assert gw.sat.trace_agreement(iter(clauses), start=start) == [0, 1, 2, 3]
    assert gw.sat.trace_agreement(clauses, start=start, max_flips=2) == [0, 1, 2]
    assert gw.sat.trace_agreement([]) == [0]


def test_first_flip_agrees_with_probability_one_half():
    solution, start = {1: True, 2: False}, {1: False, 2: False}
    paths = [gw.sat.trace_agreement([[1, 2]], solution, start=start, rng=k) for k in range(400)]
    assert {tuple(path) for path in paths} == {(1, 2), (1, 0)}
    assert np.mean([path[1] == 2 for path in paths]) == pytest.approx(0.5, abs=0.1)  # 4 sigma


def test_missing_or_invalid_solution_raises():
    with pytest.raises(gw.InputError, match="unsatisfiable"):
        gw.sat.trace_agreement([[1], [-1]])
    with pytest.raises(gw.InputError, match="does not satisfy"):
        gw.sat.trace_agreement([[1]], {1: False})
