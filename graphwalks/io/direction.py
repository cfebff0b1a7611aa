"""Inference of whether an edge list is directed, and symmetrization of its weights."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
lazy from scipy.sparse.csgraph import connected_components

from graphwalks.core.conversion.matrices import is_row_stochastic
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import Message, Remedy, suggest_options
from graphwalks.core.formatting import format_count, format_value
from graphwalks.io.read_context import ReadContext
from graphwalks.io.weights import is_count_name

DIRECTION_KEYWORDS = {"directed": True, "undirected": False, "mutual": False}
"""Edge type keywords of Gephi and the XML formats, mapped to whether they mean directed."""
DIRECTION_REMEDIES = (
    suggest_options("if each row is one-way, pass {}", directed=True),
    suggest_options("if it goes both ways, {}", directed=False),
)

_MIN_EXCEPTION_FRACTION = 1 / 4
_MIN_EXCEPTIONS_IF_CONNECTED = 10
_MIN_SUBGRAPH_NODES = 2**12
_ROW_SUM_RTOL = 0.021  # Exceeds every tolerance of `is_row_stochastic`.
_DIRECTED_PATTERN = re.compile(r"\bdirected\b|^\W*asym\b", re.I)
_UNDIRECTED_PATTERN = re.compile(r"\b(?:un|non|not)[- ]?directed\b|^\W*(?:sym|bip)\b", re.I)
_DIRECTED_FALSE_PATTERN = re.compile(r"\bdirected\s*[:=]\s*(?:false|no|0)\b", re.I)


class DirectionHint(NamedTuple):
    """Evidence of directedness. `reason` completes the sentence "Directed, because ..."."""

    directed: bool
    reason: str
    remedies: tuple[Remedy, ...] = ()


def make_declared_hint(directed: bool) -> DirectionHint:
    """Return the hint for a direction that the file declares explicitly."""
    return DirectionHint(directed, "the file says so")


def parse_direction_comments(context: ReadContext, comments: Iterable[str]) -> DirectionHint | None:
    """Return the direction declared in header `comments`, or None if absent or contradictory."""
    directions = set()
    for comment in comments:
        remainder, negation_count = _DIRECTED_FALSE_PATTERN.subn("", comment)
        remainder, undirected_count = _UNDIRECTED_PATTERN.subn("", remainder)
        directions |= {False} if negation_count or undirected_count else set()
        directions |= {True} if _DIRECTED_PATTERN.search(remainder) else set()
    if len(directions) == 2:
        context.add_note("The header says both directed and undirected")
    return DirectionHint(directions.pop(), "the header says so") if len(directions) == 1 else None


class EdgePairs:
    """A sparse adjacency matrix, duplicates summed, and the rules that infer its direction.

    Between the lists that the rules call directed and those that they call undirected lies a
    margin of more than one row, in which they raise an error. So repeating or reversing one row
    never changes the direction silently.
    """

    def __init__(
        self, node_count: int, tails: np.ndarray, heads: np.ndarray, weights: np.ndarray | None
    ) -> None:
        data, shape = np.ones(len(tails)) if weights is None else weights, (node_count, node_count)
        self._rows = tails, heads, data
        if weights is None:
            matrix = sp.csr_array((data, *_sort_arcs(node_count, tails, heads)), shape)
        else:
            matrix = sp.csr_array((data, (tails, heads)), shape)
        entry_count = len(data) if weights is None else int(np.count_nonzero(data != 0))
        self.arcs = Arcs.wrap_csr(matrix)
        self.repeat_count = entry_count - len(self.arcs.data)

    @property
    def one_way_count(self) -> int:
        return self._symmetric_matrix.nnz - len(self.arcs.data)

    @cached_property
    def two_way_count(self) -> int:
        loop_count = int(np.count_nonzero(self.arcs.tocsr().diagonal()))
        return (len(self.arcs.data) - loop_count - self.one_way_count) // 2

    @property
    def has_unequal_weights(self) -> bool:
        return self._unequal_count > 0

    def resolve_direction(
        self,
        context: ReadContext,
        hint: DirectionHint | None,
        weighted: bool,
        is_ordered: bool = True,
    ) -> bool:
        """Return whether the graph is directed: from the option, else `hint`, else the edges.

        `is_ordered` is false if the names of the endpoints are symmetric, as in u and v; the
        name of the weight is then no evidence of a flow.
        """
        if context.directed is not None:
            hint = DirectionHint(bool(context.directed), "that was asked for")
        hint = hint or self._infer_direction(context, weighted, is_ordered)
        context.direction_reason = Message(hint.reason, *hint.remedies)
        return hint.directed

    def to_undirected_arcs(self, context: ReadContext, parallel: bool = False) -> Arcs:
        """Symmetrize the weights. Reciprocal edges are summed only if unequal or `parallel`."""
        if self.two_way_count and (parallel or self.has_unequal_weights):
            pairs = format_count(self.two_way_count, "pair")
            context.add_note(f"The weights of opposite edges were added, for {pairs}")
            return self.add_transpose()
        if self.two_way_count:
            context.add_note("An edge listed both ways counts once")
        return Arcs.wrap_csr(self._symmetric_matrix)

    def add_transpose(self) -> Arcs:
        """Return ``A + A.T``, with the diagonal counted once."""
        matrix = self.arcs.tocsr()
        return Arcs.wrap_csr(sp.csr_array(matrix + (matrix.T - sp.diags_array(matrix.diagonal()))))

    def _infer_direction(
        self, context: ReadContext, weighted: bool, is_ordered: bool
    ) -> DirectionHint:
        if hint := (weighted and self._check_row_sums()) or self._check_reciprocity():
            return hint
        conflict = self._describe_exceptions() or (weighted and self._describe_near_stochastic())
        if not conflict and weighted and not self.two_way_count:
            conflict = self._describe_flow((is_ordered and context.weight_name) or "weight")
        if conflict:
            raise context.make_error(conflict, *DIRECTION_REMEDIES)
        if self.two_way_count:
            return DirectionHint(False, "every edge is listed both ways")
        remedy = suggest_options("{} keeps them one-way", directed=True)
        return DirectionHint(False, "no pair is listed both ways", (remedy,))

    def _check_row_sums(self) -> DirectionHint | None:
        """Decide for directed if the weights are transition probabilities or percentages."""
        branching_count = np.count_nonzero(self.arcs.get_degrees() > 1)
        if not branching_count or self.repeat_count or not is_row_stochastic(self.arcs):
            return None
        total = 1 if self.arcs.sum_rows().max() < 2 else 100
        if total == 100 and np.count_nonzero(self.arcs.get_degrees()) < 2:
            return None
        return DirectionHint(True, f"the weights out of each node sum to {total}")

    def _check_reciprocity(self) -> DirectionHint | None:
        """Decide for directed if too many pairs are exceptions to be errors in an undirected list.

        An undirected list that has each edge once follows the order of its nodes, and so has few
        cycles. With a giant strongly connected component, fewer exceptions therefore suffice.
        """
        hint = DirectionHint(True, "some pairs are listed both ways and some one way")
        if _has_directed_subgraph(self.arcs):
            return hint
        exception_count, pair_count = self._exception_count, self.one_way_count + self.two_way_count
        has_many = exception_count >= max(2, pair_count * _MIN_EXCEPTION_FRACTION)
        has_several = exception_count >= _MIN_EXCEPTIONS_IF_CONNECTED
        if not (has_many or (has_several and _has_giant_component(self.arcs.tocsr()))):
            return None
        return (
            hint if self.one_way_count else DirectionHint(True, "opposite edges differ in weight")
        )

    def _describe_exceptions(self) -> str | None:
        if not self._exception_count:
            return None
        pairs = format_count(self.one_way_count + self.two_way_count, "pair")
        cause = f"the direction is unclear, with {self.two_way_count:,} of {pairs} listed both ways"
        if self._unequal_count:
            return f"{cause} ({self._unequal_count:,} with unequal weights)"
        return cause

    def _describe_near_stochastic(self) -> str | None:
        """Describe weights that are probabilities but for one repeated or reversed row."""
        (tails, heads, data), sums = self._rows, self.arcs.sum_rows()

        def find_invalid_sums(values: np.ndarray, total: int) -> np.ndarray:
            is_empty = np.abs(values) < 1e-9
            return (~is_empty & (np.abs(values / total - 1) > _ROW_SUM_RTOL)).astype(int)

        for total in (1, 100):
            invalid = find_invalid_sums(sums, total)
            if invalid.sum() > 2 or not len(data):
                continue
            if not invalid.any() and (data == total).all() and self.one_way_count < 2:
                continue  # Too few edges of weight 1 to suggest a deterministic chain.
            if not invalid.any():
                return f"the direction is unclear: the weights out of each node sum to {total}"
            # Remove the row, reverse it, repeat it, or repeat it reversed.
            for tail_change, head_change in ((-1, 0), (-1, 1), (1, 0), (0, 1)):
                remaining = invalid.sum() - invalid[tails] - invalid[heads] * (tails != heads)
                remaining += find_invalid_sums(sums[tails] + tail_change * data, total)
                head_invalid = find_invalid_sums(sums[heads] + head_change * data, total)
                is_repaired = remaining + head_invalid * (tails != heads) == 0
                if is_repaired.any() and np.count_nonzero((data > 0) & (data < total)) > 1:
                    return f"but for one row, the weights out of each node sum to {total}"
        return None

    def _describe_flow(self, weight_name: str) -> str | None:
        """Describe weights that may count movements along the edges, as in a funnel."""
        if is_count_name(weight_name):
            return f"{format_value(weight_name)} may count transitions in one direction"
        outflow = self.arcs.sum_rows()
        inflow = np.bincount(self.arcs.indices, self.arcs.data, self.arcs.size)
        interior_mask = (inflow > 0) & (outflow > 0)
        has_branch = (self.arcs.get_degrees()[interior_mask] > 1).any()
        if not (has_branch and np.ptp(self.arcs.data) and (inflow < outflow).any()):
            return None
        inflow, outflow = inflow[interior_mask], outflow[interior_mask]
        is_generic_name = weight_name.casefold().startswith(("weight", "column "))
        if np.allclose(inflow, outflow) or (not is_generic_name and (inflow >= outflow).all()):
            return "the weights may be a flow, as no node passes on more than it receives"
        return None

    @cached_property
    def _exception_count(self) -> int:
        """The fewest pairs that break a convention of undirected lists: once, or both ways."""
        if self.two_way_count <= self.one_way_count:
            return self.two_way_count
        return min(self.two_way_count, self.one_way_count + self._unequal_count)

    @cached_property
    def _unequal_count(self) -> int:
        if not self.two_way_count:
            return 0
        forward, backward = self.arcs.tocsr(), self._transpose
        if self.one_way_count:
            forward = forward.multiply(backward.astype(bool))
            backward = forward.T.tocsr()
        # The tolerance allows for rounding error in separately computed weights.
        return int(np.count_nonzero(forward.data * (1 - 1e-12) > backward.data))

    @cached_property
    def _transpose(self) -> sp.csr_array:
        return self.arcs.transpose().tocsr()

    @cached_property
    def _symmetric_matrix(self) -> sp.csr_array:
        """The weights of the undirected graph, whose size gives the counts of pairs at no cost."""
        return self.arcs.tocsr().maximum(self._transpose)


def _sort_arcs(
    node_count: int, tails: np.ndarray, heads: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return CSR indices and indptr. With no weights to permute, this is faster than SciPy."""
    keys = np.left_shift(tails, 32, dtype=np.int64)
    keys |= heads
    keys.sort()
    indptr = keys.searchsorted(np.arange(node_count + 1) << 32)
    return keys.astype(np.int32), indptr.astype(np.int32)


def _has_giant_component(matrix: sp.csr_array) -> bool:
    """Return whether most nodes are in one strongly connected component."""
    components = connected_components(matrix, connection="strong")[1]
    return bool(2 * np.bincount(components).max() > len(components))


def _has_directed_subgraph(arcs: Arcs) -> bool:
    """Return whether the first nodes of a large graph suffice to show that it is directed.

    The subgraph induced by the first quarter must have a giant component, and that of the first
    half enough exceptions, which are then exceptions in the whole graph too.
    """
    quarter, half = arcs.size // 4, arcs.size // 2
    if quarter < _MIN_SUBGRAPH_NODES or not _has_giant_component(arcs.tocsr()[:quarter, :quarter]):
        return False
    entries = np.flatnonzero(arcs.indices[: arcs.indptr[half]] < half)
    heads = arcs.indices.take(entries)
    tails = np.arange(half, dtype=np.int32).repeat(arcs.get_degrees()[:half]).take(entries)
    keys = np.minimum(tails, heads) * np.int64(half)
    keys += np.maximum(tails, heads)
    keys.sort()
    two_way_count = np.count_nonzero(keys[1:] == keys[:-1])
    one_way_count = np.count_nonzero(tails != heads) - 2 * two_way_count
    return bool(min(two_way_count, one_way_count) >= _MIN_EXCEPTIONS_IF_CONNECTED)
