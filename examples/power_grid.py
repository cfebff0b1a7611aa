"""A power grid: which lines hold it together? Give a file, or take the made-up grid below."""

import sys

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np

import graphwalks as gw

if len(sys.argv) > 1:
    grid = gw.largest_component(gw.read(sys.argv[1]))
    positions = nx.spectral_layout(grid, weight=None)
else:
    # Substations round five towns, each wired to the nearest others, and a few long lines.
    rng = np.random.default_rng(0)
    towns = np.array([(0, 0), (5, 1), (9, -1), (3, 6), (8, 5)])
    positions = dict(enumerate(towns.repeat(50, axis=0) + rng.normal(0, 0.8, (250, 2))))
    distances = nx.complete_graph(250)
    for u, v, data in distances.edges(data=True):
        data["weight"] = np.linalg.norm(positions[u] - positions[v])
    grid = nx.Graph(nx.minimum_spanning_tree(distances).edges)
    grid.add_edges_from(
        (u, v) for u, v, distance in distances.edges(data="weight") if distance < 0.45
    )
    grid.add_edges_from([(0, 150), (60, 210), (110, 220), (160, 230)])

chain = gw.Chain(grid, weight=None)
# A resistance is the fraction of spanning trees that need the edge, so 1 marks a bridge.
resistances = gw.edge_resistances(chain)
bridges = {edge for edge, resistance in resistances.items() if resistance > 1 - 1e-9}
print(f"{len(bridges):,} of {len(resistances):,} lines are bridges.")

loads = gw.random_walk_edge_betweenness(chain)
slopes, kemeny = gw.sensitivity(chain, "kemeny"), gw.kemeny_constant(chain)
print("The lines that carry most, and what a tenth more capacity does to the mean travel time:")
print(f"{'line':>14} {'load':>6} {'resistance':>11} {'travel time':>12}")
for edge in sorted(loads, key=loads.get, reverse=True)[:8]:
    change = 0.1 * slopes[edge] / kemeny
    print(f"{edge!s:>14} {loads[edge]:6.1%} {resistances[edge]:11.3f} {change:+12.2%}")

edges = sorted(loads, key=loads.get)
edge_loads = np.array([loads[edge] for edge in edges])
_, ax = plt.subplots(figsize=(9, 6.5), layout="constrained")
widths = 0.5 + 4 * edge_loads / edge_loads.max()
style = {
    "edge_color": edge_loads,
    "edge_cmap": plt.cm.plasma_r,
    "edge_vmin": -0.2 * edge_loads.max(),
}
lines = nx.draw_networkx_edges(grid, positions, edges, widths, ax=ax, **style)
plt.colorbar(lines, label="fraction of the current between two substations").ax.set_ylim(0)
ax.set(title="The lines that hold the grid together", aspect="equal")
ax.set_axis_off()
plt.savefig("power_grid.png")
