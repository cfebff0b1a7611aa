"""Random formulas, and their evaluation by brute force."""

from itertools import product


def make_random_formula(rng, variable_count, clause_count, widths):
    sizes = rng.choice(widths, clause_count)
    return [
        (rng.integers(1, variable_count + 1, k) * rng.choice([-1, 1], k)).tolist() for k in sizes
    ]


def enumerate_assignments(variable_count):
    return (dict(enumerate(bits, 1)) for bits in product((False, True), repeat=variable_count))


def evaluate_literals(formula, assignment):
    return [[assignment[abs(x)] == (x > 0) for x in clause] for clause in formula]
