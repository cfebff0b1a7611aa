"""Selection of the weight column, and its interpretation as probabilities, counts or rates."""

import re
from collections.abc import Callable, Iterable

import numpy as np

from graphwalks.core.conversion.matrices import (
    extract_generator_rates,
    is_column_stochastic,
    is_row_stochastic,
    require_valid_weights,
    rescale_rows,
)
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import Remedy, RowError, suggest_options
from graphwalks.core.formatting import format_items, format_value
from graphwalks.core.states import States
from graphwalks.io.read_context import ReadContext

type LineFinder = Callable[[int], int | None]
"""Maps a data row index to its line number. May be slow: called only to report an error."""
UNWEIGHTED_REMEDY = suggest_options("pass {} to count every edge as 1", weight=None)

_WEIGHT_NAMES_BY_PRIORITY = (
    ("weight", "weights"),
    ("probability", "prob", "rate"),
    ("count", "counts", "freq", "frequency"),
    ("value",),
)
_COUNT_NAMES = (
    *_WEIGHT_NAMES_BY_PRIORITY[2],
    *("n", "cnt", "len", "transitions", "flow", "trips", "clicks"),
)
_QUALIFIED_NAME = re.compile(
    r"(?:(?:edge|link|transition|trans)[ _.-]?)?(?P<word>[a-z]+)(?: ?(?:\((?:in )?%\)|\[%\]|%))?"
)
_EQUIVALENT_NAME_PREFIXES = (["coun", "prob"], ["freq", "prob"])


def _find_no_line(row: int) -> None:
    return None


def is_weight_name(name: str) -> bool:
    return any(
        _normalize_weight_name(name) in name_group for name_group in _WEIGHT_NAMES_BY_PRIORITY
    )


def is_count_name(name: str) -> bool:
    """Return whether `name` denotes a number of events, such as "count" or "n"."""
    return _normalize_weight_name(name) in _COUNT_NAMES


def choose_weight(context: ReadContext, candidates: Iterable[str]) -> str | None:
    """Return the name among `candidates` of the column or attribute that holds the weights."""
    names, requested = list(candidates), str(context.weight)
    if context.weight is None:
        return None
    if requested != "auto":
        matches = [name for name in names if name.casefold() == requested.casefold()]
        if matches:
            return requested if requested in matches else matches[0]
        if requested != "weight":
            available = format_items(names, 20) or "none"
            raise context.make_error(
                f"no weight is named {format_value(requested)}; the edges have {available}"
            )
    unqualified_names = [
        name
        for name in names
        if any(name.casefold() in name_group for name_group in _WEIGHT_NAMES_BY_PRIORITY)
    ]
    names_by_priority = [
        [name for name in unqualified_names or names if _normalize_weight_name(name) in name_group]
        for name_group in _WEIGHT_NAMES_BY_PRIORITY
    ]
    matches = [name for name_group in names_by_priority for name in name_group]
    # A count column and a probability column define the same chain, so that pair is unambiguous.
    are_equivalent = (
        sorted(_normalize_weight_name(name)[:4] for name in matches) in _EQUIVALENT_NAME_PREFIXES
    )
    if len(matches) > 1 and not (names_by_priority[0] or are_equivalent):
        choices = (suggest_options(weight=name) for name in matches[:5])
        raise context.make_error(f"any of {format_items(matches)} could be the weight", *choices)
    return "weight" if "weight" in matches else next(iter(matches), None)


def select_entry_weights(context: ReadContext, has_entries: bool = True) -> bool:
    """Return whether to use a format's unnamed edge values as weights, and record the choice."""
    context.weight_name = (
        "entries" if choose_weight(context, ["weight"] if has_entries else []) else None
    )
    return context.weight_name is not None


def check_weights(context: ReadContext, weights: np.ndarray, find_line: LineFinder) -> np.ndarray:
    """Return `weights` as a contiguous array; raise if any is negative, infinite or NaN."""
    if len(weights) and not (weights.min() >= 0 and weights.max() < np.inf):
        row = int(((weights >= 0) & (weights < np.inf)).argmin())
        cause = f"the weight is {weights[row]:g}, but weights must be finite and at least 0"
        raise context.make_error(cause, "correct it", UNWEIGHTED_REMEDY, line=find_line(row))
    return np.ascontiguousarray(weights)


def interpret_weights_by_name(
    context: ReadContext,
    name: str | None,
    labels: States,
    arcs: Arcs,
    directed: bool,
    find_line: LineFinder = _find_no_line,
) -> Arcs:
    """Validate row sums if `name` denotes probabilities; raise if it may denote rates."""
    name = _normalize_weight_name(name or "")
    if context.is_continuous() or context.normalize:
        return arcs
    if name == "rate" and context.continuous is None:
        continuous_remedy = suggest_options(
            "if they are per unit of time, pass {}", continuous=True
        )
        if not is_row_stochastic(arcs):
            discrete_remedy = suggest_options("if they only weigh each step, {}", continuous=False)
            raise context.make_error(
                "the weights are named as rates", continuous_remedy, discrete_remedy
            )
        context.add_note("Time is taken as discrete, as the rates sum to 1", continuous_remedy)
    if name.startswith("prob") and directed:
        return validate_probabilities(context, labels, arcs, find_line)
    return arcs


def validate_probabilities(
    context: ReadContext, labels: States, arcs: Arcs, find_line: LineFinder, *remedies: Remedy
) -> Arcs:
    """Check that rows sum to 1 up to rounding, and rescale them. `find_line` takes a state."""
    if not len(arcs.data):
        return arcs
    try:
        require_valid_weights(labels, arcs)
        arcs, change = rescale_rows(labels, arcs)
    except RowError as error:
        raise context.add_location(error, *remedies, line=find_line(error.row)) from None
    context.attributes |= {"rescaled": change} if change else {}
    return arcs


def is_generator(arcs: Arcs) -> bool:
    """Return whether the diagonal has a negative entry and no positive entry."""
    diagonal = arcs.tocsr().diagonal()
    return bool((diagonal < 0).any() and not (diagonal > 0).any())


def convert_generator_to_rates(
    context: ReadContext, labels: States, arcs: Arcs, find_line: LineFinder = _find_no_line
) -> Arcs:
    """Return the off-diagonal rates of a generator, and mark the chain as continuous-time."""
    try:
        if context.continuous is not None and not context.continuous:
            require_valid_weights(labels, arcs)
        rates = extract_generator_rates(labels, arcs)
    except RowError as error:
        fallback_remedies = () if error.remedies else ("correct it", UNWEIGHTED_REMEDY)
        raise context.add_location(error, *fallback_remedies, line=find_line(error.row)) from None
    context.attributes["continuous"] = True
    return rates


def reject_column_stochastic(
    context: ReadContext, labels: States, arcs: Arcs, find_line: LineFinder = _find_no_line
) -> None:
    """Raise if the matrix is column-stochastic but not row-stochastic, so probably transposed.

    All-ones weights are exempt, since any unweighted out-tree is column-stochastic.
    """
    if (
        not context.normalize
        and (arcs.data != 1).any()
        and is_column_stochastic(arcs)
        and not is_row_stochastic(arcs)
    ):
        validate_probabilities(context, labels, arcs, find_line)


def _normalize_weight_name(name: str) -> str:
    """Casefold `name` and strip qualifiers, as in "transition_count" or "Probability (%)"."""
    match = _QUALIFIED_NAME.fullmatch(name.casefold())
    return match["word"] if match else name.casefold()
