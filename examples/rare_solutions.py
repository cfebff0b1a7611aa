"""DNF counting: how do you count solutions that uniform sampling never finds?"""

import graphwalks as gw

# A system of 2,000 parts fails if all 40 parts of any one of its 50 groups fail.
terms = [list(range(first, first + 40)) for first in range(1, 2001, 40)]
exact = 2**2000 - (2**40 - 1) ** 50

print(f"exact fraction of failing states: {exact / 2**2000:.4g}")
for method in ("naive", "karp-luby"):
    count = gw.sat.count_dnf(terms, 2000, method=method, trials=100_000, rng=0)
    print(f"{method}: fraction {count.value / 2**2000:.4g}; count {count.describe()}")
