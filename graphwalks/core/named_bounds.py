"""Bounds that record the method behind each."""

import math
from typing import Self

from graphwalks.core.estimate import Bounds
from graphwalks.core.html_repr import make_html_repr


class NamedBounds(Bounds):
    """A ``(lower, upper)`` pair of bounds, with the method that gave each.

    Attributes
    ----------
    lower_method, upper_method
        The method that gave the bound; None where it is the trivial 0 or ``inf``.
    lower_bounds, upper_bounds
        ``{method: bound}`` for each method that was valid, and finished within the budget.
    """

    lower_method: str | None
    upper_method: str | None
    lower_bounds: dict[str, float]
    upper_bounds: dict[str, float]

    _repr_html_ = make_html_repr("lower", "upper", "lower_bounds", "upper_bounds")

    @classmethod
    def select_tightest(
        cls, lower_bounds: dict[str, float], upper_bounds: dict[str, float]
    ) -> Self:
        """Build the result from the maximum of `lower_bounds` and the minimum of `upper_bounds`."""
        best = cls(
            max(lower_bounds.values(), default=0), min(upper_bounds.values(), default=math.inf)
        )
        best.lower_method = max(lower_bounds, key=lower_bounds.__getitem__, default=None)
        best.upper_method = min(upper_bounds, key=upper_bounds.__getitem__, default=None)
        best.lower_bounds, best.upper_bounds = lower_bounds, upper_bounds
        return best

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(lower={self.lower!r} by {self.lower_method}, "
            f"upper={self.upper!r} by {self.upper_method})"
        )
