"""Total variation distance, and the coupling that attains it.

References
----------
.. [1] Mitzenmacher and Upfal, *Probability and Computing* (2005), chapter 11.
"""

from collections.abc import Hashable, Sequence
from typing import overload

import numpy as np

from graphwalks.core.errors import InputError, TooLargeError, suggest_function
from graphwalks.core.states import DISTRIBUTION_SUM_ATOL, StateMapping, is_mapping

type Vector = Sequence[float] | np.ndarray
type Distribution = StateMapping | Vector
type JointDistribution = dict[tuple[Hashable, Hashable], float]

# Each about a gigabyte: as an array, and as a dict.
_MAX_ARRAY_CELLS, _MAX_DICT_PAIRS = 10**8, 10**7
_SUM_ROUNDING_ATOL = 1e-12  # Bounds the rounding error of a float64 sum of probabilities.


def total_variation(p: Distribution, q: Distribution) -> float:
    """Compute the total variation distance: half the sum of ``|p - q|``.

    Parameters
    ----------
    p, q
        Two mappings ``{outcome: probability}``, where a missing outcome has probability 0, or two
        sequences of equal length.

    Returns
    -------
    float
        The maximum difference between the probabilities that `p` and `q` give to any event.

    Examples
    --------
    >>> gw.total_variation({"a": 0.5, "b": 0.5}, {"a": 0.25, "b": 0.25, "c": 0.5})
    0.5
    """
    _, p_vector, q_vector = _align_distributions(p, q)
    return min(float(np.abs(p_vector - q_vector).sum()) / 2, 1.0)


@overload
def maximal_coupling(p: StateMapping, q: StateMapping) -> JointDistribution: ...
@overload
def maximal_coupling(p: Vector, q: Vector) -> np.ndarray: ...
def maximal_coupling(p: Distribution, q: Distribution) -> JointDistribution | np.ndarray:
    """Build the coupling of `p` and `q` that maximizes the probability of equal outcomes.

    The outcomes differ with probability ``total_variation(p, q)``, and are conditionally
    independent when they do.

    Parameters
    ----------
    p, q
        Two mappings or two sequences, as for `total_variation`.

    Returns
    -------
    dict or numpy.ndarray
        For mappings, ``{(x, y): probability}`` over the pairs that can occur. For sequences, the
        square array whose rows sum to `p` and columns to `q`.

    Raises
    ------
    TooLargeError
        If the result exceeds 10 million pairs, or 100 million array cells.

    Examples
    --------
    >>> gw.maximal_coupling({"a": 0.5, "b": 0.5}, {"a": 0.25, "b": 0.75})
    {('a', 'a'): 0.25, ('b', 'b'): 0.5, ('a', 'b'): 0.25}
    >>> gw.maximal_coupling([0.5, 0.5], [0.25, 0.75]).tolist()
    [[0.25, 0.25], [0.0, 0.5]]
    """
    outcomes, p_vector, q_vector = _align_distributions(p, q)
    overlap = np.minimum(p_vector, q_vector)
    rows, columns = np.flatnonzero(p_vector > q_vector), np.flatnonzero(q_vector > p_vector)
    entry_count = len(overlap) ** 2 if outcomes is None else len(rows) * len(columns)
    if entry_count > (_MAX_ARRAY_CELLS if outcomes is None else _MAX_DICT_PAIRS):
        raise TooLargeError(
            f"this coupling has {entry_count:,} entries, which exceeds the memory limit",
            suggest_function("total_variation", "{} gives the probability that the two differ"),
        )
    q_excess = (q_vector - overlap)[columns]
    off_diagonal = np.outer((p_vector - overlap)[rows], q_excess / (q_excess.sum() or 1))
    if outcomes is None:
        joint = np.diag(overlap)
        joint[np.ix_(rows, columns)] = off_diagonal
        return joint
    coupling = {(x, x): mass for x, mass in zip(outcomes, overlap.tolist(), strict=True) if mass}
    keys = ((outcomes[row], outcomes[column]) for row in rows for column in columns)
    coupling.update(zip(keys, off_diagonal.ravel().tolist(), strict=True))
    return coupling


def _align_distributions(
    p: Distribution, q: Distribution
) -> tuple[list[Hashable] | None, np.ndarray, np.ndarray]:
    """Return the outcomes (None for sequences), and both distributions as vectors in that order."""
    if is_mapping(p) != is_mapping(q):
        raise InputError("p and q must both be mappings from outcomes, or both be sequences")
    outcomes = None
    if is_mapping(p) and is_mapping(q):
        mappings = dict(p.items()), dict(q.items())
        outcomes = list(mappings[0] | mappings[1])
        p, q = ([distribution.get(outcome, 0) for outcome in outcomes] for distribution in mappings)
    p_vector, q_vector = _check_distribution("p", p), _check_distribution("q", q)
    if len(p_vector) != len(q_vector):
        raise InputError(
            f"p has {len(p_vector)} entries and q has {len(q_vector)}; they must match"
        )
    return outcomes, p_vector, q_vector


def _check_distribution(name: str, values: object) -> np.ndarray:
    try:
        distribution = np.asarray(values)
        is_valid = distribution.ndim == 1 and distribution.dtype.kind != "c"
        distribution = distribution.astype(float, copy=False) if is_valid else distribution
    except TypeError, ValueError, OverflowError:
        is_valid = False
    if not (is_valid and ((distribution >= 0) & (distribution <= 1 + DISTRIBUTION_SUM_ATOL)).all()):
        raise InputError("must be a flat list or a mapping of numbers from 0 to 1", argument=name)
    total = distribution.sum()
    if abs(total - 1) > DISTRIBUTION_SUM_ATOL:
        raise InputError(f"has probabilities that sum to {total:.6g}, not 1", argument=name)
    # Normalizing a sum that is 1 up to rounding would perturb very small distances.
    return distribution if abs(total - 1) < _SUM_ROUNDING_ATOL else distribution / total
