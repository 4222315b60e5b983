"""Bound propagation: each hard row limits each of its variables, given the bounds of the others."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hysysopt.device.compiling import Kernel
from hysysopt.forms.moves import Csr
from hysysopt.forms.programs.program import IntegerProgram, Integers
from hysysopt.forms.rows import reduced_by_row

# Propagation ends after it has read each entry this many times on average, so its time is linear.
_MOST_PASSES = 20


def propagated(program: IntegerProgram) -> IntegerProgram | None:
    """Return the program with tighter bounds, or None if it has no feasible solution."""
    matrix, (least, most) = program.matrix, program.activity_bounds
    is_hard, n = program.weights == 0, program.n_variables
    if (is_hard & (np.maximum(program.lb, least) > np.minimum(program.ub, most))).any():
        return None
    lower, upper = (each.copy() for each in program.column_bounds)
    spans = abs(matrix.data) * (upper - lower)[matrix.indices]
    room = np.minimum(program.ub - least, most - program.lb)
    is_queued = is_hard & (reduced_by_row(np.maximum, matrix, spans, 0) > room)
    if not is_queued.any():
        return program
    queue = np.resize(np.flatnonzero(is_queued), len(is_queued))
    rows = Csr.of(matrix), matrix.data, program.lb, program.ub
    # Soft rows count as queued for good, so they never enter the queue.
    state = lower, upper, queue, is_queued | ~is_hard
    if not _propagate(rows, Csr.of(matrix.T), state, int(is_queued.sum())):
        return None
    return replace(program, lower=lower[:n], upper=upper[:n])


@Kernel
def _propagate(
    rows: tuple[Csr, Integers, Integers, Integers],
    rows_of: Csr,
    state: tuple[Integers, Integers, Integers, NDArray[np.bool_]],
    n_queued: int,
) -> bool:
    """Tighten the columns' bounds in ``state``, and return False if a row cannot hold.

    The other two arrays of ``state``, both (n_rows,), are a circular queue and who is in it.
    """
    (indptr, indices), coefficients, lb, ub = rows
    (lower, upper, queue, is_queued), head, work = state, 0, 0
    while n_queued and work < _MOST_PASSES * indices.size:
        row, head, n_queued = queue[head], (head + 1) % queue.size, n_queued - 1
        is_queued[row], least, most = False, 0, 0
        for k in range(indptr[row], indptr[row + 1]):
            ends = coefficients[k] * lower[indices[k]], coefficients[k] * upper[indices[k]]
            least, most, work = least + min(ends), most + max(ends), work + 1
        if least > ub[row] or most < lb[row]:
            return False
        for k in range(indptr[row], indptr[row + 1]):
            j, size = indices[k], abs(coefficients[k])
            rise, fall = (ub[row] - least) // size, (most - lb[row]) // size
            if coefficients[k] < 0:
                rise, fall = fall, rise
            if min(rise, fall) < upper[j] - lower[j]:
                lower[j], upper[j] = max(lower[j], upper[j] - fall), min(upper[j], lower[j] + rise)
                if lower[j] > upper[j]:
                    return False
                for place in range(rows_of.indptr[j], rows_of.indptr[j + 1]):
                    other, work = rows_of.indices[place], work + 1
                    if not is_queued[other]:
                        queue[(head + n_queued) % queue.size], is_queued[other] = other, True
                        n_queued += 1
    return True
