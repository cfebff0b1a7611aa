"""Random streams: `rng` determines a key, and the key and a trial index determine a stream.

A trial's draws depend on nothing else, so results do not depend on how trials are distributed
among workers.
"""

from collections.abc import Sequence

import numpy as np

from graphwalks.core.errors import InputError
from graphwalks.core.formatting import format_value

type Seed = (
    int
    | np.integer
    | Sequence[int]
    | np.ndarray
    | np.random.SeedSequence
    | np.random.BitGenerator
    | np.random.Generator
    | None
)
"""Anything that `numpy.random.default_rng` takes."""


def to_generator(rng: Seed) -> np.random.Generator:
    """Call `numpy.random.default_rng`, raising `InputError` for an invalid `rng`."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"must be a seed of 0 or more, or a NumPy Generator, not {format_value(rng)}",
            argument="rng",
        ) from error


def draw_key(rng: Seed) -> np.uint64:
    """Draw a key for a family of streams. Pass a Generator to draw several distinct keys."""
    return to_generator(rng).integers(2**64, dtype=np.uint64)


def make_trial_generator(key: np.uint64, trial_index: int) -> np.random.Generator:
    """Return the Generator of one trial. Kernels use `graphwalks.core.splitmix` instead."""
    return np.random.default_rng([int(key), trial_index])
