"""Selection of the states and edges to draw, from the full chain down to its backbone."""

import heapq
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from graphwalks.analysis.classes import get_class_structure
from graphwalks.analysis.edge_flows import (
    EARLY_STEP_COUNT,
    compute_early_occupancy,
    compute_occupancy,
    find_widest_paths,
    get_start_distribution,
    mask_heaviest_arcs,
)
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import BudgetError, ConvergenceError
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import Start

# Each limit is (state count, edge count). Above the first, edge labels overlap on a page; above the
# second, node names do; above the third, Graphviz takes about a minute.
LABELED_DIAGRAM_LIMITS = (50, 160)
NAMED_DIAGRAM_LIMITS = (120, 700)
LAYOUT_LIMITS = (20_000, 200_000)
_SUBGRAPH_STATE_COUNT = 1_000
# With more states, solving for the flows can take as long as the layout.
_MAX_EXACT_FLOW_STATES = 3_000
# The edges per state above which a chain is dense, and the edges per state kept in its backbone,
# keyed by `show_names`. A planar graph has fewer than 3; a dot diagram has no labels and tolerates
# more crossings.
_DENSE_EDGES_PER_STATE = frozendict({True: 2.6, False: 5.0})
_BACKBONE_EDGES_PER_STATE = frozendict({True: 2.0, False: 3.5})
# A complete digraph on five states, or a typical textbook chain on six, is readable.
_MAX_UNPRUNED_EDGES = 22
_TARGET_FLOW_FRACTION = 0.85
_MIN_REDUCED_STATES = 5
_MAX_ABSORBING_TARGETS = 3
# A less probable self-loop changes the mean holding time by about 10% or less.
_MIN_LOOP_PROBABILITY = 0.1
# Between neighbors in a linear order: the fraction of a state's outflow below which an edge is
# dropped, and the probability that both directions need for the order to count as two-way.
_MIN_NEIGHBOR_FLOW_FRACTION, _MIN_TWO_WAY_PROBABILITY = 0.02, 0.05
_MIN_ABSORPTION_FLOW_FRACTION = 0.15
# Flows within this relative difference are treated as equal.
_TIE_RTOL = 1e-9


class View(NamedTuple):
    """The sorted indices of the states and edges to draw, and which labels to show."""

    states: np.ndarray
    edges: np.ndarray
    show_names: bool
    show_edge_labels: bool
    communities: np.ndarray | None = None
    is_spanning_tree: bool = False


def get_drawable_arcs(chain: Snapshot) -> Arcs:
    """Return the probabilities, rates or undirected weights (once per edge) to draw.

    The implicit self-loop of a state without outgoing edges is omitted.
    """
    if not chain.directed:
        arcs = chain.rates if chain.continuous else chain.weights
        return arcs.select(arcs.get_row_indices() <= arcs.indices)
    if chain.continuous:
        return chain.rates
    return chain.steps.select((chain.weights.get_degrees() > 0)[chain.steps.get_row_indices()])


def is_within_limits(limits: tuple[int, int], state_count: int, edge_count: int) -> bool:
    """Return whether the state and edge counts are at most `limits`."""
    return state_count <= limits[0] and edge_count <= limits[1]


class Backbone:
    """The edges of a chain, with lazily computed probability flows that rank them."""

    def __init__(self, chain: Snapshot, start: Start = None) -> None:
        self.chain, self.arcs = chain, get_drawable_arcs(chain)
        self.tails, self.heads = self.arcs.get_row_indices(), self.arcs.indices
        self._start_distribution = get_start_distribution(chain, start)
        self._solve_exactly = start is not None or len(chain) <= _MAX_EXACT_FLOW_STATES
        self.hidden_state_mask = np.zeros(len(chain), bool)
        self.hidden_edge_mask = np.zeros(len(self.tails), bool)
        self.edge_scores: np.ndarray | None = None
        """User-supplied values that rank the edges instead of their flows."""
        self.flow_note = ""
        """Caption suffix, set when the flows are computed and only if they are approximate."""

    @property
    def is_unweighted(self) -> bool:
        """Whether the chain is a simple random walk on an undirected graph, needing no labels."""
        data, chain = self.arcs.data, self.chain
        return not (chain.directed or chain.continuous) and bool((data == data[:1]).all())

    @cached_property
    def flows(self) -> np.ndarray:
        """The fraction of all transitions that use each edge."""
        flows = self.arcs.data / self.arcs.data.max(initial=1e-300)
        if self.chain.directed:
            flows = self._occupancy[self.tails] * flows
        else:
            flows = flows * (1 + (self.tails != self.heads))
        return flows / (flows.sum() or 1)

    @cached_property
    def visits(self) -> np.ndarray:
        """The flow through each state."""
        state_count = len(self.chain)
        outflow, inflow = (
            np.bincount(endpoints, self.flows, state_count)
            for endpoints in (self.tails, self.heads)
        )
        return np.maximum(outflow, inflow) if self.chain.directed else (outflow + inflow) / 2

    @cached_property
    def probabilities(self) -> np.ndarray:
        """The transition or jump probability of each edge; if undirected, the larger of the two."""
        steps = self.chain.steps.tocsr()
        steps = steps if self.chain.directed else steps.maximum(steps.T)
        return steps[self.tails, self.heads] if len(self.tails) else np.zeros(0)

    @cached_property
    def absorbing_mask(self) -> np.ndarray:
        """The mask of the absorbing states."""
        return self.chain.rates.get_degrees() == 0

    def select_states(self, include_all: bool) -> np.ndarray:
        """Return the visible states; above `LAYOUT_LIMITS`, a subgraph unless `include_all`."""
        if include_all or is_within_limits(LAYOUT_LIMITS, len(self.chain), len(self.tails)):
            return np.flatnonzero(~self.hidden_state_mask)
        subgraph = self._select_heavy_subgraph()
        return subgraph[~self.hidden_state_mask[subgraph]]

    def get_induced_edges(self, states: np.ndarray) -> np.ndarray:
        """Return the indices of the visible edges with both endpoints in `states`."""
        state_mask = np.zeros(len(self.chain), bool)
        state_mask[states] = True
        return np.flatnonzero(
            state_mask[self.tails] & state_mask[self.heads] & ~self.hidden_edge_mask
        )

    def is_dense(self, states: np.ndarray, edges: np.ndarray, show_names: bool) -> bool:
        """Return whether the subgraph has too many edges to read, and their scores differ."""
        transitions = edges[self.tails[edges] != self.heads[edges]]
        if len(transitions) <= max(
            _MAX_UNPRUNED_EDGES, _DENSE_EDGES_PER_STATE[show_names] * len(states)
        ):
            return False
        scores = self._scores[transitions]
        return bool(np.ptp(scores) > _TIE_RTOL * scores.max())

    def select_backbone_edges(
        self, states: np.ndarray, show_names: bool, fraction: float = 1
    ) -> np.ndarray:
        """Return each state's heaviest edges, plus `fraction` of the next heaviest that fit."""
        edges = self.get_induced_edges(states)
        loop_mask = self.tails[edges] == self.heads[edges]
        loops, transitions = edges[loop_mask], edges[~loop_mask]
        transitions = transitions[
            np.lexsort((-self.arcs.data[transitions], -self._scores[transitions]))
        ]
        scores, keep_mask = self._scores[transitions], self._mask_heaviest_edges(transitions)
        if self.edge_scores is not None:
            keep_mask &= scores > 0
        elif show_names:
            outflow = np.bincount(self.tails[transitions], scores)[self.tails[transitions]]
            keep_mask |= (self._compute_rank_distances(states, transitions) == 1) & (
                scores > _MIN_NEIGHBOR_FLOW_FRACTION * outflow
            )
            # Keep the main edges into each absorbing state, however small its absorption
            # probability.
            inflow = np.bincount(self.heads[transitions], scores)[self.heads[transitions]]
            keep_mask |= self.absorbing_mask[self.heads[transitions]] & (
                scores * fraction > _MIN_ABSORPTION_FLOW_FRACTION * inflow
            )
        optional_indices = np.flatnonzero(~keep_mask)
        required_count = np.searchsorted(
            scores[optional_indices].cumsum(),
            _TARGET_FLOW_FRACTION * scores.sum() - scores @ keep_mask,
        )
        capacity = (
            max(_BACKBONE_EDGES_PER_STATE[show_names] * len(states), _MAX_UNPRUNED_EDGES - 2)
            - keep_mask.sum()
        )
        max_count = min(max(capacity, len(states) / 5), LAYOUT_LIMITS[1] - keep_mask.sum())
        count = int(fraction * min(required_count + 1, max_count))
        # Edges with tied scores are kept or dropped together.
        threshold = 0.0
        if count < len(optional_indices):
            threshold = scores[optional_indices[max(count, 0)]] * (1 + _TIE_RTOL)
        keep_mask |= scores > threshold
        keep_loop_mask = self.probabilities[loops] >= _MIN_LOOP_PROBABILITY
        keep_loop_mask &= ~self.absorbing_mask[self.tails[loops]]
        return np.sort(np.append(transitions[keep_mask], loops[keep_loop_mask | (not show_names)]))

    def iter_reduced_views(self, states: np.ndarray, allow_fewer_states: bool) -> Iterator[View]:
        """Yield labeled views of decreasing size: first with fewer edges, then fewer states."""
        for fraction in (0.5, 0):
            yield View(states, self.select_backbone_edges(states, True, fraction), True, True)
        linear_order = self.find_linear_order(states)
        ordered_states = states if linear_order is None else np.sort(states[linear_order])
        edges = self.get_induced_edges(ordered_states)
        rank_distances = self._compute_rank_distances(states, edges)
        if not allow_fewer_states:
            return
        if self.flows[edges] @ (rank_distances == 1) > self.flows[edges] @ (rank_distances > 1):
            local_mask = (rank_distances <= 1) & ~self.absorbing_mask[self.tails[edges]]
            yield View(ordered_states, edges[local_mask], True, True)
            yield View(ordered_states, edges[rank_distances == 1], True, True)
        else:
            # Keep the widest paths to the main absorbing states, however small their flow.
            edges = self.get_induced_edges(states)
            absorbing_states = states[self.absorbing_mask[states]]
            coordinates, shape = (self.tails[edges], self.heads[edges]), (len(self.chain),) * 2
            flows = sp.csr_array((self.flows[edges], coordinates), shape=shape)
            start = states[np.lexsort((self.visits[states], self._start_distribution[states]))[-1]]
            targets = absorbing_states[np.argsort(-self.visits[absorbing_states])]
            path_states = find_widest_paths(flows, start, targets[:_MAX_ABSORBING_TARGETS])
            priority = self.visits[states] + np.isin(states, path_states)
            order = states[np.argsort(-priority, kind="stable")]
            min_state_count = max(len(path_states), _MIN_REDUCED_STATES)
            while len(order) > min_state_count:
                order = order[: max(int(0.88 * len(order)), min_state_count)]
                edges = self.select_backbone_edges(np.sort(order), True, 0.2)
                # A subgraph with less than a quarter of the flow does not represent the chain.
                if self.flows[edges].sum() < 1 / 4:
                    return
                is_main_start = self._start_distribution[start] > 0.5
                restart_mask = (self.heads[edges] == start) & is_main_start
                yield View(np.sort(order), edges[~restart_mask], True, True)

    def find_linear_order(self, states: np.ndarray) -> np.ndarray | None:
        """Return an order of `states` in which most transitions are between neighbors, or None.

        The result indexes `states`. The candidates are the existing order and that of the Fiedler
        vector, which is needed because `fit` sorts the states by name.
        """
        if len(states) > LABELED_DIAGRAM_LIMITS[0] or not self.chain.directed:
            return None
        rates = self.chain.rates.restrict(states).tocsr().toarray()
        interior = np.flatnonzero(rates.any(axis=0) & rates.any(axis=1))
        jump_matrix, interior_count = rates[np.ix_(interior, interior)], len(interior)
        min_count = 3 if self.absorbing_mask.any() else 6
        if interior_count < min_count or not jump_matrix.any(axis=1).all():
            return None
        jump_matrix /= jump_matrix.sum(axis=1, keepdims=True)
        adjacency = jump_matrix + jump_matrix.T
        fiedler = np.linalg.eigh(np.diag(adjacency.sum(axis=1)) - adjacency)[1][:, 1]
        # Orient the order toward the states with the highest exit rates.
        exit_rates = rates[interior].sum(axis=1) - rates[np.ix_(interior, interior)].sum(axis=1)
        orientation = fiedler @ (
            exit_rates if np.ptp(exit_rates) > _TIE_RTOL else np.arange(interior_count)
        )
        orders = (
            np.arange(interior_count),
            np.argsort(fiedler * np.sign(orientation), kind="stable"),
        )
        existing_score, spectral_score = (
            _score_linear_order(jump_matrix, order) for order in orders
        )
        # Integer labels suggest an order, so their threshold is lower. The spectral order must
        # outscore the existing one by a margin.
        has_integer_labels = all(
            isinstance(state, int) for state in self.chain.labels.take(states[interior])
        )
        if spectral_score > max(0.45, existing_score + 0.1):
            return _extend_linear_order(interior[orders[1]], rates)
        min_score = 0.1 if has_integer_labels else 0.3
        return _extend_linear_order(interior, rates) if existing_score > min_score else None

    def _compute_rank_distances(self, states: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """Return the distance between each edge's endpoints in the linear order, or NaN."""
        ranks, linear_order = np.full(len(self.chain), np.nan), self.find_linear_order(states)
        if linear_order is not None:
            ranks[states[linear_order]] = np.arange(len(linear_order))
        return np.abs(ranks[self.tails[edges]] - ranks[self.heads[edges]])

    @property
    def _scores(self) -> np.ndarray:
        return self.flows if self.edge_scores is None else self.edge_scores

    @cached_property
    def _occupancy(self) -> np.ndarray:
        chain = self.chain
        if self._solve_exactly:
            try:
                occupancy = compute_occupancy(chain, self._start_distribution)
                if np.isfinite(occupancy).all():
                    return occupancy / (occupancy.max() or 1)
            except BudgetError, ConvergenceError:
                pass
        self.flow_note = f" in the first {EARLY_STEP_COUNT} steps"
        return compute_early_occupancy(chain)

    def _mask_heaviest_edges(self, transitions: np.ndarray) -> np.ndarray:
        """Apply `mask_heaviest_arcs` to `transitions`, in both directions if undirected."""
        endpoints = np.column_stack([self.tails[transitions], self.heads[transitions]])
        if self.chain.directed:
            return mask_heaviest_arcs(
                endpoints[:, 0], endpoints[:, 1], self._start_distribution > 0
            )
        arc_mask = mask_heaviest_arcs(
            endpoints.ravel(), endpoints[:, ::-1].ravel(), np.ones(len(self.chain), bool)
        )
        return arc_mask[::2] | arc_mask[1::2]

    def _select_heavy_subgraph(self) -> np.ndarray:
        """Return states with high flow, by best-first search from the state with the highest."""
        chain, mass = self.chain, self.visits
        # Quantize to powers of two: the ties make the search breadth-first on a uniform graph,
        # giving a compact region instead of a path.
        priority = np.frexp(mass / mass.max() * 0.99)[1] if mass.any() else mass
        adjacency = chain.weights.tocsr()
        matrices = [adjacency, adjacency.T.tocsr()] if chain.directed else [adjacency]
        count = min(_SUBGRAPH_STATE_COUNT, len(chain))
        seen_mask = np.zeros(len(chain), bool)
        seeds = iter(np.argsort(-mass, kind="stable"))
        frontier: list[tuple[float, int, int]] = []
        selected: list[int] = []
        while len(selected) < count:
            if not frontier:
                frontier = [(0.0, 0, next(seed for seed in seeds if not seen_mask[seed]))]
            state = heapq.heappop(frontier)[2]
            seen_mask[state] = True
            selected.append(state)
            for matrix in matrices:
                neighbors = matrix.indices[matrix.indptr[state] : matrix.indptr[state + 1]]
                neighbors = neighbors[~seen_mask[neighbors]]
                neighbors = neighbors[np.argsort(-mass[neighbors], kind="stable")[:count]]
                seen_mask[neighbors] = True
                for weight, neighbor in zip(
                    priority[neighbors].tolist(), neighbors.tolist(), strict=True
                ):
                    heapq.heappush(frontier, (-weight, len(selected), neighbor))
        return np.sort(selected)

    def is_funnel(self) -> bool:
        """Return whether every closed class is a single state and some class has over 5."""
        structure = get_class_structure(self.chain)
        sizes = structure.get_sizes()
        return bool(sizes[structure.closed].max() == 1 and sizes.max() > 5)


def _score_linear_order(jump_matrix: np.ndarray, order: np.ndarray) -> float:
    """Score the probability of jumps to a neighbor in `order`: 0 if as for a random order, to 1."""
    neighbor_probabilities = np.array(
        [jump_matrix[order[:-1], order[1:]], jump_matrix[order[1:], order[:-1]]]
    )
    is_two_way_path = (
        neighbor_probabilities.any(axis=0).all()
        and (neighbor_probabilities > _MIN_TWO_WAY_PROBABILITY).all(axis=0).mean() > 0.7
    )
    return float((neighbor_probabilities.sum() - 2) / (len(order) - 2)) if is_two_way_path else 0.0


def _extend_linear_order(order: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Add at most one remaining state to each end of `order`, if its edges concentrate there."""
    remaining = np.setdiff1d(np.arange(len(rates)), order)
    weights = (rates + rates.T)[np.ix_(remaining, order)] + 1e-300
    mean_ranks = weights @ np.linspace(0, 1, len(order)) / weights.sum(axis=1)
    first = remaining[mean_ranks == mean_ranks.min(initial=0.25)][:1]
    return np.concatenate([first, order, remaining[mean_ranks == mean_ranks.max(initial=0.75)][:1]])
