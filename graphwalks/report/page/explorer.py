"""Assembly of the interactive diagram: its shapes, colorings and the data behind its controls."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from graphwalks.analysis.classes import get_class_structure
from graphwalks.core.errors import BudgetError, ConvergenceError, TooLargeError
from graphwalks.plot.diagram.backbone import Backbone
from graphwalks.plot.diagram.builder import get_class_kinds
from graphwalks.plot.diagram.model import NodeKind
from graphwalks.report.page import pairwise
from graphwalks.report.page.coloring import Coloring, build_column_coloring
from graphwalks.report.page.drawing import Drawing, draw_dots, draw_named_nodes
from graphwalks.report.page.edges import RankedEdges, rank_edges
from graphwalks.report.page.payload import DISPLAY_BITS, round_significands
from graphwalks.report.page.sources import ExplorerInput
from graphwalks.report.page.tables import Column
from graphwalks.report.page.templates import render_legend


class Explorer(NamedTuple):
    """What the template and the scripts need."""

    drawings: list[Drawing]
    """The diagram, followed by its variant for a narrow screen if it has one."""
    edges: RankedEdges
    color_header: str
    coloring: Coloring
    notes: list[str]
    node_noun: str
    payload: dict[str, object]


def build_explorer(source: ExplorerInput) -> Explorer:
    """Compute everything that the interactive diagram of `source` can display."""
    chain, layout = source.chain, source.layouts[0]
    backbone, has_names = Backbone(chain, source.start), layout.names is not None
    if source.is_quotient:
        backbone.flow_note = " between groups"
    edges = rank_edges(backbone, layout.edges, layout.points)
    colorings = [build_column_coloring(column, has_names) for column in source.columns]
    colorings[0] = coloring = source.first_coloring or colorings[0]
    if has_names:
        kinds = _get_node_kinds(source)
        drawings = [
            draw_named_nodes(item, backbone, edges, kinds, coloring.colors)
            for item in source.layouts
        ]
    else:
        drawings = [draw_dots(layout, backbone.visits, edges, coloring.colors, source.names)]
    notes = source.notes + _describe_encodings(source, backbone, edges)
    payload: dict[str, object] = {
        "drawings": [drawing.to_payload() for drawing in drawings],
        "names": source.names,
        "isDirected": chain.directed,
        "isContinuous": chain.continuous,
        "transitionQuantity": _get_transition_quantity(source),
        "labelOrder": np.argsort(-backbone.visits, kind="stable").astype(np.uint16),
        "edges": edges.to_payload(),
        "quantities": [
            column.to_payload() | {"colors": item.colors, "legend": render_legend(item.legend)}
            for column, item in zip(source.columns, colorings, strict=True)
        ],
    }
    if 1 < len(chain) <= pairwise.MAX_PAIRWISE_STATES and not source.is_quotient:
        _add_pairwise_payload(payload, source, notes)
    node_noun = "group" if source.is_quotient else "state"
    return Explorer(drawings, edges, source.columns[0].header, coloring, notes, node_noun, payload)


def _get_node_kinds(source: ExplorerInput) -> np.ndarray:
    """Return the `NodeKind` that each outline shows; a group has the plain outline."""
    if source.is_quotient:
        return np.full(len(source.chain), NodeKind.RECURRENT)
    structure = get_class_structure(source.chain)
    return get_class_kinds(structure)[structure.membership]


@contextmanager
def _record_omission(quantity_name: str, notes: list[str]) -> Iterator[None]:
    """Append to `notes` that `quantity_name` is omitted, on a budget, size or convergence error."""
    try:
        yield
    except (BudgetError, TooLargeError, ConvergenceError) as error:
        notes.append(f"Omitted {quantity_name}: {error.message.cause}.")


def _add_pairwise_payload(
    payload: dict[str, object], source: ExplorerInput, notes: list[str]
) -> None:
    chain = source.chain
    with _record_omission("the hitting times and distributions", notes):
        matrices = pairwise.compute_hitting_matrices(chain)
        # Where the target may be missed the time is infinite, and the probability is informative.
        is_certain = np.isfinite(matrices.times).all(axis=0)
        target_colorings = [
            build_column_coloring(Column("", column), False)
            for column in np.where(is_certain, matrices.times, matrices.probabilities).T
        ]
        start = _choose_initial_start(source, matrices.probabilities)
        payload["hitting"] = {
            "probabilities": round_significands(matrices.probabilities.T, DISPLAY_BITS),
            "times": round_significands(matrices.times.T, DISPLAY_BITS),
            "conditionalTimes": round_significands(matrices.conditional_times.T, DISPLAY_BITS),
            "isCertain": is_certain.tolist(),
            "colors": np.array([coloring.colors for coloring in target_colorings]),
            "legends": [render_legend(coloring.legend) for coloring in target_colorings],
            "start": start,
            "target": int(np.nan_to_num(matrices.conditional_times[start]).argmax()),
        }
        with _record_omission("the distributions", notes):
            frames = pairwise.compute_distribution_frames(chain, matrices.probabilities)
            payload["distributions"] = frames._asdict() | {
                "legend": render_legend(frames.legend),
                "resolution": pairwise.PROBABILITY_RESOLUTION,
            }


def _choose_initial_start(source: ExplorerInput, hitting_probabilities: np.ndarray) -> int:
    """Return the likeliest start if one was given, or else the first state to reach most others."""
    if source.start is not None:
        return int(source.chain.labels.to_distribution(source.start).argmax())
    reach_counts = (hitting_probabilities > 0).sum(axis=1)
    return int((reach_counts >= 0.95 * reach_counts.max()).argmax())


def _get_transition_quantity(source: ExplorerInput) -> str:
    if source.is_quotient:
        return "fraction of exits"
    return "rate" if source.chain.continuous else "probability"


def _describe_encodings(source: ExplorerInput, backbone: Backbone, edges: RankedEdges) -> list[str]:
    """Return the sentences that explain each width, size and outline."""
    chain, layout, notes = source.chain, source.layouts[0], []
    quantity = _get_transition_quantity(source)
    if not chain.directed:
        quantity = "total weight between groups" if source.is_quotient else "weight"
    if layout.names is None:
        notes.append(f"Larger dots are visited more{backbone.flow_note}.")
        if (backbone.tails == backbone.heads).any():
            notes.append("Self-loops are not drawn.")
    elif len(edges.tails) and not backbone.is_unweighted:
        notes.append(f"Edge {'labels and ' if layout.labels else ''}widths show the {quantity}.")
    kinds = _get_node_kinds(source)
    if layout.names is not None and NodeKind.TRANSIENT in kinds:
        notes.append("A dashed outline marks a transient state.")
    if layout.names is not None and NodeKind.ABSORBING in kinds:
        notes.append("A double outline marks an absorbing state.")
    if len(edges.tails) < len(backbone.tails):
        notes.append(
            f"The page holds the {len(edges.tails):,} edges of largest flow, so a list of "
            "transitions may be incomplete."
        )
    return notes
