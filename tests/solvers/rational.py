"""Reference implementations in exact arithmetic: Gauss–Jordan elimination on Fractions."""

from fractions import Fraction

import networkx as nx


def get_rates(G):
    """Return ``{u: {v: probability or rate}}``, without self-loops."""
    rates = {}
    for u in G:
        row = {v: Fraction(data["weight"]) for v, data in G[u].items()}
        total = 1 if G.graph.get("continuous") else sum(row.values())
        rates[u] = {v: weight / total for v, weight in row.items() if v != u}
    return rates


def compute_green_function(rates, transient_states):
    """Compute ``{u: {v: expected time in v from u}}`` before exit from `transient_states`."""
    transient_states, size = list(transient_states), len(transient_states)
    rows = [
        [
            sum(rates[u].values()) if u == v else -rates[u].get(v, Fraction(0))
            for v in transient_states
        ]
        + [Fraction(u == v) for v in transient_states]
        for u in transient_states
    ]
    for k in range(size):
        rows[k] = [entry / rows[k][k] for entry in rows[k]]
        for i in range(size):
            if i != k and rows[i][k]:
                rows[i] = [a - rows[i][k] * b for a, b in zip(rows[i], rows[k], strict=True)]
    return {
        u: dict(zip(transient_states, row[size:], strict=True))
        for u, row in zip(transient_states, rows, strict=True)
    }


def compute_hitting_probabilities(rates, targets, avoid=()):
    """Compute the probability of hitting `targets` before `avoid` from each state."""
    support = nx.DiGraph({u: list(row) for u, row in rates.items()})
    support.remove_nodes_from(avoid)
    transient_states = set().union(*(nx.ancestors(support, t) for t in targets)) - set(targets)
    probabilities = dict.fromkeys(rates, Fraction(0)) | dict.fromkeys(targets, Fraction(1))
    for u, row in compute_green_function(rates, transient_states).items():
        probabilities[u] = sum(
            time * rates[v].get(t, 0) for v, time in row.items() for t in targets
        )
    return probabilities


def compute_hitting_times(rates, targets):
    """Compute the mean hitting time of `targets` from each state."""
    almost_sure_states = {
        u
        for u, probability in compute_hitting_probabilities(rates, targets).items()
        if probability == 1
    }
    times = {
        u: sum(row.values())
        for u, row in compute_green_function(rates, almost_sure_states - set(targets)).items()
    }
    return dict.fromkeys(rates, float("inf")) | dict.fromkeys(targets, 0) | times


def compute_stationary(rates, members):
    """Compute the stationary distribution of the closed class `members`."""
    root, *others = members
    visits = compute_green_function(rates, others)
    mass = {v: sum(rate * visits[u][v] for u, rate in rates[root].items()) for v in others}
    mass[root] = Fraction(1)
    return {v: weight / sum(mass.values()) for v, weight in mass.items()}
