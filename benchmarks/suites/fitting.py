"""Fitting chains to sequences and event logs."""

import shutil
import subprocess
import sys
from collections.abc import Iterable
from functools import partial

import numpy as np
import pandas as pd
from scipy.linalg import expm

import graphwalks as gw
from benchmarks.harness import DATA_DIRECTORY, Case, Comparison

COLUMNS = {"id": "id", "time": "time", "state": "state"}
CAV = DATA_DIRECTORY / "chains" / "cav.csv"
MSM = """
library(msm); visits <- read.csv(commandArgs(TRUE)[1])
start <- rbind(c(0, .25, 0, .25), c(.166, 0, .166, .166), c(0, .25, 0, .25), c(0, 0, 0, 0))
requests <- file("stdin", "r")
while (length(readLines(requests, 1))) {
  fitted <- msm(state ~ years, subject = PTNUM, data = visits, qmatrix = start, deathexact = 4)
  cat(fitted$minus2loglik, "\\n"); flush(stdout())
}
"""


def iter_cases() -> Iterable[Case]:
    transplant_case = Case("fit_events, heart transplant visits", compare_transplants, target=3)
    return [
        Case("fit, 1,000 integer events, 10 states", partial(compare_integers, 1000, 10)),
        Case("fit, 10 million integer events, 10 states", partial(compare_integers, 10**7, 10)),
        Case(
            "fit, 10 million int32 events, 10 states",
            partial(compare_integers, 10**7, 10, np.int32),
        ),
        Case("fit, 10 million integer events, 100 states", partial(compare_integers, 10**7, 100)),
        Case(
            "fit, 10 million integer events, 1,000 states in a band",
            partial(compare_integers, 10**7, 1000, out_degree=7),
        ),
        Case(
            "fit, 10 million integer events, 100,000 states in a band",
            partial(compare_integers, 10**7, 100_000, out_degree=7),
        ),
        *(
            Case(
                f"fit as a Chain, 10 million events, {states:,} states, {out_degree:,} exits each",
                partial(compare_integers, 10**7, states, out_degree=out_degree, as_chain=True),
            )
            for states, out_degree in ((1000, 1000), (100_000, 7), (100_000, 100_000), (10**6, 3))
        ),
        Case("fit, 10 million integer events in 1,000 arrays", partial(compare_many_arrays, 1000)),
        Case(
            "fit, 10 million integer events in 100,000 arrays",
            partial(compare_many_arrays, 100_000),
        ),
        Case("fit, 1 million words", compare_strings),
        Case("fit, 1 million events, order 3", time_third_order),
        Case("fit_events, 1,000 rows", partial(compare_events, 1000)),
        Case("fit_events, 1 million rows", partial(compare_events, 10**6)),
        Case(
            "fit_events, 200,000 rows, ISO text",
            partial(compare_events, 200_000, "%Y-%m-%d %H:%M:%S"),
        ),
        Case(
            "fit_events, 200,000 rows, day first",
            partial(compare_events, 200_000, "%d/%m/%Y %H:%M:%S"),
        ),
        Case("fit_events, 1 million rows, by the month", time_monthly),
        Case("fit_events, 100,000 visits", partial(time_panel, 100_000)),
        *([transplant_case] if CAV.exists() else []),
        *(
            Case(f"{name}, {size:,} events", partial(time_inference, call, size))
            for name, call in INFERENCE.items()
            for size in (1000, 10**6)
        ),
    ]


INFERENCE = {
    "fit_intervals": lambda G, _: gw.fit_intervals(G),
    "log_likelihood from a graph": lambda G, data: gw.log_likelihood(G, data),
    "log_likelihood from a Chain": lambda G, data: gw.log_likelihood(gw.Chain(G), data),
    "select_order": lambda _, data: gw.select_order(data),
    "markov_test": lambda _, data: gw.markov_test(data, rng=0),
    "homogeneity_test": lambda G, data: gw.homogeneity_test(G, data[::2], rng=0),
    "bootstrap of a Chain, 200 resamples": lambda _, data: gw.bootstrap(
        data, lambda chain: chain.matrix.sum(), trials=200, rng=0, as_chain=True
    ),
    "bootstrap, 200 resamples": lambda _, data: gw.bootstrap(
        data, lambda G: G.size("weight"), trials=200, rng=0
    ),
}


def generate_sequence(length: int, states: int, out_degree: int | None = None) -> np.ndarray:
    """Simulate a walk on a ring of `states` states, each with `out_degree` transitions."""
    out_degree = out_degree or states
    return np.random.default_rng(0).integers(out_degree, size=length).cumsum() % states


def make_deeptime_peers(data: object, states: int) -> dict:
    from deeptime.markov import TransitionCountEstimator

    estimator = partial(TransitionCountEstimator, 1, "sliding")
    peers = {"deeptime, sparse": lambda: estimator(sparse=True).fit_fetch(data)}
    if states <= 5000:
        peers["deeptime"] = lambda: estimator().fit_fetch(data)
    return peers


def compare_integers(
    length: int, states: int, dtype: type = np.int64, out_degree: int | None = None, **options: bool
) -> Comparison:
    data, fit = (
        generate_sequence(length, states, out_degree).astype(dtype),
        partial(gw.fit, **options),
    )
    tenth = partial(fit, data[: length // 10]) if length > 1000 else None
    return Comparison(partial(fit, data), make_deeptime_peers(data, states), tenth=tenth)


def compare_many_arrays(count: int) -> Comparison:
    data = np.split(generate_sequence(10**7, 20), count)
    tenth = partial(gw.fit, data[: count // 10])
    return Comparison(partial(gw.fit, data), make_deeptime_peers(data, 20), tenth=tenth)


def compare_strings() -> Comparison:
    data = [f"page {state}" for state in generate_sequence(10**6, 50).tolist()]

    def run_crosstab() -> pd.DataFrame:
        column = pd.Series(data)
        return pd.crosstab(column, column.shift(-1), normalize="index")

    tenth = partial(gw.fit, data[: 10**5])
    return Comparison(partial(gw.fit, data), {"pandas crosstab": run_crosstab}, tenth=tenth)


def time_third_order() -> Comparison:
    data = generate_sequence(10**6, 8)
    return Comparison(partial(gw.fit, data, order=3), tenth=partial(gw.fit, data[: 10**5], order=3))


def build_event_table(rows: int) -> pd.DataFrame:
    generator = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": generator.integers(rows // 10, size=rows),
            "time": pd.to_datetime(generator.integers(10**8, size=rows) + 16 * 10**8, unit="s"),
            "state": [f"page {state}" for state in generate_sequence(rows, 20).tolist()],
        }
    )


def count_with_pandas(table: pd.DataFrame, time_format: str | None = None) -> pd.DataFrame:
    table = table.assign(time=pd.to_datetime(table["time"], format=time_format))
    table = table.sort_values(["id", "time"], kind="stable")
    following = table.groupby("id")["state"].shift(-1).rename("next")
    return table.groupby(["state", following]).size()


def compare_events(rows: int, time_format: str | None = None) -> Comparison:
    table, smaller = build_event_table(rows), build_event_table(rows // 10)
    if time_format:
        for each in (table, smaller):
            each["time"] = each["time"].dt.strftime(time_format)
    return Comparison(
        partial(gw.fit_events, table, **COLUMNS),
        {"pandas groupby": partial(count_with_pandas, table, time_format)},
        tenth=partial(gw.fit_events, smaller, **COLUMNS) if rows > 1000 else None,
    )


def time_monthly() -> Comparison:
    fit = partial(gw.fit_events, **COLUMNS, every="month", until="2023-12-31")
    return Comparison(
        partial(fit, build_event_table(10**6)), tenth=partial(fit, build_event_table(10**5))
    )


def time_panel(rows: int) -> Comparison:
    """Time a panel fit of a four-state chain, with five irregular visits per subject."""
    generator = np.random.default_rng(0)
    Q = generator.uniform(0.05, 0.3, (4, 4))
    Q -= np.diag(Q.sum(axis=1))
    spans = generator.uniform(0.3, 2, (5, rows // 5))
    states = [generator.integers(4, size=rows // 5)]
    for P in expm(Q * spans[1:, :, None, None]):
        cumulative = P[np.arange(len(P)), states[-1]].cumsum(axis=1)
        states.append((generator.random((len(P), 1)) > cumulative).sum(axis=1))
    times, ids = spans.cumsum(axis=0).T.ravel(), np.arange(rows) // 5
    table = pd.DataFrame({"id": ids, "time": times, "state": np.transpose(states).ravel()})
    fit = partial(gw.fit_events, **COLUMNS, panel=True)
    return Comparison(partial(fit, table), tenth=partial(fit, table[: rows // 10]))


def compare_transplants() -> Comparison:
    """Compare a fit and its intervals with R's msm in a running process, if R is on the path.

    Its time is spent in another process, so it is left out with ``--cpu``.
    """
    table, allowed = pd.read_csv(CAV), {1: [2, 4], 2: [1, 3, 4], 3: [2, 4]}
    options = {"id": "PTNUM", "time": "years", "state": "state", "panel": True, "exact_arrivals": 4}
    comparison = Comparison(
        lambda: gw.fit_intervals(gw.fit_events(table, allowed=allowed, **options))
    )
    if shutil.which("Rscript") and "--cpu" not in sys.argv:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        process = subprocess.Popen(["Rscript", "-e", MSM, str(CAV)], **pipes)

        def run_msm() -> str:
            print(file=process.stdin, flush=True)
            return process.stdout.readline()

        comparison.peers = {"R msm": run_msm} if run_msm() else {}
    return comparison


def time_inference(call, size: int) -> Comparison:
    data = generate_sequence(size, 12).reshape(-1, 10)
    G = gw.fit(data)
    tenth = partial(call, G, data[: len(data) // 10]) if size > 1000 else None
    return Comparison(partial(call, G, data), tenth=tenth)
