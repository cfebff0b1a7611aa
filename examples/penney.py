"""Penney's game: whichever three tosses you bet on, which three will come up before them?"""

from itertools import product

import matplotlib.pyplot as plt
import networkx as nx

import graphwalks as gw

patterns = ["".join(tosses) for tosses in product("HT", repeat=3)]
for first in patterns:
    probabilities = {
        w: gw.models.pattern_race([first, w]).winners[w] for w in patterns if w != first
    }
    best_reply = max(probabilities, key=probabilities.get)
    waiting_time = gw.models.pattern_waiting_time(first)
    print(
        f"{first} takes {waiting_time:2.0f} tosses, and loses to {best_reply} "
        f"with probability {probabilities[best_reply]:.3f}"
    )

G = gw.models.pattern_race_chain(["HHT", "THH"])
G = nx.relabel_nodes(G, {"": "start"})
gw.plot_chain(G, color=gw.hitting_probabilities(G, "THH"), color_label="probability that THH wins")
plt.savefig("penney.png")
