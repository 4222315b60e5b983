"""Running an annealing kernel on the CPU's threads, a pack for each."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hysysopt.core.compiling import Kernel
from hysysopt.core.devices import Device
from hysysopt.hysys.mesh import vectors
from hysysopt.hysys.mesh.sweeps import Edges, Stretch

# Short enough that the threads end a round together, long enough that the GIL is seldom taken.
_SLICE_SECONDS = 0.002
_EDGES_IN_CACHE = 512


class CpuProgram(NamedTuple):
    """``kernel(state, tables, stretch, pack, first_sweep, last_sweep)`` and what it needs."""

    kernel: Kernel
    tables: Any
    words_per_pack: int
    seconds_per_sweep: float


class CpuSweeper:
    """The `Sweeper` of the CPU."""

    def __init__(self, program: CpuProgram, edges: Edges, device: Device) -> None:
        self._program, self._edges, self._device = program, edges, device
        self.words_per_pack = program.words_per_pack
        self.n_packs = device.n_threads
        self.seconds_per_sweep = program.seconds_per_sweep

    def start(self, state: Any, stretch: Stretch, costs: Any = None) -> None:
        self._device.interleave(
            self._job(state[pack], pack, stretch, None if costs is None else costs[pack])
            for pack in range(len(state))
        )

    def _job(self, state: Any, pack: int, stretch: Stretch, costs: Any) -> Iterator[None]:
        kernel, tables = self._program.kernel, self._program.tables
        n_sweeps, stride = int(stretch.n_sweeps), int(_SLICE_SECONDS / self.seconds_per_sweep) + 1
        for first in range(0, n_sweeps, stride):
            kernel(state, tables, stretch, pack, first, min(first + stride, n_sweeps))
            yield
        if costs is not None:
            _score(state, self._edges, costs)


@Kernel
def _score(state: NDArray[np.uint32], edges: Edges, costs: NDArray[np.float64]) -> None:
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
