"""Metropolis and Metropolis–Hastings chains with a prescribed stationary distribution.

References
----------
Mitzenmacher and Upfal, Probability and Computing (2005), chapter 10.
Gjoka, Kurant, Butts and Markopoulou, Walking in Facebook, IEEE INFOCOM 2010.
"""

import math
from collections.abc import Callable
from typing import cast

import networkx as nx
import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from graphwalks.analysis.derived import wrap_derived_chain
from graphwalks.core.chain import Chain, ChainLike
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import InputError, ReducibleChainError
from graphwalks.core.formatting import format_value
from graphwalks.core.rng import Seed, to_generator
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import PerState, States
from graphwalks.core.validation import check_choice, check_count, check_finite, check_positive
from graphwalks.sampling.graph import get_max_degree, to_simple_graph
from graphwalks.sampling.trace import Trace, check_steps


def metropolis(
    G: ChainLike,
    target_weights: PerState | str,
    *,
    proposal: str = "uniform",
    proposals: int | None = None,
    log: bool = False,
) -> Chain | nx.DiGraph:
    """Build the Metropolis chain on `G` with stationary distribution proportional to ``b``.

    Here ``b`` is `target_weights`. The edge weights of `G` are ignored.

    Parameters
    ----------
    G
        A connected undirected graph.
    target_weights
        A positive weight for each node: a dict, a function of the node, the name of a node
        attribute, or a list in the order of the nodes.
    proposal
        ``"uniform"``: from ``x``, each neighbor ``y`` is taken with probability
        ``min(1, b[y] / b[x]) / proposals``, and otherwise the chain holds. ``"neighbors"``: ``y``
        is proposed with probability ``1 / d[x]`` and accepted with probability
        ``min(1, b[y] d[x] / (b[x] d[y]))``, for degrees ``d``. This is the Metropolis–Hastings
        random walk used in graph crawling: it needs no maximum degree, and holds less often.
    proposals
        For ``"uniform"``, at least the maximum degree. The default is one more, which keeps the
        chain aperiodic.
    log
        The weights are logarithms.

    Returns
    -------
    Chain or networkx.DiGraph
        The transition probabilities: a `Chain` if `G` is one, and otherwise a graph.

    Raises
    ------
    InputError
        If a weight is missing or not positive, or `G` is directed or not connected.

    Examples
    --------
    >>> chain = gw.metropolis(nx.path_graph(3), {0: 1, 1: 2, 2: 5})
    >>> [round(p, 9) for p in gw.stationary_distribution(chain).values()]
    [0.125, 0.25, 0.625]
    >>> gw.metropolis(nx.path_graph(3), 1, proposal="neighbors")[0]
    AtlasView({0: {'weight': 0.5}, 1: {'weight': 0.5}})
    """
    labels, arcs = to_simple_graph(G, drop_loops=True)
    _require_connected(labels, arcs)
    if isinstance(target_weights, str):
        if not isinstance(G, nx.Graph):
            cause = "names an attribute, which only the nodes of a graph have"
            raise InputError(cause, "pass the weights as a dict", argument="target_weights")
        target_weights = nx.get_node_attributes(G, target_weights)
    check_weight = check_finite if log else check_positive
    weights = labels.to_vector(cast(PerState, target_weights), "target_weights", check_weight)
    proposal_counts = _get_proposal_counts(arcs, proposal, proposals)
    if proposal == "neighbors":
        weights = weights - np.log(proposal_counts) if log else weights / proposal_counts
    tail_weights, head_weights = weights[arcs.get_row_indices()], weights[arcs.indices]
    min_weights = np.minimum(tail_weights, head_weights)
    with np.errstate(over="ignore", invalid="ignore"):
        acceptance_probabilities = (
            np.exp(min_weights - tail_weights) if log else min_weights / tail_weights
        )
        rejection_probabilities = (
            -np.expm1(min_weights - tail_weights)
            if log
            else (tail_weights - min_weights) / tail_weights
        )
    transitions = arcs._replace(data=acceptance_probabilities).divide_rows(proposal_counts)
    if not (transitions.data > 0).all():
        arc = int(transitions.data.argmin())
        endpoints = format_value((labels[arcs.find_row(arc)], labels[arcs.indices[arc]]))
        cause = f"the weight ratio of the neighbors {endpoints} exceeds the float range (1e323)"
        raise InputError(cause, "remove the node with the smaller weight")
    holding_probabilities = (
        proposal_counts
        - arcs.get_degrees()
        + arcs._replace(data=rejection_probabilities).sum_rows()
    ) / proposal_counts
    matrix = transitions.tocsr() + sp.diags_array(holding_probabilities, format="csr")
    return wrap_derived_chain(G, Snapshot(labels, Arcs.wrap_csr(matrix)))


def _get_proposal_counts(arcs: Arcs, proposal: str, proposals: int | None) -> np.ndarray:
    """Return, for each node, the reciprocal of the probability of proposing a given neighbor."""
    if check_choice("proposal", proposal, ("uniform", "neighbors")) == "neighbors":
        if proposals is not None:
            raise InputError(
                "applies only to the uniform proposal", "omit it", argument="proposals"
            )
        return np.maximum(arcs.get_degrees(), 1.0)
    max_neighbor_count = get_max_degree(arcs)
    count = (
        max_neighbor_count + 1
        if proposals is None
        else check_count("proposals", proposals, max(max_neighbor_count, 1))
    )
    return np.full(arcs.size, check_finite("proposals", count))


def metropolis_hastings[State](
    start: State,
    propose: Callable[[State, np.random.Generator], State],
    log_weight: Callable[[State], float],
    steps: int,
    *,
    log_proposal: Callable[[State, State], float] | None = None,
    rng: Seed = None,
) -> Trace[State]:
    """Run Metropolis–Hastings MCMC on a user-defined state space.

    A rejected proposal counts as a step. The mixing time is not checked.

    Parameters
    ----------
    start
        A state of positive weight.
    propose
        ``propose(state, rng)`` returns a new state, drawn with the Generator `rng`, and leaves
        the old one unchanged.
    log_weight
        The logarithm of a state's weight, up to a constant; ``-inf`` if it is forbidden.
    steps
        The number of proposals.
    log_proposal
        ``log_proposal(x, y)`` is the log probability of proposing ``y`` from ``x``. Without it,
        the proposal must be symmetric.
    rng
        A seed or a Generator.

    Returns
    -------
    Trace
        The ``steps + 1`` states, with ``acceptance_rate`` and ``frequencies()``.

    Examples
    --------
    >>> trace = gw.metropolis_hastings(
    ...     0.0, lambda x, rng: x + rng.normal(0, 2), lambda x: -x * x / 2, 20_000, rng=0
    ... )
    >>> round(float(np.std(trace.states)), 1)
    1.0
    """
    steps, generator = check_steps(steps), to_generator(rng)
    if not all(map(callable, (propose, log_weight, log_proposal or log_weight))):
        raise InputError("propose, log_weight and log_proposal must be functions")
    state, current_log_weight = start, _check_log_value("log_weight", log_weight(start), start)
    if current_log_weight == -math.inf:
        raise InputError(
            f"the start {format_value(start)} has weight 0", "start from an allowed state"
        )
    states, accepted_count = [start], 0
    for log_uniform in (-generator.standard_exponential(steps)).tolist():
        candidate = propose(state, generator)
        candidate_log_weight = _check_log_value("log_weight", log_weight(candidate), candidate)
        if candidate is state and candidate_log_weight != current_log_weight:
            raise InputError("propose changed the state in place", "return a changed copy")
        log_ratio = candidate_log_weight - current_log_weight
        if log_proposal is not None and candidate_log_weight > -math.inf:
            log_ratio += _compute_hastings_correction(log_proposal, state, candidate)
        if log_ratio >= log_uniform:
            state, current_log_weight = candidate, candidate_log_weight
            accepted_count += 1
        states.append(state)
    return Trace(states, accepted_count)


def _check_log_value(name: str, value: float, state: object) -> float:
    try:
        if (number := float(value)) < math.inf:
            return number
    except TypeError, ValueError, OverflowError:
        pass
    raise InputError(
        f"{name} returned {format_value(value)} for {format_value(state)}, "
        "not a finite number or -inf"
    )


def _compute_hastings_correction[State](
    log_proposal: Callable[[State, State], float], state: State, candidate: State
) -> float:
    log_forward = _check_log_value("log_proposal", log_proposal(state, candidate), state)
    if log_forward == -math.inf:
        raise InputError(
            f"log_proposal is -inf for the proposed transition {format_value((state, candidate))}"
        )
    return _check_log_value("log_proposal", log_proposal(candidate, state), candidate) - log_forward


def _require_connected(labels: States, arcs: Arcs) -> None:
    component_count, component = connected_components(arcs.tocsr(), connection="strong")
    if component_count > 1:
        u, v = (format_value(labels[index]) for index in (component.argmin(), component.argmax()))
        cause = f"metropolis needs a connected graph, but no path joins {u} to {v}"
        raise ReducibleChainError(cause, "add edges", "take one component")
