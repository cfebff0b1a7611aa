"""Named groups of states, as targets: a model's labels, and observed states at higher order."""

import pickle

import networkx as nx
import pytest

import graphwalks as gw

LABELS = {"init": [2], "ends": [0, 4], "right": [3, 4, "gone"], "never": [], 1: [4], "text": "x"}


@pytest.fixture(params=[lambda G: G, gw.Chain, lambda G: pickle.loads(pickle.dumps(gw.Chain(G)))])
def labeled_path(request):
    G = nx.path_graph(5)
    G.graph["labels"] = LABELS
    return request.param(G)


@pytest.mark.parametrize(
    "compute",
    [
        gw.hitting_times,
        gw.hitting_probabilities,
        lambda G, states: gw.hitting_probabilities(G, 1, avoid=states),
        lambda G, states: gw.expected_reward(G, states, 2),
        lambda G, states: gw.expected_visits(G, 2, until=states),
        lambda G, states: gw.first_passage(G, 2, states).cdf(4),
        lambda G, states: gw.removal_effects(G, 2, states),
        lambda G, states: gw.cover_time(G, 2, targets=states, rng=0).value,
    ],
)
def test_group_name_expands_to_members(labeled_path, compute):
    assert compute(labeled_path, "ends") == compute(labeled_path, [0, 4])
    assert compute(labeled_path, ["right", 0]) == compute(labeled_path, [0, 3, 4])


def test_state_takes_precedence_over_group_of_same_name(labeled_path):
    assert gw.hitting_times(labeled_path, 1)[1] == 0


def test_singleton_group_is_valid_start(labeled_path):
    assert gw.distribution_at(labeled_path, "init", 1)[1] == 0.5
    with pytest.raises(gw.UnknownStateError, match=r"stands for 2 states.*0, 4"):
        gw.distribution_at(labeled_path, "ends", 1)


@pytest.mark.parametrize(
    "name, message",
    [("never", "labels no state"), ("edns", "did you mean 'ends'"), ("text", "not a state")],
)
def test_invalid_group_name_is_reported(labeled_path, name, message):
    with pytest.raises(gw.InputError, match=message):
        gw.hitting_times(labeled_path, name)


def test_groups_are_copied_and_preserved_by_transforms():
    G = nx.path_graph(5)
    G.graph["labels"] = {"goal": [0, 4]}
    chain = gw.Chain(G)
    G.graph["labels"]["goal"].append(2)
    assert gw.hitting_times(chain, "goal")[2] == pytest.approx(4)
    assert gw.hitting_times(gw.censor(chain, [2, 4]), "goal")[2] == pytest.approx(4)
