"""Node and edge colors, by communicating class or by value, with their legend entries."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from matplotlib.cm import ScalarMappable

from graphwalks.plot.colors import ColorMapping
from graphwalks.plot.diagram.model import Diagram, NodeKind
from graphwalks.plot.style import Theme

_FILL_STRENGTH = 0.28


class LegendEntry(NamedTuple):
    """One item of the legend."""

    text: str
    fill: np.ndarray
    outline: np.ndarray
    kind: NodeKind | None = None


@dataclass
class NodeStyle:
    """The fill and outline color of each node, with edge colors, legend entries and colorbars."""

    fills: np.ndarray
    outlines: np.ndarray
    legend_entries: list[LegendEntry] = field(default_factory=list)
    group_colors: dict[int, np.ndarray] = field(default_factory=dict)
    """When coloring by class, the color of each class that has a palette color."""
    colorbars: list[tuple[ScalarMappable, str]] = field(default_factory=list)
    normalized_values: np.ndarray | None = None
    """The position of each node on its colorbar, in [0, 1]."""
    edge_rgb: np.ndarray | None = None
    """The RGB color of each edge; NaN selects the default gray."""

    def set_edge_colors(self, colors: ColorMapping, label: str, diagram: Diagram) -> None:
        """Apply `colors` to the edges, and set ``diagram.intensities`` to match."""
        self.edge_rgb, missing_mask = colors.rgb, np.isnan(colors.rgb[:, 0])
        self.legend_entries += [
            LegendEntry(f"edge: {text}", color, color) for text, color in colors.legend_entries
        ]
        self.colorbars += [(colors.mappable, label or "edges")] if colors.mappable else []
        diagram.intensities = np.where(
            missing_mask, -0.5, 1 if colors.normalized_values is None else colors.normalized_values
        )

    def get_edge_colors(self, gray_levels: np.ndarray, theme: Theme) -> np.ndarray:
        """Return the color of each edge, defaulting to a gray of intensity `gray_levels`."""
        grays = theme.tint(theme.foreground, gray_levels[:, None])
        return (
            grays
            if self.edge_rgb is None
            else np.where(np.isnan(self.edge_rgb), grays, self.edge_rgb)
        )

    def get_box_colors(self, group: int, theme: Theme) -> tuple[np.ndarray, np.ndarray]:
        """Return the border and background color of the box of `group`."""
        color = self.group_colors.get(group, theme.get_gray(0.5))
        return theme.tint(color, 0.75), theme.tint(color, 0.07)


def build_class_style(diagram: Diagram, theme: Theme, sizes: np.ndarray | None = None) -> NodeStyle:
    """Assign palette colors to the classes in order; transient singletons stay gray.

    `sizes` is the number of states per group, for diagrams whose nodes represent several states.
    """
    groups, first_nodes, group_by_node, counts = np.unique(
        diagram.groups, return_index=True, return_inverse=True, return_counts=True
    )
    sizes = counts if sizes is None else sizes
    kinds = diagram.kinds[first_nodes]
    absorbing_mask = kinds == NodeKind.ABSORBING
    colored_groups = np.flatnonzero(~absorbing_mask & ((sizes > 1) | (kinds == NodeKind.RECURRENT)))
    # Boxes distinguish classes when colors repeat; dots are distinguished only by color.
    color_count = max(len(theme.palette) - absorbing_mask.any(), 1)
    if diagram.names is None:
        colored_groups = colored_groups[
            np.argsort(-sizes[colored_groups], kind="stable")[:color_count]
        ]
        colored_groups = colored_groups[sizes[colored_groups] >= len(diagram) / 100]
    colors = np.tile(theme.get_gray(0.5), (len(groups), 1))
    colors[colored_groups] = theme.palette[np.arange(len(colored_groups)) % color_count]
    colors[absorbing_mask] = theme.palette[-1]
    if (
        diagram.names is None and (kinds == NodeKind.TRANSIENT).any()
    ):  # Highlight small closed classes.
        colors[np.setdiff1d(np.flatnonzero(kinds == NodeKind.RECURRENT), colored_groups)] = (
            theme.palette[-1]
        )
    group_colors = {int(groups[index]): colors[index] for index in colored_groups}
    if len(colored_groups) and (~absorbing_mask).sum() > 1:
        diagram.notes.append("Color shows the communicating class.")
    if diagram.names is None:
        return NodeStyle(colors[group_by_node], colors[group_by_node], group_colors=group_colors)
    fills = theme.tint(colors[group_by_node], _FILL_STRENGTH)
    return NodeStyle(
        fills, 0.8 * colors[group_by_node] + 0.2 * theme.foreground, group_colors=group_colors
    )


def build_community_style(diagram: Diagram, theme: Theme) -> NodeStyle:
    """Assign palette colors to the communities, cyclically; minor components stay gray."""
    assert diagram.communities is not None
    communities = diagram.communities
    colors = theme.palette[communities % len(theme.palette)]
    colors[communities < 0] = theme.get_gray(0.5)
    gray_text = ", and gray marks the smallest" if communities.min() < 0 else ""
    diagram.notes.append(f"Color shows the community{gray_text}.")
    fills = colors if diagram.names is None else theme.tint(colors, _FILL_STRENGTH)
    return NodeStyle(fills, colors)


def build_kind_entries(diagram: Diagram, style: NodeStyle, theme: Theme) -> list[LegendEntry]:
    """Return a legend entry per `NodeKind` present, colored if its nodes share one color."""
    entries = []
    for kind in (NodeKind.TRANSIENT, NodeKind.RECURRENT, NodeKind.ABSORBING):
        nodes = np.flatnonzero(diagram.kinds == kind)
        if len(nodes):
            colors = style.fills[nodes].mean(axis=0).clip(0, 1), style.outlines[nodes[0]]
            if (
                style.legend_entries
                or style.colorbars
                or np.ptp(style.outlines[nodes], axis=0).any()
            ):
                is_solid = diagram.names is None and not (style.legend_entries or style.colorbars)
                colors = (
                    (theme.get_gray(0.5),) * 2
                    if is_solid
                    else (theme.background, theme.get_gray(0.85))
                )
            entries.append(LegendEntry(kind.name.lower(), *colors, kind))
    return entries


def build_value_style(
    diagram: Diagram, theme: Theme, colors: ColorMapping, label: str
) -> NodeStyle:
    """Color the nodes by `colors`; nodes without a value get the background color."""
    missing_mask, outline = np.isnan(colors.rgb), theme.get_gray(0.85)
    fills = np.where(missing_mask, theme.background, colors.rgb)
    outlines = np.where(missing_mask, theme.get_gray(0.5), outline if diagram.names else fills)
    entries = [LegendEntry(text, color, outline) for text, color in colors.legend_entries]
    if missing_mask.any() and colors.normalized_values is not None:
        entries.append(LegendEntry("no value", theme.background, outline))
    colorbars = [(colors.mappable, label)] if colors.mappable else []
    return NodeStyle(
        fills, outlines, entries, colorbars=colorbars, normalized_values=colors.normalized_values
    )
