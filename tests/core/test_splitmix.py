import numpy as np

from graphwalks.core.splitmix import draw_bits


def test_generator_is_splitmix64():
    # The published first outputs for the seed 1234567.
    with np.errstate(over="ignore"):
        outputs = [draw_bits(np.uint64(1234567), counter) for counter in range(2)]
    assert outputs == [6457827717110365317, 3203168211198807973]
