"""Conjugate gradients and BiCGSTAB, on all columns of a block in lock step."""

from collections.abc import Iterator

import numpy as np

from graphwalks.core.errors import ConvergenceError
from graphwalks.solvers.linear.cost_model import (
    MULTILEVEL_PRODUCT_RATIO,
    get_max_products_per_digit,
)
from graphwalks.solvers.linear.krylov.hierarchy import Level
from graphwalks.solvers.linear.krylov.lanes import compute_dot_products, update_block

# The residual may rise at first and then falls fast on any graph, so it shows no rate until then.
_WARMUP_PRODUCTS = 10
_MAX_RESIDUAL_LAG = 4  # Factor by which a residual may lag behind the required rate.


def reduce_residual(
    level: Level, b: np.ndarray, reduction: float, solve_count: float
) -> tuple[np.ndarray, int]:
    """Solve for the scaled block `b` until each residual has fallen by the factor `reduction`.

    Deepens `level` if that pays off over `solve_count` solves, and raises `ConvergenceError` if
    convergence is still too slow. Returns the solution, and the cost in single-level products.
    """
    residual, y, cost = level.transform_source(b), np.zeros(b.shape), 0
    initial_norms = compute_dot_products(residual, residual)
    iterate = _iter_conjugate_gradients if level.grid.is_symmetric else _iter_bicgstab
    while True:
        products_per_digit = get_max_products_per_digit(level.is_multilevel, solve_count)
        best = limit = np.inf
        for product_count, _ in enumerate(iterate(level, y, residual), 1):
            cost += MULTILEVEL_PRODUCT_RATIO if level.is_multilevel else 1
            norm = _divide(compute_dot_products(residual, residual), initial_norms).max() ** 0.5
            if norm <= reduction:
                return level.recover_solution(y), cost
            # The first coarse correction concentrates the residual, so its norm may rise.
            best = min(best, norm) if product_count > 2 else norm
            limit /= 10 ** (1 / products_per_digit)
            if product_count == _WARMUP_PRODUCTS:
                limit = _MAX_RESIDUAL_LAG * best
            if not (norm < np.inf and best <= limit):
                break
        if level.is_multilevel or not norm < np.inf:
            raise ConvergenceError("Krylov iteration converges too slowly")
        level.deepen()


def _iter_conjugate_gradients(level: Level, y: np.ndarray, residual: np.ndarray) -> Iterator[None]:
    """Update `y` and `residual` in place, yielding after each matrix product."""
    direction, energy = np.zeros(y.shape), np.zeros(y.shape[1])
    while True:
        preconditioned = level.precondition(residual)
        previous_energy, energy = energy, compute_dot_products(residual, preconditioned)
        update_block(direction, _divide(energy, previous_energy), preconditioned, 1.0)
        product = level.multiply(direction)
        step = _divide(energy, compute_dot_products(direction, product))
        update_block(y, 1.0, direction, step)
        update_block(residual, 1.0, product, -step)
        yield


def _iter_bicgstab(level: Level, y: np.ndarray, residual: np.ndarray) -> Iterator[None]:
    """Update `y` and `residual` in place, yielding after each matrix product."""
    # The usual choice, the first residual, breaks down if the right-hand side is sparse.
    shadow = np.random.default_rng(0).random((len(y), 1)).repeat(y.shape[1], axis=1) - 0.5
    direction = residual.copy()
    while True:
        preconditioned = level.precondition(direction)
        product = level.multiply(preconditioned)
        curvature = compute_dot_products(shadow, product)
        step = _divide(compute_dot_products(shadow, residual), curvature)
        update_block(y, 1.0, preconditioned, step)
        update_block(residual, 1.0, product, -step)
        yield
        preconditioned = level.precondition(residual)
        image = level.multiply(preconditioned)
        weight = _divide(compute_dot_products(image, residual), compute_dot_products(image, image))
        update_block(y, 1.0, preconditioned, weight)
        update_block(residual, 1.0, image, -weight)
        yield
        beta = _divide(compute_dot_products(shadow, residual), curvature * weight)
        update_block(update_block(direction, 1.0, product, -weight), beta, residual, 1.0)


def _divide(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    """Divide, with 0 for a zero denominator: that of an unused or exactly solved lane."""
    return np.divide(numerators, denominators, np.zeros(len(numerators)), where=denominators != 0)
