"""The micro-GA cycle for variables of k interchangeable values, as in a colouring.

A *class* is the set of variables that have one value. What counts is which variables share a class,
and not its value, so a child inherits whole classes (Galinier and Hao, 1999). As in HEAD (Moalic
and Gondran, 2018), two parents are replaced by their two children after a tabu search, and an older
good solution comes back now and then.
"""

import numpy as np
from numpy.typing import NDArray

from hysysopt.device.rng import new_key
from hysysopt.engines.choices.tabu import SingleTabu
from hysysopt.forms.choices import Choices
from hysysopt.forms.moves import Bits, pack, unpack
from hysysopt.forms.replicas import Solutions
from hysysopt.hysys.population import CALL_SECONDS, Population

_Values = NDArray[np.integer]
# The moves of a child's tabu search, for each variable, unless that takes longer than this.
_MOVES_PER_VARIABLE, _MOST_SECONDS = 24, 0.03
# The best child of this many generations becomes a parent again after as many more.
_GENERATIONS_PER_CYCLE = 10
# Parents that have this share of their variables in matching classes can give nothing new.
_CONVERGED = 0.99
_CLASS_SECONDS = 15e-6


class ClassCycle:
    """Breeds its own two parents. The population only collects the best children."""

    is_ready = needs_a_thread = True

    def __init__(self, population: Population, choices: Choices) -> None:
        self._population, self._tabu = population, SingleTabu(choices)
        self._n, self._k, self._encoding = (
            choices.n_variables,
            int(choices.starts[1]),
            choices.encoding(),
        )
        self._parents: list[_Values] = []
        self._children: list[_Values] = []
        self._elite: tuple[int, _Values] | None = None
        self._older_elite, self._n_generations = self._random_values(), 0

    def archive(self) -> list[Bits]:
        return [self._bits_of(each) for each in self._parents]

    def restore(self, mates: Bits) -> None:
        if len(mates) >= 2:
            self._parents = [self._values_of(each) for each in mates[-2:]]

    def receive_migrants(self, arrivals: Solutions, seconds_left: float) -> None:
        """Leave the parents alone. A far better solution would soon make them both its copies."""

    def breed(self, seconds_left: float) -> None:
        """Make one child. Each second child ends a generation."""
        population, spare = self._population, self._population.size
        self._parents = self._parents or [self._random_values() for _ in range(2)]
        child = self._crossed(*self._parents[:: -1 if self._children else 1])
        n_moves, work = _MOVES_PER_VARIABLE * self._n, self._tabu.work
        n_steps = min(
            self._tabu.steps_for(n_moves),
            (population.budget - 1) // work.evaluations_per_step,
            int(min(_MOST_SECONDS, seconds_left) / work.seconds_per_step),
        )
        if n_steps > 0:
            child = self._tabu.improved(child, n_steps, new_key(population.rng))
            seconds = n_steps * work.seconds_per_step + 20 * CALL_SECONDS
            population.charge(n_steps * work.evaluations_per_step, seconds)
        population.put(spare, self._bits_of(child))
        population.charge(0, _CLASS_SECONDS * self._k)
        if population.rank(spare) < population.rank(worst := population.order()[-1]):
            population.copy(spare, worst)
        self._children.append(child)
        if self._elite is None or population.rank(spare)[1] <= self._elite[0]:
            self._elite = population.rank(spare)[1], self._children[-1]
        if len(self._children) == 2:
            self._end_generation(self._elite[1])

    def _end_generation(self, elite: _Values) -> None:
        self._parents, self._children = self._children, []
        self._n_generations += 1
        if self._n_generations % _GENERATIONS_PER_CYCLE == 0:
            self._parents[0], self._older_elite, self._elite = self._older_elite, elite, None
        k, (first, second) = self._k, self._parents
        overlaps = np.bincount(first * k + second, minlength=k * k).reshape(k, k)
        if overlaps.max(axis=1).sum() >= _CONVERGED * len(first):
            self._parents[0] = self._random_values()

    def _crossed(self, *parents: _Values) -> _Values:
        """Take the parents' largest classes in turn, each without the variables taken before."""
        k, child = self._k, self._random_values()
        is_left, ties = np.ones(len(child), bool), self._population.rng.random((k, k))
        for value in range(k):
            parent = parents[value % 2]
            largest = (np.bincount(parent[is_left], minlength=k) + ties[value]).argmax()
            is_taken = is_left & (parent == largest)
            child[is_taken], is_left = value, is_left & ~is_taken
        return child

    def _random_values(self) -> _Values:
        return self._population.rng.integers(self._k, size=(self._n,))

    def _values_of(self, bits: Bits) -> _Values:
        return self._encoding.values(unpack(bits[None], len(self._encoding.steps)))[0]

    def _bits_of(self, values: _Values) -> Bits:
        return pack(self._encoding.bits(values[None])[0])
