"""Running a kernel for sparse graphs on the GPU, colour by colour.

A small graph has one block for each pack. A large graph gains more from long anneals than from many
replicas, so it has few packs, and several blocks share each of them. `layout_cuda` defines tasks,
rows and quads.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import cuda
from numpy import uint32
from numpy.typing import NDArray

from hysysopt.device.blocks import WARP
from hysysopt.device.compiling import inline
from hysysopt.device.gpu import LARGEST_BLOCK, SHARED_BYTES, CudaKernel, Gpu
from hysysopt.device.rng import draw
from hysysopt.device.warps import grid_barrier, load_group, store_group
from hysysopt.engines.couplings.base import rests
from hysysopt.engines.couplings.layout_cuda import Layout, Tasks, header_of
from hysysopt.engines.couplings.scoring_cuda import Scorer
from hysysopt.engines.schedule import Segment, Sweep, sweep_of

# A pack fits in shared memory up to this many words, and in the cache up to this many nodes.
_SHARED_WORDS, _CACHED_NODES = SHARED_BYTES // 4, 24_000
# More warps or blocks on one multiprocessor would add little throughput, and would make each anneal
# take longer.
_BUSY_WARPS, _MOST_BLOCKS = 28, 3
_BLOCK_BARRIER_SECONDS, _GRID_BARRIER_SECONDS = 0.5e-6, 4e-6
# The time in which a multiprocessor loads a row's neighbours, if they are not in its cache.
_UNCACHED_ROW_SECONDS = 0.06e-6
# A pack gets more blocks until their work on one colour takes this fraction of a barrier's time.
_WORK_PER_BARRIER = 0.5


class Share(NamedTuple):
    """One lane's part of a task: a node, and some or all of its edges."""

    position: uint32
    degree: uint32
    leads: uint32
    """1 if this lane writes the node's result, and otherwise 0."""
    first: uint32
    """The lane reads every 32nd quad of `Tasks.entries`, from this one up to `end`."""
    end: uint32
    lanes_per_node: uint32
    top_degree: uint32
    """The highest degree in the task."""
    lane: uint32
    rung: uint32
    """The index of the task's temperature."""
    chance: uint32
    """Random bits, which are the same for all lanes of the task."""


class CudaProgram(NamedTuple):
    """The step function of a kernel, and the data that it needs."""

    stepped: Callable[..., Any]
    """``stepped(words, entries, tables, share)`` returns a node's word after a Metropolis step.

    All lanes of a warp call it together, and only the results of leading lanes are used. ``words``
    is one pack in the order of `Tasks.positions`, and ``entries`` is `Tasks.entries`.
    """
    layout: Layout
    tables: Any
    """The other arrays that `stepped` reads, on the device."""
    seconds_per_row: float
    scorer: Scorer
    n_words: int = 1
    """How many words a node has in one pack. `stepped` returns several as a vector."""


def best_n_words(layout: Layout, n_variables: int) -> int:
    """Return the best `CudaProgram.n_words`, for a kernel that can take any."""
    # A load from global memory fetches 32 bytes, so it takes hardly longer for four words than one.
    if n_variables + 1 > _SHARED_WORDS:
        return 4
    # One block with two words is faster than two blocks, since it works out each address once.
    return 2 if 2 * (n_variables + 1) <= _SHARED_WORDS and _n_busy_blocks(layout) > 1 else 1


def _n_busy_blocks(layout: Layout) -> int:
    """Return how many blocks with one word for each node keep a multiprocessor busy."""
    return max(min(_BUSY_WARPS // layout.most_tasks, _MOST_BLOCKS), 1)


class CudaSweeper:
    """The `Sweeper` of the GPU for sparse graphs."""

    def __init__(self, program: CudaProgram, n_variables: int, device: Gpu) -> None:
        self._program, self._device, self.width = program, device, WARP * program.n_words
        n_nodes, layout = n_variables + 1, program.layout
        size = n_nodes * program.n_words
        self._shared_bytes = 4 * size if size <= _SHARED_WORDS else 0
        self._kernel = annealer(program.stepped, program.n_words, bool(self._shared_bytes))
        self._n_warps = min(layout.most_tasks, self._kernel.largest_block // WARP)
        # Starting a task and storing its results takes about as long as one more row.
        n_rows = len(layout.tasks.entries) // (4 * WARP) + layout.n_tasks
        n_colours = len(layout.tasks.bounds) - 1
        seconds_per_row = program.seconds_per_row / self._n_warps
        seconds_per_row += _UNCACHED_ROW_SECONDS * (n_nodes > _CACHED_NODES)
        work, self._blocks_per_pack = seconds_per_row * n_rows, 1
        if not self._shared_bytes:
            wanted = work / (_WORK_PER_BARRIER * n_colours * _GRID_BARRIER_SECONDS)
            # A block for each word keeps the replicas no more than those of a smaller graph.
            n_packs = max(round(device.n_multiprocessors / max(wanted, program.n_words)), 1)
            self._blocks_per_pack = device.n_multiprocessors // n_packs
        n_blocks = device.n_multiprocessors
        if self._shared_bytes:
            n_blocks *= max(_n_busy_blocks(layout) // program.n_words, 1)
        self._barriers = device.empty((n_blocks,), np.uint32)
        self.n_packs = n_blocks // self._blocks_per_pack
        self._copies = device.empty((self.n_packs, 0 if self._shared_bytes else size), np.uint32)
        barrier = _GRID_BARRIER_SECONDS if self._blocks_per_pack > 1 else _BLOCK_BARRIER_SECONDS
        self.seconds_per_sweep = n_colours * barrier + work / self._blocks_per_pack

    def start(
        self,
        state: NDArray[np.uint32],
        segment: Segment,
        costs: NDArray[np.float64] | None,
        *,
        rough: bool = False,
    ) -> None:
        program, blocks_per_pack = self._program, uint32(self._blocks_per_pack)
        arguments = (
            state,
            program.layout.tasks,
            program.tables,
            blocks_per_pack,
            self._copies,
            self._barriers,
            segment,
        )
        blocks, threads = len(state) * self._blocks_per_pack, WARP * self._n_warps
        self._device.launch(self._kernel, blocks, threads, arguments, self._shared_bytes)
        if costs is not None:
            program.scorer.start(state, costs)


@inline
def _share_of(tasks: Tasks, task: uint32, sweep: Sweep) -> Share:
    lane = uint32(cuda.threadIdx.x & (WARP - 1))
    start, end, top_degree, log_lanes, first_position, last_position = header_of(tasks, task)
    lanes_per_node, wanted = uint32(1 << log_lanes), uint32(first_position + (lane >> log_lanes))
    position = uint32(min(wanted, last_position))
    leads = uint32(uint32(lane & (lanes_per_node - 1)) == 0 and wanted <= last_position)
    degree, first, chance = tasks.degrees[position], uint32(start + lane), draw(sweep.key, task)
    rung = uint32(tasks.rungs[min(top_degree, uint32(len(tasks.rungs) - 1)), sweep.column])
    return Share(
        position, degree, leads, first, end, lanes_per_node, top_degree, lane, rung, chance
    )


@cache
def annealer(stepped: Callable[..., Any], n_words: int, in_shared: bool) -> CudaKernel:
    """Return the kernel for a step function. ``in_shared`` keeps each pack in shared memory."""
    zeros = (0,) * n_words

    def anneal(
        state: NDArray[np.uint32],
        tasks: Tasks,
        tables: Any,
        blocks_per_pack: uint32,
        copies: NDArray[np.uint32],
        barriers: NDArray[np.uint32],
        segment: Segment,
    ) -> None:
        """Run the Metropolis sweeps of a segment on each pack.

        Each pack is owned by ``blocks_per_pack`` blocks. Their warps share the tasks of one colour,
        and synchronise before the next colour. A thread owns one `Share` at a time.

        Parameters
        ----------
        state : uint32 array of shape (n_packs, (n_variables + 1) * n_words)
            Updated in place.
        copies : uint32 array of shape (at least n_packs, (n_variables + 1) * n_words)
            Scratch: each pack in the order of a sweep. It is not used with shared memory.
        barriers : uint32 array of shape (at least n_packs,)
            Scratch: each pack's counter for `grid_barrier`.
        """
        thread, n_threads = uint32(cuda.threadIdx.x), uint32(cuda.blockDim.x)
        pack = uint32(cuda.blockIdx.x) // blocks_per_pack
        member = uint32(cuda.blockIdx.x) % blocks_per_pack
        # Consecutive tasks go to different blocks, so that no block gets all of a colour's longest
        # tasks.
        warp = uint32((thread >> 5) * blocks_per_pack + member)
        n_warps = uint32(blocks_per_pack * n_threads >> 5)
        # This is the only shared array, so it starts at an address that suits wide loads.
        words = cuda.shared.array(0, uint32) if in_shared else copies[pack]
        own_nodes = range(member * n_threads + thread, tasks.positions.size, WARP * n_warps)
        for node in own_nodes:
            store_group(words, tasks.positions[node], load_group(state[pack], node, zeros))
        if in_shared:
            cuda.syncthreads()
        else:
            barriers[pack] = 0
            # Using a grid sync also makes the launch cooperative: the driver runs all blocks at
            # once, which `grid_barrier` relies on.
            cuda.cg.this_grid().sync()
        goal = uint32(0)
        for number in range(segment.n_steps):
            sweep = sweep_of(segment, pack, number)
            for colour in range(tasks.bounds.size - 1):
                task, last = uint32(tasks.bounds[colour] + warp), tasks.bounds[colour + 1]
                while task < last:
                    share = _share_of(tasks, task, sweep)
                    word = stepped(words, tasks.entries, tables, share)
                    cuda.syncwarp()
                    if share.leads and not rests(sweep, share.chance, share.lane):
                        store_group(words, share.position, word)
                    task = uint32(task + n_warps)
                cuda.syncthreads()
                if not in_shared and blocks_per_pack > 1:
                    goal = uint32(goal + blocks_per_pack)
                    if thread == 0:
                        grid_barrier(barriers, pack, goal)
                    cuda.syncthreads()
        for node in own_nodes:
            store_group(state[pack], node, load_group(words, tasks.positions[node], zeros))

    # With several words a thread needs twice the registers, which leaves room for half the threads.
    return CudaKernel(anneal, largest_block=LARGEST_BLOCK // min(n_words, 2))
