"""Enumeration by a problem's own evaluation, for a small program that no faster method takes."""

import math

import numpy as np

from hysysopt.core.solution_pool import measured
from hysysopt.device.cpu import Device
from hysysopt.exact.search import FINDER, Slice, Slices, Work, smallest
from hysysopt.forms.programs.encoding import Encoding
from hysysopt.problems.bits import BitProblem

# The time for one solution: for each of its bits, and for each number that evaluating it reads.
_BIT_SECONDS, _ENTRY_SECONDS = 25e-9, 6e-9
_BLOCK_SECONDS = 2e-3


class Evaluation:
    """Evaluates every combination of the variables' values, block by block."""

    n_enumerated = 0

    def __init__(self, problem: BitProblem, n_best: int, rng: np.random.Generator) -> None:
        program = problem._program()
        self._problem, self._n_best, self._rng = problem, n_best, rng
        self._encoding = Encoding.between(program.lower, program.upper)
        self._sizes = (program.upper - program.lower + 1).tolist()
        n_entries = program.matrix.nnz + 2 * program.pairs.nnz + program.products.sum()
        self._seconds = _BIT_SECONDS * problem.n_variables
        self._seconds += _ENTRY_SECONDS * (n_entries + 4 * len(program.lb))
        self.work = Work(math.prod(self._sizes), math.prod(self._sizes) * self._seconds)

    def slices(self, device: Device) -> Slices:
        problem, n_solutions = self._problem, self.work.n_evaluations
        size, sign = int(_BLOCK_SECONDS / self._seconds) + 1, 1 if problem.sense == "min" else -1
        # Different seeds start at different solutions, and so choose differently among ties.
        start, best = self._rng.integers(n_solutions), problem.as_stack(problem.from_bytes(b""))
        for first in range(0, n_solutions, size):
            codes = (start + np.arange(first, min(first + size, n_solutions))) % n_solutions
            indices = np.column_stack(np.unravel_index(codes, self._sizes))
            stack = np.vstack([best, self._encoding.bits(self._encoding.lower + indices)])
            violations, values = problem.measure(stack)
            best = stack[smallest(violations, sign * values, self._n_best)]
            if first + size >= n_solutions:
                break
            yield Slice(len(codes), len(codes) * self._seconds, measured(problem, best[:1], FINDER))
        return Slice(len(codes), 0, measured(problem, best, FINDER))
