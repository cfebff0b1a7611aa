"""Transition counts of encoded sequences, and the maximum-likelihood chain that they give.

Consecutive pairs are counted in a dense table if there are few states, and otherwise by a bucket
sort.
"""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, product

import networkx as nx
import numpy as np

from graphwalks.core.chain import Chain, get_snapshot
from graphwalks.core.conversion.graphs import build_graph_from_edges
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import (
    InputError,
    Remedy,
    TooLargeError,
    suggest_function,
    suggest_options,
)
from graphwalks.core.jit import kernel
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import States
from graphwalks.fitting.input.encoded_sequences import (
    MISSING_CODE,
    EncodedSequences,
    to_kernel_view,
)
from graphwalks.fitting.input.types import Options
from graphwalks.fitting.options import Observations

# Sorting is as fast as the dense table above 32 MB, because of cache misses, and when the table has
# so many cells per event that clearing and scanning it dominates.
_MAX_TABLE_CELLS, _MAX_CELLS_PER_EVENT = 2**22, 4
_BUCKET_BITS = 16  # Log2 of the keys per bucket, chosen so that a bucket is sorted in cache.

MAX_ADDED_EDGES = 5_000_000
"""Limit on the edges made by smoothing, order 0 or ``unseen=True``: about 2 GB as a graph."""


@dataclass(frozen=True)
class TransitionCounts:
    """The count of each edge, sorted by `tails` and `heads`, which are indices into `nodes`."""

    nodes: Sequence[Hashable]
    tails: np.ndarray
    heads: np.ndarray
    counts: np.ndarray
    times: np.ndarray | None = None
    """In continuous time, how long each node was occupied."""
    smoothing: float = 0.0
    rates: np.ndarray | None = None
    """For panel data, the fitted rates, which are not ratios of counts to times."""
    shared_row_nodes: np.ndarray | None = None
    """At order 0, the indices of the nodes that share the single row of counts."""
    attributes: Options = field(default_factory=dict)
    """The ``G.graph`` of the chain that the counts were read from."""

    @classmethod
    def from_fitted(cls, G: object, function: str) -> TransitionCounts:
        """Read the counts from a fitted graph, or from a `Chain` returned by a fit."""
        error = InputError(
            "needs a fitted graph, whose edges carry 'count'",
            suggest_function("fit"),
            argument=function,
        )
        if isinstance(G, Chain) and (
            cached := get_snapshot(G).get_cached("transition_counts", lambda: None)
        ):
            return cached
        if not isinstance(G, nx.DiGraph) or G.is_multigraph() or not G.number_of_edges():
            raise error
        node_indices, metadata = dict(zip(G, count())), G.graph.get("fit", {})
        try:
            edges = [(node_indices[u], node_indices[v], n) for u, v, n in G.edges(data="count")]
            tails, heads, counts = np.array(edges, np.float64).T
            order = np.lexsort((heads, tails))
            times = rates = None
            if G.graph.get("continuous"):
                times = np.array([time for _, time in G.nodes(data="time")], np.float64)
            if "visits" in G.graph:
                rates = np.array([rate for _, _, rate in G.edges(data="weight")], float)[order]
        except TypeError, ValueError:
            raise error from None
        tails, heads, counts = tails[order].astype(int), heads[order].astype(int), counts[order]
        shared_row_nodes, row = None, np.ones(len(tails), np.bool_)
        if metadata.get("order") == 0:
            shared_row_nodes, row = np.unique(tails), tails == tails[0]
        parts = (tails[row], heads[row], counts[row], times, metadata.get("smoothing", 0.0), rates)
        count_table = cls(list(G), *parts, shared_row_nodes, G.graph)
        exposed = (count_table.compute_exposures() > 0) | (
            count_table.smoothing > 0 or rates is not None
        )
        if not (np.isfinite(count_table.counts) & (count_table.counts >= 0) & exposed).all():
            raise error
        return count_table

    @cached_property
    def labels(self) -> States:
        """The nodes, with lookup of indices by label."""
        return States(self.nodes, distinct=True)

    @cached_property
    def _indptr(self) -> np.ndarray:
        return _build_indptr(self.tails, len(self.nodes))

    def compute_row_totals(self) -> np.ndarray:
        """Return each node's outgoing count or, in continuous time, its occupation time."""
        if self.times is not None:
            return self.times
        return Arcs(self._indptr, self.heads, self.counts).sum_rows()

    def compute_exposures(self) -> np.ndarray:
        """Return the row total of each edge's tail: the denominator of its estimate."""
        return self.compute_row_totals().repeat(np.diff(self._indptr))

    def compute_estimates(self) -> np.ndarray:
        """Return the estimated probability or rate of each edge."""
        if self.rates is not None:
            return self.rates
        smoothed = replace(self, counts=self.counts + self.smoothing) if self.smoothing else self
        exposures = smoothed.compute_exposures()
        return np.divide(smoothed.counts, exposures, out=exposures)

    def get_exit_mask(self) -> np.ndarray:
        """Return the mask of nodes with an outgoing edge other than a self-loop."""
        exit_mask = np.zeros(len(self.nodes), np.bool_)
        exit_mask[self.tails[self.tails != self.heads]] = True
        return exit_mask

    def require_frequencies(self, *remedies: Remedy | str) -> None:
        """Raise `InputError` unless the counts are integers, as a sample size requires."""
        if not are_integers(self.counts):
            raise InputError(
                "the counts are not integers, so the number of observed transitions is unknown",
                *remedies,
            )

    def to_count_list(self) -> list[float]:
        """Return the counts as a list, of ints if all are integers."""
        return (self.counts.astype(np.int64) if are_integers(self.counts) else self.counts).tolist()

    def to_graph(self, attributes: Options) -> nx.DiGraph:
        """Build a graph with ``weight`` and ``count`` on edges, and any ``time`` on nodes."""
        expanded = self.expand_shared_row()
        pairs = zip(expanded.compute_estimates().tolist(), expanded.to_count_list(), strict=True)
        edges = [{"weight": weight, "count": observed_count} for weight, observed_count in pairs]
        G = build_graph_from_edges(self.nodes, expanded.tails, expanded.heads, edges)
        if self.times is not None:
            G.graph["continuous"] = True
            nx.set_node_attributes(G, dict(zip(G, self.times.tolist(), strict=True)), "time")
        G.graph.update(attributes)
        return G

    def to_chain(self, attributes: Options, labels: States | None = None) -> Chain:
        """Build a `Chain` with no per-edge objects, reusing `labels` if given."""
        expanded = self.expand_shared_row()
        arcs = Arcs(
            expanded._indptr,
            expanded.heads.astype(np.int32, copy=False),
            expanded.compute_estimates(),
        )
        arcs = arcs.select(arcs.data > 0)
        chain = Snapshot(labels or self.labels, arcs, True, self.times is not None, attributes)
        chain.get_cached("transition_counts", lambda: replace(self, attributes=attributes))
        return Chain(chain)

    def expand_shared_row(self) -> TransitionCounts:
        """Return the counts with the shared row of an order-0 fit repeated for each node."""
        if self.shared_row_nodes is None:
            return self
        check_added_edge_count(
            len(self.shared_row_nodes) * len(self.heads),
            "order 0",
            suggest_options("raise {}", order=...),
        )
        heads, counts = (
            np.tile(row, len(self.shared_row_nodes)) for row in (self.heads, self.counts)
        )
        tails = self.shared_row_nodes.repeat(len(self.heads))
        return replace(self, tails=tails, heads=heads, counts=counts, shared_row_nodes=None)

    def get_edge_keys(self, tails: np.ndarray, heads: np.ndarray) -> np.ndarray:
        """Return an integer key for each pair of node indices; keys sort in edge order."""
        return tails.astype(np.int64) * len(self.nodes) + heads

    def find_sinks(self) -> np.ndarray:
        """Return the indices of the nodes with no outgoing edge."""
        return np.flatnonzero(np.diff(self._indptr) == 0)

    def reindex_edges(self, keys: np.ndarray) -> TransitionCounts:
        """Return the counts on the edges with the sorted `keys`; new edges get a count of 0."""
        tails, heads = np.divmod(keys, len(self.nodes))
        counts = np.append(self.counts, 0)[self.find_edge_indices(tails, heads)]
        return replace(self, tails=tails, heads=heads, counts=counts)

    def get_edge_labels(self) -> list[Iterator[Hashable]]:
        """Return iterators over the tail labels and the head labels of the edges."""
        return [
            map(self.nodes.__getitem__, indices.tolist()) for indices in (self.tails, self.heads)
        ]

    def iter_ngrams(
        self, order: int, atomic_states: Collection[Hashable]
    ) -> Iterator[tuple[Hashable, ...]]:
        """Yield each edge as an n-gram: the context of its tail, then the next observed state."""
        contexts = [get_context(node, order, atomic_states) for node in self.nodes]
        for tail, head in zip(self.tails.tolist(), self.heads.tolist(), strict=True):
            yield *contexts[tail], contexts[head][-1]

    def find_edge_indices(self, tails: np.ndarray, heads: np.ndarray) -> np.ndarray:
        """Return the edge index of each (tail, head) pair, or `MISSING_CODE` if it is no edge."""
        keys = self.get_edge_keys(self.tails, self.heads)
        query_keys = self.get_edge_keys(tails, heads)
        indices = np.searchsorted(keys, query_keys).clip(max=len(keys) - 1)
        return np.where(
            (keys[indices] == query_keys) & (heads != MISSING_CODE), indices, MISSING_CODE
        )


def get_context(
    node: Hashable, order: int, atomic_states: Collection[Hashable]
) -> tuple[Hashable, ...]:
    """Return the tuple of observed states that `node` represents."""
    return node if order > 1 and isinstance(node, tuple) and node not in atomic_states else (node,)


def get_multiplicities(weights: np.ndarray) -> np.ndarray:
    """Return the observations per sequence: integer weights as is, otherwise 1 if positive."""
    return weights if are_integers(weights) else np.sign(weights)


def check_added_edge_count(edge_count: int, cause: str, *remedies: Remedy | str) -> None:
    """Raise `TooLargeError`, naming `cause`, if `edge_count` exceeds `MAX_ADDED_EDGES`."""
    if edge_count > MAX_ADDED_EDGES:
        raise TooLargeError(
            f"{cause} would make {edge_count:,} edges, above the limit of {MAX_ADDED_EDGES:,}",
            "merge rare states",
            *remedies,
        )


def are_integers(numbers: np.ndarray) -> bool:
    """Return whether all `numbers` are integers that float64 represents exactly."""
    return bool((numbers == np.floor(numbers)).all() and numbers.max(initial=0) <= 2**53)


def count_transitions(
    observations: Observations, node_sequences: EncodedSequences
) -> TransitionCounts:
    """Count the transitions between the nodes of `node_sequences`, sorted by tail and head."""
    nodes = _get_observed_nodes(observations, node_sequences)
    node_indices = node_sequences.build_index_table(nodes)
    tails, heads, counts = count_pairs(node_sequences)
    times = None
    if node_sequences.holding_times is not None:
        times = np.bincount(
            node_indices[node_sequences.codes] + 1, node_sequences.holding_times, len(nodes) + 1
        )[1:]
    if (
        observations.terminal_states
        or times is not None
        or min(tails.min(initial=0), heads.min(initial=0)) < 0
    ):
        nonterminal_mask = node_indices != MISSING_CODE
        nonterminal_mask[
            list(map(node_sequences.states.__getitem__, observations.terminal_states))
        ] = False
        keep_mask = (
            nonterminal_mask[tails] & (heads != MISSING_CODE) & ((tails != heads) | (times is None))
        )
        tails, heads, counts = tails[keep_mask], heads[keep_mask], counts[keep_mask]
    if (node_indices[: len(nodes)] != np.arange(len(nodes))).any():
        tails, heads = node_indices[tails], node_indices[heads]
    if (
        np.diff(node_indices[node_indices != MISSING_CODE]) < 0
    ).any():  # Code order differs from node order.
        order = np.argsort(tails * len(nodes) + heads)
        tails, heads, counts = tails[order], heads[order], counts[order]
    return TransitionCounts(nodes, tails, heads, counts, times)


def count_states(observations: Observations, nodes: Sequence[Hashable]) -> TransitionCounts:
    """Count the occurrences of each state, as the single row of an order-0 fit."""
    sequences = observations.sequences
    states = observations.get_drawn_indices(nodes)
    counts = np.bincount(states + 1, sequences.repeat_per_event(sequences.weights), len(nodes) + 1)[
        1:
    ]
    heads, terminal_states = np.flatnonzero(counts), set(observations.terminal_states)
    shared_row_nodes = np.flatnonzero([node not in terminal_states for node in nodes])
    heads = heads if len(shared_row_nodes) else shared_row_nodes
    return TransitionCounts(
        nodes,
        shared_row_nodes[:1].repeat(len(heads)),
        heads,
        counts[heads],
        shared_row_nodes=shared_row_nodes,
    )


def apply_smoothing(
    count_table: TransitionCounts, observations: Observations, order: int, smoothing: float
) -> TransitionCounts:
    """Set the pseudocount, and add every transition that the model allows with a count of 0."""
    if not order:
        heads = np.arange(observations.start is not None, len(count_table.nodes))
        keys = count_table.get_edge_keys(count_table.tails[:1], heads)
        return replace(count_table.reindex_edges(keys), smoothing=smoothing)
    atomic_states = set(observations.atomic_states)
    terminal_states = set(observations.terminal_states)
    outcomes = [state for state in observations.sequences.states if state != observations.start]
    context_states = [state for state in outcomes if state not in atomic_states]
    prefix_lengths = range(order if observations.start is not None else 0)
    context_count = sum(len(context_states) ** length for length in [*prefix_lengths, order])
    edge_count = context_count * len(outcomes)
    cause = f"smoothing {len(outcomes):,} states at order {order}"
    check_added_edge_count(
        edge_count, cause, "lower the order", suggest_options("leave out {}", smoothing=...)
    )
    contexts = [
        (observations.start, *rest)
        for n in prefix_lengths
        for rest in product(context_states, repeat=n)
    ]
    contexts += product(context_states, repeat=order)

    def to_node(context: tuple[Hashable, ...]) -> Hashable:
        return context[-1] if order == 1 or context[-1] in atomic_states else context[-order:]

    nodes = list(observations.sequences.states)
    if order > 1:
        nodes = [
            *map(to_node, contexts),
            *(state for state in outcomes if state in terminal_states),
        ]
    node_indices = dict(zip(nodes, count()))
    tails = np.repeat([node_indices[to_node(context)] for context in contexts], len(outcomes))
    heads = np.array([node_indices[to_node((*c, state))] for c in contexts for state in outcomes])
    sort_order = np.argsort(tails * len(nodes) + heads)
    expanded = TransitionCounts(
        nodes, tails[sort_order], heads[sort_order], np.zeros(edge_count), None, smoothing
    )
    new_indices = np.array([node_indices[name] for name in count_table.nodes])
    observed_pairs = new_indices[count_table.tails], new_indices[count_table.heads]
    expanded.counts[expanded.find_edge_indices(*observed_pairs)] = count_table.counts
    return expanded


def _get_observed_nodes(
    observations: Observations, node_sequences: EncodedSequences
) -> Sequence[Hashable]:
    """Return the nodes, except those that occur only in sequences of weight 0."""
    if node_sequences.weights.all():
        return node_sequences.nodes
    positive_mask = node_sequences.repeat_per_event(node_sequences.weights > 0)
    observed_codes = set(np.unique(node_sequences.codes[positive_mask]).tolist())
    declared_nodes = {*observations.atomic_states, *observations.declared_states}
    return [
        node
        for node, code in node_sequences.states.items()
        if code in observed_codes or node in declared_nodes
    ]


def count_pairs(sequences: EncodedSequences) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the tail code, head code and total weight of each distinct consecutive pair.

    The pairs are sorted by code, and include those with `MISSING_CODE`.
    """
    codes, offsets, weights = to_kernel_view(sequences.codes), sequences.offsets, sequences.weights
    radix, code_bits = sequences.code_limit + 1, sequences.code_limit.bit_length()
    if radix**2 <= min(_MAX_TABLE_CELLS, _MAX_CELLS_PER_EVENT * len(codes)):
        totals = np.zeros(radix**2)
        _fill_dense_table(codes, offsets, weights, radix, totals)
        nonzero_cells = np.flatnonzero(totals > 0)
        tails, heads = np.divmod(nonzero_cells.astype(np.int32), radix)
        return tails - 1, heads - 1, totals[nonzero_cells]
    # Pack each pair into one integer key. The high bits select a bucket, and only the low bits are
    # stored and sorted.
    low_bits = min(32, 2 * code_bits - max(len(codes).bit_length() - _BUCKET_BITS, 0))
    bucket_offsets = np.zeros((1 << 2 * code_bits - low_bits) + 1, np.int64)
    keys, totals = np.zeros(0, np.uint32), np.zeros(0)
    sequence_arrays, key_layout = (codes, offsets, weights), (code_bits, low_bits)
    _scatter_to_buckets(sequence_arrays, key_layout, bucket_offsets[1:], (keys, totals))
    bucket_offsets = bucket_offsets.cumsum()
    keys = np.empty(bucket_offsets[-1], np.uint32)
    totals = totals if (weights == 1).all() else np.empty(len(keys))
    _scatter_to_buckets(sequence_arrays, key_layout, bucket_offsets.copy(), (keys, totals))
    pair_count = 0
    for bucket in np.flatnonzero(np.diff(bucket_offsets)).tolist():
        span = slice(bucket_offsets[bucket], bucket_offsets[bucket + 1])
        bucket_keys = keys[span]
        if len(totals):
            totals[span] = totals[span][bucket_keys.argsort()]
        bucket_keys.sort()
        pair_count += 1 + int(np.count_nonzero(bucket_keys[1:] != bucket_keys[:-1]))
    pairs = np.empty(pair_count, np.int32), np.empty(pair_count, np.int32), np.zeros(pair_count)
    _sum_equal_keys((bucket_offsets, keys, totals), key_layout, pairs)
    return pairs


def _build_indptr(tails: np.ndarray, node_count: int) -> np.ndarray:
    """Return the CSR ``indptr`` for the sorted row indices `tails`."""
    row_offsets = np.zeros(node_count + 1, np.int32)
    _mark_row_ends(tails.astype(np.int32, copy=False), row_offsets)
    return np.maximum.accumulate(row_offsets)


@kernel
def _mark_row_ends(tails: np.ndarray, row_offsets: np.ndarray) -> None:
    for entry in range(len(tails)):
        row_offsets[tails[entry] + 1] = entry + 1


@kernel
def _fill_dense_table(
    codes: np.ndarray, offsets: np.ndarray, weights: np.ndarray, radix: int, totals: np.ndarray
) -> None:
    """Add each pair's weight to the flat table `totals`; row and column 0 are `MISSING_CODE`."""
    for sequence in range(len(weights)):
        weight = weights[sequence]
        for event in range(offsets[sequence] + 1, offsets[sequence + 1]):
            tail, head = codes[np.uint64(event - 1)], codes[np.uint64(event)]
            totals[np.uint64(tail * radix + head + (radix + 1))] += weight


@kernel
def _scatter_to_buckets(
    sequence_arrays: tuple[np.ndarray, np.ndarray, np.ndarray],
    key_layout: tuple[int, int],
    cursors: np.ndarray,
    output: tuple[np.ndarray, np.ndarray],
) -> None:
    """Write each pair's key at its bucket's cursor; if `keys` is empty, only count per bucket.

    Both codes are incremented, so that `MISSING_CODE` becomes 0.
    """
    codes, offsets, weights = sequence_arrays
    code_bits, low_bits = key_layout
    keys, totals = output
    for sequence in range(len(weights)):
        events = codes[offsets[sequence] : offsets[sequence + 1]]
        for k in range(len(events) - 1 if weights[sequence] else 0):
            key = ((np.int64(events[k]) + 1) << code_bits) + events[k + 1] + 1
            slot = np.uint64(cursors[np.uint64(key >> low_bits)])
            cursors[np.uint64(key >> low_bits)] += 1
            if len(keys):
                keys[slot] = key & ((1 << low_bits) - 1)
            if len(totals):
                totals[slot] = weights[sequence]


@kernel
def _sum_equal_keys(
    buckets: tuple[np.ndarray, np.ndarray, np.ndarray],
    key_layout: tuple[int, int],
    output: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """Sum the weights of each run of equal sorted keys; empty `weights` means unit weights."""
    bucket_offsets, keys, weights = buckets
    code_bits, low_bits = key_layout
    tails, heads, totals = output
    count, previous = 0, np.int64(-1)
    for bucket in range(len(bucket_offsets) - 1):
        for k in range(np.uint64(bucket_offsets[bucket]), np.uint64(bucket_offsets[bucket + 1])):
            key = (bucket << low_bits) + np.int64(keys[k])
            count += key != previous
            run = np.uint64(count - 1)
            tails[run], heads[run] = (key >> code_bits) - 1, (key & ((1 << code_bits) - 1)) - 1
            totals[run] += weights[k] if len(weights) else 1.0
            previous = key
