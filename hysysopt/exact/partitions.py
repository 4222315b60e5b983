"""Enumeration of a small Potts model, in which each partition of the variables comes only once."""

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.solution_pool import measured
from hysysopt.device.cpu import Device
from hysysopt.exact.search import FINDER, Slice, Slices, Work, smallest
from hysysopt.problems.choices import ChoicesProblem

MOST_VARIABLES = 18
_MOST_PARTITIONS, _BLOCK = 1 << 17, 4096
_BIT_SECONDS, _ENTRY_SECONDS = 25e-9, 3e-9


class Partitions:
    """Lists restricted growth strings: each value is at most 1 more than the largest before it."""

    n_enumerated = 0

    def __init__(self, problem: ChoicesProblem, n_best: int, rng: np.random.Generator) -> None:
        self._problem, self._n_best, self._rng = problem, n_best, rng
        self._n, self._k = problem.choices.n_variables, int(problem.choices.starts[1])
        # These become the Stirling numbers of the second kind, by the number of classes.
        counts = np.append(1, np.zeros(self._k, np.int64))
        for _ in range(self._n):
            counts = np.arange(self._k + 1) * counts + np.append(0, counts[:-1])
        n_entries, count = len(problem.choices.weights), int(counts.sum())
        self._seconds = _BIT_SECONDS * problem.n_variables + _ENTRY_SECONDS * n_entries
        self.work = Work(count, count * self._seconds if count <= _MOST_PARTITIONS else np.inf)

    def slices(self, device: Device) -> Slices:
        problem = self._problem
        # Different seeds list the partitions in different orders, and so choose other ties.
        every, best = (
            self._rng.permutation(self._strings()),
            problem.as_stack(problem.from_bytes(b"")),
        )
        for first in range(0, len(every), _BLOCK):
            block = every[first : first + _BLOCK]
            stack = problem.as_stack(np.vstack([best, problem.encoding.bits(block)]))
            violations, values = problem.measure(stack)
            best = stack[smallest(violations, problem.sign * values, self._n_best)]
            if first + _BLOCK < len(every):
                yield Slice(_BLOCK, _BLOCK * self._seconds, measured(problem, best[:1], FINDER))
        return Slice(len(block), 0, measured(problem, best, FINDER))

    def _strings(self) -> NDArray[np.int8]:
        strings = np.zeros((1, 1), np.int8)
        for _ in range(1, self._n):
            rows, values = np.nonzero(np.arange(self._k) <= strings.max(axis=1)[:, None] + 1)
            strings = np.column_stack([strings[rows], values.astype(np.int8)])
        return strings
