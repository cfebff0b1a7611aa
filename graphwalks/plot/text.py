"""Formatting of states and numbers for plots, and text measurement."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TypedDict

import matplotlib as mpl
import numpy as np
from matplotlib.cbook import is_math_text
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.textpath import text_to_path

from graphwalks.core.errors import InputError
from graphwalks.core.formatting import format_value

LINE_HEIGHT = 1.2
_MAX_LINE_LENGTH = 20
_MAX_NAME_LENGTH = 60  # At most three lines, so that a node is roughly square.
# matplotlib's bundled fonts lack East Asian and Indic scripts; these are common system fonts.
_FALLBACK_FONTS = (
    "DejaVu Sans",
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "Noto Sans Devanagari",
    "Noto Sans Thai",
    "WenQuanYi Zen Hei",
    "WenQuanYi Micro Hei",
    "Source Han Sans",
    "IPAGothic",
    "NanumGothic",
    "Droid Sans Fallback",
    "Hiragino Sans",
    "PingFang SC",
    "Apple SD Gothic Neo",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Yu Gothic",
    "Malgun Gothic",
    "Nirmala UI",
)


def format_states(states: Iterable[object], max_length: int | None = _MAX_NAME_LENGTH) -> list[str]:
    """Return a unique, printable, one-line name for each state.

    States with the same string form, such as 1 and "1", are distinguished by `repr`, and then by a
    numeric suffix.
    """
    states = list(states)
    names = [_format_state(state) for state in states]
    name_counts = Counter(names)
    names = [
        _to_printable(repr(state) if name_counts[name] > 1 else name, max_length)
        for state, name in zip(states, names, strict=True)
    ]
    name_counts, occurrence_counts = Counter(names), Counter[str]()
    for index, name in enumerate(names):
        if name_counts[name] > 1:
            occurrence_counts[name] += 1
            names[index] = f"{name} #{occurrence_counts[name]}"
    return names


def wrap_name(name: str, mathtext: bool = False) -> str:
    """Wrap a long `name` into lines of similar length, unless it has a formula."""
    if len(name) <= _MAX_LINE_LENGTH or (mathtext and is_math_text(name)):
        return name
    line_count = -(-len(name) // _MAX_LINE_LENGTH)
    max_word_length = min(max(map(len, name.split()), default=0), _MAX_LINE_LENGTH + 4)
    return textwrap.fill(name, max(len(name) // line_count + 4, max_word_length))


def format_number(value: float) -> str:
    """Format `value` to three significant digits; a nonzero value is never shown as 0."""
    if 1_000 <= float(f"{abs(value):.3g}") < 1e6:
        return f"{value:,.0f}"
    digits, _, exponent = f"{value:.3g}".partition("e")
    return f"{digits}e{int(exponent)}" if exponent else digits


def format_probability(value: float, complement: float) -> str:
    """Format a probability to two or three digits, showing 0 or 1 only if it is exact.

    `complement` is ``1 - value``, computed by the caller without cancellation.
    """
    if complement <= 0:
        return "1"
    if complement < 5e-5:
        return f"1−{format_number(float(f'{complement:.2g}'))}"
    if complement < 5e-3:
        return f"{value:.4f}".rstrip("0")
    return format_number(value if value >= 0.1 else float(f"{value:.2g}"))


class LiteralTextProperties(TypedDict):
    parse_math: bool
    usetex: bool
    fontfamily: list[str]


def get_literal_text_properties() -> LiteralTextProperties:
    """Return Text properties that disable mathtext and TeX, and add fallback fonts."""
    fallbacks = _find_fallback_fonts(len(fontManager.ttflist))
    family = list(dict.fromkeys([*mpl.rcParams["font.family"], *fallbacks]))
    return {"parse_math": False, "usetex": False, "fontfamily": family}


def measure_texts(texts: Sequence[str], font_size: float, mathtext: bool = False) -> np.ndarray:
    """Return the width and height of each text, in points; raise for invalid `mathtext`."""
    font = FontProperties(family=get_literal_text_properties()["fontfamily"], size=font_size)

    @cache
    def measure_text(text: str) -> tuple[float, float]:
        try:
            extents = [
                text_to_path.get_text_width_height_descent(
                    line, font, mathtext and is_math_text(line)
                )
                for line in text.split("\n")
            ]
        except ValueError as error:
            reason = str(error).strip().rpartition("\n")[2]
            raise InputError(
                f"{format_value(text)} is not valid mathtext ({reason})",
                "write a literal dollar sign as \\$",
            ) from None
        heights = [max(height * mathtext, font_size * LINE_HEIGHT) for _, height, _ in extents]
        return max(width for width, _, _ in extents), sum(heights)

    return np.array([measure_text(text) for text in texts]).reshape(-1, 2)


@cache
def _find_fallback_fonts(font_count: int) -> list[str]:
    """Return the installed fallback fonts; `font_count` invalidates the cache on new fonts."""
    installed = set(fontManager.get_font_names())
    return [family for family in _FALLBACK_FONTS if family in installed]


def _format_state(state: object) -> str:
    if type(state) is tuple:
        return f"({', '.join(map(_format_state, state))})"
    if isinstance(state, frozenset):
        parts = sorted(map(_format_state, state), key=lambda part: (len(part), part))
        return f"{{{', '.join(parts)}}}"
    return str(state)


def _to_printable(name: str, max_length: int | None) -> str:
    """Truncate `name` to `max_length` characters, and escape unprintable characters."""
    if max_length is not None and len(name) > max_length:
        name = f"{name[: max_length * 2 // 3]}…{name[-(max_length // 3 - 1) :]}"
    return "".join(c if c.isprintable() else " " if c.isspace() else ascii(c)[1:-1] for c in name)
