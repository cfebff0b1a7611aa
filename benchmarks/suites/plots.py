"""Figures rendered to pixels, compared with networkx's own drawing.

Graphviz runs in a child process, whose time ``--cpu`` does not see: use the wall clock here.
"""

import io
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import networkx as nx

import graphwalks as gw
from benchmarks.harness import DATA_DIRECTORY, Case, Comparison
from benchmarks.workloads import build_expander
from graphwalks.plot import to_tikz

mpl.use("Agg")
POWER_GRID = DATA_DIRECTORY / "graphs" / "PowerGrid.gml"


def render_plot(plot: Callable[..., Any], *arguments: Any, **options: Any) -> None:
    plot(*arguments, **options)
    plt.savefig(io.BytesIO(), format="raw", dpi=100)
    plt.close("all")


def build_social_graph(size: int) -> nx.Graph:
    return nx.barabasi_albert_graph(size, 2, seed=1)


def build_communities(size: int) -> nx.Graph:
    return nx.planted_partition_graph(20, size // 20, 200 / size, 1 / size, seed=1)


def compare_networkx(size: int) -> Comparison:
    G = build_social_graph(size)
    peers = {"nx.draw": partial(render_plot, nx.draw, G)}
    tenth = partial(render_plot, gw.plot_chain, build_social_graph(size // 10))
    return Comparison(partial(render_plot, gw.plot_chain, G), peers, tenth=tenth)


def time_power_grid() -> Comparison:
    return Comparison(partial(render_plot, gw.plot_chain, nx.read_gml(POWER_GRID, label="id")))


def time_plot(plot: Callable[[Any], Any], build: Callable[[int], Any], size: int) -> Comparison:
    """Time `plot`, copying a Chain for each call so that no cached solution is reused."""

    def call(source: Any) -> None:
        render_plot(plot, gw.Chain(source) if isinstance(source, gw.Chain) else source)

    tenth = partial(call, build(size // 10)) if size >= 1_000 else None
    return Comparison(partial(call, build(size)), tenth=tenth)


def build_expander_chain(size: int) -> gw.Chain:
    return gw.Chain(build_expander(size)[0])


def simulate_walk(steps: int) -> list[int]:
    return gw.random_walk(build_social_graph(50), 0, steps, rng=1)


def iter_cases() -> Iterable[Case]:
    cases = [Case("plot_chain, 5,000 nodes", partial(compare_networkx, 5_000), 5)]
    if POWER_GRID.exists():
        cases.append(Case("plot_chain, power grid", time_power_grid))
    plots: dict[str, tuple[Callable[[Any], Any], int]] = {
        "plot_chain": (gw.plot_chain, 300_000),
        "plot_condensation": (gw.plot_condensation, 300_000),
        "plot_distribution": (gw.plot_distribution, 100_000),
        "plot_distribution over time": (lambda G: gw.plot_distribution(G, 0, 30), 100_000),
        "plot_cover_time": (lambda G: gw.plot_cover_time(G, 0, trials=200, rng=1), 5_000),
        "plot_mixing": (lambda G: gw.plot_mixing(G, start=0), 10_000),
        "plot_spectrum": (lambda G: gw.plot_spectrum(G, 6), 1_000),
        "plot_matrix": (gw.plot_matrix, 300_000),
        "plot_sample": (lambda G: gw.plot_sample(G, {0}), 3_000),
        "to_dot": (gw.to_dot, 5_000),
    }
    cases.append(Case("to_tikz, graph of 30", partial(time_plot, to_tikz, build_social_graph, 30)))
    cases.append(
        Case(
            "plot_chain, 20 communities of 250",
            partial(time_plot, gw.plot_chain, build_communities, 5_000),
        )
    )
    for name, (plot, size) in plots.items():
        cases.append(Case(f"{name}, graph of 30", partial(time_plot, plot, build_social_graph, 30)))
        cases.append(
            Case(f"{name}, Chain of {size:,}", partial(time_plot, plot, build_expander_chain, size))
        )
    for steps in (100, 1_000_000):
        cases.append(
            Case(
                f"plot_walk, {steps:,} steps",
                partial(time_plot, gw.plot_walk, simulate_walk, steps),
            )
        )
    return cases
