"""Example chains for the plot tests, and inspection of the drawn artists in pixel coordinates."""

from itertools import combinations

import networkx as nx
import numpy as np
from matplotlib.path import Path
from matplotlib.transforms import Bbox

import graphwalks as gw


def make_weather_chain():
    rows = [
        [0.6, 0.3, 0.1, 0, 0, 0],
        [0.25, 0.4, 0.3, 0.05, 0, 0],
        [0, 0.2, 0.4, 0.3, 0.096, 0.004],
        [0, 0.1, 0.4, 0.4, 0.1, 0],
        [0, 0, 0.3, 0.6, 0.1, 0],
        [0, 0, 0.5, 0, 0, 0.5],
    ]
    return gw.from_matrix(rows, ["Sunny", "Partly cloudy", "Overcast", "Rain", "Storm", "Snow"])


def make_ruin_chain(max_state):
    G = nx.DiGraph([(0, 0), (max_state, max_state)])
    G.add_edges_from((k, k + step) for k in range(1, max_state) for step in (1, -1))
    return G


def make_queue_chain(max_state):
    G = nx.DiGraph(continuous=True)
    for k in range(max_state):
        G.add_weighted_edges_from([(k, k + 1, 2), (k + 1, k, 3)])
    return G


def make_random_chain(state_count, edge_count, seed, class_count=1):
    """Return one cycle per class, plus random edges that never lead to an earlier class."""
    rng = np.random.default_rng(seed)
    G = nx.DiGraph()
    for block in np.array_split(np.arange(state_count), class_count):
        nx.add_cycle(G, block.tolist(), weight=1.0)
        nx.set_node_attributes(G, dict.fromkeys(block.tolist(), block[0]), "block")
    while G.number_of_edges() < edge_count:
        u, v = rng.integers(state_count, size=2).tolist()
        block_offset = G.nodes[v]["block"] - G.nodes[u]["block"]
        if block_offset == 0 or (block_offset > 0 and rng.random() < 0.1):
            G.add_edge(u, v, weight=rng.random())
    return G


def get_artists(ax, kind):
    """Return ``{index: artist}`` for the artists whose gid is ``f"{kind}-{index}"``."""
    artists = {}
    for artist in ax.get_children():
        name, _, index = (artist.get_gid() or "").rpartition("-")
        if name == kind:
            artists[int(index)] = artist
    return dict(sorted(artists.items()))


def get_texts(ax, kind):
    return [text.get_text() for text in get_artists(ax, kind).values()]


def get_caption(ax):
    return ax.get_xlabel().replace("\n", " ")


def get_dot_positions(ax):
    return np.vstack([c.get_offsets() for c in ax.collections if c.get_gid().startswith("states")])


def get_drawn_edges(ax):
    """Return ``{(tail, head): label}``, using the names of the nodes that each arrow touches."""
    ax.figure.draw_without_rendering()
    names, labels = get_texts(ax, "name"), get_artists(ax, "label")
    borders = [sample_outline(node) for node in get_artists(ax, "state").values()]

    def find_touching_node(point):
        gaps = [np.hypot(*(border - point).T).min() for border in borders]
        assert min(gaps) < 1.5
        return names[np.argmin(gaps)]

    return {
        tuple(
            map(find_touching_node, ax.transData.transform(arrow._path_original.vertices[[0, -1]]))
        ): (labels[index].get_text() if labels else None)
        for index, arrow in get_artists(ax, "edge").items()
    }


def get_legend_labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def get_node_centers(ax):
    return {
        text.get_text(): np.array(text.get_position()) for text in get_artists(ax, "name").values()
    }


def sample_outline(patch):
    """Return closely spaced points along the outline of `patch`."""
    path = patch.get_transform().transform_path(patch.get_path())
    return Path(path.to_polygons()[0]).interpolated(40).vertices


def find_layout_defects(ax):
    """Render the figure, and return a list of its overlapping or clipped elements."""
    figure = ax.get_figure(root=True)
    figure.draw_without_rendering()
    boxes = {text.get_gid(): text.get_window_extent() for text in ax.texts}
    defects = [(a, b) for a, b in combinations(boxes, 2) if boxes[a].fully_overlaps(boxes[b])]
    nodes = {index: node.get_window_extent() for index, node in get_artists(ax, "state").items()}
    outlines = {index: sample_outline(node) for index, node in get_artists(ax, "state").items()}
    for index, outline in outlines.items():
        border = Path(outline)
        if not border.contains_points(boxes[f"name-{index}"].padded(-1).corners()).all():
            defects.append(("name does not fit", index))
        defects += [
            (gid, index)
            for gid, box in boxes.items()
            if gid != f"name-{index}" and box.overlaps(nodes[index]) and border.intersects_bbox(box)
        ]
    for edge, arrow in get_artists(ax, "edge").items():
        path = Path(ax.transData.transform(arrow._path_original.vertices)).interpolated(8)
        for index, outline in outlines.items():
            if path.intersects_bbox(nodes[index], filled=False):
                gaps = np.linalg.norm(outline[:, None] - path.vertices[[0, -1]], axis=2)
                if gaps.min() > 1.5 and Path(outline).contains_points(path.vertices).any():
                    defects.append(("edge passes behind node", edge, index))
    content = Bbox.union([*boxes.values(), *(patch.get_window_extent() for patch in ax.patches)])
    if not _contains_box(ax.bbox, content):
        defects.append("clipped by the axes")
    return defects + ([] if fits_in_figure(figure) else ["clipped by the figure"])


def fits_in_figure(figure):
    figure.draw_without_rendering()
    return all(_contains_box(figure.bbox, ax.get_tightbbox()) for ax in figure.axes)


def _contains_box(outer, inner):
    return all(outer.padded(1).contains(*corner) for corner in inner.corners())
