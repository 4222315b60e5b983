"""The state of a program's replicas, and the operations on it that the engines share.

Every function here is called by all the threads of the block that owns a replica.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy import int32, int64, uint32
from numpy.typing import NDArray

from hysysopt.device.bit_operations import lowest_one
from hysysopt.device.blocks import (
    add_to,
    block_size,
    lanes_where,
    own_items,
    sync_threads,
    thread_index,
    warp_sum,
)
from hysysopt.device.compiling import inline, signed
from hysysopt.device.cpu import Device
from hysysopt.forms.programs.deltas import excess, level_change, rank_change, rank_of_row, single
from hysysopt.forms.programs.layout import Layout
from hysysopt.forms.programs.terms import field_changes
from hysysopt.forms.ranks import better

ROW = np.dtype(
    [("level", int64), ("width", int64), ("weight", float), ("multiplier", float)], align=True
)
"""All that a trial reads of a row, side by side in one cache line."""

_RANKS = "violation", "cost", "best_violation", "best_cost"
_COUNTERS = "n_violated", "n_logged", "clock", "gain_column", "n_infeasible"
PROGRESS = np.dtype([(name, int64) for name in _RANKS + _COUNTERS], align=True)
"""``n_violated`` counts the hard rows that are violated. Each engine has its own unit for its
``clock``. Annealing notes the column at which its best feasible solution last improved, or -1, and
at how many updates of the penalties in a row the replica was infeasible."""


class ProgramReplicas(NamedTuple):
    """Each array has a row for each replica, which may be padded. Kernels see only their own."""

    x: NDArray[int32]
    """(n_variables + 1,)."""
    fields: NDArray[int64]
    changed_at: NDArray[int64]
    """(n_variables + 1,), like ``fields``: the ``clock`` at each variable's last change."""
    rows: NDArray[np.void]
    """(n_rows,) of `ROW`."""
    best: NDArray[int32]
    log: NDArray[uint32]
    """(n_variables + 1,), like ``best``: the variables changed since ``best`` was saved.

    So saving takes time in proportion to the changes. If the log overflows, all are saved.
    """
    progress: NDArray[np.void]
    """(1,) of `PROGRESS`."""

    @classmethod
    def allocate(cls, layout: Layout, size: int, device: Device) -> Self:
        """Return ``size`` uninitialised replicas."""
        return cls(*(rows_for(device, size, *column) for column in cls.columns(layout)))

    @staticmethod
    def columns(layout: Layout) -> list[tuple[int, Any]]:
        """Return the length and the dtype of each array of one replica."""
        n = layout.n_variables + 1
        before = [(n, int32), (n, int64), (n, int64), (len(layout.rows.lb), ROW)]
        return [*before, (n, int32), (n, uint32), (1, PROGRESS)]


def rows_for(device: Device, size: int, length: int, dtype: Any) -> NDArray[Any]:
    """Return an uninitialised row for each replica, padded so that no two share a cache line."""
    return device.empty((size, length + 128 // np.dtype(dtype).itemsize + 1), dtype)


@inline
def shift_fields(layout: Layout, state: ProgramReplicas, j: int, step: int) -> None:
    """Update the fields of a variable's neighbours for a change of ``step`` in it."""
    pairs, terms, fields = layout.pairs, layout.terms, state.fields
    first = signed(pairs.indptr[j])
    for k in own_items(pairs.indptr[j + 1] - first):
        entry = first + k
        add_to(fields, pairs.neighbours[entry], step * pairs.weights[entry])
    if terms.entries.size:
        first = signed(terms.indptr[j])
        for k in own_items(terms.indptr[j + 1] - first):
            term, changes = terms.entries[first + k], field_changes(terms, state.x, first + k, step)
            add_to(fields, term.a, changes[0])
            add_to(fields, term.b, changes[1])
            add_to(fields, term.c, changes[2])


@inline
def commit(state: ProgramReplicas, j: int, step: int, changes: tuple[int, int, int]) -> None:
    """Finish the change of a variable, given each thread's part of what its rows have changed.

    ``changes`` are those in the violation, in the cost and in the number of violated rows.
    """
    violation, cost, n_violated = warp_sum(changes[0]), warp_sum(changes[1]), warp_sum(changes[2])
    sync_threads()
    if thread_index() == 0:
        progress = state.progress[0]
        progress.violation += violation
        progress.cost += cost + step * state.fields[j]
        progress.n_violated += n_violated
        state.x[j] += step
        state.changed_at[j] = max(state.changed_at[j], progress.clock)
        if progress.n_logged < state.log.size:
            state.log[progress.n_logged] = j
            progress.n_logged += 1
    sync_threads()


@inline
def change(layout: Layout, state: ProgramReplicas, j: int, step: int, end: int) -> None:
    """Add ``step`` to variable j, and update its rows up to entry ``end``, and all that follows."""
    first, move = signed(layout.variables[j].first), single(layout, j, step)
    violation = cost = n_violated = 0
    for k in own_items(end - first):
        if is_first_of_row(layout, first, first + k):
            row = signed(layout.entries.rows[first + k])
            own, before = state.rows[row], state.rows[row].level
            own.level += level_change(layout, state.x, move, 0, first + k, end)[0]
            was_over, is_over = excess(before, own.width) > 0, excess(own.level, own.width) > 0
            if was_over or is_over:
                changes = rank_change(layout.rows, row, before, own.level)
                violation, cost = violation + changes[0], cost + changes[1]
                n_violated += (row >= layout.rows.soft_weights.size) * (is_over - was_over)
    shift_fields(layout, state, j, step)
    commit(state, j, step, (violation, cost, n_violated))


@inline
def is_first_of_row(layout: Layout, first: int, entry: int) -> bool:
    """Return whether an entry is the first that its variable, which starts at ``first``, has there.

    The thread that has this entry handles them all, so that no two threads write to one row.
    """
    rows = layout.entries.rows
    return not layout.entries.products.size or entry == first or rows[entry - 1] != rows[entry]


@inline
def load_best(layout: Layout, state: ProgramReplicas, n_rows: int) -> None:
    """Make ``best`` the current solution, and compute all else from it.

    Only the first ``n_rows`` rows are tracked: either all, or those before the groups.
    """
    n, rows = layout.linear.size - 1, layout.rows
    for j in own_items(n + 1):
        state.x[j], state.fields[j], state.changed_at[j] = 0, layout.linear[j], 0
    violation = cost = n_violated = 0
    for row in own_items(n_rows):
        state.rows[row].level, state.rows[row].width = -rows.lb[row], rows.widths[row]
        rank = rank_of_row(rows, row, -rows.lb[row])
        violation, cost, n_violated = (
            violation + rank[0],
            cost + rank[1],
            n_violated + (rank[0] > 0),
        )
    violation, cost, n_violated = warp_sum(violation), warp_sum(cost), warp_sum(n_violated)
    progress = state.progress[0]
    if thread_index() == 0:
        progress.violation, progress.n_violated = violation, n_violated
        progress.cost, progress.n_logged, progress.clock = cost + layout.constant, 0, 0
    sync_threads()
    for first in range(0, n, block_size()):
        own = first + thread_index()
        pending = lanes_where(own < n and state.best[own] != 0)
        while pending:
            j = first + lowest_one(pending)
            variable, pending = layout.variables[j], pending & (pending - 1)
            end = variable.end if n_rows == rows.lb.size else variable.first_of_group
            change(layout, state, j, signed(state.best[j]), signed(end))
    if thread_index() == 0:
        progress.best_violation, progress.best_cost = progress.violation, progress.cost
        progress.n_logged = 0
    sync_threads()


@inline
def keep_if_best(state: ProgramReplicas, n: int) -> bool:
    """Save the current solution of n variables if it is the best so far. Return whether it is."""
    progress = state.progress[0]
    if not better(progress.violation, progress.cost, progress.best_violation, progress.best_cost):
        return False
    is_complete = progress.n_logged < state.log.size
    for k in own_items(progress.n_logged if is_complete else n):
        j = signed(state.log[k]) if is_complete else k
        state.best[j] = state.x[j]
    sync_threads()
    if thread_index() == 0:
        progress.best_violation, progress.best_cost = progress.violation, progress.cost
        progress.n_logged = 0
    sync_threads()
    return True
