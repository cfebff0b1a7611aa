"""`Chain`: an immutable snapshot of a Markov chain."""

from collections.abc import Hashable, Iterable, Mapping
from copy import copy
from os import PathLike
from typing import IO, Any, NoReturn

import networkx as nx
import numpy as np
import scipy.sparse as sp

from graphwalks.core.conversion.edge_tables import convert_edge_table
from graphwalks.core.conversion.graphs import Weight as Weight
from graphwalks.core.conversion.graphs import (
    check_unused_weights,
    convert_graph_to_arcs,
    copy_containers,
)
from graphwalks.core.conversion.matrices import (
    MatrixLike,
    convert_matrix_to_arcs,
    extract_generator_rates,
    require_valid_weights,
    rescale_rows,
)
from graphwalks.core.conversion.other_libraries import (
    convert_library_graph,
    convert_to_networkx,
    is_library_graph,
)
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import InputError, RowError, suggest_function, suggest_options
from graphwalks.core.formatting import format_value
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import Labels, States
lazy from graphwalks.core.node_names import NODE_NAMES_KEY, find_node_names
lazy from graphwalks.io.reading import read_chain

_EDGE_TABLE_REMEDY = suggest_function(
    "Chain.from_edges", "if each row is an edge, use graphwalks.{}(edges, directed=...)"
)
_ADJACENCY_REMEDY = suggest_options(
    "if it is the adjacency matrix of an undirected graph, pass {}", directed=False
)


class Chain:
    """An immutable snapshot of a chain: labels and a sparse matrix.

    Every function takes one in place of a graph. It avoids repeated conversion, caches
    intermediate results, and holds models too large for networkx.

    Parameters
    ----------
    source
        A networkx, igraph, rustworkx or NetworKit graph; or a sparse or dense matrix, a DataFrame
        or a dict of dicts whose rows (the source states) hold probabilities or percentages.
    weight
        The edge attribute to read, where a missing value is 1; a function ``(u, v, data)``, as in
        networkx; or None, for 1 on every edge.
    states
        Names for the rows of an unlabeled matrix; by default 0, 1, 2, ...
    normalize
        Accept a matrix of counts or weights, whose rows may have any sum.
    transpose
        Accept a matrix whose columns are the source states.
    directed
        False takes a symmetric matrix as the adjacency matrix of an undirected graph.

    Raises
    ------
    InputError
        For no states, a negative or non-finite weight, or a row with the wrong sum.

    Examples
    --------
    >>> chain = gw.Chain([[0.75, 0.25], [0.5, 0.5]], states=["sun", "rain"])
    >>> chain
    <Chain: 2 states, 4 transitions, discrete time>
    >>> chain.states, chain.matrix.toarray().tolist()
    (('sun', 'rain'), [[0.75, 0.25], [0.5, 0.5]])
    """

    __slots__ = ("__weakref__", "_snapshot")
    _snapshot: Snapshot

    def __init__(
        self,
        source: ChainLike,
        *,
        weight: Weight = "weight",
        states: Iterable[Hashable] | None = None,
        normalize: bool = False,
        transpose: bool = False,
        directed: bool | None = None,
    ) -> None:
        snapshot = _convert_to_snapshot(source, weight, states, normalize, transpose, directed)
        if isinstance(source, nx.Graph) or is_library_graph(source):
            snapshot.attributes = copy_containers(snapshot.attributes)
            if names := find_node_names(source):
                snapshot.attributes[NODE_NAMES_KEY] = names
        elif isinstance(source, Chain):
            snapshot = copy(snapshot)  # Shares the arrays, but not the cache.
        self._set_snapshot(snapshot)

    @classmethod
    def from_generator(
        cls, Q: MatrixLike, states: Iterable[Hashable] | None = None, *, transpose: bool = False
    ) -> Chain:
        """Build a continuous-time chain from a generator matrix.

        Parameters
        ----------
        Q
            A generator, whose rows sum to 0, or transition rates with an all-zero diagonal.
        states
            Labels for the rows of an unlabeled matrix; by default 0, 1, 2, ...
        transpose
            Accept a generator whose columns are the source states.

        Returns
        -------
        Chain
            The chain, with ``continuous`` set.
        """
        labels, arcs, metadata = convert_matrix_to_arcs(Q, states, transpose)
        rates = extract_generator_rates(labels, arcs)
        return cls(Snapshot(labels, rates, continuous=True, attributes=metadata))

    @classmethod
    def from_edges(
        cls,
        edges: Any,
        *,
        directed: bool,
        source: Hashable = None,
        target: Hashable = None,
        weight: Hashable = None,
        continuous: bool | None = None,
    ) -> Chain:
        """Build a chain from an edge list, without building a networkx graph.

        States are in order of first appearance, and repeated edges add up. An undirected edge
        listed in both directions counts once, if the two directions always have equal weights.

        Parameters
        ----------
        edges
            A pandas or polars table, an array of shape ``(m, 2)`` or ``(m, 3)``, or a list of
            ``(u, v)`` or ``(u, v, weight)`` tuples.
        directed
            Whether each edge leads only from its source to its target.
        source, target
            The endpoint columns. By default those named source and target, from and to, or the
            like; otherwise the only two that are not named as weights.
        weight
            The weight column, or False for unit weights. By default the third column of an array,
            or the column named weight, count, probability or the like.
        continuous
            Whether the weights are rates. It is required if a column name suggests so.

        Returns
        -------
        Chain
            The random walk on the edges.

        Raises
        ------
        InputError
            If the columns are ambiguous, an endpoint is missing, or a weight is invalid.

        Examples
        --------
        >>> chain = gw.Chain.from_edges([("a", "b", 9), ("a", "c", 1)], directed=False)
        >>> gw.stationary_distribution(chain)
        {'a': 0.5, 'b': 0.45, 'c': 0.05}
        """
        _check_direction(directed)
        return cls(convert_edge_table(edges, bool(directed), source, target, weight, continuous))

    @classmethod
    def read(cls, path: str | PathLike[str] | IO[Any], **options: Any) -> Chain:
        """Read a chain from a file without building a networkx graph.

        Parameters
        ----------
        path
            A path or an open file.
        **options
            The keyword arguments of `graphwalks.read`.

        Returns
        -------
        Chain
            The chain; ``attributes["read"]`` records how the file was parsed.
        """
        return cls(read_chain(path, **options))

    @property
    def states(self) -> tuple[Hashable, ...]:
        """The labels, in the order of the matrix."""
        return self._snapshot.states

    @property
    def labels(self) -> Labels:
        """The states as a lookup: ``.index(state)``, and ``.distribution(start)`` as a vector."""
        return Labels(self._snapshot.labels)

    @property
    def matrix(self) -> sp.csr_array:
        """The transition matrix, or in continuous time the generator, as a read-only CSR array."""
        entries = self._snapshot.entries
        # The writeable flag of an ordinary array can be set again; that of a view of immutable
        # bytes cannot.
        buffers = self._snapshot.get_cached("bytes", lambda: [array.tobytes() for array in entries])
        return Arcs(
            *map(np.frombuffer, buffers, (array.dtype for array in entries), strict=True)
        ).tocsr()

    @property
    def directed(self) -> bool:
        """False only for a chain made from an undirected graph, with one weight for each edge."""
        return self._snapshot.directed

    @property
    def continuous(self) -> bool:
        """Whether the weights are rates."""
        return self._snapshot.continuous

    @property
    def attributes(self) -> Mapping[str, Any]:
        """A read-only copy of ``G.graph``, including the record of how a file was read."""
        return frozendict(copy_containers(self._snapshot.attributes))

    def to_networkx(self) -> nx.Graph:
        """Convert the chain to a networkx graph.

        Returns
        -------
        networkx.Graph
            A ``DiGraph``, or a ``Graph`` if the chain is undirected, with ``weight`` on each edge.
        """
        return self._snapshot.to_networkx()

    def __len__(self) -> int:
        return len(self._snapshot)

    def __repr__(self) -> str:
        time_kind = "continuous" if self.continuous else "discrete"
        transition_count = len(self._snapshot.weights.data)
        return f"<Chain: {len(self):,} states, {transition_count:,} transitions, {time_kind} time>"

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a Chain is immutable; build a new one")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)

    def __getstate__(self) -> tuple[Any, ...]:
        return self._snapshot.__reduce__()[1]

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._set_snapshot(Snapshot(*state))

    def _set_snapshot(self, snapshot: Snapshot) -> None:
        set_once = Chain.__setattr__ if hasattr(self, "_snapshot") else object.__setattr__
        set_once(self, "_snapshot", snapshot)


type GraphLike = nx.Graph | MatrixLike
"""The inputs from which a `Chain` can be built."""
type ChainLike = Chain | Snapshot | GraphLike


def get_snapshot(G: ChainLike, weight: Weight = "weight") -> Snapshot:
    """Return the snapshot of a `Chain`, including its cache, or convert `G` to a new snapshot."""
    return _convert_to_snapshot(G, weight, None, False, False, None)


def _convert_to_snapshot(
    source: ChainLike,
    weight: Weight,
    states: Iterable[Hashable] | None,
    normalize: bool,
    transpose: bool,
    directed: bool | None,
) -> Snapshot:
    if not is_matrix(source):
        for argument, value in (
            ("transpose", transpose or None),
            ("states", states),
            ("directed", directed),
        ):
            if value is not None:
                raise InputError("is for a matrix, not a graph or a Chain", argument=argument)
    source = convert_to_networkx(source) if callable(weight) else source
    if isinstance(source, nx.Graph):
        return _build_graph_snapshot(source, weight)
    if is_library_graph(source):
        return convert_library_graph(source, weight)
    if not (weight is None or (isinstance(weight, str) and weight == "weight")):
        raise InputError(
            f"is {format_value(weight)}, but only the edges of a graph have attributes",
            "a Chain takes its weights when it is made, as in Chain(G, weight=...)",
            argument="weight",
        )
    if isinstance(source, Chain | Snapshot):
        chain = source._snapshot if isinstance(source, Chain) else source
    else:
        try:
            converted = convert_matrix_to_arcs(source, states, transpose)
        except InputError as error:
            if error.argument is None and _may_be_edge_table(source):
                raise InputError(error.message.cause, *error.remedies, _EDGE_TABLE_REMEDY) from None
            raise
        chain = _build_matrix_snapshot(*converted, normalize or weight is None, directed)
    return chain.unweighted if weight is None else chain


def is_matrix(source: object) -> bool:
    """Return whether `source` would be read as a matrix, which does not declare its direction."""
    return not (isinstance(source, nx.Graph | Chain | Snapshot) or is_library_graph(source))


def _may_be_edge_table(source: Any) -> bool:
    first_row = source[0] if isinstance(source, list) and source else None
    return (
        hasattr(source, "columns")
        or getattr(source, "shape", ())[1:] in ((2,), (3,))
        or (isinstance(first_row, tuple | list) and len(first_row) in (2, 3))
    )


def _check_direction(directed: object) -> None:
    if not isinstance(directed, bool | np.bool_):
        raise InputError(
            f"must be True or False, not {format_value(directed)}", argument="directed"
        )


def _build_graph_snapshot(G: nx.Graph, weight: Weight) -> Snapshot:
    labels, arcs = convert_graph_to_arcs(G, weight)
    # `read` has already decided which attribute holds the weights.
    is_default = isinstance(weight, str) and weight == "weight" and "read" not in G.graph
    if is_default and (G.is_multigraph() or (arcs.data == 1).all()):
        check_unused_weights(G)
    directed = G.is_directed() or (callable(weight) and bool(arcs.find_asymmetric_pair()))
    return Snapshot(labels, arcs, directed, bool(G.graph.get("continuous")), G.graph)


def _build_matrix_snapshot(
    labels: States,
    arcs: Arcs,
    metadata: dict[str, Any],
    allow_any_row_sum: bool,
    directed: bool | None,
) -> Snapshot:
    require_valid_weights(
        labels, arcs, suggest_function("from_generator", "for a generator, use {}")
    )
    if directed is not None:
        _check_direction(directed)
        if not directed:
            _require_symmetric(labels, arcs)
            return Snapshot(labels, arcs, directed=False, attributes=metadata)
    if len(labels) and not allow_any_row_sum:
        try:
            arcs, max_relative_change = rescale_rows(labels, arcs)
        except RowError as error:
            if arcs.find_asymmetric_pair():
                raise
            raise RowError(
                error.message.cause,
                *error.remedies,
                _ADJACENCY_REMEDY,
                state=error.state,
                row=error.row,
            ) from None
        metadata |= {"rescaled": max_relative_change} if max_relative_change else {}
    return Snapshot(labels, arcs, attributes=metadata)


def _require_symmetric(labels: States, arcs: Arcs) -> None:
    if pair := arcs.find_asymmetric_pair():
        u, v = (format_value(labels[index]) for index in pair)
        raise InputError(
            f"an undirected graph needs a symmetric matrix, but the entry from {u} to {v} differs "
            f"from the entry from {v} to {u}",
            "symmetrize it, as in A + A.T",
            suggest_options("for a directed graph, pass {}", directed=True, normalize=True),
            state=labels[pair[0]],
        )
