"""Exact parsing of the user's weights into a chain with integer entries."""

import math
from collections.abc import Hashable, Iterable, Mapping
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from numbers import Rational
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import scipy.sparse as sp

from graphwalks.core.chain import Chain, ChainLike, Weight, get_snapshot
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import InputError, TooLargeError, suggest_function
from graphwalks.core.formatting import format_value
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import Start, States, is_mapping
from graphwalks.rational.arithmetic import FLOATING_POINT_REMEDY, MAX_DIGITS

MAX_STATES = 2000  # The equations are dense, and this many take some ten seconds.
_SHORT_DECIMAL_DIGITS = 10  # No other simple fraction is within rounding of a decimal this short.
_ROUNDING_ATOL = 4e-16  # Two roundings of a number up to 1.
_FALSE_MATCH_PROBABILITY = 1e-5  # Of matching an arbitrary float to a simple fraction.

type Weights = dict[tuple[Hashable, Hashable], Fraction]


class ExactChain(NamedTuple):
    """A chain in integers: the rate from state i to j is ``rows[i][j] / denominators[i]``."""

    pattern: Snapshot
    """The same transitions with unit weights, for labels and graph search."""
    rows: list[dict[int, int]]
    """The numerators, without self-loops."""
    denominators: list[int]


def build_exact_chain(G: ChainLike, weight: Weight) -> ExactChain:
    """Convert `G` to an `ExactChain`, with the same conventions as `get_snapshot`."""
    if isinstance(G, nx.Graph) and weight is not None:
        _check_state_count(len(G))
        chain, weights = _read_graph_weights(G, weight)
    else:
        chain = get_snapshot(G, weight)
        _check_state_count(len(chain))
        use_snapshot_weights = weight is None or isinstance(G, Chain | Snapshot)
        weights = _read_snapshot_weights(chain) if use_snapshot_weights else _read_matrix_weights(G)
    transitions: list[dict[int, Fraction]] = [{} for _ in range(len(chain))]
    for (u, v), amount in weights.items():
        if amount:
            transitions[chain.labels.get_index(u)][chain.labels.get_index(v)] = amount
    rows, denominators = [], []
    for state, row in enumerate(transitions):
        denominator = math.lcm(*(amount.denominator for amount in row.values()))
        numerators = {
            j: amount.numerator * (denominator // amount.denominator) for j, amount in row.items()
        }
        denominator = denominator if chain.continuous else sum(numerators.values()) or 1
        numerators.pop(state, None)
        divisor = math.gcd(denominator, *numerators.values())
        rows.append({j: numerators[j] // divisor for j in sorted(numerators)})
        denominators.append(denominator // divisor)
    indptr = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    heads = np.array([j for row in rows for j in row], np.int32)
    arcs = Arcs(indptr, heads, np.ones(len(heads)))
    pattern = Snapshot(chain.labels, arcs, True, chain.continuous, chain.attributes)
    return ExactChain(pattern, rows, denominators)


def parse_exact_distribution(labels: States, start: Start) -> dict[int, Fraction]:
    """Return ``{state index: probability}`` for a state or ``{state: probability}``."""
    if start in labels or not is_mapping(start):
        return {labels.get_index(start): Fraction(1)}
    probabilities = {
        state: _check_weight(probability, "the start", state)
        for state, probability in start.items()
    }
    labels.to_distribution(probabilities)
    total = sum(probabilities.values())
    return {
        labels.get_index(state): probability / total for state, probability in probabilities.items()
    }


def to_fraction(value: Any) -> Fraction:
    """Convert a number, or a string such as ``2/3``; a float gives its likely source literal."""
    if isinstance(value, Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    if isinstance(value, str | Decimal):
        return _parse_fraction(str(value))
    # Single precision prints only the digits that it holds.
    number = float(str(value) if isinstance(value, np.floating) else value)
    return _recognize_fraction(number) or _parse_fraction(repr(number))


def _parse_fraction(text: str) -> Fraction:
    if text.count("/") == 1:
        numerator, denominator = map(_parse_fraction, text.split("/"))
        return numerator / denominator
    if abs((number := Decimal(text)).adjusted()) > MAX_DIGITS:
        raise OverflowError
    return Fraction(number)


@lru_cache(maxsize=1024)
def _recognize_fraction(number: float) -> Fraction | None:
    """Return the short decimal or simple fraction that rounds to `number`, or None."""
    if float(text := f"{number:.{_SHORT_DECIMAL_DIGITS}g}") == number:
        return Fraction(text)
    tolerance = _ROUNDING_ATOL * max(number, 1)
    candidate = Fraction(number).limit_denominator(
        int((_FALSE_MATCH_PROBABILITY / tolerance) ** 0.5) + 1
    )
    return candidate if candidate and abs(candidate - number) <= tolerance < 1 else None


def _check_weight(value: object, kind: str, label: Hashable) -> Fraction:
    try:
        if (amount := to_fraction(value)) >= 0:
            return amount
    except TypeError, ValueError, ArithmeticError:
        pass
    raise InputError(
        f"{kind} {format_value(label)} has {format_value(value)}, but needs a finite number or "
        "fraction of at least 0"
    )


def _read_graph_weights(G: nx.Graph, weight: Weight) -> tuple[Snapshot, Weights]:
    weights: Weights = {}

    def record_weight(u: Hashable, v: Hashable, data: Any) -> int:
        if callable(weight):
            raw_values = [0 if (value := weight(u, v, data)) is None else value]
        else:
            raw_values = [
                edge.get(weight, 1) for edge in (data.values() if is_multigraph else [data])
            ]
        first, *others = (_check_weight(value, "the edge", (u, v)) for value in raw_values)
        weights[u, v] = sum(others, first)
        return 1

    is_multigraph = G.is_multigraph()
    is_custom_attribute = not (callable(weight) or weight == "weight")
    if is_custom_attribute and not any(weight in list(data) for *_, data in G.edges(data=True)):
        get_snapshot(G, weight)  # Raises InputError, listing the available attributes.
    return get_snapshot(G, record_weight), weights


def _read_matrix_weights(matrix: Any) -> Weights:
    """Return the entries keyed by labels. `get_snapshot` has already validated them."""
    cells: Iterable[tuple[Hashable, Hashable, object]]
    if isinstance(matrix, Mapping):
        cells = ((u, v, cell) for u, row in matrix.items() for v, cell in row.items())
    elif sp.issparse(matrix):
        entries = sp.csr_array(matrix).tocoo()
        cells = zip(entries.row.tolist(), entries.col.tolist(), entries.data, strict=True)
    else:
        # Without dtype=object, NumPy converts huge integers to floats, and mixed rows to strings.
        array = np.asarray(matrix, None if hasattr(matrix, "shape") else object)
        is_labeled = hasattr(matrix, "columns")
        tails, heads = map(
            list, (matrix.index, matrix.columns) if is_labeled else map(range, array.shape)
        )
        cells = ((tails[i], heads[j], array[i, j]) for i, j in np.argwhere(array != 0).tolist())
    weights: Weights = {}
    for u, v, cell in cells:
        weights[u, v] = _check_weight(cell, "the entry", (u, v)) + weights.get((u, v), 0)
    return weights


def _read_snapshot_weights(chain: Snapshot) -> Weights:
    """Recover fractions from the float weights, raising `InputError` if one is not recognized."""
    arcs, weights = chain.weights, {}
    edges = zip(
        chain.labels.take(arcs.get_row_indices()), chain.labels.take(arcs.indices), strict=True
    )
    for edge, number in zip(edges, arcs.data.tolist(), strict=True):
        if (amount := _recognize_fraction(number)) is None:
            raise InputError(
                f"the weight of {format_value(edge)} is stored only as the rounded number "
                f"{number!r}",
                "give fractions with smaller denominators",
                suggest_function(
                    "rational", "pass the graph or matrix itself to {}, not its Chain"
                ),
                state=edge[0],
            )
        weights[edge] = amount
    return weights


def _check_state_count(state_count: int) -> None:
    if state_count > MAX_STATES:
        raise TooLargeError(
            f"exact fractions reach {MAX_STATES:,} states, and this chain has {state_count:,}",
            FLOATING_POINT_REMEDY,
        )
