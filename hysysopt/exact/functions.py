"""Exhaustive enumeration of a user's function of bits.

The function is called only on solutions that satisfy the constraints, since it may rely on them.
Its ``delta`` is never used, so a proof rests on the objective alone.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.search import Candidate
from hysysopt.core.throughput import ROUND_SECONDS
from hysysopt.device.compiling import inline
from hysysopt.device.cpu import Device, is_halted
from hysysopt.device.failures import Watched
from hysysopt.exact.nearest import least_violating
from hysysopt.exact.search import FINDER, Slice, Slices, Work, smallest
from hysysopt.exact.tables import MOST_LOW, FeasibilityTable
from hysysopt.forms.exact import bits_of
from hysysopt.problems.binary import BinaryProblem

_COLUMNS_AT_ONCE = 1024
# Listing the feasible solutions cannot be interrupted, so it has to be brief.
_LISTING_SECONDS, _MOST_LISTED = 0.1, 1 << 23
_MOST_CALLS_IN_PYTHON, _LONGEST_ROUND = 1000, 1 << 20
_PARTS_PER_THREAD, _GROWTH = 4, 8
# The candidates are visited with this prime as the stride, so that the first few are a scattered,
# typical sample. No number of candidates is a multiple of it, so each is visited once. Do not
# change it: checkpoints depend on the order that it gives.
_STRIDE = 2_147_483_647

_EvaluatorArguments = tuple[
    NDArray[np.int64], NDArray[np.number], NDArray[np.int8], int, Watched, NDArray[np.uint8]
]


class FunctionEnumeration:
    """Calls the objective on each candidate, in a fixed order so that a later run can resume."""

    def __init__(
        self,
        problem: BinaryProblem,
        codes: NDArray[np.int64] | None,
        n_best: int,
        n_enumerated: int,
        is_timed: bool,
    ) -> None:
        """Prepare to enumerate ``codes``, or all solutions if it is None.

        A code is an integer whose bit i is variable i. The first ``n_enumerated`` candidates are
        skipped. ``is_timed`` says whether the fit has a time limit.
        """
        self._problem, self._codes, self._n_best, self._is_timed = problem, codes, n_best, is_timed
        self._n_candidates = 1 << problem.n_variables if codes is None else len(codes)
        self.n_enumerated = n_enumerated
        self.guessed_seconds = problem._guessed_seconds()
        """The time of one call, from the size of the data. The real time is never much less."""
        self.measured_seconds = math.inf
        """The wall time of the last round, on all threads, divided by its number of calls."""

    @property
    def work(self) -> Work:
        n_left = self._n_candidates - self.n_enumerated
        return Work(n_left, n_left * self.guessed_seconds)

    def slices(self, device: Device) -> Slices:
        count = 0
        while True:
            count = self._round_size(count, device)
            done = self.advance(min(count, self.work.n_evaluations), device)
            if not self.work.n_evaluations:
                return done
            yield done

    def advance(self, count: int, device: Device) -> Slice:
        """Evaluate the next candidates, and return the best of them."""
        started, problem = device.clock(), self._problem
        places = (self.n_enumerated + 1 + np.arange(count)) * _STRIDE % self._n_candidates
        codes = places if self._codes is None else self._codes[places]
        values = self._values(codes, device)
        self.n_enumerated += count
        self.measured_seconds = (device.clock() - started) / max(count, 1)
        is_undefined = ~np.isfinite(values)
        costs = np.where(is_undefined, 0, values if problem.sense == "min" else -values)
        best = smallest(is_undefined, costs, self._n_best)
        stack = bits_of(codes[best], problem.n_variables)
        violations = problem._violations_with(stack, values[best]).tolist()
        found = zip(stack, violations, values[best].tolist(), strict=True)
        candidates = [Candidate(*each, FINDER, not problem._is_compiled) for each in found]
        return Slice(count, ROUND_SECONDS, candidates)

    def _round_size(self, last: int, device: Device) -> int:
        """Return how many candidates the next round evaluates, after a round of ``last``.

        Measured times are used only under a time limit, so that a seeded fit is reproducible.
        """
        if self._is_timed:
            size = min(ROUND_SECONDS / max(self.measured_seconds, 1e-12), _GROWTH * max(last, 1))
        elif self._problem._is_compiled:
            size = min(
                device.n_threads * ROUND_SECONDS / self.guessed_seconds, _GROWTH * last + 256
            )
        else:
            size = min(self._n_candidates // 100, _MOST_CALLS_IN_PYTHON)
        return int(min(max(size, 1), _LONGEST_ROUND))

    def _values(self, codes: NDArray[np.int64], device: Device) -> NDArray[np.number]:
        problem = self._problem
        if not problem._is_compiled:
            return problem._evaluate(bits_of(codes, problem.n_variables))
        values = np.empty(len(codes), problem._functions.number)
        n_parts = _PARTS_PER_THREAD * device.n_threads
        x = device.private_rows((n_parts, problem.n_variables), np.int8)
        arguments = codes, values, x, problem.n_variables, problem._watched_data(), device.halt
        device.for_each(_evaluator(problem._functions.for_kernels[0]), n_parts, *arguments)
        device.wait()
        if problem._soft:
            return problem._with_penalties(values, bits_of(codes, problem.n_variables))
        return values


def feasible_codes(problem: BinaryProblem) -> NDArray[np.int64] | None:
    """Return the codes of all feasible solutions or, if there is none, of a nearly feasible one.

    Return None if listing them would take too much time or memory.
    """
    n, rows = problem.n_variables, problem._integer_constraints
    n_low = min(n, MOST_LOW)
    table, n_columns = FeasibilityTable(rows, np.arange(1 << n_low)), 1 << n - n_low
    if table.setup_seconds + n_columns * table.column_seconds > _LISTING_SECONDS:
        return None
    parts, n_listed = [], 0
    for start in range(0, n_columns, _COLUMNS_AT_ONCE):
        columns = np.arange(start, min(start + _COLUMNS_AT_ONCE, n_columns))
        highs, sets = table.feasible(columns << n_low)
        places, lows = table.unpacked(sets).T.nonzero()
        parts.append(highs[places] | lows)
        if (n_listed := n_listed + len(lows)) > _MOST_LISTED:
            return None
    if n_listed:
        return np.concatenate(parts)
    return least_violating(problem._constraint_violations, n, len(rows.lb))[:1]


@cache
def _evaluator(objective: Callable[..., Any]) -> Callable[..., None]:
    def evaluate(part: int, arguments: _EvaluatorArguments) -> None:
        """Evaluate the objective on one contiguous part of the codes.

        ``codes`` has shape (k,), and this part of ``values``, of the same shape, is written.
        ``rows`` has shape (n_parts, at least n_variables), and row ``part`` is overwritten with
        each x in turn. The loop ends early once ``halt[0]`` is set.
        """
        codes, values, rows, n_variables, data, halt = arguments
        x, n_parts = rows[part][:n_variables], len(rows)
        for place in range(len(codes) * part // n_parts, len(codes) * (part + 1) // n_parts):
            if is_halted(halt):
                return
            for i in range(n_variables):
                x[i] = codes[place] >> i & 1
            values[place] = objective(x, data)

    return inline(evaluate)
