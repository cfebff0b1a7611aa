import networkx as nx
import pytest

import graphwalks as gw

DISCRETE_TRANSFORMS = {
    "transition_graph": (),
    "lazy": (),
    "reverse": (),
    "censor": ([0, 1],),
    "largest_component": (),
    "from_jump_chain": (2,),
}
CONTINUOUS_TRANSFORMS = {"jump_chain": (), "uniformize": ()}


def build_cycle(**attributes):
    G = nx.cycle_graph(3, nx.DiGraph)
    G.graph.update(name="ring", notes=["kept"], **attributes)
    nx.set_node_attributes(G, {0: "red"}, "color")
    return G


@pytest.mark.parametrize(
    ("name", "arguments"), (DISCRETE_TRANSFORMS | CONTINUOUS_TRANSFORMS).items()
)
def test_transforms_preserve_graph_and_node_attributes(name, arguments):
    G = build_cycle(continuous=name in CONTINUOUS_TRANSFORMS)
    result, chain = (getattr(gw, name)(source, *arguments) for source in (G, gw.Chain(G)))
    assert result.nodes[0] == {"color": "red"}
    assert result.name == chain.attributes["name"] == "ring"
    assert result.graph.get("continuous", False) == chain.continuous == (name == "from_jump_chain")
    result.graph["notes"].clear()
    assert G.graph["notes"] == ["kept"]


def test_transforms_drop_invalidated_attributes():
    G = build_cycle(labels={"target": [0, 2]})
    assert gw.censor(G, [0, 1]).graph["labels"] == {"target": [0]}
    lumped = gw.lump(G, {0: [1], 1: [2], 2: [0]})
    assert (lumped.name, lumped.graph["labels"], lumped.nodes[0]) == ("ring", {"target": []}, {})
    steps = gw.uniformize(build_cycle(continuous=True), 4)
    assert steps.graph["uniformization_rate"] == 4
    assert "uniformization_rate" not in gw.lazy(steps).graph
