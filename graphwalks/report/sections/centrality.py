"""Mean hitting times from the stationary distribution, and Kemeny's constant."""

from collections.abc import Hashable
from typing import NotRequired, TypedDict

import numpy as np

from graphwalks.analysis.commute import compute_mean_hitting_times_at, get_grounded_system
from graphwalks.analysis.networks.estimates import estimate_stationary_hitting_times
from graphwalks.analysis.stationary import get_stationary_vector
from graphwalks.report.context import ReportContext, SectionType, find_core_obstacle, is_network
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

TIME_HEADER = "Mean hitting time"
_TRIAL_COUNT = 20
# If the exact times of two full rankings cost more operations than this, they are shortened.
_SOLVE_BUDGET = 5e8


class RankedState(TypedDict):
    state: Hashable
    mean_hitting_time: NotRequired[float]
    """Exact, from a start drawn from the stationary distribution."""
    stationary: NotRequired[float]
    probability: NotRequired[float]
    """Of being the last state visited."""


class CentralityData(TypedDict, total=False):
    kemeny_constant: Quantity
    central: list[RankedState]
    remotest: list[RankedState]
    ranking: str
    """Whether the states of `central` and `remotest` were chosen by exact or estimated times."""


def _fill_section(context: ReportContext, section: Section) -> None:
    core, names, indices = context.core, context.core_names, context.core_indices
    result = estimate_stationary_hitting_times(core, _TRIAL_COUNT, context.rng)
    times, pi = result.values.copy(), get_stationary_vector(core)
    count = min(RANKING_LENGTH, (len(core) + 1) // 2)
    if not result.is_exact and get_grounded_system(core).estimate_cost(2 * count) > _SOLVE_BUDGET:
        count = MAX_LISTED_ITEMS
    central, remotest = rank_descending(-times)[:count], rank_descending(times)[:count]
    if not result.is_exact:
        # The extremes of many estimates are biased, so solve for them exactly.
        extremes = np.r_[central, remotest]
        times[extremes] = compute_mean_hitting_times_at(core, extremes)
        central = central[rank_descending(-times[central])]
        remotest = remotest[rank_descending(times[remotest])]
    central_records, remote_records = (
        [
            RankedState(state=core.labels[k], mean_hitting_time=times[k], stationary=pi[k])
            for k in ranking
        ]
        for ranking in (central, remotest)
    )
    kemeny = to_quantity(result.kemeny)
    context.core_data |= CentralityData(
        kemeny_constant=kemeny,
        central=central_records,
        remotest=remote_records,
        ranking="exact" if result.is_exact else "estimate",
    )
    columns = {
        TIME_HEADER: context.expand_from_core(times),
        "Stationary probability": context.expand_from_core(pi),
    }
    context.state_quantities[TIME_HEADER] = columns[TIME_HEADER]
    first, last = central[0], remotest[0]
    shortest, longest = (format_duration(times[k], context.unit) for k in (first, last))
    is_uniform = result.is_exact and count_ties(times, times[0]) == len(core)
    if is_uniform:
        section.sentences.append(f"Every state has the same mean hitting time, {shortest}.")
    elif result.is_exact:
        section.sentences.append(
            f"The most central state is {context.describe_extreme(times, first, names)}, with a "
            f"mean hitting time of {shortest}. The least central is "
            f"{context.describe_extreme(times, last, names)}, with {longest}."
        )
        section.tables.append(
            context.make_state_table(
                "Most central first (exact)", indices[rank_descending(-times)], columns
            )
        )
        if section.tables[0].text_row_limit < len(core):
            section.tables.append(
                context.make_state_table("The least central (exact)", indices[remotest], columns)
            )
    else:
        section.sentences.append(
            f"By an estimated ranking, {names[first]} is among the most central states, with a "
            f"mean hitting time of {shortest}, and {names[last]} among the least, with {longest}."
        )
        section.tables.extend(
            [
                context.make_state_table(
                    "The extremes of the estimated ranking (exact values)",
                    indices[np.r_[central, remotest[::-1]]],
                    columns,
                ),
                context.make_state_table(
                    "Most central first (estimates, with a relative standard error of at most "
                    f"{(2 / _TRIAL_COUNT) ** 0.5:.0%})",
                    indices[rank_descending(-times)],
                    columns,
                    is_printed=False,
                ),
            ]
        )
    section.sentences.append(
        f"Kemeny's constant, the mean time to reach a state drawn from the stationary "
        f"distribution, is {format_duration(kemeny, context.unit)}."
    )


SECTION = SectionType(
    "centrality",
    "Random walk centrality",
    "the mean time to reach each state from the stationary distribution",
    _fill_section,
    find_core_obstacle,
    is_network,
    is_about_core=True,
    depends_on_truncation=True,
)
