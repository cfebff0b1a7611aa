"""Slow oracles in 120-digit arithmetic, and the chains that the tests share."""

import json
from decimal import Context, Decimal, localcontext
from functools import wraps
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import splu

import graphwalks as gw

CHAIN_A = [[0, 0.9, 0.1], [0.3, 0.1, 0.6], [0.5, 0.5, 0]]
HARD_CHAINS = json.loads((Path(__file__).parents[1] / "cases" / "hard_chains.json").read_text())


def expect_close(expected, floor=1e-300):
    return pytest.approx(expected, rel=1e-9, abs=floor)


def to_value_array(result):
    return np.array(list(result.values()))


def assert_close(actual, expected, floor=1e-300):
    np.testing.assert_allclose(actual, np.asarray(expected, float), rtol=1e-9, atol=floor)


def build_case_graph(case):
    G = nx.DiGraph()
    G.add_weighted_edges_from(case["edges"])
    return G


def build_chain(weights, continuous=False):
    if continuous:
        return gw.Chain.from_generator(weights - np.diag(np.diag(weights)))
    return gw.Chain(weights, normalize=True)


def sample_stiff_weights(seed, *, decades=12, ergodic=True, symmetric=False):
    """Sample a small weight matrix whose entries span `decades` orders of magnitude."""
    rng = np.random.default_rng(seed)
    size = int(rng.integers(2, 8))
    edge_mask = rng.random((size, size)) < 0.3
    if ergodic:
        edge_mask |= np.roll(np.eye(size, dtype=bool), 1, axis=1)
        edge_mask[0, 0] = True
    weights = edge_mask * 10 ** rng.uniform(-decades, 0, (size, size))
    return weights + weights.T if symmetric else weights


def build_birth_death_chain(size, up, down, continuous=False):
    """Build a birth-death chain whose self-loops take the remaining probability."""
    increments = sp.diags_array([np.full(size - 1, down), np.full(size - 1, up)], offsets=[-1, 1])
    if continuous:
        return gw.Chain.from_generator(increments)
    return gw.Chain(increments + sp.diags_array((1 - increments.sum(axis=1)).clip(0)))


def build_lazy_hypercube(dimension, continuous=False):
    """Build the lazy hypercube walk, whose eigenvalues are ``1 - k / dimension``."""
    states = np.arange(2**dimension)
    heads = (states[:, None] ^ 1 << np.arange(dimension)).ravel()
    flips = sp.csr_array((np.full(len(heads), 0.5 / dimension), (states.repeat(dimension), heads)))
    if continuous:
        return gw.Chain.from_generator(flips)
    return gw.Chain(flips + sp.eye_array(len(states)) / 2)


def use_high_precision(function):
    @wraps(function)
    def wrapper(*args, **options):
        with localcontext(Context(prec=120, Emin=-(10**15), Emax=10**15)):
            return function(*args, **options)

    return wrapper


def to_decimals(array):
    return np.vectorize(Decimal, [object])(np.asarray(array, float))


def make_identity(size):
    return to_decimals(np.eye(size))


@use_high_precision
def compute_step_matrix(weights):
    weights = to_decimals(weights + np.diag(weights.sum(axis=1) == 0))
    return weights / weights.sum(axis=1)[:, None]


@use_high_precision
def compute_generator(weights):
    rates = to_decimals(weights - np.diag(np.diag(weights)))
    return rates - np.diag(rates.sum(axis=1))


@use_high_precision
def compute_transition_matrix(weights, time, continuous=False):
    if not continuous:
        return np.linalg.matrix_power(compute_step_matrix(weights), time) * Decimal(1)
    halvings = 12 + int(time * weights.sum()).bit_length()
    scaled_generator = compute_generator(weights) * Decimal(time) / 2**halvings
    total = term = make_identity(len(weights))
    for order in range(1, 25):
        term = term @ scaled_generator / order
        total = total + term
    return np.linalg.matrix_power(total, 2**halvings)


@use_high_precision
def compute_limit_matrix(weights, continuous=False):
    """Return the matrix whose rows are the stationary distribution of an irreducible chain."""
    increments = (
        compute_generator(weights) / 16
        if continuous
        else (compute_step_matrix(weights) - make_identity(len(weights))) / 2
    )
    return np.linalg.matrix_power(make_identity(len(weights)) + increments, 2**250)


@use_high_precision
def compute_distances(weights, time, continuous=False):
    """Return the total variation distance from stationarity, for each start."""
    deviations = compute_transition_matrix(weights, time, continuous) - compute_limit_matrix(
        weights, continuous
    )
    return (np.abs(deviations).sum(axis=1) / 2).astype(float)


@use_high_precision
def compute_dominant_power(matrix):
    """Return the log of the spectral radius, and a normalized high power of `matrix`."""
    logarithm = Decimal(0)
    for level in range(220):
        largest = np.abs(matrix).max()
        logarithm += largest.ln(Context(prec=70)) / 2**level
        matrix = matrix / largest
        matrix = matrix @ matrix
    return logarithm, matrix


@use_high_precision
def compute_gap(weights, continuous=False):
    logarithm, _ = compute_dominant_power(
        compute_transition_matrix(weights, 1, continuous)
        - compute_limit_matrix(weights, continuous)
    )
    return float(-logarithm if continuous else 1 - logarithm.exp())


@use_high_precision
def solve_system(matrix, column):
    augmented = np.column_stack([matrix, column])
    for row in range(len(augmented)):
        augmented[row] = augmented[row] / augmented[row, row]
        for other in set(range(len(augmented))) - {row}:
            augmented[other] = augmented[other] - augmented[other, row] * augmented[row]
    return augmented[:, -1]


def compute_kemeny_by_sparse_lu(G):
    """Return Kemeny's constant of an undirected graph, in floating point with SuperLU.

    It is the sum of ``d[u] * d[v] * resistance(u, v) / (2 * volume)`` over ordered pairs. With Z
    the inverse of the grounded Laplacian, that is ``d @ diag(Z) - d @ Z @ d / volume``.
    """
    laplacian = sp.csc_array(nx.laplacian_matrix(G), dtype=float)
    degrees, volume = laplacian.diagonal()[1:], laplacian.trace()
    solve = splu(laplacian[1:, 1:]).solve
    diagonal = [solve(np.eye(1, len(degrees), k)[0])[k] for k in range(len(degrees))]
    return degrees @ diagonal - degrees @ solve(degrees) / volume
