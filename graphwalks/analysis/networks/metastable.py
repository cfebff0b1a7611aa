"""Metastable sets, found by PCCA+."""

from collections.abc import Hashable
from dataclasses import dataclass

import networkx as nx
import numpy as np
lazy import pandas as pd

from graphwalks.analysis.classes import require_irreducible
from graphwalks.analysis.dataframes import make_table_axis
from graphwalks.analysis.derived import get_rates
from graphwalks.analysis.stationary import get_stationary_vector, has_detailed_balance
from graphwalks.analysis.transforms import lump
from graphwalks.core.budget import DEFAULT_BUDGET, Budget
from graphwalks.core.chain import Chain, ChainLike, Weight, get_snapshot
from graphwalks.core.errors import InputError, suggest_options
from graphwalks.core.formatting import format_items
from graphwalks.core.html_repr import make_html_repr
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.validation import check_count, check_size
from graphwalks.solvers.network.pcca import compute_memberships
from graphwalks.solvers.spectral import compute_slow_subspace

MAX_MEMBERSHIPS = 5 * 10**7  # The iteration holds about ten times as many numbers: 4 GB.


@dataclass(frozen=True, eq=False, repr=False)
class MetastableSets:
    """The result of `metastable_sets`. The sets are numbered from 0, the likeliest first.

    Attributes
    ----------
    sets
        Each contains the states whose membership is highest in that set.
    memberships
        A table with a row for each state and a column for each set. Each row sums to 1.
    chain
        The chain on the set indices with the same stationary masses and flows, as from
        `lump` with ``average=True``.
    """

    sets: list[set[Hashable]]
    memberships: pd.DataFrame
    chain: Chain | nx.DiGraph

    _repr_html_ = make_html_repr("sets", "memberships")

    def __repr__(self) -> str:
        sizes = format_items(map(len, self.sets))
        return f"<MetastableSets: {len(self.sets)} sets, of {sizes} states>"


def metastable_sets(
    G: ChainLike, k: int, *, budget: float = DEFAULT_BUDGET, weight: Weight = "weight"
) -> MetastableSets:
    """Partition the states into `k` metastable sets, by PCCA+.

    Memberships are linear combinations of the `k` slowest modes, optimized to be close to 0 or 1.
    The chain need not be reversible or aperiodic.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    k
        The number of sets. Memberships far from 0 and 1 indicate a poor choice of `k`.
    budget
        The maximum number of operations, each about the cost of traversing one edge.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    MetastableSets
        The sets, the memberships and the lumped chain.

    Raises
    ------
    ReducibleChainError
        If the chain is reducible; `classify` lists its classes.
    InputError
        If the slowest modes do not give `k` sets.

    Examples
    --------
    >>> sorted(map(sorted, gw.metastable_sets(nx.barbell_graph(4, 0), 2).sets))
    [[0, 1, 2, 3], [4, 5, 6, 7]]
    """

    chain = get_snapshot(G, weight)
    require_irreducible(chain, "metastable_sets")
    if check_count("k", k, 1) > len(chain):
        raise InputError(f"must be at most {len(chain):,}, the number of states", argument="k")
    k = check_size("k", k, 1, max(MAX_MEMBERSHIPS // len(chain), 2))
    pi = get_stationary_vector(chain)
    operation_budget = Budget(budget, "finding the sets")
    memberships = np.ones((len(chain), 1))
    if k > 1:
        memberships = compute_memberships(
            compute_slow_subspace(
                get_rates(chain), k, has_detailed_balance(chain), operation_budget
            ),
            pi,
        )
    assignments = memberships.argmax(axis=1)
    nonempty_sets, first_indices = np.unique(assignments, return_index=True)
    if len(nonempty_sets) < k:
        cause = f"is {k}, but the slowest modes show only {len(nonempty_sets)} sets"
        raise InputError(cause, suggest_options("lower {}", k=...), argument="k")
    masses = np.bincount(assignments, pi)
    # Masses that differ only by rounding are tied, and go in the order of the states.
    order = np.lexsort((first_indices, -np.log(masses + 1e-300).round(8)))
    members = [chain.labels.take(np.flatnonzero(assignments == set_index)) for set_index in order]
    lumped = lump(chain, dict(enumerate(members)), average=True)
    index = make_table_axis(chain.labels.labels, "state")
    table = pd.DataFrame(memberships[:, order], index, pd.RangeIndex(k, name="set"))
    is_chain = isinstance(G, Chain | Snapshot)
    return MetastableSets(
        list(map(set, members)), table, lumped if is_chain else lumped.to_networkx()
    )
