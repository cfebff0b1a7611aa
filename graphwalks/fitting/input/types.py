"""Type aliases for the arguments of the fitting functions."""

from collections.abc import Hashable, Iterable, Mapping
from datetime import date, timedelta
from typing import Any, Literal

import networkx as nx
import numpy as np

from graphwalks.core.conversion.matrices import DataFrameLike

type Sequences = Iterable[Hashable] | Iterable[Iterable[Hashable]] | DataFrameLike
# The keys of a Mapping are invariant, so only Any admits both names and numbers.
type EventTable = DataFrameLike | Mapping[Any, Iterable[object]] | Iterable[Iterable[object]]
type Data = Sequences | EventTable
type Weights = Iterable[float] | None
type Separator = str | Literal[False] | None
type Duration = str | float | timedelta | np.timedelta64 | None
type TimePoint = str | float | date | np.datetime64 | None
type Transitions = Iterable[tuple[Hashable, Hashable]] | nx.DiGraph | None
type Options = dict[str, Any]
"""Keyword arguments of `fit` or `fit_events`, which check them."""
