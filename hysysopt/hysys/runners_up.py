"""The neighbours of the best solutions, for a fit that asks for more than one.

A search keeps only local optima, yet the second best solution is often one flip from the best.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.compiling import Kernel
from hysysopt.core.result import Solution
from hysysopt.hysys.bank import Bank, Batch, best_first
from hysysopt.problems.moves import Moves, Rules, State, pack


class RunnersUp:
    """Scans the single flips of one leading solution a round, and each of them once."""

    def __init__(self, moves: Moves, n_best: int) -> None:
        self._moves, self._n_best = moves, n_best
        self._bank = Bank.allocate(moves, 1)
        self._scanned: set[Solution] = set()
        self.cost = moves.n_variables + 1
        """The evaluations of one scan."""

    def scan(self, leaders: Sequence[Solution]) -> Batch | None:
        """Return the best neighbours of the first leader that is new, if one is."""
        self._scanned.intersection_update(leaders)
        leader = next((each for each in leaders if each not in self._scanned), None)
        if leader is None:
            return None
        self._scanned.add(leader)
        moves, bank = self._moves, self._bank
        bank.bits[0] = pack(leader.x)
        ranks = np.empty((moves.n_variables, 2), moves.dtype)
        _scanner(moves.rules)(moves.data, State(bank.bits[0], bank.sums[0]), ranks)
        flips = best_first(ranks, self._n_best)
        bits = bank.bits.repeat(len(flips), axis=0)
        bits[np.arange(len(flips)), flips >> 5] ^= (1 << (flips & 31)).astype(np.uint32)
        return Batch(bits, ranks[flips])


@cache
def _scanner(rules: Rules) -> Kernel:
    load, trial = rules.load, rules.trial

    def scan(data: Any, state: State, ranks: NDArray[Any]) -> None:
        violation, cost = load(data, state)
        for i in range(len(ranks)):
            ranks[i, 0], ranks[i, 1] = trial(data, state, i, violation, cost)

    return Kernel(scan)
