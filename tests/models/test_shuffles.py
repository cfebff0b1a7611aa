import math
from fractions import Fraction as F

import numpy as np
import pytest

import graphwalks as gw
from graphwalks import models
from tests.agreement import approx_exact, assert_distribution


def test_move_to_top_with_three_cards():
    G, distances = models.move_to_top(3), [F(5, 6), F(1, 2), F(1, 6), F(1, 18)]
    assert list(gw.distance_to_stationarity(G, 3)) == approx_exact(distances)
    assert list(models.move_to_top_distance(3, 3)) == approx_exact(distances)
    assert gw.mixing_time(G, 1 / 100) == 5
    decks = list(G)
    final_decks = gw.random_walks(G, [decks[0]] * 3000, 30, rng=0)[:, -1]
    assert_distribution(
        [decks.index(deck) for deck in final_decks], dict.fromkeys(range(6), F(1, 6))
    )


@pytest.mark.parametrize("cards", [1, 2, 4, 6])
def test_shuffle_distance_matches_exact_counting_and_the_solver(cards):
    G, start = models.move_to_top(cards), tuple(range(cards))
    path_counts, distances = {deck: int(deck == start) for deck in G}, []
    for t in range(21):
        total_deviation = sum(abs(count * len(G) - cards**t) for count in path_counts.values())
        distances.append(F(total_deviation, 2 * len(G) * cards**t))
        path_counts = {
            deck: sum(path_counts[predecessor] for predecessor in G.pred[deck]) for deck in G
        }
    assert list(models.move_to_top_distance(cards, 20)) == approx_exact(distances, 1e-14)
    assert list(gw.distance_to_stationarity(G, 20, start=start)) == pytest.approx(distances, 1e-9)


def test_shuffle_distance_keeps_relative_accuracy_in_tail():
    assert models.move_to_top_distance(3, 200)[200] == approx_exact(F(1, 2 * 3**199))


@pytest.mark.parametrize("cards", [52, 300])
def test_full_deck_satisfies_coupling_bound(cards):
    bound = math.ceil(cards * math.log(cards / 0.01))
    distances = models.move_to_top_distance(cards, bound)
    assert distances[cards] > 0.99
    assert 0 < distances[bound] <= 0.01
    assert (np.diff(distances) <= 1e-13).all()


def test_hypercube_distance_and_mixing_time():
    G = models.lazy_hypercube(3)
    assert list(gw.distance_to_stationarity(G, 3)) == approx_exact(
        [F(7, 8), F(1, 2), F(1, 3), F(2, 9)]
    )
    assert gw.mixing_time(G, 1 / 100) == 11


def test_hypercube_distance_equals_lazy_ehrenfest_distance():
    hypercube_distances = gw.distance_to_stationarity(models.lazy_hypercube(7), 30, start=(0,) * 7)
    ehrenfest_distances = gw.distance_to_stationarity(models.ehrenfest(7, lazy=True), 30, start=0)
    assert list(hypercube_distances) == approx_exact(list(ehrenfest_distances), 1e-9)
