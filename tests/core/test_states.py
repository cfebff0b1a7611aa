import numpy as np
import pandas as pd
import pytest

import graphwalks as gw
from graphwalks.core.similar_labels import find_similar_labels
from graphwalks.core.states import States
from graphwalks.core.validation import check_positive

STATES = States(["a", "bb", ("c", 1, 2)])


@pytest.mark.parametrize(
    "raw_values",
    [
        {("c", 1, 2): 3, "a": 1, "bb": 2.0},
        pd.Series([2, 1, 3], index=["bb", "a", ("c", 1, 2)]),
        len,
        [1, 2, 3],
        np.arange(1, 4),
    ],
)
def test_to_vector_accepts_each_input_form(raw_values):
    assert STATES.to_vector(raw_values, "rates").tolist() == [1, 2, 3]


def test_to_vector_broadcasts_scalar_and_fills_missing_values():
    assert STATES.to_vector(2, "rates").tolist() == [2, 2, 2]
    assert STATES.to_vector({"bb": 2}, "rates", missing=7).tolist() == [7, 2, 7]


@pytest.mark.parametrize(
    ("raw_values", "state"),
    [
        *(([1, invalid, 3], "bb") for invalid in (0, np.inf, np.nan, "2", None, True, [2])),
        ({"a": 1, ("c", 1, 2): 1}, "bb"),
        (pd.Series([1, 1], index=["a", "a"]), "a"),
        *((invalid, None) for invalid in ([1, 2], {1, 2, 3}, "abc", -1, None)),
    ],
)
def test_to_vector_error_names_argument_and_state(raw_values, state):
    with pytest.raises(gw.InputError) as caught:
        STATES.to_vector(raw_values, "rates", check_positive)
    assert (caught.value.argument, caught.value.state) == ("rates", state)


@pytest.mark.parametrize(
    ("names", "pair"),
    [
        (["Home", "cart", "home "], ("Home", "home ")),
        (["1", "10", "1.0"], ("1", "1.0")),
        (["caf\u00e9", "cafe\u0301"], ("caf\u00e9", "cafe\u0301")),
        ([1, 2, "1"], (1, "1")),
        (["A+", "A-", "A", "A", "10", "100"], None),
    ],
)
def test_find_similar_labels(names, pair):
    assert find_similar_labels(names) == pair
