"""Display names for nodes whose ids are opaque. Results stay keyed by id."""

from collections import Counter
from collections.abc import Container, Hashable, Mapping

import networkx as nx

from graphwalks.core.chain import Chain, ChainLike, get_snapshot
from graphwalks.core.snapshot import Snapshot

NODE_NAMES_KEY = "node_names"
"""The graph attribute in which a `Chain`, which has no node attributes, stores ``{id: name}``."""

NAME_ATTRIBUTES = ("name", "Name", "label", "Label")


def get_display_names(G: ChainLike) -> dict[Hashable, str]:
    """Return a distinct display name for every state, or an empty dict if the nodes have no names.

    A node without a name is displayed as its id, and a repeated name gets its id in parentheses.

    Examples
    --------
    >>> G = nx.path_graph(["q1x7f", "k9m2p"])
    >>> nx.set_node_attributes(G, {"q1x7f": "Mill", "k9m2p": "Bridge"}, "name")
    >>> get_display_names(G)
    {'q1x7f': 'Mill', 'k9m2p': 'Bridge'}
    """
    names = find_node_names(G)
    if not names:
        return {}
    states = G if isinstance(G, nx.Graph) else get_snapshot(G).labels
    display_names = {state: names.get(state, str(state)) for state in states}
    counts = Counter(display_names.values())
    display_names |= {
        state: f"{name} ({state})" for state, name in names.items() if counts[name] > 1
    }
    # A name can still equal the suffixed name of another node; then only the ids are unambiguous.
    return display_names if len(set(display_names.values())) == len(display_names) else {}


def find_node_names(G: ChainLike) -> dict[Hashable, str]:
    """Return ``{id: name}`` for the nodes that have a name, unless every name equals its id.

    The names are the text in the node attribute ``name`` or ``label``. An attribute with no more
    distinct values than half the node count is a category, such as a class label, and is skipped.
    """
    if isinstance(G, Chain | Snapshot):
        chain = get_snapshot(G)
        return _select_names(chain.attributes.get(NODE_NAMES_KEY), chain.labels)
    if not isinstance(G, nx.Graph):
        return {}
    for key in NAME_ATTRIBUTES if any(G.nodes.values()) else ():
        names = _select_names(nx.get_node_attributes(G, key), G)
        if 2 * len(set(names.values())) > len(G):
            return names
    return _select_names(G.graph.get(NODE_NAMES_KEY), G)


def _select_names(values: object, states: Container[Hashable]) -> dict[Hashable, str]:
    items = values.items() if isinstance(values, Mapping) else ()
    names = {
        state: name for state, name in items if isinstance(name, str) and name and state in states
    }
    return names if any(name != str(state) for state, name in names.items()) else {}
