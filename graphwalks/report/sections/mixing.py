"""The spectral gap, relaxation time and mixing time; of the lazy chain if it is periodic."""

from math import inf
from typing import TypedDict

from graphwalks.analysis.mixing import mixing_time
from graphwalks.analysis.mixing_bounds import mixing_time_bounds
from graphwalks.analysis.spectrum import spectral_gap
from graphwalks.analysis.stationary import has_detailed_balance
from graphwalks.analysis.transforms import lazy
from graphwalks.core.budget import Budget
from graphwalks.core.chain import get_snapshot
from graphwalks.core.snapshot import Snapshot
from graphwalks.report.context import (
    QUANTITY_BUDGET,
    ReportContext,
    SectionType,
    find_core_obstacle,
    is_network,
)
from graphwalks.report.elements import (
    Quantity,
    Section,
    format_duration,
    format_quantity,
    to_quantity,
)

# On a large chain, the budget of the spectral gap is this many matrix-vector products. A grid or
# road network of a million nodes needs 5,000; for a nonreversible chain, more rarely helps.
_REVERSIBLE_GAP_MATVECS, _NONREVERSIBLE_GAP_MATVECS = 12_000, 4_000
_CHEAP_BOUND_MATVECS = 30
_MAX_SQUARED_STATES = 3_000


class MixingData(TypedDict, total=False):
    lazy: bool
    spectral_gap: Quantity
    relaxation_time: Quantity
    mixing_time: Quantity


def _fill_section(context: ReportContext, section: Section) -> None:
    period = int(context.structure.periods[context.core_class])
    chain = get_snapshot(lazy(context.core)) if period > 1 else context.core
    data, is_reversible = MixingData(lazy=period > 1), has_detailed_balance(context.core)
    with section.omit_on_failure("the spectral gap"):
        matvec_count = _REVERSIBLE_GAP_MATVECS if is_reversible else _NONREVERSIBLE_GAP_MATVECS
        gap = spectral_gap(chain, budget=max(QUANTITY_BUDGET, matvec_count * len(chain.rates.data)))
        data["spectral_gap"] = to_quantity(gap)
        data["relaxation_time"] = to_quantity(1 / gap if gap else inf)
    with section.omit_on_failure("the exact mixing time"):
        data["mixing_time"] = _compute_exact_time(chain, data)
    if "mixing_time" not in data:
        budget = QUANTITY_BUDGET
        if is_reversible and "spectral_gap" in data and len(chain) > _MAX_SQUARED_STATES:
            # The cached gap gives both bounds. A bottleneck would repeat its eigenvalue problem,
            # to raise the lower bound only slightly.
            budget = _CHEAP_BOUND_MATVECS * len(chain.rates.data)
        with section.omit_on_failure("bounds on the mixing time"):
            lower, upper = mixing_time_bounds(chain, budget=budget)
            data["mixing_time"] = {"kind": "bound", "lower": lower, "upper": upper}
    context.core_data |= data
    owner = " of the lazy walk" if data["lazy"] else ""
    if "mixing_time" in data:
        section.sentences.append(
            f"The mixing time{owner} is {format_duration(data['mixing_time'], context.unit)}, "
            "from the worst start to a total variation distance of 1/4."
        )
    if "spectral_gap" in data:
        section.sentences.append(
            f"The {'' if chain.continuous else 'absolute '}spectral gap{owner} is "
            f"{format_quantity(data['spectral_gap'])}, so the relaxation time is "
            f"{format_duration(data['relaxation_time'], context.unit)}."
        )
    if data["lazy"]:
        section.sentences.append(
            f"The walk itself has period {period:,} and does not converge. The lazy walk stays in "
            "its state with probability 1/2 at each step."
        )


def _compute_exact_time(chain: Snapshot, data: MixingData) -> Quantity:
    # Too large for repeated squaring, so every start is propagated for a relaxation time or more.
    if len(chain) > _MAX_SQUARED_STATES and not chain.continuous:
        step_count = data["relaxation_time"]["value"] if "relaxation_time" in data else 1
        Budget(QUANTITY_BUDGET).require(step_count * len(chain) * len(chain.rates.data) / 2)
    return {"kind": "exact", "value": mixing_time(chain, budget=QUANTITY_BUDGET)}


SECTION = SectionType(
    "mixing",
    "Mixing",
    "how fast the walk converges to the stationary distribution",
    _fill_section,
    find_core_obstacle,
    is_network,
    is_about_core=True,
    depends_on_truncation=True,
)
