"""Rounding constraints to integers, so that the host and every kernel agree on what is feasible.

A row of whole coefficients stays exact. A row of reals is scaled to 61 bits, and its bounds are
widened by the rounding error of its sum, so that 0.1 + 0.2 <= 0.3 holds.

That tolerance grows with the largest coefficient, even where its variable is 0, and could then hide
a real violation by the small ones. So a row with coefficients of very different sizes gets an extra
row that checks the small coefficients alone. In the extra row each large coefficient is replaced by
a negative big M, so that it holds trivially whenever such a variable is 1.

Where a function takes the ``bounds`` of columns that are no bits, each range must include 0.
"""

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.forms.rows import Bounds, Rows, extremes, reduced_by_row, row_of_entries, sizes_of
from hysysopt.problems.amounts import MOST_DECIMALS
from hysysopt.problems.constraints.table import EXACT, Table

ROUNDING = 1e-14
"""The tolerance on a sum of reals, relative to the magnitudes of its terms."""
# A term counts as small if the row's tolerance is more than this share of it.
_LARGEST_TOLERANCE = 1e-10
# A small term must also be this many times smaller than the largest, so that `_restated` ends.
_LEAST_RATIO = 1000
# Below this sum of a scaled row, its tolerance stays far below 1.
_LARGEST_SCALED = 1e12


def in_integers(table: Table, bounds: Bounds | None = None) -> Rows:
    """Return rows in int64 that hold wherever the table's constraints hold, but for rounding."""
    rows = Rows(table.matrix, table.lb, table.ub, np.arange(len(table.lb)))
    parts = [rows]
    if bounds is None and (has_reals := is_real(rows.matrix)).any():
        parts += _restated(_one_sided(rows.select(has_reals)))
    return _rounded(_joined(parts), bounds)


def in_small_integers(table: Table, bounds: Bounds | None = None) -> Rows | None:
    """Like `in_integers`, but a row with only a few decimals is scaled by a power of ten.

    Such a row may hold for a few more solutions, where a sum is within rounding of its tolerance.
    If all rows are whole, return None.
    """
    if not (is_left := is_real(table.matrix)).any():
        return None
    matrix = table.matrix.copy()
    scales, totals = np.ones(len(is_left)), _totals(matrix, bounds)
    for decimals in range(1, MOST_DECIMALS + 1):
        with np.errstate(over="ignore"):
            are_short = matrix.data.round(decimals) == matrix.data
        fits = is_left & reduced_by_row(np.logical_and, matrix, are_short, False)
        fits &= totals < _LARGEST_SCALED / 10**decimals
        scales[fits], is_left = 10**decimals, is_left & ~fits
    by_entry = scales[row_of_entries(matrix)]
    matrix.data = np.where(by_entry > 1, np.rint(matrix.data * by_entry), matrix.data)
    with np.errstate(over="ignore"):
        lb = scales * (table.lb - (scales > 1) * _tolerances(table.matrix, table.lb, bounds))
        ub = scales * (table.ub + (scales > 1) * _tolerances(table.matrix, table.ub, bounds))
    return in_integers(Table(matrix, lb, ub, table.names), bounds)


def _joined(parts: list[Rows]) -> Rows:
    if len(parts) == 1:
        return parts[0]
    matrices, *vectors = zip(*parts, strict=True)
    return Rows(sp.vstack(matrices, format="csr"), *map(np.concatenate, vectors))


def is_real(matrix: sp.csr_array) -> NDArray[np.bool_]:
    """Return which rows have a fraction, or are too large to add up exactly."""
    is_fraction = matrix.data != np.rint(matrix.data)
    has_fraction = reduced_by_row(np.logical_or, matrix, is_fraction, False)
    return has_fraction | (reduced_by_row(np.add, matrix, abs(matrix.data), 0) >= EXACT)


def whole_tolerances(sides: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return how far a sum of whole numbers may pass a bound, which may stem from reals."""
    return np.minimum(ROUNDING * np.maximum(abs(sides), 1), 1e-3)


def _totals(matrix: sp.csr_array, bounds: Bounds | None) -> NDArray[np.float64]:
    """Return how far the sum of each row can range."""
    least, most = extremes(matrix, bounds)
    return most - least


def _tolerances(
    matrix: sp.csr_array, sides: NDArray[np.float64], bounds: Bounds | None = None
) -> NDArray[np.float64]:
    """Return how far the sum of each row of reals may pass its bound in ``sides``."""
    least, most = extremes(matrix, bounds)
    # Bound the total magnitude of the terms of a sum that equals its bound. It exceeds the bound's
    # own only by twice what the positive and the negative terms can cancel.
    magnitudes = np.minimum(abs(sides) + 2 * np.minimum(-least, most), most - least)
    # Scaling to 61 bits moves each coefficient by less than this.
    resolution = (most - least) * 2.0**-60
    sizes = reduced_by_row(np.add, matrix, sizes_of(matrix, bounds), 0)
    return ROUNDING * magnitudes + resolution * sizes


def _one_sided(rows: Rows) -> Rows:
    """Return the same constraints with upper bounds only."""
    infinite = np.full(len(rows.lb), -np.inf)
    negated = Rows(-rows.matrix, infinite, -rows.lb, rows.sources)
    both = _joined([rows._replace(lb=infinite), negated])
    return both.select(np.isfinite(both.ub))


def _restated(rows: Rows) -> list[Rows]:
    """Return the extra rows that check the small terms of rows that have only upper bounds.

    The first entry covers the small terms, the next those that are small among these, and so on.
    """
    levels: list[Rows] = []
    last, largest = rows, abs(rows.matrix).max(axis=1).toarray().ravel()
    while True:
        tolerances = _tolerances(last.matrix, last.ub)
        limits = np.minimum(tolerances / _LARGEST_TOLERANCE, largest / _LEAST_RATIO)
        owners, small = row_of_entries(rows.matrix), rows.matrix.copy()
        is_large = abs(small.data) >= limits[owners]
        small.data[is_large] = 0
        most = extremes(small)[1]
        # An extra row is needed only if the bound is small too, and the small terms can exceed it.
        is_needed = (abs(rows.ub) < limits) & (most > rows.ub)
        if not is_needed.any():
            return levels
        largest = abs(small).max(axis=1).toarray().ravel()[is_needed]
        small.data[is_large] = -2 * (most + abs(rows.ub))[owners[is_large]]
        rows, last = rows.select(is_needed), rows._replace(matrix=small).select(is_needed)
        levels.append(last)


def _rounded(rows: Rows, bounds: Bounds | None) -> Rows:
    """Return the rows in int64, each row of reals scaled by a power of two, with widened bounds."""
    reals, has_reals = rows.matrix, is_real(rows.matrix)
    shifts = np.where(has_reals, 61 - np.frexp(_totals(reals, bounds))[1], 0)
    matrix = reals.copy()
    matrix.data = np.rint(np.ldexp(reals.data, shifts[row_of_entries(reals)])).astype(np.int64)

    def widened(sides: NDArray[np.float64]) -> NDArray[np.int64]:
        tolerances = whole_tolerances(sides)
        if has_reals.any():
            tolerances = np.where(has_reals, _tolerances(reals, sides, bounds), tolerances)
        with np.errstate(over="ignore"):
            whole = np.floor(np.ldexp(sides, shifts) + np.ldexp(tolerances, shifts))
        return np.clip(whole, -(2.0**62), 2.0**62).astype(np.int64)

    least, most = extremes(matrix, bounds)
    # Clip the bounds to the range of possible sums. One that cannot be met stays just outside it.
    lb = np.clip(-widened(-rows.lb), least, most + 1)
    ub = np.clip(widened(rows.ub), least - 1, most)
    return Rows(matrix, lb, ub, rows.sources)
