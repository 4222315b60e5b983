"""Partition crossover through the Moves form.

The variables in which two parents differ fall into *parts* that do not interact. Whether it pays to
take a part from the other parent does not depend on the other parts, so each is decided alone.

The variables in which the child then still differs from a mate are annealed, while all others stay
fixed. If a problem cannot say which variables interact, only this annealing is done.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy import uint32
from numpy.typing import NDArray

from hysysopt.device.compiling import Kernel
from hysysopt.engines.moves.flips import list_move
from hysysopt.forms.moves import Bits, Interactions, MoveFunctions, bit, unpack
from hysysopt.forms.replicas import Replicas
from hysysopt.hysys.micro_ga.subproblems import Annealer
from hysysopt.hysys.population import CALL_SECONDS, Population

# One absorption or anneal takes at most this share of the remaining evaluations, and this time.
_MOST_SHARE, _MOST_SECONDS = 0.25, 0.02
_VARIABLE_SECONDS = 20e-9


class PartsCrossover:
    """The `Recombiner` of the Moves form, which works for any kind of problem."""

    def __init__(self, population: Population, annealer: Annealer) -> None:
        self._population, self._annealer = population, annealer

    def archive(self) -> list[Bits]:
        return []

    def restore(self, archive: Bits) -> None:
        pass

    def absorb(self, row: int, mates: Bits, seconds_left: float) -> None:
        """Copy into one member each part of a mate that improves it, for as many mates as fit."""
        population = self._population
        moves, interactions = population.moves, population.moves.interactions
        if interactions is None or population.budget <= 0:
            return
        n = moves.n_variables
        seconds_each = n * (
            _VARIABLE_SECONDS + moves.trial_seconds * moves.functions.is_incremental
        )
        mates = mates[: max(int(min(_MOST_SECONDS, seconds_left) / seconds_each), 1)]
        marks = (
            np.zeros(n, uint32),
            np.zeros(len(interactions.groups.indptr), uint32),
            np.empty(n, uint32),
        )
        most = max(int(_MOST_SHARE * population.budget), 1)
        take = _part_taker(moves.functions)
        n_parts = take(moves.data, population.replicas, int(row), mates, interactions, marks, most)
        seconds = CALL_SECONDS + len(mates) * seconds_each + n_parts * moves.trial_seconds
        population.charge(n_parts, seconds)

    def cross(self, parent: int, mates: Bits, child: int, seconds_left: float) -> None:
        population = self._population
        population.copy(parent, child)
        self.absorb(child, mates, seconds_left)
        differing = np.bitwise_or.reduce(mates ^ population.replicas.bits[child])
        variables = np.flatnonzero(unpack(differing, population.moves.n_variables)).astype(uint32)
        if len(variables):
            most = int(_MOST_SHARE * population.budget)
            self._annealer.anneal(child, variables, most, min(_MOST_SECONDS, seconds_left))


@cache
def _part_taker(functions: MoveFunctions) -> Kernel:
    try_list = list_move(functions)

    def take_parts(
        data: Any,
        replicas: Replicas,
        row: int,
        mates: Bits,
        interactions: Interactions,
        marks: tuple[NDArray[np.uint32], NDArray[np.uint32], NDArray[np.uint32]],
        most: int,
    ) -> int:
        """Try each part of each mate on one row of ``replicas``, and keep those that improve it.

        Returns the number of parts tried, which is at most ``most``. A part is a connected set of
        differing variables, found by breadth-first search. ``mates`` (k, n_words) is only read.

        ``marks`` are three scratch arrays, all written. The first two are zero on entry, and hold
        the number of the last mate for which each variable, and each group, was visited. The third,
        (n_variables,), holds the variables of the current part.
        """
        (groups, groups_of), (met, group_met, part) = interactions, marks
        own, n_parts = replicas.bits[row], 0
        for number in range(1, len(mates) + 1):
            mate = mates[number - 1]
            for root in range(met.size):
                if met[root] == number or bit(own, root) == bit(mate, root):
                    continue
                part[0], met[root], size, n_done = root, number, 1, 0
                while n_done < size:
                    i = part[n_done]
                    n_done += 1
                    for k in range(groups_of.indptr[i], groups_of.indptr[i + 1]):
                        group = groups_of.indices[k]
                        if group_met[group] == number:
                            continue
                        group_met[group] = number
                        for place in range(groups.indptr[group], groups.indptr[group + 1]):
                            j = groups.indices[place]
                            if met[j] != number and bit(own, j) != bit(mate, j):
                                part[size], met[j] = j, number
                                size += 1
                try_list(data, replicas, row, part, 0, size)
                n_parts += 1
                if n_parts == most:
                    return n_parts
        return n_parts

    return Kernel(take_parts)
