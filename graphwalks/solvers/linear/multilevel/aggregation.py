"""Pairwise aggregation of strongly coupled states.

The *relaxation time* of a pair is ``1 / (f / a + f / b)``, for flow ``f`` between its states and
total flows ``a`` and ``b`` through them: about the sweeps needed to equilibrate the two. Keeping it
small ensures that no slow mode lies within an aggregate, where neither smoothing nor the coarse
correction would reduce it.
"""

from typing import NamedTuple

import numpy as np

from graphwalks.core.csr import Arcs
from graphwalks.core.jit import kernel
from graphwalks.solvers.csr_operations import Arrays

_MAX_PAIRING_PASSES = 4  # An aggregate has at most about 16 states.
# A state stays unpaired if its free neighbors are this much worse than its best.
_MAX_RATIO_TO_BEST_PAIR = 1.5
_MAX_RATIO_TO_MEDIAN = 10  # Exceeded by the best pair of a hub, and of few other states.
_MAX_RATIO_TO_MEMBERS = 4.0  # An aggregate's relaxation time over that of its members' best pairs.


class Aggregation(NamedTuple):
    """A coarse chain and the map to it from the fine chain."""

    aggregates: np.ndarray
    """The aggregate of each state."""
    arc_map: np.ndarray
    """The coarse arc of each fine arc; the coarse arc count for an arc within an aggregate."""
    flows: Arcs
    """Row ``i`` holds the flows into aggregate ``i``."""


def aggregate_states(flows: Arcs, throughput: np.ndarray) -> Aggregation:
    """Aggregate states by the `flows` into each and its total `throughput`."""
    limits: np.ndarray = np.empty(flows.size)
    _compute_min_relaxation_times(*flows, throughput, limits)
    # A hub weakly coupled to every neighbor stays a singleton, or its flow would dominate an
    # aggregate.
    limits = _MAX_RATIO_TO_MEMBERS * limits.clip(
        1, _MAX_RATIO_TO_MEDIAN * max(np.median(limits), 1)
    )
    aggregation = last_pass = _aggregate_pairs(flows, throughput, limits)
    for pass_index in range(1, _MAX_PAIRING_PASSES):
        coarse = aggregation.flows
        if coarse.size < 20 or (pass_index > 1 and 3 * len(coarse.data) < len(flows.data)):
            break
        # An aggregate's limit is the flow-weighted mean of its members' limits.
        fine_throughput, throughput = throughput, np.bincount(last_pass.aggregates, throughput)
        limits = np.bincount(
            last_pass.aggregates, limits * (fine_throughput / throughput[last_pass.aggregates])
        )
        last_pass = _aggregate_pairs(coarse, throughput, limits)
        arc_map = np.append(last_pass.arc_map, np.int32(len(last_pass.flows.data)))[
            aggregation.arc_map
        ]
        aggregation = Aggregation(
            last_pass.aggregates[aggregation.aggregates], arc_map, last_pass.flows
        )
    return aggregation


def _aggregate_pairs(flows: Arcs, throughput: np.ndarray, limits: np.ndarray) -> Aggregation:
    """Run one pass of matching and build its coarse chain."""
    aggregates = np.full(flows.size, -1, np.int32)
    aggregate_count = _match_states(tuple(flows), throughput, limits, aggregates, throughput.copy())
    arc_count = len(flows.data)
    coarse = Arcs(
        np.zeros(aggregate_count + 1, np.int32), np.empty(arc_count, np.int32), np.empty(arc_count)
    )
    arc_map, workspace = np.empty(arc_count, np.int32), np.full((3, flows.size), -1, np.int32)
    coarse_arc_count = _contract_flows(tuple(flows), aggregates, tuple(coarse), arc_map, workspace)
    coarse = Arcs(
        coarse.indptr,
        coarse.indices[:coarse_arc_count].copy(),
        coarse.data[:coarse_arc_count].copy(),
    )
    return Aggregation(aggregates, arc_map, coarse)


@kernel
def _compute_min_relaxation_times(
    indptr: np.ndarray,
    indices: np.ndarray,
    flows: np.ndarray,
    throughput: np.ndarray,
    out: np.ndarray,
) -> None:
    for u in range(len(out)):
        max_coupling = 1e-300
        for arc in range(indptr[u], indptr[u + 1]):
            max_coupling = max(
                max_coupling, flows[arc] / throughput[u] + flows[arc] / throughput[indices[arc]]
            )
        out[u] = 1 / max_coupling


@kernel
def _match_states(
    fine: Arrays,
    throughput: np.ndarray,
    limits: np.ndarray,
    aggregates: np.ndarray,
    aggregate_flows: np.ndarray,
) -> int:
    """Pair unmatched states, then let the rest join a pair; return the aggregate count."""
    indptr, indices, flows = fine
    for joining in range(2):
        for u in range(len(aggregates)):
            if aggregates[u] >= 0:
                continue
            partner, coupling, max_coupling = u, 0.0, 0.0
            for arc in range(indptr[u], indptr[u + 1]):
                v = indices[arc]
                neighbor_flow = (
                    aggregate_flows[aggregates[v]]
                    if joining and aggregates[v] >= 0
                    else throughput[v]
                )
                candidate = flows[arc] / throughput[u] + flows[arc] / neighbor_flow
                max_coupling = max(max_coupling, candidate)
                # Near ties go to the first, which gives regular groups on a lattice.
                if candidate > coupling * 1.05 and (aggregates[v] >= 0) == joining:
                    partner, coupling = v, candidate
            if coupling * limits[u] >= 1 and (
                joining or coupling * _MAX_RATIO_TO_BEST_PAIR >= max_coupling
            ):
                aggregates[u] = aggregates[partner] = aggregates[partner] if joining else partner
                aggregate_flows[aggregates[u]] += throughput[u]
    # Aggregates are labeled by a member so far. Number them in order, for memory locality.
    aggregate_count = 0
    for u in range(len(aggregates)):
        label = aggregates[u] if aggregates[u] >= 0 else u
        if aggregate_flows[label] > 0:
            aggregate_flows[label] = -aggregate_count
            aggregate_count += 1
        aggregates[u] = -aggregate_flows[label]
    return aggregate_count


@kernel
def _contract_flows(
    fine: Arrays, aggregates: np.ndarray, coarse: Arrays, arc_map: np.ndarray, workspace: np.ndarray
) -> int:
    """Sum the flows between aggregates; return the number of coarse arcs."""
    indptr, indices, flows = fine
    coarse_indptr, coarse_indices, coarse_flows = coarse
    first_member, next_member, coarse_arc_by_source = workspace[0], workspace[1], workspace[2]
    for u in range(len(aggregates) - 1, -1, -1):
        next_member[u] = first_member[aggregates[u]]
        first_member[aggregates[u]] = u
    coarse_arc_count = 0
    for aggregate in range(len(coarse_indptr) - 1):
        u, row_start = first_member[aggregate], coarse_arc_count
        while u >= 0:
            for arc in range(indptr[u], indptr[u + 1]):
                source = aggregates[indices[arc]]
                if source == aggregate:
                    arc_map[arc] = -1
                    continue
                if coarse_arc_by_source[source] < row_start:
                    coarse_arc_by_source[source] = coarse_arc_count
                    coarse_indices[coarse_arc_count] = source
                    coarse_flows[coarse_arc_count] = 0
                    coarse_arc_count += 1
                arc_map[arc] = coarse_arc_by_source[source]
                coarse_flows[arc_map[arc]] += flows[arc]
            u = next_member[u]
        coarse_indptr[aggregate + 1] = coarse_arc_count
    for arc in range(len(arc_map)):
        if arc_map[arc] < 0:
            arc_map[arc] = coarse_arc_count
    return coarse_arc_count
