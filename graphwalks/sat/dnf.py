"""Count the solutions of a DNF by sampling, 64 assignments to a machine word.

References
----------
.. [1] Mitzenmacher and Upfal, *Probability and Computing* (2005), chapter 10.
"""

import numpy as np

from graphwalks.core.budget import check_budget
from graphwalks.core.errors import suggest_options
from graphwalks.core.jit import is_cancelled, kernel
from graphwalks.core.rng import Seed, draw_key
from graphwalks.core.runner import Runner, Workers
from graphwalks.core.splitmix import derive_stream, draw_bits, to_bounded_integer, to_uniform
from graphwalks.core.validation import check_choice, check_count, check_positive
from graphwalks.montecarlo.hit_or_miss import HitEstimate
from graphwalks.montecarlo.sample_sizes import LOOSER_TOLERANCE_REMEDIES, plan_trials, sample_size
from graphwalks.sat.formula import Clauses, PackedFormula, pack_formula

_LANE_COUNT = 64
_DEFAULT_OPERATIONS = 3e10  # In elementary operations: about a minute.
_BUDGET_REMEDY = suggest_options("raise {}", budget=...)

type _CountingInputs = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int, np.uint64]


def count_dnf(
    terms: Clauses,
    variables: int | None = None,
    *,
    epsilon: float = 0.1,
    delta: float = 0.05,
    method: str = "karp-luby",
    trials: int | None = None,
    budget: float | None = None,
    rng: Seed = None,
    workers: Workers = None,
    progress: bool | None = None,
) -> HitEstimate:
    """Estimate the number of assignments that satisfy a DNF, by the Karp-Luby FPRAS.

    Each sample draws a term in proportion to its number of solutions, then one of those solutions,
    and is a hit if no earlier term is satisfied. With t terms, ``3t ln(2/δ) / ε²`` samples suffice;
    if that is large, an independent pilot run usually shows that far fewer are needed.

    Parameters
    ----------
    terms
        Lists of signed variable numbers. A term with both x and ¬x is false, and an empty one true.
    variables
        The number of variables, including unused ones; by default the header's, or the largest.
    epsilon, delta
        The estimate is within a factor 1 ± `epsilon` with probability at least 1 - `delta`.
    method
        ``"naive"`` draws uniform assignments instead, which fails where solutions are rare.
    trials
        Draw exactly this many samples, and ignore `epsilon` and `delta`.
    budget
        The maximum number of samples; by default about as many as take 3e10 operations.
    rng
        A seed or `numpy.random.Generator`.
    workers
        A thread count, None for all available cores, or an Executor.
    progress
        Whether to show a progress bar; None shows one in a terminal or notebook.

    Returns
    -------
    HitEstimate
        With ``log_value``. Above 1e308 its ``value`` is a Python integer, whose ``float`` is inf.

    Examples
    --------
    >>> estimate = gw.sat.count_dnf([[1, 2], [2, 3], [-1, 4]], 4, rng=0)
    >>> round(estimate.value), estimate.trials
    (9, 3320)
    """
    check_choice("method", method, ("karp-luby", "naive"))
    sample_size(epsilon, delta, 1)
    trials = None if trials is None else check_count("trials", trials, 1)
    key = draw_key(rng)
    formula = _sort_terms_by_width(pack_formula(terms, variables, "dnf"))
    widths, counts = np.unique(formula.get_widths(), return_counts=True)
    if not len(widths):
        return HitEstimate.from_hits(0, 0, 0)
    max_term_solutions = 1 << formula.variables - int(widths[0])
    if widths[0] == 0 or (counts.sum() == 1 and method != "naive"):
        return HitEstimate.from_hits(0, 0, max_term_solutions)
    if method == "naive":
        total, counts, cumulative_weights = 1 << formula.variables, counts[:0], np.zeros(0)
    else:
        total = sum(n << formula.variables - w for w, n in np.c_[widths, counts].tolist())
        cumulative_weights = np.ldexp(counts, widths[0] - widths).cumsum()
    group_offsets = np.concatenate([[0], counts.cumsum()])
    shared = (
        formula.offsets,
        formula.codes,
        group_offsets,
        cumulative_weights,
        len(formula.variable_numbers),
        key,
    )
    cost = (len(formula.codes) + len(formula.variable_numbers)) / _LANE_COUNT + 10 + widths.mean()
    max_samples = (
        _DEFAULT_OPERATIONS / cost
        if budget is None
        else min(check_positive("budget", budget), 2**62)
    )
    remedies = list(LOOSER_TOLERANCE_REMEDIES)
    if method == "naive":
        remedies.append(suggest_options(method="karp-luby"))

    with Runner(workers, progress, label="counting", unit="sample") as runner:

        def count_hits(first: int, count: int) -> int:
            return sum(
                runner.run(_run_batch, shared, count, cost=cost, first=first, grain=_LANE_COUNT)
            )

        if trials is None:
            trial_range = plan_trials(
                count_hits, epsilon, delta, max_term_solutions / total, max_samples, remedies
            )
        else:
            check_budget(min(trials, 1e300), max_samples, "this run", _BUDGET_REMEDY, "samples")
            trial_range = range(trials)
        return HitEstimate.from_hits(
            count_hits(trial_range.start, len(trial_range)), len(trial_range), total
        )


def _sort_terms_by_width(formula: PackedFormula) -> PackedFormula:
    """Sort the terms by width. Short terms are satisfied most often, so scans end sooner."""
    widths = formula.get_widths()
    codes = formula.codes[np.argsort(widths.repeat(widths), kind="stable")]
    return formula._replace(offsets=np.concatenate([[0], np.sort(widths).cumsum()]), codes=codes)


def _run_batch(shared: _CountingInputs, first: int, stop: int, cancel_flag: np.ndarray) -> int:
    offsets, codes, group_offsets, cumulative_weights, variable_count, key = shared
    literal_bits = np.empty(2 * variable_count, np.uint64)
    drawn_bits = np.zeros(len(offsets), np.uint64)
    return _count_hits(
        (offsets, codes, group_offsets, cumulative_weights),
        (key, first, stop),
        (literal_bits, drawn_bits),
        cancel_flag,
    )


@kernel
def _count_hits(
    formula: tuple[np.ndarray, ...],
    batch: tuple[np.uint64, int, int],
    workspace: tuple[np.ndarray, np.ndarray],
    cancel_flag: np.ndarray,
) -> int:
    """Count the hits among samples `first` to `stop`, 64 samples per word.

    Bit ``i`` of ``literal_bits[code]`` is that literal's value in sample ``i``, and bit ``i`` of
    ``drawn_bits[term]`` is set if sample ``i`` drew that term. Terms of equal width form a group,
    with the weights `cumulative_weights`. If there are no groups (the naive method), the samples
    are uniform and any satisfied term is a hit.
    """
    offsets, codes, group_offsets, cumulative_weights = formula
    key, first, stop = batch
    literal_bits, drawn_bits = workspace
    hit_count, one, variable_count = 0, np.uint64(1), len(literal_bits) // 2
    for first_sample in range(first, stop, _LANE_COUNT):
        if is_cancelled(cancel_flag):
            break
        stream = derive_stream(key, first_sample)
        for variable in range(variable_count):
            bits = draw_bits(stream, variable)
            literal_bits[2 * variable], literal_bits[2 * variable + 1] = ~bits, bits
        lane_count = min(_LANE_COUNT, stop - first_sample)
        for lane in range(lane_count if len(cumulative_weights) else 0):
            threshold = (
                to_uniform(draw_bits(stream, variable_count + 2 * lane)) * cumulative_weights[-1]
            )
            group = 0
            while group < len(cumulative_weights) - 1 and cumulative_weights[group] <= threshold:
                group += 1
            index_in_group = to_bounded_integer(
                draw_bits(stream, variable_count + 2 * lane + 1),
                group_offsets[group + 1] - group_offsets[group],
            )
            term, bit = group_offsets[group] + np.int64(index_in_group), one << np.uint64(lane)
            drawn_bits[term] |= bit
            for entry in range(np.uint64(offsets[term]), np.uint64(offsets[term + 1])):
                literal_bits[codes[entry]] |= bit
                literal_bits[codes[entry] ^ 1] &= ~bit
        undecided, hit_bits = ~np.uint64(0) >> np.uint64(_LANE_COUNT - lane_count), np.uint64(0)
        for term in range(len(offsets) - 1):
            satisfied = undecided
            for entry in range(np.uint64(offsets[term]), np.uint64(offsets[term + 1])):
                satisfied &= literal_bits[codes[entry]]
            hit_bits |= satisfied & drawn_bits[term] if len(cumulative_weights) else satisfied
            undecided ^= satisfied
            if not undecided:
                break
        for term in range(len(drawn_bits)):
            drawn_bits[term] = 0
        while hit_bits:
            hit_bits &= hit_bits - one
            hit_count += 1
    return hit_count
