import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pytest
from matplotlib.colors import to_hex

import graphwalks as gw
from graphwalks.analysis.dataframes import distributions_at, transition_matrix
from tests.plot.helpers import (
    find_layout_defects,
    fits_in_figure,
    get_artists,
    get_legend_labels,
    make_queue_chain,
    make_weather_chain,
)

TWO_STATE_MATRIX = [[0.75, 0.25], [0.25, 0.75]]
CHARTS = {
    "bars": lambda **options: gw.plot_distribution(make_weather_chain(), **options),
    "over time": lambda **options: gw.plot_distribution(make_queue_chain(12), 0, **options),
    "walk": lambda **options: gw.plot_walk(
        gw.random_walk(make_weather_chain(), "Snow", 50, rng=1), **options
    ),
    "histogram": lambda **options: gw.plot_cover_time(
        make_weather_chain(), trials=500, rng=1, **options
    ),
    "curve": lambda **options: gw.plot_cover_time(
        make_queue_chain(4), kind="curve", rng=1, **options
    ),
    "mixing": lambda **options: gw.plot_mixing(make_queue_chain(4), log=True, **options),
    "spectrum": lambda **options: gw.plot_spectrum(nx.cycle_graph(5, nx.DiGraph), **options),
    "matrix": lambda **options: gw.plot_matrix(make_weather_chain(), **options),
}


def get_tick_labels(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


@pytest.mark.parametrize("name", CHARTS)
def test_chart_labels_axes_fits_figure_and_uses_ax_argument(name):
    ax = CHARTS[name]()
    assert ax.get_xlabel() and ax.get_ylabel() and fits_in_figure(ax.figure)
    user_axes = plt.figure().add_subplot()
    assert CHARTS[name](ax=user_axes) is user_axes and len(plt.get_fignums()) == 2


@pytest.mark.parametrize(
    "name", ["chain", "condensation", "distribution", "cover_time", "mixing", "spectrum", "matrix"]
)
def test_single_state_is_drawn_and_empty_graph_raises(name):
    plot = getattr(gw, f"plot_{name}")
    with pytest.raises(gw.InputError, match="empty"):
        plot(nx.Graph())
    assert plt.get_fignums() == []
    assert fits_in_figure(plot(nx.empty_graph(1)).figure)


def test_bars_show_stationary_distribution_with_verbatim_labels():
    ax = gw.plot_distribution(nx.path_graph(["$a$", "$\\bad$", "c"]))
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([0.25, 0.5, 0.25])
    assert get_tick_labels(ax.yaxis) == ["$a$", "$\\bad$", "c"] and fits_in_figure(ax.figure)


def test_wide_range_uses_log_axis_and_unrounded_labels():
    ax = gw.plot_distribution({"up": 1 - 1e-12, "down": 1e-12, "never": 0})
    assert ax.get_xscale() == "log"
    assert [text.get_text() for text in ax.texts] == ["1−1e-12", "1e-12", "0"]


def test_truncation_to_most_probable_states_is_reported():
    ax = gw.plot_distribution(nx.star_graph([f"n{k}" for k in range(101)]))
    assert get_tick_labels(ax.yaxis)[0] == "n0"
    assert ax.get_xlabel().endswith("\nmost probable 25 of 101 states (62% of the mass)")


def test_downsampling_preserves_peak():
    distribution = dict.fromkeys(range(10_000), 0.0) | {7_777: 1.0}
    assert gw.plot_distribution(distribution).patches[0].get_data().values.max() == 1


def test_distribution_over_time_matches_closed_form():
    ax = gw.plot_distribution(gw.from_matrix(TWO_STATE_MATRIX, ["_a", "b"]), "_a", 6)
    assert ax.lines[0].get_ydata() == pytest.approx((1 + 0.5 ** np.arange(7)) / 2)
    assert get_legend_labels(ax) == ["_a", "b"]


def test_subsampled_times_preserve_periodicity():
    probabilities = gw.plot_distribution(nx.path_graph(2), 0, 600).lines[0].get_ydata()
    assert set(probabilities.tolist()) == {0, 1}


def test_walk_y_values_follow_states_argument_or_numeric_value():
    ax = gw.plot_walk(["b", "a", "b"], states=nx.path_graph("abc"))
    assert ax.lines[0].get_ydata().tolist() == [1, 0, 1] and get_tick_labels(ax.yaxis) == [
        "a",
        "b",
        "c",
    ]
    assert gw.plot_walk(np.array([5, -2, 9])).lines[0].get_ydata().tolist() == [5, -2, 9]


def test_timed_walk_is_step_function_up_to_duration():
    walk = gw.timed_walk(make_queue_chain(3), 0, 10, rng=1)
    (line,) = gw.plot_walk(walk).lines
    assert line.get_xdata().tolist() == [*walk.times, 10] and line.get_drawstyle() == "steps-post"


def test_histogram_counts_all_trials_and_marks_bounds():
    ax = gw.plot_cover_time(nx.complete_graph(4), trials=1_000, rng=1)
    assert ax.patches[0].get_data().values.sum() == 1_000
    # Collecting three coupons takes 3 (1 + 1/2 + 1/3) steps, and Matthews' bounds are tight.
    assert get_legend_labels(ax)[2:] == ["lower bound 5.5", "upper bound 5.5"]


def test_lower_bound_is_omitted_for_explicit_start():
    ax = gw.plot_cover_time(nx.path_graph(5), 0, trials=100, rng=1)
    assert not any("lower" in label for label in get_legend_labels(ax))


def test_cover_time_result_is_plotted_without_resimulation():
    result = gw.cover_time(nx.cycle_graph(6), 0, trials=300, fraction=0.5, rng=1)
    ax = gw.plot_cover_time(result)
    assert ax.lines[0].get_xdata()[0] == result.value and "50%" in ax.get_xlabel()


def test_directed_cycle_coverage_curve_is_linear():
    line = gw.plot_cover_time(nx.cycle_graph(4, nx.DiGraph), 0, kind="curve", rng=1).lines[0]
    assert line.get_xydata().tolist() == [[0, 0.25], [1, 0.5], [2, 0.75], [3, 1]]


def test_mixing_curve_matches_closed_form():
    ax = gw.plot_mixing(gw.from_matrix(TWO_STATE_MATRIX), 8, epsilon=0.1)
    assert ax.lines[0].get_ydata() == pytest.approx(0.5 ** np.arange(1, 10))
    assert "mixing time 3" in get_legend_labels(ax)
    ax = gw.plot_mixing([0.2, 0.5], [4, 1])
    assert ax.lines[0].get_xydata().tolist() == [[1, 0.5], [4, 0.2]]


def test_directed_cycle_spectrum_is_roots_of_unity():
    ax = gw.plot_spectrum(nx.cycle_graph(5, nx.DiGraph))
    roots = ax.lines[0].get_xydata() @ (1, 1j)
    assert np.poly(roots) == pytest.approx([1, 0, 0, 0, 0, -1], abs=1e-9)
    assert get_legend_labels(ax) == ["5 eigenvalues", "spectral gap 0"]


def test_matrix_is_block_triangular_in_class_order():
    G = nx.DiGraph([("end", "end"), ("b", "a"), ("a", "b"), ("a", "end"), ("start", "b")])
    ax = gw.plot_matrix(G)
    assert get_tick_labels(ax.xaxis) == get_tick_labels(ax.yaxis) == ["start", "b", "a", "end"]
    expected = [[0, 1, 0, 0], [0, 0, 1, 0], [0, 0.5, 0, 0.5], [0, 0, 0, 1]]
    assert ax.images[0].get_array().filled(0).tolist() == expected
    assert len(get_artists(ax, "class")) == 3


def test_max_pooling_of_large_matrix_preserves_diagonal():
    cells = gw.plot_matrix(nx.path_graph(3_000)).images[0].get_array()
    assert cells.shape == (300, 300) and cells.diagonal().min() == 0.5


def test_sample_is_highlighted_on_underlying_simple_graph():
    G = nx.MultiDiGraph([(0, 1, {"weight": 0}), (1, 0), (1, 2), (2, 2), (2, 3)])
    ax = gw.plot_sample(G, {0, 2})
    fills = [node.get_facecolor() for node in get_artists(ax, "state").values()]
    assert fills[0] == fills[2] != fills[1] == fills[3]
    assert (
        len(get_artists(ax, "edge")) == 3
        and ax.get_xlabel() == ""
        and find_layout_defects(ax) == []
    )


def test_coloring_has_legend_and_conflict_count():
    ax = gw.plot_sample(nx.cycle_graph(3), {0: 1, 1: 0, 2: 1})
    assert get_legend_labels(ax) == ["color 0", "color 1"] and "1 edge" in ax.get_xlabel()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gw.plot_distribution({"a": -1.0}), "mass of 'a'"),
        (lambda: gw.plot_distribution({}), "empty"),
        (lambda: gw.plot_distribution(make_weather_chain(), steps=5), "needs a start"),
        (lambda: gw.plot_distribution(make_weather_chain(), "Rain", 2.5), "an integer"),
        (lambda: gw.plot_distribution(make_weather_chain(), states=["Hail"]), "not a state"),
        (lambda: gw.plot_walk([]), "empty"),
        (lambda: gw.plot_walk(make_weather_chain()), "random_walk"),
        (lambda: gw.plot_walk([[0, 1], [1, 0]]), "one walk"),
        (lambda: gw.plot_cover_time(nx.empty_graph(2)), "infinite"),
        (lambda: gw.plot_cover_time(make_weather_chain(), kind="pie"), "kind"),
        (lambda: gw.plot_cover_time(make_weather_chain(), bounds=3), "pair"),
        (lambda: gw.plot_mixing(nx.cycle_graph(4)), "period 2"),
        (lambda: gw.plot_mixing([0.5, 2]), "from 0 to 1"),
        (lambda: gw.plot_spectrum([1, np.nan]), "modulus"),
        (lambda: gw.plot_sample(nx.path_graph(3), [{0}, {1}]), r"samples\[0\]"),
        (lambda: gw.plot_sample(nx.path_graph(3), {7}), "not a state"),
    ],
)
def test_invalid_input_raises_and_creates_no_figure(call, message):
    with pytest.raises(gw.InputError, match=message):
        call()
    assert plt.get_fignums() == []


OVERLAY_CHARTS = {
    "bars": lambda G, **options: gw.plot_distribution(G, **options),
    "over time": lambda G, **options: gw.plot_distribution(G, 0, 5, states=1, **options),
    "walk": lambda G, **options: gw.plot_walk(gw.random_walk(G, 0, 9, rng=1), **options),
    "histogram": lambda G, **options: gw.plot_cover_time(G, trials=100, rng=1, **options),
    "curve": lambda G, **options: gw.plot_cover_time(G, kind="curve", rng=1, **options),
    "mixing": lambda G, **options: gw.plot_mixing(G, **options),
    "spectrum": lambda G, **options: gw.plot_spectrum(G, **options),
}


@pytest.mark.parametrize("name", OVERLAY_CHARTS)
def test_each_overlaid_series_gets_new_color_and_one_legend_entry(name):
    ax = OVERLAY_CHARTS[name](nx.cycle_graph(9))
    OVERLAY_CHARTS[name](nx.complete_graph(5), ax=ax, label="_$a$")
    OVERLAY_CHARTS[name](nx.wheel_graph(6), ax=ax, label="wheel")
    assert [label.split(":")[0] for label in get_legend_labels(ax)[1:]] == ["_$a$", "wheel"]
    handles = ax.get_legend().legend_handles
    colors = [getattr(handle, "get_facecolor", None) or handle.get_color for handle in handles]
    assert len({to_hex(color()) for color in colors}) == 3 and fits_in_figure(ax.figure)
    ax.clear()
    OVERLAY_CHARTS[name](nx.wheel_graph(6), ax=ax, label="alone")
    assert len(get_legend_labels(ax)) == 1


def test_shorter_overlay_does_not_shrink_time_axis():
    ax = gw.plot_mixing(nx.cycle_graph(21), 300)
    assert gw.plot_mixing(nx.complete_graph(4), 5, ax=ax).get_xlim()[1] >= 300


def test_overlaid_bars_are_aligned_by_state():
    ax = gw.plot_distribution({"a": 0.25, "b": 0.75})
    gw.plot_distribution({"c": 0.125, "a": 0.875}, ax=ax)
    rows = [
        (get_tick_labels(ax.yaxis)[round(bar.get_center()[1])], bar.get_width())
        for bar in ax.patches
    ]
    assert rows == [("a", 0.25), ("b", 0.75), ("c", 0.125), ("a", 0.875)]


def test_state_groups_are_summed():
    G = nx.star_graph(4)
    ax = gw.plot_distribution(G, states={"rim": [1, 2, 3], "hub": 0})
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([3 / 8, 1 / 2])
    assert get_tick_labels(ax.yaxis) == ["rim", "hub"]
    ax = gw.plot_distribution(G, 0, 2, states=[{1, 2}])
    assert ax.lines[0].get_ydata().tolist() == [0, 0.5, 0] and get_legend_labels(ax) == ["{1, 2}"]


def test_each_start_has_absorption_probability_line():
    G = gw.from_matrix([[0.9, 0, 0.1], [0, 0.5, 0.5], [0, 0, 1]], ["A", "B", "D"])
    ax = gw.plot_distribution(G, ["A", "B"], 4)
    for line, self_loop_probability in zip(ax.lines, (0.9, 0.5), strict=True):
        assert line.get_ydata() == pytest.approx(1 - self_loop_probability ** np.arange(5))
    assert get_legend_labels(ax) == ["from A", "from B"] and ax.get_ylabel() == "probability of D"


def test_dataframe_results_are_accepted():
    G = gw.from_matrix(TWO_STATE_MATRIX, ["a", "b"])
    ax = gw.plot_distribution(distributions_at(G, "a", [0, 1, 2]))
    assert ax.lines[0].get_ydata() == pytest.approx([1, 0.75, 0.625])
    cells = gw.plot_matrix(transition_matrix(G, 2)).images[0].get_array()
    assert cells[0].tolist() == pytest.approx([0.625, 0.375])


def test_numeric_state_axis_requires_smooth_distribution():
    assert gw.plot_distribution(make_queue_chain(30)).get_xlabel() == "state"
    assert gw.plot_distribution(nx.gnm_random_graph(60, 400, seed=1)).get_ylabel() == "state"
