"""The micro-GA cycle for variables of k interchangeable values, as in a colouring.

A *class* is the set of variables that have one value. What counts is which variables share a class,
and not its value, so a child inherits whole classes (Galinier and Hao, 1999). As in HEAD (Moalic
and Gondran, 2018), two parents are replaced by their two children after a tabu search, and an older
good solution comes back now and then.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import int32, uint32
from numpy.typing import NDArray

from hysysopt.device.compiling import Kernel
from hysysopt.device.cpu import Device
from hysysopt.device.rng import below, draw, new_key
from hysysopt.engines.choices.tabu import SingleTabu
from hysysopt.forms.choices import Choices
from hysysopt.forms.moves import Bits, pack, unpack
from hysysopt.forms.replicas import Solutions
from hysysopt.hysys.micro_ga.driver import Cycle
from hysysopt.hysys.population import CALL_SECONDS, Population

_Values = NDArray[int32]
# The moves of a child's tabu search, for each variable, unless that takes longer than this.
_MOVES_PER_VARIABLE, _MOST_SECONDS = 24, 0.02
# The best child of this many generations becomes a parent again after as many more.
_GENERATIONS_PER_CYCLE = 10
# Parents that have this share of their variables in matching classes can give nothing new.
_CONVERGED = 0.99
# Each thread has a copy of the graph, so one with more entries than this gets only one.
_MOST_FOR_THREADS, _MOST_THREADS = 1 << 22, 8


def n_threads_for(choices: Choices, device: Device) -> int:
    """Return how many of the host's threads improve children at the same time."""
    n_pairs = min(device.n_threads // 2, _MOST_THREADS) // 2
    return 2 * n_pairs if n_pairs and len(choices.weights) <= _MOST_FOR_THREADS else 1


@dataclass
class _Lineage:
    parents: list[_Values]
    older_elite: _Values
    elite: tuple[Any, _Values] | None = None
    """The cost and the values of the best child of this cycle."""


class ClassCycle(Cycle):
    """Breeds its own pairs of parents, one for every two threads. The population gets the best."""

    is_ready = needs_a_thread = True

    def __init__(self, population: Population, choices: Choices, device: Device) -> None:
        self._population, self._host, self._encoding = population, device.host, choices.encoding()
        self._n, self._k, self._n_generations = choices.n_variables, int(choices.starts[1]), 0
        self._searches = [SingleTabu(choices) for _ in range(n_threads_for(choices, device))]
        self._lineages = [
            _Lineage([self._random_values(), self._random_values()], self._random_values())
            for _ in self._searches[::2]
        ]

    def archive(self) -> list[Bits]:
        return [self._bits_of(each) for each in self._lineages[0].parents]

    def restore(self, mates: Bits) -> None:
        if len(mates) >= 2:
            stack = self._encoding.values(unpack(mates[-2:], len(self._encoding.steps)))
            self._lineages[0].parents = list(stack.astype(int32, order="C"))

    def receive_migrants(self, arrivals: Solutions, seconds_left: float) -> None:
        """Leave the parents alone. A far better solution would soon make them both its copies."""

    def breed(self, most: float, seconds: float, seconds_left: float) -> int:
        """Replace each pair of parents with its two children."""
        population, spare, pairs = self._population, self._population.size, self._lineages
        children = [self._crossed(each.parents[::way]) for each in pairs for way in (1, -1)]
        improved = self._improved(children, seconds_left)
        population.put(spare, self._bits_of(min(improved, key=lambda each: each[0])[1]))
        if population.rank(spare) < population.rank(worst := population.order()[-1]):
            population.copy(spare, worst)
        self._n_generations += 1
        for number, lineage in enumerate(pairs):
            self._end_generation(lineage, improved[2 * number : 2 * number + 2])
        return 1

    def _improved(self, children: list[_Values], seconds_left: float) -> list[tuple[Any, _Values]]:
        """Return the cost and the values of each child after a tabu search."""
        population, searches = self._population, self._searches
        work, n_in_turn = searches[0].work, len(children) // len(searches)
        n_steps = min(
            searches[0].steps_for(_MOVES_PER_VARIABLE * self._n),
            (population.budget - 1) // (len(children) * work.evaluations_per_step),
            int(np.clip(seconds_left / n_in_turn, 0, _MOST_SECONDS) / work.seconds_per_step),
        )
        seconds = n_in_turn * (n_steps + work.steps_per_restart) * work.seconds_per_step
        n_evaluations = len(children) * n_steps * work.evaluations_per_step
        population.charge(n_evaluations, seconds + 10 * len(children) * CALL_SECONDS)
        jobs = [(child, n_steps, new_key(population.rng)) for child in children]
        if len(searches) == 1:
            return [searches[0].improved(*job) for job in jobs]
        pairs = zip(searches[1:], jobs[1:], strict=True)
        futures = [self._host.submit(search.improved, *job) for search, job in pairs]
        return [searches[0].improved(*jobs[0]), *(future.result() for future in futures)]

    def _end_generation(self, lineage: _Lineage, children: list[tuple[Any, _Values]]) -> None:
        parents = lineage.parents = [values for _, values in children]
        elite = lineage.elite = min(filter(None, [*children, lineage.elite]), key=lambda c: c[0])
        if self._n_generations % _GENERATIONS_PER_CYCLE == 0:
            parents[0], lineage.older_elite, lineage.elite = lineage.older_elite, elite[1], None
        overlaps = np.unique(parents[0].astype(np.int64) * self._k + parents[1], return_counts=True)
        largest = np.zeros(self._k, np.int64)
        np.maximum.at(largest, overlaps[0] // self._k, overlaps[1])
        if largest.sum() >= _CONVERGED * self._n:
            parents[0] = self._random_values()

    def _crossed(self, parents: Sequence[_Values]) -> _Values:
        child, sizes = np.full(self._n, -1, int32), np.zeros((2, self._k), np.int64)
        _cross(np.array(parents), sizes, new_key(self._population.rng), child)
        return child

    def _random_values(self) -> _Values:
        return self._population.rng.integers(self._k, size=self._n, dtype=int32)

    def _bits_of(self, values: _Values) -> Bits:
        return pack(self._encoding.bits(values[None])[0])


@Kernel
def _cross(parents: _Values, sizes: NDArray[np.int64], key: uint32, child: _Values) -> None:
    """Take the parents' largest classes in turn, each without the variables taken before.

    ``parents`` is (2, n). ``sizes`` (2, k) is scratch space, and 0 on entry. ``child`` (n,) is -1
    on entry. The variables that are left in the end get random values.
    """
    n, k = child.size, sizes.shape[1]
    for j in range(n):
        sizes[0, parents[0, j]] += 1
        sizes[1, parents[1, j]] += 1
    for value in range(k):
        side, first = value & 1, below(draw(key, value), k)
        largest = first
        for other in range(first, first + k):
            largest = other % k if sizes[side, other % k] > sizes[side, largest] else largest
        for j in range(n):
            if child[j] < 0 and parents[side, j] == largest:
                child[j] = value
                sizes[0, parents[0, j]] -= 1
                sizes[1, parents[1, j]] -= 1
    for j in range(n):
        child[j] = below(draw(key, k + j), k) if child[j] < 0 else child[j]
