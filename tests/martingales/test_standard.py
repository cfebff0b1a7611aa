import networkx as nx
import pytest

import graphwalks as gw
from graphwalks import martingales, models
from graphwalks.martingales import check_martingale, optional_stopping
from tests.agreement import approx_exact, assert_mean


@pytest.mark.parametrize("p", [0.5, 0.5 + 1e-7, 2 / 3, 0.1])
def test_walk_martingales_match_ruin_formulas(p):
    G = models.gamblers_ruin(4, 6, p)
    for f in martingales.walk_martingales(p):
        assert check_martingale(G, f)
        result = optional_stopping(G, f, 0)
        assert result.applies
        assert result.final == pytest.approx(result.initial, abs=1e-10)
        assert result.mean_time == approx_exact(models.ruin_duration(4, 6, p))


def test_doob_martingale():
    G = nx.karate_club_graph()
    Z = martingales.doob_martingale(G, G.degree, 6)
    assert check_martingale(G, Z).kind == "martingale"
    assert Z.at(6) == dict(G.degree)
    assert Z(0, 2) == approx_exact(
        sum(p * G.degree[v] for v, p in gw.distribution_at(G, 0, 4).items())
    )
    assert_mean([Z.along(walk)[3] for walk in gw.random_walks(G, [0] * 1000, 6, rng=0)], Z(0, 0))
    assert optional_stopping(G, Z, 0, 33).final == approx_exact(Z(0, 0))


def test_doob_martingale_at_absorption():
    Z = martingales.doob_martingale(models.gamblers_ruin(2, 3), {-2: -10, 3: 40})
    assert Z.at() == pytest.approx({s: 10 * (s + 1) for s in range(-2, 4)})
