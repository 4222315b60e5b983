"""Partition crossover: keep what the parents agree on, and solve the small problem that is left.

Neighbouring nodes that stand alike to each other in every parent form a *block*. Inverting whole
blocks of the first parent can give any of the others, and far more. Which blocks to invert is
again a Couplings problem, and a small one if the parents are good.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy import uint32
from numpy.typing import NDArray

from hysysopt.core.compiling import Kernel
from hysysopt.core.streams import N_EXPONENTIALS, draw, exponentials, new_key
from hysysopt.hysys.micro_ga.population import Population
from hysysopt.hysys.temperatures import Temperatures
from hysysopt.problems.couplings import Couplings
from hysysopt.problems.moves import Bits, pack, unpack

Flags = NDArray[np.uint8]

_SWEEPS = 100
# A step of the small problem, as modelled, and at its slowest, when it misses the cache.
_STEP_SECONDS, _SLOW_STEP_SECONDS = 6e-9, 100e-9


class Offspring(NamedTuple):
    """A child, and what it took to make."""

    bits: Bits
    n_evaluations: int
    """Each is a block or a region scored."""
    work: int
    """Roughly the nodes and edges read."""


class Components(NamedTuple):
    """Connected sets of nodes. Set k is ``nodes[bounds[k]:bounds[k + 1]]``."""

    set_of: NDArray[np.uint32]
    nodes: NDArray[np.uint32]
    bounds: NDArray[np.uint32]


class BlockCrossover:
    """The `Recombiner` of a Couplings graph."""

    def __init__(
        self, population: Population, graph: Couplings, temperatures: Temperatures
    ) -> None:
        self._population, self._graph = population, graph
        # Blocks are bound more strongly than single nodes, and so freeze sooner.
        for_blocks = temperatures._replace(hot=1.7 * temperatures.hot)
        self._temperatures = np.append(for_blocks.spread(_SWEEPS), 0.0)
        _compile_for(graph.weights.dtype)

    def absorb(self, row: int, mates: Bits, seconds_left: float) -> None:
        """Do nothing: a row's output is too large here, and `cross` draws on it."""

    def cross(self, parent: int, mates: Bits, child: int, seconds_left: float) -> None:
        population = self._population
        budget = int(min(population.budget - 1, seconds_left / _SLOW_STEP_SECONDS))
        bits = population.bank.bits[parent]
        offspring = recombine(self._graph, bits, mates, self._temperatures, population.rng, budget)
        population.charge(offspring.n_evaluations, 300e-6 + _STEP_SECONDS * offspring.work)
        population.put(child, offspring.bits)


def recombine(
    graph: Couplings,
    parent: Bits,
    mates: Bits,
    temperatures: NDArray[np.float64],
    rng: np.random.Generator,
    budget: int,
) -> Offspring:
    """Return a child of ``parent`` and up to 8 mates, which is no worse than any of them.

    The small problem gets a sweep at each temperature, or at fewer where ``budget`` is short.
    If that cannot even pay for comparing the parents, the child is ``parent`` itself.
    """
    n_nodes = graph.n_variables + 1
    x, differences = unpack(parent, n_nodes), np.zeros(n_nodes, np.uint8)
    for k, differs in enumerate(unpack(mates ^ parent, n_nodes)):
        differences |= differs << k
    blocks = _components(graph, differences)
    n_blocks, work = len(blocks.bounds) - 1, 2 * (n_nodes + len(graph.weights))
    n_sweeps = min(len(temperatures), budget // n_blocks - len(mates) - 1)
    if n_sweeps < 0:
        return Offspring(parent, 0, work // 2)

    small = Couplings(*(np.empty_like(array) for array in graph))
    size = _contract(graph, x, blocks, small, np.full(n_blocks, -1))
    small = Couplings(small.starts[: n_blocks + 1], small.neighbours[:size], small.weights[:size])

    inverted, used = np.zeros(n_blocks, np.uint8), n_sweeps * n_blocks
    block_differences = differences[blocks.nodes[blocks.bounds[:-1]]]
    for k in range(len(mates)):
        mate = (block_differences >> k & 1).astype(np.uint8)
        used += _take_better_regions(small, inverted, mate, rng)
    annealed, changes = inverted.copy(), np.empty(n_blocks, small.weights.dtype)
    schedule = temperatures[np.arange(1, n_sweeps + 1) * len(temperatures) // max(n_sweeps, 1) - 1]
    _anneal(small, annealed, changes, schedule, exponentials(), new_key(rng))
    used += _take_better_regions(small, inverted, annealed, rng)

    x ^= inverted[blocks.set_of]
    # The cost ignores a flip of everything, which brings the anchor back to 0.
    return Offspring(pack(x[:-1] ^ x[-1]), used, work + n_sweeps * (n_blocks + size // 8))


@cache
def _compile_for(weights: np.dtype) -> None:
    """Compile the kernels now, lest a fit that ends early leave them to one that should be warm."""
    edge = Couplings(np.array([0, 1, 2], uint32), np.array([1, 0], uint32), np.ones(2, weights))
    bits = np.zeros((1, 1), uint32)
    recombine(edge, bits[0], bits, np.ones(1), np.random.default_rng(0), budget=10)


def _components(graph: Couplings, colours: Flags) -> Components:
    """Return the connected sets of nodes of one colour."""
    n = len(colours)
    found = Components(np.full(n, n, uint32), np.empty(n + 1, uint32), np.empty(n + 1, uint32))
    n_sets = _search_breadth_first(graph, colours, found)
    return found._replace(bounds=found.bounds[: n_sets + 1])


def _take_better_regions(graph: Couplings, x: Flags, other: Flags, rng: np.random.Generator) -> int:
    """Make x the best mixture of itself and ``other``, and return the regions scored.

    Where the two differ they fall into connected regions, each worth inverting or not whatever
    the rest do. So do the places where they agree, since ``other`` is as good as its mirror image.
    """
    differs = x ^ other
    regions = _components(graph, differs)
    _invert_regions(graph, x, differs, regions, new_key(rng))
    return len(regions.bounds) - 1


@Kernel
def _search_breadth_first(graph: Couplings, colours: Flags, found: Components) -> Any:
    set_of, nodes, bounds = found
    unseen = uint32(colours.size)
    n_sets = n_seen = n_done = np.int64(0)
    for root in range(colours.size):
        if set_of[root] != unseen:
            continue
        bounds[n_sets], set_of[root], nodes[n_seen] = n_seen, n_sets, root
        n_seen += 1
        while n_done < n_seen:
            node = nodes[n_done]
            n_done += 1
            for edge in range(graph.starts[node], graph.starts[node + 1]):
                neighbour = graph.neighbours[edge]
                # Without a branch, which could not be predicted.
                joins = (set_of[neighbour] == unseen) & (colours[neighbour] == colours[root])
                set_of[neighbour] = n_sets if joins else set_of[neighbour]
                nodes[n_seen] = neighbour
                n_seen += joins
        n_sets += 1
    bounds[n_sets] = n_seen
    return n_sets


@Kernel
def _contract(graph: Couplings, x: Flags, blocks: Components, small: Couplings, latest: Any) -> Any:
    """Write the graph of blocks, whose cost is the change in x's from inverting those set to 1.

    ``latest`` is -1 for each block. Returns the number of entries.
    """
    starts, neighbours, weights = small
    size = starts[0] = np.int64(0)
    for block in range(latest.size):
        first = size
        for k in range(blocks.bounds[block], blocks.bounds[block + 1]):
            node = blocks.nodes[k]
            for edge in range(graph.starts[node], graph.starts[node + 1]):
                neighbour = graph.neighbours[edge]
                other = blocks.set_of[neighbour]
                if other == block:
                    continue
                if latest[other] < 0:
                    latest[other], neighbours[size], weights[size] = size, other, 0
                    size += 1
                sign = 1 - 2 * np.int64(x[node] ^ x[neighbour])
                weights[latest[other]] += sign * graph.weights[edge]
        # Edges that cancel are dropped, so that the blocks at their ends count as independent.
        last, size = size, first
        for edge in range(first, last):
            latest[neighbours[edge]] = -1
            neighbours[size], weights[size] = neighbours[edge], weights[edge]
            size += weights[edge] != 0
        starts[block + 1] = size
    return size


@Kernel
def _invert_regions(
    graph: Couplings, x: Flags, differs: Flags, regions: Components, key: uint32
) -> None:
    """Invert each region that gains by it. Ties go either way, so x drifts along a plateau."""
    _, nodes, bounds = regions
    for side in (1, 0):
        for region in range(bounds.size - 1):
            if differs[nodes[bounds[region]]] != side:
                continue
            change = 0
            for k in range(bounds[region], bounds[region + 1]):
                node = nodes[k]
                for edge in range(graph.starts[node], graph.starts[node + 1]):
                    neighbour = graph.neighbours[edge]
                    if differs[neighbour] != side:
                        change += graph.weights[edge] * (1 - 2 * np.int64(x[node] ^ x[neighbour]))
            if change < 0 or (change == 0 and draw(key, region) & 1):
                for k in range(bounds[region], bounds[region + 1]):
                    x[nodes[k]] ^= 1


@Kernel
def _anneal(
    graph: Couplings, x: Flags, changes: Any, temperatures: Any, noise: Any, key: uint32
) -> None:
    """Make a Metropolis sweep at each temperature, with each flip's change kept at hand."""
    for node in range(x.size):
        changes[node] = 0
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            sign = 1 - 2 * np.int64(x[node] ^ x[graph.neighbours[edge]])
            changes[node] += sign * graph.weights[edge]
    for sweep in range(temperatures.size):
        temperature, offset = temperatures[sweep], draw(key, sweep)
        for node in range(x.size):
            # A few free flips are refused, or the defects along a chain would never meet.
            variate = noise[(offset + node) & (N_EXPONENTIALS - 1)] - 1 / 32
            if changes[node] <= temperature * variate:
                x[node] ^= 1
                changes[node] = -changes[node]
                for edge in range(graph.starts[node], graph.starts[node + 1]):
                    neighbour = graph.neighbours[edge]
                    sign = 1 - 2 * np.int64(x[node] ^ x[neighbour])
                    changes[neighbour] += 2 * sign * graph.weights[edge]
