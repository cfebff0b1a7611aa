"""String-matching automata for words in a text of i.i.d. letters."""

from collections import deque
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from graphwalks.core.errors import InputError
from graphwalks.core.formatting import format_items, format_value
from graphwalks.core.states import States, is_mapping
from graphwalks.core.validation import check_size
from graphwalks.models.common import check_edge_count

type Pattern = Sequence[Hashable]
type Letters = Mapping[Any, float] | Iterable[Hashable]

_MAX_TOTAL_WORD_LENGTH = 10_000  # Each prefix is a node label, so memory is quadratic.


class Alphabet:
    """Letters with their probabilities; a plain list or string of letters is uniform."""

    def __init__(self, letter_probabilities: Letters) -> None:
        self.letters = States(
            [letter for letter, _ in letter_probabilities.items()]
            if is_mapping(letter_probabilities)
            else letter_probabilities
        )
        if not len(self.letters):
            raise InputError(
                "is empty", "name at least one letter", argument="letter_probabilities"
            )
        self.probabilities = np.full(len(self.letters), 1 / len(self.letters))
        if is_mapping(letter_probabilities):
            self.probabilities = self.letters.to_distribution(
                letter_probabilities, "letter_probabilities"
            )

    def encode_word(self, word: Pattern) -> list[int]:
        """Return the alphabet index of each letter of `word`."""
        for letter in word:
            if letter not in self.letters:
                raise InputError(
                    f"the word has the letter {format_value(letter)}, but letter_probabilities "
                    f"has only {format_items(self.letters)}"
                )
        return list(map(self.letters.get_index, word))


class Automaton(NamedTuple):
    """An Aho-Corasick automaton.

    Its state is the longest suffix of the text that is a prefix of a word; state 0 is the empty
    prefix.
    """

    prefixes: list[Pattern]
    transition_matrix: sp.csr_array
    """The transition matrix, in which a match is not absorbing."""
    match_indices: np.ndarray
    """The index of the word matched in each state, or -1."""


def to_pattern(word: object) -> Pattern:
    """Validate `word`; return a string unchanged and any other sequence as a tuple."""
    if isinstance(word, np.ndarray):
        word = word.tolist()
    if not isinstance(word, Sequence) or not len(word):
        raise InputError(
            f"a word is a nonempty string or list of letters, not {format_value(word)}"
        )
    return word if isinstance(word, str) else tuple(word)


def compute_border_lengths(word: Pattern) -> list[int]:
    """Return the Knuth-Morris-Pratt failure function: the longest border of each prefix."""
    border_lengths = [0, 0]
    for letter in word[1:]:
        border_lengths.append(advance_match(word, border_lengths, border_lengths[-1], letter))
    return border_lengths


def advance_match(
    word: Pattern, border_lengths: list[int], matched_length: int, letter: Hashable
) -> int:
    """Return the length of the prefix of `word` that is matched after reading `letter`."""
    while matched_length and (matched_length == len(word) or word[matched_length] != letter):
        matched_length = border_lengths[matched_length]
    return matched_length + bool(word[matched_length] == letter)


def build_automaton(words: list[Pattern], alphabet: Alphabet) -> Automaton:
    """Build the Aho-Corasick automaton for `words`."""
    total_length = check_size(
        "the number of letters in the words", sum(map(len, words)), 1, _MAX_TOTAL_WORD_LENGTH
    )
    check_edge_count(
        total_length * len(alphabet.letters),
        "the word length times the alphabet size",
        "merge the unused letters",
    )
    prefixes, children, match_indices = _build_trie(words, alphabet)
    next_states = np.zeros((len(prefixes), len(alphabet.letters)), np.int64)
    queue = deque([(0, 0)])
    while queue:
        state, failure_state = queue.popleft()
        if match_indices[state] >= 0 and match_indices[failure_state] >= 0:
            raise _make_tie_error(words[match_indices[failure_state]], words[match_indices[state]])
        match_indices[state] = max(match_indices[state], match_indices[failure_state])
        next_states[state] = next_states[failure_state]
        for letter, child in children[state].items():
            queue.append((child, next_states[state, letter]))
            next_states[state, letter] = child
    tails = np.arange(len(prefixes)).repeat(len(alphabet.letters))
    probabilities = np.tile(alphabet.probabilities, len(prefixes))
    transition_matrix = sp.csr_array(
        (probabilities, (tails, next_states.ravel())), shape=(len(prefixes),) * 2
    )
    return Automaton(prefixes, transition_matrix, np.array(match_indices))


def _build_trie(
    words: list[Pattern], alphabet: Alphabet
) -> tuple[list[Pattern], list[dict[int, int]], list[int]]:
    """Return the prefix, the children and the matched word index of each trie node."""
    prefixes, match_indices = [words[0][:0]], [-1]
    children: list[dict[int, int]] = [{}]
    for word_index, word in enumerate(words):
        state = 0
        for length, letter in enumerate(alphabet.encode_word(word), 1):
            state = children[state].setdefault(letter, len(prefixes))
            if state == len(prefixes):
                prefixes.append(word[:length])
                children.append({})
                match_indices.append(-1)
        if match_indices[state] >= 0:
            raise _make_tie_error(words[match_indices[state]], word)
        match_indices[state] = word_index
    return prefixes, children, match_indices


def _make_tie_error(shorter: Pattern, longer: Pattern) -> InputError:
    return InputError(
        f"{format_value(longer)} ends with {format_value(shorter)}, so both could match at once",
        "drop one of the words",
    )
