"""Multilevel cycles, verified by convergence to the same result after a random perturbation."""

import numpy as np

from graphwalks.core.csr import Arcs
from graphwalks.core.errors import ConvergenceError
from graphwalks.solvers.csr_operations import (
    append_state,
    permute_states,
    remove_states,
    select_few_arcs,
    sum_rates_into,
)
from graphwalks.solvers.graph_traversal import find_class_structure, order_breadth_first
from graphwalks.solvers.linear.elimination import solve_stationary_by_elimination
from graphwalks.solvers.linear.extended_range import OUT_OF_RANGE_MESSAGE, divide_and_rescale
from graphwalks.solvers.linear.multilevel.cycle import (
    MAX_STATE_FLOW,
    MIN_STATE_FLOW,
    Level,
    smooth_iterate,
)
from graphwalks.solvers.linear.multilevel.low_degree import LowDegreeElimination
from graphwalks.solvers.tolerances import SOLVE_RTOL, UNDERFLOW_THRESHOLD

MAX_CYCLES_PER_DIGIT = 120  # Most chains need about three.
# A state has at most one dominant jump.
_RARE_JUMP_PROBABILITY = 0.01
_DOMINANT_JUMP_PROBABILITY = 0.6
_MAX_DIRECT_STATES = 300  # Up to this size, elimination is faster than aggregation.
# Smaller flows are affected by clamping to MIN_STATE_FLOW, and never converge.
_CLAMPED_FLOW = 1e25 * MIN_STATE_FLOW
_MIN_RELIABLE_FLOW = 1e-160  # Large enough for clamping to have no effect.
# Unreliable flows with this sojourn time still give a mass below 1e-130.
_MAX_UNRELIABLE_SOJOURN = 1e22
_ANDERSON_DEPTH = 8  # Cycles in the history; each stores a vector.


def solve_stationary_by_aggregation(
    rates: Arcs, tolerance: float = SOLVE_RTOL, guess: np.ndarray | None = None
) -> np.ndarray:
    """Compute a stationary measure with maximum near 1e200, accurate down to 1e-130, or raise."""
    total_rates = rates.sum_rows()
    jump_chain = rates.divide_rows(total_rates)
    start = np.ones(rates.size) if guess is None else divide_and_rescale(guess, 1 / total_rates)
    flows = _solve_stationary_flows(jump_chain, start, tolerance)
    if flows.min() * jump_chain.data.min() < _MIN_RELIABLE_FLOW:
        _check_tiny_flows(jump_chain, flows, total_rates)
    return divide_and_rescale(flows, total_rates)


def _solve_stationary_flows(jump_chain: Arcs, start: np.ndarray, tolerance: float) -> np.ndarray:
    """Compute the stationary flow through each state of a jump chain."""
    reduced = LowDegreeElimination(jump_chain)
    core = reduced.core
    if core.size <= _MAX_DIRECT_STATES:
        measure = solve_stationary_by_elimination(core)
        if measure.min() < UNDERFLOW_THRESHOLD:
            raise ConvergenceError(OUT_OF_RANGE_MESSAGE)
    else:
        total_rates, throughput = core.sum_rows(), np.empty(core.size)
        ordered, order = _order_along_flow(core.divide_rows(total_rates))
        start = (start[reduced.keep_mask] * total_rates)[order]
        throughput[order] = _MultilevelIteration(ordered.transpose(), start).solve_and_verify(
            tolerance
        )
        measure = divide_and_rescale(throughput, total_rates)
    flows = reduced.extend_measure(measure * (MAX_STATE_FLOW / measure.max()))
    if not flows.max() < np.inf:
        raise ConvergenceError(OUT_OF_RANGE_MESSAGE)
    return flows * (MAX_STATE_FLOW / flows.max())


def _order_along_flow(jump_chain: Arcs) -> tuple[Arcs, np.ndarray]:
    """Renumber the states so that sweeps follow the flow; return the chain and the order.

    The breadth-first search ignores rare jumps, which connect otherwise distant states. Each path
    of dominant jumps is then made consecutive.
    """
    order = order_breadth_first(jump_chain.select(jump_chain.data > _RARE_JUMP_PROBABILITY))[0]
    jump_chain = permute_states(jump_chain, order)
    paths = find_class_structure(
        select_few_arcs(jump_chain, jump_chain.data > _DOMINANT_JUMP_PROBABILITY)
    )
    if not paths.depths.any():
        return jump_chain, order
    path_order = np.lexsort((paths.depths, paths.membership)).astype(np.int32)
    return permute_states(jump_chain, path_order), order[path_order]


def _check_tiny_flows(jump_chain: Arcs, flows: np.ndarray, total_rates: np.ndarray) -> None:
    """Raise if unreliable tiny flows connect the other states or could hide a nearly closed set."""
    tiny_mask = flows < 1e5 * _MIN_RELIABLE_FLOW
    classes = find_class_structure(
        jump_chain.select(
            flows[jump_chain.get_row_indices()] * jump_chain.data >= _MIN_RELIABLE_FLOW
        )
    )
    if np.ptp(classes.membership[~tiny_mask]):
        raise ConvergenceError(OUT_OF_RANGE_MESSAGE)
    if not tiny_mask.any():
        return
    # Restart uniformly on exit from the tiny-flow states; the resulting flows give their sojourn
    # time.
    exit_rates = sum_rates_into(jump_chain, ~tiny_mask)[tiny_mask]
    restart_rates = np.full(len(exit_rates), 1 / len(exit_rates))
    restarted = append_state(remove_states(jump_chain, ~tiny_mask), exit_rates, restart_rates)
    restart_flows = _solve_stationary_flows(restarted, np.ones(restarted.size), SOLVE_RTOL)
    sojourn_bound = (
        float(restart_flows.sum())
        * len(exit_rates)
        * (float(total_rates.max()) / float(total_rates.min()))
    )
    if not sojourn_bound < _MAX_UNRELIABLE_SOJOURN * restart_flows[-1]:
        raise ConvergenceError(OUT_OF_RANGE_MESSAGE)


class _MultilevelIteration:
    """Iteration on the flow through each state of a jump chain, given its `incoming` arcs."""

    def __init__(self, incoming: Arcs, start: np.ndarray) -> None:
        self._incoming, self._force_w_cycle, self._ones = incoming, False, np.ones(incoming.size)
        self._best_change, self._remaining_cycles = np.inf, MAX_CYCLES_PER_DIGIT
        self._x = np.maximum(start / start.sum() * MAX_STATE_FLOW, MIN_STATE_FLOW)
        for _ in range(2):
            smooth_iterate(incoming, self._ones, self._x)
        self._accelerator = _AndersonAccelerator(incoming.size)
        self._changes: list[float] = []
        self._rebuild_hierarchy()

    def solve_and_verify(self, tolerance: float) -> np.ndarray:
        """Converge, perturb and converge again, to detect modes that the cycles do not reduce."""
        # The error is a few times the change per cycle.
        rng, change_tolerance = np.random.default_rng(0), tolerance / 7
        while self._run_accelerated_cycle() > change_tolerance:
            pass
        for attempt in range(1, 8):
            solution, self._best_change = self._x, np.inf
            noise = 500 * tolerance * len(solution) ** 0.5
            self._x = solution * (1 + noise * rng.uniform(-1, 1, len(solution)))
            self._accelerator.mark_discontinuity()
            self._changes.clear()
            while (
                self._run_accelerated_cycle() > change_tolerance / 4**attempt
                and self._compute_distance(solution) > tolerance
            ):
                pass
            if self._compute_distance(solution) <= tolerance:
                break
        else:
            raise ConvergenceError(
                "multilevel aggregation did not return to its result after a perturbation",
                residual=self._compute_distance(solution),
            )
        # Corrections that cancel between levels would also leave the iterate unchanged.
        if not (residual := self._level.compute_correction_spread(1e50 * _CLAMPED_FLOW)) < 1e-7:
            raise ConvergenceError(
                "the coarse corrections of multilevel aggregation did not converge",
                residual=residual,
            )
        return solution

    def _compute_distance(self, other: np.ndarray) -> float:
        return _compute_range(_compute_log_ratios(other, self._x))

    def _run_accelerated_cycle(self) -> float:
        """Run one cycle with Anderson acceleration; return its relative change."""
        before, after = self._x, self._x.copy()
        self._level.run_cycle(after)
        step = _compute_log_ratios(before, after)
        change = _compute_range(step)
        self._remaining_cycles -= 1
        if change < self._best_change / 10:
            self._best_change, self._remaining_cycles = change, MAX_CYCLES_PER_DIGIT
        if self._remaining_cycles < 0 or not change < np.inf:
            raise ConvergenceError("multilevel aggregation did not converge", residual=change)
        self._changes.append(change)
        if change < 2:  # Extrapolation assumes that the cycle is nearly linear.
            after *= np.exp(self._accelerator.compute_correction(step))
        else:
            self._accelerator.clear_history()
        self._x = np.maximum(after * (MAX_STATE_FLOW / after.max()), MIN_STATE_FLOW)
        self._adapt_hierarchy()
        return change

    def _adapt_hierarchy(self) -> None:
        """On slow convergence, reaggregate if the flows have changed much, or else use W-cycles."""
        changes = self._changes
        if len(changes) < 4 or changes[-1] < max(0.2 * changes[-4], 1e-8):
            return
        if self._compute_distance(self._hierarchy_iterate) > 3:
            self._rebuild_hierarchy()
        elif len(changes) > 12 and changes[-1] > 0.03 * changes[-11] and not self._force_w_cycle:
            self._force_w_cycle = True
            self._rebuild_hierarchy()

    def _rebuild_hierarchy(self) -> None:
        self._level = Level(self._incoming, self._ones, self._x, self._force_w_cycle)
        self._hierarchy_iterate = self._x
        self._changes.clear()
        self._accelerator.clear_history()


class _AndersonAccelerator:
    """Anderson acceleration on logarithms, which keeps entries positive and equally weighted."""

    def __init__(self, size: int) -> None:
        self._step_changes, self._updates = np.empty((2, _ANDERSON_DEPTH, size), np.float32)
        self._gram = np.zeros((_ANDERSON_DEPTH, _ANDERSON_DEPTH))
        self.clear_history()

    def clear_history(self) -> None:
        """Clear the history."""
        self._stored_count = 0
        self.mark_discontinuity()

    def mark_discontinuity(self) -> None:
        """Keep the history, but do not difference the next step against the previous one."""
        self._previous: tuple[np.ndarray, np.ndarray] | None = None

    def compute_correction(self, step: np.ndarray) -> np.ndarray:
        """Compute the correction to the logarithms after a cycle that added `step`."""
        step = (step - step.mean()).astype(np.float32)
        if self._previous is not None:
            self._append_history(step - self._previous[0], step + self._previous[1])
        history_size = min(self._stored_count, _ANDERSON_DEPTH)
        gram = self._gram[:history_size, :history_size] + 1e-5 * np.eye(history_size)
        weights = np.linalg.solve(gram, self._step_changes[:history_size] @ step)
        correction = (-weights.astype(np.float32) @ self._updates[:history_size]).clip(-1, 1)
        self._previous = step, correction
        return correction.astype(np.float64)

    def _append_history(self, step_change: np.ndarray, update: np.ndarray) -> None:
        norm = np.linalg.norm(step_change)
        if norm > 1e-16:
            row = self._stored_count % _ANDERSON_DEPTH
            self._stored_count += 1
            history_size = min(self._stored_count, _ANDERSON_DEPTH)
            self._step_changes[row], self._updates[row] = step_change / norm, update / norm
            products = self._step_changes[:history_size] @ self._step_changes[row]
            self._gram[row, :history_size] = self._gram[:history_size, row] = products


def _compute_log_ratios(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Compute ``log(after / before)``; clamped entries take the value of the largest entry."""
    with np.errstate(all="ignore"):
        log_ratios = np.log(after / before)
    if after.min() < _CLAMPED_FLOW:
        log_ratios[np.maximum(before, after) < _CLAMPED_FLOW] = log_ratios[after.argmax()]
    return log_ratios.clip(-700, 700, out=log_ratios)


def _compute_range(log_ratios: np.ndarray) -> float:
    return float(log_ratios.max() - log_ratios.min())
