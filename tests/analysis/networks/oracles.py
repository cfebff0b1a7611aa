"""Reference implementations in 400-digit arithmetic, and ill-conditioned test graphs."""

from decimal import Context, Decimal, localcontext
from functools import wraps
from itertools import combinations

import networkx as nx
import numpy as np

from tests.analysis.exact import to_decimals


def use_high_precision(function):
    @wraps(function)
    def wrapper(*args, **options):
        with localcontext(Context(prec=400)):
            return function(*args, **options)

    return wrapper


def sample_stiff_graph(seed, size=7, decades=30, directed=False, continuous=False, loops=True):
    """Sample a connected graph whose weights span `decades` orders of magnitude."""
    rng = np.random.default_rng(seed)
    G = nx.empty_graph(size, nx.DiGraph if directed else nx.Graph)
    order = rng.permutation(size).tolist()
    if directed:
        nx.add_cycle(G, order)
    else:
        G.add_edges_from((order[k], order[rng.integers(k)]) for k in range(1, size))
    G.add_edges_from(rng.integers(size, size=(rng.integers(2 * size), 2)).tolist())
    if not loops:
        G.remove_edges_from(list(nx.selfloop_edges(G)))
    for *_, data in G.edges(data=True):
        data["weight"] = 10 ** rng.uniform(-decades, 0)
    G.graph["continuous"] = continuous
    return G


def to_weight_matrix(G):
    return to_decimals(nx.to_numpy_array(G))


def compute_green_function(W, boundary):
    """Return the inverse of the Laplacian grounded at `boundary`, padded with zeros."""
    interior = [u for u in range(len(W)) if u not in boundary]
    size, laplacian = len(interior), np.diag(W.sum(axis=1)) - W
    augmented = np.hstack([laplacian[np.ix_(interior, interior)], to_decimals(np.eye(size))])
    for row in range(size):
        pivot = augmented[row] / augmented[row, row]
        augmented -= np.outer(augmented[:, row], pivot)
        augmented[row] = pivot
    inverse = W * 0
    inverse[np.ix_(interior, interior)] = augmented[:, size:]
    return inverse


def _compute_holding_weights(G, W):
    return to_decimals(np.ones(len(W))) if G.graph.get("continuous") else W.sum(axis=1)


def compute_stationary(G, W):
    masses = W[0] @ compute_green_function(W, [0])
    masses[0] = 1
    return masses * _compute_holding_weights(G, W) / (masses @ _compute_holding_weights(G, W))


def compute_hitting_times(G, W, target):
    return compute_green_function(W, [target]) @ _compute_holding_weights(G, W)


def compute_committor(W, target, avoid):
    result = compute_green_function(W, [target, avoid]) @ W[:, target]
    result[target] = Decimal(1)
    return result


def _compute_mean_hitting_times(G, W):
    pi = compute_stationary(G, W)
    return np.array([pi @ compute_hitting_times(G, W, target) for target in G])


@use_high_precision
def compute_mean_hitting_times(G):
    return dict(zip(G, _compute_mean_hitting_times(G, to_weight_matrix(G)), strict=True))


@use_high_precision
def compute_resistances(G):
    Z = compute_green_function(to_weight_matrix(G), [0])
    return {(u, v): Z[u, u] + Z[v, v] - 2 * Z[u, v] for u, v in G.edges}


@use_high_precision
def compute_pair_currents(G):
    """Return the currents summed over all terminal pairs, by node and by edge."""
    W = to_weight_matrix(G)
    Z, nodes, edges = compute_green_function(W, [0]), dict.fromkeys(G, 0), dict.fromkeys(G.edges, 0)
    for s, t in combinations(G, 2):
        x = Z[s] - Z[t]
        for u, v in G.edges:
            current = abs(W[u, v] * (x[u] - x[v]))
            edges[u, v] += current
            for endpoint in {u, v} - {s, t}:
                nodes[endpoint] += current / 2
    return nodes, edges


QUANTITIES = {
    "hitting_time": ({"start": 0, "target": 1}, lambda G, W: compute_hitting_times(G, W, 1)[0]),
    "hitting_probability": (
        {"start": 0, "target": 1, "avoid": 2},
        lambda G, W: compute_committor(W, 1, 2)[0],
    ),
    "stationary": ({"target": [1, 2]}, lambda G, W: compute_stationary(G, W)[1:3].sum()),
    "kemeny": ({}, lambda G, W: compute_stationary(G, W) @ _compute_mean_hitting_times(G, W)),
}


@use_high_precision
def compute_finite_differences(G, quantity):
    """Return `quantity` and its forward differences, with a step of 1e-150."""
    W, function, step = to_weight_matrix(G), QUANTITIES[quantity][1], Decimal("1e-150")
    value, result = function(G, W), {}
    for u, v in G.edges:
        perturbed = W.copy()
        perturbed[u, v] += step
        if not G.is_directed():
            perturbed[v, u] = perturbed[u, v]
        result[u, v] = float((function(G, perturbed) - value) / step)
    return float(value), result


@use_high_precision
def compute_reactive_flux(G, source, target):
    """Return the gross and net flux, from the forward and backward committors."""
    W = to_weight_matrix(G)
    flows = W * (compute_stationary(G, W) / _compute_holding_weights(G, W))[:, None]
    gross = (
        compute_committor(flows.T, source, target)[:, None]
        * flows
        * compute_committor(W, target, source)
    )
    np.fill_diagonal(gross, 0)
    return [
        {arc: float(value) for arc, value in np.ndenumerate(matrix) if value > 1e-250}
        for matrix in (gross, gross - gross.T)
    ]
