"""Subtraction-free mean hitting times between all pairs of states."""

import numpy as np
from scipy.linalg.blas import dgemm

from graphwalks.core.blas_threads import limit_blas_threads
from graphwalks.solvers.linear.elimination import DenseFactor

_CHUNK_COLUMNS = 512  # Per BLAS call, which Ctrl-C cannot interrupt.


@limit_blas_threads()
def compute_pairwise_times(rates: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Compute the expected cost from each state to each other in an irreducible chain.

    `costs` accrue per unit time. The usual formula subtracts entries of one inverse, which loses
    short times next to long ones. Instead, censor the chain to one half of its states, recurse, and
    extend to start states in the other half; then swap the halves. The cost is about ``2 n ** 3``
    operations.
    """
    size = len(costs)
    times = np.zeros((size, size))
    if size == 2:
        times[0, 1], times[1, 0] = costs[0] / rates[0, 1], costs[1] / rates[1, 0]
    elif size > 2:
        first, second = slice(size // 2), slice(size // 2, size)
        _fill_columns(times, rates, costs, first, second)
        _fill_columns(times, rates, costs, second, first)
    return times


def _fill_columns(
    times: np.ndarray, rates: np.ndarray, costs: np.ndarray, kept: slice, eliminated: slice
) -> None:
    """Fill the columns of `times` for the `kept` states by eliminating the others."""
    outgoing_rates, incoming_rates = rates[eliminated, kept], rates[kept, eliminated]
    factor = DenseFactor(rates[eliminated, eliminated], outgoing_rates.sum(axis=1))
    excursion_costs = factor.solve(costs[eliminated])
    chunks = [
        slice(start, start + _CHUNK_COLUMNS)
        for start in range(0, outgoing_rates.shape[1], _CHUNK_COLUMNS)
    ]
    exit_probabilities, censored_rates = np.empty(outgoing_rates.shape), rates[kept, kept].copy()
    for chunk in chunks:
        exit_probabilities[:, chunk] = factor.solve(outgoing_rates[:, chunk])
        censored_rates[:, chunk] += _multiply_matrices(incoming_rates, exit_probabilities[:, chunk])
    del factor
    times[kept, kept] = censored_times = compute_pairwise_times(
        censored_rates, costs[kept] + (incoming_rates * excursion_costs).sum(axis=1)
    )
    for chunk in chunks:
        times[eliminated, kept][:, chunk] = (
            _multiply_matrices(exit_probabilities, censored_times[:, chunk])
            + excursion_costs[:, None]
        )


def _multiply_matrices(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Multiply with SciPy's BLAS, as the solves do; NumPy's thread pool would contend with it."""
    return dgemm(1.0, right.T, left.T).T
