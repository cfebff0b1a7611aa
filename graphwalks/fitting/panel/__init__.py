"""Rates from panel data: states observed at visits, with unobserved transitions between them.

`visits` pairs consecutive visits, `likelihood` evaluates and maximizes the likelihood, and
`profile` checks identifiability and computes confidence intervals.

References
----------
.. [1] Jackson (2011), "Multi-state models for panel data: the msm package for R", Journal of
   Statistical Software 38(8).
"""

from graphwalks.fitting.panel.likelihood import PanelLikelihood
from graphwalks.fitting.panel.profile import ProfileLikelihood
from graphwalks.fitting.panel.visits import (
    VisitPairs,
    get_allowed_edge_keys,
    get_exact_arrival_mask,
)

__all__ = [
    "PanelLikelihood",
    "ProfileLikelihood",
    "VisitPairs",
    "get_allowed_edge_keys",
    "get_exact_arrival_mask",
]
