"""Meeting and coalescence times of independent random walks.

The set of occupied states is itself a Markov chain, in which coalescence is a hitting problem. It
is solved exactly if that chain is small, and simulated otherwise.
"""

import math
from collections.abc import Hashable, Iterable
from itertools import product
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from graphwalks.analysis.classes import get_class_structure
from graphwalks.analysis.hitting import compute_hitting_times
from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import BudgetError, InputError, TooLargeError, suggest_options
from graphwalks.core.estimate import Estimate, compute_student_quantile, estimate_sample_mean
from graphwalks.core.jit import is_cancelled, kernel
from graphwalks.core.rng import Seed, draw_key
from graphwalks.core.runner import Runner, Workers
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.splitmix import derive_stream, draw_bits, to_exponential
from graphwalks.core.states import States
from graphwalks.core.validation import check_fraction, check_size
from graphwalks.solvers.graph_traversal import find_reachable_states
from graphwalks.walks.step import choose_slot, get_step_table, resolve_slot

# Building and solving a chain of this size takes about as long as simulating to 1%.
_MAX_EXACT_ARCS = 1_000_000
_MAX_SEARCHED_PAIR_ARCS = 20_000_000
_PILOT_TRIALS = 256
# The interval is two standard errors wide, so it allows for ten maximal delays. A rare transition
# that is expected more often than that appears in the sample, and hence in its variance.
_UNSEEN_DELAY_COUNT = 5
_MAX_TRIALS = 100_000_000


class _CoalescenceProblem(NamedTuple):
    offsets: np.ndarray
    slots: np.ndarray
    exit_rates: np.ndarray
    """Empty in discrete time."""
    starts: np.ndarray
    key: np.uint64
    max_trial_steps: int


def estimate_meeting_time(
    G: ChainLike,
    starts: Iterable[Hashable],
    *,
    rtol: float = 0.01,
    max_steps: int = 200_000_000_000,
    rng: Seed = None,
    workers: Workers = None,
    progress: bool | None = None,
    weight: Weight = "weight",
) -> Estimate:
    """Estimate the mean time until independent walkers have all coalesced.

    Walkers that occupy the same state at the same time merge and move on as one, so for two
    walkers this is the meeting time. In discrete time all walkers move at once, and two that cross
    an edge in opposite directions do not meet. The result is exact if the chain of occupied sets
    has at most a million transitions.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    starts
        The start of each walker, as a list of states.
    rtol
        The half-width of the 95% interval, relative to the mean.
    max_steps
        The maximum number of simulated steps, over all walkers and trials.
    rng
        A seed or a NumPy Generator.
    workers
        A thread count, None for all cores, or an Executor.
    progress
        Whether to show a progress bar; by default only in a terminal or notebook.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    Estimate
        The mean time. It is ``inf`` if the walkers may never coalesce, as on the two sides of a
        bipartite graph; `lazy` removes that obstacle.

    Raises
    ------
    BudgetError
        If reaching `rtol` takes more than `max_steps`.

    Examples
    --------
    >>> gw.estimate_meeting_time(nx.complete_graph(4), [0, 1])
    Estimate(4.5, exact)
    >>> gw.estimate_meeting_time(nx.cycle_graph(6), [0, 1]).value
    inf
    """
    chain = get_snapshot(G, weight)
    rtol, max_steps = check_fraction("rtol", rtol), check_size("max_steps", max_steps, 1)
    if isinstance(starts, dict):
        raise InputError("must be a list with one state per walker, not a dict", argument="starts")
    start_indices = np.unique(chain.labels.get_indices(starts))
    if not len(start_indices):
        raise InputError("is empty", "list one state per walker", argument="starts")
    key = draw_key(rng)
    with Runner(workers, progress, label="meeting time") as runner:
        if len(start_indices) == 1:
            return Estimate(0.0, 0.0, 0)
        if (exact_time := _solve_occupied_set_chain(chain, start_indices)) is not None:
            return Estimate(exact_time, 0.0, 0)
        if not _is_coalescence_certain(chain, start_indices):
            return Estimate(math.inf, 0.0, 0)
        return _simulate_coalescence(chain, start_indices, rtol, max_steps, key, runner)


def _solve_occupied_set_chain(chain: Snapshot, starts: np.ndarray) -> float | None:
    """Return the exact mean coalescence time, or None if the chain of sets is too large.

    A set is a sorted row of states, padded with the extra state ``len(chain)``.
    """
    size, walker_count = len(chain), len(starts)
    if walker_count * math.log2(size + 1) >= 63:
        return None
    arcs = chain.rates if chain.continuous else chain.steps
    padding = sp.csr_array([[0.0 if chain.continuous else 1.0]])
    transitions = Arcs.from_sparse(sp.block_diag([arcs.tocsr(), padding]))
    place_values = (size + 1) ** np.arange(walker_count)
    frontier, arc_count = starts[None], 0
    known_codes = set((frontier @ place_values).tolist())
    tails, heads, weights = [], [], []
    while len(frontier := frontier[frontier[:, 1] < size]):
        degrees = transitions.get_degrees()[frontier].astype(float)
        arc_count += (degrees.sum(axis=1) if chain.continuous else degrees.prod(axis=1)).sum()
        if arc_count > _MAX_EXACT_ARCS:
            return None
        origins, successors, probabilities = _expand_sets(transitions, frontier, chain.continuous)
        tails.append((frontier @ place_values)[origins])
        heads.append(successors @ place_values)
        weights.append(probabilities)
        codes, first_indices = np.unique(heads[-1], return_index=True)
        frontier = successors[first_indices[[code not in known_codes for code in codes.tolist()]]]
        known_codes.update(codes.tolist())
    codes = np.array(sorted(known_codes))
    endpoints = tuple(codes.searchsorted(np.concatenate(part)) for part in (tails, heads))
    matrix = sp.csr_array((np.concatenate(weights), endpoints), (len(codes), len(codes)))
    set_chain = Snapshot(States(range(len(codes))), Arcs.wrap_csr(matrix), True, chain.continuous)
    coalesced_mask = codes // (size + 1) % (size + 1) == size
    if not coalesced_mask.any():
        return math.inf
    times = compute_hitting_times(set_chain, coalesced_mask)
    return float(times[codes.searchsorted(starts @ place_values)])


def _expand_sets(
    transitions: Arcs, sets: np.ndarray, continuous: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the source row, resulting set and weight of every transition out of `sets`."""
    unmoved = np.arange(len(sets)), sets, np.ones(len(sets))
    if continuous:
        parts = [_move_walker(transitions, walker, *unmoved) for walker in range(sets.shape[1])]
        origins, successors, weights = map(np.concatenate, zip(*parts, strict=True))
    else:
        origins, successors, weights = unmoved
        for walker in range(sets.shape[1]):
            origins, successors, weights = _move_walker(
                transitions, walker, origins, successors, weights
            )
    successors.sort(axis=1)
    successors[:, 1:][successors[:, 1:] == successors[:, :-1]] = transitions.size - 1
    successors.sort(axis=1)
    return origins, successors, weights


def _move_walker(
    transitions: Arcs, walker: int, origins: np.ndarray, sets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Repeat each row of `sets` once for each transition of the walker in column `walker`."""
    entries = transitions.tocsr()[sets[:, walker]].tocoo()
    successors = sets[entries.row]
    successors[:, walker] = entries.col
    return origins[entries.row], successors, weights[entries.row] * entries.data


def _is_coalescence_certain(chain: Snapshot, starts: np.ndarray) -> bool:
    """Decide by graph search whether the walkers coalesce with probability 1.

    They do iff each one meets the first. Two walkers inside closed classes meet iff they share a
    class and a cyclic class, so only pairs with a transient member need to be searched.
    """
    structure = get_class_structure(chain)
    recurrent_mask = structure.closed[structure.membership]
    periods = np.maximum(structure.periods, 1)[structure.membership]
    phases = structure.membership.astype(np.int64) * len(chain) + structure.depths % periods
    if len(np.unique(phases[_find_reachable(chain, starts) & recurrent_mask])) == 1:
        return True
    indptr, heads = chain.steps.indptr, chain.steps.indices
    stack = [(int(starts[0]), other) for other in starts[1:].tolist()]
    visited_pairs, searched_count = set(stack), 0
    while stack:
        u, v = stack.pop()
        if recurrent_mask[u] and recurrent_mask[v]:
            if phases[u] != phases[v]:
                return False
            continue
        after_u, after_v = (heads[indptr[w] : indptr[w + 1]].tolist() for w in (u, v))
        searched_count += len(after_u) * len(after_v)
        if searched_count > _MAX_SEARCHED_PAIR_ARCS:
            raise TooLargeError(
                "deciding whether the walkers must meet before they separate for good takes more "
                f"than {_MAX_SEARCHED_PAIR_ARCS:,} pairs of transitions",
                "start them inside one closed class",
            )
        if chain.continuous:
            successors = {*product(after_u, [v]), *product([u], after_v)}
        else:
            successors = set(product(after_u, after_v))
        new_pairs = [
            pair for pair in successors if pair[0] != pair[1] and pair not in visited_pairs
        ]
        visited_pairs.update(new_pairs)
        # Later classes are searched first, since a counterexample lies in the closed ones.
        stack += sorted(new_pairs, key=lambda pair: structure.membership[list(pair)].sum())
    return True


def _find_reachable(chain: Snapshot, starts: np.ndarray) -> np.ndarray:
    start_mask = np.zeros(len(chain), np.bool_)
    start_mask[starts] = True
    return find_reachable_states(chain.rates, start_mask)


def _compute_max_delay(chain: Snapshot, starts: np.ndarray) -> float:
    """Return the longest mean time from a reachable state to the hub of a closed class.

    This is the scale of the delay that one rare transition, unseen in a sample, can cause.
    """
    structure = get_class_structure(chain)
    inflows = np.bincount(chain.rates.indices, chain.rates.data, len(chain))
    order = np.argsort(-inflows, kind="stable")
    hubs = order[np.unique(structure.membership[order], return_index=True)[1]]
    hub_mask = np.zeros(len(chain), np.bool_)
    hub_mask[hubs[structure.closed]] = True
    return float(compute_hitting_times(chain, hub_mask)[_find_reachable(chain, starts)].max())


def _simulate_coalescence(
    chain: Snapshot, starts: np.ndarray, rtol: float, max_steps: int, key: np.uint64, runner: Runner
) -> Estimate:
    """Add trials until the interval, which allows for unseen delays, is within `rtol`."""
    exit_rates = chain.rates.sum_rows() if chain.continuous else np.empty(0)
    max_trial_steps = max(max_steps // _PILOT_TRIALS, 1)
    problem = _CoalescenceProblem(*get_step_table(chain), exit_rates, starts, key, max_trial_steps)
    max_delay = _compute_max_delay(chain, starts)
    times, step_count = np.empty(0), 0.0
    required_count, steps_per_trial = _PILOT_TRIALS, float(len(chain) * len(starts))
    while True:
        batches = runner.run(
            _run_trials,
            problem,
            required_count - len(times),
            cost=steps_per_trial,
            first=len(times),
        )
        times = np.concatenate([times, *(batch_times for batch_times, _ in batches)])
        step_count += sum(batch_steps for _, batch_steps in batches)
        steps_per_trial = step_count / len(times)
        if not np.isnan(times).any():
            mean = estimate_sample_mean(times)
            delay_error = _UNSEEN_DELAY_COUNT * max_delay / len(times)
            error = math.hypot(mean.standard_error, delay_error)
            excess = compute_student_quantile(len(times), 0.05) * error / (rtol * mean.value)
            if excess <= 1:
                return Estimate(mean.value, error, len(times))
            # The sampling error falls as 1 / sqrt(trials), and the delay term as 1 / trials.
            growth = excess * math.hypot(excess * (mean.standard_error / error) ** 2, 1)
            required_count = math.ceil(len(times) * growth * 1.05)
            if required_count <= min(_MAX_TRIALS, max_steps / steps_per_trial):
                continue
        raise BudgetError(
            f"the meeting time needs more than {max_steps:.2g} steps or {_MAX_TRIALS:,} trials "
            f"for rtol={rtol:g}",
            suggest_options("raise {}", rtol=...),
            suggest_options("{}", max_steps=...),
        )


def _run_trials(
    problem: _CoalescenceProblem, start: int, stop: int, cancel_flag: np.ndarray
) -> tuple[np.ndarray, int]:
    walker_count, size = len(problem.starts), len(problem.offsets) - 1
    workspace = np.empty(walker_count, np.uint32), np.empty(walker_count), np.zeros(size, np.bool_)
    times = np.full(stop - start, np.nan)
    return times, _simulate_trials(tuple(problem), start, times, workspace, cancel_flag)


@kernel
def _simulate_trials(
    problem: tuple, first_trial: int, times: np.ndarray, workspace: tuple, cancel_flag: np.ndarray
) -> int:
    """Fill `times` and return the step count; stop at a trial that exceeds `max_trial_steps`."""
    offsets, slots, exit_rates, starts, key, max_trial_steps = problem
    states, jump_times, occupied = workspace
    continuous, total_steps = len(exit_rates) > 0, 0
    for trial in range(len(times)):
        stream, count, time = derive_stream(key, first_trial + trial), len(starts), 0.0
        for walker in range(count):
            states[walker], occupied[starts[walker]] = starts[walker], True
            if continuous:
                bits = draw_bits(stream, 2 * walker + 1)
                jump_times[walker] = to_exponential(bits) / exit_rates[starts[walker]]
        step = count
        while count > 1:
            if step - len(starts) > max_trial_steps or is_cancelled(cancel_flag):
                return total_steps + step
            # The walkers first..last - 1 move now: all of them, or the one with the earliest jump.
            first, last, time = 0, count, time + 1
            if continuous:
                for walker in range(count):
                    if jump_times[walker] < jump_times[first]:
                        first = walker
                last, time = first + 1, jump_times[first]
            for walker in range(first, last):
                occupied[states[walker]] = False
            for walker in range(last - 1, first - 1, -1):
                slot, bits = choose_slot(offsets, states[walker], draw_bits(stream, 2 * step))
                state = resolve_slot(slots, slot, bits)
                if occupied[state]:
                    count -= 1
                    states[walker], jump_times[walker] = states[count], jump_times[count]
                else:
                    states[walker], occupied[state] = state, True
                    if continuous:
                        bits = draw_bits(stream, 2 * step + 1)
                        jump_times[walker] = time + to_exponential(bits) / exit_rates[state]
                step += 1
        occupied[states[0]], times[trial] = False, time
        total_steps += step
    return total_steps
