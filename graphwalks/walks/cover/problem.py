"""Cover problems: a chain and its targets."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from graphwalks.analysis.classes import get_class_structure
from graphwalks.core.csr import Arcs
from graphwalks.core.snapshot import Snapshot
from graphwalks.core.states import States
from graphwalks.solvers.csr_operations import append_state
from graphwalks.walks.strategies import StrategyParameters

AUXILIARY_RATE_FACTOR = 2.0**60
"""Auxiliary states are left this much faster than any node, so their holding times round to 0."""


@dataclass(frozen=True, eq=False)
class CoverProblem:
    """The walk on `chain` must visit every state in the mask `targets`.

    Attributes
    ----------
    target_index
        For each state, the state that represents its target: a group of states, such as the two
        arcs of an undirected edge, is visited when any member is. None if there are no groups.
    is_subdivided
        Whether two jumps of `chain`, onto an edge state and off it, are one discrete step.
    strategy_parameters
        The walk's strategy, which only direct simulation applies; see `to_first_order`.
    entry_costs
        The cost of entering each state, which direct simulation adds up in place of time. The
        holding times of `chain` have the same expected total.
    node_chain
        If `chain` subdivides the edges only for `entry_costs`, the equivalent chain on the nodes.
    """

    chain: Snapshot
    targets: np.ndarray
    target_index: np.ndarray | None = None
    is_subdivided: bool = False
    strategy_parameters: StrategyParameters | None = None
    entry_costs: np.ndarray | None = None
    node_chain: Snapshot | None = None

    @cached_property
    def distinct_targets(self) -> np.ndarray:
        """The mask with one representative state per target."""
        if self.target_index is None:
            return self.targets
        return self.targets & (self.target_index == np.arange(len(self.target_index)))

    @cached_property
    def target_count(self) -> int:
        """The number of targets."""
        return int(self.distinct_targets.sum())

    @cached_property
    def holding_times(self) -> np.ndarray | None:
        """The mean holding time of each state; None in discrete time."""
        if not self.chain.continuous:
            return None
        with np.errstate(divide="ignore", over="ignore"):
            return 1 / self.chain.rates.sum_rows()

    @cached_property
    def representatives(self) -> np.ndarray:
        """`target_index`, or the identity if there are no groups."""
        return np.arange(len(self.chain)) if self.target_index is None else self.target_index

    @property
    def restarts(self) -> bool:
        """Whether the walk jumps to its start, so that each start defines a different chain."""
        return self.strategy_parameters is not None and self.strategy_parameters.restarts

    @property
    def is_irreducible(self) -> bool:
        return len(get_class_structure(self.chain).closed) == 1

    def select_targets(self, indices: np.ndarray) -> CoverProblem:
        """Return the problem whose targets are the states `indices`, and their groups."""
        targets = np.zeros(len(self.chain), np.bool_)
        targets[indices if self.target_index is None else self.target_index[indices]] = True
        targets = targets if self.target_index is None else targets[self.target_index]
        return replace(self, targets=targets)

    def to_first_order(self, start: int) -> CoverProblem:
        """Return a problem with the same mean and no strategy: restarts or teleports become arcs.

        A teleport passes through one auxiliary state with negligible holding time. A second-order
        strategy is dropped, so that result only approximates the problem.
        """
        parameters, size = self.strategy_parameters, len(self.chain)
        if self.node_chain is not None:
            node_count = len(self.node_chain)
            target_index = None if self.target_index is None else self.target_index[:node_count]
            return CoverProblem(self.node_chain, self.targets[:node_count], target_index)
        if parameters is None:
            return self
        if parameters.is_second_order:
            return replace(self, strategy_parameters=None)
        transitions, jump_probabilities = self._split_transitions()
        if parameters.restarts:
            restart_arcs = Arcs(np.arange(size + 1), np.full(size, start), jump_probabilities)
            transitions = Arcs.wrap_csr(transitions.tocsr() + restart_arcs.tocsr())
            chain = Snapshot(self.chain.labels, transitions)
            return CoverProblem(chain, self.targets, self.target_index)
        transitions = append_state(
            transitions, jump_probabilities, np.full(size, AUXILIARY_RATE_FACTOR / size)
        )
        return CoverProblem(
            Snapshot(States(range(size + 1)), transitions, continuous=True),
            np.append(self.targets, False),
            None if self.target_index is None else np.append(self.target_index, np.uint32(size)),
        )

    def build_transition_matrix(self, start_distribution: np.ndarray | None) -> sp.csr_array:
        """Return the probabilities of one walker's steps, including its restarts or teleports."""
        steps, jump_probabilities = self._split_transitions()
        if not jump_probabilities.any():
            return steps.tocsr()
        destinations = np.full(steps.size, 1 / steps.size)
        if self.restarts and start_distribution is not None:
            destinations = start_distribution
        return sp.csr_array(steps.tocsr() + np.outer(jump_probabilities, destinations))

    def _split_transitions(self) -> tuple[Arcs, np.ndarray]:
        """Return the probabilities of the steps along edges, and each state's jump probability."""
        steps, parameters = self.chain.steps, self.strategy_parameters
        jump_probabilities = np.full(steps.size, parameters.jump_probability if parameters else 0.0)
        if parameters is not None:
            jump_probabilities[np.flatnonzero(parameters.jump_mask)] = 1
        probabilities = steps.data * (1 - jump_probabilities).repeat(steps.get_degrees())
        return steps._replace(data=probabilities).select(probabilities > 0), jump_probabilities


@dataclass(frozen=True, eq=False)
class CoverQuery:
    """A problem, with the options of `cover_time` that do not change its chain.

    Attributes
    ----------
    node_chain
        The user's chain. Its states are the first states of the problem's chain.
    required_count
        The number of targets to visit.
    walker_starts
        The start of each walker, if they are listed.
    """

    node_chain: Snapshot
    problem: CoverProblem
    required_count: int
    walkers: int = 1
    walker_starts: np.ndarray | None = None

    @property
    def is_full_cover(self) -> bool:
        """Whether a single walker must visit every target."""
        return self.walkers == 1 and self.required_count == self.problem.target_count


def make_point_mass(size: int, index: int) -> np.ndarray:
    """Return the distribution on `size` states with all its mass at `index`."""
    distribution = np.zeros(size)
    distribution[index] = 1
    return distribution


def resize_states(values: np.ndarray, size: int) -> np.ndarray:
    """Truncate `values` to `size` states, or pad it with zeros for auxiliary states."""
    return np.pad(values[:size], (0, max(size - len(values), 0)))
