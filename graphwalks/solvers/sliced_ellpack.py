"""Sliced ELLPACK: a sparse matrix format for fast repeated products.

References
----------
Kreutzer et al., A unified sparse matrix data format..., SIAM J. Sci. Comput. 36 (2014).
"""

import numpy as np

from graphwalks.core.csr import Arcs
from graphwalks.core.jit import kernel
from graphwalks.solvers.csr_operations import order_by_degree, permute_states
from graphwalks.solvers.graph_traversal import order_breadth_first


class SlicedEllpack:
    """Sparse matrix whose states are permuted by `order`.

    The order keeps neighbors close in memory and groups rows of equal length, for branch
    prediction. For matrix-vector products, slices of four rows are interleaved and padded to equal
    length; their sums are independent, which makes the product twice as fast as SciPy's.
    """

    def __init__(self, arcs: Arcs) -> None:
        order = order_breadth_first(arcs)[0]
        self.order = order[order_by_degree(arcs.get_degrees()[order])]
        rows = permute_states(arcs, self.order)
        self._matrix, degrees = rows.tocsr(), rows.get_degrees()
        widths = 4 * np.maximum.reduceat(degrees, np.arange(0, rows.size, 4)).astype(np.int64)
        slice_ends, states = widths.cumsum(), np.arange(rows.size)
        row_offsets = (
            (slice_ends - widths)[states // 4] + states % 4 - 4 * rows.indptr[:-1].astype(np.int64)
        )
        entry_indices = row_offsets.repeat(degrees) + np.arange(0, 4 * len(rows.data), 4)
        indices, data = np.zeros(slice_ends[-1], np.uint32), np.zeros(slice_ends[-1])
        indices[entry_indices], data[entry_indices] = rows.indices, rows.data
        self._slices = slice_ends.astype(np.uint64), indices, data

    def __matmul__(self, block: np.ndarray) -> np.ndarray:
        if block.size > len(block):
            return self._matrix @ block
        product = np.empty(4 * len(self._slices[0]))
        _multiply_vector(*self._slices, block.ravel(), product)
        return product[: len(block)].reshape(block.shape)


@kernel
def _multiply_vector(
    slice_ends: np.ndarray, indices: np.ndarray, data: np.ndarray, x: np.ndarray, out: np.ndarray
) -> None:
    """Write the product of the sliced matrix and `x` to `out`."""
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    index = row = np.uint64(0)
    for end in slice_ends:
        sum0 = sum1 = sum2 = sum3 = 0.0
        while index < end:
            sum0 += data[index] * x[indices[index]]
            sum1 += data[index + one] * x[indices[index + one]]
            sum2 += data[index + two] * x[indices[index + two]]
            sum3 += data[index + three] * x[indices[index + three]]
            index += four
        out[row], out[row + one], out[row + two], out[row + three] = sum0, sum1, sum2, sum3
        row += four
