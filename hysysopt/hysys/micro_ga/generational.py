"""The paper's micro-GA cycle, with two-point crossover or a user's own."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hysysopt.engines.moves.flips import n_window_widths
from hysysopt.forms.moves import Bits, pack, unpack
from hysysopt.forms.replicas import Solutions
from hysysopt.hysys.population import Population
from hysysopt.hysys.settings import Settings
from hysysopt.problems.bits import BitProblem

Crossover = Callable[[Bits, Bits], tuple[Bits, Bits]]

_EVALUATIONS_PER_PAIR = 3


def two_point(n_variables: int, rng: np.random.Generator) -> Crossover:
    """Return the crossover that swaps the bits between two random cuts."""

    def cross(a: Bits, b: Bits) -> tuple[Bits, Bits]:
        first, last = sorted(rng.integers(n_variables + 1, size=2))
        between = np.zeros(n_variables, np.uint8)
        between[first:last] = 1
        swapped = (a ^ b) & pack(between)
        return a ^ swapped, b ^ swapped

    return cross


def users_own(
    function: Callable[..., Any], problem: BitProblem, rng: np.random.Generator
) -> Crossover:
    """Return the crossover that calls ``function(a, b, problem, rng)`` twice, a and b swapped."""

    def child(*parents: Bits) -> Bits:
        a, b = unpack(np.stack(parents), problem.n_variables).astype(np.int64)
        stack = problem.as_stack(function(a, b, problem, rng), "what crossover returns")
        if len(stack) != 1:
            raise ValueError(f"crossover must return one solution; got {len(stack)}.")
        return pack(stack[0])

    return lambda a, b: (child(a, b), child(b, a))


class GenerationalCycle:
    """One generation of the paper's micro-GA.

    The five members are shuffled. Two of them hill climb, two are crossed, and the last is replaced
    by the best member of the previous generation. Larger populations keep these proportions. Hill
    climbing inverts windows of the same widths as the rows of the mesh.
    """

    needs_a_thread = False
    is_ready = True

    def __init__(
        self, population: Population, settings: Settings, mutation_rate: float, cross: Crossover
    ) -> None:
        self._population, self._settings = population, settings
        self._mutation_rate, self._cross = mutation_rate, cross

    def archive(self) -> list[Bits]:
        return []

    def restore(self, mates: Bits) -> None:
        pass

    def receive_migrants(self, arrivals: Solutions, seconds_left: float) -> None:
        """Do nothing: only members breed."""

    def breed(self, seconds_left: float) -> None:
        """Replace the population by its next generation, or as much as the budget allows."""
        population = self._population
        size, elite = population.size, population.size
        population.copy(population.order()[0], elite)
        rows = population.rng.permutation(size)
        n_climbers = (size - 1) // 2
        for row in rows[:n_climbers]:
            n_widths = n_window_widths(population.moves.n_variables)
            population.climb(row, self._settings.hill_climb_steps, n_widths)
        for k in range(n_climbers, size - 1, 2):
            if population.budget:
                self._mate(rows[k], rows[k + 1])
        population.copy(elite, rows[-1])

    def _mate(self, first: int, second: int) -> None:
        """Put the better child in the first row, and the other, mutated, in the second."""
        population, bits = self._population, self._population.replicas.bits
        crosses = population.rng.random() < self._settings.crossover_rate
        if crosses and population.budget >= _EVALUATIONS_PER_PAIR:
            for row, child in zip(
                (first, second), self._cross(bits[first], bits[second]), strict=True
            ):
                population.put(row, child)
        better, worse = sorted((first, second), key=population.rank)
        mutant = population.mutated(bits[worse], self._mutation_rate)
        population.copy(better, first)
        population.put(second, mutant)
