"""Random flips: how does the work of satisfying a random 3-CNF grow with its variables?"""

import matplotlib.pyplot as plt
import numpy as np

import graphwalks as gw

rng = np.random.default_rng(0)


def generate_satisfiable_formula(variables):
    """Four clauses a variable, drawn again until a solution is found."""
    while True:
        names = [rng.choice(variables, 3, replace=False) + 1 for _ in range(4 * variables)]
        clauses = names * rng.choice([-1, 1], (4 * variables, 3))
        if gw.sat.solve(clauses, method="greedy", max_flips=100_000, rng=rng):
            return clauses


sizes = range(10, 60, 10)
formulas = [[generate_satisfiable_formula(n) for _ in range(21)] for n in sizes]
_, ax = plt.subplots(layout="constrained")
bound = [3 * n / gw.sat.schoening_success(n) for n in sizes]
ax.semilogy(sizes, bound, "k--", label="Schöning's bound, for the worst formula")
for method in ("schoening", "walk", "greedy"):
    flips = [[gw.sat.solve(f, method=method, rng=rng).flips for f in group] for group in formulas]
    print(f"{method}: median flips", *np.median(flips, axis=1).astype(int))
    ax.semilogy(sizes, np.median(flips, axis=1), "o-", label=f"{method}, median")

ax.set(xlabel="variables", ylabel="flips", xticks=sizes)
ax.legend()
plt.savefig("sat_walks.png")
