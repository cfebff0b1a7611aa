"""The counter-based generator that kernels inline: SplitMix64 (Steele, Lea and Flood, 2014).

Draw ``t`` of a stream is ``draw_bits(stream, t)``; in a loop, ``state += GOLDEN_GAMMA`` then
``scramble(state)`` gives the same numbers. In numba ``uint64 + int64`` is a float, hence the casts.
"""

import numpy as np

from graphwalks.core.jit import inline_kernel

GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)


@inline_kernel
def scramble(state: np.uint64) -> np.uint64:
    """Apply the SplitMix64 finalizer, which maps a counter to 64 pseudorandom bits."""
    bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline_kernel
def draw_bits(stream: np.uint64, counter: int) -> np.uint64:
    """Return the 64 bits at zero-based index `counter` of `stream`."""
    return scramble(stream + (np.uint64(counter) + np.uint64(1)) * GOLDEN_GAMMA)


@inline_kernel
def derive_stream(key: np.uint64, trial_index: int) -> np.uint64:
    """Derive the stream of `trial_index`. It can be used as the key of further streams."""
    return scramble(draw_bits(key, trial_index) ^ key)


@inline_kernel
def to_uniform(bits: np.uint64) -> float:
    """Convert the top 53 bits to a uniform variate in [0, 1)."""
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


@inline_kernel
def to_exponential(bits: np.uint64) -> float:
    """Convert `bits` to a strictly positive exponential variate of rate 1."""
    return -np.log((np.int64(bits >> np.uint64(12)) + 0.5) * 2.0**-52)


@inline_kernel
def to_bounded_integer(bits: np.uint64, bound: int) -> np.uint64:
    """Map `bits` to ``range(bound)``, for ``bound < 2**32``, by multiply-shift."""
    size, word_bits = np.uint64(bound), np.uint64(32)
    carry = ((bits & np.uint64(0xFFFFFFFF)) * size) >> word_bits
    return ((bits >> word_bits) * size + carry) >> word_bits
