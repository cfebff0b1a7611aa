"""Proper colorings. The entry point is `make_coloring_distribution`.

The distribution applies the `constraints`, eliminates `simplicial` nodes and solves components of
small treewidth exactly. The `methods` for the remaining nodes operate on a `palette`: a
`bounding_chain`, `glauber` dynamics with Kempe swaps and `heat_bath` sweeps, or
`sequential_monte_carlo`. The `errors` report whether a `search` found a proper coloring.
"""

from graphwalks.sampling.colorings.constraints import AllowedColors
from graphwalks.sampling.colorings.degeneracy import compute_degeneracy_order
from graphwalks.sampling.colorings.distribution import (
    ColoringDistribution,
    make_coloring_distribution,
)
from graphwalks.sampling.colorings.errors import TooFewColorsError
from graphwalks.sampling.colorings.search import find_coloring

__all__ = [
    "AllowedColors",
    "ColoringDistribution",
    "TooFewColorsError",
    "compute_degeneracy_order",
    "find_coloring",
    "make_coloring_distribution",
]
