"""The invariant subspace of a chain's slowest modes, by filtered subspace iteration.

A block method resolves repeated eigenvalues, such as those of nearly closed sets, of which a
single-vector Krylov method finds only one. Vectors are not scaled by the stationary distribution,
so rare states are as accurate as probable ones.

References
----------
Saad, Numerical Methods for Large Eigenvalue Problems (2011), chapters 5 and 7.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.linalg import qr, schur
from scipy.linalg.lapack import ztrsen

from graphwalks.core.blas_threads import limit_blas_threads
from graphwalks.core.budget import Budget
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import ConvergenceError, InputError, suggest_options
from graphwalks.solvers.linear import MAX_WORK, Resolvent

_SUBSPACE_TOLERANCE = 1e-8  # Residual divided by the gap: about the error in a membership.
_MIN_RELATIVE_GAP = 1e-3  # Closer decay rates are resolved only to the tolerance for this gap.
# Added to residuals, so that unresolvably slow modes never appear converged.
_RESIDUAL_ATOL = 1e-15
# Log amplification of the leading modes; more would lose the others to rounding.
_FILTER_GROWTH_EXPONENT = 9
_MAX_FILTER_DEGREE = 200  # A higher degree is slower than a linear solve.
_MAX_ITERATIONS = 300  # Modes that need more are not meaningfully separated from the next.
_FACTORIZATION_COST_PER_ARC = 300  # Multiplications per arc and vector: the time of about 30 steps.
_SOLVE_COST_PER_ARC = 1200  # Operations in an iterative solve.
_INITIAL_SHIFT, _MIN_SHIFT = 1e-2, 1e-280  # Relative to the maximum exit rate.

type Operator = Callable[[np.ndarray], np.ndarray]


class _SubspaceIterate(NamedTuple):
    """The state of the subspace iteration after a Rayleigh–Ritz projection."""

    block: np.ndarray
    next_gap: float
    """Distance from 1 of the operator's first eigenvalue outside the requested subspace."""
    degree: int
    basis: np.ndarray | None
    """Basis of the requested subspace, or None before convergence."""


@limit_blas_threads()
def compute_slow_subspace(
    rates: Arcs, count: int, is_reversible: bool, budget: Budget
) -> np.ndarray:
    """Compute orthonormal columns that span, with the constants, the `count` slowest modes."""
    size, mode_count = rates.size, count - 1
    width = min(mode_count + max(8, count // 2), size - 1)
    block = np.random.default_rng(0).standard_normal((size, width))
    if width == mode_count:
        return qr(block - block.mean(axis=0), mode="economic")[0]
    rates = rates._replace(data=rates.data / rates.sum_rows().max())
    step_cost, shift = width * (len(rates.data) + 3 * size) / 2, _INITIAL_SHIFT
    resolvent = Resolvent(
        rates, np.full(size, shift), _FACTORIZATION_COST_PER_ARC * width * len(rates.data)
    )
    if resolvent.elimination is None:
        lazy_chain = (rates.tocsr() + sp.diags_array(2 - rates.sum_rows())).tocsr() / 2
        for iterate in _iter_subspace_iterates(
            lazy_chain.__matmul__, False, block, mode_count, is_reversible, step_cost, budget
        ):
            if iterate.basis is not None:
                return iterate.basis
            if (
                iterate.degree > _MAX_FILTER_DEGREE
                or iterate.next_gap < _RESIDUAL_ATOL / _SUBSPACE_TOLERANCE
            ):
                break
        block, shift = iterate.block, max(iterate.next_gap, _RESIDUAL_ATOL)
        resolvent = Resolvent(rates, np.full(size, shift), min(MAX_WORK / 10, budget.remaining))
    while shift > _MIN_SHIFT:
        elimination = resolvent.elimination
        cost = (
            elimination.estimate_cost(width) / 4 if elimination else _SOLVE_COST_PER_ARC * step_cost
        )
        operator = _make_resolvent_operator(resolvent, shift)
        for iterate in _iter_subspace_iterates(
            operator, True, block, mode_count, is_reversible, cost, budget
        ):
            if iterate.basis is not None:
                return iterate.basis
            if iterate.next_gap < 0.3:  # The shift is too large to separate the rates.
                break
        else:
            break
        block, shift = iterate.block, shift * max(iterate.next_gap, _RESIDUAL_ATOL) / 5
        resolvent = Resolvent(rates, np.full(size, shift), MAX_WORK if elimination else 0)
    raise ConvergenceError(
        f"the {count} slowest modes could not be separated from the next mode",
        suggest_options("try another {}", k=...),
    )


def _make_resolvent_operator(resolvent: Resolvent, shift: float) -> Operator:
    """Build the average over an exponential time of rate `shift`, up to an additive constant."""
    return lambda block: resolvent.solve(shift * (block + 2 * np.abs(block).max(axis=0)), False)


def _iter_subspace_iterates(
    operator: Operator,
    is_resolvent: bool,
    block: np.ndarray,
    mode_count: int,
    is_real: bool,
    cost: float,
    budget: Budget,
) -> Iterator[_SubspaceIterate]:
    """Alternate Rayleigh–Ritz projection and filtering, deflating the constant eigenvector."""

    def apply_operator(vectors: np.ndarray) -> np.ndarray:
        budget.consume(cost)
        return operator(vectors)

    for _ in range(_MAX_ITERATIONS):
        budget.consume(block.size * block.shape[1])
        block = qr(_center_columns(block), mode="economic", check_finite=False)[0]
        block = np.ascontiguousarray(block)
        image = _center_columns(apply_operator(block))
        projected = block.T @ image
        schur_form, vectors = schur(projected, "complex")
        values = schur_form.diagonal()
        order = np.argsort(
            np.abs(1 - values) / (np.abs(values) + 1e-300) ** (1 if is_resolvent else 0)
        )
        leading_vectors = ztrsen(np.argsort(order) < mode_count, schur_form, vectors, job="N")[1][
            :, :mode_count
        ]
        parts = np.hstack([leading_vectors.real, leading_vectors.imag])
        modes = block @ parts
        residual = np.abs(image @ parts - block @ (projected @ parts)).max() / np.abs(modes).max()
        next_gap = abs(1 - values[order[mode_count]])
        gap = np.abs(values[order[:mode_count], None] - values[order[mode_count:]]).min()
        has_converged = residual + _RESIDUAL_ATOL <= _SUBSPACE_TOLERANCE * max(
            gap, _MIN_RELATIVE_GAP * next_gap
        )
        cutoff = float(np.clip(np.abs(values).min(), 1e-9, 1 - 1e-9))
        degree = int(
            _FILTER_GROWTH_EXPONENT / (np.arccosh(2 / cutoff - 1) if is_real else -np.log(cutoff))
        )
        basis = block @ _compute_real_basis(projected, parts, next_gap) if has_converged else None
        yield _SubspaceIterate(block, next_gap, degree, basis)
        # Chebyshev polynomials are minimal on [0, cutoff], which holds the other real eigenvalues.
        previous, block = block, image * (2 / cutoff) - block if is_real else image
        for _ in range(min(degree, _MAX_FILTER_DEGREE) - 1):
            image = apply_operator(block)
            if is_real:
                image *= 4 / cutoff
                image -= 2 * block + previous
            previous, block = block, _center_columns(image) if is_resolvent else image


def _center_columns(block: np.ndarray) -> np.ndarray:
    return block - np.ones(len(block)) @ block / len(block)


def _compute_real_basis(projected: np.ndarray, parts: np.ndarray, next_gap: float) -> np.ndarray:
    """Compute a real basis of the invariant subspace with these real and imaginary `parts`."""
    mode_count = parts.shape[1] // 2
    basis = np.linalg.svd(parts)[0][:, :mode_count]
    image = projected @ basis
    if np.abs(image - basis @ (basis.T @ image)).max() > _SUBSPACE_TOLERANCE**0.5 * next_gap:
        raise InputError(
            f"is {mode_count + 1}, which splits a complex conjugate pair of eigenvalues, as on a "
            "directed cycle",
            suggest_options(k=mode_count + 2),
            argument="k",
        )
    return basis
