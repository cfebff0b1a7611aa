"""The hard-core model on independent sets, optionally conditioned on the set size."""

from graphwalks.sampling.independent_sets.distributions import (
    FixedSizeDistribution,
    HardCoreDistribution,
    check_fugacity,
    condition_on_size,
    make_hard_core_distribution,
)

__all__ = [
    "FixedSizeDistribution",
    "HardCoreDistribution",
    "check_fugacity",
    "condition_on_size",
    "make_hard_core_distribution",
]
