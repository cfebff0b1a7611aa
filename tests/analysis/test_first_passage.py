import math
import pickle

import networkx as nx
import numpy as np
import pytest
from scipy.stats import gamma, nbinom

import graphwalks as gw
from graphwalks.analysis.rules import explore
from tests.analysis import exact
from tests.analysis.exact import assert_close, expect_close


@exact.use_high_precision
def compute_moments(weights, continuous):
    """Return the mean and variance of the passage time from the first state to the last."""
    size = len(weights) - 1
    Q = (
        exact.compute_generator(weights)
        if continuous
        else exact.compute_step_matrix(weights) - exact.make_identity(size + 1)
    )
    means = exact.solve_system(-Q[:size, :size], exact.to_decimals(np.ones(size)))
    second = exact.solve_system(-Q[:size, :size], 2 * means - (not continuous))
    return float(means[0]), float(second[0] - means[0] ** 2)


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_distribution_matches_high_precision(seed, continuous):
    weights = exact.sample_stiff_weights(seed, decades=8)
    T = gw.first_passage(exact.build_chain(weights, continuous), 0, len(weights) - 1)
    assert (T.probability, T.mean(), T.var()) == expect_close(
        (1, *compute_moments(weights, continuous))
    )
    weights[-1] = 0
    for time in (1, 9, int(T.mean()), int(40 * T.mean())):
        distribution = exact.compute_transition_matrix(weights, time, continuous)[0]
        assert_close([T.cdf(time), T.sf(time)], [distribution[-1], distribution[:-1].sum()])
        arrival_rates = (exact.compute_generator if continuous else exact.compute_step_matrix)(
            weights
        )[:-1, -1]
        assert_close(
            T.pdf(time) if continuous else T.pmf(time + 1), distribution[:-1] @ arrival_rates
        )
    for level in (1e-6, 0.5, 0.99):
        time = T.ppf(level)
        earlier = time * (1 - 1e-9) if continuous or time > 1e9 else time - 1
        for checked_time, is_reached in ((time, True), (earlier, False)):
            arrived = exact.compute_transition_matrix(
                weights, checked_time if continuous else int(checked_time), continuous
            )
            assert (arrived[0, -1] >= level * (1 - 1e-11)) == is_reached


def test_chain_a_matches_published_hitting_and_return_times():
    means = [gw.first_passage(exact.CHAIN_A, start, 0).mean() for start in range(3)]
    assert means == expect_close([109 / 30, 8 / 3, 7 / 3])


def test_start_in_target_gives_return_time():
    size = 50
    G = gw.from_rule(1, lambda i: {i + 1: i, 1: 1} if i < size else {1: 1})
    T = gw.first_passage(G, 1, 1)
    assert_close(T.pmf(range(size)), [0] + [1 / (t * (t + 1)) for t in range(1, size)])
    assert gw.first_passage(gw.from_generator([[-1, 1], [3, -3]]), 0, 0).mean() == expect_close(
        4 / 3
    )
    assert gw.first_passage(nx.empty_graph(1), 0, 0).pmf(1) == 1
    assert gw.first_passage(gw.from_generator([[0]]), 0, 0).probability == 0


def test_gamblers_ruin_conditioned_on_winning():
    G = gw.from_rule(2, lambda k: {k - 1: 1, k + 1: 1} if 0 < k < 5 else {})
    T = gw.first_passage(G, 2, 5)
    assert (T.probability, T.mean(), T.var()) == (expect_close(2 / 5), math.inf, math.inf)
    assert T.ppf([0, 0.125, 0.4, 0.41, 1]).tolist() == [0, 3, math.inf, math.inf, math.inf]
    assert (T.cdf(math.inf), T.sf(math.inf)) == expect_close((2 / 5, 3 / 5))
    conditioned = T.given_arrival()
    assert (conditioned.probability, conditioned.mean(), conditioned.pmf(3)) == expect_close(
        (1, (5**2 - 2**2) / 3, 5 / 16)
    )
    assert gw.first_passage(G, 2, [0, 5]).mean() == expect_close(6)


def test_competing_exponentials_conditioned_on_target():
    G = gw.from_generator([[0, 1, 5], [0, 0, 0], [0, 0, 0]])
    T = gw.first_passage(G, 0, 1)
    assert (T.probability, T.ppf(1 / 12)) == expect_close((1 / 6, math.log(2) / 6))
    assert (T.given_arrival().mean(), T.given_arrival().var()) == expect_close((1 / 6, 1 / 36))


def test_tiny_loss_probability_makes_mean_infinite():
    T = gw.first_passage(exact.build_chain(np.array([[0, 1, 1e-30], [0, 1, 0], [0, 0, 1]])), 0, 1)
    assert (T.mean(), T.ppf(1), T.sf(5)) == (math.inf, math.inf, expect_close(1e-30))


def test_mean_time_to_failure_of_four_parallel_units():
    G = gw.from_rule(0, lambda k: {k + 1: (4 - k) * 1e-5, max(k - 1, 0): 1}, continuous=True)
    T = gw.first_passage(G, 0, 4)
    assert T.mean() == pytest.approx(4.166875e18, rel=2e-7)
    assert T.ppf(0.5) == expect_close(T.mean() * math.log(2))


def test_variance_of_nearly_deterministic_time():
    loop_probability = 1e-13
    G = gw.from_rule(
        0, lambda k: {k + 1: 1 - loop_probability, k: loop_probability} if k < 300 else {}
    )
    assert gw.first_passage(G, 0, 300).var() == expect_close(300 * loop_probability)
    T = gw.first_passage(nx.path_graph(300, nx.DiGraph), 0, 299)
    assert (T.var(), T.ppf(1), T.ppf(0.3)) == (0, 299, 299)


def test_sequential_stages_match_negative_binomial_and_erlang():
    T = gw.first_passage(exact.build_birth_death_chain(201, 0.25, 0), 0, 200)
    assert_close(T.pmf(np.arange(3000)), nbinom.pmf(np.arange(3000) - 200, 200, 0.25))
    assert (T.var(), T.ppf(0.9)) == expect_close((2400, 200 + nbinom.ppf(0.9, 200, 0.25)))
    T = gw.first_passage(exact.build_birth_death_chain(201, 0.25, 0, True), 0, 200)
    assert_close(T.ppf([1e-50, 0.5, 1 - 1e-12]), gamma.ppf([1e-50, 0.5, 1 - 1e-12], 200, scale=4))
    assert T.var() == expect_close(3200)


def test_tail_on_large_periodic_graph():
    leaves = 20_000
    T = gw.first_passage(nx.star_graph(leaves), 0, 1)
    excursion_count = math.ceil(math.log(1e-3) / math.log1p(-1 / leaves))
    assert T.ppf(0.999) == 2 * excursion_count - 1
    assert T.sf(10**7) == expect_close(math.exp(5e6 * math.log1p(-1 / leaves)))


def test_times_off_the_support_shapes_and_pickling():
    T = gw.first_passage(nx.path_graph(3), 0, 2)
    assert (T.pmf(2.5), T.pmf(-1), T.cdf(2.5), T.cdf(-1), T.sf(-1)) == (0, 0, 0.5, 0, 1)
    assert T.cdf([[2], [4]]).tolist() == [[0.5], [0.75]]
    assert (T.ppf(0.75), T.ppf(1), T.std()) == (4, math.inf, expect_close(math.sqrt(8)))
    assert pickle.loads(pickle.dumps(T)).mean() == expect_close(4)


def test_invalid_calls_raise():
    T = gw.first_passage(nx.DiGraph([(0, 1)]), 1, 0)
    assert (T.probability, T.cdf(9), T.ppf(0.5)) == (0, 0, math.inf)
    continuous_passage = gw.first_passage(gw.from_generator([[-1, 1], [0, 0]]), 0, 1)
    for call, message in [
        (T.given_arrival, "cannot be reached"),
        (lambda: T.pdf(1), "use pmf"),
        (lambda: continuous_passage.pmf(1), "use pdf"),
        (lambda: T.cdf(math.nan), "finite"),
        (lambda: T.cdf("3"), "finite"),
        (lambda: T.ppf(2), "q must"),
        (lambda: gw.first_passage(nx.path_graph(2), 0, []), "empty"),
    ]:
        with pytest.raises(gw.InputError, match=message):
            call()


@pytest.mark.parametrize("continuous", [False, True])
def test_rare_failure_time_of_large_system_is_exponential(continuous):
    """13 units, each down 1e-3 as often as up: the number that are down is a birth-death chain."""

    def compute_transitions(down):
        transitions = {
            down ^ (1 << unit): 1 / 13 if down >> unit & 1 else 1e-3 / 13 for unit in range(13)
        }
        return transitions | {down: max(1 - sum(transitions.values()), 0)}

    mean = stage = 0
    for down in range(13):
        stage = (13 + down * stage) / ((13 - down) * 1e-3)
        mean += stage
    T = gw.first_passage(
        explore(0, compute_transitions, continuous=continuous), 0, 2**13 - 1, budget=1e10
    )
    assert_close(T.ppf([1e-6, 0.5]), -mean * np.log1p([-1e-6, -0.5]))
    assert_close(T.sf([mean, 5 * mean]), np.exp([-1, -5]))
    assert T.cdf(mean * 1e-12) == expect_close(1e-12)


def test_start_mass_on_target_arrives_at_time_zero():
    start = {"BBB": 0.9, "D": 0.1}
    steps = gw.first_passage(gw.from_matrix([[0.8, 0.2], [0.5, 0.5]], ["BBB", "D"]), start, "D")
    assert_close(steps.cdf([-1, 0, 5]), [0, 0.1, 1 - 0.9 * 0.8**5])
    assert_close(steps.pmf([0, 1, 2]), [0.1, 0.18, 0.144])
    assert (steps.pmf(0), steps.mean(), steps.var()) == expect_close((0.1, 4.5, 0.9 * 45 - 4.5**2))
    assert steps.ppf([0.05, 0.1, 0.2]).tolist() == [0, 0, 1]
    rates = gw.from_generator([[0, 0.2, 0.2], [0, 0, 0], [0, 0, 0]], ["BBB", "D", "paid"])
    time = gw.first_passage(rates, start, "D")
    assert (time.probability, time.cdf(5)) == expect_close((0.55, 0.55 - 0.45 * math.exp(-2)))
    assert time.given_arrival().mean() == expect_close(0.45 / 0.55 / 0.4)
    from_target = gw.first_passage(rates, {"D": 1}, "D")
    assert (from_target.cdf(0), from_target.mean(), from_target.var(), from_target.ppf(1)) == (
        1,
        0,
        0,
        0,
    )
    from_absorbing = gw.first_passage(rates, {"D": 0.25, "paid": 0.75}, "D")
    assert (
        from_absorbing.sf(9),
        from_absorbing.ppf(0.25),
        from_absorbing.given_arrival().cdf(0),
    ) == (0.75, 0, 1)


def test_avoided_state_prevents_arrival():
    T = gw.first_passage(nx.path_graph(6), 2, 5, avoid=0)
    assert (T.probability, T.mean(), T.pmf(3)) == (
        expect_close(2 / 5),
        math.inf,
        expect_close(1 / 8),
    )
    assert (T.given_arrival().mean(), T.sf(math.inf)) == expect_close(((5**2 - 2**2) / 3, 3 / 5))
    assert gw.first_passage(nx.path_graph(6), 2, 2, avoid=[1]).probability == expect_close(1 / 2)
    assert gw.first_passage(nx.path_graph(6), 0, 5, avoid=0).probability == 0
    assert gw.first_passage(nx.path_graph(6), 2, 3, avoid=5).mean() == expect_close(5)
    rates = gw.from_generator([[0, 1, 3], [0, 0, 0], [9, 0, 0]], ["s", "target", ()])
    T = gw.first_passage(rates, {"s": 0.5, "target": 0.2, (): 0.3}, "target", avoid=())
    assert T.cdf(0.5) == expect_close(0.2 - 0.5 / 4 * math.expm1(-2))
    with pytest.raises(gw.InputError, match="also a target"):
        gw.first_passage(rates, "s", "target", avoid="target")
