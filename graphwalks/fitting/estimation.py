"""Maximum-likelihood chains from sequences and event logs."""

from collections.abc import Hashable, Iterable
from typing import Any, Literal, overload

import networkx as nx

from graphwalks.core.chain import Chain
from graphwalks.core.states import Targets
from graphwalks.fitting.input.types import (
    Duration,
    EventTable,
    Separator,
    Sequences,
    TimePoint,
    Transitions,
    Weights,
)
from graphwalks.fitting.pipeline import FitPipeline


@overload
def fit(sequences: Sequences, *, as_chain: Literal[False] = ..., **options: Any) -> nx.DiGraph: ...
@overload
def fit(sequences: Sequences, *, as_chain: Literal[True], **options: Any) -> Chain: ...
def fit(  # type: ignore[misc]
    sequences: Sequences,
    *,
    order: int = 1,
    weights: Weights = None,
    separator: Separator = None,
    start: Hashable | None = None,
    end: Targets = None,
    censored: bool = False,
    absorbing: Targets = None,
    smoothing: float = 0.0,
    states: Iterable[Hashable] | None = None,
    allow_missing: bool = False,
    as_chain: bool = False,
) -> nx.DiGraph | Chain:
    """Fit a Markov chain to one or more sequences of states by maximum likelihood.

    No transition is counted from one sequence to the next. A state that occurs only at the end of
    sequences has no outgoing edge, so it is absorbing; ``G.graph["seen_only_last"]`` lists such
    states. The running time is linear in the size of the data.

    Parameters
    ----------
    sequences
        A list, array or Series of states; or many, as a list or dict of those, or as the rows of
        a 2-D array or DataFrame, optionally padded with missing values. Strings and tuples are
        single states.
    order
        How many states the next one depends on. Above 1 the nodes are tuples of the latest
        states, and an observed state works as a target; start, end and absorbing states keep their
        own names. At 0 every state has the same row.
    weights
        How many times each sequence was observed.
    separator
        Each sequence is a string such as ``"a > b"`` with this delimiter, or ``""`` to split
        into characters. False declares that such strings are single states.
    start
        The name of a state to add before every sequence.
    end
        The name of a state to add after every sequence, or a list with one for each.
    censored
        Sequences that stop outside an absorbing state are right-censored.
    absorbing
        States that are never left. Transitions out of them are not counted.
    smoothing
        A pseudocount added to every possible transition, observed or not. States in which
        sequences end and that are never left stay absorbing, unless ``absorbing=[]``.
    states
        All the states, in node order. By default the observed ones, sorted if comparable.
    allow_missing
        Count no transition into, out of or across a None or NaN, instead of raising an error.
    as_chain
        Return a `Chain`, which is much faster and smaller if there are many distinct transitions.

    Returns
    -------
    networkx.DiGraph or Chain
        The fitted chain. Each edge has its ``count`` and, as ``weight``, its estimated probability.

    Raises
    ------
    InputError
        If the data contain no transition, a state is missing, or an option is inconsistent with
        the data; or if only some sequences are absorbed and neither `end` nor `censored` is given.

    Examples
    --------
    >>> G = gw.fit([["x", "y", "end"], ["x", "end"]])
    >>> G["x"]["y"], G.graph["seen_only_last"]
    ({'weight': 0.5, 'count': 1}, ['end'])
    >>> list(gw.fit(list("aabaab"), order=2).edges)
    [(('a', 'a'), ('a', 'b')), (('a', 'b'), ('b', 'a')), (('b', 'a'), ('a', 'a'))]
    """
    options = dict(locals())  # The parameter names are the option keys.
    return FitPipeline(options.pop("sequences"), options).build_result()


@overload
def fit_events(
    table: EventTable, *, as_chain: Literal[False] = ..., **options: Any
) -> nx.DiGraph: ...
@overload
def fit_events(table: EventTable, *, as_chain: Literal[True], **options: Any) -> Chain: ...
def fit_events(  # type: ignore[misc]
    table: EventTable,
    *,
    id: Hashable | None,
    time: Hashable,
    state: Hashable,
    gap: Duration = None,
    every: Duration = None,
    continuous: bool = False,
    panel: bool | None = None,
    allowed: Transitions = None,
    exact_arrivals: Targets = (),
    keep_unidentified: bool = False,
    unit: Duration = None,
    until: TimePoint = None,
    stop: Hashable | None = None,
    time_format: str | None = None,
    dayfirst: bool | None = None,
    order: int = 1,
    start: Hashable | None = None,
    end: Hashable | None = None,
    censored: bool = False,
    absorbing: Targets = None,
    smoothing: float = 0.0,
    states: Iterable[Hashable] | None = None,
    allow_missing: bool = False,
    as_chain: bool = False,
) -> nx.DiGraph | Chain:
    """Fit a Markov chain to an event log of id, time and state by maximum likelihood.

    The rows may come in any order; events of one id at the same time keep the table's order.

    Parameters
    ----------
    table
        A DataFrame, a dict of columns or a list of rows.
    id, time, state
        The names of the columns; ``id=None`` for a log of one subject. Times are numbers,
        datetimes, or strings that parse as either.
    gap
        A longer time between rows starts a new sequence (a session): ``"30min"``, a
        timedelta, or a number if the times are numbers. Months and years are calendar periods.
    every
        Count steps of this length, such as ``"year"``, between the states occupied at the end of
        each calendar period. ``"row"`` says that each row is a step, whatever its time.
    continuous
        Fit rates: the jumps from one state to another over the time spent in the first, which
        each node carries as ``time``. A state is taken to last until the id's next event.
    panel
        True if the rows are visits, between which the state may change unobserved: the rates are
        then fitted as panel data. False if every transition has a row at its exact time.
    allowed
        For visits, the direct transitions, as ``(from, to)`` pairs, a dict of lists or a graph. By
        default, those between the states of consecutive visits.
    exact_arrivals
        For visits, final states whose rows have the exact time of arrival, as deaths do.
    keep_unidentified
        Return a fit even if the visits cannot identify a rate. ``G.graph["fit"]["unidentified"]``
        lists such rates, whose values are arbitrary.
    unit
        The time unit of the rates, such as ``"hour"`` or ``"year"`` (365.25 days). By default a
        day, or 1 if the times are numbers.
    until
        When observation stopped, so that each id's last, censored holding time is included.
    stop
        The column with the end of each row's spell, or of its id's observation.
    censored
        Each id was observed until its last row, and no longer.
    time_format, dayfirst
        A `~datetime.datetime.strptime` format, or whether 01/02/2024 is in February. Needed only
        if the column is ambiguous.
    order, start, end, absorbing, smoothing, states, allow_missing, as_chain
        As for `fit`.

    Returns
    -------
    networkx.DiGraph or Chain
        The fitted chain. Each edge has its ``count`` and, as ``weight``, its probability or rate.

    Raises
    ------
    InputError
        If a cell is missing, a time cannot be parsed, or the order of day and month is ambiguous;
        or if the log does not determine whether its rows are visits, when observation ended, or
        whether a long interval is one step. The message names the options that resolve it.

    Examples
    --------
    >>> log = {"who": [1, 2, 1, 2], "day": [4, 0, 0, 6], "is": ["down", "up", "up", "down"]}
    >>> gw.fit_events(log, id="who", time="day", state="is", continuous=True)["up"]["down"]
    {'weight': 0.2, 'count': 2}
    """
    options = dict(locals())  # The parameter names are the option keys.
    return FitPipeline(options.pop("table"), options).build_result()
