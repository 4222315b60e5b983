"""The Moves of a program, over the bits of its `Encoding`."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from hysysopt.device.compiling import inline, signed
from hysysopt.device.spans import spans_of
from hysysopt.forms.constrained_moves import repair_groups
from hysysopt.forms.moves import Interactions, MoveFunctions, Moves, State, bit, direction, invert
from hysysopt.forms.programs.deltas import (
    Sums,
    level_change,
    rank_change,
    rank_of_row,
    single,
    summed_over_column,
)
from hysysopt.forms.programs.encoding import Encoding
from hysysopt.forms.programs.layout import Layout
from hysysopt.forms.programs.program import IntegerProgram, Integers
from hysysopt.forms.programs.terms import field_changes

# Two solutions fall into parts that do not interact only if a variable has few neighbours.
_MOST_NEIGHBOURS = 64


class _Data(NamedTuple):
    """``state.sums`` has the values and then the fields. ``state.activities`` has the levels."""

    layout: Layout
    encoding: Encoding
    counts: Integers
    """(n_groups,)."""


def moves_of_program(program: IntegerProgram, layout: Layout, encoding: Encoding) -> Moves:
    """Return the Moves of a program."""
    n, n_entries = program.n_variables, len(layout.entries.rows) + len(layout.pairs.weights) / 4
    n_entries += len(layout.terms.entries)
    counts = np.diff(layout.structure.first_ones).astype(np.int64)
    return Moves(
        functions=_FUNCTIONS,
        data=_Data(layout, encoding, counts),
        n_variables=len(encoding.steps),
        value_of=lambda cost: cost,
        cost_scale=1,
        load_seconds=2e-9 * (4 * n + n_entries + len(program.lb)),
        trial_seconds=1e-8 + 4e-9 * n_entries / n,
        n_sums=2 * (n + 1),
        n_activities=len(program.lb),
        cardinality_groups=(layout.structure.groups, counts),
        interactions=_interactions(program, encoding),
    )


def _interactions(program: IntegerProgram, encoding: Encoding) -> Interactions | None:
    n, lengths = program.n_variables, np.diff(program.matrix.indptr).astype(float)
    is_sparse = lengths @ lengths + 2 * program.pairs.nnz <= _MOST_NEIGHBOURS * n
    if not (is_sparse and program.has_linear_rows and len(encoding.steps) == n):
        return None
    pairs = program.pairs.tocoo()
    ends = np.column_stack([pairs.row, pairs.col]).ravel()
    terms = np.ones(len(ends), bool), ends, np.arange(0, len(ends) + 1, 2)
    return Interactions.of(sp.vstack([program.matrix != 0, sp.csr_array(terms, (pairs.nnz, n))]))


@inline
def _term(layout: Layout, levels: Integers, row: int, change: int) -> Sums:
    violation, cost = rank_change(layout.rows, row, levels[row], levels[row] + change)
    return 0.0, violation, cost


_of_column = summed_over_column(_term)


@inline
def _shift(layout: Layout, state: State, j: int, step: int) -> int:
    """Add ``step`` to variable j, and return the change in the cost but for the soft rows."""
    entry, end = signed(layout.variables[j].first), signed(layout.variables[j].end)
    move, pairs, first_field = single(layout, j, step), layout.pairs, layout.linear.size
    while entry < end:
        row = layout.entries.rows[entry]
        change, entry = level_change(layout, state.sums, move, 0, entry, end)
        state.activities[row] += change
    for k in range(pairs.indptr[j], pairs.indptr[j + 1]):
        state.sums[first_field + pairs.neighbours[k]] += step * pairs.weights[k]
    for k in range(layout.terms.indptr[j], layout.terms.indptr[j + 1]):
        term, changes = layout.terms.entries[k], field_changes(layout.terms, state.sums, k, step)
        state.sums[first_field + term.a] += changes[0]
        state.sums[first_field + term.b] += changes[1]
        state.sums[first_field + term.c] += changes[2]
    state.sums[j] += step
    return step * state.sums[first_field + j]


@inline
def _load(data: _Data, state: State) -> tuple[Any, Any]:
    repair_groups(data.layout.structure.groups, data.counts, data.encoding.steps.size, state.bits)
    (layout, encoding, _), own = spans_of((data, state), 0)
    n, violation, cost = layout.linear.size - 1, 0, layout.constant
    for j in range(n + 1):
        own.sums[j], own.sums[n + 1 + j] = 0, layout.linear[j]
    for row in range(layout.rows.lb.size):
        own.activities[row] = -layout.rows.lb[row]
    for i in range(encoding.steps.size):
        step = bit(state.bits, i) * encoding.steps[i] + (encoding.lower[i] if i < n else 0)
        if step:
            cost += _shift(layout, own, encoding.variables[i], step)
    for row in range(layout.rows.lb.size):
        rank = rank_of_row(layout.rows, row, own.activities[row])
        violation, cost = violation + rank[0], cost + rank[1]
    return violation, cost


@inline
def _trial(data: _Data, state: State, i: int, violation: Any, cost: Any) -> tuple[Any, Any]:
    (layout, encoding, _), own = spans_of((data, state), 0)
    j, step = encoding.variables[i], direction(state.bits, i) * encoding.steps[i]
    end = signed(layout.variables[j].end)
    _, more, soft = _of_column(layout, own.activities, own.sums, j, step, end)
    return violation + more, cost + soft + step * own.sums[layout.linear.size + j]


@inline
def _apply(data: _Data, state: State, i: int) -> None:
    (layout, encoding, _), own = spans_of((data, state), 0)
    _shift(layout, own, encoding.variables[i], direction(state.bits, i) * encoding.steps[i])
    invert(state.bits, i)


_FUNCTIONS = MoveFunctions(_load, _trial, _apply)
