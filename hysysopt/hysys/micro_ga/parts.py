"""Partition crossover through the Moves form.

The variables in which two parents differ fall into *parts* that do not interact, and each part is
worth inverting or not whatever the others do. What that leaves undecided, or all of it where a
kind cannot say what interacts, is annealed while the other variables stand still.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy import uint32
from numpy.typing import NDArray

from hysysopt.core.compiling import Kernel
from hysysopt.core.cpu import run_here
from hysysopt.core.streams import new_key
from hysysopt.hysys.bank import Bank, list_move
from hysysopt.hysys.micro_ga.population import CALL_SECONDS, Population
from hysysopt.hysys.rows import Row
from hysysopt.hysys.temperatures import N_COLUMNS, Temperatures, from_rises
from hysysopt.hysys.walk import Route, Walkers, repricing, walk_body
from hysysopt.problems.moves import Bits, Interactions, Rules, bit, unpack

_SWEEPS = 100
# No one child takes more than this share of the evaluations that are left, or than this time.
_MOST_SHARE, _MOST_SECONDS = 0.25, 0.02
_VARIABLE_SECONDS = 20e-9


class PartsCrossover:
    """The `Recombiner` of any kind."""

    def __init__(self, population: Population, temperatures: Temperatures | None) -> None:
        self._population, self._temperatures = population, temperatures
        self._walker = Walkers.allocate(population.moves, 1)
        self._walker.prices[:] = population.moves.first_price

    def finds(self) -> list[Bits]:
        return []

    def recall(self, finds: Bits) -> None:
        pass

    def absorb(self, row: int, mates: Bits, seconds_left: float) -> None:
        """Give a row the better parts of as many mates as there is time for."""
        population = self._population
        moves, links = population.moves, population.moves.interactions
        if links is None or population.budget <= 0:
            return
        n = moves.n_variables
        seconds_each = n * (_VARIABLE_SECONDS + moves.trial_seconds * moves.rules.is_incremental)
        mates = mates[: max(int(min(_MOST_SECONDS, seconds_left) / seconds_each), 1)]
        marks = np.zeros(n, uint32), np.zeros(len(links.groups.starts), uint32), np.empty(n, uint32)
        most = max(int(_MOST_SHARE * population.budget), 1)
        take = _part_taker(moves.rules)
        n_parts = take(moves.data, population.bank, int(row), mates, links, marks, most)
        seconds = CALL_SECONDS + len(mates) * seconds_each + n_parts * moves.trial_seconds
        population.charge(n_parts, seconds)

    def cross(self, parent: int, mates: Bits, child: int, seconds_left: float) -> None:
        population = self._population
        population.copy(parent, child)
        self.absorb(child, mates, seconds_left)
        differing = np.bitwise_or.reduce(mates ^ population.bank.bits[child])
        variables = np.flatnonzero(unpack(differing, population.moves.n_variables)).astype(uint32)
        in_time = min(_MOST_SECONDS, seconds_left) / population.moves.trial_seconds
        n_trials = int(min(_MOST_SHARE * population.budget, in_time, _SWEEPS * len(variables)))
        if n_trials:
            self._anneal(child, variables, n_trials)

    def _anneal(self, child: int, variables: NDArray[np.uint32], n_trials: int) -> None:
        """Make the child the best other solution that an anneal of these variables tries."""
        population, walker = self._population, self._walker
        moves, size = population.moves, len(variables)
        for own, members in zip(walker.bank, population.bank, strict=True):
            own[0] = members[child]
        walker.record_bits[0] = walker.bank.bits[0]
        walker.record_ranks[0] = (
            np.iinfo(np.int64).max if walker.record_ranks.dtype.kind == "i" else np.inf
        )
        route = Route.over(variables, moves, N_COLUMNS)
        # A cold sweep comes first, since its rises show the temperatures that these variables need.
        descent = min(size, n_trials)
        self._walk(route, Row(1, N_COLUMNS, 0, descent))
        if n_trials > 3 * size:
            temperatures = self._temperatures or from_rises(route.rises, moves)
            route.temperatures[:-1] = temperatures.spread(N_COLUMNS)
            self._walk(route, Row(1, N_COLUMNS, n_trials - 2 * size, size))
        population.put(child, walker.record_bits[0])

    def _walk(self, route: Route, row: Row) -> None:
        population, n_trials = self._population, row.left
        moves, share = population.moves, repricing(row.length / len(route.variables))
        stretch = row.advance(n_trials, new_key(population.rng))
        run_here(walk_body(moves.rules), 1, moves.data, self._walker, route, stretch, 0, share)
        population.charge(n_trials, 3 * CALL_SECONDS + n_trials * moves.trial_seconds)


@cache
def _part_taker(rules: Rules) -> Kernel:
    try_list = list_move(rules)

    def take_parts(
        data: Any, bank: Bank, row: int, mates: Bits, links: Interactions, marks: Any, most: int
    ) -> int:
        """Try each part of each mate, ``most`` in all, and return how many were tried.

        ``marks`` are zeros for the variables and for the groups, and room for one part.
        """
        (groups, groups_of), (met, group_met, part) = links, marks
        own, n_parts = bank.bits[row], 0
        for number in range(1, len(mates) + 1):
            mate = mates[number - 1]
            for root in range(met.size):
                if met[root] == number or bit(own, root) == bit(mate, root):
                    continue
                part[0], met[root], size, n_done = root, number, 1, 0
                while n_done < size:
                    i = part[n_done]
                    n_done += 1
                    for k in range(groups_of.starts[i], groups_of.starts[i + 1]):
                        group = groups_of.members[k]
                        if group_met[group] == number:
                            continue
                        group_met[group] = number
                        for place in range(groups.starts[group], groups.starts[group + 1]):
                            j = groups.members[place]
                            if met[j] != number and bit(own, j) != bit(mate, j):
                                part[size], met[j] = j, number
                                size += 1
                try_list(data, bank, row, part, 0, size)
                n_parts += 1
                if n_parts == most:
                    return n_parts
        return n_parts

    return Kernel(take_parts)
