from itertools import pairwise

import networkx as nx
import numpy as np

from graphwalks import sat
from tests.sat.formulas import make_random_formula


def test_implications_prove_unsatisfiability():
    rng, proof_count = np.random.default_rng(2), 0
    for _ in range(40):
        clauses = make_random_formula(rng, 30, 45, (2,))
        G, result = sat.implication_graph(clauses), sat.solve(clauses)
        has_conflict = any(-x in part for part in nx.strongly_connected_components(G) for x in part)
        assert result.status == ("unsatisfiable" if has_conflict else "satisfiable")
        if has_conflict:
            proof_count += 1
            assert result.proof[0] == result.proof[-1]
            assert -result.proof[0] in result.proof
            clause_sets = [set(clause) for clause in clauses]
            assert all({-a, b} in clause_sets for a, b in pairwise(result.proof))
    assert 0 < proof_count < 40
