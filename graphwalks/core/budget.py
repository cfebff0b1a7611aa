"""Accounting of operation counts against a budget."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy

from graphwalks.core.errors import BudgetError, Remedy, suggest_options
from graphwalks.core.validation import check_positive

DEFAULT_BUDGET = 2e11
"""In operations; one operation costs about as much as traversing one arc."""
_RAISE_BUDGET_REMEDY = suggest_options("raise {}", budget=...)


def check_budget(
    required_cost: float,
    budget: float,
    description: str,
    remedy: Remedy | str | Sequence[Remedy | str],
    unit: str = "steps",
) -> None:
    """Raise `BudgetError` if `required_cost`, known in advance, exceeds `budget`."""
    if required_cost > budget:
        raise BudgetError(
            f"{description} needs about {required_cost:.2g} {unit}, past the budget of "
            f"{budget:.2g}",
            *([remedy] if isinstance(remedy, Remedy | str) else remedy),
        )


class Budget:
    """The operation budget of one call. Costs are estimated counts, never timings.

    `require` and `consume` raise `BudgetError` with `remedies`, followed by the suggestion to
    raise `budget`. Callers that have a fallback use `try_consume` instead.
    """

    def __init__(self, budget: float, description: str = "this", *remedies: Remedy | str) -> None:
        self.budget = check_positive("budget", budget)
        self.spent = 0.0
        self._description = description
        self._remedies = (*remedies, _RAISE_BUDGET_REMEDY)

    @property
    def remaining(self) -> float:
        """The number of operations not yet consumed."""
        return self.budget - self.spent

    def require(self, cost: float) -> None:
        """Raise `BudgetError` if `cost` exceeds the remaining budget, without consuming it."""
        check_budget(
            self.spent + cost, self.budget, self._description, self._remedies, "operations"
        )

    def try_consume(self, cost: float, *, reserve: float = 0) -> bool:
        """Consume `cost` if at least `reserve` operations would remain; return whether it did."""
        if cost + reserve > self.remaining:
            return False
        self.spent += cost
        return True

    def consume(self, cost: float) -> None:
        """Consume `cost` operations, or raise `BudgetError` if fewer remain."""
        if not self.try_consume(cost):
            raise BudgetError(
                f"{self._description} needs more than its budget of {self.budget:.2g} operations",
                *self._remedies,
            )

    @contextmanager
    def limit_to(self, max_cost: float) -> Iterator[Budget]:
        """Yield a budget capped at `max_cost` more operations; its usage is charged to this one."""
        limited_budget = copy(self)
        limited_budget.budget = min(self.budget, self.spent + max_cost)
        try:
            yield limited_budget
        finally:
            self.spent = limited_budget.spent
