"""The linear part of a program in floats, as HiGHS takes it, and which of its proofs hold."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.exact.highs import Task
from hysysopt.forms.programs.program import IntegerProgram, Integers
from hysysopt.forms.rows import reduced_by_row, row_of_entries

# HiGHS lets integrality and rows be off by 1e-6, and reduced costs by 1e-7. Its proofs are used
# only if that stays far below 1 in every row, as it does up to this coefficient and this activity.
_TOLERANCE, _DUAL_TOLERANCE, _LARGEST_COEFFICIENT, _LARGEST_ACTIVITY = 1e-6, 1e-7, 1e5, 1e9
# Larger costs and rows are scaled down to this many bits.
_MOST_BITS = 20
_ROUNDING = 1e-9


class LinearModel:
    """The hard linear rows of a program, and its cost if that is linear. Otherwise the cost is 0.

    Attributes
    ----------
    is_trusted : bool
        Whether the rows are such that a bound or a verdict of "infeasible" from HiGHS is a proof.
    """

    def __init__(self, program: IntegerProgram) -> None:
        n = program.n_variables
        is_linear = reduced_by_row(np.maximum, program.matrix, program.matrix.indices, 0) < n
        rows = program.with_rows(is_linear & (program.weights == 0))
        matrix, (least, most) = rows.matrix[:, :n], rows.activity_bounds
        largest = reduced_by_row(np.maximum, matrix, abs(matrix.data), 1)
        reach = np.maximum(-least, most).max(initial=0)
        self.is_trusted = bool(
            np.all(largest <= _LARGEST_COEFFICIENT) and reach <= _LARGEST_ACTIVITY
        )
        scales = _scale_for(largest)
        data = matrix.data * scales[row_of_entries(matrix)]
        self.matrix = sp.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)
        self._lb = np.where(rows.lb > least, rows.lb * scales, -np.inf)
        self._ub = np.where(rows.ub < most, rows.ub * scales, np.inf)
        self._program, costs = program, program.linear * program.has_linear_cost
        # Every cost is a multiple of the step, so a bound can be rounded up to one.
        self._step = int(np.gcd.reduce(costs)) or 1
        self._scale = float(_scale_for(abs(costs).max() // self._step))
        self._costs = (costs // self._step).astype(float) * self._scale

    def task(self, start: Integers | None, **limits: Any) -> Task:
        """Return the task of the whole model."""
        bounds = self._program.lower.astype(float), self._program.upper.astype(float)
        starts, columns = (
            each.astype(np.int32) for each in (self.matrix.indptr, self.matrix.indices)
        )
        rows = self._lb, self._ub, starts, columns, self.matrix.data
        first = None if start is None else start.astype(float)
        return Task(self._costs, *bounds, *rows, start=first, **limits)

    def solution(self, x: NDArray[np.float64]) -> Integers:
        """Return the nearest integers within their bounds. They may still violate rows."""
        return np.clip(np.rint(np.nan_to_num(x)), self._program.lower, self._program.upper).astype(
            int
        )

    def reduced_costs(self, duals: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the costs less what the rows charge at these multipliers."""
        return self._costs - duals @ self.matrix

    def bound_from_duals(self, duals: NDArray[np.float64]) -> float:
        """Return the Lagrangian bound on the cost, which holds for any multipliers and rows."""
        sides = np.where(duals > 0, self._lb, self._ub)
        duals, sides = (np.where(np.isfinite(sides), each, 0) for each in (duals, sides))
        reduced, program = self.reduced_costs(duals), self._program
        bound = duals @ sides + reduced @ np.where(reduced > 0, program.lower, program.upper)
        sizes = np.maximum(-program.lower, program.upper)
        magnitude = (abs(self._costs) + abs(duals) @ abs(self.matrix)) @ sizes + abs(duals) @ abs(
            sides
        )
        return self._as_cost(bound - _ROUNDING * magnitude)

    def bound_from_search(self, bound: float) -> float:
        """Return the bound on the cost that follows from one of HiGHS's branch and bound."""
        ranges = float((self._program.upper - self._program.lower).sum())
        margin = _TOLERANCE * max(abs(self._costs).max(), 1) + _DUAL_TOLERANCE * ranges
        return (
            self._as_cost(bound - margin - _ROUNDING * abs(bound)) if self.is_trusted else -math.inf
        )

    def _as_cost(self, bound: float) -> float:
        program = self._program
        if not (program.has_linear_cost and math.isfinite(bound)):
            return -math.inf
        return math.ceil(bound / self._scale) * self._step + program.constant - program.cost_error


def _scale_for(largest: Any) -> Any:
    """Return the power of two, at most 1, that brings a number within `_MOST_BITS`."""
    return np.ldexp(1.0, np.minimum(_MOST_BITS - np.frexp(largest)[1], 0))
