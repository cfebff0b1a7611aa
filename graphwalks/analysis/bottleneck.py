"""Low-conductance cuts, found by a spectral sweep."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from graphwalks.analysis.classes import require_irreducible
from graphwalks.analysis.derived import get_rates
from graphwalks.analysis.stationary import get_stationary_vector, has_detailed_balance
from graphwalks.core.budget import DEFAULT_BUDGET, Budget
from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import ConvergenceError, InputError
from graphwalks.core.formatting import format_items
from graphwalks.core.html_repr import make_html_repr
from graphwalks.core.snapshot import Snapshot
from graphwalks.solvers.reversal import has_reversal, reverse_transitions
from graphwalks.solvers.spectral import Cut, compute_slowest_mode, find_best_sweep_cut


@dataclass(frozen=True, repr=False)
class Bottleneck:
    """The result of `bottleneck`.

    Attributes
    ----------
    states
        The side of the cut with the smaller stationary mass.
    conductance
        The stationary flow out of `states` divided by their stationary mass: the exit probability
        per step, or the exit rate in continuous time.
    mass
        The stationary mass of `states`, at most 1/2.
    """

    states: frozenset[Hashable]
    conductance: float
    mass: float

    _repr_html_ = make_html_repr()

    def __repr__(self) -> str:
        return (
            f"<Bottleneck: conductance {self.conductance:.4g}, mass {self.mass:.4g}, "
            f"{len(self.states):,} states ({format_items(self.states)})>"
        )


def bottleneck(
    G: ChainLike, *, budget: float = DEFAULT_BUDGET, weight: Weight = "weight"
) -> Bottleneck:
    """Find a set of low conductance: the best sweep cut along the slowest eigenvector.

    The conductance is exact for the set returned. Minimizing over all sets is NP-hard, but in
    discrete time the minimum is at least a quarter of the square of this value (Cheeger's
    inequality). A nonreversible chain is averaged with its time reversal, which preserves the
    conductance of every cut.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    budget
        The maximum number of operations, each about the cost of traversing one edge.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    Bottleneck
        The states on one side of the cut, with their conductance and stationary mass.

    Raises
    ------
    ReducibleChainError
        If the chain is reducible; `classify` lists its classes.

    Examples
    --------
    >>> cut = gw.bottleneck(nx.barbell_graph(4, 0))
    >>> len(cut.states), round(1 / cut.conductance, 9)
    (4, 13.0)
    """
    chain = get_snapshot(G, weight)
    cut = get_bottleneck_cut(chain, Budget(budget, "the bottleneck"))
    return Bottleneck(frozenset(chain.labels.take(cut.positions)), cut.conductance, cut.mass)


def get_bottleneck_cut(chain: Snapshot, budget: Budget) -> Cut:
    """Return the cached sweep cut of `bottleneck`, in terms of state indices."""
    require_irreducible(chain, "bottleneck")
    if len(chain) == 1:
        raise InputError("a chain of one state has no cut")
    return chain.get_cached("bottleneck", lambda: _compute_bottleneck_cut(chain, budget))


def _compute_bottleneck_cut(chain: Snapshot, budget: Budget) -> Cut:
    budget.require(200 * len(chain.rates.data))
    budget.consume(100 * len(chain.rates.data))
    rates, pi = get_rates(chain), get_stationary_vector(chain)
    if has_detailed_balance(chain):
        mode = compute_slowest_mode(rates, pi, budget)
    else:
        # Any positive measure gives a reversible chain, and any order of the states gives cuts.
        measure = pi if has_reversal(rates, pi) else np.maximum(pi, 1e-150)
        symmetrized = (rates.tocsr() + reverse_transitions(rates, measure).tocsr()) / 2
        mode = compute_slowest_mode(Arcs.wrap_csr(symmetrized), measure, budget)
    cut = find_best_sweep_cut(rates, pi, mode)
    if cut is None:
        raise ConvergenceError("the flow across every cut is too small for floating point")
    return cut
