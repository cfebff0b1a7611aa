"""Recognition and layout of cyclic chains, whose flow circulates around a ring of states."""

from collections.abc import Iterator
from numbers import Integral

import numpy as np

from graphwalks.analysis.classes import get_class_structure
from graphwalks.plot.diagram.backbone import Backbone
from graphwalks.plot.diagram.geometry import compute_norms, compute_outline_radius
from graphwalks.plot.diagram.model import Diagram

# Smaller chains are tried as rings anyway; for larger ones, the dense eigenproblem is too slow.
_MIN_STATE_COUNT, _MAX_SPECTRAL_STATE_COUNT = 8, 300
# In a random order, a third of the flow advances by at most a third of a turn.
_MAX_FORWARD_TURN, _MIN_FORWARD_FRACTION = 1 / 3, 0.8
# The flow across each gap of the ring, relative to the mean; it is near 0 at the end of a path.
_MIN_CUT_FLOW_RATIO = 0.5
# A later candidate must be clearly better; one misplaced state costs more than this.
_COHERENCE_MARGIN = 0.01
_SPACING_ITERATIONS = 8


def find_cyclic_order(backbone: Backbone, states: np.ndarray) -> np.ndarray | None:
    """Return an order of `states`, as indices into it, around which the flow circulates, or None.

    Most of the flow must advance by a short arc, and cross every gap between adjacent states. Of
    such orders, the one whose advances are most alike is chosen.
    """
    state_count = len(states)
    if not backbone.chain.directed or state_count < _MIN_STATE_COUNT:
        return None
    edges = backbone.get_induced_edges(states)
    edges = edges[backbone.tails[edges] != backbone.heads[edges]]
    tails, heads = np.searchsorted(states, [backbone.tails[edges], backbone.heads[edges]])
    best_order, best_coherence = None, 0.0
    for order in _iter_candidate_orders(backbone, states):
        ranks = np.argsort(order)
        advances = (ranks[heads] - ranks[tails]) % state_count
        flows = backbone.flows[edges] * (advances <= _MAX_FORWARD_TURN * state_count)
        if flows.sum() > _MIN_FORWARD_FRACTION * backbone.flows[edges].sum():
            changes = np.bincount(ranks[tails], flows, 2 * state_count)
            changes -= np.bincount(ranks[tails] + advances, flows, 2 * state_count)
            cut_flows = changes.cumsum().reshape(2, -1).sum(axis=0)
            rotations = np.exp(2j * np.pi * advances / state_count)
            coherence = abs(np.average(rotations, weights=backbone.flows[edges]))
            is_closed_loop = cut_flows.min() > _MIN_CUT_FLOW_RATIO * cut_flows.mean()
            if is_closed_loop and coherence > best_coherence + _COHERENCE_MARGIN:
                best_order, best_coherence = np.roll(order, -ranks[0]), coherence
    return best_order


def lay_out_node_ring(diagram: Diagram, order: np.ndarray, gap: float) -> np.ndarray:
    """Place the nodes clockwise from the top of a circle, with `gap` points between outlines.

    Wide nodes need more arc length at the top and bottom of the circle than at its sides.
    """
    if len(order) == 1:
        return np.zeros((1, 2))
    half_sizes = diagram.half_sizes[order]
    spacings = np.ones(len(order))
    for _ in range(_SPACING_ITERATIONS):
        angles = 2 * np.pi * (spacings.cumsum() - spacings) / spacings.sum()
        middles = angles + np.pi * spacings / spacings.sum()
        tangents = np.column_stack([np.cos(middles), -np.sin(middles)])
        required_spacings = gap + sum(
            compute_outline_radius(sizes, tangents)
            for sizes in (half_sizes, np.roll(half_sizes, -1, axis=0))
        )
        spacings = (spacings + required_spacings) / 2
    radius = (spacings / 2 / np.sin(np.pi * spacings / spacings.sum())).max()
    return radius * np.column_stack([np.sin(angles), np.cos(angles)])[np.argsort(order)]


def route_chords(diagram: Diagram, points: np.ndarray) -> dict[int, np.ndarray]:
    """Return curves, bent toward the origin, for the one-way edges that skip a node of a ring."""
    ranks = np.argsort(np.argsort(np.arctan2(*points.T)))
    endpoints = list(zip(diagram.tails.tolist(), diagram.heads.tolist(), strict=True))
    endpoint_set, radius = set(endpoints), compute_norms(points[0])
    t = np.linspace(0, 1, 48)[:, None]
    routes = {}
    for edge, (u, v) in enumerate(endpoints):
        if (v, u) not in endpoint_set and 1 < (ranks[v] - ranks[u]) % len(points) < len(points) - 1:
            start, end = points[u], points[v]
            # The pull is 0 for a diameter, which already leaves the ring at a right angle.
            pull = 0.5 * compute_norms(end - start) * compute_norms(start + end) / (2 * radius**2)
            first, second = (
                (1 - pull) * p + 0.15 * (q - p) for p, q in ((start, end), (end, start))
            )
            routes[edge] = (1 - t) ** 2 * ((1 - t) * start + 3 * t * first)
            routes[edge] += t**2 * (3 * (1 - t) * second + t * end)
    return routes


def _iter_candidate_orders(backbone: Backbone, states: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the numeric order, the existing order, its reverse, and the order of an eigenvector."""
    labels = backbone.chain.labels.take(states)
    if all(isinstance(label, Integral) for label in labels):
        yield np.argsort(np.array(labels, object))
    yield np.arange(len(states))
    yield np.arange(len(states))[::-1]
    structure = get_class_structure(backbone.chain)
    # Along a path of transient states, the phase would wind around the ring several times.
    is_recurrent = structure.get_sizes()[structure.closed].max() > len(backbone.chain) / 2
    if len(states) > _MAX_SPECTRAL_STATE_COUNT or not is_recurrent:
        return
    rates = backbone.chain.rates.restrict(states).tocsr().toarray()
    exit_rates = rates.sum(axis=1, keepdims=True)
    eigenvalues, eigenvectors = np.linalg.eig(rates / np.where(exit_rates > 0, exit_rates, 1))
    # A step multiplies the eigenvector by its eigenvalue, so the phase advances along the flow.
    slowest = np.argmax(np.where(eigenvalues.imag > 1e-6, eigenvalues.real, -np.inf))
    if eigenvalues[slowest].imag > 1e-6:
        yield np.argsort(np.angle(eigenvectors[:, slowest]).round(9), kind="stable")
