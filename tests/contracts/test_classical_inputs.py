"""Errors name the invalid parameter, and results survive pickling."""

import io
import math
import pickle
import re

import networkx as nx
import pytest

import graphwalks as gw
from graphwalks import martingales, models, montecarlo, processes, queues, sat

RUIN, QUEUE = models.gamblers_ruin(2, 2), queues.mm1k(1, 2, 3)
WORD = {"word": "HT", "letter_probabilities": {"H": 0.5, "T": 0.5}}
URN = {"balls": 5, "power": 2, "start": (1, 1)}
GAME = {"game": "C", "alpha": 0.5, "beta": 0.1, "gamma": 0.7}
TOLERANCES = {"epsilon": 0.5, "delta": 0.5}
CALLS = [
    (models.gamblers_ruin, {"a": 2, "b": 3, "p": 0.4}),
    (models.ruin_probability, {"a": 2, "b": 3, "p": 0.4, "start": 1}),
    (models.parrondo, GAME),
    (models.parrondo_drift, GAME),
    (models.parrondo_ruin, {**GAME, "limit": 4}),
    (models.birth_death, {"up": [0.5], "down": [0.5]}),
    (models.birth_death_stationary, {"up": [0.5], "down": [0.5]}),
    (models.birth_death_class, {"up": 1, "down": 2}),
    (models.discrete_queue, {"arrival": 0.2, "service": 0.3, "capacity": 3}),
    (models.ehrenfest, {"balls": 3}),
    (models.null_recurrent_chain, {"size": 3}),
    (models.two_state, {"p": 0.1, "q": 0.2, "states": "ab"}),
    (models.two_state_distribution, {"p": 0.1, "q": 0.2, "t": 2, "start": 1}),
    (models.two_sat_chain, {"variables": 3}),
    (models.sat_walk_time, {"variables": 3, "agreeing": 1, "width": 3}),
    (models.move_to_top, {"cards": 3}),
    (models.move_to_top_distance, {"cards": 3, "steps": 3}),
    (models.lazy_hypercube, {"dimension": 2}),
    (models.pattern_chain, WORD),
    (models.pattern_waiting_time, WORD),
    (models.pattern_race, {"words": ["HH", "TH"], "letter_probabilities": "HT"}),
    (models.count_pattern, {"word": "H", "text": "HT"}),
    (models.pattern_count_mean, {**WORD, "length": 4}),
    (models.pattern_count_distribution, {**WORD, "length": 4}),
    (queues.mmc, {"arrival": 1, "service": 2, "servers": 2, "capacity": 4}),
    (queues.mminf, {"arrival": 1, "service": 2}),
    (queues.mminf(1, 2).distribution_at, {"t": 1, "start": 2}),
    (QUEUE.probability, {"length": 1}),
    (QUEUE.length_distribution, {"up_to": 1}),
    (QUEUE.to_networkx, {"up_to": 1}),
    (QUEUE.wait_tail, {"t": 1}),
    (QUEUE.simulate, {"customers": 100, "rng": 0, "workers": 1}),
    (QUEUE.trace, {"customers": 5, "rng": 0}),
    (processes.poisson_process, {"rate": 1, "duration": 2}),
    (processes.poisson_given_count, {"count": 1, "duration": 2}),
    (processes.split, {"times": [1, 2], "probabilities": [0.5, 0.5]}),
    (processes.uniform_order_statistic, {"n": 3, "k": 2, "low": 0, "high": 1}),
    (processes.exponential_race, {"rates": [1, 2]}),
    (processes.exponential_race([1]).sample, {"count": 2}),
    (processes.urn_distribution, URN),
    (processes.urn_chain, URN),
    (processes.urn_path, URN),
    (processes.simulate_urn, {**URN, "trials": 2}),
    (montecarlo.sample_size, {**TOLERANCES, "mean": 0.5}),
    (montecarlo.additive_sample_size, {**TOLERANCES, "width": 2}),
    (montecarlo.ball_volume, {"dimension": 2}),
    (
        montecarlo.estimate_ball_volume,
        {**TOLERANCES, "dimension": 2, "trials": None, "budget": 1e4},
    ),
    (
        montecarlo.estimate_mean,
        {**TOLERANCES, "sampler": lambda rng: 0.5, "mean_at_least": 0.1, "upper": 1, "budget": 1e4},
    ),
    (sat.read_dimacs, {"source": io.StringIO("p cnf 1 1\n1 0")}),
    (
        sat.solve,
        {
            "clauses": [[1, 2, 3]],
            "variables": 3,
            "method": "auto",
            "delta": 0.1,
            "max_flips": 9,
            "start": None,
        },
    ),
    (sat.satisfies, {"clauses": [[1]], "assignment": {1: True}}),
    (sat.implication_graph, {"clauses": [[1]]}),
    (sat.schoening_success, {"variables": 3}),
    (sat.schoening_rounds, {"variables": 3, "delta": 0.1}),
    (
        sat.count_dnf,
        {
            **TOLERANCES,
            "terms": [[1], [2]],
            "variables": 2,
            "method": "naive",
            "trials": None,
            "budget": 1e4,
        },
    ),
    (
        martingales.check_martingale,
        {"G": RUIN, "f": lambda s, t: s, "start": 0, "until": 1, "steps": 2},
    ),
    (
        martingales.optional_stopping,
        {"G": RUIN, "f": float, "start": 0, "target": 1, "steps": None},
    ),
    (martingales.doob_martingale, {"G": RUIN, "value": float, "steps": 2}),
    (martingales.walk_martingales, {"p": 0.4}),
    (martingales.fair_games, {"strategy": lambda past: 1, "rounds": 2, "p": 0.5, "trials": 2}),
    (martingales.azuma_bound, {"deviation": 1, "increments": 1, "steps": 2}),
    (martingales.pattern_count_bound, {"word": "H", "length": 2, "deviation": 1}),
]
EDGE_CASE_VALUES = [
    None,
    -1,
    0,
    1,
    2.5,
    1e-320,
    1e308,
    10**400,
    math.nan,
    math.inf,
    True,
    "",
    "x",
    b"x",
]
EDGE_CASE_VALUES += [
    [],
    [[]],
    [None],
    [math.nan],
    [-1, "a"],
    [[1], 2],
    [{}],
    {},
    {"H": -1},
    (0, 0),
    nx.Graph(),
]


@pytest.mark.parametrize(("function", "arguments"), CALLS, ids=[f.__name__ for f, _ in CALLS])
def test_results_pickle_and_edge_case_arguments_raise_or_give_no_nan(function, arguments):
    result = function(**arguments)
    assert type(pickle.loads(pickle.dumps(result))) is type(result)
    for name in arguments:
        rejected_count = 0
        for value in EDGE_CASE_VALUES:
            try:
                result = function(**{**arguments, name: value})
            except gw.GraphwalksError:
                rejected_count += 1
            else:
                # NaN is valid as a state label, and as the service time of a blocked customer.
                allows_nan = "nan" in repr(value) or function == QUEUE.trace
                assert allows_nan or not re.search(r"\bnan\b", repr(result)), (name, value)
        assert rejected_count, name


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: models.gamblers_ruin(2, 3, 1.5), "p must be"),
        (lambda: models.gamblers_ruin(0, 3), "a must be"),
        (lambda: models.gamblers_ruin(10**9, 3), "closed forms need no graph"),
        (lambda: models.ruin_duration(2, 3, start=4), "start must be"),
        (lambda: models.parrondo("D"), "game must be"),
        (lambda: models.parrondo("B", gamma=-0.1), "gamma must be"),
        (lambda: models.birth_death([0.5, 0.7], [0.4, 0.1]), "out of state 1 sum to 1.1"),
        (lambda: models.birth_death([1, -2], [1, 1], continuous=True), "up[1] must be"),
        (lambda: models.birth_death([1, 1], [1]), "up has 2 entries and down 1"),
        (lambda: models.birth_death_stationary([1, 1], [1, 0]), "down[1] is 0"),
        (lambda: models.discrete_queue(0.6, 0.6, 3), "arrival + service"),
        (lambda: models.two_state_distribution(0, 0), "p = q = 0"),
        (lambda: models.move_to_top(20), "20 cards"),
        (lambda: models.lazy_hypercube(40), "dimension 40"),
        (lambda: models.pattern_chain("HX"), "letter 'X'"),
        (lambda: models.pattern_chain("H", {"H": 0.5}), "sum to 0.5"),
        (lambda: models.pattern_race(["THH", "HH"]), "'THH' ends with 'HH'"),
        (lambda: models.pattern_race([]), "words"),
        (lambda: queues.mm1(-1, 2), "arrival must be"),
        (lambda: queues.mmc(1, 2, 3, 2), "capacity must be"),
        (lambda: queues.mm1(1 - 1e-12, 1).to_networkx(), "up_to"),
        (lambda: processes.poisson_process(-1, 2), "rate must be"),
        (lambda: processes.exponential_race({"bus": -1}), "rates for 'bus'"),
        (lambda: processes.merge([1], [math.nan]), "process 1"),
        (lambda: processes.urn_distribution(1), "balls must be"),
        (lambda: montecarlo.sample_size(1.5, 0.1, 0.5), "epsilon must be"),
        (lambda: montecarlo.sample_size(0.1, 0.1, 2), "mean must be"),
        (lambda: montecarlo.estimate_mean(lambda rng: 2), "returned 2"),
        (lambda: montecarlo.estimate_ball_volume(40), "dimension 40"),
        (lambda: sat.solve([[1], []]), "clause 2 is an empty clause"),
        (lambda: sat.solve([[1], [2, 0]]), "clause 2 is [2, 0]"),
        (lambda: sat.solve([[1.5]]), "clause 1 is [1.5]"),
        (lambda: sat.solve("formula.cnf"), "read_dimacs"),
        (lambda: sat.count_dnf([[1, 5]], 4), "variables must be"),
        (lambda: sat.implication_graph([[1, 2, 3]]), "at most 2 literals"),
        (lambda: martingales.check_martingale(RUIN, {0: 1}), "gives None at -2"),
        (lambda: martingales.check_martingale(QUEUE.to_networkx(), lambda s, t: s), "discrete"),
        (
            lambda: martingales.optional_stopping(nx.path_graph(3), float, 0),
            "pass target=, or steps=",
        ),
        (lambda: martingales.doob_martingale(nx.path_graph(3), float), "pass steps"),
        (lambda: martingales.fair_games(lambda past: "all", 3), "stake must be"),
    ],
)
def test_bad_parameters_are_named(call, message):
    with pytest.raises(gw.GraphwalksError, match=re.escape(message)):
        call()
