"""Transition graphs from matrices."""

from collections.abc import Hashable, Iterable

import networkx as nx

from graphwalks.core.chain import Chain, get_snapshot
from graphwalks.core.conversion.matrices import MatrixLike
from graphwalks.core.snapshot import Snapshot


def from_matrix(
    P: MatrixLike,
    states: Iterable[Hashable] | None = None,
    *,
    normalize: bool = False,
    transpose: bool = False,
    directed: bool | None = None,
) -> nx.Graph:
    """Build the graph of a transition matrix.

    Rows are source states, and all sum to 1 or all to 100. A rounded table is rescaled, and
    ``G.graph["rescaled"]`` holds the largest relative change. An all-zero row is absorbing.

    Parameters
    ----------
    P
        A sparse or dense matrix, a DataFrame (aligned by label) or a dict of dicts. Entries may
        be Fractions or text such as ``"2/3"``.
    states
        Labels for the rows of an unlabeled matrix.
    normalize
        Accept counts or weights, whose rows may have any sum.
    transpose
        Accept a matrix whose columns are the source states.
    directed
        False takes a symmetric matrix as the adjacency matrix of an undirected graph.

    Returns
    -------
    networkx.Graph
        A ``DiGraph`` with the transition probabilities as ``weight``; with ``directed=False``, a
        ``Graph`` with the entries as ``weight``.

    Raises
    ------
    InputError
        If a row has the wrong sum, an entry is negative, or the row and column labels do not match.

    Examples
    --------
    >>> G = gw.from_matrix([[3, 1], [2, 2]], ["sun", "rain"], normalize=True)
    >>> G["sun"]["rain"]
    {'weight': 0.25}
    """
    chain = get_snapshot(
        Chain(P, states=states, normalize=normalize, transpose=transpose, directed=directed)
    )
    if normalize and chain.directed:
        has_exit = (chain.weights.get_degrees() > 0)[chain.steps.get_row_indices()]
        steps = chain.steps.select(has_exit)
        chain = Snapshot(chain.labels, steps, attributes=chain.attributes)
    return chain.to_networkx()


def from_generator(
    Q: MatrixLike, states: Iterable[Hashable] | None = None, *, transpose: bool = False
) -> nx.DiGraph:
    """Build the graph of a continuous-time chain from its generator.

    Parameters
    ----------
    Q
        A generator, whose rows sum to 0, or rates with an all-zero diagonal, in any form that
        `from_matrix` takes.
    states
        Labels for the rows of an unlabeled matrix.
    transpose
        Accept a generator whose columns are the source states.

    Returns
    -------
    networkx.DiGraph
        The graph, with the rates as ``weight`` and ``G.graph["continuous"]`` set.

    Examples
    --------
    >>> G = gw.from_generator([[-1, 1], [3, -3]], ["up", "down"])
    >>> G["down"]["up"], G.graph["continuous"]
    ({'weight': 3.0}, True)
    """
    return Chain.from_generator(Q, states, transpose=transpose).to_networkx()
