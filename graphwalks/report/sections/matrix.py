"""The transition matrix or generator of a small chain."""

from collections.abc import Hashable
from typing import TypedDict

from graphwalks.report.context import ReportContext, SectionType, find_matrix_obstacle
from graphwalks.report.elements import Section


class MatrixRecord(TypedDict):
    states: list[Hashable]
    rows: list[list[float]]


class MatrixData(TypedDict, total=False):
    matrix: MatrixRecord


def _fill_section(context: ReportContext, section: Section) -> None:
    chain, matrix = context.chain, context.chain.matrix.toarray()
    context.data |= MatrixData(matrix={"states": list(chain.labels), "rows": matrix.tolist()})
    caption = "Transition rates (the generator)" if chain.continuous else "Transition probabilities"
    section.tables.append(context.make_matrix_table(caption, matrix))


SECTION = SectionType(
    "matrix",
    "Transition matrix",
    "from the state of each row to that of each column",
    _fill_section,
    find_matrix_obstacle,
)
