"""The cutoff of a shuffle: how many cards must be moved to the top to mix a deck?"""

import matplotlib.pyplot as plt
import numpy as np

import graphwalks as gw

print(
    "6 cards, from the graph of all 720 decks:", gw.mixing_time(gw.models.move_to_top(6)), "moves"
)

_, ax = plt.subplots(layout="constrained")
for cards in (6, 52, 1000):
    unit = cards * np.log(cards)
    distances = gw.models.move_to_top_distance(cards, int(2 * unit) + 1)
    bound = gw.sampling.shuffle_mixing_bound(cards, 1 / 4)
    print(f"{cards} cards: {np.argmax(distances <= 1 / 4)} moves; the coupling bound is {bound}")
    ax.plot(np.arange(len(distances)) / unit, distances, label=f"n = {cards:,} cards")

ax.set(xlabel="moves, in units of n ln n", ylabel="total variation distance", xlim=(0, 2))
ax.legend()
plt.savefig("shuffle.png")
