import pytest

import graphwalks as gw
from graphwalks.core.budget import Budget, check_budget
from graphwalks.core.errors import suggest_function, suggest_options


def test_try_consume_charges_only_costs_within_budget():
    budget = Budget(10)
    assert (budget.try_consume(4), budget.try_consume(4, reserve=3), budget.try_consume(6)) == (
        True,
        False,
        True,
    )
    assert budget.remaining == 0


def test_budget_error_has_remedies():
    with pytest.raises(gw.BudgetError) as caught:
        Budget(10, "this sum", suggest_function("other")).consume(11)
    assert [(remedy.function, remedy.options) for remedy in caught.value.remedies] == [
        ("other", {}),
        (None, {"budget": ...}),
    ]
    with pytest.raises(gw.BudgetError) as caught:
        check_budget(2, 1, "this sum", [suggest_options(rtol=0.1), "take fewer"])
    assert caught.value.remedies[0].options == {"rtol": 0.1}
