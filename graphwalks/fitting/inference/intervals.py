"""Confidence intervals for fitted probabilities and rates.

References
----------
.. [1] Fay and Feuer (1997), "Confidence intervals for directly standardized rates: a method based
   on the gamma distribution", Statistics in Medicine 16, 791-801, for the exact Poisson interval.
"""

from collections.abc import Hashable

import networkx as nx
import numpy as np
from scipy.special import betaincinv, gammaincinv

from graphwalks.core.chain import Chain
from graphwalks.core.errors import InputError, suggest_function, suggest_options
from graphwalks.core.estimate import Interval
from graphwalks.core.validation import check_fraction
from graphwalks.fitting.inference.unobserved_transitions import add_unobserved_edges
from graphwalks.fitting.panel import ProfileLikelihood
from graphwalks.fitting.pipeline import load_panel
from graphwalks.fitting.transition_counts import TransitionCounts


def fit_intervals(
    G: nx.DiGraph | Chain, confidence_level: float = 0.95, *, unseen: bool = False
) -> dict[tuple[Hashable, Hashable], Interval]:
    """Compute a confidence interval for each probability or rate of a fitted chain.

    A probability gets the Clopper–Pearson interval of its count among the steps from its state,
    and a rate Garwood's Poisson interval of its count in the time spent there. A rate from panel
    data gets the Wald interval for its logarithm or, where the two disagree, the profile likelihood
    interval, which may reach 0 or ``inf``. The intervals are pointwise, assume the Markov property
    and ignore smoothing.

    Parameters
    ----------
    G
        A result of `fit` or `fit_events`.
    confidence_level
        Nominal coverage probability of each interval.
    unseen
        Include the unobserved transitions out of each non-absorbing state.

    Returns
    -------
    dict
        ``(low, high)``, keyed by ``(from, to)``.

    Raises
    ------
    InputError
        If the edges carry no counts, or fractional weights made them fractional.

    Examples
    --------
    >>> G = gw.fit([["a", "b"], ["a", "c"]], weights=[30, 70])
    >>> low, high = gw.fit_intervals(G)["a", "b"]
    >>> round(low, 3), round(high, 3)
    (0.212, 0.4)
    >>> round(gw.fit_intervals(G, unseen=True)["a", "a"].high, 3)
    0.036
    """
    tail = (1 - check_fraction("confidence_level", confidence_level)) / 2
    count_table = TransitionCounts.from_fitted(G, "fit_intervals")
    count_table.require_frequencies(suggest_function("bootstrap", "use {} on the sequences"))
    if count_table.rates is None:
        count_table = (
            add_unobserved_edges(count_table) if unseen else count_table
        ).expand_shared_row()
        intervals = _compute_exact_intervals(count_table, tail)
    elif unseen:
        raise InputError(
            "a panel fit has intervals only for its allowed transitions",
            suggest_options("list the unseen transitions too with {}", allowed=...),
        )
    else:
        profile = ProfileLikelihood(load_panel(count_table), count_table.rates)
        intervals = [profile.compute_interval(edge, tail) for edge in range(len(count_table.rates))]
    return dict(zip(zip(*count_table.get_edge_labels(), strict=True), intervals, strict=True))


def _compute_exact_intervals(count_table: TransitionCounts, tail: float) -> list[Interval]:
    """Return Clopper-Pearson intervals for probabilities, or Garwood intervals for rates."""
    counts, exposures = count_table.counts, count_table.compute_exposures()
    if count_table.times is None:
        complement_counts = exposures - counts
        low = betaincinv(counts, complement_counts + 1, tail)
        high = np.where(
            complement_counts > 0, betaincinv(counts + 1, complement_counts, 1 - tail), 1
        )
    else:
        low = gammaincinv(counts, tail) / exposures
        high = gammaincinv(counts + 1, 1 - tail) / exposures
    return list(map(Interval, np.where(counts > 0, low, 0).tolist(), high.tolist(), strict=True))
