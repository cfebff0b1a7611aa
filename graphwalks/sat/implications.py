"""The implication graph of a 2-CNF, which decides satisfiability in linear time."""

import networkx as nx
import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import breadth_first_order

from graphwalks.core.csr import Arcs
from graphwalks.core.errors import InputError
from graphwalks.core.formatting import format_items
from graphwalks.sat.formula import Clauses, PackedFormula, pack_formula
from graphwalks.solvers.graph_traversal import find_class_structure


def implication_graph(clauses: Clauses) -> nx.DiGraph:
    """Build the implication graph: each clause (a ∨ b) gives the edges ¬a → b and ¬b → a.

    The formula is unsatisfiable exactly when some x and ¬x share a strongly connected component.
    A clause (x ∨ ¬x) is a tautology, and is omitted.

    Parameters
    ----------
    clauses
        A 2-CNF, as lists of signed variable numbers.

    Returns
    -------
    networkx.DiGraph
        A graph whose nodes are the signed variable numbers.

    Raises
    ------
    InputError
        If a clause has more than two distinct literals.

    Examples
    --------
    >>> sorted(gw.sat.implication_graph([[1, -2], [2]]).edges)
    [(-2, 2), (-1, -2), (2, 1)]
    """
    formula = pack_formula(clauses, None, "cnf")
    arcs = _build_implication_arcs(formula)
    G = nx.DiGraph()
    G.add_nodes_from(formula.decode_literals(np.arange(arcs.size) ^ 1))
    G.add_edges_from(
        zip(
            formula.decode_literals(arcs.get_row_indices()),
            formula.decode_literals(arcs.indices),
            strict=True,
        )
    )
    return G


def solve_two_sat(formula: PackedFormula) -> tuple[np.ndarray | None, tuple[int, ...]]:
    """Return satisfying values, or else a cycle of implications from some x to ¬x and back."""
    arcs = _build_implication_arcs(formula)
    negative_components, positive_components = (
        find_class_structure(arcs).membership.reshape(-1, 2).T
    )
    conflicts = np.flatnonzero(negative_components == positive_components)
    if not len(conflicts):
        # The components are in topological order, so set the later of x and ¬x to true.
        return (positive_components > negative_components).astype(np.uint8), ()
    code = 2 * int(conflicts[0]) + 1
    cycle = _find_path(arcs, code, code ^ 1) + _find_path(arcs, code ^ 1, code)[1:]
    return None, tuple(formula.decode_literals(np.array(cycle)))


def _build_implication_arcs(formula: PackedFormula) -> Arcs:
    wide_clauses = np.flatnonzero(formula.get_widths() > 2)
    if len(wide_clauses):
        clause = formula.decode_literals(
            formula.codes[slice(*formula.offsets[wide_clauses[0] : wide_clauses[0] + 2])]
        )
        raise InputError(
            f"implications need at most 2 literals per clause, not {format_items(clause)}"
        )
    first_codes = formula.codes[formula.offsets[:-1]]
    last_codes = formula.codes[formula.offsets[1:] - 1]
    endpoints = (
        np.concatenate([first_codes ^ 1, last_codes ^ 1]),
        np.concatenate([last_codes, first_codes]),
    )
    literal_count = 2 * len(formula.variable_numbers)
    return Arcs.wrap_csr(
        sp.csr_array((np.ones(len(endpoints[0])), endpoints), shape=(literal_count, literal_count))
    )


def _find_path(arcs: Arcs, source: int, target: int) -> list[int]:
    _, parents = breadth_first_order(arcs.tocsr(), source)
    path = [target]
    while path[-1] != source:
        path.append(int(parents[path[-1]]))
    return path[::-1]
