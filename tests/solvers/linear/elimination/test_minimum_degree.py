"""The ordering is a permutation with little fill, which the symbolic factorization covers."""

import networkx as nx
import numpy as np
import pytest

from graphwalks.core.csr import Arcs
from graphwalks.solvers.linear.elimination.minimum_degree import order_by_minimum_degree
from graphwalks.solvers.linear.elimination.symbolic import plan_fronts


def build_pattern(G):
    return Arcs.from_sparse(nx.to_scipy_sparse_array(G, range(len(G))))


def compute_elimination_order(G):
    tree = order_by_minimum_degree(*build_pattern(G)[:2], np.inf)
    pivot_rank = dict(zip(tree.pivots.tolist(), range(len(G)), strict=False))

    def find_pivot(state):
        return state if tree.merged[state] < 0 else find_pivot(tree.merged[state])

    assert tree.size[tree.pivots].sum() == len(G)
    return sorted(G, key=lambda state: (pivot_rank[find_pivot(state)], find_pivot(state) != state))


def iter_elimination_cliques(G, order):
    """Yield each state with its remaining neighbors, which its elimination makes a clique."""
    remaining = {state: set(G[state]) for state in G}
    for state in order:
        yield state, (neighbors := remaining.pop(state))
        for other in neighbors:
            remaining[other] = (remaining[other] | neighbors) - {state, other}


def count_factor_entries(G, order):
    return sum(len(neighbors) for _, neighbors in iter_elimination_cliques(G, order))


@pytest.mark.parametrize(
    "G", [nx.random_labeled_tree(300, seed=0), nx.star_graph(50), nx.barbell_graph(9, 0)]
)
def test_chordal_graph_has_no_fill(G):
    assert count_factor_entries(G, compute_elimination_order(G)) == G.number_of_edges()


@pytest.mark.parametrize("G", [nx.grid_2d_graph(20, 20), nx.barabasi_albert_graph(300, 2, seed=0)])
def test_fill_is_close_to_exact_minimum_degree(G):
    G = nx.convert_node_labels_to_integers(G)
    remaining, exact_entry_count = G.copy(), 0
    while remaining:
        state = min(remaining, key=remaining.degree)
        exact_entry_count += remaining.degree(state)
        remaining.add_edges_from(nx.complete_graph(remaining[state]).edges)
        remaining.remove_node(state)
    assert count_factor_entries(G, compute_elimination_order(G)) < 1.1 * exact_entry_count

    plan = plan_fronts(build_pattern(G), np.zeros(len(G), np.int32), np.inf)
    fronts = np.split(plan.members[: plan.starts[-1]], plan.starts[1:-1])
    front_by_pivot = {
        s: front
        for front, count in zip(fronts, plan.pivot_counts, strict=True)
        for s in front[:count]
    }
    assert sorted(front_by_pivot) == sorted(G)
    assert all(
        neighbors <= set(front_by_pivot[state])
        for state, neighbors in iter_elimination_cliques(G, front_by_pivot)
    )


def test_ordering_returns_none_above_multiplication_limit():
    arcs = build_pattern(nx.complete_graph(30))
    assert order_by_minimum_degree(*arcs[:2], 30**3 / 3 - 1) is None
    assert order_by_minimum_degree(*arcs[:2], 30**3 / 3) is not None
