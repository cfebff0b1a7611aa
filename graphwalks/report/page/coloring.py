"""The node colors and the legend of a quantity."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, to_hex, to_rgb

from graphwalks.core.formatting import format_number
from graphwalks.plot.colors import ColorScale, map_values_to_colors
from graphwalks.plot.style import get_theme
from graphwalks.report.page.tables import Column

# Without its lightest colors, which are invisible on a white page.
COLORMAP = ListedColormap(mpl.colormaps["YlGnBu"](np.linspace(0.14, 0.95, 256)))
# The Okabe-Ito palette, extended with colors from Tol's muted palette.
_CATEGORY_PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#c9b800"),
    *("#332288", "#882255", "#8c6d31", "#aa4499", "#117733", "#ee8866"),
)
_NEUTRAL_COLOR = "#aab2ba"
_RESERVED_COLORS = frozendict(
    {"transient": _NEUTRAL_COLOR, "no group": "#c3cad1", "absorbing": "#d55e00"}
)
_NAMED_NODE_COLOR_STRENGTH = 0.38
_GRADIENT_STOP_COUNT = 9


class Legend(NamedTuple):
    entries: list[tuple[str, str]]
    """The text and CSS color of each category or special value."""
    gradient: list[str]
    """The CSS colors of the color bar, evenly spaced; empty if there is none."""
    ticks: list[str]
    """The values at the start, middle and end of the color bar."""


class Coloring(NamedTuple):
    colors: np.ndarray
    """The red, green and blue byte of each state."""
    legend: Legend


def build_column_coloring(column: Column, has_names: bool) -> Coloring:
    """Color the states by `column`. Categories are lightened if the nodes contain names."""
    if isinstance(column.values, np.ndarray):
        return build_value_coloring(
            [None if np.isnan(value) else value for value in column.values.tolist()]
        )
    categories = sorted(
        set(column.values), key=lambda text: re.sub(r"\d+", lambda digits: digits[0].zfill(9), text)
    )
    unreserved = [text for text in categories if text not in _RESERVED_COLORS]
    color_by_category = dict(zip(unreserved, _CATEGORY_PALETTE, strict=False))
    color_by_category |= {
        key: color for key, color in _RESERVED_COLORS.items() if key in categories
    }
    if other_count := len(categories) - len(color_by_category):
        color_by_category[f"{other_count:,} more"] = _NEUTRAL_COLOR
    strength = _NAMED_NODE_COLOR_STRENGTH if has_names else 1

    @cache
    def get_rgb(category: str) -> np.ndarray:
        color = to_rgb(color_by_category.get(category, _NEUTRAL_COLOR))
        return 1 - strength * (1 - np.array(color))

    colors = to_color_bytes(np.array(list(map(get_rgb, column.values))))
    entries = [(text, to_hex(tuple(get_rgb(text)))) for text in color_by_category]
    return Coloring(colors, Legend(entries, [], []))


def build_value_coloring(values: Sequence[object], scale: ColorScale | None = None) -> Coloring:
    """Color the states by numbers, categories or colors, as `plot_chain` does; None is white."""
    mapping = map_values_to_colors(values, get_theme(None), scale or ColorScale(COLORMAP))
    entries = [(text, to_hex(tuple(rgb))) for text, rgb in mapping.legend_entries]
    if np.isnan(mapping.rgb).any():
        entries.append(("no value", "#ffffff"))
    return Coloring(to_color_bytes(mapping.rgb), build_legend(entries, mapping.mappable))


def build_legend(entries: list[tuple[str, str]], mappable: ScalarMappable | None) -> Legend:
    """Return a legend of `entries` and the color bar of `mappable`."""
    if mappable is None:
        return Legend(entries, [], [])
    gradient = [to_hex(rgba) for rgba in mappable.cmap(np.linspace(0, 1, _GRADIENT_STOP_COUNT))]
    ticks = [format_number(float(mappable.norm.inverse(position)), 3) for position in (0, 0.5, 1)]  # type: ignore[attr-defined]
    return Legend(entries, gradient, ticks)


def to_color_bytes(rgb: np.ndarray) -> np.ndarray:
    """Convert RGB fractions to bytes; NaN becomes white."""
    return np.rint(255 * np.nan_to_num(rgb[:, :3], nan=1)).astype(np.uint8)
