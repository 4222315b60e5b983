"""Adds linear constraints to the Moves of any objective, by wrapping its move functions.

A *cardinality group* is a constraint that fixes how many of its variables are 1. Loading a solution
repairs each group, and annealing keeps it satisfied by only swapping a 1 with a 0 within it.

Every other row is handled by an augmented Lagrangian (Hestenes, 1969). Its *penalty weight* scales
a quadratic penalty on the distance of its activity (its left-hand side) from its bounds. Its
*multiplier* offsets those bounds, which adds a linear term to the penalty. Each replica adapts both
as it anneals. They only guide the annealing, and never enter a solution's rank.
"""

import math
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy import int64, uint32
from numpy.typing import NDArray

from hysysopt.device.compiling import inline
from hysysopt.device.rng import below, draw
from hysysopt.forms.constraints import Scaled
from hysysopt.forms.moves import (
    Bits,
    Csr,
    MoveFunctions,
    Moves,
    State,
    bit,
    direction,
    invert,
)

_ENTRY_SECONDS = 5e-9
_FORBIDDEN = 1e300
# A row is near to being satisfied if its activity is within this many mean coefficients of its
# bounds. Otherwise it is far.
_NEAR = 0.5
# The limits of a penalty weight, as multiples of the temperature. At the lowest, an activity strays
# from its bounds by about two coefficients.
_LOWEST_WEIGHT, _HIGHEST_WEIGHT = 0.3, 1e12
# The relative steps by which one sweep raises or lowers a penalty weight, and moves a multiplier.
_INCREASE, _DECREASE, _MULTIPLIER_STEP = 0.1, 0.4, 0.1


class Wrapped(NamedTuple):
    """The ``data`` of the wrapped move functions: the objective's data, and the constraints."""

    inner: Any
    rows: Scaled


def constrained(moves: Moves, rows: Scaled) -> Moves:
    """Return the Moves of an objective under constraints."""
    n, interactions = moves.n_variables, moves.interactions
    seconds = _ENTRY_SECONDS * len(rows.coefficients)
    return replace(
        moves,
        functions=_around(moves.functions),
        data=Wrapped(moves.data, rows),
        load_seconds=moves.load_seconds + seconds,
        trial_seconds=moves.trial_seconds + 3 * seconds / n,
        n_activities=max(len(rows.lb), moves.n_activities),
        n_penalty_weights=2 * len(rows.lb),
        first_penalty_weight=0.0,
        interactions=interactions and interactions.with_rows(rows.matrix().T),
        cardinality_groups=(rows.cardinality_groups, rows.counts),
    )


@cache
def _around(inner: MoveFunctions) -> MoveFunctions:
    """Return the objective's move functions with the constraints added.

    The objective's own violation is 1 where it is undefined, and otherwise 0. It adds one ``big_m``
    to the total, and a violated cardinality group adds two. So ``violation // big_m`` is odd
    exactly where the objective is undefined.
    """
    load_inner, try_inner, apply_inner = inner.load, inner.trial, inner.apply
    is_incremental = inner.is_incremental

    @inline
    def load(data: Wrapped, state: State) -> tuple[Any, Any]:
        rows = data.rows
        repair_groups(
            rows.cardinality_groups, rows.counts, rows.rows_of.indptr.size - 1, state.bits
        )
        for row in range(rows.lb.size):
            state.activities[row] = 0
        for i in range(rows.rows_of.indptr.size - 1):
            if bit(state.bits, i):
                _add(rows, state, i, 1)
        undefined, cost = load_inner(data.inner, state)
        return undefined * rows.big_m + _all_violations(rows, state), cost

    @inline
    def trial(data: Wrapped, state: State, i: int, violation: Any, cost: Any) -> tuple[Any, Any]:
        rows, sign = data.rows, direction(state.bits, i)
        if not is_incremental:
            violation = _all_violations(rows, state)
        was_undefined = int64(violation >= rows.big_m and int64(violation) // rows.big_m & 1 == 1)
        violation -= was_undefined * rows.big_m
        for entry in range(rows.rows_of.indptr[i], rows.rows_of.indptr[i + 1]):
            row = rows.rows_of.indices[entry]
            before = state.activities[row]
            after = before + sign * rows.coefficients[entry]
            violation += _violation(rows, row, after) - _violation(rows, row, before)
        # Halfway through a swap move a cardinality group is violated. A full evaluation of the
        # objective would be wasted on such a solution.
        if not is_incremental and violation >= rows.big_m:
            return violation, cost
        undefined, cost = try_inner(data.inner, state, i, was_undefined, cost)
        return violation + undefined * rows.big_m, cost

    @inline
    def apply(data: Wrapped, state: State, i: int) -> None:
        _add(data.rows, state, i, direction(state.bits, i))
        apply_inner(data.inner, state, i)

    return MoveFunctions(
        load, trial, apply, _penalised_delta, _update_penalties, is_incremental, exchanges=True
    )


@inline
def _add(rows: Scaled, state: State, i: int, sign: int) -> None:
    """Update the activities for a change of ``sign``, 1 or -1, in variable i."""
    for entry in range(rows.rows_of.indptr[i], rows.rows_of.indptr[i + 1]):
        state.activities[rows.rows_of.indices[entry]] += sign * rows.coefficients[entry]


@inline
def _violation(rows: Scaled, row: uint32, activity: int) -> int64:
    """Return the violation of one row at a given activity, as `Scaled.violations` defines it."""
    excess = max(rows.lb[row] - activity, activity - rows.ub[row], 0)
    if rows.parts[row] == 0:
        return 2 * rows.big_m * int64(excess > 0)
    return int64(math.ceil(excess * rows.parts[row]))


@inline
def _all_violations(rows: Scaled, state: State) -> int64:
    total = int64(0)
    for row in range(rows.lb.size):
        total += _violation(rows, uint32(row), state.activities[row])
    return total


@inline
def repair_groups(groups: Csr, counts: NDArray[np.int64], n_variables: int, bits: Bits) -> None:
    """Give each cardinality group its required number of ones, with the fewest flips.

    ``bits`` (n_words,) is changed in place. The bits to flip are drawn at random with a hash of the
    solution as the seed, so the same solution is always repaired in the same way.
    """
    key, (indptr, indices) = uint32(0), groups
    # The array may be padded with uninitialised words, which must not enter the hash.
    for word in range((n_variables >> 5) + 1):
        key = draw(key, bits[word])
    for group in range(counts.size):
        first, end, n_ones = int64(indptr[group]), int64(indptr[group + 1]), 0
        for place in range(first, end):
            n_ones += bit(bits, indices[place])
        surplus = n_ones > counts[group]
        n_wrong = abs(n_ones - counts[group])
        n_left = n_ones if surplus else end - first - n_ones
        for place in range(first, end):
            if n_wrong and bit(bits, indices[place]) == surplus:
                if below(draw(key, place), n_left) < n_wrong:
                    invert(bits, indices[place])
                    n_wrong -= 1
                n_left -= 1


@inline
def _overshoot(rows: Scaled, row: uint32, activity: int, multiplier: float) -> float:
    """Return how far the activity, offset by the multiplier, lies outside the row's bounds.

    The result is positive above the upper bound and negative below the lower one. Like the
    multiplier, it is in units of the row's mean coefficient.
    """
    above = (activity - rows.ub[row]) * rows.per_item[row] + multiplier
    below = (activity - rows.lb[row]) * rows.per_item[row] + multiplier
    return max(above, 0.0) + min(below, 0.0)


@inline
def _penalised_delta(
    data: Wrapped,
    state: State,
    penalty_weights: NDArray[np.float64],
    i: int,
    violation_delta: Any,
    cost_delta: Any,
) -> Any:
    """Return the change in cost plus the change in the rows' penalties if bit i is inverted.

    In ``penalty_weights`` (2 * n_rows,), entry 2r is the penalty weight of row r, and entry 2r + 1
    is its multiplier. Nothing is written. A move that changes the violation by a ``big_m`` is
    always rejected if that is an increase, and always accepted if it is a decrease.
    """
    rows, sign, delta = data.rows, direction(state.bits, i), float(cost_delta)
    if 2 * abs(violation_delta) > rows.big_m:
        return _FORBIDDEN if violation_delta > 0 else -_FORBIDDEN
    for entry in range(rows.rows_of.indptr[i], rows.rows_of.indptr[i + 1]):
        row = rows.rows_of.indices[entry]
        weight, multiplier = penalty_weights[uint32(2 * row)], penalty_weights[uint32(2 * row + 1)]
        if weight:
            activity = state.activities[row]
            before = _overshoot(rows, row, activity, multiplier)
            after = _overshoot(rows, row, activity + sign * rows.coefficients[entry], multiplier)
            delta += weight / 2 * (after * after - before * before)
    return delta


@inline
def _update_penalties(
    data: Wrapped,
    state: State,
    penalty_weights: NDArray[np.float64],
    violation: Any,
    share: float,
    temperature: float,
) -> None:
    """Adapt one replica's penalty weights and multipliers in place, after a sweep.

    The weight of each row that is far from its bounds increases. The other weights decrease, but
    only very slowly unless no row is far. So however many rows there are, the weights settle where
    all rows are near their bounds at once in some of the sweeps.
    """
    rows, n_far = data.rows, 0
    for row in range(rows.lb.size):
        n_far += abs(_overshoot(rows, uint32(row), state.activities[row], 0.0)) > _NEAR
    decrease = _DECREASE / (4 * rows.lb.size) if n_far else _DECREASE
    for row in range(rows.lb.size):
        if rows.parts[row]:
            activity = state.activities[row]
            before, multiplier = penalty_weights[2 * row], penalty_weights[2 * row + 1]
            multiplier += _MULTIPLIER_STEP * (
                _overshoot(rows, uint32(row), activity, multiplier) - multiplier
            )
            is_far = abs(_overshoot(rows, uint32(row), activity, 0.0)) > _NEAR
            after = before * (1 + _INCREASE) if is_far else before / (1 + decrease)
            after = min(
                max(after, _LOWEST_WEIGHT * temperature, 5e-324),
                _HIGHEST_WEIGHT * temperature,
                1e280,
            )
            # Rescale the multiplier so that the linear term of the penalty, which is weight times
            # multiplier, does not change with the weight.
            penalty_weights[2 * row] = after
            penalty_weights[2 * row + 1] = multiplier * before / after if after else 0.0
