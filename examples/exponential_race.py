"""A bus races a tram: what does it tell you about their times that the bus came first?"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import integrate, stats

import graphwalks as gw

race = gw.processes.exponential_race({"bus": 1, "tram": 2})
bus, tram = (stats.expon(scale=1 / rate) for rate in race.rates.values())

# The joint density factorizes. Integrating it over tram > bus leaves bus.pdf(x) * tram.sf(x).
bus_first, _ = integrate.quad(lambda x: bus.pdf(x) * tram.sf(x), 0, np.inf)
print(f"the bus is first: {bus_first:.4f} by integration, {race.winners['bus']:.4f} by the rates")
mean, _ = integrate.quad(race.time.sf, 0, np.inf)
print(f"mean wait: {mean:.4f} from the tail, {race.mean_time:.4f} by the rates")

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
t = np.linspace(0, 2, 200)
plt.colorbar(left.contourf(t, t, np.outer(tram.pdf(t), bus.pdf(t)), 10, cmap="Blues"))
left.plot(t, t, "k--")
left.text(0.2, 1.6, "bus first")
left.set(xlabel="time of the bus", ylabel="time of the tram", title="Joint density")

winners, times = race.sample(100_000, rng=0)
right.hist(times[winners == "bus"], t[::5], density=True, color="0.85", label="simulated")
right.plot(t, bus.pdf(t) * tram.sf(t) / bus_first, label="given that it is first: rate 1 + 2")
right.plot(t, bus.pdf(t), "--", label="unconditional: rate 1")
right.set(xlabel="time of the bus", ylabel="density", title="Conditional density")
right.legend()
plt.savefig("exponential_race.png")
