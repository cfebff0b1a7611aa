"""Transition probabilities given as edge labels, as in DOT and yEd state diagrams."""

import re
from collections.abc import Sequence
from contextlib import suppress
from unicodedata import normalize

import numpy as np

from graphwalks.core.conversion.matrices import is_row_stochastic
from graphwalks.core.errors import suggest_options
from graphwalks.io.direction import EdgePairs
from graphwalks.io.numbers import is_fractional, parse_numbers
from graphwalks.io.read_context import ReadContext
from graphwalks.io.weights import UNWEIGHTED_REMEDY

LABEL_KEYS = ("label", "xlabel", "taillabel", "headlabel")

_MARKUP = re.compile(r"</?[A-Za-z][^<>]*>|\\[nlr]")
_DECIMAL = r"(?:\d+(?:[.,]\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_NUMBER = re.compile(rf"(?<![\w.])[-−]?{_DECIMAL}(?: ?/ ?{_DECIMAL}| ?%)?")
_FORMULA = re.compile(r"(?<![\d.,])\d+(?: ?[-+*^] ?[^\W\d]|[α-ω])|[*^] ?\d")
_LABEL_PROBABILITY_ATOL = 0.051  # Labels may be rounded to one decimal place.


def parse_label_weights(labels: Sequence[object], tails: np.ndarray) -> np.ndarray:
    """Return the single number in each label, else NaN; a node's only out-edge defaults to 1."""
    label_numbers = list(map(_find_numbers, labels))
    counts = np.array(list(map(len, label_numbers)))
    values = np.where((counts == 0) & (np.bincount(tails)[tails] == 1), 1, np.nan)
    with suppress(ValueError):
        texts = [numbers[0] for numbers in label_numbers if len(numbers) == 1]
        values[counts == 1] = parse_numbers(texts, None, " ", ValueError)
    return values


def should_use_label_weights(
    context: ReadContext,
    key: str,
    labels: Sequence[object],
    endpoints: np.ndarray,
    weight_name: str | None,
    weights: np.ndarray,
) -> bool:
    """Return whether to use the `labels` in attribute `key` as weights; raise if ambiguous.

    `weights` holds the values of the alternative attribute `weight_name`, with NaN where missing.
    """
    label_numbers = [_find_numbers(label) for label in labels if label is not None]
    has_fractions = any(is_fractional(number) for numbers in label_numbers for number in numbers)
    has_formulas = any(_FORMULA.search(label) for label in labels if isinstance(label, str))
    if not (has_fractions or has_formulas) and 2 * sum(map(bool, label_numbers)) < len(
        label_numbers
    ):
        return False  # Incidental numbers in text, as in "Route 66".
    tails, values = endpoints[0], parse_label_weights(labels, endpoints[0])
    is_complete = bool((values >= 0).all())
    # Labels that are all 0 or 1 are more likely the input symbols of an automaton.
    is_stochastic = is_complete and (has_fractions or (all(label_numbers) and bool(values.all())))
    is_stochastic = is_stochastic and is_row_stochastic(
        EdgePairs(endpoints.max() + 1, tails, endpoints[1], values).arcs
    )
    label_remedy = suggest_options("if they are weights or counts, pass {}", weight=key)
    alternative_remedy = (
        suggest_options("to weigh by the other attribute, {}", weight=weight_name)
        if weight_name
        else UNWEIGHTED_REMEDY
    )
    if not np.isnan(weights).any():
        if is_complete and not np.allclose(
            _normalize_by_tail(tails, values),
            _normalize_by_tail(tails, weights),
            0,
            _LABEL_PROBABILITY_ATOL,
        ):
            cause = f"numbers in the {key}s of the edges differ from their {weight_name}"
            if is_stochastic:
                raise context.make_error(f"the {cause}", label_remedy, alternative_remedy)
            context.add_note(f"The {cause}", label_remedy)
        return False
    if is_stochastic or (is_complete and (context.normalize or context.is_continuous())):
        return True
    if is_complete:
        cause = f"the {key}s of the edges hold numbers that are not probabilities with a sum of 1"
        rates_remedy = suggest_options("if they are rates, {}", weight=key, continuous=True)
        raise context.make_error(cause, label_remedy, rates_remedy, alternative_remedy)
    cause = f"the {key}s of the edges hold numbers, but not exactly one each"
    raise context.make_error(cause, "correct them", alternative_remedy)


def _find_numbers(label: object) -> list[str]:
    text = normalize("NFKC", _MARKUP.sub(" ", str(label))).replace("⁄", "/")
    # A number inside a formula such as 1-p is not the label's value; duplicating it makes the label
    # count as ambiguous.
    return [] if label is None else _NUMBER.findall(text) * (2 if _FORMULA.search(text) else 1)


def _normalize_by_tail(tails: np.ndarray, weights: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return weights / np.bincount(tails, weights)[tails]
