"""Coloring a map: in how many ways can South America take four colors? Draw one at random."""

import matplotlib.pyplot as plt
import networkx as nx

import graphwalks as gw

# Each country's rough longitude and latitude, and its neighbors further down the list.
countries = {
    "Colombia": ((-75, 5), ["Venezuela", "Brazil", "Ecuador", "Peru"]),
    "Venezuela": ((-67, 11), ["Guyana", "Brazil"]),
    "Guyana": ((-57, 10), ["Suriname", "Brazil"]),
    "Suriname": ((-48, 6), ["French Guiana", "Brazil"]),
    "French Guiana": ((-41, -1), ["Brazil"]),
    "Ecuador": ((-82, -2), ["Peru"]),
    "Peru": ((-76, -10), ["Brazil", "Bolivia", "Chile"]),
    "Brazil": ((-53, -9), ["Bolivia", "Paraguay", "Argentina", "Uruguay"]),
    "Bolivia": ((-67, -16), ["Chile", "Argentina", "Paraguay"]),
    "Paraguay": ((-61.5, -21), ["Argentina"]),
    "Chile": ((-75, -28), ["Argentina"]),
    "Argentina": ((-62, -36), ["Uruguay"]),
    "Uruguay": ((-51, -32), []),
}
borders = nx.Graph({name: neighbors for name, (_, neighbors) in countries.items()})
for colors in (3, 4):
    print(f"{colors} colors:", gw.count_colorings(borders, colors, rng=0).describe())

samples = gw.sample_colorings(borders, 4, 1, rng=0)
print("guarantee:", samples.guarantee)
gw.plot_sample(
    borders, samples[0], pos={name: position for name, (position, _) in countries.items()}
)
plt.savefig("map_coloring.png")
