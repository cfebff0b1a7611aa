"""The PageRank of a directed network."""

from typing import TypedDict

import numpy as np

from graphwalks.analysis.networks.pagerank import pagerank
from graphwalks.core.formatting import format_number
from graphwalks.report.context import ReportContext, SectionType, StateProbability
from graphwalks.report.elements import RANKING_LENGTH, Section, count_ties, rank_descending

_DAMPING_FACTOR = 0.85


class PageRankData(TypedDict, total=False):
    pagerank: list[StateProbability]


def _find_obstacle(context: ReportContext) -> str | None:
    if context.chain.continuous:
        return "time is continuous"
    if context.is_directed_network or "pagerank" in context.named_sections:
        return None
    return "the chain is not a directed network"


def _fill_section(context: ReportContext, section: Section) -> None:
    chain = context.chain
    ranks = np.fromiter(pagerank(chain, _DAMPING_FACTOR).values(), float, len(chain))
    order = rank_descending(ranks)
    context.state_quantities["PageRank"] = ranks
    context.data |= PageRankData(
        pagerank=[
            {"state": chain.labels[k], "probability": float(ranks[k])}
            for k in order[:RANKING_LENGTH]
        ]
    )
    if count_ties(ranks, ranks[0]) == len(chain):
        section.sentences.append("Every state has the same PageRank.")
        return
    section.sentences.append(
        f"The highest PageRank in the whole chain is {format_number(ranks.max(), 3)}, at "
        f"{context.describe_extreme(ranks, order[0], context.names)}."
    )
    caption = f"PageRank with damping factor {_DAMPING_FACTOR} and uniform teleportation (exact)"
    section.tables.append(context.make_state_table(caption, order, {"PageRank": ranks}))


SECTION = SectionType(
    "pagerank",
    "PageRank",
    "where a walk with random jumps spends its time",
    _fill_section,
    _find_obstacle,
)
