"""The number of distinct nodes that a walk has visited, as a function of time."""

import math
from collections.abc import Iterable

import numpy as np
lazy import pandas as pd

from graphwalks.analysis.evolution import check_times
from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.errors import BudgetError, InputError, suggest_options
from graphwalks.core.estimate import compute_student_quantile
from graphwalks.core.rng import Seed, to_generator
from graphwalks.core.runner import Runner, Workers
from graphwalks.core.validation import check_size
from graphwalks.solvers.graph_traversal import find_reachable_states
from graphwalks.walks.cover.api import CoverStart, cover_time, parse_starts
from graphwalks.walks.cover.estimators.base import DEFAULT_MAX_STEPS, SimulationContext
from graphwalks.walks.cover.estimators.direct_simulation import MAX_TRIALS, DirectSimulation
from graphwalks.walks.cover.estimators.simulation_kernel import count_visited_batch
from graphwalks.walks.cover.finiteness import describe_shortfall, find_shortfall
from graphwalks.walks.cover.problem import CoverProblem, CoverQuery
from graphwalks.walks.step import LANE_COUNT
from graphwalks.walks.strategies import Strategy, build_strategy_parameters


def estimate_coverage(
    G: ChainLike,
    start: CoverStart,
    times: float | Iterable[float],
    *,
    walkers: int = 1,
    strategy: Strategy | None = None,
    trials: int = 1000,
    rng: Seed = None,
    weight: Weight = "weight",
    workers: Workers = None,
    progress: bool | None = None,
    max_steps: int = DEFAULT_MAX_STEPS,
) -> pd.DataFrame:
    """Estimate the mean number of distinct nodes visited by each time, the start included.

    All times are read from the same walks, which stop at the last time. The graph need not be
    connected.

    Parameters
    ----------
    G
        A graph, `Chain` or matrix.
    start
        A node; ``{node: probability}`` or a set of nodes, from which each walker draws its own
        start; or a list with one node per walker.
    times
        Numbers of steps, or in continuous time, times.
    walkers
        The number of independent walkers. Each takes one step per unit of time.
    strategy
        `NonBacktracking`, `Node2Vec`, `Restart` or `Teleport`, in discrete time.
    trials
        The number of simulated walks, or sets of walkers.
    rng
        A seed or `numpy.random.Generator`.
    weight
        The edge attribute that holds the weights; None gives every edge weight 1.
    workers
        A thread count, None for all available cores, or an Executor.
    progress
        Whether to show a progress bar; None shows one in a terminal or notebook.
    max_steps
        The computation budget, in steps.

    Returns
    -------
    pandas.DataFrame
        Indexed by ``time``, with the mean in ``value`` and its 95% confidence interval in ``low``
        and ``high``.

    Raises
    ------
    BudgetError
        If the walks need more than `max_steps` steps.

    Examples
    --------
    >>> coverage = gw.estimate_coverage(nx.complete_graph(100), 0, [0, 1, 100], rng=1)
    >>> coverage["value"].round().tolist()
    [1.0, 2.0, 64.0]
    """
    chain = get_snapshot(G, weight)
    if start is None:
        raise InputError("must be a node, a distribution or a list, not None", argument="start")
    distribution, walkers, walker_starts = parse_starts(chain, start, walkers)
    assert distribution is not None
    is_listed = isinstance(times, Iterable) and not isinstance(times, str)
    raw_times = times if isinstance(times, Iterable) and is_listed else [times]
    index = pd.Index(list(check_times("each of times", raw_times, chain.continuous)), name="time")
    if not len(index):
        raise InputError("is empty", "list at least one time", argument="times")
    trials = check_size("trials", trials, 2, MAX_TRIALS // len(index))
    max_steps = check_size("max_steps", max_steps, 1)
    if strategy is not None:
        chain.require_discrete("strategy")
    parameters = build_strategy_parameters(chain, strategy)
    target_mask = find_reachable_states(chain.rates, distribution > 0)
    target_mask |= parameters is not None and parameters.teleports
    problem = CoverProblem(chain, target_mask, strategy_parameters=parameters)

    # The counts are bounded, which limits the effect of walks too rare to be in the sample.
    grid = jump_counts = index.to_numpy(np.float64)
    if chain.continuous:  # The Poisson tail beyond this count is below 1e-15.
        mean_counts = grid * chain.rates.sum_rows().max()
        jump_counts = np.where(mean_counts > 0, mean_counts + 8 * np.sqrt(mean_counts) + 24, 0)
    start_count = min(walkers, int(np.count_nonzero(distribution)))
    max_counts = np.minimum(start_count + walkers * jump_counts, problem.target_count)
    min_count = 1 if walker_starts is None else start_count
    query = CoverQuery(chain, problem, math.ceil(max_counts.max()), walkers, walker_starts)
    # A trial ends early only if it covers.
    may_not_cover = trials * walkers * grid.max() > max_steps and find_shortfall(
        query, distribution > 0
    )
    min_steps = walkers * grid.max() if may_not_cover else query.required_count - start_count
    if trials * min_steps > max_steps and not chain.continuous:
        raise BudgetError(
            f"{trials:,} walks need more than the limit of {max_steps:.2g} steps",
            suggest_options("lower {}", times=...),
            suggest_options("lower {}", trials=...),
            suggest_options("raise {}", max_steps=...),
        )
    with Runner(workers, progress, label="coverage") as runner:
        context = SimulationContext(1.0, to_generator(rng), runner, workers, max_steps)
        simulation = DirectSimulation(problem, context, query)
        spec = simulation.build_spec(simulation.build_starts(distribution))._replace(
            record_curve=True, horizon=float(grid.max()), max_steps=max_steps // trials + 1
        )
        cost = min(2 * walkers * float(jump_counts.max()), max_steps) + len(chain) / 8
        batches = runner.run(count_visited_batch, (spec, grid), trials, cost=cost, grain=LANE_COUNT)
    counts = np.concatenate(batches)
    means, errors = counts.mean(axis=0), counts.std(axis=0, ddof=1) / math.sqrt(trials)
    quantile = compute_student_quantile(trials, 0.05)
    low = means - quantile * np.maximum(errors, (counts.min(axis=0) - min_count) / trials)
    high = means + quantile * np.maximum(errors, (max_counts - counts.max(axis=0)) / trials)
    columns = {"value": means, "low": low.clip(min_count), "high": np.minimum(high, max_counts)}
    coverage = pd.DataFrame(columns, index)
    coverage.attrs = {"trials": trials, "walkers": walkers, "continuous": chain.continuous}
    return coverage


def simulate_coverage_times(
    G: ChainLike,
    start: CoverStart = None,
    *,
    trials: int = 200,
    rng: Seed = None,
    weight: Weight = "weight",
) -> np.ndarray:
    """Simulate the time at which each walk reaches each number of visited states.

    Parameters
    ----------
    G
        A graph, `Chain` or matrix.
    start
        A node, ``{node: probability}``, or None for the worst start, as in `cover_time`.
    trials
        The number of walks.
    rng
        A seed or `numpy.random.Generator`.
    weight
        The edge attribute that holds the weights; None gives every edge weight 1.

    Returns
    -------
    numpy.ndarray
        Entry ``[t, k]`` is the time at which trial ``t`` had visited ``k + 1`` states.
    """
    chain, generator = get_snapshot(G, weight), to_generator(rng)
    trials = check_size("trials", trials, 1, MAX_TRIALS // len(chain))
    problem = CoverProblem(chain, np.ones(len(chain), np.bool_))
    distribution = parse_starts(chain, start, 1)[0]
    query = CoverQuery(chain, problem, len(chain))
    if shortfall := find_shortfall(
        query, problem.targets if distribution is None else distribution > 0
    ):
        raise InputError(
            f"the cover time is infinite: {describe_shortfall(query, shortfall, 'states')}"
        )
    if len(chain) == 1:
        return np.zeros((trials, 1))
    if distribution is None:
        # The spread of the coverage curve is much larger than this tolerance.
        worst_start = cover_time(chain, rtol=0.05, rng=generator).start
        distribution = chain.labels.to_distribution(worst_start)
    with Runner(label="cover time") as runner:
        context = SimulationContext(1.0, generator, runner, None, DEFAULT_MAX_STEPS)
        simulation = DirectSimulation(problem, context, trials=trials)
        starts = simulation.build_starts(distribution)
        return simulation.run(starts, trials, record_curve=True).times
