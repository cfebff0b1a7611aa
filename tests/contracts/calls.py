"""Helpers that call each public function on any graph and convert its result to plain data."""

import dataclasses
import inspect
import math

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes
from matplotlib.text import Text

import graphwalks as gw

# These read the counts that `fit` leaves on a graph, or write a file.
_EXCLUDED_FUNCTIONS = ("write", "log_likelihood", "bootstrap", "fit_intervals")
FUNCTIONS = [
    name
    for name in gw.__all__
    if inspect.isfunction(getattr(gw, name))
    and next(iter(inspect.signature(getattr(gw, name)).parameters)) == "G"
    and name not in _EXCLUDED_FUNCTIONS
]
CONTINUOUS_ONLY = {"timed_walk", "jump_chain", "holding_rates", "uniformize"}


def get_parameter_names(name):
    names = list(inspect.signature(getattr(gw, name)).parameters)[1:]
    # These forward their keyword arguments to `plot_chain`.
    return [*names, "weight"] if name in ("to_tikz", "animate_chain") else names


def make_arguments(name, G):
    """Return valid values for the required parameters, and a seed."""
    first, last = (list(G) or [0])[0], (list(G) or [0])[-1]
    values = {
        **dict.fromkeys(["start", "s", "u"], first),
        **dict.fromkeys(["target", "v"], last),
        **{key: [first] for key in ("starts", "keep", "states")},
        **dict.fromkeys(["steps", "count", "duration", "reward"], 2),
        **dict.fromkeys(["target_weights", "rates", "holding_rates"], dict.fromkeys(G, 1.0)),
        "t": last if name == "reachable" else 2,
        "colors": 5,
        "step": 2,
        "times": [0, 2],
        "seeds": [first],
        "source": first,
        "k": 2,
        "quantity": "kemeny",
        "partition": {"all": list(G)},
        "sample": {first},
        "rng": 1,
    }
    declared = list(inspect.signature(getattr(gw, name)).parameters.values())[1:]
    required = [p for p in declared if p.default is p.empty or p.name == "rng"]
    return {p.name: values[p.name] for p in required if p.kind is not p.VAR_KEYWORD}


def call_function(name, G, **options):
    """Return the result as plain data, or the class of the raised error."""
    try:
        return to_plain_data(getattr(gw, name)(G, **options))
    except gw.GraphwalksError as error:
        return type(error)
    finally:
        plt.close("all")


def to_plain_data(result):
    """Convert all public content of `result` to nested lists."""
    if isinstance(result, nx.Graph | gw.Chain):
        chain = gw.Chain(result)
        fields = chain.states, chain.directed, chain.continuous, dict(chain.attributes)
        return to_plain_data([*fields, chain.matrix.toarray()])
    if isinstance(result, pd.DataFrame):
        return to_plain_data([list(result.index), list(result.columns), result.to_numpy()])
    if isinstance(result, gw.FirstPassage):
        return [result.probability, result.mean(), result.cdf(2)]
    if isinstance(result, gw.Classification):
        return to_plain_data(result.classes)
    if isinstance(result, gw.Report):
        return to_plain_data(result.to_dict())
    if isinstance(result, FuncAnimation):
        result.figure.canvas.draw()  # Matplotlib warns of an animation that is never drawn.
        return to_plain_data(result.figure.axes[0])
    if isinstance(result, Axes):
        texts = [text.get_text() for text in result.figure.findobj(Text)]
        sizes = [patch.get_path().vertices for patch in result.patches]
        return to_plain_data([texts, sizes, [line.get_xydata() for line in result.lines]])
    if dataclasses.is_dataclass(result):
        names = [field.name for field in dataclasses.fields(result)]
        return to_plain_data([getattr(result, name) for name in names if name[0] != "_"])
    if isinstance(result, dict):
        return to_plain_data(list(result.items()))
    if isinstance(result, np.ndarray | np.generic):
        return to_plain_data(result.tolist())
    if isinstance(result, list | tuple):
        return list(map(to_plain_data, result))
    if hasattr(result, "array"):
        return to_plain_data([result.array, list(result)])
    assert result is None or isinstance(result, int | float | str | set | frozenset), type(result)
    return result


def are_close(first, second):
    """Compare up to rounding. NaN is not close to anything, including itself."""
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(are_close, first, second, strict=True))
    if isinstance(first, float) and isinstance(second, float):
        return math.isclose(first, second, rel_tol=1e-9)
    return first == second
