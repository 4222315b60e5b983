"""What a move changes in the rows and in the cost of a program. Nothing here writes.

A row's *level* is its activity less its lower bound, so it holds from 0 to its width. A variable's
*field* is the change in the cost, apart from the soft rows, if it alone rises by 1.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy import int64
from numpy.typing import NDArray

from hysysopt.device.compiling import inline, signed
from hysysopt.forms.programs.layout import Layout, Pairs, RowTable
from hysysopt.forms.programs.program import VIOLATION_UNIT
from hysysopt.forms.programs.terms import factor_at

_NO_ROW = 1 << 32
Sums = tuple[float, int, int]


class Move(NamedTuple):
    """Changes of up to four distinct variables. An unused place holds "none" and a step of 0."""

    variables: tuple[int, int, int, int]
    steps: tuple[int, int, int, int]


@inline
def single(layout: Layout, j: int, step: int) -> Move:
    """Return the move of one variable."""
    none = layout.linear.size - 1
    return Move((signed(j), none, none, none), (signed(step), signed(0), signed(0), signed(0)))


@inline
def excess(level: int, width: int) -> int:
    """Return how far a level lies outside its row's bounds."""
    return max(-level, level - width, 0)


@inline
def violation_of(rows: RowTable, row: int, level: int) -> int:
    """Return the violation of a hard row, as `IntegerProgram.ranks` counts it."""
    over = excess(level, rows.widths[row])
    return VIOLATION_UNIT + signed(math.ceil(over * rows.slopes[row])) if over else 0


@inline
def rank_of_row(rows: RowTable, row: int, level: int) -> tuple[int, int]:
    """Return what a row adds to the violation and to the cost."""
    if row < rows.soft_weights.size:
        return 0, rows.soft_weights[row] * excess(level, rows.widths[row])
    return violation_of(rows, row, level), 0


@inline
def rank_change(rows: RowTable, row: int, before: int, after: int) -> tuple[int, int]:
    """Return the changes in violation and in cost if a row goes from one level to another."""
    old, new = rank_of_row(rows, row, before), rank_of_row(rows, row, after)
    return new[0] - old[0], new[1] - old[1]


@inline
def pair_weight(pairs: Pairs, i: int, j: int) -> int:
    """Return the weight of the cost's term in two variables, by binary search."""
    first, end = signed(pairs.indptr[i]), signed(pairs.indptr[i + 1])
    # The neighbours are distinct and sorted, so in a nearly full row j has few possible places.
    low, high = max(first, end - (pairs.indptr.size - 2 - j)), min(end, first + j + 1)
    size = high - low
    if size <= 0:
        return 0
    while size > 1:
        half = size >> 1
        low += half * (pairs.neighbours[low + half] <= j)
        size -= half
    return pairs.weights[low] if pairs.neighbours[low] == j else 0


@inline
def interplay(pairs: Pairs, move: Move) -> int:
    """Return what a move's change in cost has beyond the sum of its steps times their fields."""
    total = 0
    for first in range(3):
        for second in range(first + 1, 4):
            factor = move.steps[first] * move.steps[second]
            if factor:
                total += factor * pair_weight(pairs, move.variables[first], move.variables[second])
    return total


@inline
def _product_change(
    layout: Layout, x: NDArray[np.integer], product: int, move: Move, k: int
) -> int:
    """Return the change in a product from step k of a move, once the earlier steps are made."""
    factors, before, after = layout.factors, int64(1), int64(1)
    for place in range(factors.indptr[product], factors.indptr[product + 1]):
        j = factors.indices[place]
        value = int64(x[j])
        for earlier in range(k):
            value += move.steps[earlier] * (move.variables[earlier] == j)
        before *= factor_at(layout.terms, j, value)
        after *= factor_at(layout.terms, j, value + move.steps[k] * (move.variables[k] == j))
    return signed(after - before)


@inline
def level_change(
    layout: Layout, x: NDArray[np.integer], move: Move, k: int, entry: int, end: int
) -> tuple[int, int]:
    """Return the change in the row of ``entry`` from step k of a move, and the next row's entry."""
    entries = layout.entries
    if not entries.products.size:
        return entries.coefficients[entry] * move.steps[k], entry + 1
    row, change = entries.rows[entry], 0
    while entry < end and entries.rows[entry] == row:
        product, factor = signed(entries.products[entry]), move.steps[k]
        if product >= 0:
            factor = _product_change(layout, x, product, move, k)
        change += entries.coefficients[entry] * factor
        entry += 1
    return change, entry


def summed_over_column(term: Callable[..., Sums]) -> Callable[..., Sums]:
    """Return a function that adds up ``term(layout, state, row, change)`` over a column."""

    @inline
    def summed(layout: Layout, state: Any, x: Any, j: int, step: int, end: int) -> Sums:
        """Look at the entries of variable j up to ``end``, for a change of ``step`` in it."""
        entry, move = signed(layout.variables[j].first), single(layout, j, step)
        first, second, third = 0.0, 0, 0
        while entry < end:
            row = signed(layout.entries.rows[entry])
            change, entry = level_change(layout, x, move, 0, entry, end)
            own = term(layout, state, row, change)
            first, second, third = first + own[0], second + own[1], third + own[2]
        return first, second, third

    return summed


def summed_over_move(term: Callable[..., Sums]) -> Callable[..., Sums]:
    """Like `summed_over_column`, for the rows of a whole move that are no groups."""

    @inline
    def summed(layout: Layout, state: Any, x: Any, move: Move) -> Sums:
        """Merge the sorted entries of the four variables, so that each row is seen once."""
        a, b = _cursor(layout, move.variables[0]), _cursor(layout, move.variables[1])
        c, d = _cursor(layout, move.variables[2]), _cursor(layout, move.variables[3])
        first, second, third = 0.0, 0, 0
        row = min(a[0], b[0], c[0], d[0])
        while row != _NO_ROW:
            change, a = _taken(layout, x, move, 0, a, row, 0)
            change, b = _taken(layout, x, move, 1, b, row, change)
            change, c = _taken(layout, x, move, 2, c, row, change)
            change, d = _taken(layout, x, move, 3, d, row, change)
            if change:
                own = term(layout, state, row, change)
                first, second, third = first + own[0], second + own[1], third + own[2]
            row = min(a[0], b[0], c[0], d[0])
        return first, second, third

    return summed


_Cursor = tuple[int, int, int]
"""The row of an entry or `_NO_ROW`, that entry, and the end of its variable's entries."""


@inline
def _cursor_at(layout: Layout, entry: int, end: int) -> _Cursor:
    return signed(layout.entries.rows[entry]) if entry < end else _NO_ROW, entry, end


@inline
def _cursor(layout: Layout, j: int) -> _Cursor:
    own = layout.variables[j]
    return _cursor_at(layout, signed(own.first), signed(own.first_of_group))


@inline
def _taken(
    layout: Layout, x: Any, move: Move, k: int, cursor: _Cursor, row: int, total: int
) -> tuple[int, _Cursor]:
    """If the cursor is at this row, add the change from step k to ``total``, and move it on."""
    if cursor[0] != row:
        return total, cursor
    change, entry = level_change(layout, x, move, k, cursor[1], cursor[2])
    return total + change, _cursor_at(layout, entry, cursor[2])
