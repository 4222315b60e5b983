"""Linear constraints as the rows of a sparse matrix, with bounds."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.device.compiling import Kernel

_MOST_INTERPRETED = 2000
Bounds = tuple[NDArray[Any], NDArray[Any]]
"""The least and the largest value of each column. Where it is optional, None stands for bits."""


class Rows(NamedTuple):
    """Row r is ``lb[r] <= matrix[r] @ x <= ub[r]``, and stems from constraint ``sources[r]``."""

    matrix: sp.csr_array
    lb: NDArray[Any]
    ub: NDArray[Any]
    """(n_rows,), like ``lb``. Both may hold floats or integers."""
    sources: NDArray[np.int64]

    @classmethod
    def none(cls, n_columns: int) -> "Rows":
        """Return no rows over these columns."""
        return cls(sp.csr_array((0, n_columns), dtype=np.int64), *np.empty((3, 0), np.int64))

    def select(self, rows: NDArray[np.integer | np.bool_]) -> "Rows":
        """Return the rows that a boolean mask or an array of indices selects."""
        return Rows(self.matrix[rows], self.lb[rows], self.ub[rows], self.sources[rows])


def extremes(
    matrix: sp.csr_array, bounds: Bounds | None = None
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the least and the largest value of each row of ``matrix @ x``."""
    ends: Any = (
        [matrix.data * each[matrix.indices] for each in bounds] if bounds else [matrix.data, 0]
    )
    least, most = (
        reduced_by_row(np.add, matrix, pick(*ends), 0) for pick in (np.minimum, np.maximum)
    )
    return least, most


def sizes_of(matrix: sp.csr_array, bounds: Bounds | None) -> NDArray[Any]:
    """Return for each stored entry the largest magnitude of its column, or 1 if that is more."""
    if bounds is None:
        return np.ones(matrix.nnz)
    return np.maximum(np.maximum(-bounds[0], bounds[1]), 1)[matrix.indices]


def row_of_entries(matrix: sp.csr_array) -> NDArray[np.int64]:
    """Return the row of each stored entry."""
    return np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))


def reduced_by_row(
    operation: np.ufunc, matrix: sp.csr_array, values: NDArray[Any], if_empty: Any
) -> NDArray[Any]:
    """Reduce ``values``, which has one number for each stored entry, to one for each row."""
    reduced = np.full(matrix.shape[0], if_empty, values.dtype)
    has_entries = np.diff(matrix.indptr) > 0
    reduced[has_entries] = operation.reduceat(values, matrix.indptr[:-1][has_entries])
    return reduced


def disjoint_rows(matrix: sp.csr_array, order: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return the rows of ``order`` that share no column with an earlier one that is returned."""
    is_chosen = np.zeros(len(order), bool)
    rows, is_taken = matrix[order], np.zeros(matrix.shape[1], bool)
    # A small problem is enumerated, and must not wait for the compiler.
    choose = _choose if rows.nnz > _MOST_INTERPRETED else _choose.function
    choose(rows.indptr.astype(np.int64), rows.indices.astype(np.int64), is_taken, is_chosen)
    return order[is_chosen]


@Kernel
def _choose(
    indptr: NDArray[np.int64],
    indices: NDArray[np.int64],
    is_taken: NDArray[np.bool_],
    is_chosen: NDArray[np.bool_],
) -> None:
    """Mark in ``is_chosen`` each row whose columns are free, and in ``is_taken`` its columns."""
    for row in range(is_chosen.size):
        is_free = True
        for entry in range(indptr[row], indptr[row + 1]):
            is_free &= not is_taken[indices[entry]]
        is_chosen[row] = is_free
        for entry in range(indptr[row], indptr[row + 1]):
            is_taken[indices[entry]] |= is_free
