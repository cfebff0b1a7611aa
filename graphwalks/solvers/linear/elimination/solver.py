"""GTH elimination in floats, with an extended-range fallback if underflow may affect the result."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from graphwalks.core.blas_threads import limit_blas_threads
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import ConvergenceError, TooLargeError, suggest_function
from graphwalks.solvers.csr_operations import (
    compute_inflow,
    remove_states,
    select_few_arcs,
    sum_rates_into,
    to_dense,
)
from graphwalks.solvers.graph_traversal import find_reachable_states
from graphwalks.solvers.linear.elimination.dense import DenseFactor
from graphwalks.solvers.linear.elimination.multifrontal import SparseFactor
from graphwalks.solvers.linear.elimination.symbolic import SymbolicFactorization, plan_fronts
from graphwalks.solvers.linear.extended_range import (
    OUT_OF_RANGE_MESSAGE,
    from_extended,
    log_extended,
    to_extended,
)

MAX_WORK = 1e13  # Multiplications in one elimination: several minutes.
MULTIPLICATIONS_PER_OPERATION = 25  # BLAS multiplications in the time of one budget operation.
MAX_EXTENDED_MULTIPLICATIONS = 2e11  # Also several minutes, since extended range cannot use BLAS.
MAX_BYTES = 6e9  # Memory limit, for a machine with 8 GB.
# Below this, extended range is faster than trying another root.
_CHEAP_EXTENDED_MULTIPLICATIONS = 3e7
_ALWAYS_DENSE_STATES = 400  # Up to this size, a sparse ordering costs more than it saves.
MAX_HITTING_TIME = 1e290  # In steps. A longer time may depend on a pivot that underflowed.
_MIN_BLOCK_COLUMNS = 4  # Fewer columns are faster one at a time.
_MAX_ROOT_ATTEMPTS = 4  # Each gains up to a factor of 1e300; then extended range is used.


def is_dense(arcs: Arcs) -> bool:
    """Return whether the dense matrix is small, or not much larger than the sparse one."""
    return is_dense_size(arcs.size, len(arcs.data))


def is_dense_size(state_count: int, arc_count: int) -> bool:
    """Return whether `is_dense` holds for a matrix with these counts."""
    return state_count <= _ALWAYS_DENSE_STATES or 8 * arc_count >= state_count**2


class Elimination:
    """Linear system solved by GTH elimination, factorized on first use.

    Parameters
    ----------
    arcs, exit_rates
        The rates among the states, and each state's rate out of the system.
    membership
        Class of each state, numbered from 0 in topological order; by default, one class.
    max_multiplications
        Limit on the factorization, above which methods raise `TooLargeError`.
    """

    def __init__(
        self,
        arcs: Arcs,
        exit_rates: np.ndarray,
        membership: np.ndarray | None = None,
        max_multiplications: float = MAX_WORK,
    ) -> None:
        self._arcs = arcs
        self._exit_rates = exit_rates
        self._max_multiplications = max_multiplications
        self._membership = np.zeros(arcs.size, np.int32) if membership is None else membership
        self._scales = np.maximum(arcs.reduce_rows(np.maximum), exit_rates)
        self._sensitivity: dict[bool, np.ndarray] = {}

    def solve(self, b: np.ndarray, transposed: bool, _tolerance: object = None) -> np.ndarray:
        """Solve for a vector or for each column; entries above 1e308 are ``inf``."""
        if b.ndim == 1:
            x, is_accurate = self.solve_in_floats(b, transposed)
            return x if is_accurate else from_extended(self.solve_extended(b, transposed))
        if self._can_solve_block(b):
            x, is_accurate = self.solve_in_floats(b, transposed)
            if is_accurate:
                return x
        return np.array([self.solve(column, transposed) for column in b.T]).T

    def approximate(self, b: np.ndarray, _reduction: float) -> np.ndarray:
        """Solve for signed columns in floats, with no check for cancellation or underflow."""
        if self._can_solve_block(b):
            return self.solve_block(b.copy())
        return np.array([self.factor.solve(column / self._scales) for column in b.T]).T

    def solve_in_floats(self, b: np.ndarray, transposed: bool) -> tuple[np.ndarray, bool]:
        """Return the solution in floats, and whether every entry above 1e-300 is accurate.

        Rounding errors are not amplified, so only underflow matters. It perturbs a scaled rate by
        about 1e-323, which changes entry i by at most that, times the largest entry, times entry i
        of the solution for ``b = 1``.
        """
        with np.errstate(all="ignore"):
            if transposed not in self._sensitivity:
                self._sensitivity[transposed] = self.factor.solve(np.ones(len(b)), transposed)
            column_shape = (-1, 1)[: b.ndim]
            scales = self._scales.reshape(column_shape)
            scaled = self.factor.solve(b.copy() if transposed else b / scales, transposed)
            sensitivity = self._sensitivity[transposed].reshape(column_shape)
            error_amplification = sensitivity * max(scaled.max(), 1.0)
            x = scaled / scales if transposed else scaled
            if not (error_amplification.max() < MAX_HITTING_TIME and x.max() < np.inf):
                return x, False
            threshold = scales if transposed else 1
            inaccurate_mask = error_amplification * 1e-13 > np.maximum(scaled * 1e300, threshold)
        if b.ndim == 1 and inaccurate_mask.any():
            inaccurate_mask &= find_reachable_states(
                self._arcs if transposed else self._arcs.transpose(), b > 0
            )
        return x, not inaccurate_mask.any()

    def solve_extended(self, b: np.ndarray, transposed: bool) -> np.ndarray:
        """Solve for `b` in extended range."""
        return self._extended_factor.solve(to_extended(b), transposed)

    @limit_blas_threads()
    def solve_block(self, b: np.ndarray, transposed: bool = False) -> np.ndarray:
        """Solve for each column, overwriting `b`. No exit time may exceed `MAX_HITTING_TIME`."""
        scales = self._scales[:, None]
        x = self.factor.solve(b if transposed else np.divide(b, scales, out=b), transposed)
        return np.divide(x, scales, out=x) if transposed else x

    @limit_blas_threads()
    def compute_determinant(self) -> float:
        """Compute the total weight of spanning forests rooted at the exit; ``inf`` on overflow.

        This is the determinant, by Kirchhoff's matrix-tree theorem.
        """
        pivots = self.factor.get_pivots()
        if pivots.min() < 1 / MAX_HITTING_TIME:
            raise ConvergenceError(OUT_OF_RANGE_MESSAGE)
        with np.errstate(over="ignore"):
            return float(np.exp2(math.fsum(np.log2([pivots, self._scales]).flat)))

    @limit_blas_threads()
    def compute_resistances(self) -> np.ndarray:
        """Compute each arc's effective resistance, for symmetric rates.

        Only isolated states may have a nonzero exit rate.
        """
        arcs = self._arcs
        factor = self._build_sparse_factor(
            arcs.divide_rows(self._scales), self._exit_rates, np.asarray
        )
        resistances = arcs._replace(data=factor.compute_resistances(arcs, self._scales))
        return resistances.data + resistances.transpose().data

    @property
    def is_factorized(self) -> bool:
        """Whether the numeric factors exist."""
        return "factor" in vars(self)

    def count_multiplications(self) -> float:
        """Count those of the factorization; raise `TooLargeError` if it exceeds the limits."""
        if not is_dense(self._arcs):
            return self.plan.count_multiplications()
        self._check_limits(self._arcs.size**3 / 3, 8 * self._arcs.size**2)
        return self._arcs.size**3 / 3

    def estimate_cost(self, solve_count: int) -> float:
        """Estimate the operations in the factorization and `solve_count` solves."""
        size = self._arcs.size
        if is_dense(self._arcs):
            return size**3 / 3 / MULTIPLICATIONS_PER_OPERATION + solve_count * size**2
        factorization_cost = (
            self.plan.count_multiplications() / MULTIPLICATIONS_PER_OPERATION
            + 100 * len(self._arcs.data)
        )
        return factorization_cost + solve_count * (self.plan.count_entries() + 50 * size)

    def compute_inverse_diagonal(self, max_multiplications: float) -> np.ndarray:
        """Compute the diagonal of the inverse, with ``inf`` wherever it may exceed 1e290."""
        if is_dense(self._arcs) and self._arcs.size**3 / 3 > max_multiplications:
            raise self.make_size_error(max_multiplications)
        scaled = self.factor.compute_inverse_diagonal()
        with np.errstate(over="ignore"):
            return np.where(scaled < MAX_HITTING_TIME, scaled, np.inf) / self._scales

    @cached_property
    def factor(self) -> DenseFactor | SparseFactor:
        """The factors in floats, with each row scaled so that its largest rate is 1."""
        arcs, exit_rates = self._arcs.divide_rows(self._scales), self._exit_rates / self._scales
        if is_dense(arcs):
            self._check_limits(arcs.size**3 / 3, 8 * arcs.size**2)
            return DenseFactor(to_dense(arcs), exit_rates)
        return self._build_sparse_factor(arcs, exit_rates, np.asarray)

    @cached_property
    def plan(self) -> SymbolicFactorization:
        """The symbolic factorization of a sparse system."""
        plan = plan_fronts(
            self._arcs.select(self._intraclass_mask), self._membership, self._max_multiplications
        )
        if plan is None:
            raise self.make_size_error(self._max_multiplications)
        self._check_limits(plan.count_multiplications(), 8 * plan.count_entries())
        return plan

    @cached_property
    def _intraclass_mask(self) -> np.ndarray:
        if not self._membership.any():
            return np.ones(len(self._arcs.data), np.bool_)
        return (
            self._membership[self._arcs.get_row_indices()] == self._membership[self._arcs.indices]
        )

    @cached_property
    def _extended_factor(self) -> SparseFactor:
        if (
            self.plan.count_multiplications() > MAX_EXTENDED_MULTIPLICATIONS
            or 16 * self.plan.count_entries() > MAX_BYTES
        ):
            raise ConvergenceError(
                f"the solution for these {self._arcs.size:,} states spans more than the "
                "floating-point range, and the chain is too large for extended-range arithmetic",
                "drop or lump the rarest states",
            )
        return self._build_sparse_factor(self._arcs, self._exit_rates, to_extended)

    def _build_sparse_factor(
        self, arcs: Arcs, exit_rates: np.ndarray, convert: Callable[[np.ndarray], np.ndarray]
    ) -> SparseFactor:
        intraclass_arcs = arcs.select(self._intraclass_mask)
        cross_arcs = select_few_arcs(arcs, ~self._intraclass_mask)
        exit_rates = convert(exit_rates + cross_arcs.sum_rows())
        intraclass_arcs, backward, cross_arcs = (
            part._replace(data=convert(part.data))
            for part in (intraclass_arcs, intraclass_arcs.transpose(), cross_arcs)
        )
        return SparseFactor(self.plan, intraclass_arcs, backward, cross_arcs, exit_rates)

    def _can_solve_block(self, b: np.ndarray) -> bool:
        """Return whether to substitute for all columns at once, which allows no cross arcs."""
        return b.shape[1] >= _MIN_BLOCK_COLUMNS and (
            is_dense(self._arcs) or bool(self._intraclass_mask.all())
        )

    def _check_limits(self, multiplications: float, byte_count: float) -> None:
        if multiplications > self._max_multiplications or byte_count > MAX_BYTES:
            raise self.make_size_error(self._max_multiplications)

    def make_size_error(self, max_multiplications: float) -> TooLargeError:
        """Make the error for a factorization that exceeds `max_multiplications`."""
        return TooLargeError(
            f"elimination of these {self._arcs.size:,} states has too much fill for the limits of "
            f"{max_multiplications:.0e} multiplications and {MAX_BYTES / 1e9:.0f} GB",
            suggest_function("hitting_times", "compute a single target with {}"),
            "lump the chain",
        )


def build_grounded_elimination(
    rates: Arcs, ground: int, max_multiplications: float = MAX_WORK
) -> Elimination:
    """Build the system absorbed at `ground`, which keeps its index as an isolated state."""
    is_ground = np.arange(rates.size) == ground
    arcs = rates.select((rates.indices != ground) & (rates.get_row_indices() != ground))
    return Elimination(
        arcs, sum_rates_into(rates, is_ground) + is_ground, None, max_multiplications
    )


def solve_stationary_by_elimination(
    rates: Arcs, max_multiplications: float = MAX_WORK
) -> np.ndarray:
    """Compute a stationary measure as the time in each state between two visits to a root.

    Floats suffice if the root is among the most probable states, and a failed attempt identifies a
    more probable one.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        root = int((compute_inflow(rates, np.ones(rates.size)) / rates.sum_rows()).argmax())
    for attempt in range(_MAX_ROOT_ATTEMPTS):
        system, b, others = _build_rooted_system(rates, root, max_multiplications)
        x, is_accurate = system.solve_in_floats(b, True)
        measure = np.ones(rates.size)
        if is_accurate:
            measure[others] = x
            return measure / measure.max()
        if (
            attempt == _MAX_ROOT_ATTEMPTS - 1
            or system.plan.count_multiplications() < _CHEAP_EXTENDED_MULTIPLICATIONS
        ):
            break
        pivots = system.factor.get_pivots()
        if not (x.max() < np.inf and pivots.min() > 1 / MAX_HITTING_TIME):
            root = int(others[pivots.argmin()])
        elif x.max() > 1:
            root = int(others[x.argmax()])
        else:
            break
    extended = to_extended(measure)
    extended[others] = system.solve_extended(b, True)
    return from_extended(extended, relative=True)


def compute_log_stationary(rates: Arcs, max_multiplications: float) -> np.ndarray:
    """Compute the logarithms of a stationary measure, in extended range."""
    system, b, _ = _build_rooted_system(rates, 0, max_multiplications)
    return np.append(0, log_extended(system.solve_extended(b, True)))


def _build_rooted_system(
    rates: Arcs, root: int, max_multiplications: float
) -> tuple[Elimination, np.ndarray, np.ndarray]:
    """Return the system without `root`, the rates from `root` into it, and its states."""
    is_root = np.arange(rates.size) == root
    others = np.flatnonzero(~is_root)
    system = Elimination(
        remove_states(rates, is_root),
        sum_rates_into(rates, is_root)[others],
        None,
        max_multiplications,
    )
    return system, compute_inflow(rates, is_root)[others], others
