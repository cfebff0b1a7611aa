"""`cover_time`: validate the arguments, build the problem, and map the result to labels."""

import math
from collections.abc import Hashable, Iterable, Set
from typing import Any, cast

import numpy as np

from graphwalks.analysis.starts import resolve_start
from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.errors import InputError, suggest_options
from graphwalks.core.rng import Seed, to_generator
from graphwalks.core.runner import Runner, Workers
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import Start
from graphwalks.core.validation import check_fraction, check_probability, check_size
from graphwalks.walks.cover.edge_list import Cost
from graphwalks.walks.cover.estimators.base import (
    DEFAULT_MAX_STEPS,
    EstimatorResult,
    SimulationContext,
)
from graphwalks.walks.cover.estimators.direct_simulation import MAX_TRIALS
from graphwalks.walks.cover.finiteness import describe_shortfall, find_shortfall
from graphwalks.walks.cover.option_dispatch import OptionDispatch, QueryResult
from graphwalks.walks.cover.problem import CoverQuery, make_point_mass, resize_states
from graphwalks.walks.cover.problem_builder import build_problem
from graphwalks.walks.cover.result import CoverSamples, CoverTime
from graphwalks.walks.strategies import Strategy

MAX_WALKERS = 100_000

type CoverStart = Start | Set[Hashable] | list[Hashable]
"""A node, ``{node: probability}``, a set of nodes, or a list with one node per walker."""


def cover_time(
    G: ChainLike,
    start: CoverStart = None,
    *,
    targets: Hashable | Iterable[Hashable] = None,
    edges: bool = False,
    cost: Cost = None,
    strategy: Strategy | None = None,
    rtol: float = 0.01,
    trials: int | None = None,
    fraction: float = 1.0,
    walkers: int = 1,
    rng: Seed = None,
    weight: Weight = "weight",
    workers: Workers = None,
    progress: bool | None = None,
    max_steps: int = DEFAULT_MAX_STEPS,
) -> CoverTime:
    """Estimate the expected time until a walk has visited every node, the start included.

    The value is ``inf``, without simulation, unless the walk covers with probability 1. Long
    hitting times come from linear solves, so a cover time of 1e40 steps is as tractable as 100.

    Parameters
    ----------
    G
        A graph, `Chain` or matrix.
    start
        A node, or None for the worst one. With ``{node: probability}``, or a set of nodes for the
        stationary distribution conditioned on it, each walker draws its own start. A list gives
        one start per walker.
    targets
        Visit only these nodes; or with `edges`, these ``(from, to)`` or ``(from, to, key)``. In
        ``{name: members}``, a group is visited when any member is. Every step still counts.
    edges
        Traverse every edge instead, an undirected one in either direction. Parallel edges count as
        one unless `targets` names their keys.
    cost
        An edge attribute, or a function ``(u, v, data)`` of one edge. The result is then the total
        cost of the edges traversed, in place of the time.
    strategy
        `NonBacktracking`, `Node2Vec`, `Restart` or `Teleport`, in discrete time.
    rtol
        The maximum half-width of the 95% confidence interval, relative to the value.
    trials
        Simulate exactly this many walks, and ignore `rtol`.
    fraction
        Stop when this fraction of the targets, rounded up, has been visited.
    walkers
        The number of independent walkers. Each takes one step per unit of time.
    rng
        A seed or `numpy.random.Generator`.
    weight
        The edge attribute that holds the weights; None gives every edge weight 1.
    workers
        A thread count, None for all available cores, or an Executor.
    progress
        Whether to show a progress bar; None shows one in a terminal or notebook.
    max_steps
        The computation budget, in steps of an unbiased walk.

    Returns
    -------
    CoverTime
        The estimate, with its standard error, start and method.

    Raises
    ------
    BudgetError
        As soon as the predicted cost exceeds `max_steps`.
    ConvergenceError
        If the mean may be dominated by walks too rare to sample, and no linear solve applies.

    Examples
    --------
    >>> result = gw.cover_time(nx.cycle_graph(5), 0, rng=1)
    >>> round(result.value), result.start, result.times.min().item()
    (10, 0, 4)
    >>> gw.cover_time(nx.path_graph(1001))
    CoverTime(1,250,000, exact; from 500, the worst of all starts; by linear solves)
    """
    chain = get_snapshot(G, weight)
    problem, target_labels = build_problem(
        G, chain, targets=targets, edges=edges, strategy=strategy, cost=cost, weight=weight
    )
    distribution, walkers, walker_starts = parse_starts(chain, start, walkers)
    rtol = check_fraction("rtol", rtol)
    fraction = check_probability("fraction", fraction, zero=False)
    trials = None if trials is None else check_size("trials", trials, 1, MAX_TRIALS)
    max_steps = check_size("max_steps", max_steps, 1)
    if walkers > 1 and problem.entry_costs is not None:
        cause = "must be 1 with groups that overlap" if cost is None else "must be 1 with a cost"
        raise InputError(cause, argument="walkers")
    # Rounded first, because 0.7 * 10 is a little over 7.
    required_count = max(math.ceil(round(fraction * problem.target_count, 8)), 1)
    query = CoverQuery(chain, problem, required_count, walkers, walker_starts)
    size = len(problem.chain)
    distribution = None if distribution is None else resize_states(distribution, size)
    start_mask = np.arange(size) < len(chain) if distribution is None else distribution > 0

    with Runner(workers, progress, label="cover time") as runner:
        context = SimulationContext(rtol, to_generator(rng), runner, workers, max_steps)
        context.remedies = (
            suggest_options("raise {}", rtol=...)
            if trials is None
            else suggest_options("lower or leave out {}", trials=...),
        )
        reason = None
        if shortfall := find_shortfall(query, start_mask):
            noun = "edges" if edges else "states" if targets is None else "targets"
            reason = describe_shortfall(query, shortfall, noun)
            result = _make_search_result(math.inf, np.zeros(size), shortfall[1])
        elif (first_visits := _find_immediate_cover(query, distribution, start_mask)) is not None:
            result = _make_search_result(0.0, first_visits, int(first_visits.argmax()))
        elif trials is None:
            result = OptionDispatch(query, context).estimate(distribution)
        else:
            result = OptionDispatch(query, context).run_trials(distribution, trials)
    estimate, tied = result.estimate, result.tied if len(result.tied) > 1 else result.tied[:0]
    start_method = "given"
    if distribution is None:
        distribution = make_point_mass(size, result.start)
        start_method = result.start_method + (", with ties" if len(tied) else "")
    return CoverTime(
        *estimate[:3],
        start=_get_start_label(query, distribution),
        start_method=start_method,
        tied=tuple(chain.labels.take(tied)),
        method=estimate.method,
        fraction=fraction,
        walkers=walkers,
        edges=bool(edges),
        targets=None if targets is None else problem.target_count,
        cost=None if cost is None else "cost" if callable(cost) else str(cost),
        reason=reason,
        steps=context.step_count,
        _details=CoverSamples(
            query,
            target_labels,
            distribution,
            int(context.draw_key()),
            max_steps,
            estimate.times,
            estimate.last_probabilities,
        ),
    )


def parse_starts(
    chain: Snapshot, start: CoverStart, walkers: int
) -> tuple[np.ndarray | None, int, np.ndarray | None]:
    """Return one walker's start distribution, the walker count, and any distinct listed starts."""
    walkers, walker_starts = check_size("walkers", walkers, 1, MAX_WALKERS), None
    distribution = None
    if isinstance(start, list | range | np.ndarray) and start not in chain.labels:
        walker_starts = chain.labels.get_indices(start)
        if not len(walker_starts) or walkers not in (1, len(walker_starts)):
            raise InputError(
                f"lists {len(walker_starts):,} nodes, but walkers is {walkers:,}",
                "list one node per walker",
                argument="start",
            )
        walkers = check_size("walkers", len(walker_starts), 1, MAX_WALKERS)
        distribution = np.bincount(walker_starts, minlength=len(chain)) / walkers
        walker_starts = walker_starts if np.ptp(walker_starts) else None
    elif start is not None:
        distribution = resolve_start(chain, cast(Start, start))
    if walkers > 1 and chain.continuous:
        raise InputError("must be 1 in continuous time, which has no steps", argument="walkers")
    return distribution, walkers, walker_starts


def _make_search_result(value: float, last_probabilities: np.ndarray, start: int) -> QueryResult:
    estimate = EstimatorResult(value, 0.0, 0, "graph search", last_probabilities, np.zeros(0))
    return QueryResult(estimate, start)


def _find_immediate_cover(
    query: CoverQuery, distribution: np.ndarray | None, start_mask: np.ndarray
) -> np.ndarray | None:
    """Return the last-visited distribution if the starts alone surely cover, and otherwise None."""
    problem = query.problem
    visited_mask = problem.targets & start_mask
    if query.walker_starts is not None:
        if len(np.unique(problem.representatives[visited_mask])) >= query.required_count:
            return visited_mask / visited_mask.sum()
    elif query.required_count == 1 and problem.targets[start_mask].all():
        return make_point_mass(len(start_mask), 0) if distribution is None else distribution
    return None


def _get_start_label(query: CoverQuery, distribution: np.ndarray) -> Any:
    labels, support = query.node_chain.labels, np.flatnonzero(distribution)
    if query.walker_starts is not None:
        return labels.take(query.walker_starts)
    if len(support) == 1:
        return labels[support[0]]
    return labels.to_dict(distribution[support], support)
