"""Assignment orders for the decision diagram, which are reversed elimination orders.

The ordering in `graphwalks.solvers` suits a cost that is cubic in the treewidth. Here the cost is
exponential, which justifies counting the fill-in exactly and trying several orders.
"""

from heapq import heappop, heappush

import numpy as np

from graphwalks.core.csr import Arcs
from graphwalks.core.jit import inline_kernel, is_cancelled, kernel, tiered_kernel
from graphwalks.core.runner import run_interruptibly
from graphwalks.core.splitmix import GOLDEN_GAMMA
from graphwalks.sampling.graph import Adjacency

_STEPS_PER_LOOKUP = 12
# Tractable graphs took up to 150 lookups per edge; intractable ones take far more.
_LOOKUPS_PER_EDGE, _BASE_LOOKUPS = 200, 2e5
# A separator with this many nonadjacent pairs has too many solutions to enumerate.
_MAX_FILL = 1000
# Tractable meshes have about this many fill edges per original edge.
_FILL_PER_EDGE, _BASE_EDGE_CAPACITY = 6, 10_000
# A node's score is fill-in / degree ** _DEGREE_POWER; powers of 1 to 1.5 did best on real graphs.
_DEGREE_POWER = 1.25
_RELATIVE_JITTER = 0.25  # Reorders nodes of similar score, while staying close to the greedy order.


def compute_min_fill_order(arcs: Arcs, attempt: int) -> tuple[np.ndarray, float]:
    """Return the reversed min-fill elimination order, and the steps spent computing it.

    If `attempt` is positive, it seeds a jitter of the scores. Nodes that remain when elimination
    reaches a limit come first, by decreasing degree.
    """
    node_count, edge_count = arcs.size, len(arcs.indices) // 2
    max_edge_count = (
        min((1 + _FILL_PER_EDGE) * edge_count + _BASE_EDGE_CAPACITY, node_count * node_count // 2)
        + _MAX_FILL
    )
    jitter = (
        1 + _RELATIVE_JITTER * np.random.default_rng(attempt).random(node_count)
        if attempt
        else np.ones(node_count)
    )
    elimination_times = np.full(node_count, node_count)
    links = np.empty((2 * max_edge_count, 2), np.int32)
    workspace = (
        np.zeros(2 * max_edge_count, np.uint64),
        links,
        np.zeros((6, node_count), np.int64),
        elimination_times,
    )
    max_lookups = _LOOKUPS_PER_EDGE * edge_count + 20 * node_count + _BASE_LOOKUPS
    lookup_count = run_interruptibly(
        _eliminate_by_min_fill,
        arcs[:2],
        workspace,
        jitter,
        max_lookups,
        cost=300.0 * max_edge_count,
    )
    return np.lexsort((arcs.get_degrees(), elimination_times))[
        ::-1
    ], _STEPS_PER_LOOKUP * lookup_count


def compute_min_front_order(arcs: Arcs) -> np.ndarray:
    """Order the nodes greedily: next is the front node with the fewest undiscovered neighbors.

    This sweeps a lattice from one end, where min-fill elimination leaves larger separators.
    """
    undiscovered_degrees = arcs.get_degrees().astype(np.int64)
    workspace = np.zeros((4, arcs.size + 1), np.int64)
    _order_by_front_growth(
        arcs[:2],
        undiscovered_degrees,
        np.argsort(undiscovered_degrees, kind="stable").astype(np.int32),
        workspace,
    )
    return workspace[0, :-1]


@inline_kernel
def _find_bucket(table: np.ndarray, u: int, v: int) -> tuple[np.uint64, np.uint64]:
    """Return the bucket that holds edge ``(u, v)``, or the empty one for it, and the edge's key."""
    key, table_size = np.uint64(np.int64(max(u, v)) << 32 | min(u, v)), np.uint64(len(table))
    bucket = (key * GOLDEN_GAMMA >> np.uint64(32)) * table_size >> np.uint64(32)
    while table[bucket] and table[bucket] != key:
        bucket = (bucket + np.uint64(1)) % table_size
    return bucket, key


@tiered_kernel(lambda graph, *_: len(graph[0]) * (len(graph[1]) + 20))
def _eliminate_by_min_fill(
    graph: Adjacency,
    workspace: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    jitter: np.ndarray,
    max_lookups: float,
    cancel_flag: np.ndarray,
) -> int:
    """Write each node's elimination step to `elimination_times`; return the lookup count.

    A node's fill-in is its number of neighbor pairs minus its triangles, updated for each new edge.
    Adjacency lists are linked lists in `links`, indexed from 1, with lazy deletion.
    """
    (indptr, indices), (table, links, rows, elimination_times) = graph, workspace
    degree, triangles, first_link = rows[0], rows[1], rows[2]
    keys, stale, neighbors = rows[3], rows[4], rows[5]
    node_count, heap, changed = len(elimination_times), [0], [0]
    heap.pop()
    link_count = lookup_count = 0
    # The iterations with negative time insert the original edges, one node at a time.
    for time in range(-node_count, node_count):
        node, count = time + node_count, 0
        if time < 0:
            for arc in range(indptr[node], indptr[node + 1]):
                neighbors[count], count = indices[arc], count + (indices[arc] < node)
            neighbors[count], count = node, count + 1
        else:
            for v in changed:
                stale[v], fill = 0, degree[v] * (degree[v] - 1) // 2 - triangles[v]
                score = jitter[v] * (fill / max(degree[v], 1) ** _DEGREE_POWER + degree[v] / 100)
                # Break ties by lower original degree, so that hubs are assigned first.
                rank = int(4096 * score) + min(int(indptr[v + 1] - indptr[v]), 255)
                keys[v] = min(rank, 2**30) << 32 | v
                heappush(heap, keys[v])
            lookup_count += 16 * len(changed)
            changed.clear()
            key = heappop(heap)
            while key != keys[key & 0xFFFFFFFF] or elimination_times[key & 0xFFFFFFFF] < node_count:
                key = heappop(heap)
            node = key & 0xFFFFFFFF
            fill = degree[node] * (degree[node] - 1) // 2 - triangles[node]
            if fill > _MAX_FILL or link_count + 2 * fill >= len(links):
                break
            link = first_link[node]
            while link:
                neighbors[count] = links[link, 0]
                count = count + (elimination_times[neighbors[count]] == node_count)
                link = links[link, 1]
        if lookup_count > max_lookups or is_cancelled(cancel_flag):
            break
        for i in range(count):
            if not stale[neighbors[i]]:
                stale[neighbors[i]] = 1
                changed.append(neighbors[i])
            for j in range(i if (time >= 0 and fill) or (time < 0 and i == count - 1) else 0):
                u, v = neighbors[i], neighbors[j]
                bucket, edge = _find_bucket(table, u, v)
                lookup_count += 1
                if table[bucket]:
                    continue
                if degree[u] > degree[v]:
                    u, v = v, u
                link, previous_link = first_link[u], 0
                while link:
                    w, lookup_count = np.int64(links[link, 0]), lookup_count + 1
                    if elimination_times[w] < node_count and previous_link:
                        links[previous_link, 1] = links[link, 1]
                    else:
                        previous_link = link
                    if elimination_times[w] == node_count and table[_find_bucket(table, v, w)[0]]:
                        triangles[u] += 1
                        triangles[v] += 1
                        triangles[w] += 1
                        if not stale[w]:
                            stale[w] = 1
                            changed.append(int(w))
                    link = links[link, 1]
                table[bucket] = edge
                for tail, head in ((u, v), (v, u)):
                    link_count += 1
                    links[link_count, 0], links[link_count, 1] = head, first_link[tail]
                    first_link[tail], degree[tail] = link_count, degree[tail] + 1
        if time >= 0:
            elimination_times[node] = time
            for v in neighbors[:count]:
                degree[v], triangles[v] = degree[v] - 1, triangles[v] - (count - 1)
    return lookup_count


@kernel
def _order_by_front_growth(
    graph: Adjacency, undiscovered_degrees: np.ndarray, roots: np.ndarray, workspace: np.ndarray
) -> None:
    """Write the order to the first row of `workspace`; ties go to the last discovered node."""
    (indptr, indices), node_count = graph, len(undiscovered_degrees)
    order = workspace[0]
    discovery_times = workspace[1]
    discovered_nodes = workspace[2]
    decided = workspace[3]
    heap, clock, ordered_count = [0], 0, 0
    heap.pop()
    for root in range(node_count):
        candidates = indices[:0]
        if not discovery_times[roots[root]]:
            candidates = roots[root : root + 1]
        while len(candidates) or heap:
            for node in candidates:
                if not discovery_times[node]:
                    clock += 1
                    discovery_times[node], discovered_nodes[clock] = clock, node
                    heappush(heap, undiscovered_degrees[node] << 32 | node_count - clock)
                    for neighbor in indices[indptr[node] : indptr[node + 1]]:
                        undiscovered_degrees[neighbor] -= 1
                        if discovery_times[neighbor] and not decided[neighbor]:
                            heappush(
                                heap,
                                undiscovered_degrees[neighbor] << 32
                                | node_count - discovery_times[neighbor],
                            )
            candidates = indices[:0]
            if heap:
                node = discovered_nodes[node_count - (heappop(heap) & 0xFFFFFFFF)]
                if not decided[node]:
                    decided[node], order[ordered_count], ordered_count = 1, node, ordered_count + 1
                    candidates = indices[indptr[node] : indptr[node + 1]]
