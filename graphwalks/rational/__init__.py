"""Results for small chains as exact fractions, for teaching or proofs.

The functions take the same arguments as those of the same name in `graphwalks`. `weights` parses
the input exactly, `arithmetic` solves linear systems with FLINT, and `quantities` and `cover`
define the public functions.
"""

from graphwalks.rational.cover import cover_time
from graphwalks.rational.quantities import (
    absorption_probabilities,
    distribution_at,
    hitting_probabilities,
    hitting_times,
    stationary_distribution,
)

__all__ = [
    "absorption_probabilities",
    "cover_time",
    "distribution_at",
    "hitting_probabilities",
    "hitting_times",
    "stationary_distribution",
]
