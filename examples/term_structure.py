"""A log of rating changes: how likely is default within each of the next five years?

Pass a CSV file with the columns CustomerId, Date and Rating, or nothing for made-up firms.
"""

import sys

import numpy as np
import pandas as pd

import graphwalks as gw

if len(sys.argv) > 1:
    log = pd.read_csv(sys.argv[1])
else:
    rng, rows = np.random.default_rng(0), []
    transitions = {"AAA": ["BBB+"], "BBB+": ["AAA", "B+"], "B+": ["BBB+", "D"]}
    for firm in range(400):
        rating, date = rng.choice(list(transitions)), pd.Timestamp("1999-12-31")
        while rating and date.year < 2006:
            rows.append((firm, date, rating))
            rating = rng.choice(transitions.get(rating, [""]))
            date += pd.Timedelta(days=int(rng.exponential(2500)))
    log = pd.DataFrame(rows, columns=["CustomerId", "Date", "Rating"])


def compute_default_probabilities(chain):
    ratings = ["AAA", "BBB+", "B+"]
    return pd.DataFrame({r: gw.distributions_at(chain, r, range(1, 6))["D"] for r in ratings})


# The rating in force at each year end, for as long as the firms were observed.
options = {"every": "year", "until": "2005-12-31", "absorbing": "D", "as_chain": True}
band = gw.bootstrap(
    log,
    compute_default_probabilities,
    id="CustomerId",
    time="Date",
    state="Rating",
    trials=200,
    rng=0,
    **options,
)
low, high = band.confidence_interval()
table = pd.concat({"default": band.value, "low": low, "high": high}, axis=1)
print(table.swaplevel(axis=1)[band.value.columns].to_string(float_format="{:.2%}".format))
