"""The neighbours of the best solutions, for a fit that asks for more than one.

A search keeps only local optima, yet the second best solution is often one flip from the best.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from hysysopt.core.compiling import Kernel
from hysysopt.core.result import Solution
from hysysopt.hysys.bank import Bank, Batch, state_of
from hysysopt.problems.moves import Groups, Moves, Rules, bit, pack, unpack
from hysysopt.problems.ranks import best_first

# A group with more exchanges than this is not scanned.
_MOST_EXCHANGES = 100_000


class RunnersUp:
    """Scans the flips and exchanges of one leading solution a round, and each of them once."""

    def __init__(self, moves: Moves, n_best: int) -> None:
        self._moves, self._n_best = moves, n_best
        self._bank = Bank.allocate(moves, 1)
        self._scanned: set[Solution] = set()
        no_groups = Groups(np.zeros(1, np.uint32), np.empty(0, np.uint32)), np.empty(0, np.int64)
        self._groups, counts = moves.kept or no_groups
        n_exchanges = counts * (np.diff(self._groups.starts) - counts)
        self._small = np.flatnonzero(n_exchanges <= _MOST_EXCHANGES)
        n_free = moves.n_variables - len(self._groups.members)
        self._n_neighbours = n_free + int(n_exchanges[self._small].sum())
        self.cost = self._n_neighbours + int(counts[self._small].sum()) + 1
        """The evaluations of one scan."""

    def scan(self, leaders: Sequence[Solution]) -> Batch | None:
        """Return the best neighbours of the first leader that is new, if one is."""
        self._scanned.intersection_update(leaders)
        leader = next((each for each in leaders if each not in self._scanned), None)
        if leader is None or not self._n_neighbours:
            return None
        self._scanned.add(leader)
        moves, bank = self._moves, self._bank
        bank.bits[0] = pack(leader.x)
        ranks = np.empty((self._n_neighbours, 2), moves.dtype)
        # The second of a single flip is the bit after the last variable.
        flips = np.full((self._n_neighbours, 2), moves.n_variables, np.uint32)
        free = np.delete(np.arange(moves.n_variables, dtype=np.uint32), self._groups.members)
        _scanner(moves.rules)(moves.data, bank, free, self._groups, self._small, flips, ranks)
        best = best_first(ranks, self._n_best)
        x = unpack(bank.bits, moves.n_variables + 1).repeat(len(best), axis=0)
        x[np.arange(len(best))[:, None], flips[best]] ^= 1
        return Batch(pack(x[:, :-1]), ranks[best])


@cache
def _scanner(rules: Rules) -> Kernel:
    load, trial, apply = rules.load, rules.trial, rules.apply

    def scan(
        data: Any, bank: Bank, free: Any, groups: Groups, chosen: Any, flips: Any, ranks: Any
    ) -> None:
        state, k = state_of(bank, 0), 0
        violation, cost = load(data, state)
        for i in free:
            flips[k, 0] = i
            ranks[k, 0], ranks[k, 1] = trial(data, state, i, violation, cost)
            k += 1
        for group in chosen:
            members = groups.members[groups.starts[group] : groups.starts[group + 1]]
            for i in members:
                if bit(state.bits, i):
                    without = trial(data, state, i, violation, cost)
                    apply(data, state, i)
                    for j in members:
                        if j != i and not bit(state.bits, j):
                            flips[k, 0], flips[k, 1] = i, j
                            ranks[k, 0], ranks[k, 1] = trial(data, state, j, without[0], without[1])
                            k += 1
                    apply(data, state, i)

    return Kernel(scan)
