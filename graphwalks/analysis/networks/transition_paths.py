"""Reactive flux (transition path theory) and most probable paths.

References
----------
.. [1] Metzner, Schütte and Vanden-Eijnden, "Transition path theory for Markov jump processes",
   Multiscale Model. Simul. 7 (2009).
"""

import math
from collections.abc import Hashable
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from graphwalks.analysis.classes import require_irreducible
from graphwalks.analysis.hitting import find_states_reaching
from graphwalks.analysis.networks.edges import Edge, to_edge_dict
from graphwalks.analysis.networks.sensitivity import (
    compute_holding_weights,
    solve_stationary_masses,
)
from graphwalks.analysis.stationary import has_detailed_balance
from graphwalks.core.budget import DEFAULT_BUDGET, Budget
from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.errors import InputError, suggest_options
from graphwalks.core.formatting import format_value
from graphwalks.core.states import Targets
from graphwalks.core.validation import check_size
from graphwalks.solvers.network.adaptive_precision import (
    Arithmetic,
    evaluate_with_adaptive_precision,
)
from graphwalks.solvers.network.k_shortest_paths import iter_shortest_paths


class Route(NamedTuple):
    """One of the `likeliest_paths`: its states, and the product of its transition probabilities."""

    states: list[Hashable]
    probability: float


def reactive_flux(
    G: ChainLike, source: Targets, target: Targets, *, net: bool = True, weight: Weight = "weight"
) -> dict[Edge, float]:
    """Compute the stationary flux across each edge of reactive paths from `source` to `target`.

    A reactive path runs from the last visit to `source` until the next visit to `target`. The flux
    out of `source` sums to the number of such paths per step, or per unit of time.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    source, target
        Each a state or several. They must not overlap.
    net
        Subtract the flux in the opposite direction, and keep the positive differences.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    dict
        The flux, keyed by ``(u, v)`` in its direction. Edges with no flux are omitted.

    Raises
    ------
    ReducibleChainError
        If some state cannot reach another.

    Examples
    --------
    >>> gw.reactive_flux(nx.path_graph(3), 0, 2)
    {(0, 1): 0.125, (1, 2): 0.125}
    """
    chain = get_snapshot(G, weight)
    source_mask = chain.labels.get_mask(source, "source")
    target_mask = chain.labels.get_mask(target, "target")
    if (overlap := source_mask & target_mask).any():
        state = chain.labels[overlap.argmax()]
        cause = f"contains {format_value(state)}, which is also a target"
        raise InputError(cause, "remove it from source or target", argument="source", state=state)
    require_irreducible(chain, "reactive_flux")
    stop_mask = source_mask | target_mask
    almost_sure_mask = ~find_states_reaching(chain, source_mask, stop_mask)

    def compute_flux(arithmetic: Arithmetic) -> tuple[np.ndarray, np.ndarray, Any]:
        system, masses = solve_stationary_masses(chain, arithmetic)
        tails, heads, weights = system.tails, system.heads, system.weights
        masses = masses / (masses * compute_holding_weights(chain, system)).sum()
        source_outflows = weights * (masses * source_mask)[tails]
        committor_system = arithmetic(
            find_states_reaching(chain, target_mask, stop_mask) & ~almost_sure_mask
        )
        if net and has_detailed_balance(chain):
            committor = committor_system.solve_potential(masses * 0, almost_sure_mask)
            flows = weights * masses[tails]
            flux = flows * committor.differences
            errors = flows * committor.errors + system.error * abs(flux)
            return flux, errors, (source_outflows * committor.values[heads]).sum()
        committor = (
            committor_system.solve(system.sum_by_state(tails, weights * almost_sure_mask[heads]))
            + almost_sure_mask
        )
        reactive_masses = (
            arithmetic(~stop_mask).solve_transposed(system.sum_by_state(heads, source_outflows))
            + masses * source_mask
        )
        gross_flux = reactive_masses[tails] * weights * committor[heads] * (tails != heads)
        reverse_flux = gross_flux * 0
        if net:
            arc_numbers = chain.weights._replace(data=np.arange(1, len(tails) + 1)).tocsr()
            reverse_flux = np.append(0, gross_flux)[arc_numbers[heads, tails]]
        return (
            gross_flux - reverse_flux,
            2 * system.error * np.maximum(gross_flux, reverse_flux),
            np.maximum(gross_flux, reverse_flux),
        )

    flux = evaluate_with_adaptive_precision(compute_flux, chain.weights, "the net flux")
    return to_edge_dict(chain, flux, flux > 0)


def likeliest_paths(
    G: ChainLike,
    start: Hashable,
    target: Targets,
    k: int = 1,
    *,
    budget: float = DEFAULT_BUDGET,
    weight: Weight = "weight",
) -> list[Route]:
    """Find the `k` most probable simple paths from `start` to `target`.

    The probability of a path is that of a walk from `start` beginning with exactly those steps (in
    continuous time, jumps).

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    start
        A state.
    target
        A state or several. A path ends at the first one that it visits.
    k
        The maximum number of paths.
    budget
        The maximum number of operations, each about the cost of traversing one edge.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    list of Route
        ``(states, probability)`` pairs by decreasing probability; fewer than `k` if no more exist.

    Examples
    --------
    >>> gw.likeliest_paths(nx.cycle_graph(3), 0, 1, 5)
    [Route(states=[0, 1], probability=0.5), Route(states=[0, 2, 1], probability=0.25)]
    """
    chain = get_snapshot(G, weight)
    start_index = chain.labels.get_index(start)
    target_mask = chain.labels.get_mask(target, "target")
    k = check_size("k", k, 1)
    operation_budget = Budget(budget, "finding the paths", suggest_options("lower {}", k=...))
    lengths = chain.steps._replace(data=np.abs(np.log(chain.steps.data)))
    routes = islice(iter_shortest_paths(lengths, start_index, target_mask, operation_budget), k)
    return [
        Route(chain.labels.take(path), math.exp(-length))
        for path, length in sorted(routes, key=lambda route: route[1])
    ]
