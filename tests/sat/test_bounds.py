import math
from fractions import Fraction as F

import pytest

import graphwalks as gw
from graphwalks import sat
from graphwalks.sat.bounds import compute_round_success
from tests.agreement import approx_exact


def test_schoening_bounds():
    binomial = [math.comb(3 * j, j) * F(2, 3) ** j * F(1, 3) ** (2 * j) for j in (1, 2, 3)]
    assert binomial == [F(2, 9), F(20, 243), F(224, 6561)]
    constant = sat.schoening_success(1) * 4 / 3
    assert constant == pytest.approx(0.1221506, abs=5e-8)
    for j, bound in enumerate(binomial, 1):
        hit_probability = gw.distribution_at(gw.models.three_sat_chain(20), 20 - j, 3 * j)[20]
        assert hit_probability >= bound >= constant / 2**j / math.sqrt(j)
    assert sat.schoening_success(10) == pytest.approx(0.00217525, abs=5e-9)
    assert sat.schoening_rounds(10, 0.05) == math.ceil(math.log(20) / 0.00217525)
    assert math.log(sat.schoening_rounds(5000, 1 / math.e)) == pytest.approx(
        5000 * math.log(4 / 3) + math.log(math.sqrt(5000) / 0.1221506)
    )
    uniform = {j: math.comb(10, j) / 2**10 for j in range(11)}
    success_probability = gw.distribution_at(gw.models.three_sat_chain(10), uniform, 30)[10]
    assert compute_round_success(10, 3) == approx_exact(success_probability)
    assert success_probability > sat.schoening_success(10)
