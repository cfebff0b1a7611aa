"""The communities of the largest component, with their stationary masses and mean stays."""

from collections.abc import Hashable
from typing import TypedDict

import numpy as np

from graphwalks.analysis.networks.communities import find_communities
from graphwalks.analysis.stationary import get_stationary_vector
from graphwalks.core.formatting import format_labels, format_number, join_with_and
from graphwalks.report.context import (
    EXAMPLE_STATE_COUNT,
    MAX_MATRIX_STATES,
    ReportContext,
    SectionType,
    find_core_obstacle,
)
from graphwalks.report.elements import (
    MAX_LISTED_ITEMS,
    Section,
    Table,
    format_duration,
    rank_descending,
)


class Group(TypedDict):
    size: int
    probability: float
    mean_stay: float
    busiest_states: list[Hashable]


class GroupData(TypedDict, total=False):
    groups: list[Group]


def _is_shown(context: ReportContext) -> bool:
    """Return whether there are groups, or the chain is large enough for their absence to inform."""
    is_large_network = len(context.core) > MAX_MATRIX_STATES and not context.is_absorbing_model
    return bool(context.groups) or is_large_network


def _fill_section(context: ReportContext, section: Section) -> None:
    core, labels = context.core, find_communities(context.core)
    if labels is None:
        context.core_data |= GroupData(groups=[])
        section.sentences.append(
            "No communities were found by the test against two null models: a random graph with "
            "the same degrees, and a lattice."
        )
        return
    pi, rates = get_stationary_vector(core), core.rates
    labels = np.argsort(rank_descending(np.bincount(labels, pi)))[labels]
    is_exit = labels.repeat(rates.get_degrees()) != labels[rates.indices]
    exit_rates = rates._replace(data=rates.data * is_exit).sum_rows()
    sizes, masses = np.bincount(labels), np.bincount(labels, pi)
    with np.errstate(all="ignore"):
        mean_stays = masses / np.bincount(labels, pi * exit_rates)
    order = rank_descending(pi)
    members = np.split(order[np.argsort(labels[order], kind="stable")], sizes.cumsum()[:-1])
    context.groups = [set(core.labels.take(indices)) for indices in members]
    context.group_labels = context.expand_from_core(labels, -1)
    context.core_data |= GroupData(
        groups=[
            {
                "size": len(indices),
                "probability": float(mass),
                "mean_stay": float(mean_stay),
                "busiest_states": core.labels.take(indices[:EXAMPLE_STATE_COUNT]),
            }
            for indices, mass, mean_stay in zip(members, masses, mean_stays, strict=True)
        ]
    )
    names = [context.core_names[indices[:MAX_LISTED_ITEMS]].tolist() for indices in members]
    size_range = f"{sizes.min():,} to {sizes.max():,}" if np.ptp(sizes) else f"{sizes[0]:,}"
    shortest, longest = (format_number(f(mean_stays), 3) for f in (np.nanmin, np.nanmax))
    stay_range = "" if shortest == longest else f"{shortest} to "
    stay_range += format_duration(np.nanmax(mean_stays), context.unit)
    section.sentences.extend(
        [
            f"There are {len(sizes):,} communities of {size_range} states, which neither a random "
            "graph with the same degrees nor a lattice explains.",
            f"The mean stay in one is {stay_range}. The most visited are those of "
            f"{join_with_and([first for first, *_ in names[:MAX_LISTED_ITEMS]])}.",
        ]
    )
    section.tables.append(
        Table.from_columns(
            "A Louvain partition (the values are exact for this partition)",
            {
                "Group": np.arange(len(sizes)),
                "States": sizes,
                "Stationary probability": masses,
                "Mean stay": mean_stays,
                "Most visited states": list(map(format_labels, names, sizes.tolist(), strict=True)),
            },
        )
    )


SECTION = SectionType(
    "groups",
    "Communities",
    "groups of states with few transitions between them",
    _fill_section,
    lambda context: (
        "the chain is an absorbing model"
        if context.is_absorbing_model and "groups" not in context.named_sections
        else find_core_obstacle(context)
    ),
    _is_shown,
    is_about_core=True,
)
