"""Each coupling's marginals and contraction, and meeting times against closed forms."""

import pickle
from collections import Counter
from itertools import permutations, product

import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from graphwalks import sampling
from tests.sampling.oracles import BULL, PATH_FOREST


def make_shuffle_chain(cards):
    decks = permutations(range(cards))
    return nx.DiGraph(
        (deck, (card, *(c for c in deck if c != card)), {"weight": 1 / cards})
        for deck in decks
        for card in deck
    )


def make_hypercube_chain(dimension):
    chain = nx.hypercube_graph(dimension).to_directed()
    nx.set_edge_attributes(chain, 1 / (2 * dimension), "weight")
    chain.add_weighted_edges_from((vertex, vertex, 0.5) for vertex in list(chain))
    return chain


def list_successors(coupling, x, y):
    return [coupling.move(x, y, choice) for choice in range(coupling.choices)]


def compute_hamming_distance(x, y):
    return sum(a != b for a, b in zip(x, y, strict=True))


P3 = nx.path_graph(3)
CASES = {
    "shuffle": lambda: (sampling.shuffle_coupling(4), make_shuffle_chain(4)),
    "hypercube": lambda: (sampling.hypercube_coupling(3), make_hypercube_chain(3)),
    "shared": lambda: (sampling.coloring_coupling(P3, 4, matched=False), gw.coloring_chain(P3, 4)),
    "matched": lambda: (sampling.coloring_coupling(P3, 4), gw.coloring_chain(P3, 4)),
    "sets": lambda: (sampling.fixed_size_coupling(BULL, 2), gw.independent_set_chain(BULL, size=2)),
}


@pytest.mark.parametrize("name", CASES)
def test_coupling_has_correct_marginals_and_stays_coalesced(name):
    coupling, chain = CASES[name]()
    assert coupling.starts[0] != coupling.starts[1] and set(coupling.starts) <= set(chain)
    for pair in product(chain, repeat=2):
        next_pairs = list_successors(coupling, *pair)
        for start, next_states in zip(pair, zip(*next_pairs, strict=True), strict=True):
            counts = {
                next_state: round(w["weight"] * len(next_states))
                for next_state, w in chain[start].items()
            }
            assert Counter(next_states) == counts
        assert pair[0] != pair[1] or all(x == y for x, y in next_pairs)


@pytest.mark.parametrize(("colors", "matched", "color_margin"), [(5, True, 1), (9, False, 1)])
def test_coloring_couplings_contract_at_the_stated_rate(colors, matched, color_margin):
    coupling = sampling.coloring_coupling(P3, colors, matched=matched)
    states = list(gw.coloring_chain(P3, colors))
    # By color symmetry, these two states represent every first copy.
    for x, y in product([(0, 1, 0), (0, 1, 2)], states):
        mean = np.mean(
            [compute_hamming_distance(*pair) for pair in list_successors(coupling, x, y)]
        )
        assert mean <= (1 - color_margin / (3 * colors)) * compute_hamming_distance(x, y) + 1e-12


def test_fixed_size_coupling_contracts_at_the_stated_rate():
    coupling, rate = sampling.fixed_size_coupling(PATH_FOREST, 2), (11 - 9) / (2 * 11)
    for x, y in product(gw.independent_set_chain(PATH_FOREST, size=2), repeat=2):
        mean = np.mean([len(a - b) for a, b in list_successors(coupling, x, y)])
        assert mean <= (1 - rate) * len(x - y) + 1e-12


@pytest.mark.parametrize(
    ("chain", "bound", "distances", "time"),
    [
        (make_shuffle_chain(3), sampling.shuffle_mixing_bound, [5 / 6, 1 / 2, 1 / 6, 1 / 18], 5),
        (
            make_hypercube_chain(3),
            sampling.hypercube_mixing_bound,
            [7 / 8, 1 / 2, 1 / 3, 2 / 9],
            11,
        ),
    ],
)
def test_reference_distances_and_bounds(chain, bound, distances, time):
    powers = [np.linalg.matrix_power(nx.to_numpy_array(chain), t) for t in range(4)]
    actual_distances = [abs(power - 1 / len(chain)).sum(axis=1).max() / 2 for power in powers]
    assert actual_distances == pytest.approx(distances)
    assert (gw.mixing_time(chain, 0.01), bound(3, 0.01)) == (time, 18)


def test_meeting_times_match_coupon_collector_means():
    cube = gw.coupling_time(sampling.hypercube_coupling(6), trials=2000, rng=0)
    low, high = cube.confidence_interval(0.9999)
    assert low < 6 * sum(1 / k for k in range(1, 7)) < high
    # Reversed decks agree once all cards but one have been drawn.
    decks = gw.coupling_time(sampling.shuffle_coupling(5), trials=2000, rng=0)
    low, high = decks.confidence_interval(0.9999)
    assert low < 5 * sum(1 / k for k in range(2, 6)) < high
    assert gw.mixing_time(make_hypercube_chain(6), 0.1) <= cube.mixing_bound(0.1)
    assert (cube.times > cube.mixing_bound(0.1)).mean() <= 0.1
    assert (cube.times >= cube.mixing_bound(0.1)).mean() > 0.1
    assert (pickle.loads(pickle.dumps(cube)).times == cube.times).all()
    with pytest.raises(gw.InputError, match="too few to estimate"):
        cube.mixing_bound(1e-6)


def test_built_in_couplings_meet_within_their_bounds():
    G = nx.cycle_graph(30)
    for coupling in (sampling.coloring_coupling(G, 5), sampling.fixed_size_coupling(G, 3)):
        assert gw.coupling_time(coupling, trials=60, rng=0).mixing_bound() <= coupling.bound(0.25)


def test_custom_coupling_may_mutate_arrays():
    def step(x, y, rng):
        x[:], y[:] = np.roll(x, 1), np.roll(y, 1)
        x[0] = y[0] = rng.integers(2)
        return x, y

    x, y = np.zeros(3), np.ones(3)
    assert gw.coupling_time(step, x, y, trials=5).times.tolist() == [3] * 5
    assert not x.any() and y.all()
    assert gw.coupling_time(step, x, x).value == 0


def make_delayed_coupling(delay_probability, rate):
    """Return a step that meets at once or, with `delay_probability`, after a geometric delay."""

    def step(x, y, rng):
        return (0, 2) if rng.random() < (delay_probability if y == 1 else 1 - rate) else (0, 0)

    return step


@pytest.mark.parametrize(("delay_probability", "rate", "trials"), [(1, 0.1, 8), (0.01, 0.02, 100)])
def test_intervals_cover_skewed_and_rare_times(delay_probability, rate, trials):
    runs = [
        gw.coupling_time(make_delayed_coupling(delay_probability, rate), 0, 1, trials=trials, rng=k)
        for k in range(200)
    ]
    intervals = [run.confidence_interval() for run in runs]
    assert (
        sum(not low <= 1 + delay_probability / rate <= high for low, high in intervals)
        <= 10 + 3 * 9.5**0.5
    )


def test_zero_variance_interval_is_finite_only_for_deterministic_coupling():
    constant_times = gw.coupling_time(make_delayed_coupling(1e-9, 1e-12), 0, 1, rng=0)
    assert constant_times.too_short and constant_times.confidence_interval().high == np.inf
    assert "too few trials" in repr(constant_times)
    low, high = gw.coupling_time(lambda x, y, rng: (x // 2, y // 2), 0, 7).confidence_interval()
    assert 2.9 < low < 3 < high < 3.1
    assert not gw.coupling_time(sampling.hypercube_coupling(5), trials=100, rng=0).too_short


def test_noncoalescing_coupling_raises_budget_error():
    frozen = sampling.fixed_size_coupling(nx.cycle_graph(4), 2)
    with pytest.raises(gw.BudgetError, match="had not met after 50 steps"):
        gw.coupling_time(frozen, max_steps=50)


@pytest.mark.parametrize(
    "arguments",
    [
        ("hypercube",),
        (lambda x, y, rng: (x, y),),
        (lambda x, y, rng: x, 0, 1),
        (sampling.shuffle_coupling(3), (0, 1, 1)),
        (sampling.hypercube_coupling(2), (0, 2)),
        (sampling.hypercube_coupling(2), None, "01"),
    ],
)
def test_invalid_coupling_raises(arguments):
    with pytest.raises(gw.InputError):
        gw.coupling_time(*arguments)
