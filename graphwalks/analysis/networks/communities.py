"""Communities: a Louvain partition, and tests of it against two null models.

Modularity is high on sparse random graphs and on lattices, which have no communities. A partition
is therefore accepted only if it beats both null models:

- *Homogeneous medium.* In a lattice, a boundary could lie anywhere: its two sides are no farther
  apart in diffusion distance than two states of one community are, and it moves elsewhere if
  its edges are made somewhat heavier. Heavy-tailed degrees also rule out a lattice.
- *Configuration model.* Randomly rewired copies of the graph are partitioned in the same way.

Arc directions and self-loops are ignored. The seed is fixed, so results are deterministic.
"""

import numpy as np
import scipy.sparse as sp

from graphwalks.core.csr import Arcs
from graphwalks.core.jit import kernel
from graphwalks.core.snapshot import Snapshot

_SEED, _TINY = 0, np.finfo(float).tiny
# A move must gain this fraction of the node's strength, so that rounding cannot cause a cycle.
_MIN_RELATIVE_GAIN = 1e-9
# Exceeding the modularity of every sample is a Monte Carlo test at the level 1 / (39 + 1).
_NULL_SAMPLE_COUNT, _SWAP_ROUNDS = 39, 6
# Sampling stops early at a lead of this many standard deviations over the best sample.
_MIN_NULL_SAMPLES, _CLEAR_Z, _MIN_NULL_DEVIATION = 6, 10, 0.01
# The null modularity depends on the degrees and weights, and little on the size of a large graph.
_MAX_NULL_ARCS, _MIN_NULL_NODES = 4_000, 100
_PROBE_COUNT, _DIFFUSION_STEPS, _PAIR_COUNT = 16, 12, 4_000
# The separation is about 1/2 or less in a homogeneous medium, and 1 for ideal communities.
_MIN_SEPARATION = 0.75
# Small clusters are well separated even in a lattice, so a finer level's failures count triple.
_FINE_LEVEL_PENALTY = 3
# The 90th percentile of the degrees over their median, in a lattice, mesh or geometric graph.
_MAX_LATTICE_DEGREE_RATIO = 2.2
# After this penalty on its weights, at most 0.3 of a small lattice's boundary is cut again.
_BOUNDARY_PENALTY, _MIN_PERSISTENCE = 1.4, 0.35


def partition_by_modularity(chain: Snapshot) -> np.ndarray:
    """Return a Louvain partition, as a read-only label per state, numbered by decreasing size."""
    return _get_partitions(chain)[0]


def find_communities(chain: Snapshot) -> np.ndarray | None:
    """Return a label per state, or None unless the partition beats both null models.

    Modularity merges the small communities of a large graph (the resolution limit). If a finer
    level of the Louvain hierarchy is much better separated, the resolution is raised to match it.
    Labels are numbered by decreasing size.
    """
    return chain.get_cached("communities", lambda: _find_significant_partition(chain))


def _find_significant_partition(chain: Snapshot) -> np.ndarray | None:
    graph = _get_undirected_graph(chain)
    # Every edge of a tree is a cut, so no cut is evidence.
    if len(graph.data) < 2 * max(int(np.count_nonzero(graph.get_degrees())), 1):
        return None
    partitions, rng = _get_partitions(chain), np.random.default_rng(_SEED)
    modularity = _compute_modularity(graph, partitions[0])
    if modularity <= _MIN_RELATIVE_GAIN:
        return None
    labels = _find_partition_against_lattice(graph, partitions, rng)
    if labels is None and _has_heavy_tailed_degrees(graph):
        # The random graph is then the only evidence, so the modularity must be twice its own, or
        # half as far from 1.
        labels, modularity = partitions[0], max(modularity / 2, 2 * modularity - 1)
    if labels is None or not _beats_configuration_model(graph, modularity, rng):
        return None
    labels = _renumber_by_size(_merge_acyclic_communities(graph, labels))
    return labels if labels.any() else None


def _find_partition_against_lattice(
    graph: Arcs, partitions: list[np.ndarray], rng: np.random.Generator
) -> np.ndarray | None:
    """Return the best separated partition, or None if a homogeneous medium explains it."""
    failure_rates = 1 - np.array(_measure_separations(graph, partitions, rng))
    failure_rates[1:] *= _FINE_LEVEL_PENALTY
    level = failure_rates.argmin()
    if failure_rates[level] > 1 - _MIN_SEPARATION:
        return None
    labels, resolution = partitions[0], 1.0
    if level > 0:
        resolution = _fit_resolution(graph, partitions[level])
        labels = _run_louvain(graph, rng, resolution)[0]
    return labels if _has_persistent_boundary(graph, labels, resolution, rng) else None


def _has_heavy_tailed_degrees(graph: Arcs) -> bool:
    degrees = graph.get_degrees()
    median, percentile_90 = np.percentile(degrees[degrees > 0], [50, 90])
    return bool(percentile_90 > _MAX_LATTICE_DEGREE_RATIO * median)


def _has_persistent_boundary(
    graph: Arcs, labels: np.ndarray, resolution: float, rng: np.random.Generator
) -> bool:
    """Return whether Louvain still cuts the boundary of `labels` once that is made heavier."""
    is_cut = ~_mask_internal_arcs(graph, labels)
    penalized = graph._replace(data=np.where(is_cut, _BOUNDARY_PENALTY * graph.data, graph.data))
    is_cut_again = is_cut & ~_mask_internal_arcs(graph, _run_louvain(penalized, rng, resolution)[0])
    return bool(graph.data @ is_cut_again >= _MIN_PERSISTENCE * (graph.data @ is_cut))


def _mask_internal_arcs(graph: Arcs, labels: np.ndarray) -> np.ndarray:
    return labels.repeat(graph.get_degrees()) == labels[graph.indices]


def _beats_configuration_model(graph: Arcs, modularity: float, rng: np.random.Generator) -> bool:
    """Return whether `modularity` exceeds that of every rewired sample of `graph`."""
    samples: list[float] = []
    while len(samples) < _NULL_SAMPLE_COUNT:
        rewired = _sample_configuration_model(graph, rng)
        samples.append(_compute_modularity(rewired, _run_louvain(rewired, rng)[0]))
        if samples[-1] > modularity - _MIN_RELATIVE_GAIN:
            return False
        deviation = max(float(np.std(samples)), _MIN_NULL_DEVIATION)
        if len(samples) >= _MIN_NULL_SAMPLES and modularity > max(samples) + _CLEAR_Z * deviation:
            break
    return True


def _merge_acyclic_communities(graph: Arcs, labels: np.ndarray) -> np.ndarray:
    """Merge each community that is a tree, such as a pendant path, into an adjacent one."""
    tails, heads = graph.get_row_indices(), graph.indices
    is_internal = _mask_internal_arcs(graph, labels)
    sizes = np.bincount(labels)
    has_cycle = np.bincount(labels[tails[is_internal]], minlength=len(sizes)) >= 2 * sizes
    tails, heads, weights = tails[~is_internal], heads[~is_internal], graph.data[~is_internal]
    while (mask := ~has_cycle[labels[tails]] & has_cycle[labels[heads]]).any():
        pairs = labels[tails[mask]], labels[heads[mask]]
        links = sp.csr_array((weights[mask], pairs), (len(sizes),) * 2)
        targets = np.where(np.diff(links.indptr) > 0, links.argmax(axis=1), np.arange(len(sizes)))
        labels = targets[labels]
    return labels


def _get_undirected_graph(chain: Snapshot) -> Arcs:
    """Return the symmetrized weights without self-loops, scaled so that no sum overflows."""

    def build_graph() -> Arcs:
        arcs = chain.weights.select(chain.weights.get_row_indices() != chain.weights.indices)
        arcs = arcs._replace(data=arcs.data / arcs.data.max(initial=0))
        if chain.directed:
            return Arcs.wrap_csr(arcs.tocsr() + arcs.tocsr().T)
        return arcs.select(arcs.data > 0)

    return chain.get_cached("undirected graph", build_graph)


def _get_partitions(chain: Snapshot) -> list[np.ndarray]:
    def build_partitions() -> list[np.ndarray]:
        partitions = _run_louvain(_get_undirected_graph(chain), np.random.default_rng(_SEED))
        return list(map(_renumber_by_size, partitions))

    return chain.get_cached("louvain partitions", build_partitions)


def _renumber_by_size(labels: np.ndarray) -> np.ndarray:
    _, first_indices, labels, sizes = np.unique(
        labels, return_index=True, return_inverse=True, return_counts=True
    )
    renumbered = np.argsort(np.lexsort((first_indices, -sizes)))[labels]
    renumbered.flags.writeable = False
    return renumbered


def _run_louvain(
    graph: Arcs, rng: np.random.Generator, resolution: float = 1.0
) -> list[np.ndarray]:
    """Return the partition at each level, coarsest first. The coarsest is refined at each level."""
    labels = np.arange(graph.size, dtype=np.int32)
    order, strengths = rng.permutation(labels), graph.sum_rows()
    if not _move_nodes(*graph, strengths, resolution, order.copy(), labels):
        return [labels]
    labels = (np.cumsum(np.bincount(labels) > 0, dtype=np.int32) - 1)[labels]
    indicator = sp.csr_array((np.ones(graph.size), labels, np.arange(graph.size + 1)))
    relabeled = sp.csr_array((graph.data, labels[graph.indices], graph.indptr), indicator.shape)
    coarse = indicator.T.tocsr() @ relabeled
    # The rows stay unsorted, which `_move_nodes` allows.
    coarse_graph = Arcs(
        coarse.indptr.astype(np.int32), coarse.indices.astype(np.int32), coarse.data
    )
    partitions = [partition[labels] for partition in _run_louvain(coarse_graph, rng, resolution)]
    if (partitions[0] != labels).any():
        partitions.append(labels)
    _move_nodes(*graph, strengths, resolution, order, partitions[0])
    return partitions


@kernel
def _move_nodes(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    strengths: np.ndarray,
    resolution: float,
    queue: np.ndarray,
    labels: np.ndarray,
) -> int:
    """Move nodes to the adjacent community of highest modularity gain; return the move count.

    `queue` is a ring buffer that starts with every node. A move enqueues the affected neighbors.
    """
    node_count, total_strength = len(labels), 0.0
    volumes, link_weights = np.zeros(node_count), np.zeros(node_count)
    candidates, is_dequeued = np.empty(node_count, np.int32), np.zeros(node_count, np.bool_)
    for node in range(node_count):
        volumes[labels[node]] += strengths[node]
        total_strength += strengths[node]
    head, tail, queue_length, move_count = 0, 0, node_count, 0
    while queue_length:
        node = queue[head]
        head = head + 1 if head + 1 < node_count else 0
        queue_length -= 1
        is_dequeued[node] = True
        candidate_count = 0
        for arc in range(indptr[node], indptr[node + 1]):
            if indices[arc] != node:
                label = labels[indices[arc]]
                candidates[candidate_count] = label
                candidate_count += link_weights[label] == 0
                link_weights[label] += weights[arc]
        current, strength = labels[node], strengths[node]
        fraction = resolution * strength / total_strength
        best = current
        best_gain = (
            link_weights[current]
            - fraction * (volumes[current] - strength)
            + _MIN_RELATIVE_GAIN * strength
        )
        for index in range(candidate_count):
            label = candidates[index]
            gain = link_weights[label] - fraction * volumes[label]
            link_weights[label] = 0
            if gain > best_gain and label != current:
                best, best_gain = label, gain
        if best == current:
            continue
        volumes[current] -= strength
        volumes[best] += strength
        labels[node] = best
        move_count += 1
        for arc in range(indptr[node], indptr[node + 1]):
            neighbor = indices[arc]
            if is_dequeued[neighbor] and labels[neighbor] != best:
                is_dequeued[neighbor] = False
                queue[tail] = neighbor
                tail = tail + 1 if tail + 1 < node_count else 0
                queue_length += 1
    return move_count


def _compute_modularity(graph: Arcs, labels: np.ndarray) -> float:
    """Return the modularity of `labels`; a graph with no edges gets the maximum, 1."""
    if not len(graph.data):
        return 1.0
    observed, expected = _compute_internal_fractions(graph, labels)
    return observed - expected


def _fit_resolution(graph: Arcs, labels: np.ndarray) -> float:
    """Return the resolution at which modularity matches the planted partition fitted to `labels`.

    It is the logarithmic mean of the relative edge densities within and between communities.
    """
    observed, expected = _compute_internal_fractions(graph, labels)
    within, between = observed / expected, max(1 - observed, _TINY) / (1 - expected)
    return float((within - between) / (np.log(within) - np.log(between)))


def _compute_internal_fractions(graph: Arcs, labels: np.ndarray) -> tuple[float, float]:
    """Return the fraction of the weight within communities, and its null expectation."""
    total = graph.data.sum()
    volumes = np.bincount(labels, graph.sum_rows()) / total
    is_internal = _mask_internal_arcs(graph, labels)
    return float(graph.data @ is_internal / total), float(volumes @ volumes)


def _sample_configuration_model(graph: Arcs, rng: np.random.Generator) -> Arcs:
    """Pair at random the half-edges of a sample of the nodes.

    Partners have similar weights, so a node keeps its degree and roughly its strength. Rounds of
    double-edge swaps then remove most self-loops and parallel edges.
    """
    node_count = max(_MAX_NULL_ARCS * graph.size // len(graph.data), _MIN_NULL_NODES)
    node_count = min(node_count, graph.size)
    stubs = graph.tocsr()[rng.choice(graph.size, node_count, replace=False)].tocoo()
    order = np.argsort(np.log2(stubs.data) + rng.random(stubs.nnz))[stubs.nnz % 2 :]
    tails, heads = stubs.row[order].astype(np.int64).reshape(-1, 2).T
    weights = stubs.data[order].reshape(-1, 2).mean(axis=1)
    for _ in range(_SWAP_ROUNDS):
        order = np.argsort(np.log2(weights) + rng.random(len(weights)))[len(weights) % 2 :]
        pairs = order.reshape(-1, 2)
        new_tails, new_heads = tails[pairs], heads[pairs[:, ::-1]]
        edge_keys = np.r_[tails * node_count + heads, heads * node_count + tails]
        is_invalid = np.isin(new_tails * node_count + new_heads, edge_keys, kind="sort")
        pairs = pairs[~(is_invalid | (new_tails == new_heads)).any(axis=1)]
        heads[pairs] = heads[pairs[:, ::-1]]
    matrix = sp.csr_array((weights * (tails != heads), (tails, heads)), (node_count,) * 2)
    return Arcs.wrap_csr(matrix + matrix.T)


def _measure_separations(
    graph: Arcs, partitions: list[np.ndarray], rng: np.random.Generator
) -> list[float]:
    """Return the separation of each partition.

    For the community of a random state, this is the probability that the endpoints of a boundary
    edge are farther apart, in diffusion distance, than two distinct members. States are drawn by
    strength, and edges by weight.
    """
    coordinates, strengths = _embed_by_diffusion(graph, rng), graph.sum_rows()
    tails, heads, separations = graph.get_row_indices(), graph.indices, []
    first = rng.choice(graph.size, _PAIR_COUNT, p=strengths / strengths.sum())
    for labels in partitions:
        boundary = np.flatnonzero(~_mask_internal_arcs(graph, labels))
        boundary_labels = labels[tails[boundary]]
        # A whole connected component is perfectly separated.
        is_separated = ~np.isin(labels[first], boundary_labels)
        states = first[~is_separated]
        partners = _sample_within_labels(labels, strengths, labels[states], rng)
        arcs = boundary[
            _sample_within_labels(boundary_labels, graph.data[boundary], labels[states], rng)
        ]
        across, within = (
            np.square(coordinates[u] - coordinates[v]).sum(axis=1)
            for u, v in ((tails[arcs], heads[arcs]), (states, partners))
        )
        outcomes = np.r_[is_separated[is_separated], (across > within)[states != partners]]
        separations.append(float(outcomes.sum() / max(len(outcomes), 1)))
    return separations


def _sample_within_labels(
    labels: np.ndarray, weights: np.ndarray, required_labels: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return, for each of `required_labels`, an index with that label, drawn by `weights`."""
    order = np.argsort(labels, kind="stable")
    cumulative = np.cumsum(
        (weights / np.maximum(np.bincount(labels, weights), _TINY)[labels])[order]
    )
    start, stop = (np.searchsorted(labels[order], required_labels, s) for s in ("left", "right"))
    positions = np.searchsorted(cumulative, cumulative[stop - 1] - rng.random(len(stop)))
    return order[np.clip(positions, start, stop - 1)]


def _embed_by_diffusion(graph: Arcs, rng: np.random.Generator) -> np.ndarray:
    """Return a unit vector per node: random probes, smoothed by steps of a lazy walk."""
    strengths = graph.sum_rows()
    # A holding probability of 1/3 damps the negative eigenvalues to at most 1/3.
    steps = graph.divide_rows(strengths).tocsr() + sp.eye_array(graph.size, format="csr") / 2
    steps, pi = steps.astype(np.float32), (strengths / strengths.sum()).astype(np.float32)
    coordinates = rng.random((graph.size, _PROBE_COUNT), np.float32)
    coordinates -= pi @ coordinates
    for _ in range(_DIFFUSION_STEPS):
        coordinates = steps @ coordinates
    norms = np.linalg.norm(coordinates, axis=1, keepdims=True)
    return coordinates / np.maximum(norms, np.finfo(np.float32).tiny)
