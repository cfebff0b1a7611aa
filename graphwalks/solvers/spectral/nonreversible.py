"""The spectral gap of a nonreversible chain, by Arnoldi's method if the chain is large.

A mode is described by its *exponent*, minus the logarithm of its eigenvalue over one step. The real
part is its decay rate, and the imaginary part its angular frequency.
"""

import math
from collections import deque
from contextlib import suppress
from itertools import takewhile

import numpy as np

from graphwalks.core.blas_threads import limit_blas_threads
from graphwalks.core.budget import Budget
from graphwalks.core.csr import Arcs
from graphwalks.core.errors import (
    BudgetError,
    ConvergenceError,
    TooLargeError,
    suggest_function,
    suggest_options,
)
from graphwalks.solvers.evolution import CenteredPropagator
from graphwalks.solvers.spectral.arnoldi import (
    FilterPolynomial,
    iter_filter_polynomials,
    limit_arnoldi_steps,
)
from graphwalks.solvers.spectral.dense import (
    AGREEMENT_RTOL,
    MAX_FULL_SPECTRUM_STATES,
    are_gaps_close,
    compute_balancing_scales,
    compute_dense_gap,
    make_sensitivity_error,
)
from graphwalks.solvers.spectral.group_inverse import GroupInverse, build_grounded_system
from graphwalks.solvers.spectral.shift_invert import compute_shift_invert_gap

_ALWAYS_DENSE_STATES = 200  # Up to this size, the full spectrum is faster.
# If min(pi) is below this, slow modes lie within about 2% of each other.
_STRONG_DRIFT_PROBABILITY = 1e-30
# Coprime, so that only a mode of frequency near 0 is aliased to 0 by both.
_INITIAL_POWERS = (48, 41)
# Tried first: with few slow modes, more Arnoldi steps of a lower power take fewer products.
_LOW_POWERS = (16, 15)
_MIN_POWER_GROWTH = 6  # Factor by which the powers grow after a failed run.
_TARGET_DECAY_PER_POWER = 0.04  # A run is expected to succeed at this decay exponent.
_PILOT_STEPS = 8  # For the initial estimate of the decay rate.
_MAX_DECAY_EXPONENT = 100  # Between rescalings; far from underflow.
# Beyond these, a higher power or an error is faster.
_MAX_POWER_ITERATIONS = 60
_MAX_INVERSE_ITERATIONS = 150
_MIN_ITERATIONS = 12  # Earlier estimates are too inaccurate to abort a run.
_SLOW_DECAY_RATE = 1e-4  # Below this, the group inverse is faster than powers.
_MIN_RESOLVED_DECAY_RATE = 1e-6  # Smaller rates are lost in the rounding error of a step.
_RITZ_VALUE_ATOL = 1e-9  # Rounding error in a Ritz value of a power.


@limit_blas_threads()
def compute_nonreversible_gap(
    rates: Arcs, steps: Arcs | None, pi: np.ndarray, budget: Budget
) -> float:
    """Compute the spectral gap of the Laplacian, or the absolute gap if `steps` is given."""
    # The basis must be smaller than the chain.
    if pi.min() < _STRONG_DRIFT_PROBABILITY and rates.size > _MAX_POWER_ITERATIONS:
        with suppress(ConvergenceError, TooLargeError):
            return compute_shift_invert_gap(rates, steps is not None, budget)
    if rates.size > MAX_FULL_SPECTRUM_STATES:
        return _compute_arnoldi_gap(rates, steps, pi, budget)
    if rates.size > _ALWAYS_DENSE_STATES:
        with (
            suppress(BudgetError, ConvergenceError),
            budget.limit_to(rates.size**3) as trial_budget,
        ):
            return _compute_arnoldi_gap(rates, steps, pi, trial_budget)
    return compute_dense_gap(rates, steps, pi, budget)


def _compute_arnoldi_gap(rates: Arcs, steps: Arcs | None, pi: np.ndarray, budget: Budget) -> float:
    """Compute the gap from two independent runs, which must exclude slower modes and agree."""
    propagator = CenteredPropagator(rates if steps is None else steps, steps is None, pi, budget)
    decays = _estimate_decay_rates(_DecayRateSearch(rates, propagator))
    gaps = [decay * propagator.rate if steps is None else -math.expm1(-decay) for decay in decays]
    if not are_gaps_close(*gaps):
        raise make_sensitivity_error(*gaps)
    return gaps[0]


def _estimate_decay_rates(search: _DecayRateSearch) -> list[float]:
    """Estimate the slowest decay rate twice, from matrix powers or from the group inverse.

    Powers suit a rapidly mixing chain, and higher powers one whose slowest mode oscillates fast.
    """
    propagator, powers, may_invert = search.propagator, list(_INITIAL_POWERS), True
    propagator.budget.require(2 * _MIN_ITERATIONS * propagator.estimate_cost(powers[0]))
    low_power_decays = [search.decay for _ in takewhile(search.estimate_from_power, _LOW_POWERS)]
    if len(low_power_decays) == len(_LOW_POWERS):
        return low_power_decays
    while True:
        decays, min_decay = [], math.inf
        for power in powers:
            is_verified, min_decay = search.estimate_from_power(power), min(min_decay, search.decay)
            if is_verified:
                decays.append(search.decay)
            elif search.decay * power >= 1 or (
                power == _INITIAL_POWERS[0] and search.decay > _SLOW_DECAY_RATE
            ):
                break
            elif may_invert and search.has_only_low_frequencies():
                with suppress(ConvergenceError):
                    return [
                        search.estimate_from_inverse(int(state))
                        for state in np.argsort(-propagator.pi)[:2]
                    ]
                may_invert = False
        if len(decays) == len(powers):
            return decays
        if min_decay < _MIN_RESOLVED_DECAY_RATE:
            raise ConvergenceError(
                "the gap is too small to resolve on this large chain that is not reversible",
                suggest_function("mixing_time_bounds"),
                suggest_function("lazy", "if it is nearly periodic, use {}"),
                suggest_options(absolute=False),
            )
        factor = _MIN_POWER_GROWTH * max(
            math.ceil(_TARGET_DECAY_PER_POWER / (min_decay * powers[0] * _MIN_POWER_GROWTH)), 1
        )
        powers = [power * factor for power in powers]
        propagator.budget.require(propagator.estimate_cost(_MAX_POWER_ITERATIONS * powers[0]))


class _DecayRateSearch:
    """Arnoldi runs on one chain, and the exponents that they have excluded."""

    def __init__(self, rates: Arcs, propagator: CenteredPropagator) -> None:
        self.propagator, self._rates = propagator, rates
        self._max_exit_rate = float(rates.sum_rows().max()) / propagator.rate
        self._power_polynomials: deque[tuple[int, FilterPolynomial]] = deque(
            maxlen=len(_INITIAL_POWERS)
        )
        pilot_deviation = propagator.advance(
            propagator.center_distribution(np.eye(1, propagator.size)[0]), _PILOT_STEPS
        )
        remaining_norm = np.abs(propagator.advance(pilot_deviation, _PILOT_STEPS)).sum()
        self.decay = (
            math.log(np.abs(pilot_deviation).sum() / remaining_norm) / _PILOT_STEPS
            if remaining_norm
            else 0.0
        )
        """The latest estimate of the slowest decay rate."""

    def estimate_from_power(self, power: int) -> bool:
        """Estimate `decay` from the matrix power `power`; return whether it is verified."""
        propagator, scaling = self.propagator, compute_balancing_scales(self.propagator.pi)
        # Compensate for a fast decay between strides, so that the power does not underflow.
        compensation_rate = (
            self.decay if _MAX_DECAY_EXPONENT < self.decay * power < math.inf else 0.0
        )
        # If self-loops already exclude high frequencies, the inverse is faster for a slow chain.
        has_loops = self._max_exit_rate < 0.99 and power == _INITIAL_POWERS[0]
        min_decay = (
            _SLOW_DECAY_RATE if has_loops or power in _LOW_POWERS else _MIN_RESOLVED_DECAY_RATE
        )
        stride = (
            max(int(_MAX_DECAY_EXPONENT / compensation_rate), 1) if compensation_rate else power
        )

        def apply_power(vector: np.ndarray) -> np.ndarray:
            block = propagator.center_columns((vector * scaling)[:, None])
            for elapsed in range(0, power, stride):
                step_count = min(stride, power - elapsed)
                block = propagator.advance(block, step_count) * math.exp(
                    compensation_rate * step_count
                )
            return block[:, 0] / scaling

        max_iterations = limit_arnoldi_steps(
            propagator.size, _MAX_POWER_ITERATIONS * (1 if power <= _INITIAL_POWERS[0] else 2)
        )
        for polynomial in iter_filter_polynomials(
            apply_power, propagator.size, power, max_iterations, propagator.budget
        ):
            if not polynomial.radius:
                self.decay = math.inf
                return True
            self.decay = compensation_rate - math.log(polynomial.radius) / power
            angles = np.append(np.angle(polynomial.ritz_values), np.linspace(0, np.pi, 100))
            boundary = polynomial.radius * np.exp(
                min(AGREEMENT_RTOL * power * self.decay, 1) + 1j * angles
            )
            if self.decay >= _MIN_RESOLVED_DECAY_RATE and polynomial.find_excluded(boundary).all():
                return True
            if len(polynomial.ritz_values) >= _MIN_ITERATIONS and self.decay < min_decay:
                break
        if not compensation_rate and power not in _LOW_POWERS:
            self._power_polynomials.append((power, polynomial))
        return False

    def has_only_low_frequencies(self) -> bool:
        """Return whether high-frequency modes, which the inverse cannot resolve, are excluded."""
        boundary = self._build_test_exponents(max(self.decay, 0), np.linspace(0, np.pi, 1000))
        return not self._find_unexcluded(boundary[boundary.imag > 0.5]).any()

    def estimate_from_inverse(self, ground: int) -> float:
        """Compute the slowest decay rate from the group inverse grounded at `ground`."""
        propagator = self.propagator
        system = build_grounded_system(self._rates, ground)
        inverse = GroupInverse(self._rates, propagator.pi, system, propagator.budget)
        scale = inverse.scale / propagator.rate
        max_iterations = limit_arnoldi_steps(propagator.size, _MAX_INVERSE_ITERATIONS)
        for polynomial in iter_filter_polynomials(
            inverse.multiply_vector,
            propagator.size,
            ground,
            max_iterations,
            propagator.budget,
            inverse.cost,
        ):
            values = scale / polynomial.ritz_values[polynomial.ritz_values != 0]
            ritz_exponents = self._to_exponents(values[self._is_in_gershgorin_disk(values)])
            if not len(ritz_exponents) or (decay := ritz_exponents.real.min()) <= 0:
                continue
            angles = np.concatenate(
                [ritz_exponents.imag, [0], np.geomspace(decay / 100, np.pi, 1000)]
            )
            boundary = self._build_test_exponents(decay * (1 - AGREEMENT_RTOL), angles)
            candidates = np.append(
                boundary[self._find_unexcluded(boundary)], boundary[ritz_exponents.real.argmin()]
            )
            if polynomial.find_excluded(scale / self._to_eigenvalues(candidates)).all():
                return float(decay)
        raise ConvergenceError("the chain has too many slow modes for Arnoldi iteration to resolve")

    def _build_test_exponents(self, decay: float, angles: np.ndarray) -> np.ndarray:
        """Build the exponents to test: `decay` at `angles`, and the powers' Ritz exponents."""
        points = [decay + 1j * angles]
        for power, polynomial in self._power_polynomials:
            aliases = 2j * np.pi * np.arange(power // 2 + 2)
            aliased_exponents = (
                np.add.outer(
                    -np.log(polynomial.ritz_values[polynomial.ritz_values != 0]), aliases
                ).ravel()
                / power
            )
            points += [
                decay + 1j * aliased_exponents.imag,
                aliased_exponents[aliased_exponents.real < decay - _RITZ_VALUE_ATOL / power],
            ]
        return np.concatenate(points)

    def _find_unexcluded(self, exponents: np.ndarray) -> np.ndarray:
        """Return the mask of `exponents` allowed by the powers and by Gershgorin's theorem."""
        unexcluded_mask = self._is_in_gershgorin_disk(self._to_eigenvalues(exponents))
        for power, polynomial in self._power_polynomials:
            unexcluded_mask[unexcluded_mask] = ~polynomial.find_excluded(
                np.exp(-power * exponents[unexcluded_mask]), _RITZ_VALUE_ATOL
            )
        return unexcluded_mask

    def _is_in_gershgorin_disk(self, values: np.ndarray) -> np.ndarray:
        """Return the mask of `values` in the disk that contains all Laplacian eigenvalues."""
        moduli = np.abs(values)
        return moduli <= 2.0001 * self._max_exit_rate * (values.real / moduli)

    def _to_eigenvalues(self, exponents: np.ndarray) -> np.ndarray:
        return exponents if self.propagator.continuous else -np.expm1(-exponents)

    def _to_exponents(self, values: np.ndarray) -> np.ndarray:
        if self.propagator.continuous:
            return values
        loss = np.minimum(2 * values.real - np.abs(values) ** 2, 1 - 1e-16)
        return -np.log1p(-loss) / 2 - 1j * np.angle(1 - values)
