"""The size of a chain, its communicating classes and their periods, and its bow-tie sizes."""

from typing import Literal, NotRequired, TypedDict

import numpy as np
from scipy.sparse.csgraph import connected_components

from graphwalks.analysis.hitting import find_states_reaching
from graphwalks.analysis.stationary import has_detailed_balance
from graphwalks.core.formatting import format_count, join_with_and
from graphwalks.core.snapshot import Snapshot
from graphwalks.report.context import ClassRecord, ReportContext, SectionType
from graphwalks.report.elements import MAX_LISTED_ITEMS, RANKING_LENGTH, Column, Section, Table
from graphwalks.solvers.graph_traversal import find_reachable_states

_BOW_TIE_PARTS = {
    "core": "the largest strongly connected component",
    "in": "can reach the core",
    "out": "can be reached from the core",
    "tendrils": "connected to the core only if directions are ignored; includes tubes",
    "disconnected": "not connected to the core",
}


class ClassCounts(TypedDict):
    count: int
    closed: int
    components: int
    irreducible: bool
    absorbing_states: int
    transient_states: int
    largest: list[ClassRecord]


class StructureData(TypedDict):
    shape: Literal["absorbing", "network"]
    states: int
    edges: int
    directed: bool
    continuous: bool
    classes: ClassCounts
    bow_tie: NotRequired[dict[str, int]]


class PeriodData(TypedDict, total=False):
    period: int
    reversible: bool


def summarize_size(context: ReportContext) -> None:
    """Store the counts of states, edges and classes, which every report has."""
    chain, sizes, closed = context.chain, context.structure.get_sizes(), context.structure.closed
    context.data |= StructureData(
        shape="absorbing" if context.is_absorbing_model else "network",
        states=len(chain),
        edges=_count_edges(chain),
        directed=chain.directed,
        continuous=chain.continuous,
        classes={
            "count": len(closed),
            "closed": int(closed.sum()),
            "components": int(_get_weak_components(context).max()) + 1,
            "irreducible": context.is_irreducible,
            "absorbing_states": int((closed & (sizes == 1)).sum()),
            "transient_states": int(sizes[~closed].sum()),
            "largest": list(
                map(context.make_class_record, _rank_classes(context)[:RANKING_LENGTH])
            ),
        },
    )
    if not context.is_irreducible and len(context.core) > 1:
        context.core_data |= {
            "description": "the walk on the largest strongly connected component, exits removed",
            "states": len(context.core),
            "edges": _count_edges(context.core),
            "exits_removed": context.count_core_exits(),
        }
        context.data["largest_component"] = context.core_data


def _fill_section(context: ReportContext, section: Section) -> None:
    data, period = context.data, int(context.structure.periods[context.core_class])
    size = f"{format_count(data['states'], 'state')} and {format_count(data['edges'], 'edge')}"
    if context.is_irreducible or len(context.core) > 1:
        context.core_data |= PeriodData(
            period=period, reversible=has_detailed_balance(context.core)
        )
    if context.is_irreducible:
        properties = [] if data["continuous"] else [_describe_period(period)]
        properties.append("reversible" if data["reversible"] else "not reversible")
        section.sentences.extend(
            [
                f"The chain has {size}. It is irreducible: every state can reach every other.",
                f"It is {join_with_and(properties)}.",
            ]
        )
    else:
        _describe_classes(context, section, size)
    if context.is_directed_network:
        data["bow_tie"] = bow_tie = _measure_bow_tie(context)
    if context.is_directed_network and not context.is_irreducible:
        columns: dict[str, Column] = {
            "Part": list(bow_tie),
            "States": list(bow_tie.values()),
            "Meaning": list(_BOW_TIE_PARTS.values()),
        }
        section.tables.insert(0, Table.from_columns("Bow-tie structure", columns))


def _describe_classes(context: ReportContext, section: Section, size: str) -> None:
    counts, closed = context.data["classes"], context.structure.closed
    sizes, periods = context.structure.get_sizes(), context.structure.periods
    parts = []
    if counts["components"] > 1:
        parts.append(f"{counts['components']:,} disconnected components")
    if context.chain.directed:
        parts.append(format_count(counts["count"], "communicating class"))
    section.sentences.append(
        f"The chain has {size}. It is reducible, with {join_with_and(parts)}, so the cover time "
        "of the whole chain from the worst start is infinite."
    )
    order = _rank_classes(context)
    if counts["transient_states"]:
        noun = (
            "absorbing state" if counts["closed"] == counts["absorbing_states"] else "closed class"
        )
        text = f"one of {format_count(counts['closed'], noun)}"
        if counts["closed"] <= MAX_LISTED_ITEMS:
            text = f"the {noun} " + " or ".join(context.class_names[order[closed[order]]])
        section.sentences.append(
            f"It has {format_count(counts['transient_states'], 'transient state')}, and every "
            f"walk ends in {text}."
        )
    recurrent = order[closed[order] & (sizes[order] > 1)]
    if len(recurrent) <= MAX_LISTED_ITEMS and not context.chain.continuous:
        section.sentences.extend(
            f"The closed class {context.class_names[k]} has {sizes[k]:,} states and is "
            f"{_describe_period(periods[k])}."
            for k in recurrent
        )
    if (sizes > 1).sum() > 1:
        columns = {
            "Class": context.class_names[order],
            "States": sizes[order],
            "Kind": np.where(closed[order], "closed", "transient"),
        }
        if not context.chain.continuous:
            columns["Period"] = np.where(periods[order] > 0, periods[order], np.nan)
        section.tables.append(Table.from_columns("Communicating classes", {**columns}))


def _describe_period(period: int) -> str:
    return "aperiodic" if period == 1 else f"periodic (period {period:,})"


def _rank_classes(context: ReportContext) -> np.ndarray:
    return np.lexsort((~context.structure.closed, -context.structure.get_sizes()))


def _get_weak_components(context: ReportContext) -> np.ndarray:
    chain = context.chain
    if context.is_irreducible or not chain.directed:
        return context.structure.membership
    return chain.get_cached(
        "weak components", lambda: connected_components(chain.weights.tocsr(), connection="weak")[1]
    )


def _measure_bow_tie(context: ReportContext) -> dict[str, int]:
    """Return the number of states in each part, in the order of `_BOW_TIE_PARTS`."""
    chain, components = context.chain, _get_weak_components(context)
    core_mask = context.structure.membership == context.core_class
    masks = [
        core_mask,
        find_states_reaching(chain, core_mask, core_mask),
        find_reachable_states(chain.rates, core_mask),
        components == components[context.core_indices[0]],
    ]
    # A state belongs to the first part whose mask holds it.
    parts = np.select(masks, range(len(masks)), len(masks))
    sizes = np.bincount(parts, minlength=len(_BOW_TIE_PARTS))
    return dict(zip(_BOW_TIE_PARTS, sizes.tolist(), strict=True))


def _count_edges(chain: Snapshot) -> int:
    arcs = chain.weights
    return len(arcs.data) if chain.directed else int((arcs.get_row_indices() <= arcs.indices).sum())


SECTION = SectionType("structure", "Structure", "which states can reach which", _fill_section)
