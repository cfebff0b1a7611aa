"""Two bins with feedback: the first gets the next ball with probability x^p / (x^p + y^p).

References
----------
.. [1] Mitzenmacher and Upfal, *Probability and Computing* (2005), chapter 8.
"""

from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy.special import expit

from graphwalks.core.budget import check_budget
from graphwalks.core.errors import InputError, suggest_function
from graphwalks.core.formatting import format_value
from graphwalks.core.jit import is_cancelled, kernel
from graphwalks.core.rng import Seed, draw_key
from graphwalks.core.runner import Runner, Workers, run_interruptibly
from graphwalks.core.splitmix import derive_stream, draw_bits, to_uniform
from graphwalks.core.validation import check_finite, check_size
from graphwalks.models.common import check_edge_count
from graphwalks.processes.poisson import MAX_SAMPLE_COUNT

_MAX_EXACT_THROW_COUNT = 50_000  # The cost is quadratic; this takes tens of seconds.
_MAX_POWER = 1e6  # Above this, rounding error in the log-odds is visible in the result.
_OPERATIONS_PER_THROW = 10  # In the cost unit of `Runner`.
_MAX_SIMULATED_THROW_COUNT = 1e11  # About an hour on one core.


class _Urn(NamedTuple):
    """The initial loads `x` and `y`, the number of balls to add, and the feedback exponent."""

    x: int
    y: int
    throw_count: int
    power: float

    def compute_probabilities(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the probability of each bin after `step` throws, by the first bin's gain."""
        first_bin_gain = np.arange(step + 1)
        log_odds = self.power * np.log((self.x + first_bin_gain) / (self.y + first_bin_gain[::-1]))
        return expit(log_odds), expit(-log_odds)


def urn_distribution(
    balls: int, power: float = 1.0, start: tuple[int, int] = (1, 1)
) -> dict[int, float]:
    """Compute the exact distribution of the first bin's load.

    With `power` 1 this is Pólya's urn, and from (1, 1) the load is uniform. With `power` above 1,
    one bin eventually receives every new ball.

    Parameters
    ----------
    balls
        The final number of balls in both bins, **including** those in `start`.
    power
        The feedback exponent p: the first bin gets the next ball with probability ``x^p / (x^p +
        y^p)``.
    start
        The initial loads ``(x, y)``.

    Returns
    -------
    dict
        ``{load: probability}``.

    Examples
    --------
    >>> {x: round(50 * p, 9) for x, p in gw.processes.urn_distribution(5, power=2).items()}
    {1: 18.0, 2: 7.0, 3: 7.0, 4: 18.0}
    """
    urn = _build_urn(balls, power, start)
    check_size("balls - sum(start)", urn.throw_count, 0, _MAX_EXACT_THROW_COUNT)
    distribution = np.zeros(urn.throw_count + 1)
    distribution[0] = 1
    for step in range(urn.throw_count):
        first_bin_mass, second_probabilities = urn.compute_probabilities(step)
        first_bin_mass *= distribution[: step + 1]
        distribution[: step + 1] *= second_probabilities
        distribution[1 : step + 2] += first_bin_mass
    return dict(enumerate(distribution.tolist(), urn.x))


def urn_chain(balls: int, power: float = 1.0, start: tuple[int, int] = (1, 1)) -> nx.DiGraph:
    """Build the Markov chain on the loads ``(x, y)``, absorbed when they sum to `balls`.

    Parameters
    ----------
    balls, power, start
        As for `urn_distribution`.

    Returns
    -------
    networkx.DiGraph
        The chain, with the transition probabilities as edge weights.

    Examples
    --------
    >>> round(gw.processes.urn_chain(5, power=2)[2, 1][3, 1]["weight"], 9)
    0.8
    """
    urn = _build_urn(balls, power, start)
    check_edge_count(
        (urn.throw_count + 1) ** 2,
        f"{balls:,} balls",
        suggest_function("urn_distribution", "{} needs no graph"),
    )
    G = nx.DiGraph()
    for step in range(urn.throw_count + 1):
        loads = [
            (urn.x + first_bin_gain, urn.y + step - first_bin_gain)
            for first_bin_gain in range(step + 1)
        ]
        G.add_nodes_from(loads)
        for (x, y), first_probability, second_probability in zip(
            loads, *map(np.ndarray.tolist, urn.compute_probabilities(step)), strict=True
        ):
            transitions = (
                {(x, y + 1): second_probability, (x + 1, y): first_probability}
                if step < urn.throw_count
                else {(x, y): 1.0}
            )
            G.add_weighted_edges_from(
                ((x, y), successor, probability)
                for successor, probability in transitions.items()
                if probability
            )
    return G


def simulate_urn(
    balls: int,
    power: float = 1.0,
    start: tuple[int, int] = (1, 1),
    *,
    trials: int = 1000,
    rng: Seed = None,
    workers: Workers = None,
    progress: bool | None = None,
) -> np.ndarray:
    """Sample from `urn_distribution` by simulating one ball at a time.

    Parameters
    ----------
    balls, power, start
        As for `urn_distribution`.
    trials
        The number of independent samples.
    rng
        A seed or a NumPy random generator.
    workers
        A thread count, None for all available cores, or an Executor. It does not affect the result.
    progress
        Whether to show a progress bar; None shows it in a terminal or notebook.

    Returns
    -------
    numpy.ndarray
        The final load of the first bin in each trial.

    Examples
    --------
    >>> loads = gw.processes.simulate_urn(5, power=2, trials=100_000, rng=0)
    >>> round(float((loads == 1).mean()), 2)
    0.36
    """
    urn, trials = _build_urn(balls, power, start), check_size("trials", trials, 1, MAX_SAMPLE_COUNT)
    check_budget(
        urn.throw_count * trials,
        _MAX_SIMULATED_THROW_COUNT,
        "simulate_urn",
        "reduce balls or trials",
        "throws",
    )
    with Runner(workers, progress, label="urns") as runner:
        context = urn, draw_key(rng), 1
        cost = _OPERATIONS_PER_THROW * (urn.throw_count + 1)
        return np.concatenate(runner.run(_run_batch, context, trials, cost=cost)).ravel()


def urn_path(
    balls: int, power: float = 1.0, start: tuple[int, int] = (1, 1), *, rng: Seed = None
) -> np.ndarray:
    """Simulate one trajectory of the urn.

    Parameters
    ----------
    balls, power, start
        As for `urn_distribution`.
    rng
        A seed or a NumPy random generator.

    Returns
    -------
    numpy.ndarray
        One row ``(x, y)`` per step, from `start` until the loads sum to `balls`.

    Examples
    --------
    >>> gw.processes.urn_path(6, rng=0).sum(axis=1).tolist()
    [2, 3, 4, 5, 6]
    """
    urn = _build_urn(balls, power, start)
    row_count = check_size("balls - sum(start)", urn.throw_count, 0, MAX_SAMPLE_COUNT) + 1
    first_bin_loads = run_interruptibly(
        _run_batch, (urn, draw_key(rng), row_count), 0, 1, cost=_OPERATIONS_PER_THROW * row_count
    )[0]
    return np.c_[first_bin_loads, urn.x + urn.y + np.arange(row_count) - first_bin_loads]


def _build_urn(balls: int, power: float, start: object) -> _Urn:
    """Validate the arguments that the public functions share."""
    if not isinstance(start, tuple | list) or len(start) != 2:
        raise InputError(
            f"must be the two loads, such as (1, 1), not {format_value(start)}", argument="start"
        )
    x, y = (check_size("each load in start", load, 1) for load in start)
    if abs(check_finite("power", power)) > _MAX_POWER:
        raise InputError(
            f"must lie within ±{_MAX_POWER:,.0f}, not {format_value(power)}", argument="power"
        )
    return _Urn(x, y, check_size("balls", balls, x + y) - x - y, float(power))


def _run_batch(
    context: tuple[_Urn, np.uint64, int], first_trial: int, stop_trial: int, cancel_flag: np.ndarray
) -> np.ndarray:
    """Return the last `recorded_count` loads of the first bin for a range of trials."""
    urn, key, recorded_count = context
    loads = np.empty((stop_trial - first_trial, recorded_count), np.int64)
    _simulate_throws(
        (urn.x, urn.y, urn.throw_count, urn.power), key, first_trial, loads, cancel_flag
    )
    return loads


@kernel
def _simulate_throws(
    urn: tuple[int, int, int, float],
    key: np.uint64,
    first_trial: int,
    loads: np.ndarray,
    cancel_flag: np.ndarray,
) -> None:
    """Fill each row of `loads` with the last loads of the first bin in one trial."""
    x, y, throw_count, power = urn
    skipped_count = throw_count + 1 - loads.shape[1]
    for row in range(len(loads)):
        stream, load = derive_stream(key, first_trial + row), x
        for step in range(throw_count + 1):
            if is_cancelled(cancel_flag):
                return
            if step >= skipped_count:
                loads[row, step - skipped_count] = load
            odds_against = ((x + y + step - load) / load) ** power
            load += to_uniform(draw_bits(stream, step)) < 1 / (1 + odds_against)
