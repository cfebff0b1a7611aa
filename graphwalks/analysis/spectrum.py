"""Eigenvalues: the spectral gap and the relaxation time.

References
----------
.. [1] Levin and Peres, *Markov Chains and Mixing Times* (2017).
"""

import math

import numpy as np
import scipy.sparse as sp

from graphwalks.analysis.classes import get_class_structure
from graphwalks.analysis.derived import get_rates
from graphwalks.analysis.stationary import get_stationary_vector, has_detailed_balance
from graphwalks.core.budget import DEFAULT_BUDGET, Budget
from graphwalks.core.chain import Chain, ChainLike, Weight, get_snapshot
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import ConvergenceError
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import States
from graphwalks.core.validation import check_count
from graphwalks.solvers.spectral import (
    compute_leading_eigenvalues,
    compute_nonreversible_gap,
    compute_perron_pair,
    compute_reversible_gap,
)

_MAX_MERGE_STATES = 2000  # Rows are compared in a dense matrix, up to once for each state.


def spectral_gap(
    G: ChainLike,
    *,
    absolute: bool = True,
    budget: float = DEFAULT_BUDGET,
    weight: Weight = "weight",
) -> float:
    """Compute 1 minus the largest modulus among the eigenvalues other than the trivial 1.

    In continuous time it is minus the largest real part among those other than the trivial 0. The
    relative error is at most 1e-9, however small the gap.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    absolute
        If False, take the largest real part instead of the largest modulus.
    budget
        The maximum number of operations, each about the cost of traversing one edge.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    float
        The gap. It is exactly 0 if there are several closed classes or, with `absolute`, if the
        chain is periodic (see `lazy`).

    Raises
    ------
    ConvergenceError
        If the eigenvalue is too ill-conditioned, as it can be far from reversibility.
    BudgetError
        If the cost exceeds `budget`.

    Examples
    --------
    >>> round(gw.spectral_gap(nx.complete_graph(5)), 12)
    0.75
    >>> gw.spectral_gap(nx.cycle_graph(4)), round(gw.spectral_gap(gw.lazy(nx.cycle_graph(4))), 12)
    (0.0, 0.5)
    """
    return get_spectral_gap(
        get_snapshot(G, weight), bool(absolute), Budget(budget, "the spectral gap")
    )


def relaxation_time(
    G: ChainLike,
    *,
    absolute: bool = True,
    budget: float = DEFAULT_BUDGET,
    weight: Weight = "weight",
) -> float:
    """Compute the reciprocal of `spectral_gap`.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    absolute
        As for `spectral_gap`.
    budget
        The maximum number of operations, each about the cost of traversing one edge.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    float
        The relaxation time; ``inf`` if the gap is 0.

    Examples
    --------
    >>> round(gw.relaxation_time(gw.from_generator([[-1, 1], [3, -3]])), 12)
    0.25
    """
    gap = spectral_gap(G, absolute=absolute, budget=budget, weight=weight)
    return 1 / gap if gap else math.inf


def leading_eigenvalues(
    chain: Chain | Snapshot, count: int, *, budget: float = DEFAULT_BUDGET
) -> np.ndarray:
    """Compute the `count` eigenvalues of largest modulus, or for a generator of largest real part.

    The absolute error is at most 1e-6 (for a generator, times the largest rate). In a class of more
    than 2,000 states, a repeated eigenvalue may be listed with too low a multiplicity.

    Parameters
    ----------
    chain
        The chain.
    count
        The maximum number of eigenvalues.
    budget
        The maximum number of operations, each about the cost of traversing one edge.

    Returns
    -------
    numpy.ndarray
        Complex eigenvalues, slowest first, truncated at the first whose accuracy cannot be
        verified.

    Examples
    --------
    >>> leading_eigenvalues(gw.Chain(nx.cycle_graph(6)), 3).real.round(6).tolist()
    [1.0, -1.0, 0.5]
    """
    chain, count = get_snapshot(chain), check_count("count", count, 1)
    operation_budget = Budget(budget, "finding these eigenvalues", "lower count")
    matrix = get_rates(chain), chain.matrix.diagonal()
    return compute_leading_eigenvalues(
        *matrix, get_class_structure(chain), count, chain.continuous, operation_budget
    )


def get_spectral_gap(chain: Snapshot, absolute: bool, budget: Budget) -> float:
    """Return the cached `spectral_gap` of `chain`."""
    absolute = absolute and not chain.continuous
    return chain.get_cached(
        ("gap", absolute), lambda: _compute_spectral_gap(chain, absolute, budget)
    )


def _compute_spectral_gap(chain: Snapshot, absolute: bool, budget: Budget) -> float:
    structure = get_class_structure(chain)
    closed = np.flatnonzero(structure.closed)
    if len(closed) > 1 or (absolute and structure.periods[closed[0]] > 1):
        return 0.0
    gap = _compute_class_gap(chain.restrict(structure.get_members(closed[0])), absolute, budget)
    if len(structure.closed) > 1:
        gap = _compute_min_transient_decay(chain, gap, budget)
    if len(chain) == 1 and not chain.continuous:
        return 1.0
    return min(gap, 1.0) if absolute else gap


def _compute_class_gap(chain: Snapshot, absolute: bool, budget: Budget) -> float:
    if len(chain) == 1:
        return math.inf
    budget.require(100 * len(chain.rates.data))
    problem = get_rates(chain), chain.steps if absolute else None, get_stationary_vector(chain)
    if has_detailed_balance(chain):
        return compute_reversible_gap(*problem, budget)
    try:
        return compute_nonreversible_gap(*problem, budget)
    except ConvergenceError:
        merged = _merge_identical_rows(chain, budget)
        if len(merged) == len(chain):
            raise
    return min(_compute_class_gap(merged, absolute, budget), 1.0)


def _merge_identical_rows(chain: Snapshot, budget: Budget) -> Snapshot:
    """Merge states with identical transition rows until all rows are distinct.

    Each merge removes an eigenvalue 0 exactly. In a long Jordan block, as in a shift register or a
    success-run chain, rounding error would scatter those zeros over the unit disk.
    """
    if chain.continuous or len(chain) > _MAX_MERGE_STATES:
        return chain
    matrix = chain.steps.tocsr().toarray()
    while True:
        budget.consume(5 * matrix.size)
        row_ids: dict[bytes, int] = {}
        groups = np.array([row_ids.setdefault(row.tobytes(), len(row_ids)) for row in matrix])
        if len(row_ids) == len(matrix):
            return Snapshot(States(range(len(matrix))), Arcs.from_dense(matrix))
        aggregation = sp.csr_array((np.ones(len(matrix)), (np.arange(len(matrix)), groups)))
        matrix = matrix[np.unique(groups, return_index=True)[1]] @ aggregation


def _compute_min_transient_decay(chain: Snapshot, min_decay: float, budget: Budget) -> float:
    """Return the minimum of `min_decay` and the decay rates of the transient classes.

    A decay rate lies between the class's minimum and maximum exit rates, so few need a solve.
    """
    structure, rates = get_class_structure(chain), get_rates(chain)
    membership = structure.membership
    exit_rates = rates.select(
        membership[rates.get_row_indices()] != membership[rates.indices]
    ).sum_rows()
    order, offsets = structure.group_by_class()
    min_exit_rates, max_exit_rates = (
        reduction.reduceat(exit_rates[order], offsets[:-1])
        for reduction in (np.minimum, np.maximum)
    )
    min_decay = min(min_decay, float(max_exit_rates[~structure.closed].min()))
    for class_index in np.flatnonzero(~structure.closed & (min_exit_rates < min_decay)):
        members = order[offsets[class_index] : offsets[class_index + 1]]
        budget.consume(len(chain))
        min_decay = min(
            min_decay,
            compute_perron_pair(rates.restrict(members), exit_rates[members], budget).decay,
        )
    return min_decay
