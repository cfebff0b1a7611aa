"""Classical Markov chains as networkx graphs, with their closed-form solutions.

Edge weights are transition probabilities (or rates), and an absorbing state has a self-loop.
"""

from graphwalks.models.birth_death_chains import (
    birth_death,
    birth_death_class,
    birth_death_stationary,
    discrete_queue,
    discrete_queue_stationary,
    ehrenfest,
    null_recurrent_chain,
    two_state,
    two_state_distribution,
)
from graphwalks.models.gambling import (
    gamblers_ruin,
    parrondo,
    parrondo_drift,
    parrondo_ruin,
    parrondo_ruin_probability,
    ruin_duration,
    ruin_probability,
)
from graphwalks.models.pattern_counts import (
    count_pattern,
    pattern_count_distribution,
    pattern_count_mean,
)
from graphwalks.models.patterns import (
    PatternRace,
    pattern_chain,
    pattern_race,
    pattern_race_chain,
    pattern_waiting_time,
)
from graphwalks.models.sat_chains import sat_walk_time, three_sat_chain, two_sat_chain
from graphwalks.models.shuffles import lazy_hypercube, move_to_top, move_to_top_distance

__all__ = [
    "PatternRace",
    "birth_death",
    "birth_death_class",
    "birth_death_stationary",
    "count_pattern",
    "discrete_queue",
    "discrete_queue_stationary",
    "ehrenfest",
    "gamblers_ruin",
    "lazy_hypercube",
    "move_to_top",
    "move_to_top_distance",
    "null_recurrent_chain",
    "parrondo",
    "parrondo_drift",
    "parrondo_ruin",
    "parrondo_ruin_probability",
    "pattern_chain",
    "pattern_count_distribution",
    "pattern_count_mean",
    "pattern_race",
    "pattern_race_chain",
    "pattern_waiting_time",
    "ruin_duration",
    "ruin_probability",
    "sat_walk_time",
    "three_sat_chain",
    "two_sat_chain",
    "two_state",
    "two_state_distribution",
]
