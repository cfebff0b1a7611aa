"""The input of the explorer for a report: its chain or, if that is too large, its groups."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from graphwalks.analysis.networks.communities import partition_by_modularity
from graphwalks.core.csr import Arcs
from graphwalks.core.formatting import escape_label
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import Start, States
from graphwalks.plot.chain_layout import ChainLayout, compute_chain_layout
from graphwalks.plot.diagram.backbone import LABELED_DIAGRAM_LIMITS, Backbone
from graphwalks.report.page.charts import suppress_glyph_warnings
from graphwalks.report.page.coloring import Coloring
from graphwalks.report.page.quantities import (
    attach_state_names,
    build_state_columns,
    format_group_names,
)
from graphwalks.report.page.tables import Column
from graphwalks.report.report import Report

MAX_DRAWN_STATES = 20_000
_MAX_DRAWN_GROUPS = 40
# In points: the space for a diagram whose names are legible on a phone, and the `available_size`
# that corresponds to it, given that the layout may shrink to 64%.
_PHONE_SIZE, _PHONE_AVAILABLE_SIZE = np.array([440, 720]), (270, 450)
_MIN_PHONE_LAYOUT_GAIN = 1.15
_MAX_PHONE_LAYOUT_EDGES = 250  # Routing more takes seconds, and they rarely fit a phone.


@dataclass
class ExplorerInput:
    """A chain with its layout, and what to display about each state."""

    chain: Snapshot
    layouts: list[ChainLayout]
    """The layout, followed by one for a narrow screen if that is more legible there."""
    names: list[str]
    columns: list[Column]
    """The quantities of each state; the first one colors the nodes initially."""
    start: Start = None
    first_coloring: Coloring | None = None
    """Replaces the default coloring of the first column."""
    is_quotient: bool = False
    """Whether the nodes are groups of states, between which the walk is not a Markov chain."""
    notes: list[str] = field(default_factory=list)


def build_explorer_input(report: Report, **layout_options: Any) -> ExplorerInput:
    """Lay out the chain of `report`, passing `layout_options` to `compute_chain_layout`."""
    chain = report.chain
    if len(chain) > MAX_DRAWN_STATES:
        return _build_quotient_input(report)
    has_map = report.coordinates is not None and len(chain) > LABELED_DIAGRAM_LIMITS[0]
    if has_map and all(layout_options.get(name) is None for name in ("pos", "layout")):
        layout_options["pos"] = chain.labels.to_dict(np.asarray(report.coordinates))
    # The groups of a reducible chain omit some states, which the layout then has to group itself.
    groups = report.groups if report.groups and len(report.core) == len(chain) else None
    named_chain = attach_state_names(chain, report.state_names)
    layouts = _compute_layouts(named_chain, start=report.start, groups=groups, **layout_options)
    names = list(map(escape_label, report.state_names))
    return ExplorerInput(chain, layouts, names, build_state_columns(report), report.start)


def _compute_layouts(chain: Snapshot, **options: Any) -> list[ChainLayout]:
    compute_layout = partial(compute_chain_layout, chain, **options)
    with suppress_glyph_warnings():
        layout = compute_layout()
        has_few_edges = len(layout.routes) <= _MAX_PHONE_LAYOUT_EDGES
        if layout.names is None or not has_few_edges or _compute_phone_scale(layout) >= 1:
            return [layout]
        narrow_layout = compute_layout(available_size=_PHONE_AVAILABLE_SIZE)
    gain = _compute_phone_scale(narrow_layout) / _compute_phone_scale(layout)
    return [layout, narrow_layout] if gain > _MIN_PHONE_LAYOUT_GAIN else [layout]


def _compute_phone_scale(layout: ChainLayout) -> float:
    assert layout.half_sizes is not None
    size = np.ptp(layout.points, axis=0) + 2 * layout.half_sizes.max(axis=0)
    return float((_PHONE_SIZE / size).min())


def _build_quotient_input(report: Report) -> ExplorerInput:
    """Return the graph whose nodes are the groups, and whose edges sum those between them."""
    chain = report.chain
    notes = [f"Above {MAX_DRAWN_STATES:,} states, each node is a group of states."]
    if report.group_labels is None:
        labels = partition_by_modularity(chain)
        notes.append("The groups are a modularity partition, not evidence of communities.")
    else:
        labels = report.group_labels.astype(int)
    group_ids, labels = np.unique(
        np.where(labels < _MAX_DRAWN_GROUPS, labels, -1), return_inverse=True
    )
    names = [name.replace("no group", "other states") for name in format_group_names(group_ids)]
    backbone = Backbone(chain, report.start if chain.directed else None)
    tails, heads = labels[backbone.tails], labels[backbone.heads]
    amounts = (backbone.flows if chain.directed else backbone.arcs.data) * (tails != heads)
    weights = sp.csr_array((amounts, (tails, heads)), shape=(len(names), len(names)))
    weights = weights if chain.directed else weights + weights.T
    weights.eliminate_zeros()
    quotient = Snapshot(States(names), Arcs.from_sparse(weights), chain.directed)
    order = np.argsort(-backbone.visits, kind="stable")
    hubs = order[np.unique(labels[order], return_index=True)[1]]
    columns = [
        Column("States", np.bincount(labels).astype(float)),
        Column("Most visited state", list(map(escape_label, report.state_names[hubs]))),
    ]
    columns += [
        Column(header, np.bincount(labels, np.nan_to_num(report.state_quantities[header])))
        for header in ("Stationary probability", "PageRank")
        if header in report.state_quantities and len(report.core) == len(chain)
    ]
    layouts = _compute_layouts(quotient)
    return ExplorerInput(quotient, layouts, names, columns, is_quotient=True, notes=notes)
