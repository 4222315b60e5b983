"""The n-best scan: evaluates all neighbours of the best solutions, for a fit with ``n_best > 1``.

A search keeps only local optima, yet the second best solution is often one flip from the best.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.result import Solution
from hysysopt.device.compiling import Kernel
from hysysopt.forms.moves import Csr, MoveFunctions, Moves, bit, pack, unpack
from hysysopt.forms.ranks import Ranks, best_first
from hysysopt.forms.replicas import Replicas, Solutions, state_of

# A cardinality group with more possible swaps than this is not scanned.
_MOST_SWAPS = 100_000


class NBestScan:
    """Scans the flips and swaps of one incumbent at a time, and of each only once."""

    def __init__(self, moves: Moves, n_best: int) -> None:
        self._moves, self._n_best = moves, n_best
        self._replicas = Replicas.allocate(moves, 1)
        self._scanned: set[Solution] = set()
        no_groups = Csr(np.zeros(1, np.uint32), np.empty(0, np.uint32)), np.empty(0, np.int64)
        self._groups, counts = moves.cardinality_groups or no_groups
        n_swaps = counts * (np.diff(self._groups.indptr) - counts)
        self._small = np.flatnonzero(n_swaps <= _MOST_SWAPS)
        n_free = moves.n_variables - len(self._groups.indices)
        self._n_neighbours = n_free + int(n_swaps[self._small].sum())
        self.cost = self._n_neighbours + int(counts[self._small].sum()) + 1
        """The evaluations of one scan."""

    def scan(self, incumbents: Sequence[Solution]) -> Solutions | None:
        """Return the best neighbours of the first incumbent not yet scanned, or None."""
        self._scanned.intersection_update(incumbents)
        incumbent = next((each for each in incumbents if each not in self._scanned), None)
        if incumbent is None or not self._n_neighbours:
            return None
        self._scanned.add(incumbent)
        moves, replicas = self._moves, self._replicas
        replicas.bits[0] = pack(incumbent.x)
        ranks = np.empty((self._n_neighbours, 2), moves.dtype)
        # Each neighbour is a pair of bits to invert. A single flip has a dummy as its second, which
        # is the bit after the last variable.
        flips = np.full((self._n_neighbours, 2), moves.n_variables, np.uint32)
        free = np.delete(np.arange(moves.n_variables, dtype=np.uint32), self._groups.indices)
        _scanner(moves.functions)(
            moves.data, replicas, free, self._groups, self._small, flips, ranks
        )
        best = best_first(ranks, self._n_best)
        x = unpack(replicas.bits, moves.n_variables + 1).repeat(len(best), axis=0)
        x[np.arange(len(best))[:, None], flips[best]] ^= 1
        return Solutions(pack(x[:, :-1]), ranks[best])


@cache
def _scanner(functions: MoveFunctions) -> Kernel:
    load, trial, apply = functions.load, functions.trial, functions.apply

    def scan(
        data: Any,
        replicas: Replicas,
        free: NDArray[np.uint32],
        groups: Csr,
        chosen: NDArray[np.intp],
        flips: NDArray[np.uint32],
        ranks: Ranks,
    ) -> None:
        """Evaluate every neighbour of the solution in row 0 of ``replicas``, which is loaded first.

        - ``free`` (n_free,): the variables outside any cardinality group. Each is flipped alone.
        - ``chosen`` (n_chosen,): the groups in which every 1 is swapped with every 0.
        - ``flips`` (n_neighbours, 2), written: the variables that each neighbour inverts. For a
          single flip, the second entry is left as it is.
        - ``ranks`` (n_neighbours, 2), written: the rank of each neighbour.
        """
        state, k = state_of(replicas, 0), 0
        violation, cost = load(data, state)
        for i in free:
            flips[k, 0] = i
            ranks[k, 0], ranks[k, 1] = trial(data, state, i, violation, cost)
            k += 1
        for group in chosen:
            indices = groups.indices[groups.indptr[group] : groups.indptr[group + 1]]
            for i in indices:
                if bit(state.bits, i):
                    without = trial(data, state, i, violation, cost)
                    apply(data, state, i)
                    for j in indices:
                        if j != i and not bit(state.bits, j):
                            flips[k, 0], flips[k, 1] = i, j
                            ranks[k, 0], ranks[k, 1] = trial(data, state, j, without[0], without[1])
                            k += 1
                    apply(data, state, i)

    return Kernel(scan)
