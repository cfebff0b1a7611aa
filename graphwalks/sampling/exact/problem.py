"""A constraint model that covers both independent sets and proper colorings."""

from typing import NamedTuple

import numpy as np


class ColoringProblem(NamedTuple):
    """Each node takes a color that no neighbor has or, if `optional`, no color.

    An independent set is an optional coloring with one color. Colors that are allowed at the same
    nodes form a *color class*: exchanging two of them maps solutions to solutions.
    """

    color_classes: np.ndarray
    """The class index of each color."""
    allowed: np.ndarray
    """By node and color class, whether the node may take those colors."""
    weights: np.ndarray
    """The factor by which each node multiplies a solution's weight if it takes a color."""
    optional: bool = False
    size: int = -1
    """The number of nodes that must take a color, or -1 for any number."""

    @property
    def dtype(self) -> type:
        """The dtype of a sample."""
        return np.bool_ if self.optional else get_color_dtype(len(self.color_classes))

    def restrict(self, nodes: np.ndarray) -> ColoringProblem:
        """Return the problem on `nodes`, renumbered in that order."""
        return self._replace(allowed=self.allowed[nodes], weights=self.weights[nodes])


def get_color_dtype(color_count: int) -> type:
    """Return the smallest signed integer type that holds `color_count`."""
    return np.int8 if color_count < 2**7 else np.int16 if color_count < 2**15 else np.int32
