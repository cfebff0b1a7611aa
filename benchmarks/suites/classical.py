"""The classical models and randomized algorithms."""

import io
import random
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from itertools import accumulate

import ciw
import numpy as np

import graphwalks as gw
from benchmarks.harness import Case, Comparison, keep_if_installed
from graphwalks import martingales, models, montecarlo, processes, queues, sat

type Formula = list[list[int]]


def iter_cases() -> Iterator[Case]:
    for name, queue in {
        "M/M/1 at load 0.9": queues.mm1(0.9, 1),
        "M/M/1/10": queues.mm1k(1.2, 1, 10),
        "M/M/50": queues.mmc(45, 1, 50),
        "M/M/∞": queues.mminf(20, 1),
    }.items():
        yield Case(f"Queue.simulate, {name}, 1e6 customers", partial(_compare_queue, queue), 100)
    yield Case("sat.solve, walk, 100 variables, 1e+06 flips", _compare_textbook_flips, 50)
    for variables, flips in ((100, 10**6), (10_000, 10**7), (100_000, 10**7)):
        name = f"sat.solve, walk, {variables:,} variables, {flips:.0e} flips, against counters"
        yield Case(name, partial(_compare_flips, variables, flips), 50)
    for variables, width in ((100, 3), (1000, 10), (3000, 30)):
        name = f"count_dnf, 1,000 terms of {width} in {variables:,} variables, 2e5 samples"
        yield Case(name, partial(_compare_karp_luby, variables, width), 50)
    yield Case("estimate_pi, 1e7 samples", _compare_pi_estimates)
    for size in (5, 500):
        yield Case(f"gamblers_ruin, {size} states", partial(_compare_ruin, size))
    for name, (prepare, small, large) in _SCALABLE_CASES.items():
        yield Case(f"{name}, {small:,}", partial(_compare_sizes, prepare, small, False))
        yield Case(f"{name}, {large:,}", partial(_compare_sizes, prepare, large, True))
    for name, call in _FIXED_SIZE_CASES.items():
        yield Case(name, partial(Comparison, call))


def _compare_sizes(prepare: Callable, size: int, measure_growth: bool) -> Comparison:
    return Comparison(prepare(size), tenth=prepare(size // 10) if measure_growth else None)


def _generate_formula(variables: int, count: int, width: int) -> Formula:
    rng = random.Random(0)
    names = range(1, variables + 1)
    return [[rng.choice((v, -v)) for v in rng.sample(names, width)] for _ in range(count)]


def _compare_queue(queue: queues.Queue) -> Comparison:
    servers = queue.servers or float("inf")

    def run_ciw() -> None:
        network = ciw.create_network(
            arrival_distributions=[ciw.dists.Exponential(queue.arrival)],
            service_distributions=[ciw.dists.Exponential(queue.service)],
            number_of_servers=[servers],
            queue_capacities=[queue.capacity - servers if queue.capacity else float("inf")],
        )
        ciw.seed(0)
        ciw.Simulation(network).simulate_until_max_customers(5000, method="Arrive")

    ours = partial(queue.simulate, rng=0, workers=1)
    return Comparison(partial(ours, 10**6), {"Ciw": run_ciw}, {"Ciw": 200}, partial(ours, 10**5))


def _compare_flips(variables: int, flips: int) -> Comparison:
    """Use five clauses per variable: the formula is unsatisfiable, so every flip is made."""
    clauses = _generate_formula(variables, 5 * variables, 3)
    ours = partial(sat.solve, clauses, method="walk", max_flips=flips, rng=0, workers=1)
    peers = {"tuned Python": partial(_PythonWalk(clauses, variables).flip, 20_000)}
    return Comparison(ours, peers, {"tuned Python": flips / 20_000})


def _compare_textbook_flips() -> Comparison:
    clauses, rng = _generate_formula(100, 500, 3), random.Random(0)
    true = set(range(1, 101))

    def run_python_loop() -> None:
        for _ in range(1000):
            literal = rng.choice(rng.choice([c for c in clauses if true.isdisjoint(c)]))
            true.remove(-literal)
            true.add(literal)

    return Comparison(
        _compare_flips(100, 10**6).ours, {"Python loop": run_python_loop}, {"Python loop": 1000}
    )


class _PythonWalk:
    """The same local search in pure Python, with incremental counters. Setup is not timed."""

    def __init__(self, clauses: Formula, variables: int) -> None:
        self.clauses, self.rng = clauses, random.Random(0)
        self.occurrences: dict[int, list[int]] = {x: [] for x in range(-variables, variables + 1)}
        for number, clause in enumerate(clauses):
            for literal in clause:
                self.occurrences[literal].append(number)
        self.true = [sum(literal > 0 for literal in clause) for clause in clauses]
        self.unsatisfied = [number for number, count in enumerate(self.true) if not count]
        self.slots = {number: slot for slot, number in enumerate(self.unsatisfied)}

    def flip(self, flips: int) -> None:
        true, unsatisfied, slots, choice = self.true, self.unsatisfied, self.slots, self.rng.choice
        for _ in range(flips):
            literal = choice(self.clauses[choice(unsatisfied)])
            for number in self.occurrences[literal]:
                true[number] += 1
                if true[number] == 1:
                    slot, last = slots.pop(number), unsatisfied.pop()
                    if last != number:
                        unsatisfied[slot], slots[last] = last, slot
            for number in self.occurrences[-literal]:
                true[number] -= 1
                if not true[number]:
                    slots[number] = len(unsatisfied)
                    unsatisfied.append(number)


def _compare_karp_luby(variables: int, width: int) -> Comparison:
    terms, rng = _generate_formula(variables, 1000, width), random.Random(0)
    cumulative_weights = list(accumulate(2.0 ** -len(term) for term in terms))

    def run_python_loop() -> int:
        hits = 0
        for chosen in rng.choices(range(len(terms)), cum_weights=cumulative_weights, k=400):
            values = [rng.random() < 0.5 for _ in range(variables + 1)]
            for literal in terms[chosen]:
                values[abs(literal)] = literal > 0
            for term in terms[:chosen]:
                for literal in term:
                    if values[abs(literal)] != (literal > 0):
                        break
                else:
                    break
            else:
                hits += 1
        return hits

    ours = partial(sat.count_dnf, terms, variables, trials=200_000, rng=0, workers=1)
    return Comparison(ours, {"Python loop": run_python_loop}, {"Python loop": 500})


def _compare_pi_estimates() -> Comparison:
    def run_numpy() -> float:
        x, y = np.random.default_rng(0).random((2, 10**5))
        return 4 * np.mean(x * x + y * y <= 1)

    ours = partial(montecarlo.estimate_pi, trials=10**7, rng=0, workers=1)
    return Comparison(ours, {"NumPy": run_numpy}, {"NumPy": 100})


def _compare_ruin(states: int) -> Comparison:
    peer = {"PyDTMC": lambda: import_module("pydtmc").MarkovChain.gamblers_ruin(states, 0.4)}
    return Comparison(
        partial(models.gamblers_ruin, 2, states - 3, 0.4), keep_if_installed("pydtmc", peer)
    )


def _bind_size(function: Callable, *rest: object, **options: object) -> Callable:
    return lambda size: partial(function, size, *rest, **options)


def _bind_formula(function: Callable, ratio: float, width: int, **options: object) -> Callable:
    return lambda n: partial(function, _generate_formula(n, int(ratio * n), width), **options)


def _bind_pattern(function: Callable) -> Callable:
    return lambda n: partial(function, "".join(random.Random(0).choices("HT", k=n)))


def _bind_ruin_chain(function: Callable, *rest: object, chain: bool = False) -> Callable:
    def prepare(states: int) -> Callable:
        G = models.gamblers_ruin(states // 2, states // 2)
        snapshot = gw.Chain(G)
        return lambda: function(gw.Chain(snapshot) if chain else G, *rest)

    return prepare


def _prepare_read_dimacs(count: int) -> Callable:
    lines = (" ".join(map(str, clause)) + " 0\n" for clause in _generate_formula(count, count, 3))
    text = f"p cnf {count} {count}\n" + "".join(lines)
    return lambda: sat.read_dimacs(io.StringIO(text))


def _prepare_satisfies(n: int) -> Callable:
    return partial(sat.satisfies, _generate_formula(n, n, 3), dict.fromkeys(range(1, n + 1), True))


def _prepare_merge(count: int) -> Callable:
    parts = [processes.poisson_given_count(count // 2, rng=seed) for seed in (0, 1)]
    return partial(processes.merge, *parts)


def _prepare_estimate_mean(samples: int) -> Callable:
    options = {"epsilon": (22 / samples) ** 0.5, "mean_at_least": 0.5, "rng": 0}
    return partial(montecarlo.estimate_mean, lambda rng: rng.random(), **options)


_SCALABLE_CASES: dict[str, tuple[Callable, int, int]] = {
    "read_dimacs, clauses": (_prepare_read_dimacs, 100, 100_000),
    "satisfies, clauses": (_prepare_satisfies, 100, 100_000),
    "sat.solve, 3-CNF, variables": (_bind_formula(sat.solve, 3.8, 3, rng=0), 50, 20_000),
    "sat.solve, 2-CNF, variables": (_bind_formula(sat.solve, 0.9, 2), 50, 100_000),
    "implication_graph, variables": (_bind_formula(sat.implication_graph, 0.9, 2), 50, 30_000),
    "count_dnf, terms": (_bind_formula(sat.count_dnf, 1, 20, rng=0, workers=1), 30, 20_000),
    "estimate_mean, samples": (_prepare_estimate_mean, 1000, 100_000),
    "birth_death, states": (
        lambda n: partial(models.birth_death, [0.3] * n, [0.4] * n),
        10,
        50_000,
    ),
    "birth_death_stationary, states": (
        lambda n: partial(models.birth_death_stationary, [0.3] * n, [0.4] * n),
        10,
        500_000,
    ),
    "discrete_queue, capacity": (lambda n: partial(models.discrete_queue, 0.3, 0.4, n), 10, 50_000),
    "ehrenfest, balls": (_bind_size(models.ehrenfest), 10, 50_000),
    "null_recurrent_chain, states": (_bind_size(models.null_recurrent_chain), 10, 50_000),
    "three_sat_chain, variables": (_bind_size(models.three_sat_chain), 10, 50_000),
    "parrondo_ruin, limit": (lambda n: partial(models.parrondo_ruin, "C", limit=n), 3, 25_000),
    "move_to_top_distance, steps": (
        lambda n: partial(models.move_to_top_distance, 52, n),
        10,
        3000,
    ),
    "pattern_chain, letters": (_bind_pattern(models.pattern_chain), 3, 5000),
    "pattern_waiting_time, letters": (_bind_pattern(models.pattern_waiting_time), 3, 1000),
    "pattern_race, letters": (
        _bind_pattern(lambda w: models.pattern_race([w + "H", w + "T"])),
        2,
        500,
    ),
    "count_pattern, letters": (_bind_pattern(partial(models.count_pattern, "HTH")), 100, 500_000),
    "pattern_count_distribution, letters": (
        lambda n: partial(models.pattern_count_distribution, "HTH", n),
        10,
        3000,
    ),
    "mmc, servers": (lambda c: lambda: queues.mmc(0.9 * c, 1, c).wait_tail(0.1), 3, 10**6),
    "Queue.to_networkx, capacity": (lambda n: queues.mm1k(1, 2, n).to_networkx, 10, 50_000),
    "Queue.length_distribution": (lambda n: queues.mm1k(1, 1, n).length_distribution, 10, 500_000),
    "Queue.trace, customers": (_bind_size(queues.mm1(2, 3).trace, rng=0), 100, 10**6),
    "mminf distribution_at, load": (
        lambda n: partial(queues.mminf(n, 1).distribution_at, 1, n),
        10,
        100_000,
    ),
    "poisson_process, events": (_bind_size(processes.poisson_process, 1, rng=0), 100, 5 * 10**6),
    "merge, events": (_prepare_merge, 100, 2 * 10**6),
    "split, events": (lambda n: partial(processes.split, np.arange(n), 0.3, rng=0), 100, 2 * 10**6),
    "exponential_race, samples": (
        _bind_size(processes.exponential_race([1, 2, 3]).sample),
        100,
        10**6,
    ),
    "urn_distribution, balls": (_bind_size(processes.urn_distribution, 2), 10, 3000),
    "urn_chain, balls": (_bind_size(processes.urn_chain, 2), 10, 200),
    "urn_path, balls": (_bind_size(processes.urn_path, 0.7, rng=0), 10, 10**6),
    "simulate_urn, balls": (_bind_size(processes.simulate_urn, 0.7, rng=0, workers=1), 10, 3000),
    "fair_games, rounds": (lambda n: partial(martingales.fair_games, lambda past: 1, n), 1, 100),
    **{
        f"{function.__name__}, from a {'Chain' if chain else 'graph'}, states": (
            _bind_ruin_chain(function, *rest, chain=chain),
            10,
            50_000,
        )
        for function, *rest in (
            (martingales.check_martingale, float),
            (martingales.optional_stopping, float, 0),
            (martingales.doob_martingale, float, 100),
        )
        for chain in (False, True)
    },
}

_FIXED_SIZE_CASES: dict[str, Callable] = {
    "move_to_top, 8 cards": partial(models.move_to_top, 8),
    "lazy_hypercube, dimension 14": partial(models.lazy_hypercube, 14),
    "estimate_ball_volume, dimension 12": partial(montecarlo.estimate_ball_volume, 12, workers=1),
    "optional_stopping, S² − t on -10..10": partial(
        martingales.optional_stopping, models.gamblers_ruin(10, 10), lambda s, t: s * s - t, 0
    ),
    "16 closed forms and small models, one call each": lambda: (
        models.ruin_probability(10**9, 10**9, 0.5 + 1e-10),
        models.ruin_duration(2, 3, 0.4),
        models.parrondo("C"),
        models.parrondo_drift("C"),
        models.parrondo_ruin_probability("C"),
        models.two_state(0.1, 0.2),
        models.two_state_distribution(0.1, 0.2, t=10**6),
        models.sat_walk_time(1000, width=3),
        models.pattern_count_mean("HTH", 1000),
        montecarlo.sample_size(0.1, 0.05, 0.5),
        montecarlo.additive_sample_size(0.1, 0.05),
        montecarlo.ball_volume(100),
        processes.uniform_order_statistic(9, 3),
        sat.schoening_rounds(1000, 0.01),
        martingales.walk_martingales(0.4),
        martingales.pattern_count_bound("HTH", 1000, 200),
    ),
}
