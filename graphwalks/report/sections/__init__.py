"""The sections of a report. Each module computes, declares and formats one."""

from graphwalks.report.sections import (
    absorption,
    assumptions,
    centrality,
    cover,
    groups,
    hitting,
    matrix,
    mixing,
    pagerank,
    stationary,
    structure,
)

SECTION_TYPES = {
    section_type.key: section_type
    for section_type in (
        assumptions.SECTION,
        structure.SECTION,
        matrix.SECTION,
        absorption.SECTION,
        stationary.SECTION,
        pagerank.SECTION,
        groups.SECTION,
        hitting.SECTION,
        centrality.SECTION,
        mixing.SECTION,
        cover.SECTION,
    )
}
"""The sections by key, in display order."""
