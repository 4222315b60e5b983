"""The micro-GA's share of a round."""

import math
from typing import NamedTuple, Protocol

from hysysopt.core.clock import Clock
from hysysopt.hysys.bank import Batch
from hysysopt.hysys.micro_ga.population import Population
from hysysopt.problems.moves import Bits


class Quota(NamedTuple):
    """What the micro-GA may spend in one round. It stops at the first that runs out."""

    evaluations: int
    seconds: float
    cycles: float
    deadline: float
    """On the fit's clock. Only if it is finite are the ``seconds`` read from that clock."""
    alone: bool
    """The mesh has stopped, so there is nothing to wait for."""


class Cycle(Protocol):
    """A way to breed."""

    @property
    def is_ready(self) -> bool: ...

    def meet(self, arrivals: Batch, seconds_left: float) -> None:
        """Make use of the mesh's output."""

    def breed(self, seconds_left: float) -> None:
        """Take one step, which uses at least one of the population's evaluations."""


class MicroGA:
    """Fills a population, lets better solutions into it, and breeds it within a round's quota.

    One that ``stands_by`` only holds the user's starting solutions, for the mesh to take, until
    what is left of the budget is too little for the mesh.
    """

    def __init__(
        self, population: Population, cycle: Cycle, clock: Clock, *, stands_by: bool = False
    ) -> None:
        self.population = population
        self.seconds = 0.0
        self._cycle, self._clock = cycle, clock
        self._stands_by = stands_by
        self._founders: list[Bits] = []
        self._arrivals: Batch | None = None
        # A cycle cannot be cut short, so what it overdraws is taken from later rounds.
        self._seconds_owed = self._cycles_saved = 0.0

    def found_with(self, solutions: Bits) -> None:
        """Start from these solutions, and from random ones only where they are too few."""
        self._founders = list(solutions[: self.population.size])

    def receive(self, arrivals: Batch) -> None:
        """Take the mesh's output, to use from the next round on."""
        self._arrivals = arrivals

    def evolve(self, quota: Quota) -> int:
        """Work for one round, and return the evaluations used."""
        population, started = self.population, self._clock()
        budget = quota.evaluations
        if population.moves.is_opaque:
            # A kernel cannot watch the clock, and a user's function may take long.
            in_time = (quota.deadline - started) / population.moves.trial_seconds
            budget = int(min(budget, max(in_time, 1)))
        population.budget = budget
        breeds = quota.alone or not self._stands_by
        self._fill(quota.deadline, at_random=breeds)
        if breeds and population.n_members == population.size:
            if arrivals := self._arrivals:
                self._arrivals = None
                self._admit(arrivals, quota.deadline)
                self._cycle.meet(arrivals, quota.deadline - self._clock())
            if self._cycle.is_ready or quota.alone:
                self._breed(self._cycle, quota)
        self.seconds += self._clock() - started
        return budget - population.budget

    def any_solution(self) -> Batch:
        """Return a random solution, which takes one evaluation and does not become a member."""
        population, spare = self.population, self.population.size
        population.budget = 1
        population.put(spare, population.random_bits())
        return Batch(population.bank.bits[[spare]], population.bank.ranks[[spare]])

    def _may_go_on(self, deadline: float) -> bool:
        return self.population.budget > 0 and self._clock() < deadline

    def _fill(self, deadline: float, *, at_random: bool) -> None:
        population = self.population
        # However little time there is, a fit must have one solution to return.
        while population.n_members < population.size and self._may_go_on(
            deadline if population.n_members else math.inf
        ):
            if not (self._founders or at_random):
                return
            population.admit(self._founders.pop(0) if self._founders else population.random_bits())

    def _admit(self, arrivals: Batch, deadline: float) -> None:
        """Let arrivals replace worse members, but none that ties with one: it may be a twin."""
        population = self.population
        held = population.members().ranks.tolist()
        for bits, rank in zip(arrivals.bits, arrivals.ranks.tolist(), strict=True):
            worst = held.index(max(held))
            if rank >= held[worst] or not self._may_go_on(deadline):
                break
            if rank not in held:
                population.put(worst, bits)
                held[worst] = rank

    def _breed(self, cycle: Cycle, quota: Quota) -> None:
        population = self.population

        def now() -> float:
            return self._clock() if quota.deadline < math.inf else population.modelled_seconds

        end = now() + quota.seconds - self._seconds_owed
        cycles = quota.cycles + self._cycles_saved
        while cycles >= 1 and now() < end and self._may_go_on(quota.deadline):
            cycle.breed(quota.deadline - self._clock())
            cycles -= 1
        self._seconds_owed = max(now() - end, 0.0)
        self._cycles_saved = cycles if cycles < 1 else 0.0
