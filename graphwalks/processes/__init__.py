"""Poisson processes, races of exponential clocks, order statistics and urns with feedback."""

from graphwalks.processes.poisson import (
    CountingFunction,
    Merged,
    count_events,
    merge,
    poisson_given_count,
    poisson_process,
    split,
    uniform_order_statistic,
)
from graphwalks.processes.race import ExponentialRace, exponential_race
from graphwalks.processes.urns import simulate_urn, urn_chain, urn_distribution, urn_path

__all__ = [
    "CountingFunction",
    "ExponentialRace",
    "Merged",
    "count_events",
    "exponential_race",
    "merge",
    "poisson_given_count",
    "poisson_process",
    "simulate_urn",
    "split",
    "uniform_order_statistic",
    "urn_chain",
    "urn_distribution",
    "urn_path",
]
