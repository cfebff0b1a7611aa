"""The internal representation of a `Chain`: CSR arrays and a cache of derived results."""

from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np
import scipy.sparse as sp

from graphwalks.core.conversion.graphs import (
    EdgeCounts,
    GraphArcs,
    build_graph_from_arcs,
    copy_containers,
)
from graphwalks.core.conversion.matrices import require_valid_weights
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import InputError, Remedy, suggest_function
from graphwalks.core.formatting import format_value
from graphwalks.core.states import States


class Snapshot:
    """The internal representation of a chain, which `Chain` wraps for users.

    Parameters
    ----------
    weights
        Unnormalized weights, including self-loops; a state with no outgoing arc has an empty
        row. They are not copied, and must be symmetric unless `directed`.
    attributes
        The contents of ``G.graph``.
    edges
        The edge counts for ``weight=None``, if they are not 1 for each entry of `weights`.
    """

    def __init__(
        self,
        labels: States,
        weights: Arcs,
        directed: bool = True,
        continuous: bool = False,
        attributes: Mapping[str, Any] | None = None,
        edges: EdgeCounts | None = None,
    ) -> None:
        if not len(labels):
            raise InputError("the graph is empty, and a chain needs at least one state")
        require_valid_weights(labels, weights)
        self.labels, self.weights = labels, Arcs(*weights)
        self._edges = weights.edges if isinstance(weights, GraphArcs) else edges
        self.directed, self.continuous = directed, continuous
        self.attributes = {k: value for k, value in (attributes or {}).items() if k != "continuous"}
        self._cache: dict[Hashable, Any] = {}

    @property
    def attributes(self) -> dict[str, Any]:
        """The contents of ``G.graph``; ``"labels"`` defines named groups usable as targets."""
        return self._attributes

    @attributes.setter
    def attributes(self, attributes: dict[str, Any]) -> None:
        self._attributes = attributes
        self.labels = self.labels.attach_groups(attributes.get("labels"))

    @cached_property
    def states(self) -> tuple[Any, ...]:
        """The labels, in the order of the matrix."""
        return tuple(self.labels.labels)

    @cached_property
    def entries(self) -> Arcs:
        """The transition matrix, or in continuous time the generator."""
        if not self.continuous:
            return self.steps
        return Arcs.wrap_csr(
            self.rates.tocsr() - sp.diags_array(self.rates.sum_rows(), format="csr")
        )

    @property
    def matrix(self) -> sp.csr_array:
        """`entries` as a SciPy matrix that shares its arrays."""
        return self.entries.tocsr()

    @cached_property
    def unweighted(self) -> Snapshot:
        """The chain in which every edge of the source graph has weight 1."""
        if self._edges is None:
            ones = self.weights._replace(data=np.ones(len(self.weights.data)))
            return Snapshot(self.labels, ones, self.directed, self.continuous, self.attributes)
        counts, directed = Arcs.from_sparse(self._edges.counts.tocsr()), self._edges.directed
        return Snapshot(
            self.labels, counts, directed, self.continuous, self.attributes, self._edges
        )

    @cached_property
    def steps(self) -> Arcs:
        """The transition matrix, or that of the jump chain; an empty row gets a self-loop."""
        arcs = self.rates if self.continuous else self.weights
        sums = arcs.sum_rows()
        if sums.max() == np.inf:
            arcs = arcs.divide_rows(arcs.reduce_rows(np.maximum))
            sums = arcs.sum_rows()
        arcs = arcs.divide_rows(sums)
        if not arcs.data.all():
            state = self.labels[arcs.find_row(int(arcs.data.argmin()))]
            raise InputError(
                f"the weights out of {format_value(state)} differ by more than floating "
                "point can hold (about 1e323)",
                "drop the smallest",
                state=state,
            )
        if sums.all():
            return arcs
        return Arcs.wrap_csr(arcs.tocsr() + sp.diags_array((sums == 0).astype(float), format="csr"))

    @cached_property
    def rates(self) -> Arcs:
        """The off-diagonal entries of the transition matrix or generator."""
        arcs = self.weights if self.continuous else self.steps
        return arcs.select(arcs.get_row_indices() != arcs.indices)

    def get_cached[Value](self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Memoize ``compute()`` under `key`. The value is shared: copy it before returning it."""
        if key not in self._cache:
            self._cache[key] = compute()
        return self._cache[key]

    def restrict(self, state_indices: np.ndarray) -> Snapshot:
        """Return the chain induced on the sorted `state_indices`, dropping arcs that leave it."""
        if len(state_indices) == len(self):
            return self
        return Snapshot(
            States(self.labels.take(state_indices), distinct=True),
            self.weights.restrict(state_indices),
            directed=self.directed,
            continuous=self.continuous,
            attributes=self.attributes,
            edges=self._edges
            and self._edges._replace(counts=self._edges.counts.restrict(state_indices)),
        )

    def require_discrete(self, function: str, *remedies: Remedy | str) -> None:
        """Raise `InputError`, naming `function`, if the chain is in continuous time."""
        if self.continuous:
            raise InputError(
                "needs a discrete-time chain, not rates",
                *(
                    remedies
                    or (suggest_function("jump_chain"), suggest_function("uniformize", "{}"))
                ),
                argument=function,
            )

    def require_continuous(self, function: str, *remedies: Remedy) -> None:
        """Raise `InputError`, naming `function`, if the chain is in discrete time."""
        if not self.continuous:
            raise InputError(
                "needs a continuous-time chain",
                suggest_function(
                    "from_generator", "for rates, use {} or set G.graph['continuous'] = True"
                ),
                *remedies,
                argument=function,
            )

    def to_networkx(self) -> nx.Graph:
        """Convert the chain to a weighted `DiGraph`, or a `Graph` if it is undirected."""
        G = build_graph_from_arcs(self.labels.labels, self.weights, directed=self.directed)
        G.graph.update(self.copy_graph_attributes())
        return G

    def copy_graph_attributes(self) -> dict[str, Any]:
        """Return an independent copy of the attributes, for use as ``G.graph``."""
        return copy_containers(self.attributes) | ({"continuous": True} if self.continuous else {})

    def __len__(self) -> int:
        return self.weights.size

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        """Pickle or copy the chain without its cache."""
        fields = self.labels, self.weights, self.directed, self.continuous, self.attributes
        return Snapshot, (*fields, self._edges)
