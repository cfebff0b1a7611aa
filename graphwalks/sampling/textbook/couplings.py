"""Textbook couplings: two copies of a chain, driven by the same random choice."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from graphwalks.core.chain import ChainLike
from graphwalks.core.errors import InputError
from graphwalks.core.validation import check_count, check_size
from graphwalks.sampling import bounds
from graphwalks.sampling.graph import get_max_degree
from graphwalks.sampling.textbook.single_site import (
    Coloring,
    ColoringSteps,
    FixedSizeSteps,
    Members,
)

MAX_LENGTH = 100_000  # Each step copies both tuples.

type Pair[State] = tuple[State, State]


@dataclass(frozen=True, repr=False)
class Coupling[State]:
    """A built-in coupling, for `coupling_time`. Calling it with ``(x, y, rng)`` takes a step.

    Attributes
    ----------
    choices
        The number of equally likely choices in a step.
    move
        ``move(x, y, choice)`` is the next pair.
    starts
        The default initial states, chosen to be far apart.
    state
        ``state(value)`` validates a state and returns it in immutable form.
    bound
        ``bound(epsilon)`` is the proven bound on the mixing time, or an error if none holds.

    Examples
    --------
    >>> cube = gw.sampling.hypercube_coupling(3)
    >>> cube.move(*cube.starts, 5), cube.bound(0.01)
    (((0, 0, 1), (1, 1, 1)), 18)
    """

    choices: int
    move: Callable[[State, State, int], Pair[State]]
    starts: Pair[State]
    state: Callable[[object], State]
    bound: Callable[..., int]

    def __call__(self, x: State, y: State, rng: np.random.Generator) -> Pair[State]:
        return self.move(x, y, int(rng.random() * self.choices))

    def __repr__(self) -> str:
        return f"<Coupling: {self.choices:,} choices a step>"


def shuffle_coupling(cards: int) -> Coupling[tuple[int, ...]]:
    """Couple two random-to-top shuffles by moving the same uniform card in both decks.

    Parameters
    ----------
    cards
        The number of cards.

    Returns
    -------
    Coupling
        A coupling on permutations of ``0 .. cards - 1``, as tuples.

    Examples
    --------
    >>> gw.sampling.shuffle_coupling(3).move((0, 1, 2), (2, 1, 0), 1)
    ((1, 0, 2), (1, 2, 0))
    """
    deck = tuple(range(check_size("cards", cards, 1, MAX_LENGTH)))
    bound = partial(bounds.shuffle_mixing_bound, cards)
    return Coupling(len(deck), _move_to_top, (deck, deck[::-1]), partial(_check_deck, deck), bound)


def hypercube_coupling(dimension: int) -> Coupling[tuple[int, ...]]:
    """Couple two lazy hypercube walks by setting the same coordinate to the same random bit.

    Parameters
    ----------
    dimension
        The number of coordinates.

    Returns
    -------
    Coupling
        A coupling on tuples of bits.

    Examples
    --------
    >>> gw.sampling.hypercube_coupling(2).starts
    ((0, 0), (1, 1))
    """
    length = check_size("dimension", dimension, 1, MAX_LENGTH)
    starts, bound = ((0,) * length, (1,) * length), partial(bounds.hypercube_mixing_bound, length)
    return Coupling(
        2 * length, _overwrite_bit, starts, partial(_check_hypercube_vertex, length), bound
    )


def coloring_coupling(
    G: ChainLike, colors: int, *, matched: bool = True
) -> Coupling[tuple[int, ...]]:
    """Couple two copies of the Glauber dynamics `coloring_chain`, updating the same node.

    Parameters
    ----------
    G
        An undirected graph with no self-loops.
    colors
        The number of colors.
    matched
        Where the copies agree at the node, match the colors that are blocked in only one copy, so
        that both tend to reject together: this contracts from 2Δ + 1 colors. If false, both
        always propose the same color, which contracts from 4Δ + 1.

    Returns
    -------
    Coupling
        A coupling on tuples of colors, in node order.

    Examples
    --------
    >>> gw.sampling.coloring_coupling(nx.path_graph(2), 3).bound(0.01)
    32
    """
    chain = ColoringSteps(G, colors)
    x = chain.make_state()
    y = tuple((color + 1) % chain.colors for color in x)
    degree = get_max_degree(chain.arcs)
    bound = partial(bounds.coloring_mixing_bound, len(x), degree, chain.colors, matched=matched)
    return Coupling(
        chain.moves, partial(_recolor_pair, chain, matched), (x, y), chain.make_state, bound
    )


def fixed_size_coupling(G: ChainLike, size: int) -> Coupling[Members]:
    """Couple two copies of the swap chain on independent sets, proposing the same target node.

    Both remove the same member if both contain it, and otherwise a matched pair of members.

    Parameters
    ----------
    G
        An undirected graph with no self-loops.
    size
        The number of members of each set.

    Returns
    -------
    Coupling
        A coupling on frozensets of nodes.

    Examples
    --------
    >>> gw.sampling.fixed_size_coupling(nx.cycle_graph(18), 2).bound(0.01)
    22
    """
    chain = FixedSizeSteps(G, size)
    x, node_count = chain.make_state(), len(chain.labels)
    order = np.lexsort((chain.arcs.get_degrees(), chain.labels.get_mask(list(x))))
    y = chain.build_greedy_set(order.tolist())
    bound = partial(
        bounds.fixed_size_mixing_bound, node_count, get_max_degree(chain.arcs), chain.size
    )
    return Coupling(chain.moves, partial(_swap_pair, chain), (x, y), chain.make_state, bound)


def _move_to_top(x: tuple[int, ...], y: tuple[int, ...], card: int) -> Pair[tuple[int, ...]]:
    i, j = x.index(card), y.index(card)
    return (card, *x[:i], *x[i + 1 :]), (card, *y[:j], *y[j + 1 :])


def _overwrite_bit(x: tuple[int, ...], y: tuple[int, ...], choice: int) -> Pair[tuple[int, ...]]:
    i, bit = divmod(choice, 2)
    return (*x[:i], bit, *x[i + 1 :]), (*y[:i], bit, *y[i + 1 :])


def _recolor_pair(
    chain: ColoringSteps, matched: bool, x: Coloring, y: Coloring, move: int
) -> Pair[Coloring]:
    node, color = divmod(move, chain.colors)
    partner = color
    if matched and x[node] == y[node]:
        x_neighbor_colors = chain.get_neighbor_colors(x, node)
        y_neighbor_colors = chain.get_neighbor_colors(y, node)
        if (color in x_neighbor_colors) != (color in y_neighbor_colors):
            pairs = list(
                zip(
                    sorted(x_neighbor_colors - y_neighbor_colors),
                    sorted(y_neighbor_colors - x_neighbor_colors),
                    strict=False,
                )
            )
            partner = dict(pairs + [pair[::-1] for pair in pairs]).get(color, color)
    return chain.recolor(x, node, color), chain.recolor(y, node, partner)


def _swap_pair(chain: FixedSizeSteps, x: Members, y: Members, choice: int) -> Pair[Members]:
    slot, position = divmod(choice, len(chain.labels))
    member = partner = chain.sort_members(x)[slot]
    if member not in y:
        partner = chain.sort_members(y - x)[chain.sort_members(x - y).index(member)]
    target = chain.labels[position]
    return chain.swap(x, member, target), chain.swap(y, partner, target)


def _check_deck(cards: tuple[int, ...], state: object) -> tuple[int, ...]:
    deck = _to_integer_tuple(state)
    if tuple(sorted(deck)) != cards:
        raise InputError(f"a deck must hold each of the cards 0 to {len(cards) - 1} once")
    return deck


def _check_hypercube_vertex(length: int, state: object) -> tuple[int, ...]:
    bits = _to_integer_tuple(state)
    if len(bits) != length or max(bits) > 1:
        raise InputError(f"a vertex of this hypercube must be {length:,} bits, each 0 or 1")
    return bits


def _to_integer_tuple(state: object) -> tuple[int, ...]:
    entries = state if isinstance(state, list | tuple | range | np.ndarray) else ()
    return tuple(check_count("each entry of a start", entry) for entry in entries)
