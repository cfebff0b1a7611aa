"""Plots of chains and results. Each function takes `ax`, returns it and never calls ``show``."""

lazy from graphwalks.plot.animation import ChainAnimation, animate_chain
lazy from graphwalks.plot.chain import chain_figure, plot_chain
lazy from graphwalks.plot.charts.cover import plot_cover_time
lazy from graphwalks.plot.charts.distribution import plot_distribution
lazy from graphwalks.plot.charts.matrix import plot_matrix
lazy from graphwalks.plot.charts.mixing import plot_mixing
lazy from graphwalks.plot.charts.spectrum import plot_spectrum
lazy from graphwalks.plot.charts.walk import plot_walk
lazy from graphwalks.plot.condensation import plot_condensation
lazy from graphwalks.plot.dot import to_dot
lazy from graphwalks.plot.figures import get_figure_format, save_figure
lazy from graphwalks.plot.sample import plot_sample
lazy from graphwalks.plot.tikz import to_tikz

__all__ = [
    "ChainAnimation",
    "animate_chain",
    "chain_figure",
    "get_figure_format",
    "plot_chain",
    "plot_condensation",
    "plot_cover_time",
    "plot_distribution",
    "plot_matrix",
    "plot_mixing",
    "plot_sample",
    "plot_spectrum",
    "plot_walk",
    "save_figure",
    "to_dot",
    "to_tikz",
]
