"""The communicating classes of a chain.

References
----------
.. [1] Konstantopoulos, *Markov Chains and Random Walks* (2009), section 10.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import networkx as nx
import numpy as np

from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.errors import ReducibleChainError, Remedy, suggest_function
from graphwalks.core.formatting import format_value
from graphwalks.core.html_repr import make_html_repr
from graphwalks.core.snapshot import Snapshot
from graphwalks.solvers.graph_traversal import ClassStructure, find_class_structure


@dataclass(frozen=True, slots=True)
class CommunicatingClass:
    """A maximal set of mutually reachable states.

    Attributes
    ----------
    states
        The states of the class.
    recurrent
        Whether it is closed, so that a walk that enters never leaves.
    period
        The gcd of the lengths of its closed walks; None for a singleton that is never
        revisited. A sink, and any class in continuous time, has period 1.
    cyclic_classes
        The `period` subsets of states that the walk visits in cyclic order.
    """

    states: frozenset[Hashable]
    recurrent: bool
    period: int | None
    cyclic_classes: tuple[frozenset[Hashable], ...]

    _repr_html_ = make_html_repr()

    def __len__(self) -> int:
        return len(self.states)


class Classification:
    """The result of `classify`. Each attribute is computed on first access."""

    _repr_html_ = make_html_repr("irreducible", "ergodic", "absorbing", "classes")

    def __init__(self, chain: Snapshot) -> None:
        self._chain = chain
        self._structure = get_class_structure(chain)

    @cached_property
    def classes(self) -> list[CommunicatingClass]:
        """The classes in topological order: every transition between two goes to the later."""
        structure = self._structure
        order, offsets = structure.group_by_class()
        labels = self._chain.labels.take(order)
        classes = []
        for (start, stop), closed, period in zip(
            pairwise(offsets.tolist()),
            structure.closed.tolist(),
            structure.periods.tolist(),
            strict=True,
        ):
            states = frozenset(labels[start:stop])
            cyclic_classes: tuple[frozenset[Hashable], ...] = (states,) if period else ()
            if period > 1:
                cyclic_classes = _split_cyclic_classes(
                    labels[start:stop], structure.depths[order[start:stop]], period
                )
            classes.append(CommunicatingClass(states, closed, period or None, cyclic_classes))
        return classes

    @property
    def irreducible(self) -> bool:
        """Whether every state can reach every other."""
        return len(self._structure.closed) == 1

    @property
    def ergodic(self) -> bool:
        """Whether the chain is irreducible and aperiodic."""
        return self.irreducible and int(self._structure.periods[0]) == 1

    @cached_property
    def absorbing(self) -> frozenset[Hashable]:
        """The states that are never left."""
        return self._collect_states(self._structure.closed & (self._structure.get_sizes() == 1))

    @cached_property
    def transient(self) -> frozenset[Hashable]:
        """The states that the walk visits only finitely often."""
        return self._collect_states(~self._structure.closed)

    @cached_property
    def recurrent(self) -> frozenset[Hashable]:
        """The states of the closed classes."""
        return self._collect_states(self._structure.closed)

    @cached_property
    def condensation(self) -> nx.DiGraph:
        """The acyclic graph of classes; node ``i`` is ``classes[i]``.

        Nodes carry ``members``, ``recurrent`` and ``period``, and ``graph["mapping"]`` gives each
        state's class, as in `networkx.condensation`.
        """
        membership = self._structure.membership
        graph = nx.DiGraph(mapping=self._chain.labels.to_dict(membership))
        graph.add_nodes_from(
            (
                class_index,
                {
                    "members": communicating_class.states,
                    "recurrent": communicating_class.recurrent,
                    "period": communicating_class.period,
                },
            )
            for class_index, communicating_class in enumerate(self.classes)
        )
        arcs = self._chain.weights
        tails, heads = membership[arcs.get_row_indices()], membership[arcs.indices]
        crossing_mask = tails != heads
        pairs = np.unique(tails[crossing_mask].astype(np.int64) * len(graph) + heads[crossing_mask])
        graph.add_edges_from(divmod(pair, len(graph)) for pair in pairs.tolist())
        return graph

    def __repr__(self) -> str:
        closed = self._structure.closed
        if self.irreducible:
            return f"<Classification: irreducible, period {self._structure.periods[0]}>"
        return f"<Classification: {len(closed):,} classes, {closed.sum():,} closed>"

    def _collect_states(self, class_mask: np.ndarray) -> frozenset[Hashable]:
        indices = np.flatnonzero(class_mask[self._structure.membership])
        return frozenset(self._chain.labels.take(indices))


def classify(G: ChainLike, *, weight: Weight = "weight") -> Classification:
    """Partition the states into communicating classes, with their recurrence and periods.

    The classes are the strongly connected components of the edges of positive weight. The algorithm
    is iterative and takes linear time.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    Classification
        The classes in topological order, and the absorbing, transient and recurrent states.

    Examples
    --------
    >>> result = gw.classify(nx.DiGraph([(0, 0), (0, 1), (1, 2), (2, 1)]))
    >>> [(sorted(c.states), c.recurrent, c.period) for c in result.classes]
    [([0], False, 1), ([1, 2], True, 2)]
    >>> result.irreducible, set(result.transient)
    (False, {0})
    """
    return Classification(get_snapshot(G, weight))


def get_class_structure(chain: Snapshot) -> ClassStructure:
    """Return the cached communicating classes of `chain` as arrays."""

    def compute_structure() -> ClassStructure:
        structure = find_class_structure(chain.weights)
        if chain.continuous:
            return structure._replace(periods=np.ones_like(structure.periods))
        return structure

    return chain.get_cached("structure", compute_structure)


def require_irreducible(chain: Snapshot, function_name: str, *remedies: Remedy | str) -> None:
    """Raise `ReducibleChainError`, naming an unreachable pair, unless `chain` is irreducible."""
    membership = get_class_structure(chain).membership
    if membership.any():
        source, target = chain.labels[membership.argmax()], chain.labels[membership.argmin()]
        raise ReducibleChainError(
            f"needs an irreducible chain, but this one has {membership.max() + 1:,} classes: "
            f"{format_value(source)} cannot reach {format_value(target)}",
            *(remedies or [suggest_function("largest_component")]),
            argument=function_name,
            state=source,
        )


def _split_cyclic_classes(
    labels: list[Hashable], depths: np.ndarray, period: int
) -> tuple[frozenset[Hashable], ...]:
    """Group the states of one class by their search depth modulo `period`."""
    groups: list[list[Hashable]] = [[] for _ in range(period)]
    for label, phase in zip(labels, ((depths - depths[0]) % period).tolist(), strict=True):
        groups[phase].append(label)
    return tuple(map(frozenset, groups))
