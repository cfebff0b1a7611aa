"""Exact per-node marginals of the hard-core model and of uniform proper colorings."""

from collections.abc import Hashable

import numpy as np

from graphwalks.core.chain import ChainLike
from graphwalks.core.states import PerState
from graphwalks.sampling.colorings import (
    AllowedColors,
    ColoringDistribution,
    find_coloring,
    make_coloring_distribution,
)
from graphwalks.sampling.engine import MAX_EXACT_STEPS, require_solved
from graphwalks.sampling.exact import DecisionDiagram, solve_components
from graphwalks.sampling.graph import to_simple_graph
from graphwalks.sampling.independent_sets import HardCoreDistribution, make_hard_core_distribution
from graphwalks.sampling.results import check_marginals_size


def independent_set_marginals(G: ChainLike, *, fugacity: PerState = 1.0) -> dict[Hashable, float]:
    """Compute the exact probability that each node is occupied in the hard-core model.

    Parameters
    ----------
    G, fugacity
        As in `sample_independent_sets`.

    Returns
    -------
    dict
        The probability of membership in a random independent set, keyed by node.

    Raises
    ------
    TooLargeError
        If the treewidth is too large for enumeration. `Samples.marginals` gives estimates.

    Examples
    --------
    >>> gw.sampling.independent_set_marginals(nx.path_graph(3), fugacity={1: 4})
    {0: 0.25, 1: 0.5, 2: 0.25}
    """
    labels, arcs = to_simple_graph(G)
    diagrams, unsolved_nodes = _build_diagrams(make_hard_core_distribution(labels, arcs, fugacity))
    return labels.to_dict(_compute_marginals(diagrams, unsolved_nodes, (arcs.size, 1))[:, 0])


def coloring_marginals(
    G: ChainLike, colors: int, *, allowed: AllowedColors | None = None
) -> dict[Hashable, list[float]]:
    """Compute the exact distribution of each node's color in a uniform proper coloring.

    Parameters
    ----------
    G, colors, allowed
        As in `sample_colorings`.

    Returns
    -------
    dict
        A list with the probability of each color, keyed by node.

    Raises
    ------
    NoSolutionError
        If there is no proper coloring.
    TooLargeError
        If the treewidth is too large for enumeration. `Samples.marginals` gives estimates.

    Examples
    --------
    >>> gw.sampling.coloring_marginals(nx.path_graph(3), 3, allowed={0: 0})
    {0: [1.0, 0.0, 0.0], 1: [0.0, 0.5, 0.5], 2: [0.5, 0.25, 0.25]}
    """
    distribution = make_coloring_distribution(*to_simple_graph(G), colors, allowed)
    shape = distribution.arcs.size, distribution.color_count
    check_marginals_size(*shape)
    # Without lists, the marginals are uniform by symmetry.
    if distribution.allowed is None and find_coloring(distribution.palette) is not None:
        return distribution.labels.to_dict(np.full(shape, 1 / distribution.color_count))
    diagrams, unsolved_nodes = _build_diagrams(distribution)
    distribution.require_solvable(diagrams)
    return distribution.labels.to_dict(_compute_marginals(diagrams, unsolved_nodes, shape))


def _build_diagrams(
    distribution: HardCoreDistribution | ColoringDistribution,
) -> tuple[list[DecisionDiagram], np.ndarray]:
    """Return the decision diagrams and the unsolved nodes, without simplicial elimination.

    The marginals of an eliminated node would be differences, which lose small probabilities to
    cancellation.
    """
    return solve_components(
        distribution.arcs,
        np.arange(distribution.arcs.size),
        distribution.problem,
        MAX_EXACT_STEPS,
        for_sampling=False,
    )


def _compute_marginals(
    diagrams: list[DecisionDiagram], unsolved_nodes: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    require_solved(unsolved_nodes, "take the marginals of samples instead")
    probabilities = np.zeros(shape)
    for diagram in diagrams:
        diagram.add_marginals(probabilities)
    return probabilities
