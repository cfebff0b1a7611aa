"""Graphviz layouts, computed in a child process.

As an in-process library, Graphviz writes to standard error, keeps global state between layouts,
cannot be interrupted, and aborts the process on some graphs. The child receives only node indices
and sizes, never user-supplied text.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.bezier import BezierSegment

from graphwalks.core.errors import GraphwalksError, suggest_options

DEFAULT_TIMEOUT_SECONDS = 60.0

_CHILD_SCRIPT = """
import faulthandler, json, sys
faulthandler.dump_traceback_later(float(sys.argv[2]), exit=True)  # In case the parent is killed.
sys.path.append(sys.argv[1])
from pygraphviz import AGraph
layouts = []
for program, source in json.load(sys.stdin):
    graph = AGraph(string=source)
    graph.layout(program)
    nodes = {int(node): node.attr["pos"] for node in graph.nodes_iter()}
    edges = graph.edges_iter() if graph.graph_attr.get("splines") == "true" else ()
    splines = {edge.attr["id"]: edge.attr["pos"] for edge in edges}
    layouts.append(([nodes[node] for node in sorted(nodes)], splines))
json.dump(layouts, sys.stdout)
"""
_POS_REMEDY = suggest_options(pos=...)


class LayoutError(GraphwalksError):
    """Graphviz failed or timed out."""


class LayoutRequest(NamedTuple):
    """A Graphviz program and its DOT input, whose node names are integers."""

    program: str
    source: str


class GraphvizLayout(NamedTuple):
    """The node centers by index, and points along each spline by edge id."""

    points: np.ndarray
    splines: dict[int, np.ndarray]


def run_graphviz(
    requests: list[LayoutRequest], timeout: float = DEFAULT_TIMEOUT_SECONDS
) -> list[GraphvizLayout]:
    """Compute the layouts of `requests` in one child process, within `timeout` seconds in total."""
    if not requests:
        return []
    package = find_spec("pygraphviz")
    if package is None or package.origin is None:
        raise GraphwalksError("drawing a graph needs pygraphviz 2", "install it", _POS_REMEDY)
    package_directory = str(Path(package.origin).parents[1])
    # In a frozen application, sys.executable would start the application itself again.
    if not sys.executable or getattr(sys, "frozen", False):
        raise LayoutError("Graphviz needs a Python interpreter at sys.executable", _POS_REMEDY)
    # Neither the working directory nor PYTHONPATH may shadow the standard library.
    command = [sys.executable, "-P", "-S", "-c", _CHILD_SCRIPT, package_directory, str(timeout + 1)]
    env = {k: v for k, v in os.environ.items() if k == "PYTHONHOME" or not k.startswith("PYTHON")}
    try:
        child = subprocess.run(
            command,
            input=json.dumps(requests).encode(),
            capture_output=True,
            timeout=timeout,
            env=env,
        )
    except OSError as error:
        raise LayoutError(
            f"cannot start {sys.executable} ({error.strerror})", _POS_REMEDY
        ) from None
    except subprocess.TimeoutExpired:
        raise LayoutError(
            f"Graphviz found no layout in {timeout:g} seconds", _POS_REMEDY, "draw a subgraph"
        ) from None
    if child.returncode:
        reason = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise LayoutError(f"Graphviz failed ({reason or child.returncode})", _POS_REMEDY)
    return [
        GraphvizLayout(
            _parse_points(nodes),
            {int(k): _sample_spline(_parse_points(v.split())) for k, v in splines.items() if v},
        )
        for nodes, splines in json.loads(child.stdout)
    ]


def build_request(program: str, statements: Iterable[str], **settings: object) -> LayoutRequest:
    """Return a request for a graph whose nodes are fixed-size boxes without labels."""
    lines = [
        f"graph {format_attributes(**settings)}",
        'node [shape=box fixedsize=true label=""]',
        "edge [dir=none headclip=false tailclip=false]",
        *statements,
    ]
    return LayoutRequest(program, "digraph {\n" + "\n".join(lines) + "\n}")


def format_attributes(**values: object) -> str:
    """Format a DOT attribute list; `values` must not need escaping."""
    return "[" + " ".join(f'{name}="{value}"' for name, value in values.items()) + "]"


def format_node(node: int, half_size: Iterable[float]) -> str:
    """Format a DOT node statement for a box with `half_size` in points."""
    width, height = (f"{2 * side / 72:.3f}" for side in half_size)
    return f"{node} {format_attributes(width=width, height=height)}"


def format_placeholder_label(half_size: Iterable[float]) -> str:
    """Format an empty label of fixed size, which makes the layout independent of fonts."""
    width, height = (max(round(2 * side), 1) for side in half_size)
    size = f'FIXEDSIZE="TRUE" WIDTH="{width}" HEIGHT="{height}"'
    return f'label=<<TABLE BORDER="0" CELLPADDING="0" {size}><TR><TD></TD></TR></TABLE>>'


def _parse_points(texts: list[str]) -> np.ndarray:
    return np.array([text.split(",") for text in texts], float)


def _sample_spline(control_points: np.ndarray) -> np.ndarray:
    segments = (
        BezierSegment(control_points[i : i + 4]) for i in range(0, len(control_points) - 3, 3)
    )
    return np.vstack([segment(np.linspace(0, 1, 24)) for segment in segments])
