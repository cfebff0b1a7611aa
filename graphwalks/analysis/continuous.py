"""Conversion between discrete and continuous time: jump chains, uniformization and embedding.

References
----------
.. [1] Konstantopoulos, *Markov Chains and Random Walks* (2009), section 23.3.
"""

import math
from collections.abc import Hashable
from typing import overload

import networkx as nx
import numpy as np

from graphwalks.analysis.dataframes import compute_transition_matrix
from graphwalks.analysis.derived import get_rates, wrap_derived_chain
from graphwalks.core.budget import DEFAULT_BUDGET
from graphwalks.core.chain import Chain, ChainLike, GraphLike, Weight, get_snapshot
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import InputError, TooLargeError, suggest_function, suggest_options
from graphwalks.core.formatting import format_value
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import PerState
from graphwalks.core.validation import check_nonnegative, check_positive
from graphwalks.solvers.csr_operations import add_self_loops, to_dense
from graphwalks.solvers.embedding import solve_embedding

# A holding rate is a sum, so the same rate typed by a user may differ by a few roundings.
_RATE_RTOL = 1e-15
_MAX_EMBEDDING_STATES = 1000  # Finding the nearest valid chain then takes a minute or two.
_MAX_DISCRETIZATION_STATES = 4000  # The result may be dense, and networkx then needs gigabytes.
_MAX_SUBSTEPS = 10_000  # With more, the embedding error equals that of a generator to four digits.


@overload
def jump_chain(G: Chain | Snapshot, *, weight: Weight = ...) -> Chain: ...
@overload
def jump_chain(G: GraphLike, *, weight: Weight = ...) -> nx.DiGraph: ...
def jump_chain(G: ChainLike, *, weight: Weight = "weight") -> Chain | nx.DiGraph:
    """Build the embedded jump chain of a continuous-time chain.

    An absorbing state gets a self-loop of probability 1.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    Chain or networkx.DiGraph
        The discrete-time chain with one step per jump; a `Chain` if `G` is one.

    Examples
    --------
    >>> G = gw.from_generator([[-4, 1, 3], [2, -2, 0], [0, 0, 0]])
    >>> list(gw.jump_chain(G).edges(data="weight"))
    [(0, 1, 0.25), (0, 2, 0.75), (1, 0, 1.0), (2, 2, 1.0)]
    """
    chain = get_snapshot(G, weight)
    chain.require_continuous("jump_chain")
    return wrap_derived_chain(G, Snapshot(chain.labels, chain.steps))


def holding_rates(G: ChainLike, *, weight: Weight = "weight") -> dict[Hashable, float]:
    """Compute the total exit rate of each state of a continuous-time chain.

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
        The rate, excluding self-loops, keyed by state.

    Examples
    --------
    >>> gw.holding_rates(gw.from_generator([[-1, 1], [3, -3]], ["up", "down"]))
    {'up': 1.0, 'down': 3.0}
    """
    chain = get_snapshot(G, weight)
    chain.require_continuous("holding_rates")
    return chain.labels.to_dict(get_rates(chain).sum_rows())


@overload
def from_jump_chain(
    G: Chain | Snapshot, holding_rates: PerState, *, weight: Weight = ...
) -> Chain: ...
@overload
def from_jump_chain(
    G: GraphLike, holding_rates: PerState, *, weight: Weight = ...
) -> nx.DiGraph: ...
def from_jump_chain(
    G: ChainLike, holding_rates: PerState, *, weight: Weight = "weight"
) -> Chain | nx.DiGraph:
    """Build the continuous-time chain with jump chain `G` and exponential holding times.

    Parameters
    ----------
    G
        A discrete-time chain. A self-loop is allowed, and only prolongs the holding time.
    holding_rates
        ``{state: rate}``, a function of the state, rates in order, or one rate for all.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    Chain or networkx.DiGraph
        The chain with rates as weights; a `Chain` if `G` is one.

    Examples
    --------
    >>> G = gw.from_jump_chain([[0, 1], [0.5, 0.5]], [1, 6])
    >>> list(G.edges(data="weight")), G.graph
    ([(0, 1, 1.0), (1, 0, 3.0)], {'continuous': True})
    """
    chain = get_snapshot(G, weight)
    chain.require_discrete("from_jump_chain", suggest_function("jump_chain", "take its {} first"))
    jumps = chain.rates
    exit_rates = chain.labels.to_vector(
        holding_rates, "holding_rates", check_nonnegative, missing=np.nan
    )
    if (missing_mask := np.isnan(exit_rates) & (jumps.get_degrees() > 0)).any():
        state = chain.labels[missing_mask.argmax()]
        raise InputError(
            f"has no rate for {format_value(state)}", argument="holding_rates", state=state
        )
    rates = jumps._replace(data=jumps.data * exit_rates[jumps.get_row_indices()])
    positive_rates = rates.select(rates.data > 0)
    return wrap_derived_chain(G, Snapshot(chain.labels, positive_rates, continuous=True))


@overload
def uniformize(G: Chain | Snapshot, rate: float | None = ..., *, weight: Weight = ...) -> Chain: ...
@overload
def uniformize(G: GraphLike, rate: float | None = ..., *, weight: Weight = ...) -> nx.DiGraph: ...
def uniformize(
    G: ChainLike, rate: float | None = None, *, weight: Weight = "weight"
) -> Chain | nx.DiGraph:
    """Build the discrete-time chain ``I + Q / rate``, which has the same stationary distribution.

    Taking its steps at the events of a Poisson process of that rate recovers the continuous-time
    chain.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    rate
        At least the largest holding rate, which is the default. Any larger rate also makes the
        result aperiodic.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    Chain or networkx.DiGraph
        The uniformized chain, with `rate` in ``graph["uniformization_rate"]``; a `Chain` if `G` is
        one.

    Examples
    --------
    >>> G = gw.uniformize(gw.from_generator([[-1, 1], [3, -3]]), 4)
    >>> list(G.edges(data="weight"))
    [(0, 0, 0.75), (0, 1, 0.25), (1, 0, 0.75), (1, 1, 0.25)]
    """
    chain = get_snapshot(G, weight)
    chain.require_continuous("uniformize")
    exit_rates = get_rates(chain).sum_rows()
    max_exit_rate = float(exit_rates.max())
    rate = (max_exit_rate or 1.0) if rate is None else check_positive("rate", rate)
    if rate < max_exit_rate * (1 - _RATE_RTOL):
        state = chain.labels[exit_rates.argmax()]
        cause = (
            f"must be at least {max_exit_rate!r}, the holding rate of {format_value(state)}, "
            f"not {rate!r}"
        )
        raise InputError(cause, argument="rate", state=state)
    off_diagonal = chain.rates._replace(data=chain.rates.data / rate)
    if not off_diagonal.data.all():
        raise InputError(
            f"some rates are so far below rate={rate!r} that their probabilities underflow"
        )
    loop_probabilities = (rate - exit_rates) / rate
    steps = add_self_loops(
        off_diagonal, np.where(loop_probabilities > _RATE_RTOL, loop_probabilities, 0)
    )
    attributes = {"uniformization_rate": rate}
    return wrap_derived_chain(G, Snapshot(chain.labels, steps, attributes=attributes))


@overload
def to_continuous(
    G: Chain | Snapshot, step: float = ..., *, tolerance: float = ..., weight: Weight = ...
) -> Chain: ...
@overload
def to_continuous(
    G: GraphLike, step: float = ..., *, tolerance: float = ..., weight: Weight = ...
) -> nx.DiGraph: ...
def to_continuous(
    G: ChainLike, step: float = 1, *, tolerance: float = 0.01, weight: Weight = "weight"
) -> Chain | nx.DiGraph:
    """Find the continuous-time chain whose transition matrix over the time `step` is `G`.

    Many matrices are not embeddable, such as one with transitions from A to B and from B to C but
    none from A to C. The result is then the nearest valid chain.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    step
        The duration of one step of `G` in the new time unit: 12 gives monthly rates for a yearly
        matrix.
    tolerance
        The maximum embedding error. It is scaled down in proportion for a state whose exit
        probability is below 0.1.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    Chain or networkx.DiGraph
        The chain with rates as weights; a `Chain` if `G` is one. ``graph["embedding_error"]`` is
        the maximum absolute error in a probability of `G`, or 0 if the embedding is exact.

    Raises
    ------
    InputError
        If the error exceeds `tolerance`, or `G` does not determine the behavior within a step.
    TooLargeError
        If there are more than 1,000 states.

    Examples
    --------
    >>> G = gw.to_continuous({"alive": {"alive": 0.5, "dead": 0.5}})
    >>> round(G["alive"]["dead"]["weight"], 6), G.graph["embedding_error"]
    (0.693147, 0.0)
    """
    chain = get_snapshot(G, weight)
    chain.require_discrete("to_continuous", "it is in continuous time already")
    return wrap_derived_chain(G, _embed_chain(chain, check_positive("step", step), None, tolerance))


@overload
def to_discrete(
    G: Chain | Snapshot, step: float, *, tolerance: float = ..., weight: Weight = ...
) -> Chain: ...
@overload
def to_discrete(
    G: GraphLike, step: float, *, tolerance: float = ..., weight: Weight = ...
) -> nx.DiGraph: ...
def to_discrete(
    G: ChainLike, step: float, *, tolerance: float = 0.01, weight: Weight = "weight"
) -> Chain | nx.DiGraph:
    """Build the discrete-time chain that observes `G` at intervals of `step`.

    `G` may be in discrete time too. A fractional step may then have no exact solution, and is
    approximated as in `to_continuous`.

    Parameters
    ----------
    G
        A graph, matrix or `Chain`.
    step
        The interval, in the time unit of `G`: ``1 / 12`` turns a yearly matrix into a monthly one.
    tolerance
        The maximum embedding error, as for `to_continuous`.
    weight
        The edge attribute that holds the weights, a function ``(u, v, data)``, or None for unit
        weights.

    Returns
    -------
    Chain or networkx.DiGraph
        The chain with probabilities as weights; a `Chain` if `G` is one.

    Raises
    ------
    TooLargeError
        If there are more than 4,000 states, or 1,000 for a fractional step.

    Examples
    --------
    >>> G = gw.to_discrete({"alive": {"alive": 0.64, "dead": 0.36}}, 1 / 2)
    >>> round(G["alive"]["dead"]["weight"], 6)
    0.2
    """
    chain = get_snapshot(G, weight)
    duration, attributes = check_positive("step", step), {}
    check_positive("tolerance", tolerance)
    _check_state_count(chain, _MAX_DISCRETIZATION_STATES)
    if not (chain.continuous or duration.is_integer()):
        substep_count = round(min(1 / duration, _MAX_SUBSTEPS))
        if substep_count > 1 and math.isclose(substep_count * duration, 1, rel_tol=_RATE_RTOL):
            return wrap_derived_chain(
                G, _embed_chain(chain, substep_count, substep_count, tolerance)
            )
        chain = _embed_chain(chain, 1, None, tolerance)
        attributes = chain.attributes
    matrix = compute_transition_matrix(
        chain, duration if chain.continuous else int(step), DEFAULT_BUDGET * 10
    )
    return wrap_derived_chain(
        G, Snapshot(chain.labels, Arcs.from_dense(matrix), attributes=attributes)
    )


def _embed_chain(
    chain: Snapshot, duration: float, substep_count: int | None, tolerance: float
) -> Snapshot:
    """Find the chain whose transition matrix over `duration` is that of `chain`.

    The result is a matrix root of order `substep_count`, or a generator if that is None.
    """
    tolerance = check_positive("tolerance", tolerance)
    _check_state_count(chain, _MAX_EMBEDDING_STATES)
    rates, error, scaled_error = solve_embedding(to_dense(chain.steps), substep_count)
    if scaled_error > tolerance:
        cause = (
            f"no {'rates give' if substep_count is None else 'shorter step gives'} this table: "
            f"the nearest misses a probability by {error:.2g}"
        )
        if error <= tolerance:
            cause += ", which is large relative to the exit probability of its state"
        raise InputError(
            cause,
            "start from a table over a shorter step",
            suggest_options(
                "to accept that, pass {}", tolerance=float(f"{scaled_error * 1.1:.2g}")
            ),
        )
    transitions = rates / duration
    if substep_count is not None:
        np.fill_diagonal(transitions, (1 - transitions.sum(axis=1)).clip(0))
    attributes = {"embedding_error": error}
    return Snapshot(
        chain.labels, Arcs.from_dense(transitions), True, substep_count is None, attributes
    )


def _check_state_count(chain: Snapshot, max_states: int) -> None:
    if len(chain) > max_states:
        raise TooLargeError(
            f"changing the step length gives a dense matrix on {len(chain):,} states, and the "
            f"limit is {max_states:,}",
            suggest_function("distribution_at", "for the distribution at one time use {}"),
            suggest_function("lump", "merge states with {}"),
        )
