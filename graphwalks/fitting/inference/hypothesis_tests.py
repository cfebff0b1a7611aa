"""Hypothesis tests for the order of a chain and for homogeneity between two groups.

Both test independence in one contingency table per state. The null distribution of each table given
its margins is sampled exactly, so sparse counts need no asymptotic approximation.

References
----------
.. [1] Anderson and Goodman (1957), "Statistical inference about Markov chains", Annals of
   Mathematical Statistics 28, 89-110.
.. [2] Goodman (1958), "Exact probabilities and asymptotic relationships for some statistics from
   m-th order Markov chains", Annals of Mathematical Statistics 29, 476-490.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import chdtrc, xlogy
lazy from scipy.stats import random_table

from graphwalks.core.chain import Chain
from graphwalks.core.errors import InputError, TooLargeError, suggest_options
from graphwalks.core.html_repr import make_html_repr
from graphwalks.core.rng import Seed, to_generator
from graphwalks.core.validation import check_count, check_size
from graphwalks.fitting.inference.likelihood import require_unsmoothed_discrete
from graphwalks.fitting.input.types import Data, Options
from graphwalks.fitting.options import build_observations
from graphwalks.fitting.pipeline import read_data
from graphwalks.fitting.transition_counts import TransitionCounts, count_transitions, get_context

MAX_TRANSITIONS = 2e9  # Out of one state. SciPy's random tables count in 32 bits.
MAX_TRIALS, _MIN_TRIALS = 10**6, 19  # With fewer trials, no Monte Carlo p-value reaches 0.05.
# A p-value of 0.05 then has a standard error of 0.005 or 0.015, respectively.
_MAX_DEFAULT_TRIALS, _MIN_DEFAULT_TRIALS = 1999, 199
_SAMPLED_CELL_BUDGET = 2e7  # About two seconds.
_MAX_BATCH_CELLS = 1e6  # 8 MB.
# Cap the table size relative to its total count: a nearly empty table adds cost but no power.
_MAX_CELLS_PER_COUNT, _MIN_CELL_LIMIT = 4, 100
# With more sequences, a run of one state often ends with its sequence rather than by an exit.
_FORCED_EXIT_SEQUENCE_LIMIT = 10
# Statistics that agree to this many decimals differ only by summation order.
_STATISTIC_DECIMALS = 7


class ContingencyCell(NamedTuple):
    """A cell of the contingency table of `state`: the count of `next_state` given `covariate`."""

    state: Hashable
    covariate: Hashable
    next_state: Hashable
    frequency: float


@dataclass(frozen=True)
class ChainTest:
    """The result of `markov_test` or `homogeneity_test`.

    Attributes
    ----------
    statistic
        Twice the log-likelihood ratio, summed over the states.
    pvalue
        The p-value of the combined test of the summed statistic and the most extreme state.
    state
        The state with the strongest evidence; None if every table is degenerate.
    pvalues
        For each state, strongest first, a p-value adjusted for multiple comparisons.
    """

    statistic: float
    pvalue: float
    state: Hashable
    pvalues: dict[Hashable, float] = field(repr=False)

    _repr_html_ = make_html_repr()


def markov_test(
    data: Data, order: int = 1, *, trials: int | None = None, rng: Seed = None, **options: Any
) -> ChainTest:
    """Test the null hypothesis that the next state depends only on the last `order` states.

    Parameters
    ----------
    data
        Sequences as for `fit`, or a table as for `fit_events`.
    order
        The order under the null, against the alternative ``order + 1``. At 0 it tests independence.
    trials, rng
        The number of random tables for each state, by default 1,999 or for large data down to 199;
        and their seed.
    **options
        Those of `fit`, or with `id`, `time` and `state` those of `fit_events`.

    Returns
    -------
    ChainTest
        The statistic, the p-value, and the states with the strongest evidence.

    Examples
    --------
    >>> result = gw.markov_test(list("axbcxd" * 20), rng=0)
    >>> result.pvalue < 0.001, result.state
    (True, 'x')
    """
    order = check_count("order", order)
    count_table, atomic_states, sequence_count = _count_test_data(
        data, options | {"order": order + 1}
    )
    names = [
        get_context(node, order + 1, atomic_states)[-order:] if order else ()
        for node in count_table.nodes
    ]
    states = [name[0] if len(name) == 1 else name for name in names]
    next_states = [ngram[-1] for ngram in count_table.iter_ngrams(order + 1, atomic_states)]
    contexts = map(count_table.nodes.__getitem__, count_table.tails.tolist())
    current_states = map(states.__getitem__, count_table.tails.tolist())
    cells = map(
        ContingencyCell,
        current_states,
        contexts,
        next_states,
        count_table.counts.tolist(),
        strict=True,
    )
    return _run_monte_carlo_test(
        cells, trials, rng, has_forced_exits=sequence_count < _FORCED_EXIT_SEQUENCE_LIMIT
    )


def homogeneity_test(
    first: Data | nx.DiGraph | Chain,
    second: Data | nx.DiGraph | Chain,
    *,
    trials: int | None = None,
    rng: Seed = None,
    **options: Any,
) -> ChainTest:
    """Test the null hypothesis that two groups or periods have the same transition matrix.

    Parameters
    ----------
    first, second
        Each is sequences as for `fit`, a table as for `fit_events`, or what either returned. Fit
        them first if they need different options, such as `weights`.
    trials, rng
        As for `markov_test`.
    **options
        Those of `fit`, or with `id`, `time` and `state` those of `fit_events`.

    Returns
    -------
    ChainTest
        The statistic, the p-value, and the states at which the groups differ most.

    Examples
    --------
    >>> before = gw.fit([["ad", "buy"], ["ad", "exit"]], weights=[30, 270])
    >>> after = gw.fit([["ad", "buy"], ["ad", "exit"]], weights=[60, 240])
    >>> gw.homogeneity_test(before, after, rng=0).pvalue < 0.01
    True
    """
    groups = [_count_test_data(data, options)[0] for data in (first, second)]
    cells = [
        ContingencyCell(tail if count_table.shared_row_nodes is None else (), group, head, count)
        for group, count_table in enumerate(groups)
        for tail, head, count in zip(
            *count_table.get_edge_labels(), count_table.counts.tolist(), strict=True
        )
    ]
    if len({cell.state for cell in cells}) == sum(
        len(set(count_table.tails)) for count_table in groups
    ):
        raise InputError(
            "no state has transitions in both groups, so there is nothing to compare",
            "give the states the same names, and the fits the same order",
        )
    return _run_monte_carlo_test(cells, trials, rng)


def _count_test_data(
    data: Data | nx.DiGraph | Chain, options: Options
) -> tuple[TransitionCounts, list[Hashable], int]:
    """Return the unsmoothed discrete-time counts, the atomic states and the sequence count."""
    require_unsmoothed_discrete(options, "a hypothesis test")
    if isinstance(data, nx.Graph | Chain):
        if "order" in options:
            raise InputError("a fitted graph stores only counts", "pass the raw data instead")
        count_table = TransitionCounts.from_fitted(data, "homogeneity_test")
        atomic_states = []
        sequence_count = 0
        require_unsmoothed_discrete(
            {"continuous": count_table.times is not None}, "a hypothesis test"
        )
    else:
        sequences, model, _ = read_data(data, options)
        check_count("order", model.order, 1)
        observations = build_observations(sequences, model)
        *_, node_sequences = observations.iter_orders(model.order)
        count_table = count_transitions(observations, node_sequences)
        atomic_states = observations.atomic_states
        sequence_count = len(node_sequences.weights)
    if not len(count_table.counts):
        raise InputError(
            "the sequences are too short to test", suggest_options("lower {}", order=...)
        )
    count_table.require_frequencies("pass integer frequencies as weights")
    return count_table, atomic_states, sequence_count


def _run_monte_carlo_test(
    cells: Iterable[ContingencyCell], trials: int | None, rng: Seed, has_forced_exits: bool = False
) -> ChainTest:
    """Rank the summed statistic and the most extreme state's among those of random tables."""
    by_state, generator = defaultdict(list), to_generator(rng)
    for cell in cells:
        if cell.frequency:
            by_state[cell.state].append(cell)
    statistic = sum(map(_compute_g_statistic, by_state.values()))
    if has_forced_exits:
        by_state |= {
            state: _remove_forced_exit(part, generator) for state, part in by_state.items()
        }
    tables = {state: _build_contingency_table(part, generator) for state, part in by_state.items()}
    tables = {state: table for state, table in tables.items() if min(table.shape) > 1}
    if trials is None:
        trial_budget = _SAMPLED_CELL_BUDGET / (1 + sum(table.size for table in tables.values()))
        trials = int(np.clip(trial_budget, _MIN_DEFAULT_TRIALS, _MAX_DEFAULT_TRIALS))
    trials = check_size("trials", trials, _MIN_TRIALS, MAX_TRIALS)
    total, min_tails, observed_tails = np.zeros(trials + 1), np.ones(trials + 1), {}
    for state, table in tables.items():
        statistics = _sample_g_statistics(table, trials, generator)
        tail_probabilities = np.where(
            np.ptp(statistics), _compute_tail_probabilities(statistics), 1
        ) * len(tables)
        total = total + statistics
        min_tails = np.minimum(min_tails, tail_probabilities)
        observed_tails[state] = tail_probabilities[0]
    if not np.ptp(total):
        return ChainTest(statistic, 1.0, None, {})
    combined_tails = np.minimum(_compute_tail_probabilities(total), min_tails)
    ranked = np.sort(combined_tails[1:])

    def compute_pvalue(tail: float) -> float:
        """Return the mid-p-value; beyond all trials, use the Bonferroni bound on both parts."""
        smaller_count, at_most_count = (
            np.searchsorted(ranked, tail, side) for side in ("left", "right")
        )
        mid_pvalue = float(smaller_count + at_most_count + 1) / 2 / (trials + 1)
        return mid_pvalue if at_most_count else min(mid_pvalue, 2 * float(tail))

    pvalues = {
        state: compute_pvalue(observed_tails[state])
        for state in sorted(observed_tails, key=observed_tails.__getitem__)
    }
    return ChainTest(statistic, compute_pvalue(combined_tails[0]), next(iter(pvalues)), pvalues)


def _compute_g_statistic(cells: list[ContingencyCell]) -> float:
    rows, columns = defaultdict[Hashable, float](float), defaultdict[Hashable, float](float)
    for _, covariate, next_state, count in cells:
        rows[covariate] += count
        columns[next_state] += count
    total = sum(rows.values())
    return 2 * sum(n * math.log(n * total / (rows[a] * columns[b])) for _, a, b, n in cells)


def _remove_forced_exit(
    cells: list[ContingencyCell], generator: np.random.Generator
) -> list[ContingencyCell]:
    """Remove one random exit that follows a self-transition.

    A run must end for the sequence to continue, so one such exit is forced. Without it, the table
    of a state with a self-loop has the exact null distribution of runs.
    """
    forced = np.array(
        [n if context == (s, s) and next_state != s else 0.0 for s, context, next_state, n in cells]
    )
    if len(cells) == 1 or not forced.any():
        return cells
    dropped = generator.multinomial(1, forced / forced.sum())
    pairs = zip(cells, dropped.tolist(), strict=True)
    return [cell._replace(frequency=cell.frequency - n) for cell, n in pairs if cell.frequency > n]


def _build_contingency_table(
    cells: list[ContingencyCell], generator: np.random.Generator
) -> np.ndarray:
    """Build a dense table, pooling the rarest rows or columns if it would be nearly empty."""
    counts = np.array([cell.frequency for cell in cells])
    if counts.sum() > MAX_TRANSITIONS:
        raise TooLargeError(f"a test takes at most {MAX_TRANSITIONS:g} transitions from a state")
    ranks = []
    for keys in ([cell.covariate for cell in cells], [cell.next_state for cell in cells]):
        codes = pd.factorize(np.fromiter(keys, object, len(keys)))[0]
        totals = np.bincount(codes, counts)
        # Break ties at random, because the order of the cells depends on the data.
        ranks.append(np.argsort(np.argsort(generator.random(len(totals)) - totals))[codes])
    row_count, column_count = (int(rank.max()) + 1 for rank in ranks)
    max_cells = int(
        min(max(_MAX_CELLS_PER_COUNT * counts.sum(), _MIN_CELL_LIMIT), _MAX_BATCH_CELLS)
    )
    row_count = min(row_count, max(math.isqrt(max_cells), max_cells // column_count))
    column_count = min(column_count, max_cells // row_count)
    rows, columns = np.minimum(ranks[0], row_count - 1), np.minimum(ranks[1], column_count - 1)
    table = np.bincount(rows * column_count + columns, counts, row_count * column_count)
    return table.astype(np.int64).reshape(row_count, column_count)


def _sample_g_statistics(
    table: np.ndarray, trials: int, generator: np.random.Generator
) -> np.ndarray:
    """Return the G statistic of `table`, then those of random tables with the same margins."""
    null_distribution = random_table(table.sum(axis=1), table.sum(axis=0), seed=generator)
    expected, batch = null_distribution.mean(), int(_MAX_BATCH_CELLS // table.size)

    def compute_statistics(tables: np.ndarray) -> np.ndarray:
        return 2 * xlogy(tables, tables / expected).sum(axis=(1, 2))

    null_samples = (
        null_distribution.rvs(min(batch, trials - sampled_count))
        for sampled_count in range(0, trials, batch)
    )
    return np.concatenate(
        [compute_statistics(table[None]), *map(compute_statistics, null_samples)]
    ).round(_STATISTIC_DECIMALS)


def _compute_tail_probabilities(statistics: np.ndarray) -> np.ndarray:
    """Return tail probabilities under a shifted chi-square fitted to the null draws' moments.

    This puts the statistics of all tables on one scale.
    """
    null_samples = statistics[1:]
    # With df < 1, typical values would get small tail probabilities.
    df = max(null_samples.var() / 2, 1)
    return chdtrc(
        df, np.maximum(statistics.round(_STATISTIC_DECIMALS) - null_samples.mean() + df, 0)
    )
