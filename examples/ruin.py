"""Roulette: with 10 chips, how likely are you to win 10 more, and how does a martingale tell?"""

import matplotlib.pyplot as plt

import graphwalks as gw

chips, red = 10, 18 / 37
G = gw.models.gamblers_ruin(chips, chips, red)
print(f"ruin, by the formula: {gw.models.ruin_probability(chips, chips, red):.6f}")
print(f"ruin, by the solver:  {gw.hitting_probabilities(G, -chips)[0]:.6f}")

# The profit drifts down, but ((1 - p) / p) ** profit does not, so its mean at the end is still 1.
print(gw.martingales.check_martingale(G, lambda profit: profit))
stopped = gw.martingales.optional_stopping(G, gw.martingales.walk_martingales(red).exponential, 0)
print(f"optional stopping applies: {stopped.applies}; {stopped.initial} = {stopped.final:.6f}")
print(f"mean number of spins: {stopped.mean_time:.1f}")

forecast = gw.martingales.doob_martingale(G, {-chips: 0, chips: 1})
_, ax = plt.subplots(layout="constrained")
for walk in gw.random_walks(G, [0] * 5, 200, rng=0):
    ax.plot(forecast.along(walk), linewidth=1)
ax.set(xlabel="spin", ylabel="probability of winning, given the play so far", title="Five gamblers")
ax.set_ylim(-0.02, 1.02)
plt.savefig("ruin.png")
