"""Monte Carlo estimates that are within a factor 1 ± ε with probability 1 − δ."""

from graphwalks.montecarlo.ball import ball_volume, estimate_ball_volume, estimate_pi
from graphwalks.montecarlo.hit_or_miss import HitEstimate
from graphwalks.montecarlo.mean import estimate_mean
from graphwalks.montecarlo.sample_sizes import additive_sample_size, sample_size

__all__ = [
    "HitEstimate",
    "additive_sample_size",
    "ball_volume",
    "estimate_ball_volume",
    "estimate_mean",
    "estimate_pi",
    "sample_size",
]
