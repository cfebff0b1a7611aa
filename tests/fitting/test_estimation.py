"""Counting sequences: every form of input and every option of `fit`."""

import pickle
from collections import Counter, deque
from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import graphwalks as gw


def get_counts(G):
    return {(u, v): n for u, v, n in G.edges(data="count")}


def get_weights(G):
    return {(u, v): p for u, v, p in G.edges(data="weight")}


def test_fit_counts_only_transitions_within_sequences():
    G = gw.fit([["x", "y", "end"], ["x", "end"]])
    assert get_weights(G) == {("x", "y"): 0.5, ("x", "end"): 0.5, ("y", "end"): 1.0}
    assert G.graph["seen_only_last"] == ["end"]
    assert gw.classify(G).absorbing == {"end"}
    assert nx.utils.graphs_equal(pickle.loads(pickle.dumps(G)), G)


@pytest.mark.parametrize(
    "container",
    [list, tuple, iter, deque, np.array, pd.Series, pd.Index, pd.Categorical, lambda s: [s]],
)
@pytest.mark.parametrize(
    "a, b", [(0, 1), (3, 900), (-5, 7), (2**40, 2**62), (0.5, 2.5), ("007", "NA"), (False, True)]
)
def test_one_sequence_in_any_container(container, a, b):
    G = gw.fit(container([b, a, a, b, a]))
    assert get_counts(G) == {(a, a): 1, (a, b): 1, (b, a): 2}
    assert [(node, type(node)) for node in G] == [(a, type(a)), (b, type(b))]


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "u4", "i4", ">i4", "u8", "Int64"])
def test_integer_types_do_not_overflow(dtype):
    values = [127, 126, 127, 0]
    G = gw.fit(
        pd.Series(values, dtype=dtype) if dtype == "Int64" else np.array(values, dtype),
        censored=True,
    )
    assert get_counts(G) == {(127, 126): 1, (126, 127): 1, (127, 0): 1}


def test_uint64_labels_do_not_wrap():
    assert get_counts(gw.fit(np.array([2**64 - 1, 1], np.uint64))) == {(2**64 - 1, 1): 1}


@pytest.mark.parametrize(
    "data",
    [
        [[1, 2, 1], [], [2, 3]],
        ([1, 2, 1], range(2, 4)),
        {"ann": [1, 2, 1], "bo": [2, 3]},
        [np.array([1, 2, 1]), np.array([2, 3])],
        [np.array([1, 2, 1]), pd.Series([2, 3])],
        pd.Series([[1, 2, 1], [2, 3]]),
        pd.DataFrame([[1, 2, 1], [None, 2, 3]]),
        np.array([[1, 2, 1], [2, 3, np.nan]]),
        np.ma.masked_equal([[1, 2, 1], [2, 3, -1]], -1),
    ],
)
def test_many_ragged_sequences(data):
    assert get_counts(gw.fit(data, censored=True)) == {(1, 2): 1, (2, 1): 1, (2, 3): 1}


def test_strings_and_tuples_are_single_states_and_types_may_mix():
    assert get_counts(gw.fit(["ab", "cd"])) == {("ab", "cd"): 1}
    assert get_counts(gw.fit([(0, 1), (1, 1)])) == {((0, 1), (1, 1)): 1}
    assert list(gw.fit([1, "1", (1,), frozenset([1])])) == [1, "1", (1,), frozenset([1])]


@pytest.mark.parametrize("states", [30, 3000, 70_000])
@pytest.mark.parametrize("frequencies", [[1, 1, 1], [2, 0, 5]])
def test_dense_and_sorted_counting_match_counter(states, frequencies):
    data = np.random.default_rng(0).integers(states, size=(3, 24_000))  # Several buckets.
    data[:, ::4], data[:, 1::4] = 1, 2
    original, expected = data.copy(), Counter()
    for row, frequency in zip(data.tolist(), frequencies, strict=True):
        expected.update(list(pairwise(row)) * frequency)
    assert get_counts(gw.fit(data, weights=frequencies, censored=True)) == expected
    assert (data == original).all() and data.flags.writeable


def test_codes_above_sixteen_bits_do_not_collide():
    data = np.arange(70_000)[::-1].repeat(2)
    matrix = gw.fit(data, censored=True, as_chain=True).matrix
    assert (matrix.diagonal()[1:] == 0.5).all() and (matrix.diagonal(-1) == 0.5).all()


@pytest.mark.parametrize("options", [{}, {"order": 0}, {"order": 2}, {"smoothing": 1}])
def test_as_chain_matches_graph(options):
    data, options = [list("abcab"), list("cab")], options | {"start": "^", "end": "$"}
    G, chain = gw.fit(data, **options), gw.fit(data, as_chain=True, **options)
    assert (chain.states, dict(chain.attributes)) == (tuple(G), G.graph)
    assert chain.matrix.toarray() == pytest.approx(gw.Chain(G).matrix.toarray())
    assert gw.fit_intervals(chain, unseen=True) == gw.fit_intervals(G, unseen=True)
    assert gw.log_likelihood(chain) == pytest.approx(gw.log_likelihood(G))


def test_order_zero_gives_every_state_the_same_row():
    G = gw.fit([list("aabD"), list("aDD")], order=0, absorbing="D")
    row = {"a": 3 / 6, "b": 1 / 6, "D": 2 / 6}
    assert get_weights(G) == pytest.approx({(u, v): p for u in "ab" for v, p in row.items()})
    assert gw.log_likelihood(G) == pytest.approx(sum(6 * p * np.log(p) for p in row.values()))
    assert gw.fit(list("aab"), order=0, smoothing=1, states="abc")["c"]["c"]["weight"] == 1 / 6


def test_weights_are_frequencies_and_zero_excludes_sequence():
    G = gw.fit([["a", "b"], ["a", "c"], ["a", "z"]], weights=[3, 1, 0])
    assert get_weights(G) == {("a", "b"): 0.75, ("a", "c"): 0.25}
    assert list(G) == ["a", "b", "c"]
    keyed_fit = gw.fit({1: ["a", "b"], 2: ["a", "c"]}, weights={2: 0.5, 1: 1.5})
    assert get_counts(keyed_fit) == {("a", "b"): 1.5, ("a", "c"): 0.5}


def test_a_series_of_weights_aligns_by_label():
    paths = pd.Series([["a", "b"], ["a", "c"]], index=["p", "q"])
    G = gw.fit(paths, weights=pd.Series({"q": 1, "p": 3}))
    assert get_counts(G) == {("a", "b"): 3, ("a", "c"): 1}


def test_start_and_one_end_for_each_sequence():
    G = gw.fit([["A"], ["A", "B"], ["B"]], start="start", end=["buy", "buy", "exit"])
    assert list(G) == ["start", "A", "B", "buy", "exit"]
    assert get_counts(G) == Counter(
        pair
        for path in ("start A buy", "start A B buy", "start B exit")
        for pair in pairwise(path.split())
    )
    assert G.graph["seen_only_last"] == []


def test_absorbing_state_has_no_transition_to_end_state():
    G = gw.fit([list("aDDba"), list("aD")], absorbing="D", end="out")
    assert get_counts(G) == {("a", "D"): 2, ("b", "a"): 1, ("a", "out"): 1}
    assert G.graph["fit"]["ignored_exits"] == 1


def test_declared_states_set_node_order():
    G = gw.fit(list("abc"), states=list("zcba"), absorbing="z")
    assert list(G) == list("zcba")
    assert G.graph["seen_only_last"] == ["c"]


def test_smoothing_matches_laplace_estimator():
    G = gw.fit(list("aab"), smoothing=1, states=list("abc"), absorbing="c")
    expected = {("a", "a"): 0.4, ("a", "b"): 0.4, ("a", "c"): 0.2} | {
        ("b", s): 1 / 3 for s in "abc"
    }
    assert get_weights(G) == pytest.approx(expected)
    assert G["a"]["c"]["count"] == 0


def test_smoothing_at_order_two_adds_every_context():
    G = gw.fit([list("aab")], order=2, smoothing=1, start="^", end="$")
    assert set(G) == {"^", "$", *((u, v) for u in "^ab" for v in "ab")}
    assert {v: d["weight"] for v, d in G["a", "a"].items()} == pytest.approx(
        {("a", "a"): 0.25, ("a", "b"): 0.5, "$": 0.25}
    )
    assert [node for node, degree in G.out_degree if degree != 3] == ["$"]


def count_transitions_naively(sequences, frequencies, order, start, end, absorbing):
    """Count transitions one event at a time, as a reference implementation."""
    result = Counter()
    for sequence, frequency in zip(sequences, frequencies, strict=True):
        context, node = [], None
        for state in ([start] if start else []) + sequence + ([end] if end else []):
            context = [] if state is None else [*context, state][-order:]
            next_node = None
            if state is not None and (order == 1 or state in (start, end, absorbing)):
                next_node = state
            elif context and (len(context) == order or context[0] == start):
                next_node = tuple(context)
            if node is not None and next_node is not None:
                result[node, next_node] += frequency
            context, node = ([], None) if state == absorbing else (context, next_node)
    return +result


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(st.lists(st.sampled_from([*"aabbc", None]), max_size=8), st.integers(0, 3)),
        min_size=1,
        max_size=5,
    ),
    st.integers(1, 3),
    st.sampled_from([None, "^"]),
    st.sampled_from([None, "$"]),
    st.sampled_from([None, "c"]),
)
def test_option_combinations_match_reference_counts(rows, order, start, end, absorbing):
    sequences, frequencies = map(list, zip((list("abaac"), 1), *rows, strict=True))
    options = {"order": order, "start": start, "end": end, "absorbing": absorbing}
    G = gw.fit(sequences, weights=frequencies, allow_missing=True, censored=not end, **options)
    assert get_counts(G) == count_transitions_naively(sequences, frequencies, **options)


@pytest.mark.parametrize(
    "data, options, message",
    [
        ([], {}, "empty"),
        ([[], []], {}, "empty"),
        (["a"], {}, "no transition"),
        (list("ab"), {"order": 2}, "sequence of 3 states"),
        ("abab", {}, r"list\(text\)"),
        ({1, 2}, {}, "not set"),
        (7, {}, "not int"),
        (nx.path_graph(3), {}, "not Graph"),
        (["a", ["b"]], {}, "hashable"),
        (["a", range(2)], {}, "mix"),
        ([["a"], "b"], {}, "mix"),
        ([{"id": 1}], {}, "fit_events"),
        (np.zeros((2, 2, 2)), {}, "dimensions"),
        (["a", None, "b"], {}, "state 1 of sequence 0.*allow_missing"),
        (np.array([1.0, 2.0, np.nan]), {}, "missing"),
        (pd.Series(["a", pd.NA, "b"], dtype="string"), {}, "missing"),
        (pd.DataFrame([[1, None, 2]]), {}, "missing"),
        (pd.DataFrame({"user_id": [1], "week1": [2]}), {}, "user_id"),
        ([[1, 2]], {"weights": [-1]}, "sequence 0 has the weight -1"),
        ([[1, 2]], {"weights": [np.nan]}, "weight nan"),
        ([[1, 2]], {"weights": [1, 2]}, "2 entries for 1"),
        ([[1, 2]], {"weights": "n"}, "list of numbers"),
        ([[1, 2], [1, 3]], {"weights": [1e308] * 2}, "from 0 to 1e"),
        ([1, 2], {"order": -1}, "order"),
        ([1, 2], {"order": 10**9}, "at most 20"),
        ([1, 2], {"smoothing": -1}, "smoothing"),
        ([1, 2], {"smoothing": 1e308}, "at most 1e"),
        (range(3000), {"smoothing": 1}, "9,000,000 edges"),
        ([1, 2], {"start": 1}, "already a state"),
        ([1, 2], {"start": [0]}, "one new state"),
        ([1, 2], {"start": np.nan}, "one new state"),
        ([1, 2], {"end": 2}, "already a state"),
        ([1, 2], {"start": 0, "end": 0}, "already a state"),
        ([1, 2], {"end": [8, 9]}, "one for each"),
        (["up", "default"], {"absorbing": "defualt"}, "did you mean 'default'"),
        ([1, 2], {"states": [1]}, "does not list"),
    ],
)
def test_invalid_input_raises_input_error(data, options, message):
    with pytest.raises(gw.InputError, match=message):
        gw.fit(data, **options)
