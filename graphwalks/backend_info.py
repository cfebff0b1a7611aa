"""The ``networkx.backend_info`` entry point. It has no imports: ``import networkx`` loads it."""

_SEED_NOTE = "A seed gives a different sample from the same distribution."
_SOLVER_NOTE = "The dtype and solver parameters are ignored."
_NOTE_BY_FUNCTION = {
    "current_flow_betweenness_centrality": _SOLVER_NOTE,
    "current_flow_closeness_centrality": _SOLVER_NOTE,
    "edge_current_flow_betweenness_centrality": _SOLVER_NOTE,
    "effective_graph_resistance": "",
    "generate_random_paths": _SEED_NOTE,
    "kemeny_constant": "",
    "number_of_spanning_trees": "",
    "pagerank": "Every entry converges; the tol and nstart parameters are ignored.",
    "random_spanning_tree": f"{_SEED_NOTE} Requires multiplicative=True.",
    "resistance_distance": "",
}


def get_backend_info() -> dict[str, object]:
    """Return the description of `graphwalks.backend` that networkx adds to its functions."""
    return {
        "backend_name": "graphwalks",
        "project": "graphwalks",
        "package": "graphwalks",
        "short_summary": "Sparse solvers and compiled random walks for Markov chains.",
        "functions": {name: {"additional_docs": note} for name, note in _NOTE_BY_FUNCTION.items()},
    }
