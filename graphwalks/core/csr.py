"""The compressed sparse row (CSR) arrays that a chain stores and kernels take."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from graphwalks.core.errors import TooLargeError

MAX_ARCS = 2**31 - 1  # Indices are int32, which halves the memory traffic of kernels.


class Arcs(NamedTuple):
    """A square sparse matrix: int32 `indptr` and `indices`, sorted in each row, and float64 `data`.

    The arrays are shared and must never be written to. Pass them to a kernel as ``*arcs``.
    """

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray

    @classmethod
    def from_sparse(cls, matrix: sp.sparray | sp.spmatrix) -> Arcs:
        """Copy a SciPy matrix, summing duplicate entries and dropping zeros."""
        return cls.wrap_csr(sp.csr_array(matrix, dtype=np.float64, copy=True))

    @classmethod
    def wrap_csr(cls, matrix: sp.csr_array) -> Arcs:
        """Canonicalize a float64 matrix in place and take ownership of its arrays."""
        if max(matrix.nnz, matrix.shape[0]) > MAX_ARCS:
            raise TooLargeError(f"a chain holds at most {MAX_ARCS:,} states and as many arcs")
        matrix.sum_duplicates()
        if not matrix.data.all():
            matrix.eliminate_zeros()
        indptr = np.ascontiguousarray(matrix.indptr, np.int32)
        return cls(indptr, np.ascontiguousarray(matrix.indices, np.int32), matrix.data)

    @classmethod
    def from_dense(cls, matrix: np.ndarray) -> Arcs:
        """Extract the nonzero entries of a square float64 array."""
        nonzero_mask = matrix != 0
        indptr = np.zeros(len(matrix) + 1, np.int32)
        indptr[1:] = nonzero_mask.sum(axis=1).cumsum()
        columns = np.empty(matrix.shape, np.int32)
        columns[:] = np.arange(len(matrix), dtype=np.int32)
        return cls(indptr, columns[nonzero_mask], matrix[nonzero_mask])

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self.indptr) - 1

    def get_degrees(self) -> np.ndarray:
        """Return the number of entries in each row."""
        return self.indptr[1:] - self.indptr[:-1]

    def get_row_indices(self) -> np.ndarray:
        """Return the row index of each entry."""
        return np.arange(self.size, dtype=np.int32).repeat(self.get_degrees())

    def find_row(self, entry: int) -> int:
        """Return the row index of the entry at offset `entry`."""
        return int(np.searchsorted(self.indptr, entry, "right")) - 1

    def reduce_rows(self, operation: np.ufunc) -> np.ndarray:
        """Reduce each row with `operation`; an empty row gives 0."""
        nonempty_mask = self.get_degrees() > 0
        result = np.zeros(self.size)
        with np.errstate(over="ignore"):
            result[nonempty_mask] = operation.reduceat(self.data, self.indptr[:-1][nonempty_mask])
        return result

    def sum_rows(self) -> np.ndarray:
        """Return the sum of each row."""
        return self.reduce_rows(np.add)

    def divide_rows(self, divisors: np.ndarray) -> Arcs:
        """Divide row ``i`` by ``divisors[i]``."""
        entry_divisors = divisors.repeat(self.get_degrees())
        return self._replace(data=np.divide(self.data, entry_divisors, out=entry_divisors))

    def select(self, keep_mask: np.ndarray) -> Arcs:
        """Return the entries where `keep_mask` is true."""
        if keep_mask.all():
            return self
        dropped = np.flatnonzero(~keep_mask)
        indptr = self.indptr - np.searchsorted(dropped, self.indptr).astype(np.int32)
        return Arcs(indptr, self.indices[keep_mask], self.data[keep_mask])

    def transpose(self) -> Arcs:
        """Return the transpose, which reverses every arc."""
        transposed = self.tocsr().tocsc()
        return Arcs(transposed.indptr, transposed.indices, transposed.data)

    def restrict(self, state_indices: np.ndarray) -> Arcs:
        """Return the submatrix on the distinct `state_indices`, renumbered in that order."""
        if len(state_indices) == self.size and (state_indices[:-1] < state_indices[1:]).all():
            return self
        return Arcs.wrap_csr(self.tocsr()[state_indices][:, state_indices])

    def find_asymmetric_pair(self) -> tuple[int, int] | None:
        """Return some ``(i, j)`` with ``A[i, j] != A[j, i]``, or None if there is none."""
        matrix = self.tocsr()
        tails, heads = (matrix != matrix.T).nonzero()
        return (int(tails[0]), int(heads[0])) if len(tails) else None

    def tocsr(self) -> sp.csr_array:
        """Return a SciPy matrix that shares these arrays."""
        return sp.csr_array((self.data, self.indices, self.indptr), shape=(self.size, self.size))
