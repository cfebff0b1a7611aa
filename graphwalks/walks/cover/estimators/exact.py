"""The exact cover time, by one linear system per reachable set of visited states."""

import math
from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import reverse_cuthill_mckee

from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import TooLargeError, suggest_function
from graphwalks.core.jit import kernel
from graphwalks.solvers.graph_traversal import compute_hop_distances
from graphwalks.walks.cover.estimators.base import EstimatorResult
from graphwalks.walks.cover.finiteness import find_shortfall
from graphwalks.walks.cover.problem import CoverProblem, CoverQuery, make_point_mass

MAX_STATES = 5000
MAX_SETS = 2**21
"""Twice the number of subsets of 20 states."""
# These keep a call under about 2 GB and a minute.
_MAX_LEVEL_CELLS = 1.2e7
MAX_OPERATIONS = 3e10
# The cost of listing one state for one set, in multiplications.
OPERATIONS_PER_CELL = 50


class _Level(NamedTuple):
    """The visited sets of one size, and their extensions: steps that visit a new target."""

    sets: np.ndarray
    """A row of packed bits for each set."""
    offsets: np.ndarray
    """The extensions of set ``s`` are ``offsets[s]:offsets[s + 1]``."""
    added_states: np.ndarray
    children: dict[int, tuple[np.ndarray | slice, np.ndarray]]
    """By the size of the resulting sets, the extensions that lead there and the sets' indices."""


def exact_cover_time(G: ChainLike, start: Hashable = None, *, weight: Weight = "weight") -> float:
    """Compute the exact expected time until the walk has visited every node.

    The cost is proportional to the number of reachable visited sets: any graph of 20 nodes is
    feasible, and so are paths and cycles of 800.

    Parameters
    ----------
    G
        A graph, `Chain` or matrix.
    start
        The start node, or None for the worst start.
    weight
        The edge attribute that holds the weights; None gives every edge weight 1.

    Returns
    -------
    float
        The expected cover time; ``inf`` unless the walk covers with probability 1.

    Raises
    ------
    TooLargeError
        If there are too many visited sets; `cover_time` estimates the value instead.

    Examples
    --------
    >>> gw.exact_cover_time(nx.path_graph(3), 0), gw.exact_cover_time(nx.path_graph(3))
    (4.0, 5.0)
    """
    chain = get_snapshot(G, weight)
    state_count = len(chain)
    distribution = (
        None if start is None else make_point_mass(state_count, chain.labels.get_index(start))
    )
    all_states = np.ones(state_count, np.bool_)
    query = CoverQuery(chain, CoverProblem(chain, all_states), state_count)
    if find_shortfall(query, all_states if distribution is None else distribution > 0):
        return math.inf
    return float(ExactEstimator(chain.rates, distribution).compute_profiles().max())


class ExactEstimator:
    """The exact estimator, for starts in the support of `distribution`.

    Entering state ``s`` visits the targets in the row ``visits[s]``, and the walk ends when it has
    visited `required_count`. By default each state is a target, and all are required.
    """

    def __init__(
        self,
        rates: Arcs,
        distribution: np.ndarray | None = None,
        visits: np.ndarray | None = None,
        required_count: int | None = None,
        max_operations: float = MAX_OPERATIONS,
    ) -> None:
        state_count = rates.size
        starts = np.ones(state_count, np.bool_) if distribution is None else distribution > 0
        if state_count > MAX_STATES:
            raise _make_too_large_error(state_count)
        if visits is None:
            # Any subset of a breadth-first layer can be added to the layers before it.
            layers = compute_hop_distances(rates, np.arange(state_count) == starts.argmax())
            if np.bincount(layers[layers >= 0]).max() > math.log2(MAX_SETS):
                raise _make_too_large_error(state_count)
            visits = np.eye(state_count, dtype=np.bool_)
        self._order = (
            reverse_cuthill_mckee(rates.tocsr()) if state_count > 1 else np.zeros(1, np.int32)
        )
        self._rates = rates.restrict(self._order)
        self._bandwidth = int(
            np.abs(self._rates.get_row_indices() - self._rates.indices).max(initial=0)
        )
        self._visits = sp.csr_array(visits[self._order], dtype=np.float32)
        self._required_count = required_count or visits.shape[1]
        self._levels = self._enumerate_levels(
            visits[self._order], np.flatnonzero(starts[self._order]), max_operations
        )

    def estimate(self, distribution: np.ndarray, elapsed: float) -> EstimatorResult:
        """Propagate `distribution` through the levels; the last probabilities are by target."""
        state_count, target_count = self._visits.shape
        inflows: dict[int, np.ndarray] = {}
        total_time, last_probabilities = 0.0, np.zeros(target_count)
        for size, level in self._levels.items():
            if size < 0:
                flows = distribution[self._order][level.added_states]
            else:
                flows, occupancies = np.zeros(len(level.added_states)), inflows.pop(size)
                self._solve_level(level, True, flows, occupancies)
                total_time += float(occupancies.sum())
            is_final = np.ones(len(flows), np.bool_)
            for child_size, (extensions, children) in level.children.items():
                is_final[extensions] = False
                shape = len(self._levels[child_size].sets), state_count
                cells = children.astype(np.int64) * state_count + level.added_states[extensions]
                inflow = np.bincount(cells, flows[extensions], math.prod(shape)).reshape(shape)
                inflows[child_size] = inflows.get(child_size, 0) + inflow
            if is_final.any():  # Targets that are visited in the same step share it equally.
                parents = np.arange(len(level.sets)).repeat(np.diff(level.offsets))[is_final]
                visited = np.unpackbits(level.sets[parents], axis=1, count=target_count)
                added = self._visits[level.added_states[is_final]].toarray() > visited
                last_probabilities += flows[is_final] / added.sum(axis=1) @ added
        _require_finite(total_time)
        return EstimatorResult(elapsed + total_time, 0.0, 0, "linear solves", last_probabilities)

    def compute_profiles(self) -> np.ndarray:
        """Return the cover time from each start, by recursion from the last level to the first."""
        state_count = self._rates.size
        max_jump = int(self._visits.sum(axis=1).max())
        times_by_size: dict[int, np.ndarray] = {}
        for size, level in reversed(self._levels.items()):
            exit_times = np.zeros(len(level.added_states))
            for child_size, (extensions, children) in level.children.items():
                states = level.added_states[extensions]
                exit_times[extensions] = times_by_size[child_size][children, states]
            if size >= 0:
                times_by_size[size] = np.zeros((len(level.sets), state_count))
                self._solve_level(level, False, exit_times, times_by_size[size])
                if size > 0:
                    times_by_size.pop(size + max_jump, None)
        _require_finite(exit_times)
        profile = np.zeros((1, state_count))
        profile[0, self._order[level.added_states]] = exit_times
        return profile

    def _find_members(self, sets: np.ndarray) -> np.ndarray:
        """Return for each set the mask of states that visit no target outside it."""
        unvisited = np.unpackbits(~sets, axis=1, count=self._visits.shape[1])
        return np.ascontiguousarray((self._visits @ unvisited.T).T == 0)

    def _solve_level(
        self, level: _Level, is_forward: bool, exit_values: np.ndarray, state_values: np.ndarray
    ) -> None:
        state_count = self._rates.size
        workspace = (
            np.empty((state_count, 2 * self._bandwidth + 1)),
            *np.zeros((3, state_count)),
            *np.empty((2, state_count), np.int64),
        )
        members, extensions = self._find_members(level.sets), (level.offsets, level.added_states)
        _solve_sets(
            tuple(self._rates),
            is_forward,
            members,
            extensions,
            exit_values,
            state_values,
            workspace,
        )

    def _enumerate_levels(
        self, visits: np.ndarray, starts: np.ndarray, max_operations: float
    ) -> dict[int, _Level]:
        """Enumerate the reachable sets by size. The extensions of level -1 are the starts."""
        (state_count, target_count), rates = visits.shape, self._rates
        incoming = rates._replace(data=np.ones(len(rates.data), np.float32)).tocsr().T.tocsr()
        state_sets = np.packbits(np.pad(visits, ((0, 0), (0, -target_count % 64))), axis=1)
        key_dtype = np.dtype(np.uint64 if target_count <= 64 else (np.void, state_sets.shape[1]))
        sets, parents, added_states = np.zeros_like(state_sets[:1]), np.zeros_like(starts), starts
        levels: dict[int, _Level] = {}
        pending = defaultdict(list)
        size, set_count, operation_count = -1, 0, 0.0
        while True:
            offsets = np.searchsorted(parents, np.arange(len(sets) + 1))
            level = levels[size] = _Level(sets, offsets, added_states.astype(np.int16), {})
            children = sets.view(np.uint64)[parents] | state_sets.view(np.uint64)[added_states]
            child_sizes = np.bitwise_count(children).sum(axis=1, dtype=np.int64)
            distinct_sizes = np.flatnonzero(np.bincount(child_sizes))
            for child_size in distinct_sizes[distinct_sizes < self._required_count].tolist():
                selection = slice(None) if len(distinct_sizes) == 1 else child_sizes == child_size
                keys = children[selection].view(key_dtype).ravel()
                pending[child_size].append((level, selection, keys))
            if not pending:
                return levels
            sources = pending.pop(size := min(pending))
            keys, indices = np.unique(np.concatenate([k for *_, k in sources]), return_inverse=True)
            for source, selection, source_keys in sources:
                source.children[size] = selection, indices[: len(source_keys)].astype(np.int32)
                indices = indices[len(source_keys) :]
            sets = keys.view(np.uint8).reshape(len(keys), -1)
            set_count += len(sets)
            operation_count += OPERATIONS_PER_CELL * len(sets) * state_count
            if (
                set_count > MAX_SETS
                or len(sets) * state_count > _MAX_LEVEL_CELLS
                or operation_count > max_operations
            ):
                raise _make_too_large_error(state_count)
            members = self._find_members(sets)
            member_counts = members.sum(axis=1, dtype=np.float64)
            operation_count += member_counts @ np.minimum(member_counts, self._bandwidth) ** 2 / 3
            if operation_count > max_operations:
                raise _make_too_large_error(state_count)
            parents, added_states = np.nonzero((incoming @ members.T).T.astype(np.bool_) > members)


def _require_finite(times: np.ndarray | float) -> None:
    if not np.isfinite(times).all():
        raise TooLargeError("the cover time is finite, but exceeds the largest float, 1.8e308")


def _make_too_large_error(state_count: int) -> TooLargeError:
    return TooLargeError(
        f"a walk on these {state_count:,} states has too many possible visited sets for the exact "
        "solver, which handles any graph of 20 nodes and longer paths and cycles",
        suggest_function("cover_time"),
        suggest_function("cover_time_bounds"),
    )


@kernel
def _solve_sets(
    arcs: tuple[np.ndarray, ...],
    is_forward: bool,
    members: np.ndarray,
    extensions: tuple[np.ndarray, np.ndarray],
    exit_values: np.ndarray,
    state_values: np.ndarray,
    workspace: tuple[np.ndarray, ...],
) -> None:
    """Solve the linear system of each set, on its member states.

    Backward, `exit_values` holds the remaining time after each extension, and `state_values`
    receives that of each state. Forward, `state_values` holds each state's entry probability and
    receives its mean occupation time, and `exit_values` receives the probability of each extension.

    There are millions of tiny systems, so each is solved here by banded, subtraction-free (GTH)
    elimination instead of by the general solver.
    """
    indptr, heads, rates = arcs
    offsets, added_states = extensions
    banded, exit_rates, values, head_values, local_index, states = workspace
    bandwidth = banded.shape[1] // 2
    for set_index in range(len(members)):
        for extension in range(offsets[set_index], offsets[set_index + 1]):
            head_values[added_states[extension]] = exit_values[extension]
        count = 0
        for state in range(len(local_index)):
            local_index[state], states[count] = count, state
            count += members[set_index, state]
        for row in range(count):
            for column in range(
                max(bandwidth - row, 0), bandwidth + min(bandwidth + 1, count - row)
            ):
                banded[row, column] = 0
            exit_rates[row] = 0
            values[row] = state_values[set_index, states[row]] if is_forward else 1
            for arc in range(indptr[states[row]], indptr[states[row] + 1]):
                if members[set_index, heads[arc]]:
                    banded[row, bandwidth + local_index[heads[arc]] - row] = rates[arc]
                else:
                    exit_rates[row] += rates[arc]
                    values[row] += rates[arc] * head_values[heads[arc]]
        for row in range(count):
            band_end = min(bandwidth, count - 1 - row) + 1
            pivot = exit_rates[row]
            for offset in range(1, band_end):
                pivot += banded[row, bandwidth + offset]
            if pivot == 0:  # A closed class, which a walk that covers cannot enter with this set.
                pivot = exit_rates[row] = 1
                values[row] = np.inf if values[row] else 0
            banded[row, bandwidth] = pivot
            upper = banded[row, bandwidth + 1 : bandwidth + band_end]
            for offset in range(1, band_end):
                multiplier = banded[row + offset, bandwidth - offset] / pivot
                if is_forward:
                    values[row + offset] += values[row] * (banded[row, bandwidth + offset] / pivot)
                if multiplier != 0:
                    exit_rates[row + offset] += multiplier * exit_rates[row]
                    if not is_forward:
                        values[row + offset] += multiplier * values[row]
                    updated = banded[row + offset, bandwidth + 1 - offset :]
                    for column in range(len(upper)):
                        updated[column] += multiplier * upper[column]
        for row in range(count - 1, -1, -1):
            for offset in range(1, min(bandwidth, count - 1 - row) + 1):
                rate = (
                    banded[row + offset, bandwidth - offset]
                    if is_forward
                    else banded[row, bandwidth + offset]
                )
                if rate != 0:
                    values[row] += rate * values[row + offset]
            values[row] /= banded[row, bandwidth]
            state_values[set_index, states[row]] = values[row]
        if is_forward:
            for row in range(count):
                for arc in range(indptr[states[row]], indptr[states[row] + 1]):
                    head_values[heads[arc]] += values[row] * rates[arc]
            for extension in range(offsets[set_index], offsets[set_index + 1]):
                exit_values[extension] = head_values[added_states[extension]]
