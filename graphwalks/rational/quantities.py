"""Stationary and transient distributions, hitting times and probabilities, as fractions.

References
----------
.. [1] Konstantopoulos, *Markov Chains and Random Walks* (2009), sections 6 and 14.
"""

import math
from collections.abc import Hashable, Sequence
from fractions import Fraction

import numpy as np
from flint import fmpq, fmpz_mat

from graphwalks.analysis.classes import get_class_structure
from graphwalks.analysis.hitting import (
    find_certain_absorbing_classes,
    find_states_reaching,
    get_target_and_avoid_masks,
)
from graphwalks.analysis.stationary import get_stationary_vector
from graphwalks.core.chain import ChainLike, Weight
from graphwalks.core.errors import TooLargeError
from graphwalks.core.states import Start, Targets
from graphwalks.core.validation import check_size
from graphwalks.rational.arithmetic import (
    FLOATING_POINT_REMEDY,
    check_digit_count,
    solve_transient_system,
    to_fractions,
)
from graphwalks.rational.weights import ExactChain, build_exact_chain, parse_exact_distribution

_MAX_PRODUCTS = 1e10  # Small-integer multiplications in `distribution_at`: tens of seconds.
_DIGITS_PER_UNIT_COST = 300  # Up to this length, overhead dominates the cost of a multiplication.
_ZERO, _ONE = Fraction(0), Fraction(1)


def stationary_distribution(G: ChainLike, *, weight: Weight = "weight") -> dict[Hashable, Fraction]:
    """Compute the unique stationary distribution in exact arithmetic.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    dict
        The probability of each state, as a `fractions.Fraction`.

    Examples
    --------
    >>> gw.rational.stationary_distribution([["2/3", "1/3"], [0.1, 0.9]])
    {0: Fraction(3, 13), 1: Fraction(10, 13)}
    """
    chain, rows, denominators = build_exact_chain(G, weight)
    structure = get_class_structure(chain)
    if structure.closed.sum() > 1:
        get_stationary_vector(chain)  # Raises ReducibleChainError, naming two closed classes.
    root, *others = members = structure.get_members(int(structure.closed.argmax())).tolist()
    visits = solve_transient_system(
        rows, others, [[rows[root].get(j, 0) for j in others]], transpose=True
    ).entries()
    times = [count * denominators[j] for count, j in zip([fmpq(1), *visits], members, strict=True)]
    total = sum(times, fmpq())
    distribution = np.full(len(chain), _ZERO)
    distribution[members] = to_fractions(time / total for time in times)
    return chain.labels.to_dict(distribution)


def distribution_at(
    G: ChainLike, start: Start, t: int, *, weight: Weight = "weight"
) -> dict[Hashable, Fraction]:
    """Compute the distribution of a discrete-time chain after `t` steps, in exact arithmetic.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    start
        A state, or ``{state: probability}``.
    t
        The number of steps.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    dict
        The probability of each state, as a `fractions.Fraction`.

    Examples
    --------
    >>> gw.rational.distribution_at(nx.complete_graph(3), 0, 4)
    {0: Fraction(3, 8), 1: Fraction(5, 16), 2: Fraction(5, 16)}
    """
    chain, rows, denominators = build_exact_chain(G, weight)
    chain.require_discrete("distribution_at", "in continuous time the distribution is not rational")
    start_distribution = parse_exact_distribution(chain.labels, start)
    step_count = check_size("t", t)
    state_count = len(chain)
    step_denominator = math.lcm(*denominators)
    start_denominator = math.lcm(
        *(probability.denominator for probability in start_distribution.values())
    )
    check_digit_count(digit_count := step_count * math.log10(step_denominator), state_count)
    product_count = (
        state_count**2
        * min(step_count, state_count * step_count.bit_length())
        * (1 + digit_count / _DIGITS_PER_UNIT_COST)
    )
    if product_count > _MAX_PRODUCTS:
        cause = (
            f"{step_count:,} steps on {state_count:,} states exceed the limit for exact fractions"
        )
        raise TooLargeError(cause, FLOATING_POINT_REMEDY)
    power = fmpz_mat(state_count, state_count)
    for state, row in enumerate(rows):
        for head, amount in (row | {state: denominators[state] - sum(row.values())}).items():
            power[state, head] = amount * (step_denominator // denominators[state])
    numerators = fmpz_mat(
        [
            [
                int(start_distribution.get(state, 0) * start_denominator)
                for state in range(state_count)
            ]
        ]
    )
    denominator = fmpq(step_denominator**step_count * start_denominator)
    while step_count:
        # A squaring costs as much as `state_count` steps, and halves the remaining steps.
        if step_count > 2 * state_count and step_count % 2 == 0:
            power, step_count = power * power, step_count // 2
        else:
            numerators, step_count = numerators * power, step_count - 1
    return dict(
        zip(
            chain.labels,
            to_fractions(mass / denominator for mass in numerators.entries()),
            strict=True,
        )
    )


def hitting_times(
    G: ChainLike, target: Targets, *, weight: Weight = "weight"
) -> dict[Hashable, Fraction | float]:
    """Compute the expected time to reach `target` from each state, in exact arithmetic.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    target
        A state or a label, or a list, set or array of those.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    dict
        A `fractions.Fraction` for each start, or ``inf`` where the hitting probability is below 1.

    Examples
    --------
    >>> gw.rational.hitting_times([[0, 0.9, 0.1], [0.3, 0.1, 0.6], [0.5, 0.5, 0]], 0)
    {0: Fraction(0, 1), 1: Fraction(8, 3), 2: Fraction(7, 3)}
    """
    chain, rows, denominators = build_exact_chain(G, weight)
    target_mask = chain.labels.get_mask(target, "target")
    almost_sure_mask = ~find_states_reaching(
        chain, ~find_states_reaching(chain, target_mask, target_mask), target_mask
    )
    transient_indices = np.flatnonzero(almost_sure_mask & ~target_mask).tolist()
    times = np.where(almost_sure_mask, np.array(_ZERO), math.inf)
    times[transient_indices] = to_fractions(
        solve_transient_system(
            rows, transient_indices, [[denominators[i] for i in transient_indices]]
        ).entries()
    )
    return chain.labels.to_dict(times)


def hitting_probabilities(
    G: ChainLike, target: Targets, *, avoid: Targets = None, weight: Weight = "weight"
) -> dict[Hashable, Fraction]:
    """Compute the probability of reaching `target` before `avoid`, in exact arithmetic.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    target, avoid
        Each a state or a label, or a list, set or array of those. They must not overlap.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    dict
        A `fractions.Fraction` for each start.

    Examples
    --------
    >>> gw.rational.hitting_probabilities(nx.path_graph(4), 3, avoid=0)[1]
    Fraction(1, 3)
    """
    exact = build_exact_chain(G, weight)
    target_mask, avoid_mask = get_target_and_avoid_masks(exact.pattern, target, avoid)
    reachable_mask = find_states_reaching(exact.pattern, target_mask, target_mask | avoid_mask)
    almost_sure_mask = ~find_states_reaching(
        exact.pattern, ~reachable_mask, target_mask | avoid_mask
    )
    return _solve_hitting_probabilities(
        exact, reachable_mask & ~almost_sure_mask, [almost_sure_mask]
    )[0]


def absorption_probabilities(
    G: ChainLike, *, weight: Weight = "weight"
) -> dict[frozenset[Hashable], dict[Hashable, Fraction]]:
    """Compute the probability of absorption in each closed class, in exact arithmetic.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    dict
        ``{frozenset of the class's states: {start: Fraction}}``.

    Examples
    --------
    >>> G = nx.DiGraph([("s", "a"), ("s", "b", {"weight": "2/3"})])
    >>> gw.rational.absorption_probabilities(G)[frozenset({"b"})]["s"]
    Fraction(2, 5)
    """
    exact = build_exact_chain(G, weight)
    structure = get_class_structure(exact.pattern)
    absorbing_classes = find_certain_absorbing_classes(exact.pattern)
    closed = np.flatnonzero(structure.closed).tolist()
    classes = (
        frozenset(exact.pattern.labels.take(structure.get_members(class_index)))
        for class_index in closed
    )
    probabilities = _solve_hitting_probabilities(
        exact, absorbing_classes < 0, [absorbing_classes == class_index for class_index in closed]
    )
    return dict(zip(classes, probabilities, strict=True))


def _solve_hitting_probabilities(
    exact: ExactChain, transient_mask: np.ndarray, target_masks: Sequence[np.ndarray]
) -> list[dict[Hashable, Fraction]]:
    """Return, for each of `target_masks`, the probability of exiting `transient_mask` into it."""
    transient_indices = np.flatnonzero(transient_mask).tolist()
    rows = [exact.rows[state] for state in transient_indices]
    right_hand_sides = [
        [sum(row[j] for j in row if target_mask[j]) for row in rows] for target_mask in target_masks
    ]
    probabilities = np.where(target_masks, np.array(_ONE), np.array(_ZERO))
    solution = to_fractions(
        solve_transient_system(exact.rows, transient_indices, right_hand_sides)
        .transpose()
        .entries()
    )
    probabilities[:, transient_indices] = np.array(solution, object).reshape(
        len(target_masks), len(transient_indices)
    )
    return list(map(exact.pattern.labels.to_dict, probabilities))
