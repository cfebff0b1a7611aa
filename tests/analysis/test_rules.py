import math
from fractions import Fraction
from itertools import count

import pytest

import graphwalks as gw


def test_from_rule_explores_positive_weights_breadth_first():
    def rule(state):
        return [((1, 1), Fraction(1, 3)), ("never", 0), ("b", 1), ("b", "2")] if state == () else []

    G = gw.from_rule((), rule, continuous=True)
    assert list(G.edges(data="weight")) == [((), (1, 1), 1 / 3), ((), "b", 3)]
    assert G.graph == {"continuous": True} and len(G) == 3


def test_from_rule_enforces_max_states():
    assert len(gw.from_rule(0, lambda k: {(k + 1) % 50: 1}, max_states=50)) == 50
    for rule in (lambda k: {k + 1: 1}, lambda _: ((k, 1) for k in count())):
        with pytest.raises(gw.TooLargeError, match="50 states"):
            gw.from_rule(0, rule, max_states=50)


@pytest.mark.parametrize(
    "rule_output", [None, 3, [1, 2], {1: -1}, {1: math.nan}, {None: 1}, [([], 1)], {1: "x"}]
)
def test_invalid_rule_output_error_names_state(rule_output):
    with pytest.raises(gw.InputError, match=r"transitions\(0\)"):
        gw.from_rule(0, lambda _: rule_output)
