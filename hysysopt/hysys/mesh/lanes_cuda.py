"""The kernel for any weights on the GPU: a node for each warp, and a replica for each lane."""

from typing import Any, NamedTuple

import numpy as np
from numba import cuda
from numpy import float32, uint32
from numpy.typing import NDArray

from hysysopt.core.compiling import inline
from hysysopt.core.gpu import LARGEST_BLOCK, WARP
from hysysopt.core.streams import N_EXPONENTIALS, draw
from hysysopt.hysys.mesh.colouring import colour
from hysysopt.hysys.mesh.lanes import Weighted, in_float32
from hysysopt.hysys.mesh.sweeper_cuda import MOST_WARPS, CudaProgram
from hysysopt.hysys.mesh.sweeps import rests
from hysysopt.hysys.rows import Sweep
from hysysopt.problems.couplings import Couplings

# All the warps share a node of more edges than this, since the others would wait for it.
_HUB_DEGREE = 256
_ALL_LANES = 0xFFFFFFFF


class Tables(NamedTuple):
    """The nodes of colour c start at ``bounds[c]``, and are hubs up to ``hub_ends[c]``."""

    graph: Weighted
    nodes: NDArray[np.uint32]
    bounds: NDArray[np.uint32]
    hub_ends: NDArray[np.uint32]


def program(graph: Couplings, temperatures: NDArray[np.float64]) -> CudaProgram:
    """Lay out a graph with any weights."""
    nodes, degrees, bounds = colour(graph)
    n_hubs = np.add.reduceat(degrees > _HUB_DEGREE, bounds[:-1], dtype=np.int64)
    tables = Tables(
        in_float32(graph, temperatures),
        nodes,
        bounds.astype(np.uint32),
        (bounds[:-1] + n_hubs).astype(np.uint32),
    )
    n_warps = MOST_WARPS if n_hubs.any() else min(int(np.diff(bounds).max()), MOST_WARPS)
    work = 0.3e-6 * len(nodes) + 0.04e-6 * len(graph.weights)
    seconds = 0.3e-6 * (len(bounds) + n_hubs.sum()) + work / n_warps
    return CudaProgram(_update, tables, len(bounds) - 1, n_warps, float(seconds))


@inline
def _differing(words: Any, graph: Weighted, node: uint32, part: uint32, n_parts: uint32) -> float32:
    """Return the weight of the edges whose ends differ in this lane, in one part of a node's."""
    own, lane_bit, total = words[node], uint32(1 << (cuda.threadIdx.x & (WARP - 1))), float32(0)
    edge, end = uint32(graph.starts[node] + part), graph.starts[uint32(node + 1)]
    while edge < end:
        weight = graph.weights[edge]
        total += weight if uint32((own ^ words[graph.neighbours[edge]]) & lane_bit) else float32(0)
        edge = uint32(edge + n_parts)
    return total


@inline
def _decide(words: Any, graph: Weighted, node: uint32, total: float32, sweep: Sweep) -> None:
    lane, chance = uint32(cuda.threadIdx.x & (WARP - 1)), draw(sweep.key, node)
    noise = graph.noise[uint32((chance & (N_EXPONENTIALS - 1)) + lane)]
    accepts = total + noise * graph.half_temperatures[sweep.column] >= graph.half_totals[node]
    flips = cuda.ballot_sync(_ALL_LANES, accepts)
    cuda.syncwarp()
    if lane == 0 and not rests(sweep, chance, 0):
        words[node] ^= flips


@inline
def _update(words: Any, tables: Tables, colour: uint32, sweep: Sweep) -> None:
    """The block takes the colour's hubs one by one; then the warps take the rest in turn."""
    graph, thread = tables.graph, uint32(cuda.threadIdx.x)
    warp, n_warps = uint32(thread >> 5), uint32(cuda.blockDim.x >> 5)
    parts = cuda.shared.array(LARGEST_BLOCK, float32)
    for hub in range(tables.bounds[colour], tables.hub_ends[colour]):
        node = tables.nodes[hub]
        parts[thread] = _differing(words, graph, node, warp, n_warps)
        cuda.syncthreads()
        if warp == 0:
            total = float32(0)
            for other in range(n_warps):
                total += parts[uint32(WARP * other + thread)]
            _decide(words, graph, node, total, sweep)
        cuda.syncthreads()
    k, last = uint32(tables.hub_ends[colour] + warp), tables.bounds[uint32(colour + 1)]
    while k < last:
        node = tables.nodes[k]
        _decide(words, graph, node, _differing(words, graph, node, uint32(0), uint32(1)), sweep)
        k = uint32(k + n_warps)
