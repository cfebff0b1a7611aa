"""The state that the sections of a report share, and the declaration of a section."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypedDict

import numpy as np

from graphwalks.analysis.classes import get_class_structure
from graphwalks.analysis.edge_flows import find_default_start
from graphwalks.analysis.starts import resolve_start
from graphwalks.analysis.transforms import largest_component
from graphwalks.core.chain import ChainLike, get_snapshot
from graphwalks.core.formatting import format_count, format_labels
from graphwalks.core.node_names import get_display_names
from graphwalks.core.runner import Workers
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import DISTRIBUTION_SUM_ATOL, Start
from graphwalks.report.elements import (
    MAX_LISTED_ITEMS,
    Column,
    Section,
    Table,
    count_ties,
)
from graphwalks.solvers.csr_operations import sum_rates_into
from graphwalks.walks.cover import CoverTime

QUANTITY_BUDGET = 2e9
"""The operations allowed for one quantity: about one second."""
MAX_MATRIX_STATES = 12
"""The state count up to which a matrix fits a terminal, and the cover time is exact."""
MAX_MODEL_STATES = 50
"""The state count up to which a chain is presented as a hand-written or fitted model."""
EXAMPLE_STATE_COUNT = 5
# A larger model has few closed classes.
_MAX_MODEL_CLOSED_CLASSES = 10
# Real directed networks keep a sixth or more of their nodes in one strong component.
_GIANT_COMPONENT_FRACTION = 0.1


class StateProbability(TypedDict):
    state: Hashable
    probability: float


class ClassRecord(TypedDict):
    name: str
    size: int
    recurrent: bool
    period: int | None
    first_states: list[Hashable]


@dataclass(frozen=True)
class SectionType:
    """The declaration of a section."""

    key: str
    title: str
    description: str
    fill: Callable[[ReportContext, Section], None]
    """Computes the section's data, sentences and tables."""
    find_obstacle: Callable[[ReportContext], str | None] = lambda _: None
    """Returns why the section does not apply, or None if it does."""
    is_shown: Callable[[ReportContext], bool] = lambda _: True
    """Whether to display the section if it was not named. Its data is kept in either case."""
    is_about_core: bool = False
    depends_on_truncation: bool = False


class ReportContext:
    """The inputs of one report, and the results that its sections have stored so far.

    The core is the largest strongly connected component, without the arcs that leave it.
    """

    def __init__(
        self,
        G: ChainLike,
        chain: Snapshot,
        start: Start,
        named_sections: frozenset[str],
        rtol: float | None,
        rng: np.random.Generator,
        workers: Workers,
        progress: bool | None,
    ) -> None:
        self.chain, self.named_sections = chain, named_sections
        self.rtol, self.rng, self.workers, self.progress = rtol, rng, workers, progress
        self.unit = "time unit" if chain.continuous else "step"
        self.names = _build_state_names(G, chain)
        self.structure = get_class_structure(chain)
        self.transient_mask = ~self.structure.closed[self.structure.membership]
        self.is_irreducible = len(self.structure.closed) == 1
        self.core = chain if self.is_irreducible else get_snapshot(largest_component(chain))
        self.core_class = int(
            self.structure.membership[chain.labels.get_index(self.core.labels[0])]
        )
        self.core_indices = self.structure.get_members(self.core_class)
        self.core_names = self.names[self.core_indices]
        self.start, self.start_origin = self._select_start(G, start)
        self.start_distribution = None if self.start is None else resolve_start(chain, self.start)
        self.data: dict[str, Any] = {}
        self.core_data: dict[str, Any] = self.data if self.is_irreducible else {}
        self.state_quantities: dict[str, np.ndarray] = {}
        self.cover_time: CoverTime | None = None
        self.groups: list[set[Hashable]] = []
        self.group_labels: np.ndarray | None = None

    def _select_start(self, G: ChainLike, start: Start) -> tuple[Start, str | None]:
        start, origin = find_default_start(G, self.chain) if start is None else (start, "given")
        # In a network, a state with no incoming edge is incidental.
        return (None, None) if origin == "source" and is_network(self) else (start, origin)

    @cached_property
    def has_normalized_weights(self) -> bool:
        """Whether the weights are rates or probabilities, as opposed to counts or strengths."""
        row_sums = self.chain.weights.sum_rows()
        return self.chain.continuous or bool(
            (np.abs(row_sums[row_sums > 0] - 1) < DISTRIBUTION_SUM_ATOL).all()
        )

    @cached_property
    def is_absorbing_model(self) -> bool:
        """Whether the chain models absorption, as opposed to a network with incidental sinks."""
        sizes = self.structure.get_sizes()
        closed = self.structure.closed
        state_count = len(self.chain)
        if closed.all() or sizes[closed].max() > state_count / 2:
            return False
        if state_count <= MAX_MODEL_STATES or sizes.max() < _GIANT_COMPONENT_FRACTION * state_count:
            return True
        exit_rates = sum_rates_into(self.chain.rates, ~self.transient_mask)[self.transient_mask]
        return self.has_normalized_weights or bool(
            closed.sum() <= _MAX_MODEL_CLOSED_CLASSES and (exit_rates > 0).mean() > 0.5
        )

    @property
    def is_directed_network(self) -> bool:
        """Whether the chain is a directed graph of links, as opposed to a model."""
        is_large = len(self.chain) > MAX_MODEL_STATES
        if not self.chain.directed or self.chain.continuous:
            return False
        if self.has_normalized_weights:
            return is_large and not self.is_absorbing_model
        return is_large or not self.is_absorbing_model

    @property
    def start_index(self) -> int | None:
        """The index of the start, if it is one state."""
        if self.start_distribution is None or np.count_nonzero(self.start_distribution) > 1:
            return None
        return int(self.start_distribution.argmax())

    def describe_start(self) -> str:
        index = self.start_index
        return "the start distribution" if index is None else str(self.names[index])

    def describe_core(self) -> str:
        """Return a noun phrase that names the core."""
        kind = "strongly connected" if self.chain.directed else "connected"
        text = (
            f"the largest {kind} component ({len(self.core):,} of the {len(self.chain):,} states)"
        )
        if exit_count := self.count_core_exits():
            text += f", without the {format_count(exit_count, 'edge')} out of it"
        return text

    def count_core_exits(self) -> int:
        arc_count = self.chain.weights.get_degrees()[self.core_indices].sum()
        return int(arc_count) - len(self.core.weights.data)

    def describe_extreme(self, values: np.ndarray, index: int, names: np.ndarray) -> str:
        """Return the name at `index`, with the number of other exact `values` that tie with it."""
        tie_count = count_ties(values, values[index]) - 1
        suffix = f" (tied with {format_count(tie_count, 'other state')})" if tie_count else ""
        return f"{names[index]}{suffix}"

    def make_class_record(self, class_index: int) -> ClassRecord:
        members = self.structure.get_members(class_index)
        return {
            "name": self.format_state_set(members),
            "size": len(members),
            "recurrent": bool(self.structure.closed[class_index]),
            "period": int(self.structure.periods[class_index]) or None,
            "first_states": self.chain.labels.take(members[:EXAMPLE_STATE_COUNT]),
        }

    def format_state_set(self, indices: np.ndarray) -> str:
        """Return the name of one state, or the first names of several in braces."""
        text = format_labels(self.names[indices[:MAX_LISTED_ITEMS]].tolist(), len(indices))
        return text if len(indices) == 1 else f"{{{text}}}"

    @cached_property
    def class_names(self) -> np.ndarray:
        """The name of each communicating class."""
        order, offsets = self.structure.group_by_class()
        names = self.names[order[offsets[:-1]]]
        for index in np.flatnonzero(np.diff(offsets) > 1):
            names[index] = self.format_state_set(order[offsets[index] : offsets[index + 1]])
        return names

    def expand_from_core(self, values: np.ndarray, fill_value: float = np.nan) -> np.ndarray:
        """Convert `values` per state of the core to values per state of the chain."""
        expanded = np.full(len(self.chain), fill_value)
        expanded[self.core_indices] = values
        return expanded

    def make_state_table(
        self,
        caption: str,
        indices: np.ndarray,
        columns: dict[str, np.ndarray],
        *,
        state_header: str = "State",
        is_printed: bool = True,
    ) -> Table:
        """Build a table of the states at `indices`, from `columns` of one value per state."""
        values: list[Column] = [column[indices] for column in (self.names, *columns.values())]
        return Table(caption, [state_header, *columns], values, indices, is_printed=is_printed)

    def make_matrix_table(self, caption: str, matrix: np.ndarray) -> Table:
        headers, indices = ["From", *self.names], np.arange(len(matrix))
        return Table(caption, headers, [self.names, *matrix.T], indices, is_matrix=True)


def find_core_obstacle(context: ReportContext) -> str | None:
    """Return why no quantity of the core is defined, or None."""
    return None if len(context.core) > 1 else "no two states can reach each other"


def find_matrix_obstacle(context: ReportContext) -> str | None:
    """Return why a matrix over all pairs of states is not shown, or None."""
    if len(context.chain) > MAX_MATRIX_STATES:
        return f"the chain has more than {MAX_MATRIX_STATES} states"
    return None


def is_network(context: ReportContext) -> bool:
    return not context.is_absorbing_model


def _build_state_names(G: ChainLike, chain: Snapshot) -> np.ndarray:
    """Return the text of each state, with its display name before the id if it has one."""
    names = np.fromiter(map(str, chain.labels), object, len(chain))
    names[names == ""] = '""'
    if display_names := get_display_names(G):
        for index, state in enumerate(chain.labels):
            name, suffix = display_names[state], f" ({state})"
            names[index] = name if name == str(state) else name.removesuffix(suffix) + suffix
    return names
