"""The quantities of each state, which color the diagram and fill the details of a state."""

import copy

import numpy as np

from graphwalks.analysis.classes import get_class_structure
from graphwalks.analysis.stationary import return_times
from graphwalks.core.formatting import escape_label
from graphwalks.core.node_names import NODE_NAMES_KEY
from graphwalks.core.snapshot import Snapshot
from graphwalks.plot.diagram.backbone import LABELED_DIAGRAM_LIMITS
from graphwalks.plot.diagram.builder import get_class_kinds
from graphwalks.plot.diagram.model import NodeKind
from graphwalks.report.page.tables import Column
from graphwalks.report.report import Report

_STATIONARY_HEADER, _HITTING_TIME_HEADER = "Stationary probability", "Mean hitting time"
_LAST_VISITED_HEADER = "Probability of being visited last"
_MAX_NUMBERED_CLASSES = 6  # Each adds a color to the legend.


def build_state_columns(report: Report) -> list[Column]:
    """Return the quantities of the states of `report`, starting with the default node color."""
    chain, structure = report.chain, get_class_structure(report.chain)
    columns = [
        Column(escape_label(_qualify_header(report, header)), values)
        for header, values in report.state_quantities.items()
    ]
    if report.data["shape"] != "absorbing":
        columns.sort(key=lambda column: not column.header.startswith(_STATIONARY_HEADER))
    if len(structure.closed) > 1:
        is_default = report.data["shape"] == "absorbing" or len(report.core) < 0.9 * len(chain)
        columns.insert(0 if is_default else len(columns), Column("Class", _describe_classes(chain)))
    if report.group_labels is not None:
        index = 0 if len(chain) > LABELED_DIAGRAM_LIMITS[0] else len(columns)
        columns.insert(index, Column("Group", format_group_names(report.group_labels)))
    if len(structure.closed) == 1 and "stationary" in report.data:
        columns.append(Column("Mean return time", np.fromiter(return_times(chain).values(), float)))
    if chain.continuous:
        with np.errstate(divide="ignore", over="ignore"):
            columns.append(Column("Mean holding time", 1 / chain.rates.sum_rows()))
    degrees = (chain.rates if chain.continuous else chain.weights).get_degrees().astype(float)
    return [*columns, Column("Out-degree" if chain.directed else "Degree", degrees)]


def _qualify_header(report: Report, header: str) -> str:
    """Add to `header` the conditions that the report's sections state in their captions."""
    qualifiers = []
    is_about_core = header in (_STATIONARY_HEADER, _HITTING_TIME_HEADER, _LAST_VISITED_HEADER)
    if is_about_core and np.isnan(report.state_quantities[header]).any():
        qualifiers.append("largest component")
    elif header == _STATIONARY_HEADER and get_class_structure(report.chain).closed.sum() > 1:
        qualifiers.append("within its class")
    if header == _HITTING_TIME_HEADER:
        qualifiers.append("from stationarity")
    if header == _LAST_VISITED_HEADER or (
        header == _HITTING_TIME_HEADER and report.core_data.get("ranking") != "exact"
    ):
        qualifiers.append("estimate")
    if header.startswith("Expected") and report.start_distribution is not None:
        starts = np.flatnonzero(report.start_distribution)
        qualifiers.append(
            f"from {report.state_names[starts[0]] if len(starts) == 1 else 'the start'}"
        )
    return f"{header} ({', '.join(qualifiers)})" if qualifiers else header


def attach_state_names(chain: Snapshot, names: np.ndarray) -> Snapshot:
    """Return `chain`, or a copy whose plots show `names` if those are not its labels."""
    if all(name == str(state) for state, name in zip(chain.labels, names, strict=True)):
        return chain
    named_chain = copy.copy(chain)
    named_chain.attributes[NODE_NAMES_KEY] = chain.labels.to_dict(names)
    return named_chain


def format_group_names(labels: np.ndarray) -> list[str]:
    """Return the name of each group label; -1 stands for no group."""
    return ["no group" if label < 0 else f"group {label}" for label in labels.astype(int).tolist()]


def _describe_classes(chain: Snapshot) -> list[str]:
    """Return the kind of each state's class; the largest are numbered if a kind has several."""
    structure = get_class_structure(chain)
    kinds, sizes = get_class_kinds(structure), structure.get_sizes()
    texts = [NodeKind(kind).name.lower() for kind in kinds.tolist()]
    is_ambiguous = (sizes > 1) & (np.bincount(kinds)[kinds] > 1)
    by_size = np.argsort(-sizes, kind="stable")
    for number, index in enumerate(by_size[is_ambiguous[by_size]][:_MAX_NUMBERED_CLASSES], 1):
        texts[index] = f"{texts[index]} class {number}"
    return [texts[index] for index in structure.membership.tolist()]
