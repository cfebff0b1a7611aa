"""Mapping of numbers, categories and explicit colors to RGB values."""

import re
from collections.abc import Sequence
from decimal import Decimal
from numbers import Integral, Real
from typing import NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import (
    Colormap,
    LinearSegmentedColormap,
    LogNorm,
    Normalize,
    is_color_like,
    to_rgb,
)
from matplotlib.ticker import MaxNLocator

from graphwalks.core.errors import InputError
from graphwalks.core.formatting import format_value
from graphwalks.core.validation import check_finite
from graphwalks.plot.style import Theme
from graphwalks.plot.text import format_states

type ColormapLike = Colormap | str

# Over a wider range, a linear scale maps all but the largest values to one color.
_LOG_SCALE_MIN_DECADES = 2.5
# The size of matplotlib's largest qualitative colormap, and of a readable legend.
MAX_CATEGORY_COUNT = 20
# matplotlib's colorbar arithmetic overflows on larger magnitudes.
_MAX_MAGNITUDE = 1e300
# The light colors of the standard colormaps are invisible in thin lines.
_EDGE_COLOR_STOPS = ["#e3b505", "#21918c", "#440154"]
_SIGNED_EDGE_COLOR_STOPS = ["#1f4fd1", "#a8a8a8", "#c8102e"]


class ColorScale(NamedTuple):
    """Colormap options. In error messages, their argument names start with `prefix`."""

    cmap: ColormapLike | None = None
    vmin: float | None = None
    vmax: float | None = None
    label: str = ""
    prefix: str = ""


class ColorMapping(NamedTuple):
    """An RGB row per value (NaN if missing), with the legend entries and colorbar mappable."""

    rgb: np.ndarray
    legend_entries: list[tuple[str, np.ndarray]]
    mappable: ScalarMappable | None = None
    normalized_values: np.ndarray | None = None
    """For numbers, the distance in [0, 1] from the minimum, or from 0 on a diverging scale."""


def map_values_to_colors(
    values: Sequence[object], theme: Theme, color_scale: ColorScale
) -> ColorMapping:
    """Map `values` to RGB as explicit colors, numbers or categories; None maps to NaN."""
    present_values = [value for value in values if value is not None]
    if present_values and all(map(is_color, present_values)):
        missing_rgb = (np.nan,) * 3
        return ColorMapping(np.array([missing_rgb if v is None else to_rgb(v) for v in values]), [])  # type: ignore[arg-type]
    if all(map(is_number, present_values)) and not _are_category_codes(present_values, color_scale):
        return _map_numbers(to_float_array(values), theme, color_scale)
    return map_categories(values, theme, color_scale)


def is_color(value: object) -> bool:
    """Return whether `value` is a color. Unlike in matplotlib, "0.5" is not one."""
    if isinstance(value, str):
        return not value[:1].isdigit() and value.lower() != "none" and is_color_like(value)
    parts = value if isinstance(value, tuple | np.ndarray) else ()
    return any(isinstance(part, float) for part in parts) and is_color_like(value)


def is_number(value: object) -> bool:
    """Return whether `value` is a real number other than a bool."""
    return isinstance(value, Real | Decimal) and not isinstance(value, bool)


def to_float_array(values: Sequence[object]) -> np.ndarray:
    """Convert `values` to a float array, with NaN for None and very large integers clipped."""
    max_integer = int(_MAX_MAGNITUDE)
    return np.array(
        [max(min(v, max_integer), -max_integer) if isinstance(v, int) else v for v in values], float
    )


def map_categories(values: Sequence[object], theme: Theme, color_scale: ColorScale) -> ColorMapping:
    """Assign one color per distinct value; legend entries start with ``color_scale.label``."""
    try:
        distinct = [value for value in dict.fromkeys(values) if value is not None]
    except TypeError:
        raise InputError(
            "must contain numbers, colors or hashable categories",
            argument=f"{color_scale.prefix}color",
        ) from None
    if all(map(is_number, distinct)):
        distinct.sort(key=float)  # type: ignore[arg-type]
    else:  # Natural sort: consistent across plots, and "group 2" precedes "group 10".
        distinct.sort(key=lambda value: re.sub(r"\d+", lambda n: n[0].zfill(20), str(value)))
    palette = _choose_palette(len(distinct), theme, color_scale)
    lookup = {None: np.full(3, np.nan)} | dict(zip(distinct, palette, strict=True))
    names = [f"{color_scale.label} {name}".lstrip() for name in format_states(distinct, 24)]
    entries = list(zip(names[:MAX_CATEGORY_COUNT], palette, strict=False))
    if len(names) > MAX_CATEGORY_COUNT:
        entries.append((f"and {len(names) - MAX_CATEGORY_COUNT:,} more", theme.background))
    return ColorMapping(np.array([lookup[value] for value in values]).reshape(-1, 3), entries)


def choose_norm(numbers: np.ndarray) -> Normalize:
    """Return a norm for the finite `numbers`: logarithmic if they span decades or are skewed."""
    finite = np.clip(numbers[np.isfinite(numbers)], -_MAX_MAGNITUDE, _MAX_MAGNITUDE)
    if not len(finite):
        return Normalize(0, 1)
    low, high = finite.min(), finite.max()
    if low >= 0 and high > 0:
        min_positive = max(finite[finite > 0].min(), 1 / _MAX_MAGNITUDE)
        decades = np.log10(high) - np.log10(min_positive)
        is_skewed = len(finite) > 50 and np.quantile(finite, 0.9) < high / 8
        if decades > (1 if is_skewed else _LOG_SCALE_MIN_DECADES):
            return LogNorm(min_positive, high)
    # Do not stretch a range that is only rounding error over the whole colormap.
    if high - low <= 1e-9 * abs(high):
        return Normalize(min(0, 2 * low), max(0, 2 * high) or float(low == 0))
    return Normalize(low, high)


def get_decade_ticks(norm: object) -> np.ndarray | None:
    """Return ticks for a LogNorm so wide that matplotlib's locator would overflow, else None."""
    if not isinstance(norm, LogNorm):
        return None
    low, high = np.log10(np.array([norm.vmin, norm.vmax], float))
    if max(-low, high) < 150 or high - low < 2:
        return None
    exponents = np.array(MaxNLocator(6, integer=True).tick_values(low, high))
    return 10.0 ** exponents[(exponents >= low) & (exponents <= high)]


def resolve_colormap(cmap: ColormapLike | None, argument: str = "cmap") -> Colormap:
    """Return the colormap that `cmap` names, or the default of rcParams for None."""
    try:
        return mpl.colormaps.get_cmap(mpl.rcParams["image.cmap"] if cmap is None else cmap)
    except TypeError, ValueError, KeyError:
        raise InputError(
            f"must be a matplotlib colormap or its name, not {format_value(cmap)}",
            argument=argument,
        ) from None


def build_sequential_colormap(theme: Theme, min_strength: float) -> Colormap:
    """Return shades of the first palette color, from `min_strength` of it to darker than it."""
    color = theme.get_color(0)
    tints = [theme.tint(color, strength) for strength in (min_strength, 0.6, 1)]
    return LinearSegmentedColormap.from_list("shades", [*tints, (color + theme.foreground) / 2])


def _are_category_codes(numbers: Sequence[object], color_scale: ColorScale) -> bool:
    """Return whether `numbers` are integers that are consecutive or have a qualitative colormap."""
    if not all(isinstance(number, Integral) for number in numbers):
        return False
    if color_scale.cmap is not None or color_scale.vmin is not None or color_scale.vmax is not None:
        return (
            resolve_colormap(color_scale.cmap, f"{color_scale.prefix}cmap").N <= MAX_CATEGORY_COUNT
        )
    distinct = np.unique(to_float_array(numbers))
    has_few_values = 0 < len(distinct) <= min(MAX_CATEGORY_COUNT, len(numbers) - 1)
    return has_few_values and abs(distinct[0]) <= 1 and bool((np.diff(distinct) == 1).all())


def _choose_palette(count: int, theme: Theme, color_scale: ColorScale) -> np.ndarray:
    if color_scale.cmap is None and count <= len(theme.palette):
        return theme.palette[:count]
    if color_scale.cmap is None and count <= MAX_CATEGORY_COUNT:
        # tab20 alternates dark and light shades of each hue; use the dark ones first.
        return mpl.colormaps["tab20"](np.r_[0:20:2, 1:20:2][:count])[:, :3]
    cmap = resolve_colormap(
        "turbo" if color_scale.cmap is None else color_scale.cmap, f"{color_scale.prefix}cmap"
    )
    is_qualitative = count <= cmap.N <= MAX_CATEGORY_COUNT
    return cmap(np.arange(count) if is_qualitative else np.linspace(0.04, 0.96, count))[:, :3]


def _map_numbers(numbers: np.ndarray, theme: Theme, color_scale: ColorScale) -> ColorMapping:
    """Map `numbers` through a colormap; infinities, and 0 on a log scale, get legend entries."""
    norm, cmap = choose_norm(numbers), color_scale.cmap
    low, high = np.array([norm.vmin, norm.vmax], float)
    is_diverging = low < 0 < high and cmap is None
    if is_diverging:
        low, high, cmap = min(low, -high), max(high, -low), "coolwarm"
        norm = Normalize(low, high)
    if color_scale.prefix and color_scale.cmap is None:
        cmap = LinearSegmentedColormap.from_list(
            "edges", _SIGNED_EDGE_COLOR_STOPS if is_diverging else _EDGE_COLOR_STOPS
        )
    if color_scale.vmin is not None or color_scale.vmax is not None:
        # An explicit limit selects a linear scale, so that several plots can share it.
        low = (
            low
            if color_scale.vmin is None
            else check_finite(f"{color_scale.prefix}vmin", color_scale.vmin)
        )
        high = (
            high
            if color_scale.vmax is None
            else check_finite(f"{color_scale.prefix}vmax", color_scale.vmax)
        )
        if low >= high:
            raise InputError(
                f"the color scale would run from {low:g} down to {high:g}",
                f"pass {color_scale.prefix}vmin less than {color_scale.prefix}vmax",
            )
        norm = Normalize(low, high)
    mappable = ScalarMappable(norm, resolve_colormap(cmap, f"{color_scale.prefix}cmap"))
    on_scale_mask = np.isfinite(numbers) & ((numbers > 0) | (not isinstance(norm, LogNorm)))
    normalized_values = np.where(numbers == np.inf, 1.0, 0.0)
    normalized_values[on_scale_mask] = norm(np.clip(numbers[on_scale_mask], low, high))
    rgb = np.where(on_scale_mask[:, None], mappable.cmap(normalized_values)[:, :3], np.nan)
    if is_diverging:
        normalized_values = np.abs(np.nan_to_num(numbers) / max(-low, high)).clip(0, 1)
    entries = []
    for text, mask, color in (
        ("0", (numbers == 0) & ~on_scale_mask, theme.get_gray(0.25)),
        ("∞", numbers == np.inf, np.array([0.84, 0.37, 0.0])),
        ("−∞", numbers == -np.inf, np.array([0.8, 0.47, 0.65])),
    ):
        if mask.any():
            rgb[mask] = color
            entries.append((text, color))
    return ColorMapping(rgb, entries, mappable if on_scale_mask.any() else None, normalized_values)
