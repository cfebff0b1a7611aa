"""The condensation of a chain: its communicating classes and the transitions between them."""

from collections.abc import Hashable, Mapping

import numpy as np
from matplotlib.axes import Axes

from graphwalks.analysis.classes import get_class_structure
from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.formatting import format_count
from graphwalks.core.node_names import get_display_names
from graphwalks.core.snapshot import Snapshot
from graphwalks.plot.diagram.builder import format_class_title, get_class_kinds
from graphwalks.plot.diagram.model import Diagram, NodeKind
from graphwalks.plot.diagram.node_style import NodeStyle, build_class_style, build_kind_entries
from graphwalks.plot.diagram.render import render_diagram
from graphwalks.plot.figures import check_axes
from graphwalks.plot.style import Theme, get_theme
from graphwalks.plot.text import format_states
from graphwalks.solvers.graph_traversal import find_reachable_states

# The number of labeled nodes that fit on a page, and about the size of the palette.
_MAX_CLASS_COUNT, _UNMERGED_CLASS_COUNT = 40, 8
_MAX_MEMBER_LIST_LENGTH = 24


def plot_condensation(
    G: ChainLike, *, ax: Axes | None = None, legend: bool = True, weight: Weight = "weight"
) -> Axes:
    """Draw one node per communicating class, and an arrow for transitions between classes.

    With more than 40 classes, the 8 largest are drawn individually. The others are merged by kind
    (transient, recurrent or absorbing) and by reachability to and from the largest class.

    Parameters
    ----------
    G
        The graph or chain.
    ax
        The axes to draw on. By default, a new figure is created.
    legend
        Whether to add a legend.
    weight
        An edge attribute name, a function ``(u, v, data)``, or None for weight 1 on every edge.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> ax = gw.plot_condensation(nx.DiGraph([(0, 1), (1, 2), (2, 1)]))
    >>> [text.get_text() for text in ax.texts]
    ['0', '1, 2\\nperiod 2']
    """
    check_axes(ax)
    theme = get_theme(ax)
    return render_diagram(
        [build_condensation(get_snapshot(G, weight), theme, get_display_names(G))],
        theme,
        ax,
        legend,
    ).ax


def build_condensation(
    chain: Snapshot, theme: Theme, display_names: Mapping[Hashable, str]
) -> tuple[Diagram, NodeStyle]:
    """Return the diagram of the communicating classes, and its style."""
    structure = get_class_structure(chain)
    sizes, kinds = structure.get_sizes(), get_class_kinds(structure)
    is_merged = len(sizes) > _MAX_CLASS_COUNT
    node_by_class = _merge_classes(chain) if is_merged else np.arange(len(sizes))
    classes = [np.flatnonzero(node_by_class == node) for node in range(node_by_class.max() + 1)]
    node_by_state = node_by_class[structure.membership]
    keys = (
        node_by_state[chain.weights.get_row_indices()] * len(classes)
        + node_by_state[chain.weights.indices]
    )
    tails, heads = np.divmod(np.flatnonzero(np.bincount(keys)), len(classes))
    between_mask = tails != heads
    diagram = Diagram(
        list(range(len(classes))),
        [
            _format_node_label(chain, class_indices, int(sizes[class_indices].sum()), display_names)
            for class_indices in classes
        ],
        kinds[[class_indices[0] for class_indices in classes]],
        np.arange(len(classes)),
        tails[between_mask],
        heads[between_mask],
        np.full(between_mask.sum(), 1.1),
        np.full(between_mask.sum(), 0.5),
        directed=True,
    )
    if is_merged:
        total = f"{format_count(len(chain), 'state')} in {format_count(len(sizes), 'class')}"
        diagram.notes.append(f"{total}; small classes are merged.")
    weights = np.array(
        [sizes[class_indices[0]] if len(class_indices) == 1 else 1 for class_indices in classes]
    )
    style = build_class_style(diagram, theme, weights)
    style.legend_entries = build_kind_entries(diagram, style, theme)
    return diagram, style


def _merge_classes(chain: Snapshot) -> np.ndarray:
    """Return the diagram node of each class, with nodes numbered in class order."""
    structure = get_class_structure(chain)
    sizes, membership = structure.get_sizes(), structure.membership
    largest = np.argsort(-sizes, kind="stable")[:_UNMERGED_CLASS_COUNT]
    largest = largest[sizes[largest] > 1]
    tails, heads = membership[chain.weights.get_row_indices()], membership[chain.weights.indices]
    merge_keys = get_class_kinds(structure) * 4
    if len(largest):
        largest_class_mask = membership == largest[0]
        reversed_arcs = chain.weights.transpose()
        merge_keys[membership[find_reachable_states(chain.weights, largest_class_mask)]] += 1
        merge_keys[membership[find_reachable_states(reversed_arcs, largest_class_mask)]] += 2
    else:
        merge_keys[heads[tails != heads]] += 1
    merge_keys[largest] = 4 * len(NodeKind) + np.arange(len(largest))
    _, first_indices, node_by_class = np.unique(merge_keys, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_indices))[node_by_class]


def _format_node_label(
    chain: Snapshot, class_indices: np.ndarray, size: int, display_names: Mapping[Hashable, str]
) -> str:
    """Return the label of a node that represents `class_indices`, with `size` states in total."""
    if len(class_indices) > 1:
        all_singletons = size == len(class_indices)
        return (
            f"{size:,} singleton classes"
            if all_singletons
            else f"{size:,} states\nin {len(class_indices):,} classes"
        )
    members = get_class_structure(chain).get_members(class_indices[0])
    states = chain.labels.take(members[:_MAX_MEMBER_LIST_LENGTH])
    names = format_states([display_names.get(s, s) for s in states], _MAX_MEMBER_LIST_LENGTH)
    if size == 1:
        return names[0]
    member_list = ", ".join(names)
    period = format_class_title(chain, class_indices[0]).partition(", ")[2]
    if len(member_list) <= _MAX_MEMBER_LIST_LENGTH:
        return "\n".join(filter(None, [member_list, period]))
    first_names = names[: 2 if len(names[0] + names[1]) <= _MAX_MEMBER_LIST_LENGTH - 5 else 1]
    return f"{', '.join(first_names)}, …\n" + ", ".join(
        filter(None, [format_count(size, "state"), period])
    )
