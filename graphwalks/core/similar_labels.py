"""Detection of labels that may be different string forms of the same state."""

import difflib
import re
from collections.abc import Hashable, Iterable
from unicodedata import normalize

# Allows one mismatched character in seven, as in "Default" and "Defualt".
_MIN_SIMILARITY_RATIO = 0.85


def find_similar_labels[Name: Hashable](names: Iterable[Name]) -> tuple[Name, Name] | None:
    """Find two names that differ only in case, Unicode form, padding or a final "." or ".0".

    Runs in linear time, so it can be applied to all the labels in a file.
    """
    seen: dict[str, Name] = {}
    for name in names:
        other = seen.setdefault(_normalize_label(name), name)
        if other != name:
            return other, name
    return None


def are_labels_similar(first: Hashable, second: Hashable) -> bool:
    """Return whether two labels match fuzzily, allowing for typos and abbreviations."""
    texts = _normalize_label(first), _normalize_label(second)
    try:
        return float(texts[0]) == float(texts[1])
    except ValueError:
        pass
    words, other_words = (re.findall(r"[^\W_]+", text) for text in texts)
    if "".join(words) == "".join(other_words):
        return bool(words) or texts[0] == texts[1]
    if isinstance(first, tuple) or isinstance(second, tuple):
        return False
    if words and other_words and (set(words) < set(other_words) or set(other_words) < set(words)):
        return True
    same_digits = re.findall(r"\d+", texts[0]) == re.findall(r"\d+", texts[1])
    return same_digits and difflib.SequenceMatcher(None, *texts).ratio() >= _MIN_SIMILARITY_RATIO


def _normalize_label(name: Hashable) -> str:
    return normalize("NFKC", str(name)).casefold().strip().removesuffix(".0").rstrip(".")
