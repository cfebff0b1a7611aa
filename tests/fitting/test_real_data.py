"""Fits and the three worked examples on public data files."""

import csv
import runpy
import sys
from collections import Counter, defaultdict
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import graphwalks as gw


def get_counts(G):
    return {(u, v): n for u, v, n in G.edges(data="count")}


def test_rain_fit_matches_published_matrix(real_data):
    rain = pd.read_csv(real_data / "chains" / "rain.csv")["rain"]
    G = gw.fit(rain)
    published = [
        [0.6605839, 0.2299270, 0.1094891],
        [0.4625850, 0.3061224, 0.2312925],
        [0.1976285, 0.3122530, 0.4901186],
    ]
    assert list(G) == ["0", "1-5", "6+"]
    assert nx.to_numpy_array(G) == pytest.approx(np.array(published), abs=5e-8)
    stationary = list(gw.stationary_distribution(G).values())
    assert stationary == pytest.approx([0.5008871, 0.2693656, 0.2297473], abs=5e-8)


def test_holson_rows_are_sequences(real_data):
    table = pd.read_csv(real_data / "chains" / "holson.csv", index_col="id")
    expected = Counter(pair for row in table.to_numpy().tolist() for pair in pairwise(row))
    assert get_counts(gw.fit(table)) == expected


def test_rating_log_in_discrete_and_continuous_time(real_data):
    path = real_data / "chains" / "rating_data_raw.csv"
    events_by_id, steps, days = defaultdict(list), Counter(), Counter()
    for row in csv.DictReader(path.read_text().splitlines()):
        date = datetime.strptime(row["Date"], "%d-%m-%Y")
        events_by_id[row["CustomerId"]].append((date, row["Rating"]))
    for events in events_by_id.values():
        for (start_date, state), (end_date, next_state) in pairwise(
            sorted(events, key=lambda e: e[0])
        ):
            steps[state, next_state] += 1
            days[state] += (end_date - start_date).days
    table = pd.read_csv(path)
    # Sorting the strings destroys the chronological order.
    table = table.sort_values("Date", kind="stable")
    columns = {"id": "CustomerId", "time": "Date", "state": "Rating"}
    assert get_counts(gw.fit_events(table, **columns)) == steps
    columns |= {"continuous": True, "unit": "year", "absorbing": "D"}
    with pytest.raises(gw.InputError, match="until="):
        gw.fit_events(table, **columns)
    G = gw.fit_events(table, **columns, until="2005-12-31")
    assert gw.distribution_at(G, "AAA", 5)["D"] == pytest.approx(0.0028, abs=5e-5)
    G = gw.fit_events(table, **columns, panel=False, censored=True)
    assert {(u, v): rate for u, v, rate in G.edges(data="weight")} == pytest.approx(
        {(u, v): 365.25 * n / days[u] for (u, v), n in steps.items() if u not in (v, "D")}
    )


@pytest.mark.parametrize(
    "exact, rates, deviance",
    [
        (4, [0.127874, 0.0424853, 0.225101, 0.342594, 0.0402681, 0.130624, 0.306458], 3968.797881),
        ((), [0.126072, 0.0486417, 0.23789, 0.305058, 0.0758856, 0.150642, 0.334388], 3986.087077),
    ],
)
def test_heart_transplant_rates_match_msm(real_data, exact, rates, deviance):
    table = pd.read_csv(real_data / "chains" / "cav.csv")
    allowed = {1: [2, 4], 2: [1, 3, 4], 3: [2, 4]}
    columns = {"id": "PTNUM", "time": "years", "state": "state"}
    G = gw.fit_events(table, **columns, panel=True, allowed=allowed, exact_arrivals=exact)
    assert [rate for _, _, rate in G.edges(data="weight")] == pytest.approx(rates, rel=1e-4)
    assert -2 * gw.log_likelihood(G) == pytest.approx(deviance, abs=1e-5)
    if exact:
        assert gw.fit_intervals(G)[1, 2] == pytest.approx((0.11136, 0.1468), abs=5e-5)


@pytest.mark.parametrize(
    "script, name",
    [
        ("term_structure", "rating_data_raw.csv"),
        ("cohort", "cav.csv"),
        ("attribution", "channel_paths.csv"),
    ],
)
def test_the_examples_run_on_real_files(real_data, script, name, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [script, str(real_data / "chains" / name)])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{script}.py"))
    printed = capsys.readouterr().out
    assert printed.strip() and "nan" not in printed.lower()


def test_channel_paths_conversion_and_removal_effects(real_data):
    table = pd.read_csv(real_data / "chains" / "channel_paths.csv", sep=";")
    paths = table["path"].str.split(" > ").tolist() * 2
    options = {
        "weights": [*table["total_conversions"], *table["total_null"]],
        "start": "start",
        "end": ["buy"] * len(table) + ["exit"] * len(table),
    }
    G = gw.fit(paths, **options)

    def compute_conversion_probability(chain):
        return gw.hitting_probabilities(chain, "buy")["start"]

    # Inflow equals outflow at each channel, so the fit reproduces the observed conversion rate.
    total, conversion_rate = 19_785 + 68_602, 19_785 / (19_785 + 68_602)
    result = gw.bootstrap(paths, compute_conversion_probability, trials=200, rng=0, **options)
    assert result.value == pytest.approx(conversion_rate)
    assert result.standard_error == pytest.approx(
        (conversion_rate * (1 - conversion_rate) / total) ** 0.5, rel=0.2
    )
    effects = gw.removal_effects(G, "start", "buy")
    P, nodes = nx.to_numpy_array(G), list(G)
    for channel in nodes[1:-2]:
        reduced_matrix = P * (np.array(nodes) != channel)
        remaining_probability = np.linalg.inv(np.eye(len(P)) - reduced_matrix)[
            0, nodes.index("buy")
        ]
        assert effects[channel] == pytest.approx(1 - remaining_probability / conversion_rate)


def test_rounded_rating_matrix_ten_year_default_probabilities(real_data):
    path = real_data / "chains" / "JLT.csv"
    P = np.loadtxt(path, delimiter=",", skiprows=1)
    expected = np.linalg.matrix_power(P / P.sum(axis=1, keepdims=True), 10)[:, 7]
    G = gw.read(path)
    assert [gw.distribution_at(G, rating, 10)[7] for rating in G] == pytest.approx(expected)


def test_street_network_hitting_and_cover_times(real_data):
    streets = gw.read(real_data / "graphs" / "piedmont.graphml")
    component = streets.subgraph(max(nx.strongly_connected_components(streets), key=len))
    assert len(component) == 350
    target, start, *_ = component
    A = nx.to_numpy_array(component)
    Q = (A / A.sum(axis=1, keepdims=True))[1:, 1:]
    expected = np.linalg.solve(np.eye(349) - Q, np.ones(349))
    assert list(gw.hitting_times(component, target).values())[1:] == pytest.approx(expected)
    cover = gw.cover_time(component, start, rtol=0.05, rng=0)
    assert expected[0] < cover.value < gw.cover_time_bounds(component).upper
