"""The cover time of the largest component, its bounds, and the states visited last."""

from collections.abc import Hashable, Mapping
from functools import partial
from math import inf
from typing import Any, TypedDict

import numpy as np

from graphwalks.analysis.stationary import get_stationary_vector
from graphwalks.core.errors import BudgetError
from graphwalks.core.formatting import format_count, join_with_and
from graphwalks.core.states import Start
from graphwalks.report.context import (
    MAX_MATRIX_STATES,
    MAX_MODEL_STATES,
    ReportContext,
    SectionType,
)
from graphwalks.report.elements import (
    MAX_LISTED_ITEMS,
    RANKING_LENGTH,
    Quantity,
    Section,
    count_ties,
    format_duration,
    rank_descending,
    to_quantity,
)
from graphwalks.report.sections.centrality import TIME_HEADER, RankedState
from graphwalks.walks.cover import CoverTime, cover_time, cover_time_bounds, exact_cover_time

# The budgets of the default tolerance and then of the coarse one: seconds, and about a minute.
_MAX_STEPS, _MAX_COARSE_STEPS, _COARSE_RTOL = 2_000_000_000, 15_000_000_000, 0.05
# A state is named as often visited last if its probability exceeds this, and twice the mean.
_MIN_LAST_VISITED_PROBABILITY = 0.03
# The start is said not to matter if at least this fraction of the starts tie with the worst.
_MIN_TIED_FRACTION = 0.98
_LAST_VISITED_HEADER = "Probability of being visited last"


class CoverTimeQuantity(Quantity, total=False):
    standard_error: float
    trials: int
    method: str
    start: Hashable | Mapping[Hashable, float]
    start_method: str
    tied_starts: int
    last_seen: list[RankedState]


class CoverData(TypedDict, total=False):
    cover_time: CoverTimeQuantity
    cover_time_bounds: Quantity


def _is_shown(context: ReportContext) -> bool:
    return len(context.core) > (MAX_MODEL_STATES if context.is_absorbing_model else 1)


def _fill_section(context: ReportContext, section: Section) -> None:
    if not context.is_irreducible:
        context.data |= CoverData(cover_time={"kind": "exact", "value": inf})
        if len(context.core) == 1:
            section.sentences.append("The cover time of the whole chain is infinite.")
            return
    data, subject = CoverData(), "The cover time"
    if not context.is_irreducible:
        subject += " of the largest component"
    with section.omit_on_failure("the cover time"):
        data["cover_time"] = cover = _compute_cover_time(context)
        section.sentences.extend(_describe_cover_time(context, subject, cover))
        with section.omit_on_failure("the states visited last"):
            cover["last_seen"] = _add_last_visited(context, section)
    if len(context.core) > 1:
        with section.omit_on_failure("bounds on the cover time"):
            lower, upper = cover_time_bounds(context.core)
            data["cover_time_bounds"] = {"kind": "bound", "lower": lower, "upper": upper}
            if data.get("cover_time", {}).get("kind") != "exact":
                bounds = format_duration(data["cover_time_bounds"], context.unit)
                section.sentences.append(f"{subject} from the worst start is provably {bounds}.")
    context.core_data |= data


def _get_core_start(context: ReportContext) -> Start:
    """Return the report's start if it lies in the core, and otherwise None for the worst start."""
    distribution = context.start_distribution
    if distribution is None:
        return None
    is_inside = np.count_nonzero(distribution[context.core_indices]) == np.count_nonzero(
        distribution
    )
    if not is_inside:
        return None
    support = np.flatnonzero(distribution)
    return context.chain.labels.to_dict(distribution[support], support)


def _compute_cover_time(context: ReportContext) -> CoverTimeQuantity:
    """Compute the cover time, exactly on a small chain, and store a simulation for the charts."""
    core, start = context.core, _get_core_start(context)
    if len(core) > MAX_MATRIX_STATES:
        context.cover_time = cover = _estimate_cover_time(context, start)
        low, high = cover.confidence_interval()
        return {
            "kind": to_quantity(cover)["kind"],
            "value": cover.value,
            "standard_error": cover.standard_error,
            "low": low,
            "high": high,
            "trials": cover.trials,
            "method": cover.method,
            "start": cover.start,
            "start_method": cover.start_method,
            "tied_starts": len(cover.tied),
        }
    times = np.array([exact_cover_time(core, state) for state in core.labels])
    tie_count, start_method = 0, "given"
    if start is None:
        start, start_method = core.labels[rank_descending(times)[0]], "worst of all starts"
        tie_count = count_ties(times, times.max())
    context.cover_time = cover = _estimate_cover_time(context, start)
    value = float(times @ core.labels.to_distribution(start))
    return {
        "kind": "exact",
        "value": value,
        "standard_error": 0.0,
        "low": value,
        "high": value,
        "trials": 0,
        "method": "visited sets",
        "start": cover.start,
        "start_method": start_method,
        "tied_starts": tie_count if tie_count > 1 else 0,
    }


def _estimate_cover_time(context: ReportContext, start: Any) -> CoverTime:
    run = partial(
        cover_time,
        context.core,
        start,
        rng=context.rng,
        workers=context.workers,
        progress=context.progress,
    )
    if context.rtol is not None:
        return run(rtol=context.rtol)
    try:
        return run(max_steps=_MAX_STEPS)
    except BudgetError:
        return run(rtol=_COARSE_RTOL, max_steps=_MAX_COARSE_STEPS)


def _describe_cover_time(
    context: ReportContext, subject: str, cover: CoverTimeQuantity
) -> list[str]:
    statement = f"{subject} is {format_duration(cover, context.unit)}"
    if cover["start_method"] == "given":
        return [f"{statement} from {context.describe_start()}."]
    tie_count, state_count = cover["tied_starts"], len(context.core)
    precision = " within the error of the estimate" if cover["kind"] == "estimate" else ""
    if tie_count >= _MIN_TIED_FRACTION * state_count:
        starts = "all" if tie_count == state_count else f"{tie_count:,} of the"
        return [
            f"{statement}.",
            f"The start does not matter: {starts} {state_count:,} starts tie{precision}.",
        ]
    name = context.core_names[context.core.labels.get_index(cover["start"])]
    sentences = [
        f"{statement} from {name}, the {cover['start_method'].removesuffix(', with ties')}."
    ]
    if tie_count:
        others = format_count(tie_count - 1, "other start")
        sentences.append(f"The time is the same from {others}{precision}.")
    return sentences


def _add_last_visited(context: ReportContext, section: Section) -> list[RankedState]:
    """Add the probability that each state is visited last, and return the top of the ranking."""
    assert context.cover_time is not None
    core, last_seen = context.core, context.cover_time.last_seen
    probabilities = np.fromiter(last_seen.values(), float, len(last_seen))
    order = rank_descending(probabilities)[: np.count_nonzero(probabilities)]
    if not len(order):
        return []
    columns = {_LAST_VISITED_HEADER: context.expand_from_core(probabilities)}
    context.state_quantities |= columns
    records = [
        RankedState(state=core.labels[k], probability=float(probabilities[k]))
        for k in order[:RANKING_LENGTH]
    ]
    if context.core_data.get("ranking") == "exact":
        columns[TIME_HEADER] = times = context.state_quantities[TIME_HEADER]
        for record, k in zip(records, order, strict=False):
            record["mean_hitting_time"] = times[context.core_indices[k]]
            record["stationary"] = get_stationary_vector(core)[k]
    threshold = max(_MIN_LAST_VISITED_PROBABILITY, 2 / len(core))
    entries = [
        f"{context.core_names[k]} (about {probabilities[k]:.0%} of walks)"
        for k in order[:MAX_LISTED_ITEMS]
        if probabilities[k] > threshold
    ]
    if entries:
        section.sentences.append(f"Often visited last: {join_with_and(entries)}.")
    kind = "estimate" if context.cover_time.standard_error else "exact"
    section.tables.append(
        context.make_state_table(
            f"The last state visited ({kind})",
            context.core_indices[order],
            columns,
            is_printed=bool(entries) and len(core) > MAX_MATRIX_STATES,
        )
    )
    return records


SECTION = SectionType(
    "cover",
    "Cover time",
    "the mean time to visit every state",
    _fill_section,
    is_shown=_is_shown,
    is_about_core=True,
    depends_on_truncation=True,
)
