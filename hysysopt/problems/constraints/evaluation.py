"""How far solutions are from satisfying the rows of a table, in the user's own numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.problem import Violation
from hysysopt.forms.programs.program import VIOLATION_UNIT
from hysysopt.forms.rows import reduced_by_row
from hysysopt.problems.amounts import row_sums
from hysysopt.problems.constraints.rounding import ROUNDING, is_real, whole_tolerances
from hysysopt.problems.constraints.table import Table


class Evaluator:
    """Each method takes ``columns`` (k, n_columns): the value of each column in each solution."""

    def __init__(self, table: Table) -> None:
        self._table, self._real_rows = table, np.flatnonzero(is_real(table.matrix))
        self._reals = table.matrix[self._real_rows]
        self._largest = reduced_by_row(np.maximum, table.matrix, abs(table.matrix.data), 1)
        self._has_whole_penalties = table.has_whole_penalties

    def violations(self, columns: NDArray[Any]) -> NDArray[np.float64]:
        """Return the violation of each solution, on the scale of `IntegerProgram.ranks`."""
        excesses = self._sums_and_excesses(columns)[1]
        with np.errstate(over="ignore"):
            by_size = np.minimum(np.ceil(VIOLATION_UNIT * excesses / self._largest), 1e200)
        return (VIOLATION_UNIT * (excesses > 0) + by_size).sum(axis=1)

    def penalties(self, columns: NDArray[Any]) -> NDArray[Any]:
        """Return what the rows, which must all be soft, cost in each solution."""
        table, excesses = self._table, self._sums_and_excesses(columns)[1]
        assert table.weights is not None
        if self._has_whole_penalties:
            excesses = excesses.astype(np.int64)
        return row_sums(excesses * np.where(table.is_squared, excesses, 1), table.weights)

    def broken(self, columns: NDArray[Any]) -> list[Violation]:
        """Return the rows that the first solution breaks."""
        table, (sums, excesses) = self._table, self._sums_and_excesses(columns)
        return [
            Violation(table.names[r], sums[0, r].item(), table.lb[r].item(), table.ub[r].item())
            for r in np.flatnonzero(excesses[0])
        ]

    def _sums_and_excesses(self, columns: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return two arrays (k, n_rows). An excess that is only a rounding error is 0."""
        table, reals = self._table, self._reals
        sums = (table.matrix @ columns.T).T
        tolerances = whole_tolerances(sums)
        if reals.nnz:
            # NumPy adds in pairs, and so rounds a long row far less than SciPy's product does.
            terms, starts = np.take(columns, reals.indices, axis=1) * reals.data, reals.indptr[:-1]
            sums[:, self._real_rows] = np.add.reduceat(terms, starts, axis=1)
            tolerances[:, self._real_rows] = ROUNDING * np.add.reduceat(abs(terms), starts, axis=1)
        excesses = np.maximum(table.lb - sums, sums - table.ub)
        return sums, np.where(excesses > tolerances, excesses, 0)
