"""Proven bounds on mixing times and sample sizes.

References
----------
Mitzenmacher and Upfal, Probability and Computing (2005), chapters 10 and 11.
"""

import math

from graphwalks.core.errors import InputError, TooLargeError
from graphwalks.core.validation import check_count, check_fraction, check_probability


def contraction_bound(diameter: int, rate: float, epsilon: float = 0.25) -> int:
    """Compute the mixing time bound of a contracting coupling.

    The bound is ``ceil(ln(diameter / epsilon) / rate)``.

    Parameters
    ----------
    diameter
        The maximum of an integer-valued distance between states.
    rate
        Each coupled step multiplies the expected distance by at most ``1 - rate``.
    epsilon
        The target total variation distance.

    Returns
    -------
    int
        An upper bound on the mixing time, in steps.

    Examples
    --------
    >>> gw.sampling.contraction_bound(2, 0.25, 0.01)
    22
    """
    log_ratio = math.log(check_count("diameter", diameter, 1))
    log_ratio -= math.log(check_fraction("epsilon", epsilon))
    return _round_up(log_ratio / check_probability("rate", rate, zero=False))


def shuffle_mixing_bound(cards: int, epsilon: float = 0.25) -> int:
    """Bound the mixing time of the random-to-top shuffle by ``ceil(n ln(n / epsilon))``.

    Parameters
    ----------
    cards
        The number of cards, ``n``.
    epsilon
        The target total variation distance.

    Returns
    -------
    int
        An upper bound on the mixing time, in steps.

    Examples
    --------
    >>> gw.sampling.shuffle_mixing_bound(3, 0.01)
    18
    """
    cards = check_count("cards", cards, 1)
    return contraction_bound(cards, 1 / cards, epsilon)


def hypercube_mixing_bound(dimension: int, epsilon: float = 0.25) -> int:
    """Bound the mixing time of the lazy hypercube walk by ``ceil(n ln(n / epsilon))``.

    Parameters
    ----------
    dimension
        The number of coordinates, ``n``. Each step sets a uniform coordinate to a uniform bit.
    epsilon
        The target total variation distance.

    Returns
    -------
    int
        An upper bound on the mixing time, in steps.

    Examples
    --------
    >>> gw.sampling.hypercube_mixing_bound(3, 0.01)
    18
    """
    dimension = check_count("dimension", dimension, 1)
    return contraction_bound(dimension, 1 / dimension, epsilon)


def coloring_mixing_bound(
    nodes: int, max_degree: int, colors: int, epsilon: float = 0.25, *, matched: bool = True
) -> int:
    """Bound the mixing time of `coloring_chain`, the Glauber dynamics on proper colorings.

    The bound is ``ceil(n c / (c - 2 max_degree) ln(n / epsilon))``.

    Parameters
    ----------
    nodes, max_degree, colors
        The number of nodes ``n``, the maximum degree, and the number of colors ``c``.
    epsilon
        The target total variation distance.
    matched
        Use the coupling that matches the colors blocked in only one copy. If false, both copies
        propose the same color, and the factor 2 becomes 4.

    Returns
    -------
    int
        An upper bound on the mixing time, in steps.

    Raises
    ------
    InputError
        If there are too few colors for the coupling to contract.

    Examples
    --------
    >>> gw.sampling.coloring_mixing_bound(2, 1, 5, 0.01)
    18
    >>> gw.sampling.coloring_mixing_bound(2, 1, 5, 0.01, matched=False)
    53
    """
    nodes, colors = check_count("nodes", nodes, 1), check_count("colors", colors, 1)
    color_threshold = (2 if matched else 4) * check_count("max_degree", max_degree)
    if colors <= color_threshold:
        raise InputError(
            f"the bound needs at least {color_threshold + 1:,} colors at maximum degree "
            f"{max_degree:,}, not {colors:,}"
        )
    return contraction_bound(nodes, (colors - color_threshold) / (nodes * colors), epsilon)


def fixed_size_mixing_bound(nodes: int, max_degree: int, size: int, epsilon: float = 0.25) -> int:
    """Bound the mixing time of the swap chain on independent sets of a fixed size.

    The bound is ``ceil(ln(k / epsilon) / g)``, where
    ``g = (n - 3 (k - 1) (max_degree + 1)) / (k n)``.

    Parameters
    ----------
    nodes, max_degree, size
        The number of nodes ``n``, the maximum degree, and the set size ``k``.
    epsilon
        The target total variation distance.

    Returns
    -------
    int
        An upper bound on the mixing time, in steps.

    Raises
    ------
    InputError
        Unless ``g > 0``; the chain may then be reducible.

    Examples
    --------
    >>> gw.sampling.fixed_size_mixing_bound(18, 2, 2, 0.01)
    22
    """
    nodes, size = check_count("nodes", nodes, 1), check_count("size", size, 1)
    max_degree = check_count("max_degree", max_degree)
    max_size = compute_max_contracting_size(nodes, max_degree)
    if size > max_size:
        raise InputError(
            f"the bound holds up to size {max_size:,} with {nodes:,} nodes of maximum degree "
            f"{max_degree:,}, not at {size:,}"
        )
    rate = (nodes - 3 * (size - 1) * (max_degree + 1)) / (size * nodes)
    return contraction_bound(size, rate, epsilon)


def compute_max_contracting_size(node_count: int, max_degree: int) -> int:
    """Return the maximum set size at which the coupling of the swap chain contracts."""
    return (node_count - 1) // (3 * (max_degree + 1)) + 1


def edge_product_samples(edges: int, epsilon: float = 0.1, delta: float = 0.05) -> int:
    """Compute the per-edge sample size of the counting FPRAS, ``1296 m² ln(2m / δ) / ε²``.

    Parameters
    ----------
    edges
        The number of edges, ``m``.
    epsilon, delta
        The relative error of the count, and the probability of exceeding it.

    Returns
    -------
    int
        The number of samples with which to estimate each edge's ratio.

    Examples
    --------
    >>> gw.sampling.edge_product_samples(2, 0.5, 0.1)
    76493
    """
    edges = check_count("edges", edges)
    epsilon, delta = check_fraction("epsilon", epsilon), check_fraction("delta", delta)
    if edges == 0:
        return 0
    if edges > 1e100:
        raise TooLargeError("must be at most 1e100", argument="edges")
    scale = 36 * edges / epsilon
    return _round_up(scale * scale * (math.log(2 * edges) - math.log(delta)))


def _round_up(bound: float) -> int:
    if bound == math.inf:
        raise TooLargeError("the bound exceeds the float range (1e308)", "check the arguments")
    return math.ceil(bound)
