"""The quasi-stationary distribution of an absorbing chain."""

from collections.abc import Hashable

import numpy as np

from graphwalks.analysis.classes import get_class_structure
from graphwalks.analysis.derived import get_rates
from graphwalks.core.budget import DEFAULT_BUDGET, Budget
from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.errors import (
    ConvergenceError,
    InputError,
    ReducibleChainError,
    suggest_function,
    suggest_options,
)
from graphwalks.core.formatting import format_value
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import Targets
from graphwalks.solvers.csr_operations import sum_rates_into
from graphwalks.solvers.graph_traversal import find_class_structure
from graphwalks.solvers.linear import solve_stationary
from graphwalks.solvers.spectral import compute_perron_pair
from graphwalks.solvers.tolerances import RTOL


def quasi_stationary_distribution(
    G: ChainLike,
    *,
    within: Targets | None = None,
    budget: float = DEFAULT_BUDGET,
    weight: Weight = "weight",
) -> dict[Hashable, float]:
    """Compute the distribution that is invariant conditional on not having been absorbed.

    It is the left Perron vector of the chain restricted to its transient states, which must form
    one class. Each entry above 1e-280 has a relative error of at most 1e-9.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    within
        Condition on not having left these states instead. They must all reach each other.
    budget
        The maximum number of operations, each about the cost of traversing one edge.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    dict
        The probability of each transient state, or of each state in `within`.

    Raises
    ------
    ReducibleChainError
        If the states form several classes, so that the result can depend on the start.
    ConvergenceError
        If rounding error in the weights could change the result.

    Examples
    --------
    >>> G = nx.DiGraph([("a", "b"), ("b", "a"), ("a", "out"), ("b", "out")])
    >>> gw.quasi_stationary_distribution(G)
    {'a': 0.5, 'b': 0.5}
    """
    chain = get_snapshot(G, weight)
    operation_budget = Budget(budget, "the quasi-stationary distribution")
    state_mask = (
        _get_transient_mask(chain) if within is None else chain.labels.get_mask(within, "within")
    )
    indices = np.flatnonzero(state_mask)
    rates = get_rates(chain).restrict(indices)
    exit_rates = sum_rates_into(chain.rates, ~state_mask)[indices]
    membership = find_class_structure(rates).membership
    if membership.any():
        source, target = chain.labels.take(indices[[membership.argmax(), membership.argmin()]])
        raise ReducibleChainError(
            f"the quasi-stationary distribution needs one class of states, but these form "
            f"{membership.max() + 1:,}: {format_value(source)} cannot reach {format_value(target)}",
            suggest_options("pass the states of one class as {}", within=...),
            state=source,
        )
    if exit_rates.min() == exit_rates.max():  # Survival is then independent of the state.
        return chain.labels.to_dict(solve_stationary(rates), indices)
    _, distribution, uncertainty = compute_perron_pair(rates, exit_rates, operation_budget)
    if uncertainty > RTOL:
        raise ConvergenceError(
            "parts of this chain have equal decay rates and are weakly coupled, so rounding in "
            "the weights determines the quasi-stationary distribution",
            suggest_options("pass one part as {}", within=...),
            residual=uncertainty,
        )
    return chain.labels.to_dict(distribution, indices)


def _get_transient_mask(chain: Snapshot) -> np.ndarray:
    structure = get_class_structure(chain)
    if structure.closed.all():
        raise InputError(
            "the chain has no transient states",
            suggest_function("stationary_distribution"),
            suggest_options("name the states to stay in with {}", within=...),
        )
    return ~structure.closed[structure.membership]
