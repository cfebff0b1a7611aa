"""Search for a satisfying assignment, with a bound on the probability of a false negative.

References
----------
.. [1] Mitzenmacher and Upfal, *Probability and Computing* (2005), chapter 7.
.. [2] Balint and Schöning (2012), "Choosing probability distributions for stochastic local search
   and the role of make versus break", SAT 2012, LNCS 7317, 16-29.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from graphwalks.core.errors import ConvergenceError
from graphwalks.core.rng import Seed, draw_key, to_generator
from graphwalks.core.runner import Runner, Workers
from graphwalks.core.validation import check_choice, check_count, check_fraction
from graphwalks.sat.bounds import compute_halving_flips, compute_round_success
from graphwalks.sat.formula import Clauses, PackedFormula, pack_formula
from graphwalks.sat.implications import solve_two_sat
from graphwalks.sat.local_search import LocalSearch, LocalSearchResult

METHODS = ("auto", "implications", "walk", "schoening", "greedy")

# Default limits on flips and on clause updates: each about ten seconds.
_DEFAULT_MAX_FLIPS = 100_000_000
_DEFAULT_MAX_CLAUSE_UPDATES = 3e9
_MAX_FLIPS = 2**61  # Sums of two stay within int64.


@dataclass(frozen=True, repr=False)
class Solution:
    """The result of `solve`; true if an assignment was found.

    Attributes
    ----------
    status
        ``"satisfiable"``, ``"not found"``, or, with a `proof`, ``"unsatisfiable"``.
    assignment
        ``{variable: bool}``, checked against every clause; or None.
    method
        The method that gave this result.
    flips
        The number of flips made.
    failure_probability
        For "not found", an upper bound on the probability that the search misses an existing
        solution; 1 if the search gives no bound. Otherwise 0.
    proof
        For "unsatisfiable": literals from some x to ¬x and back, each implying the next.
    """

    status: str
    assignment: dict[int, bool] | None
    method: str
    flips: int = 0
    failure_probability: float = 0.0
    proof: tuple[int, ...] = ()

    def __bool__(self) -> bool:
        return self.assignment is not None

    def __repr__(self) -> str:
        return f"<Solution: {self.describe()}>"

    def describe(self) -> str:
        """Summarize the result.

        Returns
        -------
        str
            One line of text.
        """
        if self.proof:
            return f"unsatisfiable: x{self.proof[0]} and its negation imply each other"
        details = self.method + (f", {self.flips:,} flips" if self.method != "implications" else "")
        if self:
            return f"satisfiable ({details})"
        if self.failure_probability > 0.995:
            return f"not found ({details}); too short a search to rule a solution out"
        bound = f"{self.failure_probability:.2g}"
        return f"not found ({details}); a solution would be missed with probability at most {bound}"


def solve(
    clauses: Clauses,
    variables: int | None = None,
    *,
    method: str = "auto",
    delta: float = 1e-6,
    max_flips: int | None = None,
    start: Mapping[int, bool] | None = None,
    rng: Seed = None,
    workers: Workers = None,
    progress: bool | None = None,
) -> Solution:
    """Search for an assignment that satisfies a CNF.

    Each step picks a uniform unsatisfied clause and flips the variable of one of its literals.

    Parameters
    ----------
    clauses
        Lists of signed variable numbers, as from `read_dimacs`.
    variables
        The number of variables; by default the header's, or the largest that occurs.
    method
        - ``"implications"`` decides a 2-CNF exactly, in linear time.
        - ``"walk"`` flips a uniform literal and never restarts: the 2-SAT or plain 3-SAT walk.
        - ``"schoening"`` does so too, restarting from a uniform assignment after 3n flips.
        - ``"greedy"`` prefers the literals that break few clauses, as in probSAT. It finds a
          solution much faster, but gives no bound on the failure probability.
        - ``"auto"`` is implications for a 2-CNF, and otherwise greedy, then schoening.
    delta
        Stop once a solution would have been missed with at most this probability.
    max_flips
        The limit on flips: by default 1e8, or fewer if flips are expensive.
    start
        The initial assignment; by default uniformly random.
    rng
        A seed or `numpy.random.Generator`.
    workers
        A thread count, None for all available cores, or an Executor.
    progress
        Whether to show a progress bar; None shows one in a terminal or notebook.

    Returns
    -------
    Solution
        True if an assignment was found.

    Raises
    ------
    InputError
        For an empty clause, or a literal that is not a nonzero integer.

    Examples
    --------
    >>> gw.sat.solve([[1, 2], [1, -2], [-1, 2]], method="walk", rng=0).assignment
    {1: True, 2: True}
    >>> gw.sat.solve([[1, 2], [-2], [-1, 2]])
    <Solution: unsatisfiable: x1 and its negation imply each other>
    """
    check_choice("method", method, METHODS)
    delta = check_fraction("delta", delta)
    if max_flips is not None:
        max_flips = min(check_count("max_flips", max_flips), _MAX_FLIPS)
    generator = to_generator(rng)
    formula = pack_formula(clauses, variables, "cnf")
    initial_values = None if start is None else formula.encode_assignment(start, "start")
    width = int(formula.get_widths().max(initial=0))
    if not width:
        return _verify_solution(formula, np.zeros(0, np.uint8), "implications")
    if method == "implications" or (method == "auto" and width <= 2):
        values, proof = solve_two_sat(formula)
        if values is None:
            return Solution("unsatisfiable", None, "implications", proof=proof)
        return _verify_solution(formula, values, "implications")
    with Runner(workers, progress, label="solving", unit="round") as runner:
        solver = _RandomizedSolver(
            formula, LocalSearch(formula, runner), max(width, 2), delta, initial_values, generator
        )
        if max_flips is None:
            max_flips = solver.compute_default_flips(method)
        methods = {
            "auto": solver.run_auto,
            "walk": solver.run_walk,
            "schoening": solver.run_schoening,
            "greedy": solver.run_greedy,
        }
        return methods[method](max_flips)


@dataclass(frozen=True)
class _RandomizedSolver:
    """The randomized methods of `solve`, each limited to `max_flips` flips."""

    formula: PackedFormula
    local_search: LocalSearch
    width: int
    delta: float
    start: np.ndarray | None
    generator: np.random.Generator

    def compute_default_flips(self, method: str) -> int:
        cost, widths = self.local_search.flip_cost, self.formula.get_widths()
        if method in ("auto", "greedy"):  # A greedy flip evaluates every literal of its clause.
            cost *= max(widths @ widths / widths.sum() / 3, 1)
        return min(_DEFAULT_MAX_FLIPS, math.ceil(_DEFAULT_MAX_CLAUSE_UPDATES / cost))

    def run_walk(self, max_flips: int) -> Solution:
        halving_flips = compute_halving_flips(len(self.formula.variable_numbers), self.width)
        flip_count = min(halving_flips * math.ceil(-math.log2(self.delta)), max_flips)
        result = self.local_search.search(draw_key(self.generator), 1, flip_count, self.start)
        return self._build_solution(result, "walk", 0.5 ** (flip_count // halving_flips))

    def run_schoening(self, max_flips: int) -> Solution:
        round_flips, decay_rate, required_rounds = self._plan_restarts()
        has_start = self.start is not None  # The bound holds only for rounds from a uniform start.
        round_count = min(required_rounds + has_start, max(max_flips // round_flips, 1))
        result = self.local_search.search(
            draw_key(self.generator), round_count, min(round_flips, max_flips), self.start
        )
        uniform_rounds = round_count - has_start if max_flips >= round_flips else 0
        return self._build_solution(result, "schoening", math.exp(-decay_rate * uniform_rounds))

    def run_greedy(self, max_flips: int) -> Solution:
        # As in probSAT: polynomial weights for width 3, and exponential ones for wider clauses.
        break_counts = np.arange(64.0)
        mean_width = round(float(self.formula.get_widths().mean()))
        break_weights = (
            (0.9 + break_counts) ** -2.06
            if mean_width <= 3
            else min(0.75 * mean_width, 5.4) ** -break_counts
        )
        result = self.local_search.search(
            draw_key(self.generator), 1, max_flips, self.start, break_weights
        )
        return self._build_solution(result, "greedy", 1.0)

    def run_auto(self, max_flips: int) -> Solution:
        round_flips, _, required_rounds = self._plan_restarts()
        # Reserve flips for Schöning's algorithm only if they could give a useful bound.
        reserved_flips = (
            min(round_flips * required_rounds, max_flips * 3 // 4)
            if round_flips * required_rounds < 200 * max_flips
            else 0
        )
        greedy_result = self.run_greedy(
            min(max_flips - reserved_flips, round_flips * required_rounds)
        )
        if greedy_result or not reserved_flips:
            return greedy_result
        schoening_result = replace(self, start=None).run_schoening(max_flips - greedy_result.flips)
        return replace(schoening_result, flips=greedy_result.flips + schoening_result.flips)

    def _plan_restarts(self) -> tuple[int, float, int]:
        """Return the flips per round, the failure bound's decay rate, and the rounds required."""
        variable_count = len(self.formula.variable_numbers)
        decay_rate = -math.log1p(-compute_round_success(variable_count, self.width))
        required_rounds = (
            min(-math.log(self.delta) / decay_rate, _MAX_FLIPS) if decay_rate else _MAX_FLIPS
        )
        return 3 * variable_count, decay_rate, math.ceil(required_rounds)

    def _build_solution(
        self, result: LocalSearchResult, method: str, failure_probability: float
    ) -> Solution:
        if result.values is None:
            return Solution("not found", None, method, result.flip_count, failure_probability)
        return _verify_solution(self.formula, result.values, method, result.flip_count)


def _verify_solution(
    formula: PackedFormula, values: np.ndarray, method: str, flips: int = 0
) -> Solution:
    if not formula.count_true_literals(values).all():
        raise ConvergenceError(f"the assignment found by {method} does not satisfy the formula")
    all_values = np.zeros(formula.variables + 1, np.bool_)
    all_values[formula.variable_numbers] = values
    return Solution("satisfiable", dict(enumerate(all_values[1:].tolist(), 1)), method, flips)
