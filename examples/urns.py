"""Rich get richer: how strong must feedback be for one of two competitors to take the market?"""

import matplotlib.pyplot as plt
import numpy as np

import graphwalks as gw

balls, rng = 1000, np.random.default_rng(0)
_, axes = plt.subplots(1, 3, figsize=(11, 3.6), sharey=True, layout="constrained")
for ax, power in zip(axes, (0.5, 1, 1.5), strict=True):
    distribution = gw.processes.urn_distribution(balls, power)
    dominance_probability = sum(
        p for load, p in distribution.items() if max(load, balls - load) > 0.9 * balls
    )
    print(
        f"power {power}: one competitor has over 90% with probability {dominance_probability:.3g}"
    )
    for _ in range(25):
        loads = gw.processes.urn_path(balls, power, rng=rng)
        total = loads.sum(axis=1)
        ax.semilogx(total, loads[:, 0] / total, color="C0", alpha=0.5, linewidth=1)
    ax.set(xlabel="customers", title=f"attraction = customers$^{{{power}}}$")

axes[0].set_ylabel("market share of the first competitor")
plt.savefig("urns.png")
