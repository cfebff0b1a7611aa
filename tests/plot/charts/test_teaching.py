"""The sample paths and named bounds that illustrate textbook arguments."""

import networkx as nx
import numpy as np
import pytest

import graphwalks as gw
from graphwalks.core.named_bounds import NamedBounds
from graphwalks.sampling.textbook.coupling_times import trace_coupling_distance
from tests.plot.helpers import get_legend_labels


def test_counting_function_is_drawn_as_steps_until_duration():
    ax = gw.plot_walk(gw.processes.count_events([2, 0.5, 9, 2], 4))
    assert ax.lines[0].get_xydata().tolist() == [[0, 0], [0.5, 1], [2, 2], [2, 3], [4, 3]]
    assert (ax.lines[0].get_drawstyle(), ax.get_ylabel()) == ("steps-post", "number of events")
    with pytest.raises(gw.InputError, match="nonnegative"):
        gw.processes.count_events([-1])


def test_hypercube_coupling_distance_decreases_to_zero():
    path = trace_coupling_distance(gw.sampling.hypercube_coupling(8), rng=0)
    assert path[0] == 8 and path[-2:] == [1, 0] and set(np.diff(path)) <= {0, -1}
    assert gw.plot_walk(path).get_ylabel() == "distance between the copies"


@pytest.mark.parametrize(
    ("x", "y", "expected"),
    [
        ({1, 2}, {2, 3}, 1),
        ("abc", "axy", 2),
        ({"a": 1, "b": 2}, {"a": 1, "b": 3}, 1),
        (np.eye(2), np.zeros((2, 2)), 2),
    ],
)
def test_default_distance_and_truncation(x, y, expected):
    assert trace_coupling_distance(lambda x, y, rng: (x, y), x, y, max_steps=2) == [expected] * 3


def test_states_without_default_distance_raise():
    with pytest.raises(gw.InputError, match="distance="):
        trace_coupling_distance(lambda x, y, rng: (x, y), "a", "bb")


def test_each_bound_is_marked_by_name():
    bounds = NamedBounds.select_tightest({"spectral": 1}, {"powers": 3, "boosting": 500})
    ax = gw.plot_mixing(gw.lazy(nx.cycle_graph(4)), bounds=bounds)
    assert get_legend_labels(ax)[-3:] == [
        "lower bound 1 (spectral)",
        "upper bound 3 (powers)",
        "upper bound 500 (boosting), off scale",
    ]
