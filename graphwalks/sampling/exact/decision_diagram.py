"""Queries on a decision diagram: total weight, marginals, sampling and enumeration."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from graphwalks.core.jit import (
    dispatch_by_dtype,
    inline_kernel,
    is_cancelled,
    kernel,
    tiered_kernel,
)
from graphwalks.core.rng import draw_key
from graphwalks.core.runner import make_cancel_flag, run_interruptibly
from graphwalks.core.splitmix import GOLDEN_GAMMA, scramble, to_uniform
from graphwalks.sampling.exact.construction import (
    EMPTY_SLOT,
    HEAD_OFFSET,
    INFEASIBLE,
    MOVE_COUNT,
    MOVE_OFFSET,
    NEW_SLOT,
    NO_COLOR,
    ORIGIN_OFFSET,
    SLOT_COUNT,
    STATE_COUNT,
    STATE_OFFSET,
    DiagramLayers,
)
from graphwalks.sampling.exact.problem import ColoringProblem
from graphwalks.sampling.graph import Arrays

_EXACT_INTEGER_LIMIT = 2**53
_MAX_MODULUS = 2**49  # A float then gives the quotient of a product to within one.
# Conservative: a sum of positive floats loses one bit for each doubling of its term count.
_RELIABLE_BITS = 26
_STEPS_PER_DECISION = 20
# Totals can exceed 1e308, so each is a scaled value: a complex number that represents real * 2 **
# (500 * imag).
_SCALE_BITS = 500
_SCALE, _SQRT_SCALE = 2.0**_SCALE_BITS, 2.0 ** (_SCALE_BITS // 2)


@dataclass(frozen=True)
class DecisionDiagram:
    """All solutions on some components. Arrays are indexed by pseudo-tree preorder position."""

    nodes: np.ndarray
    """The graph's node at each position, with a row for each identical copy of the components."""
    subtree_ends: np.ndarray
    problem: ColoringProblem
    layers: DiagramLayers

    def replace_weights(self, weights: np.ndarray) -> DecisionDiagram:
        """Return the same diagram with different node `weights`."""
        return replace(self, problem=self.problem._replace(weights=weights))

    def find_obstruction(self) -> int | None:
        """Return a node whose subtree is infeasible in every state, or None if there is none."""
        return None if self._total[1] < 0 else int(self.nodes[0, self._total[1]])

    def compute_log_weight(self) -> float:
        """Return the logarithm of the total weight, which must be positive."""
        return len(self.nodes) * _log_scaled(self._total[0])

    def count(self) -> int:
        """Return the exact total for integer weights; it must be below 1e308."""
        total = self._total[0]
        if not total.imag and total.real < _EXACT_INTEGER_LIMIT:
            return int(total.real) ** len(self.nodes)
        # The float gives the leading digits, and the Chinese remainder theorem the rest.
        estimate = int(math.ldexp(total.real, _SCALE_BITS * int(total.imag)))
        count, product, modulus = estimate - (estimate >> _RELIABLE_BITS) - 1, 1, _MAX_MODULUS
        while product < 2 * (estimate >> _RELIABLE_BITS) + 4:
            modulus -= 1
            if math.gcd(modulus, product) == 1:
                weights = np.fmod(self.problem.weights, modulus).astype(np.int64)
                remainder = _compute_total_weight(self._arrays, weights, modulus, np.empty(0))[0]
                count += (int(remainder) - count) * pow(product, -1, modulus) % modulus * product
                product *= modulus
        return count ** len(self.nodes)

    def fill(self, rows: np.ndarray, generator: np.random.Generator) -> None:
        """Write an independent solution to each row, with probability proportional to weight."""
        arguments = rows, self.nodes, np.empty(0), draw_key(generator)
        run_interruptibly(
            self._decode, *arguments, cost=_STEPS_PER_DECISION * len(rows) * self.nodes.size
        )

    def enumerate_solutions(self) -> np.ndarray:
        """List all solutions by decoding evenly spaced points of [0, 1); weights must be equal."""
        rows: np.ndarray = np.empty((self.count(), len(self.subtree_ends)), self.problem.dtype)
        points = (np.arange(len(rows)) + 0.5) / len(rows)
        self._decode(rows, self.nodes, points, np.uint64(0), make_cancel_flag())
        return rows

    def _decode(
        self,
        rows: np.ndarray,
        columns: np.ndarray,
        points: np.ndarray,
        key: np.uint64,
        cancel_flag: np.ndarray,
    ) -> None:
        """Write the solutions at `points` in [0, 1), or random ones if `points` is empty."""
        color_labels = np.argsort(self.problem.color_classes, kind="stable")
        class_sizes = np.bincount(self.problem.color_classes)
        # Each node's segment of slot_colors holds the colors of its slots, and then its own color.
        slot_offsets = np.append(0, np.cumsum(self.layers.table[:, SLOT_COUNT] + 1))
        color_arrays = (
            color_labels,
            class_sizes.cumsum() - class_sizes,
            slot_offsets,
            np.full(slot_offsets[-1], EMPTY_SLOT),
        )
        workspace = (
            self._move_probabilities,
            np.zeros_like(self.subtree_ends),
            np.ascontiguousarray(columns),
            points,
            rows,
        )
        _decode_solutions(
            self._arrays, color_arrays, workspace, self.problem.optional, key, cancel_flag
        )

    def add_marginals(self, marginals: np.ndarray) -> None:
        """Write the probability of each color at each node to `marginals`."""
        class_marginals = np.zeros(self.problem.allowed.shape)
        _accumulate_marginals(
            self._arrays,
            self._move_probabilities,
            np.zeros(len(self.layers.move_offsets)),
            class_marginals,
        )
        marginals[self.nodes] = (class_marginals / np.bincount(self.problem.color_classes))[
            :, self.problem.color_classes
        ]

    @property
    def _arrays(self) -> Arrays:
        return self.subtree_ends, *self.layers

    @property
    def _weights(self) -> np.ndarray:
        exponents = np.rint(np.frexp(self.problem.weights)[1] / _SCALE_BITS).astype(np.int32)
        return np.ldexp(self.problem.weights, -_SCALE_BITS * exponents) + 1j * exponents

    @cached_property
    def _total(self) -> tuple[complex, int]:
        return _compute_total_weight(self._arrays, self._weights, 1, np.empty(0))

    @cached_property
    def _move_probabilities(self) -> np.ndarray:
        """The conditional probability of each move, given its state."""
        probabilities = np.empty(self.layers.table[:, MOVE_COUNT].sum())
        _compute_total_weight(self._arrays, self._weights, 1, probabilities)
        return probabilities


def _log_scaled(scaled_value: complex) -> float:
    return math.log(scaled_value.real) + scaled_value.imag * _SCALE_BITS * math.log(2)


def _multiply_modulo(a: int, b: int, modulus: int) -> np.int64:
    """Return a residue of ``a * b`` of magnitude below ``2 * modulus``.

    Both products overflow int64, but their difference does not.
    """
    return a * b - np.int64(float(a) * float(b) / modulus) * modulus


def _add_modulo(a: int, b: int, modulus: int) -> int:
    return a + b - (modulus if a + b > 0 else -modulus)


@inline_kernel
def _normalize_scaled(value: float, exponent: float) -> complex:
    shift = 1.0 if value > _SQRT_SCALE else -1.0 if value < 1 / _SQRT_SCALE else 0.0
    return complex(value * (1.0 if not shift else _SCALE**-shift), exponent + shift)


def _multiply_scaled(a: complex, b: complex, _: int) -> complex:
    return _normalize_scaled(a.real * b.real, a.imag + b.imag) if a.real and b.real else 0j


def _add_scaled(a: complex, b: complex, _: int) -> complex:
    if not (a.real and b.real):
        return a + b
    if a.imag == b.imag:
        return _normalize_scaled(a.real + b.real, a.imag)
    exponent = max(a.imag, b.imag)
    return _normalize_scaled(
        a.real * _SCALE ** (a.imag - exponent) + b.real * _SCALE ** (b.imag - exponent), exponent
    )


def _divide_scaled(numerator: complex, denominator: complex) -> float:
    exponent_difference = numerator.imag - denominator.imag
    return (
        numerator.real
        / denominator.real
        * (_SCALE**exponent_difference if exponent_difference else 1.0)
        if numerator.real
        else 0.0
    )


# One recursion runs on scaled values, for the magnitude of the total, and on residues, for its low
# digits.
_multiply, _add = (
    dispatch_by_dtype(_multiply_modulo, _multiply_scaled),
    dispatch_by_dtype(_add_modulo, _add_scaled),
)
_divide = dispatch_by_dtype(lambda numerator, denominator: 0.0, _divide_scaled)


@tiered_kernel(lambda diagram, *_: 10 * diagram[1][:, MOVE_COUNT].sum())
def _compute_total_weight(
    diagram: Arrays, weights: np.ndarray, modulus: int, probabilities: np.ndarray
) -> tuple[complex, int]:
    """Return the total weight, summed bottom-up, and the last infeasible position or -1."""
    subtree_ends, table, move_offsets, moves, heads, _ = diagram
    zero, one = weights[0] * 0, weights[0] * 0 + 1
    subtree_totals, obstruction = [weights] * len(subtree_ends), -1
    move_weights = np.empty(max([layer[MOVE_COUNT] for layer in table]), weights.dtype)
    for node in range(len(subtree_ends) - 1, -1, -1):
        layer, child = table[node], node + 1
        layer_moves = moves[2 * layer[MOVE_OFFSET] :]
        layer_offsets = move_offsets[layer[STATE_OFFSET] :]
        for move in range(layer[MOVE_COUNT]):
            move_weights[move] = one if layer_moves[2 * move] == NO_COLOR else weights[node]
            if layer_moves[2 * move + 1] < -1:
                move_weights[move] = _multiply(
                    move_weights[move], -np.int64(layer_moves[2 * move + 1]), modulus
                )
        while child < subtree_ends[node]:
            totals, child_heads = subtree_totals[child], heads[table[child, HEAD_OFFSET] :]
            for move in range(layer[MOVE_COUNT]):
                child_total = zero if child_heads[move] == INFEASIBLE else totals[child_heads[move]]
                move_weights[move] = _multiply(move_weights[move], child_total, modulus)
            subtree_totals[child], child = weights, subtree_ends[child]
        totals, solvable = np.empty(layer[STATE_COUNT], weights.dtype), False
        for state in range(len(totals)):
            total = zero
            for move in range(layer_offsets[state], layer_offsets[state + 1]):
                total = _add(total, move_weights[move], modulus)
            totals[state], solvable = total, solvable or total.real != 0
            for move in range(
                layer_offsets[state], layer_offsets[state + 1] if len(probabilities) else 0
            ):
                probabilities[layer[MOVE_OFFSET] + move] = _divide(move_weights[move], total)
        if obstruction < 0 and len(totals) and not solvable:
            obstruction = node
        subtree_totals[node] = totals
    total, root = one, 0
    while root < len(subtree_ends):
        total, root = _multiply(total, subtree_totals[root][0], modulus), subtree_ends[root]
    return total, obstruction


@kernel
def _accumulate_marginals(
    diagram: Arrays,
    probabilities: np.ndarray,
    state_probabilities: np.ndarray,
    marginals: np.ndarray,
) -> None:
    """Propagate the state probabilities top-down, and add those of the moves to `marginals`."""
    subtree_ends, table, move_offsets, moves, heads, _ = diagram
    root = 0
    for node in range(len(subtree_ends)):
        start, offset = table[node, STATE_OFFSET], table[node, MOVE_OFFSET]
        if node == root:
            state_probabilities[start], root = 1, subtree_ends[root]
        for state in range(start, start + table[node, STATE_COUNT]):
            for move in range(move_offsets[state], move_offsets[state + 1]):
                probability = state_probabilities[state] * probabilities[offset + move]
                child = node + 1
                if moves[2 * (offset + move)] != NO_COLOR:
                    marginals[node, moves[2 * (offset + move)]] += probability
                while probability and child < subtree_ends[node]:
                    state_probabilities[
                        table[child, STATE_OFFSET] + heads[table[child, HEAD_OFFSET] + move]
                    ] += probability
                    child = subtree_ends[child]


@tiered_kernel(lambda diagram, colors, workspace, *_: 15 * workspace[-1].size)
def _decode_solutions(
    diagram: Arrays,
    color_arrays: Arrays,
    workspace: Arrays,
    optional: bool,
    counter: np.uint64,
    cancel_flag: np.ndarray,
) -> None:
    """Select one move at each node by inverse transform sampling.

    With `points`, the remainder of a point is rescaled to [0, 1) for the next decision.
    """
    subtree_ends, table, move_offsets, moves, heads, origins = diagram
    color_labels, class_offsets, slot_offsets, slot_colors = color_arrays
    probabilities, states, copies, points, rows = workspace
    for descent in range(len(rows) * len(copies)):
        if is_cancelled(cancel_flag):
            return
        row, columns = descent // len(copies), copies[descent % len(copies)]
        point = points[row] if len(points) else 0.0
        for node in range(len(subtree_ends)):
            if not len(points):
                counter += GOLDEN_GAMMA
                point = to_uniform(scramble(counter))
            state, offset = table[node, STATE_OFFSET] + states[node], table[node, MOVE_OFFSET]
            move, interval_start, cumulative = 0, 0.0, 0.0
            for candidate in range(move_offsets[state], move_offsets[state + 1]):
                # If rounding puts the point beyond the total, use the last move of positive
                # probability.
                is_reached = (cumulative <= point) & (probabilities[offset + candidate] > 0)
                move = candidate if is_reached else move
                interval_start = cumulative if is_reached else interval_start
                cumulative += probabilities[offset + candidate]
            color_class, slot = moves[2 * (offset + move)], moves[2 * (offset + move) + 1]
            point = (point - interval_start) / probabilities[offset + move]
            start, own_slot = slot_offsets[node], slot_offsets[node + 1] - 1
            if optional:
                rows[row, columns[node]] = color_class != NO_COLOR
            elif slot >= 0:
                rows[row, columns[node]] = color_labels[slot_colors[start + slot]]
            else:
                rank = min(int(point * -slot), -slot - 1)
                point, color, skipped = point * -slot - rank, -1, 0
                while color != class_offsets[color_class] + rank + skipped:
                    color, skipped = class_offsets[color_class] + rank + skipped, 0
                    for position in range(start, own_slot):
                        skipped += class_offsets[color_class] <= slot_colors[position] <= color
                slot_colors[own_slot], rows[row, columns[node]] = color, color_labels[color]
            child = node + 1
            while child < subtree_ends[node]:
                states[child], slot_count = (
                    heads[table[child, HEAD_OFFSET] + move],
                    table[child, SLOT_COUNT],
                )
                for position in range(0 if optional else slot_count):
                    origin = origins[table[child, ORIGIN_OFFSET] + move * slot_count + position]
                    source = own_slot if origin == NEW_SLOT else start + origin
                    slot_colors[slot_offsets[child] + position] = (
                        EMPTY_SLOT if origin == EMPTY_SLOT else slot_colors[source]
                    )
                child = subtree_ends[child]
