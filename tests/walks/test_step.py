from fractions import Fraction

import networkx as nx
import pytest

import graphwalks as gw
from graphwalks.core.chain import get_snapshot
from graphwalks.walks.step import get_step_table


def test_alias_table_preserves_tiny_probability():
    weights = [1e-12, 0.3, 0.7, 2.0]
    chain = gw.Chain(nx.DiGraph((0, k, {"weight": w}) for k, w in enumerate(weights)))
    distribution = [Fraction(0)] * 4
    for threshold, heads in get_step_table(get_snapshot(chain)).slots[:4].tolist():
        distribution[heads % 2**32] += Fraction(threshold, 2**66)
        distribution[heads >> 32] += Fraction(2**64 - threshold, 2**66)
    assert distribution == pytest.approx([w / sum(weights) for w in weights], rel=1e-6, abs=0)
