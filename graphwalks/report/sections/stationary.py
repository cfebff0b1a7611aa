"""The stationary distribution of each closed class, and of the largest component."""

from typing import TypedDict

import numpy as np

from graphwalks.analysis.stationary import get_class_distributions, get_stationary_vector
from graphwalks.core.formatting import format_percent, join_with_and
from graphwalks.report.context import (
    EXAMPLE_STATE_COUNT,
    ClassRecord,
    ReportContext,
    SectionType,
    StateProbability,
)
from graphwalks.report.elements import (
    MAX_LISTED_ITEMS,
    RANKING_LENGTH,
    Section,
    count_ties,
    rank_descending,
)

_HEADER = "Stationary probability"


class ClosedClassRecord(ClassRecord):
    stationary: list[StateProbability]


class StationaryData(TypedDict, total=False):
    stationary: list[StateProbability]
    """Present if the stationary distribution is unique."""
    closed_classes: list[ClosedClassRecord]
    """The largest closed classes of a reducible chain."""


def _fill_section(context: ReportContext, section: Section) -> None:
    is_core_closed = context.structure.closed[context.core_class]
    if len(context.core) > 1 and not is_core_closed:
        with section.omit_on_failure("the stationary distribution of the largest component"):
            _add_core_distribution(context, section)
    with section.omit_on_failure("the stationary distribution"):
        _add_class_distributions(context, section)


def _add_core_distribution(context: ReportContext, section: Section) -> None:
    """Add the distribution of a transient core, which exists only once its exits are removed."""
    pi = context.expand_from_core(get_stationary_vector(context.core))
    context.core_data |= StationaryData(stationary=_rank_states(context, pi, context.core_indices))
    if context.is_absorbing_model:
        return
    context.state_quantities[_HEADER] = pi
    subject = f"On {context.describe_core()}, the"
    section.sentences.append(_describe_distribution(context, subject, pi, context.core_indices))
    order = context.core_indices[rank_descending(pi[context.core_indices])]
    caption = "The largest component with its exits removed (exact)"
    section.tables.append(context.make_state_table(caption, order, {_HEADER: pi}))


def _add_class_distributions(context: ReportContext, section: Section) -> None:
    structure, pi = context.structure, get_class_distributions(context.chain)
    sizes, closed = structure.get_sizes(), np.flatnonzero(structure.closed)
    closed = closed[np.argsort(-sizes[closed], kind="stable")]
    records = {
        k: ClosedClassRecord(
            **context.make_class_record(k),
            stationary=_rank_states(context, pi, structure.get_members(k)),
        )
        for k in closed[:RANKING_LENGTH]
    }
    if len(closed) == 1:
        context.data |= StationaryData(stationary=records[closed[0]]["stationary"])
    if not context.is_irreducible:
        context.data |= StationaryData(closed_classes=list(records.values()))
    if len(context.core) > 1 and structure.closed[context.core_class]:
        context.core_data["stationary"] = _rank_states(context, pi, context.core_indices)
    nontrivial = closed[sizes[closed] > 1]
    if not len(nontrivial):
        if "stationary" in context.named_sections:
            section.sentences.append("Every closed class is one absorbing state.")
        return
    context.state_quantities.setdefault(_HEADER, pi)
    if len(closed) > 1:
        section.sentences.append(
            f"The stationary distribution of the whole chain is not unique: each of its "
            f"{len(closed):,} closed classes has its own."
        )
    for k in nontrivial[:MAX_LISTED_ITEMS]:
        subject = "The" if len(closed) == 1 else f"In the class {context.class_names[k]}, the"
        if len(closed) == 1 and not context.is_irreducible:
            subject = "In the whole chain, transient states have probability 0, and the"
        section.sentences.append(
            _describe_distribution(context, subject, pi, structure.get_members(k))
        )
    _add_class_table(context, section, pi, nontrivial)


def _add_class_table(
    context: ReportContext, section: Section, pi: np.ndarray, classes: np.ndarray
) -> None:
    """Add a table of the states of `classes`, in that order and by decreasing probability."""
    chain, membership = context.chain, context.structure.membership
    class_ranks = np.full(len(context.structure.closed), -1)
    class_ranks[classes] = np.arange(len(classes))
    order = rank_descending(pi)
    order = order[class_ranks[membership[order]] >= 0]
    order = order[np.argsort(class_ranks[membership[order]], kind="stable")]
    with np.errstate(divide="ignore", over="ignore"):
        return_times = 1 / (pi * chain.rates.sum_rows() if chain.continuous else pi)
    columns = {_HEADER: pi, "Mean return time": return_times}
    caption = "Stationary probabilities (exact)"
    if context.structure.closed.sum() > 1:
        columns["Class"] = context.class_names[membership]
        caption = "Stationary probabilities within each closed class (exact)"
    section.tables.append(context.make_state_table(caption, order, columns))


def _rank_states(
    context: ReportContext, pi: np.ndarray, indices: np.ndarray
) -> list[StateProbability]:
    return [
        {"state": context.chain.labels[k], "probability": float(pi[k])}
        for k in indices[rank_descending(pi[indices])[:RANKING_LENGTH]]
        if pi[k] > 0
    ]


def _describe_distribution(
    context: ReportContext, subject: str, pi: np.ndarray, indices: np.ndarray
) -> str:
    probabilities, names = pi[indices], context.names[indices]
    order = rank_descending(probabilities)
    largest = format_percent(probabilities.max())
    if count_ties(probabilities, probabilities.max()) == len(indices):
        return f"{subject} stationary distribution is uniform: {largest} for each state."
    if len(indices) <= EXAMPLE_STATE_COUNT:
        entries = [f"{names[k]} {format_percent(probabilities[k])}" for k in order]
        return f"{subject} stationary distribution is {join_with_and(entries)}."
    name = context.describe_extreme(probabilities, order[0], names)
    return f"{subject} highest stationary probability is {largest}, at {name}."


SECTION = SectionType(
    "stationary",
    "Stationary distribution",
    "the long-run fraction of time in each state",
    _fill_section,
)
