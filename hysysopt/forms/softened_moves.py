"""Adds the penalties of soft constraints to the Moves of any objective."""

import math
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy import int64
from numpy.typing import NDArray

from hysysopt.device.compiling import inline
from hysysopt.forms.moves import Csr, MoveFunctions, Moves, State, bit, direction
from hysysopt.forms.rows import Rows

_ENTRY_SECONDS = 5e-9


class Softened(NamedTuple):
    """The ``data`` of the wrapped move functions."""

    inner: Any
    rows_of: Csr
    """For each variable, the rows in which it appears."""
    coefficients: NDArray[int64]
    """(n_entries,): the coefficient of each entry of ``rows_of.indices``."""
    lb: NDArray[int64]
    ub: NDArray[int64]
    first: int
    """The place of the first row in ``state.activities``. Those before it are the hard rows'."""
    unit: Any
    """The cost of an excess of 1 in any row."""


def softened(moves: Moves, rows: Rows, unit: float, n_hard: int) -> Moves:
    """Return the Moves of an objective plus ``unit`` times the excess of these rows."""
    columns, dtype = rows.matrix.T.tocsr(), np.result_type(moves.dtype, unit)
    cost, seconds = dtype.type(unit * moves.cost_scale), _ENTRY_SECONDS * columns.nnz
    data = Softened(moves.data, Csr.of(columns), columns.data, rows.lb, rows.ub, n_hard, cost)
    return replace(
        moves,
        functions=_around(moves.functions, dtype != moves.dtype),
        data=data,
        dtype=dtype,
        load_seconds=moves.load_seconds + seconds,
        trial_seconds=moves.trial_seconds + seconds / moves.n_variables,
        n_activities=n_hard + len(rows.lb) + 1,
        interactions=moves.interactions and moves.interactions.with_rows(rows.matrix),
        has_penalties=True,
    )


@cache
def _around(inner: MoveFunctions, is_rounded: bool) -> MoveFunctions:
    """Return the objective's move functions with the penalties added.

    The objective's own violation is 1 where it is undefined, and its cost then stays 0. With
    ``is_rounded``, the objective takes a whole cost although the penalties are real.
    """
    load_inner, try_inner, apply_inner = inner.load, inner.trial, inner.apply
    delta_inner = inner.penalised_delta

    @inline
    def load(data: Softened, state: State) -> tuple[Any, Any]:
        for place in range(data.first, data.first + data.lb.size + 1):
            state.activities[place] = 0
        for row in range(data.lb.size):
            state.activities[data.first + data.lb.size] += _excess(data, row, 0)
        for i in range(data.rows_of.indptr.size - 1):
            if bit(state.bits, i):
                _add(data, state, i, 1)
        undefined, cost = load_inner(data.inner, state)
        return undefined, cost + (not undefined) * data.unit * _total(data, state)

    @inline
    def trial(data: Softened, state: State, i: int, violation: Any, cost: Any) -> tuple[Any, Any]:
        before = _total(data, state)
        after = before + _change(data, state, i, direction(state.bits, i))
        own = cost - data.unit * before
        own = math.floor(own + 0.5) if is_rounded else own
        undefined, tried = try_inner(data.inner, state, i, violation, own)
        return undefined, tried + (not undefined) * data.unit * after

    @inline
    def apply(data: Softened, state: State, i: int) -> None:
        _add(data, state, i, direction(state.bits, i))
        apply_inner(data.inner, state, i)

    @inline
    def penalised_delta(
        data: Softened, state: State, weights: Any, i: int, violation_delta: Any, cost_delta: Any
    ) -> Any:
        return delta_inner(data.inner, state, weights, i, violation_delta, cost_delta)

    return MoveFunctions(load, trial, apply, penalised_delta, is_incremental=inner.is_incremental)


@inline
def _total(data: Softened, state: State) -> int:
    """Return the sum of the rows' excesses, which is kept after their activities."""
    return state.activities[data.first + data.lb.size]


@inline
def _excess(data: Softened, row: int, activity: int) -> int:
    return max(data.lb[row] - activity, activity - data.ub[row], 0)


@inline
def _change(data: Softened, state: State, i: int, sign: int) -> int:
    """Return the change in the total excess from a change of ``sign``, 1 or -1, in variable i."""
    change = 0
    for entry in range(data.rows_of.indptr[i], data.rows_of.indptr[i + 1]):
        row = data.rows_of.indices[entry]
        before = state.activities[data.first + row]
        after = before + sign * data.coefficients[entry]
        change += _excess(data, row, after) - _excess(data, row, before)
    return change


@inline
def _add(data: Softened, state: State, i: int, sign: int) -> None:
    state.activities[data.first + data.lb.size] += _change(data, state, i, sign)
    for entry in range(data.rows_of.indptr[i], data.rows_of.indptr[i + 1]):
        place = data.first + data.rows_of.indices[entry]
        state.activities[place] += sign * data.coefficients[entry]
