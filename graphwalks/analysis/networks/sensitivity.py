"""Derivatives of a quantity with respect to each edge weight, by the adjoint method.

If x solves the equations and the adjoint a solves their transpose, then the derivative along the
arc (u, v) is ``a[u] * (cost[u] + x[v] - x[u])``. The cost is what a step from u adds, since in
discrete time more weight out of u also means more steps there.

References
----------
.. [1] Golub and Meyer, "Using the QR factorization and group inversion to compute, differentiate,
   and estimate the sensitivity of stationary probabilities for Markov chains", SIAM J. Alg. Disc.
   Meth. 7 (1986).
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from graphwalks.analysis.classes import get_class_structure, require_irreducible
from graphwalks.analysis.hitting import find_states_reaching, get_target_and_avoid_masks
from graphwalks.analysis.networks.edges import Edge, to_edge_dict
from graphwalks.analysis.starts import resolve_start
from graphwalks.analysis.stationary import get_stationary_vector
from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.errors import InputError, TooLargeError, suggest_function, suggest_options
from graphwalks.core.formatting import format_value
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import Start, Targets
from graphwalks.core.validation import check_choice
from graphwalks.solvers.graph_traversal import find_reachable_states
from graphwalks.solvers.network.adaptive_precision import (
    Arithmetic,
    LaplacianSystem,
    Potential,
    evaluate_with_adaptive_precision,
)

MAX_KEMENY_STATES = 10_000  # Its derivatives need a dense inverse, which is then 0.8 GB.
_CHUNK_ENTRIES = 2**16  # Entries of the inverse per product, sized to fit the CPU cache.
_REQUIRED_ARGUMENTS = frozendict(
    stationary=("target",),
    hitting_time=("start", "target"),
    hitting_probability=("start", "target"),
    kemeny=(),
)

type Derivatives = tuple[np.ndarray, np.ndarray, Any]
"""The derivatives, their error bounds, and the scales from `_compute_error_scale`."""


def sensitivity(
    G: ChainLike,
    quantity: str,
    *,
    start: Start = None,
    target: Targets = None,
    avoid: Targets = None,
    weight: Weight = "weight",
) -> dict[Edge, float]:
    """Compute the derivative of a quantity with respect to the weight of each edge.

    An undirected edge changes in both directions at once. In discrete time, increasing one weight
    lowers the probabilities of the state's other transitions. The error of each entry is at most
    1e-9 times the larger of its magnitude and the quantity divided by the smaller out-strength of
    the edge's endpoints.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    quantity
        ``"hitting_time"`` or ``"hitting_probability"``, from `start` to `target`; ``"stationary"``,
        the stationary mass of `target`; or ``"kemeny"``.
    start
        A state, ``{state: probability}``, or a set: the stationary distribution conditioned on it.
    target, avoid
        Each a state or several. Only a hitting probability takes states to `avoid`.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    dict
        The derivative, keyed by ``(u, v)``.

    Raises
    ------
    InputError
        If the quantity is infinite or not unique.
    TooLargeError
        For Kemeny's constant, if there are more than 10,000 states.

    Examples
    --------
    >>> gw.sensitivity(nx.path_graph(3), "hitting_time", start=0, target=2)
    {(0, 1): 2.0, (1, 2): -2.0}
    """
    chain = get_snapshot(G, weight)
    required_arguments = _REQUIRED_ARGUMENTS[
        check_choice("quantity", quantity, tuple(_REQUIRED_ARGUMENTS))
    ]
    for name, value in (("start", start), ("target", target), ("avoid", avoid)):
        if value is None and name in required_arguments:
            raise InputError(f"{quantity!r} needs a {name}", suggest_options(**{name: ...}))
        is_accepted = name in required_arguments or quantity == "hitting_probability"
        if value is not None and not is_accepted:
            raise InputError(f"does not apply to {quantity!r}", "omit it", argument=name)
    compute_derivatives: Callable[[Arithmetic], Derivatives]
    if quantity == "kemeny":
        require_irreducible(chain, "sensitivity")
        if len(chain) > MAX_KEMENY_STATES:
            raise TooLargeError(
                f"the derivatives of Kemeny's constant take at most {MAX_KEMENY_STATES:,} states",
                suggest_options("for one target, pass {}", quantity="hitting_time"),
            )
        compute_derivatives = partial(_differentiate_kemeny_constant, chain)
    elif quantity == "stationary":
        compute_derivatives = partial(
            _differentiate_stationary_mass, chain, chain.labels.get_mask(target, "target")
        )
    else:
        start_distribution = resolve_start(chain, start)
        target_mask, avoid_mask = get_target_and_avoid_masks(chain, target, avoid)
        compute_derivatives = _make_hitting_formula(
            chain, start_distribution, target_mask, avoid_mask, quantity == "hitting_time"
        )
    derivatives = evaluate_with_adaptive_precision(
        compute_derivatives, chain.weights, "the sensitivity"
    )
    # A state's only arc has probability 1 at any weight.
    if chain.directed and not chain.continuous:
        derivatives[chain.weights.get_degrees()[chain.weights.get_row_indices()] == 1] = 0
    return to_edge_dict(chain, derivatives)


def solve_stationary_masses(
    chain: Snapshot, arithmetic: Arithmetic
) -> tuple[LaplacianSystem, np.ndarray]:
    """Return the system grounded at the most probable state, and the Laplacian's null vector."""
    is_root = np.arange(len(chain)) == get_stationary_vector(chain).argmax()
    membership = get_class_structure(chain).membership
    system = arithmetic((membership == membership[is_root]) & ~is_root)
    if not chain.directed:
        return system, system.to_working_precision(np.ones(len(chain)))
    first_steps = system.sum_by_state(system.heads, system.weights * is_root[system.tails])
    return system, system.solve_transposed(first_steps) + is_root


def compute_holding_weights(chain: Snapshot, system: LaplacianSystem) -> np.ndarray:
    """Return the time per unit of mass in each state: its out-strength, or 1 in continuous time."""
    if chain.continuous:
        return system.to_working_precision(np.ones(len(chain)))
    return system.sum_by_state(system.tails, system.weights) + (chain.weights.get_degrees() == 0)


def _make_hitting_formula(
    chain: Snapshot,
    start_distribution: np.ndarray,
    target_mask: np.ndarray,
    avoid_mask: np.ndarray,
    is_time: bool,
) -> Callable[[Arithmetic], Derivatives]:
    stop_mask = target_mask | avoid_mask
    reachable_mask = find_states_reaching(chain, target_mask, stop_mask)
    almost_sure_mask = ~find_states_reaching(chain, ~reachable_mask, stop_mask)
    if is_time and (infinite_mask := (start_distribution > 0) & ~almost_sure_mask).any():
        state = chain.labels[infinite_mask.argmax()]
        raise InputError(
            f"the hitting time from {format_value(state)} is infinite, so it has no derivative",
            suggest_options(quantity="hitting_probability"),
            suggest_function("largest_component"),
            state=state,
        )
    transient_mask = (
        almost_sure_mask & ~target_mask if is_time else reachable_mask & ~almost_sure_mask
    ) & find_reachable_states(chain.rates, start_distribution > 0, stop_mask)

    def compute_derivatives(arithmetic: Arithmetic) -> Derivatives:
        system = arithmetic(transient_mask)
        start_vector = system.to_working_precision(start_distribution)
        times = compute_holding_weights(chain, system) * is_time
        x = system.solve_potential(times, None if is_time else almost_sure_mask)
        costs = system.to_working_precision(
            transient_mask * float(is_time and not chain.continuous)
        )
        if chain.directed:
            derivatives, errors = _compute_arc_derivatives(
                system, system.solve_transposed(start_vector), costs, x
            )
        else:
            derivatives, errors = _compute_edge_derivatives(
                system, system.solve_potential(start_vector), costs, x
            )
        return (
            derivatives,
            errors,
            _compute_error_scale(chain, system, (start_vector * x.values).sum()),
        )

    return compute_derivatives


def _differentiate_stationary_mass(
    chain: Snapshot, target_mask: np.ndarray, arithmetic: Arithmetic
) -> Derivatives:
    system, masses = solve_stationary_masses(chain, arithmetic)
    times = compute_holding_weights(chain, system)
    masses = masses / (masses * times).sum()
    target_mass = (masses * times * target_mask).sum()
    other_mass = (masses * times * ~target_mask).sum()
    centered_indicator = np.where(target_mask, other_mass, -target_mass)
    costs = centered_indicator * (not chain.continuous)
    if chain.directed:
        derivatives, errors = _compute_arc_derivatives(
            system, masses, costs, system.solve_potential(times * centered_indicator)
        )
    else:  # The masses are equal whatever the weights are.
        tail_costs = costs[system.tails]
        head_costs = costs[system.heads] * (system.tails != system.heads)
        derivatives = masses[0] * (tail_costs + head_costs)
        errors = masses[0] * abs(tail_costs) * system.rounding_error
    return derivatives, errors, _compute_error_scale(chain, system, target_mass)


def _differentiate_kemeny_constant(chain: Snapshot, arithmetic: Arithmetic) -> Derivatives:
    """Differentiate the trace of the group inverse; the derivatives are entries of its square."""
    system, masses = solve_stationary_masses(chain, arithmetic)
    tails, heads, times = system.tails, system.heads, compute_holding_weights(chain, system)
    inverse = system.compute_inverse()
    if chain.directed:  # The factorization is more accurate than an iterative solver.
        is_root = ~system.transient_mask
        masses = system.sum_by_state(heads, system.weights * is_root[tails]) @ inverse + is_root
    masses = masses / (masses * times).sum()
    times_to_root, stationary_visits = inverse @ times, (masses * times) @ inverse
    # Bounds the terms in each column.
    max_terms = 2 * (inverse.diagonal() + times_to_root.max() * masses)
    for row, time_offset in zip(inverse, times_to_root - stationary_visits @ times, strict=True):
        row -= stationary_visits + time_offset * masses
    columns = np.ascontiguousarray(inverse.T) if chain.directed else inverse
    products, chunk_size = system.weights * 0, 1 + _CHUNK_ENTRIES // len(chain)
    arcs = np.flatnonzero((tails < heads) | chain.directed)
    for chunk_start in range(0, len(arcs), chunk_size):
        chunk = arcs[chunk_start : chunk_start + chunk_size]
        differences = inverse[heads[chunk]] - inverse[tails[chunk]]
        products[chunk] = (
            differences * (columns[tails[chunk]] if chain.directed else -differences)
        ) @ times
    diagonal = inverse.diagonal() * (not chain.continuous)
    column_errors = system.rounding_error * max_terms
    if chain.directed:
        derivatives = diagonal[tails] + products
        errors = column_errors[tails] * (1 + 4 * max_terms @ times)
    else:
        derivatives = diagonal[tails] + diagonal[heads] * (tails != heads) + products
        error_norm = np.sqrt(4 * column_errors**2 @ times)
        errors = error_norm * (2 * np.sqrt(abs(products)) + error_norm * (tails < heads))
        errors += (column_errors[tails] + column_errors[heads]) * (not chain.continuous)
    return derivatives, errors, _compute_error_scale(chain, system, abs(inverse.diagonal() @ times))


def _compute_arc_derivatives(
    system: LaplacianSystem, adjoint: np.ndarray, costs: np.ndarray, x: Potential
) -> tuple[np.ndarray, np.ndarray]:
    adjoint, costs = adjoint[system.tails], costs[system.tails]
    derivatives = adjoint * (costs + x.differences)
    return derivatives, system.error * abs(derivatives) + adjoint * (
        x.errors + system.rounding_error * abs(costs)
    )


def _compute_edge_derivatives(
    system: LaplacianSystem, adjoint: Potential, costs: np.ndarray, x: Potential
) -> tuple[np.ndarray, np.ndarray]:
    """Return the derivatives summed over the two arcs of each edge, and their error bounds."""
    tails, heads = system.tails, system.heads
    weighted_costs, cost_errors = adjoint.values * costs, adjoint.value_errors * costs
    derivatives = (
        weighted_costs[tails]
        + weighted_costs[heads] * (tails != heads)
        - adjoint.differences * x.differences
    )
    errors = adjoint.errors * (abs(x.differences) + x.errors) + x.errors * abs(adjoint.differences)
    return derivatives, errors + cost_errors[tails] + cost_errors[heads]


def _compute_error_scale(chain: Snapshot, system: LaplacianSystem, quantity: Any) -> np.ndarray:
    """Return `quantity` divided by the out-strength of each arc's tail, or lighter endpoint."""
    strengths = system.sum_by_state(system.tails, system.weights)
    endpoints = system.tails if chain.directed else system.heads
    return quantity / np.minimum(strengths[system.tails], strengths[endpoints])
