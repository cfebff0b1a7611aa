"""Satisfiability by random walks, and counting the solutions of a DNF.

A formula is a list of clauses (or terms), each a list of signed variable numbers from 1:
``[[1, -2], [2, 3]]`` is (x1 ∨ ¬x2) ∧ (x2 ∨ x3).
"""

from graphwalks.sat.agreement import trace_agreement
from graphwalks.sat.bounds import schoening_rounds, schoening_success
from graphwalks.sat.dimacs import read_dimacs
from graphwalks.sat.dnf import count_dnf
from graphwalks.sat.formula import Formula, satisfies
from graphwalks.sat.implications import implication_graph
from graphwalks.sat.solving import Solution, solve

__all__ = [
    "Formula",
    "Solution",
    "count_dnf",
    "implication_graph",
    "read_dimacs",
    "satisfies",
    "schoening_rounds",
    "schoening_success",
    "solve",
    "trace_agreement",
]
