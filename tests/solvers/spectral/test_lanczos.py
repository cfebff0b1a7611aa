import numpy as np
import pytest

from graphwalks.core.budget import Budget
from graphwalks.solvers.spectral.lanczos import Lanczos


def build_diagonal_lanczos(eigenvalues):
    """Build the Lanczos iteration for a diagonal operator, with its first entry deflated."""
    return Lanczos(
        lambda vector: eigenvalues * vector, np.eye(1, len(eigenvalues))[0], 1, Budget(1e9)
    )


def test_ritz_values_converge_from_inside_within_error_bounds():
    eigenvalues = np.concatenate([[-9, 0.5], np.linspace(1, 2, 500), [2.1]])
    lanczos = build_diagonal_lanczos(eigenvalues)
    for check_count, (low, high) in enumerate(lanczos.iter_extreme_pairs(5)):
        assert low.value > 0.5 - 1e-14 and high.value < 2.1 + 1e-14
        assert all(
            np.abs(eigenvalues[1:] - pair.value).min() <= pair.error + 1e-14 for pair in (low, high)
        )
        if max(low.error, high.error) < 1e-10:
            break
        assert check_count < 20
    assert (low.value, high.value) == pytest.approx((0.5, 2.1), abs=1e-10)
    vector = lanczos.compute_ritz_vector(high)
    assert np.abs(vector / np.linalg.norm(vector)) == pytest.approx(np.eye(503)[-1], abs=1e-7)


def test_breakdown_with_two_distinct_eigenvalues():
    low, high = next(build_diagonal_lanczos(np.repeat([1.0, 3.0], 200)).iter_extreme_pairs(10))
    assert (low.value, high.value, low.error, high.error) == pytest.approx((1, 3, 0, 0), abs=1e-12)
