"""Families of large chains, most with a known stationary distribution.

A sum of flows around closed walks is balanced, so each state's stationary mass is its throughput.
"""

import networkx as nx
import numpy as np
import scipy.sparse as sp


def build_lattice_edges(*sides):
    states = np.arange(np.prod(sides)).reshape(sides)
    pairs = [
        (np.delete(states, -1, axis).ravel(), np.delete(states, 0, axis).ravel())
        for axis in range(len(sides))
    ]
    return np.concatenate(pairs, axis=1)


def build_random_tree_edges(size, rng):
    children = np.arange(1, size)
    return np.array([(rng.random(size - 1) * children).astype(int), children])


def build_random_graph_edges(size, rng, extra=3):
    return np.hstack(
        [build_random_tree_edges(size, rng), rng.integers(size, size=(2, int(extra * size)))]
    )


def build_power_law_edges(size, rng):
    skewed_edges = (size * rng.random((2, 2 * size)) ** 3).astype(int)
    return np.hstack([build_random_tree_edges(size, rng), skewed_edges])


def build_road_edges(side, rng):
    """Build a spanning tree of a grid, a quarter of its other edges, and a few long-range edges."""
    edges = build_lattice_edges(side, side)
    lengths = sp.csr_array((1 + rng.random(edges.shape[1]), edges), shape=(side**2, side**2))
    tree = np.array(sp.csgraph.minimum_spanning_tree(lengths).nonzero())
    long_range_edges = rng.integers(side**2, size=(2, side // 10))
    return np.hstack([tree, edges[:, rng.random(edges.shape[1]) < 0.25], long_range_edges])


def join_edge_lists(first, second):
    """Join two graphs at one shared state."""
    return np.hstack([first, second + first.max()])


def convert_to_edge_list(G):
    return np.array(nx.convert_node_labels_to_integers(G).edges).T


def build_circulation_chain(edges, rng, decades=1.0):
    """Build ``(P, pi)`` on shuffled states from symmetric edge flows and directed triangles."""
    u, v = edges[:, edges[0] != edges[1]]
    size = edges.max() + 1
    symmetric_flows = 10 ** rng.uniform(-decades, 0, len(u))
    neighbor = np.zeros(size, int)
    neighbor[u], neighbor[v] = v, u
    triangle_mask = rng.random(len(u)) < 0.2
    a = u[triangle_mask]
    b = v[triangle_mask]
    c = neighbor[v[triangle_mask]]
    triangle_flows = symmetric_flows[triangle_mask]
    tails, heads = np.concatenate([u, v, a, b, c]), np.concatenate([v, u, b, c, a])
    flows = np.concatenate(
        [symmetric_flows, symmetric_flows, triangle_flows, triangle_flows, triangle_flows]
    )
    label = rng.permutation(size)
    mass = np.bincount(label[tails], flows)
    P = sp.csr_array((flows / mass[label[tails]], (label[tails], label[heads])), shape=(size, size))
    return P, mass / mass.sum()


def build_cyclic_queues(loads, customer_count):
    """Build ``(Q, log pi)`` for a closed cyclic queueing network; ``pi`` may underflow."""
    grid = np.indices((customer_count + 1,) * len(loads)).reshape(len(loads), -1).T
    lengths = grid[grid.sum(axis=1) <= customer_count]
    lengths = np.column_stack([lengths, customer_count - lengths.sum(axis=1)])
    rates = 1 / np.append(loads, 1)
    strides = np.append((customer_count + 1) ** np.arange(len(loads))[::-1], 0)
    keys, Q = lengths @ strides, sp.csr_array((len(lengths),) * 2)
    for station, rate in enumerate(rates):
        busy = np.flatnonzero(lengths[:, station])
        successors = np.searchsorted(
            keys, keys[busy] - strides[station] + strides[(station + 1) % len(rates)]
        )
        Q += sp.csr_array((np.full(len(busy), rate), (busy, successors)), shape=Q.shape)
    log_pi = -lengths @ np.log(rates)
    log_pi -= log_pi.max()
    return Q, log_pi - np.log(np.exp(log_pi).sum())


def build_expander(size, rng):
    return build_circulation_chain(build_random_graph_edges(size, rng), rng)


def build_metastable_chain(size, rng, cluster_count=4, coupling=1e-14):
    """Build expanders of unequal mass, connected in a cycle by the flow `coupling`."""
    flows = []
    for _ in range(cluster_count):
        P, pi = build_expander(size // cluster_count, rng)
        flows.append(sp.diags_array(pi * rng.uniform(0.1, 10) * size) @ P)
    connectors = np.arange(cluster_count) * (size // cluster_count)
    coupling_flows = np.full(cluster_count, coupling), (connectors, np.roll(connectors, 1))
    return _build_chain_from_flows(
        sp.block_diag(flows) + sp.csr_array(coupling_flows, shape=(size, size))
    )


def build_queueing_ring(station_count, customer_count, rng):
    """Build uniformized cyclic queues with nearly equal loads: a lattice that mixes slowly."""
    return _uniformize_chain(
        *build_cyclic_queues(
            np.exp(rng.uniform(-5, 5, station_count - 1) / customer_count), customer_count
        )
    )


def build_drifting_line(size, decades):
    return _uniformize_chain(*build_cyclic_queues([10 ** (-decades / size)], size - 1))


def build_near_permutation(size, rng, noise):
    """Build a doubly stochastic chain from one random permutation and three of weight `noise`."""
    permutations = [sp.eye_array(size, format="csr")[rng.permutation(size)] for _ in range(4)]
    return _build_chain_from_flows(permutations[0] + noise * sum(permutations[1:]))


def build_anisotropic_torus(side, rng, noise):
    """Build a 3D torus with weight 1 in one random direction per state, else `noise`."""
    states = np.arange(side**3).reshape(side, side, side)
    heads = np.stack([np.roll(states, k, axis).ravel() for axis in range(3) for k in (1, -1)], 1)
    weights = np.where(np.arange(6) == rng.integers(6, size=(side**3, 1)), 1, noise)
    endpoints = states.ravel().repeat(6), heads.ravel()
    return sp.csr_array((weights.ravel() / (1 + 5 * noise), endpoints))


def build_kronecker_sum(*generators):
    """Build the Kronecker sum of `generators`; the last one's state varies fastest."""
    Q = sp.csr_array((1, 1))
    for generator in generators:
        Q = sp.kronsum(sp.csr_array(generator), Q, format="csr")
    return Q


def _build_chain_from_flows(flows):
    mass = flows.sum(axis=1)
    return sp.csr_array(sp.diags_array(1 / mass) @ flows), mass / mass.sum()


def _uniformize_chain(Q, log_pi):
    exit_rates = Q.sum(axis=1)
    return sp.csr_array(
        Q + sp.diags_array(exit_rates.max() - exit_rates)
    ) / exit_rates.max(), np.exp(log_pi)
