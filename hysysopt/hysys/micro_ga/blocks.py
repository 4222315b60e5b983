"""Partition crossover of a Couplings graph, with auxiliary lineages for when the members stagnate.

A solution from the mesh may have a large region that is better than a member's, but its many small
defects hide that from crossover. An *auxiliary lineage* removes those defects. In its first phase
it starts from one solution of the mesh and is crossed with others. It is never crossed with a
member, so its large-scale structure stays different from theirs. In its second phase it is crossed
with the first-phase results of the lineages, and then it starts afresh.

The result of each phase goes into an *archive*, which supplies mates for the members.
"""

from collections import deque
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hysysopt.device.cpu import Device
from hysysopt.device.rng import exponentials, new_key
from hysysopt.engines.temperatures import Temperatures
from hysysopt.forms.couplings import Couplings
from hysysopt.forms.moves import Bits
from hysysopt.hysys.micro_ga.partition import Annealing, Workspace, recombine
from hysysopt.hysys.population import CALL_SECONDS, Population

_SWEEPS = 40
# Factors on the mesh's temperatures. Blocks are coupled more strongly than single nodes, and so
# freeze at a higher temperature.
_HOTTER, _LESS_COLD = 2.2, 1.2
# The time for one unit of the work of `recombine`: typically, and at worst, when it misses the
# cache.
_STEP_SECONDS, _SLOW_STEP_SECONDS = 6e-9, 100e-9
# The number of crossovers in a lineage's first phase, and in both phases together.
_FIRST_PHASE, _LIFETIME = 32, 48
_ARCHIVE_SIZE, _MOST_PASSED_ON, _BITS_PASSED_ON = 64, 32, 1 << 20
# Lineages start after this many children in a row were no better than their parents, provided that
# the last crossover found this many blocks and that there are this many solutions to start from.
_PATIENCE, _FEWEST_BLOCKS, _FEWEST_MATES = 8, 64, 8
# How much a lineage does for each child of a member: this many crossovers if it shares the
# micro-GA's thread, or about this much time if it has a thread of its own.
_SHARED_STRIDE, _OWN_SECONDS = 3, 0.012
# With the mesh on a GPU, all host threads are free for lineages except this many, which drive the
# GPU and run the micro-GA.
_BUSY_THREADS = 3
# Each lineage has a workspace as large as the graph. This limits their total number of entries.
_MOST_LINEAGE_ENTRIES = 1 << 23


@dataclass
class Lineage:
    """One auxiliary lineage. ``bits`` is None until it starts; ``age`` counts its crossovers."""

    workspace: Workspace
    bits: Bits | None = None
    age: int = 0


class BlockCrossover:
    """The `Recombiner` of a Couplings graph."""

    def __init__(
        self, population: Population, graph: Couplings, temperatures: Temperatures, device: Device
    ) -> None:
        self._population, self._graph, self._device = population, graph, device
        self._temperatures = Temperatures(
            _HOTTER * temperatures.hot, _LESS_COLD * temperatures.cold
        )
        self._workspace = Workspace.allocate(graph)
        self._pool = self._restored = population.replicas.bits[:0]
        self._lineages: list[Lineage] = []
        self._first_phase_archive: deque[Bits] = deque(maxlen=_ARCHIVE_SIZE)
        self._archive: deque[Bits] = deque(maxlen=_ARCHIVE_SIZE)
        self._n_without_gain, self._seconds_each = 0, _OWN_SECONDS
        free = 0 if device.name == "cpu" else device.n_threads - _BUSY_THREADS
        self._n_helpers = max(min(free, _MOST_LINEAGE_ENTRIES // (len(graph.weights) + 1)), 0)

    @cached_property
    def _annealing(self) -> Annealing:
        return Annealing(np.append(self._temperatures.spread(_SWEEPS), 0.0), exponentials())

    def archive(self) -> list[Bits]:
        count = min(_MOST_PASSED_ON, _BITS_PASSED_ON // self._graph.n_variables)
        return list(deque(self._first_phase_archive, maxlen=count))

    def restore(self, archive: Bits) -> None:
        self._restored = archive
        self._first_phase_archive.extend(archive)
        self._archive.extend(archive)

    def absorb(self, row: int, mates: Bits, seconds_left: float) -> None:
        """Store the mesh's solutions for the lineages. They are too many to cross all at once."""
        # A restored archive is not used as the pool, because lineages that spent their first phase
        # on it would all end alike.
        if mates is not self._restored:
            self._pool = mates

    def cross(self, parent: int, mates: Bits, child: int, seconds_left: float) -> None:
        population, lineages = self._population, self._lineages
        budget = int(min(population.budget - 1, seconds_left / _SLOW_STEP_SECONDS))
        budget //= len(lineages) + 1
        in_parallel = bool(lineages and self._n_helpers)
        stride = int(_OWN_SECONDS / self._seconds_each) + 1 if in_parallel else _SHARED_STRIDE
        bits = population.replicas.bits[parent].copy()
        groups = self._groups_for_member(mates, stride if in_parallel else 1)
        own = self._arguments(bits, groups, self._workspace, budget)
        tasks = [self._task(lineage, stride, len(mates), budget) for lineage in lineages]
        if in_parallel:
            futures = [self._device.host.submit(recombine, *task) for task in tasks]
            outcomes = [recombine(*own), *(future.result() for future in futures)]
        else:
            outcomes = [recombine(*task) for task in (own, *tasks)]
        evaluations, work, n_blocks = zip(*outcomes, strict=True)
        seconds = _STEP_SECONDS * (max(work) if in_parallel else sum(work))
        population.charge(sum(evaluations), 3 * CALL_SECONDS * len(outcomes) + seconds)
        # The budget may have ended before most groups were crossed, so count at least one pass over
        # the graph for each.
        one_pass = self._graph.n_variables + len(self._graph.weights)
        self._seconds_each = _STEP_SECONDS * max(work[0] / len(groups), one_pass)
        if self._device.closing:
            # Evaluating the child would take another pass over the graph.
            population.copy(parent, child)
            population.charge(1, 0.0)
            return
        population.put(child, bits)
        self._archive_lineages()

        gained = population.rank(child) < population.rank(parent)
        self._n_without_gain = 0 if gained else self._n_without_gain + 1
        is_stuck = self._n_without_gain >= _PATIENCE and n_blocks[0] >= _FEWEST_BLOCKS
        if is_stuck and not lineages and max(len(self._pool), len(self._restored)) >= _FEWEST_MATES:
            lineages += [
                Lineage(Workspace.allocate(self._graph)) for _ in range(self._n_helpers or 1)
            ]

    def _arguments(self, bits: Bits, groups: Bits, workspace: Workspace, budget: int) -> tuple:
        key = new_key(self._population.rng)
        return self._graph, bits, groups, self._annealing, workspace, key, budget, self._device.halt

    def _groups_for_member(self, mates: Bits, n_groups: int) -> Bits:
        """Return the mates as one group, or ``n_groups`` drawn from them and from the archive."""
        if not self._archive:
            return mates[None]
        return self._drawn(np.vstack([mates, *self._archive]), n_groups, len(mates))

    def _task(self, lineage: Lineage, stride: int, n_mates: int, budget: int) -> tuple:
        """Return the arguments for a lineage's next crossovers, and add these to its age."""
        if lineage.bits is None:
            start, lineage.age = (
                (self._pool, 0) if len(self._pool) else (self._restored, _FIRST_PHASE)
            )
            lineage.bits = self._drawn(start, 1, 1)[0, 0]
        is_first_phase = lineage.age < _FIRST_PHASE
        count = min(stride, (_FIRST_PHASE if is_first_phase else _LIFETIME) - lineage.age)
        lineage.age += count
        groups = self._drawn(
            self._pool if is_first_phase else np.array(self._first_phase_archive), count, n_mates
        )
        return self._arguments(lineage.bits, groups, lineage.workspace, budget)

    def _archive_lineages(self) -> None:
        """Archive each lineage that has just ended a phase, and reset those that ended both."""
        for lineage in self._lineages:
            if lineage.bits is not None and lineage.age in (_FIRST_PHASE, _LIFETIME):
                self._archive.append(lineage.bits.copy())
                if lineage.age == _FIRST_PHASE:
                    self._first_phase_archive.append(self._archive[-1])
                else:
                    lineage.bits = None

    def _drawn(self, solutions: Bits, n_groups: int, n_mates: int) -> Bits:
        """Return random solutions, drawn with replacement, as (n_groups, n_mates, n_words)."""
        return solutions[self._population.rng.integers(len(solutions), size=(n_groups, n_mates))]
