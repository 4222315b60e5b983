"""Runs the micro-GA for one round: fills the population, admits migrants, and breeds."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from hysysopt.device.cpu import Device
from hysysopt.forms.moves import Bits
from hysysopt.forms.replicas import Replicas, Solutions, better_solutions
from hysysopt.hysys.population import Population


class GABudget(NamedTuple):
    """What the micro-GA may spend in one round. It stops at the first that runs out."""

    evaluations: int
    seconds: float
    cycles: float
    deadline: float
    """The time limit on the fit's clock.

    If it is infinite, ``seconds`` are counted in `Population.modelled_seconds` instead of on the
    clock, so that a seed gives the same result.
    """
    alone: bool
    """Whether the mesh has no work in this round, so that the micro-GA must not wait for it."""


class GAResult(NamedTuple):
    """The outcome of one round of the micro-GA."""

    n_evaluations: int
    members: Replicas
    """A copy, which stays as it is while the micro-GA works on."""
    archive: list[Bits]
    """The solutions from `Cycle.archive`."""
    history: Replicas | None
    """From `Cycle.take_history`."""


class Cycle(Protocol):
    """A breeding scheme. A *mate* is a solution that a member is crossed with."""

    needs_a_thread: bool = False
    """Whether it is a search in its own right, which gets a full share even while it is behind."""

    @property
    def is_ready(self) -> bool: ...

    def archive(self) -> list[Bits]:
        """Return the mates that are worth passing on to another search."""

    def restore(self, mates: Bits) -> None:
        """Take in the archive of an earlier search."""

    def receive_migrants(self, arrivals: Solutions, seconds_left: float) -> None:
        """Make use of the solutions that the mesh has sent."""

    def breed(self, most: float, seconds: float, seconds_left: float) -> int:
        """Take at least one step and at most ``most``, in about ``seconds``. Return how many.

        A step uses at least one of the population's evaluations.
        """

    def take_history(self) -> Replicas | None:
        """Return the members as they were at each step of the paper's mesh, if it kept them."""
        return None


class MicroGA:
    """Fills a population, lets better solutions into it, and breeds it within a `GABudget`.

    With a ``delay`` it only holds the user's starting solutions at first. It starts to breed once
    the mesh has finished an anneal, and the budgets of the rounds since then add up to ``delay``
    seconds. If the mesh runs out of work before that and breeding ``is_optional``, the best member
    only hill climbs.
    """

    def __init__(
        self,
        population: Population,
        cycle: Cycle,
        device: Device,
        *,
        delay: float = 0.0,
        is_optional: bool = False,
    ) -> None:
        self.population, self.needs_a_thread = population, cycle.needs_a_thread
        self.seconds = 0.0
        self._cycle, self._device, self._clock = cycle, device, device.clock
        self._delay, self._is_optional, self._may_skip = delay, is_optional, False
        self._seeds: list[Bits] = []
        self._arrivals: Solutions | None = None
        # A cycle cannot be interrupted, so the time by which it overruns is taken from later
        # rounds. A fraction of a cycle that a round leaves unused is carried over too.
        self._seconds_owed = self._cycles_saved = 0.0

    @property
    def awaits_mesh(self) -> bool:
        """Whether it has nothing to do until the mesh sends solutions."""
        return bool(self._delay and not self._seeds and not self._arrivals)

    def seed_with(self, solutions: Bits) -> None:
        """Take these solutions in, in place of the worst members or else of random ones."""
        self._seeds = list(solutions[: self.population.size])

    def restore(self, solutions: Bits) -> None:
        """Start from these solutions, and keep those that find no place as the first mates."""
        self.seed_with(solutions)
        if len(mates := solutions[self.population.size :]):
            # With infinite ranks they replace no member, and the mesh's first solutions take their
            # place.
            self._arrivals, self._delay = Solutions(mates, np.full((len(mates), 2), np.inf)), 0.0
            self._cycle.restore(mates)

    def evolve(self, allowed: GABudget, arrivals: Solutions | None) -> GAResult:
        """Work for one round. ``arrivals`` are the mesh's emigrants since the last round."""
        population, started = self.population, self._clock()
        self._arrivals = better_solutions(arrivals, self._arrivals)
        budget = allowed.evaluations
        if population.moves.is_opaque:
            # A kernel cannot watch the clock, and a user's function may take long.
            in_time = (allowed.deadline - started) / population.moves.trial_seconds
            budget = int(min(budget, max(in_time, 1)))
        population.budget = budget
        self._may_skip |= self._is_optional and bool(self._arrivals)
        if self._delay and self._arrivals:
            self._delay = max(self._delay - allowed.seconds, 0.0)
        breeds = allowed.alone or not self._delay
        end = self._now(allowed) + allowed.seconds - self._seconds_owed
        self._fill(allowed.deadline, completely=breeds)
        if breeds and population.n_members == population.size:
            if arrivals := self._arrivals:
                self._arrivals = None
                self._admit(arrivals, allowed.deadline)
                self._cycle.receive_migrants(arrivals, allowed.deadline - self._clock())
            if self._delay and self._may_skip:
                self._climb(allowed)
            elif self._cycle.is_ready or allowed.alone:
                self._breed(allowed, end)
        self.seconds += self._clock() - started
        members, cycle = population.members().copy(), self._cycle
        return GAResult(budget - population.budget, members, cycle.archive(), cycle.take_history())

    def any_solution(self) -> Solutions:
        """Return a random solution, which takes one evaluation and does not become a member."""
        population, spare = self.population, self.population.size
        population.budget = 1
        population.put(spare, population.random_bits())
        return Solutions(population.replicas.bits[[spare]], population.replicas.ranks[[spare]])

    def _now(self, allowed: GABudget) -> float:
        return self._clock() if allowed.deadline < math.inf else self.population.modelled_seconds

    def _may_go_on(self, deadline: float) -> bool:
        return self.population.budget > 0 and self._clock() < deadline and not self._device.closing

    def _fill(self, deadline: float, *, completely: bool) -> None:
        """Admit the seeds. If ``completely``, fill up with the mesh's solutions or random ones."""
        population, arrived = self.population, self._arrivals
        # However little time there is, a fit must have one solution to return.
        while population.n_members < population.size and self._may_go_on(
            deadline if population.n_members else math.inf
        ):
            if self._seeds:
                population.admit(self._seeds.pop(0))
            elif not completely:
                return
            elif arrived:
                population.admit(arrived.bits[population.n_members % len(arrived.bits)])
            else:
                population.admit(population.random_bits())
        while self._seeds and population.n_members == population.size and self._may_go_on(deadline):
            population.put(population.order()[-1], self._seeds.pop(0))

    def _admit(self, arrivals: Solutions, deadline: float) -> None:
        """Let arrivals replace worse members.

        An arrival with the same rank as a member is skipped, since it may be a duplicate.
        """
        population = self.population
        held = population.members().ranks.tolist()
        for bits, rank in zip(arrivals.bits, arrivals.ranks.tolist(), strict=True):
            worst = held.index(max(held))
            if rank >= held[worst] or not self._may_go_on(deadline):
                break
            if rank not in held:
                population.put(worst, bits)
                held[worst] = rank

    def _climb(self, allowed: GABudget) -> None:
        """Spend the little that the mesh has left, without compiling a crossover for it."""
        population = self.population
        n_steps = int(
            min(allowed.seconds, allowed.deadline - self._clock())
            / population.moves.move_seconds(1)
        )
        if self._may_go_on(allowed.deadline):
            population.climb(population.order()[0], max(n_steps, 1))

    def _breed(self, allowed: GABudget, end: float) -> None:
        cycles = allowed.cycles + self._cycles_saved
        while cycles >= 1 and self._now(allowed) < end and self._may_go_on(allowed.deadline):
            seconds, seconds_left = end - self._now(allowed), allowed.deadline - self._clock()
            cycles -= self._cycle.breed(cycles, seconds, seconds_left)
        self._seconds_owed = max(self._now(allowed) - end, 0.0)
        self._cycles_saved = cycles if cycles < 1 else 0.0
