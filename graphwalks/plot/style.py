"""Color themes that follow the matplotlib style and are colorblind-safe."""

from typing import NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb, to_rgba

# The Okabe-Ito palette, most distinct colors first, with yellow darkened for contrast on white.
_COLORBLIND_PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#c9b800", "#d55e00")


class Theme(NamedTuple):
    """The RGB values of the foreground, the background and the series colors."""

    foreground: np.ndarray
    background: np.ndarray
    palette: np.ndarray

    def get_color(self, index: int) -> np.ndarray:
        """Return the palette color at `index`, cyclically."""
        return self.palette[index % len(self.palette)]

    def tint(self, color: np.ndarray, strength: float | np.ndarray) -> np.ndarray:
        """Blend `color` with the background; unlike alpha, the result is opaque."""
        return np.clip(self.background + strength * (color - self.background), 0, 1)

    def get_gray(self, strength: float) -> np.ndarray:
        """Return the foreground color blended with the background."""
        return self.tint(self.foreground, strength)

    def get_text_color(self, fill: np.ndarray) -> np.ndarray:
        """Return the foreground or background color, whichever contrasts more with `fill`."""
        fill_luma = _compute_luma(fill)
        return max(
            self.foreground,
            self.background,
            key=lambda color: abs(_compute_luma(color) - fill_luma),
        )


def get_theme(ax: Axes | None) -> Theme:
    """Return the theme of `ax`, or of new axes for None; a custom color cycle is respected."""
    settings = mpl.rcParams
    face_colors = [settings["axes.facecolor"], settings["figure.facecolor"]]
    if ax is not None:
        face_colors = [ax.get_facecolor(), ax.figure.get_facecolor()]
    foreground = np.array(to_rgb(settings["text.color"]))
    background = np.array(
        next((to_rgb(color) for color in face_colors if to_rgba(color)[3]), 1 - foreground)
    )
    if abs(_compute_luma(foreground) - _compute_luma(background)) < 0.3:
        foreground = np.full(3, float(_compute_luma(background) < 0.5))
    cycle = settings["axes.prop_cycle"]
    has_custom_cycle = cycle != mpl.rcParamsDefault["axes.prop_cycle"] and "color" in cycle.keys
    colors = cycle.by_key()["color"] if has_custom_cycle else _COLORBLIND_PALETTE
    return Theme(foreground, background, np.array([to_rgb(color) for color in colors]))


def _compute_luma(color: np.ndarray) -> float:
    """Return the ITU-R BT.601 luma of an RGB color."""
    return float(np.dot(color[:3], (0.299, 0.587, 0.114)))
