"""Helpers shared by the models: a size limit, extended precision and birth-death graphs."""

import decimal
from collections.abc import Hashable
from contextlib import AbstractContextManager

import networkx as nx
import numpy as np
import scipy.sparse as sp

from graphwalks.analysis.edge_flows import INITIAL_LABEL
from graphwalks.core.conversion.graphs import build_graph_from_arcs
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import Remedy, TooLargeError

MAX_EDGES = 5_000_000  # About 2 GB in networkx.

# The closed forms subtract powers that agree to as many as 50 digits and that overflow float64.
_EXTENDED_CONTEXT = decimal.Context(prec=120, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)


def check_edge_count(
    edge_count: float, cause: str, remedy: Remedy | str = "use a smaller model"
) -> None:
    """Raise `TooLargeError`, naming `cause`, if `edge_count` exceeds `MAX_EDGES`."""
    if edge_count > MAX_EDGES:
        raise TooLargeError(f"{cause} would make more than {MAX_EDGES:,} edges", remedy)


def use_extended_precision() -> AbstractContextManager[decimal.Context]:
    """Return a 120-digit decimal context, in which closed forms neither cancel nor underflow."""
    return decimal.localcontext(_EXTENDED_CONTEXT)


def build_birth_death_graph(
    states: range, up: np.ndarray, down: np.ndarray, loop_weights: np.ndarray
) -> nx.DiGraph:
    """Build the weighted graph of a birth-death chain, omitting edges of weight 0.

    ``up[i]`` is the weight from state index i to i + 1, ``down[i]`` that from i + 1 to i, and
    ``loop_weights[i]`` that of the self-loop at i.
    """
    data = np.c_[np.r_[0, down], loop_weights, np.r_[up, 0]]
    edge_mask = data > 0
    columns = np.arange(len(states))[:, None] + [-1, 0, 1]
    indptr = np.r_[0, edge_mask.sum(axis=1).cumsum()]
    matrix = sp.csr_array((data[edge_mask], columns[edge_mask], indptr), shape=(len(states),) * 2)
    return build_graph_from_arcs(states, Arcs.wrap_csr(matrix))


def set_initial_state(G: nx.DiGraph, state: Hashable) -> nx.DiGraph:
    """Label `state` as the model's start, and return `G`."""
    G.graph["labels"] = {INITIAL_LABEL: [state]}
    return G


def solve_detailed_balance(up: np.ndarray, down: np.ndarray) -> np.ndarray:
    """Solve ``π[i] up[i] = π[i + 1] down[i]`` for π, given positive weights of any magnitude."""
    (up_mantissas, up_exponents), (down_mantissas, down_exponents) = np.frexp(up), np.frexp(down)
    # Factor an integer power of 2 out of each ratio, so that the cumulative product stays near 1.
    ratios = up_mantissas / down_mantissas
    shifts = np.rint(np.log2(ratios).cumsum()).astype(np.int64)
    mantissas = np.ldexp(ratios, -np.diff(shifts, prepend=0)).cumprod()
    exponents = np.r_[0, shifts + (up_exponents - down_exponents).cumsum(dtype=np.int64)]
    weights = np.ldexp(np.r_[1, mantissas], np.maximum(exponents - exponents.max(), -2000))
    return weights / weights.sum()
