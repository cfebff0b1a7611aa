import pickle

import numpy as np
import pandas as pd
import pytest

import graphwalks as gw


def make_matrix_with_first_row(*row, dtype=float):
    P = np.eye(len(row))
    P[0] = row
    return P.astype(dtype)


@pytest.mark.parametrize("total", [1, 100])
@pytest.mark.parametrize(
    "row",
    [
        (0.9, 0.08, 0, 0.01),
        (0.9, 0.08, 0, 0.03),
        (0.99, 0.005, 0.004),
        (0.99999, 0.000001),
        (0.999999, 0),
        (0.9999999, 1e-8),
    ],
)
def test_row_sum_error_large_relative_to_exit_probability_is_rejected(row, total):
    with pytest.raises(gw.InputError) as caught:
        gw.Chain(total * make_matrix_with_first_row(*row), states="wxyz"[: len(row)])
    assert (caught.value.state, caught.value.row) == ("w", 0)
    assert pickle.loads(pickle.dumps(caught.value)).row == 0


@pytest.mark.parametrize(
    "P",
    [
        make_matrix_with_first_row(0.33, 0.33, 0.33),
        make_matrix_with_first_row(0.01, 0.9, 0.08, 0),
        make_matrix_with_first_row(0.79, 0.1, 0.1),
        make_matrix_with_first_row(1, 1e-20),
        make_matrix_with_first_row(1 - 1e-7, 1e-7, dtype=np.float32),
        make_matrix_with_first_row(1 - 1e-9, 1e-9, dtype=np.float32),
    ],
)
def test_rounded_rows_are_accepted(P):
    expected = P[0].astype(float) / P[0].astype(float).sum()
    assert gw.Chain(P).matrix.toarray()[0] == pytest.approx(expected, rel=1e-12, abs=0)


@pytest.mark.parametrize("convert", [np.array, pd.DataFrame, lambda M: pd.DataFrame(M).T.to_dict()])
@pytest.mark.parametrize(
    ("build", "matrix", "expected"),
    [
        (gw.Chain, [[0.75, 0.5], [0.25, 0.5]], [[0.75, 0.25], [0.5, 0.5]]),
        (gw.from_matrix, [[75, 50], [25, 50]], [[0.75, 0.25], [0.5, 0.5]]),
        (gw.from_matrix, [[3, 1], [2, 2]], [[0.75, 0.25], [0.5, 0.5]]),
        (gw.from_generator, [[-1, 3], [1, -3]], [[-1, 1], [3, -3]]),
    ],
)
def test_first_suggested_option_gives_expected_chain(build, matrix, expected, convert):
    with pytest.raises(gw.InputError) as caught:
        build(convert(matrix))
    options = next(remedy.options for remedy in caught.value.remedies if remedy.options)
    assert gw.Chain(build(convert(matrix), **options)).matrix.toarray().tolist() == expected
