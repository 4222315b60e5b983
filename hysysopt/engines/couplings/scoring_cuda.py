"""Computing the costs of packs on the GPU, in float64.

Sums are taken in a fixed order and not by atomics, so that rounding is the same in every run.
"""

from functools import cache

import numpy as np
from numba import cuda
from numpy import float64, uint32
from numpy.typing import NDArray

from hysysopt.device.blocks import WARP
from hysysopt.device.compiling import inline
from hysysopt.device.gpu import LARGEST_BLOCK, CudaKernel, Gpu
from hysysopt.engines.couplings.base import edges_to_later
from hysysopt.forms.couplings import Couplings

_WARPS = LARGEST_BLOCK // WARP


class Scorer:
    """Computes costs from a graph that is on the device.

    If there are few packs, each is split into parts, so that more multiprocessors have a block.
    """

    def __init__(self, graph: Couplings, unit: float, device: Gpu, n_words: int = 1) -> None:
        """The graph's weights are in multiples of ``unit``. A node has ``n_words`` in a pack."""
        self._graph, self._unit, self._device = graph, unit, device
        self._kernel = _scorer(n_words)
        self._parts = device.empty((device.n_multiprocessors, WARP * n_words), np.float64)

    def start(self, state: NDArray[np.uint32], costs: NDArray[np.float64]) -> None:
        """Start to write each replica's cost to ``costs``, of shape (n_packs, width)."""
        device, n_packs = self._device, len(state)
        n_parts = max(device.n_multiprocessors // n_packs, 1)
        sums = self._parts if n_parts > 1 else costs
        arguments = state, self._graph, self._unit, n_parts, sums
        device.launch(self._kernel, n_packs * n_parts, LARGEST_BLOCK, arguments)
        if n_parts > 1:
            device.for_each(_add_parts, costs.size, sums, n_parts, costs)


@cache
def _scorer(n_words: int) -> CudaKernel:
    shape = _WARPS, WARP * n_words

    def score(
        state: NDArray[np.uint32],
        graph: Couplings,
        unit: float,
        n_parts: int,
        sums: NDArray[np.float64],
    ) -> None:
        """Sum the cost of each replica over each of ``n_parts`` parts of the nodes.

        A block owns one part of one pack. Each of its warps takes some of that part's nodes, and
        each lane of a warp one replica in each word.

        Parameters
        ----------
        state : uint32 array of shape (n_packs, (n_variables + 1) * n_words)
            Only read.
        sums : float64 array of shape (at least n_packs * n_parts, 32 * n_words)
            Written, one row by each block.
        """
        block, thread = cuda.blockIdx.x, cuda.threadIdx.x
        warp, lane, words = thread // WARP, thread % WARP, state[block // n_parts]
        costs, of_warps = cuda.local.array(n_words, float64), cuda.shared.array(shape, float64)
        for k in range(n_words):
            costs[k] = 0
        for node in range(
            _WARPS * (block % n_parts) + warp, graph.indptr.size - 2, _WARPS * n_parts
        ):
            for edge in edges_to_later(graph, node):
                own, other = n_words * node, n_words * graph.neighbours[uint32(edge)]
                weight = float64(graph.weights[uint32(edge)])
                for k in range(n_words):
                    differ = words[uint32(own + k)] ^ words[uint32(other + k)]
                    costs[k] += weight if uint32(differ & (1 << lane)) else 0.0
        for k in range(n_words):
            of_warps[warp, WARP * k + lane] = costs[k]
        cuda.syncthreads()
        if thread < WARP * n_words:
            cost = 0.0
            for other in range(_WARPS):
                cost += of_warps[other, thread]
            sums[block, thread] = unit * cost

    return CudaKernel(score)


@inline
def _add_parts(item: int, arguments: tuple[NDArray[np.float64], int, NDArray[np.float64]]) -> None:
    """Add up one replica's ``sums`` from the parts into ``costs``, of shape (n_packs, width)."""
    sums, n_parts, costs = arguments
    pack, replica, cost = item // costs.shape[1], item % costs.shape[1], 0.0
    for part in range(n_parts * pack, n_parts * (pack + 1)):
        cost += sums[part, replica]
    costs[pack, replica] = cost
