"""Linear constraints with integer coefficients, in the layout that the kernels read.

This module also defines how violation is measured, and picks the *cardinality groups*: constraints
that fix how many of their variables are 1, and that the search satisfies by its choice of moves
instead of by a penalty.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.forms.moves import Csr
from hysysopt.forms.rows import Rows, disjoint_rows, extremes

# Violation is an integer. Exceeding a bound by the row's largest coefficient counts as this much,
# so that rows of different scale have the same influence.
_PARTS = 1024


class Scaled(NamedTuple):
    """The constraints ``lb <= A @ x <= ub``, with the scale of each row. Kernels only read them."""

    rows_of: Csr
    """For each variable, the rows in which it appears."""
    coefficients: NDArray[np.int64]
    """(n_entries,): the coefficient of each entry of ``rows_of.indices``."""
    lb: NDArray[np.int64]
    ub: NDArray[np.int64]
    """(n_rows,), like ``lb``."""
    parts: NDArray[np.float64]
    """(n_rows,): the violation for each unit beyond a bound, or 0 for a cardinality group."""
    per_item: NDArray[np.float64]
    """(n_rows,): one over the mean magnitude of the row's coefficients."""
    cardinality_groups: Csr
    """The variables of each cardinality group. No two groups share a variable."""
    counts: NDArray[np.int64]
    """(n_groups,): how many variables of each group must be 1."""
    big_m: int
    """Twice an upper bound on the total violation of the rows that are no cardinality groups.

    A cardinality group with the wrong count has the violation ``2 * big_m``.
    """
    sources: NDArray[np.int64]
    """(n_rows,): the index of the user's constraint that each row stems from."""

    def matrix(self) -> sp.csr_array:
        """Return the coefficients, with a row for each variable."""
        arrays = self.coefficients, self.rows_of.indices, self.rows_of.indptr
        return sp.csr_array(arrays, (len(self.rows_of.indptr) - 1, len(self.lb)))

    def violations(self, stack: NDArray[np.number]) -> NDArray[np.int64]:
        """Return the violations (k, n_rows) of the solutions in ``stack`` (k, n_variables)."""
        sums = stack @ self.matrix()
        excess = np.maximum(np.maximum(self.lb - sums, sums - self.ub), 0)
        by_size = np.ceil(excess * self.parts).astype(np.int64)
        return np.where(self.parts == 0, 2 * self.big_m * (excess > 0), by_size)


def scaled(rows: Rows) -> Scaled:
    """Convert integer rows to the kernels' layout, and choose the cardinality groups among them."""
    matrix, lb, ub = _tightened(rows.matrix.copy(), rows.lb, rows.ub)
    sizes, lengths = abs(matrix), np.diff(matrix.indptr)
    totals, largest = sizes.sum(axis=1), np.maximum(sizes.max(axis=1).toarray().ravel(), 1)
    cardinality_groups, counts = _cardinality_rows(matrix, lb, ub)
    parts = _PARTS / largest
    parts[cardinality_groups] = 0
    columns = matrix.T.tocsr()
    return Scaled(
        rows_of=Csr.of(columns),
        coefficients=columns.data,
        lb=lb,
        ub=ub,
        parts=parts,
        per_item=lengths / np.maximum(totals, 1),
        cardinality_groups=Csr.of(matrix[cardinality_groups]),
        counts=counts,
        big_m=2 * _PARTS * (matrix.nnz + 2 * len(lb)),
        sources=rows.sources,
    )


def _tightened(
    matrix: sp.csr_array, lb: NDArray[np.number], ub: NDArray[np.number]
) -> tuple[sp.csr_array, NDArray[Any], NDArray[Any]]:
    """Clip the coefficients of each one-sided row to the most by which it can be violated.

    This is coefficient tightening: the bounds are adjusted so that the same solutions are feasible.
    Violation is measured relative to a row's largest coefficient, so without this step one huge
    coefficient would make every violation of its row look small.
    """
    least, most = extremes(matrix)
    above, below = most - ub, lb - least
    largest = np.where((above > 0) & (below > 0), most - least, above + below)[matrix.tocoo().row]
    matrix.data = np.clip(matrix.data, -largest, largest)
    matrix.eliminate_zeros()
    least, most = extremes(matrix)
    return matrix, least + below, most - above


def _cardinality_rows(
    matrix: sp.csr_array, lb: NDArray[np.number], ub: NDArray[np.number]
) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
    """Return the rows that become cardinality groups, and the number of ones that each requires.

    A row qualifies if its coefficients are all equal and its bounds allow exactly one count. Rows
    are taken greedily, shortest first, and skipped if they share a variable with an earlier one.
    """
    lengths = np.diff(matrix.indptr)
    least, most = (
        ends(axis=1, explicit=True).toarray().ravel() for ends in (matrix.min, matrix.max)
    )
    rows = np.flatnonzero((lengths > 0) & (least == most))
    steps = most[rows]
    low, high = np.where(steps > 0, [lb[rows], ub[rows]], [-ub[rows], -lb[rows]])
    counts = high // abs(steps)
    is_count = (counts == -(-low // abs(steps))) & (counts >= 0) & (counts <= lengths[rows])
    rows, by_row = rows[is_count], np.zeros(len(lengths), np.int64)
    by_row[rows] = counts[is_count]
    chosen = disjoint_rows(matrix, rows[np.argsort(lengths[rows], kind="stable")])
    return chosen, by_row[chosen]
