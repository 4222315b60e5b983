"""A greedy start for a large program, on which a search would need long to do as well.

It begins with all variables at their lower bounds or at their upper ones, whichever is feasible.
Then each variable that can lower the cost moves as far as the rows allow, in the order of its gain
for each unit of the rows that it uses up. The rows are weighted by Lagrangian multipliers.
"""

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.device.compiling import Kernel
from hysysopt.forms.moves import Csr
from hysysopt.forms.programs.program import IntegerProgram, Integers
from hysysopt.forms.rows import row_of_entries

# The multipliers are fitted to fractional solutions that come ever closer to whole ones. These are
# the exponents of their logistic function.
_SHARPNESS = np.geomspace(3, 20, 16)
# One update changes a multiplier by the ratio of its row's use to its room, clipped to this factor,
# and raised to this power over the sharpness.
_LARGEST_RATIO, _STEP = 3.0, 4.0
EVALUATIONS_PER_VARIABLE, ENTRY_SECONDS = len(_SHARPNESS) + 1, 4e-7


def solution(program: IntegerProgram) -> Integers | None:
    """Return a feasible solution, if the program is linear and feasible at one of its two ends."""
    if not (program.has_linear_cost and program.has_linear_rows):
        return None
    for start, direction in (program.lower, 1), (program.upper, -1):
        activities = program.matrix @ start
        rooms = program.ub - activities, activities - program.lb
        if min(each.min(initial=0) for each in rooms) >= 0:
            gains, ranges = -direction * program.linear, program.upper - program.lower
            wanted = np.flatnonzero(gains > 0)
            uses = direction * program.matrix.T.tocsr()[wanted]
            order = np.argsort(_charges_per_gain(uses, rooms, gains[wanted], ranges[wanted]))
            steps, x = ranges[wanted], start.copy()
            _move(Csr.of(uses), uses.data, order, steps, rooms)
            x[wanted] += direction * steps
            return x
    return None


def _charges_per_gain(
    uses: sp.csr_array, rooms: tuple[Integers, Integers], gains: Integers, ranges: Integers
) -> NDArray[np.float32]:
    """Return for each variable what the multipliers charge for a step of it, over what it gains."""
    # Each side of a row gets a column of its own, in units of its room, unless it cannot run out.
    columns = (uses.indices + len(rooms[0]) * (uses.data < 0)).astype(np.int32)
    room, sizes, amounts = np.concatenate(rooms), ranges.astype(np.float32), abs(uses.data)
    is_tight = np.bincount(columns, amounts * ranges[row_of_entries(uses)], len(room)) > room
    shares = (amounts * (is_tight / np.maximum(room, 0.5))[columns]).astype(np.float32)
    sides = sp.csr_array((shares, columns, uses.indptr.astype(np.int32)), (len(gains), len(room)))
    sides = sides[:, is_tight]
    own_gains, tiny = gains.astype(np.float32), np.float32(1e-30)
    multipliers = (own_gains / np.maximum(np.diff(sides.indptr), 1).astype(np.float32)) @ sides
    multipliers /= sides.power(2).sum(axis=0)
    with np.errstate(over="ignore"):
        for sharpness in _SHARPNESS.tolist():
            fractions = 1 / (1 + (sides @ multipliers / own_gains + tiny) ** sharpness)
            ratios = np.clip((sizes * fractions) @ sides, 1 / _LARGEST_RATIO, _LARGEST_RATIO)
            multipliers *= ratios ** (_STEP / sharpness)
    return sides @ multipliers / own_gains


@Kernel
def _move(
    rows_of: Csr,
    coefficients: Integers,
    order: Integers,
    steps: Integers,
    rooms: tuple[Integers, Integers],
) -> None:
    """Cut each variable's step to what ``rooms`` allow, above and below each row, and take it."""
    (indptr, indices), (above, below) = rows_of, rooms
    for j in order:
        for k in range(indptr[j], indptr[j + 1]):
            room = above[indices[k]] if coefficients[k] > 0 else below[indices[k]]
            steps[j] = min(steps[j], room // abs(coefficients[k]))
        for k in range(indptr[j], indptr[j + 1]):
            above[indices[k]] -= steps[j] * coefficients[k]
            below[indices[k]] += steps[j] * coefficients[k]
