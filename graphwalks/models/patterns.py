"""Waiting times for words in a sequence of i.i.d. letters, and Penney's game."""

from collections.abc import Iterable
from decimal import Decimal
from itertools import accumulate
from operator import mul
from typing import NamedTuple

import networkx as nx
import numpy as np
import scipy.sparse as sp

from graphwalks.core.csr import Arcs
from graphwalks.core.errors import InputError, TooLargeError
from graphwalks.core.formatting import format_value
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import States
from graphwalks.models.common import set_initial_state, use_extended_precision
from graphwalks.models.pattern_automaton import (
    Alphabet,
    Letters,
    Pattern,
    build_automaton,
    compute_border_lengths,
    to_pattern,
)

# Lazy, so that the closed forms do not load the linear solver.
lazy from graphwalks.analysis.hitting import absorption_probabilities, hitting_times


class PatternRace(NamedTuple):
    """The probability that each word occurs first, and the mean time to the first match."""

    winners: dict[Pattern, float]
    mean_time: float


def pattern_chain(word: Pattern, letter_probabilities: Letters = "HT") -> nx.DiGraph:
    """Build the chain of the longest matched prefix of `word`, absorbed at a full match.

    Parameters
    ----------
    word
        A string, or a list or tuple of any letters; the nodes are strings or tuples accordingly.
    letter_probabilities
        ``{letter: probability}``, or just the letters if they are equally likely.

    Returns
    -------
    networkx.DiGraph
        The chain on the prefixes of `word`, starting with the empty one.

    Examples
    --------
    >>> G = gw.models.pattern_chain("HTH")
    >>> list(G), round(gw.hitting_times(G, "HTH")[""], 9)
    (['', 'H', 'HT', 'HTH'], 10.0)
    """
    return pattern_race_chain([word], letter_probabilities)


def pattern_waiting_time(word: Pattern, letter_probabilities: Letters = "HT") -> float:
    """Compute the mean number of letters until `word` first occurs.

    It is the sum of 1 / Pr(prefix) over the prefixes that are also suffixes, including `word`.

    Parameters
    ----------
    word, letter_probabilities
        As for `pattern_chain`.

    Returns
    -------
    float
        The mean waiting time; ``inf`` if `word` has a letter of probability 0.

    Raises
    ------
    TooLargeError
        If the time is finite but exceeds 1e308; the message gives it.

    Examples
    --------
    >>> [gw.models.pattern_waiting_time(word) for word in ("HTH", "HHT", "HHH")]
    [10.0, 8.0, 14.0]
    """
    word, alphabet = to_pattern(word), Alphabet(letter_probabilities)
    probabilities = alphabet.probabilities[alphabet.encode_word(word)]
    if not probabilities.all():
        return np.inf
    border_lengths, overlap_lengths = compute_border_lengths(word), set()
    length = len(word)
    while length:
        overlap_lengths.add(length)
        length = border_lengths[length]
    with use_extended_precision():
        prefix_probabilities = enumerate(accumulate(map(Decimal, probabilities.tolist()), mul), 1)
        mean_time = sum(
            1 / probability
            for length, probability in prefix_probabilities
            if length in overlap_lengths
        )
    if float(mean_time) == np.inf:
        raise TooLargeError(f"the word's waiting time, {mean_time:.6e}, is too large for a float")
    return float(mean_time)


def pattern_race_chain(
    words: Iterable[Pattern], letter_probabilities: Letters = "HT"
) -> nx.DiGraph:
    """Build the chain on the prefixes of several words, absorbed at the first match.

    Parameters
    ----------
    words
        The competing words.
    letter_probabilities
        As for `pattern_chain`.

    Returns
    -------
    networkx.DiGraph
        The chain, in which each word is an absorbing state.

    Raises
    ------
    InputError
        If one word ends with another, so that they could tie.

    Examples
    --------
    >>> list(gw.models.pattern_race_chain(["HH", "TH"]))
    ['', 'H', 'HH', 'T', 'TH']
    """
    chain = _build_race_snapshot(words, letter_probabilities)[0]
    return set_initial_state(chain.to_networkx(), chain.labels[0])


def pattern_race(words: Iterable[Pattern], letter_probabilities: Letters = "HT") -> PatternRace:
    """Solve Penney's game: which of several words occurs first, and after how many letters.

    Parameters
    ----------
    words, letter_probabilities
        As for `pattern_race_chain`.

    Returns
    -------
    PatternRace
        ``winners``, as ``{word: probability}``, and ``mean_time``.

    Examples
    --------
    >>> race = gw.models.pattern_race(["HHH", "THH"])
    >>> round(race.winners["THH"], 9), round(race.mean_time, 9)
    (0.875, 7.0)
    """
    chain, patterns = _build_race_snapshot(words, letter_probabilities)
    absorption, start = absorption_probabilities(chain), chain.labels[0]
    winners = {word: absorption[frozenset([word])][start] for word in patterns}
    return PatternRace(winners, hitting_times(chain, patterns)[start])


def _build_race_snapshot(
    words: Iterable[Pattern], letter_probabilities: Letters
) -> tuple[Snapshot, list[Pattern]]:
    """Return the absorbing chain, and the words converted to its node labels."""
    if isinstance(words, str) or not isinstance(words, Iterable):
        raise InputError(
            f"must be a list of words, such as ['HH', 'TH'], not {format_value(words)}",
            argument="words",
        )
    patterns = list(map(to_pattern, words))
    if len(set(map(type, patterns))) > 1:
        patterns = list(map(tuple, patterns))
    automaton = build_automaton(patterns, Alphabet(letter_probabilities))
    match_mask = automaton.match_indices >= 0
    # A word may contain a shorter one; the chain is then absorbed at the shorter word's node.
    word_states = np.array([automaton.prefixes.index(word) for word in patterns])
    representatives = np.where(
        match_mask, word_states[automaton.match_indices], np.arange(len(match_mask))
    )
    transitions = automaton.transition_matrix.tocoo()
    heads = np.where(match_mask[transitions.row], transitions.row, representatives[transitions.col])
    matrix = sp.csr_array((transitions.data, (transitions.row, heads)), shape=transitions.shape)
    matrix.data[match_mask.repeat(np.diff(matrix.indptr))] = 1
    chain = Snapshot(States(automaton.prefixes), Arcs.wrap_csr(matrix))
    return chain.restrict(np.flatnonzero(representatives == np.arange(len(match_mask)))), patterns
