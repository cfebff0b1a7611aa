"""The options of `plot_chain`, resolved into diagrams that each output format then draws."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from graphwalks.analysis.classes import get_class_structure
from graphwalks.analysis.edge_flows import get_observed_starts
from graphwalks.analysis.stationary import stationary_distribution
from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.errors import InputError
from graphwalks.core.formatting import format_value
from graphwalks.core.node_names import get_display_names
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import Start, StateMapping, Targets, is_mapping
from graphwalks.core.validation import check_choice, check_nonnegative, check_probability
from graphwalks.plot.attributes import (
    EdgeValues,
    Positions,
    StateValues,
    compute_longitude_scale,
    get_node_coordinates,
    resolve_edge_values,
    resolve_positions,
    resolve_state_values,
)
from graphwalks.plot.colors import (
    ColormapLike,
    ColorScale,
    is_color,
    is_number,
    map_values_to_colors,
    to_float_array,
)
from graphwalks.plot.diagram.backbone import LABELED_DIAGRAM_LIMITS, Backbone, View
from graphwalks.plot.diagram.builder import DiagramBuilder, format_class_title
from graphwalks.plot.diagram.model import LAYOUTS, Diagram
from graphwalks.plot.diagram.node_style import (
    NodeStyle,
    build_class_style,
    build_community_style,
    build_kind_entries,
    build_value_style,
)
from graphwalks.plot.number_formats import resolve_number_format
from graphwalks.plot.style import Theme

type StateLabels = StateMapping | Iterable[Hashable] | str
type EdgeWidth = Literal["probability", "flow"] | EdgeValues | float


@dataclass(frozen=True, kw_only=True)
class ChainOptions:
    """The keyword arguments of `plot_chain` other than `ax`."""

    layout: str | None = None
    number_format: str | None = None
    mathtext: bool = False
    min_probability: float | None = None
    hide: Targets = ()
    start: Start = None
    color: StateValues | None = None
    color_label: str | None = None
    cmap: ColormapLike | None = None
    vmin: float | None = None
    vmax: float | None = None
    node_size: StateValues | float | None = None
    labels: StateLabels | None = None
    node_labels: bool | None = None
    width: EdgeWidth | None = None
    edge_color: EdgeValues | None = None
    edge_cmap: ColormapLike | None = None
    edge_vmin: float | None = None
    edge_vmax: float | None = None
    edge_labels: EdgeValues | bool | None = None
    pos: Positions | None = None
    legend: bool = True
    weight: Weight = "weight"


class StyledChain:
    """A chain with validated options, which builds its diagrams and their styles."""

    def __init__(self, G: ChainLike, options: ChainOptions) -> None:
        self.options, self.chain = options, get_snapshot(G, options.weight)
        if options.layout is not None:
            check_choice("layout", options.layout, LAYOUTS)
            if options.pos is not None:
                raise InputError("layout and pos both position the states", "pass only one")
        start = get_observed_starts(G) if options.start is None else options.start
        backbone = Backbone(self.chain, start)
        _mask_hidden_items(backbone, options.hide, options.min_probability)
        self.builder = builder = DiagramBuilder(
            backbone,
            options.min_probability is None,
            options.node_labels,
            has_node_colors=options.color is not None,
            layout=options.layout,
            number_format=resolve_number_format(G, options.number_format, options.weight),
            mathtext=bool(options.mathtext),
            display_names=get_display_names(G),
        )
        self._edge_color_values = _apply_edge_options(
            G, builder, options.width, options.edge_color, options.edge_labels
        )
        _apply_state_options(G, builder, options)
        self._color_values, title = resolve_state_colors(G, self.chain, options.color)
        title = title if options.color_label is None else str(options.color_label)
        self._color_scale = ColorScale(options.cmap, options.vmin, options.vmax, title)

    def iter_diagrams(self, theme: Theme) -> Iterator[tuple[Diagram, NodeStyle]]:
        """Yield styled diagrams in decreasing level of detail."""
        return (self.build_diagram(view, theme) for view in self.builder.iter_views())

    def build_diagram(self, view: View, theme: Theme) -> tuple[Diagram, NodeStyle]:
        """Return the diagram of `view`, and its style."""
        options, diagram = self.options, self.builder.build_diagram(view)
        style = build_chain_style(self.chain, diagram, theme, self._color_values, self._color_scale)
        if self._edge_color_values is not None:
            title = options.edge_color if isinstance(options.edge_color, str) else ""
            scale = ColorScale(
                options.edge_cmap, options.edge_vmin, options.edge_vmax, title, "edge_"
            )
            values = self._edge_color_values[view.edges].tolist()
            style.set_edge_colors(map_values_to_colors(values, theme, scale), title, diagram)
        if not view.show_names:
            self.builder.set_importance_and_callouts(
                diagram, view, style.normalized_values if style.colorbars else None
            )
        return diagram, style


def resolve_state_colors(
    G: ChainLike, chain: Snapshot, color: StateValues | None
) -> tuple[Mapping[Hashable, object] | None, str]:
    """Return the value that `color` assigns to each state, and the title for the colorbar."""
    if color is None:
        return None, ""
    if isinstance(color, str) and color == "stationary":
        return stationary_distribution(chain), "stationary probability"
    if is_color(color) and not _is_attribute(G, "nodes", color):
        return dict.fromkeys(chain.labels, color), ""
    return resolve_state_values(G, chain, color, "color"), color if isinstance(color, str) else ""


def build_chain_style(
    chain: Snapshot,
    diagram: Diagram,
    theme: Theme,
    values: Mapping[Hashable, object] | None,
    color_scale: ColorScale,
) -> NodeStyle:
    """Return the node colors and legend entries: by `values`, community or communicating class."""
    if values is None and diagram.communities is not None:
        style = build_community_style(diagram, theme)
    elif values is None:
        style = build_class_style(diagram, theme)
    else:
        colors = map_values_to_colors(
            [values.get(state) for state in diagram.states], theme, color_scale
        )
        style = build_value_style(diagram, theme, colors, color_scale.label)
    kind_entries = build_kind_entries(diagram, style, theme)
    if len(chain) > 1 and len(get_class_structure(chain).closed) == 1:
        kind_entries = (
            [kind_entries[0]._replace(text=format_class_title(chain, 0))] if values is None else []
        )
    style.legend_entries = kind_entries + style.legend_entries
    return style


def _mask_hidden_items(backbone: Backbone, hide: Targets, min_probability: float | None) -> None:
    """Set the hidden state and edge masks of `backbone` from `hide` and `min_probability`."""
    chain = backbone.chain
    is_single_item = hide in chain.labels or not isinstance(hide, Iterable) or isinstance(hide, str)
    items: list[object] = [hide] if is_single_item else list(hide)  # type: ignore[arg-type]
    edges = {item: True for item in items if isinstance(item, tuple) and item not in chain.labels}
    backbone.hidden_state_mask = chain.labels.get_mask(
        [k for k in items if not (isinstance(k, tuple) and k in edges)]
    )
    if backbone.hidden_state_mask.all():
        raise InputError("leaves no state to draw", argument="hide")
    if edges:
        backbone.hidden_edge_mask = resolve_edge_values(
            chain, chain, backbone.arcs, edges, "hide"
        ).astype(bool)
    if min_probability is not None:
        # Row normalization can leave a probability one rounding error below the threshold.
        threshold = check_probability("min_probability", min_probability) * (1 - 1e-12)
        backbone.hidden_edge_mask |= backbone.probabilities < threshold


def _apply_edge_options(
    G: ChainLike,
    builder: DiagramBuilder,
    width: EdgeValues | float | None,
    color: EdgeValues | None,
    labels: EdgeValues | bool | None,
) -> np.ndarray | None:
    """Set the edge widths and labels of `builder`; return the color value of each edge."""
    backbone = builder.backbone
    chain, arcs = backbone.chain, backbone.arcs
    colors, builder.has_gray_edges = None, color is None
    if is_color(color) and not _is_attribute(G, "edges", color):
        colors = np.fromiter([color] * len(arcs.data), object)
    elif color is not None:
        colors = resolve_edge_values(G, chain, arcs, color, "edge_color")
        if all(value is None or is_number(value) for value in colors):
            builder.edge_values = to_float_array(colors.tolist())
    if width is None:
        builder.width = (
            "probability" if builder.edge_values is None else _to_magnitudes(builder.edge_values)
        )
    elif isinstance(width, str) and width in ("probability", "flow"):
        builder.width = width
    elif isinstance(width, Iterable) or is_mapping(width):
        builder.edge_values = _require_numbers(
            resolve_edge_values(G, chain, arcs, width, "width").tolist(), "width"
        )
        builder.width = _to_magnitudes(builder.edge_values)
    else:
        builder.width = check_nonnegative("width", width)
    if builder.edge_values is not None:
        backbone.edge_scores = _to_magnitudes(builder.edge_values)
    if labels is None or isinstance(labels, int | np.bool_):
        builder.edge_labels = labels
    else:
        builder.edge_texts = resolve_edge_values(G, chain, arcs, labels, "edge_labels")
        builder.edge_labels = True
    return colors


def _apply_state_options(
    G: ChainLike,
    builder: DiagramBuilder,
    options: ChainOptions,
) -> None:
    """Set the node positions, names and areas of `builder`."""
    chain = builder.backbone.chain
    size = options.node_size
    labels = options.labels
    pos = options.pos
    if pos is not None:
        builder.points = resolve_positions(
            G, chain, pos, np.flatnonzero(~builder.backbone.hidden_state_mask)
        )
    elif len(chain) > LABELED_DIAGRAM_LIMITS[0] and options.layout is None:
        builder.points = get_node_coordinates(G)
    if builder.points is not None:
        visible_points = builder.points[~builder.backbone.hidden_state_mask]
        builder.x_scale = compute_longitude_scale(G, pos, visible_points)
    if isinstance(labels, str) or is_mapping(labels):
        builder.names = resolve_state_values(G, chain, labels, "labels")
    elif labels is not None:
        labeled_states = list(labels) if isinstance(labels, Iterable) else labels
        labeled_indices = chain.labels.get_indices(labeled_states)  # type: ignore[arg-type]
        builder.names = {
            state: builder.display_names.get(state, state)
            for state in chain.labels.take(labeled_indices)
        }
    if isinstance(size, Iterable) or is_mapping(size):
        values = resolve_state_values(G, chain, size, "node_size")
        areas = _to_magnitudes(
            _require_numbers([values.get(state) for state in chain.labels], "node_size")
        )
        # The maximum area decreases with the node count, to no less than 150 square points.
        area_scale = np.clip(40_000 / len(chain), 150, 2_500) / (areas.max() or 1)
        builder.areas = areas * (area_scale if isinstance(size, str) or is_mapping(size) else 1)
        builder.notes.append(
            f"Node area shows {size if isinstance(size, str) else 'the given values'}."
        )
    elif size is not None:
        builder.areas = np.full(len(chain), check_nonnegative("node_size", size))


def _require_numbers(values: list[object], argument: str) -> np.ndarray:
    for value in values:
        if not (value is None or is_number(value)):
            raise InputError(f"must contain numbers, not {format_value(value)}", argument=argument)
    return to_float_array(values)


def _to_magnitudes(values: np.ndarray) -> np.ndarray:
    """Return absolute values, with 0 for NaN and the largest finite value for infinity."""
    magnitudes = np.abs(values)
    return np.nan_to_num(magnitudes, posinf=magnitudes[np.isfinite(magnitudes)].max(initial=0) or 1)


def _is_attribute(G: ChainLike, view_name: str, name: object) -> bool:
    """Return whether a node or edge has an attribute `name`, which may also be a color ("r")."""
    if not (isinstance(name, str) and hasattr(G, view_name)):
        return False
    return any(name in item[-1] for item in getattr(G, view_name)(data=True))
