"""Partition crossover of a Couplings graph, with scouts for when the members are stuck.

The mesh's solutions have so many small faults that these hide a large region which is better than
a member's. So a *scout* starts from one of them and crosses it with others until the small faults
are gone. It never meets a member, and so differs from all of them in the large. It then crosses
with what other scouts have found, and starts again. Both finds become mates for the members.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from hysysopt.core.devices import Device
from hysysopt.core.streams import exponentials, new_key
from hysysopt.hysys.micro_ga.partition import Annealing, Workspace, recombine
from hysysopt.hysys.micro_ga.population import CALL_SECONDS, Population
from hysysopt.hysys.temperatures import Temperatures
from hysysopt.problems.couplings import Couplings
from hysysopt.problems.moves import Bits

_SWEEPS = 40
# Blocks are bound more strongly than single nodes, and so freeze sooner.
_HOTTER, _LESS_COLD = 2.2, 1.2
# A step of the small problem, as modelled, and at its slowest, when it misses the cache.
_STEP_SECONDS, _SLOW_STEP_SECONDS = 6e-9, 100e-9
# A scout's crossovers with the mesh's output, and in all.
_YOUTH, _LIFE = 32, 48
_N_FINDS, _MOST_PASSED_ON, _BITS_PASSED_ON = 64, 32, 1 << 20
# Scouts set out after this many children in a row were no better, if the graph falls apart.
_PATIENCE, _FEWEST_BLOCKS, _FEWEST_MATES = 8, 64, 8
# The crossovers of a scout between two children: on the micro-GA's thread, or on its own.
_SHARED_STRIDE, _OWN_SECONDS = 3, 0.012
# A GPU leaves the host's threads free, but for those that drive it and the micro-GA.
_BUSY_THREADS = 3
_MOST_SCOUTED_ENTRIES = 1 << 23


@dataclass
class Scout:
    workspace: Workspace
    bits: Bits | None = None
    age: int = 0


class BlockCrossover:
    """The `Recombiner` of a Couplings graph."""

    def __init__(
        self, population: Population, graph: Couplings, temperatures: Temperatures, device: Device
    ) -> None:
        self._population, self._graph, self._device = population, graph, device
        for_blocks = Temperatures(_HOTTER * temperatures.hot, _LESS_COLD * temperatures.cold)
        self._annealing = Annealing(np.append(for_blocks.spread(_SWEEPS), 0.0), exponentials())
        self._workspace = Workspace.allocate(graph)
        self._pool = self._recalled = population.bank.bits[:0]
        self._scouts: list[Scout] = []
        self._young_finds: deque[Bits] = deque(maxlen=_N_FINDS)
        self._finds: deque[Bits] = deque(maxlen=_N_FINDS)
        self._n_failures, self._seconds_each = 0, _OWN_SECONDS
        free = 0 if device.name == "cpu" else device.n_threads - _BUSY_THREADS
        self._n_helpers = max(min(free, _MOST_SCOUTED_ENTRIES // (len(graph.weights) + 1)), 0)
        # Compiled now, lest a fit that ends early leave it to one that should be warm.
        bits = population.bank.bits
        recombine.specialise(self._arguments(bits[0], bits[None], self._workspace, 0))

    def finds(self) -> list[Bits]:
        count = min(_MOST_PASSED_ON, _BITS_PASSED_ON // self._graph.n_variables)
        return list(deque(self._young_finds, maxlen=count))

    def recall(self, finds: Bits) -> None:
        self._recalled = finds
        self._young_finds.extend(finds)
        self._finds.extend(finds)

    def absorb(self, row: int, mates: Bits, seconds_left: float) -> None:
        """Keep a row's output for the scouts: it is too large to cross all at once."""
        # Scouts that grew up on earlier finds would all end alike.
        if mates is not self._recalled:
            self._pool = mates

    def cross(self, parent: int, mates: Bits, child: int, seconds_left: float) -> None:
        population, scouts = self._population, self._scouts
        budget = int(min(population.budget - 1, seconds_left / _SLOW_STEP_SECONDS))
        budget //= len(scouts) + 1
        in_parallel = bool(scouts and self._n_helpers)
        stride = int(_OWN_SECONDS / self._seconds_each) + 1 if in_parallel else _SHARED_STRIDE
        bits = population.bank.bits[parent].copy()
        groups = self._groups_for_member(mates, stride if in_parallel else 1)
        own = self._arguments(bits, groups, self._workspace, budget)
        errands = [self._errand(scout, stride, len(mates), budget) for scout in scouts]
        if in_parallel:
            futures = [self._device.host.submit(recombine, *errand) for errand in errands]
            outcomes = [recombine(*own), *(future.result() for future in futures)]
        else:
            outcomes = [recombine(*errand) for errand in (own, *errands)]
        evaluations, work, n_blocks = zip(*outcomes, strict=True)
        seconds = _STEP_SECONDS * (max(work) if in_parallel else sum(work))
        population.charge(sum(evaluations), 3 * CALL_SECONDS * len(outcomes) + seconds)
        # The budget may have ended before most of the groups had their turn.
        one_pass = self._graph.n_variables + len(self._graph.weights)
        self._seconds_each = _STEP_SECONDS * max(work[0] / len(groups), one_pass)
        if self._device.closing:
            # Evaluating the child would take another pass over the graph.
            population.copy(parent, child)
            population.charge(1, 0.0)
            return
        population.put(child, bits)
        self._hear_scouts()

        gained = population.rank(child) < population.rank(parent)
        self._n_failures = 0 if gained else self._n_failures + 1
        is_stuck = self._n_failures >= _PATIENCE and n_blocks[0] >= _FEWEST_BLOCKS
        if is_stuck and not scouts and max(len(self._pool), len(self._recalled)) >= _FEWEST_MATES:
            scouts += [Scout(Workspace.allocate(self._graph)) for _ in range(self._n_helpers or 1)]

    def _arguments(self, bits: Bits, groups: Bits, workspace: Workspace, budget: int) -> tuple:
        key = new_key(self._population.rng)
        return self._graph, bits, groups, self._annealing, workspace, key, budget, self._device.halt

    def _groups_for_member(self, mates: Bits, n_groups: int) -> Bits:
        """Return the given mates as they are, or mixed with the scouts' finds."""
        if not self._finds:
            return mates[None]
        return self._drawn(np.vstack([mates, *self._finds]), n_groups, len(mates))

    def _errand(self, scout: Scout, stride: int, n_mates: int, budget: int) -> tuple:
        """Return the arguments for a scout's next crossovers, and count them as made."""
        if scout.bits is None:
            start, scout.age = (self._pool, 0) if len(self._pool) else (self._recalled, _YOUTH)
            scout.bits = self._drawn(start, 1, 1)[0, 0]
        is_young = scout.age < _YOUTH
        count = min(stride, (_YOUTH if is_young else _LIFE) - scout.age)
        scout.age += count
        groups = self._drawn(
            self._pool if is_young else np.array(self._young_finds), count, n_mates
        )
        return self._arguments(scout.bits, groups, scout.workspace, budget)

    def _hear_scouts(self) -> None:
        for scout in self._scouts:
            if scout.bits is not None and scout.age in (_YOUTH, _LIFE):
                self._finds.append(scout.bits.copy())
                if scout.age == _YOUTH:
                    self._young_finds.append(self._finds[-1])
                else:
                    scout.bits = None

    def _drawn(self, solutions: Bits, n_groups: int, n_mates: int) -> Bits:
        return solutions[self._population.rng.integers(len(solutions), size=(n_groups, n_mates))]
