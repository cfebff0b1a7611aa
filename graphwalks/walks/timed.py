"""Sample paths of continuous-time chains."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from graphwalks.core.chain import ChainLike, Weight, get_snapshot
from graphwalks.core.errors import BudgetError, InputError, suggest_function, suggest_options
from graphwalks.core.rng import Seed, draw_key, to_generator
from graphwalks.core.validation import check_count, check_nonnegative, check_positive
from graphwalks.walks.paths import simulate_path
from graphwalks.walks.step import get_step_table

# The jump count is unknown, so the block size grows: a short walk wastes few jumps, and a long one
# needs few calls.
_INITIAL_BLOCK_JUMPS, _MAX_BLOCK_JUMPS = 256, 1 << 18


@dataclass(frozen=True, eq=False, repr=False)
class TimedWalk:
    """A path in continuous time: ``states[k]`` is entered at ``times[k]``, the first at 0."""

    states: list[Hashable]
    times: np.ndarray
    duration: float

    def at(self, t: float) -> Hashable:
        """Return the state at time `t`.

        Parameters
        ----------
        t
            A time from 0 to `duration`.

        Returns
        -------
        Hashable
            The state occupied at that time.
        """
        if check_nonnegative("t", t) > self.duration:
            raise InputError(
                f"is {t!r}, past the end of the walk at {self.duration!r}", argument="t"
            )
        return self.states[np.searchsorted(self.times, t, "right") - 1]

    def occupancy(self) -> dict[Hashable, float]:
        """Compute the fraction of `duration` spent in each visited state.

        Returns
        -------
        dict
            ``{state: fraction}``.
        """
        fractions: dict[Hashable, float] = {}
        holding_fractions = np.diff(self.times, append=self.duration) / self.duration
        for state, fraction in zip(self.states, holding_fractions.tolist(), strict=True):
            fractions[state] = fractions.get(state, 0.0) + fraction
        return fractions

    def __repr__(self) -> str:
        return f"<TimedWalk: {len(self.states) - 1:,} jumps in time {self.duration:g}>"


def timed_walk(
    G: ChainLike,
    start: Hashable,
    duration: float,
    *,
    rng: Seed = None,
    weight: Weight = "weight",
    max_jumps: int = 100_000_000,
) -> TimedWalk:
    """Simulate a continuous-time chain from `start`, with the time of every jump.

    Parameters
    ----------
    G
        A continuous-time graph or `Chain`, whose weights are transition rates.
    start
        The state at time 0.
    duration
        The length of the simulated time interval.
    rng
        A seed or `numpy.random.Generator`.
    weight
        The edge attribute that holds the weights; None gives every edge weight 1.
    max_jumps
        The limit on the number of jumps.

    Returns
    -------
    TimedWalk
        The states visited and their entry times.

    Raises
    ------
    InputError
        If the chain is in discrete time.
    BudgetError
        If the walk makes more than `max_jumps` jumps within `duration`.

    Examples
    --------
    >>> G = gw.from_generator([[-1, 1], [0, 0]], ["up", "down"])
    >>> walk = gw.timed_walk(G, "up", 1000, rng=1)
    >>> walk.states, walk.at(0)
    (['up', 'down'], 'up')
    """
    chain = get_snapshot(G, weight)
    chain.require_continuous("timed_walk", suggest_function("random_walk"))
    duration = check_positive("duration", duration)
    max_jumps = check_count("max_jumps", max_jumps)
    generator, table, exit_rates = to_generator(rng), get_step_table(chain), chain.rates.sum_rows()
    paths, times = [np.array([chain.labels.get_index(start)])], [np.zeros(1)]
    jump_count, block_jumps = 0, _INITIAL_BLOCK_JUMPS
    while True:
        path = simulate_path(table, paths[-1][-1], block_jumps, draw_key(generator))
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            holding_times = generator.standard_exponential(block_jumps) / exit_rates[path[:-1]]
            jump_times = times[-1][-1] + holding_times.cumsum()
        kept_count = int(np.searchsorted(jump_times, duration, "right"))
        paths.append(path[1 : kept_count + 1])
        times.append(jump_times[:kept_count])
        jump_count += kept_count
        if jump_count > max_jumps:
            raise BudgetError(
                f"the walk made over {max_jumps:,} jumps by time {times[-1][-1]:.3g} of "
                f"{duration:.3g}",
                "reduce duration",
                suggest_options("raise {}", max_jumps=...),
                suggest_function("distribution_at"),
            )
        if kept_count < block_jumps:
            states = chain.labels.take(np.concatenate(paths))
            return TimedWalk(states, np.concatenate(times), duration)
        block_jumps = min(4 * block_jumps, _MAX_BLOCK_JUMPS)
