"""Confidence intervals, the bootstrap, the log-likelihood and order selection."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import graphwalks as gw

PATHS = [["ad", "buy"], ["ad", "exit"]]
LOG = {"id": [1, 1, 1, 2, 2], "t": [0, 2, 3, 0, 3], "s": list("abaab")}
COLUMNS = {"id": "id", "time": "t", "state": "s"}


def get_conversion_probability(G):
    return G["ad"]["buy"]["weight"]


@pytest.mark.parametrize("level", [0.5, 0.95])
def test_probability_intervals_match_clopper_pearson(level):
    G = gw.fit(
        [list("ab"), list("ac"), list("bc")],
        weights=[3, 17, 5],
        smoothing=0.5,
        censored=True,
        absorbing=[],
    )
    intervals = gw.fit_intervals(G, level)
    for edge, observed_count, steps in [("ab", 3, 20), ("aa", 0, 20), ("bc", 5, 5)]:
        expected = stats.binomtest(observed_count, steps).proportion_ci(level)
        assert intervals[tuple(edge)] == pytest.approx(tuple(expected))
    assert intervals["c", "a"] == (0, 1)


def test_rate_intervals_have_nominal_poisson_tails():
    low, high = gw.fit_intervals(gw.fit_events(LOG, **COLUMNS, continuous=True, censored=True))[
        "a", "b"
    ]
    assert stats.poisson.sf(1, 5 * low) == pytest.approx(0.025)
    assert stats.poisson.cdf(2, 5 * high) == pytest.approx(0.025)


@pytest.mark.parametrize("resample", ["sequences", "transitions"])
def test_bootstrap_proportion_has_beta_distribution(resample):
    result = gw.bootstrap(
        PATHS, get_conversion_probability, weights=[12, 48], resample=resample, rng=0
    )
    assert (result.value, result.trials, result.resampled) == (0.2, 1000, resample)
    assert stats.kstest(result.replicates, stats.beta(12, 48).cdf).pvalue > 1e-3
    assert result.confidence_interval() == pytest.approx(
        stats.beta.interval(0.95, 12, 48), abs=0.02
    )
    assert pickle.loads(pickle.dumps(result)) == result


def test_bootstrap_coverage_with_single_sequence():
    generator = np.random.default_rng(0)

    def is_covered():
        path = np.cumsum(generator.random(400) < 0.3) % 2
        result = gw.bootstrap(path, lambda G: G[0][1]["weight"], trials=99, rng=generator)
        assert result.resampled == "transitions"
        low, high = result.confidence_interval(0.9)
        return low <= 0.3 <= high

    assert stats.binomtest(sum(is_covered() for _ in range(100)), 100, 0.9).pvalue > 1e-3


def test_bootstrap_resamples_sessions_by_id():
    # Each of 40 ids repeats one path, so its 50 sessions count as one independent observation.
    rows = [
        (person, 10 * visit + step, state)
        for person in range(40)
        for visit in range(50)
        for step, state in enumerate(PATHS[person % 2])
    ]
    result = gw.bootstrap(rows, get_conversion_probability, id=0, time=1, state=2, gap=5, rng=0)
    assert result.standard_error == pytest.approx(stats.beta.std(20, 20), rel=0.1)


def test_bootstrap_rate_error_includes_holding_time_variance():
    holding_times = np.random.default_rng(0).exponential(2, 400)
    rows = [
        row
        for n, holding_time in enumerate(holding_times)
        for row in [(n, 0, "ad"), (n, holding_time, "buy")]
    ]
    result = gw.bootstrap(
        rows, get_conversion_probability, id=0, time=1, state=2, continuous=True, rng=0
    )
    assert result.value == pytest.approx(1 / holding_times.mean())
    assert result.standard_error == pytest.approx(
        holding_times.std() / 20 / holding_times.mean() ** 2, rel=0.1
    )


def test_bootstrap_is_independent_of_workers_and_input_form():
    def run_bootstrap(data, **options):
        return gw.bootstrap(
            data, get_conversion_probability, trials=50, rng=3, **options
        ).replicates.tolist()

    with ThreadPoolExecutor(2) as pool:
        assert (
            run_bootstrap(PATHS)
            == run_bootstrap(PATHS, workers=3)
            == run_bootstrap(PATHS, workers=pool)
            == run_bootstrap(gw.fit(PATHS))
        )


def test_bootstrap_dict_statistic_with_infinite_value():
    result = gw.bootstrap(
        PATHS, lambda G: {"p": get_conversion_probability(G), "t": math.inf}, trials=20, rng=0
    )
    assert result["p"].value == 0.5
    assert result["t"].confidence_interval() == (math.inf, math.inf)
    assert "inf" in repr(result["t"])


def test_log_likelihood_is_the_sum_of_logs():
    G = gw.fit(list("aabab"))
    expected = math.log(1 / 3) + 2 * math.log(2 / 3)
    assert gw.log_likelihood(G) == pytest.approx(expected)
    assert gw.log_likelihood(G, [list("aabab")], weights=[2]) == pytest.approx(2 * expected)
    assert gw.log_likelihood(G, list("abb")) == -math.inf
    assert gw.log_likelihood(G, ["a"]) == 0
    assert gw.log_likelihood(nx.cycle_graph(5), [0, 1, 2, 1]) == pytest.approx(3 * math.log(0.5))


@pytest.mark.parametrize("order", [1, 2, 3])
def test_log_likelihood_inherits_fit_options(order):
    data = [list("ab"), list("ab"), list("cD")]
    G = gw.fit(data, order=order, start="^", end="$", absorbing="D")
    assert gw.log_likelihood(G, data) == pytest.approx(gw.log_likelihood(G))
    assert gw.log_likelihood(gw.Chain(G), list("ab")) == pytest.approx(math.log(2 / 3))
    assert gw.log_likelihood(G, list("ba")) == -math.inf
    with pytest.raises(gw.UnknownStateError, match="did you mean 'a'"):
        gw.log_likelihood(G, ["A", "b"])


def test_log_likelihood_in_continuous_time():
    G = gw.from_generator([[-2, 2], [3, -3]], "ab")
    expected = 2 * math.log(2) + math.log(3) - 2 * 5 - 3 * 1
    assert gw.log_likelihood(G, LOG, **COLUMNS) == pytest.approx(expected)
    fitted = gw.fit_events(LOG, **COLUMNS, continuous=True, censored=True, unit=10)
    assert gw.log_likelihood(fitted) == pytest.approx(2 * math.log(4) + math.log(10) - 3)
    assert gw.log_likelihood(fitted, LOG, **COLUMNS) == pytest.approx(gw.log_likelihood(fitted))


@pytest.mark.parametrize("order", [1, 2, 3])
def test_select_order_recovers_true_order(order):
    generator = np.random.default_rng(order)
    path = [0, 1, 2]
    for _ in range(4000):
        path.append(path[-order] if generator.random() < 0.5 else int(generator.integers(3)))
    result = gw.select_order(path, 4)
    assert result.order == order
    assert result.parameters == {k: 3**k * 2 for k in range(5)}
    assert result.transitions == len(path) - 4
    for k in range(1, 5):
        score = gw.log_likelihood(gw.fit(path[4 - k :], order=k))
        assert result.bic[k] == pytest.approx(3**k * 2 * math.log(len(path) - 4) - 2 * score)


def test_select_order_with_start_scores_every_transition():
    result = gw.select_order([list("axb"), list("cxd")], start="^", weights=[50, 50])
    assert (result.order, result.transitions) == (2, 300)
    assert result.parameters == {0: 4, 1: 2, 2: 3, 3: 3}


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: gw.fit_intervals(nx.DiGraph([(0, 1)])), "carry 'count'"),
        (lambda: gw.fit_intervals(gw.Chain(gw.fit(PATHS))), "carry 'count'"),
        (lambda: gw.fit_intervals(gw.fit(PATHS), 95), "confidence_level"),
        (lambda: gw.fit_intervals(gw.fit(PATHS, weights=[0.5, 1])), "not integers"),
        (lambda: gw.bootstrap(PATHS, 3), "must be a function"),
        (lambda: gw.bootstrap(PATHS, lambda G: math.nan), "must return a number"),
        (lambda: gw.bootstrap(PATHS, list), "must return a number"),
        (lambda: gw.bootstrap(PATHS, get_conversion_probability, trials=1), "trials"),
        (lambda: gw.bootstrap(PATHS, get_conversion_probability, trials=10**9), "at most"),
        (lambda: gw.bootstrap(PATHS, get_conversion_probability, oder=2), "oder is not an option"),
        (
            lambda: gw.bootstrap(PATHS[0], get_conversion_probability, resample="sequences"),
            "one sequence",
        ),
        (lambda: gw.bootstrap(gw.fit(PATHS), get_conversion_probability, order=2), "only counts"),
        (lambda: gw.log_likelihood(nx.path_graph(3)), "given no data"),
        (lambda: gw.log_likelihood(gw.from_generator([[-1, 1], [1, -1]]), [0, 1]), "events"),
        (lambda: gw.select_order(list("abab")), "lower max_order"),
        (lambda: gw.select_order(list("abab"), order=2), "leave out order="),
    ],
)
def test_invalid_input_raises_input_error(call, message):
    with pytest.raises(gw.InputError, match=message):
        call()


def test_unobserved_transition_has_upper_confidence_limit():
    G = gw.fit([list("ab"), list("ac")], weights=[30, 70], start="^")
    intervals = gw.fit_intervals(G, unseen=True)
    assert set(intervals) == {(u, v) for u in "^a" for v in "abc"}
    assert intervals["a", "a"] == pytest.approx((0, 1 - 0.025 ** (1 / 100)))
    table = {"id": [1] * 3, "t": [0, 2, 7], "s": list("abc")}
    rates = gw.fit_intervals(gw.fit_events(table, **COLUMNS, continuous=True), unseen=True)
    assert set(rates) == set(map(tuple, ["ab", "ac", "ba", "bc"]))
    assert rates["b", "a"] == pytest.approx((0, -math.log(0.025) / 5))


def test_unobserved_transitions_join_only_overlapping_contexts():
    intervals = gw.fit_intervals(gw.fit(list("aabaabb" * 3), order=2), unseen=True)
    assert set(intervals) == {((a, b), (b, c)) for a in "ab" for b in "ab" for c in "ab"}


@pytest.mark.parametrize("observed_count", [0, 1, 3, 20])
def test_bootstrap_interval_of_rare_transition_is_close_to_exact(observed_count):
    data = [list("ab"), list("ac"), list("bc")]
    options = {
        "weights": [1000 - observed_count, observed_count, 1],
        "censored": True,
        "as_chain": True,
        "rng": 0,
    }
    result = gw.bootstrap(data, lambda chain: chain.matrix[0, 2], **options)
    exact = stats.binomtest(observed_count, 1000).proportion_ci()
    assert result.confidence_interval() == pytest.approx(exact, rel=0.1, abs=1e-4)


def test_bootstrap_excludes_unobserved_transitions_by_option_or_exception():
    G = gw.fit(list("abc" * 30))
    costs = dict.fromkeys(G.edges, 1)

    def compute_interval(statistic, **options):
        return gw.bootstrap(G, statistic, trials=20, rng=0, **options).confidence_interval()

    assert compute_interval(lambda G: gw.hitting_times(G, "c")["a"], unseen=False) == (2, 2)
    assert compute_interval(lambda G: sum(costs[edge] for edge in G.edges)) == (3, 3)
    low, high = compute_interval(lambda G: gw.hitting_times(G, "c")["a"])
    assert 1.5 < low < 2 < high < 2.5


def test_bootstrap_coverage_with_thirty_sequences():
    generator, covered_count = np.random.default_rng(0), 0
    for _ in range(150):
        data = (generator.random((30, 30)) < 0.04).cumsum(axis=1) % 2
        result = gw.bootstrap(data, lambda G: G[0][1]["weight"], trials=99, rng=generator)
        low, high = result.confidence_interval()
        covered_count += low <= 0.04 <= high
    assert stats.binomtest(covered_count, 150, 0.95, alternative="less").pvalue > 0.01


@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize(
    "make_container",
    [list, np.array, lambda row: pd.Series(row, ["p", "q"]), lambda row: pd.DataFrame([row] * 3)],
)
def test_bootstrap_band_matches_scalar_intervals(make_container, order):
    def run_bootstrap(statistic):
        data = [list("aab"), list("abba")]
        return gw.bootstrap(data, statistic, weights=[20, 20], order=order, trials=40, rng=0)

    band = run_bootstrap(lambda G: make_container([G["a"]["b"]["weight"], 1.0]))
    single, template = run_bootstrap(lambda G: G["a"]["b"]["weight"]), make_container([0, 0])
    parts = band.value, band.standard_error, *band.confidence_interval(0.8)
    numbers = single.value, single.standard_error, *single.confidence_interval(0.8)
    for part, number, constant in zip(parts, numbers, [1, 0, 1, 1], strict=True):
        assert np.asarray(part) == pytest.approx(np.asarray(make_container([number, constant])))
        assert isinstance(template, list | np.ndarray) or part.index.equals(template.index)
    assert band.replicates.shape == (40, *np.shape(template))


def test_bootstrap_aligns_labels_and_rejects_varying_shape():
    def get_sorted_row(G):
        return pd.Series({v: edge["weight"] for v, edge in G["ad"].items()}).sort_values()

    band = gw.bootstrap(PATHS, get_sorted_row, weights=[50, 51], trials=50, rng=0)
    assert band.replicates[:, 0].max() > 0.5
    with pytest.raises(gw.InputError, match="same keys or shape"):
        gw.bootstrap(PATHS, lambda G: np.ones(1 + (get_conversion_probability(G) > 0.5)), rng=0)
