"""Estimation of Markov chains from sequences and event logs, with statistical inference."""

from graphwalks.fitting.estimation import fit, fit_events
from graphwalks.fitting.inference.bootstrap import BootstrapBand, BootstrapEstimate, bootstrap
from graphwalks.fitting.inference.hypothesis_tests import ChainTest, homogeneity_test, markov_test
from graphwalks.fitting.inference.intervals import fit_intervals
from graphwalks.fitting.inference.likelihood import OrderSelection, log_likelihood, select_order

__all__ = [
    "BootstrapBand",
    "BootstrapEstimate",
    "ChainTest",
    "OrderSelection",
    "bootstrap",
    "fit",
    "fit_events",
    "fit_intervals",
    "homogeneity_test",
    "log_likelihood",
    "markov_test",
    "select_order",
]
