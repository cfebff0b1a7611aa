"""The log-likelihood of data under a chain, and order selection by BIC."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import xlogy

from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.errors import InputError, suggest_options
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import States
from graphwalks.core.validation import check_count
from graphwalks.fitting.input.encoded_sequences import MISSING_CODE, EncodedSequences
from graphwalks.fitting.input.types import Data, Options
from graphwalks.fitting.options import Observations, build_observations
from graphwalks.fitting.panel import PanelLikelihood, VisitPairs
from graphwalks.fitting.pipeline import load_panel, read_data
from graphwalks.fitting.transition_counts import TransitionCounts, count_transitions, get_context


@dataclass(frozen=True)
class OrderSelection:
    """The result of `select_order`. The dicts are keyed by order.

    Attributes
    ----------
    order
        The order with the minimum BIC.
    bic
        ``parameters * log(transitions) - 2 * log_likelihood``.
    log_likelihood, parameters
        The maximized log-likelihood, and the number of free probabilities.
    transitions
        The number of transitions, which is the same for every order.
    """

    order: int
    bic: dict[int, float]
    log_likelihood: dict[int, float]
    parameters: dict[int, float]
    transitions: float


def log_likelihood(
    G: ChainLike, data: Data | None = None, *, weight: Weight = "weight", **options: Any
) -> float:
    """Compute the log-likelihood of data under a chain, given each sequence's first state.

    Fits of different orders score the same transitions, so they can be compared on held-out data:
    transitions with too short a history are scored with the fit's lower-order counts.

    It is ``-inf`` if a transition has probability 0; smoothing the fit avoids that.
    In continuous time it is the logarithm of a density.

    Parameters
    ----------
    G
        Any chain. A fitted one supplies its own order, added and absorbing states, unit and step.
    data
        Sequences as for `fit`, or a table as for `fit_events`. By default, the counts that `G`
        was fitted to.
    weight
        The edge attribute to read.
    **options
        Those of `fit`, or with `id`, `time` and `state` those of `fit_events`.

    Returns
    -------
    float
        The natural logarithm of the likelihood.

    Examples
    --------
    >>> G = gw.fit(list("aabab"))
    >>> round(gw.log_likelihood(G), 4), gw.log_likelihood(G, list("bb"))
    (-1.9095, -inf)
    """
    chain = get_snapshot(G, weight)
    if data is None:
        if options:
            raise InputError("describes data, but none were passed", argument=next(iter(options)))
        count_table = TransitionCounts.from_fitted(G, "log_likelihood, given no data,")
        if count_table.rates is None:
            return _score_counts(chain, count_table)
        panel = load_panel(count_table)
        rates = chain.rates.tocsr()[panel.tails, panel.heads]
        return panel.log_likelihood(rates) + count_table.attributes["visits"]["correction"]
    metadata = chain.attributes.get("fit", {})
    inherited = ["order", "start", "end"]
    if "time" in options:
        inherited.append("every")
    settings = {name: metadata[name] for name in inherited if name in metadata}
    if chain.continuous:
        if "time" not in options:
            raise InputError("rates are scored on a table of events", "name its id, time and state")
        settings = {name: metadata[name] for name in ("unit", "panel") if name in metadata}
        if options.get("panel", settings.get("panel")):
            settings["exact_arrivals"] = metadata.get("exact_arrivals")
        settings |= {"continuous": True, "censored": True}
    # A fit records whether its rows are panel data; any other generator could be meant either way.
    check_ambiguity = chain.continuous and not metadata
    sequences, model, log = read_data(data, settings | options, check_ambiguity=check_ambiguity)
    if model.absorbing is None:
        model.absorbing = [
            name for name in metadata.get("absorbing", []) if name in sequences.states
        ]
    observations = build_observations(sequences, model)
    if (sequences.holding_times is not None) != chain.continuous:
        raise InputError(
            "must match whether the chain is in continuous time", argument="continuous"
        )
    _require_known_states(chain, observations, model.order)
    if log and log.panel:
        exact_mask = chain.labels.get_mask(log.exact_arrivals)
        visit_pairs, _ = VisitPairs.from_observations(observations, chain.states, exact_mask)
        rate_arcs = chain.rates.select(~exact_mask[chain.rates.get_row_indices()])
        endpoints = rate_arcs.get_row_indices().astype(np.int64), rate_arcs.indices.astype(np.int64)
        return PanelLikelihood(visit_pairs, *endpoints, exact_mask).log_likelihood(rate_arcs.data)
    sequences_by_order = list(observations.iter_orders(model.order))
    return _score_counts(
        chain, count_transitions(observations, sequences_by_order[-1])
    ) + _score_prefixes(chain, observations, sequences_by_order)


def select_order(data: Data, max_order: int = 3, **options: Any) -> OrderSelection:
    """Select the order of a chain by the Bayesian information criterion (BIC).

    Every order is scored on the same transitions: those preceded by `max_order` states, or
    all of them if a `start` is added. With ``s`` states, order ``k`` has ``s**k * (s - 1)``
    parameters, minus those that need a pair of consecutive states that never occurs.

    Parameters
    ----------
    data
        Sequences as for `fit`, or a table as for `fit_events`.
    max_order
        Orders from 0 to this are compared.
    **options
        Those of `fit`, or with `id`, `time` and `state` those of `fit_events`.

    Returns
    -------
    OrderSelection
        The selected order, with the BIC and log-likelihood of each candidate.

    Examples
    --------
    >>> gw.select_order(list("aab" * 50)).order
    2
    """
    require_unsmoothed_discrete(options, "order selection", "order")
    max_order = check_count("max_order", max_order, 1)
    observations = build_observations(*read_data(data, options | {"order": max_order})[:2])
    sequences_by_order = list(observations.iter_orders(max_order))
    unscored_mask = sequences_by_order[-1].codes == MISSING_CODE
    count_tables = [
        count_transitions(
            observations,
            replace(
                node_sequences, codes=np.where(unscored_mask, MISSING_CODE, node_sequences.codes)
            ),
        )
        for node_sequences in sequences_by_order
    ]
    heads, head_indices = np.unique(count_tables[0].heads, return_inverse=True)
    pooled = TransitionCounts(
        count_tables[0].nodes, 0 * heads, heads, np.bincount(head_indices, count_tables[0].counts)
    )
    scores = {
        order: float(xlogy(count_table.counts, count_table.compute_estimates()).sum())
        for order, count_table in enumerate([pooled, *count_tables])
    }
    transitions = float(pooled.counts.sum())
    if transitions <= 1:
        raise InputError(
            f"too few transitions are preceded by {max_order} states",
            suggest_options("lower {}", max_order=...),
            "pass integer frequencies as weights",
        )
    parameters = _count_parameters(observations, max_order)
    bic = {k: parameters[k] * math.log(transitions) - 2 * score for k, score in scores.items()}
    return OrderSelection(min(bic, key=bic.__getitem__), bic, scores, parameters, transitions)


def require_unsmoothed_discrete(options: Options, operation: str, *other_names: str) -> None:
    """Raise `InputError` if `options` set smoothing, continuous time or any of `other_names`."""
    for name in ("smoothing", "continuous", "panel", *other_names):
        if options.get(name):
            remedy = suggest_options("leave out {}", **{name: ...})
            if name in ("continuous", "panel"):
                remedy = suggest_options(
                    "count steps with {}, instead of the continuous-time options", every=...
                )
            raise InputError(f"{operation} requires an unsmoothed discrete-time fit", remedy)


def _require_known_states(chain: Snapshot, observations: Observations, order: int) -> None:
    """Raise `UnknownStateError` for a state absent from the chain, which is likely a typo."""
    known_states = chain.labels
    if order > 1:
        parts = (part for node in known_states if isinstance(node, tuple) for part in node)
        known_states = States(dict.fromkeys([*parts, *known_states]), distinct=True)
    known_states.get_indices(list(observations.sequences.states))


def _score_counts(chain: Snapshot, count_table: TransitionCounts) -> float:
    """Return the log-likelihood of the counts and occupation times under `chain`."""
    node_indices = np.array(
        [chain.labels.index_by_label.get(node, MISSING_CODE) for node in count_table.nodes], int
    )
    observed_mask = count_table.counts > 0
    tails = node_indices[count_table.tails[observed_mask]]
    heads = node_indices[count_table.heads[observed_mask]]
    if (tails == MISSING_CODE).any() or (heads == MISSING_CODE).any():
        return -math.inf
    arcs = chain.rates if chain.continuous else chain.steps
    total = (
        xlogy(count_table.counts[observed_mask], arcs.tocsr()[tails, heads]).sum()
        if len(tails)
        else 0
    )
    if count_table.times is not None:
        total -= count_table.times @ arcs.sum_rows()[node_indices]
    return float(total)


def _score_prefixes(
    chain: Snapshot, observations: Observations, sequences_by_order: list[EncodedSequences]
) -> float:
    """Return the log-likelihood of the transitions whose history is shorter than the order."""
    counts = dict(chain.attributes.get("shorter_counts", ()))
    if not counts:
        return 0.0
    totals: Counter[tuple[object, ...]] = Counter()
    for ngram, count in counts.items():
        totals[ngram[:-1]] += count
    smoothing, atomic_states = chain.attributes["fit"]["smoothing"], set(observations.atomic_states)
    outcomes = {
        get_context(node, len(sequences_by_order), atomic_states)[-1] for node in chain.labels
    }
    total_pseudocount, total = smoothing * len(outcomes - {observations.start}), 0.0
    for order, (node_sequences, higher_order) in enumerate(pairwise(sequences_by_order), 1):
        events = np.flatnonzero(
            (higher_order.codes == MISSING_CODE) & node_sequences.get_successor_mask()
        )
        pairs = replace(
            node_sequences,
            codes=node_sequences.codes[np.column_stack([events, events + 1])].ravel(),
            offsets=np.arange(0, 2 * len(events) + 1, 2),
            weights=node_sequences.repeat_per_event(node_sequences.weights)[events],
        )
        count_table = count_transitions(observations, pairs)
        for ngram, count in zip(
            count_table.iter_ngrams(order, atomic_states), count_table.counts.tolist(), strict=True
        ):
            if not (smoothed_count := counts.get(ngram, 0) + smoothing):
                return -math.inf
            total += count * math.log(smoothed_count / (totals[ngram[:-1]] + total_pseudocount))
    return total


def _count_parameters(observations: Observations, max_order: int) -> dict[int, float]:
    """Count the free parameters per order: out-degree - 1 for each first-order path."""
    count_table = count_transitions(observations, observations.sequences)
    node_count = len(count_table.nodes)
    free_parameters = np.maximum(np.bincount(count_table.tails, minlength=node_count) - 1, 0)
    contexts: np.ndarray = np.ones(node_count)
    parameters = {0: float(len(np.unique(count_table.heads)) - 1)}
    for order in range(1, max_order + 1):
        parameters[order] = float(contexts @ free_parameters)
        contexts = np.bincount(count_table.heads, contexts[count_table.tails], node_count)
        contexts[0] += observations.start is not None
    return parameters
