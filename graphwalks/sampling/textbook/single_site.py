"""Step-by-step simulation of the textbook single-site chains (Glauber dynamics)."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from graphwalks.core.chain import ChainLike
from graphwalks.core.errors import InputError, suggest_options
from graphwalks.core.formatting import format_value
from graphwalks.core.rng import Seed, to_generator
from graphwalks.core.validation import check_choice, check_count, check_positive, check_size
from graphwalks.sampling.colorings import compute_degeneracy_order, make_coloring_distribution
from graphwalks.sampling.graph import build_neighbor_lists, to_simple_graph
from graphwalks.sampling.independent_sets import check_fugacity
from graphwalks.sampling.trace import Trace, check_steps

type Members = frozenset[Hashable]
type Coloring = tuple[int, ...]
_START_REMEDY = suggest_options(start=...)


class Acceptance(NamedTuple):
    """Acceptance and rejection probabilities, stored separately to avoid cancellation."""

    accept: float
    reject: float


def compute_flip_probabilities(fugacity: float, rule: str) -> tuple[Acceptance, Acceptance]:
    """Return the probabilities of inserting an unblocked node, and of removing a member."""
    fugacity = check_fugacity("fugacity", check_positive("fugacity", fugacity))
    if check_choice("rule", rule, ("heat-bath", "metropolis")) == "heat-bath":
        insertion = Acceptance(fugacity / (1 + fugacity), 1 / (1 + fugacity))
        return insertion, Acceptance(insertion.reject, insertion.accept)
    odds = min(fugacity, 1 / fugacity)
    pair = Acceptance(odds, 1 - odds), Acceptance(1.0, 0.0)
    return pair if fugacity <= 1 else pair[::-1]


class SingleSiteChain[State](ABC):
    """A chain whose step proposes one of `moves` equally likely changes. States are immutable."""

    moves: int

    def __init__(self, G: ChainLike) -> None:
        self.labels, self.arcs = to_simple_graph(G)
        self.neighbors = build_neighbor_lists(self.arcs)
        self.adjacent = {
            label: frozenset(map(self.labels.__getitem__, neighbors))
            for label, neighbors in zip(self.labels, self.neighbors, strict=True)
        }

    @abstractmethod
    def make_state(self, start: object = None) -> State:
        """Validate `start` and return it in immutable form; by default, build a state greedily."""

    @abstractmethod
    def apply(self, state: State, move: int, uniform: float) -> State:
        """Apply proposal `move` with the variate `uniform`; return `state` itself on rejection."""

    def step(self, state: State, rng: Seed = None) -> State:
        """Advance the chain by one step.

        Parameters
        ----------
        state
            The current state.
        rng
            A seed or a Generator. Pass the same Generator to successive steps.

        Returns
        -------
        frozenset or tuple
            The next state.
        """
        return self.run(1, start=state, rng=rng)[-1]

    def run(self, steps: int, *, start: object = None, rng: Seed = None) -> Trace[State]:
        """Simulate the chain. A rejected proposal counts as a step.

        Parameters
        ----------
        steps
            The number of proposals.
        start
            The initial state; by default, one built greedily.
        rng
            A seed or a Generator.

        Returns
        -------
        Trace
            The ``steps + 1`` states.
        """
        steps, generator = check_steps(steps, len(self.labels)), to_generator(rng)
        states, accepted_count = [self.make_state(start)], 0
        moves, uniforms = generator.integers(self.moves, size=steps), generator.random(steps)
        for move, uniform in zip(moves.tolist(), uniforms.tolist(), strict=True):
            states.append(self.apply(states[-1], move, uniform))
            accepted_count += states[-1] is not states[-2]
        return Trace(states, accepted_count)

    def _check_independent_set(self, members: object) -> Members:
        if not isinstance(members, Iterable) or isinstance(members, str):
            raise InputError(
                f"must be a set of nodes, not {format_value(members)}", argument="start"
            )
        chosen = frozenset(self.labels.take(self.labels.get_indices(list(members))))
        for node in chosen:
            for neighbor in self.adjacent[node] & chosen:
                raise InputError(
                    f"contains the adjacent nodes {format_value((node, neighbor))}",
                    argument="start",
                )
        return chosen


class IndependentSetSteps(SingleSiteChain[Members]):
    """The chain of `independent_set_chain`, on a graph of any size. States are frozensets.

    Parameters
    ----------
    G, fugacity, rule
        As in `independent_set_chain`.

    Examples
    --------
    >>> chain = gw.sampling.IndependentSetSteps(nx.path_graph(3), fugacity=2)
    >>> trace = chain.run(100, rng=0)
    >>> len(trace), trace[0]
    (101, frozenset())
    """

    def __init__(self, G: ChainLike, *, fugacity: float = 1.0, rule: str = "heat-bath") -> None:
        super().__init__(G)
        self.moves = len(self.labels)
        self._insertion, self._removal = compute_flip_probabilities(fugacity, rule)

    def make_state(self, start: object = None) -> Members:
        return frozenset() if start is None else self._check_independent_set(start)

    def apply(self, state: Members, move: int, uniform: float) -> Members:
        node = self.labels[move]
        if node in state:
            return state - {node} if uniform < self._removal.accept else state
        is_inserted = uniform < self._insertion.accept and state.isdisjoint(self.adjacent[node])
        return state | {node} if is_inserted else state


class FixedSizeSteps(SingleSiteChain[Members]):
    """The swap chain: replace a uniform member by a uniform node if the set stays independent.

    States are frozensets. The chain may be reducible, so a trace is not a uniform sample; see
    `fixed_size_mixing_bound`.

    Parameters
    ----------
    G, size
        As in `independent_set_chain`.

    Examples
    --------
    >>> set(gw.sampling.FixedSizeSteps(nx.cycle_graph(4), 2).run(100, rng=0))
    {frozenset({0, 2})}
    """

    def __init__(self, G: ChainLike, size: int) -> None:
        super().__init__(G)
        self.size = check_size("size", size, 1, len(self.labels))
        self.moves = self.size * len(self.labels)

    def make_state(self, start: object = None) -> Members:
        if start is None:
            return self.build_greedy_set(
                np.argsort(self.arcs.get_degrees(), kind="stable").tolist()
            )
        members = self._check_independent_set(start)
        if len(members) != self.size:
            raise InputError(f"has {len(members):,} members, not {self.size:,}", argument="start")
        return members

    def build_greedy_set(self, order: Iterable[int]) -> Members:
        """Build an independent set of `size` nodes greedily, from the node indices in `order`."""
        members: set[Hashable] = set()
        for node in map(self.labels.__getitem__, order):
            if members.isdisjoint(self.adjacent[node]):
                members.add(node)
                if len(members) == self.size:
                    return frozenset(members)
        cause = f"a greedy search finds a set of size {len(members):,}, not {self.size:,}"
        raise InputError(cause, "lower the size", _START_REMEDY)

    def apply(self, state: Members, move: int, uniform: float) -> Members:
        slot, target = divmod(move, len(self.labels))
        return self.swap(state, self.sort_members(state)[slot], self.labels[target])

    def sort_members(self, members: Members) -> list[Hashable]:
        """Sort `members` in node order, since set order of strings differs between processes."""
        return sorted(members, key=self.labels.index_by_label.__getitem__)

    def swap(self, state: Members, member: Hashable, target: Hashable) -> Members:
        """Replace `member` by `target` if the result is an independent set of the same size."""
        if target in state or not self.adjacent[target] & state <= {member}:
            return state
        return state - {member} | {target}


class ColoringSteps(SingleSiteChain[Coloring]):
    """The chain of `coloring_chain`, on a graph of any size.

    A state is the tuple of colors in the order of the nodes; a start may also be a dict. With
    too few colors the chain may be reducible, so a trace is not a uniform sample.

    Parameters
    ----------
    G, colors
        As in `coloring_chain`.

    Examples
    --------
    >>> chain = gw.sampling.ColoringSteps(nx.path_graph(2), 2)
    >>> chain.step({0: 1, 1: 0}, rng=0)
    (1, 0)
    """

    def __init__(self, G: ChainLike, colors: int) -> None:
        super().__init__(G)
        self.colors = make_coloring_distribution(self.labels, self.arcs, colors).color_count
        self.moves = self.colors * len(self.labels)

    def make_state(self, start: object = None) -> Coloring:
        if start is None:
            return self._build_greedy_coloring()
        if isinstance(start, Mapping):
            start = [start.get(node) for node in self.labels]
        if not isinstance(start, list | tuple | np.ndarray) or len(start) != len(self.labels):
            raise InputError("must give a color to each node", argument="start")
        coloring = tuple(check_count("each color in start", color) for color in start)
        for node, color in enumerate(coloring):
            if color >= self.colors or color in self.get_neighbor_colors(coloring, node):
                cause = (
                    f"is not proper: {format_value(self.labels[node])} cannot have color {color}"
                )
                raise InputError(cause, argument="start", state=self.labels[node])
        return coloring

    def apply(self, state: Coloring, move: int, uniform: float) -> Coloring:
        return self.recolor(state, *divmod(move, self.colors))

    def get_neighbor_colors(self, state: Sequence[int], node: int) -> set[int]:
        """Return the colors of the neighbors of the node with index `node`."""
        return set(map(state.__getitem__, self.neighbors[node]))

    def recolor(self, state: Coloring, node: int, color: int) -> Coloring:
        """Assign `color` to the node with index `node`, if the coloring stays proper."""
        if color == state[node] or color in map(state.__getitem__, self.neighbors[node]):
            return state
        return (*state[:node], color, *state[node + 1 :])

    def _build_greedy_coloring(self) -> Coloring:
        order, degeneracy = compute_degeneracy_order(self.arcs)
        coloring = [-1] * len(order)
        for node in order.tolist():
            neighbor_colors = self.get_neighbor_colors(coloring, node)
            coloring[node] = min(set(range(len(neighbor_colors) + 1)) - neighbor_colors)
        if max(coloring) >= self.colors:
            cause = f"a greedy search needs {max(coloring) + 1:,} colors, not {self.colors:,}"
            raise InputError(
                cause, _START_REMEDY, f"use {degeneracy + 2:,}, for which the chain is irreducible"
            )
        return tuple(coloring)
