"""The bit-sliced kernel for the CPU: 256 replicas in a SIMD register."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy import uint32
from numpy.typing import NDArray

from hysysopt.core.compiling import Kernel, inline
from hysysopt.core.streams import draw
from hysysopt.hysys.mesh import sliced, vectors
from hysysopt.hysys.mesh.circuits import circuit
from hysysopt.hysys.mesh.sliced import NOISE_PLACES, NOISE_STRIDE, Counter, Word
from hysysopt.hysys.mesh.sweeper_cpu import CpuProgram
from hysysopt.hysys.mesh.sweeps import rests
from hysysopt.hysys.rows import Stretch, sweep_of
from hysysopt.problems.couplings import Couplings

_WORDS = 8
# Scoring counts this many fours of entries in a counter of this many digits, then empties it.
_QUADS_PER_COUNT, _NO_COUNT = 500, (0,) * 12


class Tables(NamedTuple):
    """The nodes in the order of a sweep, with their entries one after another."""

    nodes: NDArray[np.uint32]
    degrees: NDArray[np.uint32]
    entries: NDArray[np.uint32]
    noise: NDArray[np.uint32]


def program(graph: Couplings, unit: float, temperatures: NDArray[np.float64]) -> CpuProgram:
    """Lay out a graph whose weights are +-1, each of which stands for ``unit``."""
    degrees = np.diff(graph.starts)[:-1]
    quads = (degrees + 3) // 4
    # Nodes of like degree side by side let the processor predict the loops.
    nodes = np.argsort(quads, kind="stable").astype(np.uint32)
    entries = np.empty(4 * int(quads.sum()), np.uint32)
    _write_entries(graph, nodes, entries)
    tables = Tables(nodes, degrees[nodes], entries, sliced.noise_table(temperatures / unit))
    score = partial(_score, graph, unit)
    return CpuProgram(_anneal, tables, score, _WORDS, 10e-9 * len(nodes) + 1.2e-9 * len(entries))


@Kernel
def _write_entries(graph: Couplings, nodes: NDArray[Any], entries: NDArray[Any]) -> None:
    at = 0
    for node in nodes:
        for edge in range(graph.starts[node], graph.starts[node + 1], 4):
            entries[at], entries[at + 1], entries[at + 2], entries[at + 3] = _entries(
                graph, node, edge
            )
            at += 4


@inline
def _step(tier: Counter, arguments: tuple[Any, ...]) -> Word:
    state, own, tables, first, degree, place, turn = arguments
    entries = tables.entries
    counter = sliced.noisy_counter(tier, own, tables.noise, place, turn)
    for at in range(first, first + degree, 4):
        four = (
            entries[uint32(at)],
            entries[uint32(at + 1)],
            entries[uint32(at + 2)],
            entries[uint32(at + 3)],
        )
        counter = sliced.count_four(counter, state, own, four)
    return sliced.after_step(own, counter, degree)


_step_by_degree = sliced.by_degree(_step)


@Kernel
def _anneal(
    state: NDArray[np.uint32], tables: Tables, stretch: Stretch, pack: int, first: int, last: int
) -> None:
    """Make sweeps ``first`` to ``last - 1`` of a stretch on one pack."""
    for number in range(first, last):
        sweep = sweep_of(stretch, pack, number)
        at: Any = 0
        for k in range(tables.nodes.size):
            home, degree = _WORDS * tables.nodes[k], np.int64(tables.degrees[k])
            chance = draw(sweep.key, k)
            place, turn = sweep.column * NOISE_STRIDE + (chance & (NOISE_PLACES - 1)), chance >> 27
            own = vectors.load(state, home, _WORDS)
            own = _step_by_degree(degree, (state, own, tables, at, degree, place, turn))
            if not rests(sweep, chance, 0):
                vectors.store(state, home, own)
            at += (degree + 3) & ~3


def _score(graph: Couplings, unit: float, state: Any, costs: NDArray[np.float64]) -> None:
    """Write the cost of each replica in one pack."""
    # The counts are of both ends of each edge, and twice each.
    costs[:] = -2 * np.count_nonzero(graph.weights < 0)
    _count_costly(graph, state, np.empty(_WORDS, np.uint32), costs)
    costs *= unit / 4


@circuit
def _zero(tier: Counter, own: Word) -> Counter:
    return (0,) * len(tier)


@inline
def _entry(graph: Couplings, node: int, edge: int) -> uint32:
    if edge < graph.starts[node + 1]:
        return uint32(2 * _WORDS * graph.neighbours[edge] + (graph.weights[edge] < 0))
    return uint32(2 * _WORDS * node)


@inline
def _entries(graph: Couplings, node: int, edge: int) -> tuple[uint32, ...]:
    """Return a node's entries from one of its edges on: four, with the padding."""
    return (
        _entry(graph, node, edge),
        _entry(graph, node, edge + 1),
        _entry(graph, node, edge + 2),
        _entry(graph, node, edge + 3),
    )


@inline
def _empty(counter: Counter, spare: Any, counts: Any) -> None:
    for place in range(1, len(counter)):
        vectors.store(spare, 0, counter[place])
        for word in range(_WORDS):
            sums = vectors.load(counts, 32 * word, 32)
            vectors.store(counts, 32 * word, vectors.add_where(sums, spare[word], 1 << place))


@Kernel
def _count_costly(graph: Couplings, state: Any, spare: Any, counts: Any) -> None:
    """Add 2 to a replica's count for each entry that is in its costly state."""
    counter = zero = _zero(_NO_COUNT, vectors.load(state, 0, _WORDS))
    n_quads = 0
    for node in range(graph.starts.size - 1):
        own = vectors.load(state, _WORDS * node, _WORDS)
        for edge in range(graph.starts[node], graph.starts[node + 1], 4):
            counter = sliced.count_four(counter, state, own, _entries(graph, node, edge))
            n_quads += 1
            if n_quads == _QUADS_PER_COUNT:
                _empty(counter, spare, counts)
                counter, n_quads = zero, 0
    _empty(counter, spare, counts)
