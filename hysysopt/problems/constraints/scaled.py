"""Constraints in integers, so that the host and every kernel agree on what is feasible.

Whole coefficients are exact. A row of reals is scaled to 61 bits, and its bounds give way by what
rounding may have moved its sum, so that 0.1 + 0.2 <= 0.3 holds.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.problems.constraints.table import EXACT, Table
from hysysopt.problems.moves import Groups

# As a share of the sum of the coefficients' magnitudes.
_ROUNDING = 1e-14
# A violation counts in these parts of its row's largest coefficient, so that rows weigh alike.
_PARTS = 1024


class Scaled(NamedTuple):
    """The rows, as kernels read them."""

    rows_of: Groups
    """For each variable."""
    coefficients: NDArray[np.int64]
    """Beside the members of ``rows_of``."""
    lb: NDArray[np.int64]
    ub: NDArray[np.int64]
    parts: NDArray[np.float64]
    """The violation for each unit beyond a bound; 0 marks a kept row."""
    per_item: NDArray[np.float64]
    """One over the mean magnitude of the coefficients."""
    kept: Groups
    """The variables of each row that the moves keep. No two share one."""
    counts: NDArray[np.int64]
    """How many of them are 1."""
    wall: int
    """Twice what the other rows can add up to. A broken kept row counts two of these."""

    def matrix(self) -> sp.csr_array:
        """Return the coefficients, with a row for each variable."""
        arrays = self.coefficients, self.rows_of.members, self.rows_of.starts
        return sp.csr_array(arrays, (len(self.rows_of.starts) - 1, len(self.lb)))

    def violations(self, stack: NDArray[Any]) -> NDArray[np.int64]:
        """Return the violation of each row by each solution."""
        sums = stack @ self.matrix()
        excess = np.maximum(np.maximum(self.lb - sums, sums - self.ub), 0)
        by_size = np.ceil(excess * self.parts).astype(np.int64)
        return np.where(self.parts == 0, 2 * self.wall * (excess > 0), by_size)


def scaled(table: Table) -> Scaled:
    """Return a table in integers, with the rows chosen that the moves are to keep."""
    matrix, lb, ub = _tightened(*_in_integers(table))
    sizes, lengths = abs(matrix), np.diff(matrix.indptr)
    totals, largest = sizes.sum(axis=1), np.maximum(sizes.max(axis=1).toarray().ravel(), 1)
    kept, counts = _kept_rows(matrix, lb, ub)
    parts = _PARTS / largest
    parts[kept] = 0
    columns = matrix.T.tocsr()
    return Scaled(
        rows_of=Groups.of(columns),
        coefficients=columns.data,
        lb=lb,
        ub=ub,
        parts=parts,
        per_item=lengths / np.maximum(totals, 1),
        kept=Groups.of(matrix[kept]),
        counts=counts,
        wall=2 * _PARTS * (matrix.nnz + 2 * len(lb)),
    )


def _in_integers(table: Table) -> tuple[sp.csr_array, NDArray[np.int64], NDArray[np.int64]]:
    matrix = table.matrix.copy()
    rows, totals = matrix.tocoo().row, abs(matrix).sum(axis=1)
    has_fraction = np.bincount(rows, matrix.data != np.rint(matrix.data), len(totals)) > 0
    is_real = has_fraction | (totals >= EXACT)
    shifts = np.where(is_real, 61 - np.frexp(totals)[1], 0)
    matrix.data = np.rint(np.ldexp(matrix.data, shifts[rows])).astype(np.int64)
    least, most = _extremes(matrix)
    # A whole sum is exact, but its bound may come from reals.
    slack = np.minimum(_ROUNDING * (most - least), np.where(is_real, np.inf, 1e-3))
    with np.errstate(over="ignore"):
        lb = np.ceil(np.ldexp(table.lb, shifts) - slack)
        ub = np.floor(np.ldexp(table.ub, shifts) + slack)
    lb, ub = (np.clip(bound, -(2.0**62), 2.0**62).astype(np.int64) for bound in (lb, ub))
    # A bound beyond reach stays just beyond it.
    return matrix, np.clip(lb, least, most + 1), np.clip(ub, least - 1, most)


def _extremes(matrix: sp.csr_array) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    return matrix.minimum(0).sum(axis=1), matrix.maximum(0).sum(axis=1)


def _tightened(matrix: sp.csr_array, lb: Any, ub: Any) -> tuple[sp.csr_array, Any, Any]:
    """Cut the coefficients of each inequality down to its largest violation.

    The same solutions are feasible. Beside a "big M", every real violation would look small.
    """
    least, most = _extremes(matrix)
    above, below = most - ub, lb - least
    largest = np.where((above > 0) & (below > 0), most - least, above + below)[matrix.tocoo().row]
    matrix.data = np.clip(matrix.data, -largest, largest)
    matrix.eliminate_zeros()
    least, most = _extremes(matrix)
    return matrix, least + below, most - above


def _kept_rows(matrix: sp.csr_array, lb: Any, ub: Any) -> tuple[NDArray[np.intp], Any]:
    """Return rows that fix a count of ones and share no variable, short ones first; and counts."""
    lengths, is_taken = np.diff(matrix.indptr), np.zeros(matrix.shape[1], bool)
    least, most = (
        ends(axis=1, explicit=True).toarray().ravel() for ends in (matrix.min, matrix.max)
    )
    rows = np.flatnonzero((lengths > 0) & (least == most))
    steps = most[rows]
    low, high = np.where(steps > 0, [lb[rows], ub[rows]], [-ub[rows], -lb[rows]])
    counts = high // abs(steps)
    is_count = (counts == -(-low // abs(steps))) & (counts >= 0) & (counts <= lengths[rows])
    rows, counts, chosen = rows[is_count], counts[is_count], []
    for k in np.argsort(lengths[rows], kind="stable"):
        members = matrix.indices[matrix.indptr[rows[k]] : matrix.indptr[rows[k] + 1]]
        if not is_taken[members].any():
            is_taken[members] = True
            chosen.append(k)
    return rows[chosen], counts[chosen]
