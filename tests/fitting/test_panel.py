"""Estimation of rates from panel data."""

import math

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import linalg, optimize, stats

import graphwalks as gw

COLUMNS = {"id": "id", "time": "t", "state": "s"}
ILLNESS = {(0, 1): 0.3, (0, 2): 0.05, (1, 0): 0.2, (1, 2): 0.4}


def make_visit_pairs(**pair_counts):
    """Build a log of subjects observed at times 0 and 1; ``ab=3`` adds three from a to b."""
    states = "".join(pair * count for pair, count in pair_counts.items())
    rows = np.arange(len(states))
    return pd.DataFrame({"id": rows // 2, "t": rows % 2, "s": list(states)})


def fit_panel(table, **options):
    return gw.fit_events(table, **COLUMNS, panel=True, **options)


def get_rates(G):
    return {(u, v): rate for u, v, rate in G.edges(data="weight")}


def simulate_visits(generator, patient_count):
    """Simulate an illness-death model observed at irregular visits, with exact death times."""
    rows = []
    for patient in range(patient_count):
        state, now, visits = 0, 0, [0, *generator.uniform(0.3, 2, 4).cumsum()]
        while visits and state != 2:
            waiting_times = {
                v: generator.exponential(1 / q) for (u, v), q in ILLNESS.items() if u == state
            }
            next_state = min(waiting_times, key=waiting_times.get)
            now += waiting_times[next_state]
            rows += [(patient, visit, state) for visit in visits if visit < now]
            state, visits = next_state, [visit for visit in visits if visit >= now]
        if visits:
            rows.append((patient, now, 2))
    return pd.DataFrame(rows, columns=["id", "t", "s"])


def compute_expm_log_likelihood(table, values, exact):
    Q = np.zeros((3, 3))
    Q[tuple(zip(*ILLNESS, strict=True))] = values
    Q -= np.diag(Q.sum(axis=1))
    later = table["id"].diff() == 0
    P = linalg.expm(Q * table["t"].diff()[later].to_numpy()[:, None, None])
    if exact:
        P[:, :, 2] = P[:, :, :2] @ Q[:2, 2]
    return np.log(P[range(len(P)), table["s"].shift()[later].astype(int), table["s"][later]]).sum()


@pytest.mark.parametrize("exact", [(), 2])
def test_rates_maximize_matrix_exponential_likelihood(exact):
    table = simulate_visits(np.random.default_rng(0), 60)
    best = optimize.minimize(
        lambda x: -compute_expm_log_likelihood(table, np.exp(x), exact), [-1] * 4
    )
    G = fit_panel(table.sample(frac=1, random_state=0), exact_arrivals=exact)
    assert list(get_rates(G).values()) == pytest.approx(np.exp(best.x), rel=1e-4)
    assert gw.log_likelihood(G) == pytest.approx(-best.fun)
    assert gw.log_likelihood(gw.Chain(G), table, **COLUMNS) == pytest.approx(-best.fun)


def test_panel_log_likelihood_of_arbitrary_generator():
    table = simulate_visits(np.random.default_rng(0), 20)
    G = nx.DiGraph([(*edge, {"weight": q}) for edge, q in ILLNESS.items()], continuous=True)
    score = gw.log_likelihood(G, table, **COLUMNS, panel=True, exact_arrivals=2)
    assert score == pytest.approx(compute_expm_log_likelihood(table, list(ILLNESS.values()), True))
    with pytest.raises(gw.InputError, match="visits and not changes"):
        gw.log_likelihood(G, table, **COLUMNS)
    G.remove_edge(0, 1)
    assert gw.log_likelihood(G, table, **COLUMNS, panel=True) == -math.inf


@pytest.mark.parametrize("span", [1e-6, 1, 3e7])
def test_two_state_rates_scale_with_time_unit(span):
    table = make_visit_pairs(aa=70, ab=30, bb=70, ba=30)
    G = fit_panel(table.assign(t=table["t"] * span))
    assert list(get_rates(G).values()) == pytest.approx([-math.log(0.4) / 2 / span] * 2, rel=1e-5)


@pytest.mark.parametrize(
    "allowed", [[("a", "b"), ("b", "c")], {"a": "b", "b": ["b", "c"]}, nx.DiGraph(["ab", "bc"])]
)
def test_fit_with_nondiagonalizable_generator(allowed):
    G = fit_panel(
        make_visit_pairs(aa=3679, ab=3679, ac=2642), allowed=allowed
    )  # Poisson(1) probabilities.
    assert get_rates(G) == pytest.approx({("a", "b"): 1, ("b", "c"): 1}, abs=1e-3)


def test_missing_states_and_rows_after_absorption_are_skipped():
    table = simulate_visits(np.random.default_rng(0), 60)
    extra = pd.concat(
        [table.assign(t=table["t"] + 1e-3, s=None), table[table["s"] == 2].assign(t=9)]
    )
    G = fit_panel(pd.concat([table, extra]), exact_arrivals=2, allow_missing=True)
    assert get_rates(G) == pytest.approx(get_rates(fit_panel(table, exact_arrivals=2)), rel=1e-5)


def test_interval_coverage():
    generator, covered_count = np.random.default_rng(0), 0
    for _ in range(40):
        intervals = gw.fit_intervals(
            fit_panel(simulate_visits(generator, 100), exact_arrivals=2), 0.8
        )
        covered_count += sum(
            low <= ILLNESS[edge] <= high for edge, (low, high) in intervals.items()
        )
    assert stats.binomtest(covered_count, 160, 0.8).pvalue > 1e-3


def test_allowed_unobserved_transition_has_upper_confidence_limit(tmp_path):
    G = fit_panel(make_visit_pairs(aa=500, bb=90, ba=10), allowed=[("a", "b"), ("b", "a")])
    gw.write(G, tmp_path / "rates.csv")
    for graph in (G, gw.read(tmp_path / "rates.csv")):
        assert graph["a"]["b"]["weight"] == 0
        # The factor 0.95 allows for subjects that enter b and return to a before the next visit.
        assert gw.fit_intervals(graph)["a", "b"] == pytest.approx((0, 3.69 / 500 / 0.95), rel=0.02)


@pytest.mark.parametrize("from_graph", [False, True])
def test_bootstrap_standard_error_matches_closed_form(from_graph):
    table = make_visit_pairs(aa=280, ab=120)
    data, options = (fit_panel(table), {}) if from_graph else (table, COLUMNS | {"panel": True})
    result = gw.bootstrap(data, lambda G: G["a"]["b"]["weight"], trials=200, rng=0, **options)
    assert result.value == pytest.approx(-math.log(0.7), rel=1e-5)
    assert result.standard_error == pytest.approx(math.sqrt(0.3 / 0.7 / 400), rel=0.15)


@pytest.mark.parametrize("size", [1, 100])
@pytest.mark.parametrize(
    "pair_counts, allowed, unidentified",
    [
        ({"aa": 40, "ab": 60, "bb": 40, "ba": 60}, None, "ab ba"),
        ({"ab": 20}, None, "ab"),
        ({"aa": 70, "ab": 30}, "ab ba", "ab ba"),
        ({"aa": 60, "ab": 30, "ac": 10}, "ab ac bc", "ab ac bc"),
        ({"aa": 60, "ac": 40}, "ab bc", "bc"),
        ({"aa": 60, "ac": 40}, "ac bc", "bc"),
    ],
)
def test_unidentified_rates_are_reported(pair_counts, allowed, unidentified, size):
    table = make_visit_pairs(**{pair: count * size for pair, count in pair_counts.items()})
    options = {"allowed": list(map(tuple, allowed.split())), "states": "abc"} if allowed else {}
    with pytest.raises(gw.InputError, match="cannot identify") as exc_info:
        fit_panel(table, **options)
    G = fit_panel(table, **options, **exc_info.value.remedies[-1].options)
    assert G.graph["fit"]["unidentified"] == list(map(tuple, unidentified.split()))


def test_possibly_infinite_rate_has_unbounded_interval():
    G = fit_panel(make_visit_pairs(aa=55, ab=45, bb=55, ba=45), keep_unidentified=True)
    assert G["a"]["b"]["weight"] == pytest.approx(-math.log(0.1) / 2, rel=1e-4)
    assert gw.fit_intervals(G)["a", "b"].high == math.inf
    assert gw.fit_intervals(G, 0.5)["a", "b"].high < 2


@pytest.mark.parametrize(
    "options, message",
    [
        ({"allowed": [("a", "b")]}, "no path for an observed pair: 'b' is followed by 'a'"),
        ({"allowed": [("a", "B")]}, "did you mean 'b'"),
        ({"allowed": "ab"}, "pairs"),
        ({"exact_arrivals": "b"}, "outgoing transitions.*absorbing='b'"),
        ({"until": 3}, "leave out until="),
        ({"order": 2}, "has no order"),
        ({"panel": None, "continuous": True, "exact_arrivals": "b"}, "pass panel=True"),
        ({"panel": "yes"}, "True or False"),
        ({"time": "id"}, "at the same time"),
    ],
)
def test_invalid_input_raises_input_error(options, message):
    with pytest.raises(gw.InputError, match=message):
        gw.fit_events(
            make_visit_pairs(aa=70, ab=30, bb=70, ba=30), **COLUMNS | {"panel": True} | options
        )
