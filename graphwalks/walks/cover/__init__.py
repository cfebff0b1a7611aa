"""Cover times: the expected time until a walk has visited every node, or every target.

`api.cover_time` is the entry point. `problem_builder` reduces its arguments to covering the states
of a chain, `finiteness` decides whether that takes finite time, and `option_dispatch` solves it
exactly, simulates it, or passes it to `dispatch`. That shrinks the problem (by dominators and the
`reductions` package) and chooses the cheapest of the `estimators`. `worst_start` and `race` select
the start, and `bounds` and `coverage` use the same components.
"""

from graphwalks.walks.cover.api import cover_time
from graphwalks.walks.cover.bounds import cover_time_bounds
from graphwalks.walks.cover.coverage import estimate_coverage, simulate_coverage_times
from graphwalks.walks.cover.estimators.exact import exact_cover_time
from graphwalks.walks.cover.result import CoverTime, QuantileEstimate

__all__ = [
    "CoverTime",
    "QuantileEstimate",
    "cover_time",
    "cover_time_bounds",
    "estimate_coverage",
    "exact_cover_time",
    "simulate_coverage_times",
]
