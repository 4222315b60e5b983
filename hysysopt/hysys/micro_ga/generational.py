"""The paper's micro-GA cycle, with two-point crossover or a user's own."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy import uint32
from numpy.typing import NDArray

from hysysopt.device.compiling import Kernel, inline
from hysysopt.device.cpu import is_halted
from hysysopt.device.rng import below, draw, new_key
from hysysopt.engines.moves.flips import hill_climb, n_window_widths
from hysysopt.forms.moves import Bits, MoveFunctions, invert, pack, unpack
from hysysopt.forms.ranks import better
from hysysopt.forms.replicas import Replicas, Solutions, copy_replica
from hysysopt.hysys.micro_ga.driver import Cycle
from hysysopt.hysys.population import CALL_SECONDS, Population, row_loader
from hysysopt.hysys.settings import CYCLES_PER_STEP, Settings
from hysysopt.problems.bits import BitProblem

Crossover = Callable[[Bits, Bits], tuple[Bits, Bits]]

_EVALUATIONS_PER_PAIR = 3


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


class Breeding(NamedTuple):
    """How the kernel makes a generation."""

    n_variables: int
    n_climbers: int
    n_climb_steps: int
    n_widths: int
    crossover_rate: float
    mutation_scale: float
    """The gap between two mutated bits is this times an exponential variate, rounded down."""
    rows: NDArray[np.intp]
    """(size,): the members in the order of their roles, which each generation shuffles anew."""
    children: Bits
    """(size, n_words): the children of a user's crossover, in the order of `rows`. Else empty."""
    is_crossed: NDArray[np.bool_]
    """(size,): at the first place of each pair in `rows`, whether the user's crossover ran."""


class GenerationalCycle(Cycle):
    """Generations of the paper's micro-GA.

    The five members are shuffled. Two of them hill climb, two are crossed, and the last is replaced
    by the best member of the previous generation. Larger populations keep these proportions. Hill
    climbing inverts windows of the same widths as the rows of the mesh.
    """

    is_ready = True

    def __init__(
        self,
        population: Population,
        settings: Settings,
        mutation_rate: float,
        halt: NDArray[np.uint8],
        cross: Crossover | None = None,
    ) -> None:
        """``cross`` is a user's crossover. ``halt`` is `Device.halt`."""
        self._population, self._halt, self._cross = population, halt, cross
        moves, size = population.moves, population.size
        with np.errstate(divide="ignore", over="ignore"):
            mutation_scale = abs(1 / np.log1p(-mutation_rate))
        self._breeding = Breeding(
            moves.n_variables,
            n_climbers := settings.n_climbers,
            settings.hill_climb_steps,
            n_widths := n_window_widths(moves.n_variables),
            settings.crossover_rate,
            mutation_scale,
            rows=population.rng.permutation(size),
            children=population.replicas.bits[: size * bool(cross)].copy(),
            is_crossed=np.zeros(size, bool),
        )
        try_seconds = moves.move_seconds(2**n_widths / n_widths)
        self._cycle_seconds = n_climbers * settings.hill_climb_steps * try_seconds
        self._cycle_seconds += (size - n_climbers) * moves.load_seconds
        self._history: Replicas | None = None

    def archive(self) -> list[Bits]:
        return []

    def restore(self, mates: Bits) -> None:
        pass

    def receive_migrants(self, arrivals: Solutions, seconds_left: float) -> None:
        """Do nothing: only members breed."""

    def take_history(self) -> Replicas | None:
        history, self._history = self._history, None
        return history

    def breed(self, most: float, seconds: float, seconds_left: float) -> int:
        population, moves = self._population, self._population.moves
        in_time = min(seconds, seconds_left) / self._cycle_seconds
        # The time of a user's objective may be far from its estimate, so the clock must be read.
        n_cycles = 1 if self._cross or moves.is_opaque else max(int(min(most, in_time)), 1)
        if self._cross:
            self._cross_in_python(self._cross)
        n_steps = n_cycles // CYCLES_PER_STEP if most < math.inf else 0
        history = Replicas.allocate(moves, n_steps * population.size)
        plan = new_key(population.rng), n_cycles, population.budget, self._halt
        n_cycles, n_evaluations = _breeder(moves.functions)(
            moves.data, population.replicas, self._breeding, history, *plan
        )
        population.charge(n_evaluations, 3 * CALL_SECONDS + n_cycles * self._cycle_seconds)
        if n_steps := min(n_steps, n_cycles // CYCLES_PER_STEP):
            self._history = history.first(n_steps * population.size)
        return n_cycles

    def _cross_in_python(self, cross: Crossover) -> None:
        """Make the next generation's children. Their parents take no part in its hill climbing."""
        population, breeding = self._population, self._breeding
        for k in range(breeding.n_climbers, population.size - 1, 2):
            breeding.is_crossed[k] = population.rng.random() < breeding.crossover_rate
            if breeding.is_crossed[k]:
                parents = population.replicas.bits[breeding.rows[k : k + 2]]
                breeding.children[k : k + 2] = cross(*parents)


@inline
def swap_between(a: Bits, b: Bits, first: int, last: int) -> None:
    """Swap variables ``first`` to ``last - 1`` of two solutions, as two-point crossover does."""
    for word in range(first >> 5, (last + 31) >> 5):
        between = (1 << min(last - 32 * word, 32)) - (1 << max(first - 32 * word, 0))
        swapped = (a[word] ^ b[word]) & between
        a[word] ^= swapped
        b[word] ^= swapped


@inline
def _uniform(key: uint32, counter: int) -> float:
    """Return a random number strictly between 0 and 1."""
    return (draw(key, counter) + 0.5) * 2.0**-32


@inline
def _mutate(bits: Bits, breeding: Breeding, key: uint32) -> None:
    """Invert each bit with a fixed chance, by jumping from one such bit to the next."""
    n, i = breeding.n_variables, -1
    while True:
        i += 1 + int(min(-math.log(_uniform(key, i)) * breeding.mutation_scale, n))
        if i >= n:
            return
        invert(bits, i)


@inline
def _crossed(bits: Bits, breeding: Breeding, k: int, key: uint32) -> bool:
    """Replace members ``rows[k]`` and ``rows[k + 1]`` by their children, unless they stay."""
    a, b = bits[breeding.rows[k]], bits[breeding.rows[k + 1]]
    if len(breeding.children):
        if breeding.is_crossed[k]:
            for word in range(a.size):
                a[word], b[word] = breeding.children[k, word], breeding.children[k + 1, word]
        return breeding.is_crossed[k]
    if _uniform(key, 0) >= breeding.crossover_rate:
        return False
    n_cuts = breeding.n_variables + 1
    one, other = below(draw(key, 1), n_cuts), below(draw(key, 2), n_cuts)
    swap_between(a, b, min(one, other), max(one, other))
    return True


@inline
def _is_better(replicas: Replicas, row: int, other: int) -> bool:
    ranks = replicas.ranks
    return better(ranks[row, 0], ranks[row, 1], ranks[other, 0], ranks[other, 1])


@cache
def _breeder(functions: MoveFunctions) -> Kernel:
    evaluate, climb = row_loader(functions), hill_climb(functions)

    def breed(
        data: Any,
        replicas: Replicas,
        breeding: Breeding,
        history: Replicas,
        key: uint32,
        n_cycles: int,
        budget: int,
        halt: NDArray[np.uint8],
    ) -> tuple[int, int]:
        """Make generations in ``replicas``, and return their number and the evaluations used.

        It stops early when ``budget`` is used up or ``halt`` is set. After every `CYCLES_PER_STEP`
        generations the members are copied to the next rows of ``history``, while there are any.
        """
        rows, size, left = breeding.rows, len(breeding.rows), budget
        n_climbers, spare = breeding.n_climbers, size
        for cycle in range(n_cycles):
            own, elite = draw(key, cycle), 0
            for row in range(size):
                elite = row if _is_better(replicas, row, elite) else elite
            copy_replica(replicas, elite, replicas, spare)
            for k in range(n_climbers):
                n_steps = min(breeding.n_climb_steps, left)
                shape = breeding.n_variables, n_steps, breeding.n_widths
                climb(data, replicas, rows[k], *shape, draw(own, k))
                left -= n_steps
            for k in range(n_climbers, size - 1, 2):
                first, second = rows[k], rows[k + 1]
                can_cross = left >= _EVALUATIONS_PER_PAIR
                if can_cross and _crossed(replicas.bits, breeding, k, draw(own, k)):
                    for row in rows[k : k + 2]:
                        evaluate(data, replicas, row)
                    left -= 2
                # The better child stays as it is, and the other is mutated.
                if _is_better(replicas, second, first):
                    first, second = rows[k], rows[k + 1] = second, first
                if left:
                    _mutate(replicas.bits[second], breeding, draw(own, k + 1))
                    evaluate(data, replicas, second)
                    left -= 1
            copy_replica(replicas, spare, replicas, rows[size - 1])
            for k in range(1, size):
                other = below(draw(own, size + k), k + 1)
                rows[k], rows[other] = rows[other], rows[k]
            step, phase = divmod(cycle + 1, CYCLES_PER_STEP)
            if not phase and step * size <= len(history.ranks):
                for row in range(size):
                    copy_replica(replicas, row, history, (step - 1) * size + row)
            if not left or is_halted(halt):
                return cycle + 1, budget - left
        return n_cycles, budget - left

    return Kernel(breed)
