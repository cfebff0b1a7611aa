"""Construction of the diagrams of a chain, in decreasing level of detail."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from graphwalks.analysis.classes import get_class_structure
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import InputError, TooLargeError, suggest_options
from graphwalks.core.formatting import format_count, format_value
from graphwalks.core.snapshot import Snapshot
from graphwalks.plot.diagram.backbone import (
    LABELED_DIAGRAM_LIMITS,
    LAYOUT_LIMITS,
    NAMED_DIAGRAM_LIMITS,
    Backbone,
    View,
    is_within_limits,
)
from graphwalks.plot.diagram.communities import (
    assign_communities,
    compute_community_flows,
    is_small_world,
    select_spanning_tree,
)
from graphwalks.plot.diagram.model import Diagram, NodeKind
from graphwalks.plot.diagram.rings import find_cyclic_order
from graphwalks.plot.diagram.shapes import find_path_order
from graphwalks.plot.number_formats import apply_number_format
from graphwalks.plot.text import format_number, format_probability, format_states, wrap_name
from graphwalks.solvers.graph_traversal import ClassStructure

# (State count, edge count) above which label placement takes tens of seconds and the figure is
# meters wide.
_FORCED_LABEL_LIMITS = frozendict(node_labels=(300, 1_500), edge_labels=(120, 400))
# Names of this length fit in small circles, over a hundred of which fit on a page.
_MAX_SHORT_NAME_LENGTH = 3
# With more chords in a ring, a label touches several of them.
_MAX_LABELED_CHORDS = 40
_MAX_CLOSED_CLASS_CALLOUTS, _MAX_HUB_CALLOUTS = 4, 14
_MIN_HUB_RATIO = 3  # The visits to a hub, relative to the median.
_MIN_LABELED_FRACTION = 0.015  # Of all states, for a community to get a label.


@dataclass
class DiagramBuilder:
    """A chain and its plot options. Arrays are indexed by the full chain's states or edges."""

    backbone: Backbone
    prune: bool = True
    node_labels: bool | None = None
    edge_labels: bool | None = None
    names: Mapping[Hashable, object] | None = None
    edge_texts: np.ndarray | None = None
    """The user-supplied label of each edge (None where it has none)."""
    edge_values: np.ndarray | None = None
    """A user-supplied number for each edge, shown as its label."""
    width: str | float | np.ndarray = "probability"
    areas: np.ndarray | None = None
    points: np.ndarray | None = None
    has_node_colors: bool = False
    has_gray_edges: bool = True
    """Whether the edges use the default gray instead of user-supplied colors."""
    notes: list[str] = field(default_factory=list)
    layout: str | None = None
    number_format: str = "decimal"
    mathtext: bool = False
    display_names: Mapping[Hashable, str] = field(default_factory=dict)
    """The names stored in the graph, which `names` overrides."""
    x_scale: float = 1.0
    community_labels: np.ndarray | None = None
    """A partition to use instead of the detected communities."""

    def iter_views(self, include_all: bool = False) -> Iterator[View]:
        """Yield views in decreasing level of detail, ending with dots unless labels are forced."""
        backbone = self.backbone
        states = backbone.select_states(include_all or self.points is not None)
        edges = backbone.get_induced_edges(states)
        names_fit = len(states) <= LABELED_DIAGRAM_LIMITS[0] or bool(
            self.node_labels or self.edge_labels
        )
        if not names_fit and len(states) <= NAMED_DIAGRAM_LIMITS[0] and self.points is None:
            names_fit = (
                max(map(len, self._format_names(states))) <= _MAX_SHORT_NAME_LENGTH
                and self.names is None
            )
        is_dense = self.prune and backbone.is_dense(states, edges, names_fit)
        if is_dense:
            edges = backbone.select_backbone_edges(states, names_fit)
        counts = len(states), len(edges)
        show_names = _should_show_labels(
            "node_labels", self.node_labels, NAMED_DIAGRAM_LIMITS, *counts
        ) or bool(self.edge_labels)
        show_names = names_fit and (show_names or is_within_limits(NAMED_DIAGRAM_LIMITS, *counts))
        show_edge_labels = (
            _should_show_labels("edge_labels", self.edge_labels, LABELED_DIAGRAM_LIMITS, *counts)
            and show_names
        )
        if show_edge_labels and self.edge_labels is None and self.points is None:
            show_edge_labels = self._count_chords(states, edges) <= _MAX_LABELED_CHORDS
        reduced_views = []
        if show_edge_labels and (
            self.edge_labels or not backbone.is_unweighted or self.edge_values is not None
        ):
            yield View(states, edges, True, True)
            if self.prune and backbone.chain.directed and len(edges) > len(states):
                allow_fewer_states = (
                    is_dense
                    and not self.has_node_colors
                    and self.points is None
                    and self.names is None
                )
                for view in backbone.iter_reduced_views(states, allow_fewer_states):
                    reduced_views.append(view)
                    yield view
        if show_names and not self.edge_labels:
            yield View(
                states,
                backbone.select_backbone_edges(states, True, 0.25) if is_dense else edges,
                True,
                False,
            )
            yield from (view._replace(show_edge_labels=False) for view in reduced_views[2:][-1:])
        if not (self.node_labels or self.edge_labels):
            yield self._select_dot_view(states, _limit_edge_count(backbone, edges))

    def _find_ring_order(self, states: np.ndarray) -> np.ndarray | None:
        return (
            find_cyclic_order(self.backbone, states) if self.layout in (None, "circular") else None
        )

    def _count_chords(self, states: np.ndarray, edges: np.ndarray) -> int:
        """Return the number of `edges` that skip a state of the ring; 0 without a ring."""
        order = self._find_ring_order(states)
        if order is None:
            return 0
        endpoints = np.searchsorted(
            states, [self.backbone.tails[edges], self.backbone.heads[edges]]
        )
        advances = np.ptp(np.argsort(order)[endpoints], axis=0)
        return int(((advances > 1) & (advances < len(states) - 1)).sum())

    def _select_dot_view(self, states: np.ndarray, edges: np.ndarray) -> View:
        """Return a view with dots; for a small world, by community or else as a spanning tree."""
        backbone = self.backbone
        if self.layout is None and self.points is None and is_small_world(backbone, states):
            communities = assign_communities(
                backbone, states, self.community_labels, required=False
            )
            if communities is not None:
                return View(states, edges, False, False, communities)
            # Without hubs the tree would be arbitrary, and would suggest structure that is absent.
            visits = backbone.visits[states]
            has_hubs = visits.max() > _MIN_HUB_RATIO * np.median(visits)
            if has_hubs and self.prune and self.edge_values is None and self.has_gray_edges:
                tree_edges = select_spanning_tree(backbone, backbone.get_induced_edges(states))
                return View(states, tree_edges, False, False, is_spanning_tree=True)
        return View(states, edges, False, False)

    def build_diagram(self, view: View) -> Diagram:
        """Return the diagram of `view`."""
        backbone, chain = self.backbone, self.backbone.chain
        states, edges = view.states, view.edges
        structure, node_by_state = get_class_structure(chain), np.zeros(len(chain), np.int64)
        node_by_state[states] = np.arange(len(states))
        groups = structure.membership[states]
        sizes = np.bincount(groups)
        has_hidden_edges = len(edges) < len(backbone.tails)
        diagram = Diagram(
            chain.labels.take(states),
            [wrap_name(name, self.mathtext) for name in self._format_names(states)]
            if view.show_names
            else None,
            get_class_kinds(structure)[groups],
            groups,
            node_by_state[backbone.tails[edges]],
            node_by_state[backbone.heads[edges]],
            *self._compute_edge_strokes(edges, has_hidden_edges),
            chain.directed,
            labels=self._format_edge_labels(edges) if view.show_edge_labels else None,
            titles={
                class_index: format_class_title(chain, class_index).replace(
                    " ", "\n", int(sizes[class_index] == 2)
                )
                for class_index in np.flatnonzero(sizes > 1).tolist()
                if len(structure.closed) > 1
            },
            areas=None if self.areas is None else self.areas[states],
            points=None if self.points is None else self.points[states] * (self.x_scale, 1),
            communities=view.communities,
            layout=self.layout,
            x_scale=self.x_scale,
            mathtext=self.mathtext,
        )
        if self.points is None:
            self._set_layout_structure(diagram, view, has_hidden_edges)
        diagram.notes = self._build_caption_notes(diagram, view, has_hidden_edges) + self.notes
        return diagram

    def _set_layout_structure(self, diagram: Diagram, view: View, has_hidden_edges: bool) -> None:
        """Set the communities, cyclic order, linear order or flows that the layout follows."""
        backbone, states, layout = self.backbone, view.states, self.layout
        if layout == "groups":
            diagram.communities = assign_communities(
                backbone, states, self.community_labels, required=True
            )
        if diagram.communities is not None:
            diagram.community_flows = compute_community_flows(backbone, states, diagram.communities)
            diagram.has_bands = (
                self.prune
                and not view.show_names
                and self.edge_values is None
                and self.has_gray_edges
            )
            diagram.titles = {}
            return
        diagram.cyclic_order = self._find_ring_order(states)
        if layout == "circular" and diagram.cyclic_order is None:
            path_order = find_path_order(len(states), diagram.pairs)
            diagram.cyclic_order = np.arange(len(states)) if path_order is None else path_order
        has_cycles = len(diagram.pairs) >= len(states)
        if not (view.show_names and backbone.chain.directed):
            return
        if layout in (None, "linear") and has_cycles:
            diagram.linear_order = backbone.find_linear_order(states)
        is_sparse = len(view.edges) < 3.5 * len(states)
        follow_flows = is_sparse and (has_hidden_edges or (backbone.is_funnel() and has_cycles))
        has_order = diagram.linear_order is not None or diagram.cyclic_order is not None
        if layout is not None or has_order or follow_flows:
            diagram.flows = backbone.flows[view.edges]

    def set_importance_and_callouts(
        self, diagram: Diagram, view: View, normalized_values: np.ndarray | None
    ) -> None:
        """Set the importance of each dot, and select the dots to label.

        Importance is the node area if given, else the color value in `normalized_values`, else the
        flow through the state.
        """
        visits = self.backbone.visits[view.states]
        importance = visits if normalized_values is None else normalized_values**2
        if diagram.areas is not None:
            importance = diagram.areas
        if importance.max() > 1.5 * np.median(importance):
            diagram.importance = importance / importance.max()
            if diagram.areas is None:
                quantity = "visit frequency" if importance is visits else "the color value"
                diagram.notes.append(f"Dot size shows {quantity}.")
        # If the importance is nearly uniform, as on a lattice, labeling a few states would mislead.
        min_ratio = _MIN_HUB_RATIO if normalized_values is None else _MIN_HUB_RATIO**2
        has_hubs = importance.max() > min_ratio * np.median(importance)
        order = np.argsort(-importance, kind="stable")
        # Label each small closed class that transient states lead to, at its most important state.
        small_class_mask = np.bincount(diagram.groups)[diagram.groups] < len(order) / 10
        has_transient_states = (
            self.backbone.chain.directed and (diagram.kinds == NodeKind.TRANSIENT).any()
        )
        closed_mask = diagram.kinds != NodeKind.TRANSIENT
        callout_mask = small_class_mask & closed_mask & (visits > 0) & has_transient_states
        closed_class_nodes = order[callout_mask[order]]
        closed_class_nodes = closed_class_nodes[
            np.sort(np.unique(diagram.groups[closed_class_nodes], return_index=True)[1])
        ]
        closed_class_nodes = closed_class_nodes[:_MAX_CLOSED_CLASS_CALLOUTS]
        if self.names is None and len(order) > NAMED_DIAGRAM_LIMITS[0]:
            fallback_count = 0 if normalized_values is None else 2
            order = order[: _MAX_HUB_CALLOUTS if has_hubs else fallback_count]
            order = order[importance[order] > importance.min()]
        order = np.array(list(dict.fromkeys([*order[:3], *closed_class_nodes, *order[3:]])), int)
        if diagram.communities is not None and self.names is None:
            ranking = np.argsort(-importance, kind="stable")
            communities, first_indices = np.unique(diagram.communities[ranking], return_index=True)
            community_hubs = ranking[first_indices[communities >= 0]]
            community_sizes = np.bincount(diagram.communities + 1)[1:]
            community_hubs = community_hubs[community_sizes >= _MIN_LABELED_FRACTION * len(ranking)]
            order = np.array(list(dict.fromkeys([*community_hubs, *order])), int)
        names = self._format_names(view.states[order], 28)
        diagram.callouts = {k: name for k, name in zip(order.tolist(), names, strict=True) if name}

    def _format_names(self, states: np.ndarray, max_length: int = 60) -> list[str]:
        labels = self.backbone.chain.labels.take(states)
        if self.node_labels is False:
            return [""] * len(labels)
        limit = None if self.mathtext else max_length  # Truncation would break a formula.
        if self.names is None:
            return format_states([self.display_names.get(state, state) for state in labels], limit)
        return [format_states([self.names.get(state, "")], limit)[0] for state in labels]

    def _format_edge_labels(self, edges: np.ndarray) -> list[str]:
        if self.edge_texts is not None:
            return [self._format_edge_value(text) for text in self.edge_texts[edges]]
        if self.edge_values is not None:
            return [
                self._format_edge_value(value) if abs(value) > 0 else ""
                for value in self.edge_values[edges]
            ]
        return format_edge_weights(
            self.backbone.chain, self.backbone.arcs, edges, self.number_format
        )

    def _format_edge_value(self, value: object) -> str:
        if isinstance(value, float):
            return apply_number_format(value, format_number(value), self.number_format)
        return "" if value is None else format_states([value], None if self.mathtext else 60)[0]

    def _compute_edge_strokes(
        self, edges: np.ndarray, has_hidden_edges: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the width in points and the color intensity (at most 1) of each edge."""
        backbone, width = self.backbone, self.width
        if isinstance(width, np.ndarray) or width == "flow":
            amounts = (width if isinstance(width, np.ndarray) else backbone.flows)[edges]
            fractions = self._normalize_edge_values(amounts, edges)
            return 0.5 + 3.5 * fractions, 1.3 * np.sqrt(fractions) - 0.4
        fractions = backbone.arcs.data[edges]
        if backbone.chain.continuous or not backbone.chain.directed:
            is_uniform = not len(fractions) or fractions.min() == fractions.max()
            fractions = np.full(len(fractions), 0.35) if is_uniform else fractions / fractions.max()
        widths = np.full(len(edges), width) if isinstance(width, float) else 0.6 + 1.5 * fractions
        if has_hidden_edges and backbone.chain.directed and not isinstance(width, float):
            return widths, 1.9 * np.sqrt(
                self._normalize_edge_values(backbone.flows[edges], edges)
            ) - 0.8
        return widths, np.full(len(edges), 0.5)

    def _normalize_edge_values(self, amounts: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """Divide `amounts` by their maximum, ignoring self-loops, which would dominate."""
        non_loop_amounts = amounts[self.backbone.tails[edges] != self.backbone.heads[edges]]
        return np.minimum(
            amounts / (non_loop_amounts.max(initial=0) or amounts.max(initial=0) or 1), 1
        )

    def _build_caption_notes(
        self, diagram: Diagram, view: View, has_hidden_edges: bool
    ) -> list[str]:
        """Return the caption sentences on hidden items, labels and widths, by priority."""
        backbone, chain, notes = self.backbone, self.backbone.chain, []
        loop_mask = backbone.tails == backbone.heads
        # If no self-loop is drawn, self-loops are excluded from the edge counts and the flow.
        excluded_loop_mask = loop_mask & (not (view.show_names and loop_mask[view.edges].any()))
        hidden_mask = ~excluded_loop_mask
        hidden_mask[view.edges] = False
        hidden_counts = [
            f"{count:,} of {format_count(total, noun)}"
            for count, total, noun in (
                (len(chain) - len(view.states), len(chain), "state"),
                (hidden_mask.sum(), (~excluded_loop_mask).sum(), "edge"),
            )
            if count
        ]
        if hidden_counts:
            percentage = _format_percentage(
                backbone.flows[hidden_mask].sum() / (backbone.flows[~excluded_loop_mask].sum() or 1)
            )
            notes += [
                f"Hidden: {' and '.join(hidden_counts)}, {percentage} "
                f"of the flow{backbone.flow_note}."
            ]
        if not backbone.absorbing_mask[backbone.tails[excluded_loop_mask]].all():
            notes = [f"{notes[0]} Self-loops are omitted." if notes else "Self-loops are omitted."]
        if view.is_spanning_tree:
            notes.append("The edges shown are a spanning tree of maximum flow.")
        if diagram.communities is not None and not view.show_names:
            band_text = "; band width shows the largest flows" if diagram.has_bands else ""
            notes[:1] = [" ".join([f"Each disk is a community{band_text}.", *notes[:1]])]
        quantity = "rate" if chain.continuous else "probability" if chain.directed else "weight"
        if view.show_edge_labels and self.edge_texts is None:
            if self.edge_values is not None:
                notes.append("Edge labels are the given values.")
            elif quantity != "probability":
                suffix = " (continuous time)" if chain.continuous else ""
                notes.append(f"Edge labels are {quantity}s{suffix}.")
        if isinstance(self.width, float) or not len(view.edges):
            return notes
        if isinstance(self.width, np.ndarray) or self.width == "flow":
            subject = "Edge width and shade show" if self.has_gray_edges else "Edge width shows"
            return [
                *notes,
                f"{subject} {'flow' if isinstance(self.width, str) else 'the given values'}.",
            ]
        if has_hidden_edges and chain.directed and self.has_gray_edges:
            notes.append(f"Edge width shows {quantity}, and shade flow.")
        elif np.ptp(diagram.widths) > 0:
            notes.append(f"Edge width shows {quantity}.")
        return notes


def get_class_kinds(structure: ClassStructure) -> np.ndarray:
    """Return the `NodeKind` of each communicating class."""
    closed_kinds = np.where(structure.get_sizes() == 1, NodeKind.ABSORBING, NodeKind.RECURRENT)
    return np.where(structure.closed, closed_kinds, NodeKind.TRANSIENT)


def format_class_title(chain: Snapshot, class_index: int) -> str:
    """Return a title such as "recurrent, period 2"; in continuous time, without the period."""
    structure = get_class_structure(chain)
    kind = "recurrent" if structure.closed[class_index] else "transient"
    period = structure.periods[class_index]
    if chain.continuous:
        return kind
    return f"{kind}, {'aperiodic' if period == 1 else f'period {period}'}"


def format_edge_weights(
    chain: Snapshot,
    arcs: Arcs,
    edges: np.ndarray | slice = slice(None),
    number_format: str = "decimal",
) -> list[str]:
    """Format the rates, undirected weights or transition probabilities of `edges`."""
    values = arcs.data[edges].tolist()
    has_probabilities = chain.directed and not chain.continuous
    texts = format_probabilities(arcs, edges) if has_probabilities else map(format_number, values)
    return [apply_number_format(*item, number_format) for item in zip(values, texts, strict=True)]


def format_probabilities(steps: Arcs, edges: np.ndarray | slice = slice(None)) -> list[str]:
    """Format transition probabilities, computing complements near 0 from the rest of the row."""
    rows, large_mask = steps.get_row_indices(), steps.data > 0.75
    small_entry_sums = np.bincount(rows, np.where(large_mask, 0, steps.data), steps.size)
    complements = np.where(large_mask, small_entry_sums[rows], 1 - steps.data)
    return list(
        map(
            format_probability, steps.data[edges].tolist(), complements[edges].tolist(), strict=True
        )
    )


def _should_show_labels(
    argument: str, choice: object, limits: tuple[int, int], state_count: int, edge_count: int
) -> bool:
    """Validate and return `choice`; for None, return whether the counts are within `limits`."""
    if choice not in (None, True, False):
        raise InputError(
            f"must be True, False or None, not {format_value(choice)}", argument=argument
        )
    forced_limits = _FORCED_LABEL_LIMITS[argument]
    if choice and not is_within_limits(forced_limits, state_count, edge_count):
        raise TooLargeError(
            f"can be shown for at most {forced_limits[0]} states and {forced_limits[1]:,} edges, "
            f"not {state_count:,} and {edge_count:,}",
            suggest_options("name a few states with {}", labels=...),
            "draw a subgraph",
            argument=argument,
        )
    return is_within_limits(limits, state_count, edge_count) if choice is None else bool(choice)


def _limit_edge_count(backbone: Backbone, edges: np.ndarray) -> np.ndarray:
    """Return the `edges` with the highest flow, up to the edge limit of `LAYOUT_LIMITS`."""
    if len(edges) <= LAYOUT_LIMITS[1]:
        return edges
    # Shuffle to break ties uniformly; otherwise the last states would lose all their edges.
    shuffled = np.random.default_rng(0).permutation(edges)
    return np.sort(
        shuffled[np.argpartition(-backbone.flows[shuffled], LAYOUT_LIMITS[1])[: LAYOUT_LIMITS[1]]]
    )


def _format_percentage(fraction: float) -> str:
    """Format `fraction` as a percentage, showing 0% or 100% only if it is exact."""
    if 0 < fraction < 0.001:
        return "under 0.1%"
    return "over 99%" if 0.99 < fraction < 1 - 1e-12 else f"{float(f'{100 * fraction:.2g}'):g}%"
