"""Errors for colorings, which distinguish proven infeasibility from a failed search."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphwalks.core.errors import ConvergenceError, ReducibleChainError, Remedy
from graphwalks.core.formatting import format_count, format_value
from graphwalks.core.states import States
from graphwalks.sampling.colorings.degeneracy import compute_degeneracy_order, find_greedy_clique
from graphwalks.sampling.colorings.palette import Palette
from graphwalks.sampling.colorings.search import find_coloring
from graphwalks.sampling.results import NoSolutionError


class TooFewColorsError(ReducibleChainError, ConvergenceError):
    """There are too few colors for any sampling or counting method to converge.

    Its ``last`` is a proper coloring, as ``{node: color}``, if a search found one.
    """


@dataclass(frozen=True)
class ColoringErrorFactory:
    """Builds the errors for one graph and palette."""

    labels: States
    palette: Palette

    def make_no_solution_error(self, node: int, reason_suffix: str = "") -> NoSolutionError:
        """Build the error for a subgraph around `node` that provably has no proper coloring."""
        state, has_lists = self.labels[node], self.palette.allowed is not None
        colors_text = (
            "the allowed colors" if has_lists else format_count(self.palette.color_count, "color")
        )
        cause = (
            f"the graph has no proper coloring with {colors_text} "
            f"around {format_value(state)}{reason_suffix}"
        )
        remedy = "allow more colors there" if has_lists else "use more colors"
        return NoSolutionError(cause, remedy, state=state)

    def check_clique_bound(self) -> None:
        """Raise `NoSolutionError` if a greedy clique has more nodes than allowed colors."""
        clique, allowed = self._clique, self.palette.allowed
        color_count = (
            self.palette.color_count if allowed is None else allowed[clique].any(axis=0).sum()
        )
        if len(clique) > color_count:
            reason_suffix = f", since {len(clique):,} of its nodes are all adjacent"
            raise self.make_no_solution_error(clique[0], reason_suffix)

    @cached_property
    def _clique(self) -> np.ndarray:
        arcs = self.palette.arcs
        if (self.palette.sizes > arcs.get_degrees()).all():  # A greedy coloring cannot fail.
            return np.empty(0, np.int64)
        return find_greedy_clique(
            arcs, compute_degeneracy_order(arcs, self.palette.forbidden_counts)[0]
        )

    def make_too_few_colors_error(self, reason: str, *remedies: Remedy | str) -> TooFewColorsError:
        """Build the error for a failure to converge, with a proper coloring if one is found."""
        coloring = find_coloring(self.palette)
        colors_text = format_count(self.palette.color_count, "color")
        colors_text = colors_text if self.palette.allowed is None else "the allowed colors"
        prefix = (
            f"a search found no proper coloring with {colors_text}, though there may be one, and"
            if coloring is None
            else f"a proper coloring with {colors_text} exists, but"
        )
        last = None if coloring is None else self.labels.to_dict(coloring)
        return TooFewColorsError(f"{prefix} {reason}", *remedies, last=last)
