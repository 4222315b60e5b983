"""The bit-sliced kernel for the GPU: a word of 32 replicas for each thread.

A *task* is what a warp does at once: 32 nodes of one colour, or fewer of high degree, each shared
by a *team* of 2 to 32 lanes. Its entries lie so that the warp reads them in one sweep of memory.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numba import cuda
from numpy import uint32
from numpy.typing import NDArray

from hysysopt.core.compiling import Kernel, inline
from hysysopt.core.gpu import WARP
from hysysopt.core.streams import draw
from hysysopt.hysys.mesh import sliced
from hysysopt.hysys.mesh.colouring import Colouring, colour
from hysysopt.hysys.mesh.sliced import NOISE_PLACES, NOISE_STRIDE, Counter, Word
from hysysopt.hysys.mesh.sweeper_cuda import MOST_WARPS, CudaProgram
from hysysopt.hysys.mesh.sweeps import rests
from hysysopt.hysys.mesh.warps import from_partner, load_four
from hysysopt.hysys.rows import Sweep
from hysysopt.problems.couplings import Couplings

# A team is as large as keeps each lane within this. Smaller shares lose more in adding up.
_ENTRIES_PER_LANE = 24


class Tables(NamedTuple):
    """The tasks of colour c are ``bounds[c]`` to ``bounds[c + 1] - 1``."""

    bounds: NDArray[np.uint32]
    tasks: NDArray[np.uint32]
    """Four numbers each: its first and its end in `entries`, its team size, its top degree."""
    entries: NDArray[Any]
    """Fours, a row of 32 at a time. A task's first row has (node, degree, is_leader, 0)."""
    noise: NDArray[np.uint32]


def program(graph: Couplings, temperatures: NDArray[np.float64]) -> CudaProgram:
    """Lay out a graph whose weights are +-1."""
    colouring = colour(graph)
    tasks, spans, bounds = _cut_into_tasks(colouring)
    # Narrow entries keep twice as much of the graph in the cache.
    dtype = np.uint16 if max(2 * graph.n_variables, tasks[:, 3].max()) < 1 << 16 else np.uint32
    entries = np.empty((tasks[-1, 1], 4), dtype)
    _write_entries(graph, colouring.nodes, tasks, spans, entries)
    tables = Tables(bounds, tasks.ravel(), entries.ravel(), sliced.noise_table(temperatures))
    n_warps = min(int(np.diff(bounds).max()), MOST_WARPS)
    n_colours, n_rows = len(bounds) - 1, len(entries) // WARP
    seconds = 0.3e-6 * n_colours + 0.25e-6 * n_rows / n_warps
    return CudaProgram(_update, tables, n_colours, n_warps, seconds)


def _cut_into_tasks(colouring: Colouring) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Return the tasks, the span of the colouring's nodes that each takes, and their bounds."""
    tasks, spans, bounds, end = [], [], [0], 0
    for first, last in pairwise(colouring.bounds.tolist()):
        while first < last:
            degree = int(colouring.degrees[first])
            team = min(1 << (max(degree - 1, 0) // _ENTRIES_PER_LANE).bit_length(), WARP)
            start, end = end, end + WARP * (1 + -(-degree // (4 * team)))
            tasks.append((start, end, team, degree))
            spans.append((first, min(first + WARP // team, last)))
            first = spans[-1][1]
        bounds.append(len(tasks))
    return np.array(tasks, np.uint32), np.array(spans), np.array(bounds, np.uint32)


@Kernel
def _write_entries(graph: Couplings, nodes: Any, tasks: Any, spans: Any, entries: Any) -> None:
    for task in range(len(tasks)):
        start, end, team = np.int64(tasks[task, 0]), tasks[task, 1], np.int64(tasks[task, 2])
        for lane in range(WARP):
            # Lanes that are left over repeat the last node, but lead no team.
            k, member = spans[task, 0] + lane // team, lane % team
            node = nodes[min(k, spans[task, 1] - 1)]
            first, last = np.int64(graph.starts[node]), np.int64(graph.starts[node + 1])
            head = entries[start + lane]
            head[0], head[1], head[2], head[3] = node, last - first, 0, 0
            head[2] = member == 0 and k < spans[task, 1]
            edge = first + member
            for row in range(start + WARP + lane, end, WARP):
                for place in range(4):
                    entries[row, place] = 2 * node
                    if edge < last:
                        entries[row, place] = 2 * graph.neighbours[edge] + (graph.weights[edge] < 0)
                    edge += team


@inline
def _step(tier: Counter, arguments: tuple[Any, ...]) -> Word:
    words, own, tables, at, end, team, degree, leads, place, turn = arguments
    counter = sliced.noisy_counter(tier, own, tables.noise, place, turn)
    if team > 1:
        counter = sliced.masked(counter, 0 - leads)
    at = uint32(at + WARP)
    while at < end:
        counter = sliced.count_four(counter, words, own, load_four(tables.entries, at))
        at = uint32(at + WARP)
    while team > 1:
        team = uint32(team >> 1)
        counter = sliced.total(counter, from_partner(counter, team))
    return sliced.after_step(own, counter, degree)


_step_by_degree = sliced.by_degree(_step)


@inline
def _update(words: Any, tables: Tables, colour: uint32, sweep: Sweep) -> None:
    """The warps take the colour's tasks in turn. Only a team's leader writes its node."""
    lane = uint32(cuda.threadIdx.x & (WARP - 1))
    task = uint32(tables.bounds[colour] + (uint32(cuda.threadIdx.x) >> 5))
    last = tables.bounds[uint32(colour + 1)]
    while task < last:
        start, end, team, top_degree = load_four(tables.tasks, task)
        at = uint32(start + lane)
        node, degree, leads, _ = load_four(tables.entries, at)
        chance = draw(sweep.key, task)
        place = sweep.column * NOISE_STRIDE + (chance & (NOISE_PLACES - 1)) + lane
        arguments = words, words[node], tables, at, end, team, degree, leads, place, chance >> 27
        own = _step_by_degree(top_degree, arguments)
        cuda.syncwarp()
        if leads and not rests(sweep, chance, lane):
            words[node] = own
        task = uint32(task + (uint32(cuda.blockDim.x) >> 5))
