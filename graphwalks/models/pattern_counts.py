"""The number of occurrences of a word, overlaps included, in a text of i.i.d. letters."""

from collections.abc import Hashable, Iterable

import numpy as np

from graphwalks.core.budget import check_budget
from graphwalks.core.errors import InputError, suggest_function
from graphwalks.core.formatting import format_value
from graphwalks.core.validation import check_size
from graphwalks.models.pattern_automaton import (
    Alphabet,
    Letters,
    Pattern,
    advance_match,
    build_automaton,
    compute_border_lengths,
    to_pattern,
)

_MAX_MULTIPLICATIONS = 2e10  # Multiplications: under a minute.
_MULTIPLICATIONS_PER_ITERATION = 10_000  # Cost of one Python loop iteration, in multiplications.
_MIN_PROBABILITY = np.finfo(float).tiny


def count_pattern(word: Pattern, text: Iterable[Hashable]) -> int:
    """Count the occurrences of `word` in `text`, including overlaps (unlike `str.count`).

    Parameters
    ----------
    word
        A nonempty string or sequence of letters.
    text
        The letters to search.

    Returns
    -------
    int
        Number of occurrences.

    Examples
    --------
    >>> gw.models.count_pattern("HH", "HHHTHH")
    3
    """
    word = to_pattern(word)
    if not isinstance(text, Iterable):
        raise InputError(
            f"must be a string or list of letters, not {format_value(text)}", argument="text"
        )
    border_lengths, matched_length, count = compute_border_lengths(word), 0, 0
    for letter in text:
        matched_length = advance_match(word, border_lengths, matched_length, letter)
        count += matched_length == len(word)
    return count


def pattern_count_mean(word: Pattern, length: int, letter_probabilities: Letters = "HT") -> float:
    """Compute the mean number of occurrences of `word` in a random text.

    Parameters
    ----------
    word, letter_probabilities
        As for `pattern_chain`.
    length
        Number of letters in the text.

    Returns
    -------
    float
        ``(length − k + 1) Pr(word)`` for a word of k letters.

    Examples
    --------
    >>> gw.models.pattern_count_mean("HH", 10)
    2.25
    """
    word, alphabet = to_pattern(word), Alphabet(letter_probabilities)
    position_count = max(check_size("length", length) - len(word) + 1, 0)
    return float(alphabet.probabilities[alphabet.encode_word(word)].prod(initial=position_count))


def pattern_count_distribution(
    word: Pattern, length: int, letter_probabilities: Letters = "HT"
) -> dict[int, float]:
    """Compute the exact distribution of the number of occurrences of `word` in a random text.

    Parameters
    ----------
    word, letter_probabilities
        As for `pattern_chain`.
    length
        Number of letters in the text.

    Returns
    -------
    dict
        ``{count: probability}``, omitting counts whose probability is below about 1e-308.

    Examples
    --------
    >>> gw.models.pattern_count_distribution("HH", 3)
    {0: 0.625, 1: 0.25, 2: 0.125}
    """
    word, length = to_pattern(word), check_size("length", length)
    transposed_matrix = build_automaton(
        [word], Alphabet(letter_probabilities)
    ).transition_matrix.T.tocsr()
    # The counts that do not underflow span about 75 standard deviations.
    mean = pattern_count_mean(word, length, letter_probabilities)
    support_size = min(length, 150 + 75 * mean**0.5)
    operation_count = length * (
        support_size * (transposed_matrix.nnz + 3 * len(word)) + _MULTIPLICATIONS_PER_ITERATION
    )
    check_budget(
        operation_count,
        _MAX_MULTIPLICATIONS,
        "the count distribution",
        ("use a smaller length", suggest_function("pattern_count_bound")),
    )
    # The joint distribution, indexed by matched prefix length and by count - min_count.
    distribution = np.zeros((len(word) + 1, 1))
    distribution[0, 0], min_count = 1, 0
    for _ in range(length):
        propagated = transposed_matrix @ distribution
        distribution = np.zeros((len(distribution), propagated.shape[1] + 1))
        distribution[:-1, :-1], distribution[-1, 1:] = propagated[:-1], propagated[-1]
        support = np.flatnonzero(distribution.max(axis=0) >= _MIN_PROBABILITY)
        distribution = distribution[:, support[0] : support[-1] + 1]
        min_count = min_count + int(support[0])
    return dict(enumerate(distribution.sum(axis=0).tolist(), min_count))
