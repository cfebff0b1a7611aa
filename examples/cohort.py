"""Clinic visits: how many discounted healthy years does a patient have, and at what cost?

Pass a CSV file with the columns PTNUM, years and state, or nothing for made-up patients. The states
are 1 (well), 2 (mild), 3 (severe) and 4 (dead).
"""

import sys

import numpy as np
import pandas as pd

import graphwalks as gw

allowed = {1: [2, 4], 2: [1, 3, 4], 3: [2, 4]}
if len(sys.argv) > 1:
    visits = pd.read_csv(sys.argv[1])
else:
    rng, rows = np.random.default_rng(0), []
    for patient in range(300):
        state, now, due = 1, 0, [0, *rng.uniform(0.5, 2, 6).cumsum()]
        while due and state != 4:
            now += rng.exponential(6 / state)
            rows += [(patient, visit, state) for visit in due if visit < now]
            state, due = rng.choice(allowed[state]), [visit for visit in due if visit >= now]
        if due:
            rows.append((patient, now, 4))
    visits = pd.DataFrame(rows, columns=["PTNUM", "years", "state"])

# The disease changes unseen between visits, but a death has its exact date.
rates = gw.fit_events(
    visits, id="PTNUM", time="years", state="state", panel=True, allowed=allowed, exact_arrivals=4
)
yearly = gw.to_discrete(rates, 1)
quality, cost = pd.Series({1: 0.85, 2: 0.7, 3: 0.45}), pd.Series({1: 2e3, 2: 6e3, 3: 15e3})
years = gw.expected_reward(yearly, 4, quality.to_dict(), horizon=40, discount=1 / 1.03)[1]
print(f"at the fitted rates: {years:.2f} QALYs")

# Mortality that grows with age changes the chain each year, so step the cohort by hand.
P = gw.transition_matrix(yearly)
cohort, years, spent = pd.Series({1: 1.0, 2: 0, 3: 0, 4: 0}), 0, 0
for year in range(40):
    years += (cohort * quality).sum() / 1.03**year
    spent += (cohort * cost).sum() / 1.03**year
    excess_hazard = 0.004 * (np.exp(0.09 * year) - 1)  # Made-up: the hazard beyond that at age 50.
    cohort = cohort @ P * np.exp(-excess_hazard)
    cohort[4] = 1 - cohort.drop(4).sum()
print(f"aging from 50: {years:.2f} QALYs, at a cost of {spent:,.0f}")
