"""The default micro-GA cycle: each member in turn takes what is good from the mesh's output."""

from typing import Any

import numpy as np

from hysysopt.hysys.bank import Batch
from hysysopt.hysys.micro_ga.partition import compile_for, recombine
from hysysopt.hysys.micro_ga.population import Population
from hysysopt.hysys.settings import Settings
from hysysopt.hysys.temperatures import Temperatures
from hysysopt.problems.couplings import Couplings
from hysysopt.problems.moves import Bits

_N_MATES = 4
_MEMBER_AS_MATE = 0.1
_SWEEPS = 100
# A step of the small problem, as modelled, and at its slowest, when it misses the cache.
_STEP_SECONDS, _SLOW_STEP_SECONDS = 6e-9, 100e-9


class RecombiningCycle:
    """Partition crossover of one member with a few mates. No member ever gets worse."""

    def __init__(
        self,
        population: Population,
        settings: Settings,
        mutation_rate: float,
        graph: Couplings,
        temperatures: Temperatures,
    ) -> None:
        self._population, self._settings, self._graph = population, settings, graph
        self._mutation_rate = mutation_rate
        # Blocks are bound more strongly than single nodes, and so freeze sooner.
        for_blocks = temperatures._replace(hot=1.7 * temperatures.hot)
        self._temperatures = np.append(for_blocks.spread(_SWEEPS), 0.0)
        compile_for(graph.weights.dtype)
        self._pool: Batch | None = None
        self._turn = 0

    @property
    def is_ready(self) -> bool:
        """Whether breeding is worth its time: not among random members, if better are coming."""
        return self._pool is not None or not self._settings.mesh_feeds_micro_ga

    def meet(self, arrivals: Batch) -> None:
        """Take a row's output as the pool of mates, unless the pool at hand is better."""
        pool = self._pool
        if pool is None or _median_rank(arrivals) <= _median_rank(pool):
            self._pool = arrivals

    def breed(self, seconds_left: float) -> None:
        """Make one child, which takes its parent's place."""
        population, spare = self._population, self._population.size
        row = self._turn = (self._turn + 1) % population.size
        parent = population.bank.bits[row]
        crosses = population.rng.random() < self._settings.crossover_rate
        seconds_left -= 10 * population.load_seconds
        if crosses and seconds_left > 0:
            budget = int(min(population.budget - 1, seconds_left / _SLOW_STEP_SECONDS))
            child = self._cross(parent, budget)
        else:
            child = population.mutated(parent, self._mutation_rate)
        population.put(spare, child)
        population.climb(spare, self._settings.hill_climb_steps, n_widths=1)
        if population.rank(spare) <= population.rank(row):
            population.copy(spare, row)

    def _cross(self, parent: Bits, budget: int) -> Bits:
        population, rng = self._population, self._population.rng
        members = population.members().bits
        pool = members if self._pool is None else self._pool.bits
        mates = pool[rng.integers(len(pool), size=_N_MATES)]
        if rng.random() < _MEMBER_AS_MATE:
            mates[0] = members[rng.integers(len(members))]
        # A mutated mate offers moves that the child is free to refuse.
        mates[-1] = population.mutated(mates[-1], self._mutation_rate)
        child = recombine(self._graph, parent, mates, self._temperatures, rng, budget)
        population.charge(child.n_evaluations, 300e-6 + _STEP_SECONDS * child.work)
        return child.bits


def _median_rank(batch: Batch) -> list[Any]:
    return batch.ranks[len(batch.ranks) // 2].tolist()
