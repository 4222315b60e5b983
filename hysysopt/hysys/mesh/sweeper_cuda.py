"""Running an annealing kernel on the GPU, a pack of 32 replicas for each block."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import cuda
from numpy import float64, uint32

from hysysopt.core.gpu import LARGEST_BLOCK, SHARED_BYTES, WARP, CudaKernel, Gpu
from hysysopt.hysys.mesh.sweeps import Edges
from hysysopt.hysys.rows import Stretch, sweep_of

MOST_WARPS = LARGEST_BLOCK // WARP
# The rest of a block's shared memory is left for a kernel's own use: a word for each thread.
_SHARED_NODES = SHARED_BYTES // 4 - LARGEST_BLOCK
_SCORING_WARPS = 16
# More on one multiprocessor would be little faster in all, and make each anneal take longer.
_MOST_BLOCKS = 4


class CudaProgram(NamedTuple):
    """How a block updates the nodes of one colour, and what it needs for that."""

    update: Callable[..., None]
    """``update(words, tables, colour, sweep)``, called by all the threads of a block."""
    tables: Any
    n_colours: int
    n_warps: int
    seconds_per_sweep: float


class CudaSweeper:
    """The `Sweeper` of the GPU."""

    words_per_pack = 1

    def __init__(self, program: CudaProgram, edges: Edges, device: Gpu) -> None:
        self._program, self._device = program, device
        self._tables, self._edges = device.upload((program.tables, edges))
        self.n_packs = device.n_multiprocessors * min(_MOST_BLOCKS, MOST_WARPS // program.n_warps)
        self.seconds_per_sweep = program.seconds_per_sweep

    def start(self, state: Any, stretch: Stretch, costs: Any = None) -> None:
        program, (n_packs, n_nodes) = self._program, state.shape
        in_shared = n_nodes <= _SHARED_NODES
        self._device.launch(
            annealer(program.update, in_shared),
            n_packs,
            WARP * program.n_warps,
            (state, self._tables, program.n_colours, stretch),
            shared_bytes=4 * n_nodes * in_shared,
        )
        if costs is not None:
            self._device.launch(score, n_packs, WARP * _SCORING_WARPS, (state, self._edges, costs))


@cache
def annealer(update: Callable[..., None], in_shared: bool) -> CudaKernel:
    """Return the kernel in which each block makes a stretch of sweeps on its pack."""

    def anneal(state: Any, tables: Any, n_colours: int, stretch: Stretch) -> None:
        pack, thread, n_threads = cuda.blockIdx.x, cuda.threadIdx.x, cuda.blockDim.x
        home = state[pack]
        words = cuda.shared.array(0, uint32) if in_shared else home
        if in_shared:
            for node in range(thread, home.size, n_threads):
                words[node] = home[node]
            cuda.syncthreads()
        for number in range(stretch.n_steps):
            sweep = sweep_of(stretch, pack, number)
            for colour in range(n_colours):
                update(words, tables, uint32(colour), sweep)
                cuda.syncthreads()
        if in_shared:
            for node in range(thread, home.size, n_threads):
                home[node] = words[node]

    return CudaKernel(anneal)


@CudaKernel
def score(state: Any, edges: Edges, costs: Any) -> None:
    """Write each replica's cost. A block takes a pack, a warp some edges, and a lane a replica."""
    pack, warp, lane = cuda.blockIdx.x, cuda.threadIdx.x // WARP, cuda.threadIdx.x % WARP
    sums = cuda.shared.array((_SCORING_WARPS, WARP), float64)
    cost = 0.0
    for edge in range(warp, edges.weights.size, _SCORING_WARPS):
        k = np.uint32(edge)
        differ = state[pack, edges.heads[k]] ^ state[pack, edges.tails[k]]
        cost += edges.weights[k] if (differ >> lane) & 1 else 0.0
    sums[warp, lane] = cost
    cuda.syncthreads()
    # Added in a fixed order, unlike by atomics, so that rounding is the same in every run.
    if warp == 0:
        for other in range(1, _SCORING_WARPS):
            cost += sums[other, lane]
        costs[pack, lane] = cost
