"""The kernel for any weights on the CPU: 64 replicas across the lanes of SIMD registers."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.compiling import Kernel
from hysysopt.core.streams import N_EXPONENTIALS, draw
from hysysopt.hysys.mesh import vectors
from hysysopt.hysys.mesh.lanes import Weighted, in_float32
from hysysopt.hysys.mesh.sweeper_cpu import CpuProgram
from hysysopt.hysys.mesh.sweeps import Edges, edges_of, rests
from hysysopt.hysys.rows import Stretch, sweep_of
from hysysopt.problems.couplings import Couplings

_REPLICAS = 64
_EDGES_IN_CACHE = 512


def program(graph: Couplings, temperatures: NDArray[np.float64]) -> CpuProgram:
    """Lay out a graph with any weights."""
    seconds = 15e-9 * graph.n_variables + 2.5e-9 * len(graph.weights)
    score = partial(_score, edges_of(graph))
    return CpuProgram(_anneal, in_float32(graph, temperatures), score, _REPLICAS // 32, seconds)


@Kernel
def _anneal(
    state: NDArray[np.uint32], graph: Weighted, stretch: Stretch, pack: int, first: int, last: int
) -> None:
    """Make sweeps ``first`` to ``last - 1`` of a stretch on one pack."""
    words = state.view(np.uint64)
    for number in range(first, last):
        sweep = sweep_of(stretch, pack, number)
        half_temperature = graph.half_temperatures[sweep.column]
        for node in range(words.size - 1):
            own, chance = words[node], draw(sweep.key, node)
            noise = vectors.load(graph.noise, chance & (N_EXPONENTIALS - 1), _REPLICAS)
            sums = vectors.scaled(noise, half_temperature)
            for edge in range(graph.starts[node], graph.starts[node + 1]):
                differ = own ^ words[graph.neighbours[edge]]
                sums = vectors.add_where(sums, differ, graph.weights[edge])
            if not rests(sweep, chance, 0):
                words[node] = own ^ vectors.at_least(sums, graph.half_totals[node])


@Kernel
def _score(edges: Edges, state: NDArray[np.uint32], costs: NDArray[np.float64]) -> None:
    """Write the cost of each replica in one pack."""
    words = costs.size // 32
    for replica in range(costs.size):
        costs[replica] = 0
    for first in range(0, edges.weights.size, _EDGES_IN_CACHE):
        for word in range(words):
            sums = vectors.load(costs, 32 * word, 32)
            for edge in range(first, min(first + _EDGES_IN_CACHE, edges.weights.size)):
                k = np.uint32(edge)
                head = np.uint32(edges.heads[k] * words + word)
                tail = np.uint32(edges.tails[k] * words + word)
                sums = vectors.add_where(sums, state[head] ^ state[tail], edges.weights[k])
            vectors.store(costs, 32 * word, sums)
