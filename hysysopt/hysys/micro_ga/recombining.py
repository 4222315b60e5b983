"""The default micro-GA cycle: each member in turn is crossed with solutions from the mesh."""

from typing import Any, Protocol

from hysysopt.forms.moves import Bits
from hysysopt.forms.replicas import Solutions
from hysysopt.hysys.micro_ga.driver import Cycle
from hysysopt.hysys.population import Population
from hysysopt.hysys.settings import Settings

_N_MATES = 4
# The chance that one of the mates is a member instead of a solution from the mesh.
_MEMBER_AS_MATE = 0.1


class Recombiner(Protocol):
    """Partition crossover over one of the forms, on rows of the population."""

    def archive(self) -> list[Bits]:
        """Return the latest solutions that it bred as mates: good ones, unlike the members."""

    def restore(self, archive: Bits) -> None:
        """Take in the archive of an earlier search."""

    def absorb(self, row: int, mates: Bits, seconds_left: float) -> None:
        """Improve a member by a quick crossover with many mates, or store the mates for later."""

    def cross(self, parent: int, mates: Bits, child: int, seconds_left: float) -> None:
        """Cross row ``parent`` with a few mates, and put the result in row ``child``."""


class RecombiningCycle(Cycle):
    """Partition crossover of one member with a few mates. No member ever gets worse."""

    def __init__(
        self,
        population: Population,
        settings: Settings,
        mutation_rate: float,
        recombiner: Recombiner,
    ) -> None:
        self._population, self._settings = population, settings
        self._mutation_rate, self._recombiner = mutation_rate, recombiner
        self._pool: Solutions | None = None
        self._parent_row = 0

    @property
    def is_ready(self) -> bool:
        """Whether to breed yet. Random members are not worth it if the mesh will send better."""
        return self._pool is not None or not self._settings.mesh_feeds_micro_ga

    def archive(self) -> list[Bits]:
        return self._recombiner.archive()

    def restore(self, mates: Bits) -> None:
        self._recombiner.restore(mates)

    def receive_migrants(self, arrivals: Solutions, seconds_left: float) -> None:
        """Let the best member absorb the mesh's solutions.

        They also become the pool of mates, unless their median rank is worse than the pool's.
        """
        if self._pool is None or _median_rank(arrivals) <= _median_rank(self._pool):
            self._pool = arrivals
        if self._settings.crossover_rate and seconds_left > 0:
            self._recombiner.absorb(self._population.order()[0], arrivals.bits, seconds_left)

    def breed(self, most: float, seconds: float, seconds_left: float) -> int:
        """Make one child, which takes its parent's place unless it is worse."""
        population, spare = self._population, self._population.size
        row = self._parent_row = (self._parent_row + 1) % population.size
        crosses = population.rng.random() < self._settings.crossover_rate
        seconds_left -= 10 * population.load_seconds
        budget = population.budget
        if crosses and seconds_left > 0:
            self._recombiner.cross(row, self._mates(), spare, seconds_left)
        # If no crossover took place, mutate instead, since a cycle must use an evaluation.
        if population.budget == budget:
            parent = population.replicas.bits[row]
            population.put(spare, population.mutated(parent, self._mutation_rate))
        population.climb(spare, self._settings.hill_climb_steps)
        if population.rank(spare) <= population.rank(row):
            population.copy(spare, row)
        return 1

    def _mates(self) -> Bits:
        population, rng = self._population, self._population.rng
        members = population.members().bits
        pool = members if self._pool is None else self._pool.bits
        mates = pool[rng.integers(len(pool), size=_N_MATES)]
        if rng.random() < _MEMBER_AS_MATE:
            mates[0] = members[rng.integers(len(members))]
        # Mutating a mate brings in new values at no risk, since crossover takes over only the parts
        # that help.
        mates[-1] = population.mutated(mates[-1], self._mutation_rate)
        return mates


def _median_rank(solutions: Solutions) -> list[Any]:
    return solutions.ranks[len(solutions.ranks) // 2].tolist()
