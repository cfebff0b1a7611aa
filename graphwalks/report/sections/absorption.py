"""Absorption probabilities, absorption times and expected visits.

References
----------
.. [1] Konstantopoulos, *Markov Chains and Random Walks* (2009), section 6.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal, NotRequired, TypedDict

import numpy as np

from graphwalks.analysis.first_passage import first_passage
from graphwalks.analysis.hitting import require_representable
from graphwalks.core.formatting import format_percent, join_with_and
from graphwalks.report.context import (
    MAX_MODEL_STATES,
    QUANTITY_BUDGET,
    ClassRecord,
    ReportContext,
    SectionType,
    StateProbability,
)
from graphwalks.report.elements import (
    MAX_LISTED_ITEMS,
    RANKING_LENGTH,
    Column,
    Section,
    Table,
    count_ties,
    format_duration,
    rank_descending,
)
from graphwalks.solvers.csr_operations import compute_inflow, sum_rates_into
from graphwalks.solvers.linear import TransientSystem

# Each closed class costs one right-hand side and one table column.
_MAX_SOLVED_CLASSES = 10


class AbsorbingClassRecord(ClassRecord):
    probability: float | None
    """From the start; None without one."""
    mean_time: float | None
    """Conditional on absorption here; None without a start, or if it was not computed."""
    reached_from: list[StateProbability]


class StartRecord(TypedDict):
    state: Hashable
    mean_time: float
    probabilities: list[float]
    """Of absorption in each closed class, in order; empty if there are many classes."""


class OccupancyRecord(TypedDict):
    state: Hashable
    mean_time: float
    share: float


class Absorption(TypedDict):
    kind: Literal["exact"]
    start: Hashable | None
    """None unless the walk starts from one state."""
    start_given: bool
    mean_time: float | None
    median_time: NotRequired[float]
    time_for_90_percent: NotRequired[float]
    horizon: NotRequired[float]
    """The 90% quantile of the time from the start, or without one from the slowest start."""
    classes: list[AbsorbingClassRecord]
    from_states: list[StartRecord]
    through: list[OccupancyRecord]


@dataclass
class _Solution:
    """The quantities that do not depend on the start, with one entry per state."""

    system: TransientSystem
    times: np.ndarray
    probabilities: dict[int, np.ndarray]
    """Of absorption, by closed class; empty if there are many classes."""


def _fill_section(context: ReportContext, section: Section) -> None:
    solution = _solve_absorption(context)
    data = Absorption(
        kind="exact",
        start=None if context.start_index is None else context.chain.labels[context.start_index],
        start_given=context.start_origin == "given",
        mean_time=None,
        classes=[],
        from_states=[],
        through=[],
    )
    if context.is_absorbing_model:
        with section.omit_on_failure("the quantiles of the absorption time"):
            _add_quantiles(context, solution, data)
    if context.start_distribution is None:
        closed, sizes = np.flatnonzero(context.structure.closed), context.structure.get_sizes()
        classes = closed[np.argsort(-sizes[closed], kind="stable")][:_MAX_SOLVED_CLASSES]
        data["classes"] = [
            {
                **context.make_class_record(k),
                "probability": None,
                "mean_time": None,
                "reached_from": [],
            }
            for k in classes
        ]
        section.sentences.extend(_describe_each_start(context, solution, classes))
    else:
        classes = _add_start_quantities(
            context, section, solution, data, context.start_distribution
        )
    _add_start_table(context, section, solution, data, classes)
    context.data["absorption"] = data


def _solve_absorption(context: ReportContext) -> _Solution:
    chain, membership = context.chain, context.structure.membership
    closed = np.flatnonzero(context.structure.closed)
    system = TransientSystem(chain.rates, context.transient_mask)
    times = require_representable(system.solve(np.ones(len(chain))), "an absorption time")
    if len(closed) > _MAX_SOLVED_CLASSES:
        return _Solution(system, times, {})
    probabilities = (membership[:, None] == closed).astype(float)
    if len(closed) == 1:
        probabilities[:] = 1
    else:
        entry_rates = chain.rates.tocsr() @ probabilities
        probabilities += system.solve(entry_rates)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
    return _Solution(system, times, dict(zip(closed.tolist(), probabilities.T, strict=True)))


def _add_quantiles(context: ReportContext, solution: _Solution, data: Absorption) -> None:
    chain = context.chain
    start = chain.labels[solution.times.argmax()] if context.start is None else context.start
    recurrent_states = chain.labels.take(np.flatnonzero(~context.transient_mask))
    distribution = first_passage(chain, start, recurrent_states, budget=QUANTITY_BUDGET)
    median, data["horizon"] = np.ravel(distribution.ppf([0.5, 0.9])).tolist()
    if context.start is not None:
        data["median_time"], data["time_for_90_percent"] = median, data["horizon"]


def _describe_each_start(
    context: ReportContext, solution: _Solution, classes: np.ndarray
) -> list[str]:
    """Describe the range of the absorption probabilities and time over the transient starts."""
    names = context.names[context.transient_mask]
    quantities = [
        (f"probability of absorption in {context.class_names[k]}", solution.probabilities[k], True)
        for k in classes
        if solution.probabilities and 1 < len(classes) <= MAX_LISTED_ITEMS
    ]
    sentences = []
    for name, all_values, is_probability in [
        *quantities,
        ("mean absorption time", solution.times, False),
    ]:
        values = all_values[context.transient_mask]
        low, high = (
            format_percent(value) if is_probability else format_duration(value, context.unit)
            for value in (values.min(), values.max())
        )
        if count_ties(values, values[0]) == len(values):
            starts = names[0] if len(names) == 1 else "every transient state"
            sentences.append(f"The {name} is {low} from {starts}.")
        else:
            sentences.append(
                f"The {name} ranges from {low} (from {names[rank_descending(-values)[0]]}) to "
                f"{high} (from {names[rank_descending(values)[0]]})."
            )
    return sentences


def _add_start_quantities(
    context: ReportContext,
    section: Section,
    solution: _Solution,
    data: Absorption,
    start_distribution: np.ndarray,
) -> np.ndarray:
    """Add the quantities from the start, and return the listed classes, most probable first."""
    chain, membership, start = context.chain, context.structure.membership, context.describe_start()
    occupancy = require_representable(
        solution.system.solve_transposed(start_distribution), "the time in a state"
    )
    entries = start_distribution + compute_inflow(chain.rates, occupancy)
    probabilities = np.bincount(membership, entries * ~context.transient_mask)
    probabilities /= probabilities.sum()
    order = np.flatnonzero(context.structure.closed)
    order = order[rank_descending(probabilities[order])]
    mean_times = np.full(len(probabilities), np.nan)
    for k, from_each_state in solution.probabilities.items():
        if probabilities[k] > 0:
            mean_times[k] = occupancy @ from_each_state / probabilities[k]
    predecessor_texts = np.full(len(order), "", object)
    for rank, k in enumerate(order[:_MAX_SOLVED_CLASSES]):
        flows = occupancy * sum_rates_into(chain.rates, membership == k)
        sources = np.flatnonzero(flows)
        sources = sources[rank_descending(flows[sources])[:MAX_LISTED_ITEMS]]
        fractions = dict(zip(sources, flows[sources] / probabilities[k], strict=True))
        predecessor_texts[rank] = ", ".join(
            f"{context.names[state]} ({format_percent(p)})" for state, p in fractions.items()
        )
        data["classes"].append(
            {
                **context.make_class_record(k),
                "probability": probabilities[k],
                "mean_time": None if np.isnan(mean_times[k]) else mean_times[k],
                "reached_from": [
                    {"state": chain.labels[state], "probability": p}
                    for state, p in fractions.items()
                ],
            }
        )
    data["mean_time"] = mean_time = float(start_distribution @ solution.times)
    if len(order) > 1:
        section.sentences.append(_describe_outcomes(context, order, probabilities))
        columns: dict[str, Column] = {
            "Absorbed in": context.class_names[order],
            "Probability": probabilities[order],
        }
        if solution.probabilities:
            columns |= {"Mean time": mean_times[order], "Entered from": predecessor_texts}
        section.tables.append(Table.from_columns(f"Absorption from {start} (exact)", columns))
    sentence = (
        f"The mean absorption time from {start} is {format_duration(mean_time, context.unit)}"
    )
    if "median_time" in data:
        sentence += (
            f"; the median is {format_duration(data['median_time'], context.unit)}, and the 90% "
            f"quantile {format_duration(data['time_for_90_percent'], context.unit)}"
        )
    section.sentences.append(f"{sentence}.")
    if occupancy.any():
        _add_occupancy(context, section, data, occupancy)
    return order[:_MAX_SOLVED_CLASSES]


def _describe_outcomes(context: ReportContext, order: np.ndarray, probabilities: np.ndarray) -> str:
    possible = order[probabilities[order] > 0]
    prefix, largest = f"From {context.describe_start()}, the", probabilities[possible[0]]
    if count_ties(probabilities, largest) == len(possible) > MAX_LISTED_ITEMS:
        return (
            f"{prefix} walk has {len(possible):,} possible outcomes, each with probability "
            f"{format_percent(largest)}."
        )
    entries = [
        f"{format_percent(probabilities[k])} for {context.class_names[k]}"
        for k in possible[:MAX_LISTED_ITEMS]
    ]
    qualifier = "highest " if len(possible) > MAX_LISTED_ITEMS else ""
    noun = "probabilities are" if len(entries) > 1 else "probability is"
    return f"{prefix} {qualifier}absorption {noun} {join_with_and(entries)}."


def _add_occupancy(
    context: ReportContext, section: Section, data: Absorption, occupancy: np.ndarray
) -> None:
    order = rank_descending(occupancy)[: np.count_nonzero(occupancy)]
    fractions = occupancy / occupancy.sum()
    data["through"] = [
        {"state": context.chain.labels[k], "mean_time": occupancy[k], "share": fractions[k]}
        for k in order[:RANKING_LENGTH]
    ]
    header = "Expected time" if context.chain.continuous else "Expected visits"
    context.state_quantities[header] = np.where(context.transient_mask, occupancy, np.nan)
    if len(order) > 1:
        caption = f"{header} before absorption, from {context.describe_start()} (exact)"
        columns = {header: occupancy, "Fraction of time": fractions}
        section.tables.append(context.make_state_table(caption, order, columns))


def _add_start_table(
    context: ReportContext,
    section: Section,
    solution: _Solution,
    data: Absorption,
    classes: np.ndarray,
) -> None:
    """Add a row for each transient start: in the chain's order if few, else slowest first."""
    starts = np.flatnonzero(context.transient_mask)
    is_long = len(starts) > MAX_MODEL_STATES
    if is_long:
        starts = starts[rank_descending(solution.times[starts])]
    probabilities = [solution.probabilities[k] for k in classes if solution.probabilities]
    data["from_states"] = [
        {
            "state": context.chain.labels[k],
            "mean_time": solution.times[k],
            "probabilities": [column[k] for column in probabilities],
        }
        for k in (starts[:RANKING_LENGTH] if is_long else starts)
    ]
    context.state_quantities["Mean absorption time"] = solution.times
    headers, columns = ["Start", "Mean time"], [context.names, solution.times]
    if len(probabilities) > 1:
        for name, column in zip(context.class_names[classes], probabilities, strict=True):
            context.state_quantities[f"Absorption probability: {name}"] = column
            headers.append(f"Absorbed in {name}")
            columns.append(column)
    if len(starts) > 1:
        caption = f"Absorption from each start{', slowest first' if is_long else ''} (exact)"
        section.tables.append(Table(caption, headers, [c[starts] for c in columns], starts))


SECTION = SectionType(
    "absorption",
    "Absorption",
    "where the walk ends, and when",
    _fill_section,
    lambda context: None if context.transient_mask.any() else "no state is transient",
)
