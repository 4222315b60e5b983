"""Simulated bifurcation on the GPU's matrix units; `bifurcation` has the equations.

A block owns 64 nodes of a pack of 32 replicas, and a thread 16 nodes of one replica. In each step
the block multiplies the pack's positions by its nodes' rows of the matrix, both as int8. Then the
blocks of the pack wait for each other's new positions.
"""

from typing import NamedTuple

import numpy as np
from numba import cuda
from numpy import float32, int32, uint32
from numpy.typing import NDArray

from hysysopt.device.blocks import WARP
from hysysopt.device.compiling import inline
from hysysopt.device.gpu import CudaKernel, Gpu
from hysysopt.device.matrix_units import (
    OLDEST_CAPABILITY,
    TILE,
    TILES_PER_RUN,
    left_place,
    plus_products,
    right_place,
    store_column,
    zero_products,
)
from hysysopt.device.rng import draw
from hysysopt.device.warps import relaxed_grid_barrier
from hysysopt.engines.couplings import local_fields_cuda
from hysysopt.engines.couplings.base import Sweeper
from hysysopt.engines.couplings.bifurcation import Glass
from hysysopt.engines.couplings.local_fields_cuda import FieldsSweeper
from hysysopt.engines.schedule import Anneal, Segment
from hysysopt.forms.couplings import Couplings

_N_WARPS, _OWN_NODES, _LARGEST = 4, 16, 127
_N_THREADS = _N_WARPS * WARP
# The registers of a multiprocessor hold this many blocks.
_MOST_BLOCKS = 2
_STEP_SECONDS, _TILE_SECONDS = 2e-6, 0.12e-6
_TIME_STEP = 1.1
# Each replica has its own A, and its own factor on the fields at the start, which then tends to 1.
# With equal ones, long runs would lead nearly all replicas to the same optimum.
_LEAST_A, _MOST_A, _WEAKEST, _STRONGEST = 0.22, 0.34, 0.5, 1.5
# The quench's weights must be precise enough for a temperature of this share of the radius, at
# which an anneal would end.
_COLD = 0.065


class System(NamedTuple):
    """The oscillators of all replicas, on the device."""

    weights: NDArray[np.int8]
    """(n_tiles, n_tiles, 64 * 64): the matrix, in the tiles of `matrix_units`. Only read."""
    fields: NDArray[np.float32]
    """(64 * n_tiles,): c times the weight of each node's edge to the ghost spin. Only read."""
    coupling: float32
    """c times the weight and the position that 1 stands for in the two int8 matrices."""
    positions: NDArray[np.uint32]
    """(2, n_packs, n_tiles, 32 * 16): x as tiles of int8, for even and for odd steps."""
    saved: NDArray[np.float32]
    """(n_packs * n_tiles, 3, 16, 128): each thread's x, y and p, between segments."""
    barriers: NDArray[np.uint32]
    """(n_packs, 32): the first entry is the pack's counter for its barrier."""


def sweeper(graph: Couplings, glass: Glass, device: Gpu) -> Sweeper | None:
    """Return the kernel set up for a graph, or None if the GPU is too old or too small."""
    n_tiles = -(-graph.n_variables // (TILE * TILES_PER_RUN)) * TILES_PER_RUN
    if device.capability < OLDEST_CAPABILITY or n_tiles > _MOST_BLOCKS * device.n_multiprocessors:
        return None
    columns = np.array([_COLD * glass.radius, 0.0])
    quench = local_fields_cuda.sweeper(graph, columns, device, by_degree=False)
    return BifurcationSweeper(graph, glass, quench, n_tiles, device) if quench else None


class BifurcationSweeper:
    """A `Sweeper` whose warm steps are those of the oscillators.

    The local fields kernel makes the quench and the scores, with weights that are more precise.
    """

    width = WARP

    def __init__(
        self, graph: Couplings, glass: Glass, quench: FieldsSweeper, n_tiles: int, device: Gpu
    ) -> None:
        self._quench, self._device, self._n_tiles = quench, device, n_tiles
        # With one block on each multiprocessor, a step is shortest, and its rows stay in the cache.
        n_blocks = device.n_multiprocessors
        n_blocks *= _MOST_BLOCKS if n_blocks < 2 * n_tiles else 1
        self.n_packs = n_packs = min(n_blocks // n_tiles, quench.n_packs)
        n_waves = -(-n_packs * n_tiles // device.n_multiprocessors)
        self.seconds_per_sweep = _STEP_SECONDS + n_waves * n_tiles * _TILE_SECONDS
        unit = max(quench.in_units.unit, glass.largest / _LARGEST)
        fields = np.zeros(TILE * n_tiles, float32)
        fields[: graph.n_variables] = glass.fields / glass.radius
        self._system = System(
            weights=device.empty((n_tiles, n_tiles, TILE * TILE), np.int8),
            fields=device.upload(fields),
            coupling=float32(unit / _LARGEST / glass.radius),
            positions=device.empty((2, n_packs, n_tiles, WARP * TILE // 4), np.uint32),
            saved=device.empty((n_packs * n_tiles, 3, _OWN_NODES, _N_THREADS), float32),
            barriers=device.empty((n_packs, WARP), np.uint32),
        )
        rounded, tiles = quench.in_units, self._system.weights
        shape, factor = (graph.n_variables, len(rounded.fields_at_zero)), rounded.unit / unit
        device.for_each(_tile, tiles.size // 4, rounded.weights, shape, float32(factor), tiles)

    def start(
        self,
        state: NDArray[np.uint32],
        segment: Segment,
        costs: NDArray[np.float64] | None,
        *,
        rough: bool = False,
    ) -> None:
        n_warm = max(int(segment.n_warm), 0)
        if n_warm:
            arguments = state, self._system, segment
            self._device.launch(_evolve, len(state) * self._n_tiles, _N_THREADS, arguments)
        if n_warm < segment.n_steps or costs is not None:
            n_sweeps = int(segment.n_steps) - n_warm
            quench = Anneal(WARP * len(state), n_columns=1, length=0, quench=n_sweeps)
            self._quench.start(state, quench.advance(n_sweeps, segment.key), costs, rough=rough)


@inline
def _tile(
    item: int,
    arguments: tuple[NDArray[np.signedinteger], tuple[int, int], float32, NDArray[np.int8]],
) -> None:
    """Write four entries of `System.weights`: ``factor`` times those of `Rounded.weights`."""
    weights, (n_rows, length), factor, tiles = arguments
    row, first = divmod(4 * item, TILE * len(tiles))
    place = right_place(row % TILE, first % TILE)
    for k in range(4):
        weight = weights[row * length + first + k] if row < n_rows else 0
        tiles[row // TILE, first // TILE, place + k] = round(factor * float32(weight))


@inline
def _between(least: float, most: float, chance: uint32) -> float32:
    return float32(least) + float32((most - least) * 2.0**-32) * float32(chance)


def evolve(state: NDArray[np.uint32], system: System, segment: Segment) -> None:
    """Run the warm steps of a segment, and write the signs of the positions to ``state``.

    The segment that begins an anneal starts from small random positions. ``state`` has shape
    (n_packs, n_variables + 1), and is not read. The four warps of a block each take some of the
    columns of the product, and add up their sums through shared memory.
    """
    thread, block = uint32(cuda.threadIdx.x), uint32(cuda.blockIdx.x)
    warp, lane, n_tiles = uint32(thread >> 5), uint32(thread & 31), uint32(len(system.weights))
    pack, tile = uint32(block // n_tiles), uint32(block % n_tiles)
    replica, first = uint32(WARP * pack + (thread >> 2)), uint32(_OWN_NODES * (thread & 3))
    partial = cuda.shared.array((_N_WARPS, TILE, WARP), int32)
    fields, signs = cuda.shared.array(TILE, float32), cuda.shared.array(TILE, uint32)
    x, y = cuda.local.array(_OWN_NODES, float32), cuda.local.array(_OWN_NODES, float32)
    p, saved = cuda.local.array(_OWN_NODES, float32), system.saved[block]
    if thread < TILE:
        fields[thread], signs[thread] = system.fields[TILE * tile + thread], 0
    is_new, key = segment.first_column < segment.columns_per_step, draw(segment.key, replica)
    for k in range(_OWN_NODES):
        start = _between(-0.1, 0.1, draw(key, TILE * tile + first + k))
        x[k] = start if is_new else saved[0, k, thread]
        y[k] = float32(0) if is_new else saved[1, k, thread]
        p[k] = float32(1) if is_new else saved[2, k, thread]
    control = _between(_LEAST_A, _MOST_A, draw(uint32(1), replica))
    excess = _between(_WEAKEST - 1, _STRONGEST - 1, draw(uint32(2), replica))
    system.barriers[pack, 0] = 0
    # Using a grid sync also makes the launch cooperative: the driver runs all blocks at once.
    cuda.cg.this_grid().sync()

    slope, last = segment.columns_per_step, float32(segment.last_column)
    for step in range(segment.n_warm):
        columns_left = last - segment.first_column - (float32(step) - float32(0.5)) * slope
        rate = cuda.libdevice.fast_fdividef(slope, max(columns_left, slope))
        strength = float32(1) + excess * cuda.libdevice.fast_fdividef(columns_left, last)
        positions = system.positions[step & 1, pack]
        for word in range(_OWN_NODES // 4):
            packed = uint32(0)
            for k in range(4):
                byte = cuda.libdevice.float2int_rn(float32(_LARGEST) * x[4 * word + k]) & 0xFF
                packed = uint32(packed | byte << 8 * k)
            positions[tile, left_place(thread >> 2, 4 * (thread & 3) + word)] = packed
        cuda.syncthreads()
        if thread == 0:
            relaxed_grid_barrier(system.barriers[pack], 0, uint32((step + 1) * n_tiles))
        cuda.syncthreads()

        sums = zero_products()
        for run in range(TILES_PER_RUN * warp, n_tiles, TILES_PER_RUN * _N_WARPS):
            sums = plus_products(sums, positions[run], system.weights[tile, run], lane)
        store_column(partial[warp], lane, sums)
        cuda.syncthreads()

        for k in range(_OWN_NODES):
            total = int32(0)
            for other in range(_N_WARPS):
                total = int32(total + partial[other, _OWN_NODES * warp + k, lane])
            p[k] -= (float32(1) - control * x[k] * x[k]) * p[k] * rate
            force = system.coupling * float32(total) + strength * fields[first + k] - p[k] * x[k]
            speed = y[k] + force * float32(_TIME_STEP)
            moved = x[k] + speed * float32(_TIME_STEP)
            x[k] = min(max(moved, float32(-1)), float32(1))
            y[k] = speed if x[k] == moved else float32(0)

    for k in range(_OWN_NODES):
        saved[0, k, thread], saved[1, k, thread], saved[2, k, thread] = x[k], y[k], p[k]
        cuda.atomic.or_(signs, first + k, uint32(uint32(x[k] < 0) << (thread >> 2)))
    cuda.syncthreads()
    if thread < TILE and TILE * tile + thread < state.shape[1] - 1:
        state[pack, TILE * tile + thread] = signs[thread]


_evolve = CudaKernel(evolve, largest_block=_N_THREADS)
