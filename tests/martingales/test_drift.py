import graphwalks as gw
from graphwalks import models
from graphwalks.martingales import check_martingale
from tests.agreement import approx_exact


def get_position(state):
    return state


def test_drift_is_reported_per_state():
    G = models.gamblers_ruin(2, 2, 0.4)
    check = check_martingale(G, get_position)
    assert (bool(check), check.kind) == (False, "supermartingale")
    assert check.drift == approx_exact({-1: -0.2, 0: -0.2, 1: -0.2})
    assert check_martingale(G, {-2: 0, -1: 0, 0: 1, 1: 0, 2: 0}).kind == "neither"
    assert list(check_martingale(G, get_position, start=1, until=0).drift) == [1]
    time_dependent = check_martingale(G, lambda s, t: t, start=0, steps=2)
    assert time_dependent.drift == approx_exact({(0, 0): 1, (-1, 1): 1, (1, 1): 1})


def test_drift_is_detected_at_any_scale_and_offset():
    G = models.gamblers_ruin(3, 3, 0.5 + 1e-6)
    assert not check_martingale(G, lambda s: s * 1e-200)
    assert not check_martingale(G, lambda s: s + 1e5)
    assert check_martingale(G, gw.hitting_probabilities(G, 3))


def test_time_parameter_is_detected_from_signature():
    G = models.gamblers_ruin(3, 3)
    assert check_martingale(G, lambda s, t=0: s * s - t).steps == 100
    assert check_martingale(G, lambda s, scale=3: s * scale).steps is None
    assert check_martingale(G, float)
