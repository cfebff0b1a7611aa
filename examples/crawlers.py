"""Crawlers: which one sees a network soonest? Give a file to try your own."""

import sys

import networkx as nx

import graphwalks as gw

G = gw.read(sys.argv[1]) if sys.argv[1:] else nx.les_miserables_graph()
# A crawler sees links, not their weights.
plain = gw.largest_component(gw.Chain(nx.Graph(G.edges())))
crawlers = {
    "plain": (plain, None),
    "non-backtracking": (plain, gw.NonBacktracking()),
    "node2vec, outward": (plain, gw.Node2Vec(p=4, q=0.25)),
    "restarting": (plain, gw.Restart(0.05)),
    "teleporting": (plain, gw.Teleport(0.05)),
    "Metropolis–Hastings": (gw.metropolis(plain, 1, proposal="neighbors"), None),
}
hub = max((stationary := gw.stationary_distribution(plain)), key=stationary.__getitem__)

print(f"Steps from {hub} until a crawler has seen")
print(f"{'':20}{'half':>10}{'90%':>10}{'all':>10}")
for name, (chain, strategy) in crawlers.items():
    times = [
        gw.cover_time(chain, hub, strategy=strategy, fraction=fraction, rtol=0.03, rng=0).value
        for fraction in (0.5, 0.9, 1)
    ]
    print(f"{name:20}", *(f"{time:10,.0f}" for time in times), sep="")
