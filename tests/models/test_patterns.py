import math
from collections import Counter
from fractions import Fraction as F
from itertools import permutations, product

import numpy as np
import pytest

import graphwalks as gw
from graphwalks import models
from tests.agreement import approx_exact, assert_mean

FAIR, BIASED = {"H": F(1, 2), "T": F(1, 2)}, {"H": F(1, 3), "T": F(2, 3)}


def compute_correlation(first, second, letters):
    """Return Conway's correlation, summed over the suffixes of `first` that prefix `second`."""
    sizes = [k for k in range(1, len(second) + 1) if first.endswith(second[:k])]
    return sum(1 / math.prod(letters[letter] for letter in second[:k]) for k in sizes)


@pytest.mark.parametrize(
    ("word", "letters", "time"),
    [("HTH", FAIR, 10), ("HHT", FAIR, 8), ("HHH", FAIR, 14), ("HTH", BIASED, F(33, 2))],
)
def test_waiting_time_by_closed_form_solver_and_simulation(word, letters, time):
    assert models.pattern_waiting_time(word, letters) == approx_exact(time)
    G = models.pattern_chain(word, letters)
    assert gw.hitting_times(G, word)[""] == approx_exact(time)
    assert_mean((gw.random_walks(G, [""] * 1500, 300, rng=0) != word).sum(axis=1), time)


def test_waiting_times_of_short_words_match_conway_correlation():
    for word in ("".join(w) for k in range(1, 7) for w in product("HT", repeat=k)):
        time = compute_correlation(word, word, BIASED)
        assert models.pattern_waiting_time(word, BIASED) == approx_exact(time)
        assert gw.hitting_times(models.pattern_chain(word, BIASED), word)[""] == approx_exact(time)


def test_waiting_time_with_other_alphabets():
    letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    assert models.pattern_waiting_time("ABRACADABRA", letters) == approx_exact(26**11 + 26**4 + 26)
    assert models.pattern_waiting_time([6, 6], range(1, 7)) == approx_exact(42)
    assert list(models.pattern_chain([6, 6], range(1, 7))) == [(), (6,), (6, 6)]
    assert models.pattern_waiting_time("HT", {"H": 1, "T": 0}) == math.inf
    assert models.pattern_waiting_time("H" * 1000) == approx_exact(2**1001 - 2)
    with pytest.raises(gw.TooLargeError, match=r"2\.296261e\+602"):
        models.pattern_waiting_time("H" * 2000)


def test_penneys_game_has_conways_odds():
    for a, b in permutations(map("".join, product("HT", repeat=3)), 2):
        odds_a = compute_correlation(b, b, BIASED) - compute_correlation(b, a, BIASED)
        odds_b = compute_correlation(a, a, BIASED) - compute_correlation(a, b, BIASED)
        win_probability = odds_a / (odds_a + odds_b)
        race = models.pattern_race([a, b], BIASED)
        assert race.winners == approx_exact({a: win_probability, b: 1 - win_probability})
        time = win_probability * compute_correlation(a, a, BIASED) + (
            1 - win_probability
        ) * compute_correlation(b, a, BIASED)
        assert race.mean_time == approx_exact(time)


@pytest.mark.parametrize("longer", ["HTT", "THTH", "HHTH"])
def test_word_containing_another_word_has_zero_win_probability(longer):
    race = models.pattern_race([longer, "HT"])
    assert race.winners == approx_exact({longer: 0, "HT": 1})
    assert race.mean_time == approx_exact(4)


@pytest.mark.parametrize("word", ["H", "HH", "HTH", "HHTHH"])
def test_counts_match_enumeration(word):
    distribution = Counter()
    for text in map("".join, product("HT", repeat=9)):
        count = sum(text.startswith(word, k) for k in range(9))
        assert models.count_pattern(word, text) == count
        distribution[count] += math.prod(BIASED[letter] for letter in text)
    assert models.pattern_count_distribution(word, 9, BIASED) == approx_exact(distribution)
    assert models.pattern_count_mean(word, 9, BIASED) == approx_exact(
        sum(k * p for k, p in distribution.items())
    )


def test_count_mean():
    assert models.pattern_count_mean("HH", 10) == 9 / 4
    assert models.pattern_count_mean("HHH", 1) == 0
    texts = np.random.default_rng(0).choice(["H", "T"], (2000, 10))
    assert_mean([models.count_pattern("HH", text) for text in texts], 9 / 4)


def test_long_text_has_a_binomial_count_of_one_letter():
    distribution = models.pattern_count_distribution("H", 2000)
    assert min(distribution) > 0
    for count in (300, 1000, 1700):
        assert distribution[count] == approx_exact(F(math.comb(2000, count), 2**2000))
