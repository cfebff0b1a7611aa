"""The hitting times between all pairs of states of a small chain."""

from typing import TypedDict

import numpy as np

from graphwalks.analysis.commute import compute_all_hitting_times
from graphwalks.report.context import ReportContext, SectionType, find_matrix_obstacle
from graphwalks.report.elements import Section, format_duration, rank_descending
from graphwalks.report.sections.matrix import MatrixRecord


class HittingData(TypedDict, total=False):
    hitting_times: MatrixRecord


def _has_finite_time(context: ReportContext) -> bool:
    """Return whether some state is certain to be reached from another."""
    rows = context.data["hitting_times"]["rows"] if "hitting_times" in context.data else []
    return bool(np.isfinite(rows).sum() > len(rows))


def _fill_section(context: ReportContext, section: Section) -> None:
    times = compute_all_hitting_times(context.chain)
    states = list(context.chain.labels)
    context.data |= HittingData(hitting_times={"states": states, "rows": times.tolist()})
    caption = f"Mean first passage times in {context.unit}s, from row to column (exact)"
    if np.isinf(times).any():
        caption += "; inf if the walk may never arrive"
    elif len(times) > 1:
        source, target = divmod(int(rank_descending(times.ravel())[0]), len(times))
        section.sentences.append(
            f"The maximum hitting time is {format_duration(times.max(), context.unit)}, such as "
            f"from {context.names[source]} to {context.names[target]}."
        )
    section.tables.append(context.make_matrix_table(caption, times))


SECTION = SectionType(
    "hitting",
    "Hitting times",
    "the mean time to go from one state to another",
    _fill_section,
    find_matrix_obstacle,
    _has_finite_time,
    depends_on_truncation=True,
)
