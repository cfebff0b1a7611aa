"""The quantity that the analysis of the SAT walk tracks: its agreement with a fixed solution."""

from collections.abc import Iterator, Mapping

import numpy as np

from graphwalks.core.errors import InputError, suggest_options
from graphwalks.core.rng import Seed, draw_key, to_generator
from graphwalks.core.runner import Runner
from graphwalks.core.sample_paths import SamplePath
from graphwalks.core.validation import check_size
from graphwalks.sat.formula import Clauses, pack_formula
from graphwalks.sat.local_search import LocalSearch
from graphwalks.sat.solving import Solution, solve

MAX_TRACE_FLIPS = 10_000_000  # The result is a list, of about 300 MB.


def trace_agreement(
    clauses: Clauses,
    solution: Mapping[int, bool] | Solution | None = None,
    *,
    start: Mapping[int, bool] | None = None,
    max_flips: int = 100_000,
    rng: Seed = None,
) -> SamplePath:
    """Run the walk of ``solve(method="walk")``, and count the variables that agree with a solution.

    Each flip changes the count by 1. With k literals per clause, it increases with probability at
    least 1/k. The walk stops at any satisfying assignment, so the count may end below the number of
    variables. Variables that occur in no clause are not counted.

    Parameters
    ----------
    clauses
        Lists of signed variable numbers, as from `read_dimacs`.
    solution
        A satisfying ``{variable: bool}``, or the result of `solve`; by default `solve` finds one.
    start
        The initial assignment; by default uniformly random.
    max_flips
        The number of flips after which the path is truncated.
    rng
        A seed or `numpy.random.Generator`.

    Returns
    -------
    SamplePath
        A list of the counts before the first flip and after each, for `plot_walk`.

    Examples
    --------
    >>> gw.sat.trace_agreement([[1], [2]], start={1: False, 2: False})
    [0, 1, 2]
    """
    max_flips = check_size("max_flips", max_flips, 0, MAX_TRACE_FLIPS)
    if isinstance(clauses, Iterator):  # The clauses are read twice.
        clauses = list(clauses)
    formula, generator = pack_formula(clauses, None, "cnf"), to_generator(rng)
    if solution is None:
        solution = solve(clauses, rng=generator)
    if isinstance(solution, Solution):
        if solution.assignment is None:
            raise InputError(
                f"there is no solution to compare with: {solution.describe()}",
                suggest_options("if you know one, pass {}", solution=...),
            )
        solution = solution.assignment
    solution_values = formula.encode_assignment(solution, "solution")
    if not formula.count_true_literals(solution_values).all():
        raise InputError("does not satisfy the formula", argument="solution")
    if start is None:
        initial_values = generator.integers(2, size=len(solution_values), dtype=np.uint8)
    else:
        initial_values = formula.encode_assignment(start, "start")
    codes = np.zeros(0, np.uint32)
    if len(formula.codes):
        with Runner(1, False) as runner:
            local_search = LocalSearch(formula, runner)
            codes = local_search.record_flips(draw_key(generator), max_flips, initial_values)
    increments = np.where(solution_values[codes >> 1] == codes & 1, 1, -1)
    counts = np.cumsum([(initial_values == solution_values).sum(), *increments])
    return SamplePath(counts.tolist(), "agreement with the solution")
