"""The cost model that chooses between elimination and iteration.

Costs are in operations, each about the time to traverse one arc. That of an iterative method is
linear in the size of the chain. That of elimination comes from a symbolic factorization, which
stops at the cost of the alternative. Every method returns a verified result or raises, so a wrong
choice costs only time.
"""

import math
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphwalks.core.csr import Arcs
from graphwalks.core.errors import TooLargeError
from graphwalks.solvers.graph_traversal import order_breadth_first
from graphwalks.solvers.linear.elimination import (
    MAX_WORK,
    MULTIPLICATIONS_PER_OPERATION,
    Elimination,
    is_dense,
)


class LinearCost(NamedTuple):
    """The operations in one run of a method."""

    per_arc: float
    per_state: float
    fixed: float = 0

    def estimate(self, arcs: Arcs) -> float:
        """Estimate the operations on the chain `arcs`."""
        return self.per_arc * len(arcs.data) + self.per_state * arcs.size + self.fixed


GAUSS_SEIDEL_COST = LinearCost(100, 0)
KRYLOV_COST = LinearCost(200, 2500, 5e6)
AGGREGATION_COST = LinearCost(800, 3000, 4e7)
KRYLOV_PRODUCT_COST = LinearCost(2, 15, 3e4)
"""One single-level iteration on one vector."""
BLOCK_COLUMN_FRACTION = 1 / 3
"""The cost of a column in a block, relative to that of a single vector."""
MULTILEVEL_PRODUCT_RATIO = 2
"""The cost of a multilevel iteration, relative to that of a single-level one."""
_INVERSION_COST_RATIO = 3  # Of factorization and selected inversion, to factorization alone.
_ORDERING_COST = LinearCost(200, 0, 5e6)  # Minimum degree and the symbolic factorization.
_MAX_WASTED_FRACTION = 1 / 8  # Of the cost of iteration, for an ordering that may go unused.
_MAX_PREDICTED_BYTES = 1.5e9  # Above this, the linear memory of iteration is preferred.
_MIN_KRYLOV_RATE_RATIO = 1e-10  # A rarer transition is lost in the cancellation of a residual.
# In single-level products per digit: the cost of multilevel iteration, that of its setup spread
# over one solve, and that of `AGGREGATION_COST`.
_MULTILEVEL_DIGIT_COST, _HIERARCHY_DIGIT_COST, _AGGREGATION_DIGIT_COST = 5, 4, 40


def is_stiff(arcs: Arcs) -> bool:
    """Return whether the rates differ so widely that Krylov iteration is likely to fail."""
    return bool(arcs.data.min() < _MIN_KRYLOV_RATE_RATIO * arcs.data.max())


def get_max_products_per_digit(is_multilevel: bool, solve_count: float) -> float:
    """Return the Krylov iterations per digit above which the next method is cheaper."""
    if is_multilevel:
        return _AGGREGATION_DIGIT_COST / MULTILEVEL_PRODUCT_RATIO
    return _MULTILEVEL_DIGIT_COST + _HIERARCHY_DIGIT_COST / solve_count


class EliminationPlanner:
    """Decides whether to factorize one system, and keeps its symbolic and numeric factors."""

    def __init__(
        self, arcs: Arcs, exit_rates: np.ndarray, membership: np.ndarray | None = None
    ) -> None:
        self._arcs, self._exit_rates, self._membership = arcs, exit_rates, membership
        self._rejected_multiplications = 0.0
        self._elimination: Elimination | None = None

    def get_factorized(self) -> Elimination | None:
        """Return the elimination if its numeric factors exist."""
        return self._elimination if self._elimination and self._elimination.is_factorized else None

    def require_elimination(self, max_multiplications: float) -> Elimination:
        """Return the elimination if it is factorized or within the limit, or raise."""
        max_multiplications = min(max_multiplications, MAX_WORK)
        elimination = self._elimination or Elimination(
            self._arcs, self._exit_rates, self._membership, max_multiplications
        )
        if not self._elimination and max_multiplications <= self._rejected_multiplications:
            raise elimination.make_size_error(max_multiplications)
        try:
            multiplications = elimination.count_multiplications()
        except TooLargeError:
            self._rejected_multiplications = max_multiplications
            raise
        self._elimination = elimination
        if multiplications > max_multiplications and not elimination.is_factorized:
            raise elimination.make_size_error(max_multiplications)
        return elimination

    def find_cheaper_elimination(
        self, iteration_cost: float, *, inverts: bool = False
    ) -> Elimination | None:
        """Return the elimination if it is factorized or costs less than `iteration_cost`.

        If `inverts`, its cost includes that of selected inversion.
        """
        if (factorized := self.get_factorized()) is not None:
            return factorized
        limit = self.choose_limit(iteration_cost) / (_INVERSION_COST_RATIO if inverts else 1)
        with suppress(TooLargeError):
            return self.require_elimination(limit)
        return None

    def choose_limit(self, iteration_cost: float) -> float:
        """Return the multiplications that cost `iteration_cost`, or 0 to skip the ordering.

        The ordering is itself expensive. It runs only if it is cheap next to `iteration_cost` or a
        separator predicts success, and runs again only if the limit has doubled.
        """
        ordering_cost = 0 if self._elimination else _ORDERING_COST.estimate(self._arcs)
        limit = (iteration_cost - ordering_cost) * MULTIPLICATIONS_PER_OPERATION
        is_promising = limit > 2 * self._rejected_multiplications and (
            ordering_cost < _MAX_WASTED_FRACTION * iteration_cost
            or self._predicted_multiplications < limit
        )
        return min(limit, MAX_WORK / 10) if is_promising else 0.0

    @cached_property
    def _predicted_multiplications(self) -> float:
        """The cost of nested dissection, predicted from the size of one separator."""
        arcs = self._arcs
        if is_dense(arcs):
            return arcs.size**3 / 3
        # A breadth-first level is a separator. So is one endpoint of each edge outside a spanning
        # tree, which is far smaller in a graph that is nearly a tree.
        separator_size = order_breadth_first(arcs)[1]
        if len(arcs.data) / 2 - arcs.size < separator_size / 2:
            pattern = arcs.tocsr()
            separator_size = min(separator_size, max((pattern + pattern.T).nnz // 2 - arcs.size, 1))
        if 100 * arcs.size * math.log2(separator_size) > _MAX_PREDICTED_BYTES:
            return math.inf
        return 4.0 * separator_size**3
