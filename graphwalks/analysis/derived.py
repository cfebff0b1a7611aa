"""Access to a chain's transitions, and conversion of derived chains to the caller's type."""

from collections.abc import Container, Hashable, Mapping
from typing import Any, overload

import networkx as nx

from graphwalks.core.chain import Chain, ChainLike, GraphLike, Weight, get_snapshot
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import InputError
from graphwalks.core.formatting import format_value
from graphwalks.core.node_names import NODE_NAMES_KEY
from graphwalks.core.snapshot import Snapshot

# The float maximum is 1.8e308, so the sum of all rates cannot overflow.
_MAX_RATE = 1e290


@overload
def transition_graph(G: Chain | Snapshot, *, weight: Weight = ...) -> Chain: ...
@overload
def transition_graph(G: GraphLike, *, weight: Weight = ...) -> nx.DiGraph: ...
def transition_graph(G: ChainLike, *, weight: Weight = "weight") -> Chain | nx.DiGraph:
    """Build the directed graph whose weights are the transition probabilities of `G`.

    A sink gets a self-loop of probability 1. In continuous time the weights remain rates; see
    `jump_chain` for the jump probabilities.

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
        The normalized chain; a `Chain` if `G` is one.

    Examples
    --------
    >>> list(gw.transition_graph(nx.path_graph(3)).edges(data="weight"))
    [(0, 1, 1.0), (1, 0, 0.5), (1, 2, 0.5), (2, 1, 1.0)]
    """
    chain = get_snapshot(G, weight)
    transitions = chain.rates if chain.continuous else chain.steps
    return wrap_derived_chain(
        G, Snapshot(chain.labels, transitions, True, chain.continuous, chain.attributes)
    )


def get_transitions(chain: Snapshot) -> Arcs:
    """Return the transition probabilities with self-loops, or the rates in continuous time."""
    return get_rates(chain) if chain.continuous else chain.steps


def get_rates(chain: Snapshot) -> Arcs:
    """Return the off-diagonal rates, raising `InputError` if their sums could overflow."""
    rates = chain.rates
    if chain.continuous and rates.data.max(initial=0) > _MAX_RATE:
        state = chain.labels[rates.find_row(int(rates.data.argmax()))]
        cause = f"a rate out of {format_value(state)} is above {_MAX_RATE}, so sums may overflow"
        raise InputError(cause, "use a shorter unit of time", state=state)
    return rates


def wrap_derived_chain(
    source: ChainLike, chain: Snapshot, *, merged: bool = False
) -> Chain | nx.DiGraph:
    """Return `chain` as a `Chain` if `source` is one, and otherwise as a graph.

    It inherits the graph and node attributes of `source`. If `merged`, its states are treated as
    new, even where their labels equal those of `source`.
    """
    retained_states = () if merged else chain.labels
    if isinstance(source, Chain | Snapshot):
        source_chain = get_snapshot(source)
        chain.attributes = (
            filter_attributes(source_chain.attributes, source_chain.labels, retained_states)
            | chain.attributes
        )
        return Chain(chain)
    if isinstance(source, nx.Graph):
        chain.attributes = (
            filter_attributes(source.graph, source, retained_states) | chain.attributes
        )
    G = chain.to_networkx()
    if isinstance(source, nx.Graph) and not merged:
        nx.set_node_attributes(G, {node: data for node, data in source.nodes(data=True) if data})
    return G


def filter_attributes(
    attributes: Mapping[str, Any], old_states: Container[Hashable], new_states: Container[Hashable]
) -> dict[str, Any]:
    """Return the `attributes` of a chain on `old_states` that remain valid on `new_states`."""
    retained = {
        k: v for k, v in attributes.items() if k not in ("continuous", "uniformization_rate")
    }
    if isinstance(names := retained.get(NODE_NAMES_KEY), dict):
        retained[NODE_NAMES_KEY] = {s: name for s, name in names.items() if s in new_states}
    labels = retained.get("labels")
    if isinstance(labels, dict) and all(
        isinstance(labeled_states, list) for labeled_states in labels.values()
    ):
        retained["labels"] = {
            name: [
                state for state in labeled_states if state in new_states or state not in old_states
            ]
            for name, labeled_states in labels.items()
        }
    return retained
