"""Identifiability and confidence intervals of panel rates, by Wald and profile likelihood."""

import math
from functools import cache

import numpy as np
from scipy.special import ndtri
lazy from scipy.optimize import brentq

from graphwalks.core.estimate import Interval
from graphwalks.fitting.panel.likelihood import PanelLikelihood

_RELATIVE_DIFFERENCE_STEP = (
    1e-4  # Central differences of the gradient then keep about eight digits.
)
_MIN_CURVATURE = 1e-8  # Relative to the complete-data information; less is rounding error.
_MAX_VARIANCE_INFLATION = (
    1e4  # A larger ratio to the complete-data variance indicates a likelihood ridge.
)
_MAX_RELATIVE_ERROR = 0.25  # A standard error below this fraction of the exit rate is acceptable.
_UPPER_BOUND_Z_SCORE = 4
_DEVIANCE_95 = 3.84  # The 95% quantile of chi-square with one degree of freedom.
# Accept a Wald endpoint if its deviance over the target deviance is in this range: at the 95%
# level, a tail probability of 4% to 0.3%.
_WALD_DEVIANCE_RATIO_RANGE = (0.8, 2)
_ENDPOINT_RTOL = 1e-3  # An interval endpoint needs three significant digits.


class ProfileLikelihood:
    """The profile likelihood of each rate around the maximum-likelihood estimate."""

    def __init__(self, panel: PanelLikelihood, rates: np.ndarray) -> None:
        self._panel, self._rates = panel, rates
        self._mle_rates, self._max_log_likelihood = panel.maximize(rates)
        self._standard_errors = _compute_standard_errors(panel, self._mle_rates)

    def find_unidentified(self) -> np.ndarray:
        """Return the mask of rates that lie on a ridge or whose 95% interval is unbounded."""
        panel, rates, errors = self._panel, self._mle_rates, self._standard_errors
        error_limits = _MAX_RELATIVE_ERROR * np.bincount(panel.tails, rates)[panel.tails]
        inflation = (errors * panel.exposures) ** 2 / (rates * panel.exposures + 1)
        unidentified_mask = np.maximum(rates, self._rates) >= panel.saturation_rate
        unidentified_mask |= (errors > error_limits) & (inflation > _MAX_VARIANCE_INFLATION)
        span = np.average(panel.visits.spans, weights=panel.visits.counts)
        # A rate whose upper bound is below one jump per mean span needs no profiling.
        upper_bounds = rates + _UPPER_BOUND_Z_SCORE * (errors + 1 / panel.exposures)
        for edge in np.flatnonzero(~unidentified_mask & (upper_bounds * span > 1)).tolist():
            unidentified_mask[edge] = (
                self._find_endpoint(edge, upper_bounds[edge], _DEVIANCE_95, wald=False) == math.inf
            )
        return unidentified_mask

    def compute_interval(self, edge: int, tail: float) -> Interval:
        """Return the Wald interval for the log rate if the profile agrees, else the profile's."""
        rate, quantile = float(self._rates[edge]), -float(ndtri(tail))
        if not rate:  # As in Garwood's interval, zero jumps has probability `tail` at the bound.
            guess = -math.log(tail) / self._panel.exposures[edge]
            return Interval(0.0, self._find_endpoint(edge, guess, -2 * math.log(tail), wald=False))
        log_half_width = quantile * self._standard_errors[edge] / rate
        # Cap the initial guess if the Wald interval is very wide.
        factor = math.exp(min(log_half_width, 2))
        low, high = (
            self._find_endpoint(edge, rate * f, quantile**2, wald=log_half_width < 2)
            for f in (1 / factor, factor)
        )
        return Interval(low, high)

    def _find_endpoint(
        self, edge: int, guess: float, target_deviance: float, *, wald: bool
    ) -> float:
        """Find the rate, on the side of `guess`, at which the deviance equals `target_deviance`."""
        get_deviance = cache(lambda rate: self._compute_deviance(edge, rate))
        inner_rate, upward = float(self._mle_rates[edge]), guess > self._rates[edge]
        if upward and inner_rate >= self._panel.saturation_rate:
            return math.inf
        guess = min(guess, self._panel.saturation_rate) if upward else guess
        if (
            wald
            and _WALD_DEVIANCE_RATIO_RANGE[0]
            <= get_deviance(guess) / target_deviance
            <= _WALD_DEVIANCE_RATIO_RANGE[1]
        ):
            return float(guess)
        while get_deviance(guess) < target_deviance:
            if guess == (self._panel.saturation_rate if upward else 0):
                return math.inf if upward else 0.0
            inner_rate = guess
            guess = min(2 * guess, self._panel.saturation_rate) if upward else 0.0

        def compute_residual(rate: float) -> float:
            return math.sqrt(min(max(get_deviance(rate), 0), 4 * target_deviance)) - math.sqrt(
                target_deviance
            )

        return float(
            brentq(
                compute_residual, inner_rate, guess, xtol=_ENDPOINT_RTOL * abs(guess - inner_rate)
            )
        )

    def _compute_deviance(self, edge: int, rate: float) -> float:
        """Return the deviance with `edge` fixed at `rate` and the other rates maximized."""
        start = self._mle_rates.copy()
        start[edge] = rate
        return 2 * (self._max_log_likelihood - self._panel.maximize(start, edge)[1])


def _compute_standard_errors(panel: PanelLikelihood, rates: np.ndarray) -> np.ndarray:
    """Return standard errors from the observed information; 0 for rates that are 0."""
    positive_edges = np.flatnonzero(rates)
    scale = np.sqrt(rates / panel.exposures)[positive_edges]
    rows = np.zeros((len(positive_edges), len(positive_edges)))
    for row, edge in zip(rows, positive_edges, strict=True):
        step = np.zeros(len(rates))
        step[edge] = _RELATIVE_DIFFERENCE_STEP * rates[edge]
        row[:] = (
            (panel.compute_gradient(rates - step) - panel.compute_gradient(rates + step))[
                positive_edges
            ]
            / step[edge]
            / 2
        )
    eigenvalues, eigenvectors = np.linalg.eigh((rows + rows.T) / 2 * np.outer(scale, scale))
    errors = np.zeros(len(rates))
    errors[positive_edges] = scale * np.sqrt(
        eigenvectors**2 @ (1 / np.maximum(eigenvalues, _MIN_CURVATURE))
    )
    return errors
