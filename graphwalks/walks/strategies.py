"""Walk strategies: non-backtracking, node2vec, restart and teleport.

`apply_strategy` implements each of them as a correction of the unbiased step.

References
----------
A. Grover and J. Leskovec, "node2vec: Scalable feature learning for networks", KDD 2016.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from graphwalks.core.errors import InputError
from graphwalks.core.formatting import format_value
from graphwalks.core.jit import inline_kernel
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.splitmix import GOLDEN_GAMMA, scramble, to_bounded_integer, to_uniform
from graphwalks.core.validation import check_positive, check_probability
from graphwalks.walks.step import choose_slot, resolve_slot

NO_STATE = np.uint32(2**32 - 1)
"""The previous state of a walk that has not taken a step yet."""
# Rows of the integer workspace: two lists of lanes, and each lane's binary search interval.
_PENDING, _SEARCHING, _SEARCH_START, _SEARCH_LENGTH = range(4)
# Rejection sampling usually accepts within this many draws, and is much cheaper than a scan of all
# arcs.
_MIN_REJECTION_ATTEMPTS = 32


@dataclass(frozen=True)
class NonBacktracking:
    """A walk that never returns to the previous node, unless that is its only successor."""


@dataclass(frozen=True)
class Node2Vec:
    """The second-order biased walk of node2vec. The first step is unbiased.

    Parameters
    ----------
    p
        The return parameter: the weight of a step to the previous node is divided by `p`.
    q
        The in-out parameter: the weight of a step to a node that is not adjacent to the previous
        node is divided by `q`. A small `q` explores, and a large one keeps the walk local.
    """

    p: float = 1.0
    q: float = 1.0

    def __post_init__(self) -> None:
        check_positive("p", self.p)
        check_positive("q", self.q)


@dataclass(frozen=True)
class Restart:
    """A random walk with restart.

    Parameters
    ----------
    probability
        The probability that a step returns to the start node; below 1.
    """

    probability: float

    def __post_init__(self) -> None:
        check_probability("probability", self.probability, one=False)


@dataclass(frozen=True)
class Teleport:
    """A random walk with teleportation, as in PageRank.

    Parameters
    ----------
    probability
        The probability that a step goes to a uniformly random node. From a node with no outgoing
        edge, every step does.
    """

    probability: float

    def __post_init__(self) -> None:
        check_probability("probability", self.probability)


type Strategy = NonBacktracking | Node2Vec | Restart | Teleport


class StrategyParameters(NamedTuple):
    """A strategy in the form that `apply_strategy` takes. Pass it to a kernel as a plain tuple."""

    accept_return: float
    accept_neighbor: float
    accept_distant: float
    """Acceptance probabilities of a step to the previous state, its neighbors, and any other."""
    jump_probability: float
    teleports: bool
    """The probability of a jump, and whether it goes to a uniform state or to the start."""
    restart_mask: np.ndarray
    """The mask of states from which the walk always restarts; empty if there are none."""
    jump_mask: np.ndarray
    """The mask of states from which the walk always jumps; empty if there are none."""
    indptr: np.ndarray
    heads: np.ndarray
    probabilities: np.ndarray

    @property
    def is_second_order(self) -> bool:
        """Whether a step depends on the previous state."""
        return min(self.accept_return, self.accept_neighbor, self.accept_distant) < 1

    @property
    def restarts(self) -> bool:
        """Whether the walk jumps to its start, so that each start defines a different chain."""
        return self.jump_probability > 0 and not self.teleports


def build_strategy_parameters(
    chain: Snapshot, strategy: Strategy | None, restart_at_dead_ends: bool = False
) -> StrategyParameters | None:
    """Convert `strategy` to kernel parameters, or return None for the unbiased walk.

    With `restart_at_dead_ends`, a dead end sends the walk back to its start.
    """
    acceptances, jump_probability = np.ones(3), 0.0
    if isinstance(strategy, NonBacktracking):
        acceptances[0] = 0
    elif isinstance(strategy, Node2Vec):
        p, q = float(strategy.p), float(strategy.q)
        acceptances = (min(p, 1, q) / np.array([p, 1, q])).clip(1e-300)
    elif isinstance(strategy, Restart | Teleport):
        jump_probability = float(strategy.probability)
    elif strategy is not None:
        choices = "NonBacktracking(), Node2Vec(p, q), Restart(probability) or Teleport(probability)"
        raise InputError(f"must be {choices}, not {format_value(strategy)}", argument="strategy")
    jump_mask = np.zeros(0, np.bool_)
    if isinstance(strategy, Teleport) and not chain.weights.get_degrees().all():
        jump_mask = chain.weights.get_degrees() == 0
    if acceptances.min() == 1 and not (jump_probability or len(jump_mask) or restart_at_dead_ends):
        return None
    restart_mask = find_dead_ends(chain) if restart_at_dead_ends else np.zeros(0, np.bool_)
    accept_return, accept_neighbor, accept_distant = acceptances.tolist()
    return StrategyParameters(
        accept_return,
        accept_neighbor,
        accept_distant,
        jump_probability,
        isinstance(strategy, Teleport),
        restart_mask,
        jump_mask,
        *chain.steps,
    )


def find_dead_ends(chain: Snapshot) -> np.ndarray:
    """Return the mask of states with no outgoing arc other than a self-loop."""
    return chain.rates.get_degrees() == 0


def allocate_strategy_workspace(lane_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Allocate the workspace of `apply_strategy`."""
    return np.zeros((4, lane_count), np.uint64), np.zeros(lane_count)


@inline_kernel
def apply_strategy(
    strategy: StrategyParameters,
    offsets: np.ndarray,
    slots: np.ndarray,
    walkers: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    streams: np.ndarray,
    workspace: tuple[np.ndarray, np.ndarray],
    active_count: int,
) -> None:
    """Correct the proposed next states of the first `active_count` lanes, by rejection sampling.

    `walkers` holds each lane's start, previous, current and proposed next state. All lanes pass
    through each stage together and without branches, so that their memory latencies overlap.
    """
    (
        accept_return,
        accept_neighbor,
        accept_distant,
        jump_probability,
        teleports,
        restart_mask,
        jump_mask,
        indptr,
        heads,
        _,
    ) = strategy
    start_states, previous_states, current_states, next_states = walkers
    indices, uniforms = workspace
    pending_count, one = 0, np.uint64(1)
    for lane in range(active_count):
        current, previous = current_states[lane], previous_states[lane]
        if len(restart_mask) and restart_mask[current]:
            next_states[lane] = start_states[lane]
        elif jump_probability > 0 or teleports:
            streams[lane] += GOLDEN_GAMMA + GOLDEN_GAMMA
            always_jumps = len(jump_mask) > 0 and jump_mask[current]
            if (
                to_uniform(scramble(streams[lane] - GOLDEN_GAMMA)) < jump_probability
                or always_jumps
            ):
                teleport_state = np.uint32(
                    to_bounded_integer(scramble(streams[lane]), len(offsets) - 1)
                )
                next_states[lane] = teleport_state if teleports else start_states[lane]
        elif previous != NO_STATE and not (len(restart_mask) and restart_mask[previous]):
            indices[_PENDING, pending_count] = lane
            pending_count += offsets[np.uint64(current) + one] - offsets[current] > 1
    attempt_count = 0
    while pending_count:
        # Binary-search the previous state's neighbors only in lanes where adjacency decides
        # acceptance.
        search_count = 0
        for k in range(pending_count):
            lane = indices[_PENDING, k]
            streams[lane] += GOLDEN_GAMMA
            uniforms[lane] = uniform = to_uniform(scramble(streams[lane]))
            indices[_SEARCH_START, lane] = first = np.uint64(indptr[previous_states[lane]])
            indices[_SEARCH_LENGTH, lane] = (
                np.uint64(indptr[np.uint64(previous_states[lane]) + one]) - first
            )
            indices[_SEARCHING, search_count] = lane
            search_count += (min(accept_neighbor, accept_distant) <= uniform) & (
                uniform < max(accept_neighbor, accept_distant)
            )
        while search_count:
            search_count, previous_count = 0, search_count
            for k in range(previous_count):
                lane = indices[_SEARCHING, k]
                search_start = indices[_SEARCH_START, lane]
                search_length = indices[_SEARCH_LENGTH, lane]
                half = search_length >> one
                indices[_SEARCH_START, lane] = search_start + half * np.uint64(
                    heads[search_start + half] <= next_states[lane]
                )
                indices[_SEARCH_LENGTH, lane] = search_length - half
                indices[_SEARCHING, search_count] = lane
                search_count += search_length - half > one
        pending_count, previous_count, attempt_count = 0, pending_count, attempt_count + 1
        for k in range(previous_count):
            lane = indices[_PENDING, k]
            acceptance = (
                accept_neighbor
                if heads[indices[_SEARCH_START, lane]] == next_states[lane]
                else accept_distant
            )
            indices[_PENDING, pending_count] = lane
            pending_count += uniforms[lane] >= (
                accept_return if next_states[lane] == previous_states[lane] else acceptance
            )
        pending_count, previous_count = 0, pending_count
        for k in range(previous_count):
            lane = indices[_PENDING, k]
            current, stream = current_states[lane], streams[lane] + GOLDEN_GAMMA
            if (
                attempt_count > _MIN_REJECTION_ATTEMPTS
                and attempt_count > offsets[np.uint64(current) + one] - offsets[current]
            ):
                next_states[lane], streams[lane] = _sample_by_scan(
                    strategy, previous_states[lane], current, stream
                )
                continue
            slot, residual_bits = choose_slot(offsets, current, scramble(stream))
            next_states[lane], streams[lane] = resolve_slot(slots, slot, residual_bits), stream
            indices[_PENDING, pending_count] = lane
            pending_count += 1


@inline_kernel
def _sample_by_scan(
    strategy: StrategyParameters, previous: np.uint32, current: np.uint32, stream: np.uint64
) -> tuple[np.uint32, np.uint64]:
    """Sample the next state by weighted reservoir sampling over all outgoing arcs.

    This fallback runs once the rejections exceed the out-degree, so a step costs O(degree) draws
    for any acceptance probabilities.
    """
    accept_return, accept_neighbor, accept_distant = strategy[0], strategy[1], strategy[2]
    indptr, heads, probabilities = strategy[-3], strategy[-2], strategy[-1]
    previous_neighbors = heads[indptr[previous] : indptr[np.int64(previous) + 1]]
    next_state = previous
    total = 0.0
    for arc in range(indptr[current], indptr[np.int64(current) + 1]):
        is_adjacent = (
            previous_neighbors[
                min(np.searchsorted(previous_neighbors, heads[arc]), len(previous_neighbors) - 1)
            ]
            == heads[arc]
        )
        biased_probability = probabilities[arc] * (
            accept_return
            if heads[arc] == previous
            else accept_neighbor
            if is_adjacent
            else accept_distant
        )
        total, stream = total + biased_probability, stream + GOLDEN_GAMMA
        if to_uniform(scramble(stream)) * total < biased_probability:
            next_state = np.uint32(heads[arc])
    return next_state, stream
