"""Sample paths of discrete-time random walks."""

from collections.abc import Hashable, Iterator
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.errors import InputError, TooLargeError, suggest_function
from graphwalks.core.jit import is_cancelled, kernel, prefetch
from graphwalks.core.rng import Seed, draw_key, to_generator
from graphwalks.core.runner import (
    PROGRESS_INDEX,
    Runner,
    Workers,
    make_cancel_flag,
    run_interruptibly,
)
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.splitmix import GOLDEN_GAMMA, derive_stream, scramble
from graphwalks.core.states import Targets
from graphwalks.core.validation import check_choice, check_count
from graphwalks.walks.step import StepTable, choose_slot, get_step_table, resolve_slot
from graphwalks.walks.strategies import (
    NO_STATE,
    Strategy,
    StrategyParameters,
    allocate_strategy_workspace,
    apply_strategy,
    build_strategy_parameters,
    find_dead_ends,
)

MAX_TOTAL_STEPS = 10**9  # 8 GB.
_LANE_COUNT = 32  # Walks that advance in lock step, so that their memory latencies overlap.
_SEGMENT_STEPS = 1 << 15  # Steps of one walk that stay in cache until they are mapped to labels.
# A segment ends at the first visit to the hub in its last quarter. Such a visit is likely if each
# eighth of the previous segment had one.
_MIN_CUT_STEP, _RETURN_WINDOW_STEPS = 3 * _SEGMENT_STEPS // 4, _SEGMENT_STEPS // 8
_MAX_REUSED_LABELS = 1 << 17  # Label objects that fit in a few MB of cache.
_STEP_COST = 4  # In the runner's operations.
_STRATEGY_COST_FACTOR = 5  # Relative to an unbiased step.
_STEPS_PER_CANCEL_CHECK = 1 << 16  # Ctrl-C takes effect within milliseconds.
_CONTINUOUS_TIME_REMEDIES = (
    suggest_function("timed_walk"),
    suggest_function("jump_chain", "for the sequence of jumps, walk on its {}"),
)

_DEAD_END_POLICIES = "stay", "stop", "restart"


class _WalkSpec(NamedTuple):
    """Inputs of a batch of walks.

    Walk ``k`` continues from ``origins[k]``, with `previous` as its previous state, and restarts at
    ``start_states[k]``.
    """

    table: StepTable
    origins: np.ndarray
    steps: int
    key: np.uint64
    strategy: StrategyParameters | None
    start_states: np.ndarray
    previous: int = int(NO_STATE)
    paths: np.ndarray | None = None


def random_walk(
    G: ChainLike,
    start: Hashable,
    steps: int,
    *,
    strategy: Strategy | None = None,
    dead_ends: str = "stay",
    rng: Seed = None,
    weight: Weight = "weight",
) -> list[Hashable]:
    """Simulate one random walk from `start`.

    Parameters
    ----------
    G
        A graph, `Chain` or matrix.
    start
        The first node.
    steps
        The number of steps.
    strategy, dead_ends
        As in `random_walks`.
    rng
        A seed or `numpy.random.Generator`.
    weight
        The edge attribute that holds the weights; None gives every edge weight 1.

    Returns
    -------
    list
        The ``steps + 1`` nodes visited, or fewer if the walk stops at a dead end.

    Raises
    ------
    TooLargeError
        If `steps` exceeds a billion.

    Examples
    --------
    >>> gw.random_walk(nx.DiGraph([("a", "b"), ("b", "c")]), "a", 3)
    ['a', 'b', 'c', 'c']
    """
    chain = get_snapshot(G, weight)
    chain.require_discrete("random_walk", *_CONTINUOUS_TIME_REMEDIES)
    origin = chain.labels.get_index(start)
    steps = _check_step_count(1, steps)
    parameters = build_strategy_parameters(
        chain, strategy, check_choice("dead_ends", dead_ends, _DEAD_END_POLICIES) == "restart"
    )
    stop_mask = find_dead_ends(chain) if dead_ends == "stop" else None
    table, generator, start_states = get_step_table(chain), to_generator(rng), np.array([origin])
    # Reusing one label object per state is faster than allocating an int per step, while the
    # objects fit in cache. Python already interns the integers up to 256.
    reuse_labels = 256 < len(chain) <= min(steps, _MAX_REUSED_LABELS)
    labels = _get_label_objects(chain) if reuse_labels else chain.labels.array
    walk = [chain.labels[origin]]
    for path in _generate_segments(
        chain,
        _WalkSpec(table, start_states, 0, np.uint64(0), parameters, start_states),
        steps,
        generator,
    ):
        if stop_mask is not None and stop_mask[path].any():
            return walk + labels[path[1 : stop_mask[path].argmax() + 1]].tolist()
        walk += labels.take(path[1:]).tolist()
    return walk


def random_walks(
    G: ChainLike,
    starts: Targets,
    steps: int,
    *,
    strategy: Strategy | None = None,
    dead_ends: str = "stay",
    rng: Seed = None,
    weight: Weight = "weight",
    workers: Workers = None,
    progress: bool | None = None,
) -> np.ndarray:
    """Simulate one independent random walk from each node of `starts`.

    Parameters
    ----------
    G
        A graph, `Chain` or matrix.
    starts
        The first node of each walk. Repeat a node to walk from it several times.
    steps
        The number of steps in each walk.
    strategy
        `NonBacktracking`, `Node2Vec`, `Restart` or `Teleport`; by default the unbiased walk.
    dead_ends
        At a node with no outgoing edge, the walk may ``"stay"``, ``"restart"`` from its own start,
        or ``"stop"``. With ``"stop"`` the array holds objects, and None after the end of a walk.
    rng
        A seed or `numpy.random.Generator`.
    weight
        The edge attribute that holds the weights; None gives every edge weight 1.
    workers
        A thread count, None for all available cores, or an Executor.
    progress
        Whether to show a progress bar; None shows one in a terminal or notebook.

    Returns
    -------
    numpy.ndarray
        One row of ``steps + 1`` nodes per walk. The dtype is int64 if every node is an integer,
        and object otherwise.

    Raises
    ------
    TooLargeError
        If the walks have over a billion steps in total.

    Examples
    --------
    >>> gw.random_walks(nx.cycle_graph(3, nx.DiGraph), [0, 2], 4)
    array([[0, 1, 2, 0, 1],
           [2, 0, 1, 2, 0]])
    """
    chain = get_snapshot(G, weight)
    chain.require_discrete("random_walks", *_CONTINUOUS_TIME_REMEDIES)
    if isinstance(starts, dict):  # Iterating over a distribution would ignore its probabilities.
        raise InputError("must list the start of each walk, not be a dict", argument="starts")
    origins = chain.labels.get_indices(starts)
    steps = _check_step_count(len(origins), steps)
    parameters = build_strategy_parameters(
        chain, strategy, check_choice("dead_ends", dead_ends, _DEAD_END_POLICIES) == "restart"
    )
    # Threads fill one array in place; an Executor returns each batch by value.
    paths = None if isinstance(workers, Executor) else np.empty((len(origins), steps + 1), np.int64)
    spec = _WalkSpec(
        get_step_table(chain), origins, steps, draw_key(rng), parameters, origins, paths=paths
    )
    cost = _STEP_COST * (steps + 1) * (1 if parameters is None else _STRATEGY_COST_FACTOR)
    with Runner(workers, progress, label="walks", unit="walk") as runner:
        batches = runner.run(_simulate_batch, spec, len(origins), cost=cost, grain=_LANE_COUNT)
    if paths is None:
        paths = np.concatenate(batches)
    if dead_ends == "stop":
        labeled_paths = _get_label_objects(chain).take(paths)
        labeled_paths[:, 1:][
            np.logical_or.accumulate(find_dead_ends(chain)[paths[:, :-1]], axis=1)
        ] = None
        return labeled_paths
    return paths if chain.labels.are_indices else chain.labels.array.take(paths)


def simulate_path(table: StepTable, origin: int, steps: int, key: np.uint64) -> np.ndarray:
    """Return the state indices of one unbiased walk, including `origin`."""
    origins = np.array([origin], np.int64)
    spec = _WalkSpec(table, origins, steps, key, None, origins)
    return run_interruptibly(_simulate_batch, spec, 0, 1, cost=_STEP_COST * steps)[0]


def _generate_segments(
    chain: Snapshot, spec: _WalkSpec, steps: int, generator: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield one walk in segments, each starting at the last state of the previous one.

    A single walk is bound by memory latency. Segments from a hub back to it are independent, so if
    the unbiased walk returns often, many are simulated in lock step and concatenated.
    """
    hub = int(chain.weights.get_degrees().argmax()) if steps > _SEGMENT_STEPS else -1
    is_hub_frequent = False
    while steps:
        lane_count = (
            min(steps // _SEGMENT_STEPS + 1, _LANE_COUNT // 2)
            if is_hub_frequent and spec.origins[0] == hub
            else 1
        )
        origins, step_count = spec.origins.repeat(lane_count), min(steps, _SEGMENT_STEPS)
        spec = spec._replace(origins=origins, steps=step_count, key=draw_key(generator))
        for path in _simulate_batch(
            spec._replace(start_states=spec.start_states.repeat(lane_count)),
            0,
            lane_count,
            make_cancel_flag(),
        ):
            # The cut is a stopping time, so it is independent of the discarded suffix.
            at_hub = (path == hub) & (spec.strategy is None)
            is_hub_frequent = all(
                at_hub[k : k + _RETURN_WINDOW_STEPS].any()
                for k in range(0, step_count, _RETURN_WINDOW_STEPS)
            )
            late_visits = np.flatnonzero(at_hub[_MIN_CUT_STEP:])
            path = path[
                : min(_MIN_CUT_STEP + late_visits[0] if len(late_visits) else step_count, steps) + 1
            ]
            yield path
            steps -= len(path) - 1
            spec = spec._replace(origins=path[-1:], previous=int(path[-2]))
            if not (steps and path[-1] == hub):
                break


def _get_label_objects(chain: Snapshot) -> np.ndarray:
    return chain.get_cached("label objects", lambda: np.fromiter(chain.labels, object, len(chain)))


def _check_step_count(walk_count: int, steps: int) -> int:
    steps = check_count("steps", steps)
    if max(walk_count, 1) * steps > MAX_TOTAL_STEPS:
        raise TooLargeError(
            f"one call returns at most {MAX_TOTAL_STEPS:,} steps in total",
            "split the walks over several calls",
            suggest_function("distribution_at", "use {} for the distribution of the final state"),
        )
    return steps


def _simulate_batch(spec: _WalkSpec, first: int, stop: int, cancel_flag: np.ndarray) -> np.ndarray:
    shape = stop - first, spec.steps + 1
    rows = np.empty(shape, np.int64) if spec.paths is None else spec.paths[first:stop]
    rows[:, 0] = spec.origins[first:stop]
    strategy = spec.strategy and tuple(spec.strategy)
    scratch = np.empty((3, _LANE_COUNT), np.uint64)
    workspace = (
        *scratch,
        tuple(np.empty((4, _LANE_COUNT), np.uint32)),
        allocate_strategy_workspace(_LANE_COUNT),
    )
    batch = spec.start_states, spec.previous, spec.key, first
    _fill_paths(tuple(spec.table), strategy, batch, rows, workspace, cancel_flag)
    return rows


@kernel
def _fill_paths(
    table: tuple[np.ndarray, ...],
    strategy: StrategyParameters | None,
    batch: tuple[np.ndarray, int, np.uint64, int],
    paths: np.ndarray,
    workspace: tuple,
    cancel_flag: np.ndarray,
) -> None:
    """Fill each row of `paths` from its first entry, advancing several rows in lock step."""
    offsets, slots = table
    start_states, previous, key, first = batch
    streams, chosen_slots, residual_bits, walkers, strategy_workspace = workspace
    lane_starts, previous_states, current_states, next_states = walkers
    walk_count, length = paths.shape
    for block in range(0, walk_count, _LANE_COUNT):
        lane_count = min(_LANE_COUNT, walk_count - block)
        rows = paths[block : block + lane_count]
        for lane in range(lane_count):
            streams[lane] = derive_stream(key, first + block + lane) + GOLDEN_GAMMA
            start = current_states[lane] = np.uint32(rows[lane, 0])
            lane_starts[lane], previous_states[lane] = start_states[first + block + lane], previous
            chosen_slots[lane], residual_bits[lane] = choose_slot(
                offsets, start, scramble(streams[lane])
            )
        for step in range(1, length):
            if step % _STEPS_PER_CANCEL_CHECK == 1 and is_cancelled(cancel_flag):
                return
            if strategy is not None:
                for lane in range(lane_count):
                    next_states[lane] = resolve_slot(slots, chosen_slots[lane], residual_bits[lane])
                apply_strategy(
                    strategy, offsets, slots, walkers, streams, strategy_workspace, lane_count
                )
                for lane in range(lane_count):
                    previous_states[lane] = current_states[lane]
                    current_states[lane] = next_states[lane]
            for lane in range(lane_count):
                next_state = (
                    resolve_slot(slots, chosen_slots[lane], residual_bits[lane])
                    if strategy is None
                    else next_states[lane]
                )
                stream = streams[lane] + GOLDEN_GAMMA
                slot, bits = choose_slot(offsets, next_state, scramble(stream))
                prefetch(slots, slot)
                streams[lane], chosen_slots[lane], residual_bits[lane] = stream, slot, bits
                rows[lane, np.uint64(step)] = next_state
        cancel_flag[PROGRESS_INDEX] += lane_count
